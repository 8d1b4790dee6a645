//! The two queues that every node goes through, with constant time for the usual case.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::NONE;
use crate::regalloc::liveness::refill;

/// A set of small numbers that finds its highest quickly. Only absent ones are inserted.
#[derive(Debug, Default)]
pub struct Ranks {
    words: Vec<u64>,
    /// A bit for each word that is not zero.
    summary: Vec<u64>,
    len: u32,
}

impl Ranks {
    pub fn reset(&mut self, len: usize) {
        refill(&mut self.words, len.div_ceil(64), 0);
        refill(&mut self.summary, len.div_ceil(64 * 64), 0);
        self.len = 0;
    }

    #[inline]
    pub fn insert(&mut self, rank: u32) {
        self.len += 1;
        self.words[rank as usize / 64] |= 1 << (rank % 64);
        self.summary[rank as usize / (64 * 64)] |= 1 << (rank / 64 % 64);
    }

    #[inline]
    pub fn remove(&mut self, rank: u32) {
        self.len -= 1;
        let word = &mut self.words[rank as usize / 64];
        *word &= !(1 << (rank % 64));
        self.summary[rank as usize / (64 * 64)] &= !(u64::from(*word == 0) << (rank / 64 % 64));
    }

    #[inline]
    pub fn highest(&self) -> Option<u32> {
        if self.len == 0 {
            return None;
        }
        let group = self.summary.iter().rposition(|&bits| bits != 0)?;
        let word = 64 * group as u32 + self.summary[group].ilog2();
        Some(64 * word + self.words[word as usize].ilog2())
    }
}

const SOON: u32 = 64;

/// Nodes that wait for a time: a ring of lists for the near future, and a heap for the rest.
#[derive(Debug, Default)]
pub struct Calendar {
    heads: Vec<u32>,
    next: Vec<u32>,
    /// Bit `i` is set if a list is due `i + 1` after `now`.
    due: u64,
    later: BinaryHeap<Reverse<(u32, u32)>>,
    pub now: u32,
}

impl Calendar {
    pub fn reset(&mut self, nodes: usize) {
        refill(&mut self.heads, SOON as usize, NONE);
        self.next.resize(nodes, NONE);
        self.later.clear();
        (self.due, self.now) = (0, 0);
    }

    /// For a time after `now`.
    #[inline]
    pub fn insert(&mut self, node: u32, time: u32) {
        if time - self.now <= SOON {
            self.next[node as usize] =
                std::mem::replace(&mut self.heads[(time % SOON) as usize], node);
            self.due |= 1 << (time - self.now - 1);
        } else {
            self.later.push(Reverse((time, node)));
        }
    }

    pub fn next_time(&self) -> Option<u32> {
        let soon = (self.due != 0).then(|| self.now + 1 + self.due.trailing_zeros());
        soon.into_iter().chain(self.later.peek().map(|&Reverse((time, _))| time)).min()
    }

    /// Takes out a node that is due first.
    pub fn pop(&mut self) -> Option<u32> {
        let time = self.next_time()?;
        let bit = 1u64.unbounded_shl(time - self.now - 1);
        if self.due & bit == 0 {
            return self.later.pop().map(|Reverse((_, node))| node);
        }
        let head = &mut self.heads[(time % SOON) as usize];
        let node = std::mem::replace(head, self.next[*head as usize]);
        if *head == NONE {
            self.due &= !bit;
        }
        Some(node)
    }

    /// Calls `wake` with each node whose time comes.
    #[inline]
    pub fn advance(&mut self, time: u32, mut wake: impl FnMut(u32)) {
        let elapsed = time - self.now;
        let mut lists = self.due & !u64::MAX.unbounded_shl(elapsed);
        while lists != 0 {
            let slot = (self.now + 1 + lists.trailing_zeros()) % SOON;
            let mut node = std::mem::replace(&mut self.heads[slot as usize], NONE);
            while node != NONE {
                wake(node);
                node = self.next[node as usize];
            }
            lists &= lists - 1;
        }
        (self.due, self.now) = (self.due.unbounded_shr(elapsed), time);
        while let Some(&Reverse((due, node))) = self.later.peek()
            && due <= time
        {
            self.later.pop();
            wake(node);
        }
    }
}
