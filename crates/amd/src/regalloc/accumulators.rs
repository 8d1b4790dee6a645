//! Where the VGPRs are too few, moves temps to the AGPRs of CDNA.
//!
//! Only matrix products and the data of plain accesses can name an AGPR. A **web** is the temps
//! that such operands, and phis, need in one bank. Every other operand of a web that moves costs a
//! copy, so the webs with the fewest of those for their size go first: sums that a loop carries,
//! then what is only on its way from one memory to another, or to a product. A web that inline
//! assembly wants in AGPRs moves whatever the pressure.
//!
//! On gfx908 the sums of products always move, and accesses cannot name an AGPR. On GFX12.5 the bank
//! stands for the second 256 VGPRs, which any instruction can name.
//!
//! Cost: three walks, a sort of the webs, and at most [`WORK_PER_POSITION`] to try them.

use amd_isa::{Class, Feature, Target, Traits, Type, is_inline, op, slot};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::lifetimes::{Lifetimes, Span};
use super::liveness::refill;
use crate::mir::{Bank, Function, Inst, Kind, Op, Operand, OperandFlags, Temp, groups};
use crate::stand_ins::has_separate_agprs;

const WORK_PER_POSITION: usize = 256;
/// In copies. It makes few long lives better than many short ones, which pack less well.
const COST_OF_A_TEMP: f32 = 0.125;
/// The rank of a web that has no choice.
const REQUIRED: f32 = -1.0;

/// The operands of an instruction that change banks together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Party {
    /// A product's result and addend, or the data of an access.
    Data,
    /// A factor, or on GFX12.5 any source, by its slot.
    Source(usize),
    /// Of inline assembly, with the index of the group's first operand, or of its tied output's.
    /// Also a product's result and addend on gfx908.
    Required(usize),
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: u32,
    /// The copies that it would need, weighted by frequency.
    cost: f32,
    /// Whether any instruction could name it as an AGPR.
    is_useful: bool,
    is_required: bool,
}

#[derive(Debug, Default)]
pub struct Accumulators {
    nodes: Vec<Node>,
    /// Each temp of a useful web, after the web's root.
    members: Vec<(u32, Temp)>,
    /// The cost of a web for each position that it is live, and its run of `members`.
    ranked: Vec<(f32, u32, u32)>,
    /// For each position, the VGPRs and the AGPRs in use.
    pressure: Vec<[i32; 2]>,
    profile: Vec<i32>,
    insts: Vec<Inst>,
}

impl Accumulators {
    /// Aims for `vgprs`, and takes at most `agprs`. Says whether any temp has moved.
    pub fn split(
        &mut self,
        func: &mut Function,
        target: &Target,
        lifetimes: &Lifetimes,
        [vgprs, agprs]: [u32; 2],
    ) -> bool {
        self.find_webs(func, target);
        self.rank(func, lifetimes);
        func.has_accumulators = are_required(func, target);
        self.choose(func, lifetimes, vgprs as i32, agprs as i32);
        if func.has_accumulators {
            self.rewrite(func, target);
        }
        func.has_accumulators
    }

    fn find(&mut self, mut id: u32) -> u32 {
        while self.nodes[id as usize].parent != id {
            let grandparent = self.nodes[self.nodes[id as usize].parent as usize].parent;
            (self.nodes[id as usize].parent, id) = (grandparent, grandparent);
        }
        id
    }

