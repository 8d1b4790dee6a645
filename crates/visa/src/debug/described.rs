//! Gathers the functions of one output, and writes their DWARF.

use debug::{Code, Missed};
use dwarf::{Expression, Format, FrameRule, Home, Section, Unit};
use ir::{Global, Loc, Module};
use rustc_hash::FxHashMap;

use super::homes::{Homes, SHARED_CLASS};
use super::{Body, Storages};
use crate::Program;

pub struct Described<'a> {
    module: &'a Module,
    /// The index of each of [`Program::variables`], which is its number as a symbol.
    symbols: FxHashMap<Global, u32>,
    missed: Missed,
    functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    body: &'a Body,
    code: debug::Described,
    size: u32,
    pub frame: Vec<(u32, FrameRule)>,
    pub lanes: u32,
}

impl<'a> Described<'a> {
    pub fn new(module: &'a Module, program: &Program) -> Self {
        let symbols = program.variables.iter().map(|variable| variable.id).zip(0..).collect();
        Self { module, symbols, missed: Missed::default(), functions: Vec::new() }
    }

    /// Adds a body that has an account, whose values `code` keeps in `storages`.
    pub fn add_code(
        &mut self,
        body: &'a Body,
        code: &Code,
        storages: &dyn Storages,
    ) -> &mut Function<'a> {
        let account = body.account.as_ref().expect("the code tells of it");
        let func = account.copy.as_ref().unwrap_or(&self.module.functions[body.func]);
        let homes = Homes { body, values: &account.values, storages, symbols: &self.symbols };
        let described = debug::describe(
            (func, &account.cfg),
            &self.module.locations,
            (code, &homes),
            &mut self.missed,
        );
        self.add(body, described, code.size)
    }

    /// Adds a body with only the offsets at which its locations start.
    pub fn add_lines(
        &mut self,
        body: &'a Body,
        starts: impl IntoIterator<Item = (u32, Loc)>,
        size: u32,
    ) -> &mut Function<'a> {
        let mut rows = debug::line_rows(&self.module.locations, starts);
        // Where others have statements, this function has none, whatever was inlined into it.
        if body.account.is_none() && self.module.locations.debug.is_some() {
            rows.iter_mut().for_each(|row| (row.is_stmt, row.prologue_end) = (false, false));
        }
        self.add(body, debug::Described { rows, ..Default::default() }, size)
    }

    fn add(&mut self, body: &'a Body, code: debug::Described, size: u32) -> &mut Function<'a> {
        self.functions.push_mut(Function { body, code, size, frame: Vec::new(), lanes: 0 })
    }

    /// Fixups number the functions in the order in which they were added.
    pub fn write(mut self, return_register: u64) -> Vec<Section> {
        self.missed.complete(&self.module.locations);
        self.functions.iter_mut().for_each(|function| self.missed.strike(&mut function.code.rows));
        let functions = self.functions.iter().map(|it| dwarf::Function {
            frame: &it.frame,
            lanes: it.lanes,
            ..it.code.function(&self.module.functions[it.body.func], it.size)
        });
        let (functions, files): (Vec<_>, _) =
            (functions.collect(), debug::files(&self.module.locations));
        let locate_global = |global, offset: u64, function: Option<usize>| match self
            .symbols
            .get(&global)
        {
            Some(&symbol) => Some(Expression::new().address_of(symbol).plus(offset as i64).into()),
            None => {
                let start = self.functions[function?].body.shared_offset(global)?;
                Some(Home {
                    expression: Expression::new().constant(u64::from(start) + offset),
                    address_class: SHARED_CLASS,
                })
            }
        };
        let tables = self.module.locations.debug.as_deref();
        Unit {
            tables,
            locate_global: &locate_global,
            return_register,
            ..Unit::new(Format::Intel, &files, &functions)
        }
        .write()
    }
}
