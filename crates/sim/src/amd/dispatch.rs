//! What the runtime and the hardware do before a wave's first instruction: load the code object,
//! lay out the arguments, and fill the registers that the descriptor asks for.

use amd_isa::{Feature, Generation, Target};
use amd_object::descriptor::Field;
use amd_object::metadata::{Argument, ValueKind};
use amd_object::{CodeObject, Descriptor, Limits, LoadedKernel, Usage};

use super::alu::number::Mode;
use super::decode::Budget;
use super::graphics::Surroundings;
use super::memory::{SCRATCH_BASE, SCRATCH_QUEUE_OFFSET, SCRATCH_WAVE_OFFSET};
use super::program::Program;
use super::wave::{EXEC, Scalar, TTMP, VECTORS, Wave};
use crate::memory::{Bytes, Memory, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::value::{Value, low_bits};
use crate::{Arg, Error, Launch};

/// The stack that the runtime adds for a kernel whose own is of no fixed size.
const DYNAMIC_STACK_BYTES: u64 = 64 << 10;

pub struct Dispatch<'a> {
    pub launch: &'a Launch,
    pub shader: Option<Surroundings<'a>>,
    descriptor: Descriptor,
    pub target: Target,
    pub limits: Limits,
    entry: u64,
    user_sgprs: Vec<Value>,
    pub registers: usize,
    pub shared_bytes: u32,
    pub private_bytes: u64,
    pub waves_per_group: usize,
    /// How many workgroups fit in the compute unit at once.
    pub resident_groups: usize,
}

fn refuse<T>(cause: String) -> Result<T, Error> {
    Err(Error::Launch(cause))
}

fn put(bytes: &mut Bytes, offset: u32, data: &[u8]) -> Option<()> {
    let span = bytes.span_mut(offset.into(), data.len())?;
    span.data.copy_from_slice(data);
    span.undefined.fill(0);
    Some(())
}

/// Puts the code object's image in memory, and gives its base.
fn load(
    object: &CodeObject,
    memory: &mut Memory,
) -> Result<(u64, Vec<amd_object::Segment>), Error> {
    let refused = |error: amd_object::Error| Error::Launch(error.to_string());
    let size = object.image_bytes();
    if size > crate::memory::MAX_VARIABLE_BYTES {
        return Err(Error::Launch(format!(
            "{} is not simulated",
            crate::memory::TOO_MANY_VARIABLES
        )));
    }
    let base =
        memory.allocate("the code object".into(), Bytes::undefined(size as usize), 1 << 16, true);
    let segments = object.load(base).map_err(refused)?;
    for segment in &segments {
        if let Ok(span) = memory.span_mut(segment.address, segment.bytes.len()) {
            span.data.copy_from_slice(&segment.bytes);
            span.undefined.fill(0);
        }
    }
    memory.protect_start(
        base,
        segments.iter().filter(|s| s.writable).map(|s| s.address - base).min().unwrap_or(size),
    );
    Ok((base, segments))
}

/// The registers that both the descriptor and the metadata grant.
fn budget(kernel: &LoadedKernel, limits: &Limits) -> Budget {
    let (descriptor, metadata) = (&kernel.descriptor, kernel.metadata.as_ref());
    let total =
        descriptor.vgprs(limits).min(metadata.map_or(u32::MAX, |metadata| metadata.vgprs.max(1)));
    let vgprs = if limits.unified_vgprs {
        total.min(4 * (descriptor.get(Field::ACCUM_OFFSET) + 1))
    } else {
        total
    };
    // Where the kernel sets the scratch base itself, that takes SGPRs too.
    let sets_scratch = descriptor.is_set(Field::FLAT_SCRATCH_INIT)
        && descriptor.is_set(Field::SCRATCH_WAVE_OFFSET);

    let granule = if limits.major < 8 { 8 } else { 16 };
    let [sgprs, sgprs_beside_vcc] = [false, true].map(|has_vcc| {
        let reserved = limits.reserved_sgprs(has_vcc, sets_scratch);
        let allocated = descriptor
            .sgprs(limits)
            .map(|sgprs| sgprs.next_multiple_of(granule).saturating_sub(reserved));
        allocated.unwrap_or(u32::MAX).min(metadata.map_or(u32::MAX, |metadata| metadata.sgprs))
            as usize
    });
    // With a file of their own, there are as many AGPRs as VGPRs.
    let agprs = if limits.has_agprs && !limits.unified_vgprs { total } else { total - vgprs };
    Budget { sgprs, sgprs_beside_vcc, vgprs: vgprs as usize, agprs: agprs as usize }
}

