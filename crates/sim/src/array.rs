//! Typed arrays, and their `.npy` files.

use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::float::{BF16, F16};
use crate::{Error, file};

/// As in numpy.
const MAX_HEADER_BYTES: usize = 10_000;

/// The type of an array's elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    /// Stored in files as `uint16`.
    Bf16,
    F32,
    F64,
}

/// Each element type's kind and size in a `.npy` header.
const NPY_TYPES: [(Element, TypeChar, usize); 13] = [
    (Element::Bool, TypeChar::Bool, 1),
    (Element::I8, TypeChar::Int, 1),
    (Element::I16, TypeChar::Int, 2),
    (Element::I32, TypeChar::Int, 4),
    (Element::I64, TypeChar::Int, 8),
    (Element::U8, TypeChar::Uint, 1),
    (Element::U16, TypeChar::Uint, 2),
    (Element::U32, TypeChar::Uint, 4),
    (Element::U64, TypeChar::Uint, 8),
    (Element::F16, TypeChar::Float, 2),
    (Element::Bf16, TypeChar::Uint, 2),
    (Element::F32, TypeChar::Float, 4),
    (Element::F64, TypeChar::Float, 8),
];

impl Element {
    /// The size in bytes.
    pub fn size(self) -> usize {
        NPY_TYPES[self as usize].2
    }

    /// The number that `bits` stands for, if this is a floating-point type.
    pub fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::F16 => Some(F16.decode(bits)),
            Self::Bf16 => Some(BF16.decode(bits)),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The integer that `bits` stands for, signed if this type is.
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                (((bits << unused) as i64) >> unused).into()
            }
            _ => bits.into(),
        }
    }
}

/// A little-endian array in C order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Array {
    pub element: Element,
    pub shape: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Array {
    /// An array of one dimension.
    pub fn flat(element: Element, bytes: Vec<u8>) -> Self {
        Self { element, shape: vec![(bytes.len() / element.size()) as u64], bytes }
    }

    /// An array of one dimension with 32-bit elements, given as bits.
    pub fn from_words(element: Element, words: impl IntoIterator<Item = u32>) -> Self {
        Self::flat(element, words.into_iter().flat_map(u32::to_le_bytes).collect())
    }

    /// The bits of each element.
    pub fn bits(&self) -> impl Iterator<Item = u64> {
        self.bytes.chunks_exact(self.element.size()).map(crate::memory::from_le_bytes)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = file::read(path, file::MAX_BYTES).map_err(|error| Error::file(path, error))?;
        Self::from_npy(&file).map_err(|cause| Error::file(path, cause))
    }

    pub fn from_npy(mut file: &[u8]) -> Result<Self, String> {
        check_header(file)?;
        let header = NpyHeader::from_reader(&mut file)
            .map_err(|error| format!("not a .npy array: {error}"))?;
        let unknown = || format!("elements of type {} are not supported", header.dtype().descr());
        let DType::Plain(ty) = header.dtype() else { return Err(unknown()) };
        let &(element, ..) = NPY_TYPES
            .iter()
            .find(|(_, kind, size)| *kind == ty.type_char() && *size as u64 == ty.size_field())
            .ok_or_else(unknown)?;
        let shape = header.shape().to_vec();
        let size = shape.iter().try_fold(element.size() as u64, |size, &n| size.checked_mul(n));
        if size != Some(file.len() as u64) {
            return Err(format!("{} bytes of data do not fit the shape {shape:?}", file.len()));
        }
        let mut bytes = match header.order() {
            Order::C => file.to_vec(),
            Order::Fortran => in_c_order(file, &shape, element.size()),
        };
        if ty.endianness() == Endianness::Big {
            bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
        }
        Ok(Self { element, shape, bytes })
    }

    pub fn to_npy(&self) -> std::io::Result<Vec<u8>> {
        let (_, kind, size) = NPY_TYPES[self.element as usize];
        let order = if size == 1 { '|' } else { '<' };
        let ty =
            format!("{order}{}{size}", kind.to_str()).parse().map_err(std::io::Error::other)?;
        let mut file = Vec::new();
        let options = npyz::WriteOptions::new().dtype(DType::Plain(ty)).shape(&self.shape);
        let mut writer = options.writer(&mut file).begin_nd()?;
        for element in self.bytes.chunks_exact(size) {
            writer.push(&Raw(element))?;
        }
        writer.finish()?;
        Ok(file)
    }
}

