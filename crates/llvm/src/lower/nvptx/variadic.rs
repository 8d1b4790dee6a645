//! Variadic calls. The caller lays the further arguments out in its private memory, each at its
//! type's alignment (on AMD, at 4), and passes one more parameter that points there. A `va_list` is such a pointer.

use ir::{Op, Space, Type};

use crate::error::{Error, Result};
use crate::lower::bulk::Source;
use crate::lower::memory::Place;
use crate::lower::{Lowerer, Row};
use crate::{Access, Inst, Param, ParamFlags, Value};

const POINTER: Access =
    Access { align_log2: 3, ordering: crate::Ordering::NotAtomic, scope: crate::SyncScope::System };

impl Lowerer<'_> {
    /// Gives the flat address of the arguments.
    pub(in crate::lower) fn store_variadic(
        &mut self,
        arguments: &[(Value, Param)],
        inst: &Inst,
    ) -> Result<ir::Value> {
        let content = |param: &Param| {
            if param.flags.contains(ParamFlags::BY_VAL) { param.pointee } else { param.ty }
        };
        let (mut size, mut align_log2, mut offsets) = (0u64, POINTER.align_log2, Vec::new());
        for ty in arguments.iter().map(|(_, param)| content(param)) {
            let offset = size.next_multiple_of(1 << self.variadic_align_log2(ty));
            offsets.push(offset);
            size = offset + self.types.size(ty).min(u32::MAX.into());
            align_log2 = align_log2.max(self.variadic_align_log2(ty));
        }
        let slot = self.new_slot(size.max(1), align_log2, inst.offset)?;
        for (&(value, param), offset) in arguments.iter().zip(offsets) {
            let place = self.further(Place::plain(slot, Space::Private, align_log2), offset);
            if param.flags.contains(ParamFlags::BY_VAL) {
                let original = self.original_of(value, &param, inst)?;
                let len = self.dword(self.types.size(param.pointee) as u32);
                self.copy_bytes(place, Source::Memory(original), len);
            } else {
                self.store_value(place, value);
            }
        }
        Ok(self.flat_pointer(slot, Space::Private))
    }

    fn variadic_align_log2(&self, ty: crate::Type) -> u8 {
        if self.is_nvptx() { self.types.align_log2(ty) } else { 2 }
    }

    fn list(&mut self, operand: usize, inst: &Inst) -> Result<Place> {
        self.place(self.operands(inst)[operand], POINTER, inst)
    }

    fn set_list(&mut self, list: Place, pointer: ir::Value) -> Row {
        self.emit(Op::Store(list.access), Type::Void, &[list.address, pointer]);
        0
    }

    pub(in crate::lower) fn start_variadic(&mut self, inst: &Inst) -> Result<Row> {
        if !self.function.variadic {
            return Err(Error::new(inst.offset, "`va_start` needs a variadic function"));
        }
        let last = self.emit(Op::Param(self.ir.func.params.len() as u32 - 1), Type::I64, &[]);
        let list = self.list(0, inst)?;
        Ok(self.set_list(list, last))
    }

    pub(in crate::lower) fn copy_variadic(&mut self, inst: &Inst) -> Result<Row> {
        let (to, from) = (self.list(0, inst)?, self.list(1, inst)?);
        let pointer = self.emit(Op::Load(from.access), Type::I64, &[from.address]);
        Ok(self.set_list(to, pointer))
    }

    pub(in crate::lower) fn next_variadic(&mut self, inst: &Inst) -> Result<Row> {
        let (list, align_log2) = (self.list(0, inst)?, self.variadic_align_log2(inst.ty));
        let pointer = self.emit(Op::Load(list.access), Type::I64, &[list.address]);
        let zero = self.ir.constant(Type::I64, 0);
        let negated = self.emit(Op::Sub, Type::I64, &[zero, pointer]);
        let padding = self.with_constant(Op::And, Type::I64, negated, (1 << align_log2) - 1);
        let address = self.emit(Op::PtrAdd, Type::I64, &[pointer, padding]);
        let next = self.with_constant(Op::PtrAdd, Type::I64, address, self.types.size(inst.ty));
        self.set_list(list, next);
        Ok(self.load_value(Place::plain(address, Space::Flat, align_log2), inst.ty))
    }
}
