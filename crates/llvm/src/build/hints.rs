//! What the metadata that matters means.

use smallvec::SmallVec;

use crate::error::Result;
use crate::{
    CallingConvention, Constant, ConstantKind, Flags, GlobalId, GlobalKind, Inst, List, Module,
    OpenClArgument, Param, ParamFlags, Str, Type,
};

/// An operand of a `!{...}`.
#[derive(Clone, Copy)]
pub enum Item<'a, Node> {
    Node(Node),
    /// As written.
    Text(&'a [u8]),
    /// The bits of an integer or a float.
    Bits(u64),
    Global(GlobalId),
    /// An undefined value, which stands for its type.
    Of(Type),
    Other,
}

pub type Items<'a, Node> = SmallVec<[Item<'a, Node>; 8]>;

impl<Node> Item<'_, Node> {
    pub fn of_constant(constant: Constant) -> Self {
        match constant.kind {
            ConstantKind::Bits(bits) if constant.ty != Type::DOUBLE => Self::Bits(bits),
            ConstantKind::Global(id) => Self::Global(id),
            ConstantKind::Undef | ConstantKind::Poison => Self::Of(constant.ty),
            _ => Self::Other,
        }
    }
}

/// A reader's view of its metadata.
pub trait Nodes<'a> {
    type Node: Copy;

    fn module(&mut self) -> &mut Module;
    /// The operands of a `!{...}`, or a string alone; none for any other kind of node.
    fn items(&mut self, node: Self::Node) -> Result<Items<'a, Self::Node>>;
    /// Enters a text of `node` into the module.
    fn string(&mut self, text: &[u8], node: Self::Node) -> Result<Str>;
    /// The bytes for which a text stands.
    fn bytes(text: &[u8]) -> Vec<u8> {
        text.to_vec()
    }
    /// The node's index in [`Module::scopes`].
    fn scope(&mut self, node: Self::Node) -> Result<u32>;
}

/// What a node is attached for.
#[derive(Clone, Copy)]
pub enum Use {
    /// On the instruction with this index in the module.
    Accuracy(usize),
    ExcludedSpaces(usize),
    FencedSpaces(usize),
    Loop(usize),
    /// As an argument of the call at this offset.
    Name(u32),
    Subprogram(GlobalId),
    GroupSize(GlobalId),
    GroupSizeHint(GlobalId),
    SubGroupSize(GlobalId),
    VectorTypeHint(GlobalId),
    Arguments(GlobalId, fn(&mut OpenClArgument) -> &mut Str),
    ModuleFlags,
    OpenClVersion,
    PrintfFormats,
    PalMetadata,
    PalRegisters,
    Annotations,
}

impl Use {
    /// Where being there says it all, sets a flag instead. `inst` has or will have this index.
    pub fn on_instruction(name: &[u8], index: usize, inst: &mut Inst) -> Option<Self> {
        match name {
            b"nontemporal" => inst.flags |= Flags::NONTEMPORAL,
            b"invariant.load" => inst.flags |= Flags::INVARIANT_LOAD,
            b"amdgpu.noclobber" => inst.flags |= Flags::NO_CLOBBER,
            b"amdgpu.no.fine.grained.memory" => inst.flags |= Flags::NO_FINE_GRAINED_MEMORY,
            b"amdgpu.no.remote.memory" => inst.flags |= Flags::NO_REMOTE_MEMORY,
            b"amdgpu.ignore.denormal.mode" => inst.flags |= Flags::IGNORE_DENORMAL_MODE,
            b"fpmath" => return Some(Self::Accuracy(index)),
            b"noalias.addrspace" => return Some(Self::ExcludedSpaces(index)),
            b"mmra" => return Some(Self::FencedSpaces(index)),
            b"llvm.loop" => return Some(Self::Loop(index)),
            _ => {}
        }
        None
    }

    pub fn as_argument(call: &Inst) -> Option<Self> {
        use crate::Intrinsic::{FpTruncRound, ReadRegister, RelocatedConstant};
        matches!(call.op, crate::Op::Intrinsic(FpTruncRound | ReadRegister | RelocatedConstant, _))
            .then_some(Self::Name(call.offset))
    }

