//! Reading made-up recordings that are wide, deep or of many threads, at one size and at ten times that.

use super::report::describe;
use super::{Bench, Usage, measure};
use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use perfuse_data::{Event, Header, Writer};
use perfuse_records::{Comm, CpuMode, Layout, Mmap, Record, SampleBuilder, SampleId};
use perfuse_sys::*;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use testkit::{Goal, Random, figure};

const FUNCTIONS: usize = 2000;
/// Where the library is mapped.
const BASE: u64 = 0x1000_0000;
const PERIOD: u64 = 100_000;
const SAMPLES_IN_ROUND: usize = 1000;
const THREADS_IN_PROCESS: usize = 4;
/// Ten times the job may take this many times the time and the memory, since larger tables miss the caches more.
const MOST_GROWTH: f64 = 15.0;

/// A recording in which each sample has a stack of its own.
#[derive(Clone, Copy)]
struct Size {
    stacks: usize,
    frames: usize,
    threads: usize,
}

const WIDE: Size = Size { stacks: 30_000, frames: 60, threads: 2 };

/// What grows, from what size and to what. No stack weighs enough for `-g` to print it: it would do so under each of its
/// functions, and the text alone would grow with the square of the frames.
const SHAPES: [(&str, Size, Size); 3] = [
    ("stacks", Size { stacks: 6000, ..WIDE }, Size { stacks: 60_000, ..WIDE }),
    ("frames", Size { stacks: 250, frames: 800, threads: 1 }, Size { stacks: 250, frames: 8000, threads: 1 }),
    ("threads", Size { stacks: 5000, frames: 10, threads: 1000 }, Size { stacks: 50_000, frames: 10, threads: 10_000 }),
];

/// Each reads `perf.data`.
const COMMANDS: [&str; 14] = [
    "report",
    "report -g",
    "report --format json",
    "report --format csv",
    "report --format folded",
    "report --format svg",
    "report --format html",
    "report --format pprof",
    "report --format firefox",
    "report --format perfetto",
    "diff other.data perf.data",
    "diff other.data perf.data --format svg",
    "script",
    "annotate",
];

/// Another tool's way to do what a command of ours does.
struct Peer {
    ours: &'static str,
    name: &'static str,
    line: &'static str,
}

const PEERS: [Peer; 4] = [
    Peer { ours: "report", name: "perf", line: "perf report --stdio --no-inline -g none" },
    Peer { ours: "report --format firefox", name: "samply", line: "samply import --save-only -o out.json perf.data" },
    Peer {
        ours: "diff other.data perf.data",
        name: "perf, which reads no stacks",
        line: "perf diff other.data perf.data",
    },
    Peer { ours: "script", name: "perf", line: "perf script --no-inline" },
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let library = Library::build(bench)?;
    library.record(bench, WIDE)?;
    for args in ["diff other.data perf.data", "diff other.data perf.data --format svg", "report --format firefox"] {
        let usage = measure(&mut bench.perfuse(args))?;
        let what = format!("30,000 distinct stacks of 60 frames: private MB of `{}`", name(args));
        figure(&what, usage.private, Goal::AtMost(64.0), &describe(&usage));
    }
    for peer in PEERS {
        let ours = measure(&mut bench.perfuse(peer.ours))?;
        let theirs = measure(&mut bench.tool(peer.line)?)?;
        let what = format!("the same: `{}`, times as fast as {}", name(peer.ours), peer.name);
        figure(
            &what,
            theirs.wall / ours.wall,
            Goal::None,
            &format!("{} against {}", describe(&ours), describe(&theirs)),
        );
    }

    let mut growths = COMMANDS.map(|_| Vec::new());
    for (shape, usual, tenfold) in SHAPES {
        let usages = |size| -> Result<Vec<Usage>> {
            library.record(bench, size)?;
            COMMANDS.iter().map(|args| measure(&mut bench.perfuse(args))).collect()
        };
        for ((growths, usual), tenfold) in growths.iter_mut().zip(usages(usual)?).zip(usages(tenfold)?) {
            growths.push(Growth { shape, usual, tenfold });
        }
    }
    for (args, growths) in COMMANDS.into_iter().zip(growths) {
        let worst = growths.iter().max_by(|a, b| a.factor().total_cmp(&b.factor())).context("there are shapes")?;
        let what = format!("`{}`: growth of CPU time or memory at ten times the size", name(args));
        let detail =
            format!("the most is with {}: {} from {}", worst.shape, describe(&worst.tenfold), describe(&worst.usual));
        figure(&what, worst.factor(), Goal::AtMost(MOST_GROWTH), &detail);
    }
    Ok(())
}

