//! Writes one function in SSA form from assignments to variables.
//!
//! Every block starts with a phi for each variable, and `finish` removes those that merge
//! nothing. That holds for any control flow, and lets values leave a loop without a phi.

use std::fmt::Write;

use fastrand::Rng;

use super::source::Source;
use super::types::{Ty, Value, list};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

#[derive(Default)]
struct Block {
    /// Indices into `Function::phis`, one for each variable that was in scope.
    phis: std::ops::Range<usize>,
    predecessors: Vec<Label>,
    lines: Vec<String>,
}

struct Phi {
    ty: Ty,
    incoming: Vec<String>,
    replacement: Option<String>,
    /// Gives the phi to its variable.
    record: Option<String>,
}

pub struct Function {
    blocks: Vec<Block>,
    phis: Vec<Phi>,
    /// The present value of each variable in scope.
    pub variables: Vec<Value>,
    current: Label,
    order: Vec<Label>,
    names: u32,
    pub source: Option<Source>,
}

impl Default for Function {
    fn default() -> Self {
        let (blocks, current) = (vec![Block::default()], Label(0));
        Self {
            blocks,
            phis: vec![],
            variables: vec![],
            current,
            order: vec![current],
            names: 0,
            source: None,
        }
    }
}

impl Function {
    pub fn line(&mut self, mut text: String) {
        if let Some(source) = &mut self.source {
            let _ = write!(text, ", !dbg !{}", source.location());
        }
        self.blocks[self.current.0].lines.push(text);
    }

    /// Appends the debug records that `write` gives, if the function has any.
    pub fn records<I: IntoIterator<Item = String>>(
        &mut self,
        write: impl FnOnce(&mut Source) -> I,
    ) {
        self.blocks[self.current.0]
            .lines
            .extend(self.source.as_mut().map(write).into_iter().flatten());
    }

    pub fn next_line(&mut self) {
        self.source.iter_mut().for_each(Source::next_line);
    }

    /// Appends an instruction and returns the name of its result.
    pub fn named(&mut self, text: &str) -> String {
        self.names += 1;
        let name = format!("%v{}", self.names);
        self.line(format!("{name} = {text}"));
        name
    }

    /// Adds an alloca to the first block, and returns its name.
    pub fn entry_alloca(&mut self, ty: &str) -> String {
        self.names += 1;
        self.blocks[0].lines.insert(0, format!("%v{} = alloca {ty}", self.names));
        format!("%v{}", self.names)
    }

    pub fn label(&mut self) -> Label {
        let first = self.phis.len();
        let phi =
            |value: &Value| Phi { ty: value.ty, incoming: vec![], replacement: None, record: None };
        self.phis.extend(self.variables.iter().map(phi));
        self.blocks.push(Block { phis: first..self.phis.len(), ..Block::default() });
        Label(self.blocks.len() - 1)
    }

    pub fn is_reached(&self, label: Label) -> bool {
        !self.blocks[label.0].predecessors.is_empty()
    }

    /// Continues in `label`. Variables declared after it was made go out of scope.
    pub fn enter(&mut self, label: Label) {
        let phi = |index: usize| Value::new(self.phis[index].ty, format!("%p{index}"));
        self.variables = self.blocks[label.0].phis.clone().map(phi).collect();
        self.current = label;
        self.order.push(label);
        if let Some(source) = &mut self.source {
            source.enter(self.variables.len());
            for (index, phi) in self.phis[self.blocks[label.0].phis.clone()].iter_mut().enumerate()
            {
                phi.record = source.bind_phi(index, &self.variables[index]);
            }
        }
    }

    /// Records an edge from the current block, and returns it as an operand.
    pub fn edge(&mut self, to: Label) -> String {
        let block = &mut self.blocks[to.0];
        block.predecessors.push(self.current);
        for (phi, value) in self.phis[block.phis.clone()].iter_mut().zip(&self.variables) {
            phi.incoming.push(value.name.clone());
        }
        format!("label %b{}", to.0)
    }

    pub fn jump(&mut self, to: Label) {
        let to = self.edge(to);
        self.line(format!("br {to}"));
    }

    pub fn branch(&mut self, condition: &Value, yes: Label, no: Label) {
        let (yes, no) = (self.edge(yes), self.edge(no));
        self.line(format!("br {condition}, {yes}, {no}"));
    }

    fn resolve<'a>(&'a self, mut name: &'a str) -> &'a str {
        while let Some(index) = name.strip_prefix("%p").and_then(|n| n.parse::<usize>().ok())
            && let Some(replacement) = &self.phis[index].replacement
        {
            name = replacement;
        }
        name
    }

    fn remove_trivial_phis(&mut self, rng: &mut Rng) {
        // A few stay, as in LCSSA form.
        let mut candidates: Vec<usize> = (0..self.phis.len()).filter(|_| rng.u8(..) > 2).collect();
        let mut before = usize::MAX;
        while candidates.len() < before {
            before = candidates.len();
            candidates.retain(|&index| {
                let own = format!("%p{index}");
                let incoming = self.phis[index].incoming.iter().map(|name| self.resolve(name));
                let mut others = incoming.filter(|name| *name != own);
                let only = others.next().filter(|first| others.all(|name| name == *first));
                self.phis[index].replacement = only.map(str::to_owned);
                self.phis[index].replacement.is_none()
            });
        }
    }

    /// The blocks as text.
    pub fn finish(mut self, rng: &mut Rng) -> String {
        self.remove_trivial_phis(rng);
        if rng.u32(..4) == 0 {
            rng.shuffle(&mut self.order[1..]);
        }
        let mut text = String::new();
        for label in &self.order {
            let block = &self.blocks[label.0];
            let _ = writeln!(text, "b{}:", label.0);
            for index in block.phis.clone().filter(|&i| self.phis[i].replacement.is_none()) {
                let phi = &self.phis[index];
                let edges = phi.incoming.iter().zip(&block.predecessors);
                let edges = edges.map(|(v, from)| format!("[ {}, %b{} ]", self.resolve(v), from.0));
                let _ = writeln!(text, "  %p{index} = phi {} {}", phi.ty, list(edges));
            }
            let phis = self.phis[block.phis.clone()].iter().filter(|phi| phi.replacement.is_none());
            for line in phis.filter_map(|phi| phi.record.as_ref()).chain(&block.lines) {
                let line = crate::text::replace_locals(line, |name| Some(self.resolve(name)));
                let _ = writeln!(text, "  {line}");
            }
        }
        text
    }
}
