//! Instructions that compute, and the types that each takes on each platform.

use smallvec::SmallVec;

use super::Reader;
use crate::float::{BF16, F32};
use crate::stop::{Stop, fault};
use crate::visa::program::{Action, Class, Computation, Modifier, Op, Region, Source, Start};
use crate::visa::types::Type;

/// The types that an instruction takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    /// Any, and it converts between them.
    Any,
    /// Integers or floats, but not both.
    Numbers,
    Integers,
    /// Integers or predicates, with `(~)` as the only modifier.
    Bits,
    /// Integers of up to 32 bits, with no modifier.
    Words,
    Floats,
    /// `hf` or `f`.
    Narrow,
}

/// The operation, its number of sources and its types.
fn describe(words: &[&str]) -> Option<(Op, usize, Takes)> {
    Some(match *words {
        ["mov" | "movs" | "setp"] => (Op::Move, 1, Takes::Any),
        ["sel"] => (Op::Select, 2, Takes::Numbers),
        ["cmp", relation] => {
            let relations = [("lt", 1), ("eq", 2), ("le", 3), ("gt", 4), ("ge", 6), ("ne", 13)];
            (Op::Compare(relations.iter().find(|it| it.0 == relation)?.1), 2, Takes::Numbers)
        }
        ["add"] => (Op::Add, 2, Takes::Numbers),
        ["add3"] => (Op::Add, 3, Takes::Integers),
        ["addc"] => (Op::AddCarry, 2, Takes::Words),
        ["subb"] => (Op::SubtractBorrow, 2, Takes::Words),
        ["addr_add"] => (Op::AddAddress, 2, Takes::Any),
        ["avg"] => (Op::Average, 2, Takes::Integers),
        ["mul"] => (Op::Multiply, 2, Takes::Numbers),
        ["mulh"] => (Op::MultiplyHigh, 2, Takes::Integers),
        ["mad"] => (Op::MultiplyAdd, 3, Takes::Numbers),
        ["madw"] => (Op::MultiplyAddWide, 3, Takes::Integers),
        ["dp4a"] => (Op::DotProduct, 3, Takes::Words),
        ["div"] => (Op::Divide, 2, Takes::Numbers),
        ["mod"] => (Op::Remainder, 2, Takes::Integers),
        ["min"] => (Op::Minimum, 2, Takes::Numbers),
        ["max"] => (Op::Maximum, 2, Takes::Numbers),
        ["not"] => (Op::Logic(0x55), 1, Takes::Bits),
        ["and"] => (Op::Logic(0x88), 2, Takes::Bits),
        ["or"] => (Op::Logic(0xee), 2, Takes::Bits),
        ["xor"] => (Op::Logic(0x66), 2, Takes::Bits),
        ["bfn", table] => {
            (Op::Logic(u8::from_str_radix(table.strip_prefix('x')?, 16).ok()?), 3, Takes::Words)
        }
        ["shl"] => (Op::ShiftLeft, 2, Takes::Integers),
        ["shr"] => (Op::ShiftRight, 2, Takes::Integers),
        ["asr"] => (Op::ShiftRightSigned, 2, Takes::Integers),
        ["rol"] => (Op::RotateLeft, 2, Takes::Integers),
        ["ror"] => (Op::RotateRight, 2, Takes::Integers),
        ["bfe"] => (Op::ExtractField, 3, Takes::Words),
        ["bfi"] => (Op::InsertField, 4, Takes::Words),
        ["bfrev"] => (Op::ReverseBits, 1, Takes::Words),
        ["cbit"] => (Op::CountBits, 1, Takes::Words),
        ["lzd"] => (Op::LeadingZeros, 1, Takes::Words),
        ["fbh"] => (Op::FirstBitHigh, 1, Takes::Words),
        ["fbl"] => (Op::FirstBitLow, 1, Takes::Words),
        ["divm"] => (Op::ExactDivide, 2, Takes::Floats),
        ["sqrtm"] => (Op::ExactRoot, 1, Takes::Floats),
        ["sqrt"] => (Op::Root, 1, Takes::Floats),
        ["inv"] => (Op::Inverse, 1, Takes::Floats),
        ["rsqrt"] => (Op::InverseRoot, 1, Takes::Narrow),
        ["exp"] => (Op::Exp2, 1, Takes::Narrow),
        ["log"] => (Op::Log2, 1, Takes::Narrow),
        ["pow"] => (Op::Power, 2, Takes::Narrow),
        ["sin"] => (Op::Sine, 1, Takes::Narrow),
        ["cos"] => (Op::Cosine, 1, Takes::Narrow),
        ["frc"] => (Op::Fraction, 1, Takes::Narrow),
        ["rndd"] => (Op::Floor, 1, Takes::Narrow),
        ["rndu"] => (Op::Ceiling, 1, Takes::Narrow),
        ["rnde"] => (Op::Nearest, 1, Takes::Narrow),
        ["rndz"] => (Op::Truncate, 1, Takes::Narrow),
        _ => return None,
    })
}

