//! Takes arguments and results apart into what the registers and the stack hold.
//!
//! In: optimized IR. Out: IR in which a call, a return and the parameters have one value of at most
//! a dword for each register of their [`Layout`], and an indirect call has two before those for its
//! callee. A function has one return, and one slot that is its whole frame.
//!
//! Cost: two walks.

use amd_isa::{Feature, Target};
use ir::{
    Access, AmdOp, Builder, Convention, EntityRef, Error, Flags, Function, IntCmp, KnownBits, Op,
    Parameter, Passing, PrimaryMap, Prototype, PrototypeData, SlotData, Space, Type, Value,
};
use opt::Replacement;
use smallvec::{SmallVec, smallvec};

use super::convention::{Entry, Layout, Place, STACK_ALIGNMENT, dwords};
use super::graph::Graph;
use crate::mir::Bank;

/// A `byval` argument of more accesses than this is copied in a loop.
const MOST_UNROLLED: u32 = 32;
const STACK_ALIGN_LOG2: u8 = STACK_ALIGNMENT.ilog2() as u8;

/// How a function meets its caller, or a shader the hardware.
#[derive(Debug, Default)]
pub struct Boundary {
    pub convention: Convention,
    pub layout: Layout,
    pub entry: Entry,
    /// The parameters that arrive in registers.
    pub parameters: Vec<(Value, Bank, u16)>,
    pub has_calls: bool,
    /// The most that a call puts on the stack.
    pub outgoing_bytes: u32,
}

pub struct Lowering<'a> {
    pub target: &'a Target,
    pub prototypes: &'a PrimaryMap<Prototype, PrototypeData>,
    pub graph: &'a Graph,
}

