//! Merges the accesses of a block that lie side by side past one base.
//!
//! A merged load stands where its first member stood, and a merged store where its last one did.
//! Loads of the kernel's arguments also widen to whole dwords, and may skip a few.
//!
//! Cost: one walk that keeps a bounded number of groups open, a sort of each, and one rewrite.

use ir::{
    Access, AmdOp, Builder, Cfg, Effects, EntityRef, Flags, Function, Op, Space, Type, Value,
};
use smallvec::{SmallVec, smallvec};

use crate::alias::{Location, Objects};
use crate::divergence::Divergence;
use crate::rewrite::{Replacement, walk};

const MAX_OPEN_GROUPS: usize = 32;
const MAX_MEMBERS: usize = 128;
/// In bytes: the widest access of a lane, the widest of a wave, and the widest gap among arguments.
const MAX_VECTOR: i64 = 16;
const MAX_SCALAR: i64 = 64;
const MAX_GAP: i64 = 12;

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    start: i64,
    end: i64,
}

/// Accesses that can all move to one place.
struct Group {
    location: Location,
    is_store: bool,
    members: SmallVec<[Member; 4]>,
}

/// One merged access.
struct Chunk {
    size: u32,
    access: Access,
    flags: Flags,
    members_left: usize,
    /// The dwords that were loaded, or what is to be stored, with offsets.
    parts: SmallVec<[(u32, Value); 4]>,
}

struct Planner<'a> {
    func: &'a Function,
    divergence: &'a Divergence,
    is_virtual: bool,
    is_visa: bool,
    chunks: Vec<Chunk>,
    /// By value: its chunk and its offset there.
    places: Vec<Option<(u32, u8)>>,
}

pub(crate) fn merge_accesses(
    func: &mut Function,
    cfg: &Cfg,
    objects: &mut Objects,
    divergence: &mut Divergence,
    is_virtual: bool,
    is_visa: bool,
) {
    let mut planner = Planner {
        func,
        divergence,
        is_virtual,
        is_visa,
        chunks: Vec::new(),
        places: vec![None; func.insts.len()],
    };
    let mut open: Vec<Group> = Vec::new();
    for &value in func.blocks.values().flat_map(|data| &data.insts) {
        let effects = func[value].effects() - Effects::CONVERGENT;
        if effects.is_empty() {
            continue;
        }
        let location =
            objects.location(func, value).filter(|it| it.offset.unsigned_abs() < 1 << 62);
        let is_store = effects != Effects::READS;
        let mut joined = false;
        open.retain_mut(|group| {
            let stays = match location {
                None if group.location.space == Space::Constant => !func[value].op.is_terminator(),
                None => !is_store && !group.is_store,
                Some(new)
                    if (new.base, new.space, is_store)
                        == (group.location.base, group.location.space, group.is_store) =>
                {
                    let member =
                        Member { value, start: new.offset, end: new.offset + i64::from(new.size) };
                    let overlaps = |old: &Member| old.start < member.end && member.start < old.end;
                    joined = group.members.len() < MAX_MEMBERS
                        && !(is_store && group.members.iter().any(overlaps));
                    group.members.extend(joined.then_some(member));
                    joined
                }
                Some(new) => {
                    !((is_store || group.is_store) && new.may_share_object(group.location))
                }
            };
            if !stays {
                planner.cut(group);
            }
            stays
        });
        if let Some(location) = location.filter(|_| !joined) {
            if open.len() == MAX_OPEN_GROUPS {
                planner.cut(&mut open.remove(0));
            }
            let member = Member {
                value,
                start: location.offset,
                end: location.offset + i64::from(location.size),
            };
            open.push(Group { location, is_store, members: smallvec![member] });
        }
    }

    let Planner { mut chunks, places, .. } = planner;
    if chunks.is_empty() {
        return;
    }
    walk(
        func,
        cfg,
        |_, value| places[value.index()].is_some(),
        |builder, value| match places[value.index()] {
            Some((chunk, offset)) if builder.func[value].ty == Type::Void => {
                chunks[chunk as usize].store(builder, value, offset.into())
            }
            Some((chunk, offset)) => chunks[chunk as usize].load(builder, value, offset.into()),
            None => Replacement::Keep,
        },
    );
    divergence.extend(func);
}

fn access_of(func: &Function, value: Value) -> Access {
    match func[value].op {
        Op::Load(access) | Op::Store(access) => access,
        _ => unreachable!("only loads and stores have locations"),
    }
}

