//! What both kinds of output share: one buffer that sections are appended to, and the tables that end the file.

use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::pod::{self, Pod};
use object::{I64, LittleEndian, U16, U32, U64};

use super::{BINDINGS, SHN_AMDGPU_LDS, SYMBOL_KINDS, VISIBILITIES, identity};
use crate::{Binding, Error, MAX_IMAGE_BYTES, Object, Place, Section, Symbol};

pub const LE: LittleEndian = LittleEndian;
pub const FILE_HEADER_SIZE: usize = size_of::<FileHeader64<LittleEndian>>();
pub const PROGRAM_HEADER_SIZE: usize = size_of::<elf::ProgramHeader64<LittleEndian>>();
pub const SYMBOL_SIZE: usize = size_of::<Sym64<LittleEndian>>();
pub const RELOCATION_SIZE: usize = size_of::<Rela64<LittleEndian>>();

/// A section header, less what the builder decides.
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub kind: u32,
    pub flags: u64,
    pub alignment: u64,
    pub entry_size: u64,
    pub link: u32,
    pub info: u32,
}

/// Where a section went.
#[derive(Clone, Copy, Default)]
pub struct Placed {
    pub index: u32,
    pub offset: usize,
    pub address: u64,
}

pub struct Builder {
    pub bytes: Vec<u8>,
    /// A loaded section's address less its file offset; `None` in a relocatable file, where addresses are zero.
    pub bias: Option<u64>,
    /// The end in memory of the last loaded section.
    pub memory_end: u64,
    headers: Vec<SectionHeader64<LittleEndian>>,
    /// The names of sections and of `.symtab`'s symbols.
    strings: Vec<u8>,
}

impl Builder {
    pub fn new(object: &Object<'_>, program_headers: usize) -> Result<Self, Error> {
        // Each section may bring one of relocations, and indices from SHN_LORESERVE on have other meanings.
        const MAX_SECTIONS: usize = 32_000;
        if object.sections.len() > MAX_SECTIONS {
            return Err(Error::Refused(format!("more than {MAX_SECTIONS} sections")));
        }
        let size =
            object.sections.iter().map(|section| section.size().saturating_add(section.alignment));
        if size.fold(0, u64::saturating_add) > MAX_IMAGE_BYTES {
            return Err(Error::Refused(format!(
                "the sections take more than {MAX_IMAGE_BYTES} bytes"
            )));
        }
        let data: usize = object.sections.iter().map(|section| section.data.len() + 128).sum();
        let mut bytes = Vec::with_capacity(2048 + data + 128 * object.symbols.len());
        bytes.resize(FILE_HEADER_SIZE + program_headers * PROGRAM_HEADER_SIZE, 0);
        let mut builder = Self {
            bytes,
            bias: None,
            memory_end: 0,
            headers: Vec::with_capacity(8 + 2 * object.sections.len()),
            strings: Vec::with_capacity(512),
        };
        builder.push_header(&[], Header::default(), Placed::default(), 0);
        Ok(builder)
    }

    pub fn next_index(&self) -> u32 {
        self.headers.len() as u32
    }

    pub fn append(&mut self, section: &Section<'_>) -> Placed {
        let Section { kind, flags, alignment, entry_size, .. } = *section;
        let header = Header { kind, flags, alignment, entry_size, link: 0, info: 0 };
        let placed = self.start(&[&section.name], header, section.size());
        self.bytes.extend_from_slice(&section.data);
        placed
    }

    /// Appends `size` zero bytes, for [`Self::put`] to fill. The name is given in parts.
    pub fn reserve(&mut self, name: &[&str], header: Header, size: usize) -> Placed {
        let placed = self.start(name, header, size as u64);
        self.bytes.resize(placed.offset + size, 0);
        placed
    }

    pub fn put<T: Pod>(&mut self, offset: usize, value: &T) {
        self.bytes[offset..offset + size_of::<T>()].copy_from_slice(pod::bytes_of(value));
    }

    fn start(&mut self, name: &[&str], header: Header, size: u64) -> Placed {
        let alignment = header.alignment.max(1);
        let offset = self.bytes.len().next_multiple_of(alignment as usize);
        self.bytes.resize(offset, 0);
        let mut address = 0;
        if let Some(bias) = self.bias.filter(|_| header.flags & u64::from(elf::SHF_ALLOC) != 0) {
            // Memory runs ahead of the file once a section has had no data.
            address = (offset as u64 + bias).max(self.memory_end.next_multiple_of(alignment));
            self.memory_end = address + size;
        }
        let placed = Placed { index: self.next_index(), offset, address };
        self.push_header(name, header, placed, size);
        placed
    }

    fn push_header(&mut self, name: &[&str], header: Header, placed: Placed, size: u64) {
        let name = self.string(name);
        self.headers.push(SectionHeader64 {
            sh_name: U32::new(LE, name),
            sh_type: U32::new(LE, header.kind),
            sh_flags: U64::new(LE, header.flags),
            sh_addr: U64::new(LE, placed.address),
            sh_offset: U64::new(LE, placed.offset as u64),
            sh_size: U64::new(LE, size),
            sh_link: U32::new(LE, header.link),
            sh_info: U32::new(LE, header.info),
            sh_addralign: U64::new(LE, header.alignment),
            sh_entsize: U64::new(LE, header.entry_size),
        });
    }

