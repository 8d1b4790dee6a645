//! Runs small kernels, written in assembly, in the AMD simulator.

mod arithmetic;
mod generations;
mod hazards;
mod lanes;
mod matrix;
mod memory;
mod random_code;
mod timing;
mod undefined;
mod waits;

use amd_isa::{Feature, Generation, op};
use lanelift_sim::{Arg, Array, Element, Error, Launch, Outcome};

/// A kernel of one buffer argument. Its body starts with the buffer's address in `s[0:1]`, the
/// lane's number in the workgroup in `v0`, and four times that in `v1`.
#[derive(Clone)]
struct Kernel {
    target: &'static str,
    wave: u32,
    body: String,
    vgprs: u32,
    lds: u32,
    scratch: u32,
    directives: &'static str,
    groups: u32,
    lanes: u32,
    buffer: Vec<u32>,
}

fn on(target: &'static str, body: &str) -> Kernel {
    let wave = if target.starts_with("gfx1") { 32 } else { 64 };
    let (body, buffer) = (body.to_owned(), vec![0; 1024]);
    Kernel {
        target,
        wave,
        body,
        vgprs: 64,
        lds: 0,
        scratch: 0,
        directives: "",
        groups: 1,
        lanes: wave,
        buffer,
    }
}

fn gfx1100(body: &str) -> Kernel {
    on("gfx1100", body)
}

impl Kernel {
    fn wave64(self) -> Self {
        Self { wave: 64, lanes: 64, ..self }
    }

    fn is_cdna(&self) -> bool {
        self.target.starts_with("gfx9")
    }

    fn source(&self) -> String {
        let Self { body, vgprs, lds, scratch, directives, .. } = self;
        let target = self.target();
        let load = if target.since(Generation::Gfx11) { "s_load_b64" } else { "s_load_dwordx2" };
        let wait = if target.has(op::S_WAITCNT) { "s_waitcnt 0" } else { "s_wait_kmcnt 0" };
        let own = if target.has(Feature::GFX90AInsts) {
            format!(".amdhsa_accum_offset {}", vgprs.min(&256) / 64 * 64)
        } else if target.since(Generation::Gfx10) {
            format!(".amdhsa_wavefront_size32 {}", u32::from(self.wave == 32))
        } else {
            String::new()
        };
        let private = if *scratch > 0 { ".amdhsa_enable_private_segment 1" } else { "" };
        let body = body.replace("; ", "\n");
        format!(
            ".text
            .globl k
            .p2align 8
            .type k,@function
            k:
            {load} s[0:1], s[0:1], 0
            v_lshlrev_b32 v1, 2, v0
            {wait}
            {body}
            s_endpgm
            .rodata
            .p2align 6
            .amdhsa_kernel k
            .amdhsa_next_free_vgpr {vgprs}
            .amdhsa_next_free_sgpr 24
            .amdhsa_user_sgpr_count 15
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_group_segment_fixed_size {lds}
            .amdhsa_private_segment_fixed_size {scratch}
            {own}
            {private}
            {directives}
            .end_amdhsa_kernel\n"
        )
    }

    fn target(&self) -> amd_isa::Target {
        self.target.parse::<amd_isa::Target>().unwrap().with_wave_size(self.wave).unwrap()
    }

    fn run(&self) -> Result<Outcome, Error> {
        self.run_object(&assemble(&self.target(), &self.source()), 100_000)
    }

    fn run_object(&self, object: &[u8], step_limit: u64) -> Result<Outcome, Error> {
        let buffer = Arg::Buffer(Array::from_words(Element::U32, self.buffer.iter().copied()));
        let launch = Launch::new("k", [self.groups, 1, 1], [self.lanes, 1, 1], vec![buffer]);
        lanelift_sim::amd::run(object, &Launch { step_limit, ..launch })
    }

    /// The buffer afterwards, with `None` for a word that is not wholly defined.
    #[track_caller]
    fn words(&self) -> Vec<Option<u32>> {
        let outcome = self.run().unwrap_or_else(|error| panic!("{error}\n{}", self.body));
        let output = &outcome.buffers[&0];
        let words = output.array.bits().zip(output.undefined.chunks(4));
        words.map(|(bits, undefined)| (undefined == [0; 4]).then_some(bits as u32)).collect()
    }

    /// What each lane has in a register at the end.
    #[track_caller]
    fn register(&self, name: &str) -> Vec<Option<u32>> {
        let (exec, store) = match (self.wave, self.is_cdna()) {
            (32, _) => ("s_mov_b32 exec_lo, -1", "global_store_b32"),
            (_, false) => ("s_mov_b64 exec, -1", "global_store_b32"),
            (_, true) => ("s_nop 15; s_nop 3; s_mov_b64 exec, -1", "global_store_dword"),
        };
        let body = format!("{}; {exec}; s_waitcnt 0; {store} v1, {name}, s[0:1]", self.body);
        Self { body, ..self.clone() }.words()[..self.lanes as usize].to_vec()
    }

    #[track_caller]
    fn assert_lanes(&self, name: &str, expected: impl Fn(u32) -> u32) {
        let expected: Vec<_> = (0..self.lanes).map(|lane| Some(expected(lane))).collect();
        assert_eq!(self.register(name), expected, "{name} after {}", self.body);
    }

    #[track_caller]
    fn assert_fails(&self, cause: &str) {
        let error =
            self.run().err().unwrap_or_else(|| panic!("no error for {}", self.body)).to_string();
        assert!(error.contains(cause), "{error}\nlacks: {cause}");
    }

    /// The body has `FIX` where `fix` belongs: it runs with it, and fails without it or with `too_little`.
    #[track_caller]
    fn assert_needs(&self, fix: &str, too_little: &str, cause: &str) {
        let with = |text: &str| Self { body: self.body.replace("FIX", text), ..self.clone() };
        with(fix).words();
        with("").assert_fails(cause);
        with(too_little).assert_fails(cause);
    }
}

fn assemble(target: &amd_isa::Target, source: &str) -> Vec<u8> {
    let options = amd_asm::Options { target: Some(*target), ..Default::default() };
    let object = amd_asm::assemble("k.s", source.as_bytes(), &options).object;
    object.unwrap_or_else(|errors| panic!("{errors:?}\n{source}")).write_relocatable().unwrap()
}
