//! Removes the instructions whose results nothing needs.
//!
//! Selection emits both halves of every 64-bit value, and the parts of every pattern, so this is
//! what makes a value that is only truncated cost 32 bits.
//!
//! Cost: one walk, and one visit to each live instruction.

use ir::EntityRef;

use crate::mir::{Op, Origin, Unit};

const NONE: u32 = u32::MAX;

pub fn remove(unit: &mut Unit) {
    // The definitions of each variable, as a linked list.
    let mut last = vec![NONE; unit.vars.len()];
    let mut earlier = vec![NONE; unit.insts.len()];
    let mut work = Vec::new();
    for (index, inst) in (0..).zip(&unit.insts) {
        let is_needed = match inst.op {
            Op::Atomic(..) => true,
            Op::Load(message) => message.is_coherent,
            _ => false,
        };
        match inst.dst {
            Some(dst) if !is_needed && !matches!(unit.vars[dst.var].origin, Origin::Alias(_)) => {
                earlier[index as usize] = std::mem::replace(&mut last[dst.var.index()], index);
            }
            _ => work.push(index),
        }
    }
    let mut is_live = vec![false; unit.insts.len()];
    let mut is_read = vec![false; unit.vars.len()];
    while let Some(index) = work.pop() {
        is_live[index as usize] = true;
        for var in unit.insts[index as usize].reads() {
            is_read[var.index()] = true;
            let mut definition = std::mem::replace(&mut last[var.index()], NONE);
            while definition != NONE {
                work.push(definition);
                definition = earlier[definition as usize];
            }
        }
    }
    let mut is_live = is_live.into_iter();
    unit.insts.retain_mut(|inst| {
        if matches!(inst.op, Op::Atomic(..)) {
            inst.dst = inst.dst.filter(|dst| is_read[dst.var.index()]);
        }
        is_live.next() == Some(true)
    });
}
