//! Scopes, variables and types. Nothing here recurses, so no input can exhaust the stack.

use ir::debug::{
    GlobalVariable, Home, Member, Scope, ScopeData, Type, TypeData, TypeKind, Variable,
    VariableData,
};
use ir::{EntityRef, SourceLine};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    ARTIFICIAL, BIT_FIELD, Builder, Describe, Description, Kind, Node, STATIC_MEMBER, VECTOR,
    broken, expression,
};
use crate::GlobalId;
use crate::error::Result;

/// How deep scopes may nest, and types within types.
const MAX_DEPTH: usize = 1024;

const ARRAY: u16 = 0x01;
const CLASS: u16 = 0x02;
const ENUMERATION: u16 = 0x04;
const MEMBER: u16 = 0x0d;
const POINTER: u16 = 0x0f;
const REFERENCE: u16 = 0x10;
const STRUCT: u16 = 0x13;
const TYPEDEF: u16 = 0x16;
const UNION: u16 = 0x17;
const INHERITANCE: u16 = 0x1c;
const BASE: u16 = 0x24;
const CONST: u16 = 0x26;
const VOLATILE: u16 = 0x35;
const RESTRICT: u16 = 0x37;
const RVALUE_REFERENCE: u16 = 0x42;
const ATOMIC: u16 = 0x47;

impl Description {
    /// By what follows `DW_TAG_`; 0 for one that makes no difference.
    pub fn tag_named(name: &[u8]) -> u16 {
        match name {
            b"array_type" => ARRAY,
            b"class_type" => CLASS,
            b"enumeration_type" => ENUMERATION,
            b"member" => MEMBER,
            b"pointer_type" => POINTER,
            b"reference_type" => REFERENCE,
            b"structure_type" => STRUCT,
            b"typedef" => TYPEDEF,
            b"union_type" => UNION,
            b"inheritance" => INHERITANCE,
            b"base_type" => BASE,
            b"const_type" => CONST,
            b"volatile_type" => VOLATILE,
            b"restrict_type" => RESTRICT,
            b"rvalue_reference_type" => RVALUE_REFERENCE,
            b"atomic_type" => ATOMIC,
            _ => 0,
        }
    }

    fn source(&self, nodes: &mut dyn Describe) -> Result<SourceLine> {
        let file = self.file.map_or(Ok(0), |file| nodes.file_index(file))?;
        Ok(SourceLine { file, line: self.line, column: self.column })
    }
}

/// What nodes have become.
#[derive(Default)]
pub struct Known {
    scopes: FxHashMap<Node, Scope>,
    variables: FxHashMap<Node, Variable>,
    types: FxHashMap<Node, Type>,
    /// The types that have an id and no content yet.
    pending: Vec<(Type, Node)>,
    /// For each type that is complete, how deep others nest in it.
    depths: Vec<usize>,
    /// The nodes entered since [`Self::forget`].
    recent: Vec<Node>,
}

impl Known {
    pub fn forget(&mut self, first: Node) {
        for node in self.recent.drain(..).filter(|&node| node >= first) {
            self.scopes.remove(&node);
            self.variables.remove(&node);
            self.types.remove(&node);
        }
    }
}

pub fn items(nodes: &mut dyn Describe, list: Option<Node>) -> Result<Vec<Option<Node>>> {
    let Some(node) = list else { return Ok(Vec::new()) };
    match nodes.describe(node)? {
        Description { kind: Kind::Tuple, items, .. } => Ok(items),
        _ => Err(broken(node, "this node is used as a list")),
    }
}

fn members(nodes: &mut dyn Describe, list: Option<Node>, kind: Kind) -> Result<Vec<Description>> {
    let all = items(nodes, list)?.into_iter().flatten().map(|node| nodes.describe(node));
    all.filter(|it| !it.as_ref().is_ok_and(|it| it.kind != kind)).collect()
}

impl Builder {
    pub(super) fn scope(&mut self, nodes: &mut dyn Describe, node: Node) -> Result<Scope> {
        let (scope, retained) = self.bare_scope(nodes, node)?;
        for node in items(nodes, retained)?.into_iter().flatten() {
            let data = nodes.describe(node)?;
            if data.kind == Kind::LocalVariable {
                let (scope, _) = self.bare_scope(nodes, data.scope.unwrap_or(node))?;
                self.add_variable(nodes, (node, data), scope)?;
            }
        }
        Ok(scope)
    }

