//! What a kernel or a function starts with: its input registers, and the layout of its LDS and scratch memory.

use amd_isa::{Feature, Reg, Target, op};
use amd_object::{Inputs, Limits, Os};
use ir::{AmdOp, EntityRef, Error, Global, Initializer, Op, Slot, Space, Symbol};
use opt::Prepared;

use super::Selector;
use super::value::{Dwords, Val};
use crate::Settings;
use crate::asm::Assembler;
use crate::calls::convention::{self, DYNAMIC_LDS, ITEM_IDS};
use crate::calls::graph::{self, Graph};
use crate::calls::lower::Boundary;
use crate::calls::shared::is_dynamic;
use crate::calls::summary::Needs;
use crate::mir::{self, Bank, Operand};
use crate::preload;

#[derive(Default)]
pub struct Frame {
    pub os: Os,
    pub shader: crate::shader::Lanes,
    /// The SGPR with the wave's offset in scratch memory.
    pub(super) wave_offset: u16,
    /// The first SGPR that the wave starts with nothing in, and a multiple of four.
    pub(super) first_unused: u16,
    /// Whether the inputs in the first four SGPRs move there, to make way for the scratch resource.
    pub(super) moves_inputs: bool,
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
    /// What it reads of the launch, with its callees.
    pub needs: Needs,
    pub boundary: Boundary,
    stack: mir::Stack,
    /// A function names a shared variable, but no kernel reaches it to give that a place.
    lacks_shared: bool,
    /// The symbols that another object defines, in order.
    foreign: Vec<Symbol>,
    /// By global.
    shared: Vec<(Global, u32)>,
    slots: Vec<u32>,
}

/// What a function is compiled among.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub module: &'a ir::Module,
    pub graph: &'a Graph,
    pub assembler: &'a Assembler,
    pub settings: &'a Settings,
}

/// A function's slots beyond this many bytes lie below its frame pointer.
const NEAR_BYTES: u32 = 256;

impl Frame {
    pub fn compute(
        &mut self,
        id: ir::Func,
        around: Surroundings<'_>,
        boundary: Boundary,
        prepared: &Prepared,
        target: &Target,
    ) -> Result<(), Error> {
        let (func, globals) = (&around.module.functions[id], &around.module.globals);
        let kernel = graph::attributes(func);
        self.hidden_offset = kernel.arguments_size.next_multiple_of(8);
        self.ieee_mode = !kernel.no_ieee_mode;
        let (is_callee, outgoing_bytes) = (func.kernel.is_none(), boundary.outgoing_bytes);
        self.stack = mir::Stack { is_callee, outgoing_bytes, ..mir::Stack::default() };
        (self.boundary, self.os, self.moves_inputs) = (boundary, around.settings.abi.os, false);
        self.shader = crate::shader::Lanes::of(func);
        self.survey(func, around, prepared, target)?;
        let limits = Limits::of(target);
        self.lay_out_slots(func, target, &limits)?;
        if self.is_graphics(func) {
            self.refuse_launch(func, target)?;
        }
        if is_callee {
            (self.preloaded, self.lds_bytes, self.uses_dynamic_lds) = (0, 0, false);
            self.needs.dynamic_lds |= self.shared.iter().any(|it| is_dynamic(&globals[it.0]));
            self.shared.retain(|it| !is_dynamic(&globals[it.0]));
            self.lacks_shared = !self.shared.is_empty() && !around.graph[id].is_reached_by_kernel;
            for (global, offset) in &mut self.shared {
                *offset = around.graph.shared.offset(*global).unwrap_or(0) as u32;
            }
            self.shared.sort_unstable();
            self.stack.bias = self.scratch_bytes - self.scratch_bytes % NEAR_BYTES;
            return Ok(());
        }
        if kernel.shader.is_some() {
            self.place_shader_inputs(func, target);
        } else {
            self.place_kernel_inputs(kernel, target);
        }
        self.first_unused = (self.first_unused.max(self.wave_offset + 1)).next_multiple_of(4);
        self.moves_inputs = self.stack.has_pointer
            && convention::has_scratch_resource(target)
            && !self.inputs.contains(Inputs::PRIVATE_SEGMENT_BUFFER);
        if self.stack.has_pointer && (self.first_unused > 24 || self.shader.tracks_live) {
            let message = "a shader that has a stack can have at most 23 SGPRs of arguments, and no helper or discarded lanes";
            return Err(Error::new(func.loc, message));
        }
        if self.stack.has_pointer
            && convention::registers(&self.boundary.layout.results).any(|(bank, reg)| {
                bank == Bank::Scalar && convention::reserved_sgprs(target) >> reg & 1 != 0
            })
        {
            return Err(Error::new(
                func.loc,
                "a shader that has a stack cannot give results in the SGPRs that serve it",
            ));
        }
        self.lay_out_shared(id, around, target, &limits)
    }

