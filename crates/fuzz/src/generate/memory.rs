//! Memory accesses that are in bounds and free of races.
//!
//! Inputs and tables are only read. An *area* is `AREA` initialized bytes that belong to one lane;
//! every pointer-typed expression points at one. Counters are shared, and each is changed by a
//! single commutative operation whose result is dropped.

use super::types::{
    BUFFER, FLAT, FLOAT, GLOBAL, I1, I8, I16, I32, I64, LDS, PRIVATE, Scalar, Ty, Value, list,
};
use super::{Family, Feature, Generator, INPUT_BYTES, Spread};

pub const AREA: u32 = 64;
const COUNTER_OPERATIONS: [&str; 9] =
    ["add", "sub", "or", "xor", "max", "min", "umax", "fadd", "cmpxchg"];
/// Four cells of 8 bytes for each operation.
pub const COUNTER_BYTES: u32 = COUNTER_OPERATIONS.len() as u32 * 32;
/// The last word of a buffer resource for raw accesses, which are checked against its size.
const RAW_BUFFER_FLAGS: u32 = 0x3102_7000;

/// The alignment of consecutive values of `ty` in an object aligned to 16.
fn alignment(ty: Ty) -> u32 {
    ty.bytes().next_power_of_two().min(16)
}

impl Generator {
    /// The address of an element in `0..count`, computed in a way that tests address splitting.
    fn indexed(&mut self, element: Ty, base: &Value, index: &Value, count: u32) -> Value {
        let step = |this: &mut Self, base: &Value, index: &Value| {
            this.emit(base.ty, format!("getelementptr {element}, {base}, {index}"))
        };
        let bias = self.pick(&[1, 3, 100, 1024, 5000, 1 << 20]);
        // Hardware checks or classifies the other spaces' addresses before it adds the offset.
        let may_stray = [GLOBAL, self.family.dialect().constant].map(Ty::ptr).contains(&base.ty)
            || self.has(Feature::StrayPointers);
        match self.rng.u32(..10) {
            // A negative index, made good by a constant.
            0 if may_stray => {
                let low = self.with_constant("sub", index, bias);
                let before = step(self, base, &low);
                step(self, &before, &I64.constant(bias))
            }
            1 if may_stray => {
                let high = self.with_constant("add nuw nsw", index, bias);
                let after = step(self, base, &high);
                step(self, &after, &I32.constant(-bias))
            }
            // A sum that wraps, so its constant must not move into the instruction.
            2 => {
                let span = i64::from(count.next_power_of_two());
                let negative = self.with_constant("or", index, -span);
                let wrapped = self.with_constant("add", &negative, span);
                let wide = self.cast("zext", &wrapped, I64);
                self.element_at(element, base, &wide)
            }
            3..=6 => {
                let extension = self.pick(&["zext", "sext", "zext nneg"]);
                let wide = self.cast(extension, index, I64);
                self.element_at(element, base, &wide)
            }
            _ => self.element_at(element, base, index),
        }
    }

    /// A place for `ty` among `bytes` bytes, and its alignment.
    fn place(&mut self, ty: Ty, base: &Value, bytes: u32, index: Option<Value>) -> (Value, u32) {
        let unaligned = ty.is_int() && self.sometimes(Feature::Unaligned, 4);
        let align = match self.rng.u32(..3) {
            _ if unaligned => self.pick(&[1, 2, 4]).min(alignment(ty)),
            0 => alignment(ty.element()),
            _ => alignment(ty),
        };
        let count = (bytes - ty.bytes()) / align + 1;
        let fixed = if self.one_in(2) { self.rng.u32(..count.div_ceil(2)) } else { 0 };
        let index = match index {
            Some(index) if self.rng.bool() => self.reduced(&index, count - fixed),
            Some(_) => self.affine(I32, count - fixed),
            None => self.below(count - fixed),
        };
        let element = if align == 16 { I32.vector(4) } else { Ty::int(8 * align) };
        let pointer = self.indexed(element, base, &index, count);
        (if fixed == 0 { pointer } else { self.byte_at(&pointer, fixed * align) }, align)
    }

