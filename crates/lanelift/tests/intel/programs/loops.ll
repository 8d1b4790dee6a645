; Phis that swap, and uniform and 64-bit values that leave a loop at each lane's own time.
declare i64 @_Z13get_global_idj(i32)

define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
entry:
  %id = call i64 @_Z13get_global_idj(i32 0)
  %to = getelementptr [16 x i32], ptr addrspace(1) %out, i64 %id
  %from = getelementptr [16 x i32], ptr addrspace(1) %in, i64 %id
  %x = load i32, ptr addrspace(1) %from
  %start = load i64, ptr addrspace(1) %from
  %limit = and i32 %x, 15
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %latch ]
  %a = phi i64 [ %start, %entry ], [ %b, %latch ]
  %b = phi i64 [ 4294967295, %entry ], [ %sum, %latch ]
  %flag = phi i1 [ false, %entry ], [ %flipped, %latch ]
  %wide = zext i32 %count to i64
  %amount = mul i64 %wide, 4
  %turned = call i64 @llvm.fshl.i64(i64 %a, i64 %b, i64 %amount)
  %sum = add i64 %turned, %b
  %is_small = icmp ult i64 %sum, 1152921504606846976
  br i1 %is_small, label %done, label %latch
latch:
  %next = add i32 %count, 1
  %flipped = xor i1 %flag, true
  %again = icmp ult i32 %count, %limit
  br i1 %again, label %loop, label %done
done:
  %last = phi i64 [ %a, %loop ], [ %sum, %latch ]
  %signed = select i1 %flag, i64 %last, i64 %b
  store i64 %signed, ptr addrspace(1) %to
  %third = getelementptr i32, ptr addrspace(1) %to, i32 2
  store i32 %count, ptr addrspace(1) %third
  ret void
}
