//! Stops a few lanes at every line of a case, in the interpreter and in compiled code, and compares
//! the variables.

use std::collections::BTreeMap;
use std::fmt;

use lanelift::{Breakpoints, Emit, Hit, Variable};

use sim::memory::Memory;

use crate::check::{compile, interpret, simulate};
use crate::{Case, Failure, Setup};

/// The counts of scalars and of lines, summed over lanes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Those that the interpreter shows at a line where the code stops too.
    pub located: u64,
    pub shown: u64,
    /// The interpreter's first visits, and how many of them the code stops at.
    pub visits: u64,
    pub stops: u64,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { located, shown, visits, stops } = *self;
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        write!(f, "{shown} of {located} values are shown ({:.1}%), ", percent(shown, located))?;
        write!(f, "at {stops} of {visits} lines ({:.1}%)", percent(stops, visits))
    }
}

/// Without the pointers that the judges may choose differently: all but those into the arguments.
fn scalars(hit: &Hit, arguments: &Memory) -> BTreeMap<String, Variable> {
    let counts = |value: &Variable| match *value {
        Variable::Pointer(address) => arguments.bounds(address).is_some(),
        _ => *value != Variable::Unknown,
    };
    hit.scalars().into_iter().filter(|it| counts(&it.1)).collect()
}

fn agree(a: &Variable, b: &Variable) -> bool {
    match (a, b) {
        (Variable::Float(a), Variable::Float(b)) => {
            a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
        }
        _ => a == b,
    }
}

/// Also checks that the debug information changes no code.
pub fn check_variables(case: &Case, setup: &Setup, tally: &mut Tally) -> Result<(), Failure> {
    let mut case = Case::parse(case.text).map_err(Failure::Invalid)?;
    let count = u64::from(case.launch.groups[0] * case.launch.group_size[0]);
    let mut lanes = vec![0, 17 % count, 38 % count, count - 1];
    lanes.sort_unstable();
    lanes.dedup();
    let [plain, described] = [false, true]
        .map(|debug| compile(&case, setup, Emit::Loadable, debug).map_err(Failure::Refused));
    let (plain, described) = (plain?, described?);
    if code_of(&plain) != code_of(&described) {
        return Err(Failure::Variable("the code changes with debug information".into()));
    }
    case.launch.breakpoints = Some(Breakpoints { lanes, ..Breakpoints::default() });
    let visits = interpret(case.text, &case, setup.wave, false).map_err(Failure::Invalid)?.hits;
    let visits: BTreeMap<_, _> = visits.iter().map(|hit| ((hit.lane, hit.line), hit)).collect();
    let arguments = case.launch.allocate().0;
    tally.visits += visits.len() as u64;
    for hit in simulate(&described, &case)?.hits {
        let wrong = |what: String| {
            Failure::Variable(format!("{what}, at line {} in lane {}", hit.line, hit.lane))
        };
        let visit = visits
            .get(&(hit.lane, hit.line))
            .ok_or_else(|| wrong("the interpreter does not stop".into()))?;
        // `helper.even` has no debug information, so what it inlines of `helper` has no frame.
        let frames = hit.frames.iter().filter(|frame| frame.1 != 0);
        let frames: Vec<_> = frames.map(|it| (it.0.split('.').next(), it.1)).collect();
        // Unwinding ends early where a return address was saved in a lane that is not active.
        let expected = visit.frames.iter().map(|it| (Some(&*it.0), it.1));
        if frames.is_empty() || !frames.iter().copied().eq(expected.take(frames.len())) {
            return Err(wrong(format!(
                "the frames are {:?}, expected {:?}",
                hit.frames, visit.frames
            )));
        }
        let (shown, expected) = (scalars(&hit, &arguments), scalars(visit, &arguments));
        for (name, value) in &shown {
            let right = expected.get(name).unwrap_or(&Variable::Unknown);
            if !agree(value, right) {
                return Err(wrong(format!("{name} is {value}, expected {right}")));
            }
        }
        tally.stops += 1;
        tally.located += expected.len() as u64;
        tally.shown += shown.len() as u64;
    }
    Ok(())
}

/// The loaded bytes of an object, or the lines of text that are not about debugging.
fn code_of(output: &[u8]) -> Vec<u8> {
    if let Ok(object) = amd_object::Object::parse(output) {
        let loaded =
            object.sections.iter().filter(|section| section.is_code() || section.name == ".rodata");
        return loaded.flat_map(|section| section.data.to_vec()).collect();
    }
    let text = String::from_utf8_lossy(output);
    let is_code =
        |line: &&str| ![".loc ", ".file ", "$L__at"].iter().any(|start| line.starts_with(start));
    text.lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with(".section") && !line.starts_with("//@ debug"))
        .filter(is_code)
        .flat_map(str::bytes)
        .collect()
}
