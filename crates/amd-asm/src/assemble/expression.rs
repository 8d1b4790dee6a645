//! Parses expressions, with GNU as's operators and precedence. Constants fold as they are read.

use amd_object::RelocationKind;

use super::Assembler;
use super::cursor::{Cursor, is_name_byte};
use super::source::{Result, fault};
use super::symbols::{Definition, SymbolId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expression {
    Constant(i64),
    Symbol(SymbolId),
    /// An index into [`Assembler::nodes`].
    Node(usize),
}

pub enum Node {
    Binary(Operator, Expression, Expression),
    Call(Function, Box<[Expression]>),
    /// `expression@rel32@lo` and the like.
    Specified(RelocationKind, Expression),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Or,
    OrNot,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
}

/// The functions in which llc states a kernel's resources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Max,
    Or,
    AlignTo,
    ExtraSgprs,
    TotalVgprs,
    Occupancy,
}

/// Each operator with its precedence. One that starts another comes after it.
const OPERATORS: [(&str, Operator, u8); 20] = [
    ("||", Operator::LogicalOr, 1),
    ("&&", Operator::LogicalAnd, 2),
    ("==", Operator::Equal, 3),
    ("!=", Operator::NotEqual, 3),
    ("<>", Operator::NotEqual, 3),
    ("<=", Operator::LessOrEqual, 3),
    (">=", Operator::GreaterOrEqual, 3),
    ("<<", Operator::ShiftLeft, 6),
    (">>", Operator::ShiftRight, 6),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("|", Operator::Or, 5),
    ("!", Operator::OrNot, 5),
    ("^", Operator::Xor, 5),
    ("&", Operator::And, 5),
    ("*", Operator::Multiply, 6),
    ("/", Operator::Divide, 6),
    ("%", Operator::Remainder, 6),
];

/// Each function with its number of arguments, if that is fixed.
const FUNCTIONS: [(&str, Function, Option<usize>); 6] = [
    ("max", Function::Max, None),
    ("or", Function::Or, None),
    ("alignto", Function::AlignTo, Some(2)),
    ("extrasgprs", Function::ExtraSgprs, Some(3)),
    ("totalnumvgprs", Function::TotalVgprs, Some(2)),
    ("occupancy", Function::Occupancy, Some(7)),
];

const MAX_NESTING: u32 = 128;

