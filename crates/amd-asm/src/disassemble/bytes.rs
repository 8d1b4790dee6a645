//! Disassembles bytes written out as text, as `llvm-mc -disassemble` takes them.

use amd_isa::{PrintOptions, Style, Target, decode, print};

use super::code::{VgprMsb, write_hex};
use super::data::write_bytes;
use crate::Error;
use crate::assemble::parse_integer;

/// Reads numbers such as `0x7e`, with `#` comments. Also gives the offset of each `[` and `]`.
pub fn parse_bytes(name: &str, text: &[u8]) -> Result<(Vec<u8>, Vec<usize>), Error> {
    let (mut bytes, mut stops) = (Vec::with_capacity(text.len() / 5), Vec::new());
    for (index, line) in crate::decode_text(text).lines().enumerate() {
        let mut rest = line.split('#').next().unwrap_or_default();
        let mut column = 0;
        while !rest.is_empty() {
            let length = rest
                .bytes()
                .position(|byte| b" \t\r,[]".contains(&byte))
                .unwrap_or(rest.len())
                .max(1);
            match &rest[..length] {
                "[" | "]" => stops.push(bytes.len()),
                " " | "\t" | "\r" | "," => {}
                word => bytes.push(
                    parse_integer(word).and_then(|number| u8::try_from(number).ok()).ok_or_else(
                        || Error {
                            line: index + 1,
                            text: line.to_owned(),
                            span: column..column + length,
                            ..Error::in_file(name, "expected a byte, such as 0x7e")
                        },
                    )?,
                ),
            }
            (rest, column) = (&rest[length..], column + length);
        }
    }
    Ok((bytes, stops))
}

/// `text` is for [`parse_bytes`]. Bytes run on from line to line, but not out of `[ ]`.
pub fn disassemble_bytes(
    name: &str,
    text: &[u8],
    target: &Target,
    hex: bool,
) -> Result<String, Error> {
    let (bytes, stops) = parse_bytes(name, text)?;
    let (mut out, mut msb, mut offset) = (String::with_capacity(8 * bytes.len()), VgprMsb(0), 0);
    for stop in stops.into_iter().chain([bytes.len()]) {
        while offset < stop {
            let (line, rest) = (out.len(), &bytes[offset..stop]);
            let decoded = decode(target, rest);
            let size = decoded.as_ref().map_or(rest.len().min(4), |decoded| decoded.size);
            if let Some(decoded) = decoded {
                out.push('\t');
                print(
                    target,
                    &decoded.inst,
                    &PrintOptions { label: None, vgpr_msb: msb.0, style: Style::LlvmDisassembler },
                    &mut out,
                );
                msb.update(&decoded.inst);
            } else {
                let _ = write_bytes(&mut out, &rest[..size], false);
                out.pop();
            }
            if hex {
                write_hex(&mut out, line, offset as u64, &rest[..size]);
            }
            out.push('\n');
            offset += size;
        }
    }
    Ok(out)
}
