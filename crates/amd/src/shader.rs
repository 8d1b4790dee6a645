//! What a shader needs beside a kernel's code: its inputs, helper lanes, and the lanes that are live.
//!
//! A pixel shader that takes derivatives runs in whole quads from start to end. A reserved pair of
//! SGPRs holds the lanes that are neither helpers nor discarded, and after allocation [`guard`]
//! narrows EXEC to those around each instruction with an effect. So the copies that allocation adds
//! serve the helpers too.

use amd_isa::{Class, Feature, Generation, Opcode, Target, op};
use amd_object::{Os, PixelInputs, Stage};
use ir::amd::Kind as Family;
use ir::{AmdOp, Block, Function, Op, Passing, PrototypeData, Shader, Value};

use crate::calls::convention::Entry;
use crate::mir::{self, Inst, MemoryFlags, Operand};

/// Two pairs, past the SGPRs of arguments and results.
pub const LIVE_MASK: u16 = 44;
const SAVED_EXEC: u16 = 46;
pub const RESERVED_SGPRS: u64 = 0xf << LIVE_MASK;

/// Among a pixel shader's inputs.
const PERSPECTIVE_WEIGHTS: u32 = 0xf;
const WEIGHTS: u32 = 0x7f;
const POSITION_W: u32 = 1 << 11;

pub fn stage(shader: Shader) -> Stage {
    match shader {
        Shader::Vertex => Stage::Vertex,
        Shader::Pixel => Stage::Pixel,
        Shader::Geometry => Stage::Geometry,
        Shader::Hull => Stage::Hull,
        Shader::Export => Stage::Export,
        Shader::Local => Stage::Local,
        Shader::Compute => Stage::Compute,
    }
}

/// Where a shader finds its arguments. A pixel shader's first 16 in VGPRs are the hardware's inputs,
/// of which those that it does not read take no registers unless the driver says so.
pub fn entry(func: &Function, prototype: &PrototypeData, os: Os) -> Entry {
    let mut entry = Entry::default();
    let Some(kernel) = &func.kernel else { return entry };
    // Mesa puts the address of the scratch memory's resource first.
    entry.first_sgpr = if os == Os::Mesa { 2 } else { 0 };
    if kernel.shader != Some(Shader::Pixel) {
        return entry;
    }
    let mut is_read = vec![false; func.params.len()];
    for &value in func.blocks.values().flat_map(|block| block.phis.iter().chain(&block.insts)) {
        for &arg in func.args(value) {
            if let Op::Param(index) = func[arg].op {
                is_read[index as usize] = true;
            }
        }
    }
    let PixelInputs { enabled, placed } = &mut entry.pixel_inputs;
    *placed = kernel.placed_pixel_inputs;
    let (mut is_read, mut bits) = (&is_read[..], (0..16).map(|input| 1 << input));
    for parameter in &prototype.parameters {
        let own = is_read.split_off(..parameter.pieces.len()).unwrap_or_default();
        let bit = (parameter.passing == Passing::Plain).then(|| bits.next()).flatten();
        *enabled |= bit.filter(|_| own.contains(&true)).unwrap_or(0);
        *placed |= *enabled;
        entry.is_absent.push(bit.is_some_and(|bit| *placed & bit == 0));
    }
    // The hardware hangs unless it computes some weights, and perspective ones for W.
    let hangs = |inputs: u32| {
        inputs & WEIGHTS == 0 || inputs & (PERSPECTIVE_WEIGHTS | POSITION_W) == POSITION_W
    };
    if hangs(*placed) {
        (*placed, *enabled, entry.first_vgpr) = (*placed | 1, *enabled | 1, 2);
    }
    // Mesa sees to that itself, once it knows what its prolog needs.
    if os == Os::Pal && hangs(*enabled) {
        *enabled |= 1 << placed.trailing_zeros();
    }
    entry
}

/// Whether the stage shares its wave with the one before it, behind eight SGPRs of the hardware's.
pub fn is_merged(shader: Option<Shader>, target: &Target) -> bool {
    matches!(shader, Some(Shader::Hull | Shader::Geometry)) && target.since(Generation::Gfx9)
}

/// Which lanes run.
#[derive(Clone, Copy, Default)]
pub struct Lanes {
    /// The operation that sets EXEC at the start.
    pub enables: Option<Value>,
    pub has_helpers: bool,
    pub tracks_live: bool,
}

