//! Turns machine code into an [`Inst`].
//!
//! Cost: two table steps to a handful of candidate rows, then one pass over the row's operands.

use crate::constant::{LITERAL, LITERAL64, inline_value, is_inline, prefers_literal64};
use crate::encode::exchange_r128_and_a16;
use crate::modifiers::PACKED_WORDS;
use crate::registers::scalar_from_code;
use crate::schema::{Branch, Coding, Fields, ImageKind, Row, Shape, Spec, Takes, field};
use crate::tables::decoder::{BRANCHES, BUCKETS, CANDIDATES};
use crate::tables::rows::ROWS;
use crate::{
    Addresses, Bank, Cache, Class, Encoding, Feature, Flags, Form, Generation, Inst, Modifiers,
    Operand, Reg, Slot, Target, Traits, Type, image, rules, slot,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub inst: Inst,
    /// The length in bytes.
    pub size: usize,
}

/// Decodes the instruction that `bytes` start with, if they start with one.
///
/// Like hardware, it ignores unused bits and does not apply the encoder's rules, so the result may
/// encode differently or not at all. [`Decoded::is_canonical`] tells.
pub fn decode(target: &Target, bytes: &[u8]) -> Option<Decoded> {
    let whole = bytes.as_chunks().0;
    let mut words = [0; 8];
    for (word, bytes) in words.iter_mut().zip(whole).take(6) {
        *word = u32::from_le_bytes(*bytes);
    }
    let Branch(shift, width, first) = BRANCHES[512 * target.family() + (words[0] >> 23) as usize];
    let key = (words[0] >> shift) as usize & ((1 << width) - 1);
    for &number in BUCKETS[usize::from(first) + key].of(&CANDIDATES) {
        let row = &ROWS[usize::from(number)];
        let layout = row.layout();
        let fixed = [row.first_word(), layout.3[0], layout.3[1], layout.3[2]];
        let differs = (0..4).fold(0, |bits, at| bits | (words[at] ^ fixed[at]) & layout.2[at]);
        if differs == 0
            && target.meets(row.condition())
            && let Some(decoded) = decode_row(target, row, &words)
            && decoded.size <= bytes.len()
        {
            return Some(decoded);
        }
    }
    None
}

impl Decoded {
    /// Whether `bytes`, which this was decoded from, are what the assembler makes of its text.
    pub fn is_canonical(&self, target: &Target, bytes: &[u8]) -> bool {
        let row = &ROWS[usize::from(self.inst.encoding.0)];
        // Text cannot ask for the longer of two encodings of a pair, or of a GFX7 scalar load.
        let shortest =
            matches!(self.inst.form, Form::Dual(_)) || target.generation() == Generation::Gfx7;
        let unhinted;
        let inst = if shortest {
            unhinted = Inst { encoding: Encoding::default(), ..self.inst };
            &unhinted
        } else {
            &self.inst
        };
        crate::encode(target, inst).is_ok_and(|encoded| {
            let original = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
            encoded.size() == self.size
                && original.take(self.size / 4).eq(encoded.words().iter().copied())
        }) && !row.signature().is(Shape::DECODE_ONLY)
    }
}

