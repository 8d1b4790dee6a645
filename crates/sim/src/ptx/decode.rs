//! Decodes a function: resolves its names, and hands each instruction to the module that knows it.
//!
//! A malformed instruction is refused at once. One that is not simulated stops the run only if a
//! lane reaches it.

use rustc_hash::FxHashMap;

use super::load::Loader;
use super::operands::Decoder;
use super::program::{Action, Function, Instruction, Preload, Slot};
use super::registers::Register;
use super::syntax::{self, Statement, Variable};
use super::types::{Space, Type};
use super::{alu, control, lanes, matrix, memory};
use crate::stop::{Stop, fault, unsupported};

/// The most that a lane's stack can hold.
pub const MAX_STACK_BYTES: u64 = 512 << 10;

#[derive(Clone, Copy)]
pub enum Name<'a> {
    /// The first of `count` registers: a vector's elements, or the halves of 128 bits.
    Registers {
        first: Register,
        count: usize,
    },
    /// A local variable, or a parameter of a call.
    Frame {
        offset: u64,
        size: usize,
    },
    Placed(Space, u64),
    Label(usize),
    Targets(&'a [String]),
}

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Name<'a>>,
    /// Declarations like `%r<100>`. Their registers are made when they are first named.
    numbered: FxHashMap<&'a str, &'a Variable<'a>>,
}

pub struct Scopes<'l, 'a> {
    pub loader: &'l mut Loader<'a>,
    pub is_launched: bool,
    function: Function<'a>,
    scopes: Vec<Scope<'a>>,
    preloads: FxHashMap<Preload, Register>,
    /// The end of the frame's variables that are in scope.
    frame_top: u64,
    /// The flag that `.cc` writes.
    pub carry: Register,
    /// What `_` names.
    pub sink: Register,
    /// What a pragma has said of the next load.
    pub used_bytes: Option<u32>,
    /// Since the last label: the registers that hold a product which `ptxas` may fuse with a sum,
    /// and copies of its factors.
    pub products: FxHashMap<usize, (Type, [Register; 2])>,
}

type Located<T> = Result<T, (usize, Stop)>;

/// The launched kernel's parameters have been placed already.
pub fn decode<'a>(
    loader: &mut Loader<'a>,
    function: &'a syntax::Function<'a>,
    is_launched: bool,
) -> Located<Function<'a>> {
    let entry = loader.instructions.len();
    let mut scopes = Scopes {
        loader,
        is_launched,
        function: Function {
            name: function.name,
            entry: function.body.as_ref().map(|_| entry),
            register_widths: vec![1, 64],
            frame_align: 1,
            ..Function::default()
        },
        scopes: vec![Scope::default()],
        preloads: FxHashMap::default(),
        frame_top: 0,
        carry: Register { index: 0, width: 1 },
        sink: Register { index: 1, width: 64 },
        used_bytes: None,
        products: FxHashMap::default(),
    };
    if !is_launched {
        scopes.function.parameters = scopes.slots(&function.parameters)?;
        scopes.function.results = scopes.slots(&function.results)?;
    }
    if let Some(body) = &function.body {
        scopes.block(body, entry)?;
        let (offset, action) = (function.offset, Action::Return);
        let (reads, writes, loop_end) = (vec![], vec![], scopes.loader.instructions.len());
        let (mnemonic, guard, polls) = ("ret", None, false);
        let end = Instruction { offset, mnemonic, guard, action, reads, writes, polls, loop_end };
        scopes.loader.instructions.push(end);
        mark_loops(&mut scopes.loader.instructions, entry);
    }
    Ok(scopes.function)
}

fn mark_loops(instructions: &mut [Instruction], entry: usize) {
    for index in entry..instructions.len() {
        if let Action::Branch { targets, .. } = &instructions[index].action {
            for target in targets.clone().into_iter().filter(|&target| target < index) {
                instructions[target].loop_end = index;
            }
        }
    }
}

