//! Random numbers that favour the edges of their types.

use fastrand::Rng;

use super::types::Scalar;

/// The bits of one value. A NaN is always quiet, since `minnum` may treat a signalling one two ways.
pub fn bits(rng: &mut Rng, scalar: Scalar) -> u64 {
    match scalar {
        Scalar::Int(width) => integer(rng, width.min(64)),
        Scalar::Half => float(rng, scalar, 16, 10),
        Scalar::BFloat => float(rng, scalar, 16, 7),
        Scalar::Float => float(rng, scalar, 32, 23),
        Scalar::Double => float(rng, scalar, 64, 52),
        Scalar::Ptr(_) => 0,
    }
}

fn integer(rng: &mut Rng, width: u32) -> u64 {
    let power = 1u64 << rng.u32(..width);
    let value = match rng.u32(..16) {
        0 => rng.i64(-2..=2) as u64,
        1 => rng.i64(-18..=66) as u64,
        2 => power,
        3 => power - 1,
        4 => power.wrapping_neg(),
        5 => (1u64 << (width - 1)).wrapping_add(rng.i64(-1..=1) as u64),
        6 => 0xff << (8 * rng.u32(..width.div_ceil(8))),
        7 | 8 => rng.u64(..) & (power - 1),
        _ => rng.u64(..),
    };
    value & u64::MAX >> (64 - width)
}

fn float(rng: &mut Rng, scalar: Scalar, width: u32, fraction: u32) -> u64 {
    const EDGES: [f64; 10] =
        [0.0, 0.5, 1.0, 2.0, 4.0, 1.5, 2.5, 65504.0, 2147483648.0, f64::INFINITY];
    let sign = 1 << (width - 1);
    let infinity = scalar.encode(f64::INFINITY);
    let magnitude = match rng.u32(..32) {
        0 => scalar.encode(f64::NAN),
        1 => rng.u64(..2 << fraction),
        2..=6 => scalar.encode(EDGES[rng.usize(..EDGES.len())]),
        7..=10 => rng.u64(..infinity),
        11..=15 => scalar.encode(f64::from(rng.u32(..600)) / 2.0),
        _ => scalar.encode(rng.f64() * f64::from(1 << rng.u32(..8))),
    };
    if rng.u32(..3) == 0 { magnitude | sign } else { magnitude }
}
