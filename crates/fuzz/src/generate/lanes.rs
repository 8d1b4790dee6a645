//! Operations through which lanes see each other.

use super::types::{FLOAT, GLOBAL, I1, I32, I64, Ty, Value};
use super::{Family, Feature, Generator, Spread};

impl Generator {
    /// Whether every lane of the workgroup is here.
    pub(super) fn all_lanes_present(&self) -> bool {
        let place = self.body.place;
        place.uniform && place.convergent && !self.body.some_lanes_returned
    }

    pub(super) fn cross_lane(&mut self, ty: Ty) -> Option<Value> {
        let allowed = self.has(Feature::CrossLane) && self.body.place.convergent;
        if !allowed || self.body.spread == Spread::Uniform || ![I32, I64, FLOAT].contains(&ty) {
            return None;
        }
        if self.family == Family::Nvidia {
            return self.warp_operation(ty);
        } else if self.family == Family::Intel {
            return Some(self.sub_group_operation(ty));
        }
        let whole_waves = self.all_lanes_present() && self.group_size.is_multiple_of(64);
        let divergent = self.body.spread == Spread::Divergent;
        let kind = self.rng.u32(..8);
        if ty.is_int() && kind < 2 {
            let condition = self.divergent_operand(I1);
            let mask = self.intrinsic(I64, "amdgcn.ballot.i64", &[&condition]);
            let result = if divergent && kind == 0 { self.lanes_below(&mask) } else { mask };
            return Some(self.resize("zext", &result, ty.width()));
        }
        let value = self.divergent_operand(ty);
        Some(match kind {
            2 if whole_waves => {
                let lane = self.value(I32, Spread::Uniform);
                let lane = self.with_constant("and", &lane, 31);
                self.overloaded("amdgcn.readlane", &[&value, &lane])
            }
            3 | 4 if whole_waves && divergent && self.has(Feature::Permutes) => {
                let (old, row) = (self.second(ty), self.rng.u32(1..16));
                let quad = self.rng.u32(..0x100);
                let controls = [
                    quad,
                    0x100 + row,
                    0x110 + row,
                    0x120 + row,
                    0x140,
                    0x141,
                    0x150 + row,
                    0x160 + row,
                ];
                let control =
                    self.pick(&controls[..if self.has(Feature::RdnaLanes) { 8 } else { 6 }]);
                let [rows, banks] = [(); 2]
                    .map(|()| I32.constant(if self.one_in(3) { self.rng.u32(..16) } else { 15 }));
                let zero_fill = I1.constant(self.rng.bool());
                self.overloaded(
                    "amdgcn.update.dpp",
                    &[&old, &value, &I32.constant(control), &rows, &banks, &zero_fill],
                )
            }
            5 if whole_waves && divergent && ty == I32 && self.has(Feature::Permutes) => {
                // Within the lane's half of the wave, which is all that RDNA reaches.
                let (half, other) =
                    (self.with_constant("and", &Value::new(I32, "%lane"), 32), self.below(32));
                let source = self.binary("or", &half, &other);
                let address = self.with_constant("shl", &source, 2);
                self.intrinsic(I32, "amdgcn.ds.bpermute", &[&address, &value])
            }
            6 if whole_waves && divergent && ty == I32 => {
                let pattern = if self.one_in(2) {
                    self.rng.u32(..0x8000)
                } else {
                    0x8000 | self.rng.u32(..0x100)
                };
                self.intrinsic(I32, "amdgcn.ds.swizzle", &[&value, &I32.constant(pattern)])
            }
            7 if whole_waves && divergent && self.has(Feature::RdnaLanes) => {
                let name = self.pick(&["amdgcn.permlane16", "amdgcn.permlanex16"]);
                let (low, high, no) =
                    (self.constant(I32), self.value(I32, Spread::Uniform), I1.constant(0));
                self.overloaded(name, &[&value, &value, &low, &high, &no, &no])
            }
            _ => self.overloaded("amdgcn.readfirstlane", &[&value]),
        })
    }

    pub(super) fn divergent_operand(&mut self, ty: Ty) -> Value {
        let outer = std::mem::replace(&mut self.body.spread, Spread::Divergent);
        let value = self.operand(ty);
        self.body.spread = outer;
        value
    }

    /// How many bits of `mask` belong to lower lanes.
    fn lanes_below(&mut self, mask: &Value) -> Value {
        let high = self.with_constant("lshr", mask, 32);
        let (low, high) = (self.cast("trunc", mask, I32), self.cast("trunc", &high, I32));
        let count = self.intrinsic(I32, "amdgcn.mbcnt.lo", &[&low, &I32.constant(0)]);
        self.intrinsic(I32, "amdgcn.mbcnt.hi", &[&high, &count])
    }

    fn barrier(&mut self) {
        if self.family == Family::Intel {
            return self.opencl_barrier();
        }
        if self.family == Family::Nvidia {
            let name =
                self.pick(&["nvvm.barrier.cta.sync.aligned.all", "nvvm.barrier.cta.sync.all"]);
            return self.effect(name, &[&I32.constant(0)]);
        }
        self.line("fence syncscope(\"workgroup\") release".to_owned());
        self.effect(
            if self.family == Family::R600 { "r600.group.barrier" } else { "amdgcn.s.barrier" },
            &[],
        );
        self.line("fence syncscope(\"workgroup\") acquire".to_owned());
    }

    /// Each lane stores a value and, after a barrier, loads another lane's.
    pub(super) fn exchange(&mut self) -> Option<()> {
        let ty = self.any_type();
        let size = ty.bytes().next_power_of_two();
        if !self.has(Feature::Barriers)
            || !self.all_lanes_present()
            || !ty.width().is_power_of_two()
            || size > 16
        {
            return None;
        }
        let base = if !ty.fills_bytes() || self.has(Feature::Lds) && !self.one_in(4) {
            self.lds(size * self.group_size)
        } else {
            let first = self.with_constant("mul", &Value::new(I32, "%group"), self.group_size);
            self.element_at(I32.vector(4), &Value::new(Ty::ptr(GLOBAL), "%exchange"), &first)
        };
        let value = self.value(ty, Spread::Divergent);
        let value = self.settled(&value);
        let own = self.element_at(ty, &base, &Value::new(I32, "%lane"));
        self.store(&value, &own, size);
        self.barrier();
        // A uniform address tempts a scalar load, which would miss the store.
        let spread = self.any_spread();
        let other = self.value(I32, spread);
        let other = self.reduced(&other, self.group_size);
        let other = self.element_at(ty, &base, &other);
        let received = self.load(ty, &other, size);
        self.barrier();
        self.remember(&received, spread);
        self.observe(&received);
        Some(())
    }
}
