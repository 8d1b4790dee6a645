//! Full debug information: tells the `debug` crate what the finished code does to its registers.
//!
//! The passes leave a [`Trail`], and only for a function that has a trace. All else is read from
//! their results afterwards.

mod frames;
mod homes;
mod steps;

use amd_isa::Target;
use dwarf::FrameRule;
use rustc_hash::FxHashMap;

pub use self::homes::{LOCAL, PC};
use crate::mir::{self, Bank, BlockId, Operand, Temp};
use crate::select::Frame;

/// Where a dword can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spot {
    Register(Bank, u16),
    /// A scalar, in a lane of a VGPR.
    Lane {
        vgpr: u16,
        lane: u32,
    },
    /// In a function, the offset counts from the register that its frame is addressed by.
    Scratch(u32),
}

#[derive(Clone, Debug, Default)]
pub struct Trail {
    /// The block that holds the body of each of the IR's.
    pub bodies: Vec<BlockId>,
    /// The dwords of each of the IR's values.
    pub values: Vec<[Operand; 2]>,
    /// The values whose temps have come to hold something else.
    pub displaced: Vec<ir::Value>,
    /// By block, as allocation left them.
    pub phis: Vec<Vec<mir::Inst>>,
    pub spilled_phis: FxHashMap<Temp, Spot>,
    /// Instructions whose operands lie from here on came with allocation, or later.
    pub added_from: u32,
    /// The offset of the spills in scratch memory.
    pub spills_from: u32,
}

/// What became of the instructions after allocation.
#[derive(Default)]
pub struct Layout {
    /// For each instruction in turn, the first of the program's that may be part of it. One more
    /// entry ends the last.
    pub first_details: Vec<u32>,
    /// Those that wrote EXEC before any was removed.
    pub exec_writes: Vec<u32>,
    /// The first and the second of each pair.
    pub pairs: Vec<(u32, u32)>,
}

/// The debug information of one function.
#[derive(Default)]
pub struct Described {
    pub code: debug::Described,
    pub frame: Vec<(u32, FrameRule)>,
    /// The offsets of the shared variables that it can reach.
    pub shared: Vec<(ir::Global, u32)>,
}

pub struct Finished<'a> {
    pub module: &'a ir::Module,
    pub func: &'a ir::Function,
    pub prepared: &'a opt::Prepared,
    pub frame: &'a Frame,
    pub machine: &'a mir::Function,
    pub trail: &'a Trail,
    pub late: &'a crate::late::Context,
    pub target: &'a Target,
}

#[cold]
pub fn describe(finished: &Finished<'_>, missed: &mut debug::Missed) -> Described {
    let Finished { module, func, prepared, frame, .. } = *finished;
    let account = steps::Account::of(finished);
    let homes = homes::Homes { finished, account: &account };
    let code =
        debug::describe((func, &prepared.cfg), &module.locations, (&account.code, &homes), missed);
    let shared =
        module.globals.keys().filter_map(|global| Some((global, frame.shared_offset(global)?)));
    Described { code, frame: frames::rules(finished, &account), shared: shared.collect() }
}
