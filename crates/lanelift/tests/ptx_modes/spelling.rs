//! The instructions that the simulator does not run, with the order of their operands.

use crate::{compile, try_compile};

/// A function that makes a call, given as `result name(operands)`. An operand that is only a type
/// becomes a parameter, and `p3` is a pointer into that space.
pub fn caller(call: &str) -> String {
    let (head, operands) = call.strip_suffix(')').unwrap().split_once('(').unwrap();
    let (result, name) = head.rsplit_once(' ').unwrap();
    let (mut params, mut args) = (Vec::new(), Vec::new());
    for operand in operands.split_terminator(", ") {
        if operand.ends_with('>') || !operand.contains(' ') {
            let ty = match operand.strip_prefix('p') {
                Some(space) => format!("ptr addrspace({space})"),
                None => operand.to_owned(),
            };
            params.push(format!("{ty} %p{}", params.len()));
            args.extend(params.last().cloned());
        } else {
            args.push(operand.to_owned());
        }
    }
    let (keep, value) = if result == "void" { ("", "") } else { ("%r = ", "%r") };
    format!(
        "define {result} @f({}) {{\n  {keep}call {result} @llvm.nvvm.{name}({})\n  \
         ret {result} {value}\n}}",
        params.join(", "),
        args.join(", ")
    )
}

/// Checks that a call gives an instruction, in which `a`, `b` and so on are the registers that come
/// from the first, second and later parameters, and `_` is any other.
fn check(target: &str, call: &str, expected: &str) {
    let ptx = compile(&caller(call), target);
    let name = expected.split(' ').next().unwrap();
    let mut origins: Vec<(&str, char)> = Vec::new();
    for line in ptx.lines().map(str::trim) {
        let words: Vec<_> = line.split([' ', ',', ';', '{', '}', '[', ']', '+']).collect();
        let registers = words.iter().copied().filter(|word| word.starts_with('%'));
        let origin_of = |register| origins.iter().find(|it| it.0 == register).map(|it| it.1);
        if words[0] == name {
            let pieces = line.split_inclusive([' ', ',', ';', '{', '}', '[', ']']).map(|piece| {
                let (word, mark) = piece.split_at(piece.len() - 1);
                match word.starts_with('%') {
                    true => format!("{}{mark}", origin_of(word).unwrap_or('_')),
                    false => piece.to_owned(),
                }
            });
            return assert_eq!(pieces.collect::<String>(), format!("{expected};"), "{ptx}");
        }
        let parameter = words.iter().find_map(|word| word.split_once("_param_")?.1.parse().ok());
        let origin = parameter.map(|index: u8| char::from(b'a' + index));
        if let Some(origin) = origin.or_else(|| registers.clone().find_map(origin_of)) {
            origins.extend(registers.map(|register| (register, origin)));
        }
    }
    panic!("no `{name}` in\n{ptx}");
}

#[test]
fn stochastic_rounding_and_the_narrowest_floats() {
    check(
        "sm_100a",
        "<2 x half> ff2f16x2.rs.relu(float, float, i32)",
        "cvt.rs.relu.f16x2.f32 _, a, b, c",
    );
    check(
        "sm_103a",
        "<4 x i8> f32x4.to.e3m2x4.rs.satfinite(<4 x float>, i32)",
        "cvt.rs.satfinite.e3m2x4.f32 _, {a, a, a, a}, b",
    );
    check("sm_120f", "<2 x half> e2m3x2.to.f16x2.rn.relu(i16)", "cvt.rn.relu.f16x2.e2m3x2 _, a");
    check("sm_100f", "i16 ff.to.ue8m0x2.rp(float, float)", "cvt.rp.ue8m0x2.f32 _, a, b");
}

#[test]
fn textures_and_surfaces() {
    check(
        "sm_70",
        "{i32, i32, i32, i32} tex.2d.array.level.v4u32.f32(i64, i64, i32, float, float, float)",
        "tex.level.a2d.v4.u32.f32 {_, _, _, _}, [a, b, {c, d, e, 0f00000000}], f",
    );
    check(
        "sm_70",
        "{float, float, float, float} tex.unified.1d.grad.v4f32.f32(i64, float, float, float)",
        "tex.grad.1d.v4.f32.f32 {_, _, _, _}, [a, {b}], {c}, {d}",
    );
    check(
        "sm_70",
        "{i32, i32, i32, i32} tld4.unified.g.2d.v4s32.f32(i64, float, float)",
        "tld4.g.2d.v4.s32.f32 {_, _, _, _}, [a, {b, c}]",
    );
    check(
        "sm_70",
        "{i16, i16} suld.3d.v2i8.zero(i64, i32, i32, i32)",
        "suld.b.3d.v2.b8.zero {_, _}, [a, {b, c, d, 0}]",
    );
    check(
        "sm_70",
        "void sust.b.1d.array.i64.trap(i64, i32, i32, i64)",
        "sust.b.a1d.b64.trap [a, {b, c}], {d}",
    );
    check("sm_70", "i32 txq.channel.data.type(i64)", "txq.channel_data_type.b32 _, [a]");
}

#[test]
fn warp_matrices_are_aligned_by_version() {
    let call = "{<2 x half>, <2 x half>, <2 x half>, <2 x half>} \
                wmma.m16n16k16.load.c.col.stride.f16.p1(p1, i32)";
    let rest = "col.m16n16k16.global.f16 {_, _, _, _}, [a], b";
    check("sm_70 6.2", call, &format!("wmma.load.c.sync.{rest}"));
    check("sm_70 6.3", call, &format!("wmma.load.c.sync.aligned.{rest}"));
    check(
        "sm_80",
        "{double, double} wmma.m8n8k4.mma.row.col.rz.f64(double, double, double, double)",
        "wmma.mma.sync.aligned.row.col.m8n8k4.rz.f64.f64.f64.f64 {_, _}, {a}, {b}, {c, d}",
    );
    check("sm_90a", "void wgmma.fence.sync.aligned()", "wgmma.fence.sync.aligned");
    check("sm_90a", "void wgmma.commit_group.sync.aligned()", "wgmma.commit_group.sync.aligned");
    check("sm_90a", "void wgmma.wait_group.sync.aligned(i64 2)", "wgmma.wait_group.sync.aligned 2");
}