/// Without metadata, each argument lies at the next multiple of its size.
fn natural_arguments(launch: &Launch) -> Vec<Argument<'static>> {
    let mut end = 0;
    let argument = |arg: &Arg| {
        let (size, kind) = match arg {
            Arg::Value(bytes) => (bytes.len() as u32, ValueKind::ByValue),
            Arg::Shared(_) => (4, ValueKind::DynamicSharedPointer),
            Arg::Buffer(_) | Arg::Null => (8, ValueKind::GlobalBuffer),
        };
        let offset = u32::next_multiple_of(end, size.next_power_of_two());
        end = offset + size;
        Argument { offset, size, kind, ..Argument::default() }
    };
    launch.args.iter().map(argument).collect()
}

fn hidden_argument(
    kind: ValueKind,
    launch: &Launch,
    queue: u64,
    dynamic_shared: u32,
) -> Option<u64> {
    let axis = |first: ValueKind| kind as usize - first as usize;
    Some(match kind {
        ValueKind::HiddenBlockCountX
        | ValueKind::HiddenBlockCountY
        | ValueKind::HiddenBlockCountZ => launch.groups[axis(ValueKind::HiddenBlockCountX)].into(),
        ValueKind::HiddenGroupSizeX | ValueKind::HiddenGroupSizeY | ValueKind::HiddenGroupSizeZ => {
            launch.group_size[axis(ValueKind::HiddenGroupSizeX)].into()
        }
        ValueKind::HiddenGridDims => dimensions(launch).into(),
        ValueKind::HiddenDynamicLdsSize => dynamic_shared.into(),
        ValueKind::HiddenPrivateBase => PRIVATE_APERTURE >> 32,
        ValueKind::HiddenSharedBase => SHARED_APERTURE >> 32,
        ValueKind::HiddenQueuePtr => queue,
        ValueKind::HiddenNone => return None,
        _ => 0,
    })
}

fn dimensions(launch: &Launch) -> u16 {
    (1..3).rfind(|&axis| launch.groups[axis] > 1 || launch.group_size[axis] > 1).unwrap_or(0) as u16
        + 1
}

/// The argument segment, and the LDS that a workgroup needs with its dynamic part.
fn arguments(
    kernel: &LoadedKernel,
    launch: &Launch,
    addresses: &[u64],
    queue: u64,
) -> Result<(Bytes, u64), Error> {
    let arguments =
        kernel.metadata.as_ref().map_or_else(|| natural_arguments(launch), |m| m.arguments.clone());
    let (hidden, explicit): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|argument| argument.kind.is_hidden());
    if explicit.len() != launch.args.len() {
        return refuse(format!(
            "`{}` takes {} arguments, but got {}",
            kernel.name,
            explicit.len(),
            launch.args.len()
        ));
    }
    let end = arguments
        .iter()
        .map(|argument| argument.offset.saturating_add(argument.size))
        .max()
        .unwrap_or(0);
    let size = kernel.metadata.as_ref().map_or(end, |metadata| metadata.kernarg_size);
    if size > 1 << 20 || end > size {
        return refuse(format!(
            "the arguments of `{}` end at {end}, in a segment of {size} bytes",
            kernel.name
        ));
    }
    let mut segment = Bytes::undefined(size as usize);
    let fixed = u64::from(kernel.descriptor.get(Field::LDS_BYTES));
    let mut shared = fixed + u64::from(launch.shared);
    for (index, (argument, arg)) in explicit.iter().zip(&launch.args).enumerate() {
        let bytes = match arg {
            Arg::Buffer(_) => addresses[index].to_le_bytes().to_vec(),
            Arg::Null => vec![0; if argument.size == 4 { 4 } else { 8 }],
            Arg::Value(bytes) => bytes.clone(),
            Arg::Shared(size) => {
                let start = shared
                    .next_multiple_of(argument.pointee_alignment.unwrap_or(16).max(16).into());
                shared = start + u64::from(*size);
                (start as u32).to_le_bytes().to_vec()
            }
        };
        // A vector of three elements takes the room of four.
        if bytes.len() != argument.size as usize && bytes.len() * 4 != argument.size as usize * 3 {
            return refuse(format!(
                "argument {index} has {} bytes, but the kernel takes {}",
                bytes.len(),
                argument.size
            ));
        }
        put(&mut segment, argument.offset, &bytes);
    }
    for argument in hidden {
        if let Some(value) = hidden_argument(argument.kind, launch, queue, (shared - fixed) as u32)
        {
            put(
                &mut segment,
                argument.offset,
                &value.to_le_bytes()[..(argument.size as usize).min(8)],
            );
        }
    }
    Ok((segment, shared))
}

