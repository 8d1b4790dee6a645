//! ELF notes, which carry the metadata.

use object::LittleEndian;
use object::elf::{self, FileHeader64};
use object::read::elf::NoteIterator;

use crate::{Error, Os, Section};

/// A note's owner and type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a> {
    pub owner: &'a [u8],
    pub number: u32,
}

/// HSA or PAL metadata as MessagePack.
pub const METADATA: Kind<'static> = Kind { owner: b"AMDGPU", number: 32 };
/// The triple and target ID as text, for runtimes other than HSA.
pub const ISA_NAME: Kind<'static> = Kind { owner: b"AMD", number: 11 };
/// PAL metadata as pairs of register and value.
pub const PAL_REGISTERS: Kind<'static> = Kind { owner: b"AMD", number: 12 };

/// An empty `.note` section. Only HSA loads it into memory.
pub fn section(os: Os) -> Section<'static> {
    let flags = if os == Os::Hsa { elf::SHF_ALLOC.into() } else { 0 };
    Section { flags, alignment: 4, ..Section::named(".note") }
}

/// Appends a note whose contents `write` appends.
pub fn append(out: &mut Vec<u8>, kind: Kind<'_>, write: impl FnOnce(&mut Vec<u8>)) {
    let header = out.len();
    for word in [kind.owner.len() as u32 + 1, 0, kind.number] {
        out.extend_from_slice(&word.to_le_bytes());
    }
    out.extend_from_slice(kind.owner);
    out.resize((out.len() + 1).next_multiple_of(4), 0);
    let start = out.len();
    write(out);
    let size = (out.len() - start) as u32;
    out[header + 4..header + 8].copy_from_slice(&size.to_le_bytes());
    out.resize(out.len().next_multiple_of(4), 0);
}

/// The notes of a section, each with its contents.
pub fn read<'a>(section: &'a Section<'_>) -> Result<Vec<(Kind<'a>, &'a [u8])>, Error> {
    NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, 4, &section.data)?
        .map(|note| {
            let note = note?;
            Ok((Kind { owner: note.name(), number: note.n_type(LittleEndian) }, note.desc()))
        })
        .collect()
}
