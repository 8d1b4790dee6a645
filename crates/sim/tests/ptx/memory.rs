use crate::kernel;

#[test]
fn loads_extend_and_vectors_keep_their_order() {
    kernel("st.global.u8 [%own+1], 0x80; ld.global.s8 %r0, [%own+1];").gives(|_| -128i32 as u32);
    kernel("ld.global.v4.b32 {%r1, _, %r2, %r3}, [%buffer+400]; st.shared.v2.b32 [tile], {%r3, %r2}; ld.shared.b32 %r0, [tile+4];")
        .gives(|_| 102);
    kernel(".reg .v2 .b32 %v; ld.global.v2.b32 %v, [%buffer+400]; mov.b32 %r0, %v.y;")
        .gives(|_| 101);
}

#[test]
fn a_store_skips_its_sinks() {
    kernel("st.global.v4.b64 [%buffer+512], {1, _, 3, _}; ld.global.b32 %r0, [%buffer+520];")
        .gives(|_| 130);
}

#[test]
fn generic_addresses_reach_every_space() {
    let cases = [
        ("shared", "tile", true),
        ("local", "stack", true),
        ("global", "word", true),
        ("const", "table", false),
    ];
    for (space, name, is_writable) in cases {
        let store =
            if is_writable { format!("st.{space}.b32 [{name}+4], 9;") } else { String::new() };
        kernel(&format!(
            ".local .align 4 .b8 stack[8]; {store} mov.u64 %d1, {name}; cvta.{space}.u64 %d2, %d1;
            isspacep.{space} %p0, %d2; @%p0 ld.b32 %r1, [%d2+4];
            cvta.to.{space}.u64 %d3, %d2; ld.{space}.b32 %r2, [%d3+4]; add.s32 %r0, %r1, %r2;"
        ))
        .after(".global .u32 word[2]; .const .u32 table[] = {8, 9};")
        .gives(|_| 18);
    }
}

#[test]
fn initializers_hold_numbers_and_addresses() {
    let variables = ".const .f32 numbers[2][2] = {{1.0, 2.0}, {0f40400000, -4.0}};
        .global .align 8 .u64 pointers[3] = {generic(numbers)+8, numbers};
        .global .align 8 .u8 packed[8] = {0xff(pointers), 0xff00(pointers), 0xff0000(pointers), 0xff000000(pointers),
            0xff00000000(pointers), 0xff0000000000(pointers), 0, 0};";
    let reads = |code: &str| kernel(code).after(variables);
    reads("ld.global.u64 %d1, [pointers]; ld.f32 %r0, [%d1];").gives(|_| 3f32.to_bits());
    reads("ld.global.u64 %d1, [packed]; ld.u64 %d1, [%d1+8]; ld.const.f32 %r0, [%d1+12];")
        .gives(|_| (-4f32).to_bits());
    reads("ld.global.u32 %r0, [pointers+16];").gives(|_| 0);
}

#[test]
fn a_constant_pointer_gets_a_copy_of_its_buffer() {
    let reading = kernel("ld.const.b32 %r0, [%own]; setp.eq.b32 %p0, %r0, %lane; @%p0 exit; trap;");
    let text = reading.text().replace(".u64 buffer", ".u64 .ptr .const .align 4 buffer");
    assert_eq!(lanelift_sim::ptx::run(&text, &reading.launch(), None).map(drop), Ok(()));
}

#[test]
fn atomics() {
    let on_100 = |operation: &str| {
        kernel(&format!("atom.global.{operation};").replace('@', "[%buffer+400]"))
    };
    on_100("add.u32 %r0, @, 2").gives(|n| 100 + 2 * n);
    on_100("inc.u32 %r0, @, 101").gives(|n| if n < 2 { 100 + n } else { n - 2 });
    on_100("dec.u32 %r0, @, 3").gives(|n| if n == 0 { 100 } else { 3 - (n - 1) % 4 });
    on_100("min.s32 %r0, @, -1").gives(|n| if n == 0 { 100 } else { u32::MAX });
    on_100("cas.b32 %r0, @, 100, %lane").gives(|n| if n == 0 { 100 } else { 0 });
    // Only in global memory does a denormal count as zero.
    on_100("add.f32 %r0, @, 0.0").gives(|n| if n == 0 { 100 } else { 0 });
    kernel("st.shared.b32 [tile], 1; red.shared.add.f32 [tile], 0f00000001; ld.shared.b32 %r0, [tile];").gives(|_| 33);
    kernel("st.shared.b32 [tile], 0; red.shared.add.noftz.f16x2 [tile], 0x3c004000; ld.shared.b32 %r0, [tile];").gives(|_| 0x5000_5400);
}

#[test]
fn bad_accesses_name_their_line() {
    kernel("ld.global.b32 %r0, [%own+4000];")
        .fails("offset 4096 of argument 0|line 9: ld.global.b32 %r0, [%own+4000];|warp 0");
    kernel("ld.global.v2.b32 {%r0, %r1}, [%own];").fails("of lane 1 is not aligned to 8");
    kernel("st.shared.b32 [tile+16384], 0;").fails("offset 16384 of tile");
    kernel("ld.shared.b32 %r0, [0];").fails("out-of-bounds");
    kernel(".local .b32 word; ld.local.b32 %r0, [word+4];").fails("of local memory");
    kernel("cvta.shared.u64 %d1, tile; ld.global.b32 %r0, [%d1];").fails("where no buffer is");
    kernel("cvta.param.u64 %d1, buffer; st.b32 [%d1], 0;").fails("a kernel's parameter");
    kernel(".local .b32 word; cvta.local.u64 %d1, word; red.add.u32 [%d1], 1;")
        .fails("atomic access to local");
    kernel("ld.global.nc.b32 %r0, [%own];").fails("ld.global.nc");
}

#[test]
fn bytes_that_a_pragma_calls_unused_are_not_read() {
    let load = "ld.global.v4.b32 {%r1, %r2, %r0, %r3}, [three];";
    let reads = |code: &str| kernel(code).after(".global .align 16 .u32 three[3] = {1, 2, 3};");
    reads(&format!(".pragma \"used_bytes_mask 0xfff\"; {load}")).gives(|_| 3);
    assert_eq!(reads(&format!(".pragma \"used_bytes_mask 0xff\"; {load}")).buffer()[0], None);
    reads(load).fails("out-of-bounds");
}
