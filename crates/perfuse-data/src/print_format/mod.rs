//! A tracepoint's data as its own `print fmt:` line words it.

mod expression;

use crate::{Event, Header};
use expression::{Expression, Parser};
use perfuse_records::ByteOrder;
use perfuse_records::tracepoint::Format;

/// The longest line that is interpreted.
const LONGEST: usize = 16 << 10;

/// Words a tracepoint's data as the kernel's own trace does, by the C in its format.
#[derive(Debug)]
#[doc(hidden)]
pub struct PrintFormat {
    pieces: Vec<Piece>,
    /// The text after the last conversion.
    end: String,
    order: ByteOrder,
}

#[derive(Debug)]
struct Piece {
    before: String,
    conversion: Conversion,
    argument: Expression,
}

#[derive(Debug)]
struct Conversion {
    flags: String,
    width: u8,
    precision: Option<u8>,
    bits: u32,
    letter: char,
}

impl PrintFormat {
    /// That of one of a recording's events. `None` if it is no tracepoint, or uses more of C or of the kernel's helpers
    /// than is known here: [`Format::decode`] still gives its fields.
    pub fn new(header: &Header, event: &Event) -> Option<Self> {
        let long_bits = header.architecture().map_or(64, |arch| 8 * arch.pointer_size() as u32);
        Self::parse(event.format.as_ref()?, long_bits, header.byte_order)
    }

    fn parse(format: &Format, long_bits: u32, order: ByteOrder) -> Option<Self> {
        let line = format.text().split_once("print fmt:")?.1;
        let mut parser = Parser { format, rest: Some(line).filter(|line| line.len() <= LONGEST)? };
        let template = parser.text()?;
        let mut pieces = Vec::new();
        let mut literal = String::new();
        let mut rest = &template[..];
        while let Some((before, after)) = rest.split_once('%') {
            literal.push_str(before);
            rest = after;
            if let Some(after) = rest.strip_prefix('%') {
                literal.push('%');
                rest = after;
            } else {
                parser.eat(",")?;
                let conversion = Conversion::take(&mut rest, long_bits)?;
                pieces.push(Piece {
                    before: std::mem::take(&mut literal),
                    conversion,
                    argument: parser.expression(0)?,
                });
            }
        }
        parser.rest.trim().is_empty().then(|| Self { pieces, end: literal + rest, order })
    }

    /// The text for one sample's data, which may hold any character. `None` if an argument has no value.
    pub fn apply(&self, raw: &[u8]) -> Option<String> {
        let mut text = String::new();
        for Piece { before, conversion, argument } in &self.pieces {
            text += before;
            text += &conversion.apply(argument, raw, self.order)?;
        }
        Some(text + &self.end)
    }
}

