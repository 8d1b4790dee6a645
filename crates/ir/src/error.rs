//! The error of every stage after the reader.

use crate::Loc;

/// Something in the input that cannot be compiled.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub loc: Loc,
    pub message: String,
}

impl Error {
    #[cold]
    pub fn new(loc: Loc, message: impl Into<String>) -> Self {
        Self { loc, message: message.into() }
    }
}
