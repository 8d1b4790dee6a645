//! R600's address spaces, shaders and `llvm.r600` intrinsics.

use ir::{Op, R600Op, Sampling, Space, Type};

use super::memory::Place;
use super::{Lowerer, Row, Values};
use crate::error::{Error, Result};
use crate::{
    Architecture, CallingConvention, Function, Inst, Intrinsic, Module, Param, ParamFlags,
};

/// The bytes before a kernel's own arguments, which hold the sizes of the launch.
pub const LAUNCH_BYTES: u32 = 36;
/// The space of a kernel's arguments. Those of the 16 constant buffers follow it.
const ARGUMENTS: u32 = 7;
const MAX_SHADER_PARAMETERS: usize = 33;

/// No pointer is flat: one that says nothing of its space is global.
pub fn space(number: u32) -> Option<Space> {
    Some(match number {
        0 | 1 => Space::Global,
        3 => Space::Shared,
        4 | ARGUMENTS..24 => Space::Constant,
        5 => Space::Private,
        _ => return None,
    })
}

pub fn describe_shader(module: &Module, function: &Function, offset: u32) -> Result<ir::Shader> {
    let (types, params) = (&module.types, module.params(function));
    let fits = |param: &Param| {
        param.flags.contains(ParamFlags::IN_REG)
            && types.lanes(param.ty) == 4
            && matches!(types.scalar(param.ty), crate::Type::I32 | crate::Type::FLOAT)
    };
    if function.result != crate::Type::VOID
        || params.len() > MAX_SHADER_PARAMETERS
        || !params.iter().all(fits)
    {
        let message = format!(
            "a shader returns void, and takes up to {MAX_SHADER_PARAMETERS} parameters of type \
             `<4 x float> inreg` or `<4 x i32> inreg`"
        );
        return Err(Error::new(offset, message));
    }
    Ok(if function.convention == CallingConvention::AmdPixel {
        ir::Shader::Pixel
    } else {
        ir::Shader::Vertex
    })
}

