//! What NVPTX does in its own way, but for the `llvm.nvvm` intrinsics.

mod calls;
mod kernel;
mod stack;
mod variadic;
mod wide_atomic;

use ir::{Effects, Op, Type};

pub use self::calls::{describe_function, parameter_align_log2, result_of, variadic_pointer};
pub use self::kernel::describe_kernel;
use super::{Lowerer, Row};
use crate::error::{Error, Result};
use crate::{
    ConstantKind, GlobalId, GlobalKind, Inst, Intrinsic, Module, Value, ValueKind, limits,
};

pub fn is_reflect(name: &str) -> bool {
    matches!(name, "__nvvm_reflect" | "__nvvm_reflect_ocl")
}

pub fn role_of(module: &Module, variable: GlobalId) -> ir::Role {
    let role = |(key, number)| match (key, number) {
        ("managed", 1) => Some(ir::Role::Managed),
        ("texture", 1) => Some(ir::Role::Texture),
        ("surface", 1) => Some(ir::Role::Surface),
        ("sampler", 1) => Some(ir::Role::Sampler),
        _ => None,
    };
    module.annotations(variable).find_map(role).unwrap_or_default()
}

impl<'a> Lowerer<'a> {
    pub(super) fn nvptx_intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        match intrinsic {
            Intrinsic::StackSave => self.save_stack(inst),
            Intrinsic::StackRestore => self.restore_stack(inst),
            Intrinsic::VaStart => self.start_variadic(inst),
            Intrinsic::VaCopy => self.copy_variadic(inst),
            _ => self.reflect(inst),
        }
    }

    pub(super) fn is_amd_intrinsic(&self, inst: &Inst) -> bool {
        let module = self.module;
        matches!(inst.op, crate::Op::Intrinsic(_, id) if module[module[id].name].starts_with("llvm.amdgcn."))
    }

    /// Answers a library's question about the target. An unknown one gets zero.
    pub(super) fn reflect(&mut self, inst: &Inst) -> Result<Row> {
        let (&[question], true) = (self.operands(inst), inst.ty == crate::Type::I32) else {
            return Err(Error::new(
                inst.offset,
                "`__nvvm_reflect` takes a string and gives an `i32`",
            ));
        };
        let answer = match self.constant_string(question) {
            Some(b"__CUDA_ARCH") => self.linker.compute_capability * 10,
            Some(b"__CUDA_FTZ") => self.module.reflect_flush,
            Some(b"__CUDA_PREC_SQRT") => self.module.reflect_precise_root,
            Some(_) => 0,
            None => {
                return Err(Error::new(inst.offset, "`__nvvm_reflect` needs a constant string"));
            }
        };
        let answer = self.dword(answer);
        Ok(self.push(answer))
    }

    /// The string to whose start a pointer points, through casts.
    fn constant_string(&self, mut pointer: Value) -> Option<&'a [u8]> {
        let module = self.module;
        for _ in 0..limits::NESTING {
            let step = match pointer.kind() {
                ValueKind::Local(index) => &self.body.insts[index as usize],
                ValueKind::Constant(id) => match module[id].kind {
                    ConstantKind::Expression(index) => &module.expressions[index as usize],
                    ConstantKind::Global(global) => {
                        let GlobalKind::Variable(variable) = module[global].kind else { break };
                        let ConstantKind::Bytes(text) = module[variable.initializer?].kind else {
                            break;
                        };
                        return module.bytes[text.range()].split(|&byte| byte == 0).next();
                    }
                    _ => break,
                },
                _ => break,
            };
            let (&inner, rest) = module.operands(step.operands).split_first()?;
            let keeps_address = matches!(
                step.op,
                crate::Op::Cast(_) | crate::Op::GetElementPtr { .. } | crate::Op::Intrinsic(..)
            );
            if !keeps_address || rest.iter().any(|&index| module.literal(index) != Some(0)) {
                break;
            }
            pointer = inner;
        }
        None
    }

    /// Emits PTX whose operands all have 64 bits, in order with all other effects. Gives its outputs.
    fn ordered_ptx(
        &mut self,
        template: String,
        needs: ir::Needs,
        outputs: u32,
        args: &[ir::Value],
    ) -> Vec<ir::Value> {
        let operand = || ir::AsmOperand { constraint: "l".into(), parts: vec![Type::I64] };
        let asm = self.linker.out.asms.push(ir::AsmData {
            template,
            outputs: (0..outputs).map(|_| operand()).collect(),
            inputs: args.iter().map(|_| operand()).collect(),
            clobbers: Vec::new(),
            has_side_effects: true,
            needs,
        });
        let op = ir::PtxOp { asm, effects: Effects::all() - Effects::CONVERGENT, result_bits: 64 };
        let ty = [Type::Void, Type::I64, Type::Tuple][outputs.min(2) as usize];
        let whole = self.emit(Op::Ptx(op), ty, args);
        let output = |index| {
            if outputs == 1 { whole } else { self.emit(Op::Result(index), Type::I64, &[whole]) }
        };
        (0..outputs).map(output).collect()
    }
}
