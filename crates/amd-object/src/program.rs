//! What the compiler hands over, and how it becomes an [`Object`].
//!
//! This is part of every compilation, so it borrows what it is given and builds no tree or map.

use std::borrow::Cow;

use amd_isa::Target;
use dwarf::FixupTarget;

use crate::descriptor::Field;
use crate::driver::{Described, Role, mesa, pal};
use crate::metadata::{self, Argument, Attributes, HiddenArguments, KernelMetadata};
use crate::{
    Abi, Binding, CODE_END, Descriptor, Error, Inputs, Limits, MAX_ALIGNMENT, MAX_IMAGE_BYTES, NOP,
    Object, Os, Place, Relocation, RelocationKind, Section, Symbol, SymbolKind, Visibility, note,
};

/// A compiled module.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a> {
    pub target: Target,
    pub abi: Abi,
    pub functions: &'a [Function<'a>],
    pub globals: &'a [Global<'a>],
    pub aliases: &'a [Alias<'a>],
    /// Their fixups count functions, and symbols with the functions first and then the globals.
    pub debug: &'a [dwarf::Section],
    /// The strings of `amdhsa.printf`.
    pub printf_formats: &'a [&'a str],
    /// The MessagePack that PAL's front end has begun, or nothing.
    pub pal_metadata: &'a [u8],
}

#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    pub name: &'a str,
    /// The loader must see a kernel, so it is at most protected whatever this says.
    pub linkage: Linkage,
    pub code: &'a [u8],
    pub references: &'a [Reference],
    /// Outside HSA, a function that is no kernel has one too. A kernel's code for Mesa starts with
    /// room for its header.
    pub kernel: Option<Kernel<'a>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linkage {
    pub binding: Binding,
    pub visibility: Visibility,
}

/// A field of code or data that holds the address of, or the distance to, a function or variable.
///
/// The literals of `s_getpc_b64; s_add_u32; s_addc_u32` are `Rel32Lo` with addend 4 and `Rel32Hi` with addend 12:
/// each addend is the distance from the end of `s_getpc_b64` to the field. A pointer in data is `Abs64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Bytes from the start of the function or variable.
    pub offset: u32,
    pub kind: RelocationKind,
    pub item: Item,
    pub addend: i64,
}

/// An index into [`Program::functions`] or [`Program::globals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    Function(u32),
    Global(u32),
}

/// A further symbol for a place in a function or a variable that the program defines.
#[derive(Clone, Copy, Debug)]
pub struct Alias<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    pub item: Item,
    pub offset: i64,
}

/// A variable in global or constant memory.
#[derive(Clone, Copy, Debug)]
pub struct Global<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    pub alignment: u64,
    pub constant: bool,
    pub contents: Contents<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Contents<'a> {
    Bytes(&'a [u8], &'a [Reference]),
    Zeros(u64),
    /// A variable or function that another object or the host defines. Code finds its address with `GotPcRel32Lo`
    /// and `GotPcRel32Hi`, and a load.
    External,
}

#[derive(Clone, Debug)]
pub struct Kernel<'a> {
    pub role: Role,
    /// The program's target, in this kernel's wave size and workgroup mode.
    pub target: Target,
    pub resources: Resources,
    pub inputs: Inputs,
    /// Raised to what `inputs` and `preloaded_dwords` fill; more than that is padding.
    pub user_sgpr_count: u32,
    /// How many dwords from the start of the arguments arrive in user SGPRs.
    pub preloaded_dwords: u32,
    pub float_mode: FloatMode,
    /// The explicit arguments, in order of offset.
    pub arguments: Vec<Argument<'a>>,
    /// The strictest alignment among them.
    pub argument_alignment: u32,
    pub hidden: HiddenArguments,
    /// The size of their block, if it has any.
    pub hidden_bytes: u32,
    pub attributes: Attributes<'a>,
}

