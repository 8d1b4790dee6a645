//! Directives, and the shapes that NVIDIA's assembler is sensitive to.

use lanelift::{CompileOptions, Input};

use crate::{compile, options};

fn assert_has(ptx: &str, expected: &[&str]) {
    for text in expected {
        assert!(ptx.contains(text), "no `{text}` in\n{ptx}");
    }
}

#[test]
fn launch_bounds_come_from_attributes_and_annotations() {
    let text = r#"
        define ptx_kernel void @a() "nvvm.reqntid"="8,4" "nvvm.maxnreg"="40" "nvvm.cluster_dim"="2" { ret void }
        define void @b() { ret void }
        !nvvm.annotations = !{!0, !1}
        !0 = !{ptr @b, !"kernel", i32 1, !"maxntidy", i32 64}
        !1 = !{ptr @b, !"minctasm", i32 3, !"maxclusterrank", i32 4}"#;
    let ptx = compile(text, &options("sm_90"));
    let (a, b) = ptx.split_once(".entry b").expect(&ptx);
    assert_has(
        a,
        &[".reqntid 8, 4, 1", ".maxnreg 40", ".reqnctapercluster 2, 1, 1", ".explicitcluster"],
    );
    assert_has(b, &[".maxntid 1, 64, 1", ".minnctapersm 3", ".maxclusterrank 4"]);
    assert!(!compile(text, &options("sm_89")).contains("cluster"));
}

#[test]
fn linkage_and_prototypes_are_those_of_other_compilers() {
    let text = r#"@there = external addrspace(1) global i32
        @dynamic = external addrspace(3) global [0 x i8], align 16
        @merged = linkonce_odr addrspace(1) global i32 1
        @managed = addrspace(1) global i32 0
        declare { i8, double } @other(i16 signext, half, <3 x float>, ptr byval(i64) align 16)
        define weak void @f(ptr %p) {
          call { i8, double } @other(i16 signext 0, half 0.0, <3 x float> undef, ptr byval(i64) align 16 %p)
          ret void
        }
        define internal void @unused() { ret void }
        !nvvm.annotations = !{!0}
        !0 = !{ptr addrspace(1) @managed, !"managed", i32 1}"#;
    let ptx = compile(text, &options("sm_80"));
    let expected = [
        ".extern .global .align 4 .b8 there[4];",
        ".extern .shared .align 16 .b8 dynamic[];",
        ".weak .global .align 4 .b8 merged[4] = {1};",
        ".visible .global .attribute(.managed) .align 4 .b8 managed[4];",
        ".extern .func (.param .align 8 .b8 $L__result0[16]) other(",
        ".param .b32 other_param_0,",
        ".param .align 2 .b8 other_param_1[2],",
        ".param .align 16 .b8 other_param_2[16],",
        ".param .align 16 .b8 other_param_3[8]",
        ".weak .func f(",
    ];
    assert_has(&ptx, &expected);
    assert!(!ptx.contains("unused"), "{ptx}");
}

#[test]
fn the_module_can_name_its_target_and_layout() {
    let kernel =
        "define ptx_kernel void @k(ptr addrspace(3) %p) \"target-cpu\"=\"sm_75\" { ret void }";
    let ptx = compile(kernel, &CompileOptions::default());
    assert_has(&ptx, &[".version 6.3\n.target sm_75\n", ".param .u64 .ptr .shared"]);
    let short = format!("target datalayout = \"e-p3:32:32-i64:64-n16:32:64\"\n{kernel}");
    assert_has(&compile(&short, &CompileOptions::default()), &[".param .u32 .ptr .shared"]);
}

#[test]
fn inline_assembly_raises_the_version() {
    let cases = [
        ("sm_80", "membar.gl;", "7.0"),
        ("sm_80", "ld.global.L1::evict_last.b32 %r1, [%rd1];", "7.4"),
        ("sm_89", "cvt.rn.satfinite.e4m3x2.f32 %rs1, %r1, %r2;", "8.1"),
        ("sm_90a", "fence.proxy.tensormap::generic.release.gpu;", "8.3"),
    ];
    for (target, asm, version) in cases {
        let text =
            format!("define void @f() {{ call void asm sideeffect \"{asm}\", \"\"()\nret void }}");
        assert_has(&compile(&text, &options(target)), &[&format!(".version {version}\n")]);
    }
}

