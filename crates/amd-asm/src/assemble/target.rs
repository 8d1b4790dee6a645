//! Decides the target and the runtime before the first line is read, from the options and what the file says.

use std::rc::Rc;

use amd_isa::Target;
use amd_object::{Abi, Os, merge_targets};

use super::cursor::Cursor;
use super::source::{Position, Result, Source, fault, statement};
use super::symbols::Symbols;
use super::{Assembler, Options};
use crate::Error;

/// What the directives that bear on the whole file say.
#[derive(Default)]
struct Stated {
    target: Option<(Target, Os)>,
    os: Option<Os>,
    wave32: bool,
    wave64: bool,
    /// Whether a line was meant to name the target but did not.
    problem: Option<Error>,
}

pub fn choose(source: &Rc<Source<'_>>, options: &Options<'_>) -> Result<(Target, Abi), Box<Error>> {
    let in_file = |message: String| Box::new(Error::in_file(&source.file, message));
    if let Some(offset) = memchr::memchr(0, source.text.as_bytes()) {
        let cause = if amd_object::is_elf(source.text.as_bytes()) {
            "an ELF file"
        } else {
            "binary data or UTF-16"
        };
        return Err(in_file(format!(
            "line {} has a zero byte: this is {cause}, not UTF-8 text",
            source.line_at(offset)
        )));
    }
    let stated = scan(source);
    let mut target = match (options.target, stated.target) {
        (Some(given), Some((stated, _))) => merge_targets(given, stated).unwrap_or(given),
        (Some(target), None) | (None, Some((target, _))) => target,
        (None, None) => {
            let missing = || {
                in_file(
                    "no target: give one with --target, or with `.amdgcn_target` in the file"
                        .into(),
                )
            };
            return Err(stated.problem.map_or_else(missing, Box::new));
        }
    };
    let waves = match (stated.wave32, stated.wave64 && target.processor().supports_wave_size(64)) {
        _ if options.features.contains("wavefrontsize") => "",
        (false, true) => "+wavefrontsize64",
        (true, true) => "+wavefrontsize32,+wavefrontsize64",
        (_, false) => "",
    };
    target = target
        .with_features(&format!("{},{waves}", options.features))
        .map_err(|error| in_file(error.to_string()))?;
    let os = options.os.or(stated.target.map(|(_, os)| os)).or(stated.os).unwrap_or(Os::Hsa);
    Ok((
        target,
        Abi {
            os,
            version: if os == Os::Hsa { options.code_object_version.unwrap_or(6) } else { 0 },
        },
    ))
}

fn scan(source: &Rc<Source<'_>>) -> Stated {
    let mut stated = Stated::default();
    let text = source.text.as_bytes();
    for offset in memchr::memmem::find_iter(text, ".amd") {
        if !matches!(
            text[..offset].iter().rfind(|byte| !matches!(byte, b' ' | b'\t')),
            None | Some(b'\n')
        ) {
            continue;
        }
        let mut cursor = Cursor::new(&source.text, statement(text, offset).0);
        match cursor.word() {
            ".amdgcn_target" | ".amd_amdgpu_isa" if stated.target.is_none() => {
                match parse_target(&mut cursor) {
                    Ok(target) => stated.target = Some(target),
                    Err(fault) => {
                        stated.problem = Some(
                            Position { source: source.clone(), span: fault.span }
                                .error(fault.message),
                        )
                    }
                }
            }
            ".amdgpu_pal_metadata" | ".amd_amdgpu_pal_metadata" => stated.os = Some(Os::Pal),
            ".amd_kernel_code_t" => stated.os = stated.os.or(Some(Os::Mesa)),
            ".amdhsa_wavefront_size32" => {
                stated.wave32 |= cursor.rest() != "0";
                stated.wave64 |= cursor.rest() == "0";
            }
            _ => {}
        }
    }
    stated
}

/// `"amdgcn-amd-amdhsa--gfx942:xnack-"`
fn parse_target(cursor: &mut Cursor<'_>) -> Result<(Target, Os)> {
    let start = cursor.start();
    let text = cursor.text()?;
    match (Os::from_triple(&text), text.splitn(5, '-').nth(4).map(str::parse)) {
        (Some(os), Some(Ok(target))) => Ok((target, os)),
        (Some(_), Some(Err(error))) => fault(cursor.since(start), error),
        _ => fault(
            cursor.since(start),
            "expected a triple and a target ID, such as \"amdgcn-amd-amdhsa--gfx1100\"",
        ),
    }
}

/// The constants that a file can test the target with.
pub fn predefine(symbols: &mut Symbols, target: &Target) {
    let names = [
        [".amdgcn.gfx_generation_number", ".option.machine_version_major"],
        [".amdgcn.gfx_generation_minor", ".option.machine_version_minor"],
        [".amdgcn.gfx_generation_stepping", ".option.machine_version_stepping"],
    ];
    let version = names
        .into_iter()
        .zip(target.processor().version)
        .flat_map(|(names, part)| names.map(|name| (name, part.into())));
    for (name, value) in version {
        symbols.predefine(name, value);
    }
}

impl Assembler<'_> {
    /// Checks a target that the file names against the one in use.
    pub fn check_target(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let start = cursor.start();
        let (target, os) = parse_target(cursor)?;
        match merge_targets(self.target, target).filter(|_| os == self.abi.os) {
            Some(merged) => (self.target, self.limits) = (merged, amd_object::Limits::of(&merged)),
            None => {
                let in_use = amd_object::metadata::target_name(&self.target, self.abi.os);
                return fault(
                    cursor.since(start),
                    format!("this does not match the target in use, {in_use}"),
                );
            }
        }
        Ok(())
    }
}
