//! The sizes of image instructions' operands, which follow from their modifiers.

use crate::encode::{Broken, Part};
use crate::schema::{Image, ImageKind, Modifier, Row};
use crate::{Feature, Flags, Generation, Inst, Reg, Slot, Target, Traits, slot};

/// The first VGPR of each of an image instruction's addresses after the first. Their widths follow
/// from the instruction: see [`image_addresses`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Addresses {
    count: u8,
    vgprs: [u8; 12],
}

impl Addresses {
    /// Returns `None` for more than 12.
    pub fn new(vgprs: &[u8]) -> Option<Addresses> {
        let mut addresses = Addresses { count: vgprs.len() as u8, ..Addresses::default() };
        addresses.vgprs.get_mut(..vgprs.len())?.copy_from_slice(vgprs);
        Some(addresses)
    }

    #[inline]
    pub fn vgprs(&self) -> &[u8] {
        &self.vgprs[..usize::from(self.count)]
    }

    pub(crate) fn words(&self) -> [u32; 3] {
        std::array::from_fn(|word| u32::from_le_bytes(self.vgprs.as_chunks().0[word]))
    }
}

/// Every address register of an image instruction, in order; nothing for other instructions.
pub fn image_addresses(target: &Target, inst: &Inst) -> impl Iterator<Item = Reg> {
    let rows = target.rows(inst.op).filter(|_| inst.op.class() == crate::Class::Image);
    let mut fitting = rows.filter(|row| {
        usize::from(row.image().parts) > inst.more_addresses.vgprs().len()
            && (!row.image().is(ImageKind::RAY)
                || row.signature().required() == inst.mods.flags & Flags::A16)
    });
    fitting.next().into_iter().flat_map(|row| addresses(target, row.image(), inst))
}

pub(crate) fn addresses(target: &Target, image: &Image, inst: &Inst) -> impl Iterator<Item = Reg> {
    let more = inst.more_addresses.vgprs();
    let rest = more.iter().zip(1..).map(move |(&vgpr, part)| {
        Reg::vgprs(vgpr.into(), part_width(target, image, inst, part, more.len() + 1))
    });
    inst.src[slot::VADDR].reg().into_iter().chain(rest)
}

/// The width of one of `parts` separate addresses. Only the last can be a tuple, except in a ray.
pub(crate) fn part_width(
    target: &Target,
    image: &Image,
    inst: &Inst,
    part: usize,
    parts: usize,
) -> u8 {
    if image.is(ImageKind::RAY) {
        return image.ray_parts.get(part).map_or(1, |&width| width.max(1));
    }
    let takes_rest = part + 1 == parts
        && parts == usize::from(image.parts)
        && target.has(Feature::PartialNSAEncoding);
    if takes_rest {
        address_count(target, image, inst).saturating_sub(part as u8).max(1)
    } else {
        1
    }
}

/// Each dimension's name, coordinates and gradients.
pub(crate) const DIMENSIONS: [(&str, u8, u8); 8] = [
    ("1D", 1, 2),
    ("2D", 2, 4),
    ("3D", 3, 6),
    ("CUBE", 3, 4),
    ("1D_ARRAY", 2, 2),
    ("2D_ARRAY", 3, 4),
    ("2D_MSAA", 3, 4),
    ("2D_MSAA_ARRAY", 4, 4),
];

/// How many address registers the instruction reads, from GFX10 on.
pub(crate) fn address_count(target: &Target, image: &Image, inst: &Inst) -> u8 {
    if image.is(ImageKind::RAY) {
        return image.usual_address;
    }
    let (_, coordinates, gradients) = DIMENSIONS[usize::from(inst.mods.dim & 7)];
    let a16 = inst.mods.has(Flags::A16);
    let components = u8::from(image.is(ImageKind::COORDINATES)) * coordinates
        + u8::from(image.is(ImageKind::LEVEL));
    let packed_gradients = image.is(ImageKind::G16) || a16 && !target.has(Feature::G16);
    let gradients = match (image.is(ImageKind::GRADIENTS), packed_gradients) {
        (false, _) => 0,
        (true, false) => gradients,
        (true, true) => (gradients / 2).next_multiple_of(2),
    };
    image.extra + if a16 { components.div_ceil(2) } else { components } + gradients
}

/// The width of a single address tuple: there are none of 13 to 15 registers.
pub(crate) fn tuple_width(count: u8) -> u8 {
    if count > 12 { 16 } else { count }
}

pub(crate) fn data_count(target: &Target, image: &Image, inst: &Inst) -> u8 {
    if image.is(ImageKind::RAY) {
        return image.usual_data;
    }
    let components =
        if image.is(ImageKind::GATHER) { 4 } else { inst.mods.dmask.count_ones().max(1) };
    let packed = inst.mods.has(Flags::D16)
        && target.since(Generation::Gfx8)
        && !target.has(Feature::UnpackedD16VMem);
    (if packed { components.div_ceil(2) } else { components }) as u8
        + u8::from(inst.mods.has(Flags::TFE))
}

pub(crate) const ADDRESS_SIZE: &str =
    "the address's size must match the instruction, `dim` and `a16`";

pub(crate) fn check(target: &Target, row: &Row, inst: &Inst) -> Result<(), Broken> {
    let (image, mods) = (row.image(), &inst.mods);
    let named = |modifier, rule| Err(Broken(Part::Modifier(modifier), rule));
    if mods.has(Flags::D16) && !target.since(Generation::Gfx8) {
        return named(Modifier::D16, "`d16` needs GFX8 or later");
    }
    if image.is(ImageKind::MSAA) && mods.dim < 6 {
        return named(Modifier::Dim, "the dimension must be a multisampled one");
    }
    if inst.op.is(Traits::ATOMIC) && !matches!(mods.dmask, 1 | 3 | 15) {
        return named(Modifier::Dmask, "an atomic's `dmask` must be 0x1, 0x3 or 0xf");
    }
    if image.is(ImageKind::GATHER) && !mods.dmask.is_power_of_two() {
        return named(Modifier::Dmask, "a gather's `dmask` must have exactly one bit set");
    }
    for slot in [Slot::Src(slot::VDATA as u8), Slot::Dst(0)] {
        let Some(Reg { count, .. }) = inst.operand(slot).reg() else { continue };
        if count != data_count(target, image, inst) || image.data_counts >> count & 1 == 0 {
            return Err(Broken(
                Part::Operand(slot),
                "the data's size must match `dmask`, `d16` and `tfe`",
            ));
        }
    }
    let parts = inst.more_addresses.vgprs().len() + 1;
    let total: u32 = addresses(target, image, inst).map(|reg| u32::from(reg.count)).sum();
    let first = inst.src[slot::VADDR].reg().map_or(0, |reg| reg.count);
    let needed = address_count(target, image, inst);
    let sized = match parts {
        _ if !target.since(Generation::Gfx10) => true,
        1 if target.since(Generation::Gfx12) => first == 1 && needed == 1,
        1 => first == tuple_width(needed) || first == 8 && (5..8).contains(&needed),
        _ => first == part_width(target, image, inst, 0, parts) && total == needed.into(),
    };
    let in_range = addresses(target, image, inst).all(|reg| reg.end() <= 256);
    if !sized || !in_range || image.address_counts.checked_shr(total).unwrap_or(0) & 1 == 0 {
        let place = Part::Operand(Slot::Src(slot::VADDR as u8));
        return Err(Broken(place, ADDRESS_SIZE));
    }
    Ok(())
}
