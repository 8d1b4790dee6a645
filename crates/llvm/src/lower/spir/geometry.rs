//! The built-ins on vectors as a whole.

use ir::{FloatCmp, IntelOp, Maths, Op, Type, Value};

use super::super::{Lowerer, Row};
use super::Name;
use super::maths::LAX;
use crate::Inst;

impl Lowerer<'_> {
    pub(super) fn geometry(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let base = name.base.strip_prefix("fast_").unwrap_or(name.base);
        self.fits(
            inst,
            match base {
                "dot" | "Dot" | "cross" | "distance" => "FFF",
                "length" | "normalize" => "FF",
                _ => return None,
            },
        )?;
        let (result, operands) = (self.shapes[inst.ty], self.operands(inst));
        // The squares of halves would overflow.
        let ty = if result.part == Type::F16 { Type::F32 } else { result.part };
        let [mut a, b] = [operands[0], *operands.last()?].map(|operand| {
            let elements = self.elements(operand).into_iter();
            elements.map(|it| self.convert_float(result.part, ty, it)).collect::<Vec<_>>()
        });
        let lanes = if matches!(base, "cross" | "normalize") { a.len() } else { 1 };
        if a.len() != b.len() || result.lanes as usize != lanes || base == "cross" && lanes < 3 {
            return None;
        }
        if base == "distance" {
            a.iter_mut().zip(&b).for_each(|(a, &b)| *a = self.emit(Op::FSub, ty, &[*a, b]));
        }
        let is_fast = base != name.base;
        let mut values = match base {
            "dot" | "Dot" => vec![self.dot(ty, &a, &b)],
            "cross" => (0..lanes).map(|at| self.cross(ty, &a, &b, at)).collect(),
            "normalize" => self.normalized(ty, a, is_fast),
            _ => {
                let factor = (!is_fast).then(|| self.bring_in_range(ty, &mut a));
                let square = self.dot(ty, &a, &a);
                let root = self.ir.emit_with(Op::Sqrt, ty, &[square], LAX);
                vec![factor.map_or(root, |factor| self.emit(Op::FMul, ty, &[root, factor]))]
            }
        };
        values.iter_mut().for_each(|it| *it = self.convert_float(ty, result.part, *it));
        Some(self.push_all(&values))
    }

    fn dot(&mut self, ty: Type, a: &[Value], b: &[Value]) -> Value {
        let first = self.emit(Op::FMul, ty, &[a[0], b[0]]);
        a.iter().zip(b).skip(1).fold(first, |sum, (&a, &b)| self.emit(Op::Fma, ty, &[a, b, sum]))
    }

    fn cross(&mut self, ty: Type, a: &[Value], b: &[Value], at: usize) -> Value {
        if at > 2 {
            return self.ir.real(ty, 0.0);
        }
        let (next, last) = ((at + 1) % 3, (at + 2) % 3);
        let product = self.emit(Op::FMul, ty, &[a[last], b[next]]);
        let negated = self.emit(Op::FNeg, ty, &[product]);
        self.emit(Op::Fma, ty, &[a[next], b[last], negated])
    }

    fn largest(&mut self, ty: Type, vector: &[Value]) -> Value {
        let first = self.emit(Op::FAbs, ty, &[vector[0]]);
        vector[1..].iter().fold(first, |most, &element| {
            let size = self.emit(Op::FAbs, ty, &[element]);
            self.emit(Op::FMax, ty, &[most, size])
        })
    }

    /// Scales a vector so that its squares neither overflow nor vanish. Gives the factor back.
    fn bring_in_range(&mut self, ty: Type, vector: &mut [Value]) -> Value {
        let (bound, shift) = if ty == Type::F32 { (50, 90) } else { (480, 600) };
        let (most, one) = (self.largest(ty, vector), self.ir.real(ty, 1.0));
        let is_large = self.test_real(FloatCmp::GREATER, ty, most, 2f64.powi(bound));
        let is_small = self.test_real(FloatCmp::LESS, ty, most, 2f64.powi(-bound));
        let [there, back] = [shift, -shift].map(|shift| {
            let factor = self.real_if(is_small, ty, 2f64.powi(shift), one);
            self.real_if(is_large, ty, 2f64.powi(-shift), factor)
        });
        vector.iter_mut().for_each(|it| *it = self.emit(Op::FMul, ty, &[*it, there]));
        back
    }

    fn normalized(&mut self, ty: Type, mut vector: Vec<Value>, is_fast: bool) -> Vec<Value> {
        let one = self.ir.real(ty, 1.0);
        if !is_fast {
            // Beside an infinite element, the finite ones count as zero.
            let most = self.largest(ty, &vector);
            let has_infinity = self.test_real(FloatCmp::EQUAL, ty, most, f64::INFINITY);
            for element in &mut vector {
                let size = self.emit(Op::FAbs, ty, &[*element]);
                let is_infinite = self.test_real(FloatCmp::EQUAL, ty, size, f64::INFINITY);
                let unit = self.emit(Op::CopySign, ty, &[one, *element]);
                let zero = self.scaled(ty, *element, 0.0);
                let limit = self.select(is_infinite, ty, unit, zero);
                *element = self.select(has_infinity, ty, limit, *element);
            }
            self.bring_in_range(ty, &mut vector);
        }
        let square = self.dot(ty, &vector, &vector);
        let inverse = self.emit(Op::Intel(IntelOp::Maths(Maths::Rsqrt)), ty, &[square]);
        let is_zero = self.test_real(FloatCmp::EQUAL, ty, square, 0.0);
        let factor = self.select(is_zero, ty, one, inverse);
        vector.into_iter().map(|element| self.emit(Op::FMul, ty, &[element, factor])).collect()
    }
}
