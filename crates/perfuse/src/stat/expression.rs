//! Arithmetic on the counts of events.

use crate::{Error, ErrorKind, Result};

/// How deep brackets and signs may nest.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug)]
enum Step {
    Number(f64),
    /// An index into the events.
    Event(usize),
    Operation(fn(f64, f64) -> f64),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Expression {
    /// Each event once, in the syntax of events and in order of appearance.
    pub(super) events: Vec<String>,
    /// In postfix order.
    steps: Vec<Step>,
}

impl Expression {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { text, rest: text, expression: Self::default() };
        parser.sum(0)?;
        if parser.rest.trim().is_empty() { Ok(parser.expression) } else { Err(parser.expected("+, -, * or /")) }
    }

    /// The result, given a value for each event. There is none if any part of it is not finite.
    pub(super) fn evaluate(&self, values: &[f64]) -> Option<f64> {
        let mut stack = Vec::new();
        for step in &self.steps {
            let value = match *step {
                Step::Number(number) => number,
                Step::Event(index) => values[index],
                Step::Operation(operation) => {
                    let right = stack.pop()?;
                    operation(stack.pop()?, right)
                }
            };
            stack.push(value.is_finite().then_some(value)?);
        }
        stack.pop()
    }
}

/// Splits a list at the commas that are in no brackets and in no event's terms.
pub(super) fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut in_terms = false;
    let mut is_escaped = false;
    let separates = |c: char| {
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '@' => in_terms = !in_terms,
            '(' => depth += 1,
            ')' => depth -= 1,
            ',' => return depth == 0 && !in_terms,
            _ => {}
        }
        false
    };
    text.split(separates).collect()
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    expression: Expression,
}

impl Parser<'_> {
    fn expected(&self, what: &str) -> Error {
        let found = if self.rest.trim().is_empty() { "its end".into() } else { format!("{:?}", self.rest.trim()) };
        Error::new(ErrorKind::EventSyntax, format!("the formula {:?} needs {what} at {found}", self.text))
    }

    fn eat(&mut self, symbol: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn require(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn push(&mut self, step: Step) {
        self.expression.steps.push(step);
    }

    fn sum(&mut self, depth: usize) -> Result<()> {
        self.product(depth)?;
        while let Some(symbol) = ['+', '-'].into_iter().find(|&symbol| self.eat(symbol)) {
            self.product(depth)?;
            self.push(Step::Operation(if symbol == '+' { |a, b| a + b } else { |a, b| a - b }));
        }
        Ok(())
    }

    fn product(&mut self, depth: usize) -> Result<()> {
        self.operand(depth)?;
        while let Some(symbol) = ['*', '/'].into_iter().find(|&symbol| self.eat(symbol)) {
            self.operand(depth)?;
            self.push(Step::Operation(if symbol == '*' { |a, b| a * b } else { |a, b| a / b }));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<()> {
        self.rest = self.rest.trim_start();
        if depth > MAX_DEPTH {
            Err(self.expected("fewer brackets"))
        } else if self.eat('(') {
            self.sum(depth + 1)?;
            self.require(')')
        } else if self.eat('-') {
            self.push(Step::Number(0.0));
            self.operand(depth + 1)?;
            self.push(Step::Operation(|a, b| a - b));
            Ok(())
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            self.number()
        } else {
            self.call_or_event(depth)
        }
    }

    fn number(&mut self) -> Result<()> {
        let mut previous = ' ';
        let ends = |c: char| {
            let is_in_exponent = matches!(std::mem::replace(&mut previous, c), 'e' | 'E') && matches!(c, '+' | '-');
            !(c.is_ascii_alphanumeric() || c == '.' || is_in_exponent)
        };
        let (digits, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        let number = digits.parse().map_err(|_| self.expected("a number"))?;
        self.rest = rest;
        self.push(Step::Number(number));
        Ok(())
    }

    fn call_or_event(&mut self, depth: usize) -> Result<()> {
        let word = self.word()?;
        let function: fn(f64, f64) -> f64 = match word.as_str() {
            "min" => f64::min,
            "max" => f64::max,
            _ => {
                let events = &mut self.expression.events;
                let index = events.iter().position(|event| *event == word).unwrap_or(events.len());
                if index == events.len() {
                    events.push(word);
                }
                self.push(Step::Event(index));
                return Ok(());
            }
        };
        self.require('(')?;
        self.sum(depth + 1)?;
        self.require(',')?;
        self.sum(depth + 1)?;
        self.push(Step::Operation(function));
        self.require(')')
    }

    /// A name, in which `@` stands for `/` and a backslash protects the next character, as in perf's metrics.
    fn word(&mut self) -> Result<String> {
        let mut word = String::new();
        let mut in_terms = false;
        let mut characters = self.rest.chars();
        while let Some(c) = characters.next() {
            match c {
                '\\' => word.extend(characters.next()),
                '@' => {
                    in_terms = !in_terms;
                    word.push('/');
                }
                '-' if characters.as_str().starts_with(char::is_alphabetic) => word.push(c),
                _ if in_terms || c.is_ascii_alphanumeric() || "_.:".contains(c) => word.push(c),
                _ => break,
            }
            self.rest = characters.as_str();
        }
        if in_terms {
            return Err(self.expected("a closing `@`"));
        }
        if word.is_empty() { Err(self.expected("an event, a number or `(`")) } else { Ok(word) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_follows_the_usual_rules() {
        for (text, result) in [
            ("a + b * 2", Some(14.0)),
            ("(a + b) * 2", Some(20.0)),
            ("a - b - 1", Some(1.0)),
            ("a/b/2", Some(0.75)),
            ("-a * 5e-1 + max(b, 9) - min(1, 2)", Some(5.0)),
            ("min(a / (b - 4), 1)", None),
        ] {
            assert_eq!(Expression::parse(text).unwrap().evaluate(&[6.0, 4.0]), result, "{text}");
        }
    }

    #[test]
    fn events_keep_their_hyphens_and_terms() {
        let text = r"page-faults:u-1 - cpu@event=1,umask=2@k/L1\-icache-loads + page-faults:u";
        assert_eq!(
            Expression::parse(text).unwrap().events,
            ["page-faults:u", "cpu/event=1,umask=2/k", "L1-icache-loads"]
        );
        assert_eq!(split_list("a,max(b,c),d@e,f@"), ["a", "max(b,c)", "d@e,f@"]);
    }

    #[test]
    fn bad_formulas_are_refused() {
        for text in ["", "a +", "(a", "a b", "1x", "max(a)", "cpu@a", "a % 2", "é", &"(".repeat(100_000)] {
            assert_eq!(Expression::parse(text).unwrap_err().kind(), ErrorKind::EventSyntax);
        }
    }
}
