//! What full debug information says about the source: types, scopes, inlined calls and variables.
//!
//! These tables are the module's. What happens to the variables as code runs is in [`trace`].
//! Every `file` is an index into [`Locations::files`](crate::Locations::files), and every number
//! called a tag, an encoding or a language is DWARF's.

pub mod trace;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Global, SourceLine, Space};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);
entity_impl!(Type, "type");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Scope(u32);
entity_impl!(Scope, "scope");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Frame(u32);
entity_impl!(Frame, "frame");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

#[derive(Clone, Debug, Default)]
pub struct Tables {
    pub producer: String,
    pub language: u16,
    /// A type contains itself only through a pointer.
    pub types: PrimaryMap<Type, TypeData>,
    /// A parent comes before its children.
    pub scopes: PrimaryMap<Scope, ScopeData>,
    /// A caller's frame comes before its callee's.
    pub frames: PrimaryMap<Frame, FrameData>,
    pub variables: PrimaryMap<Variable, VariableData>,
    pub globals: Vec<GlobalVariable>,
    /// Statements that have been inlined into a function without debug information.
    pub unseen: Vec<SourceLine>,
}

#[derive(Clone, Debug, Default)]
pub struct TypeData {
    pub name: String,
    /// The size, where the type states one; see [`Tables::bits`].
    pub bits: u64,
    pub kind: TypeKind,
}

/// A type that is `None` is `void`.
#[derive(Clone, Debug, Default)]
pub enum TypeKind {
    /// Only its name is known.
    #[default]
    Unspecified,
    Base {
        encoding: u8,
    },
    /// A pointer or a reference, with DWARF's number of the address space if the input gives one.
    Pointer {
        tag: u16,
        to: Option<Type>,
        space: Option<u32>,
    },
    /// A `typedef`, or a qualifier such as `const`.
    Alias {
        tag: u16,
        of: Option<Type>,
    },
    /// The outermost count comes first.
    Array {
        element: Option<Type>,
        counts: Vec<Option<u64>>,
        is_vector: bool,
    },
    /// A struct, a class or a union. One that is only declared has neither size nor members.
    Record {
        tag: u16,
        members: Vec<Member>,
    },
    Enumeration {
        of: Option<Type>,
        enumerators: Vec<(String, i64)>,
    },
    Function {
        result: Option<Type>,
        parameters: Vec<Option<Type>>,
    },
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub ty: Option<Type>,
    /// In bits.
    pub offset: u64,
    /// Of a bit field.
    pub width: Option<u64>,
    /// It is a base class.
    pub is_inherited: bool,
}

/// A function of the source, which has no parent, or a lexical block.
#[derive(Clone, Debug, Default)]
pub struct ScopeData {
    pub parent: Option<Scope>,
    pub source: SourceLine,
    /// These four are a function's.
    pub name: String,
    pub linkage_name: String,
    pub result: Option<Type>,
    pub is_external: bool,
    /// Parameters come first, in their order.
    pub variables: Vec<Variable>,
}

/// One inlined call.
#[derive(Clone, Copy, Debug)]
pub struct FrameData {
    /// The function that is called.
    pub callee: Scope,
    pub caller: Context,
    pub call: SourceLine,
}

/// A scope, in one inlined copy of its function or in the function itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Context {
    pub frame: Option<Frame>,
    pub scope: Scope,
}

/// A variable of one such copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Instance {
    pub frame: Option<Frame>,
    pub variable: Variable,
}

#[derive(Clone, Debug)]
pub struct VariableData {
    pub name: String,
    pub scope: Scope,
    pub source: SourceLine,
    pub ty: Option<Type>,
    /// Its number among the parameters, from 1; or 0.
    pub parameter: u32,
    pub is_artificial: bool,
}

/// A variable that outlives calls: at file scope, `static`, or in shared memory.
#[derive(Clone, Debug)]
pub struct GlobalVariable {
    pub name: String,
    pub linkage_name: String,
    /// The function or block that declares it.
    pub scope: Option<Scope>,
    pub source: SourceLine,
    pub ty: Option<Type>,
    pub is_external: bool,
    pub home: Home,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// It has been optimized out.
    None,
    Constant(u64),
    Memory {
        global: Global,
        offset: u64,
        space: Space,
    },
}

impl Tables {
    /// The type behind any `typedef`s, qualifiers and enumerations.
    pub fn underlying(&self, mut ty: Option<Type>) -> Option<&TypeData> {
        loop {
            let data = &self.types[ty?];
            match data.kind {
                TypeKind::Alias { of, .. } | TypeKind::Enumeration { of: of @ Some(_), .. } => {
                    ty = of
                }
                _ => return Some(data),
            }
        }
    }

    /// The size of a type, or 0 if it is not known.
    pub fn bits(&self, ty: Option<Type>) -> u64 {
        self.underlying(ty).map_or(0, |data| data.bits)
    }

    /// The function that holds a scope.
    pub fn function_of(&self, mut scope: Scope) -> Scope {
        while let Some(parent) = self.scopes[scope].parent {
            scope = parent;
        }
        scope
    }

    /// A context and those around it, from the inside out, through the inlined calls.
    pub fn enclosing(&self, context: Context) -> impl Iterator<Item = Context> {
        std::iter::successors(Some(context), |inner| match self.scopes[inner.scope].parent {
            Some(scope) => Some(Context { scope, ..*inner }),
            None => inner.frame.map(|frame| self.frames[frame].caller),
        })
    }
}
