//! The bits of a value that are the same on every run.

use crate::{AmdOp, Flags, Function, IntCmp, Op, Space, Type, Value};

/// The bits above a value's width count as zeros. A poison value may contradict its known bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    pub zeros: u64,
    pub ones: u64,
}

const fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

impl KnownBits {
    pub const fn unknown(ty: Type) -> Self {
        Self { zeros: !ty.mask(), ones: 0 }
    }

    pub const fn exactly(bits: u64) -> Self {
        Self { zeros: !bits, ones: bits }
    }

    pub const fn at_most(max: u64) -> Self {
        Self { zeros: !low_bits(64 - max.leading_zeros()), ones: 0 }
    }

    /// A multiple of two to a power.
    pub const fn aligned(ty: Type, log2: u32) -> Self {
        Self { zeros: !ty.mask() | low_bits(log2), ones: 0 }
    }

    pub const fn constant(self) -> Option<u64> {
        if self.zeros | self.ones == u64::MAX { Some(self.ones) } else { None }
    }

    /// The unsigned bounds. The greatest value also has every bit that may be set.
    pub const fn min(self) -> u64 {
        self.ones
    }

    pub const fn max(self) -> u64 {
        !self.zeros
    }

    pub const fn signed_min(self, ty: Type) -> i64 {
        ty.signed(self.ones | ty.sign_bit() & !self.zeros)
    }

    pub const fn signed_max(self, ty: Type) -> i64 {
        ty.signed(!self.zeros & !(ty.sign_bit() & !self.ones))
    }

    pub const fn is_non_negative(self, ty: Type) -> bool {
        self.zeros & ty.sign_bit() != 0
    }

    pub const fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Whether the value is an unsigned number of this many bits.
    pub const fn fits(self, bits: u32) -> bool {
        self.max() <= low_bits(bits)
    }

    /// What holds of a value that is one of two.
    pub const fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    /// What holds of a value of which both are true.
    pub const fn both(self, other: Self) -> Self {
        Self { zeros: self.zeros | other.zeros, ones: self.ones | other.ones }
    }

    const fn truncated(self, ty: Type) -> Self {
        Self { zeros: self.zeros | !ty.mask(), ones: self.ones & ty.mask() }
    }

    const fn sign_extended(self, from: Type) -> Self {
        Self { zeros: from.signed(self.zeros) as u64, ones: from.signed(self.ones) as u64 }
    }

    const fn shifted_left(self, by: u32) -> Self {
        Self { zeros: !(!self.zeros << by), ones: self.ones << by }
    }

    const fn shifted_right(self, by: u32) -> Self {
        Self { zeros: !(!self.zeros >> by), ones: self.ones >> by }
    }

