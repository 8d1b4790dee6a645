//! Writes the entries of functions, inlined calls, blocks and variables.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use gimli::constants as dw;
use ir::debug::{self, Context, GlobalVariable, Instance, Scope, Tables, Variable};
use rustc_hash::FxHashMap;

use super::entry::Entries;
use super::pieces::Pieces;
use super::{Function, Home, Live, Writer};

/// A context that has code.
struct Node {
    context: Context,
    parent: usize,
    ranges: Vec<Range<u32>>,
    children: Vec<usize>,
}

/// One step of a walk over a tree, which may be as deep as the input is long.
enum Visit<T> {
    Enter(T),
    Leave,
}

struct Scopes<'a, 'b> {
    writer: &'b mut Writer<'a>,
    tables: &'a Tables,
    /// The blocks directly within each scope, and the globals that it declares.
    blocks: SecondaryMap<Scope, Vec<Scope>>,
    statics: SecondaryMap<Scope, Vec<&'a GlobalVariable>>,
    /// Globals of the unit that only a function can place.
    unplaced: Vec<&'a GlobalVariable>,
    /// The offsets of abstract entries, or 0.
    abstract_scopes: SecondaryMap<Scope, u32>,
    abstract_variables: SecondaryMap<Variable, u32>,
    pieces: Pieces<'a>,
}

pub(super) fn write<'a>(writer: &mut Writer<'a>, tables: &'a Tables) {
    let functions = writer.unit.functions;
    let mut scopes = Scopes {
        writer,
        tables,
        blocks: SecondaryMap::new(),
        statics: SecondaryMap::new(),
        unplaced: Vec::new(),
        abstract_scopes: SecondaryMap::new(),
        abstract_variables: SecondaryMap::new(),
        pieces: Pieces::default(),
    };
    for (scope, data) in &tables.scopes {
        data.parent.into_iter().for_each(|parent| scopes.blocks[parent].push(scope));
    }
    for global in &tables.globals {
        match global.scope {
            Some(scope) => scopes.statics[scope].push(global),
            None => {
                let home = scopes.home_of(global, None);
                if home.is_none() && matches!(global.home, debug::Home::Memory { .. }) {
                    scopes.unplaced.push(global);
                }
                scopes.global(global, home);
            }
        }
    }
    for (index, function) in functions.iter().enumerate() {
        match function.scope {
            Some(scope) => scopes.function(index, &tree(tables, function, scope)),
            None => scopes.writer.plain_function(index),
        }
    }
}

/// The contexts of a function's code, of which the first is its own.
fn tree(tables: &Tables, function: &Function<'_>, scope: Scope) -> Vec<Node> {
    let node = |context, parent| Node { context, parent, ranges: Vec::new(), children: Vec::new() };
    let root = Context { frame: None, scope };
    let mut nodes = vec![node(root, 0)];
    nodes[0].ranges.push(0..function.size);
    let mut known = FxHashMap::from_iter([(root, 0)]);
    let mut new = Vec::new();
    let ends = function.spans.iter().skip(1).map(|span| span.0).chain([function.size]);
    for (&(start, context), end) in
        function.spans.iter().zip(ends).filter(|(span, end)| span.0 < *end)
    {
        new.clear();
        let mut outwards = tables.enclosing(context).inspect(|&context| new.push(context));
        // A context of some other function describes nothing here.
        let Some(mut index) = outwards.find_map(|context| known.get(&context).copied()) else {
            continue;
        };
        drop(outwards);
        for &context in new.iter().rev().skip(1) {
            let child = nodes.len();
            nodes.push(node(context, index));
            nodes[index].children.push(child);
            known.insert(context, child);
            index = child;
        }
        while index != 0 {
            match nodes[index].ranges.last_mut() {
                Some(last) if last.end == start => last.end = end,
                _ => nodes[index].ranges.push(start..end),
            }
            index = nodes[index].parent;
        }
    }
    nodes
}

