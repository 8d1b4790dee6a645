//! The kernels that the runtime launches, with one lane, when it loads and unloads a code object.

use ir::{Op, Purpose, Symbol, Type};

use crate::error::{Error, Result};
use crate::lower::link::Linker;
use crate::{CallingConvention, ConstantId, ConstantKind, Global, GlobalKind, Variable};

impl Linker<'_> {
    /// `list` is `llvm.global_ctors` or `llvm.global_dtors`.
    pub fn add_constructors(&mut self, list: &Global) -> Result<()> {
        let module = self.module;
        let members = |id: ConstantId| match module[id].kind {
            ConstantKind::Aggregate(members) => module.operands(members),
            _ => &[],
        };
        let constant = |member: &crate::Value| ConstantId(member.index() as u32);
        let GlobalKind::Variable(Variable { initializer: Some(entries), .. }) = list.kind else {
            return Ok(());
        };
        let mut callees = Vec::new();
        for entry in members(entries).iter().map(|entry| members(constant(entry))) {
            let [priority, callee, ..] = entry else { continue };
            let is_plain = |function: &crate::Function| {
                function.convention == CallingConvention::C
                    && (function.result, function.params.len, function.variadic)
                        == (crate::Type::VOID, 0, false)
            };
            let named = match module[constant(callee)].kind {
                ConstantKind::Zero => continue,
                ConstantKind::Global(id) if module.function(id).is_some_and(is_plain) => {
                    Some(self.symbol(id, list.offset)?)
                }
                _ => None,
            };
            let Some((Symbol::Func(callee), 0)) = named else {
                let message =
                    "a constructor or destructor must be a function without arguments or result";
                return Err(Error::new(list.offset, message));
            };
            callees.push((module.literal(*priority).unwrap_or(0), callee));
        }
        callees.sort_by_key(|&(priority, _)| priority);
        let mut purpose = (Purpose::Load, "amdgcn.device.init");
        if &module[list.name] == "llvm.global_dtors" {
            callees.reverse();
            purpose = (Purpose::Unload, "amdgcn.device.fini");
        }

        let mut func = ir::Function::default();
        func.name.push_str(purpose.1);
        (func.loc, func.linkage) =
            (self.add_location(list.offset, ir::SourceLine::default()), ir::Linkage::Exported);
        func.kernel =
            Some(ir::Kernel { max_group_size: 1, purpose: purpose.0, ..ir::Kernel::default() });
        let (entry, loc) = (func.blocks.push(ir::BlockData::default()), func.loc);
        for op in callees.into_iter().map(|(_, callee)| Op::Call(callee)).chain([Op::Return]) {
            func.add_inst(entry, op, Type::Void, &[], loc);
        }
        self.out.functions.push(func);
        Ok(())
    }
}
