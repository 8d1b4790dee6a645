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
mod build;
mod convert;
mod divide;
mod elementary;
mod float_divide;
mod integer;
mod promote;
mod quiet;
pub mod waterfall;

use amd_isa::{Feature, Target};
use ir::{Builder, Error, Flags, Function, Op, Type, Value};
use opt::Replacement;

pub use atomic::has_atomic;

pub fn legalize(func: &mut Function, target: &Target, cx: &mut opt::Context) -> Result<(), Error> {
    let rule_of = |func: &Function, value: Value| {
        let inst = func[value];
        rule(func, target, inst.op, inst.ty, func.args(value), inst.flags)
    };
    let mut insts = func.blocks.values().flat_map(|block| &block.insts);
    if !insts.any(|&value| rule_of(func, value).is_some()) {
        func.legalized = true;
        return Ok(());
    }
    let mut last_division = None;
    opt::rewrite(func, cx, |builder, value| {
        let inst = builder.func[value];
        if inst.op.is_terminator() {
            last_division = None;
        }
        let Some(expand) = rule_of(builder.func, value) else { return Ok(Replacement::Keep) };
        let request = Request::new(inst.op, inst.ty, builder.func.args(value), inst.flags);
        let mut expander =
            Expander { builder, target, last_division: &mut last_division, error: None };
        let result = expand(&mut expander, request);
        expander.error.map_or(Ok(Replacement::Value(result)), Err)
    })
}

/// An operation to expand. Operands past `count` repeat the first.
#[derive(Clone, Copy)]
struct Request {
    op: Op,
    ty: Type,
    flags: Flags,
    args: [Value; 3],
    count: usize,
}

impl Request {
    fn new(op: Op, ty: Type, given: &[Value], flags: Flags) -> Self {
        let args = std::array::from_fn(|index| *given.get(index).unwrap_or(&given[0]));
        Self { op, ty, flags, args, count: given.len() }
    }

    fn approximate(self) -> bool {
        self.flags.contains(Flags::APPROXIMATE)
    }
}

struct Expander<'a, 'f> {
    builder: &'a mut Builder<'f>,
    target: &'a Target,
    /// A division that branches cannot be shared by hash-consing.
    last_division: &'a mut Option<divide::WideDivision>,
    error: Option<Error>,
}

type Rule = fn(&mut Expander<'_, '_>, Request) -> Value;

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
        _ => return None,
    })
}

impl Expander<'_, '_> {
    /// Emits an operation, or its expansion.
    fn op_with(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        match rule(self.builder.func, self.target, op, ty, args, flags) {
            Some(expand) => expand(self, Request::new(op, ty, args, flags)),
            None => self.builder.emit_with(op, ty, args, flags),
        }
    }

    fn refuse(&mut self, ty: Type, message: String) -> Value {
        self.error.get_or_insert(Error::new(self.builder.loc, message));
        self.builder.emit(Op::Undef, ty, &[])
    }
}
