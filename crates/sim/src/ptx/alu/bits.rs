//! Logic, shifts, bit fields and byte permutations.

use crate::ptx::operands::Decoder;
use crate::ptx::program::Action;
use crate::ptx::types::Type;
use crate::stop::Stop;
use crate::value::sign_extend;

const WORD: Type = Type::B32;

/// For each mode of `prmt` and each value of the selector's low two bits, the plain selector.
const PERMUTATIONS: [(&str, [u64; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

/// The low `count` bits, for any count.
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

/// The low `count` bits of `bits`, extended.
fn field(bits: u64, count: u64, is_signed: bool) -> u64 {
    if is_signed && count > 0 {
        sign_extend(bits, count.min(64) as u32)
    } else {
        bits & ones(count)
    }
}

fn shift_right(ty: Type, bits: u64, count: u64) -> u64 {
    (ty.integer(bits) >> count.min(64)) as u64
}

/// How `.clamp` or `.wrap` bounds a count.
fn bound(d: &mut Decoder) -> Result<impl Fn(u64) -> u64 + use<>, Stop> {
    let clamps = d.required(&["clamp", "wrap"])? == "clamp";
    Ok(move |count: u64| if clamps { count.min(32) } else { count & 31 })
}

pub fn decode(d: &mut Decoder, ty: Type) -> Result<Action, Stop> {
    let (width, unused) = (u64::from(ty.width), 64 - ty.width);
    match d.opcode {
        "and" => d.compute(ty, [ty; 2], |[a, b]| a & b),
        "or" => d.compute(ty, [ty; 2], |[a, b]| a | b),
        "xor" => d.compute(ty, [ty; 2], |[a, b]| a ^ b),
        "not" => d.compute(ty, [ty], |[a]| !a),
        "cnot" => d.compute(ty, [ty], |[a]| (a == 0).into()),
        "lop3" => d.compute(ty, [ty; 4], |[a, b, c, table]| {
            let term = |row: u64| {
                let literal = |bits: u64, place| if row & place == 0 { !bits } else { bits };
                literal(a, 4) & literal(b, 2) & literal(c, 1)
            };
            (0..8).filter(|row| table >> row & 1 != 0).fold(0, |any, row| any | term(row))
        }),
        "shl" => d.compute(ty, [ty, WORD], |[a, count]| a.unbounded_shl(count as u32)),
        "shr" => d.compute(ty, [ty, WORD], move |[a, count]| shift_right(ty, a, count)),
        "shf" => {
            let (is_left, bound) = (d.required(&["l", "r"])? == "l", bound(d)?);
            d.compute(WORD, [WORD; 3], move |[low, high, count]| {
                (high << 32 | low) >> if is_left { 32 - bound(count) } else { bound(count) }
            })
        }
        "popc" => d.compute(WORD, [ty], |[a]| a.count_ones().into()),
        "clz" => {
            d.compute(WORD, [ty], move |[a]| ((a << unused).leading_zeros().min(ty.width)).into())
        }
        "brev" => d.compute(ty, [ty], move |[a]| a.reverse_bits() >> unused),
        "bfind" => {
            let gives_shift = d.flag("shiftamt");
            d.compute(WORD, [ty], move |[a]| {
                let number = ty.integer(a);
                match (if number < 0 { !number } else { number }).checked_ilog2() {
                    None => u64::MAX,
                    Some(place) => (if gives_shift { ty.width - 1 - place } else { place }).into(),
                }
            })
        }
        "fns" => {
            d.compute(WORD, [WORD; 3], |[mask, base, n]| nth_set_bit(mask, base & 31, n as i32))
        }
        "bfe" => d.compute(ty, [ty, WORD, WORD], move |[a, start, count]| {
            field(shift_right(ty, a, start & 0xff), count & 0xff, ty.is_signed())
        }),
        "bfi" => d.compute(ty, [ty, ty, WORD, WORD], move |[a, b, start, count]| {
            let start = (start & 0xff).min(width) as u32;
            let mask = ones(count & 0xff).unbounded_shl(start);
            a.unbounded_shl(start) & mask | b & !mask
        }),
        "szext" => {
            let bound = bound(d)?;
            d.compute(WORD, [WORD; 2], move |[a, count]| field(a, bound(count), ty.is_signed()))
        }
        "bmsk" => {
            let bound = bound(d)?;
            d.compute(WORD, [WORD; 2], move |[start, count]| ones(bound(count)) << bound(start))
        }
        "prmt" => {
            let mode = d.take(|name| PERMUTATIONS.iter().find(|(mode, _)| *mode == name));
            d.compute(WORD, [WORD; 3], move |[a, b, c]| {
                permute(b << 32 | a, mode.map_or(c, |(_, selectors)| selectors[c as usize & 3]))
            })
        }
        _ => Err(d.unknown()),
    }
}

fn permute(bytes: u64, selector: u64) -> u64 {
    (0..4).fold(0, |word, place| {
        let digit = selector >> (4 * place);
        let byte = (bytes >> (8 * (digit & 7))) as u8;
        let byte = if digit & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 };
        word | u64::from(byte) << (8 * place)
    })
}

fn nth_set_bit(mask: u64, base: u64, n: i32) -> u64 {
    let (is_set, skipped) = (|place: &u64| mask >> place & 1 != 0, n.unsigned_abs() as usize);
    let found = match n {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped - 1),
        _ => (0..=base).rev().filter(is_set).nth(skipped - 1),
    };
    found.unwrap_or(u64::MAX)
}
