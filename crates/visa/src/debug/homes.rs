//! How DWARF finds the IR's values, whether they lie in vISA's variables or in the finalizer's registers.

use debug::{Place, View, Word, Words};
use dwarf::{Expression, Home, dw};
use ir::{EntityRef, Global, Op, Space, Symbol, Value};
use rustc_hash::FxHashMap;

use super::{Body, Reading};

/// Intel's `DW_AT_address_class` for shared local memory.
pub const SHARED_CLASS: u8 = 1;
/// No buffer reaches into the last bytes of 4 GiB, so an offset there is that of a pointer just before its buffer.
const BEFORE_BUFFER: i64 = 8192;

/// Where the places of some code are.
pub trait Storages {
    /// Pushes what is stored for the lane in focus.
    fn read(&self, place: Place) -> (Expression, Reading);

    /// Pushes the address of the buffer at an index of the binding table.
    fn surface(&self, index: u8) -> Expression;
}

/// Chooses the run that the lane in focus is in. `read` gets the run, and what pushes the lane's number in it.
pub fn by_run(
    runs: usize,
    run_lanes: u32,
    read: &dyn Fn(usize, Expression) -> Expression,
) -> Expression {
    let lane = Expression::new().intel_lane();
    (1..runs).fold(read(0, lane.clone()), |earlier, run| {
        let first = run as u32 * run_lanes;
        let is_later = lane.clone().constant(first.into()).op(dw::DW_OP_ge);
        is_later.select(&read(run, lane.clone().plus(-i64::from(first))), &earlier)
    })
}

#[derive(Default)]
pub(super) struct Values {
    /// By value.
    pub words: Vec<Option<Words>>,
    /// By their offsets among the kernel's arguments.
    pub argument_dwords: FxHashMap<u32, Word>,
    /// By axis.
    pub local_ids: Vec<Word>,
    /// Where the lane's private memory starts, and else where that of the thread's first lane does.
    pub private_base: Option<[Word; 2]>,
    pub thread_base: Option<[Word; 2]>,
    pub private_bytes: u32,
    pub frame_pointer: Option<Word>,
    /// Their offsets from the frame pointer, by address.
    pub slots: FxHashMap<Op, u32>,
    pub divergent_loops: Vec<bool>,
}

pub(super) struct Homes<'a> {
    pub body: &'a Body,
    pub values: &'a Values,
    pub storages: &'a dyn Storages,
    /// The number of each variable of the program.
    pub symbols: &'a FxHashMap<Global, u32>,
}

impl Homes<'_> {
    fn word(&self, word: Word, view: &mut View<'_>) -> Option<Expression> {
        match word {
            Word::Constant(bits) => Some(Expression::new().constant(bits)),
            Word::Label(label) => debug::Target::read(self, view.holder(label)?, view),
        }
    }

    fn pair(&self, [low, high]: [Word; 2], view: &mut View<'_>) -> Option<Expression> {
        let (low, high) = (self.word(low, view)?, self.word(high, view)?);
        Some(low.then(&high).constant(32).op(dw::DW_OP_shl).op(dw::DW_OP_or))
    }

    fn private_base(&self, view: &mut View<'_>) -> Option<Expression> {
        let of_thread = self.values.thread_base.and_then(|base| self.pair(base, view));
        let of_lane = |base: Expression| {
            base.intel_lane().times(self.values.private_bytes.into()).op(dw::DW_OP_plus)
        };
        self.values.private_base.and_then(|base| self.pair(base, view)).or(of_thread.map(of_lane))
    }
}

impl debug::Target for Homes<'_> {
    fn words(&self, value: Value) -> Option<Words> {
        self.values.words.get(value.index())?.clone()
    }

    fn home(&self, place: Place, view: &mut View<'_>) -> Option<Home> {
        Some(self.read(place, view)?.stack_value().into())
    }

    fn read(&self, place: Place, _: &mut View<'_>) -> Option<Expression> {
        let (stored, reading) = self.storages.read(place);
        let low_dword = |number: Expression| number.constant(u32::MAX.into()).op(dw::DW_OP_and);
        Some(match reading {
            Reading::Plain => stored,
            Reading::Negated => stored.constant(1).op(dw::DW_OP_xor),
            Reading::Pointer { surface, is_high } => {
                let offset = low_dword(stored.plus(BEFORE_BUFFER)).plus(-BEFORE_BUFFER);
                let address = self.storages.surface(surface).then(&offset).op(dw::DW_OP_plus);
                if is_high { address.constant(32).op(dw::DW_OP_shr) } else { low_dword(address) }
            }
        })
    }

    fn compute(&self, op: Op, view: &mut View<'_>) -> Option<Expression> {
        match op {
            Op::WorkItemId(axis) => self.word(*self.values.local_ids.get(usize::from(axis))?, view),
            Op::SlotAddress(_) => Some(
                self.word(self.values.frame_pointer?, view)?
                    .plus((*self.values.slots.get(&op)?).into()),
            ),
            Op::Address(Symbol::Global(global)) => match self.body.shared_offset(global) {
                Some(offset) => Some(Expression::new().constant(offset.into())),
                None => Some(Expression::new().address_of(*self.symbols.get(&global)?)),
            },
            _ => None,
        }
    }

    fn memory(&self, space: Space, address: Expression, view: &mut View<'_>) -> Option<Home> {
        match space {
            Space::Global | Space::Constant => Some(address.into()),
            Space::Shared => Some(Home { expression: address, address_class: SHARED_CLASS }),
            Space::Private => {
                Some(self.private_base(view)?.then(&address).op(dw::DW_OP_plus).into())
            }
            _ => None,
        }
    }

    fn is_divergent(&self, id: ir::Loop) -> bool {
        self.values.divergent_loops[id.index()]
    }

    fn argument(&self, offset: u32, bits: u32, view: &mut View<'_>) -> Option<Expression> {
        let dword = |at: u32| self.values.argument_dwords.get(&(at & !3)).copied();
        match bits {
            64 => self.pair([dword(offset)?, dword(offset + 4)?], view),
            _ => Some(
                self.word(dword(offset)?, view)?
                    .constant((offset % 4 * 8).into())
                    .op(dw::DW_OP_shr),
            ),
        }
    }
}
