//! The memory model: the waits, cache bits, write-backs and invalidations that orderings and scopes
//! need. A release waits for earlier accesses, and an acquire waits and then invalidates.

use amd_isa::{Cache, Feature, Generation, Opcode, op};
use amd_object::Os;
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

type Step = (Opcode, Cache);

/// How one family's caches are kept coherent. Arrays go by scope: workgroup, device, system.
pub(super) struct Caches {
    /// A workgroup may span two compute units, each with a first-level cache of its own.
    group_spans_caches: bool,
    atomic_load: [Cache; 3],
    atomic_store: [Cache; 3],
    read_modify_write: [Cache; 3],
    /// For a load, and for a store.
    pub volatile: [Cache; 2],
    /// For a load, a store, and a read-modify-write.
    non_temporal: [Cache; 3],
    write_back: [Option<Step>; 3],
    invalidate: [&'static [Step]; 3],
}

const NONE: Cache = Cache::empty();
const SC01: Cache = Cache::SC0.union(Cache::SC1);
const GLC_SLC: Cache = Cache::GLC.union(Cache::SLC);
const SCOPES: [Cache; 3] = [Cache::SCOPE_SE, Cache::SCOPE_DEV, Cache::SCOPE_SYS];
const OUTER_SCOPES: [Cache; 3] = [NONE, Cache::SCOPE_DEV, Cache::SCOPE_SYS];
const BOTH_LEVELS: &[Step] = &[(op::BUFFER_GL1_INV, NONE), (op::BUFFER_GL0_INV, NONE)];

const GLC_DLC: Cache = Cache::GLC.union(Cache::DLC);
const FIRST_LEVEL: &[Step] = &[(op::BUFFER_WBINVL1_VOL, NONE)];

const GCN: Caches = Caches {
    group_spans_caches: false,
    atomic_load: [NONE, Cache::GLC, Cache::GLC],
    atomic_store: [NONE; 3],
    read_modify_write: [NONE; 3],
    volatile: [Cache::GLC, NONE],
    non_temporal: [GLC_SLC, GLC_SLC, NONE],
    write_back: [None; 3],
    invalidate: [&[], FIRST_LEVEL, FIRST_LEVEL],
};

const CDNA2: Caches = Caches {
    write_back: [None, None, Some((op::BUFFER_WBL2, NONE))],
    invalidate: [&[], FIRST_LEVEL, &[(op::BUFFER_INVL2, NONE), (op::BUFFER_WBINVL1_VOL, NONE)]],
    ..GCN
};

const CDNA3: Caches = Caches {
    group_spans_caches: false,
    atomic_load: [Cache::SC0, Cache::SC1, SC01],
    atomic_store: [Cache::SC0, Cache::SC1, SC01],
    read_modify_write: [NONE, NONE, Cache::SC1],
    volatile: [SC01; 2],
    non_temporal: [Cache::NT; 3],
    write_back: [None, Some((op::BUFFER_WBL2, Cache::SC1)), Some((op::BUFFER_WBL2, SC01))],
    invalidate: [&[], &[(op::BUFFER_INV, Cache::SC1)], &[(op::BUFFER_INV, SC01)]],
};

/// With `tgsplit`, a workgroup's waves may run on any compute units.
const SPLIT_CDNA2: Caches = Caches {
    group_spans_caches: true,
    atomic_load: [Cache::GLC; 3],
    invalidate: [FIRST_LEVEL, FIRST_LEVEL, CDNA2.invalidate[2]],
    ..CDNA2
};

const SPLIT_CDNA3: Caches = Caches {
    group_spans_caches: true,
    invalidate: [&[(op::BUFFER_INV, Cache::SC0)], CDNA3.invalidate[1], CDNA3.invalidate[2]],
    ..CDNA3
};

const RDNA3: Caches = Caches {
    group_spans_caches: true,
    atomic_load: [Cache::GLC; 3],
    atomic_store: [NONE; 3],
    read_modify_write: [NONE; 3],
    volatile: [Cache::GLC.union(Cache::DLC), Cache::DLC],
    non_temporal: [Cache::SLC.union(Cache::DLC), GLC_SLC.union(Cache::DLC), NONE],
    write_back: [None; 3],
    invalidate: [&[(op::BUFFER_GL0_INV, NONE)], BOTH_LEVELS, BOTH_LEVELS],
};

const RDNA1: Caches = Caches {
    atomic_load: [Cache::GLC, GLC_DLC, GLC_DLC],
    volatile: [GLC_DLC, NONE],
    non_temporal: [Cache::SLC, GLC_SLC, NONE],
    ..RDNA3
};

/// A workgroup has one cache, but its waves' accesses may reach that out of order.
const GFX1250: Caches = Caches {
    atomic_load: OUTER_SCOPES,
    atomic_store: OUTER_SCOPES,
    read_modify_write: OUTER_SCOPES,
    write_back: [None, Some((op::GLOBAL_WB, Cache::SCOPE_DEV)), RDNA4.write_back[2]],
    invalidate: [&[], RDNA4.invalidate[1], RDNA4.invalidate[2]],
    ..RDNA4
};

const RDNA4: Caches = Caches {
    group_spans_caches: true,
    atomic_load: SCOPES,
    atomic_store: SCOPES,
    read_modify_write: SCOPES,
    volatile: [Cache::SCOPE_SYS; 2],
    non_temporal: [Cache::TH_NT, Cache::TH_NT, Cache::TH_ATOMIC_NT],
    write_back: [None, None, Some((op::GLOBAL_WB, Cache::SCOPE_SYS))],
    invalidate: [
        &[(op::GLOBAL_INV, SCOPES[0])],
        &[(op::GLOBAL_INV, SCOPES[1])],
        &[(op::GLOBAL_INV, SCOPES[2])],
    ],
};

impl Selector<'_> {
    pub(super) fn caches(&self) -> &'static Caches {
        let is_split = self.target.has(Feature::TgSplit);
        match self.target.generation() {
            Generation::Gfx12 if self.target.has(Feature::GFX1250Insts) => &GFX1250,
            Generation::Gfx12 => &RDNA4,
            Generation::Gfx11 => &RDNA3,
            Generation::Gfx10 => &RDNA1,
            _ if is_split && self.target.has(Feature::GFX940Insts) => &SPLIT_CDNA3,
            _ if is_split && self.target.has(Feature::GFX90AInsts) => &SPLIT_CDNA2,
            _ if self.target.has(Feature::GFX940Insts) => &CDNA3,
            _ if self.target.has(Feature::GFX90AInsts) => &CDNA2,
            _ => &GCN,
        }
    }

    fn is_one_wave(&self) -> bool {
        self.func
            .kernel
            .as_ref()
            .is_some_and(|kernel| kernel.max_group_size <= self.target.wave_size())
    }

    /// The scope's index in [`Caches`], if it reaches past the wave, whose own accesses are in order.
    fn level(&self, scope: Scope) -> Option<usize> {
        match scope {
            Scope::Lane | Scope::Wave => None,
            Scope::Group => (!self.is_one_wave()).then_some(0),
            Scope::Cluster | Scope::Device => Some(1),
            Scope::System => Some(2),
        }
    }

    /// Even with nothing to wait for, no access is scheduled across it.
    pub(super) fn wait(&mut self, counters: WaitFor) {
        self.unpaired.clear();
        self.pseudo(mir::Op::Wait(counters), &[], &[]).memory.flags =
            MemoryFlags::ORDERED | MemoryFlags::ALL_SPACES;
    }

    /// Waves that share a cache see each other's accesses in order without waiting.
    fn wait_at(&mut self, level: Option<usize>, counters: WaitFor) {
        self.wait(match level {
            None => WaitFor::empty(),
            Some(0) if !self.caches().group_spans_caches => counters & WaitFor::SHARED,
            Some(_) => counters,
        });
    }

    fn maintain_cache(&mut self, (mut opcode, cache): Step) {
        // The graphics drivers mark no memory as volatile, and GFX6 cannot.
        let is_graphics = matches!(self.frame.os, Os::Pal | Os::Mesa);
        if opcode == op::BUFFER_WBINVL1_VOL && (is_graphics || !self.target.has(opcode)) {
            opcode = op::BUFFER_WBINVL1;
        }
        self.control(opcode, 0);
        self.last_inst().modifiers.cache = cache;
    }

    fn write_back(&mut self, level: Option<usize>) {
        if let Some(step) = level.and_then(|level| self.caches().write_back[level]) {
            self.maintain_cache(step);
        }
    }

    fn invalidate(&mut self, level: Option<usize>) {
        let steps = level.map_or(&[][..], |level| self.caches().invalidate[level]);
        steps.iter().for_each(|&step| self.maintain_cache(step));
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope, shared: bool, global: bool) {
        let level = self.level(scope);
        self.write_back(level.filter(|_| global && ordering.releases()));
        let mut counters = WaitFor::empty();
        counters.set(WaitFor::SHARED, shared);
        counters.set(WaitFor::LOADS | WaitFor::STORES, global);
        self.wait_at(level, counters);
        self.invalidate(level.filter(|_| global && ordering.acquires()));
    }

    pub(super) fn barrier(&mut self) -> Val {
        if self.is_one_wave() {
            self.wait(WaitFor::empty());
            Val::NONE
        } else if self.target.has(op::S_BARRIER_SIGNAL) {
            const WORKGROUP: u32 = u32::MAX;
            self.unpaired.clear();
            self.emit(op::S_BARRIER_SIGNAL, &[], &[WORKGROUP.into()]).memory.flags =
                MemoryFlags::ORDERED | MemoryFlags::ALL_SPACES;
            self.control(op::S_BARRIER_WAIT, WORKGROUP as u16)
        } else {
            self.control(op::S_BARRIER, 0)
        }
    }

    /// Emits what must come before an access, and gives its cache bits.
    pub(super) fn before_access(
        &mut self,
        access: Access,
        flags: Flags,
        direction: Direction,
    ) -> Cache {
        let caches = self.caches();
        let level = self.level(access.scope).filter(|_| access.ordering != Ordering::NotAtomic);
        if access.ordering.releases() {
            // Only the workgroup can see its shared memory.
            let level = level.map(|level| if access.space == Space::Shared { 0 } else { level });
            self.write_back(level.filter(|_| direction != Direction::Load));
            self.wait_at(level, WaitFor::all() - WaitFor::SCALARS);
        }
        let (index, by_scope) = match direction {
            _ if access.space == Space::Shared => return NONE,
            Direction::Load => (0, &caches.atomic_load),
            Direction::Store => (1, &caches.atomic_store),
            Direction::Atomic { .. } => (2, &caches.read_modify_write),
        };
        match level {
            Some(level) => by_scope[level],
            None if flags.contains(Flags::VOLATILE) && index < 2 => {
                if direction == Direction::Store {
                    self.before_store(caches.volatile[1]);
                }
                caches.volatile[index]
            }
            None if flags.contains(Flags::NON_TEMPORAL) => caches.non_temporal[index],
            None => NONE,
        }
    }

    /// On RDNA 4, a plain store with the system's scope can overtake earlier accesses.
    pub(super) fn before_store(&mut self, cache: Cache) {
        if self.target.has(Feature::WaitsBeforeSystemScopeStores)
            && cache.contains(Cache::SCOPE_SYS)
        {
            self.wait(WaitFor::LOADS | WaitFor::STORES | WaitFor::SCALARS);
        }
    }

    /// The cache bits of a read-modify-write operation that has its fences elsewhere.
    pub(super) fn atomic_cache_bits(&self, scope: Scope) -> Cache {
        self.level(scope).map_or(NONE, |level| self.caches().read_modify_write[level])
    }

    pub(super) fn after_access(&mut self, access: Access, flags: Flags, direction: Direction) {
        let own = match (access.space, direction) {
            (Space::Shared, _) => WaitFor::SHARED,
            (_, Direction::Store | Direction::Atomic { returns: false }) => WaitFor::STORES,
            _ => WaitFor::LOADS,
        };
        if access.ordering.acquires() && direction != Direction::Store {
            let level = self.level(access.scope);
            let level = level.map(|level| if access.space == Space::Shared { 0 } else { level });
            self.wait_at(
                level,
                if access.space == Space::Flat { own | WaitFor::SHARED } else { own },
            );
            self.invalidate(level);
        } else if flags.contains(Flags::VOLATILE) && access.space != Space::Shared {
            self.wait(own);
        }
    }
}
