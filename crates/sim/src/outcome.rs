//! What a run leaves behind, and its comparison with what was expected.

use std::collections::BTreeMap;

use crate::memory::Memory;
use crate::{Arg, Array, Element, Error, Expectation, Launch};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Statistics {
    /// Executed instructions, counted once a wave and summed over the waves.
    pub instructions: u64,
    /// The length of the run, where the executor has a timing model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<u64>,
}

/// A buffer argument after the run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub array: Array,
    /// For each byte of the array, its bits that hold no defined value.
    pub undefined: Vec<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outcome {
    /// By argument index.
    pub buffers: BTreeMap<usize, Output>,
    pub statistics: Statistics,
    /// What the kernel wrote with `printf`.
    pub printed: String,
    /// In the order in which they happened.
    pub hits: Vec<crate::debugger::Hit>,
}

impl Outcome {
    /// Takes the buffer arguments out of the memory that [`Launch::allocate`] made.
    pub fn new(launch: &Launch, memory: Memory, statistics: Statistics) -> Self {
        let arrays = launch.args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Buffer(array) => Some((index, array)),
            _ => None,
        });
        let buffers = arrays.zip(memory.into_buffers()).map(|((index, before), after)| {
            let (bytes, undefined) = after.into_parts();
            let array = Array { element: before.element, shape: before.shape.clone(), bytes };
            (index, Output { array, undefined })
        });
        Self { buffers: buffers.collect(), statistics, ..Self::default() }
    }

    /// Fails on the first buffer with an element that is undefined or out of tolerance.
    pub fn check(&self, expectation: &Expectation) -> Result<(), Error> {
        for (&argument, expected) in &expectation.arrays {
            let cause = match self.buffers.get(&argument) {
                Some(output) => output.difference(expected, expectation),
                None => Some("it is no buffer".into()),
            };
            if let Some(cause) = cause {
                return Err(Error::Mismatch { argument, cause });
            }
        }
        Ok(())
    }
}

impl Output {
    fn difference(&self, expected: &Array, tolerance: &Expectation) -> Option<String> {
        let (element, size) = (expected.element, expected.element.size());
        let (has, wants) = (self.array.bytes.len(), expected.bytes.len());
        if has != wants {
            return Some(format!("it has {has} bytes, but the expected array has {wants}"));
        }
        let got = self.array.bytes.chunks_exact(size).zip(self.undefined.chunks_exact(size)).map(
            |(bytes, undefined)| {
                undefined.iter().all(|&bits| bits == 0).then(|| crate::memory::from_le_bytes(bytes))
            },
        );
        let mut wrong = got.zip(expected.bits()).enumerate().filter(|&(_, (got, expected))| {
            !got.is_some_and(|got| got == expected || close(element, got, expected, tolerance))
        });
        let (index, (got, expected)) = wrong.next()?;
        let show = |bits| match element.float(bits) {
            Some(number) => format!("{number:?}"),
            None => element.integer(bits).to_string(),
        };
        Some(format!(
            "element {index} is {}, expected {} ({} of {} elements differ)",
            got.map_or("undefined".into(), show),
            show(expected),
            1 + wrong.count(),
            has / size,
        ))
    }
}

fn close(element: Element, got: u64, expected: u64, tolerance: &Expectation) -> bool {
    let (distance, size) = match (element.float(got), element.float(expected)) {
        (Some(got), Some(expected)) if expected.is_nan() => return got.is_nan(),
        (Some(got), Some(expected)) if expected.is_infinite() => return got == expected,
        (Some(got), Some(expected)) => (got - expected, expected),
        _ => {
            let expected = element.integer(expected);
            ((element.integer(got) - expected) as f64, expected as f64)
        }
    };
    distance.abs() <= tolerance.atol + tolerance.rtol * size.abs()
}

#[cfg(test)]
mod tests {
    use super::Output;
    use crate::{Array, Element, Expectation};

    #[test]
    fn comparison_minds_tolerance_nan_and_undefined_bits() {
        let floats = |values: [f32; 3]| Array::from_words(Element::F32, values.map(f32::to_bits));
        let tolerance = Expectation { rtol: 0.01, ..Expectation::default() };
        let expected = floats([100.0, f32::NAN, f32::INFINITY]);
        let compare = |values, last| {
            let mut undefined = vec![0; 12];
            undefined[11] = last;
            Output { array: floats(values), undefined }.difference(&expected, &tolerance)
        };
        assert_eq!(compare([100.5, -f32::NAN, f32::INFINITY], 0), None);
        assert_eq!(
            compare([102.0, 0.0, f32::MAX], 0).unwrap(),
            "element 0 is 102.0, expected 100.0 (3 of 3 elements differ)"
        );
        assert_eq!(
            compare([100.0, f32::NAN, f32::INFINITY], 1).unwrap(),
            "element 2 is undefined, expected inf (1 of 3 elements differ)"
        );
    }

    #[test]
    fn large_integers_are_compared_exactly() {
        let array = |value: u64| Array::flat(Element::U64, value.to_le_bytes().to_vec());
        let output = Output { array: array(u64::MAX), undefined: vec![0; 8] };
        assert!(output.difference(&array(u64::MAX - 1), &Expectation::default()).is_some());
    }
}
