//! One recording, from the program's start to the completed file.

use super::args::SampleArgs;
use super::schedule::Schedule;
use crate::failure::Failure;
use crate::launch::{self, Ending, Session};
use crate::output::{self, cannot_write};
use perfuse::measure::RegionListener;
use perfuse_data::destination::{Destination, FileId};
use perfuse_recorder::rotation::{Files, Rotation, STANDARD_OUTPUT, Written};
use perfuse_recorder::{Control, Recorder, Summary};
use perfuse_records::doubt::{Doubt, Kind};
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, thread};

/// How soon one of our threads notices what another, or a signal, has asked for.
pub(super) const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Recorded {
    /// The status to exit with.
    pub(crate) status: ExitCode,
    /// Ctrl-C reached us, and killed the program.
    pub(super) ended_by_interrupt: bool,
    pub(crate) summary: Summary,
    /// The last file.
    pub(crate) written: Written,
}

/// Records what `args` say. `other_outputs` are the files that the caller will write afterwards.
pub(crate) fn record(args: &SampleArgs, rotation: Rotation, other_outputs: &[&Path]) -> Result<Recorded, Failure> {
    let mut selection = args.sampling.selection()?;
    let groups = args.sampling.groups()?;
    let mut command = launch::command(&args.sampling.program);
    let config = args.config(&groups, &selection).may_raise_priority(true);
    let config = args.explain.apply(config, &selection, &args.sampling.program, command.as_mut())?;
    if args.is_piped() {
        check_stream(rotation)?;
        if let Some(command) = &mut command {
            command.stdout(io::stderr());
        }
    } else {
        check_outputs(args, rotation, other_outputs)?;
    }
    let regions = args.regions.then(RegionListener::new).transpose()?;
    if let (Some(command), Some(regions)) = (&mut command, &regions) {
        command.envs([regions.variable()]);
    }
    let mut session = Session::start(command, &selection)?;

    // The program has been forked, and so keeps its own disposition of this signal.
    let switch_requested = Arc::new(AtomicBool::new(false));
    if rotation != Rotation::OneFile {
        signal_hook::flag::register(libc::SIGUSR2, switch_requested.clone())?;
    }

    let mut recorder = selection.attach(session.child_target(), |targets| config.start(targets))?;
    selection.doubts().into_iter().for_each(|doubt| recorder.add_doubt(doubt));
    let files = Files::new(args.output(), rotation, &recorder, &args.file_options(&groups))
        .map_err(|error| cannot_write(args.output(), error))?;
    let worker = Worker { recorder, files, rotation, switch_requested, is_quiet: args.quiet };
    let schedule = Schedule::new(args.delay.as_ref());
    let measures_program = selection.targets.is_empty() && !args.regions && args.delay.is_none();
    let recorded = session.guard(|session| worker.run(session, regions, schedule, measures_program))?;
    match &recorded.written.diversion {
        // A script would go on to read a file that is not ours.
        Some(cause) if args.output.is_some() => {
            let wanted = args.output().display();
            Err(Failure::new(format!(
                "cannot write {wanted}: {cause}; the recording is {}",
                recorded.written.path.display()
            )))
        }
        _ => Ok(recorded),
    }
}

/// Refuses a stream on standard output that nothing could read.
fn check_stream(rotation: Rotation) -> Result<(), Failure> {
    let [out, errors] = ["/dev/stdout", "/dev/stderr"].map(|stream| std::fs::metadata(stream).ok());
    let is_shared = out
        .zip(errors)
        .is_some_and(|(out, errors)| !out.file_type().is_char_device() && FileId::of(&out) == FileId::of(&errors));
    let misuse = if rotation != Rotation::OneFile {
        "-o - is one stream; name a file for --switch-output and --flight-recorder"
    } else if io::stdout().is_terminal() {
        "-o - writes a binary stream; pipe it into `perfuse report -i -`, or name a file"
    } else if is_shared {
        "with -o -, messages on standard error would end up inside the recording; leave 2>&1 out"
    } else {
        return Ok(());
    };
    Err(Failure::usage(misuse))
}

