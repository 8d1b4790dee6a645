//! Short ways to emit what expansions are made of.

use ir::{AmdOp, Block, Flags, FloatCmp, IntCmp, KnownBits, Op, Type, Value};

use super::Expander;

impl Expander<'_, '_> {
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.op_with(op, ty, args, Flags::empty())
    }

    pub fn amd(&mut self, op: AmdOp, ty: Type, args: &[Value]) -> Value {
        self.builder.emit(Op::Amd(op), ty, args)
    }

    pub fn known(&self, value: Value) -> KnownBits {
        self.builder.func.known(value)
    }

    /// The integer type of a value's width.
    pub fn width_of(&self, value: Value) -> Type {
        self.builder.func[value].ty.as_int()
    }

    pub fn int(&mut self, ty: Type, bits: u64) -> Value {
        self.builder.constant(ty, bits & ty.mask())
    }

    pub fn word(&mut self, number: i32) -> Value {
        self.int(Type::I32, number as u64)
    }

    /// The nearest `F16`, `F32` or `F64`.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        self.builder.real(ty, number)
    }

    /// The number in a constant of type `F16`, `F32` or `F64`.
    pub fn float_constant(&self, ty: Type, value: Value) -> Option<f64> {
        let bits = self.builder.func.constant(value)?;
        Some(match ty {
            Type::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Type::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        })
    }

    /// An integer operation as wide as its first operand.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.width_of(a), &[a, b])
    }

    pub fn immediate(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let is_shift = matches!(op, Op::Shl | Op::LShr | Op::AShr);
        if is_shift && bits == 0 {
            return a;
        }
        let b = self.int(if is_shift { Type::I32 } else { self.width_of(a) }, bits);
        self.binary(op, a, b)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.int(self.width_of(value), 0);
        self.binary(Op::Sub, zero, value)
    }

    /// All ones if the top bit is set, and otherwise zero.
    pub fn sign_mask(&mut self, value: Value) -> Value {
        self.immediate(Op::AShr, value, u64::from(self.width_of(value).bits() - 1))
    }

    /// Negates `value` if `sign` is all ones.
    pub fn apply_sign(&mut self, value: Value, sign: Value) -> Value {
        let flipped = self.binary(Op::Xor, value, sign);
        self.binary(Op::Sub, flipped, sign)
    }

    /// Extends with `extension`, or truncates.
    pub fn resize(&mut self, extension: Op, value: Value, ty: Type) -> Value {
        match self.width_of(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(extension, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(Op::Extract(0), ty, &[value]),
        }
    }

    /// The low and the high dword.
    pub fn split(&mut self, value: Value) -> [Value; 2] {
        [0, 32].map(|offset| self.op(Op::Extract(offset), Type::I32, &[value]))
    }

    pub fn compare(&mut self, cmp: IntCmp, a: Value, b: Value) -> Value {
        self.op(Op::ICmp(cmp), Type::I1, &[a, b])
    }

    pub fn compare_to(&mut self, cmp: IntCmp, a: Value, bits: u64) -> Value {
        let b = self.int(self.width_of(a), bits);
        self.compare(cmp, a, b)
    }

    pub fn float_compare(&mut self, cmp: FloatCmp, ty: Type, a: Value, b: Value) -> Value {
        self.op(Op::FCmp(cmp, ty), Type::I1, &[a, b])
    }

    pub fn float_compare_to(&mut self, cmp: FloatCmp, ty: Type, a: Value, b: f64) -> Value {
        let b = self.float(ty, b);
        self.float_compare(cmp, ty, a, b)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.op(Op::Select, self.builder.func[no].ty, &[condition, yes, no])
    }

    /// A dword with these bits if the condition holds, and otherwise zero.
    pub fn word_if(&mut self, condition: Value, bits: i32) -> Value {
        let (yes, no) = (self.word(bits), self.word(0));
        self.select(condition, yes, no)
    }

    pub fn float_if(&mut self, condition: Value, number: f64) -> Value {
        self.word_if(condition, (number as f32).to_bits() as i32)
    }

    pub fn fma(&mut self, ty: Type, a: Value, b: Value, c: Value) -> Value {
        self.op(Op::Fma, ty, &[a, b, c])
    }

    /// `a * b + c` where the product is exact, so that a target may round it first.
    pub fn add_exact_product(&mut self, ty: Type, a: Value, b: Value, c: Value) -> Value {
        self.op_with(Op::Fma, ty, &[a, b, c], Flags::UNFUSED)
    }

    /// `c - a * b`, rounded once.
    pub fn residual(&mut self, ty: Type, a: Value, b: Value, c: Value) -> Value {
        let negated = self.op(Op::FNeg, ty, &[a]);
        self.fma(ty, negated, b, c)
    }

    pub fn times(&mut self, ty: Type, value: Value, factor: f64) -> Value {
        let factor = self.float(ty, factor);
        self.op(Op::FMul, ty, &[value, factor])
    }

    pub fn convert(&mut self, from: Type, to: Type, value: Value) -> Value {
        if from == to { value } else { self.op(Op::FConvert(from), to, &[value]) }
    }

    /// Branches, and gives phis of what the two arms give.
    pub fn either<const N: usize>(
        &mut self,
        condition: Value,
        ty: Type,
        mut arm: impl FnMut(&mut Self, bool) -> [Value; N],
    ) -> [Value; N] {
        let [if_true, if_false, join] = [(); 3].map(|()| self.builder.new_block());
        self.builder.branch(condition, if_true, if_false);
        let [yes, no] = [(if_true, true), (if_false, false)].map(|(block, taken)| {
            self.builder.switch_to(block);
            let results = arm(self, taken);
            self.builder.jump(join);
            results
        });
        self.builder.switch_to(join);
        std::array::from_fn(|index| {
            let phi = self.builder.phi(ty);
            self.builder.func.set_args(phi, &[yes[index], no[index]]);
            phi
        })
    }

    /// Runs `body` at least once. It maps the state to the next one, and says whether to go on.
    pub fn repeat<const N: usize>(
        &mut self,
        start: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let [header, exit]: [Block; 2] = [(); 2].map(|()| self.builder.new_block());
        self.builder.jump(header);
        self.builder.switch_to(header);
        let phis = start.map(|value| self.builder.phi(self.builder.func[value].ty));
        let (next, again) = body(self, phis);
        self.builder.branch(again, header, exit);
        for index in 0..N {
            self.builder.func.set_args(phis[index], &[start[index], next[index]]);
        }
        self.builder.switch_to(exit);
        next
    }
}

pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}
