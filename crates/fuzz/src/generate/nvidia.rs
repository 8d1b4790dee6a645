//! What only NVIDIA's kernels have: warp operations with member masks, and NVVM's arithmetic.

use super::types::{DOUBLE, FLOAT, I1, I32, I64, Ty, Value};
use super::{Feature, Generator, Spread};

const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];

impl Generator {
    /// Lanes run on their own, so a mask is certain only where the whole workgroup comes by.
    pub(super) fn warp_operation(&mut self, ty: Ty) -> Option<Value> {
        if !self.all_lanes_present() {
            return None;
        }
        let (operand, everyone) = (self.divergent_operand(ty), I32.constant(-1));
        let operand = self.settled(&operand);
        if self.body.spread != Spread::Divergent {
            return (ty == I32).then(|| self.among(&everyone, &operand, false));
        }
        if ty != I64 && self.group_size.is_multiple_of(32) && self.one_in(2) {
            return Some(self.shuffle(&operand));
        }
        let mask = if self.one_in(2) {
            everyone
        } else {
            // Two parts of the warp run one instruction, each with its own mask.
            let condition = self.divergent_operand(I1);
            let yes = self.ballot(&everyone, &condition);
            let no = self.with_constant("xor", &yes, -1);
            self.select(&condition, &yes, &no)
        };
        let word = self.among(&mask, &operand, true);
        Some(if ty == FLOAT {
            self.cast("uitofp", &word, ty)
        } else {
            self.cast("zext", &word, ty)
        })
    }

    fn ballot(&mut self, mask: &Value, condition: &Value) -> Value {
        self.intrinsic(I32, "nvvm.vote.ballot.sync", &[mask, condition])
    }

    fn shuffle(&mut self, value: &Value) -> Value {
        let (mode, width) =
            (self.pick(&["up", "down", "bfly", "idx"]), self.pick(&[2, 8, 16, 32, 32]));
        let bounds = I32.constant((32 - width) << 8 | if mode == "up" { 0 } else { 31 });
        let (name, step) = (format!("nvvm.shfl.sync.{mode}.{}", value.ty.suffix()), self.below(32));
        let args = [&I32.constant(-1), value, &step, &bounds];
        if self.one_in(2) {
            return self.intrinsic(value.ty, &name, &args);
        }
        let call = self.call_text(&format!("{{ {}, i1 }}", value.ty), &(name + "p"), &args);
        let [received, in_range] = self.pair(value.ty, I1, &call);
        let otherwise = self.constant(value.ty);
        self.select(&in_range, &received, &otherwise)
    }

    /// A word that the lanes of `mask` make from their operands. They all get the same, unless it
    /// `may_differ`.
    fn among(&mut self, mask: &Value, operand: &Value, may_differ: bool) -> Value {
        let bits = self.cast("bitcast", operand, Ty::int(operand.ty.width()));
        let (word, few) = (self.resize("zext", &bits, 32), self.with_constant("and", &bits, 0x301));
        let (kind, suffix) = (self.rng.u32(..6), bits.ty.suffix());
        let condition = self.compare("ne", &few, &few.ty.constant(0));
        match kind {
            0 if self.has(Feature::WarpReductions) => {
                let name = self.pick(&["add", "min", "max", "umin", "umax", "and", "or", "xor"]);
                self.intrinsic(I32, &format!("nvvm.redux.sync.{name}"), &[&word, mask])
            }
            1 if may_differ => {
                self.intrinsic(I32, &format!("nvvm.match.any.sync.{suffix}"), &[mask, &few])
            }
            2 => {
                let call = self.call_text(
                    "{ i32, i1 }",
                    &format!("nvvm.match.all.sync.{suffix}p"),
                    &[mask, &few],
                );
                let [_, agree] = self.pair(I32, I1, &call);
                self.cast("sext", &agree, I32)
            }
            3 => {
                let name = self.pick(&["all", "any", "uni"]);
                let verdict =
                    self.intrinsic(I1, &format!("nvvm.vote.{name}.sync"), &[mask, &condition]);
                self.cast("zext", &verdict, I32)
            }
            4 => {
                let members = self.ballot(mask, &I1.constant(1));
                let leader = self.overloaded("cttz", &[&members, &I1.constant(1)]);
                self.intrinsic(
                    I32,
                    "nvvm.shfl.sync.idx.i32",
                    &[mask, &word, &leader, &I32.constant(31)],
                )
            }
            _ => self.ballot(mask, &condition),
        }
    }

