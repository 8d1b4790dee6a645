//! Declarations and attributes.

use ir::text::Piece;
use ir::{EntityRef, Symbol, put};

use smallvec::SmallVec;

use super::{Heading, Printer};
use crate::mir::{Class, Origin, Ty, Var, VarData};
use crate::names::Name;

/// How the instructions use a variable.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// A bit for each [`Ty`].
    types: u16,
    /// A message reads or writes it, so it starts a register.
    pub is_payload: bool,
    /// A message reads this much of it.
    pub least_bytes: u8,
}

impl Usage {
    pub fn note(&mut self, ty: Ty) {
        self.types |= 1 << ty as u16;
    }

    fn types(self) -> impl Iterator<Item = Ty> {
        Ty::ALL.into_iter().filter(move |&ty| self.types >> ty as u16 & 1 != 0)
    }
}

/// A run of a variable's lanes, as a type.
#[derive(Clone, Copy)]
pub struct Variable(pub Var, pub u32, pub Ty);

impl Piece for Variable {
    #[inline]
    fn put(self, out: &mut String) {
        let Self(var, run, ty) = self;
        put!(out, ["V", "W", "X", "Y"][run as usize], var.as_u32(), "_", ty.name());
    }
}

pub struct Predicate(pub Var);

impl Piece for Predicate {
    /// `P0` is vISA's own.
    fn put(self, out: &mut String) {
        put!(out, "P", self.0.as_u32() + 1);
    }
}

impl Printer<'_> {
    pub(super) fn declare(&mut self, heading: Heading<'_>, out: &mut String) {
        self.callees.sort_unstable();
        self.callees.dedup();
        for &id in self
            .callees
            .iter()
            .filter(|&&id| !matches!(heading, Heading::Function(own) if own == id))
        {
            put!(out, ".funcdecl \"", Name(self.module, Symbol::Func(id)), "\"\n");
        }
        let mut inputs = Vec::new();
        for (var, &data) in &self.unit.vars {
            // The finalizer counts the local ids by their declarations.
            if matches!(data.origin, Origin::LocalId(_)) {
                self.usages[var.index()].note(Ty::Uw);
            }
            let Some(base) = self.usages[var.index()].types().next() else { continue };
            let size = self.declare_variable(var, data, base, out);
            let offset = match (data.origin, heading) {
                (Origin::LocalId(axis), _) => Some(u32::from(axis) * size),
                (Origin::Input(kind), Heading::Kernel(kernel)) => {
                    let input = kernel.inputs.iter().find(|input| input.kind == kind);
                    input.map(|input| kernel.per_thread_bytes + input.offset)
                }
                _ => None,
            };
            inputs.extend(
                offset.map(|offset| {
                    (self.target.register_bytes + offset, size, Variable(var, 0, base))
                }),
            );
        }
        for (index, &lanes) in self.addresses.iter().enumerate() {
            put!(out, ".decl A", index, " v_type=A num_elts=", lanes, "\n");
        }
        out.push_str(".decl S0 v_type=S num_elts=1\n.decl T6 v_type=T num_elts=1\n");
        inputs.sort_unstable_by_key(|input| input.0);
        for (offset, size, name) in inputs {
            put!(out, ".input ", name, " offset=", offset, " size=", size, "\n");
        }
        put!(out, ".kernel_attr Target=\"3d\"\n.kernel_attr SimdSize=", self.shape.width, "\n");
        match heading {
            Heading::Kernel(kernel) => {
                put!(out, ".kernel_attr PerThreadInputSize=", kernel.per_thread_bytes, "\n");
            }
            Heading::Function(_) => {
                let [arguments, results] = self.unit.passed.map(|count| self.registers_of(count));
                put!(
                    out,
                    ".kernel_attr ArgSize=",
                    arguments,
                    "\n.kernel_attr RetValSize=",
                    results,
                    "\n"
                );
            }
        }
    }

    /// For each variable, how many declarations come before the first of each of its runs.
    pub(super) fn declaration_numbers(&self) -> Vec<SmallVec<[u32; 2]>> {
        let mut next = 0;
        let numbers = |(data, usage): (&VarData, &Usage)| {
            let types = usage.types.count_ones();
            let runs = (0..self.run_count(data.class)).take_while(|_| types > 0);
            let numbers: SmallVec<_> = runs.map(|run| next + run * types).collect();
            next += numbers.len() as u32 * types;
            numbers
        };
        self.unit.vars.values().zip(self.usages.iter()).map(numbers).collect()
    }

    fn run_count(&self, class: Class) -> u32 {
        if class == Class::Uniform { 1 } else { self.shape.width / self.run_of(class) }
    }

    /// Gives the bytes of one run.
    fn declare_variable(&self, var: Var, data: VarData, base: Ty, out: &mut String) -> u32 {
        if data.class.is_predicate() {
            put!(out, ".decl ", Predicate(var), " v_type=P num_elts=", self.shape.width, "\n");
            return 0;
        }
        let (usage, lanes, register) =
            (self.usages[var.index()], self.run_of(data.class), self.target.register_bytes);
        let mut size = lanes * u32::from(data.bytes) * u32::from(data.components);
        size = size.max(usage.least_bytes.into());
        if matches!(data.origin, Origin::LocalId(_)) {
            size = size.max(register);
        }
        let is_small = data.class == Class::Uniform && !usage.is_payload && size < register;
        let align = match if is_small { data.bytes.into() } else { register } {
            2 => "word",
            4 => "dword",
            8 => "qword",
            32 => "hword",
            _ => "wordx32",
        };
        let runs = self.run_count(data.class);
        for (run, ty) in (0..runs).flat_map(|run| usage.types().map(move |ty| (run, ty))) {
            put!(out, ".decl ", Variable(var, run, ty), " v_type=G type=", ty.name());
            put!(out, " num_elts=", size / ty.bytes(), " align=", align);
            match data.origin {
                Origin::Alias(name) => put!(out, " alias=<", name, ", 0>"),
                _ if ty != base => put!(out, " alias=<", Variable(var, run, base), ", 0>"),
                _ => {}
            }
            out.push('\n');
        }
        size
    }
}
