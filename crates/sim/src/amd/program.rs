//! The loaded code, decoded as it is first reached.

use amd_isa::{Bank, Class, Feature, Form, Generation, Inst, Operand, Reg, Target, op};
use amd_object::{CodeObject, Segment};
use rustc_hash::FxHashMap;

use super::decode::{Budget, prepare};
use super::instruction::{Facts, Instruction, InstructionId};
use super::vector::OUT_OF_RANGE;
use super::wave::{M0, Scalar, TTMP, VCC, Wave};
use crate::stop::{Stop, fault};

pub struct Program<'a> {
    pub object: &'a CodeObject,
    /// Where the object is loaded.
    pub base: u64,
    pub target: Target,
    pub budget: Budget,
    /// Each executable segment, with one more than the id of the instruction at each dword, or 0.
    code: Vec<(Segment, Vec<u32>)>,
    pub instructions: Vec<Instruction>,
    /// The variants of instructions whose registers M0 displaces.
    displaced: FxHashMap<(InstructionId, [u64; 4]), InstructionId>,
    /// Those that run under `s_set_vgpr_msb`, by their address and its operand.
    widened: FxHashMap<(u64, u8), InstructionId>,
    names_vcc: bool,
    names_vccs_place: bool,
}

impl<'a> Program<'a> {
    pub fn new(
        object: &'a CodeObject,
        base: u64,
        segments: Vec<Segment>,
        target: Target,
        budget: Budget,
    ) -> Self {
        let code = segments.into_iter().filter(|segment| segment.executable).map(|segment| {
            let ids = vec![0; segment.bytes.len() / 4];
            (segment, ids)
        });
        // Hardware knows the halves of VGPRs, whether or not the compiler made use of them.
        let target =
            target.with_feature(Feature::RealTrue16Insts, target.generation() >= Generation::Gfx11);
        Self {
            object,
            base,
            target,
            budget,
            code: code.collect(),
            instructions: Vec::new(),
            displaced: Default::default(),
            widened: Default::default(),
            names_vcc: false,
            names_vccs_place: false,
        }
    }

    /// The segment that holds `pc`, and the dword in it.
    #[inline]
    fn locate(&self, pc: u64) -> Option<(usize, usize)> {
        self.code.iter().enumerate().find_map(|(index, (segment, ids))| {
            let dword = pc.wrapping_sub(segment.address) / 4;
            (dword < ids.len() as u64 && pc.is_multiple_of(4)).then_some((index, dword as usize))
        })
    }

    #[inline]
    pub fn fetch(&mut self, pc: u64) -> Result<InstructionId, Stop> {
        let (segment, dword) =
            self.locate(pc).ok_or_else(|| fault("the wave has left the code"))?;
        if self.code[segment].1[dword] == 0 {
            let (inst, size) =
                self.decode(pc).ok_or_else(|| fault("the bytes are no instruction"))?;
            self.code[segment].1[dword] = self.add(inst, pc, size)? as u32 + 1;
            if inst.op == op::V_XOR_B32 && size == 4 {
                self.recognize_swap(inst, pc)?;
            }
        }
        Ok(self.code[segment].1[dword] as usize - 1)
    }

    /// Three exclusive ors swap two registers even if one is undefined, which no one of them shows.
    /// So the first is made to swap, and the others to change nothing.
    #[cold]
    fn recognize_swap(&mut self, first: Inst, pc: u64) -> Result<(), Stop> {
        let [a, b, ..] = first.src;
        let follows = |at: u64, to: Operand| {
            let mut expected = first;
            expected.dst[0] = to;
            self.decode(at) == Some((expected, 4))
        };
        if first.dst[0] != a || a == b || !follows(pc + 4, b) || !follows(pc + 8, a) {
            return Ok(());
        }
        let keep = Inst::new(op::V_MOV_B32).dsts([a]).srcs([a]);
        for (at, inst) in
            [(pc, Inst::new(op::V_SWAP_B32).dsts([a]).srcs([b])), (pc + 4, keep), (pc + 8, keep)]
        {
            let id = self.fetch(at)?;
            self.instructions[id].operation =
                prepare(&self.target, &self.budget, inst, (at, 4), false)?.operation;
        }
        Ok(())
    }

    fn decode(&self, pc: u64) -> Option<(Inst, u64)> {
        let (segment, dword) = self.locate(pc)?;
        let decoded = amd_isa::decode(&self.target, &self.code[segment].0.bytes[4 * dword..])?;
        Some((decoded.inst, decoded.size as u64))
    }

