//! Parameters, calls and inline assembly.

use ir::{Op, Space, Type};

use super::bulk::Source;
use super::memory::Place;
use super::{Lowerer, Row, Shape, Values};
use crate::error::{Error, Result};
use crate::{Access, CallingConvention, GlobalId, Inst, Param, ParamFlags, Value};

/// The alignment of a kernel's arguments as a whole.
const ARGUMENTS_ALIGN_LOG2: u8 = 4;

impl Lowerer<'_> {
    pub(super) fn parameters(&mut self) -> Result<()> {
        if self.is_nvptx() && self.ir.func.kernel.is_none() {
            return self.receive_arguments();
        }
        if self.ir.func.prototype.is_some() {
            return self.receive_amd_arguments();
        }
        if self.ir.func.kernel.as_ref().is_some_and(|kernel| kernel.shader.is_some()) {
            self.shader_parameters();
            return Ok(());
        }
        let mut registers = 0;
        for (index, param) in self.module.params(self.function).iter().enumerate() {
            let inst = &self.body.insts[index];
            let row =
                match self.ir.func.kernel.as_ref().map(|kernel| kernel.arguments[index].offset) {
                    Some(_) if self.is_nvptx() && param.flags.contains(ParamFlags::BY_VAL) => {
                        self.kernel_aggregate(index, inst)?
                    }
                    Some(offset) => self.kernel_parameter(param, offset, inst)?,
                    None => {
                        let row = self.push_chunks(param.ty, |this, ty| {
                            registers += 1;
                            this.emit(Op::Param(registers - 1), ty, &[])
                        });
                        if param.flags.contains(ParamFlags::BY_VAL) {
                            let access = Access {
                                align_log2: param.align.max(1).ilog2() as u8,
                                ..Access::default()
                            };
                            let original = self.place_at(row, param.ty, access, inst)?;
                            self.private_copy(param, original, inst)?
                        } else {
                            row
                        }
                    }
                };
            self.rows[index] = row;
            self.check_progress(inst)?;
        }
        Ok(())
    }

    fn kernel_parameter(&mut self, param: &Param, offset: u32, inst: &Inst) -> Result<Row> {
        let start = self.emit(Op::KernelArguments, self.ir.func.pointer_type(Space::Constant), &[]);
        let place =
            self.further(Place::plain(start, Space::Constant, ARGUMENTS_ALIGN_LOG2), offset.into());
        if param.flags.contains(ParamFlags::BY_REF) {
            self.push_address(place.address, Space::Constant, param.ty, inst.offset)
        } else if param.flags.contains(ParamFlags::BY_VAL) && self.is_spir() {
            self.copy_from_payload(param, place, inst)
        } else if param.flags.contains(ParamFlags::BY_VAL) {
            self.private_copy(param, place, inst)
        } else {
            Ok(self.load_value(place, param.ty))
        }
    }

    /// The callee makes the copy that `byval` asks for, so that callers need not know.
    pub(super) fn private_copy(
        &mut self,
        param: &Param,
        original: Place,
        inst: &Inst,
    ) -> Result<Row> {
        let size = self.types.size(param.pointee);
        let align_log2 = self.types.align_log2(param.pointee).max(param.align.max(1).ilog2() as u8);
        let slot = self.new_slot(size, align_log2, inst.offset)?;
        let len = self.dword(size as u32);
        self.copy_bytes(
            Place::plain(slot, Space::Private, align_log2),
            Source::Memory(original),
            len,
        );
        self.push_address(slot, Space::Private, param.ty, inst.offset)
    }

    pub(super) fn call(&mut self, callee: GlobalId, inst: &Inst) -> Result<Row> {
        let module = self.module;
        if self.is_nvptx() && super::nvptx::is_reflect(&module[module[callee].name]) {
            return self.reflect(inst);
        }
        // R600 has no library, and front ends count on this one function of C's.
        if self.is_r600()
            && &module[module[callee].name] == "fabsf"
            && module.function(callee).is_some_and(|it| !it.is_defined())
            && inst.ty == crate::Type::FLOAT
            && matches!(*self.operands(inst), [x] if self.type_of(x) == inst.ty)
        {
            return Ok(self.direct(Op::FAbs, inst));
        }
        if self.is_spir() && module.function(callee).is_some_and(|it| !it.is_defined()) {
            return self.built_in(&module[module[callee].name], inst);
        }
        let refuse = |fault: &str| {
            Err(Error::new(inst.offset, format!("`@{}` {fault}", &module[module[callee].name])))
        };
        let (Some(function), (ir::Symbol::Func(func), 0)) =
            (module.function(callee), self.linker.symbol(callee, inst.offset)?)
        else {
            return refuse("is called, but is not a function");
        };
        if !matches!(
            function.convention,
            CallingConvention::C | CallingConvention::AmdGfx | CallingConvention::Other
        ) {
            return refuse("is a kernel or a shader, and so cannot be called");
        }
        let (params, arguments) = (module.params(function), self.operands(inst));
        let fixed = if function.variadic {
            &arguments[..params.len().min(arguments.len())]
        } else {
            arguments
        };
        let fits = function.result == inst.ty
            && params.iter().map(|param| param.ty).eq(fixed.iter().map(|&it| self.type_of(it)));
        if self.is_nvptx() {
            return self.call_function(func, fits.then_some(function), inst);
        }
        if self.is_amdgcn() {
            let address =
                (!fits).then(|| self.emit(Op::Address(ir::Symbol::Func(func)), Type::I64, &[]));
            return self.amd_call(
                fits.then_some((func, function)),
                address.into_iter().collect(),
                arguments,
                inst,
            );
        }
        if !fits {
            return refuse("is called with types other than those of its definition");
        }
        // A callee that reads further arguments is refused for its `va_start`.
        Ok(self.emit_call(Op::Call(func), fixed, inst))
    }

    pub(super) fn call_indirectly(&mut self, inst: &Inst) -> Result<Row> {
        let operands = self.operands(inst);
        if self.is_nvptx() {
            let callee = self.scalar(operands[0], Type::I64);
            return self.call_address(callee, &operands[1..], inst);
        }
        if self.is_amdgcn() {
            let callee = self.int(operands[0]);
            let callee = self.resize(&callee, 64, false).value();
            return self.amd_call(None, Values::from_slice(&[callee]), &operands[1..], inst);
        }
        let mut types = Vec::new();
        self.shapes.chunk_types(self.types, inst.ty, &mut types);
        let result = ir::Parameter {
            size: 8 * types.len() as u32,
            align_log2: 3,
            is_array: true,
            pieces: (0..).step_by(8).zip(types).collect(),
            passing: ir::Passing::Plain,
        };
        let prototype = ir::PrototypeData { result: Some(result), ..Default::default() };
        let prototype = self.linker.out.prototypes.push(prototype);
        Ok(self.emit_call(Op::CallIndirect(prototype), operands, inst))
    }

    fn emit_call(&mut self, op: Op, arguments: &[Value], inst: &Inst) -> Row {
        let mut args = Values::new();
        for &argument in arguments {
            let row = self.row(argument);
            self.get_chunks(row, self.type_of(argument), &mut args);
        }
        self.emit_with_results(op, &args, inst)
    }

    /// Emits an operation that gives the registers of an instruction's result as a tuple, or nothing.
    pub(super) fn emit_with_results(&mut self, op: Op, args: &[ir::Value], inst: &Inst) -> Row {
        let tuple = self.emit(
            op,
            if self.shapes[inst.ty].parts == 0 { Type::Void } else { Type::Tuple },
            args,
        );
        let mut count = 0;
        self.push_chunks(inst.ty, |this, ty| {
            count += 1;
            this.emit(Op::Result(count - 1), ty, &[tuple])
        })
    }

    pub(super) fn inline_asm(&mut self, index: u32, inst: &Inst) -> Result<Row> {
        let (module, arguments) = (self.module, self.operands(inst));
        let asm = module.inline_asm[index as usize];
        let mut data = ir::AsmData {
            template: module[asm.text].to_owned(),
            outputs: Vec::new(),
            inputs: Vec::new(),
            clobbers: Vec::new(),
            has_side_effects: asm.side_effects,
            needs: ir::Needs::default(),
        };
        for constraint in module[asm.constraints].split_terminator(',') {
            let operand = |constraint: &str| ir::AsmOperand {
                constraint: constraint.to_owned(),
                parts: Vec::new(),
            };
            if constraint.contains(['*', '!']) {
                return Err(Error::new(
                    inst.offset,
                    format!("the constraint `{constraint}` is not supported"),
                ));
            } else if let Some(clobber) = constraint.strip_prefix('~') {
                data.clobbers.push(clobber.trim_matches(['{', '}']).to_owned());
            } else if let Some(output) = constraint.strip_prefix('=') {
                data.outputs.push(operand(output));
            } else {
                data.inputs.push(operand(constraint));
            }
        }
        let results = match self.types.fields(inst.ty) {
            _ if inst.ty == crate::Type::VOID => &[],
            [] => std::slice::from_ref(&inst.ty),
            fields => fields,
        };
        if results.len() != data.outputs.len() || arguments.len() != data.inputs.len() {
            return Err(Error::new(
                inst.offset,
                "the constraints do not match the operands and results",
            ));
        }
        let types =
            results.iter().copied().chain(arguments.iter().map(|&argument| self.type_of(argument)));
        for (operand, ty) in data.outputs.iter_mut().chain(&mut data.inputs).zip(types) {
            operand.parts = match self.shapes[ty] {
                Shape { lanes: 0, .. } => {
                    return Err(Error::new(
                        inst.offset,
                        "inline assembly cannot take an aggregate",
                    ));
                }
                Shape { parts: 1, part, .. } => vec![part],
                shape => vec![Type::I32; shape.total_bits().div_ceil(32) as usize],
            };
        }
        let args = self.flatten(arguments);
        let parts: Vec<_> = data.outputs.iter().flat_map(result_parts).collect();
        let flags = if data.is_pure() { ir::Flags::PURE } else { ir::Flags::empty() };
        let op = Op::Asm(self.linker.out.asms.push(data));
        let ty = if parts.is_empty() { Type::Void } else { Type::Tuple };
        let tuple = self.ir.emit_with(op, ty, &args, flags);
        let values: Values = (0..)
            .zip(parts)
            .map(|(index, (ty, flags))| self.ir.emit_with(Op::Result(index), ty, &[tuple], flags))
            .collect();
        let mut rest = &values[..];
        Ok(self.join_leaves(inst.ty, |this, leaf| {
            let count =
                if leaf.shape.parts == 1 { 1 } else { leaf.shape.total_bits().div_ceil(32) };
            let own = rest.split_off(..count as usize).expect("each output has its results");
            if leaf.shape.parts != 1 {
                return this.push_dwords(own, leaf.shape);
            }
            let row = this.push(own[0]);
            this.reshape(row, Shape::integer(leaf.shape.part.bits()), leaf.shape)
        }))
    }

    /// Each operand as it is if it has one part, and else as dwords.
    pub(super) fn flatten(&mut self, operands: &[Value]) -> Values {
        let mut args = Values::new();
        for &operand in operands {
            let shape = self.shapes[self.type_of(operand)];
            if shape.parts == 1 && shape.lanes == 1 {
                args.push(self.scalar(operand, shape.part));
            } else {
                let row = self.row(operand);
                self.get_dwords(row, shape, &mut args);
            }
        }
        args
    }
}

/// What inline assembly leaves in AMD's scalar registers is uniform, unless it is a lane mask.
fn result_parts(output: &ir::AsmOperand) -> impl Iterator<Item = (Type, ir::Flags)> {
    let code = output.constraint.trim_start_matches('&');
    let named = ["{s", "{m0", "{vcc", "{exec"];
    let is_scalar = matches!(code, "s" | "r") || named.iter().any(|name| code.starts_with(name));
    output.parts.iter().map(move |&ty| {
        (ty, if is_scalar && ty != Type::I1 { ir::Flags::UNIFORM } else { ir::Flags::empty() })
    })
}
