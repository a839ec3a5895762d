//! `perfuse serve`.

mod listen;

use crate::failure::{Failure, Outcome};
use crate::launch::{self, Ending, Session};
use crate::output::{note, say};
use crate::record::Sampling;
use crate::{doubts, producer, units};
use perfuse_http::{Endpoints, Sampler, Server, Token};
use perfuse_profile::Options;
use perfuse_recorder::Rate;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

/// That of the default event, which is low enough to stay on.
const FREQUENCY: u64 = 99;
/// How often to look whether the targets or the sampler have ended.
const TICK: Duration = Duration::from_millis(500);
/// The most bytes of samples that wait while a large binary is read.
const QUEUE_LIMIT: usize = 128 << 20;

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
#[command(mut_arg("freq", |flag| flag.help(format!("Samples a second, or `max` [default: {FREQUENCY}, or with -e about 1000]"))))]
pub(crate) struct Args {
    /// Where to listen. A port alone is on loopback, and port 0 is any free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:6060", value_parser = listen::address)]
    listen: SocketAddr,
    /// Also answer other users and machines, if they send the token in this file
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Also answer requests that are addressed to these names
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = listen::host)]
    allow_host: Vec<String>,
    /// Refuse profiles that are longer
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    max_profile: Duration,
    /// Add inlined functions and line numbers, for which the programs' debug info is kept in memory
    #[arg(long)]
    debug_info: bool,
    #[command(flatten)]
    sampling: Sampling,
}

impl Args {
    /// The debug info of the system's packages is left out: the C library's alone would double the memory.
    fn options(&self) -> Options {
        Options::new().lines(self.debug_info).inlines(self.debug_info).packaged_debug_info(false)
    }

    fn guard(&self, endpoints: Endpoints, token: Option<Token>) -> Endpoints {
        let endpoints = self.allow_host.iter().fold(endpoints, Endpoints::allow_host);
        token.into_iter().fold(endpoints, Endpoints::token).longest_profile(self.max_profile)
    }
}

pub(crate) fn run(args: Args) -> Outcome {
    serve(&args).map_err(|failure| args.sampling.own(failure))
}

fn serve(args: &Args) -> Outcome {
    producer::use_one_heap();
    let mut selection = args.sampling.selection()?;
    let groups = args.sampling.groups()?;
    let token = args.token_file.as_deref().map(read_token).transpose()?;
    let listener = listen::bind(args.listen)?;
    let mut session = Session::start(launch::command(&args.sampling.program), &selection)?;
    let mut config = args.sampling.config(&groups, &selection).unhurried(true).queue_limit(QUEUE_LIMIT);
    if groups.is_empty() && args.sampling.rate().is_none() {
        config = config.rate(Rate::Frequency(FREQUENCY));
    }
    let mut recorder = selection.attach(session.child_target(), |targets| config.start(targets))?;
    selection.doubts().into_iter().for_each(|doubt| recorder.add_doubt(doubt));
    let first_doubts = recorder.doubts();

    session.guard(|session| {
        let mut sampler = Sampler::start_with_wording(recorder, args.options(), doubts::word)?;
        let server = Server::start(listener, args.guard(sampler.endpoints(), token))?;
        say("perfuse", format_args!("serving http://{}/", server.address()));
        if !args.listen.ip().is_loopback() && args.token_file.is_none() {
            note("other machines are refused until there is a token (--token-file)");
        }
        doubts::print(first_doubts.clone());
        session.release()?;

        let ending = attend(session, &sampler)?;
        let mut last_doubts = sampler.finish()?;
        drop(server);
        last_doubts.retain(|doubt| !first_doubts.contains(doubt));
        doubts::print(last_doubts);
        Ok(ending.map_or(0, |ending| ending.exit_code()).into())
    })
}

fn read_token(path: &Path) -> Result<Token, Failure> {
    Token::read(path).map_err(|error| Failure::from(error).context(path.display()))
}

/// Waits for the end, or for the sampler to fail.
fn attend(session: &mut Session, sampler: &Sampler) -> Result<Option<Ending>, Failure> {
    while !sampler.has_failed() {
        // A session with no program looks at its targets often while it waits, which would cost more than the samples.
        let wait = if session.pid().is_some() { TICK } else { Duration::ZERO };
        if let Some(ending) = session.wait_or_readable(Some(wait), None)? {
            return Ok(Some(ending));
        }
        thread::sleep(TICK - wait);
    }
    Ok(None)
}