    /// Also gives the retained nodes of a function that is new.
    fn bare_scope(
        &mut self,
        nodes: &mut dyn Describe,
        node: Node,
    ) -> Result<(Scope, Option<Node>)> {
        let (mut next, mut missing) = (Some(node), Vec::new());
        while let Some(node) = next.filter(|node| !self.known.scopes.contains_key(node)) {
            let data = nodes.describe(node)?;
            next = match (data.kind, data.scope) {
                (Kind::Subprogram, _) => None,
                (Kind::Block | Kind::BlockFile, Some(parent)) if missing.len() < MAX_DEPTH => {
                    Some(parent)
                }
                _ => return Err(broken(node, "a scope lies in no function")),
            };
            missing.push((node, data));
        }
        let (mut parent, mut retained) = (next.map(|node| self.known.scopes[&node]), None);
        for (node, data) in missing.into_iter().rev() {
            if data.kind != Kind::BlockFile {
                let mut scope =
                    ScopeData { parent, source: data.source(nodes)?, ..ScopeData::default() };
                if data.kind == Kind::Subprogram {
                    let signature = data.base.map(|node| nodes.describe(node)).transpose()?;
                    let result = items(nodes, signature.and_then(|it| it.list))?.first().copied();
                    (scope.result, scope.is_external) = (self.ty(result.flatten()), !data.is_local);
                    (scope.name, scope.linkage_name, retained) =
                        (data.name, data.linkage_name, data.list);
                }
                parent = Some(self.debug.tables.scopes.push(scope));
            }
            self.known.scopes.extend(parent.map(|scope| (node, scope)));
            self.known.recent.push(node);
        }
        Ok((parent.expect("a chain of scopes ends in a function"), retained))
    }

    pub(super) fn variable(&mut self, nodes: &mut dyn Describe, node: Node) -> Result<Variable> {
        if let Some(&known) = self.known.variables.get(&node) {
            return Ok(known);
        }
        let data = nodes.describe(node)?;
        let (Kind::LocalVariable, Some(scope)) = (data.kind, data.scope) else {
            return Err(broken(node, "this node is used as a local variable"));
        };
        let scope = self.scope(nodes, scope)?;
        self.add_variable(nodes, (node, data), scope)
    }

    fn add_variable(
        &mut self,
        nodes: &mut dyn Describe,
        (node, data): (Node, Description),
        scope: Scope,
    ) -> Result<Variable> {
        if let Some(&known) = self.known.variables.get(&node) {
            return Ok(known);
        }
        let data = VariableData {
            scope,
            source: data.source(nodes)?,
            ty: self.ty(data.base),
            parameter: data.number.unwrap_or(0) as u32,
            is_artificial: data.flags & ARTIFICIAL != 0,
            name: data.name,
        };
        let variable = self.debug.tables.variables.push(data);
        self.debug.tables.scopes[scope].variables.push(variable);
        self.known.variables.insert(node, variable);
        self.known.recent.push(node);
        Ok(variable)
    }

    pub(super) fn global(
        &mut self,
        nodes: &mut dyn Describe,
        node: Node,
        expression: Node,
        id: Option<GlobalId>,
    ) -> Result<()> {
        let data = nodes.describe(node)?;
        if data.kind != Kind::GlobalVariable {
            return Err(broken(node, "this node is used as a global variable"));
        }
        let mut scope = None;
        if let Some(node) = data.scope
            && matches!(
                nodes.describe(node)?.kind,
                Kind::Subprogram | Kind::Block | Kind::BlockFile
            )
        {
            scope = Some(self.scope(nodes, node)?);
        }
        let operations = expression::read(nodes, expression)?;
        let index = self.debug.tables.globals.len();
        self.debug
            .homes
            .extend(id.zip(operations.offset()).map(|(id, offset)| (index, id, offset)));
        let variable = GlobalVariable {
            scope,
            source: data.source(nodes)?,
            ty: self.ty(data.base),
            is_external: !data.is_local,
            home: operations.constant().map_or(Home::None, Home::Constant),
            name: data.name,
            linkage_name: data.linkage_name,
        };
        self.debug.tables.globals.push(variable);
        Ok(())
    }

    fn ty(&mut self, node: Option<Node>) -> Option<Type> {
        let (node, Known { types, pending, recent, .. }) = (node?, &mut self.known);
        Some(*types.entry(node).or_insert_with(|| {
            let ty = self.debug.tables.types.push(TypeData::default());
            pending.push((ty, node));
            recent.push(node);
            ty
        }))
    }

