//! Evaluates expressions to a number, or to what a relocation can express.
//!
//! A variable is evaluated once, so shared subexpressions cost nothing more.

use amd_object::{Limits, RelocationKind};

use super::Assembler;
use super::expression::{Expression, Function, Node, Operator};
use super::symbols::{Definition, SymbolId};

/// `plus - minus + constant`.
#[derive(Clone, Copy, Default)]
pub struct Value {
    pub plus: Option<SymbolId>,
    pub minus: Option<SymbolId>,
    pub constant: i64,
    pub specifier: Option<RelocationKind>,
    /// Whether a distance between labels went into it.
    pub measured: bool,
}

/// Why an expression has no value.
#[derive(Clone, Copy)]
pub enum Unknown {
    Undefined(SymbolId),
    NotANumber,
    NotRelocatable,
    DivisionByZero,
    TooDeep,
}

const MAX_DEPTH: u32 = 400;

impl Value {
    fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub fn number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.constant)
    }
}

impl Assembler<'_> {
    pub fn absolute(&self, expression: Expression) -> Result<i64, Unknown> {
        self.absolute_at(expression, 0).map(|value| value.constant)
    }

    /// Until the source has ended, a symbol without a definition makes this fail; then it is an external one.
    pub fn evaluate(&self, expression: Expression) -> Result<Value, Unknown> {
        self.evaluate_at(expression, 0)
    }

    pub fn explain(&self, unknown: Unknown) -> String {
        match unknown {
            Unknown::Undefined(id) => match &*self.symbols.all[id].name {
                "" => "no label with this number follows".to_owned(),
                name => {
                    let defined = self
                        .symbols
                        .all
                        .iter()
                        .filter(|symbol| symbol.definition != Definition::None);
                    // The search is long, so only the first few errors get one.
                    let near = crate::suggest(
                        name,
                        defined.map(|symbol| &*symbol.name).take_while(|_| self.errors.len() < 20),
                    );
                    let when = if self.ended { "" } else { " before this line" };
                    format!("`{name}` is not defined{when}{near}")
                }
            },
            Unknown::NotANumber => {
                "expected a number, but this is an address, known only after linking".to_owned()
            }
            Unknown::NotRelocatable => {
                "no relocation can express this: it takes one symbol plus a constant".to_owned()
            }
            Unknown::DivisionByZero => "division by zero".to_owned(),
            Unknown::TooDeep => format!(
                "a symbol's value depends on itself, or on a chain of more than {MAX_DEPTH} steps"
            ),
        }
    }

    fn absolute_at(&self, expression: Expression, depth: u32) -> Result<Value, Unknown> {
        let value = self.evaluate_at(expression, depth)?;
        value.number().map(|_| value).ok_or_else(|| {
            let mut symbols = [value.plus, value.minus].into_iter().flatten();
            let undefined = symbols.find(|&id| self.symbols.all[id].definition == Definition::None);
            undefined.map_or(Unknown::NotANumber, Unknown::Undefined)
        })
    }

    fn evaluate_at(&self, expression: Expression, depth: u32) -> Result<Value, Unknown> {
        if depth > MAX_DEPTH {
            return Err(Unknown::TooDeep);
        }
        let depth = depth + 1;
        let node = match expression {
            Expression::Constant(constant) => return Ok(Value::constant(constant)),
            Expression::Symbol(id) => return self.symbol_value(id, depth),
            Expression::Node(index) => &self.nodes[index],
        };
        match *node {
            Node::Binary(operator @ (Operator::Add | Operator::Subtract), left, right) => {
                let (left, mut right) =
                    (self.evaluate_at(left, depth)?, self.evaluate_at(right, depth)?);
                if operator == Operator::Subtract {
                    right = Value {
                        plus: right.minus,
                        minus: right.plus,
                        constant: right.constant.wrapping_neg(),
                        ..right
                    };
                }
                self.add(left, right)
            }
            Node::Binary(operator, left, right) => {
                let (left, right) =
                    (self.absolute_at(left, depth)?, self.absolute_at(right, depth)?);
                let constant =
                    operator.apply(left.constant, right.constant).ok_or(Unknown::DivisionByZero)?;
                Ok(Value { measured: left.measured || right.measured, ..Value::constant(constant) })
            }
            Node::Specified(kind, inner) => {
                Ok(Value { specifier: Some(kind), ..self.evaluate_at(inner, depth)? })
            }
            Node::Call(function, ref arguments) => {
                let mut values = Vec::with_capacity(arguments.len());
                for &argument in arguments {
                    values.push(self.absolute_at(argument, depth)?.constant);
                }
                function
                    .apply(&values, self.limits)
                    .map(Value::constant)
                    .ok_or(Unknown::DivisionByZero)
            }
        }
    }

    fn symbol_value(&self, id: SymbolId, depth: u32) -> Result<Value, Unknown> {
        let symbol = &self.symbols.all[id];
        match (symbol.definition, symbol.value.get()) {
            (Definition::None, _) if !self.ended => Err(Unknown::Undefined(id)),
            (Definition::Variable(_), Some(value)) => Ok(value),
            (Definition::Variable(expression), None) => {
                self.evaluate_at(expression, depth).inspect(|&value| symbol.value.set(Some(value)))
            }
            _ => Ok(Value { plus: Some(id), ..Value::default() }),
        }
    }

    /// Two labels of one section cancel into their distance.
    fn add(&self, left: Value, right: Value) -> Result<Value, Unknown> {
        let (mut plus, mut minus) = ([left.plus, right.plus], [left.minus, right.minus]);
        let mut constant = left.constant.wrapping_add(right.constant);
        let mut measured = left.measured || right.measured;
        let specifier = left.specifier.or(right.specifier);
        for (first, second) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            if let (Some(to), Some(from), None) = (plus[first], minus[second], specifier)
                && let Definition::Label { section, offset: to } = self.symbols.all[to].definition
                && let Definition::Label { section: other, offset: from } =
                    self.symbols.all[from].definition
                && section == other
            {
                constant = constant.wrapping_add(to.wrapping_sub(from) as i64);
                (plus[first], minus[second], measured) = (None, None, true);
            }
        }
        let single = |[first, second]: [Option<SymbolId>; 2]| match first.and(second) {
            Some(_) => Err(Unknown::NotRelocatable),
            None => Ok(first.or(second)),
        };
        Ok(Value { plus: single(plus)?, minus: single(minus)?, constant, specifier, measured })
    }
}

