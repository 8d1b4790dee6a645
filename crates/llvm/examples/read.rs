//! Reads each file named, and prints what is wrong with it. `--repeat N` also prints the best time of N.

use std::time::{Duration, Instant};

use lanelift_llvm::{Position, Reader};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut paths: Vec<String> = std::env::args().skip(1).collect();
    let mut repeat = 1;
    if let Some(at) = paths.iter().position(|argument| argument == "--repeat") {
        repeat = paths.drain(at..at + 2).next_back().unwrap_or_default().parse()?;
    }
    let mut reader = Reader::default();
    for path in paths {
        let text = std::fs::read(&path)?;
        let mut best = Duration::MAX;
        for _ in 0..repeat {
            let start = Instant::now();
            if let Err(error) = reader.parse(&text, true) {
                let Position { line, column } = Position::of(&text, error.offset());
                println!("{path}:{line}:{column}: {error}");
                break;
            }
            best = best.min(start.elapsed());
        }
        if repeat > 1 {
            println!("{path} {} {}", text.len(), best.as_nanos());
        }
    }
    Ok(())
}
