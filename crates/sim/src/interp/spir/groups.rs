//! The functions through which the lanes of a sub-group, which is a wave, or of a workgroup see each other.

use llvm::{BinaryOp, Flags, Intrinsic};

use super::super::frame::Frame;
use super::super::value::{Datum, Scalar, mask};
use super::super::{Stop, require};
use super::{Call, Evaluated};

impl Call<'_> {
    pub(super) fn sub_group(
        &self,
        frame: &Frame,
        lane: usize,
        width: usize,
        out: &mut Datum,
    ) -> Evaluated {
        let is_intel = self.name.starts_with("intel_");
        let name = self.name.trim_start_matches("intel_").strip_prefix("sub_group_")?;
        let name = name.trim_start_matches("non_uniform_");
        let (active, first) = (frame.active, frame.active.0.trailing_zeros() as usize);
        if name == "elect" {
            out.set(0, Scalar::of(lane == first));
            return Some(Ok(()));
        }
        let operands = frame.operands().get(self.builtin.skipped..).filter(|it| !it.is_empty())?;
        let own = |lane| frame.view(operands[0], lane);
        let votes = || {
            active.fold(Scalar::default(), |all, lane| {
                Scalar::strict([all, own(lane).scalar()], |[all, it]| {
                    Some(all | u128::from(it != 0) << lane)
                })
            })
        };
        let choice = || {
            require(self.args[self.args.len() - 1].scalar(), "the choice of lane")
                .map(|it| it as usize)
        };
        // Which operand, in which lane.
        let source: Result<(usize, usize), Stop> = match name {
            "broadcast" | "shuffle" => choice().map(|from| (0, from)),
            "broadcast_first" => Ok((0, first)),
            "shuffle_xor" => choice().map(|distance| (0, lane ^ distance)),
            // Intel's forms take the lanes beyond the end from a second operand.
            "shuffle_down" if is_intel => {
                choice().map(|by| ((lane + by) / width, (lane + by) % width))
            }
            "shuffle_up" if is_intel => choice()
                .map(|by| (lane + width).wrapping_sub(by))
                .map(|at| (at / width, at % width)),
            "shuffle_down" => choice().map(|by| (0, lane + by)),
            "shuffle_up" => choice().map(|by| (0, lane.wrapping_sub(by))),
            "ballot" => {
                out.set_field(0, (out.shape.width * out.shape.count).min(128), votes());
                return Some(Ok(()));
            }
            "any" | "all" => {
                let holds = |[votes]: [u128; 1]| {
                    if name == "any" { votes != 0 } else { votes == active.0.into() }
                };
                out.set(0, Scalar::strict([votes()], |votes| Some(holds(votes).into())));
                return Some(Ok(()));
            }
            _ => {
                let values = |index| active.map(|lane| (lane, own(lane).get(index))).collect();
                return self.reduction(name, &values, lane, out);
            }
        };
        Some(source.map(|source| match source {
            (at, from) if at < operands.len().max(2) - 1 && active.contains(from) => {
                out.copy(0, frame.view(operands[at], from).span)
            }
            _ => out.fill(Scalar::POISON),
        }))
    }

    /// `all` has each lane's operand, in order.
    pub(super) fn work_group(
        &self,
        all: &[(usize, Scalar)],
        lane: usize,
        size: [u32; 3],
        out: &mut Datum,
    ) -> Option<()> {
        let name = self
            .name
            .strip_prefix("work_group_")
            .filter(|_| self.args.first().is_some_and(|it| it.shape.count == 1))?;
        let name = match name {
            "all" => "reduce_logical_and",
            "any" => "reduce_logical_or",
            "broadcast" => {
                let ids = self.args[1..]
                    .iter()
                    .flat_map(|arg| (0..arg.shape.count).map(|at| arg.get(at)));
                let ids: Vec<(Scalar, u32)> = ids.zip(size).collect();
                let from = ids.iter().rev().try_fold(0, |index, &(id, size)| {
                    Some(
                        index * size as usize
                            + id.defined().filter(|&id| id < size.into())? as usize,
                    )
                });
                out.set(0, from.map_or(Scalar::POISON, |from| all[from].1));
                return Some(());
            }
            _ => name,
        };
        self.reduction(name, &|_| all.to_vec(), lane, out)?.ok()
    }

    /// `values` gives one element of each lane's operand.
    fn reduction(
        &self,
        name: &str,
        values: &dyn Fn(u32) -> Vec<(usize, Scalar)>,
        lane: usize,
        out: &mut Datum,
    ) -> Evaluated {
        let (kind, operation) = name.rsplit_once('_')?;
        let cluster = self.elements::<2>(0)[1].bits.max(1) as usize;
        let lanes = match kind.trim_end_matches("_logical") {
            "reduce" => 0..usize::MAX,
            "clustered_reduce" => lane / cluster * cluster..(lane / cluster + 1) * cluster,
            "scan_inclusive" => 0..lane + 1,
            "scan_exclusive" => 0..lane,
            _ => return None,
        };
        let (width, is_float) = (out.shape.width, self.is_float(&self.args[0]));
        let real = self.evaluator.real(out.shape.element);
        let least = if self.builtin.is_signed { 1 << (width.max(1) - 1) } else { 0 };
        let (float_identity, identity) = match operation {
            "add" | "or" | "xor" => (0.0, 0),
            "mul" => (1.0, 1),
            "and" if kind.ends_with("logical") => (0.0, 1),
            "and" => (0.0, mask(width)),
            "min" => (f64::INFINITY, least ^ mask(width)),
            "max" => (f64::NEG_INFINITY, least),
            _ => return None,
        };
        let step = |[a, b]: [u128; 2]| {
            Some(match operation {
                "add" if is_float => real.binary(BinaryOp::FAdd, Flags::empty(), a, b),
                "mul" if is_float => real.binary(BinaryOp::FMul, Flags::empty(), a, b),
                "min" if is_float => real.extremum(Intrinsic::MinNum, a, b),
                "max" if is_float => real.extremum(Intrinsic::MaxNum, a, b),
                "add" => a.wrapping_add(b) & mask(width),
                "mul" => a.wrapping_mul(b) & mask(width),
                "min" => std::cmp::min_by_key(a, b, |bits| bits ^ least),
                "max" => std::cmp::max_by_key(a, b, |bits| bits ^ least),
                "and" => a & b,
                "or" => a | b,
                _ => a ^ b,
            })
        };
        out.set_all(|index| {
            let members = values(index).into_iter().filter(|(lane, _)| lanes.contains(lane));
            let mut values: Vec<Scalar> = members.map(|(_, value)| value).collect();
            if kind.ends_with("logical") {
                values
                    .iter_mut()
                    .for_each(|it| *it = Scalar::strict([*it], |[it]| Some((it != 0).into())));
            }
            // The order of a sum is open.
            if self.evaluator.contrary {
                values.reverse();
            }
            let total = values.into_iter().reduce(|a, b| Scalar::strict([a, b], step));
            total.unwrap_or(Scalar::of(if is_float {
                real.encode(float_identity)
            } else {
                identity
            }))
        });
        Some(Ok(()))
    }
}
