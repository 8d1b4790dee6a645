//! A kernel's launch bounds, from attributes and from `!nvvm.annotations`, and its `byval` arguments.

use ir::{Op, Role, Space, Type};

use crate::error::{Error, Result};
use crate::lower::header::{MAX_GROUP_SIZE, bad_attribute};
use crate::lower::memory::Place;
use crate::lower::{Lowerer, Row};
use crate::{CastOp, Function, GlobalId, Inst, Intrinsic, Module, ParamFlags};

pub fn describe_kernel(
    module: &Module,
    id: GlobalId,
    function: &Function,
    kernel: &mut ir::Kernel,
) -> Result<()> {
    let offset = module[id].offset;
    let ir::Kernel { bounds, required_group_size, arguments, .. } = kernel;
    for (key, number) in module.annotations(id) {
        let mut set_role =
            |role| arguments.get_mut(number as usize).map_or((), |it| it.role = role);
        let (stem, axis) = match key.as_bytes().split_last() {
            Some((&axis @ b'x'..=b'z', stem)) => (stem, usize::from(axis - b'x')),
            _ => (key.as_bytes(), 0),
        };
        match stem {
            b"maxntid" => bounds.max_group_size.get_or_insert([1; 3])[axis] = number,
            b"reqntid" => required_group_size.get_or_insert([1; 3])[axis] = number,
            b"cluster_dim_" => bounds.cluster_size.get_or_insert([1; 3])[axis] = number,
            b"minctasm" => bounds.min_groups = Some(number),
            b"maxnreg" => bounds.max_registers = Some(number),
            b"maxclusterrank" | b"cluster_max_blocks" => bounds.max_cluster_size = Some(number),
            b"rdoimage" => set_role(Role::Texture),
            b"wroimage" | b"rdwrimage" => set_role(Role::Surface),
            b"sampler" => set_role(Role::Sampler),
            _ => {}
        }
    }
    for (key, value) in module.attributes(function) {
        let Some(name) = key.strip_prefix("nvvm.") else { continue };
        let number =
            |text: &str| text.trim().parse().map_err(|_| bad_attribute(key, value, offset));
        let size = || {
            let mut size = [1; 3];
            for (axis, text) in size.iter_mut().zip(value.splitn(3, ',')) {
                *axis = number(text)?;
            }
            Ok(Some(size))
        };
        match name {
            "maxntid" => bounds.max_group_size = size()?,
            "reqntid" => *required_group_size = size()?,
            "cluster_dim" => bounds.cluster_size = size()?,
            "minctasm" => bounds.min_groups = Some(number(value)?),
            "maxnreg" => bounds.max_registers = Some(number(value)?),
            "maxclusterrank" => bounds.max_cluster_size = Some(number(value)?),
            "blocksareclusters" => bounds.groups_are_clusters = true,
            _ => {}
        }
    }
    for size in [bounds.max_group_size, *required_group_size].into_iter().flatten() {
        if size.contains(&0) {
            return Err(Error::new(offset, "a workgroup needs at least one lane along each axis"));
        }
        let lanes = size.into_iter().fold(1, u32::saturating_mul);
        kernel.max_group_size = lanes.min(MAX_GROUP_SIZE);
    }
    Ok(())
}

impl Lowerer<'_> {
    /// A `byval` argument stays where it is, unless the kernel may write it or keep its address.
    pub(in crate::lower) fn kernel_aggregate(&mut self, index: usize, inst: &Inst) -> Result<Row> {
        let param = &self.module.params(self.function)[index];
        let address = self.emit(Op::Param(index as u32), Type::I64, &[]);
        if param.flags.contains(ParamFlags::GRID_CONSTANT) || self.is_only_read(index) {
            return self.push_address(address, Space::Parameter, param.ty, inst.offset);
        }
        let align_log2 = super::parameter_align_log2(self.types, param);
        self.private_copy(param, Place::plain(address, Space::Parameter, align_log2), inst)
    }

    fn is_only_read(&mut self, param: usize) -> bool {
        use crate::Op::{Cast, GetElementPtr, Load};
        let mut is_written = std::mem::take(&mut self.scratch.written);
        if is_written.is_empty() {
            self.mark_pointers(&mut is_written, |op, position, is_marked| match (op, position) {
                (Load(_), 0) | (crate::Op::Intrinsic(Intrinsic::Nothing, _), _) => false,
                (crate::Op::Intrinsic(Intrinsic::MemCpy | Intrinsic::MemMove, _), 1) => false,
                (GetElementPtr { .. } | Cast(CastOp::Bitcast | CastOp::AddrSpaceCast), 0) => {
                    is_marked
                }
                _ => true,
            });
        }
        let is_only_read = !is_written[param];
        self.scratch.written = is_written;
        is_only_read
    }
}