fn check_launch(kernel: &LoadedKernel, launch: &Launch) -> Result<(), Error> {
    launch.check_grid()?;

    let Some(attributes) = kernel.metadata.as_ref().map(|metadata| &metadata.attributes) else {
        return Ok(());
    };
    let (name, size) = (&kernel.name, launch.group_size);
    match attributes.required_workgroup_size {
        Some(required) if required != size => {
            refuse(format!("`{name}` needs workgroups of {required:?}, not {size:?}"))
        }
        _ if launch.group_lanes() > attributes.max_flat_workgroup_size => {
            let most = attributes.max_flat_workgroup_size;
            refuse(format!(
                "`{name}` was compiled for workgroups of at most {most} lanes, not {size:?}"
            ))
        }
        _ => Ok(()),
    }
}

impl<'a> Dispatch<'a> {
    pub fn new(
        object: &'a CodeObject,
        launch: &'a Launch,
    ) -> Result<(Self, Program<'a>, Memory), Error> {
        let Some(kernel) = object.kernel(&launch.kernel) else {
            let names: Vec<_> = object.kernels.iter().map(|kernel| &*kernel.name).collect();
            return refuse(format!(
                "no kernel is named `{}`; there is: {}",
                launch.kernel,
                names.join(", ")
            ));
        };
        check_launch(kernel, launch)?;
        let (descriptor, target, limits) =
            (kernel.descriptor, kernel.target, Limits::of(&kernel.target));
        let (mut memory, addresses) = launch.allocate();
        let (base, segments) = load(object, &mut memory)?;

        let mut queue = Bytes::undefined(256);
        put(&mut queue, 0x40, &(SHARED_APERTURE >> 32 | PRIVATE_APERTURE).to_le_bytes());
        let queue = memory.allocate("the queue".into(), queue, 64, false);
        let (segment, shared) = arguments(kernel, launch, &addresses, queue)?;
        if shared > limits.lds_per_workgroup.into() {
            return refuse(format!(
                "a workgroup needs {shared} bytes of LDS; {target} has {}",
                limits.lds_per_workgroup
            ));
        }
        let arguments = memory.allocate("the kernel's arguments".into(), segment, 64, false);

        let budget = budget(kernel, &limits);
        let stack = u64::from(descriptor.is_set(Field::DYNAMIC_STACK)) * DYNAMIC_STACK_BYTES;
        let scratch = u64::from(descriptor.get(Field::SCRATCH_BYTES)) + stack;
        let waves_per_group = launch.group_lanes().div_ceil(limits.wave_size);
        let usage = Usage {
            vgprs: descriptor.vgprs(&limits),
            sgprs: descriptor.sgprs(&limits).unwrap_or(0),
            lds_bytes: shared as u32,
            workgroup_size: launch.group_lanes(),
        };
        if limits.waves_with_vgprs(usage.vgprs) * limits.simds < waves_per_group {
            return refuse(format!(
                "a workgroup of {waves_per_group} waves with {} VGPRs does not fit",
                usage.vgprs
            ));
        }
        let by_lds =
            limits.lds_total.checked_div(usage.lds_bytes.next_multiple_of(limits.lds_granule));
        let by_waves = limits.occupancy(usage).waves * limits.simds / waves_per_group;
        let shader = match kernel.role {
            amd_object::Role::Shader(stage, inputs) => {
                Some(Surroundings::new(launch, &addresses, object.abi.os, stage, inputs)?)
            }
            _ => None,
        };
        let mut dispatch = Self {
            shader,
            launch,
            descriptor,
            target,
            limits,
            entry: base + kernel.entry,
            user_sgprs: Vec::new(),
            registers: VECTORS + budget.vgprs + budget.agprs,
            shared_bytes: shared as u32,
            private_bytes: if descriptor.is_set(Field::ENABLE_SCRATCH) {
                scratch.next_multiple_of(4)
            } else {
                0
            },
            waves_per_group: waves_per_group as usize,
            resident_groups: by_waves.min(by_lds.unwrap_or(u32::MAX)).max(1) as usize,
        };
        let packet = dispatch.packet(base + kernel.descriptor_address, arguments);
        let packet = memory.allocate("the dispatch packet".into(), packet, 64, false);
        if dispatch.shader.is_none() {
            dispatch.fill_user_sgprs(&memory, packet, queue, arguments)?;
        }
        Ok((dispatch, Program::new(object, base, segments, target, budget), memory))
    }

