//! Integer and boolean expressions, with the idioms that selection looks for.

use super::types::{I1, I32, Ty, Value};
use super::{Family, Feature, Generator};

const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

impl Generator {
    pub(super) fn condition(&mut self, ty: Ty) -> Value {
        match self.rng.u32(..14) {
            0..=2 => {
                let opcode =
                    self.pick(&["and", "or", "xor", "and", "or", "xor", "add", "sub", "mul"]);
                let (a, b) = (self.operand(ty), self.operand(ty));
                self.binary(opcode, &a, &b)
            }
            3 => {
                let a = self.operand(ty);
                self.with_constant("xor", &a, 1)
            }
            4 => {
                let a = self.other_integer(ty);
                self.resize("zext", &a, 1)
            }
            5 => {
                let a = self.other_integer(ty);
                let bit = 1i64 << self.rng.u32(..a.ty.width().min(64));
                let masked = self.with_constant("and", &a, bit);
                let predicate = self.pick(&["eq", "ne"]);
                self.compare(predicate, &masked, &a.ty.constant(0))
            }
            6..=8 if self.has(Feature::Float) => self.float_condition(ty),
            // The folder moves such a constant across the comparison, unless the result can wrap.
            9 | 10 => {
                let a = self.other_integer(ty);
                let opcode = self.pick(&["add", "add", "add", "sub", "xor", "or", "mul"]);
                let (inner, outer) = (self.constant(a.ty), self.constant(a.ty));
                let (predicate, moved) = (self.pick(&PREDICATES), self.binary(opcode, &a, &inner));
                self.compare(predicate, &moved, &outer)
            }
            _ => {
                let a = self.other_integer(ty);
                let (predicate, b) = (self.pick(&PREDICATES), self.second(a.ty));
                self.compare(predicate, &a, &b)
            }
        }
    }

    /// An operand of the same shape and any width.
    pub(super) fn other_integer(&mut self, shape: Ty) -> Value {
        let width = if self.one_in(12) { 1 } else { self.int_width() };
        self.operand(shape.with_width(width.min(256 / shape.count().next_power_of_two())))
    }

    pub(super) fn integer(&mut self, ty: Ty) -> Value {
        match self.rng.u32(..20) {
            0..=2 => {
                let (opcode, a) = (self.pick(&["shl", "lshr", "ashr"]), self.operand(ty));
                let amount = self.shift_amount(ty);
                self.binary(opcode, &a, &amount)
            }
            3..=5 => {
                let (extension, a) = (self.pick(&["zext", "sext"]), self.other_integer(ty));
                self.resize(extension, &a, ty.width())
            }
            6 if self.has(Feature::Division) && ty.width() <= 64 => self.division(ty),
            7 | 8 if self.has(Feature::Intrinsics) => self.integer_intrinsic(ty),
            9 if self.has(Feature::Float) && ty.width() <= 64 => self.float_to_integer(ty),
            10..=12 => self.idiom(ty),
            13 if ty.width() >= 8 => self.flagged(ty),
            14 if ty == I32 && self.has(Feature::TargetIntrinsics) => self.target_integer(),
            _ => {
                let opcode = self.pick(&["add", "add", "sub", "mul", "and", "or", "xor", "xor"]);
                let (a, b) = (self.operand(ty), self.second(ty));
                if self.one_in(6) {
                    self.binary(opcode, &b, &a)
                } else {
                    self.binary(opcode, &a, &b)
                }
            }
        }
    }

    fn shift_amount(&mut self, ty: Ty) -> Value {
        if !self.one_in(3) {
            let amount =
                if self.one_in(3) { self.pick(&[1, 8, 16, 24, 31, 32]) } else { self.rng.u32(..) };
            return ty.constant(amount % ty.width());
        }
        let amount = self.operand(ty);
        self.reduced(&amount, ty.width())
    }

    /// An operand with few significant bits, so that range analysis has something to find.
    fn narrow(&mut self, ty: Ty, signed: bool) -> Value {
        let value = self.operand(ty);
        let kept = self.pick(&[7, 8, 12, 15, 16, 17, 23, 24, 25, 31, 32, 33]);
        match ty.width().checked_sub(kept) {
            None | Some(0) => value,
            Some(dropped) if signed => self.with_constant("ashr", &value, dropped),
            Some(dropped) if self.one_in(2) => self.with_constant("lshr", &value, dropped),
            Some(_) => self.with_constant("and", &value, (1i64 << kept) - 1),
        }
    }

