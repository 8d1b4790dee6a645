//! Whatever the bytes, a run ends in an outcome or an error. `LANELIFT_ROUNDS` multiplies the runs.

use std::collections::BTreeSet;

use lanelift_sim::Error;

use crate::{Kernel, assemble, on};

const MARK: u32 = 0x5eed_5eed;

#[test]
fn random_instructions_never_panic() {
    let rounds = 200 * std::env::var("LANELIFT_ROUNDS").map_or(1, |times| times.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let kernels = ["gfx1100", "gfx1201", "gfx90a", "gfx950"].map(|target| on(target, ""));
    for kernel in
        kernels.into_iter().chain([on("gfx1100", "").wave64(), on("gfx1201", "").wave64()])
    {
        let scalars: String = (2..8).map(|n| format!("s_mov_b32 s{n}, {}; ", n - 4)).collect();
        let vectors: String =
            (2..8).map(|n| format!("v_sub_f32 v{n}, -1.0, v{}; ", n - 1)).collect();
        let body = format!("{scalars}{vectors}s_mov_b32 m0, 4; s_nop 7; .long {MARK}, 0, 0, 0");
        let kernel =
            Kernel { body, vgprs: if kernel.is_cdna() { 512 } else { 256 }, lds: 1024, ..kernel };
        let target = kernel.target();
        let mut object = assemble(&target, &kernel.source());
        let at = object.windows(4).position(|word| word == MARK.to_le_bytes()).unwrap();
        let end = amd_isa::encode(&target, &amd_isa::Inst::new(amd_isa::op::S_ENDPGM))
            .unwrap()
            .words()[0];

        let (mut finished, mut refused) = (0, BTreeSet::new());
        for _ in 0..rounds {
            // Sparse bits make low register numbers, which hold defined values.
            let size = loop {
                let sparse = random.u32(..) & random.u32(..) & random.u32(..);
                let words = [
                    random.u32(..) & 0xffff_0000 | sparse,
                    random.u32(..) & sparse.swap_bytes() | (random.u32(..2) * 0x0402_0100),
                    random.u32(..),
                    random.u32(..),
                ];
                object[at..at + 16].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
                match amd_isa::decode(&target, &object[at..at + 16]) {
                    // Most words are short scalar or vector instructions; prefer the other kinds.
                    Some(decoded) if decoded.size > 4 || random.u32(..16) == 0 => {
                        break decoded.size;
                    }
                    _ => {}
                }
            };
            object[at + size..at + 16]
                .copy_from_slice([end.to_le_bytes(); 3][..4 - size / 4].as_flattened());
            match kernel.run_object(&object, 200) {
                Ok(_) => finished += 1,
                Err(Error::Unsupported { what, .. }) => drop(refused.insert(what)),
                Err(_) => {}
            }
        }
        println!("{target:?}: {finished} finished; not simulated: {refused:?}");
        assert!(finished > rounds / 10, "{target:?}: only {finished} runs finished");
    }
}
