; One of everything that the bitcode reader decodes. After a change: llvm-as-22 whole.ll
target triple = "amdgcn-amd-amdhsa"

%pair = type { i32, [2 x half] }

@table = internal addrspace(4) constant [4 x i16] [i16 1, i16 -2, i16 3, i16 400]
@text = private addrspace(4) constant [4 x i8] c"abc\00"
@pairs = addrspace(1) global [2 x %pair] [%pair { i32 7, [2 x half] [half 1.0, half 2.0] }, %pair zeroinitializer], align 16
@second = addrspace(1) global ptr addrspace(1) getelementptr inbounds (%pair, ptr addrspace(1) @pairs, i64 1)
@0 = internal addrspace(3) global [64 x i32] poison
@other = alias void (ptr addrspace(1), i32), ptr @whole

define internal { i32, float } @split(ptr addrspace(5) byval(%pair) align 4 %p, i128 signext %wide) {
  %n = load i32, ptr addrspace(5) %p
  %m = mul nuw i128 %wide, 18446744073709551629
  %h = lshr i128 %m, 64
  %t = trunc nuw i128 %h to i32
  %sum = add nsw i32 %n, %t
  %r = insertvalue { i32, float } { i32 poison, float -2.5 }, i32 %sum, 0
  ret { i32, float } %r
}

define amdgpu_kernel void @whole(ptr addrspace(1) noalias align 16 %out, i32 %count) #0 !dbg !5 !reqd_work_group_size !1 {
entry:
  %slot = alloca %pair, align 8, addrspace(5)
  %lane = call range(i32 0, 64) i32 @llvm.amdgcn.workitem.id.x(), !dbg !7
  call void @llvm.memcpy.p5.p1.i64(ptr addrspace(5) align 8 %slot, ptr addrspace(1) align 16 @pairs, i64 8, i1 false), !dbg !7
  br label %loop

done:
  %vector = insertelement <4 x i32> splat (i32 3), i32 %next, i64 1, !dbg !8
  %mixed = shufflevector <4 x i32> %vector, <4 x i32> <i32 1, i32 2, i32 3, i32 4>, <2 x i32> <i32 1, i32 7>
  %first = extractelement <2 x i32> %mixed, i32 0
  %wide = zext nneg i32 %lane to i128
  %both = call { i32, float } @split(ptr addrspace(5) byval(%pair) align 4 %slot, i128 signext %wide), !dbg !7
  %whole = extractvalue { i32, float } %both, 0
  %real = extractvalue { i32, float } %both, 1
  %negative = fneg nnan float %real
  %half = fdiv arcp float %negative, 5.000000e-01, !fpmath !2
  %is = fcmp fast ogt float %half, 0.0
  %chosen = select i1 %is, i32 %whole, i32 0
  %frozen = freeze i32 %chosen
  %mine = getelementptr inbounds nuw [64 x i32], ptr addrspace(3) @0, i32 0, i32 %lane
  store atomic i32 %frozen, ptr addrspace(3) %mine syncscope("workgroup") monotonic, align 4
  %old = atomicrmw add ptr addrspace(3) %mine, i32 %first syncscope("workgroup-one-as") acq_rel
  %swap = cmpxchg weak volatile ptr addrspace(3) %mine, i32 -1, i32 0 syncscope("agent") seq_cst acquire
  fence syncscope("workgroup") release
  %now = extractvalue { i32, i1 } %swap, 0
  %low = and i32 %lane, 3
  switch i32 %low, label %store [ i32 0, label %letter
                                  i32 3, label %letter ]

loop:
  %i = phi i32 [ 0, %entry ], [ %step, %loop ]
  %total = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr [4 x i16], ptr addrspace(4) @table, i32 0, i32 %i
  %short = load i16, ptr addrspace(4) %at, !invariant.load !{}
  %term = sext i16 %short to i32
  %next = add i32 %total, %term
  %step = add nuw i32 %i, 1
  %more = icmp samesign ult i32 %step, %count
  br i1 %more, label %loop, label %done, !llvm.loop !3

letter:
  %place = getelementptr i8, ptr addrspace(4) @text, i32 %low
  %byte = load i8, ptr addrspace(4) %place
  %code = zext i8 %byte to i32
  br label %store

store:
  %extra = phi i32 [ 1000, %done ], [ %code, %letter ]
  %result = add i32 %now, %extra
  %to = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %result, ptr addrspace(1) %to, !nontemporal !{i32 1}
  ret void
}

attributes #0 = { nounwind "denormal-fp-math-f32"="preserve-sign" "amdgpu-no-heap-ptr" }

!llvm.dbg.cu = !{!9}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 4, i32 1, i32 1}
!2 = !{float 2.5}
!3 = distinct !{!3, !4}
!4 = !{!"llvm.loop.unroll.disable"}
!5 = distinct !DISubprogram(name: "whole", file: !10, line: 3, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !9)
!6 = distinct !DISubprogram(name: "inner", file: !DIFile(filename: "inner.h", directory: "."), line: 1, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !9)
!7 = !DILocation(line: 4, column: 2, scope: !5)
!8 = !DILocation(line: 2, column: 9, scope: !6, inlinedAt: !7)
!9 = distinct !DICompileUnit(language: DW_LANG_C, file: !10, emissionKind: LineTablesOnly)
!10 = !DIFile(filename: "whole.c", directory: ".")
