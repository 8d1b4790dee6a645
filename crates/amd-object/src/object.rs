//! An object file in memory: sections with contents, symbols, and relocations between them.
//!
//! The tables by which ELF encodes these (symbols, strings, relocations, hashes) are not sections here.

use std::borrow::Cow;

use amd_isa::Target;
use object::elf;

use crate::{Descriptor, Error, NOP, Relocation};

#[derive(Clone, Debug)]
pub struct Object<'a> {
    pub target: Target,
    pub abi: Abi,
    /// Whether it was read from a loadable file. Sections then have addresses, and only dynamic relocations remain.
    pub linked: bool,
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
}

/// The runtime that an object is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abi {
    pub os: Os,
    /// The code object version, which only HSA records.
    pub version: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Os {
    Unknown,
    #[default]
    Hsa,
    Pal,
    Mesa,
}

#[derive(Clone, Debug, Default)]
pub struct Section<'a> {
    pub name: Cow<'a, str>,
    /// `SHT_*`.
    pub kind: u32,
    /// `SHF_*`.
    pub flags: u64,
    pub alignment: u64,
    pub entry_size: u64,
    /// Zero unless the object is linked.
    pub address: u64,
    pub data: Cow<'a, [u8]>,
    /// The size of an `SHT_NOBITS` section, which has no data.
    pub zeros: u64,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Debug, Default)]
pub struct Symbol<'a> {
    pub name: Cow<'a, str>,
    pub place: Place,
    /// The offset in its section, the absolute value, or the alignment of a common or LDS symbol.
    pub value: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Undefined,
    Absolute,
    /// An index into [`Object::sections`].
    Section(usize),
    /// Zeroed memory that the linker allocates.
    Common,
    /// LDS that the runtime allocates.
    Lds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    None,
    Object,
    Function,
    Section,
    File,
    /// Code that starts with an `amd_kernel_code_t`.
    HsaKernel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Local,
    Global,
    Weak,
}

/// From the least to the most restricted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    #[default]
    Default,
    Protected,
    Hidden,
    Internal,
}

impl Abi {
    pub const HSA_5: Self = Self { os: Os::Hsa, version: 5 };
}

impl Os {
    const TRIPLES: [(Self, &'static str); 4] = [
        (Self::Unknown, "amdgcn-amd-unknown"),
        (Self::Hsa, "amdgcn-amd-amdhsa"),
        (Self::Pal, "amdgcn-amd-amdpal"),
        (Self::Mesa, "amdgcn-amd-mesa3d"),
    ];

    pub fn triple(self) -> &'static str {
        Self::TRIPLES[self as usize].1
    }

    /// The runtime that an `amdgcn` triple names; `None` for another architecture.
    pub fn from_triple(triple: &str) -> Option<Self> {
        let mut parts = triple.split('-');
        if parts.next() != Some("amdgcn") {
            return None;
        }
        let name = parts.nth(1);
        Some(
            Self::TRIPLES
                .iter()
                .find(|(_, known)| known.rsplit('-').next() == name)
                .map_or(Self::Unknown, |row| row.0),
        )
    }
}

