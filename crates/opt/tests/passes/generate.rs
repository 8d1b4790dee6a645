//! Random kernels as a simple front end would write them: nothing folded, every variable in a
//! slot, flat pointers, calls, counted loops, and jumps anywhere.

use fastrand::Rng;
use ir::{
    Access, Block, BlockData, Flags, FloatCmp, Func, Function, GlobalData, Initializer, IntCmp,
    Kernel, KernelArgument, Linkage, Loc, Module, Op, SlotData, Space, Symbol, Type, Value,
};

pub const LANES: u64 = 6;
const INTEGERS: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I32, Type::I32, Type::I64];
const COMPARISONS: [IntCmp; 10] = [
    IntCmp::Eq,
    IntCmp::Ne,
    IntCmp::Ult,
    IntCmp::Ule,
    IntCmp::Ugt,
    IntCmp::Uge,
    IntCmp::Slt,
    IntCmp::Sle,
    IntCmp::Sgt,
    IntCmp::Sge,
];
const ARRAY_SIZE: u64 = 32;

/// Writes instructions just as they are given.
pub struct Writer {
    pub func: Function,
    pub block: Block,
    /// The kernel's input and output, or a function's parameters.
    pub pointers: [Value; 2],
}

impl Writer {
    pub fn new(is_kernel: bool, no_alias: bool) -> Self {
        let mut func = Function::default();
        let block = func.blocks.push(BlockData::default());
        let pointers = [func.floating(Op::Undef, Type::I64); 2];
        let mut this = Self { func, block, pointers };
        if is_kernel {
            let pointer = |offset| KernelArgument {
                offset,
                size: 8,
                pointer: Some(Space::Flat),
                pointee_align_log2: 5,
                no_alias,
                ..KernelArgument::default()
            };
            let arguments = vec![pointer(0), pointer(8)];
            this.func.kernel = Some(Kernel { arguments, max_group_size: 8, ..Kernel::default() });
            let base = this.emit(Op::KernelArguments, Type::I64, &[]);
            this.pointers = [0, 8].map(|offset| {
                let address = this.immediate(Op::PtrAdd, base, offset);
                this.emit(Op::Load(Access::plain(Space::Constant, 3)), Type::I64, &[address])
            });
        } else {
            this.func.params = vec![Type::I64; 2];
            this.func.results = vec![Type::I32];
            this.pointers = [0, 1].map(|index| this.func.floating(Op::Param(index), Type::I64));
        }
        this
    }

    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.func.add_inst(self.block, op, ty, args, Loc::default())
    }

    pub fn immediate(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let ty = self.func[a].ty;
        let b = self.func.integer(
            if matches!(op, Op::Shl | Op::LShr | Op::AShr) { Type::I32 } else { ty },
            bits,
        );
        self.emit(op, if matches!(op, Op::ICmp(_)) { Type::I1 } else { ty }, &[a, b])
    }

    pub fn no_signed_wrap(&mut self, value: Value) -> Value {
        self.func[value].flags |= Flags::NO_SIGNED_WRAP;
        value
    }

    pub fn new_block(&mut self) -> Block {
        self.func.blocks.push(BlockData::default())
    }

    pub fn leave(&mut self, condition: &[Value], succs: &[Block]) {
        self.emit(if condition.is_empty() { Op::Jump } else { Op::Branch }, Type::Void, condition);
        for &succ in succs {
            self.func[self.block].succs.push(succ);
            self.func[succ].preds.push(self.block);
        }
    }

    pub fn slot(&mut self, size: u32) -> Value {
        let slot = self.func.slots.push(SlotData { size, align_log2: 3 });
        self.func.floating(Op::SlotAddress(slot), Type::I32)
    }

    pub fn load(&mut self, space: Space, ty: Type, address: Value) -> Value {
        self.emit(Op::Load(Access::plain(space, (ty.bits() / 8).ilog2() as u8)), ty, &[address])
    }

    pub fn store(&mut self, space: Space, address: Value, data: Value) {
        let access = Access::plain(space, (self.func[data].ty.bits() / 8).ilog2() as u8);
        self.emit(Op::Store(access), Type::Void, &[address, data]);
    }

    /// The address of an element, by an `I32` index.
    pub fn element(&mut self, pointer: Value, index: Value, ty: Type) -> Value {
        let wide = self.func[pointer].ty;
        let index = if wide == Type::I64 { self.emit(Op::SExt, wide, &[index]) } else { index };
        let offset = self.immediate(Op::Mul, index, (ty.bits() / 8).into());
        self.emit(Op::PtrAdd, wide, &[pointer, offset])
    }

    /// A loop that tests at its top, and runs while its counter compares so with the bound.
    pub fn counted(
        &mut self,
        start: u64,
        step: u64,
        test: (IntCmp, Value),
        body: impl FnOnce(&mut Self, Value),
    ) {
        let [header, first, exit] = [(); 3].map(|()| self.new_block());
        self.leave(&[], &[header]);
        self.block = header;
        let counter = self.func.add_phi(header, Type::I32, &[], Loc::default());
        let next = self.immediate(Op::Add, counter, step);
        let stays = self.emit(Op::ICmp(test.0), Type::I1, &[counter, test.1]);
        self.leave(&[stays], &[first, exit]);
        self.block = first;
        body(self, counter);
        self.leave(&[], &[header]);
        let start = self.func.integer(Type::I32, start);
        self.func.set_args(counter, &[start, next]);
        self.no_signed_wrap(next);
        self.block = exit;
    }
}

