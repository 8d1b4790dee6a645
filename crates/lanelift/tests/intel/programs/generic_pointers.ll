; One pointer leads to private, local or global memory, by the lane.
@shared = internal addrspace(3) global [36 x <2 x i32>] undef
declare i64 @_Z13get_global_idj(i32)
declare i64 @_Z12get_local_idj(i32)
declare ptr addrspace(3) @__to_local(ptr addrspace(4))
declare ptr @__to_private(ptr addrspace(4))
declare ptr addrspace(1) @__to_global(ptr addrspace(4))

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %own = alloca <2 x i32>
  %id = call i64 @_Z13get_global_idj(i32 0)
  %to = getelementptr [16 x i32], ptr addrspace(1) %out, i64 %id
  %from = getelementptr [16 x i32], ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %lane = call i64 @_Z12get_local_idj(i32 0)
  %cell = getelementptr <2 x i32>, ptr addrspace(3) @shared, i64 %lane
  %a = addrspacecast ptr %own to ptr addrspace(4)
  %b = addrspacecast ptr addrspace(3) %cell to ptr addrspace(4)
  %c = addrspacecast ptr addrspace(1) %from to ptr addrspace(4)
  %is_a = trunc i32 %x to i1
  %is_b = icmp slt i32 %x, 0
  %other = select i1 %is_b, ptr addrspace(4) %b, ptr addrspace(4) %c
  %p = select i1 %is_a, ptr addrspace(4) %a, ptr addrspace(4) %other
  %pair = insertelement <2 x i32> <i32 0, i32 5>, i32 %x, i32 0
  store <2 x i32> %pair, ptr addrspace(4) %p
  %old = atomicrmw add ptr addrspace(4) %p, i32 9 monotonic
  %back = load <2 x i32>, ptr addrspace(4) %p
  store <2 x i32> %back, ptr addrspace(1) %to
  %local = call ptr addrspace(3) @__to_local(ptr addrspace(4) %p)
  %private = call ptr @__to_private(ptr addrspace(4) %p)
  %global = call ptr addrspace(1) @__to_global(ptr addrspace(4) %p)
  %in_local = icmp ne ptr addrspace(3) %local, null
  %in_private = icmp eq ptr %private, %own
  %in_global = icmp ne ptr addrspace(1) %global, null
  %one = select i1 %in_local, i32 1, i32 0
  %two = select i1 %in_private, i32 2, i32 0
  %four = select i1 %in_global, i32 4, i32 0
  %three = or i32 %one, %two
  %where = or i32 %three, %four
  %third = getelementptr i32, ptr addrspace(1) %to, i32 2
  store i32 %where, ptr addrspace(1) %third
  ret void
}
