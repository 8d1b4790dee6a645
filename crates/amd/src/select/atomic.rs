//! The instructions for read-modify-write operations.

use amd_isa::{Opcode, op};
use ir::{AtomicOp, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Global,
    Flat,
    Buffer,
    Shared,
}

impl From<Space> for Unit {
    fn from(space: Space) -> Self {
        match space {
            Space::Global | Space::Constant | Space::Parameter => Self::Global,
            Space::Flat | Space::Private => Self::Flat,
            Space::Shared | Space::Cluster => Self::Shared,
        }
    }
}

/// Not every processor has the result.
#[rustfmt::skip]
pub(super) fn opcode(unit: Unit, operation: AtomicOp, ty: Type, returns: bool) -> Option<Opcode> {
    let is_arithmetic = matches!(operation, AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax);
    let opcodes = match (operation, if is_arithmetic { ty } else { ty.as_int() }) {
        (AtomicOp::Exchange, Type::I32) => [op::GLOBAL_ATOMIC_SWAP_B32, op::FLAT_ATOMIC_SWAP_B32, op::BUFFER_ATOMIC_SWAP_B32, op::DS_STOREXCHG_RTN_B32, op::DS_STOREXCHG_RTN_B32],
        (AtomicOp::Exchange, Type::I64) => [op::GLOBAL_ATOMIC_SWAP_B64, op::FLAT_ATOMIC_SWAP_B64, op::BUFFER_ATOMIC_SWAP_B64, op::DS_STOREXCHG_RTN_B64, op::DS_STOREXCHG_RTN_B64],
        (AtomicOp::CompareExchange, Type::I32) => [op::GLOBAL_ATOMIC_CMPSWAP_B32, op::FLAT_ATOMIC_CMPSWAP_B32, op::BUFFER_ATOMIC_CMPSWAP_B32, op::DS_CMPSTORE_B32, op::DS_CMPSTORE_RTN_B32],
        (AtomicOp::CompareExchange, Type::I64) => [op::GLOBAL_ATOMIC_CMPSWAP_B64, op::FLAT_ATOMIC_CMPSWAP_B64, op::BUFFER_ATOMIC_CMPSWAP_B64, op::DS_CMPSTORE_B64, op::DS_CMPSTORE_RTN_B64],
        (AtomicOp::Add, Type::I32) => [op::GLOBAL_ATOMIC_ADD_U32, op::FLAT_ATOMIC_ADD_U32, op::BUFFER_ATOMIC_ADD_U32, op::DS_ADD_U32, op::DS_ADD_RTN_U32],
        (AtomicOp::Add, Type::I64) => [op::GLOBAL_ATOMIC_ADD_U64, op::FLAT_ATOMIC_ADD_U64, op::BUFFER_ATOMIC_ADD_U64, op::DS_ADD_U64, op::DS_ADD_RTN_U64],
        (AtomicOp::Sub, Type::I32) => [op::GLOBAL_ATOMIC_SUB_U32, op::FLAT_ATOMIC_SUB_U32, op::BUFFER_ATOMIC_SUB_U32, op::DS_SUB_U32, op::DS_SUB_RTN_U32],
        (AtomicOp::Sub, Type::I64) => [op::GLOBAL_ATOMIC_SUB_U64, op::FLAT_ATOMIC_SUB_U64, op::BUFFER_ATOMIC_SUB_U64, op::DS_SUB_U64, op::DS_SUB_RTN_U64],
        (AtomicOp::And, Type::I32) => [op::GLOBAL_ATOMIC_AND_B32, op::FLAT_ATOMIC_AND_B32, op::BUFFER_ATOMIC_AND_B32, op::DS_AND_B32, op::DS_AND_RTN_B32],
        (AtomicOp::And, Type::I64) => [op::GLOBAL_ATOMIC_AND_B64, op::FLAT_ATOMIC_AND_B64, op::BUFFER_ATOMIC_AND_B64, op::DS_AND_B64, op::DS_AND_RTN_B64],
        (AtomicOp::Or, Type::I32) => [op::GLOBAL_ATOMIC_OR_B32, op::FLAT_ATOMIC_OR_B32, op::BUFFER_ATOMIC_OR_B32, op::DS_OR_B32, op::DS_OR_RTN_B32],
        (AtomicOp::Or, Type::I64) => [op::GLOBAL_ATOMIC_OR_B64, op::FLAT_ATOMIC_OR_B64, op::BUFFER_ATOMIC_OR_B64, op::DS_OR_B64, op::DS_OR_RTN_B64],
        (AtomicOp::Xor, Type::I32) => [op::GLOBAL_ATOMIC_XOR_B32, op::FLAT_ATOMIC_XOR_B32, op::BUFFER_ATOMIC_XOR_B32, op::DS_XOR_B32, op::DS_XOR_RTN_B32],
        (AtomicOp::Xor, Type::I64) => [op::GLOBAL_ATOMIC_XOR_B64, op::FLAT_ATOMIC_XOR_B64, op::BUFFER_ATOMIC_XOR_B64, op::DS_XOR_B64, op::DS_XOR_RTN_B64],
        (AtomicOp::SMin, Type::I32) => [op::GLOBAL_ATOMIC_MIN_I32, op::FLAT_ATOMIC_MIN_I32, op::BUFFER_ATOMIC_MIN_I32, op::DS_MIN_I32, op::DS_MIN_RTN_I32],
        (AtomicOp::SMin, Type::I64) => [op::GLOBAL_ATOMIC_MIN_I64, op::FLAT_ATOMIC_MIN_I64, op::BUFFER_ATOMIC_MIN_I64, op::DS_MIN_I64, op::DS_MIN_RTN_I64],
        (AtomicOp::SMax, Type::I32) => [op::GLOBAL_ATOMIC_MAX_I32, op::FLAT_ATOMIC_MAX_I32, op::BUFFER_ATOMIC_MAX_I32, op::DS_MAX_I32, op::DS_MAX_RTN_I32],
        (AtomicOp::SMax, Type::I64) => [op::GLOBAL_ATOMIC_MAX_I64, op::FLAT_ATOMIC_MAX_I64, op::BUFFER_ATOMIC_MAX_I64, op::DS_MAX_I64, op::DS_MAX_RTN_I64],
        (AtomicOp::UMin, Type::I32) => [op::GLOBAL_ATOMIC_MIN_U32, op::FLAT_ATOMIC_MIN_U32, op::BUFFER_ATOMIC_MIN_U32, op::DS_MIN_U32, op::DS_MIN_RTN_U32],
        (AtomicOp::UMin, Type::I64) => [op::GLOBAL_ATOMIC_MIN_U64, op::FLAT_ATOMIC_MIN_U64, op::BUFFER_ATOMIC_MIN_U64, op::DS_MIN_U64, op::DS_MIN_RTN_U64],
        (AtomicOp::UMax, Type::I32) => [op::GLOBAL_ATOMIC_MAX_U32, op::FLAT_ATOMIC_MAX_U32, op::BUFFER_ATOMIC_MAX_U32, op::DS_MAX_U32, op::DS_MAX_RTN_U32],
        (AtomicOp::UMax, Type::I64) => [op::GLOBAL_ATOMIC_MAX_U64, op::FLAT_ATOMIC_MAX_U64, op::BUFFER_ATOMIC_MAX_U64, op::DS_MAX_U64, op::DS_MAX_RTN_U64],
        (AtomicOp::IncWrap, Type::I32) => [op::GLOBAL_ATOMIC_INC_U32, op::FLAT_ATOMIC_INC_U32, op::BUFFER_ATOMIC_INC_U32, op::DS_INC_U32, op::DS_INC_RTN_U32],
        (AtomicOp::IncWrap, Type::I64) => [op::GLOBAL_ATOMIC_INC_U64, op::FLAT_ATOMIC_INC_U64, op::BUFFER_ATOMIC_INC_U64, op::DS_INC_U64, op::DS_INC_RTN_U64],
        (AtomicOp::DecWrap, Type::I32) => [op::GLOBAL_ATOMIC_DEC_U32, op::FLAT_ATOMIC_DEC_U32, op::BUFFER_ATOMIC_DEC_U32, op::DS_DEC_U32, op::DS_DEC_RTN_U32],
        (AtomicOp::DecWrap, Type::I64) => [op::GLOBAL_ATOMIC_DEC_U64, op::FLAT_ATOMIC_DEC_U64, op::BUFFER_ATOMIC_DEC_U64, op::DS_DEC_U64, op::DS_DEC_RTN_U64],
        (AtomicOp::FAdd, Type::F32) => [op::GLOBAL_ATOMIC_ADD_F32, op::FLAT_ATOMIC_ADD_F32, op::BUFFER_ATOMIC_ADD_F32, op::DS_ADD_F32, op::DS_ADD_RTN_F32],
        (AtomicOp::FAdd, Type::F64) => [op::GLOBAL_ATOMIC_ADD_F64, op::FLAT_ATOMIC_ADD_F64, op::BUFFER_ATOMIC_ADD_F64, op::DS_ADD_F64, op::DS_ADD_RTN_F64],
        (AtomicOp::FMin, Type::F32) => [op::GLOBAL_ATOMIC_MIN_F32, op::FLAT_ATOMIC_MIN_F32, op::BUFFER_ATOMIC_MIN_F32, op::DS_MIN_F32, op::DS_MIN_RTN_F32],
        (AtomicOp::FMin, Type::F64) => [op::GLOBAL_ATOMIC_MIN_NUM_F64, op::FLAT_ATOMIC_MIN_NUM_F64, op::BUFFER_ATOMIC_MIN_NUM_F64, op::DS_MIN_F64, op::DS_MIN_RTN_F64],
        (AtomicOp::FMax, Type::F32) => [op::GLOBAL_ATOMIC_MAX_F32, op::FLAT_ATOMIC_MAX_F32, op::BUFFER_ATOMIC_MAX_F32, op::DS_MAX_F32, op::DS_MAX_RTN_F32],
        (AtomicOp::FMax, Type::F64) => [op::GLOBAL_ATOMIC_MAX_NUM_F64, op::FLAT_ATOMIC_MAX_NUM_F64, op::BUFFER_ATOMIC_MAX_NUM_F64, op::DS_MAX_F64, op::DS_MAX_RTN_F64],
        (AtomicOp::FAdd, Type::V2F16) => [op::GLOBAL_ATOMIC_PK_ADD_F16, op::FLAT_ATOMIC_PK_ADD_F16, op::BUFFER_ATOMIC_PK_ADD_F16, op::DS_PK_ADD_F16, op::DS_PK_ADD_RTN_F16],
        (AtomicOp::FAdd, Type::V2BF16) => [op::GLOBAL_ATOMIC_PK_ADD_BF16, op::FLAT_ATOMIC_PK_ADD_BF16, op::BUFFER_ATOMIC_PK_ADD_BF16, op::DS_PK_ADD_BF16, op::DS_PK_ADD_RTN_BF16],
        _ => return None,
    };
    Some(opcodes[unit as usize + usize::from(returns && matches!(unit, Unit::Shared))])
}

/// The older twin of an LDS compare-and-store, which takes the expected value first.
pub(super) fn with_reversed_data(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::DS_CMPSTORE_B32 => op::DS_CMPST_B32,
        op::DS_CMPSTORE_B64 => op::DS_CMPST_B64,
        op::DS_CMPSTORE_RTN_B32 => op::DS_CMPST_RTN_B32,
        op::DS_CMPSTORE_RTN_B64 => op::DS_CMPST_RTN_B64,
        _ => return None,
    })
}
