//! How values cross AMD's calls, as llc has it, and the stack that grows at run time.
//!
//! Each element of a vector takes registers of its own, except that 16-bit ones go in pairs. The
//! back end decides which registers those are.

use ir::{AmdOp, Convention, Op, Parameter, Passing, PrototypeData, Space, Type};

use crate::error::Result;
use crate::lower::link::Linker;
use crate::lower::memory::Place;
use crate::lower::nvptx::{result_of, variadic_pointer};
use crate::lower::{Int, Lowerer, Row, Shape, Shapes, Values};
use crate::{Access, CallingConvention, Function, Inst, Param, ParamFlags, Types, Value};

const EXTENDS: ParamFlags = ParamFlags::SIGN_EXT.union(ParamFlags::ZERO_EXT);

/// How the values that carry a scalar or a vector are made.
enum Carriers {
    /// They are its chunks.
    Chunks,
    /// They are its parts.
    Parts,
    /// Each element is extended to this many dwords.
    Dwords(u32),
}

impl Carriers {
    fn of(shape: Shape, flags: ParamFlags) -> Self {
        let is_extended = shape.bits < 32 && shape.lanes == 1 && flags.intersects(EXTENDS);
        match shape.bits {
            bits if bits == 1 || is_extended || !shape.is_native => Self::Dwords(bits.div_ceil(32)),
            16 => Self::Chunks,
            _ => Self::Parts,
        }
    }
}

fn lay_out(types: &Types, shapes: &Shapes, param: &Param) -> Parameter {
    let mut pieces = Vec::new();
    shapes.for_each_leaf(types, param.ty, |leaf| {
        let (shape, first) = (leaf.shape, leaf.offset as u32);
        let mut add = |ty, count: u32| pieces.extend((0..count).map(|_| (first, ty)));
        match Carriers::of(shape, param.flags) {
            Carriers::Chunks => shape.chunks().for_each(|(ty, _)| add(ty, 1)),
            Carriers::Parts => add(shape.part, shape.parts),
            Carriers::Dwords(count) => add(Type::I32, count * shape.lanes),
        }
    });
    let (passing, content) = match param.flags {
        flags if flags.contains(ParamFlags::BY_VAL) => (Passing::Copied, param.pointee),
        flags if flags.contains(ParamFlags::IN_REG) => (Passing::Uniform, param.ty),
        _ => (Passing::Plain, param.ty),
    };
    let (size, align_log2) = match param.align {
        _ if pieces.is_empty() => (0, 0),
        0 => (types.size(content), types.align_log2(content)),
        align => (types.size(content), align.ilog2() as u8),
    };
    Parameter {
        size: size.min(u32::MAX.into()) as u32,
        align_log2,
        is_array: false,
        passing,
        pieces,
    }
}

pub fn convention_of(function: &Function) -> Convention {
    match function.convention {
        CallingConvention::C => Convention::C,
        CallingConvention::AmdGfx => Convention::Gfx,
        _ => Convention::Shader,
    }
}

/// Whether a result is too large for the registers, so that the caller passes memory for it.
fn is_returned_in_memory(result: &Parameter, convention: Convention, linker: &Linker<'_>) -> bool {
    let is_unpacked = |ty: Type| ty.is_packed() && matches!(linker.amd_generation, 60..80);
    let dwords = |&(_, ty): &(u32, Type)| ty.bits().div_ceil(32) + u32::from(is_unpacked(ty));
    let dwords: u32 = result.pieces.iter().map(dwords).sum();
    convention != Convention::Shader && dwords > convention.result_vgprs()
}

