define amdgpu_kernel void @k() {
  call void @llvm.write_register.i32(metadata !0, i32 0)
  ret void
}
!0 = !{!"exec"}
