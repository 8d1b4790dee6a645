//! Picks vISA instructions.
//!
//! In: a prepared function. Out: its instructions, appended to a unit.
//!
//! A result is uniform if all its sources are, so each half of a 64-bit value decides for itself.
//! Taking a value apart is no instruction, but another region of the same variable.
//!
//! Cost: one walk, and one before it on a processor with 64-bit arithmetic.

mod call;
mod float;
mod flow;
mod image;
mod integer;
mod lanes;
mod launch;
mod memory;
mod operand;
mod wide;

use ir::{
    AmdOp, EntityRef, Error, Func, Function, IntelOp, Loc, Module, Space, Symbol, Type, Value,
};
use opt::Prepared;

pub use self::launch::{Scope, SharedLayout, StackContext};
pub use self::operand::Home;
use crate::Target;
use crate::calls::Graph;
use crate::debug::Selection;
use crate::mir::{Fence, Op, Source, Ty, Unit};
use crate::surfaces::Surfaces;

/// The most private memory of a lane.
pub const MAX_PRIVATE_BYTES: u32 = 1 << 20;

/// What is the same for all the functions of a module.
pub struct Setting<'a> {
    pub target: &'static Target,
    pub module: &'a Module,
    pub graph: &'a Graph,
}

struct Selector<'a> {
    target: &'static Target,
    setting: &'a Setting<'a>,
    id: Func,
    func: &'a Function,
    prepared: &'a Prepared,
    surfaces: &'a Surfaces,
    scope: &'a mut Scope,
    unit: &'a mut Unit,
    /// By value.
    homes: Vec<Home>,
    carriers: Vec<Home>,
    /// By value: a 64-bit instruction reads it, or for a load, one of its pairs. May be empty.
    is_read_whole: Vec<bool>,
    /// The results of the last tuple.
    results: Vec<Home>,
    /// The labels of the blocks follow this, and then comes that of the end.
    first_label: u32,
    /// The address of each slot, and its offset in the frame.
    slots: Vec<(ir::Op, u32)>,
    loc: Loc,
}

/// Appends a kernel, a subroutine or a function.
pub fn select(
    setting: &Setting<'_>,
    (id, func): (Func, &Function),
    prepared: &Prepared,
    surfaces: &Surfaces,
    scope: &mut Scope,
    unit: &mut Unit,
) -> Result<Selection, Error> {
    let first_label = unit.labels;
    unit.labels += func.blocks.len() as u32 + 1;
    let mut selector = Selector {
        target: setting.target,
        setting,
        id,
        func,
        prepared,
        surfaces,
        scope,
        unit,
        homes: vec![Home::None; func.insts.len()],
        carriers: Vec::new(),
        is_read_whole: Vec::new(),
        results: Vec::new(),
        first_label,
        slots: Vec::new(),
        loc: func.loc,
    };
    if setting.target.has_wide_integers {
        selector.find_whole_reads();
    }
    selector.enter();
    selector.place_floating_values()?;
    selector.blocks()?;
    Ok(Selection { homes: selector.homes, first_label, slots: selector.slots })
}

