//! The rules that relate an instruction's operands and modifiers to each other.

use crate::encode::{Broken, Part, Reads};
use crate::modifiers::{Packed, position};
use crate::schema::{Fields, Modifier, Row, Shape};
use crate::symbols::{has_export, temporal_hints};
use crate::{
    Bank, Cache, Class, Feature, Flags, Form, Generation, Inst, Operand, Reg, Slot, Target, Timing,
    Traits, dpp, image, op, sdwa, slot,
};

type Checked = Result<(), Broken>;

#[inline]
fn require(holds: bool, part: Part, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Broken(part, rule)) }
}

const fn source(index: u8) -> Part {
    Part::Operand(Slot::Src(index))
}

#[inline]
pub(crate) fn check(target: &Target, row: &Row, inst: &Inst, reads: &Reads) -> Checked {
    let signature = row.signature();
    if matches!(inst.op.class(), Class::Valu | Class::Interp) {
        if reads.count + u8::from(signature.is(Shape::BUS_VCC | Shape::BUS_M0)) > 1 {
            constant_bus(target, row, inst, reads)?;
        }
        if let Some(slot) = reads.lds_direct {
            let allowed = slot == Slot::Src(0) && !inst.op.is(Traits::REVERSED);
            require(
                allowed,
                Part::Operand(slot),
                "`lds_direct` can only be source 0, and not of a reversed operation",
            )?;
        }
        if inst.mods.has(Flags::CLAMP) && signature.is(Shape::INT_CLAMP) {
            require(
                target.has(Feature::IntClamp),
                Part::Modifier(Modifier::Clamp),
                "integer clamping needs GFX8 or later",
            )?;
        }
    } else {
        if inst.mods.offset != 0 {
            offset(target, row, inst)?;
        }
        if !inst.mods.cache.is_empty() {
            cache(target, inst)?;
        }
        if inst.mods.has(Flags::GDS) && !signature.required().contains(Flags::GDS) {
            require(
                target.has(Feature::GDS),
                Part::Modifier(Modifier::Gds),
                "the processor has no GDS",
            )?;
        }
        if target.has(Feature::GFX90AInsts) {
            data_banks(inst)?;
        }
    }
    if signature.is(Shape::RARE) { rare(target, row, inst) } else { Ok(()) }
}

/// Names the modifier that a row has no room for.
#[cold]
pub(crate) fn excess_modifier(fields: &Fields, room: &Packed) -> Broken {
    let excess = |position: u16| {
        let word = usize::from(position) / 32;
        ((fields[word] & !room[word]) >> (position % 32)) as u8
    };
    for (position, rule) in [
        (position::ABS, "this source cannot take an absolute value"),
        (position::NEG, "this source cannot be negated"),
        (position::SEXT, "this source cannot be sign-extended"),
    ] {
        if excess(position) != 0 {
            return Broken(source(excess(position).trailing_zeros().min(5) as u8), rule);
        }
    }
    let named = [
        (position::OP_SEL, Modifier::OpSel, "`op_sel` picks a half that this encoding cannot"),
        (
            position::OP_SEL_HI,
            Modifier::OpSelHi,
            "`op_sel_hi` is set for a source that has no such choice",
        ),
        (position::NEG_HI, Modifier::NegHi, "`neg_hi` is set for a source that cannot be negated"),
        (position::CACHE, Modifier::Cache, "the instruction does not take this cache policy"),
        (position::INDEX_KEY, Modifier::IndexKey, "`index_key` is out of range"),
    ];
    let found = named.into_iter().find(|entry| excess(entry.0) != 0);
    found.map_or(
        Broken(Part::Whole, "a modifier is out of range, or not one that this encoding has"),
        |entry| Broken(Part::Modifier(entry.1), entry.2),
    )
}

