//! Which atomic operations have an instruction, and flat ones that may reach private memory.

use amd_isa::{Feature, Target};
use ir::{Access, AmdOp, AtomicOp, Flags, Function, IntCmp, Op, Scope, Space, Type, Value};

use opt::expand::atomic::{atomically, by_exchanges, unshared};

use super::{Expander, Request};

use Type::{F32, F64, I32, V2BF16, V2F16};

/// Whether one instruction does the operation, for all the memory that its flags leave possible.
/// Over PCIe only sums and exchanges are atomic, and the rest fail silently.
pub fn has_atomic(target: &Target, op: AtomicOp, access: Access, ty: Type, flags: Flags) -> bool {
    let has = |feature| target.has(feature);
    let (shared, flat) = (access.space == Space::Shared, access.space == Space::Flat);
    if access.space == Space::Private || ty.bits() < 32 {
        return false;
    }
    let fine_grained_works = has(Feature::AgentScopeFineGrainedRemoteMemoryAtomics);
    let local = flags.contains(Flags::NOT_REMOTE);
    let reaches = shared
        || flags.contains(Flags::COARSE_GRAINED)
        || (fine_grained_works && (access.scope < Scope::System || local));
    match op {
        AtomicOp::Exchange | AtomicOp::CompareExchange | AtomicOp::Add => true,
        AtomicOp::Sub | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => reaches || local,
        AtomicOp::SMin | AtomicOp::SMax | AtomicOp::UMin | AtomicOp::UMax => reaches || local,
        AtomicOp::IncWrap | AtomicOp::DecWrap => reaches || local,
        AtomicOp::FAdd if shared => match ty {
            F32 => has(Feature::GFX8Insts),
            F64 => target.has(amd_isa::op::DS_ADD_F64),
            _ => has(Feature::AtomicDsPkAdd16Insts),
        },
        AtomicOp::FAdd if reaches => match ty {
            F32 => {
                (flags.contains(Flags::ANY_DENORMALS)
                    || has(Feature::MemoryAtomicFAddF32DenormalSupport))
                    && has(if flat {
                        Feature::FlatAtomicFaddF32Inst
                    } else {
                        Feature::AtomicFaddRtnInsts
                    })
            }
            F64 => has(Feature::FlatBufferGlobalAtomicFaddF64Inst),
            _ if flat => has(Feature::AtomicFlatPkAdd16Insts),
            V2F16 => has(Feature::AtomicBufferGlobalPkAddF16Insts),
            _ => ty == V2BF16 && has(Feature::AtomicGlobalPkAddBF16Inst),
        },
        AtomicOp::FMin | AtomicOp::FMax if reaches => match ty {
            F32 => shared || has(Feature::AtomicFMinFMaxF32GlobalInsts),
            F64 => shared || has(Feature::AtomicFMinFMaxF64GlobalInsts),
            _ => false,
        },
        _ => false,
    }
}

/// Whether the operation needs no expansion.
pub(super) fn is_direct(
    func: &Function,
    target: &Target,
    op: AtomicOp,
    access: Access,
    ty: Type,
    flags: Flags,
) -> bool {
    !may_be_private(func, access, ty, flags)
        && has_atomic(target, op, access, ty, with_mode(func, flags))
}

/// A flat atomic instruction of 64 bits does nothing to private memory. A function may be given
/// some, and a kernel whose stack grows has some beside its slots.
fn may_be_private(func: &Function, access: Access, ty: Type, flags: Flags) -> bool {
    let has_more = func.kernel.is_none() || func.inlining == ir::Inlining::Never;
    access.space == Space::Flat
        && !flags.contains(Flags::NOT_PRIVATE)
        && (has_more && ty.bits() == 64 || func.slots.values().any(|slot| slot.size > 0))
}

/// An intrinsic has no scope, and stands for the instruction with all its limits.
pub(super) fn is_direct_on_buffer(
    func: &Function,
    target: &Target,
    (op, scope): (AtomicOp, Option<Scope>),
    ty: Type,
    flags: Flags,
) -> bool {
    let reaches = |scope| {
        let access = Access { scope, ..Access::plain(Space::Global, 2) };
        has_atomic(target, op, access, ty, with_mode(func, flags))
    };
    crate::select::has_buffer_atomic(target, op, ty) && scope.is_none_or(reaches)
}

pub(super) fn expand_on_buffer(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Op::Amd(AmdOp::BufferAtomic { indexed, op, scope }) = request.op else {
        unreachable!("the rule is for buffer atomics")
    };
    let (args, offset) = (x.builder.func.args(x.original).to_vec(), 4 + usize::from(indexed));
    let (place, data) = args.split_at(offset + 3);
    let request = Request { args: [place[offset], data[0], data[data.len() - 1]], ..request };
    by_exchanges(x, request, op, 0, &|x, ty, operands| {
        let mut args = [place, &operands[1..]].concat();
        args[offset] = operands[0];
        if operands.len() > 1 {
            let exchange = AmdOp::BufferAtomic { indexed, op: AtomicOp::CompareExchange, scope };
            return x.builder.emit_with(Op::Amd(exchange), ty, &args, request.flags);
        }
        // An atomic operation's policy means something else to a load.
        args[offset + 2] = x.word(0);
        let low = x.amd(AmdOp::BufferLoad { indexed, count: 1 }, I32, &args);
        if ty == I32 {
            return low;
        }
        args[offset] = x.immediate(Op::Add, operands[0], 4);
        let high = x.amd(AmdOp::BufferLoad { indexed, count: 1 }, I32, &args);
        x.op(Op::Pack, ty, &[low, high])
    })
}

pub(super) fn with_mode(func: &Function, flags: Flags) -> Flags {
    if func.denormals.flush_f32 { flags | Flags::ANY_DENORMALS } else { flags }
}

pub(super) fn expand(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Op::Atomic(op, access) = request.op else { unreachable!("the rule is for atomics") };
    let [address, ..] = request.args;
    if access.space == Space::Private {
        return unshared(x, request, op, access);
    }
    if !may_be_private(x.builder.func, access, request.ty, request.flags) {
        return atomically(x, request, op, access);
    }
    let [_, high] = x.split(address);
    let aperture = x.amd(AmdOp::PrivateAperture, I32, &[]);
    let is_private = x.compare(IntCmp::Eq, high, aperture);
    let [old] = x.either(is_private, request.ty, |x, is_private| {
        [if is_private {
            unshared(x, request, op, access)
        } else {
            atomically(x, request, op, access)
        }]
    });
    old
}
