//! Breakpoints: what one lane's variables hold when it first reaches a line.
//!
//! A simulator reads the debug information of the file that it runs, as a debugger would, and only
//! lends its registers and memory. The run goes on afterwards.

use dwarf::{Info, Machine, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::memory::Span;
use crate::{Error, Launch};

/// How many callers a stop lists.
const MAX_CALLERS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Breakpoints {
    /// The end of a path. By default the main file, or if that has no code, any.
    pub file: Option<String>,
    /// `None` for every line.
    pub line: Option<u32>,
    /// Counted through the launch: workgroup by workgroup, with X varying fastest.
    pub lanes: Vec<u64>,
}

/// A lane's first visit to a line.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub lane: u64,
    pub file: String,
    pub line: u32,
    /// The functions that are running, innermost first, each with its line.
    pub frames: Vec<(String, u32)>,
    /// What names mean there.
    pub variables: Vec<(String, Value)>,
}

impl Hit {
    /// The variables, with aggregates taken apart into names such as `p.x` and `a[2]`.
    pub fn scalars(&self) -> Vec<(String, Value)> {
        let mut all = Vec::new();
        self.variables.iter().cloned().for_each(|(name, value)| value.flatten(name, &mut all));
        all
    }
}

// No run is expected to equal another whose variables hold a NaN.
impl Eq for Hit {}

/// Which of a launch's lanes and lines are still to be visited.
pub(crate) struct Visits {
    /// The watched lanes, by workgroup, each with its index there.
    lanes: FxHashMap<[u32; 3], Vec<(u32, u64)>>,
    files: Vec<String>,
    seen: FxHashSet<(u64, usize, u32)>,
    pub hits: Vec<Hit>,
}

fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

impl Visits {
    /// `files` has the main one first. Keeps those of `stops` that are asked for, by the index of
    /// their file and their line.
    pub fn new<T>(
        launch: &Launch,
        files: Vec<String>,
        stops: &mut Vec<(T, usize, u32)>,
    ) -> Result<Option<Self>, Error> {
        let Some(Breakpoints { file, line, lanes: wanted }) = &launch.breakpoints else {
            return Ok(None);
        };
        launch.check_grid()?;
        let (size, [x, y, z]) = (u64::from(launch.group_lanes()), launch.groups.map(u64::from));
        let mut lanes = FxHashMap::<_, Vec<_>>::default();
        for &lane in wanted {
            let group = lane / size;
            if group / (x * y) >= z {
                return Err(Error::Launch(format!(
                    "there is no lane {lane}: the launch has {}",
                    x * y * z * size
                )));
            }
            lanes
                .entry([group % x, group / x % y, group / (x * y)].map(|it| it as u32))
                .or_default()
                .push(((lane % size) as u32, lane));
        }
        // Front ends list one file several times, under paths that differ.
        stops.retain(|stop| stop.1 < files.len());
        let first = |index: usize| {
            files.iter().position(|it| base_name(it) == base_name(&files[index])).unwrap_or(index)
        };
        let firsts: Vec<usize> = (0..files.len()).map(first).collect();
        let has_main = stops.iter().any(|stop| firsts[stop.1] == 0);
        let is_chosen = |index: usize| match file {
            Some(end) => std::path::Path::new(&files[index]).ends_with(end),
            None => firsts[index] == 0 || !has_main || line.is_none(),
        };
        stops.retain(|stop| is_chosen(stop.1));
        if let Some(line) = *line {
            let nearest =
                stops.iter().map(|stop| stop.2).min_by_key(|&it| (it < line, it.abs_diff(line)));
            if nearest != Some(line) {
                return Err(Error::Launch(match (nearest, file) {
                    (Some(nearest), _) => format!("no statement starts at line {line}; try line {nearest}"),
                    (None, Some(file)) if !files.is_empty() => format!("no code comes from `{file}`"),
                    _ => "there is no debug information to stop by; compile the source and the IR with -g".into(),
                }));
            }
            stops.retain(|stop| stop.2 == line);
        }
        stops.iter_mut().for_each(|stop| stop.1 = firsts[stop.1]);
        Ok(Some(Self { lanes, files, seen: FxHashSet::default(), hits: Vec::new() }))
    }

