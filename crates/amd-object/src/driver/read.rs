//! Finds the entry points of an object for PAL or Mesa, and gives each the descriptor that says the same.

use amd_isa::Target;

use super::{
    PIXEL_INPUTS_ENABLED, PIXEL_INPUTS_PLACED, PixelInputs, Role, Stage, mesa, pal, scratch_granule,
};
use crate::descriptor::Field;
use crate::metadata::{Value, decode, get};
use crate::{
    Descriptor, Error, Limits, LoadedKernel, Object, Os, Place, Symbol, SymbolKind, kernel_code,
    note,
};

pub fn entry_points(object: &Object<'_>) -> Result<Vec<LoadedKernel>, Error> {
    let is_code =
        |symbol: &&Symbol<'_>| matches!(symbol.kind, SymbolKind::Function | SymbolKind::HsaKernel);
    let mut functions: Vec<_> =
        object.symbols.iter().filter(is_code).filter(|it| it.place != Place::Undefined).collect();
    functions.sort_by_key(|symbol| symbol.value);
    functions.dedup_by_key(|symbol| symbol.value);
    let mut found = if object.abi.os == Os::Pal {
        of_pal(object, &functions)?
    } else {
        of_mesa(object, &functions)
    };
    found.sort_by_key(|kernel| kernel.entry);
    Ok(found)
}

fn loaded(
    object: &Object<'_>,
    symbol: &Symbol<'_>,
    descriptor: Descriptor,
    role: Role,
) -> Option<LoadedKernel> {
    let Place::Section(index) = symbol.place else { return None };
    let address = object.sections[index].address.wrapping_add(symbol.value);
    let header = if role == Role::Kernel { kernel_code::SIZE as u64 } else { 0 };
    Some(LoadedKernel {
        name: symbol.name.to_string(),
        target: descriptor.target(object.target),
        descriptor,
        descriptor_address: address,
        entry: address.wrapping_add(header),
        code_size: symbol.size.saturating_sub(header),
        metadata: None,
        role,
    })
}

/// `blocks` has the counts of registers as the first resource register does.
fn shader_descriptor(target: &Target, blocks: u32, scratch_bytes: u32) -> Descriptor {
    let mut descriptor = Descriptor::new(&Limits::of(target));
    for (field, value) in [
        (Field::VGPR_BLOCKS, blocks & 0x3f),
        (Field::SGPR_BLOCKS, blocks >> 6 & 0xf),
        (Field::DENORMALS_32, 3),
        (Field::IEEE_MODE, 0),
        (Field::WORKGROUP_ID_X, 0),
        (Field::SCRATCH_BYTES, scratch_bytes),
        (Field::ENABLE_SCRATCH, (scratch_bytes > 0).into()),
    ] {
        descriptor.set(field, value);
    }
    descriptor
}

/// The lists are in the order of the functions. They do not tell the wave size.
fn of_mesa(object: &Object<'_>, functions: &[&Symbol<'_>]) -> Vec<LoadedKernel> {
    let sections = object.sections.iter().filter(|section| section.name == mesa::SECTION);
    let pairs = sections
        .flat_map(|section| section.data.as_chunks::<8>().0)
        .map(|pair| u64::from_le_bytes(*pair));
    let pairs: Vec<(u32, u32)> = pairs.map(|pair| (pair as u32 / 4, (pair >> 32) as u32)).collect();
    let lists = pairs.split_inclusive(|pair| pair.0 == mesa::SPILLED_VGPRS);
    let entry = |(list, symbol): (&[(u32, u32)], &&Symbol<'_>)| {
        if symbol.kind == SymbolKind::HsaKernel {
            return loaded(object, symbol, header_descriptor(object, symbol)?, Role::Kernel);
        }
        let value = |register| list.iter().find(|pair| pair.0 == register).map_or(0, |pair| pair.1);
        let stage = Stage::ALL
            .into_iter()
            .find(|&it| it != Stage::Compute && it.register() == list[0].0)?;
        let limits = Limits::of(&object.target);
        let scratch =
            (value(mesa::GRAPHICS_SCRATCH) >> 12) * scratch_granule(&limits) / limits.wave_size;
        let inputs = PixelInputs {
            enabled: value(PIXEL_INPUTS_ENABLED),
            placed: value(PIXEL_INPUTS_PLACED),
        };
        loaded(
            object,
            symbol,
            shader_descriptor(&object.target, list[0].1, scratch),
            Role::Shader(stage, inputs),
        )
    };
    lists.zip(functions).filter_map(entry).collect()
}

