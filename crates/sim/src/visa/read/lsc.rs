//! The messages of the load-store cache.

use super::Reader;
use super::messages::{channels, with_atomic};
use super::operands::{Raw, inside};
use crate::stop::{Stop, fault, unsupported};
use crate::visa::program::{Access, AccessKind, Action, Atomic, Class, Region, Source, Space};
use crate::visa::types::Type;

const ATOMICS: [(&str, Atomic); 19] = [
    ("load", Atomic::Load),
    ("iinc", Atomic::Increment),
    ("idec", Atomic::Decrement),
    ("store", Atomic::Exchange),
    ("iadd", Atomic::Add),
    ("isub", Atomic::Subtract),
    ("smin", Atomic::SignedMinimum),
    ("smax", Atomic::SignedMaximum),
    ("umin", Atomic::Minimum),
    ("umax", Atomic::Maximum),
    ("icas", Atomic::Swap),
    ("fadd", Atomic::FloatAdd),
    ("fsub", Atomic::FloatSubtract),
    ("fmin", Atomic::FloatMinimum),
    ("fmax", Atomic::FloatMaximum),
    ("fcas", Atomic::FloatSwap),
    ("and", Atomic::And),
    ("or", Atomic::Or),
    ("xor", Atomic::Xor),
];

/// The finalizer makes no narrower message, under the options that Intel's compiler gives it.
const LEAST_LANES: u32 = 16;

