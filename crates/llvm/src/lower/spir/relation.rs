//! The built-ins that compare and choose.

use ir::{FloatCmp, IntCmp, Op, Type, Value};

use super::super::{Lowerer, Row};
use super::Name;
use crate::Inst;

const NAN: u32 = 0x3;
const INFINITE: u32 = 0x204;
const NORMAL: u32 = 0x108;
const FINITE: u32 = 0x1f8;

fn comparison(name: &str) -> Option<FloatCmp> {
    Some(match name {
        "isequal" => FloatCmp::EQUAL,
        "isnotequal" => !FloatCmp::EQUAL,
        "isgreater" => FloatCmp::GREATER,
        "isgreaterequal" => FloatCmp::GREATER | FloatCmp::EQUAL,
        "isless" => FloatCmp::LESS,
        "islessequal" => FloatCmp::LESS | FloatCmp::EQUAL,
        "islessgreater" | "LessOrGreater" => FloatCmp::LESS | FloatCmp::GREATER,
        "isordered" | "Ordered" => !FloatCmp::UNORDERED,
        "isunordered" | "Unordered" => FloatCmp::UNORDERED,
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn relation(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let result = self.shapes[inst.ty];
        // True is all ones in a vector of OpenCL C, and otherwise one.
        let is_mask = result.lanes > 1 && name.base == name.source;
        let truth = |this: &mut Self, bit: Value| this.resize_value(bit, result.part, is_mask);
        if let Some(cmp) = comparison(name.base) {
            self.fits(inst, "iFF")?;
            let ty = self.shape_of(inst, 0).part;
            return Some(self.each(inst, |this, [a, b]| {
                let holds = this.test_floats(cmp, ty, a, b);
                truth(this, holds)
            }));
        }
        let classes = match name.base {
            "isnan" | "IsNan" => Some(NAN),
            "isinf" | "IsInf" => Some(INFINITE),
            "isnormal" | "IsNormal" => Some(NORMAL),
            "isfinite" | "IsFinite" => Some(FINITE),
            "signbit" | "SignBitSet" => None,
            _ => return self.choice(name, inst),
        };
        self.fits(inst, "iF")?;
        let ty = self.shape_of(inst, 0).part;
        Some(self.each(inst, |this, [x]| {
            let holds = match classes.map(|classes| this.dword(classes)) {
                Some(classes) => this.emit(Op::FClass(ty), Type::I1, &[x, classes]),
                None => this.test(IntCmp::Slt, x, 0),
            };
            truth(this, holds)
        }))
    }

    fn choice(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        let (result, operands) = (self.shapes[inst.ty], self.operands(inst));
        let is_true = |this: &mut Self, value: Value, by_sign: bool| match this.ir.func[value].ty {
            Type::I1 => value,
            _ => this.test(if by_sign { IntCmp::Slt } else { IntCmp::Ne }, value, 0),
        };
        Some(match name.base {
            "any" | "all" | "Any" | "All" => {
                self.fits(inst, "si")?;
                let op = if name.base.ends_with('y') { Op::Or } else { Op::And };
                let mut bits = self.elements(operands[0]);
                bits.iter_mut().for_each(|it| *it = is_true(self, *it, name.base == name.source));
                let holds = bits.into_iter().reduce(|a, b| self.integers(op, a, b))?;
                self.give(holds, inst)
            }
            "select" => {
                self.fits(inst, "TTTi")?;
                self.each(inst, |this, [a, b, condition]| {
                    let condition = is_true(this, condition, result.lanes > 1);
                    this.select(condition, result.part, b, a)
                })
            }
            "bitselect" => {
                self.fits(inst, "TTTT")?;
                self.each(inst, |this, [a, b, mask]| {
                    let differing = this.integers(Op::Xor, a, b);
                    let flipped = this.integers(Op::And, differing, mask);
                    this.integers(Op::Xor, a, flipped)
                })
            }
            "shuffle" | "shuffle2" => {
                self.fits(inst, if name.base == "shuffle" { "TTI" } else { "TTTI" })?;
                let (&mask, sources) = operands.split_last()?;
                let all: Vec<_> = sources.iter().flat_map(|&it| self.elements(it)).collect();
                let mut picks = self.elements(mask);
                if !all.len().is_power_of_two() || picks.len() != result.lanes as usize {
                    return None;
                }
                picks.iter_mut().for_each(|pick| *pick = self.pick(&all, *pick, result.part));
                self.push_all(&picks)
            }
            _ => return None,
        })
    }

    /// The value at an index, modulo their number, which is a power of two.
    fn pick(&mut self, values: &[Value], index: Value, ty: Type) -> Value {
        let half = values.len() / 2;
        if half == 0 {
            return values[0];
        }
        let bit = self.with_constant(Op::And, self.ir.func[index].ty.as_int(), index, half as u64);
        let is_upper = self.test(IntCmp::Ne, bit, 0);
        let [low, high] = [&values[..half], &values[half..]].map(|it| self.pick(it, index, ty));
        self.select(is_upper, ty, high, low)
    }
}
