//! The vISA of one kernel or function, as the finalizer gets it.
//!
//! The finalizer writes no relocations. It says only which vISA instruction each native one came from, and it may
//! give the two halves of an address any registers in any order. So each `faddr` becomes two, of a dword each.

use std::fmt::Write;

use super::Relocation;
use super::listing::Instruction;
use crate::container::RelocationKind;

/// What the finalizer puts where the loader is to put an address, in an instruction's last dword.
const PLACEHOLDER: u32 = 0x6e10_ca2e;
const IMMEDIATE_OFFSET: u32 = 12;
const BFN: u8 = 0x6b;

#[derive(Default)]
pub struct Source<'a> {
    /// By the finalizer's numbers, which count instructions and labels.
    pub lines: Vec<Line<'a>>,
    /// In the order of their declarations.
    pub variables: Vec<&'a str>,
    /// Those that the runtime fills, each with its byte in the registers.
    pub inputs: Vec<(&'a str, u32)>,
}

pub struct Line<'a> {
    /// Its number in the text as it came.
    pub original: u32,
    half_of: Option<(&'a str, RelocationKind)>,
    /// Of a `bfn`.
    truth_table: Option<u8>,
}

/// The symbol, the variable, and the offset in it.
fn address_operands(line: &str, register_bytes: u32) -> Option<(&str, &str, u32)> {
    let (symbol, target) = line.strip_prefix("faddr ")?.trim_start().split_once(' ')?;
    let (variable, element) = target.trim_start().split_once('(')?;
    let (row, column) = element.split_once(')')?.0.split_once(',')?;
    Some((
        symbol,
        variable,
        row.parse::<u32>().ok()? * register_bytes + column.parse::<u32>().ok()? * 8,
    ))
}

impl<'a> Source<'a> {
    /// Appends the finalizer's input to `out`.
    pub fn write(text: &'a str, register_bytes: u32, out: &mut String) -> Self {
        let mut source = Self::default();
        let mut original = 0;
        for line in text
            .lines()
            .map(str::trim_start)
            .filter(|line| !line.is_empty() && !line.starts_with("//"))
        {
            let is_numbered = !line.starts_with('.');
            if let Some((symbol, variable, offset)) = address_operands(line, register_bytes) {
                let alias = format!("HALVES{original}");
                let _ = writeln!(
                    out,
                    ".decl {alias} v_type=G type=d num_elts=2 alias=<{variable}, {offset}>"
                );
                for (element, half) in
                    [RelocationKind::LowHalf, RelocationKind::HighHalf].into_iter().enumerate()
                {
                    let _ = writeln!(out, "faddr {symbol} {alias}(0,{element})<1>");
                    source.lines.push(Line {
                        original,
                        half_of: Some((symbol, half)),
                        truth_table: None,
                    });
                }
            } else {
                out.extend([line, "\n"]);
                source.note_declaration(line);
                let table = line.strip_prefix("bfn.x").and_then(|rest| rest.get(..2));
                let truth_table = table.and_then(|digits| u8::from_str_radix(digits, 16).ok());
                source.lines.extend(is_numbered.then_some(Line {
                    original,
                    half_of: None,
                    truth_table,
                }));
            }
            original += u32::from(is_numbered);
        }
        source
    }

    fn note_declaration(&mut self, line: &'a str) {
        let mut words = line.split(' ');
        match [words.next(), words.next()] {
            [Some(".decl"), Some(name)] => {
                self.variables.push(name);
                self.inputs.extend(line.ends_with("alias=<%r0, 0>").then_some((name, 0)));
            }
            [Some(".input"), Some(name)] => {
                let offset = words.find_map(|word| word.strip_prefix("offset=")?.parse().ok());
                self.inputs.extend(offset.map(|offset| (name, offset)));
            }
            _ => {}
        }
    }

    /// A `bfn` that the finalizer has split has whatever was in memory as its truth table.
    pub fn restore_truth_tables(&self, instructions: &[Instruction<'_>], code: &mut [u8]) {
        for instruction in instructions.iter().filter(|it| it.size == 16) {
            let line = instruction.source.and_then(|line| self.lines.get(line as usize));
            let bytes = &mut code[instruction.offset as usize..];
            if let Some(table) =
                line.and_then(|line| line.truth_table).filter(|_| bytes[0] & 0x7f == BFN)
            {
                bytes[10] = bytes[10] & 15 | table << 4;
                bytes[11] = bytes[11] & 15 | table & 0xf0;
            }
        }
    }

    /// Those in `instructions`, which were made of this source and are part of `code`.
    pub fn relocations(
        &self,
        instructions: &[Instruction<'_>],
        code: &[u8],
    ) -> impl Iterator<Item = Relocation> {
        instructions.iter().filter(|it| it.size > IMMEDIATE_OFFSET).filter_map(|instruction| {
            let (symbol, kind) = self.lines.get(instruction.source? as usize)?.half_of?;
            let offset = instruction.offset + IMMEDIATE_OFFSET;
            let is_placeholder = code[offset as usize..].starts_with(&PLACEHOLDER.to_le_bytes());
            is_placeholder.then(|| Relocation { offset, kind, symbol: symbol.to_owned() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{BFN, Instruction, Source};

    #[test]
    fn a_lost_truth_table_is_put_back() {
        let source = Source::write(".decl V\nbody:\n bfn.xa5 (M1, 32) V\n", 64, &mut String::new());
        let mut code = [0x42; 16];
        code[0] = BFN;
        let native =
            Instruction { offset: 0, size: 16, source: Some(1), block: 0, text: "", comment: "" };
        source.restore_truth_tables(&[native], &mut code);
        assert_eq!(code[9..13], [0x42, 0x52, 0xa2, 0x42]);
    }
}
