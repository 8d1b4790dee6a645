//! What the disassembler prints assembles back.

use amd_object::Object;
use lanelift_amd_asm::{Options, assemble, disassemble_bytes};

use crate::{KERNEL, LIBRARY, link, object, text_of};

/// Returns the disassembly, having checked that it gives the same sections with no option but its own lines.
#[track_caller]
fn round_trip(original: &Object<'_>) -> String {
    let text = text_of(&original.write_relocatable().unwrap());
    let again = assemble("again.s", text.as_bytes(), &Options::default()).object;
    let again = again.unwrap_or_else(|errors| panic!("{errors:#?}"));
    for section in &original.sections {
        let other = again.section(&section.name).unwrap();
        assert!(
            section.data == other.data && section.zeros == other.zeros,
            "{} differs:\n{text}",
            section.name
        );
        assert_eq!(section.relocations.len(), other.relocations.len());
    }
    assert_eq!((original.abi, original.target.to_string()), (again.abi, again.target.to_string()));
    text
}

#[test]
fn a_kernel_prints_with_labels_symbols_and_directives() {
    let text = round_trip(&object("gfx1100", KERNEL));
    for expected in [
        "s_add_u32 s4, s4, table@rel32@lo+4",
        ".LBB0_3c:\n\t.loc 1 4 9 is_stmt 0\n",
        "s_cbranch_scc1 .LBB0_3c",
        ".amdhsa_next_free_vgpr 18",
        ".amdhsa_group_segment_fixed_size 4096",
        ".quad table+4",
        ".name: !str \"n\"",
    ] {
        assert!(text.contains(expected), "no {expected:?} in:\n{text}");
    }
}

#[test]
fn a_linked_object_gets_its_symbols_back() {
    let linked = link(&[KERNEL, LIBRARY]).unwrap();
    let text = text_of(&linked);
    for expected in [
        "table@rel32@hi+12",
        "counter@gotpcrel32@lo+4",
        "scale@rel32@lo+4",
        ".quad table+4",
        ".amdhsa_kernel sum",
    ] {
        assert!(text.contains(expected), "no {expected:?} in:\n{text}");
    }
    let again = link(&[&text]).unwrap();
    let (before, after) = (Object::parse(&linked).unwrap(), Object::parse(&again).unwrap());
    for name in [".text", ".rodata", ".note"] {
        assert_eq!(before.section(name).unwrap().data, after.section(name).unwrap().data, "{name}");
    }
}

#[test]
fn descriptors_round_trip_on_every_processor() {
    for processor in amd_isa::Processor::all() {
        let accum = if processor.has(amd_isa::Feature::GFX90AInsts) {
            ".amdhsa_accum_offset 8"
        } else {
            ""
        };
        for sgprs in [0, 17, 90] {
            let text = format!(
                ".globl k\nk: s_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 41\n\
                 .amdhsa_next_free_sgpr {sgprs}\n{accum}\n.end_amdhsa_kernel"
            );
            assert!(
                round_trip(&object(processor.name, &text)).contains(".amdhsa_kernel k"),
                "{}",
                processor.name
            );
        }
    }
}

#[test]
fn mesa_and_pal_headers_round_trip() {
    let mesa = ".amdgpu_hsa_kernel k\nk:\n.amd_kernel_code_t\nuser_sgpr_count = 6\n.end_amd_kernel_code_t\ns_endpgm";
    assert!(round_trip(&object("gfx803", mesa)).contains("user_sgpr_count = 6"));
    let pal = "s_endpgm\n.amdgpu_pal_metadata\namdpal.pipelines:\n - .registers:\n     0x2c0a (RSRC1): 5\n.end_amdgpu_pal_metadata";
    assert!(round_trip(&object("gfx1030", pal)).contains("0x2c0a: 5"));
}

#[test]
fn names_stay_names() {
    let text = r#"
        .globl "a b;c", "q\"\\", v0, "1"
        "a b;c": s_mov_b32 s0, "q\"\\"@abs32@lo
        "1": s_mov_b32 s0, "v0"@abs32@lo
        .section "odd name","aw"
        .quad "1""#;
    let original = object("gfx900", text);
    let again = object("gfx900", &round_trip(&original));
    let names = |object: &Object<'_>| {
        object
            .symbols
            .iter()
            .map(|symbol| symbol.name.to_string())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names(&original), names(&again));
}

/// `LANELIFT_WORDS` makes it longer.
#[test]
fn random_words_round_trip() {
    let count = std::env::var("LANELIFT_WORDS").map_or(3000, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for target in
        ["gfx600", "gfx700", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
    {
        let mut object = object(target, "");
        // Clearing some bits leaves more of the words valid instructions.
        let words = (0..count).map(|_| random.u32(..) & (random.u32(..) | 0xfe00_0000));
        object.sections[0].data = words.flat_map(u32::to_le_bytes).collect();
        round_trip(&object);
    }
}

#[test]
fn high_vgprs_show_until_a_branch() {
    let text = round_trip(&object(
        "gfx1250",
        "s_set_vgpr_msb 0x41\nv_mov_b32 v1, v2\ns_branch 0\nv_mov_b32 v3, v4",
    ));
    assert!(text.contains("v1 /*v257*/, v2 /*v258*/\n") && text.contains("v3, v4\n"), "{text}");
}

#[test]
fn bytes_disassemble_with_unknown_words_as_data() {
    let text = b"0x01,0x00,0x80,0xbf # a comment\n[0xff 0xff 0xff 0xff 0x07]\n0x00 0x00\n0x81 0xbf";
    let listing = disassemble_bytes("bytes", text, &"gfx600".parse().unwrap(), false).unwrap();
    assert_eq!(listing, "\ts_nop 1\n\t.long 0xffffffff\n\t.byte 0x07\n\ts_endpgm\n");
}

#[test]
fn equal_words_print_by_their_place_also_in_long_code() {
    let text = "s_set_vgpr_msb 0x40\nv_mov_b32 v0, v1\ns_set_vgpr_msb 0\nv_mov_b32 v0, v1
        s_add_co_u32 s0, s0, lit(0)\ns_add_co_u32 s0, s0, far@rel32@lo\ns_branch 1f\n1:\n";
    let file = object("gfx1250", &text.repeat(1000)).write_relocatable().unwrap();
    let text = text_of(&file);
    let counts = ["v0 /*v256*/", "v0, v1", "far@rel32@lo", "lit(0x0)"]
        .map(|part| text.matches(part).count());
    assert_eq!(counts, [1000; 4]);
    assert_eq!(object("gfx1250", &text).write_relocatable().unwrap(), file);
}
