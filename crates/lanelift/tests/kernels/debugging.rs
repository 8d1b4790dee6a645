//! Breakpoints, variables and source lines.

use std::fs;

use lanelift::{
    Arg, Array, Breakpoints, CompileOptions, Compiler, Element, Input, Launch, RunOptions,
};

use crate::command_line::{lanelift, succeeds};
use crate::for_nvidia;

const KERNEL: &str = include_str!("debugging.ll");

fn input(text: &str) -> Input<'_> {
    Input { name: "k.ll", bytes: text.as_bytes() }
}

fn options(target: Option<&str>, debug_info: bool) -> CompileOptions {
    CompileOptions { target: target.map(str::to_owned), debug_info, ..CompileOptions::default() }
}

/// With room for the results of this many lanes.
fn launch(room: usize) -> Launch {
    let out = Arg::Buffer(Array::flat(Element::U32, vec![0; 4 * room]));
    Launch::new("k", [1; 3], [64, 1, 1], vec![out, Arg::Value(2u32.to_le_bytes().into())])
}

fn for_intel(text: &str) -> String {
    let id = "%wide = call i64 @_Z12get_local_idj(i32 0), !dbg !40\n%lane = trunc i64 %wide to i32";
    let text = text.replace("%lane = call i32 @llvm.amdgcn.workitem.id.x()", id);
    format!("target triple = \"spir64\"\ndeclare i64 @_Z12get_local_idj(i32)\n{text}")
        .replace("amdgpu_kernel", "spir_kernel")
}

fn run(text: &str, target: Option<&str>, launch: &Launch) -> Result<lanelift::Outcome, String> {
    let text = match target {
        Some("sm_90") => for_nvidia(text),
        Some("tgllp" | "dg2" | "pvc") => for_intel(text),
        _ => text.to_owned(),
    };
    let options = RunOptions { compile: options(target, false), trace: None };
    lanelift::run(input(&text), launch, options).map_err(|error| error.message)
}

/// The frames and the variables of lane 17.
fn stop(text: &str, target: Option<&str>, line: u32) -> String {
    let breakpoints = Some(Breakpoints { file: None, line: Some(line), lanes: vec![17] });
    let outcome = run(text, target, &Launch { breakpoints, ..launch(64) }).unwrap();
    let hit = &outcome.hits[0];
    let frames = hit.frames.iter().map(|(function, line)| format!("{function}:{line}"));
    let variables = hit.scalars().into_iter().map(|(name, value)| format!("{name}={value}"));
    frames.chain(variables).collect::<Vec<_>>().join(" ")
}

const TARGETS: [Option<&str>; 8] = [
    None,
    Some("gfx1100"),
    Some("gfx942"),
    Some("gfx803"),
    Some("sm_90"),
    Some("tgllp"),
    Some("dg2"),
    Some("pvc"),
];

#[test]
fn a_lane_shows_its_own_values_after_a_divergent_loop() {
    let expected = "k:10 lane=17 pair.a=117 pair.b=1.5 gone=<optimized out> i=19 sum=670 scale=7";
    for target in TARGETS {
        assert_eq!(stop(KERNEL, target, 10), expected, "{target:?}");
    }
}

#[test]
fn a_stop_in_a_call_names_the_caller() {
    let kept = KERNEL.replace("(i32 %v) !dbg", "(i32 %v) noinline !dbg");
    for target in TARGETS {
        assert_eq!(stop(&kept, target, 2), "twice:2 k:7 v=17 scale=7", "{target:?}");
    }
}

#[test]
fn a_hoisted_statement_still_stops_in_its_loop() {
    for target in TARGETS {
        assert_eq!(stop(KERNEL, target, 2), "twice:2 k:7 v=17 scale=7", "{target:?}");
    }
    // With line tables alone, all its code has left the loop, and none is a statement.
    let lines = KERNEL.replace("FullDebug", "LineTablesOnly");
    let breakpoints = Some(Breakpoints { file: None, line: Some(2), lanes: vec![0] });
    let error = run(&lines, Some("gfx1100"), &Launch { breakpoints, ..launch(64) }).unwrap_err();
    assert!(error.starts_with("no statement starts at line 2"), "{error}");
}

