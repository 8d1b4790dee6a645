//! Translates LLVM's operand types and names into ours.

use super::records::{Records, Value};

/// What a register operand takes, before the instruction's encoding narrows it.
pub struct RegisterOperand {
    pub takes: Vec<&'static str>,
    pub count: u8,
    pub ty: &'static str,
}

/// Returns `None` for a field that is neither a register nor a source constant.
pub fn register_operand(records: &Records, llvm_type: &str) -> Option<RegisterOperand> {
    let record = records.get(llvm_type);
    let kind = record.str("OperandType");
    let is_class = record.lists("!superclasses", "RegisterClassLike");
    let class = if is_class { llvm_type } else { record.str("RegClass") };
    let mut takes = Vec::new();
    if kind.contains("_REG_IMM_") || kind.contains("KIMM") {
        takes.push("LITERAL");
    }
    if kind.contains("INLINE_") && !kind.contains("NOINLINE")
        || kind.contains("_REG_IMM_") && !kind.contains("NOINLINE")
    {
        takes.push("INLINE");
    }
    if class.is_empty() && takes.is_empty() {
        return None;
    }
    let mut parts = class.split('_');
    let bank = parts.next().unwrap_or_default();
    let bits: u32 = parts
        .find_map(|part| part.parse().ok())
        .unwrap_or(if kind.ends_with("KIMM64") { 64 } else { 32 });
    let has = |part| class.split('_').any(|own| own == part);
    match bank {
        "VGPR" | "VReg" | "VS" | "VRegOrLds" => takes.push("VGPR"),
        "AGPR" | "AReg" => takes.push("AGPR"),
        "AV" => takes.extend(["VGPR", if has("LdSt") { "MEMORY_AGPR" } else { "AGPR" }]),
        _ => {}
    }
    if matches!(bank, "SReg" | "SRegOrLds" | "VS") {
        let mask = bits == 1;
        let optional = [
            (true, "SGPR"),
            (bits <= 32 && !has("XM0"), "M0"),
            (bits <= 64 && (mask || !has("XEXEC") || has("HI")), "EXEC_LO"),
            (bits <= 64 && (mask || !has("XEXEC")), "EXEC_HI"),
            (!has("XNULL"), "NULL"),
            (bits <= 32 || takes.contains(&"INLINE"), "READ_ONLY"),
        ];
        takes.extend(optional.iter().filter(|entry| entry.0).map(|entry| entry.1));
    }
    let extras = [
        (bank.ends_with("OrLds") || bank == "VS" && bits <= 32, "LDS_DIRECT"),
        (has("Lo128"), "LOW_128"),
        (bits == 16, "HALF"),
        (has("Align1") || llvm_type.ends_with("Align1"), "UNALIGNED"),
        (bits == 32 && has("Align2"), "EVEN"),
        (llvm_type.starts_with("ExpSrc"), "OFF"),
    ];
    takes.extend(extras.iter().filter(|entry| entry.0).map(|entry| entry.1));
    let suffixes = [
        ("V2FP16_SPLAT", "V2F16Splat"),
        ("V2FP16", "V2F16"),
        ("V2BF16", "V2Bf16"),
        ("V2INT16", "V2B16"),
        ("V2FP32", "V2F32"),
        ("V2INT32", "V2B32"),
        ("FP16", "F16"),
        ("KIMM16", "F16"),
        ("BF16", "Bf16"),
        ("INT16", "B16"),
        ("FP32", "F32"),
        ("KIMM32", "F32"),
        ("FP64", "F64"),
        ("KIMM64", "F64"),
        ("INT64", "B64"),
    ];
    let by_width = match bits {
        1 => "Mask",
        16 => "B16",
        64 => "B64",
        _ => "B32",
    };
    let ty =
        suffixes.iter().find(|entry| kind.ends_with(entry.0)).map_or(by_width, |entry| entry.1);
    Some(RegisterOperand { takes, count: if bits == 1 { 0 } else { bits.div_ceil(32) as u8 }, ty })
}

