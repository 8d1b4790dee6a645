//! Expands the operations for which the processor has no instruction.
//!
//! In: optimized IR. Out: IR in which selection handles every operation directly. `FMin` and `FMax`
//! then stand for the bare instructions, and their operands are never signalling NaNs.
//!
//! [`rule`] is the one list of what is expanded. Expansions emit through it too, so they may use
//! operations that need expanding in turn.
//!
//! Cost: one scan, and one walk if the scan finds anything.

mod atomic;
mod flat_scratch;
mod float_divide;
mod older;
mod quiet;
pub mod waterfall;

use amd_isa::{Feature, Target};
use ir::{Access, AtomicOp, Error, Flags, Function, Op, Type, Value};
use opt::expand::{Expander, Request, Rule, Rules, convert, divide, elementary, integer, promote};

pub use atomic::has_atomic;

pub fn legalize(func: &mut Function, target: &Target, cx: &mut opt::Context) -> Result<(), Error> {
    opt::expand::expand(func, &AmdRules(target), cx)
}

struct AmdRules<'a>(&'a Target);

impl Rules for AmdRules<'_> {
    #[inline]
    fn rule(
        &self,
        func: &Function,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
    ) -> Option<Rule> {
        rule(func, self.0, op, ty, args, flags)
    }

    fn has_atomic(
        &self,
        func: &Function,
        op: AtomicOp,
        access: Access,
        ty: Type,
        flags: Flags,
    ) -> bool {
        has_atomic(self.0, op, access, ty, atomic::with_mode(func, flags))
    }
}

/// How to expand an operation, unless selection handles it.
#[inline]
fn rule(
    func: &Function,
    target: &Target,
    op: Op,
    ty: Type,
    args: &[Value],
    flags: Flags,
) -> Option<Rule> {
    use Type::{BF16, F16, F32, F64, I8, I64, V2BF16, V2I16};
    if !target.has(Feature::GFX9Insts)
        && let rule @ Some(_) = older::rule(target, op, ty)
    {
        return rule;
    }
    Some(match op {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if ty == V2I16 => promote::halves,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => divide::divide,
        Op::UMulHigh | Op::SMulHigh if ty == I64 => integer::multiply_high,
        Op::FunnelLeft | Op::FunnelRight if ty == I64 => integer::funnel,
        Op::SMin | Op::SMax | Op::UMin | Op::UMax if ty == I64 => integer::extreme,
        Op::Abs if matches!(ty, I64 | V2I16) => integer::absolute,
        Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => match ty {
            I8 => integer::saturate_byte,
            I64 => integer::saturate_wide,
            _ => return None,
        },

        Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::Canonicalize | Op::FMin | Op::FMax => {
            match ty {
                V2BF16 => promote::halves,
                BF16 => promote::through_float,
                _ if matches!(op, Op::FMin | Op::FMax)
                    && !flags.contains(Flags::NO_NAN)
                    && !target.has(Feature::IEEEMinimumMaximumInsts)
                    && args.iter().any(|&arg| quiet::may_signal(func, arg, ty)) =>
                {
                    quiet::extreme
                }
                _ => return None,
            }
        }
        Op::FDiv
        | Op::FRem
        | Op::Sqrt
        | Op::Floor
        | Op::Ceil
        | Op::RoundToZero
        | Op::RoundToEven
        | Op::Exp
        | Op::Exp2
        | Op::Exp10
        | Op::Log
        | Op::Log2
        | Op::Log10
        | Op::Sin
        | Op::Cos
        | Op::Pow
        | Op::Ldexp
        | Op::FrexpMantissa => match (op, ty) {
            _ if ty.is_packed() => promote::halves,
            (_, BF16) | (Op::FRem | Op::Exp | Op::Exp10 | Op::Pow, F16) => promote::through_float,
            (Op::FDiv, _) => float_divide::divide,
            (Op::FRem, _) => float_divide::remainder,
            (Op::Sqrt, _) => float_divide::square_root,
            (Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven, _)
            | (Op::Ldexp | Op::FrexpMantissa, _) => return None,
            _ => elementary::evaluate,
        },
        Op::FCmp(_, BF16) | Op::FClass(BF16) | Op::FrexpExponent(BF16) => promote::test_as_float,

        Op::FConvert(from) => match (from, ty) {
            (F16 | F64, F32) | (F32, F16 | F64) => return None,
            (F32, BF16) if target.has(Feature::BF16ConversionInsts) => return None,
            _ => convert::between_floats,
        },
        Op::FToSigned(from) | Op::FToUnsigned(from) if ty == I64 || from.bits() == 16 => {
            convert::to_integer
        }
        Op::SignedToF | Op::UnsignedToF if ty.bits() == 16 || func[args[0]].ty.bits() == 64 => {
            convert::from_integer
        }
        Op::Atomic(operation, access)
            if !atomic::is_direct(func, target, operation, access, ty, flags) =>
        {
            atomic::expand
        }
        Op::Amd(ir::AmdOp::BufferAtomic { op, scope, .. })
            if !atomic::is_direct_on_buffer(func, target, (op, scope), ty, flags) =>
        {
            atomic::expand_on_buffer
        }
        Op::Amd(ir::AmdOp::Instruction(it))
            if !target.has(Feature::GFX9Insts) && it.row.name().starts_with("ds.gws.") =>
        {
            older::retry_wave_sync
        }
        _ if target.has(Feature::GloballyAddressableScratch) => {
            return flat_scratch::rule(func, op, args);
        }
        _ => return None,
    })
}
