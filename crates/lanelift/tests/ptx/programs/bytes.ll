; Unaligned accesses, bytes with garbage above them, a load with gaps, and a NaN's sign.
; expect: 84148994 151521030 4294967168 64 4294967232 1 67305985 5 202050057 4290772993
@bytes = internal addrspace(1) global [13 x i8] c"\01\02\03\04\05\06\07\08\09\0A\0B\0C\80", align 16

define ptx_kernel void @k(ptr %out, i32 %one) {
  %odd = getelementptr i8, ptr addrspace(1) @bytes, i32 %one
  %wide = load i64, ptr addrspace(1) %odd, align 1
  store i64 %wide, ptr %out, align 2
  %last = getelementptr i8, ptr addrspace(1) %odd, i32 11
  %byte = load i8, ptr addrspace(1) %last
  %r2 = sext i8 %byte to i32
  %by = trunc i32 %one to i8
  %logical = lshr i8 %byte, %by
  %r3 = zext i8 %logical to i32
  %arithmetic = ashr i8 %byte, %by
  %r4 = sext i8 %arithmetic to i32
  %twice = add i8 %byte, %byte
  %wrapped = icmp ult i8 %twice, %by
  %r5 = zext i1 %wrapped to i32
  %some = call <4 x i32> @llvm.masked.load.v4i32.p1(ptr addrspace(1) align 16 @bytes,
    <4 x i1> <i1 true, i1 false, i1 true, i1 false>, <4 x i32> splat (i32 5))
  %r6 = extractelement <4 x i32> %some, i32 0
  %r7 = extractelement <4 x i32> %some, i32 1
  %r8 = extractelement <4 x i32> %some, i32 2
  %nan.bits = or i32 %one, 2143289344
  %nan = bitcast i32 %nan.bits to float
  %negated = fneg float %nan
  %r9 = bitcast float %negated to i32
  %c = insertvalue [8 x i32] poison, i32 %r2, 0
  %d = insertvalue [8 x i32] %c, i32 %r3, 1
  %e = insertvalue [8 x i32] %d, i32 %r4, 2
  %f = insertvalue [8 x i32] %e, i32 %r5, 3
  %g = insertvalue [8 x i32] %f, i32 %r6, 4
  %h = insertvalue [8 x i32] %g, i32 %r7, 5
  %i = insertvalue [8 x i32] %h, i32 %r8, 6
  %all = insertvalue [8 x i32] %i, i32 %r9, 7
  %rest = getelementptr i32, ptr %out, i32 2
  store [8 x i32] %all, ptr %rest
  ret void
}
