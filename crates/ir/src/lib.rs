//! The SSA form that every pass and back end shares.
//!
//! - Values are scalars, or pairs of 16-bit scalars. Vectors, structs and odd widths are
//!   dissolved on input.
//! - A [`Type`] says how an instruction reads and writes its bits. Operands need only have the
//!   right *width*, so a bit cast is no instruction at all.
//! - Pointers are integers of their address space's width. [`Op::PtrAdd`] keeps their origin
//!   visible to alias analysis.
//! - An instruction is its own result: a [`Value`] names both. One with several results has the
//!   type [`Type::Tuple`], and is read only through [`Op::Result`]s that follow it directly.
//! - There are no use lists.

pub mod amd;
mod asm;
mod builder;
mod cfg;
pub mod debug;
mod error;
mod fold;
mod function;
mod intel;
mod known;
mod location;
mod memory;
mod module;
mod op;
mod passes;
mod print;
mod prototype;
mod ptx;
mod r600;
pub mod text;
mod types;
mod verify;

pub use amd::AmdOp;
pub use asm::AsmPiece;
pub use builder::Builder;
pub use cfg::{Cfg, Loop, LoopData};
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use error::Error;
pub use function::{Block, BlockData, Function, Inlining, Inst, Slot, SlotData, Value};
pub use intel::{Image, ImageProperty, ImageShape, IntelOp, LaunchValue, Maths};
pub use known::KnownBits;
pub use location::{Loc, Location, Locations, SourceFile, SourceLine};
pub use memory::{Access, AtomicOp, Ordering, Scope, Space};
pub use module::{
    Alias, ArgumentInfo, Asm, AsmData, AsmOperand, Denormals, Func, Global, GlobalData,
    Initializer, Kernel, KernelArgument, Linkage, Module, Purpose, Relocation, Role, Symbol,
};
pub use op::{Effects, Flags, FloatCmp, IntCmp, Op};
pub use passes::{Passes, Unit};
pub use prototype::{Convention, Parameter, Passing, Prototype, PrototypeData};
pub use ptx::{LaunchBounds, Needs, PtxOp, Reach};
pub use r600::{R600Op, Sampling, Shader};
pub use types::Type;
