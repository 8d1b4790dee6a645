//! Runs vector ALU instructions, 32 lanes at a time.
//!
//! An instruction is one or more [`Part`]s, each a function from bit fields to a bit field: the
//! two halves of a packed or dual operation, a sum and its carry. All read before any writes.

mod conversions;
mod decode;

pub use decode::OUT_OF_RANGE;
use smallvec::SmallVec;

use super::alu::number::{Mode, Type, flush_single, map};
use super::alu::{Context, Function, Taint, Wide};
use super::lanes::Shuffle;
use super::wave::{RegisterId, Row, Scalar, Wave, nonzero_lanes};
use crate::value::{Value, fillings, low_bits, sign_extend};

pub struct VectorOperation {
    parts: Vec<Part>,
    /// Where each lane reads source 0.
    dpp: Option<Box<Shuffle>>,
    /// It computes one value for the wave, whatever lanes are active.
    uniform: bool,
}

struct Part {
    function: Function,
    sources: SmallVec<[Source; 4]>,
    sink: Sink,
    control: u32,
    clamp: bool,
    /// The output modifier: 1 doubles, 2 quadruples, 3 halves.
    scale: u8,
}

#[derive(Debug, Clone, Copy)]
enum Location {
    Vector(RegisterId),
    Scalar(Scalar),
    /// A bit for each lane.
    Mask(Scalar),
    /// This word of a mask of the lanes below each lane.
    LanesBelow(u32),
}

#[derive(Debug, Clone, Copy)]
struct Source {
    location: Location,
    shift: u32,
    width: u32,
    /// The field is narrower than the type, and grows by its sign.
    signed: bool,
    /// Bits to clear and then to flip: `abs` and `neg`.
    clear: u64,
    flip: u64,
}

/// What becomes of a register's bits around a narrower result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Rest {
    Kept,
    Zero,
    Sign,
}

#[derive(Debug, Clone, Copy)]
enum Sink {
    Vector { id: RegisterId, shift: u32, width: u32, rest: Rest },
    Mask(Scalar),
    Scalar { to: Scalar, shift: u32 },
}

/// One part's results in 32 lanes.
#[derive(Clone, Default)]
struct Computed {
    bits: Wide,
    /// Meaningful only if a lane is `tainted`.
    undefined: Wide,
    tainted: u32,
}

/// Buffers that every vector instruction reuses.
#[derive(Default)]
pub struct Workspace {
    inputs: [Wide; 4],
    undefined: [Wide; 4],
    computed: Vec<Computed>,
}

impl VectorOperation {
    pub fn execute(&self, wave: &mut Wave, workspace: &mut Workspace) {
        let exec = if self.uniform { 1 } else { wave.exec() };
        let active = self.dpp.as_ref().map_or(exec, |dpp| dpp.written_lanes(exec));
        let halves = if self.uniform { 1 } else { wave.halves() };
        if workspace.computed.len() < self.parts.len() * halves {
            workspace.computed.resize(self.parts.len() * halves, Computed::default());
        }
        for (index, part) in self.parts.iter().enumerate() {
            for half in (0..halves).filter(|half| (active >> (32 * half)) as u32 != 0) {
                let active = (active >> (32 * half)) as u32;
                part.compute(
                    wave,
                    half,
                    active,
                    self.dpp.as_deref(),
                    workspace,
                    index * halves + half,
                );
            }
        }
        for (part, computed) in self.parts.iter().zip(workspace.computed.chunks(halves)) {
            part.sink.write(wave, active, computed);
        }
    }
}

/// Unlike `array::from_fn`, this vectorizes.
#[inline(always)]
fn lanes<T: Copy + Default>(f: impl Fn(usize) -> T) -> [T; 32] {
    let mut values = [T::default(); 32];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = f(lane);
    }
    values
}

impl Source {
    /// Loads and widens a whole, defined register in one pass: by far the most common source.
    #[inline(always)]
    fn load_dword(
        &self,
        row: &Row,
        ty: Type,
        function: &Function,
        mode: Mode,
        out: &mut Wide,
    ) -> bool {
        let word = |lane: usize| row.bits[lane] & !(self.clear as u32) ^ self.flip as u32;
        let single = |bits: u32| f64::from(f32::from_bits(bits)).to_bits();
        match ty {
            Type::U32 => *out = lanes(|lane| word(lane).into()),
            Type::I32 => *out = lanes(|lane| word(lane) as i32 as u64),
            Type::F32
                if function.signalling
                    && row
                        .bits
                        .iter()
                        .fold(false, |any, &bits| any | f32::from_bits(bits).is_nan()) =>
            {
                return false;
            }
            Type::F32 if function.flushes.unwrap_or(mode.flushes_inputs(ty)) => {
                *out = lanes(|lane| single(flush_single(word(lane))));
            }
            Type::F32 => *out = lanes(|lane| single(word(lane))),
            _ => return false,
        }
        true
    }
    /// Cuts the field out of whole registers.
    #[inline(always)]
    fn extract(&self, ty: Type, values: &mut [u64]) {
        if self.shift != 0 || !self.width.is_multiple_of(32) {
            map(values, |value| value >> self.shift & low_bits(self.width));
        }
        if self.signed {
            map(values, |value| sign_extend(value, self.width) & low_bits(ty.bits()));
        }
    }

