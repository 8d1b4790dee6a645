//! Private memory whose size or count is known only at run time.

use ir::{Needs, Op, Space, Type};

use crate::error::Result;
use crate::lower::{Int, Lowerer, Row};
use crate::{Access, Inst};

const NEEDS: Needs = Needs { sm: 52, version: 73, only: "", retired: 0 };
/// PTX aligns to no less than this.
const LEAST_ALIGN_LOG2: u8 = 3;

impl Lowerer<'_> {
    pub(in crate::lower) fn grow_stack(
        &mut self,
        count: &Int,
        element_size: u64,
        align_log2: u8,
        inst: &Inst,
    ) -> Result<Row> {
        // The memory is given back on return, which a copy of the body in a caller would not do.
        self.ir.func.inlining = ir::Inlining::Never;
        let count = self.resize(count, 64, false).value();
        let size = self.with_constant(Op::Mul, Type::I64, count, element_size);
        let text = format!("alloca.u64 $0, $1, {};", 1u64 << align_log2.max(LEAST_ALIGN_LOG2));
        let address = self.ordered_ptx(text, NEEDS, 1, &[size])[0];
        self.push_stack_address(address, inst)
    }

    fn push_stack_address(&mut self, address: ir::Value, inst: &Inst) -> Result<Row> {
        let address = self.ir.extract(Type::I32, 0, address);
        self.push_address(address, Space::Private, inst.ty, inst.offset)
    }

    pub(super) fn save_stack(&mut self, inst: &Inst) -> Result<Row> {
        let address = self.ordered_ptx("stacksave.u64 $0;".into(), NEEDS, 1, &[])[0];
        self.push_stack_address(address, inst)
    }

    pub(super) fn restore_stack(&mut self, inst: &Inst) -> Result<Row> {
        let saved = self.place(self.operands(inst)[0], Access::default(), inst)?;
        let address = match saved.access.space {
            Space::Private => saved.address,
            from @ Space::Flat => {
                self.emit(Op::SpaceCast { from, to: Space::Private }, Type::I32, &[saved.address])
            }
            _ => return Err(self.unsupported(inst, "in this address space")),
        };
        let address = self.emit(Op::ZExt, Type::I64, &[address]);
        self.ordered_ptx("stackrestore.u64 $0;".into(), NEEDS, 0, &[address]);
        Ok(0)
    }
}
