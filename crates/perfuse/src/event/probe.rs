//! Probes on functions of the kernel and of programs.

use super::names::{Nearest, quote};
use super::pmu::Pmu;
use super::{Event, Origin, dynamic};
use crate::{Error, ErrorKind, Result, system};
use perfuse_sys::perf_event_attr;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, sync::Arc};

/// The calls of a function or the returns from it, counted exactly. Opening one takes root. Those in programs
/// need the default feature `uprobes`.
///
/// ```no_run
/// use perfuse::event::Probe;
///
/// let lines_read = Probe::user("/bin/bash", "readline").on_return().event()?;
/// # Ok::<(), perfuse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Probe {
    file: Option<PathBuf>,
    symbol: Option<String>,
    offset: u64,
    returns: bool,
    semaphore: u32,
}

/// A probe as the kernel takes it.
#[derive(Clone, Debug)]
pub(super) struct Site {
    /// `kprobe` or `uprobe`.
    pub(super) kind: &'static str,
    /// The kernel's function or the program's file. Without it, `offset` is an address in the kernel.
    pub(super) text: Option<Arc<CStr>>,
    pub(super) symbol: Option<String>,
    pub(super) offset: u64,
    pub(super) returns: bool,
    pub(super) semaphore: u32,
}

impl Site {
    pub(super) fn in_kernel(&self) -> bool {
        self.kind == "kprobe"
    }
}

impl Probe {
    /// A function in a program or library, by its symbol or, for Rust and C++, by a path such as `app::parse`. A file
    /// name with no folder is looked for in the current one and then in `PATH`.
    pub fn user(file: impl Into<PathBuf>, function: impl Into<String>) -> Self {
        Self { file: Some(file.into()), ..Self::kernel(function) }
    }

    /// The instruction at an offset in a file. It is checked as an [`offset`](Self::offset) is.
    pub fn user_at(file: impl Into<PathBuf>, offset: u64) -> Self {
        Self { file: Some(file.into()), ..Self::kernel_at(offset) }
    }

    /// A function of the kernel.
    pub fn kernel(function: impl Into<String>) -> Self {
        Self { symbol: Some(function.into()), ..Self::kernel_at(0) }
    }

    /// The instruction at an address in the kernel.
    pub fn kernel_at(address: u64) -> Self {
        Self { file: None, symbol: None, offset: address, returns: false, semaphore: 0 }
    }

    /// Moves the probe on by some bytes. A probe inside an instruction would corrupt a program, so
    /// [`event`](Self::event) refuses a place where none is known to start. On x86 that takes the feature `disassembler`;
    /// without it, only the start of a function can be probed.
    #[must_use]
    pub fn offset(self, bytes: u64) -> Self {
        Self { offset: self.offset.saturating_add(bytes), ..self }
    }

    /// Fires when the function returns.
    #[must_use]
    pub fn on_return(self) -> Self {
        Self { returns: true, ..self }
    }

    /// Has the kernel raise the counter at this offset in the file, which a USDT marker tests before it fires.
    #[must_use]
    pub fn semaphore(self, offset: u32) -> Self {
        Self { semaphore: offset, ..self }
    }

    /// Finds the function, and makes the event.
    pub fn event(&self) -> Result<Event> {
        self.event_in(Path::new(system::PMUS))
    }

