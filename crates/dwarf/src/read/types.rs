//! Types, and bits read by them.

use std::fmt;

use gimli::constants::{self as dw, DwAte, DwTag};
use rustc_hash::FxHashMap;

use crate::expression::Bits;

/// Broken input can make a type its own part.
const MOST_DEPTH: usize = 24;
/// Of a larger variable, only the start is read.
const MOST_BYTES: u64 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Optimized out, not yet defined, or of a type that has no value.
    Unknown,
    Bool(bool),
    Signed(i128),
    Unsigned(u128),
    Float(f64),
    Pointer(u64),
    Array(Vec<Value>),
    /// The members of a struct or union, by name.
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// A number of at most 128 bits.
    pub fn of_base_type(encoding: DwAte, name: &str, raw: u128, bits: u64) -> Self {
        let unused = 128 - bits as u32;
        match (encoding, bits) {
            (dw::DW_ATE_boolean, _) => Self::Bool(raw != 0),
            (dw::DW_ATE_signed | dw::DW_ATE_signed_char, 1..) => {
                Self::Signed((raw << unused) as i128 >> unused)
            }
            (dw::DW_ATE_address, _) => Self::Pointer(raw as u64),
            // Only its name tells the two 16-bit formats apart.
            (dw::DW_ATE_float, 16) if name.contains("bf") => {
                Self::Float(half::bf16::from_bits(raw as u16).into())
            }
            (dw::DW_ATE_float, 16) => Self::Float(half::f16::from_bits(raw as u16).into()),
            (dw::DW_ATE_float, 32) => Self::Float(f32::from_bits(raw as u32).into()),
            (dw::DW_ATE_float, 64) => Self::Float(f64::from_bits(raw as u64)),
            _ => Self::Unsigned(raw),
        }
    }

    /// Appends the scalars in it, with names such as `p.x` and `a[2]`.
    pub fn flatten(self, name: String, out: &mut Vec<(String, Self)>) {
        match self {
            Self::Array(items) => {
                for (index, item) in items.into_iter().enumerate() {
                    item.flatten(format!("{name}[{index}]"), out);
                }
            }
            Self::Struct(members) => {
                for (member, value) in members {
                    value.flatten(format!("{name}.{member}"), out);
                }
            }
            scalar => out.push((name, scalar)),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |items: Vec<String>| items.join(", ");
        match self {
            Self::Unknown => out.write_str("<optimized out>"),
            Self::Bool(value) => value.fmt(out),
            Self::Signed(value) => value.fmt(out),
            Self::Unsigned(value) => value.fmt(out),
            Self::Float(value) => write!(out, "{value:?}"),
            Self::Pointer(value) => write!(out, "{value:#x}"),
            Self::Array(items) => {
                write!(out, "[{}]", join(items.iter().map(Self::to_string).collect()))
            }
            Self::Struct(members) => {
                let members = members.iter().map(|(name, value)| format!("{name} = {value}"));
                write!(out, "{{{}}}", join(members.collect()))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Type {
    pub tag: DwTag,
    pub name: String,
    pub size: Option<u64>,
    pub encoding: DwAte,
    /// What it qualifies, renames, points to or is an array of.
    pub of: Option<usize>,
    pub members: Vec<Member>,
    /// An array's dimensions.
    pub counts: Vec<u64>,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub name: String,
    pub ty: Option<usize>,
    /// In bits.
    pub offset: u64,
    pub bit_size: Option<u64>,
}

impl Default for Type {
    fn default() -> Self {
        let (name, members, counts) = Default::default();
        Self {
            tag: dw::DW_TAG_null,
            name,
            size: None,
            encoding: DwAte(0),
            of: None,
            members,
            counts,
        }
    }
}

impl Type {
    pub fn is_tag(tag: DwTag) -> bool {
        tag == dw::DW_TAG_typedef || tag.static_string().is_some_and(|name| name.ends_with("_type"))
    }

    fn is_pointer(&self) -> bool {
        matches!(
            self.tag,
            dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type
        )
    }
}

/// By their offsets in `.debug_info`.
#[derive(Clone, Debug, Default)]
pub(super) struct Types(FxHashMap<usize, Type>);

/// How much more one value may unfold.
#[derive(Clone, Copy)]
struct Limit<'a> {
    depth: usize,
    values: &'a std::cell::Cell<u64>,
}

impl Types {
    pub fn entry(&mut self, id: usize) -> &mut Type {
        self.0.entry(id).or_default()
    }

    /// The type, then what it is made of, and so on.
    fn chain(&self, id: Option<usize>) -> impl Iterator<Item = &Type> {
        let get = |id: Option<usize>| self.0.get(&id?);
        std::iter::successors(get(id), move |ty| get(ty.of)).take(MOST_DEPTH)
    }

    fn size(&self, id: Option<usize>) -> u64 {
        let mut elements = 1_u64;
        for ty in self.chain(id) {
            if let Some(size) = ty.size.or(ty.is_pointer().then_some(8)) {
                return size.saturating_mul(elements);
            }
            elements =
                ty.counts.iter().fold(elements, |product, &count| product.saturating_mul(count));
        }
        0
    }

    pub fn shown_bits(&self, id: Option<usize>) -> u64 {
        self.size(id).min(MOST_BYTES) * 8
    }

    pub fn name(&self, id: Option<usize>) -> String {
        let mut suffix = String::new();
        for ty in self.chain(id) {
            let part = match ty.tag {
                _ if !ty.name.is_empty() => return format!("{}{suffix}", ty.name),
                dw::DW_TAG_pointer_type => " *".to_owned(),
                dw::DW_TAG_reference_type => " &".to_owned(),
                dw::DW_TAG_rvalue_reference_type => " &&".to_owned(),
                dw::DW_TAG_const_type => " const".to_owned(),
                dw::DW_TAG_volatile_type => " volatile".to_owned(),
                dw::DW_TAG_restrict_type => " restrict".to_owned(),
                dw::DW_TAG_atomic_type => " _Atomic".to_owned(),
                dw::DW_TAG_subroutine_type => " ()".to_owned(),
                dw::DW_TAG_array_type => {
                    ty.counts.iter().map(|count| format!("[{count}]")).collect()
                }
                _ => return format!("<unnamed>{suffix}"),
            };
            suffix.insert_str(0, &part);
        }
        format!("void{suffix}")
    }

    pub fn value(&self, id: Option<usize>, bits: &Bits) -> Value {
        if bits.0.iter().all(Option::is_none) {
            return Value::Unknown;
        }
        let values = std::cell::Cell::new(4 * MOST_BYTES);
        self.part(id, bits, 0, None, Limit { depth: MOST_DEPTH, values: &values })
    }

    fn part(
        &self,
        id: Option<usize>,
        bits: &Bits,
        offset: u64,
        width: Option<u64>,
        limit: Limit<'_>,
    ) -> Value {
        let Some(ty) = self.chain(id).next() else { return Value::Unknown };
        if limit.depth == 0 || limit.values.get() == 0 || offset >= bits.len() {
            return Value::Unknown;
        }
        limit.values.set(limit.values.get() - 1);
        let limit = Limit { depth: limit.depth - 1, ..limit };
        let size = width.unwrap_or(self.size(id).saturating_mul(8));
        let scalar =
            |read: &dyn Fn(u128) -> Value| bits.get(offset, size).map_or(Value::Unknown, read);
        match ty.tag {
            _ if ty.is_pointer() => scalar(&|raw| Value::Pointer(raw as u64)),
            dw::DW_TAG_base_type => {
                scalar(&|raw| Value::of_base_type(ty.encoding, &ty.name, raw, size))
            }
            dw::DW_TAG_enumeration_type if ty.of.is_none() => scalar(&Value::Unsigned),
            dw::DW_TAG_array_type => self.array(ty.of, &ty.counts, bits, offset, limit),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                let member = |member: &Member| {
                    let offset = offset.saturating_add(member.offset);
                    let name = if member.name.is_empty() {
                        self.name(member.ty)
                    } else {
                        member.name.clone()
                    };
                    (name, self.part(member.ty, bits, offset, member.bit_size, limit))
                };
                Value::Struct(ty.members.iter().map(member).collect())
            }
            _ => self.part(ty.of, bits, offset, width, limit),
        }
    }

    fn array(
        &self,
        element: Option<usize>,
        counts: &[u64],
        bits: &Bits,
        offset: u64,
        limit: Limit<'_>,
    ) -> Value {
        let Some((&count, inner)) = counts.split_first().filter(|_| counts.len() <= MOST_DEPTH)
        else {
            return self.part(element, bits, offset, None, limit);
        };
        let stride =
            inner.iter().fold(self.size(element), |size, &count| size.saturating_mul(count));
        let starts = (offset..bits.len()).step_by(stride.saturating_mul(8).max(1) as usize);
        let starts =
            starts.take(count as usize).take_while(|_| stride > 0 && limit.values.get() > 0);
        Value::Array(starts.map(|start| self.array(element, inner, bits, start, limit)).collect())
    }
}
