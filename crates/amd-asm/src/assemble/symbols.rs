//! The symbol table.

use std::cell::Cell;
use std::rc::Rc;

use amd_object::{Binding, SymbolKind, Visibility};
use rustc_hash::FxHashMap;

use super::evaluate::Value;
use super::expression::Expression;

pub type SymbolId = usize;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Definition {
    #[default]
    None,
    Label {
        section: usize,
        offset: u64,
    },
    /// Given by `.set` or `=`, and so free to change.
    Variable(Expression),
    Common {
        alignment: u64,
    },
    Lds {
        alignment: u64,
    },
}

#[derive(Clone, Default)]
pub struct Symbol {
    /// Empty for what no name reaches: `.`, a numbered label, or a variable's earlier value.
    pub name: Rc<str>,
    pub definition: Definition,
    pub binding: Option<Binding>,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: u64,
    /// Defined by the assembler, and left out of the object.
    pub predefined: bool,
    /// A variable's value, once it can no longer change.
    pub value: Cell<Option<Value>>,
    /// Whether an expression holds on to it.
    pub referenced: bool,
}

impl Symbol {
    /// Whether it stays out of the object's symbol table.
    pub fn is_temporary(&self) -> bool {
        self.name.is_empty()
            || self.predefined
            || self.name.starts_with(".L")
                && self.binding.is_none_or(|binding| binding == Binding::Local)
    }
}

#[derive(Default)]
pub struct Symbols {
    pub all: Vec<Symbol>,
    by_name: FxHashMap<Rc<str>, SymbolId>,
    /// For each label number, the last definition and the next one, if it has been named.
    numbered: FxHashMap<u64, [Option<SymbolId>; 2]>,
}

impl Symbols {
    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.by_name.get(name).copied()
    }

    pub fn named(&mut self, name: &str) -> SymbolId {
        self.find(name).unwrap_or_else(|| {
            let name: Rc<str> = name.into();
            self.by_name.insert(name.clone(), self.all.len());
            self.push(Symbol { name, ..Symbol::default() })
        })
    }

    pub fn unnamed(&mut self, definition: Definition) -> SymbolId {
        self.push(Symbol { definition, ..Symbol::default() })
    }

    fn push(&mut self, symbol: Symbol) -> SymbolId {
        self.all.push(symbol);
        self.all.len() - 1
    }

    /// Gives a variable a new value. Expressions that were read before keep the old one.
    pub fn assign(&mut self, mut id: SymbolId, value: Expression) {
        let symbol = &mut self.all[id];
        if symbol.referenced && symbol.definition != Definition::None {
            let next = Symbol { referenced: false, ..symbol.clone() };
            (symbol.name, symbol.binding) = (Rc::default(), None);
            self.by_name.insert(next.name.clone(), self.all.len());
            id = self.push(next);
        }
        self.all[id].definition = Definition::Variable(value);
        self.all[id].value.set(None);
    }

    pub fn predefine(&mut self, name: &str, value: i64) -> SymbolId {
        let id = self.named(name);
        self.all[id].predefined = true;
        self.assign(id, Expression::Constant(value));
        id
    }

    /// The label that `1b` names.
    pub fn previous_numbered(&self, number: u64) -> Option<SymbolId> {
        self.numbered.get(&number)?[0]
    }

    /// The label that `1f` names.
    pub fn next_numbered(&mut self, number: u64) -> SymbolId {
        let all = &mut self.all;
        *self.numbered.entry(number).or_default()[1].get_or_insert_with(|| {
            all.push(Symbol::default());
            all.len() - 1
        })
    }

    /// The label that `1:` defines.
    pub fn define_numbered(&mut self, number: u64) -> SymbolId {
        let id = self.next_numbered(number);
        self.numbered.insert(number, [Some(id), None]);
        id
    }
}
