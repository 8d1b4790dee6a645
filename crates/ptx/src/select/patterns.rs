//! The instructions that stand for several of `ir`, and what each instruction reads.

use ir::{Flags, FloatCmp, Function, Module, Op, Type, Value};

use super::float::type_name;
use super::memory::{is_named, split_address};
use super::operand::Operand;
use super::{Selector, tied_output};
use crate::registers::Read;
use crate::target::{Dialect, feature};

#[derive(Clone, Copy)]
enum Pattern {
    /// The 64-bit product of two dwords.
    WideProduct { signed: bool, a: Value, b: Factor },
    /// A byte of a dword, extended to a dword.
    Byte { signed: bool, dword: Value, index: u8 },
    /// A minimum or maximum that a NaN wins.
    StrictExtreme(Value),
}

#[derive(Clone, Copy)]
enum Factor {
    Value(Value),
    Constant(i64),
}

/// The dword that a value extends, and whether it could have done so with and without its sign.
fn extended(func: &Function, value: Value) -> Option<(Value, [bool; 2])> {
    let ways = match func[value].op {
        Op::SExt => [true, false],
        Op::ZExt => [func[value].flags.contains(Flags::NON_NEGATIVE), true],
        _ => return None,
    };
    let dword = func.args(value)[0];
    (func[dword].ty.bits() == 32).then_some((dword, ways))
}

#[inline]
fn recognize(func: &Function, dialect: Dialect, value: Value) -> Option<Pattern> {
    let inst = &func[value];
    match (inst.op, inst.ty) {
        (Op::Mul | Op::Shl, Type::I64) => {
            let args = func.args(value);
            let (a, ways) = extended(func, args[0])?;
            let (b, others) = match (func.constant(args[1]), inst.op) {
                (Some(bits), op) => {
                    let factor = if op == Op::Shl { 1 << bits.min(62) } else { bits as i64 };
                    (
                        Factor::Constant(factor),
                        [i32::try_from(factor).is_ok(), u32::try_from(factor).is_ok()],
                    )
                }
                (None, Op::Mul) => {
                    extended(func, args[1]).map(|(b, ways)| (Factor::Value(b), ways))?
                }
                _ => return None,
            };
            let [signed, unsigned] = [0, 1].map(|way| ways[way] && others[way]);
            (signed || unsigned).then_some(Pattern::WideProduct { signed: !unsigned, a, b })
        }
        (Op::ZExt | Op::SExt, Type::I32) => {
            let byte = func.args(value)[0];
            let (Op::Extract(offset), 8) = (func[byte].op, func[byte].ty.bits()) else {
                return None;
            };
            let (signed, dword) = (inst.op == Op::SExt, func.args(byte)[0]);
            (func[dword].ty.bits() == 32).then_some(Pattern::Byte {
                signed,
                dword,
                index: offset / 8,
            })
        }
        (Op::And, Type::I32) if func.constant(func.args(value)[1]) == Some(0xff) => {
            let shifted = func.args(value)[0];
            let (Op::LShr | Op::AShr, Type::I32, &[dword, by]) =
                (func[shifted].op, func[shifted].ty, func.args(shifted))
            else {
                return None;
            };
            let by = func.constant(by).filter(|by| matches!(by, 8 | 16 | 24))?;
            Some(Pattern::Byte { signed: false, dword, index: by as u8 / 8 })
        }
        (Op::Select, Type::F16 | Type::BF16 | Type::F32)
            if dialect.has(feature::NARROW_EXTREMES) =>
        {
            strict_extreme(func, value).map(Pattern::StrictExtreme)
        }
        _ => None,
    }
}

/// The minimum or maximum that a selection replaces by any NaN if an operand is one.
fn strict_extreme(func: &Function, select: Value) -> Option<Value> {
    let (ty, &[test, nan, extreme]) = (func[select].ty, func.args(select)) else { return None };
    let infinity = match ty {
        Type::F16 => 0x7c00,
        Type::BF16 => 0x7f80,
        _ => 0x7f80_0000,
    };
    let is_nan = |value| func.constant(value).map(|bits| bits & !ty.sign_bit() > infinity);
    let is_tested =
        |operand: &Value| func.args(test).contains(operand) || is_nan(*operand) == Some(false);
    let is_operand =
        |tested: &Value| func.args(extreme).contains(tested) || is_nan(*tested) == Some(false);
    let fits = func[test].op == Op::FCmp(FloatCmp::UNORDERED, ty)
        && matches!(func[extreme].op, Op::FMin | Op::FMax)
        && func[extreme].ty == ty
        && func[select].flags.contains(Flags::ANY_NAN)
        && is_nan(nan) == Some(true)
        && func.args(extreme).iter().all(is_tested)
        && func.args(test).iter().all(is_operand);
    fits.then_some(extreme)
}