    /// The watched lanes among those of a wave that are active, each with its number in the wave.
    pub fn lanes(&self, group: [u32; 3], first: u32, active: u64) -> Vec<(usize, u64)> {
        let watched = self.lanes.get(&group).into_iter().flatten();
        let in_wave = watched.filter_map(|&(index, lane)| Some((index.checked_sub(first)?, lane)));
        in_wave
            .filter(|it| active.unbounded_shr(it.0) & 1 == 1)
            .map(|(index, lane)| (index as usize, lane))
            .collect()
    }

    /// The hit to fill in, if this is the lane's first visit.
    pub fn visit(&mut self, lane: u64, (file, line): (usize, u32)) -> Option<&mut Hit> {
        self.seen.insert((lane, file, line)).then(|| {
            let file = self.files[file].clone();
            self.hits.push_mut(Hit { lane, file, line, frames: Vec::new(), variables: Vec::new() })
        })
    }
}

/// The breakpoints of a run of compiled code.
pub struct Debugger {
    visits: Visits,
    info: Info,
    /// The file and the line of each address at which to stop.
    stops: FxHashMap<u64, (usize, u32)>,
    /// Each row's address and line, in order.
    lines: Vec<(u64, u32)>,
}

/// A row of a line table.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub address: u64,
    pub file: usize,
    pub line: u32,
    pub is_stmt: bool,
}

impl Debugger {
    /// `None` if the launch has no breakpoints. `read` gives the paths of the files, the rows in
    /// the order of their addresses, and the rest.
    pub fn new(
        launch: &Launch,
        read: impl FnOnce() -> Result<(Vec<String>, Vec<Row>, Info), String>,
    ) -> Result<Option<Self>, Error> {
        if launch.breakpoints.is_none() {
            return Ok(None);
        }
        let (files, rows, info) = read().map_err(Error::Launch)?;
        let stops = rows.iter().filter(|row| row.is_stmt && row.line != 0);
        let mut stops = stops.map(|row| (row.address, row.file, row.line)).collect();
        let Some(visits) = Visits::new(launch, files, &mut stops)? else { return Ok(None) };
        let stops =
            stops.into_iter().map(|(address, file, line)| (address, (file, line))).collect();
        Ok(Some(Self {
            visits,
            info,
            stops,
            lines: rows.iter().map(|row| (row.address, row.line)).collect(),
        }))
    }

    /// The same for DWARF's own line table.
    pub fn rows(table: &dwarf::LineTable) -> (Vec<String>, Vec<Row>) {
        let row = |it: &dwarf::Entry| Row {
            address: it.address,
            file: it.file as usize,
            line: it.line,
            is_stmt: it.is_stmt,
        };
        (table.files().map(|file| file.path()).collect(), table.entries().iter().map(row).collect())
    }

    /// Call it before each instruction. `first` is the index in its workgroup of the wave's lane 0.
    /// `look` must pass a lane's view of the machine on, with the addresses of the calls that have
    /// led here if the simulator knows them. Otherwise they come from the call frames.
    pub fn step(
        &mut self,
        address: u64,
        (group, first, active): ([u32; 3], u32, u64),
        look: impl Fn(usize, &mut dyn FnMut(&dyn Machine, Callers)),
    ) {
        let Some(&place) = self.stops.get(&address) else { return };
        for (index, lane) in self.visits.lanes(group, first, active) {
            let Some(hit) = self.visits.visit(lane, place) else { continue };
            look(index, &mut |machine, callers| {
                let value = |it| self.info.value(it, address, machine).unwrap_or(Value::Unknown);
                hit.variables = self
                    .info
                    .variables_at(address)
                    .into_iter()
                    .map(|it| (it.name.clone(), value(it)))
                    .collect();
                let calls = match callers {
                    Callers::Known(calls) => calls,
                    Callers::Unwound { base } => unwind(&self.info, address, machine, base),
                };
                let line_at = |address| {
                    self.lines[..self.lines.partition_point(|it| it.0 <= address)]
                        .last()
                        .map_or(0, |it| it.1)
                };
                for (address, mut line) in [(address, place.1)]
                    .into_iter()
                    .chain(calls.into_iter().map(|it| (it, line_at(it))))
                {
                    for frame in self.info.frames_at(address) {
                        hit.frames.push((frame.function.to_owned(), line));
                        line = frame.call_line.unwrap_or(0);
                    }
                }
            });
        }
    }

