//! A wave, and the control-flow program that it follows.

use r600_isa::config::Stage;
use r600_isa::fields::{clause, flow};
use r600_isa::{CfOp, ClauseOp, Generation, Kind, Word};

use super::{Machine, UNDEFINED, decode};
use crate::shader::lane_number;
use crate::stop::{Stop, fault, unsupported};
use crate::value::Value;

/// One dword of each lane.
pub type Row = Vec<Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Finished,
}

enum Entry {
    /// The lanes that were active.
    Push(u64),
    Loop {
        entered: u64,
        broken: u64,
        continued: u64,
    },
}

pub struct Wave {
    /// Within its workgroup.
    pub index: usize,
    pub size: usize,
    pub state: State,
    /// The instruction that is running.
    pub place: (usize, Kind),
    next: usize,
    pub active: u64,
    pub killed: u64,
    /// By kind: whether the last export so far was marked as the last.
    pub exports: [Option<bool>; 3],
    stack: Vec<Entry>,
    /// Four rows for each register.
    rows: Vec<Row>,
}

impl Wave {
    pub(super) fn new(machine: &Machine<'_>, index: usize) -> Self {
        let (size, launch) = (machine.processor.wave_size as usize, machine.launch);
        let count = size.min(launch.group_lanes() as usize - index * size);
        let mut rows = vec![vec![UNDEFINED; size]; 4 * usize::from(machine.config.registers)];
        for (dword, row) in rows.iter_mut().enumerate() {
            for (lane, value) in (0..count).zip(row) {
                let lane = (index * size + lane) as u32;
                *value = match (&machine.dispatch.pipeline, dword) {
                    (Some(pipeline), _) => pipeline.input(
                        &machine.memory,
                        lane_number(launch, machine.group, lane),
                        dword as u64,
                    ),
                    (None, 0..=2) => Value::defined(launch.lane_id(lane)[dword].into()),
                    (None, 4..=6) => Value::defined(machine.group[dword - 4].into()),
                    _ => break,
                };
            }
        }
        let (place, active) = ((0, Kind::Flow), u64::MAX >> (64 - count));
        Self {
            index,
            size,
            state: State::Running,
            place,
            next: 0,
            active,
            killed: 0,
            exports: [None; 3],
            stack: vec![],
            rows,
        }
    }

    pub fn row(&self, register: u32, channel: u32) -> Result<&Row, Stop> {
        self.rows.get(4 * register as usize + channel as usize).ok_or_else(|| {
            fault(format!(
                "register {} is past the {} that the settings ask for",
                register as i32,
                self.rows.len() / 4
            ))
        })
    }

    pub fn row_mut(&mut self, register: u32, channel: u32) -> Result<&mut Row, Stop> {
        self.row(register, channel)?;
        Ok(&mut self.rows[4 * register as usize + channel as usize])
    }

    /// How many pushes and loops the stack holds.
    fn depth(&self) -> (usize, usize) {
        let pushes = self.stack.iter().filter(|entry| matches!(entry, Entry::Push(_))).count();
        (pushes, self.stack.len() - pushes)
    }

    /// A loop takes a row of the stack, and four pushes do. The first push takes more than its own room.
    fn push(&mut self, machine: &Machine<'_>, entry: Entry) -> Result<(), Stop> {
        self.stack.push(entry);
        let (pushes, loops) = self.depth();
        let extra = match machine.processor.generation {
            Generation::R600 | Generation::R700 => 2,
            Generation::Evergreen => 1,
            Generation::Cayman => 0,
        };
        let (needed, size) = (
            loops + if pushes == 0 { 0 } else { (pushes + extra).div_ceil(4) },
            machine.config.stack_size,
        );
        if needed > size.into() {
            return Err(fault(format!(
                "the stack needs a size of {needed}, but the settings ask for {size}"
            )));
        }
        Ok(())
    }

    /// The lanes that wait for the end of the innermost loop or of its trip.
    fn parked(&self) -> u64 {
        let parked = |entry: &Entry| {
            if let Entry::Loop { broken, continued, .. } = entry {
                Some(broken | continued)
            } else {
                None
            }
        };
        self.stack.iter().rev().find_map(parked).unwrap_or(0)
    }

    fn pop(&mut self, count: u32) -> Result<(), Stop> {
        for _ in 0..count {
            let Some(Entry::Push(lanes)) = self.stack.pop() else {
                return Err(fault("there is no push to pop"));
            };
            self.active = lanes & !self.parked();
        }
        Ok(())
    }

    fn invert(&mut self) -> Result<(), Stop> {
        let Some(&Entry::Push(lanes)) = self.stack.last() else {
            return Err(fault("there is no push to invert"));
        };
        self.active = lanes & !self.active & !self.parked();
        Ok(())
    }

    /// Parks the active lanes. If none of the loop's is left, it goes straight to the loop's end.
    fn leave_trip(&mut self, breaks: bool, end: usize) -> Result<(), Stop> {
        let position = self.stack.iter().rposition(|entry| matches!(entry, Entry::Loop { .. }));
        let position = position.ok_or_else(|| fault("there is no loop to leave"))?;
        if let Entry::Loop { entered, broken, continued } = &mut self.stack[position] {
            *(if breaks { &mut *broken } else { &mut *continued }) |=
                std::mem::take(&mut self.active);
            if *entered == *broken | *continued {
                self.stack.truncate(position + 1);
                self.next = end;
            }
        }
        Ok(())
    }

