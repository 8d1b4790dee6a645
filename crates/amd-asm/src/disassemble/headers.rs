//! Kernel descriptors and `amd_kernel_code_t` as directives.

use std::fmt::{self, Write};

use amd_object::{Descriptor, Object, Os, Place, Section, Symbol};

use super::Printer;
use super::data::relocations_in;
use crate::descriptor::{self, PREFIX};
use amd_object::kernel_code::{self, KernelCode};

/// The descriptor that `symbol` names, and the symbol of its code.
pub fn descriptor_at(object: &Object<'_>, symbol: &Symbol<'_>) -> Option<(Descriptor, usize)> {
    let (Some(_), Place::Section(section)) = (symbol.descriptor_of(), symbol.place) else {
        return None;
    };
    let (section, offset) = (&object.sections[section], symbol.value as usize);
    let descriptor = Descriptor::from_bytes(section.data.get(offset..)?)?;
    let [entry] = relocations_in(section, &(offset..offset + Descriptor::SIZE)) else {
        return None;
    };
    (*entry == Descriptor::entry_relocation(symbol.value, entry.symbol))
        .then_some((descriptor, entry.symbol))
}

impl Printer<'_> {
    /// Prints the symbol `index` as an `.amdhsa_kernel` block, if that gives the same symbol and bytes.
    pub fn descriptor(&mut self, index: usize) -> Result<bool, fmt::Error> {
        let (object, symbol) = (self.object, &self.object.symbols[index]);
        let Some((descriptor, code)) =
            descriptor_at(object, symbol).filter(|_| object.abi.os == Os::Hsa)
        else {
            return Ok(false);
        };
        let keeps_name =
            |index: usize| self.names.of(index) == super::names::spell(&object.symbols[index].name);
        if symbol.descriptor_of() != Some(&object.symbols[code].name)
            || !keeps_name(index)
            || !keeps_name(code)
        {
            return Ok(false);
        }
        let Some(values) =
            descriptor::describe(&object.target, &descriptor, self.metadata.get(&*symbol.name))
        else {
            return Ok(false);
        };
        writeln!(self.out, "\t.amdhsa_kernel {}", self.names.of(code))?;
        for (directive, value) in values {
            writeln!(self.out, "\t\t{PREFIX}{} {value}", directive.name())?;
        }
        self.out.push_str("\t.end_amdhsa_kernel\n");
        if symbol.binding != object.symbols[code].binding {
            self.attributes(index)?;
        }
        Ok(true)
    }

    /// Prints the header at `offset`, and returns its size.
    pub fn kernel_code(
        &mut self,
        section: &Section<'_>,
        offset: usize,
    ) -> Result<usize, fmt::Error> {
        let Some(bytes) = section.data.get(offset..).and_then(<[u8]>::first_chunk) else {
            return Ok(0);
        };
        let (header, range) = (KernelCode(*bytes), offset..offset + kernel_code::SIZE);
        let mut rebuilt = KernelCode::new(&self.target);
        kernel_code::FIELDS.iter().for_each(|field| rebuilt.set(field, header.get(field)));
        let accepted = kernel_code::FIELDS
            .iter()
            .all(|field| field.objection(header.get(field), &self.target).is_none());
        if rebuilt != header || !accepted || !relocations_in(section, &range).is_empty() {
            return self.data(section, range).map(|()| kernel_code::SIZE);
        }
        self.out.push_str("\t.amd_kernel_code_t\n");
        for field in kernel_code::FIELDS {
            writeln!(self.out, "\t\t{} = {}", field.name, header.get(field) as i64)?;
        }
        self.out.push_str("\t.end_amd_kernel_code_t\n");
        Ok(kernel_code::SIZE)
    }
}
