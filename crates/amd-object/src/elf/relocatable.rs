//! Writes a relocatable object.

use object::elf;
use object::pod::bytes_of;

use super::builder::{Builder, Header, RELOCATION_SIZE, relocation_entry};
use crate::{Binding, Error, Object, Os, RelocationKind};

impl Object<'_> {
    /// The bytes of a `.o` file.
    pub fn write_relocatable(&self) -> Result<Vec<u8>, Error> {
        let mut order: Vec<usize> = (0..self.symbols.len()).collect();
        order.sort_by_key(|&index| self.symbols[index].binding != Binding::Local);
        let mut table_index = vec![0; order.len()];
        for (position, &index) in order.iter().enumerate() {
            table_index[index] = 1 + position as u32;
        }

        let mut out = Builder::new(self, 0)?;
        let placed: Vec<_> = self.sections.iter().map(|section| out.append(section)).collect();
        let relocated = self
            .sections
            .iter()
            .zip(&placed)
            .filter(|(section, _)| !section.relocations.is_empty());
        let symbol_table = out.next_index() + relocated.clone().count() as u32;
        // Mesa and PAL take the addend from the field itself. An entry without one is the start of an entry with one.
        let (prefix, kind, entry_size) = match self.abi.os {
            Os::Hsa => (".rela", elf::SHT_RELA, RELOCATION_SIZE),
            _ => (".rel", elf::SHT_REL, size_of::<elf::Rel64<object::LittleEndian>>()),
        };
        for (section, placed) in relocated {
            let header = Header {
                kind,
                entry_size: entry_size as u64,
                info: placed.index,
                ..Header::relocations(symbol_table)
            };
            let size = section.relocations.len() * entry_size;
            let table =
                out.reserve(&[prefix, &section.name], header.with_flags(elf::SHF_INFO_LINK), size);
            for (index, relocation) in section.relocations.iter().enumerate() {
                let symbol = table_index[relocation.symbol];
                let entry = relocation_entry(
                    relocation.offset,
                    relocation.kind as u32,
                    symbol,
                    relocation.addend,
                );
                out.bytes[table.offset + index * entry_size..][..entry_size]
                    .copy_from_slice(&bytes_of(&entry)[..entry_size]);
                if kind == elf::SHT_REL && relocation.kind != RelocationKind::Rel16 {
                    let size = relocation.kind.size();
                    let field =
                        &mut out.bytes[placed.offset + relocation.offset as usize..][..size];
                    field.copy_from_slice(&relocation.addend.to_le_bytes()[..size]);
                }
            }
        }
        let symbols =
            order.iter().map(|&index| (&self.symbols[index], self.symbols[index].binding));
        Ok(out.finish(self, &placed, symbols, 0))
    }
}
