; An array of a size known at run time, and an `alloca` in a loop whose earlier memory stays in use.
; expect: 77 321
define ptx_kernel void @k(ptr %out, i32 %one) {
entry:
  %saved = call ptr @llvm.stacksave.p0()
  %count = add i32 %one, 3
  %array = alloca i32, i32 %count, align 16
  %at = getelementptr i32, ptr %array, i32 3
  store volatile i32 77, ptr %at
  %r0 = load volatile i32, ptr %at
  store i32 %r0, ptr %out
  call void @llvm.stackrestore.p0(ptr %saved)
  br label %push
push:
  %digit = phi i32 [ %one, %entry ], [ %next, %push ]
  %below = phi ptr [ null, %entry ], [ %node, %push ]
  %node = alloca { ptr, i32 }
  %linked = insertvalue { ptr, i32 } poison, ptr %below, 0
  %fields = insertvalue { ptr, i32 } %linked, i32 %digit, 1
  store { ptr, i32 } %fields, ptr %node
  %next = add i32 %digit, 1
  %more = icmp ult i32 %next, %count
  br i1 %more, label %push, label %pop
pop:
  %top = phi ptr [ %node, %push ], [ %link, %pop ]
  %number = phi i32 [ 0, %push ], [ %longer, %pop ]
  %read = load { ptr, i32 }, ptr %top
  %link = extractvalue { ptr, i32 } %read, 0
  %own = extractvalue { ptr, i32 } %read, 1
  %shifted = mul i32 %number, 10
  %longer = add i32 %shifted, %own
  %ends = icmp eq ptr %link, null
  br i1 %ends, label %done, label %pop
done:
  %second = getelementptr i32, ptr %out, i32 1
  store i32 %longer, ptr %second
  ret void
}
