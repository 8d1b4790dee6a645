//! Reads a zebin, ours or Intel's.

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as Le, SectionIndex, SymbolIndex};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::container::{MACHINE, RelocationKind};
use crate::device::Device;
use crate::finalizer::listing::instruction_size;
use crate::layout::{NOTES, PRODUCT_NOTE};
use crate::yaml::Map;

type Header = FileHeader64<Le>;
/// Bytes, after their offset in the file.
type Placed<'a> = (u64, &'a [u8]);

pub struct Zebin<'a> {
    /// `None` for a processor that is no target of ours.
    pub target: Option<&'static str>,
    pub kernels: Vec<Kernel>,
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    symbols: SymbolTable<'a, Header>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    /// Where its code is in the file.
    pub offset: u64,
    pub code_bytes: u64,
    pub instructions: u64,
    pub simd: u32,
    pub registers: u32,
    pub shared_bytes: u32,
    /// Of each thread.
    pub scratch_bytes: u32,
    /// Of each lane.
    pub private_bytes: u32,
    pub barriers: u32,
    pub arguments: Vec<Argument>,
}

/// One entry of `payload_arguments`.
#[derive(Clone, Debug)]
pub struct Argument {
    pub kind: String,
    pub index: Option<u32>,
    pub name: Option<String>,
    pub offset: u32,
    pub size: u32,
    pub space: Option<String>,
    /// Its index in the binding table, or in the table of samplers.
    pub binding: Option<u32>,
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

pub fn is_zebin(bytes: &[u8]) -> bool {
    Header::parse(bytes).is_ok_and(|header| header.e_machine(Le) == MACHINE)
}

impl<'a> Zebin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let sections = Header::parse(bytes)?.sections(Le, bytes)?;
        let symbols = sections.symbols(Le, bytes, elf::SHT_SYMTAB)?;
        let mut zebin = Self { target: None, kernels: Vec::new(), bytes, sections, symbols };
        zebin.target = zebin.product()?.and_then(Device::with_product).map(|device| device.name);

        let text = String::from_utf8_lossy(zebin.section(".ze_info")?);
        let root = Map::parse(text.trim_end_matches('\0'))
            .map_err(|cause| Error::Malformed(format!(".ze_info: {cause}")))?;
        let more: FxHashMap<_, _> =
            root.list("kernels_misc_info").map(|it| (it.text("name"), it)).collect();
        let code = zebin.kernel_code()?;
        for kernel in root.list("kernels") {
            let name = kernel.text("name").unwrap_or_default();
            let missing = || Error::Malformed(format!("the kernel `{name}` has no code"));
            let &(address, code) = code.get(name.as_bytes()).ok_or_else(missing)?;
            zebin.kernels.push(describe(kernel, more.get(&Some(name)).copied(), address, code));
        }
        Ok(zebin)
    }

    /// A missing section is empty.
    fn section(&self, name: &str) -> Result<&'a [u8], Error> {
        let Some((_, header)) = self.sections.section_by_name(Le, name.as_bytes()) else {
            return Ok(&[]);
        };
        Ok(header.data(Le, self.bytes)?)
    }

    fn product(&self) -> Result<Option<u32>, Error> {
        let Some((_, header)) = self.sections.section_by_name(Le, NOTES.as_bytes()) else {
            return Ok(None);
        };
        let Some(mut notes) = header.notes(Le, self.bytes)? else { return Ok(None) };
        while let Some(note) = notes.next()? {
            if note.n_type(Le) == PRODUCT_NOTE {
                return Ok(note.desc().try_into().ok().map(u32::from_le_bytes));
            }
        }
        Ok(None)
    }

    /// Nothing in a zebin has an address yet, so each section gets its offset in the file, and debug sections 0.
    fn address_of(&self, section: SectionIndex) -> Result<u64, Error> {
        let header = self.sections.section(section)?;
        let is_debug = self.sections.section_name(Le, header)?.starts_with(b".debug_");
        Ok(if is_debug { 0 } else { header.sh_offset(Le) })
    }

    /// The address and the code of each kernel, without its padding.
    fn kernel_code(&self) -> Result<FxHashMap<&'a [u8], Placed<'a>>, Error> {
        let mut found = FxHashMap::default();
        for symbol in
            self.symbols.iter().filter(|it| it.st_type() == elf::STT_FUNC && it.st_value(Le) == 0)
        {
            let (name, section) =
                (self.symbols.symbol_name(Le, symbol)?, SectionIndex(symbol.st_shndx(Le).into()));
            let Ok(header) = self.sections.section(section) else { continue };
            if self.sections.section_name(Le, header)?.strip_prefix(b".text.") == Some(name) {
                let code = header.data(Le, self.bytes)?;
                let code = code.get(..symbol.st_size(Le) as usize).unwrap_or(code);
                found.insert(name, (self.address_of(section)?, code));
            }
        }
        Ok(found)
    }

    /// An address of code is its offset in the file.
    pub fn debug_info(&self) -> Result<dwarf::Info, Error> {
        let sections = self.debug_sections()?;
        let named =
            |name: &str| sections.iter().find(|it| it.0 == name).map_or(&[][..], |it| &it.1);
        dwarf::Info::read(named).map_err(|error| Error::Malformed(error.to_string()))
    }

    fn debug_sections(&self) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let mut sections = FxHashMap::default();
        for (index, header) in self.sections.enumerate() {
            let name = self.sections.section_name(Le, header)?;
            if name.starts_with(b".debug_") {
                sections.insert(
                    index,
                    (
                        String::from_utf8_lossy(name).into_owned(),
                        header.data(Le, self.bytes)?.to_vec(),
                    ),
                );
            }
        }
        for header in self.sections.iter() {
            let Some((relocations, _)) = header.rela(Le, self.bytes)? else { continue };
            let Some((_, bytes)) = sections.get_mut(&header.info_link(Le)) else { continue };
            for relocation in relocations {
                let symbol =
                    self.symbols.symbol(SymbolIndex(relocation.r_sym(Le, false) as usize))?;
                let base = self.address_of(SectionIndex(symbol.st_shndx(Le).into())).unwrap_or(0);
                let value = base
                    .wrapping_add(symbol.st_value(Le))
                    .wrapping_add_signed(relocation.r_addend(Le));
                let size = if relocation.r_type(Le, false) == RelocationKind::Address as u32 {
                    8
                } else {
                    4
                };
                let field = bytes
                    .get_mut(relocation.r_offset(Le) as usize..)
                    .and_then(|rest| rest.get_mut(..size));
                let field = field.ok_or_else(|| {
                    Error::Malformed("a relocation lies outside its section".into())
                })?;
                field.copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        Ok(sections.into_values().collect())
    }
}

