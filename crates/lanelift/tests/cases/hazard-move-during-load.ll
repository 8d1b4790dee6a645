; The move that cures a hazard before a call touches v0, while a load into it is under way.
; groups: 1
; group-size: 128
; arg: zeros 86528
; arg: zeros 8192
; arg: zeros 2048
; arg: zeros 288
; arg: random 8192 i32 30169
; arg: random 8192 f16 22175
; arg: random 8192 bf16 21860
; arg: random 8192 f32 22479
; arg: random 8192 f64 9043
; arg: bits32 0x3755ff7b
; arg: bits32 0x200000
; arg: bits32 0x8facefa2
target triple = "amdgcn-amd-amdhsa"
define internal { i1, i32 } @helper0.even(i32 %depth, ptr addrspace(5) byval({ i8, i32 }) align 4 %state, ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 %id, i32 %group, i1 %arg0, i8 %arg1) {
entry:
  br i1 1, label %bottom, label %deeper
bottom:
  ret { i1, i32 } zeroinitializer
deeper:
  %inner = call { i1, i32 } @helper0.odd(i32 0, ptr addrspace(5) byval({ i8, i32 }) align 4 %state, ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 %id, i32 %group, i1 %arg0, i8 %arg1)
  ret { i1, i32 } zeroinitializer
}
define internal { i1, i32 } @helper0.odd(i32 %depth, ptr addrspace(5) byval({ i8, i32 }) align 4 %state, ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 %id, i32 %group, i1 %arg0, i8 %arg1) {
entry:
  %inner = call { i1, i32 } @helper0.even(i32 0, ptr addrspace(5) byval({ i8, i32 }) align 4 %state, ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 %id, i32 %group, i1 %arg0, i8 %arg1)
  ret { i1, i32 } zeroinitializer
}
define internal { <4 x half>, i32 } @helper1(ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 %id, i32 %group, half %arg0, <1 x i8> %arg1, bfloat %arg2, double %arg3) {
b0:
  %v1 = alloca [16 x i32], align 16, addrspace(5)
  %v4 = getelementptr <4 x i32>, ptr addrspace(1) %ints, i64 0
  %v6 = load <4 x i32>, ptr addrspace(1) %v4, align 16
  store <4 x i32> %v6, ptr addrspace(5) %v1, align 16
  br label %b2
b2:
  %p6 = phi i44 [ 0, %b0 ], [ %v123, %b2 ]
  %v123 = add i44 %p6, 4
  %v124 = icmp slt i44 %v123, 0
  br i1 %v124, label %b2, label %b1
b1:
  %v193 = load i32, ptr addrspace(5) %v1, align 4
  %v271 = insertvalue { <4 x half>, i32 } zeroinitializer, i32 %v193, 1
  ret { <4 x half>, i32 } %v271
}
define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %areas, ptr addrspace(1) noalias %exchange, ptr addrspace(1) noalias %counters, ptr addrspace(1) noalias %ints, ptr addrspace(1) noalias %halves, ptr addrspace(1) noalias %bfloats, ptr addrspace(1) noalias %floats, ptr addrspace(1) noalias %doubles, i32 %arg0, i32 %arg1, i32 %arg2) "amdgpu-flat-work-group-size"="1,128" {
b0:
  %v234 = alloca { i8, i32 }, addrspace(5)
  %v236 = call { i1, i32 } @helper0.even(i32 0, ptr addrspace(5) byval({ i8, i32 }) align 4 %v234, ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 0, i32 0, i1 0, i8 0)
  %v284 = call { <4 x half>, i32 } @helper1(ptr addrspace(1) %ints, ptr addrspace(1) %halves, ptr addrspace(1) %bfloats, ptr addrspace(1) %floats, ptr addrspace(1) %doubles, i32 0, i32 0, half 0xHC339, <1 x i8> <i8 -1>, bfloat 0.0, double 0.0)
  %v286 = extractvalue { <4 x half>, i32 } %v284, 1
  %v291 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 36864
  store i32 %v286, ptr addrspace(1) %v291, align 4
  ret void
}
; expect 0 at 9216: 0xf82b6d30 0 0 0 0 0 0 0

