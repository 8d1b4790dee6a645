//! Reading inputs and writing outputs. The path `-` is standard input or output.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use lanelift::{Diagnostic, Input};

fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// A file that has been read.
pub struct File {
    name: String,
    bytes: Vec<u8>,
}

impl File {
    pub fn input(&self) -> Input<'_> {
        Input { name: &self.name, bytes: &self.bytes }
    }
}

pub fn read(path: &Path) -> Result<File, Diagnostic> {
    read_at_most(path, sim::file::MAX_BYTES)
}

/// The same for a file that can only be LLVM IR, whose limit is lower.
pub fn read_ir(path: &Path) -> Result<File, Diagnostic> {
    read_at_most(path, llvm::limits::TEXT_BYTES as u64)
}

fn read_at_most(path: &Path, limit: u64) -> Result<File, Diagnostic> {
    let (name, contents) = if is_standard_stream(path) {
        ("<stdin>".to_owned(), sim::file::read_stream(io::stdin(), 0, limit))
    } else {
        (path.display().to_string(), sim::file::read(path, limit))
    };
    match contents {
        Ok(bytes) => Ok(File { name, bytes }),
        Err(error) => Err(Diagnostic::new(format_args!("cannot read: {error}")).in_file(name)),
    }
}

/// Writes all of `bytes` or nothing: a failure keeps an existing file as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Diagnostic> {
    write_in_pieces(path, |sink| {
        sink(bytes);
        Ok(())
    })
}

/// The same, for what `produce` gives to its argument. On standard output, a reader that has
/// stopped, such as `head`, is no failure.
pub fn write_in_pieces(
    path: &Path,
    produce: impl FnOnce(&mut dyn FnMut(&[u8])) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let fill = |out: &mut dyn Write| {
        let mut written = Ok(());
        let produced = produce(&mut |piece| {
            if written.is_ok() {
                written = out.write_all(piece);
            }
        });
        written.and_then(|()| out.flush()).map(|()| produced)
    };
    if !is_standard_stream(path) {
        return replace(path, fill).map_err(|error| {
            Diagnostic::new(format_args!("cannot write: {error}")).in_file(path.display())
        })?;
    }
    fill(&mut io::stdout().lock()).unwrap_or_else(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Diagnostic::new(format_args!("cannot write to standard output: {error}"))),
    })
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
    write(Path::new("-"), bytes.as_ref())
}

/// Prints `value` as JSON on one line.
pub fn print_json(value: &impl serde::Serialize) -> Result<(), Diagnostic> {
    print(serde_json::to_string(value).map_err(Diagnostic::new)? + "\n")
}

/// Writes to standard error. With that closed there is nowhere left to report to.
pub fn report(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn warn(warning: Option<Diagnostic>) {
    warning.into_iter().for_each(|it| report(&(it.as_warning() + "\n")));
}

/// Reports all but the last of `errors`, and fails with that.
pub fn report_all(mut errors: Vec<Diagnostic>) -> Result<(), Diagnostic> {
    let last = errors.pop();
    errors.iter().for_each(|error| report(&format!("{error}\n")));
    last.map_or(Ok(()), Err)
}

/// Keeps the old file unless `fill` succeeds in both ways.
fn replace<E>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<Result<(), E>>,
) -> io::Result<Result<(), E>> {
    let existing = fs::metadata(path).ok();
    // A rename would put a plain file in the place of a device or a pipe.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&mut fs::File::create(path)?);
    }
    // Through a symbolic link, it is the file behind that is replaced.
    let path =
        if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let directory = path.parent().unwrap_or(&path);
    let mut file =
        tempfile::Builder::new().make_in(directory, |temporary| fs::File::create_new(temporary))?;
    if let Err(error) = fill(&mut file)? {
        return Ok(Err(error));
    }
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.persist(path).map(|_| Ok(())).map_err(|failure| failure.error)
}