fn prototype_of(
    (linker, shapes): (&Linker<'_>, &Shapes),
    params: impl Iterator<Item = Param>,
    result: &Param,
    convention: Convention,
) -> PrototypeData {
    let types = &linker.module.types;
    let mut parameters: Vec<_> = params.map(|param| lay_out(types, shapes, &param)).collect();
    let mut result = lay_out(types, shapes, result);
    if is_returned_in_memory(&result, convention, linker) {
        (result.pieces, result.passing) = (vec![(0, Type::I32)], Passing::Plain);
        parameters.insert(0, result);
        return PrototypeData { parameters, result: None, convention };
    }
    PrototypeData { parameters, result: Some(result), convention }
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
    let (result, convention) = (result_of(function), convention_of(function));
    let prototype = prototype_of((linker, shapes), params, &result, convention);
    linker.set_prototype(function, prototype, out);
}

impl Lowerer<'_> {
    fn send(&mut self, row: Row, param: &Param, out: &mut Values) {
        self.shapes.for_each_leaf(self.types, param.ty, |leaf| {
            let (shape, mut at) = (leaf.shape, row + leaf.first);
            match Carriers::of(shape, param.flags) {
                Carriers::Chunks => shape.chunks().for_each(|(ty, count)| {
                    out.push(self.get_chunk(at, ty, count));
                    at += count;
                }),
                Carriers::Parts => {
                    (at..at + shape.parts).for_each(|at| out.push(self.get(at, shape.part)))
                }
                Carriers::Dwords(count) => {
                    let is_signed = param.flags.contains(ParamFlags::SIGN_EXT);
                    let wide = Shape::integer(32 * count);
                    for lane in 0..shape.lanes {
                        let int = self.get_int(at + lane * shape.limbs, shape);
                        let int = self.resize(&int, wide.bits, is_signed);
                        let row = self.map(&[], wide, |_, _| int.clone());
                        self.get_dwords(row, wide, out);
                    }
                }
            }
        });
    }

    /// The reverse of [`Self::send`], which takes from the front of `values`.
    fn receive(&mut self, param: &Param, values: &mut &[ir::Value]) -> Row {
        let mut take =
            |count: u32| values.split_off(..count as usize).expect("the prototype has them");
        self.join_leaves(param.ty, |this, leaf| {
            let (shape, row) = (leaf.shape, this.next_row());
            match Carriers::of(shape, param.flags) {
                Carriers::Chunks => {
                    shape.chunks().for_each(|(_, count)| this.push_chunk(take(1)[0], count))
                }
                Carriers::Parts => take(shape.parts).iter().for_each(|&part| _ = this.push(part)),
                Carriers::Dwords(count) => {
                    let wide = Shape::integer(32 * count);
                    return this.map(&[], shape, |this, _| {
                        let row = this.push_dwords(take(count), wide);
                        let int = this.get_int(row, wide);
                        this.resize(&int, shape.bits, false)
                    });
                }
            }
            row
        })
    }

    fn own_prototype(&self) -> &PrototypeData {
        &self.linker.out.prototypes[self.ir.func.prototype.expect("the header made it")]
    }

    fn result_place(&self, address: ir::Value, ty: crate::Type) -> Place {
        // The stack is aligned to no more.
        Place::plain(address, Space::Private, self.types.align_log2(ty).min(4))
    }

    pub(in crate::lower) fn receive_amd_arguments(&mut self) -> Result<()> {
        let types = (0..).zip(self.ir.func.params.clone());
        let all: Values = types.map(|(index, ty)| self.emit(Op::Param(index), ty, &[])).collect();
        let mut values = &all[usize::from(self.own_prototype().result.is_none())..];
        for (index, param) in self.module.params(self.function).iter().enumerate() {
            let inst = &self.body.insts[index];
            let mut row = self.receive(param, &mut values);
            if param.flags.contains(ParamFlags::BY_VAL) {
                let align_log2 = param.align.max(1).ilog2().min(4) as u8;
                let access = Access { align_log2, ..Access::default() };
                let original = self.place_at(row, param.ty, access, inst)?;
                row = self.private_copy(param, original, inst)?;
            }
            self.rows[index] = row;
            self.check_progress(inst)?;
        }
        Ok(())
    }

    pub(in crate::lower) fn send_amd_result(&mut self, value: Value, out: &mut Values) {
        if self.own_prototype().result.is_some() {
            let row = self.row(value);
            return self.send(row, &result_of(self.function), out);
        }
        let address = self.emit(Op::Param(0), Type::I32, &[]);
        self.store_value(self.result_place(address, self.function.result), value);
    }

    /// Calls a function by its definition, or else the address that is the first of `args`.
    pub(in crate::lower) fn amd_call(
        &mut self,
        callee: Option<(ir::Func, &Function)>,
        mut args: Values,
        operands: &[Value],
        inst: &Inst,
    ) -> Result<Row> {
        let (mut arguments, mut result) =
            (self.as_written(operands, inst), self.written(inst, 0, inst.ty));
        let mut fixed = self.fixed_arguments(inst).map(|count| count.min(arguments.len()));
        let is_gfx = result.flags.contains(ParamFlags::GFX_CALL);
        let mut convention = if is_gfx { Convention::Gfx } else { Convention::C };
        if let Some((_, function)) = callee {
            let params = self.module.params(function);
            arguments.iter_mut().zip(params).for_each(|(argument, &param)| argument.1 = param);
            (result, convention) = (result_of(function), convention_of(function));
            fixed = function.variadic.then_some(params.len());
        }
        let (declared, further) = arguments.split_at(fixed.unwrap_or(arguments.len()));
        let params = declared.iter().map(|it| it.1).chain(fixed.map(|_| variadic_pointer()));
        let prototype = prototype_of((&self.linker, self.shapes), params, &result, convention);

        let mut memory = None;
        if prototype.result.is_none() {
            let align_log2 = self.types.align_log2(inst.ty).min(4);
            let slot = self.new_slot(self.types.size(inst.ty), align_log2, inst.offset)?;
            memory = Some(self.result_place(slot, inst.ty));
            args.push(slot);
        }
        for (value, param) in declared {
            let row = self.row(*value);
            self.send(row, param, &mut args);
        }
        if fixed.is_some() {
            args.push(self.store_variadic(further, inst)?);
        }
        let types: Vec<Type> = prototype.result.iter().flat_map(Parameter::types).collect();
        let op = match callee {
            Some((func, _)) => Op::Call(func),
            None => Op::CallIndirect(self.linker.out.prototypes.push(prototype)),
        };
        let tuple = self.emit(op, if types.is_empty() { Type::Void } else { Type::Tuple }, &args);
        let results: Values = (0..)
            .zip(types)
            .map(|(index, ty)| self.emit(Op::Result(index), ty, &[tuple]))
            .collect();
        Ok(match memory {
            Some(place) => self.load_value(place, inst.ty),
            None => self.receive(&result, &mut &results[..]),
        })
    }

    /// Whether `llvm.stacksave` and `llvm.stackrestore` may have anything to do.
    pub(in crate::lower) fn may_grow_stack(&mut self) -> bool {
        let (module, body) = (self.module, self.body);
        *self.scratch.may_grow_stack.get_or_insert_with(|| {
            let entry = body.blocks[0].insts.range();
            body.insts.iter().enumerate().any(|(index, inst)| {
                matches!(inst.op, crate::Op::Alloca { .. })
                    && (!entry.contains(&index)
                        || module.literal(module.operands(inst.operands)[0]).is_none())
            })
        })
    }

    pub(in crate::lower) fn save_amd_stack(&mut self, inst: &Inst) -> Result<Row> {
        let top = self.emit(Op::Amd(AmdOp::StackPointer), Type::I32, &[]);
        self.push_address(top, Space::Private, inst.ty, inst.offset)
    }

    pub(in crate::lower) fn restore_amd_stack(&mut self, inst: &Inst) -> Row {
        let saved = self.int(self.operands(inst)[0]);
        let saved = self.resize(&saved, 32, false).value();
        self.emit(Op::Amd(AmdOp::SetStackPointer), Type::Void, &[saved]);
        0
    }

    /// The lanes share one stack pointer, so each gets as much as the greediest.
    pub(in crate::lower) fn grow_amd_stack(
        &mut self,
        count: &Int,
        element_size: u64,
        align_log2: u8,
        inst: &Inst,
    ) -> Result<Row> {
        // The memory is given back on return, which a copy of the body in a caller would not do.
        self.ir.func.inlining = ir::Inlining::Never;
        let count = self.resize(count, 32, false).value();
        let mut size = self.with_constant(Op::Mul, Type::I32, count, element_size);
        if self.ir.func.constant(size).is_none() {
            let (row, shape) = (self.push(size), Shape::integer(32));
            let most = self.reduce_wave_value(Op::UMax, (row, shape));
            size = self.get(most, Type::I32);
        }
        let op = AmdOp::GrowStack { align_log2 };
        let address = self.emit(Op::Amd(op), Type::I32, &[size]);
        self.push_address(address, Space::Private, inst.ty, inst.offset)
    }
}