    /// Loads from the input buffer that holds elements of this kind.
    pub(super) fn input(&mut self, ty: Ty) -> Option<Value> {
        if !ty.fills_bytes() {
            return None;
        }
        let name = match ty.scalar {
            Scalar::Half => "%halves",
            Scalar::BFloat => "%bfloats",
            Scalar::Float => "%floats",
            Scalar::Double => "%doubles",
            _ => "%ints",
        };
        let mut base = Value::new(Ty::ptr(GLOBAL), name);
        if self.sometimes(Feature::Flat, 8) {
            base = self.flat(&base);
        }
        let index = match self.body.spread {
            _ if self.body.depth > 0 => None,
            Spread::Divergent => Some(Value::new(I32, "%id")),
            _ => self.one_in(2).then(|| Value::new(I32, "%group")),
        };
        let (pointer, align) = self.place(ty, &base, INPUT_BYTES, index);
        Some(self.load(ty, &pointer, align))
    }

    pub(super) fn table_load(&mut self, ty: Ty) -> Option<Value> {
        if !self.has(Feature::Tables)
            || !ty.fills_bytes()
            || !ty.bytes().is_power_of_two()
            || !ty.width().is_power_of_two()
        {
            return None;
        }
        let constant = self.family.dialect().constant;
        let (count, space) = (self.rng.u32(1..20), self.pick(&[constant, constant, GLOBAL]));
        let elements = list((0..count).map(|_| self.constant(ty)));
        let (name, align) = (format!("@table{}", self.globals.len()), alignment(ty));
        self.globals.push(format!(
            "{name} = internal addrspace({space}) constant [{count} x {ty}] [{elements}], align {align}"
        ));
        let index = self.below(count);
        let pointer = self.indexed(ty, &Value::new(Ty::ptr(space), name), &index, count);
        Some(self.load(ty, &pointer, align))
    }

    /// Makes the areas of a function. A helper has only its own allocas.
    pub(super) fn declare_areas(&mut self, in_kernel: bool) {
        let mut areas = vec![];
        for _ in 0..if self.has(Feature::Allocas) { self.rng.u32(1..=3) } else { 0 } {
            let ty =
                self.pick(&["[16 x i32]", "[64 x i8]", "[4 x <4 x i32>]", "{ i64, [14 x i32] }"]);
            areas.push(self.alloca(ty));
        }
        if in_kernel && self.has(Feature::Lds) {
            let name = self.lds(AREA * self.group_size);
            let offset = self.with_constant("mul", &Value::new(I32, "%lane"), AREA);
            areas.push(self.element_at(I8, &name, &offset));
        }
        if in_kernel && self.has(Feature::GlobalAreas) {
            let offset = self.with_constant("mul", &Value::new(I32, "%id"), AREA);
            areas.push(self.element_at(I8, &Value::new(Ty::ptr(GLOBAL), "%areas"), &offset));
        }
        for area in areas {
            let ty = if self.has(Feature::Vectors) { I32.vector(4) } else { I32 };
            let mut word = self.fresh(ty);
            for offset in (0..AREA).step_by(ty.bytes() as usize) {
                let pointer = self.byte_at(&area, offset);
                self.store(&word, &pointer, ty.bytes());
                word = self.with_constant("add", &word, 0x3c6e_f372);
            }
            self.body.areas.push(area);
        }
    }

    pub(super) fn lds(&mut self, bytes: u32) -> Value {
        let name = format!("@lds{}", self.globals.len());
        self.globals
            .push(format!("{name} = internal addrspace(3) global [{bytes} x i8] poison, align 16"));
        Value::new(Ty::ptr(LDS), name)
    }

    /// The type of a pointer to one of the areas, if there are any.
    pub(super) fn area_type(&mut self) -> Option<Ty> {
        let ty = self.rng.choice(&self.body.areas)?.ty;
        Some(if self.sometimes(Feature::Flat, 3) { self.flat_type() } else { ty })
    }

