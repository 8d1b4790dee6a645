//! The image intrinsics, whose operands are
//! `[data...] [channels] addresses... resource [sampler unnormalized] failure policy`.

use ir::amd::{ImageForm, Instruction, Kind, Role};
use ir::{AmdOp, Op, Type};

use crate::lower::{Lowerer, Row, Shape, Values};
use crate::{Inst, Value};

/// In the hardware's numbering, each with how many gradients it has along one axis of the screen.
pub(super) const DIMENSIONS: [(&str, usize); 8] = [
    ("1d", 1),
    ("2d", 2),
    ("3d", 3),
    ("cube", 2),
    ("1darray", 1),
    ("2darray", 2),
    ("2dmsaa", 2),
    ("2darraymsaa", 2),
];

impl Lowerer<'_> {
    /// `None` if the operands or the result are not those of the intrinsic.
    pub(super) fn image(&mut self, row: ir::amd::Row, dimension: u32, inst: &Inst) -> Option<Row> {
        let (family, mut values) = (row.family(), self.operands(inst));
        let (is_atomic, samples) =
            (family.kind == Kind::ImageAtomic, family.roles[3] == Role::Scalar);
        let data_count = usize::from(family.roles[1] != Role::Absent)
            + usize::from(row.name().ends_with("cmpswap"));
        let data = values.split_off(..data_count)?;
        let given_channels = values.split_off(..usize::from(!is_atomic))?.first();
        let [failure, policy] = *values.split_off(values.len().checked_sub(2)?..)? else {
            return None;
        };
        let sampling = values.split_off(values.len().checked_sub(2 * usize::from(samples))?..)?;
        let resource = *values.split_off_last()?;
        let (failure, policy) = (self.module.literal(failure)?, self.module.literal(policy)?);

        let (result, has_status) = self.without_status(inst.ty);
        let shape = self.shapes[data.first().map_or(result, |&data| self.type_of(data))];
        let stores = !is_atomic && !data.is_empty();
        let is_short = shape.bits == 16 && !is_atomic;
        let is_whole =
            shape.is_dense && (matches!(shape.bits, 16 | 32) || is_atomic && shape.bits == 64);
        if !is_whole
            || shape.lanes > 4
            || failure > 3
            || has_status != (failure != 0)
            || stores != (inst.ty == crate::Type::VOID)
        {
            return None;
        }
        let own = shape.total_bits().div_ceil(32);
        let mut channels = given_channels
            .map_or(Some((1 << (own * data_count as u32)) - 1), |&it| self.module.literal(it))?;
        // A status needs a channel to come with.
        channels = if has_status && channels == 0 { 1 } else { channels & 15 };
        let components = if row.name().contains("gather4") || row.name().ends_with("msaa.load") {
            4
        } else {
            channels.count_ones()
        };
        let moved = if is_short { components.div_ceil(2) } else { components };

        let mut form = ImageForm::from_bits_retain(failure as u8);
        form.set(ImageForm::SHORT_DATA, is_short);
        let mut groups = vec![self.image_addresses(row.name(), dimension, values, &mut form)?];
        let undefined = self.undef(Type::I32);
        if !data.is_empty() {
            groups.push(self.dwords(data));
            groups[1].resize(moved as usize, undefined);
        }
        groups
            .extend([resource].iter().chain(sampling.first()).map(|&value| self.dwords(&[value])));
        let mut widths = [0; 5];
        widths.iter_mut().zip(&groups).try_for_each(|(width, group)| {
            *width = u8::try_from(group.len()).ok().filter(|&it| it <= 16)?;
            Some(())
        })?;
        let mut args: Values = groups.into_iter().flatten().collect();
        let unnormalized =
            sampling.get(1).map_or(Some(None), |&flag| self.module.literal(flag).map(Some))?;
        let fields = [channels, dimension.into(), policy, form.bits().into()]
            .into_iter()
            .chain(unnormalized);
        args.extend(fields.map(|bits| self.dword(bits as u32)));

        let results = if stores { 0 } else { moved + u32::from(has_status) };
        let op = Op::Amd(AmdOp::Instruction(Instruction {
            row,
            widths,
            results: results as u8,
            element: shape.part,
        }));
        let mut dwords = Values::new();
        match (channels, results) {
            (0, _) => {}
            (_, 0) => _ = self.emit(op, Type::Void, &args),
            _ => self.emit_dwords(op, results, &args, &mut dwords),
        }
        let status = has_status.then(|| dwords.pop().unwrap_or(undefined));
        dwords.resize(own as usize, undefined);
        Some(self.push_texel(inst.ty, dwords, status))
    }

    /// The type of the data in a result, and whether a status comes with it.
    pub(super) fn without_status(&self, result: crate::Type) -> (crate::Type, bool) {
        match *self.types.fields(result) {
            [data, crate::Type::I32] => (data, true),
            _ => (result, false),
        }
    }

    pub(super) fn push_texel(
        &mut self,
        ty: crate::Type,
        data: Values,
        status: Option<ir::Value>,
    ) -> Row {
        let mut leaves = [data, status.into_iter().collect()].into_iter();
        self.join_leaves(ty, |this, leaf| {
            this.push_dwords(&leaves.next().unwrap_or_default(), leaf.shape)
        })
    }

    fn dwords(&mut self, values: &[Value]) -> Values {
        let mut dwords = Values::new();
        for &value in values {
            let (row, shape) = self.input(value);
            self.get_dwords(row, shape, &mut dwords);
        }
        dwords
    }

    /// An offset, a bias and a reference take a dword each. Of 16 bits, the gradients of one axis
    /// go in pairs, and so do the coordinates.
    fn image_addresses(
        &mut self,
        name: &str,
        dimension: u32,
        mut values: &[Value],
        form: &mut ImageForm,
    ) -> Option<Values> {
        let has =
            |words: &[&str]| name.split('.').skip(2).filter(|word| words.contains(word)).count();
        let extras = values.split_off(..has(&["o", "b", "c"]))?;
        let count = has(&["d", "cd"]) * DIMENSIONS[dimension as usize].1;
        let gradients = [values.split_off(..count)?, values.split_off(..count)?];
        let shape_of = |this: &Self, value: &Value| this.shapes[this.type_of(*value)];
        let is_short = |this: &Self, group: &[Value]| {
            group.first().is_some_and(|it| shape_of(this, it).bits == 16)
        };
        form.set(ImageForm::SHORT_GRADIENTS, is_short(self, gradients[0]));
        form.set(ImageForm::LONG_GRADIENTS, count > 0 && !is_short(self, gradients[0]));
        form.set(ImageForm::SHORT_ADDRESSES, is_short(self, values));
        let mut dwords = Values::new();
        for group in
            extras.chunks(1).chain(gradients).chain([values]).filter(|group| !group.is_empty())
        {
            let first = shape_of(self, &group[0]);
            if !matches!(first.bits, 16 | 32)
                || group.iter().any(|it| shape_of(self, it).total_bits() != first.bits)
            {
                return None;
            }
            let parts: Values = group.iter().map(|&value| self.scalar(value, first.part)).collect();
            let row = self.next_row();
            parts.into_iter().for_each(|part| _ = self.push(part));
            self.get_dwords(row, Shape::vector(first, group.len() as u32), &mut dwords);
        }
        (!values.is_empty()).then_some(dwords)
    }
}