    /// One event for several instructions, each a file and an offset. Nothing checks that an instruction starts there.
    #[doc(hidden)]
    pub fn event_at_all<'a>(instructions: impl IntoIterator<Item = (&'a Path, u64)>) -> Result<Event> {
        let site = |(file, offset): (&Path, u64)| {
            let text = CString::new(file.as_os_str().as_encoded_bytes()).ok().map(Arc::from);
            Site { kind: "uprobe", text, symbol: None, offset, returns: false, semaphore: 0 }
        };
        let sites: Vec<_> = instructions.into_iter().map(site).collect();
        let nowhere = || Error::new(ErrorKind::InvalidOption, "there is no instruction to probe");
        let (first, others) = sites.split_first().ok_or_else(nowhere)?;
        Ok(dynamic::define(first, others)?.into())
    }

    pub(super) fn event_in(&self, pmus: &Path) -> Result<Event> {
        let kind = if self.file.is_some() { "uprobe" } else { "kprobe" };
        let unsupported = |what: &str| {
            let option = kind.to_uppercase();
            let message = format!("this kernel has no {what}; use one that is built with CONFIG_{option}_EVENTS");
            Error::new(ErrorKind::UnsupportedEvent, message)
        };
        let site = self.site(kind)?;
        let pmu = Pmu::read(pmus, kind).ok_or_else(|| unsupported(&format!("{kind}s")))?;
        let mut attr = perf_event_attr::new(pmu.type_, 0);
        for (term, value) in [("retprobe", self.returns.into()), ("ref_ctr_offset", self.semaphore.into())] {
            if value != 0 {
                pmu.format(term).ok_or_else(|| unsupported(&format!("{term} for {kind}s")))?.store(&mut attr, value);
            }
        }
        attr.config1 = site.text.as_ref().map_or(0, |text| text.as_ptr().expose_provenance() as u64);
        attr.config2 = site.offset;
        let mut encoding = pmu.encoding(attr);
        encoding.text = site.text.clone();
        Ok(Event::new(self.name(), Origin::Probe(Box::new(site)), vec![encoding]))
    }

    fn site(&self, kind: &'static str) -> Result<Site> {
        let (text, offset) = match (&self.file, &self.symbol) {
            (Some(file), symbol) => {
                let file = locate(file)?;
                let offset = self.offset_in(&file, symbol.as_deref())?;
                (Some(file.into_os_string().into_vec()), offset)
            }
            (None, Some(symbol)) => {
                check_kernel_function(symbol)?;
                (Some(symbol.clone().into_bytes()), self.offset)
            }
            (None, None) => (None, self.offset),
        };
        let text = text.and_then(|text| CString::new(text).ok()).map(Arc::from);
        Ok(Site { kind, text, symbol: self.symbol.clone(), offset, returns: self.returns, semaphore: self.semaphore })
    }

    #[cfg(feature = "uprobes")]
    fn offset_in(&self, file: &Path, symbol: Option<&str>) -> Result<u64> {
        super::elf::probe_offset(file, symbol, self.offset, self.returns).map_err(|refusal| {
            let message = format!("cannot probe {}: {}", quote(&file.to_string_lossy()), refusal.0);
            Error::new(ErrorKind::NoSuchSymbol, message)
        })
    }

    #[cfg(not(feature = "uprobes"))]
    fn offset_in(&self, _file: &Path, _symbol: Option<&str>) -> Result<u64> {
        let message = "probes in programs are not in this build; turn on the feature `uprobes` of perfuse";
        Err(Error::new(ErrorKind::UnsupportedEvent, message))
    }

    fn name(&self) -> String {
        let place = match (&self.symbol, self.offset) {
            (Some(symbol), 0) => symbol.clone(),
            (Some(symbol), offset) => format!("{symbol}+{offset:#x}"),
            (None, offset) => format!("{offset:#x}"),
        };
        let returns = if self.returns { "ret" } else { "" };
        match &self.file {
            Some(file) => format!("u{returns}probe:{}:{place}", file.display()),
            None => format!("k{returns}probe:{place}"),
        }
    }
}

pub(super) fn locate(file: &Path) -> Result<PathBuf> {
    let bare = file.parent() == Some(Path::new("")) && !file.exists();
    let folders = env::var_os("PATH").filter(|_| bare).unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join(file)).find(|path| path.is_file());
    found.as_deref().unwrap_or(file).canonicalize().map_err(|error| {
        let name = quote(&file.to_string_lossy());
        Error::new(ErrorKind::NoSuchSymbol, format!("cannot probe {name}: {error}; give a program's or library's path"))
    })
}

/// The kernel would answer a wrong name with a bare error number. Where its symbols are hidden, it has the last word.
fn check_kernel_function(wanted: &str) -> Result<()> {
    let functions = || system::kernel_symbols().into_iter().flatten().filter(|symbol| symbol.is_function);
    let hidden = || functions().next().is_none() && wanted.bytes().all(|byte| byte.is_ascii_graphic());
    if functions().any(|function| function.name == wanted) || hidden() {
        return Ok(());
    }
    let mut nearest = Nearest::new(wanted);
    for function in functions().filter(|function| function.name.as_bytes().first() == wanted.as_bytes().first()) {
        nearest.offer(&function.name);
    }
    let hint = nearest.hint("it may be inlined, or in a module that is not loaded: see /proc/kallsyms");
    Err(Error::new(ErrorKind::NoSuchSymbol, format!("the kernel has no function {}; {hint}", quote(wanted))))
}
