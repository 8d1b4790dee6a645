//! Evaluates a location expression against a stopped machine.
//!
//! Locations may lie on the stack, as in "DWARF Extensions for Heterogeneous Debugging", of which plain DWARF and
//! Intel's operations are special cases. A value that the machine cannot give makes its piece unknown, and leaves
//! the other pieces alone.

use gimli::constants::{self as dw, DwOp};

use super::decode::Operation;
use super::{amd, intel};
use crate::Error;

/// Expressions can loop.
const MOST_STEPS: usize = 100_000;
const MOST_PARTS: u64 = 4096;

/// What a debugger sees of one stopped lane.
pub trait Machine {
    /// The lane in focus, within its wave or thread.
    fn lane(&self) -> u64;

    /// The bytes in a register, by its DWARF number. `None` if there is no such register.
    fn register_size(&self, register: u64) -> Option<u64>;

    /// Fills `bytes` from `offset` on, within the register's size. False if they hold no defined value.
    fn read_register(&self, register: u64, offset: u64, bytes: &mut [u8]) -> bool;

    /// `space` is a DWARF address space or address class, and 0 where none is named.
    fn read_memory(&self, space: u64, address: u64, bytes: &mut [u8]) -> bool;
}

/// The bits of a variable, of which only some may be known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits(pub(crate) Vec<Option<bool>>);

impl Bits {
    /// Up to 128 bits as a number, if they are all known.
    pub fn get(&self, offset: u64, count: u64) -> Option<u128> {
        let bits = self.0.get(offset as usize..)?.get(..count as usize).filter(|_| count <= 128)?;
        bits.iter().rev().try_fold(0, |value, &bit| Some(value << 1 | u128::from(bit?)))
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Debug)]
enum Storage {
    Unknown,
    Memory {
        space: u64,
        address: u64,
    },
    Register(u64),
    Constant(Vec<u8>),
    /// Sizes are in bits. While it is open, `DW_OP_piece` adds to it.
    Parts {
        parts: Vec<(Place, u64)>,
        is_open: bool,
    },
}

/// A bit in some storage.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    storage: Storage,
    bit: u64,
}

impl Place {
    pub const UNKNOWN: Self = Self::at(Storage::Unknown);

    const fn at(storage: Storage) -> Self {
        Self { storage, bit: 0 }
    }

    pub fn register(number: u64) -> Self {
        Self::at(Storage::Register(number))
    }

    pub fn constant(bytes: &[u8]) -> Self {
        Self::at(Storage::Constant(bytes.to_vec()))
    }

    fn memory(space: u64, address: Option<u64>) -> Self {
        address.map_or(Self::UNKNOWN, |address| Self::at(Storage::Memory { space, address }))
    }

    /// The address, if this is in memory.
    pub fn address(&self) -> Option<u64> {
        let Storage::Memory { address, .. } = self.storage else { return None };
        Some(address.wrapping_add(self.bit / 8))
    }

    pub fn moved_by_bytes(mut self, bytes: Option<u64>) -> Self {
        if let (Storage::Memory { address, .. }, Some(bytes)) = (&mut self.storage, bytes) {
            *address = address.wrapping_add(bytes);
            return self;
        }
        self.moved_by_bits(bytes.map(|bytes| bytes.wrapping_mul(8)))
    }

    fn moved_by_bits(self, bits: Option<u64>) -> Self {
        match bits.and_then(|bits| self.bit.checked_add_signed(bits as i64)) {
            Some(bit) if bit < 1 << 32 => Self { bit, ..self },
            _ => Self::UNKNOWN,
        }
    }

    pub fn read(&self, count: u64, machine: &dyn Machine) -> Bits {
        let mut bits = vec![None; count as usize];
        self.read_into(0, &mut bits, machine);
        Bits(bits)
    }

