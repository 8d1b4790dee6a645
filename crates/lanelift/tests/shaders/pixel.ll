; Samples a texture at an interpolated place, and discards the pixels whose first weight is 0.25.
; Of the lines that end in a comment, a processor takes one kind.
define amdgpu_ps void @ps(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %primitive,
                          <2 x float> %sample, <2 x float> %center) {
  %i = extractelement <2 x float> %center, i32 0
  %j = extractelement <2 x float> %center, i32 1
  %half = call float @llvm.amdgcn.interp.p1(float %i, i32 1, i32 0, i32 %primitive) ; before GFX11
  %u = call float @llvm.amdgcn.interp.p2(float %half, float %j, i32 1, i32 0, i32 %primitive) ; before GFX11
  %p = call float @llvm.amdgcn.lds.param.load(i32 1, i32 0, i32 %primitive) ; from GFX11
  %half = call float @llvm.amdgcn.interp.inreg.p10(float %p, float %i, float %p) ; from GFX11
  %u = call float @llvm.amdgcn.interp.inreg.p2(float %p, float %j, float %half) ; from GFX11
  %stays = fcmp one float %i, 0.25
  call void @llvm.amdgcn.wqm.demote(i1 %stays)
  %texel = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %u, float %j, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %red = extractelement <4 x float> %texel, i32 0
  %alpha = extractelement <4 x float> %texel, i32 3
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %red, float %u, float 1.0, float %alpha, i1 true, i1 true)
  ret void
}
