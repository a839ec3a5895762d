//! `perfuse record`.

mod args;
mod keeper;
mod place;

use crate::failure::{Failure, Outcome};
use crate::launch::{self, Ending, Session};
use crate::{output, units};
pub(crate) use args::SampleArgs;
use keeper::{Keeper, Mode, Switch};
use perfuse::measure::RegionListener;
use perfuse_recorder::{Control, Recorder, Summary};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

/// How soon one of our threads notices what another, or a signal, has asked for.
const TICK: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Keep only this much of the past, in memory, and write it on SIGUSR2 and at the end
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = "Long recordings")]
    flight_recorder: Option<Duration>,
    /// Begin a new file on SIGUSR2 and after a time such as 60s or a size such as 100M; or just `signal`
    #[arg(long, value_name = "WHEN", value_parser = switch, help_heading = "Long recordings")]
    #[arg(conflicts_with = "flight_recorder")]
    switch_output: Option<Switch>,
    /// Keep only this many of those files
    #[arg(long, value_name = "N", requires = "switch_output", help_heading = "Long recordings")]
    switch_max_files: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    sample: SampleArgs,
}

fn switch(text: &str) -> Result<Switch, &'static str> {
    let every = || units::duration(text).ok().filter(|time| *time >= TICK).map(Switch::Every);
    let when =
        if text == "signal" { Some(Switch::Signal) } else { args::bytes(text).map(Switch::Above).or_else(every) };
    when.ok_or("expected a time of at least 100ms, a size such as 100M, or `signal`")
}

pub(crate) fn run(args: Args) -> Outcome {
    let mode = match (args.flight_recorder, args.switch_output) {
        (Some(window), _) => Mode::Flight(window),
        (_, Some(switch)) => Mode::Series(switch, args.switch_max_files.map(Into::into)),
        _ => Mode::OneFile,
    };
    let (status, summary) = record(&args.sample, mode).map_err(|failure| args.sample.own(failure))?;
    summary.notes().iter().for_each(output::note);
    Ok(status)
}

impl SampleArgs {
    /// Records into one file, and returns the status to exit with. The notes are in the file.
    pub(crate) fn record(&self) -> Outcome {
        record(self, Mode::OneFile).map(|(status, _)| status)
    }

    /// Keeps a failure of ours from passing for the program's.
    pub(crate) fn own(&self, failure: Failure) -> Failure {
        if self.program.is_empty() { failure } else { failure.around_program() }
    }
}

fn record(args: &SampleArgs, mode: Mode) -> Result<(ExitCode, Summary), Failure> {
    let selection = args.target.resolve(!args.program.is_empty())?;
    let config = args.config(&selection)?;
    let mut command = launch::command(&args.program);
    let mut regions = args.regions.then(RegionListener::new).transpose()?;
    if let (Some(command), Some(regions)) = (&mut command, &regions) {
        command.envs([regions.variable()]);
    }
    let mut session = Session::start(command, &selection)?;

    // The program has been forked, and so keeps its own view of these two. A limit on file size is to be a failed write.
    let switch = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default())?;
    if !matches!(mode, Mode::OneFile) {
        signal_hook::flag::register(libc::SIGUSR2, switch.clone())?;
    }

    let mut recorder = config.start(&session.targets())?;
    let mut keeper = Keeper::new(mode, &args.output, &args.file_options(), &recorder)?;
    session.release()?;
    keeper.publish()?;

    // Unwinding may stall on a large binary, and signals and regions must not wait for it.
    let (control, over) = (recorder.control(), AtomicBool::new(false));
    let ending = thread::scope(|scope| {
        let worker = thread::Builder::new().name("perfuse-unwind".into());
        let worker = worker.spawn_scoped(scope, || keep(&mut recorder, &mut keeper, &over, &switch))?;
        let ending = attend(&mut session, regions.as_mut(), &control, || worker.is_finished());
        _ = control.disable();
        over.store(true, Ordering::Relaxed);
        control.wake();
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        ending?.ok_or_else(|| Failure::new("the recorder stopped by itself"))
    })?;

    if let Some(used) = ending.cpu_time().filter(|_| selection.targets.is_empty() && !args.regions) {
        recorder.set_cpu_time(used);
    }
    if let Some(note) = ending.note() {
        recorder.add_note(note);
    }
    let marked_nothing = regions.is_some_and(|regions| regions.regions() == 0);
    if marked_nothing {
        recorder.add_note("the program marked no region; see perfuse::measure::region, or leave out --regions");
    }
    if recorder.finish(keeper.sink()).map_err(|error| keeper.failure(error))?.samples() == 0 && !marked_nothing {
        recorder
            .add_note("there were no samples: the target ran too briefly for this rate, or the event never happened");
    }
    let summary = recorder.summary();
    let (path, samples) = keeper.finish(&recorder, &summary)?;
    keeper::wrote(&path, samples);
    Ok((ending.exit_code().into(), summary))
}

/// Moves samples to the keeper until it is over.
fn keep(recorder: &mut Recorder, keeper: &mut Keeper, over: &AtomicBool, switch: &AtomicBool) -> Result<(), Failure> {
    while !over.load(Ordering::Relaxed) {
        recorder.pump(keeper.sink(), 2 * TICK).map_err(|error| keeper.failure(error))?;
        if switch.swap(false, Ordering::Relaxed) || keeper.switch_is_due() {
            keeper.switch(recorder)?;
        }
    }
    Ok(())
}

/// Serves the program until the measurement ends, or until recording has failed.
fn attend(
    session: &mut Session,
    mut regions: Option<&mut RegionListener>,
    control: &Control,
    failed: impl Fn() -> bool,
) -> Result<Option<Ending>, Failure> {
    while !failed() {
        if let Some(ending) = session.wait_or_readable(Some(TICK), regions.as_deref().map(AsFd::as_fd))? {
            return Ok(Some(ending));
        }
        if let Some(regions) = &mut regions {
            regions.serve(Duration::ZERO, |inside| if inside { control.enable() } else { control.disable() })?;
        }
    }
    Ok(None)
}
