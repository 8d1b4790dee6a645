; Scales a position by a value from a constant buffer, and passes the vertex's number on.
define amdgpu_vs void @vs(ptr addrspace(4) inreg %constants, float inreg %w, <2 x float> %xy, i32 %id) {
  %scale = load float, ptr addrspace(4) %constants
  %x = extractelement <2 x float> %xy, i32 0
  %y = extractelement <2 x float> %xy, i32 1
  %sx = fmul float %x, %scale
  %sy = fmul float %y, %scale
  %number = uitofp i32 %id to float
  call void @llvm.amdgcn.exp.f32(i32 32, i32 1, float %number, float poison, float poison, float poison, i1 false, i1 false) ; before GFX11
  call void @llvm.amdgcn.exp.f32(i32 12, i32 15, float %sx, float %sy, float 0.5, float %w, i1 true, i1 false)
  ret void
}
