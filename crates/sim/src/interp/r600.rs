//! R600's intrinsics and constant buffers.

use llvm::{Architecture, Intrinsic, Op};

use super::frame::Frame;
use super::value::{Datum, Scalar, View};
use super::wave::{Machine, Wave};
use super::{Stop, require};
use crate::shader::{Lookup, Pipeline, cube, flushed, lane_number, legacy_product, sum_of_four};
use crate::stop::Cause;
use crate::value::Value;

/// The address space of a kernel's arguments. Those of the constant buffers follow it.
const ARGUMENTS: u32 = 7;

fn stop(cause: Cause) -> Stop {
    if cause.unsupported { Stop::unsupported(cause.text) } else { Stop::fault(cause.text) }
}

impl From<Value> for Scalar {
    fn from(value: Value) -> Self {
        Self { bits: (value.bits & !value.undefined).into(), undefined: value.undefined.into() }
    }
}

fn dwords(view: &View) -> [Value; 4] {
    [0, 1, 2, 3].map(|index| {
        let Scalar { bits, undefined } = view.get(index);
        Value { bits: bits as u64, undefined: undefined as u64 }
    })
}

/// An operation on floats that needs all of them defined.
fn of_floats<const N: usize>(
    operands: [Scalar; N],
    operation: impl FnOnce([f32; N]) -> f32,
) -> Scalar {
    Scalar::strict(operands, |bits| {
        Some(operation(bits.map(|bits| flushed(f32::from_bits(bits as u32)))).to_bits().into())
    })
}

/// Whether the next instruction belongs here.
pub fn handles(frame: &Frame) -> bool {
    let module = frame.routine.evaluator.module;
    module.architecture == Architecture::R600
        && match frame.inst().op {
            Op::Load(_) => {
                let pointer = module.type_of(frame.routine.body, frame.operands()[0]);
                module.types.address_space(pointer) >= Some(ARGUMENTS)
            }
            Op::Intrinsic(intrinsic, _) if intrinsic.r600_size().is_some() => true,
            Op::Intrinsic(intrinsic, _) => matches!(
                intrinsic,
                Intrinsic::R600ImplicitArgPtr
                    | Intrinsic::R600RsqClamped
                    | Intrinsic::R600Dot4
                    | Intrinsic::R600Cube
                    | Intrinsic::R600Kill
                    | Intrinsic::R600Export
                    | Intrinsic::R600Tex
                    | Intrinsic::R600TexCompare
            ),
            _ => false,
        }
}

fn pipeline(pipeline: &Option<Pipeline>) -> Result<&Pipeline, Stop> {
    pipeline.as_ref().ok_or_else(|| Stop::unsupported("a texture or an export in a kernel"))
}

impl Machine<'_> {
    fn read_constant(&self, pointer: &View, out: &mut Datum) -> Result<(), Stop> {
        let space = self.program.module.types.address_space(pointer.shape.ty).unwrap_or_default();
        let start = match (&self.pipeline, space - ARGUMENTS) {
            (Some(pipeline), index) => {
                pipeline.constant_buffer(index.saturating_sub(1)).map_err(|cause| stop(*cause))?
            }
            (None, 0 | 1) => self.arguments.segment,
            (None, _) => return Err(Stop::fault("a kernel has only constant buffer 0")),
        };
        let address = start + require(pointer.scalar(), "the address")? as u64;
        let span = self.global.span(address, out.shape.bytes);
        out.copy(0, span.map_err(|error| Stop::fault(error.to_string()))?);
        Ok(())
    }

    fn sample(&self, compares: bool, args: &[View]) -> Result<[Value; 4], Stop> {
        let number = |index: usize| args[index].scalar().bits as u32;
        let lookup = Lookup {
            resource: number(4),
            normalized: number(6) & 1 | (number(7) & 1) << 1,
            offsets: [number(1), number(2)],
            compares,
        };
        pipeline(&self.pipeline)?
            .sample(&self.global, &lookup, dwords(&args[0]))
            .map_err(|cause| stop(*cause))
    }
}

impl<'p> Wave<'p> {
    pub(super) fn run_r600(&mut self, machine: &mut Machine<'p>) -> Result<(), Stop> {
        let Some(frame) = self.frames.last_mut() else { return Ok(()) };
        let mut out = Datum::default();
        for lane in frame.active {
            self.lane = lane;
            out.reset(frame.result_shape());
            let args = frame.args(lane);
            let intrinsic = match frame.inst().op {
                Op::Intrinsic(intrinsic, _) => Some(intrinsic),
                _ => None,
            };
            match intrinsic {
                Some(intrinsic) if let Some(index) = intrinsic.r600_size() => {
                    out.set(0, Scalar::of(machine.launch.sizes()[usize::from(index)]));
                }
                Some(Intrinsic::R600ImplicitArgPtr) => {
                    out.set(0, Scalar::of(machine.arguments.implicit - machine.arguments.segment));
                }
                Some(Intrinsic::R600RsqClamped) => out.set(
                    0,
                    of_floats([args[0].scalar()], |[number]| {
                        (f64::from(number).sqrt().recip() as f32).clamp(f32::MIN, f32::MAX)
                    }),
                ),
                Some(Intrinsic::R600Dot4) => {
                    let product = |at| {
                        of_floats([args[0].get(at), args[1].get(at)], |[a, b]| legacy_product(a, b))
                    };
                    out.set(0, of_floats([0, 1, 2, 3].map(product), sum_of_four));
                }
                Some(Intrinsic::R600Cube) => out.set_all(|index| {
                    of_floats([0, 1, 2].map(|at| args[0].get(at)), |axes| {
                        cube(axes)[index as usize]
                    })
                }),
                Some(Intrinsic::R600Kill) => {
                    let number = f32::from_bits(require(args[0].scalar(), "the operand")? as u32);
                    self.killed |= u64::from(flushed(number) < 0.0) << lane;
                }
                Some(Intrinsic::R600Export) if self.killed >> lane & 1 != 0 => {}
                Some(Intrinsic::R600Export) => {
                    let number =
                        lane_number(machine.launch, machine.group, self.first + lane as u32);
                    let place = [2, 1].map(|index| args[index].scalar().bits as u32);
                    let data = dwords(&args[0]).map(Some);
                    pipeline(&machine.pipeline)?
                        .export(&mut machine.global, number, place, data)
                        .map_err(|cause| stop(*cause))?;
                }
                Some(sampling) => {
                    let texel = machine.sample(sampling == Intrinsic::R600TexCompare, &args)?;
                    out.set_all(|index| texel[index as usize].into());
                }
                None => machine.read_constant(&args[0], &mut out)?,
            }
            drop(args);
            frame.set(frame.next, lane, out.span());
        }
        frame.next += 1;
        Ok(())
    }

    /// Gives each lane of a shader's first frame its parameters.
    pub(super) fn pass_inputs(&self, frame: &mut Frame, machine: &Machine, pipeline: &Pipeline) {
        let mut value = Datum::default();
        for index in 0..machine.program.module.params(frame.routine.function).len() {
            for lane in 0..self.stacks.len() {
                let number = lane_number(machine.launch, machine.group, self.first + lane as u32);
                value.reset(frame.routine.slots[index].0);
                for dword in 0..value.shape.bytes / 4 {
                    let input = pipeline.input(&machine.global, number, (4 * index + dword) as u64);
                    value.set_field(32 * dword, 32, input.into());
                }
                frame.set(index, lane, value.span());
            }
        }
    }
}
