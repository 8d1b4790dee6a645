//! Gives addresses to the variables and functions that a kernel reaches, and to nothing else.

use rustc_hash::FxHashMap;

use super::decode::decode;
use super::memory::{Memories, Segment, generic_address};
use super::program::{self, Instruction, Program, function_address};
use super::registers::{Row, Source};
use super::signature;
use super::syntax::{Function, Module, Operand, Variable, describe};
use super::types::{Kind, Space, Type};
use crate::memory::{Bytes, MAX_VARIABLE_BYTES, TOO_MANY_VARIABLES};
use crate::stop::{Stop, fault, unsupported};
use crate::{Arg, Error, Launch};

/// 64 KiB of variables, and 32 KiB of kernel parameters.
const MAX_CONSTANT_BYTES: u64 = 96 << 10;
/// What Triton takes for granted, and hardware gives.
const DYNAMIC_SHARED_ALIGNMENT: u64 = 1024;

#[derive(Clone, Copy)]
enum Symbol<'a> {
    Variable(&'a Variable<'a>),
    Function(&'a Function<'a>),
    /// One that has been reached.
    Placed(Space, u64),
}

pub struct Loader<'a> {
    symbols: FxHashMap<&'a str, Symbol<'a>>,
    aliases: FxHashMap<&'a str, &'a str>,
    /// In the order of their addresses.
    functions: Vec<&'a Function<'a>>,
    uninitialized: Vec<(&'a Variable<'a>, u64)>,
    memories: Memories,
    variable_bytes: u64,
    dynamic_shared: u64,
    constants: Vec<Row>,
    constant_indices: FxHashMap<u64, usize>,
    pub instructions: Vec<Instruction<'a>>,
}

/// The bits of a number as an operand of type `ty`.
pub fn literal(operand: &Operand, ty: Type) -> Option<u64> {
    Some(match *operand {
        Operand::Integer(number) if ty == Type::PRED => (number != 0).into(),
        Operand::Integer(number) if !ty.is_float() || ty.width < 32 => number as u64,
        Operand::Integer(number) => return literal(&Operand::Double(number as f64), ty),
        Operand::Single(bits) if ty.kind == Kind::Double => {
            f64::from(f32::from_bits(bits)).to_bits()
        }
        Operand::Single(bits) if ty.size() == 32 => bits.into(),
        Operand::Double(number) if ty.size() == 64 => number.to_bits(),
        Operand::Double(number) if ty.width == 32 => (number as f32).to_bits().into(),
        _ => return None,
    })
}

pub fn load<'a>(
    text: &str,
    module: &'a Module<'a>,
    launch: &Launch,
) -> Result<(Program<'a>, Memories), Error> {
    let kernel = signature::kernel(module, launch)?;
    let at_kernel = |stop: Stop| stop.at(describe(text, kernel.offset));
    if kernel.extent("reqnctapercluster").is_some_and(|extent| extent != [1; 3]) {
        return Err(at_kernel(unsupported("a cluster of several workgroups")));
    }
    let (global, addresses) = launch.allocate();
    let mut shared = Segment::new("shared memory", signature::shared_limit(module.sm));
    let dynamic = Bytes::undefined(launch.shared.min(1 << 20) as usize);
    let dynamic_shared = shared
        .place("dynamic shared memory", dynamic, DYNAMIC_SHARED_ALIGNMENT)
        .map_err(at_kernel)?;
    let constant = Segment::new("constant memory", MAX_CONSTANT_BYTES);

    // A definition takes the place of a declaration.
    let mut functions: Vec<&Function> = module.functions.iter().collect();
    functions.sort_by_key(|function| function.body.is_some());
    let mut variables: Vec<&Variable> = module.variables.iter().collect();
    variables.sort_by_key(|variable| !variable.is_extern);
    let functions = functions.into_iter().map(|it| (it.name, Symbol::Function(it)));
    let variables = variables.into_iter().map(|it| (it.name, Symbol::Variable(it)));
    let mut loader = Loader {
        symbols: functions.chain(variables).collect(),
        aliases: module.aliases.iter().copied().collect(),
        functions: vec![kernel],
        uninitialized: vec![],
        memories: Memories::new(global, shared, constant),
        variable_bytes: 0,
        dynamic_shared,
        constants: vec![],
        constant_indices: FxHashMap::default(),
        instructions: vec![],
    };
    loader.symbols.insert(kernel.name, Symbol::Placed(Space::Generic, function_address(0)));
    loader.pass_arguments(kernel, launch, &addresses).map_err(at_kernel)?;
    let functions = loader.reach_everything().map_err(|(at, stop)| stop.at(describe(text, at)))?;
    let Loader { instructions, constants, memories, symbols, .. } = loader;
    let placed = |(name, symbol)| {
        if let Symbol::Placed(space, address) = symbol {
            Some((name, (space, address)))
        } else {
            None
        }
    };
    let symbols = symbols.into_iter().filter_map(placed).collect();
    Ok((Program { functions, instructions, constants, symbols }, memories))
}

