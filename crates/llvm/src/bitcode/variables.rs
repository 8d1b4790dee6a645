//! The bitcode of full debug information: records, and the nodes that they reach.
//!
//! A node is known by its id.

use smallvec::SmallVec;

use super::metadata::{DISTINCT_TUPLE, LOCATION, TUPLE, VALUE};
use super::stream::Fields;
use super::{Importer, corrupt};
use crate::build::Item;
use crate::build::debug::{Builder, Describe, Description, Kind, Node, Operands, Purpose, Written};
use crate::error::Result;
use crate::{GlobalId, Module, Value};

pub const VALUE_RECORD: u64 = 61;
const DECLARE_RECORD: u64 = 62;
const ASSIGN_RECORD: u64 = 63;
const SIMPLE_RECORD: u64 = 64;
const LABEL_RECORD: u64 = 65;
/// Not LLVM's: the arguments of a call that takes metadata.
pub const CALL: u64 = 0;

const ARGUMENT_LIST: u64 = 46;

/// A record's code, the instruction that it precedes or is, and its fields.
pub type Seen = (u64, u32, SmallVec<[u64; 4]>);

fn reference(field: u64) -> Option<Node> {
    field.checked_sub(1).map(|id| id as Node)
}

impl Importer<'_> {
    fn units(&self) -> Vec<Node> {
        self.index.metadata.list("llvm.dbg.cu").iter().map(|&id| id as Node).collect()
    }

    pub(super) fn begin_variables(&mut self) -> Result<()> {
        let units = self.units();
        self.map.debug = Builder::new(self, &units)?;
        Ok(())
    }

    pub(super) fn finish_variables(&mut self) -> Result<()> {
        let Some(builder) = self.map.debug.take() else { return Ok(()) };
        let global = |&(number, node): &(u64, u64)| {
            Some(((*self.map.globals.get(number as usize)?)?, node as Node))
        };
        let mut attached: Vec<_> =
            self.index.metadata.described().iter().filter_map(global).collect();
        attached.retain(|&(id, _)| self.module.function(id).is_none());
        let units = self.units();
        builder.finish(self, &units, &attached)
    }

    /// Notes a record, which is written after the instruction that it precedes.
    pub(super) fn see_record(&mut self, code: u64, fields: Fields<'_>) {
        let mut fields = SmallVec::<[u64; 4]>::from_slice(fields.0);
        if let (SIMPLE_RECORD, [_, _, _, value, ..]) = (code, &mut fields[..]) {
            *value = self.relative(*value).into();
        }
        let before = (self.module.insts.len() as u32).saturating_sub(1);
        self.local.records.extend((code != LABEL_RECORD).then_some((code, before, fields)));
    }

    /// Notes an argument of the call that is being read.
    pub(super) fn see_argument(&mut self, distance: u64) {
        let (call, node) = (self.module.insts.len() as u32, self.relative(distance).into());
        match self.local.records.last_mut() {
            Some((CALL, last, fields)) if *last == call => fields.push(node),
            _ => self.local.records.push((CALL, call, SmallVec::from_slice(&[node]))),
        }
    }

    /// Reads the records of the function whose values are all defined now.
    pub(super) fn function_variables(&mut self, id: GlobalId) -> Result<()> {
        let Some(mut builder) = self.map.debug.take() else { return Ok(()) };
        let mut records = Vec::new();
        for seen in std::mem::take(&mut self.local.records) {
            records.extend(self.written(&seen)?);
        }
        records.sort_by_key(|record| record.before);
        builder.function(self, id, &records)?;
        builder.forget_nodes(self.index.metadata.nodes.len() as Node);
        self.map.debug = Some(builder);
        Ok(())
    }

    fn written(&mut self, &(code, before, ref fields): &Seen) -> Result<Option<Written>> {
        let malformed = || corrupt("a debug record is malformed");
        let inst = *self.module.insts.get(before as usize).ok_or_else(malformed)?;
        let purpose = match code {
            CALL => Purpose::of_call(self.module, inst.op),
            DECLARE_RECORD => Some(Purpose::Declare),
            ASSIGN_RECORD => Some(Purpose::Assign),
            _ => Some(Purpose::Value),
        };
        let Some(purpose) = purpose else { return Ok(None) };
        let (location, variable, value, address) = match (code, &fields[..]) {
            (CALL, &[value, variable, expression, ref rest @ ..]) => {
                let address = if let &[_, address, how] = rest {
                    Some(self.operands(address, how)?)
                } else {
                    None
                };
                (inst.location, variable, self.operands(value, expression)?, address)
            }
            (VALUE_RECORD.., &[location, variable, expression, value, ref rest @ ..]) => {
                let value = match code {
                    SIMPLE_RECORD => ([self.defined_value(value)?].into(), expression as Node),
                    _ => self.operands(value, expression)?,
                };
                let address = if let &[_, how, address] = rest {
                    Some(self.operands(address, how)?)
                } else {
                    None
                };
                let (LOCATION, Fields(&[_, line, column, scope, outer, ..])) =
                    self.node(location)?
                else {
                    return Err(malformed());
                };
                let location =
                    self.location(Fields(&[line, column, scope.wrapping_add(1), outer]))?;
                (location, variable, value, address)
            }
            _ => return Err(malformed()),
        };
        Ok(Some(Written { before, purpose, variable: variable as Node, value, address, location }))
    }

    fn operands(&mut self, node: u64, expression: u64) -> Result<Operands> {
        let members = match self.node(node)? {
            (ARGUMENT_LIST, fields) => SmallVec::<[u64; 2]>::from_slice(fields.0),
            _ => SmallVec::from_slice(&[node]),
        };
        let value = |member| match self.node(member)? {
            (VALUE, Fields(&[_, id])) => self.defined_value(id),
            _ => Ok(Value::METADATA),
        };
        Ok((members.into_iter().map(value).collect::<Result<_>>()?, expression as Node))
    }

    fn defined_value(&mut self, id: u64) -> Result<Value> {
        self.defined(id as u32)?.map(|typed| typed.0).ok_or_else(|| corrupt("a value is undefined"))
    }

    fn field_text(&mut self, field: u64) -> Result<String> {
        Ok(match self.item(field)? {
            Item::Text(text) => String::from_utf8_lossy(text).into_owned(),
            _ => String::new(),
        })
    }

    /// Newer records keep their sizes in nodes.
    fn field_number(&mut self, field: u64, is_node: bool) -> Result<Option<u64>> {
        Ok(match is_node.then(|| self.item(field)).transpose()? {
            None => Some(field),
            Some(Item::Bits(bits)) => Some(bits),
            Some(_) => None,
        })
    }
}

