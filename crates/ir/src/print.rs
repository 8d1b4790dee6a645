//! Functions as text, for dumps and tests.

use std::fmt::{self, Display, Formatter};

use crate::{Function, Op, Ordering, Symbol, Type, Value};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Function {
    /// An instruction as one line of text.
    pub fn display(&self, value: Value) -> impl Display {
        fmt::from_fn(move |f| {
            let inst = &self[value];
            if inst.ty != Type::Void {
                write!(f, "{value}: {} = ", inst.ty)?;
            }
            match inst.op {
                Op::Load(access) | Op::Store(access) if access.ordering == Ordering::NotAtomic => {
                    let name = if inst.ty == Type::Void { "Store" } else { "Load" };
                    let align = 1u64 << access.align_log2;
                    write!(f, "{name}({:?} x{}, align {align})", access.space, access.count)?;
                }
                op => write!(f, "{op:?}")?,
            }
            for (index, &arg) in self.args(value).iter().enumerate() {
                f.write_str(if index == 0 { " " } else { ", " })?;
                match self[arg].op {
                    Op::Const(bits @ 0..=0xffff) => write!(f, "{bits}")?,
                    Op::Const(bits) => write!(f, "{bits:#x}")?,
                    Op::Undef => f.write_str("undef")?,
                    Op::Param(index) => write!(f, "param{index}")?,
                    Op::Address(Symbol::Func(func)) => write!(f, "{func}")?,
                    Op::Address(Symbol::Global(global)) => write!(f, "{global}")?,
                    Op::SlotAddress(slot) => write!(f, "{slot}")?,
                    _ => write!(f, "{arg}")?,
                }
            }
            inst.flags.iter_names().try_for_each(|(name, _)| write!(f, " !{}", name.to_lowercase()))
        })
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let kind = if self.kernel.is_some() { "kernel" } else { "function" };
        writeln!(f, "{kind} {:?} {:?} -> {:?}", self.name, self.params, self.results)?;
        for (slot, data) in self.slots.iter().filter(|(_, data)| data.size > 0) {
            writeln!(f, "  {slot}: {} bytes, align {}", data.size, 1u64 << data.align_log2)?;
        }
        for (block, data) in &self.blocks {
            writeln!(f, "{block}: ; from {:?}", data.preds)?;
            for &value in data.phis.iter().chain(&data.insts) {
                write!(f, "  {}", self.display(value))?;
                if self[value].op.is_terminator() && !data.succs.is_empty() {
                    write!(f, " -> {:?}", data.succs)?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}