impl<'a> Scopes<'a, '_> {
    fn function(&mut self, index: usize, nodes: &[Node]) {
        for node in &nodes[1..] {
            let scope = node.context.scope;
            if self.tables.scopes[scope].parent.is_none() && self.abstract_scopes[scope] == 0 {
                self.abstract_function(scope);
            }
        }
        let function = &self.writer.unit.functions[index];
        let mut lives: Vec<&Live> =
            function.variables.iter().filter(|live| !live.code.is_empty()).collect();
        lives.sort_by_key(|live| (live.instance, live.code.start));
        let placed = |&global| Some((global, self.home_of(global, Some(index))?));
        let mut placed: Vec<_> = self.unplaced.iter().filter_map(placed).collect();

        let mut stack = vec![Visit::Enter(0)];
        while let Some(visit) = stack.pop() {
            let Visit::Enter(node) = visit else {
                self.writer.entries.end_children();
                continue;
            };
            let node = &nodes[node];
            let Context { frame, scope } = node.context;
            let data = &self.tables.scopes[scope];
            let declares =
                !data.variables.is_empty() || !self.statics[scope].is_empty() || !placed.is_empty();
            // A block that declares nothing is left out, and what is in it moves up.
            if declares || data.parent.is_none() {
                self.begin_scope(index, node);
                let has_children = declares || self.has_entries_within(nodes, node);
                self.writer.entries.end(has_children);
                stack.extend(has_children.then_some(Visit::Leave));
            }
            for &variable in &data.variables {
                let instance = Instance { frame, variable };
                let rest = &lives[lives.partition_point(|live| live.instance < instance)..];
                let own = &rest[..rest.partition_point(|live| live.instance == instance)];
                self.variable(index, instance, own, &node.ranges);
            }
            for &global in &self.statics[scope].clone() {
                self.global(global, self.home_of(global, Some(index)));
            }
            placed.drain(..).for_each(|(global, home)| self.global(global, Some(home)));
            stack.extend(node.children.iter().rev().map(|&child| Visit::Enter(child)));
        }
    }

    fn has_entries_within(&self, nodes: &[Node], node: &Node) -> bool {
        let mut pending = node.children.clone();
        while let Some(index) = pending.pop() {
            let scope = nodes[index].context.scope;
            let data = &self.tables.scopes[scope];
            if data.parent.is_none()
                || !data.variables.is_empty()
                || !self.statics[scope].is_empty()
            {
                return true;
            }
            pending.extend(&nodes[index].children);
        }
        false
    }

    fn begin_scope(&mut self, function: usize, node: &Node) {
        let Context { frame, scope } = node.context;
        let entries = &mut self.writer.entries;
        match (self.tables.scopes[scope].parent, frame) {
            (None, None) => {
                begin_subprogram(entries, &self.tables.scopes[scope]);
                return self.writer.function_code(function);
            }
            (None, Some(frame)) => {
                entries.begin(dw::DW_TAG_inlined_subroutine);
                entries.called_at(self.tables.frames[frame].call);
            }
            (Some(_), _) => _ = entries.begin(dw::DW_TAG_lexical_block),
        }
        if frame.is_some() && self.abstract_scopes[scope] != 0 {
            entries.reference(dw::DW_AT_abstract_origin, self.abstract_scopes[scope]);
        }
        self.writer.code_ranges(function, &node.ranges);
    }

    /// What all inlined copies of a function have in common.
    fn abstract_function(&mut self, function: Scope) {
        let entries = &mut self.writer.entries;
        self.abstract_scopes[function] = begin_subprogram(entries, &self.tables.scopes[function]);
        entries.number(dw::DW_AT_inline, dw::DW_INL_inlined.0.into());
        // The function's entry stays open until it is known whether anything is in it.
        let mut is_open = true;
        let mut stack = vec![Visit::Enter(function)];
        while let Some(visit) = stack.pop() {
            let Visit::Enter(scope) = visit else {
                entries.end_children();
                continue;
            };
            let variables = &self.tables.scopes[scope].variables;
            if !variables.is_empty() {
                if std::mem::take(&mut is_open) {
                    entries.end(true);
                }
                if scope != function {
                    self.abstract_scopes[scope] = entries.begin(dw::DW_TAG_lexical_block);
                    entries.end(true);
                    stack.push(Visit::Leave);
                }
            }
            for &variable in variables {
                let data = &self.tables.variables[variable];
                self.abstract_variables[variable] = entries.begin(variable_tag(data));
                declare(entries, data);
                entries.end(false);
            }
            stack.extend(self.blocks[scope].iter().rev().map(|&block| Visit::Enter(block)));
        }
        if is_open { entries.end(false) } else { entries.end_children() }
    }

    fn variable(
        &mut self,
        function: usize,
        instance: Instance,
        lives: &[&'a Live],
        scope: &[Range<u32>],
    ) {
        let data = &self.tables.variables[instance.variable];
        let Writer { entries, lists, .. } = self.writer;
        entries.begin(variable_tag(data));
        match instance.frame {
            Some(_) => entries
                .reference(dw::DW_AT_abstract_origin, self.abstract_variables[instance.variable]),
            None => declare(entries, data),
        }
        self.pieces.join(lives, self.tables.bits(data.ty));
        let (start, end) = (scope[0].start, scope[scope.len() - 1].end);
        self.pieces.locations.retain(|(range, _)| range.start < end && start < range.end);
        match &self.pieces.locations[..] {
            [] => {}
            [(range, only)] if range.start <= start && end <= range.end => {
                entries.expression(dw::DW_AT_location, only)
            }
            several => {
                entries.section_offset(dw::DW_AT_location, lists.locations(function, several))
            }
        }
        entries.nonzero(dw::DW_AT_address_class, self.pieces.address_class.into());
        entries.end(false);
    }

    fn home_of(&self, variable: &GlobalVariable, function: Option<usize>) -> Option<Home> {
        let debug::Home::Memory { global, offset, .. } = variable.home else { return None };
        (self.writer.unit.locate_global)(global, offset, function)
    }

    fn global(&mut self, global: &GlobalVariable, home: Option<Home>) {
        let entries = &mut self.writer.entries;
        entries.begin(dw::DW_TAG_variable);
        entries.string(dw::DW_AT_name, &global.name);
        entries.linkage_name(&global.linkage_name);
        entries.declared_at(global.source);
        entries.ty(global.ty);
        entries.flag(dw::DW_AT_external, global.is_external);
        if let debug::Home::Constant(value) = global.home {
            entries.number(dw::DW_AT_const_value, value);
        }
        if let Some(home) = home {
            entries.expression(dw::DW_AT_location, &home.expression);
            entries.nonzero(dw::DW_AT_address_class, home.address_class.into());
        }
        entries.end(false);
    }
}

fn begin_subprogram(entries: &mut Entries, data: &debug::ScopeData) -> u32 {
    let offset = entries.begin(dw::DW_TAG_subprogram);
    entries.string(dw::DW_AT_name, &data.name);
    entries.linkage_name(&data.linkage_name);
    entries.declared_at(data.source);
    entries.ty(data.result);
    entries.flag(dw::DW_AT_external, data.is_external);
    offset
}

fn variable_tag(data: &debug::VariableData) -> dw::DwTag {
    if data.parameter == 0 { dw::DW_TAG_variable } else { dw::DW_TAG_formal_parameter }
}

fn declare(entries: &mut Entries, data: &debug::VariableData) {
    entries.string(dw::DW_AT_name, &data.name);
    entries.declared_at(data.source);
    entries.ty(data.ty);
    entries.flag(dw::DW_AT_artificial, data.is_artificial);
}
