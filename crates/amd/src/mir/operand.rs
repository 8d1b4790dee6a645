//! Operands: one dword each.

use bitflags::bitflags;
use cranelift_entity::entity_impl;

/// A dword-sized SSA value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Temp(u32);
entity_impl!(Temp, "%");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    Scalar,
    Vector,
    /// The AGPRs of CDNA, which follow the lane graph too. Only allocation puts temps there.
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Sgpr,
    Vgpr,
    Agpr,
    /// A register of the bank whose content does not matter. Only as a use.
    UndefSgpr,
    UndefVgpr,
    /// The value's bits. A 16-bit operand reads the low half.
    Const,
    /// For a 64-bit operand: the value, sign-extended.
    Const64,
    /// For a 64-bit operand: the value as the high dword, over zeros.
    Const64High,
    /// As wide as a lane mask.
    Exec,
    M0,
    /// Another register that is not allocated. The value is its operand encoding.
    Special,
    /// `off` or `null`: an absent address part, or a discarded result.
    Off,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct OperandFlags: u8 {
        /// On a use group: it shares its registers with the first definition group. In inline
        /// assembly, a second such group goes with the second definition group, and so on.
        const TIED = 1;
        /// On a definition group: it overlaps no use, except one that `ACCUMULATES`, and that exactly.
        const EARLY = 1 << 1;
        /// On a use group: the code is better if the first definition group takes its registers.
        const ACCUMULATES = 1 << 2;
        /// On a use group: it must be in VCC.
        const IN_VCC = 1 << 3;
        /// On a definition group: the code is shorter if it is in VCC.
        const PREFERS_VCC = 1 << 4;
        /// Set by liveness: the last use of the temp, or a definition that nothing uses.
        const LAST = 1 << 5;
        /// On a group of inline assembly, a call or a return: its register is given. It may overlap another such group.
        const FIXED = 1 << 6;
        /// On a vector group of inline assembly: allocation must make it AGPRs.
        const IN_AGPR = 1 << 7;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    /// The temp, or the constant.
    pub value: u32,
    /// The register's number in its bank, once allocated. VCC is scalar 106 and 107.
    pub reg: u16,
    pub kind: Kind,
    /// The flags of a group are on its first operand.
    pub flags: OperandFlags,
    /// On the first operand of a group, how many it holds. On the others, 0.
    ///
    /// A group of more than one holds only temps and undefined operands, all of one bank. The same
    /// temp may appear in it twice. Scalar groups are aligned: two to 2, and more to 4.
    pub width: u8,
}

impl Operand {
    pub const OFF: Self = Self::new(Kind::Off, 0);
    pub const EXEC: Self = Self::new(Kind::Exec, 0);
    pub const M0: Self = Self::new(Kind::M0, 0);

    pub const fn new(kind: Kind, value: u32) -> Self {
        Self { value, reg: 0, kind, flags: OperandFlags::empty(), width: 1 }
    }

    pub const fn constant(bits: u32) -> Self {
        Self::new(Kind::Const, bits)
    }

    pub fn of(temp: Temp, bank: Bank) -> Self {
        Self::new(bank.kind(), temp.as_u32())
    }

    pub const fn undef(bank: Bank) -> Self {
        Self::new(if matches!(bank, Bank::Scalar) { Kind::UndefSgpr } else { Kind::UndefVgpr }, 0)
    }

    #[inline]
    pub fn temp(self) -> Option<Temp> {
        matches!(self.kind, Kind::Sgpr | Kind::Vgpr | Kind::Agpr)
            .then(|| Temp::from_u32(self.value))
    }

    /// The bank of an operand that takes an allocated register.
    #[inline]
    pub fn bank(self) -> Option<Bank> {
        match self.kind {
            Kind::Sgpr | Kind::UndefSgpr => Some(Bank::Scalar),
            Kind::Vgpr | Kind::UndefVgpr => Some(Bank::Vector),
            Kind::Agpr => Some(Bank::Accumulator),
            _ => None,
        }
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.kind == Kind::Vgpr
    }

    /// The bits of a 32-bit constant.
    #[inline]
    pub fn bits(self) -> Option<u32> {
        (self.kind == Kind::Const).then_some(self.value)
    }

    #[must_use]
    pub fn with(mut self, flags: OperandFlags) -> Self {
        self.flags |= flags;
        self
    }
}

/// Splits an instruction's definitions, or its uses, into groups.
#[inline]
pub fn groups(mut operands: &[Operand]) -> impl Iterator<Item = &[Operand]> {
    std::iter::from_fn(move || operands.split_off(..usize::from(operands.first()?.width)))
}
