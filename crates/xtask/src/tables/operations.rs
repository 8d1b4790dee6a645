//! Groups rows into operations and derives each operation's facts.
//!
//! Rows are one operation if they share a pseudo-instruction, or a mnemonic within a generation,
//! or if a later generation accepts one's mnemonic as an alias of the other's.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::names::{Alias, Names};
use super::operands::value_type;
use super::records::Records;
use super::rows::Row;
use super::source::{Source, union};
use super::syntax::type_of;

/// Renamings that LLVM's records do not link.
const RENAMED: [(u16, &str, &str); 2] =
    [(10, "v_add_nc_u16", "v_add_u16"), (10, "v_sub_nc_u16", "v_sub_u16")];

/// Generations, from the one whose names are preferred.
const NAMING_ORDER: [u16; 7] = [11, 12, 10, 9, 8, 7, 6];

pub struct Operations {
    /// Sorted.
    pub names: Vec<String>,
    by_mnemonic: FxHashMap<(u16, String), usize>,
}

fn generations(mask: u16) -> impl Iterator<Item = u16> {
    NAMING_ORDER.into_iter().filter(move |generation| mask >> generation & 1 != 0)
}

/// What a mnemonic does when it is not half of a pair.
fn single(mnemonic: &str) -> String {
    mnemonic.replace("v_dual_", "v_")
}

/// The name of a row's operation on its own generation.
fn own_name(row: &Row) -> String {
    let name = single(row.syntax.mnemonic);
    if row.syntax.has("Lds") && !name.contains("_lds") {
        name.replace("_load_", "_load_lds_")
    } else {
        name
    }
}

#[derive(Default)]
struct Groups {
    parents: Vec<usize>,
    nodes: BTreeMap<(u16, String), usize>,
}

impl Groups {
    /// The group of a mnemonic on a generation, or of a pseudo-instruction on generation 0.
    fn group(&mut self, generation: u16, name: &str) -> usize {
        let mut node = *self.nodes.entry((generation, name.into())).or_insert(self.parents.len());
        if node == self.parents.len() {
            self.parents.push(node);
        }
        while self.parents[node] != node {
            node = self.parents[node];
        }
        node
    }

    fn join(&mut self, a: (u16, &str), b: (u16, &str)) {
        let (a, b) = (self.group(a.0, a.1), self.group(b.0, b.1));
        self.parents[a.max(b)] = a.min(b);
    }

    fn has(&self, generation: u16, name: &str) -> bool {
        self.nodes.contains_key(&(generation, name.into()))
    }

    /// Joins a mnemonic with the nearest earlier generation's `old`, unless both exist together.
    fn continues(&mut self, generation: u16, new: &str, old: &str) {
        let earlier = (6..generation).rev().find(|&earlier| self.has(earlier, old));
        let Some(earlier) = earlier.filter(|_| self.has(generation, new)) else { return };
        let (a, b) = (self.group(generation, new), self.group(earlier, old));
        let keys: Vec<_> = self.nodes.keys().filter(|key| key.0 == generation).cloned().collect();
        if a != b && !keys.iter().any(|key| self.group(key.0, &key.1) == b) {
            self.join((generation, new), (earlier, old));
        }
    }
}

