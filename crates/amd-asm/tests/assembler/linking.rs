//! Linking, judged by what a loader then finds in memory.

use amd_object::descriptor::Field;
use amd_object::{CodeObject, Segment, Undefined};

use crate::{KERNEL, LIBRARY, link, object};

const BASE: u64 = 0x7fff_ffff_f000;

struct Loaded(CodeObject, Vec<Segment>);

impl Loaded {
    fn new(sources: &[&str]) -> Self {
        let object = CodeObject::parse(&link(sources).unwrap()).unwrap();
        let segments = object.load(BASE).unwrap();
        Self(object, segments)
    }

    fn address(&self, name: &str) -> u64 {
        BASE + self.0.symbols().find(|(symbol, _)| symbol.name == name).unwrap().1
    }

    fn read(&self, address: u64, size: usize) -> u64 {
        let segment = self.1.iter().rfind(|segment| segment.address <= address).unwrap();
        let bytes = &segment.bytes[(address - segment.address) as usize..][..size];
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// What `s_getpc_b64` at `address` and the two additions after it compute.
    fn computed(&self, address: u64) -> u64 {
        (address + 4).wrapping_add(self.read(address + 16, 4) << 32 | self.read(address + 8, 4))
    }
}

#[test]
fn references_reach_their_targets() {
    let loaded = Loaded::new(&[LIBRARY, KERNEL]);
    let kernel = loaded.0.kernel("sum").unwrap();
    let entry = BASE + kernel.entry;
    assert_eq!((entry, entry % 256), (loaded.address("sum"), 0));
    assert_eq!(loaded.read(loaded.computed(entry), 4), 1.5_f32.to_bits().into());
    assert_eq!(loaded.read(loaded.read(loaded.computed(entry + 20), 8), 4), 7);
    assert_eq!(loaded.computed(entry + 40), loaded.address("scale"));
    assert_eq!(
        loaded.read(loaded.read(loaded.address("pointers"), 8), 4),
        (-2.0_f32).to_bits().into()
    );

    assert_eq!(kernel.descriptor.get(Field::LDS_BYTES), 4096);
    assert_eq!(kernel.metadata.as_ref().unwrap().arguments[0].type_name, "a; \"b\" // é");
    let lines = loaded.0.line_table().unwrap();
    assert_eq!(
        lines.find(kernel.entry + 64).map(|entry| (lines.file(entry).name, entry.line)),
        Some(("sum.cl", 4))
    );
}

#[test]
fn metadata_is_merged_and_lists_a_weak_kernel_once() {
    let (weak, other) = (KERNEL.replace(".globl sum", ".weak sum"), KERNEL.replace("sum", "other"));
    let loaded = Loaded::new(&[&weak, &(weak.clone() + ".text\n" + LIBRARY), &other]);
    let kernels: Vec<_> =
        loaded.0.kernels.iter().map(|kernel| (&*kernel.name, kernel.metadata.is_some())).collect();
    assert_eq!(kernels, [("sum", true), ("other", true)]);
}

#[test]
fn strong_definitions_win_and_commons_merge() {
    let first =
        ".data\n.weak x, absent\nx: .long 1\nuse: .quad x, shared, absent\n.comm shared, 4, 2";
    let loaded = Loaded::new(&[first, ".data\n.globl x\nx: .long 2\n.comm shared, 64, 5"]);
    let [x, shared, absent] =
        [0, 8, 16].map(|offset| loaded.read(loaded.address("use") + offset, 8));
    assert_eq!((loaded.read(x, 4), shared % 32, loaded.read(shared + 56, 8), absent), (2, 0, 0, 0));
}

#[test]
fn errors_name_the_symbol_and_the_files() {
    let message = |sources: &[&str]| link(sources).unwrap_err().to_string();
    assert_eq!(message(&[KERNEL]), "0.o: undefined symbol `counter`");
    assert_eq!(message(&[LIBRARY, LIBRARY]), "1.o: duplicate symbol `scale`: 0.o defines it too");
    assert!(
        message(&["x: s_mov_b32 s0, x@abs32@lo"])
            .contains("`x`: its address is not known before loading")
    );
}

#[test]
fn targets_must_agree() {
    let linked = |first, second| {
        let inputs = [("a.o", object(first, "")), ("b.o", object(second, ""))];
        amd_object::link(&inputs, Undefined::Refuse)
            .map(|object| object.target.to_string())
            .map_err(|error| error.to_string())
    };
    assert_eq!(linked("gfx942:xnack+", "gfx942:sramecc-").unwrap(), "gfx942:sramecc-:xnack+");
    assert_eq!(
        linked("gfx942", "gfx1100").unwrap_err(),
        "b.o: it is for gfx1100, but the objects before it are for gfx942"
    );
    assert!(linked("gfx942:xnack+", "gfx942:xnack-").is_err());
}
