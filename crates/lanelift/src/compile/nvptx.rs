//! Compiling to NVIDIA's PTX.

use ptx::{Target, Version};

use super::{CompileOptions, Compiler, Emit, target_name};
use crate::{Diagnostic, Input};

impl Compiler {
    pub(super) fn compile_ptx(
        &mut self,
        input: Input<'_>,
        options: &CompileOptions,
    ) -> Result<Vec<u8>, Diagnostic> {
        let target = target(input, self.reader.module(), options)?;
        self.reader.compute_capability = target.sm.into();
        self.lower(input, options, &|_| None)?;
        let source = self.reader.module();
        let settings = ptx::Settings {
            target,
            version: named_version(input, source, target, options)?,
            independent_samplers: source[source.triple].ends_with("-nvcl"),
        };
        let write = if options.emit == Emit::Ir { ptx::optimized_text } else { ptx::compile };
        let text = write(&mut self.module, &settings, &mut self.ptx, &mut self.passes);
        text.map(String::into_bytes).map_err(|error| self.locate(input, error))
    }
}

fn target(
    input: Input<'_>,
    module: &llvm::Module,
    options: &CompileOptions,
) -> Result<Target, Diagnostic> {
    let target: Target = target_name(input, module, options)?
        .parse()
        .map_err(|error| input.error(error).with_note("`lanelift targets` lists them"))?;
    let triple = &module[module.triple];
    let fault = if !matches!(triple.split('-').next(), Some("" | "nvptx64")) {
        format!("the module is for `{triple}`, but {target} needs `nvptx64-nvidia-cuda`")
    } else if options.wave.is_some_and(|lanes| lanes != 32) {
        format!("{target} has only waves of 32 lanes")
    } else if options.emit == Emit::Object {
        "PTX has no object files; NVIDIA's `ptxas -c` makes one from the text".to_owned()
    } else {
        return Ok(target);
    };
    Err(input.error(fault))
}

/// A version in `target-features` that is too old for the target is only a front end's default,
/// or was meant for another target, so it names nothing.
fn named_version(
    input: Input<'_>,
    module: &llvm::Module,
    target: Target,
    options: &CompileOptions,
) -> Result<Option<Version>, Diagnostic> {
    let least = target.least_version;
    let mut named = options.ptx_version.as_deref();
    for feature in options.features.split(',').filter(|feature| !feature.is_empty()) {
        match feature.strip_prefix("+ptx") {
            Some(version) => named = Some(version),
            None if feature == format!("+{target}") => {}
            None => {
                return Err(input
                    .error(format_args!("the feature `{feature}` is not supported on {target}")));
            }
        }
    }
    if let Some(text) = named {
        let version: Version = text.parse().map_err(|error| input.error(error))?;
        if version < least {
            return Err(
                input.error(format_args!("{target} needs PTX {least} or later, not {version}"))
            );
        }
        return Ok(Some(version));
    }
    let lists = module.globals.iter().filter_map(|global| match &global.kind {
        llvm::GlobalKind::Function(function) => module.attribute(function, "target-features"),
        _ => None,
    });
    let features = lists.flat_map(|list| list.split(','));
    let versions = features.filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok());
    Ok(versions.max().filter(|&version| version >= least))
}
