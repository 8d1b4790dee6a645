//! The middle end. A function goes through [`optimize`], then a back end expands what its target
//! lacks with [`expand`], and [`prepare`] readies it for instruction selection.

mod address;
mod alias;
mod close_loops;
mod cost;
mod dead_code;
mod demanded;
mod divergence;
mod events;
pub mod expand;
mod flatten;
mod forward;
mod hoist;
mod homes;
mod induction;
mod inline;
mod merge;
mod multiples;
mod optimize;
mod origins;
mod pair;
mod prepare;
mod promote;
mod rewrite;
mod rotate;
mod simplify;
mod sink;
mod spaces;
mod strength;
mod unroll;

use ir::{Block, Cfg, EntityRef, Loop, Value};

pub use address::OffsetBits;
pub use alias::{Object, loaded_argument};
pub use inline::Inlined;
pub use optimize::optimize;
pub use prepare::prepare;
pub use rewrite::{Replacement, rewrite};

/// What passes keep between functions, to reuse its memory.
#[derive(Default)]
pub struct Context {
    pub offset_bits: OffsetBits,
    /// The target is PTX. It has calls, its accesses must be aligned to their size, a kernel's
    /// arguments are separate variables, and its assembler optimizes the code again.
    pub is_virtual: bool,
    /// The target has calls, though it is not PTX.
    pub has_calls: bool,
    /// The target is vISA. A kernel's arguments are separate variables, a wide access needs only
    /// the alignment of a dword, and there is no arithmetic on pairs.
    pub is_visa: bool,
    /// The callees to inline, where the target has calls.
    pub inlined: Inlined,
    prepared: Prepared,
}

/// What a back end may ask about a prepared function. [`Function::known`] has the known bits.
#[derive(Default)]
pub struct Prepared {
    pub cfg: Cfg,
    divergence: divergence::Divergence,
    uses: Vec<u32>,
    homes: homes::Homes,
    objects: alias::Objects,
}

impl Prepared {
    /// Whether the lanes that compute a value together can get different results.
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergence.of(value)
    }

    /// Whether lanes that began an iteration together can part, some leaving and some not, or
    /// leaving by different exits.
    pub fn is_divergent_loop(&self, id: Loop) -> bool {
        self.divergence.of_loop(id)
    }

    /// How many operands name a value.
    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value.index()]
    }

    /// The block that holds a value; the entry for a floating one.
    pub fn block_of(&self, value: Value) -> Block {
        self.homes.of(value)
    }

    /// What the address of an access points into, with or without its constant offset.
    pub fn object(&self, address: Value) -> Object {
        self.objects.recall(address)
    }
}
