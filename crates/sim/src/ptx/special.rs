//! Special registers, such as `%tid.x`.

use crate::Launch;
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Special {
    LaneId(usize),
    GroupSize(usize),
    GroupId(usize),
    Groups(usize),
    Lane,
    Warp,
    /// The lanes below, at and above this one, each if its flag is set.
    LaneMask([bool; 3]),
    DynamicShared,
    Constant(u64),
    /// Clocks, and what depends on the chip.
    Unknown,
}

const UNKNOWN: [&str; 7] = ["clock", "globaltimer", "pm", "envreg", "smid", "nsmid", "gridid"];

impl Special {
    /// A cluster has one workgroup here.
    pub fn named(name: &str, component: Option<&str>) -> Option<Self> {
        let axis = || ["x", "y", "z"].iter().position(|&axis| Some(axis) == component);
        Some(match name.strip_prefix('%')? {
            "tid" | "ctaid" | "clusterid" | "ntid" | "nctaid" | "nclusterid"
                if component == Some("w") =>
            {
                Self::Constant(0)
            }
            "tid" => Self::LaneId(axis()?),
            "ntid" => Self::GroupSize(axis()?),
            "ctaid" | "clusterid" => Self::GroupId(axis()?),
            "nctaid" | "nclusterid" => Self::Groups(axis()?),
            "laneid" => Self::Lane,
            "warpid" => Self::Warp,
            "lanemask_eq" => Self::LaneMask([false, true, false]),
            "lanemask_lt" => Self::LaneMask([true, false, false]),
            "lanemask_le" => Self::LaneMask([true, true, false]),
            "lanemask_gt" => Self::LaneMask([false, false, true]),
            "lanemask_ge" => Self::LaneMask([false, true, true]),
            "dynamic_smem_size" => Self::DynamicShared,
            "cluster_ctaid" | "cluster_ctarank" | "is_explicit_cluster" => Self::Constant(0),
            "cluster_nctaid" | "cluster_nctarank" => Self::Constant(1),
            "nwarpid" | "total_smem_size" | "aggr_smem_size" => Self::Unknown,
            name if UNKNOWN.iter().any(|start| name.starts_with(start)) => Self::Unknown,
            _ => return None,
        })
    }

    /// What the thread with this index in its workgroup reads.
    pub fn value(self, launch: &Launch, group: [u32; 3], thread: u32) -> Value {
        let own = 1u32 << (thread % 32);
        Value::defined(u64::from(match self {
            Self::LaneId(axis) => launch.lane_id(thread)[axis],
            Self::GroupSize(axis) => launch.group_size[axis],
            Self::GroupId(axis) => group[axis],
            Self::Groups(axis) => launch.groups[axis],
            Self::Lane => thread % 32,
            Self::Warp => thread / 32,
            Self::LaneMask(flags) => {
                let parts = [own - 1, own, !(own | (own - 1))];
                flags.into_iter().zip(parts).map(|(flag, part)| u32::from(flag) * part).sum()
            }
            Self::DynamicShared => launch.shared,
            Self::Constant(bits) => return Value::defined(bits),
            Self::Unknown => return Value::UNDEFINED,
        }))
    }
}
