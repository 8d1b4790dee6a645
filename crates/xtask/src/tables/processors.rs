//! Features, processors, and the conditions under which rows exist.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::records::{Records, Value};
use super::source::{Source, Table, strings};

/// A choice among features, each present or absent.
type Clause<'a> = BTreeSet<(&'a str, bool)>;

struct Processor<'a> {
    name: &'a str,
    version: [u32; 3],
    features: BTreeSet<&'a str>,
    model: &'a str,
}

pub struct Processors<'a> {
    records: &'a Records,
    list: Vec<Processor<'a>>,
    aliases: Vec<(&'a str, &'a str)>,
    terms: Table,
    clauses: Table,
    conditions: Table,
    known: FxHashMap<Vec<&'a str>, Condition>,
}

#[derive(Clone, Copy)]
pub struct Condition {
    pub index: usize,
    /// Bit `n` is set if it holds on some GFX`n` processor in some mode.
    pub generations: u16,
}

/// Features that a target may have either way, whatever its processor.
const MODES: [&str; 4] = [
    "FeatureWavefrontSize32",
    "FeatureWavefrontSize64",
    "FeatureRealTrue16Insts",
    "FeatureAssemblerPermissiveWavesize",
];

fn variant(record: &str) -> String {
    let name = record.strip_prefix("Feature").unwrap_or(record).replace("1_5x", "OneAndAHalfX");
    let name = name.replace('_', "");
    let digit = name.starts_with(|c: char| c.is_ascii_digit());
    format!("{}{name}", if digit { "Has" } else { "" })
}

fn version(name: &str) -> Option<[u32; 3]> {
    let digits = name.strip_prefix("gfx")?;
    if let Some(family) = digits.strip_suffix("-generic") {
        let (major, minor) = family.split_once('-').unwrap_or((family, "0"));
        return Some([major.parse().ok()?, minor.parse().ok()?, if major == "11" { 3 } else { 0 }]);
    }
    let (major, rest) = digits.split_at(digits.len() - 2);
    let rest = u32::from_str_radix(rest, 16).ok()?;
    Some([major.parse().ok()?, rest >> 4, rest & 0xf])
}

/// A predicate, or its negation, in conjunctive normal form.
fn clauses(expression: &Value, holds: bool) -> Vec<Clause<'_>> {
    let Value::Dag(operator, arguments) = expression else {
        return vec![Clause::from([(expression.text(), holds)])];
    };
    let parts = arguments.iter().map(|pair| clauses(&pair.list()[0], holds != (operator == "not")));
    if operator == "not" || (operator == "all_of") == holds {
        return parts.flatten().collect();
    }
    parts.fold(vec![Clause::new()], |sum, part| {
        sum.iter().flat_map(|left| part.iter().map(move |right| left | right)).collect()
    })
}

