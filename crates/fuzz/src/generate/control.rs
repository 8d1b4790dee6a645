//! Statements and control flow. Every loop counts its trips, so every kernel ends.

use super::function::Label;
use super::index::Bounded;
use super::types::{GLOBAL, I1, I32, Ty, Value, list};
use super::{Family, Feature, Generator, INPUT_BYTES, Spread};

const MAX_NESTING: u32 = 5;
const MAX_LOOP_NESTING: usize = 3;

/// What is known about the lanes that reach a statement together.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Every branch that leads here is uniform over the workgroup.
    pub uniform: bool,
    /// Any reasonable compiler gathers the same lanes here. LLVM leaves that open on the way out
    /// of a loop, in a loop with several back edges, and in irreducible control flow.
    pub convergent: bool,
    pub nesting: u32,
}

#[derive(Clone, Copy)]
pub struct Loop {
    /// Where `break` and `continue` go. A tangle of gotos has neither.
    targets: Option<(Label, Label)>,
    body: Place,
}

impl Generator {
    pub(super) fn any_spread(&mut self) -> Spread {
        if self.rng.u32(..100) >= self.uniform_percent {
            Spread::Divergent
        } else {
            self.pick(&[Spread::Uniform, Spread::Mostly])
        }
    }

    pub(super) fn enter(&mut self, label: Label) {
        self.body.function.enter(label);
        self.body.variables.truncate(self.body.function.variables.len());
    }

    /// Runs `write` for code that dominates nothing after it.
    fn scoped(&mut self, place: Place, write: impl FnOnce(&mut Self)) {
        let outer = (std::mem::replace(&mut self.body.place, place), self.body.known.len());
        write(self);
        self.body.place = outer.0;
        self.body.known.truncate(outer.1);
    }

    /// The place behind a branch on a value of this spread.
    fn behind(&self, spread: Spread) -> Place {
        let outer = self.body.place;
        Place {
            uniform: outer.uniform && spread == Spread::Uniform,
            nesting: outer.nesting + 1,
            ..outer
        }
    }

    fn some_statements(&mut self) {
        for _ in 0..self.pick(&[0, 1, 1, 2, 2, 3, 5]) {
            self.statement();
        }
    }

    pub(super) fn statement(&mut self) {
        let Some(fuel) = self.body.fuel.checked_sub(1) else { return };
        self.body.fuel = fuel;
        self.body.function.next_line();
        let nests = self.body.place.nesting < MAX_NESTING;
        let loops = nests && self.body.loops.len() < MAX_LOOP_NESTING;
        let (atomics, in_kernel) = (self.has(Feature::Atomics), self.body.is_kernel);
        // Some kernels are mostly control flow, and some mostly arithmetic.
        let kinds = if self.one_in(2) { 0..36 } else { self.favourites.clone() };
        let written = match self.rng.u32(kinds) {
            0..=4 if nests && self.has(Feature::Branches) => return self.conditional(),
            5..=7 if loops && self.has(Feature::Loops) => return self.counted_loop(),
            8 if nests && self.has(Feature::Switches) => return self.switch(),
            9 if loops && self.has(Feature::Gotos) => return self.tangle(),
            10..=13 if self.has(Feature::Jumps) => self.jump_out(),
            14 | 15 => self.area_store(),
            16 => self.area_run(),
            17 if self.one_in(2) => self.area_copy(),
            18 if atomics => self.area_atomic(),
            19 if atomics && in_kernel => return self.count(),
            20 | 32 if self.family == Family::Nvidia => self.teamwork(),
            20 if in_kernel => self.buffer_store(),
            21 | 22 => self.exchange(),
            23 | 24 => self.call_helper(),
            25 => self.rotate(),
            33 if nests && self.has(Feature::Branches) => self.loads_across_branch(),
            34 if self.body.loops.is_empty() && self.has(Feature::Loops) => self.reread_in_nest(),
            35 if self.has(Feature::Float) => self.observe_sign_change(),
            29 => return self.input_run(&Value::new(Ty::ptr(GLOBAL), "%ints"), INPUT_BYTES),
            30 | 31 if nests && self.has(Feature::Poison) => return self.partly_defined(),
            26..=28 => {
                let (ty, spread) = (self.any_type(), self.any_spread());
                let value = self.value(ty, spread);
                return self.observe(&value);
            }
            _ => None,
        };
        if written.is_none() {
            self.assign();
        }
    }

