//! Reads a relocatable or loadable ELF file. Every index and offset in the result has been checked.

use std::borrow::Cow;

use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian, SymbolIndex};
use rustc_hash::FxHashMap;

use super::builder::LE;
use super::{BINDINGS, SHN_AMDGPU_LDS, SYMBOL_KINDS, VISIBILITIES, identity, is_elf};
use crate::relocation::RELATIVE64;
use crate::{
    Binding, Error, MAX_ALIGNMENT, MAX_IMAGE_BYTES, Object, Place, Relocation, RelocationKind,
    Section, Symbol,
};

type Elf = FileHeader64<LittleEndian>;

const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;
/// Sections that only encode what [`Object`] holds in other ways, or that nothing here needs.
const TABLES: [u32; 11] = [
    elf::SHT_NULL,
    elf::SHT_SYMTAB,
    elf::SHT_DYNSYM,
    elf::SHT_STRTAB,
    elf::SHT_RELA,
    elf::SHT_REL,
    elf::SHT_HASH,
    elf::SHT_GNU_HASH,
    elf::SHT_DYNAMIC,
    elf::SHT_GROUP,
    SHT_LLVM_ADDRSIG,
];

struct Reader<'a> {
    bytes: &'a [u8],
    headers: SectionTable<'a, Elf>,
    /// For each ELF section, its index in `object.sections`.
    section_index: Vec<Option<usize>>,
    object: Object<'a>,
}

fn corrupt(cause: &str) -> Error {
    Error::Corrupt(cause.to_owned())
}

impl<'a> Object<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if !is_elf(bytes) {
            return Err(Error::Foreign("it is no ELF file".into()));
        }
        let header = Elf::parse(bytes)?;
        header.endian()?;
        if header.e_machine(LE) != elf::EM_AMDGPU {
            return Err(Error::Foreign(format!("its ELF machine is {}", header.e_machine(LE))));
        }
        let linked = match header.e_type(LE) {
            elf::ET_REL => false,
            elf::ET_DYN | elf::ET_EXEC => true,
            other => return Err(Error::Foreign(format!("its ELF type is {other}"))),
        };
        let abi = identity::abi(header.e_ident.os_abi, header.e_ident.abi_version)?;
        let target = identity::target(header.e_flags(LE), abi)?;
        let object = Object { target, abi, linked, sections: Vec::new(), symbols: Vec::new() };
        let headers = header.sections(LE, bytes)?;
        if headers.is_empty() {
            return Err(corrupt("it has no section headers"));
        }
        let mut reader = Reader { bytes, headers, section_index: Vec::new(), object };
        reader.read_sections()?;

        let mut symbols = headers.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        let dynamic_symbols = headers.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        if symbols.is_empty() {
            symbols = dynamic_symbols;
        }
        for symbol in symbols.iter().skip(1) {
            let symbol = reader.symbol(&symbols, symbol)?;
            reader.object.symbols.push(symbol);
        }
        if linked {
            reader.read_dynamic_relocations(&dynamic_symbols)?;
        } else {
            reader.read_relocations()?;
        }
        for section in &mut reader.object.sections {
            section.relocations.sort_by_key(|relocation| relocation.offset);
        }
        Ok(reader.object)
    }

    /// The index of the section of a linked object that holds `address`, or that ends there.
    pub fn section_at(&self, address: u64) -> Option<usize> {
        let within = |section: &Section<'_>, slack| {
            section.is_loaded() && address.wrapping_sub(section.address) < section.size() + slack
        };
        [0, 1]
            .into_iter()
            .find_map(|slack| self.sections.iter().position(|section| within(section, slack)))
    }
}

