; Variables in each space, addresses in initializers, casts, and names that PTX cannot spell.
; expect: 20 30 8 7 41 0 20 8 41 5
@"odd.name" = internal addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 0]
@"odd_$_name" = internal addrspace(4) constant [2 x i32] [i32 7, i32 8]
@0 = internal addrspace(3) global [2 x i32] undef
@links = addrspace(1) global [2 x ptr] [
  ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @"odd.name" to ptr), i64 4),
  ptr addrspacecast (ptr addrspace(4) @"odd_$_name" to ptr)]
@unaligned = addrspace(1) global <{ i8, ptr addrspace(1) }>
  <{ i8 1, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @"odd.name", i64 8) }>, align 1
@plain = global i32 5

define internal i32 @read(ptr %at) noinline {
  %r = load i32, ptr %at
  ret i32 %r
}

define ptx_kernel void @k(ptr %out, i32 %one) {
  %first = load ptr, ptr addrspace(1) @links
  %r0 = load i32, ptr %first
  %field = getelementptr i8, ptr addrspace(1) @unaligned, i32 1
  %third = load ptr addrspace(1), ptr addrspace(1) %field, align 1
  %r1 = load i32, ptr addrspace(1) %third
  %constant = getelementptr i32, ptr addrspacecast (ptr addrspace(4) @"odd_$_name" to ptr), i32 %one
  %r2 = load i32, ptr %constant
  %link = getelementptr ptr, ptr addrspace(1) @links, i32 %one
  %second = load ptr, ptr addrspace(1) %link
  %r3 = load i32, ptr %second
  %shared = getelementptr i32, ptr addrspace(3) @0, i32 %one
  store i32 41, ptr addrspace(3) %shared
  %flat = addrspacecast ptr addrspace(3) %shared to ptr
  %r4 = call i32 @read(ptr %flat)
  %r5 = call i32 @read(ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @"odd.name" to ptr), i64 12))
  %is.one = icmp eq i32 %one, 1
  %either = select i1 %is.one, ptr %first, ptr %flat
  %r6 = load i32, ptr %either
  %r7 = call i32 @read(ptr %constant)
  %hidden = call ptr asm "mov.b64 $0, $1;", "=l,l"(ptr %flat)
  %back = addrspacecast ptr %hidden to ptr addrspace(3)
  %r8 = load i32, ptr addrspace(3) %back
  %r9 = load i32, ptr @plain
  %a = insertvalue [10 x i32] poison, i32 %r0, 0
  %b = insertvalue [10 x i32] %a, i32 %r1, 1
  %c = insertvalue [10 x i32] %b, i32 %r2, 2
  %d = insertvalue [10 x i32] %c, i32 %r3, 3
  %e = insertvalue [10 x i32] %d, i32 %r4, 4
  %f = insertvalue [10 x i32] %e, i32 %r5, 5
  %g = insertvalue [10 x i32] %f, i32 %r6, 6
  %h = insertvalue [10 x i32] %g, i32 %r7, 7
  %i = insertvalue [10 x i32] %h, i32 %r8, 8
  %all = insertvalue [10 x i32] %i, i32 %r9, 9
  store [10 x i32] %all, ptr %out
  ret void
}
