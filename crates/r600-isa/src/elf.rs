//! Objects as relocatable ELF32 files.

use object::elf::{self, FileHeader32, Rel32, SectionHeader32, Sym32};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, SymbolIndex, U16, U32, bytes_of, bytes_of_slice};

use crate::config::{Setting, starts_function};
use crate::{Object, ObjectError, Processor, Relocation, Symbol, SymbolKind};

const ABS32: u32 = 6;
const CONFIG: &str = ".AMDGPU.config";
/// The indices of two sections that we write.
const STRINGS: u16 = 1;
const TEXT: u16 = 2;

/// Whether a file is an ELF32 for AMD's GPUs, which only this family uses.
pub fn is_object(bytes: &[u8]) -> bool {
    FileHeader32::<Le>::parse(bytes).is_ok_and(|header| header.e_machine(Le) == elf::EM_AMDGPU)
}

fn word(value: impl TryInto<u32>) -> U32<Le> {
    U32::new(Le, value.try_into().unwrap_or(u32::MAX))
}

fn half(value: usize) -> U16<Le> {
    U16::new(Le, value as u16)
}

struct Strings(Vec<u8>);

impl Strings {
    fn add(&mut self, name: &str) -> U32<Le> {
        let offset = word(self.0.len());
        self.0.extend(name.bytes().chain([0]));
        offset
    }
}

impl From<object::Error> for ObjectError {
    fn from(error: object::Error) -> Self {
        Self(format!("malformed object: {error}"))
    }
}

fn malformed(cause: &str) -> ObjectError {
    ObjectError(format!("malformed object: {cause}"))
}

impl Object {
    /// The symbol table with its local entries first, their count, and each symbol's entry.
    fn symbol_table(&self, strings: &mut Strings) -> (Vec<Sym32<Le>>, usize, Vec<u32>) {
        let mut table = vec![Sym32::default()];
        if self.relocations.iter().any(|relocation| relocation.symbol.is_none()) {
            table.push(Sym32 {
                st_info: elf::STT_SECTION,
                st_shndx: half(TEXT.into()),
                ..Sym32::default()
            });
        }
        let locals = table.len() + self.symbols.iter().filter(|symbol| !symbol.is_global).count();
        let mut entries = vec![0; self.symbols.len()];
        for binding in [elf::STB_LOCAL, elf::STB_GLOBAL] {
            let symbols = self.symbols.iter().zip(&mut entries);
            for (symbol, entry) in
                symbols.filter(|(it, _)| it.is_global == (binding == elf::STB_GLOBAL))
            {
                let (kind, section) = match symbol.kind {
                    SymbolKind::Function(_) => (elf::STT_FUNC, TEXT),
                    SymbolKind::Data => (elf::STT_OBJECT, TEXT),
                    SymbolKind::Undefined => (elf::STT_NOTYPE, elf::SHN_UNDEF),
                };
                *entry = table.len() as u32;
                table.push(Sym32 {
                    st_name: strings.add(&symbol.name),
                    st_value: word(symbol.offset),
                    st_size: word(symbol.size),
                    st_info: binding << 4 | kind,
                    st_other: 0,
                    st_shndx: half(section.into()),
                });
            }
        }
        (table, locals, entries)
    }

