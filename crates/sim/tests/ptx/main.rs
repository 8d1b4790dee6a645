//! Runs small kernels, written in PTX, in the simulator.

mod arithmetic;
mod asynchronous;
mod calls;
mod lanes;
mod matrix;
mod memory;
mod text;

use lanelift_sim::{Arg, Array, Element, Error, Launch, Outcome, ptx};

/// A kernel of one buffer argument. Its body starts with the buffer's address in `%buffer`, the
/// lane's number in `%lane`, and the address of the lane's word in `%own`. It has 16 KiB of shared
/// memory, `tile`. At its end, each lane stores `%r0` to its word.
#[derive(Clone)]
struct Kernel {
    declarations: &'static str,
    body: String,
    lanes: u32,
    buffer: Vec<u32>,
}

fn kernel(body: &str) -> Kernel {
    Kernel { declarations: "", body: body.into(), lanes: 32, buffer: (0..1024).collect() }
}

impl Kernel {
    fn lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    fn after(self, declarations: &'static str) -> Self {
        Self { declarations, ..self }
    }

    fn text(&self) -> String {
        let Self { declarations, body, .. } = self;
        format!(
            ".version 8.7
.target sm_90a
.address_size 64
.shared .align 1024 .b8 tile[16384];
{declarations}
.visible .entry k(.param .u64 buffer) {{
.reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<40>, %lane; .reg .b64 %d<8>, %buffer, %own;
ld.param.u64 %buffer, [buffer]; mov.u32 %lane, %tid.x; mad.wide.u32 %own, %lane, 4, %buffer;
{body}
st.global.b32 [%own], %r0;
}}"
        )
    }

    fn launch(&self) -> Launch {
        let buffer = Arg::Buffer(Array::from_words(Element::U32, self.buffer.clone()));
        Launch { step_limit: 200_000, ..Launch::new("k", [1; 3], [self.lanes, 1, 1], vec![buffer]) }
    }

    fn run(&self) -> Result<Outcome, Error> {
        ptx::run(&self.text(), &self.launch(), None)
    }

    /// The buffer afterwards, with `None` for a word that has undefined bits.
    #[track_caller]
    fn buffer(&self) -> Vec<Option<u32>> {
        let output = &self.run().unwrap_or_else(|error| panic!("{error}")).buffers[&0];
        let words = output.array.bits().zip(output.undefined.chunks(4));
        words.map(|(bits, undefined)| (undefined == [0; 4]).then_some(bits as u32)).collect()
    }

    #[track_caller]
    fn gives(&self, expected: impl Fn(u32) -> u32) {
        let expected: Vec<_> = (0..self.lanes).map(|lane| Some(expected(lane))).collect();
        assert_eq!(self.buffer()[..expected.len()], expected, "{}", self.body);
    }

    /// The message must have each of the `|`-separated parts.
    #[track_caller]
    fn fails(&self, parts: &str) {
        let error =
            self.run().err().unwrap_or_else(|| panic!("no error in {}", self.body)).to_string();
        assert!(parts.split('|').all(|part| error.contains(part)), "{error}");
    }
}
