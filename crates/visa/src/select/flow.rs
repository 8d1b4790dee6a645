//! Blocks, branches and phis.
//!
//! `goto` parks the lanes that jump, and the finalizer finds where they join again, so any graph
//! in layout order is right as it stands. Each predecessor of a phi writes a *carrier*, which the
//! phi's block copies at once. That is right on every edge, and coalescing removes most of it.

use ir::{Block, EntityRef, Error, Type, Value};

use super::Selector;
use super::operand::Home;
use crate::mir::{Condition, Op, Region, Source, Ty};

fn region(source: Source) -> Region {
    let Source::Region(region, _) = source else { unreachable!("a carrier is a variable") };
    region
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self) -> Result<(), Error> {
        let func = self.func;
        let (end, mut results) = (Block::new(func.blocks.len()), None);
        for (block, data) in &func.blocks {
            self.effect(Op::Label(self.label(block)));
            for &phi in &data.phis {
                self.loc = func[phi].loc;
                self.homes[phi.index()] = self.receive(phi);
            }
            let (&last, body) = data.insts.split_last().expect("a block ends in a terminator");
            for &value in body {
                self.loc = func[value].loc;
                self.homes[value.index()] = self.instruction(value)?;
            }
            self.loc = func[last].loc;
            let condition =
                (func[last].op == ir::Op::Branch).then(|| self.condition(func.args(last)[0]));
            data.succs.iter().for_each(|&succ| self.send(block, succ));
            match (condition, &data.succs[..]) {
                (Some(condition), &[yes, no]) => self.branch(block, condition, yes, no),
                (_, &[next]) => self.jump(block, next),
                _ => self.jump(block, end),
            }
            if func[last].op == ir::Op::Return {
                results = Some(last);
            }
        }
        self.effect(Op::Label(self.label(end)));
        self.leave(results);
        Ok(())
    }

    fn label(&self, block: Block) -> u32 {
        self.first_label + block.as_u32()
    }

    pub(super) fn new_label(&mut self) -> u32 {
        self.unit.labels += 1;
        self.unit.labels - 1
    }

    pub(super) fn goto_if(&mut self, condition: Condition, label: u32) {
        self.emit_if(Some(condition), Op::Goto(label), None, &[]);
    }

    fn jump(&mut self, from: Block, to: Block) {
        if to.index() != from.index() + 1 {
            self.effect(Op::Goto(self.label(to)));
        }
    }

    /// The lanes that leave a loop must wait at its end for the others, so the jump back comes first.
    fn branch(&mut self, from: Block, condition: Condition, yes: Block, no: Block) {
        let is_swapped = no <= from || yes > from && yes < no;
        let (condition, taken, other) =
            if is_swapped { (!condition, no, yes) } else { (condition, yes, no) };
        self.goto_if(condition, self.label(taken));
        self.jump(from, other);
    }

    fn carrier(&mut self, phi: Value) -> Home {
        self.carriers.resize(self.func.insts.len(), Home::None);
        if self.carriers[phi.index()] != Home::None {
            return self.carriers[phi.index()];
        }
        let (is_uniform, bytes) =
            (!self.prepared.is_divergent(phi), self.func[phi].ty.bits().div_ceil(8));
        let is_pair = |&arg: &Value| {
            self.func[arg].op == ir::Op::Pack || matches!(self.home(arg), Home::Two(_))
        };
        let is_split = match bytes {
            8 => !self.target.has_wide_integers,
            4 => self.func.args(phi).iter().any(is_pair),
            _ => false,
        };
        let mut new = |bytes| {
            let region = self.temporary(is_uniform, Ty::integer(bytes, false));
            self.scope.carriers.push(region.var);
            Source::from(region)
        };
        let home = if is_split {
            Home::Two([new(bytes / 2), new(bytes / 2)])
        } else {
            Home::One(new(bytes.max(2)))
        };
        self.carriers[phi.index()] = home;
        home
    }

    fn receive(&mut self, phi: Value) -> Home {
        let ty = self.func[phi].ty;
        match self.carrier(phi) {
            // A predicate cannot be written in some lanes alone.
            Home::One(word) if ty == Type::I1 => Home::Condition(self.is_not_zero(word)),
            Home::One(all) => Home::One(
                self.compute(Op::Mov, all.ty(), [all]).cast(Ty::integer(ty.bits() / 8, false)),
            ),
            halves => Home::Two(
                Self::halves_of(halves).map(|half| self.compute(Op::Mov, half.ty(), [half])),
            ),
        }
    }

    fn send(&mut self, from: Block, to: Block) {
        let data = &self.func[to];
        if data.phis.is_empty() {
            return;
        }
        let position =
            data.preds.iter().position(|&pred| pred == from).expect("edges have two ends");
        for &phi in &data.phis {
            let arg = self.func.args(phi)[position];
            match self.carrier(phi) {
                Home::One(word) if self.func[phi].ty == Type::I1 => {
                    let number = self.as_number(arg, Source::Immediate(1, Ty::Uw));
                    self.copy(region(word), Home::One(number));
                }
                Home::One(all) => self.copy(region(all), self.home(arg)),
                halves => {
                    for (to, from) in Self::halves_of(halves).into_iter().zip(self.halves(arg)) {
                        self.copy(region(to), Home::One(from));
                    }
                }
            }
        }
    }
}