    fn read_into(&self, skip: u64, bits: &mut [Option<bool>], machine: &dyn Machine) {
        let first = self.bit + skip;
        let end = first + bits.len() as u64;
        if let Storage::Parts { parts, .. } = &self.storage {
            let mut start = 0_u64;
            for (part, size) in parts {
                let (from, to) = (start.max(first), start.saturating_add(*size).min(end));
                if from < to {
                    let bits = &mut bits[(from - first) as usize..(to - first) as usize];
                    part.read_into(from - start, bits, machine);
                }
                start = start.saturating_add(*size);
            }
            return;
        }
        // Byte by byte, since a struct's padding may be undefined.
        for index in first / 8..end.div_ceil(8) {
            let Some(byte) = self.byte(index, machine) else { continue };
            for bit in (index * 8).max(first)..(index * 8 + 8).min(end) {
                bits[(bit - first) as usize] = Some(byte >> (bit % 8) & 1 != 0);
            }
        }
    }

    fn byte(&self, index: u64, machine: &dyn Machine) -> Option<u8> {
        let mut byte = [0];
        let is_known = match self.storage {
            Storage::Memory { space, address } => {
                machine.read_memory(space, address.wrapping_add(index), &mut byte)
            }
            Storage::Register(number) => {
                index < machine.register_size(number)?
                    && machine.read_register(number, index, &mut byte)
            }
            Storage::Constant(ref bytes) => return bytes.get(index as usize).copied(),
            Storage::Unknown | Storage::Parts { .. } => false,
        };
        is_known.then_some(byte[0])
    }

    fn load(&self, bits: u64, machine: &dyn Machine) -> Option<u64> {
        self.read(bits.min(64), machine).get(0, bits).map(|value| value as u64)
    }

    /// A register's contents, or the address of anything in memory.
    pub fn as_base(&self, machine: &dyn Machine) -> Self {
        match self.storage {
            Storage::Register(number) => Self::memory(0, register_value(number, machine)),
            _ => self.clone(),
        }
    }
}

fn register_value(number: u64, machine: &dyn Machine) -> Option<u64> {
    Place::register(number).load(machine.register_size(number)?.min(8) * 8, machine)
}

#[derive(Clone, Debug)]
enum Entry {
    /// `None` if it depends on something that the machine cannot give.
    Value(Option<u64>),
    Place(Place),
}

/// All that an expression may refer to.
pub(crate) struct Context<'a> {
    pub machine: &'a dyn Machine,
    /// Where a plain address points.
    pub space: u64,
    pub frame_base: Place,
    /// The canonical frame address.
    pub frame: Place,
}

impl<'a> Context<'a> {
    pub fn new(machine: &'a dyn Machine) -> Self {
        Self { machine, space: 0, frame_base: Place::UNKNOWN, frame: Place::UNKNOWN }
    }

    /// Evaluates with `initial` on the stack.
    pub fn locate(&self, expression: &[u8], initial: Option<Place>) -> Result<Place, Error> {
        let stack = initial.into_iter().map(Entry::Place).collect();
        let mut run = Run { context: self, stack };
        let mut at = 0;
        for _ in 0..MOST_STEPS {
            if at == expression.len() {
                return if run.stack.is_empty() { Ok(Place::UNKNOWN) } else { run.place() };
            }
            let operation = Operation::decode(expression, at)?;
            at = operation.end;
            let jumps = match operation.op {
                dw::DW_OP_skip => true,
                dw::DW_OP_bra => match run.value()? {
                    Some(condition) => condition != 0,
                    None => return Ok(Place::UNKNOWN),
                },
                _ => {
                    run.step(&operation, expression.get(at).copied().map(DwOp))?;
                    false
                }
            };
            if jumps {
                at = (at.checked_add_signed(operation.operands[0] as isize))
                    .filter(|&at| at <= expression.len())
                    .ok_or(Error::Expression("jumps out of itself"))?;
            }
        }
        Err(Error::Expression("does not end"))
    }
}

