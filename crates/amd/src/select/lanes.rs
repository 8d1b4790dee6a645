//! Operations across the lanes of a wave.

use amd_isa::{Flags, Generation, Modifiers, Opcode, op};
use ir::{AmdOp, Op, Value};

use super::Selector;
use super::mask::MaskOp;
use super::value::Val;
use crate::mir::{Bank, MemoryFlags, Operand, OperandFlags};

/// Marks [`Modifiers::dpp`] as a DPP8 pattern.
const DPP8: u32 = 1 << 31;

impl Selector<'_> {
    pub(super) fn cross_lane(&mut self, value: Value, operation: AmdOp) -> Option<Val> {
        let args = self.func.args(value);
        let first = self.get(*args.first()?);
        let immediate = |this: &Self, index: usize| this.immediate(args[index]);
        Some(match operation {
            AmdOp::Ballot => self.ballot(value, args[0]),
            AmdOp::InverseBallot => {
                let mask = self.scalar(first);
                match (self.wave64, mask.is_wide()) {
                    (true, false) => return None,
                    (true, true) => mask,
                    (false, _) => mask.lo.into(),
                }
            }
            AmdOp::ReadFirstLane | AmdOp::ReadLane if !first.is_vector() => first,
            AmdOp::ReadFirstLane => self.copy(Bank::Scalar, first.lo).into(),
            AmdOp::ReadLane => {
                let lane = self.lane_number(args[1]);
                let def = self.temps(Bank::Scalar, false);
                self.emit(op::V_READLANE_B32, &[def], &[first, lane]);
                def
            }
            AmdOp::WriteLane => {
                let (source, lane) = (self.scalar(first), self.lane_number(args[1]));
                let [source, lane] = self.lane_write_sources(source, lane);
                self.over(op::V_WRITELANE_B32, args[2], &[source, lane], Modifiers::default())
            }
            AmdOp::UpdateDpp => {
                let (row_mask, bank_mask) =
                    (immediate(self, 3) as u8 & 15, immediate(self, 4) as u8 & 15);
                if row_mask == 0 || bank_mask == 0 {
                    return Some(first);
                }
                let mut modifiers = Modifiers {
                    dpp: immediate(self, 2),
                    row_mask,
                    bank_mask,
                    ..Modifiers::default()
                };
                // A lane without a source reads zero under this flag, and otherwise keeps the old value.
                let reads_zero = immediate(self, 5) != 0 || first.lo.bits() == Some(0);
                modifiers.flags.set(Flags::BOUND_CTRL, reads_zero);
                let source = self.in_lanes(args[1]);
                if row_mask & bank_mask == 15 && modifiers.has(Flags::BOUND_CTRL) {
                    return Some(self.valu_with(op::V_MOV_B32, [source], modifiers));
                }
                self.over(op::V_MOV_B32, args[0], &[source], modifiers)
            }
            AmdOp::MovDpp8 => {
                let modifiers = Modifiers {
                    dpp: immediate(self, 1) & 0xff_ffff | DPP8,
                    ..Modifiers::default()
                };
                let source = self.vector(first);
                self.valu_with(op::V_MOV_B32, [source], modifiers)
            }
            AmdOp::PermLane16 | AmdOp::PermLaneX16 => {
                let opcode = if operation == AmdOp::PermLane16 {
                    op::V_PERMLANE16_B32
                } else {
                    op::V_PERMLANEX16_B32
                };
                let [low, high] = [args[2], args[3]].map(|selects| {
                    let selects = self.get(selects);
                    self.scalar(selects)
                });
                let source = self.in_lanes(args[1]);
                let sources = self.sources(opcode, [source, low, high]);
                let op_sel = (immediate(self, 4) & 1 | (immediate(self, 5) & 1) << 1) as u8;
                self.over(opcode, args[0], &sources, Modifiers { op_sel, ..Modifiers::default() })
            }
            AmdOp::PermLane64 if self.target.has(op::V_PERMLANE64_B32) => {
                let source = self.vector(first);
                self.valu_vals(op::V_PERMLANE64_B32, [source])
            }
            AmdOp::Swizzle => {
                let source = self.vector(first);
                self.through_crossbar(op::DS_SWIZZLE_B32, &[source], immediate(self, 1) as u16)
            }
            AmdOp::Permute | AmdOp::Bpermute => {
                let opcode = if operation == AmdOp::Permute {
                    op::DS_PERMUTE_B32
                } else {
                    op::DS_BPERMUTE_B32
                };
                let sources = [self.vector(first), self.in_lanes(args[1])];
                self.through_crossbar(opcode, &sources, 0)
            }
            _ => return None,
        })
    }

    fn ballot(&mut self, value: Value, condition: Value) -> Val {
        let (mask, inverted) = self.lane_condition(condition);
        let mask = self.mask_op(MaskOp::and(inverted), Val::EXEC, mask);
        match self.func[value].ty.bits() {
            64 if !mask.is_wide() => Val { lo: mask.lo, hi: Operand::constant(0) },
            64 => mask,
            _ => mask.lo.into(),
        }
    }

    fn in_lanes(&mut self, value: Value) -> Val {
        let val = self.get(value);
        self.vector(val)
    }

    fn lane_number(&mut self, value: Value) -> Val {
        match self.get(value) {
            lane if lane.constant().is_some() => (lane.lo.value % self.target.wave_size()).into(),
            lane => self.scalar(lane),
        }
    }

    /// Before GFX10 the constant bus takes one of the two, and M0 does not count.
    fn lane_write_sources(&mut self, source: Val, lane: Val) -> [Val; 2] {
        if self.target.since(Generation::Gfx10) {
            return [source, lane];
        }
        let source = self.in_bank(Bank::Scalar, source);
        if lane.constant().is_some() {
            return [source, lane];
        }
        self.emit(op::S_MOV_B32, &[Operand::M0.into()], &[lane]);
        [source, Operand::M0.into()]
    }

    /// An instruction that leaves `old` in the lanes that it does not write.
    fn over(&mut self, opcode: Opcode, old: Value, sources: &[Val], modifiers: Modifiers) -> Val {
        let old = match self.func[old].op {
            Op::Undef => Operand::undef(Bank::Vector).into(),
            _ => self.in_lanes(old),
        };
        let mut uses = [old.with(OperandFlags::TIED); 4];
        uses[..sources.len()].copy_from_slice(sources);
        let def = self.temps(Bank::Vector, false);
        self.emit(opcode, &[def], &uses[..=sources.len()]).modifiers = modifiers;
        def
    }

    /// An LDS instruction that touches no memory.
    fn through_crossbar(&mut self, opcode: Opcode, sources: &[Val], offset: u16) -> Val {
        let def = self.temps(Bank::Vector, false);
        let inst = self.emit(opcode, &[def], sources);
        (inst.modifiers.offset, inst.memory.flags) = (offset.into(), MemoryFlags::READS);
        def
    }
}
