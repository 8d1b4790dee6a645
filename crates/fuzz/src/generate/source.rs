//! Debug information for a generated kernel: a line for each statement, and a variable for each of
//! the generator's. It draws no random number, so a seed has the same code with it and without.

use std::collections::BTreeMap;

use super::types::{GLOBAL, I1, Scalar, Ty, Value};

/// The first nodes are the unit, its file, the version, a function's type, and an empty list.
const PRELUDE: [&str; 5] = [
    "distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)",
    "!DIFile(filename: \"case.c\", directory: \"\")",
    "!{i32 2, !\"Debug Info Version\", i32 3}",
    "!DISubroutineType(types: !4)",
    "!{}",
];

#[derive(Clone, Copy)]
struct Variable {
    /// Unless its type has no description.
    node: Option<usize>,
    scope: usize,
    /// It is the first member of a struct, whose second has a constant.
    is_member: bool,
    is_in_memory: bool,
}

pub struct Source {
    nodes: Vec<String>,
    types: BTreeMap<String, usize>,
    /// Calls of `llvm.dbg.*` stand for the records.
    uses_intrinsics: bool,
    line: u32,
    /// The current function, and its variables that are in scope.
    function: usize,
    variables: Vec<Variable>,
    /// The node of the current line, once an instruction has it.
    location: Option<usize>,
}

impl Source {
    pub fn new(uses_intrinsics: bool) -> Self {
        let (nodes, types) = (PRELUDE.map(str::to_owned).to_vec(), BTreeMap::new());
        Self {
            nodes,
            types,
            uses_intrinsics,
            line: 0,
            function: 0,
            variables: vec![],
            location: None,
        }
    }

    fn node(&mut self, text: String) -> usize {
        self.nodes.push(text);
        self.nodes.len() - 1
    }

    fn ty(&mut self, text: String) -> usize {
        self.types.get(&text).copied().unwrap_or_else(|| {
            let node = self.node(text.clone());
            *self.types.entry(text).or_insert(node)
        })
    }

    pub fn begin_function(&mut self, name: &str) -> usize {
        self.next_line();
        self.variables.clear();
        self.function = self.node(format!(
            "distinct !DISubprogram(name: \"{name}\", file: !1, line: {}, type: !3, spFlags: DISPFlagDefinition, unit: !0)",
            self.line ));
        self.function
    }

    pub fn next_line(&mut self) {
        (self.line, self.location) = (self.line + 1, None);
    }

    /// Starts a block, in which only the first variables are in scope.
    pub fn enter(&mut self, variables: usize) {
        self.variables.truncate(variables);
        self.next_line();
    }

    fn scope(&self) -> usize {
        self.variables.last().map_or(self.function, |last| last.scope)
    }

    /// The attachment of an instruction.
    pub fn location(&mut self) -> usize {
        let text = format!("!DILocation(line: {}, column: 1, scope: !{})", self.line, self.scope());
        let node = self.location.unwrap_or_else(|| self.node(text));
        *self.location.insert(node)
    }

    /// A type and its size. Addresses other than global ones differ between the judges.
    fn describe(&mut self, ty: Ty) -> Option<(usize, u32)> {
        let (encoding, width) = match ty.scalar {
            _ if ty == I1 => ("boolean", 8),
            Scalar::Ptr(GLOBAL) => {
                return Some((
                    self.ty(
                        "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: null, size: 64)".into()
                    ),
                    64,
                ));
            }
            Scalar::Ptr(_) => return None,
            Scalar::Int(width) if width < 8 || !width.is_power_of_two() => return None,
            Scalar::Int(width) => ("signed", width),
            _ => ("float", ty.width()),
        };
        let name = ty.element().suffix();
        let element = self.ty(format!(
            "!DIBasicType(name: \"{name}\", size: {width}, encoding: DW_ATE_{encoding})"
        ));
        let Some(count) = ty.length else { return Some((element, width)) };
        let vector = format!(
            "!DICompositeType(tag: DW_TAG_array_type, baseType: !{element}, size: {}, flags: DIFlagVector, elements: !{{!DISubrange(count: {count})}})",
            width * count
        );
        Some((self.ty(vector), width * count))
    }

