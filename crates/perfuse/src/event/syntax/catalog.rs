//! The names that a machine knows.

use super::parse::Parser;
use crate::event::generic::{Cache, Hardware, Software};
use crate::event::pmu::{self, Pmu};
use crate::event::{Event, EventGroup, names, topdown, tracefs, tracepoint};
use crate::{Error, ErrorKind, Result, system};
use perfuse_sys::perf_event_attr;
use std::path::{Path, PathBuf};
use std::{fmt, sync::Arc};

/// A source of the names that CPU vendors give their events. The crate `perfuse-events` has one.
pub trait VendorEvents: Send + Sync {
    /// The attributes of an event on each PMU that has it, or none if the name is unknown. It is asked only for names
    /// that mean nothing else.
    fn encode(&self, name: &str) -> Result<Vec<perf_event_attr>>;

    /// Every event, as [`Category::Vendor`].
    fn list(&self) -> Result<Vec<Listing>>;
}

/// Where an event's name comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Category {
    /// [`Hardware`].
    Hardware,
    /// [`Cache`].
    Cache,
    /// [`Software`].
    Software,
    /// An event that a PMU names in sysfs.
    Pmu,
    /// A [`Tracepoint`](crate::event::Tracepoint).
    Tracepoint,
    /// A name from [`VendorEvents`].
    Vendor,
}

impl Category {
    /// Every category.
    pub const ALL: &[Self] = &[Self::Hardware, Self::Cache, Self::Software, Self::Pmu, Self::Tracepoint, Self::Vendor];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        ["hardware", "cache", "software", "pmu", "tracepoint", "vendor"][self as usize]
    }
}

/// An entry in a list of events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// Where the name comes from.
    pub category: Category,
    /// The text to parse.
    pub name: String,
    /// Other texts for the same event.
    pub aliases: Vec<String>,
    /// One line, which may be empty.
    pub description: String,
}

impl Listing {
    /// An entry with no aliases.
    pub fn new(category: Category, name: String, description: String) -> Self {
        Self { category, name, aliases: Vec::new(), description }
    }

    /// Whether one of its names contains `pattern` or, if that has wildcards, matches it. Case is ignored.
    #[doc(hidden)]
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.to_ascii_lowercase();
        let mut names = self.aliases.iter().chain([&self.name]).map(|name| name.to_ascii_lowercase());
        names.any(|name| name.contains(&pattern) || names::matches(&pattern, &name))
    }
}

/// Parses and lists events. It reads sysfs and tracefs only when a name needs them.
#[derive(Clone, Default)]
pub struct Catalog {
    pmus: Option<PathBuf>,
    tracefs: Option<PathBuf>,
    vendor: Option<Arc<dyn VendorEvents>>,
    pub(super) keeps_unavailable: bool,
}

impl Catalog {
    /// The events of this machine, without the vendors' names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the PMUs from another folder than `/sys/bus/event_source/devices`.
    #[must_use]
    #[doc(hidden)]
    pub fn with_pmus(self, folder: impl Into<PathBuf>) -> Self {
        Self { pmus: Some(folder.into()), ..self }
    }

    /// Takes the tracepoints from this folder, rather than from where [`tracefs`] finds them.
    #[must_use]
    #[doc(hidden)]
    pub fn with_tracefs(self, folder: impl Into<PathBuf>) -> Self {
        Self { tracefs: Some(folder.into()), ..self }
    }

    /// Adds a vendor's names.
    #[must_use]
    #[doc(hidden)]
    pub fn with_vendor(self, vendor: Arc<dyn VendorEvents>) -> Self {
        Self { vendor: Some(vendor), ..self }
    }

    /// Keeps a well-formed event that this machine cannot look up, such as a tracepoint without tracefs, so that the
    /// rest of its list can still be counted. It has an [`error`](Event::error), which opening it gives.
    #[must_use]
    pub fn keep_unavailable(self) -> Self {
        Self { keeps_unavailable: true, ..self }
    }

