//! A kernel and what it reaches, decoded once.

use super::alu::Lanewise;
use super::lanes::Collective;
use super::registers::{Condition, Register, Row, Source};
use super::special::Special;
use super::warp::Step;
use crate::stop::Stop;

pub struct Program<'a> {
    /// The first is the kernel.
    pub functions: Vec<Function<'a>>,
    pub instructions: Vec<Instruction<'a>>,
    pub constants: Vec<Row>,
    /// The variables of the module that have been placed.
    pub symbols: rustc_hash::FxHashMap<&'a str, (super::types::Space, u64)>,
}

/// The address of the first function. No memory lies there.
const CODE: u64 = 0x0004_0000_0000_0000;
const FUNCTION_SPACING: u64 = 16;

pub fn function_address(index: usize) -> u64 {
    CODE + FUNCTION_SPACING * index as u64
}

impl<'a> Program<'a> {
    pub fn function_at(&self, address: u64) -> Option<&Function<'a>> {
        let offset = address.checked_sub(CODE).filter(|n| n.is_multiple_of(FUNCTION_SPACING))?;
        self.functions.get((offset / FUNCTION_SPACING) as usize)
    }
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    /// Its first instruction, unless it is only declared.
    pub entry: Option<usize>,
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub register_widths: Vec<u32>,
    /// Registers that a call starts by filling.
    pub preloads: Vec<(Register, Preload)>,
    /// Its local variables and parameters, on each lane's stack.
    pub frame_size: u64,
    pub frame_align: u64,
    /// What its body declares and uses, outside inner blocks.
    pub names: rustc_hash::FxHashMap<&'a str, super::decode::Name<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Preload {
    Special(Special),
    /// The local address of this offset in the frame.
    Frame(u64),
}

/// Where an argument or a result of a call lies.
#[derive(Clone, Copy)]
pub enum Slot {
    Frame { offset: u64, size: usize },
    Register(Register),
    Constant(u64),
}

impl Slot {
    /// In bytes. A constant takes the size of its parameter.
    pub fn size(self) -> Option<usize> {
        match self {
            Self::Frame { size, .. } => Some(size),
            Self::Register(register) => Some(register.width.div_ceil(8) as usize),
            Self::Constant(_) => None,
        }
    }
}

pub struct Instruction<'a> {
    /// Where it is in the text.
    pub offset: usize,
    pub mnemonic: &'a str,
    pub guard: Option<Condition>,
    pub action: Action,
    pub reads: Vec<usize>,
    pub writes: Vec<(Register, &'a str)>,
    /// A loop around it may be waiting for another lane.
    pub polls: bool,
    /// The last instruction that branches to this one, or else this one.
    pub loop_end: usize,
}

pub type Effect = Box<dyn Fn(&mut Step) -> Result<(), Stop>>;

pub enum Action {
    /// Results that are functions of registers alone. All are computed before any is written.
    Compute(Vec<Lanewise>),
    /// Runs in whichever lanes are there.
    Effect(Effect),
    /// Runs once the whole warp is there.
    Aligned(Effect),
    /// Runs once the lanes of a mask are there, or at another instruction of the same kind.
    Collective(Collective),
    Barrier(Barrier),
    /// Without an index, to the one target.
    Branch {
        index: Option<Source>,
        targets: Vec<usize>,
        uniform: bool,
    },
    Call(Call),
    Return,
    Exit,
}

impl Action {
    pub const NOTHING: Self = Self::Compute(vec![]);

    pub fn effect(f: impl Fn(&mut Step) -> Result<(), Stop> + 'static) -> Self {
        Self::Effect(Box::new(f))
    }

    pub fn aligned(f: impl Fn(&mut Step) -> Result<(), Stop> + 'static) -> Self {
        Self::Aligned(Box::new(f))
    }

    /// Runs `f` for one lane after another.
    pub fn each_lane(f: impl Fn(&mut Step, usize) -> Result<(), Stop> + 'static) -> Self {
        Self::effect(move |step| super::registers::each(step.lanes).try_for_each(|n| f(step, n)))
    }
}

pub struct Call {
    pub callee: Source,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

pub struct Barrier {
    /// `None` for the cluster's barrier.
    pub number: Option<Source>,
    /// By default, all that have not exited.
    pub threads: Option<Source>,
    pub waits: bool,
    pub aligned: bool,
    pub reduction: Option<(Reduction, Register, Condition)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Count,
    All,
    Any,
}