/// Refuses, before anything runs, what would lose a file.
fn check_outputs(args: &SampleArgs, rotation: Rotation, other_outputs: &[&Path]) -> Result<(), Failure> {
    // Whatever is wrong with the path is explained when it is opened.
    let Ok(place) = Destination::resolve(args.output()) else { return Ok(()) };
    let program = Vec::from_iter(launch::program_file(&args.sampling.program));
    let streams = ["/dev/stdout", "/dev/stderr"].map(Path::new);
    output::keep_apart(&[&[args.output()], other_outputs, &streams].concat(), &program)?;
    if place.is_stream() || matches!(rotation, Rotation::Series { .. }) {
        return Ok(());
    }
    let mut earlier = PathBuf::from(place.path());
    earlier.as_mut_os_string().push(".old");
    // A link of that name is replaced, and what it leads to is left alone.
    if place.found().is_some() && !earlier.is_symlink() {
        output::keep_apart(&[&[earlier.as_path()], other_outputs, &streams].concat(), &program)?;
    }
    match args.output {
        Some(_) => place.check_unused().map_err(|error| cannot_write(args.output(), error)),
        None => Ok(()),
    }
}

/// All that records. Dropping it closes the events, so that a program which outlives a failure is not slowed.
struct Worker {
    recorder: Recorder,
    files: Files,
    rotation: Rotation,
    switch_requested: Arc<AtomicBool>,
    is_quiet: bool,
}

impl Worker {
    fn run(
        mut self,
        session: &mut Session,
        mut regions: Option<RegionListener>,
        mut schedule: Schedule,
        measures_program: bool,
    ) -> Result<Recorded, Failure> {
        session.release()?;
        self.publish()?;

        // Unwinding may stall on a large binary, and signals and regions must not wait for it.
        let control = self.recorder.control();
        let is_over = AtomicBool::new(false);
        let ending = thread::scope(|scope| {
            let pump = || launch::catch_panic(|| self.pump_until(&is_over));
            let pump = thread::Builder::new().name("perfuse-unwind".into()).spawn_scoped(scope, pump)?;
            let ending = launch::catch_panic(|| {
                attend(session, regions.as_mut(), &mut schedule, &control, || pump.is_finished())
            });
            _ = control.disable();
            is_over.store(true, Ordering::Relaxed);
            control.wake();
            pump.join().expect("its panics are caught")?;
            ending?.ok_or_else(|| Failure::new("the recorder stopped by itself"))
        })?;

        if let Some(used) = ending.cpu_time().filter(|_| measures_program) {
            self.recorder.set_cpu_time(used);
        }
        if let Some(exit) = ending.exit {
            self.recorder.set_peak_memory(exit.most_resident);
        }
        if let Some(doubt) = ending.doubt() {
            self.recorder.add_doubt(doubt);
        }
        if regions.is_some_and(|regions| regions.regions() == 0) {
            self.recorder.add_doubt(Doubt::new(Kind::NO_REGION));
        }
        if schedule.is_still_waiting() {
            self.recorder.add_doubt(Doubt::new(Kind::ENDED_IN_DELAY));
        }
        let summary = self.recorder.finish(self.files.sink()).map_err(|error| self.ended_early(error))?;
        let advice = if self.is_on_disk() { "; its samples can still be read" } else { "" };
        let path = self.files.path().display().to_string();
        let written = self.files.finish(&self.recorder, &summary);
        let written = written.map_err(|error| Failure::new(format!("cannot complete {path}: {error}{advice}")))?;
        if !self.is_quiet {
            tell(&written);
        }
        let signal = ending.exit.and_then(|exit| exit.status.signal());
        let ended_by_interrupt = ending.interrupted && signal == Some(libc::SIGINT);
        Ok(Recorded { status: ending.exit_code().into(), ended_by_interrupt, summary, written })
    }

