//! Compiles a module's kernels, and describes them and its variables to the object writer.

use amd_isa::Target;
use amd_object::metadata::{
    Access, AddressSpace, Argument, Attributes, HiddenArguments, ValueKind,
};
use amd_object::{Abi, FloatMode, Os, Program, Reference, Resources, Role};
use ir::{Error, Func, Module, Passes, Space};

use crate::asm::{self, Assembler};
use crate::debug::Described;
use crate::pipeline::{Compiled, Context, compile_function, plan};
use crate::symbols::{Symbols, linkage};

#[derive(Clone, Debug)]
pub struct Settings {
    pub target: Target,
    /// Whether the target's wave size holds even for kernels that name another.
    pub forces_wave_size: bool,
    pub abi: Abi,
    pub printf_formats: Vec<String>,
    pub pal_metadata: Vec<u8>,
    /// Whether to fill [`Context::report`].
    pub reports: bool,
    pub opencl_version: Option<[u32; 2]>,
    pub relocatable: bool,
}

/// What is kept of a kernel until the object is written.
struct Finished {
    id: Func,
    code: Vec<u8>,
    references: Vec<Reference>,
    asm_references: Vec<asm::Reference>,
    described: Described,
    /// Still without the parts that borrow from the module.
    kernel: amd_object::Kernel<'static>,
}

impl Settings {
    /// The wave size that holds for a function with these attributes.
    pub(crate) fn wave_size_of(&self, attributes: &ir::Kernel) -> Option<u32> {
        attributes.wave_size.filter(|_| !self.forces_wave_size).or(Some(self.target.wave_size()))
    }
}