/// A vector instruction gets its scalar registers and literal over a bus with one or two ports.
fn constant_bus(target: &Target, row: &Row, inst: &Inst, reads: &Reads) -> Checked {
    let signature = row.signature();
    let unnamed = |shape, reg| u8::from(signature.is(shape) && !reads.includes(reg));
    let count =
        reads.count + unnamed(Shape::BUS_VCC, target.vcc()) + unnamed(Shape::BUS_M0, Reg::M0);
    let part = reads.last.map_or(Part::Whole, Part::Operand);
    let wide_shift = matches!(inst.op, op::V_LSHLREV_B64 | op::V_LSHRREV_B64 | op::V_ASHRREV_I64);
    if target.since(Generation::Gfx10) && !wide_shift {
        return require(
            count <= 2,
            part,
            "the constant bus carries at most two scalar registers or literals",
        );
    }
    let lane_in_m0 = inst.op == op::V_WRITELANE_B32 && inst.src[1] == Reg::M0.into();
    require(
        count <= 1 || lane_in_m0,
        part,
        "the constant bus carries only one scalar register or literal here",
    )
}

pub(crate) fn flat_offset_bits(target: &Target) -> u32 {
    match target.generation() {
        Generation::Gfx10 => 12,
        Generation::Gfx12 => 24,
        _ => 13,
    }
}

/// The values that [`Modifiers::offset`](crate::Modifiers::offset) can take for a memory operation.
pub fn offset_range(target: &Target, op: crate::Opcode) -> std::ops::RangeInclusive<i32> {
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let unsigned = |bits: u32| 0..=(1 << bits) - 1;
    let (generation, buffer) = (target.generation(), op.is(Traits::SCALAR_BUFFER));
    match op.class() {
        Class::Ds if op.is(Traits::TWO_OFFSETS) => unsigned(8),
        Class::Ds => unsigned(16),
        Class::Buffer if generation == Generation::Gfx12 => unsigned(23),
        Class::Buffer => unsigned(12),
        Class::Smem => match generation {
            Generation::Gfx6 => unsigned(8),
            Generation::Gfx7 => i32::MIN..=i32::MAX,
            Generation::Gfx12 if buffer => unsigned(23),
            Generation::Gfx12 => signed(24),
            _ if buffer || generation == Generation::Gfx8 => unsigned(20),
            _ => signed(21),
        },
        Class::Flat if !target.has(Feature::FlatInstOffsets) => 0..=0,
        Class::Flat if generation < Generation::Gfx12 => unsigned(flat_offset_bits(target) - 1),
        Class::Flat | Class::Global | Class::Scratch => signed(flat_offset_bits(target)),
        _ => 0..=0,
    }
}

#[inline]
fn offset(target: &Target, row: &Row, inst: &Inst) -> Checked {
    let one_word = row.layout().0 == 1;
    let range = if one_word { 0..=0xff } else { offset_range(target, inst.op) };
    require(range.contains(&inst.mods.offset), Part::Modifier(Modifier::Offset), OFFSET_RANGE)
}

pub(crate) const OFFSET_RANGE: &str = "the offset is out of range";

fn cache(target: &Target, inst: &Inst) -> Checked {
    let (cache, class, part) = (inst.mods.cache, inst.op.class(), Part::Modifier(Modifier::Cache));
    if !target.since(Generation::Gfx12) {
        require(
            !cache.contains(Cache::DLC) || target.since(Generation::Gfx10),
            part,
            "`dlc` needs GFX10 or later",
        )?;
        let has_scc = target.has(Feature::GFX90AInsts);
        return require(
            !cache.contains(Cache::SCC) || has_scc,
            part,
            "`scc` needs gfx90a or a later CDNA",
        );
    }
    let newer = cache.intersects(Cache::NV | Cache::SCALE_OFFSET);
    require(
        !newer || target.has(Feature::GFX1250Insts),
        part,
        "`nv` and `scale_offset` need GFX12.5",
    )?;
    let hint = usize::from(cache.bits() & 7);
    require(
        hint == 0 || !temporal_hints(inst.op).1[hint].is_empty(),
        part,
        "the temporal hint is a reserved one",
    )?;
    let has = |slot: usize| inst.src[slot].reg().is_some();
    let scalable = match class {
        Class::Smem => !inst.op.is(Traits::SCALAR_BUFFER),
        Class::Scratch => has(slot::VADDR),
        Class::Flat | Class::Global => has(slot::VADDR) && has(slot::SBASE),
        _ => false,
    };
    require(
        scalable || !cache.contains(Cache::SCALE_OFFSET),
        part,
        "this addressing mode cannot scale its offset",
    )
}

