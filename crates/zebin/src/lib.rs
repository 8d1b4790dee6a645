//! Intel's zebin: an ELF file of native code, data and launch metadata.
//!
//! Intel's finalizer, a program of its own, makes the native code of each kernel from its vISA. We write all the
//! rest, and read it back.

mod container;
mod device;
pub mod finalizer;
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

/// Finalizes each kernel, and gives the file.
pub fn write(program: &visa::Program) -> Result<Vec<u8>, Error> {
    let finalize = |kernel| finalizer::finalize(program, kernel);
    let code = program.kernels.iter().map(finalize).collect::<Result<Vec<_>, _>>()?;
    layout::lay_out(program, &code)?.write()
}
