//! Mnemonics and their aliases.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::processors::{Condition, Processors};
use super::records::{Records, Value};
use super::rows::Row;
use super::source::{Source, Table, strings};
use super::syntax::split_mnemonic;

pub struct Alias<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub condition: Condition,
}

/// Also marks the `vcc` operands that an alias leaves out.
pub fn aliases<'a>(
    records: &'a Records,
    processors: &mut Processors<'a>,
    rows: &mut [Row<'a>],
) -> Vec<Alias<'a>> {
    let mut found: Vec<(&str, &str, Vec<&str>)> = Vec::new();
    let mnemonics: BTreeSet<&str> = rows.iter().map(|row| row.syntax.mnemonic).collect();
    for (_, record) in records.of_class("MnemonicAlias") {
        let to = record.str("ToMnemonic");
        let to = mnemonics.get(to.to_lowercase().as_str()).copied().unwrap_or(to);
        found.push((record.str("FromMnemonic"), to, record.names("Predicates").collect()));
    }
    let by_record: FxHashMap<&str, usize> =
        rows.iter().enumerate().map(|(at, row)| (row.syntax.record.str("!name"), at)).collect();
    for (_, record) in records.of_class("InstAlias") {
        let Value::Dag(result, _) = record.get("ResultInst") else { continue };
        let Some(row) = by_record.get(result.as_str()).map(|&at| &mut rows[at]) else { continue };
        let (from, _, operands) = split_mnemonic(record.str("AsmString"));
        found.push((from, row.syntax.mnemonic, record.names("Predicates").collect()));
        for spec in row
            .syntax
            .specs
            .iter_mut()
            .filter(|spec| spec.coding == "Vcc" && !operands.contains("vcc"))
        {
            spec.takes.push("OMITTED");
        }
    }
    // Some aliases only leak the names of LLVM's records.
    let internal = |name: &str| {
        ["_t16", "_fake16", "_gfx", "_pseudo", "_nosdst"].iter().any(|part| name.contains(part))
    };
    found.retain(|(from, to, _)| from != to && !internal(from));
    let mut chained = Vec::new();
    for (from, middle, first) in &found {
        for (_, to, second) in found.iter().filter(|next| next.0 == *middle) {
            chained.push((*from, *to, [first.as_slice(), second].concat()));
        }
    }
    let all = found.into_iter().chain(chained);
    all.map(|(from, to, predicates)| Alias {
        from,
        to,
        condition: processors.condition(predicates),
    })
    .collect()
}

#[derive(Default)]
pub struct Names {
    list: Vec<String>,
    indices: FxHashMap<String, usize>,
}

impl Names {
    pub fn index(&mut self, name: &str) -> usize {
        *self.indices.entry(name.into()).or_insert_with(|| {
            self.list.push(name.into());
            self.list.len() - 1
        })
    }

    pub fn write(
        mut self,
        rows: &[Row],
        aliases: &[Alias],
        always: Condition,
    ) -> crate::Result<()> {
        let mut operations: BTreeMap<&str, BTreeMap<usize, u16>> = BTreeMap::new();
        for row in rows {
            *operations.entry(row.syntax.mnemonic).or_default().entry(row.op).or_default() |=
                row.condition.generations;
        }
        let own: Vec<Alias> = operations
            .keys()
            .map(|&name| Alias { from: name, to: name, condition: always })
            .collect();
        let mut meanings: BTreeMap<usize, BTreeSet<_>> = BTreeMap::new();
        for &Alias { from, to, condition } in aliases.iter().chain(&own) {
            for (&op, on) in operations.get(to).into_iter().flatten() {
                if on & condition.generations != 0 {
                    let meaning = (from == to, op, self.index(to), condition.index);
                    meanings.entry(self.index(from)).or_default().insert(meaning);
                }
            }
        }
        let (mut table, mut entries, mut start) = (Table::default(), Vec::new(), 0);
        for (index, name) in self.list.iter().enumerate() {
            let own = meanings.get(&index).into_iter().flatten();
            let own = strings(
                own.map(|(_, op, to, condition)| format!("Meaning({condition},{op},{to})")),
            );
            entries.push(format!("Name({start},{},{})", name.len(), table.span(&own)));
            start += name.len();
        }
        Source::new(
            "Mnemonics and what they stand for.",
            "use crate::schema::{Meaning, Name, Span};",
        )
        .line(format!("pub(crate) static TEXT: &str = \"\\\n{}\";", self.list.join("\\\n")))
        .array("NAMES", "Name", 4, &entries)
        .array("MEANINGS", "Meaning", 4, table.entries())
        .write("names")
    }
}
