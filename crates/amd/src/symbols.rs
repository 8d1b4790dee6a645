//! The variables, the aliases and the undefined symbols of an object.

use amd_object::{Alias, Binding, Contents, Item, Linkage, Reference, RelocationKind, Visibility};
use ir::{EntityRef, Error, Func, Global, Initializer, Loc, Module, Space, Symbol};

use crate::Settings;
use crate::asm::Assembler;

/// Whether a symbol is left to the linker. Where there will be none, an undefined one is an error
/// unless it is weak.
pub fn is_foreign(
    module: &Module,
    symbol: Symbol,
    (assembler, settings): (&Assembler, &Settings),
    used_at: Option<Loc>,
) -> Result<bool, Error> {
    let (what, name, linkage, loc, is_defined) = match symbol {
        Symbol::Func(id) => {
            let func = &module.functions[id];
            ("function", &func.name, func.linkage, func.loc, !func.blocks.is_empty())
        }
        Symbol::Global(id) => {
            let data = &module.globals[id];
            (
                "variable",
                &data.name,
                data.linkage,
                data.loc,
                !matches!(data.initializer, Initializer::External),
            )
        }
    };
    let is_here = is_defined || assembler.defines(name);
    if !is_here && !settings.relocatable && linkage != ir::Linkage::Weak {
        let message = format!(
            "{what} `{name}` is not defined; only a relocatable object can leave it to the linker"
        );
        return Err(Error::new(used_at.unwrap_or(loc), message));
    }
    Ok(!is_here)
}

pub fn linkage(linkage: ir::Linkage) -> Linkage {
    match linkage {
        ir::Linkage::Internal => {
            Linkage { binding: Binding::Local, visibility: Visibility::Default }
        }
        ir::Linkage::Hidden => Linkage { binding: Binding::Global, visibility: Visibility::Hidden },
        ir::Linkage::Exported => Linkage::EXPORTED,
        ir::Linkage::Weak => Linkage { binding: Binding::Weak, ..Linkage::EXPORTED },
    }
}

/// Numbers the IR's symbols as the object writer does.
pub struct Symbols<'a> {
    module: &'a Module,
    functions: Vec<Option<Item>>,
    variables: Vec<Option<Item>>,
    /// What the writer takes as globals: the variables that lie in a section, then whatever
    /// undefined symbol something names.
    listed: Vec<Symbol>,
}

impl<'a> Symbols<'a> {
    pub fn new(module: &'a Module, written: impl Iterator<Item = Func>) -> Self {
        let (functions, variables) =
            (vec![None; module.functions.len()], vec![None; module.globals.len()]);
        let mut symbols = Self { module, functions, variables, listed: Vec::new() };
        (0..)
            .zip(written)
            .for_each(|(index, id)| symbols.functions[id.index()] = Some(Item::Function(index)));
        for (id, global) in &module.globals {
            if global.space != Space::Shared && !matches!(global.initializer, Initializer::External)
            {
                symbols.item(Symbol::Global(id));
            }
        }
        symbols
    }

    fn item(&mut self, symbol: Symbol) -> Item {
        let known = match symbol {
            Symbol::Func(id) => &mut self.functions[id.index()],
            Symbol::Global(id) => &mut self.variables[id.index()],
        };
        *known.get_or_insert_with(|| {
            self.listed.push(symbol);
            Item::Global(self.listed.len() as u32 - 1)
        })
    }

    /// The index among the program's globals of one that it defines.
    pub fn defined(&self, global: Global) -> Option<u32> {
        let is_defined = !matches!(self.module.globals[global].initializer, Initializer::External);
        if let Some(Item::Global(index)) = self.variables[global.index()] {
            is_defined.then_some(index)
        } else {
            None
        }
    }

    /// For references whose items are the IR's indices.
    pub fn renumber(&mut self, references: &mut [Reference]) {
        for reference in references {
            reference.item = self.item(match reference.item {
                Item::Function(index) => Symbol::Func(Func::from_u32(index)),
                Item::Global(index) => Symbol::Global(Global::from_u32(index)),
            });
        }
    }

    /// The addresses in each variable's initializer.
    pub fn pointers(
        &mut self,
        assembler: &Assembler,
        settings: &Settings,
    ) -> Result<Vec<Vec<Reference>>, Error> {
        let mut all = vec![Vec::new(); self.module.globals.len()];
        for (global, pointers) in self.module.globals.values().zip(&mut all) {
            let Initializer::Bytes { relocations, .. } = &global.initializer else { continue };
            for &ir::Relocation { offset, symbol, addend, .. } in relocations {
                is_foreign(self.module, symbol, (assembler, settings), Some(global.loc))?;
                let (offset, kind) = (offset as u32, RelocationKind::Abs64);
                pointers.push(Reference { offset, kind, item: self.item(symbol), addend });
            }
        }
        Ok(all)
    }

    pub fn aliases(&mut self) -> Result<Vec<Alias<'a>>, Error> {
        let module = self.module;
        let alias = |alias: &'a ir::Alias| {
            let is_written = match alias.symbol {
                Symbol::Func(id) => !module.functions[id].blocks.is_empty(),
                Symbol::Global(id) => {
                    let global = &module.globals[id];
                    global.space != Space::Shared
                        && !matches!(global.initializer, Initializer::External)
                }
            };
            if !is_written {
                return Err(Error::new(
                    alias.loc,
                    "an alias must lead to something that the module defines",
                ));
            }
            Ok(Alias {
                name: &alias.name,
                linkage: linkage(alias.linkage),
                item: self.item(alias.symbol),
                offset: alias.offset,
            })
        };
        module.aliases.iter().map(alias).collect()
    }

    pub fn globals<'b>(&self, pointers: &'b [Vec<Reference>]) -> Vec<amd_object::Global<'b>>
    where
        'a: 'b,
    {
        let module = self.module;
        let describe = |symbol: &Symbol| match *symbol {
            Symbol::Func(id) => amd_object::Global {
                name: &module.functions[id].name,
                linkage: linkage(module.functions[id].linkage),
                alignment: 1,
                constant: true,
                contents: Contents::External,
            },
            Symbol::Global(id) => {
                let global = &module.globals[id];
                amd_object::Global {
                    name: &global.name,
                    linkage: linkage(global.linkage),
                    alignment: 1 << global.align_log2,
                    constant: global.constant,
                    contents: match &global.initializer {
                        Initializer::External => Contents::External,
                        Initializer::Undefined | Initializer::Zero => Contents::Zeros(global.size),
                        Initializer::Bytes { bytes, .. } => {
                            Contents::Bytes(bytes, &pointers[id.index()])
                        }
                    },
                }
            }
        };
        self.listed.iter().map(describe).collect()
    }
}
