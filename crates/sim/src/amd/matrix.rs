//! Matrix multiplies: WMMA and SWMMAC of RDNA, and dense, sparse and scaled MFMA of CDNA.
//!
//! Decoding lists where each element lies; running gathers, multiplies and scatters. Sums of
//! narrow products are exact and rounded once, and `f32` and `f64` ones are chains of FMAs.

use amd_isa::{Bank, Feature, Flags, Generation, Operand};

use super::alu::number::Type;
use super::decode::Decoder;
use super::instruction::{Role, Unit};
use super::wave::{RegisterId, Scalar, Wave};
use crate::float::{Rounding, fma_to_odd, power_of_two};
use crate::stop::Stop;
use crate::value::{Value, low_bits};

/// A lane, and a bit in its share of an operand's registers.
type Spot = (u8, u16);

#[derive(Clone, Copy)]
enum Home {
    /// The first, and how many.
    Registers(RegisterId, usize),
    Everywhere(Scalar),
}

/// The elements of an operand, in the order of its spots.
struct Numbers {
    values: Vec<f64>,
    undefined: Vec<bool>,
}

struct Elements {
    home: Home,
    ty: Type,
    spots: Vec<Spot>,
    /// Whether to negate the even and the odd elements.
    negates: [bool; 2],
    absolute: bool,
    /// RDNA 3 wants the same data in every 16 lanes.
    replicated: bool,
}

/// Which of CDNA's matrix pipelines runs an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipeline {
    Xdl,
    Single,
    Double,
}

pub struct Matrix {
    shape: Shape,
    /// By block, row and stored K.
    a: Elements,
    /// By block, column and K.
    b: Elements,
    /// By block, row and column.
    c: Elements,
    result: RegisterId,
    /// For each element of a sparse A, which of its four columns it is in.
    indices: Option<Elements>,
    /// The exponents for each 32 elements of A and of B.
    scales: Option<[Elements; 2]>,
    clamp: bool,
    pub pipeline: Pipeline,
    /// The time that it takes, in units of four clocks.
    pub passes: u32,
}

/// `blocks` products of `size` by `depth` and `depth` by `size` matrices.
#[derive(Debug, Clone, Copy)]
struct Shape {
    blocks: usize,
    size: usize,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Cdna,
    Rdna3,
    Rdna4,
}

/// RDNA 4 gives the second half of a wave32's items to the upper lanes of a wave64.
fn fold_into_wave64(
    lanes: usize,
    (lane, item): (usize, usize),
    items: usize,
    bits: usize,
) -> (usize, usize) {
    if lanes == 64 && items * bits > 32 {
        (lane + 32 * (item / (items / 2)), item % (items / 2))
    } else {
        (lane, item)
    }
}

impl Layout {
    /// The lane and item of each element of A or B, which has `depth` along K. RDNA 4 puts `run`
    /// bits along K in one lane.
    fn factor(
        self,
        lanes: usize,
        shape: Shape,
        depth: usize,
        bits: usize,
        run: usize,
    ) -> Vec<(usize, usize)> {
        let rows = shape.blocks * shape.size;
        let place = |row: usize, k: usize, groups: usize, run: usize| {
            (row + rows * (k / run % groups), k / (run * groups) * run + k % run)
        };
        let spot = |row, k| match self {
            Self::Rdna3 => (row, k),
            Self::Rdna4 => fold_into_wave64(
                lanes,
                place(row, k, 2, (run / bits).min(depth / 2)),
                depth / 2,
                bits,
            ),
            Self::Cdna => place(
                row,
                k,
                64 / rows,
                (depth * rows / 64).min(if bits < 8 { 32 } else { 128 / bits }),
            ),
        };
        (0..rows * depth).map(|index| spot(index / depth, index % depth)).collect()
    }

