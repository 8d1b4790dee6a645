//! Runs Intel's vISA text, and refuses what the hardware would punish.
//!
//! | Module | Job |
//! |---|---|
//! | `read`, `program` | Turn each instruction, once, into an action on checked regions |
//! | `interface`, `load`, `dispatch` | Do the runtime's part: variables, arguments, tables, payload |
//! | `group`, `thread` | Let threads take turns, and their lanes part, meet and call |
//! | `frame`, `alu`, `memory` | What the actions do |
//! | `watch` | What a debugger sees |
//! | `platform`, `types` | What each processor has |

mod alu;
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
mod watch;

use self::dispatch::Dispatch;
use self::interface::{Interface, unescape};
use self::load::Program;
use self::read::cursor::Cursor;
pub use self::watch::{Paused, Place, Watch};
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

/// Runs a kernel. Workgroups run one after another.
pub fn run(text: &str, launch: &Launch, trace: Option<Trace>) -> Result<Outcome, Error> {
    run_watched(text, launch, trace, None)
}

/// The same, showing each thread to `watch` before each instruction.
pub fn run_watched(
    text: &str,
    launch: &Launch,
    mut trace: Option<Trace>,
    mut watch: Option<Watch>,
) -> Result<Outcome, Error> {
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
    let mut machine = group::Machine {
        program: &program,
        launch,
        bindings: &dispatch.bindings,
        global,
        shared: Default::default(),
        group: [0; 3],
        executed: 0,
    };
    for group in launch.group_ids() {
        machine.group = group;
        machine.run_group(&dispatch, &mut trace, &mut watch)?;
    }
    let statistics = Statistics { instructions: machine.executed, ..Statistics::default() };
    Ok(Outcome::new(launch, machine.global, statistics))
}
