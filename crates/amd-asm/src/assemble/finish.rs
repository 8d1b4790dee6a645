//! What happens once the source has ended: fixups become bytes or relocations, and symbols the object's.

use amd_object::{Binding, Object, Place, Relocation, RelocationKind, Symbol, SymbolKind};
use rustc_hash::FxHashMap;

use super::evaluate::{Unknown, Value};
use super::expression::{Expression, Node, Operator};
use super::source::Position;
use super::symbols::{Definition, SymbolId};
use super::{Assembler, Assembly, Flow};
use crate::Error;

/// A field whose value waits for the end of the source.
pub struct Fixup<'a> {
    pub section: usize,
    pub offset: u64,
    pub field: Field,
    pub expression: Expression,
    pub position: Position<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// With its size in bytes.
    Data(usize),
    /// An instruction's literal, with its size.
    Literal(usize),
    Branch,
    /// Always a relocation, with this much added.
    Relocated(RelocationKind, i64),
}

/// The object's symbols.
#[derive(Default)]
pub struct Output {
    symbols: Vec<Symbol<'static>>,
    /// For each of the assembler's symbols, its index here.
    index: Vec<Option<usize>>,
    section_symbols: FxHashMap<usize, usize>,
}

impl Output {
    fn push(&mut self, symbol: Symbol<'static>) -> usize {
        self.symbols.push(symbol);
        self.symbols.len() - 1
    }

    /// A relocation whose target is `addend` bytes into `section`.
    pub fn against_section(
        &mut self,
        offset: u64,
        kind: RelocationKind,
        section: usize,
        addend: i64,
    ) -> Relocation {
        let symbol = self
            .section_symbols
            .get(&section)
            .copied()
            .unwrap_or_else(|| self.push(Symbol::for_section(section)));
        self.section_symbols.insert(section, symbol);
        Relocation { offset, kind, symbol, addend }
    }
}

/// Whether `value` fits in `size` bytes, signed or not.
pub fn fits(value: i64, size: usize) -> bool {
    size == 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value)
}

impl<'a> Assembler<'a> {
    pub fn final_number(
        &self,
        expression: Expression,
        position: &Position<'a>,
    ) -> Result<i64, Box<Error>> {
        self.absolute(expression).map_err(|unknown| position.error(self.explain(unknown)).into())
    }

    pub fn finish(mut self, file: &str) -> Assembly {
        let symbols = self.resolve();
        if self.limits.generic && (1..6).contains(&self.abi.version) {
            self.errors
                .push(Error::in_file(file, format!("{} needs code object version 6", self.target)));
        }
        let object = Object {
            target: self.target,
            abi: self.abi,
            linked: false,
            sections: self.sections,
            symbols,
        };
        let object = if self.errors.is_empty() { Ok(object) } else { Err(self.errors) };
        Assembly { object, listing: self.listing, messages: self.messages }
    }

    /// Completes the sections, and returns the symbols that their relocations name.
    pub fn resolve(&mut self) -> Vec<Symbol<'static>> {
        // After a limit was passed, the rest of the source is unread and its symbols are missing.
        if self.flow == Flow::End && !self.errors.is_empty() {
            return Vec::new();
        }
        self.errors.extend(
            self.conditions
                .iter()
                .map(|condition| condition.opened.error("no `.endif` closes this")),
        );
        for (id, size, position) in std::mem::take(&mut self.sizes) {
            match self.final_number(size, &position) {
                Ok(size) => self.symbols.all[id].size = size as u64,
                Err(error) => self.errors.push(*error),
            }
        }
        self.fill_headers();
        self.write_pal_metadata();