impl Assembler<'_> {
    pub fn expression(&mut self, cursor: &mut Cursor<'_>) -> Result<Expression> {
        self.binary(cursor, 1, 0)
    }

    /// An expression whose value must be known where it stands.
    pub fn number(&mut self, cursor: &mut Cursor<'_>) -> Result<i64> {
        let start = cursor.start();
        let expression = self.expression(cursor)?;
        self.absolute(expression)
            .or_else(|unknown| fault(cursor.since(start), self.explain(unknown)))
    }

    /// The same, within `range`.
    pub fn number_in(
        &mut self,
        cursor: &mut Cursor<'_>,
        range: std::ops::RangeInclusive<u64>,
        what: &str,
    ) -> Result<u64> {
        let start = cursor.start();
        let number = self.number(cursor)?;
        if !range.contains(&(number as u64)) {
            return fault(
                cursor.since(start),
                format!("{what} must be from {} to {}, not {number}", range.start(), range.end()),
            );
        }
        Ok(number as u64)
    }

    fn binary(&mut self, cursor: &mut Cursor<'_>, lowest: u8, depth: u32) -> Result<Expression> {
        let start = cursor.start();
        let mut left = self.operand(cursor, depth)?;
        while !matches!(cursor.peek(), None | Some(b',')) {
            let rest = cursor.rest();
            let next = OPERATORS.iter().find(|row| rest.starts_with(row.0));
            let Some(&(token, operator, precedence)) = next.filter(|row| row.2 >= lowest) else {
                break;
            };
            cursor.at += token.len();
            let right = self.binary(cursor, precedence + 1, depth)?;
            left = match (left, right) {
                (Expression::Constant(left), Expression::Constant(right)) => {
                    match operator.apply(left, right) {
                        Some(value) => Expression::Constant(value),
                        None => return fault(cursor.since(start), "division by zero"),
                    }
                }
                _ => self.node(Node::Binary(operator, left, right)),
            };
        }
        Ok(left)
    }

    fn node(&mut self, node: Node) -> Expression {
        self.nodes.push(node);
        Expression::Node(self.nodes.len() - 1)
    }

    /// An expression without a binary operator outside parentheses.
    pub fn operand(&mut self, cursor: &mut Cursor<'_>, depth: u32) -> Result<Expression> {
        let start = cursor.start();
        if depth > MAX_NESTING {
            return fault(
                start..start,
                format!("the expression nests more than {MAX_NESTING} deep"),
            );
        }
        let operand = match cursor.peek() {
            Some(sign @ (b'+' | b'-' | b'~' | b'!')) => {
                cursor.at += 1;
                let operand = self.operand(cursor, depth + 1)?;
                return Ok(self.unary(sign, operand));
            }
            Some(open @ (b'(' | b'[')) => {
                cursor.at += 1;
                let inner = self.binary(cursor, 1, depth + 1)?;
                cursor.expect(if open == b'(' { ")" } else { "]" })?;
                inner
            }
            Some(b'\'') => match cursor.unescaped()?[..] {
                [byte] => Expression::Constant(byte.into()),
                _ => return fault(cursor.since(start), "a character constant holds one byte"),
            },
            Some(_) if starts_number(cursor.rest()) => self.literal(cursor)?,
            Some(byte) if byte == b'"' || is_name_byte(byte) => {
                let name = cursor.name()?;
                match FUNCTIONS.iter().find(|row| row.0 == name) {
                    Some(&(_, function, arity)) if cursor.eat("(") => {
                        self.call(cursor, function, arity, depth)?
                    }
                    _ if name == "." => Expression::Symbol(self.label_here()),
                    _ => self.reference(&name),
                }
            }
            _ => return cursor.expected("an expression"),
        };
        if cursor.peek() != Some(b'@') {
            return Ok(operand);
        }
        let at = cursor.at;
        let specifier = cursor.take_while(|byte| byte == b'@' || byte.is_ascii_alphanumeric());
        match RelocationKind::from_specifier(&specifier[1..]) {
            Some(kind) => Ok(self.node(Node::Specified(kind, operand))),
            None => {
                let near = crate::suggest(&specifier[1..], RelocationKind::specifiers());
                fault(cursor.since(at), format!("unknown relocation specifier `{specifier}`{near}"))
            }
        }
    }

    fn unary(&mut self, sign: u8, operand: Expression) -> Expression {
        let mut apply = |operator: Operator, left, right| match right {
            Expression::Constant(right) => {
                Expression::Constant(operator.apply(left, right).unwrap_or(0))
            }
            _ => self.node(Node::Binary(operator, Expression::Constant(left), right)),
        };
        match sign {
            b'-' => apply(Operator::Subtract, 0, operand),
            b'~' => apply(Operator::Xor, -1, operand),
            b'!' => {
                let all_ones_if_zero = apply(Operator::Equal, 0, operand);
                apply(Operator::And, 1, all_ones_if_zero)
            }
            _ => operand,
        }
    }

    fn reference(&mut self, name: &str) -> Expression {
        if name.starts_with("UC_VERSION_")
            && let Some(value) = amd_isa::version_symbol(&self.target, name)
        {
            return Expression::Constant(value.into());
        }
        self.register_counts.update(&mut self.symbols, &self.limits);
        let id = self.symbols.named(name);
        let symbol = &mut self.symbols.all[id];
        if let Definition::Variable(constant @ Expression::Constant(_)) = symbol.definition {
            return constant;
        }
        symbol.referenced = true;
        Expression::Symbol(id)
    }

    fn call(
        &mut self,
        cursor: &mut Cursor<'_>,
        function: Function,
        arity: Option<usize>,
        depth: u32,
    ) -> Result<Expression> {
        let start = cursor.start();
        let mut arguments = vec![self.binary(cursor, 1, depth + 1)?];
        while cursor.eat(",") {
            arguments.push(self.binary(cursor, 1, depth + 1)?);
        }
        if let Some(arity) = arity.filter(|&arity| arity != arguments.len()) {
            return fault(cursor.since(start), format!("expected {arity} arguments"));
        }
        cursor.expect(")")?;
        let constant = arguments.iter().all(|argument| matches!(argument, Expression::Constant(_)));
        let call = self.node(Node::Call(function, arguments.into()));
        if !constant {
            return Ok(call);
        }
        self.absolute(call)
            .map(Expression::Constant)
            .or_else(|unknown| fault(cursor.since(start), self.explain(unknown)))
    }

    /// An integer, a numbered label such as `1b`, or a real number, which stands for its bits as a double.
    fn literal(&mut self, cursor: &mut Cursor<'_>) -> Result<Expression> {
        let start = cursor.start();
        let word = cursor.word();
        if let Some(integer) = parse_integer(word) {
            return Ok(Expression::Constant(integer as i64));
        }
        let label = match word.split_at(word.len() - 1) {
            (digits, "f") => {
                digits.parse().ok().map(|number| Some(self.symbols.next_numbered(number)))
            }
            (digits, "b") => {
                digits.parse().ok().map(|number| self.symbols.previous_numbered(number))
            }
            _ => None,
        };
        match label {
            Some(Some(id)) => return Ok(Expression::Symbol(id)),
            Some(None) => {
                return fault(cursor.since(start), "no label with this number comes before");
            }
            None => cursor.at = start,
        }
        let text = real_text(cursor);
        match text.parse::<f64>() {
            Ok(real) if text.contains(['.', 'e', 'E']) => {
                Ok(Expression::Constant(real.to_bits() as i64))
            }
            _ => fault(cursor.since(start), "this is not a number of at most 64 bits"),
        }
    }
}

