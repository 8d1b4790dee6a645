use std::fmt::Write;

use sim::{Arg, Array, Element, Launch};

use crate::{TARGETS, compile};

/// Each takes 20 bytes of code or more.
const STEPS: u32 = 9000;

fn constant(step: u32) -> u32 {
    step.wrapping_mul(0x9e37_79b1) >> 1 | 0x101
}

/// A loop, and a divergent skip inside it, around more code than a branch can span. The table is
/// read at the far end, through an address that depends on where the code lies.
#[test]
fn branches_reach_past_128_kib() {
    let mut body = String::new();
    for step in 0..STEPS {
        let (factor, next) = (constant(step), step + 1);
        writeln!(
            body,
            "%m{step} = mul i32 %x{step}, {factor}\n%x{next} = xor i32 %m{step}, {}",
            factor >> 3
        )
        .unwrap();
    }
    let text = format!(
        "@table = addrspace(4) constant [4 x i32] [i32 5, i32 70, i32 900, i32 11]
         define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %rounds) {{
         entry:
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           br label %loop
         loop:
           %round = phi i32 [0, %entry], [%next, %latch]
           %x0 = phi i32 [%lane, %entry], [%sum, %latch]
           %takes = icmp ugt i32 %lane, %round
           br i1 %takes, label %long, label %latch
         long:
           {body}
           br label %latch
         latch:
           %x = phi i32 [%x0, %loop], [%x{STEPS}, %long]
           %index = and i32 %x, 3
           %entry.at = getelementptr i32, ptr addrspace(4) @table, i32 %index
           %addend = load i32, ptr addrspace(4) %entry.at
           %sum = add i32 %x, %addend
           %next = add i32 %round, 1
           %again = icmp ult i32 %next, %rounds
           br i1 %again, label %loop, label %end
         end:
           %at = getelementptr i32, ptr addrspace(1) %out, i32 %lane
           store i32 %sum, ptr addrspace(1) %at
           ret void
         }}"
    );
    let long =
        |x| (0..STEPS).fold(x, |x: u32, step| x.wrapping_mul(constant(step)) ^ constant(step) >> 3);
    let expected = (0..3).map(|lane| {
        (0..4).fold(lane, |x, round| {
            let x = if lane > round { long(x) } else { x };
            x.wrapping_add([5, 70, 900, 11][x as usize % 4])
        })
    });
    let args = vec![
        Arg::Buffer(Array::from_words(Element::U32, [0; 3])),
        Arg::Value(4u32.to_le_bytes().into()),
    ];
    let code = compile(&text, &TARGETS[0]);
    assert!(code.len() > 160 << 10);
    let outcome = sim::amd::run(&code, &Launch::new("k", [1; 3], [3, 1, 1], args)).unwrap();
    assert_eq!(outcome.buffers[&0].array, Array::from_words(Element::U32, expected));
}