    fn packet(&self, descriptor: u64, arguments: u64) -> Bytes {
        let Launch { groups, group_size, .. } = *self.launch;
        let mut packet = Bytes::undefined(64);
        put(&mut packet, 2, &dimensions(self.launch).to_le_bytes());
        put(&mut packet, 10, &[0; 2]);
        for axis in 0..3 {
            put(&mut packet, 4 + 2 * axis as u32, &(group_size[axis] as u16).to_le_bytes());
            put(
                &mut packet,
                12 + 4 * axis as u32,
                &(groups[axis] * group_size[axis]).to_le_bytes(),
            );
        }
        put(&mut packet, 24, &(self.private_bytes as u32).to_le_bytes());
        put(&mut packet, 28, &self.shared_bytes.to_le_bytes());
        put(&mut packet, 32, &descriptor.to_le_bytes());
        put(&mut packet, 40, &arguments.to_le_bytes());
        packet
    }

    fn fill_user_sgprs(
        &mut self,
        memory: &Memory,
        packet: u64,
        queue: u64,
        arguments: u64,
    ) -> Result<(), Error> {
        let descriptor = &self.descriptor;
        // Swizzled by lane, with no bound.
        let lanes = u64::from(self.limits.wave_size.ilog2() - 3);
        let unchecked = if self.target.since(Generation::Gfx10) { 2 } else { 0 };
        let scratch_resource =
            [SCRATCH_BASE | 1 << 63, 0xffff_ffff | 1 << 55 | lanes << 53 | unchecked << 60];
        let flat_scratch = match self.target.since(Generation::Gfx9) {
            true => SCRATCH_BASE,
            false => self.private_bytes << 32 | SCRATCH_QUEUE_OFFSET,
        };
        let inputs: [(Field, &[u64], usize); 7] = [
            (Field::PRIVATE_SEGMENT_BUFFER, &scratch_resource, 4),
            (Field::DISPATCH_PTR, &[packet], 2),
            (Field::QUEUE_PTR, &[queue], 2),
            (Field::KERNARG_SEGMENT_PTR, &[arguments], 2),
            (Field::DISPATCH_ID, &[0], 2),
            (Field::FLAT_SCRATCH_INIT, &[flat_scratch], 2),
            (Field::PRIVATE_SEGMENT_SIZE, &[self.private_bytes], 1),
        ];
        for (_, values, count) in inputs.into_iter().filter(|input| descriptor.is_set(input.0)) {
            self.user_sgprs
                .extend((0..count).map(|n| Value::defined(values[n / 2] >> (32 * (n % 2)))));
        }
        let preloaded = if self.limits.kernarg_preload {
            descriptor.get(Field::KERNARG_PRELOAD_LENGTH)
        } else {
            0
        };
        for dword in (0..preloaded).map(|n| n + descriptor.get(Field::KERNARG_PRELOAD_OFFSET)) {
            let span = memory.span(arguments + 4 * u64::from(dword), 4);
            self.user_sgprs.push(span.map_or(Value::UNDEFINED, |span| {
                let [bits, undefined] =
                    [span.data, span.undefined].map(crate::memory::from_le_bytes);
                Value { bits, undefined }
            }));
        }
        // Firmware that preloads arguments skips the code that loads them for older firmware.
        self.entry += if preloaded > 0 { 256 } else { 0 };

        let count = descriptor.user_sgpr_count(&self.limits) as usize;
        if count < self.user_sgprs.len() {
            return refuse(format!(
                "the descriptor has {count} user SGPRs for inputs that take {}",
                self.user_sgprs.len()
            ));
        }
        self.user_sgprs.resize(count, Value::UNDEFINED);
        let system = [
            Field::WORKGROUP_ID_X,
            Field::WORKGROUP_ID_Y,
            Field::WORKGROUP_ID_Z,
            Field::WORKGROUP_INFO,
        ];
        let total = count + system.iter().filter(|&&field| descriptor.is_set(field)).count();
        if self.target.has(Feature::UserSGPRInit16Bug) && self.limits.wave_size == 32 && total < 16
        {
            return refuse(format!(
                "hazard user-sgpr-init: a wave32 must start with 16 SGPRs or more, not {total}"
            ));
        }
        Ok(())
    }

