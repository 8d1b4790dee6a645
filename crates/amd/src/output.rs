//! Compiles a module's kernels, and describes them and its variables to the object writer.

use amd_isa::Target;
use amd_object::metadata::{
    Access, AddressSpace, Argument, Attributes, HiddenArguments, ValueKind,
};
use amd_object::{
    Binding, Contents, FloatMode, Item, Linkage, Program, Reference, RelocationKind, Resources,
    Visibility,
};
use ir::{EntityRef, Error, Func, Initializer, Module, Passes, Space, Symbol};

use crate::asm::{self, Assembler};
use crate::pipeline::{Compiled, Context, compile_kernel};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub target: Target,
    /// Whether the target's wave size holds even for kernels that name another.
    pub forces_wave_size: bool,
    pub version: u8,
    pub opencl_version: Option<[u32; 2]>,
    pub relocatable: bool,
}

/// What is kept of a kernel until the object is written.
struct Finished {
    id: Func,
    code: Vec<u8>,
    references: Vec<Reference>,
    asm_references: Vec<asm::Reference>,
    lines: Vec<dwarf::Row>,
    /// Still without the parts that borrow from the module.
    kernel: amd_object::Kernel<'static>,
}

/// Gives the bytes of a code object that holds every kernel of the module.
pub fn compile(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<Vec<u8>, Error> {
    // Shared variables are in no section, so the others are numbered anew.
    let mut count = 0;
    let mut number = |global: &ir::GlobalData| {
        count += u32::from(global.space != Space::Shared);
        count.saturating_sub(1)
    };
    let numbers: Vec<u32> = module.globals.values().map(&mut number).collect();

    let mut assembler = Assembler::new(module, settings)?;
    let mut finished = Vec::new();
    for id in module.functions.keys() {
        let func = &module.functions[id];
        let Some(kernel) = &func.kernel else { continue };
        let target = match kernel.wave_size.filter(|_| !settings.forces_wave_size) {
            Some(lanes) if lanes != settings.target.wave_size() => settings
                .target
                .with_wave_size(lanes)
                .map_err(|error| Error::new(func.loc, error.to_string()))?,
            _ => settings.target,
        };
        let compiled = compile_kernel(module, id, &target, &mut assembler, cx, passes)?;
        finished.push(finish(module, id, target, &compiled, &numbers));
    }
    passes.timed("write", || write(module, &finished, &numbers, assembler, settings))
}

fn finish(
    module: &Module,
    id: Func,
    target: Target,
    compiled: &Compiled<'_>,
    numbers: &[u32],
) -> Finished {
    let Compiled { code, frame, machine } = *compiled;
    let func = &module.functions[id];
    let registers = machine.registers;
    let keeps = |flushes: bool| if flushes { 0 } else { 3 };
    let mut kernel = amd_object::Kernel {
        resources: Resources {
            vgprs: registers.vgprs,
            agprs: registers.agprs,
            sgprs: registers.sgprs,
            uses_flat_scratch: machine.scratch_bytes > 0 || machine.asm.names_flat_scratch,
            uses_vcc: registers.uses_vcc,
            lds_bytes: frame.lds_bytes,
            scratch_bytes: machine.scratch_bytes,
            vgpr_spills: registers.spilled_vgprs,
            sgpr_spills: registers.spilled_sgprs,
            // A limit that would leave no room for a workgroup is raised.
            max_waves: func
                .kernel
                .as_ref()
                .and_then(|it| it.max_waves)
                .map(|it| it.max(machine.min_waves)),
            ..Resources::default()
        },
        inputs: frame.inputs,
        user_sgpr_count: frame.user_sgprs,
        preloaded_dwords: frame.preloaded,
        float_mode: FloatMode {
            denormals_32: keeps(func.denormals.flush_f32),
            denormals_16_64: keeps(func.denormals.flush_others),
            ieee: frame.ieee_mode,
            dx10_clamp: true,
        },
        ..amd_object::Kernel::new(target)
    };
    if let Some(attributes) = func.kernel.as_ref().filter(|_| frame.reads_hidden_arguments) {
        kernel.hidden = hidden_arguments(attributes, frame.uses_dynamic_lds);
    }
    let renumber = |reference: &Reference| match reference.item {
        Item::Global(index) => {
            Reference { item: Item::Global(numbers[index as usize]), ..*reference }
        }
        Item::Function(_) => *reference,
    };
    let references = code.references.iter().map(renumber).collect();
    Finished {
        id,
        code: code.bytes.clone(),
        references,
        asm_references: code.asm_references.clone(),
        lines: line_rows(module, &code.lines),
        kernel,
    }
}

fn hidden_arguments(kernel: &ir::Kernel, uses_dynamic_lds: bool) -> HiddenArguments {
    let optional = [
        (!kernel.no_hostcall, ValueKind::HiddenHostcallBuffer),
        (!kernel.no_multigrid_sync, ValueKind::HiddenMultigridSyncArg),
        (!kernel.no_heap, ValueKind::HiddenHeap),
        (!kernel.no_default_queue, ValueKind::HiddenDefaultQueue),
        (!kernel.no_completion_action, ValueKind::HiddenCompletionAction),
        (uses_dynamic_lds, ValueKind::HiddenDynamicLdsSize),
        (!kernel.no_queue_pointer, ValueKind::HiddenQueuePtr),
    ];
    optional.into_iter().filter(|it| it.0).fold(HiddenArguments::GRID, |all, it| all.with(it.1))
}

fn line_rows(module: &Module, lines: &[(u32, ir::Loc)]) -> Vec<dwarf::Row> {
    let mut rows: Vec<dwarf::Row> = Vec::new();
    if module.locations.files.is_empty() {
        return rows;
    }
    let (mut last, mut in_prologue) = (None, true);
    for &(offset, loc) in lines {
        let source = module.locations.table[loc].source;
        let previous = last.replace(source);
        if previous != Some(source) {
            let ir::SourceLine { file, line, column } = source;
            let is_stmt = line != 0 && previous.is_none_or(|it| (it.file, it.line) != (file, line));
            rows.push(dwarf::Row {
                offset,
                file,
                line,
                column,
                is_stmt,
                prologue_end: is_stmt && in_prologue,
            });
            in_prologue &= !is_stmt;
        }
    }
    rows
}

fn write(
    module: &Module,
    finished: &[Finished],
    numbers: &[u32],
    assembler: Assembler,
    settings: &Settings,
) -> Result<Vec<u8>, Error> {
    let functions: Vec<_> =
        finished.iter().map(|kernel| describe(module, kernel, settings)).collect();
    let variables = || module.globals.values().filter(|global| global.space != Space::Shared);
    let pointers = variables().map(|global| pointers_in(module, global, finished, numbers));
    let pointers = pointers.collect::<Result<Vec<_>, _>>()?;
    let globals = variables().zip(&pointers).map(|(global, pointers)| amd_object::Global {
        name: &global.name,
        linkage: linkage(global.linkage),
        alignment: 1 << global.align_log2,
        constant: global.constant,
        contents: match &global.initializer {
            Initializer::External => Contents::External,
            Initializer::Undefined | Initializer::Zero => Contents::Zeros(global.size),
            Initializer::Bytes { bytes, .. } => Contents::Bytes(bytes, pointers),
        },
    });
    let files = module.locations.files.iter();
    let program = Program {
        target: settings.target,
        version: settings.version,
        functions: &functions,
        globals: &globals.collect::<Vec<_>>(),
        files: &files
            .map(|file| dwarf::File { directory: &file.directory, name: &file.name })
            .collect::<Vec<_>>(),
        printf_formats: &[],
    };
    let loc = finished.first().map(|kernel| module.functions[kernel.id].loc).unwrap_or_default();
    let object = program.to_object().map_err(|error| Error::new(loc, error.to_string()))?;
    let references = finished.iter().enumerate().flat_map(|(index, kernel)| {
        kernel.asm_references.iter().map(move |reference| (index, reference))
    });
    assembler.write(object, references, settings.relocatable, loc)
}

/// The addresses in a variable's initializer.
fn pointers_in(
    module: &Module,
    global: &ir::GlobalData,
    finished: &[Finished],
    numbers: &[u32],
) -> Result<Vec<Reference>, Error> {
    let Initializer::Bytes { relocations, .. } = &global.initializer else { return Ok(Vec::new()) };
    let reference = |relocation: &ir::Relocation| {
        let item = match relocation.symbol {
            Symbol::Global(id) if module.globals[id].space != Space::Shared => {
                Some(Item::Global(numbers[id.index()]))
            }
            Symbol::Global(_) => None,
            Symbol::Func(id) => finished
                .binary_search_by_key(&id, |it| it.id)
                .ok()
                .map(|i| Item::Function(i as u32)),
        };
        let message =
            "only the addresses of kernels and of global variables can be in an initializer";
        let item = item.ok_or_else(|| Error::new(global.loc, message))?;
        Ok(Reference {
            offset: relocation.offset as u32,
            kind: RelocationKind::Abs64,
            item,
            addend: relocation.addend,
        })
    };
    relocations.iter().map(reference).collect()
}

fn linkage(linkage: ir::Linkage) -> Linkage {
    match linkage {
        ir::Linkage::Internal => {
            Linkage { binding: Binding::Local, visibility: Visibility::Default }
        }
        ir::Linkage::Hidden => Linkage { binding: Binding::Global, visibility: Visibility::Hidden },
        ir::Linkage::Exported | ir::Linkage::Weak => Linkage::EXPORTED,
    }
}

fn describe<'a>(
    module: &'a Module,
    finished: &'a Finished,
    settings: &Settings,
) -> amd_object::Function<'a> {
    let func = &module.functions[finished.id];
    let kernel = func.kernel.as_ref().map(|kernel| amd_object::Kernel {
        arguments: kernel.arguments.iter().map(argument).collect(),
        argument_alignment: kernel
            .arguments
            .iter()
            .fold(4, |most, it| most.max(1 << it.align_log2)),
        attributes: Attributes {
            max_flat_workgroup_size: kernel.max_group_size,
            required_workgroup_size: kernel.required_group_size,
            uniform_workgroup_size: kernel.uniform_groups,
            opencl_version: settings.opencl_version,
            ..Attributes::default()
        },
        ..finished.kernel.clone()
    });
    amd_object::Function {
        name: &func.name,
        linkage: linkage(func.linkage),
        code: &finished.code,
        references: &finished.references,
        lines: &finished.lines,
        kernel,
    }
}