impl<'a> Scopes<'_, 'a> {
    fn registers(&mut self, variable: &Variable) -> Name<'a> {
        let size = variable.ty.map_or(64, Type::size);
        let (width, count) = (size.min(64), (variable.vector * size.div_ceil(64)) as usize);
        let first = Register { index: self.function.register_widths.len(), width };
        self.function.register_widths.extend(std::iter::repeat_n(width, count));
        Name::Registers { first, count }
    }

    /// A register that the text does not name.
    pub fn temporary(&mut self) -> Register {
        self.function.register_widths.push(64);
        Register { index: self.function.register_widths.len() - 1, width: 64 }
    }

    pub fn preload(&mut self, preload: Preload) -> Register {
        self.preloads.get(&preload).copied().unwrap_or_else(|| {
            let register = self.temporary();
            self.function.preloads.push((register, preload));
            self.preloads.insert(preload, register);
            register
        })
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    fn declare(&mut self, variable: &'a Variable<'a>) -> Result<Name<'a>, Stop> {
        let name = match variable.space {
            Space::Register => self.registers(variable),
            Space::Local | Space::Param => {
                let (size, align) = (variable.size(), variable.alignment());
                let offset = self.frame_top.next_multiple_of(align);
                self.frame_top = offset.saturating_add(size);
                if self.frame_top > MAX_STACK_BYTES {
                    return Err(fault(format!("a lane has at most {MAX_STACK_BYTES} local bytes")));
                }
                self.function.frame_size = self.function.frame_size.max(self.frame_top);
                self.function.frame_align = self.function.frame_align.max(align);
                Name::Frame { offset, size: size as usize }
            }
            space => Name::Placed(space, self.loader.place(variable)?),
        };
        self.innermost().names.insert(variable.name, name);
        Ok(name)
    }

    fn slots(&mut self, variables: &'a [Variable<'a>]) -> Located<Vec<Slot>> {
        let slot = |variable: &'a Variable<'a>| {
            self.declare(variable).and_then(Name::slot).map_err(|stop| (variable.offset, stop))
        };
        variables.iter().map(slot).collect()
    }

    /// What a name stands for in the function, if it is declared there.
    pub fn find(&mut self, name: &'a str) -> Option<Name<'a>> {
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(&found) = scope.names.get(name) {
                return Some(found);
            }
            let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..name.len();
            let variable = digits.into_iter().find_map(|split| {
                let variable = *scope.numbered.get(&name[..split])?;
                (name[split..].parse().ok() < variable.numbered).then_some(variable)
            });
            if let Some(variable) = variable {
                let found = self.registers(variable);
                self.scopes[depth].names.insert(name, found);
                return Some(found);
            }
        }
        None
    }

    fn block(&mut self, block: &'a [Statement<'a>], entry: usize) -> Located<()> {
        let labels = block.iter().filter_map(|statement| match *statement {
            Statement::Label(name, index) => Some((name, Name::Label(entry + index))),
            Statement::Targets(name, ref targets) => Some((name, Name::Targets(targets))),
            _ => None,
        });
        self.scopes.push(Scope { names: labels.collect(), ..Scope::default() });
        let frame_top = self.frame_top;
        for statement in block {
            match statement {
                Statement::Block(inner) => self.block(inner, entry)?,
                Statement::Variable(it) if it.numbered.is_some() && it.space == Space::Register => {
                    self.innermost().numbered.insert(it.name, it);
                }
                Statement::Variable(it) => {
                    self.declare(it).map_err(|stop| (it.offset, stop))?;
                }
                Statement::Pragma(pragma) => {
                    let mask = pragma.strip_prefix("used_bytes_mask ").map(str::trim);
                    self.used_bytes = mask.and_then(|mask| match mask.strip_prefix("0x") {
                        Some(digits) => u32::from_str_radix(digits, 16).ok(),
                        None => mask.parse().ok(),
                    });
                }
                Statement::Instruction(written) => {
                    let decoded =
                        self.instruction(written).map_err(|stop| (written.offset, stop))?;
                    self.loader.instructions.push(decoded);
                }
                Statement::Label(..) => self.products.clear(),
                Statement::Targets(..) => {}
            }
        }
        self.frame_top = frame_top;
        // The body is the last block to end.
        self.function.names = self.scopes.pop().unwrap_or_default().names;
        Ok(())
    }

    fn instruction(
        &mut self,
        written: &'a syntax::Instruction<'a>,
    ) -> Result<Instruction<'a>, Stop> {
        let loop_end = self.loader.instructions.len();
        let mut decoder = Decoder::new(self, written);
        let guard = written.guard.as_ref().map(|guard| decoder.condition_of(guard)).transpose()?;
        let action = match action(&mut decoder).and_then(|action| decoder.finish(action)) {
            Err(stop) if stop.unsupported => Action::effect(move |_| Err(stop.clone())),
            result => result?,
        };
        let Decoder { reads, writes, polls, product, .. } = decoder;
        for (register, _) in &writes {
            match product.filter(|_| guard.is_none()) {
                Some(product) => self.products.insert(register.index, product),
                None => self.products.remove(&register.index),
            };
        }
        let syntax::Instruction { offset, mnemonic, .. } = *written;
        Ok(Instruction { offset, mnemonic, guard, action, reads, writes, polls, loop_end })
    }
}

impl Name<'_> {
    pub fn slot(self) -> Result<Slot, Stop> {
        match self {
            Self::Frame { offset, size } => Ok(Slot::Frame { offset, size }),
            Self::Registers { first, count: 1 } => Ok(Slot::Register(first)),
            _ => Err(unsupported("this kind of parameter")),
        }
    }
}

fn action(d: &mut Decoder) -> Result<Action, Stop> {
    match d.opcode {
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "bar" | "barrier" | "alloca"
        | "stacksave" | "stackrestore" => control::decode(d),
        "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => lanes::decode(d),
        "ld" | "ldu" => memory::load(d),
        "st" => memory::store(d),
        "atom" | "red" => memory::atomic(d),
        "cvta" | "isspacep" | "mapa" | "getctarank" => memory::address_arithmetic(d),
        "cp" => memory::copy(d),
        "mbarrier" => memory::mbarrier(d),
        "tensormap" => memory::tensor_map(d),
        "ldmatrix" | "stmatrix" | "movmatrix" => matrix::transfer(d),
        "mma" => matrix::mma(d),
        "wmma" => matrix::wmma(d),
        "wgmma" => matrix::wgmma(d),
        // Memory is coherent here, and time does not pass.
        "fence" | "membar" | "prefetch" | "prefetchu" | "applypriority" | "nanosleep"
        | "pmevent" | "setmaxnreg" | "griddepcontrol" => Ok(d.no_effect()),
        _ => alu::decode(d),
    }
}
