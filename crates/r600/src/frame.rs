//! Gives variables their addresses: constants in the text, shared ones in LDS, and stack slots in
//! registers.

use ir::{
    EntityRef, Error, Function, Global, GlobalData, Initializer, Linkage, Op, PrimaryMap, R600Op,
    Space, Symbol, Value,
};
use opt::Prepared;
use r600_isa::config::Stage;
use r600_isa::{MAX_LDS_BYTES, MAX_REGISTERS, Object, SymbolKind};
use rustc_hash::FxHashMap;

const MAX_CONSTANT_BYTES: u64 = 1 << 24;
/// Up to this much private memory lies in one channel, where any dword is one move away.
const MAX_COLUMN_DWORDS: u32 = 64;
/// The channel that stores and fetches want least.
pub const COLUMN_CHANNEL: u8 = 3;

/// The offsets in the text of a module's constants. They come first, so code needs no relocations.
pub struct Constants(Vec<Option<u32>>);

impl Constants {
    pub fn place(
        globals: &PrimaryMap<Global, GlobalData>,
        object: &mut Object,
    ) -> Result<Self, Error> {
        let mut offsets = vec![None; globals.len()];
        for (id, data) in globals {
            let is_constant =
                data.space == Space::Constant || data.space == Space::Global && data.constant;
            if !is_constant || matches!(data.initializer, Initializer::External) {
                continue;
            }
            if object.text.len() as u64 + data.size + (1 << data.align_log2) > MAX_CONSTANT_BYTES {
                return Err(Error::new(
                    data.loc,
                    format!("constants take more than {MAX_CONSTANT_BYTES} bytes"),
                ));
            }
            object.align(data.align_log2.max(2).into());
            let start = object.text.len();
            offsets[id.index()] = Some(start as u32);
            object.begin(data.name.clone(), SymbolKind::Data, data.linkage != Linkage::Internal);
            if let Initializer::Bytes { bytes, .. } = &data.initializer {
                object.text.extend(bytes);
            }
            object.text.resize(start + data.size as usize, 0);
            object.end();
        }
        Ok(Self(offsets))
    }
}

pub struct Frame {
    pub stage: Stage,
    /// Of each global and slot that the function uses.
    addresses: FxHashMap<Value, u32>,
    /// The values that are addresses in the text.
    pub in_text: Vec<Value>,
    pub lds_bytes: u32,
    /// The registers in which inputs arrive. Private memory follows them.
    pub input_registers: u8,
    pub private_registers: u8,
    /// Private memory fills all four channels, and not just [`COLUMN_CHANNEL`].
    pub is_interleaved: bool,
}

impl Frame {
    pub fn new(
        func: &Function,
        stage: Stage,
        globals: &PrimaryMap<Global, GlobalData>,
        constants: &Constants,
        prepared: &Prepared,
    ) -> Result<Self, Error> {
        let is_used_address = |&value: &Value| {
            matches!(func[value].op, Op::Address(_) | Op::SlotAddress(_))
                && prepared.uses(value) > 0
        };
        let mut used: Vec<Value> = func.floating_values().filter(is_used_address).collect();
        // What the launch adds to LDS comes after the rest. Falling alignment leaves few holes.
        used.sort_by_key(|&value| match func[value].op {
            Op::Address(Symbol::Global(id)) => (
                matches!(globals[id].initializer, Initializer::External),
                !globals[id].align_log2,
                value,
            ),
            _ => (false, 0, value),
        });
        let (mut addresses, mut in_text) = (FxHashMap::default(), Vec::new());
        let (mut lds, mut private) = (0u64, 0u64);
        let append = |end: &mut u64, size: u64, align_log2: u8| {
            let start = end.next_multiple_of(1 << align_log2.max(2));
            *end = start.saturating_add(size).min(u32::MAX.into());
            start as u32
        };
        for value in used {
            let address = match func[value].op {
                Op::SlotAddress(slot) => {
                    append(&mut private, func.slots[slot].size.into(), func.slots[slot].align_log2)
                }
                Op::Address(Symbol::Global(id)) => match (&globals[id], constants.0[id.index()]) {
                    (_, Some(offset)) => {
                        in_text.push(value);
                        offset
                    }
                    (data, _) if data.space == Space::Shared => {
                        append(&mut lds, data.size, data.align_log2)
                    }
                    (data, _) => {
                        let message =
                            "on R600 a global must be in LDS, or a constant with an initializer";
                        return Err(Error::new(data.loc, message));
                    }
                },
                _ => return Err(Error::new(func.loc, "functions have no addresses on R600")),
            };
            addresses.insert(value, address);
        }
        if lds > MAX_LDS_BYTES.into() {
            return Err(Error::new(
                func.loc,
                format!("this needs {lds} bytes of LDS; the most is {MAX_LDS_BYTES}"),
            ));
        }
        let input = |inst: &ir::Inst| {
            if let Op::R600(R600Op::Input(index)) = inst.op { index / 4 + 1 } else { 0 }
        };
        let input_registers = match stage {
            Stage::Kernel => 2,
            _ => func.insts.values().map(input).max().unwrap_or(0),
        };
        let is_interleaved = private > 4 * u64::from(MAX_COLUMN_DWORDS);
        let private_registers = private.div_ceil(if is_interleaved { 16 } else { 4 });
        if u64::from(input_registers) + private_registers >= MAX_REGISTERS.into() {
            let message = format!(
                "this needs {private} bytes of private memory, which is more than the registers hold"
            );
            return Err(Error::new(func.loc, message));
        }
        let (lds_bytes, private_registers) = (lds as u32, private_registers as u8);
        Ok(Self {
            stage,
            addresses,
            in_text,
            lds_bytes,
            input_registers,
            private_registers,
            is_interleaved,
        })
    }

    pub fn address_of(&self, value: Value) -> u32 {
        self.addresses[&value]
    }
}
