//! LLVM's keywords, in a hash table that is built at compile time.

macro_rules! keywords {
    ($($variant:ident $($text:literal)|+,)*) => {
        /// Words that the reader treats alike share a variant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword {
            /// Any other word, or no word.
            Other,
            $($variant,)*
        }

        const WORDS: &[(&str, Keyword)] = &[$($(($text, Keyword::$variant),)+)*];
    };
}

keywords! {
    Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem", Shl "shl", LShr "lshr",
    AShr "ashr", And "and", Or "or", Xor "xor",
    FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem", FNeg "fneg", Freeze "freeze", ICmp "icmp",
    FCmp "fcmp", Select "select", Phi "phi",
    Trunc "trunc", ZExt "zext", SExt "sext", FpTrunc "fptrunc", FpExt "fpext", FpToUi "fptoui", FpToSi "fptosi",
    UiToFp "uitofp", SiToFp "sitofp",
    PtrToInt "ptrtoint" | "ptrtoaddr", IntToPtr "inttoptr", Bitcast "bitcast", AddrSpaceCast "addrspacecast",
    ExtractElement "extractelement", InsertElement "insertelement", ShuffleVector "shufflevector",
    ExtractValue "extractvalue", InsertValue "insertvalue",
    GetElementPtr "getelementptr", Alloca "alloca", Load "load", Store "store", AtomicRmw "atomicrmw",
    CmpXchg "cmpxchg", Fence "fence",
    Call "call", Tail "tail" | "musttail" | "notail", VaArg "va_arg", Br "br", Switch "switch", Ret "ret",
    Unreachable "unreachable",
    Unsupported "invoke" | "resume" | "landingpad" | "catchswitch" | "catchret" | "catchpad" | "cleanupret" |
    "cleanuppad" | "callbr" | "indirectbr" | "blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth" | "ifunc"
    | "x86_fp80" | "ppc_fp128" | "x86_mmx" | "x86_amx" | "vscale" | "prefix" | "prologue" | "inalloca" |
    "preallocated",
    Nuw "nuw", Nsw "nsw", Nusw "nusw", Exact "exact", Disjoint "disjoint", Nneg "nneg", SameSign "samesign",
    InBounds "inbounds", InRange "inrange",
    Nnan "nnan", Ninf "ninf", Nsz "nsz", Arcp "arcp", Contract "contract", Afn "afn", Reassoc "reassoc", Fast "fast",
    Volatile "volatile", Atomic "atomic", Weak "weak",
    Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle",
    Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord", Uno "uno", Ueq "ueq", Une "une",
    Xchg "xchg", Nand "nand", Max "max", Min "min", UMax "umax", UMin "umin", FMax "fmax", FMin "fmin",
    FMaximum "fmaximum", FMinimum "fminimum", UIncWrap "uinc_wrap", UDecWrap "udec_wrap", USubCond "usub_cond",
    USubSat "usub_sat",
    SyncScope "syncscope", Unordered "unordered", Monotonic "monotonic", Acquire "acquire", Release "release",
    AcqRel "acq_rel", SeqCst "seq_cst",
    Void "void", Label "label", Metadata "metadata", Token "token", Opaque "opaque", Half "half", BFloat "bfloat",
    Float "float", Double "double", Fp128 "fp128", Ptr "ptr", AddrSpace "addrspace", Type "type",
    True "true", False "false", Null "null", None "none", Undef "undef", Poison "poison",
    ZeroInitializer "zeroinitializer", Splat "splat", To "to", Align "align",
    Asm "asm", SideEffect "sideeffect", AsmOption "inteldialect" | "unwind",
    Define "define", Declare "declare", Attributes "attributes", Target "target", Triple "triple",
    DataLayout "datalayout", SourceFilename "source_filename", Module "module", UseListOrder "uselistorder" |
    "uselistorder_bb", Distinct "distinct",
    Global "global", Constant "constant", Alias "alias", ExternallyInitialized "externally_initialized",
    Section "section", Comdat "comdat", Named "partition" | "gc" | "code_model", Personality "personality",
    External "external", ExternWeak "extern_weak", Internal "internal" | "private", WeakOdr "weak_odr" | "common",
    LinkOnce "linkonce" | "linkonce_odr" | "available_externally", Appending "appending",
    Default "default", Hidden "hidden", Protected "protected", Storage "dso_local" | "dso_preemptable" | "dllimport" |
    "dllexport" | "unnamed_addr" | "local_unnamed_addr" | "thread_local",
    Cc "cc", CConvention "ccc" | "fastcc" | "coldcc" | "spir_func" | "ptx_device", Kernel "amdgpu_kernel" |
    "ptx_kernel" | "spir_kernel", AmdGfx "amdgpu_gfx" | "amdgpu_gfx_whole_wave", AmdCompute "amdgpu_cs",
    AmdPixel "amdgpu_ps", AmdVertex "amdgpu_vs", AmdGeometry "amdgpu_gs", AmdHull "amdgpu_hs", AmdExport "amdgpu_es",
    AmdLocal "amdgpu_ls", AmdChain "amdgpu_cs_chain" | "amdgpu_cs_chain_preserve",
    OtherConvention "tailcc" | "swiftcc" | "swifttailcc" | "ghccc" | "anyregcc" | "preserve_mostcc" | "preserve_allcc"
    | "preserve_nonecc" | "intel_ocl_bicc",
    NoAlias "noalias", ReadOnly "readonly", WriteOnly "writeonly", ReadNone "readnone", InReg "inreg",
    SignExt "signext", ZeroExt "zeroext", NonNull "nonnull", ByVal "byval", ByRef "byref", AlignStack "alignstack",
    NoFree "nofree",
    ParamAttribute "noundef" | "captures" | "nocapture" | "immarg" | "range" | "nofpclass" | "returned" |
    "dereferenceable" | "dereferenceable_or_null" | "sret" | "elementtype" | "nest" | "swiftself" | "swiftasync" |
    "swifterror" | "allocalign" | "allocptr" | "writable" | "initializes" | "dead_on_unwind" | "dead_on_return" |
    "noext",
    AlwaysInline "alwaysinline", NoInline "noinline", Convergent "convergent", NoRecurse "norecurse",
    StrictFp "strictfp",
    FunctionAttribute "nounwind" | "mustprogress" | "nocallback" | "nosync" | "speculatable" | "willreturn" | "memory"
    | "nocreateundeforpoison" | "argmemonly" | "inaccessiblememonly" | "inaccessiblemem_or_argmemonly" | "allockind" |
    "allocsize" | "builtin" | "nobuiltin" | "cold" | "hot" | "inlinehint" | "jumptable" | "minsize" | "naked" |
    "nocf_check" | "noduplicate" | "nodivergencesource" | "noimplicitfloat" | "nomerge" | "nonlazybind" | "noprofile"
    | "skipprofile" | "noredzone" | "noreturn" | "null_pointer_is_valid" | "optforfuzzing" | "optdebug" | "optnone" |
    "optsize" | "presplitcoroutine" | "returns_twice" | "safestack" | "shadowcallstack" | "speculative_load_hardening"
    | "ssp" | "sspreq" | "sspstrong" | "uwtable" | "vscale_range" | "fn_ret_thunk_extern" |
    "disable_sanitizer_instrumentation" | "nosanitize_bounds" | "nosanitize_coverage" | "sanitize_address" |
    "sanitize_hwaddress" | "sanitize_memory" | "sanitize_memtag" | "sanitize_thread" | "sanitize_type" |
    "sanitize_numerical_stability" | "sanitize_realtime" | "sanitize_realtime_blocking" | "sanitize_alloc_token" |
    "no_sanitize_address" | "no_sanitize_hwaddress" | "sanitize_address_dyninit",
}

