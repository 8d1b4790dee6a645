//! Compiling for AMD's GCN, CDNA and RDNA processors.

use amd_isa::{Feature, Target};
use amd_object::{Abi, Os};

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
        let [major, minor, _] = settings.target.processor().version.map(u32::from);
        self.reader.amd_generation = 10 * major + minor;
        let (module, linking) = (self.reader.module(), !options.libraries.is_empty());
        let control =
            linking.then(|| controls(module, &settings.target, settings.forces_wave_size));
        self.lower(input, options, &|name| control.as_ref()?(name))?;
        let Self { module, amd, passes, .. } = self;
        let output = match options.emit {
            Emit::Loadable | Emit::Object | Emit::Assembly { .. } | Emit::Zebin => {
                amd::compile(module, &settings, amd, passes)
            }
            Emit::Ir => amd::optimized_text(module, &settings, amd, passes).map(String::into_bytes),
        };
        let output = output.map_err(|error| self.locate(input, error))?;
        if options.inspect.remarks {
            self.passes.dumps.extend(
                self.amd.report.lines().map(|line| format!("remark: {}: {line}\n", input.name)),
            );
        }
        let Emit::Assembly { hex } = options.emit else { return Ok(output) };
        let features = &unrecorded_features(&self.module, &settings);
        let style = DisassembleOptions { hex, features };
        let mut text = disassemble(Input { bytes: &output, ..input }, style)?;
        text.push('\n');
        text.extend(self.amd.report.lines().flat_map(|line| ["; ", line, "\n"]));
        Ok(text.into_bytes())
    }
}

/// The features that code generation follows, with either sign.
#[rustfmt::skip]
const HEEDED: &[&str] = &[
    "architected-flat-scratch", "architected-sgprs", "back-off-barrier", "cumode",
    "enable-flat-scratch", "precise-memory", "sramecc", "tgsplit", "trap-handler",
    "unaligned-access-mode", "unaligned-scratch-access", "xnack",
];

/// Those that choose among correct outputs. With a sign, they permit what need not be used.
#[rustfmt::skip]
const HINTS: &[&str] = &[
    "block-vgpr-csr", "dumpcode", "enable-ds128", "enable-prt-strict-null", "fast-fmaf",
    "flat-for-global", "load-store-opt", "max-private-element-size-4", "max-private-element-size-8",
    "max-private-element-size-16", "promote-alloca", "real-true16", "si-scheduler",
    "+auto-waitcnt-before-barrier", "+mad-mac-f32-insts", "+safe-cu-prefetch", "+safe-smem-prefetch",
    "+unsafe-ds-offset-folding", "-d16-write-vgpr32", "-mfma-inline-literal-bug", "-nsa-encoding",
    "-user-sgpr-init16-bug",
];

/// Applies the features that code generation heeds. Any other must leave the target as it is.
fn with_features(mut target: Target, list: &str) -> Result<Target, String> {
    for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
        let name = entry.strip_prefix(['+', '-']).unwrap_or_default();
        let changed = match entry {
            _ if HINTS.contains(&name) || HINTS.contains(&entry) => continue,
            "+wavefrontsize32" => target.with_wave_size(32),
            "+wavefrontsize64" => target.with_wave_size(64),
            _ => target.with_features(entry),
        };
        let changed = changed.map_err(|error| error.to_string())?;
        let is_heeded = match entry {
            "+architected-flat-scratch" | "+architected-sgprs" => {
                target.has(Feature::FlatScratchInsts)
            }
            _ => HEEDED.contains(&name) || entry.starts_with("+wavefrontsize"),
        };
        if changed != target && !is_heeded {
            return Err(format!("the feature `{entry}` is not supported on {target}"));
        }
        target = changed;
    }
    Ok(target)
}

/// What an object does not record of its target, and the disassembler needs.
fn unrecorded_features(module: &ir::Module, settings: &amd::Settings) -> String {
    let asked = || {
        module
            .functions
            .values()
            .find_map(|func| func.kernel.as_ref().or(func.callers.as_deref())?.wave_size)
    };
    let lanes =
        asked().filter(|_| !settings.forces_wave_size).unwrap_or(settings.target.wave_size());
    let sign = if settings.target.has(Feature::ArchitectedFlatScratch) { '+' } else { '-' };
    format!("+wavefrontsize{lanes},{sign}architected-flat-scratch")
}

/// The option's, or else the module's, or else the oldest that is still current.
fn version(module: &llvm::Module, options: &CompileOptions, target: &Target) -> Result<u8, String> {
    let (own, is_generic) =
        (module.code_object_version.map(|flag| flag / 100), target.processor().is_generic());
    let version = options
        .code_object_version
        .map(u32::from)
        .or(own)
        .or(options.default_code_object_version.map(u32::from))
        .unwrap_or(5 + u32::from(is_generic));
    match own {
        _ if !(4..=6).contains(&version) => {
            Err(format!("code object version {version} is not supported; use 4, 5 or 6"))
        }
        _ if is_generic && version < 6 => {
            Err(format!("{target} needs code object version 6, not {version}"))
        }
        Some(own) if (own < 5) != (version < 5) => Err(format!(
            "the module is for code object version {own}, whose hidden arguments differ from those of {version}"
        )),
        _ => Ok(version as u8),
    }
}

fn settings(
    input: Input<'_>,
    module: &llvm::Module,
    options: &CompileOptions,
) -> Result<amd::Settings, Diagnostic> {
    let name = target_name(input, module, options)?;
    let mut target: Target = name.parse().map_err(|error| input.error(error))?;

    let triple = &module[module.triple];
    let os = if triple.is_empty() { Some(Os::Hsa) } else { Os::from_triple(triple) };
    let Some(os) = os else {
        return Err(input.error(format_args!("the module is for `{triple}`, but {target} needs `amdgcn-amd-amdhsa`, or another `amdgcn` triple")));
    };
    if module.architecture != llvm::Architecture::Amdgcn {
        return Err(input.error(format_args!("the module's data layout is not that of {target}")));
    }
    // Only HSA promises these.
    for feature in [Feature::UnalignedAccessMode, Feature::TrapHandler] {
        target = target.with_feature(feature, os == Os::Hsa);
    }
    target = with_features(target, &options.features).map_err(|error| input.error(error))?;
    if let Some(lanes) = options.wave {
        target = target.with_wave_size(lanes).map_err(|error| input.error(error))?;
    }
    let version = if os == Os::Hsa {
        version(module, options, &target).map_err(|error| input.error(error))?
    } else {
        0
    };
    if os == Os::Pal && module.has_pal_registers && module.pal_metadata.is_empty() {
        return Err(input
            .error("`!amdgpu.pal.metadata` is not supported; use `!amdgpu.pal.metadata.msgpack`"));
    }
    Ok(amd::Settings {
        target,
        forces_wave_size: options.wave.is_some() || options.features.contains("+wavefrontsize"),
        abi: Abi { os, version },
        printf_formats: module
            .printf_formats
            .iter()
            .map(|&format| module[format].to_owned())
            .collect(),
        pal_metadata: module.pal_metadata.clone(),
        reports: options.inspect.remarks || matches!(options.emit, Emit::Assembly { .. }),
        opencl_version: module.opencl_version,
        // PAL and Mesa link by themselves.
        relocatable: options.emit != Emit::Loadable || os != Os::Hsa,
    })
}
