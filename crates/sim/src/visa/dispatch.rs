//! The runtime's part: checks a launch against its kernel, and gives each thread its payload, its
//! tables and its own memory.

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Frame;
use super::interface::Note;
use super::load::Program;
use super::memory::{Area, Own, PRIVATE_MIDDLE};
use super::program::predefined;
use super::thread::Thread;
use crate::image::{Geometry, Image, Sampler};
use crate::memory::{Bytes, from_le_bytes};
use crate::stop::{Stop, fault, unsupported};
use crate::value::{Value, low_bits, set_bits};
use crate::{Arg, Error, Launch};

const MAX_PAYLOAD_BYTES: u32 = 16 << 10;
/// The variables, private and scratch memory of all its threads.
const MAX_GROUP_BYTES: u64 = 1 << 30;
/// The slot of a workgroup's first thread, and the distance to the next. Both are odd enough that
/// every field of `%sr0` counts.
const FIRST_SLOT: u64 = 107;
const SLOT_STEP: u64 = 7;
/// How far a buffer's surface starts before it, if the kernel asks.
const BUFFER_OFFSET: u64 = 64;

enum Surface {
    Buffer(u64),
    Image(Image),
}

/// The binding table and the table of samplers.
#[derive(Default)]
pub struct Bindings {
    surfaces: FxHashMap<u64, Surface>,
    samplers: FxHashMap<u64, Sampler>,
}

impl Bindings {
    pub fn buffer(&self, index: u64) -> Result<u64, Stop> {
        match self.surfaces.get(&index) {
            Some(&Surface::Buffer(address)) => Ok(address),
            _ => Err(fault(format!("surface {index} is no buffer"))),
        }
    }

    pub fn image(&self, index: u64) -> Result<Image, Stop> {
        match self.surfaces.get(&index) {
            Some(&Surface::Image(image)) => Ok(image),
            _ => Err(fault(format!("surface {index} is no image"))),
        }
    }

    pub fn sampler(&self, index: u64) -> Result<Sampler, Stop> {
        self.samplers
            .get(&index)
            .copied()
            .ok_or_else(|| fault(format!("there is no sampler {index}")))
    }
}

pub struct Dispatch<'p> {
    program: &'p Program<'p>,
    launch: &'p Launch,
    /// Those of [`Launch::allocate`].
    addresses: &'p [u64],
    pub bindings: Bindings,
    pub shared_bytes: u64,
    /// For one thread.
    private_bytes: u64,
    scratch_bytes: u64,
    local_id_bytes: u32,
    /// What all threads are given, after their local ids.
    payload: Bytes,
}

fn refusal(index: usize, cause: impl std::fmt::Display) -> Error {
    Error::Launch(format!("argument {index} {cause}"))
}

fn unknown(kind: &str) -> Stop {
    unsupported(format!("the payload `{kind}`"))
}

impl<'p> Dispatch<'p> {
    pub fn new(
        program: &'p Program<'p>,
        notes: &[Note],
        launch: &'p Launch,
        addresses: &'p [u64],
    ) -> Result<Self, Error> {
        let mut dispatch = Self {
            program,
            launch,
            addresses,
            bindings: Bindings::default(),
            shared_bytes: 0,
            private_bytes: 0,
            scratch_bytes: 0,
            local_id_bytes: 0,
            payload: Bytes::undefined(MAX_PAYLOAD_BYTES as usize),
        };
        let of_kind = |kind| notes.iter().filter(move |note| note.kind == kind);
        let kernel = of_kind("kernel").next().ok_or_else(|| {
            Error::Launch(format!(
                "`{}` has no `//@ kernel` line to say how to launch it",
                launch.kernel
            ))
        })?;
        kernel.origin.locate(dispatch.size_memory(kernel))?;
        for note in of_kind("sampler") {
            let [index, bits] =
                ["sampler_index", "bits"].map(|key| note.origin.locate(note.number(key)));
            dispatch.bindings.samplers.insert(index?.into(), Sampler::from_bits(bits?));
        }

        let mut fields = vec![];
        for note in of_kind("payload") {
            fields.push((
                note,
                note.origin.locate(note.optional("arg_index"))?.map(|it| it as usize),
            ));
        }
        let count = fields.iter().filter_map(|field| field.1).max().map_or(0, |last| last + 1);
        if count != launch.args.len() {
            let (kernel, given) = (&launch.kernel, launch.args.len());
            return Err(Error::Launch(format!(
                "`{kernel}` takes {count} arguments, but {given} are given"
            )));
        }
        let offsets = fields.iter().filter(|(note, _)| note.text("arg_type") == "buffer_offset");
        let offsets: FxHashSet<usize> = offsets.filter_map(|field| field.1).collect();
        let mut images = FxHashMap::default();
        for &(note, index) in &fields {
            if let (Some(index), "image") = (index, note.text("addrspace")) {
                let geometry = Geometry::named(note.text("image_type"));
                images.insert(index, Image::new(launch, index, addresses[index], geometry)?);
            }
        }
        for (note, index) in fields {
            let bytes = match index {
                Some(index) => {
                    let offset = if offsets.contains(&index) { BUFFER_OFFSET } else { 0 };
                    dispatch.argument(note, index, offset, images.get(&index))?
                }
                None => note.origin.locate(dispatch.implicit(note.text("arg_type")))?,
            };
            note.origin.locate(dispatch.put(note, &bytes))?;
        }
        let most = program.platform.shared_bytes;
        match dispatch.shared_bytes {
            needed if needed > most => Err(Error::Launch(format!(
                "the kernel needs {needed} bytes of shared memory, but {} has {most}",
                program.platform.name
            ))),
            _ => Ok(dispatch),
        }
    }

