//! Variables, aliases and function headers.

use super::attribute::FUNCTION;
use super::index::{Symbol, SymbolKind};
use super::operation::plain;
use super::stream::Fields;
use super::{Importer, corrupt, unknown_feature};
use crate::error::{Error, Result};
use crate::{
    CallingConvention, Function, Global, GlobalId, GlobalKind, Intrinsic, Linkage, List, Param,
    Type, Variable, Visibility, build, limits,
};

impl Symbol {
    pub fn linkage(&self) -> Linkage {
        match self.fields[3] {
            2 => Linkage::Appending,
            3 | 9 | 13 | 14 => Linkage::Internal,
            1 | 7 | 8 | 10 | 16 | 17 => Linkage::Weak,
            4 | 11 | 12 | 18 | 19 => Linkage::LinkOnce,
            _ => Linkage::External,
        }
    }

    fn visibility(&self) -> Visibility {
        let at = match self.kind {
            SymbolKind::Alias => 4,
            SymbolKind::Variable => 6,
            SymbolKind::Function => 7,
        };
        match self.fields.get(at) {
            Some(1) => Visibility::Hidden,
            Some(2) => Visibility::Protected,
            _ => Visibility::Default,
        }
    }

    /// The address space in which it lies.
    fn space(&self) -> u32 {
        match self.kind {
            SymbolKind::Variable => (self.fields[1] >> 2) as u32,
            SymbolKind::Alias => self.fields[1] as u32,
            SymbolKind::Function => 0,
        }
    }
}

