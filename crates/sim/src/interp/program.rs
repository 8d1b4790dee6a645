//! A module made ready to run: globals placed, constants evaluated, frames laid out.

use llvm::{Body, ConstantKind, Function, GlobalId, GlobalKind, Module, Value};

use super::Stop;
use super::memory::{LDS, Segment, is_short, uninitialized};
use super::order::Order;
use super::pure::Evaluator;
use super::value::{Datum, Scalar, Shape, View};
use crate::memory::{MAX_VARIABLE_BYTES, Memory, TOO_MANY_VARIABLES, shorten};

/// Functions have addresses from here on, one apart, where no buffer is.
const FUNCTIONS: u64 = 0x0000_7000_0000_0000;

pub struct Routine<'m> {
    pub name: &'m str,
    pub function: &'m Function,
    pub body: Body<'m>,
    pub order: Order,
    /// For each instruction, its result's shape and its offset among one lane's values.
    pub slots: Vec<(Shape, usize)>,
    pub lane_bytes: usize,
    pub evaluator: Evaluator<'m>,
}

impl<'m> Routine<'m> {
    fn new(module: &'m Module, name: &'m str, function: &'m Function, contrary: bool) -> Self {
        let (body, mut lane_bytes) = (module.body(function), 0usize);
        let slot = |inst: &llvm::Inst| {
            let (shape, offset) = (Shape::of(&module.types, inst.ty), lane_bytes);
            lane_bytes = lane_bytes.saturating_add(shape.bytes);
            (shape, offset)
        };
        let slots = body.insts.iter().map(slot).collect();
        let general = module.attribute(function, "denormal-fp-math");
        let modes = [module.attribute(function, "denormal-fp-math-f32").or(general), general];
        let mut flushes = modes.map(|mode| {
            mode.is_some_and(|mode| {
                mode.starts_with("preserve-sign") || mode.starts_with("positive-zero")
            })
        });
        flushes[0] |= module.architecture == llvm::Architecture::R600;
        let evaluator = Evaluator { module, flushes, contrary };
        Self { name, function, body, order: Order::new(module, body), slots, lane_bytes, evaluator }
    }
}

pub struct Program<'m> {
    pub module: &'m Module,
    /// By global: the code of a defined function, or of an alias of one.
    routines: Vec<Option<Routine<'m>>>,
    pub constants: Vec<Datum>,
    /// By global, in its own address space.
    pub addresses: Vec<u64>,
    /// SPIR-V's, each with its name and address.
    pub builtin_variables: Vec<(&'m str, u64, Shape)>,
}

impl<'m> Program<'m> {
    /// Places the variables. Those in LDS that have no size all start at `dynamic_lds`.
    pub fn load(
        module: &'m Module,
        contrary: bool,
        memory: &mut Memory,
        lds: &mut Segment,
        dynamic_lds: u32,
    ) -> Result<Self, Stop> {
        let types = &module.types;
        let variables = module.globals.iter().filter_map(|global| match global.kind {
            GlobalKind::Variable(variable) => Some(variable.ty),
            _ => None,
        });
        let sizes = module
            .constants
            .iter()
            .map(|constant| constant.ty)
            .chain(variables)
            .map(|ty| types.size(ty));
        if sizes.fold(0, u64::saturating_add) > MAX_VARIABLE_BYTES {
            return Err(Stop::unsupported(TOO_MANY_VARIABLES));
        }

        let mut addresses = vec![];
        for (index, global) in module.globals.iter().enumerate() {
            addresses.push(match global.kind {
                GlobalKind::Variable(variable) => {
                    let (size, align) =
                        (types.size(variable.ty), u64::from(variable.align).max(16));
                    match types.address_space(global.ty) {
                        Some(LDS) if size == 0 => dynamic_lds.into(),
                        Some(LDS) => lds.allocate(size, align)?.into(),
                        // Its contents come later, since they may hold addresses.
                        _ => memory.allocate(
                            format!("@{}", &module[global.name]),
                            uninitialized(size as usize),
                            align,
                            true,
                        ),
                    }
                }
                _ => FUNCTIONS + index as u64,
            });
        }
        let routine = |(index, global): (u32, &'m llvm::Global)| {
            let function =
                module.function(GlobalId(index)).filter(|function| function.is_defined())?;
            Some(Routine::new(module, &module[global.name], function, contrary))
        };
        let routines = (0..).zip(&module.globals).map(routine).collect();
        let builtin = |(global, &address): (&llvm::Global, &u64)| match global.kind {
            GlobalKind::Variable(variable)
                if module[global.name].starts_with("__spirv_BuiltIn") =>
            {
                Some((&module[global.name], address, Shape::of(types, variable.ty)))
            }
            _ => None,
        };
        let builtin_variables = module.globals.iter().zip(&addresses).filter_map(builtin).collect();
        let constants = vec![Datum::default(); module.constants.len()];
        let mut program =
            Self { addresses: vec![], module, routines, constants, builtin_variables };

        // An alias may stand for a later constant, so each round settles at least one more.
        let evaluator = Evaluator { module, flushes: [false; 2], contrary };
        let mut settled = false;
        while !settled {
            let before = addresses.clone();
            for index in 0..module.constants.len() {
                program.constants[index] = program.constant(&evaluator, index, &addresses)?;
            }
            for (address, global) in addresses.iter_mut().zip(&module.globals) {
                if let GlobalKind::Alias(target) = global.kind {
                    *address = program.constants[target.0 as usize].view().scalar().bits as u64;
                }
            }
            settled = addresses == before;
        }

        for (global, &address) in module.globals.iter().zip(&addresses) {
            let GlobalKind::Variable(variable) = global.kind else { continue };
            if let Some(id) =
                variable.initializer.filter(|_| types.address_space(global.ty) != Some(LDS))
            {
                let content = &program.constants[id.0 as usize];
                let span = memory
                    .span_mut(address, content.shape.bytes)
                    .map_err(|error| Stop::fault(error.to_string()))?;
                span.data.copy_from_slice(&content.data);
                span.undefined.copy_from_slice(&content.undefined);
                if variable.is_constant {
                    memory.protect(address);
                }
            }
        }
        Ok(Self { addresses, ..program })
    }

