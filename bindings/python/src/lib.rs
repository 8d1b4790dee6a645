//! `lanelift._native`. The package's `__init__.py` gives it its Python manners.

use std::ffi::OsString;
use std::path::Path;

use lanelift::{
    Arg, Array, CompileOptions, CompilerPool, Diagnostic, DisassembleOptions, Element, Emit, Input,
    Launch, RunOptions, Undefined,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static COMPILERS: CompilerPool = CompilerPool::new();

pyo3::import_exception!(lanelift, Error);

/// Works without the GIL.
fn detached<T: Send>(
    py: Python<'_>,
    work: impl Send + FnOnce() -> Result<T, Diagnostic>,
) -> PyResult<T> {
    py.detach(work).map_err(|error| {
        let (shown, place) = (error.to_string(), error.location.map(|it| (it.line, it.column)));
        let (line, column) = place.unzip();
        Error::new_err((shown, error.message, error.file, line, column))
    })
}

fn json(value: serde_json::Result<String>) -> Result<String, Diagnostic> {
    value.map_err(Diagnostic::new)
}

/// A name and the contents.
#[derive(FromPyObject)]
struct File(PyBackedStr, PyBackedBytes);

impl File {
    fn input(&self) -> Input<'_> {
        Input { name: &self.0, bytes: &self.1 }
    }
}

#[pyclass(frozen, module = "lanelift._native")]
struct Index(lanelift::Library);

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python<'_>, file: File) -> PyResult<Self> {
        detached(py, || lanelift::Library::new(file.input())).map(Self)
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    target: Option<String>,
    features: String,
    wave: Option<u32>,
    libraries: Vec<Py<Index>>,
    fp_fusion: bool,
}

impl From<Options> for CompileOptions {
    fn from(Options { target, features, wave, libraries, fp_fusion }: Options) -> Self {
        let libraries = libraries.iter().map(|library| library.get().0.clone()).collect();
        Self { target, features, wave, libraries, fp_fusion, ..Self::default() }
    }
}

#[pyfunction]
fn compile(
    py: Python<'_>,
    file: File,
    options: Options,
    emit: &str,
    debug_info: bool,
    code_object_version: Option<u8>,
) -> PyResult<Vec<u8>> {
    let emit = match emit {
        "loadable" => Emit::Loadable,
        "obj" => Emit::Object,
        "zebin" => Emit::Zebin,
        "asm" => Emit::Assembly { hex: false },
        _ => {
            return Err(PyValueError::new_err(
                "emit is one of 'loadable', 'obj', 'asm' and 'zebin'",
            ));
        }
    };
    let options = CompileOptions { emit, debug_info, code_object_version, ..options.into() };
    detached(py, || COMPILERS.compile(file.input(), &options))
}

#[pyfunction]
fn assemble(py: Python<'_>, file: File, target: Option<&str>, features: &str) -> PyResult<Vec<u8>> {
    detached(py, || lanelift::assemble_for(file.input(), target, features))
}

#[pyfunction]
fn link(py: Python<'_>, files: Vec<File>) -> PyResult<Vec<u8>> {
    let inputs: Vec<_> = files.iter().map(File::input).collect();
    detached(py, || lanelift::link(&inputs, Undefined::Refuse))
}

#[pyfunction]
fn disassemble(py: Python<'_>, file: File, hex: bool) -> PyResult<String> {
    detached(py, || {
        lanelift::disassemble(file.input(), DisassembleOptions { hex, ..Default::default() })
    })
}

#[pyfunction]
fn info(py: Python<'_>, file: File, shared: u32) -> PyResult<String> {
    detached(py, || json(serde_json::to_string(&lanelift::info(file.input(), shared)?)))
}

/// Text as on the command line, or bytes and whether they are a buffer's.
#[derive(FromPyObject)]
enum Argument {
    Text(String),
    Bytes(PyBackedBytes, bool),
}

/// A buffer's index among the arguments, its bytes, and whether any of them is undefined.
type Buffer = (usize, Vec<u8>, bool);

#[pyfunction]
fn run(
    py: Python<'_>,
    file: File,
    options: Options,
    grid: (String, [u32; 3], [u32; 3], u32),
    arguments: Vec<Argument>,
) -> PyResult<(String, Vec<Buffer>)> {
    let (compile, (kernel, groups, group_size, shared)) = (options.into(), grid);
    let argument = |argument: &Argument| match argument {
        Argument::Text(text) => Arg::parse(text, Path::new("")).map_err(Diagnostic::new),
        Argument::Bytes(bytes, true) => Ok(Arg::Buffer(Array::flat(Element::U8, bytes.to_vec()))),
        Argument::Bytes(bytes, false) => Ok(Arg::Value(bytes.to_vec())),
    };
    detached(py, || {
        let arguments = arguments.iter().map(argument).collect::<Result<_, _>>()?;
        let launch = Launch { shared, ..Launch::new(&kernel, groups, group_size, arguments) };
        let outcome =
            lanelift::run(file.input(), &launch, RunOptions { compile, ..RunOptions::default() })?;
        let buffers = outcome.buffers.into_iter().map(|(index, output)| {
            (index, output.array.bytes, output.undefined.iter().any(|&bits| bits != 0))
        });
        Ok((json(serde_json::to_string(&outcome.statistics))?, buffers.collect()))
    })
}

#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| lanelift::cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Index, assemble, compile, disassemble, info, link, main, run};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
