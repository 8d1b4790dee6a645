//! List scheduling, from the end of a block up.
//!
//! A node is *released* once all that depend on it are placed, and *available* once its latency
//! has passed too. So a load drifts up from its first use while other work is placed below it.
//! When that would take too many registers, a released node that frees some goes first: going up,
//! pressure can nearly always be given back.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NO_VALUE, Pressure};
use super::queues::{Calendar, Ranks};
use crate::mir::Bank;
use crate::regalloc::liveness::refill;

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// Hide latency with up to `aim` registers, and fail past `limit`.
    Latency { aim: Pressure, limit: Pressure },
    /// Place at once whatever takes no register of `bank`. Among the rest, follow the source, or
    /// if `deep` finish one computation before starting the next.
    Pressure { bank: Bank, deep: bool },
}

#[derive(Debug, Default)]
pub struct Schedule {
    /// Nodes, last first.
    pub order: Vec<u32>,
    pub peak: Pressure,
    /// Whether more registers would have changed it.
    pub is_cramped: bool,
}

#[derive(Clone, Copy, Debug)]
struct State {
    /// The edges from it to nodes that are not placed, or `PLACED`.
    waiting: u32,
    /// When its result's latency is covered.
    time: u32,
    /// Its place in the order that is known to need few registers.
    position: u32,
    /// Its priority when registers are plentiful.
    rank: u32,
}

const PLACED: u32 = u32::MAX;

#[derive(Debug, Default)]
pub struct Lister {
    states: Vec<State>,
    by_position: Vec<u32>,
    by_rank: Vec<u32>,
    /// As [`Graph::weights`], and zero once the value is live.
    weights: Vec<[u8; 2]>,
    live: Pressure,
    /// The first node of the region being filled.
    floor: u32,
    available: Ranks,
    calendar: Calendar,
    /// The released nodes, oldest first. Those before `sorted` have been through [`Self::relieve`].
    released: Vec<u32>,
    sorted: [usize; 2],
    /// For each bank, the released nodes that take none of its registers, by time.
    relief: [BinaryHeap<Reverse<(u32, u32)>>; 2],
    /// The positions of the released nodes that `relieve` has seen.
    in_order: Ranks,
}

impl Lister {
    /// `known` is an order to fall back on in place of the source's. Fails with the bank that overflows.
    pub fn run(
        &mut self,
        graph: &Graph,
        known: Option<&[u32]>,
        goal: Goal,
        out: &mut Schedule,
    ) -> Result<(), Bank> {
        self.reset(graph, known);
        out.order.clear();
        (out.peak, out.is_cramped) = (self.live, matches!(goal, Goal::Pressure { .. }));
        let mut end = graph.len() as u32;
        for &floor in graph.regions.iter().rev() {
            self.floor = floor;
            for node in floor..end {
                if self.states[node as usize].waiting == 0 {
                    self.release(node);
                }
            }
            for _ in floor..std::mem::replace(&mut end, floor) {
                let node = match goal {
                    Goal::Latency { aim, .. } => {
                        self.choose_for_latency(graph, aim, &mut out.is_cramped)
                    }
                    Goal::Pressure { bank, deep } => self.choose_for_pressure(graph, bank, deep),
                };
                self.place(graph, node);
                out.order.push(node);
                let early = i32::from(graph.nodes[node as usize].early);
                out.peak = [out.peak[0].max(self.live[0]), out.peak[1].max(self.live[1] + early)];
                if let Goal::Latency { limit, .. } = goal {
                    exceeded(out.peak, limit).map_or(Ok(()), Err)?;
                }
            }
        }
        Ok(())
    }

    fn reset(&mut self, graph: &Graph, known: Option<&[u32]>) {
        let nodes = &graph.nodes[..graph.len()];
        self.by_position.clear();
        match known {
            Some(order) => self.by_position.extend(order.iter().rev()),
            None => self.by_position.extend(0..nodes.len() as u32),
        }
        // What has to wait for memory goes low, so that the rest can run meanwhile.
        let levels = 1 + usize::from(nodes.iter().map(|node| node.level).max().unwrap_or(0));
        let first_rank = &mut [0; 256][..levels];
        nodes.iter().for_each(|node| first_rank[usize::from(node.level)] += 1);
        let mut total = 0;
        for count in first_rank.iter_mut() {
            total += std::mem::replace(count, total);
        }
        self.by_rank.resize(nodes.len(), 0);
        refill(&mut self.states, nodes.len(), State { waiting: 0, time: 0, position: 0, rank: 0 });
        for (position, &id) in (0..).zip(&self.by_position) {
            let node = &nodes[id as usize];
            let rank = first_rank[usize::from(node.level)];
            first_rank[usize::from(node.level)] += 1;
            self.by_rank[rank as usize] = id;
            let time = if node.is_live_out { node.cost.latency.into() } else { 0 };
            self.states[id as usize] = State { waiting: node.successors, time, position, rank };
        }
        self.weights.clone_from(&graph.weights);
        self.live = graph.live_out;
        self.available.reset(nodes.len());
        self.in_order.reset(nodes.len());
        self.calendar.reset(nodes.len());
        self.released.clear();
        self.sorted = [0; 2];
        self.relief.iter_mut().for_each(BinaryHeap::clear);
    }

