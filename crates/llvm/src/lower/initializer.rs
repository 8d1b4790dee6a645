//! Turns the initializers of variables into bytes and relocations.

use ir::{Initializer, Relocation, Space, Symbol};

use super::link::Linker;
use crate::error::{Error, Result};
use crate::{
    Architecture, BinaryOp, CastOp, ConstantId, ConstantKind, GlobalId, GlobalKind, Op, TypeKind,
    Value, check, limits,
};

struct Image {
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    /// The variable's place in the text.
    offset: u32,
}

impl Image {
    /// Sets up to 64 bits, which start at any bit.
    fn put(&mut self, start: u64, bits: u64) {
        let shifted = (u128::from(bits) << (start % 8)).to_le_bytes();
        self.bytes[(start / 8) as usize..]
            .iter_mut()
            .zip(&shifted[..9])
            .for_each(|(byte, bits)| *byte |= bits);
    }
}

fn constant_of(operand: Value) -> ConstantId {
    ConstantId(operand.index() as u32)
}

/// Refuses initializers that are too large together, before any of them takes memory.
pub(super) fn check_total(module: &crate::Module) -> Result<()> {
    let mut total = 0;
    for global in &module.globals {
        if let GlobalKind::Variable(crate::Variable { initializer: Some(id), ty, .. }) = global.kind
            && !matches!(
                module[id].kind,
                ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison
            )
        {
            total += module.types.size(ty).min(limits::INITIALIZER_BYTES);
            if total > limits::ALL_INITIALIZER_BYTES {
                let most = limits::ALL_INITIALIZER_BYTES;
                return Err(Error::new(
                    global.offset,
                    format!("initializers may have at most {most} bytes in all"),
                ));
            }
        }
    }
    Ok(())
}

