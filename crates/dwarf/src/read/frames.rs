//! Reads the rules of `.debug_frame` that hold at one address.

use gimli::{BaseAddresses, CallFrameInstruction as Step, DebugFrame, LittleEndian, UnwindSection};
use rustc_hash::FxHashMap;

use crate::expression::{Context, Machine, Place};
use crate::{Error, Expression};

#[derive(Clone)]
enum Rule {
    /// Where the register is, given the frame's address on the stack.
    At(Vec<u8>),
    /// The same for what it holds.
    Is(Vec<u8>),
}

#[derive(Clone, Default)]
pub(super) struct Rules {
    /// The register and the offset that later rules may change one at a time.
    frame_register: (u64, i64),
    frame_expression: Option<Vec<u8>>,
    registers: FxHashMap<u64, Rule>,
    /// `None` where the section says nothing about the address.
    return_register: Option<u64>,
}

impl Rules {
    pub fn at(section: &[u8], address: u64) -> Result<Self, Error> {
        let mut section = DebugFrame::new(section, LittleEndian);
        section.set_address_size(8);
        let bases = BaseAddresses::default();
        let entry = match section.fde_for_address(&bases, address, DebugFrame::cie_from_offset) {
            Err(gimli::Error::NoUnwindInfoForAddress) => return Ok(Self::default()),
            entry => entry?,
        };
        let common = entry.cie();
        let scale = |offset: i64| offset.wrapping_mul(common.data_alignment_factor());
        let return_register = Some(common.return_address_register().0.into());
        let mut rules = Self { return_register, ..Self::default() };
        let (mut initial, mut remembered) = (Self::default(), Vec::new());
        let mut here = entry.initial_address();
        for mut steps in
            [common.instructions(&section, &bases), entry.instructions(&section, &bases)]
        {
            while let Some(step) = steps.next()? {
                match step {
                    Step::SetLoc { address } => here = address,
                    Step::AdvanceLoc { delta } => {
                        here = here.saturating_add(
                            u64::from(delta).saturating_mul(common.code_alignment_factor()),
                        );
                    }
                    Step::RememberState => remembered.push(rules.clone()),
                    Step::RestoreState => rules = remembered.pop().unwrap_or(rules),
                    Step::Restore { register } => {
                        let number = register.0.into();
                        rules.registers.remove(&number);
                        rules.registers.extend(
                            initial.registers.get(&number).map(|rule| (number, rule.clone())),
                        );
                    }
                    step => rules.apply(step, &section, &scale)?,
                }
                if here > address {
                    return Ok(rules);
                }
            }
            initial = rules.clone();
        }
        Ok(rules)
    }

    fn apply(
        &mut self,
        step: Step<usize>,
        section: &DebugFrame<super::Slice<'_>>,
        scale: &dyn Fn(i64) -> i64,
    ) -> Result<(), Error> {
        let bytes = |expression: gimli::UnwindExpression<usize>| {
            expression.get(section).map(|e| e.0.to_vec())
        };
        let moved = |offset: i64| Expression::new().plus(scale(offset)).bytes().to_vec();
        let held_in = |register: gimli::Register| {
            Expression::new().register(register.0.into()).bytes().to_vec()
        };
        let (register, rule) = match step {
            Step::Undefined { register } => (register, Rule::At(vec![gimli::DW_OP_drop.0])),
            Step::SameValue { register } => (register, Rule::At(held_in(register))),
            Step::Register { dest_register, src_register } => {
                (dest_register, Rule::At(held_in(src_register)))
            }
            Step::Offset { register, factored_offset } => {
                (register, Rule::At(moved(factored_offset as i64)))
            }
            Step::OffsetExtendedSf { register, factored_offset } => {
                (register, Rule::At(moved(factored_offset)))
            }
            Step::ValOffset { register, factored_offset } => {
                (register, Rule::Is(moved(factored_offset as i64)))
            }
            Step::ValOffsetSf { register, factored_offset } => {
                (register, Rule::Is(moved(factored_offset)))
            }
            Step::Expression { register, expression } => (register, Rule::At(bytes(expression)?)),
            Step::ValExpression { register, expression } => {
                (register, Rule::Is(bytes(expression)?))
            }
            Step::DefCfaExpression { expression } => {
                self.frame_expression = Some(bytes(expression)?);
                return Ok(());
            }
            step => {
                let (register, offset) = self.frame_register;
                self.frame_register = match step {
                    Step::DefCfa { register, offset } => (register.0.into(), offset as i64),
                    Step::DefCfaSf { register, factored_offset } => {
                        (register.0.into(), scale(factored_offset))
                    }
                    Step::DefCfaRegister { register } => (register.0.into(), offset),
                    Step::DefCfaOffset { offset } => (register, offset as i64),
                    Step::DefCfaOffsetSf { factored_offset } => (register, scale(factored_offset)),
                    _ => return Ok(()),
                };
                let (register, offset) = self.frame_register;
                self.frame_expression =
                    Some(Expression::new().register_value(register, offset).bytes().to_vec());
                return Ok(());
            }
        };
        self.registers.insert(register.0.into(), rule);
        Ok(())
    }

    /// The canonical frame address.
    pub fn frame(&self, machine: &dyn Machine) -> Result<Place, Error> {
        Context::new(machine).locate(self.frame_expression.as_deref().unwrap_or_default(), None)
    }

    /// Where the caller's register is. One without a rule is still in place.
    pub fn saved(&self, register: Option<u64>, machine: &dyn Machine) -> Result<Place, Error> {
        let Some(return_register) = self.return_register else { return Ok(Place::UNKNOWN) };
        let register = register.unwrap_or(return_register);
        let frame = self.frame(machine)?;
        let context = Context { frame: frame.clone(), ..Context::new(machine) };
        match self.registers.get(&register) {
            None => Ok(Place::register(register)),
            Some(Rule::At(expression)) => context.locate(expression, Some(frame)),
            Some(Rule::Is(expression)) => {
                let value = context.locate(expression, Some(frame))?.address();
                Ok(value.map_or(Place::UNKNOWN, |value| Place::constant(&value.to_le_bytes())))
            }
        }
    }
}
