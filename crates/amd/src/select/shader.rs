//! Exports, and the mask of the lanes that a shader has not discarded.

use amd_isa::{Flags, Generation, Inst, Reg, encode, op};
use ir::{AmdOp, Error, Op, Shader, Type, Value};

use super::Selector;
use super::mask::MaskOp;
use super::value::Val;
use crate::mir::{Bank, Kind, MemoryFlags, Operand};
use crate::shader::LIVE_MASK;

/// Targets of exports.
const FIRST_COLOR: u16 = 0;
const DEPTH: u16 = 8;
const NOWHERE: u16 = 9;

impl Selector<'_> {
    /// Comes before any vector instruction.
    pub(super) fn start_lanes(&mut self) {
        if let Some(value) = self.frame.shader.enables {
            let lanes = self.enabled_lanes(value);
            self.mask_move(Val::EXEC, lanes);
        }
        if self.frame.shader.tracks_live {
            let entered = self.new_mask();
            self.mask_move(entered, Val::EXEC);
            self.set_live_mask(entered);
        }
        if self.frame.shader.has_helpers {
            self.whole_quads(Val::EXEC, Val::EXEC);
        }
    }

    /// A mask, or seven bits of an input that count the lanes.
    fn enabled_lanes(&mut self, value: Value) -> Val {
        let (args, all) = (self.func.args(value), self.mask_constant(true));
        let first = self.get(args[0]);
        let Some(&shift) = args.get(1) else {
            return if self.wave64 { first } else { first.lo.into() };
        };
        let input = self.scalar(first).lo;
        let count = self.bit_field(input, self.immediate(shift) & 31, 7, false);
        let opcode = if self.wave64 { op::S_BFM_B64 } else { op::S_BFM_B32 };
        let some = self.salu_sized(opcode, self.wave64, [count.into(), 0.into()]);
        self.choose_if_equal([count.into(), self.target.wave_size().into()], all, some)
    }

    fn whole_quads(&mut self, to: Val, from: Val) {
        self.salu_into(if self.wave64 { op::S_WQM_B64 } else { op::S_WQM_B32 }, &[to], [from]);
    }

    fn quads_of(&mut self, lanes: Val) -> Val {
        let quads = self.new_mask();
        self.whole_quads(quads, lanes);
        quads
    }

    fn live_mask(&mut self) -> Val {
        if !self.frame.shader.tracks_live {
            return self.mask_constant(true);
        }
        let halves = (LIVE_MASK..).take(1 + usize::from(self.wave64));
        let halves: Vec<_> = halves
            .map(|reg| self.copy(Bank::Scalar, Operand::new(Kind::Special, reg.into())))
            .collect();
        Val::of(&halves)
    }

    fn set_live_mask(&mut self, mask: Val) {
        for (half, reg) in mask.dwords().zip(LIVE_MASK..) {
            self.emit(
                op::S_MOV_B32,
                &[Operand::new(Kind::Special, reg.into()).into()],
                &[half.into()],
            );
        }
    }

    pub(super) fn shader_operation(
        &mut self,
        value: Value,
        operation: AmdOp,
    ) -> Result<Val, Error> {
        let args = self.func.args(value);
        Ok(match operation {
            AmdOp::Export { compressed, has_row } => self.export(args, compressed, has_row)?,
            AmdOp::Discard => {
                let (keeps, inverted) = self.lane_condition(args[0]);
                let (gone, live) = (self.mask_op(MaskOp::and(!inverted), Val::EXEC, keeps), self.live_mask());
                let left = self.mask_op(MaskOp::AndNot, live, gone);
                self.set_live_mask(left);
                let [none, all] = [false, true].map(|truth| self.mask_constant(truth));
                self.choose_if_equal([left, none], none, all)
            }
            AmdOp::Abandon => self.abandon(),
            AmdOp::IsLive { quad } => match self.live_mask() {
                live if quad => self.quads_of(live),
                live => live,
            },
            AmdOp::AnyInQuad => {
                let (holds, inverted) = self.lane_condition(args[0]);
                let lanes = self.mask_op(MaskOp::and(inverted), Val::EXEC, holds);
                self.quads_of(lanes)
            }
            AmdOp::EnableLanes if self.frame.shader.enables == Some(value) => Val::NONE,
            _ => return Err(self.error("lanes can be enabled only once, at an entry point's start, by a constant or an argument")),
        })
    }

    /// A pixel shader must end with an export, even if no pixel is left. From GFX10 on, only if
    /// the hardware expects one.
    fn abandon(&mut self) -> Val {
        let pixel = self.func.kernel.as_ref().filter(|kernel| kernel.shader == Some(Shader::Pixel));
        let expects = |kernel: &&ir::Kernel| {
            kernel.exports_color || kernel.exports_depth || !self.target.since(Generation::Gfx10)
        };
        if let Some(kernel) = pixel.filter(expects) {
            let target = match self.target.since(Generation::Gfx11) {
                false => NOWHERE,
                true if kernel.exports_color => FIRST_COLOR,
                true => DEPTH,
            };
            self.emit_export(target, [Operand::OFF; 4], Flags::DONE | Flags::VM);
        }
        self.control(op::S_ENDPGM, 0)
    }

    fn export(&mut self, args: &[Value], compressed: bool, has_row: bool) -> Result<Val, Error> {
        let (target, channels) = (self.immediate(args[0]), self.immediate(args[1]));
        let [done, last] = args[args.len() - 2..] else {
            unreachable!("the reader checked the operands")
        };
        let mut flags = Flags::empty();
        flags.set(Flags::COMPR, compressed);
        flags.set(Flags::DONE, self.immediate(done) != 0);
        flags.set(Flags::ROW_EN, has_row);
        let mut trial = Inst::new(op::EXP).srcs([Reg::vgpr(0); 4]).imm(target.min(0xffff) as u16);
        trial.mods.flags = flags;
        encode(self.target, &trial).map_err(|error| {
            self.error(format!("{} cannot make this export: {}", self.target, error.rule))
        })?;
        flags.set(Flags::VM, !has_row && self.immediate(last) != 0);

        let data = [0, 1, 2, 3].map(|channel| {
            let (source, bits) = if compressed {
                (args[2 + channel / 2], 3 << (channel & 2))
            } else {
                (args[2 + channel], 1 << channel)
            };
            match self.func[source].op {
                _ if channels & bits == 0 => Operand::OFF,
                Op::Undef if !compressed => Operand::undef(Bank::Vector),
                _ => {
                    let dword = self.dword(source);
                    self.vector(dword).lo
                }
            }
        });
        if has_row {
            debug_assert_eq!(self.func[last].ty, Type::I32);
            self.set_m0(last);
        }
        self.emit_export(target as u16, data, flags);
        Ok(Val::NONE)
    }

    fn emit_export(&mut self, target: u16, data: [Operand; 4], mut flags: Flags) {
        // From GFX11 on, EXEC always tells which pixels are valid.
        if self.target.since(Generation::Gfx11) {
            flags.remove(Flags::VM);
        }
        let inst = self.emit(op::EXP, &[], &data.map(Val::from));
        (inst.modifiers.imm, inst.modifiers.flags) = (target, flags);
        inst.memory.flags = MemoryFlags::ORDERED;
    }

    /// It gets the first enabled lane's value.
    pub(super) fn set_m0(&mut self, value: Value) {
        let dword = self.dword(value);
        let dword = if dword.is_vector() { self.copy(Bank::Scalar, dword) } else { dword };
        self.emit(op::S_MOV_B32, &[Operand::M0.into()], &[dword.into()]);
    }
}
