//! Runs kernels before and after the middle end. `LANELIFT_SEEDS=A..B` chooses the random ones.

mod generate;
mod machine;

use std::collections::HashMap;

use ir::{EntityRef, Func, Function, IntCmp, Module, Op, Passes, Space, Type, Unit};
use lanelift_opt::{self as opt, Context, Prepared};

use generate::{LANES, Writer};
use machine::Lane;

/// Gives the prepared kernel, once it has been seen to do what the original does.
fn check(original: &Module, id: Func) -> Function {
    original.functions.values().for_each(|func| func.verify().unwrap());
    let mut module = original.clone();
    let (mut cx, mut passes) = (Context::default(), Passes { verify: true, ..Passes::default() });
    opt::optimize(&mut module, id, &mut cx, &mut passes).unwrap();
    let prepared = opt::prepare(&mut module.functions[id], &mut cx, &mut passes).unwrap();
    let func = &module.functions[id];
    check_form(func, prepared);

    let mut uniform = HashMap::new();
    for lane in 0..LANES {
        let mut before = Lane::new(original, lane, None);
        before.call(&original.functions[id], &[]);
        let mut after = Lane::new(&module, lane, Some(&prepared.cfg));
        after.call(func, &[]);
        assert!(before.output() == after.output(), "lane {lane} wrote something else:\n{func}");
        // Here each lane has a memory of its own, so what it reads back says nothing.
        let reads_own_writes = after.trace.iter().any(|((value, _), _)| {
            let load =
                if let Op::Result(_) = func[*value].op { func.args(*value)[0] } else { *value };
            matches!(func[load].op, Op::Load(access) if access.space != Space::Constant)
                && !prepared.is_divergent(load)
                && !matches!(
                    prepared.object(func.args(load)[0]),
                    opt::Object::Argument { index: 0, .. }
                )
        });
        for (instance, bits) in after.trace {
            let value = instance.0;
            if !prepared.is_divergent(value) && !reads_own_writes {
                assert_eq!(
                    *uniform.entry(instance).or_insert(bits),
                    bits,
                    "{value} diverges:\n{func}"
                );
            }
        }
    }
    func.clone()
}

fn check_form(func: &Function, prepared: &Prepared) {
    let cfg = &prepared.cfg;
    for data in cfg.loops.values() {
        assert_eq!(func[data.header].preds[..], [data.preheader, data.latch]);
        assert_eq!(func[data.preheader].succs[..], [data.header]);
    }
    let mut uses = vec![0; func.insts.len()];
    for (block, data) in &func.blocks {
        for &pred in &data.preds {
            assert!(pred < block || cfg.loop_headed_by(block).is_some());
            for id in cfg.loops_left(pred, block) {
                assert!(data.preds.iter().all(|&other| cfg.loops[id].contains(other)));
            }
        }
        for &user in data.phis.iter().chain(&data.insts) {
            for (index, &arg) in func.args(user).iter().enumerate() {
                uses[arg.index()] += 1;
                let place = if func[user].op == Op::Phi { data.preds[index] } else { block };
                assert!(
                    !cfg.loops_left(prepared.block_of(arg), place)
                        .any(|id| prepared.is_divergent_loop(id))
                );
            }
        }
    }
    assert!(func.insts.keys().all(|value| prepared.uses(value) == uses[value.index()]));
}

#[test]
fn random_kernels_keep_their_meaning() {
    let seeds = std::env::var("LANELIFT_SEEDS").unwrap_or_else(|_| "0..40".into());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (module, id) = generate::module(seed);
        assert!(std::panic::catch_unwind(|| check(&module, id)).is_ok(), "seed {seed}");
    }
}

fn kernel(body: impl FnOnce(&mut Writer)) -> Function {
    let mut w = Writer::new(true, true);
    body(&mut w);
    w.emit(Op::Return, Type::Void, &[]);
    let mut module = Module::default();
    let id = module.functions.push(w.func);
    check(&module, id)
}

fn count(func: &Function, is_counted: impl Fn(Op) -> bool) -> usize {
    func.blocks
        .values()
        .flat_map(|data| &data.insts)
        .filter(|&&value| is_counted(func[value].op))
        .count()
}

