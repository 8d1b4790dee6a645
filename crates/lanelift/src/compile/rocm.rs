//! The variables through which ROCm's device libraries ask about the target and the options.

use amd_isa::Target;

use super::{CompileOptions, first_attribute};

/// As clang sets them. What relaxes arithmetic must be allowed by every function of the module.
pub fn controls(
    module: &llvm::Module,
    target: &Target,
    forces_wave_size: bool,
) -> impl Fn(&str) -> Option<u64> + use<> {
    let all = |key: &str, wanted: &str| {
        module.globals.iter().all(|global| match &global.kind {
            llvm::GlobalKind::Function(function) if function.is_defined() => {
                module.attribute(function, key).is_some_and(|value| value.starts_with(wanted))
            }
            _ => true,
        })
    };
    let lanes = match first_attribute(module, "target-features").filter(|_| !forces_wave_size) {
        Some(features) if features.contains("+wavefrontsize64") => 64,
        _ => target.wave_size(),
    };
    let [major, minor, stepping] = target.processor().version.map(u32::from);
    let values = [
        ("ISA_version", 1000 * major + 100 * minor + stepping),
        ("ABI_version", module.code_object_version.unwrap_or(500)),
        ("wavefrontsize64", (lanes == 64).into()),
        ("wavefrontsize_log2", lanes.ilog2()),
        (
            "finite_only_opt",
            (all("no-nans-fp-math", "true") && all("no-infs-fp-math", "true")).into(),
        ),
        ("unsafe_math_opt", all("unsafe-fp-math", "true").into()),
        ("daz_opt", all("denormal-fp-math-f32", "preserve-sign").into()),
        ("correctly_rounded_sqrt32", 1),
    ];
    move |name| {
        let name = name.strip_prefix("__oclc_")?;
        values.iter().find(|row| row.0 == name).map(|row| row.1.into())
    }
}

/// The interpreter has no target, so it stands for the module's own, or else for gfx1100.
pub fn interpreter_controls(
    module: &llvm::Module,
    options: &CompileOptions,
) -> impl Fn(&str) -> Option<u64> + use<> {
    let named = first_attribute(module, "target-cpu").and_then(|name| name.parse().ok());
    let target: Option<Target> = named.or_else(|| "gfx1100".parse().ok());
    let target =
        target.and_then(|it| it.with_wave_size(options.wave.unwrap_or(it.wave_size())).ok());
    let control = target.map(|target| controls(module, &target, options.wave.is_some()));
    move |name| control.as_ref()?(name)
}