fn starts_number(text: &str) -> bool {
    let after_point = |text: &str| {
        let mut word = text.bytes().take_while(|&byte| is_name_byte(byte));
        word.find(|byte| !byte.is_ascii_digit()).is_none_or(|byte| matches!(byte, b'e' | b'E'))
    };
    let digit_first = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    digit_first(text)
        || text.strip_prefix('.').is_some_and(|rest| digit_first(rest) && after_point(rest))
}

/// A real number without its sign. It differs from a word in that its exponent may have one.
pub fn real_text<'t>(cursor: &mut Cursor<'t>) -> &'t str {
    let (start, rest) = (cursor.start(), cursor.rest());
    if cursor.word().ends_with(['e', 'E']) && rest[cursor.at - start..].starts_with(['+', '-']) {
        cursor.at += 1;
        cursor.word();
    }
    &rest[..cursor.at - start]
}

/// Decimal, or with a prefix hexadecimal, binary or octal. C's `U` and `L` suffixes mean nothing.
pub fn parse_integer(word: &str) -> Option<u64> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (radix, digits) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &word[2..]),
        [b'0', b'b' | b'B', ..] => (2, &word[2..]),
        [b'0', ..] => (8, word),
        _ => (10, word),
    };
    u64::from_str_radix(digits, radix).ok()
}

impl Operator {
    /// `None` for a division by zero. A comparison that holds gives all ones.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        let all_ones = |holds: bool| -i64::from(holds);
        Some(match self {
            Self::Divide | Self::Remainder if right == 0 => return None,
            Self::LogicalOr => (left != 0 || right != 0).into(),
            Self::LogicalAnd => (left != 0 && right != 0).into(),
            Self::Equal => all_ones(left == right),
            Self::NotEqual => all_ones(left != right),
            Self::Less => all_ones(left < right),
            Self::LessOrEqual => all_ones(left <= right),
            Self::Greater => all_ones(left > right),
            Self::GreaterOrEqual => all_ones(left >= right),
            Self::Add => left.wrapping_add(right),
            Self::Subtract => left.wrapping_sub(right),
            Self::Or => left | right,
            Self::OrNot => left | !right,
            Self::Xor => left ^ right,
            Self::And => left & right,
            Self::Multiply => left.wrapping_mul(right),
            Self::Divide => left.wrapping_div(right),
            Self::Remainder => left.wrapping_rem(right),
            Self::ShiftLeft => left.wrapping_shl(right as u32),
            Self::ShiftRight => (left as u64).wrapping_shr(right as u32) as i64,
        })
    }
}