#[test]
fn sparse_and_scaled_products() {
    check(
        "sm_80",
        "{float, float, float, float} mma.sp.ordered.metadata.m16n8k16.row.col.bf16(\
         i32, i32, i32, i32, float, float, float, float, i32, i32 3)",
        "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 \
         {_, _, _, _}, {a, b}, {c, d}, {e, f, g, h}, i, 3",
    );
    check(
        "sm_120a",
        "{float, float, float, float} \
         mma.block.scale.m16n8k64.row.col.mxf4nvf4.scale.4x.f32.e2m1.e2m1.f32.ue4m3(\
         i32, i32, i32, i32, i32, i32, float, float, float, float, i32, i16, i16, i32, i16, i16)",
        "mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X\
         .f32.e2m1.e2m1.f32.ue4m3 {_, _, _, _}, {a, b, c, d}, {e, f}, {g, h, i, j}, \
         k, {l, m}, n, {o, p}",
    );
}

#[test]
fn tensor_copies_follow_their_flags() {
    let load = "void cp.async.bulk.tensor.g2s.im2col.3d(p7, p3, p0, i32, i32, i32, i16, i16, i64";
    let name = "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes";
    for (flags, modifiers, operands) in [
        ("i1 0, i1 0", "", ""),
        ("i1 1, i1 0, i32 0", ".multicast::cluster", ", h"),
        ("i1 0, i1 1, i32 1", ".L2::cache_hint.cta_group::1", ", i"),
        ("i1 1, i1 1, i32 2", ".multicast::cluster.L2::cache_hint.cta_group::2", ", h, i"),
    ] {
        let expected = format!("{name}{modifiers} [a], [c, {{d, e, f}}], [b], {{g}}{operands}");
        check("sm_100a", &format!("{load}, {flags})"), &expected);
    }
    for operation in ["add", "min", "max", "inc", "dec", "and", "or", "xor"] {
        check(
            "sm_90",
            &format!(
                "void cp.async.bulk.tensor.reduce.{operation}.tile.2d(p3, p0, i32, i32, i64, i1 1)"
            ),
            &format!(
                "cp.reduce.async.bulk.tensor.2d.global.shared::cta.{operation}.tile.bulk_group\
                 .L2::cache_hint [b, {{c, d}}], [a], e"
            ),
        );
    }
}

#[test]
fn tensor_memory_by_group_of_blocks() {
    for group in [1, 2] {
        check(
            "sm_100a",
            &format!("void tcgen05.alloc.shared.cg{group}(p3, i32)"),
            &format!("tcgen05.alloc.cta_group::{group}.sync.aligned.shared::cta.b32 [a], b"),
        );
        check(
            "sm_103f",
            &format!(
                "void tcgen05.mma.sp.tensor.scale_d(\
                 p6, p6, i64, i32, i1, p6, i64 9, i32 1, i32 {group}, i32 2)"
            ),
            &format!(
                "tcgen05.mma.sp.cta_group::{group}.kind::tf32.collector::a::fill \
                 [a], [b], c, [f], d, e, 9"
            ),
        );
    }
    check(
        "sm_110a",
        "<2 x i32> tcgen05.ld.16x32bx2.x2(p6, i64 4, i1 1)",
        "tcgen05.ld.sync.aligned.16x32bx2.x2.pack::16b.b32 {_, _}, [a], 4",
    );
}

#[test]
fn barriers_and_fences_across_a_cluster() {
    check(
        "sm_90",
        "void mbarrier.arrive.drop.scope.cluster.space.cluster(p7, i32)",
        "mbarrier.arrive_drop.release.cluster.shared::cluster.b64 _, [a], b",
    );
    check(
        "sm_90",
        "void fence.proxy.tensormap_generic.acquire.gpu(p0, i32 128)",
        "fence.proxy.tensormap::generic.acquire.gpu [a], 128",
    );
}

#[test]
fn general_intrinsics_that_are_one_instruction() {
    let text = "define float @f(float %x) {
        call i64 @llvm.readcyclecounter()
        call i64 @llvm.readsteadycounter()
        call void @llvm.debugtrap()
        %y = call afn float @llvm.tanh.f32(float %x)
        %z = call float @llvm.nvvm.tanh.approx.f32(float %y)
        ret float %z
    }";
    let ptx = compile(text, "sm_75");
    let counts = ["%clock64;", "%globaltimer;", "brkpt;", "tanh.approx.f32"];
    assert_eq!(counts.map(|word| ptx.matches(word).count()), [1, 1, 1, 2], "{ptx}");
    let error = try_compile(&text.replace("afn ", ""), "sm_75").unwrap_err();
    assert!(error.message.ends_with("is not supported without the `afn` flag"), "{error}");
}

#[test]
fn loose_forms_that_llc_takes() {
    let text = "@wide = internal addrspace(3) global i128 0
        @pointer = external global ptr align 16
        define i32 @f(i8addrspace(3)* %p, i32 %x) {
          store ptr addrspace(3) @wide, ptr @pointer
          %r = call i32 @llvm.smin.s32(i32 %x, i32 7)
          ret i32 %r
        }";
    let ptx = compile(text, "sm_70");
    assert!(ptx.contains("min.s32") && ptx.contains(".b8 wide[16];"), "{ptx}");
}
