//! Generates `amd-isa`'s tables from TableGen's records. `schema.rs` there describes them.

mod decoder;
mod layout;
mod names;
mod operands;
mod operations;
mod processors;
mod records;
mod rows;
mod source;
mod syntax;

use std::collections::BTreeSet;
use std::path::Path;

use names::Names;
use operations::Operations;
use processors::Processors;
use records::Records;
use rows::Row;
use source::{Source, Table, strings, union};

/// The generations of each family, as bits.
const FAMILIES: [u16; 5] = [0b11 << 6, 0b11 << 8, 1 << 10, 1 << 11, 1 << 12];

pub fn generate(dump: &Path, llvm: &Path) -> crate::Result<()> {
    let read = |path: &Path| {
        std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))
    };
    let elf_header = read(&llvm.join("include/llvm/BinaryFormat/ELF.h"))?;
    let mut records = Records::parse(&read(dump)?)?;
    records.restore_flags(&read(&llvm.join("lib/Target/AMDGPU/SIInstrFormats.td"))?);
    let mut processors = Processors::new(&records);
    let always = processors.condition(Vec::new());
    let mut rows = rows::read(&records, &mut processors)?;
    let aliases = names::aliases(&records, &mut processors, &mut rows);
    let operations = Operations::assign(&mut rows, &aliases);
    rows.sort_by_key(|row| (row.op, row.preference()));
    let mut names = Names::default();
    operations.write(&records, &rows, &mut names)?;
    write_rows(&rows, &operations, &mut names)?;
    names.write(&rows, &aliases, always)?;
    processors.write(&elf_header)
}

/// The tables that rows share, and the constants that their entries use.
#[derive(Default)]
struct Shared {
    signatures: Table,
    specs: Table,
    items: Table,
    layouts: Table,
    segments: Table,
    images: Table,
    second_halves: Table,
    fields: BTreeSet<&'static str>,
    takes: BTreeSet<String>,
    shapes: BTreeSet<String>,
    required: BTreeSet<String>,
    kinds: BTreeSet<String>,
}

impl Shared {
    fn signature(&mut self, row: &Row) -> usize {
        let syntax = &row.syntax;
        let specs = self.specs.span(&strings(syntax.specs.iter().map(|spec| spec.render())));
        let items =
            self.items.span(&strings(syntax.items.iter().map(|item| format!("Item::{item}"))));
        let (shape, required) = (row.shape(), union(syntax.required.iter().copied()));
        let index = self.signatures.index(format!(
            "Signature{{form:Form::{},suffix:Suffix::{},shape:{shape},required:{required},listed:{},specs:{specs},items:{items}}}",
            row.form,
            syntax.suffix,
            row.listed(),
        ));
        self.takes.extend(syntax.specs.iter().map(|spec| union(spec.takes.iter().copied())));
        self.shapes.insert(shape);
        self.required.insert(required);
        index
    }

    fn row(&mut self, row: &Row, operations: &Operations, names: &mut Names) -> String {
        let signature = self.signature(row);
        let layout = self.layouts.index(row.layout.render(&mut self.segments, &mut self.fields));
        let extra = if let Some(image) = &row.image {
            self.kinds.insert(image.kind.clone());
            self.images.index(image.render())
        } else if let Some(second) = row.syntax.second {
            self.second_halves.index(format!(
                "({},{})",
                names.index(second),
                operations.of(row, second)
            ))
        } else {
            0
        };
        let (bits, mnemonic) = (row.layout.fixed as u32, names.index(row.syntax.mnemonic));
        format!(
            "Row({bits:#010x},{},{mnemonic},{signature},{layout},{},{extra})",
            row.op, row.condition.index
        )
    }
}

fn write_rows(rows: &[Row], operations: &Operations, names: &mut Names) -> crate::Result<()> {
    let mut shared = Shared::default();
    let mut entries = vec!["Row(0,0,0,0,0,0,0)".to_string()];
    let (mut firsts, mut decodable) = (Vec::new(), Vec::new());
    for family in FAMILIES {
        let own: Vec<&Row> =
            rows.iter().filter(|row| row.condition.generations & family != 0).collect();
        let starts = (0..=operations.names.len())
            .map(|op| entries.len() + own.partition_point(|row| row.op < op));
        let lines = strings(strings(starts).chunks(16).map(|line| line.join(",")));
        firsts.push(format!("[\n{}]", lines.join(",\n")));
        let numbered = (entries.len()..).zip(own.iter().copied());
        decodable.push(numbered.filter(|entry| entry.1.decoded_on & family != 0).collect());
        entries.extend(own.iter().map(|row| shared.row(row, operations, names)));
    }
    decoder::write(decodable)?;
    Source::new(
        "Rows, by family and then by opcode.",
        "use crate::schema::{Image, ImageKind, Row};",
    )
    .flags("ImageKind", "u8", &shared.kinds)
    .array("ROWS", "Row", 2, &entries)
    .array("FIRST_ROW", &format!("[u16; {}]", operations.names.len() + 1), 1, &firsts)
    .array("SECOND_HALVES", "(u16, u16)", 8, shared.second_halves.entries())
    .array("IMAGES", "Image", 1, shared.images.entries())
    .write("rows")?;
    let imports = "use crate::Slot::{Dst, Src};\n\
                   use crate::schema::{Coding, Item, Modifier, Shape, Signature, Span, Spec, Suffix, Takes, Value};\n\
                   use crate::{Flags, Form, Opcode, Type};\n";
    Source::new("The operands, modifiers and syntax of rows.", imports)
        .flags("Takes", "u32", &shared.takes)
        .flags("Shape", "u32", &shared.shapes)
        .flags("Flags", "u32", &shared.required)
        .array("SIGNATURES", "Signature", 1, shared.signatures.entries())
        .array("SPECS", "Spec", 1, shared.specs.entries())
        .array("ITEMS", "Item", 4, shared.items.entries())
        .write("signatures")?;
    let imports = "use crate::Flags;\nuse crate::modifiers::position;\nuse crate::schema::{Layout, Segment, Span, field};\n";
    Source::new("Where the bits of rows go.", imports)
        .line(strings(shared.fields.iter().map(|field| layout::declare(field))).join("\n"))
        .array("LAYOUTS", "Layout", 1, shared.layouts.entries())
        .array("SEGMENTS", "Segment", 4, shared.segments.entries())
        .write("layouts")
}
