//! Machine code for tests, seeded or written by hand: valid in form, but not meant to run.

use amd_isa::{Opcode, Target, op};
use fastrand::Rng;

use super::{
    Bank, Block, BlockId, Exit, Function, Inst, Memory, MemoryFlags, Op, Operand, OperandFlags,
    Temp,
};

/// How many cases a property test runs: `LANELIFT_CASES`, or else `quick`.
pub fn cases(quick: u64) -> u64 {
    std::env::var("LANELIFT_CASES")
        .map_or(quick, |text| text.parse().expect("LANELIFT_CASES is a number"))
}

pub fn target(seed: u64) -> Target {
    ["gfx1100", "gfx942", "gfx1201"][seed as usize % 3].parse().expect("a known target")
}

pub fn random(seed: u64) -> Function {
    let mut rng = Rng::with_seed(seed);
    let mut generator = Generator {
        mask_width: target(seed).mask_count().into(),
        reach: [4, 16, 64, 1000][rng.usize(..4)],
        block_length: [3, 10, 60][rng.usize(..3)],
        blocks_left: rng.i32(0..40),
        func: Function {
            min_waves: 1,
            max_waves: rng.u32(1..=16),
            scratch_bytes: [0, 6, 4090][rng.usize(..3)],
            ..Function::default()
        },
        rng,
        available: Default::default(),
        block: BlockId::from_u32(0),
        depth: 0,
    };
    generator.new_block(true, &[], &[]);
    let mut given = [generator.define(Bank::Scalar, 2), generator.define(Bank::Vector, 1)].concat();
    given[1].reg = 1;
    generator.push(Op::Start, &given, &[]);
    generator.region();
    for _ in 0..generator.rng.usize(..=generator.reach.min(100)) {
        generator.store();
    }
    generator.func
}

struct Generator {
    rng: Rng,
    func: Function,
    /// For each bank, the temps whose definitions dominate the current block.
    available: [Vec<Temp>; 2],
    block: BlockId,
    depth: u16,
    mask_width: usize,
    /// How far back uses look. It sets the pressure.
    reach: usize,
    block_length: usize,
    blocks_left: i32,
}

impl Generator {
    fn new_block(
        &mut self,
        in_lane_graph: bool,
        wave_preds: &[BlockId],
        lane_preds: &[BlockId],
    ) -> BlockId {
        self.blocks_left -= 1;
        self.block = self.func.blocks.push(Block {
            in_lane_graph,
            loop_depth: self.depth,
            ..Block::default()
        });
        wave_preds.iter().for_each(|&pred| link(&mut self.func, pred, self.block, Bank::Scalar));
        lane_preds.iter().for_each(|&pred| link(&mut self.func, pred, self.block, Bank::Vector));
        self.block
    }

    fn region(&mut self) {
        self.straight();
        while self.blocks_left > 0 && self.rng.u32(..3) > 0 {
            match self.rng.u32(..3) {
                0 => self.uniform_branch(),
                1 => self.divergent_branch(),
                _ => self.repeat(),
            }
            self.straight();
        }
    }

    /// Runs `build`, and returns what is available at its end in place of keeping it so.
    fn scoped(&mut self, build: impl FnOnce(&mut Self)) -> [Vec<Temp>; 2] {
        let before = self.available.clone();
        build(self);
        std::mem::replace(&mut self.available, before)
    }

    fn uniform_branch(&mut self) {
        let head = self.block;
        let (mut ends, mut scopes) = (Vec::new(), Vec::new());
        for _ in 0..2 {
            self.new_block(true, &[head], &[head]);
            scopes.push(self.scoped(Self::region));
            ends.push(self.block);
        }
        self.new_block(true, &ends, &ends);
        Bank::ALL.into_iter().for_each(|bank| self.join(bank, &[&scopes[0], &scopes[1]]));
    }

    /// The wave runs, or skips, one side and then the other.
    fn divergent_branch(&mut self) {
        let head = self.block;
        let (mut ends, mut scopes) = (Vec::new(), Vec::new());
        let mut fork = self.new_block(false, &[head], &[]);
        for _ in 0..2 {
            self.new_block(true, &[fork], &[head]);
            let scope = self.scoped(Self::region);
            let end = self.block;
            let skip = self.new_block(false, &[fork], &[]);
            fork = self.new_block(false, &[end, skip], &[]);
            self.join(Bank::Scalar, &[&scope, &self.available.clone()]);
            ends.push(end);
            scopes.push(scope);
        }
        self.new_block(true, &[fork], &ends);
        self.join(Bank::Vector, &[&scopes[0], &scopes[1]]);
    }

    fn join(&mut self, bank: Bank, scopes: &[&[Vec<Temp>; 2]]) {
        for _ in 0..self.rng.usize(..=self.reach.min(24)) {
            let sources: Vec<Operand> =
                scopes.iter().map(|scope| self.source(bank, &scope[bank as usize])).collect();
            self.phi(bank, &sources);
        }
    }

