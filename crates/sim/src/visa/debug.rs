//! The debug information in a file's comments, and a thread as a debugger sees it.
//!
//! An address of code is a line of the text. A register is a variable, numbered by its declaration.

use dwarf::{Info, LineTable};
use rustc_hash::FxHashMap;

use super::dispatch::Dispatch;
use super::group::Machine;
use super::interface::{Interface, Note, hexadecimal};
use super::memory::PRIVATE_MIDDLE;
use super::program::Variable;
use super::thread::Thread;
use crate::debugger::{Callers, show};

/// The register that holds all that the runtime gave the thread, and the first of those that hold
/// the addresses of the buffers in the binding table.
const PAYLOAD: u64 = 0x100_0000;
const SURFACES: u64 = PAYLOAD + 1;
const SHARED_CLASS: u64 = 1;

pub struct Sections<'a>(FxHashMap<&'a str, Vec<u8>>);

impl<'a> Sections<'a> {
    /// `address_of` gives that of a variable.
    pub fn read(
        interface: &Interface<'a>,
        address_of: impl Fn(&str) -> Option<u64>,
    ) -> Result<Self, String> {
        let broken =
            |note: &Note| format!("line {}: the debug information is broken", note.origin.line);
        let of_kind = |kind| interface.debug.iter().filter(move |note| note.kind == kind);
        let mut sections = FxHashMap::default();
        for note in of_kind("debug") {
            sections
                .insert(note.subject, hexadecimal(note.text("data")).ok_or_else(|| broken(note))?);
        }
        for note in of_kind("debug_address") {
            let at = note.number("offset").map_err(|_| broken(note))? as usize;
            let field = sections.get_mut(note.subject).and_then(|bytes| bytes.get_mut(at..at + 8));
            let address = address_of(note.text("target")).unwrap_or(0);
            field.ok_or_else(|| broken(note))?.copy_from_slice(&address.to_le_bytes());
        }
        Ok(Self(sections))
    }

    fn named(&self, name: &str) -> &[u8] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn lines(&self) -> Result<LineTable, String> {
        let sections =
            dwarf::Sections { debug_line: self.named(".debug_line"), ..Default::default() };
        LineTable::read(sections).map_err(|error| format!("the line table is broken: {error}"))
    }

    pub fn info(&self) -> Result<Info, String> {
        Info::read(|name| self.named(name))
            .map_err(|error| format!("the debug information is broken: {error}"))
    }
}

/// Where a line of the text comes from, as an error says it.
pub fn source_of(interface: &Interface, line: usize) -> Option<String> {
    let table = Sections::read(interface, |_| None).ok()?.lines().ok()?;
    let entry = table.find(line as u64).filter(|entry| entry.line != 0)?;
    Some(format!("\n  from {}:{}", table.file(entry).path(), entry.line))
}

struct Stopped<'a, 'p> {
    machine: &'a Machine<'p>,
    dispatch: &'a Dispatch<'p>,
    thread: &'a Thread<'p>,
    lane: usize,
}

impl<'p> Machine<'p> {
    /// Shows the debugger the lanes that are about to run an instruction.
    #[cold]
    pub fn look(&mut self, dispatch: &Dispatch<'p>, thread: &Thread<'p>) {
        let Some(mut debugger) = self.debugger.take() else { return };
        let lanes = (self.group, thread.index as u32 * self.program.width, thread.paths.active);
        debugger.step(thread.next_instruction().origin.line as u64, lanes, |lane, see| {
            let callers = thread.call_sites().map(|call| call.origin.line as u64).collect();
            see(&Stopped { machine: self, dispatch, thread, lane }, Callers::Known(callers));
        });
        self.debugger = Some(debugger);
    }
}

impl Stopped<'_, '_> {
    fn variable(&self, register: u64) -> Option<&Variable> {
        self.thread.frame.unit.declared.get(usize::try_from(register).ok()?)
    }
}

impl dwarf::Machine for Stopped<'_, '_> {
    fn lane(&self) -> u64 {
        self.lane as u64
    }

    fn register_size(&self, register: u64) -> Option<u64> {
        match register {
            PAYLOAD => Some(u32::MAX.into()),
            SURFACES.. => Some(8),
            _ => self.variable(register).map(|variable| variable.size.into()),
        }
    }

    fn read_register(&self, register: u64, offset: u64, bytes: &mut [u8]) -> bool {
        let len = bytes.len();
        match register {
            PAYLOAD => show(self.dispatch.shared_payload(offset, len), bytes),
            SURFACES.. => self.machine.bindings.buffer(register - SURFACES).is_ok_and(|address| {
                bytes.copy_from_slice(&address.to_le_bytes()[offset as usize..][..len]);
                true
            }),
            _ => {
                let start =
                    self.variable(register).map(|variable| u64::from(variable.start) + offset);
                show(start.and_then(|start| self.thread.frame.bytes.span(start, len)), bytes)
            }
        }
    }

    fn read_memory(&self, class: u64, address: u64, bytes: &mut [u8]) -> bool {
        let (own, len) = (&self.thread.own, bytes.len());
        let span = match class {
            SHARED_CLASS => self.machine.shared.written(address, len),
            _ if address.abs_diff(PRIVATE_MIDDLE) < 1 << 40 => {
                own.private.written(address.wrapping_sub(own.private_start), len)
            }
            _ => self.machine.global.span(address, len).ok(),
        };
        show(span, bytes)
    }
}
