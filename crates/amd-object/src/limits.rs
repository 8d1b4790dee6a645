//! How much of each resource a processor has, and so how many waves it can hold at once.

use std::fmt;

use amd_isa::{Feature, Setting, Target};

/// A target's sizes, in its wave size and workgroup mode. Cheap to copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub major: u32,
    pub generic: bool,
    pub wave_size: u32,
    /// Wave slots in a SIMD.
    pub max_waves: u32,
    /// The SIMDs that share one LDS: those of a compute unit, or of a workgroup processor.
    pub simds: u32,
    /// Whether a workgroup can span the two compute units of a workgroup processor.
    pub workgroup_processors: bool,
    pub cu_mode: bool,
    pub split_workgroups: bool,
    /// VGPRs in a SIMD, for each lane of a wave.
    pub vgpr_file: u32,
    /// The unit in which a wave gets VGPRs.
    pub vgpr_granule: u32,
    /// The unit in which the descriptor counts them.
    pub vgpr_encoding_granule: u32,
    /// With the AGPRs, where both share one file.
    pub addressable_vgprs: u32,
    pub has_agprs: bool,
    pub unified_vgprs: bool,
    /// SGPRs in a SIMD; `None` where they never run out.
    pub sgpr_file: Option<u32>,
    /// The numbered ones, without VCC and the like.
    pub addressable_sgprs: u32,
    /// Whether every kernel must ask for the same number of SGPRs.
    pub fixed_sgprs: bool,
    pub xnack: bool,
    pub lds_per_workgroup: u32,
    /// What the workgroups on [`Self::simds`] share.
    pub lds_total: u32,
    pub lds_granule: u32,
    pub scratch_per_lane: u32,
    pub architected_scratch: bool,
    pub kernarg_preload: bool,
    pub packed_workitem_ids: bool,
    pub named_barriers: bool,
    pub instruction_cache_line: u32,
}

/// What one kernel takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// As [`Limits::total_vgprs`] counts them.
    pub vgprs: u32,
    /// As [`Limits::total_sgprs`] counts them.
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub workgroup_size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    /// Waves on a SIMD.
    pub waves: u32,
    pub limiter: Limiter,
}

/// What keeps a SIMD from holding one more wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limiter {
    WaveSlots,
    Vgprs,
    Sgprs,
    Lds,
    /// Whole workgroups do not fill the wave slots, or the barriers run out.
    WorkgroupSize,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WaveSlots => "wave slots",
            Self::Vgprs => "VGPRs",
            Self::Sgprs => "SGPRs",
            Self::Lds => "LDS",
            Self::WorkgroupSize => "workgroup size",
        })
    }
}

const FIXED_SGPRS: u32 = 96;

impl Limits {
    pub fn of(target: &Target) -> Self {
        let major = target.generation() as u32;
        let wave_size = target.wave_size();
        let unified_vgprs = target.has(Feature::GFX90AInsts);
        let named_barriers = target.has(Feature::GFX1250Insts);
        let wide_vgprs = target.has(Feature::Has1024AddressableVGPRs);
        let workgroup_processors = major >= 10 && !named_barriers;
        let cu_mode = !workgroup_processors || target.has(Feature::CuMode);
        let fixed_sgprs = target.has(Feature::SGPRInitBug);

        // From GFX10 on the file is as wide as a wave32, so a wave64 register takes two of its rows.
        let rows = wave_size / 32;
        let (max_waves, vgpr_file, vgpr_granule) = match major {
            _ if unified_vgprs => (8, 512, 8),
            ..10 => (10, 256, 4),
            _ if target.has(Feature::OneAndAHalfXVGPRs) => (16, 1536 / rows, 24 / rows),
            _ if target.has(Feature::GFX103Insts) => (16, 1024 / rows, 16 / rows),
            _ => (20, 1024 / rows, 8 / rows),
        };
        let lds_per_workgroup = target.processor().lds_bytes();
        let lds_granule = match lds_per_workgroup >> 10 {
            32 => 256,
            64 => 512,
            160 => 1280,
            _ => 2048,
        };
        let scratch_per_wave = match major {
            ..11 => 1024 * ((1 << 13) - 1),
            11 => 256 * ((1 << 15) - 1),
            _ => 256 * ((1 << 18) - 1),
        };
        Self {
            major,
            generic: target.processor().is_generic(),
            wave_size,
            max_waves,
            simds: if workgroup_processors && cu_mode { 2 } else { 4 },
            workgroup_processors,
            cu_mode,
            split_workgroups: target.has(Feature::TgSplit),
            vgpr_file,
            vgpr_granule,
            vgpr_encoding_granule: if unified_vgprs {
                8
            } else {
                (8 << u32::from(wide_vgprs)) / rows
            },
            addressable_vgprs: if wide_vgprs {
                1024 / rows
            } else {
                256 << u32::from(unified_vgprs)
            },
            has_agprs: target.has(Feature::MAIInsts),
            unified_vgprs,
            sgpr_file: (major < 10).then_some(if major < 8 { 512 } else { 800 }),
            addressable_sgprs: match major {
                _ if fixed_sgprs => FIXED_SGPRS,
                ..8 => 104,
                8..10 => 102,
                _ => 106,
            },
            fixed_sgprs,
            xnack: matches!(target.xnack(), Setting::Any | Setting::On),
            lds_per_workgroup,
            lds_total: if cu_mode { lds_per_workgroup } else { 2 * lds_per_workgroup },
            lds_granule,
            scratch_per_lane: scratch_per_wave / wave_size,
            architected_scratch: target.has(Feature::ArchitectedFlatScratch),
            kernarg_preload: target.has(Feature::KernargPreload),
            packed_workitem_ids: target.has(Feature::PackedTID),
            named_barriers,
            instruction_cache_line: if major >= 11 { 128 } else { 64 },
        }
    }

