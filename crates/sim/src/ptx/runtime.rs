//! The functions that the driver gives every kernel.

use fish_printf::{Arg, printf_c_locale};

use super::memory::Place;
use super::types::Space;
use super::warp::Step;
use crate::memory::Bytes;
use crate::stop::{Stop, fault};
use crate::value::sign_extend;

/// The size of CUDA's heap, unless the host changes it.
const HEAP_BYTES: u64 = 8 << 20;
/// The same for the buffer of `printf`.
const PRINTED_BYTES: usize = 1 << 20;

/// Gives each argument as a generic address.
type Arguments<'a> = &'a dyn Fn(usize) -> Place;
type Function = fn(&mut Step, Arguments, &mut String) -> Result<u64, Stop>;

pub fn named(name: &str) -> Option<Function> {
    Some(match name {
        "vprintf" => |step, argument, printed| print(step, argument(0), argument(1), printed),
        "__assertfail" => |step, argument, _| {
            let (text, file) = (string(step, argument(0))?, string(step, argument(1))?);
            Err(fault(format!("{file}:{}: assertion `{text}` failed", argument(2).address)))
        },
        "malloc" => |step, argument, _| {
            let size = Some(argument(0).address).filter(|&size| size <= HEAP_BYTES);
            let block = size.map(|size| Bytes::undefined(size as usize));
            Ok(block
                .map_or(0, |it| step.memories.global.allocate("a heap block".into(), it, 16, true)))
        },
        "free" => |step, argument, _| {
            step.memories.global.protect(argument(0).address);
            Ok(0)
        },
        _ => return None,
    })
}

fn string(step: &Step, start: Place) -> Result<String, Stop> {
    let mut bytes = vec![];
    while let byte @ 1.. = step.load_defined(start.plus(bytes.len()), 1, "a character")? {
        bytes.push(byte as u8);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The arguments lie one after another, each aligned to its size. Gives their number.
fn print(step: &Step, format: Place, values: Place, printed: &mut String) -> Result<u64, Stop> {
    let (format, mut offset, mut count) = (string(step, format)?, 0usize, 0);
    let mut next = |size: usize| {
        (offset, count) = (offset.next_multiple_of(size) + size, count + 1);
        step.load_defined(values.plus(offset - size), size, "an argument of `printf`")
    };
    let mut rest = format.as_str();
    while let Some(start) = rest.find('%')
        && let Some(length) = rest[start + 1..].find(|c| !"-+ #0123456789.*hlLzjt".contains(c))
        && let Some((piece, after)) = rest.split_at_checked(start + length + 2)
    {
        let flags = &piece[start + 1..piece.len() - 1];
        let mut arguments = vec![];
        for _ in flags.matches('*') {
            arguments.push(Arg::SInt((next(4)? as i32).into(), 32));
        }
        let size = if flags.contains(['l', 'z', 'j', 't']) { 8 } else { 4 };
        let width = (8 * size as u32) >> flags.matches('h').count().min(2);
        arguments.extend(match piece.as_bytes()[piece.len() - 1] {
            b'%' => None,
            b'd' | b'i' => Some(Arg::SInt(sign_extend(next(size)?, width) as i64, 64)),
            b'u' | b'o' | b'x' | b'X' => {
                Some(Arg::UInt(next(size)? & crate::value::low_bits(width)))
            }
            b'c' => Some(Arg::UInt(next(4)? & 0xff)),
            b'p' => Some(Arg::UInt(next(8)?)),
            b's' => Some(Arg::String(match next(8)? {
                0 => "(null)".into(),
                address => string(step, Place::new(Space::Generic, address, values.lane))?,
            })),
            _ => Some(Arg::Float(f64::from_bits(next(8)?))),
        });
        printf_c_locale(&mut Bounded(printed), piece, &mut arguments).map_err(|_| {
            fault(format!("`printf` cannot format `{}`", piece[start..].escape_debug()))
        })?;
        rest = after;
    }
    Bounded(printed).push(rest);
    Ok(count)
}

/// Drops what does not fit the buffer.
struct Bounded<'a>(&'a mut String);

impl Bounded<'_> {
    fn push(&mut self, text: &str) {
        self.0.push_str(&text[..text.floor_char_boundary(PRINTED_BYTES - self.0.len())]);
    }
}

impl std::fmt::Write for Bounded<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.push(text);
        Ok(())
    }
}
