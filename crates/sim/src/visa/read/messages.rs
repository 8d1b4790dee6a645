//! The untyped messages that are older than LSC. All of them become one form of access.

use super::Reader;
use super::operands::Raw;
use crate::stop::{Stop, fault};
use crate::visa::program::{Access, AccessKind, Action, Atomic, Class, Region, Source, Space};
use crate::visa::types::Type;

const ATOMICS: [(&str, Atomic); 18] = [
    ("add", Atomic::Add),
    ("sub", Atomic::Subtract),
    ("inc", Atomic::Increment),
    ("dec", Atomic::Decrement),
    ("min", Atomic::Minimum),
    ("max", Atomic::Maximum),
    ("xchg", Atomic::Exchange),
    ("cmpxchg", Atomic::Swap),
    ("and", Atomic::And),
    ("or", Atomic::Or),
    ("xor", Atomic::Xor),
    ("minsint", Atomic::SignedMinimum),
    ("maxsint", Atomic::SignedMaximum),
    ("fmax", Atomic::FloatMaximum),
    ("fmin", Atomic::FloatMinimum),
    ("fcmpwr", Atomic::FloatSwap),
    ("fadd", Atomic::FloatAdd),
    ("fsub", Atomic::FloatSubtract),
];

impl Access {
    /// An access with no address and no elements yet. Those of `size` bytes are aligned to it.
    pub(super) fn new(space: Space, size: u32, is_load: bool) -> Self {
        Self {
            space,
            base: None,
            unit: 1,
            addresses: None,
            scale: 1,
            offset: 0,
            alignment: size,
            size,
            elements: vec![],
            kind: if is_load { AccessKind::Load { pads: false } } else { AccessKind::Store },
        }
    }
}