impl Lowering<'_> {
    pub fn run(
        &self,
        func: &mut Function,
        os: amd_object::Os,
        cx: &mut opt::Context,
    ) -> Result<Boundary, Error> {
        let mut boundary = Boundary::default();
        let own = func.prototype.map(|id| &self.prototypes[id]);
        if let Some(own) = own {
            boundary.convention = own.convention;
            boundary.entry = crate::shader::entry(func, own, os);
            boundary.layout = Layout::new(own, self.target, &boundary.entry)
                .map_err(|message| Error::new(func.loc, message))?;
            if func.kernel.is_none() || !func.results.is_empty() {
                return_everywhere(func);
            }
        }
        let is_in_memory: Vec<bool> =
            func.slots.values().filter(|_| func.trace.is_some()).map(|it| it.size > 0).collect();
        let (old_count, mut entry) = (func.insts.len(), own);
        let mut replaced: Vec<Value> = func.insts.keys().collect();
        let mut results = Vec::new();
        opt::rewrite(func, cx, |builder, value| {
            let loc = builder.loc;
            if let Some(own) = entry.take() {
                self.receive(builder, own, &mut boundary, &mut replaced)?;
            }
            let map = |arg: &Value| *replaced.get(arg.index()).unwrap_or(arg);
            builder.func.args_mut(value).iter_mut().for_each(|arg| *arg = map(arg));
            match builder.func[value].op {
                op @ (Op::Call(_) | Op::CallIndirect(_)) => {
                    let prototype = &self.prototypes[self.graph.prototype_of(op)];
                    let layout = Layout::new(prototype, self.target, &Entry::default())
                        .map_err(|message| Error::new(loc, message))?;
                    boundary.has_calls = true;
                    boundary.outgoing_bytes = boundary.outgoing_bytes.max(layout.stack_bytes);
                    Ok(self.call(builder, value, prototype, &layout))
                }
                Op::Return if own.is_some() => {
                    let mut places = boundary.layout.results.iter();
                    let mut sent = Vec::new();
                    for (index, arg) in builder.func.args(value).to_vec().into_iter().enumerate() {
                        let parts = self.split(builder, arg, builder.func.results[index]);
                        let placed = parts.into_iter().zip(&mut places);
                        sent.extend(placed.map(|(part, &place)| in_register(builder, part, place)));
                    }
                    results = sent.iter().map(|&part| builder.func[part].ty).collect();
                    builder.func.set_args(value, &sent);
                    Ok(Replacement::Keep)
                }
                _ => Ok(Replacement::Keep),
            }
        })?;
        for value in func.insts.keys().filter(|_| own.is_some()) {
            if func[value].op == Op::Phi {
                let args = func.args_mut(value).iter_mut().filter(|arg| arg.index() < old_count);
                args.for_each(|arg| *arg = replaced[arg.index()]);
            }
        }
        if func.trace.is_some() {
            follow_parameters(func, &replaced, &is_in_memory);
        }
        func.results = results;
        Ok(boundary)
    }

    /// Computes each parameter and, in a function, the address of each slot.
    fn receive(
        &self,
        builder: &mut Builder<'_>,
        prototype: &PrototypeData,
        boundary: &mut Boundary,
        replaced: &mut [Value],
    ) -> Result<(), Error> {
        let mut floating: Vec<Value> = builder.func.floating_values().collect();
        floating.sort_unstable();
        let base = builder.emit(Op::Amd(AmdOp::FrameBase), Type::I32, &[]);
        assume_stack_address(builder.func, base);
        let mut places = boundary.layout.arguments.iter().copied();
        let mut received = Vec::new();
        for parameter in &prototype.parameters {
            for ty in parameter.types() {
                let count =
                    if parameter.passing == Passing::Copied { 1 } else { dwords(ty, self.target) };
                let parts = places.by_ref().take(count).map(|place| match place {
                    Place::Absent => builder.emit(Op::Undef, Type::I32, &[]),
                    Place::Stack(offset) if parameter.passing == Passing::Copied => {
                        further(builder, base, offset)
                    }
                    Place::Stack(offset) => {
                        let address = further(builder, base, offset);
                        builder.emit(
                            Op::Load(Access::plain(Space::Private, 2)),
                            Type::I32,
                            &[address],
                        )
                    }
                    Place::Register(bank, reg) => {
                        let op = Op::Param(builder.func.params.len() as u32);
                        builder.func.params.push(Type::I32);
                        let value = builder.emit(op, Type::I32, &[]);
                        builder.func[value].flags.set(Flags::UNIFORM, bank == Bank::Scalar);
                        boundary.parameters.push((value, bank, reg));
                        value
                    }
                });
                let parts: SmallVec<[Value; 2]> = parts.collect();
                received.push(match ty {
                    Type::I64 if parameter.passing == Passing::Copied => {
                        let cast = Op::SpaceCast { from: Space::Private, to: Space::Flat };
                        builder.emit_with(cast, ty, &parts, Flags::NON_ZERO)
                    }
                    _ => self.join(builder, &parts, ty),
                });
            }
        }
        let slots = match builder.func.kernel {
            Some(_) => Vec::new(),
            None => lay_out_slots(builder, base, boundary.layout.stack_bytes)?,
        };
        for value in floating {
            replaced[value.index()] = match builder.func[value].op {
                Op::Param(index) => received[index as usize],
                Op::SlotAddress(slot) if !slots.is_empty() => slots[slot.index()],
                _ => value,
            };
        }
        Ok(())
    }

    fn call(
        &self,
        builder: &mut Builder<'_>,
        call: Value,
        prototype: &PrototypeData,
        layout: &Layout,
    ) -> Replacement {
        let (op, args) = (builder.func[call].op, builder.func.args(call).to_vec());
        let (callee, args) = args.split_at(matches!(op, Op::CallIndirect(_)).into());
        let mut sent: Vec<Value> =
            callee.iter().flat_map(|&address| self.split(builder, address, Type::I64)).collect();
        let mut top = None;
        let mut on_stack = |builder: &mut Builder<'_>, offset| {
            let top = *top
                .get_or_insert_with(|| builder.emit(Op::Amd(AmdOp::StackPointer), Type::I32, &[]));
            assume_stack_address(builder.func, top);
            further(builder, top, offset)
        };
        let mut places = layout.arguments.iter().copied();
        let pieces = prototype.parameters.iter().flat_map(|it| it.types().map(move |ty| (it, ty)));
        for ((parameter, ty), &arg) in pieces.zip(args) {
            let is_copied = parameter.passing == Passing::Copied;
            let parts = if is_copied { smallvec![arg] } else { self.split(builder, arg, ty) };
            for (part, place) in parts.into_iter().zip(&mut places) {
                match place {
                    Place::Stack(offset) if is_copied => {
                        let address = on_stack(builder, offset);
                        copy(builder, address, part, parameter);
                    }
                    Place::Stack(offset) => {
                        let args = [on_stack(builder, offset), part];
                        builder.emit(
                            Op::Store(Access::plain(Space::Private, 2)),
                            Type::Void,
                            &args,
                        );
                    }
                    _ => sent.push(in_register(builder, part, place)),
                }
            }
        }
        let tuple = builder.emit(op, builder.func[call].ty, &sent);
        let count = layout.results.len() as u32;
        let all: Vec<Value> =
            (0..count).map(|at| builder.emit(Op::Result(at), Type::I32, &[tuple])).collect();
        let mut rest = &all[..];
        let results = prototype.result.iter().flat_map(Parameter::types).map(|ty| {
            let parts = rest.split_off(..dwords(ty, self.target)).expect("each has its places");
            self.join(builder, parts, ty)
        });
        Replacement::Results(results.collect())
    }

    /// Whether a 16-bit float crosses a call as the `float` of the same value.
    fn is_widened(&self, ty: Type) -> bool {
        matches!(ty, Type::F16 | Type::BF16) && !self.target.has(Feature::Has16BitInsts)
    }

    fn split(&self, builder: &mut Builder<'_>, value: Value, ty: Type) -> SmallVec<[Value; 2]> {
        if dwords(ty, self.target) == 2 {
            let (half, bits) =
                (if ty.is_packed() { ty.element() } else { Type::I32 }, ty.bits() / 2);
            let halves =
                [0, bits].map(|at| builder.emit(Op::Extract(at as u8), half.as_int(), &[value]));
            return halves.into_iter().map(|part| self.split(builder, part, half)[0]).collect();
        }
        smallvec![match ty {
            Type::F16 if self.is_widened(ty) => builder.emit(Op::FConvert(ty), Type::F32, &[value]),
            Type::BF16 if self.is_widened(ty) => {
                let zero = builder.constant(Type::I16, 0);
                builder.emit(Op::Pack, Type::I32, &[zero, value])
            }
            _ => value,
        }]
    }

    fn join(&self, builder: &mut Builder<'_>, parts: &[Value], ty: Type) -> Value {
        match (parts, ty) {
            (&[low, high], _) => {
                let half = if ty.is_packed() { ty.element() } else { Type::I32 };
                let halves = [low, high].map(|part| self.join(builder, &[part], half));
                builder.emit(Op::Pack, ty.as_int(), &halves)
            }
            (_, Type::F16) if self.is_widened(ty) => {
                builder.emit(Op::FConvert(Type::F32), ty, parts)
            }
            _ if self.is_widened(ty) => builder.emit(Op::Extract(16), Type::I16, parts),
            _ if ty.bits() < 32 => builder.emit(Op::Extract(0), ty.as_int(), parts),
            _ => parts[0],
        }
    }
}

