//! Notes as directives.

use std::fmt::{self, Write};

use amd_object::metadata::{self, KernelMetadata};
use amd_object::{Object, Os, Section, note};
use rustc_hash::FxHashMap;

use super::Printer;
use super::names::Quoted;
use crate::yaml;

/// What the metadata says of each kernel, by its descriptor's symbol. A note that cannot be read is shown as data.
pub fn kernels(object: &Object<'_>) -> FxHashMap<String, KernelMetadata<'static>> {
    let trees = all_notes(object)
        .filter(|(kind, _)| *kind == note::METADATA)
        .flat_map(|(_, contents)| metadata::decode(contents));
    trees
        .flat_map(|tree| metadata::kernels(&tree))
        .flatten()
        .map(|kernel| (kernel.symbol.to_string(), kernel))
        .collect()
}

/// Whether a note names the target. Its triple may be spelled in another way than `.amdgcn_target` would be.
pub fn names_target(object: &Object<'_>) -> bool {
    all_notes(object).any(|(kind, _)| kind == note::ISA_NAME)
}

fn all_notes<'a>(object: &'a Object<'_>) -> impl Iterator<Item = (note::Kind<'a>, &'a [u8])> {
    object.sections.iter().filter(|section| section.is_note()).flat_map(note::read).flatten()
}

impl Printer<'_> {
    /// Prints `section` as directives, if it consists of notes that have them.
    pub fn notes(&mut self, section: &Section<'_>) -> Result<bool, fmt::Error> {
        let Some(notes) = section.is_note().then(|| note::read(section).ok()).flatten() else {
            return Ok(false);
        };
        let mut text = String::from("\n");
        for (kind, contents) in notes {
            if !write_note(&mut text, self.object.abi.os, kind, contents)? {
                return Ok(false);
            }
        }
        self.out.push_str(&text);
        Ok(true)
    }
}

fn write_note(
    out: &mut String,
    os: Os,
    kind: note::Kind<'_>,
    contents: &[u8],
) -> Result<bool, fmt::Error> {
    match kind {
        note::METADATA => {
            let tree = metadata::decode(contents)
                .ok()
                .filter(|tree| tree.is_map() && yaml::is_writable(tree));
            let Some(tree) = tree.filter(|tree| metadata::kernels(tree).is_ok()) else {
                return Ok(false);
            };
            let name = if os == Os::Hsa { "amdgpu_metadata" } else { "amdgpu_pal_metadata" };
            writeln!(out, "\t.{name}")?;
            yaml::write(out, &tree)?;
            writeln!(out, "\t.end_{name}")?;
        }
        note::ISA_NAME => writeln!(out, "\t.amd_amdgpu_isa {}", Quoted(contents))?,
        note::PAL_REGISTERS if contents.len().is_multiple_of(8) && !contents.is_empty() => {
            let words: Vec<_> = contents
                .as_chunks()
                .0
                .iter()
                .map(|word| format!("{:#x}", u32::from_le_bytes(*word)))
                .collect();
            writeln!(out, "\t.amd_amdgpu_pal_metadata {}", words.join(","))?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}
