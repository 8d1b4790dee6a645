//! Where the variables of a compiled file are.

use std::fmt;

use serde::Serialize;

use crate::{Diagnostic, Input};

#[derive(Clone, Debug, Serialize)]
pub struct Variables {
    pub variables: Vec<VariableInfo>,
}

#[derive(Clone, Debug, Serialize)]
pub struct VariableInfo {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Where it is declared.
    pub line: u32,
    /// Its own, and then those into which that is inlined. None for a global.
    pub functions: Vec<String>,
    /// It is optimized out wherever none of these holds.
    pub locations: Vec<VariableLocation>,
}

#[derive(Clone, Debug, Serialize)]
pub struct VariableLocation {
    /// The first address and the one past the last; in PTX and vISA, lines of the text. `None` is always.
    pub range: Option<[u64; 2]>,
    /// DWARF's operations, without `DW_OP_`.
    pub expression: String,
    /// The same for people, if it is just a register.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub register: Option<String>,
}

/// Lists the variables in the debug information of an object, a zebin, PTX or vISA.
pub fn variables(input: Input<'_>) -> Result<Variables, Diagnostic> {
    let (info, register_name): (_, fn(u64) -> Option<String>) = if sim::ptx::is_ptx(input.bytes) {
        (
            sim::ptx::debug_info(&String::from_utf8_lossy(input.bytes))
                .map_err(|error| input.error(error))?,
            ptx_register,
        )
    } else if sim::visa::is_visa(input.bytes) {
        let info = sim::visa::debug_info(&String::from_utf8_lossy(input.bytes));
        (info.map_err(|error| input.error(error))?, |_| None)
    } else if zebin::is_zebin(input.bytes) {
        let info = zebin::Zebin::parse(input.bytes).and_then(|it| it.debug_info());
        (info.map_err(|error| input.error(error))?, |_| None)
    } else if r600_isa::is_object(input.bytes) {
        return Err(input.error("an R600 object has line tables only"));
    } else {
        let object = amd_object::Object::parse(input.bytes).map_err(|error| input.error(error))?;
        (object.debug_info().map_err(|error| input.error(error))?, amd_register)
    };
    let describe = |variable: &dwarf::Variable| {
        let scope = info.scope_of(variable);
        let whole = scope.first().zip(scope.last()).map(|(first, last)| first.start..last.end);
        let location = |it: &dwarf::Location| {
            let expression = dwarf::describe(&it.expression);
            let register = register_in(&expression).and_then(register_name);
            VariableLocation {
                range: it.range.as_ref().or(whole.as_ref()).map(|it| [it.start, it.end]),
                expression,
                register,
            }
        };
        VariableInfo {
            name: variable.name.clone(),
            type_name: info.type_name(variable),
            line: variable.line,
            functions: info.functions_of(variable).map(str::to_owned).collect(),
            locations: variable.locations.iter().map(location).collect(),
        }
    };
    Ok(Variables { variables: info.variables().iter().map(describe).collect() })
}

/// The number of the register that an expression names, or names a lane of.
fn register_in(expression: &str) -> Option<u64> {
    let whole = expression.trim_end_matches(", LLVM_push_lane, lit4, mul, LLVM_offset");
    whole.strip_prefix("regx ")?.parse().ok()
}

fn ptx_register(number: u64) -> Option<String> {
    Some(str::from_utf8(&number.to_be_bytes()).ok()?.trim_start_matches('\0').to_owned())
}

fn amd_register(number: u64) -> Option<String> {
    Some(match number {
        32..96 => format!("s{}", number - 32),
        1088..1130 => format!("s{}", number - 1024),
        1536..2048 | 2560..2816 => format!("v{}", (number - 1536) % 1024),
        2048..2304 | 3072..3328 => format!("a{}", number % 1024),
        _ => return None,
    })
}

impl fmt::Display for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.variables.is_empty() {
            return writeln!(f, "no variables are described");
        }
        let mut last = None;
        for VariableInfo { name, type_name, line, functions, locations } in &self.variables {
            if last.replace(functions) != Some(functions) {
                let heading = if functions.is_empty() {
                    "globals".into()
                } else {
                    functions.join(", inlined in ")
                };
                writeln!(f, "{}", heading.escape_debug())?;
            }
            let fate = if locations.is_empty() { ": optimized out" } else { "" };
            writeln!(
                f,
                "  {} {}, line {line}{fate}",
                type_name.escape_debug(),
                name.escape_debug()
            )?;
            for VariableLocation { range, expression, register } in locations {
                let range =
                    range.map_or("always".into(), |[start, end]| format!("{start:#x}..{end:#x}"));
                writeln!(f, "    {range:<16} {}", register.as_ref().unwrap_or(expression))?;
            }
        }
        Ok(())
    }
}
