//! A back end's account of a function's final code.

use std::ops::Range;

use dwarf::{Expression, Home};
use ir::{Loc, Op, Space, Value};
use smallvec::SmallVec;

use crate::View;

/// A register or a spill slot.
pub type Place = u32;

/// A word that the code computes at one point, however often it is copied.
pub type Label = u32;

/// The path along which a place keeps what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graph {
    /// Each lane has its own.
    Lane,
    /// The lanes of a wave share it.
    Wave,
}

#[derive(Debug, Default)]
pub struct Code {
    /// In the order of their addresses. Only back edges go backward.
    pub blocks: Vec<Block>,
    pub steps: Vec<Step>,
    /// One for each place that steps and merges name, but for those of [`Step::Define`].
    pub places: Vec<Graph>,
    pub size: u32,
}

#[derive(Debug, Default)]
pub struct Block {
    /// The block of the IR whose body this is. Each has one, and they are in the same order.
    pub source: Option<ir::Block>,
    /// By [`Graph`].
    pub preds: [SmallVec<[u32; 2]>; 2],
    pub merges: Vec<Merge>,
    pub steps: Range<usize>,
}

/// A phi. Its place holds its label if every edge finds its input there.
#[derive(Debug)]
pub struct Merge {
    pub place: Place,
    pub label: Label,
    /// By predecessor. Anything will do for `None`, and for those that are left out.
    pub inputs: SmallVec<[Option<Label>; 2]>,
}

/// An instruction, or an effect of the last one.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Instruction(Instruction),
    Set(Place, Label),
    /// The only write that a place ever gets. Such a place needs no graph, and may have any number.
    Define(Place, Label),
    Copy {
        to: Place,
        from: Place,
    },
    Swap(Place, Place),
    Clobber(Place),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub offset: u32,
    pub loc: Loc,
    /// Exactly the lanes of the block's source are enabled before it, once each time through.
    pub can_stop: bool,
    /// It stores to memory that the source can name.
    pub writes: bool,
    /// A caller's variables are looked up within the call, so its effects come early.
    pub is_call: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Word {
    Constant(u64),
    Label(Label),
}

/// What carries a value, lowest first. Bits past the value's width may be anything.
#[derive(Clone, Debug)]
pub struct Words {
    pub words: SmallVec<[Word; 2]>,
    /// Of each word.
    pub bits: u32,
    /// The value is the lane's bit of the words.
    pub is_lane_mask: bool,
}

/// How a target keeps values, and how its DWARF names places.
pub trait Target {
    fn words(&self, value: Value) -> Option<Words>;

    fn home(&self, place: Place, view: &mut View<'_>) -> Option<Home>;

    /// Pushes what a place holds for the lane in focus.
    fn read(&self, place: Place, view: &mut View<'_>) -> Option<Expression>;

    /// Pushes the result of an operation without operands, such as an address.
    fn compute(&self, op: Op, view: &mut View<'_>) -> Option<Expression>;

    /// `address` pushes one in `space`.
    fn memory(&self, space: Space, address: Expression, view: &mut View<'_>) -> Option<Home>;

    /// Pushes the bits at an offset in a kernel's arguments, where those are not in memory.
    fn argument(&self, _offset: u32, _bits: u32, _: &mut View<'_>) -> Option<Expression> {
        None
    }

    /// The memory at an offset from a slot or a symbol, where that has a better name than its address.
    fn named_memory(&self, _: Op, _offset: i64) -> Option<Home> {
        None
    }

    /// Pushes the number of the lane in focus, where there are lane masks.
    fn lane(&self) -> Option<Expression> {
        None
    }

    /// Whether lanes can leave a loop while others go on, and change the places of [`Graph::Wave`].
    fn is_divergent(&self, _: ir::Loop) -> bool {
        false
    }
}
