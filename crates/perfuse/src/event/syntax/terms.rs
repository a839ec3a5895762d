//! The `name=value` terms between slashes, and the PMU events that they make.

use super::Catalog;
use super::parse::Fault;
use crate::ErrorKind::{EventSyntax, UnknownEvent, UnsupportedEvent};
use crate::event::generic::Generic;
use crate::event::names::{self, Nearest, quote};
use crate::event::pmu::{Alias, Format, Pmu};
use crate::event::{Event, Origin};
use perfuse_sys::perf_event_attr;

/// The terms that are no part of an event's encoding.
const COMMON: [&str; 3] = ["name", "period", "freq"];

/// A term, with the offsets of its parts in the text.
pub(super) struct Term<'a> {
    pub(super) at: usize,
    pub(super) name: &'a str,
    pub(super) value: Option<(usize, &'a str)>,
}

impl Term<'_> {
    /// A term with no value is a switch that it turns on.
    fn number(&self, max: u64) -> Result<u64, Fault> {
        let Some((at, text)) = self.value else { return Ok(1) };
        let fault = |message| Fault::new(at, EventSyntax, message);
        match names::number(text) {
            Some(value) if value <= max => Ok(value),
            Some(_) => {
                Err(fault(format!("{text} is too large for the term {}, which holds {max:#x} at most", self.name)))
            }
            None => Err(fault(format!("the term {} takes a number of 64 bits at most, such as 12 or 0x3c", self.name))),
        }
    }

    /// The event that this term may name, as `NAME` or `event=NAME`.
    fn event_name(&self) -> Option<&str> {
        match self.value {
            None => Some(self.name),
            Some((_, value)) => (self.name == "event" && value.starts_with(char::is_alphabetic)).then_some(value),
        }
    }

    fn unknown(&self, pmu: Option<&Pmu>) -> Fault {
        let wrong = self.event_name().unwrap_or(self.name);
        let mut terms = pmu.map(Pmu::term_names).unwrap_or_default();
        terms.extend(["config", "config1", "config2"].iter().chain(&COMMON).map(|&name| name.into()));
        let mut nearest = Nearest::new(wrong);
        terms.iter().chain(&pmu.map(Pmu::alias_names).unwrap_or_default()).for_each(|name| nearest.offer(name));
        let hint = nearest.hint(&format!("its terms are {}", terms.join(", ")));
        let message = match pmu {
            Some(pmu) => format!("the PMU {} has no event or term {}; {hint}", pmu.name, quote(wrong)),
            None => format!("this event has no term {}; {hint}", quote(wrong)),
        };
        Fault::new(self.at, UnknownEvent, message)
    }
}

/// Applies terms to an event that is already chosen. Those of an encoding go by the format of each PMU among `pmus`.
pub(super) fn apply(mut event: Event, terms: &[&Term], pmus: &[Pmu]) -> Result<Event, Fault> {
    for term in terms {
        if COMMON.contains(&term.name) {
            event = apply_common(event, term)?;
            continue;
        }
        for encoding in &mut event.encodings {
            let pmu = pmus.iter().find(|pmu| encoding.pmu() == Some(&pmu.name) && encoding.attr.type_ == pmu.type_);
            let format = pmu.map_or(Format::whole_word(term.name), |pmu| pmu.format(term.name));
            let format = format.filter(|_| !encoding.holds_pointer()).ok_or_else(|| term.unknown(pmu))?;
            format.store(&mut encoding.attr, term.number(format.max())?);
        }
    }
    Ok(event)
}

fn apply_common(event: Event, term: &Term) -> Result<Event, Fault> {
    let Some((at, text)) = term.value else {
        return Err(Fault::new(term.at + term.name.len(), EventSyntax, format!("{0} needs a value: {0}=…", term.name)));
    };
    if term.name == "name" {
        return Ok(event.named(text));
    }
    let value = term.number(i64::MAX as u64)?;
    if value == 0 {
        return Err(Fault::new(at, EventSyntax, format!("{} must be above zero", term.name)));
    }
    Ok(event.edit(&|attr| {
        attr.sample_period = value;
        attr.set_freq(term.name == "freq");
    }))
}

