//! Finds where statements start and where variables are, in finished code.
//!
//! In: a settled function with its events, and a back end's account of the code that it became.
//! Out: line rows, scopes and locations, for the DWARF writer.
//!
//! Each statement gets a *stop*: an instruction of its block, before which a debugger shows the
//! variables as they are when the statement starts in the source. Which instruction hardly matters,
//! since a variable is shown only where a register provably holds that very value, or the values
//! that it is computed from. So nothing here depends on how the code was scheduled or allocated.
//!
//! | Module | Job |
//! |---|---|
//! | `code` | What a back end tells |
//! | `contents` | Which value each register and spill slot holds |
//! | `bindings` | Which value each variable has |
//! | `stops` | Picks the instruction for each statement |
//! | `homes` | Turns values into DWARF expressions |
//! | `walk` | Puts these together, block by block |
//! | `rows` | Line rows, also for code without events |
//!
//! Cost: blocks times variables and places, and statements times the variables in scope.

mod bindings;
mod code;
mod contents;
mod homes;
mod rows;
mod stops;
mod walk;

pub use code::{Block, Code, Graph, Instruction, Label, Merge, Place, Step, Target, Word, Words};
pub use homes::View;
pub use rows::{Missed, files, line_rows};
pub use walk::{Described, describe};
