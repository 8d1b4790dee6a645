//! From the directives of an `.amdhsa_kernel` block to a descriptor, and back.

use amd_isa::Target;
use amd_object::descriptor::{Field, On};
use amd_object::metadata::KernelMetadata;
use amd_object::{Descriptor, Limits};

pub const PREFIX: &str = ".amdhsa_";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directive {
    Field(Field),
    // These set no bits of their own, but add to the count of SGPRs.
    ReserveVcc,
    ReserveFlatScratch,
    ReserveXnackMask,
}

/// What is wrong with a block, and the index of the directive at fault, if one is.
pub struct Refusal(pub Option<usize>, pub String);

impl Directive {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Field::ALL.iter().copied().map(Self::Field).chain([
            Self::ReserveVcc,
            Self::ReserveFlatScratch,
            Self::ReserveXnackMask,
        ])
    }

    /// What follows [`PREFIX`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Field(field) => field.name,
            Self::ReserveVcc => "reserve_vcc",
            Self::ReserveFlatScratch => "reserve_flat_scratch",
            Self::ReserveXnackMask => "reserve_xnack_mask",
        }
    }

    pub fn exists(self, limits: &Limits) -> bool {
        match self {
            Self::Field(field) => field.exists(limits),
            Self::ReserveVcc => true,
            Self::ReserveFlatScratch => limits.major >= 7 && !limits.architected_scratch,
            Self::ReserveXnackMask => limits.major >= 8,
        }
    }

    /// The processors that have it, for an error message.
    pub fn requirement(self) -> String {
        match self {
            Self::Field(Field { on: On::Versions(first, last), name, .. }) => match Field::ALL
                .iter()
                .rfind(|field| field.name == name)
            {
                Some(Field { on: On::Versions(_, u32::MAX), .. }) => format!("GFX{first} or later"),
                _ => format!("GFX{first} to GFX{last}"),
            },
            Self::Field(Field { on: On::ArchitectedScratch(true), .. }) => {
                "architected flat scratch".into()
            }
            Self::Field(Field { on: On::UnifiedVgprs | On::KernargPreload, .. }) => {
                "gfx90a or a later CDNA processor".into()
            }
            Self::Field(Field { on: On::WorkgroupProcessors, .. }) => {
                "a processor with workgroup processors".into()
            }
            Self::Field(Field { on: On::NamedBarriers(_), .. }) => "GFX12.5".into(),
            Self::ReserveXnackMask => "GFX8 or later".into(),
            _ => "flat scratch that the kernel sets up itself".into(),
        }
    }
}

