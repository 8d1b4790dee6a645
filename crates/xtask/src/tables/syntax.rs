//! Reads a record's assembly string into operands and items.

use super::operands::{self, RegisterOperand};
use super::records::{Records, Value};
use super::source::union;

#[derive(Clone)]
pub struct Spec<'a> {
    /// LLVM's name for the operand; empty if the encoding implies it.
    pub name: &'a str,
    pub slot: (&'static str, u8),
    pub takes: Vec<&'static str>,
    pub count: u8,
    pub ty: &'static str,
    pub coding: &'static str,
}

impl Spec<'_> {
    pub fn takes(&self, what: &str) -> bool {
        self.takes.contains(&what)
    }

    pub fn render(&self) -> String {
        let Spec { slot: (side, index), count, ty, coding, .. } = self;
        let takes = union(self.takes.iter().copied());
        format!("Spec({side}({index}),{takes},{count},Type::{ty},Coding::{coding})")
    }

    fn implied(slot: (&'static str, u8), coding: &'static str) -> Spec<'static> {
        let (count, ty) = if coding == "Vcc" { (0, "Mask") } else { (1, "B32") };
        Spec { name: "", slot, takes: Vec::new(), count, ty, coding }
    }
}

pub struct Syntax<'a> {
    pub record: &'a Value,
    pub class: &'static str,
    pub mnemonic: &'a str,
    /// A pair's Y half.
    pub second: Option<&'a str>,
    pub suffix: &'static str,
    pub specs: Vec<Spec<'a>>,
    pub items: Vec<String>,
    pub required: Vec<&'static str>,
    /// The widths of an image instruction's addresses.
    pub addresses: Vec<u8>,
}

/// The type and name of each of a record's operands.
pub fn operands_of(record: &Value) -> impl Iterator<Item = (&str, &str)> {
    record.arguments("OutOperandList").chain(record.arguments("InOperandList"))
}

pub fn type_of<'a>(record: &'a Value, name: &str) -> Option<&'a str> {
    operands_of(record).find(|operand| operand.1 == name).map(|operand| operand.0)
}

/// Splits an assembly string into its mnemonic, literal suffix and the rest.
pub fn split_mnemonic(text: &str) -> (&str, &'static str, &str) {
    let (word, rest) = text.split_at(text.find(['$', ' ', '{']).unwrap_or(text.len()));

    let suffixes = [
        ("_e32", "E32"),
        ("_e64_dpp", "E64Dpp"),
        ("_e64", "E64"),
        ("_sdwa", "Sdwa"),
        ("_dpp", "Dpp"),
    ];
    let found = suffixes.iter().find_map(|(text, suffix)| {
        let braced = rest.strip_prefix(&format!("{{{text}}}")).map(|rest| (word, *suffix, rest));
        braced.or(word.strip_suffix(text).map(|word| (word, *suffix, rest)))
    });
    found.unwrap_or((word, "Bare", rest))
}

