//! Matches what a line says against the rows of its mnemonic.

use half::{bf16, f16};

use super::mnemonic::Mnemonic;
use super::operands::{Token, Written};
use super::{Parse, Parser, fail};
use crate::constant::is_inline;
use crate::encode::{Broken, Misfit, OPERANDS_FIT, Part, encode_row};
use crate::keywords::{KEYWORDS, Keyword};
use crate::modifiers::position;
use crate::rules::OFFSET_RANGE;
use crate::schema::{Coding, Item, Modifier, Row, Shape, Spec, Takes, Value, name};
use crate::{
    Cache, Class, Encoded, Encoding, Feature, Flags, Form, Generation, Inst, Modifiers, Operand,
    Slot, Traits, Type, image, offset_range,
};

/// What is wrong with a line for one row.
#[derive(Clone, Copy)]
enum Fault {
    Pairing,
    /// The row has this many operands.
    Count(usize),
    Unwanted(Modifier),
    Missing(Modifier),
    /// The written operand with this index breaks a rule.
    Written(usize, &'static str),
    Encoding(Broken),
}

/// A fault, and how far the attempt got.
type Failed = (u8, Fault);

/// For each slot, the index of the written operand that fills it.
type Origins = [Option<u8>; 8];

/// A row that has all of a line's modifiers is a nearer miss than any that does not.
const MODIFIERS_FIT: u8 = 4;

impl Parser<'_> {
    #[inline]
    pub(super) fn select(&self, mnemonic: &Mnemonic) -> Parse<(Inst, Encoded)> {
        let mut best: (Failed, Origins, &Row) = ((0, Fault::Pairing), [None; 8], mnemonic.guide);
        for row in mnemonic.rows(self.target) {
            let mut origins = [None; 8];
            match self.attempt(row, &mut origins) {
                Ok(result) => return Ok(result),
                Err(failed) if failed.0 >= best.0.0 => best = (failed, origins, row),
                Err(_) => {}
            }
        }
        self.report(mnemonic, best.0.1, &best.1, best.2)
    }

    #[cold]
    fn report<T>(
        &self,
        mnemonic: &Mnemonic,
        fault: Fault,
        origins: &Origins,
        row: &Row,
    ) -> Parse<T> {
        let (line, whole, own) = (&self.line, mnemonic.span.clone(), name(row.mnemonic()));
        let modifier_span = |modifier| line.named.span(modifier).unwrap_or(whole.clone());
        match fault {
            Fault::Pairing => match line.second {
                Some((second, _)) => {
                    fail(whole, format!("`{own}` cannot be paired with `{}`", name(second)))
                }
                None => fail(whole, format!("`{own}` needs a second half after `::`")),
            },
            Fault::Count(count) if count < line.count => {
                let extra = &line.operands[count];
                let text = self.cursor.line().get(extra.span()).unwrap_or_default();
                let words = KEYWORDS
                    .iter()
                    .map(|keyword| keyword.name)
                    .chain(super::modifiers::CACHE_WORDS);
                let near =
                    crate::target::nearest(text, words).filter(|_| extra.token == Token::Symbolic);
                fail(
                    extra.span(),
                    format!(
                        "too many operands: `{own}` takes {count}{}",
                        crate::target::suggestion(near)
                    ),
                )
            }
            Fault::Count(count) => fail(whole, format!("too few operands: `{own}` takes {count}")),
            Fault::Unwanted(modifier) => {
                let span = modifier_span(modifier);
                let text =
                    self.cursor.line().get(span.clone()).and_then(|text| text.split(':').next());
                fail(span, format!("this form of `{own}` takes no `{}`", text.unwrap_or_default()))
            }
            Fault::Missing(Modifier::DppCtrl) => {
                fail(whole, "DPP needs a control, such as `quad_perm` or `row_shl`")
            }
            Fault::Missing(modifier) => {
                fail(whole, format!("this form of `{own}` needs `{}`", Keyword::of(modifier).name))
            }
            Fault::Written(index, rule) => fail(line.operands[index].span(), rule),
            Fault::Encoding(Broken(part, rule)) => {
                let span = match part {
                    Part::Whole => whole.clone(),
                    Part::Modifier(modifier) => modifier_span(modifier),
                    Part::Operand(slot) => origins[slot.number()]
                        .map_or(whole.clone(), |index| line.operands[usize::from(index)].span()),
                };
                fail(span, rule)
            }
        }
    }

