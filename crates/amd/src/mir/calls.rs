//! What machine code knows of its calls and its stack.

use ir::Convention;

use super::{Bank, Function, VCC};
use crate::calls::convention::{FRAME_POINTER, STACK_POINTER, is_preserved};

#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// Unless it is called through a pointer.
    pub callee: Option<ir::Func>,
    /// The first use is the callee's address. If not, the call computes it.
    pub takes_address: bool,
    /// The callee may be in another object.
    pub is_foreign: bool,
    pub convention: Convention,
    /// For each bank, one past the registers that the callee may touch.
    pub reach: [u16; 3],
}

impl Call {
    pub fn clobbers(&self, bank: Bank, reg: u16) -> bool {
        let is_vcc = bank == Bank::Scalar && reg & !1 == VCC;
        is_vcc || reg < self.reach[bank as usize] && !is_preserved(self.convention, bank, reg)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// It is a function, so its private memory lies on its caller's stack.
    pub is_callee: bool,
    /// It calls, or reads or sets the stack pointer.
    pub has_pointer: bool,
    /// By an amount that is known only at run time.
    pub grows: bool,
    /// The bytes of a function's frame that lie below the register which its spills are relative to,
    /// to keep those within an instruction's offset.
    pub bias: u32,
    pub outgoing_bytes: u32,
    /// By bank, one past the highest register that an argument or a result takes.
    pub pinned: [u16; 3],
    /// Filled in by allocation: the VGPRs whose lanes hold spilled SGPRs.
    pub lane_vgprs: Vec<u16>,
    /// In instructions: what follows the start of a function, and what precedes its return.
    pub prologue_length: usize,
    pub epilogue_length: usize,
}

impl Stack {
    pub fn is_used(&self) -> bool {
        self.is_callee || self.has_pointer
    }

    /// Whether a function raises the stack pointer past its frame, and so needs a frame pointer.
    pub fn moves(&self) -> bool {
        self.has_pointer
    }

    /// The SGPR that a function's frame is addressed by.
    pub fn base(&self) -> Option<u16> {
        self.is_callee.then_some(if self.moves() { FRAME_POINTER } else { STACK_POINTER })
    }
}

impl Function {
    /// Whether every call leaves a VGPR as it was, in all lanes.
    pub fn survives_calls(&self, vgpr: u16) -> bool {
        !self.calls.iter().any(|call| call.clobbers(Bank::Vector, vgpr))
    }
}
