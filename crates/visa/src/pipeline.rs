//! The passes that turn a module into vISA, in order.

use ir::{Error, Func, Initializer, IntelOp, Module, Op, Passes, Space, Symbol};

use crate::calls::{self, Graph, instructions};
use crate::debug::{self, Body, Finished, Traced, Trail};
use crate::legalize::{Legal, legalize};
use crate::mir::{self, Surface, Unit};
use crate::names::Name;
use crate::print::{self, Heading, Shape};
use crate::select::{MAX_PRIVATE_BYTES, Scope, Setting, SharedLayout, StackContext, select};
use crate::surfaces::Surfaces;
use crate::{
    Argument, Function, InputKind, Kernel, Program, Target, Variable, VariableAddress, coalesce,
    combine, dead_code, payload, width,
};

/// Where calls may nest without bound, a lane's stack has room for this many of the largest frame,
/// and at least this many bytes.
const RECURSION_FRAMES: u32 = 16;
const RECURSION_BYTES: u32 = 8192;

pub struct Settings {
    pub target: &'static Target,
    /// One of the target's widths. By default, each kernel gets the widest that its registers fit.
    pub simd: Option<u32>,
    /// No buffer is reached through the binding table.
    pub has_large_buffers: bool,
    /// The module has a null pointer to shared memory, so nothing may lie at address 0 there.
    pub has_shared_null: bool,
}

/// What the passes keep between modules, to reuse its memory.
#[derive(Default)]
pub struct Context {
    opt: opt::Context,
    printer: print::Scratch,
}

/// A kernel with its subroutines, or a function, before it is printed.
struct Selected {
    id: Func,
    unit: Unit,
    scope: Scope,
    width: u32,
    /// With debug information, one for each function in the unit.
    trails: Vec<Trail>,
}

impl Selected {
    /// For debug information, once the printer has written the unit.
    fn bodies(
        &mut self,
        kernel: Option<&Kernel>,
        (target, module): (&Target, &Module),
        printer: &print::Scratch,
    ) -> Vec<Body> {
        if self.trails.is_empty() {
            return Vec::new();
        }
        let (unit, around, printed) = (&self.unit, &self.scope.surroundings(), &printer.printed);
        let finished = Finished {
            module,
            unit,
            around,
            printed,
            kernel,
            register_bytes: target.register_bytes,
        };
        debug::bodies(&finished, std::mem::take(&mut self.trails))
    }
}

struct Pipeline<'a> {
    settings: &'a Settings,
    module: &'a mut Module,
    cx: &'a mut Context,
    passes: &'a mut Passes,
    graph: Graph,
    frame_align: u32,
    has_generic_shared: bool,
}