/// Our type for one of LLVM's value types, if it has a match.
pub fn value_type(llvm_type: &str) -> Option<&'static str> {
    let element = llvm_type.trim_start_matches('v').trim_start_matches(char::is_numeric);
    Some(match (llvm_type, element) {
        ("v2f16", _) => "V2F16",
        ("v2bf16", _) => "V2Bf16",
        ("v2i16", _) => "V2B16",
        ("v2f32", _) => "V2F32",
        (_, "f16") => "F16",
        (_, "bf16") => "Bf16",
        (_, "i16") => "B16",
        (_, "f32") => "F32",
        (_, "f64") => "F64",
        _ => return None,
    })
}

/// The kind of a field that is written in an operand's place, and the modifier that holds it.
pub fn positional_value(llvm_type: &str) -> Option<(&'static str, &'static str)> {
    let kind = match llvm_type {
        "SMEMOffset" | "smrd_offset_8" | "smrd_literal_offset" => {
            return Some(("Offset", "OFFSET"));
        }
        "InterpAttr" => return Some(("Attribute", "ATTR")),
        "i8imm" | "i16imm" | "i32imm" => "Integer",
        "s16imm" => "SignedHex",
        "u16imm" => "UnsignedHex",
        "SOPPBrTarget" => "Branch",
        "SWaitCnt" => "Waitcnt",
        "DepCtr" => "DepCtr",
        "SDelayALU" => "DelayAlu",
        "hwreg" => "Hwreg",
        "SendMsg" => "Message",
        "GPRIdxMode" => "IndexMode",
        "VersionImm" => "Version",
        "Endpgm" => "EndCode",
        "InterpSlot" => "InterpSlot",
        "exp_tgt" => "ExportTarget",
        _ => return None,
    };
    Some((kind, "IMM"))
}

/// Each named field of LLVM's, its `Modifier`, and the field or `!flag` that holds it.
const NAMED: [(&str, &str, &str); 56] = [
    ("offset", "Offset", "OFFSET"),
    ("offset0", "Offset0", "OFFSET"),
    ("offset1", "Offset1", "OFFSET1"),
    ("cpol", "Cache", "CACHE"),
    ("format", "Format", "FORMAT"),
    ("gds", "Gds", "!GDS"),
    ("tfe", "Tfe", "!TFE"),
    ("compr", "Compr", "!COMPR"),
    ("vm", "Vm", "!VM"),
    ("dmask", "Dmask", "DMASK"),
    ("dim", "Dim", "DIM"),
    ("unorm", "Unorm", "!UNORM"),
    ("r128", "R128", "!R128"),
    ("a16", "A16", "!A16"),
    ("lwe", "Lwe", "!LWE"),
    ("da", "Da", "!DA"),
    ("d16", "D16", "!D16"),
    ("clamp", "Clamp", "!CLAMP"),
    ("omod", "Omod", "OMOD"),
    ("op_sel", "OpSel", "OP_SEL"),
    ("op_sel_hi", "OpSelHi", "OP_SEL_HI"),
    ("neg_lo", "NegLo", "NEG"),
    ("neg_hi", "NegHi", "NEG_HI"),
    ("high", "High", "!HIGH"),
    ("dst_sel", "DstSel", "DST_SEL"),
    ("dst_unused", "DstUnused", "DST_UNUSED"),
    ("src0_sel", "Src0Sel", "SRC0_SEL"),
    ("src1_sel", "Src1Sel", "SRC1_SEL"),
    ("dpp_ctrl", "DppCtrl", "DPP"),
    ("dpp8", "Dpp8", "DPP"),
    ("row_mask", "RowMask", "ROW_MASK"),
    ("bank_mask", "BankMask", "BANK_MASK"),
    ("bound_ctrl", "BoundCtrl", "!BOUND_CTRL"),
    ("fi", "Fi", "!FI"),
    ("cbsz", "Cbsz", "CBSZ"),
    ("abid", "Abid", "ABID"),
    ("blgp", "Blgp", "BLGP"),
    ("byte_sel", "ByteSel", "BYTE_SEL"),
    ("bitop3", "Bitop3", "BITOP3"),
    ("scale_sel", "ScaleSel", "SCALE_SEL"),
    ("index_key_8bit", "IndexKey", "INDEX_KEY"),
    ("index_key_16bit", "IndexKey", "INDEX_KEY"),
    ("index_key_32bit", "IndexKey", "INDEX_KEY"),
    ("matrix_a_fmt", "MatrixAFmt", "MATRIX_A_FMT"),
    ("matrix_b_fmt", "MatrixBFmt", "MATRIX_B_FMT"),
    ("matrix_a_scale", "MatrixAScale", "!MATRIX_A_SCALE"),
    ("matrix_b_scale", "MatrixBScale", "!MATRIX_B_SCALE"),
    ("matrix_a_scale_fmt", "MatrixAScaleFmt", "MATRIX_A_SCALE_FMT"),
    ("matrix_b_scale_fmt", "MatrixBScaleFmt", "MATRIX_B_SCALE_FMT"),
    ("matrix_a_reuse", "MatrixAReuse", "!MATRIX_A_REUSE"),
    ("matrix_b_reuse", "MatrixBReuse", "!MATRIX_B_REUSE"),
    ("waitexp", "WaitExp", "WAIT"),
    ("waitvdst", "WaitVdst", "WAIT"),
    ("waitvsrc", "WaitVmVsrc", "!WAIT_VM_VSRC"),
    ("attrchan", "", "ATTR_CHAN"),
    ("en", "", "ENABLED"),
];