impl Operations {
    pub fn assign(rows: &mut [Row], aliases: &[Alias]) -> Operations {
        let mut groups = Groups::default();
        for row in rows.iter() {
            let (name, pseudo) = (own_name(row), row.syntax.record.str("PseudoInstr"));
            for generation in generations(row.condition.generations) {
                groups.group(generation, &name);
                if let Some(second) = row.syntax.second {
                    groups.group(generation, &single(second));
                } else if !pseudo.is_empty() {
                    groups.join((generation, &name), (0, pseudo));
                }
            }
        }
        let mut renamed = BTreeSet::from(RENAMED);
        // The `iu` dot products accept the signed ones' names, but are unsigned by default.
        for alias in aliases.iter().filter(|alias| !alias.to.contains("_iu")) {
            renamed.extend(
                generations(alias.condition.generations).map(|on| (on, alias.to, alias.from)),
            );
        }
        let keys: Vec<(u16, String)> =
            groups.nodes.keys().filter(|key| key.0 != 0).cloned().collect();
        for (generation, name) in &keys {
            let earlier = (6..*generation).rev().find(|&earlier| groups.has(earlier, name));
            if earlier.is_some_and(|earlier| {
                groups.group(earlier, name) != groups.group(*generation, name)
            }) {
                groups.continues(*generation, name, name);
            }
        }
        for (generation, new, old) in renamed {
            groups.continues(generation, new, old);
        }
        let mut group_names = BTreeMap::new();
        for generation in NAMING_ORDER {
            for (_, name) in keys.iter().filter(|key| key.0 == generation) {
                group_names.entry(groups.group(generation, name)).or_insert(name);
            }
        }
        let names: Vec<String> =
            BTreeSet::from_iter(group_names.values().copied().cloned()).into_iter().collect();
        let mut by_mnemonic = FxHashMap::default();
        for key in &keys {
            let name = group_names[&groups.group(key.0, &key.1)];
            by_mnemonic.insert(key.clone(), names.partition_point(|other| other < name));
        }
        let operations = Operations { names, by_mnemonic };
        for row in rows {
            row.op = operations.of(row, &own_name(row));
        }
        operations
    }

    /// The operation that a mnemonic names on a row's generations.
    pub fn of(&self, row: &Row, mnemonic: &str) -> usize {
        let generation = generations(row.condition.generations).next().unwrap_or_default();
        self.by_mnemonic[&(generation, single(mnemonic))]
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|other| other.as_str().cmp(name)).ok()
    }

    /// The operation with sources 0 and 1 exchanged, where that has another name.
    fn reversed(&self, name: &str) -> Option<usize> {
        let pairs = [("_lt_", "_gt_"), ("_le_", "_ge_"), ("_nlt_", "_ngt_"), ("_nle_", "_nge_")];
        let shifts = [
            ("v_sub_", "v_subrev_"),
            ("v_lshl_", "v_lshlrev_"),
            ("v_lshr_", "v_lshrrev_"),
            ("v_ashr_", "v_ashrrev_"),
        ];
        let compare = name.starts_with("v_cmp") || name.starts_with("s_cmp_");
        let mut both_ways =
            (if compare { pairs } else { shifts }).into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        both_ways
            .find(|(own, _)| name.contains(own))
            .and_then(|(own, other)| self.find(&name.replace(own, other)))
    }

    pub fn write(&self, records: &Records, rows: &[Row], names: &mut Names) -> crate::Result<()> {
        let mut members: Vec<Vec<&Row>> = vec![Vec::new(); self.names.len()];
        let mut second_only = FxHashMap::default();
        for row in rows {
            members[row.op].push(row);
            if let Some(second) = row.syntax.second {
                second_only.insert(self.of(row, second), row);
            }
        }
        let mut constants = Source::new("One constant for each operation.", "use crate::Opcode;");
        let (mut entries, mut all_traits) = (Vec::new(), BTreeSet::new());
        for (op, (name, members)) in self.names.iter().zip(&mut members).enumerate() {
            let other_names: BTreeSet<_> = members
                .iter()
                .map(|row| single(row.syntax.mnemonic))
                .filter(|other| other != name)
                .collect();
            if !other_names.is_empty() {
                constants.line(format!("/// Also `{}`.", Vec::from_iter(other_names).join("`, `")));
            }
            constants.line(format!("pub const {}: Opcode = Opcode({op});", name.to_uppercase()));
            let as_second = members.is_empty();
            members.extend(second_only.get(&op).filter(|_| as_second));
            members.sort_by_key(|row| {
                let generation =
                    NAMING_ORDER.iter().position(|on| row.condition.generations >> on & 1 != 0);
                let plain = matches!(row.form, "Auto" | "E64");
                let wave64 = row.syntax.record.lists("Predicates", "isWave64");
                (row.syntax.second.is_some(), generation, !plain, wave64, row.preference())
            });
            let reversed = self.reversed(name);
            let traits = traits(name, members, reversed.is_some(), second_only.contains_key(&op));
            let swapped = reversed.or(Some(op).filter(|_| traits.contains("COMMUTATIVE")));
            let [dst, src] = operand_types(records, members, as_second);
            let (class, timing) = (members[0].syntax.class, timing(members[0], &traits)?);
            entries.push(format!(
                "Operation({},Class::{class},Timing::{timing},{traits},{swapped:?},[{dst}],[{src}])",
                names.index(name),
            ));
            all_traits.insert(traits);
        }
        constants.write("op")?;
        let imports = "use crate::Type::{B16, B32, B64, Bf16, F16, F32, F64, Mask, V2B16, V2B32, V2Bf16, V2F16, V2F16Splat, V2F32};\n\
                       use crate::opcode::{Class, Operation, Timing, Traits, Type};";
        Source::new("The facts of each operation.", imports)
            .line("const NO: (Type, u8) = (B32, 0);")
            .flags("Traits", "u32", &all_traits)
            .array("OPERATIONS", "Operation", 1, &entries)
            .write("operations")
    }
}

