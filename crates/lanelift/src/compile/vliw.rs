//! Compiling for the VLIW Radeons, from R600 to Cayman.

use r600_isa::Processor;

use super::{CompileOptions, Compiler, Emit};
use crate::{Diagnostic, Input};

impl Compiler {
    pub(super) fn compile_r600(
        &mut self,
        input: Input<'_>,
        processor: &'static Processor,
        options: &CompileOptions,
    ) -> Result<Vec<u8>, Diagnostic> {
        check_options(self.reader.module(), processor, options)
            .map_err(|fault| input.error(fault))?;
        self.lower(input, options, &|_| None)?;
        let (module, cx, passes) = (&mut self.module, &mut self.r600, &mut self.passes);
        if module.functions.values().all(|func| func.kernel.is_none()) {
            return Err(input.error("the module has no kernel and no shader").with_note(
                "R600 has no calls; an entry point is `amdgpu_kernel`, `amdgpu_vs` or `amdgpu_ps`",
            ));
        }
        let output = match options.emit {
            Emit::Ir => optimized_text(module, passes).map(String::into_bytes),
            emit => r600::compile(module, processor, cx, passes).map(|object| match emit {
                Emit::Assembly { hex } => r600_isa::disassemble(&object, hex).into_bytes(),
                _ => object.to_elf(),
            }),
        };
        output.map_err(|error| self.locate(input, error))
    }
}

fn check_options(
    module: &llvm::Module,
    processor: &Processor,
    options: &CompileOptions,
) -> Result<(), String> {
    let (triple, name) = (&module[module.triple], processor.name);
    // Private arrays live in registers either way.
    let is_hint = |feature: &&str| matches!(*feature, "" | "+promote-alloca" | "-promote-alloca");
    if !matches!(triple.split('-').next(), Some("" | "r600")) {
        Err(format!("the module is for `{triple}`, but {name} needs `r600--`"))
    } else if options.wave.is_some_and(|lanes| lanes != processor.wave_size) {
        Err(format!("{name} has only waves of {} lanes", processor.wave_size))
    } else if let Some(feature) = options.features.split(',').find(|feature| !is_hint(feature)) {
        Err(format!("the feature `{feature}` is not supported on {name}"))
    } else {
        Ok(())
    }
}

fn optimized_text(module: &mut ir::Module, passes: &mut ir::Passes) -> Result<String, ir::Error> {
    let (mut text, mut cx) = (String::new(), opt::Context::default());
    for id in module.functions.keys() {
        if module.functions[id].kernel.is_some() {
            opt::optimize(module, id, &mut cx, passes)?;
            opt::prepare(&mut module.functions[id], &mut cx, passes)?;
            text += &module.functions[id].to_string();
        }
    }
    Ok(text)
}
