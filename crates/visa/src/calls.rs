//! Decides how each function that is not inlined is called.
//!
//! A *subroutine* is part of each kernel that reaches it: the finalizer allocates their registers
//! together, and its frame has a fixed place. A function that is recursive or whose address is
//! taken needs a *stack call*, and so does all that it calls.
//!
//! Cost: linear in the instructions.

use ir::{EntityRef, Func, Function, Initializer, Inlining, Module, Op, SecondaryMap, Symbol};

#[derive(Clone, Default)]
pub struct Node {
    pub callees: Vec<Func>,
    pub calls_by_address: bool,
    pub is_reached: bool,
    pub is_indirect: bool,
    pub needs_stack: bool,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: SecondaryMap<Func, Node>,
    /// The kernels, and then all that they reach.
    pub order: Vec<Func>,
    /// The variables in global and constant memory that they reach.
    pub globals: Vec<ir::Global>,
    is_global_reached: SecondaryMap<ir::Global, bool>,
    /// Some function may call itself.
    pub is_recursive: bool,
}

pub fn instructions(func: &Function) -> impl Iterator<Item = ir::Value> {
    func.blocks.values().flat_map(|data| data.phis.iter().chain(&data.insts)).copied()
}

/// An image or a sampler is no value, but an index that must be a constant in the code. So whatever
/// leads to one is inlined.
pub fn inline_image_users(module: &mut Module) {
    let mut callers = SecondaryMap::<Func, Vec<Func>>::new();
    let mut work = Vec::new();
    for (id, func) in module.functions.iter().filter(|(_, func)| func.kernel.is_none()) {
        for inst in func.insts.values() {
            match inst.op {
                Op::Call(callee) => callers[callee].push(id),
                Op::Intel(op) if op.image().is_some() => work.push(id),
                _ => {}
            }
        }
    }
    while let Some(id) = work.pop() {
        module.functions[id].inlining = Inlining::Always;
        work.append(&mut callers[id]);
    }
}

impl Graph {
    pub fn reach(&mut self, id: Func) {
        if !std::mem::replace(&mut self.nodes[id].is_reached, true) {
            self.order.push(id);
        }
    }

    pub fn reach_symbol(&mut self, module: &Module, symbol: Symbol) {
        let mut work = vec![symbol];
        while let Some(symbol) = work.pop() {
            match symbol {
                Symbol::Func(id) => {
                    self.reach(id);
                    self.nodes[id].is_indirect = true;
                }
                Symbol::Global(id) if module.globals[id].space == ir::Space::Shared => {}
                Symbol::Global(id) if !std::mem::replace(&mut self.is_global_reached[id], true) => {
                    self.globals.push(id);
                    if let Initializer::Bytes { relocations, .. } = &module.globals[id].initializer
                    {
                        work.extend(relocations.iter().map(|relocation| relocation.symbol));
                    }
                }
                Symbol::Global(_) => {}
            }
        }
    }

    /// Notes what an optimized function still calls and names.
    pub fn add_edges(&mut self, module: &Module, id: Func) {
        let func = &module.functions[id];
        for value in instructions(func) {
            match func[value].op {
                Op::Call(callee) => {
                    self.reach(callee);
                    self.nodes[id].callees.push(callee);
                }
                Op::CallIndirect(_) => self.nodes[id].calls_by_address = true,
                // SPIR-V's built-in variables leave addresses that nothing uses.
                Op::PtrAdd if is_undefined(module, func[func.args(value)[0]].op) => continue,
                _ => {}
            }
            for &arg in func.args(value) {
                if let Op::Address(symbol) = func[arg].op {
                    self.reach_symbol(module, symbol);
                }
            }
        }
    }

    /// Peels off the functions whose callers are all gone. What stays lies in or below a cycle.
    pub fn classify(&mut self) {
        let mut callers = vec![0u32; self.order.iter().map(|id| id.index() + 1).max().unwrap_or(0)];
        for &id in &self.order {
            self.nodes[id].callees.iter().for_each(|callee| callers[callee.index()] += 1);
            self.nodes[id].needs_stack = self.nodes[id].is_indirect;
        }
        let mut work: Vec<_> =
            self.order.iter().copied().filter(|id| callers[id.index()] == 0).collect();
        while let Some(id) = work.pop() {
            for index in 0..self.nodes[id].callees.len() {
                let callee = self.nodes[id].callees[index];
                self.nodes[callee].needs_stack |= self.nodes[id].needs_stack;
                callers[callee.index()] -= 1;
                work.extend((callers[callee.index()] == 0).then_some(callee));
            }
        }
        for &id in &self.order {
            let (node, is_left) = (&mut self.nodes[id], callers[id.index()] > 0);
            node.needs_stack |= is_left;
            self.is_recursive |= is_left || node.needs_stack && node.calls_by_address;
        }
    }

    /// The functions that direct calls reach from some, which are among them.
    pub fn closure(&self, roots: impl IntoIterator<Item = Func>) -> Vec<Func> {
        let mut found: Vec<_> = roots.into_iter().collect();
        let mut is_found: rustc_hash::FxHashSet<_> = found.iter().copied().collect();
        let mut done = 0;
        while let Some(&id) = found.get(done) {
            found.extend(self.nodes[id].callees.iter().filter(|&&callee| is_found.insert(callee)));
            done += 1;
        }
        found
    }
}

fn is_undefined(module: &Module, op: Op) -> bool {
    matches!(op, Op::Address(Symbol::Global(id)) if matches!(module.globals[id].initializer, Initializer::External))
}
