//! Merges relocatable objects into one, ready for [`Object::write_loadable`].
//!
//! Sections of one kind are joined in input order, a strong definition wins over weak and common ones, and the
//! metadata of all inputs becomes one note. Nothing is discarded.
//!
//! Cost: one walk over the sections, symbols and relocations.

use std::borrow::Cow;

use object::elf;
use rustc_hash::FxHashMap;

use crate::{
    Binding, Error, MAX_IMAGE_BYTES, Object, Place, Relocation, Section, Symbol, SymbolKind,
    merge_targets, metadata, note,
};

/// What to do with a reference to a symbol that no input defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    Refuse,
    /// The host program defines it before loading.
    LeaveToLoader,
}

struct Linker<'a> {
    output: Object<'a>,
    sections: FxHashMap<(&'a str, u32, u64), usize>,
    /// Each global symbol's index in the output, and the input that gave it its place.
    globals: FxHashMap<&'a str, (usize, &'a str)>,
    metadata: Vec<(&'a str, &'a [u8])>,
    other_notes: Vec<(note::Kind<'a>, &'a [u8])>,
    size: u64,
}

/// Links `inputs`, each with the name that errors call it by.
pub fn link<'a>(
    inputs: &'a [(&'a str, Object<'a>)],
    undefined: Undefined,
) -> Result<Object<'a>, Error> {
    let (_, first) = inputs.first().ok_or_else(|| Error::Refused("nothing to link".into()))?;
    let output = Object {
        target: first.target,
        abi: first.abi,
        linked: false,
        sections: Vec::new(),
        symbols: Vec::new(),
    };
    let mut linker = Linker {
        output,
        sections: FxHashMap::default(),
        globals: FxHashMap::default(),
        metadata: Vec::new(),
        other_notes: Vec::new(),
        size: 0,
    };
    for (name, input) in inputs {
        linker.add(name, input).map_err(|error| Error::Refused(format!("{name}: {error}")))?;
    }
    if undefined == Undefined::Refuse {
        linker.check_defined()?;
    }
    linker.allocate_commons();
    linker.write_notes()?;
    Ok(linker.output)
}

