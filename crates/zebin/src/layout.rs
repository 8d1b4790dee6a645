//! Decides a zebin's sections, symbols and relocations.

use ir::Module;
use object::elf;
use rustc_hash::FxHashMap;
use visa::{Kernel, Program, Variable};

use crate::container::{Container, Relocation, RelocationKind, Section, Symbol, ZE_INFO};
use crate::device::Device;
use crate::finalizer::Code;
use crate::{Error, ze_info};

pub const NOTES: &str = ".note.intelgt.compat";
pub const PRODUCT_NOTE: u32 = 1;
/// Instructions are fetched in lines of 64 bytes, and as many as two ahead.
const CODE_ALIGN: usize = 64;
const PREFETCHED: usize = 128;
const MOST_DATA: u64 = 1 << 32;

/// A container, and the indices of the symbols that relocations name.
#[derive(Default)]
pub struct Layout<'a> {
    pub container: Container<'a>,
    pub kernels: Vec<usize>,
    pub globals: FxHashMap<&'a str, usize>,
}

/// The code of kernel N is in section N.
pub fn lay_out<'a>(
    module: &'a Module,
    program: &'a Program,
    code: &[Code],
) -> Result<Layout<'a>, Error> {
    let mut layout = Layout::default();
    for (kernel, code) in program.kernels.iter().zip(code) {
        layout.add_code(module, program, kernel, code);
    }
    let mut addresses = Vec::new();
    for variable in &program.variables {
        let (section, start) = layout.add_variable(&module.globals[variable.id].name, variable)?;
        addresses.extend(variable.addresses.iter().map(|address| {
            (section, start + address.offset, RelocationKind::Address, &address.symbol)
        }));
    }
    for (section, code) in code.iter().enumerate() {
        addresses.extend(
            code.relocations.iter().map(|it| (section, it.offset.into(), it.kind, &it.symbol)),
        );
    }
    for (section, offset, kind, name) in addresses {
        let undefined =
            || Error::Unsupported(format!("`{name}` is not defined, and a zebin links to nothing"));
        let &symbol = layout.globals.get(name.as_str()).ok_or_else(undefined)?;
        layout.container.sections[section].relocations.push(Relocation {
            offset,
            kind,
            symbol,
            addend: 0,
        });
    }
    let bytes = ze_info::write(module, program, code)?.into_bytes();
    layout.container.sections.extend([
        Section { name: ".ze_info".into(), kind: ZE_INFO, bytes, ..Section::default() },
        notes(Device::of(program.target)),
    ]);
    Ok(layout)
}

impl<'a> Layout<'a> {
    /// vISA knows a global symbol by another name.
    fn add_symbol(&mut self, symbol: Symbol<'a>, in_visa: &'a str) {
        if symbol.is_global {
            self.globals.insert(in_visa, self.container.symbols.len());
        }
        self.container.symbols.push(symbol);
    }

    fn add_code(
        &mut self,
        module: &'a Module,
        program: &'a Program,
        kernel: &'a Kernel,
        code: &Code,
    ) {
        let section = self.container.sections.len();
        let function = |name, bytes: &std::ops::Range<u32>, is_global| Symbol {
            name,
            section,
            offset: bytes.start.into(),
            size: bytes.len() as u64,
            is_function: true,
            is_global,
        };
        let size = code.bytes.len() as u32;
        self.kernels.push(self.container.symbols.len());
        self.container.symbols.extend([
            function(&kernel.name, &(0..size), false),
            function("_entry", &(code.entry..size), false),
        ]);
        for (index, bytes) in &code.functions {
            let data = &program.functions[*index];
            let is_global = data.is_indirect && kernel.id.is_none();
            self.add_symbol(
                function(&module.functions[data.id].name, bytes, is_global),
                &data.symbol,
            );
        }
        let mut bytes = code.bytes.clone();
        bytes.resize((bytes.len() + PREFETCHED).next_multiple_of(CODE_ALIGN), 0);
        self.container.sections.push(Section {
            name: format!(".text.{}", kernel.name).into(),
            kind: elf::SHT_PROGBITS,
            flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            align: CODE_ALIGN as u64,
            bytes,
            ..Section::default()
        });
    }

    /// Gives the variable's section and its offset in it.
    fn add_variable(
        &mut self,
        name: &'a str,
        variable: &'a Variable,
    ) -> Result<(usize, u64), Error> {
        let (title, flags) = match variable.is_constant {
            true => (".data.const", elf::SHF_ALLOC),
            false => (".data.global", elf::SHF_ALLOC | elf::SHF_WRITE),
        };
        let sections = &mut self.container.sections;
        let recent = sections.len().saturating_sub(2)..sections.len();
        let index =
            recent.into_iter().find(|&index| sections[index].name == title).unwrap_or_else(|| {
                sections.push(Section {
                    name: title.into(),
                    kind: elf::SHT_PROGBITS,
                    flags,
                    ..Section::default()
                });
                sections.len() - 1
            });
        let section = &mut sections[index];
        let start = (section.bytes.len() as u64).next_multiple_of(variable.align.max(1));
        if start.saturating_add(variable.size) >= MOST_DATA {
            return Err(Error::Unsupported(format!("`{name}` takes a zebin's data past 4 GiB")));
        }
        section.align = section.align.max(variable.align);
        section.bytes.resize(start as usize, 0);
        section.bytes.extend_from_slice(&variable.bytes);
        section.bytes.resize((start + variable.size) as usize, 0);
        for address in &variable.addresses {
            let at = (start + address.offset) as usize;
            section.bytes[at..at + 8].copy_from_slice(&address.addend.to_le_bytes());
        }
        let size = variable.size;
        self.add_symbol(
            Symbol {
                name,
                section: index,
                offset: start,
                size,
                is_function: false,
                is_global: true,
            },
            &variable.symbol,
        );
        Ok((index, start))
    }
}

fn notes(device: &Device) -> Section<'static> {
    // The lowest and the highest stepping. The generator, in bits 21 to 23, is "unregistered".
    let metadata = device.revision << 8 | device.revision << 16;
    let version = format!("{}\0", ze_info::VERSION);
    let notes: [(u32, &[u8]); 4] = [
        (PRODUCT_NOTE, &device.product.to_le_bytes()),
        (2, &[0; 4]),
        (3, &metadata.to_le_bytes()),
        (4, version.as_bytes()),
    ];
    let mut bytes = Vec::new();
    for (kind, description) in notes {
        bytes.extend([8, description.len() as u32, kind].into_iter().flat_map(u32::to_le_bytes));
        bytes.extend(b"IntelGT\0".iter().chain(description));
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    Section { name: NOTES.into(), kind: elf::SHT_NOTE, align: 4, bytes, ..Section::default() }
}
