//! Instructions that only NVIDIA processors have.

use crate::{Asm, AsmData, Effects};

/// PTX text with operands, whose effects are known.
///
/// The text is inline assembly in which each operand has one part. A single output is the
/// instruction's own result, so that equal pure ones merge; several are a tuple. Besides those of
/// inline PTX, the text may use:
///
/// | Form | Meaning |
/// |---|---|
/// | A constraint and then `n`, as in `rn` | A register, or a constant as it stands |
/// | The constraint `p` | An address, printed without brackets. It may have an offset |
/// | `${:aligned}` | `.aligned` from PTX 6.3 on, and nothing before |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PtxOp {
    pub asm: Asm,
    pub effects: Effects,
    /// A single result is an unsigned number of at most this many bits.
    pub result_bits: u8,
}

impl AsmData {
    /// What a message calls the text of a [`PtxOp`]: its longest word, which is the instruction
    /// that matters or a special register.
    pub fn ptx_name(&self) -> String {
        let longest = self.template.split([' ', ',', ';']).rev().max_by_key(|word| word.len());
        longest.unwrap_or_default().replace("${:aligned}", ".aligned")
    }
}

/// Which features of a processor a target lets code use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// `sm_100`: those that all later processors have.
    Portable,
    /// `sm_100f`: also those of its family.
    Family,
    /// `sm_100a`: all.
    Specific,
}

/// The targets and PTX versions that have an instruction. A version is ten times its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub sm: u16,
    pub version: u16,
    /// If not empty, the only targets that have it, as in `90a 100f`. A family stands for its
    /// later members too.
    pub only: &'static str,
    /// If not zero, the first version that no longer has it on `sm_70` and later.
    pub retired: u16,
}

impl Needs {
    /// The least version that has the instruction on a target, or what to say after its name.
    /// `version` is the one that the user named, or else the least that the target takes.
    pub fn check(self, sm: u16, reach: Reach, version: u16, is_named: bool) -> Result<u16, String> {
        let has = |target: &str| {
            // PTX 9.0 renamed it.
            let sm = if sm == 101 { 110 } else { sm };
            let (number, suffix) = target.split_at(target.len() - 1);
            let number: u16 = number.parse().expect("a target is a number and a letter");
            match suffix {
                "a" => sm == number && reach == Reach::Specific,
                _ => sm / 10 == number / 10 && sm >= number && reach >= Reach::Family,
            }
        };
        let dotted = |version: u16| format!("{}.{}", version / 10, version % 10);
        if !self.only.is_empty() && !self.only.split(' ').any(has) {
            let names: Vec<_> = self.only.split(' ').map(|target| format!("sm_{target}")).collect();
            Err(format!("needs {}", names.join(" or ")))
        } else if sm < self.sm {
            Err(format!("needs sm_{} or later", self.sm))
        } else if is_named && version < self.version {
            Err(format!("needs PTX {} or later", dotted(self.version)))
        } else if self.retired != 0 && sm >= 70 && version >= self.retired {
            Err(format!("needs a PTX version before {}", dotted(self.retired)))
        } else {
            Ok(version.max(self.version))
        }
    }
}

/// What a kernel asks of its launches and of the assembler, beside its required group size.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchBounds {
    /// Only the product is a bound.
    pub max_group_size: Option<[u32; 3]>,
    /// The workgroups that one multiprocessor should hold.
    pub min_groups: Option<u32>,
    pub max_registers: Option<u32>,
    /// In workgroups. Zeros ask for clusters of a size that the launch gives.
    pub cluster_size: Option<[u32; 3]>,
    pub max_cluster_size: Option<u32>,
    /// The launch counts clusters, not workgroups.
    pub groups_are_clusters: bool,
}
