//! Allocated code, summarized for the passes that order it, wait in it and pad it.

use std::fmt;
use std::ops::Range;

use amd_isa::{Bank, Class, Form, Inst, Opcode, Reg, Traits, op, sdwa};
use bitflags::bitflags;
use ir::{Error, Loc};

/// Consecutive registers, in one numbering for all banks. Scalar registers keep their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub first: u16,
    pub end: u16,
}

impl Span {
    pub const VCC: Self = Self::of(Reg::VCC);
    pub const M0: Self = Self::of(Reg::M0);
    pub const EXEC: Self = Self::of(Reg::EXEC);
    pub const SCC: Self = Self::of(Reg::SCC);
    /// Not a register: a scalar load "writes" it, and a store that must not overtake one "reads" it.
    pub const SCALAR_MEMORY: Self = Self { first: 200, end: 201 };
    /// Likewise: a load straight into shared memory "writes" it, and other accesses there "read" it.
    pub const SHARED_MEMORY: Self = Self { first: 201, end: 202 };
    pub const FIRST_VGPR: u16 = 256;
    /// One past the last number.
    pub const LIMIT: usize = 1280;

    pub const fn of(reg: Reg) -> Self {
        let base = match reg.bank {
            Bank::Sgpr => 0,
            Bank::Vgpr => Self::FIRST_VGPR,
            Bank::Agpr => 2 * Self::FIRST_VGPR,
        };
        Self { first: base + reg.index, end: base + reg.end() }
    }

    #[inline]
    pub fn numbers(self) -> impl Iterator<Item = usize> {
        // The minimum changes nothing, and spares tables their bounds checks.
        (self.first..self.end).map(|number| usize::from(number).min(Self::LIMIT - 1))
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.first < other.end && other.first < self.end
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.first >= Self::FIRST_VGPR
    }

    /// A bit for each of the scalar registers up to EXEC.
    #[inline]
    pub fn scalar_bits(self) -> u128 {
        if self.end > 128 { 0 } else { ((1 << (self.end - self.first)) - 1) << self.first }
    }
}

/// Whether a span of one list overlaps a span of the other.
#[inline]
pub fn overlap(these: &[Span], those: &[Span]) -> bool {
    these.iter().any(|this| those.iter().any(|that| this.overlaps(*that)))
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Kind: u32 {
        const SALU = 1;
        const VALU = 1 << 1;
        const SMEM = 1 << 2;
        const LDS = 1 << 3;
        const VMEM = 1 << 4;
        /// Branches, barriers, messages and the like.
        const CONTROL = 1 << 5;
        /// Stands for no instruction, but may carry waits.
        const MARKER = 1 << 6;

        const TRANS = 1 << 7;
        const DPP = 1 << 8;
        const DOT = 1 << 9;
        const MFMA = 1 << 10;
        const WMMA = 1 << 11;
        const PERMLANE = 1 << 12;
        /// Reads or writes one lane.
        const LANE = 1 << 13;
        const WRITES_EXEC = 1 << 14;
        /// A vector ALU instruction that writes a scalar register.
        const VALU_TO_SCALAR = 1 << 15;
        /// Reads or writes a hardware register.
        const HWREG = 1 << 16;
        /// Also on an `s_endpgm` at which only stores are under way.
        const STORE = 1 << 17;
        /// Nothing moves across it.
        const FENCE = 1 << 18;
        /// Goes to the block's first successor.
        const BRANCH = 1 << 19;
        /// A marker just before a loop.
        const PREHEADER = 1 << 20;
        /// Reads M0 without naming it.
        const READS_M0 = 1 << 21;
        /// Writes its result to a part of a register other than the lowest.
        const SHIFTS_RESULT = 1 << 22;
/// A flat access that stands for a global one.
const ONLY_GLOBAL = 1 << 27;
/// An atomic or volatile access.
const ONCE = 1 << 28;
        /// Inline assembly, which is neither changed nor removed. On a marker, one of its labels.
        const VERBATIM = 1 << 30;
        /// Runs code that no pass sees: a call, a return, or as an `s_nop`, the one of
        /// [`Program::opaque`] whose index is its offset.
        const OPAQUE = 1 << 31;

        const ALU = Self::SALU.bits() | Self::VALU.bits();
        const MEMORY = Self::SMEM.bits() | Self::LDS.bits() | Self::VMEM.bits();
        const VECTOR = Self::VALU.bits() | Self::LDS.bits() | Self::VMEM.bits();
    }
}

