//! Runs the lanes of one wave in lockstep.

use llvm::{Intrinsic, Op, Param, ParamFlags};

use super::access::touches_memory;
use super::arguments::Arguments;
use super::frame::{Frame, Lanes};
use super::memory::{PRIVATE, Reach, Segment, flatten};
use super::program::{Program, Routine};
use super::value::{Datum, Scalar, View};
use super::{Stop, lanes, matrix, nvvm, r600, require, spir};
use crate::Launch;
use crate::memory::{Memory, Span};
use crate::printf::Printed;
use crate::shader::Pipeline;

const MAX_CALL_DEPTH: usize = 10_000;
/// Of the values in a wave's frames.
const MAX_FRAME_BYTES: usize = 256 << 20;
const MAX_STACK_BYTES: u64 = 16 << 20;

/// What the waves of a launch share.
pub struct Machine<'p> {
    pub program: &'p Program<'p>,
    pub launch: &'p Launch,
    pub arguments: Arguments,
    /// Only for an R600 shader.
    pub pipeline: Option<Pipeline>,
    pub wave_size: usize,
    pub contrary: bool,
    pub global: Memory,
    /// Of the workgroup that runs.
    pub lds: Segment,
    pub group: [u32; 3],
    /// The lanes at a reducing barrier whose predicate is false, and those whose is true.
    pub votes: [u32; 2],
    /// The operands of a work-group function, by the lane's index in the workgroup.
    pub contributions: Vec<(usize, Scalar)>,
    pub printed: Printed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Finished,
}

pub struct Wave<'p> {
    pub state: State,
    /// The index in the workgroup of lane 0.
    pub first: u32,
    /// The lane that ran last, for messages.
    pub lane: usize,
    pub frames: Vec<Frame<'p>>,
    /// Of all frames, for one lane.
    frame_bytes: usize,
    pub stacks: Vec<Segment>,
    /// Its barrier reduces a predicate, or is a work-group function.
    pub awaits_votes: bool,
    /// The pixels that export nothing more.
    pub killed: u64,
    result: Datum,
}

impl<'p> Wave<'p> {
    pub fn new(machine: &mut Machine<'p>, kernel: &'p Routine, first: u32) -> Result<Self, Stop> {
        let count = machine.wave_size.min((machine.launch.group_lanes() - first) as usize);
        let stacks = vec![Segment::new("private memory", MAX_STACK_BYTES); count];
        let mut wave = Self {
            state: State::Running,
            first,
            lane: 0,
            frames: vec![],
            frame_bytes: 0,
            stacks,
            awaits_votes: false,
            killed: 0,
            result: Datum::default(),
        };
        let mut frame = wave.new_frame(machine, kernel, Lanes(u64::MAX >> (64 - count)))?;
        if let Some(pipeline) = &machine.pipeline {
            wave.pass_inputs(&mut frame, machine, pipeline);
        }
        let (module, Machine { global, lds, arguments, .. }) = (machine.program.module, machine);
        let params = module.params(kernel.function).iter().zip(&arguments.values);
        for (index, (param, value)) in params.enumerate() {
            for (lane, stack) in wave.stacks.iter_mut().enumerate() {
                let reach = &mut Reach { global, lds, stack };
                pass(kernel, param, value.view(), reach, &mut wave.result)?;
                frame.set(index, lane, wave.result.span());
            }
        }
        wave.frames.push(frame);
        Ok(wave)
    }

