//! Turns an [`Inst`] into machine code: picks the first row that holds it, and checks its rules.
//!
//! Cost: a few rows tried, each one pass over its operands; no allocation.

use crate::constant::{LITERAL, LITERAL64, inline_code, literal_word, prefers_literal64};
use crate::inst::SOURCES;
use crate::modifiers::{PACKED_WORDS, Packed, position};
use crate::registers::{null_code, scalar_code};
use crate::schema::{Coding, Fields, Modifier, Row, Shape, Signature, Spec, Takes, field};
use crate::tables::rows::ROWS;
use crate::{
    Bank, Cache, Class, Feature, Flags, Form, Generation, Inst, Opcode, Operand, Reg, Slot, Target,
    Traits, Type, rules, slot,
};

/// One instruction's machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; 6],
    length: u8,
    literal: u8,
    row: u16,
}

impl Encoded {
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..usize::from(self.length)]
    }

    /// The length in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        4 * usize::from(self.length)
    }

    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let all = self.words.map(u32::to_le_bytes);
        let end = bytes.len() + self.size();
        bytes.extend_from_slice(all.as_flattened());
        bytes.truncate(end);
    }

    /// Where the literal starts, in bytes.
    pub fn literal_offset(&self) -> Option<usize> {
        (self.literal < self.length).then_some(4 * usize::from(self.literal))
    }

    /// The encoding that was chosen.
    pub fn form(&self) -> Form {
        self.row().form()
    }

    /// The words, followed by zeros.
    pub(crate) fn padded(&self) -> [u32; 6] {
        self.words
    }

    pub(crate) fn row(&self) -> &'static Row {
        &ROWS[usize::from(self.row)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot encode {op}: {rule}{}", slot.map_or(String::new(), |slot| format!(" ({slot})")))]
pub struct EncodeError {
    pub op: Opcode,
    /// The operand at fault, if it is one operand.
    pub slot: Option<Slot>,
    pub rule: &'static str,
}

/// The part of an instruction that breaks a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    Operand(Slot),
    Modifier(Modifier),
}

