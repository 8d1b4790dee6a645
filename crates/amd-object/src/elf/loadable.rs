//! Writes a loadable code object: a shared object of up to three segments, read-only, code and writable.
//!
//! A reference to a defined symbol binds to it here, since nothing interposes symbols on a GPU. What the loader must
//! still do is add its base to stored pointers, and fill in those to undefined symbols.
//!
//! Cost: one walk over the relocations to size the tables, and one to apply them.

use object::elf::{self, Dyn64, ProgramHeader64};
use object::{U32, U64};

use super::builder::{
    Builder, FILE_HEADER_SIZE, Header, LE, PROGRAM_HEADER_SIZE, Placed, RELOCATION_SIZE,
    SYMBOL_SIZE, relocation_entry, symbol_entry, symbol_value,
};
use crate::relocation::RELATIVE64;
use crate::{
    Binding, Error, Object, Place, Relocation, RelocationKind, Section, Symbol, SymbolKind,
};

const PAGE: u64 = 0x1000;
const SLOT_SIZE: usize = 8;

/// The parts of the file, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Notes,
    ReadOnly,
    Code,
    Data,
    Zeros,
    Unloaded,
}

impl Part {
    fn of(section: &Section<'_>) -> Self {
        match () {
            () if !section.is_loaded() => Self::Unloaded,
            () if section.is_zero_filled() => Self::Zeros,
            () if section.is_note() => Self::Notes,
            () if section.is_code() => Self::Code,
            () if section.is_writable() => Self::Data,
            () => Self::ReadOnly,
        }
    }
}

/// A symbol's entries in the tables that the loader reads.
#[derive(Clone, Copy, Default)]
struct Entries {
    /// The index in `.dynsym`, or 0.
    dynamic: u32,
    /// The index in `.got`.
    slot: Option<u32>,
}

struct Writer<'a> {
    object: &'a Object<'a>,
    out: Builder,
    placed: Vec<Placed>,
    entries: Vec<Entries>,
    /// The file offset of the next entry of `.rela.dyn`.
    next_relocation: usize,
    next_program_header: usize,
}

impl Object<'_> {
    /// The bytes of a code object. Undefined symbols are left to the loader.
    pub fn write_loadable(&self) -> Result<Vec<u8>, Error> {
        let mut entries = vec![Entries::default(); self.symbols.len()];
        let (mut exported, mut names_size) = (0, 1);
        for (symbol, entries) in
            self.symbols.iter().zip(&mut entries).filter(|(symbol, _)| is_dynamic(symbol))
        {
            exported += 1;
            entries.dynamic = exported as u32;
            names_size += symbol.name.len() + 1;
        }
        let (mut slots, mut relocations) = (0, 0);
        for section in &self.sections {
            for relocation in &section.relocations {
                let (symbol, slot) =
                    (&self.symbols[relocation.symbol], &mut entries[relocation.symbol].slot);
                if !relocation.kind.uses_offset_table() {
                    relocations += usize::from(is_pointer(section, relocation) && moves(symbol));
                } else if slot.is_none() {
                    *slot = Some(slots as u32);
                    slots += 1;
                    relocations += usize::from(moves(symbol));
                }
            }
        }

        let has = |part| usize::from(self.sections.iter().any(|section| Part::of(section) == part));
        let program_headers = 4 + has(Part::Code) + has(Part::Notes);
        let mut writer = Writer {
            object: self,
            out: Builder::new(self, program_headers)?,
            placed: vec![Placed::default(); self.sections.len()],
            entries,
            next_relocation: 0,
            next_program_header: FILE_HEADER_SIZE,
        };
        let tables = writer.lay_out(exported, names_size, slots, relocations);
        writer.write_dynamic_symbols(&tables, exported);
        writer.relocate(tables.offsets)?;

        let listed = self.symbols.iter().filter(|symbol| symbol.kind != SymbolKind::Section);
        let listed = listed.filter(|symbol| !symbol.name.is_empty());
        let locals =
            listed.clone().filter(|symbol| !is_dynamic(symbol) && symbol.place != Place::Undefined);
        let globals =
            listed.filter(|symbol| is_dynamic(symbol)).map(|symbol| (symbol, symbol.binding));
        let symbols = locals.map(|symbol| (symbol, Binding::Local)).chain(globals);
        Ok(writer.out.finish(self, &writer.placed, symbols, program_headers))
    }
}

