//! Reads debug information as a debugger does: which variables are in scope at an address, and what they hold.

mod entries;
mod frames;
mod lines;
mod types;

use std::ops::Range;

use gimli::{EndianSlice, LittleEndian};

use crate::Error;
use crate::expression::{Bits, Context, Machine, Place};

pub use lines::{Entry, LineTable, Sections};
pub use types::Value;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// The scopes, variables, types and call frames of every unit.
#[derive(Clone, Debug, Default)]
pub struct Info {
    /// Each comes before those within it.
    scopes: Vec<Scope>,
    variables: Vec<Variable>,
    types: types::Types,
    debug_frame: Vec<u8>,
}

/// A function, an inlined call or a block.
#[derive(Clone, Debug, Default)]
struct Scope {
    parent: Option<usize>,
    /// `None` for a block.
    function: Option<String>,
    /// `None` unless it is an inlined call.
    call_line: Option<u32>,
    ranges: Vec<Range<u64>>,
    frame_base: Vec<Location>,
    variables: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub name: String,
    /// Where it is declared.
    pub line: u32,
    pub is_parameter: bool,
    /// It is optimized out at any address that none of these covers.
    pub locations: Vec<Location>,
    /// The space that its plain addresses are in.
    pub address_class: u64,
    ty: Option<usize>,
    scope: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// `None` for all of the variable's scope.
    pub range: Option<Range<u64>>,
    pub expression: Vec<u8>,
}

/// One function's activation, which may be inlined.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub function: &'a str,
    /// The line of the next frame into which this one is inlined.
    pub call_line: Option<u32>,
    /// Those of inner blocks first, so the first of a name is the one that the name means.
    pub variables: Vec<&'a Variable>,
}

fn expression_at(locations: &[Location], address: u64) -> Option<&[u8]> {
    let covers =
        |location: &&Location| location.range.as_ref().is_none_or(|r| r.contains(&address));
    locations.iter().find(covers).map(|location| &location.expression[..])
}

impl Info {
    /// `section` gives the relocated contents of a section such as `.debug_info`, or nothing if there is none.
    pub fn read<'a>(section: impl Fn(&str) -> &'a [u8]) -> Result<Self, Error> {
        let mut info = Self { debug_frame: section(".debug_frame").to_vec(), ..Self::default() };
        entries::read(&mut info, &section)?;
        Ok(info)
    }

    /// Every variable of every function and inlined call, and the globals.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The variables that belong to no function.
    pub fn globals(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.scope.is_none())
    }

    /// The frames at `address`, from the innermost inlined one to the function that holds the code.
    pub fn frames_at(&self, address: u64) -> Vec<Frame<'_>> {
        let covers = |scope: &Scope| scope.ranges.iter().any(|range| range.contains(&address));
        let mut frames = Vec::new();
        let mut variables = Vec::new();
        for scope in self.outwards(self.scopes.iter().rposition(covers)) {
            variables.extend(scope.variables.iter().map(|&index| &self.variables[index]));
            if let Some(function) = &scope.function {
                let variables = std::mem::take(&mut variables);
                frames.push(Frame { function, call_line: scope.call_line, variables });
            }
        }
        frames
    }

    /// What names mean at `address`: the innermost frame's variables and the globals, less those that others hide.
    pub fn variables_at(&self, address: u64) -> Vec<&Variable> {
        let locals = self.frames_at(address).into_iter().take(1).flat_map(|frame| frame.variables);
        let mut names = rustc_hash::FxHashSet::default();
        locals.chain(self.globals()).filter(|variable| names.insert(&variable.name)).collect()
    }

    /// The functions around a variable, from its own to the one that holds the code. None for a global.
    pub fn functions_of(&self, variable: &Variable) -> impl Iterator<Item = &str> {
        self.outwards(variable.scope).filter_map(|scope| scope.function.as_deref())
    }

    /// The code in which a variable is in scope. Empty for a global.
    pub fn scope_of(&self, variable: &Variable) -> &[Range<u64>] {
        variable.scope.map_or(&[], |scope| &self.scopes[scope].ranges)
    }

    /// The variable's type, as C would write it.
    pub fn type_name(&self, variable: &Variable) -> String {
        self.types.name(variable.ty)
    }

    /// The bits of a variable while `machine` is stopped at `address`.
    pub fn bits(
        &self,
        variable: &Variable,
        address: u64,
        machine: &dyn Machine,
    ) -> Result<Bits, Error> {
        let size = self.types.shown_bits(variable.ty);
        let Some(expression) = expression_at(&variable.locations, address) else {
            return Ok(Place::UNKNOWN.read(size, machine));
        };
        let mut context = Context::new(machine);
        context.frame = frames::Rules::at(&self.debug_frame, address)?.frame(machine)?;
        let frame_base =
            |scope: &'_ Scope| expression_at(&scope.frame_base, address).map(<[u8]>::to_vec);
        if let Some(base) = self.outwards(variable.scope).find_map(frame_base) {
            context.frame_base = context.locate(&base, None)?.as_base(machine);
        }
        context.space = variable.address_class;
        Ok(context.locate(expression, None)?.read(size, machine))
    }

    /// The same, read by the variable's type.
    pub fn value(
        &self,
        variable: &Variable,
        address: u64,
        machine: &dyn Machine,
    ) -> Result<Value, Error> {
        Ok(self.types.value(variable.ty, &self.bits(variable, address, machine)?))
    }

    /// The canonical frame address of the function that is stopped at `address`.
    pub fn frame_address(&self, address: u64, machine: &dyn Machine) -> Result<Option<u64>, Error> {
        Ok(frames::Rules::at(&self.debug_frame, address)?.frame(machine)?.address())
    }

    /// The first `bits` bits that a register had in the caller. `None` asks for the address to return to.
    pub fn caller_register(
        &self,
        register: Option<u64>,
        bits: u64,
        address: u64,
        machine: &dyn Machine,
    ) -> Result<Bits, Error> {
        let rules = frames::Rules::at(&self.debug_frame, address)?;
        Ok(rules.saved(register, machine)?.read(bits, machine))
    }

    fn outwards(&self, innermost: Option<usize>) -> impl Iterator<Item = &Scope> {
        std::iter::successors(innermost, |&scope| self.scopes[scope].parent)
            .map(|scope| &self.scopes[scope])
    }
}
