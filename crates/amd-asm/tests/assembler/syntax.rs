//! LLVM's syntax. The expected bytes follow from the directives' definitions.

use amd_isa::op;
use amd_object::{NOP, RelocationKind};
use lanelift_amd_asm::{Options, Scope, assemble};

use crate::{KERNEL, bytes, object, words};

#[test]
fn operators_bind_as_in_gnu_as() {
    for (expression, value) in [
        ("1 + 2 * 3", 7),
        ("1 + 1 << 4", 17),
        ("6 & 3 + 1", 3),
        ("(2 < 3) + (2 && 3) + !0 + ~0", 0),
        ("-8 >> 60", 15),
        ("-7 / 2 + -7 % 2", -4),
        ("0x10 + 010 + 0b11 + 'a' + ';'", 183),
        ("max(1, 9, 3) + or(1, 4) + alignto(9, 8) + totalnumvgprs(3, 5)", 35),
        ("later - 1\nlater = other * 2\nother = 4", 7),
    ] {
        assert_eq!(bytes(&format!(".quad {expression}")), i64::to_le_bytes(value), "{expression}");
    }
}

#[test]
fn data_directives_give_their_bytes() {
    for (text, expected) in [
        (".byte 1, -1\n.short 0x1234", &[1, 0xff, 0x34, 0x12][..]),
        (r#".ascii "a;b" "\x41\101\n""#, b"a;bAA\n"),
        (".asciz \"/*\" /* a\n comment */ // another\n# a third", b"/*\0"),
        (".float -1.5e0", &[0, 0, 0xc0, 0xbf]),
        (".uleb128 300\n.sleb128 -129", &[0xac, 2, 0xff, 0x7e]),
        (".fill 2, 2, 0x0102\n.space 1, 9\n.org 7", &[2, 1, 2, 1, 9, 0, 0]),
        (".byte 1\n.p2align 3", &[1, 0, 0, 0, 0, 0, 0x80, 0xbf]),
        (".byte 1\n.balign 4, 7\n.p2align 8,, 4", &[1, 7, 7, 7]),
        (".pushsection .data\n.byte 5\n.popsection\n.byte 6", &[6]),
    ] {
        assert_eq!(bytes(text), expected, "{text}");
    }
}

#[test]
fn sizes_may_depend_on_later_lines() {
    let data = bytes("start: .uleb128 end - start\n.zero 127\nend:");
    assert_eq!((&data[..2], data.len()), (&[0x81, 1][..], 129));
}

#[test]
fn a_use_sees_the_value_that_a_variable_had() {
    assert_eq!(
        bytes("x = late + 1\n.byte x\nx = x + 1\n.byte x\nx = 9\n.byte x\nlate = 1"),
        [2, 3, 9]
    );
}

#[test]
fn macros_repeats_and_conditions_expand() {
    let text = r"
        .macro put first:req, second=2, rest:vararg
            .byte \first, \second, \@
            .ifb \rest
                .exitm
            .endif
            put \rest
        .endm
        put 1
        put second=4, first=3
        put 5 + 1 7, 8, 9
        .rept 2
            .irp x, 10, 20
                .if \x == 10
                    .byte 0\()x\x
                .elseif \x == 20
                    .byte \x
                .else
                    .err
                .endif
            .endr
        .endr
        .irpc digit, 12
            .byte \digit
        .endr
        .ifdef nothing
            .if undefined
            .endif
        .else
            .byte .amdgcn.gfx_generation_number
        .endif";
    assert_eq!(bytes(text), [1, 2, 0, 3, 4, 1, 6, 7, 2, 8, 9, 3, 16, 20, 16, 20, 1, 2, 11]);
}

#[test]
fn operands_take_expressions() {
    assert_eq!(bytes("base = 4\nv_mov_b32 v[base + 1], base * 2"), bytes("v_mov_b32 v5, 8"));
}

#[test]
fn branches_reach_their_labels() {
    let code = words(&bytes("1: s_branch 1f\ns_branch 1b\n1: s_branch 1b\ns_branch end\nend:"));
    assert_eq!(code.iter().map(|&word| word as i16).collect::<Vec<_>>(), [1, -2, -1, 0]);
}

#[test]
fn gfx10_1_never_branches_over_63_words() {
    let text = "s_branch end\n.fill 63, 4, 1\nend:";
    let start = |target| words(&object(target, text).sections[0].data)[..2].to_vec();
    assert_eq!(start("gfx1010"), [0xbf82_0040, NOP]);
    assert_eq!(start("gfx1030"), [0xbf82_003f, 1]);
}

#[test]
fn includes_are_found_in_the_given_directories() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("part.inc"), "value = 3\n").unwrap();
    let directories = [folder.path().to_owned()];
    let options = Options {
        target: "gfx900".parse().ok(),
        include_directories: Some(&directories),
        ..Options::default()
    };
    let text = b".include \"part.inc\"\n.byte value\n.incbin \"part.inc\", 1, 2";
    assert_eq!(*assemble("test.s", text, &options).object.unwrap().sections[0].data, *b"\x03al");
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    let file = |text: &str| object("gfx1100", text).write_relocatable().unwrap();
    assert_eq!(file(&format!("\u{feff}{}", KERNEL.trim_end().replace('\n', "\r\n"))), file(KERNEL));
}

