//! The passes that turn one kernel or function into code, in order.

use amd_isa::{Feature, Generation, Target};
use amd_object::Limits;
use ir::{Error, Func, Module, Passes};

use crate::asm::{self, Assembler};
use crate::calls::graph::{self, Graph};
use crate::calls::lower::{Boundary, Lowering};
use crate::calls::prologue;
use crate::calls::summary::Summary;
use crate::emit::Code;
use crate::select::{self, Frame, Surroundings};
use crate::{
    Settings, late, legalize, mir, pair_floats, regalloc, schedule, shader, shared_bound,
    stand_ins, sub_dword, widen,
};

/// What the passes keep between kernels, to reuse its memory.
#[derive(Default)]
pub struct Context {
    opt: opt::Context,
    graph: Graph,
    frame: Frame,
    select: select::Context,
    machine: mir::Function,
    pairs: pair_floats::Context,
    parts: sub_dword::Context,
    schedule: schedule::Context,
    pub regalloc: regalloc::Context,
    late: late::Context,
    pub(crate) missed: debug::Missed,
    /// A line for each function of the last module, if the settings asked for it.
    pub report: String,
}

/// A compiled kernel or function.
pub struct Compiled<'cx> {
    pub code: &'cx Code,
    pub frame: &'cx Frame,
    pub machine: &'cx mir::Function,
    pub summary: Summary,
    pub(crate) described: Option<crate::debug::Described>,
}

