//! Assembles the pieces of text that a compiler's input holds.

use std::rc::Rc;

use amd_isa::{Inst, Target};
use amd_object::{Abi, Object, Place, RelocationKind};
use rustc_hash::FxHashMap;

use super::expression::Expression;
use super::macros::Macro;
use super::source::Source;
use super::symbols::Definition;
use super::{Assembler, Options, passes};
use crate::Error;

/// Code that can be copied anywhere in a function. Its branches to its own labels are resolved.
#[derive(Clone, Debug, Default)]
pub struct Fragment {
    /// Instructions, and whatever data directives put between them.
    pub bytes: Vec<u8>,
    pub instructions: Vec<Placed>,
    pub references: Vec<Reference>,
    /// The greatest alignment that a directive asked for. It counts from the start of the fragment.
    pub alignment: u64,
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

/// What errors call the text.
const NAME: &str = "<inline asm>";

/// The macros and constant variables that earlier pieces of text have defined. No piece can read a file.
#[derive(Clone, Default)]
pub struct Scope {
    macros: FxHashMap<String, Rc<Macro<'static>>>,
    variables: Vec<(Rc<str>, i64)>,
}

impl Scope {
    /// Assembles the text that comes before all fragments, and gives the scope after it.
    pub fn assemble_file(
        text: &str,
        target: &Target,
        abi: Abi,
    ) -> Result<(Object<'static>, Self), Box<Error>> {
        let (assembler, after) = Self::default().read(text, target, abi);
        let object = assembler.finish(NAME).object.map_err(|mut errors| errors.swap_remove(0))?;
        Ok((object, after))
    }

    fn read(&self, text: &str, target: &Target, abi: Abi) -> (Assembler<'static>, Self) {
        let mut assembler = passes(&Source::file(NAME, text.to_owned().into(), None), || {
            let mut assembler = Assembler::new(*target, abi, Options::default());
            (assembler.placed, assembler.macros) = (Some(Vec::new()), self.macros.clone());
            for (name, value) in &self.variables {
                let id = assembler.symbols.named(name);
                assembler.symbols.assign(id, Expression::Constant(*value));
            }
            assembler
        });
        let variables = assembler.symbols.all.iter().filter_map(|symbol| match symbol.definition {
            Definition::Variable(value) if !symbol.predefined && !symbol.name.is_empty() => {
                Some((symbol.name.clone(), assembler.absolute(value).ok()?))
            }
            _ => None,
        });
        let after =
            Self { variables: variables.collect(), macros: std::mem::take(&mut assembler.macros) };
        (assembler, after)
    }

    /// Assembles `text`, whose operands have been put in, and gives the scope after it. Its labels are its own.
    pub fn assemble_fragment(
        &self,
        text: &str,
        target: &Target,
    ) -> Result<(Fragment, Self), Box<Error>> {
        let (mut assembler, after) = self.read(text, target, Abi::HSA_5);
        let symbols = assembler.resolve();
        let refuse = |message: &str| Box::new(Error::in_file(NAME, message));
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
        let fragment = Fragment {
            alignment: code.alignment,
            references: references.collect::<Result<_, _>>()?,
            bytes: code.data.into_owned(),
            instructions: assembler.placed.unwrap_or_default(),
        };
        Ok((fragment, after))
    }
}
