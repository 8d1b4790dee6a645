//! Messages to memory, in the load and store cache's form or the older data port's.

use ir::{AtomicOp, EntityRef, put};

use super::Printer;
use crate::mir::{Fence, Inst, Message, Op, Source, Surface};

/// The most lanes of the older atomic message with 64-bit addresses.
const STATELESS_ATOMIC_LANES: u32 = 8;
/// A message of the load and store cache has room for this many lanes, even if it has fewer.
const LEAST_LSC_LANES: u32 = 16;

/// As the newer and the older messages call it.
fn atomic_names(op: AtomicOp) -> [&'static str; 2] {
    match op {
        AtomicOp::Exchange => ["store", "xchg"],
        AtomicOp::CompareExchange => ["icas", "cmpxchg"],
        AtomicOp::Add => ["iadd", "add"],
        AtomicOp::Sub => ["isub", "sub"],
        AtomicOp::And => ["and"; 2],
        AtomicOp::Or => ["or"; 2],
        AtomicOp::Xor => ["xor"; 2],
        AtomicOp::SMin => ["smin", "minsint"],
        AtomicOp::SMax => ["smax", "maxsint"],
        AtomicOp::UMin => ["umin", "min"],
        AtomicOp::UMax => ["umax", "max"],
        AtomicOp::FAdd => ["fadd"; 2],
        _ => unreachable!("the rest became loops"),
    }
}

