//! Registers and constants.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bank {
    /// General scalar registers, and the named ones above them such as [`Reg::VCC`].
    Sgpr,
    Vgpr,
    Agpr,
}

/// `count` consecutive 32-bit registers.
///
/// Scalar registers are numbered the same on every generation: as GFX11 encodes them, with those
/// that it lacks from 128 up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub bank: Bank,
    pub count: u8,
    pub index: u16,
}

impl Reg {
    pub const VCC: Reg = Reg::sgprs(106, 2);
    pub const VCC_LO: Reg = Reg::sgpr(106);
    pub const VCC_HI: Reg = Reg::sgpr(107);
    /// The first of 16 trap temporaries.
    pub const TTMP0: Reg = Reg::sgpr(108);
    pub const M0: Reg = Reg::sgpr(125);
    pub const EXEC: Reg = Reg::sgprs(126, 2);
    pub const EXEC_LO: Reg = Reg::sgpr(126);
    pub const EXEC_HI: Reg = Reg::sgpr(127);
    pub const FLAT_SCRATCH: Reg = Reg::sgprs(128, 2);
    pub const XNACK_MASK: Reg = Reg::sgprs(130, 2);
    pub const TBA: Reg = Reg::sgprs(132, 2);
    pub const TMA: Reg = Reg::sgprs(134, 2);

    // Read-only sources. Each takes the count of the operand that reads it and keeps its index.
    pub const FLAT_SCRATCH_BASE_LO: Reg = Reg::sgpr(230);
    pub const FLAT_SCRATCH_BASE_HI: Reg = Reg::sgpr(231);
    pub const SHARED_BASE: Reg = Reg::sgpr(235);
    pub const SHARED_LIMIT: Reg = Reg::sgpr(236);
    pub const PRIVATE_BASE: Reg = Reg::sgpr(237);
    pub const PRIVATE_LIMIT: Reg = Reg::sgpr(238);
    pub const POPS_EXITING_WAVE_ID: Reg = Reg::sgpr(239);
    pub const VCCZ: Reg = Reg::sgpr(251);
    pub const EXECZ: Reg = Reg::sgpr(252);
    pub const SCC: Reg = Reg::sgpr(253);
    pub const LDS_DIRECT: Reg = Reg::sgpr(254);

    pub const fn new(bank: Bank, index: u16, count: u8) -> Reg {
        Reg { bank, count, index }
    }

    pub const fn sgpr(index: u16) -> Reg {
        Reg::sgprs(index, 1)
    }

    pub const fn sgprs(index: u16, count: u8) -> Reg {
        Reg::new(Bank::Sgpr, index, count)
    }

    pub const fn vgpr(index: u16) -> Reg {
        Reg::vgprs(index, 1)
    }

    pub const fn vgprs(index: u16, count: u8) -> Reg {
        Reg::new(Bank::Vgpr, index, count)
    }

    pub const fn agprs(index: u16, count: u8) -> Reg {
        Reg::new(Bank::Agpr, index, count)
    }

    pub const fn with_count(self, count: u8) -> Reg {
        Reg { count, ..self }
    }

    /// The index after the last register.
    pub const fn end(self) -> u16 {
        self.index.saturating_add(self.count as u16)
    }

    pub fn overlaps(self, other: Reg) -> bool {
        self.bank == other.bank && self.index < other.end() && other.index < self.end()
    }

    /// Whether this is a read-only source such as [`Reg::SHARED_BASE`] or [`Reg::SCC`].
    pub fn is_read_only(self) -> bool {
        self.bank == Bank::Sgpr && self.index >= Reg::FLAT_SCRATCH_BASE_LO.index
    }
}

/// A constant holds the bits that the instruction reads, in the low bits for operands narrower
/// than 64. A 32-bit literal is the high half of a 64-bit float. For a 64-bit integer it is held
/// zero-extended, though signed operations extend its sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An unused slot, or `off`.
    #[default]
    None,
    /// The register of any width that reads as zero and drops writes, from GFX10 on.
    Null,
    Reg(Reg),
    /// A constant: inline where possible, or else a literal.
    Imm(u64),
    /// A 32-bit literal, even if the value could be inline: `lit(1)`, or room for a relocation.
    Literal(u64),
    /// A 64-bit literal, even if a shorter form would do.
    Literal64(u64),
}

impl Operand {
    pub const fn imm32(bits: u32) -> Operand {
        Operand::Imm(bits as u64)
    }

    pub const fn reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            _ => None,
        }
    }

    /// The bits of any kind of constant.
    pub const fn constant(self) -> Option<u64> {
        match self {
            Operand::Imm(bits) | Operand::Literal(bits) | Operand::Literal64(bits) => Some(bits),
            _ => None,
        }
    }

    pub const fn is_none(self) -> bool {
        matches!(self, Operand::None)
    }

    pub(crate) fn reg_in(self, bank: Bank) -> Option<Reg> {
        self.reg().filter(|reg| reg.bank == bank)
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Operand {
        Operand::Reg(reg)
    }
}
