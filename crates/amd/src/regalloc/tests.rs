use amd_isa::op;
use ir::Unit;

use super::{Context, Options, allocate, remove_dead_code};
use crate::mir::{Op, random};

#[test]
fn random_code_passes_the_checker_under_any_budget() {
    let mut cx = Context::default();
    let (mut spills, mut swaps) = (0, 0);
    for seed in 0..random::cases(150) {
        let (mut func, target) = (random::function(seed), random::target(seed));
        let mut rng = fastrand::Rng::with_seed(!seed);
        let mut cap = || rng.bool().then(|| rng.u32(1..48));
        cx.options = Options { max_sgprs: cap(), max_vgprs: cap(), check: true };
        if seed % 2 == 0 {
            remove_dead_code(&mut func, &target, &mut cx);
        }
        func.verify().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        allocate(&mut func, &target, &mut cx)
            .unwrap_or_else(|error| panic!("seed {seed}, {:?}: {error}", cx.options));
        func.verify().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        spills += func.registers.spilled_sgprs.min(func.registers.spilled_vgprs);
        swaps += func
            .blocks
            .values()
            .flat_map(|block| &block.insts)
            .filter(|inst| inst.op == Op::Machine(op::V_SWAP_B32))
            .count();
    }
    assert!(spills > 0 && swaps > 0, "the cases are too easy");
}