    /// Gives the records of a new variable's start. `is_local` gives it a block of its own.
    pub fn declare(&mut self, start: &Value, is_local: bool) -> Vec<String> {
        let (index, mut scope) = (self.variables.len(), self.scope());
        if is_local {
            scope = self.node(format!(
                "distinct !DILexicalBlock(scope: !{scope}, file: !1, line: {})",
                self.line
            ));
        }
        let is_defined = !matches!(start.name.as_str(), "poison" | "undef");
        let described = self.describe(start.ty).filter(|_| is_defined);
        let is_member =
            index % 5 == 3 && !start.ty.is_ptr() && described.is_some_and(|it| it.1 >= 32);
        let node = described.map(|(mut ty, bits)| {
            if is_member {
                let tag = self.describe(super::types::I32).map_or(0, |it| it.0);
                let member = |name, ty, size, offset| format!("!DIDerivedType(tag: DW_TAG_member, name: \"{name}\", baseType: !{ty}, size: {size}, offset: {offset})");
                let members = [member("value", ty, bits, 0), member("tag", tag, 32, bits)].join(", ");
                ty = self.ty(format!("!DICompositeType(tag: DW_TAG_structure_type, size: {}, elements: !{{{members}}})", bits + 32));
            }
            self.node(format!("!DILocalVariable(name: \"v{index}\", scope: !{scope}, file: !1, line: {}, type: !{ty})", self.line))
        });
        self.variables.push(Variable { node, scope, is_member, is_in_memory: false });
        self.next_line();
        let tag = described
            .filter(|_| is_member)
            .and_then(|it| self.record("value", index, &format!("i32 {index}"), Some((it.1, 32))));
        tag.into_iter().chain(self.bind(index, start, None)).collect()
    }

    /// The record of a variable's new value, or of the address at which it is from now on.
    pub fn bind(&mut self, index: usize, value: &Value, address: Option<&Value>) -> Option<String> {
        self.variables[index].is_in_memory = address.is_some();
        let fragment =
            self.variables[index].is_member.then(|| (0, value.ty.width() * value.ty.count()));
        match address {
            // A stored `i1` leaves the rest of its byte open.
            Some(_) if value.ty == I1 => self.record("value", index, "i1 poison", None),
            Some(address) => self.record("declare", index, &address.to_string(), fragment),
            None => self.record("value", index, &value.to_string(), fragment),
        }
    }

    pub fn bind_phi(&mut self, index: usize, phi: &Value) -> Option<String> {
        if self.variables[index].is_in_memory { None } else { self.bind(index, phi, None) }
    }

    fn record(
        &mut self,
        kind: &str,
        index: usize,
        value: &str,
        fragment: Option<(u32, u32)>,
    ) -> Option<String> {
        let (variable, location) = (self.variables[index].node?, self.location());
        let space =
            index.is_multiple_of(3).then(|| "DW_OP_constu, 5, DW_OP_swap, DW_OP_xderef".to_owned());
        let fragment =
            fragment.map(|(offset, bits)| format!("DW_OP_LLVM_fragment, {offset}, {bits}"));
        let expression = super::types::list(space.into_iter().chain(fragment));
        Some(match self.uses_intrinsics {
            true => format!(
                "call void @llvm.dbg.{kind}(metadata {value}, metadata !{variable}, metadata !DIExpression({expression})), !dbg !{location}"
            ),
            false => format!(
                "#dbg_{kind}({value}, !{variable}, !DIExpression({expression}), !{location})"
            ),
        })
    }

    /// What ends the module.
    pub fn finish(self) -> impl Iterator<Item = String> {
        let declare = |kind| format!("declare void @llvm.dbg.{kind}(metadata, metadata, metadata)");
        let declarations =
            ["value", "declare"].map(declare).into_iter().filter(move |_| self.uses_intrinsics);
        let lists = ["!llvm.dbg.cu = !{!0}", "!llvm.module.flags = !{!2}"].map(str::to_owned);
        declarations.chain(lists).chain(
            self.nodes.into_iter().enumerate().map(|(number, text)| format!("!{number} = {text}")),
        )
    }
}
