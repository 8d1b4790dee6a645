//! Machine code before it is scheduled: instructions on dwords, under structured control flow.

use std::fmt;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use ir::{Error, Loc, Sampling};
use r600_isa::{AluOp, LdsOp, RatOp};

/// A dword in a register. Each is written once, unless it is a [`Role::Merged`] or a
/// [`Role::Carried`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Var(u32);
entity_impl!(Var, "v");

/// Variables that must share a register, each in a channel of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Group(u32);
entity_impl!(Group, "group");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// Written on each way to a join.
    Merged,
    /// Written before a loop and at its end, and copied at its start.
    Carried,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct VarData {
    pub role: Role,
    /// The scheduler chooses one for a variable that has none.
    pub channel: Option<u8>,
    pub group: Option<Group>,
    /// How many of the top bits are surely zero.
    pub leading_zeros: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct GroupData {
    /// The register in which the hardware hands over these inputs.
    pub register: Option<u8>,
}

/// A dword of the registers that serve as private memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub register: u8,
    pub channel: u8,
    /// The address register is added.
    pub is_indexed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Var(Var),
    Bits(u32),
    Constant {
        buffer: u8,
        dword: u16,
    },
    /// One of `fields::alu::select`.
    Special(u16),
    /// Only scheduling makes these two. The second is a slot of the bundle before.
    Cell(Cell),
    Previous(u8),
}

/// Only operations on floats take the two modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub source: Source,
    pub negate: bool,
    pub absolute: bool,
}

impl Operand {
    pub const ZERO: Self = Self::of(0);
    pub const ONES: Self = Self::of(u32::MAX);

    pub const fn new(source: Source) -> Self {
        Self { source, negate: false, absolute: false }
    }

    pub const fn of(bits: u32) -> Self {
        Self::new(Source::Bits(bits))
    }

    pub fn bits(self) -> Option<u32> {
        if let Source::Bits(bits) = self.source { Some(bits) } else { None }
    }

    pub fn var(self) -> Option<Var> {
        if let Source::Var(var) = self.source { Some(var) } else { None }
    }

    pub fn has_modifiers(self) -> bool {
        self.negate || self.absolute
    }
}

impl From<Var> for Operand {
    fn from(var: Var) -> Self {
        Self::new(Source::Var(var))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Alu(AluOp),
    /// Leaves active the lanes for which a `PRED_SET` holds. It stands just before an [`Control::If`].
    Predicate(AluOp),
    Kill,
    Barrier,
    Lds(LdsOp),
    /// If the cell is indexed, the last operand is the index.
    ReadPrivate(Cell),
    WritePrivate(Cell),
    /// Takes a pair of factors for each slot.
    Dot4,
    Cube,
    /// The lane's index in its wave.
    LaneIndex,

    /// Gives each dword, or the zero-extended byte or word.
    Fetch {
        resource: u8,
        offset: u16,
        bytes: u8,
    },
    /// Fetches a vector of a constant buffer by its index.
    FetchVector {
        buffer: u8,
    },
    Sample(Sampling),

    /// Takes four channels of data and four of the index. The operands of each are one group, in
    /// their own channels, and any constants among them are not read.
    Rat {
        op: RatOp,
        rat: u8,
        channels: u8,
    },
    /// Takes four operands: variables of one group, 0 or 1.0. `channels` are those that count.
    Export {
        kind: u8,
        base: u16,
        channels: u8,
    },
    /// Takes its data as [`Self::Rat`] does.
    Stream {
        buffer: u8,
        base: u16,
        channels: u8,
    },
    /// Waits until earlier writes have reached memory.
    WaitAck,

    /// No code: a fence, or what is left of an instruction that a pass removed.
    Nothing,
}

/// Where an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Alu,
    Fetch,
    ControlFlow,
}

impl Action {
    pub fn engine(self) -> Engine {
        match self {
            Self::Fetch { .. } | Self::FetchVector { .. } | Self::Sample(_) => Engine::Fetch,
            Self::Rat { .. } | Self::Export { .. } | Self::Stream { .. } | Self::WaitAck => {
                Engine::ControlFlow
            }
            _ => Engine::Alu,
        }
    }
}

