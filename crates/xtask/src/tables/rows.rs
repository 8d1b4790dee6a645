//! Turns LLVM's instruction records into rows.

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::processors::{Condition, Processors};
use super::records::{Records, Value};
use super::source::union;
use super::syntax::{Syntax, type_of};

pub struct Row<'a> {
    pub syntax: Syntax<'a>,
    pub layout: Layout,
    pub condition: Condition,
    /// The pseudo-instruction that carries the operation's properties; often the record itself.
    pub pseudo: &'a Value,
    pub form: &'static str,
    /// The generations whose decoders try the row.
    pub decoded_on: u16,
    pub image: Option<Image>,
    pub op: usize,
}

#[derive(Default)]
pub struct Image {
    data_counts: u16,
    address_counts: u32,
    usual: (u8, u8),
    parts: Vec<u8>,
    extra: i64,
    pub kind: String,
}

impl Image {
    pub fn render(&self) -> String {
        let Image { data_counts, address_counts, usual: (data, address), parts, extra, kind } =
            self;
        let mut ray_parts = [0; 5];
        if kind.contains("RAY") && parts.len() <= 5 {
            ray_parts[..parts.len()].copy_from_slice(parts);
        }
        format!(
            "Image {{ data_counts: {data_counts:#x}, address_counts: {address_counts:#x}, usual_data: {data}, \
             usual_address: {address}, parts: {}, ray_parts: {ray_parts:?}, extra: {extra}, kind: {kind} }}",
            parts.len()
        )
    }
}

/// The generations whose decoders use one of LLVM's decoder namespaces.
fn namespace_generations(namespace: &str) -> u16 {
    let generations: &[u16] = match namespace {
        "" => &[],
        "AMDGPU" => &[6, 7, 8, 9, 10, 11, 12],
        _ if namespace.starts_with("GFX6") || namespace == "GFX7" => &[6, 7],
        _ if namespace.starts_with("GFX8") || namespace.starts_with("GFX9") => &[8, 9],
        _ if namespace.starts_with("GFX10") => &[10],
        _ if namespace.starts_with("GFX11") => &[11],
        _ => &[12],
    };
    generations.iter().map(|generation| 1 << generation).sum()
}

fn form(syntax: &Syntax) -> &'static str {
    let long = syntax.record.flag("VOP3") || syntax.record.flag("VOP3P");
    match syntax.class {
        "Valu" | "Interp" if syntax.second.is_some() => "Dual(Opcode(0))",
        "Valu" if syntax.has("DppCtrl") => {
            if long {
                "E64Dpp16"
            } else {
                "Dpp16"
            }
        }
        "Valu" if syntax.has("Dpp8") => {
            if long {
                "E64Dpp8"
            } else {
                "Dpp8"
            }
        }
        "Valu" if syntax.record.flag("SDWA") => "Sdwa",
        "Valu" | "Interp" => {
            let constant = syntax.specs.iter().any(|spec| spec.coding == "Constant");
            if syntax.record.get("Size").int() == 4 || constant { "E32" } else { "E64" }
        }
        _ => "Auto",
    }
}