fn header_descriptor(object: &Object<'_>, symbol: &Symbol<'_>) -> Option<Descriptor> {
    let Place::Section(index) = symbol.place else { return None };
    let header = kernel_code::KernelCode(
        *object.sections[index].data.get(symbol.value as usize..)?.first_chunk()?,
    );
    let mut bytes = [0; Descriptor::SIZE];
    bytes[48..58].copy_from_slice(&header.0[48..58]);
    let mut descriptor = Descriptor::from_bytes(&bytes)?;
    for (field, name) in [
        (Field::LDS_BYTES, "workgroup_group_segment_byte_size"),
        (Field::SCRATCH_BYTES, "workitem_private_segment_byte_size"),
        (Field::KERNARG_BYTES, "kernarg_segment_byte_size"),
        (Field::DYNAMIC_STACK, "is_dynamic_callstack"),
    ] {
        descriptor.set(field, header.get(kernel_code::Field::named(name)?) as u32);
    }
    Some(descriptor)
}

fn of_pal(object: &Object<'_>, functions: &[&Symbol<'_>]) -> Result<Vec<LoadedKernel>, Error> {
    let mut found = Vec::new();
    for section in object.sections.iter().filter(|section| section.is_note()) {
        for (_, contents) in note::read(section)?.into_iter().filter(|it| it.0 == note::METADATA) {
            let root = decode(contents)?;
            for pipeline in
                get(&root, pal::PIPELINES).and_then(Value::as_array).into_iter().flatten()
            {
                found.extend(
                    Stage::ALL
                        .into_iter()
                        .filter_map(|stage| pal_stage(object, functions, pipeline, stage)),
                );
            }
        }
    }
    Ok(found)
}

fn pal_stage(
    object: &Object<'_>,
    functions: &[&Symbol<'_>],
    pipeline: &Value,
    stage: Stage,
) -> Option<LoadedKernel> {
    let own = get(get(pipeline, ".hardware_stages")?, &format!(".{}", stage.name()))?;
    let name = get(own, ".entry_point_symbol").or(get(own, ".entry_point"))?.as_str()?;
    let symbol = functions.iter().find(|symbol| symbol.name == name)?;
    let number = |key| get(own, key).and_then(Value::as_u64).map(|it| it as u32);
    let register = |index: u32| {
        let mut registers = get(pipeline, ".registers")?.as_map()?.iter();
        Some(registers.find(|it| it.0.as_u64() == Some(index.into()))?.1.as_u64()? as u32)
    };
    let inputs = |index, key| {
        let named = || get(get(pipeline, ".graphics_registers")?, key);
        let is_set = |name| named().and_then(|fields| get(fields, name)?.as_bool()) == Some(true);
        register(index).unwrap_or_else(|| {
            (0..)
                .zip(pal::PIXEL_INPUT_NAMES)
                .map(|(bit, name)| u32::from(is_set(name)) << bit)
                .sum()
        })
    };
    let is_wave32 =
        pal::wave32_bit(stage).and_then(|(index, bit)| Some(register(index)? >> bit & 1 != 0));
    let by_registers =
        register(stage.register()).map(|_| if is_wave32 == Some(true) { 32 } else { 64 });
    let lanes = number(".wavefront_size").or(by_registers).unwrap_or(object.target.wave_size());
    let target = object.target.with_wave_size(lanes).ok()?;
    let (vgprs, sgprs) = Descriptor::register_blocks(
        &Limits::of(&target),
        number(".vgpr_count")?.min(256),
        number(".sgpr_count")?.min(128),
    );
    let blocks = register(stage.register()).unwrap_or(vgprs | sgprs << 6);
    let descriptor =
        shader_descriptor(&target, blocks, number(".scratch_memory_size").unwrap_or(0));
    let inputs = PixelInputs {
        enabled: inputs(PIXEL_INPUTS_ENABLED, ".spi_ps_input_ena"),
        placed: inputs(PIXEL_INPUTS_PLACED, ".spi_ps_input_addr"),
    };
    loaded(object, symbol, descriptor, Role::Shader(stage, inputs))
}
