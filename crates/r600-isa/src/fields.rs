//! The bit fields of each kind of instruction.

/// A fetch instruction takes 128 bits, and any other the low 64.
pub type Word = u128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    shift: u8,
    width: u8,
}

/// The field of `width` bits from bit `shift` of a dword.
const fn field(dword: u8, shift: u8, width: u8) -> Field {
    Field { shift: 32 * dword + shift, width }
}

const fn swizzle(dword: u8, shift: u8) -> [Field; 4] {
    [
        field(dword, shift, 3),
        field(dword, shift + 3, 3),
        field(dword, shift + 6, 3),
        field(dword, shift + 9, 3),
    ]
}

impl Field {
    /// The greatest value.
    pub const fn max(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }

    #[inline]
    pub const fn get(self, word: Word) -> u32 {
        (word >> self.shift) as u32 & self.max()
    }

    #[inline]
    pub const fn is_set(self, word: Word) -> bool {
        self.get(word) != 0
    }

    /// A word with nothing but this value, which must fit.
    #[inline]
    pub const fn of(self, value: u32) -> Word {
        debug_assert!(value <= self.max());
        (value as Word) << self.shift
    }

    pub const fn mask(self) -> Word {
        self.of(self.max())
    }
}

/// What a swizzle can pick beside the four channels.
pub mod pick {
    pub const ZERO: u8 = 4;
    /// As a float.
    pub const ONE: u8 = 5;
    pub const NOTHING: u8 = 7;
}

pub mod alu {
    use super::{Field, field};
    use crate::Generation;

    pub struct Source {
        pub select: Field,
        pub indexed: Field,
        pub channel: Field,
        pub negate: Field,
    }

    const fn source(dword: u8, at: u8) -> Source {
        Source {
            select: field(dword, at, 9),
            indexed: field(dword, at + 9, 1),
            channel: field(dword, at + 10, 2),
            negate: field(dword, at + 12, 1),
        }
    }

    pub const SOURCES: [Source; 3] = [source(0, 0), source(0, 13), source(1, 0)];
    pub const INDEX_MODE: Field = field(0, 26, 3);
    /// 2 runs the lanes whose predicate is clear, and 3 those where it is set.
    pub const PREDICATE: Field = field(0, 29, 2);
    /// Ends the bundle.
    pub const LAST: Field = field(0, 31, 1);
    pub const BANK_SWIZZLE: Field = field(1, 18, 3);
    pub const REGISTER: Field = field(1, 21, 7);
    pub const INDEXED: Field = field(1, 28, 1);
    pub const CHANNEL: Field = field(1, 29, 2);
    pub const CLAMP: Field = field(1, 31, 1);

    /// Not zero in an instruction of three sources, which lacks the five fields after its opcode.
    pub const HAS_THREE_SOURCES: Field = field(1, 15, 3);
    pub const OPCODE_3: Field = field(1, 13, 5);
    pub const ABSOLUTE: [Field; 2] = [field(1, 0, 1), field(1, 1, 1)];
    pub const UPDATE_ACTIVE: Field = field(1, 2, 1);
    pub const UPDATE_PREDICATE: Field = field(1, 3, 1);
    pub const WRITE: Field = field(1, 4, 1);

    /// Multiplies the result by 1, 2, 4 or one half.
    pub const fn output_scale(generation: Generation) -> Field {
        if matches!(generation, Generation::R600) { field(1, 6, 2) } else { field(1, 5, 2) }
    }

    pub const fn opcode_2(generation: Generation) -> Field {
        if matches!(generation, Generation::R600) { field(1, 8, 10) } else { field(1, 7, 11) }
    }

    /// The [`OPCODE_3`] of every LDS instruction. They have no destination and no negation.
    pub const LDS: u32 = 0x11;
    pub const LDS_OPCODE: Field = field(1, 21, 6);