pub fn read<'a>(
    records: &'a Records,
    processors: &mut Processors<'a>,
) -> crate::Result<Vec<Row<'a>>> {
    let is_pseudo = |record: &Value| record.flag("isPseudo") || record.flag("isCodeGenOnly");
    let pseudos: FxHashMap<&str, &Value> = (records.of_class("InstSI"))
        .filter(|(_, record)| is_pseudo(record) && !record.str("PseudoInstr").is_empty())
        .map(|(_, record)| (record.str("PseudoInstr"), record))
        .collect();
    let mut rows: Vec<Row> = Vec::new();
    let mut images = FxHashMap::default();
    for (name, record) in records.of_class("InstSI").filter(|entry| !is_pseudo(entry.1)) {
        // These only spell out a `vcc` that `Syntax` adds to the row they copy.
        let parser_only = record.flag("isAsmParserOnly");
        if parser_only
            && (name.contains("_w32_") || name.contains("_w64_"))
            && record.str("AsmString").contains("vcc")
        {
            continue;
        }
        let mut syntax = Syntax::new(records, record)?;
        let layout = Layout::new(&syntax);
        layout.narrow(&mut syntax);
        let mut predicates: Vec<&str> = record.names("Predicates").collect();
        // One record of gfx90a lacks its predicate.
        if predicates.is_empty() && record.str("DecoderNamespace") == "GFX90A" {
            predicates.push("isGFX90APlus");
        }
        let mut condition = processors.condition(predicates);
        let namespace = namespace_generations(record.str("DecoderNamespace"));
        // Some predicates also hold on generations that encode the instruction differently.
        if namespace != 0 && syntax.class != "Image" {
            condition.generations &= namespace;
        }
        let sized = syntax.mnemonic.ends_with("f8f6f4");
        // LLVM has no decoder for GFX6 and GFX7, and files their image instructions under GFX8.
        let everywhere = sized || syntax.class == "Image" && !parser_only;
        let decoded_on = if everywhere {
            condition.generations
        } else if parser_only {
            0
        } else {
            namespace
        };
        let pseudo = pseudos.get(record.str("PseudoInstr")).copied().unwrap_or(record);
        let row = Row {
            form: form(&syntax),
            syntax,
            layout,
            condition,
            pseudo,
            decoded_on,
            image: None,
            op: 0,
        };
        if condition.generations == 0 {
            continue;
        }
        if row.syntax.class == "Image" {
            add_image(records, row, &mut rows, &mut images);
        } else {
            rows.push(row);
        }
    }
    for row in &mut rows {
        if let Some(image) = row.image.as_ref().filter(|_| row.syntax.record.flag("MIMG")) {
            row.layout.append_addresses(image.parts.len() - 1);
        }
    }
    Ok(rows)
}

/// LLVM has a record for each size of an image instruction's data and addresses. One row stands for
/// all that have the same fixed bits.
fn add_image<'a>(
    records: &Records,
    mut row: Row<'a>,
    rows: &mut Vec<Row<'a>>,
    known: &mut FxHashMap<(&'a str, &'a str, usize, u128), usize>,
) {
    let record = row.syntax.record;
    let base = records.get(record.str("BaseOpcode"));
    let data =
        type_of(record, "vdata").and_then(|ty| super::operands::register_operand(records, ty));
    let data = data.map_or(0, |operand| operand.count);
    let (parts, decoded_on) = (row.syntax.addresses.clone(), row.decoded_on);
    let address: u8 = parts.iter().sum();
    if record.flag("MIMG") && parts.len() > 1 && !base.flag("Coordinates") && !base.flag("BVH") {
        // No dimension gives such an instruction a second address.
        return;
    }
    if base.flag("A16") {
        row.syntax.required.push("A16");
    }
    let key =
        (record.str("BaseOpcode"), row.syntax.mnemonic, row.condition.index, row.layout.fixed);
    let index = *known.entry(key).or_insert(rows.len());
    if index == rows.len() {
        let kinds = [
            (base.flag("Coordinates"), "COORDINATES"),
            (base.flag("LodOrClampOrMip"), "LEVEL"),
            (base.flag("Gradients"), "GRADIENTS"),
            (base.flag("G16"), "G16"),
            (record.flag("Gather4"), "GATHER"),
            (base.flag("MSAA"), "MSAA"),
            (base.flag("BVH"), "RAY"),
            (record.flag("VSAMPLE"), "SAMPLE"),
        ];
        let kind = union(kinds.iter().filter(|entry| entry.0).map(|entry| entry.1));
        row.image = Some(Image { extra: base.get("NumExtraArgs").int(), kind, ..Image::default() });
        rows.push(row);
    } else if rows[index].image.as_ref().is_some_and(|image| image.parts.len() < parts.len()) {
        rows[index].layout = row.layout;
    }
    let shared = &mut rows[index];
    shared.decoded_on |= decoded_on;
    let Some(image) = &mut shared.image else { return };
    image.data_counts |= 1 << data;
    image.address_counts |= 1 << address;
    if decoded_on != 0 {
        image.usual = (data, address);
    }
    if image.parts.len() < parts.len() {
        image.parts = parts;
    }
}