    fn division(&mut self, ty: Ty) -> Value {
        let opcode = self.pick(&["udiv", "urem", "sdiv", "srem"]);
        let signed = opcode.starts_with('s');
        let [a, b] = match self.rng.u32(..3) {
            0 => [self.narrow(ty, signed), self.narrow(ty, signed)],
            _ => [self.operand(ty), self.operand(ty)],
        };
        if ty.width() > 2 && self.one_in(2) {
            let limit = u64::MAX >> (65 - ty.width());
            let magnitude = match self.rng.u32(..3) {
                0 => 1 << self.rng.u32(1..ty.width() - 1),
                1 => self.rng.u64(2..=limit.min(30)),
                _ => self.rng.u64(2..=limit),
            } as i64;
            let divisor = if self.one_in(4) { -magnitude } else { magnitude };
            return self.with_constant(opcode, &a, divisor);
        }
        let mut undefined = self.compare("eq", &b, &ty.constant(0));
        if signed {
            let lowest = self.compare("eq", &a, &ty.bits_constant(1 << (ty.width() - 1)));
            let minus_one = self.compare("eq", &b, &ty.constant(-1));
            let overflows = self.binary("and", &lowest, &minus_one);
            undefined = self.binary("or", &undefined, &overflows);
        }
        let divisor = self.select(&undefined, &ty.constant(1), &b);
        self.binary(opcode, &a, &divisor)
    }

