//! The `llvm.r600` intrinsics, most of which are for shaders.

use ir::{Error, Op, R600Op, Value};
use r600_isa::AluOp::RECIPSQRT_CLAMPED;
use r600_isa::config::Stage;
use r600_isa::fields::export::{PARAMETER, PIXEL, POSITION};

use super::{Dwords, Selector};
use crate::mir::{Action, Operand, Order, Source, Var, state};

const OUTPUT: Order = Order::writing(state::OUTPUT);
const FIRST_POSITION: u16 = 60;

/// Whether a swizzle can give this without a register.
fn is_pickable(operand: Operand) -> bool {
    matches!(operand.bits(), Some(0 | 0x3f80_0000))
}

impl Selector<'_> {
    pub(super) fn intrinsic(&mut self, value: Value, op: R600Op) -> Result<Operand, Error> {
        let args = self.func.args(value);
        let operands: Dwords = args.iter().map(|&arg| self.get(arg)).collect();
        match op {
            R600Op::Input(index) => return Ok(self.input(index / 4, index % 4)),
            R600Op::ConstantBuffer(_) => {}
            R600Op::RsqClamped => return Ok(self.alu(RECIPSQRT_CLAMPED, [self.modified(args[0])])),
            R600Op::Dot4 => return Ok(self.dot(args)),
            R600Op::Cube => {
                let results = [0, 1, 2, 3].map(|channel| {
                    let var = self.new_var();
                    self.out.vars[var].channel = Some(channel);
                    Some(var)
                });
                self.push_tuple(Action::Cube, Order::FREE, results, &operands);
            }
            R600Op::Sample(sampling) => {
                let (coordinates, results) = (self.swizzled(&operands), self.new_vector(4));
                // A killed pixel's neighbours would lose its coordinates.
                let order = Order { reads: state::OUTPUT, ..Order::FREE };
                self.push_tuple(Action::Sample(sampling), order, results, &coordinates);
            }
            R600Op::Kill => {
                self.require_stage(value, Stage::Pixel, "kill a pixel")?;
                self.push(
                    Action::Kill,
                    OUTPUT,
                    [None; 4],
                    &[Operand::ZERO, self.modified(args[0])],
                );
            }
            R600Op::Export { kind, base } => {
                let stage = if u32::from(kind) == PIXEL { Stage::Pixel } else { Stage::Vertex };
                self.require_stage(value, stage, "make this kind of export")?;
                if self.depth > 0 {
                    return self.refuse(value, "an export must not lie in a branch or a loop");
                }
                let is_given = |&channel: &usize| self.func[args[channel]].op != Op::Undef;
                let channels = (0..4).filter(is_given).map(|channel| 1 << channel).sum();
                let data = self.swizzled(&operands);
                self.push(Action::Export { kind, base, channels }, OUTPUT, [None; 4], &data);
            }
            R600Op::Stream { buffer, base, channels } => {
                self.require_stage(value, Stage::Vertex, "write to a stream")?;
                let data = self.in_vector(
                    [0, 1, 2, 3].map(|index| (channels >> index & 1 != 0).then(|| operands[index])),
                );
                self.push(Action::Stream { buffer, base, channels }, OUTPUT, [None; 4], &data);
            }
            R600Op::StoreImage(rat) => {
                self.require_stage(value, Stage::Kernel, "write to an image")?;
                self.store_image(rat, &operands);
            }
        }
        Ok(Operand::ZERO)
    }

    fn push_tuple(
        &mut self,
        action: Action,
        order: Order,
        results: [Option<Var>; 4],
        operands: &[Operand],
    ) {
        self.push(action, order, results, operands);
        self.tuple = results.into_iter().flatten().map(Operand::from).collect();
    }

    /// Four operands that a swizzle of one register gives.
    fn swizzled(&mut self, operands: &[Operand]) -> [Operand; 4] {
        let operands: [Operand; 4] = std::array::from_fn(|index| operands[index]);
        if self.share_register(operands.into_iter().filter(|&operand| !is_pickable(operand))) {
            return operands;
        }
        let first_of = |index: usize| {
            operands.iter().position(|&other| other == operands[index]).unwrap_or(index)
        };
        let is_needed = |index: usize| !is_pickable(operands[index]) && first_of(index) == index;
        let vector =
            self.in_vector([0, 1, 2, 3].map(|index| is_needed(index).then_some(operands[index])));
        [0, 1, 2, 3].map(|index| {
            if is_pickable(operands[index]) { operands[index] } else { vector[first_of(index)] }
        })
    }

    /// With each slot's factors in its own channel, no two need the same read port.
    fn dot(&mut self, args: &[Value]) -> Operand {
        let (mut literals, mut pairs) = (0, smallvec::SmallVec::<[(u8, u16); 2]>::new());
        let factors: [Operand; 8] = std::array::from_fn(|index| {
            let (slot, factor) = (index / 2, self.modified(args[index / 2 + 4 * (index % 2)]));
            let fits = match factor.source {
                Source::Bits(_) => {
                    literals += u32::from(!is_pickable(factor));
                    literals <= 4
                }
                Source::Constant { buffer, dword } => {
                    if pairs.len() < 2 && !pairs.contains(&(buffer, dword / 2)) {
                        pairs.push((buffer, dword / 2));
                    }
                    pairs.contains(&(buffer, dword / 2))
                }
                _ => false,
            };
            if fits {
                factor
            } else {
                Operand {
                    source: self.in_channel(Operand::new(factor.source), slot as u8).source,
                    ..factor
                }
            }
        });
        self.define(Action::Dot4, Order::FREE, &factors).into()
    }

    /// The hardware waits for a pixel's colour, and for a vertex's position and parameter.
    pub(super) fn finish_exports(&mut self) {
        let needed: &[(u32, u16)] = match self.frame.stage {
            Stage::Pixel => &[(PIXEL, 0)],
            Stage::Vertex => &[(POSITION, FIRST_POSITION), (PARAMETER, 0)],
            _ => &[],
        };
        for &(wanted, base) in needed {
            let is_wanted =
                |action| matches!(action, Action::Export { kind, .. } if u32::from(kind) == wanted);
            if !self.out.insts.iter().any(|inst| is_wanted(inst.action)) {
                let action = Action::Export { kind: wanted as u8, base, channels: 0 };
                self.push(action, OUTPUT, [None; 4], &[Operand::ZERO; 4]);
            }
        }
    }
}