    #[inline]
    fn attempt(&self, row: &'static Row, origins: &mut Origins) -> Result<(Inst, Encoded), Failed> {
        let (line, signature, form) = (&self.line, row.signature(), row.form());
        let second = matches!(form, Form::Dual(_)).then(|| row.second_half().0);
        if second != line.second.map(|second| second.0) {
            return Err((0, Fault::Pairing));
        }
        let (mods, places) = self.modifiers_for(row)?;
        let omitted = |spec: &&Spec| spec.takes(Takes::OMITTED);
        let omits = places != line.count;
        if omits {
            let optional = signature.specs().iter().filter(omitted).count()
                + usize::from(matches!(
                    signature.items(),
                    [Item::Value(Value::EndCode)]
                        | [.., Item::Value(Value::Offset), Item::Optional(_)]
                ));
            if places - optional != line.count {
                return Err((MODIFIERS_FIT - 1, Fault::Count(places)));
            }
        }
        let mut inst = Inst { form, mods, encoding: Encoding(row.number()), ..Inst::new(row.op()) };
        let (mut specs, mut index) = (signature.specs().iter(), 0);
        // A pair's unwritten masks follow the written operands.
        let unwritten = std::iter::repeat_n(&Item::Operand, if second.is_some() { 2 } else { 0 });
        for &item in signature.items().iter().chain(unwritten) {
            let written = &line.operands[index.min(line.operands.len() - 1)];
            let wrong = |rule| (MODIFIERS_FIT + 2 + index as u8, Fault::Written(index, rule));
            match item {
                Item::Optional(_) | Item::Mandatory(_) => continue,
                Item::SecondHalf if line.second.is_some_and(|second| second.1 == index) => continue,
                Item::SecondHalf => return Err((MODIFIERS_FIT - 1, Fault::Pairing)),
                Item::Value(Value::EndCode | Value::Offset) if omits => continue,
                Item::Value(value) => self.place_value(value, written, &mut inst).map_err(wrong)?,
                Item::Off if written.token == Token::Off => {}
                Item::Off => return Err(wrong("the operand must be `off`")),
                Item::Operand | Item::Addresses => {
                    let Some(spec) = specs.next() else { break };
                    if omits && omitted(&spec) || index == line.count {
                        *inst.operand_mut(spec.0) = self.target.vcc().into();
                        continue;
                    }
                    origins[spec.0.number()] = Some(index as u8);
                    if let Err(rule) = self.place(row, spec, written, &mut inst) {
                        return Err(self.earlier_misfit(row, &inst, spec.0).unwrap_or(wrong(rule)));
                    }
                }
            }
            index += 1;
        }
        self.finish(row, inst)
    }

    /// The encoder's complaint about an operand before `slot`, which outranks one about `slot`.
    fn earlier_misfit(&self, row: &'static Row, inst: &Inst, slot: Slot) -> Option<Failed> {
        let misfit = encode_row(self.target, row, inst, &inst.mods.pack()).err()?;
        (misfit.broken.0 != Part::Operand(slot) && misfit.progress < OPERANDS_FIT)
            .then(|| failed(misfit))
    }

    #[inline]
    fn finish(&self, row: &'static Row, mut inst: Inst) -> Result<(Inst, Encoded), Failed> {
        let broken =
            |part, rule| failed(Misfit { progress: OPERANDS_FIT, broken: Broken(part, rule) });
        match inst.op.class() {
            Class::Image => inst.more_addresses = self.line.addresses,
            // Each compressed register is written twice, and only the first mention counts.
            Class::Export if inst.mods.has(Flags::COMPR) => {
                (inst.src[1], inst.src[3]) = (inst.src[0], inst.src[2])
            }
            _ => {}
        }
        let encoded = encode_row(self.target, row, &inst, &inst.mods.pack()).map_err(failed)?;
        let (cache, part) = (inst.mods.cache, Part::Modifier(Modifier::Cache));
        if row.signature().is(Shape::RETURNS) && !cache.contains(Cache::GLC) {
            return Err(broken(
                part,
                "an atomic that returns a value needs `glc`, `sc0` or `th:TH_ATOMIC_RETURN`, by generation",
            ));
        }
        let third_hint = cache.bits() & 7 == 3
            && self.target.since(Generation::Gfx12)
            && !inst.op.is(Traits::ATOMIC);
        if third_hint && self.line.named.bypass != cache.contains(Cache::SCOPE_SYS) {
            return Err(broken(part, "this hint is `BYPASS` with `SCOPE_SYS`, and only then"));
        }
        if inst.op.class() == Class::Image {
            let widths =
                image::addresses(self.target, row.image(), &inst).skip(1).map(|reg| reg.count);
            if !widths.zip(self.line.address_widths).all(|(needed, written)| needed == written) {
                return Err(broken(Part::Operand(Slot::Src(0)), image::ADDRESS_SIZE));
            }
        }
        if self.line.symbolic.is_some() && encoded.literal_offset().is_some() {
            self.check_lone_literal(row, &inst).map_err(|rule| broken(Part::Whole, rule))?;
        }
        Ok((inst, encoded))
    }

