//! Processors, and targets: a processor with its settings.

use std::fmt;
use std::str::FromStr;

use crate::schema::{Condition, Row, rows_of};
use crate::tables::features::{CLAUSES, CONDITIONS, FEATURES, IMPLIED, TERMS};
use crate::tables::processors::{ALIASES, PROCESSORS};
use crate::{Feature, Form, Opcode, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Generation {
    Gfx6 = 6,
    Gfx7,
    Gfx8,
    /// Includes CDNA 1 to 4.
    Gfx9,
    Gfx10,
    Gfx11,
    /// Includes GFX12.5.
    Gfx12,
}

/// Processors that share issue rates and latencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Speed {
    /// GCN with fast double precision and FMA.
    GcnFull,
    GcnQuarter,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx10,
    Gfx11,
    Gfx12,
    Gfx1250,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Features(pub [u64; 5]);

impl Features {
    #[inline]
    const fn has(&self, feature: Feature) -> bool {
        self.0[feature as usize / 64] >> (feature as usize % 64) & 1 != 0
    }

    /// Setting a feature sets those that it implies; clearing it clears those that imply it.
    fn set(&mut self, feature: Feature, on: bool) {
        let (word, bit) = (&mut self.0[feature as usize / 64], 1 << (feature as usize % 64));
        *word = if on { *word | bit } else { *word & !bit };
        for &(cause, effect) in &IMPLIED {
            let (from, to) = if on { (cause, effect) } else { (effect, cause) };
            if from == feature && self.has(to) != on {
                self.set(to, on);
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    pub generation: Generation,
    /// Major, minor and stepping.
    pub version: [u8; 3],
    /// `EF_AMDGPU_MACH`, the low byte of an ELF header's flags.
    pub elf_mach: u8,
    pub speed: Speed,
    pub(crate) features: Features,
}

impl Processor {
    pub fn all() -> &'static [Processor] {
        &PROCESSORS
    }

    /// Takes a `gfx` name or a product's, such as `fiji`.
    pub fn from_name(name: &str) -> Result<&'static Processor, TargetError> {
        // What LLVM takes when no processor is named.
        const DEFAULTS: [(&str, &str); 2] = [("generic", "gfx600"), ("generic-hsa", "gfx700")];
        let alias = ALIASES.iter().chain(&DEFAULTS).find(|alias| alias.0 == name);
        let canonical = alias.map_or(name, |alias| alias.1);
        PROCESSORS.iter().find(|processor| processor.name == canonical).ok_or_else(|| {
            let names = PROCESSORS.iter().map(|p| p.name).chain(ALIASES.iter().map(|a| a.0));
            TargetError::Processor { name: name.into(), near: nearest(name, names) }
        })
    }

    pub fn from_elf_mach(mach: u8) -> Option<&'static Processor> {
        PROCESSORS.iter().find(|processor| processor.elf_mach == mach)
    }

    pub const fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// Whether its code runs on a whole family, like that of `gfx11-generic`.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// gfx1250 has only wave32, and processors before GFX10 only wave64.
    pub fn supports_wave_size(&self, lanes: u32) -> bool {
        match lanes {
            32 => self.generation >= Generation::Gfx10,
            64 => !self.has(Feature::GFX1250Insts),
            _ => false,
        }
    }

    /// The most LDS that one workgroup can use.
    pub fn lds_bytes(&self) -> u32 {
        let sizes = [
            (Feature::AddressableLocalMemorySize327680, 327_680),
            (Feature::AddressableLocalMemorySize163840, 163_840),
            (Feature::AddressableLocalMemorySize65536, 65_536),
        ];
        sizes.iter().find(|size| self.has(size.0)).map_or(32_768, |size| size.1)
    }
}

impl fmt::Debug for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The state of `xnack` or `sramecc` in a target ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Unsupported,
    /// The code runs either way.
    Any,
    Off,
    On,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown processor `{name}`{}", suggestion(*near))]
    Processor { name: String, near: Option<&'static str> },
    #[error("unknown feature `{name}`{}", suggestion(*near))]
    Feature { name: String, near: Option<&'static str> },
    #[error("feature `{0}` needs a `+` or `-` before it")]
    Sign(String),
    #[error("`{0}` is not a target ID setting: expected xnack+, xnack-, sramecc+ or sramecc-")]
    Setting(String),
    #[error("`{0}` is given twice")]
    Repeated(&'static str),
    #[error("{processor} does not support {setting}")]
    Unsupported { processor: &'static str, setting: &'static str },
    #[error("{processor} has no wave size {lanes}")]
    WaveSize { processor: &'static str, lanes: u32 },
}

/// The end of a message that offers `near`, or nothing.
pub fn suggestion(near: Option<&str>) -> String {
    near.map_or(String::new(), |name| format!("; did you mean `{name}`?"))
}

/// The candidate that a typing mistake most likely hides.
pub fn nearest<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let limit = (text.len() / 3).clamp(1, 3);
    // An edit brings in at most one new letter, which is much cheaper to test than the distance.
    let letters = |word: &str| word.bytes().fold(0u64, |set, byte| set | 1 << ((byte | 32) % 64));
    let own = letters(text);
    let close = names.filter(|name| {
        name.len().abs_diff(text.len()) <= limit && {
            let other = letters(name);
            (own & !other).count_ones().max((other & !own).count_ones()) as usize <= limit
        }
    });
    let lower = text.to_ascii_lowercase();
    let scored = close.map(|name| (strsim::osa_distance(&lower, &name.to_ascii_lowercase()), name));
    scored.filter(|entry| entry.0 <= limit).min_by_key(|entry| entry.0).map(|entry| entry.1)
}

/// A processor with its target ID settings, wave size and feature overrides.
///
/// Parses from and displays as a target ID, such as `gfx942:sramecc+:xnack-`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    processor: &'static Processor,
    features: Features,
    xnack: Setting,
    sramecc: Setting,
    /// The clauses of the tables' conditions that do not hold.
    unmet: Condition,
}

impl Target {
    /// The processor with its defaults: wave64 before GFX10, wave32 from then on.
    pub fn new(processor: &'static Processor) -> Target {
        let any =
            |feature| if processor.has(feature) { Setting::Any } else { Setting::Unsupported };
        let target = Target {
            processor,
            features: processor.features,
            xnack: any(Feature::SupportsXNACK),
            sramecc: any(Feature::SupportsSRAMECC),
            unmet: Condition::default(),
        };
        target.with_lanes(if processor.supports_wave_size(32) { 32 } else { 64 })
    }

    pub fn with_wave_size(self, lanes: u32) -> Result<Target, TargetError> {
        if !self.processor.supports_wave_size(lanes) {
            return Err(TargetError::WaveSize { processor: self.processor.name, lanes });
        }
        Ok(self.with_lanes(lanes))
    }

    /// Applies a list such as `+wavefrontsize64,-real-true16`.
    ///
    /// If it asks for both wave sizes, the default one holds and lane masks of both widths are
    /// accepted.
    pub fn with_features(mut self, list: &str) -> Result<Target, TargetError> {
        let lanes = self.wave_size();
        self.features.set(Feature::WavefrontSize32, self.processor.has(Feature::WavefrontSize32));
        self.features.set(Feature::WavefrontSize64, self.processor.has(Feature::WavefrontSize64));
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let name = entry.strip_prefix(['+', '-']).ok_or(TargetError::Sign(entry.into()))?;
            let feature = Feature::from_name(name).ok_or_else(|| TargetError::Feature {
                name: name.into(),
                near: nearest(name, FEATURES.iter().map(|feature| feature.0)),
            })?;
            self.set(feature, entry.starts_with('+'));
        }
        let lanes = match (self.has(Feature::WavefrontSize32), self.has(Feature::WavefrontSize64)) {
            (false, false) => lanes,
            (true, false) => 32,
            (false, true) => 64,
            (true, true) => {
                self.features.set(Feature::AssemblerPermissiveWavesize, true);
                if self.processor.supports_wave_size(32) { 32 } else { 64 }
            }
        };
        Ok(self.with_lanes(lanes))
    }

    /// Sets one feature. Wave sizes have [`with_wave_size`](Target::with_wave_size).
    pub fn with_feature(mut self, feature: Feature, on: bool) -> Target {
        let lanes = self.wave_size();
        self.set(feature, on);
        self.with_lanes(lanes)
    }

    fn set(&mut self, feature: Feature, on: bool) {
        self.features.set(feature, on);
        let setting = match feature {
            Feature::XNACK => &mut self.xnack,
            Feature::SRAMECC => &mut self.sramecc,
            _ => return,
        };
        if *setting != Setting::Unsupported {
            *setting = if on { Setting::On } else { Setting::Off };
        }
    }

    fn with_lanes(mut self, lanes: u32) -> Target {
        self.features.set(Feature::WavefrontSize32, lanes == 32);
        self.features.set(Feature::WavefrontSize64, lanes == 64);
        self.unmet = Condition::default();
        for (number, clause) in CLAUSES.iter().enumerate() {
            let met = clause.of(&TERMS).iter().any(|&(feature, on)| self.has(feature) == on);
            self.unmet[number / 64] |= u64::from(!met) << (number % 64);
        }
        self
    }

    pub const fn processor(&self) -> &'static Processor {
        self.processor
    }

    #[inline]
    pub const fn generation(&self) -> Generation {
        self.processor.generation
    }

    /// Whether the target has a [`Feature`], or an [`Opcode`] other than as half of a pair.
    #[inline]
    pub fn has(&self, capability: impl Capability) -> bool {
        capability.is_in(self)
    }

    /// Whether the operation has this very encoding here. `Form::Dual(y)` asks whether it can be
    /// the X half beside `y`.
    pub fn has_form(&self, op: Opcode, form: Form) -> bool {
        self.rows(op).any(|row| row.form() == form)
    }

    pub const fn xnack(&self) -> Setting {
        self.xnack
    }

    pub const fn sramecc(&self) -> Setting {
        self.sramecc
    }

    #[inline]
    pub const fn wave_size(&self) -> u32 {
        if self.features.has(Feature::WavefrontSize32) { 32 } else { 64 }
    }

    /// The registers in a lane mask.
    #[inline]
    pub const fn mask_count(&self) -> u8 {
        (self.wave_size() / 32) as u8
    }

    /// `vcc` or `vcc_lo`, by the wave size.
    pub const fn vcc(&self) -> Reg {
        Reg::VCC.with_count(self.mask_count())
    }

    /// `exec` or `exec_lo`, by the wave size.
    pub const fn exec(&self) -> Reg {
        Reg::EXEC.with_count(self.mask_count())
    }

    /// How many general scalar registers an instruction can name.
    #[inline]
    pub const fn named_sgprs(&self) -> u16 {
        match self.generation() {
            Generation::Gfx6 | Generation::Gfx7 => 104,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => 106,
        }
    }

    #[inline]
    pub fn since(&self, generation: Generation) -> bool {
        self.generation() >= generation
    }

    /// The group of generations whose rows the tables keep together.
    #[inline]
    pub(crate) fn family(&self) -> usize {
        [0, 0, 1, 1, 2, 3, 4][self.generation() as usize - Generation::Gfx6 as usize]
    }

    #[inline]
    pub(crate) fn meets(&self, condition: u16) -> bool {
        let clauses = CONDITIONS[usize::from(condition)].iter().zip(&self.unmet);
        clauses.fold(0, |unmet, (needed, missing)| unmet | needed & missing) == 0
    }

    /// The operation's encodings here, the preferred ones first.
    #[inline]
    pub(crate) fn rows(&self, op: Opcode) -> impl Iterator<Item = &'static Row> {
        rows_of(self.family(), op).iter().filter(|row| self.meets(row.condition()))
    }
}

