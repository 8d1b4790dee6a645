//! The text of full debug information: records, and the nodes that they reach.
//!
//! A node is known by where its content starts.

use smallvec::SmallVec;

use super::Parser;
use super::metadata::Node as Reference;
use crate::build::debug::{
    ARTIFICIAL, BIT_FIELD, Builder, Describe, Description, Kind, Node, Purpose, STATIC_MEMBER,
    VECTOR, Written, operation_named,
};
use crate::error::Result;
use crate::{GlobalId, GlobalKind, Module, Value};

#[derive(Default)]
pub struct Records {
    /// Of the function being read: the instruction that each precedes or is, and where its `#` or
    /// its first argument lies.
    pub seen: Vec<(u32, u32)>,
    /// Their nodes are still where the references to them lie.
    written: Vec<Written>,
    /// The `!dbg` attachments of variables.
    pub attached: Vec<(GlobalId, Reference)>,
}

impl Records {
    pub fn clear(&mut self) {
        self.seen.clear();
        self.written.clear();
        self.attached.clear();
    }
}

fn kind_named(name: &[u8]) -> Kind {
    match name {
        b"" => Kind::Tuple,
        b"DICompileUnit" => Kind::Unit,
        b"DISubprogram" => Kind::Subprogram,
        b"DILexicalBlock" => Kind::Block,
        b"DILexicalBlockFile" => Kind::BlockFile,
        b"DIBasicType" => Kind::BasicType,
        b"DIDerivedType" => Kind::DerivedType,
        b"DICompositeType" => Kind::CompositeType,
        b"DISubroutineType" => Kind::FunctionType,
        b"DISubrange" => Kind::Subrange,
        b"DIEnumerator" => Kind::Enumerator,
        b"DILocalVariable" => Kind::LocalVariable,
        b"DIGlobalVariable" => Kind::GlobalVariable,
        b"DIGlobalVariableExpression" => Kind::GlobalExpression,
        b"DIExpression" => Kind::Expression,
        _ => Kind::Other,
    }
}

/// 0 for a name that makes no difference.
fn constant_named(name: &[u8]) -> u64 {
    if let Some(tag) = name.strip_prefix(b"DW_TAG_") {
        return Description::tag_named(tag).into();
    }
    if let Some(operation) = name.strip_prefix(b"DW_OP_") {
        return operation_named(operation);
    }
    match name {
        b"true" | b"FullDebug" | b"DW_ATE_address" | b"DW_LANG_C89" => 1,
        b"DW_ATE_boolean" | b"DW_LANG_C" => 2,
        b"DW_ATE_complex_float" => 3,
        b"DW_ATE_float" | b"DW_LANG_C_plus_plus" | b"DISPFlagLocalToUnit" => 4,
        b"DW_ATE_signed" => 5,
        b"DW_ATE_signed_char" => 6,
        b"DW_ATE_unsigned" => 7,
        b"DW_ATE_unsigned_char" => 8,
        b"DW_ATE_UTF" => 0x10,
        b"DW_LANG_C99" => 0x0c,
        b"DW_LANG_Python" => 0x14,
        b"DW_LANG_OpenCL" => 0x15,
        b"DW_LANG_C_plus_plus_11" => 0x1a,
        b"DW_LANG_Rust" => 0x1c,
        b"DW_LANG_C11" => 0x1d,
        b"DW_LANG_Julia" => 0x1f,
        b"DW_LANG_C_plus_plus_14" => 0x21,
        b"DW_LANG_Fortran08" => 0x23,
        b"DW_LANG_HIP" => 0x30,
        b"DIFlagArtificial" => ARTIFICIAL.into(),
        b"DIFlagVector" => VECTOR.into(),
        b"DIFlagStaticMember" => STATIC_MEMBER.into(),
        b"DIFlagBitField" => BIT_FIELD.into(),
        _ => 0,
    }
}