/// The hardware's counters of accesses under way, as GFX12 has them. Earlier ones share some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Load,
    Store,
    Sample,
    Shared,
    Scalar,
}

/// For each [`Counter`], how many accesses may stay under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts(pub [u8; 5]);

impl Counts {
    pub const ANY: u8 = u8::MAX;
    pub const NO_WAIT: Self = Self([Self::ANY; 5]);

    pub fn get(self, counter: Counter) -> u8 {
        self.0[counter as usize]
    }

    pub fn limit(&mut self, counter: Counter, count: u8) {
        self.0[counter as usize] = self.get(counter).min(count);
    }

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].min(other.0[index])))
    }
}

bitflags! {
    /// What clears a hazard, beside wait states.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Remedy: u8 {
        /// The fields of `s_waitcnt_depctr`.
        const VA_VDST = 1;
        const VA_SDST = 1 << 1;
        const VA_VCC = 1 << 2;
        const SA_SDST = 1 << 3;
        const V_NOP = 1 << 4;
        /// A vector instruction that, unlike `v_nop`, the hardware does not drop.
        const V_MOV = 1 << 5;

        const VM_VSRC = 1 << 6;
/// A scalar instruction that does nothing.
const S_MOV = 1 << 7;
const DEPCTR = 0x4f;
    }
}

/// What precedes an instruction, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub wait: Counts,
    /// How many accesses may have yet to read their sources.
    pub sources: u8,
    pub remedy: Remedy,
    /// How many `v_nop`s.
    pub idle_valus: u8,
    pub wait_states: u8,
    /// The operand of `s_delay_alu`, if not 0.
    pub delay: u16,
    /// The length of the clause that starts here, if not 0.
    pub clause: u8,
}

impl Prefix {
    pub const NONE: Self = Self {
        wait: Counts::NO_WAIT,
        sources: Counts::ANY,
        remedy: Remedy::empty(),
        idle_valus: 0,
        wait_states: 0,
        delay: 0,
        clause: 0,
    };
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Opcode,
    pub kind: Kind,
    /// An index into [`Program::insts`]; for a marker, into [`Program::requests`].
    pub detail: u32,
    first_span: u32,
    def_count: u8,
    use_count: u8,
    pub loc: Loc,
    pub prefix: Prefix,
}

impl Node {
    #[inline]
    pub fn is(&self, kind: Kind) -> bool {
        self.kind.intersects(kind)
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub nodes: Range<usize>,
    /// Where a last [`Kind::BRANCH`] node goes.
    pub target: Option<usize>,
    /// Whether the wave can go on to the next block.
    pub falls_through: bool,
}

impl Block {
    /// The successors of the block at `index`.
    pub fn succs(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        self.target.into_iter().chain(self.falls_through.then_some(index + 1))
    }
}

/// The instructions that compute the address of a global, as indices into [`Program::insts`].
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub symbol: ir::Symbol,
    /// It is that of the symbol's entry in the global offset table.
    pub is_indirect: bool,
    pub get_pc: u32,
    pub add_low: u32,
    pub add_high: u32,
}

