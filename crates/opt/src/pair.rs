//! Joins two half-precision operations of a block into one on a pair, where their operands already
//! lie in pairs: the halves of one dword, one value twice, or constants.
//!
//! Cost: one walk.

use ir::{EntityRef, Flags, Function, Op, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// A half of a dword, and whether it is the high one.
    Half(Value, bool),
    Constant,
    Other(Value),
}

pub(crate) fn is_candidate(op: Op, ty: Type) -> bool {
    ty == Type::F16 && matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax)
}

/// Says whether it made a pair. The members become its halves, which are not yet folded.
pub(crate) fn pair_halves(func: &mut Function) -> bool {
    // By value: the pair that is to be computed just before it.
    let mut pairs: Vec<Option<Value>> = vec![None; func.insts.len()];
    let mut single = FxHashMap::default();
    let mut found = false;
    for block in func.blocks.keys() {
        let insts = std::mem::take(&mut func[block].insts);
        for &value in &insts {
            if !is_candidate(func[value].op, func[value].ty) {
                continue;
            }
            let sources: Sources = func.args(value).iter().map(|&arg| source(func, arg)).collect();
            // Any of the operands that are halves may be those that differ.
            let partner = (1..1 << sources.len()).rev().find_map(|differing| {
                let (other, is_high) = opposite(&sources, differing)?;
                Some((single.remove(&(block, func[value].op, other))?, differing, is_high))
            });
            let Some((earlier, differing, is_high)) = partner else {
                single.insert((block, func[value].op, sources), value);
                continue;
            };
            let members = if is_high { [earlier, value] } else { [value, earlier] };
            pairs[earlier.index()] = Some(join(func, members, earlier, differing));
            found = true;
        }
        let first_new = pairs.len();
        let mut placed = Vec::with_capacity(insts.len());
        for value in insts {
            if let Some(pair) = pairs[value.index()] {
                let is_new = |arg: &&Value| arg.index() >= first_new && func[**arg].op == Op::Pack;
                placed.extend(func.args(pair).iter().filter(is_new));
                placed.push(pair);
            }
            placed.push(value);
        }
        func[block].insts = placed;
    }
    found
}

type Sources = SmallVec<[Source; 3]>;

fn source(func: &Function, value: Value) -> Source {
    match (func[value].op, func.args(value)) {
        (Op::Extract(offset), &[dword]) if func[dword].ty.bits() == 32 => {
            Source::Half(dword, offset != 0)
        }
        (Op::Const(_), _) => Source::Constant,
        _ => Source::Other(value),
    }
}

/// The other halves of the operands that `differing` has a bit for, and whether these were high.
fn opposite(sources: &Sources, differing: u32) -> Option<(Sources, bool)> {
    let (mut other, mut side) = (sources.clone(), None);
    for (_, source) in (0..).zip(&mut other).filter(|(index, _)| differing >> index & 1 == 1) {
        let Source::Half(_, is_high) = source else { return None };
        if *side.get_or_insert(*is_high) != *is_high {
            return None;
        }
        *is_high ^= true;
    }
    Some((other, side?))
}

/// Makes the pair from what the earlier member has at hand.
fn join(func: &mut Function, members: [Value; 2], earlier: Value, differing: u32) -> Value {
    let inst = func[earlier];
    let mut args = SmallVec::<[Value; 3]>::from_slice(func.args(earlier));
    for (index, arg) in args.iter_mut().enumerate() {
        *arg = match members.map(|member| func.constant(func.args(member)[index])) {
            _ if differing >> index & 1 == 1 => func.args(*arg)[0],
            [Some(low), Some(high)] => func.integer(Type::I32, high << 16 | low),
            _ => func.create(Op::Pack, Type::V2F16, &[*arg, *arg], Flags::empty(), inst.loc),
        };
    }
    let flags = func[members[0]].flags & func[members[1]].flags;
    let pair = func.create(inst.op, Type::V2F16, &args, flags, inst.loc);
    for (member, offset) in members.into_iter().zip([0, 16]) {
        (func[member].op, func[member].flags) = (Op::Extract(offset), Flags::empty());
        func.set_args(member, &[pair]);
    }
    pair
}
