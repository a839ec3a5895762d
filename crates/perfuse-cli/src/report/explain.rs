//! `report --wakers` and `report --latency`.

use super::view::{check_weight, write_notes};
use super::{Args, Format, Symbols, read};
use crate::doubts;
use crate::failure::Failure;
use crate::output::Output;
use perfuse_data::Recording;
use perfuse_profile::{Latencies, Weight};
use perfuse_records::doubt::{self, Doubt, Kind};
use std::io::Write;

/// The flags that shape a table or a graph.
pub(super) const OTHER_FLAGS: [&str; 11] = [
    "tui",
    "sort",
    "hierarchy",
    "children",
    "call_graph",
    "inverted",
    "callers",
    "callees",
    "branch_stack",
    "weight",
    "own",
];

/// How many stacks of waits a terminal gets.
const SCREEN_WAITS: usize = 10;
/// How many of a function's slowest calls `profile` shows.
const PROFILE_CALLS: usize = 3;

fn has_event(recording: &Recording, name: &str) -> bool {
    recording.header().events.iter().any(|event| event.name == name)
}

pub(super) fn write_wakers(args: &Args, recording: &Recording, out: &mut Output) -> Result<(), Failure> {
    let mut profile = read(recording, &args.view.options(&[]).wakers(true))?;
    check_weight(&profile, Weight::Blocked)?;
    let says_why = |doubt: &Doubt| [Kind::NO_WAKERS, Kind::WAITS_SEEN_FROM_OUTSIDE].contains(&doubt.kind);
    if !has_event(recording, "waker") && !profile.doubts().iter().any(says_why) {
        profile.doubts_mut().insert(0, Doubt::new(Kind::NO_WAKERS).detail("the recording has no wake-ups"));
    }
    if args.format() == Format::Json {
        return Ok(profile.wakeups().write_json(out)?);
    }
    let limit = args.view.row_limit_or(out.is_terminal().then_some(SCREEN_WAITS));
    let width = out.width();
    profile.wakeups().write_text(&mut *out, limit, width)?;
    Ok(write_notes(doubt::notes(&args.shown(profile.doubts().to_vec())), out.is_terminal(), out)?)
}

pub(super) fn write_latency(args: &Args, recording: &Recording, out: &mut Output) -> Result<(), Failure> {
    if !has_event(recording, "call-time") {
        return Err(Failure::new(
            "the recording has no timed calls; make one with `perfuse record --latency FUNCTION`",
        ));
    }
    let mut latencies = Latencies::read(recording, &args.view.options(&[]))?;
    doubts::word(latencies.doubts_mut());
    if args.format() == Format::Json {
        return Ok(latencies.write_json(out)?);
    }
    let width = out.width();
    latencies.write_text(&mut *out, args.view.row_limit_or(None), width)?;
    Ok(write_notes(doubt::notes(&args.shown(latencies.doubts().to_vec())), out.is_terminal(), out)?)
}

/// What `profile` shows of timed calls.
pub(crate) fn write_latencies(recording: &Recording, out: &mut dyn Write, width: Option<usize>) -> Result<(), Failure> {
    let latencies = Latencies::read(recording, &Symbols::default().options())?;
    Ok(latencies.write_text(out, Some(PROFILE_CALLS), width)?)
}
