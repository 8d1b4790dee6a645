//! The rules by which the builder simplifies an instruction.

use crate::{Builder, Flags, Op, Type, Value};

impl Builder<'_> {
    pub(crate) fn fold(&mut self, op: Op, _ty: Type, args: &[Value], _: Flags) -> Option<Value> {
        match op {
            Op::Add | Op::PtrAdd if self.depth == 0 && self.func.constant(args[1]) == Some(0) => {
                Some(args[0])
            }
            _ => None,
        }
    }
}
