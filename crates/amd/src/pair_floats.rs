//! Joins two float additions, multiplications or FMAs into one packed instruction, on processors
//! that run it as fast as either.
//!
//! In and out: SSA without dead code.
//!
//! A packed operand is an aligned register pair, so a join pays only if it needs no copy. Two temps
//! are *mates* if some instruction already wants them in such a pair, as a wide load does. Two
//! operations are joined if their sources are mates, or the same, or still free to become mates.
//! Their results become mates, and so the pairing spreads forward.
//!
//! Cost: two walks, with a bounded search for each operation.

use amd_isa::{Modifiers, Opcode, Target, Type, is_inline, op};
use ir::EntityRef;
use smallvec::SmallVec;

use crate::mir::{self, Bank, Function, Inst, Op, Operand, Temp};

const MAX_TRIES: usize = 24;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct TempState {
    mate: Option<Temp>,
    is_high: bool,
    /// Positions count instructions from the start of the function.
    defined: u32,
    first_use: u32,
    /// The latest entry of [`Context::readers`] that reads it.
    last_reader: u32,
}

/// An operation that is not joined yet, in the list of one of its sources.
#[derive(Clone, Copy)]
struct Reader {
    position: u32,
    previous: u32,
}

#[derive(Default)]
pub struct Context {
    temps: Vec<TempState>,
    readers: Vec<Reader>,
    /// The position of the last inline assembly that may change EXEC or a mode.
    floor: u32,
    /// The scalar registers of this block's literals, each with its definition.
    literals: Vec<Inst>,
}

/// An operation as the half of a packed one.
#[derive(Clone, Copy)]
struct Half {
    opcode: Opcode,
    def: Temp,
    sources: [Operand; 3],
    neg: u8,
}

impl Half {
    fn of(func: &Function, inst: &Inst) -> Option<Self> {
        let (opcode, negated) = match inst.op {
            Op::Machine(op::V_ADD_F32) => (op::V_PK_ADD_F32, 0),
            Op::Machine(op::V_SUB_F32) => (op::V_PK_ADD_F32, 2),
            Op::Machine(op::V_SUBREV_F32) => (op::V_PK_ADD_F32, 1),
            Op::Machine(op::V_MUL_F32) => (op::V_PK_MUL_F32, 0),
            Op::Machine(op::V_FMA_F32) => (op::V_PK_FMA_F32, 0),
            _ => return None,
        };
        let neg = inst.modifiers.neg;
        let uses = func.uses(inst);
        let source = |index: usize| {
            uses.get(index).map_or(Operand::OFF, |it| Operand::new(it.kind, it.value))
        };
        let def = func.defs(inst)[0]
            .temp()
            .filter(|_| inst.modifiers == Modifiers { neg, ..Modifiers::default() })?;
        Some(Self { opcode, def, sources: std::array::from_fn(source), neg: neg ^ negated })
    }

    fn commuted(self) -> Self {
        let ([a, b, c], neg) = (self.sources, self.neg);
        Self { sources: [b, a, c], neg: neg & 4 | (neg & 1) << 1 | (neg & 2) >> 1, ..self }
    }
}

pub fn pair_floats(func: &mut Function, target: &Target, cx: &mut Context) {
    let unseen =
        TempState { mate: None, is_high: false, defined: 0, first_use: NONE, last_reader: NONE };
    let insts = func.blocks.values().flat_map(|block| &block.insts);
    if insts.filter(|inst| Half::of(func, inst).is_some()).nth(1).is_none() {
        return;
    }
    cx.temps.clear();
    cx.temps.resize(func.temps.len(), unseen);
    cx.readers.clear();
    cx.floor = 0;
    for inst in func.blocks.values().flat_map(|block| &block.insts) {
        for pair in
            mir::groups(&func.operands[inst.operands()]).flat_map(|group| group.chunks_exact(2))
        {
            if let (Some(low), Some(high)) = (pair[0].temp(), pair[1].temp()) {
                cx.marry(low, high);
            }
        }
    }
    func.blocks.values().for_each(|block| cx.marry_phis(func, &block.phis));
    let mut start = 1;
    for block in func.blocks.keys() {
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        for index in 0..insts.len() {
            cx.visit(func, target, &mut insts, start, index);
        }
        start += insts.len() as u32;
        insts.retain(|inst| inst.op != Op::Phi);
        let after_start = usize::from(insts.first().is_some_and(|inst| inst.op == Op::Start));
        insts.splice(after_start..after_start, cx.literals.drain(..));
        func.blocks[block].insts = insts;
    }
}

