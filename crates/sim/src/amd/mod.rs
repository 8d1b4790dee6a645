//! Runs the bytes of an AMD code object, and refuses what hardware would punish.
//!
//! | Module | Job |
//! |---|---|
//! | `dispatch` | Loads the object and starts waves, as the descriptor says |
//! | `program`, `decode`, `instruction` | Decode each instruction once, when it is first reached |
//! | `group` | The step loop |
//! | `scalar`, `control`, `vector`, `alu`, `lanes`, `matrix`, `memory` | What instructions do |
//! | `waits`, `sources`, `visibility`, `hazards` | The checks |
//! | `timing` | Counts clocks, and so picks the wave to run |

mod alu;
mod control;
mod debug;
mod decode;
mod dispatch;
mod graphics;
mod group;
mod hazards;
mod instruction;
mod lanes;
mod matrix;
mod memory;
mod program;
mod scalar;
mod sources;
mod swaps;
mod timing;
mod vector;
mod visibility;
mod waits;
mod wave;

use amd_object::CodeObject;

use crate::debugger::Debugger;
use crate::{Error, Launch, Outcome, Statistics, Trace};

/// Runs a kernel of a code object, or of a relocatable object.
pub fn run(code_object: &[u8], launch: &Launch) -> Result<Outcome, Error> {
    let object =
        CodeObject::parse(code_object).map_err(|error| Error::Launch(error.to_string()))?;
    run_loaded(&object, launch, None)
}

pub fn run_loaded(
    object: &CodeObject,
    launch: &Launch,
    mut trace: Option<Trace<'_>>,
) -> Result<Outcome, Error> {
    let (dispatch, program, memory) = dispatch::Dispatch::new(object, launch)?;
    let trace = trace.as_mut().map(|Trace { group, wave, line }| Trace {
        group: *group,
        wave: *wave,
        line: Box::new(line),
    });
    let debugger = Debugger::new(launch, || {
        let (files, rows) =
            Debugger::rows(&object.line_table().map_err(|error| error.to_string())?);
        Ok((files, rows, object.debug_info().map_err(|error| error.to_string())?))
    })?;
    let mut machine = group::Machine {
        debugger,
        dispatch,
        program,
        memory,
        workspace: Default::default(),
        staging: Default::default(),
        executed: 0,
        trace,
    };
    let cycles = timing::run(&mut machine)?;
    let statistics = Statistics { instructions: machine.executed, cycles: Some(cycles) };
    let hits = machine.debugger.map(Debugger::into_hits).unwrap_or_default();
    Ok(Outcome { hits, ..Outcome::new(launch, machine.memory, statistics) })
}
