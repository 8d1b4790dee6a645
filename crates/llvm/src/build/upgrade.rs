//! Turns calls of retired intrinsics, and of those that only restate an instruction, into that
//! instruction, as a reader meets them.

use crate::module::stems;
use crate::{
    Access, AtomicOp, BinaryOp, CastOp, Flags, Inst, Intrinsic, Module, Op, Ordering, SyncScope,
    Type, check,
};

/// Rewrites a call of the intrinsic `llvm.<name>`. `types` are those of its result and operands, and
/// lose what the call loses. Gives `None` if they do not fit.
pub fn upgrade(module: &Module, name: &str, inst: &mut Inst, types: &mut Vec<Type>) -> Option<()> {
    if let Some(operation) = name.strip_prefix("experimental.constrained.") {
        // Nothing here can change the rounding mode or see an exception, so the plain operation does the same.
        types.retain(|&ty| ty != Type::METADATA);
        let operands = module.operands(inst.operands).get(..types.len() - 1)?;
        operands.iter().all(|operand| operand.kind() != crate::ValueKind::Metadata).then_some(())?;
        inst.operands.len = operands.len() as u32;
        inst.op = constrained(operation, inst.op)?;
    } else if name.starts_with("amdgcn.addrspacecast.nonnull") {
        inst.op = Op::Cast(CastOp::AddrSpaceCast);
    } else if name == "amdgcn.fdiv.fast" {
        inst.op = Op::Binary(BinaryOp::FDiv);
        inst.flags |= Flags::ULP_1 | Flags::ULP_2 | Flags::ULP_2_5;
    } else {
        return atomic(module, name, inst, types);
    }
    let fits = match (inst.op, &types[..]) {
        (Op::Cast(op), &[to, from]) => check::is_valid_cast(&module.types, op, from, to),
        (Op::Binary(_), _) => check::signature(&module.types, b"F:00", types).is_some(),
        (op, _) => matches!(op, Op::Intrinsic(..)),
    };
    fits.then_some(())
}

fn constrained(operation: &str, call: Op) -> Option<Op> {
    Some(match stems(operation).last()? {
        "fadd" => Op::Binary(BinaryOp::FAdd),
        "fsub" => Op::Binary(BinaryOp::FSub),
        "fmul" => Op::Binary(BinaryOp::FMul),
        "fdiv" => Op::Binary(BinaryOp::FDiv),
        "frem" => Op::Binary(BinaryOp::FRem),
        "fpext" => Op::Cast(CastOp::FpExt),
        "fptrunc" => Op::Cast(CastOp::FpTrunc),
        "fptosi" => Op::Cast(CastOp::FpToSi),
        "fptoui" => Op::Cast(CastOp::FpToUi),
        "sitofp" => Op::Cast(CastOp::SiToFp),
        "uitofp" => Op::Cast(CastOp::UiToFp),
        stem => match (Intrinsic::from_name(stem), call) {
            (Intrinsic::Upgraded, _) => return None,
            (intrinsic, Op::Intrinsic(_, name)) => Op::Intrinsic(intrinsic, name),
            _ => return None,
        },
    })
}

/// These take a pointer and a value, and some then an ordering, a scope and whether they are volatile.
fn atomic(module: &Module, name: &str, inst: &mut Inst, types: &[Type]) -> Option<()> {
    let op = name.split('.').find_map(|word| match word {
        "inc" => Some(AtomicOp::UIncWrap),
        "dec" => Some(AtomicOp::UDecWrap),
        "csub" => Some(AtomicOp::USubSat),
        "fadd" => Some(AtomicOp::FAdd),
        "fmin" => Some(AtomicOp::FMin),
        "fmax" => Some(AtomicOp::FMax),
        _ => None,
    })?;
    let is_float = matches!(op, AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax);
    check::signature(&module.types, if is_float { b"F:P0?i?i?b" } else { b"N:P0?i?i?b" }, types)?;
    let bits = Some(module.types.bits(inst.ty)).filter(|bits| matches!(bits, 32 | 64))?;
    let immediate = |index: usize| {
        module.operands(inst.operands).get(index).map_or(Some(2), |&it| module.literal(it))
    };
    let ordering = match immediate(2)? {
        2 => Ordering::Monotonic,
        4 => Ordering::Acquire,
        5 => Ordering::Release,
        6 => Ordering::AcqRel,
        _ => Ordering::SeqCst,
    };
    inst.flags = if immediate(4)? == 1 { Flags::VOLATILE } else { Flags::empty() };
    // They stood for the hardware's instruction, with all its limits.
    inst.flags |= Flags::NO_FINE_GRAINED_MEMORY | Flags::IGNORE_DENORMAL_MODE | Flags::NOT_PRIVATE;
    inst.op = Op::AtomicRmw(
        op,
        Access { align_log2: (bits / 8).ilog2() as u8, ordering, scope: SyncScope::Agent },
    );
    inst.operands.len = 2;
    Some(())
}
