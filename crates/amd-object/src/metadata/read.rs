//! Reads metadata, and checks the keys that a runtime relies on.

use std::borrow::Cow;

use super::{Access, AddressSpace, Argument, Attributes, KernelMetadata, Value, ValueKind, get};
use crate::Error;

/// The tree in the contents of a metadata note.
pub fn decode(mut contents: &[u8]) -> Result<Value, Error> {
    const MAX_DEPTH: usize = 64;
    rmpv::decode::read_value_with_max_depth(&mut contents, MAX_DEPTH)
        .map_err(|error| Error::Metadata(error.to_string()))
}

/// The entries of `amdhsa.kernels`.
pub fn kernels(root: &Value) -> Result<Vec<KernelMetadata<'static>>, Error> {
    Fields(root).list("amdhsa.kernels")?.iter().map(|kernel| read_kernel(Fields(kernel))).collect()
}

fn read_kernel(fields: Fields<'_>) -> Result<KernelMetadata<'static>, Error> {
    let arguments = fields.list(".args")?.iter().map(|argument| read_argument(Fields(argument)));
    Ok(KernelMetadata {
        name: fields.required(".name", Fields::text)?,
        symbol: fields.required(".symbol", Fields::text)?,
        arguments: arguments.collect::<Result<_, _>>()?,
        kernarg_size: fields.required(".kernarg_segment_size", Fields::number)?,
        kernarg_alignment: fields.required(".kernarg_segment_align", Fields::number)?,
        lds_bytes: fields.required(".group_segment_fixed_size", Fields::number)?,
        scratch_bytes: fields.required(".private_segment_fixed_size", Fields::number)?,
        dynamic_stack: fields.flag(".uses_dynamic_stack")?.unwrap_or(false),
        wave_size: fields.required(".wavefront_size", Fields::number)?,
        sgprs: fields.required(".sgpr_count", Fields::number)?,
        vgprs: fields.required(".vgpr_count", Fields::number)?,
        agprs: fields.number(".agpr_count")?,
        sgpr_spills: fields.number(".sgpr_spill_count")?.unwrap_or(0),
        vgpr_spills: fields.number(".vgpr_spill_count")?.unwrap_or(0),
        workgroup_processor_mode: fields.flag(".workgroup_processor_mode")?,
        attributes: Attributes {
            max_flat_workgroup_size: fields.required(".max_flat_workgroup_size", Fields::number)?,
            required_workgroup_size: fields.numbers(".reqd_workgroup_size")?,
            workgroup_size_hint: fields.numbers(".workgroup_size_hint")?,
            max_workgroups: [
                fields.number(".max_num_workgroups_x")?,
                fields.number(".max_num_workgroups_y")?,
                fields.number(".max_num_workgroups_z")?,
            ],
            uniform_workgroup_size: fields.flag(".uniform_work_group_size")?.unwrap_or(false),
            vector_type_hint: fields.text(".vec_type_hint")?.unwrap_or_default(),
            kind: fields.text(".kind")?.unwrap_or_default(),
            opencl_version: match fields.text(".language")?.as_deref() {
                Some("OpenCL C") => fields.numbers(".language_version")?,
                _ => None,
            },
        },
    })
}

fn read_argument(fields: Fields<'_>) -> Result<Argument<'static>, Error> {
    Ok(Argument {
        name: fields.text(".name")?.unwrap_or_default(),
        type_name: fields.text(".type_name")?.unwrap_or_default(),
        offset: fields.required(".offset", Fields::number)?,
        size: fields.required(".size", Fields::number)?,
        kind: fields
            .required(".value_kind", |fields, key| fields.named(key, ValueKind::from_name))?,
        address_space: fields.named(".address_space", AddressSpace::from_name)?,
        pointee_alignment: fields.number(".pointee_align")?,
        access: fields.named(".access", Access::from_name)?,
        actual_access: fields.named(".actual_access", Access::from_name)?,
        is_const: fields.flag(".is_const")?.unwrap_or(false),
        is_restrict: fields.flag(".is_restrict")?.unwrap_or(false),
        is_volatile: fields.flag(".is_volatile")?.unwrap_or(false),
        is_pipe: fields.flag(".is_pipe")?.unwrap_or(false),
    })
}

#[derive(Clone, Copy)]
struct Fields<'a>(&'a Value);

type Optional<T> = Result<Option<T>, Error>;

impl<'a> Fields<'a> {
    fn convert<T>(
        self,
        key: &str,
        expected: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Optional<T> {
        let wrong = |value| Error::Metadata(format!("`{key}` must be {expected}, not {value}"));
        get(self.0, key).map(|value| convert(value).ok_or_else(|| wrong(value))).transpose()
    }

    fn required<T>(self, key: &str, read: impl Fn(Self, &str) -> Optional<T>) -> Result<T, Error> {
        read(self, key)?.ok_or_else(|| Error::Metadata(format!("`{key}` is missing")))
    }

    fn text(self, key: &str) -> Optional<Cow<'static, str>> {
        self.convert(key, "a string", |value| Some(value.as_str()?.to_owned().into()))
    }

    fn named<T>(self, key: &str, from_name: fn(&str) -> Option<T>) -> Optional<T> {
        self.convert(key, "one of the names that the code object format lists", |value| {
            from_name(value.as_str()?)
        })
    }

    fn number(self, key: &str) -> Optional<u32> {
        self.convert(key, "a 32-bit number", number)
    }

    fn flag(self, key: &str) -> Optional<bool> {
        self.convert(key, "true or false", |value| {
            value.as_bool().or(number(value).map(|number| number != 0))
        })
    }

    fn numbers<const N: usize>(self, key: &str) -> Optional<[u32; N]> {
        self.convert(key, &format!("a list of {N} numbers"), |value| {
            value.as_array()?.iter().map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
        })
    }

    fn list(self, key: &str) -> Result<&'a [Value], Error> {
        Ok(self
            .convert(key, "a list", |value| value.as_array().map(Vec::as_slice))?
            .unwrap_or_default())
    }
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}