/// The numbers of the channels that letters name, in the order of `all`.
pub(super) fn channels(letters: &str, all: &str) -> Result<Vec<u32>, Stop> {
    let named = (0..).zip(all.chars()).filter(|&(_, letter)| letters.contains(letter));
    let (numbers, spelling): (Vec<u32>, String) = named.unzip();
    match spelling == letters && !numbers.is_empty() {
        true => Ok(numbers),
        false => Err(fault(format!("`{letters}` names no channels"))),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn message(&mut self, words: &[&str]) -> Result<Option<Action<'a>>, Stop> {
        let is_load = words[0].contains("gather") || words[0].contains("_ld");
        let access = match *words {
            ["gather_scaled" | "scatter_scaled", size @ ("1" | "2" | "4")] => {
                let mut access = self.scaled(size.parse().unwrap_or(4), is_load)?;
                (access.alignment, access.elements) =
                    (1, vec![(0, self.required_raw()?.row(0, 4)?)]);
                access
            }
            ["gather4_scaled" | "scatter4_scaled", letters] => {
                let access = self.scaled(4, is_load)?;
                self.with_channels(access, letters)?
            }
            ["svm_gather4scaled" | "svm_scatter4scaled", letters] => {
                let mut access = Access::new(Space::Flat, 4, is_load);
                access.base = Some(self.scalar()?);
                access.addresses = Some(self.required_raw()?.row(0, 8)?);
                self.with_channels(access, letters)?
            }
            [
                "svm_gather" | "svm_scatter",
                size @ ("1" | "4" | "8"),
                count @ ("1" | "2" | "4" | "8"),
            ] => {
                let [size, count] = [size, count].map(|number| number.parse().unwrap_or(1));
                self.scattered(size, count, is_load)?
            }
            ["svm_block_ld" | "svm_block_st" | "oword_ld" | "oword_st" | "oword_ld_unaligned"]
            | ["svm_block_ld" | "svm_block_st", "aligned" | "unaligned"] => {
                self.block(words, is_load)?
            }
            [family @ ("dword_atomic" | "svm_atomic"), name, ref width @ ..] => {
                let Some(&(_, op)) = ATOMICS.iter().find(|it| it.0 == name) else {
                    return Ok(None);
                };
                let size = match (family, width) {
                    (_, []) => 4,
                    (_, ["16"]) => 2,
                    ("svm_atomic", ["64"]) => 8,
                    _ => return Ok(None),
                };
                self.atomic(op, size, family == "svm_atomic")?
            }
            _ => return Ok(None),
        };
        if self.lanes.count > 16 && !words[0].ends_with("r_scaled") {
            return Err(fault("this message has at most 16 lanes"));
        }
        Ok(Some(Action::Access(Box::new(access))))
    }

    /// A surface or sampler variable, which holds an index into its table.
    pub(super) fn state(&mut self, class: Class) -> Result<Source, Stop> {
        let (_, variable) = self.variable(class)?;
        Ok(Source::Region(Region::strided(variable.start, Type::UD, 0), Default::default()))
    }

    fn surface(&mut self) -> Result<Space, Stop> {
        Ok(match () {
            () if self.eat_name(&["%slm", "T0"]) => Space::Shared,
            () if self.eat_name(&["%scratch", "T5"]) => Space::Scratch,
            () => Space::Bound(self.state(Class::Surface)?),
        })
    }

    /// `surface offset offsets`
    fn scaled(&mut self, size: u32, is_load: bool) -> Result<Access, Stop> {
        let mut access = Access::new(self.surface()?, size, is_load);
        access.base = Some(self.scalar()?);
        access.addresses = Some(self.required_raw()?.row(0, 4)?);
        Ok(access)
    }

    fn with_channels(&mut self, access: Access, letters: &str) -> Result<Access, Stop> {
        let (channels, data) = (channels(letters, "rgba")?, self.required_raw()?);
        let rows = data.rows(self.platform.least_lanes(), 4, channels.len())?;
        Ok(Access { elements: channels.iter().map(|it| 4 * it).zip(rows).collect(), ..access })
    }

    fn scattered(&mut self, size: u32, count: u32, is_load: bool) -> Result<Access, Stop> {
        let mut access = Access::new(Space::Flat, size, is_load);
        access.addresses = Some(self.required_raw()?.row(0, 8)?);
        let data = self.required_raw()?;
        if size == 1 {
            (access.size, access.elements) = (count, vec![(0, data.row(0, count.max(4))?)]);
        } else if count > 1 && self.lanes.count < 8 {
            return Err(fault("several blocks need 8 lanes or more"));
        } else {
            let rows = data.rows(self.platform.least_lanes(), size, count as usize)?;
            access.elements = (0..).step_by(size as usize).zip(rows).collect();
        }
        Ok(access)
    }

    /// Whole owords at one address, whichever lanes are enabled.
    fn block(&mut self, words: &[&str], is_load: bool) -> Result<Access, Stop> {
        self.cursor.expect("(")?;
        let owords = self.cursor.number()?;
        self.cursor.expect(")")?;
        if !matches!(owords, 1 | 2 | 4 | 8 | 16) {
            return Err(fault("a block has 1, 2, 4, 8 or 16 owords"));
        }
        let is_flat = words[0].starts_with("svm");
        let is_aligned = !words.iter().any(|word| word.ends_with("unaligned"));
        let mut access =
            Access::new(if is_flat { Space::Flat } else { self.surface()? }, 4, is_load);
        access.base = Some(self.scalar()?);
        access.alignment = if is_aligned { 16 } else { 4 };
        access.unit = if is_aligned && !is_flat { 16 } else { 1 };
        let data = self.required_raw()?;
        let element = |offset| Ok((offset, data.row(offset, 4)?));
        access.elements = (0..16 * owords).step_by(4).map(element).collect::<Result<_, Stop>>()?;
        Ok(access)
    }

    fn atomic(&mut self, op: Atomic, size: u32, is_flat: bool) -> Result<Access, Stop> {
        if matches!(op, Atomic::FloatAdd | Atomic::FloatSubtract)
            && !self.platform.is_high_performance
        {
            return Err(self.lacks("atomic sums of floats"));
        }
        let mut access =
            Access::new(if is_flat { Space::Flat } else { self.surface()? }, size, true);
        access.addresses = Some(self.required_raw()?.row(0, if is_flat { 8 } else { 4 })?);
        let mut raws = [self.raw()?, self.raw()?, self.raw()?];
        if !is_flat {
            raws.rotate_right(1);
        }
        // Only here does the new value come before the expected one.
        if op == Atomic::Swap {
            raws.swap(1, 2);
        }
        with_atomic(access, op, raws)
    }
}

/// `raws` are the result and the two operands.
pub(super) fn with_atomic(
    access: Access,
    op: Atomic,
    raws: [Option<Raw>; 3],
) -> Result<Access, Stop> {
    let [result, first, second] =
        raws.map(|raw| raw.map(|raw| raw.row(0, access.size.max(4))).transpose());
    let operands = [first?, second?];
    if (0..2).any(|at| operands[at].is_some() != (at < op.operand_count())) {
        return Err(fault(format!("this atomic takes {} operands", op.operand_count())));
    }
    let elements = result?.map(|region| (0, region)).into_iter().collect();
    Ok(Access {
        elements,
        kind: AccessKind::Atomic(op, operands),
        alignment: access.size,
        ..access
    })
}
