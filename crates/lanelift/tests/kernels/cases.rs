//! Runs each file of `tests/cases` in the interpreter and, compiled, in the simulator.

use fuzz::{Case, Setup, check, reference};

use crate::TARGETS;

#[test]
fn every_case_gives_its_expected_values() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    let mut failures = vec![];
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let case = Case::parse(&text).unwrap();
        assert!(case.has_expectations(), "{}: add those of `lanelift-fuzz expect`", path.display());
        let targets: &[(&str, u32)] = match () {
            () if text.contains("ptx_kernel") => &[("sm_70", 32), ("sm_90", 32)],
            () if text.contains("spir_kernel") => {
                &[("tgllp", 8), ("dg2", 16), ("dg2", 32), ("pvc", 32)]
            }
            () => TARGETS,
        };
        for &(target, wave) in targets {
            let expected = reference(&case, wave);
            for setup in Setup::all(target).iter().filter(|setup| setup.wave == wave) {
                if let Err(failure) = expected.clone().and_then(|it| check(&case, setup, &it)) {
                    failures
                        .push(format!("{} --target {target} {setup}: {failure}", path.display()));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
