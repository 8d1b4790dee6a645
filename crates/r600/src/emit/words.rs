//! The bits of bundles, fetches and outputs.

use r600_isa::fields::alu::{self, select};
use r600_isa::fields::{export, fetch, flow, pick, texture, vertex};
use r600_isa::{CfOp, Field, Generation, RatOp, TextureOp, Word};

use super::Emitter;
use crate::mir::{Action, Cell, Inst, Operand, Source};
use crate::schedule::{Destination, Few, LOCK_DWORDS, Opcode, Part, TRANS, inline_select};

fn flag(field: Field, is_set: bool) -> Word {
    field.of(is_set.into())
}

fn swizzle(fields: [Field; 4], picks: [u32; 4]) -> Word {
    fields.into_iter().zip(picks).map(|(field, pick)| field.of(pick)).sum()
}

impl Emitter<'_> {
    /// The select, the channel, and whether the address register is added.
    fn place(&self, source: Source, literals: &mut Few<u32, 4>) -> (u32, u32, bool) {
        match source {
            Source::Var(var) => (self.register(var), self.channel(var), false),
            Source::Cell(Cell { register, channel, is_indexed }) => {
                (register.into(), channel.into(), is_indexed)
            }
            Source::Bits(bits) => match inline_select(bits) {
                Some(select) => (select, 0, false),
                None => (
                    select::LITERAL,
                    literals.insert(bits).expect("literals were counted") as u32,
                    false,
                ),
            },
            Source::Constant { buffer, dword } => {
                let lock = self
                    .locks
                    .as_slice()
                    .iter()
                    .position(|&lock| lock == (buffer, dword / LOCK_DWORDS));
                let first = select::CONSTANTS[lock.expect("the clause locks what it reads")];
                (first + u32::from(dword % LOCK_DWORDS / 4), (dword % 4).into(), false)
            }
            Source::Special(select) => (select.into(), 0, false),
            Source::Previous(TRANS) => (select::PREVIOUS_SCALAR, 0, false),
            Source::Previous(slot) => (select::PREVIOUS_VECTOR, slot.into(), false),
        }
    }

    pub(super) fn bundle(&mut self, parts: &[Part]) {
        let mut literals = Few::default();
        for (position, part) in parts.iter().enumerate() {
            let (mut word, has_write_bit) = match part.opcode {
                Opcode::Alu(op) => (op.encode(self.generation), op.sources() < 3),
                Opcode::Predicate(op) => {
                    (op.encode(self.generation) | alu::UPDATE_ACTIVE.mask(), false)
                }
                Opcode::Lds(op) => (op.encode(), false),
            };
            for (index, operand) in part.sources().iter().enumerate() {
                let (fields, (select, channel, is_indexed)) =
                    (&alu::SOURCES[index], self.place(operand.source, &mut literals));
                word |= fields.select.of(select) | fields.channel.of(channel);
                word |= flag(fields.indexed, is_indexed) | flag(fields.negate, operand.negate);
                if operand.absolute {
                    word |= alu::ABSOLUTE[index].mask();
                }
            }
            let destination = match part.destination {
                Destination::None => None,
                Destination::Var(var) => self.registers.of(var).map(|register| (register, false)),
                Destination::Cell(cell) => Some((cell.register, cell.is_indexed)),
            };
            if let Some((register, is_indexed)) = destination {
                word |= alu::REGISTER.of(register.into())
                    | flag(alu::INDEXED, is_indexed)
                    | flag(alu::WRITE, has_write_bit);
            }
            word |= alu::CHANNEL.of(part.channel.unwrap_or(0).into())
                | alu::BANK_SWIZZLE.of(part.swizzle.into());
            self.bundles.push((word | flag(alu::LAST, position + 1 == parts.len())) as u64);
        }
        let pair = |pair: &[u32]| {
            pair.iter().rev().fold(0, |word, &literal| word << 32 | u64::from(literal))
        };
        self.bundles.extend(literals.as_slice().chunks(2).map(pair));
    }

    /// The register that holds the variables among some operands.
    fn vector(&self, operands: &[Operand]) -> u32 {
        operands.iter().find_map(|operand| operand.var()).map_or(0, |var| self.register(var))
    }

    fn picks(&self, operands: &[Operand]) -> [u32; 4] {
        std::array::from_fn(|index| match operands[index].source {
            Source::Var(var) => self.channel(var),
            Source::Bits(0) => pick::ZERO.into(),
            _ => pick::ONE.into(),
        })
    }

    pub(super) fn fetch(&self, inst: &Inst) -> Word {
        let operands = self.func.operands_of(inst);
        let (mut word, mut picks) =
            (fetch::SOURCE.of(self.vector(operands)), [pick::NOTHING.into(); 4]);
        for (element, var) in
            (0..).zip(inst.results).filter_map(|(element, var)| Some((element, var?)))
        {
            word |= fetch::DESTINATION.of(self.register(var));
            picks[self.channel(var) as usize] = element;
        }
        let vertex_fetch = |resource: u8, offset: u16, bytes: u32| {
            let format = vertex::FORMATS
                .iter()
                .find(|format| format.2 == bytes)
                .expect("a fetch has a format's size");
            let mega = vertex::MEGA_FETCH.mask() | vertex::MEGA_FETCH_COUNT.of(bytes);
            fetch::RESOURCE.of(resource.into())
                | vertex::TYPE.of(vertex::PLAIN_INDEX)
                | vertex::SOURCE_CHANNEL.of(operands[0].var().map_or(0, |var| self.channel(var)))
                | vertex::FORMAT.of(format.0)
                | vertex::NUMBER_FORMAT.of(vertex::INTEGER)
                | vertex::OFFSET.of(offset.into())
                | if self.generation == Generation::Cayman { 0 } else { mega }
        };
        word | swizzle(fetch::SWIZZLE, picks)
            | match inst.action {
                Action::Fetch { resource, offset, bytes } => {
                    vertex_fetch(resource, offset, bytes.into())
                }
                Action::FetchVector { buffer } => vertex_fetch(buffer, 0, 16),
                Action::Sample(sampling) => {
                    let op = if sampling.compares {
                        TextureOp::TEX_SAMPLE_C
                    } else {
                        TextureOp::TEX_SAMPLE
                    };
                    let offsets = texture::OFFSETS
                        .iter()
                        .zip(sampling.offsets)
                        .map(|(field, offset)| field.of(offset.into()));
                    fetch::OPCODE.of(op.code())
                        | fetch::RESOURCE.of(sampling.resource.into())
                        | texture::SAMPLER.of(sampling.sampler.into())
                        | texture::NORMALIZED.of(sampling.normalized.into())
                        | swizzle(texture::SOURCE_SWIZZLE, self.picks(operands))
                        | offsets.sum::<Word>()
                }
                _ => unreachable!("this is no fetch"),
            }
    }

    /// A control-flow instruction that is no clause and no branch.
    pub(super) fn output(&self, inst: &Inst) -> (CfOp, Word) {
        let operands = self.func.operands_of(inst);
        let data = || export::REGISTER.of(self.vector(&operands[..4]));
        match inst.action {
            Action::Rat { op, rat, channels } => {
                let is_direct = matches!(op, RatOp::STORE_RAW | RatOp::STORE_DWORD);
                let fields = export::RAT.of(rat.into())
                    | export::RAT_OPCODE.of(op.code())
                    | export::INDEX_REGISTER.of(self.vector(&operands[4..]))
                    | export::CHANNELS.of(channels.into())
                    | export::TYPE.of(export::WITH_INDEX | export::WITH_ACK)
                    | flow::MARK.mask();
                (if is_direct { CfOp::MEM_RAT_CACHELESS } else { CfOp::MEM_RAT }, data() | fields)
            }
            Action::Export { kind, base, channels } => {
                let mut picks = self.picks(operands);
                (0..4)
                    .filter(|index| channels >> index & 1 == 0)
                    .for_each(|index| picks[index] = pick::NOTHING.into());
                let fields = export::TYPE.of(kind.into())
                    | export::BASE.of(base.into())
                    | export::ELEMENT_SIZE.of(3);
                (CfOp::EXPORT, data() | fields | swizzle(export::SWIZZLE, picks))
            }
            Action::Stream { buffer, base, channels } => {
                let fields = export::BASE.of(base.into())
                    | export::CHANNELS.of(channels.into())
                    | export::ARRAY_SIZE.mask();
                (CfOp::STREAMS[usize::from(buffer)], data() | fields)
            }
            _ => (CfOp::WAIT_ACK, 0),
        }
    }
}