impl Context {
    fn state(&self, temp: Temp) -> TempState {
        self.temps[temp.index()]
    }

    fn marry(&mut self, low: Temp, high: Temp) {
        if low != high && self.state(low).mate.is_none() && self.state(high).mate.is_none() {
            self.temps[low.index()].mate = Some(high);
            (self.temps[high.index()].mate, self.temps[high.index()].is_high) = (Some(low), true);
        }
    }

    /// Neighbouring phis are mates if their sources on some edge are, as a product's sums are.
    fn marry_phis(&mut self, func: &Function, phis: &[Inst]) {
        for [low, high] in phis.array_windows() {
            let are_mates = |(low, high): (&Operand, &Operand)| {
                let state = low.temp().filter(|_| low.is_vector()).map(|temp| self.state(temp));
                state.is_some_and(|state| {
                    !state.is_high && state.mate.is_some() && state.mate == high.temp()
                })
            };
            if func.uses(low).iter().zip(func.uses(high)).any(are_mates) {
                self.marry(
                    Temp::from_u32(func.defs(low)[0].value),
                    Temp::from_u32(func.defs(high)[0].value),
                );
            }
        }
    }

    fn can_pair(&self, a: Temp, b: Temp) -> bool {
        self.state(a).mate == Some(b)
            || self.state(a).mate.is_none() && self.state(b).mate.is_none()
    }

    fn visit(
        &mut self,
        func: &mut Function,
        target: &Target,
        insts: &mut [Inst],
        start: u32,
        index: usize,
    ) {
        let (inst, position) = (insts[index], start + index as u32);
        for temp in func.uses(&inst).iter().filter_map(|operand| operand.temp()) {
            let first_use = &mut self.temps[temp.index()].first_use;
            *first_use = position.min(*first_use);
        }
        for temp in func.defs(&inst).iter().filter_map(|operand| operand.temp()) {
            self.temps[temp.index()].defined = position;
        }
        if matches!(inst.op, Op::Asm(index) if !func.asm.list[index as usize].is_free)
            || matches!(inst.op, Op::Call(_) | Op::Widen { .. } | Op::Narrow)
        {
            self.floor = position;
        }
        let Some(half) = Half::of(func, &inst) else { return };
        let Some((earlier, first, second)) = self.find_partner(func, insts, start, half, position)
        else {
            for temp in half.sources.iter().filter_map(|source| source.temp()) {
                let previous = std::mem::replace(
                    &mut self.temps[temp.index()].last_reader,
                    self.readers.len() as u32,
                );
                self.readers.push(Reader { position, previous });
            }
            return;
        };
        let place = if self.is_ready(second, earlier) { earlier } else { position };
        for temp in [first, second].iter().flat_map(|half| half.sources).filter_map(Operand::temp) {
            let first_use = &mut self.temps[temp.index()].first_use;
            *first_use = place.min(*first_use);
        }
        (self.temps[first.def.index()].defined, self.temps[second.def.index()].defined) =
            (place, place);
        // A phi stands for a removed instruction, since none can be among these.
        insts[(earlier + position - place - start) as usize].op = Op::Phi;
        insts[(place - start) as usize] = self.join(func, target, [first, second], inst.loc);
    }

    /// Whether an operation could move up to `position`.
    fn is_ready(&self, half: Half, position: u32) -> bool {
        half.sources
            .iter()
            .filter_map(|source| source.temp())
            .all(|temp| self.state(temp).defined < position)
    }

