//! Expands, as IR, the operations that take more than a few instructions.
//!
//! In: optimized IR. Out: IR whose float arithmetic is all `F32`, with no arithmetic on packed
//! pairs. Selection deals with integers of 8, 16 and 64 bits.

mod bits;
mod float;

use ir::{Access, AmdOp, AtomicOp, Error, Flags, Function, Op, Ordering, Space, Type, Value};
use opt::expand::{
    Expander, Request, Rule, Rules, atomic, convert, divide, elementary, integer, promote,
};
use r600_isa::{Generation, Processor};

use Type::{BF16, F16, F32, F64, I1, I32, I64};

pub fn legalize(
    func: &mut Function,
    processor: &Processor,
    cx: &mut opt::Context,
) -> Result<(), Error> {
    opt::expand::expand(func, &R600Rules(processor), cx)
}

struct R600Rules<'a>(&'a Processor);

impl Rules for R600Rules<'_> {
    #[inline]
    fn rule(
        &self,
        func: &Function,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
    ) -> Option<Rule> {
        let is_early = self.0.generation < Generation::Evergreen;
        let width = || func[args[0]].ty.bits();
        Some(match op {
            Op::Atomic(..) if ty.bits() == 64 => refuse_wide_atomic,
            Op::Atomic(kind, access) if !self.has_atomic(func, kind, access, ty, flags) => {
                emulate_atomic
            }
            Op::Load(access) if access.ordering != Ordering::NotAtomic && ty.bits() == 64 => {
                refuse_wide_atomic
            }
            Op::Store(access)
                if access.ordering != Ordering::NotAtomic && func[args[1]].ty.bits() == 64 =>
            {
                refuse_wide_atomic
            }
            Op::Atomic(..)
            | Op::Load(_)
            | Op::Select
            | Op::Freeze
            | Op::Pack
            | Op::Extract(_)
            | Op::Result(_) => return None,
            Op::And | Op::Or | Op::Xor | Op::FNeg | Op::FAbs | Op::CopySign => return None,
            Op::Shl | Op::LShr | Op::AShr if ty.is_packed() => bits::shift_halves,
            _ if ty.is_packed() && (1..=3).contains(&args.len()) => promote::halves,

            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => divide::divide,
            Op::UMulHigh | Op::SMulHigh if ty == I64 => integer::multiply_high,
            Op::FunnelLeft | Op::FunnelRight if ty == I64 => integer::funnel,
            Op::SMin | Op::SMax | Op::UMin | Op::UMax if ty == I64 => integer::extreme,
            Op::Abs if ty == I64 => integer::absolute,
            Op::UAddSat | Op::USubSat if ty == I64 => integer::saturate_wide,
            Op::SAddSat | Op::SSubSat => integer::saturate_wide,
            Op::PopCount | Op::LeadingZeros | Op::TrailingZeros if width() == 64 => {
                bits::count_wide
            }
            Op::PopCount | Op::LeadingZeros | Op::TrailingZeros if is_early => bits::count,
            Op::Amd(AmdOp::LeadingSignBits) => bits::leading_sign_bits,
            Op::BitReverse if is_early => bits::reverse,

            Op::FClass(_) => float::classify,
            Op::FCmp(_, F64) | Op::FConvert(F64) | Op::FrexpExponent(F64) => refuse_double,
            Op::FToSigned(F64) | Op::FToUnsigned(F64) => refuse_double,
            _ if ty == F64 && (1..=3).contains(&args.len()) => refuse_double,
            Op::FCmp(_, F16 | BF16) | Op::FrexpExponent(F16 | BF16) => promote::test_as_float,
            Op::FrexpExponent(_) => float::exponent,
            Op::FConvert(from) => match (from, ty) {
                (F16, F32) | (F32, F16) if is_early => refuse_half,
                (F16, F32) | (F32, F16) => return None,
                _ => convert::between_floats,
            },
            Op::FToSigned(from) | Op::FToUnsigned(from) if ty == I64 || from != F32 => {
                convert::to_integer
            }
            Op::SignedToF | Op::UnsignedToF if ty != F32 || width() == 64 => convert::from_integer,
            _ if matches!(ty, F16 | BF16) && (1..=3).contains(&args.len()) => {
                promote::through_float
            }

            Op::Fma
                if !self.0.has_fma && !flags.intersects(Flags::UNFUSED | Flags::APPROXIMATE) =>
            {
                refuse_fma
            }
            Op::FDiv => float::divide,
            Op::FRem => float::remainder,
            Op::Sqrt => float::square_root,
            Op::Ldexp => float::scale,
            Op::FrexpMantissa => float::mantissa,
            Op::Exp
            | Op::Exp2
            | Op::Exp10
            | Op::Log
            | Op::Log2
            | Op::Log10
            | Op::Sin
            | Op::Cos
            | Op::Pow => elementary::evaluate,
            _ => return None,
        })
    }

    fn has_atomic(&self, _: &Function, op: AtomicOp, access: Access, ty: Type, _: Flags) -> bool {
        use AtomicOp::{Add, And, CompareExchange, Exchange, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        access.space != Space::Private
            && ty.bits() == 32
            && matches!(
                op,
                Exchange | CompareExchange | Add | Sub | And | Or | Xor | SMin | SMax | UMin | UMax
            )
    }

    fn has_fma(&self) -> bool {
        self.0.has_fma
    }
}

fn emulate_atomic(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Op::Atomic(op, access) = request.op else { unreachable!("the rule is for atomics") };
    match access.space {
        Space::Private => atomic::unshared(x, request, op, access),
        _ => atomic::atomically(x, request, op, access),
    }
}

fn refuse_wide_atomic(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let ty = if request.ty == Type::Void { I1 } else { request.ty };
    x.refuse(ty, "R600 has no atomic operations on 64 bits".into())
}

fn refuse_double(x: &mut Expander<'_, '_>, request: Request) -> Value {
    x.refuse(request.ty, "arithmetic on `double` is not supported on R600".into())
}

fn refuse_half(x: &mut Expander<'_, '_>, request: Request) -> Value {
    x.refuse(request.ty, "arithmetic on `half` needs cedar or later".into())
}

fn refuse_fma(x: &mut Expander<'_, '_>, _: Request) -> Value {
    x.refuse(
        I32,
        "only cypress and cayman have a fused multiply-add; `llvm.fmuladd` needs none".into(),
    )
}
