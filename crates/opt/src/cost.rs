//! Rough prices of instructions, in simple vector operations.

use ir::{Effects, Function, Op, Type, Value};

pub(crate) fn cost(func: &Function, value: Value) -> u32 {
    let inst = &func[value];
    let dwords = inst.ty.bits().div_ceil(32).max(1);
    match inst.op {
        Op::Phi | Op::Result(_) | Op::Freeze | Op::Jump | Op::FNeg | Op::FAbs => 0,
        Op::WorkItemId(_) | Op::WorkGroupId(_) | Op::KernelArguments => 0,
        Op::R600(ir::R600Op::Input(_) | ir::R600Op::ConstantBuffer(_)) => 0,
        Op::Intel(ir::IntelOp::Launch(..)) => 0,
        Op::Intel(ir::IntelOp::Maths(_)) => 40,
        Op::Extract(offset) => (offset % 32 != 0).into(),
        Op::Pack | Op::ZExt => (dwords == 1).into(),
        Op::PtrAdd if func.constant(func.args(value)[1]).is_some() => 0,
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => 20 * dwords * dwords,
        Op::FDiv | Op::FRem | Op::Sqrt | Op::Pow => 10,
        Op::Exp | Op::Exp2 | Op::Exp10 | Op::Log | Op::Log2 | Op::Log10 | Op::Sin | Op::Cos => 6,
        Op::Mul | Op::UMulHigh | Op::SMulHigh => dwords * dwords,
        Op::SExt | Op::Shl | Op::Load(_) => 1,
        _ => dwords,
    }
}

/// Whether an instruction may run where the program would not have run it, or move on its own.
pub(crate) fn is_speculable(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    inst.effects() == Effects::empty()
        && inst.ty != Type::Tuple
        && !matches!(inst.op, Op::Result(_) | Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
}

/// The registers that a value takes. A tuple's are counted with its results.
pub(crate) fn registers(func: &Function, value: Value) -> i32 {
    func[value].ty.bits().div_ceil(32) as i32
}
