//! A function's body: its value table, its blocks and what hangs on its instructions.

use super::index::{block, read_constants};
use super::operation::Typed;
use super::stream::{Block, Entry, Extent, Fields, Records, text};
use super::{Importer, corrupt, metadata::Metadata};
use crate::error::{Error, Result};
use crate::{Function, GlobalId, Inst, List, Op, Type, Value, ValueKind};

/// A use of a value that is not defined yet is the local with this index plus its place in `Local::forward`.
const FORWARD: u32 = 1 << 29;

/// What is known of the function being read. Its values are numbered on from the module's:
/// parameters, constants, and then results.
pub struct Local {
    first_param: usize,
    pub first_constant: usize,
    first_result: usize,
    params: Vec<Typed>,
    pub constants: Records,
    results: Vec<Typed>,
    forward: Vec<(u32, Type)>,
    pub metadata: Metadata,
    pub block_count: u64,
    /// What the function returns.
    pub result: Type,
    location: u32,
    pub records: Vec<super::variables::Seen>,
}

impl Default for Local {
    fn default() -> Self {
        Self {
            first_param: usize::MAX,
            first_constant: usize::MAX,
            first_result: usize::MAX,
            params: Vec::new(),
            constants: Records::default(),
            results: Vec::new(),
            forward: Vec::new(),
            metadata: Metadata::default(),
            block_count: 0,
            result: Type::VOID,
            location: 0,
            records: Vec::new(),
        }
    }
}

impl Local {
    /// Leaves only the module's values in sight.
    pub fn clear(&mut self) {
        self.first_constant = usize::MAX;
        self.params.clear();
        self.constants.clear();
        self.results.clear();
        self.forward.clear();
        self.records.clear();
        self.metadata.nodes.clear();
        (self.block_count, self.location) = (0, 0);
    }
}

