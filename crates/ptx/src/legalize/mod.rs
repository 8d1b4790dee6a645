//! Expands the operations for which the target has no PTX instruction.
//!
//! In: optimized IR. Out: IR in which selection handles every operation directly.

mod elementary;

use ir::{Access, AtomicOp, Error, Flags, Function, Needs, Op, Space, Type, Value};
use opt::expand::{Expander, Request, Rule, Rules, atomic, convert, exponent, integer, promote};

use crate::target::{Dialect, feature};

use Type::{BF16, F16, F32, F64, I32, I64, V2BF16, V2F16, V2I16};

pub fn legalize(func: &mut Function, dialect: Dialect, cx: &mut opt::Context) -> Result<(), Error> {
    opt::expand::expand(func, &dialect, cx)
}

/// What the atomic sum of a float type needs.
pub fn atomic_sum(ty: Type) -> Needs {
    match ty {
        F32 => Needs::default(),
        F64 => feature::ATOMIC_DOUBLE,
        F16 => feature::ATOMIC_HALF,
        V2F16 => feature::ATOMIC_HALF_PAIR,
        _ => feature::BFLOAT_ARITHMETIC,
    }
}

impl Rules for Dialect {
    #[inline]
    fn rule(
        &self,
        func: &Function,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
    ) -> Option<Rule> {
        let has_bfloat = self.has(feature::BFLOAT_ARITHMETIC);
        let promoted: Rule = if ty.is_packed() { promote::halves } else { promote::through_float };
        Some(match (op, ty.element()) {
            (Op::Add | Op::SMin | Op::SMax | Op::UMin | Op::UMax, _)
                if ty != V2I16 || self.has(feature::PACKED_INTEGERS) =>
            {
                return None;
            }
            (
                Op::Add | Op::Sub | Op::Mul | Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs,
                _,
            )
            | (Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat, _)
            | (Op::UDiv | Op::SDiv | Op::URem | Op::SRem | Op::Shl | Op::LShr | Op::AShr, _)
                if ty == V2I16 =>
            {
                promote::halves
            }
            (Op::FunnelLeft | Op::FunnelRight, I64) if func.constant(args[2]).is_none() => {
                integer::funnel
            }
            (Op::UAddSat | Op::USubSat, _) => saturate_unsigned,
            (Op::SAddSat | Op::SSubSat, I32) => return None,
            (Op::SAddSat | Op::SSubSat, I64) => integer::saturate_wide,
            (Op::SAddSat | Op::SSubSat, _) => saturate_narrow,

            (Op::Canonicalize, _) => canonicalize,
            (Op::FAdd | Op::FSub | Op::FMul | Op::Fma, F16)
                if !self.has(feature::HALF_ARITHMETIC) =>
            {
                promoted
            }
            (Op::FAdd | Op::FSub | Op::FMul | Op::Fma, BF16) if !self.has(feature::BFLOAT_FMA) => {
                promoted
            }
            (Op::FAdd | Op::FSub | Op::FMul, BF16) if !has_bfloat => as_fma,
            (Op::FMin | Op::FMax, F16 | BF16) if !self.has(feature::NARROW_EXTREMES) => promoted,
            (Op::FDiv | Op::FRem | Op::Sqrt | Op::Ldexp | Op::FrexpMantissa, F16 | BF16) => {
                promoted
            }
            (Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven, element)
                if ty.is_packed() || element == BF16 && !has_bfloat =>
            {
                promoted
            }
            (Op::CopySign, F16 | BF16) => copy_sign,
            (Op::FRem, _) => exponent::remainder,
            (Op::Ldexp, _) => exponent::scale,
            (Op::FrexpMantissa | Op::FrexpExponent(_), _) => exponent::take_apart,
            (Op::FClass(_), _) => exponent::classify,
            (Op::Exp2, F32) => return None,
            (Op::Exp2, F16) if self.allows(feature::HALF_EXP2) => return None,
            (Op::Log2 | Op::Sin | Op::Cos, F32) if flags.contains(Flags::APPROXIMATE) => {
                return None;
            }
            (Op::Exp | Op::Exp2 | Op::Exp10 | Op::Log | Op::Log2 | Op::Log10, _)
            | (Op::Sin | Op::Cos | Op::Pow, _) => {
                if ty.is_packed() {
                    promote::halves
                } else {
                    elementary::evaluate
                }
            }

            (Op::FCmp(_, BF16), _) if !has_bfloat => promote::test_as_float,
            (Op::FCmp(_, F16), _) if !self.has(feature::HALF_ARITHMETIC) => compare_halves,
            (Op::FConvert(F32), BF16) if self.has(feature::BFLOAT_FMA) => return None,
            (Op::FConvert(F64), BF16) if has_bfloat => return None,
            (Op::FConvert(BF16), _) | (Op::FConvert(_), BF16) => convert::between_floats,
            (Op::FToSigned(BF16) | Op::FToUnsigned(BF16), _) => convert::to_integer,
            (Op::SignedToF | Op::UnsignedToF, BF16) if !has_bfloat => convert::from_integer,
            (Op::Atomic(op, access), _) if !self.has_atomic(func, op, access, ty, flags) => {
                expand_atomic
            }
            _ => return None,
        })
    }

