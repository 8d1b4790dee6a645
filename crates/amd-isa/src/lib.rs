//! AMD GPU processors and instructions, GFX6 to GFX12.5.
//!
//! One set of generated tables drives four conversions around [`Inst`]:
//! [`encode`], [`decode`], [`print()`] and [`parse()`]. None of them allocates on success, and the
//! tables need no start-up work.
//!
//! ```
//! use lanelift_amd_isa::{Inst, Reg, Target, encode, op};
//!
//! let target: Target = "gfx1100".parse()?;
//! let add = Inst::new(op::V_ADD_F32).dsts([Reg::vgpr(0)]).srcs([Reg::sgpr(4), Reg::vgpr(1)]);
//! assert_eq!(encode(&target, &add)?.words(), [0x0600_0204]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Opcodes
//!
//! An [`Opcode`] is an operation, whatever the generation and encoding. The constants in [`op`]
//! take the GFX11 mnemonic, or else the newest one: `v_add_u32` of GFX9 is [`op::V_ADD_NC_U32`],
//! and `v_max_num_f32` of GFX12 is [`op::V_MAX_F32`].
//!
//! # Operand slots
//!
//! Operands sit in [`Inst::dst`] and [`Inst::src`] by role. A slot that is unused, or written `off`
//! in assembly, holds [`Operand::None`].
//!
//! | Instructions | `dst[0]` | `dst[1]` | `src[0]` | `src[1]` | `src[2]` | `src[3]` |
//! |---|---|---|---|---|---|---|
//! | scalar and vector ALU | result | carry out | source 0 | source 1 | source 2, mask or carry in | |
//! | vector compares | lane mask | | source 0 | source 1 | | |
//! | `s_cmpk`, `s_setreg`, `s_waitcnt_vscnt` | | | the register | | | |
//! | scalar memory | loaded | | | data | base | offset register |
//! | LDS | loaded | | address | data 0 | data 1 | |
//! | flat, global, scratch | loaded | | address | data | scalar base | |
//! | buffer | loaded | | index, offset | data | resource | offset register |
//! | image | loaded | | first address | data | resource | sampler |
//! | export | | | x | y | z | w |
//!
//! [`slot`] names the memory roles. Further rules:
//!
//! - `vcc` is an explicit operand even where the encoding implies it. `v_cmpx` has no destination
//!   from GFX10 on, and `exec` is accepted there.
//! - An accumulator (`v_fmac`, `s_addk`) is read from `dst[0]`: see [`Traits::ACCUMULATES`]. The
//!   encoder accepts a copy of it in `src[2]`. `fmaak` and `fmamk` hold their constant among the
//!   sources, so both compute `src[0] * src[1] + src[2]`.
//! - An atomic returns the old value if it has a `dst[0]`, and the encoder then sets
//!   [`Cache::GLC`]. Buffer, image and scalar atomics return into their data register.
//! - The 16-bit field of `SOPP` and `SOPK` instructions (branch distance, counters, `s_movk`'s
//!   constant) is [`Modifiers::imm`].
//! - A 16-bit operand names its whole VGPR; [`Modifiers::op_sel`] picks the high half.
//! - A VOPD pair is one [`Inst`]: see [`Inst::pair`] and [`Inst::halves`].
//! - Scaled matrix multiplies hold their scales in `src[3]` and `src[4]`.

mod constant;
mod decode;
mod encode;
mod image;
mod inst;
mod keywords;
mod modifiers;
mod opcode;
mod operand;
mod parse;
mod print;
mod registers;
#[cfg(test)]
mod round_trip;
mod rules;
mod schema;
mod symbols;
mod tables;
mod target;
mod wait;

pub use constant::is_inline;
pub use decode::{Decoded, decode};
pub use encode::{EncodeError, Encoded, encode};
pub use image::{Addresses, image_addresses};
pub use inst::{Encoding, Form, Inst, Slot, slot, vgpr_msb};
pub use modifiers::{Cache, Flags, Modifiers, dpp, sdwa};
pub use opcode::{Class, Opcode, OperandInfo, Timing, Traits, Type};
pub use operand::{Bank, Operand, Reg};
pub use parse::{
    Expressions, Fixup, FixupKind, ParseError, Parsed, PlainNumbers, Value, parse, version_symbol,
};
pub use print::{PrintOptions, Style, print};
pub use rules::offset_range;
pub use tables::features::Feature;
pub use tables::op;
pub use target::{
    Capability, Generation, Processor, Setting, Speed, Target, TargetError, nearest, suggestion,
};
pub use wait::{Delay, DelayAlu, DepCtr, Waitcnt};