#[test]
fn a_raw_reduction_becomes_wide_loads_from_one_base() {
    let func = kernel(|w| {
        let (sum, zero, bound) =
            (w.slot(4), w.func.integer(Type::I32, 0), w.func.integer(Type::I32, 8));
        let lane = w.emit(Op::WorkItemId(0), Type::I32, &[]);
        w.store(Space::Private, sum, zero);
        w.counted(0, 1, (IntCmp::Ult, bound), |w, counter| {
            let row = w.immediate(Op::Shl, lane, 3);
            let index = w.emit(Op::Add, Type::I32, &[row, counter]);
            let address = w.element(w.pointers[0], index, Type::I32);
            let terms =
                [w.load(Space::Flat, Type::I32, address), w.load(Space::Private, Type::I32, sum)];
            let total = w.emit(Op::Add, Type::I32, &terms);
            w.store(Space::Private, sum, total);
        });
        let (address, total) =
            (w.element(w.pointers[1], lane, Type::I32), w.load(Space::Private, Type::I32, sum));
        w.store(Space::Flat, address, total);
    });
    assert_eq!(func.blocks.len(), 1);
    assert_eq!(count(&func, |op| matches!(op, Op::Load(access) if access.count == 4)), 3);
    assert_eq!(count(&func, |op| matches!(op, Op::Load(_))), 3);
    assert_eq!(count(&func, |op| op == Op::ZExt), 2);
}

#[test]
fn division_by_constants_is_exact_at_the_edges() {
    for ty in [Type::I8, Type::I32, Type::I64] {
        for divisor in
            [1, 2, 3, 6, 7, 10, 14, 64, 127, 641, u64::MAX - 6, ty.sign_bit(), ty.sign_bit() + 1]
        {
            let func = kernel(|w| {
                // A zero that nothing can know.
                let group = w.emit(Op::WorkGroupId(0), Type::I32, &[]);
                let zero = w.immediate(Op::Xor, group, 3);
                let zero = w.emit(Op::Pack, Type::I64, &[zero, zero]);
                let zero = if ty == Type::I64 { zero } else { w.emit(Op::Extract(0), ty, &[zero]) };
                let mut address = w.pointers[1];
                let top = ty.mask() - ty.mask() % (divisor & ty.mask());
                for edge in
                    [0, divisor, top, ty.sign_bit(), ty.sign_bit() - ty.sign_bit() % divisor]
                {
                    for op in [Op::UDiv, Op::URem, Op::SDiv, Op::SRem] {
                        for dividend in [edge, edge.wrapping_sub(1)] {
                            let dividend = w.immediate(Op::Add, zero, dividend);
                            let result = w.immediate(op, dividend, divisor);
                            address = w.immediate(Op::PtrAdd, address, 8);
                            // The writer folds nothing. A flat access has everything folded again.
                            w.store(Space::Flat, address, result);
                        }
                    }
                }
            });
            let left = count(&func, |op| matches!(op, Op::UDiv | Op::URem | Op::SDiv | Op::SRem));
            assert_eq!(left, 0, "{ty:?} by {divisor}:\n{func}");
        }
    }
}

#[test]
fn recursion_and_runaway_inlining_are_refused() {
    let refusal = |depth: usize, callee_of_last: Option<usize>| {
        let mut module = Module::default();
        for index in 0..depth {
            let mut w = Writer::new(false, false);
            let mut result = w.func.integer(Type::I32, 0);
            let callee = if index + 1 < depth { Some(index + 1) } else { callee_of_last };
            for callee in [callee, callee].into_iter().flatten() {
                let call = w.emit(Op::Call(Func::new(callee)), Type::Tuple, &w.pointers.clone());
                result = w.emit(Op::Result(0), Type::I32, &[call]);
            }
            w.emit(Op::Return, Type::Void, &[result]);
            module.functions.push(w.func);
        }
        let outcome = opt::optimize(
            &mut module,
            Func::new(0),
            &mut Context::default(),
            &mut Passes::default(),
        );
        outcome.unwrap_err().message
    };
    assert!(refusal(3, Some(1)).contains("recursion"));
    assert!(refusal(60, None).contains("limit"));
}
