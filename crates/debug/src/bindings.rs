//! Which value each variable has: what all of a lane's paths to a point agree on.
//!
//! One walk in layout order is enough, since a loop's header forgets whatever the loop may change.

use ir::debug::trace::{Event, Holder, Piece, Term};
use ir::{Block, Cfg, EntityRef, Function, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub type Pieces = SmallVec<[Piece; 2]>;

pub struct Bindings<'a> {
    func: &'a Function,
    cfg: &'a Cfg,
    holders: FxHashMap<Holder, usize>,
    /// Each is in order and without overlap. The first is empty.
    lists: Vec<Pieces>,
    /// By holder, its list here, and at the end of each block that a later one has yet to read.
    current: Vec<u32>,
    exits: Vec<Vec<u32>>,
    /// The lists from here on belong to `current` alone.
    first_own: usize,
}

impl<'a> Bindings<'a> {
    pub fn new(func: &'a Function, cfg: &'a Cfg) -> Self {
        let mut holders = FxHashMap::default();
        for event in func.blocks.values().flat_map(|data| &data.events) {
            if let Event::Bind(holder, _) = *event {
                let next = holders.len();
                holders.entry(holder).or_insert(next);
            }
        }
        let exits = vec![Vec::new(); func.blocks.len()];
        Self {
            func,
            cfg,
            holders,
            lists: vec![Pieces::new()],
            current: Vec::new(),
            exits,
            first_own: 1,
        }
    }

    pub fn of(&self, holder: Holder) -> &[Piece] {
        self.holders.get(&holder).map_or(&[], |&index| &self.lists[self.current[index] as usize])
    }

    /// Every block must be entered in turn.
    pub fn enter(&mut self, block: Block) {
        let func = self.func;
        if let Some(previous) = block.index().checked_sub(1) {
            self.exits[previous] = std::mem::take(&mut self.current);
        }
        self.first_own = self.lists.len();
        let preds: SmallVec<[Block; 4]> =
            func[block].preds.iter().copied().filter(|&pred| pred < block).collect();
        self.current = preds
            .first()
            .map_or_else(|| vec![0; self.holders.len()], |first| self.exits[first.index()].clone());
        if preds.len() > 1 {
            self.join(block, &preds);
        }
        for pred in
            preds.into_iter().filter(|&pred| func[pred].succs.iter().all(|&succ| succ <= block))
        {
            self.exits[pred.index()] = Vec::new();
        }
        if let Some(id) = self.cfg.loop_headed_by(block) {
            for event in self.cfg.loops[id].blocks().flat_map(|inner| &func[inner].events) {
                if let Event::Bind(holder, piece) = *event
                    && !self.of(holder).contains(&piece)
                {
                    self.bind(holder, Piece { term: Term::Unknown, ..piece });
                }
            }
        }
    }

    /// Where the edges bring different values, a phi of just those values stands for them.
    fn join(&mut self, block: Block, preds: &[Block]) {
        let func = self.func;
        let term = |&arg: &Value| func.constant(arg).map_or(Term::Value(arg), Term::Constant);
        let phis =
            func[block].phis.iter().map(|&phi| (func.args(phi).iter().map(term).collect(), phi));
        let phis: FxHashMap<SmallVec<[Term; 4]>, Value> = phis.collect();
        for index in 0..self.current.len() {
            let lists = || preds.iter().map(|pred| self.exits[pred.index()][index]);
            if self.current[index] == 0 || lists().all(|list| list == self.current[index]) {
                continue;
            }
            let merged = |piece: &Piece| {
                let is_alike = |other: &&Piece| **other == Piece { term: other.term, ..*piece };
                let terms =
                    lists().map(|list| Some(self.lists[list as usize].iter().find(is_alike)?.term));
                let terms: SmallVec<[Term; 4]> = terms.collect::<Option<_>>()?;
                if terms.iter().all(|&term| term == piece.term) {
                    return Some(*piece);
                }
                let phi = phis
                    .get(&terms)
                    .filter(|&&phi| piece.space.is_some() || func[phi].ty.bits() >= piece.bits)?;
                Some(Piece { term: Term::Value(*phi), ..*piece })
            };
            let pieces =
                self.lists[self.current[index] as usize].iter().filter_map(merged).collect();
            self.current[index] = self.lists.len() as u32;
            self.lists.push(pieces);
        }
    }

    /// A piece that is partly overwritten is lost as a whole.
    pub fn bind(&mut self, holder: Holder, piece: Piece) {
        let list = &mut self.current[self.holders[&holder]];
        if *list == 0 && piece.term == Term::Unknown {
            return;
        }
        if (*list as usize) < self.first_own {
            self.lists.push(self.lists[*list as usize].clone());
            *list = self.lists.len() as u32 - 1;
        }
        let pieces = &mut self.lists[*list as usize];
        let first = pieces.partition_point(|it| it.offset + it.bits <= piece.offset);
        let end = pieces.partition_point(|it| it.offset < piece.offset + piece.bits);
        pieces.drain(first..end.max(first));
        if piece.term != Term::Unknown && piece.bits > 0 {
            pieces.insert(first, piece);
        }
    }
}