/// Gives the functions to compile in their order, each with its target.
pub fn plan(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<Vec<(Func, Target)>, Error> {
    cx.graph.build(module, settings, &mut cx.opt, passes)?;
    let with_target = |&id: &Func| {
        let func = &module.functions[id];
        if settings.abi.os == amd_object::Os::Hsa && graph::attributes(func).shader.is_some() {
            return Err(Error::new(
                func.loc,
                "HSA has no shaders: the triple must name `amdpal` or `mesa3d`, or no runtime",
            ));
        }
        let lanes = cx.graph[id].wave_size.or(settings.wave_size_of(graph::attributes(func)));
        let target = match lanes.filter(|&lanes| lanes != settings.target.wave_size()) {
            Some(lanes) => settings
                .target
                .with_wave_size(lanes)
                .map_err(|error| Error::new(func.loc, error.to_string()))?,
            None => settings.target,
        };
        Ok((id, target))
    };
    cx.graph.order.iter().map(with_target).collect()
}

/// The IR of what would be compiled, after the middle end.
pub fn optimized_text(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<String, Error> {
    let mut text = String::new();
    for (id, _) in plan(module, settings, cx, passes)? {
        if !cx.graph.is_optimized {
            opt::optimize(module, id, &mut cx.opt, passes)?;
        }
        opt::prepare(&mut module.functions[id], &mut cx.opt, passes)?;
        text += &module.functions[id].to_string();
    }
    Ok(text)
}

pub fn compile_function<'cx>(
    module: &mut Module,
    (id, target): (Func, &Target),
    settings: &Settings,
    assembler: &mut Assembler,
    cx: &'cx mut Context,
    passes: &mut Passes,
) -> Result<Compiled<'cx>, Error> {
    let Context {
        opt, graph, frame, select, machine, pairs, parts, schedule, regalloc, late, ..
    } = cx;
    let reach = amd_isa::offset_range(target, amd_isa::op::GLOBAL_LOAD_B32);
    opt.offset_bits.global = reach.end().ilog2() + 2;
    if !graph.is_optimized {
        opt::optimize(module, id, opt, passes)?;
    }
    let func = &mut module.functions[id];
    let mut boundary = Boundary::default();
    if func.prototype.is_some() || graph[id].has_calls {
        let lowering = Lowering { target, prototypes: &module.prototypes, graph };
        passes.run("calls", func, |func| {
            boundary = lowering.run(func, settings.abi.os, opt)?;
            Ok(())
        })?;
    }
    passes.run("legalize", func, |func| legalize::legalize(func, target, opt))?;
    let mut prepared = opt::prepare(func, opt, passes)?;
    let divergent = legalize::waterfall::find(func, prepared);
    if !divergent.is_empty() {
        passes.run("waterfall", func, |func| legalize::waterfall::wrap(func, &divergent, opt))?;
        prepared = opt::prepare(func, opt, passes)?;
    }
    func.settle(|_| false);
    let func = &module.functions[id];
    let kernel = graph::attributes(func);
    let group_size = kernel.max_group_size.max(graph[id].group_size);

    passes.run("select", machine, |machine| {
        frame.compute(
            id,
            Surroundings { module, graph, assembler, settings },
            boundary,
            prepared,
            target,
        )?;
        select::select(
            (module, graph, func),
            assembler.scope(),
            prepared,
            frame,
            target,
            machine,
            select,
        )
    })?;
    let has_asm = !machine.asm.list.is_empty();
    if has_asm {
        asm::check_registers(machine, group_size, target)?;
    }
    set_occupancy_goal(machine, (kernel, group_size), frame, target);
    passes.optional("dead-code", machine, |machine| {
        regalloc::remove_dead_code(machine, target, regalloc)
    })?;
    if sub_dword::pays(target) {
        passes.optional("sub-dword", machine, |machine| sub_dword::fold(machine, target, parts))?;
    }
    let lifts_bound =
        !target.since(Generation::Gfx9) && shared_bound::lift_before_accesses(machine);
    // GFX12.5 has dual issue for that, which needs no tuples.
    if target.has(Feature::PackedFP32Ops) && !target.has(Feature::VOPD) {
        passes.optional("pair-floats", machine, |machine| {
            pair_floats::pair_floats(machine, target, pairs)
        })?;
    }
    if has_asm {
        asm::check_reserved(machine)?;
    }
    // Scheduling moves nothing between blocks, so allocation finds the same temps live.
    passes.timed("liveness", || regalloc.liveness.compute(machine));
    passes.optional("schedule", machine, |machine| {
        schedule::schedule(machine, target, &regalloc.liveness, schedule)
    })?;
    passes.run("allocate", machine, |machine| regalloc::allocate(machine, target, regalloc))?;
    if has_asm {
        asm::check_registers(machine, group_size, target)?;
        passes.timed("assemble", || assembler.assemble(machine, &module.asms, target))?;
    }
    if machine.widens {
        let most = Limits::of(target).vgprs_for_waves(machine.min_waves);
        passes.timed("widen", || widen::expand(machine, target, most))?;
    }
    if frame.shader.tracks_live {
        shader::guard(machine, target);
    }
    if kernel.shader == Some(ir::Shader::Pixel) {
        shader::yield_after_exports(machine, target);
    }
    if kernel.shader.is_some() {
        let ([sgprs, vgprs], used) = (frame.shader_inputs(), &mut machine.registers);
        (used.sgprs, used.vgprs) = (used.sgprs.max(sgprs), used.vgprs.max(vgprs));
    }
    if func.kernel.is_none() {
        if stand_ins::has_separate_agprs(target) {
            // The spare VGPR may be one that the prologue must save.
            stand_ins::replace(machine, target);
        }
        passes.timed("prologue", || {
            prologue::frame_function(machine, frame.boundary.convention, target, func.loc)
        })?;
    } else if machine.stack.has_pointer {
        prologue::start_stack(machine, target, func.loc);
    }
    if lifts_bound {
        shared_bound::lift_at_start(machine);
    }
    if func.kernel.is_some() {
        let Summary { stack_bytes, has_dynamic_stack, .. } =
            Summary::of(machine, frame.needs, graph);
        frame.set_up_wave(machine, stack_bytes > 0 || has_dynamic_stack, func, target);
    }
    if stand_ins::are_needed(machine, target) {
        passes.run("stand-ins", machine, |machine| {
            stand_ins::replace(machine, target);
            Ok(())
        })?;
    }
    let mut summary = Summary::of(machine, frame.needs, graph);
    if func.kernel.is_none() {
        graph.record(id, summary, graph::is_final(func, settings));
    } else {
        summary.close(graph, target, group_size);
    }
    late::finish(machine, target, late, passes)?;
    let described = machine.trail.as_deref().map(|trail| {
        let finished =
            crate::debug::Finished { module, func, prepared, frame, machine, trail, late, target };
        passes.timed("variables", || crate::debug::describe(&finished, &mut cx.missed))
    });
    Ok(Compiled { code: late.code(), frame, machine, summary, described })
}

fn set_occupancy_goal(
    machine: &mut mir::Function,
    (kernel, group_size): (&ir::Kernel, u32),
    frame: &Frame,
    target: &Target,
) {
    let limits = Limits::of(target);
    let possible = limits.waves_with_workgroup(frame.lds_bytes, group_size);
    let reached = if frame.uses_dynamic_lds { machine.shared_reach } else { 0 };
    let likely = limits.waves_with_workgroup(reached, group_size).min(possible);
    let needed = limits.waves_for_workgroup(group_size);
    // The convention has its own ideas about registers.
    let asked = kernel.min_waves.filter(|_| !machine.stack.is_used());
    machine.min_waves = asked.unwrap_or(1).min(possible).max(needed);
    let wanted = kernel.max_waves.filter(|&waves| waves > 0).unwrap_or(likely);
    machine.max_waves = wanted.min(likely).max(machine.min_waves);
}
