//! Turns flat accesses into those of the one address space that their pointers can reach.
//!
//! A kernel's flat arguments point to global memory: the host has no other addresses to pass.
//! Each flat pointer that comes from a cast gets a twin in that space. Cost: two walks.

use ir::{
    Builder, Cfg, EntityRef, Function, Global, GlobalData, Op, PrimaryMap, Space, Symbol, Type,
    Value,
};

use crate::alias::loaded_argument;
use crate::origins::Origins;
use crate::rewrite::{Replacement, walk};

pub(crate) fn infer_spaces(
    func: &mut Function,
    cfg: &Cfg,
    globals: &PrimaryMap<Global, GlobalData>,
    is_virtual: bool,
) {
    let mut spaces: Origins<Option<Space>> = Origins::default();
    spaces.compute(func, cfg, |value| match func[value].op {
        Op::SpaceCast { from, to } => Some((to == Space::Flat).then_some(from)),
        _ if func[value].ty.bits() != 64 => Some(None),
        // On NVIDIA, these are flat pointers only after a cast.
        Op::Address(Symbol::Global(global)) if is_virtual => {
            Some(Some(globals[global].space).filter(|&space| space == Space::Global))
        }
        Op::KernelArguments if is_virtual => Some(None),
        Op::Load(access) if access.space == Space::Parameter => Some(Some(Space::Global)),
        Op::Address(Symbol::Global(global)) => Some(
            Some(globals[global].space)
                .filter(|&space| space == Space::Constant)
                .or(Some(Space::Global)),
        ),
        Op::KernelArguments => Some(Some(Space::Constant)),
        Op::Freeze => Some(None),
        _ => loaded_argument(func, value).map(|_| Some(Space::Global)),
    });
    let twin_type = |value| match spaces.of(value)? {
        Space::Flat | Space::Global => None,
        Space::Constant if !is_virtual => None,
        space => Some(space.pointer_type()),
    };
    let has_twin = |value| twin_type(value).is_some();

    let mut twins: Vec<Value> = func.insts.keys().collect();
    let mut phis = Vec::new();
    for block in func.blocks.keys() {
        for index in 0..func[block].phis.len() {
            let phi = func[block].phis[index];
            if let Some(ty) = twin_type(phi) {
                twins[phi.index()] = func.add_phi(block, ty, &[], func[phi].loc);
                phis.push(phi);
            }
        }
    }
    // Nothing is replaced during the walk, so the operands stay those that were analysed.
    walk(
        func,
        cfg,
        |func, value| has_twin(value) || func[value].op.access().is_some(),
        |builder: &mut Builder<'_>, value| {
            let (op, flags) = (builder.func[value].op, builder.func[value].flags);
            let ty = twin_type(value).unwrap_or(Type::I32);
            let twin = |pointer: Value| twins[pointer.index()];
            match (op, builder.func.args(value)) {
                (Op::Load(_) | Op::Store(_) | Op::Atomic(..), &[address, ..]) => {
                    if let Op::Load(access) | Op::Store(access) | Op::Atomic(_, access) =
                        &mut builder.func[value].op
                        && access.space == Space::Flat
                        && let Some(space) = spaces.of(address)
                    {
                        let is_load = matches!(op, Op::Load(_));
                        // Private memory has no atomic operations, and constant memory no writes.
                        let is_refused = match space {
                            Space::Private => !is_virtual && matches!(op, Op::Atomic(..)),
                            Space::Constant | Space::Parameter => is_virtual && !is_load,
                            _ => false,
                        };
                        if is_refused {
                            return Replacement::Keep;
                        }
                        access.space = if space == Space::Constant && !is_load {
                            Space::Global
                        } else {
                            space
                        };
                        builder.func.args_mut(value)[0] = twin(address);
                    }
                }
                _ if !has_twin(value) => {}
                (Op::PtrAdd, &[pointer, offset]) => {
                    let args = [twin(pointer), builder.extract(ty, 0, offset)];
                    twins[value.index()] =
                        builder.emit_with(op, ty, &args, flags & ir::Flags::NO_SIGNED_WRAP);
                }
                (Op::Select, &[condition, yes, no]) => {
                    twins[value.index()] = builder.emit(op, ty, &[condition, twin(yes), twin(no)]);
                }
                (_, args) => twins[value.index()] = args[0],
            }
            Replacement::Keep
        },
    );
    for phi in phis {
        let args: Vec<Value> = func.args(phi).iter().map(|arg| twins[arg.index()]).collect();
        func.set_args(twins[phi.index()], &args);
    }
}
