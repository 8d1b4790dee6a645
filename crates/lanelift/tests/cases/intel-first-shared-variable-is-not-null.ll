; A computed pointer to the start of shared memory stays an address when it is made generic.
; group-size: 4
; arg: zeros 16
; expect 0 at 0: 7 8 9 0xa
target triple = "spir64-unknown-unknown"

@cells = internal addrspace(3) global [4 x i32] poison

define internal i32 @read(ptr addrspace(4) %pointer) noinline {
  %value = load i32, ptr addrspace(4) %pointer
  ret i32 %value
}

define spir_kernel void @k(ptr addrspace(1) %out) {
  %wide = call spir_func i64 @_Z12get_local_idj(i32 0)
  %id = trunc i64 %wide to i32
  %cell = getelementptr i32, ptr addrspace(3) @cells, i64 %wide
  %sum = add i32 %id, 7
  store i32 %sum, ptr addrspace(3) %cell
  %generic = addrspacecast ptr addrspace(3) %cell to ptr addrspace(4)
  %result = call i32 @read(ptr addrspace(4) %generic)
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %place
  ret void
}

declare spir_func i64 @_Z12get_local_idj(i32)
