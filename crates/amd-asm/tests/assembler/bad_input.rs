//! Bad input gives an error at the right place, and never a panic.

use amd_object::{CodeObject, Object, Undefined};
use lanelift_amd_asm::{Style, disassemble};

use crate::{KERNEL, LIBRARY, link, object, try_assemble};

#[test]
fn errors_mark_their_cause() {
    let kernel = |lines: &str| {
        format!(".amdhsa_kernel k\n.amdhsa_next_free_sgpr 1\n{lines}\n.end_amdhsa_kernel")
    };
    for (text, line, marked, message) in [
        ("s_nop 0\n  v_ad_f32 v0, v1, v2", 2, "v_ad_f32", "v_add_f32"),
        ("loop:\ns_branch lop", 2, "lop", "did you mean `loop`"),
        ("s_branch far\n.zero 131072\nfar:", 1, "far", "32768 words away"),
        (".p2aling 4", 1, ".p2aling", "did you mean `.p2align`"),
        (".byte 1, 256", 1, "256", "does not fit in 8 bits"),
        (".long 1 / (2 - 2)", 1, "1 / (2 - 2)", "division by zero"),
        (".long x@rel23@lo", 1, "@rel23@lo", "did you mean `rel32@lo`"),
        (".long a + b", 1, "a + b", "one symbol plus a constant"),
        ("a = b\nb = a\n.long a", 3, "a", "depends on itself"),
        ("x:\nx:", 2, "x", "already defined"),
        (".if 1\ns_nop 0", 1, ".if", "no `.endif`"),
        (".macro m\ns_nop 0", 1, ".macro m", "no `.endm`"),
        (".macro m x\n\n.byte \\x\n.endm\nm 300", 3, "300", "does not fit"),
        (".macro m\nm\nm\n.endm\nm", 2, "m", "more than 100 deep"),
        (".rept 500000000\ns_nop 0\n.endr", 1, ".rept 500000000", "more than 512 MiB"),
        (".zero 1 << 40", 1, "1 << 40", "more than 2147483648 bytes"),
        ("a: .fill b - a + 1\nb:", 1, "b - a + 1", "does not settle"),
        (".include \"other.s\"", 1, "\"other.s\"", "cannot be read"),
        ("/* open", 1, "/*", "never closed"),
        (
            ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"",
            1,
            "\"amdgcn-amd-amdhsa--gfx942\"",
            "does not match",
        ),
        (&kernel(""), 1, "k", "`.amdhsa_next_free_vgpr` is required"),
        (&kernel(".amdhsa_next_free_vgpr 600"), 3, "600", "more than the 512"),
        (&kernel(".amdhsa_next_free_vgpr 1\n.amdhsa_tg_split 1"), 4, ".amdhsa_tg_split", "gfx90a"),
        (".amdgpu_metadata\na: [1\nb: 2\n.end_amdgpu_metadata", 3, "", "bad YAML"),
        (
            &KERNEL.replace(".vgpr_count: 18", ""),
            44,
            ".amdgpu_metadata",
            "`.vgpr_count` is missing",
        ),
    ] {
        let error = &try_assemble("gfx1100", text).expect_err(text)[0];
        assert_eq!((error.line, &error.text[error.span.clone()]), (line, marked), "{error}");
        assert!(error.message.contains(message), "{error}");
    }
}

/// `LANELIFT_MUTATIONS` makes the random tests longer.
fn mutations() -> u32 {
    std::env::var("LANELIFT_MUTATIONS").map_or(1500, |count| count.parse().unwrap())
}

#[test]
fn damaged_text_is_refused_or_gives_a_readable_object() {
    const EXTRA: &str = ".macro m a, b=1\n.rept \\b\n.byte \\a ; é\n.endr\n.endm\nm 'x'\n.if 1\n.cfi_startproc\n.comm c, 4\n.endif\n";
    let original: Vec<char> = [KERNEL, EXTRA].concat().chars().collect();
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..mutations() {
        let mut text = original.clone();
        for _ in 0..random.u32(1..4) {
            let (at, from) = (random.usize(..text.len() - 12), random.usize(..original.len() - 12));
            let piece = &original[from..from + random.usize(..8)];
            text.splice(at..at + random.usize(..8), piece.iter().copied());
        }
        if let Ok(object) = try_assemble("gfx1100", &String::from_iter(text)) {
            accepted += 1;
            read_every_way(&object.write_relocatable().unwrap()).unwrap();
        }
    }
    assert!(accepted > 0);
}

/// Fails only if the file cannot be parsed; the later steps may refuse it too.
fn read_every_way(file: &[u8]) -> Result<(), amd_object::Error> {
    let object = Object::parse(file)?;
    let _ = disassemble(object.clone(), Style { hex: true, features: "" }, &mut |_| {});
    let _ = amd_object::link(&[("a.o", object.clone()), ("b.o", object)], Undefined::LeaveToLoader);
    let _ = CodeObject::parse(file)
        .map(|loaded| (loaded.load(1 << 40).is_ok(), loaded.line_table().is_ok()));
    Ok(())
}

#[test]
fn damaged_objects_are_refused_or_read() {
    let mut random = fastrand::Rng::with_seed(3);
    for file in
        [object("gfx1100", KERNEL).write_relocatable().unwrap(), link(&[KERNEL, LIBRARY]).unwrap()]
    {
        for length in 0..file.len() {
            assert!(read_every_way(&file[..length]).is_err(), "cut at {length}");
        }
        for _ in 0..mutations() {
            let mut damaged = file.clone();
            for _ in 0..random.u32(1..4) {
                let at = random.usize(..file.len() - 8);
                let value = [0xff, 0, 1, random.u8(..)][random.usize(..4)];
                damaged[at..at + [1, 1, 8][random.usize(..3)]].fill(value);
            }
            let _ = read_every_way(&damaged);
        }
    }
}