impl<'a> Reader<'a> {
    pub(super) fn arithmetic(&mut self, words: &[&str]) -> Result<Option<Action<'a>>, Stop> {
        let (saturates, words) = match words {
            [words @ .., "sat"] => (true, words),
            _ => (false, words),
        };
        let Some((op, count, takes)) = describe(words) else { return Ok(None) };
        let before = self.cursor;
        let (destination, mut second) = (self.destination()?, None);
        if matches!(op, Op::AddCarry | Op::SubtractBorrow) {
            second = self.destination()?;
        } else if op == Op::MultiplyAddWide {
            let after = std::mem::replace(&mut self.cursor, before);
            second = Some(self.upper_half(destination)?);
            self.cursor = after;
        }
        if let ("mov", Some(to)) = (words[0], destination)
            && let Some(action) = self.pack(to)?
        {
            return Ok(Some(action));
        }
        let mut sources: SmallVec<[Source; 3]> =
            (0..count).map(|_| self.source()).collect::<Result<_, _>>()?;
        if let ("setp", Some(to)) = (words[0], destination)
            && let Source::Immediate(..)
            | Source::Region(Region { vertical: 0, horizontal: 0, .. }, _) = sources[0]
        {
            return Ok(Some(Action::Unpack(to, sources[0])));
        }
        // Intel's compiler finds the lanes that are on by comparing any variable with itself.
        if matches!((op, &sources[..]), (Op::Compare(_), [a, b]) if a == b && a.ty().is_integer()) {
            let zero = Source::Immediate(sources[0].ty(), 0);
            sources.fill(zero);
        }
        let computation = Computation { op, saturates, destination, second, sources };
        self.check_types(words[0], takes, &computation)?;
        self.check_platform(words[0], &computation)?;
        Ok(Some(Action::Compute(computation)))
    }

    /// Where `madw` puts its upper halves: in the registers after those of the lower ones.
    fn upper_half(&mut self, lower: Option<Region>) -> Result<Region, Stop> {
        let Some(lower @ Region { start: Start::Direct(start), .. }) = lower else {
            return Err(fault("`madw` needs a direct destination"));
        };
        let (named, len) = (self.any_variable()?, lower.step(self.lanes.count - 1) + 4);
        let offset = start - named.1.start + len.next_multiple_of(self.platform.register_bytes);
        Ok(Region { start: Start::Direct(super::operands::inside(named, offset, len)?), ..lower })
    }

    /// The rest of a `mov`, if its source is a predicate.
    fn pack(&mut self, to: Region) -> Result<Option<Action<'a>>, Stop> {
        let before = self.cursor;
        let Ok((_, from)) = self.variable(Class::Predicate) else {
            self.cursor = before;
            return Ok(None);
        };
        if self.lanes.count != 1 || !to.ty.is_integer() || to.ty.bits() < from.size {
            return Err(fault("a predicate moves to one integer that has a bit for each lane"));
        }
        Ok(Some(Action::Pack(to, from)))
    }

    fn check_types(&self, name: &str, takes: Takes, computation: &Computation) -> Result<(), Stop> {
        let Computation { op, saturates, ref sources, .. } = *computation;
        let first = sources[0].ty();
        let result = computation.destination.filter(|_| !matches!(op, Op::Compare(_)));
        let results = result.iter().chain(&computation.second).map(|region| region.ty);
        let types: SmallVec<[Type; 6]> = sources.iter().map(Source::ty).chain(results).collect();
        let all = |holds: &dyn Fn(Type) -> bool| types.iter().all(|&ty| holds(ty));
        let (integers, narrow) = (all(&Type::is_integer), all(&|ty| matches!(ty, Type::Float(_))));
        let floats = narrow || all(&|ty| ty == Type::Double);
        let fits = match takes {
            Takes::Any if op == Op::AddAddress => {
                matches!(types[..], [Type::Address, offset, Type::Address] if offset.is_integer())
            }
            Takes::Any => all(&|ty| ty != Type::Address && (ty != Type::Bool || name == "setp")),
            Takes::Numbers => integers || floats,
            Takes::Integers => integers,
            Takes::Bits => integers || all(&|ty| ty == Type::Bool),
            Takes::Words => integers && all(&|ty| ty.bits() <= 32),
            Takes::Floats => floats,
            Takes::Narrow => narrow,
        } && match name {
            "shr" => matches!(first, Type::Unsigned(_)),
            "addc" | "subb" => {
                all(&|ty| matches!(ty, Type::Unsigned(_)))
                    && result.is_none_or(|it| it.ty == Type::UD)
            }
            "mulh" | "madw" => all(&|ty| ty.bits() == 32),
            "add3" | "bfn" => all(&|ty| matches!(ty.bits(), 16 | 32)),
            "divm" | "sqrtm" => all(&|ty| ty.bits() >= 32),
            "frc" | "rndd" | "rndu" | "rnde" | "rndz" => first == Type::Float(F32),
            "mul" if integers => sources.iter().all(|source| source.ty().bits() <= 32),
            "mad" | "div" | "mod" | "avg" if integers => all(&|ty| ty.bits() <= 32),
            _ => true,
        };
        let modifies = |it: Modifier| match takes {
            Takes::Bits => it.is_negated || it.is_absolute,
            Takes::Words => it != Modifier::default(),
            _ => it.is_inverted,
        };
        if !fits {
            Err(fault(format!("`{name}` does not take operands of these types")))
        } else if sources.iter().any(|source| modifies(source.modifier())) {
            Err(fault(format!("`{name}` does not take this modifier")))
        } else if saturates && integers && matches!(name, "mul" | "mulh" | "mad" | "madw" | "div") {
            Err(fault(format!("`{name}` cannot saturate integers")))
        } else {
            Ok(())
        }
    }

    fn check_platform(&self, name: &str, computation: &Computation) -> Result<(), Stop> {
        let Computation { saturates, destination, ref sources, .. } = *computation;
        let types = || sources.iter().map(Source::ty).chain(destination.map(|region| region.ty));
        // The finalizer splits a move of 64 bits into two, but nothing else.
        let is_copy = name == "mov"
            && !saturates
            && sources[0].modifier() == Modifier::default()
            && (types().all(Type::is_integer) || types().all(|ty| ty == Type::Double));
        if !self.platform.has_64_bits && !is_copy {
            if types().any(|ty| ty == Type::Double) {
                return Err(self.lacks("doubles"));
            } else if types().any(|ty| ty.is_integer() && ty.bits() == 64) {
                return Err(self.lacks("64-bit integer arithmetic"));
            }
        }
        match self.platform.is_high_performance {
            false if matches!(name, "add3" | "bfn") => Err(self.lacks(&format!("`{name}`"))),
            false if types().any(|ty| ty == Type::Float(BF16)) => Err(self.lacks("`bf`")),
            true if matches!(name, "div" | "mod") && sources[0].ty().is_integer() => {
                Err(self.lacks("division of integers"))
            }
            _ => Ok(()),
        }
    }
}
