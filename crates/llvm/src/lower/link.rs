//! Decides which globals the output holds, and gives each its symbol when it is first reached.

use ir::Symbol;

use super::amd::Named;
use super::pointer::space;
use crate::error::{Error, Result};
use crate::{
    Architecture, CallingConvention, ConstantKind, Global, GlobalId, GlobalKind, Inst, Linkage,
    Module, Visibility,
};

#[derive(Default)]
pub struct Scratch {
    symbols: Vec<Option<Symbol>>,
    /// Globals in the order in which they got their symbols.
    reached: Vec<(GlobalId, Symbol)>,
    defined: usize,
    /// For each intrinsic that has been looked up, the machine instruction that it names.
    named: Vec<Option<Named>>,
    roots: Vec<GlobalId>,
    has_constrained_floats: Option<bool>,
    barriers: Vec<(GlobalId, u32)>,
    /// Functions of earlier outputs, for their allocations.
    spare: Vec<ir::Function>,
}

pub struct Linker<'a> {
    pub module: &'a Module,
    pub out: &'a mut ir::Module,
    pub compute_capability: u32,
    pub amd_generation: u32,
    scratch: &'a mut Scratch,
}

pub fn linkage(module: &Module, global: &Global) -> ir::Linkage {
    let has_linker = module.architecture != Architecture::R600;
    match (global.linkage, global.visibility) {
        (Linkage::Weak, _) if has_linker => ir::Linkage::Weak,
        // The host and other modules may ask for it by name, and must all find the same one.
        (Linkage::LinkOnce, _) if has_linker && !is_device_function(global) => ir::Linkage::Weak,
        (Linkage::Internal | Linkage::LinkOnce, _) => ir::Linkage::Internal,
        (_, Visibility::Hidden) => ir::Linkage::Hidden,
        _ => ir::Linkage::Exported,
    }
}

pub fn inlining(function: &crate::Function) -> ir::Inlining {
    if function.attributes.contains(crate::Attributes::NO_INLINE) {
        ir::Inlining::Never
    } else if function.attributes.contains(crate::Attributes::ALWAYS_INLINE) {
        ir::Inlining::Always
    } else {
        ir::Inlining::Free
    }
}

fn is_device_function(global: &Global) -> bool {
    matches!(&global.kind, GlobalKind::Function(it) if it.convention != CallingConvention::Kernel)
}

impl<'a> Linker<'a> {
    /// Empties `out`, and reaches the kernels and what is exported.
    pub fn new(
        module: &'a Module,
        compute_capability: u32,
        out: &'a mut ir::Module,
        scratch: &'a mut Scratch,
    ) -> Result<Self> {
        let triple = &module[module.triple];
        if !matches!(
            triple.split('-').next(),
            None | Some("" | "amdgcn" | "r600" | "nvptx" | "nvptx64" | "spir64" | "spirv64")
        ) {
            return Err(Error::new(
                0,
                format!("the triple `{triple}` is not that of a supported GPU"),
            ));
        }
        let assembly = module.assembly.iter().filter(|line| !module[line.0].trim().is_empty());
        if !matches!(module.architecture, Architecture::Nvptx | Architecture::Amdgcn)
            && let Some(&(_, offset)) = assembly.clone().next()
        {
            return Err(Error::new(offset, "`module asm` is not supported for this target"));
        }
        let lists = || module.globals.iter().filter(|global| lists_constructors(module, global));
        if let Some(list) = lists().next().filter(|_| module.architecture != Architecture::Amdgcn) {
            return Err(Error::new(
                list.offset,
                "global constructors and destructors are not supported",
            ));
        }
        scratch.spare.extend(out.functions.values_mut().rev().map(std::mem::take));
        out.functions.clear();
        out.globals.clear();
        out.asms.clear();
        out.aliases.clear();
        out.assembly.clear();
        out.prototypes.clear();
        out.locations.table.clear();
        out.locations.table.push(ir::Location::default());
        out.locations.files.clear();
        let file = |file: &crate::SourceFile| ir::SourceFile {
            directory: module[file.directory].to_owned(),
            name: module[file.name].to_owned(),
        };
        out.locations.files.extend(module.files.iter().map(file));
        scratch.symbols.clear();
        scratch.symbols.resize(module.globals.len(), None);
        scratch.named.clear();
        scratch.named.resize(module.globals.len(), None);
        scratch.reached.clear();
        scratch.barriers.clear();
        out.named_barriers = 0;
        (scratch.defined, scratch.has_constrained_floats) = (0, None);
        scratch.roots.clear();
        scratch.roots.extend(
            (0..module.globals.len() as u32).map(GlobalId).filter(|&id| is_root(module, id)),
        );
        scratch.roots.sort_unstable_by_key(|&id| module[id].offset);
        let mut linker = Self { module, out, compute_capability, amd_generation: 0, scratch };
        for &(text, offset) in assembly {
            let loc = linker.add_location(offset, ir::SourceLine::default());
            linker.out.assembly.push((module[text].to_owned(), loc));
        }
        for index in 0..linker.scratch.roots.len() {
            let (id, global) = (linker.scratch.roots[index], &module[linker.scratch.roots[index]]);
            // A kernel needs a descriptor under each name, so its alias is a copy.
            let is_kernel =
                module.function(id).is_some_and(|it| it.convention == CallingConvention::Kernel);
            if matches!(global.kind, GlobalKind::Alias(_))
                && module.architecture == Architecture::Amdgcn
                && !is_kernel
            {
                let (symbol, offset) = linker.symbol(id, global.offset)?;
                let (name, linkage) = (module[global.name].to_owned(), linkage(module, global));
                let loc = linker.add_location(global.offset, ir::SourceLine::default());
                linker.out.aliases.push(ir::Alias { name, loc, linkage, symbol, offset });
            } else {
                linker.reach(id)?;
            }
        }
        lists().try_for_each(|list| linker.add_constructors(list))?;
        Ok(linker)
    }