    /// The lane and item of each element of C and D.
    fn sum(
        self,
        lanes: usize,
        Shape { blocks, size, .. }: Shape,
        bits: usize,
    ) -> Vec<(usize, usize)> {
        let spot = |row: usize, column: usize| match self {
            Self::Rdna3 => (column + 16 * (row % (lanes / 16)), row / (lanes / 16) * (32 / bits)),
            Self::Rdna4 => fold_into_wave64(lanes, (column + 16 * (row / 8), row % 8), 8, bits),
            Self::Cdna if bits == 64 && blocks > 1 => (column + 4 * (row / 4) + 16 * (row % 4), 0),
            Self::Cdna => {
                let (height, groups) = (if bits == 64 { 1 } else { 4 }, 64 / size);
                (
                    column + size * (row / height % groups),
                    row / (height * groups) * height + row % height,
                )
            }
        };
        (0..blocks * size * size).map(|index| spot(index / size, index % size)).collect()
    }
}

/// The lane that B is read from, for each value of `blgp`.
fn permuted_b_lane(blgp: u8, lane: usize) -> usize {
    match usize::from(blgp) {
        0 => lane,
        group @ (1 | 2) => lane % 32 + 32 * (group - 1),
        3 => (lane + 16) % 64,
        group => lane % 16 + 16 * (group & 3),
    }
}

impl Elements {
    fn new(
        d: &mut Decoder,
        operand: Operand,
        role: Role,
        ty: Type,
        spots: Vec<Spot>,
    ) -> Result<Self, Stop> {
        let home = match operand.reg().filter(|reg| reg.bank != Bank::Sgpr) {
            Some(reg) => {
                let bits =
                    spots.iter().map(|spot| u32::from(spot.1) + ty.bits()).max().unwrap_or(0);
                let count = bits.div_ceil(32) as u8;
                Home::Registers(d.read_vector(reg.with_count(count).into(), role)?, count.into())
            }
            None => Home::Everywhere(d.read_scalar(operand, role)?),
        };
        Ok(Self { home, ty, spots, negates: [false; 2], absolute: false, replicated: false })
    }

    fn gather(&self, wave: &Wave) -> Numbers {
        let (bits, count) = (self.ty.bits(), self.spots.len());
        let (mut values, mut undefined) = (vec![0; count], vec![false; count]);
        match self.home {
            Home::Everywhere(scalar) => {
                let value = wave.scalar(scalar).map(|value| value & low_bits(bits));
                values.fill(value.bits);
                undefined.fill(value.undefined != 0);
            }
            Home::Registers(first, registers) => {
                let (rows, halves) = (wave.rows(first, registers), wave.halves());
                if 32 % bits == 0 && rows.iter().all(|row| row.tainted == 0) {
                    for (value, &(lane, bit)) in values.iter_mut().zip(&self.spots) {
                        let row = &rows[usize::from(bit / 32) * halves + usize::from(lane / 32)];
                        *value = u64::from(row.bits[usize::from(lane % 32)] >> (bit % 32))
                            & low_bits(bits);
                    }
                } else {
                    for (n, &(lane, bit)) in self.spots.iter().enumerate() {
                        let value = wave.field(first, lane.into(), bit.into(), bits);
                        (values[n], undefined[n]) = (value.bits, value.undefined != 0);
                    }
                }
                for register in rows.chunks(halves).filter(|_| self.replicated) {
                    let original = &register[0].bits[..16];
                    let copies = register.iter().flat_map(|row| row.bits.chunks(16)).skip(1);
                    for copy in copies.filter(|&copy| copy != original) {
                        (0..16).for_each(|line| {
                            undefined[line * count / 16] |= copy[line] != original[line]
                        });
                    }
                }
            }
        }
        self.ty.widen(&mut values, false);
        if self.absolute || self.negates != [false; 2] {
            for (n, value) in values.iter_mut().enumerate().filter(|_| self.ty.is_float()) {
                *value = *value & u64::MAX >> u32::from(self.absolute)
                    ^ u64::from(self.negates[n % 2]) << 63;
            }
        }
        let values = match self.ty.is_float() {
            true => values.into_iter().map(f64::from_bits).collect(),
            false => values.into_iter().map(|value| value as i64 as f64).collect(),
        };
        Numbers { values, undefined }
    }
}

