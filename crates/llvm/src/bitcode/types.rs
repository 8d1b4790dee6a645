//! Types, each entered into the module when something first has it.

use smallvec::SmallVec;

use super::stream::Fields;
use super::{Importer, corrupt};
use crate::error::{Error, Result};
use crate::{Type, build};

const FUNCTION: u64 = 21;

pub struct Signature<'a> {
    pub is_variadic: bool,
    pub result: Type,
    /// As ids of the file.
    pub params: &'a [u64],
}

impl<'a> Importer<'a> {
    #[inline]
    pub(super) fn ty(&mut self, id: u64) -> Result<Type> {
        match self.map.types.get(id as usize) {
            Some(&Some(ty)) => Ok(ty),
            _ => {
                let ty = self.nested(|this| this.new_type(id))?;
                self.map.types[id as usize] = Some(ty);
                Ok(ty)
            }
        }
    }

    fn type_record(&self, id: u64) -> Result<(u64, Fields<'a>)> {
        self.index.types.get(id as usize).ok_or_else(|| corrupt("a type is undefined"))
    }

    fn new_type(&mut self, id: u64) -> Result<Type> {
        let (code, mut fields) = self.type_record(id)?;
        let made = match code {
            2 => Ok(Type::VOID),
            3 => Ok(Type::FLOAT),
            4 => Ok(Type::DOUBLE),
            5 => Ok(Type::LABEL),
            // AMD has one target type.
            26 if self.module.architecture == crate::Architecture::Amdgcn => {
                Ok(self.module.types.named_barrier())
            }
            6 | FUNCTION => Ok(Type::OPAQUE),
            // A target's own type, such as an image, is a handle.
            26 => Ok(Type::PTR),
            7 => build::integer_type(&mut self.module.types, fields.take()?),
            // A typed pointer has its pointee first.
            8 | 25 => {
                let space = fields.0.get(usize::from(code == 8)).copied().unwrap_or(0);
                Ok(self.module.types.pointer(space as u32))
            }
            10 => Ok(Type::HALF),
            11 => {
                let (len, element) = (fields.take()?, self.member_type(fields.take()?)?);
                Ok(self.module.types.array(element, len))
            }
            12 if fields.0.get(2).is_none_or(|&is_scalable| is_scalable == 0) => {
                let (len, element) = (fields.take()?, self.ty(fields.take()?)?);
                build::vector_type(&mut self.module.types, element, len)
            }
            14 => Ok(Type::FP128),
            16 => Ok(Type::METADATA),
            18 | 20 => {
                let packed = fields.take()? != 0;
                let members = fields.0.iter().map(|&member| self.member_type(member));
                let members: SmallVec<[Type; 16]> = members.collect::<Result<_>>()?;
                Ok(self.module.types.structure(&members, packed))
            }
            22 => Ok(Type::TOKEN),
            23 => Ok(Type::BFLOAT),
            _ => Err("scalable vectors and the types of CPUs are not supported on GPUs".to_owned()),
        };
        made.map_err(|message| Error::new(0, message))
    }

    fn member_type(&mut self, id: u64) -> Result<Type> {
        let ty = self.ty(id)?;
        build::member_type(&self.module.types, ty).map_err(|message| Error::new(0, message))
    }

    pub(super) fn signature(&mut self, id: u64) -> Result<Signature<'a>> {
        let (FUNCTION, mut fields) = self.type_record(id)? else {
            return Err(corrupt("a function has the type of a value"));
        };
        let (is_variadic, result) = (fields.take()? != 0, self.ty(fields.take()?)?);
        Ok(Signature { is_variadic, result, params: fields.0 })
    }
}
