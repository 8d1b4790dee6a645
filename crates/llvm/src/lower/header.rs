//! What a function says before its body: signature, attributes and, for a kernel, its arguments' layout.

use super::link::{Linker, linkage};
use super::nvptx;
use super::pointer::space;
use super::shape::Shapes;
use crate::error::{Error, Result};
use crate::{
    Architecture, CallingConvention, Function, GlobalId, Module, ParamFlags, Type, TypeKind, Types,
    limits,
};

/// The attributes that only lowering needs.
#[derive(Default)]
pub struct Settings {
    pub implied_flags: ir::Flags,
    pub high_address_bits: u32,
}

pub const MAX_GROUP_SIZE: u32 = 1024;

pub fn check_size(types: &Types, shapes: &Shapes, ty: Type, offset: u32) -> Result<()> {
    if shapes[ty].parts <= limits::VALUE_PARTS {
        return Ok(());
    }
    let message = format!(
        "a value of type `{}` has more than {} scalars",
        types.display(ty),
        limits::VALUE_PARTS
    );
    Err(Error::new(offset, message))
}

pub fn describe(
    id: GlobalId,
    function: &Function,
    shapes: &Shapes,
    linker: &mut Linker<'_>,
    out: &mut ir::Function,
) -> Result<Settings> {
    let (module, types) = (linker.module, &linker.module.types);
    let (global, params) = (&module[id], module.params(function));
    let scope = function.scope.map(|scope| module.scopes[scope as usize]).unwrap_or_default();
    out.name.push_str(&module[global.name]);
    out.loc = linker.add_location(
        global.offset,
        ir::SourceLine { file: scope.file, line: scope.line, column: 0 },
    );
    out.linkage = linkage(module, global);
    for ty in params.iter().map(|param| param.ty).chain([function.result]) {
        check_size(types, shapes, ty, global.offset)?;
    }
    let mut kernel = ir::Kernel::default();
    let settings =
        read_attributes(module, function, &mut kernel, &mut out.denormals).map_err(|key| {
            bad_attribute(key, module.attribute(function, key).unwrap_or_default(), global.offset)
        })?;
    let is_nvptx = module.architecture == Architecture::Nvptx;
    let is_r600 = module.architecture == Architecture::R600;
    out.has_narrow_pointers = is_r600;
    out.denormals.flush_f32 |= is_r600;
    match function.convention {
        CallingConvention::AmdVertex | CallingConvention::AmdPixel if is_r600 => {
            kernel.shader = Some(super::r600::describe_shader(module, function, global.offset)?);
            out.kernel = Some(kernel);
        }
        CallingConvention::C if is_nvptx => nvptx::describe_function(function, shapes, linker, out),
        CallingConvention::C | CallingConvention::AmdGfx
            if module.architecture == Architecture::Amdgcn =>
        {
            super::amd::describe_function(function, shapes, linker, out);
            out.callers = Some(Box::new(kernel));
        }
        CallingConvention::C if module.architecture == Architecture::Spir => {
            super::spir::describe_function(function, shapes, linker, out);
        }
        CallingConvention::C | CallingConvention::AmdGfx => {
            params.iter().for_each(|param| shapes.chunk_types(types, param.ty, &mut out.params));
            shapes.chunk_types(types, function.result, &mut out.results);
        }
        convention
            if module.architecture == Architecture::Amdgcn
                && super::amd::stage_of(convention).is_some() =>
        {
            super::amd::describe_shader(module, function, &mut kernel, global.offset)?;
            set_group_size(function, &mut kernel, global.offset)?;
            super::amd::describe_function(function, shapes, linker, out);
            out.kernel = Some(kernel);
        }
        CallingConvention::Kernel if function.result != Type::VOID || function.variadic => {
            return Err(Error::new(
                global.offset,
                "a kernel returns void, and has a fixed number of parameters",
            ));
        }
        CallingConvention::Kernel => {
            set_group_size(function, &mut kernel, global.offset)?;
            lay_out_arguments(module, function, &mut kernel)?;
            if module.architecture == Architecture::Spir {
                kernel.wave_size = function.sub_group_size;
            }
            kernel.group_size_hint = function.group_size_hint;
            if let Some((ty, is_signed)) = function.vector_type_hint {
                kernel.vector_type_hint = opencl_name(types, ty, is_signed);
            }
            // Without a runtime, nine dwords about the grid come first, as on R600.
            let has_no_runtime =
                module.architecture == Architecture::Amdgcn && !module.names_runtime();
            if is_r600 || has_no_runtime {
                kernel.arguments.iter_mut().for_each(|it| it.offset += super::r600::LAUNCH_BYTES);
                kernel.arguments_size += super::r600::LAUNCH_BYTES;
            }
            if is_nvptx {
                nvptx::describe_kernel(module, id, function, &mut kernel)?;
            }
            out.kernel = Some(kernel);
        }
        _ => return Err(Error::new(global.offset, "this calling convention is not supported")),
    }
    Ok(settings)
}