struct Generator<'a> {
    rng: &'a mut Rng,
    callees: &'a [Func],
    shared: Value,
    variables: Vec<(Value, Type)>,
    array: Value,
    /// The element type that the array mostly has.
    array_type: Type,
    /// Values that dominate the current place; and those of them that are small signed dwords.
    values: Vec<Value>,
    counters: Vec<Value>,
}

pub fn module(seed: u64) -> (Module, Func) {
    let mut rng = Rng::with_seed(seed);
    let mut module = Module::default();
    let shared = module.globals.push(GlobalData {
        name: "shared".into(),
        loc: Loc::default(),
        linkage: Linkage::Internal,
        role: ir::Role::Plain,
        space: Space::Shared,
        size: 1 << 16,
        align_log2: 4,
        constant: false,
        initializer: Initializer::Undefined,
    });
    let mut callees = Vec::new();
    for left in (0..rng.usize(1..4)).rev() {
        let mut w = Writer::new(left == 0, rng.bool());
        let variables = (0..rng.usize(2..7)).map(|_| INTEGERS[rng.usize(..6)]);
        let mut generator = Generator {
            variables: variables.map(|ty| (w.slot(ty.bits() / 8), ty)).collect(),
            shared: w.func.floating(Op::Address(Symbol::Global(shared)), Type::I32),
            array: w.slot(ARRAY_SIZE as u32),
            array_type: INTEGERS[rng.usize(..6)],
            rng: &mut rng,
            callees: &callees,
            values: Vec::new(),
            counters: Vec::new(),
        };
        generator.body(&mut w);
        callees.push(module.functions.push(w.func));
    }
    (module, callees[callees.len() - 1])
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn body(&mut self, w: &mut Writer) {
        let fuel = w.slot(4);
        let full = w.func.integer(Type::I32, 6);
        w.store(Space::Private, fuel, full);
        for (slot, ty) in self.variables.clone() {
            let value = if self.rng.bool() { self.constant(w, ty) } else { self.input(w, ty) };
            w.store(Space::Private, slot, value);
        }
        for offset in (0..ARRAY_SIZE).step_by(self.array_type.bits() as usize / 8) {
            let (address, value) =
                (w.immediate(Op::PtrAdd, self.array, offset), self.constant(w, self.array_type));
            w.store(Space::Private, address, value);
        }
        let labels: Vec<Block> = (0..self.rng.usize(1..9)).map(|_| w.new_block()).collect();
        w.leave(&[], &labels[..1]);
        for (index, &label) in labels.iter().enumerate() {
            w.block = label;
            self.values.clear();
            self.statements(w, 2);
            if index + 1 == labels.len() || self.rng.u8(..12) == 0 {
                self.finish(w);
                continue;
            }
            let (forward, other) =
                (self.pick(&labels[index + 1..labels.len().min(index + 3)]), self.pick(&labels));
            let mut condition = self.condition(w, 2);
            if other <= label {
                let left = w.load(Space::Private, Type::I32, fuel);
                let less = w.immediate(Op::Add, left, u64::MAX);
                w.store(Space::Private, fuel, less);
                let has_fuel = w.immediate(Op::ICmp(IntCmp::Sgt), left, 0);
                condition = w.emit(Op::And, Type::I1, &[condition, has_fuel]);
            }
            if forward == other {
                w.leave(&[], &[forward])
            } else {
                w.leave(&[condition], &[other, forward])
            }
        }
    }

    fn finish(&mut self, w: &mut Writer) {
        for (index, (slot, ty)) in (0..).zip(self.variables.clone()) {
            let value = w.load(Space::Private, ty, slot);
            let address = w.immediate(Op::PtrAdd, w.pointers[1], 0x10_0000 + 8 * index);
            w.store(Space::Flat, address, value);
        }
        let results: Vec<Value> =
            w.func.results.clone().into_iter().map(|ty| self.value(w, ty, 2)).collect();
        w.emit(Op::Return, Type::Void, &results);
    }

    fn statements(&mut self, w: &mut Writer, depth: u32) {
        let scope = self.values.len();
        for _ in 0..self.rng.usize(1..5) {
            let ty = self.pick(&INTEGERS);
            match self.rng.u8(..if depth == 0 { 7 } else { 11 }) {
                0..3 => {
                    let (slot, ty) = self.pick(&self.variables.clone());
                    let value = self.value(w, ty, 3);
                    w.store(Space::Private, slot, value);
                }
                3 => {
                    let (space, address, ty) = self.array_element(w);
                    let value = self.value(w, ty, 2);
                    w.store(space, address, value);
                }
                4..7 => {
                    let (space, pointer) = self.writable(w);
                    let index = self.index(w, 2);
                    for step in 0..self.rng.u64(1..6) {
                        let index = w.immediate(Op::Add, index, step);
                        w.no_signed_wrap(index);
                        let (address, value) =
                            (w.element(pointer, index, ty), self.value(w, ty, 1));
                        w.store(space, address, value);
                    }
                }
                7 | 8 => {
                    let condition = self.condition(w, 2);
                    for _ in 0..self.rng.u8(1..3) {
                        let [yes, no, join] = [(); 3].map(|()| w.new_block());
                        w.leave(&[condition], &[yes, no]);
                        for arm in [yes, no] {
                            w.block = arm;
                            if self.rng.u8(..if arm == yes { 6 } else { 2 }) > 0 {
                                self.statements(w, depth - 1);
                            }
                            w.leave(&[], &[join]);
                        }
                        w.block = join;
                    }
                }
                _ => self.counted_loop(w, depth),
            }
        }
        self.values.truncate(scope);
    }

    fn counted_loop(&mut self, w: &mut Writer, depth: u32) {
        let (start, step) = (self.rng.i64(-3..6), self.pick(&[1, 1, 1, 2, 3, -1, -2]));
        let mut bound =
            w.func.integer(Type::I32, (start + step * self.pick(&[0, 1, 2, 4, 6, 12])) as u64);
        let mut cmp = self.pick(&[IntCmp::Slt, IntCmp::Sle, IntCmp::Ne]);
        if self.rng.u8(..3) == 0 {
            let value = self.value(w, Type::I32, 1);
            (bound, cmp) = (w.immediate(Op::And, value, 7), IntCmp::Slt);
        }
        w.counted(
            start as u64,
            step as u64,
            (if step < 0 { cmp.swapped() } else { cmp }, bound),
            |w, counter| {
                self.counters.push(counter);
                self.statements(w, depth - 1);
                self.counters.pop();
            },
        );
    }

    fn constant(&mut self, w: &mut Writer, ty: Type) -> Value {
        let power = 1 << self.rng.u32(..ty.bits());
        let choices = [
            0,
            1,
            u64::MAX,
            power,
            power - 1,
            !(power - 1),
            self.rng.u64(..20),
            self.rng.u64(..),
            self.rng.u64(..) % power,
        ];
        w.func.integer(ty, self.pick(&choices))
    }

    /// A signed dword that is small, though known bits cannot always tell.
    fn index(&mut self, w: &mut Writer, depth: u32) -> Value {
        let op = match self.rng.u8(..if depth == 0 { 5 } else { 11 }) {
            0 => return w.emit(Op::WorkItemId(0), Type::I32, &[]),
            1 => return w.emit(Op::WorkGroupId(0), Type::I32, &[]),
            2 | 3 if !self.counters.is_empty() => return self.pick(&self.counters.clone()),
            2 => return w.func.integer(Type::I32, self.rng.i64(-9..1500) as u64),
            3 | 4 => {
                let mut index = w.func.integer(Type::I32, self.rng.i64(-64..-8) as u64);
                if self.rng.bool() {
                    let lane = w.emit(Op::WorkItemId(0), Type::I32, &[]);
                    index = w.emit(Op::Add, Type::I32, &[index, lane]);
                }
                let address = w.element(w.pointers[0], index, Type::I32);
                return w.load(Space::Flat, Type::I32, address);
            }
            5 => self.pick(&[Op::Shl, Op::Mul, Op::Xor, Op::Or]),
            6 => Op::Sub,
            _ => Op::Add,
        };
        let a = self.index(w, depth - 1);
        let value = if matches!(op, Op::Add | Op::Sub) {
            let b = self.index(w, depth - 1);
            w.emit(op, Type::I32, &[a, b])
        } else {
            w.immediate(op, a, self.rng.u64(..if op == Op::Shl { 4 } else { 12 }))
        };
        if matches!(op, Op::Xor | Op::Or) || self.rng.u8(..8) == 0 {
            value
        } else {
            w.no_signed_wrap(value)
        }
    }

    fn input(&mut self, w: &mut Writer, ty: Type) -> Value {
        let index = self.index(w, 2);
        let address = w.element(w.pointers[0], index, ty);
        w.load(Space::Flat, ty, address)
    }

    /// A pointer with room on both sides.
    fn writable(&mut self, w: &mut Writer) -> (Space, Value) {
        if self.rng.bool() {
            return (Space::Flat, w.pointers[1]);
        }
        let middle = w.immediate(Op::PtrAdd, self.shared, 0x40_0000);
        self.maybe_flat(w, Space::Shared, middle)
    }

    fn maybe_flat(&mut self, w: &mut Writer, from: Space, pointer: Value) -> (Space, Value) {
        if self.rng.bool() {
            return (from, pointer);
        }
        (Space::Flat, w.emit(Op::SpaceCast { from, to: Space::Flat }, Type::I64, &[pointer]))
    }

    fn array_element(&mut self, w: &mut Writer) -> (Space, Value, Type) {
        let ty = if self.rng.u8(..6) == 0 { self.pick(&INTEGERS) } else { self.array_type };
        let index =
            if self.rng.u8(..4) == 0 { self.index(w, 0) } else { self.constant(w, Type::I32) };
        let index = w.immediate(Op::And, index, ARRAY_SIZE * 8 / u64::from(ty.bits()) - 1);
        let (space, array) = self.maybe_flat(w, Space::Private, self.array);
        (space, w.element(array, index, ty), ty)
    }

    fn condition(&mut self, w: &mut Writer, depth: u32) -> Value {
        let less = depth.saturating_sub(1);
        match self.rng.u8(if depth == 0 { 3 } else { 0 }..9) {
            0 => {
                let args = [(); 2].map(|()| self.condition(w, less));
                w.emit(self.pick(&[Op::And, Op::Or, Op::Xor]), Type::I1, &args)
            }
            1 => {
                let [a, b, constant] =
                    [self.condition(w, less), self.condition(w, less), self.constant(w, Type::I1)];
                w.emit(Op::Select, Type::I1, &self.pick(&[[a, b, constant], [a, constant, b]]))
            }
            2 => {
                let args = [(); 2].map(|()| self.float(w, less));
                w.emit(
                    Op::FCmp(FloatCmp::from_bits_retain(self.rng.u8(..16)), Type::F32),
                    Type::I1,
                    &args,
                )
            }
            3..6 => {
                let args = [(); 2].map(|()| self.index(w, less));
                w.emit(Op::ICmp(self.pick(&COMPARISONS)), Type::I1, &args)
            }
            _ => {
                let ty = self.pick(&INTEGERS);
                let args = [(); 2].map(|()| self.value(w, ty, less));
                w.emit(Op::ICmp(self.pick(&COMPARISONS)), Type::I1, &args)
            }
        }
    }

    /// Never a NaN.
    fn float(&mut self, w: &mut Writer, depth: u32) -> Value {
        let (ty, op) =
            (self.pick(&[Type::I32, Type::I64]), self.pick(&[Op::SignedToF, Op::UnsignedToF]));
        let whole = self.value(w, ty, depth);
        let a = w.emit(op, Type::F32, &[whole]);
        let op = self.pick(&[Op::FAdd, Op::FSub, Op::FMul, Op::FDiv]);
        let number =
            self.pick(&[1.0f32, -1.0, 0.25, 3.0, 0.0, -0.0][..if op == Op::FDiv { 4 } else { 6 }]);
        let b = w.func.integer(Type::I32, number.to_bits().into());
        w.emit(op, Type::F32, &if op == Op::FDiv || self.rng.bool() { [a, b] } else { [b, a] })
    }

    fn resize(&mut self, w: &mut Writer, ty: Type, value: Value) -> Value {
        let from = w.func[value].ty.bits();
        match from.cmp(&ty.bits()) {
            std::cmp::Ordering::Less => w.emit(self.pick(&[Op::ZExt, Op::SExt]), ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => w.emit(
                Op::Extract((self.rng.u32(..from / ty.bits()) * ty.bits()) as u8),
                ty,
                &[value],
            ),
        }
    }

    fn leaf(&mut self, w: &mut Writer, ty: Type) -> Value {
        match self.rng.u8(..12) {
            0..3 if !self.values.is_empty() => {
                self.values[self.values.len() - 1 - self.rng.usize(..self.values.len().min(6))]
            }
            0..4 => self.constant(w, ty),
            4 => self.input(w, ty),
            5 => self.index(w, 1),
            6 => {
                let (space, address, ty) = self.array_element(w);
                w.load(space, ty, address)
            }
            7 => {
                let ((space, pointer), index) = (self.writable(w), self.index(w, 0));
                let [a, b] = [0, self.rng.u64(..4)].map(|step| {
                    let index = w.immediate(Op::Add, index, step);
                    w.no_signed_wrap(index);
                    let address = w.element(pointer, index, ty);
                    w.load(space, ty, address)
                });
                w.emit(Op::Add, ty, &[a, b])
            }
            _ => {
                let (slot, ty) = self.pick(&self.variables.clone());
                w.load(Space::Private, ty, slot)
            }
        }
    }

    fn value(&mut self, w: &mut Writer, ty: Type, depth: u32) -> Value {
        let less = depth.saturating_sub(1);
        let value = match if depth == 0 { 0 } else { self.rng.u8(..20) } {
            0 => self.leaf(w, ty),
            1 | 2 => {
                let other = self.pick(&INTEGERS);
                self.value(w, other, depth)
            }
            3 => self.condition(w, less),
            4 => {
                let (a, b) = (self.value(w, ty, less), self.value(w, ty, less));
                let own = w.emit(Op::ICmp(self.pick(&COMPARISONS)), Type::I1, &[b, a]);
                let condition = if self.rng.bool() { own } else { self.condition(w, less) };
                w.emit(Op::Select, ty, &[condition, a, b])
            }
            5..9 => {
                let a = self.value(w, ty, less);
                let choices =
                    [self.rng.u32(..ty.bits()), ty.bits() / 2, ty.bits() / 4, ty.bits() / 4 * 3];
                let by = self.pick(&choices);
                w.immediate(self.pick(&[Op::Shl, Op::LShr, Op::AShr]), a, by.into())
            }
            9 => {
                let (a, divisor) = (self.value(w, ty, less), self.constant(w, ty));
                let divisor = w.func.constant(divisor).unwrap().max(1);
                w.immediate(self.pick(&[Op::UDiv, Op::URem, Op::SDiv, Op::SRem]), a, divisor)
            }
            10 if ty != Type::I8 => {
                let halves =
                    [(); 2].map(|()| self.value(w, Type::int(ty.bits() / 2).unwrap(), less));
                w.emit(Op::Pack, ty, &halves)
            }
            11 if !self.callees.is_empty() && self.rng.u8(..8) == 0 => {
                let call =
                    w.emit(Op::Call(self.pick(self.callees)), Type::Tuple, &w.pointers.clone());
                w.emit(Op::Result(0), Type::I32, &[call])
            }
            13 => {
                let (row, stride, column) =
                    (self.index(w, 0), self.index(w, 0), self.value(w, Type::I32, less));
                let cells = [0, self.rng.u64(..4)].map(|step| {
                    let row = w.immediate(Op::Add, row, step);
                    let start = w.emit(Op::Mul, Type::I32, &[row, stride]);
                    w.emit(Op::Add, Type::I32, &[start, column])
                });
                w.emit(Op::Xor, Type::I32, &cells)
            }
            14 => {
                let [a, b] = [(); 2].map(|()| self.value(w, ty, less));
                let one = w.func.integer(ty, 1);
                let b = w.emit(Op::UMax, ty, &[b, one]);
                w.emit(self.pick(&[Op::UDiv, Op::URem]), ty, &[a, b])
            }
            12 => {
                let float = self.float(w, less);
                w.emit(Op::ZExt, Type::I64, &[float])
            }
            _ => {
                let a = self.value(w, ty, less);
                let b =
                    if self.rng.bool() { self.constant(w, ty) } else { self.value(w, ty, less) };
                let extreme = self.pick(&[Op::SMin, Op::SMax, Op::UMin, Op::UMax]);
                let op = self.pick(&[
                    Op::Add,
                    Op::Add,
                    Op::Sub,
                    Op::Mul,
                    Op::And,
                    Op::Or,
                    Op::Xor,
                    extreme,
                ]);
                w.emit(op, ty, &if self.rng.bool() { [a, b] } else { [b, a] })
            }
        };
        let value = self.resize(w, ty, value);
        self.values.push(value);
        value
    }
}
