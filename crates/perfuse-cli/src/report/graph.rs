//! The value of `report -g`, in our words and in perf's.

use super::percentage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// What each function calls.
    Callees,
    /// Who calls each hot function.
    Callers,
    /// One tree, from the threads down.
    Tree,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct GraphChoice {
    /// `None` if it is left to the other flags.
    pub(super) shape: Option<Shape>,
    pub(super) min_percent: Option<f64>,
}

impl GraphChoice {
    /// Parses words between commas, in any order. perf names a graph by where it starts, and we by what it shows: its
    /// `caller` is our `callees`.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut choice = Self::default();
        for word in text.split(',').filter(|word| !word.is_empty()) {
            let refuse = |instead| Err(format!("{word} is not supported; {instead}"));
            match word {
                "none" => return Ok(Self { shape: Some(Shape::None), min_percent: None }),
                "callees" | "caller" => choice.shape = Some(Shape::Callees),
                "callers" | "callee" => choice.shape = Some(Shape::Callers),
                "tree" => choice.shape = Some(Shape::Tree),
                "graph" | "function" | "percent" => {}
                "fractal" => return refuse("use graph, whose figures are shares of the whole profile"),
                "flat" | "folded" => return refuse("use --format folded"),
                "count" | "period" => return refuse("use --format folded with --weight samples or period"),
                "address" | "srcline" => return refuse("graphs go by function; --sort srcline has lines in the table"),
                "branch" => return refuse("use -b"),
                _ if word.parse::<f64>().is_err() => {
                    return Err("expected callees, callers, tree or none, or perf's form graph,0.5,caller".into());
                }
                _ if choice.min_percent.is_some() => {
                    return Err("a limit on the number of branches is not supported; raise the percentage".into());
                }
                _ => choice.min_percent = Some(percentage(word)?),
            }
        }
        Ok(choice)
    }
}
