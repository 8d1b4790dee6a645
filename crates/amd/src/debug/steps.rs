//! Lists what each instruction of the final code does to registers and spill slots.
//!
//! The late passes merge blocks and reorder them a little, but move nothing past a write of EXEC.
//! So each instruction is counted to the latest block whose lanes have begun to run.

use amd_isa::{Modifiers, op};
use debug::{Code, Graph, Instruction, Label, Merge, Place, Step};
use ir::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Finished, Spot};
use crate::calls::convention::{FRAME_POINTER, STACK_POINTER};
use crate::late::program::{Kind as NodeKind, Node, Span};
use crate::mir::{Bank, BlockId, Inst, Kind, MemoryFlags, Op, Operand, VCC};

/// Any constant. The IR knows which.
pub const CONSTANT: Label = Label::MAX - 1;
/// The register that a function's frame is addressed by, between prologue and epilogue.
pub const FRAME: Label = Label::MAX - 2;

pub struct Account<'a> {
    pub code: Code,
    /// By place.
    pub spots: Vec<Spot>,
    places: FxHashMap<Spot, Place>,
    /// By temp. A copy has that of its source.
    pub labels: Vec<Label>,
    /// The instructions that came with allocation or later, each with its effects among the steps
    /// and the offset after it.
    pub added: Vec<(&'a Inst, std::ops::Range<usize>, u32)>,
    /// The offset after each return.
    pub returns: Vec<u32>,
    finished: &'a Finished<'a>,
    /// The last constant that an added instruction put in an SGPR, for a spill to use as its base.
    far_base: Option<(u16, u32)>,
}

/// What one of the program's instructions is part of.
#[derive(Clone, Copy)]
struct Origin<'a> {
    block: BlockId,
    inst: &'a Inst,
    is_first: bool,
    is_last: bool,
}

fn spot(operand: Operand) -> Option<Spot> {
    operand.temp().and(operand.bank()).map(|bank| Spot::Register(bank, operand.reg))
}

fn is_move(inst: &Inst) -> bool {
    const MOVES: [amd_isa::Opcode; 7] = [
        op::S_MOV_B32,
        op::S_MOV_B64,
        op::V_MOV_B32,
        op::V_MOV_B64,
        op::V_ACCVGPR_READ_B32,
        op::V_ACCVGPR_WRITE_B32,
        op::V_ACCVGPR_MOV_B32,
    ];
    matches!(inst.op, Op::Machine(opcode) if MOVES.contains(&opcode))
        && inst.modifiers == Modifiers::default()
}

impl<'a> Account<'a> {
    pub fn of(finished: &'a Finished<'a>) -> Self {
        let (code, spots, places, added, returns) = Default::default();
        let labels = (0..finished.machine.temps.len() as u32).collect();
        let mut this =
            Self { code, spots, places, labels, added, returns, finished, far_base: None };
        this.label_copies();
        this.add_blocks();
        this.add_steps();
        this
    }

    fn is_added(&self, inst: &Inst) -> bool {
        inst.first_operand >= self.finished.trail.added_from
    }

    fn place(&mut self, spot: Spot) -> Place {
        *self.places.entry(spot).or_insert_with(|| {
            let is_shared = matches!(spot, Spot::Register(Bank::Scalar, _) | Spot::Lane { .. });
            self.code.places.push(if is_shared { Graph::Wave } else { Graph::Lane });
            self.spots.push(spot);
            self.spots.len() as Place - 1
        })
    }

    /// `None` for what is undefined.
    fn label(&self, operand: Operand) -> Option<Label> {
        match operand.kind {
            Kind::Const | Kind::Const64 | Kind::Const64High => Some(CONSTANT),
            _ => operand.temp().map(|temp| self.labels[temp.index()]),
        }
    }

    /// A copy has the label of its source, except for a lane's own copy of a scalar in a loop: the
    /// scalar goes on changing once the lane has left.
    fn label_copies(&mut self) {
        let machine = self.finished.machine;
        for block in machine.blocks.values() {
            for inst in &block.insts {
                if !is_move(inst) || self.is_added(inst) {
                    continue;
                }
                let uses = machine.uses(inst);
                for (index, def) in machine.defs(inst).iter().enumerate() {
                    let source = uses[index.min(uses.len() - 1)];
                    let is_own = block.loop_depth > 0
                        && def.is_vector()
                        && source.bank() == Some(Bank::Scalar);
                    if let Some((temp, label)) =
                        def.temp().zip(self.label(source)).filter(|_| !is_own)
                    {
                        self.labels[temp.index()] = label;
                    }
                }
            }
        }
    }

