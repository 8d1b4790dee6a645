//! Targets, PTX versions, and what each pair of them has.

use std::fmt;
use std::str::FromStr;

use ir::{Needs, Reach};

/// Each processor, with the first PTX version that names it plainly, with `f` and with `a`.
/// Zero means that there is no such name.
const PROCESSORS: [(u16, [u16; 3]); 21] = [
    (50, [40, 0, 0]),
    (52, [41, 0, 0]),
    (53, [42, 0, 0]),
    (60, [50, 0, 0]),
    (61, [50, 0, 0]),
    (62, [50, 0, 0]),
    (70, [60, 0, 0]),
    (72, [61, 0, 0]),
    (75, [63, 0, 0]),
    (80, [70, 0, 0]),
    (86, [71, 0, 0]),
    (87, [74, 0, 0]),
    (88, [90, 0, 0]),
    (89, [78, 0, 0]),
    (90, [78, 0, 80]),
    (100, [86, 88, 86]),
    (101, [86, 88, 86]),
    (103, [88, 88, 88]),
    (110, [90, 90, 90]),
    (120, [87, 88, 87]),
    (121, [88, 88, 88]),
];

/// The last minor version of each major one, from 4 on.
const LAST_MINORS: [u16; 6] = [3, 0, 5, 8, 8, 4];

/// `sm_90`, `sm_100f`, `sm_120a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub sm: u16,
    pub reach: Reach,
    pub least_version: Version,
}

/// A version of PTX, as ten times its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an NVIDIA target that lanelift knows")]
pub struct UnknownTarget(String);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a PTX version from 4.0 to 9.4")]
pub struct UnknownVersion(String);

impl Target {
    pub fn all() -> impl Iterator<Item = Self> {
        PROCESSORS.into_iter().flat_map(|(sm, versions)| {
            let variants =
                [Reach::Portable, Reach::Family, Reach::Specific].into_iter().zip(versions);
            let named = variants.filter(|&(_, version)| version != 0);
            named.map(move |(reach, version)| Self { sm, reach, least_version: Version(version) })
        })
    }

    pub(crate) fn suffix(self) -> &'static str {
        match self.reach {
            Reach::Portable => "",
            Reach::Family => "f",
            Reach::Specific => "a",
        }
    }
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let rest = name.strip_prefix("sm_").unwrap_or_default();
        let (number, suffix) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let sm = number.parse().ok();
        let found = Self::all().find(|it| Some(it.sm) == sm && it.suffix() == suffix);
        found.ok_or_else(|| UnknownTarget(name.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.sm, self.suffix())
    }
}

/// Takes `8.7` and `87`.
impl FromStr for Version {
    type Err = UnknownVersion;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let [major @ b'4'..=b'9', minor @ b'0'..=b'9']
        | [major @ b'4'..=b'9', b'.', minor @ b'0'..=b'9'] = *text.as_bytes()
            && let [major, minor] = [major, minor].map(|digit| u16::from(digit - b'0'))
            && minor <= LAST_MINORS[usize::from(major) - 4]
        {
            return Ok(Self(major * 10 + minor));
        }
        Err(UnknownVersion(text.to_owned()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 10, self.0 % 10)
    }
}

/// What the back end's own instructions need, where that is more than every target has.
pub mod feature {
    use ir::Needs;

    const fn since(sm: u16, version: u16) -> Needs {
        Needs { sm, version, only: "", retired: 0 }
    }

    pub const HALF_ARITHMETIC: Needs = since(53, 42);
    pub const HALF_NEGATE: Needs = since(53, 60);
    pub const HALF_ABSOLUTE: Needs = since(53, 65);
    pub const HALF_EXP2: Needs = since(75, 70);
    /// Of half and bfloat.
    pub const NARROW_EXTREMES: Needs = since(80, 70);
    /// Also rounding to it, one or two floats at a time.
    pub const BFLOAT_FMA: Needs = since(80, 70);
    pub const BFLOAT_ARITHMETIC: Needs = since(90, 78);
    pub const PACKED_INTEGERS: Needs = since(90, 80);
    pub const ATOMIC_SCOPES: Needs = since(60, 50);
    pub const ATOMIC_DOUBLE: Needs = since(60, 50);
    pub const ATOMIC_HALF_PAIR: Needs = since(60, 62);
    pub const ATOMIC_HALF: Needs = since(70, 63);
    pub const MEMORY_ORDER: Needs = since(70, 60);
    pub const MMIO: Needs = since(70, 82);
    pub const ONE_WAY_FENCES: Needs = since(90, 86);
    pub const CLUSTERS: Needs = since(90, 78);
    pub const GROUPS_ARE_CLUSTERS: Needs = since(90, 90);
    pub const FLAT_PARAMETERS: Needs = since(70, 77);
    pub const LARGE_PARAMETERS: Needs = since(70, 81);
    pub const USED_BYTES: Needs = since(50, 83);
    pub const WIDE_REGISTERS: Needs = since(70, 83);
    pub const WIDE_ACCESSES: Needs = since(100, 88);
    pub const OPAQUE_PARAMETERS: Needs = since(0, 43);
    pub const ALIGNED_SUFFIX: Needs = since(0, 63);
    pub const ADDRESS_BYTES: Needs = since(0, 71);
}

/// A target and the PTX version so far. A version that the user did not name rises as needed.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub target: Target,
    pub version: Version,
    is_named: bool,
}

impl Dialect {
    pub fn new(target: Target, named: Option<Version>) -> Self {
        Self { target, version: named.unwrap_or(target.least_version), is_named: named.is_some() }
    }

    fn check(self, needs: Needs) -> Result<Version, String> {
        needs.check(self.target.sm, self.target.reach, self.version.0, self.is_named).map(Version)
    }

    /// Whether a feature of the back end's own could be used.
    #[inline]
    pub fn allows(self, needs: Needs) -> bool {
        self.target.sm >= needs.sm && (!self.is_named || self.version.0 >= needs.version)
    }

    /// Whether it could be used without raising the version.
    #[inline]
    pub fn has(self, needs: Needs) -> bool {
        self.target.sm >= needs.sm && self.version.0 >= needs.version
    }

    /// Fails with what to say after the feature's name.
    pub fn require(&mut self, needs: Needs) -> Result<(), String> {
        self.version = self.check(needs)?;
        Ok(())
    }

    /// Uses a feature if that is allowed.
    pub fn takes(&mut self, needs: Needs) -> bool {
        self.allows(needs) && self.require(needs).is_ok()
    }

    pub fn is_named(self) -> bool {
        self.is_named
    }
}
