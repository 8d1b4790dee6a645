//! A kernel's arguments.

use sim::Arg;

use crate::{compile, dwords, options, run};

/// Runs a body that makes `%r` from `%at`, the address of the third of four dwords passed by value.
fn third(attribute: &str, body: &str) -> (u64, String) {
    let text = format!(
        "define internal i32 @read(ptr %at) noinline {{
           %r = load i32, ptr %at
           ret i32 %r
         }}
         define ptx_kernel void @k(ptr %out, ptr byval([4 x i32]) align 16 {attribute} %s, i32 %index) {{
           %at = getelementptr i32, ptr %s, i32 %index
           {body}
           store i32 %r, ptr %out
           ret void
         }}"
    );
    let ptx = compile(&text, &options("sm_70"));
    assert!(ptx.contains(".param .align 16 .b8 k_param_1[16]"), "{ptx}");
    (run(&ptx, 1, [dwords(&[10, 20, 30, 40]), dwords(&[2])]).0[0], ptx)
}

#[test]
fn what_is_only_read_is_not_copied() {
    let (got, ptx) = third("", "%r = load i32, ptr %at");
    assert_eq!((got, ptx.contains(".local"), ptx.contains("cvta")), (30, false, false), "{ptx}");
}

#[test]
fn what_is_written_or_passed_on_is_copied() {
    assert_eq!(third("", "store i32 7, ptr %at\n%r = load i32, ptr %s").0, 10);
    let (got, ptx) = third("", "%r = call i32 @read(ptr %at)");
    assert_eq!((got, ptx.contains("cvta.local")), (30, true), "{ptx}");
}

#[test]
fn a_grid_constant_has_an_address_of_its_own() {
    let (got, ptx) = third("\"nvvm.grid_constant\"", "%r = call i32 @read(ptr %at)");
    assert_eq!(
        (got, ptx.contains("cvta.param"), ptx.contains(".local")),
        (30, true, false),
        "{ptx}"
    );
    assert!(ptx.starts_with(".version 7.7\n"), "{ptx}");
}

#[test]
fn narrow_and_wide_values_keep_their_places() {
    let text = "define ptx_kernel void @k(ptr %out, i1 %a, i16 %b, <3 x i8> %c, i128 %d) {
          %first = select i1 %a, i16 %b, i16 0
          %bytes = extractelement <3 x i8> %c, i32 2
          %shifted = lshr i128 %d, 96
          %r0 = zext i16 %first to i32
          %r1 = zext i8 %bytes to i32
          %r2 = trunc i128 %shifted to i32
          %x = insertvalue [3 x i32] poison, i32 %r0, 0
          %y = insertvalue [3 x i32] %x, i32 %r1, 1
          %all = insertvalue [3 x i32] %y, i32 %r2, 2
          store [3 x i32] %all, ptr %out
          ret void
        }";
    let args =
        [Arg::Value(vec![1]), Arg::Value(vec![0, 1]), dwords(&[0x03_0201]), dwords(&[1, 2, 3, 4])];
    assert_eq!(run(&compile(text, &options("sm_80")), 3, args).0, [256, 3, 4]);
}