    /// A symbolic literal is encoded as zero, so the encoder would let a true zero share it.
    fn check_lone_literal(&self, row: &Row, inst: &Inst) -> Result<(), &'static str> {
        let literals = row.signature().specs().iter().filter(|spec| {
            spec.4 == Coding::Constant
                || matches!(inst.operand(spec.0), Operand::Literal(_) | Operand::Literal64(_))
        });
        if literals.count() > 1 {
            Err("an instruction has room for only one literal")
        } else {
            Ok(())
        }
    }

    /// The line's modifiers with the row's defaults, and how many operands the row is written with.
    #[inline]
    fn modifiers_for(&self, row: &Row) -> Result<(Modifiers, usize), Failed> {
        let (named, signature) = (&self.line.named, row.signature());
        let (mut packed, mut taken, mut places, mut missing) = (named.packed, 0u64, 0, None);
        for &item in signature.items() {
            match item {
                Item::Optional(modifier) | Item::Mandatory(modifier) if named.has(modifier) => {
                    taken |= 1 << modifier as u64
                }
                Item::Mandatory(modifier) => missing = Some(modifier),
                Item::Optional(modifier) => {
                    let keyword = Keyword::of(modifier);
                    keyword.set(&mut packed, keyword.default.unwrap_or(0).into());
                }
                Item::SecondHalf => {}
                _ => places += 1,
            }
        }
        if row.op().class() == Class::Image && self.target.has(Feature::R128A16) {
            taken = taken & !(1 << Modifier::R128 as u64) | 1 << Modifier::A16 as u64;
        }
        if let unwanted @ 1.. = named.seen & !taken {
            let nearly = unwanted.is_power_of_two() && missing.is_none();
            return Err((
                u8::from(nearly),
                Fault::Unwanted(KEYWORDS[unwanted.trailing_zeros() as usize].modifier),
            ));
        }
        if let Some(modifier) = missing {
            return Err((2 * u8::from(named.seen != 0), Fault::Missing(modifier)));
        }
        let mut mods = Modifiers::unpack(&packed);
        let sources = (1 << signature.listed) - 1;
        // A list also has entries for an accumulator and an attribute, which mean nothing.
        let halves = (row.room()[0] >> position::OP_SEL) as u8;
        let has_result_half = halves & 8 != 0;
        let result_half = u8::from(has_result_half) & mods.op_sel >> signature.listed;
        // Lane permutes use their two entries as flags, and the encoder refuses more.
        if named.has(Modifier::OpSel) && !row.op().name().starts_with("v_permlane") {
            let present =
                signature.specs().iter().fold(halves, |bits, spec| bits | spec.half_bit());
            mods.op_sel = mods.op_sel & sources & present | result_half << 3;
        }
        mods.op_sel_hi = if named.has(Modifier::OpSelHi) {
            mods.op_sel_hi & sources
        } else {
            row.op().default_op_sel_hi()
        };
        (mods.neg, mods.neg_hi) = (mods.neg & sources, mods.neg_hi & sources);
        Ok((mods, places))
    }

    fn place_value(
        &self,
        value: Value,
        written: &Written,
        inst: &mut Inst,
    ) -> Result<(), &'static str> {
        let plain = !(written.neg || written.abs || written.sext || written.literal != 0);
        let number = match written.token {
            Token::Integer(number) if plain => number,
            Token::Symbolic if value == Value::Branch => 0,
            _ if value == Value::Branch => return Err("the operand must be a label or a distance"),
            _ => return Err("the operand must be an absolute integer"),
        };
        let (least, most) = match value {
            Value::Offset => {
                let range = offset_range(self.target, inst.op);
                let unsigned = self.target.generation() == Generation::Gfx7;
                let fits = if unsigned {
                    u32::try_from(number).is_ok()
                } else {
                    i32::try_from(number).is_ok_and(|own| range.contains(&own))
                };
                inst.mods.offset = number as i32;
                return if fits { Ok(()) } else { Err(OFFSET_RANGE) };
            }
            Value::Attribute => {
                (inst.mods.attr, inst.mods.attr_chan) = (number as u16 & 0xff, number as u16 >> 8);
                return Ok(());
            }
            Value::IndexMode => (0, 15),
            Value::UnsignedHex | Value::Hwreg | Value::Message | Value::EndCode => (0, 0xffff),
            _ => (-0x8000, 0xffff),
        };
        inst.mods.imm = number as u16;
        if (least..=most).contains(&number) {
            Ok(())
        } else {
            Err("the value does not fit its field")
        }
    }

    #[inline]
    fn place(
        &self,
        row: &Row,
        spec: &Spec,
        written: &Written,
        inst: &mut Inst,
    ) -> Result<(), &'static str> {
        let (mut neg, mut abs) = (written.neg, written.abs);
        let operand = match written.token {
            Token::Reg(reg) if reg.bank == crate::Bank::Vgpr && spec.takes(Takes::HALF) => {
                return Err("the operand must be half of a VGPR, such as `v1.l`");
            }
            Token::Reg(reg) if reg.is_read_only() => Operand::Reg(reg.with_count(if spec.2 == 0 {
                self.target.mask_count()
            } else {
                spec.2
            })),
            Token::Reg(reg) => Operand::Reg(reg),
            Token::Half(_, _) if !spec.takes(Takes::HALF) => {
                return Err("the operand cannot be half of a register here");
            }
            Token::Half(reg, high) => {
                let listed = Keyword::of(Modifier::OpSel).get(&self.line.named.packed) != 0;
                if listed && high != (inst.mods.op_sel & spec.half_bit() != 0) {
                    return Err("the register's half contradicts `op_sel`");
                }
                inst.mods.op_sel |= spec.half_bit() * u8::from(high);
                Operand::Reg(reg)
            }
            Token::Off if spec.takes(Takes::OFF) => Operand::None,
            Token::Off => return Err("the operand cannot be `off`"),
            Token::Null => Operand::Null,
            Token::Symbolic if spec.3.is_64_bit() && self.has_literal64(row) => {
                Operand::Literal64(0)
            }
            Token::Symbolic => Operand::Literal(0),
            Token::Integer(_) | Token::Float(_) => {
                // An encoding with no modifier bits can still take the modified constant.
                let folds = (neg || abs)
                    && !spec.takes(Takes::NEG | Takes::ABS)
                    && spec.takes(Takes::LITERAL)
                    && !(self.line.second.is_some() && self.target.has(Feature::GFX1250Insts));
                (neg, abs) = (neg && !folds, abs && !folds);
                self.number(row, spec, written, folds)?
            }
        };
        if neg || abs || written.sext {
            let kinds = [
                (neg, Takes::NEG, &mut inst.mods.neg, "the operand cannot be negated"),
                (abs, Takes::ABS, &mut inst.mods.abs, "the operand cannot take an absolute value"),
                (
                    written.sext,
                    Takes::SEXT,
                    &mut inst.mods.sext,
                    "the operand cannot be sign-extended",
                ),
            ];
            for (_, kind, bits, rule) in kinds.into_iter().filter(|kind| kind.0) {
                if !spec.takes(kind) {
                    return Err(rule);
                }
                *bits |= 1 << spec.0.number();
            }
        }
        *inst.operand_mut(spec.0) = operand;
        if spec.takes(Takes::RETURNED)
            && (inst.op.class() != Class::Image || inst.mods.cache.contains(Cache::GLC))
        {
            inst.dst[0] = operand;
        }
        Ok(())
    }

    fn has_literal64(&self, row: &Row) -> bool {
        self.target.has(Feature::Has64BitLiterals) && !row.signature().is(Shape::VOP3)
    }

    /// Gives a written number the operand's type, with its modifiers applied if `folds`.
    fn number(
        &self,
        row: &Row,
        spec: &Spec,
        written: &Written,
        folds: bool,
    ) -> Result<Operand, &'static str> {
        let (ty, wide) = (spec.3, self.has_literal64(row));
        let modified = |bits: u64, sign: u64| match folds {
            true => (bits & !(sign * u64::from(written.abs))) ^ (sign * u64::from(written.neg)),
            false => bits,
        };
        let fits = |number: i64, width: u32| (-(1 << (width - 1))..1 << width).contains(&number);
        let inline = |bits| {
            written.literal == 0 && spec.takes(Takes::INLINE) && is_inline(self.target, ty, bits)
        };
        let bits = match written.token {
            Token::Float(number) => {
                let bits = modified(number.to_bits(), 1 << 63);
                match ty {
                    Type::B64 | Type::F64 if inline(bits) => bits,
                    Type::B64 => {
                        return Err(
                            "a 64-bit integer operand takes only the floats that are inline constants",
                        );
                    }
                    Type::F64 if wide && written.literal != 1 => bits,
                    // The literal holds the high half, and LLVM drops the rest.
                    Type::F64 => bits & !0xffff_ffff,
                    _ => narrow_float(ty, f64::from_bits(bits))
                        .ok_or("the number is out of range for the operand's type")?,
                }
            }
            Token::Integer(_) if ty.is_64_bit() && folds => {
                return Err("a 64-bit integer constant takes no modifiers in this encoding");
            }
            Token::Integer(number) if ty.is_64_bit() => match ty {
                _ if inline(number as u64) || written.literal == 2 => number as u64,
                _ if !fits(number, 32) && wide && written.literal == 0 => number as u64,
                _ if !fits(number, 32) => return Err("the constant does not fit a 32-bit literal"),
                Type::F64 => (number as u64) << 32,
                _ if wide && written.literal == 0 => number as u64,
                _ => (number as u32).into(),
            },
            Token::Integer(number) if matches!(ty, Type::F16 | Type::Bf16) && fits(number, 16) => {
                let bits = modified(u64::from(number as u16), 1 << 15);
                if inline(bits) && (-16..0).contains(&(bits as i16)) {
                    u64::from(bits as i16 as u32)
                } else {
                    bits
                }
            }
            Token::Integer(number)
                if fits(number, if ty.is_16_bit() && written.literal == 0 { 16 } else { 32 }) =>
            {
                modified((number as u32).into(), if ty.is_16_bit() { 1 << 15 } else { 1 << 31 })
            }
            _ => return Err("the constant is too wide for the operand"),
        };
        Ok(match written.literal {
            2 => Operand::Literal64(bits),
            1 => Operand::Literal(bits),
            // LLVM takes these for 32-bit numbers, which are not inline.
            _ if ty == Type::B16 && (0xfff0..=0xffff).contains(&bits) => Operand::Literal(bits),
            _ if ty == Type::F64 && wide && bits >> 32 == 0 && !inline(bits) => {
                Operand::Literal64(bits)
            }
            _ => Operand::Imm(bits),
        })
    }
}

