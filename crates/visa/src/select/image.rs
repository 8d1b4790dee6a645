//! Images and samplers. Each is an argument of the kernel, and gets an index in its table.

use ir::{Error, Image, ImageProperty, IntelOp, Value};

use super::Selector;
use super::operand::Home;
use crate::mir::{Class, Op, Origin, Source, Ty};
use crate::{ArgumentKind, InputKind};

/// The entries above these are the hardware's own.
const MAX_SURFACES: u8 = 240;
const MAX_SAMPLERS: u8 = 16;

impl super::Scope {
    /// Makes an argument an image, unless it is one.
    pub fn bind_image(&mut self, index: usize, image: Image) -> Result<u8, String> {
        if let ArgumentKind::Image { surface, .. } = self.arguments[index] {
            return Ok(surface as u8);
        }
        if self.surfaces == MAX_SURFACES {
            return Err(format!("a kernel can have only {MAX_SURFACES} images and buffers"));
        }
        self.arguments[index] = ArgumentKind::Image { image, surface: self.surfaces.into() };
        self.surfaces += 1;
        Ok(self.surfaces - 1)
    }

    pub fn bind_sampler(&mut self, index: usize) -> Result<u8, String> {
        if let ArgumentKind::Sampler { index } = self.arguments[index] {
            return Ok(index as u8);
        }
        let sampler = self.new_sampler()?;
        self.arguments[index] = ArgumentKind::Sampler { index: sampler.into() };
        Ok(sampler)
    }

    fn bind_inline_sampler(&mut self, bits: u32) -> Result<u8, String> {
        if let Some(&(_, index)) = self.inline_samplers.iter().find(|it| it.0 == bits) {
            return Ok(index as u8);
        }
        let sampler = self.new_sampler()?;
        self.inline_samplers.push((bits, sampler.into()));
        Ok(sampler)
    }

    fn new_sampler(&mut self) -> Result<u8, String> {
        if self.samplers == MAX_SAMPLERS {
            return Err(format!("a kernel can have only {MAX_SAMPLERS} samplers"));
        }
        self.samplers += 1;
        Ok(self.samplers - 1)
    }
}

impl Selector<'_> {
    fn argument_behind(&self, mut handle: Value, what: &str) -> Result<usize, Error> {
        // Leaving a loop, or being widened, makes it no other.
        while let (ir::Op::Phi | ir::Op::Freeze | ir::Op::ZExt, [first, rest @ ..]) =
            (self.func[handle].op, self.func.args(handle))
            && rest.iter().all(|it| it == first)
        {
            handle = *first;
        }
        match self.argument_read_by(handle) {
            Some((index, 0)) => Ok(index),
            _ => self.refuse(format!("this {what} must be one fixed argument of the kernel")),
        }
    }

    pub(super) fn image(&mut self, value: Value, op: IntelOp) -> Result<Home, Error> {
        let (args, loc) = (self.func.args(value), self.loc);
        let located = |message| Error::new(loc, message);
        if op == IntelOp::SamplerSnaps {
            let index = self.argument_behind(args[0], "sampler")?;
            self.scope.bind_sampler(index).map_err(located)?;
            let snaps = self.input(InputKind::SamplerSnap(index as u32), 4);
            return Ok(Home::Condition(self.is_not_zero(snaps.into())));
        }
        let Some(image) = op.image() else { return self.unsupported(value) };
        let index = self.argument_behind(args[0], "image")?;
        let surface = self.scope.bind_image(index, image).map_err(located)?;
        let mut sources = [Source::None; 4];
        let (op, class, first) = match op {
            IntelOp::QueryImage(_, property) => {
                return Ok(Home::One(self.input(property_input(property, index as u32), 4).into()));
            }
            IntelOp::SampleImage { .. } => {
                let sampler = match self.func.constant(args[1]) {
                    Some(bits) => self.scope.bind_inline_sampler(bits as u32),
                    None => self.scope.bind_sampler(self.argument_behind(args[1], "sampler")?),
                };
                sources[0] = self.payload(Class::Lanes, Ty::F, &[Home::One(Source::dword(0))]);
                (Op::Sample { surface, sampler: sampler.map_err(located)? }, Class::Lanes, 1)
            }
            IntelOp::WriteImage(_) => {
                let channels = [1, 2, 3, 4].map(|at| self.home(args[at]));
                sources[0] = self.payload(Class::ShortRuns, Ty::Ud, &channels);
                (Op::TypedStore(surface), Class::Lanes, 1)
            }
            // The sampler's cache does not see writes.
            _ if image.is_written || !self.target.has_sampler => {
                (Op::TypedLoad(surface), Class::ShortRuns, 0)
            }
            _ => (Op::Fetch(surface), Class::Lanes, 0),
        };
        let ty = if matches!(op, Op::Sample { .. }) { Ty::F } else { Ty::Ud };
        let coordinates = &args[args.len() - image.shape.extents().len()..];
        for (source, &coordinate) in sources[first..].iter_mut().zip(coordinates) {
            *source = self.payload(Class::Lanes, ty, &[self.home(coordinate)]);
        }
        let is_store = matches!(op, Op::TypedStore(_));
        let dst = (!is_store).then(|| self.variable(class, ty, 4, Origin::Free));
        self.emit_if(None, op, dst, &sources);
        self.results.clear();
        for (dst, channel) in
            dst.into_iter().flat_map(|dst| (0..4).map(move |channel| (dst, channel)))
        {
            let mut channel = dst.part(4 * channel, Ty::Ud).into();
            if class == Class::ShortRuns {
                channel = self.compute(Op::Mov, Ty::Ud, [channel]);
            }
            self.results.push(Home::One(channel));
        }
        Ok(Home::None)
    }
}

fn property_input(property: ImageProperty, argument: u32) -> InputKind {
    match property {
        ImageProperty::Width => InputKind::ImageWidth(argument),
        ImageProperty::Height => InputKind::ImageHeight(argument),
        ImageProperty::Depth => InputKind::ImageDepth(argument),
        ImageProperty::ArraySize => InputKind::ImageArraySize(argument),
        ImageProperty::ChannelType => InputKind::ImageChannelType(argument),
        ImageProperty::ChannelOrder => InputKind::ImageChannelOrder(argument),
    }
}