impl<'a> Reader<'a> {
    fn read_sections(&mut self) -> Result<(), Error> {
        for header in self.headers.iter() {
            let kind = header.sh_type(LE);
            let kept = !TABLES.contains(&kind);
            self.section_index.push(kept.then_some(self.object.sections.len()));
            if !kept {
                continue;
            }
            let name = String::from_utf8_lossy(self.headers.section_name(LE, header)?);
            let (alignment, size) = (header.sh_addralign(LE).max(1), header.sh_size(LE));
            if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
                return Err(Error::Corrupt(format!("section `{name}` has alignment {alignment}")));
            }
            if header.sh_addr(LE).saturating_add(size) > MAX_IMAGE_BYTES {
                return Err(Error::Corrupt(format!(
                    "section `{name}` reaches past {MAX_IMAGE_BYTES} bytes"
                )));
            }
            if header.sh_flags(LE) & u64::from(elf::SHF_COMPRESSED) != 0 {
                return Err(Error::Refused(format!(
                    "section `{name}` is compressed; build the object without -gz"
                )));
            }
            self.object.sections.push(Section {
                name,
                kind,
                // A group's symbols are weak, so linking picks one copy without it.
                flags: header.sh_flags(LE) & !u64::from(elf::SHF_GROUP | elf::SHF_LINK_ORDER),
                alignment,
                entry_size: header.sh_entsize(LE),
                address: if self.object.linked { header.sh_addr(LE) } else { 0 },
                data: Cow::Borrowed(header.data(LE, self.bytes)?),
                zeros: if kind == elf::SHT_NOBITS { size } else { 0 },
                relocations: Vec::new(),
            });
        }
        Ok(())
    }

    fn symbol(
        &self,
        table: &SymbolTable<'a, Elf>,
        entry: &Sym64<LittleEndian>,
    ) -> Result<Symbol<'a>, Error> {
        let mut value = entry.st_value(LE);
        let place = match entry.st_shndx(LE) {
            elf::SHN_UNDEF => Place::Undefined,
            elf::SHN_ABS => Place::Absolute,
            elf::SHN_COMMON => Place::Common,
            SHN_AMDGPU_LDS => Place::Lds,
            index => match self.section_index.get(usize::from(index)) {
                Some(&Some(index)) => {
                    value = value.wrapping_sub(self.object.sections[index].address);
                    Place::Section(index)
                }
                Some(None) => Place::Absolute,
                None => return Err(corrupt("a symbol lies in a section that does not exist")),
            },
        };
        let size = entry.st_size(LE);
        if place == Place::Common
            && (!value.is_power_of_two() || value > MAX_ALIGNMENT || size > MAX_IMAGE_BYTES)
        {
            return Err(corrupt("a common symbol has an impossible size or alignment"));
        }
        fn find<T: Copy>(table: &[(T, u8)], number: u8) -> Option<T> {
            table.iter().find(|row| row.1 == number).map(|row| row.0)
        }
        Ok(Symbol {
            name: String::from_utf8_lossy(table.symbol_name(LE, entry)?),
            place,
            value,
            size,
            kind: find(&SYMBOL_KINDS, entry.st_type()).unwrap_or_default(),
            binding: find(&BINDINGS, entry.st_bind()).unwrap_or(Binding::Weak),
            visibility: find(&VISIBILITIES, entry.st_visibility()).unwrap_or_default(),
        })
    }

    fn read_relocations(&mut self) -> Result<(), Error> {
        let symbol_count = self.object.symbols.len();
        for header in self.headers.iter() {
            // Mesa and PAL objects keep the addend in the field itself.
            let explicit = header.rela(LE, self.bytes)?.map_or(&[][..], |(entries, _)| entries);
            let implicit = header.rel(LE, self.bytes)?.map_or(&[][..], |(entries, _)| entries);
            let entries = explicit.iter().map(|&entry| (entry, false));
            for (entry, addend_in_field) in
                entries.chain(implicit.iter().map(|&entry| (entry.into(), true)))
            {
                let Some(&Some(section)) = self.section_index.get(header.sh_info(LE) as usize)
                else {
                    return Err(corrupt("relocations apply to a section that does not exist"));
                };
                let Some(kind) = relocation_kind(entry.r_type(LE, false))? else { continue };
                let symbol = match entry.r_sym(LE, false) as usize {
                    0 => self.add_symbol(Symbol { place: Place::Absolute, ..Symbol::default() }),
                    index if index <= symbol_count => index - 1,
                    _ => return Err(corrupt("a relocation names a symbol that does not exist")),
                };
                let mut relocation = Relocation {
                    offset: entry.r_offset.get(LE),
                    kind,
                    symbol,
                    addend: entry.r_addend.get(LE),
                };
                let field = self.field(section, &relocation)?;
                if addend_in_field && kind != RelocationKind::Rel16 {
                    relocation.addend = field
                        .iter()
                        .rev()
                        .fold(-i64::from(field[field.len() - 1] >> 7), |value, &byte| {
                            value << 8 | i64::from(byte)
                        });
                }
                self.object.sections[section].relocations.push(relocation);
            }
        }
        Ok(())
    }

    /// Reads what the loader must apply, as `Abs64` relocations of the sections that they fall in.
    fn read_dynamic_relocations(&mut self, table: &SymbolTable<'a, Elf>) -> Result<(), Error> {
        let exported = self
            .object
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| symbol.binding != Binding::Local);
        let by_name: FxHashMap<_, _> =
            exported.map(|(index, symbol)| (symbol.name.clone(), index)).collect();
        let mut section_symbols = vec![None; self.object.sections.len()];
        for header in self
            .headers
            .iter()
            .filter(|header| header.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0)
        {
            for entry in header.rela(LE, self.bytes)?.map_or(&[][..], |(entries, _)| entries) {
                let (address, mut addend) = (entry.r_offset.get(LE), entry.r_addend.get(LE));
                let section = self.object.section_at(address);
                let section =
                    section.ok_or_else(|| corrupt("a relocation lies outside every section"))?;
                let (kind, symbol) = if entry.r_type(LE, false) == RELATIVE64 {
                    let base = self.object.section_at(addend as u64).unwrap_or(section);
                    addend = addend.wrapping_sub_unsigned(self.object.sections[base].address);
                    let symbol = section_symbols[base]
                        .get_or_insert_with(|| self.add_symbol(Symbol::for_section(base)));
                    (RelocationKind::Abs64, *symbol)
                } else {
                    let Some(kind) = relocation_kind(entry.r_type(LE, false))? else { continue };
                    let symbol = self.symbol(
                        table,
                        table.symbol(SymbolIndex(entry.r_sym(LE, false) as usize))?,
                    )?;
                    (
                        kind,
                        by_name
                            .get(&symbol.name)
                            .copied()
                            .unwrap_or_else(|| self.add_symbol(symbol)),
                    )
                };
                let offset = address - self.object.sections[section].address;
                let relocation = Relocation { offset, kind, symbol, addend };
                self.field(section, &relocation)?;
                self.object.sections[section].relocations.push(relocation);
            }
        }
        Ok(())
    }

    fn add_symbol(&mut self, symbol: Symbol<'a>) -> usize {
        self.object.symbols.push(symbol);
        self.object.symbols.len() - 1
    }

    fn field(&self, section: usize, relocation: &Relocation) -> Result<&[u8], Error> {
        let rest = self.object.sections[section].data.get(relocation.offset as usize..);
        rest.and_then(|rest| rest.get(..relocation.kind.size()))
            .ok_or_else(|| corrupt("a relocation lies outside its section"))
    }
}

/// `None` for `R_AMDGPU_NONE`.
fn relocation_kind(number: u32) -> Result<Option<RelocationKind>, Error> {
    match RelocationKind::from_number(number) {
        None if number != 0 => Err(Error::Corrupt(format!("unknown relocation type {number}"))),
        kind => Ok(kind),
    }
}
