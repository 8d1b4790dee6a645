//! Loads, stores, atomics and fences.
//!
//! An access whose address and data are uniform is made once for the thread. Private memory is
//! global memory past the lane's own base.

use ir::{Access, AtomicOp, Error, Flags, Ordering, Scope, Space, Value};
use smallvec::SmallVec;

use super::Selector;
use super::operand::Home;
use crate::mir::{Class, Fence, Message, Op, Origin, Region, Source, Surface, Ty};

/// What one message moves for a lane, and for a thread.
const MAX_LANE_BYTES: u32 = 16;
const MAX_THREAD_BYTES: u32 = 64;

#[derive(Clone, Copy)]
pub(super) struct Place {
    surface: Surface,
    address: Home,
    is_coherent: bool,
}

impl Selector<'_> {
    pub(super) fn private(&mut self, offset: Source) -> Place {
        let address = self.displaced(self.scope.private_base, offset);
        Place { surface: Surface::Stateless, address, is_coherent: false }
    }

    fn place(&mut self, value: Value, access: Access) -> Place {
        let pointer = self.func.args(value)[0];
        let is_coherent = self.func[value].flags.contains(Flags::VOLATILE)
            || access.ordering != Ordering::NotAtomic && access.scope > Scope::Group;
        let (surface, address) = match (access.space, self.surfaces.of(pointer)) {
            (Space::Private, _) => {
                let offset = self.bits(pointer);
                return self.private(offset);
            }
            (Space::Shared, _) => (Surface::Shared, Home::One(self.bits(pointer))),
            (_, Some(index)) => (Surface::Bound(index), Home::One(self.halves(pointer)[0])),
            _ => (Surface::Stateless, self.home(pointer)),
        };
        Place { surface, address, is_coherent }
    }

    /// Lays values out as a message takes them: one component each, at least a dword wide.
    pub(super) fn payload(&mut self, class: Class, ty: Ty, values: &[Home]) -> Source {
        if let Home::One(Source::Region(first, _)) = values[0]
            && let data = self.unit.vars[first.var]
            && (data.class, data.origin, data.bytes.into()) == (class, Origin::Free, ty.bytes())
            && u32::from(first.offset) % ty.bytes() == 0
            && (class != Class::Uniform || first.offset == 0)
            && (0..)
                .zip(values)
                .all(|(at, &it)| it == Home::One(first.part(at * ty.bytes(), first.ty).into()))
        {
            return first.part(0, ty).into();
        }
        let payload = self.variable(class, ty, values.len() as u32, Origin::Free);
        for (at, &value) in (0..).zip(values) {
            self.copy(payload.part(at * ty.bytes(), ty), value);
        }
        payload.into()
    }

    fn address_payload(&mut self, place: Place, offset: u32, class: Class) -> Source {
        let (ty, address) = match place.address {
            Home::One(start) if place.surface != Surface::Stateless => {
                (Ty::Ud, Home::One(self.on_dwords(Op::Add, start, Source::dword(offset))))
            }
            start => (Ty::Uq, self.displaced(start, Source::dword(offset))),
        };
        self.payload(class, ty, &[address])
    }

    /// The message for the first of some elements.
    fn message(&self, place: Place, class: Class, bytes: u32, left: u32) -> Message {
        let most = match class {
            Class::Uniform if !self.target.has_lsc => 1,
            Class::Uniform => MAX_THREAD_BYTES / bytes,
            // At eight lanes, only the data port packs components, and it has no say over caches.
            _ if place.is_coherent && self.target.has_data_port => 1,
            _ => MAX_LANE_BYTES / bytes,
        };
        let has_three = !self.target.has_data_port
            || class == Class::Uniform
            || place.surface != Surface::Stateless;
        let count = match left.min(most) {
            3 if has_three => 3,
            count => 1 << count.ilog2(),
        };
        Message {
            surface: place.surface,
            bytes: bytes as u8,
            count: count as u8,
            is_coherent: place.is_coherent,
        }
    }

    pub(super) fn load_elements(
        &mut self,
        place: Place,
        bytes: u32,
        count: u32,
    ) -> SmallVec<[Region; 4]> {
        let class = if self.is_uniform_home(place.address) { Class::Uniform } else { Class::Lanes };
        let (mut elements, ty) = (SmallVec::new(), Ty::integer(bytes.max(4), false));
        while let done = elements.len() as u32
            && done < count
        {
            let message = self.message(place, class, bytes, count - done);
            let address = self.address_payload(place, done * bytes, class);
            let dst = self.variable(class, ty, message.count.into(), Origin::Free);
            self.emit(Op::Load(message), dst, &[address]);
            let element = |at| dst.part(at * ty.bytes(), Ty::integer(bytes, false));
            elements.extend((0..message.count.into()).map(element));
        }
        elements
    }

    pub(super) fn store_elements(&mut self, place: Place, bytes: u32, values: &[Home]) {
        let is_uniform = values.iter().chain([&place.address]).all(|&it| self.is_uniform_home(it));
        let (class, mut done) = (if is_uniform { Class::Uniform } else { Class::Lanes }, 0);
        while done < values.len() {
            let message = self.message(place, class, bytes, (values.len() - done) as u32);
            let address = self.address_payload(place, done as u32 * bytes, class);
            let data = &values[done..][..message.count.into()];
            let data = self.payload(class, Ty::integer(bytes.max(4), false), data);
            self.emit_if(None, Op::Store(message), None, &[address, data]);
            done += usize::from(message.count);
        }
    }

    /// Whether an access may move its dwords as 64-bit elements.
    fn takes_pairs(&self, access: Access, dwords: usize) -> bool {
        self.target.has_wide_integers && access.align_log2 >= 3 && dwords.is_multiple_of(2)
    }

    pub(super) fn load(&mut self, value: Value, access: Access) -> Result<Home, Error> {
        let is_tuple = access.count > 1;
        let size =
            if is_tuple { 4 * u32::from(access.count) } else { self.func[value].ty.bits() / 8 };
        let parts = match self.load_argument(value, size)? {
            Some(parts) => parts,
            None => {
                self.fence_before(access);
                let place = self.place(value, access);
                let is_paired =
                    self.takes_pairs(access, size as usize / 4) && self.is_read_whole(value);
                let bytes = size.min(if is_paired { 8 } else { 4 });
                let elements = self.load_elements(place, bytes, size / bytes);
                self.fence_after(access);
                let ty = Ty::integer(size.min(4), false);
                let dwords = |element: Region| {
                    (0..bytes).step_by(4).map(move |at| element.part(at, ty).into())
                };
                elements.into_iter().flat_map(dwords).collect()
            }
        };
        self.results.clear();
        self.results.extend(parts.into_iter().map(Home::One));
        Ok(match self.results[..] {
            _ if is_tuple => Home::None,
            [Home::One(low), Home::One(high)] => self.gathered(value, [low, high]),
            _ => self.results[0],
        })
    }

    pub(super) fn store(&mut self, value: Value, access: Access) -> Home {
        self.fence_before(access);
        let (place, args) = (self.place(value, access), &self.func.args(value)[1..]);
        let mut bytes = self.func[args[0]].ty.bits() / 8;
        let mut values: SmallVec<[Home; 4]> = args.iter().map(|&arg| self.home(arg)).collect();
        if bytes == 8 {
            (bytes, values) = (4, self.halves(args[0]).into_iter().map(Home::One).collect());
        }
        if bytes == 4 && self.takes_pairs(access, values.len()) {
            let pair = |pair: &[Home]| match *pair {
                [Home::One(low), Home::One(high)] => {
                    Some(self.pair([low, high])).filter(|it| matches!(it, Home::One(_)))
                }
                _ => None,
            };
            if let Some(pairs) = values.chunks(2).map(pair).collect() {
                (bytes, values) = (8, pairs);
            }
        }
        self.store_elements(place, bytes, &values);
        if access.ordering == Ordering::Sequential {
            self.fence(access.ordering, access.scope, true, true);
        }
        Home::None
    }

    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp, access: Access) -> Home {
        self.fence_before(access);
        let (place, args) = (self.place(value, access), self.func.args(value));
        let is_signed = matches!(op, AtomicOp::SMin | AtomicOp::SMax);
        let ty = Ty::integer(self.func[value].ty.bits() / 8, is_signed);
        let address = self.address_payload(place, 0, Class::Lanes);
        let [first, second] = [1, 2].map(|at| match args.get(at) {
            Some(&arg) => self.payload(Class::Lanes, ty, &[self.home(arg)]),
            None => Source::None,
        });
        let (dst, message) =
            (self.temporary(false, ty), self.message(place, Class::Lanes, ty.bytes(), 1));
        self.emit(Op::Atomic(op, message), dst, &[address, first, second]);
        self.fence_after(access);
        Home::One(dst.into())
    }

    fn fence_before(&mut self, access: Access) {
        if access.ordering.releases() {
            self.fence(Ordering::Release, access.scope, true, true);
        }
    }

    fn fence_after(&mut self, access: Access) {
        if access.ordering.acquires() {
            self.fence(Ordering::Acquire, access.scope, true, true);
        }
    }

    pub(super) fn fence(
        &mut self,
        ordering: Ordering,
        scope: Scope,
        shared: bool,
        global: bool,
    ) -> Home {
        let fence = match scope {
            Scope::Lane => return Home::None,
            Scope::Wave | Scope::Group => Fence::Group,
            _ => Fence::Device { releases: ordering.releases(), is_system: scope == Scope::System },
        };
        for (fence, is_wanted) in [(Fence::Shared, shared), (fence, global)] {
            if is_wanted {
                self.effect(Op::Fence(fence));
            }
        }
        Home::None
    }

    /// vISA has no instruction that stops a launch, but a store to null faults.
    pub(super) fn trap(&mut self) -> Home {
        let [address, zero] = [Ty::Uq, Ty::Ud].map(|ty| Home::One(Source::Immediate(0, ty)));
        self.store_elements(
            Place { surface: Surface::Stateless, address, is_coherent: true },
            4,
            &[zero],
        );
        Home::None
    }
}