impl Linker<'_> {
    pub fn define_variable(&mut self, id: GlobalId, global: ir::Global) -> Result<()> {
        let offset = self.module[id].offset;
        let GlobalKind::Variable(crate::Variable { initializer: Some(constant), .. }) =
            self.module[id].kind
        else {
            return Ok(());
        };
        let is_nvptx = self.module.architecture == Architecture::Nvptx;
        let ir::GlobalData { space, size, .. } = self.out.globals[global];
        let is_zero = match self.module[constant].kind {
            ConstantKind::Wide(words) => self.module.words[words.range()].iter().all(|&it| it == 0),
            kind => matches!(kind, ConstantKind::Zero | ConstantKind::Bits(0)),
        };
        self.out.globals[global].initializer = match self.module[constant].kind {
            ConstantKind::Undef | ConstantKind::Poison => Initializer::Undefined,
            // llc lets this through, and then gives the variable no value.
            _ if is_zero && space == Space::Shared && is_nvptx => Initializer::Undefined,
            _ if space == Space::Shared => {
                return Err(Error::new(
                    offset,
                    "a variable in shared memory cannot have an initial value",
                ));
            }
            ConstantKind::Zero => Initializer::Zero,
            _ if size > limits::INITIALIZER_BYTES => {
                return Err(Error::new(
                    offset,
                    format!("an initializer may have at most {} bytes", limits::INITIALIZER_BYTES),
                ));
            }
            _ => {
                let mut image =
                    Image { bytes: vec![0; size as usize], relocations: Vec::new(), offset };
                self.write(constant, 0, &mut image)?;
                Initializer::Bytes { bytes: image.bytes, relocations: image.relocations }
            }
        };
        Ok(())
    }

    /// `start` counts bits, since the elements of a vector need not be whole bytes.
    fn write(&mut self, id: ConstantId, start: u64, image: &mut Image) -> Result<()> {
        let (module, types) = (self.module, &self.module.types);
        let crate::Constant { ty, kind } = module[id];
        let member_start = |index: usize| match types.kind(ty) {
            TypeKind::Vector { element, .. } => {
                start + index as u64 * u64::from(types.bits(element))
            }
            TypeKind::Array { element, .. } => start + index as u64 * types.size(element) * 8,
            _ => start + types.field_offsets(ty)[index] * 8,
        };
        match kind {
            ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => {}
            ConstantKind::Bits(bits) => image.put(start, bits),
            ConstantKind::Wide(words) => {
                (start..)
                    .step_by(64)
                    .zip(&module.words[words.range()])
                    .for_each(|(at, &word)| image.put(at, word));
            }
            ConstantKind::Bytes(bytes) => {
                image.bytes[(start / 8) as usize..][..bytes.len as usize]
                    .copy_from_slice(&module.bytes[bytes.range()]);
            }
            ConstantKind::Splat(element) => {
                (0..types.lanes(ty) as usize)
                    .try_for_each(|index| self.write(element, member_start(index), image))?;
            }
            ConstantKind::Aggregate(members) => {
                for (index, &member) in module.operands(members).iter().enumerate() {
                    self.write(constant_of(member), member_start(index), image)?;
                }
            }
            ConstantKind::Global(_) | ConstantKind::Expression(_) => {
                match self.evaluate(id, image.offset)? {
                    (None, bits) => image.put(start, bits),
                    (Some(symbol), addend)
                        if types.bits(ty) == 64 && self.space_of(symbol) != Space::Shared =>
                    {
                        image.relocations.push(Relocation {
                            offset: start / 8,
                            symbol,
                            addend: addend as i64,
                            is_flat: self.is_flat(id),
                        });
                    }
                    _ => {
                        return Err(Error::new(
                            image.offset,
                            "an initializer can hold only 64-bit addresses of global memory",
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether the last pointer type that a constant address has is the flat one.
    fn is_flat(&self, id: ConstantId) -> bool {
        let module = self.module;
        match (module.types.address_space(module[id].ty), module[id].kind) {
            (Some(number), _) => number == 0,
            (None, ConstantKind::Expression(index)) => {
                let operands = module.operands(module.expressions[index as usize].operands);
                operands.iter().any(|&operand| self.is_flat(constant_of(operand)))
            }
            _ => false,
        }
    }

    /// A scalar constant as a number, or as a symbol's address plus one.
    pub fn evaluate(&mut self, id: ConstantId, offset: u32) -> Result<(Option<Symbol>, u64)> {
        let (module, types) = (self.module, &self.module.types);
        let too_complex =
            || Error::new(offset, "this constant is not a number, or an address plus a number");
        let width = types.bits(module[id].ty);
        if !(1..=64).contains(&width) || types.is_vector(module[id].ty) {
            return Err(too_complex());
        }
        let expression = match module[id].kind {
            ConstantKind::Bits(bits) => return Ok((None, bits)),
            ConstantKind::Global(global) => {
                return self
                    .symbol(global, offset)
                    .map(|(symbol, addend)| (Some(symbol), addend as u64));
            }
            ConstantKind::Expression(index) => &module.expressions[index as usize],
            _ => return Ok((None, 0)),
        };
        let operands = module.operands(expression.operands);
        let from = module[constant_of(operands[0])].ty;
        let first = self.evaluate(constant_of(operands[0]), offset)?;
        let (symbol, bits) = match expression.op {
            Op::Cast(
                CastOp::Bitcast
                | CastOp::PtrToInt
                | CastOp::IntToPtr
                | CastOp::Trunc
                | CastOp::ZExt,
            ) if first.0.is_none() || types.bits(from) == width => first,
            Op::Cast(CastOp::AddrSpaceCast)
                if matches!(module.architecture, Architecture::Nvptx | Architecture::Spir) =>
            {
                first
            }
            Op::Cast(CastOp::AddrSpaceCast) => {
                let null = |ty| {
                    if matches!(types.address_space(ty), Some(3 | 5)) {
                        u64::from(u32::MAX)
                    } else {
                        0
                    }
                };
                match first {
                    (None, bits) if bits == null(from) => (None, null(expression.ty)),
                    _ if null(from) == 0 && null(expression.ty) == 0 => first,
                    _ => return Err(too_complex()),
                }
            }
            Op::Binary(op) => match (op, first, self.evaluate(constant_of(operands[1]), offset)?) {
                (BinaryOp::Add, (symbol, a), (None, b))
                | (BinaryOp::Add, (None, a), (symbol, b)) => (symbol, a.wrapping_add(b)),
                (BinaryOp::Sub, (symbol, a), (None, b)) => (symbol, a.wrapping_sub(b)),
                (BinaryOp::Sub, (left, a), (right, b)) if left == right => {
                    (None, a.wrapping_sub(b))
                }
                (BinaryOp::Mul, (None, a), (None, b)) => (None, a.wrapping_mul(b)),
                (BinaryOp::Xor, (None, a), (None, b)) => (None, a ^ b),
                _ => return Err(too_complex()),
            },
            Op::GetElementPtr { element } => {
                let (mut reached, mut address) = (None, first.1);
                for &index in &operands[1..] {
                    let (None, bits) = self.evaluate(constant_of(index), offset)? else {
                        return Err(too_complex());
                    };
                    let inner = reached
                        .map_or(Some(element), |outer| check::indexed_type(module, outer, index));
                    let inner = inner.expect("the reader checked the index");
                    let spare = 64 - types.bits(module[constant_of(index)].ty);
                    let field = reached
                        .and_then(|outer| types.field_offsets(outer).get(bits as usize).copied());
                    let step = field.unwrap_or(
                        (((bits << spare) as i64 >> spare) as u64).wrapping_mul(types.size(inner)),
                    );
                    (reached, address) = (Some(inner), address.wrapping_add(step));
                }
                (first.0, address)
            }
            _ => return Err(too_complex()),
        };
        Ok((symbol, if symbol.is_some() { bits } else { bits & u64::MAX >> (64 - width) }))
    }
}
