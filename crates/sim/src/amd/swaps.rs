//! Before GFX9, three exclusive ors exchange two VGPRs. An undefined bit of one cancels out, and must
//! not spoil the other.

use amd_isa::{Form, op};

use super::instruction::{Instruction, Marks};
use super::wave::{RegisterId, Row, Wave};

/// `first` holds the exclusive or of what the two registers held.
struct Swap {
    first: RegisterId,
    second: RegisterId,
    /// What the next step leaves in its result, and then the step after it.
    originals: Vec<Vec<Row>>,
}

#[derive(Default)]
pub struct Swaps(Vec<Swap>);

impl Swaps {
    /// Comes before each instruction. Gives the register to [`restore`] after it.
    pub fn step(&mut self, this: &Instruction, wave: &Wave) -> Option<(RegisterId, Vec<Row>)> {
        let facts = &this.facts;
        let is_plain = facts.opcode == op::V_XOR_B32 && this.decoded.form == Form::E32;
        let pair = match (&facts.writes[..], &facts.reads[..]) {
            ([to], [a, b]) if is_plain && a.is_vector() && b.is_vector() && a.first != b.first => {
                let other = [(a, b), (b, a)].into_iter().find(|pair| pair.0.first == to.first);
                other.map(|(_, other)| (usize::from(to.first), usize::from(other.first)))
            }
            _ => None,
        };
        let continued = self.0.iter().position(|swap| match swap.originals.len() {
            2 => pair == Some((swap.second, swap.first)),
            _ => pair == Some((swap.first, swap.second)),
        });
        let continued = continued.map(|index| self.0.swap_remove(index));
        let is_written = |id| facts.writes.iter().any(|write| write.ids().contains(&id));
        let keeps_lanes = !facts.marks.contains(Marks::WRITES_EXEC);
        self.0.retain(|swap| keeps_lanes && !is_written(swap.first) && !is_written(swap.second));
        let (to, other) = pair?;
        let Some(mut swap) = continued else {
            let originals = [to, other].map(|id| wave.rows(id, 1).to_vec()).into();
            self.0.push(Swap { first: to, second: other, originals });
            return None;
        };
        let original = swap.originals.remove(0);
        self.0.extend((!swap.originals.is_empty()).then_some(swap));
        Some((to, original))
    }
}

pub fn restore(wave: &mut Wave, (id, rows): (RegisterId, Vec<Row>)) {
    for (half, row) in rows.iter().enumerate() {
        let active = (wave.exec() >> (32 * half)) as u32;
        wave.row_mut(id, half).write(active, u32::MAX, &row.bits, Some(&row.undefined));
    }
}