fn argument(argument: &ir::KernelArgument) -> Argument<'_> {
    let opencl = argument.opencl.as_deref();
    let qualifier =
        |word: &str| opencl.is_some_and(|info| info.qualifiers.split(' ').any(|it| it == word));
    let base_type = opencl.map_or("", |info| &info.base_type_name);
    let kind = match argument.pointer {
        _ if qualifier("pipe") => ValueKind::Pipe,
        _ if base_type.starts_with("image") && base_type.ends_with("_t") => ValueKind::Image,
        _ if base_type == "sampler_t" => ValueKind::Sampler,
        _ if base_type == "queue_t" => ValueKind::Queue,
        Some(Space::Shared) => ValueKind::DynamicSharedPointer,
        Some(_) => ValueKind::GlobalBuffer,
        None => ValueKind::ByValue,
    };
    let is_memory = matches!(kind, ValueKind::GlobalBuffer | ValueKind::DynamicSharedPointer);
    Argument {
        name: argument.name.as_str().into(),
        type_name: opencl.map_or("", |info| &info.type_name).into(),
        offset: argument.offset,
        size: argument.size,
        kind,
        address_space: argument.pointer.filter(|_| is_memory).map(|space| match space {
            Space::Flat => AddressSpace::Generic,
            Space::Global => AddressSpace::Global,
            Space::Constant | Space::Parameter => AddressSpace::Constant,
            Space::Shared | Space::Cluster => AddressSpace::Local,
            Space::Private => AddressSpace::Private,
        }),
        pointee_alignment: (kind == ValueKind::DynamicSharedPointer)
            .then(|| 1 << argument.pointee_align_log2),
        access: opencl.and_then(|info| Access::from_name(&info.access)),
        actual_access: match (argument.no_alias, argument.read_only, argument.write_only) {
            (true, true, _) => Some(Access::ReadOnly),
            (true, _, true) => Some(Access::WriteOnly),
            _ => None,
        },
        is_const: qualifier("const"),
        is_restrict: qualifier("restrict"),
        is_volatile: qualifier("volatile"),
        is_pipe: qualifier("pipe"),
    }
}
