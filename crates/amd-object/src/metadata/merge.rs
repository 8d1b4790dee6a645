//! Joins the metadata of several objects: the runtime reads one note.

use rustc_hash::FxHashMap;

use super::{Value, decode, get};
use crate::Error;

/// Merges `notes`, each with its file. `defines(file, symbol)` tells whose copy of a weak kernel was kept.
pub(crate) fn merge(
    notes: &[(&str, &[u8])],
    target: &str,
    defines: impl Fn(&str, &str) -> bool,
) -> Result<Value, Error> {
    let mut merged: Vec<(Value, Value)> = Vec::new();
    for &(file, contents) in notes {
        let in_file = |cause: String| Error::Refused(format!("{file}: {cause}"));
        let Value::Map(entries) = decode(contents).map_err(|error| in_file(error.to_string()))?
        else {
            return Err(in_file("its metadata is not a map".into()));
        };
        for (key, mut value) in entries {
            match (key.as_str(), &mut value) {
                (Some("amdhsa.target"), _) => value = target.into(),
                (Some("amdhsa.kernels"), Value::Array(kernels)) => kernels.retain(|kernel| {
                    get(kernel, ".symbol")
                        .and_then(Value::as_str)
                        .is_none_or(|symbol| defines(file, symbol))
                }),
                _ => {}
            }
            let Some((_, known)) = merged.iter_mut().find(|(known, _)| *known == key) else {
                merged.push((key, value));
                continue;
            };
            match (key.as_str(), known, value) {
                (
                    Some("amdhsa.kernels" | "amdpal.pipelines"),
                    Value::Array(known),
                    Value::Array(more),
                ) => known.extend(more),
                (Some("amdhsa.printf"), Value::Array(known), Value::Array(more)) => {
                    merge_formats(known, more).map_err(in_file)?;
                }
                (_, known, value) if *known == value => {}
                (_, known, value) => {
                    return Err(in_file(format!(
                        "its metadata has {key}: {value}, but an earlier object's has {known}"
                    )));
                }
            }
        }
    }
    merged.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
    Ok(Value::Map(merged))
}

/// A format starts with the number by which compiled code names it, so two formats cannot share one.
fn merge_formats(known: &mut Vec<Value>, more: Vec<Value>) -> Result<(), String> {
    let id = |format: &Value| {
        format.as_str().and_then(|text| text.split(':').next()).unwrap_or_default().to_owned()
    };
    let by_id: FxHashMap<_, _> =
        known.iter().enumerate().map(|(index, format)| (id(format), index)).collect();
    for format in more {
        match by_id.get(&id(&format)).map(|&index| &known[index]) {
            Some(other) if *other == format => {}
            // Buffered HIP formats all start with 0, and are told apart by a hash.
            Some(other) if id(other) != "0" => {
                return Err(format!(
                    "printf format {format} has the same number as an earlier object's {other}"
                ));
            }
            _ => known.push(format),
        }
    }
    Ok(())
}
