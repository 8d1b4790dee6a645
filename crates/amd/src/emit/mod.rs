//! Encodes a finished program: each node's prefix, then its instruction.
//!
//! Cost: one walk, and one more over the code if it is too long for a branch to span.

mod high_vgprs;
mod islands;

use amd_isa::{
    DepCtr, Feature, Generation, Inst, Opcode, Operand, Reg, Target, Waitcnt, encode, op,
};
use amd_object::{Item, Reference, RelocationKind};
use ir::{Error, Loc};
use smallvec::SmallVec;

use self::islands::{BAD_DISTANCE, Branch, Islands};
use crate::asm;
use crate::late::program::{Counter, Counts, Kind, Node, Prefix, Program, Remedy};

/// The message that gives a wave's VGPRs back.
const DEALLOC_VGPRS: u16 = 3;
/// The most wait states that `s_nop` gives on every processor.
const LONGEST_NOP: u8 = 8;

/// One function's machine code.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The offset at which each run of instructions with one location starts.
    pub lines: Vec<(u32, Loc)>,
    /// Their items are the indices of the IR's functions and globals.
    pub references: Vec<Reference>,
    pub asm_references: Vec<asm::Reference>,
}

#[derive(Default)]
pub struct Emitter {
    code: Code,
    /// The offset of each block, and of the end of each of the program's instructions.
    labels: Vec<u32>,
    ends: Vec<u32>,
    branches: Vec<Branch>,
    islands: Islands,
    /// For each branch, whether an `s_nop` follows it. Empty where none needs one.
    padded: Vec<bool>,
}

impl Emitter {
    pub fn emit(
        &mut self,
        prologue: &[u8],
        program: &Program,
        target: &Target,
    ) -> Result<&Code, Error> {
        self.padded.clear();
        self.write(program, prologue, target)?;
        while target.has(Feature::Offset3fBug) && self.pad_bad_branches() {
            self.write(program, prologue, target)?;
        }
        Ok(&self.code)
    }

    pub fn code(&self) -> &Code {
        &self.code
    }

