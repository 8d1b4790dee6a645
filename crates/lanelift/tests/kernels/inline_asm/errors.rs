//! Each mistake is reported at its line of the IR.

use super::{kernel, try_compile};

#[track_caller]
fn refused(text: &str, processor: &str, line: usize, cause: &str) {
    let error = try_compile(text, processor, lanelift::Emit::Loadable).unwrap_err();
    assert!(error.message.contains(cause), "{error}");
    assert_eq!(error.location.as_ref().map(|place| place.line), Some(line), "{error}");
}

#[test]
fn bad_statements() {
    for (call, cause) in [
        (r#""v_mvo_b32 $0, 1", "=v"()"#, "did you mean `v_mov_b32`"),
        (r#""s_mov_b32 $0, $1", "=s,{v7}"(i32 %x)"#, "at `v7` in `s_mov_b32 s"),
        (r#""v_mov_b32 $0, $3", "=v"()"#, "names `$3`"),
        (r#""v_mov_b32 ${0:q}, 0", "=v"()"#, "modifier `q`"),
        (r#""${:what}", "=v"()"#, "is unknown"),
        (r#""${0", "=v"()"#, "no `}`"),
        (r#""", "=q"()"#, "`q` is not one of AMD's"),
        (r#""", "=a"()"#, "has no AGPRs"),
        (r#""", "=i"()"#, "needs a constant"),
        (r#""", "=v,n"(i32 %n)"#, "needs a constant"),
        (r#""", "=v,I"(i32 65)"#, "0x41 is not among"),
        (r#""", "=v,v"(i1 true)"#, "lane mask"),
        (r#""", "=v,1"(i32 1)"#, "only an input can be tied"),
        (r#""", "=v,0"(i64 1)"#, "size differs"),
        (r#""", "=v,0,0"(i32 1, i32 2)"#, "another operand has its registers"),
        (r#""", "=v,{v3},{v[2:3]}"(i32 1, i64 2)"#, "another operand has its registers"),
        (r#""", "={v[0:1]}"()"#, "holds 2 dwords"),
        (r#""", "=v,{exec_lo}"(i32 1)"#, "EXEC is no input"),
        (r#""", "={v256}"()"#, "not a register"),
        (r#""", "=v,{s[1:2]}"(i64 1)"#, "multiple of 2"),
        (r#""", "=v,v"(<33 x i32> poison)"#, "the widest registers"),
        (r#""s_branch elsewhere", "=v"()"#, "elsewhere"),
        (r#""s_branch 5", "=v"()"#, "branches out of"),
        (r#""s_mov_b32 s0, far@rel32@lo", "=v"()"#, "names `far`"),
        (r#"".byte 1", "=v"()"#, "whole number of words"),
        (r#"".data\0A.long 1", "=v"()"#, "another section"),
        (r#"".include \22x.s\22", "=v"()"#, "file"),
    ] {
        refused(&kernel(&format!("%y = call i32 asm {call}")), "gfx1100", 6, cause);
    }
}

#[test]
fn more_registers_than_a_workgroup_can_have() {
    let text = kernel(r#"%y = call i32 asm "", "={v200}"()"#).replace("1,64", "1,1024");
    refused(&text, "gfx942", 6, "a workgroup of 1024 lanes leaves 128");
}

#[test]
fn bad_module_assembly() {
    let text = "module asm \".text\\0As_nop 0\"\nmodule asm \"s_nop v0\"\n".to_owned();
    refused(&(text + &kernel("%y = add i32 %x, 1")), "gfx1100", 2, "`s_nop v0`");
}
