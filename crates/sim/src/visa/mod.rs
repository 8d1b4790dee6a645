//! Runs Intel's vISA text, and refuses what the hardware would punish.
//!
//! | Module | Job |
//! |---|---|
//! | `read`, `program` | Turn each instruction, once, into an action on checked regions |
//! | `interface`, `load`, `dispatch` | Do the runtime's part: variables, arguments, tables, payload |
//! | `group`, `thread` | Let threads take turns, and their lanes part, meet and call |
//! | `frame`, `alu`, `memory` | What the actions do |
//! | `debug` | What a debugger sees |
//! | `platform`, `types` | What each processor has |

mod alu;
mod debug;
mod dispatch;
mod frame;
mod group;
mod interface;
mod load;
mod memory;
mod platform;
mod program;
mod read;
mod thread;
mod types;

use self::dispatch::Dispatch;
use self::interface::{Interface, unescape};
use self::load::Program;
use self::read::cursor::Cursor;
use crate::debugger::Debugger;
use crate::{Error, Launch, Outcome, Statistics, Trace};

/// Whether a file starts as vISA does. PTX has a `.version` too, but then a `.target`.
pub fn is_visa(file: &[u8]) -> bool {
    let text = file.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let cursors = read::lines(text).map(|line| Cursor::new(line.text));
    let mut words =
        cursors.filter(|it| !it.is_at_end()).map(|mut it| it.word().unwrap_or_default());
    match (words.next(), words.next()) {
        (Some(".version"), None) => text.contains("//@ platform"),
        (Some(".version"), word) | (word, _) => {
            matches!(word, Some(".kernel" | ".global_function"))
        }
    }
}

/// The scopes and variables that the file's comments describe. An address of code is its line in the text.
pub fn debug_info(text: &str) -> Result<dwarf::Info, Error> {
    debug::Sections::read(&Interface::read(text), |_| None)
        .and_then(|it| it.info())
        .map_err(Error::Launch)
}

/// Runs a kernel. Workgroups run one after another.
pub fn run(text: &str, launch: &Launch, mut trace: Option<Trace>) -> Result<Outcome, Error> {
    launch.check_grid()?;
    let (sections, interface) = (read::sections(text)?, Interface::read(text));
    let kernels = || sections.iter().filter(|section| section.is_kernel);
    let Some(kernel) = kernels().find(|kernel| unescape(kernel.name) == launch.kernel) else {
        let names: Vec<String> = kernels().map(|kernel| unescape(kernel.name)).collect();
        let (wanted, names) = (&launch.kernel, names.join(", "));
        return Err(Error::Launch(format!(
            "there is no kernel `{wanted}`; the file has [{names}]"
        )));
    };
    let (mut global, addresses) = launch.allocate();
    let program = Program::load(&sections, kernel, &interface, &mut global)?;
    let notes = interface.kernels.get(kernel.name).map_or(&[][..], Vec::as_slice);
    let dispatch = Dispatch::new(&program, notes, launch, &addresses)?;
    let debugger = Debugger::new(launch, || {
        let sections = debug::Sections::read(&interface, |name| program.address_of(name).ok())?;
        let (files, rows) = Debugger::rows(&sections.lines()?);
        Ok((files, rows, sections.info()?))
    })?;
    let mut machine = group::Machine {
        program: &program,
        launch,
        bindings: &dispatch.bindings,
        global,
        shared: Default::default(),
        group: [0; 3],
        executed: 0,
        interface: &interface,
        debugger,
    };
    for group in launch.group_ids() {
        machine.group = group;
        machine.run_group(&dispatch, &mut trace)?;
    }
    let statistics = Statistics { instructions: machine.executed, ..Statistics::default() };
    let hits = machine.debugger.map(Debugger::into_hits).unwrap_or_default();
    Ok(Outcome { hits, ..Outcome::new(launch, machine.global, statistics) })
}
