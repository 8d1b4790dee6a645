//! A code object as a runtime sees it: segments to load, and kernels to launch.

use amd_isa::Target;
use rustc_hash::FxHashMap;

use crate::metadata::{self, KernelMetadata};
use crate::{
    Abi, Descriptor, Error, Object, Os, Place, Role, Symbol, SymbolKind, Undefined, link, note,
};

#[derive(Clone, Debug)]
pub struct CodeObject {
    /// Its wave size is the processor's default; each kernel has its own.
    pub target: Target,
    pub abi: Abi,
    pub kernels: Vec<LoadedKernel>,
    object: Object<'static>,
}

/// Addresses count from the base at which the code object is loaded.
#[derive(Clone, Debug)]
pub struct LoadedKernel {
    pub name: String,
    /// The code object's target, in this kernel's wave size and workgroup mode.
    pub target: Target,
    pub descriptor: Descriptor,
    pub descriptor_address: u64,
    pub entry: u64,
    /// The size of its function symbol, without what it calls.
    pub code_size: u64,
    /// Hand-written assembly may have none.
    pub metadata: Option<KernelMetadata<'static>>,
    /// A shader has no descriptor in the object: this one says what its driver is told.
    pub role: Role,
}

/// A loaded section, with its zeros filled in and its pointers relocated.
#[derive(Clone, Debug)]
pub struct Segment {
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    pub writable: bool,
    pub executable: bool,
}

impl CodeObject {
    /// Reads a loadable code object, or a relocatable object, which is linked first.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let object = Object::parse(bytes)?;
        if !object.linked {
            return Self::parse(
                &link(&[("the object", object)], Undefined::LeaveToLoader)?.write_loadable()?,
            );
        }
        let mut kernels = read_kernels(&object)?;
        if object.abi.os != Os::Hsa && kernels.is_empty() {
            kernels = crate::driver::read::entry_points(&object)?;
        }
        Ok(Self { target: object.target, abi: object.abi, kernels, object: object.into_owned() })
    }

    pub fn kernel(&self, name: &str) -> Option<&LoadedKernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The memory image at `base`, in order of address.
    pub fn load(&self, base: u64) -> Result<Vec<Segment>, Error> {
        let mut segments = Vec::new();
        for section in
            self.object.sections.iter().filter(|section| section.is_loaded() && section.size() > 0)
        {
            let address = base + section.address;
            let mut bytes = vec![0; section.size() as usize];
            bytes[..section.data.len()].copy_from_slice(&section.data);
            for relocation in &section.relocations {
                let symbol = &self.object.symbols[relocation.symbol];
                let target = match self.address(symbol) {
                    Some(address) => base.wrapping_add(address),
                    None if symbol.place == Place::Absolute => symbol.value,
                    None => {
                        return Err(Error::Refused(format!("undefined symbol `{}`", symbol.name)));
                    }
                };
                relocation.apply(&mut bytes, address, target)?;
            }
            let (writable, executable) = (section.is_writable(), section.is_code());
            segments.push(Segment {
                name: section.name.to_string(),
                address,
                bytes,
                writable,
                executable,
            });
        }
        segments.sort_by_key(|segment| segment.address);
        Ok(segments)
    }

    /// From the base to the end of the last loaded section.
    pub fn image_bytes(&self) -> u64 {
        let loaded = self.object.sections.iter().filter(|section| section.is_loaded());
        loaded.map(|section| section.address + section.size()).max().unwrap_or(0)
    }

    /// Every function and variable, with its address.
    pub fn symbols(&self) -> impl Iterator<Item = (&Symbol<'_>, u64)> {
        let named = self.object.symbols.iter().filter(|symbol| !symbol.name.is_empty());
        named.filter_map(|symbol| Some((symbol, self.address(symbol)?)))
    }

    /// The name of the function that holds `address`, and the offset in it.
    pub fn function_at(&self, address: u64) -> Option<(&str, u64)> {
        let functions = self
            .symbols()
            .filter(|(symbol, start)| symbol.kind == SymbolKind::Function && *start <= address);
        functions
            .max_by_key(|&(_, start)| start)
            .map(|(symbol, start)| (&*symbol.name, address - start))
    }

    pub fn debug_info(&self) -> Result<dwarf::Info, Error> {
        self.object.debug_info()
    }

    /// The source lines by address; empty without debug information.
    pub fn line_table(&self) -> Result<dwarf::LineTable, Error> {
        self.object.line_table(|_| 0)
    }

    fn address(&self, symbol: &Symbol<'_>) -> Option<u64> {
        let Place::Section(index) = symbol.place else { return None };
        Some(self.object.sections[index].address.wrapping_add(symbol.value))
    }
}

fn read_kernels(object: &Object<'_>) -> Result<Vec<LoadedKernel>, Error> {
    // ld.lld leaves one note for each input.
    let mut described = FxHashMap::default();
    for section in object.sections.iter().filter(|section| section.is_note()) {
        for (_, contents) in
            note::read(section)?.into_iter().filter(|(kind, _)| *kind == note::METADATA)
        {
            let kernels = metadata::kernels(&metadata::decode(contents)?)?;
            described.extend(kernels.into_iter().map(|kernel| (kernel.symbol.to_string(), kernel)));
        }
    }
    let placed = object.symbols.iter().filter_map(|symbol| match symbol.place {
        Place::Section(index) => Some((symbol, &object.sections[index])),
        _ => None,
    });
    let functions = placed.clone().filter(|(symbol, _)| symbol.kind == SymbolKind::Function);
    let sizes: FxHashMap<_, _> = functions
        .map(|(symbol, section)| (section.address.wrapping_add(symbol.value), symbol.size))
        .collect();

    let mut kernels = Vec::new();
    for (symbol, section) in placed {
        let Some(stem) = symbol.descriptor_of() else { continue };
        let corrupt = |cause| Error::Corrupt(format!("the descriptor `{}` {cause}", symbol.name));
        let descriptor = section.data.get(symbol.value as usize..).and_then(Descriptor::from_bytes);
        let descriptor = descriptor.ok_or_else(|| corrupt("lies outside its section"))?;
        let descriptor_address = section.address + symbol.value;
        let entry = descriptor_address.wrapping_add_signed(descriptor.entry_offset());
        if !object.section_at(entry).is_some_and(|index| object.sections[index].is_code()) {
            return Err(corrupt("does not point to code"));
        }
        let metadata = described.remove(&*symbol.name);
        kernels.push(LoadedKernel {
            name: metadata.as_ref().map_or(stem, |metadata| &metadata.name).to_owned(),
            target: descriptor.target(object.target),
            descriptor,
            descriptor_address,
            entry,
            code_size: sizes.get(&entry).copied().unwrap_or(0),
            metadata,
            role: Role::Kernel,
        });
    }
    if let Some(symbol) = described.keys().min() {
        return Err(Error::Metadata(format!(
            "it describes a kernel `{symbol}` that the object does not have"
        )));
    }
    kernels.sort_by_key(|kernel| kernel.entry);
    Ok(kernels)
}
