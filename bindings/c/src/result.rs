//! What every call gives back.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null;

use api::Diagnostic;

/// `lanelift_result`, and after it what its pointers point into.
#[repr(C)]
pub struct Outcome {
    data: *const u8,
    size: usize,
    error: *const c_char,
    message: *const c_char,
    file: *const c_char,
    line: usize,
    column: usize,
    output: Vec<u8>,
    texts: [Option<CString>; 3],
}

/// Does the work of a call. No panic gets past it.
pub fn answer(work: impl FnOnce() -> Result<Vec<u8>, Diagnostic>) -> Box<Outcome> {
    let result = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Diagnostic::new("an internal error; please report this input")));
    let (mut output, mut texts, mut place) = (Vec::new(), [None, None, None], None);
    match result {
        Ok(bytes) => {
            output = bytes;
            output.push(0);
        }
        Err(error) => {
            let all = [Some(error.to_string()), Some(error.message), error.file];
            texts = all.map(|text| CString::new(text?.replace('\0', "\\0")).ok());
            place = error.location;
        }
    }
    let [error, message, file] =
        texts.each_ref().map(|it| it.as_ref().map_or(null(), |it| it.as_ptr()));
    let (line, column) = place.map_or((0, 0), |place| (place.line, place.column));
    let data = if output.is_empty() { null() } else { output.as_ptr() };
    let size = output.len().saturating_sub(1);
    Box::new(Outcome { data, size, error, message, file, line, column, output, texts })
}
