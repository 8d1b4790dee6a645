//! What the text says reaches the lowered module, however it is spelt.

use ir::{Flags, Op, Space};
use lanelift_llvm::{ConstantKind, GlobalKind, Reader};

use crate::lower;

pub const SAMPLE: &str = include_str!("sample.ll");

fn print(module: &ir::Module) -> String {
    module.functions.values().map(ToString::to_string).collect()
}

fn operations(function: &ir::Function) -> impl Iterator<Item = &ir::Inst> {
    function.blocks.values().flat_map(|block| &block.insts).map(|&value| &function[value])
}

#[test]
fn a_kernel_keeps_its_arguments_and_attributes() {
    let module = lower(SAMPLE).unwrap();
    let names: Vec<_> = module.functions.values().map(|function| &function.name).collect();
    assert_eq!(names, ["sample", "helper"]);
    let function = module.functions.values().next().unwrap();
    let kernel = function.kernel.as_ref().unwrap();
    let layout: Vec<_> =
        kernel.arguments.iter().map(|it| (it.offset, it.size, it.pointer)).collect();
    assert_eq!(layout, [(0, 8, Some(Space::Global)), (8, 1, None), (16, 16, None), (32, 10, None)]);
    assert!(kernel.arguments[0].no_alias && kernel.arguments[0].pointee_align_log2 == 4);
    assert_eq!(kernel.arguments[2].opencl.as_ref().unwrap().type_name, "float3");
    assert_eq!((kernel.max_group_size, kernel.required_group_size), (128, Some([64, 2, 1])));
    assert_eq!(
        (kernel.min_waves, kernel.max_waves, kernel.wave_size),
        (Some(2), Some(4), Some(64))
    );
    assert!(function.denormals.flush_f32 && !function.denormals.flush_others);
    assert!(module.globals.values().any(|global| global.name == "odd name\""));
}

#[test]
fn metadata_becomes_flags_hints_and_lines() {
    let module = lower(SAMPLE).unwrap();
    let function = module.functions.values().next().unwrap();
    let find = |op: Op| operations(function).find(|inst| inst.op == op).unwrap();
    assert!(find(Op::FDiv).flags.contains(Flags::ULP_1 | Flags::ULP_2 | Flags::ULP_2_5));
    assert!(
        operations(function)
            .any(|inst| matches!(inst.op, Op::Fence { shared: true, global: false, .. }))
    );
    assert_eq!(function.blocks.values().filter_map(|block| block.unroll).collect::<Vec<_>>(), [4]);
    let place = |op: Op| {
        let source = module.locations.table[find(op).loc].source;
        (module.locations.files[source.file as usize].name.as_str(), source.line, source.column)
    };
    assert_eq!(
        [place(Op::WorkItemId(0)), place(Op::FAdd)],
        [("sample.c", 8, 3), ("header.h", 20, 0)]
    );
    assert_eq!(module.locations.files[0].directory, "C:\\work");
}

#[test]
fn saving_and_spacing_change_nothing() {
    let clean = print(&lower(SAMPLE).unwrap());
    for variant in [
        SAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{}", SAMPLE.trim_end()),
        SAMPLE.replace("\n  ", "\n"),
        SAMPLE.replace("\n  ", " ; note }\n\t"),
        SAMPLE.replace(", ", " ,  ").replace("$0 ,  $1", "$0, $1"),
        SAMPLE.replace(", ", ",").replace(" = ", "="),
    ] {
        assert_eq!(lower(&variant).map(|module| print(&module)).as_ref(), Ok(&clean), "{variant}");
    }
}

#[test]
fn a_reader_forgets_the_module_before() {
    let (mut reader, mut module) = (Reader::default(), ir::Module::default());
    for text in [
        "define <3 x i9> @a(<2 x half> %x) { ret <3 x i9> zeroinitializer }",
        &SAMPLE[..3000],
        SAMPLE,
        SAMPLE,
    ] {
        let parsed = reader.parse(text.as_bytes(), false).map(drop);
        let reused = parsed.and_then(|()| reader.lower(&mut module)).map(|()| print(&module));
        assert_eq!(reused.ok(), lower(text).ok().map(|module| print(&module)));
    }
}

