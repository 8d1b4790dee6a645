//! The PTX version that a piece of inline assembly needs, judged by the words in it.
//!
//! Only words that came later than the first target with their instruction matter: `wgmma` needs
//! no row, since every version that names `sm_90a` has it.

/// The version that a word needs, where words end at dots, spaces and punctuation other than `::`.
fn version_of_word(word: &str) -> u16 {
    match word {
        "wmma" | "activemask" | "nanosleep" | "noftz" | "alias" => 63,
        "mma" => 64,
        "ldmatrix" | "pack" | "m16n8k8" | "m8n8k16" | "m8n8k32" => 65,
        "tanh" => 70,
        "sp" | "parity" | "m8n8k128" | "m16n8k128" | "m16n8k256" => 71,
        "xorsign" => 72,
        "alloca" | "stacksave" | "stackrestore" => 73,
        "createpolicy" | "applypriority" | "discard" => 74,
        "alias::proxy" | "proxy" => 75,
        "szext" | "bmsk" | "%reserved_smem_offset_begin" => 76,
        "stmatrix" | "movmatrix" | "griddepcontrol" | "shared::cta" => 78,
        "bulk" | "elect" | "expect_tx" | "complete_tx" | "mbarrier_init" | "async::generic" => 80,
        "s16x2" | "u16x2" | "%current_graph_exec" | "mbarrier::complete_tx::bytes" => 80,
        "multimem" | "%aggr_smem_size" => 81,
        "mmio" => 82,
        "b128" | "tensormap" | "tensormap::generic" | "param::entry" | "param::func" => 83,
        "used_bytes_mask" => 83,
        "sp::ordered_metadata" => 85,
        "sync_restrict::shared::cta" | "sync_restrict::shared::cluster" => 86,
        "block16" | "block32" | "v8" => 88,
        "enable_smem_spilling" | "frequency" => 90,
        _ if word.starts_with("L1::") || word.starts_with("L2::") => 74,
        _ => 0,
    }
}

/// The version that the words of one statement need together.
fn version_of_statement(words: &[&str], sm: u16) -> u16 {
    let has = |word| words.contains(&word);
    let any = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let combined = match () {
        _ if has("mma") && any(&["e4m3", "e5m2"]) => {
            if any(&["m16n8k16", "f16"]) {
                87
            } else {
                84
            }
        }
        _ if has("wgmma") && has("s8") && has("u8") => 84,
        _ if has("wgmma") && has("sp") => 82,
        _ if has("b128") && has("sys") => 84,
        _ if has("fence") && any(&["acquire", "release"]) && words.len() <= 3 => 86,
        _ if has("cvt") && has("tf32") && has("satfinite") && !has("rna") => 86,
        _ if has("cvt") && any(&["e4m3x2", "e5m2x2"]) => {
            if sm < 90 {
                81
            } else {
                78
            }
        }
        _ if has("cvt") && has("satfinite") => 81,
        _ if has("lop3") && any(&["and", "or"]) => 82,
        _ if any(&["isspacep", "cvta"]) && has("param") => 77,
        _ if has("ex2") && any(&["f16", "f16x2"]) => 70,
        _ if any(&["abs", "set"]) && any(&["f16", "f16x2"]) => 65,
        _ if has("bulk") && words.windows(2).any(|pair| pair == ["shared::cta", "global"]) => 86,
        _ if has("mbarrier") && any(&["relaxed", "release", "acquire", "cluster"]) => 80,
        _ if any(&["atom", "red"]) && any(&["v2", "v4", "v8", "async"]) => 81,
        _ if has("st") && has("async") => 81,
        _ if any(&["ld", "st"]) && has("v4") && any(&["b64", "u64", "s64", "f64"]) => 88,
        _ if has("proxy") && has("async") => 80,
        _ if has("barrier") && has("cluster") && any(&["relaxed", "release", "acquire"]) => 80,
        // A predicate in place of the source's size came in this version, and looks the same here.
        _ if has("cp") && has("async") => 75,
        _ => 0,
    };
    words.iter().map(|word| version_of_word(word)).fold(combined, u16::max)
}

/// Ten times the version, or 0 if any will do.
pub fn needed_by(text: &str, sm: u16) -> u16 {
    let mut words = Vec::new();
    let statement = |statement| {
        let is_break = |c: char| !(c.is_ascii_alphanumeric() || "_:%".contains(c));
        words.clear();
        words.extend(
            str::split(statement, is_break).filter(|word| word.bytes().any(|it| it > b'9')),
        );
        version_of_statement(&words, sm)
    };
    text.split(';').map(statement).max().unwrap_or(0)
}
