//! `!DIExpression`.
//!
//! LLVM writes these when it deletes an instruction, and means that instruction: the arithmetic has
//! the width of its operands. What is not understood leaves the variable optimized out.

use ir::{IntCmp, Op, Type};
use smallvec::{SmallVec, smallvec};

use super::{Describe, Kind, Node, broken};
use crate::error::Result;
use crate::{ConstantKind, Function, Module, Step, Value, ValueKind};

const DEREF: u64 = 0x06;
const CONSTU: u64 = 0x10;
const CONSTS: u64 = 0x11;
const SWAP: u64 = 0x16;
const XDEREF: u64 = 0x18;
const NOT: u64 = 0x20;
const PLUS_UCONST: u64 = 0x23;
const LIT0: u64 = 0x30;
const LIT31: u64 = 0x4f;
const STACK_VALUE: u64 = 0x9f;
const FRAGMENT: u64 = 0x1000;
const CONVERT: u64 = 0x1001;
const ARGUMENT: u64 = 0x1005;
const SIGNED: u64 = 5;

/// More would be no use to a debugger.
const MAX_STEPS: usize = 64;

/// Each operation's name, number and count of operands, and what it computes from two values.
const OPERATIONS: [(&str, u64, usize, Option<Op>); 32] = [
    ("constu", CONSTU, 1, None),
    ("swap", SWAP, 0, None),
    ("xderef", XDEREF, 0, None),
    ("stack_value", STACK_VALUE, 0, None),
    ("LLVM_fragment", FRAGMENT, 2, None),
    ("LLVM_convert", CONVERT, 2, None),
    ("LLVM_arg", ARGUMENT, 1, None),
    ("plus_uconst", PLUS_UCONST, 1, None),
    ("consts", CONSTS, 1, None),
    ("deref", DEREF, 0, None),
    ("not", NOT, 0, None),
    ("lit0", LIT0, 0, None),
    ("lit1", LIT0 + 1, 0, None),
    ("and", 0x1a, 0, Some(Op::And)),
    ("div", 0x1b, 0, Some(Op::SDiv)),
    ("minus", 0x1c, 0, Some(Op::Sub)),
    ("mul", 0x1e, 0, Some(Op::Mul)),
    ("or", 0x21, 0, Some(Op::Or)),
    ("plus", 0x22, 0, Some(Op::Add)),
    ("shl", 0x24, 0, Some(Op::Shl)),
    ("shr", 0x25, 0, Some(Op::LShr)),
    ("shra", 0x26, 0, Some(Op::AShr)),
    ("xor", 0x27, 0, Some(Op::Xor)),
    ("eq", 0x29, 0, Some(Op::ICmp(IntCmp::Eq))),
    ("ge", 0x2a, 0, Some(Op::ICmp(IntCmp::Sge))),
    ("gt", 0x2b, 0, Some(Op::ICmp(IntCmp::Sgt))),
    ("le", 0x2c, 0, Some(Op::ICmp(IntCmp::Sle))),
    ("lt", 0x2d, 0, Some(Op::ICmp(IntCmp::Slt))),
    ("ne", 0x2e, 0, Some(Op::ICmp(IntCmp::Ne))),
    ("deref_size", 0x94, 1, None),
    ("LLVM_tag_offset", 0x1002, 1, None),
    ("LLVM_entry_value", 0x1003, 1, None),
];

/// By what follows `DW_OP_`; 0 for one that is not understood.
pub fn operation_named(name: &[u8]) -> u64 {
    OPERATIONS.iter().find(|row| row.0.as_bytes() == name).map_or(0, |row| row.1)
}

#[derive(Default)]
pub struct Operations {
    /// Each with its operands. The fragment and the name of an address space are left out.
    list: Vec<[u64; 3]>,
    pub fragment: Option<(u64, u64)>,
}

pub fn read(nodes: &mut dyn Describe, node: Node) -> Result<Operations> {
    let data = nodes.describe(node)?;
    if data.kind != Kind::Expression {
        return Err(broken(node, "this node is used as an expression"));
    }
    let (mut rest, mut out) = (&data.operations[..], Operations::default());
    while let Some(&code) = rest.first() {
        let count = OPERATIONS.iter().find(|row| row.1 == code).map_or(0, |row| row.2);
        let words = rest
            .split_off(..=count)
            .ok_or_else(|| broken(node, "an operation lacks its operands"))?;
        let operation = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
        match (operation, &out.list[..]) {
            ([FRAGMENT, offset, bits], _) => out.fragment = Some((offset, bits)),
            // Clang names the variable's address space in this way. It is no load.
            ([XDEREF, ..], [.., [CONSTU, ..], [SWAP, ..]]) => out.list.truncate(out.list.len() - 2),
            _ => out.list.push(operation),
        }
    }
    Ok(out)
}

/// Whether a record's values say that there is none.
pub fn is_gone(module: &Module, values: &[Value]) -> bool {
    values.is_empty()
        || values.iter().any(|value| match value.kind() {
            ValueKind::Constant(id) => {
                matches!(module[id].kind, ConstantKind::Undef | ConstantKind::Poison)
            }
            kind => !matches!(kind, ValueKind::Local(_)),
        })
}

