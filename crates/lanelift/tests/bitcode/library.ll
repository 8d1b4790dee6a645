; A device library. After a change: llvm-as-22 library.ll
target triple = "amdgcn-amd-amdhsa"

@__oclc_ISA_version = external addrspace(4) constant i32
@__oclc_wavefrontsize64 = external addrspace(4) constant i8
@table = internal addrspace(4) constant [2 x i32] [i32 100000, i32 200000]

define linkonce_odr i32 @describe(i32 %index) {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %base = load i32, ptr addrspace(4) %at
  %target = call i32 @target()
  %sum = add i32 %base, %target
  ret i32 %sum
}

define i32 @target() {
  %version = load i32, ptr addrspace(4) @__oclc_ISA_version
  %is_wide = load i8, ptr addrspace(4) @__oclc_wavefrontsize64
  %flag = zext i8 %is_wide to i32
  %sum = add i32 %version, %flag
  ret i32 %sum
}

define i32 @broken() {
  %value = call i32 @missing()
  ret i32 %value
}

declare i32 @missing()