    /// Like llc, takes the sum of floats as it is, though in global memory it flushes denormals.
    fn has_atomic(&self, _: &Function, op: AtomicOp, access: Access, ty: Type, _: Flags) -> bool {
        use AtomicOp::*;
        !matches!(access.space, Space::Private | Space::Constant | Space::Parameter)
            && match op {
                FAdd => self.allows(atomic_sum(ty)),
                Exchange | CompareExchange | And | Or | Xor => ty.bits() >= 32,
                Add | SMin | SMax | UMin | UMax => matches!(ty, I32 | I64),
                IncWrap | DecWrap => ty == I32,
                _ => false,
            }
    }
}

fn expand_atomic(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { op: Op::Atomic(op, access), ty, flags, args: [address, operand, _], .. } =
        request
    else {
        unreachable!("the rule is for atomics")
    };
    match (op, access.space) {
        (_, Space::Private | Space::Constant | Space::Parameter) => {
            atomic::unshared(x, request, op, access)
        }
        (AtomicOp::Sub, _) if matches!(ty, I32 | I64) => {
            let negated = x.negate(operand);
            x.op_with(Op::Atomic(AtomicOp::Add, access), ty, &[address, negated], flags)
        }
        _ => atomic::atomically(x, request, op, access),
    }
}

fn saturate_unsigned(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [a, b, _] = request.args;
    if request.op == Op::USubSat {
        let greater = x.binary(Op::UMax, a, b);
        return x.binary(Op::Sub, greater, b);
    }
    let room = x.immediate(Op::Xor, b, u64::MAX);
    let fitting = x.binary(Op::UMin, a, room);
    x.binary(Op::Add, fitting, b)
}

fn saturate_narrow(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [a, b] = [request.args[0], request.args[1]].map(|arg| x.resize(Op::SExt, arg, I32));
    let exact = x.binary(if request.op == Op::SAddSat { Op::Add } else { Op::Sub }, a, b);
    let limit = request.ty.sign_bit();
    let below = x.immediate(Op::SMin, exact, limit - 1);
    let within = x.immediate(Op::SMax, below, limit.wrapping_neg());
    x.resize(Op::SExt, within, request.ty)
}

/// A constant in each element.
fn splat(x: &mut Expander<'_, '_>, ty: Type, bits: u64) -> Value {
    x.int(ty, if ty.is_packed() { bits << 16 | bits } else { bits })
}

/// Adding -0 changes no number. The instruction is made as it stands, since folding would drop it.
fn canonicalize(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, args: [value, ..], .. } = request;
    let zero = splat(x, ty, ty.element().sign_bit());
    if matches!(ty, F32 | F64) {
        let sum =
            x.builder.func.create(Op::FAdd, ty, &[value, zero], Flags::empty(), x.builder.loc);
        x.builder.append(sum);
        return sum;
    }
    if ty.is_packed() { promote::halves(x, request) } else { promote::through_float(x, request) }
}

/// The first processors with bfloat have only its fused sum of a product.
fn as_fma(x: &mut Expander<'_, '_>, request: Request) -> Value {
    const ONE: u64 = 0x3f80;
    const SIGN: u64 = 0x8000;
    let Request { op, ty, args: [a, b, _], .. } = request;
    debug_assert!(matches!(ty, BF16 | V2BF16));
    let args = match op {
        Op::FAdd => [b, splat(x, ty, ONE), a],
        Op::FSub => [b, splat(x, ty, SIGN | ONE), a],
        _ => [a, b, splat(x, ty, SIGN)],
    };
    let fused = x.builder.func.create(Op::Fma, ty, &args, Flags::empty(), x.builder.loc);
    x.builder.append(fused);
    fused
}

fn copy_sign(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, args: [magnitude, sign, _], .. } = request;
    let [others, signs] = [0x7fff, 0x8000].map(|mask| splat(x, ty, mask));
    let (magnitude, sign) = (x.binary(Op::And, magnitude, others), x.binary(Op::And, sign, signs));
    x.binary(Op::Or, magnitude, sign)
}

fn compare_halves(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Op::FCmp(cmp, _) = request.op else { unreachable!("the rule is for comparisons") };
    let [a, b] = [request.args[0], request.args[1]].map(|arg| x.convert(F16, F32, arg));
    x.float_compare(cmp, F32, a, b)
}