    pub fn to_elf(&self) -> Vec<u8> {
        const HEADER: usize = size_of::<FileHeader32<Le>>();
        let mut strings = Strings(vec![0]);
        let (symbols, locals, entries) = self.symbol_table(&mut strings);
        let relocation = |relocation: &Relocation| Rel32 {
            r_offset: word(relocation.offset),
            r_info: Rel32::r_info(
                Le,
                relocation.symbol.map_or(1, |index| entries[index]),
                ABS32 as u8,
            ),
        };
        let relocations: Vec<_> = self.relocations.iter().map(relocation).collect();
        let settings = self.functions().flat_map(|(_, settings)| settings.as_flattened());
        let config: Vec<u8> = settings.flat_map(|word| word.to_le_bytes()).collect();
        let own = &[".strtab", ".text", CONFIG, ".symtab", ".rel.text"]
            [..if relocations.is_empty() { 4 } else { 5 }];
        let names = own.iter().copied().chain(self.debug.iter().map(|section| &*section.0));
        let names: Vec<_> = names.map(|name| strings.add(name)).collect();

        // Type, flags, alignment, link, info and the size of an entry.
        let (code, symtab) = (elf::SHF_ALLOC | elf::SHF_EXECINSTR, 4);
        let sections: [(&[u8], [u32; 6]); 5] = [
            (&strings.0, [elf::SHT_STRTAB, 0, 1, 0, 0, 0]),
            (&self.text, [elf::SHT_PROGBITS, code, 256, 0, 0, 0]),
            (&config, [elf::SHT_PROGBITS, 0, 1, 0, 0, 0]),
            (bytes_of_slice(&symbols), [elf::SHT_SYMTAB, 0, 4, STRINGS.into(), locals as u32, 16]),
            (
                bytes_of_slice(&relocations),
                [elf::SHT_REL, elf::SHF_INFO_LINK, 4, symtab, TEXT.into(), 8],
            ),
        ];
        let debug =
            self.debug.iter().map(|section| (&section.1[..], [elf::SHT_PROGBITS, 0, 1, 0, 0, 0]));
        let sections: Vec<_> = sections.into_iter().take(own.len()).chain(debug).collect();
        let mut file = vec![0; HEADER];
        let mut headers = vec![0; size_of::<SectionHeader32<Le>>()];
        for (&(bytes, [kind, flags, align, link, info, entry]), sh_name) in
            sections.iter().zip(names)
        {
            file.resize(file.len().next_multiple_of(align.max(4) as usize), 0);
            headers.extend(bytes_of(&SectionHeader32 {
                sh_name,
                sh_type: word(kind),
                sh_flags: word(flags),
                sh_addr: word(0),
                sh_offset: word(file.len()),
                sh_size: word(bytes.len()),
                sh_link: word(link),
                sh_info: word(info),
                sh_addralign: word(align),
                sh_entsize: word(entry),
            }));
            file.extend(bytes);
        }
        let header = FileHeader32 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS32,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: elf::ELFOSABI_NONE,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: half(elf::ET_REL.into()),
            e_machine: half(elf::EM_AMDGPU.into()),
            e_version: word(elf::EV_CURRENT),
            e_entry: word(0),
            e_phoff: word(0),
            e_shoff: word(file.len()),
            e_flags: word(self.processor.machine),
            e_ehsize: half(HEADER),
            e_phentsize: half(0),
            e_phnum: half(0),
            e_shentsize: half(size_of::<SectionHeader32<Le>>()),
            e_shnum: half(sections.len() + 1),
            e_shstrndx: half(STRINGS.into()),
        };
        file[..HEADER].copy_from_slice(bytes_of(&header));
        file.extend(headers);
        file
    }

    /// Reads what a driver reads: the text with its symbols and relocations, and the settings.
    pub fn from_elf(bytes: &[u8]) -> Result<Self, ObjectError> {
        let header = FileHeader32::<Le>::parse(bytes)?;
        let machine = header.e_flags(Le) & 0xff;
        let processor = Processor::all().iter().find(|processor| processor.machine == machine);
        let mut object =
            Self::new(processor.ok_or_else(|| malformed("it names no known processor"))?);
        let sections = header.sections(Le, bytes)?;
        let Some((text_index, text)) = sections.section_by_name(Le, b".text") else {
            return Ok(object);
        };
        object.text = text.data(Le, bytes)?.to_vec();
        for section in sections.iter() {
            let name = sections.section_name(Le, section)?;
            if name.starts_with(b".debug_") {
                object.debug.push((
                    String::from_utf8_lossy(name).into_owned(),
                    section.data(Le, bytes)?.to_vec(),
                ));
            }
        }

        let table = sections.symbols(Le, bytes, elf::SHT_SYMTAB)?;
        let describe = |entry: &Sym32<Le>, kind| -> Result<Symbol, ObjectError> {
            let name = String::from_utf8_lossy(table.symbol_name(Le, entry)?).into_owned();
            Ok(Symbol {
                name,
                kind,
                is_global: entry.st_bind() != elf::STB_LOCAL,
                offset: 0,
                size: 0,
            })
        };
        let is_in_text = |entry: &Sym32<Le>| usize::from(entry.st_shndx(Le)) == text_index.0;
        let mut defined: Vec<_> = table.enumerate().collect();
        defined.retain(|(_, entry)| is_in_text(entry) && entry.st_type() != elf::STT_SECTION);
        defined.sort_by_key(|(_, entry)| (entry.st_value(Le), entry.st_size(Le)));
        let config = sections.section_by_name(Le, CONFIG.as_bytes());
        let settings =
            settings(config.map_or(Ok(&[][..]), |(_, section)| section.data(Le, bytes))?);
        let mut settings = settings.chunk_by(|_, &[register, _]| !starts_function(register));
        let mut indices = vec![None; table.len()];
        for (index, entry) in defined {
            let kind = match entry.st_type() {
                elf::STT_FUNC => SymbolKind::Function(settings.next().unwrap_or_default().to_vec()),
                _ => SymbolKind::Data,
            };
            let (offset, size) = (entry.st_value(Le), entry.st_size(Le));
            if offset.checked_add(size).is_none_or(|end| end as usize > object.text.len()) {
                return Err(malformed("a symbol lies outside the text"));
            }
            indices[index.0] = Some(object.symbols.len());
            object.symbols.push(Symbol { offset, size, ..describe(entry, kind)? });
        }

        for section in
            sections.iter().filter(|section| section.sh_info(Le) as usize == text_index.0)
        {
            for relocation in
                section.rel(Le, bytes)?.map_or(&[][..], |(relocations, _)| relocations)
            {
                let (offset, index) = (relocation.r_offset.get(Le), relocation.r_sym(Le) as usize);
                if relocation.r_type(Le) != ABS32 || offset as usize + 4 > object.text.len() {
                    return Err(malformed(
                        "a relocation is of an unknown type, or outside the text",
                    ));
                }
                let entry = table.symbol(SymbolIndex(index))?;
                if indices[index].is_none() && !is_in_text(entry) {
                    indices[index] = Some(object.symbols.len());
                    object.symbols.push(Symbol {
                        is_global: true,
                        ..describe(entry, SymbolKind::Undefined)?
                    });
                }
                object.relocations.push(Relocation { offset, symbol: indices[index] });
            }
        }
        object.relocations.sort_by_key(|relocation| relocation.offset);
        Ok(object)
    }
}

fn settings(bytes: &[u8]) -> Vec<Setting> {
    let pairs = bytes.as_chunks().0.iter().map(|&pair| u64::from_le_bytes(pair));
    pairs.map(|pair| [pair as u32, (pair >> 32) as u32]).collect()
}
