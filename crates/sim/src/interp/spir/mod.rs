//! The built-in functions of OpenCL C and of SPIR-V, which a spir64 module only declares.

mod access;
mod groups;
mod images;
mod integer;
mod math;
mod names;
mod vectors;

use llvm::{Architecture, Op};

use self::names::Builtin;
use super::frame::Frame;
use super::memory::Reach;
use super::pure::Evaluator;
use super::value::{Datum, Scalar, View};
use super::wave::{Machine, State, Wave};
use super::{Stop, require};
use crate::Launch;

/// The symbol that the next instruction calls, if it belongs here.
pub fn callee<'p>(frame: &Frame<'p>) -> Option<&'p str> {
    let module = frame.routine.evaluator.module;
    match frame.inst().op {
        Op::Call(id) if module.architecture == Architecture::Spir => {
            module.function(id).filter(|it| !it.is_defined()).map(|_| &module[module[id].name])
        }
        _ => None,
    }
}

/// One lane's call. Each family of functions gives `None` for a name that is not its own.
struct Call<'a> {
    builtin: &'a Builtin<'a>,
    name: &'a str,
    evaluator: &'a Evaluator<'a>,
    args: &'a [View<'a>],
}

type Evaluated = Option<Result<(), Stop>>;

impl Call<'_> {
    /// Element `index` of the first operands. Those that are not there are zero.
    fn elements<const N: usize>(&self, index: u32) -> [Scalar; N] {
        let element = |arg: &View| arg.get(index.min(arg.shape.count.saturating_sub(1)));
        std::array::from_fn(|at| self.args.get(at).map_or(Scalar::default(), element))
    }

    fn is_float(&self, view: &View) -> bool {
        self.evaluator.module.types.is_float(view.shape.ty)
    }

    /// Sets each element of `out` from those of the first three operands.
    fn elementwise(&self, out: &mut Datum, f: impl Fn([u128; 3]) -> Option<u128>) -> Evaluated {
        // Whether the name is known must not depend on whether the operands are defined.
        f([0; 3])?;
        out.set_all(|index| Scalar::strict(self.elements(index), &f));
        Some(Ok(()))
    }
}

impl<'p> Wave<'p> {
    pub(super) fn run_builtin(
        &mut self,
        symbol: &str,
        machine: &mut Machine<'p>,
    ) -> Result<(), Stop> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let builtin = Builtin::new(symbol, &frame.args(self.lane));
        let (name, evaluator) = (builtin.name.as_str(), &frame.routine.evaluator);
        let (mut rest, mut out) = (frame.active, Datum::default());
        if matches!(
            name,
            "barrier" | "work_group_barrier" | "wait_group_events" | "work_group_wait_events"
        ) {
            (self.state, rest.0) = (State::AtBarrier, 0);
        } else if name.starts_with("work_group_") && !name.ends_with("copy") {
            let operand =
                |lane| frame.args(lane).get(builtin.skipped).map(View::scalar).unwrap_or_default();
            machine
                .contributions
                .extend(rest.map(|lane| (self.first as usize + lane, operand(lane))));
            // The instruction ends when the barrier does.
            (self.state, self.awaits_votes) = (State::AtBarrier, true);
            return Ok(());
        } else if name.ends_with("_fence") || matches!(name, "sub_group_barrier" | "prefetch") {
            rest.0 = 0;
        }
        while let Some(lane) = if machine.contrary { rest.next_back() } else { rest.next() } {
            self.lane = lane;
            out.reset(frame.result_shape());
            let args = frame.args(lane);
            let call = Call { builtin: &builtin, name, evaluator, args: &args[builtin.skipped..] };
            let (index, width) = (self.first + lane as u32, machine.wave_size);
            let evaluated = (call.work_item(machine, index, &mut out))
                .or_else(|| call.sub_group(frame, lane, width, &mut out))
                .or_else(|| call.image(machine, &mut out))
                .or_else(|| call.vector(&mut out))
                .or_else(|| call.integer(&mut out))
                .or_else(|| call.math(&mut out))
                .or_else(|| {
                    let Machine { global, lds, .. } = machine;
                    let reach = &mut Reach { global, lds, stack: &mut self.stacks[lane] };
                    call.access(reach, index as usize, width, &mut out)
                });
            evaluated.ok_or_else(|| Stop::unsupported(format!("`{symbol}`")))??;
            drop(args);
            frame.set(frame.next, lane, out.span());
        }
        frame.next += 1;
        Ok(())
    }

    /// Ends a work-group function, now that every lane has given its operand.
    pub(super) fn take_contributions(
        &mut self,
        all: &[(usize, Scalar)],
        launch: &Launch,
    ) -> Result<(), Stop> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let (symbol, mut out) = (callee(frame).unwrap_or_default(), Datum::default());
        let builtin = Builtin::new(symbol, &frame.args(self.lane));
        if all.len() != launch.group_lanes() as usize {
            return Err(Stop::fault("not every lane of the workgroup reaches this function"));
        }
        for lane in frame.active {
            out.reset(frame.result_shape());
            let (args, evaluator) = (frame.args(lane), &frame.routine.evaluator);
            let call = Call {
                builtin: &builtin,
                name: &builtin.name,
                evaluator,
                args: &args[builtin.skipped..],
            };
            (call.work_group(all, self.first as usize + lane, launch.group_size, &mut out))
                .ok_or_else(|| Stop::unsupported(format!("`{symbol}`")))?;
            drop(args);
            frame.set(frame.next, lane, out.span());
        }
        frame.next += 1;
        Ok(())
    }
}