    pub fn into_hits(self) -> Vec<Hit> {
        self.visits.hits
    }
}

pub enum Callers {
    /// Innermost first.
    Known(Vec<u64>),
    /// The code is loaded this far from the addresses of its debug information.
    Unwound { base: u64 },
}

/// The machine as the caller of the code at `address` left it.
struct Caller<'a> {
    info: &'a Info,
    address: u64,
    callee: &'a dyn Machine,
    /// Each level asks the next for a register byte by byte.
    known: std::cell::RefCell<FxHashMap<u64, dwarf::Bits>>,
}

impl Machine for Caller<'_> {
    fn lane(&self) -> u64 {
        self.callee.lane()
    }

    fn register_size(&self, register: u64) -> Option<u64> {
        self.callee.register_size(register)
    }

    fn read_register(&self, register: u64, offset: u64, bytes: &mut [u8]) -> bool {
        let mut known = self.known.borrow_mut();
        let bits = known.entry(register).or_insert_with(|| {
            let size = 8 * self.register_size(register).unwrap_or(0);
            self.info
                .caller_register(Some(register), size, self.address, self.callee)
                .unwrap_or_default()
        });
        (offset..)
            .zip(bytes)
            .all(|(at, byte)| bits.get(8 * at, 8).map(|bits| *byte = bits as u8).is_some())
    }

    fn read_memory(&self, space: u64, address: u64, bytes: &mut [u8]) -> bool {
        self.callee.read_memory(space, address, bytes)
    }
}

/// An address within each call that has led to `address`.
fn unwind(info: &Info, address: u64, machine: &dyn Machine, base: u64) -> Vec<u64> {
    fn climb(info: &Info, address: u64, callee: &dyn Machine, base: u64, calls: &mut Vec<u64>) {
        let next =
            info.caller_register(None, 64, address, callee).ok().and_then(|bits| bits.get(0, 64));
        if let Some(call) =
            next.filter(|_| calls.len() < MAX_CALLERS).map(|it| (it as u64).wrapping_sub(base + 1))
        {
            calls.push(call);
            climb(
                info,
                call,
                &Caller { info, address, callee, known: Default::default() },
                base,
                calls,
            );
        }
    }
    let mut calls = Vec::new();
    climb(info, address, machine, base, &mut calls);
    calls
}

/// For an error: a further line that names the source of an address, or nothing.
pub(crate) fn source_at(lines: &dwarf::LineTable, address: u64) -> String {
    let entry = lines.find(address).filter(|entry| entry.line != 0);
    entry.map_or(String::new(), |entry| {
        format!("\n  from {}:{}", lines.file(entry).path(), entry.line)
    })
}

/// Copies bytes for a debugger, and says whether they are there and defined.
pub(crate) fn show(span: Option<Span<'_>>, bytes: &mut [u8]) -> bool {
    span.is_some_and(|span| {
        bytes.copy_from_slice(span.data);
        span.undefined.iter().all(|&bits| bits == 0)
    })
}

/// The same for some bytes of a register, of which `word` gives the one that holds each.
pub(crate) fn show_register(
    offset: u64,
    bytes: &mut [u8],
    size: u64,
    word: impl Fn(u64) -> crate::value::Value,
) -> bool {
    (offset..).zip(bytes).all(|(at, byte)| {
        let value = word(at / size).map(|bits| bits >> (at % size * 8) & 0xff);
        *byte = value.bits as u8;
        value.undefined == 0
    })
}