    /// Reads the types that have been named so far, and all that they reach.
    pub(super) fn complete_types(&mut self, nodes: &mut dyn Describe) -> Result<()> {
        let Some(&(_, first)) = self.known.pending.first() else { return Ok(()) };
        while let Some((ty, node)) = self.known.pending.pop() {
            let data = nodes.describe(node)?;
            let kind = self.type_kind(nodes, node, &data)?;
            self.debug.tables.types[ty] = TypeData { name: data.name, bits: data.size, kind };
        }
        self.measure_types()
            .ok_or_else(|| broken(first, "a type contains itself, or nests too deeply"))
    }

    fn type_kind(
        &mut self,
        nodes: &mut dyn Describe,
        node: Node,
        data: &Description,
    ) -> Result<TypeKind> {
        Ok(match (data.kind, data.tag) {
            (Kind::BasicType, _) if let Some(encoding @ 1..) = data.number => {
                TypeKind::Base { encoding: encoding as u8 }
            }
            (Kind::DerivedType, tag @ (POINTER | REFERENCE | RVALUE_REFERENCE)) => {
                TypeKind::Pointer {
                    tag,
                    to: self.ty(data.base),
                    space: data.number.map(|it| it as u32),
                }
            }
            (Kind::DerivedType, tag @ (TYPEDEF | CONST | VOLATILE | RESTRICT | ATOMIC)) => {
                TypeKind::Alias { tag, of: self.ty(data.base) }
            }
            (Kind::CompositeType, ARRAY) => {
                let ranges = members(nodes, data.list, Kind::Subrange)?;
                let counts =
                    ranges.iter().map(|it| it.number.filter(|&count| count as i64 >= 0)).collect();
                TypeKind::Array {
                    element: self.ty(data.base),
                    counts,
                    is_vector: data.flags & VECTOR != 0,
                }
            }
            (Kind::CompositeType, ENUMERATION) => {
                let all = members(nodes, data.list, Kind::Enumerator)?.into_iter();
                let enumerators = all.map(|it| (it.name, it.number.unwrap_or(0) as i64)).collect();
                TypeKind::Enumeration { of: self.ty(data.base), enumerators }
            }
            (Kind::CompositeType, tag @ (STRUCT | CLASS | UNION)) => {
                let all = members(nodes, data.list, Kind::DerivedType)?.into_iter();
                let fields = all.filter(|it| {
                    matches!(it.tag, MEMBER | INHERITANCE) && it.flags & STATIC_MEMBER == 0
                });
                let member = |it: Description| Member {
                    ty: self.ty(it.base),
                    offset: it.offset,
                    width: (it.flags & BIT_FIELD != 0).then_some(it.size),
                    is_inherited: it.tag == INHERITANCE,
                    name: it.name,
                };
                TypeKind::Record { tag, members: fields.map(member).collect() }
            }
            (Kind::FunctionType, _) => {
                let mut types = items(nodes, data.list)?.into_iter().map(|node| self.ty(node));
                TypeKind::Function { result: types.next().flatten(), parameters: types.collect() }
            }
            (Kind::BasicType | Kind::DerivedType | Kind::CompositeType | Kind::Other, _) => {
                TypeKind::Unspecified
            }
            _ => return Err(broken(node, "this node is used as a type")),
        })
    }

    /// Fails on a new type that contains itself other than through a pointer.
    fn measure_types(&mut self) -> Option<()> {
        let (types, depths) = (&self.debug.tables.types, &mut self.known.depths);
        let parts = |ty: Type| -> SmallVec<[Type; 4]> {
            match &types[ty].kind {
                TypeKind::Alias { of, .. }
                | TypeKind::Enumeration { of, .. }
                | TypeKind::Array { element: of, .. } => of.iter().copied().collect(),
                TypeKind::Record { members, .. } => members.iter().filter_map(|it| it.ty).collect(),
                _ => SmallVec::new(),
            }
        };
        let first = depths.len();
        depths.resize(types.len(), 0);
        for root in (first..types.len()).map(Type::new) {
            let mut stack = vec![(root, parts(root), 0)];
            while let Some((ty, inner, deepest)) = stack.last_mut() {
                match inner.last().map(|&part| (part, depths[part.index()])) {
                    Some((part, 0)) => stack.push((part, parts(part), 0)),
                    Some((_, depth)) => {
                        *deepest = depth.max(*deepest);
                        inner.pop();
                    }
                    None => {
                        depths[ty.index()] = Some(*deepest + 1).filter(|&it| it <= MAX_DEPTH)?;
                        stack.pop();
                    }
                }
                if stack.len() > MAX_DEPTH {
                    return None;
                }
            }
        }
        Some(())
    }
}
