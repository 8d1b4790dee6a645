//! Seeded property tests over every row of the tables.
//!
//! `LANELIFT_ISA_ROUNDS` multiplies the samples, and `LANELIFT_ISA_SEED` picks others.

use fastrand::Rng;

use crate::constant::inline_value;
use crate::encode::encode_row;
use crate::modifiers::position;
use crate::schema::{Coding, ImageKind, Item, Modifier, Row, Shape, Spec, Takes, Value, name};
use crate::tables::rows::ROWS;
use crate::{
    Addresses, Bank, Cache, Class, Encoding, Feature, Inst, Modifiers, Opcode, Operand,
    PlainNumbers, PrintOptions, Processor, Reg, Style, Target, Type, decode, encode, image, parse,
    print,
};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

fn seeded() -> (Rng, u64) {
    (Rng::with_seed(setting("LANELIFT_ISA_SEED", 1)), setting("LANELIFT_ISA_ROUNDS", 1))
}

/// Every processor, in each wave size and with true 16-bit registers on and off.
fn targets() -> Vec<Target> {
    let defaults = Processor::all().iter().map(Target::new);
    let sized = defaults
        .flat_map(|target| [32, 64].map(|lanes| target.with_wave_size(lanes).ok()))
        .flatten();
    let modes = |target: Target| {
        [false, true].map(|on| {
            (!on || target.has(Feature::True16BitInsts))
                .then(|| target.with_feature(Feature::RealTrue16Insts, on))
        })
    };
    sized.flat_map(modes).flatten().collect()
}

/// All of an instruction's operands draw their `literal` from the same bits.
fn random_operand(rng: &mut Rng, target: &Target, spec: &Spec, literal: u64) -> Operand {
    let count = if spec.2 == 0 { target.mask_count() } else { spec.2 };
    let vector = |rng: &mut Rng, bank| {
        let index = rng.u16(..if spec.takes(Takes::LOW_128) { 128 } else { 224 });
        let even = count > 1 && target.has(Feature::RequiresAlignedVGPRs);
        Reg::new(bank, index & !u16::from(even), count).into()
    };
    loop {
        return match (spec.4, rng.u8(..10)) {
            (Coding::Vcc, _) => target.vcc().into(),
            (Coding::M0, _) => Reg::M0.into(),
            (_, 0..=4) if spec.takes(Takes::VGPR) => vector(rng, Bank::Vgpr),
            (_, 4) if spec.takes(Takes::AGPR | Takes::MEMORY_AGPR) => vector(rng, Bank::Agpr),
            (_, 5) if spec.takes(Takes::SGPR) => Reg::sgprs(
                rng.u16(..80) & !(u16::from(count).next_power_of_two().min(4) - 1),
                count,
            )
            .into(),
            (_, 6) if spec.takes(Takes::SGPR) && rng.bool() => {
                Reg::sgprs(rng.u16(106..136), count).into()
            }
            (_, 6) if spec.takes(Takes::READ_ONLY) => Reg::sgprs(rng.u16(230..255), count).into(),
            (_, 7) if spec.takes(Takes::NULL) => Operand::Null,
            (_, 7) if spec.takes(Takes::OFF) => Operand::None,
            (_, 8) if spec.takes(Takes::INLINE) => {
                match inline_value(target, spec.3, rng.u32(128..249)) {
                    Some(bits) => Operand::Imm(bits),
                    None => continue,
                }
            }
            (_, 9) if spec.takes(Takes::LITERAL) => Operand::Imm(match spec.3 {
                ty if ty.is_16_bit() => literal & 0x7fff,
                Type::F64 if literal & 1 == 0 => literal << 32,
                Type::F64 => literal,
                Type::B64 => literal & 0x7fff_ffff,
                _ => literal & 0xffff_ffff,
            }),
            _ => continue,
        };
    }
}

/// Random values for a few of the modifiers that the row has room for.
fn random_modifiers(rng: &mut Rng, target: &Target, row: &Row) -> Modifiers {
    let mut packed = *row.room();
    for byte in 0..4 * packed.len() {
        let kept = if rng.bool() { rng.u32(..256) } else { 0 };
        packed[byte / 4] &= !((0xff ^ kept) << (8 * (byte % 4)));
    }
    let mut mods = Modifiers::unpack(&packed);
    let signature = row.signature();
    mods.flags |= signature.required();
    mods.op_sel_hi |= row.op().default_op_sel_hi() & !(row.room()[0] >> position::OP_SEL_HI) as u8;
    mods.offset = if mods.offset == 0 {
        0
    } else {
        rng.i32(crate::offset_range(target, row.op())) >> (8 * rng.u8(..2))
    };
    let halves = signature.specs().iter().filter(|spec| spec.4 == Coding::HalfInBit7);
    mods.op_sel |= halves.map(|spec| spec.half_bit() * u8::from(rng.bool())).sum::<u8>();
    if signature.is(Shape::RETURNS) {
        mods.cache |= Cache::GLC;
    }
    // Fields whose values are mostly reserved.
    for item in signature.items() {
        match item {
            Item::Value(Value::ExportTarget) => mods.imm %= 9,
            Item::Value(Value::InterpSlot) => mods.imm %= 3,
            Item::Value(Value::IndexMode) => mods.imm %= 16,
            Item::Optional(Modifier::MatrixAFmt) => {
                (mods.matrix_a_fmt, mods.matrix_b_fmt) = (rng.u8(..5), rng.u8(..5))
            }
            _ => {}
        }
    }
    mods
}

