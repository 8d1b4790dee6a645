//! Atomic operations, fences and barriers.

use ir::{AtomicOp, IntCmp, IntelOp, Op, Ordering, Scope, Type, Value};

use super::super::memory::Place;
use super::super::{Lowerer, Row};
use super::Name;
use crate::{Access, Inst};

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Store,
    Update(AtomicOp),
    /// An update by a constant: an increment, a decrement, or setting a flag.
    Step(AtomicOp),
    Clear,
    /// Takes a pointer to the expected value, and gives whether it was found.
    TryExchange,
}

fn kind(name: &str, is_signed: bool, is_float: bool) -> Option<Kind> {
    let by_type = |float, signed, unsigned| match (is_float, is_signed) {
        (true, _) => float,
        (_, true) => signed,
        _ => unsigned,
    };
    Some(Kind::Update(match name {
        "load" | "Load" => return Some(Kind::Load),
        "store" | "init" | "Store" => return Some(Kind::Store),
        "inc" | "IIncrement" => return Some(Kind::Step(AtomicOp::Add)),
        "dec" | "IDecrement" => return Some(Kind::Step(AtomicOp::Sub)),
        "flag_test_and_set" | "FlagTestAndSet" => return Some(Kind::Step(AtomicOp::Exchange)),
        "flag_clear" | "FlagClear" => return Some(Kind::Clear),
        "compare_exchange_strong" | "compare_exchange_weak" => return Some(Kind::TryExchange),
        "xchg" | "exchange" | "Exchange" => AtomicOp::Exchange,
        "cmpxchg" | "CompareExchange" | "CompareExchangeWeak" => AtomicOp::CompareExchange,
        "add" | "IAdd" | "FAddEXT" => by_type(AtomicOp::FAdd, AtomicOp::Add, AtomicOp::Add),
        "sub" | "ISub" => by_type(AtomicOp::FSub, AtomicOp::Sub, AtomicOp::Sub),
        "min" | "FMinEXT" => by_type(AtomicOp::FMin, AtomicOp::SMin, AtomicOp::UMin),
        "max" | "FMaxEXT" => by_type(AtomicOp::FMax, AtomicOp::SMax, AtomicOp::UMax),
        "SMin" => AtomicOp::SMin,
        "UMin" => AtomicOp::UMin,
        "SMax" => AtomicOp::SMax,
        "UMax" => AtomicOp::UMax,
        "and" | "And" => AtomicOp::And,
        "or" | "Or" => AtomicOp::Or,
        "xor" | "Xor" => AtomicOp::Xor,
        _ => return None,
    }))
}

// What is not a constant is taken at its strongest.

fn opencl_ordering(order: Option<u64>) -> Ordering {
    match order {
        Some(0) => Ordering::Relaxed,
        Some(2) => Ordering::Acquire,
        Some(3) => Ordering::Release,
        Some(4) => Ordering::AcquireRelease,
        _ => Ordering::Sequential,
    }
}

fn opencl_scope(scope: Option<u64>) -> Scope {
    match scope {
        Some(0) => Scope::Lane,
        Some(4) => Scope::Wave,
        Some(1) => Scope::Group,
        Some(2) => Scope::Device,
        _ => Scope::System,
    }
}

fn spirv_ordering(semantics: Option<u64>) -> Ordering {
    match semantics.map(|bits| bits & 0x1e) {
        Some(0) => Ordering::Relaxed,
        Some(2) => Ordering::Acquire,
        Some(4) => Ordering::Release,
        Some(8) => Ordering::AcquireRelease,
        _ => Ordering::Sequential,
    }
}

fn spirv_scope(scope: Option<u64>) -> Scope {
    match scope {
        Some(4) => Scope::Lane,
        Some(3) => Scope::Wave,
        Some(2) => Scope::Group,
        Some(1) => Scope::Device,
        _ => Scope::System,
    }
}

/// OpenCL's flags of a fence.
pub const LOCAL: u64 = 1;
const GLOBAL: u64 = 2;
const IMAGES: u64 = 4;

