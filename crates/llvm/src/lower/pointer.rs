//! Address spaces, address arithmetic and stack slots.

use ir::{Op, Space, Type};

use super::emit::flags;
use super::operand::Input;
use super::{Int, Lowerer, Part, Row};
use crate::error::{Error, Result};
use crate::{Architecture, CastOp, Inst, Module, TypeKind, Value, ValueKind, check};

/// AMD's buffer pointer: a dword of offset, and then the four of a resource.
pub const FAT_POINTER: u32 = 7;
pub const RESOURCE: u32 = 8;

const MAX_NARROWED_STEPS: u32 = 8;

/// The space that has this number on a module's architecture.
pub fn space(module: &Module, number: u32, offset: u32) -> Result<Space> {
    let is_nvptx = module.architecture == Architecture::Nvptx;
    let refusal =
        || Error::new(offset, format!("address space {number} cannot be used in this way"));
    if module.architecture == Architecture::R600 {
        return super::r600::space(number).ok_or_else(refusal);
    }
    if module.architecture == Architecture::Spir {
        return super::spir::space(number).ok_or_else(refusal);
    }
    Ok(match number {
        7 if is_nvptx => Space::Cluster,
        101 if is_nvptx => Space::Parameter,
        0 => Space::Flat,
        1 | 10.. => Space::Global,
        3 => Space::Shared,
        4 => Space::Constant,
        6 if !is_nvptx => Space::Constant,
        5 => Space::Private,
        _ => return Err(refusal()),
    })
}

