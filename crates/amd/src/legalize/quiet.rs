//! In IEEE mode, the minimum or maximum of a signalling NaN is a NaN, and not the other operand.
//! So operands that may signal are made quiet first.

use ir::amd::Kind;
use ir::{AmdOp, Flags, Function, Op, Type, Value};

use super::{Expander, Request};

/// How many instructions one question may look at.
const BUDGET: u32 = 24;

pub(super) fn extreme(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let args = [request.args[0], request.args[1]].map(|arg| {
        if may_signal(x.builder.func, arg, request.ty) {
            x.op(Op::Canonicalize, request.ty, &[arg])
        } else {
            arg
        }
    });
    x.builder.emit_with(request.op, request.ty, &args, request.flags)
}

/// Whether `value`, read as `ty`, may be a signalling NaN.
pub(super) fn may_signal(func: &Function, value: Value, ty: Type) -> bool {
    !Search { func, budget: BUDGET, phis: [value; BUDGET as usize], seen: 0 }.is_quiet(value, ty)
}

struct Search<'f> {
    func: &'f Function,
    budget: u32,
    /// A cycle of phis makes no NaN of its own.
    phis: [Value; BUDGET as usize],
    seen: usize,
}

impl Search<'_> {
    fn is_quiet(&mut self, value: Value, ty: Type) -> bool {
        if self.budget == 0 {
            return false;
        }
        self.budget -= 1;
        let func = self.func;
        let (inst, args) = (func[value], func.args(value));
        let mut all = |args: &[Value], ty| args.iter().all(|&arg| self.is_quiet(arg, ty));
        match inst.op {
            Op::Const(bits) => is_quiet_constant(bits, ty),
            Op::Undef => true,
            Op::Select => all(&args[1..], ty),
            Op::Pack if ty.is_packed() => all(args, ty.element()),
            Op::Extract(_) if ty == Type::F16 && func[args[0]].ty == Type::V2F16 => {
                all(args, Type::V2F16)
            }
            Op::FNeg | Op::FAbs | Op::CopySign if inst.ty == ty => all(&args[..1], ty),
            Op::Amd(AmdOp::UpdateDpp | AmdOp::PermLane16 | AmdOp::PermLaneX16) => {
                all(&args[..2], ty)
            }
            Op::Amd(AmdOp::Permute | AmdOp::Bpermute) => all(&args[1..2], ty),
            Op::Amd(AmdOp::ReadFirstLane | AmdOp::ReadLane | AmdOp::MovDpp8)
            | Op::Amd(AmdOp::Swizzle | AmdOp::PermLane64) => all(&args[..1], ty),
            Op::Phi if self.phis[..self.seen].contains(&value) => true,
            Op::Phi => {
                self.phis[self.seen] = value;
                self.seen += 1;
                !args.is_empty() && args.iter().all(|&arg| self.is_quiet(arg, ty))
            }
            Op::Result(_) => {
                matches!(func[args[0]].op, Op::Amd(AmdOp::Instruction(it))
                    if it.element == ty && matches!(it.row.family().kind, Kind::Matrix | Kind::ScaledMatrix))
            }
            op => inst.ty == ty && (is_arithmetic(op) || inst.flags.contains(Flags::NO_NAN)),
        }
    }
}

fn is_quiet_constant(bits: u64, ty: Type) -> bool {
    let (infinity, quiet) = match ty {
        Type::V2F16 => {
            return [bits & 0xffff, bits >> 16]
                .iter()
                .all(|&half| is_quiet_constant(half, Type::F16));
        }
        Type::F16 => (0x7c00, 1 << 9),
        Type::F32 => (0xff << 23, 1 << 22),
        _ => (0x7ff << 52, 1 << 51),
    };
    bits & ty.mask() >> 1 <= infinity || bits & quiet != 0
}

/// Operations whose NaNs are quiet, and stay so when expanded.
fn is_arithmetic(op: Op) -> bool {
    match op {
        Op::FConvert(from) => from != Type::BF16,
        Op::Amd(op) => {
            matches!(op, AmdOp::Rcp | AmdOp::Rsq | AmdOp::Sqrt | AmdOp::Exp2 | AmdOp::Log2)
                || matches!(op, AmdOp::Sin | AmdOp::Cos | AmdOp::Fract | AmdOp::DivFixup)
                || matches!(op, AmdOp::MulLegacy | AmdOp::FmaLegacy | AmdOp::CvtPkRtz)
        }
        _ => {
            matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::Sqrt)
                || matches!(op, Op::FMin | Op::FMax | Op::Canonicalize | Op::Ldexp)
                || matches!(op, Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven)
                || matches!(op, Op::Exp2 | Op::Log2 | Op::SignedToF | Op::UnsignedToF)
        }
    }
}
