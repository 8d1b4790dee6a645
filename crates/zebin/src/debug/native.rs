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
    /// The byte of the registers at which a `ret` finds its address.
    pub returns_through: Option<u32>,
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
        returns_through: register_number(operand)
            .zip(number_after(operand, "."))
            .filter(|_| mnemonic == "ret")
            .map(|(register, dword)| register * register_bytes + 4 * dword),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn effect_of(line: &str) -> Effect {
        let (text, comment) = line.split_once("//").unwrap_or((line, ""));
        effect(&Instruction { offset: 0, size: 16, source: None, block: 0, text, comment }, 32)
    }

    #[test]
    fn lines_say_what_they_write() {
        for (line, extent) in [
            ("(W) add (1|M0) r3.2<1>:ud r2.0<0;1,0>:ud 0x10:ud", 104..108),
            ("(~f0.1) mov (16|M16) (lt)f1.0 (sat)r2.1<2>:w r9.0<1;1,0>:w", 66..128),
            ("bfn.(s0&s1|s2) (8|M0) r7.0<1>:ud r3.0<1;0>:ud r4.0<1;0>:ud r5.0<1>:ud", 224..256),
            ("cmp (8|M0) (gt)f1.0 null<1>:ud r6.0<0;1,0>:ud r4.0<1;1,0>:ud", 0..0),
            ("mul (8|M0) acc0.0<1>:d r2.0<1;1,0>:uw 72:w", 0..0),
            ("mov (8|M0) r[a0.0]<1>:d 0:w", 0..SCRATCH),
            ("load.ugm.d32x2.a64 (16|M0) r10:4 [r16:4] {$7}", 320..448),
            ("store.ugm.d32.a64 (16|M0) [r18:4] r26:2", 0..0),
            ("send.dc1 (8|M0) r18 r104 null 0x0 0x02406003 // wr:1+0, rd:4; read", 576..704),
            (
                "send.dc0 (16|M0) null r3 r42 0x80 0x0 // wr:1h+2, rd:0; spill: V from offset[3x32]",
                SCRATCH + 96..SCRATCH + 160,
            ),
            (
                "(W) store.ugm.d32x32t.a32 (1|M16) ss[a0.2][r126:1] r60:4 {$1} // spill to FP[2*32] of ?",
                FRAME + 64..FRAME + 192,
            ),
            ("call (8|M0) r5.2 helper", 168..176),
            ("ret (8|M0) r5.2", 0..0),
        ] {
            assert_eq!(effect_of(line).extent(), extent, "{line}");
        }
        assert_eq!(effect_of("ret (8|M0) r5.2").returns_through, Some(168));
    }

    #[test]
    fn only_a_masked_write_in_the_same_layout_spares_other_lanes() {
        use crate::debug::places::Spot;
        let reading = visa::debug::Reading::Plain;
        let spot = Spot { runs: [64, 256].into(), run_lanes: 16, stride: 4, bytes: 4, reading };
        // The lanes that are touched, those that are filled, and those that another lane touches.
        for (line, expected) in [
            ("mov (16|M0) r2.0<1>:d 0:w", (0xffff, 0xffff, 0)),
            ("mov (8|M24) r9.0<1>:f 0:w", (0xff << 24, 0xff << 24, 0)),
            ("mov (16|M0) r8.0<1>:d 0:w", (0xffff << 16, 0, 0xffff << 16)),
            ("mov (16|M0) r2.1<2>:w 0:w", (0xffff, 0, 0)),
            ("mov (16|M0) r2.0<1>:w 0:w", (0xff, 0, 0xff)),
            ("(W) mov (1|M0) r3.1<1>:d 0:w", (1 << 9, 1 << 9, 1 << 9)),
        ] {
            let meeting = spot.meet(&effect_of(line));
            assert_eq!(
                (meeting.touched, meeting.filled, meeting.touched & !meeting.own),
                expected,
                "{line}"
            );
        }
    }
}