    /// Runs one control-flow instruction, with its clause.
    pub(super) fn step(&mut self, machine: &mut Machine<'_>) -> Result<(), Stop> {
        (self.place, self.next, machine.steps) =
            ((self.next, Kind::Flow), self.next + 1, machine.steps + 1);
        let word = decode::word(machine.code, self.place.0, Kind::Flow)?;
        machine.report(self, &[]);
        if !flow::BARRIER.is_set(word) {
            return Err(unsupported(
                "a control-flow instruction that does not wait for those before it",
            ));
        }
        if clause::IS_CLAUSE.is_set(word) {
            return self.alu_clause(machine, word);
        }
        let generation = machine.processor.generation;
        let op = CfOp::decode(generation, word).ok_or_else(|| unsupported("this opcode"))?;
        self.flow(machine, op, word)?;
        if op == CfOp::CF_END || flow::END.is_set(word) && generation != Generation::Cayman {
            if !self.stack.is_empty() || self.exports.contains(&Some(false)) {
                return Err(fault(
                    "the program ends with the stack in use, or without an `EXPORT_DONE` for each kind of export",
                ));
            }
            machine.acknowledge(self.index);
            self.state = State::Finished;
        }
        Ok(())
    }

    fn alu_clause(&mut self, machine: &mut Machine<'_>, word: Word) -> Result<(), Stop> {
        let op = ClauseOp::ALL.iter().copied().find(|op| op.code() == clause::OPCODE.get(word));
        if (clause::ADDRESS.get(word) as usize) < self.next {
            return Err(fault("the clause lies within the control-flow program"));
        }
        if op == Some(ClauseOp::ALU_PUSH_BEFORE) {
            let ((pushes, loops), entry) =
                (self.depth(), machine.processor.pushes_per_stack_entry() as usize);
            // The first push counts twice.
            let is_at_edge = pushes + 1 >= entry && (pushes + 2) % entry < 2;
            if machine.processor.has_push_bug && is_at_edge
                || machine.processor.generation == Generation::Cayman && loops > 1
            {
                return Err(fault("at this depth the processor needs `PUSH` and `ALU` instead"));
            }
            self.push(machine, Entry::Push(self.active))?;
        }
        if self.active != 0 {
            self.run_alu_clause(machine, word)?;
        }
        match op {
            Some(ClauseOp::ALU | ClauseOp::ALU_PUSH_BEFORE) => Ok(()),
            Some(ClauseOp::ALU_POP_AFTER) => self.pop(1),
            Some(ClauseOp::ALU_POP2_AFTER) => self.pop(2),
            _ => Err(unsupported("this kind of clause")),
        }
    }

    fn flow(&mut self, machine: &mut Machine<'_>, op: CfOp, word: Word) -> Result<(), Stop> {
        let (target, pops) = (flow::ADDRESS.get(word) as usize, flow::POPS.get(word));
        match op {
            CfOp::EXPORT | CfOp::EXPORT_DONE => {
                self.export(machine, word, op == CfOp::EXPORT_DONE)?
            }
            CfOp::MEM_RAT | CfOp::MEM_RAT_CACHELESS => self.write_memory(machine, word)?,
            _ if op.name().starts_with("MEM_") => return Err(unsupported("this kind of write")),
            _ if flow::CONDITION.is_set(word) => {
                return Err(unsupported("a condition on a constant"));
            }
            CfOp::VTX if !machine.processor.has_vertex_cache => {
                return Err(fault("this processor has no vertex cache"));
            }
            CfOp::TEX | CfOp::VTX | CfOp::VTX_TC => self.run_fetch_clause(machine, op, word)?,
            CfOp::CF_NOP | CfOp::CF_END => {}
            // The inputs are in their registers from the start.
            CfOp::CALL_FS
                if machine.config.stage == Stage::Vertex && machine.config.stack_size > 0 => {}
            CfOp::CALL_FS => {
                return Err(fault("only a vertex shader with a stack can call the fetch shader"));
            }
            CfOp::WAIT_ACK if target == 0 => machine.acknowledge(self.index),
            CfOp::PUSH => self.push(machine, Entry::Push(self.active))?,
            CfOp::POP => self.pop(pops)?,
            CfOp::JUMP | CfOp::ELSE => {
                if op == CfOp::ELSE {
                    self.invert()?;
                }
                if self.active == 0 {
                    self.pop(pops)?;
                    self.next = target;
                }
            }
            CfOp::LOOP_START_DX10 if self.active == 0 => self.next = target,
            CfOp::LOOP_START_DX10 => {
                self.push(machine, Entry::Loop { entered: self.active, broken: 0, continued: 0 })?
            }
            CfOp::LOOP_BREAK | CfOp::LOOP_CONTINUE => {
                self.leave_trip(op == CfOp::LOOP_BREAK, target)?
            }
            CfOp::LOOP_END => {
                let Some(Entry::Loop { entered, broken, continued }) = self.stack.last_mut() else {
                    return Err(fault("the stack has no loop on top"));
                };
                (self.active, *continued) = (*entered & !*broken, 0);
                if self.active != 0 {
                    self.next = target;
                } else {
                    self.active = *entered;
                    self.stack.pop();
                }
            }
            _ => return Err(unsupported("this instruction")),
        }
        Ok(())
    }
}