#[derive(Clone, Copy)]
pub(crate) struct Broken(pub Part, pub &'static str);

/// Why a row does not hold an instruction, and how far the attempt got. Of several rows, the one
/// that got furthest gives the most telling error.
#[derive(Clone, Copy)]
pub(crate) struct Misfit {
    pub progress: u8,
    pub broken: Broken,
}

/// Encodes an instruction in the form that it asks for, or says which rule it breaks.
///
/// VGPRs from 256 up encode as their low eight bits: see [`vgpr_msb`](crate::vgpr_msb).
pub fn encode(target: &Target, inst: &Inst) -> Result<Encoded, EncodeError> {
    let packed = inst.mods.pack();
    if let Some(row) = inst.known_row(target)
        && let Ok(encoded) = encode_row(target, row, inst, &packed)
    {
        return Ok(encoded);
    }
    let rule = if target.rows(inst.op).next().is_some() {
        "the processor does not have this form of the instruction"
    } else {
        "the processor does not have this instruction"
    };
    let mut best = Misfit { progress: 0, broken: Broken(Part::Whole, rule) };
    for row in target.rows(inst.op) {
        let serves = match (inst.form, row.form()) {
            (Form::Auto, Form::E32 | Form::E64)
            | (Form::Dpp16, Form::E64Dpp16)
            | (Form::Dpp8, Form::E64Dpp8) => true,
            (wanted, form) => wanted == form,
        };
        if serves && !row.signature().is(Shape::DECODE_ONLY) {
            match encode_row(target, row, inst, &packed) {
                Ok(encoded) => return Ok(encoded),
                Err(misfit) if misfit.progress >= best.progress => best = misfit,
                Err(_) => {}
            }
        }
    }
    let Broken(part, rule) = best.broken;
    let slot = if let Part::Operand(slot) = part { Some(slot) } else { None };
    Err(EncodeError { op: inst.op, slot, rule })
}

/// The progress of an attempt whose operands all fit.
pub(crate) const OPERANDS_FIT: u8 = 32;

pub(crate) fn encode_row(
    target: &Target,
    row: &'static Row,
    inst: &Inst,
    packed: &Packed,
) -> Result<Encoded, Misfit> {
    let signature = row.signature();
    let mut coder =
        Coder { target, signature, inst, literal: None, halves: 0, reads: Reads::default() };
    let mut fields: Fields = [0; _];
    let mut used = 0u8;
    for (spec, progress) in signature.specs().iter().zip(2..) {
        let broken = |rule| Misfit { progress, broken: Broken(Part::Operand(spec.0), rule) };
        fields[(PACKED_WORDS + spec.0.number()) % 32] = coder.code(spec).map_err(broken)?;
        used |= 1 << spec.0.number() | u8::from(spec.takes(Takes::RETURNED)) << SOURCES;
    }
    let operands = inst.src.iter().chain(&inst.dst).enumerate();
    let extra =
        operands.fold(0, |set, (number, own)| set | u8::from(!own.is_none()) << number) & !used;
    if extra != 0 {
        check_implied(target, inst, extra)?;
    }

    fields[..PACKED_WORDS].copy_from_slice(packed);
    let class = inst.op.class();
    if matches!(class, Class::Image | Class::Export) {
        graphics_fields(target, row, inst, &mut fields)?;
    }
    fields[field::NOT_FI as usize / 32] = u32::from(!inst.mods.has(Flags::FI));
    let misfit = |progress, broken| Misfit { progress, broken };
    check_room(row, inst, &fields, coder.halves).map_err(|broken| misfit(OPERANDS_FIT, broken))?;
    rules::check(target, row, inst, &coder.reads)
        .map_err(|broken| misfit(OPERANDS_FIT + 1, broken))?;

    let layout = row.layout();
    let [second, third, fourth] = layout.3;
    let mut words = [row.first_word(), second, third, fourth, 0, 0, 0, 0];
    for segment in layout.segments() {
        let bits = fields[usize::from(segment.0) / 32 % 32] >> (segment.0 % 32) & segment.mask();
        words[usize::from(segment.2) / 32] |= bits << (segment.2 % 32);
    }
    let mut length = layout.0;
    if let Some((bits, size)) = coder.literal {
        words[usize::from(length) % 8] = bits as u32;
        words[usize::from(length + 1) % 8] = (bits >> 32) as u32;
        length += size;
    }
    let [a, b, c, d, e, f, ..] = words;
    Ok(Encoded { words: [a, b, c, d, e, f], length, literal: layout.0, row: row.number() })
}

/// Accepts, of the slots in `extra` that the row has no operand for, those that restate what the
/// instruction implies.
#[cold]
fn check_implied(target: &Target, inst: &Inst, extra: u8) -> Result<(), Misfit> {
    let slots = (0..SOURCES as u8).map(Slot::Src).chain([Slot::Dst(0), Slot::Dst(1)]);
    for slot in slots.filter(|slot| extra >> slot.number() & 1 != 0) {
        let (op, result) = match (slot, inst.form) {
            (Slot::Src(3..), Form::Dual(second)) => (second, inst.dst[1]),
            _ => (inst.op, inst.dst[0]),
        };
        let operand = inst.operand(slot);
        let implied = match slot {
            Slot::Src(2 | 5) => op.is(Traits::ACCUMULATES) && operand == result,
            Slot::Dst(0) => op.is(Traits::WRITES_EXEC) && operand == target.exec().into(),
            _ => false,
        };
        if !implied {
            let broken = Broken(Part::Operand(slot), "the instruction has no such operand");
            return Err(Misfit { progress: 1, broken });
        }
    }
    Ok(())
}

/// Fails if a modifier is set that the row has no bits for.
#[inline]
fn check_room(row: &Row, inst: &Inst, fields: &Fields, halves: u8) -> Result<(), Broken> {
    let signature = row.signature();
    let mut room = *row.room();
    let mut grant =
        |position: u16, bits: u32| room[usize::from(position) / 32] |= bits << (position % 32);
    grant(position::OP_SEL, halves.into());
    grant(position::FLAGS, signature.required);
    grant(position::CACHE, u32::from(signature.is(Shape::RETURNS)) * u32::from(Cache::GLC.bits()));
    grant(position::OP_SEL_HI, u32::from(inst.op.is(Traits::PACKED)) * 7);
    let excess = room.iter().zip(fields).fold(0, |excess, (room, field)| excess | field & !room);
    if excess != 0 {
        return Err(rules::excess_modifier(fields, &room));
    }
    if !inst.mods.has(signature.required()) {
        return Err(Broken(Part::Whole, "an addressing or export modifier is missing"));
    }
    Ok(())
}

fn graphics_fields(
    target: &Target,
    row: &Row,
    inst: &Inst,
    fields: &mut Fields,
) -> Result<(), Misfit> {
    if inst.op.class() == Class::Export {
        let sources = inst.src.iter().enumerate();
        fields[field::ENABLED as usize / 32] =
            sources.map(|(at, own)| u32::from(!own.is_none()) << at).sum();
        if inst.mods.has(Flags::COMPR) {
            // Each register holds two components, and assembly names it for both.
            let third = fields[PACKED_WORDS + 2];
            fields[PACKED_WORDS + 1..][..3].copy_from_slice(&[third, 0, 0]);
        }
        return Ok(());
    }
    let more = inst.more_addresses.vgprs().len();
    let room = usize::from(row.image().parts) - 1;
    let fits = match target.generation() {
        Generation::Gfx12 => more <= room,
        _ => more <= room && more.div_ceil(4) == room.div_ceil(4),
    };
    if !fits {
        let place = Part::Operand(Slot::Src(slot::VADDR as u8));
        return Err(Misfit {
            progress: 1,
            broken: Broken(place, "there are too many separate addresses"),
        });
    }
    fields[field::ADDRESSES as usize / 32..][..3].copy_from_slice(&inst.more_addresses.words());
    if inst.op.is(Traits::ATOMIC) && !inst.dst[0].is_none() {
        fields[position::CACHE as usize / 32] |=
            u32::from(Cache::GLC.bits()) << (position::CACHE % 32);
    }
    if target.has(Feature::R128A16) {
        fields[position::FLAGS as usize / 32] = exchange_r128_and_a16(inst.mods.flags).bits();
    }
    Ok(())
}

/// GFX9 keeps `a16` in the bit that earlier generations use for `r128`.
pub(crate) fn exchange_r128_and_a16(flags: Flags) -> Flags {
    let both = Flags::R128 | Flags::A16;
    if flags.contains(Flags::R128) != flags.contains(Flags::A16) { flags ^ both } else { flags }
}

/// The distinct scalar values that an instruction's sources read.
#[derive(Default)]
pub(crate) struct Reads {
    /// A register's index and width; for a literal, whether it is read as 64 bits.
    values: [u32; 8],
    pub count: u8,
    pub last: Option<Slot>,
    pub lds_direct: Option<Slot>,
}

impl Reads {
    #[inline]
    fn add(&mut self, slot: Slot, value: u32) {
        if matches!(slot, Slot::Src(_)) && !self.values[..usize::from(self.count)].contains(&value)
        {
            self.values[usize::from(self.count)] = value;
            self.count += 1;
            self.last = Some(slot);
        }
    }

    #[inline]
    fn add_register(&mut self, slot: Slot, reg: Reg) {
        self.add(slot, Reads::key(reg));
    }

    #[inline]
    fn key(reg: Reg) -> u32 {
        u32::from(reg.index) | u32::from(if reg.is_read_only() { 1 } else { reg.count }) << 16
    }

    pub fn includes(&self, reg: Reg) -> bool {
        self.values[..usize::from(self.count)].contains(&Reads::key(reg))
    }
}

/// Gives each operand of one row its code.
struct Coder<'a> {
    target: &'a Target,
    signature: &'a Signature,
    inst: &'a Inst,
    /// Its bits and its length in words.
    literal: Option<(u64, u8)>,
    /// The bits of `op_sel` that register codes have absorbed.
    halves: u8,
    reads: Reads,
}

