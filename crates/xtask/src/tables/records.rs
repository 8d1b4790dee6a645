//! TableGen's JSON dump, held compactly.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

pub enum Value {
    Unset,
    Int(i64),
    /// A string, or the name of a record or a variable.
    Text(String),
    /// One bit of a variable.
    Bit(String, u8),
    List(Vec<Value>),
    /// An operator and `[value, name]` arguments.
    Dag(String, Vec<Value>),
    Record(FxHashMap<String, Value>),
}

static UNSET: Value = Value::Unset;

/// Large fields that the generator never reads.
const SKIPPED: [&str; 4] = ["!instanceof", "!locs", "!fields", "Pattern"];

impl Value {
    pub fn get(&self, field: &str) -> &Value {
        match self {
            Value::Record(fields) => fields.get(field).unwrap_or(&UNSET),
            _ => &UNSET,
        }
    }

    pub fn text(&self) -> &str {
        if let Value::Text(text) = self { text } else { "" }
    }

    /// A list's items or a dag's arguments.
    pub fn list(&self) -> &[Value] {
        if let Value::List(items) | Value::Dag(_, items) = self { items } else { &[] }
    }

    /// An integer, or a list of bits from the lowest.
    pub fn int(&self) -> i64 {
        match self {
            Value::Int(value) => *value,
            _ => self.list().iter().rev().fold(0, |high, bit| high << 1 | bit.int()),
        }
    }

    pub fn str(&self, field: &str) -> &str {
        self.get(field).text()
    }

    pub fn flag(&self, field: &str) -> bool {
        self.get(field).int() != 0
    }

    pub fn names(&self, field: &str) -> impl Iterator<Item = &str> {
        self.get(field).list().iter().map(Value::text)
    }

    pub fn lists(&self, field: &str, name: &str) -> bool {
        self.names(field).any(|listed| listed == name)
    }

    /// The type and name of each argument of a dag.
    pub fn arguments(&self, field: &str) -> impl Iterator<Item = (&str, &str)> {
        self.get(field).list().iter().map(|pair| (pair.list()[0].text(), pair.list()[1].text()))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a TableGen value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Unset)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Int(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Int(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Int(value as i64))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element().transpose());
        Ok(Value::List(items.collect::<Result<_, _>>()?))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = FxHashMap::default();
        while let Some(key) = map.next_key::<&str>()? {
            if SKIPPED.contains(&key) {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            // Most fields are zero or unset, which is what a missing one reads as.
            match map.next_value()? {
                Value::Unset | Value::Int(0) => {}
                value => drop(fields.insert(key.to_owned(), value)),
            }
        }
        let Some(kind) = fields.remove("kind") else { return Ok(Value::Record(fields)) };
        let mut take = |name| fields.remove(name).unwrap_or(Value::Unset);
        Ok(match (kind.text(), take("args")) {
            ("dag", Value::List(args)) => Value::Dag(take("operator").text().into(), args),
            ("varbit", _) => Value::Bit(take("var").text().into(), take("index").int() as u8),
            _ => take("printable"),
        })
    }
}

pub struct Records(BTreeMap<String, Value>);

impl Records {
    pub fn parse(json: &str) -> crate::Result<Records> {
        match serde_json::from_str(json)? {
            Value::Record(records) => Ok(Records(records.into_iter().collect())),
            _ => Err("the dump is not a JSON object".into()),
        }
    }

    /// A real instruction copies its pseudo-instruction's `TSFlags` but not the fields that those
    /// bits come from. This sets the fields, given the source that assigns the bits.
    pub fn restore_flags(&mut self, formats: &str) {
        let assignment = |line: &str| {
            let (bit, name) = line.trim().strip_prefix("let TSFlags{")?.split_once("} = ")?;
            Some((bit.parse::<usize>().ok()?, name.trim_end_matches(';').to_owned()))
        };
        let flags: Vec<_> = formats.lines().filter_map(assignment).collect();
        for record in self.0.values_mut().filter(|record| record.lists("!superclasses", "InstSI")) {
            let bits = record.get("TSFlags").int();
            let Value::Record(fields) = record else { continue };
            fields.extend(
                flags.iter().map(|(bit, name)| (name.clone(), Value::Int(bits >> bit & 1))),
            );
        }
    }

    pub fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&UNSET)
    }

    /// The records of a class, in the order of their names.
    pub fn of_class(&self, class: &'static str) -> impl Iterator<Item = (&str, &Value)> {
        let members = self.0.iter().filter(move |entry| entry.1.lists("!superclasses", class));
        members.map(|(name, record)| (name.as_str(), record))
    }
}
