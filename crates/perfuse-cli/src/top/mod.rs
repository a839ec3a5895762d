//! `perfuse top`.

mod output;
mod sampler;
mod save;
mod window;

use crate::failure::{Failure, Outcome};
use crate::launch::{self, Ending, Session};
use crate::output::{Place, say, terminal_width};
use crate::record::Sampling;
use crate::tui::{Opening, Request, Source, Terminal, Tui, View};
use crate::{doubts, report, units};
use output::ProgramOutput;
use perfuse_profile::{Key, Options, Profile, Weight};
use perfuse_recorder::Rate;
use sampler::{Order, Sampler};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use window::{Settings, Window};

/// That of the default event. It is half of a recording's, as a view is left open for long.
const FREQUENCY: u64 = 499;
/// How often to look whether a launched program has ended, and at its output.
const TICK: Duration = Duration::from_millis(200);
/// How often to look whether other targets have ended.
const SLOW_TICK: Duration = Duration::from_millis(500);
/// How many functions are printed when the targets have ended.
const LAST_ROWS: usize = 20;
const WITHOUT_TERMINAL: &str = "use `perfuse profile`, or over ssh, `ssh -t`";

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
#[command(mut_arg("freq", |flag| flag.help(format!("Samples a second, or `max` [default: {FREQUENCY}, or with -e about 1000]"))))]
pub(crate) struct Args {
    /// Show this much of the past, and keep it in memory for the key s
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::duration)]
    window: Duration,
    /// The time between two updates of the figures
    #[arg(short, long, value_name = "TIME", default_value = "2s", value_parser = delay)]
    delay: Duration,
    /// Where the key s saves; if there is such a file, as FILE.1, FILE.2 and so on [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Order the functions by their total cost, callees included
    #[arg(long)]
    children: bool,
    /// Beside the functions of an interpreted language, show those of its interpreter
    #[arg(long)]
    runtime_frames: bool,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    own: report::Own,
}

fn delay(text: &str) -> Result<Duration, &'static str> {
    units::duration(text)
        .ok()
        .filter(|time| *time >= Duration::from_millis(100))
        .ok_or("expected a time of at least 100ms")
}

impl Args {
    /// Debug info is read and not mapped, since a binary may well be written to in the time that the view is open.
    /// That of the system's packages is left out: the C library's alone costs more than many seconds of sampling.
    fn options(&self) -> Options {
        let options = Options::new().lines(true).runtime_frames(self.runtime_frames);
        self.own.apply(options).charge_own_code(false).packaged_debug_info(false)
    }

    fn opening(&self, has_output: bool) -> Opening {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        Opening {
            title: words.collect::<Vec<_>>().join(" "),
            source: if has_output { Source::LiveWithOutput } else { Source::Live },
            weight: Weight::Period,
            own_code: self.own.charges(),
            by_total: self.children,
        }
    }
}

/// Why the view has been left.
#[derive(Clone, Copy, Debug)]
enum Leaving {
    Quit,
    Interrupted,
    Ended(Ending),
}

pub(crate) fn run(args: Args) -> Outcome {
    top(&args).map_err(|failure| args.sampling.own(failure))
}

fn top(args: &Args) -> Outcome {
    let mut selection = args.sampling.selection()?;
    let groups = args.sampling.groups()?;
    let mut command = launch::command(&args.sampling.program);
    let find_terminal = if command.is_some() { Terminal::beside_program } else { Terminal::of_stdout };
    let terminal = find_terminal(WITHOUT_TERMINAL)?;
    if let Some(path) = &args.output {
        Place::by_default(path).check()?;
    }
    let mut output = match &mut command {
        Some(command) => Some(ProgramOutput::divert(command)?),
        None => None,
    };
    let mut session = Session::start(command, &selection)?;
    let mut config = args.sampling.config(&groups, &selection).unhurried(true);
    if groups.is_empty() && args.sampling.rate().is_none() {
        config = config.rate(Rate::Frequency(FREQUENCY));
    }
    let mut recorder = selection.attach(session.child_target(), |targets| config.start(targets))?;
    selection.doubts().into_iter().for_each(|doubt| recorder.add_doubt(doubt));
    let settings = Settings {
        length: args.window,
        options: args.options(),
        file_options: Sampling::file_options(&groups),
        path: args.output.as_deref().unwrap_or(Path::new("perf.data")).into(),
    };
    let window = Window::new(recorder, settings);

    session.guard(|session| {
        session.release()?;
        let sampler = Sampler::start(window, args.delay)?;
        let view = View::new(args.opening(output.is_some()), Profile::default());
        let leaving = attend(Tui::open(terminal, view)?, session, &sampler, output.as_mut())?;
        let mut window = sampler.stop()?;
        if let Leaving::Ended(ending) = leaving {
            window.note_ending(&ending, selection.targets.is_empty());
        }
        let doubts = window.finish()?;
        let status = part_with_program(leaving, session, output.take())?;
        window.saved().iter().for_each(|message| say("perfuse", message));
        if let Leaving::Ended(_) = leaving {
            print_last_figures(window.figures().profile, args);
        } else {
            doubts::print(doubts);
        }
        Ok(status)
    })
}

