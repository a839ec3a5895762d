//! Finding the files in which a process lists its code, and deciding whether they are its own.

use super::search::Search;
use crate::elf::Source;
use crate::files::{Access, Held, Opened, Stamp, as_path, is_ours, nanoseconds, now, under};
use crate::jit::{JitTable, Runtime, read_dump, read_map};
use rustix::fs::{Mode, OFlags};
use rustix::time::{ClockId, clock_gettime};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// How much older than its process a map may seem, in nanoseconds: the times of files are coarse.
const CLOCK_SLACK: i64 = 2_000_000_000;

/// Where one process lists its code.
#[derive(Debug, Default)]
pub(crate) struct JitSource {
    pid: u32,
    /// The pid that the process knows itself by, which names its map.
    inner_pid: u32,
    pub(crate) runtime: Option<Runtime>,
    tmp: Tmp,
    /// When the process started, in clock ticks since boot.
    started: Option<u64>,
    dump: Option<Dump>,
    state: Mutex<State>,
}

/// The process's `/tmp`.
#[derive(Debug, Default)]
enum Tmp {
    #[default]
    Ours,
    /// Holding it keeps it readable after its container has gone.
    Held(Held),
    /// It was not ours, and is out of reach.
    Lost,
}

#[derive(Debug)]
struct Dump {
    path: PathBuf,
    held: Option<Held>,
}

#[derive(Debug, Default)]
struct State {
    /// The users that the process has been seen to run as.
    users: Vec<u32>,
    /// A map or dump that was there, and was not the process's own.
    untrusted: Option<PathBuf>,
    loaded: Option<Loaded>,
}

#[derive(Debug)]
struct Loaded {
    table: Option<Arc<JitTable>>,
    /// The lengths of the dump and the map.
    lens: [Option<u64>; 2],
    check_after: Instant,
}

/// What procfs says of a running process.
struct Running {
    user: u32,
    inner_pid: Option<u32>,
    /// In clock ticks since boot.
    started: u64,
}

impl Running {
    fn read(pid: u32) -> Option<Self> {
        let read = |name| Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned());
        let status = read("status")?;
        // The last user id is the one for files, and the last pid that in the innermost namespace.
        let last = |field| status.split_once(field)?.1.lines().next()?.split_whitespace().last()?.parse().ok();
        let started = read("stat")?.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
        Some(Self { user: last("\nUid:")?, inner_pid: last("\nNSpid:"), started })
    }
}

/// A time in clock ticks since boot, as files have it.
fn wall_time(ticks: u64) -> i64 {
    let uptime = clock_gettime(ClockId::Boottime);
    let boot = now() - nanoseconds(uptime.tv_sec, uptime.tv_nsec);
    boot + (ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second())).cast_signed()
}

impl JitSource {
    pub(crate) fn new(pid: u32) -> Self {
        Self { pid, inner_pid: pid, ..Self::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes what can be learnt only while the process lives.
    pub(crate) fn attach(&mut self) {
        let Some(process) = Running::read(self.pid) else { return };
        self.inner_pid = process.inner_pid.unwrap_or(self.pid);
        self.started = Some(process.started);
        self.state().users = vec![process.user];

        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let Ok(tmp) = rustix::fs::open(self.root().join("tmp"), flags, Mode::empty()).map(File::from) else { return };
        let place = |folder: fs::Metadata| (folder.dev(), folder.ino());
        let is_ours = tmp.metadata().ok().map(place) == fs::metadata("/tmp").ok().map(place);
        self.tmp = if is_ours { Tmp::Ours } else { Held::new(tmp).map_or(Tmp::Lost, Tmp::Held) };
    }

    fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.pid).into()
    }

    pub(crate) fn announce_dump(&mut self, search: &Search, path: &[u8]) {
        let path = as_path(path);
        let mut state = self.state();
        let through_process = search.is_live().then(|| self.open_own(&under(&self.root(), path), search, &mut state));
        state.loaded = None;
        drop(state);
        self.dump = Some(Dump { path: path.into(), held: through_process.flatten().and_then(|it| Held::new(it.file)) });
    }

    pub(crate) fn has_dump(&self) -> bool {
        self.dump.is_some()
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.state().loaded.is_some()
    }

    pub(crate) fn untrusted_file(&self) -> Option<PathBuf> {
        self.state().untrusted.clone()
    }

