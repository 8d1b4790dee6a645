//! Lowers an LLVM module to `ir`.
//!
//! In: a checked [`Module`].
//! Out: the kernels, what is exported and all that they reach, as scalar SSA. What `ir` has no
//! operation for is expanded, and what cannot be is an error at its place in the text.
//!
//! Each LLVM value is a row of parts (see `shape` and `parts`), so moving elements and fields and
//! casting bits emit nothing.
//!
//! Cost: one walk over the reachable blocks in reverse post-order, and one over their phis.

mod amd;
mod arithmetic;
mod bulk;
mod call;
mod control;
mod debug;
mod emit;
mod float;
mod header;
mod initializer;
mod int;
mod intrinsic;
mod link;
mod memory;
mod nvptx;
mod nvvm;
mod operand;
mod parts;
mod pointer;
mod r600;
mod shape;
mod soft_float;
mod spir;
mod vector;

use self::int::Int;
use self::link::Linker;
use self::parts::{Part, Row, Values};
use self::shape::{Leaf, Shape, Shapes};
use crate::error::{Error, Result};
use crate::{Body, Function, GlobalId, Inst, Module, Op, Types, limits};

/// The buffers that outlive one module.
#[derive(Default)]
pub struct Scratch {
    pub contracts: bool,
    pub amd_generation: u32,
    shapes: Shapes,
    links: link::Scratch,
    function: FunctionScratch,
}

#[derive(Default)]
struct FunctionScratch {
    /// What every function of the module implies.
    implied_flags: ir::Flags,
    parts: Vec<Part>,
    rows: Vec<Row>,
    blocks: control::Blocks,
    /// How often each local is used, up to 255. Empty until it is needed.
    use_counts: Vec<u8>,
    /// Whether each local may be kept other than as an address to access. Likewise.
    escaping: Vec<bool>,
    /// Whether each local may be used other than as an address to read. Likewise.
    written: Vec<bool>,
    may_grow_stack: Option<bool>,
    cursor: debug::Cursor,
    /// Kept for the whole module.
    nvvm: nvvm::Declarations,
}

/// Lowers one function.
struct Lowerer<'a> {
    module: &'a Module,
    types: &'a Types,
    shapes: &'a Shapes,
    function: &'a Function,
    body: Body<'a>,
    ir: ir::Builder<'a>,
    linker: Linker<'a>,
    scratch: &'a mut FunctionScratch,
    /// The pool of all rows.
    parts: Vec<Part>,
    /// The row of each local.
    rows: Vec<Row>,
    implied_flags: ir::Flags,
    /// The high dword of addresses in the 32-bit constant space.
    high_address_bits: u32,
    /// The instruction being lowered.
    offset: u32,
    /// A failure inside a constant, reported when its user is done.
    postponed: Option<Error>,
}

pub fn lower(
    module: &Module,
    compute_capability: u32,
    out: &mut ir::Module,
    scratch: &mut Scratch,
) -> Result<()> {
    let Scratch { shapes, links, function: scratch, contracts, amd_generation } = scratch;
    scratch.implied_flags.set(ir::Flags::CONTRACT, *contracts);
    initializer::check_total(module)?;
    shapes.compute(&module.types);
    scratch.nvvm.clear();
    let mut linker = Linker::new(module, compute_capability, out, links)?;
    linker.amd_generation = *amd_generation;
    while let Some((id, symbol)) = linker.next_pending() {
        match symbol {
            ir::Symbol::Global(global) => linker.define_variable(id, global)?,
            ir::Symbol::Func(func) => {
                let mut built = std::mem::take(&mut linker.out.functions[func]);
                let result = lower_function(id, &mut built, linker.reborrow(), shapes, scratch);
                linker.out.functions[func] = built;
                result?;
            }
        }
    }
    linker.add_debug_tables();
    Ok(())
}

