//! Full debug information: where statements start, and what becomes of variables.

use ir::debug::{Context, Instance, Scope, Tables};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{GlobalId, Value};

#[derive(Clone, Debug, Default)]
pub struct Debug {
    pub tables: Tables,
    /// Each precedes the instruction with its index in [`Module::insts`](super::Module::insts),
    /// and they are in that order.
    pub marks: Vec<(u32, Mark)>,
    /// The function of the source that each function is.
    pub functions: FxHashMap<GlobalId, Scope>,
    /// An index into [`Tables::globals`], and the global and offset where that variable lies.
    pub homes: Vec<(usize, GlobalId, u64)>,
}

#[derive(Clone, Debug)]
pub enum Mark {
    /// A run of instructions on one line starts.
    Statement(ir::SourceLine, Context),
    Record(Record),
}

/// A `#dbg_` record, or a call of `llvm.dbg.*`.
#[derive(Clone, Debug)]
pub struct Record {
    pub instance: Instance,
    /// The bits of the variable that it is about.
    pub offset: u32,
    pub bits: u32,
    /// In reverse Polish order. Without any, those bits are optimized out.
    pub steps: SmallVec<[Step; 1]>,
    /// The steps give the bits' address, in the space with this number.
    pub space: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Of any type if it is the only step, and otherwise a scalar of 1, 8, 16, 32 or 64 bits.
    Value(Value),
    Constant(u64),
    /// `Extract(0)`, an extension, a comparison or integer arithmetic, with the width of its
    /// operands.
    Apply(ir::Op, ir::Type, u8),
}

impl Step {
    pub fn operand_count(op: ir::Op) -> usize {
        if matches!(op, ir::Op::Extract(_) | ir::Op::ZExt | ir::Op::SExt) { 1 } else { 2 }
    }
}

impl Debug {
    /// The marks before an instruction of a function.
    pub fn marks_before(
        &self,
        function: &super::Function,
        index: usize,
    ) -> impl Iterator<Item = &Mark> {
        let index = function.insts.start + index as u32;
        let first = self.marks.partition_point(|mark| mark.0 < index);
        self.marks[first..].iter().take_while(move |mark| mark.0 == index).map(|mark| &mark.1)
    }
}