/// What is known of an entry of the expression's stack.
#[derive(Clone, Copy)]
enum Entry {
    Typed(Type),
    /// The step with this index is a constant, which takes the width of what it meets.
    Constant {
        step: usize,
        is_signed: bool,
    },
}

#[derive(Default)]
struct Translation {
    steps: SmallVec<[Step; 1]>,
    stack: SmallVec<[Entry; 4]>,
}

impl Translation {
    fn constant(&mut self, bits: u64, is_signed: bool) {
        self.stack.push(Entry::Constant { step: self.steps.len(), is_signed });
        self.steps.push(Step::Constant(bits));
    }

    fn binary(&mut self, mut op: Op) -> Option<()> {
        let (right, left) = (self.stack.pop()?, self.stack.pop()?);
        let (ty, is_signed) = match (left, right) {
            (Entry::Typed(a), Entry::Typed(b)) if a == b => (a, None),
            (Entry::Typed(ty), Entry::Constant { step, is_signed })
            | (Entry::Constant { step, is_signed }, Entry::Typed(ty)) => {
                if let Step::Constant(bits) = &mut self.steps[step] {
                    *bits &= ty.mask();
                }
                (ty, Some(is_signed))
            }
            _ => return None,
        };
        let mut result = ty;
        if let Op::ICmp(order) = &mut op {
            // Only the spelling of a constant tells an unsigned comparison from a signed one.
            if order.is_signed() && !is_signed? {
                *order = order.unsigned();
            }
            result = Type::I1;
        }
        self.steps.push(Step::Apply(op, result, ty.bits() as u8));
        self.stack.push(Entry::Typed(result));
        Some(())
    }

    fn convert(&mut self, to: Type, is_signed: bool) -> Option<()> {
        let Entry::Typed(from) = std::mem::replace(self.stack.last_mut()?, Entry::Typed(to)) else {
            return None;
        };
        let op = match (to.bits() < from.bits(), is_signed) {
            (true, _) => Op::Extract(0),
            (_, true) => Op::SExt,
            _ => Op::ZExt,
        };
        self.steps.extend((to != from).then_some(Step::Apply(op, to, from.bits() as u8)));
        Some(())
    }
}

impl Operations {
    /// Of a global that has no memory.
    pub fn constant(&self) -> Option<u64> {
        match (&self.list[..], self.fragment) {
            (&[[CONSTU | CONSTS, bits, _], [STACK_VALUE, ..]], None) => Some(bits),
            _ => None,
        }
    }

    /// Of a variable, within its global.
    pub fn offset(&self) -> Option<u64> {
        match (&self.list[..], self.fragment) {
            ([], None) => Some(0),
            (&[[PLUS_UCONST, offset, _]], None) => Some(offset),
            _ => None,
        }
    }

    /// The steps of a record, and the space if they give an address.
    pub fn steps(
        &self,
        module: &Module,
        function: &Function,
        values: &[Value],
        is_address: bool,
    ) -> Option<(SmallVec<[Step; 1]>, Option<u32>)> {
        let (list, is_address) = match (&self.list[..], is_address) {
            _ if self.list.len() > MAX_STEPS || is_gone(module, values) => return None,
            ([rest @ .., [STACK_VALUE, ..]], false) => (rest, false),
            ([rest @ .., [DEREF, ..]], false) | (rest, true) => (rest, true),
            (rest @ ([] | [[ARGUMENT, ..]]), false) => (rest, false),
            _ => return None,
        };
        let type_of = |value| module.type_of(module.body(function), value);
        let space =
            if is_address { Some(module.types.address_space(type_of(values[0]))?) } else { None };
        if let [] | [[ARGUMENT, 0, _]] = list {
            return Some((smallvec![Step::Value(values[0])], space));
        }
        let first =
            [[ARGUMENT, 0, 0]].into_iter().filter(|_| list.iter().all(|it| it[0] != ARGUMENT));
        let mut out = Translation::default();
        for operation in first.chain(list.iter().copied()) {
            match operation {
                [ARGUMENT, index, _] => {
                    let value = *values.get(index as usize)?;
                    let ty = Some(type_of(value)).filter(|&ty| !module.types.is_vector(ty))?;
                    out.stack.push(Entry::Typed(Type::int(module.types.bits(ty))?));
                    out.steps.push(Step::Value(value));
                }
                [code @ (CONSTU | CONSTS), bits, _] => out.constant(bits, code == CONSTS),
                [code @ LIT0..=LIT31, ..] => out.constant(code - LIT0, false),
                [PLUS_UCONST, bits, _] => {
                    out.constant(bits, false);
                    out.binary(Op::Add)?;
                }
                [NOT, ..] => {
                    out.constant(u64::MAX, false);
                    out.binary(Op::Xor)?;
                }
                [CONVERT, bits, encoding] => {
                    out.convert(Type::int(bits.try_into().ok()?)?, encoding == SIGNED)?
                }
                [code, ..] => out.binary(OPERATIONS.iter().find(|row| row.1 == code)?.3?)?,
            }
        }
        (out.stack.len() == 1).then_some((out.steps, space))
    }
}
