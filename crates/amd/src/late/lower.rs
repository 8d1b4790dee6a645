//! Turns allocated machine IR into instructions of the processor.
//!
//! Pseudo-instructions are expanded, copies of a register to itself go, and each instruction takes
//! its shortest form. A block that only its neighbour jumps to continues that neighbour.
//!
//! Cost: one walk.

use amd_isa::{Class, Feature, Form, Generation, Inst, Opcode, Operand, OperandInfo, Reg, Target};
use amd_isa::{Traits, Type, Waitcnt, op};
use ir::{EntityRef, Error, Loc};

use super::flow::{Condition, Exit, Flow};
use super::program::{Address, Counter, Counts, Kind, Program, Span};
use super::shrink::shrink;
use crate::calls::convention::RETURN_ADDRESS;
use crate::mir::{self, MemoryFlags, Op, OperandFlags, WaitFor};

pub fn lower(
    func: &mir::Function,
    target: &Target,
    program: &mut Program,
    flow: &mut Flow,
) -> Result<(), Error> {
    program.clear();
    flow.clear();
    program.has_high_vgprs = func.registers.vgprs > 256;
    let loads_into_shared = target.has(op::BUFFER_LOAD_LDS_DWORD);
    let mut lowering = Lowering { func, target, program, open_edge: None, loads_into_shared };
    let mut start = 0;
    for (id, block) in func.blocks.iter() {
        flow.alias_next_block();
        for inst in &block.insts {
            if func.trail.is_some() {
                lowering.program.layout.first_details.push(lowering.program.insts.len() as u32);
            }
            lowering.inst(inst)?;
        }
        let succ = |index: usize| block.wave_succs[index].index();
        let branch = |condition| Exit::Branch { condition, taken: succ(0), other: succ(1) };
        let exit = match block.exit {
            mir::Exit::Jump
                if succ(0) == id.index() + 1
                    && func.blocks[block.wave_succs[0]].wave_preds.len() == 1 =>
            {
                continue;
            }
            mir::Exit::End => Exit::End,
            mir::Exit::Jump => Exit::Jump(succ(0)),
            mir::Exit::IfScc => branch(Condition::Scc),
            mir::Exit::IfNoLanes { optional } => branch(Condition::NoLanes { optional }),
        };
        let end = lowering.program.nodes.len();
        flow.add_block(start..end, exit);
        (start, lowering.open_edge) = (end, None);
    }
    flow.resolve_aliases();
    if func.trail.is_some() {
        program.layout.first_details.push(program.insts.len() as u32);
        let writes = program.nodes.iter().filter(|node| node.is(Kind::WRITES_EXEC));
        program.layout.exec_writes.extend(writes.map(|node| node.detail));
    }
    Ok(())
}

struct Lowering<'a> {
    func: &'a mir::Function,
    target: &'a Target,
    program: &'a mut Program,
    /// The nodes of the last `EnterEdge` of this block.
    open_edge: Option<std::ops::Range<usize>>,
    loads_into_shared: bool,
}