    /// Parses exactly one event.
    pub fn parse(&self, text: &str) -> Result<Event> {
        let mut events: Vec<_> = Parser::parse(self, text)?.into_iter().flat_map(EventGroup::into_events).collect();
        if events.len() > 1 {
            let message = format!("{} is {} events, where one is wanted", names::quote(text), events.len());
            return Err(Error::new(ErrorKind::EventSyntax, message));
        }
        Ok(events.remove(0))
    }

    /// Parses events and `{…}` groups between commas. A wildcard gives an event for each match.
    ///
    /// Intel's `topdown-*` events count only in a group that `slots` leads. Those outside braces are gathered in one
    /// group, and `slots` is added or moved to the front where it must be.
    ///
    /// An error shows the text with a mark under the character at fault. The text may have 64 KiB, and give 8,192 events.
    pub fn parse_list(&self, text: &str) -> Result<Vec<EventGroup>> {
        Parser::parse(self, text).map(|groups| topdown::lead_by_slots(groups, &|| self.cores()))
    }

    /// The events of one category. The hardware, cache and software lists are the same on every machine.
    pub fn list(&self, category: Category) -> Result<Vec<Listing>> {
        let generic = |spellings: &[&str], description: &str| Listing {
            aliases: spellings[1..].iter().map(|&alias| alias.into()).collect(),
            ..Listing::new(category, spellings[0].into(), description.into())
        };
        let mut list = Vec::new();
        match category {
            Category::Hardware => list.extend(Hardware::ALL.iter().map(|it| generic(it.spellings(), it.description()))),
            Category::Software => list.extend(Software::ALL.iter().map(|it| generic(it.spellings(), it.description()))),
            Category::Cache => list.extend(Cache::all().map(|it| Listing::new(category, it.name(), it.description()))),
            Category::Pmu => self.list_aliases(&mut list),
            Category::Tracepoint => {
                for (system, name) in tracepoint::names_in(&self.tracefs()?, "*")? {
                    list.push(Listing::new(category, format!("{system}:{name}"), String::new()));
                }
            }
            Category::Vendor => return self.vendor.as_ref().map_or(Ok(list), |vendor| vendor.list()),
        }
        Ok(list)
    }

    fn list_aliases(&self, list: &mut Vec<Listing>) {
        let pmus = self.pmus();
        for (index, pmu) in pmus.iter().enumerate() {
            let same_family = |other: &Pmu| !pmu.core && other.family() == pmu.family();
            if pmus[..index].iter().any(same_family) {
                continue;
            }
            let prefix = if pmus[index + 1..].iter().any(same_family) { pmu.family() } else { &pmu.name };
            for name in pmu.alias_names() {
                let Some(alias) = pmu.listed_alias(&name) else { continue };
                let unit = alias.unit.map(|unit| format!(", in {unit}")).unwrap_or_default();
                list.push(Listing::new(Category::Pmu, format!("{prefix}/{name}/"), alias.terms + &unit));
            }
        }
    }

    pub(super) fn pmu_folder(&self) -> &Path {
        self.pmus.as_deref().unwrap_or(Path::new(system::PMUS))
    }

    pub(super) fn pmus(&self) -> Vec<Pmu> {
        Pmu::all(self.pmu_folder(), false)
    }

    pub(super) fn cores(&self) -> Vec<Pmu> {
        self.pmus.as_ref().map_or_else(pmu::system_cores, |folder| Pmu::all(folder, true))
    }

    pub(super) fn tracefs(&self) -> Result<PathBuf> {
        self.tracefs.clone().map_or_else(tracefs, Ok)
    }

    pub(super) fn has_vendor(&self) -> bool {
        self.vendor.is_some()
    }

    /// Vendors' names nearly all have a dot, so a missing library is no explanation for a name that has none.
    pub(super) fn vendor_attrs(&self, name: &str) -> Result<Vec<perf_event_attr>> {
        match self.vendor.as_ref().map_or(Ok(Vec::new()), |vendor| vendor.encode(name)) {
            Err(error) if error.kind() == ErrorKind::MissingLibrary && !name.contains('.') => Ok(Vec::new()),
            result => result,
        }
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("pmus", &self.pmus).field("tracefs", &self.tracefs).finish_non_exhaustive()
    }
}
