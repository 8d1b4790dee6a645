//! What a runtime must know to launch a kernel. vISA has no words for it, so it stands in comments
//! that start with `//@`, in the terms of a zebin's `.ze_info`.

use rustc_hash::FxHashMap;

use super::platform::Platform;
use super::program::Origin;
use super::read::cursor::Cursor;
use super::read::lines;
use crate::Error;
use crate::stop::{Stop, fault};

/// `//@ kind [subject] key=value ...`
pub struct Note<'a> {
    pub origin: Origin<'a>,
    pub kind: &'a str,
    pub subject: &'a str,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Note<'a> {
    fn new(origin: Origin<'a>, text: &'a str) -> Self {
        let mut words = text.split_whitespace().peekable();
        let kind = words.next().unwrap_or_default();
        let subject =
            words.next_if(|word| !word.contains('=')).unwrap_or_default().trim_matches('"');
        Self {
            origin,
            kind,
            subject,
            fields: words.filter_map(|word| word.split_once('=')).collect(),
        }
    }

    pub fn text(&self, key: &str) -> &'a str {
        self.fields
            .iter()
            .find(|field| field.0 == key)
            .map_or("", |field| field.1.trim_matches('"'))
    }

    pub fn optional(&self, key: &str) -> Result<Option<u32>, Stop> {
        match self.text(key) {
            "" => Ok(None),
            text => (super::read::cursor::integer(text).and_then(|it| u32::try_from(it).ok()))
                .map(Some)
                .ok_or_else(|| fault(format!("`{key}` must be a number below 2^32"))),
        }
    }

    pub fn number(&self, key: &str) -> Result<u32, Stop> {
        self.optional(key)?.ok_or_else(|| fault(format!("`{key}` is missing")))
    }
}

#[derive(Default)]
pub struct Interface<'a> {
    /// Those before the first kernel.
    pub module: Vec<Note<'a>>,
    /// By the kernel's name as the file spells it.
    pub kernels: FxHashMap<&'a str, Vec<Note<'a>>>,
    /// The debug sections, wherever they stand.
    pub debug: Vec<Note<'a>>,
}

impl<'a> Interface<'a> {
    pub fn read(text: &'a str) -> Self {
        let (mut interface, mut kernel) = (Self::default(), None);
        for origin in lines(text) {
            let mut cursor = Cursor::new(origin.text);
            if let Some(text) = origin.text.trim_start().strip_prefix("//@") {
                let notes = match kernel {
                    _ if text.starts_with(" debug") => &mut interface.debug,
                    Some(name) => interface.kernels.entry(name).or_default(),
                    None => &mut interface.module,
                };
                notes.push(Note::new(origin, text));
            } else if cursor.eat(".kernel") && !cursor.eat("_") {
                kernel = cursor.symbol().ok();
            }
        }
        interface
    }

    pub fn platform(&self) -> Result<Platform, Error> {
        let Some(note) = self.module.iter().find(|note| note.kind == "platform") else {
            return Err(Error::Launch(
                "the file has no `//@ platform` line, and so nothing that says how to launch it"
                    .into(),
            ));
        };
        let platform = Platform::named(note.subject);
        note.origin.locate(platform.ok_or_else(|| fault("the platform must be tgllp, dg2 or pvc")))
    }
}

/// Pairs of hexadecimal digits.
pub fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect()
}

/// A name whose odd bytes are written `%XX`.
pub fn unescape(name: &str) -> String {
    let mut parts = name.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let (byte, rest) = part.split_at_checked(2).unwrap_or(("", part));
        bytes.extend(hexadecimal(byte).unwrap_or_default().into_iter().chain(rest.bytes()));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