    fn string(&mut self, parts: &[&str]) -> u32 {
        let offset = self.strings.len() as u32;
        for part in parts {
            self.strings.extend_from_slice(part.as_bytes());
        }
        self.strings.push(0);
        offset
    }

    /// Ends the file with `.symtab`, the string table and the headers. `symbols` has the local ones first.
    pub fn finish<'a>(
        mut self,
        object: &Object<'_>,
        sections: &[Placed],
        symbols: impl Iterator<Item = (&'a Symbol<'a>, Binding)> + Clone,
        program_headers: usize,
    ) -> Vec<u8> {
        let locals = symbols.clone().take_while(|&(_, binding)| binding == Binding::Local).count();
        let strings_index = self.next_index() + 1;
        let header = Header {
            link: strings_index,
            info: 1 + locals as u32,
            ..Header::symbols(elf::SHT_SYMTAB)
        };
        let table = self.reserve(&[".symtab"], header, (1 + symbols.clone().count()) * SYMBOL_SIZE);
        for (index, (symbol, binding)) in symbols.enumerate() {
            let name = if symbol.name.is_empty() { 0 } else { self.string(&[&symbol.name]) };
            self.put(
                table.offset + (1 + index) * SYMBOL_SIZE,
                &symbol_entry(symbol, name, binding, sections),
            );
        }

        const STRINGS: &str = ".strtab";
        let size = self.strings.len() + STRINGS.len() + 1;
        self.start(
            &[STRINGS],
            Header { kind: elf::SHT_STRTAB, alignment: 1, ..Header::default() },
            size as u64,
        );
        self.bytes.extend_from_slice(&self.strings);

        let headers_offset = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(headers_offset, 0);
        self.bytes.extend_from_slice(pod::bytes_of_slice(&self.headers));
        let (os_abi, abi_version) = identity::abi_numbers(object.abi);
        let loadable = program_headers > 0;
        let file_header = FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi,
                abi_version,
                padding: [0; 7],
            },
            e_type: U16::new(LE, if loadable { elf::ET_DYN } else { elf::ET_REL }),
            e_machine: U16::new(LE, elf::EM_AMDGPU),
            e_version: U32::new(LE, elf::EV_CURRENT.into()),
            e_entry: U64::new(LE, 0),
            e_phoff: U64::new(LE, if loadable { FILE_HEADER_SIZE as u64 } else { 0 }),
            e_shoff: U64::new(LE, headers_offset as u64),
            e_flags: U32::new(LE, identity::flags(&object.target, object.abi)),
            e_ehsize: U16::new(LE, FILE_HEADER_SIZE as u16),
            e_phentsize: U16::new(LE, if loadable { PROGRAM_HEADER_SIZE as u16 } else { 0 }),
            e_phnum: U16::new(LE, program_headers as u16),
            e_shentsize: U16::new(LE, size_of::<SectionHeader64<LittleEndian>>() as u16),
            e_shnum: U16::new(LE, self.headers.len() as u16),
            e_shstrndx: U16::new(LE, strings_index as u16),
        };
        self.put(0, &file_header);
        self.bytes
    }
}

impl Header {
    pub fn symbols(kind: u32) -> Self {
        Self { kind, alignment: 8, entry_size: SYMBOL_SIZE as u64, ..Self::default() }
    }

    pub fn relocations(symbol_table: u32) -> Self {
        let entry_size = RELOCATION_SIZE as u64;
        Self {
            kind: elf::SHT_RELA,
            alignment: 8,
            entry_size,
            link: symbol_table,
            ..Self::default()
        }
    }

    pub fn with_flags(self, flags: u32) -> Self {
        Self { flags: flags.into(), ..self }
    }
}

pub fn symbol_value(symbol: &Symbol<'_>, sections: &[Placed]) -> u64 {
    match symbol.place {
        Place::Section(index) => sections[index].address.wrapping_add(symbol.value),
        _ => symbol.value,
    }
}

pub fn symbol_entry(
    symbol: &Symbol<'_>,
    name: u32,
    binding: Binding,
    sections: &[Placed],
) -> Sym64<LittleEndian> {
    let section = match symbol.place {
        Place::Undefined => elf::SHN_UNDEF,
        Place::Absolute => elf::SHN_ABS,
        Place::Common => elf::SHN_COMMON,
        Place::Lds => SHN_AMDGPU_LDS,
        Place::Section(index) => sections[index].index as u16,
    };
    Sym64 {
        st_name: U32::new(LE, name),
        st_info: BINDINGS[binding as usize].1 << 4 | SYMBOL_KINDS[symbol.kind as usize].1,
        st_other: VISIBILITIES[symbol.visibility as usize].1,
        st_shndx: U16::new(LE, section),
        st_value: U64::new(LE, symbol_value(symbol, sections)),
        st_size: U64::new(LE, symbol.size),
    }
}

pub fn relocation_entry(offset: u64, kind: u32, symbol: u32, addend: i64) -> Rela64<LittleEndian> {
    Rela64 {
        r_offset: U64::new(LE, offset),
        r_info: Rela64::r_info(LE, false, symbol, kind),
        r_addend: I64::new(LE, addend),
    }
}
