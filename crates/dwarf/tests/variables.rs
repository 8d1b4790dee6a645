//! Writes units in each format, and reads their variables back from a made-up machine.

use ir::SourceLine;
use ir::debug::{
    self, Context, FrameData, Instance, Member, Scope, ScopeData, Tables, TypeData, TypeKind,
};
use lanelift_dwarf::{
    Error, Expression, File, Format, FrameRule, Function, Home, Info, Live, Machine, Row, Section,
    Unit, Value, describe, dw,
};

const FORMATS: [Format; 3] = [Format::Amd, Format::Intel, Format::Ptx];
const START: u64 = 0x1000;
const SYMBOL: u64 = 0x500;

/// Register N has 128 bytes, and holds 100 N + I in dword I. The dword at an address holds the address plus 2^16 times
/// its space. Register 99 is undefined.
struct Counting;

impl Machine for Counting {
    fn lane(&self) -> u64 {
        17
    }

    fn register_size(&self, register: u64) -> Option<u64> {
        Some(if register < 10 { 4 } else { 128 })
    }

    fn read_register(&self, register: u64, offset: u64, bytes: &mut [u8]) -> bool {
        for (at, byte) in (offset..).zip(bytes) {
            *byte = ((100 * register + at / 4) >> (at % 4 * 8)) as u8;
        }
        register != 99
    }

    fn read_memory(&self, space: u64, address: u64, bytes: &mut [u8]) -> bool {
        for (at, byte) in (address..).zip(bytes) {
            *byte = (((at & !3) + (space << 16)) >> (at % 4 * 8)) as u8;
        }
        true
    }
}

struct Source {
    tables: Tables,
    int: debug::Type,
    main: Scope,
}

impl Source {
    fn new() -> Self {
        let mut tables = Tables::default();
        let kind = TypeKind::Base { encoding: dw::DW_ATE_signed.0 };
        let int = tables.types.push(TypeData { name: "int".into(), bits: 32, kind });
        let main = tables.scopes.push(ScopeData { name: "main".into(), ..ScopeData::default() });
        Self { tables, int, main }
    }

    fn variable(&mut self, name: &str, scope: Scope, ty: debug::Type) -> Instance {
        let variable = self.tables.variables.push(debug::VariableData {
            name: name.into(),
            scope,
            source: SourceLine { file: 0, line: 3, column: 0 },
            ty: Some(ty),
            parameter: 0,
            is_artificial: false,
        });
        self.tables.scopes[scope].variables.push(variable);
        Instance { frame: None, variable }
    }

    fn write(&self, format: Format, function: Function<'_>) -> Vec<Section> {
        let rows = [Row::default()];
        let main =
            Function { name: "main", scope: Some(self.main), size: 100, rows: &rows, ..function };
        let functions =
            [Function { name: "other", size: 8, rows: &rows, ..Function::default() }, main];
        let files = [File { directory: "src", name: "a.cl" }];
        let locate_global = |_, offset, function: Option<usize>| {
            function.map(|_| Home {
                expression: Expression::new().address_of(0).plus(offset as i64),
                address_class: 8,
            })
        };
        let unit = Unit::new(format, &files, &functions);
        Unit {
            tables: Some(&self.tables),
            locate_global: &locate_global,
            return_register: 16,
            ..unit
        }
        .write()
    }

    fn read_back(&self, format: Format, function: Function<'_>) -> Info {
        let resolve = |section: Section| {
            (section.name, section.resolve(|index| START * index as u64, |_| SYMBOL))
        };
        read(&self.write(format, function).into_iter().map(resolve).collect::<Vec<_>>()).unwrap()
    }
}

fn read(sections: &[(&str, Vec<u8>)]) -> Result<Info, Error> {
    Info::read(|name| {
        sections.iter().find(|section| section.0 == name).map_or(&[], |section| &section.1)
    })
}

fn live(instance: Instance, code: std::ops::Range<u32>, expression: Expression) -> Live {
    Live { instance, bits: None, code, home: expression.into() }
}

fn shown(info: &Info, offset: u64) -> String {
    let show = |variable: &lanelift_dwarf::Variable| {
        format!("{} = {}", variable.name, info.value(variable, START + offset, &Counting).unwrap())
    };
    info.variables_at(START + offset).into_iter().map(show).collect::<Vec<_>>().join("; ")
}

fn constant(value: u64) -> Expression {
    Expression::new().constant(value).stack_value()
}

fn evaluated(expression: Expression) -> Result<Value, Error> {
    let mut source = Source::new();
    let variables = [live(source.variable("x", source.main, source.int), 0..100, expression)];
    let frame_base = Expression::new().register_value(2, 0).amd_in_space(5);
    let info = source.read_back(
        Format::Amd,
        Function { variables: &variables, frame_base, ..Function::default() },
    );
    info.value(&info.variables()[0], START, &Counting)
}

