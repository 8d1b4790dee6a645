//! Metadata. A node's line is only indexed, and is read if an attachment that matters names it.

use super::Parser;
use super::keyword::Keyword;
use crate::build::{self, Item, Items, Nodes, Use};
use crate::error::{Error, Result};
use crate::{GlobalId, Inst, Module, Str, limits};

/// A reference to a node: where its `!` lies. A number follows that, or the node itself.
#[derive(Clone, Copy)]
pub struct Node(pub u32);

#[derive(Default)]
pub struct Metadata {
    /// Where each numbered node starts; 0 if it is not defined.
    starts: Vec<u32>,
    uses: Vec<(Use, Node)>,
    pub compile_units: Option<Node>,
    /// The highest number that an attachment names, and where.
    highest: Option<(u32, Node)>,
}

impl Metadata {
    pub fn clear(&mut self) {
        self.starts.clear();
        self.uses.clear();
        (self.compile_units, self.highest) = (None, None);
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }
}

impl<'a> Parser<'a> {
    /// Reads a `!` or `#` and the number after it.
    #[inline]
    pub(super) fn node_number(&mut self) -> Result<u32> {
        let (number, end) = self.digits(self.at + 1);
        if !(2..11).contains(&(end - self.at))
            || number as usize > limits::NODE_NUMBER.max(self.text.len())
        {
            return Err(self.expected(format_args!("a number of at most {}", limits::NODE_NUMBER)));
        }
        self.seek(end);
        Ok(number as u32)
    }

