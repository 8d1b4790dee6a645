//! Reads a record's bits into fixed bits and segments.

use std::collections::BTreeSet;

use super::operands;
use super::processors::hex;
use super::records::Value;
use super::source::{Table, strings};
use super::syntax::{Syntax, type_of};

/// A bit of a named field of `Fields`.
type Source = (&'static str, u32);

#[derive(Default)]
pub struct Layout {
    pub words: usize,
    pub fixed: u128,
    pub mask: u128,
    /// Each variable bit's position in the instruction, in rising order, and its source.
    bits: Vec<(usize, Source)>,
}

const SLOTS: [&str; 8] = ["SRC0", "SRC1", "SRC2", "SRC3", "SRC4", "SRC5", "DST0", "DST1"];

fn slot_field(slot: (&str, u8)) -> &'static str {
    SLOTS[usize::from(slot.1) + if slot.0 == "Dst" { 6 } else { 0 }]
}

/// The field behind one bit of LLVM's per-source modifiers, if assembly can express it.
fn source_modifier(syntax: &Syntax, source: &str, bit: u8) -> Option<Source> {
    let spec = syntax.specs.iter().find(|spec| spec.name == source);
    let index = spec.map_or(u32::from(source.ends_with('2')) * 2, |spec| spec.slot.1.into());
    let takes = |what| spec.is_some_and(|spec| spec.takes(what));
    let halves = syntax.has("OpSel") || syntax.specs.iter().any(|spec| spec.takes("HALF"));
    match bit {
        0 if takes("NEG") || syntax.has("NegLo") => Some(("NEG", index)),
        1 if syntax.has("NegHi") => Some(("NEG_HI", index)),
        1 if takes("ABS") => Some(("ABS", index)),
        2 if halves => Some(("OP_SEL", index)),
        3 if syntax.has("OpSelHi") => Some(("OP_SEL_HI", index)),
        3 if halves && index == 0 => Some(("OP_SEL", 3)),
        4 if takes("SEXT") => Some(("SEXT", index)),
        _ => None,
    }
}

fn source(syntax: &Syntax, name: &str, bit: u8) -> Option<Source> {
    if let Some(spec) = syntax.specs.iter().find(|spec| spec.name == name) {
        return Some((slot_field(spec.slot), bit.into()));
    }
    if let Some(source) = name.strip_suffix("_modifiers") {
        return source_modifier(syntax, source, bit);
    }
    if let Some(number) = name.strip_prefix("vaddr").and_then(|n| n.parse::<u32>().ok()) {
        return Some(("ADDRESSES", 8 * (number - 1) + u32::from(bit)));
    }
    let llvm_type = type_of(syntax.record, name)?;
    let written =
        |entry: &(&str, &str)| entry.0.is_empty() || syntax.has(entry.0) || entry.0 == "Blgp";
    let positional = operands::positional_value(llvm_type).filter(|_| name != "en");
    let field = positional.or(operands::named(name, llvm_type).filter(written))?.1;
    Some(match (field, bit) {
        ("CACHE", 11) => (field, 6),
        _ => (field, bit.into()),
    })
}

impl Layout {
    pub fn new(syntax: &Syntax) -> Layout {
        let record = syntax.record;
        let mut layout =
            Layout { words: record.get("Size").int() as usize / 4, ..Layout::default() };
        for (at, value) in record.get("Inst").list().iter().enumerate().take(32 * layout.words) {
            let (name, bit) = match value {
                Value::Int(bit) => {
                    layout.fix(at, *bit != 0);
                    continue;
                }
                Value::Bit(name, bit) => (name.as_str(), *bit),
                Value::Text(name) => (name.as_str(), 0),
                _ => continue,
            };
            if syntax.specs.iter().any(|spec| spec.name == name && spec.coding == "Constant") {
                layout.words = layout.words.min(at / 32);
            } else if name == "fi" && syntax.has("Dpp8") && bit < 9 {
                // DPP8 is marked by source code 0xe9, or 0xea to fetch inactive lanes.
                match bit {
                    0 => layout.bits.push((at, ("NOT_FI", 0))),
                    1 => layout.bits.push((at, ("!FI", 0))),
                    _ => layout.fix(at, 0xe9 >> bit & 1 != 0),
                }
            } else if name == "SOffsetEn" {
                layout.fix(at, record.flag(name));
            } else if let Some(source) = source(syntax, name, bit) {
                layout.bits.push((at, source));
            }
        }
        layout.set_ignored_bits(syntax);
        layout
    }

    fn fix(&mut self, at: usize, on: bool) {
        self.mask |= 1 << at;
        self.fixed |= u128::from(on) << at;
    }

