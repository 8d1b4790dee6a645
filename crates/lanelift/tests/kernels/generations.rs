//! What only some generations need, and random kernels do not reach.

use std::fmt::Write;

use lanelift::{CompileOptions, Input};
use sim::{Arg, Array, Element, Launch, interp};

use crate::{OTHER_GENERATIONS, Target, compile};

/// `body` has the lane's number in `%x` and its own word of `%buffer` at `%own`.
fn kernel(body: &str) -> String {
    format!(
        r#"@tile = addrspace(3) global [64 x i32] poison
        define amdgpu_kernel void @k(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="1,64" {{
        entry:
          %x = call i32 @llvm.amdgcn.workitem.id.x()
          %own = getelementptr i32, ptr addrspace(1) %buffer, i32 %x
          {body}
          ret void
        }}"#
    )
}

/// Checks the values against the interpreter's, and gives the listing.
fn check(text: &str, target: &Target, groups: [u32; 3], size: [u32; 3]) -> String {
    let words = (0..1 << 16).map(|word: u32| word.wrapping_mul(0x9e37_79b9));
    let launch =
        Launch::new("k", groups, size, vec![Arg::Buffer(Array::from_words(Element::U32, words))]);
    let code = compile(text, target);
    let found = sim::amd::run(&code, &launch).unwrap_or_else(|error| panic!("{target:?}: {error}"));
    let mut reader = llvm::Reader::default();
    let module = reader.parse(text.as_bytes(), false).unwrap();
    let options = interp::Options { wave: Some(target.1), ..Default::default() };
    let expected = interp::run(module, text.as_bytes(), &launch, options).unwrap();
    assert!(found.buffers[&0].array == expected.buffers[&0].array, "{target:?}");
    lanelift::disassemble(Input { name: "test.hsaco", bytes: &code }, Default::default()).unwrap()
}

fn check_wave(body: &str, target: &Target) -> String {
    check(&kernel(body), target, [1; 3], [target.1, 1, 1])
}

fn refusal(body: &str, target: &str) -> String {
    let options = CompileOptions { target: Some(target.into()), ..Default::default() };
    lanelift::compile(Input { name: "test.ll", bytes: kernel(body).as_bytes() }, &options)
        .unwrap_err()
        .message
        .clone()
}

#[test]
fn every_processor_knows_each_lane_and_workgroup() {
    let mut body = String::from("%i0 = add i32 %x, 0\n");
    for (n, id) in
        ["workitem.id.y", "workitem.id.z", "workgroup.id.x", "workgroup.id.y", "workgroup.id.z"]
            .iter()
            .enumerate()
    {
        _ = writeln!(
            body,
            "%id{n} = call i32 @llvm.amdgcn.{id}()\n%up{n} = shl i32 %i{n}, 2\n%i{} = or i32 %up{n}, %id{n}",
            n + 1
        );
    }
    body += "%to = getelementptr i32, ptr addrspace(1) %buffer, i32 %i5\nstore i32 %i5, ptr addrspace(1) %to";
    for processor in amd_isa::Processor::all() {
        let target = (processor.name, amd_isa::Target::new(processor).wave_size());
        check(&kernel(&body), &target, [2; 3], [4, 3, 2]);
    }
}

#[test]
fn flat_pointers_tell_their_memory() {
    let body = "%slot = alloca [4 x i32], addrspace(5)
        %private = addrspacecast ptr addrspace(5) %slot to ptr
        %word = getelementptr i32, ptr addrspace(3) @tile, i32 %x
        %shared = addrspacecast ptr addrspace(3) %word to ptr
        %global = addrspacecast ptr addrspace(1) %own to ptr
        %odd = trunc i32 %x to i1
        %low = icmp ult i32 %x, 9
        %near = select i1 %odd, ptr %private, ptr %shared
        %any = select i1 %low, ptr %global, ptr %near
        store volatile i32 %x, ptr %any
        %old = atomicrmw add ptr %any, i32 7 monotonic
        %back = load volatile i32, ptr %any
        %is_private = call i1 @llvm.amdgcn.is.private(ptr %any)
        %is_shared = call i1 @llvm.amdgcn.is.shared(ptr %any)
        %first = select i1 %is_private, i32 %old, i32 %back
        %result = select i1 %is_shared, i32 99, i32 %first
        store i32 %result, ptr addrspace(1) %own";
    for target in &OTHER_GENERATIONS[1..] {
        check_wave(body, target);
    }
    assert!(refusal(body, "gfx600").contains("no flat addresses"));
}

#[test]
fn lds_is_reached_while_m0_has_other_work() {
    let body = "%word = getelementptr i32, ptr addrspace(3) @tile, i32 %x
        %loaded = load i32, ptr addrspace(1) %buffer
        %lane = and i32 %loaded, 31
        store volatile i32 %x, ptr addrspace(3) %word
        %written = call i32 @llvm.amdgcn.writelane.i32(i32 %loaded, i32 %lane, i32 %x)
        %back = load volatile i32, ptr addrspace(3) %word
        %sum = add i32 %back, %written
        %to = getelementptr i32, ptr addrspace(1) %own, i32 64
        store i32 %sum, ptr addrspace(1) %to";
    for target in &OTHER_GENERATIONS[..2] {
        assert_eq!(check_wave(body, target).matches("s_mov_b32 m0, -1").count(), 2);
    }
}

#[test]
fn no_branch_of_rdna1_goes_0x3f_dwords_ahead() {
    let is_padded = |dwords: u32| {
        let mut body = String::from(
            "%word = load i32, ptr addrspace(1) %buffer\n%skips = icmp eq i32 %word, 0\nbr i1 %skips, label %end, label %long\nlong:\n",
        );
        body += &"call void @llvm.amdgcn.s.sleep(i32 1)\n".repeat(dwords as usize);
        body += "br label %end\nend:\n%to = getelementptr i32, ptr addrspace(1) %own, i32 64\nstore i32 %x, ptr addrspace(1) %to";
        check_wave(&body, &("gfx1010", 32)).contains("s_nop")
    };
    assert_eq!((58..66).filter(|&dwords| is_padded(dwords)).count(), 1);
}

#[test]
fn gfx1250_keeps_760_values_in_vgprs() {
    let (mut loads, mut stores) = (String::new(), String::new());
    for n in 0..760 {
        _ = writeln!(
            loads,
            "%p{n} = getelementptr i32, ptr addrspace(1) %own, i32 {}\n%v{n} = load volatile i32, ptr addrspace(1) %p{n}",
            32 * n
        );
        _ = writeln!(
            stores,
            "%w{n} = xor i32 %v{n}, %v{}\nstore volatile i32 %w{n}, ptr addrspace(1) %p{n}",
            (n + 381) % 760
        );
    }
    let listing = check_wave(&(loads + &stores), &("gfx1250", 32));
    assert!(listing.contains("s_set_vgpr_msb") && !listing.contains("scratch_store"));
}

#[test]
fn parts_of_registers_are_read_in_place() {
    let body = "%word = load i32, ptr addrspace(1) %own
        %shifted = lshr i32 %word, 8
        %byte = and i32 %shifted, 255
        %top = ashr i32 %word, 16
        %least = call i32 @llvm.smin.i32(i32 %byte, i32 %top)
        store i32 %least, ptr addrspace(1) %own";
    for target in [("gfx803", 64), ("gfx1010", 32)] {
        let listing = check_wave(body, &target);
        assert!(listing.contains("v_min_i32_sdwa") && !listing.contains("v_bfe"), "{listing}");
    }
}

#[test]
fn what_a_generation_lacks_is_named() {
    let dpp =
        "%y = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %x, i32 1, i32 15, i32 15, i1 0)
        store i32 %y, ptr addrspace(1) %own";
    assert!(refusal(dpp, "gfx700").contains("gfx700 lacks DPP"));
    let product = "%f = load <8 x half>, ptr addrspace(1) %own
        %y = call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16(<8 x half> %f, <8 x half> %f, <8 x float> zeroinitializer)
        store <8 x float> %y, ptr addrspace(1) %own";
    assert!(refusal(product, "gfx1250").contains("gfx1250 lacks"));
}
