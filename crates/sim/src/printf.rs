//! CUDA's `printf`, whose arguments lie in memory one after another, each aligned to its size.

use std::fmt::Write;

use fish_printf::{Arg, printf_c_locale};

use crate::value::{low_bits, sign_extend};

/// The size of CUDA's buffer, unless the host changes it.
const MAX_BYTES: usize = 1 << 20;

/// Gives the number that some bytes at a generic address hold.
pub type Read<'a, E> = &'a mut dyn FnMut(u64, usize) -> Result<u64, E>;

/// What a launch has printed. What does not fit the buffer is dropped.
#[derive(Default)]
pub struct Printed(pub String);

impl Printed {
    fn push(&mut self, text: &str) {
        self.0.push_str(&text[..text.floor_char_boundary(MAX_BYTES - self.0.len())]);
    }

    /// Gives the number of arguments. A conversion that C does not have is printed as it stands.
    pub fn print<E>(&mut self, read: Read<E>, format: u64, values: u64) -> Result<u64, E> {
        let (format, mut offset, mut count) = (string(read, format)?, 0usize, 0);
        let mut next = |read: Read<E>, size: usize| {
            (offset, count) = (offset.next_multiple_of(size) + size, count + 1);
            read(values.wrapping_add((offset - size) as u64), size)
        };
        let mut rest = format.as_str();
        while let Some((text, after)) = rest.split_once('%')
            && let Some(length) = after.find(|c| !"-+ #0123456789.*hlLzjt".contains(c))
            && let Some((conversion, after)) = rest[text.len()..].split_at_checked(length + 2)
        {
            let (flags, letter) = conversion.split_at(length + 1);
            let mut arguments = vec![];
            for _ in flags.matches('*') {
                arguments.push(Arg::SInt((next(read, 4)? as i32).into(), 32));
            }
            let size = if flags.contains(['l', 'z', 'j', 't']) { 8 } else { 4 };
            let width = (8 * size as u32) >> flags.matches('h').count().min(2);
            arguments.extend(match letter {
                "d" | "i" => Some(Arg::SInt(sign_extend(next(read, size)?, width) as i64, 64)),
                "u" | "o" | "x" | "X" => Some(Arg::UInt(next(read, size)? & low_bits(width))),
                "c" => Some(Arg::UInt(next(read, 4)? & 0xff)),
                "p" => Some(Arg::UInt(next(read, 8)?)),
                "s" => Some(Arg::String(match next(read, 8)? {
                    0 => "(null)".into(),
                    address => string(read, address)?,
                })),
                _ if "aAeEfFgG".contains(letter) => {
                    Some(Arg::Float(f64::from_bits(next(read, 8)?)))
                }
                _ => None,
            });
            self.push(text);
            if printf_c_locale(self, conversion, &mut arguments).is_err() {
                self.push(conversion);
            }
            rest = after;
        }
        self.push(rest);
        Ok(count)
    }
}

impl Write for Printed {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.push(text);
        if self.0.len() < MAX_BYTES { Ok(()) } else { Err(std::fmt::Error) }
    }
}

/// The C string at an address.
pub fn string<E>(read: Read<E>, address: u64) -> Result<String, E> {
    let mut bytes = vec![];
    while let byte @ 1.. = read(address.wrapping_add(bytes.len() as u64), 1)? {
        bytes.push(byte as u8);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
