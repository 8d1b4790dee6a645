//! Reads the finalizer's listing, beside the bytes that it describes.

use std::ops::Range;

const MISMATCH: &str = "its listing does not match its code";

#[derive(Default)]
pub struct Listing<'a> {
    pub registers: u32,
    pub scratch_bytes: u32,
    pub after_local_ids: u32,
    pub entry: u32,
    pub instructions: Vec<Instruction<'a>>,
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub offset: u32,
    pub size: u32,
    /// The number of the vISA instruction that it came from, within its function.
    pub source: Option<u32>,
    /// The finalizer's basic blocks are counted through the listing.
    pub block: u32,
    pub text: &'a str,
    pub comment: &'a str,
}

/// The bytes of the instruction that starts `code`.
pub fn instruction_size(code: &[u8]) -> Option<u32> {
    const IS_COMPACT: u8 = 0x20;
    let size = if code.get(3)? & IS_COMPACT != 0 { 8 } else { 16 };
    (code.len() >= size).then_some(size as u32)
}

impl<'a> Listing<'a> {
    pub fn parse(text: &'a str, code: &[u8]) -> Result<Self, &'static str> {
        let mut listing = Self::default();
        let (mut offset, mut block) = (0, 0);
        // The label of the block that is being read, as far as the prologues go.
        let mut prologue = None;
        for line in text.lines().map(str::trim) {
            let (text, comment) = line.split_once("//").unwrap_or((line, ""));
            let text = text.trim_end();
            if let Some(label) = line
                .strip_suffix(':')
                .map(|label| label.trim_start_matches("// "))
                .filter(|it| !it.contains(' '))
            {
                match prologue.take() {
                    Some("per_thread_prolog") => {
                        (listing.after_local_ids, listing.entry) = (offset, offset)
                    }
                    Some(_) => listing.entry = offset,
                    None => {}
                }
                prologue = Some(label)
                    .filter(|it| matches!(*it, "per_thread_prolog" | "cross_thread_prolog"));
            } else if text.is_empty() {
                block += u32::from(comment.strip_prefix(" B").and_then(leading_number).is_some());
                listing.header(comment);
            } else {
                let size = instruction_size(&code[offset as usize..]).ok_or(MISMATCH)?;
                let source = comment.rsplit_once('$').and_then(|(_, index)| leading_number(index));
                listing.instructions.push(Instruction {
                    offset,
                    size,
                    source,
                    block,
                    text,
                    comment,
                });
                offset += size;
            }
        }
        if offset == 0 || offset as usize != code.len() || listing.registers == 0 {
            return Err(MISMATCH);
        }
        Ok(listing)
    }

    fn header(&mut self, comment: &str) {
        let field = |name| comment.strip_prefix(name).and_then(leading_number);
        self.registers = field(".thread_config numGRF=").unwrap_or(self.registers);
        self.scratch_bytes = field(".spill size ").unwrap_or(self.scratch_bytes);
    }

    pub fn within(&self, bytes: Range<u32>) -> &[Instruction<'a>] {
        let index = |offset| self.instructions.partition_point(|it| it.offset < offset);
        &self.instructions[index(bytes.start)..index(bytes.end)]
    }
}

pub fn leading_number(text: &str) -> Option<u32> {
    text[..text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len())].parse().ok()
}