impl Lowering<'_> {
    fn inst(&mut self, inst: &mir::Inst) -> Result<(), Error> {
        let (func, loc) = (self.func, inst.loc);
        let wave64 = self.target.wave_size() == 64;
        match inst.op {
            Op::Machine(op::S_WAITCNT) => {
                let Waitcnt { vm, lgkm, .. } = Waitcnt::unpack(self.target, inst.modifiers.imm);
                let none = Waitcnt::none(self.target);
                let mut request = Counts::NO_WAIT;
                if vm < none.vm {
                    request.limit(Counter::Load, vm);
                    request.limit(Counter::Sample, vm);
                }
                if lgkm < none.lgkm {
                    request.limit(Counter::Shared, lgkm);
                    request.limit(Counter::Scalar, lgkm);
                }
                self.marker(request, loc);
            }
            // Such a barrier holds up the wave's exceptions too, so nothing may be under way.
            Op::Machine(op::S_BARRIER) if !self.target.has(Feature::BackOffBarrier) => {
                self.marker(Counts([0; _]), loc);
                self.machine(op::S_BARRIER, inst);
            }
            Op::Machine(opcode) if opcode.class() == Class::LdsDirect => {
                self.load_attribute(opcode, inst)
            }
            Op::Machine(opcode) if inst.memory.flags.contains(MemoryFlags::ORDERED) => {
                self.guarded(opcode, inst)
            }
            Op::Machine(opcode) => self.machine(opcode, inst),
            Op::Start if func.stack.is_callee => {
                super::calls::enter(self.program, self.target, loc)
            }
            Op::Start | Op::SchedGroup => {}
            Op::Call(index) => {
                let call = &func.calls[index as usize];
                let first =
                    if call.takes_address { func.uses(inst)[0].reg } else { RETURN_ADDRESS };
                if let Some(callee) = call.callee.filter(|_| !call.takes_address) {
                    self.address(ir::Symbol::Func(callee), false, first, loc);
                }
                super::calls::call(self.program, Reg::sgprs(first, 2), loc);
            }
            Op::ScratchBase => {
                super::calls::scratch_base(self.program, func.defs(inst)[0].reg, self.target, loc)
            }
            Op::Widen { .. } | Op::Narrow => {
                return Err(Error::new(loc, "internal error: EXEC is not spelled out"));
            }
            Op::Return => super::calls::leave(self.program, func.stack.is_callee, loc),
            Op::Phi => return Err(Error::new(loc, "internal error: a phi outlived allocation")),
            Op::Address(global) => self.address(
                ir::Symbol::Global(global),
                inst.modifiers.imm != 0,
                func.defs(inst)[0].reg,
                loc,
            ),
            Op::FunctionAddress(id) => self.address(
                ir::Symbol::Func(id),
                inst.modifiers.imm != 0,
                func.defs(inst)[0].reg,
                loc,
            ),
            Op::Wait(what) => {
                let mut request = Counts::NO_WAIT;
                let counters = [
                    (WaitFor::LOADS, Counter::Load),
                    (WaitFor::LOADS, Counter::Sample),
                    (WaitFor::STORES, Counter::Store),
                    (WaitFor::SHARED, Counter::Shared),
                    (WaitFor::SCALARS, Counter::Scalar),
                ];
                for (_, counter) in counters.into_iter().filter(|entry| what.contains(entry.0)) {
                    request.limit(counter, 0);
                }
                self.marker(request, loc);
            }
            Op::EnterEdge { inverted } => {
                let (first, flips) =
                    (self.program.nodes.len(), inverted && !self.target.since(Generation::Gfx9));
                let opcode = match (inverted && !flips, wave64) {
                    (false, false) => op::S_AND_SAVEEXEC_B32,
                    (false, true) => op::S_AND_SAVEEXEC_B64,
                    (true, false) => op::S_AND_NOT0_SAVEEXEC_B32,
                    (true, true) => op::S_AND_NOT0_SAVEEXEC_B64,
                };
                let saved = self.operand(func.defs(inst), None);
                let lanes = self.operand(func.uses(inst), opcode.src(0));
                self.push(Inst::new(opcode).dsts([saved]).srcs([lanes]), loc);
                if flips {
                    self.push(
                        Inst::new(op::S_XOR_B64).dsts([Reg::EXEC]).srcs([Reg::EXEC.into(), saved]),
                        loc,
                    );
                }
                self.open_edge = Some(first..self.program.nodes.len());
            }
            Op::LeaveEdge
                if let Some(edge) =
                    self.open_edge.take().filter(|edge| edge.end == self.program.nodes.len()) =>
            {
                self.program.nodes.truncate(edge.start);
            }
            Op::LeaveEdge => {
                let opcode = if wave64 { op::S_MOV_B64 } else { op::S_MOV_B32 };
                let saved = self.operand(func.uses(inst), None);
                self.push(Inst::new(opcode).dsts([self.target.exec()]).srcs([saved]), loc);
            }
            Op::Asm(index) => {
                let statement = &func.asm.list[index as usize];
                super::asm::lower(func, inst, statement, self.target, self.program)?
            }
            Op::SchedBarrier => self.marker(Counts::NO_WAIT, loc),
        }
        Ok(())
    }

    fn push(&mut self, inst: Inst, loc: Loc) -> u32 {
        let node = self.program.node(inst, loc);
        self.program.nodes.push(node);
        node.detail
    }

    fn marker(&mut self, request: Counts, loc: Loc) {
        let node = self.program.marker(request, Kind::FENCE, loc);
        self.program.nodes.push(node);
    }

    fn address(&mut self, symbol: ir::Symbol, is_indirect: bool, first: u16, loc: Loc) {
        let [low, high] = [first, first + 1].map(|index| Operand::from(Reg::sgpr(index)));
        let get_pc = self.push(Inst::new(op::S_GETPC_B64).dsts([Reg::sgprs(first, 2)]), loc);
        if self.target.since(Generation::Gfx12) && !self.target.has(Feature::GFX1250Insts) {
            // The counter has 48 bits, and comes back without its sign.
            self.push(Inst::new(op::S_SEXT_I32_I16).dsts([high]).srcs([high]), loc);
        }
        let [add_low, add_high] =
            [(op::S_ADD_U32, low), (op::S_ADDC_U32, high)].map(|(add, half)| {
                self.push(Inst::new(add).dsts([half]).srcs([half, Operand::Literal(0)]), loc)
            });
        self.program.addresses.push(Address { symbol, is_indirect, get_pc, add_low, add_high });
    }

    /// No interlock guards its register, and it counts among the exports. With its own fields at zero
    /// it waits for earlier arithmetic, and on GFX12 for earlier accesses to read their sources.
    fn load_attribute(&mut self, opcode: Opcode, source: &mir::Inst) {
        let wait = if self.target.since(Generation::Gfx12) {
            Inst::new(op::S_WAIT_EXPCNT)
        } else {
            let counts = amd_isa::DepCtr { vm_vsrc: 0, ..amd_isa::DepCtr::NONE };
            self.push(Inst::new(op::S_WAITCNT_DEPCTR).imm(counts.pack(self.target)), source.loc);
            Inst::new(op::S_WAITCNT)
                .imm(Waitcnt { exp: 0, ..Waitcnt::none(self.target) }.pack(self.target))
        };
        self.machine(opcode, source);
        self.push(wait, source.loc);
    }

    /// An instruction with the waits that it needs whatever is around it.
    fn guarded(&mut self, opcode: Opcode, source: &mir::Inst) {
        /// Hardware registers. The latter tell of exceptions, which may still be on their way.
        const MODE: u16 = 1;
        const STATUS: [u16; 4] = [2, 4, 17, 18];
        let (loc, register) = (source.loc, source.modifiers.imm & 63);
        let is_gfx1250 = self.target.has(Feature::GFX1250Insts);
        let wait = |this: &mut Self, counts: u16| {
            _ = this.push(Inst::new(op::S_WAITCNT_DEPCTR).imm(counts), loc)
        };
        match opcode {
            // GDS answers out of order with LDS, and reads its data late.
            _ if source.modifiers.has(amd_isa::Flags::GDS) => {
                self.marker(Counts::NO_WAIT, loc);
                self.machine(opcode, source);
                self.push(Inst::new(op::S_WAITCNT), loc);
                return;
            }
            op::DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64 => {
                let counts =
                    amd_isa::DepCtr { vm_vsrc: 0, ..amd_isa::DepCtr::NONE }.pack(self.target);
                wait(self, counts);
                self.machine(opcode, source);
                return wait(self, counts);
            }
            op::S_GETREG_B32 if is_gfx1250 && STATUS.contains(&register) => wait(self, 0),
            op::S_SETREG_B32 | op::S_SETREG_IMM32_B32 if is_gfx1250 && register == MODE => {
                self.marker(Counts::NO_WAIT, loc);
                (0..2).for_each(|_| _ = self.push(Inst::new(op::V_NOP), loc));
            }
            _ => {}
        }
        self.machine(opcode, source);
    }

    fn machine(&mut self, opcode: Opcode, source: &mir::Inst) {
        let is_alu = matches!(opcode.class(), Class::Valu | Class::Salu);
        // It is large, so it is made in its place.
        let mut insts = std::mem::take(&mut self.program.insts);
        let inst = insts.push_mut(Inst { mods: source.modifiers, ..Inst::new(opcode) });
        for (slot, group) in mir::groups(self.func.defs(source)).enumerate() {
            inst.dst[slot] = match group[0].kind {
                mir::Kind::Off if is_alu => Operand::Null,
                _ => self.operand(group, None),
            };
        }
        let (mut def, mut read) = (None, None);
        for (slot, group) in mir::groups(self.func.uses(source)).enumerate() {
            // Before GFX11 the second step of an interpolation adds to its result, and has one source.
            let info = opcode.src(slot).filter(|_| {
                opcode != op::V_INTERP_P2_F32 || !group[0].flags.contains(OperandFlags::TIED)
            });
            let operand = self.operand(group, info);
            if info.is_some()
                || !group[0].flags.intersects(OperandFlags::TIED | OperandFlags::IN_VCC)
            {
                inst.src[slot] = operand;
            } else if (is_alu || opcode.class() == Class::Interp) && group[0].temp().is_some() {
                read = operand.reg().map(Span::of);
            }
        }
        let (whole_def, whole_source) =
            (inst.dst[0].reg().map(Span::of), inst.src[0].reg().map(Span::of));
        if mir::split_groups(self.target, inst) {
            (def, read) = (whole_def, read.or(whole_source));
        } else if inst.mods.row_mask != 0 {
            inst.form = Form::Dpp16;
        } else if inst.mods.src0_sel != 0
            || inst.mods.dst_sel != 0
            || matches!(opcode, op::V_CVT_F32_FP8 | op::V_CVT_F32_BF8)
                && self.target.has(Feature::CvtFP8VOP1Bug)
        {
            inst.form = Form::Sdwa;
        } else if inst.mods.dpp != 0 {
            (inst.form, inst.mods.dpp) = (Form::Dpp8, inst.mods.dpp & 0xff_ffff);
        } else if opcode == op::V_SWAP_B32 {
            // Its encoding names each register once.
            def = inst.dst[1].reg().map(Span::of);
            (inst.dst[1], inst.src[1]) = (Operand::None, Operand::None);
        } else if is_alu {
            if matches!(opcode, op::V_MOV_B32 | op::S_MOV_B32 | op::S_MOV_B64)
                && inst.dst[0] == inst.src[0]
                && inst.mods == Default::default()
            {
                self.program.insts = insts;
                return;
            }
            shrink(inst, self.target);
        } else if source.memory.flags.contains(MemoryFlags::GLOBAL) {
            if opcode.class() == Class::Smem {
                def = Some(Span::SCALAR_MEMORY);
            } else if opcode.is(Traits::STORE) {
                read = read.or(Some(Span::SCALAR_MEMORY));
            }
        }
        if source.memory.flags.contains(MemoryFlags::SHARED) {
            match opcode.class() {
                Class::Ds | Class::Flat if self.loads_into_shared => {
                    read = read.or(Some(Span::SHARED_MEMORY))
                }
                Class::Global | Class::Buffer
                    if opcode.is(Traits::READS_M0) && self.loads_into_shared =>
                {
                    def = Some(Span::SHARED_MEMORY)
                }
                _ => {}
            }
        }
        if matches!(opcode.class(), Class::Export | Class::LdsDirect) {
            read = Some(Span::EXEC);
            self.program.has_exports |= opcode == op::EXP;
        }
        // Before GFX9, an LDS access reads M0 without naming it.
        let is_bounded =
            !is_alu && !self.target.since(Generation::Gfx9) && opcode.class() == Class::Ds;
        if is_bounded {
            inst.src[3] = Reg::M0.into();
        }
        self.program.insts = insts;
        let mut node = self.program.summarize_last(def, read, source.loc);
        if is_bounded {
            let sources = &mut self.program.insts[node.detail as usize].src;
            *sources = sources.map(|it| if it == Reg::M0.into() { Operand::None } else { it });
        } else if node.is(Kind::VMEM) {
            mir::place_shared_address(&mut self.program.insts[node.detail as usize]);
            let flags = source.memory.flags;
            let is_global =
                !self.target.has(Feature::FlatGlobalInsts) && !flags.contains(MemoryFlags::SHARED);
            node.kind.set(Kind::ONLY_GLOBAL, is_global);
            node.kind.set(Kind::ONCE, flags.contains(MemoryFlags::ORDERED));
        }
        self.program.nodes.push(node);
    }

    #[inline]
    fn operand(&self, group: &[mir::Operand], info: Option<OperandInfo>) -> Operand {
        let mir::Operand { value, reg, kind, width, .. } = group[0];
        let count = || match info {
            Some(OperandInfo { ty: Type::Mask, .. }) => self.target.mask_count(),
            _ => info.map_or(1, |info| info.count),
        };
        match kind {
            mir::Kind::Sgpr | mir::Kind::UndefSgpr => Reg::sgprs(reg, width).into(),
            mir::Kind::Vgpr | mir::Kind::UndefVgpr => Reg::vgprs(reg, width).into(),
            mir::Kind::Agpr => Reg::agprs(reg, width).into(),
            mir::Kind::Const if info.is_some_and(|info| info.ty.is_16_bit()) => {
                Operand::imm32(value & 0xffff)
            }
            mir::Kind::Const => Operand::imm32(value),
            mir::Kind::Const64 => Operand::Imm(i64::from(value as i32) as u64),
            mir::Kind::Const64High => Operand::Imm(u64::from(value) << 32),
            mir::Kind::Exec => self.target.exec().into(),
            mir::Kind::M0 => Reg::M0.into(),
            mir::Kind::Special => Reg::sgprs(value as u16, count()).into(),
            mir::Kind::Off => Operand::None,
        }
    }
}
