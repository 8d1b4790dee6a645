//! List scheduling for latency, from the end of a block up.
//!
//! A node is *released* once all that depend on it are placed, and *available* once its result has
//! had time to arrive. So a load drifts up from its first use while other work is placed below it.
//! A node that would take too many registers is *parked*. If nothing else is available, the load
//! that has drifted longest is placed, which frees its registers.

use super::forecast::Forecast;
use super::graph::{Graph, Pressure};
use super::queues::{Calendar, Ranks};
use crate::regalloc::liveness::refill;

#[derive(Clone, Copy, Debug)]
pub struct Goal<'a> {
    /// The registers to spend on hiding latency.
    pub aim: Pressure,
    pub guide: Guide<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Guide<'a> {
    /// Fall back on the source order, and give up past this pressure.
    Source { limit: Pressure },
    /// Need no more than the aim, or than this order does.
    Order(&'a [u32]),
}

#[derive(Debug, Default)]
pub struct Schedule {
    /// Nodes, last first.
    pub order: Vec<u32>,
    pub peak: Pressure,
    /// Whether more registers would have changed it.
    pub is_cramped: bool,
    /// How long one wave would take over it, and for how much of that it would wait.
    pub time: u32,
    pub stalls: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    /// The edges from it to nodes that are not placed.
    waiting: u32,
    /// When it has the lead that it should have on its uses.
    time: u32,
    /// When its usual latency is covered, on the clock that counts stalls.
    arrival: u32,
    /// Its place in the guiding order.
    position: u32,
    /// Its priority while registers are plentiful.
    rank: u32,
    has_live_result: bool,
    is_product: bool,
}

#[derive(Debug, Default)]
pub struct Lister {
    states: Vec<State>,
    by_position: Vec<u32>,
    by_rank: Vec<u32>,
    /// As [`Graph::weights`], and zero once the value is live.
    weights: Vec<[u8; 2]>,
    live: Pressure,
    /// The dead parts of tuples that are partly live. Another tuple cannot use them.
    holes: i32,
    clock: u32,
    stalls: u32,
    /// The part of `stalls` that is not spent waiting for memory.
    short_stalls: u32,
    /// The first node of the region being filled.
    floor: u32,
    /// By rank.
    available: Ranks,
    /// Likewise the products that need the matrix unit, which is taken until `matrix_free`.
    products: Ranks,
    matrix_free: u32,
    /// The same on the clock that counts stalls.
    matrix_clock: u32,
    /// By position.
    parked: Ranks,
    calendar: Calendar,
    forecast: Forecast,
    has_forecast: bool,
}

impl Lister {
    /// Returns false if it gives up.
    pub fn run(&mut self, graph: &Graph, goal: Goal, out: &mut Schedule) -> bool {
        self.reset(graph, goal.guide);
        out.order.clear();
        (out.peak, out.is_cramped) = (self.live, false);
        let limit = if let Guide::Source { limit } = goal.guide { limit } else { [i32::MAX; 2] };
        let mut end = graph.len() as u32;
        for &floor in graph.regions.iter().rev() {
            self.floor = floor;
            for node in floor..std::mem::replace(&mut end, floor) {
                if self.states[node as usize].waiting == 0 {
                    self.release(node);
                }
            }
            while let Some(node) = self.choose(graph, goal.aim, &mut out.is_cramped) {
                self.place(graph, node);
                out.order.push(node);
                let early = i32::from(graph.nodes[node as usize].early);
                out.peak = [out.peak[0].max(self.live[0]), out.peak[1].max(self.live[1] + early)];
                if out.peak[0] > limit[0] || out.peak[1] > limit[1] {
                    return false;
                }
            }
        }
        // A few other waves are enough to fill most of the short ones.
        let hidden = self.short_stalls * 3 / 4;
        (out.time, out.stalls) = (self.clock - hidden, self.stalls - hidden);
        true
    }

    fn reset(&mut self, graph: &Graph, guide: Guide) {
        let nodes = &graph.nodes[..graph.len()];
        self.by_position.clear();
        self.has_forecast = matches!(guide, Guide::Order(_));
        match guide {
            Guide::Source { .. } => self.by_position.extend(0..nodes.len() as u32),
            Guide::Order(order) => {
                self.by_position.extend(order.iter().rev());
                self.forecast.reset(graph, order);
            }
        }
        // What has to wait for memory goes low, so that the rest can run meanwhile.
        let mut first_rank = [0; 256];
        nodes.iter().for_each(|node| first_rank[usize::from(node.level)] += 1);
        let mut total = 0;
        for count in &mut first_rank[..=graph.highest_level.into()] {
            total += std::mem::replace(count, total);
        }
        self.by_rank.resize(nodes.len(), 0);
        refill(&mut self.states, nodes.len(), State::default());
        for (position, &id) in (0..).zip(&self.by_position) {
            let node = &nodes[id as usize];
            let rank = first_rank[usize::from(node.level)];
            first_rank[usize::from(node.level)] += 1;
            self.by_rank[rank as usize] = id;
            let time = if node.is_live_out { node.cost.lead.into() } else { 0 };
            self.states[id as usize] = State {
                waiting: node.successors,
                time,
                position,
                rank,
                is_product: node.cost.passes > 0,
                ..State::default()
            };
        }
        self.weights.clone_from(&graph.weights);
        (self.live, self.holes, self.clock, self.stalls) = (graph.live_out, 0, 0, 0);
        self.available.reset(nodes.len());
        self.products.reset(nodes.len());
        (self.matrix_free, self.matrix_clock, self.short_stalls) = (0, 0, 0);
        self.parked.reset(nodes.len());
        self.calendar.reset(nodes.len());
    }