    fn place_kernel_inputs(&mut self, kernel: &ir::Kernel, target: &Target) {
        // Whether the allocator will spill is not known yet.
        if matches!(self.os, Os::Hsa | Os::Mesa) && !target.has(Feature::ArchitectedFlatScratch) {
            self.inputs.set(Inputs::FLAT_SCRATCH_INIT, target.has(Feature::FlatAddressSpace));
            self.inputs.set(
                Inputs::PRIVATE_SEGMENT_BUFFER,
                self.stack.has_pointer && convention::has_scratch_resource(target)
                    || !target.has(Feature::FlatScratchInsts),
            );
        }
        self.preloaded =
            if self.os == Os::Hsa { preload::dwords(kernel, self.inputs, target) } else { 0 };
        self.user_sgprs = self.inputs.user_sgprs() + self.preloaded;
        if target.has(Feature::UserSGPRInit16Bug) && target.wave_size() == 32 {
            // A wave that starts with fewer than 16 scalar inputs may get them wrong.
            let system = GROUP_IDS.iter().filter(|&&id| self.inputs.contains(id)).count() as u32;
            self.user_sgprs = self.user_sgprs.max(16 - system);
        }
        (self.wave_offset, self.first_unused) =
            (self.inputs.sgpr(Inputs::WORKITEM_ID_Y, self.user_sgprs) as u16, 0);
    }

    /// Whether it is a shader, or a function in the convention for shaders' callees.
    fn is_graphics(&self, func: &ir::Function) -> bool {
        graph::attributes(func).shader.is_some() || self.boundary.convention == ir::Convention::Gfx
    }

    /// Such code has only its arguments, and what the hardware keeps in registers of its own.
    fn refuse_launch(&self, func: &ir::Function, target: &Target) -> Result<(), Error> {
        let own = if target.has(Feature::ArchitectedSGPRs) {
            GROUP_IDS.into_iter().collect()
        } else {
            Inputs::empty()
        };
        if !own.contains(self.inputs) || self.needs.item_ids {
            return Err(Error::new(
                func.loc,
                "a shader gets no ids and no pointers from a launch: it takes what it needs as arguments",
            ));
        }
        Ok(())
    }

    fn place_shader_inputs(&mut self, func: &ir::Function, target: &Target) {
        let sgprs = convention::registers(&self.boundary.layout.arguments)
            .filter(|it| it.0 == Bank::Scalar);
        self.first_unused = sgprs.last().map_or(self.boundary.entry.first_sgpr, |(_, reg)| reg + 1);
        let is_merged = crate::shader::is_merged(graph::attributes(func).shader, target);
        (self.preloaded, self.user_sgprs, self.wave_offset) = (
            0,
            self.boundary.entry.first_sgpr.into(),
            if is_merged { 5 } else { self.first_unused },
        );
    }

    /// Where the code finds the input that the hardware puts in an SGPR.
    pub(super) fn moved(&self, reg: u16) -> u16 {
        if self.moves_inputs && reg < 4 { self.first_unused + reg } else { reg }
    }

    /// One past the registers of each bank that a shader starts with, used or not.
    pub fn shader_inputs(&self) -> [u32; 2] {
        let Boundary { layout, entry, .. } = &self.boundary;
        let mut counts = [entry.first_sgpr, entry.first_vgpr].map(u32::from);
        convention::registers(&layout.arguments)
            .for_each(|(bank, reg)| counts[bank as usize] = u32::from(reg) + 1);
        counts
    }

