//! The one alias analysis: which object each pointer points into.

use ir::{
    Access, AmdOp, Cfg, Effects, Flags, Function, Global, KernelArgument, Op, Ordering, Scope,
    Slot, Space, Symbol, Value,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// How many instructions are looked at for one pointer.
const MAX_SEARCH: usize = 48;

/// What a pointer points into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Object {
    #[default]
    Unknown,
    /// What one of the kernel's arguments points into.
    Argument {
        index: u32,
        no_alias: bool,
    },
    Global(Global),
    Slot(Slot),
}

impl Object {
    /// Whether a write to one can change what a read of the other gives.
    ///
    /// Shared globals that are defined elsewhere all begin at one address; [`optimize`] leaves a
    /// function only one of them.
    ///
    /// [`optimize`]: crate::optimize
    pub fn may_overlap(self, other: Self) -> bool {
        match (self, other) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            _ if self == other => true,
            (Self::Argument { no_alias: true, .. } | Self::Slot(_), _)
            | (_, Self::Argument { no_alias: true, .. } | Self::Slot(_))
            | (Self::Global(_), Self::Global(_)) => false,
            _ => true,
        }
    }
}

/// The bytes that a plain load or store moves.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub space: Space,
    pub object: Object,
    pub base: Value,
    pub offset: i64,
    pub size: u32,
}

impl Location {
    /// Whether two accesses may meet, whatever their offsets.
    pub(crate) fn may_share_object(self, other: Self) -> bool {
        let spaces_meet = match (self.space, other.space) {
            (Space::Constant | Space::Parameter, _) | (_, Space::Constant | Space::Parameter) => {
                false
            }
            (Space::Flat, _) | (_, Space::Flat) => true,
            (Space::Shared, Space::Cluster) | (Space::Cluster, Space::Shared) => true,
            (a, b) => a == b,
        };
        spaces_meet && self.object.may_overlap(other.object)
    }

    /// Whether two accesses by one lane may meet.
    pub(crate) fn may_overlap(self, other: Self) -> bool {
        let is_before = |a: Self, b: Self| a.offset.saturating_add(a.size.into()) <= b.offset;
        self.may_share_object(other)
            && !(self.base == other.base && (is_before(self, other) || is_before(other, self)))
    }
}

/// The kernel's pointer argument that a value loads, with its index.
#[inline]
pub fn loaded_argument(func: &Function, value: Value) -> Option<(usize, &KernelArgument)> {
    let loaded_dword = |result: Value| match (func[result].op, func.args(result)) {
        (Op::Result(index), &[load]) if matches!(func[load].op, Op::Load(_)) => {
            Some((func.args(load)[0], index * 4))
        }
        _ => None,
    };
    let (address, offset) = match func[value].op {
        Op::Load(_) => (func.args(value)[0], 0),
        Op::Result(_) => loaded_dword(value)?,
        Op::Pack => {
            let (address, offset) = loaded_dword(func.args(value)[0])?;
            (loaded_dword(func.args(value)[1])? == (address, offset + 4))
                .then_some((address, offset))?
        }
        _ => return None,
    };
    func.pointer_argument_at(address, offset)
        .filter(|(_, argument)| argument.size * 8 == func[value].ty.bits())
}

/// Remembers the answers, which hold whatever passes do to the function.
#[derive(Default)]
pub(crate) struct Objects(FxHashMap<Value, Object>);

impl Objects {
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// An answer that was given before.
    pub(crate) fn recall(&self, pointer: Value) -> Object {
        self.0.get(&pointer).copied().unwrap_or_default()
    }

    pub(crate) fn of(&mut self, func: &Function, pointer: Value) -> Object {
        if let Some(&object) = self.0.get(&pointer) {
            return object;
        }
        let object = self.search(func, pointer).unwrap_or_default();
        self.0.insert(pointer, object);
        object
    }

    fn search(&self, func: &Function, pointer: Value) -> Option<Object> {
        let mut found = None;
        let mut work: SmallVec<[Value; 8]> = smallvec![pointer];
        let mut merges: SmallVec<[Value; 8]> = SmallVec::new();
        for _ in 0..MAX_SEARCH {
            let Some(value) = work.pop() else { return found };
            let args = func.args(value);
            let object = match (self.0.get(&value), func[value].op) {
                (Some(&object), _) => object,
                (_, Op::PtrAdd | Op::SpaceCast { .. } | Op::Freeze) => {
                    work.push(args[0]);
                    continue;
                }
                (_, op @ (Op::Phi | Op::Select)) if args.len() <= MAX_SEARCH => {
                    if !merges.contains(&value) {
                        merges.push(value);
                        work.extend_from_slice(&args[usize::from(op == Op::Select)..]);
                    }
                    continue;
                }
                (_, Op::Address(Symbol::Global(global))) => Object::Global(global),
                (_, Op::SlotAddress(slot)) => Object::Slot(slot),
                _ => {
                    let (index, argument) = loaded_argument(func, value)?;
                    Object::Argument { index: index as u32, no_alias: argument.no_alias }
                }
            };
            if *found.get_or_insert(object) != object {
                return None;
            }
        }
        None
    }

