//! Writes a function's body: one or a few PTX instructions for each of `ir`.
//!
//! In: legal IR in normal form, without dead code.
//!
//! A result may share its register with an operand. So a sequence writes the result last, unless
//! [`for_each_read`] says that it reads late.
//!
//! Cost: one walk.

/// Writes an instruction: the pieces of its name, a semicolon, and its operands. These are worked
/// out first, and may write instructions of their own.
macro_rules! emit {
    ($this:expr, $($name:expr),+ ; $($operand:expr),* $(,)?) => {{
        let operands = ($($operand,)*);
        put!($this.out, "\t", $($name),+);
        $crate::text::Operands::put(operands, $this.out);
    }};
}

mod asm;
mod atomic;
mod call;
mod float;
mod flow;
mod integer;
mod memory;
mod operand;
mod patterns;

use ir::{Cfg, Error, Func, Function, Loc, Needs, Op, SourceLine, Space, Symbol, Type, Value};
use rustc_hash::FxHashMap;

pub use self::asm::tied_output;
pub use self::patterns::for_each_read;
use crate::debug::{Debug, Written};
use crate::module::Unit;
use crate::names::LOCAL;
use crate::registers::{Class, Register, Registers};
use crate::signature::{Numbered, parameter_name, state_space};
use crate::target::{Dialect, feature};

/// The buffers that outlive one function.
#[derive(Default)]
pub struct Scratch {
    registers: Registers,
    body: String,
    /// Something was written in a way that a later PTX version would not take.
    pub depends_on_version: bool,
}

struct Selector<'a> {
    unit: &'a Unit<'a>,
    func: &'a Function,
    name: &'a str,
    dialect: &'a mut Dialect,
    registers: &'a mut Registers,
    out: &'a mut String,
    depends_on_version: &'a mut bool,
    /// The instruction being written, and the last `.loc`.
    loc: Loc,
    line: SourceLine,
    /// The phis that edges reach through a second register.
    shadows: FxHashMap<Value, Register>,
    /// Numbers the labels that belong to no block.
    labels: u32,
    /// The first failure. Writing goes on, so that no method has to pass it up.
    error: Option<Error>,
    /// The number in the name of the first slot.
    first_slot: u32,
    /// Only with full debug information.
    written: Option<Vec<Written>>,
}

pub fn slot_name(number: u32) -> Numbered<'static> {
    Numbered(LOCAL, "slot", number)
}

pub fn write_body(
    unit: &Unit<'_>,
    id: Func,
    cfg: &Cfg,
    dialect: &mut Dialect,
    (scratch, debug): (&mut Scratch, &mut Debug),
    out: &mut String,
) -> Result<(), Error> {
    let (func, Scratch { registers, body, depends_on_version }) =
        (&unit.module.functions[id], scratch);
    registers.compute(unit.module, func, cfg, *dialect);
    body.clear();
    let mut selector = Selector {
        unit,
        func,
        name: unit.name(Symbol::Func(id)),
        dialect,
        registers,
        out: body,
        depends_on_version,
        loc: func.loc,
        line: SourceLine::default(),
        shadows: FxHashMap::default(),
        labels: 0,
        error: None,
        first_slot: debug.slots,
        written: unit
            .module
            .locations
            .debug
            .as_ref()
            .map(|_| vec![Written::Block(ir::Block::ENTRY)]),
    };
    selector.locate(func.loc);
    selector.floating_values();
    selector.blocks(cfg);
    if let Some(error) = selector.error {
        return Err(error);
    }
    let written = selector.written;
    out.reserve(body.len() + 256);
    put!(out, "\n{\n");
    registers.declare(out);
    // One of no bytes may still have its address taken.
    let mut slots: Vec<_> = func
        .floating_values()
        .filter_map(|value| match func[value].op {
            Op::SlotAddress(slot) if func.slots[slot].size > 0 || registers.is_read(value) => {
                Some(slot)
            }
            _ => None,
        })
        .collect();
    slots.sort_unstable();
    for slot in slots {
        let (size, align) = (func.slots[slot].size.max(1), 1u64 << func.slots[slot].align_log2);
        put!(
            out,
            "\t.local .align ",
            align,
            " .b8 ",
            slot_name(debug.slots + slot.as_u32()),
            "[",
            size,
            "];\n"
        );
    }
    put!(out, "\n", body.as_str());
    if let Some(written) = written {
        debug.describe(unit, (id, cfg), registers, &written, out.len() - body.len()..out.len());
    }
    debug.slots += func.slots.len() as u32;
    put!(out, "}\n");
    Ok(())
}

