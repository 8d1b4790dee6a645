//! What works on the fields of a float: `ldexp`, `frexp`, `frem` and tests of its class. All are exact.

use ir::{IntCmp, Op, Type, Value};

use super::{Expander, Request, power_of_two};

use Type::{BF16, F16, F32, I1, I32, I64};

#[derive(Clone, Copy)]
struct Format {
    ty: Type,
    fraction_bits: u64,
    bias: i32,
}

impl Format {
    fn of(ty: Type) -> Self {
        let (fraction_bits, bias) = match ty {
            F16 => (10, 15),
            BF16 => (7, 127),
            F32 => (23, 127),
            _ => (52, 1023),
        };
        Self { ty, fraction_bits, bias }
    }

    fn least_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    fn infinity(self) -> u64 {
        self.ty.sign_bit() - self.least_normal()
    }

    fn magnitude(self, x: &mut Expander<'_, '_>, value: Value) -> Value {
        x.immediate(Op::And, value, self.ty.sign_bit() - 1)
    }

    /// The biased exponent of a magnitude, as a dword.
    fn field(self, x: &mut Expander<'_, '_>, magnitude: Value) -> Value {
        let field = x.immediate(Op::LShr, magnitude, self.fraction_bits);
        x.resize(Op::ZExt, field, I32)
    }

    /// Multiplies by a power of two that is a normal number.
    fn times_power(self, x: &mut Expander<'_, '_>, value: Value, exponent: Value) -> Value {
        let field = x.immediate(Op::Add, exponent, self.bias as u64);
        let field = x.resize(Op::ZExt, field, self.ty.as_int());
        let power = x.immediate(Op::Shl, field, self.fraction_bits);
        x.op(Op::FMul, self.ty, &[value, power])
    }
}

/// Three products reach any result. Going down, the first two stop short of the denormals, unless
/// the result is zero anyway, so only the last one rounds.
pub fn scale(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let (format, [mut value, mut exponent, _]) = (Format::of(request.ty), request.args);
    let (least, most) = (1 - format.bias, format.bias);
    let known = x.known(exponent);
    if known.signed_min(I32) >= least.into() && known.signed_max(I32) <= most.into() {
        return format.times_power(x, value, exponent);
    }
    for _ in 0..2 {
        let too_high = x.compare_to(IntCmp::Sgt, exponent, most as u64);
        let too_low = x.compare_to(IntCmp::Slt, exponent, least as u64);
        let (up, down) =
            (x.word(most), x.word_if(too_low, least + format.fraction_bits as i32 + 1));
        let step = x.select(too_high, up, down);
        value = format.times_power(x, value, step);
        exponent = x.binary(Op::Sub, exponent, step);
    }
    let exponent = x.immediate(Op::SMin, exponent, most as u64);
    let exponent = x.immediate(Op::SMax, exponent, least as u64);
    format.times_power(x, value, exponent)
}

/// Either result of `frexp`. Zeros, infinities and NaNs stay as they are, with the exponent 0.
pub fn take_apart(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let (ty, value) = match request.op {
        Op::FrexpExponent(from @ (F16 | BF16)) => (F32, x.convert(from, F32, request.args[0])),
        Op::FrexpExponent(from) => (from, request.args[0]),
        _ => (request.ty, request.args[0]),
    };
    let (format, lift) = (Format::of(ty), Format::of(ty).fraction_bits as i32);
    let magnitude = format.magnitude(x, value);
    let is_small = x.compare_to(IntCmp::Ult, magnitude, format.least_normal());
    let lifted = x.times(ty, value, power_of_two(lift));
    let normal = x.select(is_small, lifted, value);
    let magnitude = format.magnitude(x, normal);
    let below = x.immediate(Op::Sub, magnitude, 1);
    let is_ordinary = x.compare_to(IntCmp::Ult, below, format.infinity() - 1);
    if request.op == Op::FrexpMantissa {
        let rest = x.immediate(Op::And, normal, !format.infinity());
        let mantissa =
            x.immediate(Op::Or, rest, ((format.bias - 1) as u64) << format.fraction_bits);
        return x.select(is_ordinary, mantissa, normal);
    }
    let (field, lift) = (format.field(x, magnitude), x.word_if(is_small, lift));
    let field = x.binary(Op::Sub, field, lift);
    let (exponent, zero) = (x.immediate(Op::Sub, field, (format.bias - 1) as u64), x.word(0));
    x.select(is_ordinary, exponent, zero)
}

