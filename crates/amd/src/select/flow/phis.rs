//! Phis. Vector ones keep their place in the lane graph. Scalar ones become variables that each
//! edge assigns and the wave's path carries, since other blocks may run between an edge and its
//! target.

use amd_isa::Feature;
use ir::{Block, EntityRef, Op, Space, Type, Value};
use smallvec::SmallVec;

use super::path::{Lanes, Path, Waiting};
use crate::mir::{Bank, BlockId, Kind, Operand};
use crate::select::Selector;
use crate::select::mask::MaskOp;
use crate::select::value::Val;

impl Selector<'_> {
    /// Chosen once, at the first edge.
    fn phi_bank(&mut self, phi: Value) -> Bank {
        if let Some(bank) = self.phi_banks[phi.index()] {
            return bank;
        }
        let is_vector = self.func[phi].ty != Type::I1
            && (self.prepared.is_divergent(phi)
                || self.func.args(phi).iter().any(|&input| self.is_likely_vector(input)));
        let bank = if is_vector { Bank::Vector } else { Bank::Scalar };
        self.phi_banks[phi.index()] = Some(bank);
        bank
    }

    /// Uniform values are in vector registers too, where only vector instructions can make them.
    fn is_likely_vector(&self, value: Value) -> bool {
        let inst = &self.func[value];
        if self.values[value.index()] != Val::NONE {
            return self.values[value.index()].is_vector();
        }
        match inst.op {
            Op::Load(access) if access.space == Space::Shared => true,
            Op::Const(_) | Op::Undef | Op::Load(_) | Op::Result(_) => false,
            Op::FAdd | Op::FSub | Op::FMul | Op::Fma if inst.ty == Type::F32 => {
                !self.target.has(Feature::SALUFloatInsts)
            }
            _ => inst.ty.is_float() || inst.ty.is_packed(),
        }
    }

    fn dword_count(&self, phi: Value) -> usize {
        match self.func[phi].ty {
            Type::I1 => 1 + usize::from(self.wave64),
            ty => ty.bits().div_ceil(32) as usize,
        }
    }

    /// Calls `visit` with each phi of `target` in `bank`, and its input from `block`.
    fn each_input(
        &mut self,
        (block, target): (Block, Block),
        bank: Bank,
        mut visit: impl FnMut(&mut Self, Value, Val),
    ) {
        let func = self.func;
        if func[target].phis.is_empty() {
            return;
        }
        let index = self.flow.shape.pred_index(func, block, target);
        for &phi in &func[target].phis {
            if self.phi_bank(phi) == bank {
                let input = func.args(phi)[index];
                let input = match func[input].op {
                    Op::Undef if func[phi].ty != Type::I1 => {
                        Val::of(&[Operand::undef(bank); 2][..self.dword_count(phi)])
                    }
                    _ => self.get(input),
                };
                visit(self, phi, input);
            }
        }
    }

    /// Gives where the edge's operands start. Before a fork, constants go in registers too: a copy
    /// on the edge itself would need EXEC changed twice.
    pub(super) fn vector_phi_inputs(&mut self, block: Block, target: Block, forks: bool) -> usize {
        let first = self.flow.phi_operands.len();
        let copies_constants = forks && self.func[target].preds.len() > 1;
        self.each_input((block, target), Bank::Vector, |this, _, input| {
            for dword in input.dwords() {
                let operand = match dword.kind {
                    Kind::Vgpr => dword,
                    Kind::UndefSgpr | Kind::UndefVgpr => Operand::undef(Bank::Vector),
                    Kind::Const if !copies_constants => dword,
                    _ => this.copy(Bank::Vector, dword),
                };
                this.flow.phi_operands.push(operand);
            }
        });
        first
    }

    pub(super) fn scalar_phi_inputs(&mut self, block: Block, target: Block, path: &mut Path) {
        let earlier = std::mem::take(&mut path.entry(target).phis);
        let mut phis = SmallVec::new();
        self.each_input((block, target), Bank::Scalar, |this, phi, input| {
            let mut input = this.scalar(input);
            if !earlier.is_empty() && this.prepared.is_divergent(phi) {
                let earlier = Val::of(&earlier[phis.len()..][..this.dword_count(phi)]);
                input = this.blend(earlier, input);
            }
            phis.extend(input.dwords());
        });
        path.entry(target).phis = phis;
    }

    /// A lane mask with `new` in the enabled lanes and `old` in the others.
    fn blend(&mut self, old: Val, new: Val) -> Val {
        match new.constant() {
            _ if old == new => old,
            Some(0) => self.mask_op(MaskOp::AndNot, old, Val::EXEC),
            Some(_) => self.mask_op(MaskOp::Or, old, Val::EXEC),
            None => {
                let kept = self.mask_op(MaskOp::AndNot, old, Val::EXEC);
                let added = self.mask_op(MaskOp::And, new, Val::EXEC);
                self.mask_op(MaskOp::Or, kept, added)
            }
        }
    }

    /// What a scalar phi holds before any edge gives it a value. Blending reads it.
    pub(super) fn absent_phi_input(&self, target: Block) -> Operand {
        let blends =
            |&phi: &Value| self.func[phi].ty == Type::I1 && self.prepared.is_divergent(phi);
        if self.func[target].phis.iter().any(blends) {
            Operand::constant(0)
        } else {
            Operand::undef(Bank::Scalar)
        }
    }

    /// Defines each phi of `block` from its dwords, which `dword` makes from its bank and its index
    /// among the dwords of that bank.
    fn define(&mut self, block: Block, mut dword: impl FnMut(&mut Self, Bank, usize) -> Operand) {
        let mut next = [0, 0];
        for &phi in &self.func[block].phis {
            let bank = self.phi_bank(phi);
            let mut dwords = [Operand::OFF; 2];
            for slot in &mut dwords[..self.dword_count(phi)] {
                *slot = dword(self, bank, next[bank as usize]);
                // Where every input is undefined, its users get what any undefined value gives them.
                if matches!(slot.kind, Kind::UndefSgpr | Kind::UndefVgpr) {
                    *slot = Operand::constant(0);
                }
                next[bank as usize] += 1;
            }
            self.values[phi.index()] = Val { lo: dwords[0], hi: dwords[1] };
        }
    }

    pub(super) fn define_phis(&mut self, block: Block, waiting: &Waiting) {
        let mut inputs: SmallVec<[Operand; 8]> = SmallVec::new();
        self.define(block, |this, bank, index| {
            if bank == Bank::Scalar {
                return waiting.phis[index];
            }
            let flow = &this.flow;
            let edges = flow.lane_edges[block.index()].iter();
            inputs.clear();
            inputs.extend(edges.map(|edge| flow.phi_operands[edge.first_operand + index]));
            this.merge(bank, &inputs)
        });
    }

    pub(super) fn open_header_phis(&mut self, header: Block, entry: &Waiting) {
        let first = self.flow.lane_edges[header.index()][0].first_operand;
        self.define(header, |this, bank, index| {
            let input = match bank {
                Bank::Scalar => entry.phis[index],
                Bank::Vector | Bank::Accumulator => this.flow.phi_operands[first + index],
            };
            this.phi(bank, &[input, Operand::undef(bank)])
        });
    }

    /// Gives the back edge's inputs to the header's phis of one bank, from the `first` phi on.
    fn close(&mut self, header: BlockId, first: usize, bank: Bank, inputs: &[Operand]) {
        let mut inputs = inputs.iter();
        for phi in &self.out.blocks[header].phis[first..] {
            if self.out.operands[phi.defs().start].bank() == Some(bank) {
                let Some(&input) = inputs.next() else { return };
                self.out.operands[phi.uses().start + 1] = input;
            }
        }
    }

    pub(super) fn close_scalar_phis(&mut self, latch: Block, header: Block) {
        let mut inputs: SmallVec<[Operand; 8]> = SmallVec::new();
        self.each_input((latch, header), Bank::Scalar, |this, _, input| {
            inputs.extend(this.scalar(input).dwords());
        });
        if let Some(open) = self.flow.loops.last() {
            self.close(open.header, 0, Bank::Scalar, &inputs);
        }
    }

    pub(super) fn close_vector_phis(&mut self, header: BlockId, first_operand: usize) {
        let operands = std::mem::take(&mut self.flow.phi_operands);
        self.close(header, 0, Bank::Vector, &operands[first_operand..]);
        self.flow.phi_operands = operands;
    }

    /// In a divergent loop, lanes that left in earlier iterations wait at its exits.
    pub(super) fn open_exit_phis(&mut self, header: Block, preheader: BlockId) {
        let block = self.block;
        let mut path = std::mem::take(&mut self.flow.path);
        for exit in self.flow.shape.divergent_exits(header) {
            let carry = |this: &mut Self, dword: Operand| match dword.kind {
                Kind::Off => dword,
                _ => this.phi(Bank::Scalar, &[dword, Operand::undef(Bank::Scalar)]),
            };
            let waiting = path.entry(exit);
            if self.flow.shape.same_lanes_as(exit).is_some() {
                waiting.lanes = Lanes::Implied;
            } else {
                self.move_to(preheader);
                let Val { lo, hi } = self.mask_of(waiting.lanes);
                self.move_to(block);
                waiting.lanes = Lanes::Saved(Val { lo: carry(self, lo), hi: carry(self, hi) });
            }
            let mut dwords = 0;
            for &phi in &self.func[exit].phis {
                if self.phi_bank(phi) == Bank::Scalar {
                    dwords += self.dword_count(phi);
                }
            }
            waiting.phis.resize(dwords, self.absent_phi_input(exit));
            for dword in &mut waiting.phis {
                *dword = carry(self, *dword);
            }
        }
        self.flow.path = path;
    }

    pub(super) fn close_exit_phis(
        &mut self,
        header: Block,
        to: BlockId,
        first: usize,
        path: &Path,
    ) {
        let mut inputs: SmallVec<[Operand; 8]> = SmallVec::new();
        for exit in self.flow.shape.divergent_exits(header) {
            let Some(waiting) = path.get(exit) else { continue };
            if waiting.lanes != Lanes::Implied {
                inputs.extend(self.mask_of(waiting.lanes).dwords());
            }
            inputs.extend_from_slice(&waiting.phis);
        }
        self.close(to, first, Bank::Scalar, &inputs);
    }
}
