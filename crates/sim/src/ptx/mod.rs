//! Runs PTX text, and refuses what the PTX manual leaves undefined.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | Reads the text |
//! | `summary` | Says what its kernels declare, without running them |
//! | `signature`, `load` | Check the launch, and place what the kernel reaches |
//! | `decode`, `operands`, `program` | Turn each instruction, once, into an action |
//! | `alu`, `lanes`, `memory`, `matrix`, `control` | What the actions do |
//! | `group`, `barriers` | Let warps take turns |
//! | `warp`, `paths`, `calls`, `registers` | Let the lanes of a warp part and meet |
//! | `special`, `runtime` | What the chip and the driver provide |

mod alu;
mod barriers;
mod calls;
mod control;
mod debug;
mod decode;
mod group;
mod lanes;
mod load;
mod matrix;
mod memory;
mod operands;
mod paths;
mod program;
mod registers;
mod runtime;
mod signature;
mod special;
mod summary;
mod syntax;
mod types;
mod warp;

use std::ops::Range;

pub use self::summary::{KernelSummary, summarize};
use crate::debugger::Debugger;
use crate::{Error, Launch, Outcome, Statistics, Trace};

/// Whether a file starts as PTX must, with `.version`.
pub fn is_ptx(file: &[u8]) -> bool {
    let text = file.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    syntax::skip_blanks(text).starts_with(".version") && !crate::visa::is_visa(file)
}

/// Checks a launch against its kernel, and gives each argument's bytes in the block of parameters.
pub fn parameter_places(text: &str, launch: &Launch) -> Result<Vec<Range<usize>>, Error> {
    let (module, mut end) = (syntax::parse(text)?, 0u64);
    let places = signature::kernel(&module, launch)?.parameters.iter().map(|parameter| {
        let start = end.next_multiple_of(parameter.alignment());
        end = start + parameter.size();
        start as usize..end as usize
    });
    Ok(places.collect())
}

/// The scopes and variables that the debug sections describe. An address of code is its line in the text.
pub fn debug_info(text: &str) -> Result<dwarf::Info, Error> {
    Ok(syntax::parse(text)?.debug.read(text).map_err(Error::Launch)?.info)
}

/// Runs a kernel. Workgroups run one after another.
pub fn run(text: &str, launch: &Launch, mut trace: Option<Trace>) -> Result<Outcome, Error> {
    let module = syntax::parse(text)?;
    let (program, mut memories) = load::load(text, &module, launch)?;
    let fresh = memories.shared.clone();
    let mut sections = None;
    let debugger = Debugger::new(launch, || {
        let sections = sections.insert(module.debug.read(text)?);
        let mut offsets = Vec::new();
        module
            .functions
            .iter()
            .filter_map(|it| it.body.as_ref())
            .for_each(|body| syntax::offsets(body, &mut offsets));
        let (files, rows) = module.debug.rows(text, sections, &offsets);
        Ok((files, rows, std::mem::take(&mut sections.info)))
    })?;
    let mut machine = group::Machine {
        debug: &module.debug,
        debugger: debugger.zip(sections),
        text,
        program: &program,
        launch,
        memories: &mut memories,
        group: [0; 3],
        executed: 0,
        printed: Default::default(),
        results: vec![],
    };
    for group in launch.group_ids() {
        machine.group = group;
        (machine.memories.shared, machine.memories.flights) = (fresh.clone(), Default::default());
        machine.run_group(&mut trace)?;
    }
    let group::Machine { executed: instructions, printed, debugger, .. } = machine;
    let hits = debugger.map(|it| it.0.into_hits()).unwrap_or_default();
    let statistics = Statistics { instructions, ..Statistics::default() };
    Ok(Outcome { printed: printed.0, hits, ..Outcome::new(launch, memories.global, statistics) })
}
