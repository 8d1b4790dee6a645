//! The `R_AMDGPU_*` relocations, and what each writes.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field lies in its section.
    pub offset: u64,
    pub kind: RelocationKind,
    /// An index into [`crate::Object::symbols`].
    pub symbol: usize,
    pub addend: i64,
}

/// With S the symbol, A the addend, P the field's address and G that of the symbol's slot in the offset table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The low half of S + A.
    Abs32Lo = 1,
    Abs32Hi = 2,
    Abs64 = 3,
    /// S + A - P.
    Rel32 = 4,
    Rel64 = 5,
    Abs32 = 6,
    /// G + A - P.
    GotPcRel = 7,
    GotPcRel32Lo = 8,
    GotPcRel32Hi = 9,
    Rel32Lo = 10,
    Rel32Hi = 11,
    /// A branch: (S + A - P - 4) / 4.
    Rel16 = 14,
}

/// For the loader alone: the load address + A.
pub(crate) const RELATIVE64: u32 = 13;

impl RelocationKind {
    /// Each kind with what follows `@` for it in assembly.
    const SPECIFIERS: [(Self, &'static str); 12] = [
        (Self::Abs32Lo, "abs32@lo"),
        (Self::Abs32Hi, "abs32@hi"),
        (Self::Abs64, "abs64"),
        (Self::Rel32, ""),
        (Self::Rel64, "rel64"),
        (Self::Abs32, ""),
        (Self::GotPcRel, "gotpcrel"),
        (Self::GotPcRel32Lo, "gotpcrel32@lo"),
        (Self::GotPcRel32Hi, "gotpcrel32@hi"),
        (Self::Rel32Lo, "rel32@lo"),
        (Self::Rel32Hi, "rel32@hi"),
        (Self::Rel16, ""),
    ];

    pub(crate) fn from_number(number: u32) -> Option<Self> {
        Self::SPECIFIERS.iter().map(|row| row.0).find(|&kind| kind as u32 == number)
    }

    pub fn specifiers() -> impl Iterator<Item = &'static str> {
        Self::SPECIFIERS.iter().filter_map(|row| row.0.specifier())
    }

    pub fn from_specifier(text: &str) -> Option<Self> {
        Self::SPECIFIERS
            .iter()
            .find(|row| !text.is_empty() && row.1.eq_ignore_ascii_case(text))
            .map(|row| row.0)
    }

    /// What follows `@` in assembly. The other kinds follow from where the expression stands.
    pub fn specifier(self) -> Option<&'static str> {
        Self::SPECIFIERS.iter().find(|row| row.0 == self && !row.1.is_empty()).map(|row| row.1)
    }

    /// The size of the field in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Abs64 | Self::Rel64 => 8,
            Self::Rel16 => 2,
            _ => 4,
        }
    }

    pub fn is_absolute(self) -> bool {
        matches!(self, Self::Abs32Lo | Self::Abs32Hi | Self::Abs32 | Self::Abs64)
    }

    pub fn uses_offset_table(self) -> bool {
        matches!(self, Self::GotPcRel | Self::GotPcRel32Lo | Self::GotPcRel32Hi)
    }
}

impl Relocation {
    /// Fills the field in `data`, a section at `section_address`. `target` is S, or G for the offset table.
    pub fn apply(&self, data: &mut [u8], section_address: u64, target: u64) -> Result<(), Error> {
        use RelocationKind as Kind;
        let mut value = target.wrapping_add_signed(self.addend);
        if !self.kind.is_absolute() {
            value = value.wrapping_sub(section_address.wrapping_add(self.offset));
        }
        let signed = value as i64;
        let (value, fits) = match self.kind {
            Kind::Abs32Hi | Kind::Rel32Hi | Kind::GotPcRel32Hi => (value >> 32, true),
            Kind::Abs32 => (value, i32::try_from(signed).is_ok() || u32::try_from(value).is_ok()),
            Kind::Rel32 | Kind::GotPcRel => (value, i32::try_from(signed).is_ok()),
            Kind::Rel16 => {
                let words = signed.wrapping_sub(4) / 4;
                (words as u64, i16::try_from(words).is_ok())
            }
            _ => (value, true),
        };
        if !fits {
            return Err(Error::Refused(format!(
                "the target of the relocation at {:#x} is out of reach",
                self.offset
            )));
        }
        let size = self.kind.size();
        let field = data.get_mut(self.offset as usize..).and_then(|rest| rest.get_mut(..size));
        let field =
            field.ok_or_else(|| Error::Corrupt("a relocation lies outside its section".into()))?;
        field.copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
