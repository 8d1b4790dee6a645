//! What a constraint asks of an operand.

use amd_isa::{Bank, Feature, Reg, Target, Type, is_inline};
use ir::AsmOperand;

/// The widest register tuple.
const MOST_DWORDS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// Any registers of the bank.
    Any(Bank),
    Named(Reg),
    Number(i64),
    Symbol(String),
}

impl Place {
    /// The bank of its registers, unless it is a constant.
    pub fn file(&self) -> Option<Bank> {
        match *self {
            Self::Any(bank) | Self::Named(Reg { bank, .. }) => Some(bank),
            Self::Number(_) | Self::Symbol(_) => None,
        }
    }

    pub fn register(&self) -> Option<Reg> {
        if let Self::Named(reg) = *self { Some(reg) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Constraint {
    pub place: Place,
    /// The output whose registers an input shares. The place is that output's.
    pub tie: Option<usize>,
    pub dwords: u8,
    pub is_early: bool,
    /// Whether the operand has at most 16 bits, and is no boolean.
    is_narrow: bool,
}

/// What is known of an input when the kernel is compiled.
pub enum Known {
    Nothing,
    Bits(u64),
    Address(String),
}

impl Constraint {
    /// Of several alternatives, a constant is preferred, and then the first kind of register.
    /// `outputs` are those that it may be tied to.
    pub fn parse(
        operand: &AsmOperand,
        known: &Known,
        outputs: &[Self],
        target: &Target,
    ) -> Result<Self, String> {
        let (text, ty) = (operand.constraint.as_str(), operand.parts[0]);
        let bits: u32 = operand.parts.iter().map(|part| part.bits()).sum();
        let dwords = if bits == 1 { target.wave_size() / 32 } else { bits.div_ceil(32) };
        if dwords as usize > MOST_DWORDS {
            return Err(format!("it has {bits} bits, and the widest registers hold 1024"));
        }
        let finish = |place| {
            let (is_early, is_narrow) = (text.contains('&'), (2..=16).contains(&bits));
            Ok(Self { place, tie: None, dwords: dwords as u8, is_early, is_narrow })
        };
        let (mut register, mut refusal) = (None, "the constraint is empty".to_owned());
        for code in codes(text) {
            if let Ok(index) = code.parse() {
                return match outputs.get::<usize>(index) {
                    Some(output) if u32::from(output.dwords) == dwords => {
                        Ok(Self { tie: Some(index), ..output.clone() })
                    }
                    Some(_) => Err(format!("it is tied to output {index}, whose size differs")),
                    None => Err("only an input can be tied, and only to an output".into()),
                };
            }
            let place = match (immediate(code, ty, bits, known, target), known) {
                (Some(Some(value)), _) => return finish(Place::Number(value)),
                (Some(None), Known::Address(name)) if matches!(code, "i" | "X") => {
                    return finish(Place::Symbol(name.clone()));
                }
                (Some(None), _) if code == "X" => Ok(Place::Any(Bank::Vgpr)),
                (Some(None), Known::Bits(value)) => {
                    Err(format!("{value:#x} is not among the constants that `{code}` allows"))
                }
                (Some(None), _) => Err(format!("`{code}` needs a constant")),
                (None, _) => registers(code, dwords as u8, bits == 1, target),
            };
            match place {
                Ok(place) => register = register.or(Some(place)),
                Err(message) => refusal = message,
            }
        }
        register.map_or(Err(refusal), finish)
    }

    /// Checks it against the earlier outputs, or the earlier inputs.
    pub fn check(self, is_input: bool, peers: &[Self]) -> Result<Self, String> {
        if is_input && self.place.register().is_some_and(|reg| reg.overlaps(Reg::EXEC)) {
            return Err("EXEC is no input: the text must set it, and restore it".into());
        }
        let clashes = |peer: &Self| match self.place.register().zip(peer.place.register()) {
            Some((own, other)) => own.overlaps(other),
            None => self.tie.is_some() && self.tie == peer.tie,
        };
        match peers.iter().any(clashes) {
            true => Err("another operand has its registers".into()),
            false => Ok(self),
        }
    }

    /// Whether the text may want it as `v0.l`.
    pub fn may_be_half(&self) -> bool {
        self.is_narrow && self.place.file() == Some(Bank::Vgpr)
    }
}

/// The letters, `^XY` pairs, numbers and `{names}` of a constraint.
fn codes(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(['&', '%', '|', ' ']);
        let (start, end) = match text.chars().next()? {
            '{' => (0, text.find('}').map_or(text.len(), |close| close + 1)),
            '^' if text.is_char_boundary(3) => (1, 3),
            '0'..='9' => (0, text.bytes().take_while(u8::is_ascii_digit).count()),
            other => (0, other.len_utf8()),
        };
        let code = &text[start..end];
        text = &text[end..];
        Some(code)
    })
}

/// `None` unless `code` asks for a constant; then the number to write, if the operand fits.
fn immediate(
    code: &str,
    ty: ir::Type,
    width: u32,
    known: &Known,
    target: &Target,
) -> Option<Option<i64>> {
    if !matches!(code, "i" | "n" | "X" | "I" | "J" | "A" | "B" | "C" | "DA" | "DB") {
        return None;
    }
    let &Known::Bits(bits) = known else { return Some(None) };
    let is_generic = matches!(code, "i" | "n" | "X");
    // A pair of equal halves stands for one of them.
    let is_splat = ty.is_packed() && !is_generic && bits >> 16 == bits & 0xffff;
    let width = if is_splat { 16 } else { width };
    let unsigned = bits & u64::MAX >> (64 - width);
    let signed =
        if width == 1 { unsigned as i64 } else { (bits << (64 - width)) as i64 >> (64 - width) };
    let is_small = (-16..=64).contains(&signed);
    let inline = |bits: u64, width: u32| {
        let ty = match (width, ty) {
            (64, _) => Type::F64,
            (16, ir::Type::F16 | ir::Type::V2F16) => Type::F16,
            (16, ir::Type::BF16 | ir::Type::V2BF16) => Type::Bf16,
            (..=16, _) => Type::B16,
            _ => Type::F32,
        };
        is_inline(target, ty, bits)
    };
    let fits = match code {
        "I" => is_small,
        "J" => i16::try_from(signed).is_ok(),
        "A" => is_small || inline(unsigned, width),
        "B" => i32::try_from(signed).is_ok(),
        "C" => is_small || u32::try_from(unsigned).is_ok(),
        "DA" if width == 64 => inline(bits >> 32, 32) && inline(bits & 0xffff_ffff, 32),
        "DA" => is_small || inline(unsigned, width),
        _ => true,
    };
    Some(fits.then_some(if is_small || is_generic { signed } else { unsigned as i64 }))
}

fn registers(code: &str, dwords: u8, is_boolean: bool, target: &Target) -> Result<Place, String> {
    let place = match code {
        "v" | "VA" => Place::Any(Bank::Vgpr),
        "s" | "r" => Place::Any(Bank::Sgpr),
        "a" => Place::Any(Bank::Agpr),
        _ => match code.strip_prefix('{') {
            Some(name) => Place::Named(named(name.trim_end_matches('}'), dwords, target)?),
            _ => return Err(format!("the constraint `{code}` is not one of AMD's")),
        },
    };
    match place {
        Place::Any(Bank::Agpr) | Place::Named(Reg { bank: Bank::Agpr, .. })
            if !target.has(Feature::MAIInsts) =>
        {
            Err(format!("{target} has no AGPRs"))
        }
        Place::Any(Bank::Sgpr) => Ok(place),
        Place::Named(reg) if reg.bank == Bank::Sgpr && !reg.is_read_only() => Ok(place),
        _ if is_boolean => Err("an `i1` is a lane mask, and needs SGPRs".into()),
        _ => Ok(place),
    }
}

/// One numbered register stands for as many as the value needs.
fn named(name: &str, dwords: u8, target: &Target) -> Result<Reg, String> {
    if name.ends_with(".h") {
        return Err("a 16-bit operand lies in the low half of its register".into());
    }
    let given = Reg::from_name(name.trim_end_matches(".l"))
        .ok_or_else(|| format!("`{name}` is not a register"))?;
    let is_numbered = given.bank != Bank::Sgpr || given.index < Reg::VCC.index;
    let reg = given.with_count(dwords);
    let narrows = matches!(given, Reg::VCC | Reg::EXEC) && dwords == 1;
    if reg != given && !narrows && !(is_numbered && given.count == 1) {
        return Err(format!("`{name}` holds {} dwords, but the value has {dwords}", given.count));
    }
    let (alignment, end) = match reg.bank {
        Bank::Sgpr if !is_numbered => (1, u16::MAX),
        Bank::Sgpr => (4, target.named_sgprs()),
        _ => (1 + u16::from(target.has(Feature::RequiresAlignedVGPRs)), 256),
    };
    let alignment = alignment.min(u16::from(dwords).next_power_of_two());
    if reg.end() > end {
        Err(format!("`{reg}` is past the last register of {target}"))
    } else if !reg.index.is_multiple_of(alignment) {
        Err(format!("`{reg}` must start at a multiple of {alignment}"))
    } else {
        Ok(reg)
    }
}
