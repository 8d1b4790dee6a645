//! Puts the code of inline assembly into the program.
//!
//! Each instruction becomes a node that keeps its place and its encoding, and each branch an edge.
//! The later passes then add the waits and hazard fixes that are missing, and no others. Code that
//! they cannot follow, or that would break if anything came in between, is one *opaque* node, around
//! which they assume the worst.
//!
//! Cost: one walk over the statement, and one over the program if a statement branches.

use amd_asm::{Fragment, Placed};
use amd_isa::{Class, Inst, Operand, Reg, Target, Traits, Waitcnt};
use amd_isa::{decode, encode, image_addresses, op};
use ir::{Error, Loc};

use super::program::{Block, Counter, Counts, Kind, Node, Prefix, Program, Span};
use crate::asm::survey::is_beyond_tracking;
use crate::asm::{Binding, Statement, register_of};
use crate::mir;

pub fn lower(
    func: &mir::Function,
    inst: &mir::Inst,
    statement: &Statement,
    target: &Target,
    program: &mut Program,
) -> Result<(), Error> {
    let mut out = Writer { program, target, loc: inst.loc };
    let staged = |outputs: bool| {
        let all = statement.bindings.iter().filter_map(|binding| match *binding {
            Binding::Staged { operand, reg } => Some((operand, reg)),
            _ => None,
        });
        all.filter(move |&(operand, _)| (operand < inst.def_count.into()) == outputs)
            .map(|(operand, reg)| (register_of(func.operands[inst.operands()][operand]), reg))
    };
    let code = &statement.code;
    let leaves =
        |placed: &Placed| destination(code, placed).is_none_or(|to| to as usize > code.bytes.len());
    if code.instructions.iter().filter(|placed| placed.inst.op.is(Traits::BRANCH)).any(leaves) {
        return Err(Error::new(inst.loc, "the assembly branches out of its statement"));
    }
    staged(false).try_for_each(|(carrier, reg)| out.copy(reg, carrier))?;
    match listing(code, target) {
        Some(lines) if statement.is_free && lines.len() <= 1 => {
            for line in lines {
                let node = out.node(line.inst);
                out.program.nodes.push(node);
            }
        }
        Some(lines) => out.lines(&lines),
        None => out.opaque(code)?,
    }
    staged(true).try_for_each(|(carrier, reg)| out.copy(carrier, reg))
}

struct Line {
    inst: Inst,
    /// The line that it branches to, which may be one past the last.
    target: Option<usize>,
}

/// The offset that a branch goes to, unless it is before the start.
fn destination(code: &Fragment, branch: &Placed) -> Option<u32> {
    let words = i16::from_le_bytes(*code.bytes[branch.offset as usize..].first_chunk()?);
    (branch.offset + branch.size).checked_add_signed(4 * i32::from(words))
}

/// The instructions, unless the code must stay as it is.
fn listing(code: &Fragment, target: &Target) -> Option<Vec<Line>> {
    let (mut lines, mut end) = (Vec::new(), 0);
    for placed in &code.instructions {
        // Only the bytes hold what labels stand for.
        let bytes = &code.bytes[placed.offset as usize..][..placed.size as usize];
        let inst = decode(target, bytes)?.inst;
        let encoded = encode(target, &inst).ok()?;
        let again = encoded.words().iter().flat_map(|word| word.to_le_bytes());
        if placed.offset != end || is_beyond_tracking(&inst) || !again.eq(bytes.iter().copied()) {
            return None;
        }
        end += placed.size;
        let mut line = Line { inst, target: None };
        if inst.op.is(Traits::BRANCH) {
            let to = destination(code, placed)?;
            let found = code.instructions.binary_search_by_key(&to, |placed| placed.offset).ok();
            let past = (to as usize == code.bytes.len()).then_some(code.instructions.len());
            line.target = Some(found.or(past)?);
        }
        lines.push(line);
    }
    (end as usize == code.bytes.len() && code.references.is_empty()).then_some(lines)
}

struct Writer<'a> {
    program: &'a mut Program,
    target: &'a Target,
    loc: Loc,
}

