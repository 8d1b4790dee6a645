//! The ELF file itself.

use std::borrow::Cow;

use object::elf;
use object::write::elf::{FileHeader, Rel, SectionHeader, Sym, Writer};

use crate::Error;

pub const MACHINE: u16 = 205;
pub const ZE_INFO: u32 = 0xff00_0011;

#[derive(Default)]
pub struct Container<'a> {
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: Cow<'a, str>,
    pub kind: u32,
    pub flags: u32,
    pub align: u64,
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub section: usize,
    pub offset: u64,
    pub size: u64,
    pub is_function: bool,
    pub is_global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    Address = 1,
    LowHalf = 2,
    HighHalf = 3,
}

pub struct Relocation {
    pub offset: u64,
    pub kind: RelocationKind,
    pub symbol: usize,
    /// Only in debug sections. Data holds its addends in place, and code has none.
    pub addend: i64,
}

impl Section<'_> {
    fn has_addends(&self) -> bool {
        self.flags & elf::SHF_ALLOC == 0
    }

    fn align(&self) -> usize {
        self.align.clamp(1, 64) as usize
    }
}

impl Container<'_> {
    pub fn write(&self) -> Result<Vec<u8>, Error> {
        let relocated =
            || self.sections.iter().enumerate().filter(|(_, it)| !it.relocations.is_empty());
        let table_name = |(_, it): (_, &Section<'_>)| {
            format!(".rel{}{}", if it.has_addends() { "a" } else { "" }, it.name)
        };
        let table_names: Vec<_> = relocated().map(table_name).collect();
        if self.sections.len() + table_names.len() + 4 >= elf::SHN_LORESERVE.into() {
            return Err(Error::Unsupported(
                "the module has more kernels than a zebin has sections".into(),
            ));
        }
        let mut order: Vec<_> = (0..self.symbols.len()).collect();
        order.sort_by_key(|&symbol| self.symbols[symbol].is_global);

        let mut file = Vec::new();
        let mut writer = Writer::new(object::Endianness::Little, true, &mut file);
        writer.reserve_file_header();
        let reserve = |section: &'_ Section<'_>, writer: &mut Writer<'_>| {
            (writer.reserve_section_index(), writer.reserve(section.bytes.len(), section.align()))
        };
        let places: Vec<_> =
            self.sections.iter().map(|section| reserve(section, &mut writer)).collect();
        let names = self
            .sections
            .iter()
            .map(|section| &section.name[..])
            .chain(table_names.iter().map(|it| &it[..]));
        let names: Vec<_> = names.map(|name| writer.add_section_name(name.as_bytes())).collect();
        let mut entries = vec![0; order.len()];
        for &symbol in &order {
            entries[symbol] = writer.reserve_symbol_index(None).0;
        }
        let symbol_names: Vec<_> =
            self.symbols.iter().map(|it| writer.add_string(it.name.as_bytes())).collect();
        let tables = relocated().map(|(_, section)| {
            writer.reserve_section_index();
            writer.reserve_relocations(section.relocations.len(), section.has_addends())
        });
        let tables: Vec<_> = tables.collect();
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab();
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();

        let header = FileHeader {
            os_abi: 0,
            abi_version: 1,
            e_type: elf::ET_REL,
            e_machine: MACHINE,
            e_entry: 0,
            e_flags: 0,
        };
        writer.write_file_header(&header).map_err(|error| Error::Unsupported(error.to_string()))?;
        for section in &self.sections {
            writer.write_align(section.align());
            writer.write(&section.bytes);
        }
        for (_, section) in relocated() {
            writer.write_align_relocation();
            for &Relocation { offset, kind, symbol, addend } in &section.relocations {
                let entry = Rel {
                    r_offset: offset,
                    r_sym: entries[symbol],
                    r_type: kind as u32,
                    r_addend: addend,
                };
                writer.write_relocation(section.has_addends(), &entry);
            }
        }
        writer.write_null_symbol();
        for &index in &order {
            let symbol = &self.symbols[index];
            let binding = if symbol.is_global { elf::STB_GLOBAL } else { elf::STB_LOCAL };
            writer.write_symbol(&Sym {
                name: Some(symbol_names[index]),
                section: Some(places[symbol.section].0),
                st_info: binding << 4
                    | if symbol.is_function { elf::STT_FUNC } else { elf::STT_OBJECT },
                st_other: 0,
                st_shndx: 0,
                st_value: symbol.offset,
                st_size: symbol.size,
            });
        }
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for ((section, &(_, offset)), &name) in self.sections.iter().zip(&places).zip(&names) {
            writer.write_section_header(&SectionHeader {
                name: Some(name),
                sh_type: section.kind,
                sh_flags: section.flags.into(),
                sh_addr: 0,
                sh_offset: offset as u64,
                sh_size: section.bytes.len() as u64,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: section.align,
                sh_entsize: 0,
            });
        }
        for (((index, section), offset), &name) in
            relocated().zip(tables).zip(&names[self.sections.len()..])
        {
            let count = section.relocations.len();
            writer.write_relocation_section_header(
                name,
                places[index].0,
                symbol_table,
                offset,
                count,
                section.has_addends(),
            );
        }
        let locals = self.symbols.iter().filter(|symbol| !symbol.is_global).count();
        writer.write_symtab_section_header(1 + locals as u32);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(file)
    }
}