#[derive(Default)]
pub struct Program {
    pub nodes: Vec<Node>,
    /// In layout order, which is that of their nodes. Empty until layout.
    pub blocks: Vec<Block>,
    pub insts: Vec<Inst>,
    /// What each marker asks to wait for.
    pub requests: Vec<Counts>,
    pub addresses: Vec<Address>,
    /// The branches of inline assembly, in order: the details of each one's node and of its label's.
    pub jumps: Vec<(u32, u32)>,
    /// Inline assembly that may do anything.
    pub opaque: Vec<amd_asm::Fragment>,
    pub spans: Spans,
    /// Whether to give the VGPRs back before each end of the program at which stores are under way.
    pub releases_vgprs: bool,
    /// The details of the nodes by which it is left, after which nothing follows.
    pub returns: Vec<u32>,
    pub has_exports: bool,
    /// Whether any VGPR is beyond the 256 that an instruction can name by itself.
    pub has_high_vgprs: bool,
    /// Empty without full debug information.
    pub(crate) layout: crate::debug::Layout,
}

/// The registers that each node writes and reads. A vector instruction's read of EXEC is left out.
#[derive(Default)]
pub struct Spans(Vec<Span>);

impl Spans {
    #[inline]
    pub fn defs(&self, node: &Node) -> &[Span] {
        &self.0[node.first_span as usize..][..node.def_count.into()]
    }

    #[inline]
    pub fn uses(&self, node: &Node) -> &[Span] {
        &self.0[node.first_span as usize + usize::from(node.def_count)..][..node.use_count.into()]
    }

    #[inline]
    pub fn all(&self, node: &Node) -> &[Span] {
        &self.0[node.first_span as usize..][..usize::from(node.def_count + node.use_count)]
    }
}

impl Program {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.blocks.clear();
        self.insts.clear();
        self.requests.clear();
        self.addresses.clear();
        self.jumps.clear();
        self.opaque.clear();
        self.returns.clear();
        self.layout = Default::default();
        self.has_exports = false;
        self.spans.0.clear();
        self.releases_vgprs = false;
    }

    #[inline]
    pub fn inst(&self, node: &Node) -> &Inst {
        &self.insts[node.detail as usize]
    }

    /// Makes a node that no block holds yet.
    pub fn node(&mut self, inst: Inst, loc: Loc) -> Node {
        self.insts.push(inst);
        self.summarize_last(None, None, loc)
    }

    pub fn marker(&mut self, request: Counts, kind: Kind, loc: Loc) -> Node {
        let detail = self.requests.len() as u32;
        self.requests.push(request);
        let (kind, prefix) = (kind | Kind::MARKER, Prefix::NONE);
        Node { op: op::S_NOP, kind, detail, first_span: 0, def_count: 0, use_count: 0, loc, prefix }
    }

    /// The node for the last of [`Self::insts`], with a further write and read that it does not name.
    #[inline]
    pub fn summarize_last(&mut self, def: Option<Span>, read: Option<Span>, loc: Loc) -> Node {
        let detail = self.insts.len() - 1;
        let inst = &self.insts[detail];
        let spans = &mut self.spans.0;
        let (traits, first_span) = (inst.op.traits(), spans.len());
        let mut kind = kind_of(inst, traits);
        for reg in inst.dst.iter().filter_map(|operand| operand.reg()) {
            let span = Span::of(reg);
            if span.overlaps(Span::EXEC) {
                kind |= Kind::WRITES_EXEC;
            }
            if kind.contains(Kind::VALU) && !span.is_vector() {
                kind |= Kind::VALU_TO_SCALAR;
            }
            spans.push(span);
        }
        let implied = |spans: &mut Vec<Span>, list: &[(Traits, Span)]| {
            spans.extend(list.iter().filter(|entry| traits.contains(entry.0)).map(|entry| entry.1));
        };
        if traits.intersects(Traits::WRITES_SCC | Traits::WRITES_EXEC) {
            implied(spans, &[(Traits::WRITES_SCC, Span::SCC), (Traits::WRITES_EXEC, Span::EXEC)]);
        }
        spans.extend(def);
        let first_use = spans.len();
        for reg in inst.src.iter().filter_map(|operand| operand.reg()) {
            spans.push(Span::of(reg));
        }
        // A load keeps the other half of its register without reading it.
        if traits.contains(Traits::ACCUMULATES) && !traits.contains(Traits::LOAD) {
            spans.extend(inst.dst[0].reg().map(Span::of));
        }
        const READS: [(Traits, Span); 4] = [
            (Traits::READS_SCC, Span::SCC),
            (Traits::READS_VCC, Span::VCC),
            (Traits::READS_EXEC, Span::EXEC),
            (Traits::READS_M0, Span::M0),
        ];
        if READS.iter().any(|entry| traits.contains(entry.0)) {
            implied(spans, &READS);
        }
        spans.extend(read);
        Node {
            op: inst.op,
            kind,
            detail: detail as u32,
            first_span: first_span as u32,
            def_count: (first_use - first_span) as u8,
            use_count: (spans.len() - first_use) as u8,
            loc,
            prefix: Prefix::NONE,
        }
    }

    /// The node for `pair`, which does the work of two others.
    pub fn join(&mut self, pair: Inst, first: &Node, second: &Node) -> Node {
        let spans = &mut self.spans.0;
        let first_span = spans.len() as u32;
        let defs = |node: &Node| {
            node.first_span as usize..node.first_span as usize + usize::from(node.def_count)
        };
        let uses = |node: &Node| defs(node).end..defs(node).end + usize::from(node.use_count);
        for range in [defs(first), defs(second), uses(first), uses(second)] {
            spans.extend_from_within(range);
        }
        self.insts[first.detail as usize] = pair;
        if !self.layout.first_details.is_empty() {
            self.layout.pairs.push((first.detail, second.detail));
        }
        Node {
            kind: first.kind | second.kind,
            first_span,
            def_count: first.def_count + second.def_count,
            use_count: first.use_count + second.use_count,
            ..*first
        }
    }
}