    fn add_blocks(&mut self) {
        let Finished { machine, trail, .. } = *self.finished;
        for (block, phis) in machine.blocks.values().zip(&trail.phis) {
            let merge = |phi: &Inst| {
                let def = machine.defs(phi)[0];
                let place =
                    self.place(trail.spilled_phis.get(&def.temp()?).copied().or(spot(def))?);
                Some(Merge {
                    place,
                    label: def.value,
                    inputs: machine.uses(phi).iter().map(|&it| self.label(it)).collect(),
                })
            };
            let merges = phis.iter().filter_map(merge).collect();
            let preds = [Bank::Vector, Bank::Scalar]
                .map(|bank| block.preds(bank).iter().map(|it| it.as_u32()).collect());
            self.code.blocks.push(debug::Block { source: None, preds, merges, steps: 0..0 });
        }
        for (source, body) in self.finished.func.blocks.keys().zip(&trail.bodies) {
            self.code.blocks[body.index()].source = Some(source);
        }
    }

    /// By the detail of a node.
    fn origins(&self) -> Vec<Origin<'a>> {
        let blocks = self.finished.machine.blocks.iter();
        let insts =
            blocks.flat_map(|(block, data)| data.insts.iter().map(move |inst| (block, inst)));
        let mut origins = Vec::new();
        for ((block, inst), details) in
            insts.zip(self.finished.late.program().layout.first_details.windows(2))
        {
            let origin = |detail| Origin {
                block,
                inst,
                is_first: detail == details[0],
                is_last: detail + 1 == details[1],
            };
            origins.extend((details[0]..details[1]).map(origin));
        }
        origins
    }

    /// By block: whether EXEC may be wrong at its start, since nothing there needed it.
    fn find_stale_exec(&self, origins: &[Origin<'_>]) -> Vec<bool> {
        let (machine, program) = (self.finished.machine, self.finished.late.program());
        let mut is_kept = vec![false; program.insts.len()];
        let mut needs_exec = vec![false; machine.blocks.len()];
        for node in program.nodes.iter().filter(|node| !node.is(NodeKind::MARKER)) {
            is_kept[node.detail as usize] = true;
            if let Some(origin) = origins.get(node.detail as usize) {
                needs_exec[origin.block.index()] |= node.is(NodeKind::VECTOR);
            }
        }
        let mut last_write = vec![None; machine.blocks.len()];
        for &detail in &program.layout.exec_writes {
            last_write[origins[detail as usize].block.index()] = Some(is_kept[detail as usize]);
        }
        let (mut is_stale, mut changed) = (vec![false; machine.blocks.len()], true);
        while std::mem::take(&mut changed) {
            for (id, block) in machine.blocks.iter().filter(|(id, _)| !needs_exec[id.index()]) {
                let leaves_stale = |pred: &BlockId| {
                    last_write[pred.index()].map_or(is_stale[pred.index()], |kept| !kept)
                };
                if !is_stale[id.index()] && block.wave_preds.iter().any(leaves_stale) {
                    (is_stale[id.index()], changed) = (true, true);
                }
            }
        }
        is_stale
    }

    fn add_steps(&mut self) {
        let Finished { machine, late, .. } = *self.finished;
        let (program, origins) = (late.program(), self.origins());
        let is_stale = self.find_stale_exec(&origins);
        let partners: FxHashMap<u32, u32> = program.layout.pairs.iter().copied().collect();
        let origin =
            |node: &Node| origins.get(node.detail as usize).filter(|_| !node.is(NodeKind::MARKER));
        let frame_is_set = self.start();
        let (mut current, mut can_stop) = (0, true);
        for (index, block) in program.blocks.iter().enumerate() {
            let nodes = &program.nodes[block.nodes.clone()];
            // Code of the current block that lies past a branch or a label may not run once.
            can_stop &= index == 0;
            let mut next = nodes.iter().filter_map(origin).map(|it| it.block.index()).min();
            for (node, offsets) in late.offsets(index) {
                let own = origin(node);
                let begins = |it: &&Origin<'_>| {
                    machine.blocks[it.block].in_lane_graph || node.is(NodeKind::WRITES_EXEC)
                };
                if let Some(next) = next
                    .take()
                    .max(own.filter(begins).map(|it| it.block.index()))
                    .filter(|&it| it > current)
                {
                    let end = self.code.steps.len();
                    self.code.blocks[current].steps.end = end;
                    self.code.blocks[current + 1..=next]
                        .iter_mut()
                        .for_each(|it| it.steps = end..end);
                    (current, can_stop) = (next, !is_stale[next]);
                }
                let is_call = own.is_some_and(|it| it.is_last && matches!(it.inst.op, Op::Call(_)));
                let stores = |it: &Origin<'_>| {
                    it.inst.memory.flags.contains(MemoryFlags::WRITES)
                        && self.spill(it.inst).is_none()
                };
                self.code.steps.push(Step::Instruction(Instruction {
                    offset: offsets.start,
                    loc: node.loc,
                    can_stop: can_stop
                        && own.is_none_or(|it| it.is_first || is_call || it.inst.op == Op::Return),
                    writes: is_call || own.is_some_and(stores),
                    is_call,
                }));
                can_stop &= !node.is(NodeKind::WRITES_EXEC);
                let partner = partners.get(&node.detail).map(|&detail| &origins[detail as usize]);
                self.add_effects(node, own.into_iter().chain(partner), offsets.end);
                if let Some((base, setter)) = frame_is_set
                    && own.is_some_and(|it| std::ptr::eq(it.inst, setter))
                {
                    self.code.steps.push(Step::Set(base, FRAME));
                }
                self.returns.extend(
                    own.filter(|it| it.is_last && it.inst.op == Op::Return).map(|_| offsets.end),
                );
            }
        }
        let end = self.code.steps.len();
        self.code.blocks[current].steps.end = end;
        self.code.blocks[current + 1..].iter_mut().for_each(|it| it.steps = end..end);
        self.code.size = late.code().bytes.len() as u32;
    }

    /// Sets what a wave starts with. In a function whose prologue changes the register of its frame,
    /// gives that, and the last instruction to do so.
    fn start(&mut self) -> Option<(Place, &'a Inst)> {
        let machine = self.finished.machine;
        let entry = &machine.blocks[BlockId::new(0)].insts;
        entry.iter().filter(|inst| inst.op == Op::Start).for_each(|inst| self.set_results(inst));
        let base = Spot::Register(Bank::Scalar, machine.stack.base()?);
        let prologue = &entry[1..][..machine.stack.prologue_length];
        let setter = prologue
            .iter()
            .rfind(|inst| machine.defs(inst).iter().any(|&def| spot(def) == Some(base)));
        let place = self.place(base);
        self.code.steps.extend(setter.is_none().then_some(Step::Set(place, FRAME)));
        setter.map(|inst| (place, inst))
    }

    fn set_results(&mut self, inst: &Inst) {
        for &def in self.finished.machine.defs(inst) {
            if let Some((spot, label)) = spot(def).zip(self.label(def)) {
                let place = self.place(spot);
                self.code.steps.push(Step::Set(place, label));
            }
        }
    }

    fn add_effects<'o>(
        &mut self,
        node: &Node,
        parts: impl Iterator<Item = &'o Origin<'a>>,
        end: u32,
    ) where
        'a: 'o,
    {
        let (machine, program) = (self.finished.machine, self.finished.late.program());
        let mut written: SmallVec<[Spot; 4]> = SmallVec::new();
        for number in program.spans.defs(node).iter().flat_map(|span| span.first..span.end) {
            written.extend(match number.checked_sub(Span::FIRST_VGPR) {
                None => (number < VCC + 2).then_some(Spot::Register(Bank::Scalar, number)),
                Some(index @ 256..) if !program.has_high_vgprs => {
                    Some(Spot::Register(Bank::Accumulator, index - 256))
                }
                Some(index) => Some(Spot::Register(Bank::Vector, index)),
            });
        }
        for part in parts {
            let (inst, first) = (part.inst, self.code.steps.len());
            let call = if let Op::Call(index) = inst.op {
                Some(&machine.calls[index as usize])
            } else {
                None
            };
            if node.is(NodeKind::OPAQUE) && (call.is_some() || matches!(inst.op, Op::Asm(_))) {
                let used = machine.registers;
                for (bank, count) in [
                    (Bank::Scalar, VCC + 2),
                    (Bank::Vector, used.vgprs as u16),
                    (Bank::Accumulator, used.agprs as u16),
                ] {
                    let lost =
                        (0..count).filter(|&reg| call.is_none_or(|call| call.clobbers(bank, reg)));
                    lost.for_each(|reg| self.clobber(Spot::Register(bank, reg)));
                }
            }
            if !part.is_last || inst.op == Op::Start {
                continue;
            }
            let is_known = !self.is_added(inst) || self.add_move(inst).is_some();
            if self.is_added(inst) {
                self.added.push((inst, first..self.code.steps.len(), end));
            } else {
                self.set_results(inst);
            }
            written.retain(|it| {
                !is_known || !machine.defs(inst).iter().any(|&def| spot(def) == Some(*it))
            });
        }
        written.into_iter().for_each(|spot| self.clobber(spot));
    }

    fn clobber(&mut self, spot: Spot) {
        let place = self.place(spot);
        self.code.steps.push(Step::Clobber(place));
    }

    /// The offset of an access to the spills. An access to a slot of the IR never is one.
    fn spill(&self, inst: &Inst) -> Option<u32> {
        let Finished { machine, trail, target, .. } = *self.finished;
        let uses = machine.uses(inst);
        if !self.is_added(inst)
            || !inst.memory.flags.contains(MemoryFlags::PRIVATE)
            || uses.first()?.kind != Kind::Off
        {
            return None;
        }
        let base = match *uses.last()? {
            Operand { kind: Kind::Sgpr, reg: FRAME_POINTER | STACK_POINTER, .. }
                if machine.stack.is_callee =>
            {
                0
            }
            Operand { kind: Kind::Sgpr, reg, .. } => {
                self.far_base.filter(|it| it.0 == reg)?.1 / crate::stand_ins::scratch_scale(target)
            }
            _ if machine.stack.is_callee => return None,
            _ => 0,
        };
        Some(base.wrapping_add_signed(inst.modifiers.offset))
            .filter(|&offset| offset >= trail.spills_from)
    }

    /// Adds the effects of a copy, a spill or a reload. `None` if it is none of those.
    fn add_move(&mut self, inst: &Inst) -> Option<()> {
        let machine = self.finished.machine;
        let (defs, uses) = (machine.defs(inst), machine.uses(inst));
        let lane =
            |vgpr: Operand, lane: Operand| Some(Spot::Lane { vgpr: vgpr.reg, lane: lane.bits()? });
        let pairs: SmallVec<[(Option<Spot>, Option<Spot>); 4]> = match (inst.op, defs, uses) {
            (Op::Machine(op::V_SWAP_B32), &[a, b], _) => {
                let step = Step::Swap(self.place(spot(a)?), self.place(spot(b)?));
                self.code.steps.push(step);
                return Some(());
            }
            (Op::Machine(op::V_WRITELANE_B32), &[vgpr], &[from, index, _]) => {
                [(lane(vgpr, index), spot(from))].into_iter().collect()
            }
            (Op::Machine(op::V_READLANE_B32), &[to], &[vgpr, index]) => {
                [(spot(to), lane(vgpr, index))].into_iter().collect()
            }
            (_, &[first, ..], &[source]) if is_move(inst) && source.temp().is_none() => {
                self.label(source)?;
                self.far_base = if first.kind == Kind::Sgpr {
                    Some((first.reg, source.value))
                } else {
                    self.far_base
                };
                for &def in defs {
                    let place = self.place(spot(def)?);
                    self.code.steps.push(Step::Set(place, CONSTANT));
                }
                return Some(());
            }
            // Around code for the whole wave, such a move is for the disabled lanes.
            (Op::Machine(op::V_MOV_B32), ..) if machine.widens => return None,
            _ if is_move(inst) => {
                defs.iter().zip(uses).map(|(&to, &from)| (spot(to), spot(from))).collect()
            }
            _ => {
                let slots =
                    (self.spill(inst)?..).step_by(4).map(|offset| Some(Spot::Scratch(offset)));
                let data = defs
                    .iter()
                    .chain(uses)
                    .filter(|it| matches!(it.kind, Kind::Vgpr | Kind::Agpr))
                    .map(|&it| spot(it));
                if defs.is_empty() { slots.zip(data).collect() } else { data.zip(slots).collect() }
            }
        };
        for (to, from) in pairs {
            let step = Step::Copy { to: self.place(to?), from: self.place(from?) };
            self.code.steps.push(step);
        }
        Some(())
    }
}
