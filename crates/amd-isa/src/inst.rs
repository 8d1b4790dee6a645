//! One machine instruction.

use std::fmt;

use crate::schema::{Row, row_numbers};
use crate::tables::rows::ROWS;
use crate::{Addresses, Bank, Class, Flags, Modifiers, Opcode, Operand, Target, Traits, sdwa};

/// Indices into [`Inst::src`] for memory instructions.
pub mod slot {
    pub const VADDR: usize = 0;
    pub const VDATA: usize = 1;
    /// The second data operand of LDS instructions.
    pub const DATA1: usize = 2;
    /// The scalar base address, or the buffer's or image's resource.
    pub const SBASE: usize = 2;
    /// Left empty on a buffer access, it encodes as zero.
    pub const SOFFSET: usize = 3;
    pub const SAMPLER: usize = 3;
}

/// An operand's place in an [`Inst`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Dst(u8),
    Src(u8),
}

impl Slot {
    /// Sources, then destinations.
    pub(crate) const fn number(self) -> usize {
        match self {
            Slot::Src(index) => index as usize,
            Slot::Dst(index) => SOURCES + index as usize,
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Slot::Dst(index) => write!(f, "destination {index}"),
            Slot::Src(index) => write!(f, "source {index}"),
        }
    }
}

pub(crate) const SOURCES: usize = 6;

/// The encoding of a vector ALU instruction. Every other instruction is `Auto`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Form {
    /// The shorter of `E32` and `E64` that can hold the operands.
    #[default]
    Auto,
    /// VOP1, VOP2, VOPC.
    E32,
    /// VOP3, VOP3P.
    E64,
    Sdwa,
    /// When encoding, falls back on `E64Dpp16`.
    Dpp16,
    /// When encoding, falls back on `E64Dpp8`.
    Dpp8,
    E64Dpp16,
    E64Dpp8,
    /// A VOPD pair, whose second operation this is.
    Dual(Opcode),
}

/// The table row that an instruction was decoded or parsed with.
///
/// It keeps the choice among encodings of the same meaning. It is only a hint: the encoder looks
/// further if the row no longer fits, and comparisons ignore it.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Encoding(pub(crate) u16);

impl PartialEq for Encoding {
    fn eq(&self, _: &Encoding) -> bool {
        true
    }
}

/// See the [crate documentation](crate) for the meaning of each operand slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Opcode,
    pub form: Form,
    pub dst: [Operand; 2],
    pub src: [Operand; SOURCES],
    pub mods: Modifiers,
    /// An image instruction's addresses after the first, where they are not one tuple.
    pub more_addresses: Addresses,
    pub encoding: Encoding,
}

impl Inst {
    /// The operation with no operands and default modifiers.
    #[inline]
    pub fn new(op: Opcode) -> Inst {
        Inst {
            op,
            form: Form::Auto,
            dst: [Operand::None; 2],
            src: [Operand::None; SOURCES],
            mods: Modifiers { op_sel_hi: op.default_op_sel_hi(), ..Modifiers::default() },
            more_addresses: Addresses::default(),
            encoding: Encoding::default(),
        }
    }

    /// Sets the first `N` destinations.
    #[inline]
    pub fn dsts<const N: usize>(mut self, operands: [impl Into<Operand>; N]) -> Inst {
        const { assert!(N <= 2) };
        self.dst[..N].copy_from_slice(&operands.map(Into::into));
        self
    }

    /// Sets the first `N` sources.
    #[inline]
    pub fn srcs<const N: usize>(mut self, operands: [impl Into<Operand>; N]) -> Inst {
        const { assert!(N <= SOURCES) };
        self.src[..N].copy_from_slice(&operands.map(Into::into));
        self
    }

    /// Sets [`Modifiers::imm`].
    pub fn imm(mut self, imm: u16) -> Inst {
        self.mods.imm = imm;
        self
    }

    pub fn offset(mut self, offset: i32) -> Inst {
        self.mods.offset = offset;
        self
    }

    pub fn flags(mut self, flags: Flags) -> Inst {
        self.mods.flags |= flags;
        self
    }

    /// Reads source 0 across lanes, with all rows and banks enabled.
    pub fn dpp16(mut self, control: u32) -> Inst {
        self.form = Form::Dpp16;
        (self.mods.dpp, self.mods.row_mask, self.mods.bank_mask) = (control, 0xf, 0xf);
        self
    }

