//! Bad input is refused with its place and its cause.

use crate::lower;

/// Checks the error of a function whose body starts on line 2. `;` separates lines.
#[track_caller]
fn refuses(body: &str, place: &str, cause: &str) {
    let text = format!("define void @f(i32 %x, float %y, ptr %p, i1 %c) {{;{body};}}");
    refuses_module(text.replace(';', "\n"), place, cause);
}

#[track_caller]
fn refuses_module(text: impl AsRef<[u8]>, place: &str, cause: &str) {
    let error = lower(text).map(drop).expect_err("this is accepted");
    assert!(error.starts_with(&format!("{place}:")) && error.contains(cause), "{error}");
}

#[test]
fn syntax() {
    refuses("%a = frob i32 %x, 1;ret void", "2:6", "expected an instruction, found `frob`");
    refuses("%a = add i32 %x 1;ret void", "2:17", "expected `,`");
    refuses("%a = add i32 %x, 1", "3:1", "no terminator");
    refuses("%a = add i32 %x, 1;next:;ret void", "3:1", "no terminator");
    refuses("%a = load i32, ptr %p, align 3;ret void", "2:30", "power of two");
    refuses("%a = fadd float %y, 0.1;ret void", "2:21", "exactly");
    refuses("ret void, !foo !7", "2:16", "`!7` is undefined");
    refuses("invoke void @f() to label %a unwind label %b", "2:1", "not supported");
    refuses_module("define void @f() {\n ret void", "2:10", "the text ends here");
    refuses_module("@\"é\" = global i8 \"", "1:18", "expected a value of type `i8`");
    refuses_module("__kernel void f() {}", "1:1", "LLVM IR");
    refuses_module(b"BC\xc0\xde\x35\x14", "1:1", "bitcode");
    refuses_module(b"\xff\xfed\0e\0", "1:1", "UTF-16");
    refuses_module("; k\rdeclare void @f()\r", "1:1", "carriage returns");
    refuses_module(" \n", "1:1", "empty");
}

#[test]
fn names() {
    refuses("%a = add i32 %b, 1;ret void", "2:14", "`%b` is an undefined value");
    refuses("br label %away", "2:10", "`%away` is an undefined label");
    refuses("%x = add i32 1, 1;ret void", "2:1", "`%x` is defined twice");
    refuses("%2 = add i32 1, 1;%1 = add i32 1, 1;ret void", "3:1", "out of order");
    refuses("%a = store i32 1, ptr %p;ret void", "2:1", "has no result");
    refuses("call void @g();ret void", "2:11", "`@g` is undefined");
    refuses("%a = load %T, ptr %p;ret void", "2:11", "no type is named `%T`");
    refuses_module("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "1:1", "does not lead");
}

#[test]
fn types() {
    refuses("%a = add i32 %x, %y;ret void", "2:18", "`%y` has type `float`, but `i32` is expected");
    refuses("%a = add float %y, %y;ret void", "2:6", "`add` needs integer operands");
    refuses("%a = zext i32 %x to i16;ret void", "2:6", "invalid cast");
    refuses("%a = bitcast ptr %p to i64;ret void", "2:6", "invalid cast");
    refuses("%a = load i32, i32 %x;ret void", "2:6", "needs a pointer");
    refuses("ret i32 %x", "2:5", "`void` is expected");
    refuses("%a = getelementptr {i8}, ptr %p, i32 0, i32 1;ret void", "2:41", "no valid index");
    refuses("%a = extractvalue {i8} poison, 1;ret void", "2:32", "no field 1");
    refuses(
        "%a = shufflevector <1 x i8> poison, <1 x i8> poison, <1 x i32> <i32 2>;ret void",
        "2:64",
        "below 2",
    );
    refuses("store <2 x i8> <i8 1>, ptr %p;ret void", "2:16", "2 members");
    refuses_module(
        "@g = addrspace(1) global i8 0\n@h = global ptr @g",
        "2:17",
        "`ptr addrspace(1)`",
    );
    refuses_module(
        "%T = type { %T }\n@g = global %T zeroinitializer",
        "2:13",
        "cannot have the type",
    );
}

#[test]
fn control_flow() {
    refuses("%a = add i32 %a, 1;ret void", "2:6", "`%a`: the definition does not dominate");
    let diamond =
        "br i1 %c, label %l, label %r;l:;%a = add i32 %x, 1;br label %m;r:;br label %m;m:";
    refuses(&format!("{diamond};%b = add i32 %a, 1;ret void"), "9:6", "does not dominate");
    refuses(
        &format!("{diamond};%b = phi i32 [%a, %l], [%a, %r];ret void"),
        "9:6",
        "does not dominate",
    );
    refuses(&format!("{diamond};%b = phi i32 [%a, %l];ret void"), "9:6", "no value for one");
    refuses(&format!("{diamond};%b = phi i32 [%a, %l], [0, %m];ret void"), "9:6", "no predecessor");
    refuses(
        &format!("{diamond};fence seq_cst;%b = phi i32 [0, %l], [0, %r];ret void"),
        "10:6",
        "must come before",
    );
    refuses("e:;br label %e", "3:1", "entry block");
    refuses(
        "switch i32 %x, label %a [i32 1, label %a i32 1, label %a];a:;ret void",
        "2:1",
        "case 1 twice",
    );
    let twice = "switch i32 %x, label %a [i32 1, label %b i32 2, label %a];b:;br label %a;a:";
    refuses(
        &format!("{twice};%v = phi i32 [1, %0], [2, %b], [3, %0];ret void"),
        "6:6",
        "different values",
    );
}

#[test]
fn intrinsics() {
    refuses(
        "%a = call i32 @llvm.smin.i32(i32 %x);ret void",
        "2:6",
        "cannot have the type `i32 (i32)`",
    );
    refuses("%a = call float @llvm.sqrt.f32(i32 %x);ret void", "2:6", "cannot have the type");
    refuses(
        "%a = call i32 @llvm.ctlz.i32(i32 %x, i1 %c);ret void",
        "2:6",
        "argument 2 of `llvm.ctlz.i32` must be a constant",
    );
    refuses("call void @llvm.amdgcn.frob();ret void", "2:1", "`llvm.amdgcn.frob` is unknown");
    refuses("store ptr @llvm.trap, ptr %p;ret void", "2:11", "has no address");
}

#[test]
fn limits() {
    let nested = format!("{}i8{}", "[1 x ".repeat(100_000), "]".repeat(100_000));
    refuses(&format!("%a = alloca {nested};ret void"), "2", "nest at most 64");
    let nested = format!("{}1{}", "add (i32 1, i32 ".repeat(100_000), ")".repeat(100_000));
    refuses(&format!("store i32 {nested}, ptr %p;ret void"), "2", "nest at most 64");
    refuses("%a = load i5000, ptr %p;ret void", "2:11", "4096 bits");
    refuses("%a = load <100000 x i8>, ptr %p;ret void", "2:12", "65536 elements");
    refuses("%a = load [99999999999 x i8], ptr %p;ret void", "2:6", "65536 scalars");
    refuses("%a = alloca [99999999999 x i8];ret void", "2:6", "2 GiB");
    let copies = "insertelement <65536 x i8> poison, i8 0, i32 0;".repeat(513);
    refuses(&format!("{copies}ret void"), "513:1", "scalar operations");
    refuses_module("!999999999 = !{}", "1:1", "at most");
    refuses_module(
        "@g = global {i8, [999999999999 x i8]} {i8 1, [999999999999 x i8] zeroinitializer}",
        "1:1",
        "at most",
    );
}