    fn unite(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find(a), self.find(b));
        self.nodes[a.max(b) as usize].parent = a.min(b);
    }

    fn find_webs(&mut self, func: &Function, target: &Target) {
        self.nodes.clear();
        self.nodes
            .extend((0..func.temps.len() as u32).map(|parent| Node { parent, ..Node::default() }));
        for block in func.blocks.values() {
            for phi in block.phis.iter().filter(|phi| func.defs(phi)[0].is_vector()) {
                let def = func.defs(phi)[0].value;
                for source in func.uses(phi) {
                    if source.is_vector() {
                        self.unite(def, source.value);
                    } else if source.bits().is_some_and(|bits| !is_writable(target, bits))
                        && target.has(Feature::GFX90AInsts)
                    {
                        self.nodes[def as usize].cost = f32::INFINITY;
                    }
                }
            }
            let frequency = block.frequency();
            for inst in &block.insts {
                let mut leaders = SmallVec::<[(Party, u32); 3]>::new();
                let operands =
                    func.operands[inst.operands()].iter().zip(parties(func, target, inst));
                for (operand, party) in operands.filter(|(operand, _)| operand.is_vector()) {
                    let node = &mut self.nodes[operand.value as usize];
                    let Some(party) = party else {
                        node.cost += frequency;
                        continue;
                    };
                    node.is_useful = true;
                    node.is_required |= matches!(party, Party::Required(_));
                    match leaders.iter().find(|leader| leader.0 == party) {
                        Some(&(_, leader)) => self.unite(leader, operand.value),
                        None => leaders.push((party, operand.value)),
                    }
                }
            }
        }
    }

    fn rank(&mut self, func: &Function, lifetimes: &Lifetimes) {
        refill(&mut self.pressure, lifetimes.end() as usize + 2, [0; 2]);
        self.members.clear();
        for (temp, _) in func.temps.iter().filter(|&(_, &bank)| bank == Bank::Vector) {
            for span in lifetimes.spans(temp) {
                self.pressure[span.start as usize][0] += 1;
                self.pressure[span.end as usize][0] -= 1;
            }
            let root = self.find(temp.as_u32());
            self.members.push((root, temp));
        }
        for position in 1..self.pressure.len() {
            self.pressure[position][0] += self.pressure[position - 1][0];
        }
        self.members.sort_unstable();
        self.ranked.clear();
        let mut end = 0;
        for web in self.members.chunk_by(|a, b| a.0 == b.0) {
            let start = end;
            end += web.len() as u32;
            let nodes = web.iter().map(|(_, temp)| &self.nodes[temp.index()]);
            let cost: f32 = nodes.clone().map(|node| node.cost + COST_OF_A_TEMP).sum();
            if cost.is_finite() && nodes.clone().any(|node| node.is_useful) {
                let spans = web.iter().flat_map(|&(_, temp)| lifetimes.spans(temp));
                let area: f32 = spans.map(|span| (span.end - span.start) as f32).sum();
                let is_required = nodes.clone().any(|node| node.is_required);
                self.ranked.push((if is_required { REQUIRED } else { cost / area }, start, end));
            }
        }
        self.ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    }

    /// Takes each web that relieves some position and overfills none.
    fn choose(&mut self, func: &mut Function, lifetimes: &Lifetimes, vgprs: i32, agprs: i32) {
        let mut work = WORK_PER_POSITION * self.pressure.len();
        let (required, optional) =
            self.ranked.split_at(self.ranked.partition_point(|web| web.0 == REQUIRED));
        refill(&mut self.profile, self.pressure.len(), 0);
        for &(_, temp) in
            required.iter().flat_map(|web| &self.members[web.1 as usize..web.2 as usize])
        {
            func.temps[temp] = Bank::Accumulator;
            for span in lifetimes.spans(temp) {
                self.profile[span.start as usize] += 1;
                self.profile[span.end as usize] -= 1;
            }
        }
        let mut live = 0;
        for (change, used) in self.profile.iter().zip(&mut self.pressure) {
            live += change;
            *used = [used[0] - live, live];
        }
        for &(_, start, end) in optional {
            let temps = self.members[start as usize..end as usize].iter().map(|&(_, temp)| temp);
            let widen =
                |a: Span, b: Span| Span { start: a.start.min(b.start), end: a.end.max(b.end) };
            let hull = temps
                .clone()
                .map(|temp| lifetimes.life(temp).hull)
                .reduce(widen)
                .unwrap_or_default();
            let pressure = &mut self.pressure[hull.start as usize..=hull.end as usize];
            let Some(left) = work.checked_sub(pressure.len()) else { return };
            work = left;
            refill(&mut self.profile, pressure.len(), 0);
            for span in temps.clone().flat_map(|temp| lifetimes.spans(temp)) {
                self.profile[(span.start - hull.start) as usize] += 1;
                self.profile[(span.end - hull.start) as usize] -= 1;
            }
            let (mut live, mut relieves, mut fits) = (0, false, true);
            for (count, used) in self.profile.iter_mut().zip(pressure.iter()) {
                live += *count;
                *count = live;
                relieves |= live > 0 && used[0] > vgprs;
                fits &= used[1] + live <= agprs;
            }
            if relieves && fits {
                for (live, used) in self.profile.iter().zip(pressure) {
                    *used = [used[0] - live, used[1] + live];
                }
                temps.for_each(|temp| func.temps[temp] = Bank::Accumulator);
                func.has_accumulators = true;
            }
        }
    }

    fn rewrite(&mut self, func: &mut Function, target: &Target) {
        for id in func.blocks.keys() {
            for phi in &func.blocks[id].phis {
                for operand in &mut func.operands[phi.operands()] {
                    operand.kind =
                        operand.temp().map_or(operand.kind, |temp| func.temps[temp].kind());
                }
            }
            let mut insts = std::mem::take(&mut self.insts);
            std::mem::swap(&mut insts, &mut func.blocks[id].insts);
            func.blocks[id].insts.clear();
            for &inst in &insts {
                let rewritten = with_copies(func, target, inst);
                func.blocks[id].insts.extend(rewritten);
            }
            self.insts = insts;
        }
    }
}