impl<'a> Syntax<'a> {
    pub fn new(records: &'a Records, record: &'a Value) -> crate::Result<Syntax<'a>> {
        let (mnemonic, suffix, rest) = split_mnemonic(record.str("AsmString"));
        let mut syntax = Syntax {
            record,
            class: operands::class(record, mnemonic),
            mnemonic,
            second: None,
            suffix,
            specs: Vec::new(),
            items: Vec::new(),
            required: Vec::new(),
            addresses: Vec::new(),
        };
        let starts_word = |(at, c): &(usize, char)| {
            *c == '$' || c.is_ascii_alphabetic() && rest[..*at].ends_with([' ', ','])
        };
        for (at, _) in rest.char_indices().filter(starts_word) {
            let word = super::source::words(&rest[at..]).next().unwrap_or_default();
            if rest[at..].starts_with('$') {
                syntax.variable(records, word)?
            } else {
                syntax.token(word)?
            }
        }
        syntax.imply_vcc();
        // LLVM writes a typed buffer's format before the offset register, and prints it after.
        if let Some(at) = syntax.items.iter().position(|item| item == "Optional(Modifier::Format)")
        {
            syntax.items.swap(at, at + 1);
        }
        Ok(syntax)
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.items.iter().any(|item| item.ends_with(&format!("(Modifier::{modifier})")))
    }

    fn push(&mut self, spec: Spec<'a>) {
        self.specs.push(spec);
        self.items.push("Operand".into());
    }

    fn next_source(&self) -> (&'static str, u8) {
        let sources = self.specs.iter().filter(|spec| spec.slot.0 == "Src").map(|spec| spec.slot.1);
        let first = if self.second.is_some() { 3 } else { 0 };
        ("Src", sources.map(|index| index + 1).max().unwrap_or(0).max(first))
    }

    fn token(&mut self, word: &'a str) -> crate::Result<()> {
        let (modifier, flag) = match word {
            "offen" => ("Offen", "OFFEN"),
            "idxen" => ("Idxen", "IDXEN"),
            "addr64" => ("Addr64", "ADDR64"),
            "tfe" => ("Tfe", "TFE"),
            "done" => ("Done", "DONE"),
            "row_en" => ("RowEn", "ROW_EN"),
            "gds" => ("Gds", "GDS"),
            "lds" => ("Lds", ""),
            _ => {
                match word {
                    "off" => self.items.push("Off".into()),
                    "m0" => self.push(Spec::implied(("Src", 0), "M0")),
                    "vcc" if self.specs.is_empty() => self.push(Spec::implied(("Dst", 0), "Vcc")),
                    "vcc" if self.specs.len() == 1 => self.push(Spec::implied(("Dst", 1), "Vcc")),
                    "vcc" => self.push(Spec::implied(("Src", 2), "Vcc")),
                    _ if word.starts_with("v_dual_") => {
                        self.second = Some(word);
                        self.items.push("SecondHalf".into());
                    }
                    _ => return Err(format!("unknown token `{word}` in {}", self.mnemonic).into()),
                }
                return Ok(());
            }
        };
        self.items.push(format!("Mandatory(Modifier::{modifier})"));
        self.required.extend(Some(flag).filter(|flag| !flag.is_empty()));
        Ok(())
    }

    fn variable(&mut self, records: &'a Records, word: &'a str) -> crate::Result<()> {
        let unknown = || format!("unknown operand `{word}` in {}", self.record.str("!name"));
        let written_type = type_of(self.record, word).ok_or_else(unknown)?;
        if self.items.is_empty() {
            self.derive_suffix(records.get(written_type).str("PrintMethod"));
        }
        let is_list = written_type.starts_with("op_sel");
        let name = if is_list { word } else { word.trim_end_matches("_modifiers") };
        let llvm_type = match type_of(self.record, name).ok_or_else(unknown)? {
            "i32imm" if name == "imm" => "KImmFP32",
            llvm_type => llvm_type,
        };
        if let Some(mut operand) = operands::register_operand(records, llvm_type) {
            // LLVM matches an operand with modifiers by their class, which may admit literals.
            let matcher = records
                .get(records.get(written_type).str("ParserMatchClass"))
                .str("PredicateMethod");
            if self.mnemonic.contains("_mix") && matcher.starts_with("isRegOrImmWith") {
                operand.takes.push("LITERAL");
            }
            let printer = records.get(written_type).str("PrintMethod");
            return self.register(name, llvm_type, operand, printer);
        }
        if let Some((kind, _)) = operands::positional_value(llvm_type) {
            self.items.push(format!("Value(Value::{kind})"));
            return Ok(());
        }
        let (mut modifier, _) = operands::named(name, llvm_type).ok_or_else(unknown)?;
        if modifier == "Blgp" && self.mnemonic.ends_with("_f64") {
            modifier = "Neg";
        }
        let mandatory =
            matches!(modifier, "DppCtrl" | "Dpp8" | "Dim") || llvm_type == "SMEMOffsetMod";
        if !modifier.is_empty() {
            let kind = if mandatory { "Mandatory" } else { "Optional" };
            self.items.push(format!("{kind}(Modifier::{modifier})"));
        }
        Ok(())
    }

    /// LLVM prints the encoding's suffix as part of the first operand.
    fn derive_suffix(&mut self, printer: &str) {
        let is = |flag| self.record.flag(flag);
        self.suffix = match printer {
            "printVINTRPDst" if !self.record.str("DecoderNamespace").contains("GFX6") => "E32",
            "printVOPDst" if is("DPP") && is("VOP3") => "E64Dpp",
            "printVOPDst" if is("VOP3") && !is("IsSingle") => "E64",
            "printVOPDst" if is("DPP") => "Dpp",
            "printVOPDst" if is("SDWA") => "Sdwa",
            "printVOPDst" if (is("VOP1") || is("VOP2")) && !is("VOP3") && !is("IsSingle") => "E32",
            _ => self.suffix,
        };
    }

    fn register(
        &mut self,
        name: &'a str,
        llvm_type: &str,
        operand: RegisterOperand,
        printer: &str,
    ) -> crate::Result<()> {
        let RegisterOperand { mut takes, mut count, mut ty } = operand;
        let image = self.class == "Image";
        for what in takes.iter_mut().filter(|what| **what == "AGPR" && self.class != "Valu") {
            *what = "MEMORY_AGPR";
        }
        if image && name.starts_with("vaddr") {
            self.addresses.push(count);
            if self.addresses.len() == 1 {
                self.specs.push(Spec {
                    name,
                    slot: ("Src", 0),
                    takes,
                    count: 0,
                    ty: "B32",
                    coding: "Plain",
                });
                self.items.push("Addresses".into());
            }
            return Ok(());
        }
        let outputs = || self.record.arguments("OutOperandList").map(|operand| operand.1);
        let constraints = self.record.str("Constraints");
        let returns_in_place = matches!(self.class, "Buffer" | "Smem" | "Image")
            && self.record.flag("IsAtomicRet")
            && matches!(name, "vdata" | "sdst");
        let has_vdst = type_of(self.record, "vdst").is_some();
        let is_output =
            outputs().any(|output| output == name) || name == "sdst" && !self.record.flag("SOPK");
        let after_constant = self.specs.last().is_some_and(|spec| spec.coding == "Constant");
        let slot = if returns_in_place {
            takes.push("RETURNED");
            ("Src", 1)
        } else if name.starts_with("imm") || after_constant && !name.starts_with("vdst") {
            self.next_source()
        } else {
            let slot = operands::slot(self.class, name, is_output, has_vdst);
            slot.ok_or(format!("no slot for `{name}` in {} ({constraints})", self.mnemonic))?
        };
        // LLVM gives some single-precision accumulators the operand type of double-precision ones.
        if ty == "F64" && self.mnemonic.contains("_wmma_") {
            ty = "F32";
        }
        if image && name == "vdata" {
            (count, ty) = (0, "B32");
        }
        match printer {
            "printOperandAndFPInputMods" => takes.extend(["NEG", "ABS"]),
            "printOperandAndIntInputMods" => takes.push("SEXT"),
            _ => {}
        }
        let coding = match llvm_type {
            "SDWAVopcDst" => "SdwaMask",
            "VOPDDstYOperand" => "SecondResult",
            _ if llvm_type.starts_with("SDWASrc") => "Sdwa",
            _ if llvm_type.starts_with("KImm") => "Constant",
            _ if takes.contains(&"HALF") && takes.contains(&"LOW_128") => "HalfInBit7",
            _ => "Plain",
        };
        if self.class == "Salu" && coding == "Constant" && self.mnemonic.starts_with("s_setreg") {
            ty = "B32";
        }
        self.push(Spec { name, slot, takes, count, ty, coding });
        Ok(())
    }

    /// Adds the `vcc` operands that LLVM's printer and aliases add to its assembly strings.
    fn imply_vcc(&mut self) {
        if self.class != "Valu" || self.record.flag("VOP3") {
            return;
        }
        let omitted = |slot| Spec { takes: vec!["OMITTED"], ..Spec::implied(slot, "Vcc") };
        let used = |specs: &[Spec], slot| specs.iter().any(|spec| spec.slot == slot);
        if let Some(second) = self.second {
            // A pair's mask is never written, so it has an operand and no item.
            for (name, slot) in [(self.mnemonic, ("Src", 2)), (second, ("Src", 5))] {
                if name.contains("cndmask") && !used(&self.specs, slot) {
                    self.specs.push(Spec::implied(slot, "Vcc"));
                }
            }
            return;
        }
        let touches = |list| self.record.lists(list, "VCC") || self.record.lists(list, "VCC_LO");
        let carry_in =
            ["cndmask", "_ci_", "addc", "subb"].iter().any(|part| self.mnemonic.contains(part));
        let mut insert = |at: usize, slot| {
            if !used(&self.specs, slot) {
                self.specs.insert(at.min(self.specs.len()), omitted(slot));
                self.items.insert(0, "Operand".into());
            }
        };
        if self.mnemonic.starts_with("v_cmp") {
            if touches("Defs") {
                insert(0, ("Dst", 0));
            }
        } else if touches("Defs") || self.mnemonic.contains("_ci_") {
            insert(1, ("Dst", 1));
        }
        if carry_in {
            insert(usize::MAX, ("Src", 2));
        }
    }
}
