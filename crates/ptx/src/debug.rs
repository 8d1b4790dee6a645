//! Full debug information: `.loc` at each statement, labels, and the DWARF sections that name them.
//!
//! The text is written as it is without any, and these are put in at the end. An offset in code is
//! the number of an instruction of the IR that has text. Every `.loc` with a line is a statement,
//! so code that belongs elsewhere gets line 0, and its own place in a comment.

use std::collections::BTreeSet;

use debug::{Code, Graph, Merge, Place, Step, View, Word, Words};
use dwarf::{Expression, FixupTarget, Home};
use ir::{Block, Cfg, EntityRef, Func, Function, Loc, Op, Space, Symbol, Value};
use rustc_hash::FxHashMap;

use crate::module::Unit;
use crate::names::LOCAL;
use crate::registers::{Class, Register, Registers};

/// Marks the place of a register that is written once.
const DEFINED: Place = 1 << 31;
const REGISTER_CLASS: u8 = 2;

/// What selection wrote, in order.
#[derive(Clone, Copy)]
pub enum Written {
    Block(Block),
    /// Text that starts here in the body. Without a value, no statement can start with it.
    Text(usize, Loc, Option<Value>),
    Result(Value),
    Copy(Register),
}

/// One function, until the module is finished.
pub struct Described {
    id: Func,
    code: debug::Described,
    /// For each offset, and for the end, the place in the module's text.
    positions: Vec<usize>,
}

#[derive(Default)]
pub struct Debug {
    functions: Vec<Described>,
    missed: debug::Missed,
    /// The slots of the functions so far. Their names are numbered through the module.
    pub slots: u32,
}

struct Homes<'a> {
    func: &'a Function,
    /// By place, without and with [`DEFINED`].
    registers: [Vec<Register>; 2],
    /// The number of the function's first slot as a symbol.
    first_slot: u32,
}

fn address_class(space: Space) -> Option<u8> {
    Some(match space {
        Space::Constant => 4,
        Space::Global => 5,
        Space::Private => 6,
        Space::Parameter => 7,
        Space::Shared => 8,
        Space::Flat => 12,
        Space::Cluster => return None,
    })
}

impl Homes<'_> {
    /// Its name, read as a number.
    fn number(&self, place: Place) -> Option<u64> {
        let mut name = String::new();
        put!(&mut name, self.registers[usize::from(place >= DEFINED)][(place & !DEFINED) as usize]);
        (name.len() <= 8)
            .then(|| name.bytes().fold(0, |number, byte| number << 8 | u64::from(byte)))
    }
}

impl debug::Target for Homes<'_> {
    fn words(&self, value: Value) -> Option<Words> {
        let bits = Class::of(self.func[value].ty).bits().max(8);
        Some(Words {
            words: [Word::Label(value.as_u32())].into_iter().collect(),
            bits,
            is_lane_mask: false,
        })
    }

    fn home(&self, place: Place, _: &mut View<'_>) -> Option<Home> {
        Some(Home {
            expression: Expression::new().register(self.number(place)?),
            address_class: REGISTER_CLASS,
        })
    }

    fn read(&self, place: Place, _: &mut View<'_>) -> Option<Expression> {
        Some(Expression::new().register_value(self.number(place)?, 0))
    }

    fn compute(&self, _: Op, _: &mut View<'_>) -> Option<Expression> {
        None
    }

    fn memory(&self, space: Space, expression: Expression, _: &mut View<'_>) -> Option<Home> {
        Some(Home { expression, address_class: address_class(space)? })
    }

    /// The address of a name is no number that the code would compute, so it serves only here.
    fn named_memory(&self, base: Op, offset: i64) -> Option<Home> {
        let Op::SlotAddress(slot) = base else { return None };
        let expression = Expression::new().address_of(self.first_slot + slot.as_u32()).plus(offset);
        Some(Home { expression, address_class: address_class(Space::Private)? })
    }
}

