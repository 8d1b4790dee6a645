//! Runs one lane of lowered code on one buffer. Integer operations are those of `ir`'s folder.

use half::f16;
use ir::{
    Block, Builder, EntityRef, FloatCmp, Function, Initializer, Module, Op, Symbol, Type, Value,
};

/// What undefined values and poison hold.
const JUNK: u64 = 0xa5c3_96e1_78d2_4bf9;
const BUFFER: u64 = 64;

struct Machine<'a> {
    module: &'a Module,
    /// All address spaces in one: the kernel's argument, the buffer, the globals and then the stack.
    memory: Vec<u8>,
    globals: Vec<u64>,
    scratch: Function,
}

/// Runs the module's first kernel with a pointer to `buffer`, and gives what that then holds.
pub fn run(module: &Module, buffer: &[u8]) -> Vec<u8> {
    let mut memory = BUFFER.to_le_bytes().to_vec();
    memory.resize(BUFFER as usize, 0);
    memory.extend_from_slice(buffer);
    let mut machine = Machine { module, memory, globals: Vec::new(), scratch: Function::default() };
    machine.globals = module.globals.values().map(|global| machine.allocate(global.size)).collect();
    for (id, global) in &module.globals {
        let start = machine.globals[id.index()];
        if let Initializer::Bytes { bytes, relocations } = &global.initializer {
            machine.memory[start as usize..][..bytes.len()].copy_from_slice(bytes);
            for relocation in relocations {
                let address =
                    machine.address(relocation.symbol).wrapping_add_signed(relocation.addend);
                machine.store(start + relocation.offset, Type::I64, address);
            }
        }
    }
    machine
        .call(module.functions.values().find(|function| function.kernel.is_some()).unwrap(), &[]);
    machine.memory[BUFFER as usize..][..buffer.len()].to_vec()
}

impl Machine<'_> {
    fn allocate(&mut self, size: u64) -> u64 {
        let start = self.memory.len().next_multiple_of(64);
        self.memory.resize(start + size as usize, 0);
        start as u64
    }

    fn address(&self, symbol: Symbol) -> u64 {
        match symbol {
            Symbol::Global(global) => self.globals[global.index()],
            Symbol::Func(func) => func.index() as u64,
        }
    }

    fn load(&self, address: u64, ty: Type) -> u64 {
        let bytes = &self.memory[address as usize..][..ty.bits() as usize / 8];
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    fn store(&mut self, address: u64, ty: Type, bits: u64) {
        let len = ty.bits() as usize / 8;
        self.memory[address as usize..][..len].copy_from_slice(&bits.to_le_bytes()[..len]);
    }

    fn call(&mut self, func: &Function, params: &[u64]) -> Vec<u64> {
        let slots: Vec<_> =
            func.slots.values().map(|slot| self.allocate(slot.size.into())).collect();
        let initial = |inst: &ir::Inst| match inst.op {
            Op::Const(bits) => bits,
            Op::Param(index) => params[index as usize],
            Op::Address(symbol) => self.address(symbol),
            Op::SlotAddress(slot) => slots[slot.index()],
            _ => JUNK & inst.ty.mask(),
        };
        let mut values: Vec<u64> = func.insts.values().map(initial).collect();
        let (mut block, mut tuple) = (Block::ENTRY, Vec::new());
        loop {
            let mut taken = 0;
            for &value in &func[block].insts {
                let (op, ty, operands) = (func[value].op, func[value].ty, func.args(value));
                let args: Vec<u64> = operands.iter().map(|arg| values[arg.index()]).collect();
                let mut result = 0;
                match op {
                    Op::Return => return args,
                    Op::Branch => taken = 1 - args[0] as usize,
                    Op::Jump | Op::KernelArguments | Op::Fence { .. } => {}
                    Op::Result(index) => result = tuple[index as usize],
                    Op::Call(callee) => tuple = self.call(&self.module.functions[callee], &args),
                    Op::CallIndirect(_) => {
                        tuple = self.call(
                            &self.module.functions[ir::Func::new(args[0] as usize)],
                            &args[1..],
                        )
                    }
                    Op::Load(_) if ty != Type::Tuple => result = self.load(args[0], ty),
                    Op::Load(access) => {
                        tuple = (0..access.count)
                            .map(|at| self.load(args[0] + 4 * u64::from(at), Type::I32))
                            .collect();
                    }
                    Op::Store(_) => {
                        for (at, (&operand, &bits)) in (0..).zip(operands.iter().zip(&args).skip(1))
                        {
                            self.store(args[0] + 4 * at, func[operand].ty, bits);
                        }
                    }
                    Op::SpaceCast { .. } | Op::Freeze => result = args[0],
                    Op::PtrAdd => result = args[0].wrapping_add(args[1]),
                    _ => result = self.compute(func, value, &args),
                }
                values[value.index()] = result & ty.mask();
            }
            let next = func[block].succs[taken];
            let edge = func[next].preds.iter().position(|&from| from == block).unwrap();
            let incoming: Vec<_> =
                func[next].phis.iter().map(|&phi| values[func.args(phi)[edge].index()]).collect();
            func[next].phis.iter().zip(incoming).for_each(|(phi, bits)| values[phi.index()] = bits);
            block = next;
        }
    }

    fn compute(&mut self, func: &Function, value: Value, args: &[u64]) -> u64 {
        let (op, ty) = (func[value].op, func[value].ty);
        if ty == Type::V2F16 && op != Op::Select {
            let half = |at: u32| {
                float(op, Type::F16, &args.iter().map(|arg| arg >> at & 0xffff).collect::<Vec<_>>())
            };
            return half(0).unwrap() | half(16).unwrap() << 16;
        }
        float(op, ty, args).unwrap_or_else(|| {
            self.scratch.clear();
            let mut builder = Builder::new(&mut self.scratch);
            let constant =
                |(&operand, &bits): (&Value, &u64)| builder.constant(func[operand].ty, bits);
            let args: Vec<_> = func.args(value).iter().zip(args).map(constant).collect();
            let folded = builder.emit(op, ty, &args);
            self.scratch.constant(folded).unwrap_or(JUNK)
        })
    }
}

