//! The memory model: the waits, cache bits and invalidations that orderings and scopes need.
//!
//! A workgroup may span two compute units, each with a first-level cache of its own. Caches write
//! through, so a release only waits, and an acquire waits and then invalidates.

use amd_isa::{Cache, op};
use ir::{Access, Flags, Ordering, Scope, Space};

use super::Selector;
use super::value::Val;
use crate::mir::{self, MemoryFlags, WaitFor};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
    Atomic { returns: bool },
}

impl Selector<'_> {
    fn is_one_wave(&self) -> bool {
        self.func
            .kernel
            .as_ref()
            .is_some_and(|kernel| kernel.max_group_size <= self.target.wave_size())
    }

    /// The scope, if it reaches past the wave, whose own accesses are in order already.
    fn beyond_wave(&self, scope: Scope) -> Option<Scope> {
        (scope > Scope::Group || scope == Scope::Group && !self.is_one_wave()).then_some(scope)
    }

    /// Even with nothing to wait for, no access is scheduled across it.
    pub(super) fn wait(&mut self, counters: WaitFor) {
        self.unpaired.clear();
        self.pseudo(mir::Op::Wait(counters), &[], &[]).memory.flags =
            MemoryFlags::ORDERED | MemoryFlags::ALL_SPACES;
    }

    fn invalidate(&mut self, scope: Scope) {
        if scope > Scope::Group {
            self.control(op::BUFFER_GL1_INV, 0);
        }
        self.control(op::BUFFER_GL0_INV, 0);
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope, shared: bool, global: bool) {
        let scope = self.beyond_wave(scope);
        let mut counters = WaitFor::empty();
        counters.set(WaitFor::SHARED, shared && scope.is_some());
        counters.set(WaitFor::LOADS | WaitFor::STORES, global && scope.is_some());
        self.wait(counters);
        if let Some(scope) = scope.filter(|_| global && ordering.acquires()) {
            self.invalidate(scope);
        }
    }

    pub(super) fn barrier(&mut self) -> Val {
        if self.is_one_wave() {
            self.wait(WaitFor::empty());
            return Val::NONE;
        }
        self.control(op::S_BARRIER, 0)
    }

    /// Emits what must come before an access, and gives its cache bits.
    pub(super) fn before_access(
        &mut self,
        access: Access,
        flags: Flags,
        direction: Direction,
    ) -> Cache {
        let scope =
            self.beyond_wave(access.scope).filter(|_| access.ordering != Ordering::NotAtomic);
        if access.ordering.releases() {
            self.wait(if scope.is_some() { WaitFor::all() } else { WaitFor::empty() });
        }
        match direction {
            _ if access.space == Space::Shared => Cache::empty(),
            Direction::Atomic { .. } if flags.contains(Flags::NON_TEMPORAL) => Cache::SLC,
            Direction::Atomic { .. } => Cache::empty(),
            Direction::Load if scope.is_some() => Cache::GLC,
            Direction::Load if flags.contains(Flags::VOLATILE) => Cache::GLC | Cache::DLC,
            Direction::Store if flags.contains(Flags::VOLATILE) => Cache::DLC,
            Direction::Load if flags.contains(Flags::NON_TEMPORAL) => Cache::SLC | Cache::DLC,
            Direction::Store if flags.contains(Flags::NON_TEMPORAL) => {
                Cache::GLC | Cache::SLC | Cache::DLC
            }
            _ => Cache::empty(),
        }
    }

    pub(super) fn after_access(&mut self, access: Access, flags: Flags, direction: Direction) {
        let own = match (access.space, direction) {
            (Space::Shared, _) => WaitFor::SHARED,
            (_, Direction::Store | Direction::Atomic { returns: false }) => WaitFor::STORES,
            _ => WaitFor::LOADS,
        };
        if access.ordering.acquires() && direction != Direction::Store {
            let Some(scope) = self.beyond_wave(access.scope) else {
                return self.wait(WaitFor::empty());
            };
            self.wait(if access.space == Space::Flat { own | WaitFor::SHARED } else { own });
            // What this acquire makes visible may lie in global memory, wherever the atomic does.
            self.invalidate(if access.space == Space::Shared { Scope::Group } else { scope });
        } else if flags.contains(Flags::VOLATILE) && access.space != Space::Shared {
            self.wait(own);
        }
    }
}
