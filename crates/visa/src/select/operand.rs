//! Where values lie, and the making of variables and instructions.

use ir::{EntityRef, Value};

use super::Selector;
use crate::mir::{Class, Condition, Inst, Op, Origin, Region, Source, Ty, VarData};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    None,
    /// Without a modifier.
    One(Source),
    /// The low and the high half.
    Two([Source; 2]),
    Condition(Condition),
    Truth(bool),
}

impl Selector<'_> {
    pub(super) fn home(&self, value: Value) -> Home {
        self.homes[value.index()]
    }

    pub(super) fn variable(
        &mut self,
        class: Class,
        ty: Ty,
        components: u32,
        origin: Origin,
    ) -> Region {
        // A byte as a result would cost the finalizer a move.
        let bytes = ty.bytes().max(2) as u8;
        let var =
            self.unit.vars.push(VarData { class, bytes, components: components as u16, origin });
        Region { var, offset: 0, ty }
    }

    pub(super) fn temporary(&mut self, is_uniform: bool, ty: Ty) -> Region {
        self.variable(if is_uniform { Class::Uniform } else { Class::Lanes }, ty, 1, Origin::Free)
    }

    pub(super) fn are_uniform(&self, sources: &[Source]) -> bool {
        sources.iter().all(|&source| self.unit.is_uniform(source))
    }

    pub(super) fn is_uniform(&self, condition: Condition) -> bool {
        self.unit.vars[condition.var].class == Class::UniformPredicate
    }

    pub(super) fn emit_if(
        &mut self,
        condition: Option<Condition>,
        op: Op,
        dst: Option<Region>,
        given: &[Source],
    ) {
        let mut sources = [Source::None; 4];
        sources[..given.len()].copy_from_slice(given);
        self.unit.insts.push(Inst { op, dst, sources, condition, loc: self.loc });
    }

    pub(super) fn emit(&mut self, op: Op, dst: Region, sources: &[Source]) {
        self.emit_if(None, op, Some(dst), sources);
    }

    pub(super) fn effect(&mut self, op: Op) -> Home {
        self.emit_if(None, op, None, &[]);
        Home::None
    }

    pub(super) fn compute<const N: usize>(
        &mut self,
        op: Op,
        ty: Ty,
        sources: [Source; N],
    ) -> Source {
        let dst = self.temporary(self.are_uniform(&sources), ty);
        self.emit(op, dst, &sources);
        dst.into()
    }

    /// Moves bits, of the width of the source, to the start of a region.
    pub(super) fn copy(&mut self, to: Region, from: Home) {
        match from {
            Home::One(source) if source.ty().bytes() == 8 && !self.target.has_wide_integers => {
                self.copy(to, Home::Two([0, 4].map(|offset| source.part(offset, Ty::Ud))));
            }
            Home::One(source) => {
                let source = source.cast(Ty::integer(source.ty().bytes(), false));
                let ty = Ty::integer(to.ty.bytes().max(source.ty().bytes()), false);
                self.emit(Op::Mov, to.part(0, ty), &[source]);
            }
            Home::Two(halves) => {
                let ty = Ty::integer(halves[0].ty().bytes(), false);
                self.emit(Op::Mov, to.part(0, ty), &[halves[0].cast(ty)]);
                self.emit(Op::Mov, to.part(ty.bytes(), ty), &[halves[1].cast(ty)]);
            }
            _ => unreachable!("only numbers have bits"),
        }
    }

    pub(super) fn is_uniform_home(&self, home: Home) -> bool {
        match home {
            Home::One(source) => self.are_uniform(&[source]),
            Home::Two(halves) => self.are_uniform(&halves),
            Home::Condition(condition) => self.is_uniform(condition),
            Home::None | Home::Truth(_) => true,
        }
    }

    /// Two halves, as one source if they already lie side by side.
    pub(super) fn pair(&self, halves: [Source; 2]) -> Home {
        let bytes = halves[0].ty().bytes();
        let ty = Ty::integer(2 * bytes, false);
        match halves {
            [Source::Immediate(low, _), Source::Immediate(high, _)] => {
                Home::One(Source::Immediate(high << (8 * bytes) | low, ty))
            }
            [Source::Region(low, _), Source::Region(high, _)]
                if low.part(bytes, high.ty) == high
                    && u32::from(low.offset) % ty.bytes() == 0
                    && u32::from(self.unit.vars[low.var].bytes) >= ty.bytes() =>
            {
                Home::One(low.part(0, ty).into())
            }
            _ => Home::Two(halves),
        }
    }

    /// Joins halves, if need be.
    pub(super) fn joined(&mut self, home: Home) -> Source {
        match home {
            Home::One(source) => source,
            Home::Two(halves) => {
                let ty = Ty::integer(2 * halves[0].ty().bytes(), false);
                let whole = self.temporary(self.are_uniform(&halves), ty);
                self.copy(whole, home);
                whole.into()
            }
            _ => unreachable!("only numbers have bits"),
        }
    }

    /// A value as an unsigned integer.
    pub(super) fn bits(&mut self, value: Value) -> Source {
        self.number(value, false)
    }

    pub(super) fn number(&mut self, value: Value, is_signed: bool) -> Source {
        let source = self.joined(self.home(value));
        source.cast(Ty::integer(self.func[value].ty.bits() / 8, is_signed))
    }

    pub(super) fn halves_of(home: Home) -> [Source; 2] {
        let (halves, bytes) = match home {
            Home::One(source) => {
                let ty = Ty::integer(source.ty().bytes() / 2, false);
                ([source.cast(ty), source.part(ty.bytes(), ty)], ty.bytes())
            }
            Home::Two(halves) => (halves, halves[0].ty().bytes()),
            _ => unreachable!("only numbers have bits"),
        };
        halves.map(|half| half.cast(Ty::integer(bytes, false)))
    }

    pub(super) fn halves(&self, value: Value) -> [Source; 2] {
        Self::halves_of(self.home(value))
    }

    /// From a byte of the operand.
    pub(super) fn extract(&mut self, value: Value, offset: u32) -> Home {
        let (whole, ty) = (self.func.args(value)[0], self.func[value].ty);
        let (halves, half) = (self.halves(whole), self.func[whole].ty.bits() / 16);
        let part =
            halves[(offset / half) as usize].part(offset % half, Ty::integer(ty.bits() / 8, false));
        // Arithmetic on halves takes no strides, so the finalizer would pack it for each user.
        let is_strided = part.var().is_some_and(|var| self.unit.vars[var].bytes > 2);
        if ty == ir::Type::F16 && is_strided && self.prepared.uses(value) > 1 {
            return Home::One(self.compute(Op::Mov, Ty::Uw, [part]));
        }
        Home::One(part)
    }

    pub(super) fn predicate<const N: usize>(&mut self, op: Op, sources: [Source; N]) -> Condition {
        let class =
            if self.are_uniform(&sources) { Class::UniformPredicate } else { Class::Predicate };
        let dst = self.variable(class, Ty::Ud, 1, Origin::Free);
        self.emit(op, dst, &sources);
        Condition { var: dst.var, is_negated: false }
    }

    pub(super) fn condition(&mut self, value: Value) -> Condition {
        match self.home(value) {
            Home::Condition(condition) => condition,
            home => {
                let bits = if home == Home::Truth(true) { u32::MAX } else { 0 };
                self.predicate(Op::SetPredicate, [Source::dword(bits)])
            }
        }
    }

    pub(super) fn choose(&mut self, condition: Condition, yes: Source, no: Source) -> Source {
        if yes == no {
            return yes;
        }
        let is_uniform = self.is_uniform(condition) && self.are_uniform(&[yes, no]);
        let ty = if yes.ty().bytes() == 1 { Ty::Uw } else { yes.ty() };
        let dst = self.temporary(is_uniform, ty);
        self.emit_if(Some(condition), Op::Alu("sel"), Some(dst), &[yes, no]);
        Source::from(dst).cast(yes.ty())
    }

    /// A boolean as `one` or zero.
    pub(super) fn as_number(&mut self, value: Value, one: Source) -> Source {
        let zero = Source::Immediate(0, one.ty());
        match self.home(value) {
            Home::Condition(condition) => self.choose(condition, one, zero),
            Home::Truth(true) => one,
            _ => zero,
        }
    }

    pub(super) fn is_not_zero(&mut self, number: Source) -> Condition {
        self.predicate(Op::Alu("cmp.ne"), [number, Source::Immediate(0, number.ty())])
    }
}