impl Selector<'_> {
    fn refuse<T>(&self, message: impl Into<String>) -> Result<T, Error> {
        Err(Error::new(self.loc, message))
    }

    fn place_floating_values(&mut self) -> Result<(), Error> {
        let mut values: Vec<_> = self.func.floating_values().collect();
        values.sort_unstable();
        for value in values {
            let ty = self.func[value].ty;
            let constant = |bits| match ty {
                Type::I1 => Home::Truth(bits != 0),
                _ => Home::One(Source::Immediate(bits, Ty::integer(ty.bits() / 8, false))),
            };
            self.homes[value.index()] = match self.func[value].op {
                ir::Op::Const(bits) => constant(bits),
                ir::Op::Undef => constant(0),
                _ if self.prepared.uses(value) == 0 => continue,
                ir::Op::SlotAddress(slot) => Home::One(self.place_slot(slot)?),
                ir::Op::Address(symbol) => Home::One(self.address_of(symbol)?),
                _ => continue,
            };
        }
        Ok(())
    }

    fn place_slot(&mut self, id: ir::Slot) -> Result<Source, Error> {
        let slot = self.func.slots[id];
        // A kernel's private memory starts past the null pointer.
        let least = u64::from(self.scope.frame.constant().is_some());
        let start = u64::from(self.unit.frame_bytes)
            .max(least)
            .next_multiple_of(4 << slot.align_log2.saturating_sub(2));
        let end = start + u64::from(slot.size);
        if end > MAX_PRIVATE_BYTES.into() {
            return self.refuse(format!(
                "a lane needs more than {MAX_PRIVATE_BYTES} bytes of private memory"
            ));
        }
        self.unit.frame_bytes = end as u32;
        self.slots.push((ir::Op::SlotAddress(id), start as u32));
        Ok(self.on_dwords(Op::Add, self.scope.frame, Source::dword(start as u32)))
    }

    fn address_of(&mut self, symbol: Symbol) -> Result<Source, Error> {
        if let Symbol::Global(id) = symbol {
            let data = &self.setting.module.globals[id];
            if matches!(data.initializer, ir::Initializer::External) {
                let message =
                    format!("the variable `@{}` is undefined: it is only declared", data.name);
                return Err(Error::new(data.loc, message));
            }
            if data.space == Space::Shared {
                return self.scope.shared.place(id, data, self.target).map(Source::dword);
            }
        }
        Ok(self.compute(Op::Address(symbol), Ty::Uq, []))
    }

    fn instruction(&mut self, value: Value) -> Result<Home, Error> {
        use ir::Op::*;
        let (inst, args) = (&self.func[value], self.func.args(value));
        Ok(match inst.op {
            Result(index) => self.results[index as usize],
            Freeze => self.home(args[0]),
            Extract(offset) => self.extract(value, u32::from(offset) / 8),
            Pack => {
                let halves = [args[0], args[1]].map(|arg| self.bits(arg));
                self.pair(halves)
            }
            Select => self.choice(value),
            And | Or | Xor if inst.ty == Type::I1 => self.logic(inst.op, args[0], args[1]),
            ICmp(cmp) => Home::Condition(self.compare_integers(cmp, args[0], args[1])),
            FCmp(cmp, ty) => self.compare_floats(cmp, ty, value),
            FAdd
            | FSub
            | FMul
            | FDiv
            | Fma
            | FNeg
            | FAbs
            | FMin
            | FMax
            | Canonicalize
            | Sqrt
            | Floor
            | Ceil
            | RoundToZero
            | RoundToEven
            | FConvert(_)
            | FToSigned(_)
            | FToUnsigned(_)
            | SignedToF
            | UnsignedToF
            | Amd(AmdOp::Rcp | AmdOp::Rsq | AmdOp::Sqrt | AmdOp::Exp2 | AmdOp::Log2)
            | Sin
            | Cos => self.float(value),
            Load(access) => self.load(value, access)?,
            Store(access) => self.store(value, access),
            Atomic(op, access) => self.atomic(value, op, access),
            Fence { ordering, scope, shared, global } => {
                self.fence(ordering, scope, shared, global)
            }
            Barrier => self.effect(Op::Barrier),
            Trap => self.trap(),
            // Loads of the arguments need no address.
            KernelArguments => Home::One(Source::Immediate(0, Ty::Uq)),
            WorkItemId(_) | WorkGroupId(_) | Intel(IntelOp::Launch(..)) => {
                Home::One(self.launch_value(inst.op))
            }
            Call(callee) => self.call(value, callee),
            CallIndirect(prototype) => self.call_by_address(value, prototype),
            Intel(op) => self.intel(value, op)?,
            Asm(_) => return self.refuse("inline assembly is not supported on Intel"),
            _ if inst.ty.bits() == 64 => self.wide(value)?,
            _ => Home::One(self.integer(value)?),
        })
    }

    fn intel(&mut self, value: Value, op: IntelOp) -> Result<Home, Error> {
        let args = self.func.args(value);
        Ok(Home::One(match op {
            IntelOp::Lane => self.compute(Op::Mov, Ty::Ud, [self.scope.lane]),
            IntelOp::PrivateBase => return Ok(self.scope.private_base),
            IntelOp::PrivateBytes => {
                self.compute(Op::Mov, Ty::Ud, [Source::Late(crate::mir::Late::PrivateBytes)])
            }
            IntelOp::Shuffle => {
                let [dword, lane] = [args[0], args[1]].map(|arg| self.bits(arg));
                self.shuffle(dword, lane)
            }
            IntelOp::Ballot => {
                let holds = self.as_number(args[0], Source::Immediate(1, Ty::Uw));
                self.ballot(holds)
            }
            IntelOp::ImageFence => return Ok(self.effect(Op::Fence(Fence::Images))),
            _ => return self.image(value, op),
        }))
    }

    fn unsupported<T>(&self, value: Value) -> Result<T, Error> {
        let inst = &self.func[value];
        self.refuse(format!(
            "{:?} on {:?} is not supported on {}",
            inst.op, inst.ty, self.target.name
        ))
    }
}
