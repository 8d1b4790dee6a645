use std::collections::HashMap;

use amd_isa::{Target, op};
use ir::Unit;

use super::Context;
use crate::mir::samples::{self, Builder};
use crate::mir::{Effects, Function, Inst, MemoryFlags, Op};
use crate::regalloc;

fn schedule(func: &mut Function, target: &Target, cx: &mut Context) -> regalloc::Context {
    let mut allocator = regalloc::Context::default();
    allocator.liveness.compute(func);
    super::schedule(func, target, &allocator.liveness, cx);
    allocator
}

/// For each reader of SCC, its writer. An instruction is known by its first operand.
fn scc_sources(func: &Function) -> HashMap<u32, u32> {
    let (mut sources, mut writer) = (HashMap::new(), 0);
    for inst in func.blocks.values().flat_map(|block| &block.insts) {
        if func.effects(inst).contains(Effects::READS_SCC) {
            sources.insert(inst.first_operand, writer);
        }
        if func.effects(inst).contains(Effects::WRITES_SCC) {
            writer = inst.first_operand;
        }
    }
    sources
}

fn conflict(a: &Inst, b: &Inst) -> bool {
    let (both, either) = (a.memory.flags & b.memory.flags, a.memory.flags | b.memory.flags);
    let same_object =
        a.memory.object == b.memory.object || a.memory.object == 0 || b.memory.object == 0;
    let may_race = either.contains(MemoryFlags::ORDERED)
        || (either.contains(MemoryFlags::WRITES) && same_object);
    both.contains(MemoryFlags::ORDERED)
        || (both.intersects(MemoryFlags::GLOBAL | MemoryFlags::SHARED) && may_race)
}

#[test]
fn random_code_keeps_its_dependencies() {
    let mut cx = Context::default();
    let mut moved = 0;
    for seed in 0..samples::cases(100) {
        let mut func = samples::random(seed);
        let before = func.clone();
        schedule(&mut func, &samples::target(seed), &mut cx);
        func.verify().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(scc_sources(&func), scc_sources(&before), "seed {seed}");
        for (block, original) in func.blocks.values().zip(before.blocks.values()) {
            assert_eq!(block.insts.len(), original.insts.len(), "seed {seed}");
            for (index, first) in block.insts.iter().enumerate() {
                for second in block.insts[index..]
                    .iter()
                    .filter(|second| second.first_operand < first.first_operand)
                {
                    assert!(
                        !conflict(first, second),
                        "seed {seed}: {} passed {}",
                        func.display(first),
                        func.display(second)
                    );
                    moved += 1;
                }
            }
        }
    }
    assert!(moved > 0);
}

/// Loads `count` values, all ahead of their uses or each at its use, and sums them.
fn sum(count: usize, ahead: bool) -> Function {
    let mut code = Builder::new();
    let mut early =
        (0..count * usize::from(ahead)).map(|_| code.load(1)[0]).collect::<Vec<_>>().into_iter();
    let mut total = code.load(1)[0];
    for _ in 0..count {
        let term = early.next().unwrap_or_else(|| code.load(1)[0]);
        total = code.add(total, term);
    }
    code.store(&[total]);
    code.0
}

#[test]
fn loads_go_ahead_of_their_uses() {
    let mut func = sum(20, false);
    schedule(&mut func, &samples::target(0), &mut Context::default());
    let insts = &func.blocks.values().next().unwrap().insts;
    assert!(insts[..21].iter().all(|inst| inst.op == Op::Machine(op::GLOBAL_LOAD_B128)), "{func}");
}

#[test]
fn loads_do_not_cost_occupancy() {
    let target = samples::target(0);
    for ahead in [false, true] {
        let mut func = sum(500, ahead);
        let mut allocator = schedule(&mut func, &target, &mut Context::default());
        regalloc::allocate(&mut func, &target, &mut allocator).unwrap();
        assert!((80..=96).contains(&func.registers.vgprs) && func.scratch_bytes == 0, "{func}");
    }
}
