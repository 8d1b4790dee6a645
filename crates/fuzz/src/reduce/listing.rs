//! LLVM text as lines in blocks in functions, and its repair after an edit.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::text::{locals, names, replace_locals};

#[derive(Clone, Default)]
pub struct Block {
    /// With a `%`. An entry block may have none.
    label: String,
    pub lines: Vec<String>,
}

#[derive(Clone)]
pub struct Function {
    head: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Default)]
pub struct Listing {
    /// The lines outside functions that come before the first one, and the rest.
    before: Vec<String>,
    after: Vec<String>,
    pub functions: Vec<Function>,
}

/// The name that a line defines.
pub fn result(line: &str) -> Option<&str> {
    line.split_once(" = ").map(|(name, _)| name).filter(|name| name.starts_with('%'))
}

/// The targets of a terminator.
pub fn labels(line: &str) -> impl Iterator<Item = &str> {
    names(line, '%').filter(|&(start, _)| line[..start].ends_with("label ")).map(|(_, name)| name)
}

/// A phi's text up to its edges, and the value and block of each.
fn phi(line: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    let start = line.find("[ ").filter(|_| line.contains(" = phi "))?;
    let edges =
        line[start..].split("[ ").filter_map(|edge| edge.rsplit_once(" ]")?.0.rsplit_once(", "));
    Some((&line[..start], edges.collect()))
}

fn has_effect(line: &str) -> bool {
    let calls_function = line.contains("call ") && !line.contains("@llvm.");
    result(line).is_none()
        || calls_function
        || line.contains("atomicrmw ")
        || line.contains("cmpxchg ")
}

impl Block {
    fn successors(&self) -> impl Iterator<Item = &str> {
        self.lines.last().into_iter().flat_map(|line| labels(line))
    }
}

impl Function {
    /// For each reachable block, where each edge into it starts.
    fn predecessors(&self) -> HashMap<String, Vec<String>> {
        let blocks: HashMap<&str, &Block> =
            self.blocks.iter().map(|block| (block.label.as_str(), block)).collect();
        let mut stack: Vec<&Block> = self.blocks.iter().take(1).collect();
        let mut predecessors: HashMap<String, Vec<String>> =
            stack.iter().map(|entry| (entry.label.clone(), vec![])).collect();
        while let Some(block) = stack.pop() {
            for successor in block.successors() {
                if !predecessors.contains_key(successor) {
                    stack.extend(blocks.get(successor));
                }
                predecessors.entry(successor.to_owned()).or_default().push(block.label.clone());
            }
        }
        predecessors
    }

    fn remove_lost_edges(&mut self) {
        let predecessors = self.predecessors();
        self.blocks.retain(|block| predecessors.contains_key(&block.label));
        for block in &mut self.blocks {
            for line in &mut block.lines {
                let Some((head, edges)) = phi(line) else { continue };
                // An entry block without a label goes by a number that is written nowhere else.
                let edge = |from: &String| {
                    edges.iter().find(|(_, block)| {
                        block == from || from.is_empty() && !predecessors.contains_key(*block)
                    })
                };
                let kept = predecessors[&block.label].iter().filter_map(edge);
                *line = head.to_owned()
                    + &kept
                        .map(|(value, from)| format!("[ {value}, {from} ]"))
                        .collect::<Vec<_>>()
                        .join(", ");
            }
        }
    }

    fn remove_unused(&mut self) {
        let lines = || self.blocks.iter().flat_map(|block| &block.lines);
        let definitions: HashMap<&str, &String> =
            lines().filter_map(|line| Some((result(line)?, line))).collect();
        let (mut stack, mut used): (Vec<&String>, _) =
            (lines().filter(|line| has_effect(line)).collect(), HashSet::new());
        while let Some(line) = stack.pop() {
            stack.extend(
                locals(line)
                    .filter(|&name| used.insert(name.to_owned()))
                    .filter_map(|name| definitions.get(name)),
            );
        }
        for block in &mut self.blocks {
            block.lines.retain(|line| result(line).is_none_or(|name| used.contains(name)));
        }
    }