/// `npyz` trusts the header's length and multiplies its numbers unchecked, and the time that it takes
/// doubles with each level of brackets.
fn check_header(file: &[u8]) -> Result<(), String> {
    let (length, text) = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, rest @ ..]) if rest.len() >= 2 => rest.split_at(2),
        Some([_, _, rest @ ..]) if rest.len() >= 4 => rest.split_at(4),
        _ => return Ok(()),
    };
    let length = crate::memory::from_le_bytes(length) as usize;
    if length > MAX_HEADER_BYTES {
        return Err(format!("the header is longer than {MAX_HEADER_BYTES} bytes"));
    }
    let text = String::from_utf8_lossy(&text[..length.min(text.len())]);
    if text.matches(['(', '[', '{']).count() > 2 {
        return Err("the header is not that of a plain array of numbers".into());
    }
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let times = |size: u64, word: &str| size.checked_mul(word.parse::<u64>().ok()?.max(1));
    match numbers.try_fold(1, times) {
        Some(..0x1_0000_0000_0000) if !text.contains(['+', '-']) => Ok(()),
        _ => Err("the shape is not that of an array which could exist".into()),
    }
}

/// `bytes` have their first axis vary fastest.
fn in_c_order(bytes: &[u8], shape: &[u64], size: usize) -> Vec<u8> {
    let place = |mut index: u64| {
        shape.iter().rev().fold(0, |place, &len| {
            let coordinate = index % len;
            index /= len;
            place * len + coordinate
        })
    };
    let places = (0..(bytes.len() / size) as u64).map(place);
    places.flat_map(|place| &bytes[place as usize * size..][..size]).copied().collect()
}

/// An element that is in its file's form already, whatever its type.
#[derive(Default)]
struct Raw<'a>(&'a [u8]);

impl npyz::Serialize for Raw<'_> {
    type TypeWriter = Self;

    fn writer(_: &DType) -> Result<Self, npyz::DTypeError> {
        Ok(Self::default())
    }
}

impl npyz::TypeWrite for Raw<'_> {
    type Value = Self;

    fn write_one<W: std::io::Write>(&self, mut file: W, element: &Self) -> std::io::Result<()> {
        file.write_all(element.0)
    }
}

#[cfg(test)]
mod tests {
    use super::{Array, Element, NPY_TYPES};

    #[test]
    fn every_type_survives_a_file() {
        for (element, _, size) in NPY_TYPES {
            let array = Array { element, shape: vec![2, 3], bytes: vec![1; 6 * size] };
            let read = Array::from_npy(&array.to_npy().unwrap()).unwrap();
            let stored = if element == Element::Bf16 { Element::U16 } else { element };
            assert_eq!(read, Array { element: stored, ..array });
        }
    }

    #[test]
    fn fortran_order_gives_the_same_array() {
        let shaped =
            |words: [u32; 6]| Array { shape: vec![2, 3], ..Array::from_words(Element::U32, words) };
        let mut file = shaped([1, 4, 2, 5, 3, 6]).to_npy().unwrap();
        let at = file.windows(5).position(|word| word == b"False").unwrap();
        file[at..at + 5].copy_from_slice(b"True ");
        assert_eq!(Array::from_npy(&file).unwrap(), shaped([1, 2, 3, 4, 5, 6]));
    }

    #[test]
    fn big_endian_gives_the_same_array() {
        let mut file = Array::from_words(Element::U32, [0x0102_0304]).to_npy().unwrap();
        let at = file.windows(3).position(|word| word == b"<u4").unwrap();
        file[at] = b'>';
        assert_eq!(Array::from_npy(&file).unwrap(), Array::from_words(Element::U32, [0x0403_0201]));
    }

    #[test]
    fn a_header_that_would_overflow_or_take_for_ever_is_refused() {
        for shape in
            ["(4294967296, 4294967296)", "(0, 0xffffffffff, 0xffffffffff)", &"{".repeat(99)]
        {
            let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n");
            let file = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()];
            assert!(Array::from_npy(&file.concat()).unwrap_err().contains("not that of"));
        }
        assert!(
            Array::from_npy(b"\x93NUMPY\x02\x00\xff\xff\xff\xff").unwrap_err().contains("longer")
        );
    }

    #[test]
    fn a_truncated_file_is_refused() {
        let file = Array::from_words(Element::F32, 0..4).to_npy().unwrap();
        let cause = Array::from_npy(&file[..file.len() - 1]).unwrap_err();
        assert_eq!(cause, "15 bytes of data do not fit the shape [4]");
    }
}
