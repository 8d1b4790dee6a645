//! Branches, calls, waits, barriers, hints, and the mode register.

use amd_isa::{DelayAlu, DepCtr, Feature, Generation, Operand, Reg, Waitcnt};

use super::decode::Decoder;
use super::instruction::{Counters, Role, Unit};
use super::wave::{FLAT_SCRATCH, M0, SCC, Scalar, Wave};
use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::stop::{Stop, fault, unsupported};
use crate::value::{Value, low_bits};

#[derive(Debug, Clone, Copy)]
pub enum Control {
    /// Changes nothing that we model.
    Hint,
    /// Lets this many issue slots pass.
    Idle(u32),
    /// Jumps if `test` is nonzero, or else if it is zero.
    Branch {
        test: Scalar,
        if_nonzero: bool,
        to: u64,
    },
    /// Jumps, and leaves the next instruction's address in `link`.
    Jump {
        to: Scalar,
        link: Scalar,
    },
    Copy {
        from: Scalar,
        to: Scalar,
    },
    /// How many operations may stay in flight, by counter.
    Wait([Option<u8>; Counters::COUNT]),
    WaitForAlu(DepCtr),
    Delay(DelayAlu),
    /// This many instructions follow in a clause.
    Clause(u32),
    Priority(u8),
    Barrier {
        signals: bool,
        waits: bool,
        tells_first: bool,
    },
    SetMode {
        value: Scalar,
        first: u32,
        width: u32,
    },
    GetMode {
        to: Scalar,
        first: u32,
        width: u32,
    },
    /// Sets M0's index, and which operands it applies to.
    SetIndex {
        index: Option<Scalar>,
        mode: Option<u8>,
    },
    SetHighVgprBits(u8),
    ReleaseVgprs,
    Trap,
    End,
}

/// The hardware register that holds the floating-point modes.
const MODE: u16 = 1;
/// The hardware register that holds the apertures.
const MEMORY_BASES: u16 = 15;
/// On GFX10, the halves of the address of the wave's scratch memory.
const FLAT_SCRATCH_HALVES: std::ops::RangeInclusive<u16> = 20..=21;
/// On GFX12.5, among other things the id of the workgroup's cluster, or 0.
const STATUS_2: u16 = 28;
const DEALLOCATE_VGPRS: u16 = 3;