impl Importer<'_> {
    /// The id of the value that lies `distance` before the next result.
    #[inline]
    pub(super) fn relative(&self, distance: u64) -> u32 {
        ((self.local.first_result + self.local.results.len()) as u32).wrapping_sub(distance as u32)
    }

    /// `None` for a value that is not defined yet.
    #[inline]
    pub(super) fn defined(&mut self, id: u32) -> Result<Option<Typed>> {
        let local = &self.local;
        if let Some(index) = (id as usize).checked_sub(local.first_result) {
            return Ok(local.results.get(index).copied());
        }
        match local.params.get((id as usize).wrapping_sub(local.first_param)) {
            Some(&param) => Ok(Some(param)),
            None => self.typed_constant(id.into()).map(Some),
        }
    }

    /// Takes an operand, and its type if it lies ahead.
    #[inline]
    pub(super) fn typed(&mut self, fields: &mut Fields<'_>) -> Result<Typed> {
        let id = self.relative(fields.take()?);
        match self.defined(id)? {
            Some(typed) => Ok(typed),
            None => self.ty(fields.take()?).map(|ty| (self.forward(id, ty), ty)),
        }
    }

    /// Takes an operand whose type is known.
    #[inline]
    pub(super) fn operand(&mut self, ty: Type, fields: &mut Fields<'_>) -> Result<Typed> {
        self.value(ty, self.relative(fields.take()?)).map(|value| (value, ty))
    }

    #[inline]
    pub(super) fn value(&mut self, ty: Type, id: u32) -> Result<Value> {
        match self.defined(id)? {
            Some((value, found)) => self.expect_type(found, ty).map(|()| value),
            None => Ok(self.forward(id, ty)),
        }
    }

    fn forward(&mut self, id: u32, ty: Type) -> Value {
        self.local.forward.push((id, ty));
        Value::local(FORWARD + self.local.forward.len() as u32 - 1)
    }

    pub(super) fn body(
        &mut self,
        id: GlobalId,
        extent: Extent,
        function: &mut Function,
    ) -> Result<()> {
        let (first_inst, first_block) = (self.module.insts.len(), self.module.blocks.len());
        let first_operand = self.module.operands.len();
        self.begin(function);
        let (mut cursor, mut fields) =
            (Block::new(self.bytes, extent, &self.index.info), Vec::new());
        let (mut block_start, mut attachments) = (self.module.insts.len(), None);
        loop {
            match cursor.next(&mut fields)? {
                Entry::End => break,
                Entry::Block(extent) if extent.id == block::ATTACHMENTS => {
                    attachments = Some(extent)
                }
                Entry::Block(extent) => self.inner_block(extent, function)?,
                Entry::Record(code) => {
                    self.record(code, Fields(&fields), first_inst, &mut block_start)?
                }
            }
        }
        function.insts = List::between(first_inst, self.module.insts.len());
        function.blocks = List::between(first_block, self.module.blocks.len());
        if function.blocks.len == 0
            || u64::from(function.blocks.len) != self.local.block_count
            || block_start != self.module.insts.len()
        {
            return Err(corrupt("a function does not have the blocks that it declares"));
        }
        self.resolve_forward_uses(first_operand)?;
        let has_forward_uses = !self.local.forward.is_empty();
        let checked = self.flow.check(self.module, function, has_forward_uses);
        checked.map_err(|error| Error::new(0, error.message))?;
        self.module.update_function(id, |stored| *stored = *function);
        attachments.map_or(Ok(()), |extent| self.attachments(extent, id, function))?;
        self.function_variables(id)
    }

    fn begin(&mut self, function: &Function) {
        let local = &mut *self.local;
        local.result = function.result;
        for index in 0..function.params.len {
            let ty = self.module.params(function)[index as usize].ty;
            local.params.push((Value::local(index), ty));
            let param = Inst { op: Op::Param, ty, ..Inst::at(self.module.next_offset()) };
            self.module.insts.push(param);
        }
        local.first_param = self.index.symbols.len() + self.index.constants.len();
        local.first_constant = local.first_param + local.params.len();
        local.first_result = local.first_constant;
        self.map.constants.truncate(local.first_param);
    }

    fn inner_block(&mut self, extent: Extent, function: &Function) -> Result<()> {
        const VALUE_NAME: u64 = 1;
        let (mut cursor, local) =
            (Block::new(self.bytes, extent, &self.index.info), &mut *self.local);
        match extent.id {
            block::CONSTANTS if local.results.is_empty() => {
                read_constants(cursor, &mut local.constants)?;
                local.first_result = local.first_constant + local.constants.len();
                self.map.constants.resize(local.first_result, None);
            }
            block::METADATA => local.metadata.read(self.bytes, cursor)?,
            // The names of a kernel's parameters go into its metadata.
            block::NAMES if !self.is_library => {
                let mut fields = Vec::new();
                while let Some(code) = cursor.record(&mut fields)? {
                    if let (VALUE_NAME, [id, name @ ..]) = (code, &fields[..])
                        && let index = (*id as usize).wrapping_sub(local.first_param)
                        && let Some(at) = function.params.range().nth(index)
                    {
                        self.module.params[at].name = self.module.add_string(&text(name)?);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn record(
        &mut self,
        code: u64,
        mut fields: Fields<'_>,
        first_inst: usize,
        block_start: &mut usize,
    ) -> Result<()> {
        const BLOCK_COUNT: u64 = 1;
        const SAME_LOCATION: u64 = 33;
        const LOCATION: u64 = 35;
        match code {
            BLOCK_COUNT if self.local.block_count == 0 => self.local.block_count = fields.take()?,
            LOCATION | SAME_LOCATION if self.wants_locations => {
                if code == LOCATION {
                    self.local.location = self.location(fields)?;
                }
                if let Some(last) = self.module.insts[first_inst..].last_mut() {
                    last.location = self.local.location;
                }
            }
            super::variables::VALUE_RECORD..=66 if self.map.debug.is_some() => {
                self.see_record(code, fields)
            }
            // Operand bundles, which are hints, and the records of variables.
            LOCATION | SAME_LOCATION | 55 | 60..=66 => {}
            _ => {
                let mut inst = Inst::at(self.module.next_offset());
                self.instruction(code, fields, &mut inst)?;
                let insts = &mut self.module.insts;
                if inst.op == Op::Phi
                    && insts[*block_start..].last().is_some_and(|it| it.op != Op::Phi)
                {
                    return Err(corrupt("a phi follows another instruction"));
                }
                if inst.ty != Type::VOID {
                    self.local
                        .results
                        .push((Value::local((insts.len() - first_inst) as u32), inst.ty));
                }
                insts.push(inst);
                if inst.op.is_terminator() {
                    let start = std::mem::replace(block_start, insts.len());
                    let insts = List::between(start - first_inst, insts.len() - first_inst);
                    self.module.blocks.push(crate::Block { insts });
                }
            }
        }
        Ok(())
    }

    fn resolve_forward_uses(&mut self, first_operand: usize) -> Result<()> {
        if self.local.forward.is_empty() {
            return Ok(());
        }
        for at in first_operand..self.module.operands.len() {
            if let ValueKind::Local(index @ FORWARD..) = self.module.operands[at].kind() {
                let (id, ty) = self.local.forward[(index - FORWARD) as usize];
                let (value, found) =
                    self.defined(id)?.ok_or_else(|| corrupt("a value is undefined"))?;
                self.expect_type(found, ty)?;
                self.module.operands[at] = value;
            }
        }
        Ok(())
    }
}