type Code = Result<u32, &'static str>;

impl Coder<'_> {
    #[inline]
    fn code(&mut self, spec: &Spec) -> Code {
        let &Spec(slot, _, _, _, coding) = spec;
        let operand = self.inst.operand(slot);
        let code = match (operand, coding) {
            (Operand::Reg(reg), Coding::Vcc)
                if reg.index == Reg::VCC.index && reg.bank == Bank::Sgpr && self.is_mask(reg) =>
            {
                self.reads.add_register(slot, self.target.vcc());
                0
            }
            (_, Coding::Vcc) => {
                return Err("this encoding's lane mask must be `vcc`, or `vcc_lo` in wave32");
            }
            (Operand::Reg(Reg::M0), Coding::M0) => 0,
            (_, Coding::M0) => return Err("the operand must be `m0`"),
            (Operand::Reg(reg), _) if reg.bank == Bank::Sgpr => self.scalar(spec, reg)?,
            (Operand::Reg(reg), _) => self.vector(spec, reg)?,
            (Operand::Imm(bits), _) => self.constant(spec, bits)?,
            (Operand::Literal(bits), _) if spec.3.is_16_bit() => {
                self.literal(&Spec(slot, spec.1, 1, Type::B32, coding), bits, false)?
            }
            (Operand::Literal(bits), _) => self.literal(spec, bits, false)?,
            (Operand::Literal64(bits), _) => self.literal(spec, bits, true)?,
            (Operand::Null, _) if !self.target.since(Generation::Gfx10) => {
                return Err("`null` needs GFX10 or later");
            }
            (Operand::Null, _) if spec.takes(Takes::NULL) => null_code(self.target),
            (Operand::Null, _) => return Err(expected(spec)),
            (Operand::None, _) => self.absent(spec)?,
        };
        if spec.takes(Takes::HALF)
            && code < 0x100
            && self.signature.listed == 0
            && self.inst.mods.op_sel & spec.half_bit() != 0
        {
            return Err("only a VGPR has a high half in this encoding");
        }
        if spec.takes(Takes::RETURNED) {
            let first = |operand: Operand| operand.reg().map(|reg| reg.with_count(1));
            let optional = self.inst.op.class() == Class::Image && self.inst.dst[0].is_none();
            if !optional && first(self.inst.dst[0]) != first(operand) {
                return Err("this atomic returns its result in its data register");
            }
        }
        Ok(match coding {
            Coding::Sdwa => code ^ 0x100,
            Coding::SdwaMask if code == Reg::VCC.index.into() => 0,
            Coding::SdwaMask => code | 0x80,
            _ => code,
        })
    }

    fn is_mask(&self, reg: Reg) -> bool {
        reg.count == self.target.mask_count()
            || reg.count <= 2 && self.target.has(Feature::AssemblerPermissiveWavesize)
    }

    fn absent(&self, spec: &Spec) -> Code {
        let offset =
            spec.0 == Slot::Src(slot::SOFFSET as u8) && self.inst.op.class() == Class::Buffer;
        match () {
            _ if spec.takes(Takes::OFF) => Ok(0),
            _ if offset && spec.takes(Takes::INLINE) => Ok(128),
            _ if offset => Ok(null_code(self.target)),
            _ => Err("an operand is missing"),
        }
    }

    #[inline]
    fn scalar(&mut self, spec: &Spec, reg: Reg) -> Code {
        let (code, kind) = scalar_code(self.target, reg)?;
        if !spec.takes(kind) {
            return Err(if spec.takes(Takes::SGPR) {
                "the operand cannot be this register"
            } else {
                expected(spec)
            });
        }
        if reg.is_read_only() {
            if reg.index == Reg::LDS_DIRECT.index {
                self.reads.lds_direct = Some(spec.0);
                return Ok(code);
            }
        } else if spec.2 == 0 && !self.is_mask(reg) {
            return Err("a lane mask is one register in wave32 and two in wave64");
        } else if spec.2 != 0 && reg.count != spec.2 {
            return Err(wrong_width(spec.2));
        }
        self.reads.add_register(spec.0, reg);
        Ok(code)
    }

    #[inline]
    fn vector(&mut self, spec: &Spec, reg: Reg) -> Code {
        let target = self.target;
        let (allowed, first) = match reg.bank {
            Bank::Vgpr => (spec.takes(Takes::VGPR), 0x100),
            _ => (
                spec.takes(Takes::AGPR)
                    || spec.takes(Takes::MEMORY_AGPR) && target.has(Feature::GFX90AInsts),
                0x300,
            ),
        };
        if !allowed {
            return Err(expected(spec));
        }
        if reg.count != spec.2 && (spec.2 != 0 || reg.count == 0) {
            return Err(wrong_width(spec.2));
        }
        if reg.end() > 256 && (reg.end() > 1024 || !target.has(Feature::Has1024AddressableVGPRs)) {
            return Err("the register is past the last one that the processor can name");
        }
        let paired = reg.count > 1 && !spec.takes(Takes::UNALIGNED) || spec.takes(Takes::EVEN);
        if reg.index & 1 != 0 && paired && target.has(Feature::RequiresAlignedVGPRs) {
            return Err("on this processor the operand must start at an even register");
        }
        let mut code = first | u32::from(reg.index & 0xff);
        if spec.takes(Takes::LOW_128) {
            if reg.index & 0x80 != 0 {
                return Err("this encoding reaches only v0 to v127");
            }
            if spec.4 == Coding::HalfInBit7 && self.inst.mods.op_sel & spec.half_bit() != 0 {
                self.halves |= spec.half_bit();
                code |= 0x80;
            }
        }
        Ok(code)
    }

    fn has_literal64(&self) -> bool {
        self.target.has(Feature::Has64BitLiterals) && !self.signature.is(Shape::VOP3)
    }

    #[inline]
    fn constant(&mut self, spec: &Spec, bits: u64) -> Code {
        if spec.takes(Takes::INLINE)
            && let Some(code) = inline_code(self.target, spec.3, bits)
        {
            return Ok(code);
        }
        // A source beside a 64-bit constant operand shares that literal.
        let is_constant = |spec: &Spec| spec.4 == Coding::Constant;
        let wide = spec.3.is_64_bit()
            && self.has_literal64()
            && (prefers_literal64(spec.3, bits) || self.signature.specs().iter().any(is_constant));
        self.literal(spec, bits, wide)
    }

    fn literal(&mut self, spec: &Spec, bits: u64, wide: bool) -> Code {
        if !spec.takes(Takes::LITERAL) {
            return Err(if spec.takes(Takes::INLINE) {
                "the operand takes inline constants, but no literal"
            } else {
                expected(spec)
            });
        }
        if self.signature.is(Shape::VOP3) && !self.target.has(Feature::VOP3Literal) {
            return Err("the 64-bit encoding takes no literal before GFX10");
        }
        let wide = wide || spec.4 == Coding::Constant && spec.3.is_64_bit();
        let literal = match literal_word(spec.3, bits) {
            _ if wide && spec.3.is_64_bit() && self.has_literal64() => (bits, 2),
            Some(word) if !wide => (word.into(), 1),
            _ => return Err("the constant does not fit a 32-bit literal"),
        };
        if self.literal.replace(literal).is_some_and(|other| other != literal) {
            return Err("an instruction has room for only one literal");
        }
        self.reads.add(spec.0, u32::MAX - u32::from(spec.3.is_64_bit()));
        Ok(if wide { LITERAL64 } else { LITERAL })
    }
}

fn expected(spec: &Spec) -> &'static str {
    let constants = spec.takes(Takes::INLINE | Takes::LITERAL);
    match (spec.takes(Takes::VGPR), spec.takes(Takes::AGPR), spec.takes(Takes::SGPR), constants) {
        (true, true, ..) => "the operand must be a VGPR or an AGPR",
        (true, _, true, _) => "the operand must be a VGPR, a scalar register or a constant",
        (true, _, _, true) => "the operand must be a VGPR or an inline constant",
        (true, ..) => "the operand must be a VGPR",
        (_, true, _, true) => "the operand must be an AGPR or an inline constant",
        (_, true, ..) => "the operand must be an AGPR",
        (_, _, true, true) => "the operand must be a scalar register or a constant",
        (_, _, true, _) => "the operand must be a scalar register",
        _ => "the operand must be a constant",
    }
}

fn wrong_width(count: u8) -> &'static str {
    match count {
        1 => "the operand must be a single register",
        2 => "the operand must be 2 registers wide",
        3 => "the operand must be 3 registers wide",
        4 => "the operand must be 4 registers wide",
        8 => "the operand must be 8 registers wide",
        16 => "the operand must be 16 registers wide",
        _ => "the operand has the wrong number of registers",
    }
}
