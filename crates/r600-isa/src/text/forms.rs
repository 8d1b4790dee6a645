//! How each instruction is written: a mnemonic, operands, and `name:value` for other fields that
//! lack their usual value.

use super::Kind;
use super::operand::Operand::{self, Address, Destination, Lock, Named, Number, Register, Source};
use crate::fields::{alu, clause, export, fetch, flow, texture, vertex};
use crate::{AluOp, CfOp, ClauseOp, Field, Generation, LdsOp, RatOp, TextureOp, Units, Word};

#[derive(Clone, Copy)]
pub struct Modifier {
    pub name: &'static str,
    pub field: Field,
    pub default: u32,
}

pub struct Form {
    pub name: &'static str,
    pub kind: Kind,
    /// The opcode, and the bits that hold it.
    pub bits: Word,
    pub mask: Word,
    pub operands: Vec<Operand>,
    pub modifiers: Vec<Modifier>,
}

impl Form {
    fn new(name: &'static str, kind: Kind, bits: Word, mask: Word, operands: Vec<Operand>) -> Self {
        Self { name, kind, bits, mask, operands, modifiers: Vec::new() }
    }

    fn with(mut self, modifiers: &[(&'static str, Field, u32)]) -> Self {
        self.modifiers.extend(modifiers.iter().map(|&(name, field, default)| Modifier {
            name,
            field,
            default,
        }));
        self
    }
}

pub fn all(generation: Generation) -> Vec<Form> {
    let alu = AluOp::ALL.iter().filter(|op| op.units(generation) != Units::Absent);
    let mut forms: Vec<_> = alu.map(|&op| arithmetic(generation, op)).collect();
    if !flow::is_early(generation) {
        forms.extend(LdsOp::ALL.iter().map(|&op| lds(op)));
    }
    forms.push(Form::new("PAD", Kind::Flow, 0, Word::MAX, vec![]));
    if generation != Generation::Cayman {
        let bits = flow::END.mask() | flow::BARRIER.mask();
        forms.push(Form::new("CF_END", Kind::Flow, bits, Word::MAX, vec![]));
    }
    forms.extend(ClauseOp::ALL.iter().map(|&op| alu_clause(op)));
    let control = CfOp::ALL.iter().filter(|op| op.exists_on(generation));
    forms.extend(control.map(|&op| control_flow(generation, op)));
    forms.push(vertex_fetch());
    forms.extend(TextureOp::ALL.iter().map(|&op| texture_fetch(op)));
    forms
}

const BUNDLED: [(&str, Field, u32); 3] = [
    ("pred", alu::PREDICATE, 0),
    ("bank_swizzle", alu::BANK_SWIZZLE, 0),
    ("index_mode", alu::INDEX_MODE, 0),
];

fn arithmetic(generation: Generation, op: AluOp) -> Form {
    let has_three = op.sources() == 3;
    let sources =
        (0..op.sources()).map(|index| Source { index, negates: true, has_absolute: !has_three });
    let operands = [Destination].into_iter().chain(sources).collect();
    let form = Form::new(
        op.name(),
        Kind::Alu,
        op.encode(generation),
        op.opcode_mask(generation),
        operands,
    );
    let short = [
        ("write", alu::WRITE, (op.sources() != 0).into()),
        ("update_exec", alu::UPDATE_ACTIVE, 0),
        ("update_pred", alu::UPDATE_PREDICATE, 0),
        ("omod", alu::output_scale(generation), 0),
    ];
    form.with(if has_three { &[] } else { &short }).with(&[("clamp", alu::CLAMP, 0)]).with(&BUNDLED)
}

fn lds(op: LdsOp) -> Form {
    let sources =
        (0..op.sources()).map(|index| Source { index, negates: false, has_absolute: false });
    let form = Form::new(op.name(), Kind::Alu, op.encode(), LdsOp::OPCODE_MASK, sources.collect());
    form.with(&[("slot", alu::CHANNEL, 0)]).with(&BUNDLED)
}

fn alu_clause(op: ClauseOp) -> Form {
    let operands = vec![Number(clause::COUNT), Address(clause::ADDRESS), Lock(0), Lock(1)];
    Form::new(op.name(), Kind::Flow, clause::OPCODE.of(op.code()), clause::OPCODE.mask(), operands)
        .with(&[
            ("waterfall", clause::WATERFALL, 0),
            ("whole_quads", flow::MARK, 0),
            ("barrier", flow::BARRIER, 1),
        ])
}

fn control_flow(generation: Generation, op: CfOp) -> Form {
    let form = |operands| {
        Form::new(
            op.name(),
            Kind::Flow,
            op.encode(generation),
            flow::opcode(generation).mask(),
            operands,
        )
    };
    let registers = |element_size| {
        [
            ("element_size", export::ELEMENT_SIZE, element_size),
            ("burst", export::burst(generation), 0),
            ("indexed", export::INDEXED, 0),
        ]
    };
    let memory = |kind| {
        [
            ("mask", export::CHANNELS, 15),
            ("type", export::TYPE, kind),
            ("size", export::ARRAY_SIZE, 0),
        ]
    };
    let (data, index) = (Register(export::REGISTER, &[]), ("index", export::INDEX_REGISTER, 0));
    let plain =
        [("pop", flow::POPS, 0), ("const", flow::CONSTANT, 0), ("cond", flow::CONDITION, 0)];
    let form = match op {
        CfOp::EXPORT | CfOp::EXPORT_DONE => {
            let kinds = vec![
                (export::PIXEL, "PIXEL"),
                (export::POSITION, "POS"),
                (export::PARAMETER, "PARAM"),
            ];
            let data = Register(export::REGISTER, &export::SWIZZLE);
            form(vec![Named(export::TYPE, kinds), Number(export::BASE), data])
                .with(&registers(3))
                .with(&[index])
        }
        CfOp::MEM_RAT | CfOp::MEM_RAT_CACHELESS => {
            let names = RatOp::ALL.iter().map(|op| (op.code(), op.name())).collect();
            form(vec![
                Named(export::RAT_OPCODE, names),
                data,
                Register(export::INDEX_REGISTER, &[]),
            ])
            .with(&[("rat", export::RAT, 0), ("rat_index_mode", export::RAT_INDEX_MODE, 0)])
            .with(&memory(export::WITH_INDEX))
            .with(&registers(0))
        }
        _ if op.name().starts_with("MEM_") => form(vec![Number(export::BASE), data])
            .with(&memory(0))
            .with(&registers(0))
            .with(&[index]),
        _ if op.runs_fetch_clause() => {
            form(vec![Operand::FetchCount, Address(flow::ADDRESS)]).with(&plain)
        }
        CfOp::CF_NOP | CfOp::CF_END | CfOp::CALL_FS | CfOp::RETURN | CfOp::KILL => {
            form(vec![]).with(&plain)
        }
        CfOp::WAIT_ACK => form(vec![Number(flow::ADDRESS)]).with(&plain),
        _ => form(vec![Address(flow::ADDRESS)]).with(&plain),
    };
    form.with(&[
        ("mark", flow::MARK, 0),
        ("valid_pixels", flow::valid_pixels_only(generation), 0),
        ("end", flow::END, 0),
        ("barrier", flow::BARRIER, 1),
    ])
}

fn any_fetch(name: &'static str, code: u32, mut operands: Vec<Operand>) -> Form {
    operands.insert(0, Register(fetch::DESTINATION, &fetch::SWIZZLE));
    Form::new(name, Kind::Fetch, fetch::OPCODE.of(code), fetch::OPCODE.mask(), operands).with(&[
        ("resource", fetch::RESOURCE, 0),
        ("whole_quads", fetch::WHOLE_QUADS, 0),
        ("source_indexed", fetch::SOURCE_INDEXED, 0),
        ("destination_indexed", fetch::DESTINATION_INDEXED, 0),
    ])
}

fn vertex_fetch() -> Form {
    let formats = vertex::FORMATS.iter().map(|&(code, name, _)| (code, name)).collect();
    let source = Register(fetch::SOURCE, &[vertex::SOURCE_CHANNEL]);
    any_fetch("VTX_READ", 0, vec![source, Number(vertex::OFFSET), Named(vertex::FORMAT, formats)])
        .with(&[
            ("type", vertex::TYPE, vertex::PLAIN_INDEX),
            ("number_format", vertex::NUMBER_FORMAT, vertex::INTEGER),
            ("signed", vertex::SIGNED, 0),
            ("no_zero_clamp", vertex::NO_ZERO_CLAMP, 0),
            ("format_of_resource", vertex::FORMAT_OF_RESOURCE, 0),
            ("endian_swap", vertex::ENDIAN_SWAP, 0),
            ("no_stride", vertex::NO_STRIDE, 0),
            ("mega", vertex::MEGA_FETCH, 0),
            ("mega_count", vertex::MEGA_FETCH_COUNT, 0),
        ])
}

fn texture_fetch(op: TextureOp) -> Form {
    any_fetch(op.name(), op.code(), vec![Register(fetch::SOURCE, &texture::SOURCE_SWIZZLE)]).with(
        &[
            ("sampler", texture::SAMPLER, 0),
            ("normalized", texture::NORMALIZED, 0),
            ("offset_x", texture::OFFSETS[0], 0),
            ("offset_y", texture::OFFSETS[1], 0),
            ("offset_z", texture::OFFSETS[2], 0),
            ("lod_bias", texture::LOD_BIAS, 0),
            ("variant", texture::VARIANT, 0),
        ],
    )
}
