//! Parses, lowers and verifies each file named, and prints what is wrong with it.
//!
//! `--print` shows the result. `--repeat N` prints each file's size, and the best of N times for
//! parsing and for lowering, in nanoseconds.

use std::time::{Duration, Instant};

use ir::Unit;
use lanelift_llvm::{Error, Position, Reader};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut paths: Vec<String> = std::env::args().skip(1).collect();
    let prints = paths.extract_if(.., |argument| argument == "--print").count() != 0;
    let mut repeat = 1;
    if let Some(at) = paths.iter().position(|argument| argument == "--repeat") {
        repeat =
            paths.drain(at..paths.len().min(at + 2)).next_back().unwrap_or_default().parse()?;
    }
    let (mut reader, mut module) = (Reader::default(), ir::Module::default());
    for path in paths {
        let text = std::fs::read(&path)?;
        match best_times(&mut reader, &text, &mut module, repeat) {
            Err(error) => {
                let Position { line, column } = Position::of(&text, error.offset());
                println!("{path}:{line}:{column}: {error}");
            }
            Ok([parse, lower]) if repeat > 1 => {
                println!("{path} {} {} {}", text.len(), parse.as_nanos(), lower.as_nanos());
            }
            Ok(_) => {
                for function in module.functions.values() {
                    if let Err(error) = function.verify() {
                        println!("{path}: invalid result: {error}");
                    }
                    if prints {
                        println!("{function}");
                    }
                }
            }
        }
    }
    Ok(())
}

fn best_times(
    reader: &mut Reader,
    text: &[u8],
    module: &mut ir::Module,
    repeat: u32,
) -> Result<[Duration; 2], Error> {
    let mut best = [Duration::MAX; 2];
    for _ in 0..repeat {
        let start = Instant::now();
        reader.parse(text, true)?;
        let parsed = Instant::now();
        reader.lower(module)?;
        best = [best[0].min(parsed - start), best[1].min(parsed.elapsed())];
    }
    Ok(best)
}
