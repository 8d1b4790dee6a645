//! [`Object`](crate::Object) to and from ELF files.

mod builder;
mod identity;
mod loadable;
mod read;
mod relocatable;

use object::elf;

pub use identity::merge_targets;

use crate::{Binding, SymbolKind, Visibility};

const SHN_AMDGPU_LDS: u16 = 0xff00;

// The ELF numbers of each enum's variants, in the order of their declaration.
const SYMBOL_KINDS: [(SymbolKind, u8); 6] = [
    (SymbolKind::None, elf::STT_NOTYPE),
    (SymbolKind::Object, elf::STT_OBJECT),
    (SymbolKind::Function, elf::STT_FUNC),
    (SymbolKind::Section, elf::STT_SECTION),
    (SymbolKind::File, elf::STT_FILE),
    (SymbolKind::HsaKernel, 10),
];
const BINDINGS: [(Binding, u8); 3] = [
    (Binding::Local, elf::STB_LOCAL),
    (Binding::Global, elf::STB_GLOBAL),
    (Binding::Weak, elf::STB_WEAK),
];
const VISIBILITIES: [(Visibility, u8); 4] = [
    (Visibility::Default, elf::STV_DEFAULT),
    (Visibility::Protected, elf::STV_PROTECTED),
    (Visibility::Hidden, elf::STV_HIDDEN),
    (Visibility::Internal, elf::STV_INTERNAL),
];

/// Whether `bytes` start as an ELF file does.
pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG)
}
