//! Gives the sampler the coordinates that it takes, or does its work where there is none.

use ir::{Builder, Error, Flags, FloatCmp, Image, ImageProperty, IntelOp, Op, Type, Value};
use opt::Replacement;

use crate::Target;

use Type::{F32, I1, I32};

// The bits of a `sampler_t`.
const NORMALIZED: u64 = 1;
const ADDRESSING: u64 = 0xe;
const CLAMP_TO_EDGE: u64 = 2;
const CLAMP: u64 = 4;
const LINEAR: u64 = 0x20;

pub fn sample(
    builder: &mut Builder<'_>,
    value: Value,
    target: &Target,
) -> Result<Replacement, Error> {
    let Op::Intel(IntelOp::SampleImage { image, is_integer }) = builder.func[value].op else {
        unreachable!("only samples come here")
    };
    let mut args = builder.func.args(value).to_vec();
    let sampler = builder.func.constant(args[1]);
    if !target.has_sampler {
        let Some(bits) = sampler.filter(|bits| bits & (NORMALIZED | LINEAR) == 0) else {
            let message = format!(
                "{} has no sampler: only a constant one without filtering or normalized coordinates can be used",
                target.name
            );
            return Err(Error::new(builder.loc, message));
        };
        args.remove(1);
        return Ok(Replacement::Value(read_nearest(builder, image, is_integer, bits, args)));
    }
    for at in 2..args.len() {
        if is_integer {
            args[at] = builder.emit(Op::SignedToF, F32, &[args[at]]);
            continue;
        }
        // The hardware rounds a tiny negative coordinate to the first texel instead of the border.
        let snaps = match sampler {
            Some(bits) => builder.constant(I1, (bits & (ADDRESSING | LINEAR) == CLAMP).into()),
            None => builder.emit(Op::Intel(IntelOp::SamplerSnaps), I1, &[args[1]]),
        };
        let [zero, outside] =
            [0.0f32, -1.0].map(|number| builder.constant(I32, number.to_bits().into()));
        let is_negative = builder.emit(Op::FCmp(FloatCmp::LESS, F32), I1, &[args[at], zero]);
        let is_outside = builder.emit(Op::And, I1, &[snaps, is_negative]);
        args[at] = builder.emit(Op::Select, F32, &[is_outside, outside, args[at]]);
    }
    let op = Op::Intel(IntelOp::SampleImage { image, is_integer: false });
    Ok(Replacement::Value(builder.emit(op, Type::Tuple, &args)))
}

/// A read outside an image gives the border's colour by itself.
fn read_nearest(
    builder: &mut Builder<'_>,
    image: Image,
    is_integer: bool,
    sampler: u64,
    mut args: Vec<Value>,
) -> Value {
    let handle = args[0];
    for (coordinate, &extent) in args[1..].iter_mut().zip(image.shape.extents()) {
        let is_layer = extent == ImageProperty::ArraySize;
        if !is_integer {
            let whole = builder.emit(
                if is_layer { Op::RoundToEven } else { Op::Floor },
                F32,
                &[*coordinate],
            );
            *coordinate = builder.emit(Op::FToSigned(F32), I32, &[whole]);
        }
        if is_layer || sampler & ADDRESSING == CLAMP_TO_EDGE {
            let size = builder.emit(Op::Intel(IntelOp::QueryImage(image, extent)), I32, &[handle]);
            let last = builder.emit_immediate(Op::Sub, I32, size, 1, Flags::empty());
            let raised = builder.emit_immediate(Op::SMax, I32, *coordinate, 0, Flags::empty());
            *coordinate = builder.emit(Op::SMin, I32, &[raised, last]);
        }
    }
    builder.emit(Op::Intel(IntelOp::ReadImage(image)), Type::Tuple, &args)
}