struct Run<'a> {
    context: &'a Context<'a>,
    stack: Vec<Entry>,
}

const EMPTY_STACK: Error = Error::Expression("pops an empty stack");

impl Run<'_> {
    fn value(&mut self) -> Result<Option<u64>, Error> {
        Ok(match self.stack.pop().ok_or(EMPTY_STACK)? {
            Entry::Value(value) => value,
            Entry::Place(place) => place.address(),
        })
    }

    fn place(&mut self) -> Result<Place, Error> {
        Ok(match self.stack.pop().ok_or(EMPTY_STACK)? {
            Entry::Value(address) => Place::memory(self.context.space, address),
            Entry::Place(place) => place,
        })
    }

    /// The index of the entry that has `above` others on it.
    fn depth(&self, above: u64) -> Result<usize, Error> {
        self.stack.len().checked_sub(above as usize + 1).ok_or(EMPTY_STACK)
    }

    fn step(&mut self, operation: &Operation<'_>, next: Option<DwOp>) -> Result<(), Error> {
        let machine = self.context.machine;
        let operand = |index: usize| operation.operands[index];
        let based = |register, offset: u64| {
            Entry::Value(register_value(register, machine).map(|base| base.wrapping_add(offset)))
        };
        let entry = match operation.op {
            DwOp(op @ 0x30..=0x4f) => Entry::Value(Some(u64::from(op - dw::DW_OP_lit0.0))),
            dw::DW_OP_addr | DwOp(0x08..=0x11) => Entry::Value(Some(operand(0))),
            DwOp(op @ 0x50..=0x6f) => Entry::Place(Place::register((op - dw::DW_OP_reg0.0).into())),
            dw::DW_OP_regx => Entry::Place(Place::register(operand(0))),
            DwOp(op @ 0x70..=0x8f) => based((op - dw::DW_OP_breg0.0).into(), operand(0)),
            dw::DW_OP_bregx => based(operand(0), operand(1)),
            dw::DW_OP_fbreg => self
                .in_default_space(self.context.frame_base.clone().moved_by_bytes(Some(operand(0)))),
            dw::DW_OP_call_frame_cfa => self.in_default_space(self.context.frame.clone()),
            dw::DW_OP_dup => self.stack[self.depth(0)?].clone(),
            dw::DW_OP_over => self.stack[self.depth(1)?].clone(),
            dw::DW_OP_pick => self.stack[self.depth(operand(0))?].clone(),
            dw::DW_OP_swap => self.stack.remove(self.depth(1)?),
            dw::DW_OP_rot => {
                let third = self.depth(2)?;
                self.stack[third..].rotate_right(1);
                return Ok(());
            }
            dw::DW_OP_drop => return self.place().map(drop),
            dw::DW_OP_nop => return Ok(()),
            dw::DW_OP_deref => Entry::Value(self.place()?.load(64, machine)),
            dw::DW_OP_deref_size => Entry::Value(self.place()?.load(operand(0) * 8, machine)),
            dw::DW_OP_xderef | dw::DW_OP_xderef_size => {
                let (address, space) = (self.value()?, self.value()?);
                let place = space.map_or(Place::UNKNOWN, |space| Place::memory(space, address));
                match operation.operands.first() {
                    // Clang ends a location so to name its address space.
                    None if matches!(next, None | Some(dw::DW_OP_piece)) => Entry::Place(place),
                    size => Entry::Value(place.load(size.map_or(64, |size| size * 8), machine)),
                }
            }
            dw::DW_OP_abs => Entry::Value(self.value()?.map(|a| (a as i64).unsigned_abs())),
            dw::DW_OP_neg => Entry::Value(self.value()?.map(u64::wrapping_neg)),
            dw::DW_OP_not => Entry::Value(self.value()?.map(|a| !a)),
            dw::DW_OP_plus_uconst => match self.stack.pop().ok_or(EMPTY_STACK)? {
                Entry::Value(value) => Entry::Value(value.map(|a| a.wrapping_add(operand(0)))),
                Entry::Place(place) => Entry::Place(place.moved_by_bytes(Some(operand(0)))),
            },
            op @ DwOp(0x1a..=0x2e) => {
                let (b, a) = (self.value()?, self.value()?);
                Entry::Value(a.zip(b).and_then(|(a, b)| arithmetic(op, a, b)))
            }
            dw::DW_OP_stack_value => Entry::Place(
                self.value()?.map_or(Place::UNKNOWN, |value| Place::constant(&value.to_le_bytes())),
            ),
            dw::DW_OP_implicit_value => Entry::Place(Place::constant(operation.block)),
            dw::DW_OP_entry_value | dw::DW_OP_GNU_entry_value => Entry::Value(None),
            dw::DW_OP_implicit_pointer => Entry::Place(Place::UNKNOWN),
            dw::DW_OP_piece => self.piece(operand(0).saturating_mul(8), Some(0))?,
            dw::DW_OP_bit_piece => self.piece(operand(0), Some(operand(1)))?,
            amd::USER if operand(0) == amd::NOP => return Ok(()),
            amd::USER => self.amd(&operation.operands)?,
            _ => self.intel(operation)?,
        };
        self.stack.push(entry);
        Ok(())
    }

    /// A frame that names no space of its own is in the variable's.
    fn in_default_space(&self, place: Place) -> Entry {
        match place.storage {
            Storage::Memory { space: 0, .. } => Entry::Value(place.address()),
            _ => Entry::Place(place),
        }
    }

    fn top_is_open(&self) -> bool {
        matches!(
            self.stack.last(),
            Some(Entry::Place(Place { storage: Storage::Parts { is_open: true, .. }, .. }))
        )
    }

    fn piece(&mut self, size: u64, offset: Option<u64>) -> Result<Entry, Error> {
        let is_gap = self.stack.is_empty() || self.top_is_open();
        let part = if is_gap { Place::UNKNOWN } else { self.place()?.moved_by_bits(offset) };
        let earlier = if self.top_is_open() { self.place()? } else { Place::UNKNOWN };
        let mut parts = match earlier.storage {
            Storage::Parts { parts, .. } => parts,
            _ => Vec::new(),
        };
        parts.push((flat(part)?, size));
        Ok(Entry::Place(Place::at(Storage::Parts { parts, is_open: true })))
    }

    fn intel(&mut self, operation: &Operation<'_>) -> Result<Entry, Error> {
        let machine = self.context.machine;
        Ok(match operation.op {
            intel::PUSH_SIMD_LANE => Entry::Value(Some(machine.lane())),
            intel::REGS => Entry::Place(self.value()?.map_or(Place::UNKNOWN, Place::register)),
            intel::REGVAL_BITS => {
                let offset = self.value()?;
                let register = self.value()?.map_or(Place::UNKNOWN, Place::register);
                Entry::Value(register.moved_by_bits(offset).load(operation.operands[0], machine))
            }
            intel::PUSH_BIT_PIECE_STACK => {
                let (size, offset) = (self.value()?, self.value()?);
                let place = self.place()?.moved_by_bits(offset);
                Entry::Value(size.and_then(|size| place.load(size, machine)))
            }
            intel::PIECE_STACK => {
                let size = self.value()?.ok_or(Error::Expression("has a piece of no size"))?;
                self.piece(size.saturating_mul(8), Some(0))?
            }
            intel::BIT_PIECE_STACK => {
                let size = self.value()?.ok_or(Error::Expression("has a piece of no size"))?;
                let offset = self.value()?;
                self.piece(size, offset)?
            }
            op => return Err(Error::Operation(op.0)),
        })
    }

    fn amd(&mut self, operands: &[u64]) -> Result<Entry, Error> {
        let machine = self.context.machine;
        let in_space = |space: Option<u64>, address| {
            space.map_or(Place::UNKNOWN, |space| Place::memory(space, address))
        };
        let closed = |parts| Place::at(Storage::Parts { parts, is_open: false });
        Ok(Entry::Place(match *operands {
            [amd::PUSH_LANE] => return Ok(Entry::Value(Some(machine.lane()))),
            [amd::FORM_ASPACE_ADDRESS] => in_space(self.value()?, self.value()?),
            [amd::ASPACE_BREGX, register, offset] => {
                in_space(self.value()?, register_value(register, machine))
                    .moved_by_bytes(Some(offset))
            }
            [amd::OFFSET] => {
                let bytes = self.value()?;
                self.place()?.moved_by_bytes(bytes)
            }
            [amd::OFFSET_UCONST, bytes] => self.place()?.moved_by_bytes(Some(bytes)),
            [amd::BIT_OFFSET] => {
                let bits = self.value()?;
                self.place()?.moved_by_bits(bits)
            }
            [amd::UNDEFINED] | [amd::CALL_FRAME_ENTRY_REG, _] => Place::UNKNOWN,
            [amd::PIECE_END] => match self.place()?.storage {
                Storage::Parts { parts, .. } => closed(parts),
                _ => return Err(Error::Expression("ends pieces that it never began")),
            },
            [amd::EXTEND, size, count @ ..=MOST_PARTS] => {
                closed(vec![(flat(self.place()?)?, size); count as usize])
            }
            [amd::SELECT_BIT_PIECE, size, count @ ..=64] => {
                let (mask, ones, zeros) =
                    (self.value()?, flat(self.place()?)?, flat(self.place()?)?);
                let part = |mask: u64, index: u64| {
                    let source = if mask >> index & 1 != 0 { &ones } else { &zeros };
                    (source.clone().moved_by_bits(size.checked_mul(index)), size)
                };
                mask.map_or(Place::UNKNOWN, |mask| {
                    closed((0..count).map(|index| part(mask, index)).collect())
                })
            }
            _ => return Err(Error::Operation(amd::USER.0)),
        }))
    }
}