    /// Reads `!N = ...` or `!name = !{...}`.
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let offset = self.offset();
        if !self.byte_at(self.at + 1).is_ascii_digit() {
            let name = self.metadata_name()?;
            self.expect(b'=')?;
            let (node, metadata) = (Node(self.offset()), &mut self.scratch.metadata);
            match name {
                b"llvm.dbg.cu" => metadata.compile_units = Some(node),
                _ => metadata.uses.extend(Use::of_module(name).map(|purpose| (purpose, node))),
            }
            return self.skip_node_definition();
        }
        let number = self.node_number()? as usize;
        self.expect(b'=')?;
        if self.peek() == b'd' {
            self.eat_keyword(Keyword::Distinct);
        }
        let starts = &mut self.scratch.metadata.starts;
        if starts.len() <= number {
            starts.resize(number + 1, 0);
        }
        if std::mem::replace(&mut starts[number], self.at as u32) != 0 {
            return Err(Error::new(offset, format!("`!{number}` is defined twice")));
        }
        if self.wants_locations && self.eat_bytes(b"!DILocation(") {
            return self.location(number);
        }
        self.skip_node_definition()
    }

    fn skip_node_definition(&mut self) -> Result<()> {
        if self.peek() == b'!' { self.skip_entity() } else { Err(self.expected("a metadata node")) }
    }

    /// Skips a node or an attribute group. Nearly always that is the rest of the line.
    pub(super) fn skip_entity(&mut self) -> Result<()> {
        let end = self.line_end(self.at);
        let last = self.text[self.at..end].trim_ascii_end().last();
        if matches!(last, Some(b')' | b'}'))
            && matches!(self.byte_at(end + 1), b'!' | b'\n' | b'\r' | b'a' | 0)
        {
            self.seek(end);
            return Ok(());
        }
        if self.peek() == b'!' { self.skip_node() } else { self.skip_brackets() }
    }

    /// Skips a reference, a string or a node that is written in place.
    pub(super) fn skip_node(&mut self) -> Result<()> {
        if self.peek() != b'!' {
            return Err(self.expected("metadata"));
        }
        let is_reference = self.byte_at(self.at + 1).is_ascii_digit();
        if is_reference {
            return self.node_reference().map(drop);
        }
        self.seek(self.word_end(self.at + 1));
        match self.peek() {
            b'"' => self.quoted().map(drop),
            b'{' | b'(' => self.skip_brackets(),
            _ => Err(self.expected("a metadata node")),
        }
    }

    #[inline]
    pub(super) fn node_reference(&mut self) -> Result<u32> {
        let node = Node(self.offset());
        let number = self.node_number()?;
        let highest = &mut self.scratch.metadata.highest;
        if highest.is_none_or(|(highest, _)| number > highest) {
            *highest = Some((number, node));
        }
        Ok(number)
    }

    /// Skips a node that need not be defined unless debug information is read.
    fn skip_debug_node(&mut self) -> Result<()> {
        let is_ignored = !self.wants_locations
            && self.peek() == b'!'
            && self.byte_at(self.at + 1).is_ascii_digit();
        if is_ignored { self.node_number().map(drop) } else { self.skip_node() }
    }

    pub(super) fn metadata_operand(&mut self, call: &Inst) -> Result<()> {
        let (purpose, node) = (Use::as_argument(call), Node(self.offset()));
        if let Some(purpose) = purpose.filter(|_| self.peek() == b'!') {
            self.scratch.metadata.uses.push((purpose, node));
        }
        self.skip_metadata_operand()
    }

    /// Skips an argument of type `metadata`, which may wrap a value.
    pub(super) fn skip_metadata_operand(&mut self) -> Result<()> {
        if self.peek() == b'!' {
            return self.skip_debug_node();
        }
        let ty = self.ty()?;
        if self.peek() == b'%' { self.name().map(drop) } else { self.constant(ty).map(drop) }
    }

    fn metadata_name(&mut self) -> Result<&'a [u8]> {
        let name = &self.text[self.at + 1..self.word_end(self.at + 1)];
        if name.first().is_none_or(u8::is_ascii_digit) {
            return Err(self.expected("the name of a kind of metadata, such as `!dbg`"));
        }
        self.advance(1 + name.len());
        Ok(name)
    }

    /// Reads `!name node`.
    pub(super) fn attachment(&mut self) -> Result<(&'a [u8], Node)> {
        let name = self.metadata_name()?;
        let node = Node(self.offset());
        if name == b"dbg" {
            self.skip_debug_node()?
        } else {
            self.skip_node()?
        }
        Ok((name, node))
    }

    /// Reads each `, !name node` after an instruction.
    #[inline]
    pub(super) fn attachments(&mut self, inst: &mut Inst) -> Result<()> {
        while self.peek() == b',' {
            if self.looking_at(b", !dbg !") && self.byte_at(self.at + 8).is_ascii_digit() {
                self.at += 7;
                self.debug_attachment(inst)?;
            } else {
                self.other_attachment(inst)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn debug_attachment(&mut self, inst: &mut Inst) -> Result<()> {
        if !self.wants_locations {
            return self.node_number().map(drop);
        }
        inst.location = self.node_reference()? + 1;
        Ok(())
    }

    fn other_attachment(&mut self, inst: &mut Inst) -> Result<()> {
        self.advance(1);
        if self.peek() != b'!' {
            return Err(self.expected("metadata"));
        }
        if self.eat_bytes(b"!tbaa ") {
            return self.skip_node();
        }
        let (name, node) = self.attachment()?;
        if name == b"dbg" && self.byte_at(node.0 as usize + 1).is_ascii_digit() {
            return self.visit(node.0, |parser| parser.debug_attachment(inst));
        }
        let purpose = Use::on_instruction(name, self.module.insts.len(), inst);
        self.scratch.metadata.uses.extend(purpose.map(|purpose| (purpose, node)));
        Ok(())
    }

    pub(super) fn function_attachment(&mut self, id: GlobalId) -> Result<()> {
        let (name, node) = self.attachment()?;
        let purpose = Use::on_function(name, id, self.wants_locations);
        self.scratch.metadata.uses.extend(purpose.map(|purpose| (purpose, node)));
        Ok(())
    }

    /// The node's number, if it has one, and where its content starts.
    pub(super) fn find_node(&self, node: Node) -> Result<(Option<usize>, u32)> {
        let (number, end) = self.digits(node.0 as usize + 1);
        if end == node.0 as usize + 1 {
            return Ok((None, node.0));
        }
        match self.scratch.metadata.starts.get(number as usize) {
            Some(&start) if start != 0 => Ok((Some(number as usize), start)),
            _ => Err(Error::new(node.0, format!("the metadata `!{number}` is undefined"))),
        }
    }

    fn item(&mut self) -> Result<Item<'a, Node>> {
        let node = Node(self.offset());
        if self.looking_at(b"!\"") {
            self.at += 1;
            return self.quoted().map(Item::Text);
        }
        if self.peek() == b'!' {
            return self.skip_node().map(|()| Item::Node(node));
        }
        if self.peek() == b'n' && self.eat_keyword(Keyword::Null) {
            return Ok(Item::Other);
        }
        let constant = self.typed_constant()?;
        Ok(Item::of_constant(self.module[constant]))
    }

    /// Applies the attachments and named nodes that matter.
    pub(super) fn resolve_metadata(&mut self) -> Result<()> {
        if let Some((_, node)) = self.scratch.metadata.highest {
            self.find_node(node)?;
        }
        if self.wants_locations {
            self.resolve_locations()?;
        }
        for index in 0..self.scratch.metadata.uses.len() {
            let (purpose, node) = self.scratch.metadata.uses[index];
            build::apply(self, purpose, node)?;
        }
        if self.wants_variables { self.resolve_variables() } else { Ok(()) }
    }
}

impl<'a> Nodes<'a> for Parser<'a> {
    type Node = Node;

    fn module(&mut self) -> &mut Module {
        self.module
    }

    fn items(&mut self, node: Node) -> Result<Items<'a, Node>> {
        let mut items = Items::new();
        self.visit(self.find_node(node)?.1, |parser| {
            if parser.looking_at(b"!\"") {
                return parser.item().map(|text| items.push(text));
            }
            parser.advance(1);
            if !parser.eat(b'{') {
                return Ok(());
            }
            parser.list(b'}', |parser| parser.item().map(|item| items.push(item)))
        })?;
        Ok(items)
    }

    fn string(&mut self, text: &[u8], node: Node) -> Result<Str> {
        self.add_string(text, node.0)
    }

    fn bytes(text: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        super::cursor::unescape(text, &mut bytes);
        bytes
    }

    fn scope(&mut self, node: Node) -> Result<u32> {
        Parser::scope(self, node)
    }
}