    fn new_frame(
        &mut self,
        machine: &Machine<'p>,
        routine: &'p Routine,
        lanes: Lanes,
    ) -> Result<Frame<'p>, Stop> {
        self.frame_bytes = self.frame_bytes.saturating_add(routine.lane_bytes);
        if self.frames.len() >= MAX_CALL_DEPTH {
            return Err(Stop::fault(format!("calls nest more than {MAX_CALL_DEPTH} deep")));
        }
        if self.frame_bytes > MAX_FRAME_BYTES / self.stacks.len() {
            return Err(Stop::unsupported("more than 256 MiB of values in one wave"));
        }
        Ok(Frame::new(
            machine.program,
            routine,
            lanes.map(|lane| (lane, self.stacks[lane].depth())).collect(),
        ))
    }

    /// Runs one instruction.
    pub fn step(&mut self, machine: &mut Machine<'p>) -> Result<(), Stop> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let inst = frame.inst();
        self.lane = frame.active.0.trailing_zeros() as usize;
        if let Some(name) = nvvm::callee(frame) {
            return self.run_nvvm(name, machine);
        }
        if let Some(symbol) = spir::callee(frame) {
            return self.run_builtin(symbol, machine);
        }
        if r600::handles(frame) {
            return self.run_r600(machine);
        }
        match inst.op {
            Op::Call(_) | Op::CallIndirect => return self.call(machine),
            Op::Unreachable => return Err(Stop::fault("`unreachable` was reached")),
            Op::Intrinsic(Intrinsic::Trap, _) => return Err(Stop::fault("the kernel trapped")),
            op if op.is_terminator() => return self.end_block(),
            Op::Intrinsic(Intrinsic::Barrier, _) => self.state = State::AtBarrier,
            Op::Intrinsic(Intrinsic::EndProgram, _) => self.state = State::Finished,
            Op::Fence(_) => {}
            Op::Intrinsic(intrinsic, _) if is_hint(intrinsic) => {}
            Op::Intrinsic(Intrinsic::Matrix, id) => {
                let module = machine.program.module;
                matrix::multiply(&module[module[id].name], frame, machine.wave_size)?;
            }
            _ if frame.routine.evaluator.evaluate_scalars(frame, &mut self.lane)? => {}
            op => {
                // Asked for by every lane, but the same for all.
                let ballot = lanes::ballot(frame, machine.wave_size)?;
                let mut rest = frame.active;
                while let Some(lane) = if machine.contrary { rest.next_back() } else { rest.next() }
                {
                    let (evaluator, out) = (&frame.routine.evaluator, &mut self.result);
                    self.lane = lane;
                    out.reset(frame.result_shape());
                    let args = frame.args(lane);
                    if touches_memory(op) {
                        machine.set_builtin_variables(self.first + lane as u32)?;
                        let mut reach = Reach {
                            global: &mut machine.global,
                            lds: &mut machine.lds,
                            stack: &mut self.stacks[lane],
                        };
                        evaluator.access(inst, &args, &mut reach, out)?;
                    } else if let Some(scalar) =
                        ballot.or_else(|| machine.query(op, self.first + lane as u32))
                    {
                        out.set(0, scalar);
                    } else if let Op::Intrinsic(Intrinsic::Assume, _) = op {
                        if require(args[0].scalar(), "the assumption")? == 0 {
                            return Err(Stop::fault("the assumption is false"));
                        }
                    } else if !lanes::exchange(frame, machine.wave_size, lane, &args, out)? {
                        evaluator.evaluate(inst, &args, out)?;
                    }
                    drop(args);
                    frame.set(frame.next, lane, out.span());
                }
            }
        }
        frame.next += 1;
        Ok(())
    }

    fn end_block(&mut self) -> Result<(), Stop> {
        let Some((frame, callers)) = self.frames.split_last_mut() else { return Ok(()) };
        let (op, operands) = (frame.inst().op, frame.operands());
        let mut edges: Vec<(u32, Lanes)> = vec![];
        for lane in frame.active {
            self.lane = lane;
            let target = match (op, operands) {
                (Op::Jump, [to]) => to,
                (Op::Branch, [condition, yes, no]) => {
                    if require(frame.view(*condition, lane).scalar(), "the condition")? == 1 {
                        yes
                    } else {
                        no
                    }
                }
                (Op::Switch, [value, default, cases @ ..]) => {
                    let value = frame.view(*value, lane);
                    if value.shape.width > 128 {
                        return Err(Stop::unsupported("a switch on more than 128 bits"));
                    }
                    let key = require(value.scalar(), "the value")?;
                    let mut cases = cases.chunks_exact(2);
                    cases
                        .find(|case| frame.view(case[0], lane).scalar().bits == key)
                        .map_or(default, |case| &case[1])
                }
                _ => {
                    if let (Some(caller), [value]) = (callers.last_mut(), operands) {
                        caller.set(caller.next, lane, frame.view(*value, lane).span);
                    }
                    continue;
                }
            };
            let target = target.index() as u32;
            match edges.iter_mut().find(|(to, _)| *to == target) {
                Some((_, lanes)) => lanes.0 |= 1 << lane,
                None => edges.push((target, Lanes(1 << lane))),
            }
        }
        for (to, lanes) in edges {
            frame.branch(lanes, to);
        }
        if frame.resume() {
            return Ok(());
        }

        frame.callers.iter().for_each(|&(lane, depth)| self.stacks[lane].release(depth));
        self.frame_bytes -= frame.routine.lane_bytes;
        match callers.last_mut() {
            Some(caller) if caller.called == caller.active => {
                (caller.called, caller.next) = (Lanes::default(), caller.next + 1)
            }
            Some(_) => {}
            None => self.state = State::Finished,
        }
        self.frames.pop();
        Ok(())
    }

    /// Enters the callee of the first lane that has yet to call, with every lane that shares it.
    fn call(&mut self, machine: &mut Machine<'p>) -> Result<(), Stop> {
        let (program, top) = (machine.program, self.frames.len() - 1);
        let caller = &mut self.frames[top];
        let (inst, mut operands) = (caller.inst(), caller.operands());
        let mut lanes = Lanes(caller.active.0 & !caller.called.0);
        let callee = if let Op::Call(id) = inst.op {
            program.routine(id)?
        } else {
            let target = |lane| caller.view(operands[0], lane).scalar();
            let first = target(lanes.0.trailing_zeros() as usize);
            lanes = Lanes(lanes.filter(|&lane| target(lane) == first).map(|lane| 1 << lane).sum());
            operands = &operands[1..];
            program.routine_at(require(first, "the callee")?)?
        };
        caller.called.0 |= lanes.0;

        let (module, body) = (program.module, caller.routine.body);
        let params = module.params(callee.function);
        let given = operands.iter().map(|&value| module.type_of(body, value));
        let given = given.take(if callee.function.variadic { params.len() } else { usize::MAX });
        if callee.function.result != inst.ty || !given.eq(params.iter().map(|param| param.ty)) {
            return Err(Stop::fault(format!(
                "the call does not fit the signature of `@{}`",
                callee.name
            )));
        }
        let mut frame = self.new_frame(machine, callee, lanes)?;
        for lane in lanes {
            for (index, (param, &operand)) in params.iter().zip(operands).enumerate() {
                let value = self.frames[top].view(operand, lane);
                let Machine { global, lds, .. } = machine;
                let reach = &mut Reach { global, lds, stack: &mut self.stacks[lane] };
                pass(callee, param, value, reach, &mut self.result)?;
                frame.set(index, lane, self.result.span());
            }
        }
        self.frames.push(frame);
        Ok(())
    }
}

