//! NVIDIA's common intrinsics, which the parser leaves as names, and `vprintf`.

mod lanes;
mod math;

use llvm::Op;

use super::frame::Frame;
use super::memory::{LDS, PRIVATE, Reach, is_in};
use super::value::{Datum, Scalar};
use super::wave::{Machine, State, Wave};
use super::{Stop, require};
use crate::memory::from_le_bytes;

/// The name of what the next instruction calls, without `llvm.nvvm.`, if it belongs here.
pub fn callee<'p>(frame: &Frame<'p>) -> Option<&'p str> {
    let module = frame.routine.evaluator.module;
    match frame.inst().op {
        Op::Intrinsic(_, id) => module[module[id].name].strip_prefix("llvm.nvvm."),
        Op::Call(id) if module.function(id).is_some_and(|it| !it.is_defined()) => {
            Some(&module[module[id].name]).filter(|&name| name == "vprintf")
        }
        _ => None,
    }
}

impl<'p> Frame<'p> {
    /// Sets each active lane's result, which is a scalar or a struct of two.
    fn set_results(
        &mut self,
        mut results: impl FnMut(&Self, usize) -> Result<[Scalar; 2], Stop>,
    ) -> Result<(), Stop> {
        let (shape, evaluator, mut out) =
            (self.result_shape(), self.routine.evaluator, Datum::default());
        for lane in self.active {
            let results = results(self, lane)?;
            out.reset(shape);
            if shape.width > 0 {
                out.set_field(0, shape.width * shape.count, results[0]);
            } else if shape.bytes > 0 {
                for (index, result) in (0..).zip(results) {
                    let (ty, offset) = evaluator.member(shape.ty, index);
                    out.set_field(8 * offset as usize, evaluator.module.types.bits(ty), result);
                }
            }
            self.set(self.next, lane, out.span());
        }
        Ok(())
    }

    /// One lane's first operands, each as the bits of its whole vector.
    fn scalars<const N: usize>(&self, lane: usize) -> [Scalar; N] {
        let args = self.args(lane);
        std::array::from_fn(|at| {
            args.get(at).map_or(Scalar::default(), |arg| {
                arg.field(0, (arg.shape.width * arg.shape.count).min(128))
            })
        })
    }
}

impl<'p> Wave<'p> {
    pub(super) fn run_nvvm(&mut self, name: &str, machine: &mut Machine<'p>) -> Result<(), Stop> {
        let (first, live) = (self.first, self.frames[0].present());
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let evaluator = frame.routine.evaluator;
        let words: Vec<&str> = name.split('.').collect();
        match words[..] {
            ["read", "ptx", "sreg", ref register @ ..] => frame.set_results(|frame, lane| {
                let value = special_register(register, machine, first + lane as u32);
                Ok([Scalar::of(value.ok_or_else(|| evaluator.unsupported(frame.inst()))?); 2])
            })?,
            ["barrier0"]
            | ["barrier", "sync"]
            | ["bar", "sync"]
            | ["barrier", "cta", "sync", .., "all"] => {
                self.state = State::AtBarrier;
            }
            ["barrier0", _] | ["barrier", "cta", "red", .., "all"] => {
                for lane in frame.active {
                    let vote =
                        frame.args(lane).last().map(|vote| require(vote.scalar(), "the predicate"));
                    machine.votes[usize::from(vote.transpose()? > Some(0))] += 1;
                }
                self.state = State::AtBarrier;
                // The instruction ends when the barrier does.
                self.awaits_votes = true;
                return Ok(());
            }
            ["membar", _] | ["nanosleep"] => {}
            ["isspacep", space @ ("shared" | "local" | "global")] => {
                frame.set_results(|frame, lane| {
                    let test = |[pointer]: [u128; 1]| {
                        let [shared, local] = [LDS, PRIVATE].map(|space| is_in(pointer, space));
                        Some(u128::from((shared, local) == (space == "shared", space == "local")))
                    };
                    Ok([Scalar::strict(frame.scalars(lane), test); 2])
                })?
            }
            ["vprintf"] => frame.set_results(|frame, lane| {
                let Machine { global, lds, printed, .. } = machine;
                let mut reach = Reach { global, lds, stack: &mut self.stacks[lane] };
                let read = &mut |address, len| {
                    let span = reach.read(address, len)?;
                    let defined = Some(from_le_bytes(span.data))
                        .filter(|_| from_le_bytes(span.undefined) == 0);
                    defined.ok_or_else(|| Stop::fault("what is to be printed is undefined"))
                };
                let [format, values] = frame.scalars(lane).map(|it| require(it, "the address"));
                Ok([Scalar::of(printed.print(read, format? as u64, values? as u64)?); 2])
            })?,
            ["shfl" | "vote" | "match" | "redux" | "elect" | "activemask", ..]
            | ["bar", "warp", "sync"] => {
                frame.set_results(|frame, lane| lanes::results(&words, frame, live, lane))?;
            }
            _ => frame.set_results(|frame, lane| {
                let (operands, types) = (
                    frame.scalars(lane),
                    [
                        frame.result_shape().ty,
                        frame.args(lane).first().map_or_else(Default::default, |it| it.shape.ty),
                    ],
                );
                let bits = math::evaluate(&words, evaluator, types, operands.map(|it| it.bits));
                let bits = bits.ok_or_else(|| evaluator.unsupported(frame.inst()))?;
                Ok([Scalar::strict(operands, |_| Some(bits)); 2])
            })?,
        }
        frame.next += 1;
        Ok(())
    }

    /// Ends a barrier that reduces a predicate. `no` and `yes` count the workgroup's lanes.
    pub(super) fn take_votes(&mut self, [no, yes]: [u32; 2]) -> Result<(), Stop> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let result = match callee(frame).unwrap_or_default() {
            name if name.contains(".popc") => yes,
            name if name.contains(".and") => (no == 0).into(),
            _ => (yes > 0).into(),
        };
        frame.set_results(|_, _| Ok([Scalar::of(result); 2]))?;
        frame.next += 1;
        Ok(())
    }
}

/// `index` is the lane's in its workgroup.
fn special_register(name: &[&str], machine: &Machine, index: u32) -> Option<u32> {
    let (launch, lane) = (machine.launch, index % 32);
    let axis = || ["x", "y", "z"].iter().position(|axis| name.get(1) == Some(axis));
    let those = |holds: fn(&u32, &u32) -> bool| {
        (0..32).filter(|it| holds(it, &lane)).map(|it| 1 << it).sum()
    };
    Some(match *name {
        ["tid", _] => launch.lane_id(index)[axis()?],
        ["ntid", _] => launch.group_size[axis()?],
        ["ctaid", _] => machine.group[axis()?],
        ["nctaid", _] => launch.groups[axis()?],
        ["laneid"] => lane,
        ["warpsize"] => 32,
        ["dynamic_smem_size"] => launch.shared,
        ["lanemask", "eq"] => those(u32::eq),
        ["lanemask", "lt"] => those(u32::lt),
        ["lanemask", "le"] => those(u32::le),
        ["lanemask", "gt"] => those(u32::gt),
        ["lanemask", "ge"] => those(u32::ge),
        _ => return None,
    })
}