impl Control {
    /// `None` if the instruction is a scalar computation.
    pub fn decode(d: &mut Decoder) -> Result<Option<Self>, Stop> {
        let (imm, [source, ..], [result, _]) = (d.inst.mods.imm, d.inst.src, d.inst.dst);
        let to = d.next.wrapping_add_signed(4 * i64::from(imm as i16));
        let (register, first) = (imm & 0x3f, u32::from(imm >> 6 & 0x1f));
        let width = u32::from(imm >> 11) + 1;
        let [low, high] = imm.to_le_bytes().map(|count| count & 0x3f);
        let value = Scalar::constant(imm.into());
        let barrier = |signals, waits, tells_first| Self::Barrier { signals, waits, tells_first };
        let name = &d.name[2..];
        Ok(Some(match name {
            "nop" => Self::Idle(u32::from(imm & 0xf) + 1),
            "sleep" => Self::Idle(64 * u32::from(imm & 0x7f)),
            "sleep_var"
            | "wakeup"
            | "version"
            | "set_inst_prefetch_distance"
            | "icache_inv"
            | "incperflevel"
            | "decperflevel"
            | "ttracedata"
            | "ttracedata_imm"
            | "wait_event"
            | "waitcnt_expcnt"
            | "wait_expcnt"
            | "wait_xcnt"
            | "wait_samplecnt"
            | "wait_bvhcnt" => Self::Hint,
            "branch" => Self::Branch { test: Scalar::NULL, if_nonzero: false, to },
            "cbranch_scc0" | "cbranch_scc1" | "cbranch_vccz" | "cbranch_vccnz"
            | "cbranch_execz" | "cbranch_execnz" => {
                let reg = match &name[8..11] {
                    "scc" => Reg::SCC,
                    "vcc" => d.target.vcc(),
                    _ => d.target.exec(),
                };
                let if_nonzero = name.ends_with("nz") || name.ends_with('1');
                Self::Branch { test: d.read_scalar(reg, Role::Implied)?, if_nonzero, to }
            }
            "setpc_b64" | "swappc_b64" => Self::Jump {
                to: d.read_scalar(source, Role::Plain)?,
                link: d.write_scalar(result)?,
            },
            "call_b64" => Self::Jump { to: Scalar::constant(to), link: d.write_scalar(result)? },
            "getpc_b64" => Self::copy(d, Scalar::constant(d.next))?,
            "waitcnt" if d.since(Generation::Gfx12) => Self::Wait([Some(0); 4]),
            "waitcnt" => {
                let (counts, none) = (Waitcnt::unpack(d.target, imm), Waitcnt::none(d.target));
                let below = |count: u8, most: u8| (count < most).then_some(count);
                Self::Wait([below(counts.vm, none.vm), None, below(counts.lgkm, none.lgkm), None])
            }
            "waitcnt_vmcnt" | "waitcnt_vscnt" | "waitcnt_lgkmcnt" if source.reg().is_some() => {
                return Err(unsupported("a wait for a count in a register"));
            }
            "waitcnt_vmcnt" | "wait_loadcnt" => Self::Wait([Some(low), None, None, None]),
            "waitcnt_vscnt" | "wait_storecnt" => Self::Wait([None, Some(low), None, None]),
            "waitcnt_lgkmcnt" | "wait_dscnt" => Self::Wait([None, None, Some(low), None]),
            "wait_kmcnt" => Self::Wait([None, None, None, Some(low)]),
            "wait_loadcnt_dscnt" => Self::Wait([Some(high), None, Some(low), None]),
            "wait_storecnt_dscnt" => Self::Wait([None, Some(high), Some(low), None]),
            "wait_idle" => Self::Wait([Some(0); 4]),
            "waitcnt_depctr" | "wait_alu" => Self::WaitForAlu(DepCtr::unpack(imm)),
            "delay_alu" => Self::Delay(
                DelayAlu::unpack(imm).ok_or_else(|| fault("the delay is a reserved one"))?,
            ),
            "clause" => Self::Clause(u32::from(low) + 1),
            "setprio" => Self::Priority(low & 3),
            "barrier" => barrier(true, true, false),
            "barrier_wait" if imm == u16::MAX => barrier(false, true, false),
            "barrier_signal" | "barrier_signal_isfirst"
                if source.constant().is_some_and(|id| id as i8 == -1) =>
            {
                let tells_first = name.ends_with("isfirst");
                d.write_scalar(if tells_first { Reg::SCC.into() } else { Operand::None })?;
                barrier(true, false, tells_first)
            }
            "round_mode" => Self::SetMode { value, first: 0, width: 4 },
            "denorm_mode" => Self::SetMode { value, first: 4, width: 4 },
            "setreg_b32" | "setreg_imm32_b32" if register == MODE => {
                Self::SetMode { value: d.read_scalar(source, Role::Plain)?, first, width }
            }
            "setreg_b32" if FLAT_SCRATCH_HALVES.contains(&register) && width == 32 => {
                d.facts.unit = Unit::Salu;
                let to = Scalar::Register(
                    FLAT_SCRATCH + usize::from(register - FLAT_SCRATCH_HALVES.start()),
                );
                Self::Copy { from: d.read_scalar(source, Role::Plain)?, to }
            }
            "getreg_b32"
                if (register, first, width) == (STATUS_2, 6, 4)
                    && d.target.has(Feature::Clusters) =>
            {
                Self::copy(d, Scalar::NULL)?
            }
            "set_vgpr_msb" => Self::SetHighVgprBits(imm as u8),
            "getreg_b32" if register == MODE => {
                d.facts.unit = Unit::Salu;
                Self::GetMode { to: d.write_scalar(result)?, first, width }
            }
            "getreg_b32" if register == MEMORY_BASES && !d.since(Generation::Gfx12) => {
                let bases = SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48;
                Self::copy(d, Scalar::constant(bases >> first & low_bits(width)))?
            }
            // Clocks and hardware ids can hold anything.
            "getreg_b32" => Self::copy(d, Scalar::Constant(Value::UNDEFINED))?,
            "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => {
                d.count(Counters::SCALAR, false);
                Self::copy(d, Scalar::Constant(Value::UNDEFINED))?
            }
            "set_gpr_idx_on" | "set_gpr_idx_idx" => {
                let index = Some(d.read_scalar(source, Role::Plain)?);
                d.write_scalar(Reg::M0)?;
                Self::SetIndex { index, mode: name.ends_with("on").then_some(low & 0xf) }
            }
            "set_gpr_idx_mode" => Self::SetIndex { index: None, mode: Some(low & 0xf) },
            "set_gpr_idx_off" => Self::SetIndex { index: None, mode: Some(0) },
            "sendmsg" if imm == DEALLOCATE_VGPRS && d.since(Generation::Gfx11) => {
                Self::ReleaseVgprs
            }
            "trap" | "sethalt" | "code_end" => Self::Trap,
            "endpgm" => Self::End,
            _ => return Ok(None),
        }))
    }

    fn copy(d: &mut Decoder, from: Scalar) -> Result<Self, Stop> {
        d.facts.unit = Unit::Salu;
        Ok(Self::Copy { from, to: d.write_scalar(d.inst.dst[0])? })
    }

    /// Does what the instruction does to its own wave's registers, and tells whether it jumped.
    /// The program counter is past the instruction already.
    #[inline]
    pub fn execute(&self, wave: &mut Wave) -> Result<bool, Stop> {
        match *self {
            Self::Branch { test, if_nonzero, to } => {
                let nonzero = wave.scalar(test).is_nonzero();
                if nonzero.ok_or_else(|| fault("the branch depends on an undefined value"))?
                    == if_nonzero
                {
                    wave.pc = to;
                    return Ok(true);
                }
            }
            Self::Jump { to, link } => {
                let to = wave.decisive(to, "the address to jump to")?;
                wave.set_scalar(link, Value::defined(wave.pc));
                wave.pc = to;
                return Ok(true);
            }
            Self::Copy { from, to } => wave.set_scalar(to, wave.scalar(from)),
            Self::SetMode { value, first, width } => {
                let value = wave.scalar(value).map(|bits| bits & low_bits(width)).get();
                let value = value.ok_or_else(|| fault("the new mode is undefined"))?;
                wave.mode.0 =
                    (u64::from(wave.mode.0) & !(low_bits(width) << first) | value << first) as u32;
            }
            Self::GetMode { to, first, width } => {
                wave.set_scalar(
                    to,
                    Value::defined(u64::from(wave.mode.0) >> first & low_bits(width)),
                );
            }
            Self::SetIndex { index, mode } => {
                if let Some(index) = index {
                    wave.set_scalar(
                        Scalar::Register(M0),
                        wave.scalar(index).map(|bits| bits & 0xff),
                    );
                }
                wave.index_mode = mode.unwrap_or(wave.index_mode);
            }
            Self::SetHighVgprBits(bits) => wave.high_vgpr_bits = bits,
            Self::Trap => return Err(fault("the kernel trapped")),
            _ => {}
        }
        Ok(false)
    }

    /// Gives `s_barrier_signal_isfirst` its answer.
    pub fn tell_first(wave: &mut Wave, first: bool) {
        wave.set_scalar(Scalar::Register(SCC), Value::defined(first.into()));
    }
}