#[test]
fn each_kind_of_location_gives_its_value() {
    let new = Expression::new;
    let intel_half = |register| {
        new()
            .constant(register)
            .intel_lane()
            .constant(15)
            .op(dw::DW_OP_and)
            .times(32)
            .intel_register_bits(32)
    };
    let is_second_half = new().intel_lane().constant(16).op(dw::DW_OP_ge);
    for (expression, expected) in [
        (new().register(3), 300),
        (new().amd_lane_of(2560), 256_017),
        (new().register(40).amd_offset_by(8), 4002),
        (new().amd_lane_of(40).load(4).plus(-4020).stack_value(), -3),
        (new().register_value(2, 8), 208),
        (new().frame_base(-8), 192 + (5 << 16)),
        (new().constant(64).amd_in_space(3), 64 + (3 << 16)),
        (new().constant(64).constant(2).op(dw::DW_OP_swap).op(dw::DW_OP_xderef), 64 + (2 << 16)),
        (new().address_of(0).plus(4), 0x504),
        (constant(-7_i64 as u64), -7),
        (new().implicit_value(&[1, 1, 0, 0]), 257),
        (is_second_half.select(&intel_half(21), &intel_half(20)).stack_value(), 2101),
        (
            new()
                .constant(30)
                .op(dw::DwOp(0xeb))
                .constant(64)
                .constant(32)
                .op(dw::DwOp(0xec))
                .stack_value(),
            3002,
        ),
    ] {
        let text = describe(expression.bytes());
        assert_eq!(evaluated(expression), Ok(Value::Signed(expected)), "{text}");
    }
    assert_eq!(evaluated(new().register_value(99, 1).stack_value()), Ok(Value::Unknown));
    assert_eq!(evaluated(new().register(3).amd_offset_by(2)), Ok(Value::Unknown));
    assert_eq!(
        describe(new().amd_lane_of(2560).intel_register_bits(8).bytes()),
        "regx 2560, LLVM_push_lane, lit4, mul, LLVM_offset, INTEL_regval_bits 8"
    );
}

#[test]
fn broken_expressions_are_errors() {
    let bytes =
        |bytes: &[u8]| bytes.iter().fold(Expression::new(), |all, &byte| all.op(dw::DwOp(byte)));
    assert_eq!(evaluated(bytes(&[0x22])), Err(Error::Expression("pops an empty stack")));
    assert_eq!(evaluated(bytes(&[0x2f, 0xfd, 0xff])), Err(Error::Expression("does not end")));
    assert_eq!(evaluated(bytes(&[0x2f, 9, 0])), Err(Error::Expression("jumps out of itself")));
    assert_eq!(evaluated(bytes(&[0xff])), Err(Error::Operation(0xff)));
}

#[test]
fn blocks_and_inlined_calls_hide_names() {
    let mut source = Source::new();
    let (main, int) = (source.main, source.int);
    let scopes = &mut source.tables.scopes;
    let empty = scopes.push(ScopeData { parent: Some(main), ..ScopeData::default() });
    let block = scopes.push(ScopeData { parent: Some(empty), ..ScopeData::default() });
    let callee = scopes.push(ScopeData { name: "callee".into(), ..ScopeData::default() });
    let in_block = Context { frame: None, scope: block };
    let call = SourceLine { file: 0, line: 9, column: 2 };
    let frames = [(); 2]
        .map(|()| Some(source.tables.frames.push(FrameData { callee, caller: in_block, call })));
    let (outer, inner) = (source.variable("x", main, int), source.variable("x", block, int));
    let y = source.variable("y", callee, int);
    source.variable("lost", main, int);
    source.tables.globals.push(debug::GlobalVariable {
        name: "g".into(),
        linkage_name: String::new(),
        scope: None,
        source: call,
        ty: Some(int),
        is_external: true,
        home: debug::Home::Memory {
            global: ir::Global::from_u32(0),
            offset: 4,
            space: ir::Space::Global,
        },
    });
    let inlined = frames.map(|frame| Context { frame, scope: callee });
    let spans = [
        (10, in_block),
        (20, inlined[0]),
        (30, inlined[1]),
        (40, inlined[0]),
        (50, Context { frame: None, scope: main }),
    ];
    let variables = [
        live(outer, 60..100, constant(2)),
        live(outer, 0..55, constant(1)),
        live(inner, 0..100, constant(3)),
        live(Instance { frame: frames[0], ..y }, 20..45, constant(4)),
        live(Instance { frame: frames[1], ..y }, 30..40, constant(5)),
    ];
    for format in FORMATS {
        let info = source.read_back(
            format,
            Function { spans: &spans, variables: &variables, ..Function::default() },
        );
        let rest = format!("lost = <optimized out>; g = {}", 0x504 + (8 << 16));
        for (offset, x) in [(0, "1"), (10, "3"), (54, "1"), (55, "<optimized out>"), (99, "2")] {
            assert_eq!(shown(&info, offset), format!("x = {x}; {rest}"), "{format:?}");
        }
        for (offset, y) in [(20, "4"), (30, "5"), (44, "4"), (45, "<optimized out>")] {
            assert_eq!(shown(&info, offset), format!("y = {y}; g = <optimized out>"), "{format:?}");
        }
        let frames = info.frames_at(START + 30);
        let frames: Vec<_> = frames.iter().map(|frame| (frame.function, frame.call_line)).collect();
        assert_eq!(frames, [("callee", Some(9)), ("main", None)]);
    }
}

