@scale = addrspace(1) global i32 7, !dbg !30

define internal i32 @twice(i32 %v) !dbg !20 {
    #dbg_value(i32 %v, !21, !DIExpression(), !22)
  %doubled = mul i32 %v, 2, !dbg !22
  %more = xor i32 %doubled, 1, !dbg !22
  ret i32 %more, !dbg !22
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %count) !dbg !5 {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !40
    #dbg_value(i32 %lane, !10, !DIExpression(DW_OP_constu, 5, DW_OP_swap, DW_OP_xderef), !40)
    #dbg_value(i32 %lane, !13, !DIExpression(DW_OP_plus_uconst, 100, DW_OP_stack_value, DW_OP_LLVM_fragment, 0, 32), !40)
    #dbg_value(float 1.5, !13, !DIExpression(DW_OP_LLVM_fragment, 32, 32), !40)
    #dbg_value(i32 poison, !14, !DIExpression(), !40)
  %kept = load volatile i32, ptr addrspace(1) @scale, !dbg !41
  %trips = add i32 %lane, %count, !dbg !41
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 5, %entry ], [ %added, %loop ]
    #dbg_value(i32 %i, !11, !DIExpression(), !42)
    #dbg_value(i32 %sum, !12, !DIExpression(), !42)
  %step = call i32 @twice(i32 %lane), !dbg !42
  %added = add i32 %sum, %step, !dbg !42
    #dbg_value(i32 %added, !12, !DIExpression(), !42)
  %next = add i32 %i, 1, !dbg !43
    #dbg_value(i32 %next, !11, !DIExpression(), !43)
  %again = icmp slt i32 %next, %trips, !dbg !43
  br i1 %again, label %loop, label %done, !dbg !43
done:
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %lane, !dbg !44
  %result = add i32 %added, %next, !dbg !44
  store i32 %result, ptr addrspace(1) %place, !dbg !44
  ret void, !dbg !44
}

!llvm.dbg.cu = !{!0}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug, globals: !{!30})
!1 = !DIFile(filename: "k.c", directory: "")
!2 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!3 = !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)
!4 = !DICompositeType(tag: DW_TAG_structure_type, name: "Pair", size: 64, elements: !{!6, !7})
!5 = distinct !DISubprogram(name: "k", file: !1, line: 4, unit: !0)
!6 = !DIDerivedType(tag: DW_TAG_member, name: "a", baseType: !2, size: 32)
!7 = !DIDerivedType(tag: DW_TAG_member, name: "b", baseType: !3, size: 32, offset: 32)
!10 = !DILocalVariable(name: "lane", scope: !5, file: !1, line: 5, type: !2)
!11 = !DILocalVariable(name: "i", scope: !5, file: !1, line: 6, type: !2)
!12 = !DILocalVariable(name: "sum", scope: !5, file: !1, line: 6, type: !2)
!13 = !DILocalVariable(name: "pair", scope: !5, file: !1, line: 5, type: !4)
!14 = !DILocalVariable(name: "gone", scope: !5, file: !1, line: 5, type: !2)
!20 = distinct !DISubprogram(name: "twice", file: !1, line: 1, unit: !0)
!21 = !DILocalVariable(name: "v", arg: 1, scope: !20, file: !1, line: 1, type: !2)
!22 = !DILocation(line: 2, scope: !20)
!30 = !DIGlobalVariableExpression(var: !31, expr: !DIExpression())
!31 = distinct !DIGlobalVariable(name: "scale", scope: !0, file: !1, line: 3, type: !2)
!40 = !DILocation(line: 5, scope: !5)
!41 = !DILocation(line: 6, scope: !5)
!42 = !DILocation(line: 7, scope: !5)
!43 = !DILocation(line: 8, scope: !5)
!44 = !DILocation(line: 10, scope: !5)