/// A named field's `Modifier` and the field that holds it.
pub fn named(name: &str, llvm_type: &str) -> Option<(&'static str, &'static str)> {
    // Scaled MFMA keeps its lists in fields named like source modifiers.
    let name = match llvm_type {
        "op_sel0" => "op_sel",
        "op_sel_hi0" => "op_sel_hi",
        "WaitVAVDst" => return Some(("WaitVaVdst", "WAIT")),
        _ => name,
    };
    NAMED.iter().find(|entry| entry.0 == name).map(|entry| (entry.1, entry.2))
}

pub fn class(record: &Value, mnemonic: &str) -> &'static str {
    let classes = [
        ("SOPP", "Control"),
        ("SMRD", "Smem"),
        ("SALU", "Salu"),
        ("EXP", "Export"),
        ("LDSDIR", "LdsDirect"),
        ("DS", "Ds"),
        ("MUBUF", "Buffer"),
        ("MTBUF", "Buffer"),
    ];
    let prefixes = [
        ("v_interp", "Interp"),
        ("v_", "Valu"),
        ("image_", "Image"),
        ("tensor_load", "Tensor"),
        ("tensor_store", "Tensor"),
        ("flat_", "Flat"),
        ("scratch_", "Scratch"),
    ];
    let by_flag = classes.iter().find(|entry| record.flag(entry.0));
    by_flag
        .or(prefixes.iter().find(|entry| mnemonic.starts_with(entry.0)))
        .map_or("Global", |entry| entry.1)
}

/// The slot of a register operand, as `Slot`'s variant and index.
pub fn slot(
    class: &str,
    name: &str,
    is_output: bool,
    has_vdst: bool,
) -> Option<(&'static str, u8)> {
    let memory = !matches!(class, "Salu" | "Control" | "Valu" | "Interp" | "Export");
    Some(match name {
        "vdst" | "vdstX" => ("Dst", 0),
        "vdstY" => ("Dst", 1),
        "sdst" if has_vdst => ("Dst", 1),
        "sdst" | "vdata" | "sdata" if is_output => ("Dst", 0),
        "sdst" | "src0" | "src0X" | "vsrc" | "addr" | "vaddr" | "vaddr0" => ("Src", 0),
        "vdata" | "sdata" | "data0" | "vaddr1" if memory => ("Src", 1),
        "src1" | "vsrc1X" => ("Src", 1),
        "src2" | "vsrc2X" | "idx" | "data1" | "sbase" | "saddr" | "srsrc" | "rsrc" | "vaddr2" => {
            ("Src", 2)
        }
        "src3" | "src0Y" | "scale_src0" | "soffset" | "ssamp" | "samp" | "vaddr3" => ("Src", 3),
        "vsrc1Y" | "scale_src1" => ("Src", 4),
        "vsrc2Y" => ("Src", 5),
        _ => return None,
    })
}
