//! `lanelift run --break`

use lanelift::{Breakpoints, Hit, Variable};
use serde::ser::{Serialize, SerializeMap, Serializer};

#[derive(clap::Args)]
#[group(id = "breakpoint")]
pub struct Args {
    /// Show the variables of a lane when it first reaches this line of the source
    #[arg(long = "break", value_name = "[FILE:]LINE", value_parser = place, conflicts_with = "device")]
    place: Option<(Option<String>, u32)>,
    /// The lane, counted through the launch
    #[arg(long, value_name = "N", default_value_t = 0, requires = "place")]
    lane: u64,
}

fn place(text: &str) -> Result<(Option<String>, u32), String> {
    let (file, line) =
        text.rsplit_once(':').map_or((None, text), |(file, line)| (Some(file.to_owned()), line));
    Ok((file, line.parse().map_err(|error| format!("`{line}`: {error}"))?))
}

impl Args {
    pub fn breakpoints(&self) -> Option<Breakpoints> {
        let (file, line) = self.place.clone()?;
        Some(Breakpoints { file, line: Some(line), lanes: vec![self.lane] })
    }

    /// What the run has shown, if it was asked to show something.
    pub fn report<'a>(&self, hits: &'a [Hit]) -> Result<Option<Report<'a>>, String> {
        let Some((_, line)) = self.place else { return Ok(None) };
        let hit =
            hits.first().ok_or_else(|| format!("lane {} never reaches line {line}", self.lane))?;
        Ok(Some(Report(hit)))
    }
}

pub struct Report<'a>(&'a Hit);

impl std::fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Hit { lane, file, line, frames, variables } = self.0;
        writeln!(f, "lane {lane} at {file}:{line}")?;
        frames
            .iter()
            .try_for_each(|(function, line)| writeln!(f, "  in {function}, line {line}"))?;
        variables.iter().try_for_each(|(name, value)| writeln!(f, "{name} = {value}"))
    }
}

/// JSON has no number for an infinity or a NaN, and `null` would say that it is optimized out.
struct Number<'a>(&'a Variable);

impl Serialize for Number<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self.0 {
            Variable::Bool(truth) => out.serialize_u8(truth.into()),
            Variable::Signed(number) => out.serialize_i128(number),
            Variable::Unsigned(number) => out.serialize_u128(number),
            Variable::Pointer(address) => out.serialize_u64(address),
            Variable::Float(number) if number.is_finite() => out.serialize_f64(number),
            Variable::Float(number) => out.collect_str(&number),
            _ => out.serialize_none(),
        }
    }
}

struct Scalars(Vec<(String, Variable)>);

impl Serialize for Scalars {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, Number(value))))
    }
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(serde::Serialize)]
        struct Frame<'a> {
            function: &'a str,
            line: u32,
        }
        let frames: Vec<_> =
            self.0.frames.iter().map(|(function, line)| Frame { function, line: *line }).collect();
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("file", &self.0.file)?;
        map.serialize_entry("frames", &frames)?;
        map.serialize_entry("variables", &Scalars(self.0.scalars()))?;
        map.end()
    }
}
