//! PTX's calling convention, as llc has it.
//!
//! An integer, a pointer, a float or a double is one number of 32 or 64 bits. Anything else is an
//! array of the bytes that it would have in memory. For `byval`, those are the pointee's.

use ir::{Op, Parameter, PrototypeData, Space, Type};

use crate::error::{Error, Result};
use crate::lower::link::Linker;
use crate::lower::memory::Place;
use crate::lower::{Int, Lowerer, Row, Shape, Shapes, Values};
use crate::{Access, Function, Inst, Param, ParamFlags, TypeKind, Types, Value};

/// The most that PTX aligns a parameter to.
const MAX_ALIGN_LOG2: u8 = 7;
/// The bytes of the largest `byval` argument of a function, all of which pass through registers.
const MAX_BY_VALUE: u64 = 1 << 16;

pub fn result_of(function: &Function) -> Param {
    let (flags, stack_align) = (function.result_flags, function.result_stack_align);
    Param { ty: function.result, flags, stack_align, ..Param::default() }
}

/// The parameter through which a variadic function finds its further arguments.
pub fn variadic_pointer() -> Param {
    Param { ty: crate::Type::PTR, ..Param::default() }
}

fn is_by_value(param: &Param) -> bool {
    param.flags.contains(ParamFlags::BY_VAL)
}

pub fn parameter_align_log2(types: &Types, param: &Param) -> u8 {
    let natural = |ty| types.align_log2(ty).min(MAX_ALIGN_LOG2);
    if param.stack_align != 0 && number_type(types, param).is_none() {
        param.stack_align.ilog2() as u8
    } else if is_by_value(param) {
        natural(param.pointee).max(param.align.max(1).ilog2() as u8)
    } else {
        natural(param.ty)
    }
}

fn number_type(types: &Types, param: &Param) -> Option<Type> {
    match types.kind(param.ty) {
        _ if is_by_value(param) => None,
        TypeKind::Int(..=64) | TypeKind::Ptr(_) | TypeKind::Float | TypeKind::Double => {
            Some(if types.bits(param.ty) > 32 { Type::I64 } else { Type::I32 })
        }
        _ => None,
    }
}

/// The shape in which a scalar or vector lies in memory.
fn in_memory(shape: Shape) -> Shape {
    if shape.is_dense { shape } else { Shape::bytes(shape.total_bits().div_ceil(8)) }
}

/// The shape in which a `byval` argument moves: the widest integers up to dwords that its alignment allows.
fn content_shape(types: &Types, param: &Param) -> Shape {
    let size = types.size(param.pointee).min(MAX_BY_VALUE) as u32;
    let bits = 8 << size.trailing_zeros().min(parameter_align_log2(types, param).into()).min(2);
    Shape::integer(bits).vector(size * 8 / bits)
}

/// The types of the values that carry a shape, with how many of its parts each holds. Parts join
/// in dwords only where those are aligned.
fn carriers(shape: Shape, offset: u64, align_log2: u8) -> impl Iterator<Item = (Type, u32)> {
    let is_aligned = align_log2 >= 2 && offset.is_multiple_of(4);
    let single = (0..if is_aligned { 0 } else { shape.parts }).map(move |_| (shape.part, 1));
    single.chain(shape.chunks().take(if is_aligned { usize::MAX } else { 0 }))
}

/// `None` if it has no bytes.
fn lay_out(types: &Types, shapes: &Shapes, param: &Param) -> Option<Parameter> {
    if let Some(ty) = number_type(types, param) {
        let size = ty.bits() / 8;
        let (align_log2, pieces) = (size.ilog2() as u8, vec![(0, ty)]);
        return Some(Parameter {
            size,
            align_log2,
            is_array: false,
            pieces,
            passing: ir::Passing::Plain,
        });
    }
    let (align_log2, mut pieces) = (parameter_align_log2(types, param), Vec::new());
    let mut add = |shape: Shape, start: u64| {
        let mut offset = start as u32;
        for (ty, _) in carriers(shape, start, align_log2) {
            pieces.push((offset, ty));
            offset += ty.bits() / 8;
        }
    };
    let size = if is_by_value(param) {
        add(content_shape(types, param), 0);
        types.size(param.pointee)
    } else {
        shapes.for_each_leaf(types, param.ty, |leaf| add(in_memory(leaf.shape), leaf.offset));
        types.size(param.ty)
    };
    (!pieces.is_empty()).then_some(Parameter {
        size: size as u32,
        align_log2,
        is_array: true,
        passing: ir::Passing::Plain,
        pieces,
    })
}

