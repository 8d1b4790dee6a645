//! The hazards of RDNA and of GFX12.5.

use amd_isa::{Class, DepCtr, Feature, Generation, Target, op};

use super::{hazard, rdna1};
use crate::amd::alu::Rate;
use crate::amd::control::Control;
use crate::amd::instruction::{
    Facts, Instruction, InstructionId, Marks, Operation, Role, Unit, Use,
};
use crate::amd::wave::{M0, VCC, VECTORS};
use crate::stop::Stop;

/// The last VALU instruction to write half a VGPR.
#[derive(Clone, Copy, Default)]
struct Write {
    instruction: InstructionId,
    /// The VALU and the transcendental instructions up to and including it.
    valu: u64,
    transcendentals: Option<u64>,
}

/// A bit for each SGPR, VCC and the trap temporaries included.
pub type Sgprs = u128;
const VCC_BITS: Sgprs = 3 << VCC;

pub struct History {
    late_transcendentals: bool,
    /// GFX12.5: other vector instructions run beside a transcendental or a matrix product.
    coexecutes: bool,
    /// The latest products there, each with the VALU instructions up to and including it.
    products: Vec<(InstructionId, u64)>,
    permutes_under_old_exec: bool,
    waits_end_clauses: bool,
    /// Whether all vector memory instructions are of one kind to a clause.
    mixes_clauses: bool,
    /// Whether giving the VGPRs back goes wrong right after another instruction.
    releases_late: bool,
    rdna1: Option<rdna1::History>,
    /// RDNA 3 in wave64.
    split_waves: bool,
    /// RDNA 4.
    cached_sgprs: bool,

    valu: u64,
    transcendentals: u64,
    /// The VALU instructions up to this one have written their results.
    drained: u64,
    writes: Vec<[Write; 2]>,
    /// The VALU instructions before each of the latest scalar writes of EXEC, newest last.
    exec_writes: [u64; 4],
    last_valu: Option<InstructionId>,
    /// A `v_cmpx` that no real VALU instruction has followed.
    open_compare: Option<InstructionId>,
    previous: Option<InstructionId>,

    /// The SGPRs of which the VALU holds a copy.
    copied: Sgprs,
    /// Those of them that the scalar and the vector unit have written since.
    stale: [Sgprs; 2],
    sgpr_writers: [InstructionId; M0],

    /// The clause's instruction, how many more it covers, and their kind once one has come.
    clause: Option<(InstructionId, u32, Option<ClauseKind>)>,
}

type ClauseKind = (Class, Marks);

fn sgprs<'a>(uses: impl IntoIterator<Item = &'a Use>) -> Sgprs {
    let numbered = uses.into_iter().filter(|register| usize::from(register.first) < M0);
    numbered.fold(0, |set, register| set | ((1 << register.count) - 1) << register.first)
}

/// Whether a VGPR that is written is among the others.
fn meet(writes: &[Use], others: &[Use]) -> bool {
    writes
        .iter()
        .any(|write| write.is_vector() && others.iter().any(|other| other.overlaps(*write)))
}

/// With M0 and EXEC.
pub fn all_sgprs(uses: &[Use]) -> Sgprs {
    let scalars = uses.iter().filter(|register| register.ids().end <= 128);
    scalars.flat_map(|register| register.ids()).fold(0, |set, id| set | 1 << id)
}

impl History {
    pub fn new(target: &Target, registers: usize) -> Self {
        Self {
            products: Vec::new(),
            coexecutes: target.has(Feature::GFX1250Insts),
            permutes_under_old_exec: target.has(Feature::VcmpxPermlaneHazard),
            waits_end_clauses: target.generation() == Generation::Gfx10
                || target.has(Feature::GFX1250Insts),
            mixes_clauses: target.has(Feature::GFX1250Insts),
            releases_late: !target.has(Feature::GFX1250Insts),
            rdna1: target.has(Feature::VMEMtoScalarWriteHazard).then(Default::default),
            late_transcendentals: target.has(Feature::VALUTransUseHazard),
            split_waves: target.generation() == Generation::Gfx11 && target.wave_size() == 64,
            cached_sgprs: target.generation() == Generation::Gfx12
                && !target.has(Feature::GFX1250Insts),
            valu: 0,
            transcendentals: 0,
            drained: 0,
            writes: vec![Default::default(); registers - VECTORS],
            exec_writes: [0; 4],
            last_valu: None,
            open_compare: None,
            previous: None,
            copied: 0,
            stale: [0; 2],
            sgpr_writers: [0; M0],
            clause: None,
        }
    }

