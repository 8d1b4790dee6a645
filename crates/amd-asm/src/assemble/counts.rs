//! The variables that count the registers named so far, such as `.amdgcn.next_free_vgpr`. A file may set them too.

use amd_isa::{Bank, Inst, Operand, Target};
use amd_object::Limits;

use super::expression::Expression;
use super::symbols::{Definition, SymbolId, Symbols};

pub struct RegisterCounts {
    /// By bank, the counts of the instructions since the variables were last updated.
    recent: [u16; 3],
    next_free_sgpr: SymbolId,
    next_free_vgpr: SymbolId,
    /// `.kernel.sgpr_count` and the like, by bank, which start again with each `.amdgpu_hsa_kernel`.
    kernel: [SymbolId; 3],
    /// The kernel's VGPRs without its AGPRs.
    kernel_vgprs: u32,
}

impl RegisterCounts {
    pub fn new(symbols: &mut Symbols) -> Self {
        Self {
            recent: [0; 3],
            next_free_sgpr: symbols.predefine(".amdgcn.next_free_sgpr", 0),
            next_free_vgpr: symbols.predefine(".amdgcn.next_free_vgpr", 0),
            kernel: [".kernel.sgpr_count", ".kernel.vgpr_count", ".kernel.agpr_count"]
                .map(|name| symbols.predefine(name, 0)),
            kernel_vgprs: 0,
        }
    }

    #[inline]
    pub fn note(&mut self, inst: &Inst, target: &Target) {
        let mut raise =
            |bank: Bank, end: u16| self.recent[bank as usize] = self.recent[bank as usize].max(end);
        for operands in [&inst.dst[..], &inst.src[..]] {
            for operand in operands {
                if let Operand::Reg(register) = operand
                    && (register.bank != Bank::Sgpr || register.index < target.named_sgprs())
                {
                    raise(register.bank, register.end());
                }
            }
        }
        inst.more_addresses
            .vgprs()
            .iter()
            .for_each(|&index| raise(Bank::Vgpr, u16::from(index) + 1));
    }

    /// Must come before any variable is read or set.
    pub fn update(&mut self, symbols: &mut Symbols, limits: &Limits) {
        if self.recent == [0; 3] {
            return;
        }
        let [sgprs, vgprs, agprs] = std::mem::take(&mut self.recent).map(u32::from);
        let mut raise = |id: SymbolId, count: u32| match &mut symbols.all[id].definition {
            Definition::Variable(Expression::Constant(value)) => {
                *value = (*value).max(count.into());
                u32::from(*value as u16)
            }
            _ => count,
        };
        raise(self.next_free_sgpr, sgprs);
        raise(self.next_free_vgpr, vgprs);
        raise(self.kernel[0], sgprs);
        let agprs = raise(self.kernel[2], agprs);
        self.kernel_vgprs = self.kernel_vgprs.max(vgprs);
        raise(self.kernel[1], limits.total_vgprs(self.kernel_vgprs, agprs));
    }

    pub fn start_kernel(&mut self, symbols: &mut Symbols, limits: &Limits) {
        self.update(symbols, limits);
        self.kernel_vgprs = 0;
        self.kernel.iter().for_each(|&id| symbols.assign(id, Expression::Constant(0)));
    }
}
