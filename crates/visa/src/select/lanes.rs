//! What reads other lanes. The width is known by now wherever these are used.

use super::Selector;
use crate::mir::{Class, Op, Origin, SHL, Source, Ty};

impl Selector<'_> {
    pub(super) fn width(&self) -> u32 {
        self.scope.width.expect("the pipeline fixes the width of code that can tell")
    }

    pub(super) fn shuffle(&mut self, dword: Source, lane: Source) -> Source {
        if self.unit.is_uniform(dword) {
            return dword;
        }
        let row = self.variable(Class::Row, Ty::Ud, 1, Origin::Free);
        self.emit(Op::Mov, row, &[dword.cast(Ty::Ud)]);
        let last = u64::from(self.width() - 1);
        let offset = match lane.cast(Ty::Uw) {
            Source::Immediate(lane, ty) => Source::Immediate((lane & last) * 4, ty),
            lane => {
                let lane = self.compute(Op::And, Ty::Uw, [lane, Source::Immediate(last, Ty::Uw)]);
                self.compute(SHL, Ty::Uw, [lane, Source::Immediate(2, Ty::Uw)])
            }
        };
        let dst = self.temporary(self.unit.is_uniform(offset), Ty::Ud);
        self.emit(Op::Shuffle, dst, &[row.into(), offset]);
        dst.into()
    }

    /// The enabled lanes in which a word is not zero. A comparison leaves the bits of the others.
    pub(super) fn ballot(&mut self, word: Source) -> Source {
        let bits = self.variable(Class::Predicate, Ty::Ud, 1, Origin::Free);
        // The finalizer would fold a comparison of two constants.
        let own = self.temporary(false, Ty::Uw);
        self.emit(Op::Mov, own, &[word]);
        self.emit(Op::SetPredicate, bits, &[Source::dword(0)]);
        self.emit(Op::Alu("cmp.ne"), bits, &[own.into(), Source::Immediate(0, Ty::Uw)]);
        let all = self.temporary(true, Ty::Ud);
        self.emit(Op::Mov, all, &[bits.into()]);
        self.on_dwords(Op::And, all.into(), Source::dword(u32::MAX >> (32 - self.width())))
    }

    pub(super) fn read_first_lane(&mut self, dword: Source) -> Source {
        if self.unit.is_uniform(dword) {
            return dword;
        }
        let enabled = self.ballot(Source::Immediate(1, Ty::Uw));
        let first = self.compute(Op::Alu("fbl"), Ty::Ud, [enabled]);
        self.shuffle(dword, first)
    }
}