    /// Sets the bits that hardware ignores as LLVM's encoder does.
    fn set_ignored_bits(&mut self, syntax: &Syntax) {
        let record = syntax.record;
        let has = |name| type_of(record, name).is_some();
        if record.str("PostEncoderMethod") == "postEncodeVOPCX" {
            self.fixed |= 126;
        }
        let packed = record.flag("VOP3P")
            || matches!(syntax.mnemonic, "v_accvgpr_read_b32" | "v_accvgpr_write_b32");
        if packed && !has("matrix_b_fmt") && !has("matrix_b_scale") && !has("matrix_b_reuse") {
            for (at, source) in [(59, "src0"), (60, "src1"), (14, "src2")] {
                if !(has("op_sel_hi") && has(source)) {
                    self.fixed |= 1 << at;
                }
            }
        }
    }

    /// Appends the words that hold the further addresses of a GFX10 or GFX11 image instruction.
    pub fn append_addresses(&mut self, count: usize) {
        let bits = (0..8 * count).map(|bit| (32 * self.words + bit, ("ADDRESSES", bit as u32)));
        self.bits.extend(bits);
        self.words += count.div_ceil(4);
    }

    pub fn holds(&self, field: &str, bit: u32) -> bool {
        self.bits.iter().any(|entry| entry.1 == (field, bit))
    }

    /// Takes from each operand what its field has no room for.
    pub fn narrow(&self, syntax: &mut Syntax) {
        for spec in syntax
            .specs
            .iter_mut()
            .filter(|spec| !spec.name.is_empty() && spec.coding != "Constant")
        {
            let (field, index) = (slot_field(spec.slot), u32::from(spec.slot.1));
            let (vector, wide) = (
                ["VGPR", "AGPR", "MEMORY_AGPR"].iter().any(|bank| spec.takes(bank)),
                self.holds(field, 8),
            );
            if vector && !wide {
                let scalar = [
                    "SGPR",
                    "M0",
                    "EXEC_LO",
                    "EXEC_HI",
                    "NULL",
                    "READ_ONLY",
                    "LDS_DIRECT",
                    "INLINE",
                    "LITERAL",
                ];
                spec.takes.retain(|what| !scalar.contains(what));
                spec.takes.push("NARROW");
                if spec.coding == "Sdwa" {
                    spec.coding = "Plain";
                }
            }
            let both = spec.takes("VGPR");
            let sdwa = spec.coding.starts_with("Sdwa");
            let destination = spec.slot.0 == "Dst";
            spec.takes.retain(|&what| match what {
                "AGPR" | "MEMORY_AGPR" => !both || self.holds(field, 9),
                "READ_ONLY" => self.holds(field, 7) && !destination,
                "LDS_DIRECT" => !sdwa,
                "INLINE" | "LITERAL" => !destination,
                // As a global base, its code means that there is none.
                "NULL" if spec.name == "saddr" && syntax.class != "Scratch" => false,
                // GFX10's code for it is odd.
                "NULL" => self.holds(field, 0) || syntax.record.str("DecoderNamespace") != "GFX10",
                "NEG" | "ABS" | "SEXT" => self.holds(what, index),
                _ => true,
            });
        }
    }

    pub fn render(&self, segments: &mut Table, fields: &mut BTreeSet<&'static str>) -> String {
        let mut runs: Vec<(Source, usize, usize)> = Vec::new();
        for &(at, (field, bit)) in &self.bits {
            fields.insert(field);
            match runs.last_mut() {
                Some(((own, first), width, start))
                    if (*own, *first + *width as u32, *start + *width) == (field, bit, at)
                        && at % 32 != 0
                        && bit % 32 != 0 =>
                {
                    *width += 1
                }
                _ => runs.push(((field, bit), 1, at)),
            }
        }
        let rendered = runs.iter().map(|&((field, bit), width, at)| {
            let plus = if bit == 0 { String::new() } else { format!("+{bit}") };
            format!("Segment({}{plus},{width},{at})", field.trim_start_matches('!'))
        });
        let words = |bits: u128, first| {
            strings((first..4).map(|word| hex((bits >> (32 * word)) as u32))).join(",")
        };
        let span = segments.span(&strings(rendered));
        format!(
            "Layout({},{span},[{}],[{}])",
            self.words,
            words(self.mask, 0),
            words(self.fixed, 1)
        )
    }
}

/// The declaration of a field's position.
pub fn declare(field: &str) -> String {
    let value = match (field.strip_prefix('!'), SLOTS.iter().position(|slot| *slot == field)) {
        (Some(flag), _) => {
            format!("position::FLAGS + Flags::{flag}.bits().trailing_zeros() as u16")
        }
        (_, Some(0)) => "field::OPERANDS".into(),
        (_, Some(slot)) => format!("field::OPERANDS + {}", 32 * slot),
        _ if matches!(field, "ADDRESSES" | "ENABLED" | "NOT_FI") => format!("field::{field}"),
        _ => format!("position::{field}"),
    };
    format!("const {}: u16 = {value};", field.trim_start_matches('!'))
}
