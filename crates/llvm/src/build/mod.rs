//! What the readers of text and of bitcode share: the rules that a module is built under, and what
//! its metadata means.

mod call;
pub mod debug;
mod hints;
mod rules;
mod target;
mod upgrade;

pub use call::{Calls, note_passing};
pub use hints::{Item, Items, Nodes, Use, apply};
pub use rules::*;
pub use target::{Given, set_target, target};

use crate::error::{Error, Result};
use crate::{ConstantKind, Global, GlobalKind, Module};

/// Completes a module whose globals are all there.
pub fn finish(module: &mut Module) -> Result<()> {
    module.annotations.sort_by_key(|&(id, ..)| id.0);
    module.globals.iter().try_for_each(|global| check_alias(module, global))
}

/// An alias must reach a variable or a function, through casts and constant offsets.
fn check_alias(module: &Module, global: &Global) -> Result<()> {
    let GlobalKind::Alias(mut target) = global.kind else { return Ok(()) };
    for _ in 0..crate::limits::NESTING {
        match module[target].kind {
            ConstantKind::Global(id) => match module[id].kind {
                GlobalKind::Alias(next) => target = next,
                _ => return Ok(()),
            },
            ConstantKind::Expression(index) => {
                let expression = &module.expressions[index as usize];
                let operands = module.operands(expression.operands);
                if operands[1..].iter().any(|&operand| module.literal(operand).is_none()) {
                    break;
                }
                target = crate::ConstantId(operands[0].index() as u32);
            }
            _ => break,
        }
    }
    let message =
        format!("the alias `@{}` does not lead to a variable or a function", &module[global.name]);
    Err(Error::new(global.offset, message))
}
