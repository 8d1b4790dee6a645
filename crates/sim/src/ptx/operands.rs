//! Takes one instruction apart. Every modifier and operand must be taken, so none is ignored by
//! accident, and a register must be as wide as its operand's type.

use super::decode::{Name, Scopes};
use super::load::literal;
use super::memory::Address;
use super::program::{Action, Preload};
use super::registers::{Condition, Register, Source};
use super::special::Special;
use super::syntax::{Instruction, Operand};
use super::types::{Space, Type};
use crate::stop::{Stop, fault, unsupported};
use crate::value::low_bits;

pub struct Decoder<'s, 'l, 'a> {
    pub scopes: &'s mut Scopes<'l, 'a>,
    pub opcode: &'a str,
    mnemonic: &'a str,
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
    /// Registers may be wider than their type, as in loads, stores and conversions.
    pub widens: bool,
    pub reads: Vec<usize>,
    pub writes: Vec<(Register, &'a str)>,
    pub polls: bool,
    /// The type and the factors, if the result is a product that may be fused.
    pub product: Option<(Type, [Register; 2])>,
}

impl<'s, 'l, 'a> Decoder<'s, 'l, 'a> {
    pub fn new(scopes: &'s mut Scopes<'l, 'a>, instruction: &'a Instruction<'a>) -> Self {
        let Instruction { opcode, mnemonic, ref modifiers, ref operands, .. } = *instruction;
        let (modifiers, reads, writes) = (modifiers.clone(), vec![], vec![]);
        let (widens, polls, product) = (false, false, None);
        Self {
            scopes,
            opcode,
            mnemonic,
            modifiers,
            operands,
            widens,
            reads,
            writes,
            polls,
            product,
        }
    }

    pub fn finish(&self, action: Action) -> Result<Action, Stop> {
        match (&self.modifiers[..], self.operands) {
            ([], []) => Ok(action),
            ([], _) => Err(fault("there are too many operands")),
            _ => Err(self.unknown()),
        }
    }

    pub fn unknown(&self) -> Stop {
        unsupported(format!("`{}`", self.mnemonic))
    }

    pub fn no_effect(&mut self) -> Action {
        self.modifiers.clear();
        self.operands = &[];
        Action::NOTHING
    }

