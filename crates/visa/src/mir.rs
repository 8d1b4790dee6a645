//! vISA instructions before the number of lanes is chosen.
//!
//! A variable has one definition, except for those that carry a phi's operands, those that are
//! filled in parts, and those that cross a call. Control flow is labels and `goto`s.

use std::fmt;

use ir::{AtomicOp, Func, Loc, PrimaryMap, Symbol};

use crate::InputKind;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(u32);
cranelift_entity::entity_impl!(Var, "V");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Ud,
    D,
    F,
    Uw,
    W,
    Hf,
    Ub,
    B,
    Uq,
    Q,
    Df,
}

impl Ty {
    pub const ALL: [Self; 11] = {
        use Ty::*;
        [Ud, D, F, Uw, W, Hf, Ub, B, Uq, Q, Df]
    };

    pub fn name(self) -> &'static str {
        ["ud", "d", "f", "uw", "w", "hf", "ub", "b", "uq", "q", "df"][self as usize]
    }

    pub fn bytes(self) -> u32 {
        [4, 4, 4, 2, 2, 2, 1, 1, 8, 8, 8][self as usize]
    }

    pub fn integer(bytes: u32, is_signed: bool) -> Self {
        let pair = match bytes {
            1 => [Self::Ub, Self::B],
            2 => [Self::Uw, Self::W],
            4 => [Self::Ud, Self::D],
            _ => [Self::Uq, Self::Q],
        };
        pair[usize::from(is_signed)]
    }

    pub fn float(ty: ir::Type) -> Self {
        match ty.bits() {
            16 => Self::Hf,
            32 => Self::F,
            _ => Self::Df,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Hf | Self::F | Self::Df)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// One value for the thread, written whichever lanes are enabled.
    Uniform,
    /// An element for each lane. Where one instruction cannot have all the lanes, each run of
    /// lanes is a variable of its own.
    Lanes,
    /// The same in runs of half the length, as typed messages take their data.
    ShortRuns,
    /// An element for each lane, in one piece.
    Row,
    Predicate,
    UniformPredicate,
}

impl Class {
    pub fn is_predicate(self) -> bool {
        matches!(self, Self::Predicate | Self::UniformPredicate)
    }
}

