//! A whole program as one `.visaasm` file.
//!
//! vISA does not say what a kernel's inputs are, or what a variable holds. Comments that start with
//! `//@` do, in the words of a zebin's `ze_info`, so that the file can run by itself.

use ir::put;

use crate::{ArgumentKind, Input, InputKind, Kernel, Program, VERSION, image_type};

impl Program {
    pub fn listing(&self, module: &ir::Module) -> String {
        let size = self.kernels.iter().map(|kernel| kernel.text.len() + 2048).sum();
        let mut text = String::with_capacity(size);
        let out = &mut text;
        put!(out, VERSION, "//@ platform ", self.target.name, "\n");
        for variable in &self.variables {
            let (symbol, space) = (
                variable.symbol.as_str(),
                if variable.is_constant { "constant" } else { "global" },
            );
            put!(out, "//@ variable ", symbol, " space=", space, " size=", variable.size);
            put!(out, " align=", variable.align, " data=");
            put_hexadecimal(out, &variable.bytes);
            out.push('\n');
            for address in &variable.addresses {
                put!(out, "//@ address ", symbol, " offset=", address.offset);
                put!(out, " target=", address.symbol.as_str(), " addend=", address.addend, "\n");
            }
        }
        for kernel in &self.kernels {
            let (heading, rest) = kernel.text.split_once('\n').unwrap_or_default();
            put!(out, heading, "\n");
            describe(kernel, out);
            out.push_str(rest);
        }
        text.extend(self.functions.iter().map(|function| function.text.as_str()));
        if !module.locations.files.is_empty() {
            crate::debug::append_sections(module, self, &mut text);
        }
        text
    }
}

pub fn put_hexadecimal(out: &mut String, bytes: &[u8]) {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
}

fn describe(kernel: &Kernel, out: &mut String) {
    put!(out, "//@ kernel simd_size=", kernel.simd, " slm_size=", kernel.shared_bytes);
    put!(out, " private_size=", kernel.private_bytes, " local_id=", kernel.per_thread_bytes, "\n");
    for &Input { kind, offset, size } in &kernel.inputs {
        let (name, argument) = kind.described();
        if let InputKind::Argument(index) = kind {
            describe_argument(kernel, index, offset, size, out);
            continue;
        }
        put!(out, "//@ payload arg_type=", name, " offset=", offset, " size=", size);
        put!(out, argument.map(|_| " arg_index="), argument, "\n");
    }
    for (index, argument) in (0..).zip(&kernel.arguments) {
        use ArgumentKind::{Buffer, Image, Sampler};
        if matches!(argument.kind, Buffer { surface: Some(_) } | Image { .. } | Sampler { .. }) {
            describe_argument(kernel, index, 0, 0, out);
        }
    }
    for &(bits, index) in &kernel.inline_samplers {
        put!(out, "//@ sampler sampler_index=", index, " bits=", bits, "\n");
    }
}

fn describe_argument(kernel: &Kernel, index: u32, offset: u32, size: u32, out: &mut String) {
    let argument = &kernel.arguments[index as usize];
    let name = if argument.kind == ArgumentKind::Value { "arg_byvalue" } else { "arg_bypointer" };
    put!(
        out,
        "//@ payload arg_type=",
        name,
        " offset=",
        offset,
        " size=",
        size,
        " arg_index=",
        index
    );
    match argument.kind {
        ArgumentKind::Value => {}
        ArgumentKind::Buffer { surface } => {
            let space = if argument.source.pointer == Some(ir::Space::Constant) {
                "constant"
            } else {
                "global"
            };
            put!(
                out,
                " addrmode=",
                surface.map_or("stateless", |_| "stateful"),
                " addrspace=",
                space
            );
            put!(out, surface.map(|_| " bti_value="), surface);
        }
        ArgumentKind::Local { align } => {
            put!(out, " addrmode=slm addrspace=local slm_alignment=", align)
        }
        ArgumentKind::Image { image, surface } => {
            put!(out, " addrmode=stateful addrspace=image bti_value=", surface);
            put!(out, " image_type=", image_type(image.shape));
        }
        ArgumentKind::Sampler { index } => {
            put!(out, " addrmode=stateful addrspace=sampler sampler_index=", index)
        }
    }
    out.push('\n');
}
