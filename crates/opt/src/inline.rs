//! Inlines every call, or on a target that has calls, those of the functions chosen.
//!
//! Bodies are copied from the top down, straight into the one caller, so a chain of calls costs
//! time in step with its length. Nothing is folded here.

use ir::{
    Block, BlockData, EntityRef, Error, Func, Function, Inlining, Linkage, Op, PrimaryMap, Slot,
    Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::events::Caller;
use crate::rewrite::Forwarding;

/// Calls that multiply can make a function of any size.
const MAX_INSTRUCTIONS: u64 = 8_000_000;

/// Where the target has calls: the size of the largest callee that is inlined on request or at its
/// only call.
const MAX_REQUESTED: u64 = 200_000;

/// Each call that stays takes stack in every lane, so in longer chains only one of each group does.
const MAX_KEPT_DEPTH: u32 = 1000;
const DEEP_GROUP: u32 = 32;

/// The copies of a callee share its larger slots, which seldom become registers.
const MAX_COPIED_SLOT: u32 = 256;

fn calls(func: &Function) -> impl Iterator<Item = Value> {
    let insts = func.blocks.values().flat_map(|data| &data.insts).copied();
    insts.filter(|&value| matches!(func[value].op, Op::Call(_) | Op::CallIndirect(_)))
}

/// Refuses the calls that cannot be inlined, among all that a function can reach.
pub(crate) fn check_calls(functions: &PrimaryMap<Func, Function>, root: Func) -> Result<(), Error> {
    // A function's size with its callees inlined; `None` while it is on the stack.
    let mut sizes: FxHashMap<Func, Option<u64>> = [(root, None)].into_iter().collect();
    let frame = |id: Func| (id, calls(&functions[id]).peekable(), functions[id].insts.len() as u64);
    let mut stack = vec![frame(root)];
    while let Some((id, remaining, size)) = stack.last_mut() {
        let Some(&call) = remaining.peek() else {
            sizes.insert(*id, Some(*size));
            stack.pop();
            continue;
        };
        let inst = &functions[*id][call];
        let refuse = |message: String| Err(Error::new(inst.loc, message));
        let Op::Call(callee) = inst.op else {
            return refuse("indirect calls are not supported".into());
        };
        let name = &functions[callee].name;
        match sizes.get(&callee) {
            Some(None) => {
                return refuse(format!("recursion is not supported: `{name}` calls itself"));
            }
            Some(Some(inlined)) => {
                *size += inlined;
                if *size > MAX_INSTRUCTIONS {
                    let limit = format!("the limit of {MAX_INSTRUCTIONS} instructions");
                    return refuse(format!("inlining `{name}` takes its caller past {limit}"));
                }
                remaining.next();
            }
            None if functions[callee].blocks.is_empty() => {
                return refuse(format!("call to undefined function `{name}`"));
            }
            None => {
                sizes.insert(callee, None);
                stack.push(frame(callee));
            }
        }
    }
    Ok(())
}

/// The functions whose calls are worth inlining. No cycle of calls lies wholly among them.
#[derive(Default)]
pub struct Inlined(Vec<bool>);

impl Inlined {
    /// The size of the largest callee that is inlined everywhere, for a target whose assembler may
    /// inline more, and for one on which a call costs the caller its choice of registers.
    pub const SPARING: u64 = 1000;
    pub const EAGER: u64 = 20_000;

    pub(crate) fn contains(&self, id: Func) -> bool {
        self.0[id.index()]
    }

    /// Takes those that ask for it, are small, or are internal and called from one place.
    pub fn choose(&mut self, functions: &PrimaryMap<Func, Function>, small: u64) {
        self.0.clear();
        self.0.resize(functions.len(), false);
        if functions.len() == 1 {
            return;
        }
        let callees = |id: Func| {
            let func = &functions[id];
            calls(func).filter_map(|call| {
                if let Op::Call(callee) = func[call].op { Some(callee) } else { None }
            })
        };
        let mut sites = vec![0u32; functions.len()];
        functions.keys().flat_map(callees).for_each(|callee| sites[callee.index()] += 1);
        // A function's size with its callees inlined; zero until they have all been visited.
        let mut sizes = vec![0; functions.len()];
        // The longest chain of calls that starts in each.
        let mut depths = vec![0; functions.len()];
        let (mut is_seen, mut is_recursive) = (self.0.clone(), self.0.clone());
        let mut stack = Vec::new();
        for root in functions.keys() {
            if !std::mem::replace(&mut is_seen[root.index()], true) {
                stack.push((root, callees(root)));
            }
            while let Some((id, remaining)) = stack.last_mut() {
                let (id, func) = (*id, &functions[*id]);
                if let Some(callee) = remaining.next() {
                    if !std::mem::replace(&mut is_seen[callee.index()], true) {
                        stack.push((callee, callees(callee)));
                    } else if sizes[callee.index()] == 0 {
                        is_recursive[callee.index()] = true;
                    }
                    continue;
                }
                stack.pop();
                let inlined =
                    callees(id).filter(|&it| self.contains(it)).map(|it| sizes[it.index()]);
                sizes[id.index()] = inlined.fold(func.insts.len() as u64 + 1, u64::saturating_add);
                let depth = callees(id).map(|it| depths[it.index()] + 1).max().unwrap_or(0);
                depths[id.index()] = depth;
                let is_too_deep = depth > MAX_KEPT_DEPTH && depth % DEEP_GROUP != 0;
                let is_only_call = func.linkage == Linkage::Internal && sites[id.index()] == 1;
                let limit = match (func.inlining, func.linkage) {
                    _ if func.blocks.is_empty() || is_recursive[id.index()] => 0,
                    (Inlining::Always, _) => MAX_REQUESTED,
                    (Inlining::Never, _) if is_only_call && is_too_deep => MAX_REQUESTED,
                    (Inlining::Never, _) | (_, Linkage::Weak) => 0,
                    _ if is_only_call => MAX_REQUESTED,
                    _ => small,
                };
                self.0[id.index()] = sizes[id.index()] <= limit;
            }
        }
    }
}

/// The calls of chosen functions must form no cycle; see [`check_calls`].
pub(crate) fn inline_calls(
    func: &mut Function,
    callees: &PrimaryMap<Func, Function>,
    locations: &mut ir::Locations,
    is_chosen: impl Fn(Func) -> bool,
) {
    let is_inlined = |op: Op| matches!(op, Op::Call(callee) if is_chosen(callee));
    let mut copier = Copier::default();
    let mut forwarding = Forwarding::default();
    let mut tails = Vec::new();
    while tails.len() < func.blocks.len() {
        let mut block = Block::new(tails.len());
        if func[block].insts.iter().any(|&value| is_inlined(func[value].op)) {
            let succs = std::mem::take(&mut func[block].succs);
            let mut caller = Caller::new(std::mem::take(&mut func[block].events));
            for value in std::mem::take(&mut func[block].insts) {
                match func[value].op {
                    Op::Call(callee) if is_chosen(callee) => {
                        caller.before(value, &mut func[block].events);
                        let entry = func.blocks.next_key();
                        block = copier.copy_body(func, callee, &callees[callee], value, block);
                        if let Some(tables) = &mut locations.debug {
                            let call = locations.table[func[value].loc].source;
                            caller.inline(
                                func,
                                (&callees[callee], call),
                                (entry, &copier.copies),
                                tables,
                            );
                        }
                    }
                    Op::Result(index) if is_inlined(func[func.args(value)[0]].op) => {
                        forwarding.set(value, func[block].phis[index as usize]);
                    }
                    _ => func[block].insts.push(value),
                }
            }
            func[block].succs = succs;
            func[block].events.extend(caller.rest);
        }
        tails.push(block);
    }
    for block in func.blocks.keys() {
        for index in 0..func[block].preds.len() {
            let pred = func[block].preds[index];
            if !func[pred].succs.contains(&block) {
                func[block].preds[index] = tails[pred.index()];
            }
        }
    }
    forwarding.apply_everywhere(func);
}

#[derive(Default)]
struct Copier {
    copies: Vec<Value>,
    shared_slots: FxHashMap<(Func, Slot), Slot>,
}

impl Copier {
    /// Ends `from` with a jump to a copy of the callee. Gives the block to which that returns,
    /// whose phis are the results.
    fn copy_body(
        &mut self,
        func: &mut Function,
        id: Func,
        callee: &Function,
        call: Value,
        from: Block,
    ) -> Block {
        let loc = func[call].loc;
        let first_value = func.insts.len();
        self.copies.clear();
        for (value, inst) in &callee.insts {
            self.copies.push(match inst.op {
                Op::Param(index) => func.args(call)[index as usize],
                Op::SlotAddress(slot) => {
                    let data = callee.slots[slot];
                    let copy = if data.size > MAX_COPIED_SLOT {
                        *self
                            .shared_slots
                            .entry((id, slot))
                            .or_insert_with(|| func.slots.push(data))
                    } else {
                        func.slots.push(data)
                    };
                    func.floating(Op::SlotAddress(copy), inst.ty)
                }
                op if op.is_floating() => func.floating(op, inst.ty),
                _ => func.copy(*inst, callee.known(value), callee.args(value)),
            });
        }
        for value in (first_value..func.insts.len()).map(Value::new) {
            func.args_mut(value).iter_mut().for_each(|arg| *arg = self.copies[arg.index()]);
        }

        let entry = func.blocks.next_key();
        let after = Block::new(entry.index() + callee.blocks.len());
        let moved = |block: &Block| Block::new(entry.index() + block.index());
        let copied = |value: &Value| self.copies[value.index()];
        let mut returns = SmallVec::new();
        for (block, data) in &callee.blocks {
            if data.insts.last().is_some_and(|&last| callee[last].op == Op::Return) {
                returns.push(moved(&block));
            }
            func.blocks.push(BlockData {
                phis: data.phis.iter().map(copied).collect(),
                insts: data.insts.iter().map(copied).collect(),
                preds: data.preds.iter().map(moved).collect(),
                succs: data.succs.iter().map(moved).collect(),
                unroll: data.unroll,
                events: Vec::new(),
            });
        }
        func.add_inst(from, Op::Jump, Type::Void, &[], loc);
        func[from].succs = smallvec![entry];
        func[entry].preds.push(from);

        func.blocks.push(BlockData { preds: returns.clone(), ..BlockData::default() });
        for (index, &ty) in callee.results.iter().enumerate() {
            let result = |&block: &Block| func.args(func.terminator(block))[index];
            let incoming: SmallVec<[Value; 4]> = returns.iter().map(result).collect();
            func.add_phi(after, ty, &incoming, loc);
        }
        returns.into_iter().for_each(|block| func.make_jump(block, after));
        after
    }
}
