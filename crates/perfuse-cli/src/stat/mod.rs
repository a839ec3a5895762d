//! `perfuse stat`.

mod args;
mod csv;
mod json;
mod json_lines;
mod printer;
mod results;
mod text;

pub(crate) use args::Args;

use crate::failure::{Failure, Outcome};
use crate::launch::{self, Ending, Session};
use crate::output;
use crate::target::Selection;
use perfuse::event::EventGroup;
use perfuse::measure::RegionListener;
use perfuse::stat::{Counters, Options, Start, Table};
use perfuse::sys::{PERF_TYPE_HARDWARE, PERF_TYPE_HW_CACHE, PERF_TYPE_RAW, PERF_TYPE_SOFTWARE};
use perfuse::{ErrorKind, Event};
use printer::Printer;
use results::Results;
use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Duration;

pub(crate) fn run(args: Args) -> Outcome {
    let outcome = count(&args);
    if args.command.is_empty() { outcome } else { outcome.map_err(Failure::around_program) }
}

fn count(args: &Args) -> Outcome {
    let mut selection = args.selection()?;
    let options = args.options(&selection)?;
    output::keep_apart(args.output.as_deref().as_slice(), launch::program_file(&args.command).as_slice())?;
    let mut printer = Printer::open(args)?;
    let mut results = Results::new(args.words(), args.title(&selection));
    let mut session = Session::start(None, &selection)?;
    // Closing tracepoints is slow, so the last run's stay open until the results are out.
    let _counters =
        session.guard(|session| run_all(args, &options, &mut selection, session, &mut printer, &mut results))?;
    // If the reader has gone away, the program's status is still worth passing on.
    match printer.finish(&results) {
        Ok(out) => out.finish()?,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        Err(error) => return Err(Failure::from(error).context("cannot write the results")),
    }
    results.hook_failure.map_or(Ok(results.exit_code.into()), Err)
}

/// Whether the events must be opened on the program's own process. Otherwise it inherits them from us, with ours staying
/// disabled. Regions would enable ours too, and a probe or breakpoint is tied to the address space that it was opened on.
/// Intervals may need the program's accounts, which take its id.
fn needs_held_program(args: &Args, options: &Options) -> bool {
    let is_plain = |event: &Event| {
        let type_ = event.encodings()[0].attr().type_;
        matches!(type_, PERF_TYPE_HARDWARE | PERF_TYPE_SOFTWARE | PERF_TYPE_HW_CACHE | PERF_TYPE_RAW)
    };
    match options.start {
        Start::Now => false,
        Start::AtExec if args.interval.is_some() => true,
        Start::AtExec => !options.inherit || !options.groups.iter().flat_map(EventGroup::events).all(is_plain),
        _ => true,
    }
}

/// Runs the command of `--pre` or `--post`.
fn run_hook(flag: &str, text: Option<&OsStr>) -> Result<(), Failure> {
    let Some(text) = text else { return Ok(()) };
    let status =
        Command::new("/bin/sh").arg("-c").arg(text).status().map_err(|error| Failure::new(error).context(flag))?;
    if status.success() {
        return Ok(());
    }
    Err(Failure::new(format!("the command of {flag} failed ({status}); add `|| true` if that is expected")))
}

fn before_run(args: &Args) -> Result<(), Failure> {
    run_hook("--pre", args.pre.as_deref())?;
    if args.sync {
        rustix::fs::sync();
    }
    Ok(())
}

fn run_all(
    args: &Args,
    options: &Options,
    selection: &mut Selection,
    session: &mut Session,
    printer: &mut Printer,
    results: &mut Results,
) -> Result<Counters, Failure> {
    let mut listener = args.regions.then(RegionListener::new).transpose()?;
    let variable = listener.as_ref().map(RegionListener::variable);
    let prepare = |session: &mut Session| {
        let Some(mut command) = launch::command(&args.command) else { return Ok(()) };
        command.envs(variable.clone());
        if needs_held_program(args, options) {
            return session.prepare(Some(command));
        }
        session.prepare_unborn(command);
        Ok(())
    };
    before_run(args)?;
    prepare(session)?;
    let mut counters = selection.attach(session.child_target(), |targets| Counters::open(options.clone(), targets))?;
    for doubt in selection.doubts() {
        results.summary.doubt(doubt);
    }
    loop {
        counters.check().map_err(|error| match error.kind() {
            ErrorKind::InvalidFilter => Failure::usage(error),
            _ => Failure::new(error),
        })?;
        let (mut table, ending) = run_once(args, &mut counters, session, listener.as_mut(), printer)?;
        if let Some(usage) = results::usage(&ending).filter(|_| options.start == Start::AtExec && options.inherit) {
            table.check_against(usage);
        }
        results.add(table, &ending);
        let is_last = ending.interrupted || results.attempts == args.repeat.unwrap_or(1);
        if args.pre.is_some() || args.post.is_some() {
            // What they start is watched too.
            counters.tend();
        }
        let hooks =
            run_hook("--post", args.post.as_deref()).and_then(|()| if is_last { Ok(()) } else { before_run(args) });
        results.hook_failure = hooks.err();
        if is_last || results.hook_failure.is_some() {
            return Ok(counters);
        }
        prepare(session)?;
        let targets = if selection.targets.is_empty() { session.targets() } else { selection.targets.clone() };
        counters.reopen(&targets)?;
    }
}

fn run_once(
    args: &Args,
    counters: &mut Counters,
    session: &mut Session,
    mut listener: Option<&mut RegionListener>,
    printer: &mut Printer,
) -> Result<(Table, Ending), Failure> {
    session.release()?;
    let mut total = Table::default();
    let mut taken_at = Duration::ZERO;
    let mut delay = args.delay();
    loop {
        // Intervals keep to their grid, however long the reading and printing take.
        let due = args.interval.map(|step| step.mul_f64(taken_at.div_duration_f64(step).floor() + 1.0));
        let next = due.into_iter().chain(delay).map(|time| time.saturating_sub(session.elapsed()));
        let timeout = next.chain(counters.tend_in()).min();
        let ending = session.wait_or_readable(timeout, listener.as_ref().map(|listener| listener.as_fd()))?;
        if let Some(listener) = &mut listener {
            listener.serve(Duration::ZERO, |on| counters.switch(on))?;
        }
        let now = ending.map_or_else(|| session.elapsed(), |ending| ending.elapsed);
        match &ending {
            Some(ending) => results::usage(ending).into_iter().for_each(|usage| counters.program_ended(usage)),
            None if delay.take_if(|delay| *delay <= now).is_some() => counters.switch(true)?,
            None if counters.tend_in() == Some(Duration::ZERO) => counters.tend(),
            None => {}
        }
        if ending.is_some() || due.is_some_and(|due| due <= now) {
            let table = counters.take(now - taken_at)?;
            taken_at = now;
            if args.interval.is_some() && args.interval_count != Some(printer.intervals) {
                match printer.interval(now, &table) {
                    // The program is not ours to end just because nobody reads the counts.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe && !args.command.is_empty() => {}
                    other => other?,
                }
            }
            total.extend(table);
        }
        if let Some(ending) = ending {
            return Ok((total, ending));
        }
    }
}