    /// What a source selects, past the 128 registers.
    pub mod select {
        /// The 32 constants of each of the clause's two locks.
        pub const CONSTANTS: [u32; 2] = [128, 160];
        /// Takes the oldest result of an LDS instruction.
        pub const POP_LDS: u32 = 221;
        pub const WAVE_ID: u32 = 231;
        pub const ENGINE_ID: u32 = 233;
        /// With their values.
        pub const INLINE: [(u32, u32); 5] =
            [(248, 0), (249, 0x3f80_0000), (250, 1), (251, u32::MAX), (252, 0x3f00_0000)];
        /// The channel says which of the dwords after the bundle.
        pub const LITERAL: u32 = 253;
        /// What the previous bundle's vector slots and its fifth slot gave.
        pub const PREVIOUS_VECTOR: u32 = 254;
        pub const PREVIOUS_SCALAR: u32 = 255;
    }
}

/// The control-flow instructions that run an ALU clause.
pub mod clause {
    use super::{Field, field};

    /// Some lines of a constant buffer that the clause can read. A line has 16 vectors.
    pub struct Lock {
        pub buffer: Field,
        /// 0 to 2.
        pub lines: Field,
        pub first_line: Field,
    }

    pub const IS_CLAUSE: Field = field(1, 29, 1);
    pub const ADDRESS: Field = field(0, 0, 22);
    pub const LOCKS: [Lock; 2] = [
        Lock { buffer: field(0, 22, 4), lines: field(0, 30, 2), first_line: field(1, 2, 8) },
        Lock { buffer: field(0, 26, 4), lines: field(1, 0, 2), first_line: field(1, 10, 8) },
    ];
    /// The words, less one.
    pub const COUNT: Field = field(1, 18, 7);
    /// Before Evergreen, it tells the hardware that the clause indexes.
    pub const WATERFALL: Field = field(1, 25, 1);
    pub const OPCODE: Field = field(1, 26, 4);
}

/// The other control-flow instructions.
pub mod flow {
    use super::{Field, Word, field};
    use crate::Generation;

    pub const ADDRESS: Field = field(0, 0, 24);
    pub const POPS: Field = field(1, 0, 3);
    pub const CONSTANT: Field = field(1, 3, 5);
    pub const CONDITION: Field = field(1, 8, 2);
    /// Cayman has an instruction instead.
    pub const END: Field = field(1, 21, 1);
    /// On a write to memory, asks for an acknowledgement. Elsewhere, runs whole quads.
    pub const MARK: Field = field(1, 30, 1);
    /// Waits for the instructions before it.
    pub const BARRIER: Field = field(1, 31, 1);

    const COUNT: Field = field(1, 10, 6);
    const EARLY_COUNT: [Field; 2] = [field(1, 10, 3), field(1, 19, 1)];

    pub const fn is_early(generation: Generation) -> bool {
        matches!(generation, Generation::R600 | Generation::R700)
    }

    pub const fn opcode(generation: Generation) -> Field {
        if is_early(generation) { field(1, 23, 7) } else { field(1, 22, 8) }
    }

    pub const fn valid_pixels_only(generation: Generation) -> Field {
        field(1, if is_early(generation) { 22 } else { 20 }, 1)
    }

    /// The instructions of a fetch clause, less one.
    pub const fn count(generation: Generation, word: Word) -> u32 {
        let [low, high] = EARLY_COUNT;
        if is_early(generation) { low.get(word) | high.get(word) << 3 } else { COUNT.get(word) }
    }

    /// A word with a [`count`] of less than 16.
    pub const fn with_count(generation: Generation, count: u32) -> Word {
        let [low, high] = EARLY_COUNT;
        if is_early(generation) { low.of(count & 7) | high.of(count >> 3) } else { COUNT.of(count) }
    }
}

/// The control-flow instructions that export a register or write it to memory.
pub mod export {
    use super::{Field, field, flow, swizzle};
    use crate::Generation;