    pub fn reborrow(&mut self) -> Linker<'_> {
        Linker { out: self.out, scratch: self.scratch, ..*self }
    }

    /// A global that has a symbol but no definition yet.
    pub fn next_pending(&mut self) -> Option<(GlobalId, Symbol)> {
        let next = *self.scratch.reached.get(self.scratch.defined)?;
        self.scratch.defined += 1;
        Some(next)
    }

    /// The symbol and offset for which a global stands. `offset` is the place of the use.
    pub fn symbol(&mut self, id: GlobalId, offset: u32) -> Result<(Symbol, i64)> {
        if let GlobalKind::Alias(target) = self.module[id].kind {
            return match self.evaluate(target, offset)? {
                (Some(symbol), addend) => Ok((symbol, addend as i64)),
                (None, _) => {
                    Err(Error::new(offset, "this alias does not lead to a variable or a function"))
                }
            };
        }
        if self.module.architecture == Architecture::R600
            && matches!(&self.module[id].kind, GlobalKind::Function(function) if !function.is_defined())
        {
            let name = &self.module[self.module[id].name];
            return Err(Error::new(
                offset,
                format!("the function `@{name}` is undefined: it is only declared"),
            ));
        }
        Ok((self.reach(id)?, 0))
    }

    fn reach(&mut self, id: GlobalId) -> Result<Symbol> {
        if let Some(symbol) = self.scratch.symbols[id.0 as usize] {
            return Ok(symbol);
        }
        let (module, global) = (self.module, &self.module[id]);
        let symbol = if let GlobalKind::Variable(variable) = &global.kind {
            let space = match space(
                module,
                module.types.address_space(global.ty).unwrap_or(0),
                global.offset,
            )? {
                ir::Space::Flat => ir::Space::Global,
                ir::Space::Private => {
                    return Err(Error::new(global.offset, "a global cannot lie in private memory"));
                }
                ir::Space::Cluster | ir::Space::Parameter => {
                    let message = "a global cannot lie in this address space";
                    return Err(Error::new(global.offset, message));
                }
                space => space,
            };
            let data = ir::GlobalData {
                name: module[global.name].to_owned(),
                loc: self.add_location(global.offset, ir::SourceLine::default()),
                linkage: linkage(module, global),
                role: super::nvptx::role_of(module, id),
                space,
                size: module.types.size(variable.ty),
                align_log2: variable.align.ilog2() as u8,
                constant: global.fixed_content().is_some(),
                initializer: ir::Initializer::External,
            };
            Symbol::Global(self.out.globals.push(data))
        } else {
            let mut function = self.scratch.spare.pop().unwrap_or_default();
            function.clear();
            Symbol::Func(self.out.functions.push(function))
        };
        self.scratch.symbols[id.0 as usize] = Some(symbol);
        self.scratch.reached.push((id, symbol));
        Ok(symbol)
    }

    #[inline]
    pub fn add_location(&mut self, offset: u32, source: ir::SourceLine) -> ir::Loc {
        self.out.locations.table.push(ir::Location { offset, source })
    }

    #[inline]
    pub fn location(&mut self, inst: &Inst) -> ir::Loc {
        self.add_location(inst.offset, self.module.source_line(inst.location))
    }

    /// Copies the debug information, once every global that is reached has its symbol.
    pub fn add_debug_tables(&mut self) {
        let tables =
            |debug| super::debug::tables(debug, self.out, |id| self.scratch.symbols[id.0 as usize]);
        self.out.locations.debug = self.module.debug.as_deref().map(tables).map(Box::new);
    }

    pub fn named(&mut self, id: GlobalId, find: impl FnOnce() -> Option<Named>) -> Option<Named> {
        let known = &mut self.scratch.named[id.0 as usize];
        *known = known.or_else(find);
        *known
    }

    /// Also notes whether the function asks to be inlined.
    pub fn set_prototype(
        &mut self,
        function: &crate::Function,
        prototype: ir::PrototypeData,
        out: &mut ir::Function,
    ) {
        out.params.extend(prototype.parameters.iter().flat_map(ir::Parameter::types));
        out.results.extend(prototype.result.iter().flat_map(ir::Parameter::types));
        out.prototype = Some(self.out.prototypes.push(prototype));
        out.inlining = inlining(function);
    }

    pub fn is_gfx12_5(&self) -> bool {
        self.amd_generation == 125
    }

    /// The address of a variable that holds named barriers: a scope, and from bit 4 on the first
    /// one's number. They are numbered from 1 in the whole module.
    pub fn barrier_address(&mut self, id: GlobalId) -> Result<Option<u32>> {
        const WORKGROUP_BARRIERS: u32 = 0x80_2000;
        const MOST: u64 = 16;
        let (global, types) = (&self.module[id], &self.module.types);
        let GlobalKind::Variable(variable) = &global.kind else { return Ok(None) };
        if !types.holds_named_barriers(variable.ty) {
            return Ok(None);
        }
        if let Some(&(_, address)) = self.scratch.barriers.iter().find(|it| it.0 == id) {
            return Ok(Some(address));
        }
        let (first, count) = (self.out.named_barriers + 1, types.size(variable.ty) / 16);
        if count > MOST - u64::from(first - 1) || types.address_space(global.ty) != Some(3) {
            let message = format!("a module may have {MOST} named barriers, all in shared memory");
            return Err(Error::new(global.offset, message));
        }
        self.out.named_barriers += count as u32;
        self.scratch.barriers.push((id, WORKGROUP_BARRIERS | first << 4));
        self.barrier_address(id)
    }

    pub fn has_constrained_floats(&mut self) -> bool {
        let module = self.module;
        let is_constrained =
            |it: &Global| module[it.name].starts_with("llvm.experimental.constrained.");
        *self
            .scratch
            .has_constrained_floats
            .get_or_insert_with(|| module.globals.iter().any(is_constrained))
    }

    pub fn space_of(&self, symbol: Symbol) -> ir::Space {
        match symbol {
            Symbol::Func(_) => ir::Space::Flat,
            Symbol::Global(global) => self.out.globals[global].space,
        }
    }
}

