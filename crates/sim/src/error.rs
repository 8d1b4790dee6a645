use std::path::{Path, PathBuf};

/// Why a run could not start, could not finish, or gave the wrong values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A launch file or an array could not be read or written.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    /// The launch is malformed, or does not fit the kernel.
    #[error("{0}")]
    Launch(String),
    /// The kernel did what hardware would punish. `place` names the instruction.
    #[error("{cause}\n  at {place}")]
    Fault { place: String, cause: String },
    /// The kernel needs what the executor does not model.
    #[error("{what} is not simulated\n  at {place}")]
    Unsupported { place: String, what: String },
    /// The kernel ran for longer than [`Launch::step_limit`](crate::Launch::step_limit).
    #[error("the kernel did not finish within {limit} steps\n  at {place}")]
    StepLimit { place: String, limit: u64 },
    /// A buffer does not hold the expected values.
    #[error("argument {argument}: {cause}")]
    Mismatch { argument: usize, cause: String },
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string() }
    }
}