/// In decimal, or in hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u32> {
    match text.trim().strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

fn opencl_name(types: &Types, ty: Type, is_signed: bool) -> String {
    match types.kind(ty) {
        TypeKind::Vector { element, len } => {
            format!("{}{len}", opencl_name(types, element, is_signed))
        }
        TypeKind::Int(_) if !is_signed => format!("u{}", opencl_name(types, ty, true)),
        TypeKind::Int(8) => "char".into(),
        TypeKind::Int(16) => "short".into(),
        TypeKind::Int(32) => "int".into(),
        TypeKind::Int(64) => "long".into(),
        TypeKind::Int(_) | TypeKind::Half | TypeKind::Float | TypeKind::Double => {
            types.display(ty).to_string()
        }
        _ => "unknown".into(),
    }
}

pub fn bad_attribute(key: &str, value: &str, offset: u32) -> Error {
    Error::new(offset, format!("the attribute \"{key}\" cannot have the value \"{value}\""))
}

/// Fails with the key of an attribute whose value is malformed.
fn read_attributes<'m>(
    module: &'m Module,
    function: &Function,
    kernel: &mut ir::Kernel,
    denormals: &mut ir::Denormals,
) -> std::result::Result<Settings, &'m str> {
    let (mut settings, mut flush_f32) = (Settings::default(), None);
    for (key, value) in module.attributes(function) {
        let number = |text: &str| number(text).ok_or(key);
        // Hardware flushes inputs and outputs together, so it may only where both may be.
        let flushes =
            || value.split(',').all(|mode| matches!(mode, "preserve-sign" | "positive-zero"));
        match key {
            "amdgpu-flat-work-group-size" => {
                let (least, most) = value.split_once(',').ok_or(key)?;
                kernel.max_group_size = number(most)?;
                if !(number(least)?.max(1)..=MAX_GROUP_SIZE).contains(&kernel.max_group_size) {
                    return Err(key);
                }
            }
            "amdgpu-waves-per-eu" => {
                let (least, most) = value.split_once(',').unwrap_or((value, "0"));
                [kernel.min_waves, kernel.max_waves] = [number(least)?, number(most)?]
                    .map(|waves| Some(waves).filter(|&waves| waves != 0));
            }
            "amdgpu-32bit-address-high-bits" => {
                settings.high_address_bits = number(value)?;
            }
            "amdgpu-implicitarg-num-bytes" => {
                kernel.hidden_bytes = Some(number(value)?.min(1 << 16))
            }
            "amdgpu-max-num-workgroups" => {
                for (most, text) in kernel.most_groups.iter_mut().zip(value.split(',')) {
                    *most = Some(number(text)?).filter(|&it| it != 0 && it != u32::MAX);
                }
            }
            "device-init" => kernel.purpose = ir::Purpose::Load,
            "device-fini" => kernel.purpose = ir::Purpose::Unload,
            "target-features" => {
                for at in memchr::memmem::find_iter(value.as_bytes(), b"+wavefrontsize") {
                    kernel.wave_size =
                        Some(if value[at..].starts_with("+wavefrontsize64") { 64 } else { 32 });
                }
            }
            "uniform-work-group-size" => kernel.uniform_groups = value != "false",
            "denormal-fp-math" => denormals.flush_others = flushes(),
            "denormal-fp-math-f32" => flush_f32 = Some(flushes()),
            "no-nans-fp-math" => settings.implied_flags.set(ir::Flags::NO_NAN, value == "true"),
            "no-infs-fp-math" => {
                settings.implied_flags.set(ir::Flags::NO_INFINITY, value == "true")
            }
            "no-signed-zeros-fp-math" => {
                settings.implied_flags.set(ir::Flags::NO_SIGNED_ZERO, value == "true")
            }
            "amdgpu-ieee" => kernel.no_ieee_mode = value == "false",
            "amdgpu-no-hostcall-ptr" => kernel.no_hostcall = true,
            "amdgpu-no-multigrid-sync-arg" => kernel.no_multigrid_sync = true,
            "amdgpu-no-heap-ptr" => kernel.no_heap = true,
            "amdgpu-no-default-queue" => kernel.no_default_queue = true,
            "amdgpu-no-completion-action" => kernel.no_completion_action = true,
            "amdgpu-no-queue-ptr" => kernel.no_queue_pointer = true,
            _ => {}
        }
    }
    denormals.flush_f32 = flush_f32.unwrap_or(denormals.flush_others);
    Ok(settings)
}

