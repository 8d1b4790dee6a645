; Each kind of argument and result, through calls that stay calls.
; expect: 4294967291 251 1 16777215 7 9 1077936128 15360 16384 3 2 1 1027 84281096 5 11 22 11 5 305419896 7 55 1
%pair = type { i8, i64 }
%packed = type <{ i8, i32, i16 }>

define signext i8 @negate(i8 signext %x) noinline {
  %r = sub i8 0, %x
  ret i8 %r
}
define zeroext i1 @is_odd(i24 %x) noinline {
  %r = trunc i24 %x to i1
  ret i1 %r
}
define i24 @before(i24 %x) noinline {
  %r = add i24 %x, -1
  ret i24 %r
}
define i128 @rotate(i128 %x) noinline {
  %r = call i128 @llvm.fshl.i128(i128 %x, i128 %x, i128 64)
  ret i128 %r
}
define float @sum(half %a, double %b) noinline {
  %x = fpext half %a to float
  %y = fptrunc double %b to float
  %r = fadd float %x, %y
  ret float %r
}
define <2 x half> @swap(<2 x half> %x) noinline {
  %r = shufflevector <2 x half> %x, <2 x half> poison, <2 x i32> <i32 1, i32 0>
  ret <2 x half> %r
}
define <3 x i8> @reverse(<3 x i8> %x) noinline {
  %r = shufflevector <3 x i8> %x, <3 x i8> poison, <3 x i32> <i32 2, i32 1, i32 0>
  ret <3 x i8> %r
}
define %packed @repack(%pair %x) noinline {
  %tag = extractvalue %pair %x, 0
  %wide = extractvalue %pair %x, 1
  %low = trunc i64 %wide to i32
  %shifted = lshr i64 %wide, 32
  %high = trunc i64 %shifted to i16
  %a = insertvalue %packed poison, i8 %tag, 0
  %b = insertvalue %packed %a, i32 %low, 1
  %c = insertvalue %packed %b, i16 %high, 2
  ret %packed %c
}
; It changes only its own copy.
define i32 @doubled(ptr byval([3 x i32]) align 4 %copy, i32 %index) noinline {
  %at = getelementptr i32, ptr %copy, i32 %index
  %old = load i32, ptr %at
  %new = add i32 %old, %old
  store i32 %new, ptr %at
  %again = getelementptr i32, ptr %copy, i32 1
  %r = load i32, ptr %again
  ret i32 %r
}
define void @fill(ptr sret(%packed) %to) noinline {
  store %packed <{ i8 5, i32 305419896, i16 7 }>, ptr %to, align 1
  ret void
}
define internal i32 @fibonacci(i32 %n) {
  %small = icmp ult i32 %n, 2
  br i1 %small, label %done, label %more
more:
  %n1 = sub i32 %n, 1
  %n2 = sub i32 %n, 2
  %a = call i32 @fibonacci(i32 %n1)
  %b = call i32 @fibonacci(i32 %n2)
  %r = add i32 %a, %b
  ret i32 %r
done:
  ret i32 %n
}
define internal i32 @is_even(i32 %n) {
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %yes, label %more
more:
  %m = sub i32 %n, 1
  %r = call i32 @is_not_even(i32 %m)
  ret i32 %r
yes:
  ret i32 1
}
define internal i32 @is_not_even(i32 %n) {
  %zero = icmp eq i32 %n, 0
  br i1 %zero, label %no, label %more
more:
  %m = sub i32 %n, 1
  %r = call i32 @is_even(i32 %m)
  ret i32 %r
no:
  ret i32 0
}

define internal void @put(ptr %out, i32 %index, i32 %x) {
  %at = getelementptr i32, ptr %out, i32 %index
  store i32 %x, ptr %at
  ret void
}

define ptx_kernel void @k(ptr %out, i32 %one) {
  %array = alloca [3 x i32]
  %filled = alloca %packed
  %negated = call signext i8 @negate(i8 signext 5)
  %r0 = sext i8 %negated to i32
  call void @put(ptr %out, i32 0, i32 %r0)
  %r1 = zext i8 %negated to i32
  call void @put(ptr %out, i32 1, i32 %r1)
  %odd = call zeroext i1 @is_odd(i24 3)
  %r2 = zext i1 %odd to i32
  call void @put(ptr %out, i32 2, i32 %r2)
  %wrapped = call i24 @before(i24 0)
  %r3 = zext i24 %wrapped to i32
  call void @put(ptr %out, i32 3, i32 %r3)
  %rotated = call i128 @rotate(i128 129127208515966861321)
  %r4 = trunc i128 %rotated to i32
  call void @put(ptr %out, i32 4, i32 %r4)
  %upper = lshr i128 %rotated, 64
  %r5 = trunc i128 %upper to i32
  call void @put(ptr %out, i32 5, i32 %r5)
  %three = call float @sum(half 1.0, double 2.0)
  %r6 = bitcast float %three to i32
  call void @put(ptr %out, i32 6, i32 %r6)
  %halves = call <2 x half> @swap(<2 x half> <half 2.0, half 1.0>)
  %half.bits = bitcast <2 x half> %halves to <2 x i16>
  %r7 = zext <2 x i16> %half.bits to <2 x i32>
  %at7 = getelementptr i32, ptr %out, i32 7
  store <2 x i32> %r7, ptr %at7, align 4
  %bytes = call <3 x i8> @reverse(<3 x i8> <i8 1, i8 2, i8 3>)
  %r9 = zext <3 x i8> %bytes to <3 x i32>
  %at9 = getelementptr i32, ptr %out, i32 9
  store <3 x i32> %r9, ptr %at9, align 4
  %fields = call %packed @repack(%pair { i8 5, i64 4411015694088 })
  %high = extractvalue %packed %fields, 2
  %r12 = zext i16 %high to i32
  call void @put(ptr %out, i32 12, i32 %r12)
  %r13 = extractvalue %packed %fields, 1
  call void @put(ptr %out, i32 13, i32 %r13)
  %tag = extractvalue %packed %fields, 0
  %r14 = zext i8 %tag to i32
  call void @put(ptr %out, i32 14, i32 %r14)
  store [3 x i32] [i32 10, i32 11, i32 12], ptr %array
  %r15 = call i32 @doubled(ptr byval([3 x i32]) align 4 %array, i32 0)
  call void @put(ptr %out, i32 15, i32 %r15)
  %r16 = call i32 @doubled(ptr byval([3 x i32]) align 4 %array, i32 %one)
  call void @put(ptr %out, i32 16, i32 %r16)
  %middle = getelementptr i32, ptr %array, i32 1
  %r17 = load i32, ptr %middle
  call void @put(ptr %out, i32 17, i32 %r17)
  call void @fill(ptr sret(%packed) %filled)
  %whole = load %packed, ptr %filled, align 1
  %first = extractvalue %packed %whole, 0
  %r18 = zext i8 %first to i32
  call void @put(ptr %out, i32 18, i32 %r18)
  %r19 = extractvalue %packed %whole, 1
  call void @put(ptr %out, i32 19, i32 %r19)
  %last = extractvalue %packed %whole, 2
  %r20 = zext i16 %last to i32
  call void @put(ptr %out, i32 20, i32 %r20)
  %ten = mul i32 %one, 10
  %r21 = call i32 @fibonacci(i32 %ten)
  call void @put(ptr %out, i32 21, i32 %r21)
  %r22 = call i32 @is_even(i32 %ten)
  call void @put(ptr %out, i32 22, i32 %r22)
  ret void
}
