//! Gives an address that grows by the same step in each iteration a phi of its own, where adding
//! the step costs less than computing the address.
//!
//! An extension is looked through only for an access that every iteration makes: its address is
//! then never poison, so the flags against wrapping hold from the first iteration on.
//!
//! Cost: one walk over the loops' blocks, with a bounded search for each access.

use ir::{Block, Builder, Cfg, Flags, Function, LoopData, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::cost::cost;
use crate::divergence::Divergence;
use crate::homes::Homes;

const MAX_DEPTH: u32 = 7;
const MAX_PHIS: usize = 24;

/// Says whether it made a phi.
pub(crate) fn reduce(
    func: &mut Function,
    cfg: &Cfg,
    homes: &mut Homes,
    divergence: &mut Divergence,
) -> bool {
    let mut builder = Builder::resume(func, cfg);
    let mut reduced = FxHashMap::default();
    let mut counts = vec![0; cfg.loops.len()];
    for &block in cfg.preorder() {
        let Some(id) = cfg.loop_of(block) else { continue };
        let data = &cfg.loops[id];
        let is_access = |value: &Value| {
            matches!(builder.func[*value].op, Op::Load(_) | Op::Store(_) | Op::Atomic(..))
        };
        let accesses: Vec<Value> =
            builder.func[block].insts.iter().copied().filter(is_access).collect();
        for access in accesses {
            // The operands that the instruction takes in registers, each with its user.
            let func = &*builder.func;
            let address = func.args(access)[0];
            let (base, _) = func.split_address(address);
            let mut parts: SmallVec<[(Value, usize); 2]> = SmallVec::new();
            match (func[base].op, func.args(base)) {
                (Op::PtrAdd, &[pointer, _]) if func[pointer].op.is_floating() => {
                    parts.push((base, 1))
                }
                (Op::PtrAdd, &[pointer, lane])
                    if func[lane].op == Op::ZExt
                        && divergence.of(lane)
                        && !divergence.of(pointer) =>
                {
                    parts.extend([(base, 0), (lane, 0)]);
                }
                _ => parts.push((if base == address { access } else { address }, 0)),
            }
            for (user, index) in parts {
                let value = builder.func.args(user)[index];
                if !data.contains(homes.of(user)) {
                    continue;
                }
                let mut reducer = Reducer {
                    builder: &mut builder,
                    homes,
                    data,
                    extends: cfg.dominates(block, data.latch),
                };
                let count = &mut counts[id.as_u32() as usize];
                let key = (id, value);
                if !reduced.contains_key(&key) && *count < MAX_PHIS && reducer.pays(value) {
                    *count += 1;
                    reduced.insert(key, reducer.make_phi(value));
                    divergence.extend(builder.func);
                    divergence.copy(value, reduced[&key]);
                }
                if let Some(&phi) = reduced.get(&key) {
                    builder.func.args_mut(user)[index] = phi;
                }
            }
        }
    }
    !reduced.is_empty()
}

struct Reducer<'a, 'f> {
    builder: &'a mut Builder<'f>,
    homes: &'a mut Homes,
    data: &'a LoopData,
    extends: bool,
}

impl Reducer<'_, '_> {
    fn is_invariant(&self, value: Value) -> bool {
        !self.data.contains(self.homes.of(value))
    }

    fn pays(&self, value: Value) -> bool {
        // In 32 bits, a shift and an addition are one instruction.
        self.price(value, Flags::empty(), MAX_DEPTH).is_some_and(|price| price > 2)
    }

    /// The invariant that a header's phi gains in each iteration, and the flags of the addition.
    fn increment(&self, phi: Value) -> Option<(Value, Flags)> {
        let func = &*self.builder.func;
        let next = *func.args(phi).get(1).filter(|_| self.homes.of(phi) == self.data.header)?;
        let (a, b, flags) = match func[next].op {
            Op::PtrAdd => (func.args(next)[0], func.args(next)[1], Flags::empty()),
            _ => func.as_sum(next)?,
        };
        [(a, b), (b, a)]
            .into_iter()
            .find(|&(a, b)| a == phi && self.is_invariant(b))
            .map(|(_, step)| (step, flags))
    }

    /// What a value costs in each iteration, if it is linear in the counters. Its arithmetic must
    /// have the flags `exact`.
    fn price(&self, value: Value, exact: Flags, depth: u32) -> Option<u32> {
        let func = &*self.builder.func;
        if self.is_invariant(value) {
            return Some(0);
        }
        let (inst, args) = (&func[value], func.args(value));
        let operand = |index: usize, exact| self.price(args[index], exact, depth.checked_sub(1)?);
        let flags = func.as_sum(value).map_or(inst.flags, |(.., flags)| flags);
        let operands = match inst.op {
            _ if inst.ty.is_packed() => return None,
            Op::Phi => {
                return self.increment(value).filter(|(_, flags)| flags.contains(exact)).map(|_| 0);
            }
            _ if !flags.contains(exact) => return None,
            Op::Or if func.as_sum(value).is_none() => return None,
            Op::Add | Op::Or | Op::Sub | Op::PtrAdd => operand(0, exact)? + operand(1, exact)?,
            Op::Shl if func.as_multiple(value).is_some() => operand(0, exact)?,
            Op::Mul if args.iter().any(|&arg| self.is_invariant(arg)) => {
                operand(0, exact)? + operand(1, exact)? + 2
            }
            Op::SExt | Op::ZExt if self.extends && func[args[0]].ty.bits() == 32 => {
                operand(0, exactness(self.extension(value)))? + 1
            }
            _ => return None,
        };
        Some(operands + if inst.op == Op::PtrAdd { inst.ty.bits() / 32 } else { cost(func, value) })
    }

    /// The kind as which an extension is best read.
    fn extension(&self, value: Value) -> Op {
        let inst = &self.builder.func[value];
        let operand = self.builder.func.args(value)[0];
        let is_signed = inst.flags.contains(Flags::NON_NEGATIVE)
            && self.price(operand, Flags::NO_SIGNED_WRAP, MAX_DEPTH).is_some();
        if is_signed { Op::SExt } else { inst.op }
    }

    fn make_phi(&mut self, value: Value) -> Value {
        let inst = self.builder.func[value];
        self.builder.loc = inst.loc;
        let [start, step] = self.before_end(self.data.preheader, |this| {
            [this.start(value), this.step(value, inst.ty, Op::ZExt)]
        });
        let func = &mut *self.builder.func;
        let phi = func.add_phi(self.data.header, inst.ty, &[start, start], inst.loc);
        let op = if inst.op == Op::PtrAdd { Op::PtrAdd } else { Op::Add };
        let next = func.create(op, inst.ty, &[phi, step], Flags::BASE, inst.loc);
        func.args_mut(phi)[1] = next;
        func.assume(phi, func.known(value));
        let insts = &mut func[self.data.latch].insts;
        insts.insert(insts.len() - 1, next);
        self.homes.set(phi, self.data.header);
        self.homes.set(next, self.data.latch);
        phi
    }

    fn before_end<T>(&mut self, block: Block, emit: impl FnOnce(&mut Self) -> T) -> T {
        let terminator = self.builder.func[block].insts.pop();
        let first = self.builder.func[block].insts.len();
        self.builder.enter(block, block);
        let result = emit(self);
        self.builder.func[block].insts[first..].iter().for_each(|&new| self.homes.set(new, block));
        self.builder.func[block].insts.extend(terminator);
        result
    }

    /// A value in the first iteration.
    fn start(&mut self, value: Value) -> Value {
        if self.is_invariant(value) {
            return value;
        }
        let inst = self.builder.func[value];
        let args = SmallVec::<[Value; 2]>::from_slice(self.builder.func.args(value));
        if inst.op == Op::Phi {
            return args[0];
        }
        let args: SmallVec<[Value; 2]> = args.into_iter().map(|arg| self.start(arg)).collect();
        self.builder.emit(if inst.op == Op::Or { Op::Add } else { inst.op }, inst.ty, &args)
    }

    /// What a value gains in each iteration, as a `ty`, to which `extend` brings what is narrower.
    fn step(&mut self, value: Value, ty: Type, extend: Op) -> Value {
        if self.is_invariant(value) {
            return self.builder.constant(ty, 0);
        }
        if self.builder.func[value].op == Op::Phi
            && let Some((step, _)) = self.increment(value)
        {
            return self.builder.resize(extend, ty, step);
        }
        let op = self.builder.func[value].op;
        let args = SmallVec::<[Value; 2]>::from_slice(self.builder.func.args(value));
        let (op, operands) = match op {
            Op::SExt | Op::ZExt => return self.step(args[0], ty, self.extension(value)),
            Op::Shl => (op, [self.step(args[0], ty, extend), args[1]]),
            Op::Mul => {
                let factor = usize::from(self.is_invariant(args[1]));
                (
                    op,
                    [
                        self.step(args[1 - factor], ty, extend),
                        self.builder.resize(extend, ty, args[factor]),
                    ],
                )
            }
            _ => (
                if op == Op::Sub { op } else { Op::Add },
                [0, 1].map(|index| self.step(args[index], ty, extend)),
            ),
        };
        self.builder.emit(op, ty, &operands)
    }
}

fn exactness(extension: Op) -> Flags {
    if extension == Op::SExt { Flags::NO_SIGNED_WRAP } else { Flags::NO_UNSIGNED_WRAP }
}
