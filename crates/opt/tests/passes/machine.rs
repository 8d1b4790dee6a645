//! Runs one lane of a kernel, and checks every claim that the IR makes about its values.

use std::collections::BTreeMap;

use ir::{
    Block, Cfg, EntityRef, Flags, FloatCmp, Function, IntCmp, Module, Op, Space, Symbol, Type,
    Value,
};

pub const ARGUMENTS: u64 = 0x1000;
/// The first two arguments. Offsets from the input may be negative.
pub const INPUT: u64 = 0x7_ffff_ff00;
pub const OUTPUT: u64 = 0x20_0000_0000;
const PRIVATE: u64 = 0x100 << 32;
const SHARED: u64 = 0x200 << 32;

pub type Memory = BTreeMap<u64, u8>;

/// A value, and the iterations of the loops around it.
pub type Instance = (Value, Vec<u32>);

pub struct Lane<'a> {
    pub module: &'a Module,
    pub id: u64,
    pub memory: Memory,
    /// Filled in if there is a `cfg`.
    pub trace: Vec<(Instance, u64)>,
    pub cfg: Option<&'a Cfg>,
    stack: u64,
    steps: u32,
}

/// What memory holds before it is written. Small signed dwords lie below the input.
fn initial(address: u64) -> u8 {
    let mixed = |x: u64| (x.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    match address {
        ARGUMENTS..0x1008 => INPUT.to_le_bytes()[address as usize % 8],
        0x1008..0x1010 => OUTPUT.to_le_bytes()[address as usize % 8],
        _ if (INPUT - 256..INPUT).contains(&address) => {
            i32::from(mixed(address / 4) as i8).to_le_bytes()[address as usize % 4]
        }
        _ => mixed(address ^ address >> 3),
    }
}

fn flat(space: Space, address: u64) -> u64 {
    match space {
        Space::Private => PRIVATE + address,
        Space::Shared => SHARED + address,
        _ => address,
    }
}

impl<'a> Lane<'a> {
    pub fn new(module: &'a Module, id: u64, cfg: Option<&'a Cfg>) -> Self {
        Self { module, id, memory: Memory::new(), trace: Vec::new(), cfg, stack: 0, steps: 0 }
    }

    /// What the lane wrote outside its stack.
    pub fn output(&self) -> Memory {
        self.memory
            .iter()
            .filter(|(at, _)| **at >> 32 != PRIVATE >> 32)
            .map(|(&at, &byte)| (at, byte))
            .collect()
    }

    fn load(&self, address: u64, bytes: u32) -> u64 {
        let byte = |at: u64| self.memory.get(&at).copied().unwrap_or_else(|| initial(at));
        (0..bytes)
            .rev()
            .fold(0, |bits, index| bits << 8 | u64::from(byte(address + u64::from(index))))
    }

    pub fn call(&mut self, func: &Function, params: &[u64]) -> Vec<u64> {
        let mut slots = Vec::new();
        for slot in func.slots.values() {
            slots.push(self.stack);
            self.stack += u64::from(slot.size).next_multiple_of(16);
        }
        let mut values = vec![0; func.insts.len()];
        for value in func.floating_values() {
            values[value.index()] = match func[value].op {
                Op::Const(bits) => bits,
                Op::Param(index) => params[index as usize],
                Op::SlotAddress(slot) => slots[slot.index()],
                Op::Address(Symbol::Global(global)) => 0x10000 * global.index() as u64,
                _ => 0x5a5a_5a5a_5a5a_5a5a & func[value].ty.mask(),
            };
        }
        let (mut from, mut block) = (Block::ENTRY, Block::ENTRY);
        let mut iterations: Vec<u32> = Vec::new();
        let mut tuple = Vec::new();
        loop {
            self.steps += 1;
            assert!(self.steps < 1_000_000, "the kernel does not end");
            let data = &func[block];
            let edge = data.preds.iter().position(|&pred| pred == from);
            let incoming: Vec<u64> = data
                .phis
                .iter()
                .map(|&phi| values[func.args(phi)[edge.unwrap()].index()])
                .collect();
            if let Some(cfg) = self.cfg {
                iterations.resize(cfg.loop_depth(block) as usize, 0);
                if cfg.loop_headed_by(block).is_some() {
                    *iterations.last_mut().unwrap() += 1;
                }
            }
            for (position, &value) in data.phis.iter().chain(&data.insts).enumerate() {
                let (op, ty) = (func[value].op, func[value].ty);
                let args: Vec<u64> =
                    func.args(value).iter().map(|arg| values[arg.index()]).collect();
                let bits = match op {
                    Op::Phi => incoming[position],
                    Op::Return => return args,
                    Op::Jump | Op::Branch => {
                        (from, block) = (block, data.succs[usize::from(args == [0])]);
                        0
                    }
                    Op::Call(callee) => {
                        tuple = self.call(&self.module.functions[callee], &args);
                        0
                    }
                    Op::Result(index) => tuple[index as usize],
                    Op::WorkItemId(_) => self.id,
                    Op::WorkGroupId(_) => 3,
                    Op::KernelArguments => ARGUMENTS,
                    Op::Load(access) => {
                        assert!(
                            args[0].trailing_zeros() >= access.align_log2.into(),
                            "{}",
                            func.display(value)
                        );
                        let address = flat(access.space, args[0]);
                        tuple = (0..access.count.into())
                            .map(|index: u64| self.load(address + 4 * index, 4))
                            .collect();
                        self.load(address, ty.bits() / 8)
                    }
                    Op::Store(access) => {
                        assert!(
                            args[0].trailing_zeros() >= access.align_log2.into(),
                            "{}",
                            func.display(value)
                        );
                        let size = func[func.args(value)[1]].ty.bits() as usize / 8;
                        let bytes = args[1..]
                            .iter()
                            .flat_map(|bits| bits.to_le_bytes().into_iter().take(size));
                        self.memory.extend((flat(access.space, args[0])..).zip(bytes));
                        0
                    }
                    _ => compute(func, value, &args) & ty.mask(),
                };
                let known = func.known(value);
                assert!(
                    bits & known.zeros == 0 && known.ones & !bits == 0,
                    "{} is {bits:#x}, not {known:x?}",
                    func.display(value)
                );
                values[value.index()] = bits;
                if self.cfg.is_some() && ty.bits() > 0 {
                    self.trace.push(((value, iterations.clone()), bits));
                }
            }
        }
    }
}

fn compute(func: &Function, value: Value, args: &[u64]) -> u64 {
    let inst = &func[value];
    let from = func[func.args(value)[0]].ty;
    let width = from.bits();
    let (a, b) = (args[0], args.get(1).copied().unwrap_or(0));
    let (ua, ub, sa, sb) =
        (i128::from(a), i128::from(b), i128::from(from.signed(a)), i128::from(from.signed(b)));
    let check = |flag: Flags, holds: bool| {
        assert!(holds || !inst.flags.contains(flag), "{} on {args:x?}", func.display(value))
    };
    let wrapping = |unsigned: Option<i128>, signed: i128| {
        check(
            Flags::NO_UNSIGNED_WRAP,
            unsigned.is_some_and(|n| (0..=from.mask().into()).contains(&n)),
        );
        check(Flags::NO_SIGNED_WRAP, i128::from(from.signed(signed as u64)) == signed);
        signed as u64
    };
    let (x, y) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
    let float = |number: f32| u64::from(number.to_bits());
    match inst.op {
        Op::Add => wrapping(Some(ua + ub), sa + sb),
        Op::Sub => wrapping(Some(ua - ub), sa - sb),
        Op::Mul => wrapping(ua.checked_mul(ub), sa * sb),
        Op::Shl => wrapping(Some(ua << b), sa << b),
        Op::PtrAdd => a.wrapping_add(b),
        Op::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Op::SMulHigh => ((sa * sb) >> width) as u64,
        Op::UDiv => a / b,
        Op::URem => a % b,
        Op::SDiv => (sa / sb) as u64,
        Op::SRem => (sa % sb) as u64,
        Op::And => a & b,
        Op::Or => {
            check(Flags::DISJOINT, a & b == 0);
            a | b
        }
        Op::Xor => a ^ b,
        Op::LShr => a >> b,
        Op::AShr => (sa >> b) as u64,
        Op::FunnelRight => {
            ((u128::from(a) << width | u128::from(b)) >> (args[2] % u64::from(width))) as u64
        }
        Op::SMin => sa.min(sb) as u64,
        Op::SMax => sa.max(sb) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::ICmp(cmp) => u64::from(match cmp {
            IntCmp::Eq => a == b,
            IntCmp::Ne => a != b,
            IntCmp::Ult => a < b,
            IntCmp::Ule => a <= b,
            IntCmp::Ugt => a > b,
            IntCmp::Uge => a >= b,
            IntCmp::Slt => sa < sb,
            IntCmp::Sle => sa <= sb,
            IntCmp::Sgt => sa > sb,
            IntCmp::Sge => sa >= sb,
        }),
        Op::Select => args[2 - a as usize],
        Op::ZExt => {
            check(Flags::NON_NEGATIVE, sa >= 0);
            a
        }
        Op::SExt => sa as u64,
        Op::Extract(offset) => a >> offset,
        Op::Pack => b << width | a,
        Op::SpaceCast { from, .. } => flat(from, a),
        Op::SignedToF => float(sa as f32),
        Op::UnsignedToF => float(a as f32),
        Op::FAdd => float(x + y),
        Op::FSub => float(x - y),
        Op::FMul => float(x * y),
        Op::FDiv => float(x / y),
        Op::FNeg => float(-x),
        Op::FCmp(cmp, Type::F32) => u64::from(
            cmp.contains(FloatCmp::LESS) && x < y
                || cmp.contains(FloatCmp::EQUAL) && x == y
                || cmp.contains(FloatCmp::GREATER) && x > y,
        ),
        op => unimplemented!("{op:?}"),
    }
}