impl<'a> Loader<'a> {
    fn pass_arguments(
        &mut self,
        kernel: &'a Function<'a>,
        launch: &Launch,
        addresses: &[u64],
    ) -> Result<(), Stop> {
        for ((parameter, arg), address) in kernel.parameters.iter().zip(&launch.args).zip(addresses)
        {
            let pointer =
                |address: u64| address.to_le_bytes()[..parameter.size() as usize].to_vec();
            let bytes = match *arg {
                Arg::Value(ref bytes) => bytes.clone(),
                Arg::Shared(size) => {
                    let bytes = Bytes::undefined(size.min(1 << 20) as usize);
                    pointer(self.memories.shared.place(parameter.name, bytes, 16)?)
                }
                // As OpenCL's driver does for a `__constant` pointer.
                Arg::Buffer(ref array) if parameter.points_to == Some(Space::Const) => {
                    let bytes = Bytes::defined(array.bytes.clone());
                    pointer(self.memories.constant.place(parameter.name, bytes, 256)?)
                }
                Arg::Buffer(_) | Arg::Null => pointer(*address),
            };
            let (name, align) = (parameter.name, parameter.alignment());
            let address = self.memories.constant.place(name, Bytes::defined(bytes), align)?;
            self.symbols.insert(name, Symbol::Placed(Space::Param, address));
            self.memories.parameters.push(address..address + parameter.size());
        }
        Ok(())
    }

    fn reach_everything(&mut self) -> Result<Vec<program::Function<'a>>, (usize, Stop)> {
        let mut decoded = vec![];
        loop {
            if let Some((variable, address)) = self.uninitialized.pop() {
                self.initialize(variable, address).map_err(|stop| (variable.offset, stop))?;
            } else if let Some(&function) = self.functions.get(decoded.len()) {
                let is_launched = decoded.is_empty();
                decoded.push(decode(self, function, is_launched)?);
            } else {
                return Ok(decoded);
            }
        }
    }

    pub fn constant(&mut self, bits: u64) -> Source {
        Source::Constant(*self.constant_indices.entry(bits).or_insert_with(|| {
            self.constants.push(Row::constant(bits));
            self.constants.len() - 1
        }))
    }

    /// The state space and the address of a name at the module's scope.
    pub fn address_of(&mut self, name: &'a str) -> Result<(Space, u64), Stop> {
        let name = self.aliases.get(name).copied().unwrap_or(name);
        let (space, address) = match self.symbols.get(name).copied() {
            None => return Err(fault(format!("`{name}` is not declared"))),
            Some(Symbol::Placed(space, address)) => return Ok((space, address)),
            Some(Symbol::Variable(variable)) => (variable.space, self.place(variable)?),
            Some(Symbol::Function(function)) => {
                self.functions.push(function);
                (Space::Generic, function_address(self.functions.len() - 1))
            }
        };
        self.symbols.insert(name, Symbol::Placed(space, address));
        Ok((space, address))
    }

    /// Finds room for a variable that is not on the stack.
    pub fn place(&mut self, variable: &'a Variable<'a>) -> Result<u64, Stop> {
        let (name, size, align) = (variable.name, variable.size(), variable.alignment());
        self.variable_bytes = self.variable_bytes.saturating_add(size);
        if self.variable_bytes > MAX_VARIABLE_BYTES {
            return Err(unsupported(TOO_MANY_VARIABLES));
        }
        let zeros = || Bytes::defined(vec![0; size as usize]);
        let memories = &mut self.memories;
        let address = match variable.space {
            _ if variable.ty.is_none() => return Err(unsupported("a texture or a surface")),
            Space::Shared if variable.is_extern => return Ok(self.dynamic_shared),
            _ if variable.is_extern => {
                return Err(unsupported(format!("the external variable `{name}`")));
            }
            Space::Shared => {
                return memories.shared.place(name, Bytes::undefined(size as usize), align);
            }
            Space::Const => memories.constant.place(name, zeros(), align)?,
            Space::Global => memories.global.allocate(format!("`{name}`"), zeros(), align, true),
            _ => return Err(unsupported(format!("`{name}`, in this state space and scope,"))),
        };
        self.uninitialized.push((variable, address));
        Ok(address)
    }

    fn initial_value(&mut self, operand: &Operand<'a>, ty: Type) -> Result<(Space, u64), Stop> {
        let bits = match *operand {
            Operand::Name { name, offset, .. } => {
                let (space, address) = self.address_of(name)?;
                return Ok((space, address.wrapping_add_signed(offset)));
            }
            Operand::Generic(ref name) => {
                let (space, address) = self.initial_value(name, ty)?;
                generic_address(space, address)
            }
            Operand::Masked(mask, ref whole) => (self.initial_value(whole, Type::B64)?.1 & mask)
                .unbounded_shr(mask.trailing_zeros()),
            _ => {
                literal(operand, ty).ok_or_else(|| fault("this is no initial value of its type"))?
            }
        };
        Ok((Space::Generic, bits))
    }

    fn initialize(&mut self, variable: &Variable<'a>, address: u64) -> Result<(), Stop> {
        let (ty, mut bytes) = (variable.ty.unwrap_or(Type::B64), vec![]);
        for operand in &variable.initializer {
            let bits = u128::from(self.initial_value(operand, ty)?.1);
            bytes.extend(&bits.to_le_bytes()[..ty.bytes()]);
        }
        let span = match variable.space {
            Space::Const => self.memories.constant.span_mut(address, bytes.len())?,
            _ => self.memories.global.span_mut(address, bytes.len())?,
        };
        span.data.copy_from_slice(&bytes);
        Ok(())
    }
}