/// Lets variables follow the parameters, and the slots that have become part of the frame.
fn follow_parameters(func: &mut Function, replaced: &[Value], is_in_memory: &[bool]) {
    func.settle(|_| false);
    let is_promoted =
        |op| matches!(op, Op::SlotAddress(slot) if is_in_memory.get(slot.index()) == Some(&false));
    let moved = func.floating_values().filter(|&value| !is_promoted(func[value].op));
    let moved: rustc_hash::FxHashMap<_, _> =
        moved.filter_map(|it| Some((it, *replaced.get(it.index())?))).collect();
    let mut done = Default::default();
    for block in func.blocks.keys() {
        func.rewrite_events(block, &mut done, |value| {
            ir::debug::trace::Term::Value(*moved.get(&value).unwrap_or(&value))
        });
    }
}

/// With a single exit, all the lanes that came in are enabled again at the return.
fn return_everywhere(func: &mut Function) {
    for block in func.blocks.keys() {
        let last = func.terminator(block);
        if func[last].op == Op::Unreachable {
            let types = func.results.clone().into_iter();
            let results: Vec<Value> =
                types.map(|ty| func.floating(Op::Undef, ty.as_int())).collect();
            func[last].op = Op::Return;
            func.set_args(last, &results);
        }
    }
}

/// An SGPR gets the first lane's value.
fn in_register(builder: &mut Builder<'_>, mut part: Value, place: Place) -> Value {
    if !matches!(place, Place::Register(Bank::Scalar, _))
        || builder.func[part].op.is_floating() && !builder.func[part].op.is(Op::Param(0))
    {
        return part;
    }
    if builder.func[part].ty.bits() < 32 {
        part = builder.emit(Op::ZExt, Type::I32, &[part]);
    }
    builder.emit(Op::Amd(AmdOp::ReadFirstLane), Type::I32, &[part])
}