/// The descriptor that `values` describe, with no distance to the code.
pub fn build(target: &Target, values: &[(Directive, i64)]) -> Result<Descriptor, Refusal> {
    let position = |directive| values.iter().position(|&(given, _)| given == directive);
    let value = |directive| position(directive).map(|index| values[index].1 as u32);
    let field = |field| value(Directive::Field(field));
    let refuse = |at: Field, message: String| Err(Refusal(position(Directive::Field(at)), message));
    let required = |wanted: Field| {
        field(wanted).ok_or_else(|| Refusal(None, format!("`{PREFIX}{}` is required", wanted.name)))
    };

    let mut descriptor = Descriptor::new(&Limits::of(target));
    for (index, &(directive, value)) in values.iter().enumerate() {
        let most = match directive {
            Directive::Field(Field::VGPR_BLOCKS | Field::SGPR_BLOCKS | Field::ACCUM_OFFSET) => {
                u16::MAX.into()
            }
            Directive::Field(field) => field.max(),
            _ => 1,
        };
        if !(0..=i64::from(most)).contains(&value) {
            return Err(Refusal(
                Some(index),
                format!("the value must be from 0 to {most}, not {value}"),
            ));
        }
        if let Directive::Field(field) = directive {
            descriptor.set(field, value as u32);
        }
    }
    let limits = Limits::of(&descriptor.target(*target));
    if value(Directive::ReserveXnackMask)
        .is_some_and(|reserved| reserved != u32::from(limits.xnack))
    {
        return Err(Refusal(
            position(Directive::ReserveXnackMask),
            format!("this does not match the target, {target}"),
        ));
    }

    let count_field = Field::user_sgpr_count(&limits);
    let preloaded = descriptor.get(Field::KERNARG_PRELOAD_LENGTH);
    let implied = descriptor.inputs().user_sgprs() + preloaded;
    let user_sgprs = field(count_field).unwrap_or(implied);
    if user_sgprs < implied || implied > count_field.max() {
        let room = user_sgprs.min(count_field.max());
        return refuse(
            count_field,
            format!("the enabled user SGPRs take {implied} registers, but there are {room}"),
        );
    }
    descriptor.set(count_field, user_sgprs);
    let preload_end = 4 * (preloaded + descriptor.get(Field::KERNARG_PRELOAD_OFFSET));
    if preloaded > 0 && (1..preload_end).contains(&descriptor.get(Field::KERNARG_BYTES)) {
        return refuse(
            Field::KERNARG_PRELOAD_LENGTH,
            format!("preloading reads to byte {preload_end}, past the arguments"),
        );
    }

    let vgprs = required(Field::VGPR_BLOCKS)?;
    let numbered = required(Field::SGPR_BLOCKS)?.max(if preloaded > 0 { user_sgprs } else { 0 });
    let (vcc, flat_scratch) =
        (value(Directive::ReserveVcc) != Some(0), value(Directive::ReserveFlatScratch) != Some(0));
    // From GFX8 on the reserved registers lie beyond the numbered ones.
    let among_numbered = if limits.major < 8 || limits.fixed_sgprs {
        limits.reserved_sgprs(vcc, flat_scratch)
    } else {
        0
    };
    if limits.sgpr_file.is_some() && numbered + among_numbered > limits.addressable_sgprs {
        let most = limits.addressable_sgprs - among_numbered;
        return refuse(
            Field::SGPR_BLOCKS,
            format!("{numbered} SGPRs are more than the {most} there are"),
        );
    }
    let (vgpr_blocks, sgpr_blocks) = Descriptor::register_blocks(
        &limits,
        vgprs,
        limits.total_sgprs(numbered, vcc, flat_scratch),
    );
    let shared =
        if Field::SHARED_VGPRS.exists(&limits) { descriptor.get(Field::SHARED_VGPRS) } else { 0 };
    if vgpr_blocks + 2 * shared > Field::VGPR_BLOCKS.max() {
        let most = (Field::VGPR_BLOCKS.max() + 1 - 2 * shared) * limits.vgpr_encoding_granule;
        return refuse(
            Field::VGPR_BLOCKS,
            format!("{vgprs} VGPRs are more than the {most} that a descriptor can ask for"),
        );
    }
    if shared > 0 && field(Field::WAVE32) == Some(1) {
        return refuse(Field::SHARED_VGPRS, "only wave64 has shared VGPRs".into());
    }
    descriptor.set(Field::VGPR_BLOCKS, vgpr_blocks);
    descriptor.set(Field::SGPR_BLOCKS, sgpr_blocks);

    if Field::ACCUM_OFFSET.exists(&limits) {
        let (offset, most) =
            (required(Field::ACCUM_OFFSET)?, vgprs.next_multiple_of(4).clamp(4, 256));
        if offset % 4 != 0 || !(4..=most).contains(&offset) {
            return refuse(
                Field::ACCUM_OFFSET,
                format!("with {vgprs} VGPRs the offset must be a multiple of 4 from 4 to {most}"),
            );
        }
        descriptor.set(Field::ACCUM_OFFSET, offset / 4 - 1);
    }
    Ok(descriptor)
}

/// Directives that give `descriptor` but for its distance to the code; `None` if it has bits that none can set.
///
/// The descriptor holds register counts rounded up, so the metadata's are shown where they round to the same.
pub fn describe(
    target: &Target,
    descriptor: &Descriptor,
    metadata: Option<&KernelMetadata<'_>>,
) -> Option<Vec<(Directive, i64)>> {
    let limits = Limits::of(&descriptor.target(*target));
    let rounded =
        (descriptor.vgprs(&limits), descriptor.sgprs(&limits).unwrap_or(limits.addressable_sgprs));
    let counts =
        metadata.map(|metadata| (metadata.vgprs, metadata.sgprs)).into_iter().chain([rounded]);
    let mut expected = *descriptor.bytes();
    expected[Descriptor::ENTRY_OFFSET..][..8].fill(0);

    let choices = counts.flat_map(|counts| [(counts, false), (counts, true)]);
    choices.into_iter().find_map(|((vgprs, sgprs), flat_scratch)| {
        let most = if limits.major < 8 || limits.fixed_sgprs {
            sgprs.min(limits.addressable_sgprs)
        } else {
            sgprs
        };
        let numbered = most
            .saturating_sub(limits.reserved_sgprs(true, flat_scratch))
            .min(limits.addressable_sgprs);
        let present = Directive::all().filter(|directive| {
            directive.exists(&limits) && *directive != Directive::ReserveXnackMask
        });
        let values: Vec<_> = present
            .map(|directive| {
                let value = match directive {
                    Directive::Field(Field::VGPR_BLOCKS) => vgprs,
                    Directive::Field(Field::SGPR_BLOCKS) => numbered,
                    Directive::Field(Field::ACCUM_OFFSET) => {
                        4 * (descriptor.get(Field::ACCUM_OFFSET) + 1)
                    }
                    Directive::Field(field) => descriptor.get(field),
                    Directive::ReserveFlatScratch => flat_scratch.into(),
                    _ => 1,
                };
                (directive, value.into())
            })
            .collect();
        build(target, &values).is_ok_and(|built| *built.bytes() == expected).then_some(values)
    })
}
