//! Compiling to Intel's vISA.

use visa::{Settings, Target};

use super::{CompileOptions, Compiler, Emit};
use crate::{Diagnostic, Input};

impl Compiler {
    pub(super) fn compile_visa(
        &mut self,
        input: Input<'_>,
        target: &'static Target,
        options: &CompileOptions,
    ) -> Result<Vec<u8>, Diagnostic> {
        let settings =
            settings(self.reader.module(), target, options).map_err(|fault| input.error(fault))?;
        self.lower(input, options, &|_| None)?;
        let (module, cx, passes) = (&mut self.module, &mut self.visa, &mut self.passes);
        if module.functions.values().all(|func| func.kernel.is_none() || func.blocks.is_empty()) {
            return Err(input
                .error("the module has no kernel")
                .with_note("an entry point is `spir_kernel`"));
        }
        if options.emit == Emit::Ir {
            let text = visa::optimized_text(module, &settings, cx, passes);
            return text.map(String::into_bytes).map_err(|error| self.locate(input, error));
        }
        let program = visa::compile(module, &settings, cx, passes)
            .map_err(|error| self.locate(input, error))?;
        if options.emit != Emit::Zebin {
            return Ok(self.passes.timed("listing", || program.listing(&self.module)).into_bytes());
        }
        zebin::write(&self.module, &program, &mut self.passes).map_err(|error| match error {
            zebin::Error::NoFinalizer => input.error(error).with_note(
                "it is part of Intel's graphics compiler: on Debian and Ubuntu, install `libigc-tools`",
            ),
            _ => input.error(error),
        })
    }
}

fn settings(
    module: &llvm::Module,
    target: &'static Target,
    options: &CompileOptions,
) -> Result<Settings, String> {
    let (triple, name) = (&module[module.triple], target.name);
    // The bindings have only the one option.
    let simd = options.simd.or(options.wave);
    if module.architecture != llvm::Architecture::Spir {
        return Err(format!("the module is for `{triple}`, but {name} needs `spir64`"));
    } else if options.wave.is_some_and(|lanes| Some(lanes) != simd) {
        return Err(format!("on {name} a wave is a thread, so --wave and --simd must agree"));
    } else if let Some(width) = simd.filter(|width| !target.simd_widths.contains(width)) {
        return Err(format!("{name} has no threads of {width} lanes"));
    } else if options.emit == Emit::Object {
        return Err("vISA has no object files".to_owned());
    }
    let mut has_large_buffers = target.has_large_buffers;
    for feature in options.features.split(',').filter(|feature| !feature.is_empty()) {
        match feature {
            "+large-buffers" | "-large-buffers" => has_large_buffers = feature.starts_with('+'),
            _ => return Err(format!("the feature `{feature}` is not supported on {name}")),
        }
    }
    let is_shared_null = |constant: &llvm::Constant| {
        matches!(constant.kind, llvm::ConstantKind::Zero | llvm::ConstantKind::Bits(0))
            && matches!(module.types.address_space(constant.ty), Some(3 | 4))
    };
    let has_shared_null = module.constants.iter().any(is_shared_null);
    Ok(Settings { target, simd, has_large_buffers, has_shared_null })
}
