//! What a command costs.

use anyhow::{Context, Result, ensure};
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

/// Times are in seconds, sizes in megabytes.
#[derive(Clone, Debug, Default)]
pub(super) struct Usage {
    pub(super) wall: f64,
    /// Of the process and the children that it waited for.
    pub(super) cpu: f64,
    /// Of the process alone.
    pub(super) own_cpu: f64,
    /// The most anonymous memory of the process alone, looked at every 10 ms.
    pub(super) private: f64,
    pub(super) stderr: String,
}

/// Runs a command that must succeed, with its standard output discarded.
pub(super) fn measure(command: &mut Command) -> Result<Usage> {
    let mut errors = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone()?);
    let (start, cpu_before) = (Instant::now(), cpu_of_children());
    let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
    let pid = child.id();
    let (running, stop) = mpsc::channel::<()>();
    let watcher = thread::spawn(move || {
        let mut most = 0.0;
        while stop.recv_timeout(Duration::from_millis(10)) == Err(mpsc::RecvTimeoutError::Timeout) {
            most = private_memory(pid).unwrap_or(0.0).max(most);
        }
        most
    });
    // SAFETY: all zeroes is a valid `siginfo_t`. WNOWAIT leaves the process there, so that its clock can be read.
    unsafe { libc::waitid(libc::P_PID, pid, &mut mem::zeroed(), libc::WEXITED | libc::WNOWAIT) };
    let (wall, own_cpu) = (start.elapsed().as_secs_f64(), cpu_of(pid)?);
    drop(running);
    let private = watcher.join().expect("the watcher does not panic");
    let status = child.wait()?;
    let mut stderr = Vec::new();
    errors.rewind().and_then(|()| errors.read_to_end(&mut stderr))?;
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    ensure!(status.success(), "{command:?}: {status}\n{stderr}");
    Ok(Usage { wall, cpu: cpu_of_children() - cpu_before, own_cpu, private, stderr })
}

/// Runs the commands in turn, `rounds` times, and returns the median of each field for each.
pub(super) fn medians<const N: usize>(rounds: usize, mut commands: [Command; N]) -> Result<[Usage; N]> {
    let mut runs = [const { Vec::new() }; N];
    for round in 0..rounds {
        for which in (0..N).map(|turn| (round + turn) % N) {
            runs[which].push(measure(&mut commands[which])?);
        }
    }
    Ok(runs.map(|runs| {
        let of = |field: fn(&Usage) -> f64| median(runs.iter().map(field).collect());
        let stderr = runs[0].stderr.clone();
        Usage {
            wall: of(|u| u.wall),
            cpu: of(|u| u.cpu),
            own_cpu: of(|u| u.own_cpu),
            private: of(|u| u.private),
            stderr,
        }
    }))
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The anonymous memory of a process, in megabytes.
pub(super) fn private_memory(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<f64>().ok()? * 1024e-6)
}

/// The CPU seconds of all threads of a process, without its children.
pub(super) fn cpu_of(pid: u32) -> Result<f64> {
    // SAFETY: all zeroes is a valid `timespec`, and both calls write only to the locals that they are given.
    unsafe {
        let (mut clock, mut time): (_, libc::timespec) = (0, mem::zeroed());
        let read = libc::clock_getcpuclockid(pid as i32, &mut clock) == 0 && libc::clock_gettime(clock, &mut time) == 0;
        ensure!(read, "cannot read the CPU time of process {pid}");
        Ok(time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9)
    }
}

fn cpu_of_children() -> f64 {
    // SAFETY: all zeroes is a valid `rusage`, which the call overwrites.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6).sum()
}
