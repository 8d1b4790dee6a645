//! Device libraries.

use std::fmt;
use std::sync::Arc;

use crate::{Diagnostic, Input};

/// A file of LLVM bitcode that defines functions for kernels to call, such as ROCm's `ocml.bc` or
/// NVIDIA's libdevice. It is indexed once. Clones share it, among any compilations and threads.
#[derive(Clone)]
pub struct Library(Arc<llvm::Library>);

impl Library {
    pub fn new(input: Input<'_>) -> Result<Self, Diagnostic> {
        let library = llvm::Library::new(input.name, input.bytes.to_vec());
        library.map(|library| Self(Arc::new(library))).map_err(|error| input.error(error))
    }
}

impl AsRef<llvm::Library> for Library {
    fn as_ref(&self) -> &llvm::Library {
        &self.0
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.0.name()).finish()
    }
}
