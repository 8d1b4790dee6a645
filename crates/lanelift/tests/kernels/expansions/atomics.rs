use sim::{Arg, Array, Element, Launch};

use super::{Float, mask, signed};
use crate::{NVIDIA_TARGETS, TARGETS, run};

const LANES: u64 = 96;

/// Each lane updates one of eight bytes' worth of cells, with an operation in which order does not
/// matter. Lane 0 then stores the cells.
fn check(
    op: &str,
    ty: &str,
    bits: u32,
    operand: impl Fn(u64) -> u64,
    update: impl Fn(u64, u64) -> u64,
) {
    const START: u64 = 0x3c00_4000_3c00_4000;
    let cells = u64::from(64 / bits);
    let after = |lanes: &mut dyn Iterator<Item = u64>| {
        lanes.fold(START, |all, lane| {
            let shift = lane % cells * u64::from(bits);
            let old = all >> shift & mask(bits);
            all ^ (old ^ update(old, operand(lane)) & mask(bits)) << shift
        })
    };
    let places = [
        ("ptr addrspace(1)", "getelementptr i64, ptr addrspace(1) %out, i32 1"),
        ("ptr addrspace(3)", "getelementptr i64, ptr addrspace(3) @shared, i32 0"),
        ("ptr addrspace(5)", "alloca i64, addrspace(5)"),
        ("ptr", "select i1 %never, ptr %flat.shared, ptr %flat.private"),
    ];
    for (index, (pointer, place)) in places.into_iter().enumerate() {
        let text = format!(
            "@shared = addrspace(3) global i64 poison
             define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {{
               %lane = call i32 @llvm.amdgcn.workitem.id.x()
               %at = getelementptr i64, ptr addrspace(1) %in, i32 %lane
               %operand = load {ty}, ptr addrspace(1) %at
               %private = alloca i64, addrspace(5)
               %flat.private = addrspacecast ptr addrspace(5) %private to ptr
               %flat.shared = addrspacecast ptr addrspace(3) @shared to ptr
               %never = icmp eq ptr addrspace(1) %in, %out
               %cells = {place}
               store i64 {START}, {pointer} %cells
               {BARRIER}
               %which = urem i32 %lane, {cells}
               %cell = getelementptr {ty}, {pointer} %cells, i32 %which
               %old = atomicrmw {op} {pointer} %cell, {ty} %operand monotonic
               {BARRIER}
               %leads = icmp eq i32 %lane, 0
               br i1 %leads, label %report, label %end
             report:
               %all = load i64, {pointer} %cells
               store i64 %all, ptr addrspace(1) %out
               br label %end
             end:
               ret void
             }}"
        );
        let expected = after(&mut (0..if index < 2 { LANES } else { 1 }));
        let buffers =
            [vec![0; 16], (0..LANES).flat_map(|lane| operand(lane).to_le_bytes()).collect()];
        let args = buffers.map(|bytes| Arg::Buffer(Array::flat(Element::U64, bytes)));
        let launch = Launch::new("k", [1; 3], [LANES as u32, 1, 1], args.into());
        // NVIDIA's atomic instructions do not reach private memory through a flat pointer.
        for target in TARGETS.iter().chain(NVIDIA_TARGETS.iter().filter(|_| pointer != "ptr")) {
            let got = run(&text, target, &launch).buffers[&0].array.bits().next();
            assert_eq!(got, Some(expected), "{op} {ty} at {pointer} on {target:?}");
        }
    }
}

const BARRIER: &str = r#"fence syncscope("workgroup") release
    call void @llvm.amdgcn.s.barrier()
    fence syncscope("workgroup") acquire"#;

#[test]
fn integer_updates_lose_nothing() {
    for bits in [8, 16, 32, 64] {
        let ty = &format!("i{bits}");
        let varied = |lane: u64| (lane + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) & mask(bits);
        check("add", ty, bits, varied, u64::wrapping_add);
        check("xor", ty, bits, varied, |old, operand| old ^ operand);
        check("min", ty, bits, varied, |old, operand| {
            signed(old, bits).min(signed(operand, bits)) as u64
        });
        check("nand", ty, bits, |_| 0x35, |old, operand| !(old & operand));
        check("uinc_wrap", ty, bits, |_| 6, |old, limit| if old >= limit { 0 } else { old + 1 });
        check(
            "udec_wrap",
            ty,
            bits,
            |_| 6,
            |old, limit| if old == 0 || old > limit { limit } else { old - 1 },
        );
        check(
            "usub_cond",
            ty,
            bits,
            |_| 200,
            |old, operand| old.checked_sub(operand).unwrap_or(old),
        );
    }
}

#[test]
fn float_updates_lose_nothing() {
    for ty in Float::ALL {
        let apply = |function: fn(f64, f64) -> f64| {
            move |old, operand| ty.encode(function(ty.decode(old), ty.decode(operand)))
        };
        check(
            "fadd",
            ty.name(),
            ty.bits(),
            |_| ty.encode(0.3),
            apply(|old, operand| old + operand),
        );
        check("fmax", ty.name(), ty.bits(), |lane| ty.encode(lane as f64), apply(f64::max));
        check(
            "fminimum",
            ty.name(),
            ty.bits(),
            |lane| ty.encode(-1.0 - lane as f64),
            apply(f64::min),
        );
    }
}
