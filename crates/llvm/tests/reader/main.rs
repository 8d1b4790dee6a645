mod errors;
mod lowering;
mod machine;
mod mutation;
mod syntax;

use ir::Unit;
use lanelift_llvm::{Position, Reader};

/// Parses, lowers and verifies. An error reads `line:column: message`.
fn lower(text: impl AsRef<[u8]>) -> Result<ir::Module, String> {
    let (text, mut reader, mut module) = (text.as_ref(), Reader::default(), ir::Module::default());
    let parsed = reader.parse(text, true).map(drop);
    parsed.and_then(|()| reader.lower(&mut module)).map_err(|error| {
        let Position { line, column } = Position::of(text, error.offset());
        format!("{line}:{column}: {error}")
    })?;
    for function in module.functions.values() {
        function
            .verify()
            .unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(text)));
    }
    Ok(module)
}

/// How many times a random test repeats: `usual`, times `LANELIFT_ROUNDS` if that is set.
fn rounds(usual: u64) -> u64 {
    usual * std::env::var("LANELIFT_ROUNDS").map_or(1, |text| text.parse().unwrap())
}
