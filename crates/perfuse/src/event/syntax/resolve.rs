//! What a bare word means: a generic event, a timer, an event of the heap, a PMU, a PMU's alias or a vendor's event, in that order.

use super::parse::Fault;
use super::terms::{self, Term};
use super::{Catalog, Category};
use crate::ErrorKind::{NoPmu, UnknownEvent};
use crate::event::generic::Generic;
use crate::event::names::{Nearest, quote};
use crate::event::pmu::Pmu;
use crate::event::timer::Timer;
use crate::event::{Encoding, Event, Heap, Origin};

/// `typed` is the event's whole text, which starts with `word` at the offset `at`.
pub(super) fn named(
    catalog: &Catalog,
    typed: &str,
    word: &str,
    at: usize,
    terms: &[&Term],
    slashes: bool,
) -> Result<Event, Fault> {
    if let Some(generic) = Generic::from_name(word) {
        let cores = if matches!(generic, Generic::Software(_)) { Vec::new() } else { catalog.cores() };
        return terms::apply(generic.event(&cores).named(typed), terms, &cores);
    }
    if let Some(timer) = Timer::from_name(word).filter(|_| terms.is_empty()) {
        return Ok(timer.event(typed));
    }
    if let Some(heap) = Heap::from_name(word).filter(|_| terms.is_empty()) {
        return Ok(Event::from(heap).named(typed));
    }
    let pmus = catalog.pmus();
    let select = |wanted: &dyn Fn(&Pmu) -> bool| pmus.iter().filter(|pmu| wanted(pmu)).cloned().collect::<Vec<_>>();
    if slashes {
        let exact = select(&|pmu| pmu.name == word);
        let chosen = if exact.is_empty() { select(&|pmu| pmu.answers_to(word)) } else { exact };
        if !chosen.is_empty() {
            one_family(&chosen, word, at)?;
            return terms::pmu_event(catalog, typed, at, &chosen, terms);
        }
    }
    let mut owners = select(&|pmu| pmu.alias(word).is_some());
    if owners.iter().any(|pmu| pmu.core) {
        owners.retain(|pmu| pmu.core);
    }
    if !owners.is_empty() {
        one_family(&owners, word, at)?;
        let alias = Term { at, name: word, value: None };
        return terms::pmu_event(catalog, typed, at, &owners, &[&[&alias], terms].concat());
    }
    let attrs = catalog.vendor_attrs(word).map_err(|error| Fault::from(error).at(at))?;
    if attrs.is_empty() {
        return Err(unknown(catalog, &pmus, word, at, slashes));
    }
    let on_pmu = |attr: perfuse_sys::perf_event_attr| {
        pmus.iter().find(|pmu| pmu.type_ == attr.type_).map_or_else(|| Encoding::new(attr), |pmu| pmu.encoding(attr))
    };
    terms::apply(Event::new(typed.into(), Origin::Other, attrs.into_iter().map(on_pmu).collect()), terms, &pmus)
}

/// A sum over different kinds of unit would mean nothing.
fn one_family(pmus: &[Pmu], word: &str, at: usize) -> Result<(), Fault> {
    let first = pmus[0].family();
    let Some(other) = pmus.iter().map(Pmu::family).find(|family| *family != first) else { return Ok(()) };
    let message = format!(
        "{} fits PMUs of different kinds, such as {first} and {other}; name one, as in {first}/…/",
        quote(word)
    );
    Err(Fault::new(at, UnknownEvent, message))
}

fn unknown(catalog: &Catalog, pmus: &[Pmu], word: &str, at: usize, slashes: bool) -> Fault {
    const NO_COUNTERS: &str = "this machine has no PMU, as is usual in a virtual one; software events still work";
    let has_core = pmus.iter().any(|pmu| pmu.core);
    if slashes && !has_core && matches!(word, "cpu" | "cpu_core" | "cpu_atom") {
        return Fault::new(at, NoPmu, format!("there is no PMU {}: {NO_COUNTERS}", quote(word)));
    }
    let mut nearest = Nearest::new(word);
    for pmu in pmus {
        if slashes {
            nearest.offer(&pmu.name);
        } else {
            pmu.alias_names().iter().for_each(|alias| nearest.offer_as(alias, &format!("{}/{alias}/", pmu.name)));
        }
    }
    for &category in Category::ALL.iter().filter(|&&category| category != Category::Pmu) {
        for listing in catalog.list(category).unwrap_or_default() {
            let short = listing.name.split_once(':').map_or(&*listing.name, |tracepoint| tracepoint.1);
            nearest.offer_as(short, &listing.name);
            listing.aliases.iter().for_each(|alias| nearest.offer(alias));
        }
    }
    let otherwise = match () {
        _ if slashes => {
            let mut families: Vec<_> = pmus.iter().map(|pmu| if pmu.core { &pmu.name } else { pmu.family() }).collect();
            families.dedup();
            format!("the PMUs here are {}", families.join(", "))
        }
        _ if word.contains('.') && !catalog.has_vendor() => "a CPU vendor's names need the crate perfuse-events".into(),
        _ if word.contains('.') && !has_core => format!("it looks like a CPU vendor's, and {NO_COUNTERS}"),
        _ => "`perfuse list` shows those of this machine".into(),
    };
    let what = if slashes { "PMU or event" } else { "event" };
    Fault::new(at, UnknownEvent, format!("unknown {what} {}; {}", quote(word), nearest.hint(&otherwise)))
}
