//! What a kernel starts with: its input registers, and the layout of its LDS and scratch memory.

use amd_isa::{Feature, Reg, Target, op};
use amd_object::{Inputs, Limits};
use ir::{AmdOp, EntityRef, Error, Global, Initializer, Op, Slot, Space, Symbol};
use opt::Prepared;

use super::Selector;
use super::value::{Dwords, Val};
use crate::mir::{self, Bank, Operand};
use crate::preload;

#[derive(Default)]
pub struct Frame {
    pub inputs: Inputs,
    pub user_sgprs: u32,
    /// How many dwords of the arguments arrive in registers, after the other user SGPRs.
    pub preloaded: u32,
    pub reads_hidden_arguments: bool,
    pub hidden_offset: u32,
    pub lds_bytes: u32,
    pub uses_dynamic_lds: bool,
    pub scratch_bytes: u32,
    pub ieee_mode: bool,
    /// By global.
    shared: Vec<(Global, u32)>,
    slots: Vec<u32>,
}

impl Frame {
    pub fn compute(
        &mut self,
        func: &ir::Function,
        kernel: &ir::Kernel,
        globals: &ir::PrimaryMap<Global, ir::GlobalData>,
        assembler: &crate::asm::Assembler,
        prepared: &Prepared,
        target: &Target,
    ) -> Result<(), Error> {
        self.inputs = Inputs::empty();
        self.reads_hidden_arguments = false;
        self.hidden_offset = kernel.arguments_size.next_multiple_of(8);
        self.ieee_mode = !kernel.no_ieee_mode;
        self.shared.clear();
        for (value, inst) in &func.insts {
            let inputs = match inst.op {
                Op::WorkItemId(1) => Inputs::WORKITEM_ID_Y,
                Op::WorkItemId(2) => Inputs::WORKITEM_ID_Y | Inputs::WORKITEM_ID_Z,
                Op::WorkGroupId(axis) => GROUP_IDS[usize::from(axis)],
                Op::KernelArguments | Op::Amd(AmdOp::ImplicitArguments) => {
                    Inputs::KERNARG_SEGMENT_PTR
                }
                Op::Amd(AmdOp::DispatchPointer) => Inputs::DISPATCH_PTR,
                Op::Amd(AmdOp::QueuePointer) => Inputs::QUEUE_PTR,
                Op::Amd(AmdOp::DispatchId) => Inputs::DISPATCH_ID,
                Op::Address(_) => Inputs::empty(),
                _ => continue,
            };
            if prepared.uses(value) == 0 {
                continue;
            }
            self.inputs |= inputs;
            match inst.op {
                Op::Amd(AmdOp::ImplicitArguments) => self.reads_hidden_arguments = true,
                Op::Address(Symbol::Func(_)) => {
                    return Err(Error::new(inst.loc, "function pointers are not supported yet"));
                }
                Op::Address(Symbol::Global(global)) => match &globals[global] {
                    data if data.space == Space::Shared => self.shared.push((global, 0)),
                    data @ ir::GlobalData { initializer: Initializer::External, .. }
                        if !assembler.defines(&data.name) =>
                    {
                        return Err(Error::new(
                            data.loc,
                            format!("variable `{}` is not defined", data.name),
                        ));
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        // Whether the allocator will spill is not known yet.
        self.inputs.set(Inputs::FLAT_SCRATCH_INIT, !target.has(Feature::ArchitectedFlatScratch));
        self.preloaded = preload::dwords(kernel, self.inputs, target);
        self.user_sgprs = self.inputs.user_sgprs() + self.preloaded;
        if target.has(Feature::UserSGPRInit16Bug) && target.wave_size() == 32 {
            // A wave that starts with fewer than 16 scalar inputs may get them wrong.
            let system = GROUP_IDS.iter().filter(|&&id| self.inputs.contains(id)).count() as u32;
            self.user_sgprs = self.user_sgprs.max(16 - system);
        }
        let limits = Limits::of(target);
        self.lay_out_shared(func, globals, target, &limits)?;
        self.lay_out_slots(func, target, &limits)
    }

    fn lay_out_shared(
        &mut self,
        func: &ir::Function,
        globals: &ir::PrimaryMap<Global, ir::GlobalData>,
        target: &Target,
        limits: &Limits,
    ) -> Result<(), Error> {
        let is_dynamic =
            |global: Global| matches!(globals[global].initializer, Initializer::External);
        // The most aligned first, to need no padding. What the launch adds comes after them all.
        self.shared.sort_unstable_by_key(|&(id, _)| {
            (is_dynamic(id), !globals[id].align_log2, !globals[id].size.trailing_zeros(), id)
        });
        self.shared.dedup();
        self.uses_dynamic_lds = self.shared.last().is_some_and(|&(id, _)| is_dynamic(id));
        let mut end = 0_u64;
        for (id, offset) in &mut self.shared {
            let global = &globals[*id];
            if !matches!(global.initializer, Initializer::External | Initializer::Undefined) {
                let message = format!(
                    "`{}` is in shared memory, so it cannot have an initializer",
                    global.name
                );
                return Err(Error::new(global.loc, message));
            }
            end = end.next_multiple_of(1 << global.align_log2.min(32));
            *offset = end as u32;
            end = end.saturating_add(if is_dynamic(*id) { 0 } else { global.size });
            if end > limits.lds_per_workgroup.into() {
                let (kernel, name, most) = (&func.name, &global.name, limits.lds_per_workgroup);
                let message = format!(
                    "with `{name}`, kernel `{kernel}` needs {end} bytes of LDS, but {target} has {most}"
                );
                return Err(Error::new(global.loc, message));
            }
        }
        self.lds_bytes = end as u32;
        self.shared.sort_unstable();
        Ok(())
    }

    fn lay_out_slots(
        &mut self,
        func: &ir::Function,
        target: &Target,
        limits: &Limits,
    ) -> Result<(), Error> {
        self.slots.clear();
        let mut end = 0_u64;
        for slot in func.slots.values() {
            if slot.size > 0 {
                end = end.next_multiple_of(1 << slot.align_log2.clamp(2, 32));
            }
            self.slots.push(end as u32);
            end += u64::from(slot.size);
        }
        if end > limits.scratch_per_lane.into() {
            let (kernel, most) = (&func.name, limits.scratch_per_lane);
            let message = format!(
                "kernel `{kernel}` needs {end} bytes of private memory, but {target} has {most}"
            );
            return Err(Error::new(func.loc, message));
        }
        self.scratch_bytes = (end as u32).next_multiple_of(4);
        Ok(())
    }

    /// Where the hardware does not, points the scratch register at this wave's memory. It goes in
    /// after allocation, at the very start, where the inputs are still in their registers.
    pub fn set_up_scratch(&self, machine: &mut mir::Function, loc: ir::Loc) {
        if machine.scratch_bytes == 0 || !self.inputs.contains(Inputs::FLAT_SCRATCH_INIT) {
            return;
        }
        let input = |input| self.inputs.sgpr(input, self.user_sgprs) as u16;
        let sgpr = |number| Operand::register(Bank::Scalar, number);
        let (base, wave_offset) = (input(Inputs::FLAT_SCRATCH_INIT), input(Inputs::WORKITEM_ID_Y));
        let steps =
            [(0, op::S_ADD_U32, sgpr(wave_offset)), (1, op::S_ADDC_U32, Operand::constant(0))];
        let setup = steps.map(|(half, opcode, addend)| {
            let def = Operand::new(mir::Kind::Special, (Reg::FLAT_SCRATCH.index + half).into());
            machine.inst(mir::Op::Machine(opcode), &[def], &[sgpr(base + half), addend], loc)
        });
        machine.blocks[mir::BlockId::new(0)].insts.splice(..0, setup);
    }

    pub(super) fn shared_offset(&self, global: Global) -> Option<u32> {
        self.shared
            .binary_search_by_key(&global, |entry| entry.0)
            .ok()
            .map(|index| self.shared[index].1)
    }

    pub(super) fn slot_offset(&self, slot: Slot) -> u32 {
        self.slots[slot.index()]
    }
}

const GROUP_IDS: [Inputs; 3] =
    [Inputs::WORKGROUP_ID_X, Inputs::WORKGROUP_ID_Y, Inputs::WORKGROUP_ID_Z];

/// The temps that the hardware sets up. Those that the kernel does not ask for are absent.
pub(super) struct InputRegisters {
    pub dispatch: Val,
    pub queue: Val,
    pub arguments: Val,
    pub dispatch_id: Val,
    pub group_ids: [Operand; 3],
    pub preloaded: Dwords,
    /// Ten bits for each axis.
    item_ids: Operand,
}

impl Default for InputRegisters {
    fn default() -> Self {
        let (none, off) = (Val::NONE, Operand::OFF);
        Self {
            dispatch: none,
            queue: none,
            arguments: none,
            dispatch_id: none,
            group_ids: [off; 3],
            preloaded: Dwords::new(),
            item_ids: off,
        }
    }
}

impl Selector<'_> {
    pub(super) fn start(&mut self) {
        let Frame { inputs, user_sgprs, .. } = *self.frame;
        let mut defs = Dwords::new();
        let mut input = |this: &mut Self, input: Inputs, wide: bool| {
            if !inputs.contains(input) {
                return Val::NONE;
            }
            let (val, first) =
                (this.temps(Bank::Scalar, wide), inputs.sgpr(input, user_sgprs) as u16);
            defs.extend(val.dwords().zip(first..).map(|(dword, reg)| Operand { reg, ..dword }));
            val
        };
        self.registers = InputRegisters {
            dispatch: input(self, Inputs::DISPATCH_PTR, true),
            queue: input(self, Inputs::QUEUE_PTR, true),
            arguments: input(self, Inputs::KERNARG_SEGMENT_PTR, true),
            dispatch_id: input(self, Inputs::DISPATCH_ID, true),
            group_ids: GROUP_IDS.map(|id| input(self, id, false).lo),
            preloaded: (0..self.frame.preloaded).map(|_| self.temp(Bank::Scalar)).collect(),
            item_ids: self.temp(Bank::Vector),
        };
        let preloaded = self.registers.preloaded.iter().zip(inputs.user_sgprs() as u16..);
        defs.extend(preloaded.map(|(&dword, reg)| Operand { reg, ..dword }));
        defs.push(self.registers.item_ids);
        if self.frame.preloaded != 0 {
            self.out.prologue = preload::prologue(inputs, self.frame.preloaded, self.target);
        }
        let start = self.out.inst(mir::Op::Start, &defs, &[], self.loc);
        self.out.blocks[self.block].insts.push(start);
    }

    pub(super) fn work_group_id(&mut self, axis: usize) -> Operand {
        if !self.target.has(Feature::ArchitectedSGPRs) {
            return self.registers.group_ids[axis];
        }
        // X is in trap temporary 9. Y and Z share number 7, where Z is zero unless asked for.
        let register = Reg::TTMP0.index + if axis == 0 { 9 } else { 7 };
        let ids = self.copy(Bank::Scalar, Operand::new(mir::Kind::Special, register.into()));
        match axis > 0 && self.frame.inputs.contains(Inputs::WORKGROUP_ID_Z) {
            true => self.bit_field(ids, 16 * (axis as u32 - 1), 16, false),
            false => ids,
        }
    }

    pub(super) fn work_item_id(&mut self, axis: u32) -> Operand {
        match self.registers.item_ids {
            ids if !self.frame.inputs.contains(Inputs::WORKITEM_ID_Y) => ids,
            ids => self.bit_field(ids, 10 * axis, 10, false),
        }
    }
}
