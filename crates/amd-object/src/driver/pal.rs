//! PAL's pipeline metadata. The front end starts it, and the compiler adds what depends on the code.
//! Before version 3 that is register values, and from then on named fields.

use super::{Described, PIXEL_INPUTS_ENABLED, PIXEL_INPUTS_PLACED, PixelInputs, Role, Stage};
use crate::Error;
use crate::descriptor::Field;
use crate::metadata::{Value, decode, get};

pub const PIPELINES: &str = "amdpal.pipelines";
pub const PIXEL_INPUT_NAMES: [&str; 16] = [
    ".persp_sample_ena",
    ".persp_center_ena",
    ".persp_centroid_ena",
    ".persp_pull_model_ena",
    ".linear_sample_ena",
    ".linear_center_ena",
    ".linear_centroid_ena",
    ".line_stipple_tex_ena",
    ".pos_x_float_ena",
    ".pos_y_float_ena",
    ".pos_z_float_ena",
    ".pos_w_float_ena",
    ".front_face_ena",
    ".ancillary_ena",
    ".sample_coverage_ena",
    ".pos_fixed_pt_ena",
];

/// The register and the bit that give a stage waves of 32 lanes.
pub fn wave32_bit(stage: Stage) -> Option<(u32, u32)> {
    match stage {
        Stage::Hull => Some((0xa2d5, 21)),
        Stage::Geometry => Some((0xa2d5, 22)),
        Stage::Vertex => Some((0xa2d5, 23)),
        Stage::Pixel => Some((0xa1b6, 15)),
        Stage::Compute => Some((0x2e00, 15)),
        Stage::Export | Stage::Local => None,
    }
}

/// The value under a key, made if need be. What is no map becomes one, and keys stay in order.
fn entry(map: &mut Value, key: impl Into<Value>) -> &mut Value {
    if !map.is_map() {
        *map = Value::Map(Vec::new());
    }
    let (Value::Map(entries), key) = (map, key.into()) else { unreachable!("it is a map now") };
    let at = entries.iter().position(|known| known.0 == key).unwrap_or_else(|| {
        let order = (key.as_u64(), key.as_str());
        let at = entries.partition_point(|known| (known.0.as_u64(), known.0.as_str()) < order);
        entries.insert(at, (key, Value::Nil));
        at
    });
    &mut entries[at].1
}

fn set_bits(pipeline: &mut Value, register: u32, bits: u32) {
    let value = entry(entry(pipeline, ".registers"), register);
    *value = (value.as_u64().unwrap_or(0) | u64::from(bits)).into();
}