/// What a kernel and all that it calls use. A register count is one more than the highest number used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub vgprs: u32,
    pub agprs: u32,
    /// Without VCC and the other reserved ones. Raised to cover the kernel's inputs.
    pub sgprs: u32,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    /// Whether recursion, indirect calls or `alloca` may need more than `scratch_bytes`.
    pub dynamic_stack: bool,
    pub named_barriers: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    /// The descriptor asks for enough VGPRs to keep further waves off a SIMD, as far as it can.
    pub max_waves: Option<u32>,
}

/// The mode that a wave starts in. Rounding is to nearest even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// Bit 0 keeps denormal inputs, bit 1 denormal results.
    pub denormals_32: u8,
    pub denormals_16_64: u8,
    pub ieee: bool,
    pub dx10_clamp: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        Self { denormals_32: 3, denormals_16_64: 3, ieee: true, dx10_clamp: true }
    }
}

const KERNEL_ALIGNMENT: u64 = 256;
/// The bytes for each lane that stand for a stack of unknown depth, where the runtime adds none.
const ASSUMED_STACK: u32 = 16 << 10;

/// What must follow the last instruction so that prefetching stays in mapped memory: the word to pad with, the
/// alignment to pad to, and how many bytes to add beyond it.
pub fn code_padding(limits: &Limits) -> Option<(u32, u32, u32)> {
    let line = limits.instruction_cache_line;
    if limits.unified_vgprs {
        Some((NOP, line, 16 * line))
    } else {
        (limits.major >= 10).then_some((CODE_END, line, 3 * line))
    }
}

