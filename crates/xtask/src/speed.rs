//! Times each of `amd-isa`'s four conversions on the instructions of assembly files.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use amd_isa::{
    Encoding, Form, Inst, PlainNumbers, PrintOptions, Target, decode, encode, parse, print,
};

/// Instructions are timed in batches that stay in cache, as one function's do in the compiler. Each
/// batch counts with its fastest round, which leaves out other processes' time.
const BATCH: usize = 512;
const ROUNDS: usize = 5;

fn nanoseconds_each<T>(items: &[T], mut convert: impl FnMut(&T)) -> f64 {
    let mut round = |batch: &[T]| {
        let start = Instant::now();
        batch.iter().for_each(&mut convert);
        start.elapsed().as_nanos()
    };
    let total: u128 =
        items.chunks(BATCH).filter_map(|batch| (0..ROUNDS).map(|_| round(batch)).min()).sum();
    total as f64 / items.len() as f64
}

pub fn measure(target: &Target, files: &[PathBuf]) -> crate::Result<()> {
    let text = files.iter().map(std::fs::read_to_string).collect::<Result<String, _>>()?;
    let (mut lines, mut bare, mut codes) = (Vec::new(), Vec::new(), Vec::new());
    for line in text
        .lines()
        .filter_map(|line| line.strip_prefix('\t'))
        .filter(|line| !line.starts_with(['.', ';']))
    {
        let Ok(parsed) = parse(target, line, &mut PlainNumbers) else { continue };
        // As the compiler would give it: with no row chosen, and no size.
        let form = if matches!(parsed.inst.form, Form::E32 | Form::E64) {
            Form::Auto
        } else {
            parsed.inst.form
        };
        bare.push(Inst { form, encoding: Encoding::default(), ..parsed.inst });
        parsed.encoded.append_to(codes.push_mut(Vec::new()));
        lines.push(line);
    }
    let decoded: Vec<_> = codes.iter().filter_map(|code| decode(target, code)).collect();
    let (mut bytes, mut printed) = (Vec::new(), String::new());
    let times = [
        (
            "parse and encode",
            nanoseconds_each(&lines, |line| _ = black_box(parse(target, line, &mut PlainNumbers))),
        ),
        (
            "encode",
            nanoseconds_each(&bare, |inst| {
                bytes.clear();
                _ = black_box(encode(target, inst).map(|encoded| encoded.append_to(&mut bytes)));
            }),
        ),
        ("decode", nanoseconds_each(&codes, |code| _ = black_box(decode(target, code)))),
        (
            "print",
            nanoseconds_each(&decoded, |decoded| {
                printed.clear();
                print(target, &decoded.inst, &PrintOptions::default(), black_box(&mut printed));
            }),
        ),
    ];
    println!("{} instructions", lines.len());
    times.iter().for_each(|(name, time)| println!("{name:>16}: {time:5.1} ns"));
    Ok(())
}
