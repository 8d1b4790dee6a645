//! The assembler and the disassembler, and `info`.

use lanelift::{DisassembleOptions, Info};
use r600_isa::{Object, Processor, SymbolKind};

use crate::{MATMUL, SHADERS, assemble, compile, input};

fn disassemble(object: &[u8]) -> String {
    lanelift::disassemble(input(object), DisassembleOptions { hex: false, features: "" }).unwrap()
}

#[test]
fn compiled_code_assembles_back() {
    for (text, target) in
        [(MATMUL, "cypress"), (MATMUL, "cayman"), (SHADERS, "r600"), (SHADERS, "rv770")]
    {
        let object = compile(text, target).unwrap();
        let listing = disassemble(&object);
        assert!(!listing.contains(".quad"), "{listing}");
        assert_eq!(assemble(&listing).unwrap(), object, "{listing}");
        assert_eq!(
            assemble(&format!("\u{feff}{}", listing.replace('\n', "\r\n"))).unwrap(),
            object
        );
    }
}

#[test]
fn damaged_code_assembles_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    for processor in Processor::all() {
        let mut object = Object::from_elf(&compile(SHADERS, processor.name).unwrap()).unwrap();
        assert!(matches!(object.symbols[0].kind, SymbolKind::Function(_)));
        for _ in 0..4 {
            for _ in 0..10 {
                *rng.choice(&mut object.text).unwrap() = rng.u8(..);
            }
            let listing = disassemble(&object.to_elf());
            assert_eq!(assemble(&listing).unwrap(), object.to_elf(), "{listing}");
        }
    }
}

#[test]
fn a_damaged_object_is_an_error_or_is_read() {
    let object = compile(MATMUL, "cypress").unwrap();
    for at in 0..object.len() {
        let mut damaged = object.clone();
        damaged[at] ^= 0xff;
        let _ = lanelift::info(input(&damaged), 0);
        assert!(lanelift::info(input(&object[..at]), 0).is_err());
    }
}

#[test]
fn errors_have_a_line() {
    for statement in
        ["NO_SUCH T0.X", "MOV * T0.X, T200.Y", "JUMP @nowhere", "MOV * T0.X, T1.Y omod:4"]
    {
        let error = assemble(&format!(".target cypress\n.function f, local\n{statement}\n.end"))
            .unwrap_err();
        assert_eq!(error.location.as_ref().map(|location| location.line), Some(3), "{error}");
    }
}

#[test]
fn info_gives_stages_and_resources() {
    let describe = |text, target| match lanelift::info(input(&compile(text, target).unwrap()), 0) {
        Ok(Info::R600(info)) => info.kernels,
        other => panic!("{other:?}"),
    };
    let (kernel, pixel) = (&describe(MATMUL, "barts")[0], &describe(SHADERS, "rv770")[1]);
    assert_eq!((kernel.stage, kernel.lds_bytes, kernel.fetches), ("kernel", 512, 2));
    assert_eq!(
        (pixel.stage, pixel.kills_pixels, pixel.stack_size > 0),
        ("pixel shader", true, true)
    );
}