fn lower_function(
    id: GlobalId,
    out: &mut ir::Function,
    mut linker: Linker<'_>,
    shapes: &Shapes,
    scratch: &mut FunctionScratch,
) -> Result<()> {
    let module = linker.module;
    let function = module.function(id).expect("only functions become functions");
    let settings = header::describe(id, function, shapes, &mut linker, out)?;
    if !function.is_defined() {
        return Ok(());
    }
    let body = module.body(function);
    check_arithmetic(body.insts, shapes)?;
    let (mut parts, mut rows) =
        (std::mem::take(&mut scratch.parts), std::mem::take(&mut scratch.rows));
    parts.clear();
    rows.resize(body.insts.len(), 0);
    scratch.use_counts.clear();
    scratch.escaping.clear();
    scratch.written.clear();
    let implied_flags = settings.implied_flags | scratch.implied_flags;
    scratch.may_grow_stack = None;
    let mut lowerer = Lowerer {
        module,
        types: &module.types,
        shapes,
        function,
        body,
        ir: ir::Builder::new(out),
        linker: linker.reborrow(),
        scratch,
        parts,
        rows,
        implied_flags,
        high_address_bits: settings.high_address_bits,
        offset: module[id].offset,
        postponed: None,
    };
    if let Some(debug) = &module.debug {
        lowerer.begin_events(id, debug);
    }
    let result = lowerer.blocks();
    (scratch.parts, scratch.rows) = (lowerer.parts, lowerer.rows);
    result
}

/// Counts ahead what arithmetic on wide values dissolves into. Building it would take seconds.
fn check_arithmetic(insts: &[Inst], shapes: &Shapes) -> Result<()> {
    let mut count = 0;
    for inst in insts.iter().filter(|inst| matches!(inst.op, Op::Binary(_))) {
        count += shapes[inst.ty].parts.min(limits::VALUE_PARTS) as usize;
        if count > limits::SCALAR_OPERATIONS {
            return Err(too_many_operations(inst));
        }
    }
    Ok(())
}

fn too_many_operations(inst: &Inst) -> Error {
    let most = limits::SCALAR_OPERATIONS;
    Error::new(inst.offset, format!("this function needs more than {most} scalar operations"))
}

