//! Series of commands from `-P` and `-L`.

use crate::failure::Failure;
use perfuse_bench::Parameter;

/// More than this is a slip of the keyboard.
const MOST_COMBINATIONS: usize = 10_000;

/// A variable and all its values.
pub(super) struct Variable {
    name: String,
    values: Vec<String>,
}

impl Variable {
    /// The values have commas between them, and a backslash before a comma or backslash of their own.
    pub(super) fn list(name: &str, text: &str) -> Self {
        let mut values = Vec::new();
        let mut value = String::new();
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            match c {
                ',' => values.push(std::mem::take(&mut value)),
                '\\' => value.push(characters.next_if(|next| matches!(next, ',' | '\\')).unwrap_or(c)),
                _ => value.push(c),
            }
        }
        values.push(value);
        Self { name: name.into(), values }
    }

    /// The numbers are decimal, and are added without rounding.
    pub(super) fn scan(name: &str, min: &str, max: &str, step: Option<&str>) -> Result<Self, Failure> {
        let decimals = |text: &str| text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        if step.is_none() && decimals(min) + decimals(max) > 0 {
            return Err(Failure::usage("-P with fractions needs the size of a step; give it with -D"));
        }
        let step = step.unwrap_or("1");
        let shown = decimals(min).max(decimals(step));
        let scale = shown.max(decimals(max));
        let scaled = |text: &str| {
            let digits = text.replacen('.', "", 1) + &"0".repeat(scale - decimals(text));
            let number = digits.parse::<i64>().ok().filter(|_| scale <= 18).map(i128::from);
            number.ok_or_else(|| Failure::usage(format!("-P and -D take numbers of up to 18 digits, not {text:?}")))
        };
        let first = scaled(min)?;
        let last = scaled(max)?;
        let step = scaled(step)?;
        if step <= 0 || last < first {
            return Err(Failure::usage("-P needs its smallest value first, and -D a step above zero"));
        }
        let write = |number: i128| {
            let digits = format!("{:0>1$}", number.abs() / 10i128.pow((scale - shown) as u32), shown + 1);
            let (whole, fraction) = digits.split_at(digits.len() - shown);
            format!("{}{whole}{}{fraction}", if number < 0 { "-" } else { "" }, if shown > 0 { "." } else { "" })
        };
        let numbers = (0..=MOST_COMBINATIONS as i128).map(|index| first + index * step);
        Ok(Self { name: name.into(), values: numbers.take_while(|&number| number <= last).map(write).collect() })
    }
}

/// Every combination of values, with the first variable changing fastest. Without variables there is one.
pub(super) fn combinations(variables: &[Variable]) -> Result<Vec<Vec<Parameter>>, Failure> {
    let mut all: Vec<Vec<Parameter>> = vec![Vec::new()];
    for Variable { name, values } in variables {
        if all[0].iter().any(|parameter| parameter.name == *name) {
            return Err(Failure::usage(format!("two parameters are called {name:?}; give one another name")));
        }
        if all.len() * values.len() > MOST_COMBINATIONS {
            return Err(Failure::usage(format!("the parameters have over {MOST_COMBINATIONS} values; take fewer")));
        }
        let mut extended = Vec::new();
        for value in values {
            let parameter = [Parameter { name: name.clone(), value: value.clone() }];
            extended.extend(all.iter().map(|earlier| [&earlier[..], &parameter[..]].concat()));
        }
        all = extended;
    }
    Ok(all)
}

/// Puts each value in the place of its `{name}`. Braces in a value stay as they are.
pub(super) fn substitute(template: &str, parameters: &[Parameter]) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = |it: &Parameter| Some(it.value.clone() + piece.strip_prefix(&it.name)?.strip_prefix('}')?);
        text += &parameters.iter().find_map(filled).unwrap_or_else(|| format!("{{{piece}"));
    }
    text
}

/// A command's text, with the parameters that do not show in it.
pub(super) fn describe(template: &str, parameters: &[Parameter]) -> String {
    let unused = parameters.iter().filter(|parameter| !template.contains(&format!("{{{}}}", parameter.name)));
    let unused: Vec<String> = unused.map(|Parameter { name, value }| format!("{name} = {value}")).collect();
    let text = substitute(template, parameters);
    if unused.is_empty() { text } else { format!("{text} ({})", unused.join(", ")) }
}