fn assume_stack_address(func: &mut Function, value: Value) {
    func.assume(value, KnownBits::aligned(Type::I32, STACK_ALIGN_LOG2.into()));
    func.assume(value, KnownBits::at_most(0xfff_ffff));
}

fn further(builder: &mut Builder<'_>, address: Value, offset: u32) -> Value {
    let ty = builder.func[address].ty.as_int();
    let args = [address, builder.constant(ty, offset.into())];
    builder.emit_with(Op::PtrAdd, ty, &args, Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP)
}

/// Gives the address of each slot, past the arguments, and leaves one slot that holds them all.
fn lay_out_slots(
    builder: &mut Builder<'_>,
    base: Value,
    arguments: u32,
) -> Result<Vec<Value>, Error> {
    let (mut end, mut addresses) = (u64::from(arguments), Vec::new());
    for slot in builder.func.slots.keys() {
        let SlotData { size, align_log2 } = builder.func.slots[slot];
        let alignment = if size == 0 { 1 } else { 1u64 << align_log2.clamp(2, 32) };
        // What is more aligned than the stack has room to be rounded up in.
        let slack = alignment.saturating_sub(STACK_ALIGNMENT.into());
        end = end.next_multiple_of(alignment - slack) + slack;
        let mut address = further(builder, base, end as u32);
        if slack > 0 {
            let mask = builder.constant(Type::I32, alignment.wrapping_neg());
            address = builder.emit(Op::And, Type::I32, &[address, mask]);
        }
        addresses.push(address);
        end += u64::from(size);
        builder.func.slots[slot].size = 0;
    }
    let too_large =
        |_| Error::new(builder.func.loc, "this takes more than 2 GiB of private memory");
    let size = i32::try_from(end).map_err(too_large)? as u32;
    builder.func.slots.push(SlotData { size, align_log2: STACK_ALIGN_LOG2 });
    Ok(addresses)
}

/// Copies a `byval` argument to its place on the stack.
fn copy(builder: &mut Builder<'_>, to: Value, from: Value, parameter: &Parameter) {
    let space = if builder.func[from].ty.bits() == 64 { Space::Flat } else { Space::Private };
    let align_log2 = parameter.align_log2.min(parameter.size.trailing_zeros().min(2) as u8);
    let (step, ty) = (1 << align_log2, [Type::I8, Type::I16, Type::I32][usize::from(align_log2)]);
    let store = Op::Store(Access::plain(Space::Private, align_log2));
    let load = Op::Load(Access::plain(space, align_log2));
    if parameter.size / step <= MOST_UNROLLED {
        let offsets = (0..parameter.size).step_by(step as usize);
        let loaded = offsets.map(|offset| {
            let address = further(builder, from, offset);
            (offset, builder.emit(load, ty, &[address]))
        });
        for (offset, data) in loaded.collect::<Vec<_>>() {
            let address = further(builder, to, offset);
            builder.emit(store, Type::Void, &[address, data]);
        }
        return;
    }
    let [body, exit] = [(); 2].map(|()| builder.new_block());
    builder.jump(body);
    builder.switch_to(body);
    let offset = builder.phi(Type::I32);
    let mut at = |start: Value| {
        let ty = builder.func[start].ty.as_int();
        let offset = if ty == Type::I64 { builder.emit(Op::ZExt, ty, &[offset]) } else { offset };
        builder.emit(Op::PtrAdd, ty, &[start, offset])
    };
    let (source, destination) = (at(from), at(to));
    let data = builder.emit(load, ty, &[source]);
    builder.emit(store, Type::Void, &[destination, data]);
    let [zero, step, size] =
        [0, step, parameter.size].map(|bits| builder.constant(Type::I32, bits.into()));
    let next = builder.emit(Op::Add, Type::I32, &[offset, step]);
    builder.func.set_args(offset, &[zero, next]);
    let goes_on = builder.emit(Op::ICmp(IntCmp::Ne), Type::I1, &[next, size]);
    builder.branch(goes_on, body, exit);
    builder.switch_to(exit);
}