#[test]
fn a_fault_names_its_source_line() {
    for target in TARGETS.into_iter().chain([Some("cypress")]) {
        let text = match target {
            Some("cypress") => KERNEL
                .replace("amdgcn.workitem.id", "r600.read.tidig")
                .replace("addrspace(1) global", "addrspace(4) constant")
                .replace("addrspace(1) @scale", "addrspace(4) @scale"),
            _ => KERNEL.to_owned(),
        };
        let error = run(&text, target, &launch(8)).unwrap_err();
        assert!(error.contains("from k.c:10"), "{target:?}: {error}");
    }
}

#[test]
fn broken_metadata_is_dropped_with_a_warning() {
    let code = |bytes: &[u8]| {
        amd_object::Object::parse(bytes).unwrap().section(".text").unwrap().data.to_vec()
    };
    let mut compiler = Compiler::default();
    let whole = compiler.compile(input(KERNEL), &options(Some("gfx1100"), true)).unwrap();
    assert_eq!(compiler.warning(input(KERNEL)), None);
    for (right, wrong, cause) in [
        ("\"sum\", scope: !5", "\"sum\", scope: !2", "a scope lies in no function"),
        ("\"sum\", scope: !5", "\"sum\", scope: !20", "of another function"),
        ("\"a\", baseType: !2", "\"a\", baseType: !4", "contains itself"),
        ("fragment, 32, 32", "fragment, 48, 32", "outside this variable"),
        ("fragment, 32, 32", "fragment, 32", "lacks its operands"),
        ("i32 %sum, !12", "i32 %nothing, !12", "undefined"),
        ("i32 %sum, !12", "i32 %sum, !2", "used as a local variable"),
        ("line: 7, scope: !5", "line: 7, scope: !5, inlinedAt: !42", "inlined at itself"),
        ("%count, !dbg !41", "%count, !dbg !99", "`!99` is undefined"),
    ] {
        let text = KERNEL.replace(right, wrong);
        for debug_info in [false, true] {
            let output =
                compiler.compile(input(&text), &options(Some("gfx1100"), debug_info)).unwrap();
            assert_eq!(code(&output), code(&whole), "{wrong}");
        }
        let warning = compiler.warning(input(&text)).unwrap_or_else(|| panic!("{wrong}"));
        assert!(warning.message.contains(cause), "{wrong}: {warning}");
    }
}

#[test]
fn the_commands_show_variables_and_source() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("k.ll"), KERNEL).unwrap();
    fs::write(folder.join("k.c"), "\n".repeat(9) + "  out[lane] = sum + i;\r\n").unwrap();
    let Arg::Buffer(out) = &launch(64).args[0] else { unreachable!() };
    fs::write(folder.join("out.npy"), out.to_npy().unwrap()).unwrap();
    succeeds(folder, "compile k.ll -g --target gfx1100");
    let run = "run k.hsaco --kernel k --group-size 64 --arg @out.npy --arg i32:2";
    let json = succeeds(folder, &format!("{run} --break k.c:10 --lane 40 --json"));
    let variables = r#""variables":{"lane":40,"pair.a":140,"pair.b":1.5,"gone":null,"i":42,"sum":3407,"scale":7}}"#;
    assert!(
        json.starts_with("{\"instructions\":") && json.trim_end().ends_with(variables),
        "{json}"
    );
    for (flags, cause) in
        [("--break 9", "try line 10"), ("--break 10 --lane 64", "there is no lane 64")]
    {
        let output = lanelift(folder, &format!("{run} {flags}"));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(cause)
                && output.status.code() == Some(1),
            "{flags}"
        );
    }
    let listing = succeeds(folder, "info --variables k.hsaco");
    assert!(
        listing.contains("int gone, line 5: optimized out")
            && listing.contains("twice, inlined in k"),
        "{listing}"
    );
    let text = succeeds(folder, "dis k.hsaco");
    assert!(text.contains("; k.c:10: out[lane] = sum + i;\n"), "{text}");
    fs::write(folder.join("again.s"), text).unwrap();
    succeeds(folder, "as again.s");
}
