//! The rules of well-formed IR that do not depend on how it was read.

mod flow;
mod signature;

pub use flow::{Flow, FlowError};
pub use signature::signature;

use crate::error::{Error, Result};
use crate::{CastOp, ConstantKind, Inst, Module, Type, TypeKind, Types, Value, ValueKind};

#[inline]
pub fn is_valid_cast(types: &Types, op: CastOp, from: Type, to: Type) -> bool {
    let same_shape =
        types.lanes(from) == types.lanes(to) && types.is_vector(from) == types.is_vector(to);
    let (from_bits, to_bits) = (types.bits(from), types.bits(to));
    let spaces = || (types.address_space(from), types.address_space(to));
    let fits = match op {
        CastOp::Trunc => types.is_int(from) && types.is_int(to) && from_bits > to_bits,
        CastOp::ZExt | CastOp::SExt => {
            types.is_int(from) && types.is_int(to) && from_bits < to_bits
        }
        CastOp::FpTrunc => types.is_float(from) && types.is_float(to) && from_bits > to_bits,
        CastOp::FpExt => types.is_float(from) && types.is_float(to) && from_bits < to_bits,
        CastOp::FpToUi | CastOp::FpToSi => types.is_float(from) && types.is_int(to),
        CastOp::UiToFp | CastOp::SiToFp => types.is_int(from) && types.is_float(to),
        CastOp::PtrToInt => spaces().0.is_some() && types.is_int(to),
        CastOp::IntToPtr => types.is_int(from) && spaces().1.is_some(),
        CastOp::AddrSpaceCast => matches!(spaces(), (Some(from), Some(to)) if from != to),
        CastOp::Bitcast => {
            return from_bits == to_bits && from_bits != 0 && spaces().0 == spaces().1;
        }
    };
    fits && same_shape
}

/// The field that a `getelementptr` index picks in a struct. It may be a vector of equal constants.
pub fn field_index(module: &Module, index: Value) -> Option<u64> {
    let ValueKind::Constant(id) = index.kind() else { return None };
    match module[id].kind {
        ConstantKind::Bits(field) => Some(field),
        ConstantKind::Zero => Some(0),
        ConstantKind::Splat(element) => field_index(module, Value::constant(element)),
        ConstantKind::Aggregate(list) => {
            let mut fields =
                module.operands(list).iter().map(|&element| field_index(module, element));
            let first = fields.next()?;
            first.filter(|_| fields.all(|field| field == first))
        }
        _ => None,
    }
}

/// The type that a `getelementptr` index reaches inside `outer`.
pub fn indexed_type(module: &Module, outer: Type, index: Value) -> Option<Type> {
    match module.types.kind(outer) {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => Some(element),
        _ => module.types.member(outer, field_index(module, index)?),
    }
}

/// Checks that a switch's cases are distinct integers.
pub fn switch_cases(module: &Module, switch: &Inst) -> Result<()> {
    let mut cases = Vec::new();
    for case in module.operands(switch.operands)[2..].iter().step_by(2) {
        cases.push(match &module.constants[case.index()].kind {
            ConstantKind::Bits(bits) => std::slice::from_ref(bits),
            ConstantKind::Wide(words) => &module.words[words.range()],
            _ => return Err(Error::new(switch.offset, "the cases of a switch must be integers")),
        });
    }
    cases.sort_unstable();
    match cases.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => {
            Err(Error::new(switch.offset, format!("this switch has the case {} twice", pair[0][0])))
        }
        None => Ok(()),
    }
}
