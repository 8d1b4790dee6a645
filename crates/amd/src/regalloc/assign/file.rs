//! What each register of a bank holds at one point of the walk.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

use crate::mir::Temp;
use crate::regalloc::liveness::refill;
use crate::regalloc::register_set::{MAX_REGISTERS, NO_REG, Reg, RegisterSet};

#[derive(Clone, Copy, Debug)]
pub struct Resident {
    pub temp: Temp,
    pub reg: Reg,
    /// Whether its slot holds it too. A live temp that is in no register is always in its slot,
    /// or a constant.
    pub saved: bool,
}

#[derive(Debug)]
pub struct RegisterFile {
    pub free: RegisterSet,
    /// Never free, and never hold a temp.
    pub reserved: RegisterSet,
    pub saved: RegisterSet,
    /// Every register that has been used so far.
    pub touched: RegisterSet,
    /// What was last written to each register in this block. A free one may hold a spare copy.
    /// The entry of `NO_REG` stays empty.
    content: [PackedOption<Temp>; MAX_REGISTERS + 1],
    /// Out of date unless `content` agrees.
    reg_of: Vec<Reg>,
}

impl Default for RegisterFile {
    fn default() -> Self {
        Self {
            free: RegisterSet::ALL,
            reserved: RegisterSet::EMPTY,
            saved: RegisterSet::EMPTY,
            touched: RegisterSet::EMPTY,
            content: [None.into(); MAX_REGISTERS + 1],
            reg_of: Vec::new(),
        }
    }
}

impl RegisterFile {
    pub fn reset(&mut self, temps: usize, reserved: RegisterSet) {
        self.reserved = reserved;
        refill(&mut self.reg_of, temps, NO_REG);
        self.touched = RegisterSet::EMPTY;
    }

    pub fn clear(&mut self) {
        self.free = !self.reserved;
        self.content.fill(None.into());
    }

    /// For a join: its other predecessors have not made the same copies.
    pub fn forget_copies(&mut self) {
        self.forget(self.free);
    }

    pub fn forget(&mut self, free: RegisterSet) {
        for reg in (free & self.touched).iter() {
            self.content[usize::from(reg)] = None.into();
        }
    }

    pub fn temp_count(&self) -> usize {
        self.reg_of.len()
    }

    /// Where a live temp is.
    #[inline]
    pub fn register(&self, temp: Temp) -> Option<Reg> {
        let reg = self.reg_of[temp.index()];
        (self.content[usize::from(reg)] == temp.into()).then_some(reg)
    }

    #[inline]
    pub fn content(&self, reg: Reg) -> Option<Temp> {
        self.content[usize::from(reg)].expand()
    }

    #[inline]
    pub fn put(&mut self, reg: Reg, temp: Temp, saved: bool) {
        self.put_copy(reg, temp);
        self.reg_of[temp.index()] = reg;
        self.free.remove(reg);
        self.saved.set(reg, saved);
    }

    /// Notes a copy that does not keep its register.
    #[inline]
    pub fn put_copy(&mut self, reg: Reg, temp: Temp) {
        self.content[usize::from(reg)] = temp.into();
        self.touched.insert(reg);
    }

    pub fn remove(&mut self, Resident { temp, reg, .. }: Resident) {
        self.reg_of[temp.index()] = NO_REG;
        self.free.insert(reg);
    }

    #[inline]
    pub fn residents(&self, among: RegisterSet) -> impl Iterator<Item = Resident> {
        (among - self.free).iter().filter_map(|reg| self.resident(reg))
    }

    /// For a register that is not free.
    #[inline]
    pub fn resident(&self, reg: Reg) -> Option<Resident> {
        Some(Resident { temp: self.content(reg)?, reg, saved: self.saved.contains(reg) })
    }
}
