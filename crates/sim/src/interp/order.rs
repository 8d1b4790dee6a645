//! The order in which a wave runs blocks, which decides where its lanes reconverge.
//!
//! A wave always runs the earliest place at which some lane waits. Places follow Bourdoncle's weak
//! topological order, and each cycle ends with one more place for the lanes that go round again.
//! So lanes meet as early as they can, and a loop's trips stay in step.
//!
//! Cost: the edges, times the depth of loop nesting.

use llvm::{Body, Module, ValueKind};

pub struct Order {
    /// The block that runs at each place.
    pub blocks: Vec<u32>,
    /// For each block, its place, and the place after the cycle that it heads.
    places: Vec<[u32; 2]>,
}

enum Task {
    Place(u32),
    Close(u32),
}

impl Order {
    pub fn new(module: &Module, body: Body) -> Self {
        let count = body.blocks.len();
        let (mut predecessors, mut rank) = (vec![vec![]; count], vec![0; count]);
        for (position, &block) in body.order.iter().enumerate() {
            rank[block as usize] = position;
            let terminator = &body.insts[body.blocks[block as usize].insts.range().end - 1];
            for operand in module.operands(terminator.operands) {
                if let ValueKind::Block(successor) = operand.kind() {
                    predecessors[successor as usize].push(block);
                }
            }
        }

        let mut order = Self { blocks: vec![], places: vec![[u32::MAX; 2]; count] };
        let mut tasks: Vec<Task> =
            body.order.iter().rev().map(|&block| Task::Place(block)).collect();
        let mut seen_for = vec![u32::MAX; count];
        while let Some(task) = tasks.pop() {
            let (block, side) = match task {
                Task::Place(block) if order.is_placed(block) => continue,
                Task::Place(block) => (block, 0),
                Task::Close(block) => (block, 1),
            };
            order.places[block as usize][side] = order.blocks.len() as u32;
            order.blocks.push(block);
            if side == 1 {
                continue;
            }
            // As in Kosaraju's algorithm, the unplaced blocks that reach this one are its cycle.
            let (mut cycle, mut next) = (vec![block], 0);
            while let Some(&member) = cycle.get(next) {
                next += 1;
                for &predecessor in &predecessors[member as usize] {
                    if !order.is_placed(predecessor) && seen_for[predecessor as usize] != block {
                        seen_for[predecessor as usize] = block;
                        cycle.push(predecessor);
                    }
                }
            }
            if cycle.len() > 1 || predecessors[block as usize].contains(&block) {
                tasks.push(Task::Close(block));
                cycle.sort_unstable_by_key(|&member| rank[member as usize]);
                tasks.extend(cycle.into_iter().rev().map(Task::Place));
            }
        }
        order
    }

    fn is_placed(&self, block: u32) -> bool {
        self.places[block as usize][0] != u32::MAX
    }

    /// Where a lane waits after it takes this edge.
    pub fn after(&self, from: u32, to: u32) -> u32 {
        let [forward, again] = self.places[to as usize];
        if forward > self.places[from as usize][0] { forward } else { again }
    }
}