    /// A bit of a sum is known where both operands' bits and the carry into it are.
    fn sum(self, other: Self, carry: u64) -> Self {
        let greatest = self.max().wrapping_add(other.max()).wrapping_add(carry);
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry);
        let carries = !(greatest ^ self.zeros ^ other.zeros) | (least ^ self.ones ^ other.ones);
        let known = (self.zeros | self.ones) & (other.zeros | other.ones) & carries;
        Self { zeros: !greatest & known, ones: least & known }
    }

    fn product(self, other: Self) -> Self {
        let high = self.max().checked_mul(other.max()).map_or(0, |max| Self::at_most(max).zeros);
        Self { zeros: high | low_bits(self.trailing_zeros() + other.trailing_zeros()), ones: 0 }
    }

    /// The outcome of a comparison, if the bits decide it.
    pub fn compare(self, cmp: IntCmp, other: Self, ty: Type) -> Option<bool> {
        let decide = |yes: bool, no: bool| (yes || no).then_some(yes);
        match cmp {
            IntCmp::Eq => decide(
                self.constant().is_some() && self == other,
                self.ones & other.zeros | self.zeros & other.ones != 0,
            ),
            IntCmp::Ult => decide(self.max() < other.min(), self.min() >= other.max()),
            IntCmp::Slt => decide(
                self.signed_max(ty) < other.signed_min(ty),
                self.signed_min(ty) >= other.signed_max(ty),
            ),
            IntCmp::Ugt | IntCmp::Sgt => other.compare(cmp.swapped(), self, ty),
            _ => self.compare(cmp.inverse(), other, ty).map(|outcome| !outcome),
        }
    }

    /// What follows for an instruction's result from its operands, and the flags that it has or
    /// that the operands prove.
    pub(crate) fn infer(
        func: &Function,
        op: Op,
        ty: Type,
        args: &[Value],
        flags: Flags,
    ) -> (Self, Flags) {
        Self::infer_from(func, op, ty, args, flags, |index| func.known(args[index]))
    }

    /// The same, with `arg` saying what is known of each operand.
    #[inline]
    pub fn infer_from(
        func: &Function,
        op: Op,
        ty: Type,
        args: &[Value],
        mut flags: Flags,
        arg: impl Fn(usize) -> Self,
    ) -> (Self, Flags) {
        let unknown = Self::unknown(ty);
        let known = match op {
            Op::Const(bits) => Self::exactly(bits),
            Op::Select => arg(1).either(arg(2)),
            Op::And => Self { zeros: arg(0).zeros | arg(1).zeros, ones: arg(0).ones & arg(1).ones },
            Op::Or => {
                if arg(0).max() & arg(1).max() == 0 {
                    flags |= Flags::DISJOINT;
                }
                Self { zeros: arg(0).zeros & arg(1).zeros, ones: arg(0).ones | arg(1).ones }
            }
            Op::Xor => {
                let (a, b) = (arg(0), arg(1));
                Self {
                    zeros: a.zeros & b.zeros | a.ones & b.ones,
                    ones: a.zeros & b.ones | a.ones & b.zeros,
                }
            }
            Op::Pack => {
                let (low, high) = (arg(0), arg(1).shifted_left(ty.bits() / 2));
                Self { zeros: low.zeros & high.zeros, ones: low.ones | high.ones }
            }
            Op::Extract(offset) => arg(0).shifted_right(offset.into()),
            _ if ty.is_packed() => unknown,
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::PtrAdd => {
                Self::wrapping(op, ty, arg(0), arg(1), &mut flags)
            }
            Op::LShr => match arg(1).constant() {
                Some(by @ 0..64) => arg(0).shifted_right(by as u32),
                _ => Self::at_most(arg(0).max() >> arg(1).min().min(63)),
            },
            Op::AShr => match arg(1).constant() {
                Some(by @ 0..64) => {
                    let Self { zeros, ones } = arg(0).sign_extended(ty);
                    Self { zeros: (zeros as i64 >> by) as u64, ones: (ones as i64 >> by) as u64 }
                }
                _ => unknown,
            },
            Op::UMulHigh => {
                let max = u128::from(arg(0).max()) * u128::from(arg(1).max());
                Self::at_most((max >> ty.bits()) as u64)
            }
            Op::UDiv => Self::at_most(arg(0).max() / arg(1).min().max(1)),
            Op::URem => Self::at_most(arg(0).max().min(arg(1).max().saturating_sub(1))),
            Op::SRem if arg(0).is_non_negative(ty) => Self::at_most(arg(0).max()),
            Op::USubSat => Self::at_most(arg(0).max()),
            Op::UMin => arg(0).either(arg(1)).both(Self::at_most(arg(0).max().min(arg(1).max()))),
            Op::UMax | Op::SMin => arg(0).either(arg(1)),
            Op::SMax => {
                let (a, b) = (arg(0), arg(1));
                let mut known = a.either(b);
                if a.is_non_negative(ty) || b.is_non_negative(ty) {
                    known =
                        known.both(Self::at_most(a.signed_max(ty).max(b.signed_max(ty)) as u64));
                }
                known
            }
            Op::LeadingZeros | Op::TrailingZeros | Op::PopCount => {
                Self::at_most(func[args[0]].ty.bits().into())
            }
            Op::ZExt => {
                if arg(0).is_non_negative(func[args[0]].ty) {
                    flags |= Flags::NON_NEGATIVE;
                }
                arg(0)
            }
            Op::SExt => arg(0).sign_extended(func[args[0]].ty),
            Op::WorkItemId(axis) => Self::at_most(func.group_extent(axis).saturating_sub(1).into()),
            Op::SlotAddress(slot) => {
                // No target has a stack of two gigabytes.
                let aligned = Self::aligned(ty, func.slots[slot].align_log2.into());
                aligned.both(Self::at_most(i32::MAX as u64))
            }
            Op::KernelArguments | Op::R600(crate::R600Op::ConstantBuffer(_)) => {
                Self::aligned(ty, 4)
            }
            Op::Load(access) if access.space == Space::Constant => {
                func.pointer_argument_at(args[0], 0).map_or(unknown, |(_, pointer)| {
                    Self::aligned(ty, pointer.pointee_align_log2.into())
                })
            }
            Op::Amd(AmdOp::MbcntLo | AmdOp::MbcntHi) => {
                let lanes = if op == Op::Amd(AmdOp::MbcntLo) { 32 } else { 31 };
                Self::at_most(arg(1).max() + lanes)
            }
            Op::Intel(crate::IntelOp::Lane) => Self::at_most(31),
            Op::Intel(crate::IntelOp::Launch(
                crate::LaunchValue::LocalSize | crate::LaunchValue::EnqueuedLocalSize,
                axis,
            )) => Self::at_most(func.group_extent(axis).into()),
            Op::Ptx(op) => Self::at_most(low_bits(op.result_bits.into())),
            Op::Amd(AmdOp::ReadFirstLane) => arg(0),
            Op::Amd(AmdOp::MulU24) => Self::at_most(arg(0).max().saturating_mul(arg(1).max())),
            Op::Amd(AmdOp::ImplicitArguments | AmdOp::DispatchPointer) => Self::aligned(ty, 2),
            _ => unknown,
        };
        (known.truncated(ty), flags)
    }

    /// The arithmetic that has flags against wrapping.
    fn wrapping(op: Op, ty: Type, a: Self, b: Self, flags: &mut Flags) -> Self {
        // The common case: a sum with a term that can be anything.
        let unknown = Self::unknown(ty);
        if matches!(op, Op::Add | Op::PtrAdd) && (a == unknown || b == unknown) {
            return unknown;
        }
        let (known, greatest) = match op {
            Op::Sub => (
                a.sum(Self { zeros: b.ones, ones: b.zeros }, 1),
                (a.min() >= b.max()).then_some(a.max()),
            ),
            Op::Mul => (a.product(b), a.max().checked_mul(b.max())),
            Op::Shl => {
                let (least, most) = (b.min().min(63) as u32, b.max().min(63) as u32);
                let greatest = a.max().checked_mul(1 << most);
                let zeros = greatest.map_or(0, |max| Self::at_most(max).zeros)
                    | low_bits(a.trailing_zeros() + least);
                (
                    if least == most { a.shifted_left(most) } else { Self { zeros, ones: 0 } },
                    greatest,
                )
            }
            _ => (a.sum(b, 0), a.max().checked_add(b.max())),
        };
        // On a pointer, the flags promise more than arithmetic can prove.
        if op == Op::PtrAdd {
            return known;
        }
        let positive = a.is_non_negative(ty) && (op == Op::Shl || b.is_non_negative(ty));
        if greatest.is_some_and(|max| max <= ty.mask()) {
            *flags |= Flags::NO_UNSIGNED_WRAP;
        }
        let signed_sum_fits = || {
            let range = |k: Self| (i128::from(k.signed_min(ty)), i128::from(k.signed_max(ty)));
            let ((a_min, a_max), (b_min, b_max)) = (range(a), range(b));
            let (min, max) = match op {
                Op::Add => (a_min + b_min, a_max + b_max),
                _ => (a_min - b_max, a_max - b_min),
            };
            min >= -i128::from(ty.sign_bit()) && max < i128::from(ty.sign_bit())
        };
        let fits = match op {
            Op::Add | Op::Sub => signed_sum_fits(),
            _ => positive && greatest.is_some_and(|max| max < ty.sign_bit()),
        };
        if fits {
            *flags |= Flags::NO_SIGNED_WRAP;
        }
        if op == Op::Sub {
            let bounded = flags.contains(Flags::NO_UNSIGNED_WRAP);
            return if bounded { known.both(Self::at_most(a.max())) } else { known };
        }
        if positive && flags.contains(Flags::NO_SIGNED_WRAP) {
            *flags |= Flags::NO_UNSIGNED_WRAP;
            return Self { zeros: known.zeros | ty.sign_bit(), ones: known.ones & !ty.sign_bit() };
        }
        known
    }
}