fn decode_row(target: &Target, row: &'static Row, words: &[u32; 8]) -> Option<Decoded> {
    let (signature, layout, op) = (row.signature(), row.layout(), row.op());
    let mut fields: Fields = [0; _];
    for segment in layout.segments() {
        let bits = words[usize::from(segment.2) / 32] >> (segment.2 % 32) & segment.mask();
        fields[usize::from(segment.0) / 32 % 32] |= bits << (segment.0 % 32);
    }
    let mut inst = Inst::new(op);
    let unencoded = !(row.room()[0] >> crate::modifiers::position::OP_SEL_HI) as u8;
    let op_sel_hi = inst.mods.op_sel_hi & unencoded;
    inst.mods = Modifiers::unpack(&fields);
    inst.mods.op_sel_hi |= op_sel_hi;
    inst.mods.flags |= signature.required();
    (inst.form, inst.encoding) = (row.form(), Encoding(row.number()));
    if signature.is(Shape::RETURNS) {
        inst.mods.cache |= Cache::GLC;
    }
    let marks_dpp8 = fields[field::NOT_FI as usize / 32] != u32::from(inst.mods.has(Flags::FI));
    if matches!(inst.form, Form::Dpp8 | Form::E64Dpp8) && !marks_dpp8 {
        return None;
    }
    if inst.mods.offset != 0 {
        inst.mods.offset = extend_offset(target, &inst)?;
    }

    let at = usize::from(layout.0) % 7;
    let mut reader = Reader { target, row, literal: [words[at], words[at + 1]], literal_words: 0 };
    for spec in signature.specs() {
        let code = fields[(PACKED_WORDS + spec.0.number()) % 32];
        *inst.operand_mut(spec.0) = reader.operand(spec, code, &mut inst)?;
        if spec.takes(Takes::RETURNED) && inst.mods.cache.contains(Cache::GLC) {
            inst.dst[0] = inst.operand(spec.0);
        }
    }
    match op.class() {
        Class::Image => size_image(target, row, &fields, &mut inst)?,
        Class::Export => select_exports(fields[field::ENABLED as usize / 32], &mut inst),
        _ if signature.is(Shape::FORMAT_SIZED) => rules::check_matrix_formats(&inst).ok()?,
        _ => {}
    }
    Some(Decoded { inst, size: 4 * (usize::from(layout.0) + reader.literal_words) })
}

fn extend_offset(target: &Target, inst: &Inst) -> Option<i32> {
    let (offset, gfx12) = (inst.mods.offset, target.since(Generation::Gfx12));
    let signed = |bits: u32| offset << (32 - bits) >> (32 - bits);
    match inst.op.class() {
        Class::Smem if target.generation() == Generation::Gfx8 => Some(offset & 0xf_ffff),
        Class::Buffer | Class::Smem if gfx12 => {
            let unsigned = inst.op.class() == Class::Buffer || inst.op.is(Traits::SCALAR_BUFFER);
            Some(signed(24)).filter(|&offset| offset >= 0 || !unsigned)
        }
        Class::Smem if target.since(Generation::Gfx9) => Some(signed(21)),
        Class::Flat if !gfx12 => Some(offset),
        Class::Flat | Class::Global | Class::Scratch => {
            Some(signed(rules::flat_offset_bits(target)))
        }
        _ => Some(offset),
    }
}

fn select_exports(enabled: u32, inst: &mut Inst) {
    let registers = inst.src;
    for component in 0..4 {
        let source = if inst.mods.has(Flags::COMPR) { component / 2 } else { component };
        inst.src[component] =
            if enabled >> component & 1 != 0 { registers[source] } else { Operand::None };
    }
}

/// Widens the data and addresses to what the modifiers ask for, if the row has that size.
fn size_image(target: &Target, row: &Row, fields: &Fields, inst: &mut Inst) -> Option<()> {
    if target.has(Feature::R128A16) {
        inst.mods.flags = exchange_r128_and_a16(inst.mods.flags);
    }
    let image = row.image();
    let room = image.parts;
    let mut address = match target.since(Generation::Gfx10) {
        true if room == 1 => image::tuple_width(image::address_count(target, image, inst)),
        true => image::address_count(target, image, inst),
        false => image.usual_address,
    };
    let mut data = image::data_count(target, image, inst);
    let spare = room > 1 && address < room;
    let has_address = spare || image.address_counts >> address & 1 != 0;
    let has_data = image.data_counts >> data & 1 != 0 || image.data_counts == 1;
    let fits = |operand: Operand, count| {
        operand.reg().is_none_or(|reg| reg.with_count(count).end() <= 256)
    };
    let fit = fits(inst.dst[0], data)
        && fits(inst.src[slot::VDATA], data)
        && (room > 1 || fits(inst.src[slot::VADDR], address));
    if !(has_address && has_data && fit) {
        (data, address) = (image.usual_data, image.usual_address);
    }
    let parts = usize::from(if image.is(ImageKind::RAY) { room } else { room.min(address) });
    let bytes: [[u8; 4]; 3] =
        std::array::from_fn(|word| fields[field::ADDRESSES as usize / 32 + word].to_le_bytes());
    inst.more_addresses = Addresses::new(bytes.as_flattened().get(..parts.checked_sub(1)?)?)?;
    let first = if parts == 1 { address } else { image::part_width(target, image, inst, 0, parts) };
    for (slot, count) in [
        (Slot::Dst(0), data),
        (Slot::Src(slot::VDATA as u8), data),
        (Slot::Src(slot::VADDR as u8), first),
    ] {
        if let Operand::Reg(reg) = inst.operand_mut(slot) {
            reg.count = count;
        }
    }
    Some(())
}

