//! Global memory: read by vertex fetches, and written through random access target 0.
//!
//! The two paths are not ordered. Every write asks for an acknowledgement, and `WAIT_ACK` goes
//! before whatever may depend on one. An atomic operation leaves the old value in a buffer that
//! has a dword for each lane of the device, from which it is then fetched.

use ir::{Access, AtomicOp, Error, Flags, Op, Ordering, R600Op, Scope, Space, Value};
use r600_isa::AluOp::{ADD_INT, LSHL, LSHR, MULADD_UINT24};
use r600_isa::config::Stage;
use r600_isa::fields::alu::select;
use r600_isa::{Generation, RatOp, buffer};

use super::memory::{ORDERED, Place, load_order};
use super::{Dwords, Selector};
use crate::mir::{Action, Operand, Order, Source, state};

/// Writes of whole dwords go past the cache that the others go through.
const DIRECT: u8 = 1;
const CACHED: u8 = 2;

/// The kinds of write that the function makes, and those that may be under way.
pub(super) struct Writes {
    made: u8,
    pending: u8,
}

impl Writes {
    pub(super) fn of(func: &ir::Function) -> Self {
        let kind = |&value: &Value| match func[value].op {
            Op::Store(access) if access.space == Space::Global => {
                if access.align_log2 >= 2 && func[func.args(value)[1]].ty.bits() >= 32 {
                    DIRECT
                } else {
                    DIRECT | CACHED
                }
            }
            Op::Atomic(_, access) if access.space == Space::Global => DIRECT | CACHED,
            Op::R600(R600Op::StoreImage(_)) => CACHED,
            _ => 0,
        };
        Self {
            made: func
                .blocks
                .values()
                .flat_map(|data| &data.insts)
                .map(kind)
                .fold(0, |all, kind| all | kind),
            pending: 0,
        }
    }

    /// At the start of a block, which may be reached from any write.
    pub(super) fn forget_waits(&mut self) {
        self.pending = self.made;
    }
}

