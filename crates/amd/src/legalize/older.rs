//! What GFX6 to GFX8 lack beyond that: packed and 16-bit arithmetic, saturation, and on GFX6 the
//! rounding of doubles and flat addresses.

use std::f64::consts::TAU;

use amd_isa::{Feature, Generation, Target, op};
use ir::{Access, AmdOp, FloatCmp, IntCmp, Op, Space, Type, Value};
use opt::expand::{Expander, Request, Rule, integer, power_of_two, promote};

use super::float_divide;
use Type::{F16, F32, F64, I1, I16, I32, V2F16, V2I16};

/// `None` leaves the operation to the rules of every generation.
pub(super) fn rule(target: &Target, op: Op, ty: Type) -> Option<Rule> {
    let (lacks_halves, is_gfx6) =
        (!target.has(Feature::Has16BitInsts), target.generation() == Generation::Gfx6);
    Some(match op {
        Op::Shl | Op::LShr | Op::AShr if ty == V2I16 => shift_halves,
        Op::Add | Op::Sub | Op::Mul | Op::Abs if ty == V2I16 => promote::halves,
        Op::SMin | Op::SMax | Op::UMin | Op::UMax if ty == V2I16 => promote::halves,
        Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => match ty {
            V2I16 => promote::halves,
            I16 | I32 if matches!(op, Op::SAddSat | Op::SSubSat) => integer::saturate_wide,
            I16 | I32 if !target.has(Feature::IntClamp) => integer::saturate_wide,
            _ => return None,
        },
        _ if ty == V2F16 && is_arithmetic(op) => promote::halves,
        _ if ty == F16 && lacks_halves && is_arithmetic(op) => promote::through_float,
        Op::Amd(AmdOp::FMed3) if ty == F16 => promote::through_float,
        Op::FCmp(_, F16) | Op::FrexpExponent(F16) if lacks_halves => promote::test_as_float,
        Op::FClass(F16) if lacks_halves => class_of_half,
        Op::Sin | Op::Cos if matches!(ty, F16 | F32) => sine_of_fraction,
        Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven
            if ty == F64 && !target.has(op::V_RNDNE_F64) =>
        {
            round_double
        }
        Op::FrexpMantissa if is_gfx6 && matches!(ty, F32 | F64) => mantissa_if_finite,
        Op::FDiv if is_gfx6 && ty == F64 => float_divide::divide_without_flag,
        Op::Atomic(_, access) if is_gfx6 && access.space == Space::Flat => atomic_as_global,
        _ => return None,
    })
}

fn is_arithmetic(op: Op) -> bool {
    use AmdOp::{Cos, Exp2, Log2, Rcp, Rsq, Sin, Sqrt};
    matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::Sqrt | Op::Ldexp)
        || matches!(op, Op::FMin | Op::FMax | Op::Canonicalize | Op::FrexpMantissa)
        || matches!(op, Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven)
        || matches!(op, Op::Exp2 | Op::Log | Op::Log2 | Op::Log10 | Op::Sin | Op::Cos)
        || matches!(op, Op::Amd(Rcp | Rsq | Sqrt | Exp2 | Log2 | Sin | Cos))
}

fn shift_halves(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let results = [0, 16].map(|offset| {
        let [value, amount, _] = request.args.map(|arg| x.op(Op::Extract(offset), I16, &[arg]));
        let amount = x.resize(Op::ZExt, amount, I32);
        x.op(request.op, I16, &[value, amount])
    });
    x.op(Op::Pack, V2I16, &results)
}

/// A conversion would make denormals normal and NaNs quiet, so the fields are moved by hand.
fn class_of_half(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [half, classes, _] = request.args;
    let bits = x.resize(Op::SExt, half, I32);
    let spread = x.immediate(Op::Shl, bits, 13);
    let float = x.immediate(Op::And, spread, 0x8fff_e000);
    let magnitude = x.immediate(Op::And, bits, 0x7fff);
    let is_special = x.compare_to(IntCmp::Uge, magnitude, 0x7c00);
    let top = x.word_if(is_special, 0x7000_0000);
    let float = x.binary(Op::Or, float, top);
    x.op(Op::FClass(F32), I1, &[float, classes])
}