    #[inline(always)]
    fn widen(&self, ty: Type, function: &Function, mode: Mode, values: &mut [u64]) {
        self.extract(ty, values);
        if self.clear | self.flip != 0 {
            map(values, |value| value & !self.clear ^ self.flip);
        }
        if ty.is_float() && function.flushes.unwrap_or(mode.flushes_inputs(ty)) {
            ty.flush(values);
        }
        ty.widen(values, function.signalling);
    }

    /// Reads the registers, and tells whether `undefined` was filled in: it may be needed.
    #[inline(always)]
    fn load(
        &self,
        wave: &Wave,
        half: usize,
        active: u32,
        bits: &mut Wide,
        undefined: &mut Wide,
    ) -> bool {
        match self.location {
            Location::Vector(id) => {
                let low = wave.row(id, half);
                let high = (self.shift + self.width > 32).then(|| wave.row(id + 1, half));
                let join = |out: &mut Wide, words: fn(&Row) -> &[u32; 32]| match high {
                    None => *out = lanes(|n| words(low)[n].into()),
                    Some(high) => {
                        *out =
                            lanes(|n| u64::from(words(low)[n]) | u64::from(words(high)[n]) << 32);
                    }
                };
                join(bits, |row| &row.bits);
                let tainted = (low.tainted | high.map_or(0, |high| high.tainted)) & active != 0;
                if tainted {
                    join(undefined, |row| &row.undefined);
                }
                tainted
            }
            Location::Scalar(scalar) => {
                let value =
                    wave.scalar(scalar).map(|bits| bits & low_bits(self.shift + self.width));
                bits[0] = value.bits;
                if value.undefined != 0 {
                    undefined.fill(value.undefined);
                }
                value.undefined != 0
            }
            Location::Mask(mask) => {
                let value = wave.scalar(mask).map(|bits| bits >> (32 * half));
                *bits = lanes(|lane| value.bits >> lane & 1);
                let tainted = value.undefined as u32 & active != 0;
                if tainted {
                    *undefined = lanes(|lane| value.undefined >> lane & 1);
                }
                tainted
            }
            Location::LanesBelow(word) => {
                *bits =
                    lanes(|lane| ((1u64 << (32 * half + lane)) - 1) >> (32 * word) & 0xffff_ffff);
                false
            }
        }
    }
}

impl Part {
    fn compute(
        &self,
        wave: &Wave,
        half: usize,
        active: u32,
        dpp: Option<&Shuffle>,
        work: &mut Workspace,
        slot: usize,
    ) {
        let (function, mode) = (&self.function, wave.mode);
        let mut suspects = 0;
        for (n, (source, &ty)) in self.sources.iter().zip(&function.sources).enumerate() {
            let (bits, undefined) = (&mut work.inputs[n], &mut work.undefined[n]);
            if let (None, Location::Vector(id), 32) = (dpp, source.location, source.width)
                && let row = wave.row(id, half)
                && row.tainted & active == 0
                && source.load_dword(row, ty, function, mode, bits)
            {
                continue;
            }
            let suspect = match (dpp, source.location) {
                (Some(dpp), Location::Vector(id)) if n == 0 => {
                    let (exec, width) =
                        (wave.exec(), (source.shift + source.width).next_multiple_of(32));
                    for lane in 0..32 {
                        let from = dpp.source(32 * half + lane, exec);
                        let value =
                            from.map_or(Value::default(), |from| wave.field(id, from, 0, width));
                        (bits[lane], undefined[lane]) = (value.bits, value.undefined);
                    }
                    true
                }
                _ => source.load(wave, half, active, bits, undefined),
            };
            if let Location::Scalar(_) = source.location {
                source.widen(ty, function, mode, &mut bits[..1]);
                *bits = [bits[0]; 32];
            } else {
                source.widen(ty, function, mode, bits);
            }
            if suspect {
                source.extract(ty, undefined);
                if !ty.is_float() {
                    ty.widen(undefined, false);
                }
                suspects |= 1 << n;
            }
        }

        let rounding = function.rounding.unwrap_or(mode.rounding(function.result));
        let cx = Context { ty: function.ty, rounding, ieee: mode.ieee(), control: self.control };
        let out = &mut work.computed[slot];
        self.apply(&work.inputs, &mut out.bits, &cx, mode);
        out.tainted = 0;
        if suspects != 0 {
            for n in (0..4).filter(|n| suspects >> n & 1 == 0) {
                work.undefined[n] = [0; 32];
            }
            self.spread_taint(&work.inputs, &work.undefined, active, out, &cx, mode);
        }
    }

