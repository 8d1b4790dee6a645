//! The compiler's writer, judged by what a loader finds, and occupancy.

use amd_isa::Target;
use lanelift_amd_object::descriptor::Field;
use lanelift_amd_object::metadata::{Argument, HiddenArguments, ValueKind};
use lanelift_amd_object::{
    Abi, CODE_END, CodeObject, Contents, Function, Global, Inputs, Item, Kernel, Limiter, Limits,
    Linkage, Occupancy, Os, Program, Reference, RelocationKind, Resources, Usage,
};

const BASE: u64 = 1 << 40;

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

fn program<'a>(
    target: Target,
    functions: &'a [Function<'a>],
    globals: &'a [Global<'a>],
) -> Program<'a> {
    let abi = Abi { os: Os::Hsa, version: 5 };
    Program {
        target,
        abi,
        functions,
        globals,
        aliases: &[],
        debug: &[],
        printf_formats: &[],
        pal_metadata: &[],
    }
}

fn kernel<'a>(kernel: Kernel<'a>) -> Function<'a> {
    Function { name: "k", code: &[0; 16], kernel: Some(kernel), ..Function::default() }
}

/// The program as a code object, and as a relocatable object that is then linked.
fn both_ways(program: &Program<'_>) -> [CodeObject; 2] {
    let object = program.to_object().unwrap();
    [object.write_loadable(), object.write_relocatable()]
        .map(|file| CodeObject::parse(&file.unwrap()).unwrap())
}

#[test]
fn a_kernel_reads_back() {
    let wave64 = target("gfx1100").with_wave_size(64).unwrap();
    let argument = Argument { name: "count".into(), size: 4, ..Argument::default() };
    let functions = [
        Function { name: "helper", code: &[0; 12], ..Function::default() },
        kernel(Kernel {
            resources: Resources {
                vgprs: 13,
                sgprs: 20,
                uses_vcc: true,
                scratch_bytes: 32,
                ..Resources::default()
            },
            inputs: Inputs::KERNARG_SEGMENT_PTR | Inputs::WORKGROUP_ID_Y | Inputs::WORKITEM_ID_Y,
            arguments: vec![argument.clone()],
            hidden: HiddenArguments::NONE.with_bytes(12, 4),
            hidden_bytes: lanelift_amd_object::metadata::HIDDEN_BYTES,
            ..Kernel::new(wave64)
        }),
    ];
    let files = [dwarf::File { directory: "", name: "k.cl" }];
    let rows = &[dwarf::Row { offset: 4, line: 12, ..dwarf::Row::default() }];
    let described =
        [dwarf::Function::default(), dwarf::Function { size: 16, rows, ..Default::default() }];
    let debug = &dwarf::Unit::new(dwarf::Format::Amd, &files, &described).write();
    for object in both_ways(&Program { debug, ..program(target("gfx1100"), &functions, &[]) }) {
        let kernel = object.kernel("k").unwrap();
        let (descriptor, limits) = (kernel.descriptor, Limits::of(&kernel.target));
        assert_eq!(
            (limits.wave_size, descriptor.vgprs(&limits), descriptor.user_sgpr_count(&limits)),
            (64, 16, 2)
        );
        assert_eq!(descriptor.inputs(), functions[1].kernel.as_ref().unwrap().inputs);
        assert!(descriptor.is_set(Field::ENABLE_SCRATCH));
        assert_eq!(
            (kernel.entry % 256, kernel.descriptor_address % 64, kernel.code_size),
            (0, 0, 16)
        );

        let metadata = kernel.metadata.as_ref().unwrap();
        assert_eq!(
            (metadata.sgprs, metadata.kernarg_size, &metadata.arguments[0]),
            (22, 8 + 256, &argument)
        );
        let hidden: Vec<_> = metadata.arguments[1..]
            .iter()
            .map(|argument| (argument.kind, argument.offset))
            .collect();
        assert_eq!(hidden, [(ValueKind::HiddenGroupSizeX, 20), (ValueKind::HiddenGroupSizeY, 22)]);

        assert_eq!(object.line_table().unwrap().find(kernel.entry + 8).unwrap().line, 12);
        let code =
            object.load(BASE).unwrap().into_iter().find(|segment| segment.executable).unwrap();
        assert!(code.bytes.ends_with(&CODE_END.to_le_bytes().repeat(96)));
    }
}

