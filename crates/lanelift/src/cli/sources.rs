//! Puts the lines of the source between those of a disassembly, as comments.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_SHOWN_CHARACTERS: usize = 160;

#[derive(Default)]
pub struct Sources {
    /// By the number of their `.file`. A file that cannot be read has no lines.
    files: HashMap<u32, (String, Vec<String>)>,
    last: Option<(u32, u32)>,
}

impl Sources {
    /// Passes whole lines on to `sink`, with the source's after each `.loc` that starts another.
    pub fn interleave(&mut self, text: &str, sink: &mut dyn FnMut(&[u8])) {
        if self.files.is_empty() && !text.contains(".file ") {
            return sink(text.as_bytes());
        }
        let mut out = String::with_capacity(2 * text.len());
        for line in text.split_inclusive('\n') {
            out.push_str(line);
            match line.trim().trim_start_matches("; ").split_once(' ') {
                Some((".file", rest)) => drop(self.add_file(rest)),
                Some((".loc", rest)) => out.extend(self.comment(rest)),
                _ => {}
            }
        }
        sink(out.as_bytes());
    }

    fn add_file(&mut self, operands: &str) -> Option<()> {
        let path: PathBuf = operands.split('"').skip(1).step_by(2).collect();
        let name = path.file_name()?.to_string_lossy().into_owned();
        // Only a plain file: a pipe or a device might never end.
        let found = [&path, Path::new(&name)].into_iter().find(|path| path.is_file());
        let bytes =
            found.and_then(|path| sim::file::read(path, MAX_FILE_BYTES).ok()).unwrap_or_default();
        let lines = String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .lines()
            .map(printable)
            .collect();
        self.files.insert(operands.split(' ').next()?.parse().ok()?, (name, lines));
        Some(())
    }

    fn comment(&mut self, operands: &str) -> Option<String> {
        let mut numbers = operands.split(' ').map(str::parse::<u32>);
        let (file, line) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
        let ((name, lines), index) = (self.files.get(&file)?, line.checked_sub(1)? as usize);
        let text = lines.get(index).map_or(String::new(), |text| format!(": {text}"));
        (self.last.replace((file, line)) != Some((file, line)))
            .then(|| format!("; {}:{line}{text}\n", printable(name)))
    }
}

fn printable(line: &str) -> String {
    line.trim()
        .chars()
        .take(MAX_SHOWN_CHARACTERS)
        .map(|it| if it.is_control() { ' ' } else { it })
        .collect()
}
