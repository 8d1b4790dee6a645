//! Calls, and the start and the end of a function. Every value crosses a call as dwords.
//!
//! A subroutine has a variable for each. A stack call puts them in the components of `%arg`, after
//! the callee's frame pointer and the two halves of the lane's private base, and the results in
//! those of `%retval`. What does not fit lies at the start of the callee's frame.

use ir::{EntityRef, Func, IntCmp, Type, Value};

use super::Selector;
use super::integer::comparison;
use super::operand::Home;
use crate::mir::{Class, Late, Op, Origin, Region, Source, Ty};

/// The two variables of vISA through which stack calls pass values, and their registers.
const ARGUMENTS: (&str, u32) = ("%arg", 32);
const RESULTS: (&str, u32) = ("%retval", 12);

#[derive(Clone)]
pub(super) struct Subroutine {
    parameters: Vec<Region>,
    results: Vec<Region>,
}

fn dword_count(types: &[Type]) -> usize {
    types.iter().map(|ty| ty.bits().div_ceil(32) as usize).sum()
}

impl Selector<'_> {
    fn dwords(&mut self, values: &[Value]) -> Vec<Home> {
        let mut dwords = Vec::new();
        for &value in values {
            match self.func[value].ty.bits() {
                1 => dwords.push(Home::One(self.as_number(value, Source::dword(1)))),
                64 => dwords.extend(self.halves(value).map(Home::One)),
                _ => dwords.push(self.home(value)),
            }
        }
        dwords
    }

    fn values(&mut self, types: &[Type], dwords: &[Source]) -> Vec<Home> {
        let mut dwords = dwords.iter().copied();
        let mut next = || dwords.next().expect("each value has its dwords");
        let value = |ty: &Type| match ty.bits() {
            1 => Home::Condition(self.is_not_zero(next())),
            64 => Home::Two([next(), next()]),
            bits => Home::One(next().cast(Ty::integer(bits / 8, false))),
        };
        types.iter().map(value).collect()
    }

    /// Copies what the next call would overwrite.
    fn kept(&mut self, regions: &[Region]) -> Vec<Source> {
        regions.iter().map(|&region| self.compute(Op::Mov, Ty::Ud, [region.into()])).collect()
    }

    fn subroutine(&mut self, id: Func) -> Subroutine {
        if !self.scope.subroutines.contains_key(&id) {
            let func = &self.setting.module.functions[id];
            let [parameters, results] = [&func.params, &func.results].map(|types| {
                (0..dword_count(types))
                    .map(|_| self.variable(Class::Lanes, Ty::Ud, 1, Origin::Shared))
                    .collect()
            });
            self.scope.subroutines.insert(id, Subroutine { parameters, results });
            self.scope.pending.push(id);
        }
        self.scope.subroutines[&id].clone()
    }

    /// The components of `%arg` or `%retval` that hold the first of some dwords.
    fn window(&mut self, (name, registers): (&'static str, u32), count: usize) -> Vec<Region> {
        let components = registers / (4 * self.width()).div_ceil(self.target.register_bytes);
        let all = self.variable(Class::Row, Ty::Ud, components, Origin::Alias(name));
        (0..components).take(count).map(|at| all.part(4 * at, Ty::Ud)).collect()
    }

    fn frame_argument(&mut self) -> Region {
        self.variable(Class::Uniform, Ty::Ud, 1, Origin::Alias(ARGUMENTS.0))
    }

    fn send_dwords(&mut self, window: &[Region], dwords: &[Home], frame: Source) {
        if dwords.len() > window.len() {
            let place = self.private(frame);
            self.store_elements(place, 4, &dwords[window.len()..]);
        }
        window.iter().zip(dwords).for_each(|(&to, &from)| self.copy(to, from));
    }

    /// Adds the dwords that came through a frame.
    fn receive_rest(&mut self, dwords: &mut Vec<Source>, count: usize, frame: Source) {
        if count > dwords.len() {
            let place = self.private(frame);
            dwords.extend(
                self.load_elements(place, 4, (count - dwords.len()) as u32)
                    .into_iter()
                    .map(Source::from),
            );
        }
    }

    pub(super) fn enter(&mut self) {
        let (func, count) = (self.func, dword_count(&self.func.params));
        let dwords = if func.kernel.is_some() {
            return self.enter_kernel();
        } else if self.setting.graph.nodes[self.id].needs_stack {
            let (frame, window) = (self.frame_argument(), self.window(ARGUMENTS, 3 + count));
            self.scope.frame = self.kept(&[frame])[0];
            let mut dwords = self.kept(&window[1..]);
            self.scope.private_base = Home::Two([dwords.remove(0), dwords.remove(0)]);
            self.number_lanes();
            let results = self.window(RESULTS, dword_count(&func.results));
            let passed = (count - dwords.len()).max(dword_count(&func.results) - results.len());
            self.unit.frame_bytes = 4 * passed as u32;
            self.unit.passed = [window.len(), results.len()].map(|it| it as u8);
            self.receive_rest(&mut dwords, count, self.scope.frame);
            dwords
        } else {
            self.effect(Op::Subroutine(self.id));
            let parameters = self.subroutine(self.id).parameters;
            self.kept(&parameters)
        };
        let homes = self.values(&func.params, &dwords);
        for value in func.floating_values() {
            if let ir::Op::Param(index) = func[value].op {
                self.homes[value.index()] = homes[index as usize];
            }
        }
    }

    /// `exit` is the instruction that returns, if there is one.
    pub(super) fn leave(&mut self, exit: Option<Value>) {
        if let Some(exit) = exit {
            self.loc = self.func[exit].loc;
        }
        let dwords = self.dwords(exit.map_or(&[], |exit| self.func.args(exit)));
        let (op, window) = if self.func.kernel.is_some() {
            (Op::End, Vec::new())
        } else if self.setting.graph.nodes[self.id].needs_stack {
            (Op::StackReturn, self.window(RESULTS, dwords.len()))
        } else {
            (Op::Return, self.subroutine(self.id).results)
        };
        self.send_dwords(&window, &dwords, self.scope.frame);
        self.effect(op);
    }

    pub(super) fn call(&mut self, value: Value, callee: Func) -> Home {
        let (arguments, types) =
            (self.dwords(self.func.args(value)), &self.setting.module.functions[callee].results);
        let results = if self.setting.graph.nodes[callee].needs_stack {
            self.stack_call(Some(callee), Source::None, arguments, dword_count(types))
        } else {
            let Subroutine { parameters, results } = self.subroutine(callee);
            self.send_dwords(&parameters, &arguments, Source::None);
            self.effect(Op::Call(callee));
            self.kept(&results)
        };
        self.results = self.values(types, &results);
        Home::None
    }

    fn stack_call(
        &mut self,
        callee: Option<Func>,
        address: Source,
        mut arguments: Vec<Home>,
        count: usize,
    ) -> Vec<Source> {
        let frame =
            self.compute(Op::Add, Ty::Ud, [self.scope.frame, Source::Late(Late::FrameBytes)]);
        arguments.splice(..0, Self::halves_of(self.scope.private_base).map(Home::One));
        let (window, results) =
            (self.window(ARGUMENTS, 1 + arguments.len()), self.window(RESULTS, count));
        self.send_dwords(&window[1..], &arguments, frame);
        let first = self.frame_argument();
        self.copy(first, Home::One(frame));
        let op =
            Op::StackCall { callee, arguments: window.len() as u8, results: results.len() as u8 };
        self.emit_if(None, op, None, &[address]);
        let mut dwords = self.kept(&results);
        self.receive_rest(&mut dwords, count, frame);
        dwords
    }

    /// A thread calls one address at a time: that of its first lane, until no lane is left.
    pub(super) fn call_by_address(&mut self, value: Value, prototype: ir::Prototype) -> Home {
        let (func, result) = (self.func, &self.setting.module.prototypes[prototype].result);
        let types: Vec<_> = result.iter().flat_map(ir::Parameter::types).collect();
        let (address, arguments) =
            (self.halves(func.args(value)[0])[0], self.dwords(&func.args(value)[1..]));
        let dwords = if self.unit.is_uniform(address) {
            let address = self.compute(Op::Mov, Ty::Ud, [address]);
            self.stack_call(None, address, arguments, dword_count(&types))
        } else {
            let [again, skip] = [(); 2].map(|()| self.new_label());
            self.effect(Op::Label(again));
            let chosen = self.read_first_lane(address);
            let waits = self.predicate(comparison(IntCmp::Ne), [address, chosen]);
            self.goto_if(waits, skip);
            let dwords = self.stack_call(None, chosen, arguments, dword_count(&types));
            self.effect(Op::Label(skip));
            self.goto_if(waits, again);
            dwords
        };
        self.results = self.values(&types, &dwords);
        Home::None
    }
}
