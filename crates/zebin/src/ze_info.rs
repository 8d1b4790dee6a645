//! `.ze_info`: what the runtime must do to launch each kernel.

use ir::Space;
use visa::{Argument, ArgumentKind, Image, Input, InputKind, Kernel, Program, image_type};

use crate::Error;
use crate::device::Device;
use crate::finalizer::Code;
use crate::yaml::Map;

pub const VERSION: &str = "1.20";

pub fn write(module: &ir::Module, program: &Program, code: &[Code]) -> Result<String, Error> {
    if let Some(kernel) = program.kernels.iter().find(|kernel| kernel.name.contains(is_unquotable))
    {
        let name = kernel.name.escape_debug();
        return Err(Error::Unsupported(format!(
            "Intel's runtime cannot read the kernel name `{name}`"
        )));
    }
    let device = Device::of(program.target);
    let kernels = || program.kernels.iter().zip(code);
    let exported =
        kernels().filter(|(kernel, _)| kernel.id.is_none()).flat_map(|(kernel, code)| {
            let functions = kernel.functions.iter().map(|&index| &program.functions[index]);
            functions.filter(|function| function.is_indirect).map(|function| {
                let settings =
                    Map::default().with("grf_count", code.registers).with("simd_size", kernel.simd);
                named(&module.functions[function.id].name).with_map("execution_env", settings)
            })
        });
    let root = Map::default()
        .with("version", quoted(VERSION))
        .with_list(
            "kernels",
            kernels().map(|(kernel, code)| describe(module, device, kernel, code)),
        )
        .with_list("functions", exported)
        .with_list("kernels_misc_info", program.kernels.iter().map(source_arguments));
    Ok(root.to_document())
}

/// The runtime's reader of YAML has no escapes.
fn is_unquotable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\'' | '\\' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace(is_unquotable, "?"))
}

fn named(name: &str) -> Map {
    Map::default().with("name", quoted(name))
}

fn triple(sizes: Option<[u32; 3]>) -> Option<String> {
    sizes.map(|[x, y, z]| format!("[ {x}, {y}, {z} ]"))
}

fn describe(module: &ir::Module, device: &Device, kernel: &Kernel, code: &Code) -> Map {
    let source = kernel.id.and_then(|id| module.functions[id].kernel.as_ref());
    let (width, hint) = (source.and_then(|it| it.wave_size), source.map(|it| &it.vector_type_hint));
    let attributes = Map::default()
        .with_some("intel_reqd_sub_group_size", width)
        .with_some("reqd_work_group_size", triple(kernel.required_group_size))
        .with_some("vec_type_hint", hint.filter(|it| !it.is_empty()).map(|it| quoted(it)))
        .with_some("work_group_size_hint", triple(source.and_then(|it| it.group_size_hint)));
    let settings = Map::default()
        .with_set("barrier_count", u32::from(kernel.has_barrier))
        .with("grf_count", code.registers)
        .with_set("has_4gb_buffers", kernel.has_large_buffers)
        .with_set("has_global_atomics", kernel.has_global_atomics)
        .with_set("has_no_stateless_write", !kernel.has_stateless_writes)
        .with_set("has_stack_calls", kernel.has_stack_calls)
        .with_set("inline_data_payload_size", device.inline_bytes)
        .with_set("offset_to_skip_per_thread_data_load", code.after_local_ids)
        .with_some("required_work_group_size", triple(kernel.required_group_size))
        .with_some("required_sub_group_size", width)
        .with("simd_size", kernel.simd)
        .with_set("slm_size", kernel.shared_bytes)
        .with("subgroup_independent_forward_progress", true);
    let local_ids =
        (kernel.per_thread_bytes > 0).then(|| entry("local_id", 0, kernel.per_thread_bytes));
    let surfaces =
        kernel.arguments.iter().enumerate().filter_map(|(index, argument)| match argument.kind {
            ArgumentKind::Buffer { surface: Some(surface) }
            | ArgumentKind::Image { surface, .. } => {
                Some(Map::default().with("bti_value", surface).with("arg_index", index))
            }
            _ => None,
        });
    named(&kernel.name)
        .with_map("user_attributes", attributes)
        .with_map("execution_env", settings)
        .with_list("payload_arguments", payload(kernel))
        .with_list("per_thread_payload_arguments", local_ids)
        .with_list("binding_table_indices", surfaces)
        .with_list("per_thread_memory_buffers", buffers(kernel, code))
        .with_list("inline_samplers", kernel.inline_samplers.iter().map(inline_sampler))
}

fn entry(kind: &str, offset: u32, size: u32) -> Map {
    Map::default().with("arg_type", kind).with("offset", offset).with("size", size)
}

