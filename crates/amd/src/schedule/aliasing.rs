//! Orders the memory accesses of a block.
//!
//! The writes to a space keep their order. So a read needs an edge only from the last write that
//! may overlap it, and to the first such write after it. Both searches are cut short.

use amd_isa::{Opcode, op, slot};

use crate::mir::{Function, Inst, Memory, MemoryFlags, Op, groups};

const SPACES: [MemoryFlags; 3] = [MemoryFlags::GLOBAL, MemoryFlags::SHARED, MemoryFlags::PRIVATE];
/// The most writes that a read can pass.
const MAX_WRITES_PASSED: usize = 32;
/// The most reads that a write can pass.
const MAX_READS_PASSED: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub node: u32,
    pub memory: Memory,
    /// The instruction's index in its block, if the access is that of a single one.
    pub inst: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Accesses {
    writes: [Vec<Access>; SPACES.len()],
    /// The reads that no write is ordered after yet.
    reads: [Vec<Access>; SPACES.len()],
    last_ordered: Option<u32>,
}

impl Accesses {
    pub fn clear(&mut self) {
        self.writes.iter_mut().chain(&mut self.reads).for_each(Vec::clear);
        self.last_ordered = None;
    }

    /// Calls `after` with each node that the access must follow.
    pub fn add(
        &mut self,
        func: &Function,
        insts: &[Inst],
        access: Access,
        mut after: impl FnMut(u32),
    ) {
        let flags = access.memory.flags;
        if flags.contains(MemoryFlags::ORDERED) {
            self.last_ordered.replace(access.node).map(&mut after);
        }
        let may_overlap = |other: &Access| may_overlap(func, insts, &access, other);
        for space in (0..SPACES.len()).filter(|&space| flags.contains(SPACES[space])) {
            let (writes, reads) = (&mut self.writes[space], &mut self.reads[space]);
            if flags.intersects(MemoryFlags::WRITES | MemoryFlags::ORDERED) {
                if let Some(write) = writes.last() {
                    after(write.node);
                }
                let too_many = reads.len() > MAX_READS_PASSED;
                reads
                    .extract_if(.., |read| too_many || may_overlap(read))
                    .for_each(|read| after(read.node));
                writes.push(access);
            } else {
                let mut earlier = writes.iter().rev().enumerate();
                if let Some((_, write)) = earlier
                    .find(|(passed, write)| *passed == MAX_WRITES_PASSED || may_overlap(write))
                {
                    after(write.node);
                }
                reads.push(access);
            }
        }
    }
}

fn may_overlap(func: &Function, insts: &[Inst], a: &Access, b: &Access) -> bool {
    if (a.memory.flags | b.memory.flags).contains(MemoryFlags::ORDERED) {
        return true;
    }
    if a.memory.object != b.memory.object && a.memory.object != 0 && b.memory.object != 0 {
        return false;
    }
    a.inst.zip(b.inst).is_none_or(|(a, b)| !are_apart(func, &insts[a as usize], &insts[b as usize]))
}

/// Whether both have one address, and offsets from it that keep them apart.
fn are_apart(func: &Function, a: &Inst, b: &Inst) -> bool {
    let (Op::Machine(first), Op::Machine(second)) = (a.op, b.op) else { return false };
    let (Some(first_size), Some(second_size)) = (size(first), size(second)) else { return false };
    let address = |inst| {
        let parts = groups(func.uses(inst)).enumerate().filter(|&(index, _)| index != slot::VDATA);
        parts.flat_map(|(_, group)| group).map(|operand| (operand.kind, operand.value))
    };
    let distance = i64::from(b.modifiers.offset) - i64::from(a.modifiers.offset);
    (distance >= first_size || -distance >= second_size)
        && first.class() == second.class()
        && a.modifiers.flags == b.modifiers.flags
        && address(a).eq(address(b))
}

/// The bytes that a plain access covers from its offset.
fn size(opcode: Opcode) -> Option<i64> {
    Some(match opcode {
        op::DS_LOAD_U8 | op::DS_LOAD_I8 | op::DS_STORE_B8 => 1,
        op::GLOBAL_LOAD_U8 | op::GLOBAL_LOAD_I8 | op::GLOBAL_STORE_B8 => 1,
        op::BUFFER_LOAD_U8 | op::BUFFER_LOAD_I8 | op::BUFFER_STORE_B8 => 1,
        op::SCRATCH_LOAD_U8 | op::SCRATCH_LOAD_I8 | op::SCRATCH_STORE_B8 => 1,
        op::DS_LOAD_U16 | op::DS_LOAD_I16 | op::DS_STORE_B16 => 2,
        op::GLOBAL_LOAD_U16 | op::GLOBAL_LOAD_I16 | op::GLOBAL_STORE_B16 => 2,
        op::BUFFER_LOAD_U16 | op::BUFFER_LOAD_I16 | op::BUFFER_STORE_B16 => 2,
        op::SCRATCH_LOAD_U16 | op::SCRATCH_LOAD_I16 | op::SCRATCH_STORE_B16 => 2,
        op::DS_LOAD_B32 | op::DS_STORE_B32 | op::GLOBAL_LOAD_B32 | op::GLOBAL_STORE_B32 => 4,
        op::BUFFER_LOAD_B32
        | op::BUFFER_STORE_B32
        | op::SCRATCH_LOAD_B32
        | op::SCRATCH_STORE_B32 => 4,
        op::DS_LOAD_B64 | op::DS_STORE_B64 | op::GLOBAL_LOAD_B64 | op::GLOBAL_STORE_B64 => 8,
        op::BUFFER_LOAD_B64
        | op::BUFFER_STORE_B64
        | op::SCRATCH_LOAD_B64
        | op::SCRATCH_STORE_B64 => 8,
        op::DS_LOAD_B96 | op::DS_STORE_B96 | op::GLOBAL_LOAD_B96 | op::GLOBAL_STORE_B96 => 12,
        op::BUFFER_LOAD_B96
        | op::BUFFER_STORE_B96
        | op::SCRATCH_LOAD_B96
        | op::SCRATCH_STORE_B96 => 12,
        op::DS_LOAD_B128 | op::DS_STORE_B128 | op::GLOBAL_LOAD_B128 | op::GLOBAL_STORE_B128 => 16,
        op::BUFFER_LOAD_B128
        | op::BUFFER_STORE_B128
        | op::SCRATCH_LOAD_B128
        | op::SCRATCH_STORE_B128 => 16,
        _ => return None,
    })
}
