//! Everything in an instruction that is neither its opcode nor an operand.

use bitflags::bitflags;

bitflags! {
    /// One-bit modifiers, named as in assembly.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const CLAMP = 1 << 0;
        const OFFEN = 1 << 1;
        const IDXEN = 1 << 2;
        const ADDR64 = 1 << 3;
        const TFE = 1 << 4;
        const GDS = 1 << 5;
        const UNORM = 1 << 6;
        const DA = 1 << 7;
        const R128 = 1 << 8;
        const A16 = 1 << 9;
        const LWE = 1 << 10;
        const D16 = 1 << 11;
        const DONE = 1 << 12;
        const COMPR = 1 << 13;
        const VM = 1 << 14;
        const ROW_EN = 1 << 15;
        /// DPP: lanes whose source is invalid read zero and are written.
        const BOUND_CTRL = 1 << 16;
        /// DPP: inactive lanes can be read.
        const FI = 1 << 17;
        const HIGH = 1 << 18;
        const MATRIX_A_REUSE = 1 << 19;
        const MATRIX_B_REUSE = 1 << 20;
        const MATRIX_A_SCALE = 1 << 21;
        const MATRIX_B_SCALE = 1 << 22;
        const WAIT_VM_VSRC = 1 << 23;
    }

    /// Cache policy. Generations give the same bits different names.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Cache: u8 {
        const GLC = 1;
        const SLC = 2;
        const DLC = 4;
        const SCC = 16;

        const SC0 = 1;
        const NT = 2;
        const SC1 = 16;

        /// GFX12: the temporal hint, a number from 0 to 7.
        const TH = 7;
        const TH_NT = 1;
        const TH_ATOMIC_RETURN = 1;
        const TH_ATOMIC_NT = 2;
        const SCOPE_SE = 8;
        const SCOPE_DEV = 16;
        const SCOPE_SYS = 24;
        const NV = 32;
        const SCALE_OFFSET = 64;
    }
}

/// Values of [`Modifiers::dpp`] for [`Form::Dpp16`](crate::Form::Dpp16). Add the distance or lane
/// to those that take one. Values below 0x100 are `quad_perm`, two bits a lane.
pub mod dpp {
    pub const ROW_SHL: u32 = 0x100;
    pub const ROW_SHR: u32 = 0x110;
    pub const ROW_ROR: u32 = 0x120;
    pub const WAVE_SHL1: u32 = 0x130;
    pub const WAVE_ROL1: u32 = 0x134;
    pub const WAVE_SHR1: u32 = 0x138;
    pub const WAVE_ROR1: u32 = 0x13c;
    pub const ROW_MIRROR: u32 = 0x140;
    pub const ROW_HALF_MIRROR: u32 = 0x141;
    pub const ROW_BCAST15: u32 = 0x142;
    pub const ROW_BCAST31: u32 = 0x143;
    /// `row_newbcast` on CDNA.
    pub const ROW_SHARE: u32 = 0x150;
    pub const ROW_XMASK: u32 = 0x160;
}

/// Values of the SDWA selectors and of [`Modifiers::dst_unused`].
pub mod sdwa {
    /// Add the byte's number.
    pub const BYTE_0: u8 = 0;
    pub const WORD_0: u8 = 4;
    pub const WORD_1: u8 = 5;
    pub const DWORD: u8 = 6;

    pub const UNUSED_PAD: u8 = 0;
    pub const UNUSED_SEXT: u8 = 1;
    pub const UNUSED_PRESERVE: u8 = 2;
}

/// A field of [`Modifiers`] as raw bits.
trait Raw: Copy {
    fn to_raw(self) -> u32;
    fn from_raw(raw: u32) -> Self;
}

macro_rules! raw {
    ($($ty:ty: $value:ident => $to:expr, $raw:ident => $from:expr;)*) => {$(
        impl Raw for $ty {
            fn to_raw(self) -> u32 {
                let $value = self;
                $to
            }
            fn from_raw($raw: u32) -> Self {
                $from
            }
        }
    )*};
}

raw! {
    u8: value => value.into(), raw => raw as u8;
    u16: value => value.into(), raw => raw as u16;
    u32: value => value, raw => raw;
    i32: value => value as u32, raw => raw as i32;
    Flags: value => value.bits(), raw => Flags::from_bits_retain(raw);
    Cache: value => value.bits().into(), raw => Cache::from_bits_retain(raw as u8);
}

