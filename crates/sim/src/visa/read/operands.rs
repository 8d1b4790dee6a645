//! Execution sizes, predicates and operands. Every direct region is checked against its variable.

use super::Reader;
use super::cursor::integer;
use crate::float::Rounding;
use crate::stop::{Stop, fault};
use crate::value::low_bits;
use crate::visa::program::{
    Class, Combine, Lanes, MAX_LANES, Modifier, Predicate, Region, Source, Start, Variable,
};
use crate::visa::types::Type;

pub type Named<'a> = (&'a str, Variable);

/// A predicate as it is written, before the execution size says which of its lanes count.
pub type Guard<'a> = (Named<'a>, Combine, bool);

/// Checks that `len` bytes at `offset` lie in the variable, and gives their place in the frame.
pub fn inside((name, variable): Named, offset: u32, len: u32) -> Result<u32, Stop> {
    if offset + len <= variable.size {
        return Ok(variable.start + offset);
    }
    let (last, size) = (offset + len - 1, variable.size);
    Err(fault(format!(
        "out-of-bounds region: bytes {offset} to {last} of `{name}`, which has {size}"
    )))
}

impl<'a> Reader<'a> {
    pub(super) fn any_variable(&mut self) -> Result<Named<'a>, Stop> {
        let name = self.cursor.name()?;
        match self.unit.variables.get(name) {
            Some(_) if name == "%hw_id" && self.platform.thread_bits != 0 => {
                Err(self.lacks("`%hw_id` that tells all threads apart; `%sr0` does"))
            }
            Some(&variable) => Ok((name, variable)),
            None => Err(fault(format!("`{name}` is not declared"))),
        }
    }

    pub(super) fn variable(&mut self, class: Class) -> Result<Named<'a>, Stop> {
        match self.any_variable()? {
            (name, variable) if variable.class == class => Ok((name, variable)),
            (name, _) => {
                let class = format!("{class:?}").to_lowercase();
                Err(fault(format!("`{name}` is no {class} variable")))
            }
        }
    }

    /// Takes the next name if it is one of these, and no variable has it.
    pub(super) fn eat_name(&mut self, names: &[&str]) -> bool {
        let mut after = self.cursor;
        let is_there = (after.name())
            .is_ok_and(|name| names.contains(&name) && !self.unit.variables.contains_key(name));
        if is_there {
            self.cursor = after;
        }
        is_there
    }

    pub(super) fn eat_null(&mut self) -> bool {
        self.eat_name(&["%null", "V0"])
    }

    pub(super) fn guard(&mut self) -> Result<Option<Guard<'a>>, Stop> {
        if !self.cursor.eat("(") {
            return Ok(None);
        }
        let is_inverted = self.cursor.eat("!");
        let variable = self.variable(Class::Predicate)?;
        let combine = match () {
            () if self.cursor.eat(".any") => Combine::Any,
            () if self.cursor.eat(".all") => Combine::All,
            () => Combine::Each,
        };
        self.cursor.expect(")").map(|()| Some((variable, combine, is_inverted)))
    }

    pub(super) fn predicate(&self, guard: Guard) -> Result<Predicate, Stop> {
        let (variable, combine, is_inverted) = guard;
        let start = inside(variable, self.lanes.first, self.lanes.count)?;
        Ok(Predicate { start, combine, is_inverted })
    }

    pub(super) fn is_at_lanes(&self) -> bool {
        let mut after = self.cursor;
        after.eat("(") && after.eat("M")
    }

    pub(super) fn execution_size(&mut self) -> Result<Lanes, Stop> {
        self.cursor.expect("(")?;
        self.cursor.expect("M")?;
        let control = self.cursor.name()?;
        let ignores_mask = control.ends_with("_NM");
        let group: u32 = control.trim_end_matches("_NM").parse().unwrap_or(0);
        self.cursor.expect(",")?;
        let count = self.cursor.number()?;
        self.cursor.expect(")")?;
        let first = group.wrapping_sub(1).wrapping_mul(4);
        let width = self.unit.attributes.get("SimdSize").copied().filter(|_| !ignores_mask);
        let width = width.unwrap_or(u32::MAX).min(MAX_LANES as u32);
        if !(1..=8).contains(&group) || !count.is_power_of_two() || !first.is_multiple_of(count) {
            Err(fault(format!("{count} lanes cannot start at M{control}")))
        } else if first + count > width {
            Err(fault(format!(
                "lanes {first} to {} are beyond the {width} there are",
                first + count - 1
            )))
        } else {
            Ok(Lanes { count, first, ignores_mask })
        }
    }

    pub(super) fn source(&mut self) -> Result<Source, Stop> {
        if self.cursor.is_at_number() {
            return self.immediate();
        }
        if self.cursor.eat("&") {
            return self.address_of();
        }
        let mut modifier = Modifier::default();
        if self.cursor.eat("(") {
            modifier.is_inverted = self.cursor.eat("~");
            modifier.is_negated = self.cursor.eat("-");
            modifier.is_absolute = self.cursor.eat("abs");
            self.cursor.expect(")")?;
        }
        Ok(Source::Region(self.region(false)?, modifier))
    }

    /// A source of which only the first element counts.
    pub(super) fn scalar(&mut self) -> Result<Source, Stop> {
        let lanes = std::mem::replace(&mut self.lanes, Lanes::SCALAR);
        let source = self.source();
        self.lanes = lanes;
        match source? {
            source if source.ty().is_integer() => Ok(source),
            _ => Err(fault("this operand must be an integer")),
        }
    }

    /// `None` is the null variable.
    pub(super) fn destination(&mut self) -> Result<Option<Region>, Stop> {
        if !self.eat_null() {
            return self.region(true).map(Some);
        }
        if self.cursor.eat("(") {
            self.cursor.pair()?;
            self.strides(true)?;
        }
        Ok(None)
    }

    fn immediate(&mut self) -> Result<Source, Stop> {
        let text = self.cursor.word()?;
        self.cursor.expect(":")?;
        let name = self.cursor.name()?;
        let source = match (name, Type::named(name), integer(text), text.parse::<f64>()) {
            ("v", _, Some(bits), _) => Source::Packed(Type::Signed(16), bits as u32),
            ("uv", _, Some(bits), _) => Source::Packed(Type::Unsigned(16), bits as u32),
            (_, Some(ty), Some(bits), _) => Source::Immediate(ty, bits & low_bits(ty.bits())),
            (_, Some(Type::Double), _, Ok(number)) => {
                Source::Immediate(Type::Double, number.to_bits())
            }
            (_, Some(ty @ Type::Float(format)), _, Ok(number)) => {
                Source::Immediate(ty, format.encode(number, Rounding::NearestEven))
            }
            _ => return Err(fault(format!("`{text}:{name}` is no number of a known type"))),
        };
        match source {
            Source::Packed(..) if self.lanes.count > 8 => Err(fault("a packed number has 8 lanes")),
            _ => Ok(source),
        }
    }

    /// `&name`, `&name+offset` or `&name[offset]`, without the first sign.
    fn address_of(&mut self) -> Result<Source, Stop> {
        let (_, variable) = self.variable(Class::General)?;
        let mut offset =
            i64::from(variable.start - self.unit.storage[variable.root as usize].start);
        if self.cursor.eat("[") {
            offset += self.cursor.signed()?;
            self.cursor.expect("]")?;
        } else if self.cursor.eat("+") {
            offset += self.cursor.signed()?;
        }
        Ok(Source::Immediate(Type::Address, u64::from(variable.root) << 16 | offset as u16 as u64))
    }

    /// `<horizontal>` or `<vertical;width,horizontal>`. A missing vertical stride is `None`.
    fn strides(&mut self, is_destination: bool) -> Result<(Option<u32>, u32, u32), Stop> {
        self.cursor.expect("<")?;
        let mut first = self.cursor.is_at_number().then(|| self.cursor.number()).transpose()?;
        let (width, horizontal) = if is_destination {
            (1, 0)
        } else {
            let width = match self.cursor.eat(";") {
                true => self.cursor.number()?,
                false => first.take().unwrap_or(0),
            };
            self.cursor.expect(",")?;
            (width, self.cursor.number()?)
        };
        self.cursor.expect(">")?;
        let is_legal = match is_destination {
            true => matches!(first, Some(1 | 2 | 4)),
            false => {
                matches!(first, None | Some(0 | 1 | 2 | 4 | 8 | 16 | 32))
                    && matches!(width, 1 | 2 | 4 | 8 | 16)
                    && matches!(horizontal, 0 | 1 | 2 | 4)
                    && width <= self.lanes.count
            }
        };
        if is_legal { Ok((first, width, horizontal)) } else { Err(fault("illegal region")) }
    }

    fn region(&mut self, is_destination: bool) -> Result<Region, Stop> {
        if self.cursor.eat("r[") {
            return self.indirect(is_destination);
        }
        let named @ (_, Variable { class, ty, .. }) = self.any_variable()?;
        let (mut region, mut offset) = (Region::strided(0, ty, 1), self.lanes.first);
        if class == Class::General {
            self.cursor.expect("(")?;
            let (row, column) = self.cursor.pair()?;
            let (vertical, width, horizontal) = self.strides(is_destination)?;
            let vertical = vertical.ok_or_else(|| fault("the vertical stride is missing"))?;
            region = Region { vertical, width, horizontal, ..region };
            offset = row * self.platform.register_bytes + column * ty.size();
        } else if class != Class::Predicate {
            offset = self.element()? * ty.size();
            if self.cursor.eat("<") {
                let width = self.cursor.number()?.clamp(1, self.lanes.count);
                self.cursor.expect(">")?;
                if !is_destination {
                    region = Region { vertical: 0, width, horizontal: 1, ..region };
                }
            }
        }
        let last = (0..self.lanes.count).map(|lane| region.step(lane)).max().unwrap_or_default();
        region.start = Start::Direct(inside(named, offset, last + ty.size())?);
        Ok(region)
    }

    /// `(index)`
    fn element(&mut self) -> Result<u32, Stop> {
        self.cursor.expect("(")?;
        let index = self.cursor.number()?;
        self.cursor.expect(")").map(|()| index)
    }

    /// `r[A(index), offset]<strides>:type`, without `r[`.
    fn indirect(&mut self, is_destination: bool) -> Result<Region, Stop> {
        let (addresses, index) = (self.variable(Class::Address)?, self.element()?);
        let offset = if self.cursor.eat(",") { self.cursor.signed()? } else { 0 };
        if !(-512..512).contains(&offset) {
            return Err(fault("an indirect operand's offset is from -512 to 511"));
        }
        self.cursor.expect("]")?;
        let (vertical, width, horizontal) = self.strides(is_destination)?;
        self.cursor.expect(":")?;
        let ty = Type::named(self.cursor.name()?).ok_or_else(|| fault("unknown type"))?;
        let rows = if vertical.is_none() { self.lanes.count / width } else { 1 };
        let address = inside(addresses, index * Type::Address.size(), rows * Type::Address.size())?;
        let start =
            Start::Indirect { address, offset: offset as i32, is_by_row: vertical.is_none() };
        Ok(Region { start, ty, vertical: vertical.unwrap_or(0), width, horizontal })
    }

    /// A message's `name.offset`, which starts a register. `None` is the null variable.
    pub(super) fn raw(&mut self) -> Result<Option<Raw<'a>>, Stop> {
        let variable = if self.eat_null() { None } else { Some(self.variable(Class::General)?) };
        let offset = if self.cursor.eat(".") { self.cursor.number()? } else { 0 };
        let Some(named @ (name, Variable { start, root, .. })) = variable else { return Ok(None) };
        let from_root = start - self.unit.storage[root as usize].start + offset;
        if !from_root.is_multiple_of(self.platform.register_bytes) {
            return Err(fault(format!("`{name}.{offset}` does not start a register")));
        }
        Ok(Some(Raw { named, offset, lanes: self.lanes.count }))
    }

    pub(super) fn required_raw(&mut self) -> Result<Raw<'a>, Stop> {
        self.raw()?.ok_or_else(|| fault("this operand cannot be the null variable"))
    }
}

#[derive(Clone, Copy)]
pub struct Raw<'a> {
    named: Named<'a>,
    offset: u32,
    lanes: u32,
}

impl Raw<'_> {
    pub fn ty(self) -> Type {
        self.named.1.ty
    }

    /// One row after another, each with room for at least so many lanes.
    pub fn rows(self, least_lanes: u32, size: u32, count: usize) -> Result<Vec<Region>, Stop> {
        let stride = self.lanes.max(least_lanes) * size;
        (0..count as u32).map(|index| self.row(index * stride, size)).collect()
    }

    /// One element of `size` bytes for each lane, from `offset` on.
    pub fn row(self, offset: u32, size: u32) -> Result<Region, Stop> {
        let start = inside(self.named, self.offset + offset, self.lanes * size)?;
        Ok(Region::strided(start, Type::Unsigned(8 * size), 1))
    }
}
