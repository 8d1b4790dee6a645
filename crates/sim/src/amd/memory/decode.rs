//! Reads a memory instruction's action from its name, and its addressing from its operands.

use amd_isa::{Cache, Class, Feature, Flags, Generation, Operand, Reg, Setting, slot};

use super::address::{Addressing, Buffer, LaneOffset, ResourceLayout, ScratchBase, ScratchRules};
use super::alignment::Alignment;
use super::atomic::Atomic;
use super::{Access, Action, Fill, Piece};
use crate::amd::alu::number::Type;
use crate::amd::control::Control;
use crate::amd::decode::Decoder;
use crate::amd::instruction::{Counters, Marks, Operation, Role, Unit};
use crate::amd::wave::Scalar;
use crate::stop::{Stop, unsupported};

impl Access {
    pub fn decode(d: &mut Decoder) -> Result<Operation, Stop> {
        let (inst, class) = (d.inst, d.inst.op.class());
        d.facts.unit = if class == Class::Ds { Unit::Lds } else { Unit::VectorMemory };
        // Memory is coherent here, so cache maintenance only takes its place in a counter.
        let maintenance = match d.name {
            "buffer_gl0_inv" | "buffer_gl1_inv" | "buffer_inv" | "buffer_invl2"
            | "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "ds_nop" => Some(Counters::empty()),
            "global_inv" => Some(Counters::LOAD),
            "global_wb" | "global_wbinv" | "buffer_wbl2" => Some(Counters::STORE),
            _ => None,
        };
        if let Some(counters) = maintenance {
            d.count(counters, true);
            return Ok(Operation::Control(Control::Hint));
        }
        if inst.mods.has(Flags::GDS) || inst.mods.has(Flags::TFE) {
            return Err(unsupported(format!("{} with gds or tfe", d.name)));
        }

        let words: Vec<_> = d.name.split('_').skip(1).collect();
        let (action, bytes) = action(d, &words).ok_or_else(|| d.unknown())?;
        let pieces = pieces(d, &words, action, bytes)?;
        let addressing = addressing(d, bytes)?;

        let returns = pieces[0].result.is_some() || matches!(action, Action::LoadToLds { .. });
        let vector = if returns { Counters::LOAD } else { Counters::STORE };
        match class {
            Class::Ds => d.count(Counters::LDS, true),
            // Before GFX10 a flat access may leave either counter early.
            Class::Flat => d.count(vector | Counters::LDS, d.since(Generation::Gfx10)),
            _ => d.count(vector, true),
        }
        d.facts.marks |= match action {
            Action::Store { .. } => Marks::STORE,
            Action::Atomic(_) => Marks::LOAD | Marks::STORE,
            _ => Marks::LOAD,
        };
        let wide = inst.src[slot::VDATA].reg().is_some_and(|data| data.count > 2);
        if wide && class != Class::Ds && inst.src[slot::SOFFSET].reg().is_none() {
            d.facts.marks |= Marks::LATE_DATA;
        }
        let width = match class {
            Class::Ds if d.target.has(Feature::GFX950Insts) => 256,
            _ if class == Class::Ds || d.since(Generation::Gfx10) => 128,
            _ => 64,
        };
        Ok(Operation::Memory(Box::new(Self {
            addressing,
            alignment: Alignment::of(d.target, bytes),
            action,
            bytes,
            pieces: pieces.into(),
            width,
        })))
    }
}

/// `words` is the name without its address space, such as `load d16 hi u8`.
fn action(d: &Decoder, words: &[&str]) -> Option<(Action, usize)> {
    let has = |word| words.contains(&word);
    // The size is the first type in the name; a transposing load may name its items' after it.
    let sizes = words.iter().filter_map(|&word| match word {
        "ubyte" | "sbyte" => Some((8, word.starts_with('s'))),
        "ushort" | "sshort" => Some((16, word.starts_with('s'))),
        "dword" => Some((32, false)),
        "dwordx3" => Some((96, false)),
        "dwordx4" => Some((128, false)),
        _ => {
            Some((word.strip_prefix(['b', 'u', 'i'])?.parse::<u32>().ok()?, word.starts_with('i')))
        }
    });
    let sizes: Vec<_> = sizes.collect();
    if !matches!(words[0], "load" | "read" | "store") {
        let (suffix, stem) = words.split_last()?;
        let decoration = |word: &&str| matches!(*word, "atomic" | "rtn" | "2addr" | "stride64");
        let stem =
            stem.iter().copied().filter(|word| !decoration(word)).collect::<Vec<_>>().join("_");

        let atomic = Atomic::named(&stem, Type::named(suffix)?, d.inst.op.class() == Class::Ds)?;
        return Some((Action::Atomic(atomic), atomic.bytes()));
    }
    let &(bits, signed) = sizes.first().filter(|size| size.0 <= 128)?;
    let shift = 16 * u32::from(has("hi"));
    let action = match words[0] {
        "store" => Action::Store { shift },
        _ if has("lds") => {
            Action::LoadToLds { signed, offset: i64::from(d.inst.mods.offset) as u64 }
        }
        _ if has("tr") => Action::LoadTransposed { bits: sizes.get(1)?.0, span: 16 },
        _ if words[1].starts_with("tr") => {
            (d.lanes() == 32).then_some(Action::LoadTransposed { bits: bits / 8, span: 8 })?
        }
        _ if has("d16") => {
            // With error correction on, a load writes whole dwords.
            let keeps = matches!(d.target.sramecc(), Setting::Unsupported | Setting::Off);
            Action::Load { signed, fill: Fill::Half(shift, keeps) }
        }
        _ => Action::Load { signed, fill: Fill::Whole },
    };
    Some((action, bits as usize / 8))
}

