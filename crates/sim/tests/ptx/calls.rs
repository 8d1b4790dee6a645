use crate::kernel;

const FUNCTIONS: &str = "
.func (.param .b32 result) twice(.param .b32 x);
.func (.param .b32 result) factorial(.param .b32 n) {
    .reg .pred %p; .reg .b32 %n, %rest; .local .b32 kept;
    ld.param.b32 %n, [n]; st.local.b32 [kept], %n; mov.b32 %rest, 1;
    setp.eq.b32 %p, %n, 0; @%p bra done;
    { .param .b32 less; .param .b32 inner; sub.s32 %n, %n, 1; st.param.b32 [less], %n;
      call (inner), factorial, (less); ld.param.b32 %rest, [inner]; }
    ld.local.b32 %n, [kept]; mul.lo.s32 %rest, %rest, %n;
    done: st.param.b32 [result], %rest; ret;
}
.func (.param .b32 result) twice(.param .b32 x) {
    .reg .b32 %x; ld.param.b32 %x, [x]; add.s32 %x, %x, %x; st.param.b32 [result], %x;
}
.func (.reg .b32 %sum) total(.reg .b32 %own) { redux.sync.add.u32 %sum, %own, -1; }
.func forever() { call forever; }
.global .u64 table[2] = {twice, factorial};
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.extern .func missing();";

const ARGUMENT: &str =
    ".param .b32 x; .param .b32 y; and.b32 %r1, %lane, 7; st.param.b32 [x], %r1;";

fn factorial(n: u32) -> u32 {
    (1..=n).product()
}

#[test]
fn each_lane_recurses_to_its_own_depth() {
    kernel(&format!("{ARGUMENT} call (y), factorial, (x); ld.param.b32 %r0, [y];"))
        .after(FUNCTIONS)
        .gives(|n| factorial(n % 8));
}

#[test]
fn each_lane_calls_its_own_function() {
    kernel(&format!(
        "{ARGUMENT} shr.u32 %r2, %lane, 4; mov.u64 %d1, table; mad.wide.u32 %d1, %r2, 8, %d1; ld.global.u64 %d2, [%d1];
        shape: .callprototype (.param .b32 _) _ (.param .b32 _); call (y), %d2, (x), shape; ld.param.b32 %r0, [y];"
    ))
    .after(FUNCTIONS)
    .gives(|n| if n < 16 { n % 8 * 2 } else { factorial(n % 8) });
}

#[test]
fn lanes_that_call_from_different_places_meet_inside() {
    kernel(
        "setp.lt.u32 %p0, %lane, 4; @%p0 call (%r0), total, (100); @!%p0 call (%r0), total, (1);",
    )
    .after(FUNCTIONS)
    .gives(|_| 428);
}

#[test]
fn the_stack_grows_and_shrinks() {
    let grown = "stacksave.u64 %d1; alloca.u64 %d2, 64, 16; st.local.b32 [%d2+60], %lane;";
    kernel(&format!("{grown} ld.local.b32 %r0, [%d2+60];")).gives(|n| n);
    kernel(&format!("{grown} stackrestore.u64 %d1; ld.local.b32 %r0, [%d2+60];"))
        .fails("out-of-bounds");
}

#[test]
fn printf_reads_its_arguments_from_memory() {
    let text = "%d|%5.2f|%hhx|%lld|%c|%.2s|%*u|%%|%y\n\0";
    let mut printing = kernel(
        ".local .align 8 .b8 values[56]; .param .b64 a; .param .b64 b; .param .b32 count;
        st.local.b32 [values], %lane; st.local.f64 [values+8], 2.5; st.local.b32 [values+16], 0x1ff;
        st.local.b64 [values+24], -5000000000; st.local.b32 [values+32], 65; st.local.b64 [values+40], %buffer;
        st.local.v2.b32 [values+48], {3, 7};
        cvta.local.u64 %d1, values; st.param.b64 [a], %buffer; st.param.b64 [b], %d1;
        call (count), vprintf, (a, b); exit;",
    );
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    printing.buffer = text.as_bytes().chunks(4).map(word).collect();
    let rest = "| 2.50|ff|-5000000000|A|%d|  7|%|%y\n";
    assert_eq!(
        printing.after(FUNCTIONS).lanes(2).run().unwrap().printed,
        format!("0{rest}1{rest}")
    );
}

#[test]
fn bad_calls_are_errors() {
    let fails = |code: &str, parts| kernel(code).after(FUNCTIONS).fails(parts);
    fails(".param .b64 x; .param .b32 y; call (y), twice, (x);", "[8] bytes are passed, but [4]");
    fails("call %buffer;", "where no function is");
    fails("call forever;", "calls nest more than");
    fails("call missing;", "the external function `missing` is not simulated");
}
