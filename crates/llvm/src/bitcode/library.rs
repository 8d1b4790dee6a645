//! Libraries of bitcode, from which a module takes only the definitions that it uses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::Index;
use super::{Importer, Map, Scratch, is_bitcode};
use crate::build;
use crate::error::{Error, Result};
use crate::{ConstantKind, GlobalId, GlobalKind, Linkage, Module, TypeKind, Variable};

/// An indexed file. Any number of modules and threads may link it.
pub struct Library {
    name: String,
    file: Vec<u8>,
    index: Index,
    exports: FxHashMap<String, usize>,
}

impl Library {
    /// `name` is what errors call it.
    pub fn new(name: &str, file: Vec<u8>) -> Result<Self> {
        if !is_bitcode(&file) {
            return Err(Error::new(0, "a library must be LLVM bitcode"));
        }
        let index = Index::read(&file)?;
        let symbols = index.symbols.iter().enumerate();
        let exports = symbols.filter(|(_, it)| it.is_defined && it.linkage() != Linkage::Internal);
        let exports = exports.map(|(number, symbol)| (symbol.name.clone(), number)).collect();
        Ok(Self { name: name.to_owned(), file, index, exports })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn check_target(&self, module: &Module) -> Result<()> {
        let Index { triple, data_layout, .. } = &self.index;
        if build::target(triple, data_layout.as_bytes(), module.architecture).0
            == module.architecture
        {
            return Ok(());
        }
        let (name, triple) = (&self.name, triple.escape_debug());
        Err(Error::new(0, format!("the library {name} is for `{triple}`, which is another target")))
    }

    /// Defines `id` as the symbol `number`, and then the library's own globals that this reaches.
    fn import(
        &self,
        (number, id): (usize, GlobalId),
        map: &mut Map,
        module: &mut Module,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let mut importer = Importer {
            is_library: true,
            ..Importer::new(&self.file, &self.index, map, module, scratch)
        };
        importer.bind(number, id)?;
        importer.map.pending.push(number);
        while let Some(number) = importer.map.pending.pop() {
            let id = importer.global(number)?;
            importer.define(number, id)?;
        }
        Ok(())
    }
}

/// All that is imported becomes internal.
pub fn link<L: AsRef<Library>>(
    module: &mut Module,
    libraries: &[L],
    control: &dyn Fn(&str) -> Option<u64>,
    scratch: &mut Scratch,
) -> Result<()> {
    libraries.iter().try_for_each(|library| library.as_ref().check_target(module))?;
    let own = module.globals.len();
    let mut maps: Vec<Option<Map>> = libraries.iter().map(|_| None).collect();
    let mut ids = (0..).map(GlobalId);
    while let Some(id) = ids.next().filter(|id| (id.0 as usize) < module.globals.len()) {
        if !module[id].is_undefined() {
            continue;
        }
        let name = &module[module[id].name];
        let mut exports = libraries.iter().map(|library| library.as_ref().exports.get(name));
        let Some((which, &number)) =
            (0..).zip(&mut exports).find_map(|(it, export)| Some((it, export?)))
        else {
            control(name).into_iter().for_each(|bits| define_control(module, id, bits));
            continue;
        };
        if maps.iter().all(Option::is_none) {
            scratch.calls.clear();
            scratch.names.clear();
            let visible = (0..)
                .map(GlobalId)
                .zip(&module.globals)
                .filter(|it| it.1.linkage != Linkage::Internal);
            scratch.names.extend(visible.map(|(id, global)| (module[global.name].to_owned(), id)));
        }
        let library: &Library = libraries[which].as_ref();
        let map = maps[which].get_or_insert_with(|| Map::new(&library.index));
        library.import((number, id), map, module, scratch).map_err(|error| {
            Error::new(0, format!("the library {} fails {}", library.name, error.message()))
        })?;
    }
    rename_clashes(module, own);
    build::finish(module)
}

fn define_control(module: &mut Module, id: GlobalId, bits: u64) {
    if let GlobalKind::Variable(variable) = module[id].kind
        && let TypeKind::Int(8..=64) = module.types.kind(variable.ty)
    {
        let initializer = Some(module.add_constant(variable.ty, ConstantKind::Bits(bits)));
        let global = &mut module.globals[id.0 as usize];
        global.linkage = Linkage::Internal;
        global.kind = GlobalKind::Variable(Variable { initializer, is_constant: true, ..variable });
    }
}

/// What is internal to a library may have the name of something else. The first `own` keep theirs.
fn rename_clashes(module: &mut Module, own: usize) {
    if module.globals.len() == own {
        return;
    }
    let mut taken = FxHashSet::default();
    for index in 0..module.globals.len() {
        let mut name = module[module.globals[index].name].to_owned();
        while !taken.insert(name.clone()) && module.globals[index].linkage == Linkage::Internal {
            name += &format!(".{index}");
            module.globals[index].name = module.add_string(&name);
        }
    }
}
