; A function's address shares its space's number with private memory, but is not relative to it.
; group-size: 4
; arg: zeros 16
; expect 0 at 0: 0x64 3 0x66 9
target triple = "spir64-unknown-unknown"

define internal i32 @triple(i32 %x) {
  %product = mul i32 %x, 3
  ret i32 %product
}

define internal i32 @raise(i32 %x) {
  %sum = add i32 %x, 100
  ret i32 %sum
}

define spir_kernel void @k(ptr addrspace(1) %out) {
  %wide = call spir_func i64 @_Z12get_local_idj(i32 0)
  %id = trunc i64 %wide to i32
  %odd = trunc i32 %id to i1
  %callee = select i1 %odd, ptr @triple, ptr @raise
  %result = call i32 %callee(i32 %id)
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %place
  ret void
}

declare spir_func i64 @_Z12get_local_idj(i32)
