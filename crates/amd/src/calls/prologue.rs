//! Sets up the stack, and in a function saves and restores what the caller relies on.
//!
//! In: allocated code. A function's frame holds, from the stack pointer at its call upward: the
//! arguments, the slots, the spills and the saved registers. SGPRs are saved in the lanes of a VGPR.
//! A VGPR that holds scalars is saved in all its lanes, since the caller may have values in those
//! that are disabled.
//!
//! Cost: one walk.

use amd_isa::{Feature, Opcode, Target, offset_range, op};
use ir::{EntityRef, Error, Loc};

use super::convention::{
    FRAME_POINTER, STACK_ALIGNMENT, STACK_POINTER, frame_shift, is_preserved, stack_shift,
};
use crate::mir::{self, Bank, BlockId, Inst, Kind, MemoryFlags, Op, Operand, OperandFlags, VCC};
use crate::regalloc::{SCRATCH_LOADS, SCRATCH_STORES};

/// Where VGPRs and AGPRs share a file, llc keeps values in the AGPRs from here on.
const FIRST_PRESERVED_AGPR: u16 = 32;

/// The stack of a kernel or a shader starts where its own memory ends.
pub fn start_stack(func: &mut mir::Function, target: &Target, loc: Loc) {
    let top = func.scratch_bytes.next_multiple_of(STACK_ALIGNMENT) << stack_shift(target);
    let uses = [Operand::constant(top)];
    let inst = func.inst(Op::Machine(op::S_MOV_B32), &[sgpr(STACK_POINTER)], &uses, loc);
    func.blocks[BlockId::new(0)].insts.insert(0, inst);
    func.registers.sgprs = func.registers.sgprs.max(u32::from(STACK_POINTER) + 1);
}

pub fn frame_function(
    func: &mut mir::Function,
    convention: ir::Convention,
    target: &Target,
    loc: Loc,
) -> Result<(), Error> {
    let saves = Saves::of(func, convention, target);
    let first = func.scratch_bytes.next_multiple_of(4);
    let count = saves.whole.len() + saves.vectors.len();
    func.scratch_bytes = first + 4 * count as u32;
    let reach = *offset_range(target, op::SCRATCH_LOAD_B32).end() as u32 + 1;
    if count > 0 && func.scratch_bytes > reach {
        return Err(too_many_spills(loc, reach));
    }
    let registers = &mut func.registers;
    let past = |highest: Option<u16>| highest.map_or(0, |reg| u32::from(reg) + 1);
    let vgprs = saves.whole.iter().chain(&saves.vectors).filter(|it| it.kind == Kind::Vgpr);
    registers.vgprs = registers.vgprs.max(past(vgprs.map(|it| it.reg).max()));
    registers.sgprs =
        registers.sgprs.max(past(saves.scalars.last().copied().max(Some(FRAME_POINTER))));
    registers.uses_vcc |= !saves.whole.is_empty();
    if registers.vgprs > 256 {
        return Err(Error::new(loc, "the function leaves no VGPR to save its caller's SGPRs in"));
    }

    let mut writer = Writer { func, target, loc, out: Vec::new(), saves: &saves, first };
    writer.prologue();
    let prologue = std::mem::take(&mut writer.out);
    for id in writer.func.blocks.keys() {
        let Some(at) = writer.func.blocks[id].insts.iter().rposition(|inst| inst.op == Op::Return)
        else {
            continue;
        };
        writer.loc = writer.func.blocks[id].insts[at].loc;
        writer.epilogue();
        writer.func.stack.epilogue_length = writer.out.len();
        writer.func.blocks[id].insts.splice(at..at, writer.out.drain(..));
    }
    func.stack.prologue_length = prologue.len();
    func.blocks[BlockId::new(0)].insts.splice(1..1, prologue);
    Ok(())
}

pub fn too_many_spills(loc: Loc, reach: u32) -> Error {
    Error::new(
        loc,
        format!("a function that is not inlined may spill at most {reach} bytes for each lane"),
    )
}