    fn merge_blocks(&mut self) {
        loop {
            let predecessors = self.predecessors();
            let pair = self.blocks.iter().enumerate().find_map(|(second, block)| {
                let [from] = &predecessors.get(&block.label)?[..] else { return None };
                let first = self
                    .blocks
                    .iter()
                    .position(|block| block.label == *from && !from.is_empty())?;
                let is_plain = phi(block.lines.first()?).is_none()
                    && self.blocks[first].successors().count() == 1;
                is_plain.then_some((first, second))
            });
            let Some((first, second)) = pair else { return };
            let (absorbed, label) = (self.blocks[second].clone(), self.blocks[first].label.clone());
            self.blocks[first].lines.pop();
            self.blocks[first].lines.extend(absorbed.lines);
            self.blocks.remove(second);
            for line in self.blocks.iter_mut().flat_map(|block| &mut block.lines) {
                *line = replace_locals(line, |name| (name == absorbed.label).then_some(&label));
            }
        }
    }
}

impl Listing {
    pub fn parse(text: &str) -> Self {
        let (mut listing, mut open) = (Self::default(), None::<Function>);
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let Some(function) = &mut open else {
                if line.starts_with("define ") {
                    open = Some(Function { head: line.to_owned(), blocks: vec![Block::default()] });
                } else {
                    if listing.functions.is_empty() {
                        &mut listing.before
                    } else {
                        &mut listing.after
                    }
                    .push(line.to_owned());
                }
                continue;
            };
            let line = line.split(';').next().unwrap_or_default().trim_end();
            let Some(block) = function.blocks.last_mut().filter(|_| !line.is_empty()) else {
                continue;
            };
            if line == "}" {
                function.blocks.retain(|block| !block.lines.is_empty());
                listing.functions.extend(open.take());
            } else if let Some(label) = line.strip_suffix(':') {
                function.blocks.push(Block { label: format!("%{label}"), lines: vec![] });
            } else if let Some(switch) =
                block.lines.last_mut().filter(|last| last.starts_with("switch "))
            {
                *switch += &format!(" {line}");
            } else {
                block.lines.push(line.to_owned());
            }
        }
        listing
    }

    /// For each function, the type of each result.
    pub fn types(&self) -> Vec<HashMap<&str, String>> {
        let (text, mut reader) = (self.to_string(), llvm::Reader::default());
        let module = reader.parse(text.as_bytes(), false).ok();
        let of_function = |function: &'_ Function| {
            let (module, (_, name)) = (module?, names(&function.head, '@').next()?);
            let parsed = module.function(module.find_global(&name[1..])?)?;
            let insts = &module.body(parsed).insts[module.params(parsed).len()..];
            Some(
                insts
                    .iter()
                    .map(|inst| module.types.display(inst.ty).to_string())
                    .collect::<Vec<_>>(),
            )
        };
        let named = self.functions.iter().map(|function| {
            let lines = function.blocks.iter().flat_map(|block| &block.lines);
            lines
                .zip(of_function(function).unwrap_or_default())
                .filter_map(|(line, ty)| Some((result(line)?, ty)))
                .collect()
        });
        named.collect()
    }

    pub fn merge_blocks(&mut self) {
        self.functions.iter_mut().for_each(Function::merge_blocks);
    }

    /// Removes what control no longer reaches, globals that nothing names and, if asked, unused instructions.
    pub fn tidy(&mut self, prunes: bool) {
        for function in &mut self.functions {
            function.remove_lost_edges();
            if prunes {
                function.remove_unused();
            }
        }
        let (text, mut mentions) = (self.to_string(), HashMap::<&str, u32>::new());
        names(&text, '@').for_each(|(_, name)| *mentions.entry(name).or_default() += 1);
        let is_needed = |line: &str| {
            names(line, '@').next().is_none_or(|(_, name)| name == "@k" || mentions[name] > 1)
        };
        self.functions.retain(|function| is_needed(&function.head));
        for lines in [&mut self.before, &mut self.after] {
            lines.retain(|line| line.starts_with(';') || is_needed(line));
        }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.before.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        for function in &self.functions {
            writeln!(f, "{}", function.head)?;
            for block in &function.blocks {
                if let Some(label) = block.label.strip_prefix('%') {
                    writeln!(f, "{label}:")?;
                }
                block.lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
            }
            writeln!(f, "}}")?;
        }
        self.after.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