/// Puts in `out` what a parameter receives: for `byval`, the address of the callee's own copy.
fn pass(
    callee: &Routine,
    param: &Param,
    value: View,
    reach: &mut Reach,
    out: &mut Datum,
) -> Result<(), Stop> {
    out.reset(value.shape);
    out.copy(0, value.span);
    if !param.flags.contains(ParamFlags::BY_VAL) {
        return Ok(());
    }
    let size = callee.evaluator.module.types.size(param.pointee);
    let address = flatten(reach.stack.allocate(size, 1)?.into(), PRIVATE);
    let source = reach.read(callee.evaluator.pointer(&value, 0)?, size as usize)?;
    let (data, undefined) = (source.data.to_vec(), source.undefined.to_vec());
    out.set(0, Scalar::of(address));
    reach.write(address, Span { data: &data, undefined: &undefined })
}

/// Whether the intrinsic changes no value.
fn is_hint(intrinsic: Intrinsic) -> bool {
    matches!(
        intrinsic,
        Intrinsic::Nothing
            | Intrinsic::Token
            | Intrinsic::StackSave
            | Intrinsic::StackRestore
            | Intrinsic::DebugTrap
            | Intrinsic::WaveBarrier
            | Intrinsic::SchedBarrier
            | Intrinsic::SchedGroupBarrier
            | Intrinsic::IglpOpt
            | Intrinsic::SetPrio
            | Intrinsic::Sleep
            | Intrinsic::Waitcnt
    )
}

impl Machine<'_> {
    /// The answer, if `op` asks about the launch. `index` is the lane's in its workgroup.
    fn query(&self, op: Op, index: u32) -> Option<Scalar> {
        let Op::Intrinsic(intrinsic, _) = op else { return None };
        Some(Scalar::of(match intrinsic {
            Intrinsic::WorkitemIdX => self.launch.lane_id(index)[0].into(),
            Intrinsic::WorkitemIdY => self.launch.lane_id(index)[1].into(),
            Intrinsic::WorkitemIdZ => self.launch.lane_id(index)[2].into(),
            Intrinsic::WorkgroupIdX => self.group[0].into(),
            Intrinsic::WorkgroupIdY => self.group[1].into(),
            Intrinsic::WorkgroupIdZ => self.group[2].into(),
            Intrinsic::DispatchPtr => self.arguments.dispatch,
            Intrinsic::DispatchId => 0,
            Intrinsic::KernargSegmentPtr => self.arguments.segment,
            Intrinsic::ImplicitArgPtr => self.arguments.implicit,
            Intrinsic::WavefrontSize => self.wave_size as u64,
            _ => return None,
        }))
    }
}
