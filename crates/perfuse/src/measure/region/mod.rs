//! Regions: a program tells an outside tool which of its parts to measure, by the protocol of perf's `--control`.

mod fifo;
mod listener;

pub use listener::RegionListener;

use crate::lock;
use crate::system::{descriptor_path, fork_generation};
use std::{
    env,
    ffi::OsStr,
    fs::File,
    io::{self, Read, Write},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    sync::{Mutex, OnceLock},
    time::{Duration, Instant},
};

const VARIABLE: &str = "PERFUSE_CONTROL";
/// How long a tool may take to answer before the program goes on without it.
const PATIENCE: Duration = Duration::from_secs(10);

/// Begins a region, which lasts until the guard is dropped.
///
/// `perfuse stat --regions` and `perfuse record --regions` measure the program, with all its threads, only while at
/// least one region is open. Regions may nest and overlap, on any threads. With no tool attached, one costs a load and
/// a branch.
///
/// ```
/// let mut data: Vec<u32> = (0..1000).rev().collect(); // not measured
/// let region = perfuse::measure::region();
/// data.sort(); // measured
/// drop(region);
/// ```
///
/// For perf, give the variable `PERFUSE_CONTROL` the value of `--control`:
///
/// ```sh
/// mkfifo ctl ack
/// PERFUSE_CONTROL=fifo:ctl,ack perf stat --delay=-1 --control=fifo:ctl,ack -- ./program
/// ```
///
/// If the variable is wrong, or the tool does not answer for ten seconds, the program says so once on standard error
/// and goes on without it.
#[inline]
pub fn region() -> Region {
    Region { generation: tool().map(begin) }
}

/// An open [`region`].
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region {
    /// The process that began it, if there is a tool.
    generation: Option<u32>,
}

impl Region {
    /// Whether a tool is listening.
    pub fn is_measured(&self) -> bool {
        tool().is_some_and(|tool| lock(tool).link.is_some())
    }
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if let Some(generation) = self.generation {
            end(generation);
        }
    }
}

struct Tool {
    /// The process that `link` and `depth` belong to.
    generation: Option<u32>,
    link: Option<Link>,
    depth: usize,
}

#[inline]
fn tool() -> Option<&'static Mutex<Tool>> {
    static TOOL: OnceLock<Option<Mutex<Tool>>> = OnceLock::new();
    let find = || {
        let named = env::var_os(VARIABLE).is_some_and(|value| !value.is_empty());
        named.then(|| Mutex::new(Tool { generation: None, link: None, depth: 0 }))
    };
    TOOL.get_or_init(find).as_ref()
}

fn begin(tool: &Mutex<Tool>) -> u32 {
    let (mut tool, generation) = (lock(tool), fork_generation());
    if tool.generation != Some(generation) {
        let link = Link::open(&env::var_os(VARIABLE).unwrap_or_default()).map_err(complain).ok();
        *tool = Tool { generation: Some(generation), link, depth: 0 };
    }
    tool.depth += 1;
    if tool.depth == 1 {
        tool.send(b"enable\n");
    }
    generation
}

fn end(generation: u32) {
    // The copy of a guard in the child of a fork ends nothing: the region is the parent's.
    let Some(mut tool) = tool().filter(|_| generation == fork_generation()).map(lock) else { return };
    tool.depth -= 1;
    if tool.depth == 0 {
        tool.send(b"disable\n");
    }
}

impl Tool {
    fn send(&mut self, command: &[u8]) {
        if let Some(Err(error)) = self.link.as_ref().map(|link| link.send(command)) {
            self.link = None;
            complain(error);
        }
    }
}

fn complain(error: io::Error) {
    // A tool may well end before its program does.
    if error.kind() != io::ErrorKind::BrokenPipe {
        _ = writeln!(io::stderr(), "perfuse: regions are not marked, as {VARIABLE} cannot be used: {error}");
    }
}

struct Link {
    commands: File,
    answers: File,
}

impl Link {
    fn open(value: &OsStr) -> io::Result<Self> {
        let (commands, answers) = parse(value).ok_or_else(|| {
            io::Error::other("set it to fifo:CTL,ACK or fd:CTL,ACK, as for the --control option of perf")
        })?;
        // Opened for reading too, so that a write after the tool's end raises no SIGPIPE.
        Ok(Self { commands: fifo::open(&commands, true)?, answers: fifo::open(&answers, false)? })
    }

    fn send(&self, command: &[u8]) -> io::Result<()> {
        // Other processes of the program share the pipes, and must not take our answer.
        let _turn = fifo::Turn::take(&self.commands)?;
        (&self.commands).write_all(command)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut answer = [0; 16];
            match (&self.answers).read(&mut answer) {
                Ok(0) => return Err(io::ErrorKind::BrokenPipe.into()),
                Ok(length) if answer[..length].contains(&b'\n') => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
            let left = deadline.checked_duration_since(Instant::now());
            fifo::wait(&self.answers, left.ok_or_else(|| io::Error::other("the tool does not answer"))?)?;
        }
    }
}

fn parse(value: &OsStr) -> Option<(PathBuf, PathBuf)> {
    let halves = |text: &[u8]| {
        let comma = text.iter().position(|&byte| byte == b',')?;
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        Some((path(&text[..comma]), path(&text[comma + 1..])))
    };
    if let Some(paths) = value.as_bytes().strip_prefix(b"fifo:") {
        return halves(paths);
    }
    // Descriptors that came by number are someone else's, so they are opened anew.
    let (commands, answers) = value.to_str()?.strip_prefix("fd:")?.split_once(',')?;
    let path = |number: &str| number.parse().ok().filter(|&number| number >= 0).map(descriptor_path);
    Some((path(commands)?, path(answers)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_perf_are_read() {
        assert_eq!(parse("fifo:a,/b".as_ref()), Some(("a".into(), "/b".into())));
        assert_eq!(parse("fd:10,11".as_ref()), Some(("/proc/self/fd/10".into(), "/proc/self/fd/11".into())));
        for wrong in ["", "fifo:a", "fd:1", "fd:1,x", "fd:../1,2", "3,4"] {
            assert_eq!(parse(wrong.as_ref()), None, "{wrong}");
        }
    }
}
