//! The one error type that users see: a cause, and where in which file it lies.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// Of a line, from the marked place on.
const MAX_SHOWN_BYTES: usize = 4096;

/// An error, displayed with its source line and a caret when it has a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The cause, without the file name.
    pub message: String,
    pub file: Option<String>,
    pub location: Option<Box<Location>>,
    /// What to try instead, or how the input came to this place.
    pub notes: Vec<String>,
}

/// A place in a text file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    text: String,
    marked: Range<usize>,
}

impl Diagnostic {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), file: None, location: None, notes: Vec::new() }
    }

    /// Names the file, for errors that have no line.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.file = Some(file.to_string());
        self
    }

    /// Marks the bytes `span` of `source`, or as many of them as lie on the first line.
    #[must_use]
    pub fn at(mut self, file: impl fmt::Display, source: &[u8], span: Range<usize>) -> Self {
        let start = span.start.min(source.len());
        let line_start = memchr::memrchr(b'\n', &source[..start]).map_or(0, |newline| newline + 1);
        // A file may be one line of any length.
        let rest = &source[start..source.len().min(start + MAX_SHOWN_BYTES)];
        let line_end = start + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let end = span.end.clamp(start, line_end);

        let mut text = String::from_utf8_lossy(&source[line_start..start])
            .trim_start_matches('\u{feff}')
            .to_owned();
        let column = text.chars().count() + 1;
        let mark_start = text.len();
        text += &String::from_utf8_lossy(&source[start..end]);
        let marked = mark_start..text.len();
        text += &String::from_utf8_lossy(&source[end..line_end]);

        let line = memchr::memchr_iter(b'\n', &source[..line_start]).count() + 1;
        self.location = Some(Box::new(Location { line, column, text, marked }));
        self.in_file(file)
    }

    /// Marks a place given as line and byte column, both counted from 1.
    #[must_use]
    pub fn at_line(
        self,
        file: impl fmt::Display,
        source: &[u8],
        line: usize,
        column: usize,
    ) -> Self {
        let line_start: usize = source
            .split_inclusive(|&byte| byte == b'\n')
            .take(line.saturating_sub(1))
            .map(<[u8]>::len)
            .sum();
        let offset = line_start + column.saturating_sub(1);
        self.at(file, source, offset..offset)
    }

    #[must_use]
    pub fn with_note(mut self, note: impl fmt::Display) -> Self {
        self.notes.push(note.to_string());
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Level::ERROR))
    }
}

impl Diagnostic {
    /// As it is displayed, but headed `warning`.
    pub fn as_warning(&self) -> String {
        self.render(Level::WARNING)
    }

    fn render(&self, level: Level<'_>) -> String {
        let title = match (&self.file, &self.location) {
            (Some(file), None) => format!("{file}: {}", self.message),
            _ => self.message.clone(),
        };
        let mut group = Group::with_title(level.primary_title(title));
        if let Some(location) = &self.location {
            group = group.element(
                Snippet::source(&location.text)
                    .line_start(location.line)
                    .path(self.file.as_deref())
                    .annotation(AnnotationKind::Primary.span(location.marked.clone())),
            );
        }
        let group = group.elements(self.notes.iter().map(|note| Level::NOTE.message(note)));
        Renderer::plain().render(&[group])
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::Diagnostic;

    #[test]
    fn marks_the_span_under_its_line() {
        let shown =
            Diagnostic::new("no such thing").at("a.s", b"one\r\ntwo three\r\n", 9..14).to_string();
        assert_eq!(shown, "error: no such thing\n --> a.s:2:5\n  |\n2 | two three\n  |     ^^^^^");
    }

    #[test]
    fn any_span_of_any_bytes_displays() {
        let source = b"\xef\xbb\xbfa\xff\xc3\xa9\n\n\tb";
        for start in 0..source.len() + 2 {
            for end in 0..source.len() + 2 {
                assert!(
                    Diagnostic::new("cause")
                        .at("f", source, start..end)
                        .to_string()
                        .contains("cause")
                );
            }
        }
    }
}
