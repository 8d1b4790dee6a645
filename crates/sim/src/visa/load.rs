//! Places the module's variables, and reads a kernel with every function that it may reach.

use rustc_hash::FxHashMap;

use super::interface::{Interface, Note, hexadecimal};
use super::platform::Platform;
use super::program::{Action, Callee, Unit};
use super::read::{Section, read};
use crate::Error;
use crate::memory::{Bytes, MAX_VARIABLE_BYTES, Memory, TOO_MANY_VARIABLES};
use crate::stop::{Stop, fault, unsupported};
use crate::value::Value;

/// Functions have addresses from here on, one apart. They fit 32 bits, as on hardware.
const FUNCTIONS: u64 = 0x7000_0000;

pub struct Program<'a> {
    pub platform: Platform,
    /// The lanes of a thread.
    pub width: u32,
    pub kernel: Unit<'a>,
    /// By section: the functions that are reached.
    functions: Vec<Option<Unit<'a>>>,
    symbols: FxHashMap<&'a str, u64>,
}

impl<'a> Program<'a> {
    pub fn load(
        sections: &[Section<'a>],
        kernel: &Section<'a>,
        interface: &Interface<'a>,
        memory: &mut Memory,
    ) -> Result<Self, Error> {
        let platform = interface.platform()?;
        let unit = read(kernel, platform)?;
        let width = unit.attributes.get("SimdSize").copied().unwrap_or(0);
        if !matches!(width, 8 | 16 | 32) || width < platform.least_lanes() {
            let cause = format!("{} has no `SimdSize` of {width}", platform.name);
            return kernel.lines[0].locate(Err(fault(cause)));
        }
        let functions = sections.iter().zip(FUNCTIONS..).filter(|(section, _)| !section.is_kernel);
        let mut program = Self {
            platform,
            width,
            kernel: unit,
            functions: sections.iter().map(|_| None).collect(),
            symbols: functions.map(|(section, address)| (section.name, address)).collect(),
        };
        let mut named = program.place_variables(&interface.module, memory)?;
        program.add_named(&program.kernel, &mut named)?;
        while let Some(address) = named.pop() {
            let index = address.wrapping_sub(FUNCTIONS) as usize;
            if program.functions.get(index).is_some_and(Option::is_none) {
                let function = read(&sections[index], platform)?;
                program.add_named(&function, &mut named)?;
                program.functions[index] = Some(function);
            }
        }
        Ok(program)
    }

    fn add_named(&self, unit: &Unit, named: &mut Vec<u64>) -> Result<(), Error> {
        for instruction in &unit.instructions {
            if let Action::AddressOf(name, _)
            | Action::StackCall { callee: Callee::Named(name), .. } = instruction.action
            {
                named.push(instruction.origin.locate(self.address_of(name))?);
            }
        }
        Ok(())
    }

    /// Gives the addresses that the variables hold.
    fn place_variables(
        &mut self,
        notes: &[Note<'a>],
        memory: &mut Memory,
    ) -> Result<Vec<u64>, Error> {
        let of_kind = |kind| notes.iter().filter(move |note| note.kind == kind);
        let (mut total, mut constants) = (0, vec![]);
        for note in of_kind("variable") {
            let address = note.origin.locate(place(note, &mut total, memory))?;
            self.symbols.insert(note.subject, address);
            constants.extend((note.text("space") == "constant").then_some(address));
        }
        let addresses =
            of_kind("address").map(|note| note.origin.locate(self.relocate(note, memory)));
        let addresses = addresses.collect();
        constants.into_iter().for_each(|address| memory.protect(address));
        addresses
    }

    fn relocate(&self, note: &Note, memory: &mut Memory) -> Result<u64, Stop> {
        let place = self.address_of(note.subject)? + u64::from(note.number("offset")?);
        let target = self.address_of(note.text("target"))?;
        let addend = super::read::cursor::integer(note.text("addend")).unwrap_or(0);
        Value::defined(target.wrapping_add(addend)).store(memory.span_mut(place, 8)?);
        Ok(target)
    }

    pub fn address_of(&self, name: &str) -> Result<u64, Stop> {
        self.symbols.get(name).copied().ok_or_else(|| fault(format!("`{name}` is not defined")))
    }

    pub fn function_at(&self, address: u64) -> Result<&Unit<'a>, Stop> {
        let function = self.functions.get(address.wrapping_sub(FUNCTIONS) as usize);
        (function.and_then(Option::as_ref))
            .ok_or_else(|| fault(format!("a call to {address:#x}, where no function is")))
    }
}

fn place(note: &Note, total: &mut u64, memory: &mut Memory) -> Result<u64, Stop> {
    let (size, align) = (note.number("size")?, note.optional("align")?.unwrap_or(1));
    *total += u64::from(size);
    if *total > MAX_VARIABLE_BYTES {
        return Err(unsupported(TOO_MANY_VARIABLES));
    }
    let mut data = (hexadecimal(note.text("data")).filter(|data| data.len() <= size as usize))
        .ok_or_else(|| fault("`data` is not hexadecimal, or is longer than `size`"))?;
    data.resize(size as usize, 0);
    let align = u64::from(align.max(16)).next_power_of_two();
    Ok(memory.allocate(format!("`{}`", note.subject), Bytes::defined(data), align, true))
}