#[inline]
fn kind_of(inst: &Inst, traits: Traits) -> Kind {
    let mut kind = match inst.op.class() {
        Class::Salu => match inst.op {
            // The answer comes back as a scalar load's does.
            op::S_SENDMSG_RTN_B32 | op::S_SENDMSG_RTN_B64 => Kind::SMEM | Kind::FENCE,
            op::S_BARRIER_SIGNAL_ISFIRST | op::S_GET_BARRIER_STATE => Kind::SMEM | Kind::FENCE,
            op::S_GETREG_B32 | op::S_SETREG_B32 | op::S_SETREG_IMM32_B32 => {
                Kind::SALU | Kind::HWREG | Kind::FENCE
            }
            _ if inst.dst[0].is_none() && !traits.contains(Traits::WRITES_SCC) => {
                Kind::CONTROL | Kind::FENCE
            }
            _ => Kind::SALU,
        },
        Class::Valu | Class::Interp => valu_kind(inst, traits),
        Class::Smem => Kind::SMEM,
        Class::Ds => Kind::LDS,
        Class::Tensor => Kind::VMEM | Kind::FENCE,
        Class::Control if inst.op == op::S_BARRIER_LEAVE => Kind::SMEM | Kind::FENCE,
        class if class.is_vector_memory() => Kind::VMEM,
        _ => Kind::CONTROL | Kind::FENCE,
    };
    kind.set(Kind::STORE, traits.contains(Traits::STORE));
    kind.set(Kind::READS_M0, traits.contains(Traits::READS_M0));
    kind.set(Kind::BRANCH, traits.contains(Traits::BRANCH));
    if traits.contains(Traits::WRITES_EXEC) {
        kind |= Kind::WRITES_EXEC;
    }
    kind
}

