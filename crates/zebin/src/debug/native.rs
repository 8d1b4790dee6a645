//! What a native instruction does to registers and scratch memory, as far as its line in the listing says.

use std::ops::Range;

use crate::finalizer::listing::{Instruction, leading_number};

/// Registers and the two kinds of scratch offset share one range of addresses, in which registers start at 0.
pub const SCRATCH: u32 = 1 << 24;
pub const FRAME: u32 = 2 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Plain,
    Send,
    /// Lanes may leave at it.
    Branch,
    /// Lanes come back at it.
    Join,
    Call,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Nothing,
    /// An accumulator stands in for a register.
    Accumulator,
    /// An element of `bytes` for each lane, `stride` apart.
    Elements {
        start: u32,
        stride: u32,
        bytes: u32,
    },
    /// What a message fills, in a layout of its own.
    Block(Range<u32>),
    /// Any register.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub flow: Flow,
    pub target: Target,
    pub lanes: Range<u32>,
    pub ignores_mask: bool,
    /// Some lanes that are enabled may keep what they have.
    pub is_predicated: bool,
    pub is_fill: bool,
    /// The first register that a spill stores.
    pub spilled: Option<u32>,
}

impl Effect {
    /// From the first byte that it writes to the last.
    pub fn extent(&self) -> Range<u32> {
        match self.target {
            Target::Nothing | Target::Accumulator => 0..0,
            Target::Elements { start, stride, bytes } => {
                start..start + (self.lanes.len() as u32 - 1) * stride + bytes
            }
            Target::Block(ref bytes) => bytes.clone(),
            Target::Unknown => 0..SCRATCH,
        }
    }
}

pub fn effects(instructions: &[Instruction<'_>], register_bytes: u32) -> Vec<Effect> {
    let mut effects: Vec<_> = instructions.iter().map(|it| effect(it, register_bytes)).collect();
    // The older messages name the start of a long spill in each of its parts.
    let mut last: Option<(u32, u32, u32)> = None;
    for (effect, _) in
        effects.iter_mut().zip(instructions).filter(|(_, it)| it.comment.contains("stack spill:"))
    {
        let (Target::Block(bytes), Some(register)) = (&mut effect.target, effect.spilled) else {
            continue;
        };
        let (named, size) = (bytes.start, bytes.len() as u32);
        if let Some((_, _, end)) =
            last.filter(|&(earlier, next, _)| (earlier, next) == (named, register))
        {
            *bytes = end..end + size;
        }
        last = Some((named, register + size / register_bytes, bytes.end));
    }
    effects
}

fn number_after(text: &str, marker: &str) -> Option<u32> {
    leading_number(text.split_once(marker)?.1)
}

fn register_number(operand: &str) -> Option<u32> {
    leading_number(operand.strip_prefix('r')?)
}

/// `(W&f0.0) add (16|M16) (lt)f1.0 (sat)r12.0<1>:f ...`
fn effect(instruction: &Instruction<'_>, register_bytes: u32) -> Effect {
    let mut words = instruction.text.split_whitespace().peekable();
    let guard = words.next_if(|word| word.starts_with('(')).unwrap_or_default();
    let mnemonic = words.next().unwrap_or_default().split('.').next().unwrap_or_default();
    let lanes = words.next_if(|word| word.contains("|M")).and_then(|word| {
        let first = number_after(word, "|M")?;
        Some(first..first + number_after(word, "(").filter(|&count| count > 0)?)
    });
    words.next_if(|word| word.starts_with('(') && word.contains(")f"));
    let flow = match mnemonic {
        "goto" | "jmpi" | "if" | "else" | "while" | "break" | "cont" | "halt" | "brc" | "brd"
        | "ret" => Flow::Branch,
        "join" | "endif" => Flow::Join,
        "call" | "calla" => Flow::Call,
        _ if ["send", "load", "store", "atomic"].iter().any(|kind| mnemonic.starts_with(kind)) => {
            Flow::Send
        }
        _ => Flow::Plain,
    };
    let comment = instruction.comment;
    let operand = words.next().unwrap_or("null").trim_start_matches("(sat)");
    let mut spilled = None;
    let target = match flow {
        _ if lanes.is_none() => Target::Nothing,
        Flow::Branch | Flow::Join => Target::Nothing,
        Flow::Send if comment.contains("spill") => {
            // Where the address is a register too, it comes first.
            let payload = words
                .take_while(|word| !word.starts_with('{'))
                .filter(|it| it.starts_with('r'))
                .last();
            spilled = payload.and_then(register_number);
            let registers =
                payload.and_then(|it| number_after(it, ":")).or(number_after(comment, "h+"));
            spill_target(comment, registers.map(|count| count * register_bytes))
        }
        _ if operand.starts_with("acc") => Target::Accumulator,
        _ if !operand.starts_with('r') => Target::Nothing,
        _ => register_target(operand, flow, comment, register_bytes).unwrap_or(Target::Unknown),
    };
    Effect {
        flow,
        target,
        lanes: lanes.unwrap_or(0..1),
        ignores_mask: guard.starts_with("(W"),
        is_predicated: guard.contains('f') && mnemonic != "sel",
        is_fill: flow == Flow::Send && comment.contains("fill"),
        spilled,
    }
}

fn register_target(
    operand: &str,
    flow: Flow,
    comment: &str,
    register_bytes: u32,
) -> Option<Target> {
    let start = register_number(operand)? * register_bytes;
    let element = number_after(operand, ".").unwrap_or(0);
    Some(match flow {
        Flow::Send => {
            let registers = number_after(operand, ":").or(number_after(comment, "rd:"))?;
            Target::Block(start..start + registers * register_bytes)
        }
        // The address to return to, and the lanes that called.
        Flow::Call => Target::Block(start + 4 * element..start + 4 * element + 8),
        _ => {
            let bytes = match operand.rsplit_once(':')?.1 {
                "b" | "ub" => 1,
                "w" | "uw" | "hf" | "bf" => 2,
                "d" | "ud" | "f" => 4,
                "q" | "uq" | "df" => 8,
                _ => return None,
            };
            let stride = number_after(operand, "<").unwrap_or(1) * bytes;
            Target::Elements { start: start + element * bytes, stride, bytes }
        }
    })
}

/// `offset[6x32]` or `FP[3*64]`
fn spill_target(comment: &str, size: Option<u32>) -> Target {
    let start = [("offset[", SCRATCH), ("FP[", FRAME)].into_iter().find_map(|(marker, base)| {
        let (count, unit) = comment.split_once(marker)?.1.split_once(['x', '*'])?;
        Some(base + leading_number(count)? * leading_number(unit)?)
    });
    Target::Block(
        start.zip(size).map_or(SCRATCH..FRAME + SCRATCH, |(start, size)| start..start + size),
    )
}
