//! What the finalizer and the runtime must be told about each processor.

pub struct Device {
    pub name: &'static str,
    /// The runtime's number for the product family.
    pub product: u32,
    /// The steppings that the code is for.
    pub revision: u32,
    /// The first bytes of the threads' shared data arrive with the dispatch, and are not loaded.
    pub inline_bytes: u32,
    /// Two threads run in step, so a call to an address needs a workaround.
    pub has_fused_units: bool,
    /// The most scratch memory of a thread.
    pub most_scratch: u32,
    /// The bytes in a unit of the finalizer's stack pointer.
    pub stack_unit: u32,
    /// Those that Intel's own compiler gives the finalizer.
    pub options: &'static [&'static str],
}

pub const COMMON_OPTIONS: &[&str] = &[
    "-hasRNEandDenorm",
    // Despite its name, this puts every function into its kernel's code.
    "-noStitchExternFunc",
    "-abiver 2",
    "-boundsChecking",
    "-presched-rp 100",
    "-nodpsendreorder",
    "-noverifyCISA",
];

static DEVICES: [Device; 3] = [
    Device {
        name: "tgllp",
        product: 29,
        revision: 0,
        inline_bytes: 0,
        has_fused_units: true,
        most_scratch: 2 << 20,
        stack_unit: 16,
        options: &[
            "-enableStructurizer",
            "-noScalarJmp",
            "-enablePreemption",
            "-noLoadPayload",
            "-presched-ctrl 54",
            "-waClearHDCWrite",
            "-noMaskWA",
            "-insertRSDummyMov",
        ],
    },
    Device {
        name: "dg2",
        product: 1270,
        revision: 0,
        inline_bytes: 32,
        has_fused_units: true,
        most_scratch: 256 << 10,
        stack_unit: 1,
        options: &[
            "-enablePreemption",
            "-useInlineData",
            "-presched-ctrl 22",
            "-LSCBackupMode",
            "-waClearHDCWrite",
            "-cloneEvaluateSampleInst",
            "-insertRSDummyMov",
        ],
    },
    Device {
        name: "pvc",
        product: 1271,
        revision: 7,
        inline_bytes: 0,
        has_fused_units: false,
        most_scratch: 256 << 10,
        stack_unit: 1,
        options: &[
            "-preserver0",
            "-presched-ctrl 6",
            "-enableHalfLSC",
            "-hasInt64Add",
            "-partialInt64",
        ],
    },
];

impl Device {
    pub fn of(target: &visa::Target) -> &'static Self {
        DEVICES.iter().find(|device| device.name == target.name).expect("each target has a row")
    }

    pub fn with_product(product: u32) -> Option<&'static Self> {
        DEVICES.iter().find(|device| device.product == product)
    }
}