/// Gives the bytes of a code object that holds the module's kernels, the functions that it exports,
/// and what those call.
pub fn compile(
    module: &mut Module,
    settings: &Settings,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<Vec<u8>, Error> {
    let mut assembler = Assembler::new(module, settings)?;
    cx.missed = Default::default();
    let (mut finished, mut report) = (Vec::new(), String::new());
    for (id, target) in plan(module, settings, cx, passes)? {
        let mut compiled =
            compile_function(module, (id, &target), settings, &mut assembler, cx, passes)?;
        finished.push(finish(module, id, (target, settings), &mut compiled));
        if settings.reports {
            crate::report::describe(&mut report, &module.functions[id], &compiled, &target);
        }
    }
    cx.report = report;
    finished.sort_by_key(|function| function.id);
    cx.missed.complete(&module.locations);
    finished.iter_mut().for_each(|function| cx.missed.strike(&mut function.described.code.rows));
    passes.timed("write", || write(module, &mut finished, assembler, settings))
}

fn finish(
    module: &Module,
    id: Func,
    (target, settings): (Target, &Settings),
    compiled: &mut Compiled<'_>,
) -> Finished {
    let Compiled { code, frame, machine, summary, .. } = *compiled;
    let described = compiled.described.take().unwrap_or_else(|| {
        let mut described = Described::default();
        described.code.rows = debug::line_rows(&module.locations, code.lines.iter().copied());
        described
    });
    let func = &module.functions[id];
    let registers = summary.registers;
    let keeps = |flushes: bool| if flushes { 0 } else { 3 };
    let mut kernel = amd_object::Kernel {
        resources: Resources {
            vgprs: registers.vgprs,
            agprs: registers.agprs,
            sgprs: registers.sgprs,
            uses_flat_scratch: summary.stack_bytes > 0
                || summary.has_dynamic_stack
                || machine.asm.names_flat_scratch,
            uses_vcc: registers.uses_vcc,
            lds_bytes: frame.lds_bytes,
            scratch_bytes: summary.stack_bytes,
            dynamic_stack: summary.has_dynamic_stack,
            named_barriers: module.named_barriers,
            vgpr_spills: registers.spilled_vgprs,
            sgpr_spills: registers.spilled_sgprs,
            // A limit that would leave no room for a workgroup is raised.
            max_waves: func
                .kernel
                .as_ref()
                .and_then(|it| it.max_waves)
                .map(|it| it.max(machine.min_waves)),
        },
        role: match func.kernel.as_ref().map(|kernel| kernel.shader) {
            Some(None) => Role::Kernel,
            Some(Some(shader)) => {
                Role::Shader(crate::shader::stage(shader), frame.boundary.entry.pixel_inputs)
            }
            None => Role::Callee {
                for_shaders: frame.boundary.convention == ir::Convention::Gfx,
                frame_bytes: machine.stack.bias + machine.scratch_bytes,
            },
        },
        inputs: if func.kernel.is_some() { frame.inputs } else { Default::default() },
        user_sgpr_count: if func.kernel.is_some() { frame.user_sgprs } else { 0 },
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
        let is_given_lds =
            attributes.arguments.iter().any(|it| it.pointer == Some(ir::Space::Shared));
        kernel.hidden =
            hidden_arguments(attributes, frame.uses_dynamic_lds || is_given_lds, settings);
        kernel.hidden_bytes = match settings.abi {
            Abi { os: Os::Mesa, .. } => 16,
            Abi { os: Os::Hsa, version: ..5 } => attributes.hidden_bytes.unwrap_or(56),
            // The list has all of them, whatever size the attribute gives.
            _ => attributes
                .hidden_bytes
                .filter(|&bytes| bytes == 0)
                .unwrap_or(amd_object::metadata::HIDDEN_BYTES),
        };
    }
    Finished {
        id,
        code: code.bytes.clone(),
        references: code.references.clone(),
        asm_references: code.asm_references.clone(),
        described,
        kernel,
    }
}

fn hidden_arguments(
    kernel: &ir::Kernel,
    uses_dynamic_lds: bool,
    settings: &Settings,
) -> HiddenArguments {
    let lacks_apertures = !settings.target.has(amd_isa::Feature::ApertureRegs);
    let optional = [
        (!settings.printf_formats.is_empty(), ValueKind::HiddenPrintfBuffer),
        (lacks_apertures, ValueKind::HiddenPrivateBase),
        (lacks_apertures, ValueKind::HiddenSharedBase),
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

fn write(
    module: &Module,
    finished: &mut [Finished],
    assembler: Assembler,
    settings: &Settings,
) -> Result<Vec<u8>, Error> {
    let mut symbols = Symbols::new(module, finished.iter().map(|function| function.id));
    for function in finished.iter_mut() {
        symbols.renumber(&mut function.references);
    }
    let pointers = symbols.pointers(&assembler, settings)?;
    let aliases = symbols.aliases()?;
    let globals = symbols.globals(&pointers);
    let functions: Vec<_> =
        finished.iter().map(|kernel| describe(module, kernel, settings)).collect();

    let program = Program {
        target: settings.target,
        abi: settings.abi,
        functions: &functions,
        globals: &globals,
        aliases: &aliases,
        debug: &debug_sections(module, finished, &symbols),
        printf_formats: &settings.printf_formats.iter().map(String::as_str).collect::<Vec<_>>(),
        pal_metadata: &settings.pal_metadata,
    };
    let loc = finished.first().map(|kernel| module.functions[kernel.id].loc).unwrap_or_default();
    let object = program.to_object().map_err(|error| Error::new(loc, error.to_string()))?;
    let references = finished.iter().enumerate().flat_map(|(index, kernel)| {
        kernel.asm_references.iter().map(move |reference| (index, reference))
    });
    assembler.write(object, references, settings.relocatable, loc)
}

fn debug_sections(
    module: &Module,
    finished: &[Finished],
    symbols: &Symbols<'_>,
) -> Vec<dwarf::Section> {
    if finished.iter().all(|function| function.described.code.rows.is_empty()) {
        return Vec::new();
    }
    let functions =
        finished.iter().map(|Finished { id, code, described, kernel, .. }| dwarf::Function {
            frame: &described.frame,
            lanes: if described.frame.is_empty() { 0 } else { kernel.target.wave_size() },
            ..described.code.function(&module.functions[*id], code.len() as u32)
        });
    let locate_global = &|global: ir::Global, offset: u64, function: Option<usize>| {
        let address = dwarf::Expression::new();
        Some(dwarf::Home::from(if module.globals[global].space == Space::Shared {
            let start = finished[function?].described.shared.iter().find(|it| it.0 == global)?.1;
            address
                .constant(u64::from(start).wrapping_add(offset))
                .amd_in_space(crate::debug::LOCAL)
        } else {
            address.address_of(finished.len() as u32 + symbols.defined(global)?).plus(offset as i64)
        }))
    };
    let (files, functions) = (debug::files(&module.locations), functions.collect::<Vec<_>>());
    let tables = module.locations.debug.as_deref();
    let unit = dwarf::Unit::new(dwarf::Format::Amd, &files, &functions);
    dwarf::Unit { tables, locate_global, return_register: crate::debug::PC, ..unit }.write()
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
            kind: match kernel.purpose {
                ir::Purpose::Launch => "",
                ir::Purpose::Load => "init",
                ir::Purpose::Unload => "fini",
            }
            .into(),
            workgroup_size_hint: kernel.group_size_hint,
            max_workgroups: kernel.most_groups,
            vector_type_hint: kernel.vector_type_hint.as_str().into(),
        },
        ..finished.kernel.clone()
    });
    amd_object::Function {
        name: &func.name,
        linkage: linkage(func.linkage),
        code: &finished.code,
        references: &finished.references,

        kernel: kernel.or_else(|| (settings.abi.os != Os::Hsa).then(|| finished.kernel.clone())),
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