impl<'a> Processors<'a> {
    pub fn new(records: &'a Records) -> Processors<'a> {
        let mut numbered = Vec::new();
        let mut all: Vec<(&str, &Value)> = records.of_class("Processor").collect();
        // Records are anonymous and numbered as written, with each alias after its processor.
        all.sort_by_key(|(name, _)| (name.len(), *name));
        let mut aliases = Vec::new();
        for (_, record) in all {
            let name = record.str("Name");
            let Some(version) = version(name) else {
                aliases.extend(numbered.last().map(|last: &Processor| (name, last.name)));
                continue;
            };
            let mut features = BTreeSet::new();
            let mut pending: Vec<&str> = record.names("Features").collect();
            while let Some(feature) = pending.pop() {
                if features.insert(feature) {
                    pending.extend(records.get(feature).names("Implies"));
                }
            }
            numbered.push(Processor { name, version, features, model: record.str("SchedModel") });
        }
        let [terms, clauses, conditions] = Default::default();
        let known = FxHashMap::default();
        Processors { records, list: numbered, aliases, terms, clauses, conditions, known }
    }

    pub fn condition(&mut self, predicates: Vec<&'a str>) -> Condition {
        if let Some(&known) = self.known.get(&predicates) {
            return known;
        }
        let used = predicates.iter().map(|name| self.records.get(name));
        let used = used.filter(|predicate| predicate.flag("AssemblerMatcherPredicate"));
        let all: Vec<Clause> =
            used.flat_map(|p| clauses(p.get("AssemblerCondDag"), true)).collect();
        let mut mask = [0u64; 4];
        for clause in &all {
            let terms =
                clause.iter().map(|(name, on)| format!("(Feature::{},{on})", variant(name)));
            let number = self.clauses.index(self.terms.span(&strings(terms)));
            mask[number / 64] |= 1 << (number % 64);
        }
        let mut generations = 0;
        for processor in &self.list {
            let can = |&(name, on): &(&str, bool)| {
                MODES.contains(&name) || processor.features.contains(name) == on
            };
            if all.iter().all(|clause| clause.iter().any(can)) {
                generations |= 1 << processor.version[0];
            }
        }
        let index = self.conditions.index(format!("[{}]", strings(mask.map(hex)).join(",")));
        *self.known.entry(predicates).or_insert(Condition { index, generations })
    }

    pub fn write(&self, elf_header: &str) -> crate::Result<()> {
        let features: Vec<_> = self.records.of_class("SubtargetFeature").collect();
        let mut source = Source::new(
            "Features, and the conditions on them under which rows exist.",
            "use crate::schema::{Condition, Span};",
        );
        source.line("/// A property of processors. Names follow LLVM's, and each is documented with the name that\n/// `--mattr` takes.");
        source.line("#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\npub enum Feature {");
        let (mut named, mut implied) = (BTreeSet::new(), Vec::new());
        for &(name, record) in &features {
            let (flag, own) = (record.str("Name"), variant(name));
            if !flag.is_empty() {
                source.line(format!("    /// `{flag}`"));
                named.insert((flag, own.clone()));
            }
            source.line(format!("    {own},"));
            let effects = record.names("Implies").map(variant);
            implied.extend(effects.map(|effect| format!("(Feature::{own},Feature::{effect})")));
        }
        let named = strings(named.iter().map(|(flag, own)| format!("({flag:?},Feature::{own})")));
        source
            .line("}")
            .array("FEATURES", "(&str, Feature)", 1, &named)
            .array("IMPLIED", "(Feature, Feature)", 1, &implied)
            .array("TERMS", "(Feature, bool)", 1, self.terms.entries())
            .array("CLAUSES", "Span", 8, self.clauses.entries())
            .array("CONDITIONS", "Condition", 1, self.conditions.entries())
            .write("features")?;

        let mut rows = Vec::new();
        for Processor { name, version, features: own, model } in &self.list {
            let mut bits = [0u64; 5];
            for (number, (feature, _)) in features.iter().enumerate() {
                bits[number / 64] |= u64::from(own.contains(feature)) << (number % 64);
            }
            let key = format!("EF_AMDGPU_MACH_AMDGCN_{}", name.to_uppercase().replace('-', "_"));
            let mach = elf_header.lines().find_map(|line| {
                line.trim().strip_prefix(&key)?.trim().strip_prefix("= ")?.split(',').next()
            });
            let mach = mach.ok_or(format!("ELF.h lacks {key}"))?;
            let speed = match *model {
                "SIFullSpeedModel" => "GcnFull",
                "SIQuarterSpeedModel" => "GcnQuarter",
                "SIDPFullSpeedModel" => "Gfx90a",
                "SIDPGFX942FullSpeedModel" => "Gfx942",
                "SIDPGFX950FullSpeedModel" => "Gfx950",
                other => &other.replace("GFX", "Gfx").replace("SpeedModel", ""),
            };
            rows.push(format!(
                "Processor {{ name: {name:?}, generation: Generation::Gfx{}, version: {version:?}, \
                 elf_mach: {mach}, speed: Speed::{speed}, features: Features([{}]) }}",
                version[0],
                strings(bits.map(hex)).join(","),
            ));
        }
        let aliases = strings(self.aliases.iter().map(|alias| format!("{alias:?}")));
        Source::new("Processors.", "use crate::target::{Features, Generation, Processor, Speed};")
            .array("PROCESSORS", "Processor", 1, &rows)
            .array("ALIASES", "(&str, &str)", 1, &aliases)
            .write("processors")
    }
}

pub fn hex(value: impl Into<u64>) -> String {
    match value.into() {
        0 => "0".into(),
        value => format!("{value:#x}"),
    }
}
