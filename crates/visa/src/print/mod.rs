//! Writes a unit as vISA text, at a width.
//!
//! An instruction has at most [`Target::native_lanes`] lanes, so at 32 lanes on a processor with
//! small registers each is written twice, for the variables of either half. A variable is declared
//! in the first type in which it is used, with an alias for each other.
//!
//! Cost: one walk over the instructions, and one over the variables.

mod declare;
mod message;

use ir::text::Piece;
use ir::{EntityRef, Func, Module, Symbol, put};

use self::declare::Usage;
use crate::debug::Printed;
use crate::mir::{Class, Inst, Late, Op, Origin, Region, Source, Ty, Unit, Var};
use crate::names::{Name, Quoted};
use crate::{Kernel, Target};

/// The buffers that outlive one unit.
#[derive(Default)]
pub struct Scratch {
    body: String,
    usages: Vec<Usage>,
    /// With debug information, where things went in the last unit.
    pub printed: Printed,
}

/// What is decided after selection.
#[derive(Clone, Copy)]
pub struct Shape {
    pub width: u32,
    pub private_bytes: u32,
    pub frame_bytes: u32,
}

/// What starts the text.
#[derive(Clone, Copy)]
pub enum Heading<'a> {
    Kernel(&'a Kernel),
    Function(Func),
}

struct Printer<'a> {
    target: &'a Target,
    module: &'a Module,
    unit: &'a Unit,
    shape: Shape,
    out: &'a mut String,
    usages: &'a mut Vec<Usage>,
    /// The lanes of each address variable.
    addresses: Vec<u32>,
    callees: Vec<Func>,
    /// The first lane of the instruction being written.
    first: u32,
}

pub fn print(
    unit: &Unit,
    heading: Heading<'_>,
    shape: Shape,
    (target, module): (&Target, &Module),
    scratch: &mut Scratch,
) -> String {
    let Scratch { body, usages, printed } = scratch;
    body.clear();
    usages.clear();
    usages.resize(unit.vars.len(), Usage::default());
    let mut is_target = vec![false; unit.labels as usize];
    for inst in &unit.insts {
        if let Op::Goto(label) = inst.op {
            is_target[label as usize] = true;
        }
    }
    let mut printer = Printer {
        target,
        module,
        unit,
        shape,
        out: body,
        usages,
        addresses: Vec::new(),
        callees: Vec::new(),
        first: 0,
    };
    let is_described = !module.locations.files.is_empty();
    printed.lines.clear();
    // The label of the body comes first.
    printed.lines.push(1);
    for inst in &unit.insts {
        let start = printer.out.len();
        if !matches!(inst.op, Op::Label(label) if !is_target[label as usize]) {
            printer.instruction(inst);
        }
        if is_described {
            let lines =
                printer.out.as_bytes()[start..].iter().filter(|&&byte| byte == b'\n').count()
                    as u32;
            let directives = u32::from(matches!(inst.op, Op::Subroutine(_)));
            printed.lines.push(printed.lines[printed.lines.len() - 1] + lines - directives);
        }
    }
    let mut text = String::with_capacity(2 * printer.out.len());
    match heading {
        Heading::Kernel(kernel) => put!(&mut text, ".kernel ", Quoted(&kernel.name), "\n"),
        Heading::Function(id) => {
            put!(&mut text, ".global_function \"", Name(module, Symbol::Func(id)), "\"\n")
        }
    }
    printer.declare(heading, &mut text);
    if unit.uncoalesced.is_some() {
        printed.declarations = printer.declaration_numbers();
        (printed.width, printed.private_bytes) = (shape.width, shape.private_bytes);
    }
    put!(&mut text, ".function \"body\"\nbody:\n", printer.out.as_str());
    text
}

struct Hex(u64);

impl Piece for Hex {
    fn put(self, out: &mut String) {
        out.push_str("0x");
        for place in (0..=self.0.checked_ilog2().unwrap_or(0) / 4).rev() {
            out.push(b"0123456789abcdef"[(self.0 >> (4 * place) & 15) as usize].into());
        }
    }
}