/// Declares the struct, its packed form, and each field's bit position in that form. The packed
/// form is the struct's own layout, so packing compiles to a copy.
macro_rules! modifiers {
    ($($(#[$doc:meta])* $name:ident: $ty:ty = $position:ident,)*) => {
        /// A field that the instruction lacks must be zero.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(C)]
        pub struct Modifiers {
            $($(#[$doc])* pub $name: $ty,)*
        }

        pub(crate) mod position {
            $(pub const $position: u16 = 8 * std::mem::offset_of!(super::Modifiers, $name) as u16;)*
        }

        impl Modifiers {
            #[inline]
            pub(crate) fn pack(&self) -> Packed {
                let mut words = [0; PACKED_WORDS];
                $(words[position::$position as usize / 32] |=
                    self.$name.to_raw() << (position::$position % 32);)*
                words
            }

            #[inline]
            pub(crate) fn unpack(words: &[u32]) -> Modifiers {
                Modifiers {$($name: Raw::from_raw(
                    words[position::$position as usize / 32] >> (position::$position % 32),
                ),)*}
            }
        }
    };
}

pub(crate) const PACKED_WORDS: usize = size_of::<Modifiers>() / 4;
pub(crate) type Packed = [u32; PACKED_WORDS];

modifiers! {
    /// Bit `i` negates `src[i]`; for packed operands, its low half (`neg_lo`).
    neg: u8 = NEG,
    /// Bit `i` takes the absolute value of `src[i]`, before negation.
    abs: u8 = ABS,
    /// Bit `i` reads the high half of `src[i]`, and bit 3 writes the high half of the result. For
    /// packed operands, bit `i` picks the half that feeds the low result.
    op_sel: u8 = OP_SEL,
    /// Bit `i` picks the half of `src[i]` that feeds the high result; [`Inst::new`](crate::Inst::new)
    /// sets these for packed operations. For `v_fma_mix`, it marks `src[i]` as 16-bit.
    op_sel_hi: u8 = OP_SEL_HI,
    neg_hi: u8 = NEG_HI,
    /// SDWA: bit `i` sign-extends the selected part of `src[i]`.
    sext: u8 = SEXT,
    /// Scales the result: 1 is `mul:2`, 2 is `mul:4`, 3 is `div:2`.
    omod: u8 = OMOD,
    cache: Cache = CACHE,
    flags: Flags = FLAGS,
    /// A memory offset in bytes; in dwords for scalar loads before GFX8. Also `offset0` of LDS
    /// instructions with two addresses, and the pattern of `ds_swizzle_b32`.
    offset: i32 = OFFSET,
    /// A value from [`dpp`], or for DPP8 three bits a lane.
    dpp: u32 = DPP,
    /// The raw 16-bit field of `SOPP` and `SOPK`. Also the message of `s_sendmsg_rtn`, an export's
    /// target, an interpolation slot, an indexing mode and a prefetch's length.
    imm: u16 = IMM,
    row_mask: u8 = ROW_MASK,
    bank_mask: u8 = BANK_MASK,
    dst_sel: u8 = DST_SEL,
    dst_unused: u8 = DST_UNUSED,
    src0_sel: u8 = SRC0_SEL,
    src1_sel: u8 = SRC1_SEL,
    offset1: u8 = OFFSET1,
    dmask: u8 = DMASK,
    dim: u8 = DIM,
    /// A typed buffer's format: unified from GFX10 on, or else `dfmt | nfmt << 4`.
    format: u8 = FORMAT,
    cbsz: u8 = CBSZ,
    abid: u8 = ABID,
    /// Also the `neg` bits of double-precision MFMA on gfx942.
    blgp: u8 = BLGP,
    byte_sel: u8 = BYTE_SEL,
    bitop3: u8 = BITOP3,
    scale_sel: u8 = SCALE_SEL,
    index_key: u8 = INDEX_KEY,
    /// `wait_exp` of interpolation, `wait_vdst` of parameter loads.
    wait: u8 = WAIT,
    matrix_a_fmt: u8 = MATRIX_A_FMT,
    matrix_b_fmt: u8 = MATRIX_B_FMT,
    matrix_a_scale_fmt: u8 = MATRIX_A_SCALE_FMT,
    matrix_b_scale_fmt: u8 = MATRIX_B_SCALE_FMT,
    attr: u16 = ATTR,
    attr_chan: u16 = ATTR_CHAN,
}

impl Modifiers {
    pub const fn has(&self, flag: Flags) -> bool {
        self.flags.contains(flag)
    }
}