fn payload(kernel: &Kernel) -> impl Iterator<Item = Map> {
    let bound = (0..)
        .zip(&kernel.arguments)
        .filter_map(|(index, argument)| bound_argument(index, argument));
    kernel.inputs.iter().map(|input| register_input(kernel, input)).chain(bound)
}

fn register_input(kernel: &Kernel, &Input { kind, offset, size }: &Input) -> Map {
    let (name, index) = kind.described();
    let head = |name| entry(name, offset, size).with_some("arg_index", index);
    let InputKind::Argument(index) = kind else { return head(name) };
    let argument = &kernel.arguments[index as usize];
    match argument.kind {
        ArgumentKind::Buffer { .. } => buffer(head("arg_bypointer"), "stateless", argument),
        ArgumentKind::Local { align } => {
            pointer(head("arg_bypointer"), "slm", "local", "readwrite").with("slm_alignment", align)
        }
        _ => head(name),
    }
}

/// An argument that the runtime puts in a table, not in registers.
fn bound_argument(index: u32, argument: &Argument) -> Option<Map> {
    let head = entry("arg_bypointer", 0, 0).with("arg_index", index);
    Some(match argument.kind {
        ArgumentKind::Buffer { surface: Some(_) } => buffer(head, "stateful", argument),
        ArgumentKind::Image { image, .. } => {
            pointer(head, "stateful", "image", image_access(image).0)
                .with("image_type", image_type(image.shape))
        }
        ArgumentKind::Sampler { index } => pointer(head, "stateful", "sampler", "readwrite")
            .with("sampler_index", index)
            .with("sampler_type", "texture"),
        _ => return None,
    })
}

fn pointer(head: Map, mode: &str, space: &str, access: &str) -> Map {
    head.with("addrmode", mode).with("addrspace", space).with("access_type", access)
}

fn buffer(head: Map, mode: &str, argument: &Argument) -> Map {
    match argument.source.pointer {
        Some(Space::Constant) => pointer(head, mode, "constant", "readonly"),
        _ if argument.source.read_only => pointer(head, mode, "global", "readonly"),
        _ => pointer(head, mode, "global", "readwrite"),
    }
}

/// As the runtime spells it, and as OpenCL does.
fn image_access(image: Image) -> (&'static str, &'static str) {
    match (image.is_read, image.is_written) {
        (true, true) => ("readwrite", "__read_write"),
        (false, true) => ("writeonly", "__write_only"),
        (_, false) => ("readonly", "__read_only"),
    }
}

fn buffers(kernel: &Kernel, code: &Code) -> impl Iterator<Item = Map> {
    let buffer = |kind, usage, size| {
        (size > 0)
            .then(|| Map::default().with("type", kind).with("usage", usage).with("size", size))
    };
    let private = buffer("global", "private_space", kernel.private_bytes)
        .map(|it| it.with("is_simt_thread", true));
    buffer("scratch", "spill_fill_space", code.scratch_bytes).into_iter().chain(private)
}

fn inline_sampler(&(bits, index): &(u32, u32)) -> Map {
    let addressing = match bits >> 1 & 7 {
        1 => "clamp_edge",
        2 => "clamp_border",
        3 => "repeat",
        4 => "mirror",
        _ => "none",
    };
    Map::default()
        .with("sampler_index", index)
        .with("addrmode", addressing)
        .with("filtermode", if bits & 0x20 != 0 { "linear" } else { "nearest" })
        .with_set("normalized", bits & 1 != 0)
}

/// What `clGetKernelArgInfo` answers. The runtime also takes an argument's size from its type's name.
fn source_arguments(kernel: &Kernel) -> Map {
    let describe = |(index, Argument { kind, source }): (usize, &Argument)| {
        let (space, access) = match *kind {
            ArgumentKind::Image { image, .. } => ("__global", image_access(image).1),
            ArgumentKind::Buffer { .. } if source.pointer == Some(Space::Constant) => {
                ("__constant", "NONE")
            }
            ArgumentKind::Buffer { .. } => ("__global", "NONE"),
            ArgumentKind::Local { .. } => ("__local", "NONE"),
            ArgumentKind::Value | ArgumentKind::Sampler { .. } => ("__private", "NONE"),
        };
        let opencl = source.opencl.as_deref();
        let qualifiers = opencl.map(|it| &it.qualifiers[..]).filter(|it| !it.is_empty());
        Map::default()
            .with("index", index)
            .with_some(
                "name",
                Some(&source.name).filter(|name| !name.is_empty()).map(|name| quoted(name)),
            )
            .with("address_qualifier", space)
            .with("access_qualifier", access)
            .with(
                "type_name",
                quoted(&format!("{};{}", opencl.map_or("", |it| &it.type_name), source.size)),
            )
            .with("type_qualifiers", quoted(qualifiers.unwrap_or("NONE")))
    };
    named(&kernel.name).with_list("args_info", kernel.arguments.iter().enumerate().map(describe))
}