impl Printer<'_> {
    /// Whole registers, from a byte of a variable.
    fn raw(&mut self, source: Source, shows_zero: bool) {
        let byte = match source {
            Source::Region(region, _) => {
                self.usages[region.var.index()].is_payload = true;
                self.name(region)
            }
            _ => {
                self.out.push_str("%null");
                0
            }
        };
        if byte != 0 || shows_zero {
            put!(self.out, ".", byte);
        }
    }

    fn raws(&mut self, sources: &[Source], shows_zero: bool) {
        for &source in sources {
            self.out.push(' ');
            self.raw(source, shows_zero);
        }
    }

    fn select_state(&mut self, variable: &str, index: u8) {
        put!(self.out, "    movs (M1_NM, 1) ", variable, "(0) ", index, ":ud\n");
    }

    pub(super) fn message(&mut self, inst: &Inst) {
        match inst.op {
            Op::Fence(fence) => self.fence(fence),
            Op::Load(message) | Op::Store(message) | Op::Atomic(_, message) => {
                let is_narrow = !self.target.has_lsc
                    && message.surface == Surface::Stateless
                    && matches!(inst.op, Op::Atomic(..));
                let most = if is_narrow { STATELESS_ATOMIC_LANES } else { u32::MAX };
                self.each_run(inst, most, |this, lanes, is_masked| {
                    match this.takes_newer(inst, message, lanes) {
                        true => this.newer(inst, message, lanes, is_masked),
                        false => this.older(inst, message, lanes, is_masked),
                    }
                    this.out.push('\n');
                });
            }
            _ => self.each_run(inst, u32::MAX, |this, lanes, _| this.image(inst, lanes)),
        }
    }

    fn takes_newer(&self, inst: &Inst, message: Message, lanes: u32) -> bool {
        let is_full = lanes >= LEAST_LSC_LANES || lanes == 1 && message.bytes >= 4;
        let needs_newer = message.is_coherent || matches!(inst.op, Op::Atomic(..));
        self.target.has_lsc && (is_full || needs_newer || !self.target.has_data_port)
    }

    fn fence(&mut self, fence: Fence) {
        let [newer, older] = match fence {
            Fence::Shared => ["slm.none.group", "local.E"],
            Fence::Group => ["ugm.none.group", "global.E"],
            Fence::Device { releases: true, is_system: false } => ["ugm.evict.gpu", "global.EL1"],
            Fence::Device { releases: true, .. } => ["ugm.evict.sysrel", "global.EL1"],
            Fence::Device { is_system: false, .. } => ["ugm.invalidate.gpu", "global.EL1"],
            Fence::Device { .. } => ["ugm.invalidate.sysacq", "global.EL1"],
            Fence::Images => ["tgm.evict.gpu", "global.EL1"],
        };
        match self.target.has_lsc {
            true => put!(self.out, "    lsc_fence.", newer, "\n"),
            false => put!(self.out, "    fence_", older, "\n"),
        }
    }

    fn newer(&mut self, inst: &Inst, message: Message, lanes: u32, is_masked: bool) {
        let (name, policy) = match inst.op {
            Op::Load(_) => ("load", ".uc.ca"),
            Op::Store(_) => ("store", ".uc.wb"),
            _ => ("atomic_", ""),
        };
        put!(self.out, "    lsc_", name);
        if let Op::Atomic(op, _) = inst.op {
            self.out.push_str(atomic_names(op)[0]);
        }
        match message.surface {
            Surface::Shared => self.out.push_str(".slm"),
            _ => put!(self.out, ".ugm", message.is_coherent.then_some(policy)),
        }
        self.mask(lanes, is_masked);
        let data = |this: &mut Self, source| {
            this.raws(&[source], false);
            put!(this.out, ":d", 8 * message.bytes, (message.bytes < 4).then_some("c32"));
            if message.count > 1 {
                put!(this.out, "x", message.count);
            }
            // Transposed, the elements of one lane lie side by side.
            put!(this.out, (!is_masked && message.bytes >= 4).then_some("t"));
        };
        if !matches!(inst.op, Op::Store(_)) {
            data(self, inst.dst.map_or(Source::None, Source::from));
        }
        match message.surface {
            Surface::Bound(index) => put!(self.out, " bti(", index, ")["),
            _ => self.out.push_str(" flat["),
        }
        self.raw(inst.sources[0], false);
        if let (Some(address), Surface::Stateless) = (inst.sources[0].var(), message.surface)
            && (is_masked || message.bytes < 4)
        {
            self.usages[address.index()].least_bytes = (8 * LEAST_LSC_LANES) as u8;
        }
        self.out.push_str(if message.surface == Surface::Stateless { "]:a64" } else { "]:a32" });
        match inst.op {
            Op::Store(_) => data(self, inst.sources[1]),
            Op::Atomic(..) => self.raws(&inst.sources[1..3], false),
            _ => {}
        }
    }

    fn older(&mut self, inst: &Inst, message: Message, lanes: u32, is_masked: bool) {
        let Message { surface, bytes, count, .. } = message;
        if let Surface::Bound(index) = surface {
            self.select_state("T6", index);
        }
        let ([address, first, second, _], dst) =
            (inst.sources, inst.dst.map_or(Source::None, Source::from));
        let state = if surface == Surface::Shared { " %slm" } else { " T6" };
        if let Op::Atomic(op, _) = inst.op {
            // The new value comes before the expected one.
            let [first, second] =
                if second == Source::None { [first, second] } else { [second, first] };
            let is_stateless = surface == Surface::Stateless;
            put!(
                self.out,
                if is_stateless { "    svm" } else { "    dword" },
                "_atomic.",
                atomic_names(op)[1]
            );
            put!(self.out, (bytes == 8).then_some(".64"));
            self.mask(lanes, is_masked);
            put!(self.out, (!is_stateless).then_some(state));
            let operands = if is_stateless {
                [address, dst, first, second]
            } else {
                [address, first, second, dst]
            };
            return self.raws(&operands, true);
        }
        let (name, data) = if inst.dst.is_some() { ("gather", dst) } else { ("scatter", first) };
        match surface {
            Surface::Stateless if bytes < 4 => put!(self.out, "    svm_", name, ".1.", bytes),
            Surface::Stateless => put!(self.out, "    svm_", name, ".4.", count),
            _ if bytes < 4 || !is_masked => put!(self.out, "    ", name, "_scaled.", bytes),
            _ => put!(self.out, "    ", name, "4_scaled.", &"RGBA"[..count.into()]),
        }
        self.mask(lanes, is_masked);
        if surface != Surface::Stateless {
            put!(self.out, state, " 0x0:ud");
        }
        self.raws(&[address, data], true);
    }

    fn image(&mut self, inst: &Inst, lanes: u32) {
        let ([a, b, c, d], dst) = (inst.sources, inst.dst.map_or(Source::None, Source::from));
        let given = inst.sources.iter().take_while(|&&it| it != Source::None).count();
        let (surface, name, states, operands) = match inst.op {
            Op::Sample { surface, sampler } => {
                self.select_state("S0", sampler);
                (surface, "sample_l", " 0x0:uw S0 T6", &[dst, a, b, c, d][..=given])
            }
            Op::Fetch(surface) => (surface, "load_lz", " 0x0:uw T6", &[dst, a, b, c][..=given]),
            Op::TypedLoad(surface) => {
                (surface, "gather4_typed", " T6", &[a, b, c, Source::None, dst][..])
            }
            Op::TypedStore(surface) => {
                (surface, "scatter4_typed", " T6", &[b, c, d, Source::None, a][..])
            }
            _ => unreachable!("nothing else is left"),
        };
        self.select_state("T6", surface);
        put!(self.out, "    ", name, ".RGBA");
        self.mask(lanes, true);
        self.out.push_str(states);
        self.raws(operands, true);
        self.out.push('\n');
    }
}
