//! Which functions the output holds, in which order they are compiled, and for which launches.
//!
//! Cost: one walk over each function that stays, and one search of the graph for each entry point.

use ir::{
    EntityRef, Error, Func, Global, Initializer, Kernel, Linkage, Module, Op, Passes, Prototype,
    Space, Symbol,
};

use super::shared::SharedLayout;
use super::summary::Summary;
use crate::Settings;

/// The most lanes that a function's callers have, unless it says otherwise.
const LARGEST_GROUP: u32 = 1024;

#[derive(Clone, Debug, Default)]
pub struct Node {
    prototype: Option<Prototype>,
    is_kept: bool,
    callees: Vec<Func>,
    pub has_calls: bool,
    /// It calls through an address, or calls what another object may define.
    calls_unknown: bool,
    is_address_taken: bool,
    /// The shared variables that it names.
    pub shared: Vec<Global>,
    /// Over all the entry points that reach it.
    pub group_size: u32,
    pub wave_size: Option<u32>,
    pub is_reached_by_kernel: bool,
    /// Absent until it is compiled, and if the linker may put another in its place.
    pub summary: Option<Summary>,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Callees before their callers as far as cycles allow, and entry points last.
    pub order: Vec<Func>,
    pub shared: SharedLayout,
    /// Whether the functions have been through the middle end already.
    pub is_optimized: bool,
    /// Whether an address may be that of a function in another object.
    pub is_open: bool,
    /// Over the functions compiled so far that can be called.
    pub largest: Summary,
}

impl std::ops::Index<Func> for Graph {
    type Output = Node;