    fn size_memory(&mut self, note: &Note) -> Result<(), Stop> {
        let size = |key| note.optional(key).map(|size| u64::from(size.unwrap_or(0)));
        self.shared_bytes = size("slm_size")? + u64::from(self.launch.shared);
        self.private_bytes = size("private_size")? * u64::from(self.program.width);
        self.scratch_bytes = size("scratch_size")?;
        self.local_id_bytes = size("local_id")?.min(MAX_PAYLOAD_BYTES.into()) as u32;
        let threads = u64::from(self.launch.group_lanes().div_ceil(self.program.width));
        let own =
            self.private_bytes + self.scratch_bytes + u64::from(self.program.kernel.frame_bytes());
        if note.number("simd_size")? != self.program.width {
            Err(fault("`simd_size` is not the kernel's `SimdSize`"))
        } else if threads * own > MAX_GROUP_BYTES {
            Err(unsupported("more than 1 GiB of variables and private memory in a workgroup"))
        } else {
            Ok(())
        }
    }

    fn put(&mut self, note: &Note, bytes: &[u8]) -> Result<(), Stop> {
        let len = bytes.len().min(note.number("size")? as usize);
        let span = self.payload.span_mut(note.number("offset")?.into(), len);
        let span = span.ok_or_else(|| fault("this lies beyond the last register"))?;
        span.data.copy_from_slice(&bytes[..len]);
        span.undefined.fill(0);
        Ok(())
    }

    /// Puts the middle of the first thread's part on a multiple of 4 GiB, so a lost carry shows.
    fn private_base(&self) -> u64 {
        (PRIVATE_MIDDLE - FIRST_SLOT * self.private_bytes - self.private_bytes / 2) & !63
    }

    fn implicit(&self, kind: &str) -> Result<Vec<u8>, Stop> {
        let sizes = self.launch.sizes();
        let words: &[u32] = match kind {
            "private_base_stateless" => return Ok(self.private_base().to_le_bytes().to_vec()),
            "global_id_offset" => &[0; 3],
            "group_count" => &sizes[..3],
            "global_size" => &sizes[3..6],
            "local_size" | "enqueued_local_size" => &sizes[6..],
            "work_dimensions" => &[self.launch.dimensions()],
            _ => return Err(unknown(kind)),
        };
        Ok(words.iter().flat_map(|word| word.to_le_bytes()).collect())
    }

