//! Assembly in the input: statements inside kernels, and the module's own.
//!
//! Selection reads a statement's [constraints](constraint), [surveys](survey) its text, and emits
//! one [`Op::Asm`] with its operands. After allocation, [`Assembler::assemble`] puts the registers
//! into the text. Its instructions then join the program, so that waits and hazards are handled
//! inside it as anywhere else: see `late::asm`.
//!
//! M0, SCC and the like are not allocated. An operand in one of them is *staged*: it gets an SGPR,
//! and is copied from there before the text, or to there after it.

pub mod constraint;
mod module;
pub mod survey;

use std::fmt::Write;

use amd_asm::{Fragment, Scope};
use amd_isa::{Bank, Reg, Target};
use amd_object::Limits;
use ir::{AsmData, AsmPiece, Error, Loc, PrimaryMap};

pub use self::module::Reference;
use crate::mir::{self, Op};

/// What `$n` stands for.
#[derive(Clone, Debug)]
pub enum Binding {
    /// The registers of the group that starts at this operand of the instruction.
    Allocated {
        operand: usize,
        is_half: bool,
    },
    /// This register, with the group at `operand` as its carrier.
    Staged {
        operand: usize,
        reg: Reg,
    },
    Number(i64),
    Symbol(String),
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub source: ir::Asm,
    pub bindings: Vec<Binding>,
    /// Whether it is only arithmetic on its operands, which may be moved or deleted.
    pub is_free: bool,
    /// Empty until after allocation.
    pub code: Fragment,
}

/// The statements of one function, and the registers that they name.
#[derive(Clone, Debug, Default)]
pub struct Statements {
    pub list: Vec<Statement>,
    /// By bank, one past the highest register that a constraint or a text names.
    pub named: [u16; 3],
    pub uses_agprs: bool,
    pub names_flat_scratch: bool,
    /// The definitions that stand for clobbered registers.
    pub clobbers: Vec<mir::Operand>,
}

/// What lasts from one statement to the next, through a whole module.
#[derive(Default)]
pub struct Assembler {
    scope: Scope,
    /// How many statements have been assembled: the value of `${:uid}`.
    count: u32,
    module: Option<amd_object::Object<'static>>,
}

/// An operand as the text sees it.
#[derive(Clone, Copy)]
pub enum Shown<'a> {
    Register { reg: Reg, is_half: bool },
    Number(i64),
    Symbol(&'a str),
}

impl Assembler {
    /// The macros and variables that a function's first statement sees.
    pub fn scope(&self) -> Scope {
        self.scope.clone()
    }

    /// Fills in the code of each statement of an allocated function.
    pub fn assemble(
        &mut self,
        func: &mut mir::Function,
        sources: &PrimaryMap<ir::Asm, AsmData>,
        target: &Target,
    ) -> Result<(), Error> {
        for inst in func.blocks.values().flat_map(|block| &block.insts) {
            let Op::Asm(index) = inst.op else { continue };
            let statement = &func.asm.list[index as usize];
            let shown = statement.bindings.iter().map(|binding| match *binding {
                Binding::Allocated { operand, is_half } => {
                    let reg = register_of(func.operands[inst.operands()][operand]);
                    Shown::Register { reg, is_half }
                }
                Binding::Number(value) => Shown::Number(value),
                Binding::Symbol(ref name) => Shown::Symbol(name),
                Binding::Staged { reg, .. } => Shown::Register { reg, is_half: false },
            });
            let text = expand(&sources[statement.source], &shown.collect::<Vec<_>>(), self.count)
                .map_err(|message| Error::new(inst.loc, message))?;
            let code;
            (code, self.scope) = self
                .scope
                .assemble_fragment(&text, target)
                .map_err(|error| located(inst.loc, &error))?;
            func.asm.list[index as usize].code = code;
            self.count += 1;
        }
        Ok(())
    }
}

/// The registers of the allocated group that starts with `head`.
pub fn register_of(head: mir::Operand) -> Reg {
    let bank = match head.bank() {
        Some(mir::Bank::Scalar) => Bank::Sgpr,
        Some(mir::Bank::Accumulator) => Bank::Agpr,
        _ => Bank::Vgpr,
    };
    Reg::new(bank, head.reg, head.width)
}

