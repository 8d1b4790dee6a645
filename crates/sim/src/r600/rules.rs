//! What one bundle may hold.

use r600_isa::fields::alu;
use r600_isa::{AluOp, Generation, Indexing, Processor, Units};

use super::decode::{Bundle, Instruction, Opcode, Place, TRANS};
use crate::stop::{Stop, fault};

/// By bank swizzle: the cycle in which each source is read.
const VECTOR_CYCLES: [&str; 6] = ["012", "021", "120", "102", "201", "210"];
const TRANS_CYCLES: [&str; 4] = ["210", "122", "212", "221"];

fn require(holds: bool, rule: &'static str) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(fault(rule)) }
}

fn places(instruction: &Instruction) -> impl Iterator<Item = Place> {
    instruction.sources.iter().map(|source| source.place)
}

fn is_indexed(place: Place) -> bool {
    matches!(place, Place::Register { is_indexed: true, .. })
}

pub fn check_bundle(
    processor: &Processor,
    bundle: &Bundle,
    before: Option<&Bundle>,
) -> Result<(), Stop> {
    check_read_ports(bundle)?;
    check_constants(processor, bundle)?;
    bundle.iter().try_for_each(|instruction| check_repetition(processor, instruction, bundle))?;

    let count = |test: &dyn Fn(&Instruction) -> bool| bundle.iter().filter(|&it| test(it)).count();
    let is_named = |it: &Instruction, start| matches!(it.opcode, Opcode::Alu(op) if op.name().starts_with(start));
    require(
        count(&|it| is_named(it, "PRED_") || is_named(it, "KILL")) <= 1,
        "a bundle can hold only one `PRED_SET` or `KILL`",
    )?;
    require(
        count(&|it| matches!(it.opcode, Opcode::Lds(_))) <= 1,
        "a bundle can hold only one LDS instruction",
    )?;
    require(
        count(&|it| places(it).any(|place| place == Place::PopLds)) <= 1,
        "a bundle can pop the LDS queue only once",
    )?;
    let indexes = count(&|it| places(it).chain(it.destination()).any(is_indexed)) > 0;
    require(
        !indexes || count(&|it| it.is(AluOp::MOVA_INT)) == 0,
        "a bundle cannot both set and use the address register",
    )?;
    for (index, instruction) in bundle.iter().enumerate() {
        let destination = instruction.destination();
        let is_shared = bundle[..index].iter().any(|other| other.destination() == destination);
        require(
            destination.is_none() || !is_shared,
            "two instructions of a bundle write the same channel of a register",
        )?;
        for place in places(instruction) {
            let Place::Previous(slot) = place else { continue };
            let is_there =
                before.is_some_and(|before| before.iter().any(|other| other.slot == slot));
            require(is_there, "the clause's previous bundle has nothing in this slot")?;
        }
    }

    let Some(before) = before else { return Ok(()) };
    let ends_clause = |it: &Instruction| {
        it.is(AluOp::GROUP_BARRIER)
            || is_named(it, "KILL")
            || it.is_short() && alu::UPDATE_ACTIVE.is_set(it.word)
    };
    require(
        !before.iter().any(ends_clause),
        "a barrier, a kill or an update of the active lanes must end its clause",
    )?;
    if processor.indexing == Indexing::LateWrites {
        // Which register was written shows only at run time, so only reads that may be of it count.
        let late =
            before.iter().filter_map(Instruction::destination).filter(|&place| is_indexed(place));
        let channel =
            |place| if let Place::Register { channel, .. } = place { Some(channel) } else { None };
        for written in late {
            let is_read = bundle
                .iter()
                .flat_map(places)
                .any(|read| is_indexed(read) && channel(read) == channel(written));
            require(
                !is_read,
                "on this processor, the bundle after an indexed write does not see it",
            )?;
        }
    }
    Ok(())
}

/// Each channel reads one register in each of three cycles.
fn check_read_ports(bundle: &Bundle) -> Result<(), Stop> {
    let mut ports = [[None; 3]; 4];
    for instruction in bundle {
        let (is_trans, swizzle) =
            (instruction.slot == TRANS, alu::BANK_SWIZZLE.get(instruction.word) as usize);
        let cycles = if is_trans { TRANS_CYCLES.get(swizzle) } else { VECTOR_CYCLES.get(swizzle) };
        let cycles = cycles
            .ok_or_else(|| fault("this slot has no such bank swizzle"))?
            .bytes()
            .map(|digit| usize::from(digit - b'0'));
        let is_constant =
            |place: &Place| matches!(place, Place::Constant { .. } | Place::Number(_));
        let constants = if is_trans { places(instruction).filter(is_constant).count() } else { 0 };
        require(constants <= 2, "the fifth slot can read only two constants")?;
        for (index, (place, cycle)) in places(instruction).zip(cycles).enumerate() {
            if matches!(place, Place::Register { .. } | Place::Previous(_)) {
                require(
                    cycle >= constants,
                    "the fifth slot reads its constants in the cycle that this swizzle gives a register",
                )?;
            }
            match place {
                Place::PopLds => require(
                    !is_trans && cycle == 0,
                    "the LDS queue is read only by a vector slot, in the first cycle",
                )?,
                // A vector slot reads a register once if it is both of its first two sources.
                _ if index == 1 && !is_trans && place == instruction.sources[0].place => {}
                Place::Register { channel, .. } => {
                    let port = ports[channel as usize][cycle].get_or_insert(place);
                    require(
                        *port == place,
                        "two registers need the same read port in the same cycle",
                    )?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn check_constants(processor: &Processor, bundle: &Bundle) -> Result<(), Stop> {
    let (width, ports) = if processor.generation == Generation::R600 { (1, 4) } else { (2, 2) };
    let mut read = Vec::new();
    for place in bundle.iter().flat_map(places) {
        if let Place::Constant { buffer, dword } = place
            && !read.contains(&(buffer, dword / width))
        {
            read.push((buffer, dword / width));
        }
    }
    require(read.len() <= ports, "the bundle reads more constants than the cache has ports for")
}

fn check_repetition(
    processor: &Processor,
    instruction: &Instruction,
    bundle: &Bundle,
) -> Result<(), Stop> {
    let Opcode::Alu(op) = instruction.opcode else { return Ok(()) };
    let slots = match op.units(processor.generation) {
        Units::Three => 3,
        Units::Four => 4,
        _ => return Ok(()),
    };
    let has_own_sources = matches!(
        op,
        AluOp::DOT4
            | AluOp::DOT4_IEEE
            | AluOp::CUBE
            | AluOp::MAX4
            | AluOp::INTERP_XY
            | AluOp::INTERP_ZW
    );
    let is_alike = |other: &Instruction| {
        other.is(op) && (has_own_sources || places(other).eq(places(instruction)))
    };
    let is_whole =
        (0..slots).all(|slot| bundle.iter().any(|other| other.slot == slot && is_alike(other)));
    require(is_whole, "this operation must be written out in each of its slots")
}
