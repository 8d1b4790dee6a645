//! Attribute groups, and the lists of them that functions and calls name.

use rustc_hash::FxHashMap;

use super::stream::{Fields, text};
use super::{Importer, corrupt};
use crate::error::{Error, Result};
use crate::{Attributes, Param, ParamFlags, limits};

/// The slot of a function's own attributes. The result has 0, and parameters count from 1.
pub const FUNCTION: u32 = u32::MAX;

#[derive(Default)]
pub struct Group {
    pub slot: u32,
    pub attributes: Attributes,
    pub strings: Vec<(String, String)>,
    /// Without its types.
    param: Param,
    pointee: Option<u64>,
}

#[derive(Default)]
pub struct AttributeTable {
    groups: FxHashMap<u64, Group>,
    lists: Vec<Vec<u64>>,
}

impl AttributeTable {
    pub fn add_list(&mut self, groups: &[u64]) {
        self.lists.push(groups.to_vec());
    }

    /// Lists count from 1, and 0 is the empty one.
    pub fn list(&self, number: u64) -> impl Iterator<Item = &Group> {
        let groups = self.lists.get((number as usize).wrapping_sub(1));
        groups.into_iter().flatten().filter_map(|id| self.groups.get(id))
    }

    pub fn add_group(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let id = fields.take()?;
        let mut group = Group { slot: fields.take()? as u32, ..Group::default() };
        while let Some(form) = fields.optional() {
            match form {
                0 | 5 => group.set(fields.take()?, u64::MAX)?,
                1 | 6 => group.set(fields.take()?, fields.take()?)?,
                3 | 4 => {
                    let key = string(&mut fields)?;
                    let value = if form == 4 { string(&mut fields)? } else { String::new() };
                    group.param.flags |= ParamFlags::of_string_attribute(key.as_bytes());
                    group.strings.push((key, value));
                }
                7 | 8 => {
                    fields.take()?;
                    let count = if form == 8 { fields.take()? } else { 1 };
                    let bits = fields.take()?;
                    (0..count).try_for_each(|_| skip_range(&mut fields, bits))?;
                }
                _ => return Err(super::unknown_feature()),
            }
        }
        self.groups.insert(id, group);
        Ok(())
    }
}

impl Group {
    /// `value` is a number or a type, as the attribute has it.
    fn set(&mut self, kind: u64, value: u64) -> Result<()> {
        let alignment = || match value.is_power_of_two() {
            true => Ok(value.min(limits::ALIGNMENT) as u32),
            false => Err(corrupt("an alignment is no power of two")),
        };
        match kind {
            1 => self.param.align = alignment()?,
            25 => self.param.stack_align = alignment()?,
            3 | 69 => self.pointee = Some(value),
            _ => {}
        }
        self.attributes |= match kind {
            2 => Attributes::ALWAYS_INLINE,
            14 => Attributes::NO_INLINE,
            43 => Attributes::CONVERGENT,
            48 => Attributes::NO_RECURSE,
            54 => Attributes::STRICT_FP,
            _ => Attributes::empty(),
        };
        self.param.flags |= match kind {
            3 => ParamFlags::BY_VAL,
            5 => ParamFlags::IN_REG,
            9 => ParamFlags::NO_ALIAS,
            20 => ParamFlags::READ_NONE,
            21 => ParamFlags::READ_ONLY,
            24 => ParamFlags::SIGN_EXT,
            34 => ParamFlags::ZERO_EXT,
            39 => ParamFlags::NON_NULL,
            52 => ParamFlags::WRITE_ONLY,
            69 => ParamFlags::BY_REF,
            _ => ParamFlags::empty(),
        };
        Ok(())
    }
}

fn string(fields: &mut Fields<'_>) -> Result<String> {
    let len = fields.0.iter().take_while(|&&byte| byte != 0).count();
    text(&fields.several(len as u64 + 1)?[..len])
}

/// Skips the two bounds of a range of integers.
pub fn skip_range(fields: &mut Fields<'_>, bits: u64) -> Result<()> {
    let words = if bits > 64 { fields.take()? } else { 1 << 32 | 1 };
    fields.several((words >> 32) + (words & 0xffff_ffff)).map(drop)
}

impl Importer<'_> {
    /// What a group says about a parameter or a result. The caller fills in its type.
    pub(super) fn param(&mut self, group: &Group) -> Result<Param> {
        let Some(pointee) = group.pointee else { return Ok(group.param) };
        let pointee = self.ty(pointee)?;
        crate::build::pointee(&self.module.types, pointee).map_err(|fault| Error::new(0, fault))?;
        Ok(Param { pointee, ..group.param })
    }
}