    /// Finds the inputs, the symbols and the stack that the function needs.
    fn survey(
        &mut self,
        func: &ir::Function,
        around: Surroundings<'_>,
        prepared: &Prepared,
        target: &Target,
    ) -> Result<(), Error> {
        let Surroundings { module, graph, .. } = around;
        (self.needs, self.lacks_shared) = (Needs::default(), false);
        self.shared.clear();
        self.foreign.clear();
        let mut reads_arguments = false;
        for (value, inst) in &func.insts {
            let inputs = match inst.op {
                Op::WorkItemId(1) => Inputs::WORKITEM_ID_Y,
                Op::WorkItemId(2) => Inputs::WORKITEM_ID_Y | Inputs::WORKITEM_ID_Z,
                Op::WorkGroupId(axis) | Op::Amd(AmdOp::ClusterId(axis)) => {
                    GROUP_IDS[usize::from(axis)]
                }
                Op::Amd(AmdOp::ImplicitArguments) => Inputs::KERNARG_SEGMENT_PTR,
                Op::Amd(AmdOp::DispatchPointer) => Inputs::DISPATCH_PTR,
                Op::Amd(AmdOp::QueuePointer) => Inputs::QUEUE_PTR,
                Op::Amd(AmdOp::DispatchId) => Inputs::DISPATCH_ID,
                Op::Amd(AmdOp::SharedAperture | AmdOp::PrivateAperture)
                    if self.is_graphics(func) =>
                {
                    continue;
                }
                Op::Amd(AmdOp::SharedAperture | AmdOp::PrivateAperture)
                | Op::SpaceCast { from: Space::Shared | Space::Private, .. }
                    if !target.has(Feature::ApertureRegs) =>
                {
                    Inputs::QUEUE_PTR
                }
                Op::Address(_)
                | Op::KernelArguments
                | Op::WorkItemId(_)
                | Op::Amd(AmdOp::StaticLdsSize) => Inputs::empty(),
                Op::Amd(
                    op @ (AmdOp::StackPointer | AmdOp::SetStackPointer | AmdOp::GrowStack { .. }),
                ) => {
                    self.stack.has_pointer = true;
                    self.stack.grows |= matches!(op, AmdOp::GrowStack { .. });
                    continue;
                }
                _ => continue,
            };
            if prepared.uses(value) == 0 {
                continue;
            }
            self.needs.inputs |= inputs;
            match inst.op {
                Op::SpaceCast { .. } if !target.has(Feature::FlatAddressSpace) => {
                    let message =
                        format!("{target} has no flat addresses for shared or private memory");
                    return Err(Error::new(inst.loc, message));
                }
                Op::KernelArguments => reads_arguments = func.kernel.is_some(),
                Op::WorkItemId(_) => self.needs.item_ids = true,
                Op::Amd(AmdOp::StaticLdsSize) => self.needs.dynamic_lds = true,
                Op::Address(Symbol::Global(global))
                    if module.globals[global].space == Space::Shared =>
                {
                    self.shared.push((global, 0));
                }
                Op::Address(symbol) => self.note_symbol(symbol, around, None)?,
                _ => {}
            }
        }
        let blocks = func.blocks.values().filter(|_| self.boundary.has_calls);
        for inst in
            blocks.flat_map(|block| &block.insts).map(|&value| &func[value]).collect::<Vec<_>>()
        {
            let callee = match inst.op {
                Op::Call(callee) => Some(callee),
                Op::CallIndirect(_) => None,
                _ => continue,
            };
            callee
                .map_or(Ok(()), |id| self.note_symbol(Symbol::Func(id), around, Some(inst.loc)))?;
            self.stack.has_pointer = true;
            if self.boundary.convention == ir::Convention::C {
                let convention = module.prototypes[graph.prototype_of(inst.op)].convention;
                self.needs.add(Needs::of_callee(graph, callee, convention));
            }
        }
        self.foreign.sort_unstable();
        self.reads_hidden_arguments = self.needs.inputs.contains(Inputs::KERNARG_SEGMENT_PTR);
        self.inputs = self.needs.inputs;
        self.inputs
            .set(Inputs::KERNARG_SEGMENT_PTR, reads_arguments || self.reads_hidden_arguments);
        Ok(())
    }

    fn note_symbol(
        &mut self,
        symbol: Symbol,
        around: Surroundings<'_>,
        call: Option<ir::Loc>,
    ) -> Result<(), Error> {
        if crate::symbols::is_foreign(
            around.module,
            symbol,
            (around.assembler, around.settings),
            call,
        )? {
            self.foreign.push(symbol);
        }
        Ok(())
    }

    pub(super) fn is_foreign(&self, symbol: Symbol) -> bool {
        self.foreign.binary_search(&symbol).is_ok()
    }

    pub(super) fn describe(&self, machine: &mut mir::Function, target: &Target) {
        machine.scratch_bytes = self.scratch_bytes - self.stack.bias;
        machine.stack = self.stack.clone();
        if self.stack.is_used() {
            machine.reserved_sgprs |= convention::reserved_sgprs(target);
        }
        if self.shader.tracks_live {
            machine.reserved_sgprs |= crate::shader::RESERVED_SGPRS;
        }
    }

