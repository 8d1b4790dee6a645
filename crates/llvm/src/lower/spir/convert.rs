//! Conversions with a rounding mode or saturation.

use ir::{FloatCmp, IntCmp, Op, Type, Value};

use super::super::{Int, Lowerer, Row, Shape};
use super::Name;
use crate::Inst;

/// In SPIR-V's order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Rounding {
    pub(super) const ALL: [Self; 4] = [Self::Nearest, Self::Zero, Self::Up, Self::Down];

    /// The one with which a name ends.
    pub(super) fn of(name: &str) -> Option<Self> {
        let position = ["_rte", "_rtz", "_rtp", "_rtn"].iter().position(|it| name.ends_with(it));
        position.map(|at| Self::ALL[at])
    }
}

impl Lowerer<'_> {
    pub(super) fn conversion(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let (from_signed, to_signed) = match name.base {
            "SConvert" | "FConvert" | "ConvertFToS" | "ConvertSToF" => (true, true),
            "UConvert" | "ConvertFToU" | "ConvertUToF" => (false, false),
            "SatConvertSToU" => (true, false),
            "SatConvertUToS" => (false, true),
            base => (name.is_signed, !base.strip_prefix("convert_")?.starts_with('u')),
        };
        ["ff", "FI", "IF", "Ii"].iter().find_map(|letters| self.fits(inst, letters))?;
        let saturates = name.source.contains("_sat") || name.base.starts_with("Sat");
        let (from, to) = (self.shape_of(inst, 0), self.shapes[inst.ty]);
        let rounding = Rounding::of(name.source);
        let to_float = rounding.unwrap_or(Rounding::Nearest);
        Some(self.map_operands(inst, |this, ints| {
            match (from.part.is_float(), to.part.is_float()) {
                (false, false) if saturates => {
                    this.saturated(&ints[0], from_signed, to.bits, to_signed)
                }
                (false, false) => this.resize(&ints[0], to.bits, from_signed),
                (true, true) => Int::single(
                    this.narrowed(from.part, to.part, ints[0].value(), to_float),
                    to.bits,
                ),
                (false, true) => {
                    Int::single(this.rounded(&ints[0], from_signed, to, to_float), to.bits)
                }
                (true, false) => {
                    let x = ints[0].value();
                    let whole = match rounding {
                        None | Some(Rounding::Zero) => x,
                        Some(Rounding::Nearest) => this.emit(Op::RoundToEven, from.part, &[x]),
                        Some(Rounding::Up) => this.emit(Op::Ceil, from.part, &[x]),
                        Some(Rounding::Down) => this.emit(Op::Floor, from.part, &[x]),
                    };
                    if saturates {
                        return this.saturating_conversion(from, whole, to.bits, to_signed);
                    }
                    this.float_to_int(&Int::single(whole, from.bits), from, to.bits, to_signed)
                }
            }
        }))
    }

    pub(super) fn narrowed(&mut self, from: Type, to: Type, x: Value, rounding: Rounding) -> Value {
        let nearest = self.convert_float(from, to, x);
        if rounding == Rounding::Nearest || to.bits() >= from.bits() {
            return nearest;
        }
        let back = self.convert_float(to, from, nearest);
        let errors =
            [FloatCmp::LESS, FloatCmp::GREATER].map(|cmp| self.test_floats(cmp, from, back, x));
        self.redirected(nearest, errors, rounding)
    }

    fn rounded(&mut self, int: &Int, is_signed: bool, to: Shape, rounding: Rounding) -> Value {
        let (nearest, ty) = (self.int_to_float(int, to, is_signed).value(), to.part);
        if rounding == Rounding::Nearest {
            return nearest;
        }
        let back = self.saturating_conversion(to, nearest, int.bits, is_signed);
        let less = if is_signed { IntCmp::Slt } else { IntCmp::Ult };
        let (is_low, is_high) = (self.compare(less, &back, int), self.compare(less, int, &back));
        // Saturation hides a float that lies past the integers.
        let bound = self.power_of_two(ty, (int.bits - u32::from(is_signed)) as i32);
        let is_past = self.test_floats(FloatCmp::GREATER | FloatCmp::EQUAL, ty, nearest, bound);
        let is_before = self.test_real(FloatCmp::EQUAL, ty, nearest, f64::NEG_INFINITY);
        let errors = [self.either(is_low, is_before), self.either(is_high, is_past)];
        self.redirected(nearest, errors, rounding)
    }

    /// Steps to a neighbour where rounding to nearest went the wrong way.
    fn redirected(
        &mut self,
        nearest: Value,
        [is_low, is_high]: [Value; 2],
        rounding: Rounding,
    ) -> Value {
        let ty = self.ir.func[nearest].ty.as_int();
        let is_negative = self.test(IntCmp::Slt, nearest, 0);
        let [smaller, larger] = [Op::Sub, Op::Add].map(|op| self.with_constant(op, ty, nearest, 1));
        let (is_wrong, other) = match rounding {
            Rounding::Up => (is_low, self.select(is_negative, ty, smaller, larger)),
            Rounding::Down => (is_high, self.select(is_negative, ty, larger, smaller)),
            _ => (self.select(is_negative, Type::I1, is_low, is_high), smaller),
        };
        self.select(is_wrong, ty, other, nearest)
    }
}