const SLOTS_LOG2: u32 = 11;
const SLOTS: usize = 1 << SLOTS_LOG2;

/// The first 16 bytes of each word, padded with zeros.
static HEADS: [u128; WORDS.len()] = {
    let mut heads = [0; WORDS.len()];
    let mut index = 0;
    while index < WORDS.len() {
        let word = WORDS[index].0.as_bytes();
        let mut at = 0;
        while at < word.len() && at < 16 {
            heads[index] |= (word[at] as u128) << (8 * at);
            at += 1;
        }
        index += 1;
    }
    heads
};

/// Indices into `WORDS`, with linear probing. The common words come first there, so they get their own slots.
static TABLE: [(u16, Keyword); SLOTS] = {
    let mut table = [(u16::MAX, Keyword::Other); SLOTS];
    let mut index = 0;
    while index < WORDS.len() {
        let mut at = slot(HEADS[index]);
        while table[at].0 != u16::MAX {
            at = (at + 1) % SLOTS;
        }
        table[at] = (index as u16, WORDS[index].1);
        index += 1;
    }
    table
};

const fn slot(head: u128) -> usize {
    let folded = head as u64 ^ ((head >> 64) as u64).rotate_left(5);
    (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS_LOG2)) as usize
}

impl Keyword {
    /// `head` is a word's first 16 bytes, padded with zeros. `is_word` decides among those that match.
    #[inline]
    pub fn find(head: u128, is_word: impl Fn(&str) -> bool) -> Self {
        let mut at = slot(head);
        loop {
            let (index, keyword) = TABLE[at];
            let Some(&known) = HEADS.get(usize::from(index)) else { return Self::Other };
            if known == head && is_word(WORDS[usize::from(index)].0) {
                return keyword;
            }
            at = (at + 1) % SLOTS;
        }
    }
}