    fn integer_intrinsic(&mut self, ty: Ty) -> Value {
        let a = self.operand(ty);
        match self.rng.u32(..9) {
            0 | 1 => {
                let (name, b) = (self.pick(&["smin", "smax", "umin", "umax"]), self.second(ty));
                self.overloaded(name, &[&a, &b])
            }
            2 => {
                let name = self.pick(&["uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]);
                let b = self.second(ty);
                self.overloaded(name, &[&a, &b])
            }
            3 => {
                let name = self.pick(&["abs", "ctlz", "cttz"]);
                self.overloaded(name, &[&a, &I1.constant(0)])
            }
            4 => {
                let swap = if ty.width().is_multiple_of(16) { "bswap" } else { "bitreverse" };
                let name = self.pick(&["ctpop", "bitreverse", swap]);
                self.overloaded(name, &[&a])
            }
            5 | 6 => {
                let b = if self.one_in(2) { a.clone() } else { self.operand(ty) };
                let (name, amount) = (self.pick(&["fshl", "fshr"]), self.second(ty));
                self.overloaded(name, &[&a, &b, &amount])
            }
            7 => {
                let (name, b) = (self.pick(&["scmp", "ucmp"]), self.second(ty));
                self.overloaded(&format!("{name}.{}", ty.suffix()), &[&a, &b])
            }
            _ => {
                let name = self.pick(&["uadd", "usub", "sadd", "ssub", "umul", "smul"]);
                let name =
                    if ty.width() > 64 { name.replace("mul", "add") } else { name.to_owned() };
                let (b, flag) = (self.second(ty), ty.with_width(1));
                let name = format!("{name}.with.overflow.{}", ty.suffix());
                let call = self.call_text(&format!("{{ {ty}, {flag} }}"), &name, &[&a, &b]);
                let [result, overflow] = self.pair(ty, flag, &call);
                let carry = self.cast("zext", &overflow, ty);
                self.binary("add", &result, &carry)
            }
        }
    }

    fn idiom(&mut self, ty: Ty) -> Value {
        let width = ty.width();
        let signed = self.rng.bool();
        let (extend, shift) = if signed { ("sext", "ashr") } else { ("zext", "lshr") };
        match self.rng.u32(..9) {
            // Bit fields.
            0 => {
                let (a, offset) = (self.operand(ty), self.shift_amount(ty));
                let shifted = self.binary(shift, &a, &offset);
                let mask = u64::MAX >> (64 - self.rng.u32(1..=width.min(64)));
                self.with_constant("and", &shifted, mask as i64)
            }
            1 => {
                let (a, up, down) =
                    (self.operand(ty), self.shift_amount(ty), self.shift_amount(ty));
                let raised = self.binary("shl", &a, &up);
                self.binary(shift, &raised, &down)
            }
            2 => {
                let (a, b, mask) = (self.operand(ty), self.operand(ty), self.second(ty));
                let inverse = self.with_constant("xor", &mask, -1);
                let (a, b) = (self.binary("and", &a, &mask), self.binary("and", &b, &inverse));
                self.binary("or", &a, &b)
            }
            // Multiply-add of short operands, and the high half of a product.
            3 => {
                let (a, b) = (self.narrow(ty, signed), self.narrow(ty, signed));
                let (product, c) = (self.binary("mul", &a, &b), self.second(ty));
                self.binary("add", &product, &c)
            }
            4 if width <= 32 || (width == 64 && self.has(Feature::I128)) => {
                let (a, b) = (self.operand(ty), self.second(ty));
                let (a, b) =
                    (self.resize(extend, &a, 2 * width), self.resize(extend, &b, 2 * width));
                let product = self.binary("mul", &a, &b);
                let high = self.with_constant("lshr", &product, width);
                self.cast("trunc", &high, ty)
            }
            // Minimum and maximum, twice for a clamp.
            5 => (0..self.rng.u32(1..=2)).fold(self.operand(ty), |a, _| {
                let (predicate, b) = (self.pick(&PREDICATES), self.second(ty));
                let condition = self.compare(predicate, &a, &b);
                self.select(&condition, &a, &b)
            }),
            6 => {
                let (a, amount) = (self.operand(ty), self.shift_amount(ty));
                let (shifted, b) = (self.binary("shl", &a, &amount), self.narrow(ty, false));
                let opcode = self.pick(&["add", "or", "xor", "sub"]);
                self.binary(opcode, &shifted, &b)
            }
            7 => {
                let (a, flag) = (self.operand(ty), self.operand(ty.with_width(1)));
                let (opcode, flag) =
                    (self.pick(&["add", "sub", "and"]), self.cast(extend, &flag, ty));
                self.binary(opcode, &a, &flag)
            }
            _ => (0..self.rng.u32(2..=3)).fold(self.operand(ty), |a, _| {
                let (opcode, b) =
                    (self.pick(&["add", "add", "sub", "mul", "xor", "or", "and"]), self.second(ty));
                self.binary(opcode, &a, &b)
            }),
        }
    }

    /// An operation whose promise of no overflow, or the like, is true.
    fn flagged(&mut self, ty: Ty) -> Value {
        let (a, b) = (self.operand(ty), self.second(ty));
        let (opcode, shift, dropped) = self.pick(&[
            ("add nuw", "lshr", 1),
            ("add nsw", "ashr", 1),
            ("sub nsw", "ashr", 1),
            ("add nuw nsw", "lshr", 2),
            ("mul nuw", "lshr", ty.width().div_ceil(2)),
            ("mul nsw", "ashr", ty.width().div_ceil(2)),
            ("or disjoint", "", 0),
            ("ashr exact", "", 0),
        ]);
        if dropped > 0 {
            let (a, b) =
                (self.with_constant(shift, &a, dropped), self.with_constant(shift, &b, dropped));
            return self.binary(opcode, &a, &b);
        }
        let low = self.rng.u32(1..ty.width().min(32));
        let a = self.with_constant("shl", &a, low);
        let b = match opcode {
            "or disjoint" => self.with_constant("and", &b, (1i64 << low) - 1),
            _ => ty.constant(low),
        };
        self.binary(opcode, &a, &b)
    }

    fn target_integer(&mut self) -> Value {
        if self.family == Family::Nvidia {
            return self.nvvm_integer();
        } else if self.family == Family::Intel {
            return self.opencl_integer();
        }
        let (a, b, c) = (self.operand(I32), self.second(I32), self.second(I32));
        match self.rng.u32(..4) {
            0 if self.has(Feature::Permutes) => {
                let selector = self.with_constant("and", &c, 0x0f0f_0f0f);
                self.intrinsic(I32, "amdgcn.perm", &[&a, &b, &selector])
            }
            1 => self.intrinsic(I32, "amdgcn.alignbyte", &[&a, &b, &c]),
            2 => {
                let name = self.pick(&["amdgcn.mul.i24", "amdgcn.mul.u24"]);
                self.overloaded(name, &[&a, &b])
            }
            _ => {
                let (offset, width) = (self.reduced(&b, 16), self.reduced(&c, 16));
                let name = self.pick(&["amdgcn.ubfe", "amdgcn.sbfe"]);
                self.overloaded(name, &[&a, &offset, &width])
            }
        }
    }
}
