//! One method for each form of instruction.

use super::types::{FLAT, I1, I8, I32, PRIVATE, Scalar, Ty, Value, list};
use super::{Family, Generator};

impl Generator {
    pub(super) fn emit(&mut self, ty: Ty, text: String) -> Value {
        Value::new(ty, self.body.function.named(&text))
    }

    pub(super) fn line(&mut self, text: String) {
        self.body.function.line(text);
    }

    pub(super) fn binary(&mut self, opcode: &str, a: &Value, b: &Value) -> Value {
        self.emit(a.ty, format!("{opcode} {a}, {}", b.name))
    }

    pub(super) fn with_constant(&mut self, opcode: &str, a: &Value, b: impl Into<i64>) -> Value {
        self.binary(opcode, a, &a.ty.constant(b))
    }

    pub(super) fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        let opcode = if a.ty.is_float() { "fcmp" } else { "icmp" };
        self.emit(a.ty.with(I1.scalar), format!("{opcode} {predicate} {a}, {}", b.name))
    }

    pub(super) fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        self.emit(yes.ty, format!("select {condition}, {yes}, {no}"))
    }

    pub(super) fn cast(&mut self, opcode: &str, value: &Value, to: Ty) -> Value {
        if value.ty == to {
            value.clone()
        } else {
            self.emit(to, format!("{opcode} {value} to {to}"))
        }
    }

    /// Truncates, or extends by `extension`.
    pub(super) fn resize(&mut self, extension: &str, value: &Value, width: u32) -> Value {
        let opcode = if width < value.ty.width() { "trunc" } else { extension };
        self.cast(opcode, value, value.ty.with_width(width))
    }

    pub(super) fn extract(&mut self, vector: &Value, index: &Value) -> Value {
        self.emit(vector.ty.element(), format!("extractelement {vector}, {index}"))
    }

    /// Declares `llvm.{name}`, and returns the text of a call to it.
    pub(super) fn call_text(&mut self, result: &str, name: &str, args: &[&Value]) -> String {
        let types = list(args.iter().map(|arg| arg.ty));
        self.declarations.insert(format!("declare {result} @llvm.{name}({types})"));
        format!("call {result} @llvm.{name}({})", list(args))
    }

    pub(super) fn intrinsic(&mut self, ty: Ty, name: &str, args: &[&Value]) -> Value {
        let text = self.call_text(&ty.to_string(), name, args);
        self.emit(ty, text)
    }

    /// An intrinsic that is named after the type of its first argument, and returns that type.
    pub(super) fn overloaded(&mut self, name: &str, args: &[&Value]) -> Value {
        self.intrinsic(args[0].ty, &format!("{name}.{}", args[0].ty.suffix()), args)
    }

    pub(super) fn effect(&mut self, name: &str, args: &[&Value]) {
        let text = self.call_text("void", name, args);
        self.line(text);
    }

    /// Both fields of the pair that `text` gives.
    pub(super) fn pair(&mut self, first: Ty, second: Ty, text: &str) -> [Value; 2] {
        let pair = self.body.function.named(text);
        [(0, first), (1, second)].map(|(field, ty)| {
            self.emit(ty, format!("extractvalue {{ {first}, {second} }} {pair}, {field}"))
        })
    }

    /// The address of element `index`, which must lie in the object.
    pub(super) fn element_at(&mut self, element: Ty, base: &Value, index: &Value) -> Value {
        let flag = self.pick(&["", "inbounds "]);
        self.emit(base.ty, format!("getelementptr {flag}{element}, {base}, {index}"))
    }

    pub(super) fn byte_at(&mut self, base: &Value, offset: u32) -> Value {
        self.element_at(I8, base, &I32.constant(offset))
    }

    pub(super) fn flat(&mut self, pointer: &Value) -> Value {
        self.cast("addrspacecast", pointer, self.flat_type())
    }

    pub(super) fn flat_type(&self) -> Ty {
        Ty::ptr(self.family.dialect().flat)
    }

    pub(super) fn alloca(&mut self, ty: &str) -> Value {
        if self.family == Family::Intel {
            return self.emit(Ty::ptr(0), format!("alloca {ty}, align 16"));
        }
        if self.family == Family::Nvidia {
            let generic = self.emit(Ty::ptr(FLAT), format!("alloca {ty}, align 16"));
            let space = self.pick(&[FLAT, FLAT, FLAT, PRIVATE]);
            return self.cast("addrspacecast", &generic, Ty::ptr(space));
        }
        let text = format!("alloca {ty}, align 16, addrspace({PRIVATE})");
        self.emit(Ty::of(Scalar::Ptr(PRIVATE)), text)
    }

    pub(super) fn load(&mut self, ty: Ty, pointer: &Value, align: u32) -> Value {
        self.emit(ty, format!("load {ty}, {pointer}, align {align}"))
    }

    pub(super) fn store(&mut self, value: &Value, pointer: &Value, align: u32) {
        self.line(format!("store {value}, {pointer}, align {align}"));
    }
}