#[test]
fn line_tables_add_only_lines() {
    let text = r#"define ptx_kernel void @k(ptr %p) !dbg !2 {
          store i32 1, ptr %p, !dbg !3
          ret void
        }
        !llvm.dbg.cu = !{!0}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
        !1 = !DIFile(filename: "a\22\0Ab.cu", directory: "/src")
        !2 = distinct !DISubprogram(name: "k", file: !1, line: 4, unit: !0)
        !3 = !DILocation(line: 5, column: 9, scope: !2)"#;
    let ptx = compile(text, &CompileOptions { debug_info: true, ..options("sm_90") });
    assert_has(&ptx, &[".file 1 \"/src/a%22%0Ab.cu\"\n", ".loc 1 5 9\n\tst.global.b32"]);
    let code =
        ptx.lines().filter(|line| !line.starts_with(".file") && !line.starts_with("\t.loc "));
    assert!(code.eq(compile(text, &options("sm_90")).lines()));
}

#[test]
fn accumulators_are_never_copied_and_back_edges_are_bare() {
    let text = r#"define ptx_kernel void @k(ptr %p, i32 %n) {
        entry:
          %any = icmp sgt i32 %n, 0
          br i1 %any, label %loop, label %done
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %sum = phi float [ 0.0, %entry ], [ %b, %loop ]
          %a = call float asm sideeffect "// first $0", "=f,0"(float %sum)
          %b = call float asm sideeffect "// second $0", "=f,0"(float %a)
          %next = add i32 %i, 1
          %more = icmp ne i32 %i, %n
          br i1 %more, label %loop, label %done
        done:
          %total = phi float [ 0.0, %entry ], [ %b, %loop ]
          %last = call float asm sideeffect "// third $0", "=f,0"(float %total)
          store float %last, ptr %p
          ret void
        }"#;
    let ptx = compile(text, &options("sm_90a"));
    let mut registers =
        ptx.lines().filter(|line| line.contains("//")).map(|line| line.rsplit(' ').next());
    let register = registers.next().flatten().unwrap();
    assert!(registers.all(|other| other == Some(register)), "{ptx}");
    let before_branch = ptx.split_once("bra").unwrap().0;
    assert!(before_branch.contains(&format!("mov.b32 {register}, 0;")), "{ptx}");
    assert!(!ptx.contains("bra.uni"), "{ptx}");
}

#[test]
fn an_accumulator_is_not_copied_in_either_arm_of_a_branch() {
    let text = r#"define float @f(ptr %p, i1 %which) {
          %a = call float asm sideeffect "// $0", "=f"()
          br i1 %which, label %left, label %right
        left:
          %b = call float asm sideeffect "// $0", "=f,0"(float %a)
          br label %done
        right:
          %c = call float asm sideeffect "// $0", "=f,0"(float %a)
          br label %done
        done:
          %r = phi float [ %b, %left ], [ %c, %right ]
          ret float %r
        }"#;
    let ptx = compile(text, &options("sm_90a"));
    assert!(!ptx.contains("mov"), "{ptx}");
}

#[test]
fn info_counts_what_a_kernel_reaches() {
    let text = r#"@used = internal addrspace(3) global [5 x i32] undef
        @unused = addrspace(3) global [9 x i32] undef
        define void @f() noinline {
          store volatile i32 0, ptr addrspace(3) @used
          ret void
        }
        define ptx_kernel void @k(i8 %a, double %b) "nvvm.maxntid"="64" {
          call void @f()
          ret void
        }"#;
    let ptx = compile(text, &options("sm_120f"));
    let info = lanelift::info(Input { name: "k.ptx", bytes: ptx.as_bytes() }, 0).unwrap();
    let expected =
        ["sm_120f, PTX 8.8", "shared     20 bytes", "maxntid    64, 1, 1", "at    8    8 bytes"];
    assert_has(&info.to_string(), &expected);
}
