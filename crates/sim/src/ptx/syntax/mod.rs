//! PTX text as a tree. Names are not resolved, and instructions are not understood yet.

mod debug;
mod lexer;
mod operands;
mod parser;

pub use debug::{Debug, Sections};
pub use lexer::skip_blanks;
pub use parser::parse;

use super::types::{Space, Type};

#[derive(Default)]
pub struct Module<'a> {
    /// The number in the target's name.
    pub sm: u32,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    /// Each alias, and the function that it stands for.
    pub aliases: Vec<(&'a str, &'a str)>,
    pub debug: Debug<'a>,
}

#[derive(Clone)]
pub struct Variable<'a> {
    pub offset: usize,
    pub name: &'a str,
    pub space: Space,
    /// `None` for textures, samplers and surfaces.
    pub ty: Option<Type>,
    pub vector: u32,
    pub align: Option<u64>,
    /// The product of the array's dimensions; 1 for a scalar, 0 if it is left open.
    pub elements: u64,
    /// `name<n>` declares `name0` and so on.
    pub numbered: Option<u64>,
    pub is_extern: bool,
    /// The state space after a kernel parameter's `.ptr`.
    pub points_to: Option<Space>,
    /// Nested braces are flattened.
    pub initializer: Vec<Operand<'a>>,
}

impl Variable<'_> {
    pub fn element_size(&self) -> u64 {
        self.ty.map_or(8, |ty| ty.bytes() as u64) * u64::from(self.vector)
    }

    pub fn size(&self) -> u64 {
        self.element_size().saturating_mul(self.elements)
    }

    pub fn alignment(&self) -> u64 {
        self.align.unwrap_or(self.element_size())
    }
}

#[derive(Default)]
pub struct Function<'a> {
    pub offset: usize,
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// Such as `.reqntid 128, 1, 1`.
    pub directives: Vec<(&'a str, Vec<u64>)>,
    pub body: Option<Vec<Statement<'a>>>,
}

impl Function<'_> {
    /// The three numbers of a directive, the missing ones being 1.
    pub fn extent(&self, directive: &str) -> Option<[u64; 3]> {
        let (_, numbers) = self.directives.iter().find(|(name, _)| *name == directive)?;
        Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
    }
}

pub enum Statement<'a> {
    Block(Vec<Statement<'a>>),
    Variable(Variable<'a>),
    /// With the index, in its function, of the instruction that follows.
    Label(&'a str, usize),
    /// The table of a `brx.idx`.
    Targets(&'a str, Vec<String>),
    Pragma(&'a str),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub offset: usize,
    pub guard: Option<Operand<'a>>,
    /// The opcode with its modifiers, as written.
    pub mnemonic: &'a str,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand<'a> {
    /// `name`, `name.x` or `name+4`.
    Name {
        name: &'a str,
        component: Option<&'a str>,
        offset: i64,
    },
    Integer(i64),
    /// The bits of a `0f` literal.
    Single(u32),
    Double(f64),
    /// `!p`
    Not(Box<Self>),
    /// `d|p`
    Pair(Box<[Self; 2]>),
    /// `[a]`, or `[a, {x, y}]`
    Address(Vec<Self>),
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)` in a call
    List(Vec<Self>),
    /// `generic(name)+4` in an initializer
    Generic(Box<Self>),
    /// `0xff00(name)` in an initializer
    Masked(u64, Box<Self>),
}

/// The number and the text of the line that `offset` lies in.
pub fn describe(text: &str, offset: usize) -> String {
    let line = 1 + text[..offset].bytes().filter(|&byte| byte == b'\n').count();
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    let code = text[start..].lines().next().unwrap_or_default().split("//").next();
    let words: Vec<&str> = code.unwrap_or_default().split_whitespace().take(40).collect();
    format!("line {line}: {}", words.join(" ").chars().take(160).collect::<String>())
}

/// Appends where each instruction of a block is.
pub fn offsets(block: &[Statement<'_>], out: &mut Vec<usize>) {
    for statement in block {
        match statement {
            Statement::Block(inner) => offsets(inner, out),
            Statement::Instruction(instruction) => out.push(instruction.offset),
            _ => {}
        }
    }
}
