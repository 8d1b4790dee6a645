//! What to run: a kernel, a grid and arguments, from a launch file or built in memory.

use std::collections::BTreeMap;
use std::path::Path;

use crate::float::{BF16, F16, Rounding};
use crate::memory::{Bytes, Memory};
use crate::{Array, Element, Error, file};

/// The value of one kernel parameter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Arg {
    /// A pointer to a global buffer that starts as a copy of the array.
    Buffer(Array),
    /// A null pointer.
    Null,
    /// A pointer to this many bytes of dynamic shared memory, as OpenCL's `__local` parameters.
    Shared(u32),
    /// A number, vector or struct, as its little-endian bytes.
    Value(Vec<u8>),
}

impl Arg {
    /// Reads `@x.npy` (under `data`), `null`, `shared:BYTES`, or `TYPE:NUMBER[,NUMBER...]`.
    pub fn parse(text: &str, data: &Path) -> Result<Self, Error> {
        if let Some(file) = text.strip_prefix('@') {
            return Array::read(&data.join(file)).map(Self::Buffer);
        }
        let parsed = match text.split_once(':') {
            None => (text == "null").then_some(Self::Null),
            Some(("shared", size)) => size.parse().ok().map(Self::Shared),
            Some((ty, numbers)) => numbers
                .split(',')
                .map(|number| number_bytes(ty, number))
                .collect::<Option<Vec<_>>>()
                .map(|parts| Self::Value(parts.concat())),
        };
        parsed.ok_or_else(|| {
            Error::Launch(format!(
                "bad argument `{text}`: expected @FILE.npy, null, shared:BYTES, or one of \
                 i8 i16 i32 i64 f16 bf16 f32 f64 with a number that fits it, as in i32:5"
            ))
        })
    }
}

/// Integers may be given signed or unsigned.
fn number_bytes(ty: &str, number: &str) -> Option<Vec<u8>> {
    let integer = |size: usize| {
        let value: i128 = number.parse().ok()?;
        let range = -(1 << (8 * size - 1))..1 << (8 * size);
        range.contains(&value).then_some((value as u64, size))
    };
    let (bits, size) = match ty {
        "i8" => integer(1)?,
        "i16" => integer(2)?,
        "i32" => integer(4)?,
        "i64" => integer(8)?,
        "f16" => (F16.encode(number.parse().ok()?, Rounding::NearestEven), 2),
        "bf16" => (BF16.encode(number.parse().ok()?, Rounding::NearestEven), 2),
        "f32" => (number.parse::<f32>().ok()?.to_bits().into(), 4),
        "f64" => (number.parse::<f64>().ok()?.to_bits(), 8),
        _ => return None,
    };
    Some(bits.to_le_bytes()[..size].to_vec())
}

/// One run of one kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    pub kernel: String,
    /// Workgroups in the grid, as X, Y, Z.
    pub groups: [u32; 3],
    /// Lanes in a workgroup, as X, Y, Z.
    pub group_size: [u32; 3],
    /// Bytes of dynamic shared memory, after what the module declares.
    pub shared: u32,
    pub args: Vec<Arg>,
    /// The indices of the images whose integers stand for fractions of their greatest value.
    pub normalized: Vec<usize>,
    /// The most wave instructions that the whole run may execute.
    pub step_limit: u64,
    /// Where to look at variables. What is seen comes back as [`Outcome::hits`](crate::Outcome::hits).
    pub breakpoints: Option<crate::debugger::Breakpoints>,
}

impl Launch {
    pub const DEFAULT_STEP_LIMIT: u64 = 1_000_000_000;
    /// No GPU runs a workgroup with more lanes.
    pub const MAX_GROUP_LANES: u32 = 1024;

    pub fn new(kernel: &str, groups: [u32; 3], group_size: [u32; 3], args: Vec<Arg>) -> Self {
        let (kernel, step_limit) = (kernel.to_owned(), Self::DEFAULT_STEP_LIMIT);
        Self {
            kernel,
            groups,
            group_size,
            shared: 0,
            args,
            normalized: vec![],
            step_limit,
            breakpoints: None,
        }
    }

    /// Refuses a grid that no GPU would take, or that has more workgroups than steps.
    pub fn check_grid(&self) -> Result<(), Error> {
        let Self { groups, group_size, .. } = self;
        let lanes: u128 = group_size.iter().map(|&n| u128::from(n)).product();
        let cause = if groups.contains(&0) || lanes == 0 {
            format!("the grid is empty: {groups:?} groups of {group_size:?} lanes")
        } else if lanes > Self::MAX_GROUP_LANES.into() {
            format!("a workgroup has {lanes} lanes; the most is {}", Self::MAX_GROUP_LANES)
        } else if (0..3).any(|axis| groups[axis].checked_mul(group_size[axis]).is_none()) {
            format!("{groups:?} groups of {group_size:?} lanes is 2^32 lanes or more on one axis")
        } else if groups.iter().map(|&n| u128::from(n)).product::<u128>() > self.step_limit.into() {
            format!("{groups:?} groups cannot finish within {} steps", self.step_limit)
        } else {
            return Ok(());
        };
        Err(Error::Launch(cause))
    }

    /// Lanes in one workgroup of a checked grid.
    pub fn group_lanes(&self) -> u32 {
        self.group_size.iter().product()
    }