/// `-ffunction-sections` gives each function and variable a section of its own; the output has one of each kind.
fn output_name(name: &str) -> &str {
    let within = |stem: &&str| {
        name.strip_prefix(*stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    [".text", ".rodata", ".data.rel.ro", ".data", ".bss"].into_iter().find(within).unwrap_or(name)
}

/// Which of two definitions of a name is kept.
fn strength(symbol: &Symbol<'_>) -> u8 {
    match (symbol.place, symbol.binding) {
        (Place::Undefined, _) => 0,
        (_, Binding::Weak) => 1,
        (Place::Common | Place::Lds, _) => 2,
        _ => 3,
    }
}

impl<'a> Linker<'a> {
    fn add(&mut self, file: &'a str, input: &'a Object<'a>) -> Result<(), Error> {
        self.check_compatible(input)?;
        let placed: Vec<_> = input
            .sections
            .iter()
            .map(|section| self.add_section(file, section))
            .collect::<Result<_, _>>()?;
        let symbols: Vec<_> = input
            .symbols
            .iter()
            .map(|symbol| self.add_symbol(file, symbol, &placed))
            .collect::<Result<_, _>>()?;
        for (section, placed) in input.sections.iter().zip(placed) {
            let Some((index, base)) = placed else { continue };
            self.output.sections[index].relocations.extend(section.relocations.iter().map(
                |relocation| Relocation {
                    offset: base + relocation.offset,
                    symbol: symbols[relocation.symbol],
                    ..*relocation
                },
            ));
        }
        Ok(())
    }

    fn check_compatible(&mut self, input: &Object<'_>) -> Result<(), Error> {
        let output = &mut self.output;
        let mismatch = |ours: String, theirs: String| {
            Err(Error::Refused(format!(
                "it is for {theirs}, but the objects before it are for {ours}"
            )))
        };
        if input.linked {
            return Err(Error::Refused(
                "it is linked already; `link` takes relocatable objects".into(),
            ));
        }
        if input.abi.os != output.abi.os {
            return mismatch(output.abi.os.triple().into(), input.abi.os.triple().into());
        }
        // Version 6 adds generic processors to version 5 and changes nothing else.
        if input.abi.version.min(5) != output.abi.version.min(5) {
            let version =
                |object: &Object<'_>| format!("code object version {}", object.abi.version);
            return mismatch(version(output), version(input));
        }
        output.abi.version = output.abi.version.max(input.abi.version);
        match merge_targets(output.target, input.target) {
            Some(target) => output.target = target,
            None => return mismatch(output.target.to_string(), input.target.to_string()),
        }
        Ok(())
    }

    /// Returns the output section and the offset in it, or `None` for notes, which are merged at the end.
    fn add_section(
        &mut self,
        file: &'a str,
        section: &'a Section<'a>,
    ) -> Result<Option<(usize, u64)>, Error> {
        if section.is_note() {
            for (kind, contents) in note::read(section)? {
                if kind == note::METADATA {
                    self.metadata.push((file, contents));
                } else if !self.other_notes.contains(&(kind, contents)) {
                    self.other_notes.push((kind, contents));
                }
            }
            return Ok(None);
        }
        if section.name == ".note.GNU-stack" {
            return Ok(None);
        }
        self.size += section.size() + section.alignment;
        if self.size > MAX_IMAGE_BYTES {
            return Err(Error::Refused(format!(
                "the sections take more than {MAX_IMAGE_BYTES} bytes"
            )));
        }
        let flags = section.flags & u64::from(elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR);
        let index = self.output_section(output_name(&section.name), section.kind, flags);
        let output = &mut self.output.sections[index];
        let base = output.align_end(section.alignment);
        output.data.to_mut().extend_from_slice(&section.data);
        output.zeros += section.zeros;
        Ok(Some((index, base)))
    }

    fn output_section(&mut self, name: &'a str, kind: u32, flags: u64) -> usize {
        *self.sections.entry((name, kind, flags)).or_insert_with(|| {
            self.output.sections.push(Section {
                name: name.into(),
                kind,
                flags,
                alignment: 1,
                ..Section::default()
            });
            self.output.sections.len() - 1
        })
    }

    fn add_symbol(
        &mut self,
        file: &'a str,
        input: &'a Symbol<'a>,
        placed: &[Option<(usize, u64)>],
    ) -> Result<usize, Error> {
        let mut symbol = Symbol { name: Cow::Borrowed(&input.name), ..*input };
        if let Place::Section(section) = input.place {
            (symbol.place, symbol.value) = match placed[section] {
                Some((index, base)) => (Place::Section(index), base.wrapping_add(input.value)),
                None => (Place::Absolute, 0),
            };
        }
        let next = self.output.symbols.len();
        let (index, definer) = match symbol.binding {
            Binding::Local => &mut (next, file),
            _ => self.globals.entry(&input.name).or_insert((next, file)),
        };
        let Some(known) = self.output.symbols.get_mut(*index) else {
            self.output.symbols.push(symbol);
            return Ok(next);
        };
        let visibility = known.visibility.max(symbol.visibility);
        match (strength(known), strength(&symbol)) {
            (3, 3) => {
                return Err(Error::Refused(format!(
                    "duplicate symbol `{}`: {definer} defines it too",
                    input.name
                )));
            }
            (2, 2) => {
                (known.size, known.value) =
                    (known.size.max(symbol.size), known.value.max(symbol.value))
            }
            (0, 0) if symbol.binding == Binding::Global => known.binding = Binding::Global,
            (old, new) if new > old => (*known, *definer) = (symbol, file),
            _ => {}
        }
        known.visibility = visibility;
        Ok(*index)
    }

    fn check_defined(&mut self) -> Result<(), Error> {
        let symbols = &mut self.output.symbols;
        for relocation in self.output.sections.iter().flat_map(|section| &section.relocations) {
            let symbol = &symbols[relocation.symbol];
            if symbol.place == Place::Undefined && symbol.binding != Binding::Weak {
                let file = self
                    .globals
                    .get(&*symbol.name)
                    .map(|(_, file)| format!("{file}: "))
                    .unwrap_or_default();
                return Err(Error::Refused(format!("{file}undefined symbol `{}`", symbol.name)));
            }
        }
        // What is declared but never used must not reach the loader, which would look for it.
        for symbol in symbols.iter_mut().filter(|symbol| symbol.place == Place::Undefined) {
            symbol.binding = Binding::Weak;
        }
        Ok(())
    }

    fn allocate_commons(&mut self) {
        for index in 0..self.output.symbols.len() {
            if self.output.symbols[index].place == Place::Common {
                let bss = self.output_section(
                    ".bss",
                    elf::SHT_NOBITS,
                    (elf::SHF_ALLOC | elf::SHF_WRITE).into(),
                );
                let (section, symbol) =
                    (&mut self.output.sections[bss], &mut self.output.symbols[index]);
                (symbol.place, symbol.kind) = (Place::Section(bss), SymbolKind::Object);
                symbol.value = section.align_end(symbol.value);
                section.zeros += symbol.size;
            }
        }
    }

    fn write_notes(&mut self) -> Result<(), Error> {
        let mut section = note::section(self.output.abi.os);
        let out = section.data.to_mut();
        if !self.metadata.is_empty() {
            let defines = |file: &str, symbol: &str| {
                self.globals.get(symbol).is_none_or(|known| std::ptr::eq(known.1, file))
            };
            let target = metadata::target_name(&self.output.target, self.output.abi.os);
            let merged = metadata::merge(&self.metadata, &target, defines)?;
            note::append(out, note::METADATA, |out| metadata::encode(out, &merged));
        }
        for &(kind, contents) in &self.other_notes {
            note::append(out, kind, |out| out.extend_from_slice(contents));
        }
        if !out.is_empty() {
            self.output.sections.push(section);
        }
        Ok(())
    }
}