    /// A pointer of a type that `area_type` gave.
    pub(super) fn area(&mut self, ty: Ty) -> Value {
        if self.one_in(2)
            && let Some(pointer) = self.existing(ty)
        {
            return pointer;
        }
        let areas = self.body.areas.iter().filter(|area| area.ty == ty || ty == self.flat_type());
        let areas: Vec<Value> = areas.cloned().collect();
        let one = |this: &mut Self| {
            let area = &areas[this.rng.usize(..areas.len())];
            this.cast("addrspacecast", area, ty)
        };
        if areas.len() == 1 || !self.one_in(4) {
            return one(self);
        }
        let (condition, yes, no) = (self.operand(I1), one(self), one(self));
        self.select(&condition, &yes, &no)
    }

    fn area_place(&mut self, ty: Ty) -> Option<(Value, u32)> {
        if !ty.fills_bytes() || self.body.spread != Spread::Divergent {
            return None;
        }
        let pointer = self.area_type()?;
        let area = self.area(pointer);
        Some(self.place(ty, &area, AREA, None))
    }

    pub(super) fn area_load(&mut self, ty: Ty) -> Option<Value> {
        let (pointer, align) = self.area_place(ty)?;
        let volatile = if self.one_in(12) { "volatile " } else { "" };
        let value = self.emit(ty, format!("load {volatile}{ty}, {pointer}, align {align}"));
        Some(self.settled(&value))
    }

    pub(super) fn area_store(&mut self) -> Option<()> {
        let ty = self.any_type();
        let (pointer, align) = self.area_place(ty)?;
        let value = self.value(ty, Spread::Divergent);
        let value = self.settled(&value);
        self.store(&value, &pointer, align);
        Some(())
    }

    /// Neighbouring loads and stores in any order, which may merge only where they don't overlap.
    pub(super) fn area_run(&mut self) -> Option<()> {
        let (first, second) = (self.area_type()?, self.area_type()?);
        let areas = [self.area(first), self.area(second)];
        let ty = if self.has(Feature::Narrow) { self.pick(&[I8, I16, I32, I32]) } else { I32 };
        let mut carried = self.operand(ty);
        let span = self.pick(&[6, 6, 12]);
        for _ in 0..self.rng.u32(3..4 + span) {
            let (area, index) = (&areas[usize::from(self.one_in(4))], self.rng.u32(..span));
            let pointer = self.element_at(ty, area, &I32.constant(index));
            if self.one_in(5) {
                // No store can be forwarded to this load, so it stays among them.
                let index = self.below(span);
                let pointer = self.element_at(ty, area, &index);
                let loaded = self.load(ty, &pointer, ty.bytes());
                self.observe(&loaded);
            } else if self.one_in(5) && self.has(Feature::Narrow) {
                // It covers a part of a neighbour, which must not move past it.
                let (byte, offset) = (self.resize("zext", &carried, 8), self.rng.u32(..ty.bytes()));
                let pointer = self.byte_at(&pointer, offset);
                self.store(&byte, &pointer, 1);
            } else if self.rng.bool() {
                self.store(&carried, &pointer, ty.bytes());
                carried = self.with_constant("add", &carried, 77);
            } else {
                let loaded = self.load(ty, &pointer, ty.bytes());
                carried = self.binary("xor", &carried, &loaded);
            }
        }
        self.observe(&carried);
        Some(())
    }

    pub(super) fn area_copy(&mut self) -> Option<()> {
        let ty = self.area_type().filter(|_| self.has(Feature::Intrinsics))?;
        let (area, offset) = (self.area(ty), self.rng.u32(..AREA / 2));
        let (to, volatile) = (self.byte_at(&area, offset), I1.constant(0));
        let length = if self.one_in(4) {
            self.below(AREA / 2)
        } else {
            I32.constant(self.rng.u32(..=AREA / 2))
        };
        let (name, source) = match self.rng.u32(..3) {
            0 => ("memset", self.second(I8)),
            1 if !self.is_shader => ("memcpy", Value::new(Ty::ptr(GLOBAL), "%ints")),
            _ => {
                let (ty, offset) = (self.area_type()?, self.rng.u32(..AREA / 2));
                let from = self.area(ty);
                ("memmove", self.byte_at(&from, offset))
            }
        };
        // LLVM cannot order two pointers of different spaces unless one is flat.
        let source = if name == "memmove" && source.ty != ty { return None } else { source };
        let from =
            if source.ty.is_ptr() { format!(".{}", source.ty.suffix()) } else { String::new() };
        self.effect(
            &format!("{name}.{}{from}.i32", ty.suffix()),
            &[&to, &source, &length, &volatile],
        );
        Some(())
    }