struct Saves {
    /// In order.
    scalars: Vec<u16>,
    /// The VGPRs that hold those, and then the ones that hold spilled SGPRs.
    whole: Vec<Operand>,
    vectors: Vec<Operand>,
}

impl Saves {
    fn of(func: &mir::Function, convention: ir::Convention, target: &Target) -> Self {
        let mut written = [[false; 256]; 2];
        let mut results: &[Operand] = &[];
        for inst in func.blocks.values().flat_map(|block| &block.insts) {
            match inst.op {
                Op::Start => continue,
                Op::Return => results = func.uses(inst),
                _ => {}
            }
            for def in
                func.defs(inst).iter().filter(|def| matches!(def.kind, Kind::Sgpr | Kind::Vgpr))
            {
                written[usize::from(def.is_vector())][usize::from(def.reg) % 256] = true;
            }
        }
        let is_saved = |bank: Bank, reg: u16| {
            let by_callee = || func.calls.iter().any(|call| call.clobbers(bank, reg));
            is_preserved(convention, bank, reg)
                && (written[bank as usize][usize::from(reg)] || by_callee())
        };
        let is_linkage = |reg| func.stack.moves() && matches!(reg, 30 | 31 | FRAME_POINTER);
        let limit = target.named_sgprs().min(VCC);
        let scalars: Vec<u16> =
            (0..limit).filter(|&reg| is_linkage(reg) || is_saved(Bank::Scalar, reg)).collect();

        let free = (func.registers.vgprs as u16..).filter(|&reg| func.survives_calls(reg));
        let holders = free.take(scalars.len().div_ceil(target.wave_size() as usize));
        let whole: Vec<u16> = holders.chain(func.stack.lane_vgprs.iter().copied()).collect();
        let is_result = |reg| results.iter().any(|it| it.is_vector() && it.reg == reg);
        let vectors = (0..256)
            .filter(|&reg| is_saved(Bank::Vector, reg) && !whole.contains(&reg) && !is_result(reg));
        let agprs = func.registers.agprs as u16;
        let agprs = (FIRST_PRESERVED_AGPR..agprs).filter(|_| target.has(Feature::GFX90AInsts));
        let vgpr = |reg| Operand::register(Bank::Vector, reg);
        let vectors =
            vectors.map(vgpr).chain(agprs.map(|reg| Operand::register(Bank::Accumulator, reg)));
        Self { scalars, vectors: vectors.collect(), whole: whole.into_iter().map(vgpr).collect() }
    }
}

fn sgpr(reg: u16) -> Operand {
    Operand::register(Bank::Scalar, reg)
}

struct Writer<'a> {
    func: &'a mut mir::Function,
    target: &'a Target,
    loc: Loc,
    out: Vec<Inst>,
    saves: &'a Saves,
    /// The offset of the first saved register.
    first: u32,
}

