//! The built-ins that move vectors and blocks, and those on generic pointers.

use ir::{IntCmp, IntelOp, Op, Space, Type, Value};

use super::super::memory::Place;
use super::super::{Int, Lowerer, Row, Shape};
use super::Name;
use super::convert::Rounding;
use super::work_item::Query;
use crate::{Access, Inst};

impl Lowerer<'_> {
    pub(super) fn memory(&mut self, name: &Name<'_>, inst: &Inst) -> Option<Row> {
        match name.base {
            base if base.starts_with("vload") => self.load_vector(base, inst),
            base if base.starts_with("vstore") => self.store_vector(base, inst),
            base if base.starts_with("intel_sub_group_block_") => self.move_block(inst),
            "SubgroupBlockReadINTEL" | "SubgroupBlockWriteINTEL" => self.move_block(inst),
            "prefetch" => self.fits(inst, "vps").map(|()| 0),
            "async_work_group_copy" => {
                self.fits(inst, "*ppsp")?;
                self.copy_as_group(name, 0, inst)
            }
            "async_work_group_strided_copy" => {
                self.fits(inst, "*ppssp")?;
                self.copy_as_group(name, 0, inst)
            }
            "GroupAsyncCopy" => {
                self.fits(inst, "*sppssp")?;
                self.copy_as_group(name, 1, inst)
            }
            "__to_global" | "GenericCastToPtrExplicit_ToGlobal" => self.cast_if_in(inst),
            "__to_local" | "GenericCastToPtrExplicit_ToLocal" => self.cast_if_in(inst),
            "__to_private" | "GenericCastToPtrExplicit_ToPrivate" => self.cast_if_in(inst),
            _ => None,
        }
    }

    /// The place `index * stride` bytes past a pointer.
    fn indexed(
        &mut self,
        pointer: crate::Value,
        index: Value,
        stride: u32,
        align: u32,
        inst: &Inst,
    ) -> Option<Place> {
        let access = Access { align_log2: align.ilog2() as u8, ..Access::default() };
        let mut place = self.place(pointer, access, inst).ok()?;
        let ty = place.access.space.pointer_type();
        let index = self.ir.resize(Op::ZExt, ty, index);
        let offset = self.with_constant(Op::Mul, ty, index, stride.into());
        place.address = self.emit(Op::PtrAdd, ty, &[place.address, offset]);
        Some(place)
    }

    /// Where a `vload` or a `vstore` of a value goes, and the shape that it has there.
    fn vector_place(
        &mut self,
        name: &str,
        value: Shape,
        operands: &[crate::Value],
        inst: &Inst,
    ) -> Option<(Place, Shape)> {
        let mut shape = value;
        if name.contains("_half") {
            shape = self.shapes[crate::Type::HALF].vector(value.lanes);
            value.part.is_float().then_some(())?;
        }
        let (index, size) = (self.int(operands[0]).value(), shape.bits / 8);
        let (stride, align) = match shape.lanes.next_power_of_two() * size {
            whole if name.contains("a_half") => (whole, whole),
            _ => (shape.lanes * size, size),
        };
        Some((self.indexed(operands[1], index, stride, align, inst)?, shape))
    }

    fn load_vector(&mut self, name: &str, inst: &Inst) -> Option<Row> {
        self.fits(inst, "Tsp.")?;
        let result = self.shapes[inst.ty];
        let (place, shape) = self.vector_place(name, result, self.operands(inst), inst)?;
        let row = self.load_leaf(place, shape);
        Some(self.map(&[(row, shape)], result, |this, ints| {
            Int::single(this.convert_float(shape.part, result.part, ints[0].value()), result.bits)
        }))
    }

    fn store_vector(&mut self, name: &str, inst: &Inst) -> Option<Row> {
        self.fits(inst, "vTsp.")?;
        let operands = self.operands(inst);
        let rounding = match operands.get(3) {
            Some(&mode) => *Rounding::ALL.get(self.module.literal(mode)? as usize)?,
            None => Rounding::of(name).unwrap_or(Rounding::Nearest),
        };
        let value = self.input(operands[0]);
        let (place, shape) = self.vector_place(name, value.1, &operands[1..], inst)?;
        let row = self.map(&[value], shape, |this, ints| {
            Int::single(
                this.narrowed(value.1.part, shape.part, ints[0].value(), rounding),
                shape.bits,
            )
        });
        self.store_leaf(place, (row, shape));
        Some(0)
    }

    /// A block of memory holds the first element of every lane, then every second one, and so on.
    fn move_block(&mut self, inst: &Inst) -> Option<Row> {
        self.fits(inst, "Ip").or_else(|| self.fits(inst, "vpI"))?;
        let (&pointer, data) = self.operands(inst).split_first()?;
        let data = data.first().map(|&data| self.input(data));
        let shape = data.map_or(self.shapes[inst.ty], |data| data.1);
        let [mut index, width] = [Query::Lane, Query::Width].map(|query| self.ask(query));
        let (element, size) = (Shape::integer(shape.bits), shape.bits / 8);
        let mut loaded = Vec::new();
        for lane in 0..shape.lanes {
            let place = self.indexed(pointer, index, size, size, inst)?;
            match data {
                Some((row, _)) => self.store_leaf(place, (row + lane, element)),
                None => {
                    loaded.push(self.emit(Op::Load(place.access), shape.part, &[place.address]))
                }
            }
            index = self.integers(Op::Add, index, width);
        }
        Some(self.push_all(&loaded))
    }

    /// The lanes take turns to copy elements at once, so waiting for the event is only a barrier.
    fn copy_as_group(&mut self, name: &Name<'_>, first: usize, inst: &Inst) -> Option<Row> {
        let (&event, operands) = self.operands(inst)[first..].split_last()?;
        let size = name.pointee_size().filter(|_| self.type_of(event) == inst.ty)?;
        let count = self.unsigned(operands[2], Type::I32);
        let stride = operands.get(3).map(|&stride| self.unsigned(stride, Type::I64));
        let spaces = [0, 1].map(|at| super::space(self.space_number(self.type_of(operands[at]))));
        let spaces = [spaces[0]?, spaces[1]?];
        let [id, lanes] = [Query::LocalLinearId, Query::LocalCount].map(|query| self.ask(query));
        let has_work = self.integers(Op::ICmp(IntCmp::Ult), id, count);
        let copy = |this: &mut Self, state: &[Value]| {
            let [to, from] = [0, 1].map(|at| {
                let mut index = this.ir.resize(Op::ZExt, Type::I64, state[0]);
                if let Some(stride) = stride.filter(|_| spaces[at] != Space::Shared) {
                    index = this.integers(Op::Mul, index, stride);
                }
                this.indexed(operands[at], index, size, size, inst).expect("the space is known")
            });
            let element = this.load_leaf(from, Shape::bytes(size));
            this.store_leaf(to, (element, Shape::bytes(size)));
            let next = this.integers(Op::Add, state[0], lanes);
            (this.integers(Op::ICmp(IntCmp::Ult), next, count), vec![next])
        };
        self.only_if(has_work, |this| drop(this.repeat(&[id], copy)));
        Some(self.row(event))
    }

    /// A generic pointer as one of the result's space, or null if it points into another.
    fn cast_if_in(&mut self, inst: &Inst) -> Option<Row> {
        self.fits(inst, "pp.")?;
        let (input, space) =
            (self.input(self.operands(inst)[0]), super::space(self.space_number(inst.ty))?);
        let pointer = self.get(input.0, input.1.part);
        let mut is_in = |space| self.emit(Op::Intel(IntelOp::IsIn(space)), Type::I1, &[pointer]);
        let is_there = match space {
            Space::Shared | Space::Private => is_in(space),
            _ => {
                let [shared, private] = [Space::Shared, Space::Private].map(is_in);
                let is_elsewhere = self.either(shared, private);
                self.not(is_elsewhere)
            }
        };
        let (cast, ty) = (self.space_cast(inst, input).ok()?, self.shapes[inst.ty].part);
        let (cast, null) = (self.get(cast, ty), self.ir.constant(ty, 0));
        let result = self.select(is_there, ty, cast, null);
        Some(self.push(result))
    }
}