/// Sets of the kinds of state that instructions must touch in order.
pub mod state {
    pub const GLOBAL: u8 = 1;
    pub const LDS: u8 = 2;
    pub const PRIVATE: u8 = 4;
    /// A shader's outputs.
    pub const OUTPUT: u8 = 8;
    pub const COUNT: usize = 4;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// It follows earlier writes to these.
    pub sees: u8,
    /// Later writes to these follow it.
    pub reads: u8,
    pub writes: u8,
}

impl Order {
    pub const FREE: Self = Self { sees: 0, reads: 0, writes: 0 };

    pub const fn reading(state: u8) -> Self {
        Self { sees: state, reads: state, writes: 0 }
    }

    pub const fn writing(state: u8) -> Self {
        Self { sees: state, reads: 0, writes: state }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub action: Action,
    pub order: Order,
    pub results: [Option<Var>; 4],
    pub operands: Range<u32>,
    pub loc: ir::Loc,
}

impl Inst {
    pub fn defined(&self) -> impl Iterator<Item = Var> + use<> {
        self.results.into_iter().flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    If,
    Else,
    EndIf,
    Loop,
    Break,
    EndLoop,
    End,
}

#[derive(Default)]
pub struct Function {
    pub vars: PrimaryMap<Var, VarData>,
    pub groups: PrimaryMap<Group, GroupData>,
    /// In the order of the program.
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    /// Each with the index of the instruction that it stands before. The instructions between two
    /// are a *section*: all run on the same lanes.
    pub controls: Vec<(u32, Control)>,
}

impl Function {
    pub fn clear(&mut self) {
        self.vars.clear();
        self.groups.clear();
        self.insts.clear();
        self.operands.clear();
        self.controls.clear();
    }

    pub fn operands_of(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands.start as usize..inst.operands.end as usize]
    }

    pub fn used_by(&self, inst: &Inst) -> impl Iterator<Item = Var> {
        self.operands_of(inst).iter().filter_map(|operand| operand.var())
    }

    /// Each section, with the control that ends it.
    pub fn sections(&self) -> impl Iterator<Item = (Range<usize>, Control)> {
        self.controls.iter().scan(0, |start, &(end, control)| {
            Some((std::mem::replace(start, end as usize)..end as usize, control))
        })
    }

    pub fn is_input(&self, var: Var) -> bool {
        self.vars[var].group.is_some_and(|group| self.groups[group].register.is_some())
    }
}

impl ir::Unit for Function {
    fn verify(&self) -> Result<(), Error> {
        let mut is_written: Vec<bool> = self.vars.keys().map(|var| self.is_input(var)).collect();
        for inst in &self.insts {
            let broken = |rule| Err(Error::new(Loc::default(), format!("{rule}: {inst:?}")));
            if self.used_by(inst).any(|var| !is_written[var.0 as usize]) {
                return broken("a variable is read before it is written");
            }
            for var in inst.defined() {
                if std::mem::replace(&mut is_written[var.0 as usize], true)
                    && self.vars[var].role == Role::Plain
                {
                    return broken("a plain variable is written twice");
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bar = if self.absolute { "|" } else { "" };
        write!(f, "{}{bar}", if self.negate { "-" } else { "" })?;
        match self.source {
            Source::Var(var) => write!(f, "{var}{bar}"),
            Source::Bits(bits) => write!(f, "{bits:#x}{bar}"),
            other => write!(f, "{other:?}{bar}"),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (section, control) in self.sections() {
            for inst in self.insts[section].iter().filter(|inst| inst.action != Action::Nothing) {
                f.write_str("  ")?;
                inst.defined().try_for_each(|var| write!(f, "{var} = "))?;
                write!(f, "{:?}", inst.action)?;
                self.operands_of(inst).iter().try_for_each(|operand| write!(f, " {operand}"))?;
                writeln!(f)?;
            }
            writeln!(f, "{control:?}")?;
        }
        Ok(())
    }
}
