//! What each function takes, with all that it calls, as lines of text.

use std::fmt::Write;

use amd_isa::Target;
use amd_object::{Limits, Usage};

use crate::pipeline::Compiled;

pub fn describe(out: &mut String, func: &ir::Function, compiled: &Compiled<'_>, target: &Target) {
    let (Compiled { code, frame, summary, .. }, limits) = (compiled, Limits::of(target));
    let registers = summary.registers;
    let has_scratch = summary.stack_bytes > 0 || summary.has_dynamic_stack;
    let sgprs = limits.total_sgprs(registers.sgprs, registers.uses_vcc, has_scratch);
    let _ = write!(
        out,
        "{}: {sgprs} SGPRs, {} VGPRs, {} AGPRs, {} bytes of scratch a lane{}, {} SGPR and {} VGPR spills, {} bytes of code",
        func.name.escape_debug(),
        registers.vgprs,
        registers.agprs,
        summary.stack_bytes,
        if summary.has_dynamic_stack { " and a dynamic stack" } else { "" },
        registers.spilled_sgprs,
        registers.spilled_vgprs,
        code.bytes.len(),
    );
    if let Some(kernel) = &func.kernel {
        let vgprs = limits.total_vgprs(registers.vgprs, registers.agprs);
        let usage = Usage {
            vgprs,
            sgprs,
            lds_bytes: frame.lds_bytes,
            workgroup_size: kernel.max_group_size,
        };
        let _ = write!(
            out,
            ", {} bytes of LDS, occupancy {}",
            frame.lds_bytes,
            limits.occupancy(usage).waves
        );
    } else if summary.reaches_any {
        out.push_str(", without the callees that are not known");
    }
    out.push('\n');
}
