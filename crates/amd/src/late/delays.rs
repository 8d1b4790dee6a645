//! Adds `s_delay_alu` hints. Without one, an instruction whose operand is late stalls the pipeline
//! for every wave; with it, its own wave stands aside. They never change a result.
//!
//! The pass keeps a clock, and hints only where that says the operand is late. Two hints share an
//! instruction where they are close.
//!
//! Cost: one walk, in layout order.

use amd_isa::{Delay, DelayAlu, Target};

use super::latency::Model;
use super::program::{Kind, Prefix, Program, Remedy, Span};

/// The most instructions between the two that one hint serves.
const LONGEST_SKIP: u8 = 5;

#[derive(Clone, Copy, Default)]
struct Result {
    ready: u32,
    /// An index into the counts of instructions issued, and that count with this one.
    unit: u8,
    number: u32,
}

const VALU: u8 = 0;
const TRANS: u8 = 1;
const SALU: u8 = 2;

pub fn hint(program: &mut Program, target: &Target) {
    let model = Model::new(target);
    let mut results = [Result::default(); Span::LIMIT];
    let (mut now, mut issued) = (0u32, [0u32; 3]);
    // When the last vector result, and the last that goes to a scalar register, are ready.
    let (mut drained, mut scalars_drained) = (0, 0);
    let Program { nodes, blocks, spans, .. } = program;
    for block in blocks {
        // A hint with room for another: its node, its delay, and the instructions since.
        let mut open: Option<(usize, Delay, u8)> = None;
        for at in block.nodes.clone() {
            let node = nodes[at];
            if node.prefix != Prefix::NONE || node.is(Kind::MARKER) {
                open = None;
            }
            // The hardware holds these back itself.
            if node.is(Kind::LDS | Kind::VMEM) || node.prefix.remedy.contains(Remedy::VA_VDST) {
                now = now.max(drained);
            } else if node.is(Kind::SALU | Kind::SMEM) {
                now = now.max(scalars_drained);
            }
            if node.is(Kind::ALU) {
                let mut latest = [Result::default(); 3];
                for number in spans.uses(&node).iter().flat_map(|span| span.numbers()) {
                    let result = results[number];
                    let slot = &mut latest[usize::from(result.unit % 3)];
                    if result.ready > now.max(slot.ready) {
                        *slot = result;
                    }
                }
                let ready = latest.iter().fold(now, |ready, result| ready.max(result.ready));
                if ready > now && node.is(Kind::VALU) && !node.is(Kind::VERBATIM) {
                    // The latest operand is the one that counts.
                    let late = latest.into_iter().filter(|result| result.ready == ready);
                    if let Some(delay) = late.filter_map(|result| delay(result, issued, now)).next()
                    {
                        open = match open {
                            Some((earlier, first, skip)) if skip <= LONGEST_SKIP => {
                                nodes[earlier].prefix.delay =
                                    DelayAlu { first, skip, second: delay }.pack();
                                None
                            }
                            _ => {
                                nodes[at].prefix.delay =
                                    DelayAlu { first: delay, ..DelayAlu::default() }.pack();
                                Some((at, delay, 0))
                            }
                        };
                    }
                }
                now = ready;
            }
            let cost = model.cost(&node);
            let unit = if node.is(Kind::TRANS) {
                TRANS
            } else if node.is(Kind::VALU) {
                VALU
            } else {
                SALU
            };
            issued[usize::from(unit)] += 1;
            let ready = now + u32::from(cost.latency);
            let result = Result { ready, unit, number: issued[usize::from(unit)] };
            for number in spans.defs(&node).iter().flat_map(|span| span.numbers()) {
                results[number] = result;
            }
            if node.is(Kind::VALU) {
                drained = drained.max(ready);
            }
            if node.is(Kind::VALU_TO_SCALAR) {
                scalars_drained = ready;
            }
            now += u32::from(cost.issue);
            open = open.map(|(node, delay, since)| (node, delay, since.saturating_add(1)));
        }
    }
}

/// The hint that waits for a result, if the result is near enough to be named.
fn delay(result: Result, issued: [u32; 3], now: u32) -> Option<Delay> {
    let back = issued[usize::from(result.unit)] - result.number + 1;
    match result.unit {
        VALU => (back <= 4).then_some(Delay::Valu(back as u8)),
        TRANS => (back <= 3).then_some(Delay::Trans(back as u8)),
        _ => Some(Delay::Salu((result.ready - now) as u8)),
    }
}