    fn mode(&self) -> Mode {
        // GFX12 always clamps NaN to zero, and its min and max ignore signalling.
        let fields = [
            (Field::ROUND_32, 0, 0),
            (Field::ROUND_16_64, 2, 0),
            (Field::DENORMALS_32, 4, 0),
            (Field::DENORMALS_16_64, 6, 0),
            (Field::DX10_CLAMP, 8, 1),
            (Field::IEEE_MODE, 9, 0),
            (Field::FP16_OVERFLOW, 23, 0),
        ];
        let value = |field: Field, otherwise| {
            if field.exists(&self.limits) { self.descriptor.get(field) } else { otherwise }
        };
        Mode(
            fields
                .into_iter()
                .map(|(field, shift, otherwise)| value(field, otherwise) << shift)
                .sum(),
        )
    }

    /// Wave `index` of a workgroup, as it starts.
    pub fn wave(&self, group: [u32; 3], index: usize) -> Wave {
        let (descriptor, lanes) = (&self.descriptor, self.limits.wave_size);
        let mut wave = Wave::new(self.entry, self.mode(), lanes as usize, self.registers - VECTORS);
        let mut sgprs = self.user_sgprs.clone();
        let enabled = [Field::WORKGROUP_ID_X, Field::WORKGROUP_ID_Y, Field::WORKGROUP_ID_Z]
            .map(|f| descriptor.is_set(f));
        let id = |axis: usize| {
            if enabled[axis] { Value::defined(group[axis].into()) } else { Value::UNDEFINED }
        };
        if self.target.has(Feature::ArchitectedSGPRs) {
            // Y's register is written whole unless Z shares it.
            let z = if enabled[2] { id(2).map(|z| z << 16) } else { Value::default() };
            let y = if enabled[1] || enabled[2] {
                Value::defined(group[1].into())
            } else {
                Value::UNDEFINED
            };
            wave.set_scalar(Scalar::Register(TTMP + 9), Value::defined(group[0].into()));
            wave.set_scalar(Scalar::Register(TTMP + 7), y.or(z));
            wave.set_scalar(
                Scalar::Register(TTMP + 8),
                Value { bits: (index as u64) << 25, undefined: !(0x1f << 25) },
            );
        } else {
            sgprs.extend((0..3).filter(|&axis| enabled[axis]).map(id));
        }
        if descriptor.is_set(Field::WORKGROUP_INFO) {
            sgprs.push(Value::defined(
                u64::from(index == 0) << 31 | (index as u64) << 20 | self.waves_per_group as u64,
            ));
        }
        if descriptor.is_set(Field::SCRATCH_WAVE_OFFSET) && !self.limits.architected_scratch {
            sgprs.push(Value::defined(SCRATCH_WAVE_OFFSET));
        }
        for (id, value) in sgprs.into_iter().enumerate() {
            wave.set_scalar(Scalar::Register(id), value);
        }

        let first = index as u32 * lanes;
        let active = lanes.min(self.launch.group_lanes() - first);
        wave.set_scalar(Scalar::Pair(EXEC), Value::defined(low_bits(active)));
        if let Some(shader) = &self.shader {
            shader.start(&mut wave, self.registers, group, index);
            return wave;
        }
        let axes = descriptor.get(Field::WORKITEM_IDS) as usize + 1;
        for lane in 0..active {
            let ids = self.launch.lane_id(first + lane);
            if !self.limits.packed_workitem_ids {
                for (register, &id) in (VECTORS..self.registers).zip(&ids).take(axes) {
                    wave.set_lane(register, lane as usize, Value::defined(id.into()));
                }
                continue;
            }
            let packed = ids
                .iter()
                .take(axes)
                .enumerate()
                .map(|(axis, &id)| u64::from(id) << (10 * axis))
                .sum();
            wave.set_lane(VECTORS, lane as usize, Value::defined(packed));
        }
        wave
    }
}
