//! Reads the finalizer's debug data for where functions and vISA variables ended up.
//!
//! The format is in the appendix of the vISA specification, but names have 16-bit lengths, and the
//! intervals of a subroutine's return address are 16-bit too. The rest is less exact than the
//! listing, and is passed over.

const MAGIC: u32 = 0xdead_d010;

/// A kernel, or a function that is reached by stack calls.
#[derive(Debug, Default)]
pub struct Object {
    pub name: String,
    pub start: u32,
    /// Each with its place in each interval of its life, which is always the same.
    pub variables: Vec<(String, Vec<Place>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// An address register or a flag.
    Other,
    Register {
        register: u32,
        byte: u32,
    },
    Scratch {
        offset: i32,
        is_in_frame: bool,
    },
}

struct Input<'a>(&'a [u8]);

/// No data is no objects.
pub fn parse(data: &[u8]) -> Option<Vec<Object>> {
    if data.is_empty() {
        return Some(Vec::new());
    }
    let mut input = Input(data);
    (input.number(4)? == MAGIC).then_some(())?;
    input.list(2, Input::object)
}

impl Input<'_> {
    fn number(&mut self, bytes: usize) -> Option<u32> {
        Some(
            self.0
                .split_off(..bytes)?
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u32::from(byte)),
        )
    }

    fn list<T>(
        &mut self,
        count_bytes: usize,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..self.number(count_bytes)?).map(|_| item(self)).collect()
    }

    fn name(&mut self) -> Option<String> {
        let length = self.number(2)? as usize;
        Some(String::from_utf8_lossy(self.0.split_off(..length)?).into_owned())
    }

    fn object(&mut self) -> Option<Object> {
        let pair = |input: &mut Self| input.number(4).zip(input.number(4));
        let mut object = Object { name: self.name()?, start: self.number(4)?, ..Object::default() };
        // Two maps of vISA instructions to offsets. The listing has the same for every native instruction.
        self.list(4, pair).and(self.list(4, pair))?;
        object.variables = self.list(4, |input| input.name().zip(input.intervals(2)))?;
        // Each subroutine's name, its instructions, and where its return address is.
        self.list(2, |input| input.name().and(pair(input)).and(input.intervals(2)))?;
        let _frame_size = self.number(2)?;
        // The frame pointer, the caller's, and the address to return to.
        for _ in 0..3 {
            if self.number(1)? != 0 {
                self.intervals(4)?;
            }
        }
        // The registers that the callee saves, and those that the caller does.
        for _ in 0..2 {
            self.list(2, |input| {
                input.number(4).and(input.list(2, |input| input.0.split_off(..9).map(drop)))
            })?;
        }
        Some(object)
    }

    fn intervals(&mut self, bytes: usize) -> Option<Vec<Place>> {
        self.list(2, |input| {
            input.number(bytes).and(input.number(bytes))?;
            let (_declared_as, kind, bits) = (input.number(1)?, input.number(1)?, input.number(4)?);
            let (register, part) = (bits & 0xffff, bits >> 16);
            Some(match kind {
                0 | 1 => Place::Other,
                2 => Place::Register { register, byte: part },
                _ => {
                    Place::Scratch { offset: (bits << 1) as i32 >> 1, is_in_frame: bits >> 31 == 0 }
                }
            })
        })
    }
}