impl Debug {
    /// `body` is where the function's body lies in the module's text.
    #[cold]
    pub fn describe(
        &mut self,
        unit: &Unit<'_>,
        (id, cfg): (Func, &Cfg),
        registers: &Registers,
        written: &[Written],
        body: std::ops::Range<usize>,
    ) {
        let func = &unit.module.functions[id];
        let first_slot = unit.module.globals.len() as u32 + self.slots;
        let (mut code, mut homes) =
            (Code::default(), Homes { func, registers: Default::default(), first_slot });
        let (mut places, mut positions) = (FxHashMap::default(), Vec::new());
        let all = func.blocks.values().flat_map(|data| data.phis.iter().chain(&data.insts));
        for register in all
            .filter(|&&it| func[it].op == Op::Phi || registers.is_shared(it))
            .filter_map(|&it| registers.given(func, it))
        {
            places.entry(register).or_insert_with(|| {
                homes.registers[0].push(register);
                homes.registers[0].len() as Place - 1
            });
        }
        code.places.resize(places.len(), Graph::Lane);
        for &entry in written {
            match entry {
                Written::Block(block) => {
                    let merge = |&phi: &Value| {
                        Some(Merge {
                            place: places[&registers.given(func, phi)?],
                            label: phi.as_u32(),
                            inputs: Default::default(),
                        })
                    };
                    let preds = [
                        func[block].preds.iter().map(|it| it.as_u32()).collect(),
                        Default::default(),
                    ];
                    let (merges, first) =
                        (func[block].phis.iter().filter_map(merge).collect(), code.steps.len());
                    code.blocks.push(debug::Block {
                        source: Some(block),
                        preds,
                        merges,
                        steps: first..first,
                    });
                }
                Written::Text(position, loc, value) => {
                    let (offset, op) = (positions.len() as u32, value.map(|it| func[it].op));
                    positions.push(body.start + position);
                    let writes = value.is_some_and(|it| func[it].is_placed_write());
                    let is_call = matches!(op, Some(Op::Call(_) | Op::CallIndirect(_)));
                    let can_stop = !matches!(op, None | Some(Op::Asm(_)));
                    code.steps.push(Step::Instruction(debug::Instruction {
                        offset,
                        loc,
                        can_stop,
                        writes,
                        is_call,
                    }));
                }
                Written::Copy(register) => {
                    code.steps.extend(places.get(&register).map(|&it| Step::Clobber(it)))
                }
                Written::Result(value) => {
                    code.steps.extend(registers.given(func, value).map(|register| {
                        match places.get(&register) {
                            Some(&place) => Step::Set(place, value.as_u32()),
                            None => {
                                homes.registers[1].push(register);
                                Step::Define(
                                    DEFINED | (homes.registers[1].len() as Place - 1),
                                    value.as_u32(),
                                )
                            }
                        }
                    }))
                }
            }
            code.blocks.last_mut().into_iter().for_each(|block| block.steps.end = code.steps.len());
        }
        code.size = positions.len() as u32;
        positions.push(body.end);
        let code =
            debug::describe((func, cfg), &unit.module.locations, (&code, &homes), &mut self.missed);
        self.functions.push(Described { id, code, positions });
    }

    /// Gives the module's text with its debug information.
    #[cold]
    pub fn finish(mut self, unit: &Unit<'_>, text: &str) -> String {
        self.missed.complete(&unit.module.locations);
        let (sections, labels) = self.sections(unit);
        let (mut out, mut done) = (String::with_capacity(2 * text.len() + sections.len()), 0);
        for (index, function) in self.functions.iter_mut().enumerate() {
            self.missed.strike(&mut function.code.rows);
            let (mut rows, mut line) =
                (function.code.rows.chunk_by(|a, b| a.offset == b.offset).peekable(), None);
            for (offset, &position) in (0..).zip(&function.positions) {
                out.push_str(&text[std::mem::replace(&mut done, position)..position]);
                if labels.contains(&(index, offset)) {
                    label(&mut out, index, offset);
                    put!(&mut out, ":\n");
                }
                let Some([first, .., last] | [first @ last]) =
                    rows.next_if(|rows| rows[0].offset == offset)
                else {
                    continue;
                };
                if line.replace((last.file, last.line)) != line || first.is_stmt {
                    let (own, column) =
                        if first.is_stmt { (first.line, first.column) } else { (0, 0) };
                    put!(&mut out, "\t.loc ", first.file + 1, " ", own, " ", column);
                    if (first.file, own) != (last.file, last.line) {
                        put!(&mut out, " // from ", last.file + 1, " ", last.line);
                    }
                    put!(&mut out, "\n");
                }
            }
        }
        out + &text[done..] + "\n" + &sections
    }

    /// Their text, and the labels that they name.
    fn sections(&self, unit: &Unit<'_>) -> (String, BTreeSet<(usize, u32)>) {
        let module = unit.module;
        let functions = self
            .functions
            .iter()
            .map(|it| it.code.function(&module.functions[it.id], it.positions.len() as u32 - 1));
        let (functions, files) = (functions.collect::<Vec<_>>(), debug::files(&module.locations));
        let locate_global = &|global: ir::Global, offset: u64, _| {
            let (data, expression) = (
                &module.globals[global],
                Expression::new().address_of(global.as_u32()).plus(offset as i64),
            );
            Some(Home {
                expression,
                address_class: address_class(data.space)
                    .filter(|_| data.role == ir::Role::Plain)?,
            })
        };
        let tables = module.locations.debug.as_deref();
        let (mut text, mut labels) = (String::new(), BTreeSet::new());
        for section in (dwarf::Unit {
            tables,
            locate_global,
            ..dwarf::Unit::new(dwarf::Format::Ptx, &files, &functions)
        })
        .write()
        {
            section.write_ptx(&mut text, |out, target| match target {
                FixupTarget::Code { function, offset } => {
                    labels.insert((function, offset));
                    label(out, function, offset);
                }
                FixupTarget::Symbol(number) => {
                    match number.checked_sub(module.globals.len() as u32) {
                        Some(slot) => put!(out, crate::select::slot_name(slot)),
                        None => {
                            put!(out, unit.name(Symbol::Global(ir::Global::new(number as usize))))
                        }
                    }
                }
                FixupTarget::Section { .. } => unreachable!("a section names itself"),
            });
        }
        (text, labels)
    }
}

fn label(out: &mut String, function: usize, offset: u32) {
    put!(out, LOCAL, "at", function, "_", offset);
}
