//! Errors, and where in the text they lie.

/// Why a module was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Detail>);

// Boxed, so that a `Result` of an id fits in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Detail {
    offset: u32,
    message: String,
}

impl Error {
    #[cold]
    pub fn new(offset: u32, message: impl Into<String>) -> Self {
        Self(Box::new(Detail { offset, message: message.into() }))
    }

    /// The byte offset of the cause in the text.
    pub fn offset(&self) -> u32 {
        self.0.offset
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// A line and a column, both from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

impl Position {
    /// Where byte `offset` of `text` lies.
    pub fn of(text: &[u8], offset: u32) -> Self {
        let before = &text[..text.len().min(offset as usize)];
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        let characters = before[line_start..].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
        Self {
            line: memchr::memchr_iter(b'\n', before).count() as u32 + 1,
            column: characters as u32 + 1,
        }
    }
}
