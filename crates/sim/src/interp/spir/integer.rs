//! The functions of integers, element by element.

use super::super::value::{Datum, mask, signed};
use super::{Call, Evaluated};

/// The nearest number that an integer of this width holds.
pub fn saturate(number: i128, width: u32, is_signed: bool) -> i128 {
    let least = if is_signed { -1 << (width - 1) } else { 0 };
    number.clamp(least, least + mask(width) as i128)
}

impl Call<'_> {
    pub(super) fn number(&self, bits: u128, width: u32) -> i128 {
        if self.builtin.is_signed { signed(bits, width) } else { bits as i128 }
    }

    pub(super) fn integer(&self, out: &mut Datum) -> Evaluated {
        let first = self.args.first().filter(|first| !self.is_float(first))?;
        let (width, is_signed) =
            (Some(first.shape.width).filter(|it| (1..=64).contains(it))?, self.builtin.is_signed);
        let saturate = |number| saturate(number, width, is_signed);
        self.elementwise(out, |bits| {
            let [a, b, c] = bits.map(|bits| self.number(bits, width));
            let high = a.wrapping_mul(b) >> width;
            let number = match self.name {
                "abs" => a.abs(),
                "abs_diff" => (a - b).abs(),
                "add_sat" => saturate(a + b),
                "sub_sat" => saturate(a - b),
                "mad_sat" => saturate(a.saturating_mul(b).saturating_add(c)),
                "hadd" => (a + b) >> 1,
                "rhadd" => (a + b + 1) >> 1,
                "min" => a.min(b),
                "max" => a.max(b),
                "clamp" => a.max(b).min(c),
                "clz" => (bits[0].leading_zeros() + width - 128).into(),
                "ctz" => bits[0].trailing_zeros().min(width).into(),
                "popcount" => bits[0].count_ones().into(),
                "mul_hi" => high,
                "mad_hi" => high + c,
                "mul24" | "mad24" => a.wrapping_mul(b).wrapping_add(c),
                "rotate" => {
                    let left = bits[1] as u32 % width;
                    (bits[0] << left | bits[0] >> (width - left)) as i128
                }
                "upsample" => (bits[0] << width | bits[1]) as i128,
                _ => return None,
            };
            Some(number as u128)
        })
    }
}
