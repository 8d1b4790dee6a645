//! Fills in branches, and takes those that cannot reach their targets there in hops.
//!
//! A branch reaches 128 KiB. Longer code gets an *island* about every 48 KiB: a jump over it, then a
//! jump for each far target to which a branch passes by. Unlike `s_setpc`, that needs no register.

/// Bytes of code between islands.
const SPACING: u32 = 48 << 10;
/// A hop spans at most two stretches and three islands, which must be within reach.
const MOST_HOPS: usize = 2560;
const REACH: usize = 128 << 10;

/// On RDNA 1, a branch over this many dwords goes wrong.
pub const BAD_DISTANCE: u8 = 0x3f;

/// The offsets of a branch and of its target, before any island is in.
#[derive(Clone, Copy)]
pub struct Branch {
    pub at: u32,
    pub to: u32,
}

#[derive(Default)]
struct Island {
    /// The offset in the original code before which it stands.
    place: u32,
    /// The targets that it has a jump for, sorted.
    targets: Vec<u32>,
    /// The bytes that it and all earlier islands add.
    added: u32,
}

impl Island {
    fn size(&self) -> u32 {
        if self.targets.is_empty() { 0 } else { 4 + 4 * self.targets.len() as u32 }
    }
}

#[derive(Default)]
pub struct Islands {
    list: Vec<Island>,
    last_place: u32,
}

impl Islands {
    pub fn clear(&mut self) {
        self.list.clear();
        self.last_place = 0;
    }

    /// Says that an island may stand before `offset`, and tells whether the offer is taken.
    #[inline]
    pub fn offer(&mut self, offset: u32) -> bool {
        let is_due = offset - self.last_place >= SPACING;
        if is_due {
            self.last_place = offset;
            self.list.push(Island { place: offset, ..Island::default() });
        }
        is_due
    }

    /// How many islands stand before the instruction that was at `offset`.
    fn stretch(&self, offset: u32) -> usize {
        self.list.partition_point(|island| island.place <= offset)
    }

    /// Where the instruction that was at `offset` is after linking.
    pub fn moved(&self, offset: u32) -> u32 {
        offset + self.stretch(offset).checked_sub(1).map_or(0, |last| self.list[last].added)
    }

    /// The island to go to from a stretch, and the stretch beyond it, unless `target` is near.
    fn next_hop(&self, from: usize, target: u32) -> Option<(usize, usize)> {
        let goal = self.stretch(target);
        (from.abs_diff(goal) > 1)
            .then(|| if goal > from { (from, from + 1) } else { (from - 1, from - 1) })
    }

    /// Where a branch from a stretch goes first on its way to `target`.
    fn destination(&self, from: usize, target: u32) -> u32 {
        let Some((index, _)) = self.next_hop(from, target) else { return self.moved(target) };
        let island = &self.list[index];
        let hop = island.targets.partition_point(|&other| other < target) as u32;
        island.place + island.added - island.size() + 4 + 4 * hop
    }

    /// `jump` is `s_branch` with a distance of zero.
    pub fn link(
        &mut self,
        bytes: &mut Vec<u8>,
        branches: &[Branch],
        jump: u32,
    ) -> Result<(), String> {
        let is_far = |branch: &Branch| branch.at.abs_diff(branch.to) as usize >= REACH - 4;
        if branches.iter().any(is_far) {
            self.plan(branches)?;
            *bytes = self.insert(bytes, jump)?;
        } else {
            self.list.clear();
        }
        for branch in branches {
            let at = self.moved(branch.at);
            let to = self.destination(self.stretch(branch.at), branch.to);
            bytes[at as usize..][..2].copy_from_slice(&distance(at, to)?.to_le_bytes());
        }
        Ok(())
    }

    fn plan(&mut self, branches: &[Branch]) -> Result<(), String> {
        for branch in branches {
            let mut from = self.stretch(branch.at);
            while let Some((index, beyond)) = self.next_hop(from, branch.to) {
                let targets = &mut self.list[index].targets;
                let Err(position) = targets.binary_search(&branch.to) else { break };
                if targets.len() == MOST_HOPS {
                    return Err(format!(
                        "branches to more than {MOST_HOPS} distant places pass one point of this function"
                    ));
                }
                targets.insert(position, branch.to);
                from = beyond;
            }
        }
        let mut added = 0;
        for island in &mut self.list {
            if island.targets.len() == BAD_DISTANCE.into() {
                island.targets.extend(island.targets.last().copied());
            }
            added += island.size();
            island.added = added;
        }
        Ok(())
    }

    fn insert(&self, bytes: &[u8], jump: u32) -> Result<Vec<u8>, String> {
        let mut linked = Vec::with_capacity(
            bytes.len() + self.list.last().map_or(0, |last| last.added as usize),
        );
        let mut copied = 0;
        for (index, island) in self.list.iter().enumerate().filter(|(_, island)| island.size() > 0)
        {
            linked.extend_from_slice(&bytes[copied..island.place as usize]);
            copied = island.place as usize;
            let onward = island.targets.iter().map(|&target| {
                self.destination(if target >= island.place { index + 1 } else { index }, target)
            });
            for to in std::iter::once(island.place + island.added).chain(onward) {
                let word = jump | u32::from(distance(linked.len() as u32, to)?);
                linked.extend_from_slice(&word.to_le_bytes());
            }
        }
        linked.extend_from_slice(&bytes[copied..]);
        Ok(linked)
    }
}

/// In dwords, from the instruction after the branch.
fn distance(at: u32, to: u32) -> Result<u16, &'static str> {
    let words = i16::try_from(to.wrapping_sub(at + 4) as i32 / 4);
    // No island can stand inside opaque assembly.
    words.map(|words| words as u16).map_err(|_| "inline assembly is too long to branch over")
}
