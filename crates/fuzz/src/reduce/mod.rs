//! Shrinks LLVM text while a test holds, by delta debugging over a few kinds of edit.
//!
//! An edit may leave the module ill-formed or its behaviour undefined; the test must refuse those.

mod listing;

use std::collections::HashMap;

use crate::text::{locals, replace_locals};
use listing::{Listing, labels, result};

#[derive(Clone, Copy)]
enum Edit {
    /// Makes a branch or a switch always go to its target with this index.
    Fold(usize),
    Delete,
    /// Replaces a result by zero or one.
    Constant(u8),
    /// Replaces a result by the operand with this index among those of the same type.
    Operand(usize),
    /// Replaces an `i32` by the lane's id.
    Lane,
}

const EDITS: [Edit; 10] = [
    Edit::Delete,
    Edit::Fold(1),
    Edit::Fold(0),
    Edit::Fold(2),
    Edit::Constant(0),
    Edit::Operand(0),
    Edit::Operand(1),
    Edit::Constant(1),
    Edit::Lane,
    Edit::Operand(2),
];

/// What an edit does at one line.
enum Change {
    Line(Option<String>),
    /// Deletes the line, and puts this in place of its result.
    Uses(String),
}

/// A function, a block in it and a line in that.
type Place = [usize; 3];

struct Reducer<F> {
    best: Listing,
    /// Whether unused instructions go after every edit. A crash may need them.
    prunes: bool,
    holds: F,
}

/// The smallest text found for which `holds` is still true.
pub fn reduce(text: &str, holds: impl FnMut(&str) -> bool) -> String {
    let mut reducer = Reducer { best: Listing::parse(text), prunes: true, holds };
    let mut before = usize::MAX;
    while reducer.best.to_string().len() < before {
        before = reducer.best.to_string().len();
        reducer.prunes = true;
        reducer.prunes = reducer.attempt(reducer.best.clone());
        EDITS.into_iter().for_each(|edit| reducer.sweep(edit));
        let mut merged = reducer.best.clone();
        merged.merge_blocks();
        reducer.attempt(merged);
    }
    reducer.best.to_string()
}

impl<F: FnMut(&str) -> bool> Reducer<F> {
    fn attempt(&mut self, mut candidate: Listing) -> bool {
        candidate.tidy(self.prunes);
        let holds = (self.holds)(&candidate.to_string());
        if holds {
            self.best = candidate;
        }
        holds
    }

    /// Tries the edit on ever shorter runs of the lines that it fits, from the last to the first.
    fn sweep(&mut self, edit: Edit) {
        let mut sites = self.sites(edit);
        let mut run = sites.len();
        while run > 0 {
            let mut refused = 0;
            while refused < sites.len() {
                let (end, count) = (sites.len() - refused, sites.len());
                if self.attempt(self.edited(&sites[end.saturating_sub(run)..end])) {
                    sites = self.sites(edit);
                }
                if sites.len() >= count {
                    refused += run;
                }
            }
            run = run.min(sites.len() + 1) / 2;
        }
    }

    fn edited(&self, sites: &[(Place, Change)]) -> Listing {
        let mut listing = self.best.clone();
        let mut replacements: Vec<HashMap<&str, &str>> =
            vec![HashMap::new(); listing.functions.len()];
        for &([function, block, line], ref change) in sites.iter().rev() {
            let lines = &mut listing.functions[function].blocks[block].lines;
            match change {
                Change::Line(Some(new)) => lines[line].clone_from(new),
                Change::Line(None) => drop(lines.remove(line)),
                Change::Uses(new) => {
                    lines.remove(line);
                    let name = result(&self.best.functions[function].blocks[block].lines[line]);
                    replacements[function].extend(name.map(|name| (name, new.as_str())));
                }
            }
        }
        for (function, replacements) in listing.functions.iter_mut().zip(&replacements) {
            // Bounded, since phis can replace each other in a circle.
            let last = |name: &str| {
                let first = replacements.get(name).copied();
                std::iter::successors(first, |name| replacements.get(name).copied())
                    .take(replacements.len())
                    .last()
            };
            for line in function.blocks.iter_mut().flat_map(|block| &mut block.lines) {
                *line = replace_locals(line, last);
            }
        }
        listing
    }

    fn sites(&self, edit: Edit) -> Vec<(Place, Change)> {
        let mut sites = vec![];
        for (index, (function, types)) in
            self.best.functions.iter().zip(self.best.types()).enumerate()
        {
            for (block, lines) in function.blocks.iter().map(|block| &block.lines).enumerate() {
                for (at, line) in lines.iter().enumerate() {
                    let is_terminator = at + 1 == lines.len();
                    sites.extend(
                        change(edit, line, is_terminator, &types)
                            .map(|change| ([index, block, at], change)),
                    );
                }
            }
        }
        sites
    }
}

fn change(
    edit: Edit,
    line: &str,
    is_terminator: bool,
    types: &HashMap<&str, String>,
) -> Option<Change> {
    let ty = || types.get(result(line)?);
    match edit {
        Edit::Fold(index) if labels(line).count() > 1 => {
            Some(Change::Line(Some(format!("br label {}", labels(line).nth(index)?))))
        }
        Edit::Fold(_) => None,
        _ if is_terminator => None,
        Edit::Delete => result(line).is_none().then_some(Change::Line(None)),
        Edit::Constant(value) => constant(ty()?, value).map(Change::Uses),
        Edit::Operand(index) => {
            let ty = ty()?;
            let mut operands = locals(line)
                .filter(|&name| Some(name) != result(line) && types.get(name) == Some(ty));
            Some(Change::Uses(operands.nth(index)?.to_owned()))
        }
        Edit::Lane => (ty()? == "i32" && types.contains_key("%lane") && result(line)? != "%lane")
            .then(|| Change::Uses("%lane".to_owned())),
    }
}

fn constant(ty: &str, value: u8) -> Option<String> {
    Some(match ty {
        "half" | "bfloat" | "float" | "double" => format!("{value}.0"),
        _ if ty.starts_with('i') => value.to_string(),
        _ if value == 0 => "zeroinitializer".to_owned(),
        _ => {
            let element = ty.strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?.1;
            format!("splat ({element} {})", constant(element, value)?)
        }
    })
}
