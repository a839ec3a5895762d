//! The PMUs as sysfs describes them.

use super::encoding::{Encoding, Reach};
use super::names::{self, read};
use crate::system;
use perfuse_sys::perf_event_attr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Clone, Debug)]
pub(super) struct Pmu {
    pub(super) name: String,
    pub(super) type_: u32,
    /// Whether it is the CPU's own.
    pub(super) core: bool,
    folder: PathBuf,
    cpus: Option<Vec<u32>>,
    reach: Reach,
    max_precise: u8,
}

/// An event that a PMU names.
pub(super) struct Alias {
    pub(super) terms: String,
    pub(super) scale: Option<f64>,
    pub(super) unit: Option<String>,
}

/// Where the value of a term goes: a word of the attributes, and bits of it that need not be neighbours.
#[derive(Clone, Copy)]
pub(super) struct Format {
    word: usize,
    mask: u64,
}

impl Format {
    /// Reads `config1:0-7,32`, or a bare `config1` for the whole word.
    fn parse(text: &str) -> Option<Self> {
        let (word, ranges) = text.split_once(':').unwrap_or((text, "0-63"));
        let word = ["config", "config1", "config2", "config3", "config4"].iter().position(|name| *name == word)?;
        let mut mask = 0;
        for range in ranges.split(',') {
            let (low, high) = range.split_once('-').unwrap_or((range, range));
            let (low, high) = (names::number(low)?, names::number(high)?);
            if low > high || high > 63 {
                return None;
            }
            mask |= (u64::MAX >> (63 - high)) & (u64::MAX << low);
        }
        Some(Self { word, mask })
    }

    /// The terms `config` to `config4`, which every event has.
    pub(super) fn whole_word(term: &str) -> Option<Self> {
        Self::parse(term).filter(|_| !term.contains(':'))
    }

    pub(super) fn max(self) -> u64 {
        u64::MAX >> self.mask.count_zeros()
    }

    pub(super) fn store(self, attr: &mut perf_event_attr, mut value: u64) {
        let words = [&mut attr.config, &mut attr.config1, &mut attr.config2, &mut attr.config3, &mut attr.config4];
        *words[self.word] &= !self.mask;
        for bit in (0..64).filter(|bit| self.mask >> bit & 1 == 1) {
            *words[self.word] |= (value & 1) << bit;
            value >>= 1;
        }
    }
}

impl Pmu {
    pub(super) fn read(root: &Path, name: &str) -> Option<Self> {
        let folder = root.join(name);
        let type_ = system::number(folder.join("type"))?;
        let list = |file| read(&folder.join(file)).map(|text| system::parse_cpu_list(&text).unwrap_or_default());
        let (cpus, cpumask) = (list("cpus"), list("cpumask"));
        let core = cpus.is_some() || matches!(name, "cpu" | "cpum_cf");
        // These sample tasks, and have a mask only to say which CPUs can.
        let follows_tasks = core || name.starts_with("arm_spe") || name.starts_with("ibs_");
        let reach = if cpumask.is_some() && !follows_tasks { Reach::Uncore } else { Reach::Tasks };
        let max_precise = if core { system::number(folder.join("caps/max_precise")).unwrap_or(0) } else { 0 };
        Some(Self { name: name.into(), type_, core, folder, cpus: cpus.or(cpumask), reach, max_precise })
    }

    /// Every PMU under `root`, or only the CPU's own.
    pub(super) fn all(root: &Path, only_cores: bool) -> Vec<Self> {
        let mut pmus = Vec::new();
        for name in names::in_folder(root) {
            if !only_cores || name.starts_with("cpu") || root.join(&name).join("cpus").exists() {
                pmus.extend(Self::read(root, &name).filter(|pmu| pmu.core || !only_cores));
            }
        }
        let hybrid = pmus.iter().filter(|pmu| pmu.core && pmu.cpus.is_some()).count() > 1;
        for pmu in pmus.iter_mut().filter(|pmu| pmu.core) {
            if hybrid { pmu.reach = Reach::CoreType } else { pmu.cpus = None }
        }
        // A type of core whose CPUs are all offline cannot be opened.
        pmus.retain(|pmu| !pmu.core || pmu.cpus.as_ref().is_none_or(|cpus| !cpus.is_empty()));
        pmus
    }

    /// The name without the number of the instance: PMUs of one family count the same things, which add up.
    pub(super) fn family(&self) -> &str {
        let numbered = |suffix: &str| {
            let digit: fn(&u8) -> bool = if suffix.len() > 2 { u8::is_ascii_hexdigit } else { u8::is_ascii_digit };
            suffix.as_bytes().iter().all(digit)
        };
        match self.name.rsplit_once('_') {
            _ if self.core => "cpu",
            Some((family, suffix)) if numbered(suffix) => family,
            _ => &self.name,
        }
    }

    /// Whether `pattern` means this PMU. As in `perf`, the number and a leading `uncore_` may be left out.
    pub(super) fn answers_to(&self, pattern: &str) -> bool {
        [&self.name, self.family()].iter().any(|name| {
            names::matches(pattern, name) || name.strip_prefix("uncore_").is_some_and(|n| names::matches(pattern, n))
        })
    }

    pub(super) fn encoding(&self, attr: perf_event_attr) -> Encoding {
        let Self { reach, max_precise, .. } = *self;
        Encoding { pmu: Some(self.name.clone()), cpus: self.cpus.clone(), reach, max_precise, ..Encoding::new(attr) }
    }

    pub(super) fn format(&self, term: &str) -> Option<Format> {
        Format::whole_word(term).or_else(|| Format::parse(&read(&self.folder.join("format").join(term))?))
    }

    pub(super) fn term_names(&self) -> Vec<String> {
        names::in_folder(&self.folder.join("format"))
    }

    pub(super) fn alias_names(&self) -> Vec<String> {
        let mut names = names::in_folder(&self.folder.join("events"));
        names.retain(|name| ![".scale", ".unit", ".per-pkg", ".snapshot"].iter().any(|end| name.ends_with(end)));
        names
    }

    /// The alias of this name, in either case.
    pub(super) fn alias(&self, name: &str) -> Option<Alias> {
        self.listed_alias(self.alias_names().iter().find(|alias| alias.eq_ignore_ascii_case(name))?)
    }

    /// The alias of one of [`alias_names`](Self::alias_names).
    pub(super) fn listed_alias(&self, name: &str) -> Option<Alias> {
        let file = |ending: &str| read(&self.folder.join(format!("events/{name}{ending}")));
        let scale = file(".scale").and_then(|text| text.parse().ok()).filter(|scale: &f64| scale.is_normal());
        Some(Alias { terms: file("")?, scale, unit: file(".unit").filter(|unit| !unit.is_empty()) })
    }
}

/// The PMUs of this machine's CPU.
pub(super) fn system_cores() -> Vec<Pmu> {
    static FIRST_SEEN: OnceLock<Vec<Pmu>> = OnceLock::new();
    let find = || Pmu::all(Path::new(system::PMUS), true);
    let cores = FIRST_SEEN.get_or_init(find);
    // Only the lists of CPUs change, as CPUs come and go, and only a hybrid machine has those.
    if cores.iter().any(|core| core.cpus.is_some()) { find() } else { cores.clone() }
}
