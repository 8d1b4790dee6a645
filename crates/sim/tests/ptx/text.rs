use lanelift_sim::{Arg, Launch, Trace, ptx};

use crate::kernel;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let kernel = kernel(
        "/* one\n two */ .loc 1 2 3\n add.s32 %r0, %lane, (1 << 4) + 010 * -2 | 0b1; // three",
    );
    kernel.gives(|n| n + 1);
    let saved = format!("\u{feff}// header\n{}\n.section .debug_info {{ .b8 1 }}", kernel.text())
        .replace('\n', "\r\n");
    assert!(ptx::is_ptx(saved.as_bytes()));
    assert_eq!(ptx::run(&saved, &kernel.launch(), None), kernel.run());
}

#[test]
fn inner_blocks_have_their_own_names() {
    let block = "{ .reg .b32 %r1; mov.b32 %r1, 5; bra skip; trap; skip: add.s32 %r0, %r0, %r1; }";
    kernel(&format!("mov.b32 %r0, 0; mov.b32 %r1, 1; {block} {block} add.s32 %r0, %r0, %r1;"))
        .gives(|_| 11);
}

#[test]
fn malformed_code_is_refused_even_if_no_lane_reaches_it() {
    let fails = |code: &str, parts| kernel(&format!("exit; {code}")).fails(parts);
    fails("add.s32 %r0, %r40, 1;", "`%r40` is not declared|line 9");
    fails("add.s64 %d0, %r1, 1;", "a register of 32 bits stands for an operand of 64");
    fails("add.s32 %r0, 1;", "too few operands");
    fails("not.b32 %r0, 1, 2;", "too many operands");
    fails("bra nowhere;", "no label `nowhere`");
    fails("ld.global.b32 %r0, [tile];", "another state space");
    fails("add.s32 %r0 1;", "expected `,` or `;`, found `1`");
    fails(&"{".repeat(100_000), "nested more than 100 deep");
}

#[test]
fn what_is_not_simulated_is_named_when_it_is_reached() {
    let unknown = "tcgen05.fence::before_thread_sync;";
    kernel(unknown).fails("`tcgen05.fence::before_thread_sync` is not simulated|line 9");
    kernel("add.unheard_of.s32 %r0, 1, 1;").fails("`add.unheard_of.s32` is not simulated");
    kernel(&format!("mov.b32 %r0, 1; bra over; {unknown} over:")).gives(|_| 1);
}

#[test]
fn a_launch_must_fit_its_kernel() {
    let text = kernel("").text().replace("buffer) {", "buffer) .reqntid 32 {");
    let refusal = |launch: Launch| ptx::run(&text, &launch, None).unwrap_err().to_string();
    let fitting = kernel("").launch();
    assert!(
        refusal(Launch { kernel: "j".into(), ..fitting.clone() }).contains("the module has [k]")
    );
    assert!(
        refusal(Launch { group_size: [64, 1, 1], ..fitting.clone() })
            .contains("requires workgroups of [32, 1, 1]")
    );
    assert!(
        refusal(Launch { args: vec![Arg::Value(vec![0; 4])], ..fitting.clone() })
            .contains("has 4 bytes")
    );
    assert!(refusal(Launch { shared: u32::MAX, ..fitting }).contains("at most 232448 bytes"));
}

#[test]
fn a_trace_shows_what_each_instruction_wrote() {
    let (kernel, mut lines) = (kernel("or.b32 %r0, %r9, 0xf0;").lanes(2), vec![]);
    let trace =
        Trace { group: [0; 3], wave: 0, line: Box::new(|line| lines.push(line.to_owned())) };
    ptx::run(&kernel.text(), &kernel.launch(), Some(trace)).unwrap();
    assert_eq!(lines[6], "line 9: or.b32 %r0, %r9, 0xf0;");
    assert!(lines[7].starts_with("    %r0 = deadbeff? deadbeff? - -"), "{}", lines[7]);
}

/// Mixes the opcodes, modifiers and operands of right instructions at random.
#[test]
fn no_instruction_makes_the_simulator_panic() {
    let sources = [
        include_str!("arithmetic.rs"),
        include_str!("asynchronous.rs"),
        include_str!("lanes.rs"),
        include_str!("matrix.rs"),
        include_str!("memory.rs"),
    ];
    let sources = sources.concat().replace("{{", "{").replace("}}", "}");
    let is_instruction =
        |(mnemonic, _): &(&str, &str)| mnemonic.contains('.') && !mnemonic.contains(['(', '{']);
    let pieces = sources.split([';', '"']).filter_map(|piece| piece.trim().split_once(' '));
    let instructions: Vec<_> = pieces.filter(is_instruction).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let count = std::env::var("LANELIFT_SEEDS").map_or(3000, |count| count.parse().unwrap());
    for _ in 0..count {
        let [(mnemonic, operands), other] =
            [(); 2].map(|()| instructions[rng.usize(..instructions.len())]);
        let mut mix = |own: &str, other: &str, separator: &str| {
            let (mut own, other): (Vec<_>, Vec<_>) =
                (own.split(separator).collect(), other.split(separator).collect());
            let (at, new) = (rng.usize(..own.len()), other[rng.usize(..other.len())]);
            match rng.u8(..3) {
                0 => own[at] = new,
                1 => own.insert(at + 1, new),
                _ => {}
            }
            own.join(separator)
        };
        let code = format!("{} {};", mix(mnemonic, other.0, "."), mix(operands, other.1, ", "));
        let body = format!("mov.u32 %r1, tile; mov.u32 %r2, tile; mov.u32 %r3, tile; {code}");
        assert!(std::panic::catch_unwind(|| kernel(&body).run()).is_ok(), "{code}");
    }
}