    pub const BASE: Field = field(0, 0, 13);
    /// For an export, one of the next three. For memory, a sum of the two after them.
    pub const TYPE: Field = field(0, 13, 2);
    pub const PIXEL: u32 = 0;
    pub const POSITION: u32 = 1;
    pub const PARAMETER: u32 = 2;
    pub const WITH_INDEX: u32 = 1;
    pub const WITH_ACK: u32 = 2;
    pub const REGISTER: Field = field(0, 15, 7);
    pub const INDEXED: Field = field(0, 22, 1);
    pub const INDEX_REGISTER: Field = field(0, 23, 7);
    pub const ELEMENT_SIZE: Field = field(0, 30, 2);
    pub const SWIZZLE: [Field; 4] = swizzle(1, 0);
    /// A write to memory has these two instead of a swizzle.
    pub const ARRAY_SIZE: Field = field(1, 0, 12);
    pub const CHANNELS: Field = field(1, 12, 4);
    /// A write to a random access target has these instead of a base.
    pub const RAT: Field = field(0, 0, 4);
    pub const RAT_OPCODE: Field = field(0, 4, 6);
    pub const RAT_INDEX_MODE: Field = field(0, 11, 2);

    /// How many further registers go the same way.
    pub const fn burst(generation: Generation) -> Field {
        field(1, if flow::is_early(generation) { 17 } else { 16 }, 4)
    }
}

/// What vertex and texture fetches share. Opcode 0 is the vertex fetch.
pub mod fetch {
    use super::{Field, field, swizzle};

    pub const OPCODE: Field = field(0, 0, 5);
    pub const WHOLE_QUADS: Field = field(0, 7, 1);
    pub const RESOURCE: Field = field(0, 8, 8);
    pub const SOURCE: Field = field(0, 16, 7);
    pub const SOURCE_INDEXED: Field = field(0, 23, 1);
    pub const DESTINATION: Field = field(1, 0, 7);
    pub const DESTINATION_INDEXED: Field = field(1, 7, 1);
    /// What each channel of the destination gets.
    pub const SWIZZLE: [Field; 4] = swizzle(1, 9);
}

pub mod vertex {
    use super::{Field, field};

    pub const TYPE: Field = field(0, 5, 2);
    /// The type that adds nothing to the index.
    pub const PLAIN_INDEX: u32 = 2;
    pub const SOURCE_CHANNEL: Field = field(0, 24, 2);
    /// Not on Cayman, like [`MEGA_FETCH`].
    pub const MEGA_FETCH_COUNT: Field = field(0, 26, 6);
    pub const FORMAT_OF_RESOURCE: Field = field(1, 21, 1);
    pub const FORMAT: Field = field(1, 22, 6);
    pub const NUMBER_FORMAT: Field = field(1, 28, 2);
    pub const INTEGER: u32 = 1;
    pub const SIGNED: Field = field(1, 30, 1);
    pub const NO_ZERO_CLAMP: Field = field(1, 31, 1);
    pub const OFFSET: Field = field(2, 0, 16);
    pub const ENDIAN_SWAP: Field = field(2, 16, 2);
    pub const NO_STRIDE: Field = field(2, 18, 1);
    pub const MEGA_FETCH: Field = field(2, 19, 1);

    /// The formats that move bits as they are: code, name and bytes. The first of a size is for
    /// integers.
    pub const FORMATS: [(u32, &str, u32); 7] = [
        (1, "FMT_8", 1),
        (5, "FMT_16", 2),
        (13, "FMT_32", 4),
        (29, "FMT_32_32", 8),
        (47, "FMT_32_32_32", 12),
        (34, "FMT_32_32_32_32", 16),
        (35, "FMT_32_32_32_32_FLOAT", 16),
    ];
}

pub mod texture {
    use super::{Field, field, swizzle};

    pub const VARIANT: Field = field(0, 5, 2);
    pub const LOD_BIAS: Field = field(1, 21, 7);
    /// A bit for each coordinate that runs from 0 to 1.
    pub const NORMALIZED: Field = field(1, 28, 4);
    /// Signed, in half texels.
    pub const OFFSETS: [Field; 3] = [field(2, 0, 5), field(2, 5, 5), field(2, 10, 5)];
    pub const SAMPLER: Field = field(2, 15, 5);
    pub const SOURCE_SWIZZLE: [Field; 4] = swizzle(2, 20);
}
