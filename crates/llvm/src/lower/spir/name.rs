//! Reads the mangled name of a built-in.

use ir::{Image, ImageShape};

pub struct Name<'a> {
    /// As the source spells it.
    pub source: &'a str,
    /// Without `__spirv_`, or for an extended instruction, as OpenCL C names it.
    pub base: &'a str,
    /// What follows the result type in a SPIR-V name, from `_R` on.
    pub result: &'a str,
    pub is_signed: bool,
    /// The mangled type of the first parameter, past any pointer, qualifier and vector.
    first: &'a str,
    /// All the mangled parameters.
    parameters: &'a str,
}

/// Splits a text that starts with a length.
fn counted(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[digits..].split_at_checked(text[..digits].parse().ok()?)
}

fn element_type(mut text: &str) -> &str {
    loop {
        text = match text.as_bytes() {
            [b'P' | b'K' | b'V' | b'r', ..] => &text[1..],
            [b'U', ..] => counted(&text[1..]).map_or("", |(_, rest)| rest),
            [b'D', b'v', ..] => text.split_once('_').map_or("", |(_, rest)| rest),
            _ => return text,
        };
    }
}

impl<'a> Name<'a> {
    pub fn parse(symbol: &'a str) -> Self {
        let (source, parameters) =
            symbol.strip_prefix("_Z").and_then(counted).unwrap_or((symbol, ""));
        let first = element_type(parameters);
        let is_signed = !first.starts_with(['h', 't', 'j', 'm', 'y']);
        let mut name = Self { source, base: source, result: "", is_signed, first, parameters };
        let Some(base) = source.strip_prefix("__spirv_") else { return name };
        (name.base, name.result) = base.split_at(base.find("_R").unwrap_or(base.len()));
        if let Some(base) = name.base.strip_prefix("ocl_") {
            name.base = match base {
                "fclamp" => "clamp",
                "fmax_common" => "max",
                "fmin_common" => "min",
                _ if base.starts_with("s_") || base.starts_with("u_") => {
                    name.is_signed = base.starts_with('s');
                    &base[2..]
                }
                _ => base,
            };
        }
        name
    }

    /// The size of the number or vector to which the first pointer among the parameters points.
    pub fn pointee_size(&self) -> Option<u32> {
        let pointer = &self.parameters[self.parameters.find('P')?..];
        let element = element_type(pointer);
        let lanes: u32 = match pointer[..pointer.len() - element.len()].split_once("Dv") {
            Some((_, lanes)) => lanes.trim_end_matches('_').parse().ok().filter(|&it| it <= 16)?,
            None => 1,
        };
        let size = match element.as_bytes() {
            [b'a' | b'c' | b'h', ..] => 1,
            [b's' | b't', ..] | [b'D', b'h', ..] => 2,
            [b'i' | b'j' | b'f', ..] => 4,
            [b'l' | b'm' | b'd', ..] => 8,
            _ => return None,
        };
        Some(lanes.next_power_of_two() * size)
    }

    /// The type of the first parameter, if it is an image.
    pub fn image(&self) -> Option<Image> {
        let (name, _) = counted(self.first)?;
        if let Some(name) = name.strip_prefix("ocl_") {
            let (shape, access) = name.rsplit_once('_')?;
            let shape = ImageShape::named(shape)?;
            return Some(Image { shape, is_read: access != "wo", is_written: access != "ro" });
        }
        // Dimension, depth, arrayed, multisampled, sampled, format and access.
        let (_, fields) = name.strip_prefix("__spirv_")?.split_once("Image__void_")?;
        let &[dimension, _, b'0', _, arrayed, _, b'0', .., access] = fields.as_bytes() else {
            return None;
        };
        let shape = match (dimension, arrayed) {
            (b'0', b'0') => ImageShape::Line,
            (b'0', b'1') => ImageShape::LineArray,
            (b'1', b'0') => ImageShape::Plane,
            (b'1', b'1') => ImageShape::PlaneArray,
            (b'2', b'0') => ImageShape::Volume,
            (b'5', b'0') => ImageShape::Buffer,
            _ => return None,
        };
        Some(Image { shape, is_read: access != b'1', is_written: access != b'0' })
    }
}
