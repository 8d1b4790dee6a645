//! What the passes note down when debug information is asked for.

use ir::{Cfg, Func, Global};
use smallvec::SmallVec;

use crate::mir::{Inst, Region, Source, Var};
use crate::select::Home;
use crate::surfaces::Surfaces;

/// Of one function of the IR.
pub struct Trail {
    pub func: Func,
    /// Only where the module has more than line tables.
    pub traced: Option<Traced>,
}

pub struct Traced {
    /// A subroutine as its kernel has it. Any other function is the module's.
    pub copy: Option<ir::Function>,
    pub cfg: Cfg,
    /// By loop: its lanes may leave it at different times.
    pub divergent_loops: Vec<bool>,
    pub surfaces: Surfaces,
    pub selection: Selection,
}

impl Traced {
    pub fn new(
        copy: Option<ir::Function>,
        prepared: &opt::Prepared,
        surfaces: Surfaces,
        selection: Selection,
    ) -> Self {
        let cfg = prepared.cfg.clone();
        let divergent_loops = cfg.loops.keys().map(|id| prepared.is_divergent_loop(id)).collect();
        Self { copy, cfg, divergent_loops, surfaces, selection }
    }
}

#[derive(Default)]
pub struct Selection {
    /// By value.
    pub homes: Vec<Home>,
    /// The labels of the blocks follow this, and then comes that of the end.
    pub first_label: u32,
    /// The address of each slot, and its offset from the frame pointer.
    pub slots: Vec<(ir::Op, u32)>,
}

/// The code as it was while each value had a variable of its own.
#[derive(Default)]
pub struct Uncoalesced {
    /// Each with whether it has stayed.
    pub insts: Vec<(Inst, bool)>,
    /// By variable: the one that it has become.
    pub leaders: Vec<Var>,
}

/// What a kernel shares with its subroutines, or what a function has alone.
pub struct Surroundings<'a> {
    pub carriers: &'a [Var],
    /// In order.
    pub shared: Vec<(Global, u32)>,
    pub local_ids: &'a [Region],
    pub frame_pointer: Source,
    pub private_base: Home,
    pub thread_base: Home,
}

/// Where the printer put things.
#[derive(Default)]
pub struct Printed {
    /// The number of each instruction's first line, and then that of all the lines.
    pub lines: Vec<u32>,
    /// By variable: the number of the declaration of each run of its lanes, if it has any.
    pub declarations: Vec<SmallVec<[u32; 2]>>,
    pub width: u32,
    pub private_bytes: u32,
}
