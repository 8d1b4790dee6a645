//! The functions of the CUDA driver API that we call.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;

use libloading::Library;

use crate::Error;

pub type Handle = *mut c_void;
type Status = c_int;

const DEFAULT_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// Each function becomes a method that turns its status into a `Result`.
macro_rules! functions {
    ($($method:ident = $symbol:ident($($name:ident: $ty:ty),*);)*) => {
        pub struct Driver {
            $($method: unsafe extern "system" fn($($ty),*) -> Status,)*
            error_texts: [ErrorText; 2],
            /// Never unloaded, since the driver has threads of its own.
            _library: std::mem::ManuallyDrop<Library>,
        }

        impl Driver {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of `cuda.h`, and the library outlives the pointers.
                unsafe {
                    Ok(Self {
                        $($method: *library.get(stringify!($symbol).as_bytes())?,)*
                        error_texts: [
                            *library.get(b"cuGetErrorName")?,
                            *library.get(b"cuGetErrorString")?,
                        ],
                        _library: std::mem::ManuallyDrop::new(library),
                    })
                }
            }

            $(
                #[allow(clippy::too_many_arguments)]
                pub unsafe fn $method(&self, $($name: $ty),*) -> Result<(), Error> {
                    // SAFETY: the caller's.
                    self.check(stringify!($symbol), unsafe { (self.$method)($($name),*) })
                }
            )*
        }
    };
}

type ErrorText = unsafe extern "system" fn(Status, *mut *const c_char) -> Status;

functions! {
    init = cuInit(flags: c_uint);
    device = cuDeviceGet(device: *mut c_int, ordinal: c_int);
    device_name = cuDeviceGetName(name: *mut c_char, len: c_int, device: c_int);
    device_attribute = cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    retain_context = cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    release_context = cuDevicePrimaryCtxRelease_v2(device: c_int);
    push_context = cuCtxPushCurrent_v2(context: Handle);
    pop_context = cuCtxPopCurrent_v2(context: *mut Handle);
    synchronize = cuCtxSynchronize();
    load_module = cuModuleLoadDataEx(
        module: *mut Handle, image: *const c_char, count: c_uint, options: *mut c_int,
        values: *mut *mut c_void
    );
    unload_module = cuModuleUnload(module: Handle);
    function = cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    function_attribute = cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    set_function_attribute = cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    allocate = cuMemAlloc_v2(address: *mut u64, size: usize);
    free = cuMemFree_v2(address: u64);
    upload = cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize);
    download = cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize);
    create_event = cuEventCreate(event: *mut Handle, flags: c_uint);
    destroy_event = cuEventDestroy_v2(event: Handle);
    record_event = cuEventRecord(event: Handle, stream: Handle);
    elapsed = cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    launch = cuLaunchKernel(
        function: Handle, groups_x: c_uint, groups_y: c_uint, groups_z: c_uint, size_x: c_uint,
        size_y: c_uint, size_z: c_uint, shared: c_uint, stream: Handle,
        parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
}

impl Driver {
    /// By default, the system's driver.
    pub fn load(path: Option<&Path>) -> Result<Self, Error> {
        let path = path.unwrap_or(Path::new(DEFAULT_NAME));
        // SAFETY: the user vouches for the library, as for any that the program is linked with.
        let library =
            unsafe { Library::new(path) }.map_err(|cause| Error::NoDriver(cause.to_string()))?;
        Self::bind(library).map_err(|cause| Error::NoDriver(cause.to_string()))
    }

    fn check(&self, function: &'static str, status: Status) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        let [name, meaning] = self.error_texts.map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: the driver gives a static C string, or null.
            unsafe {
                describe(status, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
            }
        });
        let name = name.unwrap_or_else(|| format!("error {status}"));
        let cause = meaning.map_or(name.clone(), |meaning| format!("{meaning} ({name})"));
        Err(Error::Call { function, cause })
    }
}