fn spirv_memories(semantics: Option<u64>) -> Option<u64> {
    semantics.map(|bits| bits >> 8 & (LOCAL | GLOBAL) | bits >> 9 & IMAGES)
}

impl Lowerer<'_> {
    pub(super) fn atomic(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        if let Some(row) = self.fence_or_barrier(name.base, inst) {
            return Some(row);
        }
        let (operands, is_spirv) = (self.operands(inst), name.base != name.source);
        let base =
            ["atomic_", "atom_", "Atomic"].iter().find_map(|it| name.base.strip_prefix(it))?;
        let plain = base.trim_start_matches("fetch_").trim_end_matches("_explicit");
        let kind = kind(plain, name.is_signed, self.shapes[inst.ty].part.is_float())?;
        // SPIR-V puts the scope and the semantics before the values, and OpenCL C after them.
        let (letters, data) = match (kind, is_spirv) {
            (Kind::Step(AtomicOp::Exchange), _) => ("sp.", 0..0),
            (Kind::Load | Kind::Step(_), _) => ("Tp.", 0..0),
            (Kind::Clear, _) => ("vp.", 0..0),
            (Kind::Store, false) => ("vpT.", 1..2),
            (Kind::Store, true) => ("vpssT", 3..4),
            (Kind::TryExchange, _) => ("sppT.", 2..3),
            (Kind::Update(AtomicOp::CompareExchange), false) => ("TpTT", 1..3),
            (Kind::Update(AtomicOp::CompareExchange), true) => ("TpsssTT", 4..6),
            (Kind::Update(_), false) => ("TpT.", 1..2),
            (Kind::Update(_), true) => ("TpssT", 3..4),
        };
        self.fits(inst, letters)?;
        let shape = match kind {
            Kind::Clear | Kind::Step(AtomicOp::Exchange) => self.shapes[crate::Type::I32],
            Kind::Store | Kind::TryExchange => self.shape_of(inst, data.start),
            _ => self.shapes[inst.ty],
        };
        if shape.lanes != 1 {
            return None;
        }
        let literal = |at: usize| self.module.literal(*operands.get(at)?);
        let order_at = data.end.max(1);
        let scope_at = order_at + 1 + usize::from(matches!(kind, Kind::TryExchange));
        let is_older = matches!(base, "xchg" | "cmpxchg" | "inc" | "dec" | "init")
            || base == plain && matches!(kind, Kind::Update(op) if op != AtomicOp::Exchange);
        let (ordering, scope) = match operands.len() {
            _ if is_spirv => (spirv_ordering(literal(2)), spirv_scope(literal(1))),
            _ if is_older => (Ordering::Relaxed, Scope::Device),
            count if count <= scope_at => (opencl_ordering(literal(order_at)), Scope::Device),
            _ => (opencl_ordering(literal(order_at)), opencl_scope(literal(scope_at))),
        };
        let access = Access { align_log2: (shape.bits / 8).ilog2() as u8, ..Access::default() };
        let mut place = self.place(operands[0], access, inst).ok()?;
        (place.access.ordering, place.access.scope) = (ordering, scope);
        let mut values: Vec<_> = operands[data].iter().map(|&it| self.int(it).value()).collect();
        if is_spirv {
            values.reverse();
        }
        let ty = shape.part;
        let result = match kind {
            Kind::Load => return Some(self.load_leaf(place, shape)),
            Kind::Store | Kind::Clear => {
                let value = values.pop().unwrap_or_else(|| self.dword(0));
                self.emit(Op::Store(place.access), Type::Void, &[place.address, value]);
                return Some(0);
            }
            Kind::Update(op) => self.atomic_update(op, place, ty, &values),
            Kind::Step(op) => {
                let one = self.ir.constant(ty, 1);
                let old = self.atomic_update(op, place, ty, &[one]);
                if op == AtomicOp::Exchange { self.test(IntCmp::Ne, old, 0) } else { old }
            }
            Kind::TryExchange => {
                let own = self.place(operands[1], access, inst).ok()?;
                let expected = self.emit(Op::Load(own.access), ty, &[own.address]);
                let old = self.atomic_update(
                    AtomicOp::CompareExchange,
                    place,
                    ty,
                    &[expected, values[0]],
                );
                self.emit(Op::Store(own.access), Type::Void, &[own.address, old]);
                self.integers(Op::ICmp(IntCmp::Eq), old, expected)
            }
        };
        Some(self.give(result, inst))
    }

    fn atomic_update(&mut self, op: AtomicOp, place: Place, ty: Type, values: &[Value]) -> Value {
        let is_float =
            matches!(op, AtomicOp::FAdd | AtomicOp::FSub | AtomicOp::FMin | AtomicOp::FMax);
        let args = [&[place.address], values].concat();
        self.emit(Op::Atomic(op, place.access), if is_float { ty } else { ty.as_int() }, &args)
    }

    fn fence_or_barrier(&mut self, name: &str, inst: &Inst) -> Option<Row> {
        let operands = self.operands(inst);
        let literal = |at: usize| self.module.literal(*operands.get(at)?);
        let scope_or = |scope| if operands.len() > 1 { opencl_scope(literal(1)) } else { scope };
        let both = Ordering::AcquireRelease;
        let (letters, memories, ordering, scope, waits) = match name {
            "barrier" | "work_group_barrier" => {
                ("vs.", literal(0), both, scope_or(Scope::Group), true)
            }
            "sub_group_barrier" => ("vs.", literal(0), both, scope_or(Scope::Wave), false),
            "wait_group_events" => ("vsp", Some(LOCAL | GLOBAL), both, Scope::Group, true),
            "GroupWaitEvents" => ("vssp", Some(LOCAL | GLOBAL), both, Scope::Group, true),
            "mem_fence" => ("vs", literal(0), both, Scope::Group, false),
            "read_mem_fence" => ("vs", literal(0), Ordering::Acquire, Scope::Group, false),
            "write_mem_fence" => ("vs", literal(0), Ordering::Release, Scope::Group, false),
            "atomic_work_item_fence" => {
                ("vsss", literal(0), opencl_ordering(literal(1)), opencl_scope(literal(2)), false)
            }
            "MemoryBarrier" => {
                let (scope, semantics) = (spirv_scope(literal(0)), literal(1));
                ("vss", spirv_memories(semantics), spirv_ordering(semantics), scope, false)
            }
            "ControlBarrier" => {
                let waits = spirv_scope(literal(0)) >= Scope::Group;
                ("vsss", spirv_memories(literal(2)), both, spirv_scope(literal(1)), waits)
            }
            _ => return None,
        };
        self.fits(inst, letters)?;
        let memories = memories.unwrap_or(LOCAL | GLOBAL | IMAGES);
        if waits {
            self.barrier(memories, scope);
        } else {
            self.fence_memories(memories, ordering, scope);
        }
        Some(0)
    }

    pub(super) fn barrier(&mut self, memories: u64, scope: Scope) {
        self.fence_memories(memories, Ordering::Release, scope);
        self.emit(Op::Barrier, Type::Void, &[]);
        // A workgroup shares its caches, so only a wider scope has any to invalidate.
        if scope > Scope::Group {
            self.fence_memories(memories & GLOBAL, Ordering::Acquire, scope);
        }
    }

    fn fence_memories(&mut self, memories: u64, ordering: Ordering, scope: Scope) {
        let (shared, global) = (memories & LOCAL != 0, memories & GLOBAL != 0);
        if (shared || global) && ordering != Ordering::Relaxed {
            self.emit(Op::Fence { ordering, scope, shared, global }, Type::Void, &[]);
        }
        if memories & IMAGES != 0 {
            self.emit(Op::Intel(IntelOp::ImageFence), Type::Void, &[]);
        }
    }
}
