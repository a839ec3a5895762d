//! `perfuse record`.

mod args;
mod explain;
mod run;
mod sampling;
mod schedule;

pub(crate) use args::SampleArgs;
pub(crate) use perfuse_recorder::rotation::Rotation;
pub(crate) use run::{Recorded, record};
pub(crate) use sampling::Sampling;

use crate::failure::Outcome;
use crate::{doubts, units};
use perfuse_recorder::rotation::Switch;
use run::TICK;
use std::time::Duration;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Keep only this much of the past, in memory, and write it on SIGUSR2 and at the end
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = "Long recordings")]
    flight_recorder: Option<Duration>,
    /// Begin a new file on SIGUSR2 and after a time such as 60s or a size such as 100M; or just `signal`
    #[arg(long, value_name = "WHEN", value_parser = switch, help_heading = "Long recordings")]
    #[arg(num_args = 0..=1, default_missing_value = "signal", conflicts_with = "flight_recorder")]
    switch_output: Option<Switch>,
    /// Keep only this many of those files
    #[arg(long, value_name = "N", requires = "switch_output", help_heading = "Long recordings")]
    switch_max_files: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    sample: SampleArgs,
}

fn switch(text: &str) -> Result<Switch, &'static str> {
    if text == "signal" {
        return Ok(Switch::OnRequest);
    }
    let every = || units::duration(text).ok().filter(|time| *time >= TICK).map(Switch::Every);
    let when = units::bytes(text).map(Switch::Above).or_else(every);
    when.ok_or("expected a time of at least 100ms, a size such as 100M, or `signal`")
}

pub(crate) fn run(args: Args) -> Outcome {
    let rotation = match (args.flight_recorder, args.switch_output) {
        (Some(window), _) => Rotation::Flight(window),
        (_, Some(switch)) => Rotation::Series { switch, keep: args.switch_max_files },
        _ => Rotation::OneFile,
    };
    let recorded = record(&args.sample, rotation, &[]).map_err(|failure| args.sample.sampling.own(failure))?;
    if !args.sample.quiet {
        doubts::print(recorded.summary.doubts());
    }
    // Tools that run `$PERF record` take Ctrl-C for a failure unless it ends the recorder, as it ends perf.
    if recorded.ended_by_interrupt && std::env::var_os("PERF").is_some() {
        signal_hook::low_level::emulate_default_handler(libc::SIGINT)?;
    }
    Ok(recorded.status)
}
