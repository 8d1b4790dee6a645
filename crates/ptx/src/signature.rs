//! What stands before a function's body: linkage, parameters and launch bounds.

use ir::{
    Error, Func, Function, KernelArgument, Linkage, Parameter, PrototypeData, Role, Space, Symbol,
};

use crate::module::Unit;
use crate::names::LOCAL;
use crate::target::{Dialect, feature};
use crate::text::{List, Piece};

/// The bytes of a kernel's parameters that every target and version takes, and that any does.
const SMALL_PARAMETERS: u32 = 4352;
const MAX_PARAMETERS: u32 = 32764;

/// A name that ends in a number.
#[derive(Clone, Copy)]
pub struct Numbered<'a>(pub &'a str, pub &'static str, pub u32);

impl Piece for Numbered<'_> {
    #[inline]
    fn put(self, out: &mut String) {
        put!(out, self.0, self.1, self.2);
    }
}

pub const RESULT: Numbered<'_> = Numbered(LOCAL, "result", 0);

pub fn parameter_name(function: &str, index: usize) -> Numbered<'_> {
    Numbered(function, "_param_", index as u32)
}

/// The declaration of a parameter under a name.
pub struct Declared<'a, N>(pub &'a Parameter, pub N);

impl<N: Piece> Piece for Declared<'_, N> {
    fn put(self, out: &mut String) {
        let Self(parameter, name) = self;
        if parameter.is_array {
            let align = 1u64 << parameter.align_log2;
            put!(out, ".param .align ", align, " .b8 ", name, "[", parameter.size, "]");
        } else {
            put!(out, ".param .b", parameter.size * 8, " ", name);
        }
    }
}

pub fn linkage(linkage: Linkage, is_defined: bool) -> &'static str {
    match linkage {
        _ if !is_defined => ".extern ",
        Linkage::Internal => "",
        Linkage::Hidden | Linkage::Exported => ".visible ",
        Linkage::Weak => ".weak ",
    }
}

pub fn state_space(space: Space) -> &'static str {
    match space {
        Space::Flat => "",
        Space::Global => ".global",
        Space::Constant => ".const",
        Space::Shared => ".shared",
        Space::Private => ".local",
        Space::Cluster => ".shared::cluster",
        Space::Parameter => ".param",
    }
}

/// The type of what is not memory.
pub fn opaque_type(role: Role) -> Option<&'static str> {
    match role {
        Role::Plain | Role::Managed => None,
        Role::Texture => Some(".texref"),
        Role::Surface => Some(".surfref"),
        Role::Sampler => Some(".samplerref"),
    }
}

pub fn prototype_of<'a>(unit: &Unit<'a>, func: &Function) -> &'a PrototypeData {
    &unit.module.prototypes[func.prototype.expect("the reader gives each function a prototype")]
}

pub fn write(
    unit: &Unit<'_>,
    id: Func,
    dialect: &mut Dialect,
    out: &mut String,
) -> Result<(), Error> {
    let (func, name) = (&unit.module.functions[id], unit.name(Symbol::Func(id)));
    let separator = |index| if index == 0 { "\n\t" } else { ",\n\t" };
    put!(out, linkage(func.linkage, !func.blocks.is_empty()));
    if let Some(kernel) = &func.kernel {
        check_arguments(func, kernel, dialect)?;
        put!(out, ".entry ", name, "(");
        for (index, argument) in kernel.arguments.iter().enumerate() {
            put!(out, separator(index));
            write_argument(argument, parameter_name(name, index), out);
        }
    } else {
        let prototype = prototype_of(unit, func);
        put!(out, ".func ");
        if let Some(result) = &prototype.result {
            put!(out, "(", Declared(result, RESULT), ") ");
        }
        put!(out, name, "(");
        for (index, parameter) in prototype.parameters.iter().enumerate() {
            put!(out, separator(index), Declared(parameter, parameter_name(name, index)));
        }
    }
    put!(out, "\n)");
    Ok(())
}