impl Matrix {
    pub fn is_named(name: &str) -> bool {
        ["v_wmma_", "v_swmmac_", "v_mfma_", "v_smfmac_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    }

    /// The shape, and the names of the types of the result, of A and of B.
    fn parse(name: &str) -> Option<(Shape, [&str; 3])> {
        let pieces: Vec<_> =
            name.split('_').skip(2).filter(|&piece| !matches!(piece, "scale" | "1k")).collect();
        let (size, rest) = pieces.get(1)?.split_once('x')?;
        let rest = rest.split_once('x')?.1;
        // Older names join the type to the depth.
        let (depth, joined) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let is_type = |piece: &&str| piece.starts_with(char::is_alphabetic);
        let types: Vec<_> =
            [joined].into_iter().chain(pieces[2..].iter().copied()).filter(is_type).collect();
        let shape = Shape { blocks: 1, size: size.parse().ok()?, depth: depth.parse().ok()? };
        Some((shape, [pieces[0], types.first()?, types.last()?]))
    }

    pub fn decode(d: &mut Decoder) -> Result<Self, Stop> {
        let (inst, mods, lanes) = (d.inst, d.inst.mods, d.lanes());
        let (mut shape, names) = Self::parse(d.name).ok_or_else(|| d.unknown())?;
        let layout = match d.target.generation() {
            Generation::Gfx9 => Layout::Cdna,
            Generation::Gfx11 => Layout::Rdna3,
            _ => Layout::Rdna4,
        };
        let (sparse, any_format) = (d.name.starts_with("v_s"), names[1] == "f8f6f4");
        if d.target.has(Feature::GFX1250Insts)
            && (sparse || any_format || shape.size != 16 || shape.depth == 16)
        {
            return Err(d.unknown());
        }
        let ty = |name: &str, index: u8| match name {
            "f8f6f4" => d.element(
                ["fp8", "bf8", "fp6", "bf6", "fp4"]
                    .get(usize::from([mods.cbsz, mods.blgp][usize::from(index)]))?,
            ),
            "iu8" | "iu4" => {
                d.element(&name.replace("iu", if mods.neg >> index & 1 != 0 { "i" } else { "u" }))
            }
            "xf32" => Some(Type::F32),
            _ => d.element(name),
        };
        let (Some(sum), Some(a_type), Some(b_type)) =
            (ty(names[0], 0), ty(names[1], 0), ty(names[2], 1))
        else {
            return Err(d.unknown());
        };
        let [sum_bits, a_bits, b_bits] = [sum, a_type, b_type].map(|ty| ty.bits() as usize);
        if layout == Layout::Cdna {
            shape.blocks = usize::from(d.vector(inst.dst[0])?.count) * 64 * 32
                / (sum_bits * shape.size * shape.size);
        }
        let stored = shape.depth >> usize::from(sparse);
        let mut a = layout.factor(lanes, shape, stored, a_bits, 64);
        let mut b = layout.factor(lanes, shape, shape.depth, b_bits, 64 << usize::from(sparse));
        if layout == Layout::Cdna && !sparse && !any_format && sum != Type::F64 {
            let span = 64 >> mods.cbsz.min(4);
            if mods.cbsz != 0 {
                a.iter_mut()
                    .for_each(|spot| spot.0 = (spot.0 % span + span * usize::from(mods.abid)) % 64);
            }
            b.iter_mut().for_each(|spot| spot.0 = permuted_b_lane(mods.blgp, spot.0));
        }
        let spots = |items: &[(usize, usize)], bits: usize, first: usize| -> Vec<Spot> {
            items.iter().map(|&(lane, item)| (lane as u8, (first + item * bits) as u16)).collect()
        };

        let high = layout == Layout::Rdna3 && sum_bits == 16 && mods.op_sel & 4 != 0;
        let c = spots(&layout.sum(lanes, shape, sum_bits), sum_bits, 16 * usize::from(high));
        let mut c = Elements::new(
            d,
            if sparse { inst.dst[0] } else { inst.src[2] },
            Role::Accumulator,
            sum,
            c,
        )?;
        let mut factors = [
            Elements::new(d, inst.src[0], Role::Plain, a_type, spots(&a, a_bits, 0))?,
            Elements::new(d, inst.src[1], Role::Plain, b_type, spots(&b, b_bits, 0))?,
        ];
        let [low, high] = if sum == Type::F64 { [mods.blgp; 2] } else { [mods.neg, mods.neg_hi] };
        for (index, factor) in factors.iter_mut().enumerate() {
            factor.negates = [low, high].map(|mask| a_type.is_float() && mask >> index & 1 != 0);
            factor.replicated = layout == Layout::Rdna3;
        }
        (c.negates, c.absolute) = ([low & 4 != 0; 2], mods.neg_hi & 4 != 0);

        let mut indices = None;
        if sparse {
            let set_bits = 2 * a.iter().map(|spot| spot.1 + 1).max().unwrap_or(1);
            let set = mods.index_key | if mods.cbsz & 3 == 0 { mods.abid } else { 0 };
            let spots = spots(&a, 2, usize::from(set) * set_bits % 32);
            indices = Some(Elements::new(d, inst.src[2], Role::Plain, Type::Unsigned(2), spots)?);
        }
        let mut scales = None;
        if d.name.contains("_scale_") {
            let runs = shape.depth / 32;
            let items: Vec<_> =
                (0..shape.size * runs).map(|n| (n / runs + shape.size * (n % runs), 0)).collect();
            let mut scale = |index: usize| {
                let byte = mods.op_sel >> index & 1 | (mods.op_sel_hi >> index & 1) << 1;
                // A constant gives its exponent.
                let operand = inst.src[3 + index];
                let operand = operand.constant().map_or(operand, |bits| Operand::Imm(bits >> 23));
                Elements::new(
                    d,
                    operand,
                    Role::Plain,
                    Type::U8,
                    spots(&items, 8, 8 * usize::from(byte)),
                )
            };
            scales = Some([scale(0)?, scale(1)?]);
        }

        let pipeline = match a_type {
            Type::F64 => Pipeline::Double,
            Type::F32 if names[1] == "f32" && d.target.has(Feature::GFX940Insts) => {
                Pipeline::Single
            }
            _ => Pipeline::Xdl,
        };
        d.facts.unit = Unit::Matrix;
        let passes = Self::passes(d, layout, shape, names[1], a_bits.max(b_bits), sparse);
        let (result, clamp, [a, b]) =
            (d.write_vector(inst.dst[0])?, mods.has(Flags::CLAMP), factors);
        Ok(Self { shape, a, b, c, result, indices, scales, clamp, pipeline, passes })
    }

    /// From the manuals' tables of cycles.
    fn passes(
        d: &Decoder,
        layout: Layout,
        shape: Shape,
        name: &str,
        bits: usize,
        sparse: bool,
    ) -> u32 {
        let stored = shape.depth >> usize::from(sparse);
        let wide = shape.size as u32 / 16;
        match layout {
            Layout::Rdna3 => {
                if bits == 4 {
                    4
                } else {
                    8
                }
            }
            Layout::Rdna4 if d.target.has(Feature::GFX1250Insts) => 2 << u32::from(name == "iu8"),
            Layout::Rdna4 => (stored * bits / 64).max(2) as u32,
            Layout::Cdna if bits == 64 && shape.size == 4 => 4,
            Layout::Cdna if bits == 64 => 8 << u32::from(d.target.has(Feature::GFX950Insts)),
            Layout::Cdna if shape.size == 4 => 2,
            Layout::Cdna if name == "f8f6f4" => (4 * wide) << u32::from(bits == 8),
            Layout::Cdna
                if name == "f32" || shape.blocks > 1 || !d.target.has(Feature::GFX940Insts) =>
            {
                8 * wide
            }
            Layout::Cdna => 4 * wide,
        }
    }

    /// It reads and writes every lane, active or not.
    pub fn execute(&self, wave: &mut Wave) {
        let Shape { size, depth, .. } = self.shape;
        let ([a, b], mut sums) = (self.factors(wave), self.c.gather(wave));
        let spoiled = |factor: &Numbers| {
            factor.undefined.chunks(depth).map(|line| line.contains(&true)).collect::<Vec<_>>()
        };
        let (bad_rows, bad_columns) = (spoiled(&a), spoiled(&b));

        // B by block, K and column, so that the inner loop runs along a row of the result.
        let mut b_rows = vec![0.0; b.values.len()];
        for (column, values) in b.values.chunks(depth).enumerate() {
            let start = column / size * size * depth + column % size;
            values.iter().enumerate().for_each(|(k, &value)| b_rows[start + k * size] = value);
        }
        let rows = sums.values.chunks_mut(size).zip(sums.undefined.chunks_mut(size));
        for (row, (sums, undefined)) in rows.enumerate() {
            let block = row / size * size;
            let (a, b) = (&a.values[row * depth..][..depth], &b_rows[block * depth..]);
            match size {
                4 => self.accumulate::<4>(a, b, sums),
                16 => self.accumulate::<16>(a, b, sums),
                _ => self.accumulate::<32>(a, b, sums),
            }
            undefined
                .iter_mut()
                .zip(&bad_columns[block..])
                .for_each(|(bad, column)| *bad |= bad_rows[row] | column);
        }

        self.scatter(wave, sums);
    }

    /// Adds a row of A times B to a row of the result.
    fn accumulate<const SIZE: usize>(&self, a: &[f64], b: &[f64], row: &mut [f64]) {
        let mut sums = [0.0; SIZE];
        sums.copy_from_slice(row);
        let terms = a.iter().zip(b.as_chunks::<SIZE>().0);
        match self.a.ty {
            Type::F64 => {
                terms.for_each(|(a, b)| (0..SIZE).for_each(|n| sums[n] = a.mul_add(b[n], sums[n])))
            }
            Type::F32 => terms.for_each(|(&a, b)| {
                (0..SIZE).for_each(|n| sums[n] = f64::from(fma_to_odd(a, b[n], sums[n]) as f32))
            }),
            _ => terms.for_each(|(a, b)| (0..SIZE).for_each(|n| sums[n] += a * b[n])),
        }
        row.copy_from_slice(&sums);
    }

    fn scatter(&self, wave: &mut Wave, sums: Numbers) {
        let ty = self.c.ty;
        let mut values: Vec<_> = match ty {
            Type::Signed(_) if self.clamp => {
                sums.values.into_iter().map(|sum| sum as i32 as u64).collect()
            }
            Type::Signed(_) => sums.values.into_iter().map(|sum| sum as i64 as u64).collect(),
            _ => sums.values.into_iter().map(f64::to_bits).collect(),
        };
        ty.narrow(&mut values, Rounding::NearestEven);
        for ((&(lane, first), bits), undefined) in
            self.c.spots.iter().zip(values).zip(sums.undefined)
        {
            let value = Value { bits, undefined: u64::from(undefined).wrapping_neg() };
            match ty.bits() {
                32 => wave.set_lane(self.result + usize::from(first / 32), lane.into(), value),
                bits => wave.set_field(self.result, lane.into(), first.into(), bits, value),
            }
        }
    }

    /// A, made dense, and B, both with their scales applied.
    fn factors(&self, wave: &Wave) -> [Numbers; 2] {
        let mut factors = [self.a.gather(wave), self.b.gather(wave)];
        if let Some(indices) = self.indices.as_ref().map(|indices| indices.gather(wave)) {
            let (packed, len) = (&factors[0], 2 * indices.values.len());
            let mut dense = Numbers { values: vec![0.0; len], undefined: vec![false; len] };
            for (n, &index) in indices.values.iter().enumerate() {
                let place = n / 2 * 4 + index as usize;
                dense.values[place] += packed.values[n];
                dense.undefined[place] |= packed.undefined[n] | indices.undefined[n];
            }
            factors[0] = dense;
        }
        for (factor, scales) in factors.iter_mut().zip(self.scales.iter().flatten()) {
            let exponents = scales.gather(wave);
            for (n, (run, &exponent)) in
                factor.values.chunks_mut(32).zip(&exponents.values).enumerate()
            {
                let scale =
                    if exponent == 255.0 { f64::NAN } else { power_of_two(exponent as i32 - 127) };
                run.iter_mut().for_each(|value| *value *= scale);
                factor.undefined[32 * n] |= exponents.undefined[n];
            }
        }
        factors
    }
}