impl Function {
    /// The least and the greatest that a value can be as a signed number. Known bits alone cannot
    /// say that a number of either sign is small.
    pub fn signed_range(&self, value: Value) -> (i64, i64) {
        self.range_within(value, 3)
    }

    fn range_within(&self, value: Value, depth: u32) -> (i64, i64) {
        let (inst, args, known) = (&self[value], self.args(value), self.known(value));
        let bounds = (known.signed_min(inst.ty), known.signed_max(inst.ty));
        if depth == 0 || inst.ty.is_packed() {
            return bounds;
        }
        let operand = |index: usize| self.range_within(args[index], depth - 1);
        let range = || match inst.op {
            Op::SExt => Some(operand(0)),
            Op::AShr => {
                let by = self.constant(args[1]).filter(|&by| by < inst.ty.bits().into())?;
                let (least, most) = operand(0);
                Some((least >> by, most >> by))
            }
            Op::Add | Op::Sub => {
                let (a, b) = (operand(0), operand(1));
                let (least, most) = match inst.op {
                    Op::Add => (a.0.checked_add(b.0)?, a.1.checked_add(b.1)?),
                    _ => (a.0.checked_sub(b.1)?, a.1.checked_sub(b.0)?),
                };
                let is_exact = [least, most].iter().all(|&end| inst.ty.signed(end as u64) == end);
                is_exact.then_some((least, most))
            }
            _ => None,
        };
        range().map_or(bounds, |(least, most)| (least.max(bounds.0), most.min(bounds.1)))
    }
}
