//! Finds a kernel, and checks a launch against what it declares.

use super::syntax::{Function, Module};
use crate::{Arg, Error, Launch};

/// The shared memory that one workgroup can have, in KiB, from each target on.
const SHARED_LIMITS: [(u32, u64); 8] =
    [(0, 48), (70, 96), (75, 64), (80, 163), (86, 99), (87, 163), (89, 99), (90, 227)];

pub fn shared_limit(sm: u32) -> u64 {
    let row = SHARED_LIMITS.iter().rfind(|&&(first, _)| first <= sm);
    1024 * if sm >= 120 { 99 } else { row.map_or(0, |&(_, limit)| limit) }
}

/// The kernel that `launch` names, if the grid and the arguments fit it.
pub fn kernel<'m, 'a>(module: &'m Module<'a>, launch: &Launch) -> Result<&'m Function<'a>, Error> {
    launch.check_grid()?;
    let kernels = || module.functions.iter().filter(|f| f.is_kernel && f.body.is_some());
    let Some(kernel) = kernels().find(|kernel| kernel.name == launch.kernel) else {
        let names = kernels().map(|kernel| kernel.name).collect::<Vec<_>>().join(", ");
        let cause = format!("there is no kernel `{}`; the module has [{names}]", launch.kernel);
        return Err(Error::Launch(cause));
    };
    match grid_misfit(kernel, launch).or_else(|| argument_misfit(kernel, launch)) {
        Some(cause) => Err(Error::Launch(cause)),
        None => Ok(kernel),
    }
}

fn grid_misfit(kernel: &Function, launch: &Launch) -> Option<String> {
    let (size, groups) = (launch.group_size, launch.groups);
    let product = |extent: [u64; 3]| extent.into_iter().fold(1, u64::saturating_mul);
    if let Some(required) = kernel.extent("reqntid").filter(|&it| it != size.map(u64::from)) {
        Some(format!("the kernel requires workgroups of {required:?} lanes, not {size:?}"))
    } else if let Some(most) = kernel.extent("maxntid").map(product)
        && most < launch.group_lanes().into()
    {
        Some(format!("the kernel allows {most} lanes in a workgroup, not {}", launch.group_lanes()))
    } else if size[2] > 64 || groups[0] >= 1 << 31 || groups[1].max(groups[2]) > 65535 {
        Some(format!(
            "{groups:?} groups of {size:?} lanes is too many: CUDA allows \
             [2147483647, 65535, 65535] groups, and 64 lanes along Z"
        ))
    } else {
        None
    }
}

fn argument_misfit(kernel: &Function, launch: &Launch) -> Option<String> {
    let (wanted, given) = (kernel.parameters.len(), launch.args.len());
    if wanted != given {
        return Some(format!("the kernel takes {wanted} arguments, but {given} are given"));
    }
    launch.args.iter().zip(&kernel.parameters).enumerate().find_map(|(index, (arg, parameter))| {
        let size = parameter.size();
        let given = match arg {
            Arg::Value(bytes) => bytes.len() as u64,
            Arg::Null | Arg::Shared(_) if size == 4 => 4,
            _ => 8,
        };
        (given != size)
            .then(|| format!("argument {index} has {given} bytes, but its parameter has {size}"))
    })
}