    /// `None` for all but loads and stores that are neither atomic nor volatile.
    pub(crate) fn location(&mut self, func: &Function, value: Value) -> Option<Location> {
        let (access, ty) = match func[value].op {
            _ if func[value].effects().contains(Effects::ORDERED) => return None,
            _ if func[value].flags.contains(Flags::SPARSE) => return None,
            Op::Load(access) => (access, func[value].ty),
            Op::Store(access) => (access, func[func.args(value)[1]].ty),
            _ => return None,
        };
        let (base, offset) = func.split_address(func.args(value)[0]);
        let size = if access.count > 1 { u32::from(access.count) * 4 } else { ty.bits() / 8 };
        Some(Location { space: access.space, object: self.of(func, base), base, offset, size })
    }

    /// What an instruction that writes memory other than shared or private writes to.
    fn global_target(&mut self, func: &Function, value: Value) -> Option<Object> {
        match func[value].op {
            Op::Store(access) | Op::Atomic(_, access) => {
                matches!(access.space, Space::Global | Space::Flat)
                    .then(|| self.of(func, func.split_address(func.args(value)[0]).0))
            }
            Op::Asm(_) if func[value].flags.contains(Flags::PURE) => None,
            Op::Call(_)
            | Op::CallIndirect(_)
            | Op::Asm(_)
            | Op::Amd(AmdOp::BufferStore { .. } | AmdOp::BufferAtomic { .. }) => {
                Some(Object::Unknown)
            }
            Op::R600(ir::R600Op::StoreImage(_)) | Op::Intel(ir::IntelOp::WriteImage(_)) => {
                Some(Object::Unknown)
            }
            Op::Ptx(op) => op.effects.contains(Effects::WRITES).then_some(Object::Unknown),
            Op::Amd(op) => (op.effects().contains(Effects::WRITES)
                && op.effects() != Effects::all())
            .then_some(Object::Unknown),
            _ => None,
        }
    }
}

/// A set of objects, which gives up when it grows large.
#[derive(Default)]
struct Written(Vec<Object>);

impl Written {
    fn add(&mut self, object: Object) {
        if self.0.len() >= 64 {
            self.0 = vec![Object::Unknown];
        } else if !self.0.contains(&object) {
            self.0.push(object);
        }
    }

    fn may_hold(&self, object: Object) -> bool {
        self.0.iter().any(|written| written.may_overlap(object))
    }
}

/// Flags the global loads that no write of the kernel can precede, and those that none can reach.
pub(crate) fn mark_unclobbered(func: &mut Function, cfg: &Cfg, objects: &mut Objects) {
    let Some(kernel) = &func.kernel else { return };
    let (mut anywhere, mut before) = (Written::default(), Written::default());
    // The loads, writes and acquisitions, with those in one loop nest in the order that is worst.
    let mut events = Vec::new();
    for (block, data) in &func.blocks {
        let nest = cfg.loops_of(block).last().map(|id| cfg.loops[id]);
        for &value in &data.insts {
            let is_local = |access: Access| {
                access.space != Space::Global
                    && access.space != Space::Flat
                    && access.ordering == Ordering::NotAtomic
            };
            if func[value].effects().is_empty() || func[value].op.access().is_some_and(is_local) {
                continue;
            }
            let is_plain_load = matches!(func[value].op, Op::Load(access)
                if access.space == Space::Global && func[value].effects() == Effects::READS);
            let place =
                nest.map_or(block, |nest| if is_plain_load { nest.latch } else { nest.header });
            objects.global_target(func, value).into_iter().for_each(|object| anywhere.add(object));
            events.push((place, nest.is_some() && is_plain_load, value));
        }
    }
    events.sort_by_key(|&(place, is_late, _)| (place, is_late));

    let mut acquired = None;
    let mut flagged = Vec::new();
    for (_, _, value) in events {
        objects.global_target(func, value).into_iter().for_each(|object| before.add(object));
        match func[value].op {
            Op::Fence { ordering, scope, .. } if ordering.acquires() => {
                acquired = acquired.max(Some(scope));
            }
            Op::Load(access) | Op::Atomic(_, access) if access.ordering != Ordering::NotAtomic => {
                acquired = acquired.max(access.ordering.acquires().then_some(access.scope));
            }
            Op::Load(access)
                if access.space == Space::Global && func[value].effects() == Effects::READS =>
            {
                let object = objects.of(func, func.split_address(func.args(value)[0]).0);
                let is_constant = matches!(object, Object::Argument { index, no_alias: true }
                    if kernel.arguments[index as usize].read_only);
                // After an acquisition, other waves' writes count, wherever they stand.
                let is_clobbered = match acquired {
                    None => before.may_hold(object),
                    Some(scope) => scope > Scope::Group || anywhere.may_hold(object),
                };
                let is_invariant = is_constant
                    || matches!(object, Object::Argument { no_alias: true, .. })
                        && !anywhere.may_hold(object);
                if is_invariant {
                    flagged.push((value, Flags::INVARIANT | Flags::NOT_CLOBBERED));
                } else if !is_clobbered || func[value].flags.contains(Flags::INVARIANT) {
                    flagged.push((value, Flags::NOT_CLOBBERED));
                }
            }
            _ => {}
        }
    }
    flagged.into_iter().for_each(|(load, flags)| func[load].flags |= flags);
}
