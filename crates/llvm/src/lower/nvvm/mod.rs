//! The `llvm.nvvm` intrinsics.
//!
//! Each is a row of `table`, and becomes a general operation or PTX text with known effects. The
//! back end checks that the target has the instructions that are left after optimization.
//!
//! Cost: one search of the table for a declaration, and one text for each combination of constants
//! with which it is called.

mod pattern;
mod signature;
mod table;
mod template;
#[cfg(test)]
mod tests;

use ir::{KnownBits, Op, PtxOp, Space, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::pattern::Choices;
use self::signature::Signature;
use self::table::Action;
use self::template::Registers;
use super::{Lowerer, Row, Values};
use crate::error::{Error, Result};
use crate::module::stems;
use crate::{Access, GlobalId, Inst, Types, Value};

/// A number for each operand of a signature, which is 0 unless it is a constant.
type Constants = SmallVec<[u64; 4]>;

/// The intrinsics of one module that have been called.
#[derive(Default)]
pub struct Declarations(FxHashMap<GlobalId, Box<Declaration>>);

impl Declarations {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

struct Declaration {
    row: &'static table::Row,
    choices: Choices,
    signature: Signature,
    /// The result's type, then the operands'. A call need not agree with its declaration.
    types: Vec<crate::Type>,
    instances: FxHashMap<Constants, Instance>,
}

struct Instance {
    op: PtxOp,
    /// The operands of the signature that the text uses, in its order.
    inputs: Vec<usize>,
}

impl Declaration {
    /// `call` is the result's type, then the operands'.
    fn find(name: &str, types: &Types, call: Vec<crate::Type>, offset: u32) -> Result<Self> {
        let (stem, mut expected) = (name.strip_prefix("llvm.nvvm.").unwrap_or(name), Vec::new());
        let initial = stem.bytes().next().map_or(0, |letter| 1 << (letter % 32));
        let found = table::rows().filter(|row| row.initials & initial != 0).find_map(|row| {
            let mut accept = |choices: &Choices, rest: &str| {
                (rest.is_empty() || row.is_overloaded() && stems(rest).any(str::is_empty))
                    .then_some(())?;
                let signature = Signature::parse(&pattern::expand(row.signature, choices, &[]));
                if signature.fits(types, call[0], &call[1..]) {
                    return Some((row, choices.clone(), signature));
                }
                expected.push(signature);
                None
            };
            pattern::find(row.name, stem, &mut Choices::new(), &mut accept)
        });
        if let Some((row, choices, signature)) = found {
            return Ok(Self { row, choices, signature, types: call, instances: <_>::default() });
        }
        if expected.is_empty() {
            let message = format!("the intrinsic `{name}` is unknown or not supported");
            return Err(Error::new(offset, message));
        }
        let given: Vec<_> = call.iter().map(|&ty| types.display(ty).to_string()).collect();
        let mut expected: Vec<_> = expected.iter().map(|it| format!("`{it}`")).collect();
        expected.dedup();
        let message = format!(
            "`{name}` cannot have the type `{} ({})`: it needs {}",
            given[0],
            given[1..].join(", "),
            expected.join(" or ")
        );
        Err(Error::new(offset, message))
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn nvvm_intrinsic(&mut self, id: GlobalId, inst: &Inst) -> Result<Row> {
        let name = &self.module[self.module[id].name];
        let known = self.scratch.nvvm.0.remove(&id);
        let operand_types = self.operands(inst).iter().map(|&operand| self.type_of(operand));
        let call = std::iter::once(inst.ty).chain(operand_types);
        let mut declaration = match known {
            Some(known) if known.types.iter().copied().eq(call.clone()) => known,
            _ => Declaration::find(name, self.types, call.collect(), inst.offset)?.into(),
        };
        let row = self.call_declaration(name, &mut declaration, inst);
        self.scratch.nvvm.0.insert(id, declaration);
        row
    }

    fn call_declaration(
        &mut self,
        name: &str,
        declaration: &mut Declaration,
        inst: &Inst,
    ) -> Result<Row> {
        let operands = self.operands(inst);
        match declaration.row.action {
            Action::Barrier(_) if self.module.literal(operands[0]) == Some(0) => {
                self.emit(Op::Barrier, Type::Void, &[]);
                Ok(0)
            }
            Action::Approximation(_)
                if !self.float_flags(inst).contains(ir::Flags::APPROXIMATE) =>
            {
                Err(self.unsupported(inst, "without the `afn` flag"))
            }
            Action::Text(text) | Action::Barrier(text) | Action::Approximation(text) => {
                self.instruction_text(name, text, declaration, inst)
            }
            Action::Operation(op, order) => {
                let args = self.flatten(operands);
                let args: Values = order.iter().map(|&number| args[number - 1]).collect();
                let value = self.emit(op, self.shapes[inst.ty].part, &args);
                if declaration.row.result_bits < 64 {
                    let max = (1 << declaration.row.result_bits) - 1;
                    self.ir.func.assume(value, KnownBits::at_most(max));
                }
                Ok(self.push(value))
            }
            Action::Same => {
                let (row, shape) = self.input(operands[operands.len() - 1]);
                Ok(self.reshape(row, shape, self.shapes[inst.ty]))
            }
            Action::Cast => {
                let pointer = self.input(operands[0]);
                self.space_cast(inst, pointer)
            }
            Action::InvariantLoad => {
                let align = self.module.literal(operands[1]).unwrap_or(0);
                let align_log2 = match align.is_power_of_two() {
                    true => align.ilog2().min(31) as u8,
                    false => self.types.align_log2(inst.ty),
                };
                let access = Access { align_log2, ..Access::default() };
                let mut place = self.place(operands[0], access, inst)?;
                if place.access.space == Space::Flat {
                    place.access.space = Space::Global;
                }
                place.flags |= ir::Flags::INVARIANT;
                Ok(self.load_value(place, inst.ty))
            }
            Action::Nothing => Ok(0),
        }
    }

    fn instruction_text(
        &mut self,
        name: &str,
        text: &str,
        declaration: &mut Declaration,
        inst: &Inst,
    ) -> Result<Row> {
        let Declaration { row, ref choices, ref signature, ref mut instances, .. } = *declaration;
        let (groups, constants) = self.group_operands(name, signature, inst)?;
        let result_address = signature.results.first().and_then(|it| it.class.address_type());
        let instance = instances.entry(constants).or_insert_with_key(|constants| {
            let registers_of = |address: Option<Type>, types: &mut dyn Iterator<Item = _>| {
                let mut registers = Vec::new();
                for ty in types {
                    match address {
                        Some(address) => registers.push(address),
                        None => self.shapes.chunk_types(self.types, ty, &mut registers),
                    }
                }
                registers
            };
            let operands = signature.operands.iter().zip(&groups).map(|(operand, values)| {
                let mut types = values.iter().map(|&value| self.type_of(value));
                registers_of(operand.class.address_type(), &mut types)
            });
            let registers = Registers {
                results: &registers_of(result_address, &mut [inst.ty].into_iter()),
                operands: &operands.collect::<Vec<_>>(),
            };
            let text = pattern::expand(text, choices, constants);
            let (mut asm, inputs) = template::instantiate(&text, signature, &registers, constants);
            let needs = pattern::expand(row.needs, choices, constants);
            asm.needs = table::needs(&needs, self.linker.compute_capability);
            asm.has_side_effects = row.effects.contains(ir::Effects::ORDERED);
            let asm = self.linker.out.asms.push(asm);
            Instance {
                op: PtxOp { asm, effects: row.effects, result_bits: row.result_bits },
                inputs,
            }
        });

        let mut args = Values::new();
        for &index in &instance.inputs {
            for &value in groups[index] {
                let (at, shape) = self.input(value);
                match signature.operands[index].class.address_type() {
                    Some(ty) => {
                        let space = if ty == Type::I32 { Space::Shared } else { Space::Flat };
                        let pointer = self.get(at, shape.part);
                        args.push(self.widen_pointer(pointer, space));
                    }
                    None => self.get_chunks(at, self.type_of(value), &mut args),
                }
            }
        }
        let op = Op::Ptx(instance.op);
        if let Some(ty) = result_address {
            let address = self.emit(op, ty, &args);
            let pointer = self.resize_value(address, self.shapes[inst.ty].part, false);
            return Ok(self.push(pointer));
        }
        if self.linker.out.asms[instance.op.asm].outputs.len() == 1 {
            return Ok(self.push_chunks(inst.ty, |this, ty| this.emit(op, ty, &args)));
        }
        Ok(self.emit_with_results(op, &args, inst))
    }

    /// The values of each operand of a signature, and the constants among them.
    fn group_operands(
        &self,
        name: &str,
        signature: &Signature,
        inst: &Inst,
    ) -> Result<(SmallVec<[&'a [Value]; 8]>, Constants)> {
        let (all, mut position) = (self.operands(inst), 0);
        let (mut groups, mut constants) = (SmallVec::new(), Constants::new());
        for operand in &signature.operands {
            let values = &all[position..][..operand.count];
            position += operand.count;
            groups.push(values);
            let (Some(bounds), &[value]) = (operand.constant, values) else {
                constants.push(0);
                continue;
            };
            let Some(bits) = self.module.literal(value).filter(|&bits| bounds.hold(bits)) else {
                let message = format!("argument {position} of `{name}` must be {bounds}");
                return Err(Error::new(inst.offset, message));
            };
            constants.push(bits);
        }
        Ok((groups, constants))
    }
}
