//! Removes scalar instructions whose results nothing reads. Most save or restore EXEC where it is
//! about to be overwritten, or where the program is about to end.
//!
//! Cost: two walks over the nodes, and between them a fixed point over the blocks that takes one
//! round for each level of loop nesting, and two more.

use super::flow::{Condition, Exit, Flow};
use super::program::{Kind, Node, Program, Span, Spans};

/// A bit for each scalar register. SCC has that of the null register.
type Set = u128;

const SCC: Set = 1 << 124;
const EXEC_LOW: Set = 1 << Span::EXEC.first;
const EXEC: Set = EXEC_LOW | EXEC_LOW << 1;

#[derive(Default)]
pub struct Liveness {
    /// For each block, what is live on entry, and what the block writes.
    blocks: Vec<(Set, Set)>,
}

fn set_of(spans: &[Span]) -> Set {
    let scalars = spans.iter().filter(|span| !span.is_vector());
    scalars.fold(0, |set, &span| set | if span == Span::SCC { SCC } else { span.scalar_bits() })
}

/// What a node writes and reads, where `exec` is the part of EXEC that the wave has.
fn effect(spans: &Spans, node: &Node, exec: Set) -> (Set, Set) {
    if node.is(Kind::VERBATIM) {
        return (0, Set::MAX);
    }
    let lanes = if node.is(Kind::VECTOR) { exec } else { 0 };
    (set_of(spans.defs(node)), set_of(spans.uses(node)) & (exec | !EXEC) | lanes)
}

impl Liveness {
    pub fn prune(&mut self, program: &mut Program, flow: &mut Flow, wave_size: u32) {
        if !program.nodes.iter().any(|node| node.is(Kind::WRITES_EXEC)) {
            return;
        }
        let exec = if wave_size == 64 { EXEC } else { EXEC_LOW };
        let Program { nodes, spans, .. } = program;
        self.blocks.clear();
        self.blocks.resize(flow.blocks.len(), (0, 0));
        // Only a back edge needs to know about a block that the last walk has not reached.
        let goes_back = |index: usize| flow.blocks[index].exit.succs().any(|succ| succ <= index);
        if (0..flow.blocks.len()).any(goes_back) {
            for (block, (live, written)) in flow.blocks.iter().zip(&mut self.blocks) {
                for node in &nodes[block.nodes.clone()] {
                    let (defs, uses) = effect(spans, node, exec);
                    *live |= uses & !*written;
                    *written |= defs;
                }
            }
            while self.propagate(flow, exec) {}
        }
        for (index, block) in flow.blocks.iter_mut().enumerate().rev() {
            let mut live = self.live_out(block.exit, exec);
            let mut kept = block.nodes.end;
            for at in block.nodes.clone().rev() {
                let node = nodes[at];
                let (defs, uses) = effect(spans, &node, exec);
                // The registers that have no bit, such as the scratch base, are always live.
                let is_tracked = |span: &Span| set_of(&[*span]) != 0;
                let is_dead =
                    defs != 0 && defs & live == 0 && spans.defs(&node).iter().all(is_tracked);
                if is_dead && node.is(Kind::SALU) && !node.is(Kind::FENCE) {
                    continue;
                }
                live = live & !defs | uses;
                kept -= 1;
                nodes[kept] = node;
            }
            block.nodes.start = kept;
            self.blocks[index].0 = live;
        }
    }

    fn live_out(&self, exit: Exit, exec: Set) -> Set {
        let tested = match exit {
            Exit::Branch { condition: Condition::Scc, .. } => SCC,
            Exit::Branch { .. } => exec,
            _ => 0,
        };
        exit.succs().fold(tested, |live, succ| live | self.blocks[succ].0)
    }

    fn propagate(&mut self, flow: &Flow, exec: Set) -> bool {
        let mut changed = false;
        for (index, block) in flow.blocks.iter().enumerate().rev() {
            let (live, written) = self.blocks[index];
            self.blocks[index].0 |= self.live_out(block.exit, exec) & !written;
            changed |= self.blocks[index].0 != live;
        }
        changed
    }
}