fn lists_constructors(module: &Module, global: &Global) -> bool {
    matches!(&global.kind, GlobalKind::Variable(list) if module.types.size(list.ty) != 0)
        && matches!(&module[global.name], "llvm.global_ctors" | "llvm.global_dtors")
}

/// An exported alias is a root too. Except on AMD, only one of a function is, and it becomes a copy.
fn is_root(module: &Module, id: GlobalId) -> bool {
    let global = &module[id];
    let is_exported = linkage(module, global) != ir::Linkage::Internal
        && !module[global.name].starts_with("llvm.");
    match &global.kind {
        // Inline PTX may name any variable, and so may the host.
        GlobalKind::Variable(_) if module.architecture == Architecture::Nvptx => {
            !module[global.name].starts_with("llvm.") && !module[global.name].starts_with("nvvm.")
        }
        GlobalKind::Variable(variable) => {
            is_exported
                && global.linkage != Linkage::LinkOnce
                && variable.initializer.is_some()
                && module.types.address_space(global.ty) != Some(3)
        }
        GlobalKind::Function(function) => {
            function.is_defined()
                && (is_exported
                    || function.convention == CallingConvention::Kernel
                    || super::amd::stage_of(function.convention).is_some())
        }
        GlobalKind::Alias(_) if module.architecture == Architecture::Amdgcn => {
            is_exported && module.types.address_space(global.ty) != Some(3)
        }
        GlobalKind::Alias(target) => {
            is_exported
                && matches!(module[*target].kind, ConstantKind::Global(_))
                && module.function(id).is_some_and(|function| function.is_defined())
        }
        GlobalKind::Intrinsic(_) => false,
    }
}
