; Lanes call different functions, with more arguments and results than the registers for them hold.
@table = internal addrspace(1) global [2 x ptr] [ptr @mix, ptr @turn]
declare i64 @_Z13get_global_idj(i32)

define internal spir_func <16 x i32> @mix(<32 x i32> %v, i64 %w, i1 %b) {
  %low = shufflevector <32 x i32> %v, <32 x i32> poison, <16 x i32> <i32 31, i32 1, i32 29, i32 3, i32 27, i32 5, i32 25, i32 7, i32 23, i32 9, i32 21, i32 11, i32 19, i32 13, i32 17, i32 15>
  %high = lshr i64 %w, 29
  %some = trunc i64 %high to i32
  %chosen = select i1 %b, i32 %some, i32 7
  %all = insertelement <16 x i32> %low, i32 %chosen, i32 14
  ret <16 x i32> %all
}

define internal spir_func <16 x i32> @turn(<32 x i32> %v, i64 %w, i1 %b) noinline {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %sum = add i64 %w, %id
  %mixed = call spir_func <16 x i32> @mix(<32 x i32> %v, i64 %sum, i1 true)
  %turned = xor <16 x i32> %mixed, splat (i32 255)
  ret <16 x i32> %turned
}

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %id = call i64 @_Z13get_global_idj(i32 0)
  %to = getelementptr [16 x i32], ptr addrspace(1) %out, i64 %id
  %from = getelementptr [16 x i32], ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %v = load <16 x i32>, ptr addrspace(1) %from, align 4
  %twice = add <16 x i32> %v, %v
  %both = shufflevector <16 x i32> %v, <16 x i32> %twice, <32 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %w = load i64, ptr addrspace(1) %from
  %b = icmp slt i32 %x, 0
  %odd = and i32 %x, 1
  %entry = getelementptr ptr, ptr addrspace(1) @table, i32 %odd
  %callee = load ptr, ptr addrspace(1) %entry
  %result = call spir_func <16 x i32> %callee(<32 x i32> %both, i64 %w, i1 %b)
  store <16 x i32> %result, ptr addrspace(1) %to, align 4
  ret void
}
