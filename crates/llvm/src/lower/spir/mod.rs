//! SPIR's address spaces, and the built-in functions of OpenCL C and SPIR-V.
//!
//! A built-in is a call of a function that the module only declares. Its name and the types of the
//! call choose it; of the mangled parameters only the first matters, for its sign or its image type.

mod atomic;
mod convert;
mod geometry;
mod group;
mod image;
mod integer;
mod maths;
mod memory;
mod name;
mod relation;
mod work_item;

use ir::{Op, Space, Type, Value};
use smallvec::SmallVec;

use self::name::Name;
use super::link::{Linker, inlining};
use super::memory::Place;
use super::shape::Shapes;
use super::{Int, Lowerer, Row, Shape};
use crate::error::{Error, Result};
use crate::{Architecture, Function, Inst, Param};

/// The most bytes of one argument: no payload holds more.
const MAX_ARGUMENT_BYTES: u64 = 4096;

pub fn space(number: u32) -> Option<Space> {
    Some(match number {
        0 => Space::Private,
        // The rest are the device's own memory, the host's, and SPIR-V's inputs.
        1 | 5..=7 => Space::Global,
        2 => Space::Constant,
        3 => Space::Shared,
        4 => Space::Flat,
        _ => return None,
    })
}

pub fn describe_function(
    function: &Function,
    shapes: &Shapes,
    linker: &Linker<'_>,
    out: &mut ir::Function,
) {
    let (types, params) = (&linker.module.types, linker.module.params(function));
    params.iter().for_each(|param| shapes.chunk_types(types, param.ty, &mut out.params));
    shapes.chunk_types(types, function.result, &mut out.results);
    out.inlining = inlining(function);
}

impl Lowerer<'_> {
    #[inline]
    pub(super) fn is_spir(&self) -> bool {
        self.module.architecture == Architecture::Spir
    }

    /// A payload lies in registers, which no loop can index.
    pub(super) fn copy_from_payload(
        &mut self,
        param: &Param,
        original: Place,
        inst: &Inst,
    ) -> Result<Row> {
        let size = self.types.size(param.pointee);
        if size > MAX_ARGUMENT_BYTES {
            let message = format!("this argument has more than {MAX_ARGUMENT_BYTES} bytes");
            return Err(Error::new(inst.offset, message));
        }
        let align_log2 = self.types.align_log2(param.pointee).max(param.align.max(4).ilog2() as u8);
        let slot = self.new_slot(size, align_log2, inst.offset)?;
        if size > 0 {
            let shape = Shape::bytes(size as u32);
            let bytes = self.load_leaf(original, shape);
            self.store_leaf(Place::plain(slot, Space::Private, align_log2), (bytes, shape));
        }
        self.push_address(slot, Space::Private, param.ty, inst.offset)
    }

    pub(super) fn built_in(&mut self, symbol: &str, inst: &Inst) -> Result<Row> {
        let name = Name::parse(symbol);
        let groups = [
            Self::work_item,
            Self::maths,
            Self::integer,
            Self::relation,
            Self::geometry,
            Self::conversion,
            Self::memory,
            Self::atomic,
            Self::collective,
            Self::image_function,
        ];
        groups.iter().find_map(|group| group(self, &name, inst)).ok_or_else(|| {
            let message = if symbol.starts_with("_Z") {
                format!("`{}` with these operands is no supported built-in", name.source)
            } else {
                format!("the function `@{symbol}` is only declared, and is no supported built-in")
            };
            Error::new(inst.offset, message)
        })
    }

    /// Checks the types of a call against a letter for its result and one for each operand.
    ///
    /// | Letter | Means |
    /// |---|---|
    /// | `F`, `I`, `T` | A float, an integer, or either. Equal letters have equal elements |
    /// | `f`, `i` | Any float; any integer or boolean |
    /// | `s`, `p`, `v` | A scalar integer or boolean, a pointer, void |
    /// | `*` | Anything |
    /// | `.` | Any number of further `s` |
    fn fits(&self, inst: &Inst, letters: &str) -> Option<()> {
        let operands = self.operands(inst).iter().map(|&operand| self.type_of(operand));
        let (fixed, count) = (letters.trim_end_matches('.'), operands.len() + 1);
        if count < fixed.len() || count > fixed.len() && fixed == letters {
            return None;
        }
        let mut elements = [None; 3];
        let letters = fixed.bytes().chain(std::iter::repeat(b's'));
        let fits = |(ty, letter): (crate::Type, u8)| {
            let shape = self.shapes[ty];
            let is_number = shape.is_native && (1..=16).contains(&shape.lanes);
            let is_float = is_number && matches!(shape.part, Type::F16 | Type::F32 | Type::F64);
            let is_int = is_number && !shape.part.is_float();
            let mut is_alike = |at: usize| *elements[at].get_or_insert(shape.part) == shape.part;
            match letter {
                b'F' => is_float && is_alike(0),
                b'I' => is_int && shape.is_dense && is_alike(1),
                b'T' => (is_float || is_int && shape.is_dense) && is_alike(2),
                b'f' => is_float,
                b'i' => is_int,
                b's' => is_int && shape.lanes == 1,
                b'p' => is_int && shape.lanes == 1 && self.types.address_space(ty).is_some(),
                b'v' => ty == crate::Type::VOID,
                _ => true,
            }
        };
        std::iter::once(inst.ty).chain(operands).zip(letters).all(fits).then_some(())
    }

    /// Computes each element of the result from those of the first `N` operands.
    fn each<const N: usize>(
        &mut self,
        inst: &Inst,
        mut compute: impl FnMut(&mut Self, [Value; N]) -> Value,
    ) -> Row {
        let (inputs, shape) = (self.inputs(&self.operands(inst)[..N]), self.shapes[inst.ty]);
        self.map(&inputs, shape, |this, ints| {
            Int::single(compute(this, std::array::from_fn(|at| ints[at].value())), shape.bits)
        })
    }

    fn shape_of(&self, inst: &Inst, position: usize) -> Shape {
        self.shapes[self.type_of(self.operands(inst)[position])]
    }

    fn elements(&mut self, operand: crate::Value) -> SmallVec<[Value; 4]> {
        let (row, shape) = self.input(operand);
        (row..row + shape.lanes).map(|at| self.get(at, shape.part)).collect()
    }

    fn push_all(&mut self, values: &[Value]) -> Row {
        let row = self.next_row();
        values.iter().for_each(|&value| _ = self.push(value));
        row
    }

    /// An operand that is a scalar integer, as an unsigned one of another width.
    fn unsigned(&mut self, operand: crate::Value, ty: Type) -> Value {
        let value = self.int(operand).value();
        self.ir.resize(Op::ZExt, ty, value)
    }

    /// Gives an unsigned integer as the result of a call, whatever its width.
    fn give(&mut self, value: Value, inst: &Inst) -> Row {
        let value = self.resize_value(value, self.shapes[inst.ty].part, false);
        self.push(value)
    }

    fn integers(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = if matches!(op, Op::ICmp(_)) { Type::I1 } else { self.ir.func[a].ty.as_int() };
        self.emit(op, ty, &[a, b])
    }

    fn convert_float(&mut self, from: Type, to: Type, value: Value) -> Value {
        if from == to { value } else { self.emit(Op::FConvert(from), to, &[value]) }
    }
}