    /// Of a checked grid: its workgroups, its lanes and a workgroup's lanes, each as X, Y, Z.
    pub fn sizes(&self) -> [u32; 9] {
        std::array::from_fn(|at| {
            let (groups, lanes) = (self.groups[at % 3], self.group_size[at % 3]);
            [groups, groups * lanes, lanes][at / 3]
        })
    }

    /// Of a checked grid: its axes, up to the last that has more than one lane.
    pub fn dimensions(&self) -> u32 {
        (1..3).rfind(|&axis| self.sizes()[3 + axis] > 1).map_or(1, |axis| axis as u32 + 1)
    }

    /// The X, Y, Z id of the lane with this index in its workgroup.
    pub fn lane_id(&self, index: u32) -> [u32; 3] {
        let [x, y, _] = self.group_size;
        [index % x, index / x % y, index / (x * y)]
    }

    /// Every workgroup's id, X varying fastest.
    pub fn group_ids(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [nx, ny, nz] = self.groups;
        (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
    }

    /// Makes global memory with the buffer arguments in it, and gives each argument's address
    /// (0 if it is no buffer). Every executor gets the same addresses.
    pub fn allocate(&self) -> (Memory, Vec<u64>) {
        let mut memory = Memory::default();
        let addresses = self.args.iter().enumerate().map(|(index, arg)| match arg {
            Arg::Buffer(array) => {
                let bytes = Bytes::defined(array.bytes.clone());
                memory.allocate(format!("argument {index}"), bytes, 256, true)
            }
            _ => 0,
        });
        let addresses = addresses.collect();
        (memory, addresses)
    }
}

/// Asks for each instruction that one wave executes, with the values that it wrote.
pub struct Trace<'a> {
    pub group: [u32; 3],
    pub wave: usize,
    pub line: Box<dyn FnMut(&str) + 'a>,
}

/// What buffers must hold after a run: `|got - expected| <= atol + rtol * |expected|`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Expectation {
    /// By argument index.
    pub arrays: BTreeMap<usize, Array>,
    pub rtol: f64,
    pub atol: f64,
}

/// A launch file, with its arrays read.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchFile {
    pub launch: Launch,
    pub expectation: Expectation,
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchJson {
    kernel: String,
    groups: [u32; 3],
    group_size: [u32; 3],
    #[serde(default)]
    shared: u32,
    args: Vec<String>,
    #[serde(default)]
    expect: BTreeMap<usize, String>,
    #[serde(default)]
    rtol: f64,
    #[serde(default)]
    atol: f64,
    #[serde(default)]
    bf16: Vec<usize>,
    #[serde(default)]
    normalized: Vec<usize>,
}

impl LaunchFile {
    /// Reads a launch file whose arrays lie in `data`, or else beside it.
    pub fn read(path: &Path, data: Option<&Path>) -> Result<Self, Error> {
        let text = file::read(path, file::MAX_BYTES).map_err(|error| Error::file(path, error))?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let json: LaunchJson =
            serde_json::from_slice(text).map_err(|error| Error::file(path, error))?;
        let data = data.or(path.parent()).unwrap_or(Path::new(""));

        let args = json.args.iter().map(|arg| Arg::parse(arg, data)).collect::<Result<_, _>>()?;
        let mut launch = Launch::new(&json.kernel, json.groups, json.group_size, args);
        (launch.shared, launch.normalized) = (json.shared, json.normalized);

        let mut arrays = BTreeMap::new();
        for (&index, file) in &json.expect {
            if !matches!(launch.args.get(index), Some(Arg::Buffer(_))) {
                return Err(Error::file(path, format!("expect: argument {index} is no buffer")));
            }
            let mut array = Array::read(&data.join(file))?;
            if json.bf16.contains(&index) {
                if array.element != Element::U16 {
                    return Err(Error::file(path, format!("bf16: {file} does not hold uint16")));
                }
                array.element = Element::Bf16;
            }
            arrays.insert(index, array);
        }
        Ok(Self { launch, expectation: Expectation { arrays, rtol: json.rtol, atol: json.atol } })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{Arg, LaunchFile};
    use crate::{Array, Element};

    #[test]
    fn numbers_become_bytes() {
        let parse = |text| Arg::parse(text, Path::new("")).ok();
        assert_eq!(parse("i16:-2,65535"), Some(Arg::Value(vec![0xfe, 0xff, 0xff, 0xff])));
        assert_eq!(parse("f16:1.5"), Some(Arg::Value(vec![0, 0x3e])));
        assert_eq!(parse("f32:1e-05"), Some(Arg::Value(1e-5f32.to_le_bytes().to_vec())));
        for bad in ["i8:256", "i8:-129", "i32:", "i33:1", "5", "f32:x"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_launch_file_reads_the_same_however_it_was_saved() {
        let dir = tempfile::tempdir().unwrap();
        let array = Array::flat(Element::U16, vec![0x80, 0x3f]);
        std::fs::write(dir.path().join("a.npy"), array.to_npy().unwrap()).unwrap();
        let text = r#"{"kernel": "k", "groups": [2, 1, 1], "group_size": [8, 1, 1],
            "args": ["@a.npy", "null"], "expect": {"0": "a.npy"}, "bf16": [0]}"#;
        let read = |text: &str| {
            let path = dir.path().join("k.launch.json");
            std::fs::write(&path, text).unwrap();
            LaunchFile::read(&path, None).unwrap()
        };
        let file = read(text);
        assert_eq!(file.launch.args, [Arg::Buffer(array), Arg::Null]);
        assert_eq!(file.expectation.arrays[&0].element, Element::Bf16);
        assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), file);
    }
}