fn set_group_size(function: &Function, kernel: &mut ir::Kernel, offset: u32) -> Result<()> {
    if kernel.max_group_size == 0 {
        kernel.max_group_size = MAX_GROUP_SIZE;
    }
    kernel.required_group_size = function.required_group_size;
    if let Some(size) = function.required_group_size {
        kernel.max_group_size = size.into_iter().fold(1, u32::saturating_mul);
        if !(1..=MAX_GROUP_SIZE).contains(&kernel.max_group_size) {
            return Err(Error::new(
                offset,
                format!("`!reqd_work_group_size` must give from 1 to {MAX_GROUP_SIZE} lanes"),
            ));
        }
    }
    Ok(())
}

fn lay_out_arguments(module: &Module, function: &Function, kernel: &mut ir::Kernel) -> Result<()> {
    let (types, params) = (&module.types, module.params(function));
    let opencl = &module.opencl_arguments[function.opencl_arguments.range()];
    kernel.arguments.reserve_exact(params.len());
    for (index, (param, inst)) in params.iter().zip(module.body(function).insts).enumerate() {
        let is_inline = param.flags.intersects(ParamFlags::BY_REF | ParamFlags::BY_VAL);
        let ty = if is_inline { param.pointee } else { param.ty };
        let align_log2 = if module.architecture == Architecture::Nvptx {
            nvptx::parameter_align_log2(types, param)
        } else if is_inline && param.align != 0 {
            param.align.ilog2() as u8
        } else {
            types.align_log2(ty)
        };
        let offset = u64::from(kernel.arguments_size).next_multiple_of(1 << align_log2);
        let Ok(end) = i32::try_from(offset.saturating_add(types.size(ty))) else {
            return Err(Error::new(inst.offset, "the kernel's arguments take more than 2 GiB"));
        };
        kernel.arguments_size = end as u32;
        let info = opencl.get(index);
        let name = info.map(|info| info.name).filter(|name| !name.is_empty()).unwrap_or(param.name);
        let has = |flags| !is_inline && param.flags.intersects(flags);
        kernel.arguments.push(ir::KernelArgument {
            offset: offset as u32,
            size: types.size(ty) as u32,
            align_log2,
            pointer: match types.kind(ty) {
                TypeKind::Ptr(number @ (0..6 | 10..)) => space(module, number, inst.offset).ok(),
                _ => None,
            },
            pointee_align_log2: if is_inline { 0 } else { param.align.max(1).ilog2() as u8 },
            in_register: has(ParamFlags::IN_REG),
            no_alias: has(ParamFlags::NO_ALIAS),
            read_only: has(ParamFlags::READ_ONLY | ParamFlags::READ_NONE),
            write_only: has(ParamFlags::WRITE_ONLY),
            is_aggregate: is_inline || types.bits(ty) == 0 || types.is_vector(ty),
            role: ir::Role::Plain,
            name: module[name].to_owned(),
            opencl: info.map(|info| {
                Box::new(ir::ArgumentInfo {
                    type_name: module[info.type_name].to_owned(),
                    base_type_name: module[info.base_type_name].to_owned(),
                    access: module[info.access].to_owned(),
                    qualifiers: module[info.qualifiers].to_owned(),
                })
            }),
        });
    }
    Ok(())
}
