//! The operations on integers, by the host's arithmetic.

use super::{Operation, Type};

pub const WIDTHS: [u32; 13] = [1, 3, 8, 13, 16, 24, 32, 33, 48, 64, 65, 96, 128];

/// An operand, read both ways.
#[derive(Clone, Copy)]
struct Int {
    ty: Type,
    u: u128,
    s: i128,
}

impl Int {
    fn bits(self) -> u32 {
        self.ty.bits()
    }

    fn shift(self) -> Option<u32> {
        (self.u < self.bits().into()).then_some(self.u as u32)
    }

    fn fits_signed(self, exact: Option<i128>) -> bool {
        exact.is_some_and(|exact| self.ty.signed(exact as u128) == exact)
    }

    fn fits_unsigned(self, exact: Option<u128>) -> bool {
        exact.is_some_and(|exact| exact <= self.ty.mask())
    }

    fn saturate(self, nearest: i128) -> u128 {
        let most = (self.ty.sign_bit() - 1) as i128;
        nearest.clamp(!most, most) as u128
    }

    /// The high half of `self` and `low` side by side, after a shift to the left by at most the width.
    fn funnel(self, low: Self, amount: u32) -> u128 {
        self.u.unbounded_shl(amount) | low.u.unbounded_shr(self.bits() - amount)
    }

    fn modulo_width(self) -> u32 {
        (self.u % u128::from(self.bits())) as u32
    }
}

/// `None` stands for poison or undefined behaviour.
type Rule = fn(Int, Int, Int) -> Option<u128>;

const INSTRUCTIONS: [(&str, Rule); 20] = [
    ("add", |a, b, _| Some(a.u.wrapping_add(b.u))),
    ("sub", |a, b, _| Some(a.u.wrapping_sub(b.u))),
    ("mul", |a, b, _| Some(a.u.wrapping_mul(b.u))),
    ("add nsw", |a, b, _| a.fits_signed(a.s.checked_add(b.s)).then(|| (a.s + b.s) as u128)),
    ("mul nuw", |a, b, _| a.fits_unsigned(a.u.checked_mul(b.u)).then(|| a.u * b.u)),
    ("and", |a, b, _| Some(a.u & b.u)),
    ("or", |a, b, _| Some(a.u | b.u)),
    ("xor", |a, b, _| Some(a.u ^ b.u)),
    ("udiv", |a, b, _| a.u.checked_div(b.u)),
    ("urem", |a, b, _| a.u.checked_rem(b.u)),
    ("sdiv", |a, b, _| a.fits_signed(a.s.checked_div(b.s)).then(|| (a.s / b.s) as u128)),
    ("srem", |a, b, _| a.fits_signed(a.s.checked_div(b.s)).then(|| (a.s % b.s) as u128)),
    ("udiv exact", |a, b, _| (a.u.checked_rem(b.u) == Some(0)).then(|| a.u / b.u)),
    ("sdiv exact", |a, b, _| {
        (a.fits_signed(a.s.checked_div(b.s)) && a.s % b.s == 0).then(|| (a.s / b.s) as u128)
    }),
    ("shl", |a, b, _| Some(a.u << b.shift()?)),
    ("lshr", |a, b, _| Some(a.u >> b.shift()?)),
    ("ashr", |a, b, _| Some((a.s >> b.shift()?) as u128)),
    ("icmp ult", |a, b, _| Some((a.u < b.u).into())),
    ("icmp sle", |a, b, _| Some((a.s <= b.s).into())),
    ("icmp eq", |a, b, _| Some((a.u == b.u).into())),
];