    pub fn on_function(name: &[u8], id: GlobalId, wants_locations: bool) -> Option<Self> {
        Some(match name {
            b"dbg" if wants_locations => Self::Subprogram(id),
            b"reqd_work_group_size" => Self::GroupSize(id),
            b"work_group_size_hint" => Self::GroupSizeHint(id),
            b"intel_reqd_sub_group_size" => Self::SubGroupSize(id),
            b"vec_type_hint" => Self::VectorTypeHint(id),
            b"kernel_arg_name" => Self::Arguments(id, |argument| &mut argument.name),
            b"kernel_arg_type" => Self::Arguments(id, |argument| &mut argument.type_name),
            b"kernel_arg_base_type" => Self::Arguments(id, |argument| &mut argument.base_type_name),
            b"kernel_arg_access_qual" => Self::Arguments(id, |argument| &mut argument.access),
            b"kernel_arg_type_qual" => Self::Arguments(id, |argument| &mut argument.qualifiers),
            _ => return None,
        })
    }

    pub fn of_module(name: &[u8]) -> Option<Self> {
        match name {
            b"llvm.module.flags" => Some(Self::ModuleFlags),
            b"opencl.ocl.version" => Some(Self::OpenClVersion),
            b"llvm.printf.fmts" => Some(Self::PrintfFormats),
            b"amdgpu.pal.metadata.msgpack" => Some(Self::PalMetadata),
            b"amdgpu.pal.metadata" => Some(Self::PalRegisters),
            b"nvvm.annotations" => Some(Self::Annotations),
            _ => None,
        }
    }
}

/// Applies a node, which for some purposes may be a list of nodes.
pub fn apply<'a, N: Nodes<'a>>(nodes: &mut N, purpose: Use, node: N::Node) -> Result<()> {
    use Use::{Annotations, FencedSpaces, Loop, ModuleFlags, OpenClVersion};
    let items = nodes.items(node)?;
    apply_items(nodes, purpose, node, &items)?;
    for item in items {
        if let (
            Item::Node(inner),
            FencedSpaces(_)
            | Loop(_)
            | ModuleFlags
            | OpenClVersion
            | Annotations
            | Use::PrintfFormats
            | Use::PalMetadata,
        ) = (item, purpose)
        {
            let items = nodes.items(inner)?;
            apply_items(nodes, purpose, inner, &items)?;
        }
    }
    Ok(())
}

