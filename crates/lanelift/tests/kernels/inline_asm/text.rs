//! What the text can hold: accesses, hazards, labels, macros, data and symbols.

use super::{CDNA, N, check, check_module, check_on, kernel, listing};
use crate::TARGETS;

#[test]
fn missing_waits_and_hazard_fixes_are_added_inside_and_after() {
    let text = r"LOAD $0, $2, off\0Av_rcp_f32 $1, 0.5\0Av_xor_b32 $1, $1, $0\0ALOAD $0, $2, off";
    let body = format!(
        r#"%r = call {{i32, i32}} asm sideeffect "{text}", "=&v,=&v,v"(ptr addrspace(1) %at)
        %a = extractvalue {{i32, i32}} %r, 0
        %b = extractvalue {{i32, i32}} %r, 1
        %y = add i32 %a, %b"#
    );
    check(&body.replace("LOAD", "global_load_dword"), |x| x + (x ^ 2f32.to_bits()));
    let dpp = r#"%z = xor i32 %x, 1
        %y = call i32 asm "v_mov_b32_dpp $0, $1 quad_perm:[0,1,2,3] row_mask:0xf bank_mask:0xf", "=v,v"(i32 %z)"#;
    check(dpp, |x| x ^ 1);
    let scalar = r#"%y = call i32 asm "v_readfirstlane_b32 $0, $1\0Av_mov_b32 v9, $0\0As_add_u32 $0, $0, 1\0Av_readfirstlane_b32 s9, v9\0As_add_u32 $0, $0, s9", "=&s,v"(i32 %n)"#;
    check(scalar, |_| 2 * N + 1);
}

#[test]
fn the_authors_waits_and_nops_count() {
    let body = r#"call void asm sideeffect "s_waitcnt vmcnt(0) lgkmcnt(0)", ""()
        %a = call i32 asm sideeffect "global_load_dword $0, $1, off", "=v,v"(ptr addrspace(1) %at)
        %b = call i32 asm sideeffect "global_load_dword $0, $1, off", "=&v,v"(ptr addrspace(1) %at)
        call void asm sideeffect "s_waitcnt vmcnt(1)", ""()
        %c = call i32 asm sideeffect "v_not_b32 $0, $1\0As_nop 1\0Av_mov_b32_dpp $0, $0 quad_perm:[0,1,2,3] row_mask:0xf bank_mask:0xf\0As_waitcnt vmcnt(0)", "=v,v"(i32 %a)
        %y = sub i32 %b, %c"#;
    check_on(CDNA, body, |x| x.wrapping_sub(!x));
    let code = listing(body, "gfx942");
    let own = &code[code.find("vmcnt(1)").unwrap()..];
    assert_eq!(
        (own.matches("s_waitcnt").count(), own.matches("s_nop 1").count()),
        (1, 1),
        "{code}"
    );
}

#[test]
fn a_clause_stays_unless_it_needs_a_wait() {
    let body = |second: &str| {
        format!(
            r#"%y = call i32 asm sideeffect "s_clause 1\0Aglobal_load_b32 $0, $1, $2\0Aglobal_load_b32 {second}, $2 offset:1", "=&v,v,s"(i32 0, ptr addrspace(1) %p)"#
        )
    };
    assert!(listing(&body("v9, $1"), "gfx1100").contains("s_clause 0x1"));
    assert!(!listing(&body("v9, $0"), "gfx1100").contains("s_clause"));
}

#[test]
fn dual_issue_is_kept_and_never_made() {
    let body = r#"%y = call i32 asm "v_dual_mov_b32 v8, v4 :: v_dual_mov_b32 v9, 5\0Av_mov_b32 v10, v8\0Av_mov_b32 v11, v9\0Av_xor_b32 $0, v10, v11", "=v,{v4}"(i32 %x)"#;
    check_on(&[("gfx1100", 32), ("gfx1201", 32)], body, |x| x ^ 5);
    assert_eq!(listing(body, "gfx1100").matches("::").count(), 1);
}

