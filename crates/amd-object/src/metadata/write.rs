//! Writes metadata as MessagePack, with keys in the sorted order that LLVM gives them.

use rmp::encode::{self, ByteBuf};

use super::{Argument, KernelMetadata, Value};

/// Appends a tree.
pub fn encode(out: &mut Vec<u8>, value: &Value) {
    rmpv::encode::write_value(out, value).expect("a Vec takes every write");
}

/// Appends the metadata of a code object of version 5 or 6.
pub(crate) fn write(
    out: &mut Vec<u8>,
    target: &str,
    version: u8,
    kernels: &[KernelMetadata<'_>],
    printf_formats: &[&str],
) {
    let mut buffer = ByteBuf::from_vec(std::mem::take(out));
    let mut map = Map::new(&mut buffer);
    map.array("amdhsa.kernels", kernels, |out, kernel| write_kernel(out, kernel, version));
    if !printf_formats.is_empty() {
        map.array("amdhsa.printf", printf_formats, |out, format| write_text(out, format));
    }
    map.text("amdhsa.target", target);
    map.numbers("amdhsa.version", Some(&[1, if version < 5 { 1 } else { 2 }]));
    map.finish();
    *out = buffer.into_vec();
}

fn write_kernel(out: &mut ByteBuf, kernel: &KernelMetadata<'_>, version: u8) {
    let attributes = &kernel.attributes;
    let mut map = Map::new(out);
    map.number(".agpr_count", kernel.agprs);
    map.array(".args", &kernel.arguments, write_argument);
    map.number(".group_segment_fixed_size", kernel.lds_bytes);
    map.number(".kernarg_segment_align", kernel.kernarg_alignment);
    map.number(".kernarg_segment_size", kernel.kernarg_size);
    map.text(".kind", &attributes.kind);
    map.text(".language", attributes.opencl_version.map_or("", |_| "OpenCL C"));
    map.numbers(".language_version", attributes.opencl_version.as_ref());
    map.number(".max_flat_workgroup_size", attributes.max_flat_workgroup_size);
    map.number(".max_num_workgroups_x", attributes.max_workgroups[0]);
    map.number(".max_num_workgroups_y", attributes.max_workgroups[1]);
    map.number(".max_num_workgroups_z", attributes.max_workgroups[2]);
    map.text(".name", &kernel.name);
    map.number(".private_segment_fixed_size", kernel.scratch_bytes);
    map.numbers(".reqd_workgroup_size", attributes.required_workgroup_size.as_ref());
    map.number(".sgpr_count", kernel.sgprs);
    map.number(".sgpr_spill_count", kernel.sgpr_spills);
    map.text(".symbol", &kernel.symbol);
    map.number(".uniform_work_group_size", attributes.uniform_workgroup_size.then_some(1));
    map.boolean(".uses_dynamic_stack", (version >= 5).then_some(kernel.dynamic_stack));
    map.text(".vec_type_hint", &attributes.vector_type_hint);
    map.number(".vgpr_count", kernel.vgprs);
    map.number(".vgpr_spill_count", kernel.vgpr_spills);
    map.number(".wavefront_size", kernel.wave_size);
    map.number(".workgroup_processor_mode", kernel.workgroup_processor_mode.map(u32::from));
    map.numbers(".workgroup_size_hint", attributes.workgroup_size_hint.as_ref());
    map.finish();
}

fn write_argument(out: &mut ByteBuf, argument: &Argument<'_>) {
    let mut map = Map::new(out);
    map.text(".access", argument.access.map_or("", |access| access.name()));
    map.text(".actual_access", argument.actual_access.map_or("", |access| access.name()));
    map.text(".address_space", argument.address_space.map_or("", |space| space.name()));
    map.boolean(".is_const", argument.is_const.then_some(true));
    map.boolean(".is_pipe", argument.is_pipe.then_some(true));
    map.boolean(".is_restrict", argument.is_restrict.then_some(true));
    map.boolean(".is_volatile", argument.is_volatile.then_some(true));
    map.text(".name", &argument.name);
    map.number(".offset", argument.offset);
    map.number(".pointee_align", argument.pointee_alignment);
    map.number(".size", argument.size);
    map.text(".type_name", &argument.type_name);
    map.text(".value_kind", argument.kind.name());
    map.finish();
}

fn write_text(out: &mut ByteBuf, text: &str) {
    let Ok(()) = encode::write_str(out, text).map_err(never);
}

fn write_number(out: &mut ByteBuf, number: u32) {
    let Ok(_) = encode::write_uint(out, number.into()).map_err(never);
}

fn never(error: encode::ValueWriteError<std::convert::Infallible>) -> std::convert::Infallible {
    match error {
        encode::ValueWriteError::InvalidMarkerWrite(never)
        | encode::ValueWriteError::InvalidDataWrite(never) => never,
    }
}

/// A map that leaves out absent values, and so learns its length last.
struct Map<'a> {
    out: &'a mut ByteBuf,
    marker: usize,
    length: u16,
}

impl<'a> Map<'a> {
    fn new(out: &'a mut ByteBuf) -> Self {
        let marker = out.as_vec().len();
        out.as_mut_vec().push(0);
        Self { out, marker, length: 0 }
    }

    /// Keys are short literals: inlined, this is a store or two.
    #[inline(always)]
    fn key(&mut self, key: &'static str) {
        self.length += 1;
        self.out.as_mut_vec().push(rmp::Marker::FixStr(key.len() as u8).to_u8());
        self.out.as_mut_vec().extend_from_slice(key.as_bytes());
    }

    #[inline(always)]
    fn text(&mut self, key: &'static str, text: &str) {
        if !text.is_empty() {
            self.key(key);
            write_text(self.out, text);
        }
    }

    #[inline(always)]
    fn number(&mut self, key: &'static str, number: impl Into<Option<u32>>) {
        if let Some(number) = number.into() {
            self.key(key);
            write_number(self.out, number);
        }
    }

    #[inline(always)]
    fn boolean(&mut self, key: &'static str, value: Option<bool>) {
        if let Some(value) = value {
            self.key(key);
            let Ok(()) = encode::write_bool(self.out, value);
        }
    }

    fn numbers<const N: usize>(&mut self, key: &'static str, numbers: Option<&[u32; N]>) {
        if let Some(numbers) = numbers {
            self.array(key, numbers, |out, &number| write_number(out, number));
        }
    }

    fn array<T>(&mut self, key: &'static str, items: &[T], write: impl Fn(&mut ByteBuf, &T)) {
        self.key(key);
        let Ok(_) = encode::write_array_len(self.out, items.len() as u32).map_err(never);
        for item in items {
            write(self.out, item);
        }
    }

    fn finish(self) {
        let out = self.out.as_mut_vec();
        if self.length < 16 {
            out[self.marker] = rmp::Marker::FixMap(self.length as u8).to_u8();
        } else {
            out[self.marker] = rmp::Marker::Map16.to_u8();
            out.splice(self.marker + 1..self.marker + 1, self.length.to_be_bytes());
        }
    }
}