/// One bit moves all of a memory instruction's data to AGPRs.
fn data_banks(inst: &Inst) -> Checked {
    let data = [inst.dst[0], inst.src[slot::VDATA], inst.src[slot::DATA1]];
    let any = |bank| data.iter().any(|operand| operand.reg_in(bank).is_some());
    require(
        !(any(Bank::Vgpr) && any(Bank::Agpr)),
        source(slot::VDATA as u8),
        "data and result must be all VGPRs or all AGPRs",
    )
}

fn rare(target: &Target, row: &Row, inst: &Inst) -> Checked {
    match row.form() {
        Form::Dual(_) => return pair(target, row, inst),
        Form::Sdwa => return sub_dword(target, inst),
        Form::Dpp16 | Form::E64Dpp16 => lane_control(target, inst)?,
        _ => {}
    }
    let (mods, op_sel) = (&inst.mods, Part::Modifier(Modifier::OpSel));
    if matches!(row.form(), Form::E64Dpp16 | Form::E64Dpp8) && !target.has(Feature::DPPSrc1SGPR) {
        let vector = inst.src[1].is_none() || inst.src[1].reg_in(Bank::Vgpr).is_some();
        require(vector, source(1), "with DPP, source 1 must be a VGPR on this processor")?;
    }
    let formats = mods.matrix_a_fmt.max(mods.matrix_b_fmt) <= 4
        && mods.matrix_a_scale_fmt.max(mods.matrix_b_scale_fmt) <= 2;
    require(formats, Part::Whole, "a matrix format has a reserved value")?;
    match inst.op {
        _ if inst.op.class() == Class::Image => image::check(target, row, inst),
        _ if inst.op.class() == Class::Tensor => {
            require(!mods.has(Flags::R128), Part::Modifier(Modifier::R128), "`r128` must be clear")
        }
        op::EXP => {
            let paired =
                !mods.has(Flags::COMPR) || inst.src[0] == inst.src[1] && inst.src[2] == inst.src[3];
            require(paired, source(1), "a compressed export names each register twice")?;
            require(
                has_export(target, mods.imm),
                Part::Whole,
                "the processor does not have this export target",
            )
        }
        _ if matches!(inst.op.class(), Class::Interp | Class::LdsDirect) => require(
            mods.attr <= 32 && mods.imm <= 2,
            Part::Whole,
            "the attribute or slot is out of range",
        ),
        op::S_SET_GPR_IDX_ON | op::S_SET_GPR_IDX_MODE => {
            require(mods.imm <= 0xf, Part::Whole, "the indexing mode has only four bits")
        }
        _ if row.signature().is(Shape::FORMAT_SIZED) => check_matrix_formats(inst),
        _ if inst.op.is(Traits::MFMA) && !inst.op.is(Traits::ACCUMULATES) => {
            accumulator(target, inst)
        }
        _ if inst.op.is(Traits::DOT) && target.has(Feature::GFX940Insts) => {
            let default = mods.op_sel == 0 && mods.op_sel_hi == inst.op.default_op_sel_hi();
            require(
                default,
                op_sel,
                "dot products take no `op_sel` or `op_sel_hi` on this processor",
            )
        }
        op::V_DOT2_F16_F16 | op::V_DOT2_BF16_BF16 => {
            require(mods.op_sel & 3 == 0, op_sel, "`op_sel` cannot pick halves of packed sources")
        }
        op::V_PERMLANE16_B32
        | op::V_PERMLANEX16_B32
        | op::V_PERMLANE16_VAR_B32
        | op::V_PERMLANEX16_VAR_B32 => {
            require(mods.op_sel <= 3, op_sel, "`op_sel` has only two entries here")
        }
        op::V_PK_ADD_F32 | op::V_PK_MUL_F32 | op::V_PK_FMA_F32
            if target.since(Generation::Gfx12) =>
        {
            let picks_high = |at: usize| {
                inst.src[at].reg_in(Bank::Sgpr).is_some()
                    && (mods.op_sel | mods.op_sel_hi) >> at & 1 != 0
            };
            require(
                !(0..3).any(picks_high),
                op_sel,
                "a scalar source is one register, so its `op_sel` and `op_sel_hi` must be 0",
            )
        }
        op::V_ACCVGPR_WRITE_B32 => {
            let allowed =
                target.has(Feature::GFX90AInsts) || inst.src[0].reg_in(Bank::Sgpr).is_none();
            require(allowed, source(0), "the source must be a VGPR or an inline constant")
        }
        op::S_WAITCNT_VSCNT
        | op::S_WAITCNT_VMCNT
        | op::S_WAITCNT_EXPCNT
        | op::S_WAITCNT_LGKMCNT => {
            let allowed = !target.since(Generation::Gfx11) || inst.src[0] == Operand::Null;
            require(allowed, source(0), "the register must be `null` from GFX11 on")
        }
        _ => Ok(()),
    }
}