/// Calls `read` for each value whose register the PTX for an instruction reads.
#[inline]
pub fn for_each_read(
    module: &Module,
    func: &Function,
    dialect: Dialect,
    value: Value,
    mut read: impl FnMut(Value, Read),
) {
    let args = func.args(value);
    let how = match func[value].op {
        Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) => {
            let base = split_address(func, args[0]).0;
            if !is_named(module, func, base, access.space) {
                read(base, if access.count > 1 { Read::Late } else { Read::Early });
            }
            return args[1..].iter().for_each(|&arg| read(arg, Read::Early));
        }
        Op::Asm(asm) | Op::Ptx(ir::PtxOp { asm, .. }) => {
            let mut args = args.iter().copied();
            for input in &module.asms[asm].inputs {
                for arg in args.by_ref().take(input.parts.len()) {
                    match input.constraint.as_bytes() {
                        b"p" => read(split_address(func, arg).0, Read::Late),
                        _ if tied_output(input).is_some() => read(arg, Read::Early),
                        _ => read(arg, Read::Late),
                    }
                }
            }
            return;
        }
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma | Op::FMin | Op::FMax => Read::AsNumber,
        Op::Sqrt | Op::Exp2 | Op::Log2 | Op::Sin | Op::Cos | Op::Canonicalize => Read::AsNumber,
        Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven => Read::AsNumber,
        Op::FCmp(..) | Op::FConvert(_) | Op::FToSigned(_) | Op::FToUnsigned(_) => Read::AsNumber,
        _ => match recognize(func, dialect, value) {
            Some(Pattern::WideProduct { a, b: Factor::Value(b), .. }) => {
                return [a, b].into_iter().for_each(|arg| read(arg, Read::Early));
            }
            Some(Pattern::WideProduct { a: dword, .. } | Pattern::Byte { dword, .. }) => {
                return read(dword, Read::Early);
            }
            Some(Pattern::StrictExtreme(extreme)) => {
                return func.args(extreme).iter().for_each(|&arg| read(arg, Read::AsNumber));
            }
            None if func[value].op.is(Op::SExt) => Read::Signed,
            None => Read::Early,
        },
    };
    args.iter().for_each(|&arg| read(arg, how));
}

/// The selector of `prmt` that extends one byte of its first operand, if the second is zero.
pub fn byte_selector(index: u8, signed: bool) -> u32 {
    u32::from(index) | if signed { 0x1110 * u32::from(8 | index) } else { 0x7770 }
}

impl Selector<'_> {
    /// Says whether the instruction was one of a pattern.
    #[inline]
    pub(super) fn pattern(&mut self, value: Value) -> bool {
        let Some(pattern) = recognize(self.func, *self.dialect, value) else { return false };
        let to = self.result(value);
        match pattern {
            Pattern::WideProduct { signed, a, b } => {
                let b = match b {
                    Factor::Value(b) => self.operand(b),
                    Factor::Constant(number) => Operand::Integer(number),
                };
                emit!(self, if signed { "mul.wide.s32" } else { "mul.wide.u32" }; to, self.operand(a), b);
            }
            Pattern::StrictExtreme(extreme) => {
                let (ty, args) = (self.func[value].ty, self.func.args(extreme));
                let name = if self.func[extreme].op == Op::FMin { "min" } else { "max" };
                let (flush, [a, b]) =
                    (self.flush(ty), [0, 1].map(|at| self.float_operand(args[at], ty)));
                emit!(self, name, flush, ".NaN", type_name(ty); to, a, b);
            }
            Pattern::Byte { signed, dword, index } => {
                emit!(self, "prmt.b32"; to, self.operand(dword), "0", byte_selector(index, signed));
            }
        }
        true
    }
}
