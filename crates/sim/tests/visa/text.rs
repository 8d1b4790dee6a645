use lanelift_sim::{Arg, Launch, ptx, visa};

use crate::kernel;

#[test]
fn a_file_runs_the_same_however_it_was_saved() {
    let kernel = kernel("mov ALL u0> own< /// a comment");
    let saved = format!("\u{feff}{}", kernel.text().trim_end().replace('\n', "\r\n"));
    assert!(visa::is_visa(saved.as_bytes()) && !ptx::is_ptx(saved.as_bytes()));
    assert_eq!(visa::run(&saved, &kernel.launch(), None), Ok(kernel.run().unwrap()));
}

#[test]
fn errors_name_the_line_and_its_source() {
    kernel("FILE \"add.cl\"\n LOC 7\n gather4_scaled.R ALL buffer 0:ud u1.0 u0.0")
        .fails("u1.0 u0.0\n  from add.cl:7\n  in thread 0");
    kernel("mov ALL u0> nothing<").fails("`nothing` is not declared\n  at line");
    kernel("dpas.s8.s8.8.8 ALL u0.0").fails("is not simulated");
}

#[test]
fn a_launch_must_fit_its_kernel() {
    let kernel = kernel("");
    for (launch, cause) in [
        (Launch { kernel: "other".into(), ..kernel.launch() }, "the file has [k]"),
        (Launch { args: vec![], ..kernel.launch() }, "takes 1 arguments"),
        (Launch { args: vec![Arg::Shared(4)], ..kernel.launch() }, "argument 0 is global"),
        (Launch { shared: 64 << 10, ..kernel.launch() }, "dg2 has 65536"),
    ] {
        let error = visa::run(&kernel.text(), &launch, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn too_many_variables_are_refused() {
    let declare = |index| format!(".decl big{index} v_type=G type=uq num_elts=8192\n");
    kernel(&(0..257).map(declare).collect::<String>()).fails("more than 16 MiB of variables");
}

#[test]
fn damaged_text_gives_errors() {
    let kernel = kernel(
        "addr_add ALL a(0)<1> &own w1<\n cmp.lt ALL p lane< 3:uw\n (!p.any) goto ALL end
         lsc_load.ugm ALL u0:d32 bti(0)[4*own+8]:a32\n madw (M1, 8) u1> u0< 3:ud u0<\n end:",
    );
    let (text, mut rng) = (kernel.text(), fastrand::Rng::with_seed(1));
    let pieces = ["", "0", "9", "-", "65535", "1048575", "4294967295", "(", "<", "\n", "é", "\""];
    let mut refused = 0;
    for _ in 0..1500 {
        let (mut damaged, at) = (text.clone(), rng.usize(..text.len()));
        damaged.replace_range(at..=at, rng.choice(pieces).unwrap());
        refused += u32::from(visa::run(&damaged, &kernel.launch(), None).is_err());
    }
    assert!(refused > 1000);
}
