//! Metadata. A node's line is only indexed, and is read if an attachment that matters names it.

use smallvec::SmallVec;

use super::Parser;
use super::keyword::Keyword;
use crate::error::{Error, Result};
use crate::{
    CallingConvention, ConstantKind, Flags, Function, GlobalId, GlobalKind, Inst, List,
    OpenClArgument, Param, ParamFlags, Type, limits,
};

/// A reference to a node: where its `!` lies. A number follows that, or the node itself.
#[derive(Clone, Copy)]
pub struct Node(pub u32);

/// An operand of a `!{...}`.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Node(Node),
    /// As written.
    Text(&'a [u8]),
    /// The bits of an integer or a float.
    Bits(u64),
    Global(GlobalId),
    Other,
}

type Items<'a> = SmallVec<[Item<'a>; 8]>;

/// An attachment that is read once all nodes are indexed.
#[derive(Clone, Copy)]
enum Use {
    /// On the instruction with this index in the module.
    Accuracy(u32),
    ExcludedSpaces(u32),
    FencedSpaces(u32),
    Loop(u32),
    Subprogram(GlobalId),
    GroupSize(GlobalId),
    Arguments(GlobalId, fn(&mut OpenClArgument) -> &mut crate::Str),
    ModuleFlags,
    OpenClVersion,
    Annotations,
}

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
                b"llvm.module.flags" => metadata.uses.push((Use::ModuleFlags, node)),
                b"opencl.ocl.version" => metadata.uses.push((Use::OpenClVersion, node)),
                b"nvvm.annotations" => metadata.uses.push((Use::Annotations, node)),
                _ => {}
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

    /// Skips an argument of type `metadata`, which may wrap a value.
    pub(super) fn skip_metadata_operand(&mut self) -> Result<()> {
        if self.peek() == b'!' {
            return self.skip_node();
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
        self.skip_node().map(|()| (name, node))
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
        let number = self.node_reference()?;
        inst.location = if self.wants_locations { number + 1 } else { 0 };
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
        let index = self.module.insts.len() as u32;
        let uses = &mut self.scratch.metadata.uses;
        match name {
            b"nontemporal" => inst.flags |= Flags::NONTEMPORAL,
            b"invariant.load" => inst.flags |= Flags::INVARIANT_LOAD,
            b"amdgpu.noclobber" => inst.flags |= Flags::NO_CLOBBER,
            b"amdgpu.no.fine.grained.memory" => inst.flags |= Flags::NO_FINE_GRAINED_MEMORY,
            b"amdgpu.no.remote.memory" => inst.flags |= Flags::NO_REMOTE_MEMORY,
            b"amdgpu.ignore.denormal.mode" => inst.flags |= Flags::IGNORE_DENORMAL_MODE,
            b"fpmath" => uses.push((Use::Accuracy(index), node)),
            b"noalias.addrspace" => uses.push((Use::ExcludedSpaces(index), node)),
            b"mmra" => uses.push((Use::FencedSpaces(index), node)),
            b"llvm.loop" => uses.push((Use::Loop(index), node)),
            b"dbg" if self.byte_at(node.0 as usize + 1).is_ascii_digit() => {
                self.visit(node.0, |parser| parser.debug_attachment(inst))?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn function_attachment(&mut self, id: GlobalId) -> Result<()> {
        let (name, node) = self.attachment()?;
        let purpose = match name {
            b"dbg" if self.wants_locations => Use::Subprogram(id),
            b"reqd_work_group_size" => Use::GroupSize(id),
            b"kernel_arg_name" => Use::Arguments(id, |argument| &mut argument.name),
            b"kernel_arg_type" => Use::Arguments(id, |argument| &mut argument.type_name),
            b"kernel_arg_base_type" => Use::Arguments(id, |argument| &mut argument.base_type_name),
            b"kernel_arg_access_qual" => Use::Arguments(id, |argument| &mut argument.access),
            b"kernel_arg_type_qual" => Use::Arguments(id, |argument| &mut argument.qualifiers),
            _ => return Ok(()),
        };
        self.scratch.metadata.uses.push((purpose, node));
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

    /// The operands of a `!{...}`; none for any other kind of node.
    pub(super) fn items(&mut self, node: Node) -> Result<Items<'a>> {
        let mut items = Items::new();
        self.visit(self.find_node(node)?.1, |parser| {
            parser.advance(1);
            if !parser.eat(b'{') {
                return Ok(());
            }
            parser.list(b'}', |parser| parser.item().map(|item| items.push(item)))
        })?;
        Ok(items)
    }

    fn item(&mut self) -> Result<Item<'a>> {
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
        let constant = self.module[constant];
        Ok(match constant.kind {
            ConstantKind::Bits(bits) if constant.ty != Type::DOUBLE => Item::Bits(bits),
            ConstantKind::Global(id) => Item::Global(id),
            _ => Item::Other,
        })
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
            let items = self.items(node)?;
            self.apply(purpose, node, &items)?;
            for &item in &items {
                if let (Item::Node(inner), Use::FencedSpaces(_) | Use::Loop(_) | Use::ModuleFlags)
                | (Item::Node(inner), Use::OpenClVersion | Use::Annotations) = (item, purpose)
                {
                    let items = self.items(inner)?;
                    self.apply(purpose, inner, &items)?;
                }
            }
        }
        self.module.annotations.sort_by_key(|&(id, ..)| id.0);
        Ok(())
    }

    /// Applies a node, or one of a list of nodes. What is not understood is only a hint, and is dropped.
    fn apply(&mut self, purpose: Use, node: Node, items: &[Item<'a>]) -> Result<()> {
        use Item::{Bits, Text};
        const PRIVATE: u64 = 5;
        let module = &mut *self.module;
        match (purpose, items) {
            (Use::Accuracy(inst), &[Bits(bits)]) => {
                for (least, flag) in
                    [(1.0, Flags::ULP_1), (2.0, Flags::ULP_2), (2.5, Flags::ULP_2_5)]
                {
                    module.insts[inst as usize]
                        .flags
                        .set(flag, f32::from_bits(bits as u32) >= least);
                }
            }
            (Use::ExcludedSpaces(inst), _) => {
                let excludes = |range: &[Item<'_>]| matches!(*range, [Bits(low), Bits(high)] if (low..high).contains(&PRIVATE));
                module.insts[inst as usize]
                    .flags
                    .set(Flags::NOT_PRIVATE, items.chunks(2).any(excludes));
            }
            (
                Use::FencedSpaces(inst),
                &[Text(b"amdgpu-synchronize-as" | b"amdgpu-as"), Text(space)],
            ) => {
                module.insts[inst as usize].flags |= match space {
                    b"local" => Flags::FENCES_SHARED,
                    b"global" => Flags::FENCES_GLOBAL,
                    _ => Flags::FENCES_SHARED | Flags::FENCES_GLOBAL,
                };
            }
            (Use::Loop(inst), _) => {
                let count = match *items {
                    [Text(b"llvm.loop.unroll.disable")] => 1,
                    [Text(b"llvm.loop.unroll.enable" | b"llvm.loop.unroll.full")] => u32::MAX,
                    [Text(b"llvm.loop.unroll.count"), Bits(count @ 1..)] => count as u32,
                    _ => return Ok(()),
                };
                module.unroll_hints.push((module.insts[inst as usize].offset, count));
            }
            (Use::Subprogram(id), _) => {
                let scope = self.scope(node)?;
                self.update_function(id, |function| function.scope = Some(scope));
            }
            (Use::GroupSize(id), &[Bits(x), Bits(y), Bits(z)]) => {
                let size = [x, y, z].map(|len| u32::try_from(len).unwrap_or(u32::MAX));
                self.update_function(id, |function| function.required_group_size = Some(size));
            }
            (Use::Arguments(id, field), _) => {
                let GlobalKind::Function(function) = &mut module.globals[id.0 as usize].kind else {
                    return Ok(());
                };
                if function.opencl_arguments.len == 0 {
                    function.opencl_arguments =
                        List { start: module.opencl_arguments.len() as u32, ..function.params };
                    module
                        .opencl_arguments
                        .resize(function.opencl_arguments.range().end, OpenClArgument::default());
                }
                for (index, item) in function.opencl_arguments.range().zip(items) {
                    if let Text(text) = item {
                        *field(&mut self.module.opencl_arguments[index]) =
                            self.add_string(text, node.0)?;
                    }
                }
            }
            (
                Use::ModuleFlags,
                &[
                    _,
                    Text(b"amdhsa_code_object_version" | b"amdgpu_code_object_version"),
                    Bits(version),
                ],
            ) => {
                module.code_object_version = Some(version as u32);
            }
            (Use::OpenClVersion, &[Bits(major), Bits(minor)]) => {
                module.opencl_version.get_or_insert([major as u32, minor as u32]);
            }
            (Use::ModuleFlags, &[_, Text(b"nvvm-reflect-ftz"), Bits(number)]) => {
                module.reflect_flush = number as u32;
            }
            (Use::ModuleFlags, &[_, Text(b"nvvm-reflect-prec-sqrt"), Bits(number)]) => {
                module.reflect_precise_root = number as u32;
            }
            (Use::Annotations, &[Item::Global(id), ref pairs @ ..]) => {
                pairs.chunks(2).try_for_each(|pair| self.annotate(id, pair, node))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Applies one key and value of `!nvvm.annotations`.
    fn annotate(&mut self, id: GlobalId, pair: &[Item<'a>], node: Node) -> Result<()> {
        use Item::{Bits, Text};
        match *pair {
            [Text(b"kernel"), Bits(1)] => {
                self.update_function(id, |function| function.convention = CallingConvention::Kernel)
            }
            [Text(b"grid_constant"), Item::Node(numbers)] => {
                for number in self.items(numbers)? {
                    if let Bits(number) = number
                        && let Some(param) = self.numbered_param(id, number)
                    {
                        param.flags |= ParamFlags::GRID_CONSTANT;
                    }
                }
            }
            [Text(b"align"), Bits(both)] if (both as u16).is_power_of_two() => {
                let align = u32::from(both as u16);
                if let Some(param) = self.numbered_param(id, both >> 16) {
                    param.stack_align = align;
                } else if both >> 16 == 0 {
                    self.update_function(id, |function| function.result_stack_align = align);
                }
            }
            [Text(key), Bits(number)] => {
                let key = self.add_string(key, node.0)?;
                self.module.annotations.push((id, key, number as u32));
            }
            _ => {}
        }
        Ok(())
    }

    /// A function's parameter, counted from 1.
    fn numbered_param(&mut self, id: GlobalId, number: u64) -> Option<&mut Param> {
        let params = self.module.function(id)?.params.range();
        self.module.params[params].get_mut((number as usize).wrapping_sub(1))
    }

    fn update_function(&mut self, id: GlobalId, update: impl FnOnce(&mut Function)) {
        if let GlobalKind::Function(function) = &mut self.module.globals[id.0 as usize].kind {
            update(function);
        }
    }
}