pub fn compile(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<Program, Error> {
    Pipeline::optimize(module, settings, cx, passes)?.finish()
}

/// The functions as `ir`, after the passes that know no target.
pub fn optimized_text(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<String, Error> {
    let pipeline = Pipeline::optimize(module, settings, cx, passes)?;
    Ok(pipeline.graph.order.iter().map(|&id| pipeline.module.functions[id].to_string()).collect())
}

impl<'a> Pipeline<'a> {
    /// Optimizes the kernels, and what they still reach afterwards.
    fn optimize(
        module: &'a mut Module,
        settings: &'a Settings,
        cx: &'a mut Context,
        passes: &'a mut Passes,
    ) -> Result<Self, Error> {
        (cx.opt.has_calls, cx.opt.is_visa) = (true, true);
        // No message has an offset, so none is worth splitting.
        cx.opt.offset_bits = opt::OffsetBits { global: 32, shared: 31 };
        calls::inline_image_users(module);
        cx.opt.inlined.choose(&module.functions, opt::Inlined::EAGER);
        let mut graph = Graph::default();
        for (id, func) in &module.functions {
            if func.kernel.is_some() && !func.blocks.is_empty() {
                graph.reach(id);
            }
        }
        for (id, data) in &module.globals {
            if data.linkage != ir::Linkage::Internal
                && !matches!(data.initializer, Initializer::External)
            {
                graph.reach_symbol(module, Symbol::Global(id));
            }
        }
        let (mut done, mut frame_align, mut has_generic_shared) = (0, 16, false);
        while let Some(&id) = graph.order.get(done) {
            done += 1;
            let func = &module.functions[id];
            if func.blocks.is_empty() || func.kernel.is_some() && graph.nodes[id].is_indirect {
                let message =
                    format!("`@{}` is undefined or a kernel, so it has no address", func.name);
                return Err(Error::new(func.loc, message));
            }
            opt::optimize(module, id, &mut cx.opt, passes)?;
            let func = &module.functions[id];
            let aligns = func.slots.values().map(|slot| 1u32 << slot.align_log2.min(20));
            frame_align = aligns.fold(frame_align, u32::max);
            let casts = |value: ir::Value| {
                matches!(func[value].op, Op::SpaceCast { from: Space::Shared, .. })
            };
            has_generic_shared |= instructions(func).any(casts);
            graph.add_edges(module, id);
        }
        graph.classify();
        Ok(Self { settings, module, cx, passes, graph, frame_align, has_generic_shared })
    }

    fn finish(mut self) -> Result<Program, Error> {
        let (kernels, others): (Vec<Func>, Vec<Func>) =
            self.graph.order.iter().partition(|&&id| self.module.functions[id].kernel.is_some());
        let makes_stack_calls = |&id: &Func| {
            let mut nodes = self.graph.closure([id]).into_iter().map(|id| &self.graph.nodes[id]);
            nodes.any(|node| node.needs_stack || node.calls_by_address)
        };
        let callers: Vec<_> = kernels.iter().copied().filter(makes_stack_calls).collect();
        let call_width = width::common(self.module, &callers, self.settings)?;

        let mut empty = SharedLayout::default();
        // A cast to a flat pointer takes 0 for null too.
        empty.bytes = (self.settings.has_shared_null || self.has_generic_shared).into();
        let (mut shared, mut context) = (empty.clone(), StackContext::default());
        let mut functions = Vec::new();
        for id in others {
            if self.graph.nodes[id].needs_stack {
                let function = self.select(id, Scope::new(Some(call_width), shared, context))?;
                (shared, context) = (function.scope.shared.clone(), function.scope.context.clone());
                functions.push(function);
            }
        }
        let mut selected = Vec::new();
        for id in kernels {
            let scope = if callers.binary_search(&id).is_ok() {
                let mut scope = Scope::new(Some(call_width), shared.clone(), context.clone());
                scope.makes_stack_calls = true;
                scope
            } else {
                Scope::new(self.fixed_width(id)?, empty.clone(), StackContext::default())
            };
            selected.push(self.select(id, scope)?);
        }
        self.print(selected, functions, call_width)
    }

    /// The width of a kernel, if it is asked for or the code can tell it.
    fn fixed_width(&self, id: Func) -> Result<Option<u32>, Error> {
        let can_tell = self.graph.closure([id]).into_iter().any(|id| {
            let func = &self.module.functions[id];
            let tells = |op| {
                matches!(op, IntelOp::Width | IntelOp::Shuffle | IntelOp::Ballot | IntelOp::Scan(_))
            };
            instructions(func).any(|value| matches!(func[value].op, Op::Intel(op) if tells(op)))
        });
        match width::requested(&self.module.functions[id], self.settings)? {
            None if can_tell => Ok(Some(self.settings.target.native_lanes())),
            width => Ok(width),
        }
    }

    fn select(&mut self, id: Func, mut scope: Scope) -> Result<Selected, Error> {
        let (target, mut unit) = (self.settings.target, Unit::default());
        let legal =
            Legal { target, width: scope.width, has_generic_shared: self.has_generic_shared };
        let (mut next, mut trails) = (Some(id), Vec::new());
        while let Some(member) = next {
            // Each kernel has its own copy of a subroutine, perhaps at another width.
            let mut copy = (member != id).then(|| self.module.functions[member].clone());
            let func = copy.as_mut().unwrap_or(&mut self.module.functions[member]);
            self.passes.run("legalize", func, |func| legalize(func, &legal, &mut self.cx.opt))?;
            let prepared = opt::prepare(func, &mut self.cx.opt, self.passes)?;
            func.settle(|_| false);
            let func = copy.as_ref().unwrap_or(&self.module.functions[member]);
            let mut surfaces = Surfaces::default();
            if func.kernel.is_some() && !self.settings.has_large_buffers {
                surfaces = self.passes.timed("surfaces", || Surfaces::find(func));
            }
            if func.kernel.is_some() {
                payload::classify(func, &surfaces, &mut scope)?;
            }
            let setting = Setting { target, module: self.module, graph: &self.graph };
            let mut selection = Default::default();
            self.passes.run("select", &mut unit, |unit| {
                selection =
                    select(&setting, (member, func), prepared, &surfaces, &mut scope, unit)?;
                Ok(())
            })?;
            if !self.module.locations.files.is_empty() {
                let traced =
                    func.trace.is_some().then(|| Traced::new(copy, prepared, surfaces, selection));
                unit.uncoalesced = traced.is_some().then(Default::default).or(unit.uncoalesced);
                trails.push(Trail { func: member, traced });
            }
            next = scope.pending.pop();
        }
        self.passes.timed("dead-code", || dead_code::remove(&mut unit));
        self.passes.optional("combine", &mut unit, |unit| {
            combine::combine(unit, target);
            dead_code::remove(unit);
        })?;
        let coalesce = |unit: &mut Unit| coalesce::coalesce(unit, &scope.carriers);
        let pressure = self.passes.optional("coalesce", &mut unit, coalesce)?;
        let func = &self.module.functions[id];
        let width = scope.width.unwrap_or_else(|| width::fitting(func, pressure, target));
        unit.frame_bytes = unit.frame_bytes.next_multiple_of(self.frame_align);
        Ok(Selected { id, unit, scope, width, trails })
    }

    /// What the stack calls of a lane can take.
    fn stack_bytes(&self, functions: &[Selected]) -> u32 {
        let frames = || functions.iter().map(|function| function.unit.frame_bytes);
        let (all, largest) = (frames().fold(0, u32::saturating_add), frames().max().unwrap_or(0));
        if !self.graph.is_recursive || largest == 0 {
            return all;
        }
        all.saturating_add(
            (RECURSION_FRAMES * largest).max(RECURSION_BYTES).next_multiple_of(self.frame_align),
        )
    }

    fn print(
        &mut self,
        mut kernels: Vec<Selected>,
        mut functions: Vec<Selected>,
        call_width: u32,
    ) -> Result<Program, Error> {
        let (target, module) = (self.settings.target, &*self.module);
        // A function must know a lane's size, whichever kernel called it.
        let callers = kernels.iter().filter(|kernel| kernel.scope.makes_stack_calls);
        let deepest =
            callers.map(|kernel| kernel.unit.frame_bytes).max().unwrap_or(0).max(self.frame_align);
        let with_stack = deepest.saturating_add(self.stack_bytes(&functions));
        let mut program = Program {
            target,
            kernels: Vec::new(),
            functions: Vec::new(),
            variables: self.variables(),
        };
        for selected in &kernels {
            program.kernels.push(self.describe(selected, &functions, with_stack)?);
        }
        let indirect =
            functions.iter().map(|it| it.id).filter(|&id| self.graph.nodes[id].is_indirect);
        let held = self.indices(&functions, indirect);
        self.passes.timed("print", || {
            let scratch = &mut self.cx.printer;
            for (kernel, selected) in program.kernels.iter_mut().zip(&mut kernels) {
                // No frame starts at the null pointer.
                let frame_bytes = selected.unit.frame_bytes.max(self.frame_align);
                let shape =
                    Shape { width: kernel.simd, private_bytes: kernel.private_bytes, frame_bytes };
                kernel.text = print::print(
                    &selected.unit,
                    Heading::Kernel(kernel),
                    shape,
                    (target, module),
                    scratch,
                );
                kernel.bodies = selected.bodies(Some(kernel), (target, module), scratch);
            }
            if !held.is_empty() {
                let kernel = program.kernels.push_mut(Kernel::symbol_table(call_width, held));
                let shape = Shape { width: call_width, private_bytes: 0, frame_bytes: 0 };
                kernel.text = print::print(
                    &Unit::only_end(),
                    Heading::Kernel(kernel),
                    shape,
                    (target, module),
                    scratch,
                );
            }
            for selected in &mut functions {
                let Selected { id, ref unit, width, .. } = *selected;
                let shape =
                    Shape { width, private_bytes: with_stack, frame_bytes: unit.frame_bytes };
                program.functions.push(Function {
                    symbol: Name(module, Symbol::Func(id)).into(),
                    id,
                    text: print::print(
                        unit,
                        Heading::Function(id),
                        shape,
                        (target, module),
                        scratch,
                    ),
                    is_indirect: self.graph.nodes[id].is_indirect,
                    simd: width,
                    bodies: selected.bodies(None, (target, module), scratch),
                });
            }
        });
        Ok(program)
    }

    /// The positions of the functions that direct calls reach from some roots.
    fn indices(&self, functions: &[Selected], roots: impl IntoIterator<Item = Func>) -> Vec<usize> {
        let mut reached = self.graph.closure(roots);
        reached.sort_unstable();
        (0..functions.len())
            .filter(|&index| reached.binary_search(&functions[index].id).is_ok())
            .collect()
    }

    fn describe(
        &self,
        selected: &Selected,
        functions: &[Selected],
        with_stack: u32,
    ) -> Result<Kernel, Error> {
        let &Selected { id, ref unit, ref scope, width, .. } = selected;
        let (target, func) = (self.settings.target, &self.module.functions[id]);
        let source = func.kernel.as_ref().expect("this is a kernel");
        let inputs = payload::lay_out(func, scope, unit, target)?;
        let private_bytes = match inputs.iter().any(|input| input.kind == InputKind::PrivateBase) {
            false => 0,
            true if scope.makes_stack_calls => with_stack,
            true => unit.frame_bytes.max(self.frame_align),
        };
        if private_bytes > MAX_PRIVATE_BYTES {
            let message = format!(
                "with its calls, a lane needs more than {MAX_PRIVATE_BYTES} bytes of private memory"
            );
            return Err(Error::new(func.loc, message));
        }
        let arguments = scope.arguments.iter().zip(&source.arguments);
        let mut kernel = Kernel {
            name: func.name.clone(),
            id: Some(id),
            simd: width,
            per_thread_bytes: 3 * (2 * width).max(target.register_bytes),
            inputs,
            arguments: arguments
                .map(|(&kind, source)| Argument { kind, source: source.clone() })
                .collect(),
            inline_samplers: scope.inline_samplers.clone(),
            required_group_size: source.required_group_size,
            shared_bytes: scope.shared.bytes,
            private_bytes,
            has_stack_calls: scope.makes_stack_calls,
            has_large_buffers: self.settings.has_large_buffers,
            functions: self.indices(functions, [id]),
            ..Kernel::default()
        };
        let callees =
            functions.iter().filter(|_| scope.makes_stack_calls).map(|function| &function.unit);
        for inst in callees.chain([unit]).flat_map(|unit| &unit.insts) {
            match inst.op {
                mir::Op::Barrier => kernel.has_barrier = true,
                mir::Op::Call(_) => kernel.has_subroutines = true,
                mir::Op::Store(message) | mir::Op::Atomic(_, message)
                    if message.surface != Surface::Shared =>
                {
                    kernel.has_stateless_writes |= message.surface == Surface::Stateless;
                    kernel.has_global_atomics |= matches!(inst.op, mir::Op::Atomic(..));
                }
                _ => {}
            }
        }
        Ok(kernel)
    }

    fn variables(&self) -> Vec<Variable> {
        let module = &*self.module;
        let variable = |&id: &ir::Global| {
            let data = &module.globals[id];
            let (bytes, relocations) = match &data.initializer {
                Initializer::External => return None,
                Initializer::Bytes { bytes, relocations } => (bytes.clone(), &relocations[..]),
                _ => (Vec::new(), &[][..]),
            };
            let address = |it: &ir::Relocation| VariableAddress {
                offset: it.offset,
                symbol: Name(module, it.symbol).into(),
                addend: it.addend,
            };
            Some(Variable {
                symbol: Name(module, Symbol::Global(id)).into(),
                id,
                is_constant: data.space == Space::Constant,
                size: data.size,
                align: 1 << data.align_log2,
                bytes,
                addresses: relocations.iter().map(address).collect(),
            })
        };
        self.graph.globals.iter().filter_map(variable).collect()
    }
}