impl Selector<'_> {
    fn wait_for(&mut self, kinds: u8, order: Order) {
        if self.writes.pending & kinds != 0 {
            self.writes.pending = 0;
            self.push(Action::WaitAck, order, [None; 4], &[]);
        }
    }

    /// A wave's own accesses to LDS happen in order, so only the scheduler needs telling.
    pub(super) fn fence(&mut self, global: bool) {
        self.push(Action::Nothing, ORDERED, [None; 4], &[]);
        self.wait_for(if global { DIRECT | CACHED } else { 0 }, ORDERED);
    }

    /// It waits for writes too, since llc has no fence and kernels written for it have none.
    pub(super) fn barrier(&mut self, value: Value) -> Result<(), Error> {
        self.require_stage(value, Stage::Kernel, "wait at a barrier")?;
        self.wait_for(DIRECT | CACHED, ORDERED);
        self.push(Action::Barrier, ORDERED, [None; 4], &[]);
        Ok(())
    }

    pub(super) fn fetch(&mut self, resource: u32, place: Place, order: Order) -> Dwords {
        let (base, offset) = match self.split(place) {
            (base, offset @ ..0x8000) => (base, offset),
            _ => (self.address(place), 0),
        };
        self.fetch_at(resource, base, offset as u16, place.bytes, order)
    }

    fn fetch_at(
        &mut self,
        resource: u32,
        base: Operand,
        offset: u16,
        bytes: u32,
        order: Order,
    ) -> Dwords {
        let (base, results) = (self.in_register(base), self.new_vector(bytes.div_ceil(4) as usize));
        self.push(
            Action::Fetch { resource: resource as u8, offset, bytes: bytes as u8 },
            order,
            results,
            &[base],
        );
        if let (Some(var), ..4) = (results[0], bytes) {
            self.out.vars[var].leading_zeros = 32 - 8 * bytes as u8;
        }
        results.into_iter().flatten().map(Operand::from).collect()
    }

    pub(super) fn load_global(&mut self, place: Place, access: Access, flags: Flags) -> Dwords {
        let order = load_order(access, flags);
        if order.sees != 0 {
            self.wait_for(DIRECT | CACHED, Order::writing(state::GLOBAL));
        }
        if access.ordering == Ordering::NotAtomic || access.scope == Scope::Lane {
            return self.fetch(buffer::GLOBAL, place, order);
        }
        // The cache that fetches go through may hold what another wave has since overwritten.
        let (dword, shift) =
            (self.returning(RatOp::NOP_RTN, place, [None; 4]), self.bit_offset(place));
        Dwords::from_elem(self.alu(LSHR, [dword, shift]), 1)
    }

    /// The index of the dword in which a piece lies.
    fn dword_index(&mut self, place: Place) -> Operand {
        let (base, offset) = self.split(place);
        let root = self.func.split_address(place.address).0;
        // A base that may have wrapped below zero cannot be shifted on its own.
        let is_in_bounds = matches!(base.source, Source::Constant { .. })
            || self.func[place.address]
                .flags
                .intersects(Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP);
        if root != place.address && is_in_bounds && offset % 4 == 0 && offset < 1 << 30 {
            let index = self.immediate(LSHR, base, 2);
            return self.immediate(ADD_INT, index, offset / 4);
        }
        let whole = place.offset & !3;
        let address = self.address(Place { offset: place.offset - whole, ..place });
        let index = self.immediate(LSHR, address, 2);
        self.immediate(ADD_INT, index, whole / 4)
    }

    fn write(&mut self, op: RatOp, channels: u8, data: [Option<Operand>; 4], index: Operand) {
        let is_direct = matches!(op, RatOp::STORE_RAW | RatOp::STORE_DWORD);
        let order =
            if is_direct || op == RatOp::MSKOR { Order::writing(state::GLOBAL) } else { ORDERED };
        self.wait_for(if is_direct { CACHED } else { DIRECT }, order);
        self.writes.pending |= if is_direct { DIRECT } else { CACHED };
        let vectors = [self.in_vector(data), self.in_vector([Some(index), None, None, None])];
        self.push(Action::Rat { op, rat: 0, channels }, order, [None; 4], vectors.as_flattened());
    }

    fn write_dwords(&mut self, data: &[Operand], index: Operand) {
        let op = if self.processor.generation == Generation::Cayman {
            RatOp::STORE_DWORD
        } else {
            RatOp::STORE_RAW
        };
        self.write(
            op,
            (1 << data.len()) - 1,
            std::array::from_fn(|channel| data.get(channel).copied()),
            index,
        );
    }

    pub(super) fn store_global(&mut self, place: Place, data: &[Operand]) {
        // Only 1, 2 and 4 dwords are known to work.
        for (offset, part) in
            (place.offset..).step_by(8).zip(data.chunks(if data.len() == 3 { 2 } else { 4 }))
        {
            let index = self.dword_index(Place { offset, ..place });
            self.write_dwords(part, index);
        }
    }

    pub(super) fn store_part_of_dword(&mut self, place: Place, data: Operand) {
        let (data, shift) = (self.field(data, 0, 8 * place.bytes, false), self.bit_offset(place));
        let mask = Operand::of((1 << (8 * place.bytes)) - 1);
        let [data, mask] = [data, mask].map(|bits| Some(self.alu(LSHL, [bits, shift])));
        let index = self.dword_index(place);
        self.write(RatOp::MSKOR, 15, [data, None, None, mask], index);
    }

    pub(super) fn store_image(&mut self, rat: u8, operands: &[Operand]) {
        let vectors = [0, 4].map(|start| {
            self.in_vector(std::array::from_fn(|index| Some(operands[start + index])))
        });
        self.writes.pending |= CACHED;
        let action = Action::Rat { op: RatOp::STORE_TYPED, rat, channels: 15 };
        self.push(action, Order::writing(state::GLOBAL), [None; 4], vectors.as_flattened());
    }

    /// Runs an operation that returns a value, with the place for it in channel Y.
    fn returning(&mut self, op: RatOp, place: Place, mut data: [Option<Operand>; 4]) -> Operand {
        let [engine, wave] = [select::ENGINE_ID, select::WAVE_ID]
            .map(|select| Operand::new(Source::Special(select as u16)));
        let wave = self.alu(MULADD_UINT24, [engine, Operand::of(256), wave]);
        let lane = self.define(Action::LaneIndex, Order::FREE, &[]);
        self.out.vars[lane].channel = Some(0);
        let slot = self.alu(MULADD_UINT24, [wave, Operand::of(64), lane.into()]);
        data[1] = Some(slot);
        let index = self.dword_index(place);
        self.write(op, 15, data, index);
        self.wait_for(CACHED, ORDERED);
        self.fetch_at(buffer::RETURNED, slot, 0, 4, ORDERED)[0]
    }

    pub(super) fn global_atomic(
        &mut self,
        op: AtomicOp,
        place: Place,
        operands: &[Operand],
        returns: bool,
    ) -> Operand {
        let mut data = [operands.last().copied(), None, None, None];
        if op == AtomicOp::CompareExchange {
            data[if self.processor.generation == Generation::Cayman { 2 } else { 3 }] =
                Some(operands[0]);
        }
        let (plain, returning) = rat_operations(op);
        match plain.filter(|_| !returns) {
            Some(plain) => {
                let index = self.dword_index(place);
                self.write(plain, 15, data, index);
                Operand::ZERO
            }
            None => self.returning(returning, place, data),
        }
    }
}

/// Without the old value, and with it.
fn rat_operations(op: AtomicOp) -> (Option<RatOp>, RatOp) {
    use RatOp::*;
    match op {
        AtomicOp::Exchange => (None, XCHG_RTN),
        AtomicOp::CompareExchange => (Some(CMPXCHG_INT), CMPXCHG_INT_RTN),
        AtomicOp::Add => (Some(ADD), ADD_RTN),
        AtomicOp::Sub => (Some(SUB), SUB_RTN),
        AtomicOp::And => (Some(AND), AND_RTN),
        AtomicOp::Or => (Some(OR), OR_RTN),
        AtomicOp::Xor => (Some(XOR), XOR_RTN),
        AtomicOp::SMin => (Some(MIN_INT), MIN_INT_RTN),
        AtomicOp::SMax => (Some(MAX_INT), MAX_INT_RTN),
        AtomicOp::UMin => (Some(MIN_UINT), MIN_UINT_RTN),
        AtomicOp::UMax => (Some(MAX_UINT), MAX_UINT_RTN),
        _ => unreachable!("legalization expands the others"),
    }
}
