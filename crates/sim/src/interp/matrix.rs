//! WMMA and single-block MFMA: `D = A * B + C` over a square tile that a whole wave holds.
//!
//! Lane `l` holds part of row `l % side` of A, and the same part of that column of B and D.
//! Sums are taken in `f64` and rounded once, which is at least as exact as hardware.

use llvm::{Type, Value};

use super::Stop;
use super::frame::Frame;
use super::value::{Datum, Scalar, signed};
use crate::float::{BF16, E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ, F16, F32, Format, Rounding};

#[derive(Clone, Copy)]
enum Number {
    Float(Format),
    Integer { width: u32, is_signed: bool },
}

impl Number {
    fn named(name: &str, is_mfma: bool, is_signed: bool) -> Option<Self> {
        Some(match name {
            "f32" => Self::Float(F32),
            "f16" => Self::Float(F16),
            "bf16" => Self::Float(BF16),
            "fp8" => Self::Float(if is_mfma { E4M3_FNUZ } else { E4M3 }),
            "bf8" => Self::Float(if is_mfma { E5M2_FNUZ } else { E5M2 }),
            "i32" => Self::Integer { width: 32, is_signed },
            "i8" | "iu8" => Self::Integer { width: 8, is_signed },
            "iu4" => Self::Integer { width: 4, is_signed },
            _ => return None,
        })
    }

    fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::Integer { width, .. } => width,
        }
    }

    fn decode(self, scalar: Scalar) -> Option<f64> {
        scalar.defined().map(|bits| match self {
            Self::Float(format) => format.decode(bits as u64),
            Self::Integer { width, is_signed: true } => signed(bits, width) as f64,
            Self::Integer { .. } => bits as f64,
        })
    }
}

struct Tile {
    side: usize,
    depth: usize,
    is_mfma: bool,
    /// A, B and C.
    operands: [(Value, Number); 3],
    /// The literal after C: `clamp` for integers, `op_sel` for 16-bit results.
    flag: bool,
}

impl Tile {
    /// From a name such as `llvm.amdgcn.wmma.f32.16x16x16.f16` or `llvm.amdgcn.mfma.f32.32x32x8f16`.
    fn parse(name: &str, frame: &Frame) -> Option<Self> {
        let module = frame.routine.evaluator.module;
        let parts: Vec<&str> = name.split('.').collect();
        let [_, _, family @ ("wmma" | "mfma"), result, shape, ref rest @ ..] = parts[..] else {
            return None;
        };
        let is_mfma = family == "mfma";
        let [rows, columns, depth] = shape.splitn(3, 'x').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (depth, attached) =
            depth.split_at(depth.find(|c: char| !c.is_ascii_digit()).unwrap_or(depth.len()));
        let a_name = if attached.is_empty() { rest.first()? } else { attached };
        let b_name =
            if a_name.ends_with("8") && a_name.contains('f') { rest.get(1)? } else { a_name };

        let is_set = |value: &Value| module.literal(*value) != Some(0);
        let is_i16 = |value: &Value| module.type_of(frame.routine.body, *value) == Type::I16;
        let (a, b, c, signs, options) = match frame.operands() {
            // GFX12.5 has modifiers before the addend, and hints after it.
            [a_sign, a, b_sign, b, c_sign, c, _, _] if is_i16(c_sign) => {
                (![a_sign, b_sign, c_sign].into_iter().any(is_set)).then_some((
                    a,
                    b,
                    c,
                    [true; 2],
                    &[][..],
                ))?
            }
            [a, b, c_sign, c, _, _] if is_i16(c_sign) => {
                (!is_set(c_sign)).then_some((a, b, c, [true; 2], &[][..]))?
            }
            [a_sign, a, b_sign, b, c, _, _, clamp] => {
                (a, b, c, [is_set(a_sign), is_set(b_sign)], std::slice::from_ref(clamp))
            }
            [a_sign, a, b_sign, b, c, options @ ..]
                if module.type_of(frame.routine.body, *a_sign) == Type::I1 =>
            {
                (a, b, c, [is_set(a_sign), is_set(b_sign)], options)
            }
            [a, b, c, options @ ..] => (a, b, c, [true; 2], options),
            _ => return None,
        };
        let flag = options.iter().any(is_set);
        let operands = [
            (*a, Number::named(a_name, is_mfma, signs[0])?),
            (*b, Number::named(b_name, is_mfma, signs[1])?),
            (*c, Number::named(result, is_mfma, true)?),
        ];
        let side = rows.parse().ok().filter(|side| rows == columns && matches!(side, 16 | 32))?;
        (!(is_mfma && flag)).then_some(Self {
            side,
            depth: depth.parse().ok()?,
            is_mfma,
            operands,
            flag,
        })
    }
}

