//! OpenCL's built-in functions, for Intel.

use super::types::{I1, I32, Scalar, Ty, Value, list};
use super::{Generator, Spread};

/// How a mangled name spells a scalar type.
fn mangled(ty: Ty, is_signed: bool) -> &'static str {
    match (ty.scalar, is_signed) {
        (Scalar::Int(8), true) => "c",
        (Scalar::Int(8), false) => "h",
        (Scalar::Int(16), true) => "s",
        (Scalar::Int(16), false) => "t",
        (Scalar::Int(32), true) => "i",
        (Scalar::Int(32), false) => "j",
        (Scalar::Int(_), true) => "l",
        (Scalar::Int(_), false) => "m",
        _ => "f",
    }
}

impl Generator {
    fn builtin_text(
        &mut self,
        result: &str,
        name: &str,
        parameters: &str,
        args: &[&Value],
    ) -> String {
        let (symbol, types) =
            (format!("@_Z{}{name}{parameters}", name.len()), args.iter().map(|it| it.ty));
        self.declarations
            .insert(format!("declare spir_func {result} {symbol}({}) convergent", list(types)));
        format!("call spir_func {result} {symbol}({})", list(args))
    }

    fn builtin(&mut self, ty: Ty, name: &str, parameters: &str, args: &[&Value]) -> Value {
        let text = self.builtin_text(&ty.to_string(), name, parameters, args);
        self.emit(ty, text)
    }

    pub(super) fn opencl_barrier(&mut self) {
        const LOCAL_AND_GLOBAL: u32 = 3;
        let text = self.builtin_text("void", "barrier", "j", &[&I32.constant(LOCAL_AND_GLOBAL)]);
        self.line(text);
    }

    /// A function of integers of any width, as an `i32`.
    pub(super) fn opencl_integer(&mut self) -> Value {
        let ty = Ty::int(self.int_width().next_power_of_two().clamp(8, 64));
        let (name, count) = self.pick(&[
            ("abs", 1),
            ("clz", 1),
            ("ctz", 1),
            ("popcount", 1),
            ("abs_diff", 2),
            ("add_sat", 2),
            ("sub_sat", 2),
            ("hadd", 2),
            ("rhadd", 2),
            ("min", 2),
            ("max", 2),
            ("mul_hi", 2),
            ("rotate", 2),
            ("mad_hi", 3),
            ("mad_sat", 3),
            ("bitselect", 3),
            ("select", 3),
        ]);
        let args: Vec<Value> =
            (0..count).map(|at| if at == 0 { self.operand(ty) } else { self.second(ty) }).collect();
        let parameters = mangled(ty, self.rng.bool()).repeat(count);
        let mut result = self.builtin(ty, name, &parameters, &args.iter().collect::<Vec<_>>());
        if ty.width() == 64 && self.rng.bool() {
            result = self.with_constant("lshr", &result, 32);
        }
        self.resize("sext", &result, 32)
    }

    /// `ty` is `i32`, `i64` or `float`. A sub-group has at least 8 lanes.
    pub(super) fn sub_group_operation(&mut self, ty: Ty) -> Value {
        let whole = self.all_lanes_present() && self.group_size.is_multiple_of(32);
        let divergent = self.body.spread == Spread::Divergent;
        let letter = mangled(ty, self.rng.bool());
        let kind = self.rng.u32(..8);
        if ty.is_int() && kind < 2 {
            let condition = self.divergent_operand(I1);
            let vote = self.cast("zext", &condition, I32);
            let result = if kind == 0 {
                let name = self.pick(&["sub_group_non_uniform_any", "sub_group_non_uniform_all"]);
                let truth = self.builtin(I32, name, "i", &[&vote]);
                let truth = self.compare("ne", &truth, &I32.constant(0));
                self.cast("zext", &truth, I32)
            } else {
                let mask = self.builtin(I32.vector(4), "sub_group_ballot", "i", &[&vote]);
                self.extract(&mask, &I32.constant(0))
            };
            return self.resize("zext", &result, ty.width());
        }
        let value = self.divergent_operand(ty);
        match kind {
            2..=4 if whole => {
                let (name, spread) = match kind {
                    3 if divergent => ("sub_group_shuffle", Spread::Divergent),
                    4 if divergent => ("sub_group_shuffle_xor", Spread::Divergent),
                    _ => ("sub_group_broadcast", Spread::Uniform),
                };
                let lane = self.value(I32, spread);
                let lane = self.with_constant("and", &lane, 7);
                self.builtin(ty, name, &format!("{letter}j"), &[&value, &lane])
            }
            5 | 6 if self.all_lanes_present() && ty.is_int() => {
                let reach = ["reduce", "scan_inclusive", "scan_exclusive"];
                let reach = self.pick(&reach[..if divergent { 3 } else { 1 }]);
                let name = format!("sub_group_{reach}_{}", self.pick(&["add", "min", "max"]));
                self.builtin(ty, &name, letter, &[&value])
            }
            _ => self.builtin(ty, "sub_group_broadcast_first", letter, &[&value]),
        }
    }
}