fn failed(misfit: Misfit) -> Failed {
    (MODIFIERS_FIT + misfit.progress, Fault::Encoding(misfit.broken))
}

/// Rounds to the operand's float format. Returns `None` on overflow, or on underflow with loss.
fn narrow_float(ty: Type, number: f64) -> Option<u64> {
    let (bits, rounded, least) = match ty {
        Type::F16 | Type::V2F16 | Type::V2F16Splat => {
            let half = f16::from_f64(number);
            (half.to_bits().into(), half.to_f64(), f16::MIN_POSITIVE.to_f64())
        }
        // The inline 1/(2π) is truncated, where the nearest value is the next one up.
        Type::Bf16 | Type::V2Bf16 if number == 0.159_154_94 => return Some(0x3e22),
        Type::Bf16 | Type::V2Bf16 => {
            let brain = bf16::from_f64(number);
            (brain.to_bits().into(), brain.to_f64(), bf16::MIN_POSITIVE.to_f64())
        }
        _ => ((number as f32).to_bits().into(), (number as f32).into(), f32::MIN_POSITIVE.into()),
    };
    let in_range = rounded == number || rounded.is_finite() && rounded.abs() >= least;
    (in_range && (ty != Type::B16 || narrow_float(Type::F16, number).is_some())).then_some(bits)
}
