use lanelift_sim::{Arg, Array, Element, Launch, visa};

use crate::kernel;

const FLAT: &str = "add ALL q> own< bases(0,0)<0;1,0>\n";

#[test]
fn messages_lay_their_elements_out_by_register() {
    let pair = ".decl pair v_type=G type=ud num_elts=32\n";
    for message in [
        "lsc_load.ugm ALL pair:d32x2 flat[q+0x4]:a64",
        "lsc_load_quad.ugm ALL pair:d32.xz bti(0)[own]:a32",
        "gather4_scaled.GB ALL buffer 0:ud own.0 pair.0",
        "svm_gather4scaled.RG ALL 4:uq q.0 pair.0",
    ] {
        kernel(&format!("{pair}{FLAT}{message}\n mov ALL u0> pair(1,0)<1;1,0>"))
            .on("pvc")
            .gives(|lane| lane + 2);
    }
    kernel("mov (M1_NM, 1) u1> 40:ud\n lsc_load.ugm (M1_NM, 1) u0:d32x16t bti(0)[u1]:a32")
        .gives(|lane| lane + 10);
    kernel("oword_ld (4) buffer 2:ud u0.0").gives(|lane| lane + 8);
}

#[test]
fn a_narrow_lsc_message_still_has_room_for_16_lanes() {
    kernel("lsc_load.ugm (M1, 8) u0:d32x2 bti(0)[own]:a32").fails("bytes 64 to 95 of `u0`");
    kernel("gather4_scaled.RG (M1, 8) buffer 0:ud own.0 u0.0").gives(|lane| lane % 8 + lane / 8);
}

#[test]
fn only_the_newer_messages_clear_what_a_byte_leaves() {
    kernel("lsc_load.ugm ALL u0:d8c32 bti(0)[own]:a32").gives(|lane| lane);
    assert_eq!(kernel("gather_scaled.1 ALL buffer 0:ud own.0 u0.0").words(), [None; 16]);
}

#[test]
fn atomics_run_lane_by_lane() {
    let start = "mov ALL u1> 400:ud\n add ALL u2> lane< 100:ud\n add ALL u3> lane< 101:ud\n";
    for atomic in [
        "lsc_atomic_iinc.ugm ALL u0:d32 bti(0)[u1]:a32 %null %null",
        "lsc_atomic_icas.ugm ALL u0:d32 bti(0)[u1]:a32 u2 u3",
        "dword_atomic.cmpxchg ALL buffer u1.0 u3.0 u2.0 u0.0",
    ] {
        kernel(&format!("{start}{atomic}")).gives(|lane| 100 + lane);
    }
}

#[test]
fn accesses_stay_inside_their_memory() {
    kernel("gather4_scaled.R ALL buffer 1000:ud own.0 u0.0").fails("offset 1024 of argument 0");
    kernel("gather4_scaled.R ALL buffer 2:ud own.0 u0.0").fails("not aligned to 4");
    kernel("lsc_load.slm ALL u0:d32 flat[own+200]:a32").fails("offset 256 of shared memory");
    let table = "faddr table q>\n lsc_load.ugm (M1_NM, 1) u1:d32t flat[q]:a64\n";
    kernel(&format!("{table} mov ALL u0> u1(0,0)<0;1,0>")).gives(|_| 42);
    kernel(&format!("{table} lsc_store.ugm (M1_NM, 1) flat[q]:a64 u1:d32t")).fails("read-only");
}

#[test]
fn private_memory_is_that_of_the_threads_slot() {
    let with_slot = |slot: &str| {
        kernel(&format!(
            ".decl halves v_type=G type=ud num_elts=32 alias=<q,0>
            .decl base v_type=G type=ud num_elts=4 alias=<bases,0>
            mad ALL u1> {slot} 128:ud own<
            addc ALL halves(0,0)<2> u2> u1< base(0,2)<0;1,0>
            add ALL halves(0,1)<2> u2< base(0,3)<0;1,0>
            svm_scatter.4.1 ALL q.0 own.0
            svm_gather.4.1 ALL q.0 u0.0"
        ))
        .on("tgllp")
        .lanes(16)
    };
    with_slot("%hw_id(0,0)<0;1,0>").gives(|lane| 4 * lane);
    with_slot("0:ud").fails("of the thread's private memory");
}

/// Samples a row of the four texels 0, 0.2, 0.4 and 1 at `lane / 2 - 2`.
fn sampled(bits: u32) -> Vec<f32> {
    let notes = "//@ payload arg_type=arg_bypointer offset=0 size=0 arg_index=1 addrspace=image image_type=image_1d bti_value=1
        //@ payload arg_type=arg_bypointer offset=0 size=0 arg_index=2 addrspace=sampler sampler_index=0";
    let scale = if bits & 1 == 1 { 0.25 } else { 1.0 };
    let kernel = kernel(&format!(
        "{notes}
        .decl image v_type=T num_elts=1
        .decl sampler v_type=S num_elts=1
        movs (M1_NM, 1) image(0) 1:ud
        movs (M1_NM, 1) sampler(0) 0:ud
        mov ALL f1> lane<
        mad ALL f1> f1< 0.5:f -2.0:f
        mul ALL f1> f1< {scale:?}:f
        sample_lz.R ALL 0:uw sampler image f0.0 f1.0"
    ));
    let mut launch = Launch { normalized: vec![1], ..kernel.launch() };
    let image = Array { element: Element::U8, shape: vec![4, 1], bytes: vec![0, 51, 102, 255] };
    launch.args.extend([Arg::Buffer(image), Arg::Value(bits.to_le_bytes().into())]);
    let outcome = visa::run(&kernel.text(), &launch, None).unwrap();
    let tenths = |bits| (f32::from_bits(bits as u32) * 10.0).round();
    outcome.buffers[&0].array.bits().take(16).step_by(2).map(tenths).collect()
}

#[test]
fn samplers_address_and_filter() {
    assert_eq!(sampled(0x12), [0.0, 0.0, 0.0, 2.0, 4.0, 10.0, 10.0, 10.0]);
    assert_eq!(sampled(0x14), [0.0, 0.0, 0.0, 2.0, 4.0, 10.0, 0.0, 0.0]);
    assert_eq!(sampled(0x17), [4.0, 10.0, 0.0, 2.0, 4.0, 10.0, 0.0, 2.0]);
    assert_eq!(sampled(0x19), [2.0, 0.0, 0.0, 2.0, 4.0, 10.0, 10.0, 4.0]);
    assert_eq!(sampled(0x24), [0.0, 0.0, 0.0, 1.0, 3.0, 7.0, 5.0, 0.0]);
}
