target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %x = call i32 asm "s_mov_b32 $0, $1", "={s2},{v7}"(i32 %lane)
  store i32 %x, ptr addrspace(1) %out
  ret void
}
