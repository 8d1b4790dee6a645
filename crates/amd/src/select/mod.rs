//! Instruction selection.
//!
//! In: a function after `opt::prepare`, holding only what [`crate::legalize`] leaves.
//! Out: machine SSA, with unused instructions still in it.
//!
//! One forward walk selects every instruction where it stands. An operation runs on the scalar unit
//! if all its operands are there, so the bank follows from uniformity without a pass of its own. A
//! pattern reaches through its operands' definitions, and leaves the instructions that it made
//! needless to dead-code removal.
//!
//! - A value narrower than a dword lies in the low bits of a register, under garbage.
//! - A boolean is a lane mask whose disabled lanes hold garbage. In a uniform one, the enabled
//!   lanes agree.

mod address;
mod asm;
mod atomic;
mod buffer;
mod build;
mod call;
mod compare;
mod float;
mod flow;
mod frame;
mod instruction;
mod integer;
mod integer64;
mod intrinsic;
mod lanes;
mod mask;
mod memory;
mod mixed;
mod older;
mod older_memory;
mod ordering;
mod parts;
mod plan;
mod scalar_float;
mod setup;
mod shader;
mod shared;
mod value;
mod whole;

use amd_isa::Target;
use ir::{EntityRef, Error, Loc, Op, Type, Value};
use opt::Prepared;

pub use self::buffer::has_buffer_atomic;
pub use self::frame::{Frame, Surroundings};
use self::value::Val;
use crate::calls::graph::Graph;
use crate::mir::{self, Bank, BlockId, Operand};

/// What selection keeps between functions, to reuse its memory.
#[derive(Default)]
pub struct Context {
    values: Vec<Val>,
    results: Vec<Val>,
    phi_banks: Vec<Option<Bank>>,
    definers: Vec<u32>,
    cache: value::Cache,
    flow: flow::Flow,
    objects: Vec<opt::Object>,
    unpaired: Vec<shared::Unpaired>,
}

struct Selector<'a> {
    target: &'a Target,
    wave64: bool,
    /// GFX6 to GFX8.
    is_older: bool,
    module: &'a ir::Module,
    func: &'a ir::Function,
    prepared: &'a Prepared,
    frame: &'a Frame,
    graph: &'a Graph,
    out: &'a mut mir::Function,
    block: BlockId,
    loc: Loc,
    /// The condition that SCC holds.
    scc: Option<Value>,
    /// Whether this block has a DPP move that its user might take in.
    moves_across_lanes: bool,
    /// While more lanes are enabled, those that were.
    whole: Option<Val>,
    /// The macros and variables that the next inline assembly sees.
    asm_scope: amd_asm::Scope,
    registers: frame::InputRegisters,
    values: &'a mut Vec<Val>,
    /// The results of tuples. A tuple's value is the index of its first.
    results: &'a mut Vec<Val>,
    phi_banks: &'a mut Vec<Option<Bank>>,
    /// For each temp, the index in its block of the instruction that defines it.
    definers: &'a mut Vec<u32>,
    cache: &'a mut value::Cache,
    flow: &'a mut flow::Flow,
    objects: &'a mut Vec<opt::Object>,
    unpaired: &'a mut Vec<shared::Unpaired>,
}

pub fn select(
    (module, graph, func): (&ir::Module, &Graph, &ir::Function),
    asm_scope: amd_asm::Scope,
    prepared: &Prepared,
    frame: &Frame,
    target: &Target,
    out: &mut mir::Function,
    cx: &mut Context,
) -> Result<(), Error> {
    let Context { values, results, phi_banks, definers, cache, flow, objects, unpaired } = cx;
    values.clear();
    values.resize(func.insts.len(), Val::NONE);
    phi_banks.clear();
    phi_banks.resize(func.insts.len(), None);
    results.clear();
    definers.clear();
    cache.clear();
    objects.clear();
    out.clear();
    frame.describe(out, target);
    out.trail = module.locations.debug.as_ref().map(|_| Box::default());
    let mut selector = Selector {
        target,
        wave64: target.wave_size() == 64,
        is_older: !target.since(amd_isa::Generation::Gfx9),
        module,
        func,
        asm_scope,
        prepared,
        frame,
        graph,
        out,
        block: BlockId::new(0),
        loc: func.loc,
        scc: None,
        moves_across_lanes: false,
        whole: None,
        registers: frame::InputRegisters::default(),
        values,
        results,
        phi_banks,
        definers,
        cache,
        flow,
        objects,
        unpaired,
    };
    selector.begin_flow();
    selector.start();
    selector.start_lanes();
    for (block, data) in &func.blocks {
        selector.enter(block);
        if let Some(trail) = &mut selector.out.trail {
            trail.bodies.push(selector.block);
        }
        let Some((&terminator, body)) = data.insts.split_last() else { continue };
        for &value in body {
            selector.loc = func[value].loc;
            selector.values[value.index()] = selector.instruction(value)?;
            if frame.shader.tracks_live && !func[value].effects().is_empty() {
                // EXEC will be narrowed around an effect.
                selector.scc = None;
            }
        }
        selector.loc = func[terminator].loc;
        if func[terminator].op == Op::Return {
            selector.give_results(terminator);
        }
        selector.leave(block, terminator);
    }
    if let Some(trail) = &mut selector.out.trail {
        trail.values = selector.values.iter().map(|val| [val.lo, val.hi]).collect();
        trail.displaced.iter().for_each(|value| trail.values[value.index()] = [Operand::OFF; 2]);
    }
    Ok(())
}