/// `given` is the front end's MessagePack, or empty.
pub fn metadata(given: &[u8], functions: &[Described<'_>]) -> Result<Value, Error> {
    let mut root = if given.is_empty() { Value::Nil } else { decode(given)? };
    let version = get(&root, "amdpal.version").and_then(|it| it.as_array()?.first()?.as_u64());
    let has_fields = version >= Some(3);
    let pipelines = entry(&mut root, PIPELINES);
    if pipelines.as_array().is_none_or(Vec::is_empty) {
        *pipelines = Value::Array(vec![Value::Map(Vec::new())]);
    }
    let Value::Array(pipelines) = pipelines else { unreachable!("it is an array now") };
    for function in functions {
        describe(&mut pipelines[0], function, has_fields);
    }
    Ok(root)
}

fn describe(pipeline: &mut Value, function: &Described<'_>, has_fields: bool) {
    let (Described { kernel, metadata, .. }, stage) = (function, function.stage());
    let mut fields: Vec<(&str, Value)> =
        vec![(".sgpr_count", metadata.sgprs.into()), (".vgpr_count", metadata.vgprs.max(1).into())];
    let owner = if let Role::Callee { frame_bytes, .. } = kernel.role {
        fields.extend(
            [
                (".backend_stack_size", frame_bytes),
                (".stack_frame_size_in_bytes", frame_bytes),
                (".lds_size", 0),
            ]
            .map(|(key, bytes)| (key, bytes.into())),
        );
        entry(entry(pipeline, ".shader_functions"), &*metadata.name)
    } else {
        fields.extend([
            (".entry_point", format!("_amdgpu_{}_main", stage.name()).into()),
            (".entry_point_symbol", (*metadata.name).into()),
            (".scratch_memory_size", metadata.scratch_bytes.next_multiple_of(16).into()),
        ]);
        fields.extend(metadata.agprs.map(|count| (".agpr_count", count.into())));
        if has_fields {
            fields.extend([
                (".debug_mode", false.into()),
                (".scratch_en", function.has_scratch().into()),
            ]);
        }
        hardware_stage(pipeline, stage)
    };
    fields.into_iter().for_each(|(key, value)| *entry(owner, key) = value);
    if has_fields { set_fields(pipeline, function) } else { set_registers(pipeline, function) }
}

fn hardware_stage(pipeline: &mut Value, stage: Stage) -> &mut Value {
    entry(entry(pipeline, ".hardware_stages"), format!(".{}", stage.name()))
}

fn set_registers(pipeline: &mut Value, function: &Described<'_>) {
    let (stage, [mut first, mut second]) = (function.stage(), function.compute_registers());
    if stage != Stage::Compute {
        // Each graphics stage has these two flags somewhere else, or not at all.
        let (spans_processor, keeps_order) = (first >> 29 & 1, first >> 30 & 1);
        first &= 0xff_ffff;
        first |= match stage {
            Stage::Pixel => keeps_order << 25,
            Stage::Vertex => keeps_order << 27,
            Stage::Geometry => spans_processor << 27 | keeps_order << 25,
            Stage::Hull => spans_processor << 26 | keeps_order << 24,
            _ => 0,
        };
        second = function.has_scratch().into();
    }
    if let Role::Shader(Stage::Pixel, PixelInputs { enabled, placed }) = function.kernel.role {
        second |= function.extra_lds_blocks() << 8;
        set_bits(pipeline, PIXEL_INPUTS_ENABLED, enabled);
        set_bits(pipeline, PIXEL_INPUTS_PLACED, placed);
    }
    set_bits(pipeline, stage.register(), first);
    set_bits(pipeline, stage.register() + 1, second);
    let is_shader = matches!(function.kernel.role, Role::Shader(..));
    if let Some((register, bit)) =
        wave32_bit(stage).filter(|_| is_shader && function.limits.wave_size == 32)
    {
        set_bits(pipeline, register, 1 << bit);
    }
}

fn set_fields(pipeline: &mut Value, function: &Described<'_>) {
    let (Described { kernel, descriptor, limits, .. }, stage) = (function, function.stage());
    let own = hardware_stage(pipeline, stage);
    for (key, field) in [
        (".ieee_mode", Field::IEEE_MODE),
        (".wgp_mode", Field::WORKGROUP_PROCESSOR_MODE),
        (".mem_ordered", Field::MEMORY_ORDERED),
        (".forward_progress", Field::FORWARD_PROGRESS),
    ] {
        if field != Field::IEEE_MODE || field.exists(limits) {
            *entry(own, key) = (field.exists(limits) && descriptor.is_set(field)).into();
        }
    }
    if stage == Stage::Compute {
        *entry(own, ".trap_present") = false.into();
        *entry(own, ".excp_en") = 0.into();
    }
    let lds = entry(own, ".lds_size");
    *lds =
        lds.as_u64().unwrap_or(0).max((function.lds_blocks() * limits.lds_granule).into()).into();
    if let Role::Shader(Stage::Pixel, PixelInputs { enabled, placed }) = kernel.role {
        let registers = entry(pipeline, ".graphics_registers");
        let granule = if limits.major >= 11 { 1024 } else { 512 };
        *entry(registers, ".ps_extra_lds_size") = (function.extra_lds_blocks() * granule).into();
        for (key, bits) in [(".spi_ps_input_ena", enabled), (".spi_ps_input_addr", placed)] {
            for (bit, name) in (0..).zip(PIXEL_INPUT_NAMES) {
                *entry(entry(registers, key), name) = (bits >> bit & 1 != 0).into();
            }
        }
    }
}
