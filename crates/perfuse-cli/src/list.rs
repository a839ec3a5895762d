//! `perfuse list`.

use crate::{doubts, failure::Outcome, output::Output};
use perfuse::doubt::{self, Cure, Doubt, Kind};
use perfuse::event::{Catalog, Category, Listing};
use perfuse::stat::Formula;
use perfuse::{Counter, ErrorKind, system};
use perfuse_records::Printable;
use serde_json::json;
use std::io::{self, Write};
use std::{path::PathBuf, process::ExitCode};

const OTHER_FORMS: &str = "\
other forms
  rNNNN                        the CPU's own encoding, in hexadecimal
  PMU/TERM=VALUE,…/            any PMU in /sys/bus/event_source/devices
  mem:ADDRESS[/LENGTH][:rwx]   a breakpoint
  uprobe:PATH:SYMBOL           calls of a program's function; uretprobe for its returns
  kprobe:SYMBOL                calls of a kernel function; kretprobe for its returns
";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Part of a name, a wildcard pattern, or one of: hardware, cache, software, pmu, tracepoint, vendor, metric
    pattern: Option<String>,
    /// The form of the list
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut out = Output::or_stdout(args.output.as_deref())?;
    let mut doubts = Vec::new();
    let pattern = args.pattern.as_deref();
    let wants_metrics = matches!(pattern, Some("metric" | "metrics" | "metricgroup" | "metricgroups"));
    let events = if wants_metrics { Vec::new() } else { select(pattern, &mut doubts) };
    let mut metrics = Formula::named();
    match Formula::topdown() {
        Ok(mut shares) => metrics.append(&mut shares),
        Err(error) if wants_metrics => doubts.push(Doubt::new(Kind::RESTRICTED).detail(error)),
        Err(_) => {}
    }
    metrics.retain(|metric| wants_metrics || pattern.is_none_or(|pattern| is_named_by(metric, pattern)));
    if let Some(pattern) = pattern.filter(|_| events.is_empty() && metrics.is_empty()) {
        doubts.push(Doubt::new(Kind::NO_SUCH_EVENT).detail(format!("{pattern:?}")));
    }
    match args.format {
        Format::Text => write_text(&mut out, &events, &metrics, pattern.is_none())?,
        Format::Json => {
            let entry = |event: &Listing| {
                let Listing { name, category, aliases, description, .. } = event;
                json!({"name": name, "category": category.name(), "aliases": aliases, "description": description})
            };
            let events: Vec<_> = events.iter().map(entry).collect();
            let metrics: Vec<_> = metrics.iter().map(|it| json!({"name": it.name(), "formula": it.text()})).collect();
            let notes = doubt::notes(&doubts);
            writeln!(out, "{}", json!({"events": events, "metrics": metrics, "notes": notes, "doubts": doubts}))?;
        }
    }
    out.finish()?;
    if matches!(args.format, Format::Text) {
        doubts::print(doubts);
    }
    Ok(ExitCode::SUCCESS)
}

fn is_named_by(metric: &Formula, pattern: &str) -> bool {
    metric.name().contains(&pattern.to_ascii_lowercase())
}

/// The events to show. What could not be listed is a doubt.
fn select(pattern: Option<&str>, doubts: &mut Vec<Doubt>) -> Vec<Listing> {
    let catalog = perfuse_events::catalog();
    let only = match pattern {
        Some("hw") => Some(Category::Hardware),
        Some("sw") => Some(Category::Software),
        _ => Category::ALL.iter().copied().find(|category| pattern == Some(category.name())),
    };
    let mut events = Vec::new();
    let mut needs_pmu = false;
    let has_pmu = system::has_pmu();
    for &category in Category::ALL.iter().filter(|&&category| only.is_none_or(|only| only == category)) {
        // Without a PMU the vendor's names are of use only to someone who asks for them.
        if category == Category::Vendor && !has_pmu && pattern.is_none() {
            continue;
        }
        match catalog.list(category) {
            Ok(mut listed) => {
                listed.retain(|event| only.is_some() || pattern.is_none_or(|pattern| event.matches(pattern)));
                needs_pmu |=
                    !listed.is_empty() && matches!(category, Category::Hardware | Category::Cache | Category::Vendor);
                events.extend(listed.into_iter().filter(|event| exists(&catalog, event, has_pmu)));
            }
            Err(error) => doubts.push(Doubt::new(Kind::RESTRICTED).detail(error)),
        }
    }
    if needs_pmu && !has_pmu {
        doubts.push(Doubt::new(Kind::NO_PMU).cure(Cure::other("see `perfuse doctor`")));
    }
    events
}

/// Only opening a generic event tells whether this CPU and kernel have it. A refused permission tells nothing.
fn exists(catalog: &Catalog, listing: &Listing, has_pmu: bool) -> bool {
    use ErrorKind::{KernelTooOld, NoPmu, UnsupportedEvent, UnsupportedOption};
    match listing.category {
        Category::Hardware | Category::Cache if !has_pmu => false,
        Category::Hardware | Category::Cache | Category::Software => {
            let opened = catalog.parse(&listing.name).and_then(|event| Counter::builder(event).open());
            !opened
                .is_err_and(|error| matches!(error.kind(), NoPmu | UnsupportedEvent | UnsupportedOption | KernelTooOld))
        }
        _ => true,
    }
}

fn write_text(out: &mut Output, events: &[Listing], metrics: &[Formula], with_forms: bool) -> io::Result<()> {
    for (index, section) in events.chunk_by(|a, b| a.category == b.category).enumerate() {
        writeln!(out, "{}{}", if index > 0 { "\n" } else { "" }, section[0].category.name())?;
        let width = section.iter().map(|event| event.name.len()).max().unwrap_or(0).min(48);
        for event in section {
            let also =
                if event.aliases.is_empty() { String::new() } else { format!(" (also {})", event.aliases.join(", ")) };
            let line = format!("  {:width$}   {}{also}", event.name, event.description);
            writeln!(out, "{}", Printable(line.trim_end()))?;
        }
    }
    if !metrics.is_empty() {
        writeln!(out, "{}metric (for `perfuse stat -M`)", if events.is_empty() { "" } else { "\n" })?;
    }
    let width = metrics.iter().map(|metric| metric.name().len()).max().unwrap_or(0);
    for metric in metrics {
        writeln!(out, "  {:width$}   {}", metric.name(), metric.text())?;
    }
    if with_forms { write!(out, "\n{OTHER_FORMS}") } else { Ok(()) }
}
