//! Scans over a thread's lanes.

use ir::{AtomicOp, Builder, Flags, IntCmp, IntelOp, Op, Type, Value};

/// Hillis and Steele's scan. It reads only earlier lanes, so a workgroup's last thread may be short.
pub fn scan(builder: &mut Builder<'_>, value: Value, op: AtomicOp, width: u32) -> Value {
    let op = match op {
        AtomicOp::SMin => Op::SMin,
        AtomicOp::SMax => Op::SMax,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::UMax => Op::UMax,
        AtomicOp::FAdd => Op::FAdd,
        AtomicOp::FMin => Op::FMin,
        AtomicOp::FMax => Op::FMax,
        _ => Op::Add,
    };
    let (ty, lane) =
        (builder.func[value].ty, builder.emit(Op::Intel(IntelOp::Lane), Type::I32, &[]));
    (0..width.ilog2()).fold(builder.func.args(value)[0], |total, step| {
        let from = builder.emit_immediate(Op::Sub, Type::I32, lane, 1 << step, Flags::empty());
        let earlier = builder.shuffle(total, from);
        let both = builder.emit(op, ty, &[earlier, total]);
        let exists = builder.emit_immediate(
            Op::ICmp(IntCmp::Uge),
            Type::I1,
            lane,
            1 << step,
            Flags::empty(),
        );
        builder.emit(Op::Select, ty, &[exists, both, total])
    })
}