    /// The variables that a statement here may change.
    fn assignable(&self) -> Vec<usize> {
        let free = |&index: &usize| {
            self.body.place.uniform || self.body.variables[index].spread != Spread::Uniform
        };
        (self.body.assignable.clone()).filter(free).collect()
    }

    fn assign(&mut self) {
        let assignable = self.assignable();
        if let Some(index) = self.rng.choice(assignable) {
            let (ty, spread) = (self.body.variables[index].ty, self.body.variables[index].spread);
            let mut value = if !ty.is_ptr() && self.one_in(10) {
                self.constant(ty)
            } else {
                self.value(ty, spread)
            };
            // Keeping the old value in play lets an early mistake reach the results.
            if ty.is_int() && self.rng.bool() {
                let (opcode, old) = (self.pick(&["add", "xor"]), self.read(index));
                value = self.binary(opcode, &old, &value);
            } else if !ty.is_ptr() && !self.one_in(3) {
                let old = self.read(index);
                self.observe(&old);
            }
            self.write(index, value);
        }
    }

    /// Passes values round some variables, which in a loop makes a cycle of phis.
    fn rotate(&mut self) -> Option<()> {
        let mut ring = self.assignable();
        self.rng.shuffle(&mut ring);
        let kind =
            |index: usize| (self.body.variables[index].ty, self.body.variables[index].spread);
        let first = kind(*ring.first()?);
        ring.retain(|&index| kind(index) == first);
        ring.truncate(self.rng.usize(2..6));
        let mut values: Vec<Value> = ring.iter().map(|&index| self.read(index)).collect();
        values.rotate_left(1);
        ring.into_iter().zip(values).for_each(|(index, value)| self.write(index, value));
        Some(())
    }

    /// Branches on `condition`, in either polarity.
    fn branch(&mut self, condition: &Value, yes: Label, no: Label) {
        if self.one_in(4) {
            let inverse = self.with_constant("xor", condition, 1);
            self.body.function.branch(&inverse, no, yes);
        } else {
            self.body.function.branch(condition, yes, no);
        }
    }

    fn arm(&mut self, label: Label, place: Place, next: Label) {
        self.enter(label);
        self.scoped(place, Self::some_statements);
        self.body.function.jump(next);
    }

    fn conditional(&mut self) {
        let spread = self.any_spread();
        let (condition, place) = (self.value(I1, spread), self.behind(spread));
        let [yes, join] = [(); 2].map(|()| self.body.function.label());
        let no = if self.rng.bool() { self.body.function.label() } else { join };
        if self.rng.bool() {
            self.branch(&condition, yes, no);
        } else {
            self.branch(&condition, no, yes);
        }
        self.arm(yes, place, join);
        if no != join {
            self.arm(no, place, join);
        }
        self.enter(join);
    }

