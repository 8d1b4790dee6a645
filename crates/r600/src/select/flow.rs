//! Follows the plan of control flow, and passes values along its edges.

use ir::{Block, EntityRef, Error, IntCmp, Op, Value};
use r600_isa::AluOp::{CNDE_INT, MOV};

use super::Selector;
use super::compare::Test;
use crate::mir::{Action, Control, Operand, Order, Role, Var, VarData};
use crate::structure::{Edge, Item};

impl Selector<'_> {
    pub(super) fn follow_plan(&mut self) -> Result<(), Error> {
        for &item in &self.plan.items {
            let test = match item {
                Item::Block(block) => {
                    self.whole_block(block)?;
                    continue;
                }
                Item::Control(control) => {
                    self.control(control);
                    continue;
                }
                Item::IfEdge(Edge { from, index }) => {
                    let test = self.test(self.func.args(self.func.terminator(from))[0]);
                    if index == 0 { test } else { test.inverse() }
                }
                Item::IfTarget(block) => {
                    Test::integers(IntCmp::Eq, self.target().into(), number(block))
                }
                Item::IfTargetPast(block) => {
                    Test::integers(IntCmp::Ugt, self.target().into(), number(block))
                }
            };
            let (op, operands) = self.predicate(test);
            self.push(Action::Predicate(op), Order::FREE, [None; 4], &operands);
            self.control(Control::If);
        }
        self.finish_exports();
        self.control(Control::End);
        Ok(())
    }

    fn control(&mut self, control: Control) {
        self.out.controls.push((self.out.insts.len() as u32, control));
        self.first_local = self.out.vars.len();
        // Clearing costs as much as the largest section ever did.
        self.cx.numbered.shrink_to(self.cx.numbered.len());
        self.cx.numbered.clear();
        match control {
            Control::If | Control::Loop => self.depth += 1,
            Control::EndIf | Control::EndLoop => self.depth -= 1,
            _ => {}
        }
    }

    fn target(&mut self) -> Var {
        let data = VarData { role: Role::Merged, ..VarData::default() };
        *self.target.get_or_insert_with(|| self.out.vars.push(data))
    }

    fn whole_block(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.func[block];
        self.block = block;
        if block != Block::ENTRY {
            self.writes.forget_waits();
        }
        for &phi in &data.phis {
            self.cx.values[phi.index()] = match self.func.args(phi) {
                // A lane keeps its registers while others go on with the loop that it left.
                &[only] => self.parts(only),
                _ => self.phi_vars(block, phi).map(|var| match var {
                    Some(var) if self.out.vars[var].role == Role::Carried => {
                        self.define(Action::Alu(MOV), Order::FREE, &[var.into()]).into()
                    }
                    _ => var.map_or(Operand::ZERO, Operand::from),
                }),
            };
        }
        for &value in &data.insts {
            self.loc = self.func[value].loc;
            if self.func[value].op == Op::Trap {
                // There is no way to trap, so the lane just ends, as with llc.
                if !data.succs.is_empty() {
                    return self.refuse(value, "on R600 a trap must be followed by `unreachable`");
                }
                break;
            }
            self.instruction(value)?;
        }
        self.record_target(block);
        // What only some lanes pass on can be written for all, since the others never read it. The
        // way back to a header goes last, because the way out may read what that overwrites.
        for &to in data
            .succs
            .iter()
            .filter(|&&to| to > block)
            .chain(data.succs.iter().filter(|&&to| to <= block))
        {
            self.pass_on(block, to);
        }
        Ok(())
    }

    fn phi_vars(&mut self, block: Block, phi: Value) -> [Option<Var>; 2] {
        let role = if self.prepared.cfg.loop_headed_by(block).is_some() {
            Role::Carried
        } else {
            Role::Merged
        };
        let is_wide = self.width(phi) == 64;
        let mut var = || self.out.vars.push(VarData { role, ..VarData::default() });
        *self.phis.entry(phi).or_insert_with(|| [Some(var()), is_wide.then(var)])
    }

    fn pass_on(&mut self, from: Block, to: Block) {
        let data = &self.func[to];
        if data.phis.is_empty() || data.preds.len() == 1 {
            return;
        }
        let position = self.plan.position(from, usize::from(self.func[from].succs[0] != to));
        for &phi in &data.phis {
            let parts = self.parts(self.func.args(phi)[position]);
            for (var, part) in self.phi_vars(to, phi).into_iter().flatten().zip(parts) {
                self.assign(var, MOV, &[part]);
            }
        }
    }

    /// Tells the guards ahead where the lanes on marked edges are bound.
    fn record_target(&mut self, block: Block) {
        let bound = |index: usize| {
            self.func[block].succs.get(index).map_or(Operand::ONES, |&to| number(to))
        };
        let [first, second] = [bound(0), bound(1)];
        match self.plan.marked[block.index()] {
            [false, false] => {}
            [true, true] => {
                let (target, condition) =
                    (self.target(), self.func.args(self.func.terminator(block))[0]);
                self.assign(target, CNDE_INT, &[self.get(condition), second, first]);
            }
            [is_first, _] => {
                let target = self.target();
                self.assign(target, MOV, &[if is_first { first } else { second }]);
            }
        }
    }
}

fn number(block: Block) -> Operand {
    Operand::of(block.as_u32())
}
