//! A metadata tree as YAML.

use std::fmt::{self, Write};

use amd_object::metadata::Value;

/// Words that LLVM would read as something other than a string.
const KEYWORDS: [&str; 12] =
    ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan"];

/// Whether YAML has a spelling for all of `value`.
pub fn is_writable(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_writable),
        Value::Map(entries) => {
            entries.iter().all(|(key, value)| (key.is_str() || key.is_u64()) && is_writable(value))
        }
        Value::String(text) => text.is_str(),
        Value::Binary(_) | Value::Ext(..) => false,
        _ => true,
    }
}

pub fn write(out: &mut String, root: &Value) -> fmt::Result {
    out.push_str("---\n");
    write_value(out, root, 0)?;
    out.write_str("...\n")
}

fn is_block(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_map().is_some_and(|entries| !entries.is_empty())
}

/// Continues the current line, which is `indent` long, and ends the last.
fn write_value(out: &mut String, value: &Value, indent: usize) -> fmt::Result {
    let margin = |index| if index == 0 { 0 } else { indent };
    match value {
        Value::Array(items) if is_block(value) => {
            items.iter().enumerate().try_for_each(|(index, item)| {
                write!(out, "{:1$}- ", "", margin(index))?;
                write_value(out, item, indent + 2)
            })
        }
        Value::Map(entries) if is_block(value) => {
            entries.iter().enumerate().try_for_each(|(index, (key, value))| {
                write!(out, "{:1$}", "", margin(index))?;
                match key.as_u64() {
                    Some(register) => write!(out, "{register:#x}")?,
                    None => write_scalar(out, key)?,
                }
                if is_block(value) {
                    write!(out, ":\n{:1$}", "", indent + 2)
                } else {
                    out.write_str(": ")
                }?;
                write_value(out, value, indent + 2)
            })
        }
        _ => write_scalar(out, value).and_then(|()| out.write_char('\n')),
    }
}

fn write_scalar(out: &mut String, value: &Value) -> fmt::Result {
    match value {
        Value::String(text) => write_text(out, text.as_str().unwrap_or_default()),
        Value::Nil => out.write_str("!nil \"\""),
        Value::F32(real) => write!(out, "{real:?}"),
        Value::F64(real) => write!(out, "{real:?}"),
        other => write!(out, "{other}"),
    }
}

fn write_text(out: &mut String, text: &str) -> fmt::Result {
    let stem = text.strip_prefix('.').unwrap_or(text);
    let reads_as_text = stem.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(stem));
    // A key that starts with `.end_` could close the directive.
    if reads_as_text
        && !text.starts_with(".end_")
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    {
        return out.write_str(text);
    }
    out.write_str(if reads_as_text { "\"" } else { "!str \"" })?;
    for character in text.chars() {
        match character {
            '"' | '\\' => write!(out, "\\{character}"),
            '\n' => out.write_str("\\n"),
            ' '..='~' => out.write_char(character),
            ..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(character)),
            _ => write!(out, "\\U{:08x}", u32::from(character)),
        }?;
    }
    out.write_char('"')
}