fn random_inst(rng: &mut Rng, target: &Target, row: &'static Row) -> Inst {
    let mut inst =
        Inst { form: row.form(), mods: random_modifiers(rng, target, row), ..Inst::new(row.op()) };
    let literal = rng.u64(..) | 1 << 40 | 0x101 << 1;
    for spec in row.signature().specs() {
        *inst.operand_mut(spec.0) = random_operand(rng, target, spec, literal);
    }
    if inst.op.class() == Class::Image {
        let sizes = row.image();
        let ray = sizes.is(ImageKind::RAY);
        let rdna = target.since(crate::Generation::Gfx10);
        let total =
            if rdna { image::address_count(target, sizes, &inst) } else { sizes.usual_address };
        let parts = usize::from(if ray { sizes.parts } else { sizes.parts.min(total) });
        let more: Vec<u8> = (1..parts).map(|_| rng.u8(..224)).collect();
        inst.more_addresses = Addresses::new(&more).unwrap();
        let first = if parts == 1 {
            image::tuple_width(total)
        } else {
            image::part_width(target, sizes, &inst, 0, parts)
        };
        let data = image::data_count(target, sizes, &inst);
        let [address, stored, ..] = &mut inst.src;
        for (operand, count) in [(address, first), (stored, data), (&mut inst.dst[0], data)] {
            *operand = operand.reg().map_or(*operand, |reg| reg.with_count(count).into());
        }
    }
    for spec in row.signature().specs().iter().filter(|spec| spec.takes(Takes::RETURNED)) {
        if inst.mods.cache.contains(Cache::GLC) {
            inst.dst[0] = inst.operand(spec.0);
        }
    }
    inst
}

fn text_of(target: &Target, inst: &Inst, style: Style) -> String {
    let mut text = String::new();
    print(target, inst, &PrintOptions { style, ..PrintOptions::default() }, &mut text);
    text
}

fn bytes_of(encoded: crate::Encoded) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoded.append_to(&mut bytes);
    bytes
}

/// If the bytes are canonical, their text must parse to the same instruction and bytes.
fn check_text(target: &Target, bytes: &[u8]) -> Result<bool, String> {
    let Some(decoded) = decode(target, bytes) else { return Ok(false) };
    let [text, ..] = [Style::Exact, Style::LlvmAssembler, Style::LlvmDisassembler]
        .map(|style| text_of(target, &decoded.inst, style));
    if !decoded.is_canonical(target, bytes) {
        return Ok(false);
    }
    let bytes = &bytes[..decoded.size];
    let failure = |what: String| format!("{target:?} `{text}` {bytes:02x?}: {what}");
    let parsed = parse(target, &text, &mut PlainNumbers).map_err(|error| failure(error.message))?;
    match bytes_of(parsed.encoded) {
        again if again == bytes => Ok(true),
        again => Err(failure(format!("assembles to {again:02x?}"))),
    }
}

/// Encodes a random instruction of the row and follows it round. Tells whether it got all the way.
fn check_sample(rng: &mut Rng, target: &Target, row: &'static Row) -> Result<bool, String> {
    let inst = random_inst(rng, target, row);
    let Ok(encoded) = encode_row(target, row, &inst, &inst.mods.pack()) else { return Ok(false) };
    let bytes = bytes_of(encoded);
    let failure =
        |what: &str| format!("{target:?} {} {bytes:02x?}: {what}: {inst:?}", name(row.mnemonic()));
    let decoded = decode(target, &bytes).ok_or_else(|| failure("does not decode"))?;
    if decoded.size != bytes.len()
        || encode(target, &decoded.inst).map(bytes_of).as_ref() != Ok(&bytes)
    {
        return Err(failure(&format!(
            "decodes to other bytes, `{}`",
            text_of(target, &decoded.inst, Style::Exact)
        )));
    }
    // Some rows share their bits with the one that the decoder prefers.
    let same_row = decoded.inst.encoding.0 == row.number();
    if same_row && decoded.inst != inst {
        return Err(failure(&format!("decodes to {:?}", decoded.inst)));
    }
    let unhinted = Inst { encoding: Encoding::default(), ..inst };
    if !row.signature().is(Shape::DECODE_ONLY) && encode(target, &unhinted).is_err() {
        return Err(failure("the encoder does not find the row"));
    }
    Ok(check_text(target, &bytes)? || !same_row || row.signature().is(Shape::DECODE_ONLY))
}

