//! Integer arithmetic, comparisons, and changes of width.

use ir::{IntCmp, Op, Type, Value};

use super::Selector;
use super::operand::Operand;
use super::patterns::byte_selector;
use crate::registers::{Class, Register};
use crate::text::Vector;

fn letter(signed: bool) -> &'static str {
    if signed { ".s" } else { ".u" }
}

impl Selector<'_> {
    /// Says whether the operation is one of these.
    #[inline]
    pub(super) fn integer(&mut self, op: Op, value: Value, args: &[Value]) -> bool {
        let (ty, to) = (self.func[value].ty, self.result(value));
        let width = if ty.is_packed() { "16x2" } else { to.class.width() };
        let is_all_ones = |arg: Value| self.func.constant(arg) == Some(ty.mask());
        // Whether the bits above a byte matter to the result, and if so whether they are its sign.
        let (name, width, signed) = match op {
            Op::Add | Op::PtrAdd => ("add.s", width, None),
            Op::Sub => ("sub.s", width, None),
            Op::Mul => ("mul.lo.s", width, None),
            Op::UMulHigh => ("mul.hi.u", width, None),
            Op::SMulHigh => ("mul.hi.s", width, None),
            Op::SAddSat => ("add.sat.s", width, None),
            Op::SSubSat => ("sub.sat.s", width, None),
            Op::Xor if is_all_ones(args[1]) => {
                emit!(self, "not", to.class.name(); to, self.register(args[0]));
                return true;
            }
            Op::And => ("and", to.class.name(), None),
            Op::Or => ("or", to.class.name(), None),
            Op::Xor => ("xor", to.class.name(), None),
            Op::Shl => ("shl", to.class.name(), None),
            Op::LShr => ("shr.u", width, Some(false)),
            Op::AShr => ("shr.s", width, Some(true)),
            Op::UDiv => ("div.u", width, Some(false)),
            Op::SDiv => ("div.s", width, Some(true)),
            Op::URem => ("rem.u", width, Some(false)),
            Op::SRem => ("rem.s", width, Some(true)),
            Op::UMin => ("min.u", width, Some(false)),
            Op::SMin => ("min.s", width, Some(true)),
            Op::UMax => ("max.u", width, Some(false)),
            Op::SMax => ("max.s", width, Some(true)),
            _ => return self.other_integer(op, to, ty, args),
        };
        let [a, b] = [args[0], args[1]].map(|arg| match signed {
            _ if ty.is_packed() => self.register(arg).into(),
            Some(signed) => self.number(arg, signed),
            None => self.operand(arg),
        });
        if ty == Type::V2I16 && !matches!(op, Op::And | Op::Or | Op::Xor) {
            self.require(crate::target::feature::PACKED_INTEGERS, "arithmetic on pairs");
        }
        emit!(self, name, width; to, a, b);
        true
    }

    fn other_integer(&mut self, op: Op, to: Register, ty: Type, args: &[Value]) -> bool {
        let Some(&first) = args.first() else { return false };
        let from = Class::of(self.func[first].ty);
        match op {
            Op::ICmp(cmp) => self.compare(cmp, to, args),
            Op::ZExt | Op::SExt => self.extend(to, first, op == Op::SExt),
            Op::Extract(offset) => {
                let whole = self.register(first);
                self.extract(to, ty.bits(), whole, offset.into());
            }
            Op::Pack => {
                let halves = [args[0], args[1]].map(|half| self.operand(half));
                self.pack(to, halves);
            }
            Op::Abs => emit!(self, "abs.s", to.class.width(); to, self.number(first, true)),
            Op::FunnelLeft | Op::FunnelRight if ty == Type::I64 => self.wide_funnel(op, to, args),
            Op::FunnelLeft | Op::FunnelRight => {
                let name = if op == Op::FunnelLeft { "shf.l.wrap.b32" } else { "shf.r.wrap.b32" };
                emit!(self, name; to, self.operand(args[1]), self.operand(first), self.operand(args[2]));
            }
            Op::LeadingZeros => emit!(self, "clz", from.name(); to, self.operand(first)),
            Op::PopCount => emit!(self, "popc", from.name(); to, self.operand(first)),
            Op::TrailingZeros => {
                let reversed = self.registers.temporary(from);
                emit!(self, "brev", from.name(); reversed, self.operand(first));
                emit!(self, "clz", from.name(); to, reversed);
            }
            Op::BitReverse => emit!(self, "brev.b32"; to, self.operand(first)),
            Op::ByteSwap => emit!(self, "prmt.b32"; to, self.operand(first), "0", "0x123"),
            _ => return false,
        }
        true
    }

    /// By a constant. As IR, the halves would spread through the logic around them, and the
    /// assembler does not fuse logic of mixed widths.
    fn wide_funnel(&mut self, op: Op, to: Register, args: &[Value]) {
        let amount = self.constant(args[2]).expect("legalization expands the rest") as usize % 64;
        let right = if op == Op::FunnelLeft { 64 - amount } else { amount };
        let low = self.register(args[1]);
        let low = self.unpack(low);
        let high = if args[0] == args[1] {
            low
        } else {
            let high = self.register(args[0]);
            self.unpack(high)
        };
        let words = [low, high];
        let words = &words.as_flattened()[right / 32..];
        let halves = [0, 1].map(|index| {
            if right % 32 == 0 {
                return words[index].into();
            }
            let half = self.registers.temporary(Class::B32);
            emit!(self, "shf.r.wrap.b32"; half, words[index], words[index + 1], right % 32);
            half.into()
        });
        self.pack(to, halves);
    }

    /// The low and the high half of a register.
    pub(super) fn unpack(&mut self, whole: Register) -> [Register; 2] {
        let half = Class::with_bits(whole.class.bits() / 2);
        let halves = [(); 2].map(|()| self.registers.temporary(half));
        emit!(self, "mov", whole.class.name(); Vector(halves), whole);
        halves
    }

    /// An operand whose whole register counts: a byte is extended to 16 bits.
    #[inline]
    fn number(&mut self, value: Value, signed: bool) -> Operand {
        let inst = &self.func[value];
        match self.constant(value) {
            Some(bits) if !signed && inst.ty.bits() < 64 => Operand::Integer(bits as i64),
            None if inst.ty == Type::I8
                && (!matches!(inst.op, Op::Load(_))
                    || signed != self.registers.wants_sign(value)) =>
            {
                let extended = self.registers.temporary(Class::B16);
                self.extend(extended, value, signed);
                extended.into()
            }
            _ => self.operand(value),
        }
    }

    fn compare(&mut self, cmp: IntCmp, to: Register, args: &[Value]) {
        let name = match cmp {
            IntCmp::Eq => "setp.eq.b",
            IntCmp::Ne => "setp.ne.b",
            IntCmp::Ult => "setp.lt.u",
            IntCmp::Ule => "setp.le.u",
            IntCmp::Ugt => "setp.gt.u",
            IntCmp::Uge => "setp.ge.u",
            IntCmp::Slt => "setp.lt.s",
            IntCmp::Sle => "setp.le.s",
            IntCmp::Sgt => "setp.gt.s",
            IntCmp::Sge => "setp.ge.s",
        };
        let [a, b] = [args[0], args[1]].map(|arg| self.number(arg, cmp.is_signed()));
        emit!(self, name, Class::of(self.func[args[0]].ty).width(); to, a, b);
    }

    fn extend(&mut self, to: Register, value: Value, signed: bool) {
        let (from, letter) = (self.register(value), letter(signed));
        match self.func[value].ty.bits() {
            1 => {
                emit!(self, "selp", to.class.name(); to, if signed { "-1" } else { "1" }, "0", from)
            }
            bits => emit!(self, "cvt", letter, to.class.width(), letter, bits; to, from),
        }
    }

    /// Takes `bits` bits from an offset that is a multiple of them.
    pub(super) fn extract(&mut self, to: Register, bits: u32, whole: Register, offset: u32) {
        let half = whole.class.bits() / 2;
        match whole.class {
            // The assembler finds pairs of halves again only if `mov` took them apart.
            _ if offset == 0 && (whole.class, bits) != (Class::B32, 16) => self.resize(to, whole),
            Class::B16 => emit!(self, "shr.u16"; to, whole, "8"),
            Class::B32 if bits == 8 => {
                let byte = self.registers.temporary(Class::B32);
                emit!(self, "prmt.b32"; byte, whole, "0", byte_selector(offset as u8 / 8, false));
                self.resize(to, byte);
            }
            _ => {
                let mut halves = [(); 2].map(|()| self.registers.temporary(Class::with_bits(half)));
                let chosen = (offset / half) as usize;
                if bits == half {
                    halves[chosen] = to;
                }
                emit!(self, "mov", whole.class.name(); Vector(halves), whole);
                if bits != half {
                    self.extract(to, bits, halves[chosen], offset % half);
                }
            }
        }
    }

    /// Joins a low and a high half.
    pub(super) fn pack(&mut self, to: Register, mut halves: [Operand; 2]) {
        if to.class != Class::B16 {
            // The assembler takes the vector's type from a register in it.
            if !matches!(halves[1], Operand::Register(_)) {
                halves[0] =
                    self.in_register(halves[0], Class::with_bits(to.class.bits() / 2)).into();
            }
            return emit!(self, "mov", to.class.name(); to, Vector(halves));
        }
        let [low, high] = halves.map(|half| match half {
            Operand::Register(byte) => self.resized(byte, Class::B32).into(),
            constant => constant,
        });
        let joined = self.registers.temporary(Class::B32);
        emit!(self, "prmt.b32"; joined, low, high, "0x3340");
        self.resize(to, joined);
    }
}
