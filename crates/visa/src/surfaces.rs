//! Finds the buffer arguments that a kernel can reach through the binding table.
//!
//! An access to a surface takes a 32-bit offset, which spares a processor without 64-bit sums five
//! instructions for each address. An argument qualifies if the pointers that come from it are only
//! stepped, merged with each other and accessed. Then each of them is just its offset.
//!
//! Cost: one walk with a union-find, and one more to number the surfaces.

use ir::{EntityRef, Function, Op, Space, Value};

/// The entries above these are left to images and to the hardware's own.
const MAX_BUFFERS: usize = 120;

#[derive(Default)]
pub struct Surfaces {
    /// By value, and by argument. Empty if nothing qualifies.
    of_values: Vec<Option<u8>>,
    of_arguments: Vec<Option<u8>>,
    pub count: u8,
}

struct Sets(Vec<u32>);

impl Sets {
    fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] as usize != member {
            self.0[member] = self.0[self.0[member] as usize];
            member = self.0[member] as usize;
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let [a, b] = [a, b].map(|member| self.find(member));
        self.0[a] = b as u32;
    }
}

impl Surfaces {
    pub fn of(&self, pointer: Value) -> Option<u8> {
        *self.of_values.get(pointer.index())?
    }

    pub fn of_argument(&self, index: usize) -> Option<u8> {
        *self.of_arguments.get(index)?
    }

    pub fn find(func: &Function) -> Self {
        let arguments = func.kernel.as_ref().map_or(0, |kernel| kernel.arguments.len());
        // After the values come the arguments, and then the set of all that does not qualify.
        let (first_argument, refused) = (func.insts.len(), func.insts.len() + arguments);
        let mut sets = Sets((0..=refused as u32).collect());
        let is_buffer = |space| matches!(space, Space::Global | Space::Constant);
        for &value in func.blocks.values().flat_map(|data| data.phis.iter().chain(&data.insts)) {
            let (inst, args) = (&func[value], func.args(value));
            let argument = opt::loaded_argument(func, value).filter(|_| inst.ty.bits() == 64);
            let (alike, accessed) = match inst.op {
                Op::PtrAdd | Op::Freeze => (0..1, 0),
                Op::Phi => (0..args.len(), 0),
                Op::Select => (1..3, 0),
                // The older messages for surfaces have no atomics of 64 bits.
                Op::Atomic(..) if inst.ty.bits() == 64 => (0..0, 0),
                op => (0..0, usize::from(op.access().is_some_and(|it| is_buffer(it.space)))),
            };
            match argument {
                Some((index, it)) if it.pointer.is_some_and(is_buffer) => {
                    sets.join(value.index(), first_argument + index);
                }
                _ if alike.is_empty() && inst.ty.bits() == 64 => sets.join(value.index(), refused),
                _ => {}
            }
            for (position, &arg) in args.iter().enumerate() {
                let op = func[arg].op;
                if func[arg].ty.bits() != 64 || op == Op::Undef {
                    continue;
                }
                if alike.contains(&position) {
                    sets.join(value.index(), if op.is_floating() { refused } else { arg.index() });
                } else if position >= accessed {
                    sets.join(arg.index(), refused);
                }
            }
        }
        let mut owners = vec![0u32; refused + 1];
        (first_argument..refused).for_each(|member| owners[sets.find(member)] += 1);
        owners[sets.find(refused)] = 0;
        let (mut of_sets, mut count) = (vec![None; refused + 1], 0);
        for &value in func.blocks.values().flat_map(|data| &data.insts) {
            if func[value].op.access().is_some() && usize::from(count) < MAX_BUFFERS {
                let set = sets.find(func.args(value)[0].index());
                if owners[set] == 1 && of_sets[set].is_none() {
                    of_sets[set] = Some(count);
                    count += 1;
                }
            }
        }
        let mut of_values: Vec<_> = (0..refused).map(|member| of_sets[sets.find(member)]).collect();
        Self { of_arguments: of_values.split_off(first_argument), of_values, count }
    }
}
