//! The CPU vendors' named events, such as `mem_load_retired.l3_miss`, for [`perfuse`].
//!
//! The names and their encodings come from the system's libpfm4. It is loaded when a name first needs it, so no build
//! depends on it, and where it is missing the error says what to install.
//!
//! ```
//! let catalog = perfuse_events::catalog();
//! match catalog.parse("mem_load_retired.l3_miss:u") {
//!     Ok(event) => println!("{event} is {:#x}", event.encodings()[0].attr().config),
//!     Err(error) => println!("{error}"),
//! }
//! ```

mod library;

use library::{Library, Pmu};
use perfuse::event::{Catalog, Category, Listing, VendorEvents};
use perfuse::{Error, ErrorKind, Result};
use perfuse_sys::perf_event_attr;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// The events of this machine, with those that libpfm4 knows for its CPU.
pub fn catalog() -> Catalog {
    Catalog::new().with_vendor(Arc::new(Libpfm::new()))
}

/// libpfm4 as a source of names, for [`Catalog::with_vendor`].
///
/// A name is libpfm4's event and its unit masks between dots, in either case. The library is not thread-safe: this
/// crate's calls take turns, but other code in the process must not call it meanwhile.
#[derive(Debug)]
pub struct Libpfm {
    path: PathBuf,
    library: OnceLock<Result<Library>>,
}

impl Libpfm {
    /// The system's library.
    pub fn new() -> Self {
        Self::at("libpfm.so.4")
    }

    /// A build of libpfm4 at a path, such as one that knows a newer CPU. Loading it runs its code.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), library: OnceLock::new() }
    }

    fn library(&self) -> Result<&Library> {
        let load = || {
            Library::load(&self.path).map_err(|why| {
                let cure = "install the package libpfm4 (Debian, Ubuntu) or libpfm (Fedora, Arch)";
                Error::new(
                    ErrorKind::MissingLibrary,
                    format!("the CPU vendor's event names need libpfm4: {why}; {cure}"),
                )
            })
        };
        self.library.get_or_init(load).as_ref().map_err(Error::clone)
    }
}

impl Default for Libpfm {
    fn default() -> Self {
        Self::new()
    }
}

impl VendorEvents for Libpfm {
    fn encode(&self, name: &str) -> Result<Vec<perf_event_attr>> {
        let library = self.library()?;
        let (mut found, mut refusal) = (Vec::<(&Pmu, perf_event_attr)>::new(), None);
        for pmu in &library.pmus {
            // One PMU of the kernel may have two tables, of which the first is the better.
            let adds =
                |attr: &perf_event_attr| found.iter().all(|old| old.0.core == pmu.core && old.1.type_ != attr.type_);
            match library.encode(pmu, name) {
                Ok(Some(attr)) if adds(&attr) => found.push((pmu, attr)),
                Ok(_) => {}
                Err(why) => refusal = Some(why),
            }
        }
        match refusal.filter(|_| found.is_empty()) {
            Some(why) => {
                Err(Error::new(ErrorKind::UnsupportedEvent, format!("libpfm4 cannot encode {name:?} here: {why}")))
            }
            None => Ok(found.into_iter().map(|(_, attr)| attr).collect()),
        }
    }

    fn list(&self) -> Result<Vec<Listing>> {
        let library = self.library()?;
        let mut seen = HashSet::new();
        let events = library.pmus.iter().flat_map(|pmu| library.events(pmu));
        Ok(events
            .map(|(name, description)| Listing::new(Category::Vendor, name.to_ascii_lowercase(), description))
            .filter(|listing| seen.insert(listing.name.clone()))
            .collect())
    }
}
