//! Named and cluster barriers, counters, the global wave sync, and cooperative atomics.

use ir::{AmdOp, Op, Ordering, Scope, Shader, Space, Type, Value};

use crate::error::Result;
use crate::lower::{Lowerer, Row};
use crate::module::stems;
use crate::{Access, Inst, Intrinsic};

/// The address space of GDS, the memory that all workgroups share on the chip.
const REGION: u32 = 2;
const SHARED: u32 = 3;

/// The numbers of the barriers that always exist.
const WORKGROUP: i16 = -1;
const CLUSTER: i16 = -3;

impl Lowerer<'_> {
    pub(super) fn synchronize(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<Row> {
        let operands = self.operands(inst);
        let name = stems(self.short_name(inst)).last().unwrap_or_default();
        let space = operands.first().and_then(|&it| self.types.address_space(self.type_of(it)));
        if space.is_some_and(|space| space != SHARED && space != REGION) {
            return Err(self.unsupported(inst, "in this address space"));
        }
        let args = self.flatten(operands);
        let result = match intrinsic {
            Intrinsic::ClusterBarrier => return Ok(self.cluster_barrier()),
            Intrinsic::LeaveBarrier => self.machine(name, &[], 0),
            Intrinsic::NamedBarrier => {
                let number = self.barrier_number(args[0]);
                self.machine(name, &[number], 0)
            }
            Intrinsic::NamedBarrierState => {
                let number = self.barrier_number(args[0]);
                self.machine("s.get.barrier.state", &[number], 1)
            }
            Intrinsic::CountedBarrier => {
                let fields = [self.barrier_number(args[0]), self.high_field(args[1])];
                let fields = self.emit(Op::Or, Type::I32, &fields);
                self.machine(name, &[fields], 0)
            }
            Intrinsic::Counter => {
                let is_global = self.dword((space == Some(REGION)).into());
                self.machine(name, &[args[0], is_global], 1)
            }
            Intrinsic::OrderedCount => {
                let fields = self.ordered_count_fields(name.ends_with("swap"), &args[5..]);
                let fields = fields.ok_or_else(|| self.unsupported(inst, "with these operands"))?;
                let fields = self.dword(fields);
                self.machine("ds.ordered.count", &[args[1], args[0], fields], 1)
            }
            _ => {
                let (&resource, count) =
                    args.split_last().expect("the reader checked the signature");
                let resource = self.high_field(resource);
                self.machine(name, &[count, &[resource]].concat(), 0)
            }
        };
        Ok(if inst.ty == crate::Type::VOID { 0 } else { self.push(result) })
    }

    /// A named barrier's address holds its number from bit 4 on.
    fn barrier_number(&mut self, address: Value) -> Value {
        let shifted = self.with_constant(Op::LShr, Type::I32, address, 4);
        self.with_constant(Op::And, Type::I32, shifted, 63)
    }

    /// Bits 16 to 21 of M0.
    fn high_field(&mut self, value: Value) -> Value {
        let low = self.with_constant(Op::And, Type::I32, value, 63);
        self.with_constant(Op::Shl, Type::I32, low, 16)
    }

    /// One wave signals for its whole workgroup, once all of that has arrived.
    fn cluster_barrier(&mut self) -> Row {
        let [workgroup, cluster] = [WORKGROUP, CLUSTER].map(|it| self.dword(it as u32));
        let wait = |this: &mut Self, barrier: i16| {
            let barrier = this.dword((barrier as u16).into());
            this.machine("s.barrier.wait", &[barrier], 0);
        };
        let is_first = self.emit(Op::Amd(AmdOp::SignalFirst), Type::I1, &[workgroup]);
        wait(self, WORKGROUP);
        self.only_if(is_first, |this| _ = this.machine("s.barrier.signal", &[cluster], 0));
        wait(self, CLUSTER);
        0
    }

    /// `args` are the counter's index, and whether the wave releases it and is done with it.
    fn ordered_count_fields(&self, swaps: bool, args: &[Value]) -> Option<u32> {
        const DWORDS: u32 = 15 << 24;
        let [index, releases, is_done] =
            [0, 1, 2].map(|at| self.ir.func.constant(args[at]).unwrap_or(0) as u32);
        let stage = match self.ir.func.kernel.as_ref().and_then(|kernel| kernel.shader) {
            None | Some(Shader::Compute) => 0,
            Some(Shader::Pixel) => 1,
            Some(Shader::Vertex) => 2,
            Some(Shader::Geometry) => 3,
            Some(_) => return None,
        };
        let control = releases | is_done << 1 | stage << 2 | u32::from(swaps) << 4;
        (is_done <= releases && index & !(DWORDS | 63) == 0)
            .then_some((index & 63) << 2 | control << 8 | index & DWORDS)
    }

    /// The lanes' accesses together are one atomic access to a cache line. Whatever scope is asked
    /// for, it is the system's.
    pub(super) fn cooperative(&mut self, inst: &Inst) -> Result<Row> {
        use Ordering::{Acquire, Relaxed, Release, Sequential};
        let (operands, stores) = (self.operands(inst), inst.ty == crate::Type::VOID);
        let shape = self.shapes[if stores { self.type_of(operands[1]) } else { inst.ty }];
        let access = Access {
            align_log2: (shape.total_bits() / 8).max(1).ilog2() as u8,
            ..Access::default()
        };
        let mut place = self.place(operands[0], access, inst)?;
        // The numbers are C's.
        let ordering = match (self.module.literal(operands[operands.len() - 2]), stores) {
            (Some(0), _) => Some(Relaxed),
            (Some(1 | 2), false) => Some(Acquire),
            (Some(3), true) => Some(Release),
            (Some(4), _) => Some(if stores { Release } else { Acquire }),
            (Some(5), _) => Some(Sequential),
            _ => None,
        };
        let fits = shape.bits == 32
            && matches!(shape.lanes, 1 | 2 | 4)
            && place.buffer.is_none()
            && matches!(place.access.space, Space::Flat | Space::Global);
        let ordering = ordering
            .filter(|_| fits)
            .ok_or_else(|| self.unsupported(inst, "with these operands"))?;
        if !self.linker.is_gfx12_5() {
            return Err(self.unsupported(inst, "before GFX12.5"));
        }
        (place.access.ordering, place.access.scope) = (ordering, Scope::System);
        if !stores {
            return Ok(self.load_value(place, inst.ty));
        }
        let args = [&[place.address], &self.flatten(&operands[1..2])[..]].concat();
        self.emit(
            Op::Store(ir::Access { count: shape.lanes as u8, ..place.access }),
            Type::Void,
            &args,
        );
        Ok(0)
    }
}
