//! Gives arbitrary bytes to one parser, and what it accepts to all that would come next: a module
//! is compiled and run, an object is described, disassembled, linked and run. An error is a right
//! answer. A panic, a hang or a huge allocation is a fault.

use std::fmt::Display;
use std::hint::black_box;

use lanelift::{
    Arg, Array, AssembleOptions, Breakpoints, CompileOptions, DisassembleOptions, Element, Emit,
    Info, Input, Launch, Library, RunOptions, Undefined,
};
use llvm::{Architecture, GlobalKind};
use sim::LaunchFile;

const STEP_LIMIT: u64 = 2000;
const BUFFER_BYTES: usize = 1024;
const AMD: &[&str] = &["gfx1100", "gfx942", "gfx1201", "gfx600", "gfx803", "gfx1010", "gfx1250"];
const R600: &[&str] = &["cypress", "cayman", "rv770"];
const INTEL: &[&str] = &["tgllp", "dg2", "pvc"];
const SAXPY: &[u8] = include_bytes!("../../../examples/saxpy.ll");

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Parser {
    Text,
    Bitcode,
    Assembly,
    R600Assembly,
    Object,
    Zebin,
    /// An object or a zebin with debug information.
    Dwarf,
    Ptx,
    Visa,
    /// JSON, and after it the array that it may name as `x.npy`.
    Launch,
}

impl Parser {
    pub fn feed(self, bytes: &[u8]) {
        let input = Input { name: "input", bytes };
        match self {
            Self::Text => module(input),
            Self::Bitcode if llvm::is_bitcode(bytes) => {
                shown(Library::new(input));
                module(input);
            }
            Self::Assembly => assembly(input, AMD),
            Self::R600Assembly => assembly(input, R600),
            Self::Object | Self::Zebin | Self::Dwarf if bytes.starts_with(b"\x7fELF") => {
                shown(lanelift::disassemble(input, DisassembleOptions::default()));
                shown(lanelift::link(&[input], Undefined::LeaveToLoader));
                compiled(input);
            }
            Self::Ptx => compiled(input),
            Self::Visa => visa(input),
            Self::Launch => launch_file(bytes),
            Self::Bitcode | Self::Object | Self::Zebin | Self::Dwarf => {}
        }
    }
}

/// Displaying an error is part of what must not fail.
fn shown<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| black_box(error.to_string())).ok()
}

/// The length chooses, so that a finding is a plain file that the command line takes too.
fn choose<T: Copy>(choices: &[T], input: Input<'_>) -> T {
    choices[input.bytes.len() % choices.len()]
}

fn module(input: Input<'_>) {
    let mut reader = llvm::Reader::default();
    let debug_info = choose(&[true, false], input);
    let Ok(module) = reader.parse(input.bytes, debug_info) else {
        shown(lanelift::compile(input, &CompileOptions { debug_info, ..Default::default() }));
        return;
    };
    let defined = module.globals.iter().rev().find_map(|global| match &global.kind {
        GlobalKind::Function(function) if function.is_defined() => Some((global.name, function)),
        _ => None,
    });
    if let Some((name, function)) = defined {
        let args = module.params(function).iter().map(|param| {
            match module.types.address_space(param.ty) {
                Some(3) => Arg::Shared(64),
                Some(_) => buffer(),
                None => value(module.types.store_size(param.ty)),
            }
        });
        run(input, &module[name], args.collect());
    }
    let target = match module.architecture {
        Architecture::Amdgcn | Architecture::Other => choose(AMD, input),
        Architecture::Nvptx => "sm_90",
        Architecture::Spir => choose(INTEL, input),
        Architecture::R600 => choose(R600, input),
    };
    let emit = choose(&[Emit::Loadable, Emit::Assembly { hex: false }, Emit::Object], input);
    let target = Some(target.to_owned());
    shown(lanelift::compile(
        input,
        &CompileOptions { target, emit, debug_info, ..Default::default() },
    ));
}

fn assembly(input: Input<'_>, targets: &[&str]) {
    let names_target = input.bytes.windows(7).any(|word| word == b"_target");
    let target = (!names_target).then(|| choose(targets, input));
    let options =
        AssembleOptions { listing: choose(&[true, false], input), ..AssembleOptions::default() };
    let Some(assembled) = shown(lanelift::assemble_named(input, target, options)) else { return };
    if let Some(object) = shown(assembled.object.map_err(|mut errors| errors.swap_remove(0))) {
        shown(lanelift::link(&[Input { bytes: &object, ..input }], Undefined::LeaveToLoader));
    }
}

