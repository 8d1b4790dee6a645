; The spelled-out count of set bits, and a near miss that must stay as it is.
; group-size: 4
; arg: words 0 -1 0x12345678 0x80000001 0 0 0 0
; expect 0 at 0: 0 32 13 2 0 30 13 2

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %lane
  %x = load i32, ptr addrspace(1) %at
  %count = call i32 @count(i32 %x, i32 858993459)
  store i32 %count, ptr addrspace(1) %at
  %other = call i32 @count(i32 %x, i32 858993457)
  %after = getelementptr i32, ptr addrspace(1) %at, i32 4
  store i32 %other, ptr addrspace(1) %after
  ret void
}

define internal i32 @count(i32 %x, i32 %mask) {
  %a = lshr i32 %x, 1
  %odd = and i32 %a, 1431655765
  %pairs = sub i32 %x, %odd
  %low = and i32 %pairs, %mask
  %b = lshr i32 %pairs, 2
  %high = and i32 %b, 858993459
  %nibbles = add i32 %low, %high
  %c = lshr i32 %nibbles, 4
  %sums = add i32 %nibbles, %c
  %bytes = and i32 %sums, 252645135
  %product = mul i32 %bytes, 16843009
  %count = lshr i32 %product, 24
  ret i32 %count
}
