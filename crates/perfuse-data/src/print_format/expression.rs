//! The C expressions in a tracepoint's print format. Every function gives `None` for what it does not know.

use perfuse_records::ByteOrder;
use perfuse_records::tracepoint::{Field, Format, Value};

const DEEPEST: u32 = 40;
/// The binary operators with their precedence; where one starts another, the longer comes first.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1), ("&&", 2), ("|", 3), ("^", 4), ("&", 5), ("==", 6), ("!=", 6), ("<<", 8), (">>", 8), ("<=", 7), (">=", 7),
    ("<", 7), (">", 7), ("+", 9), ("-", 9), ("*", 10), ("/", 10), ("%", 10),
];

#[derive(Debug)]
pub(super) enum Expression {
    Number(u64),
    Text(String),
    Field(Field),
    Element {
        array: Field,
        index: Box<Self>,
    },
    Binary {
        operator: &'static str,
        left: Box<Self>,
        right: Box<Self>,
    },
    Choice {
        condition: Box<Self>,
        yes: Box<Self>,
        no: Box<Self>,
    },
    /// `__print_symbolic`.
    Symbol {
        value: Box<Self>,
        names: Vec<Name>,
    },
    /// `__print_flags`.
    Flags {
        value: Box<Self>,
        separator: String,
        names: Vec<Name>,
    },
}

#[derive(Debug)]
pub(super) struct Name {
    number: u64,
    text: String,
}

pub(super) struct Parser<'a> {
    pub(super) format: &'a Format,
    pub(super) rest: &'a str,
}

impl<'a> Parser<'a> {
    pub(super) fn eat(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn peek_word(&self) -> &'a str {
        self.rest.trim_start().split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default()
    }

    fn peek_operator(&self) -> Option<(&'static str, u8)> {
        OPERATORS.into_iter().find(|(operator, _)| self.rest.trim_start().starts_with(operator))
    }

    fn word(&mut self) -> Option<&'a str> {
        let word = self.peek_word();
        self.eat(word).map(|()| word)
    }

    /// One or more string literals.
    pub(super) fn text(&mut self) -> Option<String> {
        self.eat("\"")?;
        let mut text = String::new();
        let mut characters = self.rest.chars();
        loop {
            match characters.next()? {
                '"' => {
                    self.rest = characters.as_str();
                    let Some(()) = self.eat("\"") else { return Some(text) };
                    characters = self.rest.chars();
                }
                '\\' => text.push(characters.next().map(|c| if matches!(c, 'n' | 't') { ' ' } else { c })?),
                other => text.push(other),
            }
        }
    }

    pub(super) fn expression(&mut self, depth: u32) -> Option<Expression> {
        let condition = self.binary(1, depth)?;
        let Some(()) = self.eat("?") else { return Some(condition) };
        let yes = self.expression(depth + 1)?;
        self.eat(":")?;
        let no = self.expression(depth + 1)?;
        Some(Expression::Choice { condition: condition.into(), yes: yes.into(), no: no.into() })
    }

    fn binary(&mut self, weakest: u8, mut depth: u32) -> Option<Expression> {
        let mut left = self.operand(depth)?;
        while let Some((operator, strength)) = self.peek_operator().filter(|&(_, strength)| strength >= weakest) {
            self.eat(operator)?;
            depth += 1;
            left = binary(operator, left, self.binary(strength + 1, depth)?);
        }
        Some(left)
    }

    fn operand(&mut self, depth: u32) -> Option<Expression> {
        let depth = Some(depth + 1).filter(|&depth| depth < DEEPEST)?;
        for (sign, operator, constant) in [("-", "-", 0), ("~", "^", u64::MAX), ("!", "==", 0)] {
            if self.eat(sign).is_some() {
                return Some(binary(operator, Expression::Number(constant), self.operand(depth)?));
            }
        }
        if self.eat("(").is_some() {
            return self.cast_or_group(depth);
        }
        if self.eat("'").is_some() {
            let character = self.rest.get(..1)?;
            self.rest = self.rest[1..].strip_prefix('\'')?;
            return Some(Expression::Number(character.as_bytes()[0].into()));
        }
        match self.word()? {
            "" => self.text().map(Expression::Text),
            "REC" => {
                self.eat("->")?;
                let field = self.format.field(self.word()?)?.clone();
                let Some(()) = self.eat("[") else { return Some(Expression::Field(field)) };
                let index = self.expression(depth)?;
                self.eat("]").map(|()| Expression::Element { array: field, index: index.into() })
            }
            "__get_str" | "__get_rel_str" => {
                self.eat("(")?;
                let field = self.format.field(self.word()?)?.clone();
                self.eat(")").map(|()| Expression::Field(field))
            }
            "__print_flags" => {
                self.eat("(")?;
                let value = self.expression(depth)?.into();
                self.eat(",")?;
                let separator = self.text()?;
                Some(Expression::Flags { value, separator, names: self.names(depth)? })
            }
            "__print_symbolic" => {
                self.eat("(")?;
                let value = self.expression(depth)?.into();
                Some(Expression::Symbol { value, names: self.names(depth)? })
            }
            word => {
                let digits = word.trim_end_matches(['u', 'U', 'l', 'L']);
                let radix = if digits.starts_with("0x") {
                    16
                } else if digits.starts_with('0') {
                    8
                } else {
                    10
                };
                u64::from_str_radix(digits.trim_start_matches("0x"), radix).ok().map(Expression::Number)
            }
        }
    }

    fn cast_or_group(&mut self, depth: u32) -> Option<Expression> {
        let word = self.peek_word();
        let is_value = word == "REC" || word.starts_with("__print") || word.starts_with("__get");
        if is_value || !word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            let inner = self.expression(depth)?;
            return self.eat(")").map(|()| inner);
        }
        let (name, rest) = self.rest.split_once(')')?;
        self.rest = rest;
        let mask = match name.trim() {
            "u8" | "unsigned char" => 0xff,
            "u16" | "unsigned short" => 0xffff,
            "u32" | "unsigned int" | "unsigned" => 0xffff_ffff,
            _ => return self.operand(depth),
        };
        Some(binary("&", self.operand(depth)?, Expression::Number(mask)))
    }

    /// The table that ends the arguments of a helper.
    fn names(&mut self, depth: u32) -> Option<Vec<Name>> {
        let mut names = Vec::new();
        while self.eat(",").and_then(|()| self.eat("{")).is_some() {
            let number = self.expression(depth)?.number(&[], ByteOrder::NATIVE)?;
            self.eat(",")?;
            // A null name ends some tables.
            if let Expression::Text(text) = self.expression(depth)? {
                names.push(Name { number, text });
            }
            self.eat("}")?;
        }
        self.eat(")").map(|()| names)
    }
}