    /// An earlier operation of this block that reads the mate of one of this one's sources.
    fn find_partner(
        &self,
        func: &Function,
        insts: &[Inst],
        start: u32,
        half: Half,
        position: u32,
    ) -> Option<(u32, Half, Half)> {
        let mates = half.sources.iter().rev().filter_map(|source| self.state(source.temp()?).mate);
        let readers = mates.flat_map(|mate| {
            let next = |reader: &Reader| self.readers.get(reader.previous as usize).copied();
            let first = self.readers.get(self.state(mate).last_reader as usize).copied();
            std::iter::successors(first, next)
                .take_while(|reader| reader.position >= start.max(self.floor))
                .take(MAX_TRIES)
        });
        let fitting = readers.filter_map(|Reader { position: earlier, .. }| {
            let other = Half::of(func, &insts[(earlier - start) as usize])?;
            let can_meet =
                self.is_ready(half, earlier) || self.state(other.def).first_use > position;
            if other.opcode != half.opcode || !can_meet || !self.can_pair(other.def, half.def) {
                return None;
            }
            let fit = [half, half.commuted()]
                .into_iter()
                .filter_map(|half| Some((self.fit(other, half)?, half)));
            fit.max_by_key(|fit| fit.0).map(|(shared, half)| (shared, earlier, other, half))
        });
        fitting
            .max_by_key(|fit| (fit.0, fit.1))
            .map(|(_, earlier, other, half)| (earlier, other, half))
    }

    /// How many sources two operations have in common, if they can be joined without a copy.
    fn fit(&self, a: Half, b: Half) -> Option<u32> {
        a.sources.iter().zip(&b.sources).try_fold(0, |shared, (&x, &y)| {
            match (x.temp(), y.temp()) {
                _ if x == y => Some(shared + 1),
                (Some(s), Some(t)) if x.kind == y.kind && self.can_pair(s, t) => {
                    (x.is_vector() || self.state(s).mate.is_some()).then_some(shared)
                }
                _ => None,
            }
        })
    }

    fn join(
        &mut self,
        func: &mut Function,
        target: &Target,
        mut halves: [Half; 2],
        loc: ir::Loc,
    ) -> Inst {
        // The result lies as its addend does, so that an accumulator stays in place.
        let addends = halves.map(|half| half.sources[2].temp());
        let leader = addends[0]
            .filter(|_| self.state(halves[0].def).mate.is_none() && addends[0] != addends[1]);
        if self.state(leader.unwrap_or(halves[0].def)).is_high {
            halves.reverse();
        }
        let [low, high] = halves;
        self.marry(low.def, high.def);
        let mut modifiers = Modifiers { neg: low.neg, neg_hi: high.neg, ..Modifiers::default() };
        let mut uses: SmallVec<[Operand; 6]> = SmallVec::new();
        for (index, (mut x, mut y)) in low.sources.into_iter().zip(high.sources).enumerate() {
            if let Some(bits) = x.bits().filter(|&bits| !is_inline(target, Type::F32, bits.into()))
            {
                x = self.literal(func, bits, loc);
                y = x;
            }
            let (Some((s, bank)), Some(t)) = (x.temp_and_bank(), y.temp()) else {
                uses.extend(Some(x).filter(|&x| x != Operand::OFF));
                continue;
            };
            self.marry(s, t);
            let is_swapped = self.state(s).is_high;
            let mut pair = [x, if s == t { Operand::undef(bank) } else { y }];
            if is_swapped {
                pair.reverse();
            }
            modifiers.op_sel |= u8::from(is_swapped) << index;
            modifiers.op_sel_hi |= u8::from(is_swapped == (s == t)) << index;
            pair[0].flags.set(
                mir::OperandFlags::ACCUMULATES,
                index == 2 && s != t && !is_swapped && x.is_vector(),
            );
            uses.extend(group(pair));
        }
        let defs = group([low.def, high.def].map(|temp| Operand::of(temp, Bank::Vector)));
        Inst { modifiers, ..func.inst(Op::Machine(low.opcode), &defs, &uses, loc) }
    }

    /// Packed instructions take no literal.
    fn literal(&mut self, func: &mut Function, bits: u32, loc: ir::Loc) -> Operand {
        let mut recent = self
            .literals
            .iter()
            .rev()
            .take(MAX_TRIES)
            .filter_map(|it| it.as_constant(&func.operands));
        if let Some((temp, _)) = recent.find(|&(_, known)| known == bits) {
            return Operand::of(temp, Bank::Scalar);
        }
        let def = Operand::of(func.temps.push(Bank::Scalar), Bank::Scalar);
        self.temps.push(TempState {
            mate: None,
            is_high: false,
            defined: 0,
            first_use: 0,
            last_reader: NONE,
        });
        self.literals.push(func.inst(
            Op::Machine(op::S_MOV_B32),
            &[def],
            &[Operand::constant(bits)],
            loc,
        ));
        def
    }
}

fn group([low, high]: [Operand; 2]) -> [Operand; 2] {
    [Operand { width: 2, ..low }, Operand { width: 0, ..high }]
}
