//! Values with undefined bits, and how those bits pass through an operation.
//!
//! An integer operation is tried with several fillings of its operands' undefined bits, and the
//! result bits that change are undefined. That is exact for bitwise operations and never blames a
//! bit that is in fact fixed, so `x & 0` and the unselected side of a select do no harm.

use crate::memory::{Span, SpanMut, from_le_bytes};

/// What an undefined register holds: a poor address, and a large float.
pub const GARBAGE: u32 = 0xdead_beef;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Value {
    pub bits: u64,
    pub undefined: u64,
}

impl Value {
    pub const UNDEFINED: Self = Self { bits: GARBAGE as u64 * 0x1_0000_0001, undefined: u64::MAX };

    pub const fn defined(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }

    /// The contents of up to eight bytes.
    #[inline]
    pub fn load(span: Span) -> Self {
        Self { bits: from_le_bytes(span.data), undefined: from_le_bytes(span.undefined) }
    }

    #[inline]
    pub fn store(self, span: SpanMut) {
        span.data.copy_from_slice(&self.bits.to_le_bytes()[..span.data.len()]);
        span.undefined.copy_from_slice(&self.undefined.to_le_bytes()[..span.undefined.len()]);
    }

    /// Moves or masks the bits, and what is known of them alike.
    #[inline(always)]
    pub fn map(self, f: impl Fn(u64) -> u64) -> Self {
        Self { bits: f(self.bits), undefined: f(self.undefined) }
    }

    #[inline]
    pub fn or(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, undefined: self.undefined | other.undefined }
    }

    /// The bits, if all are defined.
    #[inline]
    pub fn get(self) -> Option<u64> {
        (self.undefined == 0).then_some(self.bits)
    }

    /// Whether any bit is set, if the defined bits settle it.
    #[inline]
    pub fn is_nonzero(self) -> Option<bool> {
        if self.bits & !self.undefined != 0 { Some(true) } else { self.get().map(|_| false) }
    }

    /// Whether the two differ, if the defined bits settle it.
    #[inline]
    pub fn differs(self, other: Self) -> Option<bool> {
        Self { bits: self.bits ^ other.bits, ..self.or(other) }.is_nonzero()
    }

    #[inline]
    pub fn from_truth(truth: Option<bool>) -> Self {
        Self { bits: u64::from(truth == Some(true)), undefined: u64::from(truth.is_none()) }
    }

    #[inline]
    pub fn filled(self, filling: u64) -> u64 {
        self.bits & !self.undefined | filling & self.undefined
    }
}

/// What to fill each of `count` operands with: every mix of zeros and ones, then large numbers of
/// either sign.
pub fn fillings(count: usize) -> impl Iterator<Item = [u64; 4]> {
    const UP: u64 = 0x5555_5555_5555_5555;
    let corners = (0..1u64 << count).map(|mix| [0, 1, 2, 3].map(|n| (mix >> n & 1).wrapping_neg()));
    corners.chain([[UP, !UP, UP / 5 * 3, UP], [!UP, UP, !(UP / 5 * 3), !UP]])
}

/// `f` of the operands, with the bits marked that depend on undefined ones.
#[inline]
pub fn probe<const N: usize>(operands: [Value; N], f: impl Fn([u64; N]) -> u64) -> Value {
    let bits = f(operands.map(|operand| operand.bits));
    if operands.iter().all(|operand| operand.undefined == 0) {
        return Value::defined(bits);
    }
    let attempt = |fill: [u64; 4]| f(std::array::from_fn(|n| operands[n].filled(fill[n])));
    Value { bits, undefined: fillings(N).fold(0, |changed, fill| changed | attempt(fill) ^ bits) }
}

/// The low `bits` bits, for 1 to 64 of them.
#[inline]
pub const fn low_bits(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> u64 {
    let sign = 1 << (bits - 1);
    ((value & low_bits(bits)) ^ sign).wrapping_sub(sign)
}

/// The indices of the set bits, lowest first.
#[inline]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        index
    })
}
