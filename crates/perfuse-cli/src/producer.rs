//! `perfuse producer`.

use crate::failure::{Failure, Outcome};
use crate::output;
use perfuse_perfetto::{ErrorKind, Producer};
use perfuse_records::doubt::Cure;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::Arc;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The service's socket for producers, or @NAME for an abstract one. Naming it trusts the first user who answers
    /// there [default: $PERFETTO_PRODUCER_SOCK_NAME, else Perfetto's usual paths]
    #[arg(long, value_name = "PATH")]
    socket: Option<OsString>,
    /// Measure only these processes and their children, which needs no privilege [default: the whole system]
    #[arg(short, long, value_delimiter = ',')]
    pid: Vec<u32>,
    /// The name that a config's producer_name_filter matches [default: perfetto.traced_perf]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// Add to traces what may be secret
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    include: Vec<Private>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Private {
    /// The arguments of processes
    Arguments,
}

pub(crate) fn run(args: Args) -> Outcome {
    let mut producer = args.pid.into_iter().fold(Producer::new(), Producer::confine_to);
    producer = producer.arguments(args.include.contains(&Private::Arguments));
    producer = producer.name_flags(|cure| (*cure == Cure::Confine).then_some("--pid"));
    if let Some(socket) = args.socket {
        producer = producer.socket(socket);
    }
    if let Some(name) = args.name {
        producer = producer.name(name);
    }
    perfuse::system::raise_file_limit();
    use_one_heap();

    // The first signal lets sessions hand over what they have. A second does not wait for that.
    let (signalled, until) = UnixStream::pair()?;
    let ending = Arc::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&ending))?;
        signal_hook::flag::register(signal, Arc::clone(&ending))?;
        signal_hook::low_level::pipe::register(signal, signalled.try_clone()?)?;
    }
    // A config could otherwise forge lines of the log.
    match producer.run(until.as_fd(), |line| output::say("perfuse", line.replace('\n', " "))) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(error) if error.kind() == ErrorKind::BadSocket => Err(Failure::usage(error)),
        Err(error) => Err(error.into()),
    }
}

/// glibc gives threads heaps of their own, and keeps the free end of each when a session's threads have gone.
#[allow(unsafe_code, reason = "a call to the C library")]
pub(crate) fn use_one_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: takes numbers, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
