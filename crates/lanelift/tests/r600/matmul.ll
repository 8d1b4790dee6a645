; C = A B, for square matrices whose side is a multiple of 8, in tiles that pass through LDS.
target triple = "r600--"

@a_tile = internal addrspace(3) global [8 x [8 x float]] poison
@b_tile = internal addrspace(3) global [8 x [8 x float]] poison

define internal void @synchronize() alwaysinline {
  fence syncscope("workgroup") release
  call void @llvm.r600.group.barrier()
  fence syncscope("workgroup") acquire
  ret void
}

define internal ptr addrspace(1) @element(ptr addrspace(1) %matrix, i32 %side, i32 %row, i32 %column) alwaysinline {
  %start = mul i32 %row, %side
  %index = add i32 %start, %column
  %place = getelementptr float, ptr addrspace(1) %matrix, i32 %index
  ret ptr addrspace(1) %place
}

define amdgpu_kernel void @matmul(ptr addrspace(1) %c, ptr addrspace(1) %a, ptr addrspace(1) %b) {
entry:
  %side = call i32 @llvm.r600.read.global.size.x()
  %x = call i32 @llvm.r600.read.tidig.x()
  %y = call i32 @llvm.r600.read.tidig.y()
  %group_x = call i32 @llvm.r600.read.tgid.x()
  %group_y = call i32 @llvm.r600.read.tgid.y()
  %left = shl i32 %group_x, 3
  %top = shl i32 %group_y, 3
  %column = add i32 %left, %x
  %row = add i32 %top, %y
  %a_own = getelementptr [8 x float], ptr addrspace(3) @a_tile, i32 %y, i32 %x
  %b_own = getelementptr [8 x float], ptr addrspace(3) @b_tile, i32 %y, i32 %x
  br label %tile

tile:
  %start = phi i32 [ 0, %entry ], [ %next_start, %tile_end ]
  %before = phi float [ 0.0, %entry ], [ %total, %tile_end ]
  %a_column = add i32 %start, %x
  %b_row = add i32 %start, %y
  %a_from = call ptr addrspace(1) @element(ptr addrspace(1) %a, i32 %side, i32 %row, i32 %a_column)
  %b_from = call ptr addrspace(1) @element(ptr addrspace(1) %b, i32 %side, i32 %b_row, i32 %column)
  %a_value = load float, ptr addrspace(1) %a_from
  %b_value = load float, ptr addrspace(1) %b_from
  store float %a_value, ptr addrspace(3) %a_own
  store float %b_value, ptr addrspace(3) %b_own
  call void @synchronize()
  br label %step

step:
  %k = phi i32 [ 0, %tile ], [ %next_k, %step ]
  %sum = phi float [ %before, %tile ], [ %total, %step ]
  %a_place = getelementptr [8 x float], ptr addrspace(3) @a_tile, i32 %y, i32 %k
  %b_place = getelementptr [8 x float], ptr addrspace(3) @b_tile, i32 %k, i32 %x
  %a_factor = load float, ptr addrspace(3) %a_place
  %b_factor = load float, ptr addrspace(3) %b_place
  %total = call float @llvm.fmuladd.f32(float %a_factor, float %b_factor, float %sum)
  %next_k = add i32 %k, 1
  %more_steps = icmp ult i32 %next_k, 8
  br i1 %more_steps, label %step, label %tile_end

tile_end:
  call void @synchronize()
  %next_start = add i32 %start, 8
  %more_tiles = icmp ult i32 %next_start, %side
  br i1 %more_tiles, label %tile, label %done

done:
  %result = call ptr addrspace(1) @element(ptr addrspace(1) %c, i32 %side, i32 %row, i32 %column)
  store float %total, ptr addrspace(1) %result
  ret void
}
