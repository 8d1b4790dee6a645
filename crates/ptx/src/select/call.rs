//! Calls, parameters and results, all of which pass through `.param` variables.

use ir::{Op, Parameter, Symbol, Type, Value};

use super::Selector;
use super::memory::Place;
use crate::names::LOCAL;
use crate::registers::result;
use crate::signature::{Declared, Numbered, RESULT, parameter_name, prototype_of};
use crate::text::List;

const RETURNED: Numbered<'_> = Numbered(LOCAL, "returned", 0);

fn argument_name(index: usize) -> Numbered<'static> {
    Numbered(LOCAL, "argument", index as u32)
}

fn pieces<'a>(
    parameter: &'a Parameter,
    name: Numbered<'a>,
) -> impl Iterator<Item = (Place<'a>, Type)> {
    let start = Place::parameter(name, parameter.align_log2);
    parameter.pieces.iter().map(move |&(offset, ty)| (start.further(offset), ty))
}

impl<'a> Selector<'a> {
    /// Where each `Op::Param` of a function lies.
    pub(super) fn parameter_pieces(&self) -> Vec<Place<'a>> {
        let (name, parameters) = (self.name, prototype_of(self.unit, self.func).parameters.iter());
        let all =
            parameters.enumerate().flat_map(|(index, it)| pieces(it, parameter_name(name, index)));
        all.map(|(place, _)| place).collect()
    }

    fn pass(
        &mut self,
        parameter: &Parameter,
        name: Numbered<'_>,
        values: &mut impl Iterator<Item = Value>,
    ) {
        for ((place, ty), value) in pieces(parameter, name).zip(values) {
            let operand = self.operand(value);
            self.store(place, ty, operand);
        }
    }

    pub(super) fn ret(&mut self, terminator: Value) {
        if self.func.kernel.is_none()
            && let Some(result) = &prototype_of(self.unit, self.func).result
        {
            self.pass(result, RESULT, &mut self.func.args(terminator).iter().copied());
        }
        emit!(self, "ret";);
    }

    pub(super) fn call(&mut self, value: Value, results: &[Value]) {
        let (func, module) = (self.func, self.unit.module);
        let mut args = func.args(value).iter().copied();
        let (prototype, callee) = match func[value].op {
            Op::Call(id) => (
                prototype_of(self.unit, &module.functions[id]),
                Ok(self.unit.name(Symbol::Func(id))),
            ),
            Op::CallIndirect(id) => {
                let address = self.register(args.next().expect("the address comes first"));
                (&module.prototypes[id], Err((address, self.new_label("prototype"))))
            }
            _ => unreachable!("only calls come here"),
        };
        put!(self.out, "\t{\n");
        for (index, parameter) in prototype.parameters.iter().enumerate() {
            emit!(self, Declared(parameter, argument_name(index)););
        }
        if let Some(result) = &prototype.result {
            emit!(self, Declared(result, RETURNED););
        }
        if let Err((_, label)) = callee {
            put!(self.out, "\t", label, ": .callprototype ");
            if let Some(result) = &prototype.result {
                put!(self.out, "(", Declared(result, "_"), ") ");
            }
            put!(
                self.out,
                "_ (",
                List(prototype.parameters.iter().map(|it| Declared(it, "_"))),
                ");\n"
            );
        }
        for (index, parameter) in prototype.parameters.iter().enumerate() {
            self.pass(parameter, argument_name(index), &mut args);
        }
        put!(self.out, if callee.is_ok() { "\tcall.uni " } else { "\tcall " });
        if prototype.result.is_some() {
            put!(self.out, "(", RETURNED, "), ");
        }
        let arguments = List((0..prototype.parameters.len()).map(argument_name));
        match callee {
            Ok(name) => put!(self.out, name, ", (", arguments, ");\n"),
            Err((address, label)) => put!(self.out, address, ", (", arguments, "), ", label, ";\n"),
        }
        for (index, (place, ty)) in
            prototype.result.iter().flat_map(|it| pieces(it, RETURNED)).enumerate()
        {
            if let Some(value) = result(func, results, index) {
                let to = self.result(value);
                self.load(place, ty, to);
            }
        }
        put!(self.out, "\t}\n");
    }
}