/// A command without its files.
fn name(args: &str) -> String {
    args.split(' ').filter(|word| !word.ends_with(".data")).collect::<Vec<_>>().join(" ")
}

struct Growth {
    shape: &'static str,
    usual: Usage,
    tenfold: Usage,
}

impl Growth {
    fn factor(&self) -> f64 {
        // A run can be too short for its memory to be looked at.
        let memory = if self.usual.private > 0.0 { self.tenfold.private / self.usual.private } else { 0.0 };
        memory.max(self.tenfold.cpu / self.usual.cpu)
    }
}

/// A library of small functions, with debug info.
struct Library {
    path: PathBuf,
    /// One inside each function, once it is mapped.
    addresses: Vec<u64>,
}

impl Library {
    fn build(bench: &Bench) -> Result<Self> {
        let source =
            (0..FUNCTIONS).map(|number| format!("int function{number}(int x) {{ return x * {number} + 1; }}\n"));
        fs::write(bench.folder.join("many.c"), source.collect::<String>())?;
        measure(&mut bench.tool("cc -g -shared -fPIC many.c -o many.so")?)?;
        let path = bench.folder.join("many.so");
        let bytes = fs::read(&path)?;
        let file = object::File::parse(&*bytes)?;
        let functions = file.symbols().filter(|symbol| symbol.name().is_ok_and(|name| name.starts_with("function")));
        Ok(Self { path, addresses: functions.map(|symbol| BASE + symbol.address() + 4).collect() })
    }

    /// Writes `perf.data` and `other.data`, which have no stack in common.
    fn record(&self, bench: &Bench, size: Size) -> Result<()> {
        self.write(File::create(bench.folder.join("perf.data"))?, size, Random(1))?;
        self.write(File::create(bench.folder.join("other.data"))?, size, Random(2))
    }

    fn write(&self, file: File, size: Size, mut random: Random) -> Result<()> {
        let mut attr = perf_event_attr::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
        attr.sample_period = PERIOD;
        attr.sample_type =
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
        attr.set_sample_id_all(true);
        let layout = Layout::new(&attr);
        let mut header = Header::default();
        header.arch = Some(std::env::consts::ARCH.into());
        header.events.push(Event::new("cpu-clock", attr, vec![1]));
        let mut writer = Writer::new(file, &header)?;
        let pid_of = |thread: usize| 1000 + (thread - thread % THREADS_IN_PROCESS) as u32;
        let tid_of = |thread: usize| 1000 + thread as u32;

        let mut bytes = Vec::new();
        for thread in 0..size.threads {
            let (pid, tid) = (pid_of(thread), tid_of(thread));
            let id = SampleId { pid: Some(pid), tid: Some(tid), time: Some(1), ..SampleId::default() };
            bytes.clear();
            Record::Comm(Comm::new(pid, tid, format!("app{pid}").as_bytes())).encode(&layout, &id, &mut bytes)?;
            if pid == tid {
                Record::Mmap(Mmap::new(pid, BASE, 1 << 24, self.path.as_os_str().as_bytes()))
                    .encode(&layout, &id, &mut bytes)?;
            }
            writer.write(&bytes)?;
        }
        for number in 1..=size.stacks {
            let frames = (0..size.frames).map(|_| *random.pick(&self.addresses));
            let chain: Vec<_> = [PERF_CONTEXT_USER].into_iter().chain(frames).collect();
            let thread = number % size.threads;
            let sample = SampleBuilder::new().cpu_mode(CpuMode::User).thread(pid_of(thread), tid_of(thread));
            bytes.clear();
            sample
                .time(number as u64 * PERIOD)
                .period(PERIOD)
                .ip(chain[1])
                .callchain(&chain)
                .encode(&layout, &mut bytes)?;
            writer.write(&bytes)?;
            if number % SAMPLES_IN_ROUND == 0 {
                writer.end_round()?;
            }
        }
        writer.finish(&header)?;
        Ok(())
    }
}
