//! The instructions on LDS, and the updates that it shares with global memory.

use r600_isa::LdsOp::{self, *};

use super::control::Row;
use super::{Machine, UNDEFINED};
use crate::stop::{Stop, fault};
use crate::value::{Value, probe, set_bits, sign_extend};

/// What an operation leaves in a dword, from the old value and two operands.
pub type Update = fn([u32; 3]) -> u32;

/// By the name of an operation, without what says where it works and whether it returns.
pub fn update_named(name: &str) -> Option<Update> {
    Some(match name {
        "ADD" => |[old, a, _]| old.wrapping_add(a),
        "SUB" => |[old, a, _]| old.wrapping_sub(a),
        "RSUB" => |[old, a, _]| a.wrapping_sub(old),
        "INC" | "INC_UINT" => |[old, a, _]| if old >= a { 0 } else { old + 1 },
        "DEC" | "DEC_UINT" => |[old, a, _]| old.wrapping_sub(1).min(a),
        "MIN_INT" => |[old, a, _]| (old as i32).min(a as i32) as u32,
        "MAX_INT" => |[old, a, _]| (old as i32).max(a as i32) as u32,
        "MIN_UINT" => |[old, a, _]| old.min(a),
        "MAX_UINT" => |[old, a, _]| old.max(a),
        "AND" => |[old, a, _]| old & a,
        "OR" => |[old, a, _]| old | a,
        "XOR" => |[old, a, _]| old ^ a,
        "MSKOR" => |[old, mask, bits]| old & !mask | bits,
        "CMPST" | "CMPXCHG_INT" => |[old, expected, new]| if old == expected { new } else { old },
        "WRITE" | "BYTE_WRITE" | "SHORT_WRITE" | "WRXCHG" | "XCHG" => |[_, new, _]| new,
        _ => return None,
    })
}

pub fn updated(update: Update, operands: [Value; 3]) -> Value {
    probe(operands, |bits| update(bits.map(|it| it as u32)).into())
}

impl Machine<'_> {
    /// Gives what each lane found.
    pub(super) fn access_lds(
        &mut self,
        op: LdsOp,
        lanes: u64,
        operands: impl Fn(usize) -> [Value; 3],
    ) -> Result<Row, Stop> {
        let size = match op {
            LDS_BYTE_WRITE | LDS_BYTE_READ_RET | LDS_UBYTE_READ_RET => 1,
            LDS_SHORT_WRITE | LDS_SHORT_READ_RET | LDS_USHORT_READ_RET => 2,
            _ => 4,
        };
        let update = update_named(op.name().trim_start_matches("LDS_").trim_end_matches("_RET"));
        let (mut found, total) =
            (vec![UNDEFINED; self.processor.wave_size as usize], self.lds.len());
        for lane in set_bits(lanes) {
            let [address, a, b] = operands(lane);
            let address = address.get().ok_or_else(|| fault("the address is undefined"))?;
            if !address.is_multiple_of(size as u64) {
                return Err(fault(format!(
                    "the LDS address {address:#x} is not aligned to {size}"
                )));
            }
            let beyond = || {
                fault(format!(
                    "out-of-bounds access of {size} bytes at {address:#x} of LDS, which has {total}"
                ))
            };
            let old = Value::load(self.lds.span(address, size).ok_or_else(beyond)?);
            if let Some(update) = update {
                updated(update, [old, a, b])
                    .store(self.lds.span_mut(address, size).ok_or_else(beyond)?);
            }
            let is_signed = matches!(op, LDS_BYTE_READ_RET | LDS_SHORT_READ_RET);
            found[lane] = if is_signed {
                old.map(|bits| sign_extend(bits, 8 * size as u32) & 0xffff_ffff)
            } else {
                old
            };
        }
        Ok(found)
    }
}