    fn lay_out_shared(
        &mut self,
        kernel: ir::Func,
        Surroundings { module, graph, .. }: Surroundings<'_>,
        target: &Target,
        limits: &Limits,
    ) -> Result<(), Error> {
        let (func, globals) = (&module.functions[kernel], &module.globals);
        let is_dynamic = |global: Global| is_dynamic(&globals[global]);
        let mut reached: Vec<Global> = graph.shared.reached_by(kernel).collect();
        self.shared.extend(reached.iter().map(|&global| (global, 0)));
        reached.retain(|&global| !is_dynamic(global));
        // Those that functions name have their places.
        let given = |id| reached.binary_search(&id).ok().and_then(|_| graph.shared.offset(id));
        // The most aligned first, to need no padding. What the launch adds comes after them all.
        self.shared.sort_unstable_by_key(|&(id, _)| {
            (
                given(id).unwrap_or(u64::MAX),
                is_dynamic(id),
                !globals[id].align_log2,
                !globals[id].size.trailing_zeros(),
                id,
            )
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
            let start = given(*id).unwrap_or(end.next_multiple_of(1 << global.align_log2.min(32)));
            *offset = start as u32;
            end = end.max(start.saturating_add(if is_dynamic(*id) { 0 } else { global.size }));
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
            let message =
                format!("`{kernel}` needs {end} bytes of private memory, but {target} has {most}");
            return Err(Error::new(func.loc, message));
        }
        self.scratch_bytes = (end as u32).next_multiple_of(4);
        Ok(())
    }

    pub(crate) fn shared_offset(&self, global: Global) -> Option<u32> {
        self.shared
            .binary_search_by_key(&global, |entry| entry.0)
            .ok()
            .map(|index| self.shared[index].1)
    }

    pub(crate) fn slot_offset(&self, slot: Slot) -> u32 {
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
    /// One for each axis, or ten bits for each in the first.
    item_ids: [Operand; 3],
    /// In a function.
    dynamic_lds: Operand,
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
            item_ids: [off; 3],
            dynamic_lds: off,
        }
    }
}