    #[cold]
    fn add(&mut self, inst: Inst, address: u64, size: u64) -> Result<InstructionId, Stop> {
        // The first byte of the pairs that take three dwords without a literal.
        const LONG_PAIR: u8 = 0xcf;
        let is_long_pair = self
            .locate(address)
            .is_some_and(|(segment, dword)| self.code[segment].0.bytes[4 * dword + 3] == LONG_PAIR);
        let instruction = prepare(&self.target, &self.budget, inst, (address, size), is_long_pair)?;
        let Facts { reads, writes, .. } = &instruction.facts;
        for id in reads.iter().chain(writes).flat_map(|registers| registers.ids()) {
            self.names_vcc |= (VCC..TTMP).contains(&id);
            self.names_vccs_place |=
                (self.budget.sgprs_beside_vcc..self.budget.sgprs).contains(&id);
        }
        if self.names_vcc && self.names_vccs_place {
            return Err(fault("VCC is beyond the SGPRs that the kernel declares"));
        }
        self.instructions.push(instruction);
        Ok(self.instructions.len() - 1)
    }

    /// The instruction with the registers that it names in this wave now. Reading out of range gives
    /// an undefined value and writing there does nothing, as an index out of bounds is poison only.
    pub fn displace(&mut self, id: InstructionId, wave: &Wave) -> Result<InstructionId, Stop> {
        let Instruction { address, size, decoded: mut inst, .. } = self.instructions[id];
        let m0 = wave.scalar(Scalar::Register(M0)).get();
        let index = m0.unwrap_or(u32::MAX.into());
        let name = inst.op.name();
        let moves = match name.split('_').nth(1).unwrap_or_default() {
            "movrels" => [index, 0, 0, 0],
            "movreld" => [0, 0, 0, index],
            "movrelsd" if name.contains("_2_") => [index & 0x3ff, 0, 0, index >> 16 & 0x3ff],
            "movrelsd" => [index, 0, 0, index],
            _ => [0, 1, 2, 3].map(|operand| {
                u64::from(wave.index_mode >> operand & 1) * m0.map_or(index, |m0| m0 & 0xff)
            }),
        };
        if m0.is_none() && moves[3] != 0 {
            return Err(fault("the index of the register to write is undefined"));
        }
        if let Some(&variant) = self.displaced.get(&(id, moves)) {
            return Ok(variant);
        }
        let [a, b, c, ..] = &mut inst.src;
        for (n, operand) in
            [a, b, c, &mut inst.dst[0]].into_iter().enumerate().filter(|&(n, _)| moves[n] != 0)
        {
            let Operand::Reg(reg) = operand else { continue };
            let limit = match reg.bank {
                Bank::Sgpr if name.starts_with("v_") => continue,
                Bank::Sgpr => self.budget.sgprs,
                Bank::Vgpr => self.budget.vgprs,
                Bank::Agpr => self.budget.agprs,
            };
            match u64::from(reg.end()) + moves[n] <= limit as u64 {
                true => reg.index += moves[n] as u16,
                false => *operand = if n == 3 { Operand::Null } else { OUT_OF_RANGE },
            }
        }
        let variant = self.add(inst, address, size)?;
        self.displaced.insert((id, moves), variant);
        Ok(variant)
    }

    /// The instruction with the VGPRs that it names under `s_set_vgpr_msb`, whose operand has two
    /// bits each for sources 0 to 2 and for the result.
    pub fn fetch_widened(&mut self, address: u64, high_bits: u8) -> Result<InstructionId, Stop> {
        if let Some(&variant) = self.widened.get(&(address, high_bits)) {
            return Ok(variant);
        }
        let moves = [0, 2, 4, 6].map(|shift| u16::from(high_bits >> shift & 3) << 8);
        let (mut inst, size) =
            self.decode(address).ok_or_else(|| fault("the bytes are no instruction"))?;
        let (class, is_pair) = (inst.op.class(), matches!(inst.form, Form::Dual(_)));
        let sources = inst.src.iter_mut().enumerate().filter_map(|(n, source)| match (class, n) {
            (Class::Buffer, 1) => Some((source, 3)),
            _ => (n < 3 || is_pair).then_some((source, n % 3)),
        });
        for (operand, field) in sources.chain(inst.dst.iter_mut().map(|result| (result, 3))) {
            if let Operand::Reg(reg @ Reg { bank: Bank::Vgpr, .. }) = operand {
                reg.index += moves[field];
            }
        }
        let variant = self.add(inst, address, size)?;
        self.widened.insert((address, high_bits), variant);
        Ok(variant)
    }

    /// Where an instruction is, and its text.
    pub fn describe(&self, pc: u64) -> String {
        let address = pc.wrapping_sub(self.base);
        let place = match self.locate(pc).and(self.object.function_at(address)) {
            Some((function, offset)) => format!("{function}+{offset:#x} ({address:#x})"),
            None => format!("{pc:#x}"),
        };
        match self.decode(pc) {
            Some((inst, _)) => {
                let mut text = place + ": ";
                amd_isa::print(&self.target, &inst, &Default::default(), &mut text);
                text
            }
            None => place,
        }
    }
}