fn check_arguments(
    func: &Function,
    kernel: &ir::Kernel,
    dialect: &mut Dialect,
) -> Result<(), Error> {
    let (size, refuse) = (kernel.arguments_size, |message| Error::new(func.loc, message));
    if kernel.arguments.iter().any(|argument| argument.size == 0) {
        return Err(refuse("a kernel cannot have an argument of no bytes".into()));
    }
    if kernel.arguments.iter().any(|argument| opaque_type(argument.role).is_some()) {
        let opaque = dialect.require(feature::OPAQUE_PARAMETERS);
        opaque.map_err(|needs| refuse(format!("an image or sampler as an argument {needs}")))?;
    }
    if size > MAX_PARAMETERS {
        let limit = format!("the limit of {MAX_PARAMETERS}");
        return Err(refuse(format!("the kernel's arguments take {size} bytes, more than {limit}")));
    }
    if size > SMALL_PARAMETERS {
        let large = dialect.require(feature::LARGE_PARAMETERS);
        large
            .map_err(|needs| refuse(format!("a kernel with {size} bytes of arguments {needs}")))?;
    }
    Ok(())
}

fn write_argument(argument: &KernelArgument, name: Numbered<'_>, out: &mut String) {
    let (size, align) = (argument.size, 1u64 << argument.align_log2);
    if argument.is_aggregate || u64::from(size) != align || size > 8 {
        return put!(out, ".param .align ", align, " .b8 ", name, "[", size, "]");
    }
    put!(out, ".param .u", size * 8, " ");
    if let Some(opaque) = opaque_type(argument.role) {
        put!(out, ".ptr ", opaque, " ");
    } else if let Some(space) = argument.pointer {
        let space =
            Some(space).filter(|it| !matches!(it, Space::Flat | Space::Cluster | Space::Parameter));
        put!(out, ".ptr ", space.map(state_space), space.map(|_| " "));
        put!(out, ".align ", 1u64 << argument.pointee_align_log2, " ");
    }
    put!(out, name);
}

/// Like llc, leaves out what is said of clusters where the target has none.
pub fn write_bounds(func: &Function, dialect: &mut Dialect, out: &mut String) -> Result<(), Error> {
    let Some(ir::Kernel { bounds, required_group_size, .. }) = &func.kernel else { return Ok(()) };
    // PTX takes only one of the two.
    match (*required_group_size, bounds.max_group_size) {
        (Some(size), _) => put!(out, "\n.reqntid ", List(size)),
        (_, Some(size)) => put!(out, "\n.maxntid ", List(size)),
        _ => {}
    }
    let mut directive = |name: &str, number: Option<u32>| {
        if let Some(number @ 1..) = number {
            put!(out, name, number);
        }
    };
    directive("\n.minnctapersm ", bounds.min_groups);
    directive("\n.maxnreg ", bounds.max_registers);
    if !dialect.allows(feature::CLUSTERS) {
        return Ok(());
    }
    let fixed = bounds.cluster_size.filter(|size| !size.contains(&0));
    directive("\n.maxclusterrank ", bounds.max_cluster_size.filter(|_| fixed.is_none()));
    if let Some(size) = fixed {
        put!(out, "\n.reqnctapercluster ", List(size));
    }
    if bounds.groups_are_clusters {
        let refuse =
            |needs: &str| Error::new(func.loc, format!("\"nvvm.blocksareclusters\" {needs}"));
        if fixed.is_none() || required_group_size.is_none() {
            return Err(refuse("needs \"nvvm.reqntid\" and \"nvvm.cluster_dim\""));
        }
        dialect.require(feature::GROUPS_ARE_CLUSTERS).map_err(|needs| refuse(&needs))?;
        put!(out, "\n.blocksareclusters");
    } else if bounds.cluster_size.is_some() {
        put!(out, "\n.explicitcluster");
    }
    Ok(())
}