    pub fn offsets<'a>(
        &'a self,
        program: &'a Program,
        block: usize,
    ) -> impl Iterator<Item = (&'a Node, std::ops::Range<u32>)> {
        let nodes = program.nodes[program.blocks[block].nodes.clone()]
            .iter()
            .filter(|node| !node.is(Kind::MARKER));
        nodes.scan(self.labels[block], |start, node| {
            let end = self.ends[node.detail as usize];
            Some((
                node,
                self.islands.moved(std::mem::replace(start, end))
                    ..self.islands.moved(end.saturating_sub(1)) + end.min(1),
            ))
        })
    }

    /// Says whether it has found any.
    fn pad_bad_branches(&mut self) -> bool {
        self.padded.resize(self.branches.len(), false);
        let mut found = false;
        for (branch, padded) in self.branches.iter().zip(&mut self.padded) {
            if self.code.bytes[self.islands.moved(branch.at) as usize..]
                .starts_with(&[BAD_DISTANCE, 0])
            {
                found |= !std::mem::replace(padded, true);
            }
        }
        found
    }

    fn write(&mut self, program: &Program, prologue: &[u8], target: &Target) -> Result<(), Error> {
        let Self { code, labels, ends, branches, islands, padded } = self;
        prologue.clone_into(&mut code.bytes);
        code.lines.clear();
        code.asm_references.clear();
        labels.clear();
        branches.clear();
        islands.clear();
        ends.resize(program.insts.len(), 0);
        ends.fill(0);
        let mut out = Writer {
            bytes: &mut code.bytes,
            target,
            loc: Loc::default(),
            high_bits: 0,
            controls: SmallVec::new(),
        };
        // No island may come inside a clause.
        let mut bound_nodes = 0u8;
        for block in &program.blocks {
            labels.push(out.offset());
            let mut wait = Counts::NO_WAIT;
            for node in &program.nodes[block.nodes.clone()] {
                if node.is(Kind::MARKER) {
                    wait = wait.and(node.prefix.wait);
                    continue;
                }
                if node.loc != out.loc || code.lines.is_empty() {
                    code.lines.push((out.offset(), node.loc));
                    out.loc = node.loc;
                }
                // The jump over an island is a branch between accesses too.
                if bound_nodes == 0
                    && islands.offer(out.offset())
                    && target.has(Feature::LdsBranchVmemWARHazard)
                {
                    wait.limit(Counter::Store, 0);
                }
                if program.has_high_vgprs {
                    out.reach_vgprs(program.inst(node), node)?;
                }
                if node.prefix != Prefix::NONE || wait != Counts::NO_WAIT {
                    out.wait(std::mem::replace(&mut wait, Counts::NO_WAIT).and(node.prefix.wait))?;
                    out.prefix(node.prefix)?;
                    bound_nodes = bound_nodes.max(node.prefix.clause);
                }
                bound_nodes = bound_nodes.saturating_sub(1);
                if node.op == op::S_ENDPGM && node.is(Kind::STORE) && program.releases_vgprs {
                    // The message goes wrong right after a vector instruction.
                    out.put(&Inst::new(op::S_NOP))?;
                    out.control(op::S_SENDMSG, DEALLOC_VGPRS)?;
                }
                if node.is(Kind::OPAQUE) && node.op == op::S_NOP {
                    let fragment = &program.opaque[program.inst(node).mods.offset as usize];
                    let references = fragment.references.iter().cloned().map(|mut field| {
                        field.offset += out.offset();
                        asm::Reference { field, loc: node.loc }
                    });
                    code.asm_references.extend(references);
                    out.bytes.extend_from_slice(&fragment.bytes);
                } else {
                    out.put(program.inst(node))?;
                    if node.is(Kind::HWREG) {
                        out.restore_high_bits(program.inst(node))?;
                    }
                }
                ends[node.detail as usize] = out.offset();
            }
            out.wait(wait)?;
            out.set_high_bits(0)?;
            if let Some(to) = block.target {
                branches.push(Branch { at: out.offset() - 4, to: to as u32 });
                if padded.get(branches.len() - 1) == Some(&true) {
                    out.put(&Inst::new(op::S_NOP))?;
                }
            }
        }
        let loc = out.loc;
        branches.iter_mut().for_each(|branch| branch.to = labels[branch.to as usize]);
        let jump = encode(target, &Inst::new(op::S_BRANCH))
            .map_err(|cause| internal(loc, op::S_BRANCH, &cause))?;
        islands
            .link(&mut code.bytes, branches, jump.words()[0])
            .map_err(|message| Error::new(loc, message))?;
        code.lines.iter_mut().for_each(|(offset, _)| *offset = islands.moved(*offset));
        for asm::Reference { field, .. } in &mut code.asm_references {
            field.offset = islands.moved(field.offset);
        }
        code.references.clear();
        for address in &program.addresses {
            let last_word =
                |inst: u32| ends[inst as usize].checked_sub(4).map(|at| islands.moved(at));
            let kinds = match address.is_indirect {
                true => [RelocationKind::GotPcRel32Lo, RelocationKind::GotPcRel32Hi],
                false => [RelocationKind::Rel32Lo, RelocationKind::Rel32Hi],
            };
            let item = match address.symbol {
                ir::Symbol::Func(id) => Item::Function(id.as_u32()),
                ir::Symbol::Global(id) => Item::Global(id.as_u32()),
            };
            for (add, kind) in [address.add_low, address.add_high].into_iter().zip(kinds) {
                // A half that nothing read has been removed.
                if let (Some(get_pc), Some(offset)) = (last_word(address.get_pc), last_word(add)) {
                    let addend = (offset - get_pc - 4).into();
                    code.references.push(Reference { offset, kind, item, addend });
                }
            }
        }
        Ok(())
    }
}

#[cold]
fn internal(loc: Loc, op: Opcode, cause: &amd_isa::EncodeError) -> Error {
    Error::new(loc, format!("internal error: cannot encode `{op}`: {cause}"))
}

struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    target: &'a Target,
    loc: Loc,
    /// What `s_set_vgpr_msb` has set.
    high_bits: u8,
    /// The words of the instructions that [`Self::control`] has written, without their fields.
    controls: SmallVec<[(Opcode, u32); 8]>,
}

