//! Memory order: volatile and atomic accesses, and fences.
//!
//! The mapping is that of PTX's memory model. A sequentially consistent access is `fence.sc` and then
//! one that acquires or releases. Before `sm_70` there are only `volatile` and `membar`.

use ir::{Access, AtomicOp, Flags, Ordering, Scope, Space, Type, Value};

use super::Selector;
use super::float::type_name;
use crate::target::feature;

/// Whether other lanes can see the memory, and the access is to be ordered with theirs.
fn is_shared(access: Access) -> bool {
    access.ordering != Ordering::NotAtomic
        && access.scope != Scope::Lane
        && is_visible(access.space)
}

fn is_visible(space: Space) -> bool {
    matches!(space, Space::Flat | Space::Global | Space::Shared | Space::Cluster)
}

impl Selector<'_> {
    fn scope(&mut self, scope: Scope) -> &'static str {
        match scope {
            Scope::Lane | Scope::Wave | Scope::Group => ".cta",
            Scope::Cluster => {
                self.require(feature::CLUSTERS, "the scope of a cluster");
                ".cluster"
            }
            Scope::Device => ".gpu",
            Scope::System => ".sys",
        }
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if scope == Scope::Lane {
            return;
        }
        let scope = self.scope(scope);
        if !self.dialect.has(feature::MEMORY_ORDER) {
            return emit!(self, "membar", if scope == ".gpu" { ".gl" } else { scope };);
        }
        let is_one_way = self.dialect.has(feature::ONE_WAY_FENCES);
        let name = match ordering {
            Ordering::Sequential => "fence.sc",
            Ordering::Acquire if is_one_way => "fence.acquire",
            Ordering::Release if is_one_way => "fence.release",
            _ => "fence.acq_rel",
        };
        emit!(self, name, scope;);
    }

    /// Writes the fence that comes before an access, and says whether the access can name its order.
    fn fence_before(&mut self, access: Access) -> bool {
        let has_order = self.dialect.has(feature::MEMORY_ORDER);
        if access.ordering == Ordering::Sequential || !has_order && access.ordering.releases() {
            self.fence(access.ordering, access.scope);
        }
        has_order
    }

    /// Gives the order and scope of a load or store that is volatile or atomic.
    pub(super) fn begin_ordered(
        &mut self,
        access: Access,
        flags: Flags,
        is_store: bool,
    ) -> [&'static str; 2] {
        let is_volatile = flags.contains(Flags::VOLATILE);
        if !is_shared(access) {
            let is_seen = is_volatile || access.ordering != Ordering::NotAtomic;
            return [if is_seen && is_visible(access.space) { ".volatile" } else { "" }, ""];
        }
        if !self.fence_before(access) {
            return [".volatile", ""];
        }
        match access.ordering {
            Ordering::Relaxed if !is_volatile => [".relaxed", self.scope(access.scope)],
            Ordering::Relaxed
                if access.space == Space::Global && self.dialect.takes(feature::MMIO) =>
            {
                [".mmio.relaxed", ".sys"]
            }
            Ordering::Relaxed => [".volatile", ""],
            _ => [if is_store { ".release" } else { ".acquire" }, self.scope(access.scope)],
        }
    }

    /// Follows a load or an atomic operation.
    #[inline]
    pub(super) fn end_ordered(&mut self, access: Access) {
        if access.ordering.acquires()
            && is_shared(access)
            && !self.dialect.has(feature::MEMORY_ORDER)
        {
            self.fence(Ordering::Acquire, access.scope);
        }
    }

    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp, access: Access) {
        let (ty, args, to) = (self.func[value].ty, self.func.args(value), self.result(value));
        let place = self.place(args[0], access);
        let order = match access.ordering {
            _ if !self.fence_before(access) => "",
            Ordering::NotAtomic | Ordering::Relaxed => ".relaxed",
            Ordering::Acquire => ".acquire",
            Ordering::Release => ".release",
            Ordering::AcquireRelease | Ordering::Sequential => ".acq_rel",
        };
        let scope =
            if self.dialect.has(feature::ATOMIC_SCOPES) { self.scope(access.scope) } else { "" };
        let width = to.class.width();
        let (name, suffix) = match op {
            AtomicOp::Exchange => (".exch.b", width),
            AtomicOp::CompareExchange => (".cas.b", width),
            AtomicOp::Add => (".add.u", width),
            AtomicOp::And => (".and.b", width),
            AtomicOp::Or => (".or.b", width),
            AtomicOp::Xor => (".xor.b", width),
            AtomicOp::SMin => (".min.s", width),
            AtomicOp::SMax => (".max.s", width),
            AtomicOp::UMin => (".min.u", width),
            AtomicOp::UMax => (".max.u", width),
            AtomicOp::IncWrap => (".inc.u", width),
            AtomicOp::DecWrap => (".dec.u", width),
            AtomicOp::FAdd if matches!(ty, Type::F32 | Type::F64) => (".add", type_name(ty)),
            AtomicOp::FAdd => (".add.noftz", type_name(ty)),
            _ => unreachable!("legalization expands the rest"),
        };
        let operand = if op == AtomicOp::FAdd {
            self.require(crate::legalize::atomic_sum(ty), "this atomic sum");
            self.float_operand(args[1], ty)
        } else {
            self.operand(args[1])
        };
        match args.get(2) {
            Some(&new) => {
                emit!(self, "atom", order, scope, place.space, name, suffix; to, place, operand, self.operand(new))
            }
            None => {
                emit!(self, "atom", order, scope, place.space, name, suffix; to, place, operand)
            }
        }
        self.end_ordered(access);
    }
}