/// Long division of the significands as integers, as many bits a round as 64 leave room for.
pub fn remainder(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let Request { ty, flags, args: [a, b, _], .. } = request;
    if request.approximate() {
        let ratio = x.op_with(Op::FDiv, ty, &[a, b], flags);
        let whole = x.op(Op::RoundToZero, ty, &[ratio]);
        let rest = x.residual(ty, whole, b, a);
        // An infinite divisor would give NaN.
        let is_whole = x.float_compare_to(ir::FloatCmp::EQUAL, ty, whole, 0.0);
        return x.select(is_whole, a, rest);
    }
    let format = Format::of(ty);
    let [a_size, b_size] = [a, b].map(|number| format.magnitude(x, number));
    let [(dividend, a_field), (divisor, b_field)] = [a_size, b_size].map(|size| {
        let field = format.field(x, size);
        let field = x.immediate(Op::UMax, field, 1);
        let spare = x.immediate(Op::Sub, field, 1);
        let spare = x.resize(Op::ZExt, spare, ty.as_int());
        let spare = x.immediate(Op::Shl, spare, format.fraction_bits);
        let significand = x.binary(Op::Sub, size, spare);
        (x.resize(Op::ZExt, significand, I64), field)
    });
    let (divisor, bits) =
        (x.immediate(Op::UMax, divisor, 1), x.binary(Op::USubSat, a_field, b_field));
    let [rest, _] = x.repeat([dividend, bits], |x, [rest, bits]| {
        let step = x.immediate(Op::UMin, bits, 63 - format.fraction_bits);
        let rest = x.binary(Op::Shl, rest, step);
        let (rest, bits) = (x.binary(Op::URem, rest, divisor), x.binary(Op::Sub, bits, step));
        ([rest, bits], x.compare_to(IntCmp::Ne, bits, 0))
    });
    let rest = x.op(Op::UnsignedToF, ty, &[rest]);
    let exponent = x.immediate(Op::Sub, b_field, format.bias as u64 + format.fraction_bits);
    let size = x.op(Op::Ldexp, ty, &[rest, exponent]);
    let signed = x.op(Op::CopySign, ty, &[size, a]);
    let is_smaller = x.compare(IntCmp::Ult, a_size, b_size);
    let result = x.select(is_smaller, a, signed);
    // The dividend must be finite, and the divisor neither zero nor NaN.
    let below = x.immediate(Op::Sub, b_size, 1);
    let greater = x.binary(Op::UMax, a_size, below);
    let is_defined = x.compare_to(IntCmp::Ult, greater, format.infinity());
    let nan = x.int(ty, format.infinity() | format.least_normal() >> 1);
    x.select(is_defined, result, nan)
}

/// As integers, the classes of one sign are ranges that follow each other. Each run of them is one test.
pub fn classify(x: &mut Expander<'_, '_>, request: Request) -> Value {
    let (Op::FClass(ty), [value, mask, _]) = (request.op, request.args) else {
        unreachable!("the rule is for classes")
    };
    let mask =
        x.builder.func.constant(mask).expect("the reader checked that the mask is a constant");
    let (format, sign) = (Format::of(ty), ty.sign_bit());
    let quiet = format.infinity() | format.least_normal() >> 1;
    // Zero, denormal, normal, infinite, signalling and quiet.
    let starts =
        [0, 1, format.least_normal(), format.infinity(), format.infinity() + 1, quiet, sign];
    let [positive, negative] =
        [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]].map(|bits| bits.map(|bit| mask >> bit & 1 != 0));
    let sides = match positive == negative {
        true => vec![(format.magnitude(x, value), 0, positive)],
        false => vec![(value, 0, positive), (value, sign, negative)],
    };
    let mut result = x.int(I1, 0);
    for (bits, origin, wanted) in sides {
        let mut first = 0;
        for run in wanted.chunk_by(|a, b| a == b) {
            let (start, end) = (starts[first], starts[first + run.len()]);
            first += run.len();
            if run[0] {
                let distance = x.immediate(Op::Sub, bits, origin + start);
                let is_within = x.compare_to(IntCmp::Ult, distance, end - start);
                result = x.binary(Op::Or, result, is_within);
            }
        }
    }
    result
}
