; Rings of one and of three buffers, a bounded counter that is divided, selections that repeat a
; branch, bits of a lane's id as selections, and values that only the code after a loop reads.
; groups: 1
; group-size: 64
; arg: zeros 2048
; arg: random 256 i32 7
; arg: bits32 0x1c5
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %in, i32 %id
  %x = load i32, ptr addrspace(1) %at
  %blocks = sdiv i32 %n, 64
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %single = phi i32 [ 0, %entry ], [ %single.next, %loop ]
  %triple = phi i32 [ 0, %entry ], [ %triple.next, %loop ]
  %wraps = phi i32 [ 2147483645, %entry ], [ %wraps.next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %loop ]
  %s1 = add i32 %single, 1
  %s2 = icmp slt i32 %s1, 1
  %single.next = select i1 %s2, i32 %s1, i32 0
  %t1 = add i32 %triple, 1
  %t2 = icmp slt i32 %t1, 3
  %triple.next = select i1 %t2, i32 %t1, i32 0
  %wraps.next = add i32 %wraps, 1
  %first = shl i32 %i, 6
  %depth = add i32 %first, %id
  %word = sdiv i32 %depth, 8
  %nibble = srem i32 %depth, 8
  %by = shl i32 %nibble, 2
  %shifted = ashr i32 %x, %by
  %level = and i32 %shifted, 15
  %signed = sub i32 %level, 8
  %half = sitofp i32 %signed to half
  %bits = bitcast half %half to i16
  %wide = zext i16 %bits to i32
  %quarter = sdiv i32 %wraps, 4
  %a0 = mul i32 %sum, 31
  %a1 = add i32 %a0, %word
  %a2 = add i32 %a1, %wide
  %a3 = add i32 %a2, %single
  %a4 = xor i32 %a3, %triple
  %sum.next = add i32 %a4, %quarter
  %i.next = add i32 %i, 1
  %again = icmp slt i32 %i.next, %blocks
  br i1 %again, label %loop, label %search
search:
  %j = phi i32 [ 0, %loop ], [ %j.next, %search ]
  %late = mul i32 %j, %x
  %later = add i32 %late, %j
  %j.next = add i32 %j, 3
  %found = icmp uge i32 %j, %id
  br i1 %found, label %test, label %search
test:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %then, label %join
then:
  %y = load volatile i32, ptr addrspace(1) %in
  br label %join
