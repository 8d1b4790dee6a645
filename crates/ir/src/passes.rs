//! Runs passes: times, verifies, dumps and skips them by name, so that no pass has to.

use std::fmt::{Display, Write};
use std::time::{Duration, Instant};

use crate::Error;

/// What passes work on: a function of this IR, or of a back end's.
pub trait Unit: Display {
    /// Fails with the rule that is broken and the instruction that breaks it.
    fn verify(&self) -> Result<(), Error>;
}

#[derive(Clone, Debug, Default)]
pub struct Passes {
    pub time: bool,
    pub verify: bool,
    /// The passes after which to print the unit. `all` names every one.
    pub dump_after: Vec<String>,
    /// The optional passes to leave out. `all` names every one.
    pub skip: Vec<String>,
    /// The total of each pass, in the order of their first runs.
    pub timings: Vec<(&'static str, Duration)>,
    pub dumps: String,
}

impl Passes {
    /// Runs a pass that compilation needs.
    pub fn run<U: Unit, T>(
        &mut self,
        name: &'static str,
        unit: &mut U,
        pass: impl FnOnce(&mut U) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = self.timed(name, || pass(unit))?;
        if names(&self.dump_after, name) {
            // Writing to a string cannot fail.
            let _ = writeln!(self.dumps, "; after {name}\n{unit}");
        }
        if self.verify {
            unit.verify().map_err(|Error { loc, message }| {
                Error::new(loc, format!("internal error after pass `{name}`: {message}"))
            })?;
        }
        Ok(result)
    }

    /// Runs a pass that only improves the code. One that is skipped gives the default.
    pub fn optional<U: Unit, T: Default>(
        &mut self,
        name: &'static str,
        unit: &mut U,
        pass: impl FnOnce(&mut U) -> T,
    ) -> Result<T, Error> {
        if names(&self.skip, name) {
            return Ok(T::default());
        }
        self.run(name, unit, |unit| Ok(pass(unit)))
    }

    /// Times work that leaves no unit to inspect.
    pub fn timed<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = self.time.then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.record(name, start.elapsed());
        }
        result
    }

    fn record(&mut self, name: &'static str, spent: Duration) {
        match self.timings.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += spent,
            None => self.timings.push((name, spent)),
        }
    }
}

fn names(list: &[String], pass: &str) -> bool {
    list.iter().any(|name| name == pass || name == "all")
}
