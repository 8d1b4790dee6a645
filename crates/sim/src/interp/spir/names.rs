//! Which built-in a name stands for. SPIR-V's are given the names of OpenCL C's.

use super::super::value::View;

pub struct Builtin<'p> {
    pub name: String,
    /// The parameter types, mangled.
    pub parameters: &'p str,
    /// Whether its integers are.
    pub is_signed: bool,
    pub is_spirv: bool,
    /// Leading operands that only choose the function.
    pub skipped: usize,
}

const SUBGROUP_SCOPE: u128 = 3;

const SPIRV: &[(&str, &str)] = &[
    ("BuiltInGlobalInvocationId", "get_global_id"),
    ("BuiltInLocalInvocationId", "get_local_id"),
    ("BuiltInWorkgroupId", "get_group_id"),
    ("BuiltInGlobalSize", "get_global_size"),
    ("BuiltInWorkgroupSize", "get_local_size"),
    ("BuiltInEnqueuedWorkgroupSize", "get_enqueued_local_size"),
    ("BuiltInNumWorkgroups", "get_num_groups"),
    ("BuiltInGlobalOffset", "get_global_offset"),
    ("BuiltInWorkDim", "get_work_dim"),
    ("BuiltInGlobalLinearId", "get_global_linear_id"),
    ("BuiltInLocalInvocationIndex", "get_local_linear_id"),
    ("BuiltInSubgroupSize", "get_sub_group_size"),
    ("BuiltInSubgroupMaxSize", "get_max_sub_group_size"),
    ("BuiltInNumSubgroups", "get_num_sub_groups"),
    ("BuiltInNumEnqueuedSubgroups", "get_enqueued_num_sub_groups"),
    ("BuiltInSubgroupId", "get_sub_group_id"),
    ("BuiltInSubgroupLocalInvocationId", "get_sub_group_local_id"),
    ("MemoryBarrier", "mem_fence"),
    ("AtomicLoad", "atomic_load"),
    ("AtomicStore", "atomic_store"),
    ("AtomicExchange", "atomic_xchg"),
    ("AtomicCompareExchange", "atomic_cmpxchg"),
    ("AtomicCompareExchangeWeak", "atomic_cmpxchg"),
    ("AtomicFlagClear", "atomic_flag_clear"),
    ("AtomicFlagTestAndSet", "atomic_flag_test_and_set"),
    ("AtomicIIncrement", "atomic_inc"),
    ("AtomicIDecrement", "atomic_dec"),
    ("SubgroupShuffleINTEL", "intel_sub_group_shuffle"),
    ("SubgroupShuffleXorINTEL", "intel_sub_group_shuffle_xor"),
    ("SubgroupShuffleUpINTEL", "intel_sub_group_shuffle_up"),
    ("SubgroupShuffleDownINTEL", "intel_sub_group_shuffle_down"),
    ("SubgroupBlockReadINTEL", "intel_sub_group_block_read"),
    ("SubgroupBlockWriteINTEL", "intel_sub_group_block_write"),
    ("SampledImage", "sampled_image"),
    ("ImageSampleExplicitLod", "sample_image"),
    ("ImageRead", "read_image"),
    ("ImageWrite", "write_image"),
    ("ImageQuerySize", "get_image_size"),
    ("ImageQuerySizeLod", "get_image_size"),
    ("ImageQueryFormat", "get_image_channel_data_type"),
    ("ImageQueryOrder", "get_image_channel_order"),
    ("Dot", "dot"),
    ("Any", "any"),
    ("All", "all"),
    ("IsNan", "isnan"),
    ("IsInf", "isinf"),
    ("IsFinite", "isfinite"),
    ("IsNormal", "isnormal"),
    ("SignBitSet", "signbit"),
    ("Ordered", "isordered"),
    ("Unordered", "isunordered"),
    ("LessOrGreater", "islessgreater"),
    ("BitCount", "popcount"),
    ("ocl_fmax_common", "max"),
    ("ocl_fmin_common", "min"),
    ("ocl_fclamp", "clamp"),
    ("ocl_vloadn", "vload"),
    ("ocl_vstoren", "vstore"),
    ("ocl_vload_halfn", "vload_half"),
    ("ocl_vloada_halfn", "vloada_half"),
    ("GenericCastToPtrExplicit_ToGlobal", "to_global"),
    ("GenericCastToPtrExplicit_ToLocal", "to_local"),
    ("GenericCastToPtrExplicit_ToPrivate", "to_private"),
];

