//! Writes the control-flow program, and after it the clauses that it runs.

mod words;

use cranelift_entity::EntityRef;
use r600_isa::config::Stage;
use r600_isa::fields::{clause, flow};
use r600_isa::{CfOp, ClauseOp, Generation, Processor, Word};

use crate::allocate::Registers;
use crate::mir::{Action, Control, Engine, Function, Inst, Var};
use crate::schedule::{Few, Lock, Schedule, Step};

pub struct Code {
    pub words: Vec<u64>,
    pub stack_size: u32,
    /// The offset in bytes of each word that has a location, in order.
    pub lines: Vec<(u32, ir::Loc)>,
}

/// An `if` or a loop that is open.
struct Scope {
    /// The instruction that opened it, or its `ELSE`.
    start: usize,
    /// A loop's breaks are those from this one on.
    first_break: usize,
}

/// The fetch clause that further fetches can join.
struct FetchClause {
    op: CfOp,
    count: usize,
    /// A bit for each register that it writes.
    written: u128,
}

struct Emitter<'a> {
    func: &'a Function,
    schedule: &'a Schedule,
    registers: &'a Registers,
    processor: &'a Processor,
    generation: Generation,
    stage: Stage,
    /// A clause's address counts from the start of its own list until the end.
    program: Vec<Word>,
    fetches: Vec<u64>,
    bundles: Vec<u64>,
    /// For those three, the index of each word that has a location.
    lines: [Vec<(usize, ir::Loc)>; 3],
    locks: Few<Lock, 2>,
    fetch_clause: Option<FetchClause>,
    scopes: Vec<Scope>,
    breaks: Vec<usize>,
    /// The last export of each kind.
    last_exports: [Option<usize>; 3],
    pushes: u32,
    loops: u32,
    stack_size: u32,
}

pub fn emit(
    func: &Function,
    schedule: &Schedule,
    registers: &Registers,
    processor: &Processor,
    stage: Stage,
) -> Code {
    let mut emitter = Emitter {
        func,
        schedule,
        registers,
        processor,
        generation: processor.generation,
        stage,
        program: Vec::new(),
        fetches: Vec::new(),
        bundles: Vec::with_capacity(2 * func.insts.len()),
        lines: Default::default(),
        locks: Few::default(),
        fetch_clause: None,
        scopes: Vec::new(),
        breaks: Vec::new(),
        last_exports: [None; 3],
        pushes: 0,
        loops: 0,
        stack_size: 0,
    };
    if stage == Stage::Vertex {
        // The driver's fetch shader loads the inputs.
        emitter.flow(CfOp::CALL_FS, 0);
        emitter.stack_size = 1;
    }
    for step in &schedule.steps {
        match *step {
            Step::Clause(locks) => emitter.start_alu_clause(locks),
            Step::Bundle(ref parts, loc) => {
                emitter.lines[2].extend(loc.map(|loc| (emitter.bundles.len(), loc)));
                emitter.bundle(schedule.parts(parts));
                let word = emitter.program.last_mut().expect("a clause is open");
                let count = emitter.bundles.len() as u32 - clause::ADDRESS.get(*word) - 1;
                *word = *word & !clause::COUNT.mask() | clause::COUNT.of(count);
            }
            Step::Inst(inst) => emitter.instruction(&func.insts[inst as usize]),
            Step::Control(control) => emitter.control(control),
        }
    }
    emitter.link()
}

