//! Moves invariant instructions to the preheaders of their loops, from the inside out, as long as
//! few more registers stay occupied through the loop.
//!
//! Cost: one visit of an instruction for each loop that it leaves, and one more.

use ir::{Block, Cfg, Effects, EntityRef, Flags, Function, Op, Space, Type, Value};

use crate::cost::{cost, is_speculable, registers};
use crate::divergence::Divergence;
use crate::homes::Homes;

/// The uniform and the divergent registers that hoisting may add to one loop.
const BUDGETS: [i32; 2] = [24, 32];
/// On Intel a uniform value takes a part of a register, and a divergent one two of 128.
const VISA_BUDGETS: [i32; 2] = [64, 8];
/// What an instruction may cost if an iteration could have skipped it.
const MAX_SPECULATED_COST: u32 = 2;

pub(crate) fn hoist(
    func: &mut Function,
    cfg: &Cfg,
    homes: &mut Homes,
    divergence: &Divergence,
    uses: &[u32],
    is_visa: bool,
) {
    let bank = |func: &Function, value: Value| {
        usize::from(divergence.of(value) && func[value].ty != Type::I1)
    };
    // By value: how many of its uses were hoisted out of the current loop.
    let mut hoisted_uses = vec![0; uses.len()];
    let mut hoisted = Vec::new();
    for data in cfg.loops.values().rev() {
        let mut budgets = if is_visa { VISA_BUDGETS } else { BUDGETS };
        let mut may_have_left = false;
        let mut block = data.header;
        while block <= data.latch {
            let own = &cfg.loops[cfg.loop_of(block).expect("it lies in a loop")];
            if own.header != data.header {
                (block, may_have_left) = (Block::new(own.latch.index() + 1), true);
                continue;
            }
            let always_runs = cfg.dominates(block, data.latch);
            let mut insts = std::mem::take(&mut func[block].insts);
            insts.retain(|&value| {
                let (inst, args) = (&func[value], func.args(value));
                if args.iter().any(|&arg| data.contains(homes.of(arg))) {
                    return true;
                }
                let can_move = match inst.op {
                    // It follows its tuple.
                    Op::Result(_) => true,
                    Op::Load(access) => {
                        (access.space == Space::Constant || inst.flags.contains(Flags::INVARIANT))
                            && inst.effects() == Effects::READS
                            && always_runs
                            && !may_have_left
                    }
                    _ => {
                        is_speculable(func, value)
                            && (always_runs || cost(func, value) <= MAX_SPECULATED_COST)
                    }
                };
                let is_part_of_access = inst.op == Op::PtrAdd
                    && !is_visa
                    && (func.split_address(value).0 != value
                        || !divergence.of(args[0]) && func[args[1]].op == Op::ZExt);
                let mut left = budgets;
                if !is_part_of_access
                    && !matches!(inst.op, Op::ZExt | Op::Pack | Op::Extract(0 | 32))
                {
                    left[bank(func, value)] -= registers(func, value);
                    for &arg in args.iter().filter(|&&arg| !func[arg].op.is_floating()) {
                        if hoisted_uses[arg.index()] + 1 == uses[arg.index()] {
                            left[bank(func, arg)] += registers(func, arg);
                        }
                    }
                }
                if !can_move || left[bank(func, value)] < 0 && !matches!(inst.op, Op::Result(_)) {
                    return true;
                }
                budgets = left;
                args.iter().for_each(|arg| hoisted_uses[arg.index()] += 1);
                homes.set(value, data.preheader);
                hoisted.push(value);
                false
            });
            func[block].insts = insts;
            may_have_left |= func[block].succs.iter().any(|&to| !data.contains(to));
            block = Block::new(block.index() + 1);
        }
        hoisted
            .iter()
            .flat_map(|&value| func.args(value))
            .for_each(|arg| hoisted_uses[arg.index()] = 0);
        hoisted.iter().for_each(|&value| func.mark_moved(value));
        let insts = &mut func[data.preheader].insts;
        insts.splice(insts.len() - 1..insts.len() - 1, hoisted.drain(..));
    }
}