impl Row<'_> {
    pub fn is_true16(&self) -> bool {
        self.syntax.specs.iter().any(|spec| spec.takes("HALF"))
    }

    pub fn decode_only(&self) -> bool {
        let stores_with_tfe =
            self.syntax.class == "Buffer" && self.syntax.has("Tfe") && self.pseudo.flag("mayStore");
        self.syntax.record.str("AsmVariantName") == "NonParsable" || stores_with_tfe
    }

    /// The encoder and parser try rows in this order.
    pub fn preference(&self) -> impl Ord + use<> {
        let forms = ["Auto", "E32", "E64", "Sdwa", "Dpp16", "Dpp8", "E64Dpp16", "E64Dpp8"];
        let form = forms.iter().position(|form| *form == self.form).unwrap_or(forms.len());
        let offset_modifier = self.syntax.class == "Smem" && self.syntax.has("Offset");
        (
            self.decode_only(),
            form,
            !self.is_true16(),
            self.syntax.required.len(),
            self.layout.words,
            offset_modifier,
        )
    }

    /// The decoder tries rows in this order: like LLVM's, longer ones and those of a particular
    /// processor first, and then those with more fixed bits.
    pub fn decoding_order(&self) -> impl Ord + use<> {
        let namespaces = [
            "GFX10_B",
            "GFX80_UNPACKED",
            "GFX950",
            "GFX9_DL",
            "GFX940",
            "GFX90A",
            "GFX8",
            "GFX9",
            "GFX1250",
            "GFX1250_FAKE16",
            "GFX12",
            "GFX11",
        ];
        let own = self.syntax.record.str("DecoderNamespace");
        let rank = namespaces.iter().position(|namespace| *namespace == own);
        let words = self.layout.words.min(self.syntax.record.get("Size").int() as usize / 4);
        (std::cmp::Reverse(words), rank.unwrap_or(namespaces.len()), self.layout.mask.count_zeros())
    }

    pub fn shape(&self) -> String {
        let Syntax { record, mnemonic, class, .. } = self.syntax;
        let variant = record.str("AsmVariantName");
        let has = |name| type_of(record, name).is_some();
        let names_vcc = self.syntax.specs.iter().any(|spec| spec.coding == "Vcc");
        let interpolates = self.syntax.has("OpSel") && class == "Interp";
        let permutes = mnemonic.starts_with("v_permlane");
        let rare = !matches!(self.form, "Auto" | "E32" | "E64")
            || matches!(class, "Image" | "Tensor" | "Export" | "Interp" | "LdsDirect")
            || ["IsMAI", "IsWMMA", "IsDOT"].iter().any(|flag| record.flag(flag))
            || ["v_accvgpr_write", "s_set_gpr_idx", "v_wmma_ld", "s_waitcnt_", "v_permlane"]
                .iter()
                .any(|start| mnemonic.starts_with(start))
            || mnemonic.starts_with("v_pk_") && mnemonic.ends_with("f32");
        let shapes = [
            (record.flag("VOP3") || record.flag("VOP3P"), "VOP3"),
            (
                !permutes
                    && (record.flag("VOP3_OPSEL") && (has("vdst") || has("sdst")) || interpolates),
                "OP_SEL_DST",
            ),
            (class == "Valu" && record.lists("Uses", "VCC") && !names_vcc, "BUS_VCC"),
            (matches!(class, "Valu" | "Interp") && record.lists("Uses", "M0"), "BUS_M0"),
            (record.flag("IsAtomicRet") && class != "Image" && class != "Ds", "RETURNS"),
            (record.flag("IntClamp"), "INT_CLAMP"),
            (record.flag("VOPD3"), "VOPD3"),
            (self.decode_only(), "DECODE_ONLY"),
            (mnemonic.ends_with("f8f6f4"), "FORMAT_SIZED"),
            (rare, "RARE"),
            (variant == "Default" && !record.flag("VOP3"), "ASKED_E32"),
            (variant == "VOP3", "ASKED_E64"),
            (variant.starts_with("SDWA"), "ASKED_SDWA"),
            (variant == "DPP", "ASKED_DPP"),
            (variant == "VOP3_DPP", "ASKED_E64_DPP"),
        ];
        union(shapes.iter().filter(|entry| entry.0).map(|entry| entry.1))
    }

    /// How many sources `op_sel:[...]` and its like list.
    pub fn listed(&self) -> usize {
        let Syntax { record, mnemonic, class, .. } = self.syntax;
        let has = |name| type_of(record, name).is_some();
        match () {
            _ if !["OpSel", "OpSelHi", "NegLo"].iter().any(|list| self.syntax.has(list)) => 0,
            _ if mnemonic.starts_with("v_permlane") => 2,
            _ if has("src2") || class == "Interp" => 3,
            _ => 1 + usize::from(has("src1")),
        }
    }
}
