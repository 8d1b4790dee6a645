//! Cuts loads and stores into the pieces that each kind of memory moves, and handles LDS and the
//! constant buffers.

use ir::{Access, AtomicOp, Error, Flags, Op, Ordering, Space, Type, Value};
use r600_isa::AluOp::{ADD_INT, AND_INT, CNDE_INT, LSHL, LSHR};
use r600_isa::LdsOp::{self, *};
use r600_isa::config::Stage;
use r600_isa::{Indexing, buffer};

use super::{Dwords, Parts, Selector, single};
use crate::mir::{Action, Operand, Order, Source, state};
use crate::origins::Origin;

/// A constant buffer has 4,096 vectors.
const CONSTANT_BUFFER_BYTES: u32 = 1 << 16;

/// No access to memory that others see moves past this.
pub(super) const ORDERED: Order = Order::writing(state::GLOBAL | state::LDS);

/// Where a piece of an access lies. It is aligned to its size, or to a dword.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The access's own address, and how far past that the piece lies.
    pub address: Value,
    pub offset: u32,
    pub bytes: u32,
    pub align_log2: u32,
}

impl Selector<'_> {
    /// The place as an operand and a constant to add.
    pub(super) fn split(&self, place: Place) -> (Operand, u32) {
        let (base, constant) = self.func.split_address(place.address);
        let offset = (constant as u32).wrapping_add(place.offset);
        match self.get(base).bits() {
            Some(start) => (Operand::ZERO, start.wrapping_add(offset)),
            None => (self.get(base), offset),
        }
    }

    pub(super) fn address(&mut self, place: Place) -> Operand {
        if place.offset == 0 {
            return self.get(place.address);
        }
        let (base, offset) = self.split(place);
        self.immediate(ADD_INT, base, offset)
    }

    /// The low bits of the place's address, if they are known.
    pub(super) fn known_low_bits(&self, place: Place, count: u32) -> Option<u32> {
        let (known, mask) = (self.func.known(place.address), (1 << count) - 1);
        match self.split(place) {
            _ if place.align_log2 >= count => Some(0),
            (Operand::ZERO, address) => Some(address & mask),
            _ => ((known.zeros | known.ones) as u32 & mask == mask)
                .then(|| (known.ones as u32).wrapping_add(place.offset) & mask),
        }
    }

    /// How many bits into its dword a piece starts, modulo 32.
    pub(super) fn bit_offset(&mut self, place: Place) -> Operand {
        match self.known_low_bits(place, 2) {
            Some(byte) => Operand::of(8 * byte),
            None => {
                let address = self.address(place);
                self.immediate(LSHL, address, 3)
            }
        }
    }

    /// The dword of a vector in which a piece lies. `get` gives each.
    pub(super) fn pick_dword(
        &mut self,
        place: Place,
        mut get: impl FnMut(&mut Self, usize) -> Operand,
    ) -> Operand {
        if let Some(byte) = self.known_low_bits(place, 4) {
            return get(self, byte as usize / 4);
        }
        let (address, [x, y, z, w]) =
            (self.address(place), [0, 1, 2, 3].map(|index| get(self, index)));
        let [is_odd, is_upper] = [4, 8].map(|bit| self.immediate(AND_INT, address, bit));
        let [lower, upper] =
            [[x, y], [z, w]].map(|[even, odd]| self.alu(CNDE_INT, [is_odd, even, odd]));
        self.alu(CNDE_INT, [is_upper, lower, upper])
    }

    /// The pieces of an access, each of at most `most` bytes.
    fn pieces(
        &self,
        address: Value,
        access: Access,
        bytes: u32,
        most: u32,
    ) -> impl Iterator<Item = Place> + use<> {
        let align_log2 =
            self.func.known(address).trailing_zeros().min(4).max(access.align_log2.into());
        let size = if align_log2 < 2 { 1 << align_log2 } else { most };
        (0..bytes).step_by(size as usize).map(move |offset| Place {
            address,
            offset,
            bytes: size.min(bytes - offset),
            align_log2: align_log2.min(offset.trailing_zeros()),
        })
    }

    fn check_space(&self, value: Value, space: Space) -> Result<(), Error> {
        match space {
            Space::Shared => self.require_stage(value, Stage::Kernel, "use LDS"),
            Space::Private if self.processor.indexing == Indexing::Unusable => self.refuse(
                value,
                format!("{} cannot index a private array of this size", self.processor.name),
            ),
            Space::Private if self.frame.private_registers == 0 => {
                self.refuse(value, "this points into no private memory")
            }
            Space::Global if !matches!(self.func[value].op, Op::Load(_)) => {
                self.require_stage(value, Stage::Kernel, "write to global memory")
            }
            Space::Constant if !matches!(self.func[value].op, Op::Load(_)) => {
                self.refuse(value, "this writes to constant memory")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn load(&mut self, value: Value, access: Access) -> Result<Parts, Error> {
        self.check_space(value, access.space)?;
        let (inst, address) = (self.func[value], self.func.args(value)[0]);
        let bytes =
            if inst.ty == Type::Tuple { 4 * u32::from(access.count) } else { inst.ty.bits() / 8 };
        let is_kernel = self.frame.stage == Stage::Kernel;
        let is_fixed =
            self.get(address).bits().is_some_and(|start| start < CONSTANT_BUFFER_BYTES - bytes);
        let origin = self.origins.of(address);
        let resource = match (access.space, origin) {
            (Space::Shared | Space::Private, _) => None,
            (_, Origin::Mixed) => {
                return self.refuse(value, "on R600 a pointer must be known to be to an argument, to a constant of the module, or to neither");
            }
            (_, Origin::ConstantBuffer(_)) if is_fixed || !is_kernel => None,
            (_, Origin::ConstantBuffer(0)) => Some(buffer::ARGUMENTS),
            (_, Origin::ConstantBuffer(_)) => {
                return self.refuse(value, "a kernel can index only constant buffer 0");
            }
            (_, Origin::Text) if is_kernel => Some(buffer::CODE),
            (_, Origin::Plain) if is_kernel => Some(buffer::GLOBAL),
            _ => {
                return self.refuse(
                    value,
                    "a shader can load only from constant buffers and private memory",
                );
            }
        };
        let mut dwords = Dwords::new();
        for place in self.pieces(address, access, bytes, if resource.is_some() { 16 } else { 4 }) {
            let piece = match (access.space, resource, origin) {
                (Space::Global, Some(buffer::GLOBAL), _) => {
                    self.load_global(place, access, inst.flags)
                }
                (_, Some(resource), _) => self.fetch(resource, place, Order::FREE),
                (Space::Shared, ..) => Dwords::from_elem(self.load_shared(place, access), 1),
                (_, _, origin) => {
                    let dword = match origin {
                        Origin::ConstantBuffer(buffer) if access.space != Space::Private => {
                            self.constant_dword(buffer, place, is_fixed)
                        }
                        _ => self.private_dword(place),
                    };
                    let shift = self.bit_offset(place);
                    Dwords::from_elem(self.alu(LSHR, [dword, shift]), 1)
                }
            };
            match dwords.last_mut() {
                Some(last) if place.offset % 4 != 0 => {
                    *last = self.join(*last, piece[0], 8 * (place.offset % 4))
                }
                _ => dwords.extend(piece),
            }
        }
        let parts = if bytes == 8 { [dwords[0], dwords[1]] } else { single(dwords[0]) };
        self.tuple = dwords;
        Ok(parts)
    }

    fn constant_dword(&mut self, buffer: u8, place: Place, is_fixed: bool) -> Operand {
        let address = self.address(place);
        if let Some(byte) = address.bits().filter(|_| is_fixed) {
            return Operand::new(Source::Constant { buffer, dword: (byte / 4) as u16 });
        }
        // The dwords of one aligned vector all name it by the same index, and share a fetch.
        let within =
            self.known_low_bits(place, 4).filter(|&byte| byte <= place.offset).unwrap_or(0);
        let start = self.address(Place { offset: place.offset - within, ..place });
        let index = self.immediate(LSHR, start, 4);
        let index = self.in_register(index);
        let action = Action::FetchVector { buffer };
        let last = self
            .out
            .insts
            .last()
            .filter(|last| last.action == action && self.out.operands_of(last) == [index]);
        let vector = last.map(|last| last.results).unwrap_or_else(|| {
            let vector = self.new_vector(4);
            self.push(action, Order::FREE, vector, &[index]);
            vector
        });
        self.pick_dword(place, |_, index| vector[index].map_or(Operand::ZERO, Operand::from))
    }

    fn load_shared(&mut self, place: Place, access: Access) -> Operand {
        let op = match place.bytes {
            1 => LDS_UBYTE_READ_RET,
            2 => LDS_USHORT_READ_RET,
            _ => LDS_READ_RET,
        };
        let address = self.address(place);
        let order = if access.ordering == Ordering::NotAtomic {
            Order::reading(state::LDS)
        } else {
            ORDERED
        };
        let var = self.define(Action::Lds(op), order, &[address]);
        self.out.vars[var].leading_zeros = 32 - 8 * place.bytes as u8;
        var.into()
    }

    pub(super) fn store(&mut self, value: Value, access: Access) -> Result<(), Error> {
        self.check_space(value, access.space)?;
        self.origins.check_stored(self.func, value)?;
        let (address, data) = self.func.args(value).split_first().expect("a store has an address");
        let bytes = u32::from(access.count) * self.width(data[0]) / 8;
        let dwords: Dwords = data
            .iter()
            .flat_map(|&part| {
                self.parts(part).into_iter().take(self.width(part).div_ceil(32) as usize)
            })
            .collect();
        if access.ordering.releases() {
            self.fence(true);
        }
        for place in
            self.pieces(*address, access, bytes, if access.space == Space::Global { 16 } else { 4 })
        {
            let data = &dwords[place.offset as usize / 4..][..place.bytes.div_ceil(4) as usize];
            let first = self.immediate(LSHR, data[0], 8 * (place.offset % 4));
            match access.space {
                Space::Shared => {
                    let op = match place.bytes {
                        1 => LDS_BYTE_WRITE,
                        2 => LDS_SHORT_WRITE,
                        _ => LDS_WRITE,
                    };
                    let address = self.address(place);
                    self.push(
                        Action::Lds(op),
                        Order::writing(state::LDS),
                        [None; 4],
                        &[address, first],
                    );
                }
                Space::Private => self.store_private(place, first),
                _ if place.bytes < 4 => self.store_part_of_dword(place, first),
                _ => self.store_global(place, data),
            }
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        value: Value,
        op: AtomicOp,
        access: Access,
    ) -> Result<Operand, Error> {
        self.check_space(value, access.space)?;
        self.origins.check_stored(self.func, value)?;
        let operands: Dwords = self.func.args(value).iter().map(|&arg| self.get(arg)).collect();
        let returns = self.prepared.uses(value) > 0;
        if access.ordering.releases() {
            self.fence(true);
        }
        if access.space == Space::Global {
            let place =
                Place { address: self.func.args(value)[0], offset: 0, bytes: 4, align_log2: 2 };
            return Ok(self.global_atomic(op, place, &operands[1..], returns));
        }
        let result = returns.then(|| self.new_var());
        let op = lds_operations(op)[usize::from(returns)];
        self.push(Action::Lds(op), ORDERED, [result, None, None, None], &operands);
        Ok(result.map_or(Operand::ZERO, Operand::from))
    }
}

/// The order that a load of global memory must keep.
pub(super) fn load_order(access: Access, flags: Flags) -> Order {
    if flags.contains(Flags::VOLATILE) || access.ordering != Ordering::NotAtomic {
        ORDERED
    } else if flags.contains(Flags::INVARIANT) {
        Order::FREE
    } else if flags.contains(Flags::NOT_CLOBBERED) {
        Order { reads: state::GLOBAL, ..Order::FREE }
    } else {
        Order::reading(state::GLOBAL)
    }
}

/// Without the old value, and with it.
fn lds_operations(op: AtomicOp) -> [LdsOp; 2] {
    match op {
        AtomicOp::Exchange => [LDS_WRITE, LDS_WRXCHG_RET],
        AtomicOp::CompareExchange => [LDS_CMPST, LDS_CMPST_RET],
        AtomicOp::Add => [LDS_ADD, LDS_ADD_RET],
        AtomicOp::Sub => [LDS_SUB, LDS_SUB_RET],
        AtomicOp::And => [LDS_AND, LDS_AND_RET],
        AtomicOp::Or => [LDS_OR, LDS_OR_RET],
        AtomicOp::Xor => [LDS_XOR, LDS_XOR_RET],
        AtomicOp::SMin => [LDS_MIN_INT, LDS_MIN_INT_RET],
        AtomicOp::SMax => [LDS_MAX_INT, LDS_MAX_INT_RET],
        AtomicOp::UMin => [LDS_MIN_UINT, LDS_MIN_UINT_RET],
        AtomicOp::UMax => [LDS_MAX_UINT, LDS_MAX_UINT_RET],
        _ => unreachable!("legalization expands the others"),
    }
}
