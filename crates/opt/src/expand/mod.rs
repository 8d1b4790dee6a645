//! Expands the operations for which a target has no instruction, as IR.
//!
//! A back end says in its [`Rules`] what it lacks, and picks from the expansions here or adds its
//! own. Expansions emit through the rules too, so they may use operations that need expanding in
//! turn. Beside general operations they use `AmdOp::Rcp` and the like, for the hardware's estimates.
//!
//! Cost: one scan, and one walk if the scan finds anything.

pub mod atomic;
mod build;
pub mod convert;
pub mod divide;
pub mod elementary;
pub mod exponent;
pub mod integer;
pub mod promote;
pub mod series;

use ir::{Access, AtomicOp, Builder, Error, Flags, Function, Op, Type, Value};

pub use self::build::power_of_two;
use crate::{Context, Replacement, rewrite};

/// What a target lacks.
pub trait Rules {
    /// How to expand an operation, unless selection handles it.
    fn rule(&self, func: &Function, op: Op, ty: Type, args: &[Value], flags: Flags)
    -> Option<Rule>;

    /// Whether one instruction does an atomic operation.
    fn has_atomic(
        &self,
        func: &Function,
        op: AtomicOp,
        access: Access,
        ty: Type,
        flags: Flags,
    ) -> bool;

    /// Whether a `float` multiply-add can round once.
    fn has_fma(&self) -> bool {
        true
    }
}

pub fn expand(func: &mut Function, rules: &impl Rules, cx: &mut Context) -> Result<(), Error> {
    let rule_of = |func: &Function, value: Value| {
        let inst = func[value];
        rules.rule(func, inst.op, inst.ty, func.args(value), inst.flags)
    };
    let mut insts = func.blocks.values().flat_map(|block| &block.insts);
    if !insts.any(|&value| rule_of(func, value).is_some()) {
        func.legalized = true;
        return Ok(());
    }
    let mut last_division = None;
    rewrite(func, cx, |builder, value| {
        let inst = builder.func[value];
        if inst.op.is_terminator() {
            last_division = None;
        }
        let Some(expand) = rule_of(builder.func, value) else { return Ok(Replacement::Keep) };
        let request = Request::new(inst.op, inst.ty, builder.func.args(value), inst.flags);
        let mut expander = Expander {
            builder,
            original: value,
            rules,
            last_division: &mut last_division,
            error: None,
        };
        let result = expand(&mut expander, request);
        expander.error.map_or(Ok(Replacement::Value(result)), Err)
    })
}

/// An operation to expand. Operands past `count` repeat the first.
#[derive(Clone, Copy)]
pub struct Request {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    pub args: [Value; 3],
    pub count: usize,
}

impl Request {
    fn new(op: Op, ty: Type, given: &[Value], flags: Flags) -> Self {
        let args = std::array::from_fn(|index| *given.get(index).unwrap_or(&given[0]));
        Self { op, ty, flags, args, count: given.len() }
    }

    pub fn approximate(self) -> bool {
        self.flags.contains(Flags::APPROXIMATE)
    }
}

pub struct Expander<'a, 'f> {
    pub builder: &'a mut Builder<'f>,
    /// The instruction whose expansion this is, or is a part of.
    pub original: Value,
    rules: &'a dyn Rules,
    /// A division that branches cannot be shared by hash-consing.
    last_division: &'a mut Option<divide::WideDivision>,
    error: Option<Error>,
}

pub type Rule = fn(&mut Expander<'_, '_>, Request) -> Value;

impl Expander<'_, '_> {
    /// Emits an operation, or its expansion.
    pub fn op_with(&mut self, op: Op, ty: Type, args: &[Value], flags: Flags) -> Value {
        match self.rules.rule(self.builder.func, op, ty, args, flags) {
            Some(expand) => expand(self, Request::new(op, ty, args, flags)),
            None => self.builder.emit_with(op, ty, args, flags),
        }
    }

    pub fn refuse(&mut self, ty: Type, message: String) -> Value {
        self.error.get_or_insert(Error::new(self.builder.loc, message));
        self.builder.emit(Op::Undef, ty, &[])
    }
}