    /// Switches to SDWA with whole dwords selected.
    pub fn sdwa(mut self) -> Inst {
        self.form = Form::Sdwa;
        self.mods.src0_sel = sdwa::DWORD;
        if self.op.src(1).is_some() {
            self.mods.src1_sel = sdwa::DWORD;
        }
        if !self.op.is(Traits::COMPARE) {
            self.mods.dst_sel = sdwa::DWORD;
        }
        self
    }

    /// Joins two instructions as the X and Y halves of a VOPD pair: Y's result goes to `dst[1]` and
    /// its sources to `src[3..]`. [`encode`](crate::encode) tells whether the pair is legal.
    ///
    /// Returns `None` if a half has a form, operand or modifier that no pair can hold.
    pub fn pair(x: &Inst, y: &Inst) -> Option<Inst> {
        let mut pair = Inst::new(x.op);
        pair.form = Form::Dual(y.op);
        pair.dst = [x.dst[0], y.dst[0]];
        pair.src[..3].copy_from_slice(&x.src[..3]);
        pair.src[3..].copy_from_slice(&y.src[..3]);
        pair.mods.neg = x.mods.neg | y.mods.neg << 3;
        pair.mods.bitop3 = y.mods.bitop3;
        let plain = |half: &Inst| matches!(half.form, Form::Auto | Form::E32 | Form::E64);
        let same =
            |half: &Inst, kept: Inst| plain(half) && Inst { form: half.form, ..kept } == *half;
        let [kept_x, kept_y] = pair.halves()?;
        (same(x, kept_x) && same(y, kept_y)).then_some(pair)
    }

    /// The X and Y halves of a VOPD pair, each as an instruction of its own.
    pub fn halves(&self) -> Option<[Inst; 2]> {
        let Form::Dual(second) = self.form else { return None };
        let [a, b, c, d, e, f] = self.src;
        let mut x = Inst::new(self.op).dsts([self.dst[0]]).srcs([a, b, c]);
        let mut y = Inst::new(second).dsts([self.dst[1]]).srcs([d, e, f]);
        x.mods.neg = self.mods.neg & 7;
        y.mods.neg = self.mods.neg >> 3;
        y.mods.bitop3 = self.mods.bitop3;
        Some([x, y])
    }

    /// The row in [`Inst::encoding`], if it still belongs to this instruction and target.
    #[inline]
    pub(crate) fn known_row(&self, target: &Target) -> Option<&'static Row> {
        let row = &ROWS[usize::from(self.encoding.0)];
        let known = row_numbers(target.family(), self.op).contains(&self.encoding.0.into());
        (known && row.form() == self.form && target.meets(row.condition())).then_some(row)
    }

    #[inline]
    pub(crate) fn operand(&self, slot: Slot) -> Operand {
        match slot {
            Slot::Dst(index) => self.dst[usize::from(index)],
            Slot::Src(index) => self.src[usize::from(index)],
        }
    }

    #[inline]
    pub(crate) fn operand_mut(&mut self, slot: Slot) -> &mut Operand {
        match slot {
            Slot::Dst(index) => &mut self.dst[usize::from(index)],
            Slot::Src(index) => &mut self.src[usize::from(index)],
        }
    }
}

/// The pair of bits in `s_set_vgpr_msb`'s operand that extends a slot's VGPR number.
pub(crate) fn msb_shift(op: Opcode, slot: Slot) -> Option<u16> {
    match (op.class(), slot) {
        (Class::Valu, Slot::Src(3..)) if op.is(Traits::WMMA) => None,
        (Class::Valu | Class::Ds, Slot::Src(index)) => Some(2 * u16::from(index % 3)),
        (Class::Buffer, Slot::Src(1)) | (_, Slot::Dst(_)) => Some(6),
        (_, Slot::Src(index @ 0..=1)) => Some(2 * u16::from(index)),
        _ => None,
    }
}

/// What an instruction needs of `s_set_vgpr_msb` to reach its VGPRs on GFX12.5: the bits of that
/// instruction's operand, and a mask of those that matter.
pub fn vgpr_msb(inst: &Inst) -> (u8, u8) {
    let slots = (0..SOURCES as u8).map(Slot::Src).chain([Slot::Dst(0), Slot::Dst(1)]);
    let uses = slots.filter_map(|slot| {
        Some((inst.operand(slot).reg_in(Bank::Vgpr)?, msb_shift(inst.op, slot)?))
    });
    uses.fold((0, 0), |(bits, mask), (reg, shift)| {
        (bits | ((reg.index >> 8 & 3) as u8) << shift, mask | 3 << shift)
    })
}