impl Writer<'_> {
    fn node(&mut self, inst: Inst) -> Node {
        if let Some(halves) = inst.halves() {
            let [x, y] = halves.map(|half| self.program.node(half, self.loc));
            return self.program.join(inst, &x, &y);
        }
        let swaps = matches!(inst.op, op::V_SWAP_B32 | op::V_SWAP_B16)
            || matches!(inst.op, op::V_PERMLANE16_SWAP_B32 | op::V_PERMLANE32_SWAP_B32);
        let addresses = image_addresses(self.target, &inst).map(Span::of);
        let read =
            addresses.reduce(|a, b| Span { first: a.first.min(b.first), end: a.end.max(b.end) });
        let (def, read) = match swaps {
            true => (inst.src[0].reg().map(Span::of), inst.dst[0].reg().map(Span::of)),
            false if inst.op.class().is_vector_memory() && inst.op.is(Traits::STORE) => {
                (None, read.or(Some(Span::SCALAR_MEMORY)))
            }
            false => (None, read),
        };
        self.program.insts.push(inst);
        self.program.summarize_last(def, read, self.loc)
    }

    fn verbatim(&mut self, inst: Inst) -> &mut Node {
        let mut node = self.node(inst);
        node.kind |= Kind::VERBATIM | Kind::FENCE;
        self.program.nodes.push_mut(node)
    }

    fn marker(&mut self, request: Counts, kind: Kind) -> Node {
        self.program.marker(request, kind | Kind::FENCE, self.loc)
    }

    fn lines(&mut self, lines: &[Line]) {
        // For each place that is branched to, its marker, and whether it starts a loop.
        let mut labels = vec![None; lines.len() + 1];
        for (index, line) in lines.iter().enumerate() {
            if let Some(to) = line.target {
                let label = labels[to]
                    .get_or_insert_with(|| (self.marker(Counts::NO_WAIT, Kind::VERBATIM), false));
                label.1 |= to <= index;
            }
        }
        let mut clause = 0;
        for (index, label) in labels.iter().enumerate() {
            if let Some((marker, starts_loop)) = *label {
                let preheader = starts_loop.then(|| self.marker(Counts::NO_WAIT, Kind::PREHEADER));
                self.program.nodes.extend(preheader.into_iter().chain([marker]));
            }
            let Some(line) = lines.get(index) else { break };
            if line.inst.op == op::S_CLAUSE {
                clause = (line.inst.mods.imm & 63) as u8 + 1;
                clause *= u8::from(index + usize::from(clause) < lines.len());
                continue;
            }
            let node = self.verbatim(line.inst);
            node.prefix.clause = std::mem::take(&mut clause);
            let branch = node.detail;
            let label = line.target.and_then(|to| labels[to]);
            self.program.jumps.extend(label.map(|(marker, _)| (branch, marker.detail)));
        }
        // Even a statement without instructions keeps others from moving past it.
        let end = self.marker(Counts::NO_WAIT, Kind::empty());
        self.program.nodes.push(end);
    }

    fn opaque(&mut self, code: &Fragment) -> Result<(), Error> {
        if code.alignment > 4 {
            let message =
                "inline assembly that holds data or reads its own address cannot be aligned";
            return Err(Error::new(self.loc, message));
        }
        let [before, after] = [(); 2].map(|()| self.marker(Counts([0; _]), Kind::empty()));
        self.program.nodes.push(before);
        let stand_in = Inst::new(op::S_NOP).offset(self.program.opaque.len() as i32);
        self.verbatim(stand_in).kind |= Kind::OPAQUE;
        self.program.opaque.push(code.clone());
        self.program.nodes.push(after);
        Ok(())
    }

    /// Copies between a staged operand's register and its carrier.
    fn copy(&mut self, to: Reg, from: Reg) -> Result<(), Error> {
        for offset in 0..u16::from(to.count) {
            let [to, from] = [to, from].map(|reg| Reg::new(reg.bank, reg.index + offset, 1));
            let [zero, one] = [0, 1].map(Operand::imm32);
            let inst = match () {
                () if to == Reg::SCC => Inst::new(op::S_CMP_LG_U32).srcs([from.into(), zero]),
                () if from == Reg::SCC => Inst::new(op::S_CSELECT_B32).dsts([to]).srcs([one, zero]),
                () => Inst::new(op::S_MOV_B32).dsts([to]).srcs([from]),
            };
            encode(self.target, &inst).map_err(|error| {
                Error::new(self.loc, format!("`{from}` cannot be copied to `{to}`: {}", error.rule))
            })?;
            self.verbatim(inst);
        }
        Ok(())
    }
}

