//! Branches, calls, barriers and fences.

use super::Reader;
use crate::stop::{Stop, fault};
use crate::visa::program::{Action, Callee, predefined};

impl<'a> Reader<'a> {
    pub(super) fn control(&mut self, words: &[&str]) -> Result<Option<Action<'a>>, Stop> {
        Ok(Some(match *words {
            ["goto"] => Action::Goto(self.target(false)?),
            ["jmp"] if self.lanes.count == 1 => Action::Jump(self.target(false)?),
            ["switchjmp"] => {
                let index = self.scalar()?;
                self.cursor.expect("(")?;
                let mut targets = vec![self.target(false)?];
                while self.cursor.eat(",") {
                    targets.push(self.target(false)?);
                }
                self.cursor.expect(")")?;
                Action::Switch(index, targets)
            }
            ["call"] => Action::Call(self.target(true)?),
            ["fcall"] => {
                let name = self.cursor.symbol()?;
                self.stack_call(Callee::Named(name))?
            }
            ["ifcall"] | ["ifcall", "uniform"] => {
                let address = self.scalar()?;
                self.stack_call(Callee::At(address))?
            }
            [name @ ("ret" | "fret")] => {
                if (name == "fret") != (!self.is_kernel && self.subroutine == 0) {
                    return Err(fault("a function returns with `fret`, and all else with `ret`"));
                }
                Action::Return
            }
            ["faddr"] => Action::AddressOf(
                self.cursor.symbol()?,
                (self.destination()?.filter(|to| to.ty.is_integer()))
                    .ok_or_else(|| fault("an address needs an integer variable"))?,
            ),
            ["barrier"] => Action::Barrier,
            ["lifetime", "start" | "end"] => self.any_variable().map(|_| Action::Nothing)?,
            ["fence_global" | "fence_local" | "fence_sw" | "yield", ..] => Action::Nothing,
            _ => return Ok(None),
        }))
    }

    fn target(&mut self, is_call: bool) -> Result<usize, Stop> {
        let name = self.cursor.symbol()?;
        match self.labels.get(name) {
            None => Err(fault(format!("there is no label `{name}`"))),
            Some(label) if is_call != (label.subroutine == self.subroutine) => {
                Ok(label.instruction)
            }
            Some(_) if is_call => Err(fault(format!("`{name}` is not another subroutine"))),
            Some(_) => Err(fault(format!("`{name}` lies in another subroutine"))),
        }
    }

    fn stack_call(&mut self, callee: Callee<'a>) -> Result<Action<'a>, Stop> {
        let (arguments, results) = (self.cursor.number()?, self.cursor.number()?);
        if arguments > predefined::ARGUMENT_REGISTERS || results > predefined::RESULT_REGISTERS {
            return Err(fault("a call passes at most 32 registers, and gets back at most 12"));
        }
        Ok(Action::StackCall { callee, arguments, results })
    }
}