    /// Folds every area that the host cannot see into the results.
    pub(super) fn observe_areas(&mut self) {
        for area in self.body.areas.clone().iter().filter(|area| area.ty != Ty::ptr(GLOBAL)) {
            let mut sum = I32.constant(0);
            for offset in (0..AREA).step_by(4) {
                let pointer = self.byte_at(area, offset);
                let word = self.load(I32, &pointer, 4);
                sum = self.mixed(&sum, &word);
            }
            self.observe(&sum);
        }
    }

    fn has_wide_atomics(&self) -> bool {
        self.has(Feature::I64) && self.family != Family::R600
    }

    fn ordering(&mut self) -> String {
        let scope = self.pick(self.family.dialect().grid_scopes);
        format!(
            "{scope}{}",
            self.pick(&["monotonic", "monotonic", "acquire", "release", "acq_rel", "seq_cst"])
        )
    }

    /// An atomic operation on the lane's own area, so its result is known.
    pub(super) fn area_atomic(&mut self) -> Option<()> {
        let area = self
            .rng
            .choice(&self.body.areas)
            .filter(|area| ![PRIVATE, FLAT].map(Ty::ptr).contains(&area.ty))?
            .clone();
        let area = if self.sometimes(Feature::Flat, 4) { self.flat(&area) } else { area };
        let ty = match self.rng.u32(..8) {
            0 if self.has(Feature::Narrow) => self.pick(&[I8, I16]),
            1 | 2
                if self.has_wide_atomics()
                    && (self.has_wide_lds_atomics || area.ty == Ty::ptr(GLOBAL)) =>
            {
                I64
            }
            _ => I32,
        };
        let index = self.below(AREA / ty.bytes());
        let (pointer, value) = (self.element_at(ty, &area, &index), self.second(ty));
        let (ordering, align) = (self.ordering(), ty.bytes());
        let old = match self.rng.u32(..8) {
            0 => {
                let (present, other, same) =
                    (self.load(ty, &pointer, align), self.operand(ty), self.operand(I1));
                let expected = self.select(&same, &present, &other);
                let [old, swapped] = self.pair(
                    ty,
                    I1,
                    &format!("cmpxchg {pointer}, {expected}, {value} {ordering} monotonic"),
                );
                self.observe(&swapped);
                old
            }
            1 => {
                let old =
                    self.emit(ty, format!("load atomic {ty}, {pointer} acquire, align {align}"));
                self.line(format!("store atomic {value}, {pointer} release, align {align}"));
                old
            }
            _ => {
                let operation = self.pick(&[
                    "xchg",
                    "add",
                    "sub",
                    "and",
                    "nand",
                    "or",
                    "xor",
                    "max",
                    "min",
                    "umax",
                    "umin",
                    "uinc_wrap",
                    "udec_wrap",
                ]);
                self.emit(ty, format!("atomicrmw {operation} {pointer}, {value} {ordering}"))
            }
        };
        self.observe(&old);
        Some(())
    }

    pub(super) fn count(&mut self) {
        let kind = self.rng.usize(..COUNTER_OPERATIONS.len());
        let base = self.byte_at(&Value::new(Ty::ptr(GLOBAL), "%counters"), kind as u32 * 32);
        let cell = self.below(4);
        let pointer = self.element_at(I64, &base, &cell);
        let ty = if kind < 3 && self.has_wide_atomics() { I64 } else { I32 };
        let spread = self.any_spread();
        let (mut value, ordering) = (self.value(ty, spread), self.ordering());
        match COUNTER_OPERATIONS[kind] {
            "cmpxchg" => return self.add_by_compare_and_swap(&pointer, &value),
            "fadd" => {
                // Small whole numbers add up exactly in any order.
                let small = self.with_constant("and", &value, 3);
                value = self.cast("uitofp", &small, FLOAT);
            }
            _ => {}
        }
        self.emit(
            value.ty,
            format!("atomicrmw {} {pointer}, {value} {ordering}", COUNTER_OPERATIONS[kind]),
        );
    }

