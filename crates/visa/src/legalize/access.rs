//! Accesses that no message can make, and flat pointers.
//!
//! A flat pointer is a global address, which private memory also has, or else an offset in shared
//! memory under a tag that no address has.

use ir::{
    Access, AtomicOp, Builder, Flags, Function, IntCmp, IntelOp, Op, Ordering, Space, Type, Value,
};
use opt::Replacement;
use opt::expand::{Expander, Request, Rule, Rules, atomic};

use super::Legal;

use Type::{I32, I64};

/// The high dword of a flat pointer into shared memory.
const SHARED_TAG: u64 = 0x4000_0000;

impl Legal {
    pub(super) fn access_rule(
        &self,
        func: &Function,
        op: Op,
        access: Access,
        ty: Type,
        args: &[Value],
    ) -> Option<Rule> {
        let is_generic = access.space == Space::Flat && self.has_generic_shared;
        let bits = if ty == Type::Void { func[args[1]].ty.bits() } else { ty.bits() };
        Some(match op {
            _ if access.count > 1 => return None,
            _ if 8 << access.align_log2.min(2) < bits.min(32) => in_halves,
            Op::Load(_) | Op::Store(_) if bits == 64 && is_contended(access) => as_atomic,
            _ if is_generic => by_space,
            Op::Atomic(..)
                if bits == 64 && access.space == Space::Shared && !self.target.has_lsc =>
            {
                |x, request| {
                    x.refuse(
                        request.ty,
                        "this processor has no 64-bit atomics in local memory".into(),
                    )
                }
            }
            Op::Atomic(kind, _) if !self.has_atomic(func, kind, access, ty, Flags::empty()) => emit,
            _ => return None,
        })
    }
}

fn with_access(op: Op, access: Access) -> Op {
    match op {
        Op::Load(_) => Op::Load(access),
        Op::Store(_) => Op::Store(access),
        Op::Atomic(kind, _) => Op::Atomic(kind, access),
        _ => unreachable!("the rule is for accesses"),
    }
}

/// Makes an access of several dwords one for each.
pub fn split(builder: &mut Builder<'_>, value: Value) -> Replacement {
    let (inst, args) = (builder.func[value], builder.func.args(value).to_vec());
    let access = inst.op.access().expect("only accesses are split");
    let op =
        with_access(inst.op, Access { count: 1, align_log2: access.align_log2.min(2), ..access });
    let pointer = access.space.pointer_type();
    let results = (0..usize::from(access.count)).filter_map(|index| {
        let address =
            builder.emit_immediate(Op::PtrAdd, pointer, args[0], 4 * index as u64, Flags::empty());
        let Some(&data) = args.get(1 + index) else {
            return Some(builder.emit_with(op, I32, &[address], inst.flags));
        };
        builder.emit_with(op, Type::Void, &[address, data], inst.flags);
        None
    });
    Replacement::Results(results.collect())
}

fn in_halves(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, flags, args: [address, data, _], .. } = request;
    let bits = if ty == Type::Void { x.width_of(data).bits() } else { ty.bits() } / 2;
    let half = Type::int(bits).expect("a byte is always aligned");
    let halves = [0, bits].map(|offset: u32| {
        let address = x.immediate(Op::PtrAdd, address, u64::from(offset / 8));
        if ty != Type::Void {
            return x.op_with(op, half, &[address], flags);
        }
        let data = x.op(Op::Extract(offset as u8), half, &[data]);
        x.op_with(op, ty, &[address, data], flags)
    });
    if ty == Type::Void { halves[1] } else { x.op(Op::Pack, ty, &halves) }
}

/// An access to the memory that its space names; a flat one is to global or private memory.
fn emit(x: &mut Expander<'_, '_>, request: Request) -> Value {
    match request.op {
        Op::Atomic(op, access) if matches!(access.space, Space::Private | Space::Constant) => {
            atomic::unshared(x, request, op, access)
        }
        Op::Atomic(op, access) => atomic::atomically(x, request, op, access),
        op => x.builder.emit_with(op, request.ty, &request.args[..request.count], request.flags),
    }
}

fn is_contended(access: Access) -> bool {
    access.ordering != Ordering::NotAtomic
        && !matches!(access.space, Space::Private | Space::Constant)
}

/// Only the atomic messages move two dwords as one.
fn as_atomic(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let (zero, [address, data, _]) = (x.int(I64, 0), request.args);
    match request.op {
        Op::Load(access) => {
            x.op(Op::Atomic(AtomicOp::CompareExchange, access), I64, &[address, zero, zero])
        }
        Op::Store(access) => x.op(Op::Atomic(AtomicOp::Exchange, access), I64, &[address, data]),
        _ => unreachable!("the rule is for loads and stores"),
    }
}

fn by_space(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let access = request.op.access().expect("the rule is for accesses");
    let [offset, high] = x.split(request.args[0]);
    let is_shared = x.compare_to(IntCmp::Eq, high, SHARED_TAG);
    let arm = |x: &mut Expander<'_, '_>, is_shared: bool| {
        if !is_shared {
            return emit(x, request);
        }
        let op = with_access(request.op, Access { space: Space::Shared, ..access });
        let args = [offset, request.args[1], request.args[2]];
        x.op_with(op, request.ty, &args[..request.count], request.flags)
    };
    if request.ty != Type::Void {
        return x.either(is_shared, request.ty, |x, is_shared| [arm(x, is_shared)])[0];
    }
    x.either(is_shared, I32, |x, is_shared| {
        arm(x, is_shared);
        []
    });
    is_shared
}

/// Null is zero in every space.
pub fn cast(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let (Op::SpaceCast { from, to }, [pointer, ..]) = (request.op, request.args) else {
        unreachable!("the rule is for casts")
    };
    let base = x.op(Op::Intel(IntelOp::PrivateBase), I64, &[]);
    let moved = match (from, to) {
        (_, Space::Shared) => return x.split(pointer)[0],
        (_, Space::Private) => {
            let [address, base] = [pointer, base].map(|it| x.split(it)[0]);
            x.binary(Op::Sub, address, base)
        }
        (Space::Shared, _) => {
            let tag = x.int(I32, SHARED_TAG);
            x.op(Op::Pack, I64, &[pointer, tag])
        }
        _ => {
            let offset = x.op(Op::ZExt, I64, &[pointer]);
            x.binary(Op::PtrAdd, base, offset)
        }
    };
    if request.flags.contains(Flags::NON_ZERO) {
        return moved;
    }
    let (is_null, null) = (x.compare_to(IntCmp::Eq, pointer, 0), x.int(request.ty, 0));
    x.select(is_null, null, moved)
}

pub fn test_space(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [pointer, ..] = request.args;
    if request.op == Op::Intel(IntelOp::IsIn(Space::Shared)) {
        let [_, high] = x.split(pointer);
        return x.compare_to(IntCmp::Eq, high, SHARED_TAG);
    }
    let base = x.op(Op::Intel(IntelOp::PrivateBase), I64, &[]);
    let size = x.op(Op::Intel(IntelOp::PrivateBytes), I32, &[]);
    let (offset, size) = (x.binary(Op::Sub, pointer, base), x.op(Op::ZExt, I64, &[size]));
    x.compare(IntCmp::Ult, offset, size)
}