pub fn multiply(name: &str, frame: &mut Frame, wave_size: usize) -> Result<(), Stop> {
    let unsupported = || Stop::unsupported(format!("`{name}` on {wave_size} lanes"));
    let Tile { side, depth, is_mfma, operands: [a, b, c], flag } =
        Tile::parse(name, frame).ok_or_else(unsupported)?;
    if frame.active.count() != wave_size {
        return Err(Stop::fault("a matrix instruction needs every lane of the wave"));
    }
    let held = |(value, number): (Value, Number)| {
        frame.view(value, 0).shape.bytes * 8 / number.width() as usize
    };
    let (groups, results) = (wave_size / side, side * side / wave_size);
    // RDNA 3 repeats all of A and B in each group of lanes, and gives each result a dword.
    let repeats = !is_mfma && held(a) == depth;
    let stride = if repeats { 32 } else { c.1.width() as usize };
    let fits = held(a) == held(b)
        && (repeats || held(a) * groups == depth && wave_size == if is_mfma { 64 } else { 32 });
    let shape = frame.result_shape();
    if !fits || shape.bytes * 8 != results * stride || frame.view(c.0, 0).shape.ty != shape.ty {
        return Err(unsupported());
    }

    // Row by row for A and column by column for B. `None` if some element is undefined.
    let lines = |operand @ (value, number): (Value, Number)| -> Vec<Option<Vec<f64>>> {
        let (count, width) = (held(operand), number.width());
        let element = |line: usize, k: usize| {
            number.decode(
                frame.view(value, line + k / count * side).field(k % count * width as usize, width),
            )
        };
        (0..side).map(|line| (0..depth).map(|k| element(line, k)).collect()).collect()
    };
    let (rows, columns) = (lines(a), lines(b));
    let mut out = Datum::default();
    for lane in 0..wave_size {
        out.reset(shape);
        out.copy(0, frame.view(c.0, lane).span);
        for index in 0..results {
            let group = lane / side;
            let row = match (repeats, is_mfma) {
                (true, _) => index * groups + group,
                (false, true) => (index / 4 * groups + group) * 4 + index % 4,
                (false, false) => group * results + index,
            };
            let width = c.1.width();
            let offset = index * stride + if repeats && flag && width == 16 { 16 } else { 0 };
            let sum = || {
                let products = rows[row]
                    .as_ref()?
                    .iter()
                    .zip(columns[lane % side].as_ref()?)
                    .map(|(a, b)| a * b);
                let total = products.sum::<f64>() + c.1.decode(out.view().field(offset, width))?;
                Some(Scalar::of(match c.1 {
                    Number::Float(format) => format.encode(total, Rounding::NearestEven),
                    Number::Integer { .. } if flag => total as i32 as u64,
                    Number::Integer { .. } => total as i64 as u64,
                }))
            };
            let result = sum().unwrap_or(Scalar::POISON);
            out.set_field(offset, width, result);
        }
        frame.set(frame.next, lane, out.span());
    }
    Ok(())
}