/// With the count of operands, and any flag that follows them.
const INTRINSICS: [(&str, usize, &str, Rule); 18] = [
    ("umin", 2, "", |a, b, _| Some(a.u.min(b.u))),
    ("umax", 2, "", |a, b, _| Some(a.u.max(b.u))),
    ("smin", 2, "", |a, b, _| Some(a.s.min(b.s) as u128)),
    ("smax", 2, "", |a, b, _| Some(a.s.max(b.s) as u128)),
    ("uadd.sat", 2, "", |a, b, _| Some(a.u.saturating_add(b.u).min(a.ty.mask()))),
    ("usub.sat", 2, "", |a, b, _| Some(a.u.saturating_sub(b.u))),
    ("sadd.sat", 2, "", |a, b, _| Some(a.saturate(a.s.saturating_add(b.s)))),
    ("ssub.sat", 2, "", |a, b, _| Some(a.saturate(a.s.saturating_sub(b.s)))),
    ("ushl.sat", 2, "", |a, b, _| Some(a.u.saturating_mul(1 << b.shift()?).min(a.ty.mask()))),
    ("sshl.sat", 2, "", |a, b, _| {
        Some(a.saturate((0..b.shift()?).fold(a.s, |value, _| value.saturating_mul(2))))
    }),
    ("fshl", 3, "", |a, b, c| Some(a.funnel(b, c.modulo_width()))),
    ("fshr", 3, "", |a, b, c| Some(a.funnel(b, a.bits() - c.modulo_width()))),
    ("abs", 1, ", i1 false", |a, _, _| Some(a.s.unsigned_abs())),
    ("ctlz", 1, ", i1 false", |a, _, _| Some((a.u.leading_zeros() + a.bits() - 128).into())),
    ("cttz", 1, ", i1 false", |a, _, _| Some(a.u.trailing_zeros().min(a.bits()).into())),
    ("ctpop", 1, "", |a, _, _| Some(a.u.count_ones().into())),
    ("bitreverse", 1, "", |a, _, _| Some(a.u.reverse_bits() >> (128 - a.bits()))),
    ("bswap", 1, "", |a, _, _| Some(a.u.swap_bytes() >> (128 - a.bits()))),
];

/// Whether the operation overflows.
const OVERFLOWS: [(&str, Rule); 6] = [
    ("uadd", |a, b, _| Some((!a.fits_unsigned(a.u.checked_add(b.u))).into())),
    ("usub", |a, b, _| Some((a.u < b.u).into())),
    ("umul", |a, b, _| Some((!a.fits_unsigned(a.u.checked_mul(b.u))).into())),
    ("sadd", |a, b, _| Some((!a.fits_signed(a.s.checked_add(b.s))).into())),
    ("ssub", |a, b, _| Some((!a.fits_signed(a.s.checked_sub(b.s))).into())),
    ("smul", |a, b, _| Some((!a.fits_signed(a.s.checked_mul(b.s))).into())),
];

pub fn operations() -> Vec<Operation> {
    let mut all = vec![];
    for ty in WIDTHS.map(Type::Int) {
        let mut add = |count: usize, result: Type, body: String, rule: Rule| {
            all.push(Operation::new(vec![ty; count], result, body, move |row| {
                let [a, b, c] = row.map(|u| Int { ty, u, s: ty.signed(u) });
                rule(a, b, c).into_iter().collect()
            }));
        };
        for (name, rule) in INSTRUCTIONS {
            let result = if name.starts_with("icmp") { Type::Int(1) } else { ty };
            add(2, result, format!("$r = {name} $A $a, $b"), rule);
        }
        for (name, count, flag, rule) in INTRINSICS {
            if name != "bswap" || ty.bits() % 16 == 0 {
                add(count, ty, Operation::call(name, count, flag), rule);
            }
        }
        for (name, rule) in OVERFLOWS {
            let call = format!("call {{$A, $R}} @llvm.{name}.with.overflow($A $a, $A $b)");
            let body = format!("$t = {call}\n$r = extractvalue {{$A, $R}} $t, 1");
            add(2, Type::Int(1), body, rule);
        }
        let byte = Type::Int(8);
        add(2, byte, Operation::call("scmp", 2, ""), |a, b, _| Some(a.s.cmp(&b.s) as i8 as u128));
        add(2, byte, Operation::call("ucmp", 2, ""), |a, b, _| Some(a.u.cmp(&b.u) as i8 as u128));
        for to in WIDTHS.map(Type::Int) {
            let cast = |name: &str| format!("$r = {name} $A $a to $R");
            if to.bits() > ty.bits() {
                add(1, to, cast("sext"), |a, _, _| Some(a.s as u128));
            } else if to != ty {
                add(1, to, cast("trunc"), |a, _, _| Some(a.u));
            }
        }
    }
    all
}