#[inline]
fn valu_kind(inst: &Inst, traits: Traits) -> Kind {
    let mut kind = match inst.op {
        op::V_READLANE_B32 | op::V_READFIRSTLANE_B32 | op::V_WRITELANE_B32 => Kind::LANE,
        op::V_PERMLANE16_B32 | op::V_PERMLANEX16_B32 | op::V_PERMLANE64_B32 => Kind::PERMLANE,
        op::V_PERMLANE16_VAR_B32 | op::V_PERMLANEX16_VAR_B32 => Kind::PERMLANE,
        op::V_PERMLANE_UP_B32 | op::V_PERMLANE_DOWN_B32 | op::V_PERMLANE_XOR_B32 => Kind::PERMLANE,
        op::V_PERMLANE_BCAST_B32 | op::V_PERMLANE_IDX_GEN_B32 => Kind::PERMLANE,
        op::V_PERMLANE16_SWAP_B32 | op::V_PERMLANE32_SWAP_B32 => Kind::PERMLANE,
        _ => Kind::empty(),
    };
    kind.set(Kind::TRANS, traits.contains(Traits::TRANSCENDENTAL));
    kind.set(Kind::DOT, traits.contains(Traits::DOT));
    kind.set(Kind::MFMA, traits.contains(Traits::MFMA));
    kind.set(Kind::WMMA, traits.contains(Traits::WMMA));
    kind.set(Kind::DPP, matches!(inst.form, Form::Dpp16 | Form::Dpp8));
    let selects = inst.form == Form::Sdwa && inst.mods.dst_sel != sdwa::DWORD;
    let writes_high = inst.mods.op_sel & 8 != 0 || inst.op == op::V_FMA_MIXHI_F16;
    // With 8-bit floats, bit 2 picks a byte of the result. Pairs of 4-bit ones are always merged late.
    let writes_byte = traits.contains(Traits::ACCUMULATES)
        && !traits.contains(Traits::HAS_E32)
        && (inst.mods.op_sel & 4 != 0 || inst.op.name().contains("pk_fp4"));
    kind.set(Kind::SHIFTS_RESULT, selects || writes_high || writes_byte || inst.mods.byte_sel != 0);
    kind | Kind::VALU
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bank, first) =
            (["s", "v", "a", "v512+", "v768+"][usize::from(self.first / 256)], self.first % 256);
        match self.end - self.first {
            _ if *self == Self::SCC => f.write_str("scc"),
            _ if *self == Self::SCALAR_MEMORY => f.write_str("global"),
            _ if *self == Self::SHARED_MEMORY => f.write_str("shared"),
            1 => write!(f, "{bank}{first}"),
            count => write!(f, "{bank}[{first}:{}]", first + count - 1),
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut blocks = self.blocks.iter().enumerate().peekable();
        for (index, node) in self.nodes.iter().enumerate() {
            while let Some((number, block)) = blocks.next_if(|(_, b)| b.nodes.start == index) {
                writeln!(f, "b{number}: -> {:?}", block.succs(number).collect::<Vec<_>>())?;
            }
            if node.prefix != Prefix::NONE {
                writeln!(f, "  ; {:?}", node.prefix)?;
            }
            if node.is(Kind::MARKER) {
                writeln!(f, "  marker {:?}", self.requests[node.detail as usize])?;
            } else {
                writeln!(
                    f,
                    "  {} {:?} = {:?}",
                    node.op,
                    self.spans.defs(node),
                    self.spans.uses(node)
                )?;
            }
        }
        Ok(())
    }
}

impl ir::Unit for Program {
    fn verify(&self) -> Result<(), Error> {
        for (index, block) in self.blocks.iter().enumerate() {
            let nodes = &self.nodes[block.nodes.clone()];
            let branches = nodes.iter().position(|node| node.is(Kind::BRANCH));
            if branches != block.target.map(|_| nodes.len() - 1)
                || block.succs(index).any(|succ| succ >= self.blocks.len())
            {
                let loc = nodes.last().map_or(Loc::default(), |node| node.loc);
                return Err(Error::new(loc, format!("b{index} does not end as its edges say")));
            }
        }
        Ok(())
    }
}
