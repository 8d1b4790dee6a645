//! Prints an object as text that assembles back to it.

use std::fmt::Write;

use super::operand::name_of;
use super::walk::{Role, clause_of, roles, word_at};
use super::{Kind, Syntax};
use crate::config::{self, Config};
use crate::fields::flow;
use crate::object::padding;
use crate::{CfOp, Object, Processor, SymbolKind};

struct Printer {
    syntax: Syntax,
    /// Shows each instruction's address and bytes.
    hex: bool,
    text: String,
}

/// Writing to a string cannot fail.
macro_rules! emit {
    ($printer:expr, $($argument:tt)*) => {{
        let _ = writeln!($printer.text, $($argument)*);
    }};
}

/// A name as one token: `%` and two digits stand for each byte that is not plain.
fn escaped(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'_' | b'.' | b'$' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    if name.is_empty() { "%".to_owned() } else { name.bytes().map(escape).collect() }
}

pub fn disassemble(object: &Object, hex: bool) -> String {
    let mut printer = Printer::new(object.processor, hex);
    emit!(printer, "\t.target {}", object.processor.name);
    let lines = object.line_table();
    for (index, file) in lines.files().enumerate() {
        emit!(printer, "\t; .file {index} \"{}\"", file.path().escape_debug());
    }
    let mut done = 0;
    for symbol in object.symbols.iter().filter(|symbol| symbol.kind != SymbolKind::Undefined) {
        let (name, offset) = (escaped(&symbol.name), symbol.offset as usize);
        let binding = if symbol.is_global { "global" } else { "local" };
        if offset < done {
            emit!(printer, "\t.alias {name}, {binding}, {offset}, {}", symbol.size);
            continue;
        }
        emit!(printer, "");
        printer.gap(done, &object.text[done..offset]);
        if let SymbolKind::Function(settings) = &symbol.kind {
            let Config { stage, registers, stack_size, lds_bytes, .. } =
                Config::from_settings(settings);
            let stage = stage.name();
            emit!(
                printer,
                "; {stage}: registers {registers}, stack {stack_size}, LDS {lds_bytes} bytes"
            );
            emit!(printer, "\t.function {name}, {binding}");
            for &[register, value] in settings {
                let name = name_of(&config::NAMES, register);
                let name = name.map_or_else(|| format!("{register:#x}"), str::to_owned);
                emit!(printer, "\t.config {name}, {value:#x}");
            }
            printer.code(object.bytes_of(symbol), |at| {
                lines.find((offset + at) as u64).filter(|it| it.address == (offset + at) as u64)
            });
        } else {
            emit!(printer, "\t.data {name}, {binding}");
            printer.data(object.bytes_of(symbol));
        }
        emit!(printer, "\t.end");
        done = offset + symbol.size as usize;
    }
    printer.gap(done, &object.text[done..]);
    printer.with_relocations(object)
}

/// Prints the code of one function.
pub fn disassemble_code(processor: &Processor, code: &[u8], hex: bool) -> String {
    let mut printer = Printer::new(processor, hex);
    printer.code(code, |_| None);
    printer.text
}

impl Printer {
    fn new(processor: &Processor, hex: bool) -> Self {
        Self { syntax: Syntax::new(processor.generation), hex, text: String::new() }
    }

    fn with_relocations(mut self, object: &Object) -> String {
        for relocation in &object.relocations {
            let name = relocation
                .symbol
                .map_or(".text".into(), |index| escaped(&object.symbols[index].name));
            emit!(self, "\t.reloc {}, {name}", relocation.offset);
        }
        self.text
    }

    fn gap(&mut self, offset: usize, bytes: &[u8]) {
        match (0..=12).find(|&log2| padding(offset, log2).eq(bytes.iter().copied())) {
            Some(0) => {}
            Some(log2) => emit!(self, "\t.p2align {log2}"),
            None => self.data(bytes),
        }
    }

    fn data(&mut self, bytes: &[u8]) {
        for row in bytes.chunks(16) {
            let row: Vec<_> = row.iter().map(|byte| format!("{byte:#04x}")).collect();
            emit!(self, "\t.byte {}", row.join(", "));
        }
    }

    /// `row_at` gives the row of the line table that starts at a byte. The assembler makes no such table, so rows are
    /// comments.
    fn code<'a>(&mut self, code: &[u8], row_at: impl Fn(usize) -> Option<&'a dwarf::Entry>) {
        let generation = self.syntax.generation;
        let roles = roles(generation, code);
        let mut labels = vec![false; roles.len()];
        for address in (0..roles.len()).filter(|&address| roles[address] == Role::Start(Kind::Flow))
        {
            let word = word_at(code, address, Kind::Flow);
            let jumps = CfOp::decode(generation, word).is_some_and(|op| {
                op.name().starts_with("LOOP")
                    || matches!(op, CfOp::JUMP | CfOp::ELSE | CfOp::POP | CfOp::PUSH | CfOp::CALL)
            });
            let target =
                clause_of(generation, word).map(|clause| clause.1).filter(|&start| start > address);
            if let Some(target) = target.or(jumps.then_some(flow::ADDRESS.get(word) as usize))
                && matches!(roles.get(target), Some(Role::Start(_)))
            {
                labels[target] = true;
            }
        }
        let has_label = |address: u32| labels.get(address as usize) == Some(&true);
        for (address, &role) in roles.iter().enumerate().filter(|(_, role)| **role != Role::Rest) {
            let kind = if let Role::Start(kind) = role { kind } else { Kind::Alu };
            let word = word_at(code, address, kind);
            let text = match role {
                Role::Start(_) => self.syntax.print_with(kind, word, &has_label),
                Role::Literals => {
                    Some(format!("LITERALS {:#x}, {:#x}", word as u32, (word >> 32) as u32))
                }
                _ => None,
            };
            let text = text.unwrap_or_else(|| match kind {
                Kind::Fetch => {
                    format!(".quad {:#018x}, {:#018x}", word as u64, (word >> 64) as u64)
                }
                _ => format!(".quad {word:#018x}"),
            });
            if labels[address] {
                emit!(self, "L{address}:");
            }
            if let Some(row) = row_at(8 * address).filter(|row| row.line != 0) {
                emit!(self, "\t; .loc {} {} {}", row.file, row.line, row.column);
            }
            let indent = if kind == Kind::Flow { "" } else { "  " };
            if self.hex {
                let dwords = (0..kind.bytes() / 4)
                    .map(|index| format!(" {:08X}", (word >> (32 * index)) as u32));
                emit!(
                    self,
                    "\t{:72} ; {address:04}:{}",
                    format!("{indent}{text}"),
                    dwords.collect::<String>()
                );
            } else {
                emit!(self, "\t{indent}{text}");
            }
        }
        self.data(&code[8 * roles.len()..]);
    }
}
