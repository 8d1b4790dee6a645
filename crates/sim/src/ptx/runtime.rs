//! The functions that the driver gives every kernel.

use super::memory::Place;
use super::types::Space;
use super::warp::Step;
use crate::memory::Bytes;
use crate::printf::{Printed, string};
use crate::stop::{Stop, fault, unsupported};

/// The size of CUDA's heap, unless the host changes it.
const HEAP_BYTES: u64 = 8 << 20;

/// Makes one lane's call, and gives its result.
pub fn call(
    name: &str,
    arguments: &[u64],
    step: &mut Step,
    lane: usize,
    printed: &mut Printed,
) -> Result<u64, Stop> {
    let read = &mut |address, len| {
        step.load_defined(Place::new(Space::Generic, address, lane), len, "what is to be printed")
    };
    match (name, arguments) {
        ("vprintf", &[format, values]) => printed.print(read, format, values),
        ("__assertfail", &[text, file, line, ..]) => {
            let (text, file) = (string(read, text)?, string(read, file)?);
            Err(fault(format!("{file}:{line}: assertion `{text}` failed in lane {lane}")))
        }
        ("malloc", &[size]) if size > HEAP_BYTES => Ok(0),
        ("malloc", &[size]) => {
            let block = Bytes::undefined(size as usize);
            Ok(step.memories.global.allocate("a block of the heap".into(), block, 16, true))
        }
        ("free", &[block]) => {
            step.memories.global.protect(block);
            Ok(0)
        }
        _ => Err(unsupported(format!("the external function `{name}`"))),
    }
}
