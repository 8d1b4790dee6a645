//! Checks the rules of the IR, in the blocks that are reachable:
//!
//! - A block ends in its only terminator, which has as many successors as it needs. Successor and
//!   predecessor lists agree, and name no block twice.
//! - An instruction stands in one place. Results follow their tuple directly.
//! - A phi has an operand for each predecessor. A definition dominates its uses.
//! - Operands have the number and the widths that the operation takes.

use crate::cfg::analysis::{Analysis, NONE};
use crate::{AtomicOp, Block, EntityRef, Error, Function, Op, Type, Unit, Value};

impl Unit for Function {
    fn verify(&self) -> Result<(), Error> {
        let mut analysis = Analysis::default();
        analysis.order(self);
        let broken = |rule: &str, block: Block, value: Value| {
            let place = format!("`{}` in {block} of `{}`", self.display(value), self.name);
            Err(Error::new(self[value].loc, format!("{rule}: {place}")))
        };

        let mut places = vec![(NONE, 0); self.insts.len()];
        let mut edges_in = vec![0; self.blocks.len()];
        for (number, node) in (0..).zip(&analysis.nodes) {
            let data = &self[node.block];
            if data.insts.is_empty() {
                return Err(Error::new(self.loc, format!("{} is empty", node.block)));
            }
            data.succs.iter().for_each(|succ| edges_in[succ.index()] += 1);
            for (position, &value) in data.phis.iter().chain(&data.insts).enumerate() {
                if std::mem::replace(&mut places[value.index()], (number, position)).0 != NONE {
                    return broken("an instruction stands twice", node.block, value);
                }
            }
        }
        for node in &analysis.nodes {
            if let Err(rule) = self.check_edges(node.block, edges_in[node.block.index()], &analysis)
            {
                return broken(rule, node.block, self.terminator(node.block));
            }
        }
        analysis.dominators(self);

        for (number, node) in (0..).zip(&analysis.nodes) {
            let data = &self[node.block];
            let mut tuple = None;
            for (position, &value) in data.phis.iter().chain(&data.insts).enumerate() {
                let (op, args) = (self[value].op, self.args(value));
                let is_last = position + 1 == data.phis.len() + data.insts.len();
                let reaches = |(index, &arg): (usize, &Value)| {
                    let (home, at) = places[arg.index()];
                    let user =
                        if op == Op::Phi { analysis.number(data.preds[index]) } else { number };
                    self[arg].op.is_floating()
                        || user == NONE
                        || home != NONE
                            && analysis.dominates(home, user)
                            && (op == Op::Phi || home != user || at < position)
                };
                let rule = if op.is_floating()
                    || op.is_terminator() != is_last
                    || (op == Op::Phi) != (position < data.phis.len())
                {
                    "an instruction is out of place"
                } else if op == Op::Phi && args.len() != data.preds.len() {
                    "a phi needs an operand for each predecessor"
                } else if !self.is_well_typed(value) {
                    "the operands do not fit the operation"
                } else if matches!(op, Op::Result(_)) && tuple != Some(args[0]) {
                    "a result must follow its tuple"
                } else if !args.iter().enumerate().all(reaches) {
                    "a definition must dominate its uses"
                } else {
                    if !matches!(op, Op::Result(_)) {
                        tuple = Some(value);
                    }
                    continue;
                };
                return broken(rule, node.block, value);
            }
        }
        Ok(())
    }
}

impl Function {
    fn check_edges(&self, block: Block, edges_in: usize, analysis: &Analysis) -> Result<(), &str> {
        let data = &self[block];
        let fits = match (self[self.terminator(block)].op, &data.succs[..]) {
            (Op::Branch, [yes, no]) => yes != no,
            (Op::Jump, [_]) | (Op::Return | Op::Unreachable, []) => true,
            _ => false,
        };
        if !fits || data.succs.contains(&Block::ENTRY) {
            return Err("the successors do not fit the terminator");
        }
        let mut preds = data.preds.clone();
        preds.retain(|pred| analysis.number(*pred) != NONE);
        preds.sort_unstable();
        let agree = preds.len() == edges_in
            && preds.is_sorted_by(|a, b| a < b)
            && preds.iter().all(|&pred| self[pred].succs.contains(&block));
        if agree { Ok(()) } else { Err("predecessors and successors disagree") }
    }

