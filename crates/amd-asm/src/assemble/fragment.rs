//! Assembles a piece of text for the compiler's inline assembly.

use amd_isa::{Inst, Target};
use amd_object::{Abi, Place, RelocationKind};

use super::source::Source;
use super::{Assembler, Options, passes};
use crate::Error;

/// Code that can be copied anywhere in a function. Its branches to its own labels are resolved.
#[derive(Clone, Debug, Default)]
pub struct Fragment {
    /// Instructions, and whatever data directives put between them.
    pub bytes: Vec<u8>,
    pub instructions: Vec<Placed>,
    pub references: Vec<Reference>,
}

/// An instruction at `offset` in [`Fragment::bytes`]. Its branch distance or relocated literal is only in the bytes.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub offset: u32,
    pub size: u32,
    pub inst: Inst,
}

/// A field that names a symbol which the fragment does not define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: String,
    pub addend: i64,
}

/// Assembles `text`, whose operands have been put in. Its labels, macros and variables are its own, and it can read
/// no file. Errors call it `name`.
pub fn assemble_fragment(name: &str, text: &str, target: &Target) -> Result<Fragment, Box<Error>> {
    let source = Source::file(name, text.into(), None);
    let mut assembler = passes(&source, || Assembler {
        placed: Some(Vec::new()),
        ..Assembler::new(*target, Abi::HSA_5, Options::default())
    });
    let symbols = assembler.resolve();
    let refuse = |message: &str| Box::new(Error::in_file(name, message));
    if let Some(first) = assembler.errors.into_iter().next() {
        return Err(first.into());
    }
    let code = assembler.sections.swap_remove(0);
    if assembler.sections.iter().any(|section| section.size() > 0) {
        return Err(refuse("inline assembly cannot add to another section"));
    }
    if !code.data.len().is_multiple_of(4) {
        return Err(refuse("inline assembly must be a whole number of words long"));
    }
    let references = code.relocations.iter().map(|relocation| match &symbols[relocation.symbol] {
        symbol if symbol.place == Place::Undefined => Ok(Reference {
            offset: relocation.offset as u32,
            kind: relocation.kind,
            symbol: symbol.name.to_string(),
            addend: relocation.addend,
        }),
        _ => Err(refuse(
            "inline assembly can branch to its own local labels, but not take their addresses",
        )),
    });
    Ok(Fragment {
        references: references.collect::<Result<_, _>>()?,
        bytes: code.data.into_owned(),
        instructions: assembler.placed.unwrap_or_default(),
    })
}