    #[inline]
    pub fn step(&mut self, id: InstructionId, all: &[Instruction]) -> Result<(), Stop> {
        let Instruction { facts, operation, .. } = &all[id];
        if let Some(history) = &mut self.rdna1 {
            history.step(id, all)?;
        }
        if self.clause.is_some() {
            self.continue_clause(facts)?;
        }
        if self.split_waves || self.cached_sgprs {
            self.track_sgprs(id, facts)?;
        }
        if facts.unit.is_valu() {
            self.check_valu(facts, all)?;
            self.record_valu(id, facts);
        } else if facts.unit.is_vector_access() {
            self.drained = self.valu;
        } else if facts.marks.contains(Marks::WRITES_EXEC) && self.exec_writes[3] != self.valu {
            self.exec_writes.rotate_left(1);
            self.exec_writes[3] = self.valu;
        }
        match *operation {
            Operation::Control(Control::WaitForAlu(counts)) => self.wait(counts),
            // A jump to another function outlasts the write of its return address, and on RDNA 3
            // everything in the ALUs.
            Operation::Control(Control::Jump { .. }) => {
                if self.cached_sgprs {
                    self.stale[0] &= !sgprs(&facts.writes);
                } else {
                    (self.drained, self.copied, self.stale) = (self.valu, 0, [0; 2]);
                }
                (self.last_valu, self.open_compare) = (None, None);
            }
            Operation::Control(Control::Clause(length)) => self.clause = Some((id, length, None)),
            Operation::Control(Control::ReleaseVgprs) if self.releases_late => {
                if let Some(previous) =
                    self.previous.filter(|&previous| all[previous].facts.opcode != op::S_NOP)
                {
                    return Err(hazard(
                        "release-vgprs",
                        "an s_nop must come just before the message",
                        previous,
                    ));
                }
            }
            _ => {}
        }
        self.previous = Some(id);
        Ok(())
    }

    fn wait(&mut self, counts: DepCtr) {
        if counts.va_vdst == 0 {
            self.drained = self.valu;
        }
        let only = |count: u8, sgprs: Sgprs| if count == 0 { sgprs } else { 0 };
        self.stale[0] &= !only(counts.sa_sdst, Sgprs::MAX);
        self.stale[1] &= !(only(counts.va_sdst, !VCC_BITS) | only(counts.va_vcc, VCC_BITS));
    }

    fn continue_clause(&mut self, facts: &Facts) -> Result<(), Stop> {
        let Some((start, left, kind)) = self.clause.take() else { return Ok(()) };
        let class = match facts.opcode.class() {
            Class::Global | Class::Scratch => Class::Buffer,
            class => class,
        };
        let direction =
            if class.is_vector_memory() { Marks::LOAD | Marks::STORE } else { Marks::empty() };
        let own = match self.mixes_clauses && class.is_vector_memory() {
            true => (Class::Buffer, Marks::empty()),
            false => (class, facts.marks & direction),
        };
        if self.waits_end_clauses && facts.opcode.name().starts_with("s_wait") {
            return Ok(());
        }
        let filler = kind.is_some()
            && matches!(
                facts.opcode,
                op::S_NOP | op::S_SLEEP | op::S_DELAY_ALU | op::S_SET_VGPR_MSB
            );
        if !filler
            && (matches!(class, Class::Salu | Class::Control)
                || kind.is_some_and(|kind| kind != own))
        {
            return Err(hazard("clause", "a clause holds instructions of one kind only", start));
        }
        self.clause = (left > 1).then_some((start, left - 1, kind.or(Some(own))));
        Ok(())
    }