impl Lanes {
    pub fn of(func: &Function) -> Self {
        let mut lanes = Self::default();
        let Some(shader) = func.kernel.as_ref().and_then(|kernel| kernel.shader) else {
            return lanes;
        };
        for (block, value) in
            func.blocks.iter().flat_map(|(id, data)| data.insts.iter().map(move |&it| (id, it)))
        {
            let Op::Amd(op) = func[value].op else { continue };
            match op {
                AmdOp::Discard => lanes.tracks_live = true,
                AmdOp::WithHelpers => lanes.has_helpers = true,
                AmdOp::Instruction(it) => {
                    lanes.has_helpers |=
                        matches!(it.row.family().kind, Family::Sample | Family::AttributeLoad)
                }
                AmdOp::EnableLanes
                    if block == Block::ENTRY && func[func.args(value)[0]].op.is_floating() =>
                {
                    lanes.enables.get_or_insert(value);
                }
                _ => {}
            }
        }
        // In the other stages, whoever groups the lanes enables them all.
        lanes.has_helpers &= shader == Shader::Pixel;
        lanes.tracks_live |= lanes.has_helpers;
        lanes
    }
}

fn is_export(inst: &Inst) -> bool {
    matches!(inst.op, mir::Op::Machine(opcode) if opcode.class() == Class::Export)
}

fn has_effect(inst: &Inst) -> bool {
    let flags = inst.memory.flags;
    let writes = flags.contains(MemoryFlags::WRITES)
        && flags.intersects(MemoryFlags::GLOBAL | MemoryFlags::SHARED);
    is_export(inst)
        || writes && matches!(inst.op, mir::Op::Machine(opcode) if opcode.class() != Class::Salu)
}

/// Takes allocated code in which SCC is not live across an effect.
pub fn guard(func: &mut mir::Function, target: &Target) {
    let wide = usize::from(target.wave_size() == 64);
    let [live, saved] = [LIVE_MASK, SAVED_EXEC].map(|reg| mir::mask_register(reg, target));
    let narrow = [op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64][wide];
    for id in func.blocks.keys() {
        for run in std::mem::take(&mut func.blocks[id].insts)
            .chunk_by(|a, b| has_effect(a) && has_effect(b))
        {
            let (first, loc) = (&run[0], run[0].loc);
            if has_effect(first) || first.op == mir::Op::Return {
                let inst = func.inst(mir::Op::Machine(narrow), &saved, &live, loc);
                func.blocks[id].insts.push(inst);
            }
            func.blocks[id].insts.extend_from_slice(run);
            if has_effect(first) {
                let widen = mir::Op::Machine([op::S_MOV_B32, op::S_MOV_B64][wide]);
                let inst = func.inst(widen, &[Operand::EXEC], &saved, loc);
                func.blocks[id].insts.push(inst);
            }
        }
    }
    func.registers.sgprs = func.registers.sgprs.max(u32::from(SAVED_EXEC) + 2);
}

/// On RDNA 3.5 a pixel shader's wave must run at a raised priority, and yield after it has exported.
pub fn yield_after_exports(func: &mut mir::Function, target: &Target) {
    if !target.has(Feature::RequiredExportPriority) {
        return;
    }
    let control = |func: &mut mir::Function, (opcode, imm): (Opcode, u16), loc| {
        let mut inst = func.inst(mir::Op::Machine(opcode), &[], &[], loc);
        inst.modifiers.imm = imm;
        inst
    };
    let exports = amd_isa::Waitcnt { exp: 0, ..amd_isa::Waitcnt::none(target) }.pack(target);
    let pause = [
        (op::S_SETPRIO, 0),
        (op::S_WAITCNT, exports),
        (op::S_NOP, 0),
        (op::S_NOP, 0),
        (op::S_SETPRIO, 2),
    ];
    let loc = func.first_loc();
    for (index, id) in func.blocks.keys().enumerate() {
        let mut insts: Vec<Inst> =
            (index == 0).then(|| control(func, pause[4], loc)).into_iter().collect();
        for run in
            std::mem::take(&mut func.blocks[id].insts).chunk_by(|a, b| is_export(a) && is_export(b))
        {
            insts.extend_from_slice(run);
            let after = pause.into_iter().filter(|_| is_export(&run[0]));
            insts.extend(after.map(|step| control(func, step, run[0].loc)));
        }
        func.blocks[id].insts = insts;
    }
}
