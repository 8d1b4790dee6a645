//! The `.cfi_*` directives, which become `.debug_frame` (DWARF 5, section 6.4). GPUs have no use for `.eh_frame`.

use std::ops::Range;

use amd_object::{RelocationKind, Section};
use dwarf::{write_sleb128, write_uleb128};
use gimli::constants as dw;

use super::Assembler;
use super::cursor::Cursor;
use super::finish::Output;
use super::source::{Result, fault};

/// What addresses and stack offsets are divided by.
const CODE_FACTOR: u64 = 4;
const DATA_FACTOR: i64 = 4;
const PC_REGISTER: u8 = 16;
/// The common entry after its length: its mark, version 4, no augmentation, and the sizes of address and segment.
const COMMON_ENTRY: [u8; 11] =
    [0xff, 0xff, 0xff, 0xff, 4, 0, 8, 0, CODE_FACTOR as u8, DATA_FACTOR as u8, PC_REGISTER];

#[derive(Default)]
pub struct Frames {
    wanted: bool,
    open: Option<Frame>,
    closed: Vec<Frame>,
}

struct Frame {
    section: usize,
    code: Range<u64>,
    instructions: Vec<u8>,
    /// How far the stack pointer lies from the frame's address.
    offset: i64,
}

impl Assembler<'_> {
    pub fn frame_directive(
        &mut self,
        name: &str,
        span: Range<usize>,
        cursor: &mut Cursor<'_>,
    ) -> Result<()> {
        let here = self.offset();
        match (name, self.frames.open.take()) {
            (".cfi_sections", open) => {
                (self.frames.wanted, self.frames.open) =
                    (cursor.take_rest().contains(".debug_frame"), open)
            }
            (".cfi_startproc", None) => {
                cursor.eat("simple");
                self.frames.open = Some(Frame {
                    section: self.section,
                    code: here..here,
                    instructions: Vec::new(),
                    offset: 0,
                });
            }
            (".cfi_startproc", Some(_)) => {
                return fault(span, "the last `.cfi_startproc` is still open");
            }
            (_, None) => return fault(span, "this belongs after a `.cfi_startproc`"),
            (_, Some(frame)) if frame.section != self.section => {
                return fault(span, "`.cfi_startproc` was in another section");
            }
            (".cfi_endproc", Some(frame)) => {
                self.frames.closed.push(Frame { code: frame.code.start..here, ..frame })
            }
            (_, Some(mut frame)) => {
                let result = self.frame_instruction(&mut frame, name, span, cursor);
                self.frames.open = Some(frame);
                return result;
            }
        }
        Ok(())
    }

    fn frame_instruction(
        &mut self,
        frame: &mut Frame,
        name: &str,
        span: Range<usize>,
        cursor: &mut Cursor<'_>,
    ) -> Result<()> {
        let mut operands = Vec::new();
        self.list(cursor, |this, cursor, _| {
            this.number(cursor).map(|number| operands.push(number))
        })?;
        let out = &mut frame.instructions;
        let steps = (self.offset() - frame.code.end) / CODE_FACTOR;
        frame.code.end += steps * CODE_FACTOR;
        match steps {
            0 => {}
            1..64 => out.push(dw::DW_CFA_advance_loc.0 | steps as u8),
            _ => out.extend(
                [dw::DW_CFA_advance_loc4.0].into_iter().chain((steps as u32).to_le_bytes()),
            ),
        }
        let mut write = |opcode: dw::DwCfa, unsigned: &[i64], signed: Option<i64>| {
            out.push(opcode.0);
            unsigned.iter().for_each(|&operand| write_uleb128(out, operand as u64));
            signed.into_iter().for_each(|operand| write_sleb128(out, operand / DATA_FACTOR));
        };
        match (&name[".cfi_".len()..], &operands[..]) {
            ("def_cfa", &[_, offset])
            | ("def_cfa_offset", &[offset])
            | ("llvm_def_aspace_cfa", &[_, offset, _]) => {
                const DEF_ASPACE_CFA: dw::DwCfa = dw::DwCfa(0x30);
                frame.offset = offset;
                write(
                    [dw::DW_CFA_def_cfa_offset, dw::DW_CFA_def_cfa, DEF_ASPACE_CFA]
                        [operands.len() - 1],
                    &operands,
                    None,
                );
            }
            ("adjust_cfa_offset", &[change]) => {
                frame.offset = frame.offset.wrapping_add(change);
                write(dw::DW_CFA_def_cfa_offset, &[frame.offset], None);
            }
            ("def_cfa_register", [_]) => write(dw::DW_CFA_def_cfa_register, &operands, None),
            ("offset", &[register, offset]) => {
                write(dw::DW_CFA_offset_extended_sf, &[register], Some(offset))
            }
            ("rel_offset", &[register, offset]) => {
                write(
                    dw::DW_CFA_offset_extended_sf,
                    &[register],
                    Some(offset.wrapping_sub(frame.offset)),
                );
            }
            ("register", [_, _]) => write(dw::DW_CFA_register, &operands, None),
            ("restore", [_]) => write(dw::DW_CFA_restore_extended, &operands, None),
            ("undefined", [_]) => write(dw::DW_CFA_undefined, &operands, None),
            ("same_value", [_]) => write(dw::DW_CFA_same_value, &operands, None),
            ("remember_state", []) => write(dw::DW_CFA_remember_state, &[], None),
            ("restore_state", []) => write(dw::DW_CFA_restore_state, &[], None),
            ("escape", bytes) => out.extend(bytes.iter().map(|&byte| byte as u8)),
            _ => {
                return fault(
                    span,
                    format!("there is no `{name}` with {} operands", operands.len()),
                );
            }
        }
        Ok(())
    }

    pub fn write_frames(&mut self, output: &mut Output) {
        let Frames { wanted: true, closed, .. } = std::mem::take(&mut self.frames) else { return };
        if closed.is_empty() {
            return;
        }
        let index =
            self.find_or_add_section(Section { alignment: 8, ..Section::named(".debug_frame") });
        let section = &mut self.sections[index];
        let out = section.data.to_mut();
        let common = append_entry(out, &[&COMMON_ENTRY], 4);
        for frame in closed {
            let size = (frame.code.end - frame.code.start).to_le_bytes();
            let start = append_entry(out, &[&[0; 12], &size, &frame.instructions], 8);
            section.relocations.extend([
                output.against_section(start + 4, RelocationKind::Abs32, index, common as i64),
                output.against_section(
                    start + 8,
                    RelocationKind::Abs64,
                    frame.section,
                    frame.code.start as i64,
                ),
            ]);
        }
    }
}

/// Appends a length and `parts`, padded to `alignment`, and returns where they start.
fn append_entry(out: &mut Vec<u8>, parts: &[&[u8]], alignment: usize) -> u64 {
    let (start, contents) = (out.len(), parts.concat());
    let end = (start + 4 + contents.len()).next_multiple_of(alignment);
    out.extend(((end - start - 4) as u32).to_le_bytes().into_iter().chain(contents));
    out.resize(end, dw::DW_CFA_nop.0);
    start as u64
}