    pub(crate) fn close(&mut self) {
        if let Tmp::Held(_) = self.tmp {
            self.tmp = Tmp::Lost;
        }
        if let Some(dump) = &mut self.dump {
            dump.held = None;
        }
        self.state().loaded = None;
    }

    /// Anyone can put a file in `/tmp`. So it must be no link, and belong to the process's user; or else be root's, ours
    /// or the recording's owner's, and readable by that user.
    fn open_own(&self, path: &Path, search: &Search, state: &mut State) -> Option<Opened> {
        fs::symlink_metadata(path).ok()?;
        self.learn_user(search, state);
        let is_trusted = |opened: &Opened| {
            let owner = opened.metadata.uid();
            let is_from_us = owner == 0 || is_ours(&opened.metadata) || search.owner == Some(owner);
            let access = search.access().within(search.is_live().then(|| self.root()));
            let is_readable = match state.users[..] {
                [] => access.allows(opened),
                _ => state.users.iter().any(|&user| Access::and(access.clone(), user).allows(opened)),
            };
            (state.users.contains(&owner) || is_from_us) && is_readable || search.is_in_symfs(opened)
        };
        let opened = Opened::without_link(path).filter(is_trusted);
        if opened.is_none() {
            state.untrusted = Some(path.into());
        }
        opened
    }

    /// A live process may have changed its user, and that of a recording may be running still.
    fn learn_user(&self, search: &Search, state: &mut State) {
        let is_the_same = |process: &Running| match self.started {
            Some(started) => process.started == started,
            None => search.recorded_by.is_some_and(|recorded| wall_time(process.started) < recorded),
        };
        if let Some(process) = Running::read(self.pid).filter(is_the_same)
            && !state.users.contains(&process.user)
        {
            state.users.push(process.user);
        }
    }

    fn open_dump(&self, search: &Search, state: &mut State) -> Option<Source> {
        let dump = self.dump.as_ref()?;
        match dump.held.as_ref().map(Held::path) {
            Some(path) => Some(Source::file(Opened::new(&path)?, &path)),
            None => {
                search.rooted(&dump.path).find_map(|at| Some(Source::file(self.open_own(&at, search, state)?, &at)))
            }
        }
    }

    fn open_map(&self, search: &Search, state: &mut State) -> Option<Source> {
        let name = format!("perf-{}.map", self.inner_pid);
        let paths = match &self.tmp {
            Tmp::Ours => search.rooted(&Path::new("/tmp").join(name)).collect(),
            Tmp::Held(tmp) => vec![tmp.path().join(name)],
            Tmp::Lost => Vec::new(),
        };
        // An older map was left by another process with the same pid.
        let earliest = self.started.map_or(i64::MIN, |started| wall_time(started) - CLOCK_SLACK);
        paths.iter().find_map(|path| {
            let map = self.open_own(path, search, state).filter(|map| Stamp::of(&map.metadata).modified >= earliest)?;
            Some(Source::file(map, path))
        })
    }

    pub(crate) fn table(&self, search: &Search, must_be_fresh: bool) -> Option<Arc<JitTable>> {
        let mut state = self.state();
        let now = Instant::now();
        let is_stale = |loaded: &Loaded| search.is_live() && (must_be_fresh || now >= loaded.check_after);
        if search.opens_files() && state.loaded.as_ref().is_none_or(is_stale) {
            let sources = [self.open_dump(search, &mut state), self.open_map(search, &mut state)];
            let lens = sources.each_ref().map(|source| source.as_ref().map(Source::len));
            // A runtime may remove its map when it ends.
            let unchanged = state.loaded.take().filter(|loaded| loaded.lens == lens || lens == [None; 2]);
            let table = unchanged.map(|loaded| loaded.table).unwrap_or_else(|| {
                let [dump, map] = sources;
                let table = JitTable::new(|list| {
                    dump.iter().for_each(|dump| _ = read_dump(dump, list));
                    // A jitdump says more, but may break off.
                    map.iter().for_each(|map| list.fill_in(|list| read_map(map, list)));
                });
                table.map(Arc::new)
            });
            // Reading a file that keeps growing may take a fiftieth of our time.
            state.loaded = Some(Loaded { table, lens, check_after: now + 50 * now.elapsed() });
        }
        state.loaded.as_ref()?.table.clone()
    }
}
