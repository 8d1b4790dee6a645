//! Constraints, clobbers and modifiers.

use super::{CDNA, N, check, check_module, check_on, input, kernel, listing};
use crate::TARGETS;

#[test]
fn operands_move_to_the_bank_that_they_ask_for() {
    check(r#"%y = call i32 asm "v_xor_b32 $0, $1, $2", "=v,s,v"(i32 %n, i32 %x)"#, |x| x ^ N);
    check(r#"%y = call i32 asm "v_xor_b32 $0, $1, $2", "=v,s,v"(i32 999, i32 %n)"#, |_| 999 ^ N);
    let first_lane = r#"%z = and i32 %x, 3
        %c = icmp eq i32 %z, 1
        br i1 %c, label %some, label %end
      some:
        %s = call i32 asm "s_add_u32 $0, $1, 5", "=s,s,~{scc}"(i32 %z)
        br label %end
      end:
        %y = phi i32 [%s, %some], [0, %entry]"#;
    check(first_lane, |x| if x & 3 == 1 { 6 } else { 0 });
}

#[test]
fn wide_and_narrow_operands() {
    let wide = r#"%w = zext i32 %x to i64
        %r = call i64 asm "v_lshlrev_b64 $0, 30, $1", "=v,v"(i64 %w)
        %h = lshr i64 %r, 32
        %y = trunc i64 %h to i32"#;
    check(wide, |x| x >> 2);
    let half = r#"%h = uitofp i32 %x to half
        %d = call half asm "v_add_f16 $0, $1, $1", "=v,v"(half %h)
        %y = fptoui half %d to i32"#;
    check(half, |x| 2 * x);
    let packed = r#"%h = bitcast i32 %x to <2 x i16>
        %d = call <2 x i16> asm "v_pk_add_u16 $0, $1, $2", "=v,v,v"(<2 x i16> %h, <2 x i16> <i16 1, i16 2>)
        %y = bitcast <2 x i16> %d to i32"#;
    check(packed, |x| x + 0x2_0001);
    let true16 = r#"%h = trunc i32 %x to i16
        %d = call i16 asm "v_mov_b16 $0, $1", "=v,v"(i16 %h)
        %y = zext i16 %d to i32"#;
    check_on(&TARGETS[..2], true16, |x| x);
    let vector = r#"%v = call <4 x i32> asm "global_load_dwordx4 $0, $1, $2", "=v,v,s"(i32 0, ptr addrspace(1) %p)
        %e = extractelement <4 x i32> %v, i32 3
        call void @llvm.amdgcn.s.barrier()
        %y = add i32 %e, %x"#;
    check_on(&TARGETS[1..2], vector, |x| x + input(3));
    check_on(CDNA, vector, |x| x + input(3));
}

#[test]
fn tied_operands_keep_their_inputs_alive() {
    let body = r#"%r = call {i32, i32, i32} asm "v_xor_b32 $0, $1, $0\0Av_lshlrev_b32 $1, 4, $1\0As_lshl_b32 $2, $2, 1", "=v,=v,=s,2,1,0"(i32 %n, i32 %x, i32 %x)
        %a = extractvalue {i32, i32, i32} %r, 0
        %b = extractvalue {i32, i32, i32} %r, 1
        %c = extractvalue {i32, i32, i32} %r, 2
        %d = add i32 %a, %b
        %e = add i32 %c, %n
        %f = add i32 %d, %e
        %y = add i32 %f, %x"#;
    check(body, |x| 17 * x + 3 * N);
}

#[test]
fn an_early_output_spares_the_inputs() {
    check(r#"%y = call i32 asm "v_mov_b32 $0, 9\0Av_xor_b32 $0, $0, $1", "=&v,v"(i32 %x)"#, |x| {
        x ^ 9
    });
}

#[test]
fn named_registers() {
    let body = r#"%a = call i32 asm "v_xor_b32 v40, s20, v0", "={v40},{s20},{v0}"(i32 %n, i32 %x)
        %w = zext i32 %a to i64
        %b = call i64 asm "v_lshlrev_b64 v[40:41], 1, v[40:41]", "={v[40:41]},0"(i64 %w)
        %c = trunc i64 %b to i32
        %y = add i32 %c, %a"#;
    check(body, |x| 3 * (x ^ N));
}

#[test]
fn special_registers() {
    check(r#"%y = call i32 asm "v_xor_b32 $0, m0, $2", "=v,{m0},v"(i32 %n, i32 %x)"#, |x| x ^ N);
    check(r#"%y = call i32 asm "s_lshl_b32 m0, $1, 1", "={m0},s"(i32 %n)"#, |_| 2 * N);
    check(r#"%y = call i32 asm "s_cmp_gt_u32 $1, 5", "={scc},s"(i32 %n)"#, |_| 1);
    check(r#"%y = call i32 asm "s_cselect_b32 $0, 4, 5", "=s,{scc}"(i32 %n)"#, |_| 4);
    check(r#"%y = call i32 asm "s_not_b32 vcc_lo, vcc_hi", "={vcc_lo},{vcc_hi}"(i32 %n)"#, |_| !N);
}

#[test]
fn booleans_are_lane_masks() {
    let body = r#"%c = call i1 asm "v_cmp_lt_u32_e64 $0, 50, $1", "=s,v"(i32 %x)
        %d = xor i1 %c, true
        %y = call i32 asm "v_cndmask_b32_e64 $0, 1, 2, $1", "=v,{vcc}"(i1 %d)"#;
    check(body, |x| if x > 50 { 1 } else { 2 });
}

#[test]
fn what_the_text_names_is_clobbered_declared_or_not() {
    let text = r"v_mov_b32 v0, 0\0Av_mov_b32 v1, 0\0Av_mov_b32 v2, 0\0Av_mov_b32 v90, 0\0As_mov_b64 s[0:1], 0\0As_mov_b64 s[2:3], 0\0As_mov_b64 vcc, 0";
    for clobbers in ["", "~{v[0:2]},~{v90},~{s[0:3]},~{vcc},~{dirflag}"] {
        let body = format!(
            r#"%c = icmp ult i32 %x, 99
            call void asm sideeffect "{text}", "{clobbers}"()
            %y = select i1 %c, i32 %x, i32 %n"#
        );
        check(&body, |x| if x < 99 { x } else { N });
    }
}

#[test]
fn constants_and_modifiers() {
    let xor = |operand: &str, constraint: &str, value: &str, bits: u32| {
        let call =
            format!(r#"asm "v_xor_b32 $0, {operand}, $1", "=v,v,{constraint}"(i32 %x, {value})"#);
        check_on(&TARGETS[..1], &format!("%y = call i32 {call}"), |x| x ^ bits);
    };
    xor("$2", "i", "i32 -100", -100_i32 as u32);
    xor("${2:n}", "n", "i32 7", -7_i32 as u32);
    xor("${2:c}0", "J", "i32 300", 3000);
    xor("$2", "I", "i32 -16", -16_i32 as u32);
    xor("$2", "A", "float 2.0", 2f32.to_bits());
    xor("$2", "C", "i16 -100", 0xff9c);
    xor("$2>>32", "^DB", "i64 21474836480", 5);
    xor("${2:r}", "Is", "i32 65", 65);
    xor("$($2$|bad$)", "is", "i32 %n", N);
}

#[test]
fn the_address_of_shared_memory_is_a_constant() {
    let body = r#"%slot = getelementptr i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i32 8), i32 %lane
        store i32 %x, ptr addrspace(3) %slot
        fence syncscope("workgroup") seq_cst
        %offset = shl i32 %lane, 2
        %y = call i32 asm sideeffect "ds_read_b32 $0, $1 offset:$2", "=v,v,i"(i32 %offset, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i32 8))"#;
    check_module(CDNA, &(kernel(body) + "@tile = addrspace(3) global [66 x i32] undef"), |x| x);
}

#[test]
fn accumulators() {
    let named = r#"%a = call i32 asm "v_accvgpr_write_b32 $0, $1", "=a,v"(i32 %x)
        call void asm sideeffect "v_accvgpr_write_b32 a0, 5", ""()
        %b = call i32 asm sideeffect "v_accvgpr_mov_b32 $0, $1", "={a7},a"(i32 %a)
        %y = add i32 %b, 1"#;
    check_on(CDNA, named, |x| x + 1);

    // Each lane's sum is that of four products of 1 and 2, on top of what it had.
    let product = r#"%f = uitofp i32 %x to float
        %in = insertelement <4 x float> zeroinitializer, float %f, i32 1
        %a = call <4 x float> asm "v_mfma_f32_16x16x4f32 $0, $1, $2, $0", "=a,v,v,0"(float 1.0, float 2.0, <4 x float> %in)
        %e = extractelement <4 x float> %a, i32 1
        %y = fptoui float %e to i32"#;
    check_on(CDNA, product, |x| x + 8);
}

#[test]
fn pure_statements_go_if_unused_and_scalar_results_are_uniform() {
    let body = r#"%dead = call i32 asm "v_bfrev_b32 $0, $1", "=v,v"(i32 %x)
        %kept = call i32 asm sideeffect "v_not_b32 $0, $1", "=v,v"(i32 %x)
        %count = call i32 asm "s_bcnt1_i32_b32 $0, $1", "=s,s"(i32 %n)
        br label %loop
      loop:
        %i = phi i32 [0, %entry], [%next, %loop]
        %v = phi i32 [%x, %entry], [%y, %loop]
        %y = mul i32 %v, 3
        %next = add i32 %i, 1
        %more = icmp ult i32 %next, %count
        br i1 %more, label %loop, label %end
      end:"#;
    check(body, |x| x * 3u32.pow(N.count_ones()));
    let code = listing(body, "gfx1100");
    assert!(
        !code.contains("v_bfrev") && code.contains("v_not") && !code.contains("exec"),
        "{code}"
    );
}

#[test]
fn sums_stay_in_agprs_round_a_loop() {
    let body = |sums: usize, start: f32| {
        let each =
            |line: &str| (0..sums).map(|at| line.replace('#', &at.to_string())).collect::<String>();
        let phis = each(&format!(
            "%s# = phi <16 x float> [splat (float {start:?}), %entry], [%t#, %loop]\n"
        ));
        let products = each(
            r#"%t# = call <16 x float> asm sideeffect "v_mfma_f32_32x32x2f32 $0, $1, $2, $0", "=a,v,v,0"(float %f, float 2.0, <16 x float> %s#)
            "#,
        );
        let total = (0..sums).map(|at| {
            format!("%e{at} = extractelement <16 x float> %t{at}, i32 {}\n%u{} = fadd float %u{at}, %e{at}\n", at % 16, at + 1)
        });
        format!(
            "%u0 = uitofp i32 %x to float
            %f = uitofp i32 %n to float
            br label %loop
          loop:
            %i = phi i32 [0, %entry], [%next, %loop]
            {phis} {products}
            %next = add i32 %i, 400
            %more = icmp ult i32 %next, %n
            br i1 %more, label %loop, label %end
          end:
            {} %y = fptoui float %u{sums} to i32",
            total.collect::<String>()
        )
    };
    // 17 sums are more than the AGPRs hold, and no AGPR can be set to 100 at once.
    for (sums, start) in [(15, 0), (17, 1), (2, 100)] {
        check_on(&CDNA[1..], &body(sums, start as f32), |x| x + sums as u32 * (start + 3 * 4 * N));
    }
    let code = listing(&body(15, 0.0), "gfx942");
    let products = &code[code.find("v_mfma").unwrap()..code.rfind("v_mfma").unwrap()];
    assert!(products.contains(" a[") && !products.contains("v_accvgpr"), "{code}");
}