impl Printer<'_> {
    /// The lanes that lie in one declared variable.
    fn run_of(&self, class: Class) -> u32 {
        match class {
            Class::Uniform => 1,
            Class::Lanes => self.shape.width.min(self.target.native_lanes()),
            Class::ShortRuns => self.shape.width.min(self.target.native_lanes() / 2),
            Class::Row | Class::Predicate | Class::UniformPredicate => self.shape.width,
        }
    }

    fn class(&self, var: Var) -> Class {
        self.unit.vars[var].class
    }

    /// Writes the name of the variable that holds the first lane, and gives that lane's byte there.
    fn name(&mut self, Region { var, offset, ty }: Region) -> u32 {
        let data = self.unit.vars[var];
        if let Origin::Special(name) = data.origin {
            self.out.push_str(name);
            return 0;
        }
        self.usages[var.index()].note(ty);
        let (run, offset, bytes) =
            (self.run_of(data.class), u32::from(offset), u32::from(data.bytes));
        let first = if data.class == Class::Uniform { 0 } else { self.first };
        put!(self.out, declare::Variable(var, first / run, ty));
        (offset / bytes * run + first % run) * bytes + offset % bytes
    }

    fn region(&mut self, region: Region) {
        if self.class(region.var).is_predicate() {
            return self.predicate(region.var);
        }
        let (byte, register) = (self.name(region), self.target.register_bytes);
        put!(self.out, "(", byte / register, ",", byte % register / region.ty.bytes(), ")<");
    }

    fn predicate(&mut self, var: Var) {
        self.usages[var.index()].note(Ty::Ud);
        put!(self.out, declare::Predicate(var));
    }

    /// In elements. `None` for a predicate.
    fn stride(&self, region: Region) -> Option<u32> {
        let data = self.unit.vars[region.var];
        match data.class {
            Class::Predicate | Class::UniformPredicate => None,
            Class::Uniform => Some(0),
            _ => Some(u32::from(data.bytes) / region.ty.bytes()),
        }
    }

    fn destination(&mut self, region: Region) {
        self.out.push(' ');
        self.region(region);
        if let Some(stride) = self.stride(region) {
            put!(self.out, stride.max(1), ">");
        }
    }

    fn source(&mut self, source: Source) {
        match source {
            Source::None => {}
            Source::Region(region, modifier) => {
                let prefixes = [" ", " (-)", " (abs)", " (-abs)"];
                self.out.push_str(
                    prefixes[usize::from(modifier.negates) + 2 * usize::from(modifier.is_absolute)],
                );
                self.region(region);
                if let Some(stride) = self.stride(region) {
                    put!(self.out, stride, ";1,0>");
                }
            }
            // vISA has no immediate bytes.
            Source::Immediate(bits, Ty::B) => {
                put!(self.out, " ", Hex((bits as i8 as u16).into()), ":w")
            }
            Source::Immediate(bits, Ty::Ub) => put!(self.out, " ", Hex(bits), ":uw"),
            Source::Immediate(bits, ty) => put!(self.out, " ", Hex(bits), ":", ty.name()),
            Source::Late(late) => self.source(Source::dword(match late {
                Late::Width => self.shape.width,
                Late::PrivateBytes => self.shape.private_bytes,
                Late::FrameBytes => self.shape.frame_bytes,
            })),
        }
    }

    /// Starts a line, up to where the mnemonic goes.
    fn begin(&mut self, inst: &Inst) {
        self.out.push_str("    ");
        if let Some(condition) = inst.condition {
            self.out.push_str(if condition.is_negated { "(!" } else { "(" });
            self.predicate(condition.var);
            self.out.push_str(") ");
        }
    }

    fn mask(&mut self, lanes: u32, is_masked: bool) {
        put!(
            self.out,
            " (M",
            self.first / 4 + 1,
            if is_masked { ", " } else { "_NM, " },
            lanes,
            ")"
        );
    }

    /// Calls `write` for each run of at most `most` lanes, or once for a uniform instruction.
    fn each_run(&mut self, inst: &Inst, most: u32, mut write: impl FnMut(&mut Self, u32, bool)) {
        let leading = inst.dst.map(|dst| dst.var).or(inst.sources[0].var());
        let class = leading.map_or(Class::Uniform, |var| self.class(var));
        if class == Class::Uniform {
            return write(self, 1, false);
        }
        let is_short = class == Class::ShortRuns
            || inst.reads().any(|var| self.class(var) == Class::ShortRuns);
        let lanes = self.run_of(if is_short { Class::ShortRuns } else { Class::Lanes }).min(most);
        let is_on_bits = class == Class::Predicate && !matches!(inst.op, Op::Alu(_));
        for first in (0..self.shape.width).step_by(lanes as usize) {
            self.first = first;
            write(self, lanes, class != Class::UniformPredicate && !is_on_bits);
        }
        self.first = 0;
    }

    fn instruction(&mut self, inst: &Inst) {
        let mnemonic = match inst.op {
            Op::Mov => "mov",
            Op::Add => "add",
            Op::Mul => "mul",
            Op::And => "and",
            Op::Or => "or",
            Op::Xor => "xor",
            Op::Not => "not",
            Op::Bfn(_) => "bfn.",
            Op::Alu(mnemonic) => mnemonic,
            _ => return self.special(inst),
        };
        self.each_run(inst, u32::MAX, |this, lanes, is_masked| {
            this.begin(inst);
            this.out.push_str(mnemonic);
            if let Op::Bfn(table) = inst.op {
                this.out.push_str(&format!("x{table:02x}"));
            }
            this.mask(lanes, is_masked);
            this.operands(inst);
        });
    }

    fn operands(&mut self, inst: &Inst) {
        inst.dst.into_iter().for_each(|dst| self.destination(dst));
        inst.sources.into_iter().for_each(|source| self.source(source));
        self.out.push('\n');
    }

    fn special(&mut self, inst: &Inst) {
        let (width, module) = (self.shape.width, self.module);
        let name = |id| Name(module, Symbol::Func(id));
        match inst.op {
            Op::Label(label) => put!(self.out, "L", label, ":\n"),
            Op::Goto(label) => {
                let is_uniform = |var| {
                    self.target.has_scalar_jumps && self.class(var) == Class::UniformPredicate
                };
                let lanes =
                    if inst.condition.is_none_or(|it| is_uniform(it.var)) { 1 } else { width };
                self.begin(inst);
                put!(self.out, "goto (M1, ", lanes, ") L", label, "\n");
            }
            Op::Subroutine(id) => put!(self.out, ".function \"", name(id), "\"\n", name(id), ":\n"),
            Op::Call(id) => put!(self.out, "    call (M1, ", width, ") ", name(id), "\n"),
            Op::StackCall { callee, arguments, results } => {
                put!(self.out, "    ", callee.is_none().then_some("i"), "fcall (M1, ", width, ")");
                put!(self.out, callee.map(|_| " "), callee.map(name));
                self.callees.extend(callee);
                self.source(inst.sources[0]);
                let [arguments, results] =
                    [arguments, results].map(|count| self.registers_of(count));
                put!(self.out, " ", arguments, " ", results, "\n");
            }
            Op::End => self.out.push_str("    ret (M1, 1)\n"),
            Op::Return => put!(self.out, "    ret (M1, ", width, ")\n"),
            Op::StackReturn => put!(self.out, "    fret (M1, ", width, ")\n"),
            Op::Barrier => self.out.push_str("    barrier\n"),
            Op::SetMode => {
                self.out.push_str("    or (M1_NM, 1) %cr0(0,0)<1> %cr0(0,0)<0;1,0>");
                self.operands(inst);
            }
            Op::SetPredicate => {
                put!(self.out, "    setp (M1_NM, ", width, ")");
                self.operands(inst);
            }
            Op::Address(symbol) => {
                put!(self.out, "    faddr ", Name(module, symbol));
                self.operands(inst);
            }
            Op::LaneIds => self.lane_ids(inst),
            Op::Shuffle => self.shuffle(inst),
            _ => self.message(inst),
        }
    }

    /// Of some components of `%arg` or `%retval`.
    fn registers_of(&self, components: u8) -> u32 {
        u32::from(components) * 4 * self.shape.width / self.target.register_bytes
    }

    /// Eight come from an immediate vector, and each sum doubles them.
    fn lane_ids(&mut self, inst: &Inst) {
        let ids = inst.dst.expect("the ids go somewhere");
        self.out.push_str("    mov (M1_NM, 8)");
        self.destination(ids);
        self.out.push_str(" 0x76543210:v\n");
        for known in
            [8, 16].into_iter().filter(|&known| known < self.shape.width).collect::<Vec<_>>()
        {
            put!(self.out, "    add (M1_NM, ", known, ")");
            self.first = known;
            self.destination(ids);
            self.first = 0;
            self.source(ids.into());
            put!(self.out, " ", known, ":uw\n");
        }
    }

    fn shuffle(&mut self, inst: &Inst) {
        const ADDRESS_LANES: u32 = 16;
        let (Some(dst), [Source::Region(row, _), offset, ..]) = (inst.dst, inst.sources) else {
            unreachable!("a shuffle reads a row")
        };
        self.each_run(inst, ADDRESS_LANES, |this, lanes, is_masked| {
            let address = this.addresses.len();
            this.addresses.push(lanes);
            this.out.push_str("    addr_add");
            this.mask(lanes, is_masked);
            put!(this.out, " A", address, "(0)<1> &");
            this.name(row);
            this.source(offset);
            this.out.push_str("\n    mov");
            this.mask(lanes, is_masked);
            this.destination(dst);
            put!(this.out, " r[A", address, "(0),0]<", (lanes == 1).then_some("0;"), "1,0>:ud\n");
        });
    }
}