/// What is not understood is only a hint, and is dropped.
fn apply_items<'a, N: Nodes<'a>>(
    nodes: &mut N,
    purpose: Use,
    node: N::Node,
    items: &[Item<'a, N::Node>],
) -> Result<()> {
    use Item::{Bits, Text};
    const PRIVATE: u64 = 5;
    let module = nodes.module();
    match (purpose, items) {
        (Use::Accuracy(inst), &[Bits(bits)]) => {
            for (least, flag) in [(1.0, Flags::ULP_1), (2.0, Flags::ULP_2), (2.5, Flags::ULP_2_5)] {
                module.insts[inst].flags.set(flag, f32::from_bits(bits as u32) >= least);
            }
        }
        (Use::ExcludedSpaces(inst), _) => {
            let excludes = |range: &[Item<'_, _>]| matches!(*range, [Bits(low), Bits(high)] if (low..high).contains(&PRIVATE));
            module.insts[inst].flags.set(Flags::NOT_PRIVATE, items.chunks(2).any(excludes));
        }
        (
            Use::FencedSpaces(inst),
            &[Text(b"amdgpu-synchronize-as" | b"amdgpu-as"), Text(space)],
        ) => {
            module.insts[inst].flags |= match space {
                b"local" => Flags::FENCES_SHARED,
                b"global" => Flags::FENCES_GLOBAL,
                _ => Flags::FENCES_SHARED | Flags::FENCES_GLOBAL,
            };
        }
        (Use::Name(offset), &[Text(name), ..]) => {
            let name = nodes.string(name, node)?;
            nodes.module().named_arguments.push((offset, name));
        }
        (Use::Loop(inst), _) => {
            let count = match *items {
                [Text(b"llvm.loop.unroll.disable")] => 1,
                [Text(b"llvm.loop.unroll.enable" | b"llvm.loop.unroll.full")] => u32::MAX,
                [Text(b"llvm.loop.unroll.count"), Bits(count @ 1..)] => count as u32,
                _ => return Ok(()),
            };
            module.unroll_hints.push((module.insts[inst].offset, count));
        }
        (Use::Subprogram(id), _) => {
            let scope = nodes.scope(node)?;
            nodes.module().update_function(id, |function| function.scope = Some(scope));
        }
        (Use::GroupSize(id), &[Bits(x), Bits(y), Bits(z)]) => {
            let size = [x, y, z].map(|len| u32::try_from(len).unwrap_or(u32::MAX));
            module.update_function(id, |function| function.required_group_size = Some(size));
        }
        (Use::SubGroupSize(id), &[Bits(lanes)]) => {
            let lanes = u32::try_from(lanes).unwrap_or(u32::MAX);
            module.update_function(id, |function| function.sub_group_size = Some(lanes));
        }
        (Use::GroupSizeHint(id), &[Bits(x), Bits(y), Bits(z)]) => {
            module.update_function(id, |function| {
                function.group_size_hint = Some([x, y, z].map(|len| len as u32))
            });
        }
        (Use::VectorTypeHint(id), &[Item::Of(ty), Bits(sign)]) => {
            module
                .update_function(id, |function| function.vector_type_hint = Some((ty, sign != 0)));
        }
        (Use::PrintfFormats, &[Text(format), ..]) => {
            let format = nodes.string(format, node)?;
            nodes.module().printf_formats.push(format);
        }
        (Use::PalMetadata, &[Text(text)]) => module.pal_metadata = N::bytes(text),
        (Use::PalRegisters, _) => module.has_pal_registers = true,
        (Use::Arguments(id, field), _) => {
            let GlobalKind::Function(function) = &mut module.globals[id.0 as usize].kind else {
                return Ok(());
            };
            if function.opencl_arguments.len == 0 {
                function.opencl_arguments =
                    List { start: module.opencl_arguments.len() as u32, ..function.params };
                module
                    .opencl_arguments
                    .resize(function.opencl_arguments.range().end, OpenClArgument::default());
            }
            for (index, item) in function.opencl_arguments.range().zip(items) {
                if let Text(text) = item {
                    let text = nodes.string(text, node)?;
                    *field(&mut nodes.module().opencl_arguments[index]) = text;
                }
            }
        }
        (
            Use::ModuleFlags,
            &[
                _,
                Text(b"amdhsa_code_object_version" | b"amdgpu_code_object_version"),
                Bits(version),
            ],
        ) => {
            module.code_object_version = Some(version as u32);
        }
        (Use::OpenClVersion, &[Bits(major), Bits(minor)]) => {
            module.opencl_version.get_or_insert([major as u32, minor as u32]);
        }
        (Use::ModuleFlags, &[_, Text(b"nvvm-reflect-ftz"), Bits(number)]) => {
            module.reflect_flush = number as u32;
        }
        (Use::ModuleFlags, &[_, Text(b"nvvm-reflect-prec-sqrt"), Bits(number)]) => {
            module.reflect_precise_root = number as u32;
        }
        (Use::Annotations, &[Item::Global(id), ref pairs @ ..]) => {
            pairs.chunks(2).try_for_each(|pair| annotate(nodes, id, pair, node))?;
        }
        _ => {}
    }
    Ok(())
}

/// Applies one key and value of `!nvvm.annotations`.
fn annotate<'a, N: Nodes<'a>>(
    nodes: &mut N,
    id: GlobalId,
    pair: &[Item<'a, N::Node>],
    node: N::Node,
) -> Result<()> {
    use Item::{Bits, Text};
    match *pair {
        [Text(b"kernel"), Bits(1)] => nodes
            .module()
            .update_function(id, |function| function.convention = CallingConvention::Kernel),
        [Text(b"grid_constant"), Item::Node(numbers)] => {
            for number in nodes.items(numbers)? {
                if let Bits(number) = number
                    && let Some(param) = numbered_param(nodes.module(), id, number)
                {
                    param.flags |= ParamFlags::GRID_CONSTANT;
                }
            }
        }
        [Text(b"align"), Bits(both)] if (both as u16).is_power_of_two() => {
            let align = u32::from(both as u16);
            if let Some(param) = numbered_param(nodes.module(), id, both >> 16) {
                param.stack_align = align;
            } else if both >> 16 == 0 {
                nodes.module().update_function(id, |function| function.result_stack_align = align);
            }
        }
        [Text(key), Bits(number)] => {
            let key = nodes.string(key, node)?;
            nodes.module().annotations.push((id, key, number as u32));
        }
        _ => {}
    }
    Ok(())
}

/// A function's parameter, counted from 1.
fn numbered_param(module: &mut Module, id: GlobalId, number: u64) -> Option<&mut Param> {
    let params = module.function(id)?.params.range();
    module.params[params].get_mut((number as usize).wrapping_sub(1))
}
