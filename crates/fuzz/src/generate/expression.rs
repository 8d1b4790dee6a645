//! Picks types, and builds values of any type from the values in scope.

use super::types::{I1, I32, Scalar, Ty, Value, list};
use super::{Feature, Generator, Spread, numbers};

impl Generator {
    pub(super) fn int_width(&mut self) -> u32 {
        match self.rng.u32(..12) {
            0 if self.has(Feature::OddWidths) => self.rng.u32(2..64),
            1 if self.has(Feature::OddWidths) => self.pick(&[4, 7, 24, 33, 48]),
            2 if self.has(Feature::I128) => 128,
            3 if self.has(Feature::Narrow) => 8,
            4 | 5 if self.has(Feature::Narrow) => 16,
            6..=8 if self.has(Feature::I64) => 64,
            _ => 32,
        }
    }

    pub(super) fn float_format(&mut self) -> Scalar {
        match self.rng.u32(..8) {
            0 | 1 if self.has(Feature::Half) => Scalar::Half,
            2 if self.has(Feature::BFloat) => Scalar::BFloat,
            3 | 4 if self.has(Feature::Double) => Scalar::Double,
            _ => Scalar::Float,
        }
    }

    pub(super) fn scalar_type(&mut self) -> Ty {
        match self.rng.u32(..12) {
            0 => I1,
            1..=4 if self.has(Feature::Float) => Ty::of(self.float_format()),
            _ => Ty::int(self.int_width()),
        }
    }

    /// A number or a vector of numbers, of at most 32 bytes.
    pub(super) fn any_type(&mut self) -> Ty {
        let ty = self.scalar_type();
        if !self.sometimes(Feature::Vectors, 4) {
            return ty;
        }
        let length = self.pick(&[1, 2, 2, 2, 2, 3, 4, 4, 5, 8]);
        ty.vector(length.min(256 / ty.width()))
    }

    pub(super) fn constant(&mut self, ty: Ty) -> Value {
        if ty.length.is_none() || self.one_in(2) {
            return ty.bits_constant(numbers::bits(&mut self.rng, ty.scalar));
        }
        let elements = list((0..ty.count()).map(|_| self.constant(ty.element())));
        Value::new(ty, format!("<{elements}>"))
    }

    /// A value that is spread over the lanes no more than `spread`.
    pub(super) fn value(&mut self, ty: Ty, spread: Spread) -> Value {
        let outer = (self.body.spread, self.body.depth);
        (self.body.spread, self.body.depth) = (spread, self.rng.u32(1..=3));
        let value = self.computed(ty);
        (self.body.spread, self.body.depth) = outer;
        value
    }

    /// An operand for the expression being built.
    pub(super) fn operand(&mut self, ty: Ty) -> Value {
        if self.body.depth == 0 || self.one_in(3) {
            return self.leaf(ty);
        }
        let outer = self.body.spread;
        if self.one_in(6) {
            self.body.spread = outer.min(Spread::Mostly);
        }
        let value = self.computed(ty);
        self.body.spread = outer;
        value
    }

    /// As `operand`, but often a constant, as the second operand of real code is.
    pub(super) fn second(&mut self, ty: Ty) -> Value {
        if self.one_in(3) { self.constant(ty) } else { self.operand(ty) }
    }

    fn computed(&mut self, ty: Ty) -> Value {
        self.body.depth -= 1;
        let special = match self.rng.u32(..24) {
            _ if ty.is_ptr() => Some(self.area(ty)),
            0 | 1 => {
                let shape = if self.one_in(2) { I1 } else { ty.with_width(1) };
                let (condition, yes, no) = (self.operand(shape), self.operand(ty), self.second(ty));
                Some(self.select(&condition, &yes, &no))
            }
            2 if self.one_in(4) => {
                let value = self.operand(ty);
                Some(self.emit(ty, format!("freeze {value}")))
            }
            3 => self.input(ty),
            4 => self.area_load(ty),
            5 => self.table_load(ty),
            6 => self.buffer_load(ty),
            7 => self.cross_lane(ty),
            8 => self.reinterpreted(ty),
            9 | 10 if self.has(Feature::Vectors) => self.vector_operation(ty),
            _ => None,
        };
        let value = special.unwrap_or_else(|| match ty.scalar {
            Scalar::Int(1) => self.condition(ty),
            Scalar::Int(_) => self.integer(ty),
            _ => self.float(ty),
        });
        self.body.depth += 1;
        self.remember(&value, self.body.spread);
        value
    }

    /// Offers a value to the code that the current block dominates.
    pub(super) fn remember(&mut self, value: &Value, spread: Spread) {
        self.body.known.push((value.clone(), spread));
    }

