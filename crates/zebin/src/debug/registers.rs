//! Intel's DWARF registers, and the addresses that are found through them.

use dwarf::{Expression, dw};

const BINDING_TABLE: u64 = 5;
/// That of the first of a thread's two scratch slots, which is the one that the finalizer spills to.
const SCRATCH_BASE: u64 = 6;
const SURFACE_STATES: u64 = 8;
const FIRST_GENERAL: u64 = 16;
/// Where a surface's state has its address.
const SURFACE_ADDRESS: i64 = 32;

/// The dwords of the last register that the finalizer's calling convention uses.
#[derive(Clone, Copy)]
pub enum Link {
    ReturnAddress = 0,
    StackPointer = 2,
    FramePointer = 3,
}

pub struct Registers {
    pub count: u32,
    pub register_bytes: u32,
    /// The bytes in a unit of the stack and frame pointers.
    pub stack_unit: u32,
}

impl Registers {
    pub fn general(&self, register: u32) -> u64 {
        FIRST_GENERAL + u64::from(register)
    }

    /// Intel's debugger takes the register after the last for the address to return to.
    pub fn return_address(&self) -> u64 {
        self.general(self.count)
    }

    /// The registers that a function gives back as it found them.
    pub fn callee_saved(&self) -> std::ops::Range<u32> {
        (self.count - 8) / 2..self.count - 3
    }

    pub fn dword(&self, register: u32, byte: u32) -> Expression {
        Expression::new()
            .constant(self.general(register))
            .constant(u64::from(byte) * 8)
            .intel_register_bits(32)
    }

    /// Its place among the bytes of all registers.
    pub fn link_byte(&self, which: Link) -> u32 {
        (self.count - 1) * self.register_bytes + 4 * which as u32
    }

    pub fn link(&self, which: Link) -> Expression {
        self.dword(self.count - 1, 4 * which as u32)
    }

    pub fn scratch(&self) -> Expression {
        Expression::new().register_value(SCRATCH_BASE, 0)
    }

    /// The address that the stack or the frame pointer stands for.
    pub fn on_stack(&self, pointer: Link) -> Expression {
        self.scratch().then(&self.link(pointer)).times(self.stack_unit.into()).op(dw::DW_OP_plus)
    }

    pub fn frame(&self) -> Expression {
        self.on_stack(Link::FramePointer)
    }

    /// The address of the buffer that an entry of the binding table describes.
    pub fn surface(&self, index: u8) -> Expression {
        let state = Expression::new().register_value(BINDING_TABLE, 4 * i64::from(index)).load(4);
        let offset = state.constant(0xffff_ffc0).op(dw::DW_OP_and);
        offset.register_value(SURFACE_STATES, SURFACE_ADDRESS).op(dw::DW_OP_plus).load(8)
    }
}
