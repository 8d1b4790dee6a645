//! Machine instructions that the input asks for by name.

use std::fmt;

use super::families::FAMILIES;
use crate::{Effects, Space, Type};

/// Instructions whose operands have the same roles.
pub struct Family {
    pub kind: Kind,
    /// One for each operand of the intrinsic, in order.
    pub roles: &'static [Role],
    /// Each one's name and mnemonic.
    pub members: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Computes each lane's result from that lane's operands.
    Lane,
    AcrossLanes,
    Matrix,
    /// A matrix product whose factors may come with more dwords than their formats fill.
    ScaledMatrix,
    /// Exchanges parts of its two operands, and gives both.
    Swap,
    /// Loads from an address, and trades the data among lanes.
    Load(Space),
    /// Does something else to memory, in order with all other accesses. Any address is in this space.
    Access(Space),
    /// Loads or samples if it has results, and otherwise stores.
    Image,
    /// Samples with derivatives, which it takes from the other lanes of the quad.
    Sample,
    /// Gives the old data in the registers of its own.
    ImageAtomic,
    /// Reads a primitive's attribute in shared memory.
    Interpolation,
    /// Gives the lanes of each quad an attribute's three values, one each.
    AttributeLoad,
    /// Reads such values from the other lanes of the quad.
    QuadInterpolation,
    /// Acts on the whole wave. Any result is a scalar.
    Control,
    /// Computes a scalar from the first enabled lane's operands.
    Scalar,
}

/// Operands fill the machine instruction's source slots in order, except where noted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A register of either bank, or a constant.
    Source,
    Vector,
    /// The same in every lane.
    Scalar,
    /// The first enabled lane's, in scalar registers.
    First,
    Constant,
    /// A matrix product's addend, best in the result's registers.
    Sum,
    /// An addend that must be in the result's registers.
    KeptSum,
    /// What the result's registers hold before. It takes no slot.
    Kept,
    /// A pointer, as one value.
    Address,
    /// A uniform dword that goes in M0. It takes no slot.
    M0,
    /// The same, where the instruction names M0 in a slot.
    NamedM0,
    /// A slot that stays empty. It has no operand.
    Absent,
    /// A constant that sets a modifier. It takes no slot.
    Set(Field),
    /// A modifier that is always 1. It has no operand.
    Always(Field),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Clamp,
    /// Of this source.
    Negate(u8),
    /// Of both halves of each dword of this source.
    NegatePairs(u8),
    /// Bit 0 negates a matrix product's addend, after bit 1 has taken its magnitude.
    AddendSign,
    /// Says that the next product has the same factor, which only the final order could tell.
    Reuse,
    /// The bits of `op_sel` from this one on.
    OpSel(u8),
    SourceByte,
    SourceWord,
    ResultByte,
    TruthTable,
    Cbsz,
    Abid,
    Blgp,
    /// Which byte of this factor's scale counts.
    ScaleByte(u8),
    /// This factor's number format, which half of the wave has its scales, and their format.
    Format(u8),
    ScaleRow(u8),
    ScaleFormat(u8),
    /// Which lanes and bytes have a conversion's scale.
    ScaleSelect,
    Offset,
    Gds,
    /// The offset of `ds_ordered_count`, with the number of dwords from bit 24 on.
    OrderedCount,
    /// The event of `s_wait_event`.
    ExportReady,
    /// An interpolation's attribute is in the high half.
    High,
    FetchInactive,
    BoundControl,
    Immediate,
    Channels,
    Dimension,
    Unnormalized,
    Policy,
    /// The bits of an [`ImageForm`].
    Form,
    Attribute,
    AttributeChannel,
    /// If set, these bits of `op_sel`.
    HighHalves(u8),
}

bitflags::bitflags! {
    /// How an image instruction takes its operands and gives its results.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ImageForm: u8 {
        /// With either, a dword of status follows the data.
        const FAILURE = 1;
        const LEVEL_WARNING = 1 << 1;
        const SHORT_DATA = 1 << 2;
        const SHORT_ADDRESSES = 1 << 3;
        const SHORT_GRADIENTS = 1 << 4;
        const LONG_GRADIENTS = 1 << 5;
    }
}

impl Kind {
    pub fn is_image(self) -> bool {
        matches!(self, Self::Image | Self::Sample | Self::ImageAtomic)
    }
}

impl Role {
    /// Whether the operand is a run of values, whose length [`Instruction::widths`] gives.
    pub fn has_width(self) -> bool {
        self.has_operand() && !matches!(self, Self::Constant | Self::Set(_))
    }

    pub fn has_operand(self) -> bool {
        !matches!(self, Self::Absent | Self::Always(_))
    }
}

/// A member of a family.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row {
    family: u8,
    member: u8,
}

impl Row {
    pub fn all() -> impl Iterator<Item = Self> {
        let members = |(family, data): (u8, &Family)| {
            (0..data.members.len() as u8).map(move |member| Self { family, member })
        };
        (0..).zip(FAMILIES).flat_map(members)
    }

    pub fn find(name: &str) -> Option<Self> {
        (0..).zip(FAMILIES).find_map(|(family, data)| {
            let member = data.members.iter().position(|&(known, _)| known == name)?;
            Some(Self { family, member: member as u8 })
        })
    }

    pub fn family(self) -> &'static Family {
        &FAMILIES[usize::from(self.family)]
    }

    pub fn name(self) -> &'static str {
        self.family().members[usize::from(self.member)].0
    }

    pub fn mnemonic(self) -> &'static str {
        self.family().members[usize::from(self.member)].1
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub row: Row,
    /// How many values each operand that has a width takes: its dwords, or else one.
    pub widths: [u8; 5],
    /// How many dwords it gives. More than one are a tuple.
    pub results: u8,
    /// The type of the elements in those.
    pub element: Type,
}

impl Instruction {
    /// The member of that name, with one value for each operand.
    pub fn named(name: &str, results: u8) -> Self {
        let row = Row::find(name).expect("callers name a member");
        Self { row, widths: [1; 5], results, element: Type::I32 }
    }

    pub fn effects(self) -> Effects {
        match self.row.family().kind {
            Kind::Lane => Effects::empty(),
            Kind::AcrossLanes | Kind::Matrix | Kind::ScaledMatrix | Kind::Swap | Kind::Scalar => {
                Effects::CONVERGENT
            }
            Kind::Interpolation | Kind::AttributeLoad | Kind::QuadInterpolation => {
                Effects::CONVERGENT
            }
            Kind::Load(_) | Kind::Sample => Effects::READS | Effects::CONVERGENT,
            Kind::ImageAtomic => Effects::all() - Effects::CONVERGENT,
            Kind::Image if self.results == 0 => Effects::WRITES,
            Kind::Image => Effects::READS,
            Kind::Control | Kind::Access(_) => Effects::all(),
        }
    }

    /// Pairs each role with its part of the operation's operands.
    pub fn operands<T>(self, mut args: &[T]) -> impl Iterator<Item = (Role, &[T])> {
        let mut widths = self.widths.into_iter();
        self.row.family().roles.iter().map_while(move |&role| {
            let width =
                if role.has_width() { widths.next()? } else { u8::from(role.has_operand()) };
            Some((role, args.split_off(..usize::from(width))?))
        })
    }
}
