//! Variables, inputs and attributes.

use super::Reader;
use crate::stop::{Stop, fault, unsupported};
use crate::visa::program::{Class, MAX_LANES, Variable, predefined};
use crate::visa::types::Type;

/// All the variables of one kernel or function.
const MAX_FRAME_BYTES: u32 = 16 << 20;
/// An address has 16 bits.
const MAX_VARIABLE_BYTES: u32 = 1 << 16;
const PAYLOAD_REGISTERS: u32 = 256;

impl<'a> Reader<'a> {
    pub(super) fn predefine(&mut self) {
        let register = self.platform.register_bytes;
        let (arguments, results) = (predefined::ARGUMENT_REGISTERS, predefined::RESULT_REGISTERS);
        let variables = [
            ("%r0", Type::UD, predefined::R0, register),
            ("%group_id_x", Type::UD, predefined::R0 + 4, 4),
            ("%group_id_y", Type::UD, predefined::R0 + 24, 4),
            ("%group_id_z", Type::UD, predefined::R0 + 28, 4),
            ("%sp", Type::UQ, predefined::SP, 8),
            ("%fp", Type::UQ, predefined::FP, 8),
            ("%cr0", Type::UD, predefined::CR0, 4),
            ("%ce0", Type::UD, predefined::CE0, 4),
            ("%hw_id", Type::UD, predefined::HW_ID, 4),
            ("%sr0", Type::UD, predefined::SR0, 16),
            ("%retval", Type::UD, predefined::ARGUMENTS, results * register),
            ("%arg", Type::UD, predefined::ARGUMENTS, arguments * register),
        ];
        for (root, (name, ty, start, size)) in (0..).zip(variables) {
            self.unit.storage.push(start..start + size);
            self.unit
                .variables
                .insert(name, Variable { class: Class::General, ty, start, size, root });
        }
    }

    pub(super) fn directive(&mut self) -> Result<(), Stop> {
        match self.cursor.word()? {
            ".decl" => self.declaration(),
            ".input" => self.input(),
            ".funcdecl" => self.cursor.symbol().map(drop),
            ".kernel_attr" => {
                let name = self.cursor.name()?;
                if self.cursor.eat("=") && self.cursor.is_at_number() {
                    self.unit.attributes.insert(name, self.cursor.signed()? as u32);
                }
                Ok(())
            }
            other => Err(unsupported(format!("the directive `{other}`"))),
        }
    }

    fn declaration(&mut self) -> Result<(), Stop> {
        let name = self.cursor.name()?;
        let (mut class, mut ty, mut count, mut alias) = (None, None, 1, None);
        while !self.cursor.is_at_end() {
            let key = self.cursor.name()?;
            self.cursor.expect("=")?;
            match key {
                "v_type" => class = Some(self.cursor.name()?),
                "type" => ty = Type::named(self.cursor.name()?),
                "num_elts" => count = self.cursor.number()?,
                "align" | "v_name" => drop(self.cursor.symbol()?),
                "alias" => alias = Some(self.alias()?),
                "attrs" => break,
                _ => return Err(fault(format!("a declaration has no `{key}`"))),
            }
        }
        let (class, ty) = match (class, ty) {
            (Some("G"), Some(ty)) => (Class::General, ty),
            (Some("P"), _) if count as usize <= MAX_LANES => (Class::Predicate, Type::Bool),
            (Some("A"), _) if count as usize <= MAX_LANES => (Class::Address, Type::Address),
            (Some("T"), _) => (Class::Surface, Type::UD),
            (Some("S"), _) => (Class::Sampler, Type::UD),
            _ => return Err(fault("the variable's kind, type or count is missing or wrong")),
        };
        let size = count * ty.size();
        if !(1..=MAX_VARIABLE_BYTES).contains(&size) {
            return Err(fault(format!(
                "a variable has 1 to {MAX_VARIABLE_BYTES} bytes, not {size}"
            )));
        }
        let variable = match alias {
            Some((base, offset)) => {
                let start = base.start + offset;
                let room = self.unit.storage[base.root as usize].end.saturating_sub(start);
                if room == 0 || class != Class::General || !offset.is_multiple_of(ty.size()) {
                    return Err(fault("the alias is misaligned, or lies outside its variable"));
                }
                Variable { class, ty, start, size: size.min(room), root: base.root }
            }
            None => {
                let (start, root) = (self.unit.frame_bytes(), self.unit.storage.len() as u32);
                if start + size > MAX_FRAME_BYTES {
                    return Err(unsupported("more than 16 MiB of variables"));
                }
                self.unit.storage.push(start..start + size);
                Variable { class, ty, start, size, root }
            }
        };
        self.unit.declared.push(variable);
        match self.unit.variables.insert(name, variable) {
            Some(_) => Err(fault(format!("`{name}` is declared twice"))),
            None => Ok(()),
        }
    }

    /// `<name, offset>`
    fn alias(&mut self) -> Result<(Variable, u32), Stop> {
        let close =
            if self.cursor.eat("(") { ")" } else { self.cursor.expect("<").map(|()| ">")? };
        let (_, base) = self.variable(Class::General)?;
        self.cursor.expect(",")?;
        let offset = self.cursor.number()?;
        self.cursor.expect(close).map(|()| (base, offset))
    }

    fn input(&mut self) -> Result<(), Stop> {
        let (name, mut variable) = self.any_variable()?;
        let mut field = |key| {
            self.cursor.expect(key)?;
            self.cursor.expect("=")?;
            self.cursor.number()
        };
        let (offset, size) = (field("offset")?, field("size")?);
        let register = self.platform.register_bytes;
        let cause = if size > variable.size {
            "is smaller than its input"
        } else if offset < register || offset + size > PAYLOAD_REGISTERS * register {
            "lies inside r0, or beyond the last register"
        } else if !offset.is_multiple_of(variable.ty.size()) {
            "is not aligned to its type"
        } else {
            variable.size = size;
            self.unit.inputs.push((variable, offset));
            return self.cursor.finish();
        };
        Err(fault(format!("`{name}` {cause}")))
    }
}
