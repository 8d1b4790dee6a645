//! Checks single operations at their hard values, against the host and `rustc_apfloat`.
//!
//! Random kernels take the interpreter's word. Here the judge shares nothing with it either.

mod floats;
mod integers;
mod kernel;
mod types;

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use fastrand::Rng;
use smallvec::SmallVec;

pub use self::kernel::Form;
use self::kernel::{CELL_BYTES, kernel};
use self::types::Type;
use crate::check::execute;
use crate::generate::missing_from;
use crate::{Case, Failure, Family, Feature, Setup};

/// Bounds on one kernel. R600's buffers hold 8 MiB.
const MOST_ROWS: usize = 1 << 16;
const MOST_COPIES: usize = 64;

/// The operands' bits. Those that an operation lacks are zero.
type Row = [u128; 3];
/// Every right result. None means that the operands give poison or undefined behaviour.
type Results = SmallVec<[u128; 2]>;

#[derive(Clone)]
pub struct Operation {
    operands: Vec<Type>,
    result: Type,
    /// IR that makes `$r` of `$a`, `$b` and `$c`, by way of `$t`. Capitals stand for their types.
    body: String,
    attributes: &'static str,
    /// Otherwise any NaN may stand for another.
    keeps_nans: bool,
    /// It is another operation with a fast-math flag added.
    has_flags: bool,
    rule: Rc<dyn Fn(Row) -> Results>,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = self.body.replace("$R", &self.result.to_string()).replace("$F ", "");
        for (ty, name) in self.operands.iter().zip(["$A", "$B", "$C"]) {
            text = text.replace(name, &ty.to_string());
        }
        let mode = if self.attributes.is_empty() { "" } else { " (flushing)" };
        write!(f, "{}{mode}", text.replace('$', "%").replace('\n', "; "))
    }
}

/// How many operands to try.
#[derive(Clone, Copy)]
pub enum Coverage {
    /// Every pair of edges, and this many random rows.
    Sample(usize),
    /// Also every row of 16 bits or fewer in all, and every value of a 16-bit operand.
    Exhaustive,
}

/// The operations that a target compiles.
pub fn operations(target: &str) -> Vec<Operation> {
    let r600 = r600_isa::Processor::named(target);
    let lacks = |ty: &Type| match ty {
        Type::Double => missing_from(target).contains(&Feature::Double),
        Type::BFloat => missing_from(target).contains(&Feature::BFloat),
        _ => false,
    };
    let mut all = [integers::operations(), floats::operations(r600.is_some())].concat();
    all.retain(|it| !it.operands.iter().chain([&it.result]).any(lacks));
    all.retain(|it| r600.is_none_or(|r600| r600.has_fma) || !it.body.contains("llvm.fma("));
    all
}

impl Operation {
    fn new(
        operands: Vec<Type>,
        result: Type,
        body: String,
        rule: impl Fn(Row) -> Results + 'static,
    ) -> Self {
        Self {
            operands,
            result,
            body,
            attributes: "",
            keeps_nans: false,
            has_flags: false,
            rule: Rc::new(rule),
        }
    }

    fn call(name: &str, count: usize, rest: &str) -> String {
        let operands = ["$A $a", "$B $b", "$C $c"][..count].join(", ");
        format!("$r = call $F $R @llvm.{name}({operands}{rest})")
    }

    /// Whether [`Coverage::Exhaustive`] adds rows.
    pub fn is_narrow(&self) -> bool {
        self.operands[0].bits() <= 16 && !self.has_flags
    }

