//! Prints the modifiers after an instruction's operands.

use super::Printer;
use crate::image::DIMENSIONS;
use crate::keywords::{Keyword, Kind};
use crate::modifiers::Packed;
use crate::rules::has_lane_control;
use crate::schema::{Modifier, Shape};
use crate::symbols::{
    DATA_FORMATS, LANE_CONTROLS, OUTPUT_SCALES, SCOPES, foreign_lane_control, number_formats,
    temporal_hints, unified_formats,
};
use crate::{Cache, Class, Feature, Generation, Traits, op};

impl Printer<'_> {
    #[inline]
    pub(super) fn modifier(&mut self, modifier: Modifier, packed: &Packed) {
        // GFX9 writes `a16` where the others write `r128`.
        let a16 = modifier == Modifier::R128 && self.target.has(Feature::R128A16);
        let keyword = Keyword::of(if a16 { Modifier::A16 } else { modifier });
        let value = keyword.get(packed);
        match keyword.kind {
            Kind::Special => self.special(modifier, value),
            Kind::List => self.list(keyword, value),
            _ if value == 0 && keyword.default.is_none() => {}
            Kind::Flag => _ = self.text(" ").text(keyword.name),
            Kind::Hex => _ = self.key(keyword.name).hex(value),
            Kind::Decimal if modifier == Modifier::Bitop3 && value > 10 => {
                _ = self.key(keyword.name).hex(value)
            }
            Kind::Choice(names) if (value as usize) < names.len() => {
                _ = self.key(keyword.name).text(names[value as usize])
            }
            Kind::Decimal | Kind::Choice(_) => _ = self.key(keyword.name).number(value),
        }
    }

    fn key(&mut self, name: &str) -> &mut Self {
        self.text(" ").text(name).text(":")
    }

    /// Prints `count` fields of `width` bits, from the lowest, with commas between.
    fn fields(&mut self, value: u32, width: u32, count: u32) -> &mut Self {
        for index in 0..count {
            self.text(if index == 0 { "" } else { "," })
                .number(value >> (width * index) & ((1 << width) - 1));
        }
        self
    }

    fn list(&mut self, keyword: &Keyword, value: u32) {
        let signature = self.row.signature();
        let mut count =
            if keyword.modifier == Modifier::Neg { 3 } else { u32::from(signature.listed) };
        let all = (1 << count) - 1;
        let mut shown = value & all;
        if keyword.modifier == Modifier::OpSel && signature.is(Shape::OP_SEL_DST) {
            // LLVM's assembler repeats the result's half for the accumulator.
            if self.inst.op == op::V_FMAC_F16 && self.options.style == super::Style::LlvmAssembler {
                shown |= value >> 1 & 4;
            }
            shown |= (value >> 3) << count;
            count += 1;
        }
        let set_by_default =
            keyword.modifier == Modifier::OpSelHi && self.inst.op.is(Traits::PACKED);
        let always = keyword.modifier == Modifier::OpSelHi && self.inst.op.is(Traits::MFMA);
        if always || shown != if set_by_default { all } else { 0 } {
            self.key(keyword.name).text("[").fields(shown, 1, count).text("]");
        }
    }

    fn special(&mut self, modifier: Modifier, value: u32) {
        match modifier {
            Modifier::Offset if self.inst.op.class() == Class::Smem => {
                self.key("offset").scalar_offset()
            }
            Modifier::Lds => _ = self.text(" lds"),
            Modifier::Dim => _ = self.text(" dim:SQ_RSRC_IMG_").text(DIMENSIONS[value as usize].0),
            Modifier::Format => self.format(value as usize),
            Modifier::DppCtrl => self.lane_control(value),
            Modifier::Dpp8 => _ = self.text(" dpp8:[").fields(value, 3, 8).text("]"),
            _ if value == 0 => {}
            Modifier::Offset if self.inst.op == op::DS_SWIZZLE_B32 => {
                self.key("offset").swizzle(value)
            }
            Modifier::Offset => _ = self.key("offset").signed(value as i32),
            Modifier::Omod => _ = self.text(" ").text(OUTPUT_SCALES[value as usize]),
            _ if self.target.since(Generation::Gfx12) => self.hint_and_scope(),
            _ => self.cache_bits(),
        }
    }

    fn cache_bits(&mut self) {
        let cache = self.inst.mods.cache;
        for (name, bit) in crate::symbols::cache_bits(self.target, self.inst.op) {
            if cache.contains(bit) && !name.is_empty() {
                self.text(" ").text(name);
            }
        }
    }

    fn hint_and_scope(&mut self) {
        let cache = self.inst.mods.cache;
        let (hint, scope) = (usize::from(cache.bits() & 7), usize::from(cache.bits() >> 3 & 3));
        if cache.contains(Cache::SCALE_OFFSET) {
            self.text(" scale_offset");
        }
        let (prefix, names) = temporal_hints(self.inst.op);
        let atomic = self.inst.op.is(Traits::ATOMIC);
        match names[hint] {
            _ if hint == 0 => &mut *self,
            _ if hint == 3 && scope == 3 && !atomic => self.key("th").text(prefix).text("BYPASS"),
            // Cascading has no effect within a shader engine, and LLVM then prints a number.
            name if name.is_empty()
                || atomic
                    && hint >= 4
                    && scope < 2
                    && self.options.style != super::Style::Exact =>
            {
                self.key("th").text(if atomic { prefix } else { "" }).hex(hint as u32)
            }
            name => self.key("th").text(prefix).text(name),
        };
        if scope != 0 {
            self.key("scope").text(SCOPES[scope]);
        }
        if cache.contains(Cache::NV) {
            self.text(" nv");
        }
    }

    fn format(&mut self, format: usize) {
        let numbers = number_formats(self.target);
        if format == 1 {
            return;
        }
        self.key("format");
        if self.target.since(Generation::Gfx10) {
            let unified = unified_formats(self.target).nth(format);
            match unified {
                Some((0, _)) => self.text("[BUF_FMT_INVALID]"),
                Some((data, number)) => self
                    .text("[BUF_FMT_")
                    .text(DATA_FORMATS[data])
                    .text("_")
                    .text(numbers[number])
                    .text("]"),
                None => self.number(format as u32),
            };
            return;
        }
        let (data, number) = (format & 0xf, format >> 4);
        self.text("[");
        if data != 1 {
            self.text("BUF_DATA_FORMAT_").text(DATA_FORMATS[data]).text(if number == 0 {
                ""
            } else {
                ","
            });
        }
        if number != 0 {
            self.text("BUF_NUM_FORMAT_").text(numbers[number]);
        }
        self.text("]");
    }

    fn lane_control(&mut self, control: u32) {
        let foreign = foreign_lane_control(self.target);
        let named = LANE_CONTROLS.iter().find(|&&(name, first, last, value)| {
            name != foreign && (value..=value + last.saturating_sub(first)).contains(&control)
        });
        match named.filter(|_| has_lane_control(self.target, control)) {
            _ if control < 0x100 => self.text(" quad_perm:[").fields(control, 2, 4).text("]"),
            Some(&(name, _, 0, _)) => self.text(" ").text(name),
            Some(&(name, first, _, value)) => self.key(name).number(first + control - value),
            None => self.text(" /* reserved DPP control ").hex(control).text(" */"),
        };
    }

    /// A lane reads lane `(own & and | or) ^ xor` of its 32, unless bit 15 picks another mode.
    fn swizzle(&mut self, pattern: u32) {
        let (and, or, xor) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
        let group = 32 - and;
        let rotates = self.target.since(Generation::Gfx9);
        // Bits that a mode ignores, and masks with several spellings, survive only as a number.
        let exact = self.options.style == super::Style::Exact;
        match pattern {
            0xe000.. if rotates && !(exact && pattern & 0x1fe0 != 0) => {
                self.text("swizzle(FFT,").number(and)
            }
            0xc000..0xe000 if rotates && !(exact && pattern & 0x181f != 0) => {
                self.text("swizzle(ROTATE,").number(xor & 1).text(",").number(or)
            }
            0x8000..0x8100 => self.text("swizzle(QUAD_PERM,").fields(pattern, 2, 4),
            _ if pattern >= 0x8000 || exact && (or & and != 0 || xor & !and != 0) => {
                self.number(pattern);
                return;
            }
            _ if (and, or) == (31, 0) && xor.is_power_of_two() => {
                self.text("swizzle(SWAP,").number(xor)
            }
            _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
                self.text("swizzle(REVERSE,").number(xor + 1)
            }
            _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
                self.text("swizzle(BROADCAST,").number(group).text(",").number(or)
            }
            _ => {
                self.text("swizzle(BITMASK_PERM,\"");
                let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
                for bit in (0..5).rev() {
                    self.text(
                        ["0", "p", "i", "1"]
                            [((from_zero >> bit & 1) << 1 | from_one >> bit & 1) as usize],
                    );
                }
                self.text("\"")
            }
        };
        self.text(")");
    }
}
