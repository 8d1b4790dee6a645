//! The typed messages, and those of the sampler.

use super::Reader;
use super::messages::channels;
use super::operands::Raw;
use crate::stop::{Stop, fault, unsupported};
use crate::visa::program::{Action, Class, ImageAccess, ImageKind, Region, Source};

fn dwords(raw: Option<Raw>) -> Result<Option<Region>, Stop> {
    match raw {
        Some(raw) if raw.ty().size() != 4 => {
            Err(unsupported("an image operand that is not of 32 bits"))
        }
        _ => raw.map(|raw| raw.row(0, 4)).transpose(),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn image(&mut self, words: &[&str]) -> Result<Option<Action<'a>>, Stop> {
        let (kind, surface, data, [u, v, r, level], most_lanes) = match *words {
            [name @ ("gather4_typed" | "scatter4_typed"), _] => {
                let kind = if name == "gather4_typed" { ImageKind::Read } else { ImageKind::Write };
                let surface = self.state(Class::Surface)?;
                let place = [self.raw()?, self.raw()?, self.raw()?, self.raw()?];
                (kind, surface, self.required_raw()?, place, self.platform.least_lanes())
            }
            [name @ ("load_lz" | "load_3d" | "sample_lz" | "sample_l"), _] => {
                if !matches!(self.scalar()?, Source::Immediate(_, 0)) {
                    return Err(unsupported("an offset to the coordinates"));
                }
                let kind = match name.starts_with("sample") {
                    true => ImageKind::Sample(self.state(Class::Sampler)?),
                    false => ImageKind::Read,
                };
                let (surface, data) = (self.state(Class::Surface)?, self.required_raw()?);
                let order: &[usize] = match name {
                    "load_3d" => &[0, 1, 3, 2],
                    "sample_l" => &[3, 0, 1, 2],
                    _ => &[0, 1, 2],
                };
                let mut place = [None; 4];
                for &at in order {
                    place[at] = if self.cursor.is_at_end() { None } else { self.raw()? };
                }
                (kind, surface, data, place, 2 * self.platform.least_lanes())
            }
            _ => return Ok(None),
        };
        if self.lanes.count > most_lanes {
            return Err(fault(format!("this message has at most {most_lanes} lanes")));
        }
        dwords(Some(data))?;
        let numbers = channels(words[1], "rgba")?;
        let rows = data.rows(self.platform.least_lanes(), 4, numbers.len())?;
        Ok(Some(Action::Image(Box::new(ImageAccess {
            surface,
            kind,
            coordinates: [dwords(u)?, dwords(v)?, dwords(r)?],
            level: dwords(level)?,
            channels: numbers.into_iter().map(|number| number as usize).zip(rows).collect(),
        }))))
    }
}
