//! Runs the bytes of an R600 object, ours or llc's.
//!
//! Each clause is checked against the rules of bundles when it first runs. Registers and LDS start
//! undefined. Workgroups run one after another, and a workgroup's waves take turns. The count of
//! instructions is that of control-flow instructions, bundles and fetches.

mod arithmetic;
mod bundle;
mod control;
mod decode;
mod dispatch;
mod lds;
mod memory;
mod rules;

use r600_isa::config::Config;
use r600_isa::{Kind, Object, Processor, Syntax};
use rustc_hash::FxHashMap;

use self::control::{State, Wave};
use self::decode::Clauses;
use self::dispatch::Dispatch;
use crate::memory::{Bytes, Memory};
use crate::stop::Stop;
use crate::value::Value;
use crate::{Error, Launch, Outcome, Statistics, Trace};

/// A wave yields after this many control-flow instructions, so that one may spin on another's write.
const TURN: u32 = 256;
const UNDEFINED: Value = Value { bits: Value::UNDEFINED.bits >> 32, undefined: u32::MAX as u64 };

/// What the waves of a launch share.
struct Machine<'a> {
    processor: &'static Processor,
    config: Config,
    code: &'a [u8],
    /// The line table, and the offset of the code in it.
    lines: (dwarf::LineTable, u32),
    clauses: Clauses,
    launch: &'a Launch,
    dispatch: Dispatch,
    memory: Memory,
    lds: Bytes,
    group: [u32; 3],
    /// By wave and dword: the bits of its writes that are not acknowledged yet, and what they held.
    unacknowledged: Vec<FxHashMap<u32, (u32, Value)>>,
    /// The old values of atomic operations, each with the wave that must wait for it.
    returned: FxHashMap<u32, (Value, Option<usize>)>,
    steps: u64,
    trace: Option<Trace<'a>>,
    syntax: Syntax,
}

pub fn run<'a>(
    object: &Object,
    launch: &Launch,
    trace: Option<Trace<'a>>,
) -> Result<Outcome, Error> {
    launch.check_grid()?;
    if launch.breakpoints.is_some() {
        return Err(Error::Launch(
            "an R600 object describes no variables, so it has no breakpoints".into(),
        ));
    }
    let Some((symbol, settings)) =
        object.functions().find(|(symbol, _)| symbol.name == launch.kernel)
    else {
        let names: Vec<&str> = object.functions().map(|(symbol, _)| &*symbol.name).collect();
        return Err(Error::Launch(format!(
            "there is no kernel `{}`; the object has [{}]",
            launch.kernel,
            names.join(", ")
        )));
    };
    let text = object.relocated_text().map_err(|error| Error::Launch(error.to_string()))?;
    let config = Config::from_settings(settings);
    let (dispatch, memory) = Dispatch::new(object.processor, config, &text, launch)?;
    let mut machine = Machine {
        processor: object.processor,
        config,
        code: &text[symbol.offset as usize..][..symbol.size as usize],
        lines: (object.line_table(), symbol.offset),
        clauses: Clauses::default(),
        launch,
        dispatch,
        memory,
        lds: Bytes::default(),
        group: [0; 3],
        unacknowledged: Vec::new(),
        returned: FxHashMap::default(),
        steps: 0,
        trace: trace.map(|Trace { group, wave, line }| Trace { group, wave, line: Box::new(line) }),
        syntax: Syntax::new(object.processor.generation),
    };
    for group in launch.group_ids() {
        machine.run_group(group)?;
    }
    let statistics = Statistics { instructions: machine.steps, cycles: None };
    Ok(Outcome::new(launch, machine.memory, statistics))
}

impl Machine<'_> {
    fn run_group(&mut self, group: [u32; 3]) -> Result<(), Error> {
        self.group = group;
        self.lds = Bytes::undefined(self.dispatch.lds_bytes as usize);
        let count = self.launch.group_lanes().div_ceil(self.processor.wave_size) as usize;
        self.unacknowledged = vec![FxHashMap::default(); count];
        let mut waves: Vec<Wave> = (0..count).map(|index| Wave::new(self, index)).collect();
        while !waves.is_empty() {
            for wave in &mut waves {
                for _ in 0..TURN {
                    if wave.state != State::Running {
                        break;
                    }
                    wave.step(self).map_err(|stop: Stop| stop.at(self.place(wave)))?;
                    if self.steps > self.launch.step_limit {
                        return Err(Error::StepLimit {
                            place: self.place(wave),
                            limit: self.launch.step_limit,
                        });
                    }
                }
            }
            // A barrier does not wait for waves that have ended.
            waves.retain(|wave| wave.state != State::Finished);
            if waves.iter().all(|wave| wave.state == State::AtBarrier) {
                waves.iter_mut().for_each(|wave| wave.state = State::Running);
            }
        }
        Ok(())
    }

    fn text_at(&self, (address, kind): (usize, Kind)) -> String {
        let text = decode::word(self.code, address, kind)
            .ok()
            .and_then(|word| self.syntax.print(kind, word));
        format!("word {address}: {}", text.as_deref().unwrap_or("no instruction"))
    }

    fn place(&self, wave: &Wave) -> String {
        let from = crate::debugger::source_at(
            &self.lines.0,
            u64::from(self.lines.1) + 8 * wave.place.0 as u64,
        );
        format!(
            "`{}`, wave {} of workgroup {:?}, {}{from}",
            self.launch.kernel,
            wave.index,
            self.group,
            self.text_at(wave.place)
        )
    }

    fn is_traced(&self, wave: &Wave) -> bool {
        self.trace
            .as_ref()
            .is_some_and(|trace| (trace.group, trace.wave) == (self.group, wave.index))
    }

    /// Reports the wave's current instruction, with what it gave in the first active lanes.
    fn report(&mut self, wave: &Wave, results: &[Value]) {
        if !self.is_traced(wave) {
            return;
        }
        let show = |lane: usize| {
            Some(
                results
                    .get(lane)?
                    .get()
                    .map_or(" undefined".to_owned(), |bits| format!(" {bits:#x}")),
            )
        };
        let values: String = crate::value::set_bits(wave.active).take(4).filter_map(show).collect();
        let line = format!("{:64} ; lanes {:#x}{values}", self.text_at(wave.place), wave.active);
        self.trace.iter_mut().for_each(|trace| (trace.line)(&line));
    }
}
