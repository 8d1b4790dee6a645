//! Runs PTX on an NVIDIA GPU. The driver is loaded at run time, so building needs no CUDA.
//!
//! Everything borrows its [`Device`], whose context is current on the thread that opened it, and
//! gives back what it holds when it is dropped.
#![allow(unsafe_code)]

mod driver;

use std::ffi::{CStr, CString, c_int, c_void};
use std::path::Path;
use std::ptr::{null_mut, without_provenance_mut};
use std::time::Duration;

use driver::{Driver, Handle};

// The numbers of `cuda.h`.
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const JIT_ERROR_LOG: c_int = 5;
const JIT_ERROR_LOG_SIZE: c_int = 6;
const LOCAL_BYTES: c_int = 3;
const REGISTERS: c_int = 4;
const MAX_DYNAMIC_SHARED: c_int = 8;
const PARAMETERS_END: usize = 0;
const PARAMETERS_BLOCK: usize = 1;
const PARAMETERS_SIZE: usize = 2;

const LOG_BYTES: usize = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load NVIDIA's driver: {0}")]
    NoDriver(String),
    #[error("{function} failed: {cause}")]
    Call { function: &'static str, cause: String },
    #[error("the driver refuses the PTX: {cause}\n{log}")]
    Refused { cause: Box<Self>, log: String },
    #[error("the PTX or the kernel's name holds a zero byte")]
    ZeroByte(#[from] std::ffi::NulError),
}

/// Calls a function that gives its result through a pointer.
fn output<T>(mut value: T, call: impl FnOnce(*mut T) -> Result<(), Error>) -> Result<T, Error> {
    call(&mut value).map(|()| value)
}

fn text(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).map_or(buffer, CStr::to_bytes);
    String::from_utf8_lossy(text).trim_end().to_owned()
}

pub struct Device {
    driver: Driver,
    handle: c_int,
    /// A raw pointer also keeps the device on its thread.
    context: Handle,
}

// SAFETY, for each call below: handles are alive as long as their owners, and every pointer is to
// host memory of the stated size that outlives the call.

impl Device {
    /// Opens the first GPU that `CUDA_VISIBLE_DEVICES` leaves.
    pub fn open(library: Option<&Path>) -> Result<Self, Error> {
        let driver = Driver::load(library)?;
        unsafe {
            driver.init(0)?;
            let handle = output(0, |device| driver.device(device, 0))?;
            let context = output(null_mut(), |context| driver.retain_context(context, handle))?;
            if let Err(error) = driver.push_context(context) {
                driver.release_context(handle).ok();
                return Err(error);
            }
            Ok(Self { driver, handle, context })
        }
    }

    pub fn name(&self) -> Result<String, Error> {
        let mut name = [0u8; 256];
        unsafe {
            self.driver.device_name(name.as_mut_ptr().cast(), name.len() as c_int, self.handle)?
        };
        Ok(text(&name))
    }

    /// The number in the name of its target: 90 for `sm_90`.
    pub fn sm(&self) -> Result<u32, Error> {
        let get = |which| {
            output(0, |value| unsafe { self.driver.device_attribute(value, which, self.handle) })
        };
        Ok((10 * get(CAPABILITY_MAJOR)? + get(CAPABILITY_MINOR)?) as u32)
    }

    /// Has the driver compile PTX, and finds a kernel in it.
    pub fn load(&self, ptx: &str, name: &str) -> Result<Kernel<'_>, Error> {
        let (driver, ptx, name) = (&self.driver, CString::new(ptx)?, CString::new(name)?);
        let mut log = vec![0u8; LOG_BYTES];
        let mut options = [JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len())];
        let module = output(null_mut(), |module| unsafe {
            driver.load_module(module, ptx.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        });
        let module =
            module.map_err(|cause| Error::Refused { cause: cause.into(), log: text(&log) })?;
        let mut kernel = Kernel { driver, module, function: null_mut() };
        unsafe { driver.function(&mut kernel.function, module, name.as_ptr())? };
        Ok(kernel)
    }

    /// A buffer whose contents are not yet set.
    pub fn allocate(&self, size: usize) -> Result<Buffer<'_>, Error> {
        // The driver refuses a size of 0.
        let address = output(0, |address| unsafe { self.driver.allocate(address, size.max(1)) })?;
        Ok(Buffer { driver: &self.driver, address, size })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        unsafe {
            self.driver.pop_context(&mut self.context).ok();
            self.driver.release_context(self.handle).ok();
        }
    }
}

pub struct Buffer<'d> {
    driver: &'d Driver,
    address: u64,
    size: usize,
}

impl Buffer<'_> {
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Fills the buffer from its start.
    pub fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        unsafe { self.driver.upload(self.address, bytes.as_ptr(), bytes.len().min(self.size)) }
    }

    pub fn read(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; self.size];
        unsafe { self.driver.download(bytes.as_mut_ptr(), self.address, self.size)? };
        Ok(bytes)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        unsafe { self.driver.free(self.address).ok() };
    }
}

struct Event<'d>(&'d Driver, Handle);

impl<'d> Event<'d> {
    fn new(driver: &'d Driver) -> Result<Self, Error> {
        Ok(Self(driver, output(null_mut(), |event| unsafe { driver.create_event(event, 0) })?))
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        unsafe { self.0.destroy_event(self.1).ok() };
    }
}

pub struct Kernel<'d> {
    driver: &'d Driver,
    module: Handle,
    function: Handle,
}

impl Kernel<'_> {
    fn attribute(&self, which: c_int) -> Result<u32, Error> {
        let value = output(0, |value| unsafe {
            self.driver.function_attribute(value, which, self.function)
        });
        value.map(|value| value as u32)
    }

    /// For each lane.
    pub fn registers(&self) -> Result<u32, Error> {
        self.attribute(REGISTERS)
    }

    /// For each lane.
    pub fn local_bytes(&self) -> Result<u32, Error> {
        self.attribute(LOCAL_BYTES)
    }

    /// Runs the kernel to its end, and gives the time between an event before it and one after.
    /// `parameters` is the block that the kernel sees, so the driver reads nothing beyond it.
    pub fn run(
        &self,
        groups: [u32; 3],
        group_size: [u32; 3],
        shared: u32,
        parameters: &[u8],
    ) -> Result<Duration, Error> {
        let Self { driver, function, .. } = *self;
        let (start, end, mut size) = (Event::new(driver)?, Event::new(driver)?, parameters.len());
        let mut extra: [*mut c_void; 5] = [
            without_provenance_mut(PARAMETERS_BLOCK),
            parameters.as_ptr().cast_mut().cast(),
            without_provenance_mut(PARAMETERS_SIZE),
            (&raw mut size).cast(),
            without_provenance_mut(PARAMETERS_END),
        ];
        let extra = if parameters.is_empty() { null_mut() } else { extra.as_mut_ptr() };
        let ([nx, ny, nz], [x, y, z], stream) = (groups, group_size, null_mut());
        let milliseconds = unsafe {
            // Without this, static and dynamic shared memory together end at 48 KiB.
            let most = shared.try_into().unwrap_or(c_int::MAX);
            driver.set_function_attribute(function, MAX_DYNAMIC_SHARED, most)?;
            driver.record_event(start.1, stream)?;
            driver.launch(function, nx, ny, nz, x, y, z, shared, stream, null_mut(), extra)?;
            driver.record_event(end.1, stream)?;
            driver.synchronize()?;
            output(0.0, |time| driver.elapsed(time, start.1, end.1))?
        };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Kernel<'_> {
    fn drop(&mut self) {
        unsafe { self.driver.unload_module(self.module).ok() };
    }
}