    fn source(&mut self, bank: Bank, from: &[Temp]) -> Operand {
        match self.rng.u32(..10) {
            0 => Operand::undef(bank),
            1 => Operand::constant(self.rng.u32(..3)),
            _ => Operand::of(
                from[from.len() - 1 - self.rng.usize(..self.reach.min(from.len()))],
                bank,
            ),
        }
    }

    fn phi(&mut self, bank: Bank, sources: &[Operand]) {
        let def = self.define(bank, 1);
        let phi = self.func.inst(Op::Phi, &def, sources, ir::Loc::default());
        self.func.blocks[self.block].phis.push(phi);
        self.available[bank as usize].extend(def[0].temp());
    }

    fn repeat(&mut self) {
        let before = self.block;
        self.depth += 1;
        let header = self.new_block(true, &[before], &[before]);
        let outside = self.available.clone();
        Bank::ALL.into_iter().for_each(|bank| self.join(bank, &[&outside, &outside]));
        self.region();
        let test = self.block;
        let latch = self.new_block(true, &[test], &[test]);
        let inside = self.scoped(Self::region);
        Bank::ALL.into_iter().for_each(|bank| link(&mut self.func, self.block, header, bank));
        for phi in self.func.blocks[header].phis.clone() {
            let bank = self.func.defs(&phi)[0].bank().expect("a phi defines a temp");
            self.func.operands[phi.uses().start + 1] = self.source(bank, &inside[bank as usize]);
        }
        self.depth = self.func.blocks[latch].loop_depth - 1;
        self.new_block(true, &[test], &[test]);
    }

    fn straight(&mut self) {
        use Bank::{Scalar, Vector};
        use OperandFlags as Flags;
        for _ in 0..self.rng.usize(..self.block_length) {
            let wide = [2, 3, 4, 8][self.rng.usize(..4)];
            let (mask, none) = (self.mask_width, Flags::empty());
            let (vector, scalar) = ((Vector, 1, none), (Scalar, 1, none));
            match self.rng.u32(..16) {
                0 => self.emit(op::V_ADD_F32, &[vector], &[vector, vector]),
                1 => self.emit(op::V_ADD_F32, &[vector], &[scalar, scalar]),
                2 => self.emit(op::S_ADD_U32, &[scalar], &[scalar, scalar]),
                3 => {
                    self.emit(op::S_CMP_EQ_U32, &[], &[scalar, scalar]);
                    self.emit(op::S_CSELECT_B32, &[scalar], &[scalar, scalar]);
                }
                4 => self.emit(
                    op::V_FMA_F32,
                    &[vector],
                    &[vector, vector, (Vector, 1, Flags::ACCUMULATES)],
                ),
                5 => self.emit(
                    op::V_CMP_EQ_U32,
                    &[(Scalar, mask, Flags::PREFERS_VCC)],
                    &[vector, vector],
                ),
                6 => self.emit(
                    op::V_DIV_FMAS_F32,
                    &[vector],
                    &[vector, vector, vector, (Scalar, mask, Flags::IN_VCC)],
                ),
                7 => self.emit(op::S_LOAD_B128, &[(Scalar, wide, none)], &[(Scalar, 2, none)]),
                8 => {
                    self.emit(
                        op::BUFFER_LOAD_B128,
                        &[(Vector, wide, none)],
                        &[vector, (Scalar, 4, none)],
                    );
                    self.access(MemoryFlags::READS);
                }
                9 => self.store(),
                10 | 11 => {
                    let sharing = [Flags::TIED, Flags::ACCUMULATES, none][self.rng.usize(..3)];
                    let early = if self.rng.bool() { Flags::EARLY } else { none };
                    let uses = [(Vector, 4, none), (Vector, 2, none), (Vector, wide, sharing)];
                    self.emit(op::V_WMMA_F32_16X16X16_F16, &[(Vector, wide, early)], &uses);
                }
                12 => self.emit(
                    op::V_MAD_U64_U32,
                    &[(Vector, 2, Flags::EARLY), (Scalar, mask, none)],
                    &[vector, scalar, (Vector, 2, none)],
                ),
                13 => self.emit(op::S_BITSET1_B32, &[scalar], &[scalar, (Scalar, 1, Flags::TIED)]),
                _ => {
                    let (bank, opcode) =
                        [(Scalar, op::S_MOV_B32), (Vector, op::V_MOV_B32)][self.rng.usize(..2)];
                    let (def, bits) = (self.define(bank, 1), self.rng.u32(..100));
                    self.push(Op::Machine(opcode), &def, &[Operand::constant(bits)]);
                }
            }
        }
    }

    fn store(&mut self) {
        let none = OperandFlags::empty();
        let data = (Bank::Vector, self.rng.usize(1..=4), none);
        self.emit(
            op::GLOBAL_STORE_B128,
            &[],
            &[(Bank::Vector, 1, none), data, (Bank::Scalar, 2, none)],
        );
        self.access(MemoryFlags::WRITES);
    }

    /// Describes the last instruction's access.
    fn access(&mut self, kind: MemoryFlags) {
        let space =
            [MemoryFlags::GLOBAL, MemoryFlags::SHARED, MemoryFlags::GLOBAL | MemoryFlags::SHARED]
                [self.rng.usize(..3)];
        let order =
            if self.rng.u32(..10) == 0 { MemoryFlags::ORDERED } else { MemoryFlags::empty() };
        let inst =
            self.func.blocks[self.block].insts.last_mut().expect("an instruction was emitted");
        inst.memory = Memory { flags: kind | space | order, object: self.rng.u8(..3) };
    }