    /// Takes the first modifier that `f` knows.
    pub fn take<T>(&mut self, f: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut known = self.modifiers.iter().enumerate();
        let (index, found) = known.find_map(|(index, name)| Some((index, f(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn one_of(&mut self, names: &[&'static str]) -> Option<&'static str> {
        self.take(|name| names.iter().copied().find(|&known| known == name))
    }

    pub fn required(&mut self, names: &[&'static str]) -> Result<&'static str, Stop> {
        self.one_of(names).ok_or_else(|| self.unknown())
    }

    pub fn flag(&mut self, name: &'static str) -> bool {
        self.one_of(&[name]).is_some()
    }

    /// Drops modifiers that change nothing here, and tells whether there were any.
    pub fn ignore(&mut self, names: &[&str]) -> bool {
        let before = self.modifiers.len();
        self.modifiers.retain(|name| !names.contains(name));
        self.modifiers.len() < before
    }

    /// The first type that is left. Only moves of data have 128 bits, and they ask `any_type`.
    pub fn ty(&mut self) -> Result<Type, Stop> {
        Some(self.any_type()?).filter(|ty| ty.size() <= 64).ok_or_else(|| self.unknown())
    }

    pub fn any_type(&mut self) -> Result<Type, Stop> {
        self.take(Type::named).ok_or_else(|| self.unknown())
    }

    pub fn vector(&mut self) -> Option<usize> {
        self.take(|name| name.strip_prefix('v')?.parse().ok().filter(|n| [2, 4, 8].contains(n)))
    }

    pub fn has(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.modifiers.iter().any(|name| wanted(name))
    }

    pub fn has_modifiers(&self) -> bool {
        !self.modifiers.is_empty()
    }

    pub fn drop_last_operand(&mut self) {
        self.operands.split_off_last();
    }

    pub fn space(&mut self) -> Space {
        self.take(Space::named).unwrap_or(Space::Generic)
    }

    pub fn remaining(&self) -> &'a [Operand<'a>] {
        self.operands
    }

    pub fn next(&mut self) -> Result<&'a Operand<'a>, Stop> {
        self.operands.split_off_first().ok_or_else(|| fault("there are too few operands"))
    }

    /// The registers that an operand names, if it names any.
    pub fn registers_of(&mut self, operand: &Operand<'a>) -> Result<Option<Vec<Register>>, Stop> {
        let Operand::Name { name, component, offset: 0 } = *operand else { return Ok(None) };
        let Some(Name::Registers { first, count }) = self.scopes.find(name) else {
            return Ok(None);
        };
        let mut all = (0..count).map(|n| Register { index: first.index + n, ..first });
        let Some(component) = component else { return Ok(Some(all.collect())) };
        let index = ["xyzw", "rgba"].iter().find_map(|letters| letters.find(component));
        match index.and_then(|index| all.nth(index)) {
            Some(register) => Ok(Some(vec![register])),
            None => Err(fault(format!("`{name}` has no `.{component}`"))),
        }
    }

    /// Checks that `registers` hold `count` values of a type.
    fn fit(&self, registers: &[Register], ty: Type, count: usize) -> Result<(), Stop> {
        let (has, wants) = (registers[0].width, ty.size().min(64));
        if registers.len() == count * ty.size().div_ceil(64) as usize
            && (has == wants || self.widens && has > wants && wants > 1)
        {
            return Ok(());
        }
        let (has, wants) = (has as usize * registers.len(), ty.size() as usize * count);
        Err(fault(format!("a register of {has} bits stands for an operand of {wants}")))
    }

    /// The elements of a vector operand, or the operand itself, each with the values that it holds.
    fn elements(
        operand: &'a Operand<'a>,
        count: usize,
    ) -> Result<(&'a [Operand<'a>], usize), Stop> {
        match operand {
            Operand::Vector(elements) if elements.len() == count => Ok((elements, 1)),
            Operand::Vector(_) => Err(fault(format!("expected a vector of {count}"))),
            _ => Ok((std::slice::from_ref(operand), count)),
        }
    }

    pub fn results_of(
        &mut self,
        operand: &'a Operand<'a>,
        ty: Type,
        count: usize,
    ) -> Result<Vec<Register>, Stop> {
        let (mut results, (elements, count)) = (vec![], Self::elements(operand, count)?);
        for element in elements {
            match (element, self.registers_of(element)?) {
                (Operand::Name { name: "_", .. }, _) => {
                    results.extend(vec![self.scopes.sink; count * ty.size().div_ceil(64) as usize]);
                }
                (&Operand::Name { name, .. }, Some(registers)) => {
                    self.fit(&registers, ty, count)?;
                    self.writes.extend(registers.iter().map(|&register| (register, name)));
                    results.extend(registers);
                }
                (Operand::Name { name, .. }, None) => {
                    return Err(fault(format!("`{name}` is not declared as a register")));
                }
                _ => return Err(fault("expected a register")),
            }
        }
        Ok(results)
    }

    /// The next operand as `count` results. Each of 128 bits gives two registers.
    pub fn results(&mut self, ty: Type, count: usize) -> Result<Vec<Register>, Stop> {
        let operand = self.next()?;
        self.results_of(operand, ty, count)
    }

    pub fn result(&mut self, ty: Type) -> Result<Register, Stop> {
        Ok(self.results(ty, 1)?[0])
    }

    /// `d` or `d|p`.
    pub fn result_and_predicate(&mut self, ty: Type) -> Result<[Register; 2], Stop> {
        Ok(match self.next()? {
            Operand::Pair(pair) => {
                [self.results_of(&pair[0], ty, 1)?[0], self.results_of(&pair[1], Type::PRED, 1)?[0]]
            }
            operand => [self.results_of(operand, ty, 1)?[0], self.scopes.sink],
        })
    }

    pub fn constant(&mut self, bits: u64) -> Source {
        self.scopes.loader.constant(bits)
    }

    /// The state space and the address of a variable or a function, or a special register.
    fn named(
        &mut self,
        name: &'a str,
        component: Option<&str>,
        offset: i64,
    ) -> Result<(Space, Source), Stop> {
        let (space, address) = match self.scopes.find(name) {
            Some(Name::Frame { offset: start, .. }) => {
                let preload = Preload::Frame(start.wrapping_add_signed(offset));
                return Ok((Space::Local, self.scopes.preload(preload).into()));
            }
            Some(Name::Placed(space, address)) => (space, address),
            Some(_) => return Err(fault(format!("`{name}` cannot stand here"))),
            None if let Some(special) = Special::named(name, component) => {
                return Ok((
                    Space::Register,
                    self.scopes.preload(Preload::Special(special)).into(),
                ));
            }
            None => self.scopes.loader.address_of(name)?,
        };
        Ok((space, self.constant(address.wrapping_add_signed(offset))))
    }

    pub fn sources_of(
        &mut self,
        operand: &'a Operand<'a>,
        ty: Type,
        count: usize,
    ) -> Result<Vec<Source>, Stop> {
        let (mut sources, (elements, count)) = (vec![], Self::elements(operand, count)?);
        for element in elements {
            if let Some(registers) = self.registers_of(element)? {
                self.fit(&registers, ty, count)?;
                self.reads.extend(registers.iter().map(|register| register.index));
                sources.extend(registers.into_iter().map(Source::from));
                continue;
            }
            let source = match *element {
                Operand::Integer(number) if count == 1 && ty.size() == 128 => {
                    sources.push(self.constant(number as u64));
                    Some(self.constant(0))
                }
                _ if count > 1 || ty.size() > 64 => None,
                Operand::Name { name: "_", .. } if self.opcode == "st" => {
                    Some(self.scopes.sink.into())
                }
                Operand::Name { name, component, offset } => {
                    Some(self.named(name, component, offset)?.1)
                }
                _ => literal(element, ty).map(|bits| self.constant(bits & low_bits(ty.size()))),
            };
            sources.push(source.ok_or_else(|| fault("an operand does not suit its type"))?);
        }
        Ok(sources)
    }

    /// The next operand as `count` sources. Each of 128 bits gives two.
    pub fn sources(&mut self, ty: Type, count: usize) -> Result<Vec<Source>, Stop> {
        let operand = self.next()?;
        self.sources_of(operand, ty, count)
    }

    pub fn source(&mut self, ty: Type) -> Result<Source, Stop> {
        Ok(self.sources(ty, 1)?[0])
    }

    pub fn optional_source(&mut self, ty: Type) -> Result<Option<Source>, Stop> {
        if self.operands.is_empty() { Ok(None) } else { self.source(ty).map(Some) }
    }

    pub fn immediate(&mut self) -> Result<i64, Stop> {
        match self.next()? {
            Operand::Integer(number) => Ok(*number),
            _ => Err(fault("expected a constant")),
        }
    }

    pub fn condition_of(&mut self, operand: &'a Operand<'a>) -> Result<Condition, Stop> {
        let (operand, negated) = match operand {
            Operand::Not(inner) => (&**inner, true),
            _ => (operand, false),
        };
        Ok(Condition { source: self.sources_of(operand, Type::PRED, 1)?[0], negated })
    }

    pub fn condition(&mut self) -> Result<Condition, Stop> {
        let operand = self.next()?;
        self.condition_of(operand)
    }

    /// What stands between the brackets of an address in `space`.
    pub fn address_of(&mut self, operand: &Operand<'a>, space: Space) -> Result<Address, Stop> {
        let (name, component, offset) = match *operand {
            Operand::Integer(address) => {
                return Ok(Address { space, base: self.constant(0), offset: address });
            }
            Operand::Name { name, component, offset } => (name, component, offset),
            _ => return Err(fault("expected an address")),
        };
        if let Some(registers) = self.registers_of(&Operand::Name { name, component, offset: 0 })? {
            self.reads.push(registers[0].index);
            // A function's parameters are on the stack.
            let on_stack = space == Space::Param && !self.scopes.is_launched;
            let space = if on_stack { Space::Local } else { space };
            return Ok(Address { space, base: registers[0].into(), offset });
        }
        match (self.named(name, component, 0)?, space) {
            ((own, base), _)
                if own == space || space == Space::Generic && own != Space::Register =>
            {
                Ok(Address { space: own, base, offset })
            }
            ((Space::Local, base), Space::Param) => {
                Ok(Address { space: Space::Local, base, offset })
            }
            _ => Err(fault(format!("`{name}` is in another state space"))),
        }
    }

    pub fn address(&mut self, space: Space) -> Result<Address, Stop> {
        match self.next()? {
            Operand::Address(inner) if inner.len() == 1 => self.address_of(&inner[0], space),
            _ => Err(fault("expected an address in brackets")),
        }
    }
}
