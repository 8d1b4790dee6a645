//! A stand-in for the CUDA driver, which the tests of `run --device cuda` build with `rustc`.
//!
//! It keeps the real driver's rules about contexts, buffers and shared memory, and aborts if
//! anything is leaked. Whatever the PTX, a launch does what `add(i8 amount, ptr words)` would: each
//! lane adds the amount to its word. The n-th launch takes n² microseconds. `MOCK_FAIL` names a
//! function that fails.
#![allow(non_snake_case, static_mut_refs)]

use std::ffi::{CStr, c_char, c_void};

const INVALID_VALUE: i32 = 1;
const NO_DEVICE: i32 = 100;
const INVALID_CONTEXT: i32 = 201;
const INVALID_PTX: i32 = 218;
const ILLEGAL_ADDRESS: i32 = 700;

static mut IS_CURRENT: bool = false;
static mut BUFFERS: Vec<Vec<u8>> = Vec::new();
static mut HELD: i32 = 0;
static mut MAX_SHARED: u32 = 48 << 10;
static mut LAUNCHES: u32 = 0;
static mut CLOCK: f32 = 0.0;
static mut STICKY: i32 = 0;

/// `anywhere` functions need no context.
macro_rules! export {
    ($($where:ident $name:ident($($arg:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unreachable_code, unused_unsafe)]
        pub unsafe extern "system" fn $name($($arg: $ty),*) -> i32 {
            unsafe {
                if std::env::var("MOCK_FAIL").is_ok_and(|name| name == stringify!($name)) {
                    return if stringify!($name) == "cuInit" { NO_DEVICE } else { INVALID_VALUE };
                }
                if stringify!($where) == "current" && !IS_CURRENT {
                    return INVALID_CONTEXT;
                }
                $body
                0
            }
        }
    )*};
}

unsafe fn buffer(address: u64, size: usize) -> Option<&'static mut [u8]> {
    unsafe { BUFFERS.get_mut(((address >> 32) as usize).checked_sub(1)?)?.get_mut(..size) }
}

fn texts(status: i32) -> Option<[&'static CStr; 2]> {
    match status {
        INVALID_VALUE => Some([c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"]),
        NO_DEVICE => Some([c"CUDA_ERROR_NO_DEVICE", c"no device"]),
        INVALID_PTX => Some([c"CUDA_ERROR_INVALID_PTX", c"the PTX is invalid"]),
        ILLEGAL_ADDRESS => Some([c"CUDA_ERROR_ILLEGAL_ADDRESS", c"illegal address"]),
        _ => None,
    }
}

unsafe fn write_text(text: &str, to: *mut u8, room: usize) {
    assert!(text.len() < room);
    unsafe { to.copy_from(format!("{text}\0").as_ptr(), text.len() + 1) };
}

export! {
    anywhere cuGetErrorName(status: i32, text: *mut *const c_char) {
        *text = texts(status).map_or(std::ptr::null(), |texts| texts[0].as_ptr());
    }
    anywhere cuGetErrorString(status: i32, text: *mut *const c_char) {
        *text = texts(status).map_or(std::ptr::null(), |texts| texts[1].as_ptr());
    }
    anywhere cuInit(_flags: u32) {}
    anywhere cuDeviceGet(device: *mut i32, ordinal: i32) { *device = ordinal + 7; }
    anywhere cuDeviceGetName(name: *mut u8, room: i32, _device: i32) { write_text("Mock GPU", name, room as usize); }
    anywhere cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32) {
        *value = match (device, attribute) {
            (7, 75) => 9,
            (7, 76) => 0,
            _ => return INVALID_VALUE,
        };
    }
    anywhere cuDevicePrimaryCtxRetain(context: *mut usize, _device: i32) { *context = 1; }
    anywhere cuDevicePrimaryCtxRelease_v2(_device: i32) { assert!(HELD == 0 && !IS_CURRENT, "a leak"); }
    anywhere cuCtxPushCurrent_v2(context: usize) { IS_CURRENT = context == 1; }
    current cuCtxPopCurrent_v2(context: *mut usize) { (*context, IS_CURRENT) = (1, false); }
    current cuCtxSynchronize() { return STICKY; }
    current cuModuleLoadDataEx(module: *mut usize, image: *const c_char, count: u32, options: *const i32, values: *const *mut u8) {
        let ptx = CStr::from_ptr(image).to_string_lossy();
        if !ptx.is_ascii() || !ptx.contains(".target sm_90a") {
            let value = |option| *values.add((0..count as usize).find(|&n| *options.add(n) == option).unwrap());
            write_text("ptxas fatal : this is no PTX for sm_90a\n", value(5), value(6) as usize);
            return INVALID_PTX;
        }
        (*module, HELD) = (1, HELD + 1);
    }
    current cuModuleUnload(_module: usize) { HELD -= 1; }
    current cuModuleGetFunction(function: *mut usize, _module: usize, name: *const c_char) {
        assert_eq!(CStr::from_ptr(name), c"add");
        *function = 1;
    }
    current cuFuncGetAttribute(value: *mut i32, attribute: i32, _function: usize) { *value = 8 * attribute; }
    current cuFuncSetAttribute(_function: usize, attribute: i32, value: i32) {
        if attribute != 8 || value > 227 << 10 {
            return INVALID_VALUE;
        }
        MAX_SHARED = value as u32;
    }
    current cuMemAlloc_v2(address: *mut u64, size: usize) {
        if size == 0 {
            return INVALID_VALUE;
        }
        BUFFERS.push(vec![0xcd; size]);
        (*address, HELD) = ((BUFFERS.len() as u64) << 32, HELD + 1);
    }
    current cuMemFree_v2(_address: u64) { HELD -= 1; }
    current cuMemcpyHtoD_v2(to: u64, from: *const u8, size: usize) {
        buffer(to, size).unwrap().as_mut_ptr().copy_from(from, size);
    }
    current cuMemcpyDtoH_v2(to: *mut u8, from: u64, size: usize) {
        to.copy_from(buffer(from, size).unwrap().as_ptr(), size);
    }
    current cuEventCreate(event: *mut *mut f32, _flags: u32) {
        (*event, HELD) = (Box::into_raw(Box::new(f32::NAN)), HELD + 1);
    }
    current cuEventDestroy_v2(_event: *mut f32) { HELD -= 1; }
    current cuEventRecord(event: *mut f32, _stream: usize) { *event = CLOCK; }
    current cuEventElapsedTime(milliseconds: *mut f32, start: *mut f32, end: *mut f32) {
        *milliseconds = (*end - *start) / 1e3;
    }
    current cuLaunchKernel(
        _function: usize, nx: u32, ny: u32, nz: u32, x: u32, y: u32, z: u32, shared: u32, _stream: usize,
        parameters: *const c_void, extra: *const [usize; 5]
    ) {
        let [1, block, 2, size, 0] = *extra else { return INVALID_VALUE };
        if !parameters.is_null() || *(size as *const usize) != 16 || shared > MAX_SHARED {
            return INVALID_VALUE;
        }
        let (amount, words) = (*(block as *const u8), ((block + 8) as *const u64).read_unaligned());
        match buffer(words, 4 * (nx * ny * nz * x * y * z) as usize) {
            Some(words) => words.chunks_mut(4).for_each(|word| word[0] += amount),
            None => STICKY = ILLEGAL_ADDRESS,
        }
        LAUNCHES += 1;
        CLOCK += (LAUNCHES * LAUNCHES) as f32;
    }
}
