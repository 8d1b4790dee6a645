//! Float arithmetic on the scalar unit, where the processor has it. It keeps uniform values out of
//! vector registers.

use amd_isa::{Feature, Opcode, op};
use ir::{FloatCmp, Op, Type, Value};

use super::Selector;
use super::value::Val;
use crate::mir::{Bank, OperandFlags};

/// By the bits of [`FloatCmp`], from 1.
#[rustfmt::skip]
const COMPARES: [Opcode; 14] = [
    op::S_CMP_EQ_F32, op::S_CMP_GT_F32, op::S_CMP_GE_F32, op::S_CMP_LT_F32, op::S_CMP_LE_F32,
    op::S_CMP_LG_F32, op::S_CMP_O_F32, op::S_CMP_U_F32, op::S_CMP_NLG_F32, op::S_CMP_NLE_F32,
    op::S_CMP_NLT_F32, op::S_CMP_NGE_F32, op::S_CMP_NGT_F32, op::S_CMP_NEQ_F32,
];

impl Selector<'_> {
    fn has_scalar_floats_for(&mut self, values: &[Value]) -> bool {
        self.target.has(Feature::SALUFloatInsts)
            && values
                .iter()
                .all(|&value| self.func[value].ty.bits() == 32 && !self.get(value).is_vector())
    }

    pub(super) fn scalar_float(&mut self, value: Value) -> Option<Val> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let args = self.func.args(value);
        if !self.has_scalar_floats_for(args) {
            return None;
        }
        let (x, y) = (self.dword(args[0]), self.dword(args[args.len() - 1]));
        let result = match (op, ty) {
            (Op::FAdd, Type::F32) => self.salu(op::S_ADD_F32, [x, y]),
            (Op::FSub, Type::F32) => self.salu(op::S_SUB_F32, [x, y]),
            (Op::FMul, Type::F32) => self.salu(op::S_MUL_F32, [x, y]),
            (Op::FMin, Type::F32) => self.salu(op::S_MIN_F32, [x, y]),
            (Op::FMax | Op::Canonicalize, Type::F32) => self.salu(op::S_MAX_F32, [x, y]),
            (Op::Floor, Type::F32) => self.salu(op::S_FLOOR_F32, [x]),
            (Op::Ceil, Type::F32) => self.salu(op::S_CEIL_F32, [x]),
            (Op::RoundToZero, Type::F32) => self.salu(op::S_TRUNC_F32, [x]),
            (Op::RoundToEven, Type::F32) => self.salu(op::S_RNDNE_F32, [x]),
            (Op::SignedToF, Type::F32) => self.salu(op::S_CVT_F32_I32, [x]),
            (Op::UnsignedToF, Type::F32) => self.salu(op::S_CVT_F32_U32, [x]),
            (Op::FToSigned(Type::F32), Type::I32) => self.salu(op::S_CVT_I32_F32, [x]),
            (Op::FToUnsigned(Type::F32), Type::I32) => self.salu(op::S_CVT_U32_F32, [x]),
            (Op::Fma, Type::F32) => {
                let factors = [x.into(), self.get(args[1])];
                let [a, b] = self.scalar_sources(factors);
                let addend = self.in_bank(Bank::Scalar, y).with(OperandFlags::TIED);
                let sum = self.temps(Bank::Scalar, false);
                self.emit(op::S_FMAC_F32, &[sum], &[a, b, addend]);
                sum.lo
            }
            _ => return None,
        };
        Some(result.into())
    }

    /// Sets SCC, if the scalar unit can make the comparison.
    pub(super) fn scalar_float_compare(
        &mut self,
        cmp: FloatCmp,
        ty: Type,
        values: [Value; 2],
    ) -> bool {
        let opcode = COMPARES.get(usize::from(cmp.bits()).wrapping_sub(1));
        let Some(&opcode) =
            opcode.filter(|_| ty == Type::F32 && self.has_scalar_floats_for(&values))
        else {
            return false;
        };
        let sources = values.map(|value| self.get(value));
        self.salu_into(opcode, &[], sources);
        true
    }
}
