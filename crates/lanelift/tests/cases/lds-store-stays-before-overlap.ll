; Two LDS stores from one address could be one instruction, but a byte between them changes the first.
; group-size: 4
; arg: zeros 16
; arg: bits32 0
; expect 0 at 0: 0x500 0x501 0x502 0x503
target triple = "amdgcn-amd-amdhsa"
@lds = internal addrspace(3) global [4 x [16 x i32]] poison, align 16
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %zero) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %row = getelementptr [16 x i32], ptr addrspace(3) @lds, i32 %lane
  store i32 %lane, ptr addrspace(3) %row
  %byte = getelementptr i8, ptr addrspace(3) %row, i32 1
  store i8 5, ptr addrspace(3) %byte
  %later = getelementptr i32, ptr addrspace(3) %row, i32 8
  store i32 9, ptr addrspace(3) %later
  %same = getelementptr i32, ptr addrspace(3) %row, i32 %zero
  %seen = load i32, ptr addrspace(3) %same
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %seen, ptr addrspace(1) %place
  ret void
}