#[test]
fn hand_written_forms_mean_what_printed_ones_do() {
    let old = "define float @f(float addrspace(1)* %p, i32 (i8*, ...)* %g) {
        %q = getelementptr float, float addrspace(1)* %p, i32 1
        load float, float addrspace(1)* %q
        %r = call float @llvm.exp2.float(float %1)
        ret float %r }";
    let new = "define float @f(ptr addrspace(1) %0, ptr %1) {
        %3 = getelementptr float, ptr addrspace(1) %0, i32 1
        %900 = load float, ptr addrspace(1) %3, align 4
        %901 = call float @llvm.exp2.f32(float %900)
        ret float %901 }";
    assert_eq!(print(&lower(old).unwrap()), print(&lower(new).unwrap()));
}

#[test]
fn retired_and_constrained_intrinsics_are_instructions() {
    let function = |body: &str| {
        let header = "define float @f(ptr addrspace(3) %p, float %x, i32 %i)";
        print(&lower(format!("{header} {{ %r = {body}\n ret float %r }}")).unwrap())
    };
    let modes = r#"metadata !"round.dynamic", metadata !"fpexcept.strict""#;
    for (call, plain) in [
        (
            format!("experimental.constrained.fmul.f32(float %x, float %x, {modes})"),
            "fmul float %x, %x",
        ),
        (
            format!("experimental.constrained.sitofp.f32.i32(i32 %i, {modes})"),
            "sitofp i32 %i to float",
        ),
        (
            format!("experimental.constrained.sqrt.f32(float %x, {modes})"),
            "call float @llvm.sqrt(float %x)",
        ),
        (
            "amdgcn.ds.fadd.f32(ptr addrspace(3) %p, float %x, i32 4, i32 0, i1 true)".to_owned(),
            r#"atomicrmw volatile fadd ptr addrspace(3) %p, float %x syncscope("agent") acquire,
               !amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{},
               !noalias.addrspace !{i32 5, i32 6}"#,
        ),
    ] {
        assert_eq!(function(&format!("call float @llvm.{call}")), function(plain));
    }
}

#[test]
fn literals() {
    for (literal, bits) in [
        ("half 0xH7C01", 0x7c01),
        ("half -6.103515625e-05", 0x8400),
        ("half 0x3E70000000000000", 1),
        ("bfloat 1.5", 0x3fc0),
        ("float 0x36A0000000000000", 1),
        ("float 0xFFF8000020000000", 0xffc0_0001),
        ("float +2.5E+1", 0x41c8_0000),
        ("double 1.0e-320", 2024),
        ("i8 -128", 0x80),
        ("i64 18446744073709551615", u64::MAX),
        ("i16 s0x0C", 0xfffc),
    ] {
        let mut reader = Reader::default();
        let module = reader.parse(format!("@g = global {literal}").as_bytes(), false).unwrap();
        let GlobalKind::Variable(variable) = module.globals[0].kind else { panic!() };
        assert_eq!(
            module[variable.initializer.unwrap()].kind,
            ConstantKind::Bits(bits),
            "{literal}"
        );
    }
}

#[test]
fn moving_packed_elements_emits_nothing() {
    let module = lower(
        "define void @f(ptr addrspace(1) %p) {
          %v = load <8 x half>, ptr addrspace(1) %p
          %a = extractelement <8 x half> %v, i32 2
          %b = shufflevector <8 x half> %v, <8 x half> poison, <4 x i32> <i32 poison, i32 3, i32 6, i32 7>
          %c = insertelement <4 x half> %b, half %a, i32 0
          %d = bitcast <4 x half> %c to <8 x i8>
          store <8 x i8> %d, ptr addrspace(1) %p
          ret void
        }",
    );
    let module = module.unwrap();
    let mut ops = operations(module.functions.values().next().unwrap()).map(|inst| inst.op);
    assert!(ops.all(|op| matches!(op, Op::Load(_) | Op::Result(_) | Op::Store(_) | Op::Return)));
}

#[test]
fn an_exported_alias_makes_a_kernel() {
    let module = lower(
        "@k = alias void (), ptr @body\ndefine internal amdgpu_kernel void @body() { ret void }",
    )
    .unwrap();
    let function = module.functions.values().find(|function| function.name == "k").unwrap();
    assert!(function.kernel.is_some() && function.linkage == ir::Linkage::Exported);
}
