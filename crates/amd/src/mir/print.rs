//! Machine code as stable text. Temps print as `%s1` and `%v2`, and after allocation as registers.

use std::fmt::{self, Display, Formatter};

use amd_isa::Modifiers;

use super::{
    Bank, Block, BlockId, Exit, Function, Inst, Kind, Op, Operand, OperandFlags, VCC, groups,
};

impl Function {
    /// After allocation, it shows each temp with its register.
    pub fn display<'a>(&'a self, inst: &'a Inst) -> impl Display + 'a {
        fmt::from_fn(move |f| self.write_inst(f, inst, self.is_allocated, true))
    }

    fn write_block(&self, f: &mut Formatter, id: BlockId, block: &Block) -> fmt::Result {
        write!(f, "{id}:")?;
        if block.loop_depth > 0 {
            write!(f, " depth {}", block.loop_depth)?;
        }
        write_blocks(f, " wave from", &block.wave_preds)?;
        if block.in_lane_graph {
            write_blocks(f, " lanes from", &block.lane_preds)?;
            write_blocks(f, " lanes to", &block.lane_succs)?;
        } else {
            f.write_str(" scalar")?;
        }
        for inst in block.phis.iter().chain(&block.insts) {
            f.write_str("\n    ")?;
            self.write_inst(f, inst, self.is_allocated, !self.is_allocated)?;
        }
        f.write_str(match block.exit {
            Exit::End => "\n    end",
            Exit::Jump => "\n    jump",
            Exit::IfScc => "\n    if_scc",
            Exit::IfNoLanes { optional: false } => "\n    if_no_lanes",
            Exit::IfNoLanes { optional: true } => "\n    if_no_lanes optional",
        })?;
        write_blocks(f, "", &block.wave_succs)?;
        writeln!(f)
    }

    fn write_inst(
        &self,
        f: &mut Formatter,
        inst: &Inst,
        registers: bool,
        temps: bool,
    ) -> fmt::Result {
        let write_groups = |f: &mut Formatter, operands, registers| {
            groups(operands).enumerate().try_for_each(|(index, group)| {
                f.write_str(if index > 0 { ", " } else { "" })?;
                write_group(f, group, registers, temps)
            })
        };
        if inst.def_count > 0 {
            write_groups(f, self.defs(inst), registers || inst.op == Op::Start)?;
            f.write_str(" = ")?;
        }
        match inst.op {
            Op::Machine(opcode) => write!(f, "{opcode}")?,
            other => write!(f, "{other:?}")?,
        }
        if inst.use_count > 0 {
            f.write_str(" ")?;
            write_groups(f, self.uses(inst), registers && inst.op != Op::Phi)?;
        }
        write_modifiers(f, &inst.modifiers)?;
        for (name, _) in inst.memory.flags.iter_names() {
            write!(f, " {}", name.to_lowercase())?;
        }
        if inst.memory.object != 0 {
            write!(f, " object:{}", inst.memory.object)?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "waves {} to {}, {} bytes of scratch",
            self.min_waves, self.max_waves, self.scratch_bytes
        )?;
        if self.is_allocated {
            write!(f, ", {} SGPRs, {} VGPRs", self.registers.sgprs, self.registers.vgprs)?;
        }
        writeln!(f)?;
        self.blocks.iter().try_for_each(|(id, block)| self.write_block(f, id, block))
    }
}

fn write_blocks(f: &mut Formatter, label: &str, blocks: &[BlockId]) -> fmt::Result {
    f.write_str(if blocks.is_empty() { "" } else { label })?;
    blocks.iter().try_for_each(|block| write!(f, " {block}"))
}

fn write_group(f: &mut Formatter, group: &[Operand], registers: bool, temps: bool) -> fmt::Result {
    let head = group[0];
    let bank = head.bank();
    if temps || bank.is_none() {
        f.write_str(if group.len() > 1 { "[" } else { "" })?;
        for (index, operand) in group.iter().enumerate() {
            f.write_str(if index > 0 { " " } else { "" })?;
            write_value(f, operand)?;
        }
        f.write_str(if group.len() > 1 { "]" } else { "" })?;
        for (name, _) in (head.flags - OperandFlags::LAST).iter_names() {
            write!(f, ".{}", name.to_lowercase())?;
        }
    }
    let Some(bank) = bank.filter(|_| registers) else { return Ok(()) };
    f.write_str(if temps { "@" } else { "" })?;
    let letter = ['s', 'v', 'a'][bank as usize];
    match group.len() {
        width if bank == Bank::Scalar && head.reg == VCC => {
            f.write_str(if width == 1 { "vcc_lo" } else { "vcc" })
        }
        1 => write!(f, "{letter}{}", head.reg),
        width => write!(f, "{letter}[{}:{}]", head.reg, usize::from(head.reg) + width - 1),
    }
}

fn write_value(f: &mut Formatter, &Operand { kind, value, .. }: &Operand) -> fmt::Result {
    match kind {
        Kind::Sgpr => write!(f, "%s{value}"),
        Kind::Vgpr => write!(f, "%v{value}"),
        Kind::Agpr => write!(f, "%a{value}"),
        Kind::UndefSgpr | Kind::UndefVgpr => f.write_str("undef"),
        Kind::Const | Kind::Const64 if (-4096..4096).contains(&(value as i32)) => {
            write!(f, "{}", value as i32)
        }
        Kind::Const => write!(f, "{value:#x}"),
        Kind::Const64 => write!(f, "{:#x}", i64::from(value as i32)),
        Kind::Const64High => write!(f, "{:#x}", u64::from(value) << 32),
        Kind::Exec => f.write_str("exec"),
        Kind::M0 => f.write_str("m0"),
        Kind::Special => write!(f, "special{value}"),
        Kind::Off => f.write_str("off"),
    }
}

/// Writes the fields that are not zero, by the names that `Debug` knows.
fn write_modifiers(f: &mut Formatter, modifiers: &Modifiers) -> fmt::Result {
    let fields = |modifiers: &Modifiers| {
        format!("{modifiers:?}").replace([' ', '}'], "").replace("Modifiers{", "")
    };
    if *modifiers == Modifiers::default() {
        return Ok(());
    }
    let (set, unset) = (fields(modifiers), fields(&Modifiers::default()));
    set.split(',')
        .zip(unset.split(','))
        .filter(|(set, unset)| set != unset)
        .try_for_each(|(field, _)| write!(f, " {field}"))
}
