//! Removes the instructions on which no effect depends, cycles of phis included, and counts uses.
//!
//! Cost: one backward walk. Only what a back edge keeps alive goes through a worklist.

use ir::{Effects, EntityRef, Function, Inst, Op, Value};

pub(crate) fn has_effect(inst: &Inst) -> bool {
    inst.effects().intersects(Effects::WRITES | Effects::ORDERED)
}

/// The blocks must be in layout order.
pub(crate) fn remove(func: &mut Function, uses: &mut Vec<u32>) {
    /// Marks a value that the walk has passed as dead, and one that lives for its effect.
    const PASSED: u32 = 1 << 31;
    const NEEDED: u32 = 1 << 30;

    uses.clear();
    uses.resize(func.insts.len(), 0);
    let mut revived: Vec<Value> = Vec::new();
    let mut dead = 0;
    for data in func.blocks.values().rev() {
        for &value in data.insts.iter().rev() {
            if uses[value.index()] == 0 {
                let is_needed = has_effect(&func[value]);
                uses[value.index()] = if is_needed { NEEDED } else { PASSED };
                if !is_needed {
                    dead += 1;
                    continue;
                }
            }
            func.args(value).iter().for_each(|arg| uses[arg.index()] += 1);
        }
        for &phi in &data.phis {
            if uses[phi.index()] == 0 {
                uses[phi.index()] = PASSED;
                dead += 1;
            } else {
                revived.push(phi);
            }
        }
        while let Some(value) = revived.pop() {
            for &arg in func.args(value) {
                if uses[arg.index()] == PASSED {
                    uses[arg.index()] = 0;
                    dead -= 1;
                    revived.push(arg);
                }
                uses[arg.index()] += 1;
            }
        }
    }
    if dead > 0 {
        for data in func.blocks.values_mut() {
            data.phis.retain(|phi| uses[phi.index()] != PASSED);
            data.insts.retain(|value| uses[value.index()] != PASSED);
        }
    }
    uses.iter_mut().for_each(|count| *count &= !(PASSED | NEEDED));
    if !func.slots.is_empty() {
        let unused = func.floating_values().filter(|value| uses[value.index()] == 0);
        for value in unused.collect::<Vec<_>>() {
            if let Op::SlotAddress(slot) = func[value].op {
                func.slots[slot].size = 0;
            }
        }
    }
}
