//! Kernel arguments that the launch puts in registers.
//!
//! Firmware that does so starts the kernel 256 bytes after its entry. Older firmware starts at the
//! entry, where a prologue loads the same registers.

use amd_isa::{Feature, Inst, Operand, Reg, Target, Waitcnt, op};
use amd_object::Inputs;

const PROLOGUE_BYTES: usize = 256;
const USER_SGPRS: u32 = 16;

/// The dwords of the first `inreg` arguments, as far as whole ones fit beside `inputs`.
pub fn dwords(kernel: &ir::Kernel, inputs: Inputs, target: &Target) -> u32 {
    let has_prologue = target.has(Feature::KernargPreload) && target.has(op::S_WAITCNT);
    if !has_prologue || !inputs.contains(Inputs::KERNARG_SEGMENT_PTR) {
        return 0;
    }
    let arguments = kernel.arguments.iter().take_while(|argument| argument.in_register);
    let ends = arguments.map(|argument| (argument.offset + argument.size).div_ceil(4));
    ends.take_while(|&end| inputs.user_sgprs() + end <= USER_SGPRS).last().unwrap_or(0)
}

pub fn prologue(inputs: Inputs, dwords: u32, target: &Target) -> Vec<u8> {
    let mut bytes = Vec::new();
    let add = |bytes: &mut Vec<u8>, inst: Inst| {
        amd_isa::encode(target, &inst)
            .expect("each processor that preloads has it")
            .append_to(bytes);
    };
    let arguments = Reg::sgprs(inputs.sgpr(Inputs::KERNARG_SEGMENT_PTR, 0) as u16, 2);
    let mut done = 0;
    while done < dwords {
        let first = inputs.user_sgprs() + done;
        // A tuple is aligned to its size, up to four.
        let most = if first.is_multiple_of(4) { 3 } else { first.trailing_zeros() };
        let log2 = (dwords - done).ilog2().min(most);
        let opcode =
            [op::S_LOAD_B32, op::S_LOAD_B64, op::S_LOAD_B128, op::S_LOAD_B256][log2 as usize];
        let load = Inst::new(opcode).dsts([Reg::sgprs(first as u16, 1 << log2)]);
        add(
            &mut bytes,
            load.srcs([Operand::None, Operand::None, arguments.into()]).offset(4 * done as i32),
        );
        done += 1 << log2;
    }
    add(
        &mut bytes,
        Inst::new(op::S_WAITCNT).imm(Waitcnt { lgkm: 0, ..Waitcnt::none(target) }.pack(target)),
    );
    let rest = (PROLOGUE_BYTES - bytes.len()) / 4 - 1;
    add(&mut bytes, Inst::new(op::S_BRANCH).imm(rest as u16));
    (0..rest).for_each(|_| add(&mut bytes, Inst::new(op::S_NOP)));
    bytes
}