/// Gives each of one row's codes its operand.
struct Reader<'a> {
    target: &'a Target,
    row: &'a Row,
    /// The two words after the instruction, and how many of them its operands have claimed.
    literal: [u32; 2],
    literal_words: usize,
}

impl Reader<'_> {
    #[inline]
    fn operand(&mut self, spec: &Spec, code: u32, inst: &mut Inst) -> Option<Operand> {
        let &Spec(_, _, count, ty, coding) = spec;
        let code = match coding {
            Coding::Vcc => return Some(self.target.vcc().into()),
            Coding::SdwaMask if code < 0x80 => return Some(self.target.vcc().into()),
            Coding::M0 => return Some(Reg::M0.into()),
            Coding::Constant => return self.literal(spec, ty.is_64_bit()),
            Coding::SdwaMask => code & 0x7f,
            Coding::Sdwa => code ^ 0x100,
            Coding::SecondResult => code | u32::from(!inst.dst[0].reg()?.index & 1),
            Coding::Plain | Coding::HalfInBit7 => code,
        };
        if code & 0x100 != 0 || spec.takes(Takes::NARROW) {
            let agpr = code & 0x200 != 0 || !spec.takes(Takes::VGPR);
            let mut reg = Reg::new(
                if agpr { Bank::Agpr } else { Bank::Vgpr },
                code as u16 & 0xff,
                count.max(1),
            );
            if coding == Coding::HalfInBit7 && reg.index >= 128 {
                reg.index -= 128;
                inst.mods.op_sel |= spec.half_bit();
            }
            // Without true 16-bit registers, LLVM has no name for a result in a high half.
            if spec.takes(Takes::LOW_128) && reg.index >= 128 && matches!(spec.0, Slot::Dst(_)) {
                return None;
            }
            let exists = reg.end() <= 256 || self.target.has(Feature::Has1024AddressableVGPRs);
            return (exists && spec.takes(Takes::VGPR | Takes::AGPR | Takes::MEMORY_AGPR))
                .then_some(reg.into());
        }
        let code = code & 0xff;
        match code {
            LITERAL => self.literal(spec, false),
            LITERAL64 if self.target.has(Feature::Has64BitLiterals) => self.literal(spec, true),
            128..=208 | 240..=248 => inline_value(self.target, ty, code).map(Operand::Imm),
            _ if !spec.takes(Takes::SGPR | Takes::LDS_DIRECT) => None,
            _ => scalar_from_code(
                self.target,
                code,
                if count == 0 { self.target.mask_count() } else { count },
            ),
        }
    }

    /// A plain constant if the encoder would make the same literal of it.
    fn literal(&mut self, spec: &Spec, wide: bool) -> Option<Operand> {
        let (ty, words) = (spec.3, 1 + usize::from(wide));
        let vop3 = self.row.signature().is(Shape::VOP3);
        let claimed = std::mem::replace(&mut self.literal_words, words);
        if !spec.takes(Takes::LITERAL)
            || claimed + words == 3
            || vop3 && (wide || !self.target.has(Feature::VOP3Literal))
        {
            return None;
        }
        let [low, high] = self.literal.map(u64::from);
        let bits = if wide {
            high << 32 | low
        } else if ty == Type::F64 {
            low << 32
        } else {
            low
        };
        let inline = spec.takes(Takes::INLINE) && is_inline(self.target, ty, bits);
        let widens =
            !vop3 && self.target.has(Feature::Has64BitLiterals) && prefers_literal64(ty, bits);
        // A negative 16-bit integer is sign-extended; any other high bits are not part of the value.
        let too_wide = ty.is_16_bit() && low > 0xffff && (ty != Type::B16 || low < 0xffff_8000);
        Some(match wide {
            true if spec.4 == Coding::Constant && high != 0 => Operand::Imm(bits),
            true if inline || !widens || high == 0 => Operand::Literal64(bits),
            false if inline || widens || too_wide => Operand::Literal(bits),
            _ => Operand::Imm(bits),
        })
    }
}