fn describe(kernel: &Map, more: Option<&Map>, offset: u64, code: &[u8]) -> Kernel {
    let setting =
        |key| kernel.map("execution_env").and_then(|settings| settings.number(key)).unwrap_or(0);
    let simd = setting("simd_size");
    let buffers = |usage| {
        kernel.list("per_thread_memory_buffers").filter(move |it| it.text("usage") == Some(usage))
    };
    let lane_bytes = |buffer: &Map| {
        let sharing = if buffer.text("is_simt_thread") == Some("true") { 1 } else { simd.max(1) };
        Some(buffer.number("size")? / sharing)
    };
    let names = more.into_iter().flat_map(|more| more.list("args_info"));
    let names: FxHashMap<_, _> =
        names.filter_map(|it| it.number("index").zip(it.text("name"))).collect();
    let surfaces = kernel.list("binding_table_indices");
    let surfaces: FxHashMap<_, _> =
        surfaces.filter_map(|it| it.number("arg_index").zip(it.number("bti_value"))).collect();
    let argument = |entry: &Map| {
        let index = entry.number("arg_index");
        let surface = index
            .filter(|_| entry.text("addrmode") == Some("stateful"))
            .and_then(|it| surfaces.get(&it));
        Argument {
            kind: entry.text("arg_type").unwrap_or_default().to_owned(),
            index,
            name: index.and_then(|index| names.get(&index)).map(|&name| name.to_owned()),
            offset: entry.number("offset").unwrap_or(0),
            size: entry.number("size").unwrap_or(0),
            space: entry.text("addrspace").map(str::to_owned),
            binding: entry.number("sampler_index").or(surface.copied()),
        }
    };
    let rests =
        std::iter::successors(Some(code), |rest| Some(&rest[instruction_size(rest)? as usize..]));
    Kernel {
        name: kernel.text("name").unwrap_or_default().to_owned(),
        offset,
        code_bytes: code.len() as u64,
        instructions: rests.count() as u64 - 1,
        simd,
        registers: setting("grf_count"),
        shared_bytes: setting("slm_size"),
        scratch_bytes: buffers("spill_fill_space")
            .filter_map(|it| it.number("size"))
            .fold(0, u32::saturating_add),
        private_bytes: buffers("private_space").filter_map(lane_bytes).fold(0, u32::saturating_add),
        barriers: setting("barrier_count"),
        arguments: kernel.list("payload_arguments").map(argument).collect(),
    }
}
