//! Writes the kernel that applies an operation to rows of operands.

use std::fmt::Write;

use sim::{Arg, Array, Element, Launch};

use super::{Operation, Row, Type};
use crate::Family;

const GROUP: usize = 64;
/// Of each operand and result in memory.
pub const CELL_BYTES: usize = 16;

/// How the operands reach the operation. Each way takes another path through the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    /// They differ among lanes
    Lanes,
    /// They are the same in all lanes
    Uniform,
    /// In vectors of two
    Pairs,
    FirstConstant,
    LastConstant,
    /// All are constants, for the folder
    Constants,
}

impl Form {
    pub(super) fn is_constant(self, operand: usize, count: usize) -> bool {
        match self {
            Self::Lanes | Self::Uniform | Self::Pairs => false,
            Self::FirstConstant => operand == 0,
            Self::LastConstant => operand + 1 == count,
            Self::Constants => true,
        }
    }

    fn width(self) -> usize {
        if self == Self::Pairs { 2 } else { 1 }
    }

    /// The rows that one workgroup takes.
    pub(super) fn group_rows(self) -> usize {
        if matches!(self, Self::Uniform | Self::Constants) { 1 } else { GROUP * self.width() }
    }
}

fn constant(ty: Type, bits: u128) -> String {
    let number = ty.signed(bits);
    if ty.is_float() {
        format!("bitcast (i{} {number} to {ty})", ty.bits())
    } else {
        number.to_string()
    }
}

/// The operation stands once for each `length` of `rows`, which share their constant operands.
pub fn kernel(
    operation: &Operation,
    form: Form,
    family: Family,
    rows: &[Row],
    length: usize,
) -> (String, Launch) {
    let (dialect, width) = (family.dialect(), form.width());
    let lanes = form.group_rows() / width;
    let spelled = |ty: Type| if width == 1 { ty.to_string() } else { format!("<{width} x {ty}>") };
    let mut text = format!(
        "target triple = \"{}\"
         define {} void @k(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in) {} {{
         {}
         %first = mul i32 %group, {lanes}
         %id = add i32 %first, {}
         %row = mul i32 %id, {width}
         %rows = getelementptr [3 x i128], ptr addrspace(1) %in, i32 %row
         %results = getelementptr i128, ptr addrspace(1) %out, i32 %row\n",
        dialect.triple,
        dialect.kernel_convention,
        operation.attributes,
        dialect.ids.join("\n"),
        if lanes == 1 { "0" } else { "%lane" },
    );
    for first in (0..rows.len()).step_by(length) {
        let mut body = operation.body.replace("$R", &spelled(operation.result)).replace("$F", "");
        for (index, (&ty, name)) in operation.operands.iter().zip(['a', 'b', 'c']).enumerate() {
            let mut value = "poison".to_owned();
            for element in 0..width {
                if form.is_constant(index, operation.operands.len()) {
                    value = constant(ty, rows[first][index]);
                    break;
                }
                let (cell, part) =
                    (3 * (first + element) + index, format!("%{name}{first}.{element}"));
                let _ = writeln!(
                    text,
                    "{part}.at = getelementptr i128, ptr addrspace(1) %rows, i32 {cell}"
                );
                let _ = writeln!(text, "{part} = load {ty}, ptr addrspace(1) {part}.at, align 16");
                if width == 1 {
                    value = part;
                } else {
                    let vector = spelled(ty);
                    let _ = writeln!(
                        text,
                        "{part}.in = insertelement {vector} {value}, {ty} {part}, i32 {element}"
                    );
                    value = part + ".in";
                }
            }
            body = body.replace(&format!("${name}"), &value);
            body = body.replace(&format!("${}", name.to_ascii_uppercase()), &spelled(ty));
        }
        let (ty, whole) = (operation.result, format!("%r{first}"));
        let _ =
            writeln!(text, "{}", body.replace("$r", &whole).replace("$t", &format!("%t{first}")));
        for element in 0..width {
            let (cell, mut part) = (first + element, whole.clone());
            if width > 1 {
                part = format!("{whole}.{element}");
                let _ = writeln!(
                    text,
                    "{part} = extractelement {} {whole}, i32 {element}",
                    spelled(ty)
                );
            }
            let _ = writeln!(
                text,
                "{part}.at = getelementptr i128, ptr addrspace(1) %results, i32 {cell}"
            );
            let _ = writeln!(text, "store {ty} {part}, ptr addrspace(1) {part}.at, align 16");
        }
    }
    let operands = rows.iter().flatten().flat_map(|bits| bits.to_le_bytes()).collect();
    let buffers = [vec![0; CELL_BYTES * rows.len()], operands];
    let args = buffers.map(|bytes| Arg::Buffer(Array::flat(Element::U8, bytes)));
    let groups = (length / form.group_rows()) as u32;
    let text = text + "ret void\n}\n" + &dialect.declarations.join("\n");
    (text, Launch::new("k", [groups, 1, 1], [lanes as u32, 1, 1], args.into()))
}
