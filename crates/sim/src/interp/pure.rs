//! Instructions whose result depends only on one lane's operands. Constant expressions use them too.

use llvm::{Architecture, BinaryOp, CastOp, Flags, Inst, Intrinsic, Module, Op, Type, TypeKind};
use rustc_apfloat::Round;

use super::frame::Frame;
use super::memory::{cast_pointer, is_in};
use super::real::Real;
use super::value::{Datum, SCALAR_BITS, Scalar, Shape, View, mask, signed};
use super::{Stop, integer, memory, wide};
use crate::float::{F16, Rounding};
use crate::memory::Span;

#[derive(Clone, Copy)]
pub struct Evaluator<'m> {
    pub module: &'m Module,
    /// Whether denormals count as zero in `float`, and in the other formats.
    pub flushes: [bool; 2],
    pub contrary: bool,
}

impl Evaluator<'_> {
    pub fn real(&self, ty: Type) -> Real {
        Real { ty, flushes: self.flushes[usize::from(ty != Type::FLOAT)], contrary: self.contrary }
    }

    /// Computes `inst` into `out`, which is the zero of its type.
    pub fn evaluate(&self, inst: &Inst, args: &[View], out: &mut Datum) -> Result<(), Stop> {
        match (inst.op, args) {
            (Op::Cast(CastOp::Bitcast), [a])
            | (
                Op::Intrinsic(
                    Intrinsic::Expect | Intrinsic::Identity | Intrinsic::ArithmeticFence,
                    _,
                ),
                [a, ..],
            ) => {
                out.copy(0, a.span);
            }
            (Op::Freeze, [a]) => {
                let filler = if self.contrary { 0xff } else { 0 };
                for (to, (data, undefined)) in
                    out.data.iter_mut().zip(a.span.data.iter().zip(a.span.undefined))
                {
                    *to = data & !undefined | filler & undefined;
                }
            }
            (Op::Select, [condition, yes, no]) => select(condition, yes, no, out),
            (Op::ExtractElement, [vector, index]) => match element_index(vector, index) {
                Some(index) => out.copy_element(0, vector, index),
                None => out.fill(Scalar::POISON),
            },
            (Op::InsertElement, [vector, element, index]) => match element_index(vector, index) {
                Some(index) => {
                    out.copy(0, vector.span);
                    out.copy_element(index, element, 0);
                }
                None => out.fill(Scalar::POISON),
            },
            (Op::ShuffleVector { .. }, [a, b]) => {
                out.fill(Scalar::POISON);
                for (index, &source) in (0..)
                    .zip(self.module.indices(inst))
                    .filter(|&(_, &source)| source != Module::NO_ELEMENT)
                {
                    out.copy_element(
                        index,
                        if source < a.shape.count { a } else { b },
                        source % a.shape.count,
                    );
                }
            }
            (Op::ExtractValue { .. }, [aggregate]) => {
                let start = self.member_offset(aggregate.shape.ty, self.module.indices(inst));
                let (range, Span { data, undefined }) =
                    (start..start + out.shape.bytes, aggregate.span);
                out.copy(0, Span { data: &data[range.clone()], undefined: &undefined[range] });
            }
            (Op::InsertValue { .. }, [aggregate, member]) => {
                out.copy(0, aggregate.span);
                out.copy(self.member_offset(inst.ty, self.module.indices(inst)), member.span);
            }
            (Op::GetElementPtr { element }, [base, indices @ ..])
                if base.shape.width <= SCALAR_BITS =>
            {
                out.set_all(|index| self.address(inst, element, base, indices, index));
            }
            _ if out.shape.width > SCALAR_BITS
                || args.iter().any(|arg| arg.shape.width > SCALAR_BITS) =>
            {
                wide::evaluate(inst, args, out)?;
            }
            (Op::Intrinsic(intrinsic, _), _)
                if self.reshaping_intrinsic(intrinsic, args, out)? => {}
            _ => {
                for index in 0..out.shape.count {
                    let mut operands = [Scalar::default(); 3];
                    operands.iter_mut().zip(args).for_each(|(to, arg)| *to = arg.get(index));
                    let result = self.element(inst, args, out.shape, operands)?;
                    out.set(index, result);
                }
            }
        }
        // Real code built with fast math starts a maximum from an infinity, and counts on IEEE's result.
        if self.contrary && inst.flags.intersects(Flags::NNAN | Flags::NINF) {
            self.check_promises(inst, args, out);
        }
        Ok(())
    }

    /// Computes the next instruction in all active lanes at once, if it is arithmetic on scalars.
    /// `lane` follows the work, for messages.
    pub fn evaluate_scalars(&self, frame: &mut Frame, lane: &mut usize) -> Result<bool, Stop> {
        let (inst, to) = (frame.inst(), frame.result_shape());
        let is_scalar = |shape: Shape| shape.count == 1 && (1..=SCALAR_BITS).contains(&shape.width);
        let is_plain = match inst.op {
            Op::Cast(op) => op != CastOp::Bitcast,
            op => matches!(op, Op::Binary(_) | Op::ICmp(_) | Op::FCmp(_) | Op::FNeg | Op::Select),
        };
        let has_promises = self.contrary && inst.flags.intersects(Flags::NNAN | Flags::NINF);
        if !is_plain || has_promises || !is_scalar(to) {
            return Ok(false);
        }
        let args = frame.args(*lane);
        if !args.iter().all(|arg| is_scalar(arg.shape)) {
            return Ok(false);
        }
        let operands = frame.operands();
        let [a, b, c] = [0, 1, 2].map(|at| frame.column(operands[at.min(operands.len() - 1)]));
        let mut results = [Scalar::default(); 64];
        for (active, result) in frame.active.zip(&mut results) {
            *lane = active;
            let first = a.get(active);
            *result = match (inst.op, first.defined()) {
                (Op::Select, Some(bit)) => if bit == 1 { b } else { c }.get(active),
                (Op::Select, None) => Scalar::strict([first], |_| None),
                _ => self.element(inst, &args, to, [first, b.get(active), Scalar::default()])?,
            };
        }
        drop(args);
        frame.set_column(&results);
        Ok(true)
    }

    fn check_promises(&self, inst: &Inst, args: &[View], out: &mut Datum) {
        let args = if inst.op == Op::Select { &[] } else { args };
        for index in 0..if out.shape.width == 0 { 0 } else { out.shape.count } {
            let breaks = |view: &View| {
                let is_float = self.module.types.is_float(view.shape.ty);
                is_float
                    && view
                        .get(index)
                        .defined()
                        .is_some_and(|bits| self.real(view.shape.element).breaks(inst.flags, bits))
            };
            if breaks(&out.view()) || args.iter().any(breaks) {
                out.set(index, Scalar::POISON);
            }
        }
    }

    /// The type and offset of a member of a struct, or of an element of anything else.
    pub fn member(&self, ty: Type, index: i128) -> (Type, i128) {
        let types = &self.module.types;
        match types.kind(ty) {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                (element, index.wrapping_mul(types.size(element).into()))
            }
            _ => (types.fields(ty)[index as usize], types.field_offsets(ty)[index as usize].into()),
        }
    }

    fn member_offset(&self, mut ty: Type, path: &[u32]) -> usize {
        let step = |&index: &u32| {
            let offset;
            (ty, offset) = self.member(ty, index.into());
            offset as usize
        };
        path.iter().map(step).sum()
    }

    fn address(
        &self,
        inst: &Inst,
        mut ty: Type,
        base: &View,
        indices: &[View],
        element: u32,
    ) -> Scalar {
        let types = &self.module.types;
        let width = types.layout().index_bits(types.address_space(inst.ty).unwrap_or_default());
        let Some(base) = base.get(element).defined() else { return Scalar::POISON };
        let mut address = base & mask(width);
        for (position, index) in indices.iter().enumerate() {
            let Some(bits) = index.get(element).defined() else { return Scalar::POISON };
            let (index, offset);
            index = signed(bits, indices[position].shape.width.min(width));
            (ty, offset) = if position == 0 {
                (ty, index.wrapping_mul(types.size(ty).into()))
            } else {
                self.member(ty, index)
            };
            let (sum, wraps, _) =
                integer::overflowing(BinaryOp::Add, width, address, offset as u128 & mask(width));
            if wraps && inst.flags.contains(Flags::NUW) {
                return Scalar::POISON;
            }
            address = sum;
        }
        Scalar::of(base & !mask(width) | address)
    }

    #[inline(always)]
    fn element(
        &self,
        inst: &Inst,
        args: &[View],
        out: Shape,
        [a, b, c]: [Scalar; 3],
    ) -> Result<Scalar, Stop> {
        // Metadata has no bits.
        let Some(from) = args.first().map(|arg| arg.shape).filter(|shape| shape.width > 0) else {
            return Err(self.unsupported(inst));
        };
        let (real, flags) = (self.real(from.element), inst.flags);
        Ok(match inst.op {
            Op::Binary(op) if op.is_float() => {
                Scalar::strict([a, b], |[a, b]| Some(real.binary(op, flags, a, b)))
            }
            Op::Binary(op) => integer::binary(op, flags, from.width, a, b)?,
            Op::FNeg => Scalar::strict([a], |[a]| Some(a ^ real.sign())),
            Op::ICmp(predicate) => integer::compare(predicate, flags, from.width, a, b),
            Op::FCmp(predicate) => {
                Scalar::strict([a, b], |[a, b]| Some(real.holds(predicate as u8, a, b).into()))
            }
            Op::Cast(
                op @ (CastOp::Trunc
                | CastOp::ZExt
                | CastOp::SExt
                | CastOp::PtrToInt
                | CastOp::IntToPtr),
            ) => integer::resize(op, flags, from.width, out.width, a),
            Op::Cast(op) => Scalar::strict([a], |[a]| {
                let (to, number) = (self.real(out.element), signed(a, from.width));
                let space = |ty| self.module.types.address_space(ty).unwrap_or_default();
                match op {
                    CastOp::FpToUi | CastOp::FpToSi => {
                        let (bits, fits) = real.to_integer(a, out.width, op == CastOp::FpToSi);
                        fits.then_some(bits)
                    }
                    CastOp::UiToFp => {
                        (number >= 0 || !flags.contains(Flags::NNEG)).then(|| to.integer(false, a))
                    }
                    CastOp::SiToFp => Some(to.integer(number < 0, number.unsigned_abs())),
                    // There, null is 0 in every space.
                    CastOp::AddrSpaceCast
                        if a == 0 && self.module.architecture == Architecture::Spir =>
                    {
                        Some(0)
                    }
                    CastOp::AddrSpaceCast => {
                        cast_pointer(&self.module.types, a, space(from.ty), space(inst.ty))
                    }
                    _ => Some(to.convert(real, a)),
                }
            }),
            Op::Intrinsic(Intrinsic::Perm, _) => integer::permute_bytes(a, b, c),
            Op::Intrinsic(intrinsic, _) => {
                let mut known = true;
                let result = Scalar::strict([a, b, c], |operands| {
                    let result = self.intrinsic(intrinsic, args, out, operands);
                    known = result.is_some();
                    result.flatten()
                });
                if known && intrinsic != Intrinsic::Unknown {
                    result
                } else {
                    return Err(self.unsupported(inst));
                }
            }
            _ => return Err(self.unsupported(inst)),
        })
    }

    pub fn unsupported(&self, inst: &Inst) -> Stop {
        Stop::unsupported(match inst.op {
            Op::Intrinsic(_, id) => format!("`{}`", &self.module[self.module[id].name]),
            Op::InlineAsm(_) => "inline assembly".to_owned(),
            _ => "this instruction".to_owned(),
        })
    }

    /// One element of an elementwise intrinsic. The outer `None` says that it is no such one.
    fn intrinsic(
        &self,
        intrinsic: Intrinsic,
        args: &[View],
        to: Shape,
        [a, b, c]: [u128; 3],
    ) -> Option<Option<u128>> {
        let from = args[0].shape;
        let real = self.real(from.element);
        let second = || signed(b, args[1].shape.width);
        Some(Some(match intrinsic {
            Intrinsic::IsShared => is_in(a, memory::LDS).into(),
            Intrinsic::IsPrivate => is_in(a, memory::PRIVATE).into(),
            Intrinsic::ConvertFromFp16 => self.real(to.element).convert(self.real(Type::HALF), a),
            _ if !self.module.types.is_float(from.ty) => {
                return integer::intrinsic(intrinsic, from.width, [a, b, c]);
            }
            Intrinsic::ConvertToFp16 => self.real(Type::HALF).convert(real, a),
            Intrinsic::IsFpClass | Intrinsic::AmdClass => b >> real.class(a) & 1,
            Intrinsic::FpToSiSat => real.to_integer(a, to.width, true).0,
            Intrinsic::FpToUiSat => real.to_integer(a, to.width, false).0,
            Intrinsic::LRint => {
                real.to_integer(real.round(a, Round::NearestTiesToEven), to.width, true).0
            }
            Intrinsic::LRound => {
                real.to_integer(real.round(a, Round::NearestTiesToAway), to.width, true).0
            }
            Intrinsic::Ldexp => real.ldexp(a, second()),
            Intrinsic::PowI if from.element != Type::FP128 => {
                real.encode(real.decode(a).powf(second() as f64))
            }
            Intrinsic::FrexpExp => real.frexp(a).1 as u128,
            _ => real.intrinsic(intrinsic, [a, b, c])?,
        }))
    }

    /// Computes an intrinsic whose result has another shape than its operands, if this is one.
    fn reshaping_intrinsic(
        &self,
        intrinsic: Intrinsic,
        args: &[View],
        out: &mut Datum,
    ) -> Result<bool, Stop> {
        let checked = |op: BinaryOp, is_signed: bool| {
            move |width: u32, [a, b]: [u128; 2]| {
                let (bits, carry, overflow) = integer::overflowing(op, width, a, b);
                [bits, u128::from(if is_signed { overflow } else { carry })]
            }
        };
        match intrinsic {
            Intrinsic::SAddOverflow => self.pairs(args, out, checked(BinaryOp::Add, true)),
            Intrinsic::UAddOverflow => self.pairs(args, out, checked(BinaryOp::Add, false)),
            Intrinsic::SSubOverflow => self.pairs(args, out, checked(BinaryOp::Sub, true)),
            Intrinsic::USubOverflow => self.pairs(args, out, checked(BinaryOp::Sub, false)),
            Intrinsic::SMulOverflow => self.pairs(args, out, checked(BinaryOp::Mul, true)),
            Intrinsic::UMulOverflow => self.pairs(args, out, checked(BinaryOp::Mul, false)),
            Intrinsic::Frexp => self.pairs(args, out, |_, [a, _]| {
                let (fraction, exponent) = self.real(args[0].shape.element).frexp(a);
                [fraction, exponent as u128]
            }),
            Intrinsic::CvtPkRtz => out.set_all(|index| {
                Scalar::strict([args[index as usize].scalar()], |[a]| {
                    let value = self.real(Type::FLOAT).decode(a);
                    Some(if value.is_nan() {
                        self.real(Type::HALF).encode(value)
                    } else {
                        F16.encode(value, Rounding::TowardZero).into()
                    })
                })
            }),
            Intrinsic::IsConstant => {}
            // "Unknown" is 0 for a lower bound and -1 for an upper one.
            Intrinsic::ObjectSize => out.set(0, Scalar::of(args[1].scalar().bits.wrapping_sub(1))),
            Intrinsic::MakeBufferRsrc => {
                let fields = [0, 1, 2, 3].map(|at| args[at].scalar());
                out.set(
                    0,
                    Scalar::strict(fields, |[base, stride, size, flags]| {
                        Some(base & mask(48) | stride << 48 | (size & mask(32)) << 64 | flags << 96)
                    }),
                );
            }
            _ => return self.reduction(intrinsic, args, out),
        }
        Ok(true)
    }

    /// Fills a struct of two scalars or two vectors, element by element.
    fn pairs(
        &self,
        args: &[View],
        out: &mut Datum,
        operation: impl Fn(u32, [u128; 2]) -> [u128; 2],
    ) {
        let (types, from) = (&self.module.types, args[0].shape);
        for field in 0..2 {
            let (ty, start) = self.member(out.shape.ty, field as i128);
            let width = types.bits(types.scalar(ty));
            for index in 0..from.count {
                let operands = [args[0].get(index), args[args.len() - 1].get(index)];
                let result = Scalar::strict(operands, |operands| {
                    Some(operation(from.width, operands)[field])
                });
                out.set_field(8 * start as usize + (index * width) as usize, width, result);
            }
        }
    }

    fn reduction(
        &self,
        intrinsic: Intrinsic,
        args: &[View],
        out: &mut Datum,
    ) -> Result<bool, Stop> {
        let step = match intrinsic {
            Intrinsic::ReduceAdd => Ok(BinaryOp::Add),
            Intrinsic::ReduceMul => Ok(BinaryOp::Mul),
            Intrinsic::ReduceAnd => Ok(BinaryOp::And),
            Intrinsic::ReduceOr => Ok(BinaryOp::Or),
            Intrinsic::ReduceXor => Ok(BinaryOp::Xor),
            Intrinsic::ReduceFAdd => Ok(BinaryOp::FAdd),
            Intrinsic::ReduceFMul => Ok(BinaryOp::FMul),
            Intrinsic::ReduceSMin => Err(Intrinsic::SMin),
            Intrinsic::ReduceSMax => Err(Intrinsic::SMax),
            Intrinsic::ReduceUMin => Err(Intrinsic::UMin),
            Intrinsic::ReduceUMax => Err(Intrinsic::UMax),
            Intrinsic::ReduceFMin => Err(Intrinsic::MinNum),
            Intrinsic::ReduceFMax => Err(Intrinsic::MaxNum),
            Intrinsic::ReduceFMinimum => Err(Intrinsic::Minimum),
            Intrinsic::ReduceFMaximum => Err(Intrinsic::Maximum),
            _ => return Ok(false),
        };
        let (real, width) = (self.real(out.shape.element), out.shape.width);
        // A start value, if there is one, comes first.
        let mut elements =
            args.iter().flat_map(|arg| (0..arg.shape.count).map(|index| arg.get(index)));
        let mut total = elements.next().unwrap_or_default();
        for next in elements {
            total = match step {
                Ok(op) if op.is_float() => Scalar::strict([total, next], |[a, b]| {
                    Some(real.binary(op, Flags::empty(), a, b))
                }),
                Ok(op) => integer::binary(op, Flags::empty(), width, total, next)?,
                Err(choice) => Scalar::strict([total, next], |[a, b]| {
                    self.intrinsic(choice, args, out.shape, [a, b, 0])
                        .flatten()
                        .map(|bits| bits & mask(width))
                }),
            };
        }
        out.set(0, total);
        Ok(true)
    }
}

fn element_index(vector: &View, index: &View) -> Option<u32> {
    index
        .scalar()
        .defined()
        .filter(|&index| index < vector.shape.count.into())
        .map(|index| index as u32)
}

fn select(condition: &View, yes: &View, no: &View, out: &mut Datum) {
    for index in 0..condition.shape.count {
        let choice = condition.get(index);
        match (choice.defined().map(|bit| if bit == 1 { yes } else { no }), condition.shape.count) {
            (Some(chosen), 1) => out.copy(0, chosen.span),
            (Some(chosen), _) => out.copy_element(index, chosen, index),
            (None, 1) => out.fill(Scalar::strict([choice], |_| None)),
            (None, _) => out.set(index, Scalar::strict([choice], |_| None)),
        }
    }
}