impl Writer<'_> {
    fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    fn put(&mut self, inst: &Inst) -> Result<(), Error> {
        encode(self.target, inst)
            .map_err(|cause| internal(self.loc, inst.op, &cause))?
            .append_to(self.bytes);
        Ok(())
    }

    /// Writes an instruction that has nothing but its low 16 bits to fill in. These are a fifth of all.
    #[inline]
    fn control(&mut self, opcode: Opcode, field: u16) -> Result<(), Error> {
        let word = match self.controls.iter().find(|known| known.0 == opcode) {
            Some(&(_, word)) => word,
            None => {
                let encoded = encode(self.target, &Inst::new(opcode));
                let word = encoded.map_err(|cause| internal(self.loc, opcode, &cause))?.words()[0];
                self.controls.push((opcode, word));
                word
            }
        };
        self.bytes.extend_from_slice(&(word | u32::from(field)).to_le_bytes());
        Ok(())
    }

    fn wait(&mut self, wait: Counts) -> Result<(), Error> {
        if wait == Counts::NO_WAIT {
            return Ok(());
        }
        let [load, store, sample, shared, scalar] = wait.0;
        if self.target.since(Generation::Gfx12) {
            return self.split_wait(wait);
        }
        let stores_apart = self.target.since(Generation::Gfx10);
        let vm = load.min(sample).min(if stores_apart { Counts::ANY } else { store });
        let lgkm = shared.min(scalar);
        if vm.min(lgkm) != Counts::ANY {
            self.control(op::S_WAITCNT, Waitcnt { vm, lgkm, exp: u8::MAX }.pack(self.target))?;
        }
        if stores_apart && store != Counts::ANY {
            self.put(&Inst::new(op::S_WAITCNT_VSCNT).srcs([Operand::Null]).imm(store.into()))?;
        }
        Ok(())
    }

    fn split_wait(&mut self, mut wait: Counts) -> Result<(), Error> {
        let mut take = |counter: Counter| {
            let count = std::mem::replace(&mut wait.0[counter as usize], Counts::ANY);
            (count != Counts::ANY).then_some(u16::from(count))
        };
        let mut shared = take(Counter::Shared);
        let forms = [
            (Counter::Load, op::S_WAIT_LOADCNT, Some(op::S_WAIT_LOADCNT_DSCNT)),
            (Counter::Store, op::S_WAIT_STORECNT, Some(op::S_WAIT_STORECNT_DSCNT)),
            (Counter::Sample, op::S_WAIT_SAMPLECNT, None),
            (Counter::Scalar, op::S_WAIT_KMCNT, None),
        ];
        for (counter, alone, with_shared) in forms {
            let Some(count) = take(counter).filter(|_| self.target.has(alone)) else { continue };
            match with_shared.and_then(|both| Some((both, shared.take()?))) {
                Some((both, shared)) => self.control(both, count << 8 | shared)?,
                None => self.control(alone, count)?,
            }
        }
        shared.map_or(Ok(()), |count| self.control(op::S_WAIT_DSCNT, count))
    }

    /// All of a prefix but its wait.
    fn prefix(&mut self, prefix: Prefix) -> Result<(), Error> {
        let Prefix { sources, remedy, mut wait_states, delay, clause, .. } = prefix;
        if sources != Counts::ANY {
            self.put(&match self.target.has(Feature::WaitXcnt) {
                true => Inst::new(op::S_WAIT_XCNT).imm(sources.into()),
                false if self.target.since(Generation::Gfx12) => {
                    Inst::new(op::S_WAIT_EXPCNT).imm(sources.into())
                }
                false => Inst::new(op::S_WAITCNT)
                    .imm(Waitcnt { exp: sources, ..Waitcnt::none(self.target) }.pack(self.target)),
            })?;
        }
        if remedy.contains(Remedy::S_MOV) {
            self.put(&Inst::new(op::S_MOV_B32).dsts([Operand::Null]).srcs([Operand::Imm(0)]))?;
        }
        if remedy.contains(Remedy::V_MOV) {
            let high_bits = self.high_bits;
            self.set_high_bits(0)?;
            self.put(&Inst::new(op::V_MOV_B32).dsts([Reg::vgpr(0)]).srcs([Reg::vgpr(0)]))?;
            self.set_high_bits(high_bits)?;
        } else if remedy.contains(Remedy::V_NOP) {
            self.put(&Inst::new(op::V_NOP))?;
        }
        (0..prefix.idle_valus).try_for_each(|_| self.put(&Inst::new(op::V_NOP)))?;
        if remedy.intersects(Remedy::DEPCTR) {
            let count = |field| if remedy.contains(field) { 0 } else { u8::MAX };
            let counts = DepCtr {
                va_vdst: count(Remedy::VA_VDST),
                va_sdst: count(Remedy::VA_SDST),
                va_vcc: count(Remedy::VA_VCC),
                sa_sdst: count(Remedy::SA_SDST),
                vm_vsrc: count(Remedy::VM_VSRC),
                ..DepCtr::NONE
            };
            self.control(op::S_WAITCNT_DEPCTR, counts.pack(self.target))?;
        }
        while wait_states > 0 {
            let count = wait_states.min(LONGEST_NOP);
            self.control(op::S_NOP, u16::from(count) - 1)?;
            wait_states -= count;
        }
        if delay != 0 {
            self.control(op::S_DELAY_ALU, delay)?;
        }
        if clause != 0 {
            self.control(op::S_CLAUSE, u16::from(clause) - 1)?;
        }
        Ok(())
    }
}