    #[inline]
    fn release(&mut self, node: u32) {
        let State { time, rank, is_product, .. } = self.states[node as usize];
        if time <= self.calendar.now {
            if is_product { &mut self.products } else { &mut self.available }.insert(rank);
        } else {
            self.calendar.insert(node, time);
        }
    }

    #[inline]
    fn advance(&mut self, time: u32) {
        self.calendar.advance(time, |node| {
            let State { rank, is_product, .. } = self.states[node as usize];
            if is_product { &mut self.products } else { &mut self.available }.insert(rank);
        });
    }

    /// Takes the next node out of its queue. `None` ends the region.
    #[inline]
    fn choose(&mut self, graph: &Graph, aim: Pressure, is_cramped: &mut bool) -> Option<u32> {
        let mut parked = self.parked.highest();
        if let Some(position) =
            parked.filter(|&position| self.fits(graph, self.by_position[position as usize], aim))
        {
            self.parked.remove(position);
            return Some(self.by_position[position as usize]);
        }
        loop {
            let (product, other) = (self.products.highest(), self.available.highest());
            let node = match other {
                _ if let Some(rank) = product.filter(|_| self.matrix_free <= self.calendar.now) => {
                    self.products.remove(rank);
                    self.by_rank[rank as usize]
                }
                Some(rank) => {
                    self.available.remove(rank);
                    self.by_rank[rank as usize]
                }
                None if product.is_some() => {
                    let next = self.calendar.next_time().unwrap_or(u32::MAX);
                    self.advance(next.min(self.matrix_free));
                    continue;
                }
                None if parked.is_none() => {
                    self.advance(self.calendar.next_time()?);
                    continue;
                }
                // The clock stays, so the other loads keep drifting, and one starts as one ends.
                None => match self.calendar.pop() {
                    Some(node) => node,
                    None => break,
                },
            };
            if self.fits(graph, node, aim) {
                return Some(node);
            }
            let position = self.states[node as usize].position;
            self.parked.insert(position);
            (parked, *is_cramped) = (parked.max(Some(position)), true);
        }
        self.parked.remove(parked?);
        Some(self.by_position[parked? as usize])
    }

    /// Whether placing the node now keeps to the aim, or at least does no harm.
    #[inline]
    fn fits(&self, graph: &Graph, id: u32, aim: Pressure) -> bool {
        let node = &graph.nodes[id as usize];
        let room = [aim[0] - self.live[0], aim[1] - self.live[1] - self.holes];
        // An edge adds at most one register.
        if !self.has_forecast
            && graph.edges(id).len() as i32 + i32::from(node.early) <= room[0].min(room[1])
        {
            return true;
        }
        let mut growth =
            [-i32::from(node.results[0]), i32::from(node.early) - i32::from(node.results[1])];
        for edge in graph.edges(id) {
            growth = [0, 1]
                .map(|bank| growth[bank] + i32::from(self.weights[edge.value as usize][bank]));
        }
        let fits = |ahead: Pressure| {
            (0..2).all(|bank| growth[bank] <= 0 || growth[bank] + ahead[bank] <= room[bank])
        };
        fits([0; 2])
            && (!self.has_forecast
                || growth.iter().all(|&growth| growth <= 0)
                || fits(self.forecast.peak_before(self.step(id))))
    }

    #[inline]
    fn step(&self, node: u32) -> u32 {
        self.states.len() as u32 - 1 - self.states[node as usize].position
    }

    #[inline]
    fn place(&mut self, graph: &Graph, id: u32) {
        let node = &graph.nodes[id as usize];
        let mut start = self.clock.max(self.states[id as usize].arrival);
        if node.cost.passes > 0 {
            self.clock = self.clock.max(self.matrix_clock);
            start = start.max(self.clock);
            self.matrix_clock = start + u32::from(node.cost.passes);
            self.matrix_free = self.calendar.now + u32::from(node.cost.passes);
        }
        if node.cost.wait == 0 {
            self.short_stalls += start - self.clock;
        }
        (self.stalls, self.clock) =
            (self.stalls + start - self.clock, start + u32::from(node.cost.issue));
        let (now, step) = (self.calendar.now, self.step(id));
        self.advance(now + u32::from(node.cost.issue));
        self.live = [0, 1].map(|bank| self.live[bank] - i32::from(node.results[bank]));
        if self.has_forecast {
            self.forecast.remove(step);
        }
        for edge in graph.edges(id) {
            let weight = std::mem::take(&mut self.weights[edge.value as usize]);
            self.live = [0, 1].map(|bank| self.live[bank] + i32::from(weight[bank]));
            if self.has_forecast && weight != [0; 2] {
                self.forecast.make_live(edge.value, weight, step);
            }
            let Some(source) = self.states.get_mut(edge.from as usize) else { continue };
            let def = &graph.nodes[edge.from as usize];
            if edge.waits {
                // A sum goes from one product to the next without delay.
                let is_chain = def.cost.passes > 0 && node.cost.passes > 0;
                let (lead, latency) =
                    if is_chain { (0, 0) } else { (def.cost.lead, def.cost.latency) };
                source.time = source.time.max(now + u32::from(lead));
                source.arrival = start + u32::from(latency);
            }
            if def.results[1] > 1 && weight[1] > 0 && !def.is_live_out {
                self.holes +=
                    if source.has_live_result { -1 } else { i32::from(def.results[1]) - 1 };
                source.has_live_result = true;
            }
            source.waiting -= 1;
            if source.waiting == 0 && edge.from >= self.floor {
                self.release(edge.from);
            }
        }
    }
}