    /// The rows of the register file that a wave with these registers fills.
    pub fn total_vgprs(&self, vgprs: u32, agprs: u32) -> u32 {
        if self.unified_vgprs && agprs > 0 {
            vgprs.next_multiple_of(4) + agprs
        } else {
            vgprs.max(agprs)
        }
    }

    /// The SGPRs that VCC, the XNACK mask and flat scratch take. They lie in that order, so one implies those before.
    pub fn reserved_sgprs(&self, vcc: bool, flat_scratch: bool) -> u32 {
        match self.major {
            ..8 if flat_scratch => 4,
            8..10 if flat_scratch || self.architected_scratch => 6,
            8..10 if self.xnack => 4,
            _ => 2 * u32::from(vcc),
        }
    }

    /// The SGPRs that a wave with `numbered` of them must ask for.
    pub fn total_sgprs(&self, numbered: u32, vcc: bool, flat_scratch: bool) -> u32 {
        if self.fixed_sgprs {
            FIXED_SGPRS
        } else {
            numbered + self.reserved_sgprs(vcc, flat_scratch)
        }
    }

    /// How many waves fit in a SIMD if each takes `vgprs`.
    pub fn waves_with_vgprs(&self, vgprs: u32) -> u32 {
        (self.vgpr_file / self.vgpr_granule / vgprs.div_ceil(self.vgpr_granule).max(1))
            .clamp(1, self.max_waves)
    }

    /// The most VGPRs with which `waves` still fit.
    pub fn vgprs_for_waves(&self, waves: u32) -> u32 {
        let share = self.vgpr_file / waves.clamp(1, self.max_waves);
        (share - share % self.vgpr_granule).min(self.addressable_vgprs)
    }

    /// How many waves fit in a SIMD if each takes `sgprs`, the reserved ones included.
    pub fn waves_with_sgprs(&self, sgprs: u32) -> u32 {
        (1..=self.max_waves).rev().find(|&waves| sgprs <= self.sgprs_for_waves(waves)).unwrap_or(1)
    }

    /// The most SGPRs, the reserved ones included, with which `waves` still fit.
    pub fn sgprs_for_waves(&self, waves: u32) -> u32 {
        let all = self.addressable_sgprs
            + if self.major < 8 { 0 } else { self.reserved_sgprs(true, true) };
        let share = self.sgpr_file.map_or(all, |file| file / waves.clamp(1, self.max_waves));
        let unit = if self.major < 8 { 8 } else { 4 };
        (share - share % unit).min(all)
    }

    /// How many waves the fullest SIMD gets when only LDS and the workgroup size count.
    pub fn waves_with_workgroup(&self, lds_bytes: u32, workgroup_size: u32) -> u32 {
        let waves = workgroup_size.clamp(1, 1024).div_ceil(self.wave_size);
        let slots = self.max_waves * self.simds;
        // A workgroup of one wave needs no barrier.
        let barriers = if waves == 1 { slots } else { 16 << u32::from(!self.cu_mode) };
        let by_lds =
            (self.lds_total / self.lds_granule).checked_div(lds_bytes.div_ceil(self.lds_granule));
        let groups = (slots / waves).min(barriers).min(by_lds.unwrap_or(slots));
        (groups * waves).div_ceil(self.simds).clamp(1, self.max_waves)
    }

    /// The fewest waves that a SIMD must hold for one workgroup to fit.
    pub fn waves_for_workgroup(&self, workgroup_size: u32) -> u32 {
        workgroup_size.div_ceil(self.wave_size).div_ceil(self.simds).max(1)
    }

    pub fn occupancy(&self, usage: Usage) -> Occupancy {
        let bounds = [
            (self.waves_with_workgroup(0, usage.workgroup_size), Limiter::WorkgroupSize),
            (self.waves_with_vgprs(usage.vgprs), Limiter::Vgprs),
            (self.waves_with_sgprs(usage.sgprs), Limiter::Sgprs),
            (self.waves_with_workgroup(usage.lds_bytes, usage.workgroup_size), Limiter::Lds),
        ];
        let full = Occupancy { waves: self.max_waves, limiter: Limiter::WaveSlots };
        bounds.into_iter().fold(full, |least, (waves, limiter)| {
            if waves < least.waves { Occupancy { waves, limiter } } else { least }
        })
    }
}
