//! What PTX text declares about its kernels.

use rustc_hash::{FxHashMap, FxHashSet};

use super::syntax::{self, Function, Module, Operand, Statement, Variable};
use super::types::Space;
use crate::Error;

pub struct KernelSummary {
    pub name: String,
    /// The name, size and alignment of each parameter.
    pub parameters: Vec<(String, u64, u64)>,
    /// Such as `reqntid`, with its numbers.
    pub directives: Vec<(String, Vec<u64>)>,
    /// These count the functions that the kernel names, and those that they name, once each.
    pub instructions: u64,
    pub shared_bytes: u64,
    pub local_bytes: u64,
    pub has_dynamic_shared: bool,
}

pub fn summarize(text: &str) -> Result<Vec<KernelSummary>, Error> {
    let module = syntax::parse(text)?;
    let defined = || module.functions.iter().filter(|function| function.body.is_some());
    let functions = defined().map(|function| (function.name, function)).collect();
    let variables = module.variables.iter().map(|variable| (variable.name, variable)).collect();
    let symbols = Symbols { functions, variables };
    Ok(defined()
        .filter(|it| it.is_kernel)
        .map(|kernel| symbols.summarize(&module, kernel))
        .collect())
}

struct Symbols<'m, 'a> {
    functions: FxHashMap<&'a str, &'m Function<'a>>,
    variables: FxHashMap<&'a str, &'m Variable<'a>>,
}

impl<'a> Symbols<'_, 'a> {
    fn summarize(&self, module: &Module<'a>, kernel: &Function<'a>) -> KernelSummary {
        let parameter = |it: &Variable| (it.name.to_owned(), it.size(), it.alignment());
        let directive = |(name, numbers): &(&str, Vec<u64>)| (name.to_string(), numbers.clone());
        let mut summary = KernelSummary {
            name: kernel.name.to_owned(),
            parameters: kernel.parameters.iter().map(parameter).collect(),
            directives: kernel.directives.iter().map(directive).collect(),
            instructions: 0,
            shared_bytes: 0,
            local_bytes: 0,
            has_dynamic_shared: false,
        };
        let (mut seen, mut names) = (FxHashSet::default(), vec![kernel.name]);
        while let Some(name) = names.pop() {
            if !seen.insert(name) {
                continue;
            }
            if let Some(body) = self.functions.get(name).and_then(|function| function.body.as_ref())
            {
                summary.add_statements(body, &mut names);
            } else if let Some(variable) = self.variables.get(name) {
                summary.add_variable(variable, &mut names);
            } else {
                names.extend(
                    module.aliases.iter().filter(|alias| alias.0 == name).map(|alias| alias.1),
                );
            }
        }
        summary
    }
}

impl KernelSummary {
    fn add_statements<'a>(&mut self, statements: &[Statement<'a>], names: &mut Vec<&'a str>) {
        for statement in statements {
            match statement {
                Statement::Block(inner) => self.add_statements(inner, names),
                Statement::Variable(variable) => self.add_variable(variable, names),
                Statement::Instruction(instruction) => {
                    self.instructions += 1;
                    add_names(&instruction.operands, names);
                }
                _ => {}
            }
        }
    }

    fn add_variable<'a>(&mut self, variable: &Variable<'a>, names: &mut Vec<&'a str>) {
        add_names(&variable.initializer, names);
        let total = match variable.space {
            Space::Shared if variable.is_extern => return self.has_dynamic_shared = true,
            Space::Shared => &mut self.shared_bytes,
            Space::Local => &mut self.local_bytes,
            _ => return,
        };
        *total = total.saturating_add(variable.size());
    }
}

fn add_names<'a>(operands: &[Operand<'a>], names: &mut Vec<&'a str>) {
    for operand in operands {
        match operand {
            Operand::Name { name, .. } if !name.starts_with('%') => names.push(name),
            Operand::Address(inner) | Operand::List(inner) => add_names(inner, names),
            Operand::Generic(inner) | Operand::Masked(_, inner) => {
                add_names(std::slice::from_ref(inner), names)
            }
            _ => {}
        }
    }
}
