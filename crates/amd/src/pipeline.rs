//! The passes that turn one kernel into code, in order.

use amd_isa::{Feature, Generation, Target};
use amd_object::Limits;
use ir::{Error, Func, Module, Passes};

use crate::asm::{self, Assembler};
use crate::emit::Code;
use crate::select::{self, Frame};
use crate::{late, legalize, mir, pair_floats, regalloc, schedule};

/// What the passes keep between kernels, to reuse its memory.
#[derive(Default)]
pub struct Context {
    opt: opt::Context,
    frame: Frame,
    select: select::Context,
    machine: mir::Function,
    pairs: pair_floats::Context,
    schedule: schedule::Context,
    pub regalloc: regalloc::Context,
    late: late::Context,
}

/// A compiled kernel.
pub struct Compiled<'cx> {
    pub code: &'cx Code,
    pub frame: &'cx Frame,
    pub machine: &'cx mir::Function,
}

/// Whether there is code generation for a target. The assembler covers every one.
pub fn can_compile_for(target: &Target) -> bool {
    match target.generation() {
        Generation::Gfx9 => target.has(Feature::GFX90AInsts),
        Generation::Gfx11 => true,
        Generation::Gfx12 => !target.has(Feature::GFX1250Insts),
        _ => false,
    }
}

pub fn compile_kernel<'cx>(
    module: &mut Module,
    id: Func,
    target: &Target,
    assembler: &mut Assembler,
    cx: &'cx mut Context,
    passes: &mut Passes,
) -> Result<Compiled<'cx>, Error> {
    let Context { opt, frame, select, machine, pairs, schedule, regalloc, late } = cx;
    let reach = amd_isa::offset_range(target, amd_isa::op::GLOBAL_LOAD_B32);
    opt.offset_bits.global = reach.end().ilog2() + 2;
    opt::optimize(module, id, opt, passes)?;
    let func = &mut module.functions[id];
    passes.run("legalize", func, |func| legalize::legalize(func, target, opt))?;
    let mut prepared = opt::prepare(func, opt, passes)?;
    let divergent = legalize::waterfall::find(func, prepared);
    if !divergent.is_empty() {
        passes.run("waterfall", func, |func| legalize::waterfall::wrap(func, &divergent, opt))?;
        prepared = opt::prepare(func, opt, passes)?;
    }
    let func = &module.functions[id];
    let Some(kernel) = &func.kernel else {
        return Err(Error::new(func.loc, "only kernels can be compiled on their own"));
    };

    passes.run("select", machine, |machine| {
        frame.compute(func, kernel, &module.globals, assembler, prepared, target)?;
        select::select((module, func), assembler.scope(), prepared, frame, target, machine, select)
    })?;
    let has_asm = !machine.asm.list.is_empty();
    if has_asm {
        asm::check_registers(machine, kernel, target)?;
    }
    set_occupancy_goal(machine, kernel, frame, target);
    passes.optional("dead-code", machine, |machine| {
        regalloc::remove_dead_code(machine, target, regalloc)
    })?;
    if target.has(Feature::PackedFP32Ops) {
        passes.optional("pair-floats", machine, |machine| {
            pair_floats::pair_floats(machine, target, pairs)
        })?;
    }
    passes
        .optional("schedule", machine, |machine| schedule::schedule(machine, target, schedule))?;
    passes.run("allocate", machine, |machine| regalloc::allocate(machine, target, regalloc))?;
    if has_asm {
        asm::check_registers(machine, kernel, target)?;
        passes.timed("assemble", || assembler.assemble(machine, &module.asms, target))?;
    }
    frame.set_up_scratch(machine, func.loc);
    let code = late::finish(machine, target, late, passes)?;
    Ok(Compiled { code, frame, machine })
}

fn set_occupancy_goal(
    machine: &mut mir::Function,
    kernel: &ir::Kernel,
    frame: &Frame,
    target: &Target,
) {
    let limits = Limits::of(target);
    let reached = if frame.uses_dynamic_lds { machine.shared_reach } else { 0 };
    let possible = limits.waves_with_workgroup(frame.lds_bytes.max(reached), kernel.max_group_size);
    let needed = limits.waves_for_workgroup(kernel.max_group_size);
    machine.min_waves = kernel.min_waves.unwrap_or(1).min(possible).max(needed);
    let wanted = kernel.max_waves.filter(|&waves| waves > 0).unwrap_or(possible);
    machine.max_waves = wanted.min(possible).max(machine.min_waves);
}
