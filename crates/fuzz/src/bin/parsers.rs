//! The parsers under libFuzzer, which `checks/parsers.py` builds and runs. `LANELIFT_PARSER` names
//! the parser. A panic does not end the run: the shortest input for each place that panics is kept
//! in the folder `LANELIFT_FINDINGS`, beside its message.

#![no_main]

use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic};

use clap::ValueEnum;
use lanelift_fuzz::Parser;

/// The place and the message of the last panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let name = env::var("LANELIFT_PARSER").expect("LANELIFT_PARSER is set");
    let parser = Parser::from_str(&name, false).expect("LANELIFT_PARSER names a parser");
    // This replaces libFuzzer's hook, which aborts.
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(|at| format!("{}-{}", at.file(), at.line()));
        *PANIC.lock().unwrap() = (place.unwrap_or_default().replace('/', "-"), info.to_string());
    }));
    parser
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parser = *PARSER;
    if panic::catch_unwind(|| parser.feed(bytes)).is_err() {
        let (place, message) = PANIC.lock().unwrap().clone();
        let folder = env::var("LANELIFT_FINDINGS").unwrap_or_default();
        let path = Path::new(&folder).join(format!("panic-{place}"));
        if fs::metadata(&path).ok().is_none_or(|kept| kept.len() > bytes.len() as u64) {
            fs::write(&path, bytes).unwrap();
            fs::write(path.with_added_extension("txt"), message + "\n").unwrap();
        }
    }
});
