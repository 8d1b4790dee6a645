//! Improves an order from the top down: a node that frees as many vector registers as it takes goes
//! as early as it can. This never raises their pressure, and finds what going up cannot, such as a
//! sum that should follow its terms closely.

use super::graph::Graph;
use super::list::Schedule;
use crate::regalloc::liveness::refill;

const PLACED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Default)]
struct State {
    /// The edges to it from nodes that are not placed, or `PLACED`.
    waiting: u32,
    /// How placing it would change the vector pressure.
    growth: i32,
    /// Its run of [`Hoister::successors`] starts here.
    first_successor: u32,
}

/// The nodes that use a value and are not placed.
#[derive(Clone, Copy, Debug, Default)]
struct Users {
    count: u32,
    /// All of them combined by exclusive or, which names the last.
    mixed: u32,
}

#[derive(Debug, Default)]
pub struct Hoister {
    states: Vec<State>,
    successors: Vec<u32>,
    users: Vec<Users>,
    eager: Vec<u32>,
    old: Vec<u32>,
}

impl Hoister {
    pub fn run(&mut self, graph: &Graph, schedule: &mut Schedule) {
        let mut live = self.reset(graph);
        std::mem::swap(&mut self.old, &mut schedule.order);
        schedule.order.clear();
        schedule.peak = live;
        let ends = graph.regions[1..].iter().copied().chain([graph.len() as u32]);
        for (&start, end) in graph.regions.iter().zip(ends) {
            (start..end).rev().for_each(|node| self.consider(graph, node, end));
            while schedule.order.len() < end as usize {
                let Some(id) = self.eager.pop().or_else(|| self.old.pop()) else { break };
                if std::mem::replace(&mut self.states[id as usize].waiting, PLACED) == PLACED {
                    continue;
                }
                schedule.order.push(id);
                let node = &graph.nodes[id as usize];
                let during = live[1] + i32::from(node.early);
                live = [0, 1].map(|bank| live[bank] + i32::from(node.results[bank]));
                for edge in graph.edges(id) {
                    let (users, weight) =
                        (&mut self.users[edge.value as usize], graph.weights[edge.value as usize]);
                    *users = Users { count: users.count - 1, mixed: users.mixed ^ id };
                    if users.count == 0 {
                        live = [0, 1].map(|bank| live[bank] - i32::from(weight[bank]));
                    } else if users.count == 1 && weight[1] > 0 {
                        let last = users.mixed;
                        self.states[last as usize].growth -= 1;
                        self.consider(graph, last, end);
                    }
                }
                for index in self.states[id as usize].first_successor
                    ..self.states[id as usize + 1].first_successor
                {
                    let next = self.successors[index as usize];
                    self.states[next as usize].waiting -= 1;
                    self.consider(graph, next, end);
                }
                schedule.peak =
                    [schedule.peak[0].max(live[0]), schedule.peak[1].max(live[1]).max(during)];
            }
        }
        self.eager.clear();
        schedule.order.reverse();
    }

    /// Returns the pressure at the start of the block.
    fn reset(&mut self, graph: &Graph) -> [i32; 2] {
        refill(&mut self.users, graph.weights.len(), Users::default());
        self.states.clear();
        let mut total = 0;
        let mut live = graph.live_out;
        self.states.extend(graph.nodes.iter().map(|node| {
            total += node.successors;
            live = [0, 1].map(|bank| live[bank] - i32::from(node.results[bank]));
            State {
                waiting: 0,
                growth: i32::from(node.results[1]) + i32::from(node.early),
                first_successor: total,
            }
        }));
        self.successors.resize(total as usize, 0);
        for id in 0..graph.len() as u32 {
            for edge in graph.edges(id) {
                let users = &mut self.users[edge.value as usize];
                *users = Users { count: users.count + 1, mixed: users.mixed ^ id };
                if let Some(source) = self.states.get_mut(edge.from as usize) {
                    source.first_successor -= 1;
                    self.successors[source.first_successor as usize] = id;
                    self.states[id as usize].waiting += 1;
                }
            }
        }
        for (users, weight) in
            self.users.iter().zip(&graph.weights).filter(|(users, _)| users.count > 0)
        {
            live = [0, 1].map(|bank| live[bank] + i32::from(weight[bank]));
            if users.count == 1 {
                self.states[users.mixed as usize].growth -= i32::from(weight[1]);
            }
        }
        live
    }

    /// A scalar result must pay for itself with a vector register.
    #[inline]
    fn consider(&mut self, graph: &Graph, node: u32, end: u32) {
        let State { waiting, growth, .. } = self.states[node as usize];
        if waiting == 0
            && node < end
            && growth + i32::from(graph.nodes[node as usize].results[0] > 0) <= 0
        {
            self.eager.push(node);
        }
    }
}
