//! Matrix multiplication.

use amd_isa::{Flags, Modifiers, op};
use ir::{Type, Value};

use super::Selector;
use super::value::Val;
use crate::mir::{Bank, Operand, OperandFlags};

impl Selector<'_> {
    pub(super) fn wmma(&mut self, value: Value, factors: Type, sum: Type) -> Option<Val> {
        let opcode = match (factors, sum) {
            (Type::F16, Type::F32) => op::V_WMMA_F32_16X16X16_F16,
            (Type::BF16, Type::F32) => op::V_WMMA_F32_16X16X16_BF16,
            (Type::F16, Type::F16) => op::V_WMMA_F16_16X16X16_F16,
            (Type::BF16, Type::BF16) => op::V_WMMA_BF16_16X16X16_BF16,
            (Type::I8, Type::I32) => op::V_WMMA_I32_16X16X16_IU8,
            _ => return None,
        };
        let mut args = self.func.args(value);
        let (factor_dwords, sum_dwords) =
            (if factors == Type::I8 { 4 } else { 8 }, if self.wave64 { 4 } else { 8 });
        let mut modifiers = Modifiers {
            op_sel_hi: amd_isa::Inst::new(opcode).mods.op_sel_hi,
            ..Modifiers::default()
        };
        let mut sources = [None, None];
        for (index, source) in sources.iter_mut().enumerate() {
            if factors == Type::I8 {
                modifiers.neg |= u8::from(self.immediate(*args.split_off_first()?) != 0) << index;
            }
            let mut dwords = self.dwords(args.split_off(..factor_dwords)?);
            self.gather(Bank::Vector, &mut dwords);
            *source = Some(dwords);
        }
        let mut addend = self.dwords(args.split_off(..sum_dwords)?);
        match (args, sum) {
            ([], Type::F32) => {}
            (&[clamp], Type::I32) => modifiers.flags.set(Flags::CLAMP, self.immediate(clamp) != 0),
            (&[high], Type::F16 | Type::BF16) => {
                modifiers.op_sel = u8::from(self.immediate(high) != 0) << 2
            }
            _ => return None,
        }
        if addend.iter().all(|&dword| dword == Operand::constant(0)) && sum.bits() == 32 {
            addend.truncate(1);
        } else {
            self.gather(Bank::Vector, &mut addend);
            // A 16-bit result keeps the other halves of its registers.
            addend[0].flags |=
                if sum.bits() == 32 { OperandFlags::ACCUMULATES } else { OperandFlags::TIED };
        }
        let [Some(a), Some(b)] = sources else { return None };
        let mut def = self.temp_group(Bank::Vector, sum_dwords);
        let result = self.result_of(value, &def);
        def[0].flags |= OperandFlags::EARLY;
        self.emit_groups(opcode, &def, &[&a, &b, &addend]).modifiers = modifiers;
        Some(result)
    }
}