/// Divides the laid-out blocks at the labels and branches of inline assembly.
pub fn split_blocks(program: &mut Program) {
    if program.jumps.is_empty() {
        return;
    }
    let whole = std::mem::take(&mut program.blocks);
    let Program { nodes, blocks, jumps, requests, .. } = program;
    // The first part of each block, then the block of each label: targets index this until the end.
    let mut parts = vec![0; whole.len() + requests.len()];
    for (index, block) in whole.iter().enumerate() {
        parts[index] = blocks.len();
        let mut start = block.nodes.start;
        for at in block.nodes.clone().filter(|&at| nodes[at].is(Kind::VERBATIM)) {
            let node = &nodes[at];
            let (end, label) = if node.is(Kind::MARKER) {
                (at, None)
            } else if let Ok(jump) = jumps.binary_search_by_key(&node.detail, |jump| jump.0) {
                (at + 1, Some(whole.len() + jumps[jump].1 as usize))
            } else {
                continue;
            };
            if start < end {
                let falls_through = label.is_none() || !node.op.is(Traits::ENDS_FLOW);
                blocks.push(Block { nodes: start..end, target: label, falls_through });
                start = end;
            }
            if label.is_none() {
                parts[whole.len() + node.detail as usize] = blocks.len();
            }
        }
        blocks.push(Block { nodes: start..block.nodes.end, ..*block });
    }
    for block in blocks {
        block.target = block.target.map(|target| parts[target]);
    }
}

/// A clause is only a hint, so one that something had to be put into goes.
pub fn drop_broken_clauses(program: &mut Program) {
    for at in 0..program.nodes.len() {
        let mut members =
            program.nodes[at..].iter().take(program.nodes[at].prefix.clause.into()).skip(1);
        if members.any(|node| node.prefix != Prefix::NONE || node.is(Kind::MARKER)) {
            program.nodes[at].prefix.clause = 0;
        }
    }
}

/// What an instruction of the author's waits for.
pub fn awaited(inst: &Inst, target: &Target) -> Counts {
    let (mut counts, imm) = (Counts::NO_WAIT, inst.mods.imm);
    let mut limit =
        |counter, count: u16| counts.limit(counter, count.min(Counts::ANY.into()) as u8);
    match inst.op {
        op::S_WAITCNT if !target.since(amd_isa::Generation::Gfx12) => {
            let Waitcnt { vm, lgkm, .. } = Waitcnt::unpack(target, imm);
            limit(Counter::Load, vm.into());
            limit(Counter::Shared, lgkm.into());
        }
        _ if inst.op.class() == Class::Salu && inst.src[0] != Operand::Null => {}
        op::S_WAIT_LOADCNT | op::S_WAITCNT_VMCNT => limit(Counter::Load, imm),
        op::S_WAIT_STORECNT | op::S_WAITCNT_VSCNT => limit(Counter::Store, imm),
        op::S_WAIT_DSCNT | op::S_WAITCNT_LGKMCNT => limit(Counter::Shared, imm),
        op::S_WAIT_SAMPLECNT => limit(Counter::Sample, imm),
        op::S_WAIT_KMCNT => limit(Counter::Scalar, imm),
        op::S_WAIT_LOADCNT_DSCNT | op::S_WAIT_STORECNT_DSCNT => {
            let loads = inst.op == op::S_WAIT_LOADCNT_DSCNT;
            limit(if loads { Counter::Load } else { Counter::Store }, imm >> 8);
            limit(Counter::Shared, imm & 0xff);
        }
        _ => {}
    }
    // A count that the counter cannot exceed is no wait.
    let none = Waitcnt::none(target);
    let most = [none.vm, none.vm, none.vm, none.lgkm, none.lgkm];
    Counts(std::array::from_fn(
        |at| if counts.0[at] < most[at] { counts.0[at] } else { Counts::ANY },
    ))
}
