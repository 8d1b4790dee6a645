//! What each `llvm.nvvm` intrinsic means.
//!
//! A row has a name without `llvm.nvvm.` and type suffixes (see `pattern`), types (see
//! `signature`), an instruction (see `template`) and what that [`needs`]. The first row whose name
//! and types fit is taken. A few rows, which have their whole names, are for general intrinsics.

mod arithmetic;
mod conversion;
mod copy;
mod image;
mod matrix;
mod memory;
mod retired;
mod synchronization;
mod tensor_memory;
mod thread;

use ir::{Effects, Needs, Op};

pub struct Row {
    pub name: &'static str,
    pub initials: u32,
    pub signature: &'static str,
    pub action: Action,
    pub effects: Effects,
    pub needs: &'static str,
    /// The result is an unsigned number of at most this many bits.
    pub result_bits: u8,
}

#[derive(Clone, Copy)]
pub enum Action {
    Text(&'static str),
    /// Text that only a call with the `afn` flag may become.
    Approximation(&'static str),
    /// The workgroup's barrier if the operand is 0, and else this text.
    Barrier(&'static str),
    /// A general operation, on the operands with these numbers.
    Operation(Op, &'static [usize]),
    /// The last operand's bits.
    Same,
    /// An `addrspacecast`.
    Cast,
    /// Takes a pointer to global memory that nothing writes, and its alignment.
    InvariantLoad,
    Nothing,
}

pub fn rows() -> impl Iterator<Item = &'static Row> {
    [
        thread::ROWS,
        synchronization::ROWS,
        arithmetic::ROWS,
        conversion::ROWS,
        memory::ROWS,
        copy::ROWS,
        matrix::ROWS,
        tensor_memory::ROWS,
        image::ROWS,
        retired::ROWS,
    ]
    .into_iter()
    .flatten()
}

type Text = &'static str;

const fn general(name: Text, signature: Text, action: Action) -> Row {
    let (initials, effects) = (super::pattern::initials(name), Effects::empty());
    Row { name, initials, signature, action, effects, needs: "", result_bits: 64 }
}

const fn operation(name: Text, signature: Text, op: Op, operands: &'static [usize]) -> Row {
    general(name, signature, Action::Operation(op, operands))
}

const fn pure(name: Text, signature: Text, text: Text) -> Row {
    general(name, signature, Action::Text(text))
}

/// A function of what all the lanes of a warp pass.
const fn collective(name: Text, signature: Text, text: Text) -> Row {
    pure(name, signature, text).with(Effects::CONVERGENT)
}

const fn reads(name: Text, signature: Text, text: Text) -> Row {
    pure(name, signature, text).with(Effects::READS)
}

/// Must run in its place, and no access moves across it. It writes no global memory itself.
const fn ordered(name: Text, signature: Text, text: Text) -> Row {
    pure(name, signature, text).with(Effects::all().difference(Effects::WRITES))
}

const fn writes(name: Text, signature: Text, text: Text) -> Row {
    pure(name, signature, text).with(Effects::all())
}

impl Row {
    /// Whether the name may go on with its types.
    pub fn is_overloaded(&self) -> bool {
        self.name.contains('<') || !matches!(self.action, Action::Text(_))
    }

    const fn with(self, effects: Effects) -> Self {
        Self { effects: self.effects.union(effects), ..self }
    }

    const fn needs(self, needs: Text) -> Self {
        Self { needs, ..self }
    }

    const fn bits(self, result_bits: u8) -> Self {
        Self { result_bits, ..self }
    }
}

/// Reads words such as `sm_80`, `7.0`, `before-6.4` and `wgmma`. The highest target and version
/// count, and the last feature. `sm_89:8.1` is a version that only that target needs.
pub fn needs(words: &str, sm: u32) -> Needs {
    let number = |word: &str| {
        let digits = word.bytes().filter(u8::is_ascii_digit);
        digits.fold(0, |number, digit| 10 * number + u16::from(digit - b'0'))
    };
    let mut needs = Needs::default();
    for word in words.split_ascii_whitespace() {
        let word = match word.split_once(':') {
            Some((target, version)) if u32::from(number(target)) == sm => version,
            Some(_) => continue,
            None => word,
        };
        match word.as_bytes() {
            [b's', b'm', b'_', ..] => needs.sm = needs.sm.max(number(word)),
            [_, b'.', _] => needs.version = needs.version.max(number(word)),
            _ if word.starts_with("before-") => needs.retired = number(word),
            _ => needs.only = targets_with(word),
        }
    }
    needs
}

/// The features that later processors need not have.
fn targets_with(feature: &str) -> &'static str {
    match feature {
        "wgmma" => "90a",
        "hopper" => "90a 100f 110f 120f",
        "blackwell" => "100f 110f 120f",
        "tcgen05" => "100f 110f",
        "tcgen05-specific" => "100a 103a 110a",
        "tcgen05-integer" => "100a 110a",
        "family-100" => "100f",
        "family-120" => "120f",
        "specific-100" => "100a 103a",
        "specific-103" => "103a",
        "specific-120" => "120a 121a",
        _ => unreachable!("the table names no other feature"),
    }
}
