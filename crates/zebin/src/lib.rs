//! Intel's zebin: an ELF file of native code, data and launch metadata.
//!
//! Intel's finalizer, a program of its own, makes the native code of each kernel from its vISA. We write all the
//! rest, and read it back.

mod container;
mod debug;
mod device;
mod finalizer;
mod layout;
mod read;
mod yaml;
mod ze_info;

pub use read::{Argument, Kernel, Zebin, is_zebin};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a zebin needs Intel's finalizer, `GenX_IR`, which is not on the path")]
    NoFinalizer,
    #[error("cannot run Intel's finalizer: {0}")]
    Io(#[from] std::io::Error),
    #[error("Intel's finalizer failed on `{kernel}`: {cause}")]
    Finalizer { kernel: String, cause: String },
    #[error("{0}")]
    Unsupported(String),
    #[error("malformed zebin: {0}")]
    Malformed(String),
}

/// Finalizes each kernel of a program that was compiled from `module`, and gives the file.
pub fn write(
    module: &ir::Module,
    program: &visa::Program,
    passes: &mut ir::Passes,
) -> Result<Vec<u8>, Error> {
    let mut describer =
        (!module.locations.files.is_empty()).then(|| debug::Describer::new(module, program));
    let finalize = |kernel| finalizer::finalize(program, kernel, describer.as_mut());
    let code = passes.timed("finalize", || {
        (0..program.kernels.len()).map(finalize).collect::<Result<Vec<_>, _>>()
    })?;
    passes.timed("zebin", || {
        let mut layout = layout::lay_out(module, program, &code)?;
        describer.into_iter().for_each(|describer| describer.finish(&mut layout));
        layout.container.write()
    })
}
