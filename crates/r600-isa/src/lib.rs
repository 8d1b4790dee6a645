//! The instruction set of the VLIW Radeons, from R600 to Cayman, and their object files.
//!
//! A program is a list of control-flow instructions, some of which run a *clause* of ALU or fetch
//! instructions that lies further on. An instruction is a [`Word`], made and read through the
//! [`fields`] of its kind. Addresses count 64-bit words from the start of the function.

pub mod config;
mod elf;
pub mod fields;
mod object;
mod opcodes;
mod processor;
mod text;

pub use elf::is_object;
pub use fields::{Field, Word};
pub use object::{Object, ObjectError, Relocation, Symbol, SymbolKind};
pub use opcodes::{AluOp, CfOp, ClauseOp, LdsOp, RatOp, TextureOp, Units};
pub use processor::{Generation, Indexing, Processor};
pub use text::{
    Assembly, Counts, Kind, Syntax, SyntaxError, assemble, count_instructions, disassemble,
    disassemble_code, named_target,
};

/// The most 64-bit words in an ALU clause, literals included.
pub const MAX_ALU_CLAUSE: usize = 128;
/// The registers, of four channels each, that a program may use. Drivers keep the other four of
/// the 128 for values that live within one clause.
pub const MAX_REGISTERS: u32 = 124;
pub const MAX_LDS_BYTES: u32 = 32768;
/// Where a kernel's own arguments start in constant buffer 0. Before them lie the grid in
/// workgroups, the grid in lanes and the workgroup's size, as three dwords each.
pub const ARGUMENTS_OFFSET: u32 = 36;

/// The buffers that a driver binds for a kernel's fetches.
pub mod buffer {
    pub const GLOBAL: u32 = 1;
    /// The object's `.text`, which holds its constants.
    pub const CODE: u32 = 2;
    pub const ARGUMENTS: u32 = 3;
    /// Where atomic operations on global memory leave the old values, a dword for each lane.
    pub const RETURNED: u32 = 160;
}
