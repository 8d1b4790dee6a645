//! Calls, returns and the stack pointer.

use amd_isa::{Feature, op};
use amd_object::Inputs;
use ir::{AmdOp, Convention, EntityRef, Error, Op, Symbol, Value};

use super::Selector;
use super::integer::{LSHR, SHL};
use super::value::Val;
use crate::calls::convention::{
    DYNAMIC_LDS, INPUTS, ITEM_IDS, Layout, STACK_ALIGNMENT, STACK_POINTER, frame_shift, registers,
    stack_shift,
};
use crate::calls::summary::Needs;
use crate::mir::{self, Bank, Kind, MemoryFlags, Operand, OperandFlags};

impl Selector<'_> {
    pub(super) fn call(&mut self, value: Value) -> Result<Val, Error> {
        let (op, graph) = (self.func[value].op, self.graph);
        let prototype = &self.module.prototypes[graph.prototype_of(op)];
        let convention = prototype.convention;
        let layout = Layout::new(prototype, self.target, &Default::default())
            .map_err(|it| self.error(it))?;
        let (callee, mut args) =
            (if let Op::Call(id) = op { Some(id) } else { None }, self.func.args(value));
        let address = match callee.map(Symbol::Func) {
            Some(symbol) if !self.frame.is_foreign(symbol) => Val::NONE,
            Some(symbol) => self.symbol_address(symbol),
            None => {
                let halves = self.dwords(args.split_off(..2).unwrap_or_default());
                self.in_bank(Bank::Scalar, Val::of(&halves))
            }
        };
        let takes_address = address != Val::NONE;
        let mut uses = Vec::new();
        if takes_address {
            uses.extend([Operand { width: 2, ..address.lo }, Operand { width: 0, ..address.hi }]);
        }
        self.pass_launch(Needs::of_callee(graph, callee, convention), &mut uses);
        self.pass(args, &layout.arguments, &mut uses);
        let mut defs = Vec::new();
        for (bank, reg) in registers(&layout.results) {
            let temp = self.temp(bank);
            defs.push(self.pinned(temp, reg));
        }

        let summary = callee.and_then(|callee| graph[callee].summary.as_ref());
        let reach =
            summary.filter(|summary| !summary.reaches_any).map_or([u16::MAX; 3], |summary| {
                let mir::Registers { sgprs, vgprs, agprs, .. } = summary.registers;
                [sgprs, vgprs, agprs].map(|count| count as u16)
            });
        let is_foreign = callee.map_or(graph.is_open, |callee| {
            let func = &self.module.functions[callee];
            func.blocks.is_empty() || graph.is_open && func.linkage == ir::Linkage::Weak
        });
        let op = mir::Op::Call(self.out.calls.len() as u32);
        self.out.calls.push(mir::Call { callee, takes_address, is_foreign, convention, reach });
        self.boundary_instruction(op, &defs, &uses);
        let results = defs.iter().map(|def| Operand::new(def.kind, def.value).into());
        Ok(self.tuple(results))
    }

    /// A kernel has no one to return to, and a shader only if it has results.
    pub(super) fn give_results(&mut self, terminator: Value) {
        let places = &self.frame.boundary.layout.results;
        if self.func.kernel.is_none() || !places.is_empty() {
            let mut uses = Vec::new();
            self.pass(self.func.args(terminator), places, &mut uses);
            self.boundary_instruction(mir::Op::Return, &[], &uses);
        }
    }

    fn boundary_instruction(&mut self, op: mir::Op, defs: &[Operand], uses: &[Operand]) {
        let mut inst = self.out.inst(op, defs, uses, self.loc);
        inst.memory.flags = MemoryFlags::all();
        self.out.blocks[self.block].insts.push(inst);
        self.move_to(self.block);
    }

    fn pass(
        &mut self,
        args: &[Value],
        places: &[crate::calls::convention::Place],
        uses: &mut Vec<Operand>,
    ) {
        for (&arg, (bank, reg)) in args.iter().zip(registers(places)) {
            if self.func[arg].op != Op::Undef {
                let dword = self.dword(arg);
                uses.push(self.passed(dword, bank, reg));
            }
        }
    }

    /// A copy made here can be made in the very register.
    fn passed(&mut self, dword: Operand, bank: Bank, reg: u16) -> Operand {
        let dword = if dword.bank() == Some(bank) { dword } else { self.copy(bank, dword) };
        self.pinned(dword, reg)
    }

    fn pinned(&mut self, temp: Operand, reg: u16) -> Operand {
        let pinned = &mut self.out.stack.pinned[usize::from(temp.is_vector())];
        *pinned = (reg + 1).max(*pinned);
        Operand { reg, ..temp.with(OperandFlags::FIXED) }
    }

    fn pass_launch(&mut self, needs: Needs, uses: &mut Vec<Operand>) {
        // A shader has none of them to give.
        if self.frame.boundary.convention != Convention::C {
            return;
        }
        for (input, first) in INPUTS.into_iter().filter(|it| needs.inputs.contains(it.0)) {
            let val = match input {
                Inputs::DISPATCH_PTR => self.registers.dispatch,
                Inputs::QUEUE_PTR => self.registers.queue,
                Inputs::KERNARG_SEGMENT_PTR => self.hidden_arguments(),
                Inputs::DISPATCH_ID => self.registers.dispatch_id,
                _ if self.target.has(Feature::ArchitectedSGPRs) => continue,
                _ => self.registers.group_ids[usize::from(first) - 12].into(),
            };
            for (dword, reg) in val.dwords().zip(first..) {
                uses.push(self.passed(dword, Bank::Scalar, reg));
            }
        }
        if needs.dynamic_lds {
            let start = self.dynamic_lds();
            uses.push(self.passed(start, Bank::Scalar, DYNAMIC_LDS));
        }
        if needs.item_ids {
            let ids = self.packed_item_ids();
            uses.push(self.passed(ids, Bank::Vector, ITEM_IDS));
        }
    }

    /// Defines what a function or a shader finds in its registers.
    pub(super) fn receive_parameters(&mut self, defs: &mut impl Extend<Operand>) {
        for &(value, bank, reg) in &self.frame.boundary.parameters {
            if self.prepared.uses(value) > 0 {
                let temp = self.temp(bank);
                self.values[value.index()] = temp.into();
                defs.extend([Operand {
                    reg: if bank == Bank::Scalar { self.frame.moved(reg) } else { reg },
                    ..temp
                }]);
            }
        }
    }

    pub(super) fn stack_operation(&mut self, value: Value, operation: AmdOp) -> Val {
        let shift = stack_shift(self.target);
        let read = |this: &mut Self, reg: u16, shift| {
            let register = this.copy(Bank::Scalar, Operand::new(Kind::Special, reg.into()));
            this.shift(LSHR, register, shift)
        };
        let argument = self.func.args(value).first().map(|&arg| self.dword(arg));
        // Under divergent control flow the first lane is that of this place.
        let argument =
            argument.map(|it| if it.is_vector() { self.copy(Bank::Scalar, it) } else { it });
        let (result, top) = match (operation, argument) {
            (AmdOp::FrameBase, _) => {
                let Some(base) = self.out.stack.base() else { return 0.into() };
                let base = read(self, base, frame_shift(self.target));
                return match self.out.stack.bias {
                    0 => base.into(),
                    bias => self.salu(op::S_SUB_U32, [base, Operand::constant(bias)]).into(),
                };
            }
            (AmdOp::GrowStack { align_log2 }, Some(size)) => {
                let mut start = read(self, STACK_POINTER, shift);
                if 1u64 << align_log2 > STACK_ALIGNMENT.into() {
                    start = self.round_up(start, 1 << align_log2.min(31));
                }
                let end = self.add(start, size);
                (start.into(), self.round_up(end, STACK_ALIGNMENT))
            }
            (_, Some(top)) => (Val::NONE, top),
            _ => return read(self, STACK_POINTER, shift).into(),
        };
        let top = self.shift(SHL, top, shift);
        let pointer = Operand::new(Kind::Special, STACK_POINTER.into());
        self.emit(op::S_MOV_B32, &[pointer.into()], &[top.into()]).memory.flags =
            MemoryFlags::all();
        result
    }

    fn round_up(&mut self, address: Operand, alignment: u32) -> Operand {
        let past = self.add(address, Operand::constant(alignment - 1));
        self.salu(op::S_AND_B32, [past, Operand::constant(alignment.wrapping_neg())])
    }
}
