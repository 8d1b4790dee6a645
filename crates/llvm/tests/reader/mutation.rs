//! Damaged text is refused or gives valid code, and never panics.
//!
//! `LANELIFT_SEEDS` may name a directory of `.ll` files to damage in place of the sample.

use crate::syntax::SAMPLE;
use crate::{lower, rounds};

const WORDS: &str = "i1 i7 i8 i16 i32 i64 i128 half bfloat float double fp128 ptr void label metadata token {} [0|x|i8] \
    <1|x|i1> <3|x|i8> <2|x|ptr> <2|x|float> ptr|addrspace(7) ptr|addrspace(8) ptr|addrspace(6) ptr|addrspace(3) \
    {i8,[2|x|float]} poison undef zeroinitializer null 0 1 -1 4294967296 true";

fn mutate(random: &mut fastrand::Rng, seed: &str) -> Vec<u8> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "%@._!#".contains(c);
    let mut text = seed.to_owned();
    for _ in 0..random.usize(1..3) {
        let words: Vec<&str> =
            text.split(|c| !is_word(c)).filter(|word| !word.is_empty()).collect();
        let (Some(&old), Some(&other)) = (random.choice(&words), random.choice(&words)) else {
            break;
        };
        let special = WORDS
            .split(' ')
            .nth(random.usize(..WORDS.split(' ').count()))
            .unwrap()
            .replace('|', " ");
        let (new, at) = (
            if random.bool() { other } else { &special },
            old.as_ptr().addr() - text.as_ptr().addr(),
        );
        text = match random.u8(..4) {
            // Changing a word everywhere tends to keep the module well typed.
            0 => text.replace(old, new),
            1 => text.replace(
                ["i32", "float", "i64", "half", "ptr addrspace(1)"][random.usize(..5)],
                &special,
            ),
            _ => [&text[..at], new, &text[at + old.len()..]].concat(),
        };
    }
    let mut bytes = if random.u8(..3) == 0 { seed.into() } else { text.into_bytes() };
    let at = random.usize(..bytes.len());
    match random.u8(..9) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..),
        2 => drop(bytes.drain(at..bytes.len().min(at + random.usize(..60)))),
        _ => {}
    }
    bytes
}

#[test]
fn damaged_text() {
    let seeds: Vec<String> = match std::env::var("LANELIFT_SEEDS") {
        Ok(directory) => {
            let mut paths: Vec<_> =
                std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
            paths.sort();
            paths.into_iter().filter_map(|path| std::fs::read_to_string(path).ok()).collect()
        }
        Err(_) => vec![SAMPLE.to_owned()],
    };
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for seed in seeds.iter().cycle().take(rounds(1000) as usize) {
        let text = mutate(&mut random, seed);
        let result = std::panic::catch_unwind(|| lower(&text));
        accepted += u64::from(
            result.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&text))).is_ok(),
        );
    }
    assert!((1..rounds(1000)).contains(&accepted));
}
