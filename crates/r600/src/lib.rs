//! The back end for the VLIW Radeons. [`compile`] lists its passes.

mod allocate;
mod clean;
mod emit;
mod frame;
mod legalize;
mod mir;
mod origins;
mod schedule;
mod select;
mod structure;

use ir::{Error, Func, Function, Linkage, Module, Passes, Shader};
use r600_isa::config::{Config, Stage};
use r600_isa::{MAX_REGISTERS, Object, Processor, SymbolKind};

use crate::frame::{Constants, Frame};

/// How far past the oldest waiting instruction the scheduler looks, on each try. Less far makes
/// more bundles, and needs fewer registers.
const WINDOWS: [u32; 3] = [128, 24, 1];

const MAX_WORDS: usize = 1 << 22;

/// What the passes keep between functions, to reuse its memory.
#[derive(Default)]
pub struct Context {
    opt: opt::Context,
    select: select::Context,
    machine: mir::Function,
    scheduler: schedule::Scheduler,
}

/// Compiles the kernels and shaders of a module. Its other functions are only inlined.
pub fn compile(
    module: &mut Module,
    processor: &'static Processor,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<Object, Error> {
    let mut object = Object::new(processor);
    let constants = Constants::place(&module.globals, &mut object)?;
    let mut rows = Vec::new();
    for id in module.functions.keys() {
        if module.functions[id].kernel.is_some() {
            rows.push(compile_function(module, id, &constants, &mut object, cx, passes)?);
        }
    }
    if !module.locations.files.is_empty() {
        add_line_tables(&mut object, &module.locations, &rows);
    }
    Ok(object)
}

/// `rows` has those of each function.
fn add_line_tables(object: &mut Object, locations: &ir::Locations, rows: &[Vec<dwarf::Row>]) {
    let symbols: Vec<_> = object.functions().map(|(symbol, _)| symbol).collect();
    let functions = symbols.iter().zip(rows).map(|(symbol, rows)| dwarf::Function {
        name: &symbol.name,
        size: symbol.size,
        rows,
        ..Default::default()
    });
    let sections = dwarf::Unit::new(
        dwarf::Format::Amd,
        &debug::files(locations),
        &functions.collect::<Vec<_>>(),
    )
    .write();
    // No linker moves the text, so its offsets need no relocation.
    let resolve = |section: dwarf::Section| {
        (section.name.to_owned(), section.resolve(|index| symbols[index].offset.into(), |_| 0))
    };
    object.debug = sections.into_iter().map(resolve).collect();
}

fn stage_of(func: &Function, processor: &Processor) -> Result<Stage, Error> {
    match func.kernel.as_ref().and_then(|kernel| kernel.shader) {
        Some(Shader::Pixel) => Ok(Stage::Pixel),
        Some(_) => Ok(Stage::Vertex),
        None if processor.runs_kernels() => Ok(Stage::Kernel),
        None => {
            let name = processor.name;
            let message =
                format!("{name} runs only vertex and pixel shaders; kernels need cedar or later");
            Err(Error::new(func.loc, message))
        }
    }
}

/// Gives its line rows.
fn compile_function(
    module: &mut Module,
    id: Func,
    constants: &Constants,
    object: &mut Object,
    cx: &mut Context,
    passes: &mut Passes,
) -> Result<Vec<dwarf::Row>, Error> {
    let Context { opt, select, machine, scheduler } = cx;
    let processor = object.processor;
    let stage = stage_of(&module.functions[id], processor)?;
    opt::optimize(module, id, opt, passes)?;
    let func = &mut module.functions[id];
    passes.run("legalize", func, |func| legalize::legalize(func, processor, opt))?;
    let prepared = opt::prepare(func, opt, passes)?;

    let frame = Frame::new(func, stage, &module.globals, constants, prepared)?;
    let plan = passes.timed("structure", || structure::plan(func, &prepared.cfg))?;
    passes.run("select", machine, |machine| {
        select::select(func, prepared, &frame, &plan, processor, machine, select)
    })?;
    passes.run("dead-code", machine, |machine| {
        clean::remove_dead_code(machine);
        Ok(())
    })?;
    passes.optional("copies", machine, clean::remove_copies)?;

    let fitted = WINDOWS.into_iter().find_map(|window| {
        passes.timed("schedule", || scheduler.schedule(machine, processor, window));
        passes.timed("allocate", || allocate::allocate(machine, &scheduler.schedule, &frame))
    });
    let registers = fitted.ok_or_else(|| {
        let message = format!(
            "this needs more than the {MAX_REGISTERS} registers of four dwords that a lane has"
        );
        Error::new(func.loc, message)
    })?;
    let code = passes
        .timed("encode", || emit::emit(machine, &scheduler.schedule, &registers, processor, stage));
    if code.words.len() > MAX_WORDS {
        return Err(Error::new(func.loc, "this has more code than a clause's address reaches"));
    }
    let config = Config {
        stage,
        registers: registers.count,
        stack_size: u8::try_from(code.stack_size).map_err(|_| {
            Error::new(func.loc, "loops nest too deeply for the control-flow stack")
        })?,
        kills_pixels: machine.insts.iter().any(|inst| inst.action == mir::Action::Kill),
        lds_bytes: frame.lds_bytes,
    };
    let kind = SymbolKind::Function(config.settings(processor));
    object.begin(func.name.clone(), kind, func.linkage != Linkage::Internal);
    object.text.extend(code.words.iter().flat_map(|word| word.to_le_bytes()));
    object.end();
    Ok(debug::line_rows(&module.locations, code.lines))
}