    /// Some lanes of each warp branch off to work together, or the workgroup votes at a barrier.
    pub(super) fn teamwork(&mut self) -> Option<()> {
        if !self.has(Feature::CrossLane) || !self.all_lanes_present() {
            return None;
        }
        let (condition, operand) =
            (self.value(I1, Spread::Divergent), self.value(I32, Spread::Divergent));
        if self.sometimes(Feature::Barriers, 3) {
            let (name, ty) = self.pick(&[("popc", I32), ("and", I1), ("or", I1)]);
            let name = format!("nvvm.barrier.cta.red.{name}.aligned.all");
            let verdict = self.intrinsic(ty, &name, &[&I32.constant(0), &condition]);
            self.remember(&verdict, Spread::Uniform);
            self.observe(&verdict);
            return Some(());
        }
        let mask = self.ballot(&I32.constant(-1), &condition);
        let (inside, after) = (self.body.function.label(), self.body.function.label());
        self.body.function.branch(&condition, inside, after);
        self.enter(inside);
        let (word, sum) = (self.among(&mask, &operand, true), self.read(0));
        self.effect("nvvm.bar.warp.sync", &[&mask]);
        let sum = self.mixed(&sum, &word);
        self.write(0, sum);
        self.body.function.jump(after);
        self.enter(after);
        Some(())
    }

    pub(super) fn nvvm_integer(&mut self) -> Value {
        let (a, b, c) = (self.operand(I32), self.second(I32), self.second(I32));
        let ternary = [
            "prmt",
            "prmt",
            "prmt.f4e",
            "prmt.b4e",
            "sad.i",
            "sad.ui",
            "idp4a.s.u",
            "idp4a.u.u",
            "fshl.clamp.i32",
            "fshr.clamp.i32",
        ];
        let binary = [
            "prmt.rc8",
            "prmt.ecl",
            "prmt.ecr",
            "prmt.rc16",
            "mulhi.i",
            "mulhi.ui",
            "mul24.i",
            "mul24.ui",
            "bmsk.wrap",
            "sext.clamp",
            "zext.wrap",
        ];
        match self.rng.u32(..5) {
            0 | 1 => {
                let name = format!("nvvm.{}", self.pick(&ternary));
                self.intrinsic(I32, &name, &[&a, &b, &c])
            }
            2 if self.has(Feature::Float) => {
                let (number, target) = (self.operand(FLOAT), self.pick(&["i", "ui"]));
                let name = format!(
                    "nvvm.f2{target}.{}{}",
                    self.pick(&ROUNDINGS),
                    self.pick(&["", ".ftz"])
                );
                self.intrinsic(I32, &name, &[&number])
            }
            _ => {
                let name = format!("nvvm.{}", self.pick(&binary));
                self.intrinsic(I32, &name, &[&a, &b])
            }
        }
    }

    /// An operation on `float` or `double` with its own rounding.
    pub(super) fn nvvm_float(&mut self, ty: Ty) -> Value {
        let (letter, rounding) = (if ty == DOUBLE { "d" } else { "f" }, self.pick(&ROUNDINGS));
        let flush = if ty == FLOAT { self.pick(&["", ".ftz"]) } else { "" };
        let (name, count) =
            self.pick(&[("add", 2), ("mul", 2), ("div", 2), ("rcp", 1), ("fma", 3), ("", 0)]);
        if count == 0 {
            let (source, from) = self.pick(&[("i", I32), ("ui", I32), ("ll", I64), ("ull", I64)]);
            let operand = self.operand(from);
            return self.intrinsic(ty, &format!("nvvm.{source}2{letter}.{rounding}"), &[&operand]);
        }
        let operands: Vec<Value> = (0..count).map(|_| self.operand(ty)).collect();
        let name = format!("nvvm.{name}.{rounding}{flush}.{letter}");
        self.intrinsic(ty, &name, &operands.iter().collect::<Vec<_>>())
    }
}