#[test]
fn the_listing_keeps_the_lines_without_errors() {
    let options = Options { target: "gfx1100".parse().ok(), listing: true, ..Options::default() };
    let assembly = assemble("test.s", b"s_nop 1\nnonsense\nhere: s_branch here", &options);
    let expected = "\ts_nop 1                                 ; encoding: [0x01,0x00,0x80,0xbf]\nhere:\n\ts_branch here";
    assert!(assembly.listing.starts_with(expected), "{}", assembly.listing);
    assert_eq!(
        assembly.object.unwrap_err().iter().map(|error| error.line).collect::<Vec<_>>(),
        [2]
    );
}

#[test]
fn descriptors_choose_the_wave_size() {
    let kernel = |name: &str, mask: &str, wave32: u32| {
        format!(
            "{name}: v_cmp_eq_u32_e32 {mask}, v0, v1\n.amdhsa_kernel {name}\n.amdhsa_wavefront_size32 {wave32}\n\
             .amdhsa_next_free_vgpr 9\n.amdhsa_next_free_sgpr 0\n.end_amdhsa_kernel\n"
        )
    };
    let (narrow, wide) = (kernel("narrow", "vcc_lo", 1), kernel("wide", "vcc", 0));
    assert_eq!(object("gfx1100", &wide).target.wave_size(), 64);
    let mixed = words(&object("gfx1100", &(narrow + &wide)).sections[0].data);
    // Nine VGPRs are two granules of eight in wave32, and three of four in wave64.
    assert_eq!((mixed[1 + 12] & 63, mixed[18 + 12] & 63), (1, 2));
}

#[test]
fn a_fragment_lists_its_instructions_and_references() {
    let text = "1: s_add_u32 s0, s0, far@rel32@lo+4\n.long 7\ns_cbranch_scc1 1b";
    let (fragment, _) =
        Scope::default().assemble_fragment(text, &"gfx1100".parse().unwrap()).unwrap();
    let placed: Vec<_> = fragment
        .instructions
        .iter()
        .map(|placed| (placed.offset, placed.size, placed.inst.op))
        .collect();
    assert_eq!(placed, [(0, 8, op::S_ADD_U32), (12, 4, op::S_CBRANCH_SCC1)]);
    assert_eq!(words(&fragment.bytes)[3] as i16, -4);
    let [reference] = &fragment.references[..] else { panic!("one reference") };
    assert_eq!(
        (reference.offset, reference.kind, &*reference.symbol, reference.addend),
        (4, RelocationKind::Rel32Lo, "far", 4)
    );
}