    /// A variable or an earlier result, if one has this type.
    pub(super) fn existing(&mut self, ty: Ty) -> Option<Value> {
        let most = self.body.spread;
        let least = if self.one_in(3) { Spread::Uniform } else { most.min(Spread::Mostly) };
        let fits = |of: Ty, spread: Spread| of == ty && (least..=most).contains(&spread);
        let variables = self.body.variables.iter().enumerate();
        let variables: Vec<_> = variables
            .filter(|(_, v)| v.is_defined && fits(v.ty, v.spread))
            .map(|(i, _)| i)
            .collect();
        let known = self.body.known.iter().rev().filter(|(value, spread)| fits(value.ty, *spread));
        let known: Vec<_> = known.take(if self.rng.bool() { 4 } else { 64 }).collect();
        if (variables.is_empty() || self.rng.bool()) && !known.is_empty() {
            return Some(known[self.rng.usize(..known.len())].0.clone());
        }
        self.rng.choice(variables).map(|index| self.read(index))
    }

    fn leaf(&mut self, ty: Ty) -> Value {
        if ty.is_ptr() {
            return self.area(ty);
        }
        if let Some(value) = self.existing(ty) {
            return value;
        }
        let value = self.fresh(ty);
        self.remember(&value, self.body.spread);
        value
    }

    /// A value that comes from the inputs and needs no other value of its type.
    pub(super) fn fresh(&mut self, ty: Ty) -> Value {
        if let Some(value) = self.input(ty) {
            return value;
        }
        let source =
            self.fresh(ty.with_width(if ty.width() > 32 && ty.count() <= 4 { 64 } else { 32 }));
        self.resize("sext", &source, ty.width())
    }

    /// The bits of a value of another type.
    fn reinterpreted(&mut self, ty: Ty) -> Option<Value> {
        let element = self.scalar_type();
        let from = match ty.bits() / element.width() {
            _ if !ty.bits().is_multiple_of(element.width()) => return None,
            1 => element,
            length @ 2..=16 if self.has(Feature::Vectors) => element.vector(length),
            _ => return None,
        };
        let source = self.operand(from);
        let source = self.settled(&source);
        let value = self.cast("bitcast", &source, ty);
        Some(self.settled(&value))
    }

    /// An `i32` below `bound`.
    pub(super) fn below(&mut self, bound: u32) -> Value {
        if bound == 1 || self.one_in(3) {
            return I32.constant(self.rng.u32(..bound));
        }
        if self.one_in(3) {
            return self.affine(I32, bound);
        }
        let value = self.operand(I32);
        self.reduced(&value, bound)
    }

    /// Brings each element below `bound`.
    pub(super) fn reduced(&mut self, value: &Value, bound: u32) -> Value {
        if self.one_in(8) {
            self.overloaded("umin", &[value, &value.ty.constant(bound - 1)])
        } else if !bound.is_power_of_two() && self.sometimes(Feature::Division, 2) {
            self.with_constant("urem", value, bound)
        } else {
            self.with_constant("and", value, (1u32 << bound.ilog2()) - 1)
        }
    }

    fn vector_operation(&mut self, ty: Ty) -> Option<Value> {
        let other = ty.vector(self.pick(&[2, 2, 3, 4, 8]));
        if other.bits() > 256 {
            return None;
        }
        let Some(length) = ty.length else {
            let vector = self.operand(other);
            if ty.is_int() && self.sometimes(Feature::Intrinsics, 4) {
                let fold = self.pick(&["add", "mul", "and", "or", "xor", "smax", "umin"]);
                let name = format!("vector.reduce.{fold}.{}", other.suffix());
                return Some(self.intrinsic(ty, &name, &[&vector]));
            }
            let index = self.below(other.count());
            return Some(self.extract(&vector, &index));
        };
        Some(match self.rng.u32(..3) {
            0 => {
                let (a, b) = (self.operand(other), self.second(other));
                let mask =
                    list((0..length).map(|_| I32.constant(self.rng.u32(..2 * other.count()))));
                self.emit(ty, format!("shufflevector {a}, {b}, {} <{mask}>", I32.vector(length)))
            }
            1 => {
                let (vector, element) = (self.operand(ty), self.second(ty.element()));
                let index = self.below(length);
                self.emit(ty, format!("insertelement {vector}, {element}, {index}"))
            }
            _ => (0..length).fold(Value::new(ty, "poison"), |vector, index| {
                let element = self.second(ty.element());
                self.emit(ty, format!("insertelement {vector}, {element}, i32 {index}"))
            }),
        })
    }
}