impl Planner<'_> {
    /// Cuts a group into chunks, from its lowest offset up.
    fn cut(&mut self, group: &mut Group) {
        let func = self.func;
        let Location { base, space, .. } = group.location;
        let is_arguments = !group.is_store
            && matches!(
                func[base].op,
                Op::KernelArguments | Op::Amd(AmdOp::ImplicitArguments | AmdOp::DispatchPointer)
            );
        if if is_arguments { self.is_virtual || self.is_visa } else { group.members.len() == 1 } {
            return;
        }
        group.members.sort_unstable_by_key(|member| (member.start, member.end, member.value));
        let is_scalar = !group.is_store
            && !self.divergence.of(base)
            && (space == Space::Constant
                || self.is_visa
                || group
                    .members
                    .iter()
                    .all(|it| func[it.value].flags.contains(Flags::NOT_CLOBBERED)));
        // The best aligned access says most about the others.
        let declared = group
            .members
            .iter()
            .map(|it| (u32::from(access_of(func, it.value).align_log2), it.start));
        let (anchor_log2, anchor) =
            declared.fold((func.known(base).trailing_zeros().min(8), 0), std::cmp::max);

        let mut rest = &group.members[..];
        while let Some(first) = rest.first() {
            let start = if is_arguments { first.start & !3 } else { first.start };
            let align_log2 = anchor_log2.min((start - anchor).trailing_zeros());
            let limit = match space {
                _ if align_log2 < 2 => 1 << align_log2,
                _ if self.is_virtual => MAX_VECTOR.min(1 << align_log2),
                _ if is_scalar => MAX_SCALAR,
                Space::Shared if align_log2 == 2 && !self.is_visa => 8,
                _ => MAX_VECTOR,
            };
            let (mut end, mut best) = (start, None);
            for (count, member) in (1..).zip(rest) {
                let gap = if is_arguments { MAX_GAP } else { 0 };
                let is_aligned = (member.start - start) % (member.end - member.start).min(4) == 0;
                if member.start > end + gap || member.end - start > limit || !is_aligned {
                    break;
                }
                end = end.max(if is_arguments { (member.end + 3) & !3 } else { member.end });
                let size = end - start;
                let takes_three = space != Space::Shared || align_log2 >= 4 || self.is_visa;
                let is_whole = size % 4 == 0 && (size != 12 || takes_three);
                if (is_whole || size == 2) && (count > 1 || size > member.end - member.start) {
                    best = Some((count, size as u32));
                }
            }
            let Some((count, size)) = best else {
                rest = &rest[1..];
                continue;
            };
            let mut flags = Flags::all();
            for member in &rest[..count] {
                flags &= func[member.value].flags;
                self.places[member.value.index()] =
                    Some((self.chunks.len() as u32, (member.start - start) as u8));
            }
            let access =
                Access { count: size.div_ceil(4) as u8, ..Access::plain(space, align_log2 as u8) };
            self.chunks.push(Chunk {
                size,
                access,
                flags,
                members_left: count,
                parts: SmallVec::new(),
            });
            rest = &rest[count..];
        }
    }
}

impl Chunk {
    fn address(builder: &mut Builder<'_>, member: Value, offset: u32) -> Value {
        let address = builder.func.args(member)[0];
        let ty = builder.func[address].ty;
        builder.emit_immediate(
            Op::PtrAdd,
            ty,
            address,
            u64::from(offset).wrapping_neg(),
            Flags::empty(),
        )
    }

    fn load(&mut self, builder: &mut Builder<'_>, member: Value, offset: u32) -> Replacement {
        if self.parts.is_empty() {
            let address = Self::address(builder, member, offset);
            let ty = Type::int(self.size * 8).filter(|_| self.size <= 4).unwrap_or(Type::Tuple);
            let load = builder.emit_with(Op::Load(self.access), ty, &[address], self.flags);
            for index in 0..self.access.count.into() {
                let part = if ty == Type::Tuple {
                    builder.emit(Op::Result(index), Type::I32, &[load])
                } else {
                    load
                };
                self.parts.push((index * 4, part));
            }
        }
        let mut dwords = self.parts[offset as usize / 4..].iter().map(|&(_, part)| part);
        match builder.func[member].ty {
            Type::Tuple => Replacement::Results(
                dwords.take(access_of(builder.func, member).count.into()).collect(),
            ),
            ty if ty.bits() == 64 => {
                let halves: SmallVec<[Value; 2]> = dwords.take(2).collect();
                Replacement::Value(builder.emit(Op::Pack, ty, &halves))
            }
            ty => {
                let dword = dwords.next().expect("a chunk covers its members");
                Replacement::Value(builder.extract(ty, offset % 4 * 8, dword))
            }
        }
    }

    fn store(&mut self, builder: &mut Builder<'_>, member: Value, offset: u32) -> Replacement {
        let data = builder.func.args(member)[1..].iter().copied();
        self.parts.extend((offset..).step_by(4).zip(data));
        self.members_left -= 1;
        if self.members_left == 0 {
            let mut args: SmallVec<[Value; 5]> = smallvec![Self::address(builder, member, offset)];
            args.extend(
                (0..self.size).step_by(4).map(|at| self.gather(builder, at, self.size.min(4))),
            );
            builder.emit_with(Op::Store(self.access), Type::Void, &args, self.flags);
        }
        Replacement::Results(SmallVec::new())
    }

    fn gather(&self, builder: &mut Builder<'_>, offset: u32, size: u32) -> Value {
        let ty = Type::int(size * 8).expect("a piece is of 1, 2 or 4 bytes");
        let covers = |&&(at, part): &&(u32, Value)| {
            at <= offset && offset + size <= at + builder.func[part].ty.bits() / 8
        };
        if let Some(&(at, part)) = self.parts.iter().find(covers) {
            return builder.extract(ty, (offset - at) * 8, part);
        }
        let halves = [offset, offset + size / 2].map(|at| self.gather(builder, at, size / 2));
        builder.emit(Op::Pack, ty, &halves)
    }
}
