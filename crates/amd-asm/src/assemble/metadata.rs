//! The directives that become notes: HSA metadata, PAL metadata and the name of the target.

use std::collections::BTreeMap;
use std::ops::Range;

use amd_object::metadata::{self, Value};
use amd_object::note;

use super::cursor::Cursor;
use super::expression::parse_integer;
use super::source::{Result, fault};
use super::{Assembler, Lines};
use crate::yaml;

/// PAL's metadata is one note however many directives give it.
#[derive(Default)]
pub struct Pal {
    tree: Option<Value>,
    registers: BTreeMap<u32, u32>,
}

impl<'a> Assembler<'a> {
    fn add_note(&mut self, kind: note::Kind<'_>, write: impl FnOnce(&mut Vec<u8>)) {
        let index = self.find_or_add_section(note::section(self.abi.os));
        self.sections[index].align_end(4);
        note::append(self.sections[index].data.to_mut(), kind, write);
    }

    /// Reads the lines up to `closer`, less their assembly comments, as a YAML map.
    fn yaml_block(span: Range<usize>, closer: &str, lines: &mut Lines<'a>) -> Result<Value> {
        let mut body = Lines::over(lines.source.clone(), lines.block(&[], &[closer])?);
        let (mut text, mut statements) = (String::new(), Vec::new());
        while body.advance() {
            text.extend([&body.source.text[body.statement.clone()], "\n"]);
            statements.push(body.statement.clone());
        }
        match yaml::read(&text) {
            Ok(map @ Value::Map(_)) => Ok(map),
            Ok(_) => fault(span, "the metadata must be a YAML map"),
            Err(yaml::Problem { line, column, message }) => {
                let place = statements.get(line.wrapping_sub(1)).map_or(span, |statement| {
                    let before = body.source.text[statement.clone()]
                        .chars()
                        .take(column)
                        .map(char::len_utf8);
                    let offset = statement.start + before.sum::<usize>();
                    offset..offset
                });
                fault(place, format!("bad YAML: {message}"))
            }
        }
    }

    pub fn hsa_metadata(&mut self, span: Range<usize>, lines: &mut Lines<'a>) -> Result<()> {
        let tree = Self::yaml_block(span.clone(), ".end_amdgpu_metadata", lines)?;
        if let Some(key) = ["amdhsa.version", "amdhsa.kernels"]
            .into_iter()
            .find(|key| metadata::get(&tree, key).is_none())
        {
            return fault(span, amd_object::Error::Metadata(format!("`{key}` is missing")));
        }
        metadata::kernels(&tree).or_else(|error| fault(span, error))?;
        self.add_note(note::METADATA, |out| metadata::encode(out, &tree));
        Ok(())
    }

    pub fn pal_metadata(&mut self, span: Range<usize>, lines: &mut Lines<'a>) -> Result<()> {
        let mut tree = Self::yaml_block(span.clone(), ".end_amdgpu_pal_metadata", lines)?;
        let Some(registers) = pal_registers(&mut tree) else {
            return fault(
                span,
                "`amdpal.pipelines` must be a list of maps, and `.registers` a map",
            );
        };
        // llc follows each register's number with its name: `0x2c0a (SPI_SHADER_PGM_RSRC1_PS)`.
        for (key, _) in registers.iter_mut() {
            if let Some(text) = key.as_str() {
                let number = text.split(' ').next().and_then(parse_integer);
                *key = number
                    .map_or_else(
                        || fault(span.clone(), format!("`{text}` is no register number")),
                        Ok,
                    )?
                    .into();
            }
        }
        yaml::sort_keys(registers);
        self.pal.tree = Some(tree);
        Ok(())
    }

    /// `.amd_amdgpu_pal_metadata register, value, ...`. Values for one register are combined.
    pub fn pal_registers(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.list(cursor, |this, cursor, _| {
            let register = this.number_in(cursor, 0..=u32::MAX.into(), "the register")?;
            cursor.expect(",")?;
            *this.pal.registers.entry(register as u32).or_default() |= this.number(cursor)? as u32;
            Ok(())
        })
    }

    pub fn isa_name(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let name = cursor.clone().string()?;
        self.check_target(cursor)?;
        self.add_note(note::ISA_NAME, |out| out.extend(name));
        Ok(())
    }

    pub fn write_pal_metadata(&mut self) {
        let Pal { tree, registers } = std::mem::take(&mut self.pal);
        if let Some(tree) = tree {
            self.add_note(note::METADATA, |out| metadata::encode(out, &tree));
        }
        if !registers.is_empty() {
            let words = registers.into_iter().flat_map(|(register, value)| [register, value]);
            self.add_note(note::PAL_REGISTERS, |out| out.extend(words.flat_map(u32::to_le_bytes)));
        }
    }
}

/// The first pipeline's `.registers`. As in LLVM, what is missing on the way there is added.
fn pal_registers(tree: &mut Value) -> Option<&mut Vec<(Value, Value)>> {
    fn entry<'a>(map: &'a mut Value, key: &str, empty: Value) -> Option<&'a mut Value> {
        let Value::Map(entries) = map else { return None };
        if !entries.iter().any(|(name, _)| name.as_str() == Some(key)) {
            entries.push((key.into(), empty));
            yaml::sort_keys(entries);
        }
        entries.iter_mut().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }
    let Value::Array(pipelines) = entry(tree, "amdpal.pipelines", Value::Array(Vec::new()))? else {
        return None;
    };
    if pipelines.is_empty() {
        pipelines.push(Value::Map(Vec::new()));
    }
    let Value::Map(registers) = entry(&mut pipelines[0], ".registers", Value::Map(Vec::new()))?
    else {
        return None;
    };
    Some(registers)
}
