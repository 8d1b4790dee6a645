//! Expands the operations for which the target has no vISA instruction.
//!
//! In: optimized IR. Out: IR in which selection handles every operation directly. It leaves sums,
//! products, shifts, logic and comparisons of 64 bits, which selection does in halves.

mod access;
mod float;
mod image;
mod lanes;
mod maths;

use ir::{Access, AtomicOp, Error, Flags, Function, IntelOp, Op, Space, Type, Value};
use opt::expand::{Expander, Request, Rule, Rules, convert, divide, exponent, integer, promote};
use opt::{Replacement, rewrite};

use crate::Target;
use crate::calls::instructions;

use Type::{BF16, F16, F32, F64, I8, I32, I64};

pub struct Legal {
    pub target: &'static Target,
    pub width: Option<u32>,
    /// A flat pointer may point into shared memory.
    pub has_generic_shared: bool,
}

pub fn legalize(func: &mut Function, legal: &Legal, cx: &mut opt::Context) -> Result<(), Error> {
    // These take more operands, or more knowledge, than a rule does.
    let is_early = |func: &Function, value: Value| match func[value].op {
        Op::Load(access) | Op::Store(access) => {
            access.count > 1 && legal.needs_single_accesses(access)
        }
        Op::Intel(op) => {
            matches!(op, IntelOp::Width | IntelOp::Scan(_) | IntelOp::SampleImage { .. })
        }
        _ => false,
    };
    if instructions(func).any(|value| is_early(func, value)) {
        rewrite(func, cx, |builder, value| {
            let width = || legal.width.expect("the pipeline fixes the width of code that can tell");
            Ok(match builder.func[value].op {
                _ if !is_early(builder.func, value) => Replacement::Keep,
                Op::Intel(IntelOp::Width) => {
                    Replacement::Value(builder.constant(I32, width().into()))
                }
                Op::Intel(IntelOp::Scan(op)) => {
                    Replacement::Value(lanes::scan(builder, value, op, width()))
                }
                Op::Intel(_) => image::sample(builder, value, legal.target)?,
                _ => access::split(builder, value),
            })
        })?;
    }
    opt::expand::expand(func, legal, cx)
}

impl Legal {
    fn needs_single_accesses(&self, access: Access) -> bool {
        access.align_log2 < 2 || access.space == Space::Flat && self.has_generic_shared
    }

    fn integer_rule(&self, func: &Function, op: Op, ty: Type, args: &[Value]) -> Option<Rule> {
        Some(match (op, ty) {
            (Op::UDiv | Op::SDiv | Op::URem | Op::SRem, _) => divide::divide,
            (Op::UMulHigh | Op::SMulHigh, I64) => integer::multiply_high,
            (Op::FunnelLeft | Op::FunnelRight, I64) => {
                let rotates = args[0] == args[1] && func.constant(args[2]).is_some();
                return (!rotates || !self.target.has_wide_integers).then_some(integer::funnel);
            }
            (Op::SMin | Op::SMax | Op::UMin | Op::UMax, I64) => integer::extreme,
            (Op::Abs, I64) => integer::absolute,
            (Op::USubSat | Op::SSubSat, _) | (Op::UAddSat | Op::SAddSat, I8 | I64) => {
                integer::saturate_wide
            }
            (Op::LeadingZeros | Op::TrailingZeros | Op::PopCount, _)
                if func[args[0]].ty.bits() == 64 =>
            {
                count_in_halves
            }
            _ => return None,
        })
    }

    fn float_rule(&self, op: Op, ty: Type, flags: Flags) -> Option<Rule> {
        let is_rounding = matches!(op, Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven);
        let is_rough = flags.contains(Flags::APPROXIMATE);
        Some(match (op, ty) {
            (
                Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax | Op::Canonicalize,
                _,
            ) if ty != BF16 => return None,
            (Op::Intel(_), F16) => maths::through_float,
            (_, F16 | BF16) => promote::through_float,
            (_, F32) if is_rounding => return None,
            _ if is_rounding => float::round_double,
            (Op::FDiv, F32) if is_rough || flags.contains(Flags::ULP_2_5) => float::lax_quotient,
            (Op::Sqrt, F32) if is_rough || flags.contains(Flags::ULP_2_5) => float::lax_root,
            (Op::FDiv | Op::Sqrt, _) if self.target.has_exact_division => return None,
            (Op::FDiv, _) => float::exact_quotient,
            (Op::Sqrt, _) => float::exact_root,
            (Op::FRem, _) => exponent::remainder,
            (Op::Ldexp, _) => exponent::scale,
            (Op::FrexpMantissa, _) => exponent::take_apart,
            (Op::Sin | Op::Cos, F32) if is_rough => return None,
            _ => maths::evaluate,
        })
    }
}

