//! Puts a loop around each access whose resource or other scalar operand, and each call whose callee, may differ among lanes.
//!
//! In: prepared IR. Out: IR that must be prepared again, in which those operands are uniform. Each
//! round takes the first remaining lane's operands, and serves all lanes that have the same.
//!
//! Cost: one scan, and one walk if the scan finds anything.

use ir::amd::Role;
use ir::{AmdOp, Builder, Error, Function, IntCmp, Op, Type, Value};
use opt::{Prepared, Replacement};
use smallvec::SmallVec;

/// Accesses in the order of their values, each with a bit for every operand to make uniform, and
/// how many results of its tuple are read.
pub type Accesses = Vec<(Value, u64, u32)>;

/// A bit for each operand that must be in a scalar register.
fn scalar_operands(op: AmdOp, args: &[Value]) -> u64 {
    match op {
        AmdOp::BufferLoad { indexed, .. }
        | AmdOp::BufferStore { indexed, .. }
        | AmdOp::BufferAtomic { indexed, .. }
        | AmdOp::FormattedBuffer { indexed, .. }
        | AmdOp::BufferLoadToShared { indexed, .. } => 0b1111 | 1 << (5 + u32::from(indexed)),
        AmdOp::Instruction(instruction)
            if instruction.row.family().roles.contains(&Role::Scalar) =>
        {
            let (mut mask, mut first) = (0, 0);
            for (role, values) in instruction.operands(args) {
                if role == Role::Scalar {
                    mask |= ((1u64 << values.len()) - 1).unbounded_shl(first);
                }
                first += values.len() as u32;
            }
            mask
        }
        _ => 0,
    }
}

pub fn find(func: &Function, prepared: &Prepared) -> Accesses {
    let mut accesses = Accesses::new();
    for &value in func.blocks.values().flat_map(|block| &block.insts) {
        let mut scalars = match func[value].op {
            Op::Amd(op) => scalar_operands(op, func.args(value)),
            Op::CallIndirect(_) => 0b11,
            Op::Result(index) => {
                let own = accesses.last_mut().filter(|last| last.0 == func.args(value)[0]);
                own.into_iter().for_each(|last| last.2 = last.2.max(index + 1));
                continue;
            }
            _ => continue,
        };
        let (args, mut divergent) = (func.args(value), 0);
        while scalars != 0 {
            let index = scalars.trailing_zeros();
            divergent |= u64::from(prepared.is_divergent(args[index as usize])) << index;
            scalars &= scalars - 1;
        }
        if divergent != 0 {
            accesses.push((value, divergent, 0));
        }
    }
    accesses.sort_unstable();
    accesses
}

pub fn wrap(func: &mut Function, accesses: &Accesses, cx: &mut opt::Context) -> Result<(), Error> {
    opt::rewrite(func, cx, |builder, value| {
        Ok(match accesses.binary_search_by_key(&value, |access| access.0) {
            Ok(found) => in_rounds(builder, accesses[found]),
            Err(_) => Replacement::Keep,
        })
    })
}

fn in_rounds(
    builder: &mut Builder<'_>,
    (access, divergent, read): (Value, u64, u32),
) -> Replacement {
    let ir::Inst { op, ty, flags, .. } = builder.func[access];
    let mut args = builder.func.args(access).to_vec();
    let [header, served, latch, exit] = [(); 4].map(|()| builder.new_block());
    builder.jump(header);
    builder.switch_to(header);
    let mut matches = builder.constant(Type::I1, 1);
    for (_, arg) in (0..u64::BITS).zip(&mut args).filter(|(index, _)| divergent >> index & 1 != 0) {
        let first = builder.emit(Op::Amd(AmdOp::ReadFirstLane), Type::I32, &[*arg]);
        let same = builder.emit(Op::ICmp(IntCmp::Eq), Type::I1, &[*arg, first]);
        (matches, *arg) = (builder.emit(Op::And, Type::I1, &[matches, same]), first);
    }
    // The access stays inside the loop: past its exit, the operands would differ among lanes again.
    builder.branch(matches, served, latch);
    builder.switch_to(served);
    let whole = builder.emit_with(op, ty, &args, flags);
    let count = if ty == Type::Tuple { read } else { u32::from(ty != Type::Void) };
    let result = |index: u32| {
        if ty == Type::Tuple { builder.emit(Op::Result(index), Type::I32, &[whole]) } else { whole }
    };
    let mut results: SmallVec<[Value; 4]> = (0..count).map(result).collect();
    builder.jump(latch);
    builder.switch_to(latch);
    for result in &mut results {
        let ty = builder.func[*result].ty;
        let (undefined, phi) = (builder.emit(Op::Undef, ty.as_int(), &[]), builder.phi(ty));
        builder.func.set_args(phi, &[undefined, *result]);
        *result = phi;
    }
    builder.branch(matches, exit, header);
    builder.switch_to(exit);
    match ty {
        Type::Tuple => Replacement::Results(results),
        _ => Replacement::Value(results.first().copied().unwrap_or(whole)),
    }
}
