//! Source text: files and macro expansions, how they divide into statements, and errors that point into them.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use crate::Error;

pub struct Source<'a> {
    pub file: Rc<str>,
    pub text: Cow<'a, str>,
    /// An expansion keeps the lines of the body that it was made from, so its lines count from the body's first.
    first_line: usize,
    /// The statement that brought this text in, and what it did.
    parent: Option<(Position<'a>, &'static str)>,
    /// The last offset whose line was counted, and that line: errors come in order.
    counted: Cell<(usize, usize)>,
}

/// Some bytes of a source, kept for an error that may come later.
#[derive(Clone)]
pub struct Position<'a> {
    pub source: Rc<Source<'a>>,
    pub span: Range<usize>,
}

/// An error in the source that is being read.
pub struct Fault {
    pub span: Range<usize>,
    pub message: String,
}

pub type Result<T, E = Box<Fault>> = std::result::Result<T, E>;

#[cold]
pub fn fault<T>(span: Range<usize>, message: impl ToString) -> Result<T> {
    Err(Box::new(Fault { span, message: message.to_string() }))
}

impl<'a> Source<'a> {
    pub fn file(name: &str, text: Cow<'a, str>, included_from: Option<Position<'a>>) -> Rc<Self> {
        let parent = included_from.map(|position| (position, "included"));
        let text = blank_block_comments(text);
        Rc::new(Self { file: name.into(), text, first_line: 1, parent, counted: Cell::new((0, 0)) })
    }

    /// `text` is `body` with its parameters replaced.
    pub fn expansion(
        text: String,
        file: Rc<str>,
        first_line: usize,
        call: Position<'a>,
    ) -> Rc<Self> {
        Rc::new(Self {
            file,
            text: text.into(),
            first_line,
            parent: Some((call, "expanded")),
            counted: Cell::new((0, 0)),
        })
    }

    pub fn line_at(&self, offset: usize) -> usize {
        let (known, lines) = self.counted.get();
        let newlines =
            |range: Range<usize>| memchr::memchr_iter(b'\n', &self.text.as_bytes()[range]).count();
        let lines = if offset >= known {
            lines + newlines(known..offset)
        } else {
            lines - newlines(offset..known)
        };
        self.counted.set((offset, lines));
        self.first_line + lines
    }
}

impl Position<'_> {
    pub fn error(&self, message: impl ToString) -> Error {
        const MOST_NOTES: usize = 8;
        let text = self.source.text.as_bytes();
        let start = self.span.start.min(text.len());
        let line_start = memchr::memrchr(b'\n', &text[..start]).map_or(0, |newline| newline + 1);
        let line_end =
            memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
        let parents = std::iter::successors(self.source.parent.as_ref(), |(position, _)| {
            position.source.parent.as_ref()
        });
        let notes = parents
            .take(MOST_NOTES)
            .map(|(position, how)| format!("{how} from {}", position.describe()));
        Error {
            message: message.to_string(),
            file: self.source.file.to_string(),
            line: self.source.line_at(start),
            text: self.source.text[line_start..line_end].to_owned(),
            span: start - line_start..self.span.end.clamp(start, line_end) - line_start,
            notes: notes.collect(),
        }
    }

    pub fn describe(&self) -> String {
        format!("{}:{}", self.source.file, self.source.line_at(self.span.start))
    }
}

/// The statement on the line that starts at `start`, without its comment and trailing blanks, and the next line's start.
#[inline]
pub fn statement(text: &[u8], start: usize) -> (Range<usize>, usize) {
    let rest = &text[start..];
    // One search serves a line without a comment. A `#` starts one only as the line's first word.
    let stop = memchr::memchr3(b'\n', b';', b'/', rest).unwrap_or(rest.len());
    let (length, line_length) = match rest.get(stop) {
        None | Some(b'\n') if !rest[..stop].trim_ascii_start().starts_with(b"#") => (stop, stop),
        _ => {
            let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
            let (length, never_closed) = comment_start(line);
            (if never_closed { line.len() } else { length }, line.len())
        }
    };
    (start..start + rest[..length].trim_ascii_end().len(), start + line_length + 1)
}

/// Where the first comment of a line starts, or else its end, and whether that is a block comment.
fn comment_start(line: &[u8]) -> (usize, bool) {
    if line.trim_ascii_start().starts_with(b"#") {
        return (0, false);
    }
    let mut index = 0;
    while let Some(&byte) = line.get(index) {
        match (byte, line.get(index + 1)) {
            (b';', _) | (b'/', Some(b'/')) => return (index, false),
            (b'/', Some(b'*')) => return (index, true),
            (b'"' | b'\'', _) => index += quoted_length(&line[index..]).unwrap_or(1),
            _ => index += 1,
        }
    }
    (line.len(), false)
}

/// The length of the quoted text that `text` starts with, if it is closed.
pub fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut index = 1;
    while *text.get(index)? != text[0] {
        index += if text[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 1)
}

/// Replaces each `/* */` with spaces, so that nothing later need know of them. One left open stays, and is an error.
fn blank_block_comments(text: Cow<'_, str>) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let (opening, closing) = (memchr::memmem::Finder::new("/*"), memchr::memmem::Finder::new("*/"));
    let mut blanked = String::new();
    let mut scanned = 0;
    while let Some(found) = opening.find(&bytes[scanned..]).map(|length| scanned + length) {
        let start = memchr::memrchr(b'\n', &bytes[scanned..found])
            .map_or(scanned, |newline| scanned + newline + 1);
        let line_end =
            memchr::memchr(b'\n', &bytes[found..]).map_or(bytes.len(), |length| found + length);
        let (length, true) = comment_start(&bytes[start..line_end]) else {
            scanned = line_end;
            continue;
        };
        let open = start + length;
        let Some(length) = closing.find(&bytes[open + 2..]) else { break };
        scanned = open + 2 + length + 2;
        blanked.push_str(&text[blanked.len()..open]);
        blanked.extend(
            bytes[open..scanned].iter().map(|&byte| if byte == b'\n' { '\n' } else { ' ' }),
        );
    }
    if blanked.is_empty() {
        return text;
    }
    blanked.push_str(&text[blanked.len()..]);
    blanked.into()
}
