//! What a driver sets up: a kernel's arguments as llc lays them out, or a shader's pipeline.
//!
//! An object does not describe its parameters, so each argument is placed by its own size. A
//! pointer takes a dword, and a value is aligned to its size, rounded up to a power of two.

use r600_isa::config::{Config, Stage};
use r600_isa::{ARGUMENTS_OFFSET, MAX_LDS_BYTES, Processor};

use crate::memory::{Bytes, Memory, shorten};
use crate::shader::Pipeline;
use crate::{Arg, Error, Launch};

/// A clause can read a whole constant cache line, whatever the buffer's size.
const LINE_BYTES: usize = 256;

pub struct Dispatch {
    /// Where a kernel's arguments and the object's text lie in the simulator's memory.
    pub arguments: u64,
    pub text: u64,
    /// Only for a shader.
    pub pipeline: Option<Pipeline>,
    pub lds_bytes: u32,
}

impl Dispatch {
    pub fn new(
        processor: &Processor,
        config: Config,
        text: &[u8],
        launch: &Launch,
    ) -> Result<(Self, Memory), Error> {
        let refuse = |cause: String| Err(Error::Launch(cause));
        let (mut memory, addresses) = launch.allocate();
        let mut dispatch = Self { arguments: 0, text: 0, pipeline: None, lds_bytes: 0 };
        match config.stage {
            Stage::Kernel if processor.runs_kernels() => {}
            Stage::Vertex | Stage::Pixel => {
                dispatch.pipeline = Some(Pipeline::new(launch, &addresses)?);
                return Ok((dispatch, memory));
            }
            stage => {
                return refuse(format!("a {} cannot be run on {}", stage.name(), processor.name));
            }
        }
        let mut lds = u64::from(config.lds_bytes) + u64::from(launch.shared);
        let mut own = Vec::new();
        for (arg, &address) in launch.args.iter().zip(&addresses) {
            let bytes = match arg {
                Arg::Value(bytes) => bytes.clone(),
                Arg::Buffer(_) | Arg::Null => match shorten(address) {
                    Some(short) => short.to_le_bytes().to_vec(),
                    None => {
                        return refuse("with 32-bit pointers, a buffer has at most 8 MiB".into());
                    }
                },
                Arg::Shared(size) => {
                    let start = lds.next_multiple_of(16);
                    lds = start + u64::from(*size);
                    (start as u32).to_le_bytes().to_vec()
                }
            };
            let size = bytes.len().next_power_of_two();
            let start = own.len().next_multiple_of(size);
            own.resize(start, 0);
            own.extend(bytes);
            own.resize(start + size, 0);
        }
        if lds > MAX_LDS_BYTES.into() {
            return refuse(format!(
                "the launch needs {lds} bytes of LDS; the most is {MAX_LDS_BYTES}"
            ));
        }
        dispatch.lds_bytes = lds as u32;
        let mut segment: Vec<u8> = launch.sizes().into_iter().flat_map(u32::to_le_bytes).collect();
        debug_assert_eq!(segment.len(), ARGUMENTS_OFFSET as usize);
        segment.extend(own);
        let mut segment = Bytes::defined(segment);
        segment.resize(segment.len().next_multiple_of(LINE_BYTES));
        dispatch.arguments = memory.allocate("the kernel's arguments".into(), segment, 256, false);
        dispatch.text =
            memory.allocate("the object's text".into(), Bytes::defined(text.to_vec()), 256, false);
        Ok((dispatch, memory))
    }
}