fn pieces(
    d: &mut Decoder,
    words: &[&str],
    action: Action,
    bytes: usize,
) -> Result<Vec<Piece>, Stop> {
    let (inst, dwords) = (d.inst, bytes.div_ceil(4));
    let halves = match action {
        Action::Load { fill: Fill::Half(first, true), .. } => 1 << (first / 16),
        Action::Store { shift } if bytes < 4 => 1 << (shift / 16),
        _ => 3,
    };
    let mut data = [None; 2];
    if let Some(reg) = inst.src[slot::VDATA].reg() {
        let id = d.locate(reg)?;
        d.note_read(id, reg.count, halves, Role::StoreData);
        data = [Some(id), (usize::from(reg.count) > dwords).then_some(id + dwords)];
    }
    if inst.op.class() == Class::Ds {
        data[1] = d.read(inst.src[slot::DATA1], Role::StoreData)?;
    }
    let count = 1 + usize::from(words.contains(&"2addr"));
    let result = inst.dst[0]
        .reg()
        .map_or(Operand::None, |reg| reg.with_count((count * dwords) as u8).into());
    let result = d.write(result, halves)?;
    if count == 1 {
        return Ok(vec![Piece { offset: inst.mods.offset.into(), data, result }]);
    }
    let scale = bytes as i64 * if words.contains(&"stride64") { 64 } else { 1 };
    let piece = |(n, offset): (usize, i64)| Piece {
        offset: offset * scale,
        data: [data[n], None],
        result: result.map(|result| result + n * dwords),
    };
    Ok([inst.mods.offset.into(), inst.mods.offset1.into()]
        .into_iter()
        .enumerate()
        .map(piece)
        .collect())
}

fn addressing(d: &mut Decoder, bytes: usize) -> Result<Addressing, Stop> {
    let inst = d.inst;
    let address = d.read(inst.src[slot::VADDR], Role::Plain)?;
    let base = inst.src[slot::SBASE];
    let scratch = match d.target.generation() {
        _ if d.target.has(Feature::GloballyAddressableScratch) => ScratchBase::InAddress,
        _ if d.target.has(Feature::ArchitectedFlatScratch) => ScratchBase::Architected,
        Generation::Gfx7 | Generation::Gfx8 => ScratchBase::SizeAndOffset,
        _ => ScratchBase::Address,
    };
    let scale = if inst.mods.cache.contains(Cache::SCALE_OFFSET) { bytes as u64 } else { 1 };
    let lane_offset = LaneOffset { scale, signed: d.target.has(Feature::GFX1250Insts) };
    if d.name.contains("_lds") {
        d.read_scalar(Reg::M0, Role::Implied)?;
    }
    Ok(match inst.op.class() {
        Class::Ds if address.is_none() => {
            Addressing::Lds { address, m0: d.read_scalar(Reg::M0, Role::Implied)? }
        }
        Class::Ds if !d.since(Generation::Gfx9) => Addressing::BoundedLds {
            address,
            limit: d.read_scalar(Reg::M0, Role::Plain)?,
            checks_base: !d.since(Generation::Gfx7),
        },
        Class::Ds => Addressing::Lds { address, m0: Scalar::NULL },
        Class::Global => Addressing::Global {
            address,
            base: base.reg().map(|reg| d.read_scalar(reg, Role::Plain)).transpose()?,
            lane_offset,
        },
        Class::Flat => Addressing::Flat {
            address: address.ok_or_else(|| d.unknown())?,
            base: base.reg().map(|reg| d.read_scalar(reg, Role::Plain)).transpose()?,
            lane_offset,
            scratch,
            drops_offset: d.target.has(Feature::FlatSegmentOffsetBug),
        },
        Class::Scratch => {
            let both = address.is_some() && base.reg().is_some();
            let loses_carry = both && d.target.generation() == Generation::Gfx11;
            let rules = ScratchRules {
                signed: d.since(Generation::Gfx12),
                loses_carry,
                base: scratch,
                scale,
            };
            Addressing::Scratch { address, base: d.read_scalar(base, Role::Plain)?, rules }
        }
        _ => {
            let index = address.filter(|_| inst.mods.has(Flags::IDXEN));
            Addressing::Buffer(Buffer {
                resource: d.read(base, Role::Plain)?.ok_or_else(|| d.unknown())?,
                index,
                offset: address
                    .filter(|_| inst.mods.has(Flags::OFFEN))
                    .map(|id| id + usize::from(index.is_some())),
                scalar_offset: d.read_scalar(inst.src[slot::SOFFSET], Role::Plain)?,
                address: address.filter(|_| inst.mods.has(Flags::ADDR64)),
                layout: match d.target.has(Feature::Has45BitNumRecordsBufferResource) {
                    true => ResourceLayout::Wide,
                    false => ResourceLayout::Of(d.target.generation()),
                },
            })
        }
    })
}