    fn add_by_compare_and_swap(&mut self, pointer: &Value, addend: &Value) {
        let done = self.body.function.label();
        let guess = self.declare(I32.constant(0), Spread::Divergent);
        let retry = self.body.function.label();
        self.body.function.jump(retry);
        self.enter(retry);
        let expected = self.read(guess);
        let sum = self.binary("add", &expected, addend);
        let [old, swapped] = self.pair(
            I32,
            I1,
            &format!("cmpxchg {pointer}, {expected}, {sum} monotonic monotonic"),
        );
        self.write(guess, old);
        self.body.function.branch(&swapped, done, retry);
        self.enter(done);
    }

    fn resource(&mut self, base: &str, bytes: u32) -> Value {
        let base = Value::new(Ty::ptr(GLOBAL), base);
        let args = [&base, &I16.constant(0), &I64.constant(bytes), &I32.constant(RAW_BUFFER_FLAGS)];
        self.intrinsic(Ty::ptr(BUFFER), "amdgcn.make.buffer.rsrc.p8.p1", &args)
    }

    /// Sends some lanes out of range, which is how Triton masks them.
    fn masked(&mut self, offset: &Value) -> Value {
        let active = self.operand(I1);
        self.select(&active, offset, &I32.constant(i32::MIN))
    }

    fn suits_buffers(&self, ty: Ty) -> bool {
        let whole = matches!(ty.width(), 16 | 32)
            && matches!(ty.bits(), 16 | 32 | 64 | 128)
            && ty.length != Some(1);
        self.has(Feature::Buffers) && ty.scalar != Scalar::BFloat && (whole || ty == I8)
    }

    pub(super) fn buffer_load(&mut self, ty: Ty) -> Option<Value> {
        if !self.suits_buffers(ty) {
            return None;
        }
        let own = self.body.is_kernel && self.body.spread == Spread::Divergent && self.one_in(2);
        let (resource, offset) = if own {
            self.buffer_area(ty)
        } else {
            // The resource is smaller than the offsets reach.
            let bytes = 16 * self.rng.u32(INPUT_BYTES / 32..INPUT_BYTES / 16);
            let (resource, index) = (self.resource("%ints", bytes), self.below(INPUT_BYTES / 16));
            let (offset, fixed) =
                (self.with_constant("shl", &index, 4), self.pick(&[0, 16, 48, 4096]));
            (resource, self.with_constant("add", &offset, fixed))
        };
        let (offset, zero) = (self.masked(&offset), I32.constant(0));
        let name = format!("amdgcn.raw.ptr.buffer.load.{}", ty.suffix());
        let value = self.intrinsic(ty, &name, &[&resource, &offset, &zero, &zero]);
        Some(self.settled(&value))
    }

    fn buffer_area(&mut self, ty: Ty) -> (Value, Value) {
        let resource = self.resource("%areas", AREA * self.lanes());
        let (start, index) = (
            self.with_constant("mul", &Value::new(I32, "%id"), AREA),
            self.below(AREA / ty.bytes()),
        );
        let within = self.with_constant("mul", &index, ty.bytes());
        (resource, self.binary("add", &start, &within))
    }

    pub(super) fn buffer_store(&mut self) -> Option<()> {
        let ty = Some(self.any_type()).filter(|&ty| self.suits_buffers(ty))?;
        let (resource, offset) = self.buffer_area(ty);
        let (offset, zero, value) = (self.masked(&offset), I32.constant(0), self.operand(ty));
        let value = self.settled(&value);
        let name = format!("amdgcn.raw.ptr.buffer.store.{}", ty.suffix());
        self.effect(&name, &[&value, &resource, &offset, &zero, &zero]);
        Some(())
    }
}
