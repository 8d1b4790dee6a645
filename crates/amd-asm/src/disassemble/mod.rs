//! The disassembler: an object to text that this assembler and LLVM's turn back into the same code, descriptors and
//! metadata. Whatever has no better spelling is printed as data.
//!
//! Cost: a scan of the code for branches, then one walk that decodes, checks and prints.

mod bytes;
mod code;
mod data;
mod headers;
mod names;
mod notes;
mod recent;
mod unlink;

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use amd_isa::Target;
use amd_object::metadata::{self, KernelMetadata};
use amd_object::{
    Binding, Descriptor, Error, Object, Os, Place, Section, Symbol, SymbolKind, Visibility,
};
pub use bytes::{disassemble_bytes, parse_bytes};
pub use names::symbol_operand;
use names::{Names, Quoted};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::assemble::{SECTION_FLAGS, SECTION_TYPES};

#[derive(Clone, Copy, Debug, Default)]
pub struct Style<'a> {
    /// Whether to show each instruction's address and words beside it.
    pub hex: bool,
    /// A list such as `+wavefrontsize64`, for what the object does not record.
    pub features: &'a str,
}

const KERNEL_ALIGNMENT: usize = 256;
/// How much text is gathered before it is handed on. Fresh memory for all of it would cost a fifth of the time.
const PIECE_BYTES: usize = 1 << 17;

struct Printer<'a> {
    object: &'a Object<'a>,
    hex: bool,
    out: String,
    sink: &'a mut dyn FnMut(&str),
    names: Names<'a>,
    /// For each section, the symbols in it by offset.
    symbols: Vec<Vec<usize>>,
    /// The target of code that no kernel claims.
    target: Target,
    /// By the section and offset of its code: each kernel's target.
    kernels: BTreeMap<(usize, usize), Target>,
    /// `.amdhsa_kernel` protects its kernel, and gives the descriptor the visibility that the kernel had before.
    /// These are the kernels that had none.
    protected_by_descriptor: FxHashSet<usize>,
    /// By the descriptor's symbol.
    metadata: FxHashMap<String, KernelMetadata<'static>>,
    lines: dwarf::LineTable,
}

/// Gives the text to `sink`, a piece at a time.
pub fn disassemble(
    mut object: Object<'_>,
    style: Style<'_>,
    sink: &mut dyn FnMut(&str),
) -> Result<(), Error> {
    object.target = object
        .target
        .with_features(style.features)
        .map_err(|error| Error::Refused(error.to_string()))?;
    let lines = object.line_table(|section| line_base(&object, section))?;
    if object.linked {
        unlink::unlink(&mut object);
    }
    let mut symbols = vec![Vec::new(); object.sections.len()];
    for (index, symbol) in object.symbols.iter().enumerate() {
        if let Place::Section(section) = symbol.place
            && names::is_printed(symbol)
        {
            symbols[section].push(index);
        }
    }
    symbols
        .iter_mut()
        .for_each(|symbols| symbols.sort_by_key(|&index| object.symbols[index].value));
    let mut printer = Printer {
        object: &object,
        hex: style.hex,
        out: String::new(),
        sink,
        names: Names::new(&object),
        symbols,
        target: object.target,
        kernels: BTreeMap::new(),
        protected_by_descriptor: FxHashSet::default(),
        metadata: notes::kernels(&object),
        lines,
    };
    printer.find_kernels(style.features.contains("wavefrontsize"));
    let unprintable = |_| Error::Corrupt("it has a relocation that assembly cannot express".into());
    printer.print().map_err(unprintable)?;
    (printer.sink)(&printer.out);
    Ok(())
}

/// What line tables add to offsets in `section`. Sections of a relocatable object all start at zero, so are set apart.
fn line_base(object: &Object<'_>, section: usize) -> u64 {
    if object.linked { object.sections[section].address } else { (section as u64) << 32 }
}

