use crate::kernel;

#[test]
fn lanes_part_and_meet_again() {
    let branches = "cmp.lt ALL p lane< 5:uw
        (p) goto ALL low
        mov ALL u0> 100:ud
        goto (M1, 1) end
        low:
        mov ALL u0> 200:ud
        mov (M1_NM, 16) u1> lane<
        end:
        add ALL u0> u0< u1<";
    kernel(branches).gives(|lane| lane + if lane < 5 { 200 } else { 100 });
    let sum = "mov ALL u0> 0:ud
        mov ALL d1> lane<
        again:
        add ALL u0> u0< d1<
        add ALL d1> d1< -1:d
        cmp.gt ALL p d1< 0:d
        (p) goto ALL again";
    kernel(sum).lanes(27).gives(|lane| lane * (lane + 1) / 2);
}

#[test]
fn code_that_no_lane_reaches_does_not_run() {
    kernel("mov ALL u0> 1:ud\n goto ALL end\n mov (M1_NM, 16) u0> 2:ud\n end:").gives(|_| 1);
}

#[test]
fn the_thread_cannot_leave_waiting_lanes_behind() {
    let parted = "cmp.lt ALL p lane< 5:uw\n (p) goto ALL low\n";
    kernel(&format!("{parted} jmp (M1, 1) end\n low:\n end:")).fails("lanes 0x1f wait");
    kernel(&format!("{parted} ret (M1, 1)\n low:")).fails("returns while lanes 0x1f wait");
    kernel("again:\n goto (M1, 1) again").fails("did not finish");
}

const DOUBLES_THE_ODD: &str = ".function \"twice\"
    twice:
    and ALL u1> u0< 1:ud
    cmp.eq ALL p u1< 0:ud
    (p) ret ALL
    shl ALL u0> u0< 1:ud
    ret ALL";

#[test]
fn a_subroutine_runs_for_the_lanes_that_call() {
    kernel("mov ALL u0> lane<\n cmp.ge ALL p lane< 8:uw\n (p) call ALL twice")
        .before(DOUBLES_THE_ODD)
        .gives(|lane| if lane >= 8 && lane % 2 == 1 { 2 * lane } else { lane });
}

const FACTORIAL: &str = ".global_function \"factorial\"
    .decl n v_type=G type=ud num_elts=16
    .decl p v_type=P num_elts=16
    .kernel_attr ArgSize=2
    .kernel_attr RetValSize=2
    .function \"body\"
    body:
    max ALL n> %arg< 1:ud
    mov ALL %retval> 1:ud
    cmp.eq ALL p n< 1:ud
    (p) goto ALL done
    add ALL %arg> n< -1:d
    fcall ALL factorial 2 2
    mul ALL %retval> %retval< n<
    done:
    fret ALL";

#[test]
fn a_stack_call_has_variables_of_its_own() {
    let call = |call: &str| {
        kernel(&format!("mov ALL %arg> lane<\n {call}\n mov ALL u0> %retval<")).before(FACTORIAL)
    };
    let factorial = |lane| (1..=lane).fold(1, u32::wrapping_mul);
    call("fcall ALL factorial 2 2").gives(factorial);
    call("faddr factorial u1>\n ifcall ALL u1(0,0)<0;1,0> 2 2").gives(factorial);
    call("fcall ALL factorial 1 2").fails("does not fit `factorial`");
    call("ifcall ALL 4:ud 2 2").fails("where no function is");
}

#[test]
fn a_barrier_waits_for_every_thread() {
    let exchange = "mov ALL u1> lane<
        lsc_store.slm ALL flat[own]:a32 u1:d32
        barrier
        xor ALL u2> own< 0x7c:ud
        lsc_load.slm ALL u0:d32 flat[u2]:a32";
    kernel(exchange).lanes(32).gives(|lane| 31 - lane);
    assert_eq!(kernel(&exchange.replace("barrier", "")).lanes(32).words()[0], None);
    kernel("cmp.ge ALL p lane< 16:uw\n (p) goto ALL end\n barrier\n end:")
        .lanes(32)
        .fails("deadlock");
}