    fn index(&self, id: Func) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Graph {
    /// Where the module has more than entry points, optimizes those functions that stay.
    pub fn build(
        &mut self,
        module: &mut Module,
        settings: &Settings,
        cx: &mut opt::Context,
        passes: &mut Passes,
    ) -> Result<(), Error> {
        self.nodes.clear();
        let node = |func: &ir::Function| Node { prototype: func.prototype, ..Node::default() };
        self.nodes.extend(module.functions.values().map(node));
        self.order.clear();
        self.shared.clear();
        (self.is_open, self.largest) = (settings.relocatable, Summary::default());
        cx.has_calls = true;
        cx.inlined.choose(&module.functions, opt::Inlined::EAGER);
        let is_entry = |func: &ir::Function| func.kernel.is_some() && !func.blocks.is_empty();
        let entries = module.functions.iter().filter(|(_, func)| is_entry(func));
        let entries: Vec<Func> = entries.map(|(id, _)| id).collect();
        self.is_optimized = entries.len() < module.functions.len() || !module.prototypes.is_empty();
        if self.is_optimized {
            let exported = self.find_kept(module, settings, cx, passes)?;
            self.sort(module);
            self.follow_launches(module, entries.iter().chain(&exported).copied(), settings)?;
        }
        self.order.extend(entries);
        Ok(())
    }

    /// Gives the functions that other objects can call.
    fn find_kept(
        &mut self,
        module: &mut Module,
        settings: &Settings,
        cx: &mut opt::Context,
        passes: &mut Passes,
    ) -> Result<Vec<Func>, Error> {
        let is_exported = |func: &ir::Function| match func.linkage {
            Linkage::Internal => false,
            Linkage::Hidden => settings.relocatable,
            Linkage::Exported | Linkage::Weak => true,
        };
        let roots =
            module.functions.iter().filter(|(_, it)| it.kernel.is_some() || is_exported(it));
        let mut work: Vec<Func> = roots.map(|(id, _)| id).rev().collect();
        let mut exported = work.clone();
        exported.retain(|&id| module.functions[id].callers.is_some());
        let stored = module.globals.values().flat_map(|global| match &global.initializer {
            Initializer::Bytes { relocations, .. } => &relocations[..],
            _ => &[],
        });
        for symbol in stored.map(|it| it.symbol).chain(module.aliases.iter().map(|it| it.symbol)) {
            if let Symbol::Func(id) = symbol {
                self.nodes[id.index()].is_address_taken = true;
                work.push(id);
            }
        }
        while let Some(id) = work.pop() {
            if module.functions[id].blocks.is_empty()
                || std::mem::replace(&mut self.nodes[id.index()].is_kept, true)
            {
                continue;
            }
            opt::optimize(module, id, cx, passes)?;
            self.scan(module, id, settings, &mut work);
        }
        exported.retain(|id| self.nodes[id.index()].is_kept);
        Ok(exported)
    }

    fn scan(&mut self, module: &Module, id: Func, settings: &Settings, work: &mut Vec<Func>) {
        let func = &module.functions[id];
        let mut node = std::mem::take(&mut self.nodes[id.index()]);
        let first = work.len();
        for &value in func.blocks.values().flat_map(|block| block.phis.iter().chain(&block.insts)) {
            match func[value].op {
                Op::Call(callee) => {
                    node.callees.push(callee);
                    node.calls_unknown |= !is_final(&module.functions[callee], settings);
                }
                Op::CallIndirect(_) => node.calls_unknown = true,
                _ => {}
            }
            for &arg in func.args(value) {
                match func[arg].op {
                    Op::Address(Symbol::Func(other)) => work.push(other),
                    Op::Address(Symbol::Global(global))
                        if module.globals[global].space == Space::Shared =>
                    {
                        node.shared.push(global);
                    }
                    _ => {}
                }
            }
        }
        node.has_calls = node.calls_unknown || !node.callees.is_empty();
        node.shared.sort_unstable();
        node.shared.dedup();
        self.nodes[id.index()] = node;
        work[first..].iter().for_each(|taken| self.nodes[taken.index()].is_address_taken = true);
        work.extend_from_slice(&self.nodes[id.index()].callees);
    }

    /// Lists the functions that can be called, in post-order.
    fn sort(&mut self, module: &Module) {
        let mut is_due: Vec<bool> = module
            .functions
            .iter()
            .map(|(id, it)| it.kernel.is_none() && self[id].is_kept)
            .collect();
        let mut stack = Vec::new();
        for root in module.functions.keys() {
            if std::mem::take(&mut is_due[root.index()]) {
                stack.push((root, 0));
            }
            while let Some((id, next)) = stack.pop() {
                let Some(&callee) = self[id].callees.get(next) else {
                    self.order.push(id);
                    continue;
                };
                stack.push((id, next + 1));
                if std::mem::take(&mut is_due[callee.index()]) {
                    stack.push((callee, 0));
                }
            }
        }
    }

    /// Tells each function of the launches that reach it, and places the shared variables.
    fn follow_launches(
        &mut self,
        module: &Module,
        roots: impl Iterator<Item = Func>,
        settings: &Settings,
    ) -> Result<(), Error> {
        let is_visible =
            |id: Func| self.is_open && module.functions[id].linkage != Linkage::Internal;
        let anywhere = self.order.iter().copied();
        let anywhere: Vec<Func> =
            anywhere.filter(|&id| self[id].is_address_taken || is_visible(id)).collect();
        let (mut seen_from, mut reached) = (vec![None; self.nodes.len()], Vec::new());
        // An address that leaves the module may be called from any launch.
        let escaping: Vec<Func> = anywhere.iter().copied().filter(|_| self.is_open).collect();
        for root in roots.chain(escaping) {
            let launch = attributes(&module.functions[root]);
            let is_kernel = module.functions[root].kernel.is_some();
            let group_size =
                if launch.max_group_size == 0 { LARGEST_GROUP } else { launch.max_group_size };
            let wave_size =
                settings.wave_size_of(launch).filter(|_| is_kernel || launch.wave_size.is_some());
            reached.clear();
            reached.push(root);
            seen_from[root.index()] = Some(root);
            let (mut next, mut reaches_all) = (0, false);
            while let Some(&id) = reached.get(next) {
                next += 1;
                let node = &mut self.nodes[id.index()];
                node.group_size = node.group_size.max(group_size);
                node.is_reached_by_kernel |= is_kernel;
                let func = &module.functions[id];
                let own = node
                    .wave_size
                    .or(attributes(func).wave_size.filter(|_| !settings.forces_wave_size));
                if let Some((own, callers)) =
                    own.zip(wave_size).filter(|(own, callers)| own != callers)
                {
                    let (name, caller) = (&func.name, &module.functions[root].name);
                    let message = format!(
                        "`{name}` is for waves of {own} lanes, but `{caller}` reaches it with {callers}"
                    );
                    return Err(Error::new(func.loc, message));
                }
                node.wave_size = own.or(wave_size);
                let widens = node.calls_unknown && !std::mem::replace(&mut reaches_all, true);
                for &callee in node.callees.iter().chain(if widens { &anywhere[..] } else { &[] }) {
                    if !module.functions[callee].blocks.is_empty()
                        && seen_from[callee.index()].replace(root) != Some(root)
                    {
                        reached.push(callee);
                    }
                }
            }
            if is_kernel {
                self.shared.add_kernel(
                    root,
                    reached[1..].iter().flat_map(|id| &self.nodes[id.index()].shared),
                );
            }
        }
        for &id in &self.order {
            let size = &mut self.nodes[id.index()].group_size;
            *size = if *size == 0 { LARGEST_GROUP } else { *size };
        }
        self.shared.place(&module.globals);
        Ok(())
    }

    /// For a call.
    pub fn prototype_of(&self, op: Op) -> Prototype {
        match op {
            Op::Call(callee) => self[callee].prototype.expect("only functions are called"),
            Op::CallIndirect(prototype) => prototype,
            _ => unreachable!("only calls have prototypes"),
        }
    }

    pub fn record(&mut self, id: Func, summary: Summary, is_final: bool) {
        self.largest.cover(&summary);
        self.nodes[id.index()].summary = is_final.then_some(summary);
    }
}

/// What a function's attributes say of the launch.
pub fn attributes(func: &ir::Function) -> &Kernel {
    func.kernel.as_ref().or(func.callers.as_deref()).expect("the reader gives one or the other")
}

/// Whether calls are sure to run this definition.
pub fn is_final(func: &ir::Function, settings: &Settings) -> bool {
    !func.blocks.is_empty() && (func.linkage != Linkage::Weak || !settings.relocatable)
}