/// `name:d32x4t`
struct Data<'a> {
    raw: Option<Raw<'a>>,
    size: u32,
    /// The indices of the elements in memory.
    elements: Vec<u32>,
    is_transposed: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn lsc(&mut self, words: &[&str]) -> Result<Option<Action<'a>>, Stop> {
        let (Some(name), &[_, unit, ..]) = (words[0].strip_prefix("lsc_"), words) else {
            return Ok(None);
        };
        if !self.platform.is_high_performance {
            return Err(self.lacks("LSC messages"));
        } else if self.lanes.count > 2 * self.platform.least_lanes() {
            return Err(self.lacks(&format!("LSC messages of {} lanes", self.lanes.count)));
        }
        let atomic = ATOMICS.iter().find(|it| name.strip_prefix("atomic_") == Some(it.0));
        let is_shared = unit == "slm";
        let access = match (name, atomic) {
            ("fence", _) => return Ok(Some(Action::Nothing)),
            _ if !matches!(unit, "slm" | "ugm" | "ugml") => return Ok(None),
            ("load" | "load_quad", _) => {
                let (data, access) = (self.data()?, self.address(is_shared)?);
                self.with_data(Access { kind: AccessKind::Load { pads: true }, ..access }, &data)?
            }
            ("store" | "store_quad", _) => {
                let (access, data) = (self.address(is_shared)?, self.data()?);
                data.raw.ok_or_else(|| fault("a store needs data"))?;
                self.with_data(access, &data)?
            }
            (_, Some(&(_, op))) => {
                let (data, access) = (self.data()?, self.address(is_shared)?);
                self.check_atomic(op, &data, is_shared)?;
                let raws = [data.raw, self.raw()?, self.raw()?];
                with_atomic(Access { size: data.size, ..access }, op, raws)?
            }
            _ => return Ok(None),
        };
        Ok(Some(Action::Access(Box::new(access))))
    }

    fn check_atomic(&self, op: Atomic, data: &Data, is_shared: bool) -> Result<(), Stop> {
        if data.elements != [0] || data.is_transposed || data.size == 1 {
            Err(fault("an atomic has one element of 2, 4 or 8 bytes for each lane"))
        } else if is_shared && matches!(op, Atomic::FloatAdd | Atomic::FloatSubtract) {
            Err(self.lacks("atomic sums of floats in shared memory"))
        } else {
            Ok(())
        }
    }

    fn data(&mut self) -> Result<Data<'a>, Stop> {
        let raw = self.raw()?;
        self.cursor.expect(":")?;
        let word = self.cursor.word()?;
        let (shape, letters) = word.split_once('.').map_or((word, None), |(a, b)| (a, Some(b)));
        let untransposed = shape.trim_end_matches('t');
        let (size, count) = untransposed.split_once('x').unwrap_or((untransposed, "1"));
        let size = match size.get(1..) {
            Some("8c32") => 1,
            Some("16c32") => 2,
            Some("32") => 4,
            Some("64") => 8,
            _ => return Err(unsupported(format!("data of the shape `{word}`"))),
        };
        let is_transposed = untransposed != shape;
        let elements = match (letters, count.parse()) {
            (Some(letters), _) => channels(letters, "xyzw")?,
            (None, Ok(count @ (1..=4 | 8))) => (0..count).collect(),
            (None, Ok(count @ (16 | 32 | 64))) if is_transposed => (0..count).collect(),
            _ => return Err(fault(format!("no message has the shape `{word}`"))),
        };
        if size < 4 && (is_transposed || elements != [0]) {
            return Err(fault("bytes and words go one to a lane"));
        } else if is_transposed && self.lanes.count != 1 {
            return Err(fault("a transposed message has one lane"));
        }
        Ok(Data { raw, size, elements, is_transposed })
    }

    /// `flat[scale*name+offset]:a64`, or the same with `bti(index)` or `ss(state)`.
    fn address(&mut self, is_shared: bool) -> Result<Access, Stop> {
        let space = match self.cursor.name()? {
            "flat" if is_shared => Space::Shared,
            "flat" => Space::Flat,
            model @ ("bti" | "ss") if !is_shared => {
                self.cursor.expect("(")?;
                let state = self.surface_state()?;
                self.cursor.expect(")")?;
                // The only surface state that a kernel is given is that of its scratch memory.
                if model == "ss" { Space::Scratch } else { Space::Bound(state) }
            }
            model => return Err(unsupported(format!("the address model `{model}` here"))),
        };
        let mut access = Access::new(space, 0, false);
        self.cursor.expect("[")?;
        if self.cursor.is_at_number() {
            access.scale = self.cursor.number()?.into();
            self.cursor.expect("*")?;
        }
        let addresses = self.required_raw()?;
        if !self.cursor.eat("]") {
            self.cursor.eat("+");
            access.offset = self.cursor.signed()?;
            self.cursor.expect("]")?;
        }
        self.cursor.expect(":")?;
        let size = match (self.cursor.name()?, space) {
            ("a64", Space::Flat) => 8,
            ("a32", Space::Shared | Space::Scratch | Space::Bound(_)) => 4,
            (size, _) => {
                return Err(fault(format!("this memory has no addresses of size `{size}`")));
            }
        };
        if size == 8 && !self.platform.has_64_bits && (access.scale, access.offset) != (1, 0) {
            // The finalizer would compute the address with a 64-bit instruction.
            return Err(self.lacks("scale or offset for a 64-bit address"));
        }
        Ok(Access { addresses: Some(addresses.row(0, size)?), ..access })
    }

    /// A number, `name` or `name(row, column)`.
    fn surface_state(&mut self) -> Result<Source, Stop> {
        if self.cursor.is_at_number() {
            return Ok(Source::Immediate(Type::UD, self.cursor.number()?.into()));
        }
        let named = self.variable(Class::General)?;
        let (row, column) = if self.cursor.eat("(") { self.cursor.pair()? } else { (0, 0) };
        let start = inside(named, row * self.platform.register_bytes + 4 * column, 4)?;
        Ok(Source::Region(Region::strided(start, Type::UD, 0), Default::default()))
    }

    fn with_data(&self, access: Access, data: &Data) -> Result<Access, Stop> {
        let &Data { raw, size, ref elements, is_transposed } = data;
        let offsets = elements.iter().map(|index| index * size);
        let rows = match raw {
            None => vec![],
            Some(raw) if is_transposed => {
                offsets.clone().map(|offset| raw.row(offset, size)).collect::<Result<_, _>>()?
            }
            Some(raw) => raw.rows(LEAST_LANES, size.max(4), elements.len())?,
        };
        let alignment = if is_transposed || elements.len() > 1 { size } else { 1 };
        Ok(Access { size, alignment, elements: offsets.zip(rows).collect(), ..access })
    }
}