    /// Leaves a load under way across arms that issue different numbers of others. The wait after
    /// them must count for the arm with the fewest.
    fn loads_across_branch(&mut self) -> Option<()> {
        let spread = self.any_spread();
        let (condition, place) = (self.value(I1, spread), self.behind(spread));
        let outer = std::mem::replace(&mut self.body.spread, Spread::Divergent);
        let early = self.input(I32);
        let holders = [(); 2].map(|()| self.declare(I32.constant(0), Spread::Divergent));
        let [yes, no, join] = [(); 3].map(|()| self.body.function.label());
        self.branch(&condition, yes, no);
        for arm in [yes, no] {
            self.enter(arm);
            self.scoped(place, |this| {
                for &holder in &holders[..this.rng.usize(..=2)] {
                    let loaded = this.input(I32).expect("a dword fills its bytes");
                    this.write(holder, loaded);
                }
            });
            self.body.function.jump(join);
        }
        self.enter(join);
        self.body.spread = outer;
        let mut sum = self.with_constant("mul", &early?, 3);
        for holder in holders {
            let value = self.read(holder);
            sum = self.mixed(&sum, &value);
        }
        self.observe(&sum);
        Some(())
    }

    /// Sets a value under a condition, and later uses it under the same one.
    fn partly_defined(&mut self) {
        let (spread, ty) = (self.any_spread(), self.any_type());
        let (condition, place) = (self.value(I1, spread), self.behind(spread));
        let done = self.body.function.label();
        let nothing = Value::new(ty, self.pick(&["poison", "undef"]));
        let holder = self.declare(nothing, Spread::Divergent);
        let [sets, between, uses] = [(); 3].map(|()| self.body.function.label());
        self.branch(&condition, sets, between);
        self.enter(sets);
        self.scoped(place, |this| {
            let spread = this.pick(&[Spread::Mostly, Spread::Divergent]);
            let value = this.value(ty, spread);
            this.write(holder, value);
        });
        self.body.function.jump(between);
        self.enter(between);
        self.assign();
        self.branch(&condition, uses, done);
        self.enter(uses);
        self.scoped(place, |this| {
            let value = this.read(holder);
            this.observe(&value);
        });
        self.body.function.jump(done);
        self.enter(done);
    }

    /// Ends the block with a switch that may reach each target, the last by default.
    fn switch_to(&mut self, targets: &[Label], spread: Spread) {
        let ty = Ty::int(self.int_width().clamp(8, 64));
        let value = self.value(ty, spread);
        let (base, step) = (self.pick(&[0, 0, -3, 100]), self.pick(&[1, 1, 3]));
        let value = self.with_constant("and", &value, 7);
        let value = self.with_constant("mul", &value, step);
        let value = self.with_constant("add", &value, base);
        let mut keys: Vec<i64> = (0..8).map(|key| base + key * step).collect();
        self.rng.shuffle(&mut keys);
        keys.truncate(self.rng.usize(targets.len()..=8) - 1);
        let default = self.body.function.edge(targets[targets.len() - 1]);
        let cases = keys.iter().zip(targets.iter().cycle());
        let cases: Vec<_> = cases
            .map(|(&key, &to)| list([ty.constant(key).to_string(), self.body.function.edge(to)]))
            .collect();
        self.line(format!("switch {value}, {default} [ {} ]", cases.join(" ")));
    }

    fn switch(&mut self) {
        let spread = self.any_spread();
        let labels: Vec<Label> =
            (0..self.rng.u32(2..7)).map(|_| self.body.function.label()).collect();
        let (join, place) = (labels[labels.len() - 1], self.behind(spread));
        let reached =
            if labels.len() > 2 && self.rng.bool() { labels.len() - 1 } else { labels.len() };
        self.switch_to(&labels[..reached], spread);
        for pair in labels.windows(2) {
            let next = if self.one_in(4) { pair[1] } else { join };
            self.arm(pair[0], place, next);
        }
        self.enter(join);
    }

    /// Declares a counter that is uniform only if the lanes stay together in `body`.
    fn counter(&mut self, start: Value, body: Place) -> usize {
        self.declare(start, if body.uniform { Spread::Uniform } else { Spread::Mostly })
    }

    fn counted_loop(&mut self) {
        self.loop_around(|this| {
            this.statement();
            this.some_statements();
        });
    }

