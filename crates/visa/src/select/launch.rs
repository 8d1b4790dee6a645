//! What a launch gives a kernel, and how that reaches its functions.

use ir::{Error, Func, Global, GlobalData, IntelOp, LaunchValue, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Selector;
use super::call::Subroutine;
use super::operand::Home;
use crate::debug::Surroundings;
use crate::mir::{Class, Late, Op, Origin, Region, SHR, Source, Ty, Var};
use crate::{ArgumentKind, InputKind, Target};

/// The bits of `%cr0` that keep the denormals of floats, and of halves and doubles.
const KEEP_FLOAT_DENORMALS: u32 = 0x80;
const KEEP_OTHER_DENORMALS: u32 = 0x440;

/// What a kernel shares with its subroutines. A function that is reached by stack calls has its own.
pub struct Scope {
    /// Known if the code can tell it.
    pub width: Option<u32>,
    pub shared: SharedLayout,
    pub context: StackContext,
    /// Whether the kernel must store the context.
    pub makes_stack_calls: bool,
    pub arguments: Vec<ArgumentKind>,
    pub surfaces: u8,
    pub samplers: u8,
    pub inline_samplers: Vec<(u32, u32)>,
    pub inputs: FxHashMap<InputKind, Var>,
    /// The variables that take the operands of phis.
    pub carriers: Vec<Var>,
    /// The subroutines that are called and not yet selected.
    pub pending: Vec<Func>,
    pub(super) subroutines: FxHashMap<Func, Subroutine>,
    pub(super) lane: Source,
    pub(super) private_base: Home,
    /// That of the thread's first lane.
    thread_base: Home,
    /// The frame pointer: where the slots start in the lane's private memory.
    pub(super) frame: Source,
    /// In a kernel, the local ids and then `%r0`.
    pub(super) fixed: Vec<Region>,
}

impl Scope {
    pub fn surroundings(&self) -> Surroundings<'_> {
        let mut shared: Vec<_> =
            self.shared.offsets.iter().map(|(&global, &offset)| (global, offset)).collect();
        shared.sort_unstable();
        let Self { ref carriers, frame: frame_pointer, private_base, thread_base, .. } = *self;
        Surroundings {
            carriers,
            shared,
            local_ids: self.fixed.get(..3).unwrap_or_default(),
            frame_pointer,
            private_base,
            thread_base,
        }
    }

    pub fn new(width: Option<u32>, shared: SharedLayout, context: StackContext) -> Self {
        Self {
            width,
            shared,
            context,
            makes_stack_calls: false,
            arguments: Vec::new(),
            surfaces: 0,
            samplers: 0,
            inline_samplers: Vec::new(),
            inputs: FxHashMap::default(),
            carriers: Vec::new(),
            pending: Vec::new(),
            subroutines: FxHashMap::default(),
            lane: Source::None,
            private_base: Home::None,
            thread_base: Home::None,
            frame: Source::dword(0),
            fixed: Vec::new(),
        }
    }
}

/// The ids and sizes that functions with stack calls read. A kernel stores them as dwords at the
/// start of each lane's private memory, past the null pointer.
#[derive(Clone, Default)]
pub struct StackContext(Vec<ir::Op>);

#[derive(Clone, Default)]
pub struct SharedLayout {
    offsets: FxHashMap<Global, u32>,
    pub bytes: u32,
}

impl SharedLayout {
    pub fn place(&mut self, id: Global, data: &GlobalData, target: &Target) -> Result<u32, Error> {
        if let Some(&offset) = self.offsets.get(&id) {
            return Ok(offset);
        }
        let start = u64::from(self.bytes).next_multiple_of(1 << data.align_log2);
        let (end, most) = (start.saturating_add(data.size), target.shared_bytes);
        if end > most.into() {
            let message =
                format!("this takes shared memory to {end} bytes, but {} has {most}", target.name);
            return Err(Error::new(data.loc, message));
        }
        self.bytes = end as u32;
        self.offsets.insert(id, start as u32);
        Ok(start as u32)
    }
}

