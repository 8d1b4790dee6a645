//! Runs small kernels, written in vISA, in the simulator.

mod arithmetic;
mod builtins;
mod control;
mod memory;
mod text;

use lanelift_sim::{Arg, Array, Element, Error, Launch, Outcome, visa};

/// A kernel of 16 lanes a thread, whose buffer is surface 0 and holds 0, 1, 2 and so on. Its body
/// starts with the lane's number in `lane` and four times that in `own`. At its end, each lane
/// stores `u0` to its word. `u0` to `u3` are also `d0` to `d3`, `f0` to `f3` and `w0` to `w3`.
#[derive(Clone)]
struct Kernel {
    platform: &'static str,
    body: String,
    /// Subroutines and functions.
    rest: &'static str,
    lanes: u32,
}

/// `ALL` stands for 16 lanes, `x>` for a whole destination and `x<` for a whole source.
fn expand(text: &str) -> String {
    let word = |word: &str| match word.split_at(word.len().saturating_sub(1)) {
        _ if word == "ALL" => "(M1, 16)".to_owned(),
        _ if word.contains(['=', '(']) => word.to_owned(),
        (name, ">") => format!("{name}(0,0)<1>"),
        (name, "<") => format!("{name}(0,0)<1;1,0>"),
        _ => word.to_owned(),
    };
    let line = |line: &str| line.split_whitespace().map(word).collect::<Vec<_>>().join(" ") + "\n";
    text.lines().map(line).collect()
}

fn kernel(body: &str) -> Kernel {
    Kernel { platform: "dg2", body: body.into(), rest: "", lanes: 16 }
}

impl Kernel {
    fn on(self, platform: &'static str) -> Self {
        Self { platform, ..self }
    }

    fn lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    fn before(self, rest: &'static str) -> Self {
        Self { rest, ..self }
    }

    fn text(&self) -> String {
        let Self { platform, body, rest, .. } = self;
        let register = if *platform == "pvc" { 64 } else { 32 };
        let declare = |n| {
            format!(
                ".decl u{n} v_type=G type=ud num_elts=16 align=GRF
                 .decl d{n} v_type=G type=d num_elts=16 alias=<u{n},0>
                 .decl f{n} v_type=G type=f num_elts=16 alias=<u{n},0>
                 .decl w{n} v_type=G type=uw num_elts=32 alias=<u{n},0>\n"
            )
        };
        let variables: String = (0..4).map(declare).collect();
        expand(&format!(
            ".version 4.1
            //@ platform {platform}
            //@ variable table space=constant size=8 align=4 data=2a000000
            .kernel \"k\"
            //@ kernel simd_size=16 slm_size=256 private_size=8 local_id={}
            //@ payload arg_type=arg_bypointer offset=0 size=8 arg_index=0 addrspace=global bti_value=0
            //@ payload arg_type=private_base_stateless offset=8 size=8
            {variables}
            .decl lane v_type=G type=uw num_elts=16 align=GRF
            .decl own v_type=G type=ud num_elts=16 align=GRF
            .decl bases v_type=G type=uq num_elts=2
            .decl q v_type=G type=uq num_elts=16 align=GRF
            .decl x v_type=G type=df num_elts=16 alias=<q,0>
            .decl p v_type=P num_elts=16
            .decl a v_type=A num_elts=16
            .decl buffer v_type=T num_elts=1
            .input lane offset={register} size=32
            .input bases offset={} size=16
            .kernel_attr SimdSize=16
            .function \"main\"
            main:
            movs (M1_NM, 1) buffer(0) 0:ud
            shl ALL own> lane< 2:ud
            {body}
            scatter4_scaled.R ALL buffer 0:ud own.0 u0.0
            ret (M1, 1)
            {rest}",
            3 * register,
            4 * register,
        ))
    }

    fn launch(&self) -> Launch {
        let buffer = Arg::Buffer(Array::from_words(Element::U32, 0..256));
        Launch { step_limit: 100_000, ..Launch::new("k", [1; 3], [self.lanes, 1, 1], vec![buffer]) }
    }

    fn run(&self) -> Result<Outcome, Error> {
        visa::run(&self.text(), &self.launch(), None)
    }

    /// Each lane's word, or `None` if it has undefined bits.
    #[track_caller]
    fn words(&self) -> Vec<Option<u32>> {
        let output = &self.run().unwrap_or_else(|error| panic!("{error}")).buffers[&0];
        let words = output.array.bits().zip(output.undefined.chunks(4)).take(self.lanes as usize);
        words.map(|(bits, undefined)| (undefined == [0; 4]).then_some(bits as u32)).collect()
    }

    #[track_caller]
    fn gives(&self, expected: impl Fn(u32) -> u32) {
        let expected: Vec<_> = (0..self.lanes).map(|lane| Some(expected(lane))).collect();
        assert_eq!(self.words(), expected, "{}", self.body);
    }

    #[track_caller]
    fn fails(&self, cause: &str) {
        let error = self.run().err().unwrap_or_else(|| panic!("no error in {}", self.body));
        assert!(error.to_string().contains(cause), "{error}");
    }
}