fn assert_none(failures: &[String]) {
    let step = failures.len().div_ceil(30).max(1);
    let shown: Vec<&str> = failures.iter().step_by(step).map(String::as_str).collect();
    assert!(failures.is_empty(), "{} failures, such as:\n{}", failures.len(), shown.join("\n"));
}

#[test]
fn every_row_encodes_decodes_prints_and_parses() {
    let ((mut rng, rounds), targets) = (seeded(), targets());
    let (mut failures, mut rows) = (Vec::new(), 0);
    for family in 0..5 {
        let own: Vec<&Target> = targets.iter().filter(|target| target.family() == family).collect();
        for row in Opcode::all().flat_map(|op| crate::schema::rows_of(family, op)) {
            let having: Vec<&Target> =
                own.iter().copied().filter(|target| target.meets(row.condition())).collect();
            rows += 1;
            for _ in 0..rounds {
                let mut samples = (0..5000).map_while(|_| {
                    let target = rng.choice(&having)?;
                    Some(check_sample(&mut rng, target, row))
                });
                let found = samples.find(|outcome| *outcome != Ok(false));
                let found = found.unwrap_or_else(|| {
                    Err(format!(
                        "no sample of row {}, {} {:?}",
                        row.number(),
                        name(row.mnemonic()),
                        row.form()
                    ))
                });
                failures.extend(found.err());
            }
        }
    }
    assert_eq!(rows, ROWS.len() - 1);
    assert_none(&failures);
}

#[test]
fn damaged_code_decodes_to_text_that_assembles_back_or_is_not_canonical() {
    let ((mut rng, rounds), targets) = (seeded(), targets());
    let (mut failures, mut canonical) = (Vec::new(), 0);
    for _ in 0..30_000 * rounds {
        let target = &targets[rng.usize(..targets.len())];
        let Some(row) = target.rows(Opcode(rng.u16(..Opcode::COUNT as u16))).find(|_| rng.bool())
        else {
            continue;
        };
        let [second, third, fourth] = row.layout().3;
        let mut noise = || (0..rng.u8(1..4)).fold(u32::MAX, |bits, _| bits & rng.u32(..));
        let words = [row.first_word(), second, third, fourth, 0, 0];
        let words = words
            .iter()
            .zip(row.layout().2.iter().chain(&[0, 0]))
            .map(|(word, fixed)| word ^ noise() & !fixed);
        let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        match check_text(target, &bytes[..if rng.u8(..8) == 0 { rng.usize(..24) } else { 24 }]) {
            Ok(whole_way) => canonical += u64::from(whole_way),
            Err(failure) => failures.push(failure),
        }
    }
    assert_none(&failures);
    assert!(canonical > 1000 * rounds, "only {canonical} samples were instructions");
}

#[test]
fn damaged_text_is_refused_with_a_span_inside_it_or_assembles() {
    let ((mut rng, rounds), targets) = (seeded(), targets());
    let pieces = [
        "[",
        "]",
        "(",
        ")",
        ":",
        "::",
        ",",
        "-",
        "|",
        " ",
        "9999999999",
        "0x",
        ".",
        "é",
        "\"",
        "/*",
        "1e",
        "neg(",
        "lit(",
        "v",
        "off",
    ];
    let mut refused = 0;
    for _ in 0..20_000 * rounds {
        let target = &targets[rng.usize(..targets.len())];
        let Some(row) = target.rows(Opcode(rng.u16(..Opcode::COUNT as u16))).find(|_| rng.bool())
        else {
            continue;
        };
        let inst = Inst { encoding: Encoding(row.number()), ..random_inst(&mut rng, target, row) };
        let mut text = text_of(target, &inst, Style::Exact);
        let start = rng.usize(text.find(' ').unwrap_or(text.len())..=text.len());
        let end = (start + rng.usize(..4)).min(text.len());
        text.replace_range(start..end, pieces[rng.usize(..pieces.len())]);
        match parse(target, &text, &mut PlainNumbers) {
            Ok(parsed) => {
                assert!(decode(target, &bytes_of(parsed.encoded)).is_some(), "{target:?} {text}")
            }
            Err(error) => {
                assert!(text.get(error.span.clone()).is_some(), "{target:?} {text}: {error:?}");
                refused += 1;
            }
        }
    }
    assert!(refused > 1000 * rounds);
}
