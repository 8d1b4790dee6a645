//! Finds bank swizzles. A bundle reads its registers in three cycles, and in each cycle only one
//! register for each channel. An instruction's swizzle says in which cycle each source is read.

use cranelift_entity::EntityRef;

use super::bundle::{Opcode, Part, TRANS};
use crate::mir::Source;

const VECTOR_CYCLES: [[u8; 3]; 6] =
    [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
const TRANS_CYCLES: [[u8; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

/// What each channel reads in each cycle, or 0.
type Ports = [[u32; 3]; 4];

/// What one instruction asks of the ports.
#[derive(Clone, Copy, Default)]
struct Reads {
    /// By source: a number that stands for its register or is 0, and its channel.
    registers: [(u32, u8); 3],
    /// A bit for each swizzle that is allowed, and that differs from those before it.
    swizzles: u8,
    is_trans: bool,
}

fn reads(part: &Part, channels: &[u8]) -> Reads {
    let is_trans = part.slot == TRANS;
    let mut reads = Reads { is_trans, ..Reads::default() };
    let (mut constants, mut timed) = (0, 0);
    for (index, operand) in part.sources().iter().enumerate() {
        reads.registers[index] = match operand.source {
            Source::Var(var) => (var.index() as u32 + 512, channels[var.index()]),
            Source::Cell(cell) => {
                (1 + 2 * u32::from(cell.register) + u32::from(cell.is_indexed), cell.channel)
            }
            Source::Previous(_) => (0, 0),
            _ => {
                constants += 1;
                continue;
            }
        };
        timed |= 1 << index;
    }
    if !is_trans && reads.registers[1] == reads.registers[0] {
        reads.registers[1].0 = 0;
    }
    reads.swizzles = if is_trans {
        // The fifth slot reads its constants in the first cycles, and can take only two.
        let is_late = |cycles: &[u8; 3]| {
            (0..3).all(|index| timed >> index & 1 == 0 || cycles[index] >= constants)
        };
        (0..4)
            .filter(|&swizzle| constants <= 2 && is_late(&TRANS_CYCLES[swizzle]))
            .map(|swizzle| 1 << swizzle)
            .sum()
    } else {
        match reads.registers.map(|(register, _)| register != 0) {
            _ if matches!(part.opcode, Opcode::Lds(_)) => 1,
            [false, false, false] => 1,
            [true, false, false] => 0b01_0101,
            [false, true, false] => 0b00_1011,
            [false, false, true] => 0b00_0111,
            _ => 0b11_1111,
        }
    };
    reads
}

fn search(reads: &[Reads], parts: &mut [Part], ports: &Ports) -> bool {
    let (Some((first, reads)), Some((part, parts))) =
        (reads.split_first(), parts.split_first_mut())
    else {
        return true;
    };
    (0..6).filter(|swizzle| first.swizzles >> swizzle & 1 != 0).any(|swizzle| {
        let cycles = if first.is_trans { TRANS_CYCLES[swizzle] } else { VECTOR_CYCLES[swizzle] };
        let mut ports = *ports;
        let fits = first.registers.iter().zip(cycles).all(|(&(register, channel), cycle)| {
            let port = &mut ports[usize::from(channel)][usize::from(cycle)];
            register == 0 || [0, register].contains(&std::mem::replace(port, register))
        });
        fits && search(reads, parts, &ports) && {
            part.swizzle = swizzle as u8;
            true
        }
    })
}

/// Gives every part a swizzle, or leaves them all as they are if there is no way.
pub fn assign_swizzles(parts: &mut [Part], channels: &[u8]) -> bool {
    let mut all = [Reads::default(); 5];
    let mut distinct: Ports = [[0; 3]; 4];
    for (part, slot) in parts.iter().zip(&mut all) {
        *slot = reads(part, channels);
        for &(register, channel) in slot.registers.iter().filter(|(register, _)| *register != 0) {
            match distinct[usize::from(channel)]
                .iter_mut()
                .find(|seen| [0, register].contains(seen))
            {
                Some(seen) => *seen = register,
                None => return false,
            }
        }
    }
    search(&all[..parts.len()], parts, &[[0; 3]; 4])
}
