//! The passes that turn a module into PTX, in order.

use ir::{EntityRef, Error, Func, Function, Initializer, Linkage, Module, Op, Passes, Symbol};

use crate::target::Dialect;
use crate::{Target, Version, legalize, module};

pub struct Settings {
    pub target: Target,
    /// By default, the lowest that serves.
    pub version: Option<Version>,
    /// Samplers are objects of their own, as in OpenCL.
    pub independent_samplers: bool,
}

/// What the passes keep between modules, to reuse its memory.
#[derive(Default)]
pub struct Context {
    opt: opt::Context,
    printer: module::Printer,
}

pub fn compile(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<String, Error> {
    let dialect = Dialect::new(settings.target, settings.version);
    let functions = optimize(module, dialect, &mut cx.opt, passes)?;
    passes.timed("print", || cx.printer.print(module, &functions, settings, dialect))
}

/// The functions as `ir`, as they stand before they are printed.
pub fn optimized_text(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<String, Error> {
    let dialect = Dialect::new(settings.target, settings.version);
    let functions = optimize(module, dialect, &mut cx.opt, passes)?;
    Ok(functions.into_iter().map(|id| module.functions[id].to_string()).collect())
}

/// Optimizes what is exported and what that still reaches afterwards, and gives those functions.
fn optimize(
    module: &mut Module,
    dialect: Dialect,
    cx: &mut opt::Context,
    passes: &mut Passes,
) -> Result<Vec<Func>, Error> {
    cx.is_virtual = true;
    cx.offset_bits = opt::OffsetBits { global: 24, shared: 23 };
    cx.inlined.choose(&module.functions, opt::Inlined::SPARING);
    let mut reached = Reached { order: Vec::new(), seen: vec![false; module.functions.len()] };
    for (id, func) in &module.functions {
        if !func.blocks.is_empty() && (func.kernel.is_some() || func.linkage != Linkage::Internal) {
            reached.add(Symbol::Func(id));
        }
    }
    for data in module.globals.values() {
        if let Initializer::Bytes { relocations, .. } = &data.initializer {
            relocations.iter().for_each(|relocation| reached.add(relocation.symbol));
        }
    }
    let mut done = 0;
    while let Some(&id) = reached.order.get(done) {
        done += 1;
        if module.functions[id].blocks.is_empty() {
            continue;
        }
        opt::optimize(module, id, cx, passes)?;
        let has_others = module.functions.len() > 1;
        let func = &mut module.functions[id];
        passes.run("legalize", func, |func| legalize::legalize(func, dialect, cx))?;
        opt::prepare(func, cx, passes)?;
        if has_others {
            reached.add_those_in(func);
        }
    }
    reached.order.sort_unstable();
    Ok(reached.order)
}

struct Reached {
    order: Vec<Func>,
    seen: Vec<bool>,
}

impl Reached {
    fn add(&mut self, symbol: Symbol) {
        if let Symbol::Func(id) = symbol
            && !std::mem::replace(&mut self.seen[id.index()], true)
        {
            self.order.push(id);
        }
    }

    fn add_those_in(&mut self, func: &Function) {
        for &value in func.blocks.values().flat_map(|data| data.phis.iter().chain(&data.insts)) {
            for &value in func.args(value).iter().chain([&value]) {
                match func[value].op {
                    Op::Call(callee) => self.add(Symbol::Func(callee)),
                    Op::Address(symbol) => self.add(symbol),
                    _ => {}
                }
            }
        }
    }
}
