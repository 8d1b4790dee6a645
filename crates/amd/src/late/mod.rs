//! Everything between register allocation and bytes.
//!
//! The passes work on a [`Program`]: a flat list of short nodes. Those that come after scheduling
//! insert nothing. They write on a node what must precede it, and [`emit`] spells that out.

mod asm;
mod calls;
mod clauses;
mod dataflow;
mod dead_scalars;
mod delays;
mod dual;
mod flow;
mod hazards;
mod latency;
mod lower;
pub(crate) mod program;
mod schedule;
mod shrink;
mod sources;
mod waits;

use amd_isa::{Generation, Target};
use ir::{Error, Passes};

use self::program::Program;
use crate::emit::{Code, Emitter};
use crate::mir;

/// What the passes keep between functions, to reuse its memory.
#[derive(Default)]
pub struct Context {
    program: Program,
    flow: flow::Flow,
    dead_scalars: dead_scalars::Liveness,
    scheduler: schedule::Scheduler,
    waits: waits::Waits,
    sources: sources::Sources,
    hazards: hazards::Hazards,
    emitter: Emitter,
}

/// These three tell of the last function that was finished.
impl Context {
    pub(crate) fn program(&self) -> &Program {
        &self.program
    }

    pub(crate) fn code(&self) -> &Code {
        self.emitter.code()
    }

    /// The instructions of one of the program's blocks, each with its bytes and those of its prefix.
    pub(crate) fn offsets(
        &self,
        block: usize,
    ) -> impl Iterator<Item = (&program::Node, std::ops::Range<u32>)> {
        self.emitter.offsets(&self.program, block)
    }
}

/// Turns an allocated function into code.
pub fn finish<'cx>(
    func: &mir::Function,
    target: &Target,
    cx: &'cx mut Context,
    passes: &mut Passes,
) -> Result<&'cx Code, Error> {
    let Context { program, flow, dead_scalars, scheduler, waits, sources, hazards, emitter } = cx;
    passes.run("lower", program, |program| lower::lower(func, target, program, flow))?;
    passes.optional("drop-skips", program, |program| flow.drop_skips(program))?;
    passes.optional("dead-scalars", program, |program| {
        dead_scalars.prune(program, flow, target.wave_size())
    })?;
    passes.run("layout", program, |program| {
        flow.lay_out(program);
        asm::split_blocks(program);
        Ok(())
    })?;
    passes.optional("reschedule", program, |program| scheduler.run(program, target))?;
    let counted = passes.optional("count-waits", program, |program| {
        waits.run(program, target);
        true
    })?;
    if !counted || target.has(amd_isa::Feature::PreciseMemory) {
        waits::wait_after_every_access(program);
    }
    if sources::are_read_late(program, target) {
        passes.run("source-waits", program, |program| {
            sources.run(program, target);
            Ok(())
        })?;
    }
    passes.optional("release-vgprs", program, |program| {
        waits::release_vgprs(func, program, target)
    })?;
    passes.run("hazards", program, |program| {
        hazards.run(program, target);
        Ok(())
    })?;
    if !func.asm.list.is_empty() {
        asm::drop_broken_clauses(program);
    }
    if target.since(Generation::Gfx10) {
        passes.optional("clauses", program, clauses::mark)?;
    }
    if target.since(Generation::Gfx11) {
        passes.optional("delays", program, |program| delays::hint(program, target))?;
    }
    passes.timed("encode", || emitter.emit(&func.prologue, program, target))
}
