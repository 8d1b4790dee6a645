//! The little YAML that `.ze_info` needs.

use std::fmt::Write;

use saphyr_parser::{Event, Parser};

const MOST_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// To write, it is already quoted if it must be.
    Scalar(String),
    List(Vec<Node>),
    Map(Map),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Map(Vec<(String, Node)>);

impl Map {
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.0.push((key.to_owned(), Node::Scalar(value.to_string())));
        self
    }

    pub fn with_some(self, key: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// Leaves out zero and false, which are what a missing key means.
    pub fn with_set<T: ToString + Default + PartialEq>(self, key: &str, value: T) -> Self {
        self.with_some(key, Some(value).filter(|value| *value != T::default()))
    }

    /// Leaves out an empty map.
    pub fn with_map(mut self, key: &str, map: Self) -> Self {
        self.0.extend((!map.0.is_empty()).then(|| (key.to_owned(), Node::Map(map))));
        self
    }

    /// Leaves out an empty list.
    pub fn with_list(mut self, key: &str, items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<_> = items.into_iter().map(Node::Map).collect();
        self.0.extend((!items.is_empty()).then(|| (key.to_owned(), Node::List(items))));
        self
    }

    pub fn to_document(&self) -> String {
        let mut out = String::from("---\n");
        self.print(&mut out, 0);
        out + "...\n"
    }

    /// The first line is already indented.
    fn print(&self, out: &mut String, indent: usize) {
        for (index, (key, value)) in self.0.iter().enumerate() {
            let _ = write!(out, "{:1$}{key}:", "", if index == 0 { 0 } else { indent });
            match value {
                Node::Scalar(text) => _ = writeln!(out, " {text}"),
                Node::Map(map) => {
                    let _ = write!(out, "\n{:1$}", "", indent + 2);
                    map.print(out, indent + 2);
                }
                Node::List(_) => {
                    out.push('\n');
                    for item in self.list(key) {
                        let _ = write!(out, "{:1$}- ", "", indent + 2);
                        item.print(out, indent + 4);
                    }
                }
            }
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        // The items of each open list or map, in which keys and values alternate.
        let mut open: Vec<Vec<Node>> = vec![Vec::new()];
        for event in Parser::new_from_str(text) {
            let node = match event.map_err(|error| error.to_string())?.0 {
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() < MOST_DEPTH => {
                    open.push(Vec::new());
                    continue;
                }
                Event::SequenceStart(..) | Event::MappingStart(..) => {
                    return Err("it nests too deeply".into());
                }
                Event::SequenceEnd => Node::List(open.pop().unwrap_or_default()),
                Event::MappingEnd => {
                    let mut items = open.pop().unwrap_or_default().into_iter();
                    let pairs = std::iter::from_fn(|| items.next().zip(items.next()));
                    let named = |(key, value)| {
                        if let Node::Scalar(key) = key { Some((key, value)) } else { None }
                    };
                    Node::Map(Self(pairs.filter_map(named).collect()))
                }
                Event::Scalar(text, ..) => Node::Scalar(text.into_owned()),
                _ => continue,
            };
            open.last_mut().into_iter().zip([node]).for_each(|(items, node)| items.push(node));
        }
        match open.pop().and_then(|mut documents| documents.pop()) {
            Some(Node::Map(map)) => Ok(map),
            _ => Err("it is no map".into()),
        }
    }

    fn get(&self, key: &str) -> Option<&Node> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        if let Node::Scalar(text) = self.get(key)? { Some(text) } else { None }
    }

    pub fn number(&self, key: &str) -> Option<u32> {
        self.text(key)?.parse().ok()
    }

    pub fn map(&self, key: &str) -> Option<&Self> {
        if let Node::Map(map) = self.get(key)? { Some(map) } else { None }
    }

    /// The maps in a list.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &Self> {
        let items = if let Some(Node::List(items)) = self.get(key) { &items[..] } else { &[] };
        items.iter().filter_map(|item| if let Node::Map(map) = item { Some(map) } else { None })
    }
}
