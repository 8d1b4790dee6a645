//! Appends machine instructions, folding them and sharing equal ones on the way.

use cranelift_entity::EntityRef;
use r600_isa::AluOp::{self, *};
use smallvec::SmallVec;

use super::Selector;
use crate::mir::{Action, GroupData, Inst, Operand, Order, Role, Source, Var, VarData};

/// An operand that is the result already, if there is one.
fn fold(op: AluOp, [a, b, c]: [Operand; 3]) -> Option<Operand> {
    let bits = match (op, a.bits(), b.bits()) {
        (ADD_INT, Some(a), Some(b)) => a.wrapping_add(b),
        (SUB_INT, Some(a), Some(b)) => a.wrapping_sub(b),
        (AND_INT, Some(a), Some(b)) => a & b,
        (OR_INT, Some(a), Some(b)) => a | b,
        (XOR_INT, Some(a), Some(b)) => a ^ b,
        (LSHL, Some(a), Some(b)) => a.wrapping_shl(b),
        (LSHR, Some(a), Some(b)) => a.wrapping_shr(b),
        (ASHR, Some(a), Some(b)) => (a as i32).wrapping_shr(b) as u32,
        (NOT_INT, Some(a), _) => !a,
        (ADD_INT | SUB_INT | OR_INT | XOR_INT | LSHL | LSHR | ASHR, _, Some(0)) => return Some(a),
        (AND_INT, _, Some(u32::MAX)) | (MULLO_INT, _, Some(1)) => return Some(a),
        (ADD_INT | OR_INT | XOR_INT, Some(0), _) | (AND_INT, Some(u32::MAX), _) => return Some(b),
        (AND_INT | MULLO_INT | MULHI_UINT | ADDC_UINT | SUBB_UINT, _, Some(0)) => 0,
        (
            AND_INT | MULLO_INT | MULHI_UINT | ADDC_UINT | LSHL | LSHR | ASHR | SETGT_UINT,
            Some(0),
            _,
        ) => 0,
        (MULHI_UINT, _, Some(1)) => 0,
        (OR_INT, _, Some(u32::MAX)) | (OR_INT, Some(u32::MAX), _) => u32::MAX,
        (SETE_INT | SETGE_INT | SETGE_UINT, ..) if a == b => u32::MAX,
        (SETNE_INT | SETGT_INT | SETGT_UINT | XOR_INT | SUB_INT, ..) if a == b => 0,
        (AND_INT | OR_INT, ..) if a == b => return Some(a),
        (CNDE_INT, Some(condition), _) => return Some(if condition == 0 { b } else { c }),
        (CNDE_INT, ..) if b == c => return Some(b),
        _ => return None,
    };
    Some(Operand::of(bits))
}