/// Something that a [`Target`] may have.
pub trait Capability: Copy {
    fn is_in(self, target: &Target) -> bool;
}

impl Capability for Feature {
    #[inline]
    fn is_in(self, target: &Target) -> bool {
        target.features.has(self)
    }
}

impl Capability for Opcode {
    fn is_in(self, target: &Target) -> bool {
        target.rows(self).any(|row| !matches!(row.form(), Form::Dual(_)))
    }
}

impl Feature {
    /// Takes LLVM's name for the feature, such as `real-true16`.
    pub fn from_name(name: &str) -> Option<Feature> {
        let found = FEATURES.binary_search_by(|feature| feature.0.cmp(name));
        found.ok().map(|index| FEATURES[index].1)
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Target, TargetError> {
        let mut parts = id.split(':');
        let processor = Processor::from_name(parts.next().unwrap_or_default())?;
        let mut target = Target::new(processor);
        for part in parts {
            let (setting, feature, state) = match part.strip_suffix(['+', '-']) {
                Some("xnack") => ("xnack", Feature::XNACK, target.xnack),
                Some("sramecc") => ("sramecc", Feature::SRAMECC, target.sramecc),
                _ => return Err(TargetError::Setting(part.into())),
            };
            target = match state {
                Setting::Any => target.with_feature(feature, part.ends_with('+')),
                Setting::On | Setting::Off => return Err(TargetError::Repeated(setting)),
                Setting::Unsupported => {
                    return Err(TargetError::Unsupported { processor: processor.name, setting });
                }
            };
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::On => write!(f, ":{name}+")?,
                Setting::Off => write!(f, ":{name}-")?,
                Setting::Any | Setting::Unsupported => {}
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} (wave{})", self.wave_size())
    }
}
