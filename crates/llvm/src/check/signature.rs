//! Matches the types of a call against an intrinsic's signature, whose letters `module::intrinsic` explains.

use smallvec::SmallVec;

use crate::{Type, TypeKind, Types};

/// `call` is the result's type and then the arguments'. If they fit, gives a bit for each argument that must be
/// a literal.
pub fn signature(types: &Types, letters: &'static [u8], call: &[Type]) -> Option<u32> {
    let mut matcher = Matcher { types, letters: letters.iter(), bound: SmallVec::new() };
    let (&result, arguments) = call.split_first()?;
    let letter = *matcher.letters.next()?;
    if !matcher.fits(letter, result) {
        return None;
    }
    let (mut index, mut literals) = (0, 0);
    while let Some(&letter) = matcher.letters.next() {
        match letter {
            b':' => continue,
            b'*' => return Some(literals),
            b'#' | b'?' => {
                let inner = *matcher.letters.next()?;
                if arguments.get(index).is_some_and(|&ty| matcher.fits(inner, ty)) {
                    literals |= 1 << index;
                } else if letter == b'?' {
                    continue;
                } else {
                    return None;
                }
            }
            _ if matcher.fits(letter, *arguments.get(index)?) => {}
            _ => return None,
        }
        index += 1;
    }
    (index == arguments.len()).then_some(literals)
}

struct Matcher<'a> {
    types: &'a Types,
    letters: std::slice::Iter<'static, u8>,
    /// The type of each capital so far.
    bound: SmallVec<[Type; 8]>,
}

impl Matcher<'_> {
    fn fits(&mut self, letter: u8, ty: Type) -> bool {
        let types = self.types;
        let kind = types.kind(ty);
        let first = self.bound.first().copied();
        let same_lanes = first.is_some_and(|first| types.lanes(first) == types.lanes(ty));
        if letter.is_ascii_uppercase() {
            self.bound.push(ty);
        }
        match letter {
            b'v' => ty == Type::VOID,
            b'b' => ty == Type::I1,
            b'c' => ty == Type::I8,
            b's' => ty == Type::I16,
            b'i' => ty == Type::I32,
            b'l' => ty == Type::I64,
            b'h' => ty == Type::HALF,
            b'f' => ty == Type::FLOAT,
            b'd' => ty == Type::DOUBLE,
            b'H' => kind == TypeKind::Vector { element: Type::HALF, len: 2 },
            b'q' => kind == TypeKind::Vector { element: Type::FLOAT, len: 4 },
            b'R' => {
                kind == TypeKind::Ptr(8) || kind == TypeKind::Vector { element: Type::I32, len: 4 }
            }
            b'_' => true,
            b'A' => types.is_sized(ty),
            b'I' => types.is_int(ty),
            b'F' => types.is_float(ty),
            b'Q' => types.address_space(ty).is_some(),
            b'N' => matches!(kind, TypeKind::Int(_)),
            b'P' => matches!(kind, TypeKind::Ptr(_)),
            b'J' => types.is_int(ty) && same_lanes,
            b'G' => types.is_float(ty) && same_lanes,
            b'm' => types.scalar(ty) == Type::I1 && same_lanes,
            b'V' => types.is_vector(ty) && Some(types.scalar(ty)) == first,
            b'{' => {
                let mut fields = types.fields(ty).iter();
                while let Some(&letter) = self.letters.next().filter(|&&letter| letter != b'}') {
                    if !fields.next().is_some_and(|&field| self.fits(letter, field)) {
                        return false;
                    }
                }
                fields.next().is_none()
            }
            digit => self.bound.get(usize::from(digit - b'0')) == Some(&ty),
        }
    }
}