fn with_struct() -> (Source, Vec<Live>) {
    let mut source = Source::new();
    let ty = Some(source.int);
    let kind = TypeKind::Array { element: ty, counts: vec![Some(2)], is_vector: false };
    let pair = Some(source.tables.types.push(TypeData { name: String::new(), bits: 64, kind }));
    let member = |name: &str, ty, offset, width| Member {
        name: name.into(),
        ty,
        offset,
        width,
        is_inherited: false,
    };
    let members =
        vec![member("a", pair, 0, None), member("b", ty, 64, None), member("c", ty, 99, Some(3))];
    let kind = TypeKind::Record { tag: dw::DW_TAG_structure_type.0, members };
    let record = source.tables.types.push(TypeData { name: "S".into(), bits: 128, kind });
    let s = source.variable("s", source.main, record);
    let part = |bits, code, expression| Live { bits: Some(bits), ..live(s, code, expression) };
    let parts = vec![
        part(64..96, 0..30, Expression::new().register(4)),
        part(0..32, 10..40, Expression::new().amd_lane_of(20)),
        part(32..64, 10..20, Expression::new().register(99)),
        part(99..102, 20..30, constant(6)),
    ];
    (source, parts)
}

#[test]
fn fragments_are_joined() {
    let (source, variables) = with_struct();
    for format in FORMATS {
        let info =
            source.read_back(format, Function { variables: &variables, ..Function::default() });
        let shown = |offset| shown(&info, offset).replace("<optimized out>", "?");
        assert_eq!(shown(0), "s = {a = [?, ?], b = 400, c = ?}");
        assert_eq!(shown(15), "s = {a = [2017, ?], b = 400, c = ?}");
        assert_eq!(shown(25), "s = {a = [2017, ?], b = 400, c = -2}");
        assert_eq!(shown(35), "s = {a = [2017, ?], b = ?, c = ?}");
        assert_eq!(shown(40), "s = ?");
        assert_eq!(info.type_name(&info.variables()[0]), "S");
    }
}

#[test]
fn a_unit_may_have_hundreds_of_shapes() {
    let mut source = Source::new();
    for tag in 0x4100..0x4200 {
        let kind = TypeKind::Alias { tag, of: Some(source.int) };
        source.tables.types.push(TypeData { kind, ..TypeData::default() });
    }
    let x = source.variable("x", source.main, source.int);
    let variables = [live(x, 0..50, Expression::new().address_of(0))];
    let info =
        source.read_back(Format::Amd, Function { variables: &variables, ..Function::default() });
    assert_eq!(shown(&info, 0), format!("x = {SYMBOL}"));
}

#[test]
fn frame_rules_find_the_caller() {
    let frame = [
        (0, FrameRule::Frame(Expression::new().register_value(1, 0))),
        (0, FrameRule::Saved(16, Expression::new().register(3))),
        (8, FrameRule::Saved(16, Expression::new().plus(4))),
        (8, FrameRule::Value(1, Expression::new().plus(-20))),
        (90, FrameRule::Undefined(16)),
    ];
    let info =
        Source::new().read_back(Format::Intel, Function { frame: &frame, ..Function::default() });
    let caller = |register, offset| {
        info.caller_register(register, 32, START + offset, &Counting).unwrap().get(0, 32)
    };
    assert_eq!(info.frame_address(START, &Counting), Ok(Some(100)));
    assert_eq!([caller(None, 7), caller(None, 8), caller(None, 90)], [Some(300), Some(104), None]);
    assert_eq!([caller(Some(1), 7), caller(Some(1), 8)], [Some(100), Some(80)]);
}

#[test]
fn damaged_sections_never_panic() {
    let (source, variables) = with_struct();
    let mut read_some = 0;
    for format in FORMATS {
        let written =
            source.write(format, Function { variables: &variables, ..Function::default() });
        let sections: Vec<_> = written
            .into_iter()
            .map(|section| (section.name, section.resolve(|_| START, |_| 0)))
            .collect();
        for (index, (_, bytes)) in sections.iter().enumerate() {
            for (at, byte) in (0..bytes.len()).flat_map(|at| [0, 0x21, 0xff].map(|byte| (at, byte)))
            {
                let mut damaged = sections.clone();
                damaged[index].1[at] = byte;
                let Ok(info) = read(&damaged) else { continue };
                for variable in info.variables_at(START + 25) {
                    read_some += usize::from(info.value(variable, START + 25, &Counting).is_ok());
                }
            }
        }
    }
    assert!(read_some > 100);
}