    fn publish(&mut self) -> Result<(), Failure> {
        let wanted = self.files.path().to_owned();
        let diversion = self.files.publish().map_err(|error| cannot_write(&wanted, error))?;
        if let Some(cause) = diversion.map(io::Error::to_string) {
            let instead = self.files.path().display();
            output::say("perfuse", format_args!("cannot write {}: {cause}; recording to {instead}", wanted.display()));
        }
        Ok(())
    }

    /// Moves samples to the files.
    fn pump_until(&mut self, is_over: &AtomicBool) -> Result<(), Failure> {
        let mut was_removed = false;
        while !is_over.load(Ordering::Relaxed) {
            self.recorder.pump(self.files.sink(), 2 * TICK).map_err(|error| self.ended_early(error))?;
            if self.switch_requested.swap(false, Ordering::Relaxed) || self.files.switch_is_due() {
                self.switch()?;
            }
            let is_removed = self.files.is_removed();
            if is_removed && !was_removed {
                let path = self.files.path().display();
                output::say(
                    "perfuse",
                    format_args!("{path} has been removed; it is put back at the end, if it can be"),
                );
            }
            was_removed = is_removed;
        }
        Ok(())
    }

    fn switch(&mut self) -> Result<(), Failure> {
        match self.files.switch(&mut self.recorder) {
            Ok(_) if self.is_quiet => {}
            Ok(written) => tell(&written),
            // What is in memory is worth more than one copy of it.
            Err(error) if matches!(self.rotation, Rotation::Flight(_)) => {
                cannot_write(self.files.path(), error).announce("the recording goes on");
            }
            Err(error) => return Err(self.ended_early(error)),
        }
        Ok(())
    }

    fn is_on_disk(&self) -> bool {
        let is_piped = self.files.path() == Path::new(STANDARD_OUTPUT);
        !matches!(self.rotation, Rotation::Flight(_)) && !is_piped && !self.files.is_removed()
    }

    fn ended_early(&self, error: io::Error) -> Failure {
        if self.files.path() == Path::new(STANDARD_OUTPUT) {
            return Failure::new(format!("the recording on standard output ends early: {error}"));
        }
        let path = self.files.path().display();
        let mut message = format!("the recording in {path} ends early: {error}");
        if self.is_on_disk() {
            message += "; what was written can still be read";
        }
        if self.files.has_displaced() {
            message += &format!("; the earlier recording is {path}.old");
        }
        Failure::new(message)
    }
}

/// Serves the program until the measurement ends, or until recording has failed.
fn attend(
    session: &mut Session,
    mut regions: Option<&mut RegionListener>,
    schedule: &mut Schedule,
    control: &Control,
    has_failed: impl Fn() -> bool,
) -> Result<Option<Ending>, Failure> {
    while !has_failed() {
        let timeout = schedule.advance(session.elapsed(), control)?.min(TICK);
        if let Some(ending) = session.wait_or_readable(Some(timeout), regions.as_deref().map(AsFd::as_fd))? {
            return Ok(Some(ending));
        }
        if let Some(regions) = &mut regions {
            regions.serve(Duration::ZERO, |inside| if inside { control.enable() } else { control.disable() })?;
        }
    }
    Ok(None)
}

fn tell(written: &Written) {
    let megabytes = written.file.metadata().map_or(0.0, |file| file.len() as f64 * 1e-6);
    let samples = format!("{} sample{}", written.samples, if written.samples == 1 { "" } else { "s" });
    if written.path == Path::new(STANDARD_OUTPUT) {
        output::say("perfuse", format_args!("wrote {samples} to standard output"));
    } else {
        output::say("perfuse", format_args!("wrote {samples} to {} ({megabytes:.2} MB)", written.path.display()));
    }
}