    fn constant(
        &self,
        evaluator: &Evaluator,
        index: usize,
        addresses: &[u64],
    ) -> Result<Datum, Stop> {
        let (module, constant) = (self.module, self.module.constants[index]);
        let view = |value: &Value| self.constants[value.index()].view();
        let mut out = Datum::default();
        out.reset(Shape::of(&module.types, constant.ty));
        let mut set_words = |words: &[u64]| {
            out.data
                .iter_mut()
                .zip(words.iter().flat_map(|word| word.to_le_bytes()))
                .for_each(|(to, byte)| *to = byte);
        };
        match constant.kind {
            ConstantKind::Zero => {}
            ConstantKind::Bits(bits) => set_words(&[bits]),
            ConstantKind::Wide(words) => set_words(&module.words[words.range()]),
            ConstantKind::Global(id)
                if module
                    .types
                    .address_space(constant.ty)
                    .is_some_and(|space| is_short(&module.types, space))
                    && matches!(module[id].kind, GlobalKind::Variable(_)) =>
            {
                let short = shorten(addresses[id.0 as usize]);
                let refusal =
                    || Stop::unsupported("a 32-bit pointer to so many or so large variables");
                set_words(&[short.ok_or_else(refusal)?.into()]);
            }
            ConstantKind::Global(id) => set_words(&[addresses[id.0 as usize]]),
            ConstantKind::Undef => out.fill(Scalar::UNDEF),
            ConstantKind::Poison => out.fill(Scalar::POISON),
            ConstantKind::Bytes(bytes) => out.data.copy_from_slice(&module.bytes[bytes.range()]),
            ConstantKind::Splat(id) => {
                (0..out.shape.count).for_each(|index| {
                    out.copy_element(index, &self.constants[id.0 as usize].view(), 0)
                });
            }
            ConstantKind::Aggregate(members) => {
                for (index, member) in (0..).zip(module.operands(members).iter().map(view)) {
                    if module.types.is_vector(constant.ty) {
                        out.copy_element(index, &member, 0);
                    } else {
                        out.copy(
                            evaluator.member(constant.ty, index.into()).1 as usize,
                            member.span,
                        );
                    }
                }
            }
            ConstantKind::Expression(expression) => {
                let inst = &module.expressions[expression as usize];
                let args: Vec<View> = module.operands(inst.operands).iter().map(view).collect();
                evaluator.evaluate(inst, &args, &mut out)?;
            }
        }
        Ok(out)
    }

    pub fn routine(&self, id: GlobalId) -> Result<&Routine<'m>, Stop> {
        let name = &self.module[self.module[id].name];
        self.routines[id.0 as usize]
            .as_ref()
            .ok_or_else(|| Stop::fault(format!("`@{name}` is not a defined function")))
    }

    pub fn routine_at(&self, address: u128) -> Result<&Routine<'m>, Stop> {
        let index = (address as u64)
            .checked_sub(FUNCTIONS)
            .filter(|&index| index < self.routines.len() as u64);
        self.routine(GlobalId(
            index.ok_or_else(|| {
                Stop::fault(format!("a call to {address:#x}, where no function is"))
            })? as u32,
        ))
    }
}
