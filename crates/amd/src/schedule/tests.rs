use std::collections::HashMap;

use ir::Unit;

use super::{Context, schedule};
use crate::mir::{Effects, Function, Inst, MemoryFlags, random};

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
    for seed in 0..random::cases(100) {
        let mut func = random::function(seed);
        let before = func.clone();
        schedule(&mut func, &random::target(seed), &mut cx);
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
