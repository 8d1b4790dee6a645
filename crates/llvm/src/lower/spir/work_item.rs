//! Where a work-item stands in its launch. Every id and size is computed in 32 bits.

use ir::{IntCmp, IntelOp, LaunchValue, Op, Symbol, Type, Value};

use super::super::memory::Place;
use super::super::{Lowerer, Row};
use super::Name;
use crate::Inst;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Query {
    Launch(LaunchValue),
    LocalId,
    GroupId,
    GlobalId,
    // These have no axis.
    Dimensions,
    LocalLinearId,
    GlobalLinearId,
    LocalCount,
    Lane,
    Width,
    SubGroupId,
    SubGroupSize,
    SubGroupCount(LaunchValue),
}

impl Query {
    fn named(name: &str) -> Option<Self> {
        use LaunchValue::{EnqueuedLocalSize, GlobalOffset, GlobalSize, GroupCount, LocalSize};
        Some(match name.strip_prefix("get_").or_else(|| name.strip_prefix("BuiltIn"))? {
            "global_id" | "GlobalInvocationId" => Self::GlobalId,
            "local_id" | "LocalInvocationId" => Self::LocalId,
            "group_id" | "WorkgroupId" => Self::GroupId,
            "global_offset" | "GlobalOffset" => Self::Launch(GlobalOffset),
            "global_size" | "GlobalSize" => Self::Launch(GlobalSize),
            "local_size" | "WorkgroupSize" => Self::Launch(LocalSize),
            "enqueued_local_size" | "EnqueuedWorkgroupSize" => Self::Launch(EnqueuedLocalSize),
            "num_groups" | "NumWorkgroups" => Self::Launch(GroupCount),
            "work_dim" | "WorkDim" => Self::Dimensions,
            "local_linear_id" | "LocalInvocationIndex" => Self::LocalLinearId,
            "global_linear_id" | "GlobalLinearId" => Self::GlobalLinearId,
            "sub_group_local_id" | "SubgroupLocalInvocationId" => Self::Lane,
            "max_sub_group_size" | "SubgroupMaxSize" => Self::Width,
            "sub_group_id" | "SubgroupId" => Self::SubGroupId,
            "sub_group_size" | "SubgroupSize" => Self::SubGroupSize,
            "num_sub_groups" | "NumSubgroups" => Self::SubGroupCount(LocalSize),
            "enqueued_num_sub_groups" | "NumEnqueuedSubgroups" => {
                Self::SubGroupCount(EnqueuedLocalSize)
            }
            _ => return None,
        })
    }

    fn has_axis(self) -> bool {
        matches!(self, Self::Launch(_) | Self::LocalId | Self::GroupId | Self::GlobalId)
    }
}

