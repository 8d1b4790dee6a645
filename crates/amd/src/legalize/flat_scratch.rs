//! On GFX12.5 a flat pointer into private memory means the same in every lane and wave: it is the
//! wave's base, plus the lane's number from bit 52 on, plus the private address.

use ir::{AmdOp, Flags, Function, IntCmp, Op, Space, Type, Value};
use opt::expand::{Expander, Request, Rule};

use Type::{I32, I64};

/// In the high dword, where the lane's number starts, and where the aperture's bits do.
const LANE_SHIFT: u64 = 20;
const APERTURE_SHIFT: u64 = 26;

pub(super) fn rule(func: &Function, op: Op, args: &[Value]) -> Option<Rule> {
    Some(match op {
        Op::SpaceCast { from: Space::Private, to } if to.pointer_type() == I64 => to_flat,
        Op::SpaceCast { from, to: Space::Private } if from.pointer_type() == I64 => to_private,
        Op::ICmp(IntCmp::Eq | IntCmp::Ne) if args.iter().any(|&arg| is_aperture(func, arg)) => {
            test_aperture
        }
        _ => return None,
    })
}

fn is_aperture(func: &Function, value: Value) -> bool {
    func[value].op == Op::Amd(AmdOp::PrivateAperture)
}

/// Selection reads the aperture as the wave's whole base when it is asked for 64 bits.
fn base(x: &mut Expander<'_, '_>) -> Value {
    x.amd(AmdOp::PrivateAperture, I64, &[])
}

fn keeping_null(x: &mut Expander<'_, '_>, request: Request, cast: Value) -> Value {
    if request.flags.contains(Flags::NON_ZERO) {
        return cast;
    }
    let [null, new_null] =
        if request.ty == I64 { [u32::MAX.into(), 0] } else { [0, u32::MAX.into()] };
    let (is_null, new_null) =
        (x.compare_to(IntCmp::Eq, request.args[0], null), x.int(request.ty, new_null));
    x.select(is_null, new_null, cast)
}

fn to_flat(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let all_below = [x.word(-1), x.word(0)];
    let lane = x.amd(AmdOp::MbcntLo, I32, &all_below);
    let lane = x.immediate(Op::Shl, lane, LANE_SHIFT);
    let (within, base) = (x.op(Op::Pack, I64, &[request.args[0], lane]), base(x));
    let cast = x.binary(Op::Add, base, within);
    keeping_null(x, request, cast)
}

fn to_private(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let [[pointer, _], [base, _]] = [request.args[0], base(x)].map(|wide| x.split(wide));
    let cast = x.binary(Op::Sub, pointer, base);
    keeping_null(x, request, cast)
}

fn test_aperture(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let high = request.args[usize::from(is_aperture(x.builder.func, request.args[0]))];
    let base = base(x);
    let [_, aperture] = x.split(base);
    let difference = x.binary(Op::Xor, high, aperture);
    let cmp = if request.op == Op::ICmp(IntCmp::Eq) { IntCmp::Ult } else { IntCmp::Uge };
    x.compare_to(cmp, difference, 1 << APERTURE_SHIFT)
}