fn traits(name: &str, members: &[&Row], has_reverse: bool, is_second: bool) -> String {
    let first = members[0];
    let (record, class) = (first.syntax.record, first.syntax.class);
    let singles = || members.iter().filter(|row| row.syntax.second.is_none());
    let any = |flag| singles().any(|row| row.syntax.record.flag(flag) || row.pseudo.flag(flag));
    let lists = |list, register| {
        singles()
            .take(1)
            .any(|row| row.pseudo.lists(list, register) || row.syntax.record.lists(list, register))
    };
    let scalar = matches!(class, "Salu" | "Control" | "Smem");
    let memory = !matches!(class, "Salu" | "Control" | "Valu" | "Interp" | "Export");
    let atomic = any("IsAtomicRet") || any("IsAtomicNoRet");
    let tied = |constraint: &str| {
        let (a, b) = constraint.split_once('=').map_or(("", ""), |(a, b)| (a.trim(), b.trim()));
        let result = |name| matches!(name, "$vdst" | "$sdst" | "$vdata" | "$vdstX");
        result(a) && b != "$old" || result(b) && a != "$old"
    };
    let keeps = name.contains("_d16") && name.contains("load") && !name.contains("format")
        || ["s_cmov", "s_bitset", "s_subvector", "v_pk_fmac", "v_cvt_pkaccum"]
            .iter()
            .any(|start| name.starts_with(start))
        || name == "v_interp_p2_f32";
    let written_sum = name.contains("_wmma_") || name.contains("_mfma_");
    let accumulates =
        (record.str("Constraints").split(',').any(tied) || keeps) && !atomic && !written_sum;
    let compare = name.starts_with("v_cmp");
    let doubles = |row: &&Row| name.contains("f64") && row.syntax.class == "Valu";
    let traits = [
        (lists("Uses", "SCC"), "READS_SCC"),
        (lists("Defs", "SCC"), "WRITES_SCC"),
        (lists("Uses", "VCC") && (scalar || name.starts_with("v_div_fmas")), "READS_VCC"),
        (scalar && lists("Uses", "EXEC"), "READS_EXEC"),
        (
            lists("Defs", "EXEC") || name.starts_with("v_cmpx") || name.starts_with("v_cmpsx"),
            "WRITES_EXEC",
        ),
        (
            lists("Uses", "M0")
                && (class != "Ds"
                    || ["gws", "addtid", "ordered", "append", "consume"]
                        .iter()
                        .any(|part| name.contains(part))),
            "READS_M0",
        ),
        (memory && (any("mayLoad") || atomic), "LOAD"),
        (memory && (any("mayStore") || atomic), "STORE"),
        (atomic, "ATOMIC"),
        (!has_reverse && commutes(name, any("isCommutable")), "COMMUTATIVE"),
        (accumulates, "ACCUMULATES"),
        (compare, "COMPARE"),
        (first.syntax.has("Offset1"), "TWO_OFFSETS"),
        (
            singles().any(|row| row.syntax.has("OpSelHi") && row.syntax.record.flag("IsPacked"))
                && !name.contains("mfma_scale"),
            "PACKED",
        ),
        (any("TRANS"), "TRANSCENDENTAL"),
        (members.iter().any(doubles), "DOUBLE"),
        (any("IsDOT") || name.starts_with("v_dot"), "DOT"),
        (name.contains("mfma") && !name.contains("ld_scale"), "MFMA"),
        (any("IsWMMA") || any("IsSWMMAC"), "WMMA"),
        (first.syntax.items.iter().any(|item| item.contains("Branch")), "BRANCH"),
        (scalar && (any("isBarrier") || any("isReturn")) && !any("isCall"), "ENDS_FLOW"),
        (any("isCall"), "CALL"),
        (singles().any(|row| row.form == "E32"), "HAS_E32"),
        (is_second || members.iter().any(|row| row.syntax.second.is_some()), "DUAL"),
        (class == "Smem" && name.contains("buffer"), "SCALAR_BUFFER"),
        (class == "Valu" && name.contains("rev_") && !name.contains("bfrev"), "REVERSED"),
    ];
    union(traits.iter().filter(|entry| entry.0).map(|entry| entry.1))
}

