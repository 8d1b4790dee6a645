; Flushed denormals compare equal. Their least is one of them or zero, never a mix of their bits.
; group-size: 1
; arg: words 1 2 7
; expect 0 at 2: 1

define amdgpu_kernel void @k(ptr addrspace(1) %data) "denormal-fp-math-f32"="preserve-sign" {
  %pair = load <2 x float>, ptr addrspace(1) %data
  %a = extractelement <2 x float> %pair, i32 0
  %b = extractelement <2 x float> %pair, i32 1
  %least = call float @llvm.minimum.f32(float %a, float %b)
  %bits = bitcast float %least to i32
  %is_right = icmp ule i32 %bits, 2
  %word = zext i1 %is_right to i32
  %out = getelementptr i32, ptr addrspace(1) %data, i32 2
  store i32 %word, ptr addrspace(1) %out
  ret void
}
