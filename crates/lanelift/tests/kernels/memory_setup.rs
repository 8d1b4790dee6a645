//! What the memory system needs around an access: a scratch base, and finished write-backs.

use lanelift::Input;

use crate::compile;
use crate::intrinsics::{first_words, kernel};

fn listing(body: &str, target: &crate::Target) -> String {
    let bytes = &compile(&kernel(body), target);
    lanelift::disassemble(Input { name: "test.hsaco", bytes }, Default::default()).unwrap()
}

#[test]
fn the_scratch_base_is_set_up_beside_divergent_code() {
    let body = "%array = alloca [64 x i32], addrspace(5)
        %p = getelementptr i32, ptr addrspace(5) %array, i32 %id
        store volatile i32 %id, ptr addrspace(5) %p
        %odd = trunc i32 %id to i1
        br i1 %odd, label %read, label %end
      read:
        %r = load volatile i32, ptr addrspace(5) %p
        store i32 %r, GLOBAL %out
        br label %end
      end:";
    let expected = Vec::from_iter((0..64).map(|id| id * (id % 2)));
    assert_eq!(first_words(body, &("gfx90a", 64)), expected);
}

#[test]
fn a_release_waits_for_its_write_back() {
    let body = "store atomic i32 %id, GLOBAL %out release, align 4";
    for (target, write_back, wait) in [
        (("gfx90a", 64), "buffer_wbl2", "vmcnt(0)"),
        (("gfx942", 64), "buffer_wbl2", "vmcnt(0)"),
        (("gfx1201", 32), "global_wb", "storecnt"),
    ] {
        let listing = listing(body, &target);
        let between = listing.split_once(write_back).and_then(|it| it.1.split_once("global_store"));
        assert!(between.is_some_and(|(between, _)| between.contains(wait)), "{listing}");
    }
}