    #[inline]
    fn release(&mut self, node: u32) {
        let State { time, rank, .. } = self.states[node as usize];
        self.released.push(node);
        if time <= self.calendar.now {
            self.available.insert(rank);
        } else {
            self.calendar.insert(node, time);
        }
    }

    #[inline]
    fn advance(&mut self, time: u32) {
        self.calendar.advance(time, |node| {
            let state = &self.states[node as usize];
            if state.waiting != PLACED {
                self.available.insert(state.rank);
            }
        });
    }

    /// How placing the node would change the pressure.
    #[inline]
    fn growth(&self, graph: &Graph, node: u32) -> Pressure {
        let mut growth = graph.nodes[node as usize].results.map(|count| -i32::from(count));
        for edge in graph.edges(node) {
            let [scalar, vector] = self.weights[edge.value as usize];
            growth = [growth[0] + i32::from(scalar), growth[1] + i32::from(vector)];
        }
        growth
    }

    #[inline]
    fn choose_for_latency(&mut self, graph: &Graph, aim: Pressure, is_cramped: &mut bool) -> u32 {
        let node = loop {
            match self.available.highest() {
                Some(rank) => break self.by_rank[rank as usize],
                None => self.advance(
                    self.calendar.next_time().expect("a graph without cycles has a released node"),
                ),
            }
        };
        // A node adds at most a register an edge.
        let bound = graph.edges(node).len() as i32 + i32::from(graph.nodes[node as usize].early);
        if exceeded(self.live.map(|live| live + bound), aim).is_none() {
            return node;
        }
        let mut growth = self.growth(graph, node);
        growth[1] += i32::from(graph.nodes[node as usize].early);
        let after = [0, 1]
            .map(|bank| if growth[bank] > 0 { self.live[bank] + growth[bank] } else { i32::MIN });
        let Some(bank) = exceeded(after, aim) else { return node };
        *is_cramped = true;
        self.choose_for_pressure(graph, bank, false)
    }

    fn choose_for_pressure(&mut self, graph: &Graph, bank: Bank, deep: bool) -> u32 {
        if let Some(node) = self.relieve(graph, bank) {
            return node;
        }
        if deep {
            while let Some(node) = self.released.pop() {
                self.sorted[bank as usize] = self.released.len();
                if self.states[node as usize].waiting != PLACED {
                    return node;
                }
            }
        }
        self.by_position
            [self.in_order.highest().expect("a graph without cycles has a released node") as usize]
    }

    /// The released node that takes no register of `bank`, and has least latency left to cover.
    fn relieve(&mut self, graph: &Graph, bank: Bank) -> Option<u32> {
        for &node in &self.released[self.sorted[bank as usize]..] {
            let state = self.states[node as usize];
            if state.waiting != PLACED {
                self.in_order.insert(state.position);
                if self.growth(graph, node)[bank as usize] <= 0 {
                    self.relief[bank as usize].push(Reverse((state.time, node)));
                }
            }
        }
        self.sorted[bank as usize] = self.released.len();
        let mut nodes =
            std::iter::from_fn(|| self.relief[bank as usize].pop()).map(|Reverse((_, node))| node);
        nodes.find(|&node| self.states[node as usize].waiting != PLACED)
    }

    #[inline]
    fn place(&mut self, graph: &Graph, id: u32) {
        let node = &graph.nodes[id as usize];
        let state = &mut self.states[id as usize];
        state.waiting = PLACED;
        self.available.remove(state.rank);
        self.in_order.remove(state.position);
        let now = self.calendar.now;
        self.advance(now + u32::from(node.cost.issue));
        self.live = [0, 1].map(|bank| self.live[bank] - i32::from(node.results[bank]));
        for edge in graph.edges(id) {
            let [scalar, vector] = std::mem::take(&mut self.weights[edge.value as usize]);
            self.live = [self.live[0] + i32::from(scalar), self.live[1] + i32::from(vector)];
            let Some(source) = self.states.get_mut(edge.from as usize) else { continue };
            if edge.value != NO_VALUE {
                source.time =
                    source.time.max(now + u32::from(graph.nodes[edge.from as usize].cost.latency));
            }
            source.waiting -= 1;
            if source.waiting == 0 && edge.from >= self.floor {
                self.release(edge.from);
            }
        }
    }
}

#[inline]
fn exceeded(pressure: Pressure, limit: Pressure) -> Option<Bank> {
    [Bank::Vector, Bank::Scalar]
        .into_iter()
        .find(|&bank| pressure[bank as usize] > limit[bank as usize])
}
