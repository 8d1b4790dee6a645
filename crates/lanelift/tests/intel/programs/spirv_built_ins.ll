; SPIR-V's spellings of variables, extended instructions, conversions, atomics and group operations.
@__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
declare i32 @_Z17__spirv_ocl_s_minii(i32, i32)
declare i32 @_Z20__spirv_ocl_u_mul_hijj(i32, i32)
declare float @_Z30__spirv_ConvertSToF_Rfloat_rtzi(i32)
declare i32 @_Z18__spirv_AtomicUMaxPU3AS1jiij(ptr addrspace(1), i32, i32, i32)
declare i32 @_Z17__spirv_GroupIAddiij(i32, i32, i32)
declare void @_Z22__spirv_ControlBarrieriii(i32, i32, i32)

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %ids = load <3 x i64>, ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId
  %id = extractelement <3 x i64> %ids, i32 0
  %to = getelementptr [16 x i32], ptr addrspace(1) %out, i64 %id
  %from = getelementptr [16 x i32], ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %least = call i32 @_Z17__spirv_ocl_s_minii(i32 %x, i32 100)
  %high = call i32 @_Z20__spirv_ocl_u_mul_hijj(i32 %x, i32 %least)
  %float = call float @_Z30__spirv_ConvertSToF_Rfloat_rtzi(i32 %x)
  %bits = bitcast float %float to i32
  %before = call i32 @_Z17__spirv_GroupIAddiij(i32 3, i32 2, i32 %x)
  %total = call i32 @_Z17__spirv_GroupIAddiij(i32 2, i32 0, i32 %x)
  %v0 = insertelement <4 x i32> poison, i32 %high, i32 0
  %v1 = insertelement <4 x i32> %v0, i32 %bits, i32 1
  %v2 = insertelement <4 x i32> %v1, i32 %before, i32 2
  %v3 = insertelement <4 x i32> %v2, i32 %total, i32 3
  store <4 x i32> %v3, ptr addrspace(1) %to
  call void @_Z22__spirv_ControlBarrieriii(i32 2, i32 2, i32 784)
  %last = getelementptr i32, ptr addrspace(1) %out, i32 15
  %old = call i32 @_Z18__spirv_AtomicUMaxPU3AS1jiij(ptr addrspace(1) %last, i32 1, i32 0, i32 %x)
  ret void
}
