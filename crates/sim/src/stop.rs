//! Why an instruction cannot run. The step loop adds which instruction it was.

use crate::Error;
use crate::memory::AccessError;

/// Boxed, to keep results on the hot path small.
pub type Stop = Box<Cause>;

#[derive(Debug, Clone)]
pub struct Cause {
    pub text: String,
    /// The instruction may be right, but the simulator does not model it.
    pub unsupported: bool,
    /// The index of the earlier instruction that it conflicts with.
    pub earlier: Option<usize>,
}

impl Cause {
    pub fn at(self, place: String) -> Error {
        match self.unsupported {
            true => Error::Unsupported { place, what: self.text },
            false => Error::Fault { place, cause: self.text },
        }
    }
}

#[cold]
pub fn fault(text: impl Into<String>) -> Stop {
    Box::new(Cause { text: text.into(), unsupported: false, earlier: None })
}

#[cold]
pub fn conflict(text: impl Into<String>, earlier: usize) -> Stop {
    Box::new(Cause { earlier: Some(earlier), ..*fault(text) })
}

#[cold]
pub fn unsupported(what: impl Into<String>) -> Stop {
    Box::new(Cause { unsupported: true, ..*fault(what) })
}

impl From<AccessError> for Stop {
    fn from(error: AccessError) -> Self {
        fault(error.to_string())
    }
}