impl Describe for Importer<'_> {
    fn target(&mut self) -> &mut Module {
        self.module
    }

    fn describe(&mut self, node: Node) -> Result<Description> {
        let (code, fields) = self.node(node.into())?;
        let fields = SmallVec::<[u64; 32]>::from_slice(fields.0);
        let mut out = Description::default();
        let mut names = [0; 2];
        let mut place = |kind, scope, file, line| {
            (out.kind, out.scope, out.file, out.line) =
                (kind, reference(scope), reference(file), line as u32);
        };
        match (code, &fields[..]) {
            (TUPLE | DISTINCT_TUPLE, items) => {
                (out.kind, out.items) =
                    (Kind::Tuple, items.iter().map(|&it| reference(it)).collect());
            }
            (13, &[form, count, ..]) => {
                (out.kind, out.number) = (Kind::Subrange, self.field_number(count, form > 1)?)
            }
            (14, &[_, _, name, value, ..]) => {
                let value = if value & 1 == 0 { value >> 1 } else { (value >> 1).wrapping_neg() };
                (out.kind, names[0], out.number) = (Kind::Enumerator, name, Some(value));
            }
            (15, &[form, _, name, size, _, encoding, ..]) => {
                (out.kind, names[0], out.number) = (Kind::BasicType, name, Some(encoding));
                out.size = self.field_number(size, form & 2 != 0)?.unwrap_or(0);
            }
            (
                17 | 18,
                &[
                    form,
                    tag,
                    name,
                    file,
                    line,
                    _,
                    base,
                    size,
                    _,
                    offset,
                    flags,
                    elements,
                    ref rest @ ..,
                ],
            ) => {
                place(
                    if code == 17 { Kind::DerivedType } else { Kind::CompositeType },
                    0,
                    file,
                    line,
                );
                (out.tag, names[0], out.base, out.flags) =
                    (tag as u16, name, reference(base), flags as u32);
                let are_nodes = form & if code == 17 { 2 } else { 4 } != 0;
                out.size = self.field_number(size, are_nodes)?.unwrap_or(0);
                out.offset = self.field_number(offset, are_nodes)?.unwrap_or(0);
                match code {
                    17 => out.number = rest.first().and_then(|space| space.checked_sub(1)),
                    _ => out.list = reference(elements),
                }
            }
            (19, &[_, _, types, ..]) => {
                (out.kind, out.list) = (Kind::FunctionType, reference(types))
            }
            (20, &[_, language, file, producer, _, _, _, _, emission, _, _, _, globals, ..]) => {
                place(Kind::Unit, 0, file, 0);
                (names[0], out.number, out.list) = (producer, Some(language), reference(globals));
                out.is_full = emission == 1;
            }
            (
                21,
                &[_, _, name, linkage, file, line, ty, _, _, flags, _, _, _, _, _, retained, ..],
            ) => {
                place(Kind::Subprogram, 0, file, line);
                (names, out.base, out.list) = ([name, linkage], reference(ty), reference(retained));
                out.is_local = flags & 4 != 0;
            }
            (22, &[_, scope, file, line, column, ..]) => {
                place(Kind::Block, scope, file, line);
                out.column = column as u32;
            }
            (23, &[_, scope, file, ..]) => place(Kind::BlockFile, scope, file, 0),
            (27, &[_, scope, name, linkage, file, line, ty, is_local, ..]) => {
                place(Kind::GlobalVariable, scope, file, line);
                (names, out.base, out.is_local) = ([name, linkage], reference(ty), is_local != 0);
            }
            (28, &[_, scope, name, file, line, ty, argument, flags, ..]) => {
                place(Kind::LocalVariable, scope, file, line);
                (names[0], out.base, out.number, out.flags) =
                    (name, reference(ty), Some(argument), flags as u32);
            }
            (29, [_, operations @ ..]) => {
                (out.kind, out.operations) = (Kind::Expression, operations.to_vec())
            }
            (37, &[_, variable, expression, ..]) => {
                (out.kind, out.base, out.list) =
                    (Kind::GlobalExpression, reference(variable), reference(expression));
            }
            _ => {}
        }
        (out.name, out.linkage_name) = (self.field_text(names[0])?, self.field_text(names[1])?);
        Ok(out)
    }

    fn file_index(&mut self, node: Node) -> Result<u32> {
        self.file(u64::from(node) + 1)
    }
}