impl Lowerer<'_> {
    #[inline]
    fn lower(&mut self, index: usize) -> Result<()> {
        let inst = &self.body.insts[index];
        self.offset = inst.offset;
        self.check_sizes(inst)?;
        let only_moves_parts = matches!(
            inst.op,
            Op::ExtractElement
                | Op::InsertElement
                | Op::ShuffleVector { .. }
                | Op::ExtractValue { .. }
                | Op::InsertValue { .. }
        );
        if !only_moves_parts {
            self.locate(inst);
        }
        self.rows[index] = self.instruction(inst)?;
        self.check_progress(inst)
    }

    /// Makes what is emitted from now on come from `inst`.
    #[inline]
    fn locate(&mut self, inst: &Inst) {
        self.ir.loc = self.linker.location(inst);
    }

    #[inline]
    fn is_nvptx(&self) -> bool {
        self.module.architecture == crate::Architecture::Nvptx
    }

    #[inline]
    fn is_amdgcn(&self) -> bool {
        self.module.architecture == crate::Architecture::Amdgcn
    }

    #[inline]
    fn check_sizes(&self, inst: &Inst) -> Result<()> {
        if self.shapes.has_oversized { self.check_each_size(inst) } else { Ok(()) }
    }

    #[cold]
    fn check_each_size(&self, inst: &Inst) -> Result<()> {
        let mut types =
            self.operands(inst).iter().map(|&operand| self.type_of(operand)).chain([inst.ty]);
        types.try_for_each(|ty| header::check_size(self.types, self.shapes, ty, inst.offset))
    }

    #[inline]
    fn is_too_large(&self) -> bool {
        (self.parts.len() / 8).max(self.ir.func.insts.len()) > limits::SCALAR_OPERATIONS
    }

    #[inline]
    fn check_progress(&mut self, inst: &Inst) -> Result<()> {
        if self.postponed.is_some() || self.is_too_large() {
            return Err(self.postponed.take().unwrap_or_else(|| too_many_operations(inst)));
        }
        Ok(())
    }

    fn instruction(&mut self, inst: &Inst) -> Result<Row> {
        use crate::Intrinsic::{DebugTrap, ReadCycleCounter, ReadSteadyCounter, Unknown};
        match inst.op {
            Op::Binary(op) => return self.binary(op, inst),
            Op::FNeg => return self.float_operation::<1>(ir::Op::FNeg, inst),
            Op::Freeze => return Ok(self.freeze(inst)),
            Op::Cast(op) => return self.cast(op, inst),
            Op::ICmp(predicate) => return Ok(self.compare_integers(predicate, inst)),
            Op::FCmp(predicate) => return Ok(self.compare_floats(predicate, inst)),
            Op::Select => return Ok(self.select_instruction(inst)),
            Op::Phi => return Ok(self.push_chunks(inst.ty, |this, ty| this.ir.phi(ty))),
            Op::ExtractElement => return Ok(self.extract_element(inst)),
            Op::InsertElement => return Ok(self.insert_element(inst)),
            Op::ShuffleVector { .. } => return Ok(self.shuffle(inst)),
            Op::ExtractValue { .. } => return Ok(self.extract_value(inst)),
            Op::InsertValue { .. } => return Ok(self.insert_value(inst)),
            Op::GetElementPtr { element } => return self.element_pointer(element, inst),
            Op::Alloca { element, align_log2 } => return self.alloca(element, align_log2, inst),
            Op::Load(access) => return self.load(access, inst),
            Op::Store(access) => return self.store(access, inst),
            Op::AtomicRmw(op, access) => return self.read_modify_write(op, access, inst),
            Op::CmpXchg { access, failure } => return self.compare_exchange(access, failure, inst),
            Op::Call(callee) => return self.call(callee, inst),
            Op::CallIndirect => return self.call_indirectly(inst),
            Op::Intrinsic(Unknown | ReadCycleCounter | ReadSteadyCounter | DebugTrap, id)
                if self.is_nvptx() =>
            {
                return self.nvvm_intrinsic(id, inst);
            }
            Op::Intrinsic(intrinsic, _) => return self.intrinsic(intrinsic, inst),
            Op::InlineAsm(index) => return self.inline_asm(index, inst),
            Op::VaArg if self.is_nvptx() || self.is_amdgcn() => return self.next_variadic(inst),
            Op::VaArg => return Err(Error::new(inst.offset, "`va_arg` is not supported")),
            Op::Fence(access) => self.fence(access, inst),
            Op::Jump | Op::Branch => self.branch(inst),
            Op::Switch => self.switch(inst),
            Op::Return => self.ret(inst),
            Op::Unreachable => drop(self.emit(ir::Op::Unreachable, ir::Type::Void, &[])),
            Op::Param => unreachable!("a parameter lies in no block"),
        }
        Ok(0)
    }

    /// The error for an instruction or intrinsic that cannot be lowered `when` some condition holds.
    #[cold]
    fn unsupported(&self, inst: &Inst, when: &str) -> Error {
        let what = match inst.op {
            Op::Intrinsic(_, name) => {
                format!("the intrinsic `{}`", &self.module[self.module[name].name])
            }
            _ => "this operation".to_owned(),
        };
        Error::new(inst.offset, format!("{what} is not supported {when}").trim_end())
    }

    fn global_address(&mut self, id: GlobalId) -> Result<Row> {
        if let Some(address) = self.linker.barrier_address(id)? {
            let address = self.dword(address);
            return Ok(self.push(address));
        }
        let (symbol, addend) = self.linker.symbol(id, self.offset)?;
        let space = match symbol {
            ir::Symbol::Func(_) => ir::Space::Flat,
            ir::Symbol::Global(global) => self.linker.out.globals[global].space,
        };
        let ty = self.ir.func.pointer_type(space);
        let start = self.emit(ir::Op::Address(symbol), ty, &[]);
        let address = self.offset_pointer(start, ty, addend as u64, ir::Flags::empty());
        // In SPIR, code has the number of private memory's space, but its addresses are no offsets there.
        if self.is_spir() && matches!(symbol, ir::Symbol::Func(_)) {
            return Ok(self.push(address));
        }
        self.push_address(address, space, self.module[id].ty, self.offset)
    }
}