/// An undefined weak symbol is null: the loader would refuse it.
fn is_null(symbol: &Symbol<'_>) -> bool {
    symbol.place == Place::Undefined && symbol.binding == Binding::Weak
}

fn is_dynamic(symbol: &Symbol<'_>) -> bool {
    symbol.is_exported() && !is_null(symbol) && !matches!(symbol.place, Place::Lds | Place::Common)
}

/// Whether the symbol's value is known only once the object is loaded.
fn moves(symbol: &Symbol<'_>) -> bool {
    symbol.place != Place::Absolute && !is_null(symbol)
}

fn is_pointer(section: &Section<'_>, relocation: &Relocation) -> bool {
    section.is_loaded() && relocation.kind == RelocationKind::Abs64
}

struct Tables {
    symbols: Placed,
    hash: Placed,
    names: Placed,
    offsets: Placed,
}

impl Writer<'_> {
    /// Places every section, and writes the program headers and `.dynamic`.
    fn lay_out(
        &mut self,
        exported: usize,
        names_size: usize,
        slots: usize,
        relocations: usize,
    ) -> Tables {
        let loaded = self.object.sections.iter().filter(|section| section.is_loaded());
        let page = loaded.map(|section| section.alignment).fold(PAGE, u64::max);
        let read_only = |header: Header| header.with_flags(elf::SHF_ALLOC);
        let writable = |header: Header| header.with_flags(elf::SHF_ALLOC | elf::SHF_WRITE);

        self.out.bias = Some(0);
        let headers =
            Placed { index: 0, offset: FILE_HEADER_SIZE, address: FILE_HEADER_SIZE as u64 };
        self.out.memory_end = self.out.bytes.len() as u64;
        self.program_header(elf::PT_PHDR, elf::PF_R, headers, 8);
        if let Some(notes) = self.place(Part::Notes) {
            self.program_header(elf::PT_NOTE, elf::PF_R, notes, 4);
        }
        let names_index = self.out.next_index() + 2;
        let header = Header { link: names_index, info: 1, ..Header::symbols(elf::SHT_DYNSYM) };
        let symbols =
            self.out.reserve(&[".dynsym"], read_only(header), (1 + exported) * SYMBOL_SIZE);
        let header = Header {
            kind: elf::SHT_HASH,
            alignment: 4,
            entry_size: 4,
            link: symbols.index,
            ..Header::default()
        };
        let hash = self.out.reserve(&[".hash"], read_only(header), 8 + 8 * (1 + exported));
        let header = Header { kind: elf::SHT_STRTAB, alignment: 1, ..Header::default() };
        let names = self.out.reserve(&[".dynstr"], read_only(header), names_size);
        let mut tags = Vec::with_capacity(9);
        tags.extend([
            (elf::DT_SYMTAB, symbols.address),
            (elf::DT_SYMENT, SYMBOL_SIZE as u64),
            (elf::DT_STRTAB, names.address),
            (elf::DT_STRSZ, names_size as u64),
            (elf::DT_HASH, hash.address),
        ]);
        if relocations > 0 {
            let size = relocations * RELOCATION_SIZE;
            let table = self.out.reserve(
                &[".rela.dyn"],
                read_only(Header::relocations(symbols.index)),
                size,
            );
            self.next_relocation = table.offset;
            tags.extend([
                (elf::DT_RELA, table.address),
                (elf::DT_RELASZ, size as u64),
                (elf::DT_RELAENT, RELOCATION_SIZE as u64),
            ]);
        }
        tags.push((elf::DT_NULL, 0));
        self.place(Part::ReadOnly);
        self.program_header(elf::PT_LOAD, elf::PF_R, Placed::default(), page);

        // Segments adjoin in the file, but must not share a page in memory.
        self.out.bias = Some(page);
        if let Some(code) = self.place(Part::Code) {
            self.program_header(elf::PT_LOAD, elf::PF_R | elf::PF_X, code, page);
        }

        self.out.bias = Some(2 * page);
        let header = Header {
            kind: elf::SHT_DYNAMIC,
            alignment: 8,
            entry_size: 16,
            link: names.index,
            ..Header::default()
        };
        let dynamic = self.out.reserve(&[".dynamic"], writable(header), 16 * tags.len());
        for (index, (tag, value)) in tags.into_iter().enumerate() {
            let entry = Dyn64 { d_tag: U64::new(LE, tag.into()), d_val: U64::new(LE, value) };
            self.out.put(dynamic.offset + 16 * index, &entry);
        }
        self.program_header(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, dynamic, 8);
        let mut offsets = Placed::default();
        if slots > 0 {
            let header = Header {
                kind: elf::SHT_PROGBITS,
                alignment: SLOT_SIZE as u64,
                ..Header::default()
            };
            offsets = self.out.reserve(&[".got"], writable(header), slots * SLOT_SIZE);
        }
        self.place(Part::Data);
        self.place(Part::Zeros);
        self.program_header(elf::PT_LOAD, elf::PF_R | elf::PF_W, dynamic, page);

        self.place(Part::Unloaded);
        Tables { symbols, hash, names, offsets }
    }

    /// Appends the sections of `part`, and returns where the first went.
    fn place(&mut self, part: Part) -> Option<Placed> {
        let mut first = None;
        for (section, placed) in self.object.sections.iter().zip(&mut self.placed) {
            if Part::of(section) == part {
                *placed = self.out.append(section);
                first.get_or_insert(*placed);
            }
        }
        first
    }

    /// Describes everything from `start` to what was last appended.
    fn program_header(&mut self, kind: u32, flags: u32, start: Placed, alignment: u64) {
        let header = ProgramHeader64 {
            p_type: U32::new(LE, kind),
            p_flags: U32::new(LE, flags),
            p_offset: U64::new(LE, start.offset as u64),
            p_vaddr: U64::new(LE, start.address),
            p_paddr: U64::new(LE, start.address),
            p_filesz: U64::new(LE, (self.out.bytes.len() - start.offset) as u64),
            p_memsz: U64::new(LE, self.out.memory_end - start.address),
            p_align: U64::new(LE, alignment),
        };
        self.out.put(self.next_program_header, &header);
        self.next_program_header += PROGRAM_HEADER_SIZE;
    }

    /// Fills `.dynsym`, `.dynstr` and `.hash`, which has as many buckets as symbols.
    fn write_dynamic_symbols(&mut self, tables: &Tables, exported: usize) {
        let count = 1 + exported;
        let (buckets, chains) = (tables.hash.offset + 8, tables.hash.offset + 8 + 4 * count);
        self.out.put(tables.hash.offset, &[U32::new(LE, count as u32); 2]);
        let mut name_offset = 1;
        for (symbol, entries) in
            self.object.symbols.iter().zip(&self.entries).filter(|(_, entries)| entries.dynamic > 0)
        {
            let (index, name) = (entries.dynamic as usize, symbol.name.as_bytes());
            let entry = symbol_entry(symbol, name_offset as u32, symbol.binding, &self.placed);
            self.out.put(tables.symbols.offset + index * SYMBOL_SIZE, &entry);
            self.out.bytes[tables.names.offset + name_offset..][..name.len()].copy_from_slice(name);
            name_offset += name.len() + 1;

            let bucket = buckets + 4 * (elf::hash(name) as usize % count);
            self.out.bytes.copy_within(bucket..bucket + 4, chains + 4 * index);
            self.out.put(bucket, &U32::new(LE, entries.dynamic));
        }
    }

    fn relocate(&mut self, offsets: Placed) -> Result<(), Error> {
        let object = self.object;
        for (index, symbol) in object.symbols.iter().enumerate() {
            let Some(slot) = self.entries[index].slot else { continue };
            let offset = slot as usize * SLOT_SIZE;
            if moves(symbol) {
                self.leave_to_loader(offsets.address + offset as u64, index, 0)?;
            } else {
                self.out.put(offsets.offset + offset, &U64::new(LE, symbol.value));
            }
        }
        for (index, section) in object.sections.iter().enumerate() {
            let placed = self.placed[index];
            for relocation in &section.relocations {
                let symbol = &object.symbols[relocation.symbol];
                let target = match self.entries[relocation.symbol].slot {
                    Some(slot) if relocation.kind.uses_offset_table() => {
                        offsets.address + u64::from(slot) * 8
                    }
                    _ if is_pointer(section, relocation) && moves(symbol) => {
                        self.leave_to_loader(
                            placed.address + relocation.offset,
                            relocation.symbol,
                            relocation.addend,
                        )?;
                        continue;
                    }
                    _ => {
                        self.check_resolvable(section, relocation)?;
                        symbol_value(symbol, &self.placed)
                    }
                };
                let data = &mut self.out.bytes[placed.offset..][..section.data.len()];
                relocation
                    .apply(data, placed.address, target)
                    .map_err(|error| self.refuse(relocation.symbol, error))?;
            }
        }
        Ok(())
    }

    /// Refuses a field whose value would depend on where the object is loaded: the loader patches only pointers.
    fn check_resolvable(
        &self,
        section: &Section<'_>,
        relocation: &Relocation,
    ) -> Result<(), Error> {
        let symbol = &self.object.symbols[relocation.symbol];
        let cause = match symbol.place {
            _ if !section.is_loaded() => return Ok(()),
            Place::Lds | Place::Common => "it has no address yet",
            Place::Undefined if moves(symbol) => {
                "it is undefined, and so within reach of @gotpcrel32 alone"
            }
            _ if moves(symbol) != relocation.kind.is_absolute() => return Ok(()),
            _ if moves(symbol) => {
                "its address is not known before loading; use @rel32 or @gotpcrel32"
            }
            _ => "it is a number, so its distance from the code is not known before loading",
        };
        Err(self.refuse(relocation.symbol, cause))
    }

    fn leave_to_loader(&mut self, address: u64, index: usize, addend: i64) -> Result<(), Error> {
        let (symbol, dynamic) = (&self.object.symbols[index], self.entries[index].dynamic);
        let entry = match symbol.place {
            Place::Section(_) => {
                let target = symbol_value(symbol, &self.placed).wrapping_add_signed(addend);
                relocation_entry(address, RELATIVE64, 0, target as i64)
            }
            Place::Undefined if dynamic > 0 => {
                relocation_entry(address, RelocationKind::Abs64 as u32, dynamic, addend)
            }
            _ => return Err(self.refuse(index, "it is not defined in this object's memory")),
        };
        self.out.put(self.next_relocation, &entry);
        self.next_relocation += RELOCATION_SIZE;
        Ok(())
    }

    fn refuse(&self, symbol: usize, cause: impl std::fmt::Display) -> Error {
        let name = match &self.object.symbols[symbol] {
            Symbol { kind: SymbolKind::Section, place: Place::Section(index), .. } => {
                &self.object.sections[*index].name
            }
            symbol => &symbol.name,
        };
        Error::Refused(format!("cannot resolve a reference to `{name}`: {cause}"))
    }
}