/// Refuses parts within parts within parts, which a loop could make without bound.
fn flat(place: Place) -> Result<Place, Error> {
    let has_parts = |place: &Place| matches!(place.storage, Storage::Parts { .. });
    match &place.storage {
        Storage::Parts { parts, .. } if parts.iter().any(|(part, _)| has_parts(part)) => {
            Err(Error::Expression("nests its pieces too deeply"))
        }
        _ => Ok(place),
    }
}

fn arithmetic(op: DwOp, a: u64, b: u64) -> Option<u64> {
    let (signed_a, signed_b) = (a as i64, b as i64);
    let shift = b.min(64) as u32;
    Some(match op {
        dw::DW_OP_and => a & b,
        dw::DW_OP_or => a | b,
        dw::DW_OP_xor => a ^ b,
        dw::DW_OP_plus => a.wrapping_add(b),
        dw::DW_OP_minus => a.wrapping_sub(b),
        dw::DW_OP_mul => a.wrapping_mul(b),
        dw::DW_OP_div => signed_a.checked_div(signed_b)? as u64,
        dw::DW_OP_mod => a.checked_rem(b)?,
        dw::DW_OP_shl => a.unbounded_shl(shift),
        dw::DW_OP_shr => a.unbounded_shr(shift),
        dw::DW_OP_shra => signed_a.unbounded_shr(shift) as u64,
        dw::DW_OP_eq => (a == b).into(),
        dw::DW_OP_ne => (a != b).into(),
        dw::DW_OP_lt => (signed_a < signed_b).into(),
        dw::DW_OP_le => (signed_a <= signed_b).into(),
        dw::DW_OP_gt => (signed_a > signed_b).into(),
        dw::DW_OP_ge => (signed_a >= signed_b).into(),
        _ => return None,
    })
}