fn prototype_of(
    types: &Types,
    shapes: &Shapes,
    params: impl Iterator<Item = Param>,
    result: &Param,
) -> PrototypeData {
    let parameters = params.filter_map(|param| lay_out(types, shapes, &param)).collect();
    PrototypeData {
        parameters,
        result: lay_out(types, shapes, result),
        convention: ir::Convention::C,
    }
}

pub fn describe_function(
    function: &Function,
    shapes: &Shapes,
    linker: &mut Linker<'_>,
    out: &mut ir::Function,
) {
    let module = linker.module;
    let params = module.params(function).iter().copied();
    let params = params.chain(function.variadic.then(variadic_pointer));
    let prototype = prototype_of(&module.types, shapes, params, &result_of(function));
    linker.set_prototype(function, prototype, out);
}

impl Lowerer<'_> {
    /// Appends the values that carry an argument or a result, which is not `byval`.
    pub(in crate::lower) fn get_pieces(&mut self, row: Row, param: &Param, out: &mut Values) {
        if let Some(ty) = number_type(self.types, param) {
            let int = self.get_int(row, self.shapes[param.ty]);
            let is_signed = param.flags.contains(ParamFlags::SIGN_EXT);
            return out.push(self.resize(&int, ty.bits(), is_signed).value());
        }
        let align_log2 = parameter_align_log2(self.types, param);
        self.shapes.for_each_leaf(self.types, param.ty, |leaf| {
            let shape = in_memory(leaf.shape);
            let row = self.reshape(row + leaf.first, leaf.shape, shape);
            self.get_carriers(row, carriers(shape, leaf.offset, align_log2), out);
        });
    }

    fn get_carriers(
        &mut self,
        mut at: Row,
        all: impl Iterator<Item = (Type, u32)>,
        out: &mut Values,
    ) {
        for (ty, count) in all {
            out.push(self.get_chunk(at, ty, count));
            at += count;
        }
    }

    fn push_carriers(
        &mut self,
        all: impl Iterator<Item = (Type, u32)>,
        next: &mut impl FnMut(&mut Self, Type) -> ir::Value,
    ) -> Row {
        let row = self.next_row();
        for (ty, count) in all {
            let value = next(self, ty);
            self.push_chunk(value, count);
        }
        row
    }

    /// The reverse of [`Self::get_pieces`], from the values that `next` makes.
    fn push_pieces(
        &mut self,
        param: &Param,
        next: &mut impl FnMut(&mut Self, Type) -> ir::Value,
    ) -> Row {
        if let Some(ty) = number_type(self.types, param) {
            let (number, shape) = (Int::single(next(self, ty), ty.bits()), self.shapes[param.ty]);
            return self.map(&[], shape, |this, _| this.resize(&number, shape.bits, false));
        }
        let align_log2 = parameter_align_log2(self.types, param);
        self.join_leaves(param.ty, |this, leaf| {
            let shape = in_memory(leaf.shape);
            let row = this.push_carriers(carriers(shape, leaf.offset, align_log2), next);
            this.reshape(row, shape, leaf.shape)
        })
    }

    fn checked_content(&self, param: &Param, inst: &Inst) -> Result<(Shape, u8)> {
        if self.types.size(param.pointee) > MAX_BY_VALUE {
            let message = format!("a `byval` argument may have at most {MAX_BY_VALUE} bytes");
            return Err(Error::new(inst.offset, message));
        }
        Ok((content_shape(self.types, param), parameter_align_log2(self.types, param)))
    }

    pub(in crate::lower) fn receive_arguments(&mut self) -> Result<()> {
        let mut count = 0;
        let mut next = |this: &mut Self, ty| {
            count += 1;
            this.emit(Op::Param(count - 1), ty, &[])
        };
        for (index, param) in self.module.params(self.function).iter().enumerate() {
            let inst = &self.body.insts[index];
            self.rows[index] = if is_by_value(param) {
                let (shape, align_log2) = self.checked_content(param, inst)?;
                let content = self.push_carriers(carriers(shape, 0, align_log2), &mut next);
                let slot =
                    self.new_slot(self.types.size(param.pointee), align_log2, inst.offset)?;
                self.store_leaf(Place::plain(slot, Space::Private, align_log2), (content, shape));
                self.push_address(slot, Space::Private, param.ty, inst.offset)?
            } else {
                self.push_pieces(param, &mut next)
            };
            self.check_progress(inst)?;
        }
        Ok(())
    }

    /// Where the bytes of a `byval` argument come from.
    pub(super) fn original_of(
        &mut self,
        pointer: Value,
        param: &Param,
        inst: &Inst,
    ) -> Result<Place> {
        let align_log2 = match param.align {
            0 => self.types.align_log2(param.pointee),
            align => align.ilog2() as u8,
        };
        self.place(pointer, Access { align_log2, ..Access::default() }, inst)
    }

    /// `function` is the callee's definition, unless the call has other types. Then the call's own
    /// prototype holds, which only a call through an address can state.
    pub(in crate::lower) fn call_function(
        &mut self,
        func: ir::Func,
        function: Option<&Function>,
        inst: &Inst,
    ) -> Result<Row> {
        let operands = self.operands(inst);
        let Some(function) = function else {
            let callee = self.emit(Op::Address(ir::Symbol::Func(func)), Type::I64, &[]);
            return self.call_address(callee, operands, inst);
        };
        let (params, mut arguments) =
            (self.module.params(function), self.as_written(operands, inst));
        arguments.iter_mut().zip(params).for_each(|(argument, &param)| argument.1 = param);
        let mut args = Values::new();
        self.pass(&arguments, function.variadic.then_some(params.len()), inst, &mut args)?;
        Ok(self.finish_call(Op::Call(func), &args, &result_of(function)))
    }

    pub(in crate::lower) fn call_address(
        &mut self,
        callee: ir::Value,
        operands: &[Value],
        inst: &Inst,
    ) -> Result<Row> {
        let (arguments, result) = (self.as_written(operands, inst), self.written(inst, 0, inst.ty));
        let fixed = self.fixed_arguments(inst).map(|count| count.min(arguments.len()));
        let mut args = Values::from_slice(&[callee]);
        self.pass(&arguments, fixed, inst, &mut args)?;
        let params =
            arguments[..fixed.unwrap_or(arguments.len())].iter().map(|argument| argument.1);
        let params = params.chain(fixed.map(|_| variadic_pointer()));
        let prototype = prototype_of(self.types, self.shapes, params, &result);
        let op = Op::CallIndirect(self.linker.out.prototypes.push(prototype));
        Ok(self.finish_call(op, &args, &result))
    }

    /// How many arguments come before the variadic ones, if the call's type has any.
    pub(in crate::lower) fn fixed_arguments(&self, inst: &Inst) -> Option<usize> {
        let variadic = &self.module.variadic_calls;
        let found = variadic.binary_search_by_key(&inst.offset, |call| call.0).ok()?;
        Some(variadic[found].1 as usize)
    }

    /// An argument, counted from 1, or the result, with the attributes that the call gives it.
    pub(in crate::lower) fn written(&self, inst: &Inst, number: u32, ty: crate::Type) -> Param {
        let all = &self.module.call_attributes;
        let found = all.binary_search_by_key(&(inst.offset, number), |entry| (entry.0, entry.1));
        let mut param = Param { ty, ..found.map_or_else(|_| Param::default(), |at| all[at].2) };
        if !matches!(self.types.kind(ty), TypeKind::Ptr(_)) || number == 0 {
            param.flags -= ParamFlags::BY_VAL;
        }
        param
    }

    pub(in crate::lower) fn as_written(
        &self,
        operands: &[Value],
        inst: &Inst,
    ) -> Vec<(Value, Param)> {
        let described = |(number, &value)| (value, self.written(inst, number, self.type_of(value)));
        (1..).zip(operands).map(described).collect()
    }

    /// `fixed` counts the arguments before the variadic ones, if the callee takes any.
    fn pass(
        &mut self,
        arguments: &[(Value, Param)],
        fixed: Option<usize>,
        inst: &Inst,
        out: &mut Values,
    ) -> Result<()> {
        let (declared, further) = arguments.split_at(fixed.unwrap_or(arguments.len()));
        for (value, param) in declared {
            if is_by_value(param) {
                let (shape, align_log2) = self.checked_content(param, inst)?;
                let original = self.original_of(*value, param, inst)?;
                if shape.parts != 0 {
                    let content = self.load_leaf(original, shape);
                    self.get_carriers(content, carriers(shape, 0, align_log2), out);
                }
            } else {
                let row = self.row(*value);
                self.get_pieces(row, param, out);
            }
        }
        if fixed.is_some() {
            out.push(self.store_variadic(further, inst)?);
        }
        Ok(())
    }

    fn finish_call(&mut self, op: Op, args: &[ir::Value], result: &Param) -> Row {
        let pieces = lay_out(self.types, self.shapes, result).map_or(Vec::new(), |it| it.pieces);
        let tuple = self.emit(op, if pieces.is_empty() { Type::Void } else { Type::Tuple }, args);
        // They all follow the call, before anything takes them apart.
        let results: Values = (0..)
            .zip(pieces)
            .map(|(index, (_, ty))| self.emit(Op::Result(index), ty, &[tuple]))
            .collect();
        let mut results = results.into_iter();
        self.push_pieces(result, &mut |_, _| results.next().expect("each piece has a result"))
    }
}
