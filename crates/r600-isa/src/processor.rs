//! The processors, as rows of features.

/// The encodings. The Northern Islands but Cayman have Evergreen's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    R600,
    R700,
    Evergreen,
    Cayman,
}

/// How registers are indexed by the address register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    Plain,
    /// The bundle after an indexed write does not see what it wrote.
    LateWrites,
    /// `MOVA_INT` does not serve.
    Unusable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    pub name: &'static str,
    /// Its number in an object's `e_flags`.
    pub machine: u32,
    pub generation: Generation,
    pub wave_size: u32,
    pub has_fma: bool,
    /// Without one, vertex fetches go in texture clauses.
    pub has_vertex_cache: bool,
    /// `ALU_PUSH_BEFORE` goes wrong when it pushes across the edge of a stack entry.
    pub has_push_bug: bool,
    pub indexing: Indexing,
}

const fn row(
    name: &'static str,
    machine: u32,
    generation: Generation,
    wave_size: u32,
) -> Processor {
    Processor {
        name,
        machine,
        generation,
        wave_size,
        has_fma: false,
        has_vertex_cache: true,
        has_push_bug: false,
        indexing: Indexing::Plain,
    }
}

static PROCESSORS: [Processor; 16] = {
    use Generation::{Cayman, Evergreen, R600, R700};
    [
        Processor { indexing: Indexing::Unusable, ..row("r600", 1, R600, 64) },
        Processor { indexing: Indexing::Unusable, ..row("r630", 2, R600, 32) },
        Processor { has_vertex_cache: false, ..row("rs880", 3, R600, 16) },
        row("rv670", 4, R600, 64),
        row("rv710", 5, R700, 32),
        row("rv730", 6, R700, 32),
        Processor { indexing: Indexing::LateWrites, ..row("rv770", 7, R700, 64) },
        Processor { has_push_bug: true, ..row("cedar", 8, Evergreen, 32) },
        Processor { has_fma: true, ..row("cypress", 9, Evergreen, 64) },
        row("juniper", 10, Evergreen, 64),
        Processor { has_push_bug: true, ..row("redwood", 11, Evergreen, 64) },
        Processor { has_push_bug: true, has_vertex_cache: false, ..row("sumo", 12, Evergreen, 64) },
        Processor { has_push_bug: true, ..row("barts", 13, Evergreen, 64) },
        Processor {
            has_push_bug: true,
            has_vertex_cache: false,
            ..row("caicos", 14, Evergreen, 64)
        },
        Processor { has_push_bug: true, ..row("turks", 16, Evergreen, 64) },
        Processor { has_fma: true, has_vertex_cache: false, ..row("cayman", 15, Cayman, 64) },
    ]
};

impl Processor {
    pub fn all() -> &'static [Self] {
        &PROCESSORS
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    /// Whether it has LDS and writes to global memory, which kernels need.
    pub fn runs_kernels(&self) -> bool {
        self.generation >= Generation::Evergreen
    }

    /// Whether a bundle has a fifth slot, for transcendental operations.
    pub fn has_trans_slot(&self) -> bool {
        self.generation != Generation::Cayman
    }

    pub fn max_fetch_clause(&self) -> usize {
        if self.generation == Generation::R600 { 8 } else { 16 }
    }

    /// The pushes that take as much of the stack as a loop does.
    pub fn pushes_per_stack_entry(&self) -> u32 {
        if self.wave_size == 64 { 4 } else { 8 }
    }
}
