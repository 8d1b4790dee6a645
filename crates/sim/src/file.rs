//! Reading a whole file, up to a limit on its size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Of any file for which there is no lower limit.
pub const MAX_BYTES: u64 = 8 << 30;

/// Refuses a file of more than `limit` bytes before reading any.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    if length > limit { Err(too_long(limit)) } else { read_stream(file, length, limit) }
}

/// `expected` is the likely length. An endless stream takes no more memory than the limit.
pub fn read_stream(mut source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let (mut bytes, mut room) = (Vec::new(), expected.max(1 << 12) + 1);
    loop {
        bytes.try_reserve_exact(room as usize)?;
        if (source.by_ref().take(room).read_to_end(&mut bytes)? as u64) < room {
            return Ok(bytes);
        }
        let length = bytes.len() as u64;
        if length > limit {
            return Err(too_long(limit));
        }
        room = (7 * length).min(limit + 1 - length);
    }
}

fn too_long(limit: u64) -> io::Error {
    let (count, unit) = if limit < 1 << 30 { (limit >> 20, "MiB") } else { (limit >> 30, "GiB") };
    io::Error::other(format!("it is longer than the limit of {count} {unit}"))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, repeat};

    #[test]
    fn a_stream_may_reach_the_limit_but_not_pass_it() {
        const LIMIT: u64 = 1 << 20;
        let read = |length| super::read_stream(repeat(7).take(length), 0, LIMIT);
        for length in [0, 4096, 4097, 4098, LIMIT] {
            assert_eq!(read(length).unwrap(), vec![7; length as usize]);
        }
        for length in [LIMIT + 1, u64::MAX] {
            assert_eq!(
                read(length).unwrap_err().to_string(),
                "it is longer than the limit of 1 MiB"
            );
        }
    }
}