fn binary(operator: &'static str, left: Expression, right: Expression) -> Expression {
    Expression::Binary { operator, left: left.into(), right: right.into() }
}

impl Expression {
    /// The value as a number, for one sample's data.
    pub(super) fn number(&self, raw: &[u8], order: ByteOrder) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Field(field) => field.value(raw, order)?.as_u64(),
            Self::Element { array, index } => {
                let index = usize::try_from(index.number(raw, order)?).ok()?;
                match array.value(raw, order)? {
                    Value::Array(array) => array.iter().nth(index)?.as_u64(),
                    Value::Bytes(bytes) | Value::Text(bytes) => bytes.get(index).map(|&byte| byte.into()),
                    _ => None,
                }
            }
            Self::Binary { operator, left, right } => {
                apply(operator, left.number(raw, order)?, right.number(raw, order)?)
            }
            Self::Choice { condition, yes, no } => {
                if condition.number(raw, order)? != 0 { yes } else { no }.number(raw, order)
            }
            Self::Text(_) | Self::Symbol { .. } | Self::Flags { .. } => None,
        }
    }

    /// The value as text, for one sample's data.
    pub(super) fn text(&self, raw: &[u8], order: ByteOrder) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Field(field) => field.value(raw, order).map(|value| value.to_string()),
            Self::Choice { condition, yes, no } => {
                if condition.number(raw, order)? != 0 { yes } else { no }.text(raw, order)
            }
            Self::Symbol { value, names } => {
                let value = value.number(raw, order)?;
                let name = names.iter().find(|name| name.number == value);
                Some(name.map_or_else(|| format!("{value:#x}"), |name| name.text.clone()))
            }
            Self::Flags { value, separator, names } => {
                let mut left = value.number(raw, order)?;
                let mut found = Vec::new();
                for Name { number: bits, text } in names {
                    if *bits != 0 && left & bits == *bits {
                        found.push(text.clone());
                        left &= !bits;
                    }
                }
                found.extend((left != 0).then(|| format!("{left:#x}")));
                Some(found.join(separator))
            }
            _ => None,
        }
    }
}

fn apply(operator: &str, a: u64, b: u64) -> Option<u64> {
    let order = (a as i64).cmp(&(b as i64));
    Some(match operator {
        "||" => (a != 0 || b != 0).into(),
        "&&" => (a != 0 && b != 0).into(),
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "==" => order.is_eq().into(),
        "!=" => order.is_ne().into(),
        "<=" => order.is_le().into(),
        ">=" => order.is_ge().into(),
        "<" => order.is_lt().into(),
        ">" => order.is_gt().into(),
        "<<" => a.checked_shl(b.try_into().ok()?)?,
        ">>" => a.checked_shr(b.try_into().ok()?)?,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    })
}
