; The counter is uniform inside the loop, but each lane takes out the value of its own last trip.
; group-size: 6
; arg: zeros 24
; arg: words 3 1 4 1 5 9
; expect 0 at 0: 30 10 40 10 50 90
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %trips) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %trips, i32 %lane
  %limit = load i32, ptr addrspace(1) %from
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %count, 1
  %again = icmp ult i32 %next, %limit
  br i1 %again, label %loop, label %done
done:
  %result = mul i32 %next, 10
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %result, ptr addrspace(1) %to
  ret void
}