/// Feeds the view until it is left, and gives the terminal back.
fn attend(
    mut tui: Tui,
    session: &mut Session,
    sampler: &Sampler,
    mut output: Option<&mut ProgramOutput>,
) -> Result<Leaving, Failure> {
    let tick = if session.pid().is_some() { TICK } else { SLOW_TICK };
    let mut has_ended = false;
    loop {
        match tui.step(Some(tick), Some(sampler.as_fd()))? {
            Some(Request::Quit) => return Ok(Leaving::Quit),
            Some(Request::Interrupt) => {
                // This passes the signal on to a program, which is not to wait until the recorder has finished.
                session.wait_or_readable(Some(Duration::ZERO), None)?;
                return Ok(Leaving::Interrupted);
            }
            Some(Request::Suspend) => sampler.while_idle(|| tui.suspend())??,
            Some(Request::Pause) => sampler.order(Order::Pause),
            Some(Request::Resume) => sampler.order(Order::Resume),
            Some(Request::Save) => sampler.order(Order::Save),
            None => {}
        }
        let news = sampler.news()?;
        if let Some(figures) = news.figures.filter(|_| !tui.view().is_paused()) {
            tui.view_mut().show(figures);
        }
        if let Some(message) = news.message {
            tui.view_mut().say(message);
        }
        if let Some(output) = &mut output {
            output.trim();
            if let Some(text) = tui.view().shows_output().then(|| output.changed_end()).flatten() {
                tui.view_mut().set_output(text);
            }
        }
        match session.wait_or_readable(Some(Duration::ZERO), None)? {
            Some(ending) if ending.interrupted => return Ok(Leaving::Interrupted),
            Some(ending) if !tui.view().is_paused() => return Ok(Leaving::Ended(ending)),
            // Whoever has paused is still reading.
            Some(_) if !std::mem::replace(&mut has_ended, true) => {
                tui.view_mut().say("The measurement has ended. These figures stay until p or q.".into());
            }
            _ => {}
        }
    }
}

/// After `q`, lets a program that still runs go its way. Otherwise waits for it. Returns the status to exit with.
fn part_with_program(leaving: Leaving, session: &mut Session, mut output: Option<ProgramOutput>) -> Outcome {
    if let Leaving::Quit = leaving {
        if let Some(pid) = session.leave_program()? {
            let file = output.map(ProgramOutput::keep).transpose()?.flatten();
            let place = file.map_or(String::new(), |path| format!(", and its output is in {}", path.display()));
            say("perfuse", format_args!("the program runs on as process {pid}{place}; `kill {pid}` ends it"));
        }
        return Ok(ExitCode::SUCCESS);
    }
    loop {
        output.iter_mut().for_each(ProgramOutput::pass_on);
        if let Some(ending) = session.wait_or_readable(Some(TICK), None)? {
            return Ok(ending.exit_code().into());
        }
    }
}

/// Leaves on the terminal what the view would have shown next. A terminal that is gone is no failure.
fn print_last_figures(profile: Profile, args: &Args) {
    let mut profile = if args.own.charges() { profile.charged_to_own_code() } else { profile };
    let mut table = profile.table(Key::DEFAULT);
    if args.children {
        table.sort_by_total();
    }
    table.set_width(terminal_width(io::stderr()));
    _ = table.write_text(io::stderr(), Some(LAST_ROWS));
    doubts::print(std::mem::take(profile.doubts_mut()));
}