/// The event that `terms` make on each of `pmus`, which are of one family and not none. `at` is where its text starts.
pub(super) fn pmu_event(
    catalog: &Catalog,
    name: &str,
    at: usize,
    pmus: &[Pmu],
    terms: &[&Term],
) -> Result<Event, Fault> {
    let mut whole: Option<Event> = None;
    for pmu in pmus {
        let mut base = None;
        let mut rest = Vec::new();
        for &term in terms {
            let is_term = |name: &&str| COMMON.contains(name) || pmu.format(name).is_some();
            let Some(wanted) = term.event_name().filter(|name| !is_term(name)) else {
                rest.push(term);
                continue;
            };
            let found = named_event(catalog, pmu, wanted, terms).map_err(|fault| fault.at(term.at))?;
            if base.replace(found.ok_or_else(|| term.unknown(Some(pmu)))?).is_some() {
                let message = "this is a second event between one pair of slashes; give each its own".into();
                return Err(Fault::new(term.at, EventSyntax, message));
            }
        }
        let part = apply(base.unwrap_or_else(|| blank(pmu)).named(name), &rest, std::slice::from_ref(pmu))?;
        match &mut whole {
            Some(whole) => whole.encodings.extend(part.encodings),
            None => whole = Some(part),
        }
    }
    whole.ok_or_else(|| Fault::new(at, UnknownEvent, "no PMU has this event".into()))
}

fn blank(pmu: &Pmu) -> Event {
    Event::new(String::new(), Origin::Other, vec![pmu.encoding(perf_event_attr::new(pmu.type_, 0))])
}

/// Looks among the PMU's aliases, and on the CPU's own also among the generic events and the vendor's.
fn named_event(catalog: &Catalog, pmu: &Pmu, name: &str, terms: &[&Term]) -> Result<Option<Event>, Fault> {
    let generic = Generic::from_name(name).filter(|_| pmu.core);
    if let Some(alias) = pmu.alias(name) {
        let origin = generic.map_or(Origin::Other, |generic| generic.event(&[]).origin);
        return Ok(Some(Event { origin, ..from_alias(pmu, name, alias, terms)? }));
    }
    match generic {
        Some(Generic::Raw(config)) => Ok(Some(blank(pmu).edit(&|attr| attr.config = config))),
        Some(Generic::Software(_)) => Ok(None),
        Some(generic) => Ok(Some(generic.event(std::slice::from_ref(pmu)))),
        None if !pmu.core => Ok(None),
        None => {
            let attr = catalog.vendor_attrs(name)?.into_iter().find(|attr| attr.type_ == pmu.type_);
            Ok(attr.map(|attr| Event::new(String::new(), Origin::Other, vec![pmu.encoding(attr)])))
        }
    }
}

fn from_alias(pmu: &Pmu, name: &str, alias: Alias, given: &[&Term]) -> Result<Event, Fault> {
    let mut event = Event { scale: alias.scale, unit: alias.unit, ..blank(pmu) };
    for text in alias.terms.split(',') {
        let (term, value) = text.trim().split_once('=').unwrap_or((text.trim(), "1"));
        if value == "?" {
            if given.iter().all(|given| given.name != term) {
                let message = format!("{name} needs a value for {term}, as in {}/{name},{term}=0/", pmu.name);
                return Err(Fault::new(0, EventSyntax, message));
            }
        } else if !COMMON.contains(&term) {
            let known = pmu.format(term).zip(names::number(value)).filter(|(format, value)| *value <= format.max());
            let (format, value) = known.ok_or_else(|| {
                let message = format!("the PMU {} defines {name} by {}, which its format lacks", pmu.name, quote(text));
                Fault::new(0, UnsupportedEvent, message)
            })?;
            format.store(&mut event.encodings[0].attr, value);
        }
    }
    Ok(event)
}
