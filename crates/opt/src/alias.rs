//! The one alias analysis: which object each pointer points into.
//!
//! Cost: one walk, and one more each time that a back edge proves a guess wrong, up to a bound.

use ir::{
    AmdOp, Cfg, Effects, EntityRef, Flags, Function, Global, Op, Ordering, Scope, Slot, Space,
    Symbol, Type, Value,
};

/// After this many walks, loop-carried pointers are taken to point anywhere.
const MAX_WALKS: u32 = 4;

/// What a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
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

#[derive(Default)]
pub(crate) struct Objects(Vec<Object>);

impl Objects {
    pub(crate) fn of(&self, pointer: Value) -> Object {
        self.0.get(pointer.index()).copied().unwrap_or(Object::Unknown)
    }

    pub(crate) fn compute(&mut self, func: &Function, cfg: &Cfg) {
        self.0.clear();
        self.0.resize(func.insts.len(), Object::Unknown);
        for value in func.floating_values() {
            match func[value].op {
                Op::Address(Symbol::Global(global)) => {
                    self.0[value.index()] = Object::Global(global)
                }
                Op::SlotAddress(slot) => self.0[value.index()] = Object::Slot(slot),
                _ => {}
            }
        }
        // A header's phi is guessed to point where it does on entry, until that proves wrong.
        let mut mixed = vec![false; if cfg.loops.is_empty() { 0 } else { func.insts.len() }];
        for walk in 1.. {
            for (block, data) in &func.blocks {
                let is_header = cfg.loop_headed_by(block).is_some();
                for &phi in &data.phis {
                    self.0[phi.index()] = match is_header {
                        true if mixed[phi.index()] || walk > MAX_WALKS => Object::Unknown,
                        true => self.of(func.args(phi)[0]),
                        false => self.common(func.args(phi)),
                    };
                }
                for &value in &data.insts {
                    self.0[value.index()] = self.derive(func, value);
                }
            }
            let mut settled = true;
            for &phi in cfg.loops.values().flat_map(|data| &func[data.header].phis) {
                if self.of(phi) != Object::Unknown && self.of(phi) != self.of(func.args(phi)[1]) {
                    mixed[phi.index()] = true;
                    settled = false;
                }
            }
            if settled {
                break;
            }
        }
    }

    fn common(&self, pointers: &[Value]) -> Object {
        let first = self.of(pointers[0]);
        if pointers.iter().all(|&other| self.of(other) == first) { first } else { Object::Unknown }
    }

    #[inline]
    fn derive(&self, func: &Function, value: Value) -> Object {
        let argument = |address, offset, ty: Type| match func.pointer_argument_at(address, offset) {
            Some((index, argument)) if argument.size * 8 == ty.bits() => {
                Object::Argument { index: index as u32, no_alias: argument.no_alias }
            }
            _ => Object::Unknown,
        };
        let loaded_dword = |result: Value| match (func[result].op, func.args(result)) {
            (Op::Result(index), &[load]) if matches!(func[load].op, Op::Load(_)) => {
                Some((func.args(load)[0], index * 4))
            }
            _ => None,
        };
        let (inst, args) = (&func[value], func.args(value));
        match inst.op {
            Op::PtrAdd | Op::SpaceCast { .. } | Op::Freeze => self.of(args[0]),
            Op::Select => self.common(&args[1..]),
            Op::Load(_) => argument(args[0], 0, inst.ty),
            Op::Pack => match (loaded_dword(args[0]), loaded_dword(args[1])) {
                (Some((address, offset)), Some(high)) if high == (address, offset + 4) => {
                    argument(address, offset, inst.ty)
                }
                _ => Object::Unknown,
            },
            _ => Object::Unknown,
        }
    }

    /// What an instruction that writes memory other than shared or private writes to.
    fn global_target(&self, func: &Function, value: Value) -> Option<Object> {
        match func[value].op {
            Op::Store(access) | Op::Atomic(_, access) => {
                matches!(access.space, Space::Global | Space::Flat)
                    .then(|| self.of(func.args(value)[0]))
            }
            Op::Call(_)
            | Op::CallIndirect
            | Op::Asm(_)
            | Op::Amd(AmdOp::BufferStore { .. } | AmdOp::BufferAtomic { .. }) => {
                Some(Object::Unknown)
            }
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

/// Flags the global loads that no write of the kernel can precede.
pub(crate) fn mark_unclobbered(func: &mut Function, cfg: &Cfg, objects: &Objects) {
    let Some(kernel) = &func.kernel else { return };
    let (mut anywhere, mut before) = (Written::default(), Written::default());
    // The loads, writes and acquisitions, with those in one loop nest in the order that is worst.
    let mut events = Vec::new();
    for (block, data) in &func.blocks {
        let nest = cfg.loops_of(block).last().map(|id| cfg.loops[id]);
        for &value in &data.insts {
            if func[value].effects().is_empty() {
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
    let mut unclobbered = Vec::new();
    for (_, _, value) in events {
        objects.global_target(func, value).into_iter().for_each(|object| before.add(object));
        match func[value].op {
            Op::Fence { ordering, scope, .. } if ordering.acquires() => {
                acquired = acquired.max(Some(scope));
            }
            Op::Load(access) | Op::Atomic(_, access) if access.ordering != Ordering::NotAtomic => {
                acquired = acquired.max(access.ordering.acquires().then_some(access.scope));
            }
            Op::Load(access) if access.space == Space::Global => {
                let object = objects.of(func.args(value)[0]);
                let is_constant = matches!(object, Object::Argument { index, no_alias: true }
                    if kernel.arguments[index as usize].read_only);
                // After an acquisition, other waves' writes count, wherever they stand.
                let is_clobbered = match acquired {
                    None => before.may_hold(object),
                    Some(scope) => scope > Scope::Group || anywhere.may_hold(object),
                };
                if (is_constant || !is_clobbered) && !func[value].flags.contains(Flags::VOLATILE) {
                    unclobbered.push(value);
                }
            }
            _ => {}
        }
    }
    unclobbered.into_iter().for_each(|load| func[load].flags |= Flags::NOT_CLOBBERED);
}