impl Writer<'_> {
    /// Until the frame pointer is saved, the stack pointer stands in for it.
    fn prologue(&mut self) {
        let shift = self.rescaling();
        self.adjust(op::S_LSHR_B32, shift);
        self.adjust(op::S_ADD_U32, self.func.stack.bias << frame_shift(self.target));
        self.in_all_lanes(true);
        for (holder, lane, reg) in self.lanes() {
            self.emit(
                op::V_WRITELANE_B32,
                &[holder],
                &[reg, lane, holder.with(OperandFlags::TIED)],
            );
        }
        self.access(&self.saves.vectors, self.saves.whole.len(), true);
        if self.func.stack.moves() {
            self.emit(op::S_MOV_B32, &[sgpr(FRAME_POINTER)], &[sgpr(STACK_POINTER)]);
            let size = self.func.scratch_bytes.next_multiple_of(STACK_ALIGNMENT);
            self.adjust(op::S_ADD_U32, size << frame_shift(self.target));
            self.adjust(op::S_LSHL_B32, shift);
        }
    }

    fn epilogue(&mut self) {
        if self.func.stack.moves() {
            self.emit(op::S_MOV_B32, &[sgpr(STACK_POINTER)], &[sgpr(FRAME_POINTER)]);
        }
        self.access(&self.saves.vectors, self.saves.whole.len(), false);
        for (holder, lane, reg) in self.lanes() {
            self.emit(op::V_READLANE_B32, &[reg], &[holder, lane]);
        }
        self.in_all_lanes(false);
        self.adjust(op::S_SUB_U32, self.func.stack.bias << frame_shift(self.target));
        self.adjust(op::S_LSHL_B32, self.rescaling());
    }

    /// The shift from the stack pointer's unit to that of this function's own accesses.
    fn rescaling(&self) -> u32 {
        let has_frame = self.func.scratch_bytes + self.func.stack.bias > 0;
        if has_frame { stack_shift(self.target) - frame_shift(self.target) } else { 0 }
    }

    fn adjust(&mut self, opcode: Opcode, amount: u32) {
        if amount != 0 {
            self.emit(
                opcode,
                &[sgpr(STACK_POINTER)],
                &[sgpr(STACK_POINTER), Operand::constant(amount)],
            );
        }
    }

    /// The VGPR and the lane of each saved SGPR.
    fn lanes(&self) -> Vec<(Operand, Operand, Operand)> {
        let (Saves { scalars, whole, .. }, lanes) = (self.saves, self.target.wave_size());
        let seat = |(index, &reg): (u32, &u16)| {
            (whole[(index / lanes) as usize], Operand::constant(index % lanes), sgpr(reg))
        };
        (0..).zip(scalars).map(seat).collect()
    }

    /// VCC carries nothing across a call, so it can keep EXEC meanwhile.
    fn in_all_lanes(&mut self, store: bool) {
        if self.saves.whole.is_empty() {
            return;
        }
        let (enable, restore, all) = match self.target.wave_size() {
            64 => (op::S_OR_SAVEEXEC_B64, op::S_MOV_B64, Kind::Const64),
            _ => (op::S_OR_SAVEEXEC_B32, op::S_MOV_B32, Kind::Const),
        };
        let saved = mir::mask_register(VCC, self.target);
        self.emit(enable, &saved, &[Operand::new(all, u32::MAX)]);
        self.access(&self.saves.whole, 0, store);
        self.emit(restore, &[Operand::EXEC], &saved);
    }

    /// Stores or loads registers in the save area from the dword `index` on, neighbours together.
    fn access(&mut self, mut registers: &[Operand], mut index: usize, store: bool) {
        while let Some(&head) = registers.first() {
            let follows = |(step, next): &(u16, &Operand)| {
                next.kind == head.kind && next.reg == head.reg + step
            };
            let most = if head.reg % 2 == 0 && frame_shift(self.target) == 0 {
                SCRATCH_LOADS.len()
            } else {
                1
            };
            let width = (0..).zip(registers).take(most).take_while(follows).count();
            let mut data: Vec<Operand> =
                registers[..width].iter().map(|&it| Operand { width: 0, ..it }).collect();
            data[0].width = width as u8;
            let (offset, base) = (self.first + 4 * index as u32, sgpr(STACK_POINTER));
            let inst = match store {
                true => self.emit(
                    SCRATCH_STORES[width - 1],
                    &[],
                    &[&[Operand::OFF], &data[..], &[base]].concat(),
                ),
                false => {
                    self.emit(SCRATCH_LOADS[width - 1], &data, &[Operand::OFF, Operand::OFF, base])
                }
            };
            inst.modifiers.offset = offset as i32;
            inst.memory.flags =
                MemoryFlags::PRIVATE | if store { MemoryFlags::WRITES } else { MemoryFlags::READS };
            (registers, index) = (&registers[width..], index + width);
        }
    }

    fn emit(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> &mut Inst {
        self.out.push_mut(self.func.inst(Op::Machine(opcode), defs, uses, self.loc))
    }
}
