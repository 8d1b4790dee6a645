//! The types of an intrinsic, as a row of the table gives them: `results: operands`.
//!
//! | Word | Stands for |
//! |---|---|
//! | `pred`, `b32`, `s32`, `u32`, `f32`, `bf16`, ... | A scalar, by its name in PTX |
//! | `f16x2`, `b32x4`, ... | A vector |
//! | `ptr`, `ptr.shared`, ... | A pointer into that space |
//! | `anyptr`, `any` | Any pointer; anything |
//! | `4*f32` | That many values, or none, which count as one operand |
//! | `b32=`, `b32=1..2`, `b32=0..64/8` | A constant; one within bounds; also a multiple of 8 |

use std::fmt::{self, Display};

use smallvec::SmallVec;

use super::pattern::leading_number;
use crate::{Type, TypeKind, Types};

const SHARED: u32 = 3;
const TENSOR: u32 = 6;
const CLUSTER: u32 = 7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Value { element: TypeKind, lanes: u32 },
    Pointer(u32),
    AnyPointer,
    Any,
}

/// One word of a signature.
#[derive(Clone)]
pub struct Operand {
    pub class: Class,
    pub count: usize,
    /// PTX takes it in braces.
    pub is_list: bool,
    pub constant: Option<Bounds>,
}

/// The values that a constant may have.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub least: u64,
    pub most: u64,
    step: u64,
}

pub struct Signature {
    pub results: SmallVec<[Operand; 2]>,
    pub operands: SmallVec<[Operand; 4]>,
}

impl Class {
    fn parse(word: &str) -> Self {
        let (scalar, lanes) = word.split_once('x').unwrap_or((word, "1"));
        let element = match scalar {
            "any" => return Self::Any,
            "anyptr" => return Self::AnyPointer,
            "ptr" => return Self::Pointer(0),
            "ptr.global" => return Self::Pointer(1),
            "ptr.shared" | "ptr.shared::cta" => return Self::Pointer(SHARED),
            "ptr.const" => return Self::Pointer(4),
            "ptr.local" => return Self::Pointer(5),
            "ptr.tensor" => return Self::Pointer(TENSOR),
            "ptr.shared::cluster" => return Self::Pointer(CLUSTER),
            "ptr.param" => return Self::Pointer(101),
            "pred" => TypeKind::Int(1),
            "f16" => TypeKind::Half,
            "bf16" => TypeKind::BFloat,
            "f32" => TypeKind::Float,
            "f64" => TypeKind::Double,
            _ => TypeKind::Int(leading_number(&scalar[1..]).0 as u32),
        };
        Self::Value { element, lanes: leading_number(lanes).0 as u32 }
    }

    fn fits(self, types: &Types, ty: Type) -> bool {
        match (self, types.kind(ty)) {
            (Self::Any, _) => ty != Type::VOID,
            (Self::AnyPointer, TypeKind::Ptr(_)) => true,
            // Before LLVM 21, the cluster's memory had no space of its own.
            (Self::Pointer(CLUSTER), TypeKind::Ptr(SHARED)) => true,
            (Self::Pointer(space), kind) => kind == TypeKind::Ptr(space),
            // Before LLVM 17, bfloats were passed as integers.
            (Self::Value { element: TypeKind::BFloat, lanes }, TypeKind::Int(bits)) => {
                bits == 16 * lanes
            }
            (Self::Value { element, lanes: 1 }, kind) => kind == element,
            (Self::Value { element, lanes }, _) => {
                types.kind(types.scalar(ty)) == element && types.lanes(ty) == lanes
            }
            (Self::AnyPointer, _) => false,
        }
    }

    /// The type of the register that holds a pointer.
    pub fn address_type(self) -> Option<ir::Type> {
        match self {
            Self::Pointer(SHARED | 5 | TENSOR | CLUSTER) => Some(ir::Type::I32),
            Self::Pointer(_) => Some(ir::Type::I64),
            _ => None,
        }
    }
}

impl Bounds {
    fn parse(text: &str) -> Self {
        let mut numbers = text.split(['.', '/']).filter_map(|number| number.parse().ok());
        let [least, most, step] = [0, u64::MAX, 1].map(|any| numbers.next().unwrap_or(any));
        Self { least, most, step }
    }

    pub fn hold(self, value: u64) -> bool {
        (self.least..=self.most).contains(&value) && value.is_multiple_of(self.step)
    }
}

impl Operand {
    fn parse(word: &str) -> Self {
        let (count, word) = match word.split_once('*') {
            Some((count, word)) => (Some(leading_number(count).0), word),
            None => (None, word),
        };
        let (word, bounds) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
        let constant = bounds.map(Bounds::parse);
        let is_list = count.is_some() || word.contains("32x") || word == "b128";
        Self { class: Class::parse(word), count: count.unwrap_or(1), is_list, constant }
    }
}

fn classes(operands: &[Operand]) -> impl Iterator<Item = Class> {
    operands.iter().flat_map(|operand| std::iter::repeat_n(operand.class, operand.count))
}

impl Signature {
    pub fn parse(text: &str) -> Self {
        let (results, operands) = match text.strip_suffix(':') {
            Some(results) => (results, ""),
            None => text.split_once(": ").expect("a signature has a colon"),
        };
        Self {
            results: results.split_ascii_whitespace().map(Operand::parse).collect(),
            operands: operands.split_ascii_whitespace().map(Operand::parse).collect(),
        }
    }

    pub fn fits(&self, types: &Types, result: Type, operands: &[Type]) -> bool {
        let all_fit = |wanted: &[Operand], given: &[Type]| {
            classes(wanted).count() == given.len()
                && classes(wanted).zip(given).all(|(class, &ty)| class.fits(types, ty))
        };
        let results = match types.kind(result) {
            TypeKind::Void => &[],
            TypeKind::Struct { .. } => types.fields(result),
            _ => std::slice::from_ref(&result),
        };
        all_fit(&self.results, results) && all_fit(&self.operands, operands)
    }

    /// The result's type, as LLVM writes it.
    pub fn result_type(&self) -> String {
        match &classes(&self.results).map(|class| class.to_string()).collect::<Vec<_>>()[..] {
            [] => "void".to_owned(),
            [only] => only.clone(),
            fields => format!("{{ {} }}", fields.join(", ")),
        }
    }
}

impl Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Value { element, lanes: lanes @ 2.. } => {
                write!(f, "<{lanes} x {}>", Self::Value { element, lanes: 1 })
            }
            Self::Value { element: TypeKind::Int(bits), .. } => write!(f, "i{bits}"),
            Self::Value { element, .. } => f.write_str(&format!("{element:?}").to_lowercase()),
            Self::Pointer(0) | Self::AnyPointer => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Any => f.write_str("any"),
        }
    }
}

impl Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { least, most, step } = *self;
        match (most, step) {
            (u64::MAX, _) => f.write_str("a constant"),
            _ if least == most => write!(f, "the constant {least}"),
            (_, 1) => write!(f, "a constant from {least} to {most}"),
            _ => write!(f, "a constant multiple of {step} from {least} to {most}"),
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands: Vec<_> = classes(&self.operands).map(|class| class.to_string()).collect();
        write!(f, "{} ({})", self.result_type(), operands.join(", "))
    }
}
