use amd_isa::{Target, op};
use ir::Unit;

use super::check::check;
use super::{Context, Options, allocate_leaving_phis, remove_dead_code};
use crate::mir::samples::{self, Builder};
use crate::mir::{Bank, Function, Inst, Kind, Op, Operand, OperandFlags};

fn allocate(func: &mut Function, target: &Target, cx: &mut Context) -> Result<(), ir::Error> {
    cx.liveness.compute(func);
    super::allocate(func, target, cx)
}

#[test]
fn random_code_passes_the_checker_under_any_budget() {
    let mut cx = Context::default();
    let (mut spills, mut swaps) = (0, 0);
    for seed in 0..samples::cases(150) {
        let (mut func, target) = (samples::random(seed), samples::target(seed));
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

#[test]
fn the_checker_sees_a_wrong_register_and_a_lost_store() {
    let (mut cx, target) = (Context::default(), samples::target(0));
    cx.options.max_vgprs = Some(4);
    let mut code = Builder::new();
    let values: Vec<Operand> = (0..8).flat_map(|_| code.load(1)).collect();
    values.chunks(2).for_each(|pair| code.store(pair));
    let (mut func, added_from) = (code.0.clone(), code.0.operands.len() as u32);
    cx.liveness.compute(&func);
    let frame = allocate_leaving_phis(&mut func, &target, &mut cx).unwrap();
    let verdict = |func: &Function| check(func, &target, &frame, &cx.moves);
    verdict(&func).unwrap();
    for index in (0..func.operands.len()).filter(|&index| func.operands[index].kind == Kind::Vgpr) {
        let mut broken = func.clone();
        broken.operands[index].reg ^= 1;
        assert!(verdict(&broken).is_err(), "operand {index}");
    }
    let entry = func.blocks.keys().next().unwrap();
    func.blocks[entry].insts.retain(|inst| inst.first_operand < added_from || inst.def_count > 0);
    assert!(verdict(&func).unwrap_err().message.contains("finds another value"));
}

/// A loop over `tiles` accumulators of eight dwords, with `idle` values live through it.
fn matmul(tiles: usize, idle: usize) -> Function {
    let mut code = Builder::new();
    let entry = code.0.blocks.keys().next().unwrap();
    let idle: Vec<Operand> = (0..idle).flat_map(|_| code.load(1)).collect();
    let body = code.block(1, &[entry]);
    let results: Vec<Vec<Operand>> = (0..tiles).map(|_| code.vectors(8)).collect();
    let a = samples::group([code.load(4), code.load(4)].concat());
    for result in &results {
        let mut sums = code.vectors(8);
        for (&sum, &next) in sums.iter().zip(result) {
            let [sum, next] = [sum, next].map(|operand| Operand { width: 1, ..operand });
            code.emit(Op::Phi, &[sum], &[Operand::constant(0), next]);
        }
        let b = samples::group([code.load(4), code.load(4)].concat());
        let mut result = result.clone();
        (sums[0].flags, result[0].flags) = (OperandFlags::ACCUMULATES, OperandFlags::EARLY);
        code.emit(
            Op::Machine(op::V_WMMA_F32_16X16X16_F16),
            &result,
            &[a.clone(), b, sums].concat(),
        );
    }
    let latch = code.block(1, &[body]);
    code.link(latch, body);
    code.block(0, &[body]);
    results
        .iter()
        .flat_map(|result| result.chunks(4))
        .chain(idle.chunks(1))
        .for_each(|data| code.store(data));
    code.0
}

fn in_loops(func: &Function) -> impl Iterator<Item = &Inst> {
    func.blocks.values().filter(|block| block.loop_depth > 0).flat_map(|block| &block.insts)
}

#[test]
fn a_loop_that_fits_gets_no_moves() {
    for (tiles, idle, spills) in [(4, 0, 0), (30, 0, 0), (28, 16, 0), (28, 50, 34)] {
        let mut func = matmul(tiles, idle);
        func.verify().unwrap();
        let before = in_loops(&func).count();
        allocate(&mut func, &samples::target(0), &mut Context::default()).unwrap();
        assert_eq!(in_loops(&func).count(), before, "{func}");
        assert_eq!(func.scratch_bytes, 4 * spills);
    }
}

#[test]
fn an_unused_cycle_of_phis_goes() {
    let mut func = matmul(2, 0);
    let exit = func.blocks.keys().next_back().unwrap();
    func.blocks[exit].insts.truncate(2);
    remove_dead_code(&mut func, &samples::target(0), &mut Context::default());
    assert_eq!(in_loops(&func).count(), 5);
    assert_eq!(func.blocks.values().map(|block| block.phis.len()).sum::<usize>(), 8);
}

#[test]
fn too_many_spills_are_refused() {
    let mut code = Builder::new();
    let scalars: Vec<Operand> =
        (0..8000).map(|_| Operand::of(code.0.temps.push(Bank::Scalar), Bank::Scalar)).collect();
    for &scalar in &scalars {
        code.emit(Op::Machine(op::S_LOAD_B32), &[scalar], &[]);
    }
    for &scalar in &scalars {
        code.emit(Op::Machine(op::S_SETREG_B32), &[], &[scalar]);
    }
    let error = allocate(&mut code.0, &samples::target(0), &mut Context::default()).unwrap_err();
    assert!(error.message.contains("uniform values are live at once"), "{error}");
}
