//! Prints the fields that stand in an operand's place.

use super::{Printer, Style};
use crate::schema::Value;
use crate::symbols::{
    CHANNELS, DELAY_FIELDS, EXPORTS, HARDWARE_REGISTERS, INDEX_MODES, INTERP_SLOTS, MESSAGES,
    Message, VERSION_BITS, VERSIONS, has_export,
};
use crate::{DelayAlu, DepCtr, Generation, Waitcnt};

impl Printer<'_> {
    pub(super) fn value(&mut self, value: Value) {
        let (mods, imm) = (self.inst.mods, self.inst.mods.imm);
        match value {
            Value::Integer => self.integer(imm.into()),
            Value::SignedHex | Value::UnsignedHex => _ = self.hex(imm),
            Value::Branch if self.options.label.is_some() => {
                self.out.push_str(self.options.label.unwrap_or_default())
            }
            Value::Branch | Value::EndCode => _ = self.number(imm),
            Value::Waitcnt => self.waitcnt(imm),
            Value::DepCtr => self.dependency_counters(imm),
            Value::DelayAlu => self.delay(imm),
            Value::Hwreg => self.hardware_register(imm),
            Value::Message => self.message(imm),
            Value::IndexMode => self.index_mode(imm),
            Value::Version => self.version(imm),
            Value::Offset => self.scalar_offset(),
            Value::Attribute => {
                _ = self
                    .text("attr")
                    .number(mods.attr)
                    .text(CHANNELS[usize::from(mods.attr_chan & 3)])
            }
            Value::InterpSlot => match INTERP_SLOTS.get(usize::from(imm)) {
                Some(name) => self.out.push_str(name),
                None => _ = self.text("invalid_param_").number(imm),
            },
            Value::ExportTarget => self.export_target(imm),
        }
    }

    pub(super) fn scalar_offset(&mut self) {
        let offset = self.inst.mods.offset;
        if offset < 0 && self.target.since(Generation::Gfx8) {
            self.text("-").hex(offset.unsigned_abs());
        } else {
            self.hex(offset as u32);
        }
    }

    /// Prints the counters that wait for something, or all if none does.
    fn counters(&mut self, counters: impl Iterator<Item = (&'static str, u16, u16)> + Clone) {
        let idle = counters.clone().all(|(_, count, most)| count == most);
        let mut separator = "";
        for (name, count, _) in counters.filter(|(_, count, most)| idle || count != most) {
            self.text(std::mem::replace(&mut separator, " "))
                .text(name)
                .text("(")
                .number(count)
                .text(")");
        }
    }

    fn waitcnt(&mut self, imm: u16) {
        let (own, most) = (Waitcnt::unpack(self.target, imm), Waitcnt::none(self.target));
        if self.options.style == Style::Exact && own.pack(self.target) != imm {
            self.hex(imm);
            return;
        }
        let counters = [
            ("vmcnt", own.vm, most.vm),
            ("expcnt", own.exp, most.exp),
            ("lgkmcnt", own.lgkm, most.lgkm),
        ];
        self.counters(
            counters.into_iter().map(|(name, count, most)| (name, count.into(), most.into())),
        );
    }

    fn dependency_counters(&mut self, imm: u16) {
        if DepCtr::unpack(imm).pack(self.target) != imm {
            self.hex(imm);
            return;
        }
        self.counters(
            DepCtr::fields(self.target)
                .iter()
                .map(|&(name, shift, most)| (name, imm >> shift & most, most)),
        );
    }

    fn delay(&mut self, imm: u16) {
        if imm == 0 || DelayAlu::unpack(imm).is_none_or(|delay| delay.pack() != imm) {
            return self.integer(imm.into());
        }
        let mut separator = "";
        for (name, shift, mask, values) in DELAY_FIELDS {
            if let value @ 1.. = usize::from(imm >> shift & mask) {
                self.text(std::mem::replace(&mut separator, " | "))
                    .text(name)
                    .text("(")
                    .text(values[value])
                    .text(")");
            }
        }
    }

    fn hardware_register(&mut self, imm: u16) {
        let (id, offset, width) = (imm & 63, imm >> 6 & 31, (imm >> 11) + 1);
        self.text("hwreg(");
        match HARDWARE_REGISTERS.name(self.target, id) {
            Some(name) => self.text(HARDWARE_REGISTERS.prefix).text(name),
            None => self.number(id),
        };
        if (offset, width) != (0, 32) {
            self.text(", ").number(offset).text(", ").number(width);
        }
        self.text(")");
    }

    fn message(&mut self, imm: u16) {
        let (target, message) = (self.target, Message::unpack(self.target, imm));
        let whole = message.pack() == imm;
        let named = message.has_valid_operation(target)
            && (message.stream == 0 || message.has_stream(target))
            && (whole || self.options.style != Style::Exact);
        if let Some(name) = MESSAGES.name(target, message.id).filter(|_| named) {
            self.text("sendmsg(").text(MESSAGES.prefix).text(name);
            if message.needs_operation(target) {
                let operations = message.operations();
                self.text(", ")
                    .text(operations.prefix)
                    .text(operations.name(target, message.operation).unwrap_or_default());
            }
            if message.has_stream(target) {
                self.text(", ").number(message.stream);
            }
            self.text(")");
        } else if whole {
            self.text("sendmsg(")
                .number(message.id)
                .text(", ")
                .number(message.operation)
                .text(", ")
                .number(message.stream)
                .text(")");
        } else {
            self.number(imm);
        }
    }

    fn index_mode(&mut self, imm: u16) {
        if imm > 0xf {
            self.hex(imm);
            return;
        }
        self.text("gpr_idx(");
        let mut separator = "";
        for (_, name) in INDEX_MODES.iter().enumerate().filter(|(bit, _)| imm >> bit & 1 != 0) {
            self.text(std::mem::replace(&mut separator, ",")).text(name);
        }
        self.text(")");
    }

    fn version(&mut self, imm: u16) {
        if self.options.style != Style::LlvmDisassembler || imm & 0x1f00 != 0 {
            self.hex(imm);
            return;
        }
        let bits = || VERSION_BITS.iter().filter(|bit| imm & bit.0 != 0);
        self.out.extend(bits().skip(1).map(|_| '('));
        match VERSIONS.name(self.target, imm & 0xff) {
            Some(name) => self.text(VERSIONS.prefix).text(name),
            None => self.number(imm & 0xff),
        };
        for (index, (_, name)) in bits().enumerate() {
            self.text(if index == 0 { "|" } else { ")|" }).text(name);
        }
    }

    fn export_target(&mut self, imm: u16) {
        let named =
            EXPORTS.iter().find(|&&(_, first, count)| (first..first + count.max(1)).contains(&imm));
        match named.filter(|_| has_export(self.target, imm)) {
            Some(&(name, _, 0)) => self.text(name),
            Some(&(name, first, _)) => self.text(name).number(imm - first),
            None => self.text("invalid_target_").number(imm),
        };
    }
}
