//! The target-independent passes, in order. Each one finds control flow in normal form.

use ir::{
    Error, Func, Function, Global, GlobalData, Initializer, KnownBits, Module, Op, Passes,
    PrimaryMap, Space, Symbol,
};

use crate::{
    Context, Prepared, alias, dead_code, flatten, forward, inline, pair, promote, rotate, simplify,
    spaces, unroll,
};

/// How many levels of a loop nest can be unrolled.
const MAX_UNROLL_ROUNDS: u32 = 4;
const MAX_CLEAN_ROUNDS: u32 = 3;

/// Afterwards the function calls no other, unless the target has calls.
pub fn optimize(
    module: &mut Module,
    id: Func,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<(), Error> {
    let mut contents = Contents::of(&module.functions[id]);
    let is_virtual = cx.is_virtual;
    let inlines_all = !is_virtual && !cx.has_calls;
    if contents.calls && inlines_all {
        inline::check_calls(&module.functions, id)?;
    }
    let mut func = std::mem::take(&mut module.functions[id]);
    let mut run = |func: &mut Function| {
        if contents.calls {
            passes.run("inline", func, |func| {
                let (callees, denormals) = (&module.functions, func.denormals);
                inline::inline_calls(func, callees, &mut module.locations, |callee| {
                    // Where the mode is the wave's, a callee runs in its caller's anyway.
                    let has_own_mode = is_virtual && callees[callee].denormals != denormals;
                    inlines_all || cx.inlined.contains(callee) && !has_own_mode
                });
                contents = Contents { inlined: true, ..Contents::of(func) };
                Ok(())
            })?;
        }
        contents.halves &= !cx.is_visa;
        describe_globals(func, &mut module.globals, is_virtual);
        Pipeline { func, globals: &module.globals, cx: &mut cx.prepared, passes, is_virtual }
            .run(contents)
    };
    let result = run(&mut func);
    module.functions[id] = func;
    result
}

/// What decides which passes have work.
#[derive(Clone, Copy, Default)]
struct Contents {
    calls: bool,
    inlined: bool,
    halves: bool,
    flat_accesses: bool,
}

impl Contents {
    fn of(func: &Function) -> Self {
        let mut contents = Self::default();
        for inst in func.insts.values() {
            match inst.op {
                Op::Call(_) | Op::CallIndirect(_) => contents.calls = true,
                Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
                    contents.flat_accesses |= access.space == Space::Flat;
                }
                op => contents.halves |= pair::is_candidate(op, inst.ty),
            }
        }
        contents
    }
}

struct Pipeline<'a> {
    func: &'a mut Function,
    globals: &'a PrimaryMap<Global, GlobalData>,
    cx: &'a mut Prepared,
    passes: &'a mut Passes,
    is_virtual: bool,
}