impl Conversion {
    fn take(rest: &mut &str, long_bits: u32) -> Option<Self> {
        let mut run = |allowed: &str| {
            let (run, after) = rest.split_at(rest.find(|c| !allowed.contains(c)).unwrap_or(rest.len()));
            *rest = after;
            run
        };
        let flags = run("-0#+ ");
        let width = run("0123456789");
        let dot = run(".");
        let precision = run("0123456789");
        let number = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse().ok() };
        let bits = match run("hlLzZt") {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            "ll" | "L" => 64,
            _ => long_bits,
        };
        let letter = rest.chars().next().filter(|&letter| "diuxXocsp".contains(letter))?;
        *rest = &rest[1..];
        if letter == 'p' && rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            // The address of a function stays a number; the kernel's other kinds of `%p` are not known.
            *rest = rest.strip_prefix(['s', 'S', 'f', 'F', 'x', 'K'])?;
        }
        let precision = if dot.is_empty() { None } else { Some(number(precision)?) };
        Some(Self { flags: flags.into(), width: number(width)?, precision, bits, letter })
    }

    fn apply(&self, argument: &Expression, raw: &[u8], order: ByteOrder) -> Option<String> {
        let width = usize::from(self.width);
        let has = |flag| self.flags.contains(flag);
        let text = match self.letter {
            's' => argument.text(raw, order)?.chars().take(self.precision.map_or(usize::MAX, usize::from)).collect(),
            'c' => char::from(argument.number(raw, order)? as u8).to_string(),
            'p' => {
                Some(argument.number(raw, order)?).filter(|&at| at != 0).map_or("(nil)".into(), |at| format!("{at:#x}"))
            }
            letter => {
                let high = argument.number(raw, order)? << (64 - self.bits);
                let value = high >> (64 - self.bits);
                let signed = high as i64 >> (64 - self.bits);
                let prefix = |prefix| if has('#') && value != 0 { prefix } else { "" };
                let (prefix, digits) = match letter {
                    'u' => ("", value.to_string()),
                    'x' => (prefix("0x"), format!("{value:x}")),
                    'X' => (prefix("0X"), format!("{value:X}")),
                    'o' => (prefix("0"), format!("{value:o}")),
                    _ if signed < 0 => ("-", signed.unsigned_abs().to_string()),
                    _ => (if has('+') { "+" } else { "" }, signed.to_string()),
                };
                let filled = if has('0') && !has('-') { width.saturating_sub(prefix.len()) } else { 0 };
                format!("{prefix}{digits:0>least$}", least = self.precision.map_or(filled, usize::from))
            }
        };
        Some(if has('-') { format!("{text:<width$}") } else { format!("{text:>width$}") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `n` = -2, `bits` = 0x15 and `comm` = "ab".
    fn print(line: &str) -> Option<String> {
        let fields = "field:int n; offset:0; size:4; signed:1;\nfield:u8 bits; offset:4; size:1; signed:0;\n\
            field:char comm[3]; offset:5; size:3; signed:0;";
        let format = Format::parse(&format!("name: a\nID: 1\n{fields}\nprint fmt: {line}\n")).unwrap();
        PrintFormat::parse(&format, 64, ByteOrder::Little)?.apply(b"\xfe\xff\xff\xff\x15ab\0")
    }

    const CASES: [(&str, &str); 6] = [
        (r#""%d %u %hhx %03d 9%%", REC->n, REC->n, REC->n, REC->n"#, "-2 4294967294 fe -02 9%"),
        (
            r#""0x%08lx %#o %p" "%p", ((unsigned long)(REC->bits)), 010, REC->bits, ((void *)0)"#,
            "0x00000015 010 0x15(nil)",
        ),
        (r#""[%-3s|%3.1s] %c%c", REC->comm, REC->comm, REC->comm[1], REC->n < 0 ? '-' : '+'"#, "[ab |  a] b-"),
        (r#""%d %lu", 1 + 2 * 3 << 1 | !0 && ~0, (u8)REC->n % 100"#, "1 54"),
        (
            r#""%s", __print_flags(REC->bits, "|", { 1, "A" }, { 2, "B" }, { (1UL << 2), "C" }, { 0, ((void *)0) })"#,
            "A|C|0x10",
        ),
        (r#""%s %s", __print_symbolic(REC->n, { -2, "ENOENT" }), __print_symbolic(7, { 1, "x" })"#, "ENOENT 0x7"),
    ];

    #[test]
    fn prints_as_c_does() {
        for (line, expected) in CASES {
            assert_eq!(print(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn what_is_unknown_or_excessive_gives_nothing() {
        let deep =
            [format!("{}1{}", "(".repeat(3000), ")".repeat(3000)), "1+".repeat(3000) + "1", "1?1:".repeat(3000) + "1"];
        for argument in
            deep.iter().map(String::as_str).chain(["SOME_ENUM", "(SOME_ENUM)", "1 / 0", "1 << 64", "REC->x"])
        {
            assert_eq!(print(&format!("\"%d\", {argument}")), None);
        }
        assert_eq!([r#""%pI4", 1"#, r#""%99999d", 1"#, r#""%d""#].map(print), [None, None, None]);
    }

    #[test]
    fn changed_lines_never_panic() {
        let (mut random, mut printed) = (testkit::Random(1), 0);
        let alphabet: Vec<char> = "%\"'\\(){}[],.-0?:lpé ".chars().collect();
        for _ in 0..5000 {
            let mut line: Vec<char> = random.pick(&CASES).0.chars().collect();
            let at = random.below(line.len());
            line[at] = *random.pick(&alphabet);
            printed += usize::from(print(&String::from_iter(line)).is_some());
        }
        assert!((100..4900).contains(&printed));
    }
}