/// What fixes a variable's place or its lifetime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Free,
    /// A kernel and its subroutines share it.
    Shared,
    Input(InputKind),
    LocalId(u8),
    /// Another name for one of vISA's own, such as `%r0`.
    Alias(&'static str),
    /// One of vISA's own that can have no other name, such as `%sr0`.
    Special(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct VarData {
    pub class: Class,
    /// Of one element.
    pub bytes: u8,
    /// Each component of a variable with lanes starts a register.
    pub components: u16,
    pub origin: Origin,
}

/// The same bytes of each lane's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub var: Var,
    /// Counted through the components, as if there were one lane.
    pub offset: u16,
    pub ty: Ty,
}

impl Region {
    pub fn part(self, offset: u32, ty: Ty) -> Self {
        Self { var: self.var, offset: self.offset + offset as u16, ty }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifier {
    pub negates: bool,
    pub is_absolute: bool,
}

/// A dword that is known only when the whole kernel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Late {
    Width,
    /// The private memory of a lane, and the part of it that the kernel or function takes itself.
    PrivateBytes,
    FrameBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    None,
    Region(Region, Modifier),
    Immediate(u64, Ty),
    Late(Late),
}

impl From<Region> for Source {
    fn from(region: Region) -> Self {
        Self::Region(region, Modifier::default())
    }
}

impl Source {
    pub fn dword(bits: u32) -> Self {
        Self::Immediate(bits.into(), Ty::Ud)
    }

    pub fn ty(self) -> Ty {
        match self {
            Self::Region(Region { ty, .. }, _) | Self::Immediate(_, ty) => ty,
            Self::None | Self::Late(_) => Ty::Ud,
        }
    }

    pub fn var(self) -> Option<Var> {
        if let Self::Region(region, _) = self { Some(region.var) } else { None }
    }

    pub fn constant(self) -> Option<u64> {
        if let Self::Immediate(bits, _) = self { Some(bits) } else { None }
    }

    /// Some of the bytes, as another type.
    pub fn part(self, offset: u32, ty: Ty) -> Self {
        match self {
            Self::Region(region, modifier) => Self::Region(region.part(offset, ty), modifier),
            Self::Immediate(bits, _) => {
                Self::Immediate(bits >> (8 * offset) & u64::MAX >> (64 - 8 * ty.bytes()), ty)
            }
            Self::None | Self::Late(_) => self,
        }
    }

    pub fn cast(self, ty: Ty) -> Self {
        self.part(0, ty)
    }

    /// Of a float or a signed integer.
    pub fn negated(self) -> Self {
        match self {
            Self::Region(region, modifier) => {
                Self::Region(region, Modifier { negates: !modifier.negates, ..modifier })
            }
            Self::Immediate(bits, ty) if ty.is_float() => {
                Self::Immediate(bits ^ 1 << (8 * ty.bytes() - 1), ty)
            }
            Self::Immediate(bits, ty) => Self::Immediate(bits.wrapping_neg(), ty).cast(ty),
            Self::None | Self::Late(_) => unreachable!("only numbers are negated"),
        }
    }

    /// The same dword as an immediate word, if it is one. Products and ternary instructions want that.
    pub fn shortened(self) -> Option<Self> {
        match self {
            Self::Immediate(bits @ 0..0x1_0000, Ty::D | Ty::Ud) => {
                Some(Self::Immediate(bits, Ty::Uw))
            }
            Self::Immediate(bits @ 0xffff_8000.., Ty::D | Ty::Ud) => {
                Some(Self::Immediate(bits & 0xffff, Ty::W))
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub var: Var,
    pub is_negated: bool,
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surface {
    /// With 64-bit addresses.
    Stateless,
    Shared,
    /// An entry of the binding table.
    Bound(u8),
}

/// What a message moves for each lane. Less than a dword still takes one in the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    pub surface: Surface,
    pub bytes: u8,
    pub count: u8,
    /// It passes the first level of cache.
    pub is_coherent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    Shared,
    /// For global memory, within the workgroup.
    Group,
    Device {
        releases: bool,
        is_system: bool,
    },
    Images,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Mov,
    Add,
    Mul,
    And,
    Or,
    Xor,
    Not,
    /// Any function of three bits, as its truth table.
    Bfn(u8),
    /// Any other instruction that works lane by lane, by its mnemonic.
    Alu(&'static str),
    SetPredicate,
    LaneIds,
    /// Takes a row and byte offsets into it.
    Shuffle,
    Address(Symbol),
    /// Sets bits of the control register.
    SetMode,

    /// These take an address, and then their data.
    Load(Message),
    Store(Message),
    Atomic(AtomicOp, Message),
    Fence(Fence),
    Barrier,
    /// These take coordinates: after a level of detail, alone, alone, and after the channels.
    Sample {
        surface: u8,
        sampler: u8,
    },
    Fetch(u8),
    TypedLoad(u8),
    TypedStore(u8),

    Label(u32),
    Goto(u32),
    /// Starts the body of a subroutine.
    Subroutine(Func),
    Call(Func),
    /// Without a function, takes its address. The counts are of components of `%arg` and `%retval`.
    StackCall {
        callee: Option<Func>,
        arguments: u8,
        results: u8,
    },
    /// From the kernel, a subroutine, or a function.
    End,
    Return,
    StackReturn,
}

pub const SHL: Op = Op::Alu("shl");
pub const SHR: Op = Op::Alu("shr");
pub const ASR: Op = Op::Alu("asr");

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub dst: Option<Region>,
    pub sources: [Source; 4],
    pub condition: Option<Condition>,
    pub loc: Loc,
}

impl Inst {
    pub fn reads(&self) -> impl Iterator<Item = Var> {
        self.sources.iter().filter_map(|source| source.var()).chain(self.condition.map(|it| it.var))
    }
}

/// A kernel with its subroutines, or a function that is reached by stack calls.
#[derive(Default)]
pub struct Unit {
    pub vars: PrimaryMap<Var, VarData>,
    pub insts: Vec<Inst>,
    pub labels: u32,
    /// The private memory that its slots take in each lane.
    pub frame_bytes: u32,
    /// Of a function: the components of `%arg` and of `%retval` that it uses.
    pub passed: [u8; 2],
    /// Coalescing fills it in, if it is there.
    pub uncoalesced: Option<crate::debug::Uncoalesced>,
}

impl Unit {
    /// A kernel that does nothing.
    pub fn only_end() -> Self {
        let end = Inst {
            op: Op::End,
            dst: None,
            sources: [Source::None; 4],
            condition: None,
            loc: Loc::default(),
        };
        Self { insts: vec![end], ..Self::default() }
    }

    pub fn is_uniform(&self, source: Source) -> bool {
        let class = |var| self.vars[var].class;
        source
            .var()
            .is_none_or(|var| matches!(class(var), Class::Uniform | Class::UniformPredicate))
    }

    /// Whether a region is all of a variable that no rule places.
    pub fn is_whole(&self, region: Region) -> bool {
        let data = self.vars[region.var];
        data.origin == Origin::Free
            && data.components == 1
            && u32::from(data.bytes) == region.ty.bytes()
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |region: Region| {
            let class = self.vars[region.var].class;
            format!("{}.{}:{}:{class:?}", region.var, region.offset, region.ty.name())
        };
        for inst in &self.insts {
            if let Some(Condition { var, is_negated }) = inst.condition {
                write!(f, "({}{var}) ", if is_negated { "!" } else { "" })?;
            }
            write!(f, "{:?} {} <-", inst.op, inst.dst.map(show).unwrap_or_default())?;
            for source in inst.sources {
                match source {
                    Source::None => {}
                    Source::Region(region, Modifier { negates, is_absolute }) => {
                        let (sign, bar) = (&"-"[..negates.into()], &"|"[..is_absolute.into()]);
                        write!(f, " {sign}{bar}{}{bar}", show(region))?;
                    }
                    Source::Immediate(bits, ty) => write!(f, " {bits:#x}:{}", ty.name())?,
                    Source::Late(late) => write!(f, " {late:?}")?,
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl ir::Unit for Unit {
    /// Every region lies in its variable and is aligned, and a uniform result has uniform sources.
    fn verify(&self) -> Result<(), ir::Error> {
        for inst in &self.insts {
            let regions = inst.sources.iter().filter_map(|source| match *source {
                Source::Region(region, _) => Some(region),
                _ => None,
            });
            let fits = |Region { var, offset, ty }| {
                let (data, offset) = (self.vars[var], u32::from(offset));
                let end = offset + ty.bytes();
                data.class.is_predicate()
                    || offset % ty.bytes() == 0
                        && end <= u32::from(data.bytes) * u32::from(data.components)
            };
            let reads_lanes = matches!(inst.op, Op::Shuffle)
                || inst.op == Op::Mov
                    && inst.reads().any(|var| self.vars[var].class == Class::Predicate);
            let rule = if !regions.chain(inst.dst).all(fits) {
                "a region lies outside its variable"
            } else if inst.dst.is_some_and(|dst| self.is_uniform(dst.into()))
                && !reads_lanes
                && !inst.sources.iter().all(|&source| self.is_uniform(source))
            {
                "a uniform result has a source with lanes"
            } else {
                continue;
            };
            return Err(ir::Error::new(inst.loc, format!("{rule}: {inst:?}")));
        }
        Ok(())
    }
}
