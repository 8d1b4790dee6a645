//! Compiling for AMD's GCN, CDNA and RDNA processors.

use amd_isa::Target;

use super::rocm::controls;
use super::{CompileOptions, Compiler, Emit, target_name};
use crate::{Diagnostic, DisassembleOptions, Input, disassemble};

impl Compiler {
    pub(super) fn compile_amd(
        &mut self,
        input: Input<'_>,
        options: &CompileOptions,
    ) -> Result<Vec<u8>, Diagnostic> {
        let settings = settings(input, self.reader.module(), options)?;
        self.reader.wide_resources =
            settings.target.has(amd_isa::Feature::Has45BitNumRecordsBufferResource);
        let (module, linking) = (self.reader.module(), !options.libraries.is_empty());
        let control =
            linking.then(|| controls(module, &settings.target, settings.forces_wave_size));
        self.lower(input, options, &|name| control.as_ref()?(name))?;
        let Self { module, amd, passes, .. } = self;
        let output = match options.emit {
            Emit::Loadable | Emit::Object | Emit::Assembly { .. } => {
                amd::compile(module, &settings, amd, passes)
            }
            Emit::Ir => amd::optimized_text(module, &settings, amd, passes).map(String::into_bytes),
        };
        let output = output.map_err(|error| self.locate(input, error))?;
        let Emit::Assembly { hex } = options.emit else { return Ok(output) };
        let style = DisassembleOptions { hex, features: "" };
        disassemble(Input { bytes: &output, ..input }, style).map(String::into_bytes)
    }
}

/// Applies the features that code generation heeds. Any other must leave the target as it is.
fn with_features(mut target: Target, list: &str) -> Result<Target, String> {
    for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let changed = match entry {
            // Our 16-bit values always lie in the low half of a register.
            "-real-true16" => continue,
            "+wavefrontsize32" => target.with_wave_size(32),
            "+wavefrontsize64" => target.with_wave_size(64),
            _ => target.with_features(entry),
        };
        let changed = changed.map_err(|error| error.to_string())?;
        let name = &entry[1..];
        if changed != target
            && !matches!(name, "cumode" | "xnack" | "sramecc")
            && !entry.starts_with("+wavefrontsize")
        {
            return Err(format!("the feature `{entry}` is not supported on {target}"));
        }
        target = changed;
    }
    Ok(target)
}

fn settings(
    input: Input<'_>,
    module: &llvm::Module,
    options: &CompileOptions,
) -> Result<amd::Settings, Diagnostic> {
    let name = target_name(input, module, options)?;
    let mut target: Target = name.parse().map_err(|error| input.error(error))?;

    let triple = &module[module.triple];
    let mut parts = triple.split('-');
    if !triple.is_empty()
        && (parts.next() != Some("amdgcn") || parts.any(|os| matches!(os, "amdpal" | "mesa3d")))
    {
        return Err(input.error(format_args!(
            "the module is for `{triple}`, but {target} needs `amdgcn-amd-amdhsa`"
        )));
    }
    if module.architecture != llvm::Architecture::Amdgcn {
        return Err(input.error(format_args!("the module's data layout is not that of {target}")));
    }
    target = with_features(target, &options.features).map_err(|error| input.error(error))?;
    if let Some(lanes) = options.wave {
        target = target.with_wave_size(lanes).map_err(|error| input.error(error))?;
    }
    if module.code_object_version.is_some_and(|version| version < 500) {
        return Err(input.error(
            "the module is for a code object version before 5, whose hidden arguments differ",
        ));
    }
    Ok(amd::Settings {
        target,
        forces_wave_size: options.wave.is_some() || options.features.contains("+wavefrontsize"),
        version: options.code_object_version.unwrap_or(5),
        opencl_version: module.opencl_version,
        relocatable: options.emit != Emit::Loadable,
    })
}
