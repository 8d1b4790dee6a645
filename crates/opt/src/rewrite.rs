//! Walks a function and replaces instructions in place, without use lists.
//!
//! Blocks are visited in pre-order of the dominator tree, so a definition is replaced before its users are seen. Only
//! the operands of phis wait until the end.

use ir::{Block, Builder, Cfg, EntityRef, Error, Function, Op, Value};
use smallvec::SmallVec;

use crate::Context;

/// What becomes of an instruction.
pub enum Replacement {
    /// It stays, after anything that was emitted for it. It may have been edited in place.
    Keep,
    /// A tuple may be replaced by another, if that is the last instruction emitted.
    Value(Value),
    /// The results of a tuple; none for an instruction that gives nothing.
    Results(SmallVec<[Value; 4]>),
}

/// Offers `expand` each instruction but phis and results, with its operands already replaced and
/// the builder standing before it. What `expand` emits is folded, and is not offered again.
///
/// It may make blocks, with edges only among them and from the block in which it began. The rest of
/// that block then follows in the block where it leaves the builder.
pub fn rewrite(
    func: &mut Function,
    cx: &mut Context,
    mut expand: impl FnMut(&mut Builder<'_>, Value) -> Result<Replacement, Error>,
) -> Result<(), Error> {
    let cfg = &mut cx.prepared.cfg;
    cfg.normalize(func);
    func.legalized = true;
    let mut error = None;
    walk(
        func,
        cfg,
        |_, _| true,
        |builder, value| {
            expand(builder, value).unwrap_or_else(|cause| {
                error.get_or_insert(cause);
                Replacement::Keep
            })
        },
    );
    error.map_or(Ok(()), Err)
}

/// The values that stand for others.
#[derive(Default)]
pub(crate) struct Forwarding(Vec<Value>);

impl Forwarding {
    #[inline]
    pub(crate) fn set(&mut self, old: Value, new: Value) {
        if old == new {
            return;
        }
        if self.0.len() <= old.index() {
            self.0.extend((self.0.len()..old.index() + 64).map(Value::new));
        }
        self.0[old.index()] = new;
    }

    #[inline]
    pub(crate) fn get(&self, mut value: Value) -> Value {
        while let Some(&next) = self.0.get(value.index())
            && next != value
        {
            value = next;
        }
        value
    }

    /// Updates an instruction's operands, and says whether any changed.
    #[inline]
    pub(crate) fn apply(&self, func: &mut Function, value: Value) -> bool {
        let mut changed = false;
        if !self.0.is_empty() {
            for arg in func.args_mut(value) {
                let new = self.get(*arg);
                changed |= std::mem::replace(arg, new) != new;
            }
        }
        changed
    }

    /// Lets variables follow the values.
    #[inline]
    pub(crate) fn record(&self, func: &mut Function) {
        if let Some(trace) = &mut func.trace {
            trace.replace((0..).map(Value::new).zip(self.0.iter().copied()));
        }
    }

    pub(crate) fn apply_everywhere(&self, func: &mut Function) {
        self.record(func);
        if !self.0.is_empty() {
            func.insts.keys().for_each(|value| _ = self.apply(func, value));
        }
    }

    pub(crate) fn apply_to_phis(&self, func: &mut Function) {
        self.record(func);
        for block in func.blocks.keys() {
            for index in 0..func[block].phis.len() {
                self.apply(func, func[block].phis[index]);
            }
        }
    }
}

/// [`rewrite`] for a function in normal form, which offers only the instructions that are wanted.
/// An instruction whose operands changed is folded again.
pub(crate) fn walk(
    func: &mut Function,
    cfg: &Cfg,
    is_wanted: impl Fn(&Function, Value) -> bool,
    mut expand: impl FnMut(&mut Builder<'_>, Value) -> Replacement,
) {
    let count = func.blocks.len();
    let mut builder = Builder::resume(func, cfg);
    let mut forwarding = Forwarding::default();
    let mut tails = vec![Block::ENTRY; count];
    let mut insts = Vec::new();
    let (mut dissolved, mut results) = (None, SmallVec::new());
    for &home in cfg.preorder() {
        insts.clear();
        insts.append(&mut builder.func[home].insts);
        let succs = std::mem::take(&mut builder.func[home].succs);
        builder.enter(home, home);
        for &value in &insts {
            let changed = forwarding.apply(builder.func, value);
            if let Op::Result(index) = builder.func[value].op {
                if dissolved == Some(builder.func.args(value)[0]) {
                    forwarding.set(value, results[index as usize]);
                } else {
                    builder.append(value);
                }
                continue;
            }
            if is_wanted(builder.func, value) {
                builder.loc = builder.func[value].loc;
                let before = builder.block();
                let replacement = expand(&mut builder, value);
                if builder.block() != before {
                    let (tail, loc) = (builder.block(), builder.func[value].loc);
                    crate::events::split(builder.func, before, tail, loc);
                }
                builder.enter(home, builder.block());
                match replacement {
                    Replacement::Keep => {}
                    Replacement::Value(new) => {
                        forwarding.set(value, new);
                        continue;
                    }
                    Replacement::Results(new) => {
                        (dissolved, results) = (Some(value), new);
                        continue;
                    }
                }
            }
            if changed {
                forwarding.set(value, builder.reemit(value));
            } else {
                builder.append(value);
            }
        }
        let tail = builder.block();
        builder.func[tail].succs = succs;
        tails[home.index()] = tail;
    }
    if func.blocks.len() > count {
        for data in func.blocks.values_mut().take(count) {
            data.preds.iter_mut().for_each(|pred| *pred = tails[pred.index()]);
        }
    }
    forwarding.apply_to_phis(func);
}
