//! How the ELF header names the runtime, the code object version and the target.

use amd_isa::{Feature, Processor, Setting, Target};

use crate::{Abi, Error, Os};

const OS_NUMBERS: [(Os, u8); 4] = [(Os::Unknown, 0), (Os::Hsa, 64), (Os::Pal, 65), (Os::Mesa, 66)];
/// The header counts code object versions from this one.
const FIRST_VERSION: u8 = 2;
/// In the order of their numbers in `e_flags`.
const SETTINGS: [Setting; 4] = [Setting::Unsupported, Setting::Any, Setting::Off, Setting::On];
const GENERIC_VERSION_1: u32 = 1 << 24;

/// `EI_OSABI` and `EI_ABIVERSION`.
pub fn abi_numbers(abi: Abi) -> (u8, u8) {
    (OS_NUMBERS[abi.os as usize].1, if abi.os == Os::Hsa { abi.version - FIRST_VERSION } else { 0 })
}

pub fn abi(os_abi: u8, abi_version: u8) -> Result<Abi, Error> {
    let known = OS_NUMBERS.iter().find(|row| row.1 == os_abi);
    let (os, _) = *known.ok_or_else(|| Error::Foreign(format!("its ELF OS ABI is {os_abi}")))?;
    match (os, abi_version.saturating_add(FIRST_VERSION)) {
        (Os::Hsa, version @ 3..=6) => Ok(Abi { os, version }),
        (Os::Hsa, version) => Err(Error::Refused(format!(
            "code object version {version} is not supported; 3 to 6 are"
        ))),
        _ => Ok(Abi { os, version: 0 }),
    }
}

/// Before version 4 a setting is one bit, which cannot tell "any" from "on".
fn has_wide_settings(abi: Abi) -> bool {
    abi.version >= 4
}

pub fn flags(target: &Target, abi: Abi) -> u32 {
    let settings = if has_wide_settings(abi) {
        let number =
            |setting| SETTINGS.iter().take_while(|&&known| known != setting).count() as u32;
        number(target.xnack()) | number(target.sramecc()) << 2
    } else {
        let bit = |setting| u32::from(matches!(setting, Setting::Any | Setting::On));
        bit(target.xnack()) | bit(target.sramecc()) << 1
    };
    let generic =
        if abi.version >= 6 && target.processor().is_generic() { GENERIC_VERSION_1 } else { 0 };
    u32::from(target.processor().elf_mach) | settings << 8 | generic
}

pub fn target(flags: u32, abi: Abi) -> Result<Target, Error> {
    let processor = Processor::from_elf_mach(flags as u8);
    let processor = processor
        .ok_or_else(|| Error::Refused(format!("unknown processor number {:#x}", flags as u8)))?;
    let mut target = Target::new(processor);
    for (index, feature) in [Feature::XNACK, Feature::SRAMECC].into_iter().enumerate() {
        let setting = if has_wide_settings(abi) {
            SETTINGS[(flags >> (8 + 2 * index) & 3) as usize]
        } else {
            [Setting::Off, Setting::Any][(flags >> (8 + index) & 1) as usize]
        };
        if let Setting::On | Setting::Off = setting {
            target = target.with_feature(feature, setting == Setting::On);
        }
    }
    Ok(target)
}

/// `first` with the settings that only `second` fixes; `None` if no device could run code for both.
pub fn merge_targets(first: Target, second: Target) -> Option<Target> {
    let mut merged =
        (first.processor().elf_mach == second.processor().elf_mach).then_some(first)?;
    for (feature, ours, theirs) in [
        (Feature::XNACK, first.xnack(), second.xnack()),
        (Feature::SRAMECC, first.sramecc(), second.sramecc()),
    ] {
        match (ours, theirs) {
            (Setting::Any, Setting::On | Setting::Off) => {
                merged = merged.with_feature(feature, theirs == Setting::On)
            }
            (Setting::On, Setting::Off) | (Setting::Off, Setting::On) => return None,
            _ => {}
        }
    }
    Some(merged)
}