join:
  %p = phi i32 [ %y, %then ], [ %later, %test ]
  %q = phi i32 [ %x, %then ], [ 5, %test ]
  %same = select i1 %odd, i32 %p, i32 %later
  %crossed = select i1 %odd, i32 %q, i32 %p
  %constant = select i1 %odd, i32 9, i32 %p
  %other = select i1 %odd, i32 %later, i32 %p
  %bit = and i32 %id, 8
  %clear = icmp eq i32 %bit, 0
  %down = select i1 %clear, i32 0, i32 2
  %up = select i1 %clear, i32 0, i32 1056
  %one = select i1 %clear, i32 0, i32 1
  %odd.number = zext i1 %odd to i32
  %differs = icmp ne i32 %one, %odd.number
  %picked = select i1 %differs, i32 %down, i32 %up
  %low = and i32 %x, 63
  %high = and i32 %x, -256
  %parts = or i32 %low, %high
  %rest = sub i32 %x, %high
  %v0 = insertelement <8 x i32> poison, i32 %sum.next, i32 0
  %v1 = insertelement <8 x i32> %v0, i32 %same, i32 1
  %v2 = insertelement <8 x i32> %v1, i32 %crossed, i32 2
  %v3 = insertelement <8 x i32> %v2, i32 %constant, i32 3
  %v4 = insertelement <8 x i32> %v3, i32 %other, i32 4
  %v5 = insertelement <8 x i32> %v4, i32 %picked, i32 5
  %v6 = insertelement <8 x i32> %v5, i32 %parts, i32 6
  %v7 = insertelement <8 x i32> %v6, i32 %rest, i32 7
  %to = getelementptr <8 x i32>, ptr addrspace(1) %out, i32 %id
  store <8 x i32> %v7, ptr addrspace(1) %to, align 4
  ret void
}
; expect 0 at 0: 0x7e279dfa 0 0 0 0 0 0xffffc000 0
; expect 0 at 8: 0x2ae05bfa 0xed633787 0xed633787 0xed633787 0xed633787 0 0xf9cbbd2c 44
; expect 0 at 16: 0x2b37cfa 0xfffffffd 0xfffffffd 0xfffffffd 0xfffffffd 0 0xffffff3e 254
; expect 0 at 24: 0x8451d7fa 0xffffc000 0xdb425229 9 0x91c6f67e 0 0xdb425229 41
; expect 0 at 32: 0x310a95fa 0x29ef26 0x29ef26 0x29ef26 0x29ef26 0 0x6fd30 48
; expect 0 at 40: 0x7e279dfa 0x180006 0x180006 0x180006 0x180006 0 0x40000 0
; expect 0 at 48: 0x7e279dfa 6 6 6 6 0 0 0
; expect 0 at 56: 0x813cbafa 0xbcb1f1d 0xbcb1f1d 0xbcb1f1d 0xbcb1f1d 0 0x3a330334 116
; expect 0 at 64: 0xc0ed4f99 0xffffc000 0x78a8c987 9 0x3def15c8 0x420 0x78a8c907 135
; expect 0 at 72: 0xc0ed4f99 0x41d 0x41d 0x41d 0x41d 2 52 116
; expect 0 at 80: 0x3c39d799 0x473bd0fc 0x473bd0fc 0x473bd0fc 0x473bd0fc 2 0x9b44fc14 20
; expect 0 at 88: 0xb498db99 0xffffc000 127 9 0x600 0x420 63 127
; expect 0 at 96: 0x2cc31399 0xffffc000 0x5bc8025d 9 0x4d601c68 0x420 0x5bc8021d 93
; expect 0 at 104: 0xb498db99 0xffffc000 9 9 150 0x420 9 9
; expect 0 at 112: 0x3924ba99 0xffffc000 0x5fb6d1cd 9 0x9bb64b12 0x420 0x5fb6d10d 205
; expect 0 at 120: 0xb498db99 0xb4f 0xb4f 0xb4f 0xb4f 2 0 192
; expect 0 at 128: 0xee57a438 0xffffc000 0x5f21c913 9 0xb0602368 0 0x5f21c913 19
; expect 0 at 136: 0xcc54ff38 0x84acec06 0x84acec06 0x84acec06 0x84acec06 0 0x75ef02a 170
; expect 0 at 144: 0xeb428738 0x11ee0012 0x11ee0012 0x11ee0012 0x11ee0012 0 0xff0000 0
; expect 0 at 152: 0xee57a438 0xffffc000 0xe49a3a2b 9 0xc0a6c59c 0 0xe49a3a2b 43
; expect 0 at 160: 0x6fce6638 0xffffc000 0x356fd129 9 0x622c2872 0 0x356fd129 41
; expect 0 at 168: 0x6fce6638 0xffd60015 0xffd60015 0xffd60015 0xffd60015 0 0xfffe0000 0
; expect 0 at 176: 0xeb428738 792 792 792 792 0 32 32
; expect 0 at 184: 0xeb428738 408 408 408 408 0 16 16
; expect 0 at 192: 0xd50778df 0x14f698a8 0x14f698a8 0x14f698a8 0x14f698a8 2 0x7634f106 6
; expect 0 at 200: 0xfd0cbedf 0xffffc000 0xe14391e5 9 0xc2206342 0x420 0xe1439125 229
; expect 0 at 208: 0x5ca874df 0x1282b5d9 0x1282b5d9 0x1282b5d9 0x1282b5d9 2 0x1d21491a 26
; expect 0 at 216: 0x222480df 0xe500001b 0xe500001b 0xe500001b 0xe500001b 2 0xff000000 0
; expect 0 at 224: 0xa6b05fdf 0xffffffa6 0xffffffa6 0xffffffa6 0xffffffa6 2 0xffffff3c 252
; expect 0 at 232: 0xa6b05fdf 0xffffff2e 0xffffff2e 0xffffff2e 0xffffff2e 2 0xffffff38 248
; expect 0 at 240: 0xa6b05fdf 0x57190b12 0x57190b12 0x57190b12 0x57190b12 2 0xcfb40826 230
; expect 0 at 248: 0x222480df 0x3b28f 0x3b28f 0x3b28f 0x3b28f 2 0x1c2e 174
; expect 0 at 256: 0x586ea7e 0x693 0x693 0x693 0x693 0 50 50
; expect 0 at 264: 0xaf2a8b7e 0xffffc000 29 9 990 0 29 29
; expect 0 at 272: 0x58ce2c7e 0x4a4 0x4a4 0x4a4 0x4a4 0 32 32
; expect 0 at 280: 0x58ce2c7e 0x90000024 0x90000024 0x90000024 0x90000024 0 0x4000000 0
; expect 0 at 288: 0x9352207e 0xb0637c34 0xb0637c34 0xb0637c34 0xb0637c34 0 0x7dc9df24 228
; expect 0 at 296: 0x58ce2c7e 0x26d927 0x26d927 0x26d927 0x26d927 0 0xff00 0
; expect 0 at 304: 0xdd5a0b7e 0xffffc000 0x7fffffff 9 0x80000000 0 0x7fffff3f 255
; expect 0 at 312: 0x58ce2c7e 0xffffc000 0x7fffff 9 0x13800000 0 0x7fff3f 255
; expect 0 at 320: 0x9b93de1d 0xffffc000 0xfa1216c7 9 0x6f7bcd0 0x420 0xfa121607 199
; expect 0 at 328: 0x8f3f6a1d 0xeba05dce 0xeba05dce 0xeba05dce 0xeba05dce 2 0x91ccf60a 10
; expect 0 at 336: 0x8f3f6a1d 42 42 42 42 2 0x80000000 0
; expect 0 at 344: 0x13cb491d 0xffffc000 0x7fffffff 9 0x80000000 0x420 0x7fffff3f 255
; expect 0 at 352: 0x3bf8281d 0xb03e967 0xb03e967 0xb03e967 0xb03e967 2 0x39223822 98
; expect 0 at 360: 0x8f3f6a1d 0x2d002d 0x2d002d 0x2d002d 0x2d002d 2 0x10000 0
; expect 0 at 368: 0x8f3f6a1d 0xffffc000 1 9 96 0x420 1 1
; expect 0 at 376: 0x8f3f6a1d 0xffffc000 0x1d623 9 0x5826c0 0x420 0x1d623 35
; expect 0 at 384: 0xcc134fbc 0xffffc000 5 9 288 0 5 5
; expect 0 at 392: 0xcc134fbc 0xffffc000 0x5a1bc755 9 0xf388b622 0 0x5a1bc715 85
; expect 0 at 400: 0xc5e915bc 0x32cd0033 0x32cd0033 0x32cd0033 0x32cd0033 0 0xff0000 0
; expect 0 at 408: 0xa0d153bc 0x2fc6a3 0x2fc6a3 0x2fc6a3 0x2fc6a3 0 0xef10 208
; expect 0 at 416: 0xc5e915bc 0x6c036 0x6c036 0x6c036 0x6c036 0 0x2000 0
; expect 0 at 424: 0xc5e915bc 0x35ca36 0x35ca36 0x35ca36 0x35ca36 0 0xff00 0
; expect 0 at 432: 0x1c4574bc 0xffffc000 0xb1ddfae3 9 0x84d2ec18 0 0xb1ddfa23 227
; expect 0 at 440: 0xc5e915bc 0x720039 0x720039 0x720039 0x720039 0 0x20000 0
; expect 0 at 448: 0xa983cd63 171 171 171 171 2 2 2
; expect 0 at 456: 0x53276e63 0xffffc000 25 9 0x5ca 0x420 25 25
; expect 0 at 464: 0xfccb0f63 0x7803c 0x7803c 0x7803c 0x7803c 2 0x2000 0
; expect 0 at 472: 0x846c0b63 0xffffc000 0x1c031 9 0x690bb8 0x420 0x1c031 49
; expect 0 at 480: 0x53276e63 0x5fe3be74 0x5fe3be74 0x5fe3be74 0x5fe3be74 2 0x8a21a912 146
; expect 0 at 488: 0xfccb0f63 0xffffc000 0x80000001 9 0x8000007e 0x420 0x80000001 1
; expect 0 at 496: 0x8156ee63 0xffffffc1 0xffffffc1 0xffffffc1 0xffffffc1 2 0xffffff3e 254
; expect 0 at 504: 0x8156ee63 0xc100003f 0xc100003f 0xc100003f 0xc100003f 2 0xff000000 0