impl Selector<'_> {
    pub(super) fn new_var(&mut self) -> Var {
        self.out.vars.push(VarData::default())
    }

    /// Appends an instruction as it is, but for constants that one bundle cannot read together.
    pub(super) fn push(
        &mut self,
        action: Action,
        order: Order,
        results: [Option<Var>; 4],
        operands: &[Operand],
    ) {
        let mut operands: SmallVec<[Operand; 8]> = SmallVec::from_slice(operands);
        if operands.len() > 2 {
            self.limit_constants(&mut operands);
        }
        let start = self.out.operands.len() as u32;
        self.out.operands.extend_from_slice(&operands);
        self.out.insts.push(Inst {
            action,
            order,
            results,
            operands: start..start + operands.len() as u32,
            loc: self.loc,
        });
    }

    /// A bundle reads two aligned pairs of constants.
    fn limit_constants(&mut self, operands: &mut [Operand]) {
        let mut pairs: SmallVec<[(u8, u16); 2]> = SmallVec::new();
        for operand in operands {
            let Source::Constant { buffer, dword } = operand.source else { continue };
            if pairs.contains(&(buffer, dword / 2)) {
            } else if pairs.len() < 2 {
                pairs.push((buffer, dword / 2));
            } else {
                operand.source = self.alu(MOV, [Operand::new(operand.source)]).source;
            }
        }
    }

    /// Appends an instruction with one result.
    pub(super) fn define(&mut self, action: Action, order: Order, operands: &[Operand]) -> Var {
        let var = self.new_var();
        self.push(action, order, [Some(var), None, None, None], operands);
        var
    }

    pub(super) fn assign(&mut self, var: Var, op: AluOp, operands: &[Operand]) {
        self.push(Action::Alu(op), Order::FREE, [Some(var), None, None, None], operands);
    }

    pub(super) fn alu<const N: usize>(&mut self, op: AluOp, operands: [Operand; N]) -> Operand {
        debug_assert_eq!(op.sources(), N);
        let padded =
            std::array::from_fn(|index| operands.get(index).copied().unwrap_or(Operand::ZERO));
        if let Some(result) = fold(op, padded) {
            return result;
        }
        if let Some(&var) = self.cx.numbered.get(&(op, padded)) {
            return var.into();
        }
        let var = self.define(Action::Alu(op), Order::FREE, &operands);
        let [a, b, c] = padded;
        self.out.vars[var].leading_zeros = match op {
            AND_INT | MIN_UINT => self.leading_zeros(a).max(self.leading_zeros(b)),
            OR_INT | XOR_INT | MAX_UINT => self.leading_zeros(a).min(self.leading_zeros(b)),
            CNDE_INT => self.leading_zeros(b).min(self.leading_zeros(c)),
            LSHR => (self.leading_zeros(a) + b.bits().map_or(0, |by| by % 32)).min(32),
            BFE_UINT => c.bits().map_or(0, |width| 32 - width),
            _ => 0,
        } as u8;
        self.cx.numbered.insert((op, padded), var);
        var.into()
    }

    pub(super) fn immediate(&mut self, op: AluOp, a: Operand, bits: u32) -> Operand {
        self.alu(op, [a, Operand::of(bits)])
    }

    pub(super) fn leading_zeros(&self, operand: Operand) -> u32 {
        match operand.source {
            Source::Var(var) => self.out.vars[var].leading_zeros.into(),
            Source::Bits(bits) => bits.leading_zeros(),
            _ => 0,
        }
    }

    /// Some bits of a dword, extended with zeros or with the last of them.
    pub(super) fn field(
        &mut self,
        word: Operand,
        offset: u32,
        width: u32,
        signed: bool,
    ) -> Operand {
        let (above, zeros) = (32 - offset - width, self.leading_zeros(word));
        let signed = signed && zeros <= above;
        if above == 0 || !signed && zeros >= above {
            return self.immediate(if signed { ASHR } else { LSHR }, word, offset);
        }
        if !self.is_early() && word.bits().is_none() && (signed || offset != 0) {
            return self.alu(
                if signed { BFE_INT } else { BFE_UINT },
                [word, Operand::of(offset), Operand::of(width)],
            );
        }
        if signed {
            let top = self.immediate(LSHL, word, above);
            return self.immediate(ASHR, top, 32 - width);
        }
        let low = self.immediate(LSHR, word, offset);
        self.immediate(AND_INT, low, u32::MAX >> (32 - width))
    }

    /// The bits of `set` where the mask has ones, and those of `clear` elsewhere.
    pub(super) fn blend(&mut self, mask: Operand, set: Operand, clear: Operand) -> Operand {
        if !self.is_early() && set != Operand::ZERO && clear != Operand::ZERO {
            return self.alu(BFI_INT, [mask, set, clear]);
        }
        let inverse = self.alu(NOT_INT, [mask]);
        let (set, clear) = (self.alu(AND_INT, [set, mask]), self.alu(AND_INT, [clear, inverse]));
        self.alu(OR_INT, [set, clear])
    }

    /// The low dword of a pair, shifted right by an amount that is taken modulo 32.
    pub(super) fn funnel_right(&mut self, high: Operand, low: Operand, amount: Operand) -> Operand {
        match amount.bits().map(|by| by % 32) {
            Some(0) => low,
            _ if high == Operand::ZERO => self.alu(LSHR, [low, amount]),
            Some(by) if self.is_early() || low == Operand::ZERO => {
                let (high, low) =
                    (self.immediate(LSHL, high, 32 - by), self.immediate(LSHR, low, by));
                self.alu(OR_INT, [high, low])
            }
            None if self.is_early() => {
                // Two steps, since a shift by 32 is one by 0.
                let (doubled, rest) = (self.immediate(LSHL, high, 1), self.alu(NOT_INT, [amount]));
                let (high, low) = (self.alu(LSHL, [doubled, rest]), self.alu(LSHR, [low, amount]));
                self.alu(OR_INT, [high, low])
            }
            _ => self.alu(BIT_ALIGN_INT, [high, low, amount]),
        }
    }

    /// The high dword of a pair, shifted left likewise.
    pub(super) fn funnel_left(&mut self, high: Operand, low: Operand, amount: Operand) -> Operand {
        match amount.bits().map(|by| by % 32) {
            Some(0) => high,
            Some(by) => self.funnel_right(high, low, Operand::of(32 - by)),
            None => {
                let (low, high) =
                    (self.funnel_right(high, low, Operand::of(1)), self.immediate(LSHR, high, 1));
                let rest = self.alu(NOT_INT, [amount]);
                self.funnel_right(high, low, rest)
            }
        }
    }

    pub(super) fn in_register(&mut self, operand: Operand) -> Operand {
        if operand.var().is_some() { operand } else { self.alu(MOV, [operand]) }
    }

    /// The operand as a variable of this section that nothing constrains yet.
    fn unconstrained(&self, operand: Operand) -> Option<Var> {
        let var = operand.var().filter(|var| var.index() >= self.first_local)?;
        let data = self.out.vars[var];
        (data.role == Role::Plain && data.channel.is_none() && !operand.has_modifiers())
            .then_some(var)
    }

    /// The operand as a variable in this channel.
    pub(super) fn in_channel(&mut self, operand: Operand, channel: u8) -> Operand {
        if operand.var().is_some_and(|var| self.out.vars[var].channel == Some(channel)) {
            return operand;
        }
        let var = self.own_var(operand);
        self.out.vars[var].channel = Some(channel);
        var.into()
    }

    fn own_var(&mut self, operand: Operand) -> Var {
        self.unconstrained(operand)
            .unwrap_or_else(|| self.define(Action::Alu(MOV), Order::FREE, &[operand]))
    }

    /// Whether there are variables, and all lie in one register.
    pub(super) fn share_register(&self, operands: impl Iterator<Item = Operand>) -> bool {
        let mut groups = operands.map(|operand| self.out.vars[operand.var()?].group);
        groups.next().flatten().is_some_and(|first| groups.all(|group| group == Some(first)))
    }

    /// Puts operands in one register, each in the channel of its position. Gaps become zero.
    pub(super) fn in_vector(&mut self, operands: [Option<Operand>; 4]) -> [Operand; 4] {
        let given =
            || (0..4).filter_map(|channel| Some((channel, operands[usize::from(channel)]?)));
        let is_in_place = |(channel, operand): (u8, Operand)| {
            operand.var().is_some_and(|var| self.out.vars[var].channel == Some(channel))
        };
        if given().all(is_in_place) && self.share_register(given().map(|(_, operand)| operand)) {
            return operands.map(|operand| operand.unwrap_or(Operand::ZERO));
        }
        let group = (given().count() > 1).then(|| self.out.groups.push(GroupData::default()));
        let mut vector = [Operand::ZERO; 4];
        for (channel, operand) in given() {
            vector[usize::from(channel)] = match group {
                None if operand.var().is_none() && channel == 0 => {
                    let copy = self.alu(MOV, [operand]);
                    self.in_channel(copy, 0)
                }
                None => self.in_channel(operand, channel),
                Some(_) => {
                    let var = self.own_var(operand);
                    (self.out.vars[var].channel, self.out.vars[var].group) = (Some(channel), group);
                    var.into()
                }
            };
        }
        vector
    }

    /// The results of an instruction that writes the first channels of one register, or any one.
    pub(super) fn new_vector(&mut self, count: usize) -> [Option<Var>; 4] {
        let group = (count > 1).then(|| self.out.groups.push(GroupData::default()));
        std::array::from_fn(|index| {
            let channel = group.map(|_| index as u8);
            (index < count)
                .then(|| self.out.vars.push(VarData { channel, group, ..VarData::default() }))
        })
    }
}
