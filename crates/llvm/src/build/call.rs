//! Checks calls, and notes what their attributes say.

use super::upgrade::upgrade;
use crate::error::{Error, Result};
use crate::{
    ConstantKind, GlobalId, Inst, Intrinsic, List, Module, Op, Param, ParamFlags, Type, ValueKind,
    check,
};

/// The last call of an intrinsic whose types were checked. Most calls repeat them.
#[derive(Clone, Copy, Default)]
struct Checked {
    /// In `Calls::checked_types`.
    types: List,
    /// A bit for each argument that must be a literal.
    literals: u32,
}

#[derive(Default)]
pub struct Calls {
    /// Of the call being read: the result's, and then the arguments'.
    pub types: Vec<Type>,
    /// By global.
    checked: Vec<Checked>,
    checked_types: Vec<Type>,
}

impl Calls {
    pub fn clear(&mut self) {
        self.checked.clear();
        self.checked_types.clear();
    }

    #[inline]
    pub fn begin(&mut self, result: Type) {
        self.types.clear();
        self.types.push(result);
    }

    /// Checks a call that has all its operands. A retired intrinsic becomes an instruction.
    #[inline]
    pub fn finish(&mut self, module: &mut Module, inst: &mut Inst) -> Result<()> {
        if let Op::Intrinsic(Intrinsic::Upgraded, id) = inst.op {
            let name = &module[module[id].name];
            if upgrade(module, &name["llvm.".len()..], inst, &mut self.types).is_none() {
                let message = format!("`{name}` is not supported with these operands");
                return Err(Error::new(inst.offset, message));
            }
        }
        match inst.op {
            Op::Intrinsic(intrinsic, name) => self.check_intrinsic(module, intrinsic, name, inst),
            _ if self.types.contains(&Type::METADATA) => {
                Err(Error::new(inst.offset, "only intrinsics take metadata"))
            }
            _ => self.check_sizes(module, inst),
        }
    }

    fn check_sizes(&self, module: &Module, inst: &Inst) -> Result<()> {
        let mut types = self.types[usize::from(self.types[0] == Type::VOID)..].iter();
        match types
            .find(|&&ty| !module.types.is_sized(ty) && ty != Type::TOKEN && ty != Type::METADATA)
        {
            None if self.types[0] != Type::METADATA => Ok(()),
            unfit => {
                let ty = module.types.display(unfit.copied().unwrap_or(Type::METADATA));
                Err(Error::new(
                    inst.offset,
                    format!("`call` needs a type that has a size, not the type `{ty}`"),
                ))
            }
        }
    }

    fn check_intrinsic(
        &mut self,
        module: &mut Module,
        intrinsic: Intrinsic,
        id: GlobalId,
        inst: &Inst,
    ) -> Result<()> {
        let index = id.0 as usize;
        if self.checked.len() <= index {
            self.checked.resize(module.globals.len(), Checked::default());
        }
        if self.checked_types[self.checked[index].types.range()] != self.types {
            self.check_sizes(module, inst)?;
            let Some(literals) =
                check::signature(&module.types, intrinsic.signature(), &self.types)
            else {
                let types: Vec<_> =
                    self.types.iter().map(|&ty| module.types.display(ty).to_string()).collect();
                let (name, result, arguments) =
                    (&module[module[id].name], &types[0], types[1..].join(", "));
                let message = format!("`{name}` cannot have the type `{result} ({arguments})`");
                return Err(Error::new(inst.offset, message));
            };
            let start = self.checked_types.len();
            self.checked_types.extend_from_slice(&self.types);
            self.checked[index] =
                Checked { types: List::between(start, self.checked_types.len()), literals };
        }
        let mut literals = self.checked[index].literals;
        while literals != 0 {
            let index = literals.trailing_zeros() as usize;
            literals &= literals - 1;
            let argument = module.operands(inst.operands)[index];
            match argument.kind() {
                _ if module.literal(argument).is_some() => {}
                ValueKind::Constant(id) if module[id].kind == ConstantKind::Zero => {
                    module.constants[id.0 as usize].kind = ConstantKind::Bits(0);
                }
                _ => {
                    let name = &module[module[id].name];
                    let message = format!("argument {} of `{name}` must be a constant", index + 1);
                    return Err(Error::new(inst.offset, message));
                }
            }
        }
        Ok(())
    }
}

/// Keeps the attributes that matter of a call's argument `number`, counted from 1, or of its result.
#[inline]
pub fn note_passing(module: &mut Module, inst: &Inst, number: u32, param: Param) {
    if param.flags.intersects(ParamFlags::PASSING) || param.stack_align != 0 {
        module.call_attributes.push((inst.offset, number, param));
    }
    if let (1 | 2, 2..) = (number, param.align) {
        let all = &mut module.argument_alignments;
        let mut own = all.pop_if(|last| last.0 == inst.offset).unwrap_or((inst.offset, [0; 2]));
        own.1[number as usize - 1] = param.align.ilog2() as u8;
        all.push(own);
    }
}
