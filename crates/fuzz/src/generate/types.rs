//! The types and values of generated text.

use std::fmt;

pub const FLAT: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const LDS: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const PRIVATE: u32 = 5;
pub const BUFFER: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scalar {
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// Holds the address space.
    Ptr(u32),
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Ty {
    pub scalar: Scalar,
    pub length: Option<u32>,
}

pub const I1: Ty = Ty::int(1);
pub const I8: Ty = Ty::int(8);
pub const I16: Ty = Ty::int(16);
pub const I32: Ty = Ty::int(32);
pub const I64: Ty = Ty::int(64);
pub const HALF: Ty = Ty::of(Scalar::Half);
pub const FLOAT: Ty = Ty::of(Scalar::Float);
pub const DOUBLE: Ty = Ty::of(Scalar::Double);

impl Ty {
    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, length: None }
    }

    pub const fn int(bits: u32) -> Self {
        Self::of(Scalar::Int(bits))
    }

    pub const fn ptr(space: u32) -> Self {
        Self::of(Scalar::Ptr(space))
    }

    pub fn vector(self, length: u32) -> Self {
        Self { length: Some(length), ..self }
    }

    pub fn element(self) -> Self {
        Self::of(self.scalar)
    }

    /// The same shape with other elements.
    pub fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn with_width(self, bits: u32) -> Self {
        self.with(Scalar::Int(bits))
    }

    pub fn count(self) -> u32 {
        self.length.unwrap_or(1)
    }

    /// The bits of one element.
    pub fn width(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) => bits,
            Scalar::Half | Scalar::BFloat => 16,
            Scalar::Float | Scalar::Ptr(LDS | PRIVATE) => 32,
            Scalar::Double | Scalar::Ptr(_) => 64,
        }
    }

    pub fn bits(self) -> u32 {
        self.width() * self.count()
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Int(_))
    }

    pub fn is_ptr(self) -> bool {
        matches!(self.scalar, Scalar::Ptr(_))
    }

    pub fn is_float(self) -> bool {
        !self.is_int() && !self.is_ptr()
    }

    /// Whether a store defines every bit that it covers, so that any type may load them.
    pub fn fills_bytes(self) -> bool {
        self.width().is_multiple_of(8) && !self.is_ptr()
    }

    /// As it appears in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let element = match self.scalar {
            Scalar::Int(bits) => format!("i{bits}"),
            Scalar::BFloat => "bf16".to_owned(),
            Scalar::Ptr(space) => format!("p{space}"),
            _ => format!("f{}", self.width()),
        };
        self.length.map_or(element.clone(), |length| format!("v{length}{element}"))
    }

    /// The constant with these bits in every element.
    pub fn bits_constant(self, bits: u64) -> Value {
        let element = match self.scalar {
            Scalar::Int(1) => (bits & 1 == 1).to_string(),
            Scalar::Int(width) if width < 64 => {
                ((bits as i64) << (64 - width) >> (64 - width)).to_string()
            }
            Scalar::Int(_) => (bits as i64).to_string(),
            Scalar::Half => format!("0xH{:04X}", bits as u16),
            Scalar::BFloat => format!("0xR{:04X}", bits as u16),
            Scalar::Float => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
            Scalar::Double => format!("0x{bits:016X}"),
            Scalar::Ptr(_) => "null".to_owned(),
        };
        match self.length {
            Some(_) => Value::new(self, format!("splat ({} {element})", self.element())),
            None => Value::new(self, element),
        }
    }

    pub fn constant(self, value: impl Into<i64>) -> Value {
        self.bits_constant(value.into() as u64)
    }

    pub fn number(self, value: f64) -> Value {
        self.bits_constant(self.scalar.encode(value))
    }
}

impl Scalar {
    /// The bits of the nearest value in this floating-point format.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::Half => half::f16::from_f64(value).to_bits().into(),
            Self::BFloat => half::bf16::from_f64(value).to_bits().into(),
            Self::Float => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.length, self.scalar) {
            (Some(length), _) => write!(f, "<{length} x {}>", self.element()),
            (_, Scalar::Int(bits)) => write!(f, "i{bits}"),
            (_, Scalar::Half) => f.write_str("half"),
            (_, Scalar::BFloat) => f.write_str("bfloat"),
            (_, Scalar::Float) => f.write_str("float"),
            (_, Scalar::Double) => f.write_str("double"),
            (_, Scalar::Ptr(FLAT)) => f.write_str("ptr"),
            (_, Scalar::Ptr(space)) => write!(f, "ptr addrspace({space})"),
        }
    }
}

/// Prints as an operand with its type.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Ty,
    pub name: String,
}

impl Value {
    pub fn new(ty: Ty, name: impl Into<String>) -> Self {
        Self { ty, name: name.into() }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

/// Joins with commas.
pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