fn compiled(input: Input<'_>) {
    let Some(info) = shown(lanelift::info(input, 0)) else { return };
    black_box(info.to_string());
    black_box(shown(lanelift::variables(input)).map(|variables| variables.to_string()));
    let of_size = |size| if size == 8 { buffer() } else { value(size) };
    let first = match &info {
        Info::Amd(info) => info.kernels.first().map(|kernel| {
            let args = kernel.arguments.iter().filter(|it| !it.hidden);
            (&kernel.name, args.map(|it| of_size(it.size.into())).collect())
        }),
        Info::Ptx(info) => info.kernels.first().map(|kernel| {
            (&kernel.name, kernel.arguments.iter().map(|it| of_size(it.size)).collect())
        }),
        Info::R600(info) => info.kernels.first().map(|kernel| (&kernel.name, vec![buffer(); 4])),
        Info::Zebin(_) => None,
    };
    if let Some((name, args)) = first {
        run(input, name, args);
    }
}

/// `info` does not read vISA, so the arguments are guessed from the notes.
fn visa(input: Input<'_>) {
    let text = String::from_utf8_lossy(input.bytes);
    let argument = |index: usize| {
        let field = format!("arg_index={index}");
        let note = text.lines().find(|line| line.split(' ').any(|word| word == field))?;
        let size = note.split(' ').find_map(|word| word.strip_prefix("size=")?.parse().ok());
        Some(if note.contains("arg_byvalue") { value(size.unwrap_or(4)) } else { buffer() })
    };
    let name = text.split_once(".kernel \"").and_then(|(_, rest)| rest.split('"').next());
    run(input, name.unwrap_or_default(), (0..16).map_while(argument).collect());
}

fn buffer() -> Arg {
    Arg::Buffer(Array::flat(Element::U32, vec![0; BUFFER_BYTES]))
}

fn value(size: u64) -> Arg {
    let mut bytes = vec![0; size.min(BUFFER_BYTES as u64) as usize];
    bytes.iter_mut().take(1).for_each(|low| *low = 3);
    Arg::Value(bytes)
}

fn run(input: Input<'_>, kernel: &str, args: Vec<Arg>) {
    let launch = Launch { step_limit: STEP_LIMIT, ..Launch::new(kernel, [1; 3], [4, 1, 1], args) };
    shown(lanelift::run(input, &launch, RunOptions::default()));
    if input.bytes.windows(10).any(|word| word == b"debug_info") {
        let breakpoints = Some(Breakpoints { lanes: vec![1], ..Breakpoints::default() });
        let outcome =
            lanelift::run(input, &Launch { breakpoints, ..launch }, RunOptions::default());
        for hit in shown(outcome).iter().flat_map(|outcome| &outcome.hits) {
            black_box(hit.scalars());
        }
    }
}

fn launch_file(bytes: &[u8]) {
    let magic = bytes.windows(6).position(|word| word == b"\x93NUMPY");
    let (json, array) = bytes.split_at(magic.unwrap_or(bytes.len()));
    // A slash, plain or escaped, would name a file outside the folder.
    if json.contains(&b'/') || json.windows(3).any(|word| word == b"002") {
        return;
    }
    if let Ok(array) = Array::from_npy(array) {
        assert_eq!(Array::from_npy(&array.to_npy().expect("memory takes it")), Ok(array));
    }
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("launch.json");
    std::fs::write(&path, json).expect("a temporary file");
    std::fs::write(folder.path().join("x.npy"), array).expect("a temporary file");
    let Some(LaunchFile { launch, expectation }) = shown(LaunchFile::read(&path, None)) else {
        return;
    };
    let input = Input { name: "saxpy.ll", bytes: SAXPY };
    let target = choose(&[None, Some("gfx1100")], Input { bytes, ..input }).map(str::to_owned);
    let compile = CompileOptions { target, ..CompileOptions::default() };
    let launch = Launch { step_limit: STEP_LIMIT, ..launch };
    if let Some(outcome) = shown(lanelift::run(input, &launch, RunOptions { compile, trace: None }))
    {
        shown(outcome.check(&expectation));
    }
}
