//! What each vector instruction computes in a lane, looked up by its name in the manuals.
//!
//! Every operand is widened to 64 bits first (integers by extension, floats to `f64`) and every
//! result is narrowed last, so one kernel serves all widths of an operation, and rounding,
//! flushing and saturation are written once, in [`number`].

mod convert;
mod integer;
pub mod number;
mod older;
mod real;

use smallvec::SmallVec;

use crate::float::Rounding;
pub use convert::{conversion, dot_product, scaled_conversion, stochastic_conversion};
use number::Type;
pub use older::older;
pub use real::{MIXED_FMA, max_number};

/// One widened value for each lane of half a wave64.
pub type Wide = [u64; 32];
pub type Kernel = fn(&[Wide; 4], &mut Wide, &Context);

/// What a kernel knows besides its operands.
#[derive(Debug, Clone, Copy)]
pub struct Context {
    /// The type that the operation is named for.
    pub ty: Type,
    pub rounding: Rounding,
    /// A signalling NaN makes `min` and `max` give NaN.
    pub ieee: bool,
    /// A truth table, or the signs of a dot product's factors.
    pub control: u32,
}

/// How undefined bits of the operands reach the result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Taint {
    /// One undefined bit spoils the whole result.
    Whole,
    /// A result bit is undefined if it changes with what the undefined bits hold.
    Probe,
    /// The result is defined if the operands differ in a defined bit.
    Equality,
}

/// How fast the hardware runs an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rate {
    Full,
    Shift64,
    Multiply,
    Double,
    Transcendental,
    DoubleTranscendental,
}

#[derive(Debug, Clone)]
pub struct Function {
    pub kernel: Kernel,
    pub ty: Type,
    pub sources: SmallVec<[Type; 4]>,
    pub result: Type,
    /// The kernel of the lane mask that some operations also write.
    pub carry: Option<Kernel>,
    pub taint: Taint,
    pub rate: Rate,
    /// Flushes denormals, or keeps them, whatever the mode says.
    pub flushes: Option<bool>,
    /// Rounds this way whatever the mode says.
    pub rounding: Option<Rounding>,
    /// Tells signalling NaNs from quiet ones.
    pub signalling: bool,
}

impl Function {
    pub fn new(result: Type, sources: &[Type], kernel: Kernel) -> Self {
        let types = || sources.iter().chain([&result]);
        Self {
            kernel,
            ty: if result == Type::BIT { sources[0] } else { result },
            sources: sources.into(),
            result,
            carry: None,
            taint: if types().any(|ty| ty.is_float()) { Taint::Whole } else { Taint::Probe },
            rate: if types().any(|&ty| ty == Type::F64) { Rate::Double } else { Rate::Full },
            flushes: None,
            rounding: None,
            signalling: false,
        }
    }

    /// Copies bits, or converts between floats.
    pub fn copy(result: Type, source: Type) -> Self {
        Self::new(result, &[source], kernel!(|a: u64| a))
    }

    fn at(self, rate: Rate) -> Self {
        Self { rate, ..self }
    }

    /// The operation `v_<name>`, by its RDNA 3 name.
    pub fn named(name: &str) -> Option<Self> {
        integer::irregular(name).or_else(|| convert::irregular(name)).or_else(|| {
            let (stem, suffix) = name.rsplit_once('_')?;
            let ty = Type::named(suffix)?;
            match (stem.strip_prefix("cmp_"), ty.is_float()) {
                (Some(relation), true) => real::comparison(relation, ty),
                (Some(relation), false) => integer::comparison(relation, ty),
                (None, true) => real::arithmetic(stem, ty),
                (None, false) => integer::arithmetic(stem, ty),
            }
        })
    }
}

/// A Rust type in which a kernel sees a widened value.
trait Lane: Sized {
    fn from_wide(wide: u64) -> Self;
    fn to_wide(self) -> u64;
}

macro_rules! integer_lanes {
    ($($ty:ty)*) => {$(
        impl Lane for $ty {
            #[inline(always)]
            fn from_wide(wide: u64) -> Self {
                wide as Self
            }
            #[inline(always)]
            fn to_wide(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer_lanes!(u32 i32 u64 i64);

impl Lane for f64 {
    #[inline(always)]
    fn from_wide(wide: u64) -> Self {
        Self::from_bits(wide)
    }
    #[inline(always)]
    fn to_wide(self) -> u64 {
        self.to_bits()
    }
}

impl Lane for bool {
    #[inline(always)]
    fn from_wide(wide: u64) -> Self {
        wide != 0
    }
    #[inline(always)]
    fn to_wide(self) -> u64 {
        self.into()
    }
}

/// A [`Kernel`] from what one lane computes: `kernel!(cx, |a: f64, b: i64| ...)`.
macro_rules! kernel {
    (|$($name:ident: $ty:ty),*| $body:expr) => { kernel!(_cx, |$($name: $ty),*| $body) };
    ($cx:ident, |$($name:ident: $ty:ty),*| $body:expr) => {
        |inputs, out, $cx| {
            let [$($name,)* ..] = inputs;
            for (lane, out) in out.iter_mut().enumerate() {
                $(let $name = <$ty as $crate::amd::alu::Lane>::from_wide($name[lane]);)*
                *out = $crate::amd::alu::Lane::to_wide($body);
            }
        }
    };
}
use kernel;
