//! Every target, what lanelift can do for it, and how far that is tested.

use amd_isa::{Processor, Setting, Target};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct TargetInfo {
    pub name: String,
    pub wave_sizes: Vec<u32>,
    /// What may follow the name in a target ID, with `+` or `-`.
    pub settings: Vec<&'static str>,
    /// The commands that take it.
    pub commands: Vec<&'static str>,
    pub tested: Tested,
}

/// The strongest check of a target. None involves hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tested {
    Instructions,
    Simulated,
    Accepted,
}

impl Tested {
    pub const ALL: [Self; 3] = [Self::Instructions, Self::Simulated, Self::Accepted];

    pub fn name(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Simulated => "simulated",
            Self::Accepted => "accepted",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Instructions => "the instructions of its generation are compared with llvm-mc's",
            Self::Accepted => {
                "NVIDIA's ptxas accepts the PTX that lanelift writes for its test kernels"
            }
            Self::Simulated => {
                "also, kernels compiled by lanelift give the right values in its simulator"
            }
        }
    }
}

/// The processors that have run random kernels and the corpus.
const SIMULATED: [&str; 13] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030",
    "gfx1100", "gfx1151", "gfx1201", "gfx1250",
];

pub fn targets() -> Vec<TargetInfo> {
    let mut processors: Vec<_> = Processor::all().iter().collect();
    processors
        .sort_by_key(|processor| (processor.generation, processor.is_generic(), processor.version));
    let vliw = r600_isa::Processor::all().iter().map(describe_r600);
    let amd = vliw.chain(processors.into_iter().map(describe));
    let intel = visa::Target::all().iter().map(describe_intel);
    amd.chain(ptx::Target::all().map(describe_nvidia)).chain(intel).collect()
}

fn describe_intel(target: &visa::Target) -> TargetInfo {
    TargetInfo {
        name: target.name.to_owned(),
        wave_sizes: target.simd_widths.to_vec(),
        settings: Vec::new(),
        commands: vec!["info", "compile"],
        tested: Tested::Simulated,
    }
}

fn describe_r600(processor: &r600_isa::Processor) -> TargetInfo {
    TargetInfo {
        name: processor.name.to_owned(),
        wave_sizes: vec![processor.wave_size],
        settings: Vec::new(),
        commands: vec!["as", "dis", "info", "compile"],
        tested: Tested::Simulated,
    }
}

fn describe_nvidia(target: ptx::Target) -> TargetInfo {
    let has_run_corpus = matches!(target.sm, 80 | 89 | 90 | 120);
    TargetInfo {
        name: target.to_string(),
        wave_sizes: vec![32],
        settings: Vec::new(),
        commands: vec!["info", "compile"],
        tested: if has_run_corpus { Tested::Simulated } else { Tested::Accepted },
    }
}

fn describe(processor: &'static Processor) -> TargetInfo {
    let target = Target::new(processor);
    let settings = [("sramecc", target.sramecc()), ("xnack", target.xnack())];
    TargetInfo {
        name: processor.name.to_owned(),
        wave_sizes: [32, 64]
            .into_iter()
            .filter(|&lanes| processor.supports_wave_size(lanes))
            .collect(),
        settings: settings
            .into_iter()
            .filter(|row| row.1 != Setting::Unsupported)
            .map(|row| row.0)
            .collect(),
        commands: vec!["as", "dis", "link", "info", "compile"],
        tested: if SIMULATED.contains(&processor.name) {
            Tested::Simulated
        } else {
            Tested::Instructions
        },
    }
}
