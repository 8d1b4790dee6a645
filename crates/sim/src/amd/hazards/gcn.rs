//! The wait states that GCN and CDNA need between dependent instructions.
//!
//! Each instruction is one wait state for those around it, and `s_nop n` is `n + 1`.

use amd_isa::{Class, Feature, Generation, Setting, Target, op};

use super::{gfx908, hazard};
use crate::amd::control::Control;
use crate::amd::instruction::{
    Facts, Instruction, InstructionId, Marks, Operation, Role, Unit, Use,
};
use crate::amd::matrix::{Matrix, Pipeline};
use crate::amd::wave::{EXEC, M0, VCC};
use crate::stop::Stop;

/// An instruction, and the clock just after it.
type Event = Option<(InstructionId, u64)>;

#[derive(Clone, Copy, Default)]
struct Register {
    written: Event,
    /// By an instruction that reads it long after it has issued: a wide store, or an MFMA's addend.
    read_late: Event,
}

/// A rule's name, and the wait states that it needs.
pub type Need = (&'static str, u32);
pub const NOTHING: Need = ("", 0);

/// No rule needs more.
const LONGEST: u64 = 20;

/// How far back in a run of memory instructions LLVM keeps registers apart, and so we may demand it.
const REPLAY_WINDOW: usize = 5;

pub struct History {
    generation: Generation,
    cdna1: bool,
    /// Or later, like the next two.
    cdna2: bool,
    cdna3: bool,
    cdna4: bool,
    /// With XNACK, a run of memory instructions may be replayed from its start.
    replays: bool,
    clock: u64,
    registers: Vec<Register>,
    mode_written: Event,
    double_matrix: Event,
    after_agpr_move: bool,
    /// The memory instructions of one unit that have come in a row.
    run: Vec<InstructionId>,
}

pub fn matrix(instruction: &Instruction) -> Option<&Matrix> {
    match &instruction.operation {
        Operation::Matrix(matrix) => Some(matrix),
        _ => None,
    }
}

impl History {
    pub fn new(target: &Target, registers: usize) -> Self {
        Self {
            generation: target.generation(),
            cdna1: target.has(Feature::MAIInsts) && !target.has(Feature::GFX90AInsts),
            cdna2: target.has(Feature::GFX90AInsts),
            cdna3: target.has(Feature::GFX940Insts),
            cdna4: target.has(Feature::GFX950Insts),
            replays: matches!(target.xnack(), Setting::Any | Setting::On),
            clock: 0,
            registers: vec![Register::default(); registers],
            mode_written: None,
            double_matrix: None,
            after_agpr_move: false,
            run: Vec::new(),
        }
    }

    /// Fails if the rule that `need` picks for the earlier instruction is not met.
    #[inline]
    fn require(&self, event: Event, need: impl FnOnce(InstructionId) -> Need) -> Result<(), Stop> {
        let Some((earlier, clock)) = event.filter(|event| self.clock - event.1 < LONGEST) else {
            return Ok(());
        };
        let ((name, needed), passed) = (need(earlier), self.clock - clock);
        if passed < needed.into() {
            return Err(hazard(
                name,
                &format!("{needed} wait states are needed, but {passed} have passed"),
                earlier,
            ));
        }
        Ok(())
    }

    pub fn step(&mut self, id: InstructionId, all: &[Instruction]) -> Result<(), Stop> {
        let (this, facts) = (&all[id], &all[id].facts);
        for &read in &facts.reads {
            for register in read.ids() {
                self.require(self.registers[register].written, |earlier| {
                    self.after_write(&all[earlier], this, read)
                })?;
            }
        }
        for write in facts.writes.iter().filter(|write| write.is_vector()) {
            for register in write.ids().map(|id| self.registers[id]) {
                self.require(register.written, |earlier| self.overwriting(&all[earlier], facts))?;
                self.require(register.read_late, |earlier| {
                    self.after_late_read(&all[earlier], facts)
                })?;
            }
        }
        self.require(self.registers[EXEC].written, |earlier| {
            self.after_exec(&all[earlier].facts, facts)
        })?;
        let names_mode = matches!(
            this.operation,
            Operation::Control(Control::SetMode { .. } | Control::GetMode { .. })
        );
        if names_mode {
            self.require(self.mode_written, |_| {
                ("setreg", 1 + u32::from(self.generation >= Generation::Gfx8))
            })?;
        }
        if matches!(facts.opcode, op::V_FMA_F64 | op::V_FMAC_F64) {
            self.require(self.double_matrix, |_| ("dgemm-then-fma64", 2))?;
        }
        if self.replays {
            self.check_replay(id, all)?;
        }
        self.record(id, this);
        Ok(())
    }

    fn record(&mut self, id: InstructionId, this: &Instruction) {
        self.clock += match this.operation {
            Operation::Control(Control::Idle(slots)) if this.facts.opcode == op::S_NOP => {
                slots.into()
            }
            // The first instruction after a jump has to be fetched.
            Operation::Control(Control::Jump { .. }) => LONGEST,
            _ => 1,
        };
        let (event, facts) = (Some((id, self.clock)), &this.facts);
        self.after_agpr_move = self.cdna1 && gfx908::is_move(facts);
        for register in facts.writes.iter().flat_map(|write| write.ids()) {
            self.registers[register].written = event;
        }
        let late = match matrix(this).map(|matrix| matrix.pipeline) {
            Some(Pipeline::Xdl) => Some(Role::Accumulator),
            Some(Pipeline::Double) => return self.double_matrix = event,
            _ => facts.marks.contains(Marks::LATE_DATA).then_some(Role::StoreData),
        };
        for register in
            facts.reads.iter().filter(|read| Some(read.role) == late).flat_map(|read| read.ids())
        {
            self.registers[register].read_late = event;
        }
        if let Operation::Control(Control::SetMode { .. }) = this.operation {
            self.mode_written = event;
        }
    }

    /// What reading a register needs after the instruction that wrote it.
    fn after_write(&self, earlier: &Instruction, this: &Instruction, read: Use) -> Need {
        let (first, facts) = (&earlier.facts, &this.facts);
        if self.cdna1
            && first.unit.is_valu()
            && read.is_vector()
            && !facts.marks.contains(Marks::DPP)
        {
            return gfx908::after_write(earlier, facts, read, self.after_agpr_move);
        }
        if self.generation == Generation::Gfx6 && facts.unit == Unit::ScalarMemory {
            let is_late = first.unit.is_valu()
                || first.unit.is_salu() && facts.opcode.name().starts_with("s_buffer");
            return if is_late { ("sgpr-then-smem", 4) } else { NOTHING };
        }
        if let Some(producer) = matrix(earlier) {
            return match matrix(this) {
                Some(consumer) if read.role == Role::Accumulator => (
                    "mfma-then-addend",
                    self.for_addend(producer, consumer, read.ids() == first.writes[0].ids()),
                ),
                _ => ("mfma-then-read", self.for_result(producer, facts.unit.is_vector_access())),
            };
        }
        if !first.unit.is_valu() {
            let reads_m0_early =
                usize::from(read.first) == M0 && read.role == Role::Implied && first.unit.is_salu();
            return if reads_m0_early && self.generation == Generation::Gfx9 {
                ("salu-m0", 1)
            } else {
                NOTHING
            };
        }
        if !read.is_vector() {
            return match read.role {
                _ if facts.unit == Unit::VectorMemory && self.generation >= Generation::Gfx8 => {
                    ("valu-sgpr-then-vmem", 5)
                }
                Role::LaneSelect => ("valu-sgpr-then-lane-select", 4),
                Role::LaneMask
                    if usize::from(read.first) == VCC
                        && facts.opcode.name().starts_with("v_div_fmas") =>
                {
                    ("valu-vcc-then-div-fmas", 4)
                }
                _ if self.cdna3 && facts.unit.is_valu() => ("valu-sgpr-then-valu", 2),
                _ => NOTHING,
            };
        }
        let has = |marks| facts.marks.contains(marks);
        if self.cdna2 && first.marks.contains(Marks::DOT) && facts.unit != Unit::Matrix {
            let accumulates = first.opcode == facts.opcode && read.role == Role::Accumulator;
            if accumulates { NOTHING } else { ("dot-then-read", 3) }
        } else if facts.unit == Unit::Matrix && !first.marks.contains(Marks::DOT) {
            ("valu-then-mfma", 2)
        } else if has(Marks::DPP) {
            ("valu-then-dpp", 2)
        } else if has(Marks::PERMLANE) {
            ("valu-then-permlane", 2)
        } else if !self.cdna3 || !facts.unit.is_valu() {
            NOTHING
        } else if has(Marks::ONE_LANE) {
            ("valu-then-readlane", 1)
        } else if first.unit.is_transcendental() && !facts.unit.is_transcendental() {
            ("trans-forwarding", 1)
        } else if first.marks.contains(Marks::SHIFTS_RESULT) {
            ("shifted-result-forwarding", 1)
        } else {
            NOTHING
        }
    }

    /// Until an MFMA's result is in the registers.
    fn for_result(&self, producer: &Matrix, by_memory: bool) -> u32 {
        match (producer.pipeline, producer.passes) {
            (Pipeline::Double, 4) => {
                if by_memory {
                    9
                } else {
                    6
                }
            }
            (Pipeline::Double, _) if by_memory => 18,
            (Pipeline::Double, passes) => passes + 3,
            (Pipeline::Single, passes) => passes + 2,
            (Pipeline::Xdl, passes) => passes + 3 + u32::from(self.cdna4 && passes != 2),
        }
    }

    /// Until an MFMA can add to another's result, which is forwarded if the registers are the `same`.
    fn for_addend(&self, producer: &Matrix, consumer: &Matrix, same: bool) -> u32 {
        let passes = producer.passes;
        match (producer.pipeline, consumer.pipeline) {
            (Pipeline::Double, Pipeline::Double) if same && passes == 4 && consumer.passes == 4 => {
                4
            }
            _ if same => 2 * u32::from(self.cdna3 && passes == 2),
            (Pipeline::Double | Pipeline::Single, Pipeline::Xdl) => 0,
            (Pipeline::Double, _) => passes + u32::from(passes != 4),
            (Pipeline::Single, _) => passes,
            (Pipeline::Xdl, pipeline) if !self.cdna3 => {
                passes + u32::from(pipeline == Pipeline::Double)
            }
            (Pipeline::Xdl, pipeline) => {
                passes + 1 + u32::from(self.cdna4 && (passes != 2 || pipeline == Pipeline::Xdl))
            }
        }
    }

    /// What writing a vector register needs after the instruction that wrote it last.
    fn overwriting(&self, earlier: &Instruction, facts: &Facts) -> Need {
        let first = &earlier.facts;
        match matrix(earlier) {
            _ if facts.unit == Unit::Matrix => NOTHING,
            Some(producer) if self.cdna1 => gfx908::before_overwrite(producer.passes, true, facts),
            None if !self.cdna2 => NOTHING,
            Some(producer) if producer.pipeline == Pipeline::Double => {
                ("mfma-then-write", self.for_result(producer, false).min(11))
            }
            Some(producer) => ("mfma-then-write", self.for_result(producer, false)),
            None if first.marks.contains(Marks::DOT) && first.opcode != facts.opcode => {
                ("dot-then-write", 3)
            }
            None if self.cdna3
                && first.marks.contains(Marks::SHIFTS_RESULT)
                && facts.unit.is_valu() =>
            {
                ("shifted-result-forwarding", 1)
            }
            None => NOTHING,
        }
    }

    fn after_late_read(&self, earlier: &Instruction, facts: &Facts) -> Need {
        match matrix(earlier) {
            Some(reader) if self.cdna1 => gfx908::before_overwrite(reader.passes, false, facts),
            None if self.generation == Generation::Gfx6 => NOTHING,
            Some(reader) if facts.unit != Unit::Matrix => {
                ("mfma-addend-then-write", reader.passes - 1)
            }
            None if facts.unit.is_valu() => ("wide-store-then-write", 1 + u32::from(self.cdna3)),
            _ => NOTHING,
        }
    }

    fn after_exec(&self, first: &Facts, facts: &Facts) -> Need {
        match facts.marks {
            _ if !first.unit.is_valu() => NOTHING,
            marks if marks.contains(Marks::DPP) => ("valu-exec-then-dpp", 5),
            marks if marks.intersects(Marks::ONE_LANE | Marks::PERMLANE) && self.cdna3 => {
                ("valu-exec-then-lane", 4)
            }
            _ if facts.unit == Unit::Matrix || self.cdna1 && gfx908::enters_matrix_unit(facts) => {
                ("valu-exec-then-mfma", 4)
            }
            _ => NOTHING,
        }
    }

    /// A replay reads its registers again, so no instruction of the run may have written them.
    fn check_replay(&mut self, id: InstructionId, all: &[Instruction]) -> Result<(), Stop> {
        let facts = &all[id].facts;
        let is_memory = facts.opcode.class() == Class::Smem || facts.unit == Unit::VectorMemory;
        if self.run.last().is_some_and(|&last| all[last].facts.unit != facts.unit) {
            self.run.clear();
        }
        if !is_memory {
            return Ok(());
        }
        if self.run.len() > REPLAY_WINDOW {
            self.run.remove(0);
        }
        let writes_any = self.run.iter().any(|&other| !all[other].facts.writes.is_empty());
        self.run.push(id);
        let clobbers = |a: &Facts, b: &Facts| {
            a.writes.iter().any(|write| b.reads.iter().any(|read| write.overlaps(*read)))
        };
        let clashes = |&&other: &&InstructionId| {
            let other = &all[other].facts;
            clobbers(facts, other) || clobbers(other, facts) || clobbers(other, other)
        };
        match self.run.iter().find(clashes).filter(|_| writes_any) {
            Some(&other) => {
                let rule = "with xnack, no memory instruction of a run may overwrite what one of them reads";
                Err(hazard("xnack-replay", rule, other))
            }
            None => Ok(()),
        }
    }
}
