//! A module's text: the header, declarations, variables, and then each function.

use ir::{Cfg, Error, Func, Module, Symbol};

use crate::names::Names;
use crate::target::Dialect;
use crate::text::Quoted;
use crate::{Settings, asm_version, select, signature, variables};

#[derive(Default)]
pub struct Printer {
    names: Names,
    cfg: Cfg,
    select: select::Scratch,
}

/// What every part of the text is written from.
pub struct Unit<'a> {
    pub module: &'a Module,
    pub names: &'a Names,
}

impl<'a> Unit<'a> {
    pub fn name(&self, symbol: Symbol) -> &'a str {
        self.names.of(self.module, symbol)
    }
}

const VERSION: &str = ".version ";

impl Printer {
    pub fn print(
        &mut self,
        module: &mut Module,
        functions: &[Func],
        settings: &Settings,
        mut dialect: Dialect,
    ) -> Result<String, Error> {
        self.names.compute(module)?;
        if !dialect.is_named() {
            let inline = module.asms.values().filter(|asm| asm.needs == ir::Needs::default());
            let texts = inline
                .map(|asm| asm.template.as_str())
                .chain(module.assembly.iter().map(|line| line.0.as_str()));
            let texts: rustc_hash::FxHashSet<_> = texts.collect();
            let needed =
                texts.into_iter().map(|text| asm_version::needed_by(text, dialect.target.sm)).max();
            dialect.version.0 = dialect.version.0.max(needed.unwrap_or(0));
        }
        loop {
            let first = dialect.version;
            self.select.depends_on_version = false;
            let mut text = self.print_once(module, functions, settings, &mut dialect)?;
            if dialect.version == first || !self.select.depends_on_version {
                text.replace_range(VERSION.len()..VERSION.len() + 3, &dialect.version.to_string());
                return Ok(text);
            }
        }
    }

    fn print_once(
        &mut self,
        module: &mut Module,
        functions: &[Func],
        settings: &Settings,
        dialect: &mut Dialect,
    ) -> Result<String, Error> {
        let (mut text, target) = (String::new(), dialect.target);
        let out = &mut text;
        put!(out, VERSION, "0.0\n.target sm_", u32::from(target.sm), target.suffix());
        put!(out, settings.independent_samplers.then_some(", texmode_independent"));
        put!(out, "\n.address_size 64\n\n");
        for (number, file) in (1u32..).zip(debug::files(&module.locations)) {
            put!(out, ".file ", number, " ", Quoted(&file.path()), "\n");
        }
        module.assembly.iter().for_each(|line| put!(out, line.0.as_str(), "\n"));

        let unit = Unit { module, names: &self.names };
        for id in named_early(module, functions) {
            signature::write(&unit, id, dialect, out)?;
            put!(out, ";\n");
        }
        variables::write_all(&unit, dialect, out)?;
        let mut debug = crate::debug::Debug::default();
        for &id in functions {
            if module.functions[id].blocks.is_empty() {
                continue;
            }
            self.cfg.normalize(&mut module.functions[id]);
            module.functions[id].settle(|_| false);
            let unit = Unit { module, names: &self.names };
            put!(out, "\n");
            signature::write(&unit, id, dialect, out)?;
            signature::write_bounds(&module.functions[id], dialect, out)?;
            select::write_body(&unit, id, &self.cfg, dialect, (&mut self.select, &mut debug), out)?;
        }
        if module.locations.debug.is_some() {
            return Ok(debug.finish(&Unit { module, names: &self.names }, &text));
        }
        Ok(text)
    }
}

/// The functions to declare before all definitions: all but the kernels whose addresses nothing takes.
fn named_early(module: &Module, functions: &[Func]) -> impl Iterator<Item = Func> {
    let in_code = functions.iter().flat_map(|&id| {
        let func = &module.functions[id];
        func.floating_values().filter_map(|value| match func[value].op {
            ir::Op::Address(symbol) => Some(symbol),
            _ => None,
        })
    });
    let in_data = module.globals.values().flat_map(variables::symbols_in);
    let taken: rustc_hash::FxHashSet<Symbol> = in_code.chain(in_data).collect();
    let is_early = move |&id: &Func| {
        module.functions[id].kernel.is_none() || taken.contains(&Symbol::Func(id))
    };
    functions.iter().copied().filter(is_early)
}