/// The operations on floats that the folder leaves alone when they meet a NaN.
fn float(op: Op, ty: Type, args: &[u64]) -> Option<u64> {
    let read = |ty: Type, index: usize| match ty {
        Type::F16 => f16::from_bits(args[index] as u16).to_f64(),
        Type::F32 => f32::from_bits(args[index] as u32).into(),
        _ => f64::from_bits(args[index]),
    };
    let x = |index| read(ty, index);
    let number = match op {
        Op::FCmp(cmp, from) => {
            let outcome = match read(from, 0).partial_cmp(&read(from, 1)) {
                Some(std::cmp::Ordering::Less) => FloatCmp::LESS,
                Some(std::cmp::Ordering::Equal) => FloatCmp::EQUAL,
                Some(std::cmp::Ordering::Greater) => FloatCmp::GREATER,
                None => FloatCmp::UNORDERED,
            };
            return Some(cmp.contains(outcome).into());
        }
        Op::FNeg => return Some(args[0] ^ ty.sign_bit()),
        Op::FAdd => x(0) + x(1),
        Op::FSub => x(0) - x(1),
        Op::FMul => x(0) * x(1),
        Op::FDiv => x(0) / x(1),
        // Of two zeros, these give the one that `minimum` and `maximum` must not.
        Op::FMin if x(0) == x(1) => return Some(args[0] & args[1]),
        Op::FMax if x(0) == x(1) => return Some(args[0] | args[1]),
        Op::FMin => x(0).min(x(1)),
        Op::FMax => x(0).max(x(1)),
        Op::Canonicalize => x(0),
        Op::RoundToZero => x(0).trunc(),
        Op::FConvert(from) => read(from, 0),
        _ => return None,
    };
    Some(match ty {
        Type::F16 => f16::from_f32(number as f32).to_bits().into(),
        Type::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    })
}
