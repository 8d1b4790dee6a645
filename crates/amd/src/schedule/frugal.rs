//! Finds an order that needs few registers, whatever it costs in time.
//!
//! Goes from the end of the block up, always with a node that adds the fewest registers. Placing
//! one makes its operands free for their other users, so work on the same data stays together: a
//! matrix product is done one slice of its inner dimension at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::{Graph, NO_VALUE};
use super::list::Schedule;
use crate::mir::Bank;
use crate::regalloc::liveness::refill;

/// How to choose among the nodes that add registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Follow the source, but choose greedily among matrix operations when it is their turn.
    Source,
    /// The one that adds fewest, and then the one released last, which finishes a computation
    /// before starting the next.
    Greedy,
}

#[derive(Clone, Copy, Debug)]
struct State {
    /// The edges from it to nodes that are not placed, or `PLACED`.
    waiting: u32,
    /// How placing it would change the pressure.
    growth: i32,
    /// Higher goes first. 0 until it is released.
    turn: u32,
}

const PLACED: u32 = u32::MAX;

#[derive(Debug, Default)]
pub struct Frugal {
    /// The nodes that use each value, in one run a value.
    users: Vec<u32>,
    first_user: Vec<u32>,
    states: Vec<State>,
    weights: Vec<[u8; 2]>,
    /// The released nodes that add no register.
    free: Vec<u32>,
    /// The others, by growth and turn. An entry may be out of date.
    costly: BinaryHeap<(Reverse<i32>, u32, u32)>,
    /// Likewise the matrix operations among them, under `Rule::Source`.
    matrices: BinaryHeap<(Reverse<i32>, u32, u32)>,
    turns: u32,
}

impl Frugal {
    /// Call it once for each graph.
    pub fn index_users(&mut self, graph: &Graph) {
        let uses = || {
            let nodes = (0..graph.len() as u32).flat_map(|node| {
                graph.edges(node).iter().map(move |edge| (edge.value as usize, node))
            });
            nodes.filter(|&(value, _)| value != NO_VALUE as usize)
        };
        refill(&mut self.first_user, graph.weights.len() + 1, 0);
        uses().for_each(|(value, _)| self.first_user[value] += 1);
        let mut total = 0;
        for count in &mut self.first_user {
            total += *count;
            *count = total;
        }
        self.users.resize(total as usize, 0);
        uses().for_each(|(value, node)| {
            self.first_user[value] -= 1;
            self.users[self.first_user[value] as usize] = node;
        });
    }

    pub fn run(&mut self, graph: &Graph, bank: Bank, rule: Rule, out: &mut Schedule) {
        self.weights.clone_from(&graph.weights);
        self.states.clear();
        self.states.extend((0..graph.len() as u32).map(|id| {
            let node = &graph.nodes[id as usize];
            let uses: i32 = graph
                .edges(id)
                .iter()
                .map(|edge| i32::from(graph.weights[edge.value as usize][bank as usize]))
                .sum();
            State {
                waiting: node.successors,
                growth: uses - i32::from(node.results[bank as usize]),
                turn: 0,
            }
        }));
        self.turns = 0;
        self.matrices.clear();
        out.order.clear();
        out.peak = graph.live_out;
        let mut live = graph.live_out;
        let mut end = graph.len() as u32;
        for &floor in graph.regions.iter().rev() {
            for node in floor..std::mem::replace(&mut end, floor) {
                if self.states[node as usize].waiting == 0 {
                    self.release(graph, node, rule);
                }
            }
            while let Some(id) = self.free.pop().or_else(|| self.choose_costly(graph)) {
                self.states[id as usize].waiting = PLACED;
                let node = &graph.nodes[id as usize];
                live = [0, 1].map(|bank| live[bank] - i32::from(node.results[bank]));
                for edge in graph.edges(id) {
                    let weight = std::mem::take(&mut self.weights[edge.value as usize]);
                    live = [0, 1].map(|bank| live[bank] + i32::from(weight[bank]));
                    if weight[bank as usize] > 0 {
                        self.make_live(graph, edge.value as usize, rule);
                    }
                    if let Some(source) = self.states.get_mut(edge.from as usize) {
                        source.waiting -= 1;
                        if source.waiting == 0 && edge.from >= floor {
                            self.release(graph, edge.from, rule);
                        }
                    }
                }
                out.order.push(id);
                out.peak =
                    [out.peak[0].max(live[0]), out.peak[1].max(live[1] + i32::from(node.early))];
            }
        }
    }

    fn choose_costly(&mut self, graph: &Graph) -> Option<u32> {
        let is_placed = |node: u32| self.states[node as usize].waiting == PLACED;
        while is_placed(self.costly.peek()?.2) {
            self.costly.pop();
        }
        let (_, _, first) = *self.costly.peek()?;
        if !graph.nodes[first as usize].cost.is_matrix {
            return Some(first);
        }
        std::iter::from_fn(|| Some(self.matrices.pop()?.2))
            .find(|&node| !is_placed(node))
            .or(Some(first))
    }

    #[inline]
    fn release(&mut self, graph: &Graph, node: u32, rule: Rule) {
        self.turns += 1;
        let state = &mut self.states[node as usize];
        state.turn = if rule == Rule::Source { node + 1 } else { self.turns };
        if state.growth <= 0 {
            self.free.push(node);
            return;
        }
        if rule == Rule::Source {
            self.costly.push((Reverse(0), state.turn, node));
        }
        self.rate(graph, node, rule);
    }

    /// Queues a node by its growth, if the rule looks at that.
    #[inline]
    fn rate(&mut self, graph: &Graph, node: u32, rule: Rule) {
        let State { growth, turn, .. } = self.states[node as usize];
        match rule {
            Rule::Greedy => self.costly.push((Reverse(growth), turn, node)),
            Rule::Source if graph.nodes[node as usize].cost.is_matrix => {
                self.matrices.push((Reverse(growth), turn, node))
            }
            Rule::Source => {}
        }
    }

    #[inline]
    fn make_live(&mut self, graph: &Graph, value: usize, rule: Rule) {
        for index in self.first_user[value]..self.first_user[value + 1] {
            let user = self.users[index as usize];
            let state = &mut self.states[user as usize];
            state.growth -= 1;
            if state.waiting == 0 && state.turn > 0 {
                if state.growth == 0 {
                    self.free.push(user);
                } else if state.growth > 0 {
                    self.rate(graph, user, rule);
                }
            }
        }
    }
}
