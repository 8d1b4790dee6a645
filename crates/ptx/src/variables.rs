//! Global variables and their initializers.

use ir::{
    EntityRef, Error, Global, GlobalData, Initializer, Linkage, Relocation, Role, Space, Symbol,
};

use crate::module::Unit;
use crate::signature::{linkage, opaque_type, state_space};
use crate::target::{Dialect, feature};
use crate::text::{List, Offset, Piece, Vector};

/// Those whose addresses a variable holds.
pub fn symbols_in(data: &GlobalData) -> impl Iterator<Item = Symbol> {
    let relocations = match &data.initializer {
        Initializer::Bytes { relocations, .. } => &relocations[..],
        _ => &[],
    };
    relocations.iter().map(|relocation| relocation.symbol)
}

/// Writes each variable after those whose addresses it holds, as PTX demands.
pub fn write_all(unit: &Unit<'_>, dialect: &mut Dialect, out: &mut String) -> Result<(), Error> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        Open,
        Written,
    }
    let globals = &unit.module.globals;
    let mut states = vec![State::New; globals.len()];
    let mut stack = Vec::new();
    for root in globals.keys() {
        if states[root.index()] == State::New {
            stack.push((root, symbols_in(&globals[root])));
        }
        while let Some((id, remaining)) = stack.last_mut() {
            let id = *id;
            states[id.index()] = State::Open;
            match remaining.next() {
                Some(Symbol::Global(inner)) => match states[inner.index()] {
                    State::New => stack.push((inner, symbols_in(&globals[inner]))),
                    State::Open => {
                        let message =
                            "PTX cannot initialize variables whose addresses form a cycle";
                        return Err(Error::new(globals[id].loc, message));
                    }
                    State::Written => {}
                },
                Some(Symbol::Func(_)) => {}
                None => {
                    write(unit, id, dialect, out)?;
                    states[id.index()] = State::Written;
                    stack.pop();
                }
            }
        }
    }
    Ok(())
}

fn write(
    unit: &Unit<'_>,
    id: Global,
    dialect: &mut Dialect,
    out: &mut String,
) -> Result<(), Error> {
    let (data, name) = (&unit.module.globals[id], unit.name(Symbol::Global(id)));
    let is_defined = !matches!(data.initializer, Initializer::External);
    let is_private = data.space == Space::Shared && data.linkage == Linkage::Weak;
    put!(out, linkage(if is_private { Linkage::Internal } else { data.linkage }, is_defined));
    put!(out, state_space(data.space), " ");
    if let Some(opaque) = opaque_type(data.role) {
        put!(out, opaque, " ", name, sampler_state(data).as_deref(), ";\n");
        return Ok(());
    }
    let is_managed = data.role == Role::Managed && data.space == Space::Global;
    put!(out, is_managed.then_some(".attribute(.managed) "), ".align ", 1u64 << data.align_log2);
    match &data.initializer {
        Initializer::External if data.size == 0 => put!(out, " .b8 ", name, "[]"),
        Initializer::Bytes { bytes, relocations } if !relocations.is_empty() => {
            write_addresses(unit, data, name, (bytes, relocations), dialect, out)?;
        }
        initializer => {
            put!(out, " .b8 ", name, "[", data.size.max(1), "]");
            // What is left out is zero.
            if let Initializer::Bytes { bytes, .. } = initializer
                && let Some(last) = bytes.iter().rposition(|&byte| byte != 0)
            {
                put!(out, " = ", Vector(bytes[..=last].iter().copied()));
            }
        }
    }
    put!(out, ";\n");
    Ok(())
}

/// The fields of a sampler, from the bits that OpenCL's front ends give it.
fn sampler_state(data: &GlobalData) -> Option<String> {
    let (Role::Sampler, Initializer::Bytes { bytes, .. }) = (data.role, &data.initializer) else {
        return None;
    };
    let bits = *bytes.first()?;
    let address = match bits & 7 {
        1 => "clamp_to_border",
        2 => "clamp_to_edge",
        4 => "mirror",
        _ => "wrap",
    };
    let filter = if bits >> 4 & 3 == 1 { "linear" } else { "nearest" };
    let modes: String = (0..3).map(|axis| format!("addr_mode_{axis} = {address}, ")).collect();
    let unnormalized = if bits & 8 == 0 { ", force_unnormalized_coords = 1" } else { "" };
    Some(format!(" = {{{modes}filter_mode = {filter}{unnormalized}}}"))
}

/// One element of an initializer.
#[derive(Clone, Copy)]
enum Element<'a> {
    Number(u64),
    Address { name: &'a str, is_cast: bool, addend: i64, byte: Option<usize> },
}

impl Piece for Element<'_> {
    fn put(self, out: &mut String) {
        match self {
            Self::Number(number) => put!(out, number),
            Self::Address { name, is_cast, addend, byte } => {
                if let Some(byte) = byte {
                    put!(out, "0xFF", "00".repeat(byte).as_str(), "(");
                }
                put!(out, is_cast.then_some("generic("), name, is_cast.then_some(")"));
                put!(out, Offset(addend), byte.map(|_| ")"));
            }
        }
    }
}

/// An initializer with addresses in it: as 64-bit words if those are aligned, and else as bytes.
fn write_addresses(
    unit: &Unit<'_>,
    data: &GlobalData,
    name: &str,
    (bytes, relocations): (&[u8], &[Relocation]),
    dialect: &mut Dialect,
    out: &mut String,
) -> Result<(), Error> {
    let is_aligned = data.align_log2 >= 3
        && bytes.len().is_multiple_of(8)
        && relocations.iter().all(|relocation| relocation.offset.is_multiple_of(8));
    if !is_aligned {
        let allowed = dialect.require(feature::ADDRESS_BYTES);
        allowed.map_err(|needs| Error::new(data.loc, format!("an unaligned address {needs}")))?;
    }
    let width = if is_aligned { 8 } else { 1 };
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let mut elements: Vec<_> = bytes.chunks(width).map(|it| Element::Number(number(it))).collect();
    for &Relocation { offset, symbol, addend, is_flat } in relocations {
        let (name, is_cast) = (unit.name(symbol), is_flat && matches!(symbol, Symbol::Global(_)));
        for (byte, element) in
            elements[offset as usize / width..][..8 / width].iter_mut().enumerate()
        {
            *element =
                Element::Address { name, is_cast, addend, byte: (!is_aligned).then_some(byte) };
        }
    }
    put!(out, " .u", width * 8, " ", name, "[", elements.len(), "] = {", List(elements), "}");
    Ok(())
}