impl Selector<'_> {
    #[cold]
    fn refuse(&mut self, message: impl Into<String>) {
        self.error.get_or_insert(Error::new(self.loc, message));
    }

    fn require(&mut self, needs: Needs, what: &str) {
        *self.depends_on_version |= needs.retired != 0;
        if let Err(needs) = self.dialect.require(needs) {
            self.refuse(format!("{what} {needs}"));
        }
    }

    #[inline]
    fn locate(&mut self, loc: Loc) {
        self.loc = loc;
        let locations = &self.unit.module.locations;
        if !locations.files.is_empty() && self.written.is_none() {
            let source = locations.table[loc].source;
            if source.line != 0 && std::mem::replace(&mut self.line, source) != source {
                put!(
                    self.out,
                    "\t.loc ",
                    source.file + 1,
                    " ",
                    source.line,
                    " ",
                    source.column,
                    "\n"
                );
            }
        }
    }

    /// Writes some code, and notes it for the debug information.
    #[inline]
    fn noted(&mut self, value: Option<Value>, results: &[Value], write: impl FnOnce(&mut Self)) {
        let start = self.written.as_ref().map(|written| (written.len(), self.out.len()));
        write(self);
        if let Some((written, (index, position))) = self.written.as_mut().zip(start) {
            if self.out.len() > position {
                written.insert(index, Written::Text(position, self.loc, value));
            }
            written.extend(results.iter().chain(&value).map(|&it| Written::Result(it)));
        }
    }

    fn new_label(&mut self, kind: &'static str) -> Numbered<'static> {
        self.labels += 1;
        Numbered(LOCAL, kind, self.labels)
    }

    /// Puts parameters and addresses in their registers, at the start.
    fn floating_values(&mut self) {
        let func = self.func;
        let is_wanted = |&value: &Value| {
            !matches!(func[value].op, Op::Const(_) | Op::Undef) && self.registers.is_read(value)
        };
        let mut values: Vec<_> = func.floating_values().filter(is_wanted).collect();
        values.sort_unstable();
        let pieces = if func.kernel.is_none() { self.parameter_pieces() } else { Vec::new() };
        for value in values {
            let to = self.result(value);
            self.noted(None, &[value], |this| match func[value].op {
                Op::Address(symbol) => {
                    emit!(this, "mov.u", to.class.width(); to, this.unit.name(symbol))
                }
                Op::SlotAddress(slot) => {
                    emit!(this, "mov.u32"; to, slot_name(this.first_slot + slot.as_u32()))
                }
                Op::Param(index) if func.kernel.is_some() => {
                    emit!(this, "mov.u64"; to, parameter_name(this.name, index as usize));
                }
                Op::Param(index) => this.load(pieces[index as usize], func[value].ty, to),
                _ => unreachable!("constants have no registers"),
            });
        }
    }

    /// `results` are those of a tuple that are not dead.
    #[inline]
    fn instruction(&mut self, value: Value, results: &[Value]) {
        let (inst, args) = (&self.func[value], self.func.args(value));
        match inst.op {
            Op::Load(access) => self.load_instruction(value, access, results),
            Op::Store(access) => self.store_instruction(value, access),
            Op::Atomic(op, access) => self.atomic(value, op, access),
            Op::Fence { ordering, scope, .. } => self.fence(ordering, scope),
            Op::Asm(asm) => self.assembly(value, asm, results),
            Op::Ptx(op) => self.assembly(value, op.asm, results),
            Op::Call(_) | Op::CallIndirect(_) => self.call(value, results),
            Op::Barrier => emit!(self, "bar.sync"; "0"),
            Op::Trap => emit!(self, "trap";),
            Op::WorkItemId(axis) => {
                emit!(self, "mov.u32"; self.result(value), ["%tid.x", "%tid.y", "%tid.z"][usize::from(axis)]);
            }
            Op::WorkGroupId(axis) => {
                emit!(self, "mov.u32"; self.result(value), ["%ctaid.x", "%ctaid.y", "%ctaid.z"][usize::from(axis)]);
            }
            Op::Freeze => {
                let (to, from) = (self.result(value), self.operand(args[0]));
                self.copy(to, from);
            }
            _ if self.pattern(value) => {}
            Op::Select => self.select(value, args),
            Op::SpaceCast { from, to } => self.space_cast(value, from, to),
            Op::KernelArguments => self.refuse("`byref` is not supported on NVPTX"),
            op if self.integer(op, value, args) || self.float(op, value, args) => {}
            _ => self.refuse("this operation does not exist on NVIDIA's processors"),
        }
    }

    fn select(&mut self, value: Value, args: &[Value]) {
        let (to, condition) = (self.result(value), self.register(args[0]));
        if self.func[value].ty != Type::I1 {
            let (yes, no) = (self.operand(args[1]), self.operand(args[2]));
            return emit!(self, "selp", to.class.name(); to, yes, no, condition);
        }
        let [yes, no] = [(); 2].map(|()| self.registers.temporary(Class::Predicate));
        emit!(self, "and.pred"; yes, condition, self.register(args[1]));
        emit!(self, "not.pred"; no, condition);
        emit!(self, "and.pred"; no, no, self.register(args[2]));
        emit!(self, "or.pred"; to, yes, no);
    }

    /// `cvta` takes and gives 64 bits.
    fn space_cast(&mut self, value: Value, from: Space, to: Space) {
        let (space, result) = (if from == Space::Flat { to } else { from }, self.result(value));
        self.require_space(space);
        if space == Space::Parameter {
            self.require(feature::FLAT_PARAMETERS, "the flat address of a kernel's argument");
        }
        let source = self.register(self.func.args(value)[0]);
        let source = self.resized(source, Class::B64);
        let wide =
            if result.class == Class::B64 { result } else { self.registers.temporary(Class::B64) };
        let name = if from == Space::Flat { "cvta.to" } else { "cvta" };
        emit!(self, name, state_space(space), ".u64"; wide, source);
        if wide != result {
            self.resize(result, wide);
        }
    }

    #[inline]
    fn require_space(&mut self, space: Space) {
        if space == Space::Cluster {
            self.require(feature::CLUSTERS, "a cluster's shared memory");
        }
    }
}
