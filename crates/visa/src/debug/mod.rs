//! Debug information: what each instruction comes from, and which words of the IR's values it writes.
//!
//! Selection leaves a trail, and all else is read from the code afterwards, so `-g` changes none of it. *Lines* count
//! instructions and labels, as the finalizer does. A variable's *number* counts the declarations before it. Both
//! start again in each kernel or function.
//!
//! The same account gives the DWARF in vISA text and, retold for native code, that in a zebin.

mod account;
mod described;
mod homes;
mod labels;
mod text;
mod trail;

use std::ops::Range;

use debug::{Code, Label, Place};
use ir::{Func, Global, Loc};
use smallvec::SmallVec;

pub(crate) use self::account::{Finished, bodies};
pub use self::described::Described;
pub use self::homes::{Storages, by_run};
pub(crate) use self::text::append_sections;
pub(crate) use self::trail::{Printed, Selection, Surroundings, Traced, Trail, Uncoalesced};

/// The register that stands for all that the runtime gave the thread, from `r0` on.
pub const PAYLOAD: u32 = 0x100_0000;
/// In vISA text, the register with the address of the first buffer in the binding table. The others follow.
const SURFACES: u32 = PAYLOAD + 1;

/// The code of one function of the IR: a kernel, one of its subroutines, or a function with stack calls.
pub struct Body {
    pub func: Func,
    /// Within the text of the kernel or function.
    pub lines: Range<u32>,
    /// The first line of each instruction, which has several if it takes the lanes in runs.
    pub instructions: Vec<(u32, Loc)>,
    /// Only where the module has more than line tables.
    pub account: Option<Account>,
    /// The offsets of the shared variables that it can reach.
    shared: Vec<(Global, u32)>,
}

impl Body {
    fn shared_offset(&self, global: Global) -> Option<u32> {
        Some(self.shared[self.shared.binary_search_by_key(&global, |it| it.0).ok()?].1)
    }

    /// The index of the instruction that a line is part of.
    pub fn instruction_at(&self, line: u32) -> Option<usize> {
        let after = self.instructions.partition_point(|&(first, _)| first <= line);
        after.checked_sub(1).filter(|_| line < self.lines.end)
    }
}

pub struct Account {
    pub code: Code,
    /// By place.
    pub storage: Vec<Storage>,
    /// As in [`Body::instructions`].
    pub instructions: Vec<Instruction>,
    /// What the launch or the caller provides.
    pub given: Vec<(Place, Label)>,
    values: homes::Values,
    /// A subroutine as its kernel has it.
    copy: Option<ir::Function>,
    cfg: ir::Cfg,
}

/// The same bytes of each lane's element of a variable.
pub struct Storage {
    /// One for each run of lanes.
    pub variables: SmallVec<[u32; 2]>,
    pub run_lanes: u32,
    pub offset: u32,
    /// 0 if it is uniform.
    pub stride: u32,
    pub bytes: u32,
    pub reading: Reading,
}

/// How a word of a value follows from what is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    Plain,
    Negated,
    /// Of a pointer, the code keeps only the offset into the surface with this index.
    Pointer {
        surface: u8,
        is_high: bool,
    },
}

pub struct Instruction {
    pub step: debug::Instruction,
    pub block: usize,
    pub role: Role,
    /// It is in a loop within its block.
    pub is_repeated: bool,
    /// The words that are whole after it.
    pub defines: SmallVec<[(Place, Label); 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Branch { target: usize },
    Subroutine,
}