    /// Reads a word in a loop that writes nothing itself, but whose inner loop changes that word.
    fn reread_in_nest(&mut self) -> Option<()> {
        let ty = self.area_type()?;
        let (cell, start) = (self.area(ty), self.operand(I32));
        self.store(&start, &cell, 4);
        let sum = self.declare(I32.constant(0), Spread::Divergent);
        self.loop_around(|this| {
            let (before, seen) = (this.read(sum), this.load(I32, &cell, 4));
            let after = this.mixed(&before, &seen);
            this.write(sum, after);
            this.loop_around(|this| {
                let changed = this.with_constant("add", &seen, 77);
                this.store(&changed, &cell, 4);
            });
        });
        let sum = self.read(sum);
        self.observe(&sum);
        Some(())
    }

    fn loop_around(&mut self, body: impl FnOnce(&mut Self)) {
        let ty = Ty::int(self.pick(&[32, 32, 0]).max(self.int_width().clamp(8, 64)));
        let spread = self.any_spread();
        let (start, step): (i64, i64) =
            (self.pick(&[0, 0, 0, 5, -2]), self.pick(&[1, 1, 1, 2, 3, 4, -1, -3]));
        let is_constant = self.one_in(3);
        let longest = if self.body.is_kernel && self.body.loops.is_empty() && self.one_in(4) {
            40
        } else {
            5
        };
        let most_trips =
            if is_constant { self.rng.i64(1..=longest).min(100 / step.abs()) } else { 4 };
        let predicate = match (step > 0, start >= 0) {
            (true, true) => self.pick(&["ne", "slt", "sle", "ult", "ule"]),
            (true, false) => self.pick(&["ne", "slt", "sle"]),
            (false, _) => self.pick(&["ne", "sgt", "sge"]),
        };
        // The bound may lie anywhere within the last step.
        let short_by = match predicate {
            "ne" => 0,
            _ => {
                (self.rng.i64(0..step.abs()) + i64::from(predicate.ends_with('e'))) * step.signum()
            }
        };
        let end = if is_constant {
            ty.constant(start + step * most_trips - short_by)
        } else {
            let value = self.value(ty, spread);
            let extra = self.with_constant("and", &value, 3);
            let distance = self.with_constant("mul", &extra, step);
            self.with_constant("add", &distance, start + step - short_by)
        };
        let mut place = self.behind(spread);
        place.convergent &= self.rng.bool();

        let exit = self.body.function.label();
        let counter = self.counter(ty.constant(start), place);
        let [header, latch] = [(); 2].map(|()| self.body.function.label());
        self.body.function.jump(header);
        self.enter(header);
        let tests_first = self.rng.bool();
        self.scoped(place, |this| {
            let index = this.read(counter);
            let flags = this.pick(&["add", "add nsw"]);
            let next = this.with_constant(flags, &index, step);
            this.write(counter, next.clone());
            if tests_first {
                let (again, inside) =
                    (this.compare(predicate, &index, &end), this.body.function.label());
                this.branch(&again, inside, exit);
                this.enter(inside);
            }
            let spread = this.body.variables[counter].spread;
            this.remember(&index, spread);
            let outer = this.body.bounded.len();
            let last = start + step * (most_trips - 1);
            if start >= 0 && last >= 0 {
                this.body.bounded.push(Bounded {
                    value: index,
                    most: start.max(last) as u32,
                    spread,
                });
            }
            let next_trip = if tests_first && !place.convergent { header } else { latch };
            this.body.loops.push(Loop { targets: Some((exit, next_trip)), body: place });
            body(this);
            this.body.bounded.truncate(outer);
            this.body.loops.pop();
            this.body.function.jump(latch);
            this.enter(latch);
            if tests_first {
                this.body.function.jump(header);
            } else {
                let again = this.compare(predicate, &next, &end);
                this.branch(&again, header, exit);
            }
        });
        self.enter(exit);
    }

