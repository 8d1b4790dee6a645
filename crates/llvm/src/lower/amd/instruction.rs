//! The intrinsics that `ir` keeps as named machine instructions. The back end checks their widths.

use ir::amd::{Field, Instruction, Kind, Role};
use ir::{AmdOp, Op, Type};

use crate::error::{Error, Result};
use crate::lower::{Lowerer, Row, Values};
use crate::module::stems;
use crate::{Inst, Value};

/// The most dwords in one operand.
const MAX_WIDTH: u32 = 32;

/// What an intrinsic's name stands for.
#[derive(Clone, Copy)]
pub struct Named {
    row: ir::amd::Row,
    /// Of an image.
    dimension: u32,
}

fn find(name: &str) -> Option<Named> {
    stems(name.strip_prefix("llvm.amdgcn.")?).find_map(|stem| {
        if !stem.starts_with("image.") {
            return Some(Named { row: ir::amd::Row::find(stem)?, dimension: 0 });
        }
        let (operation, dimension) = stem.rsplit_once('.')?;
        let dimension =
            super::image::DIMENSIONS.iter().position(|known| known.0 == dimension)? as u32;
        Some(Named { row: ir::amd::Row::find(operation)?, dimension })
    })
}

/// The operands so far.
#[derive(Default)]
struct Operands {
    args: Values,
    widths: [u8; 5],
    count: usize,
}

impl Lowerer<'_> {
    pub(super) fn named_instruction(&mut self, inst: &Inst) -> Result<Row> {
        let id = super::callee(inst);
        let name = &self.module[self.module[id].name];
        let Some(Named { row, dimension }) = self.linker.named(id, || find(name)) else {
            return Err(Error::new(
                inst.offset,
                format!("the intrinsic `{name}` is unknown or not supported"),
            ));
        };
        let shape = self.shapes[inst.ty];
        let (operands, results) = match row.family().kind {
            kind if kind.is_image() => {
                let result = self.image(row, dimension, inst);
                return result
                    .ok_or_else(|| self.unsupported(inst, "with these operands and this result"));
            }
            Kind::Swap => {
                let is_pair = self.types.fields(inst.ty) == [crate::Type::I32; 2];
                (self.operands_by_role(row, inst), is_pair.then_some(2))
            }
            // It writes two dwords, however many are asked for.
            _ if row.name().ends_with(".gs.reg.rtn") => (
                self.operands_by_role(row, inst),
                matches!(shape.total_bits(), 32 | 64).then_some(2),
            ),
            _ => (self.operands_by_role(row, inst), self.dwords_of(inst.ty)),
        };
        let (Some(Operands { args, widths, .. }), Some(results)) = (operands, results) else {
            return Err(self.unsupported(inst, "with these operands and this result"));
        };
        let op = Op::Amd(AmdOp::Instruction(Instruction {
            row,
            widths,
            results: results as u8,
            element: shape.part,
        }));
        if results == 0 {
            self.emit(op, Type::Void, &args);
            return Ok(0);
        }
        let mut dwords = Values::new();
        self.emit_dwords(op, results, &args, &mut dwords);
        dwords.truncate(self.dwords_of(inst.ty).unwrap_or(results) as usize);
        Ok(self.push_dwords(
            &dwords,
            if shape.lanes == 0 { self.shapes[crate::Type::I32].vector(2) } else { shape },
        ))
    }

    /// Emits the instruction of that name, which gives nothing or one dword.
    pub(super) fn machine(&mut self, name: &str, args: &[ir::Value], results: u8) -> ir::Value {
        let op = Op::Amd(AmdOp::Instruction(Instruction::named(name, results)));
        self.emit(op, if results == 0 { Type::Void } else { Type::I32 }, args)
    }

    /// The registers that a value of this type takes, if an instruction can have one.
    fn dwords_of(&self, ty: crate::Type) -> Option<u32> {
        let shape = self.shapes[ty];
        Some(shape.total_bits().div_ceil(32))
            .filter(|&count| (shape.is_dense || ty == crate::Type::VOID) && count <= MAX_WIDTH)
    }

    /// Appends `values` as one operand.
    fn add_operand(&mut self, operands: &mut Operands, values: &[Value]) -> Option<()> {
        let start = operands.args.len();
        for &value in values {
            let (count, shape) =
                (self.dwords_of(self.type_of(value))?, self.shapes[self.type_of(value)]);
            if count == 1 && shape.lanes == 1 {
                operands.args.push(self.scalar(value, shape.part));
            } else {
                let row = self.row(value);
                self.get_dwords(row, shape, &mut operands.args);
            }
        }
        *operands.widths.get_mut(operands.count)? =
            u8::try_from(operands.args.len() - start).ok()?;
        operands.count += 1;
        Some(())
    }

    fn add_immediate(&mut self, operands: &mut Operands, value: Value) -> Option<()> {
        let bits = self.module.literal(value).filter(|_| self.types.is_int(self.type_of(value)))?;
        operands.args.push(self.dword(bits.try_into().ok()?));
        Some(())
    }

    fn operands_by_role(&mut self, row: ir::amd::Row, inst: &Inst) -> Option<Operands> {
        let (family, values, mut operands) =
            (row.family(), self.operands(inst), Operands::default());
        let roles = family.roles.iter().filter(|role| role.has_operand());
        // LLVM 22 gave some products a last operand.
        let is_older = family.kind == Kind::Matrix
            && family.roles.ends_with(&[Role::Set(Field::Reuse), Role::Set(Field::Clamp)])
            && values.len() + 1 == family.roles.len();
        if values.len() != roles.clone().count() && !is_older {
            return None;
        }
        for (&role, &value) in roles.zip(values) {
            match (role, family.kind) {
                (Role::Address, Kind::Load(space) | Kind::Access(space)) => {
                    let number = self.types.address_space(self.type_of(value));
                    let found =
                        crate::lower::pointer::space(self.module, number?, inst.offset).ok();
                    found.filter(|&found| {
                        found == space
                            && self.types.bits(self.type_of(value)) == space.pointer_type().bits()
                    })?;
                    operands.args.push(self.scalar(value, space.pointer_type()));
                    (operands.widths[0], operands.count) = (1, 1);
                }
                // The index of 128 sparse columns has 64 bits, however many are given.
                (Role::Vector, Kind::Matrix)
                    if operands.count == 3
                        && row.name().starts_with("swmmac")
                        && row.name().contains("x128")
                        && self.types.is_int(self.type_of(value))
                        && !self.types.is_vector(self.type_of(value)) =>
                {
                    let index = self.int(value);
                    let index = self.resize(&index, 64, false).value();
                    operands.args.extend([0, 32].map(|at| self.ir.extract(Type::I32, at, index)));
                    (operands.widths[3], operands.count) = (2, 4);
                }
                _ if role.has_width() => self.add_operand(&mut operands, &[value])?,
                _ => self.add_immediate(&mut operands, value)?,
            }
        }
        operands.args.extend(is_older.then(|| self.dword(0)));
        Some(operands)
    }
}