    fn is_well_typed(&self, value: Value) -> bool {
        let (op, ty) = (self[value].op, self[value].ty);
        let widths: Vec<u32> = self.args(value).iter().map(|&arg| self[arg].ty.bits()).collect();
        let (widths, own) = (&widths[..], ty.bits());
        match op {
            Op::Result(_) => matches!(self.args(value), &[tuple] if self[tuple].ty == Type::Tuple),
            _ if widths.contains(&0) => false,
            Op::Phi => widths.iter().all(|&width| width == own),
            Op::Select => widths == [1, own, own],
            Op::And | Op::Or | Op::Xor => widths == [own, own],
            Op::Add | Op::Sub | Op::Mul | Op::UDiv | Op::SDiv | Op::URem | Op::SRem => {
                own > 1 && !ty.is_float() && widths == [own, own]
            }
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => own > 1 && widths == [own, own],
            Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => widths == [own, own],
            Op::UMulHigh | Op::SMulHigh | Op::PtrAdd => own >= 32 && widths == [own, own],
            Op::Shl | Op::LShr | Op::AShr => own > 1 && widths == [own, 32],
            Op::FunnelLeft | Op::FunnelRight => own >= 32 && widths == [own, own, 32],
            Op::Freeze | Op::Abs => widths == [own],
            Op::BitReverse | Op::ByteSwap => own == 32 && widths == [32],
            Op::LeadingZeros | Op::TrailingZeros | Op::PopCount => {
                own == 32 && matches!(widths, [32 | 64])
            }
            Op::ICmp(_) => own == 1 && matches!(widths, &[a, b] if a == b && a > 1),
            Op::ZExt | Op::SExt => matches!(widths, &[from] if from < own),
            Op::Extract(offset) => {
                let offset = u32::from(offset);
                own > 1
                    && offset % own == 0
                    && matches!(widths, &[from] if own < from && offset + own <= from)
            }
            Op::Pack => own >= 16 && widths == [own / 2, own / 2],
            Op::SpaceCast { from, to } => {
                own == to.pointer_type().bits() && widths == [from.pointer_type().bits()]
            }
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem | Op::Pow => {
                ty.is_float() && widths == [own, own]
            }
            Op::CopySign | Op::FMin | Op::FMax => ty.is_float() && widths == [own, own],
            Op::Fma => ty.is_float() && widths == [own, own, own],
            Op::FNeg | Op::FAbs | Op::Canonicalize | Op::Sqrt | Op::FrexpMantissa => {
                ty.is_float() && widths == [own]
            }
            Op::Floor | Op::Ceil | Op::RoundToZero | Op::RoundToEven | Op::Sin | Op::Cos => {
                ty.is_float() && widths == [own]
            }
            Op::Exp | Op::Exp2 | Op::Exp10 | Op::Log | Op::Log2 | Op::Log10 => {
                ty.is_float() && widths == [own]
            }
            Op::Ldexp => ty.is_float() && widths == [own, 32],
            Op::FCmp(_, from) => own == 1 && widths == [from.bits(), from.bits()],
            Op::FClass(from) => own == 1 && widths == [from.bits(), 32],
            Op::FConvert(from) => ty.is_float() && ty != from && widths == [from.bits()],
            Op::FrexpExponent(from) | Op::FToSigned(from) | Op::FToUnsigned(from) => {
                own >= 32 && widths == [from.bits()]
            }
            Op::SignedToF | Op::UnsignedToF => ty.is_float() && matches!(widths, [32 | 64]),
            Op::Load(access) => {
                (if access.count > 1 { ty == Type::Tuple } else { own > 1 })
                    && widths == [self.pointer_type(access.space).bits()]
            }
            Op::Store(access) => {
                widths.len() == 1 + usize::from(access.count)
                    && widths[0] == self.pointer_type(access.space).bits()
                    && widths[1..]
                        .iter()
                        .all(|&width| width == 32 || access.count == 1 && width > 1)
            }
            Op::Atomic(kind, access) => {
                let pointer = self.pointer_type(access.space).bits();
                match kind {
                    AtomicOp::CompareExchange => widths == [pointer, own, own],
                    _ => widths == [pointer, own],
                }
            }
            Op::Branch => widths == [1],
            Op::Jump | Op::Unreachable => widths.is_empty(),
            Op::Return => widths.iter().copied().eq(self.results.iter().map(|ty| ty.bits())),
            _ => true,
        }
    }
}
