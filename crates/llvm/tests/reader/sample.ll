; A module with as many of the forms of the text as fit in a page.
source_filename = "sample"
target triple = "amdgcn-amd-amdhsa"

%pair = type { %half, [2 x i16] }
%half = type <{ i8, float }>
$helper = comdat any

@shared = internal unnamed_addr addrspace(3) global [64 x <2 x half>] undef, align 16
@"odd name\22" = protected addrspace(1) constant %pair { %half <{ i8 1, float 0x3FF8000000000000 }>, [2 x i16] [i16 -1, i16 2] }
@pointer = addrspace(1) global ptr addrspacecast (ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @"odd name\22", i64 6) to ptr)
@text = private addrspace(4) constant [3 x i8] c"a\0A\00", align 1

define linkonce_odr hidden noundef <2 x i64> @helper(i128 %0, ptr addrspace(5) byval(%pair) align 4 %1) #1 comdat {
  %3 = udiv exact i128 %0, 36893488147419103232
  %4 = bitcast i128 %3 to <2 x i64>
  ret <2 x i64> %4
}

define amdgpu_kernel void @sample(ptr addrspace(1) noalias align 16 %out, i8 %count, <3 x float> %scale, ptr addrspace(4) byref(%pair) %table) #0 !dbg !3 !reqd_work_group_size !6 !kernel_arg_type !7 {
entry:
  %slot = alloca %pair, align 4, addrspace(5)
  %id = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #2, !dbg !4
    #dbg_value(i32 %id, !8, !DIExpression(DW_OP_plus_uconst, 1), !4)
  %wide = zext nneg i32 %id to i128
  call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) align 4 %slot, ptr addrspace(4) @text, i64 3, i1 false)
  %both = call fastcc <2 x i64> @helper(i128 %wide, ptr addrspace(5) byval(%pair) %slot)
  %resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %out, i16 0, i64 64, i32 0)
  %fat = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)
  br label %loop

loop:                                             ; preds = %loop, %entry
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %sum = phi fast <2 x half> [ splat (half 0xH3C00), %entry ], [ %added, %loop ]
  %place = getelementptr inbounds nuw [64 x <2 x half>], ptr addrspace(3) @shared, i32 0, i8 %i
  %loaded = load volatile <2 x half>, ptr addrspace(3) %place, align 4, !nontemporal !6
  %swapped = shufflevector <2 x half> %loaded, <2 x half> poison, <2 x i32> <i32 1, i32 0>
  %added = fadd nnan contract <2 x half> %sum, %swapped, !dbg !5
  %next = add nuw i8 %i, 1
  %again = icmp samesign ult i8 %next, %count
  br i1 %again, label %loop, label %"the end", !llvm.loop !9

"the end":
  %element = extractelement <3 x float> %scale, i32 %id
  %ratio = fdiv float 1.000000e+00, %element, !fpmath !{float 2.5}
  %moved = call <2 x half> @llvm.amdgcn.update.dpp.v2f16(<2 x half> poison, <2 x half> %added, i32 273, i32 15, i32 15, i1 true)
  %old = atomicrmw fadd ptr addrspace(1) %out, float %ratio syncscope("agent-one-as") monotonic, align 4
  %swap = cmpxchg weak ptr addrspace(7) %fat, i32 0, i32 %id acq_rel acquire
  %won = extractvalue { i32, i1 } %swap, 1
  %bits = call i32 asm sideeffect "v_mov_b32 $0, $1", "=v,v,~{memory}"(<2 x half> %moved)
  fence syncscope("workgroup") release, !mmra !11
  switch i32 %bits, label %done [
    i32 0, label %store
    i32 1, label %store
  ]

store:
  %chosen = select i1 %won, <2 x i64> %both, <2 x i64> <i64 1, i64 undef>
  store <2 x i64> %chosen, ptr addrspace(7) %fat
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x() #2

attributes #0 = { nounwind memory(argmem: readwrite) "amdgpu-waves-per-eu"="2,4" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "target-features"="+dpp,+wavefrontsize64" }
attributes #1 = { noinline alignstack=4 }
attributes #2 = { nounwind }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!12}

!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, producer: "a, (b", emissionKind: FullDebug)
!1 = !DIFile(filename: "header.h", directory: "/include")
!2 = !DIFile(filename: "sample.c", directory: "C:\\work")
!3 = distinct !DISubprogram(name: "sample", scope: !2, file: !2, line: 7, flags: DIFlagA | DIFlagB, unit: !0)
!4 = !DILocation(line: 8, column: 3, scope: !3)
!5 = !DILocation(line: 20, scope: !13, inlinedAt: !4)
!6 = !{i32 64, i32 2, i32 1}
!7 = !{!"int*", !"char",
       !"float3", !"pair"}
!8 = !DILocalVariable(name: "id", scope: !3)
!9 = distinct !{!9, !4, !10}
!10 = !{!"llvm.loop.unroll.count", i32 4}
!11 = !{!"amdgpu-synchronize-as", !"local"}
!12 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!13 = distinct !DILexicalBlockFile(scope: !3, file: !1, discriminator: 0)