/// Whether the function has operands that must be AGPRs.
pub fn are_required(func: &Function, target: &Target) -> bool {
    let is_product =
        |inst: &Inst| matches!(inst.op, Op::Machine(opcode) if opcode.is(Traits::MFMA));
    func.asm.uses_agprs
        || has_separate_agprs(target)
            && func.blocks.values().flat_map(|block| &block.insts).any(is_product)
}

/// Whether `v_accvgpr_write_b32` takes the constant.
fn is_writable(target: &Target, bits: u32) -> bool {
    is_inline(target, Type::B32, bits.into())
}

/// The instruction on its temps' new banks, between the copies that this needs.
fn with_copies(func: &mut Function, target: &Target, mut inst: Inst) -> SmallVec<[Inst; 2]> {
    let constant = inst.as_constant(&func.operands).filter(|&(_, bits)| is_writable(target, bits));
    let (mut before, mut after) = (SmallVec::<[Inst; 2]>::new(), Vec::new());
    for (index, party) in inst.operands().zip(parties(func, target, &inst)) {
        let Some((temp, bank)) = func.operands[index].temp().map(|temp| (temp, func.temps[temp]))
        else {
            continue;
        };
        let wanted = match party {
            Some(Party::Required(_)) => Bank::Accumulator,
            None if constant.is_none() && bank != Bank::Scalar => Bank::Vector,
            _ => bank,
        };
        func.operands[index].kind = wanted.kind();
        if wanted == bank {
            if constant.is_some() && bank == Bank::Accumulator {
                inst.op = Op::Machine(op::V_ACCVGPR_WRITE_B32);
            }
            continue;
        }
        if let Some(copy) = before.iter().find(|copy| func.uses(copy)[0].value == temp.as_u32()) {
            func.operands[index].value = func.defs(copy)[0].value;
            continue;
        }
        let (own, copy) = (Operand::of(temp, bank), Operand::of(func.temps.push(wanted), wanted));
        func.operands[index].value = copy.value;
        let is_def = inst.defs().contains(&index);
        let (to, from) = if is_def { (own, copy) } else { (copy, own) };
        let opcode =
            if to.kind == Kind::Agpr { op::V_ACCVGPR_WRITE_B32 } else { op::V_ACCVGPR_READ_B32 };
        let copy = func.inst(Op::Machine(opcode), &[to], &[from], inst.loc);
        if is_def { after.push(copy) } else { before.push(copy) }
    }
    before.push(inst);
    before.extend(after);
    before
}

/// For each operand, its party if it could be an AGPR.
fn parties(func: &Function, target: &Target, inst: &Inst) -> SmallVec<[Option<Party>; 64]> {
    let mut parties = SmallVec::from_elem(None, inst.operands().len());
    if let Op::Asm(_) = inst.op {
        for (index, head) in func.operands[inst.operands()].iter().enumerate() {
            if head.flags.contains(OperandFlags::IN_AGPR) {
                let at = inst.operands().start + index;
                let is_tied = head.flags.contains(OperandFlags::TIED);
                let first = if is_tied { inst.partner_of(at, &func.operands) } else { at };
                parties[index..][..head.width.into()].fill(Some(Party::Required(first)));
            }
        }
    }
    let Op::Machine(opcode) = inst.op else { return parties };
    let (is_product, class) = (opcode.is(Traits::MFMA), opcode.class());
    let is_access = matches!(class, Class::Ds | Class::Global | Class::Buffer | Class::Scratch)
        && opcode.is(Traits::LOAD) != opcode.is(Traits::STORE)
        && !opcode.is(Traits::ATOMIC)
        && !has_separate_agprs(target);
    let is_free = target.has(Feature::Has1024AddressableVGPRs);
    if !is_product && !is_access && !is_free {
        return parties;
    }
    let mut next = usize::from(inst.def_count);
    let data = if has_separate_agprs(target) { Party::Required(0) } else { Party::Data };
    parties[..next].fill(Some(data));
    for (index, group) in groups(func.uses(inst)).enumerate() {
        let party = match index {
            _ if group[0].flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES) => {
                Some(data)
            }
            0 | 1 if is_product => Some(Party::Source(index)),
            0..3 if is_free => Some(Party::Source(index)),
            slot::VDATA | slot::DATA1 if is_access && group[0].bank() == Some(Bank::Vector) => {
                Some(Party::Data)
            }
            _ => None,
        };
        parties[next..next + group.len()].fill(party);
        next += group.len();
    }
    // An undefined operand has no temp to take along.
    for (index, operand) in func.operands[inst.operands()].iter().enumerate() {
        if let stuck @ Some(_) = parties[index].filter(|_| operand.kind == Kind::UndefVgpr) {
            parties.iter_mut().filter(|party| **party == stuck).for_each(|party| *party = None);
        }
    }
    parties
}