/// A name that starts with its length, and what follows it.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// Whether the first integer type among mangled parameters is signed.
fn starts_signed(mut parameters: &str) -> bool {
    loop {
        parameters = match parameters.as_bytes() {
            [] | [b'a' | b'c' | b's' | b'i' | b'l' | b'x', ..] => return true,
            [b'h' | b't' | b'j' | b'm' | b'y' | b'b', ..] => return false,
            [b'0'..=b'9', ..] => counted(parameters).map_or("", |(_, rest)| rest),
            [b'D', b'v', ..] | [b'S', ..] => {
                parameters.split_once('_').map_or("", |(_, rest)| rest)
            }
            [b'D', b'h', ..] => &parameters[2..],
            _ => parameters.get(1..).unwrap_or_default(),
        };
    }
}

/// `BroadcastFirst` becomes `broadcast_first`.
fn snake_case(name: &str) -> String {
    let words = name.chars().flat_map(|c| [c.is_ascii_uppercase().then_some('_'), Some(c)]);
    words.flatten().collect::<String>().trim_start_matches('_').to_ascii_lowercase()
}

impl<'p> Builtin<'p> {
    /// `args` are any lane's.
    pub fn new(symbol: &'p str, args: &[View]) -> Self {
        let (name, parameters) =
            symbol.strip_prefix("_Z").and_then(counted).unwrap_or((symbol, ""));
        let mut builtin = Self {
            name: name.trim_start_matches('_').to_owned(),
            parameters,
            is_signed: starts_signed(parameters),
            is_spirv: false,
            skipped: 0,
        };
        if let Some(name) = name.strip_prefix("__spirv_") {
            builtin.is_spirv = true;
            builtin.name = builtin.translate(name, args).unwrap_or_default();
        }
        builtin
    }

    /// The bytes of what the first pointer, such as `PU3AS3Dv4_f`, points to.
    pub fn pointee_size(&self) -> Option<u64> {
        let qualified = self.parameters.split_once("PU")?.1;
        let ty = counted(qualified)?.1.trim_start_matches(['K', 'V']);
        let vector = ty.strip_prefix("Dv").and_then(|rest| rest.split_once('_'));
        let (count, element) = vector.unwrap_or(("1", ty));
        let size = match element.bytes().next()? {
            b'a' | b'c' | b'h' => 1,
            b's' | b't' | b'D' => 2,
            b'i' | b'j' | b'f' => 4,
            _ => 8,
        };
        Some(size * u64::from(count.parse::<u8>().ok()?).next_power_of_two())
    }

    fn translate(&mut self, name: &str, args: &[View]) -> Option<String> {
        // The result's type follows `_R`, and after it how a conversion rounds.
        let (name, suffix) = name.split_once("_R").unwrap_or((name, ""));
        let literal = |at: usize| args.get(at).map(|arg| arg.scalar().bits);
        if let Some(&(_, name)) = SPIRV.iter().find(|it| it.0 == name) {
            return Some(name.to_owned());
        }
        if let Some(name) = name.strip_prefix("ocl_") {
            let signed = name.strip_prefix("s_").inspect(|_| self.is_signed = true);
            let unsigned = name.strip_prefix("u_").inspect(|_| self.is_signed = false);
            return Some(signed.or(unsigned).unwrap_or(name).to_owned());
        }
        if name.contains("Convert") {
            let (from, to) = name.split_once("To").unwrap_or((name, &name[..1]));
            self.is_signed = from.ends_with('S') || from.starts_with("SC");
            let saturates = if name.starts_with("Sat") { "_sat" } else { "" };
            let sign = if to == "U" { "u" } else { "" };
            return Some(format!("convert_{sign}{}{saturates}", suffix.trim_start_matches('u')));
        }
        if name == "ControlBarrier" {
            return Some(
                if literal(0)? == SUBGROUP_SCOPE { "sub_group_barrier" } else { "barrier" }.into(),
            );
        }
        if let Some(name) = name.strip_prefix("Atomic") {
            return Some(format!("atomic_{}", self.operation(name)?));
        }
        let name = name.strip_prefix("Group")?.trim_start_matches("NonUniform");
        let scope = if literal(0)? == SUBGROUP_SCOPE { "sub_group" } else { "work_group" };
        self.skipped = 1;
        let Some(operation) = self.operation(name) else {
            return Some(format!("{scope}_{}", snake_case(name)));
        };
        self.skipped = 2;
        let kind = ["reduce", "scan_inclusive", "scan_exclusive", "clustered_reduce"];
        Some(format!("{scope}_{}_{operation}", kind.get(literal(1)? as usize)?))
    }

    /// Such as `IAdd`, `UMin`, `FMaxEXT` or `BitwiseXor`.
    fn operation(&mut self, name: &str) -> Option<String> {
        self.is_signed = name.starts_with('S');
        let name = name.trim_end_matches("EXT").trim_end_matches("KHR");
        let operations = ["Add", "Sub", "Mul", "Min", "Max", "And", "Or", "Xor"];
        let operation = operations.into_iter().find(|it| name.ends_with(it))?;
        (!name.starts_with("Shuffle")).then(|| operation.to_ascii_lowercase())
    }
}