impl Rules for Legal {
    #[inline]
    fn rule(
        &self,
        func: &Function,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
    ) -> Option<Rule> {
        use Op::*;
        let (is_arithmetic, from) = match op {
            FAdd
            | FSub
            | FMul
            | FDiv
            | FRem
            | Fma
            | FMin
            | FMax
            | Canonicalize
            | Sqrt
            | Floor
            | Ceil
            | RoundToZero
            | RoundToEven
            | Exp
            | Exp2
            | Exp10
            | Log
            | Log2
            | Log10
            | Sin
            | Cos
            | Pow
            | Ldexp
            | FrexpMantissa
            | Intel(IntelOp::Maths(_)) => (true, ty),
            FCmp(_, from)
            | FConvert(from)
            | FToSigned(from)
            | FToUnsigned(from)
            | FrexpExponent(from) => (false, from),
            SignedToF | UnsignedToF => (false, ty),
            CopySign if !ty.is_packed() => return Some(float::copy_sign),
            FClass(_) => return Some(exponent::classify),
            Load(it) | Store(it) | Atomic(_, it) => {
                return self.access_rule(func, op, it, ty, args);
            }
            SpaceCast { .. } => return Some(access::cast),
            Intel(IntelOp::IsIn(_)) => return Some(access::test_space),
            And | Or | Xor | Select | Freeze | Pack | Extract(_) | Result(_) | FNeg | FAbs => {
                return None;
            }
            _ if ty.is_packed() => return Some(promote::halves),
            _ => return self.integer_rule(func, op, ty, args),
        };
        Some(match op {
            _ if (from == F64 || ty == F64) && !self.target.has_doubles => float::refuse_double,
            _ if ty.is_packed() => promote::halves,
            _ if is_arithmetic => return self.float_rule(op, ty, flags),
            FrexpExponent(_) => exponent::take_apart,
            FCmp(_, BF16) => promote::test_as_float,
            FConvert(_) if from == BF16 || ty == BF16 || from != F32 && ty != F32 => {
                convert::between_floats
            }
            FToSigned(_) | FToUnsigned(_) if from.bits() == 16 || ty == I64 => convert::to_integer,
            SignedToF | UnsignedToF if ty.bits() == 16 || func[args[0]].ty.bits() == 64 => {
                convert::from_integer
            }
            _ => return None,
        })
    }

    fn has_atomic(&self, _: &Function, op: AtomicOp, access: Access, ty: Type, _: Flags) -> bool {
        use AtomicOp::*;
        let (is_shared, has_lsc) = (access.space == Space::Shared, self.target.has_lsc);
        match op {
            _ if ty.bits() < 32 || matches!(access.space, Space::Private | Space::Constant) => {
                false
            }
            _ if ty.bits() == 64 && is_shared => op == CompareExchange && has_lsc,
            Exchange | CompareExchange | And | Or | Xor => true,
            Add | Sub | SMin | SMax | UMin | UMax => !ty.is_packed(),
            FAdd => ty == F32 && has_lsc && !is_shared,
            _ => false,
        }
    }
}

fn count_in_halves(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [low, high] = x.split(request.args[0]).map(|half| x.op(request.op, I32, &[half]));
    let both = x.binary(Op::Add, low, high);
    let first = match request.op {
        Op::PopCount => return both,
        Op::LeadingZeros => high,
        _ => low,
    };
    let is_zero = x.compare_to(ir::IntCmp::Eq, first, 32);
    x.select(is_zero, both, first)
}
