//! Gives a linked object back the relocations that linking resolved, so that its text can be edited and linked again.
//!
//! Code takes an address as `s_getpc_b64` followed by additions of literals. That sequence, and each descriptor's
//! distance to its code, is all that can be recognized. Debug sections hold addresses that cannot, so they are dropped.

use amd_isa::{Inst, Operand, Reg, Target, decode, encode, op};
use amd_object::{
    Binding, Descriptor, Object, Place, Relocation, RelocationKind, Symbol, SymbolKind,
};
use rustc_hash::FxHashMap;

/// A literal that is part of an address: its offset, and what it is with and without the offset table between.
type Part = (usize, RelocationKind, RelocationKind);

pub fn unlink(object: &mut Object<'_>) {
    let first_start = object.symbols.len();
    object.symbols.extend((0..object.sections.len()).map(Symbol::for_section));
    point_descriptors(object);
    for index in 0..object.sections.len() {
        if object.sections[index].is_code() {
            let found = address_relocations(object, index, first_start);
            object.sections[index].relocations.extend(found);
        }
    }
    let made_by_linker =
        |name: &str| matches!(name, ".got" | ".relro_padding") || name.starts_with(".debug_");
    for section in &mut object.sections {
        if made_by_linker(&section.name) {
            (section.data, section.zeros, section.relocations) = Default::default();
        }
        section.relocations.sort_by_key(|relocation| relocation.offset);
    }
    for symbol in object
        .symbols
        .iter_mut()
        .filter(|symbol| symbol.name == "_DYNAMIC" && symbol.binding == Binding::Local)
    {
        symbol.name = "".into();
    }
}

fn point_descriptors(object: &mut Object<'_>) {
    let address = |symbol: &Symbol<'_>| match symbol.place {
        Place::Section(section) => {
            Some(object.sections[section].address.wrapping_add(symbol.value))
        }
        _ => None,
    };
    let code =
        object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.kind != SymbolKind::Section);
    let code: FxHashMap<_, _> = code
        .filter_map(|(index, symbol)| Some(((&*symbol.name, address(symbol)?), index)))
        .collect();
    let found = object.symbols.iter().filter_map(|symbol| {
        let (name, Place::Section(section)) = (symbol.descriptor_of()?, symbol.place) else {
            return None;
        };
        let descriptor =
            Descriptor::from_bytes(object.sections[section].data.get(symbol.value as usize..)?)?;
        let entry =
            code.get(&(name, address(symbol)?.wrapping_add_signed(descriptor.entry_offset())))?;
        Some((section, Descriptor::entry_relocation(symbol.value, *entry)))
    });
    for (section, relocation) in found.collect::<Vec<_>>() {
        object.sections[section].relocations.push(relocation);
    }
}

fn address_relocations(object: &Object<'_>, index: usize, first_start: usize) -> Vec<Relocation> {
    let (section, target) = (&object.sections[index], &object.target);
    let mut relocations = Vec::new();
    // Decoding only what starts like `s_getpc_b64` spares a walk over all the code. The mask leaves out its register.
    const OPERATION: u32 = 0xff80_ff00;
    let getpc = encode(target, &Inst::new(op::S_GETPC_B64).dsts([Reg::sgprs(0, 2)]));
    let Some(getpc) = getpc.ok().map(|encoded| encoded.words()[0] & OPERATION) else {
        return relocations;
    };
    for (position, word) in section.data.as_chunks().0.iter().enumerate() {
        if u32::from_le_bytes(*word) & OPERATION != getpc {
            continue;
        }
        let Some((distance, parts)) = address_sequence(target, &section.data, 4 * position) else {
            continue;
        };
        let pc = 4 * position + 4;
        let address = (section.address + pc as u64).wrapping_add(distance);
        let Some(home) = object.section_at(address) else { continue };
        let offset = address - object.sections[home].address;
        let slots = if object.sections[home].name == ".got" {
            &object.sections[home].relocations[..]
        } else {
            &[]
        };
        let slot = slots
            .binary_search_by_key(&offset, |slot| slot.offset)
            .ok()
            .and_then(|slot| slot_symbol(object, &slots[slot]));
        relocations.extend(parts.into_iter().map(|(field, direct, through_table)| {
            let (kind, symbol, addend) = slot
                .map_or((direct, first_start + home, offset as i64), |symbol| {
                    (through_table, symbol, 0)
                });
            Relocation { offset: field as u64, kind, symbol, addend: addend + (field - pc) as i64 }
        }));
    }
    relocations
}

/// The symbol whose address the loader puts in a slot of the offset table.
fn slot_symbol(object: &Object<'_>, slot: &Relocation) -> Option<usize> {
    let named = &object.symbols[slot.symbol];
    if named.kind != SymbolKind::Section {
        return Some(slot.symbol);
    }
    object.symbols.iter().position(|symbol| {
        symbol.place == named.place && symbol.value == slot.addend as u64 && !symbol.name.is_empty()
    })
}

/// What the instructions after the `s_getpc_b64` at `start` add to its result, and the literals that hold it.
fn address_sequence(target: &Target, code: &[u8], start: usize) -> Option<(u64, Vec<Part>)> {
    use RelocationKind::{GotPcRel, GotPcRel32Hi, GotPcRel32Lo, Rel32Hi, Rel32Lo, Rel64};
    /// Waits and the sign extension of GFX12 may come in between.
    const WINDOW: usize = 8;
    let pair = decode(target, &code[start..])?.inst.dst[0].reg()?;
    let (mut offset, mut low) = (start + 4, None);
    for _ in 0..WINDOW {
        let decoded = decode(target, &code[offset..])?;
        let (inst, field) = (decoded.inst, offset + 4);
        offset += decoded.size;
        let adds_to = |register: Reg| inst.src[0] == Operand::Reg(register) && decoded.size > 4;
        match (inst.op, inst.src[1].constant(), low) {
            (op::S_ADD_U32, Some(bits), None) if adds_to(pair.with_count(1)) => {
                low = Some((bits, field))
            }
            (op::S_ADDC_U32, Some(bits), Some((low, low_field)))
                if adds_to(Reg::sgpr(pair.index + 1)) =>
            {
                return Some((
                    bits << 32 | low,
                    vec![(low_field, Rel32Lo, GotPcRel32Lo), (field, Rel32Hi, GotPcRel32Hi)],
                ));
            }
            (op::S_ADD_NC_U64, Some(bits), None) if adds_to(pair) && decoded.size == 12 => {
                return Some((bits, vec![(field, Rel64, GotPcRel)]));
            }
            (op::S_GETPC_B64 | op::S_SETPC_B64 | op::S_SWAPPC_B64 | op::S_ENDPGM, ..) => {
                return None;
            }
            _ => {}
        }
    }
    None
}