impl Lowerer<'_> {
    pub(super) fn is_r600(&self) -> bool {
        self.module.architecture == Architecture::R600
    }

    pub(super) fn shader_parameters(&mut self) {
        for (index, param) in self.module.params(self.function).iter().enumerate() {
            let input = |channel| Op::R600(R600Op::Input(4 * index as u8 + channel));
            let dwords = [0, 1, 2, 3].map(|channel| self.emit(input(channel), Type::I32, &[]));
            self.rows[index] = self.push_dwords(&dwords, self.shapes[param.ty]);
        }
    }

    /// A pointer into a constant buffer is an offset from the buffer's start.
    pub(super) fn buffer_address(&mut self, number: u32, pointer: ir::Value) -> ir::Value {
        let start = match number {
            ..ARGUMENTS => return pointer,
            ARGUMENTS => Op::KernelArguments,
            _ => Op::R600(R600Op::ConstantBuffer((number - ARGUMENTS - 1) as u8)),
        };
        let start = self.emit(start, Type::I32, &[]);
        self.emit(Op::PtrAdd, Type::I32, &[start, pointer])
    }

    /// Refuses a cast to or from a space whose addresses are its own.
    pub(super) fn check_r600_cast(&self, from: u32, to: u32, offset: u32) -> Result<()> {
        if from == to || [from, to].iter().all(|number| matches!(number, 0 | 1 | 4)) {
            return Ok(());
        }
        let message =
            format!("R600 has no flat addresses: address space {from} cannot be cast to {to}");
        Err(Error::new(offset, message))
    }

    /// A literal operand that is less than `limit`.
    fn small_literal(&self, inst: &Inst, index: usize, limit: u64) -> Result<u16> {
        let value = self.module.literal(self.operands(inst)[index]).filter(|&value| value < limit);
        let when = || format!("unless operand {index} is less than {limit}");
        value.map(|value| value as u16).ok_or_else(|| self.unsupported(inst, &when()))
    }

    fn sampling(&self, compares: bool, inst: &Inst) -> Result<Sampling> {
        let bits =
            |index: usize| self.module.literal(self.operands(inst)[index]).unwrap_or(0) as u8;
        Ok(Sampling {
            compares,
            offsets: [1, 2, 3].map(|index| bits(index) & 31),
            resource: self.small_literal(inst, 4, 256)? as u8,
            sampler: self.small_literal(inst, 5, 32)? as u8,
            normalized: (0..4).map(|axis| (bits(6 + axis) & 1) << axis).sum(),
        })
    }

    pub(super) fn r600_intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let (op, data_operands) = match intrinsic {
            _ if intrinsic.r600_size().is_some() || intrinsic == Intrinsic::R600ImplicitArgPtr => {
                return self.launch_value(intrinsic, inst);
            }
            Intrinsic::R600Export => {
                let (base, kind) =
                    (self.small_literal(inst, 1, 64)?, self.small_literal(inst, 2, 3)?);
                (R600Op::Export { kind: kind as u8, base }, 1)
            }
            Intrinsic::R600Stream => {
                let base = self.small_literal(inst, 1, 8192)?;
                let (buffer, channels) =
                    (self.small_literal(inst, 2, 4)?, self.small_literal(inst, 3, 16)?);
                (R600Op::Stream { buffer: buffer as u8, base, channels: channels as u8 }, 1)
            }
            Intrinsic::R600StoreTyped => {
                (R600Op::StoreImage(self.small_literal(inst, 2, 12)? as u8), 2)
            }
            Intrinsic::R600Kill => (R600Op::Kill, 1),
            Intrinsic::R600Tex => (R600Op::Sample(self.sampling(false, inst)?), 1),
            Intrinsic::R600TexCompare => (R600Op::Sample(self.sampling(true, inst)?), 1),
            Intrinsic::R600Dot4 => (R600Op::Dot4, 2),
            Intrinsic::R600Cube => (R600Op::Cube, 1),
            Intrinsic::R600RsqClamped => (R600Op::RsqClamped, 1),
            Intrinsic::WorkitemIdX
            | Intrinsic::WorkitemIdY
            | Intrinsic::WorkitemIdZ
            | Intrinsic::WorkgroupIdX
            | Intrinsic::WorkgroupIdY
            | Intrinsic::WorkgroupIdZ
            | Intrinsic::Barrier
            | Intrinsic::AmdRsq => return self.amd_intrinsic(intrinsic, inst),
            _ => return Err(self.unsupported(inst, "on R600")),
        };
        let mut args: Values = self.flatten(&self.operands(inst)[..data_operands]);
        if op == R600Op::Cube {
            args.truncate(3);
        }
        let shape = self.shapes[inst.ty];
        if shape.lanes != 4 {
            let ty = if inst.ty == crate::Type::VOID { Type::Void } else { Type::F32 };
            let result = self.emit(Op::R600(op), ty, &args);
            return Ok(self.push(result));
        }
        let tuple = self.emit(Op::R600(op), Type::Tuple, &args);
        let dwords = [0, 1, 2, 3].map(|index| self.emit(Op::Result(index), Type::F32, &[tuple]));
        Ok(self.push_dwords(&dwords, shape))
    }

    fn launch_value(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        if let Some(index) = intrinsic.r600_size() {
            let start = self.emit(Op::KernelArguments, Type::I32, &[]);
            let place = self.further(Place::plain(start, Space::Constant, 2), 4 * u64::from(index));
            return Ok(self.load_value(place, inst.ty));
        }
        match &self.ir.func.kernel {
            Some(kernel) if self.space_number(inst.ty) == ARGUMENTS => {
                let end = self.dword(kernel.arguments_size.next_multiple_of(4));
                Ok(self.push(end))
            }
            _ => Err(self.unsupported(inst, "outside a kernel, or outside address space 7")),
        }
    }
}