impl<'a> Section<'a> {
    /// An empty section with the type and flags that its name implies.
    pub fn named(name: impl Into<Cow<'a, str>>) -> Self {
        let name = name.into();
        let is = |stem: &str| {
            name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let writable = elf::SHF_ALLOC | elf::SHF_WRITE;
        let (kind, flags) = match () {
            () if is(".text") => (elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            () if is(".rodata") => (elf::SHT_PROGBITS, elf::SHF_ALLOC),
            () if is(".data") => (elf::SHT_PROGBITS, writable),
            () if is(".bss") => (elf::SHT_NOBITS, writable),
            () if is(".init_array") => (elf::SHT_INIT_ARRAY, writable),
            () if is(".fini_array") => (elf::SHT_FINI_ARRAY, writable),
            () if is(".note") => (elf::SHT_NOTE, 0),
            () => (elf::SHT_PROGBITS, 0),
        };
        Self { name, kind, flags: flags.into(), alignment: 1, ..Self::default() }
    }

    pub fn size(&self) -> u64 {
        self.data.len() as u64 + self.zeros
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & u64::from(elf::SHF_ALLOC) != 0
    }

    pub fn is_code(&self) -> bool {
        self.flags & u64::from(elf::SHF_EXECINSTR) != 0
    }

    pub fn is_writable(&self) -> bool {
        self.flags & u64::from(elf::SHF_WRITE) != 0
    }

    pub fn is_zero_filled(&self) -> bool {
        self.kind == elf::SHT_NOBITS
    }

    pub fn is_note(&self) -> bool {
        self.kind == elf::SHT_NOTE
    }

    /// Pads to a multiple of `alignment`, code with `s_nop`, and returns the new size.
    pub fn align_end(&mut self, alignment: u64) -> u64 {
        self.alignment = self.alignment.max(alignment);
        let end = self.size().next_multiple_of(alignment.max(1));
        if self.is_zero_filled() {
            self.zeros = end;
        } else if self.is_code() {
            let data = self.data.to_mut();
            data.resize(data.len().next_multiple_of(4).min(end as usize), 0);
            while data.len() < end as usize {
                data.extend_from_slice(&NOP.to_le_bytes());
            }
        } else {
            self.data.to_mut().resize(end as usize, 0);
        }
        end
    }
}

impl Symbol<'_> {
    /// The symbol that stands for the start of a section.
    pub fn for_section(index: usize) -> Self {
        Self { place: Place::Section(index), kind: SymbolKind::Section, ..Self::default() }
    }

    /// The kernel's name, if this is the symbol of a kernel descriptor.
    pub fn descriptor_of(&self) -> Option<&str> {
        self.name
            .strip_suffix(".kd")
            .filter(|_| self.kind == SymbolKind::Object && self.size == Descriptor::SIZE as u64)
    }

    /// Whether the loader may see it.
    pub fn is_exported(&self) -> bool {
        self.binding != Binding::Local && self.visibility <= Visibility::Protected
    }
}

impl<'a> Object<'a> {
    pub fn into_owned(self) -> Object<'static> {
        let sections = self.sections.into_iter().map(|section| Section {
            name: section.name.into_owned().into(),
            data: section.data.into_owned().into(),
            kind: section.kind,
            flags: section.flags,
            alignment: section.alignment,
            entry_size: section.entry_size,
            address: section.address,
            zeros: section.zeros,
            relocations: section.relocations,
        });
        let symbols = self.symbols.into_iter().map(|symbol| {
            let Symbol { name, place, value, size, kind, binding, visibility } = symbol;
            Symbol { name: name.into_owned().into(), place, value, size, kind, binding, visibility }
        });
        Object {
            sections: sections.collect(),
            symbols: symbols.collect(),
            target: self.target,
            abi: self.abi,
            linked: self.linked,
        }
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// A debug section, empty if there is none.
    fn relocated(&self, name: &str, base: &dyn Fn(usize) -> u64) -> Result<Vec<u8>, Error> {
        let Some(section) = self.section(name) else { return Ok(Vec::new()) };
        let mut bytes = section.data.to_vec();
        for relocation in &section.relocations {
            let symbol = &self.symbols[relocation.symbol];
            let base = match symbol.place {
                Place::Section(index) if self.sections[index].is_loaded() => base(index),
                _ => 0,
            };
            relocation.apply(&mut bytes, 0, base.wrapping_add(symbol.value))?;
        }
        Ok(bytes)
    }

    /// The scopes, variables and call frames. In an object that is not linked, addresses count from their sections.
    pub fn debug_info(&self) -> Result<dwarf::Info, Error> {
        let names = self
            .sections
            .iter()
            .map(|section| &*section.name)
            .filter(|name| name.starts_with(".debug_"));
        let sections = names
            .map(|name| Ok((name, self.relocated(name, &|_| 0)?)))
            .collect::<Result<Vec<_>, Error>>()?;
        dwarf::Info::read(|name| sections.iter().find(|it| it.0 == name).map_or(&[], |it| &it.1))
            .map_err(|error| Error::Corrupt(format!("in the debug information: {error}")))
    }

    /// The line tables, empty if there are none. An entry's address is `base(section)` plus its offset in the
    /// section, unless the object is linked: then it is the address that the linker gave.
    pub fn line_table(&self, base: impl Fn(usize) -> u64) -> Result<dwarf::LineTable, Error> {
        let debug_line = self.relocated(".debug_line", &base)?;
        let data = |name| self.section(name).map_or(&[][..], |section| &section.data);
        let sections = dwarf::Sections {
            debug_line: &debug_line,
            debug_line_str: data(".debug_line_str"),
            debug_str: data(".debug_str"),
        };
        dwarf::LineTable::read(sections)
            .map_err(|error| Error::Corrupt(format!("in .debug_line: {error}")))
    }
}
