; Accesses at odd addresses, and a packed argument that is indexed.
%record = type <{ i8, i64, i16, [13 x i8] }>
declare i64 @_Z13get_global_idj(i32)

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, ptr byval(%record) align 1 %record) {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %to = getelementptr [16 x i32], ptr addrspace(1) %out, i64 %id
  %from = getelementptr [16 x i32], ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %odd = getelementptr i8, ptr addrspace(1) %from, i32 1
  %v = load <3 x i32>, ptr addrspace(1) %odd, align 1
  %even = getelementptr i8, ptr addrspace(1) %to, i32 2
  store <3 x i32> %v, ptr addrspace(1) %even, align 2
  %at = and i32 %x, 15
  %inside = getelementptr i8, ptr %record, i32 %at
  %long = load i64, ptr %inside, align 1
  %later = getelementptr i8, ptr addrspace(1) %to, i32 19
  store i64 %long, ptr addrspace(1) %later, align 1
  ret void
}
