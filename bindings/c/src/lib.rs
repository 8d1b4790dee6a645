//! The functions of `lanelift.h`, which says what each asks of its pointers.

#![allow(clippy::missing_safety_doc)]

mod arguments;
mod result;

use std::ffi::c_char;

use api::{CompilerPool, Diagnostic, Library, RunOptions, Undefined};

use crate::arguments::{Input, Launch, Options, options, slice};
use crate::result::{Outcome, answer};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[unsafe(no_mangle)]
pub extern "C" fn lanelift_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
pub extern "C" fn lanelift_compiler_new() -> Box<CompilerPool> {
    Box::default()
}

#[unsafe(no_mangle)]
pub extern "C" fn lanelift_compiler_free(_: Option<Box<CompilerPool>>) {}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_library_new(
    bitcode: Input,
    library: *mut Option<Box<Library>>,
) -> Box<Outcome> {
    answer(|| unsafe {
        if library.is_null() {
            return Err(Diagnostic::new("there is no place for the library"));
        }
        library.write(None);
        library.write(Some(Box::new(Library::new(bitcode.get()?)?)));
        Ok(Vec::new())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn lanelift_library_free(_: Option<Box<Library>>) {}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_compile(
    compiler: Option<&CompilerPool>,
    ir: Input,
    given: Option<&Options>,
) -> Box<Outcome> {
    answer(|| unsafe {
        compiler.unwrap_or(&CompilerPool::new()).compile(ir.get()?, &options(given)?)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_assemble(text: Input, given: Option<&Options>) -> Box<Outcome> {
    answer(|| {
        let (text, given) = unsafe { (text.get()?, options(given)?) };
        api::assemble_for(text, given.target.as_deref(), &given.features)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_link(objects: *const Input, count: usize) -> Box<Outcome> {
    answer(|| {
        let objects = unsafe { slice(objects, count)?.iter().map(|object| object.get()) };
        api::link(&objects.collect::<Result<Vec<_>, _>>()?, Undefined::Refuse)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_disassemble(object: Input) -> Box<Outcome> {
    answer(|| {
        api::disassemble(unsafe { object.get()? }, Default::default()).map(String::into_bytes)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_info(object: Input) -> Box<Outcome> {
    answer(|| serde_json::to_vec(&api::info(unsafe { object.get()? }, 0)?).map_err(Diagnostic::new))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lanelift_run(
    program: Input,
    launch: Option<&Launch>,
    given: Option<&Options>,
) -> Box<Outcome> {
    answer(|| unsafe {
        let launch = launch.ok_or_else(|| Diagnostic::new("there is no launch"))?;
        let options = RunOptions { compile: options(given)?, ..RunOptions::default() };
        let outcome = api::run(program.get()?, &launch.get()?, options)?;
        launch.copy_back(&outcome)?;
        serde_json::to_vec(&outcome.statistics).map_err(Diagnostic::new)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn lanelift_result_free(_: Option<Box<Outcome>>) {}
