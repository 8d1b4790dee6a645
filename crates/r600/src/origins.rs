//! Finds which buffer each pointer is an offset into. Global memory, the text and the constant
//! buffers all count from zero, and a fetch names one of them.
//!
//! Cost: one walk, and a worklist over the values that come from other than global memory.

use ir::{EntityRef, Error, Function, Op, R600Op, Value};

use crate::frame::Frame;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Global memory, or no pointer at all.
    Plain,
    Text,
    ConstantBuffer(u8),
    /// It depends on the path.
    Mixed,
}

pub struct Origins(Vec<Origin>);

/// The operands whose origin a result may have.
fn bases(func: &Function, value: Value) -> &[Value] {
    let args = func.args(value);
    match func[value].op {
        Op::PtrAdd | Op::Sub | Op::Freeze | Op::Extract(_) | Op::ZExt | Op::SExt => &args[..1],
        Op::Select => &args[1..],
        Op::Phi | Op::Add | Op::And | Op::Or | Op::Xor | Op::Pack => args,
        _ => &[],
    }
}

impl Origins {
    pub fn new(func: &Function, frame: &Frame) -> Self {
        let mut origins = Self(vec![Origin::Plain; func.insts.len()]);
        frame.in_text.iter().for_each(|value| origins.0[value.index()] = Origin::Text);
        let values =
            || func.blocks.values().flat_map(|data| data.phis.iter().chain(&data.insts)).copied();
        let mut merges = Vec::new();
        for value in values() {
            origins.0[value.index()] = match func[value].op {
                Op::KernelArguments => Origin::ConstantBuffer(0),
                Op::R600(R600Op::ConstantBuffer(buffer)) => Origin::ConstantBuffer(buffer),
                op => {
                    merges.extend(matches!(op, Op::Phi | Op::Select).then_some(value));
                    origins.inherited(func, value)
                }
            };
        }
        let has_origin = |value: &Value| {
            bases(func, *value).iter().any(|&base| origins.of(base) != Origin::Plain)
        };
        if merges.iter().any(has_origin) {
            let mut uses: Vec<_> = values()
                .flat_map(|user| bases(func, user).iter().map(move |&base| (base, user)))
                .collect();
            uses.sort_unstable();
            origins.spread(func, &uses, merges.clone());
            // Only now is it sure that what has no origin is a pointer into global memory.
            let is_global = |&base: &Value| {
                origins.of(base) == Origin::Plain
                    && !matches!(func[base].op, Op::Undef | Op::Const(_))
            };
            merges.retain(|&merge| {
                origins.of(merge) != Origin::Plain && bases(func, merge).iter().any(is_global)
            });
            merges.iter().for_each(|merge| origins.0[merge.index()] = Origin::Mixed);
            origins.spread(func, &uses, merges);
        }
        origins
    }

    pub fn of(&self, value: Value) -> Origin {
        self.0[value.index()]
    }

    fn inherited(&self, func: &Function, value: Value) -> Origin {
        let origins = bases(func, value).iter().chain([&value]).map(|&base| self.of(base));
        let known = origins.filter(|&origin| origin != Origin::Plain);
        known.reduce(|a, b| if a == b { a } else { Origin::Mixed }).unwrap_or(Origin::Plain)
    }

    /// `uses` are pairs of a base and its user, sorted.
    fn spread(&mut self, func: &Function, uses: &[(Value, Value)], mut work: Vec<Value>) {
        while let Some(value) = work.pop() {
            self.0[value.index()] = self.inherited(func, value);
            let users = &uses[uses.partition_point(|&(base, _)| base < value)..];
            for &(_, user) in users.iter().take_while(|&&(base, _)| base == value) {
                let origin = self.inherited(func, user);
                if std::mem::replace(&mut self.0[user.index()], origin) != origin {
                    work.push(user);
                }
            }
        }
    }

    /// Refuses an instruction that puts a pointer in memory, if its origin would be lost.
    pub fn check_stored(&self, func: &Function, store: Value) -> Result<(), Error> {
        if func.args(store)[1..].iter().all(|&data| self.of(data) == Origin::Plain) {
            return Ok(());
        }
        Err(Error::new(
            func[store].loc,
            "on R600 a pointer to a constant or an argument cannot be kept in memory",
        ))
    }
}