    /// Blocks that branch to one another at random, with several entries.
    fn tangle(&mut self) {
        let (spread, cyclic) =
            (self.any_spread(), self.has(Feature::Irreducible) && !self.one_in(3));
        let mut place = self.behind(spread);
        place.convergent &= !cyclic;
        let exit = self.body.function.label();
        let budget = I32.constant(self.rng.u32(3..9));
        let fuel = self.counter(budget, place);
        let mut nodes: Vec<Label> =
            (0..self.rng.u32(2..6)).map(|_| self.body.function.label()).collect();
        let count = nodes.len();
        let entries = self.rng.usize(2..=count);
        if entries > 2 && self.has(Feature::Switches) {
            self.switch_to(&nodes[..entries], spread);
        } else {
            let condition = self.value(I1, spread);
            self.branch(&condition, nodes[0], nodes[entries - 1]);
        }
        nodes.push(exit);
        self.body.loops.push(Loop { targets: None, body: place });
        for index in 0..count {
            self.enter(nodes[index]);
            self.scoped(place, |this| {
                this.some_statements();
                let own = if this.one_in(3) { Spread::Uniform } else { spread };
                let mut condition = this.value(I1, own);
                if cyclic {
                    let left = this.read(fuel);
                    let left = this.with_constant("sub", &left, 1);
                    let may_go_back = this.compare("sgt", &left, &I32.constant(0));
                    condition = this.binary("and", &condition, &may_go_back);
                    this.write(fuel, left);
                }
                let anywhere = this.rng.usize(if cyclic { 0 } else { index + 1 }..=count);
                let skips = this.body.function.is_reached(nodes[index + 1]);
                let onward = if skips { this.rng.usize(index + 1..=count) } else { index + 1 };
                this.branch(&condition, nodes[anywhere], nodes[onward]);
            });
        }
        self.body.loops.pop();
        self.enter(exit);
    }

    /// A conditional `break` or `continue` of any enclosing loop, or a return.
    fn jump_out(&mut self) -> Option<()> {
        let depth = self.body.loops.len();
        let returns = self.one_in(if depth == 0 { 4 } else { 8 });
        let outermost = if returns { 0 } else { depth.checked_sub(self.pick(&[1, 1, 1, 2, 3]))? };
        let (left, here) = (&self.body.loops[outermost..], self.body.place);
        let stays_uniform = left.iter().any(|each| each.body.uniform);
        // From deeper in, folding a condition could turn convergent code into a way out of the loop.
        let too_deep =
            left.iter().any(|each| each.body.convergent && each.body.nesting != here.nesting);
        if too_deep || (stays_uniform && !here.uniform) {
            return None;
        }
        let targets = if returns { None } else { Some(left[0].targets?) };
        let target = targets.map(|(exit, next_trip)| self.pick(&[exit, exit, next_trip]));

        let spread = if stays_uniform { Spread::Uniform } else { self.any_spread() };
        let mut condition = self.value(I1, spread);
        // Most lanes should stay, or the code after this would seldom run.
        for _ in 0..if returns { 2 } else { self.rng.u32(..2) } {
            let bit = self.value(I32, spread);
            let bit = self.cast("trunc", &bit, I1);
            condition = self.binary("and", &condition, &bit);
        }
        let stay = self.body.function.label();
        if let Some(target) = target.filter(|_| self.rng.bool()) {
            self.branch(&condition, target, stay);
        } else {
            let (leave, place) =
                (self.body.function.label(), Place { convergent: false, ..self.behind(spread) });
            self.branch(&condition, leave, stay);
            let variables = self.body.variables.clone();
            self.enter(leave);
            self.scoped(place, |this| {
                this.assign();
                match target {
                    Some(target) => this.body.function.jump(target),
                    None => this.leave(false),
                }
            });
            self.body.variables = variables;
            self.body.some_lanes_returned |= returns && !place.uniform;
        }
        self.enter(stay);
        Some(())
    }
}