impl<'a> Parser<'a> {
    fn word(&mut self) -> &'a [u8] {
        let word = &self.text[self.at..self.word_end(self.at)];
        self.advance(word.len());
        word
    }

    /// Numbers and names with `|` between them. `None` for a node, as a size that varies is.
    fn field_number(&mut self) -> Option<u64> {
        let mut bits = None;
        while bits.is_none() || self.eat(b'|') {
            let (is_negative, start) = (self.peek() == b'-', self.at);
            let number = self.digits(start + usize::from(is_negative)).0;
            let part = match self.word() {
                [] => return None,
                [b'-', ..] => number.wrapping_neg(),
                [b'0'..=b'9', ..] => number,
                name => constant_named(name),
            };
            bits = Some(bits.unwrap_or(0) | part);
        }
        bits
    }

    /// `None` for `null` or a value.
    fn field_node(&mut self) -> Result<Option<Node>> {
        let reference = Reference(self.offset());
        (self.peek() == b'!').then(|| self.find_node(reference).map(|found| found.1)).transpose()
    }

    fn field_text(&mut self) -> Result<String> {
        let mut bytes = Vec::new();
        super::cursor::unescape(self.quoted()?, &mut bytes);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn field(&mut self, out: &mut Description) -> Result<()> {
        let key = self.word();
        self.expect(b':')?;
        match key {
            b"name" | b"producer" => out.name = self.field_text()?,
            b"linkageName" => out.linkage_name = self.field_text()?,
            b"scope" => out.scope = self.field_node()?,
            b"file" => out.file = self.field_node()?,
            b"type" | b"baseType" | b"var" => out.base = self.field_node()?,
            b"elements" | b"types" | b"retainedNodes" | b"globals" | b"expr" => {
                out.list = self.field_node()?
            }
            b"encoding" | b"count" | b"value" | b"arg" | b"dwarfAddressSpace" | b"language" => {
                out.number = self.field_number();
            }
            _ => match (key, self.field_number().unwrap_or(0)) {
                (b"tag", tag) => out.tag = tag as u16,
                (b"line", line) => out.line = line as u32,
                (b"column", column) => out.column = column as u32,
                (b"size", size) => out.size = size,
                (b"offset", offset) => out.offset = offset,
                (b"flags", flags) => out.flags = flags as u32,
                (b"isLocal", truth) => out.is_local = truth != 0,
                (b"spFlags", flags) => out.is_local = flags & 4 != 0,
                (b"emissionKind", kind) => out.is_full = kind == 1,
                _ => {}
            },
        }
        Ok(())
    }

    /// Reads the records of the function whose locals are all defined now.
    pub(super) fn read_records(&mut self) -> Result<()> {
        for (before, at) in std::mem::take(&mut self.scratch.records.seen) {
            let written = self.visit(at, |parser| parser.record(before))?;
            self.scratch.records.written.extend(written);
        }
        Ok(())
    }

    fn record(&mut self, before: u32) -> Result<Option<Written>> {
        let (inst, is_call) = (self.module.insts[before as usize], !self.eat_bytes(b"#dbg_"));
        let purpose = if is_call {
            Purpose::of_call(self.module, inst.op)
        } else {
            Purpose::named(self.word())
        };
        let Some(purpose) = purpose else { return Ok(None) };
        self.eat(b'(');
        let values = self.record_values()?;
        let (variable, value) = (self.next_reference()?, (values, self.next_reference()?));
        let mut address = None;
        if purpose == Purpose::Assign {
            self.next_reference()?;
            self.next_argument()?;
            address = Some((self.record_values()?, self.next_reference()?));
        }
        let location = match is_call {
            true => inst.location,
            false => self.next_argument().and_then(|()| self.node_number())? + 1,
        };
        Ok(Some(Written { before, purpose, variable, value, address, location }))
    }

    fn next_argument(&mut self) -> Result<()> {
        self.expect(b',')?;
        self.eat_bytes(b"metadata ");
        Ok(())
    }

    fn next_reference(&mut self) -> Result<Node> {
        self.next_argument()?;
        let at = self.offset();
        self.skip_node().map(|()| at)
    }

    fn record_values(&mut self) -> Result<SmallVec<[Value; 1]>> {
        let mut values = SmallVec::new();
        if self.eat_bytes(b"!DIArgList(") {
            self.list(b')', |parser| parser.defined_value().map(|value| values.push(value)))?;
        } else if self.peek() == b'!' {
            self.skip_node()?;
        } else {
            values.push(self.defined_value()?);
        }
        Ok(values)
    }

    pub(super) fn resolve_variables(&mut self) -> Result<()> {
        let Some(list) = self.scratch.metadata.compile_units else { return Ok(()) };
        let units: Vec<Node> = self.describe(list.0)?.items.into_iter().flatten().collect();
        let Some(mut builder) = Builder::new(self, &units)? else { return Ok(()) };
        let mut records = std::mem::take(&mut self.scratch.records.written);
        for Written { variable, value, address, .. } in &mut records {
            for node in
                [variable, &mut value.1].into_iter().chain(address.as_mut().map(|it| &mut it.1))
            {
                *node = self.find_node(Reference(*node))?.1;
            }
        }
        let globals = (0..).map(GlobalId).zip(&self.module.globals);
        let mut functions: Vec<_> = globals
            .filter_map(|(id, global)| match &global.kind {
                GlobalKind::Function(function) if function.is_defined() => {
                    Some((function.insts.range(), id))
                }
                _ => None,
            })
            .collect();
        functions.sort_unstable_by_key(|(insts, _)| insts.start);
        for (insts, id) in functions {
            let [first, end] = [insts.start, insts.end]
                .map(|at| records.partition_point(|it| (it.before as usize) < at));
            builder.function(self, id, &records[first..end])?;
        }
        let attached = self.scratch.records.attached.iter();
        let attached = attached
            .map(|&(id, node)| Ok((id, self.find_node(node)?.1)))
            .collect::<Result<Vec<_>>>()?;
        builder.finish(self, &units, &attached)
    }
}

impl Describe for Parser<'_> {
    fn target(&mut self) -> &mut Module {
        self.module
    }

    fn describe(&mut self, node: Node) -> Result<Description> {
        self.visit(node, |parser| {
            parser.expect(b'!')?;
            let mut out = Description { kind: kind_named(parser.word()), ..Description::default() };
            if out.kind == Kind::Other || !(parser.eat(b'(') || parser.eat(b'{')) {
                return Ok(Description::default());
            }
            parser.list(if out.kind == Kind::Tuple { b'}' } else { b')' }, |parser| {
                match out.kind {
                    Kind::Tuple => out.items.push(parser.field_node()?),
                    Kind::Expression => out.operations.push(parser.field_number().unwrap_or(0)),
                    _ => parser.field(&mut out)?,
                }
                parser.skip_field()
            })?;
            Ok(out)
        })
    }

    fn file_index(&mut self, node: Node) -> Result<u32> {
        self.file(Reference(node))
    }
}
