; Calls through a table, through an alias, and with `byval` and variadic arguments.
; expect: 49 8 49 30 1234 1234
@table = internal addrspace(1) global [2 x ptr] [ptr @next, ptr @square]
@others = internal addrspace(1) global [2 x ptr] [ptr @second, ptr @digits]
@also_square = alias i32 (i32), ptr @square

define internal i32 @next(i32 %x) {
  %r = add i32 %x, 1
  ret i32 %r
}
define i32 @square(i32 %x) {
  %r = mul i32 %x, %x
  ret i32 %r
}
define internal i32 @second(ptr byval({ i16, i32 }) align 4 %s) {
  %at = getelementptr i8, ptr %s, i32 4
  %r = load i32, ptr %at
  ret i32 %r
}

; Takes an int, a double and a long after the first digit. A copy of the list reads the last two.
define i32 @digits(i32 %first, ...) noinline {
  %list = alloca ptr
  %copy = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %b = va_arg ptr %list, i32
  call void @llvm.va_copy.p0(ptr %copy, ptr %list)
  %c.float = va_arg ptr %copy, double
  %d.wide = va_arg ptr %copy, i64
  call void @llvm.va_end.p0(ptr %list)
  %c = fptosi double %c.float to i32
  %d = trunc i64 %d.wide to i32
  %x1 = mul i32 %first, 10
  %x2 = add i32 %x1, %b
  %x3 = mul i32 %x2, 10
  %x4 = add i32 %x3, %c
  %x5 = mul i32 %x4, 10
  %r = add i32 %x5, %d
  ret i32 %r
}

define ptx_kernel void @k(ptr %out, i32 %one) {
  %s = alloca { i16, i32 }
  %at = getelementptr ptr, ptr addrspace(1) @table, i32 %one
  %f = load ptr, ptr addrspace(1) %at
  %r0 = call i32 %f(i32 7)
  %g = load ptr, ptr addrspace(1) @table
  %r1 = call i32 %g(i32 7)
  %r2 = call i32 @also_square(i32 7)
  store { i16, i32 } { i16 20, i32 30 }, ptr %s
  %h = load ptr, ptr addrspace(1) @others
  %r3 = call i32 %h(ptr byval({ i16, i32 }) align 4 %s)
  %r4 = call i32 (i32, ...) @digits(i32 %one, i32 2, double 3.0, i64 4)
  %v.at = getelementptr ptr, ptr addrspace(1) @others, i32 %one
  %v = load ptr, ptr addrspace(1) %v.at
  %r5 = call i32 (i32, ...) %v(i32 %one, i32 2, double 3.0, i64 4)
  %a = insertvalue [6 x i32] poison, i32 %r0, 0
  %b = insertvalue [6 x i32] %a, i32 %r1, 1
  %c = insertvalue [6 x i32] %b, i32 %r2, 2
  %d = insertvalue [6 x i32] %c, i32 %r3, 3
  %e = insertvalue [6 x i32] %d, i32 %r4, 4
  %all = insertvalue [6 x i32] %e, i32 %r5, 5
  store [6 x i32] %all, ptr %out
  ret void
}
