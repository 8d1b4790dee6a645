//! YAML to a metadata tree.

use amd_object::metadata::Value;
use saphyr_parser::{Event, Marker, Parser, Tag};

use crate::assemble::parse_integer;

/// An error, at a line counted from 1 and a column counted from 0.
pub struct Problem {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

const MAX_DEPTH: usize = 30;
/// A kernel or argument may be called `1` or `true`.
const TEXT_KEYS: [&str; 4] = [".name", ".symbol", ".type_name", ".vec_type_hint"];

/// A list or map being read; a map's keys and values alternate.
struct Open {
    is_map: bool,
    items: Vec<Value>,
}

/// The first document in `text`, with each map's keys sorted.
pub fn read(text: &str) -> Result<Value, Problem> {
    let at = |marker: &Marker, message: &str| Problem {
        line: marker.line(),
        column: marker.col(),
        message: message.to_owned(),
    };
    let mut open: Vec<Open> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| at(error.marker(), error.info()))?;
        let value = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                return Err(at(&span.start, &format!("metadata nests at most {MAX_DEPTH} deep")));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Open {
                    is_map: matches!(event, Event::MappingStart(..)),
                    items: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some(Open { is_map: true, items }) => {
                    map(items).map_err(|message| at(&span.start, &message))?
                }
                list => Value::Array(list.map(|list| list.items).unwrap_or_default()),
            },
            Event::Scalar(text, _, _, tag) => {
                let key = open
                    .last()
                    .filter(|map| map.is_map && map.items.len() % 2 == 1)
                    .and_then(|map| map.items.last());
                let is_text =
                    key.and_then(Value::as_str).is_some_and(|key| TEXT_KEYS.contains(&key));
                if is_text { Value::from(&*text) } else { scalar(&text, tag.as_deref()) }
            }
            Event::Alias(_) => return Err(at(&span.start, "metadata cannot use aliases")),
            _ => continue,
        };
        match open.last_mut() {
            Some(parent) => parent.items.push(value),
            None => return Ok(value),
        }
    }
    Ok(Value::Map(Vec::new()))
}

fn map(items: Vec<Value>) -> Result<Value, String> {
    let mut items = items.into_iter();
    let mut entries: Vec<_> = std::iter::from_fn(|| items.next().zip(items.next())).collect();
    sort_keys(&mut entries);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("the map that ends here has the key {} twice", pair[0].0)),
        None => Ok(Value::Map(entries)),
    }
}

/// Numbers, then strings, as LLVM writes them.
pub fn sort_keys(entries: &mut [(Value, Value)]) {
    entries.sort_by(|(a, _), (b, _)| (a.as_str(), a.as_u64()).cmp(&(b.as_str(), b.as_u64())));
}

fn scalar(text: &str, tag: Option<&Tag>) -> Value {
    let integer = |digits: &str| {
        parse_integer(digits).filter(|_| digits.starts_with(|first: char| first.is_ascii_digit()))
    };
    let negative = text
        .strip_prefix('-')
        .and_then(integer)
        .and_then(|magnitude| 0_i64.checked_sub_unsigned(magnitude));
    match (tag.map(|tag| tag.suffix.as_str()), text) {
        (Some("str"), _) => text.into(),
        (Some("nil"), _) => Value::Nil,
        (_, "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON") => true.into(),
        (_, "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF") => {
            false.into()
        }
        _ => (integer(text).map(Value::from))
            .or(negative.map(Value::from))
            .or(text.parse().ok().map(Value::F64))
            .unwrap_or_else(|| text.into()),
    }
}