impl Lowerer<'_> {
    pub(super) fn space_number(&self, pointer: crate::Type) -> u32 {
        self.types.address_space(pointer).expect("the reader checked that this is a pointer")
    }

    /// A pointer of the module's width as one of its space's.
    #[inline]
    pub(super) fn widen_pointer(&mut self, pointer: ir::Value, space: Space) -> ir::Value {
        let (from, to) = (self.ir.func[pointer].ty.bits(), self.ir.func.pointer_type(space));
        if from == 32 && to == Type::I64 {
            let high = self.dword(self.high_address_bits);
            return self.emit(Op::Pack, to, &[pointer, high]);
        }
        if from == 64 && to == Type::I32 {
            return self.narrow_pointer(pointer, MAX_NARROWED_STEPS);
        }
        pointer
    }

    /// The low dword of a pointer, with its last steps redone in 32 bits so that its origin stays in sight.
    fn narrow_pointer(&mut self, pointer: ir::Value, steps: u32) -> ir::Value {
        if let (Op::PtrAdd, &[base, offset], 1..) =
            (self.ir.func[pointer].op, self.ir.func.args(pointer), steps)
        {
            let args =
                [self.narrow_pointer(base, steps - 1), self.ir.extract(Type::I32, 0, offset)];
            return self.emit(Op::PtrAdd, Type::I32, &args);
        }
        self.ir.extract(Type::I32, 0, pointer)
    }

    fn convert_pointer(
        &mut self,
        pointer: ir::Value,
        from: Space,
        to: Space,
        flags: ir::Flags,
    ) -> ir::Value {
        let is_segment = |space| match space {
            Space::Flat | Space::Global => false,
            Space::Constant => self.is_nvptx(),
            _ => true,
        };
        match (is_segment(from), is_segment(to)) {
            _ if from == to => pointer,
            (false, false) => pointer,
            // A workgroup's own shared memory is a part of its cluster's, at the same addresses.
            _ if matches!(
                (from, to),
                (Space::Shared, Space::Cluster) | (Space::Cluster, Space::Shared)
            ) =>
            {
                pointer
            }
            (true, false) if to == Space::Flat => {
                self.ir.emit_with(Op::SpaceCast { from, to }, Type::I64, &[pointer], flags)
            }
            (false, true) if from == Space::Flat => {
                self.ir.emit_with(Op::SpaceCast { from, to }, to.pointer_type(), &[pointer], flags)
            }
            // No object lies in both spaces.
            _ => self.undef(to.pointer_type()),
        }
    }

    pub(super) fn flat_pointer(&mut self, pointer: ir::Value, from: Space) -> ir::Value {
        self.convert_pointer(pointer, from, Space::Flat, ir::Flags::NON_ZERO)
    }

    /// The parts of a pointer of type `ty` to an object at `address` in `from`.
    pub(super) fn push_address(
        &mut self,
        address: ir::Value,
        from: Space,
        ty: crate::Type,
        offset: u32,
    ) -> Result<Row> {
        let to = space(self.module, self.space_number(ty), offset)?;
        if self.is_r600() && from == Space::Private {
            self.check_r600_cast(5, self.space_number(ty), offset)?;
        }
        let pointer = self.convert_pointer(address, from, to, ir::Flags::NON_ZERO);
        let pointer = self.resize_value(pointer, self.shapes[ty].part, false);
        Ok(self.push(pointer))
    }

    pub(super) fn space_cast(&mut self, inst: &Inst, (row, shape): Input) -> Result<Row> {
        let (from, to) =
            (self.space_number(self.type_of(self.operands(inst)[0])), self.space_number(inst.ty));
        if self.is_r600() {
            self.check_r600_cast(from, to, inst.offset)?;
        }
        if (from, to) == (RESOURCE, FAT_POINTER) && self.is_amdgcn() {
            let (result, zero) = (self.next_row(), self.dword(0));
            for lane in 0..shape.lanes {
                self.push(zero);
                self.copy(row + 4 * lane, 4);
            }
            return Ok(result);
        }
        let (from, to, result) = (
            space(self.module, from, inst.offset)?,
            space(self.module, to, inst.offset)?,
            self.shapes[inst.ty],
        );
        Ok(self.map(&[(row, shape)], result, |this, ints| {
            let pointer = this.widen_pointer(ints[0].value(), from);
            let is_object = matches!(this.ir.func[pointer].op, Op::Address(_) | Op::SlotAddress(_));
            let flags = if is_object { ir::Flags::NON_ZERO } else { ir::Flags::empty() };
            let pointer = this.convert_pointer(pointer, from, to, flags);
            Int::single(this.resize_value(pointer, result.part, false), result.bits)
        }))
    }

    #[inline]
    pub(super) fn offset_pointer(
        &mut self,
        pointer: ir::Value,
        ty: Type,
        offset: u64,
        flags: ir::Flags,
    ) -> ir::Value {
        if offset & ty.mask() == 0 {
            return pointer;
        }
        let offset = self.ir.constant(ty, offset);
        self.ir.emit_with(Op::PtrAdd, ty, &[pointer, offset], flags)
    }

    pub(super) fn element_pointer(&mut self, element: crate::Type, inst: &Inst) -> Result<Row> {
        let (operands, shape) = (self.operands(inst), self.shapes[inst.ty]);
        if shape.parts == 1 {
            let base = self.scalar(operands[0], shape.part);
            let address = self
                .add_indices(base, element, inst, |this, position| this.input(operands[position]));
            return Ok(self.push(address));
        }
        if self.space_number(inst.ty) == RESOURCE && !self.is_r600() {
            return Err(Error::new(inst.offset, "a buffer resource has no elements to point to"));
        }
        let inputs = self.inputs(operands);
        let row = self.fill(Part::UNDEF, shape.parts);
        for lane in 0..shape.lanes {
            let pick = |(row, shape): Input| (row + lane.min(shape.lanes - 1) * shape.limbs, shape);
            // The lowest part of a buffer pointer is its offset.
            let at = row + lane * shape.limbs;
            self.overwrite(at, pick(inputs[0]).0, shape.limbs);
            let base = self.get(at, shape.part);
            let address =
                self.add_indices(base, element, inst, |_, position| pick(inputs[position]));
            self.parts[at as usize] = Part::whole(address);
        }
        Ok(row)
    }

    /// Adds the indices in their order, since the instruction's promises hold of each partial sum.
    #[inline]
    fn add_indices(
        &mut self,
        mut address: ir::Value,
        element: crate::Type,
        inst: &Inst,
        mut input: impl FnMut(&mut Self, usize) -> Input,
    ) -> ir::Value {
        let (ty, flags) = (self.shapes[inst.ty].part, flags(inst.flags));
        let (mut reached, mut constant) = (element, 0u64);
        for (position, &index) in self.operands(inst).iter().enumerate().skip(1) {
            match self.types.kind(reached) {
                _ if position == 1 => {}
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                    reached = element
                }
                _ => {
                    let field = check::field_index(self.module, index)
                        .expect("the reader checked the index")
                        as usize;
                    constant = constant.wrapping_add(self.types.field_offsets(reached)[field]);
                    reached = self.types.fields(reached)[field];
                    continue;
                }
            }
            let stride = self.types.size(reached);
            if let Some(bits) = self.module.literal(index) {
                let spare = 64 - self.types.bits(self.type_of(index));
                constant = constant
                    .wrapping_add((((bits << spare) as i64 >> spare) as u64).wrapping_mul(stride));
                continue;
            }
            let (at, shape) = input(self, position);
            let index = if shape.bits == ty.bits() {
                self.get(at, ty)
            } else {
                let index = self.get_int(at, shape);
                self.resize(&index, ty.bits(), true).value()
            };
            let offset = match stride & ty.mask() {
                1 => index,
                stride => {
                    let (op, factor) = match stride.is_power_of_two() {
                        true => (Op::Shl, self.dword(stride.ilog2())),
                        false => (Op::Mul, self.ir.constant(ty, stride)),
                    };
                    self.ir.emit_with(op, ty, &[index, factor], flags)
                }
            };
            address = self.offset_pointer(address, ty, std::mem::take(&mut constant), flags);
            address = self.ir.emit_with(Op::PtrAdd, ty, &[address, offset], flags);
        }
        self.offset_pointer(address, ty, constant, flags)
    }

    pub(super) fn alloca(
        &mut self,
        element: crate::Type,
        align_log2: u8,
        inst: &Inst,
    ) -> Result<Row> {
        let count: Value = self.operands(inst)[0];
        let int = self.int(count);
        let count = self.ir.func.constant(int.value()).filter(|_| int.bits <= 64);
        let needs_own_memory = self.may_be_in_loop() && self.escapes(inst);
        if self.is_nvptx() && (count.is_none() || needs_own_memory) {
            return self.grow_stack(&int, self.types.size(element), align_log2, inst);
        }
        if self.is_amdgcn() && (count.is_none() || needs_own_memory) {
            return self.grow_amd_stack(&int, self.types.size(element), align_log2, inst);
        }
        let Some(count) = count else {
            return Err(Error::new(inst.offset, "an `alloca` of a variable size is not supported"));
        };
        if needs_own_memory {
            let message = "an `alloca` in a loop is supported only if its address is not stored, passed or merged";
            return Err(Error::new(inst.offset, message));
        }
        let slot =
            self.new_slot(self.types.size(element).saturating_mul(count), align_log2, inst.offset)?;
        self.push_address(slot, Space::Private, inst.ty, inst.offset)
    }

    /// Whether a pointer into an `alloca` can outlive the next one that the same instruction makes.
    /// If not, one slot serves them all.
    fn escapes(&mut self, alloca: &Inst) -> bool {
        use crate::Intrinsic::{MemCpy, MemMove, MemSet, Nothing};
        use crate::Op::{AtomicRmw, Cast, CmpXchg, GetElementPtr, Intrinsic, Load, Store};
        let mut escaping = std::mem::take(&mut self.scratch.escaping);
        if escaping.is_empty() {
            self.mark_pointers(&mut escaping, |op, position, is_marked| match (op, position) {
                (Load(_) | AtomicRmw(..) | CmpXchg { .. }, 0) | (Store(_), 1) => false,
                (Intrinsic(MemCpy | MemMove | MemSet | Nothing, _), _) => false,
                (GetElementPtr { .. } | Cast(CastOp::Bitcast | CastOp::AddrSpaceCast), 0) => {
                    is_marked
                }
                _ => true,
            });
        }
        let escapes = self.body.insts.element_offset(alloca).is_none_or(|index| escaping[index]);
        self.scratch.escaping = escaping;
        escapes
    }

    /// Marks each local that has a use for which `marks` holds, given the user, the operand's
    /// position and whether the user is marked itself.
    pub(super) fn mark_pointers(
        &self,
        marked: &mut Vec<bool>,
        marks: impl Fn(crate::Op, usize, bool) -> bool,
    ) {
        let body = self.body;
        marked.resize(body.insts.len(), false);
        // Backward, so that all uses of a derived pointer come before it.
        let order = body.order.iter().flat_map(|&block| body.blocks[block as usize].insts.range());
        let phis = order.clone().filter(|&index| body.insts[index].op == crate::Op::Phi);
        for index in phis.chain(order.rev()) {
            let inst = &body.insts[index];
            for (position, operand) in self.module.operands(inst.operands).iter().enumerate() {
                let ValueKind::Local(used) = operand.kind() else { continue };
                marked[used as usize] |= marks(inst.op, position, marked[index]);
            }
        }
    }

    pub(super) fn new_slot(&mut self, size: u64, align_log2: u8, offset: u32) -> Result<ir::Value> {
        let Ok(size) = i32::try_from(size) else {
            return Err(Error::new(offset, "this takes more than 2 GiB of private memory"));
        };
        let slot = self.ir.func.slots.push(ir::SlotData { size: size as u32, align_log2 });
        Ok(self.emit(Op::SlotAddress(slot), Type::I32, &[]))
    }
}
