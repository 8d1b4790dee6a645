//! Debug information in vISA text, as comments that the finalizer passes over.
//!
//! An address of code is its line in the file.

use debug::Place;
use dwarf::{Expression, FixupTarget};
use ir::{Module, put};

use super::{Described, Reading, SURFACES, Storage, Storages, by_run};
use crate::Program;

impl Storages for Vec<Storage> {
    fn read(&self, place: Place) -> (Expression, Reading) {
        let &Storage { ref variables, run_lanes, offset, stride, bytes, reading } =
            &self[place as usize];
        let read = |run: usize, lane: Expression| {
            let register = Expression::new().constant(variables[run].into());
            let bit = match stride {
                0 => Expression::new().constant(8 * u64::from(offset)),
                _ => lane.times(8 * u64::from(stride)).plus(8 * i64::from(offset)),
            };
            register.then(&bit).intel_register_bits(8 * bytes as u8)
        };
        (by_run(variables.len(), run_lanes, &read), reading)
    }

    fn surface(&self, index: u8) -> Expression {
        Expression::new().register_value(u64::from(SURFACES) + u64::from(index), 0)
    }
}

pub fn append_sections(module: &Module, program: &Program, out: &mut String) {
    let mut described = Described::new(module, program);
    let kernels = program.kernels.iter().map(|kernel| (&kernel.bodies, kernel.simd));
    let mut headings =
        (1..).zip(out.lines()).filter(|(_, line)| line.starts_with(".function")).map(|it| it.0);
    let mut starts = Vec::new();
    for (bodies, lanes) in
        kernels.chain(program.functions.iter().map(|function| (&function.bodies, function.simd)))
    {
        // The first body's own label comes before its code.
        let first = headings.next().map(|heading: u64| heading + 2);
        for (body, start) in
            bodies.iter().zip(first.into_iter().chain(headings.by_ref().map(|heading| heading + 1)))
        {
            let function = match &body.account {
                Some(account) => described.add_code(body, &account.code, &account.storage),
                None => {
                    let locs =
                        body.instructions.iter().map(|&(line, loc)| (line - body.lines.start, loc));
                    described.add_lines(body, locs, body.lines.len() as u32)
                }
            };
            function.lanes = lanes;
            starts.push(start);
        }
    }
    for section in described.write(0) {
        let name = section.name;
        for fixup in &section.fixups {
            if let FixupTarget::Symbol(index) = fixup.target {
                put!(
                    out,
                    "//@ debug_address ",
                    name,
                    " offset=",
                    fixup.offset,
                    " target=",
                    program.variables[index as usize].symbol.as_str(),
                    "\n"
                );
            }
        }
        put!(out, "//@ debug ", name, " data=");
        crate::listing::put_hexadecimal(out, &section.resolve(|function| starts[function], |_| 0));
        out.push('\n');
    }
}