impl<'a> Program<'a> {
    /// Lays the program out. Write the result with [`Object::write_loadable`] or [`Object::write_relocatable`].
    pub fn to_object(&self) -> Result<Object<'a>, Error> {
        let limits = Limits::of(&self.target);
        let mut object = Object {
            target: self.target,
            abi: self.abi,
            linked: false,
            sections: Vec::with_capacity(8),
            symbols: Vec::with_capacity(4 + 2 * self.functions.len() + self.globals.len()),
        };
        // The symbols come in this order, so that an item's index gives its symbol's.
        self.add_code(&mut object, &limits);
        for global in self.globals {
            self.add_global(&mut object, global)?;
        }
        for &Alias { name, linkage: Linkage { binding, visibility }, item, offset } in self.aliases
        {
            let original = object.symbols[self.symbol_of(item)].clone();
            let (value, size) = (
                original.value.wrapping_add_signed(offset),
                if offset == 0 { original.size } else { 0 },
            );
            object.symbols.push(Symbol {
                name: name.into(),
                value,
                size,
                binding,
                visibility,
                ..original
            });
        }
        match self.abi.os {
            Os::Hsa => self.add_kernels(&mut object)?,
            _ => self.add_driver_notes(&mut object)?,
        }
        if !self.debug.is_empty() {
            self.add_debug_sections(&mut object);
        }
        Ok(object)
    }

    fn symbol_of(&self, item: Item) -> usize {
        match item {
            Item::Function(index) => index as usize,
            Item::Global(index) => self.functions.len() + index as usize,
        }
    }

    fn relocations(
        &self,
        base: u64,
        references: &'a [Reference],
    ) -> impl Iterator<Item = Relocation> {
        references.iter().map(move |reference| Relocation {
            offset: base + u64::from(reference.offset),
            kind: reference.kind,
            symbol: self.symbol_of(reference.item),
            addend: reference.addend,
        })
    }

    fn add_code(&self, object: &mut Object<'a>, limits: &Limits) {
        let size: usize = self
            .functions
            .iter()
            .map(|function| function.code.len() + KERNEL_ALIGNMENT as usize)
            .sum();
        let mut text = Section {
            data: Vec::with_capacity(size + 1024).into(),
            alignment: 4,
            ..Section::named(".text")
        };
        for function in self.functions {
            let mut linkage = function.linkage;
            let is_entry =
                function.kernel.as_ref().is_some_and(|it| !matches!(it.role, Role::Callee { .. }));
            if self.abi.os != Os::Hsa && linkage.visibility == Visibility::Protected {
                linkage.visibility = Visibility::Default;
            } else if is_entry && self.abi.os == Os::Hsa {
                linkage.binding =
                    if linkage.binding == Binding::Weak { Binding::Weak } else { Binding::Global };
                linkage.visibility = Visibility::Protected;
            }
            let start = text.align_end(if is_entry { KERNEL_ALIGNMENT } else { 4 });
            text.data.to_mut().extend_from_slice(function.code);
            text.relocations.extend(self.relocations(start, function.references));
            let symbol = linkage.symbol(function.name.into(), SymbolKind::Function, 0, start);
            object.symbols.push(Symbol { size: function.code.len() as u64, ..symbol });
        }
        if let Some((word, alignment, extra)) =
            code_padding(limits).filter(|_| matches!(self.abi.os, Os::Hsa | Os::Pal))
        {
            text.alignment = text.alignment.max(alignment.into());
            let data = text.data.to_mut();
            let words =
                (data.len().next_multiple_of(alignment as usize) + extra as usize - data.len()) / 4;
            data.extend(std::iter::repeat_n(word.to_le_bytes(), words).flatten());
        }
        object.sections.push(text);
    }

    fn add_global(&self, object: &mut Object<'a>, global: &Global<'a>) -> Result<(), Error> {
        let (name, bytes, size, references): (_, &[u8], _, &[Reference]) = match global.contents {
            Contents::External => {
                let binding = if global.linkage.binding == Binding::Weak {
                    Binding::Weak
                } else {
                    Binding::Global
                };
                object.symbols.push(Symbol {
                    name: global.name.into(),
                    binding,
                    ..Symbol::default()
                });
                return Ok(());
            }
            Contents::Zeros(size) => {
                (if global.constant { ".rodata" } else { ".bss" }, &[], size, &[])
            }
            Contents::Bytes(bytes, references) => {
                // The loader writes the pointers, so they cannot lie in read-only memory.
                let name =
                    if global.constant && references.is_empty() { ".rodata" } else { ".data" };
                (name, bytes, bytes.len() as u64, references)
            }
        };
        let index = section_index(object, name);
        let section = &mut object.sections[index];
        if global.alignment > MAX_ALIGNMENT || size.saturating_add(section.size()) > MAX_IMAGE_BYTES
        {
            return Err(Error::Refused(format!(
                "`{}` does not fit: variables may take {MAX_IMAGE_BYTES} bytes in all, aligned to at most {MAX_ALIGNMENT}",
                global.name
            )));
        }
        // A scalar load reads whole dwords, also those of a byte array.
        let start = section.align_end(global.alignment.max(4));
        let end = start + size.max(1).next_multiple_of(4);
        if section.is_zero_filled() {
            section.zeros = end;
        } else {
            section.data.to_mut().extend_from_slice(bytes);
            section.data.to_mut().resize(end as usize, 0);
        }
        section.relocations.extend(self.relocations(start, references));
        object.symbols.push(Symbol {
            size,
            ..global.linkage.symbol(global.name.into(), SymbolKind::Object, index, start)
        });
        Ok(())
    }

    /// Adds the descriptors and the metadata note.
    fn add_kernels(&self, object: &mut Object<'a>) -> Result<(), Error> {
        let mut kernels = Vec::new();
        for (index, function) in self.functions.iter().enumerate() {
            let Some(kernel) = &function.kernel else { continue };
            let limits = Limits::of(&kernel.target);
            let metadata = kernel.metadata(function.name, &limits, self.abi);
            let descriptor = kernel.descriptor(&metadata, function.code.len(), &limits)?;

            let rodata = section_index(object, ".rodata");
            let section = &mut object.sections[rodata];
            let start = section.align_end(Descriptor::SIZE as u64);
            section.data.to_mut().extend_from_slice(descriptor.bytes());
            section.relocations.push(Descriptor::entry_relocation(start, index));
            let linkage = Linkage {
                binding: object.symbols[index].binding,
                visibility: Visibility::Protected,
            };
            let symbol = linkage.symbol(metadata.symbol.clone(), SymbolKind::Object, rodata, start);
            object.symbols.push(Symbol { size: Descriptor::SIZE as u64, ..symbol });
            kernels.push(metadata);
        }
        let capacity: usize = kernels.iter().map(|kernel| 512 + 96 * kernel.arguments.len()).sum();
        let mut bytes = Vec::with_capacity(128 + capacity);
        let target = metadata::target_name(&self.target, Os::Hsa);
        note::append(&mut bytes, note::METADATA, |out| {
            metadata::write(out, &target, self.abi.version, &kernels, self.printf_formats)
        });
        object.sections.push(Section { data: bytes.into(), ..note::section(Os::Hsa) });
        Ok(())
    }

    /// Adds what PAL or Mesa reads, and the note that names the target.
    fn add_driver_notes(&self, object: &mut Object<'a>) -> Result<(), Error> {
        let (mut described, mut config, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (index, function) in self.functions.iter().enumerate() {
            let Some(kernel) = &function.kernel else { continue };
            let limits = Limits::of(&kernel.target);
            let metadata = kernel.metadata(function.name, &limits, self.abi);
            let descriptor = kernel.descriptor(&metadata, function.code.len(), &limits)?;
            let own = described.push_mut(Described { kernel, metadata, descriptor, limits });
            mesa::configure(&mut config, own);
            if self.abi.os == Os::Mesa && kernel.role == Role::Kernel {
                let (symbol, header) = (&mut object.symbols[index], mesa::header(own));
                object.sections[0].data.to_mut()[symbol.value as usize..][..header.0.len()]
                    .copy_from_slice(&header.0);
                symbol.kind = SymbolKind::HsaKernel;
            }
        }
        // Outside HSA, LLVM's assembler refuses a target ID with features.
        let target = format!("{}--{}", self.abi.os.triple(), self.target.processor().name);
        note::append(&mut notes, note::ISA_NAME, |out| out.extend_from_slice(target.as_bytes()));
        if self.abi.os == Os::Pal {
            let tree = pal::metadata(self.pal_metadata, &described)?;
            note::append(&mut notes, note::METADATA, |out| metadata::encode(out, &tree));
        } else {
            object.sections.push(Section { data: config.into(), ..Section::named(mesa::SECTION) });
        }
        object.sections.push(Section { data: notes.into(), ..note::section(self.abi.os) });
        Ok(())
    }

    fn add_debug_sections(&self, object: &mut Object<'a>) {
        let names: Vec<_> = self.debug.iter().map(|section| section.name).collect();
        let (first_section, text) = (object.sections.len(), object.symbols.len());
        let sections = first_section..first_section + names.len();
        object.symbols.extend([0].into_iter().chain(sections).map(Symbol::for_section));

        for section in self.debug {
            let relocations = section.fixups.iter().map(|fixup| {
                let (kind, symbol, addend) = match fixup.target {
                    FixupTarget::Code { function, offset } => {
                        let start = object.symbols[function].value as i64;
                        (RelocationKind::Abs64, text, start + i64::from(offset))
                    }
                    FixupTarget::Symbol(symbol) => (RelocationKind::Abs64, symbol as usize, 0),
                    FixupTarget::Section { name, offset } => {
                        let index = names.iter().take_while(|&&other| other != name).count();
                        (RelocationKind::Abs32, text + 1 + index, offset.into())
                    }
                };
                Relocation { offset: fixup.offset as u64, kind, symbol, addend }
            });
            object.sections.push(Section {
                relocations: relocations.collect(),
                data: section.bytes[..].into(),
                ..Section::named(section.name)
            });
        }
    }
}

