//! Reads an ALU clause into bundles, as the hardware assigns instructions to slots.

use std::rc::Rc;

use r600_isa::fields::alu::{self, select};
use r600_isa::fields::clause;
use r600_isa::{AluOp, Kind, LdsOp, Units, Word};
use rustc_hash::FxHashMap;

use super::{Machine, rules};
use crate::stop::{Stop, fault, unsupported};

pub const TRANS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opcode {
    Alu(AluOp),
    Lds(LdsOp),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Register {
        register: u32,
        channel: u32,
        is_indexed: bool,
    },
    Constant {
        buffer: u32,
        dword: u32,
    },
    /// An inline constant or a literal.
    Number(u32),
    Previous(usize),
    PopLds,
    WaveId,
    EngineId,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub place: Place,
    pub negate: bool,
    pub absolute: bool,
}

pub struct Instruction {
    pub address: usize,
    pub word: Word,
    pub opcode: Opcode,
    pub slot: usize,
    pub sources: Vec<Source>,
}

impl Instruction {
    pub fn is(&self, op: AluOp) -> bool {
        self.opcode == Opcode::Alu(op)
    }

    /// Whether it has the fields that only an ALU instruction of up to two sources has.
    pub fn is_short(&self) -> bool {
        matches!(self.opcode, Opcode::Alu(op) if op.sources() < 3)
    }

    pub fn destination(&self) -> Option<Place> {
        let writes = matches!(self.opcode, Opcode::Alu(_))
            && (!self.is_short() || alu::WRITE.is_set(self.word));
        writes.then(|| Place::Register {
            register: alu::REGISTER.get(self.word),
            channel: alu::CHANNEL.get(self.word),
            is_indexed: alu::INDEXED.is_set(self.word),
        })
    }
}

pub type Bundle = Vec<Instruction>;
/// By the control-flow instruction.
pub type Clauses = FxHashMap<Word, Rc<[Bundle]>>;

pub fn word(code: &[u8], address: usize, kind: Kind) -> Result<Word, Stop> {
    let mut bytes = [0; 16];
    let found = code.get(8 * address..8 * address + kind.bytes());
    bytes[..kind.bytes()]
        .copy_from_slice(found.ok_or_else(|| fault("this lies past the end of the function"))?);
    Ok(Word::from_le_bytes(bytes))
}

fn place(header: Word, [select, indexed, channel]: [u32; 3]) -> Result<Place, Stop> {
    Ok(match select {
        0..128 => Place::Register { register: select, channel, is_indexed: indexed != 0 },
        _ if indexed != 0 => return Err(unsupported("an indexed constant")),
        128..192 => {
            let (lock, vector) = (&clause::LOCKS[select as usize / 32 - 4], select % 32);
            if vector >= 16 * lock.lines.get(header) || lock.lines.get(header) > 2 {
                return Err(fault("the clause has not locked this constant"));
            }
            let dword = 4 * (16 * lock.first_line.get(header) + vector) + channel;
            Place::Constant { buffer: lock.buffer.get(header), dword }
        }
        select::POP_LDS => Place::PopLds,
        select::WAVE_ID => Place::WaveId,
        select::ENGINE_ID => Place::EngineId,
        // Its value is filled in once the bundle has ended.
        select::LITERAL => Place::Number(0),
        select::PREVIOUS_VECTOR => Place::Previous(channel as usize),
        select::PREVIOUS_SCALAR => Place::Previous(TRANS),
        _ => match select::INLINE.iter().find(|row| row.0 == select) {
            Some(&(_, bits)) => Place::Number(bits),
            None => return Err(unsupported(format!("source {select}"))),
        },
    })
}

impl Machine<'_> {
    /// The bundles of the clause that `header` runs. `at` follows the word being looked at.
    pub(super) fn clause(
        &mut self,
        header: Word,
        at: &mut (usize, Kind),
    ) -> Result<Rc<[Bundle]>, Stop> {
        if let Some(bundles) = self.clauses.get(&header) {
            return Ok(bundles.clone());
        }
        let mut next = clause::ADDRESS.get(header) as usize;
        let end = next + clause::COUNT.get(header) as usize + 1;
        let (mut bundles, mut bundle) = (Vec::new(), Bundle::new());
        while next < end {
            *at = (next, Kind::Alu);
            let instruction = self.instruction(header, next, &bundle)?;
            let is_last = alu::LAST.is_set(instruction.word);
            bundle.push(instruction);
            next += 1;
            if is_last {
                next += self.read_literals(&mut bundle, next)?;
                rules::check_bundle(self.processor, &bundle, bundles.last())?;
                bundles.push(std::mem::take(&mut bundle));
            }
        }
        if next > end || !bundle.is_empty() {
            return Err(fault("the clause ends within a bundle or its literals"));
        }
        let bundles: Rc<[Bundle]> = bundles.into();
        self.clauses.insert(header, bundles.clone());
        Ok(bundles)
    }

    fn instruction(
        &self,
        header: Word,
        address: usize,
        earlier: &Bundle,
    ) -> Result<Instruction, Stop> {
        let (generation, word) = (self.processor.generation, word(self.code, address, Kind::Alu)?);
        let (opcode, count, units) =
            match (AluOp::decode(generation, word), LdsOp::decode(generation, word)) {
                (Some(op), _) => (Opcode::Alu(op), op.sources(), op.units(generation)),
                (_, Some(op)) => (Opcode::Lds(op), op.sources(), Units::Vector),
                _ => return Err(unsupported("this opcode")),
            };
        let channel = alu::CHANNEL.get(word) as usize;
        let is_taken = earlier.iter().any(|other| other.slot == channel);
        let slot = match units {
            Units::Trans => TRANS,
            Units::Any | Units::Disputed if is_taken && self.processor.has_trans_slot() => TRANS,
            _ => channel,
        };
        if earlier.last().is_some_and(|before| before.slot >= slot) {
            return Err(fault(
                "the slot of this instruction is taken, or comes before that of the one before it",
            ));
        }
        if alu::INDEX_MODE.is_set(word) {
            return Err(unsupported("indexing by other than `AR.X`"));
        }
        let source = |(index, fields): (usize, &alu::Source)| {
            Ok(Source {
                place: place(
                    header,
                    [fields.select, fields.indexed, fields.channel].map(|field| field.get(word)),
                )?,
                negate: matches!(opcode, Opcode::Alu(_)) && fields.negate.is_set(word),
                absolute: matches!(opcode, Opcode::Alu(_))
                    && count < 3
                    && alu::ABSOLUTE[index].is_set(word),
            })
        };
        let sources =
            alu::SOURCES[..count].iter().enumerate().map(source).collect::<Result<_, Stop>>()?;
        Ok(Instruction { address, word, opcode, slot, sources })
    }

    /// Gives how many words they take.
    fn read_literals(&self, bundle: &mut Bundle, start: usize) -> Result<usize, Stop> {
        let mut words = 0;
        for instruction in bundle {
            for (source, fields) in instruction.sources.iter_mut().zip(&alu::SOURCES) {
                if fields.select.get(instruction.word) == select::LITERAL {
                    let index = fields.channel.get(instruction.word) as usize;
                    source.place = Place::Number(
                        (word(self.code, start + index / 2, Kind::Alu)? >> (32 * (index % 2)))
                            as u32,
                    );
                    words = words.max(index / 2 + 1);
                }
            }
        }
        Ok(words)
    }
}