impl Lowerer<'_> {
    pub(super) fn work_item(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let query = Query::named(name.base)?;
        self.fits(inst, if query.has_axis() { "ss" } else { "s" })?;
        let Some(&axis) = self.operands(inst).first() else {
            let value = self.ask(query);
            return Some(self.give(value, inst));
        };
        let axis = self.unsigned(axis, Type::I32);
        let is_size = matches!(query, Query::Launch(it) if it != LaunchValue::GlobalOffset);
        let mut result = self.dword(is_size.into());
        for candidate in 0..3 {
            let is_asked = self.test(IntCmp::Eq, axis, candidate.into());
            if self.ir.func.constant(is_asked) != Some(0) {
                let value = self.ask_along(query, candidate);
                result = self.select(is_asked, Type::I32, value, result);
            }
        }
        Some(self.give(result, inst))
    }

    /// The value of a load, if it reads one of SPIR-V's built-in variables.
    pub(in crate::lower) fn built_in_variable(
        &mut self,
        place: Place,
        inst: &Inst,
    ) -> Result<Option<Row>> {
        let (base, offset) = self.ir.func.split_address(place.address);
        let Op::Address(Symbol::Global(global)) = self.ir.func[base].op else { return Ok(None) };
        let name = &self.linker.out.globals[global].name;
        if !name.starts_with("__spirv_BuiltIn") {
            return Ok(None);
        }
        let shape = self.shapes[inst.ty];
        let is_readable = |query: &Query| {
            let axes = if query.has_axis() { 3 } else { 1 };
            matches!(shape.part, Type::I32 | Type::I64)
                && shape.is_native
                && offset % 8 == 0
                && (0..=axes - i64::from(shape.lanes)).contains(&(offset / 8))
                && (shape.lanes == 1 || shape.lanes > 1 && shape.bits == 64)
        };
        let Some(query) = Query::named(&name["__spirv_".len()..]).filter(is_readable) else {
            let message = format!("this read of `@{name}` is no supported built-in");
            return Err(Error::new(inst.offset, message));
        };
        let row = self.next_row();
        for lane in 0..shape.lanes {
            let value = self.ask_along(query, (offset / 8) as u8 + lane as u8);
            self.give(value, inst);
        }
        Ok(Some(row))
    }

    pub(super) fn ask(&mut self, query: Query) -> Value {
        self.ask_along(query, 0)
    }

    fn launch(&mut self, what: LaunchValue, axis: u8) -> Value {
        let is_size = matches!(what, LaunchValue::LocalSize | LaunchValue::EnqueuedLocalSize);
        match &self.ir.func.kernel {
            Some(ir::Kernel { required_group_size: Some(size), uniform_groups, .. })
                if is_size && (*uniform_groups || what == LaunchValue::EnqueuedLocalSize) =>
            {
                self.dword(size[usize::from(axis)])
            }
            _ => self.emit(Op::Intel(IntelOp::Launch(what, axis)), Type::I32, &[]),
        }
    }

    fn ask_along(&mut self, query: Query, axis: u8) -> Value {
        match query {
            Query::Launch(what) => self.launch(what, axis),
            Query::Dimensions => self.launch(LaunchValue::WorkDimensions, 0),
            Query::LocalId => self.emit(Op::WorkItemId(axis), Type::I32, &[]),
            Query::GroupId => self.emit(Op::WorkGroupId(axis), Type::I32, &[]),
            Query::GlobalId => {
                let offset = self.launch(LaunchValue::GlobalOffset, axis);
                self.id_from(offset, axis)
            }
            Query::LocalLinearId => {
                let ids = [0, 1, 2].map(|axis| self.ask_along(Query::LocalId, axis));
                self.linear_id(ids, LaunchValue::LocalSize)
            }
            Query::GlobalLinearId => {
                let zero = self.dword(0);
                let ids = [0, 1, 2].map(|axis| self.id_from(zero, axis));
                self.linear_id(ids, LaunchValue::GlobalSize)
            }
            Query::LocalCount => self.volume(LaunchValue::LocalSize),
            Query::Lane => self.emit(Op::Intel(IntelOp::Lane), Type::I32, &[]),
            Query::Width => self.emit(Op::Intel(IntelOp::Width), Type::I32, &[]),
            Query::SubGroupId => {
                let id = self.ask(Query::LocalLinearId);
                self.in_sub_groups(id)
            }
            Query::SubGroupSize => {
                let [id, lane, count, width] =
                    [Query::LocalLinearId, Query::Lane, Query::LocalCount, Query::Width]
                        .map(|query| self.ask(query));
                let first = self.integers(Op::Sub, id, lane);
                let left = self.integers(Op::Sub, count, first);
                self.integers(Op::UMin, left, width)
            }
            Query::SubGroupCount(size) => {
                let count = self.volume(size);
                let last = self.with_constant(Op::Sub, Type::I32, count, 1);
                let last = self.in_sub_groups(last);
                self.with_constant(Op::Add, Type::I32, last, 1)
            }
        }
    }

    /// The uniform terms come first, so that only one sum is the lane's.
    fn id_from(&mut self, offset: Value, axis: u8) -> Value {
        let group = self.ask_along(Query::GroupId, axis);
        let size = self.launch(LaunchValue::EnqueuedLocalSize, axis);
        let start = self.integers(Op::Mul, group, size);
        let start = self.integers(Op::Add, start, offset);
        let id = self.ask_along(Query::LocalId, axis);
        self.integers(Op::Add, start, id)
    }

    pub(super) fn linear_id(&mut self, [x, y, z]: [Value; 3], size: LaunchValue) -> Value {
        [(y, 1), (x, 0)].into_iter().fold(z, |outer, (id, axis)| {
            let extent = self.launch(size, axis);
            let start = self.integers(Op::Mul, outer, extent);
            self.integers(Op::Add, start, id)
        })
    }

    fn volume(&mut self, size: LaunchValue) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.launch(size, axis));
        let area = self.integers(Op::Mul, x, y);
        self.integers(Op::Mul, area, z)
    }

    fn in_sub_groups(&mut self, lanes: Value) -> Value {
        let width = self.ask(Query::Width);
        let shift = self.emit(Op::TrailingZeros, Type::I32, &[width]);
        self.integers(Op::LShr, lanes, shift)
    }
}