impl Emitter<'_> {
    fn register(&self, var: Var) -> u32 {
        self.registers.of(var).expect("what is read has a register").into()
    }

    fn channel(&self, var: Var) -> u32 {
        self.schedule.channels[var.index()].into()
    }

    /// Appends to the control-flow program, and gives the address.
    fn append(&mut self, word: Word) -> usize {
        self.fetch_clause = None;
        self.program.push(word | flow::BARRIER.mask());
        self.program.len() - 1
    }

    fn flow(&mut self, op: CfOp, fields: Word) -> usize {
        self.append(op.encode(self.generation) | fields)
    }

    fn start_alu_clause(&mut self, locks: Few<Lock, 2>) {
        self.locks = locks;
        let lock = |(fields, &(buffer, window)): (&clause::Lock, &Lock)| {
            fields.buffer.of(buffer.into())
                | fields.lines.of(2)
                | fields.first_line.of(2 * u32::from(window))
        };
        let locks: Word = clause::LOCKS.iter().zip(locks.as_slice()).map(lock).sum();
        self.append(
            clause::OPCODE.of(ClauseOp::ALU.code())
                | clause::ADDRESS.of(self.bundles.len() as u32)
                | locks,
        );
    }

    fn instruction(&mut self, inst: &Inst) {
        if inst.action.engine() == Engine::ControlFlow {
            let (op, fields) = self.output(inst);
            let address = self.flow(op, fields);
            self.lines[0].pop_if(|last| last.0 == address);
            self.lines[0].extend([(address, inst.loc), (address + 1, ir::Loc::default())]);
            if let Action::Export { kind, .. } = inst.action {
                self.last_exports[usize::from(kind)] = Some(address);
            }
            return;
        }
        // Kernels read through the texture cache, as with llc.
        let is_vertex = !matches!(inst.action, Action::Sample(_)) && self.stage != Stage::Kernel;
        let op = match self.processor.has_vertex_cache {
            true if is_vertex => CfOp::VTX,
            false if is_vertex && CfOp::VTX_TC.exists_on(self.generation) => CfOp::VTX_TC,
            _ => CfOp::TEX,
        };
        let set = |set: u128, var| set | 1 << self.register(var);
        let (read, written) = (self.func.used_by(inst).fold(0, set), inst.defined().fold(0, set));
        let open = self.fetch_clause.take();
        let open = open.filter(|it| {
            it.op == op && it.count < self.processor.max_fetch_clause() && it.written & read == 0
        });
        let open = open.unwrap_or_else(|| {
            self.flow(op, flow::ADDRESS.of(self.fetches.len() as u32));
            FetchClause { op, count: 0, written: 0 }
        });
        let word = self.program.last_mut().expect("a clause is open");
        *word = *word & !flow::with_count(self.generation, 15)
            | flow::with_count(self.generation, open.count as u32);
        let word = self.fetch(inst);
        self.lines[1].push((self.fetches.len(), inst.loc));
        self.fetches.extend([word as u64, (word >> 64) as u64]);
        self.fetch_clause =
            Some(FetchClause { op, count: open.count + 1, written: open.written | written });
    }

    /// Turns the last instruction, if it is a plain ALU clause, into one that also does more.
    fn extend_clause(&mut self, op: ClauseOp) -> bool {
        let is_plain = |word: &&mut Word| clause::OPCODE.get(**word) == ClauseOp::ALU.code();
        let word = self.program.last_mut().filter(is_plain);
        word.map(|word| *word = *word & !clause::OPCODE.mask() | clause::OPCODE.of(op.code()))
            .is_some()
    }

    /// Two more pushes than are made cover what any generation keeps for itself.
    fn note_depth(&mut self) {
        let pushes = self.loops * self.processor.pushes_per_stack_entry() + self.pushes + 2;
        self.stack_size = self.stack_size.max(pushes.div_ceil(4));
    }

    fn open_scope(&mut self, op: CfOp) {
        let start = self.flow(op, 0);
        self.scopes.push(Scope { start, first_break: self.breaks.len() });
        self.note_depth();
    }

    fn control(&mut self, control: Control) {
        let (generation, next) = (self.generation, self.program.len() as u32);
        self.fetch_clause = None;
        match control {
            Control::If => {
                // `ALU_PUSH_BEFORE` fails near the edge of a stack entry, and on Cayman in nested loops.
                if self.processor.has_push_bug && self.pushes >= 2
                    || generation == Generation::Cayman && self.loops > 1
                {
                    let clause = self.program.pop().expect("a clause has set the predicate");
                    self.flow(CfOp::PUSH, flow::ADDRESS.of(next));
                    self.append(clause);
                } else {
                    self.extend_clause(ClauseOp::ALU_PUSH_BEFORE);
                }
                self.pushes += 1;
                self.open_scope(CfOp::JUMP);
            }
            Control::Else => {
                let start = self.flow(CfOp::ELSE, 0);
                let jump = std::mem::replace(
                    &mut self.scopes.last_mut().expect("an `if` is open").start,
                    start,
                );
                self.program[jump] |= flow::ADDRESS.of(next);
            }
            Control::EndIf => {
                if !self.extend_clause(ClauseOp::ALU_POP_AFTER) {
                    self.flow(CfOp::POP, flow::ADDRESS.of(next + 1) | flow::POPS.of(1));
                }
                let (scope, after) =
                    (self.scopes.pop().expect("an `if` is open"), self.program.len() as u32);
                self.program[scope.start] |= flow::ADDRESS.of(after) | flow::POPS.of(1);
                self.pushes -= 1;
            }
            Control::Loop => {
                self.loops += 1;
                self.open_scope(CfOp::LOOP_START_DX10);
            }
            Control::Break => {
                let address = self.flow(CfOp::LOOP_BREAK, 0);
                self.breaks.push(address);
            }
            Control::EndLoop => {
                let Scope { start, first_break } = self.scopes.pop().expect("a loop is open");
                self.flow(CfOp::LOOP_END, flow::ADDRESS.of(start as u32 + 1));
                self.program[start] |= flow::ADDRESS.of(next + 1);
                self.breaks
                    .drain(first_break..)
                    .for_each(|address| self.program[address] |= flow::ADDRESS.of(next));
                self.loops -= 1;
            }
            Control::End if generation == Generation::Cayman => drop(self.flow(CfOp::CF_END, 0)),
            Control::End => drop(self.flow(CfOp::CF_NOP, flow::END.mask())),
        }
    }

    fn link(mut self) -> Code {
        let generation = self.generation;
        for address in self.last_exports.into_iter().flatten() {
            self.program[address] ^=
                CfOp::EXPORT.encode(generation) ^ CfOp::EXPORT_DONE.encode(generation);
        }
        // Fetches lie at even addresses.
        self.program.resize(self.program.len().next_multiple_of(2), 0);
        let (fetches, bundles) =
            (self.program.len() as u64, (self.program.len() + self.fetches.len()) as u64);
        let placed = |&word: &Word| match word {
            _ if clause::IS_CLAUSE.is_set(word) => word as u64 + bundles,
            _ if CfOp::decode(generation, word).is_some_and(CfOp::runs_fetch_clause) => {
                word as u64 + fetches
            }
            _ => word as u64,
        };
        let words =
            self.program.iter().map(placed).chain(self.fetches).chain(self.bundles).collect();
        let lists = self.lines.into_iter().zip([0, fetches, bundles]);
        let lines = lists.flat_map(|(list, start)| {
            list.into_iter().map(move |(index, loc)| (8 * (start as u32 + index as u32), loc))
        });
        Code { words, stack_size: self.stack_size, lines: lines.collect() }
    }
}
