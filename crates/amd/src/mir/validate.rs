//! Checks the rules that [`mir`](super) states.
//!
//! - Edges agree at both ends, match the exits, and are not critical. Every block is entered from above.
//! - Groups are well formed. Blocks outside the lane graph hold no vector code.
//! - Each temp has one definition, which dominates its uses in the graph of its bank.
//! - SCC and M0 are written in the block that reads them.
//!
//! After allocation only the groups are checked: the allocation checker has seen the rest.

use cranelift_entity::EntityRef;

use super::{
    Bank, Block, BlockId, Effects, Exit, Function, Inst, Kind, Op, Operand, OperandFlags, groups,
};

type Broken = &'static str;
type Site = (BlockId, usize);

impl ir::Unit for Function {
    fn verify(&self) -> Result<(), ir::Error> {
        let fail = |id: BlockId, inst: &Inst, rule: Broken| {
            ir::Error::new(inst.loc, format!("{rule}, in {id}: {}", self.display(inst)))
        };
        for (id, block) in self.blocks.iter() {
            for inst in block.phis.iter().chain(&block.insts) {
                self.check_groups(inst).map_err(|rule| {
                    ir::Error::new(inst.loc, format!("{rule}, in {id}: {:?}", inst.op))
                })?;
            }
        }
        if self.is_allocated {
            return Ok(());
        }
        let mut sites = vec![None; self.temps.len()];
        for (id, block) in self.blocks.iter() {
            let fail_block = |rule| ir::Error::new(ir::Loc::default(), format!("{rule}, in {id}"));
            self.check_edges(id, block).map_err(fail_block)?;
            let mut written = Effects::empty();
            for (index, inst) in block.phis.iter().chain(&block.insts).enumerate() {
                self.check_inst(id, index, inst, &mut written, &mut sites)
                    .map_err(|rule| fail(id, inst, rule))?;
            }
            require(
                block.exit != Exit::IfScc || written.contains(Effects::WRITES_SCC),
                "the exit reads an unset SCC",
            )
            .map_err(fail_block)?;
        }
        let dominance = Bank::ALL.map(|bank| Dominance::new(self, bank));
        for (id, block) in self.blocks.iter() {
            for (index, inst) in block.phis.iter().chain(&block.insts).enumerate() {
                for (edge, operand) in self.uses(inst).iter().enumerate() {
                    let Some((temp, bank)) = operand.temp_and_bank() else { continue };
                    let at = if inst.op == Op::Phi {
                        (block.preds(bank)[edge], usize::MAX)
                    } else {
                        (id, index)
                    };
                    let dominates = sites[temp.index()].is_some_and(|def: Site| {
                        if def.0 == at.0 {
                            def.1 < at.1
                        } else {
                            dominance[bank as usize].dominates(def.0, at.0)
                        }
                    });
                    if !dominates {
                        return Err(fail(id, inst, "a use is not dominated by a definition"));
                    }
                }
            }
        }
        Ok(())
    }
}

impl Function {
    fn check_edges(&self, id: BlockId, block: &Block) -> Result<(), Broken> {
        let expected = match block.exit {
            Exit::End => 0,
            Exit::Jump => 1,
            Exit::IfScc | Exit::IfNoLanes { .. } => 2,
        };
        require(block.wave_succs.len() == expected, "the exit does not match the successors")?;
        require(
            block.lane_succs.len() != 1 || expected == 1,
            "one lane successor, but not one wave successor",
        )?;
        for bank in Bank::ALL {
            let (preds, succs) = (block.preds(bank), block.succs(bank));
            if !block.is_in_graph(bank) {
                require(
                    preds.is_empty() && succs.is_empty(),
                    "a block outside the lane graph has lane edges",
                )?;
                continue;
            }
            require(
                preds.iter().any(|&pred| pred < id) != (id.index() == 0),
                "a block is not entered from above",
            )?;
            require(
                preds.iter().all(|&pred| self.blocks[pred].succs(bank).contains(&id)),
                "a predecessor lacks the edge",
            )?;
            for &succ in succs {
                let preds = self.blocks[succ].preds(bank);
                require(preds.contains(&id), "a successor lacks the edge")?;
                require(succs.len() == 1 || preds.len() == 1, "an edge is critical")?;
            }
        }
        Ok(())
    }

    fn check_groups(&self, inst: &Inst) -> Result<(), Broken> {
        for mut operands in [self.defs(inst), self.uses(inst)] {
            while let Some(head) = operands.first() {
                require(head.width > 0, "a group has no width")?;
                let group = operands
                    .split_off(..usize::from(head.width))
                    .ok_or("a group runs past the operands")?;
                let is_member = |operand: &Operand| {
                    operand.width == 0 && operand.bank().is_some() && operand.bank() == head.bank()
                };
                require(
                    group[1..].iter().all(is_member),
                    "a group is not all registers of one bank",
                )?;
            }
        }
        Ok(())
    }