impl Call<'_> {
    fn work_item(&self, machine: &Machine, index: u32, out: &mut Datum) -> Evaluated {
        if self.name == "translate_sampler_initializer" {
            return self.elementwise(out, |[bits, ..]| Some(bits));
        }
        let values = machine.work_item(self.name, index)?;
        // Beyond the third axis, a size is 1 and an id is 0.
        let beyond = u64::from(self.name.ends_with("size") || self.name == "get_num_groups");
        Some(require(self.elements::<1>(0)[0], "the axis").map(|axis| {
            out.set(0, Scalar::of(values.get(axis as usize).copied().unwrap_or(beyond)));
        }))
    }
}

impl Machine<'_> {
    /// What a work-item function gives for each axis. `index` is the lane's in its workgroup.
    fn work_item(&self, name: &str, index: u32) -> Option<[u64; 3]> {
        let (launch, width) = (self.launch, self.wave_size as u32);
        let (local, sizes) = (launch.lane_id(index), launch.sizes());
        let global = [0, 1, 2].map(|axis| self.group[axis] * launch.group_size[axis] + local[axis]);
        let values = match name.strip_prefix("get_")? {
            "global_id" => global,
            "local_id" => local,
            "group_id" => self.group,
            "global_size" => [sizes[3], sizes[4], sizes[5]],
            "local_size" | "enqueued_local_size" => launch.group_size,
            "num_groups" => launch.groups,
            "global_offset" => [0; 3],
            "work_dim" => [launch.dimensions(); 3],
            "local_linear_id" => [index; 3],
            "global_linear_id" => {
                let step = |id: u64, axis: usize| {
                    id.wrapping_mul(sizes[3 + axis].into()).wrapping_add(global[axis].into())
                };
                return Some([(0..3).rev().fold(0, step); 3]);
            }
            "sub_group_size" => [width.min(launch.group_lanes() - index / width * width); 3],
            "max_sub_group_size" => [width; 3],
            "num_sub_groups" | "enqueued_num_sub_groups" => {
                [launch.group_lanes().div_ceil(width); 3]
            }
            "sub_group_id" => [index / width; 3],
            "sub_group_local_id" => [index % width; 3],
            _ => return None,
        };
        Some(values.map(u64::from))
    }

    /// Gives SPIR-V's built-in variables the values that this lane sees.
    pub(super) fn set_builtin_variables(&mut self, index: u32) -> Result<(), Stop> {
        for &(symbol, address, shape) in &self.program.builtin_variables {
            let values = self.work_item(&Builtin::new(symbol, &[]).name, index);
            let values = values.ok_or_else(|| Stop::unsupported(format!("`{symbol}`")))?;
            let mut value = Datum::default();
            value.reset(shape);
            value.set_all(|axis| Scalar::of(values[axis as usize % 3]));
            let span = self.global.span_mut(address, shape.bytes);
            let span = span.map_err(|error| Stop::fault(error.to_string()))?;
            span.data.copy_from_slice(&value.data);
            span.undefined.fill(0);
        }
        Ok(())
    }
}
