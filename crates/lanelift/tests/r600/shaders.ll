target triple = "r600--"

; Multiplies the position by the matrix in constant buffer 0. The colour is scaled by the constant
; that the second parameter's first dword picks.
define amdgpu_vs void @vertex(<4 x float> inreg %position, <4 x i32> inreg %choice, <4 x float> inreg %colour) {
  %row0 = load <4 x float>, ptr addrspace(8) null
  %row1 = load <4 x float>, ptr addrspace(8) getelementptr (<4 x float>, ptr addrspace(8) null, i32 1)
  %row2 = load <4 x float>, ptr addrspace(8) getelementptr (<4 x float>, ptr addrspace(8) null, i32 2)
  %x = call float @llvm.r600.dot4(<4 x float> %row0, <4 x float> %position)
  %y = call float @llvm.r600.dot4(<4 x float> %row1, <4 x float> %position)
  %z = call float @llvm.r600.dot4(<4 x float> %row2, <4 x float> %position)
  %with_x = insertelement <4 x float> splat (float 1.0), float %x, i32 0
  %with_y = insertelement <4 x float> %with_x, float %y, i32 1
  %placed = insertelement <4 x float> %with_y, float %z, i32 2
  call void @llvm.r600.store.swizzle(<4 x float> %placed, i32 60, i32 1)
  %bits = extractelement <4 x i32> %choice, i32 0
  %index = lshr i32 %bits, 30
  %place = getelementptr <4 x float>, ptr addrspace(8) null, i32 %index
  %light = load <4 x float>, ptr addrspace(8) %place
  %lit = fmul <4 x float> %colour, %light
  call void @llvm.r600.store.swizzle(<4 x float> %lit, i32 0, i32 2)
  ret void
}

; Discards pixels whose alpha is negative. The others get a texel, doubled until its red is 16.
define amdgpu_ps void @pixel(<4 x float> inreg %coordinates, <4 x float> inreg %colour) {
entry:
  %alpha = extractelement <4 x float> %colour, i32 3
  call void @llvm.r600.kill(float %alpha)
  %texel = call <4 x float> @llvm.r600.tex(<4 x float> %coordinates, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0)
  br label %brighten

brighten:
  %dim = phi <4 x float> [ %texel, %entry ], [ %bright, %brighten ]
  %bright = fadd <4 x float> %dim, %dim
  %red = extractelement <4 x float> %bright, i32 0
  %again = fcmp olt float %red, 16.0
  br i1 %again, label %brighten, label %done

done:
  %shaded = fmul <4 x float> %bright, %colour
  call void @llvm.r600.store.swizzle(<4 x float> %shaded, i32 0, i32 0)
  %face = call <4 x float> @llvm.r600.cube(<4 x float> %colour)
  call void @llvm.r600.store.swizzle(<4 x float> %face, i32 1, i32 0)
  ret void
}
