//! What the runtime gives a kernel: its arguments, and the HSA structures that describe the launch.

use llvm::{Architecture, Module, Param, ParamFlags};

use super::memory::{LDS, Segment, is_short};
use super::value::{Datum, Shape};
use crate::memory::{Bytes, Memory, shorten};
use crate::{Arg, Error, Launch};

const IMPLICIT_BYTES: usize = 256;

#[derive(Default)]
pub struct Arguments {
    /// One for each parameter.
    pub values: Vec<Datum>,
    /// Those of [`Launch::allocate`].
    pub addresses: Vec<u64>,
    pub segment: u64,
    pub implicit: u64,
    pub dispatch: u64,
}

fn put<const N: usize>(block: &mut [u8], offset: usize, fields: impl IntoIterator<Item = [u8; N]>) {
    block[offset..].iter_mut().zip(fields.into_iter().flatten()).for_each(|(to, byte)| *to = byte);
}

/// Whether the launch gives what the parameter points to.
fn is_in_memory(param: &Param) -> bool {
    param.flags.intersects(ParamFlags::BY_REF | ParamFlags::BY_VAL)
}

impl Arguments {
    /// `addresses` are those of [`Launch::allocate`].
    pub fn new(
        module: &Module,
        params: &[Param],
        launch: &Launch,
        addresses: &[u64],
        memory: &mut Memory,
        lds: &mut Segment,
    ) -> Result<Self, Error> {
        let types = &module.types;
        if params.len() != launch.args.len() {
            let (kernel, given) = (&launch.kernel, launch.args.len());
            return Err(Error::Launch(format!(
                "`{kernel}` takes {} arguments, but {given} are given",
                params.len()
            )));
        }
        let is_short_pointer =
            |ty| types.address_space(ty).is_some_and(|space| is_short(types, space));
        let is_r600 = module.architecture == Architecture::R600;
        // On R600 the launch's sizes come first, and take no part in the alignment.
        let header = launch.sizes().into_iter().filter(|_| is_r600);
        let mut segment: Vec<u8> = header.flat_map(u32::to_le_bytes).collect();
        let (start, mut offsets) = (segment.len(), vec![]);
        for (index, (param, arg)) in params.iter().zip(&launch.args).enumerate() {
            let by_reference = is_in_memory(param);
            let ty = if by_reference { param.pointee } else { param.ty };
            let (size, is_pointer) =
                (types.store_size(ty) as usize, types.address_space(ty).is_some());
            let refusal = |cause: &str| {
                Error::Launch(format!("argument {index} has type {}, {cause}", types.display(ty)))
            };
            let bytes = match arg {
                Arg::Value(bytes)
                    if bytes.len() == size || bytes.len() as u64 == types.size(ty) =>
                {
                    bytes.clone()
                }
                // A sampler.
                Arg::Value(bytes)
                    if is_pointer
                        && bytes.len() == 4
                        && module.architecture == Architecture::Spir =>
                {
                    bytes.clone()
                }
                Arg::Value(bytes) => {
                    return Err(refusal(&format!("but {} bytes are given", bytes.len())));
                }
                _ if !is_pointer => return Err(refusal("but a pointer is given")),
                Arg::Null => vec![0; size],
                Arg::Buffer(_) if size == 8 => addresses[index].to_le_bytes().to_vec(),
                Arg::Buffer(_) if is_short_pointer(ty) => shorten(addresses[index])
                    .ok_or_else(|| refusal("so its buffer has at most 8 MiB"))?
                    .to_le_bytes()
                    .to_vec(),
                Arg::Buffer(_) => return Err(refusal("but a global buffer is given")),
                Arg::Shared(len) if types.address_space(ty) == Some(LDS) => u64::from(
                    lds.allocate((*len).into(), 1)
                        .map_err(|_| refusal("and asks for too much memory"))?,
                )
                .to_le_bytes()[..size]
                    .to_vec(),
                Arg::Shared(_) => return Err(refusal("but shared memory is given")),
            };
            let align = if by_reference && param.align != 0 {
                param.align as usize
            } else {
                1 << types.align_log2(ty)
            };
            let offset = start + (segment.len() - start).next_multiple_of(align);
            segment.resize(offset, 0);
            segment.extend(bytes);
            segment.resize(offset + types.size(ty) as usize, 0);
            offsets.push(offset);
        }

        let sizes = launch.group_size.map(|size| (size as u16).to_le_bytes());
        let dimensions = launch.dimensions() as u16;
        let implicit = segment.len().next_multiple_of(if is_r600 { 4 } else { 8 });
        segment.resize(implicit + IMPLICIT_BYTES, 0);
        // Before version 5 they begin with the global offsets, which are 0.
        if !is_r600 && module.code_object_version.is_none_or(|version| version >= 500) {
            put(&mut segment, implicit, launch.groups.map(u32::to_le_bytes));
            put(&mut segment, implicit + 12, sizes);
            put(&mut segment, implicit + 64, [dimensions.to_le_bytes()]);
            put(&mut segment, implicit + 120, [launch.shared.to_le_bytes()]);
        }
        let address = memory.allocate(
            "the kernel's arguments".into(),
            Bytes::defined(segment.clone()),
            256,
            false,
        );

        let mut packet = vec![0; 64];
        put(&mut packet, 2, [dimensions.to_le_bytes()]);
        put(&mut packet, 4, sizes);
        put(
            &mut packet,
            12,
            (0..3).map(|axis| (launch.groups[axis] * launch.group_size[axis]).to_le_bytes()),
        );
        put(&mut packet, 40, [address.to_le_bytes()]);
        let dispatch =
            memory.allocate("the dispatch packet".into(), Bytes::defined(packet), 64, false);

        let value = |(param, offset): (&Param, usize)| {
            let mut datum = Datum::default();
            datum.reset(Shape::of(types, param.ty));
            if is_in_memory(param) {
                let address = address + offset as u64;
                let short = shorten(address).filter(|_| is_short_pointer(param.ty));
                put(&mut datum.data, 0, [short.map_or(address, u64::from).to_le_bytes()]);
            } else {
                datum.data.copy_from_slice(&segment[offset..][..datum.shape.bytes]);
            }
            datum
        };
        let values = params.iter().zip(offsets).map(value).collect();
        Ok(Self {
            values,
            addresses: addresses.to_vec(),
            segment: address,
            implicit: address + implicit as u64,
            dispatch,
        })
    }
}
