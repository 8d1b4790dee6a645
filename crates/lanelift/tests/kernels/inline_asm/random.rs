//! Statements with random constraints and clobbers, in a loop that lanes leave at different times.

use std::fmt::Write;

use fastrand::Rng;
use lanelift::{CompileOptions, Input, Inspect};

use super::{N, kernel, launch, words};
use crate::TARGETS;

const SEEDS: u64 = 60;
const CARRIED: usize = 5;

/// The operands of a statement, as indices of values. Each output is `(start << 1) ^ other`.
struct Step {
    is_scalar: bool,
    sources: Vec<[usize; 2]>,
}

/// Writes one statement, and adds its outputs to the names of the vector or the scalar values.
fn step(rng: &mut Rng, names: &mut [Vec<String>; 2], has_agprs: bool, body: &mut String) -> Step {
    let is_scalar = rng.u8(..3) == 0;
    let (bank, names) = (if is_scalar { 's' } else { 'v' }, &mut names[usize::from(is_scalar)]);
    let mut free: Vec<u32> = (0..14).collect();
    rng.shuffle(&mut free);
    let mut register = |rng: &mut Rng| match rng.u8(..3) {
        0 => format!("{{{bank}{}}}", free.pop().unwrap()),
        _ => bank.to_string(),
    };
    let count = rng.usize(1..=3);
    let (mut outputs, mut inputs, mut arguments, mut text) =
        (vec![], vec![], vec![], String::new());
    let mut sources = Vec::new();
    for output in 0..count {
        let pair = [rng.usize(..names.len()), rng.usize(..names.len())];
        let is_agpr = has_agprs && !is_scalar && rng.u8(..4) == 0;
        let start = if rng.bool() { output.to_string() } else { register(rng) };
        let [a, b] = [count + 2 * output, count + 2 * output + 1];
        outputs.push(format!("=&{}", register(rng)));
        let other = register(rng);
        inputs.extend([start, if is_agpr { other.replace('v', "a") } else { other }]);
        arguments.extend(pair.map(|index| format!("i32 {}", names[index])));
        sources.push(pair);
        text += &match (is_scalar, is_agpr) {
            (true, _) => {
                format!(r"s_lshl_b32 ${output}, ${a}, 1\0As_xor_b32 ${output}, ${output}, ${b}\0A")
            }
            (_, false) => format!(
                r"v_lshlrev_b32 ${output}, 1, ${a}\0Av_xor_b32 ${output}, ${output}, ${b}\0A"
            ),
            (_, true) => format!(
                r"v_accvgpr_read_b32 v15, ${b}\0Av_lshlrev_b32 ${output}, 1, ${a}\0Av_xor_b32 ${output}, ${output}, v15\0A"
            ),
        };
    }
    for number in free.split_off(free.len() - rng.usize(..5)) {
        if has_agprs && rng.u8(..4) == 0 {
            text = format!(r"v_accvgpr_write_b32 a{number}, 0\0A{text}");
        }
        text = format!(r"{bank}_mov_b32 {bank}{number}, 0\0A{text}");
        inputs.extend(rng.bool().then(|| format!("~{{{bank}{number}}}")));
    }
    let id = format!("%{bank}{}", names.len());
    let ty =
        if count == 1 { "i32".into() } else { format!("{{{}}}", vec!["i32"; count].join(",")) };
    let constraints = [outputs, inputs].concat().join(",");
    let effect = if rng.bool() { "sideeffect" } else { "" };
    _ = writeln!(
        body,
        r#"{id} = call {ty} asm {effect} "{text}", "{constraints}"({})"#,
        arguments.join(", ")
    );
    for output in 0..count {
        if count > 1 {
            _ = writeln!(body, "{id}.{output} = extractvalue {ty} {id}, {output}");
        }
        names.push(if count > 1 { format!("{id}.{output}") } else { id.clone() });
    }
    Step { is_scalar, sources }
}

fn program(rng: &mut Rng, has_agprs: bool) -> (String, Vec<Step>) {
    let mut names = ['v', 's'].map(|bank| (0..CARRIED).map(|at| format!("%{bank}{at}")).collect());
    let mut statements = String::new();
    let steps =
        (0..rng.usize(1..9)).map(|_| step(rng, &mut names, has_agprs, &mut statements)).collect();
    let (mut before, mut phis, mut after) = (String::new(), String::new(), String::new());
    let mut sum = "0".to_owned();
    for (names, seed) in names.iter().zip(["%x", "%n"]) {
        for (at, last) in names[names.len() - CARRIED..].iter().enumerate() {
            let name = &names[at];
            _ = writeln!(before, "{name}.first = add i32 {seed}, {at}");
            _ = writeln!(phis, "{name} = phi i32 [{name}.first, %entry], [{last}, %loop]");
            _ = writeln!(after, "{name}.sum = add i32 {sum}, {last}");
            sum = format!("{name}.sum");
        }
    }
    let body = format!(
        "{before} %trips = and i32 %x, 3
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          {phis} {statements}
          %next = add i32 %i, 1
          %more = icmp ult i32 %i, %trips
          br i1 %more, label %loop, label %end
        end:
          {after} %y = add i32 {sum}, 0"
    );
    (kernel(&body), steps)
}

fn expected(steps: &[Step], x: u32) -> u32 {
    let mut values = [x, N].map(|seed| (seed..).take(CARRIED).collect::<Vec<u32>>());
    for _ in 0..=x & 3 {
        for Step { is_scalar, sources } in steps {
            let values = &mut values[usize::from(*is_scalar)];
            sources.iter().for_each(|&[a, b]| values.push(values[a] << 1 ^ values[b]));
        }
        values.iter_mut().for_each(|values| _ = values.drain(..values.len() - CARRIED));
    }
    values.iter().flatten().fold(0, |sum, &value| sum.wrapping_add(value))
}

#[test]
fn values_survive_any_constraints_and_few_registers() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (processor, wave) = TARGETS[rng.usize(..TARGETS.len())];
        let (text, steps) = program(&mut rng, processor == "gfx942");
        let cap = rng.bool().then(|| rng.u32(8..24));
        let options = CompileOptions {
            target: Some(processor.into()),
            wave: Some(wave),
            inspect: Inspect { max_vgprs: cap, max_sgprs: cap, ..Default::default() },
            ..Default::default()
        };
        let fail = |error: &dyn std::fmt::Display| -> ! { panic!("seed {seed}: {error}\n{text}") };
        let code = lanelift::compile(Input { name: "test.ll", bytes: text.as_bytes() }, &options);
        let outcome = sim::amd::run(&code.unwrap_or_else(|error| fail(&error)), &launch());
        if outcome.unwrap_or_else(|error| fail(&error)).buffers[&0].array
            != words(|x| expected(&steps, x))
        {
            fail(&"wrong values");
        }
    }
}
