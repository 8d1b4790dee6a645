//! The debug metadata that line tables need: locations, their scopes and their files.
//!
//! A location's index is its node's number, so that an attachment needs no look-up.

use super::Parser;
use super::metadata::Node;
use crate::build::{Item, Nodes};
use crate::error::Result;
use crate::{Location, Scope, SourceFile};

const UNREAD: u32 = u32::MAX;

impl Parser<'_> {
    /// Reads what follows `!DILocation(`. For now the location's scope is where the reference to it lies.
    pub(super) fn location(&mut self, number: usize) -> Result<()> {
        let mut location = Location::default();
        self.list(b')', |parser| {
            if parser.eat_bytes(b"line:") {
                location.line = parser.small_number()?;
            } else if parser.eat_bytes(b"column:") {
                location.column = parser.small_number()?;
            } else if parser.eat_bytes(b"scope:") {
                location.scope = parser.offset();
                parser.skip_node()?;
            } else if parser.looking_at(b"inlinedAt: !")
                && parser.byte_at(parser.at + 12).is_ascii_digit()
            {
                parser.at += 11;
                location.inlined_at = parser.node_reference()? + 1;
            } else {
                parser.skip_field()?;
            }
            Ok(())
        })?;
        let locations = &mut self.module.locations;
        if locations.len() <= number {
            locations.resize(number + 1, Location::default());
        }
        locations[number] = location;
        Ok(())
    }

    /// Skips to the comma or parenthesis that ends a field.
    pub(super) fn skip_field(&mut self) -> Result<()> {
        loop {
            match self.rest().first() {
                Some(b',' | b')' | b'}') => return Ok(()),
                Some(b'"') => drop(self.quoted()?),
                Some(b'(' | b'{') => self.skip_brackets()?,
                Some(_) => self.seek(self.word_end(self.at + 1)),
                None => return Err(self.expected("`)`")),
            }
        }
    }

    /// Calls `field` at each field of the node at `start`, until it gives true. What it leaves is skipped.
    fn fields(
        &mut self,
        start: u32,
        mut field: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<()> {
        self.visit(start, |parser| {
            parser.seek(parser.word_end(parser.at + 1));
            let mut more = parser.eat(b'(');
            while more && !field(parser)? {
                parser.skip_field()?;
                more = parser.eat(b',');
            }
            Ok(())
        })
    }

    pub(super) fn resolve_locations(&mut self) -> Result<()> {
        let count = self.scratch.metadata.count();
        if count == 0 {
            return Ok(());
        }
        self.scratch.debug_indices.resize(count, UNREAD);
        if let Some(units) = self.scratch.metadata.compile_units
            && let Some(&Item::Node(unit)) = self.items(units)?.first()
        {
            self.scope(unit)?;
        }
        if self.module.scopes.is_empty() && self.module.locations.is_empty() {
            self.module.insts.iter_mut().for_each(|inst| inst.location = 0);
            return Ok(());
        }
        for index in 0..self.module.locations.len() {
            let reference = self.module.locations[index].scope;
            if reference != 0 {
                self.module.locations[index].scope = self.scope(Node(reference))?;
            }
        }
        self.module.locations.resize(count, Location::default());
        // Nodes that are no locations have scope 0 and file 0, so those must exist.
        if self.module.scopes.is_empty() {
            self.module.scopes.push(Scope::default());
            self.module.files.push(SourceFile::default());
        }
        Ok(())
    }

    pub(super) fn scope(&mut self, node: Node) -> Result<u32> {
        self.read_once(node, |parser, start| {
            let (mut file, mut line) = (None, None);
            parser.fields(start, |parser| {
                if parser.eat_bytes(b"file:") && parser.peek() == b'!' {
                    file = Some(Node(parser.offset()));
                } else if parser.eat_bytes(b"line:") {
                    line = Some(parser.small_number()?);
                }
                Ok(file.is_some() && line.is_some())
            })?;
            // A `!DIFile` is a scope too, and has no field that names a file.
            let file = parser.file(file.unwrap_or(node))?;
            parser.module.scopes.push(Scope { file, line: line.unwrap_or(0), node: start });
            Ok(parser.module.scopes.len() - 1)
        })
    }

    pub(super) fn file(&mut self, node: Node) -> Result<u32> {
        let start = self.find_node(node)?.1;
        if let Some(&known) = self.scratch.files.get(&start) {
            return Ok(known);
        }

        let mut file = SourceFile::default();
        self.fields(start, |parser| {
            if parser.eat_bytes(b"filename:") {
                file.name = parser.string()?;
            } else if parser.eat_bytes(b"directory:") {
                file.directory = parser.string()?;
            }
            Ok(false)
        })?;
        self.module.files.push(file);
        Ok(*self.scratch.files.entry(start).or_insert(self.module.files.len() as u32 - 1))
    }

    /// Gives the index that `read` gave for this node, and calls it only the first time.
    #[inline]
    fn read_once(
        &mut self,
        node: Node,
        read: impl FnOnce(&mut Self, u32) -> Result<usize>,
    ) -> Result<u32> {
        let (number, start) = self.find_node(node)?;
        let Some(number) = number else { return Ok(read(self, start)? as u32) };
        if self.scratch.debug_indices[number] == UNREAD {
            self.scratch.debug_indices[number] = read(self, start)? as u32;
        }
        Ok(self.scratch.debug_indices[number])
    }
}
