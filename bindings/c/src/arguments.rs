//! The structs that callers fill in, and their Rust forms.

use std::ffi::{CStr, c_char};

use api::{Arg, Array, CompileOptions, Diagnostic, Element, Emit, Library};

pub unsafe fn slice<'a, T>(first: *const T, len: usize) -> Result<&'a [T], Diagnostic> {
    match len {
        0 => Ok(&[]),
        _ if first.is_null() => Err(Diagnostic::new("a null pointer has a size that is not 0")),
        _ => Ok(unsafe { std::slice::from_raw_parts(first, len) }),
    }
}

unsafe fn string<'a>(text: *const c_char) -> Result<Option<&'a str>, Diagnostic> {
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|_| Diagnostic::new("a string is not UTF-8"))
}

#[repr(C)]
pub struct Input {
    name: *const c_char,
    data: *const u8,
    size: usize,
}

impl Input {
    pub unsafe fn get<'a>(&self) -> Result<api::Input<'a>, Diagnostic> {
        unsafe {
            Ok(api::Input {
                name: string(self.name)?.unwrap_or("<input>"),
                bytes: slice(self.data, self.size)?,
            })
        }
    }
}

#[repr(C)]
pub struct Options {
    target: *const c_char,
    features: *const c_char,
    libraries: *const *const Library,
    library_count: usize,
    emit: u32,
    wave: u32,
    code_object_version: u8,
    debug_info: bool,
    fp_fusion: bool,
}

pub unsafe fn options(given: Option<&Options>) -> Result<CompileOptions, Diagnostic> {
    let Some(given) = given else { return Ok(CompileOptions::default()) };
    let kinds = [Emit::Loadable, Emit::Object, Emit::Assembly { hex: false }, Emit::Zebin];
    unsafe {
        let libraries =
            slice(given.libraries, given.library_count)?.iter().map(|it| it.as_ref().cloned());
        Ok(CompileOptions {
            target: string(given.target)?.map(str::to_owned),
            features: string(given.features)?.unwrap_or_default().to_owned(),
            libraries: libraries
                .collect::<Option<_>>()
                .ok_or_else(|| Diagnostic::new("a library is null"))?,
            emit: *kinds
                .get(given.emit as usize)
                .ok_or_else(|| Diagnostic::new("`emit` is unknown"))?,
            wave: Some(given.wave).filter(|&lanes| lanes != 0),
            code_object_version: Some(given.code_object_version).filter(|&version| version != 0),
            debug_info: given.debug_info,
            fp_fusion: given.fp_fusion,
            ..CompileOptions::default()
        })
    }
}

#[repr(C)]
struct Argument {
    kind: u32,
    data: *mut u8,
    size: usize,
}

#[repr(C)]
pub struct Launch {
    kernel: *const c_char,
    groups: [u32; 3],
    group_size: [u32; 3],
    shared: u32,
    arguments: *const Argument,
    argument_count: usize,
}

impl Launch {
    pub unsafe fn get(&self) -> Result<api::Launch, Diagnostic> {
        let argument = |it: &Argument| {
            let bytes = || unsafe { slice(it.data, it.size) }.map(<[u8]>::to_vec);
            match it.kind {
                0 => bytes().map(Arg::Value),
                1 => bytes().map(|bytes| Arg::Buffer(Array::flat(Element::U8, bytes))),
                2 => Ok(Arg::Null),
                3 => Ok(Arg::Shared(it.size.try_into().unwrap_or(u32::MAX))),
                kind => Err(Diagnostic::new(format_args!("{kind} is no kind of argument"))),
            }
        };
        let (kernel, arguments) =
            unsafe { (string(self.kernel)?, slice(self.arguments, self.argument_count)?) };
        let arguments = arguments.iter().map(argument).collect::<Result<_, _>>()?;
        let launch =
            api::Launch::new(kernel.unwrap_or_default(), self.groups, self.group_size, arguments);
        Ok(api::Launch { shared: self.shared, ..launch })
    }

    /// Leaves a buffer that has not changed alone, since it may be read-only.
    pub unsafe fn copy_back(&self, outcome: &api::Outcome) -> Result<(), Diagnostic> {
        for (&index, output) in &outcome.buffers {
            unsafe {
                let Argument { data, size, .. } = *self.arguments.add(index);
                if slice(data, size)? != output.array.bytes {
                    data.copy_from(output.array.bytes.as_ptr(), size);
                }
            }
        }
        Ok(())
    }
}