fn sub_dword(target: &Target, inst: &Inst) -> Checked {
    let mods = &inst.mods;
    let selectors = [mods.dst_sel, mods.src0_sel, mods.src1_sel];
    let defined =
        selectors.iter().all(|&own| own <= sdwa::DWORD) && mods.dst_unused <= sdwa::UNUSED_PRESERVE;
    require(defined, Part::Whole, "an SDWA selector has a reserved value")?;
    match inst.op {
        op::V_MAC_F32 | op::V_MAC_F16 => require(
            mods.dst_sel == sdwa::DWORD,
            Part::Modifier(Modifier::DstSel),
            "an accumulator's `dst_sel` must be DWORD",
        ),
        op::V_MOVRELS_B32 | op::V_MOVRELSD_B32 | op::V_MOVRELSD_2_B32
            if target.since(Generation::Gfx10) =>
        {
            require(
                inst.src[0].reg_in(Bank::Vgpr).is_some(),
                source(0),
                "the operand must be a VGPR",
            )
        }
        _ => Ok(()),
    }
}

/// Whether a DPP16 control value means something on the target.
pub(crate) fn has_lane_control(target: &Target, control: u32) -> bool {
    let rdna = target.since(Generation::Gfx10);
    match (control & !0xf, control) {
        (..dpp::ROW_SHL, _) | (_, dpp::ROW_MIRROR | dpp::ROW_HALF_MIRROR) => true,
        (dpp::ROW_SHL | dpp::ROW_SHR | dpp::ROW_ROR, _) => control & 0xf != 0,
        (
            _,
            dpp::WAVE_SHL1
            | dpp::WAVE_ROL1
            | dpp::WAVE_SHR1
            | dpp::WAVE_ROR1
            | dpp::ROW_BCAST15
            | dpp::ROW_BCAST31,
        ) => !rdna,
        (dpp::ROW_SHARE, _) => rdna || target.has(Feature::GFX90AInsts),
        (dpp::ROW_XMASK, _) => rdna,
        _ => false,
    }
}

fn lane_control(target: &Target, inst: &Inst) -> Checked {
    let part = Part::Modifier(Modifier::DppCtrl);
    require(
        has_lane_control(target, inst.mods.dpp),
        part,
        "the processor does not have this DPP control",
    )?;
    let wide = |operand: &Operand| operand.reg_in(Bank::Vgpr).is_some_and(|reg| reg.count == 2);
    let multiplies = inst.op.timing() == Timing::IntMul || inst.op == op::V_MAD_U32;
    let double_unit = inst.dst.iter().chain(&inst.src).any(wide)
        || multiplies && target.has(Feature::GFX1250Insts);
    let allowed =
        !double_unit || target.has(Feature::DPALUDPP) && inst.mods.dpp & !0xf == dpp::ROW_SHARE;
    require(
        allowed,
        part,
        "the double-precision unit has only `row_share`, or `row_newbcast` on CDNA",
    )
}