fn section_index(object: &mut Object<'_>, name: &'static str) -> usize {
    object.sections.iter().position(|section| section.name == name).unwrap_or_else(|| {
        object.sections.push(Section::named(name));
        object.sections.len() - 1
    })
}

impl Linkage {
    pub const EXPORTED: Self = Self { binding: Binding::Global, visibility: Visibility::Protected };

    fn symbol(
        self,
        name: Cow<'_, str>,
        kind: SymbolKind,
        section: usize,
        value: u64,
    ) -> Symbol<'_> {
        let Self { binding, visibility } = self;
        Symbol { name, place: Place::Section(section), value, size: 0, kind, binding, visibility }
    }
}

impl Descriptor {
    /// What points the descriptor at `offset` in its section to the code at `symbol`.
    pub fn entry_relocation(offset: u64, symbol: usize) -> Relocation {
        let field = Self::ENTRY_OFFSET as u64;
        Relocation {
            offset: offset + field,
            kind: RelocationKind::Rel64,
            symbol,
            addend: field as i64,
        }
    }
}

impl<'a> Kernel<'a> {
    /// A kernel without arguments, inputs or resources.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            resources: Resources::default(),
            inputs: Inputs::empty(),
            user_sgpr_count: 0,
            preloaded_dwords: 0,
            float_mode: FloatMode::default(),
            arguments: Vec::new(),
            argument_alignment: 4,
            hidden: HiddenArguments::NONE,
            hidden_bytes: 0,
            role: Role::Kernel,
            attributes: Attributes::default(),
        }
    }

    fn explicit_bytes(&self) -> u32 {
        self.arguments.last().map_or(0, |last| last.offset + last.size)
    }

    /// Where the block of hidden arguments starts.
    pub fn hidden_offset(&self) -> u32 {
        self.explicit_bytes().next_multiple_of(8)
    }

    fn user_sgprs(&self) -> u32 {
        self.user_sgpr_count.max(self.inputs.user_sgprs() + self.preloaded_dwords)
    }

    fn uses_scratch(&self) -> bool {
        self.resources.scratch_bytes > 0 || self.resources.dynamic_stack
    }

    /// The hardware writes the inputs whether or not the code reads them.
    fn arch_vgprs(&self, limits: &Limits) -> u32 {
        let ids = match self.inputs {
            _ if limits.packed_workitem_ids => 1,
            inputs if inputs.contains(Inputs::WORKITEM_ID_Z) => 3,
            inputs => 1 + u32::from(inputs.contains(Inputs::WORKITEM_ID_Y)),
        };
        self.resources.vgprs.max(ids)
    }

    fn metadata<'b>(&'b self, name: &'a str, limits: &Limits, abi: Abi) -> KernelMetadata<'a> {
        let resources = &self.resources;
        let has_hidden = self.hidden_bytes != 0;
        let mut arguments =
            Vec::with_capacity(self.arguments.len() + if has_hidden { 16 } else { 0 });
        arguments.extend_from_slice(&self.arguments);
        let shorten = |hidden| -> Argument<'a> { hidden };
        match abi.version {
            _ if !has_hidden => {}
            5.. => arguments.extend(self.hidden.arguments(self.hidden_offset()).map(shorten)),
            _ => arguments.extend(
                self.hidden.in_version_4(self.hidden_offset(), self.hidden_bytes).map(shorten),
            ),
        }
        // Version 4 cannot ask the runtime for a stack.
        let is_old = abi.os == Os::Hsa && abi.version < 5;
        let assumed = if resources.dynamic_stack && abi.version < 5 { ASSUMED_STACK } else { 0 };

        let wave_offset = u32::from(self.uses_scratch() && !limits.architected_scratch);
        let input_sgprs = self.inputs.sgpr(Inputs::WORKITEM_ID_Y, self.user_sgprs()) + wave_offset;
        KernelMetadata {
            name: name.into(),
            symbol: [name, ".kd"].concat().into(),
            arguments,
            // Scalar loads read whole dwords.
            kernarg_size: if has_hidden {
                (self.hidden_offset() + self.hidden_bytes).next_multiple_of(4)
            } else {
                self.explicit_bytes().next_multiple_of(4)
            },
            kernarg_alignment: self.argument_alignment.max(if has_hidden { 8 } else { 4 }),
            lds_bytes: resources.lds_bytes,
            scratch_bytes: resources.scratch_bytes.saturating_add(assumed),
            dynamic_stack: resources.dynamic_stack && !is_old,
            wave_size: limits.wave_size,
            sgprs: limits.total_sgprs(
                resources.sgprs.max(input_sgprs),
                resources.uses_vcc,
                resources.uses_flat_scratch,
            ),
            vgprs: limits.total_vgprs(self.arch_vgprs(limits), resources.agprs),
            agprs: limits.has_agprs.then_some(resources.agprs),
            sgpr_spills: resources.sgpr_spills,
            vgpr_spills: resources.vgpr_spills,
            workgroup_processor_mode: (limits.workgroup_processors && !is_old)
                .then_some(!limits.cu_mode),
            attributes: Attributes {
                uniform_workgroup_size: self.attributes.uniform_workgroup_size && !is_old,
                ..self.attributes.clone()
            },
        }
    }

    fn descriptor(
        &self,
        metadata: &KernelMetadata<'_>,
        code_size: usize,
        limits: &Limits,
    ) -> Result<Descriptor, Error> {
        let user_sgpr_count = Field::user_sgpr_count(limits);
        for (what, used, available) in [
            ("VGPRs", metadata.vgprs, limits.addressable_vgprs),
            ("SGPRs", self.resources.sgprs, limits.addressable_sgprs),
            ("user SGPRs", self.user_sgprs(), user_sgpr_count.max()),
            ("bytes of LDS", metadata.lds_bytes, limits.lds_per_workgroup),
            (
                "bytes of scratch memory for each lane",
                metadata.scratch_bytes,
                limits.scratch_per_lane,
            ),
        ] {
            if used > available {
                let (name, target) = (&metadata.name, self.target);
                return Err(Error::Refused(format!(
                    "kernel `{name}` needs {used} {what}, but {target} has {available}"
                )));
            }
        }

        let mut descriptor = Descriptor::new(limits);
        descriptor.set_inputs(self.inputs);
        let ballast = match self.resources.max_waves {
            Some(waves) if waves < limits.max_waves => limits.vgprs_for_waves(waves + 1) + 1,
            _ => 0,
        };
        let vgprs = metadata.vgprs.max(ballast.min(limits.addressable_vgprs));
        let (vgpr_blocks, sgpr_blocks) = Descriptor::register_blocks(limits, vgprs, metadata.sgprs);
        let cache_lines = code_size.div_ceil(128) as u32;
        for (field, value) in [
            (Field::LDS_BYTES, metadata.lds_bytes),
            (Field::SCRATCH_BYTES, metadata.scratch_bytes),
            (Field::KERNARG_BYTES, metadata.kernarg_size),
            (user_sgpr_count, self.user_sgprs()),
            (Field::KERNARG_PRELOAD_LENGTH, self.preloaded_dwords),
            (Field::DYNAMIC_STACK, metadata.dynamic_stack.into()),
            (Field::ENABLE_SCRATCH, self.uses_scratch().into()),
            (Field::SCRATCH_WAVE_OFFSET, self.uses_scratch().into()),
            (Field::NAMED_BARRIERS, self.resources.named_barriers.div_ceil(4)),
            (Field::VGPR_BLOCKS, vgpr_blocks),
            (Field::SGPR_BLOCKS, sgpr_blocks),
            (Field::ACCUM_OFFSET, self.arch_vgprs(limits).div_ceil(4) - 1),
            (Field::DENORMALS_32, self.float_mode.denormals_32.into()),
            (Field::DENORMALS_16_64, self.float_mode.denormals_16_64.into()),
            (Field::IEEE_MODE, self.float_mode.ieee.into()),
            (Field::DX10_CLAMP, self.float_mode.dx10_clamp.into()),
            (Field::PREFETCH, cache_lines.min(Field::PREFETCH.max())),
            (Field::WIDE_PREFETCH, cache_lines.min(Field::WIDE_PREFETCH.max())),
        ] {
            descriptor.set_if_present(limits, field, value);
        }
        Ok(descriptor)
    }
}
