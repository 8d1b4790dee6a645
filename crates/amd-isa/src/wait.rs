//! The packed operands of `s_waitcnt`, `s_delay_alu` and `s_waitcnt_depctr`.

use crate::{Feature, Generation, Target};

/// The operand of `s_waitcnt`: how many operations of each kind may stay in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waitcnt {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Waitcnt {
    /// The largest counts, which wait for nothing.
    pub fn none(target: &Target) -> Waitcnt {
        Waitcnt::unpack(target, u16::MAX)
    }

    /// A count too large for its field waits for nothing.
    pub fn pack(self, target: &Target) -> u16 {
        let most = Waitcnt::none(target);
        let [vm, exp, lgkm] =
            [self.vm.min(most.vm), self.exp.min(most.exp), self.lgkm.min(most.lgkm)].map(u16::from);
        if target.since(Generation::Gfx11) {
            vm << 10 | lgkm << 4 | exp
        } else {
            (vm >> 4) << 14 | lgkm << 8 | exp << 4 | vm & 0xf
        }
    }

    pub fn unpack(target: &Target, imm: u16) -> Waitcnt {
        let field = |shift: u16, mask: u16| (imm >> shift & mask) as u8;
        let (vm, exp) = (field(0, 0xf), field(4, 7));
        match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => {
                Waitcnt { vm, exp, lgkm: field(8, 0xf) }
            }
            Generation::Gfx9 => Waitcnt { vm: vm | field(14, 3) << 4, exp, lgkm: field(8, 0xf) },
            Generation::Gfx10 => Waitcnt { vm: vm | field(14, 3) << 4, exp, lgkm: field(8, 0x3f) },
            Generation::Gfx11 | Generation::Gfx12 => {
                Waitcnt { vm: field(10, 0x3f), exp: field(0, 7), lgkm: field(4, 0x3f) }
            }
        }
    }
}

/// What an instruction named by `s_delay_alu` waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delay {
    #[default]
    None,
    /// The vector instruction this many back, 1 to 4.
    Valu(u8),
    /// The transcendental this many back, 1 to 3.
    Trans(u8),
    FmaAccumulator,
    /// This many cycles for a scalar result, 1 to 3.
    Salu(u8),
}

impl Delay {
    fn pack(self) -> u16 {
        u16::from(match self {
            Delay::None => 0,
            Delay::Valu(back) => back.clamp(1, 4),
            Delay::Trans(back) => 4 + back.clamp(1, 3),
            Delay::FmaAccumulator => 8,
            Delay::Salu(cycles) => 8 + cycles.clamp(1, 3),
        })
    }

    fn unpack(field: u16) -> Option<Delay> {
        Some(match field as u8 & 0xf {
            0 => Delay::None,
            id @ 1..=4 => Delay::Valu(id),
            id @ 5..=7 => Delay::Trans(id - 4),
            8 => Delay::FmaAccumulator,
            id @ 9..=11 => Delay::Salu(id - 8),
            _ => return None,
        })
    }
}

/// The operand of `s_delay_alu`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DelayAlu {
    /// Delays the next instruction.
    pub first: Delay,
    /// How many instructions after that one `second` applies, 0 to 5.
    pub skip: u8,
    pub second: Delay,
}

impl DelayAlu {
    pub fn pack(self) -> u16 {
        self.first.pack() | u16::from(self.skip & 7) << 4 | self.second.pack() << 7
    }

    /// Returns `None` for a reserved value.
    pub fn unpack(imm: u16) -> Option<DelayAlu> {
        let skip = (imm >> 4 & 7) as u8;
        let delay = DelayAlu { first: Delay::unpack(imm)?, skip, second: Delay::unpack(imm >> 7)? };
        (skip <= 5).then_some(delay)
    }
}

/// The operand of `s_waitcnt_depctr`, which GFX12 calls `s_wait_alu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DepCtr {
    pub hold_cnt: u8,
    pub sa_sdst: u8,
    pub va_vdst: u8,
    pub va_sdst: u8,
    pub va_ssrc: u8,
    pub va_vcc: u8,
    pub vm_vsrc: u8,
}

impl DepCtr {
    /// The largest counts, which wait for nothing.
    pub const NONE: DepCtr = DepCtr::unpack(u16::MAX);

    /// Each counter's name, shift and largest value, in the order of the struct's fields.
    const FIELDS: [(&str, u16, u16); 7] = [
        ("depctr_hold_cnt", 7, 1),
        ("depctr_sa_sdst", 0, 1),
        ("depctr_va_vdst", 12, 15),
        ("depctr_va_sdst", 9, 7),
        ("depctr_va_ssrc", 8, 1),
        ("depctr_va_vcc", 1, 1),
        ("depctr_vm_vsrc", 2, 7),
    ];

    pub(crate) fn fields(target: &Target) -> &'static [(&'static str, u16, u16)] {
        &DepCtr::FIELDS[usize::from(!target.has(Feature::GFX10BEncoding))..]
    }

    /// A count too large for its field waits for nothing.
    pub fn pack(self, target: &Target) -> u16 {
        let DepCtr { hold_cnt, sa_sdst, va_vdst, va_sdst, va_ssrc, va_vcc, vm_vsrc } = self;
        let counts = [hold_cnt, sa_sdst, va_vdst, va_sdst, va_ssrc, va_vcc, vm_vsrc];
        let fields = DepCtr::fields(target).iter().rev().zip(counts.into_iter().rev());
        fields.map(|(&(_, shift, most), count)| u16::from(count).min(most) << shift).sum()
    }

    pub const fn unpack(imm: u16) -> DepCtr {
        const fn field(imm: u16, index: usize) -> u8 {
            (imm >> DepCtr::FIELDS[index].1 & DepCtr::FIELDS[index].2) as u8
        }
        DepCtr {
            hold_cnt: field(imm, 0),
            sa_sdst: field(imm, 1),
            va_vdst: field(imm, 2),
            va_sdst: field(imm, 3),
            va_ssrc: field(imm, 4),
            va_vcc: field(imm, 5),
            vm_vsrc: field(imm, 6),
        }
    }
}