    /// Runs the function on widened inputs, and narrows its results.
    fn apply(&self, inputs: &[Wide; 4], out: &mut Wide, cx: &Context, mode: Mode) {
        let ty = self.function.result;
        (self.function.kernel)(inputs, out, cx);
        let adjust = |out: &mut Wide, f: &dyn Fn(f64) -> f64| {
            map(out, |value| f(f64::from_bits(value)).to_bits())
        };
        if !ty.is_float() {
            if self.clamp {
                let (least, most) = ty.range();
                map(out, |value| (value as i64).clamp(least, most) as u64);
            }
            return ty.narrow(out, cx.rounding);
        }
        let flushes = self.function.flushes.unwrap_or(mode.flushes_results(ty));
        // Hardware ignores the output modifier where it must be exact, and loses the sign of zero.
        if self.scale != 0 && flushes && !mode.ieee() {
            adjust(out, &|value| value * [1.0, 2.0, 4.0, 0.5][usize::from(self.scale)] + 0.0);
        }
        if self.clamp {
            let keeps_nan = !mode.clamps_nan_to_zero();
            adjust(out, &|value| match value {
                _ if value.is_nan() && keeps_nan => value,
                _ if value > 0.0 => value.min(1.0),
                _ => 0.0,
            });
        }
        if let Some(format) = ty.format().filter(|format| mode.saturates() && format.bits() <= 16) {
            let (most, keeps_infinity) = (format.max(), format.bits() == 16);
            adjust(out, &|value| {
                if value.is_infinite() && keeps_infinity { value } else { value.clamp(-most, most) }
            });
        }
        ty.narrow(out, cx.rounding);
        if flushes {
            ty.flush(out);
        }
    }

    #[inline(never)]
    fn spread_taint(
        &self,
        inputs: &[Wide; 4],
        undefined: &[Wide; 4],
        active: u32,
        out: &mut Computed,
        cx: &Context,
        mode: Mode,
    ) {
        let any: Wide =
            std::array::from_fn(|lane| undefined.iter().fold(0, |any, source| any | source[lane]));
        let lanes_of = |values: &Wide| {
            (0..32).fold(0, |mask, lane| mask | u32::from(values[lane] != 0) << lane)
        };
        if lanes_of(&any) & active == 0 {
            return;
        }
        let value =
            |n: usize, lane: usize| Value { bits: inputs[n][lane], undefined: undefined[n][lane] };
        match self.function.taint {
            Taint::Whole => {
                out.undefined =
                    any.map(|any| u64::from(any != 0) * low_bits(self.function.result.bits()))
            }
            Taint::Equality => {
                out.undefined = std::array::from_fn(|lane| {
                    value(0, lane).differs(value(1, lane)).is_none().into()
                });
            }
            Taint::Probe => {
                out.undefined = [0; 32];
                let mut attempt = [0; 32];
                for fill in fillings(self.sources.len()) {
                    let filled = std::array::from_fn(|n| {
                        std::array::from_fn(|lane| value(n, lane).filled(fill[n]))
                    });
                    self.apply(&filled, &mut attempt, cx, mode);
                    for (lane, bits) in attempt.into_iter().enumerate() {
                        out.undefined[lane] |= bits ^ out.bits[lane];
                    }
                }
            }
        }
        out.tainted = lanes_of(&out.undefined) & active;
    }
}

impl Sink {
    #[inline]
    fn write(&self, wave: &mut Wave, active: u64, computed: &[Computed]) {
        let halves = computed
            .iter()
            .enumerate()
            .map(|(half, out)| (half, (active >> (32 * half)) as u32, out));
        let halves = halves.filter(|&(_, active, _)| active != 0);
        match *self {
            Self::Vector { id, shift, width, rest } => {
                let (field, sign) = (low_bits(width), u64::from(rest == Rest::Sign) << (width - 1));
                let changed = if rest == Rest::Kept { field << shift } else { u64::MAX };
                let place = |value: u64| ((value & field) ^ sign).wrapping_sub(sign) << shift;
                for (half, active, out) in halves {
                    for word in 0..(shift + width).div_ceil(32) {
                        let (row, down) = (wave.row_mut(id + word as usize, half), 32 * word);
                        let words = |values: &Wide| match shift == 0 && width >= 32 {
                            true => lanes(|lane| (values[lane] >> down) as u32),
                            false => lanes(|lane| (place(values[lane]) >> down) as u32),
                        };
                        let undefined = (out.tainted != 0).then(|| words(&out.undefined));
                        row.write(
                            active,
                            (changed >> down) as u32,
                            &words(&out.bits),
                            undefined.as_ref(),
                        );
                    }
                }
            }
            Self::Mask(to) => {
                let mut mask = Value::default();
                for (half, active, out) in halves {
                    let bits = nonzero_lanes(&lanes(|lane| out.bits[lane] as u32)) & active;
                    mask = mask.or(Value { bits: bits.into(), undefined: out.tainted.into() }
                        .map(|v| v << (32 * half)));
                }
                wave.set_scalar(to, mask);
            }
            Self::Scalar { to, shift } => {
                let out = &computed[0];
                let value = Value {
                    bits: out.bits[0],
                    undefined: out.undefined[0] * u64::from(out.tainted & 1),
                };
                let low = if shift == 0 { Value::default() } else { wave.scalar(to) };
                wave.set_scalar(to, low.or(value.map(|bits| bits << shift)));
            }
        }
    }
}
