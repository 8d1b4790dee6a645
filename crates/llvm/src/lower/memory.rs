//! Loads, stores, atomic operations and fences, through pointers and through buffers.
//!
//! A scalar moves as itself. Anything else moves as dwords, and then a word and a byte for what is left.

use ir::{AmdOp, Op, Ordering, Scope, Space, Type, Value};

use super::emit::flags;
use super::operand::Input;
use super::pointer::{FAT_POINTER, space};
use super::{Lowerer, Part, Row, Shape, Values};
use crate::error::{Error, Result};
use crate::{Access, AtomicOp, Flags, Inst, SyncScope};
use crate::{ConstantKind, ValueKind};

/// Where an access goes.
#[derive(Clone, Copy)]
pub struct Place {
    /// For a buffer, the lane's offset.
    pub address: Value,
    pub access: ir::Access,
    pub flags: ir::Flags,
    pub buffer: Option<Buffer>,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub resource: [Value; 4],
    pub index: Option<Value>,
    pub scalar_offset: Value,
    pub policy: Value,
}

fn ordering(ordering: crate::Ordering) -> Ordering {
    match ordering {
        crate::Ordering::NotAtomic => Ordering::NotAtomic,
        crate::Ordering::Unordered | crate::Ordering::Monotonic => Ordering::Relaxed,
        crate::Ordering::Acquire => Ordering::Acquire,
        crate::Ordering::Release => Ordering::Release,
        crate::Ordering::AcqRel => Ordering::AcquireRelease,
        crate::Ordering::SeqCst => Ordering::Sequential,
    }
}

fn scope(scope: SyncScope) -> Scope {
    match scope {
        SyncScope::SingleThread => Scope::Lane,
        SyncScope::Wavefront => Scope::Wave,
        SyncScope::Workgroup => Scope::Group,
        SyncScope::Cluster => Scope::Cluster,
        SyncScope::Agent => Scope::Device,
        SyncScope::System => Scope::System,
    }
}

fn atomic_op(op: AtomicOp) -> ir::AtomicOp {
    match op {
        AtomicOp::Xchg => ir::AtomicOp::Exchange,
        AtomicOp::Add => ir::AtomicOp::Add,
        AtomicOp::Sub => ir::AtomicOp::Sub,
        AtomicOp::And => ir::AtomicOp::And,
        AtomicOp::Nand => ir::AtomicOp::Nand,
        AtomicOp::Or => ir::AtomicOp::Or,
        AtomicOp::Xor => ir::AtomicOp::Xor,
        AtomicOp::Max => ir::AtomicOp::SMax,
        AtomicOp::Min => ir::AtomicOp::SMin,
        AtomicOp::UMax => ir::AtomicOp::UMax,
        AtomicOp::UMin => ir::AtomicOp::UMin,
        AtomicOp::FAdd => ir::AtomicOp::FAdd,
        AtomicOp::FSub => ir::AtomicOp::FSub,
        AtomicOp::FMax => ir::AtomicOp::FMax,
        AtomicOp::FMin => ir::AtomicOp::FMin,
        AtomicOp::FMaximum => ir::AtomicOp::FMaximum,
        AtomicOp::FMinimum => ir::AtomicOp::FMinimum,
        AtomicOp::UIncWrap => ir::AtomicOp::IncWrap,
        AtomicOp::UDecWrap => ir::AtomicOp::DecWrap,
        AtomicOp::USubCond => ir::AtomicOp::USubCond,
        AtomicOp::USubSat => ir::AtomicOp::USubSat,
    }
}

impl Place {
    pub fn plain(address: Value, space: Space, align_log2: u8) -> Self {
        Self {
            address,
            access: ir::Access::plain(space, align_log2),
            flags: ir::Flags::empty(),
            buffer: None,
        }
    }

    /// The pieces in which `size` bytes move: each one's offset, type and count.
    fn pieces(&self, size: u32) -> impl Iterator<Item = (u32, Type, u32)> + use<> {
        let most = if self.buffer.is_some() { 4 } else { 16 };
        let mut offset = 0;
        std::iter::from_fn(move || {
            let (ty, count) = match size - offset {
                0 => return None,
                1 => (Type::I8, 1),
                2 | 3 => (Type::I16, 1),
                left => (Type::I32, most.min(left / 4)),
            };
            let start = offset;
            offset += count * ty.bits() / 8;
            Some((start, ty, count))
        })
    }

    /// The type in which a value moves, if it moves as one.
    fn single_type(&self, shape: Shape) -> Option<Type> {
        let is_single = shape.parts == 1 && shape.is_dense;
        let whole = if is_single { Some(shape.part) } else { Type::int(shape.total_bits()) };
        match self.buffer {
            None if self.access.ordering != Ordering::NotAtomic => whole,
            Some(_) if shape.bits > 32 => None,
            _ => whole.filter(|_| is_single),
        }
    }
}