    fn argument(
        &mut self,
        note: &Note,
        index: usize,
        buffer_offset: u64,
        image: Option<&Image>,
    ) -> Result<Vec<u8>, Error> {
        let optional = |key| note.origin.locate(note.optional(key).map(|it| it.map(u64::from)));
        let (arg, address) = (&self.launch.args[index], self.addresses[index]);
        let (kind, size) = (note.text("arg_type"), optional("size")?.unwrap_or(0) as usize);
        let number = match (kind, note.text("addrspace"), arg, image) {
            // The kernel does not use it.
            ("arg_byvalue", ..) if size == 0 => 0,
            ("arg_byvalue", _, Arg::Value(bytes), _) => {
                let part = match optional("source_offset")? {
                    Some(start) => bytes.get(start as usize..),
                    // A vector of three has the room of four.
                    None => {
                        Some(&bytes[..]).filter(|it| it.len() == size || 4 * it.len() == 3 * size)
                    }
                };
                let cause = || format!("has {size} bytes, but {} are given", bytes.len());
                return part.map(<[u8]>::to_vec).ok_or_else(|| refusal(index, cause()));
            }
            ("arg_byvalue", ..) => {
                return Err(refusal(index, "is a value, but a pointer is given"));
            }
            ("arg_bypointer", "sampler", Arg::Value(bytes), _) => {
                let sampler = Sampler::from_bits(from_le_bytes(bytes) as u32);
                self.bindings.samplers.extend(optional("sampler_index")?.map(|at| (at, sampler)));
                0
            }
            ("arg_bypointer", "local", &Arg::Shared(len), _) => {
                let align = optional("slm_alignment")?.unwrap_or(1).max(1);
                let start = self.shared_bytes.next_multiple_of(align);
                self.shared_bytes = start + u64::from(len);
                start
            }
            ("arg_bypointer", "global" | "constant" | "image", Arg::Buffer(_) | Arg::Null, _) => {
                let start = address.saturating_sub(buffer_offset);
                let surface = image.map_or(Surface::Buffer(start), |&image| Surface::Image(image));
                self.bindings.surfaces.extend(optional("bti_value")?.map(|at| (at, surface)));
                address
            }
            ("arg_bypointer", space, ..) => {
                let wanted = match space {
                    "sampler" => "i32:BITS",
                    "local" => "shared:BYTES",
                    _ => "@FILE.npy or null",
                };
                return Err(refusal(index, format_args!("is {space}: give {wanted}")));
            }
            ("buffer_address", ..) => address,
            ("buffer_offset", ..) => buffer_offset.min(address),
            ("sampler_snap_wa", ..) => 0,
            _ => {
                let number = image.and_then(|image| image.property(kind));
                note.origin.locate(number.ok_or_else(|| unknown(kind)))?.into()
            }
        };
        Ok(number.to_le_bytes().to_vec())
    }

    /// Some of what all threads are given, by its offset from `r0`.
    pub fn shared_payload(&self, offset: u64, len: usize) -> Option<crate::memory::Span<'_>> {
        let register = self.program.platform.register_bytes;
        let start = register + self.local_id_bytes.next_multiple_of(register);
        self.payload.span(offset.checked_sub(start.into())?, len)
    }

    pub fn thread(&self, group: [u32; 3], index: usize) -> Thread<'p> {
        let Program { platform, width, ref kernel, .. } = *self.program;
        let first = index as u32 * width;
        let count = width.min(self.launch.group_lanes() - first);
        let mut ids = Bytes::undefined(self.local_id_bytes as usize);
        let stride = (2 * width).max(platform.register_bytes);
        for (lane, axis) in (0..count).flat_map(|lane| (0..3).map(move |axis| (lane, axis))) {
            if let Some(span) = ids.span_mut((axis * stride + 2 * lane).into(), 2) {
                Value::defined(self.launch.lane_id(first + lane)[axis as usize].into()).store(span);
            }
        }

        let mut frame = Frame::new(kernel);
        let shared_start = self.local_id_bytes.next_multiple_of(platform.register_bytes);
        for &(variable, offset) in &kernel.inputs {
            let offset = offset - platform.register_bytes;
            match offset.checked_sub(shared_start) {
                Some(offset) => frame.copy(variable.start, &self.payload, offset, variable.size),
                None => frame.copy(variable.start, &ids, offset, variable.size),
            }
        }
        let slot = FIRST_SLOT + SLOT_STEP * index as u64;
        let fields = u64::from(platform.thread_bits);
        let state = set_bits(fields).enumerate().map(|(from, to)| (slot >> from & 1) << to).sum();
        // Reserved bits read as zero, but those above the fields say other things.
        let others = low_bits(32) & !low_bits(64 - (fields | 1).leading_zeros());
        frame.set(predefined::SR0, 4, Value { bits: state, undefined: others });
        if platform.is_high_performance {
            frame.set(predefined::R0 + 8, 1, Value::defined(index as u64));
        }
        for (at, bits) in [
            (predefined::R0 + 4, group[0].into()),
            (predefined::R0 + 20, if fields == 0 { slot } else { 0 }),
            (predefined::R0 + 24, group[1].into()),
            (predefined::R0 + 28, group[2].into()),
            (predefined::SR0 + 8, low_bits(count)),
            (predefined::HW_ID, slot),
            (predefined::CR0, 0),
        ] {
            frame.set(at, 4, Value::defined(bits));
        }
        let own = Own {
            private_start: self.private_base() + slot * self.private_bytes,
            private: Area::new("the thread's private memory", self.private_bytes),
            scratch: Area::new("the thread's scratch memory", self.scratch_bytes),
        };
        Thread::new(index, frame, low_bits(count), own)
    }
}