    fn check_inst(
        &self,
        id: BlockId,
        index: usize,
        inst: &Inst,
        written: &mut Effects,
        sites: &mut [Option<Site>],
    ) -> Result<(), Broken> {
        let block = &self.blocks[id];
        let (defs, uses) = (self.defs(inst), self.uses(inst));
        for operand in defs.iter().chain(uses) {
            if let Some((temp, bank)) = operand.temp_and_bank() {
                require(
                    self.temps.get(temp) == Some(&bank),
                    "an operand is not in its temp's bank",
                )?;
            }
            require(
                operand.bank().is_none_or(|bank| block.is_in_graph(bank)),
                "vector code is outside the lane graph",
            )?;
        }
        for def in defs {
            require(
                !matches!(
                    def.kind,
                    Kind::UndefSgpr
                        | Kind::UndefVgpr
                        | Kind::Const
                        | Kind::Const64
                        | Kind::Const64High
                ),
                "a definition is no register",
            )?;
            require(
                def.temp().is_none_or(|temp| sites[temp.index()].replace((id, index)).is_none()),
                "a temp is defined twice",
            )?;
        }
        require(
            (inst.op == Op::Phi) == (index < block.phis.len()),
            "a phi is among the instructions, or the reverse",
        )?;
        require(inst.op != Op::Start || (id.index(), index) == (0, 0), "`Start` is not first")?;
        if inst.op == Op::Phi {
            let [def] = defs else { return Err("a phi does not define one temp") };
            let bank = def.bank().ok_or("a phi does not define one temp")?;
            require(
                uses.len() == block.preds(bank).len(),
                "a phi's uses do not match the predecessors",
            )?;
            let is_source = |source: &Operand| {
                source.width == 1 && (source.kind == Kind::Const || source.bank() == Some(bank))
            };
            require(
                uses.iter().all(is_source),
                "a phi's use is neither of its bank nor a constant",
            )?;
        }
        let mut partners = groups(uses).filter(|group| {
            group[0].flags.intersects(OperandFlags::TIED | OperandFlags::ACCUMULATES)
        });
        if let Some(tied) =
            partners.next().filter(|group| group[0].flags.contains(OperandFlags::TIED))
        {
            let matches = |def: &Operand| {
                def.width == tied[0].width && def.bank().is_some() && def.bank() == tied[0].bank()
            };
            require(
                defs.first().is_some_and(matches),
                "a tied use does not match the first definition",
            )?;
        }
        require(
            partners.next().is_none() || matches!(inst.op, Op::Asm(_)),
            "two uses want the first definition's registers",
        )?;
        let effects = self.effects(inst);
        require(
            !effects.contains(Effects::READS_SCC) || written.contains(Effects::WRITES_SCC),
            "SCC is read before the block writes it",
        )?;
        require(
            !effects.contains(Effects::READS_M0) || written.contains(Effects::WRITES_M0),
            "M0 is read before the block writes it",
        )?;
        *written |= effects;
        Ok(())
    }
}

/// The dominator tree of a graph whose forward edges go forward, as nested intervals.
struct Dominance {
    first: Vec<usize>,
    size: Vec<usize>,
}

impl Dominance {
    fn new(func: &Function, bank: Bank) -> Self {
        let mut parent = vec![0; func.blocks.len()];
        for (id, block) in func.blocks.iter() {
            // Latest first, so that the common ancestor only ever climbs.
            let forward =
                block.preds(bank).iter().rev().filter(|&&pred| pred < id).map(|pred| pred.index());
            let common = forward.reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (a.min(b), parent[a.max(b)]);
                }
                a
            });
            parent[id.index()] = common.unwrap_or(0);
        }
        let mut size = vec![1; parent.len()];
        for block in (1..parent.len()).rev() {
            size[parent[block]] += size[block];
        }
        let (mut first, mut next) = (vec![0; parent.len()], vec![1; parent.len()]);
        for block in 1..parent.len() {
            first[block] = next[parent[block]];
            next[parent[block]] += size[block];
            next[block] = first[block] + 1;
        }
        Self { first, size }
    }

    fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        let first = self.first[a.index()];
        (first..first + self.size[a.index()]).contains(&self.first[b.index()])
    }
}

fn require(holds: bool, rule: Broken) -> Result<(), Broken> {
    if holds { Ok(()) } else { Err(rule) }
}
