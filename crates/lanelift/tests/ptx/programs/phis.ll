; Phis that exchange their values, one that is read after its next value is made, and a list whose
; links are loaded together with their values.
; expect: 2 3 1 4 5 60
@last = internal addrspace(1) global { ptr, i64 } { ptr null, i64 30 }, align 16
@middle = internal addrspace(1) global { ptr, i64 } { ptr addrspacecast (ptr addrspace(1) @last to ptr), i64 20 }, align 16
@head = internal addrspace(1) global { ptr, i64 } { ptr addrspacecast (ptr addrspace(1) @middle to ptr), i64 10 }, align 16

define ptx_kernel void @k(ptr %out, i32 %one) {
entry:
  %count = mul i32 %one, 5
  br label %rotate
rotate:
  %a = phi i32 [ %one, %entry ], [ %b, %rotate ]
  %b = phi i32 [ 2, %entry ], [ %c, %rotate ]
  %c = phi i32 [ 3, %entry ], [ %a, %rotate ]
  %i = phi i32 [ 0, %entry ], [ %next, %rotate ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %rotate, label %walk
walk:
  %node = phi ptr [ addrspacecast (ptr addrspace(1) @head to ptr), %rotate ], [ %link, %walk ]
  %total = phi i32 [ 0, %rotate ], [ %sum, %walk ]
  %both = load <2 x i64>, ptr %node, align 8
  %address = extractelement <2 x i64> %both, i32 0
  %link = inttoptr i64 %address to ptr
  %wide = extractelement <2 x i64> %both, i32 1
  %value = trunc i64 %wide to i32
  %sum = add i32 %total, %value
  %ends = icmp eq ptr %link, null
  br i1 %ends, label %done, label %walk
done:
  %r0 = insertvalue [6 x i32] poison, i32 %a, 0
  %r1 = insertvalue [6 x i32] %r0, i32 %b, 1
  %r2 = insertvalue [6 x i32] %r1, i32 %c, 2
  %r3 = insertvalue [6 x i32] %r2, i32 %i, 3
  %r4 = insertvalue [6 x i32] %r3, i32 %next, 4
  %all = insertvalue [6 x i32] %r4, i32 %sum, 5
  store [6 x i32] %all, ptr %out
  ret void
}
