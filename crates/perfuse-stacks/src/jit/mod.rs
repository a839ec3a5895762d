//! Names for code that a runtime has generated, from its perf map or jitdump.

mod formats;
mod table;

pub(crate) use table::{JitFunction, JitTable};

use crate::elf::{Held, Source};
use crate::find::{Search, as_path, under};
use crate::{Module, ModuleId};
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// A runtime whose way of listing its code we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Runtime {
    Node,
    Deno,
    Java,
    DotNet,
    Python,
    Ruby,
    Erlang,
}

impl Runtime {
    /// Recognizes one by a file that it maps.
    pub(crate) fn of(file_name: &[u8]) -> Option<Self> {
        let stem =
            file_name.strip_prefix(b"lib").unwrap_or(file_name).split(|byte| !byte.is_ascii_alphabetic()).next()?;
        Some(match stem {
            b"node" | b"nodejs" => Self::Node,
            b"deno" => Self::Deno,
            b"jvm" => Self::Java,
            b"coreclr" => Self::DotNet,
            b"python" => Self::Python,
            b"ruby" => Self::Ruby,
            b"beam" => Self::Erlang,
            _ => return None,
        })
    }

    pub(crate) fn hint(runtime: Option<Self>) -> &'static str {
        match runtime {
            Some(Self::Node) => "start node with --perf-basic-prof (or --perf-prof)",
            Some(Self::Deno) => "start deno with --v8-flags=--perf-basic-prof",
            Some(Self::Java) => {
                "start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer, or \
                 run `jcmd PID Compiler.perfmap` while it runs"
            }
            Some(Self::DotNet) => "start dotnet with DOTNET_PerfMapEnabled=1",
            Some(Self::Python) => "start python with -X perf",
            Some(Self::Ruby) => "start ruby with --yjit-perf",
            Some(Self::Erlang) => "start erl with +JPperf true",
            None => "have its runtime write /tmp/perf-PID.map or a jitdump",
        }
    }
}

/// Where one process lists its code.
#[derive(Debug, Default)]
pub(crate) struct JitSource {
    /// The pid that the process knows itself by, which names its map.
    inner_pid: u32,
    pid: u32,
    pub(crate) runtime: Option<Runtime>,
    /// The module of the process that this one was forked from.
    pub(crate) parent: Option<ModuleId>,
    /// The process's `/tmp`, if that is not ours. Holding it keeps it readable after its container has gone.
    tmp: Option<Held>,
    /// A map from before this time was left by another process with the same pid.
    started: Option<SystemTime>,
    dump: Option<(PathBuf, Option<Held>)>,
    loaded: Mutex<Option<Loaded>>,
}

#[derive(Debug)]
struct Loaded {
    table: Option<Arc<JitTable>>,
    /// The lengths of the dump and the map.
    lens: [Option<u64>; 2],
    check_after: Instant,
}

impl JitSource {
    pub(crate) fn new(pid: u32) -> Self {
        Self { pid, inner_pid: pid, ..Self::default() }
    }

    /// Notes what can be learnt only while the process lives.
    pub(crate) fn attach(&mut self) {
        let process = PathBuf::from(format!("/proc/{}", self.pid));
        let read = |name| Some(String::from_utf8_lossy(&fs::read(process.join(name)).ok()?).into_owned());
        let inner_pid =
            || read("status")?.split_once("\nNSpid:")?.1.lines().next()?.split_whitespace().last()?.parse().ok();
        self.inner_pid = inner_pid().unwrap_or(self.inner_pid);

        let started = || {
            // In ticks of a hundredth of a second since boot.
            let ticks: u64 = read("stat")?.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
            let uptime: u64 = fs::read_to_string("/proc/uptime").ok()?.split('.').next()?.parse().ok()?;
            SystemTime::now().checked_sub(Duration::from_secs(uptime.checked_sub(ticks / 100)? + 3))
        };
        self.started = started().or(self.started);

        let place = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let tmp = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(process.join("root/tmp")).ok();
        if let Some(tmp) = tmp.filter(|tmp| tmp.metadata().ok().map(place) != fs::metadata("/tmp").ok().map(place)) {
            self.tmp = Held::new(tmp);
        }
    }

    pub(crate) fn announce_dump(&mut self, search: &Search, path: &[u8]) {
        let path = as_path(path);
        let through_process = search.is_live.then(|| under(format!("/proc/{}/root", self.pid).as_ref(), path));
        let held = through_process.and_then(|path| Held::new(crate::elf::open_regular(&path)?.0));
        self.dump = Some((path.into(), held));
        self.loaded = Mutex::default();
    }

    pub(crate) fn has_dump(&self) -> bool {
        self.dump.is_some()
    }

    pub(crate) fn close(&mut self) {
        (self.tmp, self.loaded) = (None, Mutex::default());
        self.dump.iter_mut().for_each(|(_, held)| *held = None);
    }

    fn open(&self, search: &Search) -> [Option<Source>; 2] {
        let dump = self.dump.as_ref().and_then(|(path, held)| {
            held.iter().map(Held::path).chain(search.rooted(path)).find_map(|path| Source::open(&path))
        });
        let name = format!("perf-{}.map", self.inner_pid);
        let is_current = |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.modified().ok() >= self.started);
        let map = match &self.tmp {
            Some(tmp) => Some(tmp.path().join(name)).filter(is_current),
            None => search.rooted(format!("/tmp/{name}").as_ref()).find(is_current),
        };
        [dump, map.and_then(|path| Source::open(&path))]
    }

    fn table(&self, search: &Search, must_be_fresh: bool) -> Option<Arc<JitTable>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if loaded.as_ref().is_none_or(|loaded| search.is_live && (must_be_fresh || now >= loaded.check_after)) {
            let sources = self.open(search);
            let lens = sources.each_ref().map(|source| source.as_ref().map(Source::len));
            // A runtime may remove its map when it ends.
            let unchanged = loaded.take().filter(|loaded| loaded.lens == lens || lens == [None; 2]);
            let table = unchanged.map(|loaded| loaded.table).unwrap_or_else(|| {
                let [dump, map] = sources;
                let from_dump =
                    dump.and_then(|dump| formats::read_dump(&dump)).filter(|functions| !functions.is_empty());
                from_dump.or_else(|| map.map(|map| formats::read_map(&map))).map(|all| Arc::new(JitTable::new(all)))
            });
            // Reading a file that keeps growing may take a fiftieth of our time.
            *loaded = Some(Loaded { table, lens, check_after: now + 50 * now.elapsed() });
        }
        loaded.as_ref()?.table.clone()
    }
}

impl Module {
    /// The functions of a JIT module: those that the recording carries, or else those in the runtime's files.
    pub(crate) fn jit_table(&self, must_be_fresh: bool) -> Option<Arc<JitTable>> {
        let carried = self.search.carried.as_ref().and_then(|carried| carried.module(self)?.jit.clone());
        carried.or_else(|| self.jit.as_ref()?.table(&self.search, must_be_fresh))
    }
}