impl Pipeline<'_> {
    fn run(&mut self, contents: Contents) -> Result<(), Error> {
        let (globals, is_virtual) = (self.globals, self.is_virtual);
        self.passes.run("normalize", self.func, |func| {
            self.cx.cfg.normalize(func);
            Ok(())
        })?;
        if contents.flat_accesses {
            self.pass("spaces", |func, cx| {
                spaces::infer_spaces(func, &cx.cfg, globals, is_virtual)
            })?;
        }
        let is_raw = self.promote(false)? || contents.flat_accesses || contents.inlined;
        self.clean(is_raw)?;
        if self.restructure("rotate", |func, cx| rotate::rotate(func, &cx.cfg, &mut cx.homes))? {
            self.clean(true)?;
        }
        for _ in 0..MAX_UNROLL_ROUNDS {
            if !self.restructure("unroll", |func, cx| {
                unroll::unroll(func, &cx.cfg, &mut cx.homes, is_virtual)
            })? {
                break;
            }
            self.clean(true)?;
            if self.promote(false)? {
                self.clean(true)?;
            }
        }
        if self.promote(true)? {
            self.clean(true)?;
            // Pointers that went through a slot are in sight now.
            if contents.flat_accesses {
                self.pass("spaces", |func, cx| {
                    spaces::infer_spaces(func, &cx.cfg, globals, is_virtual)
                })?;
            }
        }
        self.pass("forward", |func, Prepared { cfg, objects, .. }| {
            objects.clear();
            alias::mark_unclobbered(func, cfg, objects);
            forward::forward_memory(func, cfg, objects, globals);
        })?;
        if contents.halves && self.pass("pair", |func, _| pair::pair_halves(func))? {
            self.clean(true)?;
        }
        Ok(())
    }

    fn pass<T: Default>(
        &mut self,
        name: &'static str,
        pass: impl FnOnce(&mut Function, &mut Prepared) -> T,
    ) -> Result<T, Error> {
        self.passes.optional(name, self.func, |func| pass(func, self.cx))
    }

    /// Runs a pass over loops that says whether it changed edges.
    fn restructure(
        &mut self,
        name: &'static str,
        pass: impl FnOnce(&mut Function, &mut Prepared) -> bool,
    ) -> Result<bool, Error> {
        if self.cx.cfg.loops.is_empty() {
            return Ok(false);
        }
        self.pass(name, |func, cx| {
            let changed = pass(func, cx);
            if changed {
                cx.cfg.normalize(func);
            }
            changed
        })
    }

    fn promote(&mut self, allow_indexed: bool) -> Result<bool, Error> {
        if self.func.slots.values().all(|slot| slot.size == 0) {
            return Ok(false);
        }
        self.pass("promote", |func, cx| {
            dead_code::remove(func, &mut cx.uses);
            let changed = promote::promote(func, &cx.cfg, allow_indexed);
            if changed {
                dead_code::remove(func, &mut cx.uses);
            }
            changed
        })
    }

    /// Folds instructions and control flow, each of which can expose more of the other.
    fn clean(&mut self, mut everything: bool) -> Result<(), Error> {
        for _ in 0..MAX_CLEAN_ROUNDS {
            let again = self.pass("simplify", |func, cx| {
                let mut again = simplify::simplify(func, &cx.cfg, everything);
                if func.blocks.len() > 1 {
                    again |= flatten::flatten(func, &cx.cfg);
                    cx.cfg.normalize(func);
                }
                // The passes over loops measure their sizes.
                if !cx.cfg.loops.is_empty() {
                    dead_code::remove(func, &mut cx.uses);
                }
                again
            })?;
            if !again {
                break;
            }
            everything = true;
        }
        Ok(())
    }
}

/// Notes what is known of the addresses of globals. The shared ones that are defined elsewhere all
/// begin at one address, so the most aligned stands for the rest.
fn describe_globals(
    func: &mut Function,
    globals: &mut PrimaryMap<Global, GlobalData>,
    is_virtual: bool,
) {
    if globals.is_empty() {
        return;
    }
    let addresses = func.floating_values().filter_map(|value| match func[value].op {
        Op::Address(Symbol::Global(global)) => Some((value, global)),
        _ => None,
    });
    let addresses: Vec<_> = addresses.collect();
    // Wide accesses to shared memory need aligned addresses.
    for &(_, global) in &addresses {
        let data = &mut globals[global];
        if data.space == Space::Shared && !matches!(data.initializer, Initializer::External) {
            data.align_log2 = data.align_log2.max(data.size.trailing_zeros().min(4) as u8);
        }
    }
    let is_dynamic = |&global: &Global| {
        globals[global].space == Space::Shared
            && matches!(globals[global].initializer, Initializer::External)
            // In PTX, one with a size is another module's variable.
            && !(is_virtual && globals[global].size > 0)
    };
    let dynamic = addresses.iter().map(|&(_, global)| global).filter(is_dynamic);
    let dynamic = dynamic.max_by_key(|&global| (globals[global].align_log2, global));
    for (value, global) in addresses {
        let global = dynamic.filter(|_| is_dynamic(&global)).unwrap_or(global);
        func[value].op = Op::Address(Symbol::Global(global));
        func.assume(value, KnownBits::aligned(func[value].ty, globals[global].align_log2.into()));
        if globals[global].space == Space::Shared {
            // No workgroup has sixteen megabytes of it. In a cluster, its rank lies above those bits.
            func.assume(
                value,
                KnownBits::at_most(if is_virtual { 0x7fff_ffff } else { 0xff_ffff }),
            );
        }
    }
}
