//! Functions that a compiler cannot inline: they recurse, or are called through a pointer.

use super::types::{I1, I32, list};
use super::{Family, Generator, Helper};

const STATE: &str = "{ i8, i32 }";
const BY_VALUE: &str = "byval({ i8, i32 }) align 4";

impl Generator {
    /// Two functions that call each other `%depth` times, and then the helper. They pass a struct
    /// by value on the way down, change their own copy of it, and mix it into the checksum on the
    /// way up. Some keep their value meanwhile in memory whose size depends on it, but not on
    /// Intel: OpenCL has no such arrays.
    pub(super) fn recursive_pair(&mut self, helper: &Helper, parameters: &str) -> String {
        let (name, pair) = (&helper.name, format!("{{ {}, i32 }}", helper.result));
        let (ptr, space) = self.family.dialect().stack;
        let mut function = |own: &str, other: &str, factor: u32| {
            let place = match self.family != Family::Intel && self.one_in(3) {
                true => format!(
                    "%last = and i32 %old, 7
  %count = add i32 %last, 1
  %array = alloca i32, i32 %count, align {}{space}
  %place = getelementptr i32, {ptr} %array, i32 %last
  store i32 %new, {ptr} %place",
                    self.pick(&[4, 64])
                ),
                false => format!("%place = getelementptr i8, {ptr} %field, i32 0"),
            };
            format!(
                "define internal {pair} {name}.{own}(i32 %depth, {ptr} {BY_VALUE} %state, {parameters}) {{
entry:
  %field = getelementptr {STATE}, {ptr} %state, i32 0, i32 1
  %old = load i32, {ptr} %field
  %new = mul i32 %old, {factor}
  store i32 %new, {ptr} %field
  {place}
  %done = icmp eq i32 %depth, 0
  br i1 %done, label %bottom, label %deeper
bottom:
  %plain = call {pair} {name}({parameters})
  ret {pair} %plain
deeper:
  %less = sub i32 %depth, 1
  %inner = call {pair} {name}.{other}(i32 %less, {ptr} {BY_VALUE} %state, {parameters})
  %sum = extractvalue {pair} %inner, 1
  %kept = load i32, {ptr} %place
  %mixed = xor i32 %sum, %kept
  %outer = insertvalue {pair} %inner, i32 %mixed, 1
  ret {pair} %outer
}}"
            )
        };
        function("even", "odd", 3) + "\n" + &function("odd", "even", 5)
    }

    /// The callee, and the arguments before the helper's own, for a call into its recursive pair.
    pub(super) fn enter_recursion(&mut self, helper: &Helper) -> (String, String) {
        let (name, depth, seed) = (&helper.name, self.below(4), self.operand(I32));
        let (ptr, space) = self.family.dialect().stack;
        let state = self.body.function.entry_alloca(&format!("{STATE}{space}"));
        self.line(format!("store {STATE} {{ i8 1, i32 0 }}, {ptr} {state}"));
        let field = self
            .body
            .function
            .named(&format!("getelementptr {STATE}, {ptr} {state}, i32 0, i32 1"));
        self.line(format!("store {seed}, {ptr} {field}"));
        let callee = if self.one_in(2) {
            let choice = self.operand(I1);
            self.body.function.named(&format!("select {choice}, ptr {name}.even, ptr {name}.odd"))
        } else {
            format!("{name}.even")
        };
        (callee, list([depth.to_string(), format!("{ptr} {BY_VALUE} {state}")]) + ", ")
    }
}
