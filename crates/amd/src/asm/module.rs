//! `module asm`, and the symbols that assembly and compiled code share.

use amd_object::{Binding, Object, Place, Relocation, Symbol, Undefined, Visibility};
use ir::{Error, Loc, Module};
use rustc_hash::FxHashMap;

use super::{Assembler, located};
use crate::Settings;

/// A field of a kernel's code for which its inline assembly names a symbol.
#[derive(Clone, Debug)]
pub struct Reference {
    pub field: amd_asm::Reference,
    pub loc: Loc,
}

impl Assembler {
    /// Assembles the module's own assembly, whose macros and variables every statement then sees.
    pub fn new(module: &Module, settings: &Settings) -> Result<Self, Error> {
        let Some(&(_, first)) = module.assembly.first() else { return Ok(Self::default()) };
        let text: String = module.assembly.iter().flat_map(|(text, _)| [text, "\n"]).collect();
        let (object, scope) = amd_asm::Scope::assemble_file(&text, &settings.target, settings.abi)
            .map_err(|error| {
                let entries = module.assembly.iter();
                let mut lines = entries.flat_map(|(text, loc)| text.split('\n').map(|_| *loc));
                located(lines.nth(error.line.saturating_sub(1)).unwrap_or(first), &error)
            })?;
        Ok(Self { scope, count: 0, module: Some(object) })
    }

    pub fn defines(&self, name: &str) -> bool {
        let mut symbols = self.module.iter().flat_map(|object| &object.symbols);
        symbols.any(|symbol| symbol.name == name && symbol.place != Place::Undefined)
    }

    /// Writes the compiled object, joined with the module's assembly. Each of `references` comes
    /// with the index of its function's symbol.
    pub fn write<'a>(
        self,
        mut compiled: Object<'a>,
        references: impl Iterator<Item = (usize, &'a Reference)>,
        relocatable: bool,
        loc: Loc,
    ) -> Result<Vec<u8>, Error> {
        let mut by_name = None;
        for (function, &Reference { ref field, loc }) in references {
            let amd_asm::Reference { offset, kind, symbol: ref name, addend } = *field;
            let known = by_name.get_or_insert_with(|| indices(&compiled));
            let symbol = *known.entry(name.clone()).or_insert_with(|| {
                let (name, binding) = (name.into(), Binding::Global);
                compiled.symbols.push(Symbol { name, binding, ..Symbol::default() });
                compiled.symbols.len() - 1
            });
            let is_missing = compiled.symbols[symbol].place == Place::Undefined;
            if is_missing && !relocatable && !self.defines(name) {
                let message =
                    format!("the assembly names `{name}`, which the output does not hold");
                return Err(Error::new(loc, message));
            }
            let Symbol { place: Place::Section(text), value, .. } = compiled.symbols[function]
            else {
                continue;
            };
            let offset = value + u64::from(offset);
            compiled.sections[text].relocations.push(Relocation { offset, kind, symbol, addend });
        }
        let write = |object: &Object<'_>| match relocatable {
            true => object.write_relocatable(),
            false => object.write_loadable(),
        };
        let written = match self.module {
            None => write(&compiled),
            Some(mut assembled) => {
                share_locals(&mut assembled, &compiled);
                share_locals(&mut compiled, &assembled);
                let inputs = [("`module asm`", assembled), ("the module", compiled)];
                let undefined =
                    if relocatable { Undefined::LeaveToLoader } else { Undefined::Refuse };
                amd_object::link(&inputs, undefined).and_then(|joined| write(&joined))
            }
        };
        written.map_err(|error| Error::new(loc, error.to_string()))
    }
}

fn indices(object: &Object<'_>) -> FxHashMap<String, usize> {
    object.symbols.iter().map(|symbol| symbol.name.to_string()).zip(0..).collect()
}

/// To their author the two objects are one file, so each sees the other's local symbols.
fn share_locals(owner: &mut Object<'_>, user: &Object<'_>) {
    let used = indices(user);
    for symbol in owner.symbols.iter_mut().filter(|symbol| symbol.binding == Binding::Local) {
        if used.get(&*symbol.name).is_some_and(|&at| user.symbols[at].place == Place::Undefined) {
            (symbol.binding, symbol.visibility) = (Binding::Global, Visibility::Hidden);
        }
    }
}
