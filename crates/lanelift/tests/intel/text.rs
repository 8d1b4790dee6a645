//! Choices that change no result.

use lanelift::CompileOptions;

use crate::{module, options, try_compile};

fn compile(body: &str, options: &CompileOptions) -> String {
    let text = format!(
        "declare i64 @_Z12get_local_idj(i32)
        define spir_kernel void @k(ptr addrspace(1) %p, i32 %n) {{
          %id = call i64 @_Z12get_local_idj(i32 0)
          %own = getelementptr i32, ptr addrspace(1) %p, i64 %id
          {body}
          ret void
        }}"
    );
    try_compile(&module(&text), options).unwrap_or_else(|error| panic!("{error}"))
}

const STORE: &str = "store i32 %n, ptr addrspace(1) %own";

#[test]
fn a_buffer_is_a_surface_unless_its_address_is_needed_or_it_may_be_large() {
    let mut options = options("dg2", None);
    assert!(compile(STORE, &options).contains("bti(0)"));
    let escapes = "store ptr addrspace(1) %p, ptr addrspace(1) %own";
    assert!(!compile(escapes, &options).contains("bti("));
    options.features = "+large-buffers".into();
    assert!(!compile(STORE, &options).contains("bti("));
}

#[test]
fn uniform_values_are_scalars() {
    let text = compile(
        "%x = mul i32 %n, %n\nstore i32 %x, ptr addrspace(1) %own",
        &options("dg2", Some(32)),
    );
    assert_eq!(text.matches("mul (M1_NM, 1)").count(), 1, "{text}");
    assert_eq!(text.matches("lsc_store").count(), 2, "{text}");
}

#[test]
fn eight_lanes_move_vectors_through_the_data_port() {
    let body =
        "%a = load <4 x i32>, ptr addrspace(1) %own\nstore <4 x i32> %a, ptr addrspace(1) %p";
    assert!(compile(body, &options("dg2", Some(16))).contains(":d32x4"));
    assert!(!compile(body, &options("dg2", Some(8))).contains(":d32x4"));
}

#[test]
fn many_live_values_narrow_the_threads_of_small_registers() {
    let body = "%a = load volatile <64 x i32>, ptr addrspace(1) %own
        store volatile <64 x i32> %a, ptr addrspace(1) %own";
    for (target, few, many) in [("dg2", 16, 8), ("pvc", 32, 32)] {
        assert!(compile(STORE, &options(target, None)).contains(&format!("SimdSize={few}")));
        assert!(compile(body, &options(target, None)).contains(&format!("SimdSize={many}")));
    }
}
