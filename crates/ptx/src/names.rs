//! The PTX names of functions and variables.
//!
//! PTX allows only letters, digits, `_` and `$`. An internal symbol with another name gets a new
//! one. Other modules and the host know the rest by name, so an impossible one is an error.

use ir::{EntityRef, Error, Initializer, Linkage, Loc, Module, Symbol};
use rustc_hash::FxHashSet;

/// Starts the name of all that the back end declares inside a function.
pub const LOCAL: &str = "$L__";

#[derive(Default)]
pub struct Names {
    functions: Vec<Option<String>>,
    globals: Vec<Option<String>>,
}

fn is_valid(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
    !matches!(name.as_bytes(), [] | [b'_' | b'$'] | [b'0'..=b'9', ..] | b"WARP_SZ")
        && name.bytes().all(is_allowed)
        && !name.starts_with(LOCAL)
}

impl Names {
    pub fn compute(&mut self, module: &Module) -> Result<(), Error> {
        let mut taken: Option<FxHashSet<String>> = None;
        let mut rename = |name: &str, is_internal: bool, loc: Loc| {
            if is_valid(name) {
                return Ok(None);
            }
            let is_numbered = name.bytes().all(|byte| byte.is_ascii_digit());
            if !is_internal && !is_numbered {
                let rule = "may have only letters, digits, `_` and `$`";
                let message =
                    format!("`@{}` is not internal, and a name in PTX {rule}", name.escape_debug());
                return Err(Error::new(loc, message));
            }
            let taken = taken.get_or_insert_with(|| {
                let functions = module.functions.values().map(|func| func.name.clone());
                functions.chain(module.globals.values().map(|data| data.name.clone())).collect()
            });
            let mut new = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "_$_");
            if !is_valid(&new) {
                new.insert_str(0, "__unnamed_");
            }
            while !taken.insert(new.clone()) {
                put!(&mut new, "_", taken.len());
            }
            Ok(Some(new))
        };
        self.functions.clear();
        for func in module.functions.values() {
            let is_internal = func.linkage == Linkage::Internal && !func.blocks.is_empty();
            self.functions.push(rename(&func.name, is_internal, func.loc)?);
        }
        self.globals.clear();
        for data in module.globals.values() {
            // The host cannot name shared memory, and what the launch adds is found by no name.
            let is_internal = data.space == ir::Space::Shared
                || data.linkage == Linkage::Internal
                    && !matches!(data.initializer, Initializer::External);
            self.globals.push(rename(&data.name, is_internal, data.loc)?);
        }
        Ok(())
    }

    pub fn of<'a>(&'a self, module: &'a Module, symbol: Symbol) -> &'a str {
        let (new, old) = match symbol {
            Symbol::Func(func) => (&self.functions[func.index()], &module.functions[func].name),
            Symbol::Global(global) => (&self.globals[global.index()], &module.globals[global].name),
        };
        new.as_ref().unwrap_or(old)
    }
}
