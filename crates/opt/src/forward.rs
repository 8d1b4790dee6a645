//! Replaces a load by what an earlier load or store of the same bytes moved, or by the initializer
//! of a constant global.
//!
//! Writes are logged in the order of the walk, which has every path between two blocks between
//! them. A remembered value is good if its block dominates and nothing logged since may overlap it.
//!
//! Cost: one walk, with a bounded look back for each load.

use ir::{
    Block, Builder, Cfg, Effects, Flags, Function, Global, GlobalData, Initializer, Op, PrimaryMap,
    Space, Symbol, Type, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::alias::{Location, Objects};
use crate::rewrite::{Replacement, walk};

const MAX_LOOK_BACK: usize = 64;

#[derive(Clone, Copy)]
struct Held {
    value: Value,
    block: Block,
    /// The length of the log when it was moved.
    time: usize,
}

struct Forwarder<'a> {
    cfg: &'a Cfg,

    globals: &'a PrimaryMap<Global, GlobalData>,
    held: FxHashMap<(Value, i64, Space), Held>,
    /// `None` may write anything.
    log: Vec<Option<Location>>,
}

pub(crate) fn forward_memory(
    func: &mut Function,
    cfg: &Cfg,
    objects: &mut Objects,
    globals: &PrimaryMap<Global, GlobalData>,
) {
    let mut writes = vec![false; cfg.loops.len()];
    for (block, data) in &func.blocks {
        if let Some(id) = cfg.loop_of(block) {
            let (_, body) = data.insts.split_last().expect("a block ends in a terminator");
            writes[id.as_u32() as usize] |=
                body.iter().any(|&value| clobbers(func[value].effects()));
        }
    }
    for (id, data) in cfg.loops.iter().rev() {
        if let Some(parent) = data.parent {
            writes[parent.as_u32() as usize] |= writes[id.as_u32() as usize];
        }
    }

    let mut forwarder = Forwarder { cfg, globals, held: FxHashMap::default(), log: Vec::new() };
    let mut entered = Block::ENTRY;
    // The tuple whose results are being remembered.
    let mut pending: Option<(Value, Location)> = None;
    walk(
        func,
        cfg,
        |func, value| !func[value].effects().is_empty(),
        |builder, value| {
            let block = builder.block();
            if let Some((tuple, location)) = pending.take() {
                let earlier =
                    builder.func[block].insts.iter().rev().take_while(|&&result| result != tuple);
                for &result in earlier {
                    if let Op::Result(index) = builder.func[result].op {
                        forwarder.remember(block, location, index * 4, result);
                    }
                }
            }
            if std::mem::replace(&mut entered, block) != block
                && cfg.loop_headed_by(block).is_some_and(|id| writes[id.as_u32() as usize])
            {
                forwarder.log.push(None);
            }
            let inst = builder.func[value];
            if inst.op.is_terminator() {
                return Replacement::Keep;
            }
            let Some(location) = objects.location(builder.func, value) else {
                forwarder.log.extend(clobbers(inst.effects()).then_some(None));
                return Replacement::Keep;
            };
            if inst.ty == Type::Void {
                forwarder.log.push(Some(location));
                for (index, &data) in (0..).zip(&builder.func.args(value)[1..]) {
                    forwarder.remember(block, location, index * 4, data);
                }
                return Replacement::Keep;
            }
            if let Some(replacement) = forwarder.load(builder, value, location) {
                return replacement;
            }
            if inst.ty == Type::Tuple {
                pending = Some((value, location));
                return Replacement::Keep;
            }
            // The builder must not put another in its place now.
            builder.append(value);
            forwarder.remember(block, location, 0, value);
            Replacement::Value(value)
        },
    );
}

fn clobbers(effects: Effects) -> bool {
    effects.intersects(Effects::WRITES | Effects::ORDERED)
}

impl Forwarder<'_> {
    fn remember(&mut self, block: Block, location: Location, offset: u32, value: Value) {
        let key = (location.base, location.offset.wrapping_add(offset.into()), location.space);
        self.held.insert(key, Held { value, block, time: self.log.len() });
    }

    fn load(
        &self,
        builder: &mut Builder<'_>,
        load: Value,
        location: Location,
    ) -> Option<Replacement> {
        let (ty, flags) = (builder.func[load].ty, builder.func[load].flags);
        if ty != Type::Tuple {
            return self.part(builder, location, ty, flags).map(Replacement::Value);
        }
        let dword = |index: u32| {
            let offset = location.offset.wrapping_add((index * 4).into());
            self.part(builder, Location { offset, size: 4, ..location }, Type::I32, flags)
        };
        (0..location.size / 4).map(dword).collect::<Option<SmallVec<_>>>().map(Replacement::Results)
    }

    fn part(
        &self,
        builder: &mut Builder<'_>,
        location: Location,
        ty: Type,
        flags: Flags,
    ) -> Option<Value> {
        if let Some(bits) = self.initial_bits(builder.func, location) {
            return Some(builder.constant(ty, bits));
        }
        let held = self.held.get(&(location.base, location.offset, location.space))?;
        let since = &self.log[held.time..];
        let is_invariant = location.space == Space::Constant || flags.contains(Flags::INVARIANT);
        let is_intact = || {
            since.len() <= MAX_LOOK_BACK
                && since.iter().all(|write| write.is_some_and(|write| !write.may_overlap(location)))
        };
        let is_good = builder.func[held.value].ty.bits() >= ty.bits()
            && self.cfg.dominates(held.block, builder.block())
            && (is_invariant || is_intact());
        is_good.then(|| builder.extract(ty, 0, held.value))
    }

    fn initial_bits(&self, func: &Function, location: Location) -> Option<u64> {
        let Op::Address(Symbol::Global(global)) = func[location.base].op else { return None };
        let data = Some(&self.globals[global]).filter(|data| data.constant)?;
        let start = u64::try_from(location.offset).ok()?;
        let end = Some(start + u64::from(location.size)).filter(|&end| end <= data.size)?;
        match &data.initializer {
            Initializer::Zero => Some(0),
            Initializer::Bytes { bytes, relocations } if relocations.is_empty() => {
                let bytes = bytes.get(start as usize..end as usize)?;
                Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
            _ => None,
        }
    }
}