fn accumulator(target: &Target, inst: &Inst) -> Checked {
    match (inst.dst[0], inst.src[2]) {
        (_, Operand::Imm(_)) => require(
            !target.has(Feature::MFMAInlineLiteralBug),
            source(2),
            "this processor cannot accumulate onto a constant",
        ),
        (Operand::Reg(result), Operand::Reg(sum)) if result.count > 4 => require(
            result == sum || !result.overlaps(sum),
            source(2),
            "source 2 must be the result's registers, or apart from them",
        ),
        _ => Ok(()),
    }
}

/// The 8-, 6- and 4-bit formats fill 4, 3 and 2 quarters of the registers.
pub(crate) fn check_matrix_formats(inst: &Inst) -> Checked {
    let mods = &inst.mods;
    let (formats, quarter) = match inst.op.is(Traits::MFMA) {
        true => ([mods.cbsz, mods.blgp], 2),
        false => ([mods.matrix_a_fmt, mods.matrix_b_fmt], 4),
    };
    for (index, format) in (0..).zip(formats) {
        let quarters = match format {
            2 | 3 => 3,
            4 => 2,
            _ => 4,
        };
        let fits =
            inst.src[usize::from(index)].reg().is_some_and(|reg| reg.count == quarter * quarters);
        require(fits, source(index), "the matrix's registers must match its format")?;
    }
    Ok(())
}

/// The halves of a pair read and write through shared ports, one for each VGPR bank.
fn pair(target: &Target, row: &Row, inst: &Inst) -> Checked {
    let Form::Dual(second) = inst.form else { return Ok(()) };
    let vopd3 = row.signature().is(Shape::VOPD3);
    let vgpr = |operand: Operand| operand.reg_in(Bank::Vgpr);
    let collide = |x: Reg, y: Reg, mask: u16| {
        (x.index..x.end()).any(|a| (y.index..y.end()).any(|b| (a ^ b) & mask == 0))
    };
    const HIGH_BITS: &str = "both halves' registers must lie in the same group of 256";
    if let (Some(x), Some(y)) = (vgpr(inst.dst[0]), vgpr(inst.dst[1])) {
        let part = Part::Operand(Slot::Dst(1));
        require(x.index >> 8 == y.index >> 8, part, HIGH_BITS)?;
        require(!x.overlaps(y), part, "the halves must write different registers")?;
        require(
            vopd3 || !collide(x, y, 1),
            part,
            "one result must be an even register and the other an odd one",
        )?;
    }
    // From GFX12 on, a second move reads through the port of source 2.
    let moves =
        inst.op == op::V_MOV_B32 && second == op::V_MOV_B32 && target.since(Generation::Gfx12);
    for index in 0..3 {
        let read = |op: crate::Opcode, half: usize| match index {
            2 if op.is(Traits::ACCUMULATES) => vgpr(inst.dst[half]),
            _ => vgpr(inst.src[3 * half + index]),
        };
        let (Some(x), Some(y)) = (read(inst.op, 0), read(second, 1)) else { continue };
        let part = if inst.src[3 + index].is_none() {
            source(index as u8)
        } else {
            source(3 + index as u8)
        };
        require(x.index >> 8 == y.index >> 8, part, HIGH_BITS)?;
        let shared = moves || x == y && target.has(Feature::GFX1250Insts);
        let mask = if index == 2 && !vopd3 { 1 } else { 3 };
        require(
            shared || !collide(x, y, mask),
            part,
            "the halves must read this source from different VGPR banks",
        )?;
    }
    Ok(())
}