impl Selector<'_> {
    pub(super) fn start(&mut self) {
        let Frame { inputs, user_sgprs, .. } = *self.frame;
        let is_kernel = self.func.prototype.is_none();
        let (is_callee, mut defs) = (self.frame.stack.is_callee, Dwords::new());
        let mut input = |this: &mut Self, input: Inputs, wide: bool| {
            let is_elsewhere = !is_kernel && !wide && this.target.has(Feature::ArchitectedSGPRs);
            if !inputs.contains(input) || is_elsewhere {
                return Val::NONE;
            }
            let passed = convention::INPUTS.iter().find(|it| it.0 == input).filter(|_| is_callee);
            let first = passed.map_or_else(|| inputs.sgpr(input, user_sgprs) as u16, |it| it.1);
            let val = this.temps(Bank::Scalar, wide);
            defs.extend(
                val.dwords()
                    .zip(first..)
                    .map(|(dword, reg)| Operand { reg: this.frame.moved(reg), ..dword }),
            );
            val
        };
        self.registers = InputRegisters {
            dispatch: input(self, Inputs::DISPATCH_PTR, true),
            queue: input(self, Inputs::QUEUE_PTR, true),
            arguments: input(self, Inputs::KERNARG_SEGMENT_PTR, true),
            dispatch_id: input(self, Inputs::DISPATCH_ID, true),
            group_ids: GROUP_IDS.map(|id| input(self, id, false).lo),
            preloaded: (0..self.frame.preloaded).map(|_| self.temp(Bank::Scalar)).collect(),
            item_ids: [Inputs::empty(), Inputs::WORKITEM_ID_Y, Inputs::WORKITEM_ID_Z].map(|id| {
                let is_apart = id.is_empty() || !self.target.has(Feature::PackedTID) && !is_callee;
                if is_apart && inputs.contains(id) { self.temp(Bank::Vector) } else { Operand::OFF }
            }),
            dynamic_lds: Operand::OFF,
        };
        let preloaded = self.registers.preloaded.iter().zip(inputs.user_sgprs() as u16..);
        defs.extend(preloaded.map(|(&dword, reg)| Operand { reg, ..dword }));
        if is_kernel {
            let item_ids = self.registers.item_ids.into_iter().filter(|id| id.is_vector());
            defs.extend(item_ids.zip(0..).map(|(id, reg)| Operand { reg, ..id }));
        } else if self.frame.needs.item_ids {
            defs.push(Operand { reg: ITEM_IDS, ..self.registers.item_ids[0] });
        }
        if is_callee && self.frame.needs.dynamic_lds {
            self.registers.dynamic_lds = self.temp(Bank::Scalar);
            defs.push(Operand { reg: DYNAMIC_LDS, ..self.registers.dynamic_lds });
        }
        self.receive_parameters(&mut defs);
        if is_kernel && self.frame.os == Os::Mesa {
            self.out.prologue = vec![0; amd_object::kernel_code::SIZE];
        } else if self.frame.preloaded != 0 {
            self.out.prologue = preload::prologue(inputs, self.frame.preloaded, self.target);
        }
        let start = self.out.inst(mir::Op::Start, &defs, &[], self.loc);
        self.out.blocks[self.block].insts.push(start);
        if self.frame.lacks_shared {
            self.trap();
        }
    }

    pub(super) fn hidden_arguments(&mut self) -> Val {
        match self.frame.hidden_offset {
            0 => self.registers.arguments,
            offset => self.add64(self.registers.arguments, Val::constant64(offset.into())),
        }
    }

    /// Where the shared memory starts that the launch adds.
    pub(super) fn dynamic_lds(&self) -> Operand {
        if self.frame.stack.is_callee {
            self.registers.dynamic_lds
        } else {
            Operand::constant(self.frame.lds_bytes)
        }
    }

    pub(super) fn packed_item_ids(&mut self) -> Operand {
        let [x, y, z] = self.registers.item_ids;
        let others = [(y, 10), (z, 20)].into_iter().filter(|(id, _)| id.is_vector());
        others.fold(x, |packed, (id, first)| {
            let shifted = self.shift(super::integer::SHL, id, first);
            self.valu(op::V_OR_B32, [packed, shifted])
        })
    }

    pub(super) fn work_group_id(&mut self, axis: usize) -> Operand {
        let id = self.cluster_id(axis);
        if self.target.has(Feature::Clusters) { self.place_in_cluster(id, axis as u32) } else { id }
    }

    pub(super) fn trap_temporary(&mut self, number: u16) -> Operand {
        self.copy(
            Bank::Scalar,
            Operand::new(mir::Kind::Special, (Reg::TTMP0.index + number).into()),
        )
    }

    pub(super) fn cluster_id(&mut self, axis: usize) -> Operand {
        if !self.target.has(Feature::ArchitectedSGPRs) {
            return self.registers.group_ids[axis];
        }
        // X is in trap temporary 9. Y and Z share number 7, where Z is zero unless asked for.
        let ids = self.trap_temporary(if axis == 0 { 9 } else { 7 });
        match axis > 0
            && (self.frame.inputs.contains(Inputs::WORKGROUP_ID_Z) || self.frame.stack.is_callee)
        {
            true => self.bit_field(ids, 16 * (axis as u32 - 1), 16, false),
            false => ids,
        }
    }

    /// In a launch with clusters, `id` is the cluster's. Trap temporary 6 then has four bits for each
    /// axis of the workgroup's place in it, and as many for the last place.
    fn place_in_cluster(&mut self, id: Operand, axis: u32) -> Operand {
        /// Bits 6 to 9 of the hardware register `IB_STS2`, which are zero without clusters.
        const CLUSTER: u16 = 28 | 6 << 6 | 3 << 11;
        let places = self.trap_temporary(6);
        let [place, last] = [0, 12].map(|first| self.bit_field(places, first + 4 * axis, 4, false));
        let size = self.add(last, Operand::constant(1));
        let first = self.salu(op::S_MUL_I32, [id, size]);
        let within = self.add(first, place);
        let cluster = self.temps(Bank::Scalar, false);
        self.emit(op::S_GETREG_B32, &[cluster], &[]).modifiers.imm = CLUSTER;
        self.choose_if_equal([cluster, 0.into()], id.into(), within.into()).lo
    }

    pub(super) fn work_item_id(&mut self, axis: u32) -> Operand {
        match self.registers.item_ids {
            [ids, ..] if self.frame.stack.is_callee => self.bit_field(ids, 10 * axis, 10, false),
            ids if !self.target.has(Feature::PackedTID) => ids[axis as usize],
            [ids, ..] if !self.frame.inputs.contains(Inputs::WORKITEM_ID_Y) => ids,
            [ids, ..] => self.bit_field(ids, 10 * axis, 10, false),
        }
    }
}
