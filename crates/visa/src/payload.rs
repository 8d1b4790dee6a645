//! A kernel's arguments, and where the runtime puts them in a thread's registers.

use ir::{Error, Function, Image, ImageShape, KernelArgument, Space};

use crate::mir::{Origin, Unit};
use crate::select::Scope;
use crate::surfaces::Surfaces;
use crate::{ArgumentKind, Input, InputKind, Target};

/// OpenCL allows a kernel 2,048 bytes of arguments, and this leaves room for the implicit ones.
const MAX_BYTES: u32 = 2304;

/// The image that OpenCL's metadata says an argument is.
fn declared_image(argument: &KernelArgument) -> Option<Image> {
    let info = argument.opencl.as_ref()?;
    let shape = ImageShape::named(info.base_type_name.strip_suffix("_t")?)?;
    Some(Image {
        shape,
        is_read: info.access != "write_only",
        is_written: info.access.contains("write"),
    })
}

/// Without metadata, selection finds the images and samplers by their uses.
pub fn classify(func: &Function, surfaces: &Surfaces, scope: &mut Scope) -> Result<(), Error> {
    scope.surfaces = surfaces.count;
    for (index, argument) in func.kernel.iter().flat_map(|kernel| &kernel.arguments).enumerate() {
        scope.arguments.push(match argument.pointer {
            Some(Space::Global | Space::Constant | Space::Flat) => {
                ArgumentKind::Buffer { surface: surfaces.of_argument(index).map(u32::from) }
            }
            // Without a promise, as for the widest vector.
            Some(Space::Shared) if argument.pointee_align_log2 == 0 => {
                ArgumentKind::Local { align: 128 }
            }
            Some(Space::Shared) => {
                ArgumentKind::Local { align: 1 << argument.pointee_align_log2.min(16) }
            }
            _ => ArgumentKind::Value,
        });
        let is_sampler =
            argument.opencl.as_ref().is_some_and(|it| it.base_type_name == "sampler_t");
        let bound = match declared_image(argument) {
            Some(image) => scope.bind_image(index, image),
            None if is_sampler => scope.bind_sampler(index),
            None => continue,
        };
        bound.map_err(|message| Error::new(func.loc, message))?;
    }
    Ok(())
}

/// Every argument that is no entry of a table gets a place, and so does each implicit one that the code reads.
pub fn lay_out(
    func: &Function,
    scope: &Scope,
    unit: &Unit,
    target: &Target,
) -> Result<Vec<Input>, Error> {
    let arguments = func.kernel.iter().flat_map(|kernel| &kernel.arguments).zip(&scope.arguments);
    let explicit = (0..).zip(arguments).filter_map(|(index, (source, kind))| match kind {
        ArgumentKind::Buffer { surface: Some(_) } => Some((InputKind::BufferOffset(index), 4)),
        ArgumentKind::Local { .. } => Some((InputKind::Argument(index), 4)),
        ArgumentKind::Image { .. } | ArgumentKind::Sampler { .. } => None,
        _ => Some((InputKind::Argument(index), source.size)),
    });
    let mut wanted: Vec<_> = explicit.collect();
    let mut read: Vec<_> = unit
        .insts
        .iter()
        .flat_map(|inst| inst.reads())
        .filter(|&var| matches!(unit.vars[var].origin, Origin::Input(_)))
        .collect();
    read.sort_unstable();
    read.dedup();
    for data in read.into_iter().map(|var| unit.vars[var]) {
        match data.origin {
            Origin::Input(kind @ InputKind::Argument(_))
                if !wanted.iter().any(|it| it.0 == kind) =>
            {
                return Err(Error::new(func.loc, "an image or a sampler is used as a number"));
            }
            Origin::Input(InputKind::Argument(_) | InputKind::BufferOffset(_)) => {}
            Origin::Input(kind) => {
                wanted.push((kind, u32::from(data.bytes) * u32::from(data.components)))
            }
            _ => {}
        }
    }
    // Large ones first, so that little is lost to alignment.
    wanted.sort_by_key(|&(_, size)| {
        std::cmp::Reverse(size.next_power_of_two().min(target.register_bytes))
    });
    let mut inputs = Vec::with_capacity(wanted.len());
    let mut end = 0u32;
    for (kind, size) in wanted {
        let offset = end.next_multiple_of(size.next_power_of_two().clamp(4, target.register_bytes));
        end = offset.saturating_add(size);
        if end > MAX_BYTES {
            return Err(Error::new(
                func.loc,
                format!("the kernel's arguments take more than {MAX_BYTES} bytes"),
            ));
        }
        inputs.push(Input { kind, offset, size });
    }
    Ok(inputs)
}