impl Function {
    /// `None` for a division by zero.
    fn apply(self, arguments: &[i64], limits: Limits) -> Option<i64> {
        let count = |index: usize| arguments[index].clamp(0, 1 << 20) as u32;
        Some(match self {
            Self::Max => *arguments.iter().max()?,
            Self::Or => arguments.iter().fold(0, |bits, argument| bits | argument),
            Self::AlignTo => {
                (arguments[0] as u64).checked_next_multiple_of(arguments[1] as u64)? as i64
            }
            Self::ExtraSgprs => Limits { xnack: arguments[2] != 0, ..limits }
                .reserved_sgprs(arguments[0] != 0, arguments[1] != 0)
                .into(),
            Self::TotalVgprs => limits.total_vgprs(count(1), count(0)).into(),
            Self::Occupancy => {
                let [max_waves, vgpr_granule, vgpr_file, generation, start, sgprs, vgprs] =
                    std::array::from_fn(count);
                // LLVM's numbers for the generations, in which GFX6 is 5.
                let major = generation + 1;
                let (max_waves, vgpr_granule) = (max_waves.max(1), vgpr_granule.max(1));
                let sgpr_file = Some(if major < 8 { 512 } else { 800 });
                let limits =
                    Limits { major, max_waves, vgpr_granule, vgpr_file, sgpr_file, ..limits };
                let by_vgprs = if vgprs == 0 { start } else { limits.waves_with_vgprs(vgprs) };
                let by_sgprs = match sgprs {
                    0 => start,
                    _ if major >= 10 => max_waves,
                    _ => Limits { max_waves: 10, ..limits }.waves_with_sgprs(sgprs),
                };
                start.min(by_vgprs).min(by_sgprs).into()
            }
        })
    }
}
