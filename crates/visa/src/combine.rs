//! Merges integer instructions into those of three sources: `mad`, `add3` and `bfn`.
//!
//! It runs after selection so that it sees the halves of 64-bit values and the sums in addresses.
//! An instruction is merged into its only user, in the same block. Cost: two walks.

use ir::EntityRef;
use smallvec::SmallVec;

use crate::Target;
use crate::mir::{Class, Inst, Modifier, Op, SHL, Source, Ty, Unit};

/// The truth tables of the three sources of `bfn`.
const SOURCE_TABLES: [u8; 3] = [0xaa, 0xcc, 0xf0];

struct Combiner<'a> {
    unit: &'a Unit,
    /// By variable.
    uses: &'a [u32],
    definitions: &'a [u32],
    block_start: u32,
}

pub fn combine(unit: &mut Unit, target: &Target) {
    let (mut uses, mut definitions) = (vec![0; unit.vars.len()], vec![0; unit.vars.len()]);
    for (index, inst) in (1..).zip(&unit.insts) {
        inst.reads().for_each(|var| uses[var.index()] += 1);
        if let Some(dst) = inst.dst {
            definitions[dst.var.index()] = index;
        }
    }
    let mut block_start = 0;
    for index in 0..unit.insts.len() {
        let inst = &unit.insts[index];
        let combiner = Combiner { unit, uses: &uses, definitions: &definitions, block_start };
        let merged = match inst.op {
            Op::Label(_) | Op::Goto(_) | Op::Call(_) | Op::StackCall { .. } => {
                block_start = index as u32 + 1;
                None
            }
            _ if !is_on_dwords(unit, inst) => None,
            Op::Add => combiner.sum(inst, target),
            Op::And | Op::Or | Op::Xor | Op::Not if target.has_ternary_integers => {
                combiner.logic(inst).filter(|(_, sources)| combiner.is_never_split(inst, sources))
            }
            _ => None,
        };
        if let Some((op, [a, b, c])) = merged {
            (unit.insts[index].op, unit.insts[index].sources) = (op, [a, b, c, Source::None]);
        }
    }
}

fn is_on_dwords(unit: &Unit, inst: &Inst) -> bool {
    inst.dst.is_some_and(|dst| {
        matches!(dst.ty, Ty::D | Ty::Ud) && !unit.vars[dst.var].class.is_predicate()
    })
}

/// As an instruction of three sources can take it.
fn ternary(source: Source) -> Option<Source> {
    match source {
        Source::Immediate(_, Ty::D | Ty::Ud) => source.shortened(),
        Source::Late(_) => None,
        _ => Some(source),
    }
}

fn evaluate(op: Op, [a, b, c]: [u8; 3]) -> u8 {
    match op {
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Bfn(table) => (0..8).fold(0, |result, bit| {
            let row = a >> bit & 1 | (b >> bit & 1) << 1 | (c >> bit & 1) << 2;
            result | (table >> row & 1) << bit
        }),
        _ => !a,
    }
}

impl Combiner<'_> {
    /// The instruction that gives a source, if it can be merged into the user.
    fn inner(&self, source: Source) -> Option<&Inst> {
        let Source::Region(region, Modifier { is_absolute: false, .. }) = source else {
            return None;
        };
        let (var, definition) = (region.var.index(), self.definitions[region.var.index()]);
        if self.uses[var] != 1 || definition <= self.block_start || !self.unit.is_whole(region) {
            return None;
        }
        Some(&self.unit.insts[definition as usize - 1]).filter(|inst| is_on_dwords(self.unit, inst))
    }

    fn sum(&self, inst: &Inst, target: &Target) -> Option<(Op, [Source; 3])> {
        let [a, b, ..] = inst.sources;
        [(a, b), (b, a)].into_iter().find_map(|(merged, other)| {
            let (inner, other) = (self.inner(merged)?, ternary(other)?);
            let [mut x, mut y, ..] = inner.sources;
            let is_negated = matches!(merged, Source::Region(_, Modifier { negates: true, .. }));
            let mut op = inner.op;
            if let (SHL, Source::Immediate(amount @ 0..16, _)) = (op, y) {
                (op, x, y) = (Op::Mul, x.cast(Ty::D), Source::Immediate(1 << amount, Ty::Uw));
            }
            match op {
                // A uniform product is cheaper once than in every lane.
                Op::Mul
                    if y.ty().bytes() == 2
                        && self.unit.is_uniform(merged) <= self.unit.is_uniform(other) =>
                {
                    x = if is_negated { x.negated() } else { x };
                    x.var().map(|_| (Op::Alu("mad"), [x, y, other]))
                }
                Op::Add if target.has_ternary_integers => {
                    ternary(x).and(ternary(y))?;
                    if is_negated {
                        (x, y) = (x.negated(), y.negated());
                    }
                    let mut terms = [ternary(x)?, ternary(y)?, other];
                    terms.sort_by_key(|term| term.var().is_none());
                    terms[1].var().map(|_| (Op::Alu("add3"), terms))
                }
                _ => None,
            }
        })
    }

    /// The finalizer splits a `bfn` that has strided operands, and loses its truth table.
    fn is_never_split(&self, inst: &Inst, sources: &[Source]) -> bool {
        let vars =
            sources.iter().filter_map(|source| source.var()).chain(inst.dst.map(|it| it.var));
        vars.map(|var| self.unit.vars[var]).all(|it| it.class == Class::Uniform || it.bytes <= 4)
    }

    fn logic(&self, inst: &Inst) -> Option<(Op, [Source; 3])> {
        let is_logic =
            |it: &&Inst| matches!(it.op, Op::And | Op::Or | Op::Xor | Op::Not | Op::Bfn(_));
        let [a, b] = [0, 1].map(|at| self.inner(inst.sources[at]).filter(is_logic));
        let choices = [[a, b], [a, None], [None, b]];
        choices.into_iter().filter(|it| it.iter().any(Option::is_some)).find_map(|inners| {
            let mut leaves = SmallVec::<[Source; 3]>::new();
            let mut table_of = |source: Source| {
                let source = match source {
                    Source::None => return Some(0),
                    Source::Region(..) => source,
                    _ => ternary(source).filter(|it| it.ty() == Ty::Uw)?,
                };
                let known = leaves.iter().position(|&leaf| leaf == source);
                let position = known.unwrap_or(leaves.len());
                leaves.extend(known.is_none().then_some(source));
                SOURCE_TABLES.get(position).copied()
            };
            let mut tables = [0; 3];
            for at in 0..2 {
                tables[at] = match inners[at] {
                    Some(Inst { op, sources: [x, y, z, _], .. }) => {
                        evaluate(*op, [table_of(*x)?, table_of(*y)?, table_of(*z)?])
                    }
                    None => table_of(inst.sources[at])?,
                };
            }
            let filler = *leaves.iter().find(|leaf| leaf.var().is_some())?;
            leaves.resize(3, filler);
            // The middle source cannot be an immediate.
            let table = evaluate(inst.op, tables);
            let [x, y, z] = SOURCE_TABLES;
            match [0, 1, 2].map(|at| leaves[at].var().is_some()) {
                [_, true, _] => Some((Op::Bfn(table), [leaves[0], leaves[1], leaves[2]])),
                [true, false, true] => Some((
                    Op::Bfn(evaluate(Op::Bfn(table), [x, z, y])),
                    [leaves[0], leaves[2], leaves[1]],
                )),
                _ => None,
            }
        })
    }
}
