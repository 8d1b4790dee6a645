//! Shaders: their entry, exports, discarding, and the modes that enable more lanes.

use ir::{AmdOp, Op, Shader, Type};

use super::callee;
use crate::error::{Error, Result};
use crate::lower::header::bad_attribute;
use crate::lower::{Lowerer, Row, Values};
use crate::{CallingConvention, Function, Inst, Module, ParamFlags};

/// The most lanes in a workgroup of a graphics stage, unless it says otherwise.
const GRAPHICS_GROUP: u32 = 256;

pub fn stage_of(convention: CallingConvention) -> Option<Shader> {
    Some(match convention {
        CallingConvention::AmdVertex => Shader::Vertex,
        CallingConvention::AmdPixel => Shader::Pixel,
        CallingConvention::AmdGeometry => Shader::Geometry,
        CallingConvention::AmdHull => Shader::Hull,
        CallingConvention::AmdExport => Shader::Export,
        CallingConvention::AmdLocal => Shader::Local,
        CallingConvention::AmdCompute => Shader::Compute,
        _ => return None,
    })
}

pub fn describe_shader(
    module: &Module,
    function: &Function,
    kernel: &mut ir::Kernel,
    offset: u32,
) -> Result<()> {
    if function.variadic
        || module.params(function).iter().any(|param| param.flags.contains(ParamFlags::BY_VAL))
    {
        return Err(Error::new(
            offset,
            "a shader's arguments are all in registers: none is variadic or `byval`",
        ));
    }
    let number = |key| {
        let text = module.attribute(function, key);
        text.map(|text| {
            crate::lower::header::number(text).ok_or_else(|| bad_attribute(key, text, offset))
        })
        .transpose()
    };
    kernel.shader = stage_of(function.convention);
    kernel.no_ieee_mode = module.attribute(function, "amdgpu-ieee") != Some("true");
    kernel.placed_pixel_inputs = number("InitialPSInputAddr")?.unwrap_or(0);
    kernel.table_high_bits = number("amdgpu-git-ptr-high")?.filter(|&bits| bits != u32::MAX);
    kernel.exports_color = number("amdgpu-color-export")? != Some(0);
    kernel.exports_depth = number("amdgpu-depth-export")?.is_some_and(|it| it != 0);
    if kernel.max_group_size == 0 && kernel.shader != Some(Shader::Compute) {
        kernel.max_group_size = GRAPHICS_GROUP;
    }
    Ok(())
}

impl Lowerer<'_> {
    pub(super) fn export(&mut self, op: AmdOp, inst: &Inst) -> Result<Row> {
        let operands = self.operands(inst);
        if operands[2..4].iter().any(|&data| self.types.bits(self.type_of(data)) != 32) {
            return Err(self.unsupported(inst, "on this type"));
        }
        let args = self.flatten(operands);
        self.emit(Op::Amd(op), Type::Void, &args);
        Ok(0)
    }

    /// Lanes for which the operand is false stop counting. Killed ones stop at once, and demoted
    /// ones when their whole quad has.
    pub(super) fn discard(&mut self, demotes: bool, inst: &Inst) -> Result<Row> {
        if self.ir.func.kernel.as_ref().is_none_or(|kernel| kernel.shader.is_none()) {
            return Err(self.unsupported(inst, "outside a shader's own code"));
        }
        let keeps = self.scalar(self.operands(inst)[0], Type::I1);
        if self.ir.func.constant(keeps) == Some(1) {
            return Ok(0);
        }
        let any_left = self.emit(Op::Amd(AmdOp::Discard), Type::I1, &[keeps]);
        let none_left = self.not(any_left);
        self.only_if(none_left, |this| _ = this.emit(Op::Amd(AmdOp::Abandon), Type::Void, &[]));
        let stays = if demotes {
            self.emit(Op::Amd(AmdOp::IsLive { quad: true }), Type::I1, &[])
        } else {
            keeps
        };
        let (rest, end) = (self.ir.new_block(), self.ir.new_block());
        self.ir.branch(stays, rest, end);
        self.ir.switch_to(end);
        let results: Values =
            self.ir.func.results.clone().into_iter().map(|ty| self.undef(ty)).collect();
        self.emit(Op::Return, Type::Void, &results);
        self.ir.switch_to(rest);
        Ok(0)
    }

    /// The name tells whether it stores, and whether it has an index and a format of its own.
    pub(super) fn formatted_buffer(&mut self, inst: &Inst) -> Result<Row> {
        let name = &self.module[self.module[callee(inst)].name];
        let (stores, is_typed, indexed) =
            (inst.ty == crate::Type::VOID, name.contains(".tbuffer."), name.contains(".struct."));
        let mut operands = self.operands(inst).to_vec();
        let data = stores.then(|| operands.remove(0));
        let format =
            is_typed.then(|| self.module.literal(operands.remove(operands.len() - 2)).unwrap_or(0));
        let (result, has_status) = self.without_status(inst.ty);
        let shape = self.shapes[data.map_or(result, |data| self.type_of(data))];
        let is_byte = stores && shape.total_bits() == 8 && shape.lanes == 1;
        if has_status && is_typed
            || !(1..=4).contains(&shape.lanes)
            || !matches!(shape.bits, 16 | 32) && !is_byte
            || format > Some(127)
        {
            return Err(self.unsupported(inst, "with these operands and this result"));
        }
        let place = self.buffer_place(&operands);
        let mut args = Self::place_operands(&place);
        match data {
            Some(data) if is_byte => {
                let byte = self.int(data);
                args.push(self.resize(&byte, 32, false).value());
            }
            Some(data) => {
                let row = self.row(data);
                self.get_dwords(row, shape, &mut args);
            }
            None => {}
        }
        let (channels, is_short, format) =
            (shape.lanes as u8, shape.bits == 16, format.map(|it| it as u8));
        let op = Op::Amd(AmdOp::FormattedBuffer {
            indexed,
            stores,
            channels,
            is_short,
            format,
            has_status,
        });
        let count = shape.total_bits().div_ceil(32) + u32::from(has_status);
        let result = self.ir.emit_with(
            op,
            if stores { Type::Void } else { Type::Tuple },
            &args,
            place.flags,
        );
        if stores {
            return Ok(0);
        }
        let mut dwords: Values =
            (0..count).map(|index| self.emit(Op::Result(index), Type::I32, &[result])).collect();
        let status = has_status.then(|| dwords.pop()).flatten();
        Ok(self.push_texel(inst.ty, dwords, status))
    }
}