#[test]
fn code_and_data_point_at_variables() {
    let to = |kind, index, addend| Reference { offset: 0, kind, item: Item::Global(index), addend };
    let (pointer, distance) =
        ([to(RelocationKind::Abs64, 2, 5)], [to(RelocationKind::Rel32Lo, 1, 0)]);
    let global = |name, alignment, contents| Global {
        name,
        linkage: Linkage::default(),
        alignment,
        constant: false,
        contents,
    };
    let globals = [
        global("bytes", 1, Contents::Bytes(&[1, 2, 3], &[])),
        global("pointer", 8, Contents::Bytes(&[0; 8], &pointer)),
        global("zeros", 1 << 14, Contents::Zeros(1 << 20)),
    ];
    let functions = [Function { references: &distance, ..kernel(Kernel::new(target("gfx942"))) }];
    for object in both_ways(&program(target("gfx942"), &functions, &globals)) {
        let segments = object.load(BASE).unwrap();
        let at = |address: u64| {
            let segment = segments.iter().rfind(|segment| segment.address <= address).unwrap();
            &segment.bytes[(address - segment.address) as usize..]
        };
        let entry = BASE + object.kernels[0].entry;
        let pointer = entry + u64::from(u32::from_le_bytes(*at(entry).first_chunk().unwrap()));
        let zeros = u64::from_le_bytes(*at(pointer).first_chunk().unwrap()) - 5;
        assert_eq!((zeros % (1 << 14), at(zeros)), (0, &vec![0; 1 << 20][..]));
    }
}

#[test]
fn too_much_lds_is_refused() {
    let resources = Resources { lds_bytes: 65_537, ..Resources::default() };
    let functions = [kernel(Kernel { resources, ..Kernel::new(target("gfx1100")) })];
    let error = program(target("gfx1100"), &functions, &[]).to_object().unwrap_err();
    assert_eq!(error.to_string(), "kernel `k` needs 65537 bytes of LDS, but gfx1100 has 65536");
}

#[test]
fn occupancy_names_its_limit() {
    for (name, [vgprs, sgprs, lds_bytes, workgroup_size], waves, limiter) in [
        ("gfx1100", [96, 100, 0, 256], 16, Limiter::WaveSlots),
        ("gfx1100", [97, 100, 0, 256], 12, Limiter::Vgprs),
        ("gfx1100", [32, 20, 65_536, 256], 4, Limiter::Lds),
        ("gfx942", [129, 20, 0, 256], 3, Limiter::Vgprs),
        ("gfx942", [8, 102, 0, 256], 7, Limiter::Sgprs),
        ("gfx900", [8, 20, 0, 1024], 8, Limiter::WorkgroupSize),
    ] {
        let occupancy =
            Limits::of(&target(name)).occupancy(Usage { vgprs, sgprs, lds_bytes, workgroup_size });
        assert_eq!(occupancy, Occupancy { waves, limiter }, "{name} with {vgprs} VGPRs");
    }
}

#[test]
fn a_register_budget_is_the_most_that_keeps_the_waves() {
    for processor in amd_isa::Processor::all() {
        let limits = Limits::of(&Target::new(processor));
        for waves in 1..=limits.max_waves {
            let budget = limits.vgprs_for_waves(waves);
            assert!(limits.waves_with_vgprs(budget) >= waves);
            assert!(
                budget == limits.addressable_vgprs || limits.waves_with_vgprs(budget + 1) < waves
            );
        }
    }
}
