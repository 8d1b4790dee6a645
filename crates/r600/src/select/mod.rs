//! Picks machine instructions.
//!
//! In: prepared IR, and the plan of its control flow. Out: sections of machine code, with a move
//! on each edge for each phi. It has dead instructions where a pattern took their place.
//!
//! A value is one operand, or two for 64 bits. A boolean is 0 or all ones. The bits above a value
//! of 8 or 16 bits hold anything, and are extended where they matter.
//!
//! Cost: one walk.

mod build;
mod compare;
mod float;
mod flow;
mod global;
mod integer;
mod memory;
mod private;
mod shader;
mod wide;

use ir::{Block, EntityRef, Error, Op, Value};
use opt::Prepared;
use r600_isa::config::Stage;
use r600_isa::{AluOp, Generation, Processor};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::frame::Frame;
use crate::mir::{self, Group, GroupData, Operand, Var, VarData};
use crate::origins::Origins;
use crate::structure::Plan;

/// The low dword and the high one, which is zero for a value that has none.
type Parts = [Operand; 2];
type Dwords = SmallVec<[Operand; 4]>;

#[derive(Default)]
pub struct Context {
    values: Vec<Parts>,
    /// The pure instructions of the current section.
    numbered: FxHashMap<(AluOp, [Operand; 3]), Var>,
}

struct Selector<'a> {
    func: &'a ir::Function,
    prepared: &'a Prepared,
    frame: &'a Frame,
    plan: &'a Plan,
    origins: Origins,
    processor: &'a Processor,
    out: &'a mut mir::Function,
    cx: &'a mut Context,
    loc: ir::Loc,
    block: Block,
    /// The results of the last tuple.
    tuple: Dwords,
    /// The variables from this one on were made in the current section.
    first_local: usize,
    /// How many `if`s and loops are open.
    depth: u32,
    /// The variable of each phi, by the value.
    phis: FxHashMap<Value, [Option<Var>; 2]>,
    /// Where a lane that waits for a later block is bound.
    target: Option<Var>,
    /// By register.
    inputs: SmallVec<[(Group, [Option<Var>; 4]); 2]>,
    writes: global::Writes,
}

pub fn select(
    func: &ir::Function,
    prepared: &Prepared,
    frame: &Frame,
    plan: &Plan,
    processor: &Processor,
    out: &mut mir::Function,
    cx: &mut Context,
) -> Result<(), Error> {
    out.clear();
    cx.numbered.clear();
    cx.values.clear();
    cx.values.resize(func.insts.len(), [Operand::ZERO; 2]);
    for value in func.floating_values().filter(|&value| prepared.uses(value) > 0) {
        cx.values[value.index()] = match func[value].op {
            Op::Const(1) if func[value].ty == ir::Type::I1 => [Operand::ONES, Operand::ZERO],
            Op::Const(bits) => [Operand::of(bits as u32), Operand::of((bits >> 32) as u32)],
            Op::Address(_) | Op::SlotAddress(_) => single(Operand::of(frame.address_of(value))),
            _ => continue,
        };
    }
    let input = |register| (out.groups.push(GroupData { register: Some(register) }), [None; 4]);
    let inputs = (0..frame.input_registers).map(input).collect();
    let mut selector = Selector {
        loc: func.loc,
        func,
        prepared,
        frame,
        plan,
        origins: Origins::new(func, frame),
        processor,
        out,
        cx,
        block: Block::ENTRY,
        tuple: Dwords::new(),
        first_local: 0,
        depth: 0,
        phis: FxHashMap::default(),
        target: None,
        inputs,
        writes: global::Writes::of(func),
    };
    selector.follow_plan()
}

fn single(operand: Operand) -> Parts {
    [operand, Operand::ZERO]
}

impl Selector<'_> {
    fn parts(&self, value: Value) -> Parts {
        self.cx.values[value.index()]
    }

    fn get(&self, value: Value) -> Operand {
        self.parts(value)[0]
    }

    fn width(&self, value: Value) -> u32 {
        self.func[value].ty.bits()
    }

    fn is_early(&self) -> bool {
        self.processor.generation < Generation::Evergreen
    }

    fn refuse<T>(&self, value: Value, message: impl Into<String>) -> Result<T, Error> {
        Err(Error::new(self.func[value].loc, message))
    }

    fn require_stage(&self, value: Value, stage: Stage, what: &str) -> Result<(), Error> {
        if self.frame.stage == stage {
            return Ok(());
        }
        self.refuse(value, format!("only a {} can {what}", stage.name()))
    }

    /// The operands of a value that is this operation, and that its user may take over: it lies in
    /// this block, and has no other.
    fn absorbed(&self, value: Value, op: Op) -> Option<&[Value]> {
        let is_own =
            || self.prepared.uses(value) == 1 && self.prepared.block_of(value) == self.block;
        (self.func[value].op == op && is_own()).then(|| self.func.args(value))
    }

    fn input(&mut self, register: u8, channel: u8) -> Operand {
        let (group, vars) = &mut self.inputs[usize::from(register)];
        let data = VarData { channel: Some(channel), group: Some(*group), ..VarData::default() };
        (*vars[usize::from(channel)].get_or_insert_with(|| self.out.vars.push(data))).into()
    }

    fn instruction(&mut self, value: Value) -> Result<(), Error> {
        let (inst, args) = (self.func[value], self.func.args(value));
        let parts = match inst.op {
            Op::Result(index) => single(self.tuple[index as usize]),
            Op::Freeze => self.parts(args[0]),
            Op::Select => self.choice(args[0], args[1], args[2]),
            Op::ICmp(_) | Op::FCmp(..) => single(self.comparison(value)),
            Op::KernelArguments => single(Operand::ZERO),
            Op::WorkItemId(axis) | Op::WorkGroupId(axis) => {
                self.require_stage(
                    value,
                    Stage::Kernel,
                    "ask for a lane's or a workgroup's index",
                )?;
                single(self.input(matches!(inst.op, Op::WorkGroupId(_)).into(), axis))
            }
            Op::Load(access) => self.load(value, access)?,
            Op::Store(access) => return self.store(value, access),
            Op::Atomic(op, access) => single(self.atomic(value, op, access)?),
            Op::Fence { global, .. } => {
                self.fence(global);
                return Ok(());
            }
            Op::Barrier => return self.barrier(value),
            Op::R600(op) => single(self.intrinsic(value, op)?),
            Op::Asm(_) => return self.refuse(value, "inline assembly is not supported on R600"),
            Op::Jump | Op::Branch | Op::Return | Op::Unreachable => return Ok(()),
            _ => {
                let Some(parts) = self.float(value).or_else(|| self.integer(value)) else {
                    let message = format!("R600 has no operation `{:?}` on {:?}", inst.op, inst.ty);
                    return self.refuse(value, message);
                };
                parts
            }
        };
        self.cx.values[value.index()] = parts;
        Ok(())
    }
}
