//! Places the shared variables that functions name. Each has one address in all kernels, and those
//! that no kernel reaches together may have the same.
//!
//! Cost: a sort of the pairs of a kernel and a variable that it reaches.

use std::cmp::Reverse;

use ir::{Func, Global, GlobalData, Initializer, PrimaryMap};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct SharedLayout {
    /// Sorted once the variables are placed.
    reached: Vec<(Func, Global)>,
    offsets: FxHashMap<Global, u64>,
}

/// Whether a shared variable stands for the memory that the launch adds.
pub fn is_dynamic(global: &GlobalData) -> bool {
    matches!(global.initializer, Initializer::External)
}

impl SharedLayout {
    pub fn clear(&mut self) {
        self.reached.clear();
        self.offsets.clear();
    }

    pub fn add_kernel<'a>(&mut self, kernel: Func, variables: impl Iterator<Item = &'a Global>) {
        self.reached.extend(variables.map(|&variable| (kernel, variable)));
    }

    pub fn place(&mut self, globals: &PrimaryMap<Global, GlobalData>) {
        self.reached.sort_unstable_by_key(|&(kernel, id)| (id, kernel));
        self.reached.dedup();
        let mut users: Vec<_> = self.reached.chunk_by(|a, b| a.1 == b.1).collect();
        users.retain(|users| !is_dynamic(&globals[users[0].1]));
        // What many kernels reach goes low, and so leaves no gap in any of them.
        users.sort_by_key(|users| Reverse((users.len(), globals[users[0].1].align_log2)));
        let mut ends = FxHashMap::<Func, u64>::default();
        for users in users {
            let global = &globals[users[0].1];
            let taken = users.iter().filter_map(|user| ends.get(&user.0)).max();
            let offset =
                taken.map_or(0, |end| end.next_multiple_of(1 << global.align_log2.min(32)));
            let end = offset.saturating_add(global.size).min(u32::MAX.into());
            ends.extend(users.iter().map(|user| (user.0, end)));
            self.offsets.insert(users[0].1, offset);
        }
        self.reached.sort_unstable();
    }

    /// The variables that a kernel's callees name.
    pub fn reached_by(&self, kernel: Func) -> impl Iterator<Item = Global> {
        let first = self.reached.partition_point(|entry| entry.0 < kernel);
        self.reached[first..].iter().take_while(move |entry| entry.0 == kernel).map(|entry| entry.1)
    }

    pub fn offset(&self, variable: Global) -> Option<u64> {
        self.offsets.get(&variable).copied()
    }
}
