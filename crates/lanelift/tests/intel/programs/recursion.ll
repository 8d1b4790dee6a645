; Each level has a frame, and reads its caller's, its ids and local memory.
@shared = internal addrspace(3) global [36 x i32] undef
declare i64 @_Z13get_global_idj(i32)
declare i64 @_Z12get_local_idj(i32)
declare i64 @_Z12get_group_idj(i32)

define internal spir_func i32 @descend(i32 %depth, ptr %above) {
  %own = alloca [3 x i32]
  %seen = load i32, ptr %above
  %is_last = icmp eq i32 %depth, 0
  br i1 %is_last, label %last, label %more
last:
  %lane = call i64 @_Z12get_local_idj(i32 0)
  %group = call i64 @_Z12get_group_idj(i32 0)
  %cell = getelementptr i32, ptr addrspace(3) @shared, i64 %lane
  %kept = load i32, ptr addrspace(3) %cell
  %group32 = trunc i64 %group to i32
  %bottom = add i32 %kept, %group32
  ret i32 %bottom
more:
  %at = urem i32 %depth, 3
  %slot = getelementptr i32, ptr %own, i32 %at
  %next = mul i32 %seen, 31
  store i32 %next, ptr %slot
  %less = sub i32 %depth, 1
  %below = call spir_func i32 @descend(i32 %less, ptr %slot)
  %again = load volatile i32, ptr %slot
  %result = xor i32 %below, %again
  ret i32 %result
}

define internal spir_func i32 @start(i32 %x) noinline {
  %first = alloca i32
  store i32 %x, ptr %first
  %depth = and i32 %x, 7
  %result = call spir_func i32 @descend(i32 %depth, ptr %first)
  ret i32 %result
}

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %to = getelementptr [16 x i32], ptr addrspace(1) %out, i64 %id
  %from = getelementptr [16 x i32], ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %lane = call i64 @_Z12get_local_idj(i32 0)
  %cell = getelementptr i32, ptr addrspace(3) @shared, i64 %lane
  store i32 %x, ptr addrspace(3) %cell
  %a = call spir_func i32 @start(i32 %x)
  %b = call spir_func i32 @start(i32 %a)
  store i32 %b, ptr addrspace(1) %to
  ret void
}