#[test]
fn loops_and_labels_in_repeated_statements() {
    let text = r"s_mov_b32 $1, 3\0Aagain${:uid}:\0Aglobal_load_dword v9, $3, off\0Av_mad_u32_u24 $0, v9, 2, $0\0As_sub_u32 $1, $1, 1\0As_cmp_eq_u32 $1, 0\0As_cbranch_scc1 1f\0As_branch again${:uid}\0Av_mov_b32 $0, 0\0A1:";
    let body = format!(
        r#"br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %v = phi i32 [1, %entry], [%y, %loop]
        %r = call {{i32, i32}} asm sideeffect "{text}", "=&v,=&s,0,v"(i32 %v, ptr addrspace(1) %at)
        %y = extractvalue {{i32, i32}} %r, 0
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, TRIPS
        br i1 %more, label %loop, label %end
      end:"#
    );
    check(&body.replace("TRIPS", "2"), |x| 1 + 12 * x);
    check(&body.replace("TRIPS", "%lane"), |x| 1 + 6 * x * (x / 7).max(1));
}

#[test]
fn a_scalar_that_the_text_may_leave_alone_is_still_set() {
    let body = r#"%c = icmp ult i32 %x, 99
        br i1 %c, label %some, label %end
      some:
        %s = call i32 asm sideeffect "s_cbranch_execnz 1f\0As_mov_b32 $0, 1\0A1:", "=s,0"(i32 77)
        br label %end
      end:
        %y = phi i32 [%s, %some], [0, %entry]"#;
    check(body, |x| if x < 99 { 77 } else { 0 });
}

#[test]
fn long_statements_are_branched_over() {
    let body = |text: &str| {
        format!(
            r#"%c = icmp eq i32 %n, 0
            br i1 %c, label %long, label %end
          long:
            call void asm sideeffect "{text}", ""()
            br label %end
          end:
            %y = add i32 %x, 1"#
        )
    };
    let instructions = body(r".rept 11500\0Av_mov_b32_e64 v9, 999\0A.endr");
    check_on(&TARGETS[..1], &instructions, |x| x + 1);
    check_on(&TARGETS[..1], &body(".fill 30000, 4, 0xbf800000"), |x| x + 1);
    let error = super::try_compile(
        &kernel(&body(".fill 40000, 4, 0xbf800000")),
        "gfx1100",
        lanelift::Emit::Loadable,
    );
    assert!(error.unwrap_err().message.contains("too long to branch over"));
}

#[test]
fn encoded_words_are_waited_for_on_both_sides() {
    // v_rcp_f32 v1, v1 and global_load_b32 v2, v[4:5], off
    let body = r#"%r = call {i32, i32} asm ".long 0x7e025501, 0xdc520000, 0x027c0004", "={v1},={v2},0,{v[4:5]}"(i32 1056964608, ptr addrspace(1) %at)
        %a = extractvalue {i32, i32} %r, 0
        %b = extractvalue {i32, i32} %r, 1
        %y = xor i32 %a, %b"#;
    check_on(&TARGETS[..2], body, |x| x ^ 2f32.to_bits());
}

#[test]
fn module_assembly_shares_macros_variables_and_symbols() {
    let module = r#"
        module asm ".macro twice to, from\0Av_lshlrev_b32 \5Cto, SHIFT, \5Cfrom\0A.endm"
        module asm "SHIFT = 1"
        module asm ".rodata\0A.p2align 3\0Atable: .long 10, 20"
        @table = external addrspace(4) constant [2 x i32]
        @own = internal addrspace(1) global [2 x i32] [i32 300, i32 400]"#;
    let address = r"s_getpc_b64 s[8:9]\0As_add_u32 s8, s8, NAME@rel32@lo+4\0As_addc_u32 s9, s9, NAME@rel32@hi+12\0As_load_dword $0, s[8:9], 4";
    let body = format!(
        r#"call void asm sideeffect "MORE = SHIFT + 1", ""()
        %a = call i32 asm sideeffect "twice $0, $1\0Av_lshlrev_b32 $0, MORE, $0", "=v,v"(i32 %x)
        %b = load i32, ptr addrspace(4) @table
        %c = call i32 asm "{}", "=s"()
        %d = call i32 asm "{}", "=s,i"(ptr addrspace(1) @own)
        %e = add i32 %a, %b
        %f = add i32 %c, %d
        %y = add i32 %e, %f"#,
        address.replace("NAME", "table"),
        address.replace("NAME", "$1"),
    );
    check_module(TARGETS, &(kernel(&body) + module), |x| 8 * x + 430);
}