    /// The VALU keeps copies of SGPRs that it has read: on RDNA 3 the masks of a wave64, on RDNA 4
    /// any pair. After a write to one, a read must wait until the write has reached the copy.
    fn track_sgprs(&mut self, id: InstructionId, facts: &Facts) -> Result<(), Stop> {
        let (reads, writes, valu) =
            (sgprs(&facts.reads), sgprs(&facts.writes), facts.unit.is_valu());
        if facts.unit == Unit::ScalarMemory || facts.unit.is_vector_access() {
            if !self.cached_sgprs {
                self.copied &= !writes;
            } else if facts.unit == Unit::ScalarMemory || facts.opcode.class() == Class::Buffer {
                self.stale = [0; 2];
            }
            return Ok(());
        }
        if !valu && self.cached_sgprs {
            // The scalar unit waits for the vector unit's writes by itself.
            let kinds = [VCC_BITS, !VCC_BITS].into_iter().filter(|kind| reads & kind != 0);
            self.stale[1] &= !kinds.fold(0, |all, kind| all | kind);
        }
        let stale = reads & (self.stale[0] | if valu { self.stale[1] } else { 0 });
        if stale != 0 {
            let name = if self.cached_sgprs { "valu-read-sgpr" } else { "valu-mask-write" };
            let rule = "an SGPR that the VALU has read, once rewritten, needs s_waitcnt_depctr before it is read";
            return Err(hazard(name, rule, self.sgpr_writers[stale.trailing_zeros() as usize]));
        }
        if valu && self.cached_sgprs {
            const EVEN: Sgprs = Sgprs::MAX / 3;
            self.copied |= ((reads | reads >> 1) & EVEN) * 3;
        }
        let mut rewritten = writes & self.copied;
        self.stale = self.stale.map(|stale| stale & !writes);
        self.stale[usize::from(valu)] |= rewritten;
        while rewritten != 0 {
            self.sgpr_writers[rewritten.trailing_zeros() as usize] = id;
            rewritten &= rewritten - 1;
        }
        if !self.cached_sgprs {
            self.copied &= !writes;
            // An instruction that rewrites its own mask leaves no old copy behind.
            self.copied |=
                sgprs(facts.reads.iter().filter(|read| read.role == Role::LaneMask)) & !writes;
        }
        Ok(())
    }

    #[inline]
    fn check_valu(&self, facts: &Facts, all: &[Instruction]) -> Result<(), Stop> {
        if let Some(compare) = self.open_compare.filter(|_| facts.marks.contains(Marks::PERMLANE)) {
            return Err(hazard(
                "vcmpx-permlane",
                "another VALU instruction must come between them",
                compare,
            ));
        }
        if let Some(last) = self.last_valu.filter(|_| facts.unit == Unit::Matrix) {
            let earlier = &all[last].facts;
            let mut factors = facts.reads.iter().filter(|read| read.role != Role::Accumulator);
            if earlier.unit == Unit::Matrix && factors.any(|read| read.overlaps(earlier.writes[0]))
            {
                return Err(hazard(
                    "wmma-result-as-factor",
                    "another VALU instruction must come between them",
                    last,
                ));
            }
        }
        for &(product, valu) in &self.products {
            let (earlier, is_product) = (&all[product].facts, facts.unit == Unit::Matrix);
            let factors = |facts: &Facts| {
                facts
                    .reads
                    .iter()
                    .copied()
                    .filter(|read| read.role != Role::Accumulator)
                    .collect::<Vec<_>>()
            };
            let clashes = match is_product {
                true => meet(&earlier.writes, &factors(facts)),
                false => {
                    meet(&earlier.writes, &facts.reads)
                        || meet(&earlier.writes, &facts.writes)
                        || meet(&facts.writes, &factors(earlier))
                }
            };
            let passes = super::gcn::matrix(&all[product]).map_or(0, |matrix| matrix.passes);
            let needed = 2 * u64::from(passes) + u64::from(is_product);
            if clashes && !facts.unit.is_transcendental() && self.valu - valu < needed {
                return Err(hazard(
                    "wmma-coexecution",
                    &format!("{needed} VALU instructions must come between them"),
                    product,
                ));
            }
        }
        if let Some(last) = self.last_valu.filter(|_| self.coexecutes) {
            let earlier = &all[last].facts;
            if earlier.unit == Unit::Valu(Rate::Transcendental)
                && !facts.unit.is_transcendental()
                && (meet(&earlier.writes, &facts.reads) || meet(&facts.writes, &earlier.reads))
            {
                return Err(hazard(
                    "trans-coexecution",
                    "another VALU instruction must come between them",
                    last,
                ));
            }
        }
        if self.late_transcendentals && self.transcendentals != 0 {
            let in_flight = |write: &&Write| {
                write.transcendentals.is_some_and(|count| self.transcendentals - count <= 1)
                    && self.valu - write.valu <= 5
            };
            if let Some(write) = self.fresh_sources(facts).find(in_flight) {
                let rule = "a transcendental's result needs 6 VALU or 2 transcendental instructions, or \
                            s_waitcnt_depctr va_vdst(0), before a VALU instruction reads it";
                return Err(hazard("trans-use", rule, write.instruction));
            }
        }
        if self.split_waves && self.exec_writes[3] + 5 >= self.valu {
            self.check_forwarding(facts)?;
        }
        Ok(())
    }

