//! The registers that calls take away: those that are reserved, and those that callees overwrite.

use super::lifetimes::{Lifetimes, Position, Span};
use super::register_set::{MAX_REGISTERS, Reg, RegisterSet};
use crate::mir::{Bank, Function, Op, Operand, OperandFlags};

#[derive(Debug, Default)]
pub struct Obstacles {
    pub reserved: RegisterSet,
    /// By call.
    pub clobbers: Vec<RegisterSet>,
    /// By any call.
    clobbered: RegisterSet,
    /// In order.
    calls: Vec<Position>,
    /// The arguments and results that had best live in their registers all the while.
    pub pinned: Vec<Operand>,
}

impl Obstacles {
    pub fn compute(&mut self, func: &Function, lifetimes: &Lifetimes, bank: Bank) {
        self.clobbers.clear();
        self.calls.clear();
        self.pinned.clear();
        (self.reserved, self.clobbered) = Default::default();
        let mut reserved = if bank == Bank::Scalar { func.reserved_sgprs } else { 0 };
        while reserved != 0 {
            self.reserved.insert(reserved.trailing_zeros() as Reg);
            reserved &= reserved - 1;
        }
        if func.stack.pinned == [0; 3] && func.calls.is_empty() {
            return;
        }
        for call in &func.calls {
            let mut set = RegisterSet::EMPTY;
            (0..MAX_REGISTERS as Reg).for_each(|reg| set.set(reg, call.clobbers(bank, reg)));
            self.clobbers.push(set - self.reserved);
            self.clobbered |= set;
        }
        for (id, block) in &func.blocks {
            let span = lifetimes.block_span(id);
            let (mut since, first) = (span.start + 1, self.pinned.len());
            for (position, inst) in (span.start + 1..).zip(&block.insts) {
                if !matches!(inst.op, Op::Call(_) | Op::Return) {
                    continue;
                }
                let is_pinned = |it: &&Operand| {
                    it.kind == bank.kind() && it.flags.contains(OperandFlags::FIXED)
                };
                let life = |it: &Operand| {
                    it.temp().map(|temp| lifetimes.life(temp).hull).unwrap_or_default()
                };
                let is_made_for_it = |it: &&Operand| {
                    let made = life(it).start;
                    let is_alone = || block.insts[(made - span.start - 1) as usize].def_count == 1;
                    it.flags.contains(OperandFlags::LAST)
                        && (since..position).contains(&made)
                        && is_alone()
                };
                self.pinned.extend(func.uses(inst).iter().filter(is_pinned).filter(is_made_for_it));
                let is_brief = |it: &&Operand| life(it).end < span.end;
                self.pinned.extend(func.defs(inst).iter().filter(is_pinned).filter(is_brief));
                self.calls.extend(matches!(inst.op, Op::Call(_)).then_some(position));
                since = position + 1;
            }
            let mut pinned = self.pinned.split_off(first);
            pinned.retain(|it| {
                it.temp().is_some_and(|temp| !self.is_crossed(lifetimes.life(temp).hull))
            });
            self.pinned.append(&mut pinned);
        }
    }

    /// Whether a call comes while something is live.
    #[inline]
    pub fn is_crossed(&self, span: Span) -> bool {
        let next = self.calls.partition_point(|&call| call <= span.start);
        self.calls.get(next).is_some_and(|&call| call < span.end)
    }

    /// The registers that are no home for what is live in `span`.
    #[inline]
    pub fn barred(&self, span: Span) -> RegisterSet {
        if self.is_crossed(span) { self.reserved | self.clobbered } else { self.reserved }
    }
}