impl Importer<'_> {
    /// The module's global for the file's symbol `number`. A new one is only declared.
    pub(super) fn global(&mut self, number: usize) -> Result<GlobalId> {
        if let Some(id) = self.map.globals[number] {
            return Ok(id);
        }
        let symbol = &self.index.symbols[number];
        let is_shared = self.is_library && symbol.linkage() != Linkage::Internal;
        let id = match self.names.get(&symbol.name).filter(|_| is_shared) {
            Some(&id) => id,
            None => self.declare(symbol, &symbol.name)?,
        };
        if is_shared {
            self.names.insert(symbol.name.clone(), id);
        } else {
            self.map.pending.push(number);
        }
        self.bind(number, id)
    }

    /// Makes `id` stand for the file's symbol `number`.
    pub(super) fn bind(&mut self, number: usize, id: GlobalId) -> Result<GlobalId> {
        let symbol = &self.index.symbols[number];
        let ty = self.module.types.pointer(symbol.space());
        if ty != self.module[id].ty {
            let what = format!("`@{}`", symbol.name);
            return Err(plain(build::mismatch(&self.module.types, &what, self.module[id].ty, ty)));
        }
        self.map.globals[number] = Some(id);
        Ok(id)
    }

    pub(super) fn declare(&mut self, symbol: &Symbol, name: &str) -> Result<GlobalId> {
        let kind = match (symbol.kind, name.strip_prefix("llvm.")) {
            (SymbolKind::Function, Some(stem)) => GlobalKind::Intrinsic(Intrinsic::from_name(stem)),
            (SymbolKind::Function, None) => GlobalKind::Function(self.header(symbol)?),
            (SymbolKind::Variable, _) => GlobalKind::Variable(self.variable(symbol)?),
            // Until its target is read.
            (SymbolKind::Alias, _) => GlobalKind::Function(Function::default()),
        };
        let global = Global {
            name: self.module.add_string(name),
            ty: self.module.types.pointer(symbol.space()),
            linkage: symbol.linkage(),
            visibility: symbol.visibility(),
            offset: self.module.next_offset(),
            kind,
        };
        self.module.globals.push(global);
        Ok(GlobalId(self.module.globals.len() as u32 - 1))
    }

    /// Gives a global the definition that the file has for it, if any. An error names it.
    pub(super) fn define(&mut self, number: usize, id: GlobalId) -> Result<()> {
        let defined = self.definition(&self.index.symbols[number], id);
        self.local.clear();
        self.forget_local_nodes();
        defined.map_err(|error| {
            let name = &self.module[self.module[id].name];
            Error::new(0, format!("in `@{name}`: {}", error.message()))
        })
    }

    fn definition(&mut self, symbol: &Symbol, id: GlobalId) -> Result<()> {
        if !symbol.is_defined {
            return Ok(());
        }
        if matches!(self.module[id].kind, GlobalKind::Intrinsic(_)) {
            return Err(corrupt("an intrinsic cannot be defined"));
        }
        let offset = self.module.next_offset();
        let global = &mut self.module.globals[id.0 as usize];
        global.offset = offset;
        if self.is_library {
            (global.linkage, global.visibility) = (Linkage::Internal, Visibility::Default);
        }
        self.module.globals[id.0 as usize].kind = match (symbol.kind, symbol.body) {
            (_, Some(body)) => {
                let mut function = self.header(symbol)?;
                self.check_declaration(id, &function)?;
                self.function_attributes(symbol, &mut function);
                self.module.globals[id.0 as usize].kind = GlobalKind::Function(function);
                return self.body(id, body, &mut function);
            }
            (SymbolKind::Alias, _) => {
                GlobalKind::Alias(self.constant_of(self.module[id].ty, symbol.fields[2])?)
            }
            _ => {
                let variable = self.variable(symbol)?;
                let initializer = Some(self.constant_of(variable.ty, symbol.fields[2] - 1)?);
                GlobalKind::Variable(Variable { initializer, ..variable })
            }
        };
        Ok(())
    }

    /// A library's function must be what the module took it for.
    fn check_declaration(&self, id: GlobalId, defined: &Function) -> Result<()> {
        let types =
            |it: &Function| self.module.params(it).iter().map(|param| param.ty).chain([it.result]);
        match &self.module[id].kind {
            GlobalKind::Function(declared)
                if declared.variadic || types(declared).eq(types(defined)) =>
            {
                Ok(())
            }
            _ => Err(plain("it is declared with types other than those of its definition")),
        }
    }

    /// The logarithm of an alignment that is written as one more, or as 0 for the type's own.
    pub(super) fn alignment(&self, field: u64, ty: Type) -> u8 {
        let written = field.checked_sub(1).map(|log2| log2.min(limits::ALIGNMENT.ilog2().into()));
        written.map_or(self.module.types.align_log2(ty), |log2| log2 as u8)
    }

    /// Without its initializer.
    fn variable(&mut self, symbol: &Symbol) -> Result<Variable> {
        const NAMES_CONTENT: u64 = 2;
        let mut fields = Fields(&symbol.fields);
        let (ty, form) = (self.ty(fields.take()?)?, fields.take()?);
        if form & NAMES_CONTENT == 0 {
            return Err(unknown_feature());
        }
        build::variable_type(&self.module.types, ty, !symbol.is_defined).map_err(plain)?;
        fields.several(2)?;
        let align = 1 << self.alignment(fields.take()?, ty);
        let section = self.index.sections.get((fields.take()? as usize).wrapping_sub(1));
        Ok(Variable {
            ty,
            initializer: None,
            align,
            is_constant: form & 1 == 1,
            externally_initialized: fields.0.get(3) == Some(&1),
            section: section.map(|name| self.module.add_string(name)).unwrap_or_default(),
        })
    }

    /// All that a declaration has.
    fn header(&mut self, symbol: &Symbol) -> Result<Function> {
        let signature = self.signature(symbol.fields[0])?;
        let first = self.module.params.len();
        for &param in signature.params {
            let param = Param { ty: self.ty(param)?, ..Param::default() };
            self.module.params.push(param);
        }
        let mut function = Function {
            result: build::result_type(&self.module.types, signature.result).map_err(plain)?,
            params: List::between(first, self.module.params.len()),
            variadic: signature.is_variadic,
            convention: CallingConvention::from_number(symbol.fields[1]),
            ..Function::default()
        };
        for group in self.index.attributes.list(Fields(&symbol.fields[4..]).take()?) {
            let param = self.param(group)?;
            match group.slot {
                FUNCTION => function.attributes |= group.attributes,
                0 => {
                    (function.result_flags, function.result_stack_align) =
                        (param.flags, param.stack_align)
                }
                slot => {
                    if let Some(stored) = self.module.params[first..].get_mut(slot as usize - 1) {
                        *stored = Param { ty: stored.ty, ..param };
                    }
                }
            }
        }
        let (types, params) = (&self.module.types, self.module.params(&function));
        params.iter().try_for_each(|param| build::parameter(types, param)).map_err(plain)?;
        Ok(function)
    }

    fn function_attributes(&mut self, symbol: &Symbol, function: &mut Function) {
        let (module, list) = (&mut *self.module, symbol.fields[4]);
        function.string_attributes = *self.map.string_attributes.entry(list).or_insert_with(|| {
            let first = module.string_attributes.len();
            let groups = self.index.attributes.list(list).filter(|group| group.slot == FUNCTION);
            for (key, value) in groups.flat_map(|group| &group.strings) {
                let pair = (module.add_string(key), module.add_string(value));
                module.string_attributes.push(pair);
            }
            List::between(first, module.string_attributes.len())
        });
    }
}
