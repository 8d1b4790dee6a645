//! Writes `.debug_frame` (DWARF 5, section 6.4).

use gimli::constants as dw;

use super::Function;
use crate::{Expression, FixupTarget, Section};

/// One fact about the caller's frame. The expressions of registers start with the frame's address on the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FrameRule {
    /// The canonical frame address.
    Frame(Expression),
    /// Where the caller's register is.
    Saved(u64, Expression),
    /// What it holds.
    Value(u64, Expression),
    Unchanged(u64),
    /// It is lost. Said of the return address, this ends the chain of calls.
    Undefined(u64),
}

pub(super) fn write(functions: &[Function<'_>], return_register: u64) -> Option<Section> {
    functions.iter().find(|function| !function.frame.is_empty())?;
    let mut out = Section::named(".debug_frame");
    let common = out.end();
    let start = out.begin_length();
    // The id, version 4, no augmentation, the sizes of an address and a segment, and factors of 1.
    out.bytes.extend_from_slice(&[0xff, 0xff, 0xff, 0xff, 4, 0, 8, 0, 1, 1]);
    out.unsigned(return_register);
    end_entry(&mut out, start);

    for (index, function) in
        functions.iter().enumerate().filter(|(_, function)| !function.frame.is_empty())
    {
        let start = out.begin_length();
        out.fixup(common);
        out.fixup(FixupTarget::Code { function: index, offset: 0 });
        out.bytes.extend_from_slice(&u64::from(function.size).to_le_bytes());
        let mut here = 0;
        for (offset, rule) in function.frame {
            match offset.saturating_sub(here) {
                0 => {}
                step @ 1..64 => out.bytes.push(dw::DW_CFA_advance_loc.0 | step as u8),
                step => {
                    out.bytes.push(dw::DW_CFA_advance_loc4.0);
                    out.bytes.extend_from_slice(&step.to_le_bytes());
                }
            }
            here = here.max(*offset);
            write_rule(&mut out, rule);
        }
        end_entry(&mut out, start);
    }
    Some(out)
}

fn write_rule(out: &mut Section, rule: &FrameRule) {
    let (instruction, register, expression) = match rule {
        FrameRule::Frame(address) => (dw::DW_CFA_def_cfa_expression, None, Some(address)),
        FrameRule::Saved(register, place) => (dw::DW_CFA_expression, Some(register), Some(place)),
        FrameRule::Value(register, value) => {
            (dw::DW_CFA_val_expression, Some(register), Some(value))
        }
        FrameRule::Unchanged(register) => (dw::DW_CFA_same_value, Some(register), None),
        FrameRule::Undefined(register) => (dw::DW_CFA_undefined, Some(register), None),
    };
    out.bytes.push(instruction.0);
    register.into_iter().for_each(|&register| out.unsigned(register));
    expression.into_iter().for_each(|expression| out.counted_expression(expression));
}

fn end_entry(out: &mut Section, start: usize) {
    out.bytes.resize(out.bytes.len().next_multiple_of(8), dw::DW_CFA_nop.0);
    out.end_length(start);
}
