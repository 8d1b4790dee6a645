//! Assembling and disassembling AMD code.

pub use amd_asm::{Options as AssembleOptions, Style as DisassembleOptions};
use amd_isa::Target;
use amd_object::Object;

use crate::{Diagnostic, Input};

#[derive(Debug)]
pub struct Assembled {
    /// The bytes of a relocatable object, or every error.
    pub object: Result<Vec<u8>, Vec<Diagnostic>>,
    /// The statements with their encodings, if the options ask for them. Those with errors are left out.
    pub listing: String,
    /// What `.warning` and `.print` said.
    pub messages: Vec<String>,
}

/// Assembles a file in LLVM's syntax.
pub fn assemble(input: Input<'_>, options: &AssembleOptions<'_>) -> Assembled {
    let amd_asm::Assembly { object, listing, messages } =
        amd_asm::assemble(input.name, input.bytes, options);
    let object = match object {
        Ok(object) => object.write_relocatable().map_err(|error| vec![input.error(error)]),
        Err(errors) => Err(errors.into_iter().map(Diagnostic::from).collect()),
    };
    Assembled { object, listing, messages }
}

/// Assembles a file that includes no other. Fails with the first error.
pub fn assemble_for(
    input: Input<'_>,
    target: Option<&str>,
    features: &str,
) -> Result<Vec<u8>, Diagnostic> {
    let target = target.map(str::parse).transpose().map_err(Diagnostic::new)?;
    let options = AssembleOptions { target, features, ..AssembleOptions::default() };
    assemble(input, &options).object.map_err(|mut errors| errors.swap_remove(0))
}

/// Disassembles a code object or a relocatable object, to text that assembles back.
pub fn disassemble(
    input: Input<'_>,
    options: DisassembleOptions<'_>,
) -> Result<String, Diagnostic> {
    Object::parse(input.bytes)
        .and_then(|object| amd_asm::disassemble(object, options))
        .map_err(|error| input.error(error))
}

/// Disassembles bytes that are written out as `0x..` numbers.
pub fn disassemble_bytes(
    input: Input<'_>,
    target: Target,
    options: DisassembleOptions<'_>,
) -> Result<String, Diagnostic> {
    let target = target.with_features(options.features).map_err(Diagnostic::new)?;
    Ok(amd_asm::disassemble_bytes(input.name, input.bytes, &target, options.hex)?)
}

impl From<amd_asm::Error> for Diagnostic {
    fn from(error: amd_asm::Error) -> Self {
        let diagnostic = Self { notes: error.notes, ..Self::new(error.message) };
        if error.line == 0 {
            return diagnostic.in_file(error.file);
        }
        let mut diagnostic = diagnostic.at(error.file, error.text.as_bytes(), error.span);
        if let Some(location) = &mut diagnostic.location {
            location.line = error.line;
        }
        diagnostic
    }
}