    fn emit(
        &mut self,
        opcode: Opcode,
        defs: &[(Bank, usize, OperandFlags)],
        uses: &[(Bank, usize, OperandFlags)],
    ) {
        let flagged = |mut group: Vec<Operand>, flags| {
            group[0].flags = flags;
            group
        };
        let uses: Vec<Operand> = uses
            .iter()
            .flat_map(|&(bank, width, flags)| flagged(self.choose(bank, width), flags))
            .collect();
        let defs: Vec<Operand> = defs
            .iter()
            .flat_map(|&(bank, width, flags)| flagged(self.define(bank, width), flags))
            .collect();
        self.push(Op::Machine(opcode), &defs, &uses);
    }

    fn push(&mut self, op: Op, defs: &[Operand], uses: &[Operand]) {
        let inst = self.func.inst(op, defs, uses, ir::Loc::default());
        self.func.blocks[self.block].insts.push(inst);
        defs.iter()
            .filter_map(|def| def.temp_and_bank())
            .for_each(|(temp, bank)| self.available[bank as usize].push(temp));
    }

    fn define(&mut self, bank: Bank, width: usize) -> Vec<Operand> {
        group((0..width).map(|_| Operand::of(self.func.temps.push(bank), bank)).collect())
    }

    /// Mostly runs of neighbours, as real tuples are.
    fn choose(&mut self, bank: Bank, width: usize) -> Vec<Operand> {
        let from = &self.available[bank as usize];
        let mut index = from.len();
        let members = (0..width).map(|_| {
            index += 1;
            if index >= from.len() || self.rng.u32(..5) == 0 {
                index = from.len() - 1 - self.rng.usize(..self.reach.min(from.len()));
            }
            if self.rng.u32(..30) == 0 {
                Operand::undef(bank)
            } else {
                Operand::of(from[index], bank)
            }
        });
        group(members.collect())
    }
}

/// Writes machine code by hand, into the last block.
pub struct Builder(pub Function);

impl Builder {
    pub fn new() -> Self {
        let mut builder = Self(Function { min_waves: 1, max_waves: 16, ..Function::default() });
        builder.block(0, &[]);
        builder
    }

    /// Starts a block of both graphs.
    pub fn block(&mut self, loop_depth: u16, preds: &[BlockId]) -> BlockId {
        let id = self.0.blocks.push(Block { in_lane_graph: true, loop_depth, ..Block::default() });
        preds.iter().for_each(|&pred| self.link(pred, id));
        id
    }

    pub fn link(&mut self, from: BlockId, to: BlockId) {
        Bank::ALL.into_iter().for_each(|bank| link(&mut self.0, from, to, bank));
    }

    pub fn vectors(&mut self, width: usize) -> Vec<Operand> {
        group(
            (0..width)
                .map(|_| Operand::of(self.0.temps.push(Bank::Vector), Bank::Vector))
                .collect(),
        )
    }

    pub fn emit(&mut self, op: Op, defs: &[Operand], uses: &[Operand]) -> &mut Inst {
        let inst = self.0.inst(op, defs, uses, ir::Loc::default());
        let block = self.0.blocks.values_mut().next_back().expect("there is an entry block");
        if op == Op::Phi { &mut block.phis } else { &mut block.insts }.push_mut(inst)
    }

    pub fn load(&mut self, width: usize) -> Vec<Operand> {
        let data = self.vectors(width);
        self.emit(Op::Machine(op::GLOBAL_LOAD_B128), &data, &[Operand::undef(Bank::Vector)]);
        data
    }

    pub fn add(&mut self, a: Operand, b: Operand) -> Operand {
        let sum = self.vectors(1);
        self.emit(
            Op::Machine(op::V_ADD_F32),
            &sum,
            &[a, b].map(|source| Operand { width: 1, ..source }),
        );
        sum[0]
    }

    pub fn store(&mut self, data: &[Operand]) {
        let uses = [vec![Operand::undef(Bank::Vector)], group(data.to_vec())].concat();
        self.emit(Op::Machine(op::GLOBAL_STORE_B128), &[], &uses).memory.flags =
            MemoryFlags::WRITES | MemoryFlags::GLOBAL;
    }
}

fn link(func: &mut Function, from: BlockId, to: BlockId, bank: Bank) {
    if bank == Bank::Vector {
        func.blocks[from].lane_succs.push(to);
        return func.blocks[to].lane_preds.push(from);
    }
    func.blocks[to].wave_preds.push(from);
    let from = &mut func.blocks[from];
    from.wave_succs.push(to);
    from.exit =
        if from.wave_succs.len() == 1 { Exit::Jump } else { Exit::IfNoLanes { optional: false } };
}

pub fn group(mut members: Vec<Operand>) -> Vec<Operand> {
    members.iter_mut().for_each(|member| member.width = 0);
    members[0].width = members.len() as u8;
    members
}