    /// With the rows that share their constants side by side.
    fn rows(&self, form: Form, coverage: Coverage, rng: &mut Rng) -> Vec<Row> {
        let count = self.operands.len();
        let types = [0, 1, 2].map(|at| self.operands.get(at).copied());
        let edges = types.map(|ty| ty.map_or(vec![0], Type::edges));
        let any = |at: usize, rng: &mut Rng| match types[at] {
            Some(ty) if rng.u8(..4) != 0 => ty.random(rng),
            _ => edges[at][rng.usize(..edges[at].len())],
        };
        let mut rows = vec![];
        for &a in &edges[0] {
            rows.extend(edges[1].iter().map(|&b| [a, b, any(2, rng)]));
        }
        let samples = match coverage {
            Coverage::Sample(samples) => samples,
            Coverage::Exhaustive => 0,
        };
        // A constant costs a copy of the operation, and a uniform row a whole wave.
        let samples = if form.group_rows() == 1 { samples / 8 } else { samples };
        let constants =
            (0..count).find(|&at| form.is_constant(at, count)).filter(|_| form != Form::Constants);
        let mut row = [0; 3];
        for sample in 0..samples {
            for at in (0..count).filter(|&at| Some(at) != constants || sample % 64 == 0) {
                row[at] = any(at, rng);
            }
            rows.push(row);
        }
        if matches!(coverage, Coverage::Exhaustive) && self.is_narrow() {
            let bits = self.operands[0].bits();
            if 2 * bits <= 16 && count > 1 {
                rows.extend(
                    (0..1 << (2 * bits))
                        .map(|both| [both >> bits, both % (1 << bits), any(2, rng)]),
                );
            } else {
                for at in (0..count)
                    .filter(|&at| self.operands[at].bits() == bits && Some(at) != constants)
                {
                    for value in 0..1 << bits {
                        for other in (0..count)
                            .filter(|&other| Some(other) != constants || value % 1024 == 0)
                        {
                            row[other] = any(other, rng);
                        }
                        row[at] = value;
                        rows.push(row);
                    }
                }
            }
        }
        rows
    }

    /// Runs the operation as `form` has it, and gives the count of rows that were right.
    pub fn check(
        &self,
        form: Form,
        coverage: Coverage,
        setup: &Setup,
        seed: u64,
    ) -> Result<usize, Failure> {
        let count = self.operands.len();
        // With one operand, these are `Constants`.
        if count == 1 && matches!(form, Form::FirstConstant | Form::LastConstant) {
            return Ok(0);
        }
        let mut copies = BTreeMap::<Row, Vec<(Row, Results)>>::new();
        for row in self.rows(form, coverage, &mut Rng::with_seed(seed)) {
            let (results, constants) = (
                (self.rule)(row),
                [0, 1, 2].map(|at| if form.is_constant(at, count) { row[at] } else { 0 }),
            );
            if !results.is_empty() {
                copies.entry(constants).or_default().push((row, results));
            }
        }
        let mut pieces: Vec<_> = copies.values().flat_map(|rows| rows.chunks(MOST_ROWS)).collect();
        pieces.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
        let mut rest = &pieces[..];
        while let Some(longest) = rest.first() {
            let length = longest.len().next_multiple_of(form.group_rows());
            let (batch, later) = rest.split_at(rest.len().min(MOST_COPIES).min(MOST_ROWS / length));
            let padded = batch.iter().flat_map(|rows| rows.iter().cycle().take(length));
            self.run(form, setup, &padded.collect::<Vec<_>>(), length)?;
            rest = later;
        }
        Ok(pieces.iter().map(|rows| rows.len()).sum())
    }

    fn run(
        &self,
        form: Form,
        setup: &Setup,
        expected: &[&(Row, Results)],
        length: usize,
    ) -> Result<(), Failure> {
        let rows: Vec<Row> = expected.iter().map(|(row, _)| *row).collect();
        let (text, launch) = kernel(self, form, Family::of(&setup.target), &rows, length);
        let mut case = Case::parse(&text).map_err(Failure::Invalid)?;
        case.launch = launch;
        let outcome = execute(&case, setup)?;
        let (output, ty) = (&outcome.buffers[&0], self.result);
        let cell = |bytes: &[u8], index: usize| {
            u128::from_le_bytes(bytes.as_chunks::<CELL_BYTES>().0[index]) & ty.mask()
        };
        for (index, (row, results)) in expected.iter().enumerate() {
            let (got, undefined) =
                (cell(&output.array.bytes, index), cell(&output.undefined, index));
            let is_right = |&right: &u128| {
                got == right & ty.mask() || !self.keeps_nans && ty.is_nan(got) && ty.is_nan(right)
            };
            if undefined != 0 || !results.iter().any(is_right) {
                let (row, right) = (&row[..self.operands.len()], results[0] & ty.mask());
                let got =
                    if undefined == 0 { format!("{got:#x}") } else { "undefined bits".into() };
                return Err(Failure::Wrong(format!("{row:x?} gave {got}, not {right:#x}")));
            }
        }
        Ok(())
    }
}