impl Printer<'_> {
    /// Descriptors give each kernel its wave size, and other code that of the kernels if they agree.
    fn find_kernels(&mut self, wave_size_given: bool) {
        let object = self.object;
        for symbol in &object.symbols {
            let Some((descriptor, code)) = headers::descriptor_at(object, symbol) else { continue };
            if let Symbol { place: Place::Section(section), value, .. } = object.symbols[code] {
                self.kernels.insert((section, value as usize), descriptor.target(object.target));
            }
            if symbol.visibility == Visibility::Default
                && symbol.descriptor_of() == Some(&object.symbols[code].name)
            {
                self.protected_by_descriptor.insert(code);
            }
        }
        let mut sizes = self.kernels.values().map(Target::wave_size);
        if let Some(size) =
            sizes.next().filter(|&size| !wave_size_given && sizes.all(|other| other == size))
        {
            self.target = self.target.with_wave_size(size).unwrap_or(self.target);
        }
    }

    fn print(&mut self) -> fmt::Result {
        let object = self.object;
        if !notes::names_target(object) {
            let target = metadata::target_name(&object.target, object.abi.os);
            writeln!(self.out, "\t.amdgcn_target \"{target}\"")?;
        }
        if object.abi.os == Os::Hsa {
            writeln!(self.out, "\t.amdhsa_code_object_version {}", object.abi.version.max(4))?;
        }
        // llvm-mc gives no number to a file with the name of file 0, unless it comes as one path.
        let root = self.lines.files().next().filter(|_| self.lines.file_number(0) == 0);
        for (index, file) in self.lines.files().enumerate() {
            write!(self.out, "\t.file {} ", self.lines.file_number(index as u32))?;
            if index > 0 && root.is_some_and(|root| root.name == file.name) {
                let path = std::path::Path::new(file.directory).join(file.name);
                match file.name.rsplit_once('/').filter(|_| path.as_os_str() == file.name) {
                    // It is one path already.
                    Some((folder, name)) => writeln!(
                        self.out,
                        "{} {}",
                        Quoted(folder.as_bytes()),
                        Quoted(name.as_bytes())
                    )?,
                    None => writeln!(self.out, "{}", Quoted(path.as_os_str().as_encoded_bytes()))?,
                }
            } else {
                writeln!(
                    self.out,
                    "{} {}",
                    Quoted(file.directory.as_bytes()),
                    Quoted(file.name.as_bytes())
                )?;
            }
        }
        for (index, symbol) in object.symbols.iter().enumerate() {
            if !matches!(symbol.place, Place::Section(_)) && names::is_printed(symbol) {
                self.unplaced_symbol(index)?;
            }
        }
        // Code comes first: `.amdhsa_kernel` copies the binding that its kernel has by then.
        let (code, other): (Vec<_>, Vec<_>) =
            (0..object.sections.len()).partition(|&index| object.sections[index].is_code());
        code.into_iter().chain(other).try_for_each(|index| self.section(index))
    }

    fn unplaced_symbol(&mut self, index: usize) -> fmt::Result {
        let Symbol { place, value, size, .. } = self.object.symbols[index];
        self.attributes(index)?;
        let name = self.names.of(index);
        match place {
            Place::Absolute => writeln!(self.out, "\t.set {name}, {}", value as i64),
            Place::Common => writeln!(self.out, "\t.comm {name}, {size}, {}", value.ilog2()),
            Place::Lds => writeln!(self.out, "\t.amdgpu_lds {name}, {size}, {value}"),
            Place::Undefined | Place::Section(_) => Ok(()),
        }
    }

    fn attributes(&mut self, index: usize) -> fmt::Result {
        let (symbol, name) = (&self.object.symbols[index], self.names.of(index));
        let binding = match symbol.binding {
            Binding::Local => None,
            Binding::Global => Some("globl"),
            Binding::Weak => Some("weak"),
        };
        let visibility = match symbol.visibility {
            Visibility::Default => None,
            Visibility::Protected if self.protected_by_descriptor.contains(&index) => None,
            Visibility::Protected => Some("protected"),
            Visibility::Hidden => Some("hidden"),
            Visibility::Internal => Some("internal"),
        };
        let kernel = (symbol.kind == SymbolKind::HsaKernel).then_some("amdgpu_hsa_kernel");
        for directive in [binding, visibility, kernel].into_iter().flatten() {
            writeln!(self.out, "\t.{directive} {name}")?;
        }
        match symbol.kind {
            SymbolKind::Function => writeln!(self.out, "\t.type {name},@function"),
            SymbolKind::Object => writeln!(self.out, "\t.type {name},@object"),
            _ => Ok(()),
        }
    }

    fn section(&mut self, index: usize) -> fmt::Result {
        let section = &self.object.sections[index];
        let unnamed = self.symbols[index].is_empty() && !self.names.needs_start(index);
        if unnamed
            && (section.size() == 0 || section.name == ".debug_line" || self.notes(section)?)
        {
            return Ok(());
        }
        self.section_header(section)?;
        if self.names.needs_start(index) {
            writeln!(self.out, "{}:", names::SectionStart(index))?;
        }
        // The assembler makes the table again from the `.loc` lines.
        if section.name == ".debug_line" {
            return Ok(());
        }
        self.contents(index)
    }

    fn section_header(&mut self, section: &Section<'_>) -> fmt::Result {
        if section.name == ".text" && section.flags == Section::named(".text").flags {
            self.out.push_str("\n\t.text\n");
        } else {
            let mut letters: String = SECTION_FLAGS
                .iter()
                .filter(|row| section.flags & u64::from(row.1) != 0)
                .map(|row| row.0)
                .collect();
            letters.retain(|letter| letter != 'M' || section.entry_size > 0);
            write!(self.out, "\n\t.section {},\"{letters}\",@", names::spell(&section.name))?;
            match SECTION_TYPES.iter().find(|row| row.1 == section.kind) {
                Some((name, _)) => self.out.push_str(name),
                None => write!(self.out, "{:#x}", section.kind)?,
            }
            if letters.contains('M') {
                write!(self.out, ",{}", section.entry_size)?;
            }
            self.out.push('\n');
        }
        if section.alignment > 1 {
            writeln!(self.out, "\t.p2align {}", section.alignment.ilog2())?;
        }
        Ok(())
    }

    /// Prints a section as the pieces between the starts and ends of its symbols.
    fn contents(&mut self, index: usize) -> fmt::Result {
        let (object, symbols) = (self.object, self.symbols[index].clone());
        let section = &object.sections[index];
        let size = section.size() as usize;
        let start_of = |symbol: usize| object.symbols[symbol].value.min(size as u64) as usize;
        let end_of = |symbol: usize| {
            start_of(symbol).saturating_add(object.symbols[symbol].size as usize).min(size)
        };
        let mut stops: Vec<_> = symbols
            .iter()
            .flat_map(|&symbol| [start_of(symbol), end_of(symbol)])
            .chain([size])
            .collect();
        stops.sort_unstable();
        stops.dedup();
        let mut code = section.is_code().then(|| code::Walk::new(self, index, &stops));

        let mut starts = symbols.iter().copied().peekable();
        // The symbols that have started but not ended, by their ends.
        let mut open = std::collections::BTreeSet::new();
        let (mut offset, mut printed) = (0, 0);
        for stop in stops {
            let piece = offset.max(printed).min(stop)..stop;
            let is_kernel =
                self.kernels.contains_key(&(index, stop)) && stop % KERNEL_ALIGNMENT == 0;
            match &mut code {
                Some(code) if !section.is_zero_filled() => {
                    code.print(self, piece, open.is_empty(), is_kernel)?
                }
                _ => self.data(section, piece)?,
            }
            while let Some(&(_, symbol)) = open.first().filter(|&&(end, _)| end == stop) {
                open.pop_first();
                self.size(symbol, stop - start_of(symbol))?;
            }
            if is_kernel && stop > 0 {
                writeln!(self.out, "\n\t.p2align {}", KERNEL_ALIGNMENT.ilog2())?;
            }
            while let Some(symbol) = starts.next_if(|&symbol| start_of(symbol) == stop) {
                let inside_nothing = printed <= stop
                    && starts.peek().is_none_or(|&next| start_of(next) >= stop + Descriptor::SIZE);
                if inside_nothing && self.descriptor(symbol)? {
                    printed = stop + Descriptor::SIZE;
                    continue;
                }
                self.label(symbol, stop)?;
                if end_of(symbol) > stop {
                    open.insert((end_of(symbol), symbol));
                }
                if object.symbols[symbol].kind == SymbolKind::HsaKernel
                    && starts
                        .peek()
                        .is_none_or(|&next| start_of(next) >= stop + amd_object::kernel_code::SIZE)
                {
                    printed = stop + self.kernel_code(section, stop)?;
                }
            }
            offset = stop;
        }
        code.map_or(Ok(()), |mut code| code.notes.print(self, size, 1))
    }

    fn label(&mut self, index: usize, offset: usize) -> fmt::Result {
        let symbol = &self.object.symbols[index];
        self.attributes(index)?;
        match symbol.value.wrapping_sub(offset as u64) as i64 {
            0 => writeln!(self.out, "{}:", self.names.of(index)),
            beyond => writeln!(self.out, "\t.set {}, . + {beyond}", self.names.of(index)),
        }
    }

    fn size(&mut self, index: usize, printed: usize) -> fmt::Result {
        let (name, size) = (self.names.of(index), self.object.symbols[index].size);
        if size == printed as u64 {
            writeln!(self.out, "\t.size {name}, .-{name}")
        } else {
            writeln!(self.out, "\t.size {name}, {size}")
        }
    }
}