/// Naming a register can take a kernel past what allocation keeps it within. Before allocation,
/// this counts only the named ones.
pub fn check_registers(func: &mir::Function, lanes: u32, target: &Target) -> Result<(), Error> {
    let limits = Limits::of(target);
    let [_, vgprs, agprs] = func.asm.named.map(u32::from);
    let needed =
        limits.total_vgprs(func.registers.vgprs.max(vgprs).max(1), func.registers.agprs.max(agprs));
    let most = limits.vgprs_for_waves(limits.waves_for_workgroup(lanes));
    let message = if needed > most {
        format!(
            "{needed} vector registers, but a workgroup of {lanes} lanes leaves {most} to each wave; \
             `amdgpu-flat-work-group-size` promises a smaller one"
        )
    } else if func.registers.sgprs > limits.addressable_sgprs {
        format!("{} SGPRs, but {target} has {}", func.registers.sgprs, limits.addressable_sgprs)
    } else if func.registers.agprs > 256 {
        format!("{} AGPRs, but {target} has 256", func.registers.agprs)
    } else {
        return Ok(());
    };
    let mut insts = func.blocks.values().flat_map(|block| &block.insts);
    let loc =
        insts.find(|inst| matches!(inst.op, Op::Asm(_))).map_or(func.first_loc(), |inst| inst.loc);
    Err(Error::new(loc, format!("with its inline assembly, the kernel needs {message}")))
}

/// Refuses a statement that names an SGPR which the stack or a shader's lanes need.
pub fn check_reserved(func: &mir::Function) -> Result<(), Error> {
    let insts = func.blocks.values().flat_map(|block| &block.insts);
    for inst in insts.filter(|inst| matches!(inst.op, Op::Asm(_))) {
        let groups = mir::groups(func.defs(inst)).chain(mir::groups(func.uses(inst)));
        let fixed = groups.filter(|group| {
            group[0].bank() == Some(mir::Bank::Scalar)
                && group[0].flags.contains(mir::OperandFlags::FIXED)
        });
        let mut named = fixed.flat_map(|group| (u32::from(group[0].reg)..).take(group.len()));
        if let Some(reg) = named.find(|&reg| func.reserved_sgprs.unbounded_shr(reg) & 1 != 0) {
            let message = format!(
                "the assembly takes s{reg}, which this function needs for its stack or its lanes"
            );
            return Err(Error::new(inst.loc, message));
        }
    }
    Ok(())
}

/// The template with its operands put in.
fn expand(source: &AsmData, operands: &[Shown<'_>], uid: u32) -> Result<String, String> {
    let mut text = String::with_capacity(source.template.len() + 8 * operands.len());
    // As in LLVM, the clobbers are numbered after the inputs.
    let clobbers = source.clobbers.iter().map(|name| Shown::Symbol(name));
    let operands: Vec<_> = operands.iter().copied().chain(clobbers).collect();
    for piece in source.pieces_among(operands.len())? {
        let _ = match piece {
            AsmPiece::Text(piece) => text.write_str(piece),
            AsmPiece::Special("uid") => write!(text, "{uid}"),
            AsmPiece::Special("comment") => text.write_str(";"),
            AsmPiece::Special("private") => text.write_str(".L"),
            AsmPiece::Special(name) => {
                return Err(format!(
                    "`${{:{name}}}` is unknown; there are uid, comment and private"
                ));
            }
            AsmPiece::Operand { index, modifier } => match (operands[index], modifier) {
                (Shown::Register { reg, is_half }, "" | "r") => {
                    write!(text, "{reg}{}", if is_half { ".l" } else { "" })
                }
                (Shown::Number(value @ -16..=64), "" | "r") | (Shown::Number(value), "c" | "a") => {
                    write!(text, "{value}")
                }
                (Shown::Number(value), "" | "r") => write!(text, "{value:#x}"),
                (Shown::Number(value), "n") => write!(text, "{}", value.wrapping_neg()),
                (Shown::Symbol(name), "" | "c" | "a") => text.write_str(name),
                _ => {
                    return Err(format!(
                        "operand {index} cannot take the modifier `{modifier}`: \
                         a register takes `r`, and a constant `c` or `n`"
                    ));
                }
            },
        };
    }
    Ok(text)
}

/// The IR has only the template, so the message shows the line as the assembler saw it.
#[cold]
fn located(loc: Loc, error: &amd_asm::Error) -> Error {
    let (message, line) = (&error.message, error.text.trim());
    let message = match error.text.get(error.span.clone()).map(str::trim) {
        _ if line.is_empty() => message.clone(),
        Some(part) if !part.is_empty() && part != line => {
            format!("at `{part}` in `{line}`: {message}")
        }
        _ => format!("in `{line}`: {message}"),
    };
    Error::new(loc, message)
}