        let mut output = Output::default();
        for (id, symbol) in self.symbols.all.iter().enumerate() {
            let external = matches!(symbol.definition, Definition::None | Definition::Lds { .. });
            let wanted = !symbol.is_temporary() && (!external || symbol.binding.is_some());
            let index =
                wanted.then(|| self.object_symbol(id)).flatten().map(|symbol| output.push(symbol));
            output.index.push(index);
        }
        for fixup in std::mem::take(&mut self.fixups) {
            if let Err(message) = self.resolve_fixup(&fixup, &mut output) {
                self.errors.push(fixup.position.error(message));
            }
        }
        self.write_frames(&mut output);
        self.write_line_table(&mut output);
        output.symbols
    }

    /// `None` for a variable whose value no symbol can have.
    fn object_symbol(&self, id: SymbolId) -> Option<Symbol<'static>> {
        let symbol = &self.symbols.all[id];
        let value =
            self.evaluate(Expression::Symbol(id)).ok().filter(|value| value.minus.is_none())?;
        // An alias takes the type and size of what it names.
        let base = value.plus.map(|id| &self.symbols.all[id]);
        let (place, offset) = match base.map(|base| base.definition) {
            None => (Place::Absolute, 0),
            Some(Definition::Label { section, offset }) => (Place::Section(section), offset),
            _ if value.plus != Some(id) => return None,
            Some(Definition::Common { alignment }) => (Place::Common, alignment),
            Some(Definition::Lds { alignment }) => (Place::Lds, alignment),
            Some(_) => (Place::Undefined, 0),
        };
        let base = base.unwrap_or(symbol);
        Some(Symbol {
            name: symbol.name.to_string().into(),
            place,
            value: offset.wrapping_add_signed(value.constant),
            size: if symbol.size == 0 { base.size } else { symbol.size },
            kind: if symbol.kind == SymbolKind::None { base.kind } else { symbol.kind },
            binding: symbol.binding.unwrap_or(match place {
                Place::Undefined | Place::Lds => Binding::Global,
                _ => Binding::Local,
            }),
            visibility: symbol.visibility,
        })
    }

    /// Whether a literal means the distance to a symbol. In LLVM it does unless it is a difference, or marked absolute.
    pub fn is_pc_relative(&self, expression: Expression) -> bool {
        let mut pending = vec![expression];
        while let Some(expression) = pending.pop() {
            match expression {
                Expression::Symbol(_) => return true,
                Expression::Constant(_) => {}
                Expression::Node(index) => match self.nodes[index] {
                    Node::Specified(kind, _) if !kind.is_absolute() => return true,
                    Node::Binary(operator, left, right) if operator != Operator::Subtract => {
                        pending.extend([left, right])
                    }
                    _ => {}
                },
            }
        }
        false
    }

    fn resolve_fixup(&mut self, fixup: &Fixup<'a>, output: &mut Output) -> Result<(), String> {
        let value = self.evaluate(fixup.expression).map_err(|unknown| self.explain(unknown))?;
        let size = match fixup.field {
            Field::Data(size) | Field::Literal(size) => size,
            Field::Branch => 2,
            Field::Relocated(kind, _) => kind.size(),
        };
        let Some(id) = value.plus else {
            let number = match (value.minus, value.specifier) {
                (None, None | Some(RelocationKind::Abs64)) => value.constant,
                (None, Some(RelocationKind::Abs32Lo)) => i64::from(value.constant as u32),
                (None, Some(RelocationKind::Abs32Hi)) => value.constant >> 32,
                _ => return Err(self.explain(Unknown::NotRelocatable)),
            };
            return self.store(fixup, number, size);
        };
        let symbol = &self.symbols.all[id];
        if symbol.definition == Definition::None
            && (symbol.is_temporary() || fixup.field == Field::Branch)
        {
            return Err(self.explain(Unknown::Undefined(id)));
        }
        let (kind, addend) = self.relocation_kind(fixup, id, value)?;
        if kind.size() > size {
            return Err(format!(
                "this address takes {} bytes, but the field has {size}",
                kind.size()
            ));
        }

        let relocation = match symbol.definition {
            // The distance to a local label of the same section needs no linker.
            Definition::Label { section, offset }
                if section == fixup.section
                    && value.specifier.is_none()
                    && !matches!(fixup.field, Field::Relocated(..))
                    && symbol.binding.is_none_or(|binding| binding == Binding::Local)
                    && matches!(
                        kind,
                        RelocationKind::Rel16 | RelocationKind::Rel32 | RelocationKind::Rel64
                    ) =>
            {
                let distance =
                    (offset as i64).wrapping_add(addend).wrapping_sub(fixup.offset as i64);
                let distance =
                    if kind == RelocationKind::Rel16 { branch_words(distance)? } else { distance };
                return self.store(fixup, distance, size);
            }
            // A linker that merges equal constants must know which one an addend counts from.
            Definition::Label { section, offset }
                if symbol.is_temporary()
                    && !kind.uses_offset_table()
                    && (addend == 0 || self.sections[section].entry_size == 0) =>
            {
                output.against_section(
                    fixup.offset,
                    kind,
                    section,
                    addend.wrapping_add(offset as i64),
                )
            }
            _ => {
                let known = output.index[id]
                    .or_else(|| self.object_symbol(id).map(|symbol| output.push(symbol)));
                output.index[id] = known;
                let symbol = known.ok_or_else(|| self.explain(Unknown::NotRelocatable))?;
                Relocation { offset: fixup.offset, kind, symbol, addend }
            }
        };
        self.sections[fixup.section].relocations.push(relocation);
        // Until it is linked, a branch goes to itself.
        if kind == RelocationKind::Rel16 { self.store(fixup, -1, size) } else { Ok(()) }
    }

    /// The relocation for `value`, whose symbol is `id`, and its addend.
    fn relocation_kind(
        &self,
        fixup: &Fixup<'a>,
        id: SymbolId,
        value: Value,
    ) -> Result<(RelocationKind, i64), String> {
        let mut addend = value.constant;
        match value.minus.map(|id| (id, self.symbols.all[id].definition)) {
            None => {}
            Some((_, Definition::Label { section, offset }))
                if section == fixup.section && fixup.field != Field::Branch =>
            {
                addend = addend.wrapping_add(fixup.offset as i64 - offset as i64);
            }
            Some((id, Definition::None)) => return Err(self.explain(Unknown::Undefined(id))),
            Some(_) => {
                return Err("only a label of this section can be subtracted from an address".into());
            }
        }
        let relative = value.minus.is_some()
            || matches!(fixup.field, Field::Literal(_)) && self.is_pc_relative(fixup.expression);
        let kind = match (fixup.field, value.specifier) {
            (Field::Branch, _) => RelocationKind::Rel16,
            (Field::Relocated(kind, more), _) => return Ok((kind, addend.wrapping_add(more))),
            // Mesa patches these two with the halves of the scratch buffer's address.
            _ if matches!(
                &*self.symbols.all[id].name,
                "SCRATCH_RSRC_DWORD0" | "SCRATCH_RSRC_DWORD1"
            ) =>
            {
                RelocationKind::Abs32Lo
            }
            (_, Some(kind)) => kind,
            (Field::Data(8) | Field::Literal(8), _) if relative => RelocationKind::Rel64,
            (Field::Data(8) | Field::Literal(8), _) => RelocationKind::Abs64,
            _ if relative => RelocationKind::Rel32,
            _ => RelocationKind::Abs32,
        };
        Ok((kind, addend))
    }

    fn store(&mut self, fixup: &Fixup<'a>, value: i64, size: usize) -> Result<(), String> {
        if !fits(value, size) {
            return Err(format!("{value} does not fit in {} bits", 8 * size));
        }
        self.sections[fixup.section].data.to_mut()[fixup.offset as usize..][..size]
            .copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}

/// A branch counts words from the next instruction.
fn branch_words(distance: i64) -> Result<i64, String> {
    let words = distance / 4 - 1;
    match i16::try_from(words) {
        _ if distance % 4 != 0 => {
            Err("the branch target is not a whole number of words away".into())
        }
        Ok(_) => Ok(words),
        Err(_) => Err(format!(
            "the target is {words} words away, but a branch reaches from -32768 to 32767"
        )),
    }
}