impl<'a> Selector<'a> {
    fn instruction(&mut self, value: Value) -> Result<Val, Error> {
        let ir::Inst { op, ty, .. } = self.func[value];
        let args = self.func.args(value);
        let selected = match op {
            Op::Result(index) => {
                let first = self.values[args[0].index()].lo.value;
                Some(self.results[(first + index) as usize])
            }
            Op::Freeze => Some(self.get(args[0])),
            Op::Select => Some(self.select_value(value)),
            Op::ICmp(cmp) => Some(self.integer_compare(cmp, args[0], args[1])),
            Op::FCmp(cmp, ty) => self.float_compare(cmp, ty, args[0], args[1]),
            Op::And | Op::Or | Op::Xor if ty == Type::I1 => Some(self.mask_logic(value)),
            Op::ZExt | Op::SExt => Some(self.widen(value)),
            Op::Extract(offset) => Some(self.extract(args[0], offset.into())),
            Op::Pack => Some(self.pack(ty, args[0], args[1])),
            Op::LeadingZeros | Op::TrailingZeros | Op::PopCount => Some(self.count_bits(value)),
            Op::SpaceCast { from, to } => Some(self.space_cast(value, from, to)),
            Op::Load(access) => Some(self.load(value, self.reachable(access))),
            Op::Store(access) => Some(self.store(value, self.reachable(access))),
            Op::Atomic(op, access) => self.atomic(value, op, access),
            Op::Fence { ordering, scope, shared, global } => {
                self.fence(ordering, scope, shared, global);
                Some(Val::NONE)
            }
            Op::Barrier => Some(self.barrier()),
            Op::Trap => Some(self.trap()),
            Op::WorkItemId(axis) => Some(self.work_item_id(axis.into()).into()),
            Op::WorkGroupId(axis) => Some(self.work_group_id(axis.into()).into()),
            Op::KernelArguments if self.func.kernel.is_none() => Some(Val::constant64(0)),
            Op::KernelArguments => Some(self.registers.arguments),
            Op::Amd(op) => {
                self.moves_across_lanes |= op == ir::AmdOp::UpdateDpp;
                return self.intrinsic(value, op);
            }
            Op::Asm(id) => return self.inline_asm(value, id),
            Op::Call(_) | Op::CallIndirect(_) => return self.call(value),
            _ if float::is_float_op(op) => self.scalar_float(value).or_else(|| self.float(value)),
            _ if ty.is_packed() => self.packed_integer(value),
            _ if ty.bits() == 64 => self.integer64(value),
            _ => self.integer(value).map(Val::from),
        };
        selected.ok_or_else(|| self.unsupported(value))
    }

    #[cold]
    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.loc, message)
    }

    #[cold]
    fn unsupported(&self, value: Value) -> Error {
        let ir::Inst { op, ty, .. } = self.func[value];
        self.error(format!("{} has no instruction for {op:?} on {ty:?}", self.target))
    }

    /// The operands of a value that is a binary `op`.
    fn binary(&self, value: Value, op: Op) -> Option<[Value; 2]> {
        if self.func[value].op != op {
            return None;
        }
        self.func.args(value).try_into().ok()
    }

    /// The operand of a value that is a unary `op`.
    fn unary(&self, value: Value, op: Op) -> Option<Value> {
        (self.func[value].op == op).then(|| self.func.args(value)[0])
    }

    /// Whether merging a value into its one user removes a vector instruction from this block.
    fn can_absorb(&self, value: Value) -> bool {
        self.prepared.uses(value) == 1
            && self.vector_definer(self.values[value.index()].lo).is_some()
    }

    /// Like [`Self::binary`], for a value worth merging into a user of type `ty`.
    fn absorbed(&self, value: Value, op: Op, ty: Type) -> Option<[Value; 2]> {
        self.binary(value, op).filter(|_| self.func[value].ty == ty && self.can_absorb(value))
    }

    /// The value of a tuple with these results.
    fn tuple(&mut self, results: impl IntoIterator<Item = Val>) -> Val {
        let first = self.results.len() as u32;
        self.results.extend(results);
        Operand::constant(first).into()
    }

    /// The value of an instruction whose results are these dwords.
    fn result_of(&mut self, value: Value, dwords: &[Operand]) -> Val {
        match self.func[value].ty {
            Type::Tuple => self.tuple(dwords.iter().map(|&dword| dword.into())),
            _ => Val::of(dwords),
        }
    }

    fn args<const N: usize>(&self, value: Value) -> [Value; N] {
        let args = self.func.args(value);
        std::array::from_fn(|index| args[index])
    }
}
