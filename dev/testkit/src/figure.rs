//! How benchmarks print their results.

/// What a figure is held against.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    /// The figure only informs.
    None,
}

/// Prints one figure as a row of a Markdown table. `detail` gives what it was computed from.
pub fn figure(what: &str, value: f64, goal: Goal, detail: &str) {
    let verdict = |met| if met { "met" } else { "**missed**" };
    let goal = match goal {
        Goal::AtMost(limit) => format!("≤ {}: {}", short(limit), verdict(value <= limit)),
        Goal::AtLeast(limit) => format!("≥ {}: {}", short(limit), verdict(value >= limit)),
        Goal::None => String::new(),
    };
    println!("| {what} | {} | {goal} | {detail} |", short(value));
}

fn short(value: f64) -> String {
    let decimals = if value.abs() < 10.0 { 3 } else { 1 };
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}
