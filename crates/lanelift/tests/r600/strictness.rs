//! The simulator refuses code that breaks a rule of the hardware.

use lanelift::{Arg, Array, DisassembleOptions, Element, Launch};

use crate::{assemble, compile, input, run};

/// Runs one ALU clause, whose lines are separated by `;`, after one that defines T0 to T3.
fn run_clause(target: &str, clause: &str) -> Result<(), String> {
    let define =
        |register| ["X", "Y", "Z"].map(|channel| format!("MOV * T{register}.{channel}, 1.0\n"));
    let (definitions, last) =
        ((0..4).flat_map(define).collect::<String>(), clause.split(';').count() - 1);
    let text = format!(
        ".target {target}\n.function k, global\n.config SQ_PGM_RESOURCES_LS, 8\n.config DB_SHADER_CONTROL, 0
         .config SQ_LDS_ALLOC, 0\nALU 11, @first, KC0[], KC1[]\nALU {last}, @second, KC0[CB0:0-32], KC1[]
         CF_END\nfirst:\n{definitions}second:\n{}\n.end",
        clause.replace(';', "\n")
    );
    let launch = Launch::new("k", [1; 3], [1; 3], vec![]);
    run(&assemble(&text).unwrap(), &launch).map(drop).map_err(|error| error.message.clone())
}

/// Each pair is a clause that is wrong, and a like one that is right.
#[test]
fn bundles_keep_the_rules() {
    let rows = [
        (
            "cypress",
            "MOV T4.X, T0.X; MOV T5.X, T0.X; MOV * T6.X, T0.X",
            "MOV T4.X, T0.X; MOV * T5.X, T0.X",
        ),
        ("cayman", "MOV T4.X, T0.X; MOV * T5.X, T0.X", "MOV T4.X, T0.X; MOV * T5.Y, T0.X"),
        ("cypress", "SIN T4.X, T0.X; COS * T4.Y, T0.X", "SIN * T4.X, T0.X; COS * T4.Y, T0.X"),
        ("cayman", "MULLO_INT * T4.X, T0.X, T0.X", "ADD_INT * T4.X, T0.X, T0.X"),
        (
            "cypress",
            "MOV T4.X, T0.X; MOV * T4.Y, T1.X",
            "MOV T4.X, T0.X; MOV * T4.Y, T1.X bank_swizzle:2",
        ),
        (
            "cypress",
            "MULADD * T4.X, KC0[0].X, KC0[1].X, KC0[2].X",
            "MULADD * T4.X, KC0[0].X, KC0[0].Y, KC0[2].X",
        ),
        ("cypress", "MOV * T4.X, KC1[0].X", "MOV * T4.X, KC0[0].X"),
        ("cypress", "MOV * T4.X, literal.x", "MOV * T4.X, literal.x; LITERALS 1, 0"),
        ("cypress", "MOV * T8.X, T0.X", "MOV * T7.X, T0.X"),
        ("cypress", "MOV * T4.X, T0[AR].X", "MOVA_INT * T0.X, 1 write:0; MOV * T4.X, T0[AR].X"),
        ("cedar", "FMA * T4.X, T0.X, T0.Y, T0.Z", "MULADD * T4.X, T0.X, T0.Y, T0.Z"),
    ];
    for (target, wrong, right) in rows {
        assert_eq!(run_clause(target, right), Ok(()), "{right}");
        assert!(run_clause(target, wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_fetch_waits_for_the_write_before_it() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %i) {
          store i32 7, ptr addrspace(1) %p
          %same = getelementptr i32, ptr addrspace(1) %p, i32 %i
          %value = load i32, ptr addrspace(1) %same
          %next = getelementptr i32, ptr addrspace(1) %p, i32 1
          store i32 %value, ptr addrspace(1) %next
          ret void
        }";
    let args = vec![Arg::Buffer(Array::from_words(Element::U32, [0, 0])), Arg::Value(vec![0; 4])];
    let (object, launch) =
        (compile(text, "cypress").unwrap(), Launch::new("k", [1; 3], [1; 3], args));
    assert!(run(&object, &launch).unwrap().buffers[&0].array.bits().eq([7, 7]));

    let options = DisassembleOptions { hex: false, features: "" };
    let hasty =
        lanelift::disassemble(input(&object), options).unwrap().replace("WAIT_ACK 0", "CF_NOP");
    let error = run(&assemble(&hasty).unwrap(), &launch).unwrap_err();
    assert!(error.message.contains("has not been waited for"), "{error}");
}
