//! What a function reads and takes, with all that it calls.

use amd_isa::{Feature, Target};
use amd_object::{Inputs, Limits};
use ir::{Convention, Func};

use super::convention::{INPUTS, STACK_ALIGNMENT};
use super::graph::Graph;
use crate::mir::{self, Registers};

/// The values of the launch that a function must be given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The kernel's arguments stand for the hidden ones.
    pub inputs: Inputs,
    pub item_ids: bool,
    pub dynamic_lds: bool,
}

impl Needs {
    /// For a callee that is not known, or not compiled yet.
    pub fn of_any(convention: Convention) -> Self {
        let all =
            INPUTS.iter().fold(Inputs::WORKITEM_ID_Y | Inputs::WORKITEM_ID_Z, |all, it| all | it.0);
        match convention {
            Convention::C => Self { inputs: all, item_ids: true, dynamic_lds: true },
            _ => Self::default(),
        }
    }

    pub fn of_callee(graph: &Graph, callee: Option<Func>, convention: Convention) -> Self {
        let summary = callee.and_then(|callee| graph[callee].summary.as_ref());
        summary.map_or_else(|| Self::of_any(convention), |summary| summary.needs)
    }

    pub fn add(&mut self, other: Self) {
        self.inputs |= other.inputs;
        self.item_ids |= other.item_ids;
        self.dynamic_lds |= other.dynamic_lds;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub needs: Needs,
    /// The spills are its own.
    pub registers: Registers,
    /// For each lane, on the deepest path that is known.
    pub stack_bytes: u32,
    pub has_dynamic_stack: bool,
    /// It may reach any function of the module, so its registers are only those known so far.
    pub reaches_any: bool,
    /// It may reach a function of another object.
    pub reaches_foreign: bool,
}

impl Summary {
    pub fn of(func: &mir::Function, needs: Needs, graph: &Graph) -> Self {
        let mut summary = Self {
            needs,
            registers: func.registers,
            has_dynamic_stack: func.stack.grows,
            ..Self::default()
        };
        for call in &func.calls {
            match call.callee.and_then(|callee| graph[callee].summary.as_ref()) {
                Some(callee) => summary.cover(callee),
                None => {
                    (summary.reaches_any, summary.has_dynamic_stack) = (true, true);
                    summary.reaches_foreign |= call.is_foreign;
                }
            }
        }
        let own = func.stack.bias + func.scratch_bytes;
        summary.stack_bytes = match func.stack.is_used() {
            true => summary
                .stack_bytes
                .max(func.stack.outgoing_bytes)
                .saturating_add(own.next_multiple_of(STACK_ALIGNMENT)),
            false => own,
        };
        summary
    }

    /// Takes the greater of each figure.
    pub fn cover(&mut self, other: &Self) {
        let (own, theirs) = (&mut self.registers, &other.registers);
        own.sgprs = own.sgprs.max(theirs.sgprs);
        own.vgprs = own.vgprs.max(theirs.vgprs);
        own.agprs = own.agprs.max(theirs.agprs);
        own.uses_vcc |= theirs.uses_vcc;
        self.stack_bytes = self.stack_bytes.max(other.stack_bytes);
        self.has_dynamic_stack |= other.has_dynamic_stack;
        self.reaches_any |= other.reaches_any;
        self.reaches_foreign |= other.reaches_foreign;
    }

    /// For an entry point, once all functions are compiled: counts the callees that were not known.
    /// One in another object gets what a function may take that serves workgroups of any size.
    pub fn close(&mut self, graph: &Graph, target: &Target, group_size: u32) {
        if !self.reaches_any {
            return;
        }
        let reaches_foreign = self.reaches_foreign || graph.largest.reaches_foreign;
        self.cover(&Self { reaches_foreign, ..graph.largest });
        if reaches_foreign {
            let limits = Limits::of(target);
            let within = |lanes| limits.vgprs_for_waves(limits.waves_for_workgroup(lanes));
            let vgprs = within(1024).min(256);
            let agprs = match target.has(Feature::MAIInsts) {
                true if limits.unified_vgprs => (vgprs / 2).min(
                    within(group_size)
                        .saturating_sub(vgprs.max(self.registers.vgprs.next_multiple_of(4))),
                ),
                true => vgprs,
                false => 0,
            };
            let reserved = if limits.major < 8 || limits.fixed_sgprs {
                limits.reserved_sgprs(true, true)
            } else {
                0
            };
            let sgprs = limits.addressable_sgprs - reserved;
            let registers =
                Registers { sgprs, vgprs, agprs, uses_vcc: true, ..Registers::default() };
            self.cover(&Self { registers, ..Self::default() });
        }
    }
}