/// LLVM's mark also covers operations that only commute with a change of opcode or modifiers, and
/// misses a few.
fn commutes(name: &str, marked: bool) -> bool {
    let unordered = ["v_fma_f16", "v_xnor_b32", "v_add_nc_i16", "v_add_lshl_u32", "v_pk_fmac_f16"];
    let ordered = ["sub", "rev_", "shl", "shr", "cndmask", "class", "interp", "_mov_", "k_i32"];
    unordered.contains(&name) || marked && !ordered.iter().any(|part| name.contains(part))
}

fn timing(row: &Row, traits: &str) -> crate::Result<&'static str> {
    if traits.contains("MFMA") || traits.contains("WMMA") {
        return Ok("Matrix");
    }
    Ok(match row.syntax.record.names("SchedRW").next().unwrap_or("Write32Bit") {
        "WriteSALU" => "Salu",
        "WriteSFPU" => "ScalarFloat",
        "WriteBranch" => "Branch",
        "WriteBarrier" => "Barrier",
        "WriteSMEM" => "Smem",
        "WriteVMEM" => "Vmem",
        "WriteLDS" => "Lds",
        "WriteExport" => "Export",
        "Write32Bit" => "Valu32",
        "Write64Bit" => "Valu64",
        "WriteFloatFMA" => "Fma32",
        "WriteFloatCvt" => "Convert",
        "WriteIntMul" => "IntMul",
        "WriteQuarterRate32" => "QuarterRate",
        "WriteTrans32" => "Trans32",
        "WriteTrans64" => "Trans64",
        "WritePseudoScalarTrans" => "ScalarTrans",
        "WriteDouble" => "Double",
        "WriteDoubleAdd" => "DoubleAdd",
        "WriteDoubleCvt" => "DoubleConvert",
        other => return Err(format!("unknown scheduling class {other}").into()),
    })
}

/// The destinations' and the sources' types, each from the first row that has the slot.
fn operand_types(records: &Records, members: &[&Row], as_second: bool) -> [String; 2] {
    let describe = |side, index: u8| {
        let shift = if !as_second {
            0
        } else if side == "Dst" {
            1
        } else {
            3
        };
        let found = members.iter().find_map(|row| {
            let pair = row.syntax.second.is_some();
            let foreign = pair
                && (index >= if side == "Dst" { 1 } else { 3 }
                    || members[0].syntax.second.is_none());
            let returned = |takes| side == "Dst" && index == 0 && takes;
            let spec = row.syntax.specs.iter().find(|spec| {
                spec.slot == (side, index + shift) || returned(spec.takes("RETURNED"))
            });
            Some((row, spec.filter(|_| !foreign)?))
        });
        let Some((row, spec)) = found else { return "NO".into() };
        let profile = records.get(row.pseudo.str("Pfl"));
        let position = ["vdst", "src0", "src1", "src2"].iter().position(|name| *name == spec.name);
        let declared = position.and_then(|at| value_type(profile.names("ArgVT").nth(at)?));
        let takes_constants =
            spec.takes("INLINE") && type_of(row.syntax.record, spec.name).is_some();
        let ty = declared.filter(|_| !takes_constants && spec.ty != "Mask").unwrap_or(spec.ty);
        format!("({ty},{})", spec.count.max(1))
    };
    [("Dst", 2), ("Src", 5)].map(|(side, count)| {
        Vec::from_iter((0..count).map(|index| describe(side, index))).join(",")
    })
}