impl Lowerer<'_> {
    /// The place of the pointer whose parts start at `at`.
    #[inline]
    pub(super) fn place_at(
        &mut self,
        at: Row,
        pointer: crate::Type,
        access: Access,
        inst: &Inst,
    ) -> Result<Place> {
        let (number, address) =
            (self.space_number(pointer), self.get(at, self.shapes[pointer].part));
        let mut place = if self.is_r600() {
            let space = space(self.module, number, inst.offset)?;
            Place::plain(self.buffer_address(number, address), space, access.align_log2)
        } else if number == FAT_POINTER && self.is_amdgcn() {
            let (resource, zero) =
                ([1, 2, 3, 4].map(|limb| self.get(at + limb, Type::I32)), self.dword(0));
            let buffer = Buffer { resource, index: None, scalar_offset: zero, policy: zero };
            Place {
                buffer: Some(buffer),
                ..Place::plain(address, Space::Global, access.align_log2)
            }
        } else {
            let space = space(self.module, number, inst.offset)?;
            Place::plain(self.widen_pointer(address, space), space, access.align_log2)
        };
        place.flags = flags(inst.flags);
        if access.ordering != crate::Ordering::NotAtomic {
            (place.access.ordering, place.access.scope) =
                (ordering(access.ordering), scope(access.scope));
        }
        Ok(place)
    }

    #[inline]
    pub(super) fn place(
        &mut self,
        pointer: crate::Value,
        access: Access,
        inst: &Inst,
    ) -> Result<Place> {
        let row = self.row(pointer);
        self.place_at(row, self.type_of(pointer), access, inst)
    }

    /// The place `offset` bytes further on in the same object.
    #[inline]
    pub(super) fn further(&mut self, mut place: Place, offset: u64) -> Place {
        if offset != 0 {
            let ty = self.ir.func[place.address].ty.as_int();
            place.address = match place.buffer {
                Some(_) => self.with_constant(Op::Add, ty, place.address, offset),
                None => self.offset_pointer(
                    place.address,
                    ty,
                    offset,
                    ir::Flags::NO_UNSIGNED_WRAP | ir::Flags::NO_SIGNED_WRAP,
                ),
            };
            place.access.align_log2 = place.access.align_log2.min(offset.trailing_zeros() as u8);
        }
        place
    }

    /// The operands that every access to the place starts with.
    #[inline]
    pub(super) fn place_operands(place: &Place) -> Values {
        let mut args = Values::new();
        match place.buffer {
            None => args.push(place.address),
            Some(Buffer { resource, index, scalar_offset, policy }) => {
                args.extend_from_slice(&resource);
                args.extend(index);
                args.extend_from_slice(&[place.address, scalar_offset, policy]);
            }
        }
        args
    }

    pub(super) fn load_leaf(&mut self, place: Place, shape: Shape) -> Row {
        let op = |place: &Place, count: u32| match place.buffer {
            None => Op::Load(ir::Access { count: count as u8, ..place.access }),
            Some(buffer) => {
                Op::Amd(AmdOp::BufferLoad { indexed: buffer.index.is_some(), count: count as u8 })
            }
        };
        if let Some(ty) = place.single_type(shape) {
            let value =
                self.ir.emit_with(op(&place, 1), ty, &Self::place_operands(&place), place.flags);
            let row = self.push(value);
            return if ty == shape.part {
                row
            } else {
                self.reshape(row, Shape::integer(ty.bits()), shape)
            };
        }
        let size = shape.total_bits().div_ceil(8);
        let unit = Shape::integer(if shape.is_dense {
            shape.part.bits().min(32)
        } else {
            8 << size.trailing_zeros().min(2)
        });
        let row = self.next_row();
        for (offset, ty, count) in place.pieces(size) {
            let place = self.further(place, offset.into());
            let (op, args) = (op(&place, count), Self::place_operands(&place));
            let loaded =
                self.ir.emit_with(op, if count > 1 { Type::Tuple } else { ty }, &args, place.flags);
            for index in 0..count {
                let value =
                    if count > 1 { self.emit(Op::Result(index), ty, &[loaded]) } else { loaded };
                self.push_split(Part::whole(value), ty.bits(), unit.bits);
            }
        }
        self.reshape(row, unit.vector(size * 8 / unit.bits), shape)
    }

    pub(super) fn store_leaf(&mut self, place: Place, (mut row, mut shape): Input) {
        let size = shape.total_bits().div_ceil(8);
        if !shape.is_dense {
            let units = Shape::bytes(size);
            (row, shape) = (self.reshape(row, shape, units), units);
        }
        let mut store = |(offset, ty, count): (u32, Type, u32)| {
            if !place.flags.contains(ir::Flags::VOLATILE)
                && self.is_undefined_between(row, shape, offset, count * ty.bits() / 8)
            {
                return;
            }
            let place = self.further(place, offset.into());
            let mut args = Self::place_operands(&place);
            args.extend((0..count).map(|index| self.get_piece(row, shape, offset + 4 * index, ty)));
            let op = match place.buffer {
                None => Op::Store(ir::Access { count: count as u8, ..place.access }),
                Some(buffer) => Op::Amd(AmdOp::BufferStore {
                    indexed: buffer.index.is_some(),
                    count: count as u8,
                }),
            };
            self.ir.emit_with(op, Type::Void, &args, place.flags);
        };
        match place.single_type(shape) {
            Some(ty) => store((0, ty, 1)),
            None => place.pieces(size).for_each(store),
        }
    }

    fn is_undefined_between(&self, row: Row, shape: Shape, offset: u32, len: u32) -> bool {
        let index = |byte: u32| (row + ((byte * 8) >> shape.part.bits().trailing_zeros())) as usize;
        self.parts[index(offset)..=index(offset + len - 1)].iter().all(|&part| part == Part::UNDEF)
    }

    pub(super) fn load_value(&mut self, place: Place, ty: crate::Type) -> Row {
        self.join_leaves(ty, |this, leaf| {
            let place = this.further(place, leaf.offset);
            this.load_leaf(place, leaf.shape)
        })
    }

    pub(super) fn store_value(&mut self, place: Place, value: crate::Value) {
        let row = self.row(value);
        self.shapes.for_each_leaf(self.types, self.type_of(value), |leaf| {
            let place = self.further(place, leaf.offset);
            self.store_leaf(place, (row + leaf.first, leaf.shape));
        });
    }

    pub(super) fn load(&mut self, access: Access, inst: &Inst) -> Result<Row> {
        if let Some(content) = self.fixed_content(self.operands(inst)[0], inst) {
            return Ok(self.row(content));
        }
        let place = self.place(self.operands(inst)[0], access, inst)?;
        if self.is_spir()
            && let Some(row) = self.built_in_variable(place, inst)?
        {
            return Ok(row);
        }
        if access.ordering == crate::Ordering::NotAtomic {
            return Ok(self.load_value(place, inst.ty));
        }
        if self.is_wide_atomic(inst.ty, &place) {
            return Ok(self.wide_load(place, inst.ty));
        }
        self.atomically(place, inst.ty, inst, |this, place| this.load_value(place, inst.ty))
    }

    /// The number that a load of a whole constant gives. Device libraries branch on such numbers,
    /// so knowing them from the start spares every pass the code of other targets.
    #[inline]
    fn fixed_content(&self, pointer: crate::Value, load: &Inst) -> Option<crate::Value> {
        let ValueKind::Constant(pointer) = pointer.kind() else { return None };
        let ConstantKind::Global(global) = self.module[pointer].kind else { return None };
        let content = crate::Value::constant(self.module[global].fixed_content()?);
        let fits = self.type_of(content) == load.ty && self.module.literal(content).is_some();
        (fits && !load.flags.contains(crate::Flags::VOLATILE)).then_some(content)
    }

    pub(super) fn store(&mut self, access: Access, inst: &Inst) -> Result<Row> {
        let &[value, pointer] = self.operands(inst) else {
            unreachable!("a store has two operands")
        };
        let place = self.place(pointer, access, inst)?;
        if access.ordering == crate::Ordering::NotAtomic {
            self.store_value(place, value);
            return Ok(0);
        }
        if self.is_wide_atomic(self.type_of(value), &place) {
            self.wide_store(place, value);
            return Ok(0);
        }
        // Even an undefined value is stored, since the store also orders others.
        self.atomically(place, self.type_of(value), inst, |this, place| {
            let (row, shape) = this.input(value);
            let frozen = this.next_row();
            for at in row..row + shape.parts {
                let part = this.get(at, shape.part);
                this.push(part);
            }
            this.store_leaf(place, (frozen, shape));
            0
        })
    }

    /// Checks that one instruction can make the access. A buffer's has no ordering, so it gets fences.
    fn atomically(
        &mut self,
        mut place: Place,
        ty: crate::Type,
        inst: &Inst,
        access: impl FnOnce(&mut Self, Place) -> Row,
    ) -> Result<Row> {
        let bits = self.types.bits(ty);
        if bits > 64 || 8 << place.access.align_log2.min(3) < bits {
            return Err(Error::new(
                inst.offset,
                "an atomic access must be aligned to its size, and of at most 64 bits",
            ));
        }
        if place.buffer.is_none() {
            return Ok(access(self, place));
        }
        let ir::Access { ordering, scope, .. } = place.access;
        let fence = |ordering| Op::Fence { ordering, scope, shared: true, global: true };
        if ordering.releases() {
            self.emit(
                fence(if ordering == Ordering::Sequential { ordering } else { Ordering::Release }),
                Type::Void,
                &[],
            );
        }
        place.flags |= ir::Flags::VOLATILE;
        let row = access(self, place);
        if ordering.acquires() {
            self.emit(fence(Ordering::Acquire), Type::Void, &[]);
        }
        Ok(row)
    }

    /// Emits a read-modify-write operation with operands of type `ty`, and gives the old value.
    pub(super) fn update(
        &mut self,
        place: Place,
        op: ir::AtomicOp,
        data: &[crate::Value],
        inst: &Inst,
    ) -> Result<Row> {
        let shape = self.shapes[self.type_of(data[0])];
        let mut chunks = shape.chunks();
        let (Some((ty, count)), None, true) = (chunks.next(), chunks.next(), shape.is_dense) else {
            let ty = self.types.display(self.type_of(data[0]));
            return Err(Error::new(inst.offset, format!("there is no atomic operation on `{ty}`")));
        };
        let mut args = Self::place_operands(&place);
        for &operand in data {
            let row = self.row(operand);
            args.push(self.get_chunk(row, ty, count));
        }
        let op = match place.buffer {
            None => Op::Atomic(op, place.access),
            Some(buffer) => Op::Amd(AmdOp::BufferAtomic {
                indexed: buffer.index.is_some(),
                op,
                scope: Some(place.access.scope)
                    .filter(|_| place.access.ordering != Ordering::NotAtomic),
            }),
        };
        let old = self.ir.emit_with(op, ty, &args, place.flags);
        let row = self.next_row();
        self.push_chunk(old, count);
        Ok(row)
    }

    fn ordered_update(
        &mut self,
        place: Place,
        op: ir::AtomicOp,
        data: &[crate::Value],
        inst: &Inst,
    ) -> Result<Row> {
        let mut updated = Ok(0);
        self.atomically(place, self.type_of(data[0]), inst, |this, place| {
            updated = this.update(place, op, data, inst);
            0
        })?;
        updated
    }

    pub(super) fn read_modify_write(
        &mut self,
        op: AtomicOp,
        access: Access,
        inst: &Inst,
    ) -> Result<Row> {
        let operands = self.operands(inst);
        let place = self.place(operands[0], access, inst)?;
        if self.is_wide_atomic(inst.ty, &place) {
            return self.wide_update(place, atomic_op(op), operands[1], inst);
        }
        self.ordered_update(place, atomic_op(op), &operands[1..], inst)
    }

    pub(super) fn compare_exchange(
        &mut self,
        mut access: Access,
        failure: crate::Ordering,
        inst: &Inst,
    ) -> Result<Row> {
        use crate::Ordering::{AcqRel, Acquire, Monotonic, Release, SeqCst};
        access.ordering = match (access.ordering, failure) {
            (_, SeqCst) => SeqCst,
            (Release, Acquire) => AcqRel,
            (Monotonic, Acquire) => Acquire,
            (success, _) => success,
        };
        let operands = self.operands(inst);
        let place = self.place(operands[0], access, inst)?;
        if self.is_wide_atomic(self.type_of(operands[1]), &place) {
            return Ok(self.wide_compare_exchange(place, &operands[1..]));
        }
        let old =
            self.ordered_update(place, ir::AtomicOp::CompareExchange, &operands[1..], inst)?;
        let ty = self.shapes[self.type_of(operands[1])].part;
        let (old, expected) = (self.get(old, ty), self.scalar(operands[1], ty));
        let succeeded = self.emit(Op::ICmp(ir::IntCmp::Eq), Type::I1, &[old, expected]);
        let row = self.push(old);
        self.push(succeeded);
        Ok(row)
    }

    pub(super) fn fence(&mut self, access: Access, inst: &Inst) {
        let (shared, global) =
            (inst.flags.contains(Flags::FENCES_SHARED), inst.flags.contains(Flags::FENCES_GLOBAL));
        let (ordering, scope) = (ordering(access.ordering), scope(access.scope));
        self.emit(
            Op::Fence { ordering, scope, shared: shared || !global, global: global || !shared },
            Type::Void,
            &[],
        );
    }
}
