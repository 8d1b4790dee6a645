//! A compiler that threads can share.

use std::sync::{Mutex, PoisonError};

use super::{CompileOptions, Compiler};
use crate::{Diagnostic, Input};

/// Lends a [`Compiler`] to each call, so any number of threads can compile at once and still reuse
/// memory. It keeps as many as were ever busy together.
#[derive(Default)]
pub struct CompilerPool {
    idle: Mutex<Vec<Compiler>>,
}

impl CompilerPool {
    pub const fn new() -> Self {
        Self { idle: Mutex::new(Vec::new()) }
    }

    pub fn compile(
        &self,
        input: Input<'_>,
        options: &CompileOptions,
    ) -> Result<Vec<u8>, Diagnostic> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let lent = idle().pop();
        let mut compiler = lent.unwrap_or_default();
        let output = compiler.compile(input, options);
        idle().push(compiler);
        output
    }
}