    /// The writes to the instruction's sources that may not have reached the register file.
    #[inline]
    fn fresh_sources<'a>(&'a self, facts: &'a Facts) -> impl Iterator<Item = &'a Write> {
        let halves = facts.reads.iter().filter(|read| read.is_vector()).flat_map(move |read| {
            let wanted = usize::from(read.halves == 2)..1 + usize::from(read.halves != 1);
            read.ids().flat_map(move |id| &self.writes[id - VECTORS][wanted.clone()])
        });
        halves.filter(|write| write.valu > self.drained)
    }

    /// Forwarding goes wrong for one source written just before a scalar write of EXEC and another
    /// just after it.
    fn check_forwarding(&self, facts: &Facts) -> Result<(), Stop> {
        // Each operand counts with its latest write only.
        let latest = |read: &Use| {
            let halves = (0..2).filter(|half| read.halves >> half & 1 != 0);
            let writes =
                halves.flat_map(|half| read.ids().map(move |id| self.writes[id - VECTORS][half]));
            writes.max_by_key(|write| write.valu).filter(|write| write.valu > self.drained)
        };
        let writes: Vec<_> =
            facts.reads.iter().filter(|read| read.is_vector()).filter_map(latest).collect();
        let Some(after) = writes.iter().map(|write| write.valu).max() else { return Ok(()) };
        let Some(&exec) = self.exec_writes.iter().rfind(|&&exec| exec < after) else {
            return Ok(());
        };
        let before =
            writes.iter().filter(|write| write.valu <= exec).max_by_key(|write| write.valu);
        match before.filter(|before| self.valu - after <= 4 && after - before.valu <= 3) {
            Some(before) => {
                let rule = "sources written on both sides of a scalar write of exec need s_waitcnt_depctr va_vdst(0)";
                Err(hazard("partial-forwarding", rule, before.instruction))
            }
            None => Ok(()),
        }
    }

    #[inline]
    fn record_valu(&mut self, instruction: InstructionId, facts: &Facts) {
        self.valu += 1;
        self.transcendentals += u64::from(facts.unit.is_transcendental());
        self.last_valu = Some(instruction);
        if self.coexecutes {
            self.products.retain(|product| self.valu - product.1 < 9);
            // Single-precision factors go through the VALU itself.
            let is_apart = facts.unit == Unit::Matrix && !facts.opcode.name().ends_with("x4_f32");
            self.products.extend(is_apart.then_some((instruction, self.valu)));
        }
        if facts.opcode != op::V_NOP && self.permutes_under_old_exec {
            self.open_compare = facts.marks.contains(Marks::WRITES_EXEC).then_some(instruction);
        }
        let transcendentals = facts.unit.is_transcendental().then_some(self.transcendentals);
        for write in facts.writes.iter().filter(|write| write.is_vector()) {
            for id in write.ids() {
                for half in (0..2).filter(|half| write.halves >> half & 1 != 0) {
                    self.writes[id - VECTORS][half] =
                        Write { instruction, valu: self.valu, transcendentals };
                }
            }
        }
    }
}
