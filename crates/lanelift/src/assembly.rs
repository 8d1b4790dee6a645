//! Assembling and disassembling AMD code.

pub use amd_asm::{Options as AssembleOptions, Style as DisassembleOptions};
use amd_isa::Target;
use amd_object::Object;
use r600_isa::Processor;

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

/// Assembles for the target with this name, of any family, or else for the one that the file names.
pub fn assemble_named(
    input: Input<'_>,
    target: Option<&str>,
    options: AssembleOptions<'_>,
) -> Result<Assembled, Diagnostic> {
    input.check_text()?;
    let named = || r600_isa::named_target(input.bytes);
    let Some(processor) = target.map_or_else(named, Processor::named) else {
        let target = target.map(str::parse).transpose().map_err(Diagnostic::new)?;
        return Ok(assemble(input, &AssembleOptions { target, ..options }));
    };
    let AssembleOptions { features, os, code_object_version, definitions, listing, .. } = options;
    refuse_features(processor, features)?;
    if os.is_some() || code_object_version.is_some() || !definitions.is_empty() {
        let name = processor.name;
        return Err(
            input.error(format_args!("{name} takes no triple, code object version or symbols"))
        );
    }
    let source = str::from_utf8(input.bytes).map_err(|error| {
        input.error_at(error.valid_up_to()..error.valid_up_to(), "this is not UTF-8")
    })?;
    let assembly = r600_isa::assemble(processor, source);
    let locate = |error: r600_isa::SyntaxError| input.error_at(error.span, error.message);
    let object = assembly.object.map_err(|errors| errors.into_iter().map(locate).collect());
    Ok(Assembled {
        object: object.map(|object| object.to_elf()),
        listing: if listing { assembly.listing } else { String::new() },
        messages: Vec::new(),
    })
}

fn refuse_features(processor: &Processor, features: &str) -> Result<(), Diagnostic> {
    match features {
        "" => Ok(()),
        _ => Err(Diagnostic::new(format_args!("{} has no features to change", processor.name))),
    }
}

/// Assembles a file that includes no other. Fails with the first error.
pub fn assemble_for(
    input: Input<'_>,
    target: Option<&str>,
    features: &str,
) -> Result<Vec<u8>, Diagnostic> {
    let options = AssembleOptions { features, ..AssembleOptions::default() };
    assemble_named(input, target, options)?.object.map_err(|mut errors| errors.swap_remove(0))
}

/// Disassembles a code object or a relocatable object, to text that assembles back.
pub fn disassemble(
    input: Input<'_>,
    options: DisassembleOptions<'_>,
) -> Result<String, Diagnostic> {
    let mut text = String::new();
    disassemble_in_pieces(input, options, &mut |piece| text += piece).map(|()| text)
}

/// The same, but gives the text to `sink` as it goes, which is faster for large objects.
pub fn disassemble_in_pieces(
    input: Input<'_>,
    options: DisassembleOptions<'_>,
    sink: &mut dyn FnMut(&str),
) -> Result<(), Diagnostic> {
    if r600_isa::is_object(input.bytes) {
        let object = r600_isa::Object::from_elf(input.bytes).map_err(|error| input.error(error))?;
        refuse_features(object.processor, options.features)?;
        sink(&r600_isa::disassemble(&object, options.hex));
        return Ok(());
    }
    Object::parse(input.bytes)
        .and_then(|object| amd_asm::disassemble(object, options, sink))
        .map_err(|error| input.error(error))
}

/// Disassembles bytes that are written out as `0x..` numbers.
pub fn disassemble_bytes(
    input: Input<'_>,
    target: &str,
    options: DisassembleOptions<'_>,
) -> Result<String, Diagnostic> {
    if let Some(processor) = Processor::named(target) {
        refuse_features(processor, options.features)?;
        let (bytes, _) = amd_asm::parse_bytes(input.name, input.bytes)?;
        return Ok(r600_isa::disassemble_code(processor, &bytes, options.hex));
    }
    let target: Target = target.parse().map_err(Diagnostic::new)?;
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
