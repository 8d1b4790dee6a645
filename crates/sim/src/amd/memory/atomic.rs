//! What each atomic makes of the value in memory.

use crate::amd::alu::max_number;
use crate::amd::alu::number::{Mode, Type};
use crate::float::add_to_odd;
use crate::value::{Value, low_bits, probe};

/// Of the old value and the two data operands, all widened.
#[derive(Clone, Copy)]
enum Update {
    Integer(fn(u64, u64, u64) -> u64),
    Float(fn(f64, f64, f64) -> f64),
}

#[derive(Clone, Copy)]
pub struct Atomic {
    update: Update,
    ty: Type,
    /// The elements in a packed operand.
    count: u32,
    /// LDS flushes denormals as the mode says.
    follows_mode: bool,
}

impl Atomic {
    /// `stem` is the name without its address space and type. A compare-and-swap takes the new
    /// value first.
    pub fn named(stem: &str, ty: Type, follows_mode: bool) -> Option<Self> {
        let (stem, count) = stem.strip_prefix("pk_").map_or((stem, 1), |stem| (stem, 2));
        let update = match ty.is_float() {
            true => Update::Float(match stem {
                "add" if ty == Type::F64 => |old, data, _| old + data,
                "add" => |old, data, _| add_to_odd(old, data),
                "max" | "max_num" => |old, data, _| max_number(true, old, data),
                "min" | "min_num" => |old, data, _| -max_number(true, -old, -data),
                "cmpswap" | "cmpstore" => {
                    |old, new, expected| if old == expected { new } else { old }
                }
                "cmpst" => |old, expected, new| if old == expected { new } else { old },
                _ => return None,
            }),
            false => Update::Integer(match stem {
                "swap" | "storexchg" => |_, data, _| data,
                "cmpswap" | "cmpstore" => {
                    |old, new, expected| if old == expected { new } else { old }
                }
                "cmpst" => |old, expected, new| if old == expected { new } else { old },
                "add" => |old, data, _| old.wrapping_add(data),
                "sub" => |old, data, _| old.wrapping_sub(data),
                "rsub" => |old, data, _| data.wrapping_sub(old),
                "csub" | "sub_clamp" => |old, data, _| old.saturating_sub(data),
                "cond_sub" => |old, data, _| old.checked_sub(data).unwrap_or(old),
                "min" if matches!(ty, Type::Signed(_)) => {
                    |old, data, _| (old as i64).min(data as i64) as u64
                }
                "max" if matches!(ty, Type::Signed(_)) => {
                    |old, data, _| (old as i64).max(data as i64) as u64
                }
                "min" => |old, data, _| old.min(data),
                "max" => |old, data, _| old.max(data),
                "and" => |old, data, _| old & data,
                "or" => |old, data, _| old | data,
                "xor" => |old, data, _| old ^ data,
                "mskor" => |old, mask, data| old & !mask | data,
                "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
                "dec" => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
                "wrap" => |old, down, up| old.checked_sub(down).unwrap_or(old + up),
                _ => return None,
            }),
        };
        Some(Self { update, ty, count, follows_mode })
    }

    pub fn bytes(&self) -> usize {
        (self.count * self.ty.bits() / 8) as usize
    }

    pub fn apply(&self, operands: [Value; 3], mode: Mode) -> Value {
        let (ty, bits) = (self.ty, self.ty.bits());
        let update = match self.update {
            Update::Integer(update) => {
                return probe(operands, |[old, a, b]| {
                    update(ty.decode(old), ty.decode(a), ty.decode(b))
                });
            }
            Update::Float(update) => update,
        };
        let element = |n: u32| {
            let operands =
                operands.map(|operand| operand.map(|value| value >> (n * bits) & low_bits(bits)));
            let mut values = operands.map(|operand| operand.bits);
            if self.follows_mode && mode.flushes_inputs(ty) {
                ty.flush(&mut values);
            }
            let [old, a, b] = values.map(|value| f64::from_bits(ty.decode(value)));
            let mut new = [ty.encode(update(old, a, b))];
            if self.follows_mode && mode.flushes_results(ty) {
                ty.flush(&mut new);
            }
            let spoiled = operands.iter().any(|operand| operand.undefined != 0);
            Value { bits: new[0], undefined: u64::from(spoiled) * low_bits(bits) }
                .map(|value| value << (n * bits))
        };
        (0..self.count).map(element).fold(Value::default(), Value::or)
    }
}
