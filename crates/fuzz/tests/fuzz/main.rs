use clap::ValueEnum;
use lanelift_fuzz::edges::{self, Coverage, Form};
use lanelift_fuzz::{Case, Failure, Parser, Setup, check, generate, reduce, reference};

const STORES_ITS_ID: &str = "; group-size: 4
; arg: zeros 16
; expect 0 at 1: 1 2 3
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %id, ptr addrspace(1) %place
  ret void
}";

/// `LANELIFT_SEEDS` asks for a longer run.
fn agree(targets: &[&str]) {
    let count = std::env::var("LANELIFT_SEEDS").map_or(20, |count| count.parse().unwrap());
    let setups = targets.iter().flat_map(|target| Setup::all(target)).collect::<Vec<_>>();
    for (seed, setup) in (0..count).zip(setups.iter().cycle()) {
        let text = generate(seed, &setup.target, &[]);
        let case = Case::parse(&text).unwrap();
        let result =
            reference(&case, setup.wave).and_then(|expected| check(&case, setup, &expected));
        assert_eq!(
            result,
            Ok(()),
            "try `lanelift-fuzz reduce {seed} --target {} {setup}`",
            setup.target
        );
    }
}

#[test]
fn random_kernels_agree_on_amd() {
    agree(&["gfx1100", "gfx1201", "gfx942"]);
}

#[test]
fn random_kernels_agree_on_the_other_generations() {
    agree(&["gfx600", "gfx700", "gfx803", "gfx908", "gfx1010", "gfx1250"]);
}

#[test]
fn random_kernels_agree_on_nvidia() {
    agree(&["sm_90", "sm_70", "sm_120"]);
}

#[test]
fn random_kernels_agree_on_intel() {
    agree(&["tgllp", "dg2", "pvc"]);
}

#[test]
fn variables_agree_with_the_interpreter() {
    let setups: Vec<_> =
        ["gfx1100", "gfx942", "sm_90", "dg2"].into_iter().flat_map(Setup::all).collect();
    let mut tally = lanelift_fuzz::Tally::default();
    for (seed, setup) in (0..).zip(&setups) {
        let text = lanelift_fuzz::generate_described(seed, &setup.target, &[]);
        let result =
            lanelift_fuzz::check_variables(&Case::parse(&text).unwrap(), setup, &mut tally);
        assert_eq!(
            result,
            Ok(()),
            "try `lanelift-fuzz check {seed} --variables --target {} {setup}`",
            setup.target
        );
    }
    assert!(tally.located > 1000 && tally.shown * 5 >= tally.located * 4, "{tally}");
}

#[test]
fn a_wrong_value_is_noticed() {
    let other = STORES_ITS_ID.replace("store i32 %id", "store i32 1");
    let expected = reference(&Case::parse(STORES_ITS_ID).unwrap(), 32).unwrap();
    let result = check(&Case::parse(&other).unwrap(), &Setup::all("gfx1100")[0], &expected);
    assert!(matches!(result, Err(Failure::Wrong(_))), "{result:?}");
}

#[test]
fn a_case_without_one_right_result_is_invalid() {
    let unchecked = STORES_ITS_ID.replace("; expect", "; was");
    for (text, cause) in [
        (STORES_ITS_ID.replace("1 2 3", "1 2 4"), "word 3 of argument 0 is 0x3"),
        (unchecked.replace("store i32 %id", "store i32 poison"), "undefined"),
        (unchecked.replace("%out, i32 %id", "%out, i32 0"), "more than one right result"),
    ] {
        let result = reference(&Case::parse(&text).unwrap(), 32);
        assert!(matches!(&result, Err(Failure::Invalid(why)) if why.contains(cause)), "{result:?}");
    }
}

#[test]
fn a_case_reads_the_same_however_it_was_saved() {
    let saved = format!("\u{feff}{}", STORES_ITS_ID.replace('\n', "\r\n"));
    let [clean, saved] =
        [STORES_ITS_ID, &saved].map(|text| reference(&Case::parse(text).unwrap(), 32).unwrap());
    assert_eq!(clean, saved);
}

#[test]
fn the_reducer_keeps_little_but_what_it_is_asked_to() {
    let is_valid = |text: &str| llvm::Reader::default().parse(text.as_bytes(), false).is_ok();
    let holds = |text: &str| text.contains(" sdiv ") && is_valid(text);
    let text = (0..)
        .map(|seed| generate(seed, "gfx1100", &[]))
        .find(|text| holds(text) && text.contains("phi"))
        .unwrap();
    let reduced = reduce(&text, holds);
    assert!(holds(&reduced));
    assert!(reduced.lines().filter(|line| line.starts_with("  ")).count() < 12, "{reduced}");
}

/// Of some thousands for each target, which `lanelift-fuzz edges` runs.
#[test]
fn a_sample_of_operations_is_right_at_its_edges() {
    let mut rng = fastrand::Rng::with_seed(1);
    for target in ["gfx1100", "gfx942", "gfx1201", "gfx600", "sm_90", "cypress", "dg2", "pvc"] {
        let (operations, setup) = (edges::operations(target), &Setup::all(target)[0]);
        for &form in Form::value_variants().iter().cycle().take(18) {
            let operation = rng.choice(&operations).unwrap();
            let verdict = operation.check(form, Coverage::Sample(64), setup, 0);
            assert!(verdict.is_ok(), "{target}, {form:?}: {operation}: {verdict:?}");
        }
    }
}

#[test]
fn the_extremes_of_fp128_order_the_zeros() {
    let mut operations = edges::operations("gfx1100");
    operations.retain(|it| it.to_string().contains("num(fp128"));
    assert_eq!(operations.len(), 2);
    for operation in operations {
        operation.check(Form::Lanes, Coverage::Sample(0), &Setup::all("gfx1100")[0], 0).unwrap();
    }
}

/// Each folder of `tests/damaged` holds files that once made the parser of its name fail.
#[test]
fn damaged_files_give_errors() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/damaged");
    for folder in std::fs::read_dir(root).unwrap().map(Result::unwrap) {
        let parser = Parser::from_str(folder.file_name().to_str().unwrap(), false).unwrap();
        for file in std::fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            println!("{}", file.path().display());
            parser.feed(&std::fs::read(file.path()).unwrap());
        }
    }
}