impl Selector<'_> {
    pub(super) fn enter_kernel(&mut self) {
        let denormals = self.func.denormals;
        let mode = if denormals.flush_f32 { 0 } else { KEEP_FLOAT_DENORMALS }
            | if denormals.flush_others { 0 } else { KEEP_OTHER_DENORMALS };
        if mode != 0 {
            self.emit_if(None, Op::SetMode, None, &[Source::dword(mode)]);
        }
        for axis in 0..3 {
            let ids = self.variable(Class::Row, Ty::Uw, 1, Origin::LocalId(axis));
            self.scope.fixed.push(ids);
        }
        let header = self.variable(Class::Uniform, Ty::Ud, 8, Origin::Alias("%r0"));
        self.scope.fixed.push(header);
        self.number_lanes();
        self.find_private_base();
        if self.scope.makes_stack_calls && !self.scope.context.0.is_empty() {
            let context = self.scope.context.0.clone();
            let values: Vec<_> =
                context.into_iter().map(|op| Home::One(self.launch_value(op))).collect();
            let place = self.private(Source::dword(4));
            self.store_elements(place, 4, &values);
            self.unit.frame_bytes = 4 + 4 * values.len() as u32;
        }
    }

    pub(super) fn number_lanes(&mut self) {
        let lane = self.variable(Class::Row, Ty::Uw, 1, Origin::Shared);
        self.emit(Op::LaneIds, lane, &[]);
        self.scope.lane = lane.into();
    }

    /// The runtime gives one buffer for all the threads that the device can hold.
    fn find_private_base(&mut self) {
        let fields = self.target.thread_id_fields;
        let name = if fields.is_empty() { "%hw_id" } else { "%sr0" };
        let state = Source::from(self.variable(Class::Uniform, Ty::Ud, 1, Origin::Special(name)));
        let (mut thread, mut bits) = (if fields.is_empty() { state } else { Source::dword(0) }, 0);
        for &mask in fields {
            let field = self.on_dwords(Op::And, state, Source::dword(mask));
            let field = self.on_dwords(SHR, field, Source::dword(mask.trailing_zeros() - bits));
            thread = self.on_dwords(Op::Or, thread, field);
            bits += mask.count_ones();
        }
        let size = Source::Late(Late::PrivateBytes);
        let first_lane =
            self.compute(Op::Mul, Ty::Ud, [thread.cast(Ty::Ud), Source::Late(Late::Width)]);
        let offset =
            [Op::Mul, Op::Alu("mulh")].map(|op| self.compute(op, Ty::Ud, [first_lane, size]));
        let buffer = self.input(InputKind::PrivateBase, 8);
        let start = self.sum_of_halves([0, 4].map(|at| buffer.part(at, Ty::Ud).into()), offset);
        let own = self.compute(Op::Mul, Ty::Ud, [self.scope.lane, size]);
        let base = self.displaced(Home::Two(start), own);
        (self.scope.private_base, self.scope.thread_base) = (base, Home::Two(start));
        // Subroutines read it after the kernel's last use.
        for var in Self::halves_of(base).iter().filter_map(|half| half.var()) {
            self.unit.vars[var].origin = Origin::Shared;
        }
    }

    pub(super) fn input(&mut self, kind: InputKind, bytes: u32) -> Region {
        let var = match self.scope.inputs.get(&kind) {
            Some(&var) => var,
            None => {
                let ty = if bytes.is_multiple_of(8) { Ty::Uq } else { Ty::Ud };
                self.variable(Class::Uniform, ty, bytes.div_ceil(ty.bytes()), Origin::Input(kind))
                    .var
            }
        };
        self.scope.inputs.insert(kind, var);
        Region { var, offset: 0, ty: Ty::Ud }
    }

    pub(super) fn launch_value(&mut self, op: ir::Op) -> Source {
        if self.scope.frame.constant().is_none() {
            return self.read_context(op);
        }
        let (kind, axis) = match op {
            ir::Op::WorkItemId(axis) => {
                return self.compute(Op::Mov, Ty::Ud, [self.scope.fixed[usize::from(axis)].into()]);
            }
            ir::Op::WorkGroupId(axis) => {
                return self.scope.fixed[3].part(4 * [1, 6, 7][usize::from(axis)], Ty::Ud).into();
            }
            ir::Op::Intel(IntelOp::Launch(what, axis)) => match what {
                LaunchValue::GlobalOffset => (InputKind::GlobalOffset, axis),
                LaunchValue::GlobalSize => (InputKind::GlobalSize, axis),
                LaunchValue::LocalSize => (InputKind::LocalSize, axis),
                LaunchValue::EnqueuedLocalSize => (InputKind::EnqueuedLocalSize, axis),
                LaunchValue::GroupCount => (InputKind::GroupCount, axis),
                LaunchValue::WorkDimensions => {
                    return self.input(InputKind::WorkDimensions, 4).into();
                }
            },
            _ => unreachable!("only these come from the launch"),
        };
        self.input(kind, 12).part(4 * u32::from(axis), Ty::Ud).into()
    }

    fn read_context(&mut self, op: ir::Op) -> Source {
        let context = &mut self.scope.context.0;
        let position = context.iter().position(|&it| it == op).unwrap_or(context.len());
        context.extend((position == context.len()).then_some(op));
        let place = self.private(Source::dword(4 + 4 * position as u32));
        let dword = self.load_elements(place, 4, 1)[0].into();
        if matches!(op, ir::Op::WorkItemId(_)) { dword } else { self.read_first_lane(dword) }
    }

    /// The index of the kernel's argument that a load reads, and the offset there.
    pub(super) fn argument_read_by(&self, load: Value) -> Option<(usize, u32)> {
        let (ir::Op::Load(_), Some(kernel)) = (self.func[load].op, &self.func.kernel) else {
            return None;
        };
        let (base, offset) = self.func.split_address(self.func.args(load)[0]);
        let offset =
            u32::try_from(offset).ok().filter(|_| self.func[base].op == ir::Op::KernelArguments)?;
        let index = kernel.arguments.partition_point(|it| it.offset <= offset).checked_sub(1)?;
        Some((index, offset - kernel.arguments[index].offset))
    }

    /// The dwords or the smaller part that a load reads, if it reads an argument.
    pub(super) fn load_argument(
        &mut self,
        load: Value,
        size: u32,
    ) -> Result<Option<SmallVec<[Source; 4]>>, Error> {
        let Some((index, offset)) = self.argument_read_by(load) else { return Ok(None) };
        let whole = self.func.kernel.as_ref().map_or(0, |kernel| kernel.arguments[index].size);
        let (kind, bytes) = match self.scope.arguments[index] {
            ArgumentKind::Buffer { surface: Some(_) } => (InputKind::BufferOffset(index as u32), 4),
            ArgumentKind::Local { .. } => (InputKind::Argument(index as u32), 4),
            _ => (InputKind::Argument(index as u32), whole),
        };
        let (start, ty) = (self.input(kind, bytes), Ty::integer(size.min(4), false));
        if offset + size > whole || offset % ty.bytes() != 0 {
            return self
                .refuse("this reads a kernel's argument past its end, or across its dwords");
        }
        let part = |at| if at < bytes { start.part(at, ty).into() } else { Source::dword(0) };
        Ok(Some((offset..offset + size).step_by(4).map(part).collect()))
    }
}