/// The instructions reach only 256 turns from zero.
fn sine_of_fraction(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, args: [angle, ..], .. } = request;
    let turns = x.times(ty, angle, 1.0 / TAU);
    let whole = x.op(Op::RoundToEven, ty, &[turns]);
    // Subtracting +0 keeps the sign of a zero.
    let zero = x.float(ty, 0.0);
    let whole = x.op(Op::FAdd, ty, &[whole, zero]);
    let fraction = x.op(Op::FSub, ty, &[turns, whole]);
    x.amd(if op == Op::Sin { AmdOp::Sin } else { AmdOp::Cos }, ty, &[fraction])
}

/// Adding 2^52 leaves no digit after the point. A step then corrects the direction.
fn round_double(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [value, ..] = request.args;
    let (size, shift) = (x.op(Op::FAbs, F64, &[value]), x.float(F64, power_of_two(52)));
    let shifted = x.op(Op::FAdd, F64, &[size, shift]);
    let mut rounded = x.op(Op::FSub, F64, &[shifted, shift]);
    let correction = match request.op {
        Op::RoundToZero => Some((FloatCmp::GREATER, size, -1.0)),
        Op::Floor => Some((FloatCmp::GREATER, value, -1.0)),
        Op::Ceil => Some((FloatCmp::LESS, value, 1.0)),
        _ => None,
    };
    if let Some((cmp, exact, step)) = correction {
        rounded = x.op(Op::CopySign, F64, &[rounded, exact]);
        let overshoots = x.float_compare(cmp, F64, rounded, exact);
        let [step, zero] = [step, 0.0].map(|number| x.float(F64, number));
        let step = x.select(overshoots, step, zero);
        rounded = x.op(Op::FAdd, F64, &[rounded, step]);
    }
    let rounded = x.op(Op::CopySign, F64, &[rounded, value]);
    let is_whole = x.float_compare(FloatCmp::GREATER | FloatCmp::EQUAL, F64, size, shift);
    x.select(is_whole, value, rounded)
}

/// The instruction makes a NaN of an infinity.
fn mantissa_if_finite(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op, ty, flags, args: [value, ..], .. } = request;
    let mantissa = x.builder.emit_with(op, ty, &[value], flags);
    let size = x.op(Op::FAbs, ty, &[value]);
    let is_infinite = x.float_compare_to(FloatCmp::EQUAL, ty, size, f64::INFINITY);
    x.select(is_infinite, value, mantissa)
}

/// Without apertures, a flat pointer can only be a global one.
fn atomic_as_global(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Op::Atomic(op, access) = request.op else { unreachable!("the rule is for atomics") };
    let op = Op::Atomic(op, Access { space: Space::Global, ..access });
    x.op_with(op, request.ty, &request.args[..request.count], request.flags)
}

/// A request to the global wave sync is lost if the wave is swapped out meanwhile, which then shows
/// as a memory violation. From GFX9 on, the hardware repeats it.
pub(super) fn retry_wave_sync(x: &mut Expander<'_, '_>, request: Request) -> Value {
    /// Bit 8 of the hardware register `TRAPSTS`.
    const VIOLATION: i32 = 3 | 8 << 6;
    let named = |name, results| ir::AmdOp::Instruction(ir::amd::Instruction::named(name, results));
    let (field, zero, mut sent) = (x.word(VIOLATION), x.word(0), x.original);
    x.repeat([], |x, []| {
        x.amd(named("s.setreg", 0), Type::Void, &[field, zero]);
        sent = x.builder.emit(request.op, Type::Void, &request.args[..request.count]);
        let is_lost = x.amd(named("s.getreg", 1), Type::I32, &[field]);
        ([], x.compare(ir::IntCmp::Ne, is_lost, zero))
    });
    sent
}
