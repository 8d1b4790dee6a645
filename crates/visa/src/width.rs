//! Chooses how many lanes a kernel's threads have.

use ir::{Error, Func, Function, Module};

use crate::coalesce::Pressure;
use crate::{Settings, Target};

/// Of a thread's 128, those that the payload and the finalizer's own needs leave.
const FREE_REGISTERS: u32 = 116;
const MAX_GROUP_THREADS: u32 = 64;

/// The narrowest at which the workgroup that a kernel requires has few enough threads.
fn least(func: &Function) -> u32 {
    let size = func.kernel.as_ref().and_then(|kernel| kernel.required_group_size);
    size.map_or(0, |size| size.iter().product::<u32>().div_ceil(MAX_GROUP_THREADS))
}

/// What the options or the kernel ask for.
pub fn requested(func: &Function, settings: &Settings) -> Result<Option<u32>, Error> {
    let own = func.kernel.as_ref().and_then(|kernel| kernel.wave_size);
    let fault = match (own, settings.simd) {
        (Some(own), Some(given)) if own != given => {
            format!("this kernel requires sub-groups of {own} lanes, not {given}")
        }
        (Some(own), _) if !settings.target.simd_widths.contains(&own) => {
            format!("{} has no sub-groups of {own} lanes", settings.target.name)
        }
        (own, given) => match own.or(given) {
            Some(width) if width < least(func) => {
                format!(
                    "at {width} lanes, this kernel's workgroup has more than {MAX_GROUP_THREADS} threads"
                )
            }
            width => return Ok(width),
        },
    };
    Err(Error::new(func.loc, fault))
}

/// A function that is reached by stack calls has one width, so all its kernels do too.
pub fn common(module: &Module, kernels: &[Func], settings: &Settings) -> Result<u32, Error> {
    let mut common = settings.simd;
    for func in kernels.iter().map(|&id| &module.functions[id]) {
        if let Some(width) = requested(func, settings)?
            && *common.get_or_insert(width) != width
        {
            let message = "the kernels that make recursive or indirect calls must all have one sub-group size";
            return Err(Error::new(func.loc, message));
        }
    }
    Ok(common.unwrap_or(settings.target.native_lanes()))
}

/// The widest that one instruction can do without spills, or else the narrowest.
pub fn fitting(func: &Function, pressure: Pressure, target: &Target) -> u32 {
    let least = least(func).max(target.least_default_width);
    let allowed = || target.simd_widths.iter().copied().filter(|&width| width >= least);
    let fits = |&width: &u32| {
        let bytes =
            u64::from(width) * u64::from(pressure.lane_bytes) + u64::from(pressure.uniform_bytes);
        width <= target.native_lanes() && bytes <= (FREE_REGISTERS * target.register_bytes).into()
    };
    allowed().rfind(fits).or(allowed().next()).unwrap_or(target.native_lanes())
}
