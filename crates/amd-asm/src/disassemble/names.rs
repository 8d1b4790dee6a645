//! How symbols, strings and references are spelled, so that each reads back as itself.

use std::borrow::Cow;
use std::fmt::{self, Write};

use amd_object::{Binding, Object, Place, Relocation, RelocationKind, Symbol, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Printer;
use crate::assemble::is_name_byte;

/// What the labels that the disassembler makes up start with.
pub const LABEL_PREFIX: &str = ".LBB";

pub struct Names<'a> {
    spelled: Vec<Cow<'a, str>>,
    /// The sections that a relocation names.
    starts: FxHashSet<usize>,
}

/// The label at the start of a section.
pub struct SectionStart(pub usize);

/// A string in double quotes.
pub struct Quoted<'a>(pub &'a [u8]);

pub fn is_printed(symbol: &Symbol<'_>) -> bool {
    !symbol.name.is_empty() && !matches!(symbol.kind, SymbolKind::Section | SymbolKind::File)
}

/// `name`, in quotes unless it is a plain word.
pub fn spell(name: &str) -> Cow<'_, str> {
    let first = name.strip_prefix('.').unwrap_or(name).bytes().next();
    if first.is_some_and(|first| first.is_ascii_alphabetic() || first == b'_')
        && name.bytes().all(is_name_byte)
    {
        return name.into();
    }
    let escaped =
        name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
    format!("\"{escaped}\"").into()
}

/// A symbol's name as an instruction's operand.
pub fn symbol_operand(name: &str) -> Cow<'_, str> {
    as_operand(spell(name))
}

fn as_operand(spelled: Cow<'_, str>) -> Cow<'_, str> {
    if resembles_operand(&spelled) { format!("\"{spelled}\"").into() } else { spelled }
}

/// Whether an instruction's operand that starts with `name` could be taken for a register or a modifier.
fn resembles_operand(name: &str) -> bool {
    const WORDS: [&str; 15] = [
        "v", "s", "a", "m", "acc", "ttmp", "scc", "null", "off", "abs", "neg", "sext", "lit",
        "tba", "tma",
    ];
    const PREFIXES: [&str; 11] = [
        "vcc",
        "exec",
        "src_",
        "flat_scratch",
        "xnack_mask",
        "tba_",
        "tma_",
        "lds_direct",
        "shared_",
        "private_",
        "pops_",
    ];
    let stem = name
        .trim_end_matches(".l")
        .trim_end_matches(".h")
        .trim_end_matches(|last: char| last.is_ascii_digit());
    WORDS.contains(&stem) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

impl<'a> Names<'a> {
    pub fn new(object: &'a Object<'_>) -> Self {
        // Linked objects may have several local symbols of one name. The global one, or else the first, keeps it.
        let mut owners: FxHashMap<Cow<'_, str>, usize> = FxHashMap::default();
        let mut order: Vec<_> =
            (0..object.symbols.len()).filter(|&index| is_printed(&object.symbols[index])).collect();
        order.sort_by_key(|&index| object.symbols[index].binding == Binding::Local);
        for &index in &order {
            owners.entry(Cow::Borrowed(&object.symbols[index].name)).or_insert(index);
        }
        let mut spelled = vec![Cow::Borrowed(""); object.symbols.len()];
        for index in order {
            let name = &*object.symbols[index].name;
            spelled[index] = if owners[name] == index && !name.starts_with(LABEL_PREFIX) {
                spell(name)
            } else {
                let mut unique = format!("{name}.{index}");
                while *owners.entry(unique.clone().into()).or_insert(index) != index {
                    unique.push('_');
                }
                spell(&unique).into_owned().into()
            };
        }
        let relocated = object
            .sections
            .iter()
            .filter(|section| section.name != ".debug_line")
            .flat_map(|section| &section.relocations);
        let starts = relocated.filter_map(|relocation| match &object.symbols[relocation.symbol] {
            symbol @ Symbol { place: Place::Section(section), .. } if !is_printed(symbol) => {
                Some(*section)
            }
            _ => None,
        });
        Self { spelled, starts: starts.collect() }
    }

    pub fn of(&self, symbol: usize) -> &str {
        &self.spelled[symbol]
    }

    /// The same, for an instruction's operand.
    pub fn operand(&self, symbol: usize) -> Cow<'_, str> {
        as_operand(self.of(symbol).into())
    }

    pub fn needs_start(&self, section: usize) -> bool {
        self.starts.contains(&section)
    }
}

impl Printer<'_> {
    /// A relocation's symbol, specifier and addend.
    pub fn reference(&self, relocation: &Relocation) -> String {
        let symbol = &self.object.symbols[relocation.symbol];
        let mut addend = relocation.addend;
        let mut text = match symbol.place {
            _ if is_printed(symbol) => self.names.operand(relocation.symbol).into_owned(),
            Place::Section(section) => {
                addend = addend.wrapping_add(symbol.value as i64);
                match self.symbol_before(section, addend, relocation.kind) {
                    Some(named) => {
                        addend = addend.wrapping_sub(self.object.symbols[named].value as i64);
                        self.names.operand(named).into_owned()
                    }
                    None => SectionStart(section).to_string(),
                }
            }
            _ => format!("({})", symbol.value as i64),
        };
        text.extend(relocation.kind.specifier().into_iter().flat_map(|specifier| ["@", specifier]));
        // A minus would make a literal absolute where it was relative, so a negative addend is added too.
        if addend != 0 {
            let _ = write!(text, "+{addend}");
        }
        text
    }

    /// The symbol that an offset in a section most likely means. A weak one could be replaced, so it will not do.
    fn symbol_before(&self, section: usize, addend: i64, kind: RelocationKind) -> Option<usize> {
        // The addends of an address pair include the distance from `s_getpc_b64` to their fields.
        let offset = addend.saturating_sub(match kind {
            RelocationKind::Rel32Lo => 4,
            RelocationKind::Rel32Hi => 12,
            _ => 0,
        });
        let symbols = &self.symbols[section];
        let after =
            symbols.partition_point(|&symbol| self.object.symbols[symbol].value as i64 <= offset);
        symbols[..after]
            .last()
            .copied()
            .filter(|&symbol| self.object.symbols[symbol].binding != Binding::Weak)
    }
}

impl fmt::Display for SectionStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{LABEL_PREFIX}{}_start", self.0)
    }
}

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte)),
                b' '..=b'~' => f.write_char(byte.into()),
                _ => write!(f, "\\{byte:03o}"),
            }?;
        }
        f.write_char('"')
    }
}
