//! The syntax of events.
//!
//! ```text
//! list   = item { "," item }
//! item   = event | [ WORD ] "{" event { "," event } "}" [ ":" MODIFIERS ]
//! event  = source [ "/" [ term { "," term } ] "/" ] [ ":" MODIFIERS ]     (no colon is needed after a slash)
//! source = NAME | PMU | SYSTEM ":" TRACEPOINT | "mem:" ADDRESS [ "/" LENGTH ] [ ":" ACCESS ]
//!        | ( "uprobe:" | "uretprobe:" ) PATH ":" place | ( "kprobe:" | "kretprobe:" ) place
//! place  = SYMBOL [ "+" OFFSET ] | NUMBER
//! term   = WORD [ "=" VALUE ]
//! ```

use super::terms::{self, Term};
use super::{Catalog, resolve};
use crate::event::generic::Generic;
use crate::event::modifiers::Modifiers;
use crate::event::names::{self, quote};
use crate::event::{Breakpoint, Event, EventGroup, Probe, Tracepoint};
use crate::{Error, ErrorKind, Result};

const MAX_TEXT: usize = 1 << 16;
const MAX_EVENTS: usize = 8192;

/// An error, and the offset in the text of the character at fault.
pub(super) struct Fault {
    at: usize,
    error: Error,
}

impl Fault {
    pub(super) fn new(at: usize, kind: ErrorKind, message: String) -> Self {
        Self { at, error: Error::new(kind, message) }
    }

    pub(super) fn at(self, at: usize) -> Self {
        Self { at, ..self }
    }

    /// Adds the text around the fault, with a mark under it.
    fn shown_in(self, text: &str) -> Error {
        const AROUND: usize = 60;
        let plain = |c: char| if c.is_ascii_graphic() || c == ' ' || c.is_alphanumeric() { c } else { '?' };
        let (before, after) = text.split_at(self.at);
        let skipped = before.chars().count().saturating_sub(AROUND);
        let before: String =
            (skipped > 0).then_some('…').into_iter().chain(before.chars().skip(skipped).map(plain)).collect();
        let after: String =
            after.chars().take(AROUND).map(plain).chain(after.chars().nth(AROUND).map(|_| '…')).collect();
        let message = format!("{}\n  {before}{after}\n  {}^", self.error, " ".repeat(before.chars().count()));
        Error::new(self.error.kind(), message).with_errno(self.error.raw_os_error())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { at: 0, error }
    }
}

pub(super) struct Parser<'a> {
    catalog: &'a Catalog,
    text: &'a str,
    at: usize,
    events: usize,
}

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.*?[]!".contains(c)
}

impl<'a> Parser<'a> {
    pub(super) fn parse(catalog: &'a Catalog, text: &'a str) -> Result<Vec<EventGroup>> {
        if text.len() > MAX_TEXT {
            let message = format!("the list of events has {} bytes, and the limit is {MAX_TEXT}", text.len());
            return Err(Error::new(ErrorKind::EventSyntax, message));
        }
        Self { catalog, text, at: 0, events: 0 }.list().map_err(|fault| fault.shown_in(text))
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn peek(&self, skip: usize, belongs: fn(char) -> bool) -> &'a str {
        let rest = &self.rest()[skip..];
        &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())]
    }

    fn take(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let taken = self.peek(0, belongs);
        self.at += taken.len();
        taken
    }

    fn require(&mut self, belongs: fn(char) -> bool, what: &str) -> Result<&'a str, Fault> {
        Some(self.take(belongs)).filter(|taken| !taken.is_empty()).ok_or_else(|| self.expected(what))
    }

    fn spaces(&mut self) {
        self.take(char::is_whitespace);
    }

    fn expected(&self, what: &str) -> Fault {
        let found = self.rest().chars().next().map_or("the end".into(), |c| format!("{c:?}"));
        Fault::new(self.at, ErrorKind::EventSyntax, format!("expected {what}, but found {found}"))
    }

    fn number(&mut self, what: &str) -> Result<u64, Fault> {
        let at = self.at;
        let text = self.require(|c| c.is_ascii_alphanumeric(), what)?;
        let message =
            || format!("expected {what} of 64 bits at most, in decimal or after 0x, but found {}", quote(text));
        names::number(text).ok_or_else(|| Fault::new(at, ErrorKind::EventSyntax, message()))
    }

    fn list(&mut self) -> Result<Vec<EventGroup>, Fault> {
        let mut groups = Vec::new();
        loop {
            self.spaces();
            let label = self.peek(0, in_word);
            if self.rest()[label.len()..].starts_with('{') {
                self.at += label.len() + 1;
                groups.push(self.group()?);
            } else {
                let (events, modifiers) = self.event()?;
                groups.extend(events.into_iter().map(|event| EventGroup::from(modifiers.apply(event))));
            }
            self.spaces();
            if self.rest().is_empty() {
                return Ok(groups);
            }
            if !self.eat(",") {
                return Err(self.expected("a comma before the next event"));
            }
        }
    }

    fn group(&mut self) -> Result<EventGroup, Fault> {
        let mut members = Vec::new();
        loop {
            self.spaces();
            if self.rest().starts_with('{') {
                return Err(Fault::new(self.at, ErrorKind::EventSyntax, "a group cannot be inside a group".into()));
            }
            members.push(self.event()?);
            self.spaces();
            if self.eat("}") {
                break;
            }
            if !self.eat(",") {
                return Err(self.expected("a comma or the group's closing }"));
            }
        }
        let shared = self.modifiers(false)?;
        let mut group = EventGroup { events: Vec::new(), weak: shared.has('W'), leader_samples: shared.has('S') };
        for (events, own) in members {
            group.weak |= own.has('W');
            group.leader_samples |= own.has('S') && group.events.is_empty();
            for event in events {
                group.events.push(own.in_group(&shared, group.events.is_empty()).apply(event));
            }
        }
        Ok(group)
    }

    fn modifiers(&mut self, after_slash: bool) -> Result<Modifiers, Fault> {
        let bare = after_slash && self.rest().starts_with(char::is_alphabetic);
        if !bare && !self.eat(":") {
            return Ok(Modifiers::default());
        }
        let start = self.at;
        Modifiers::parse(self.require(in_word, "a modifier, such as u or k")?)
            .map_err(|(offset, message)| Fault::new(start + offset, ErrorKind::EventSyntax, message))
    }

    /// One event, or all that a wildcard matches. Their modifiers are not applied yet, as a group may add to them.
    fn event(&mut self) -> Result<(Vec<Event>, Modifiers), Fault> {
        let start = self.at;
        let word = self.require(in_word, "an event, such as cycles")?;
        let (found, tracepoints) = match word {
            "mem" if self.eat(":") => (Ok(vec![self.breakpoint()?.into()]), false),
            "uprobe" | "uretprobe" | "kprobe" | "kretprobe" if self.eat(":") => {
                (self.probe(word).map(|it| vec![it]), false)
            }
            _ if self.continues_as_tracepoint(word) => (self.tracepoints(start), true),
            _ => (Ok(Vec::new()), false),
        };
        let found = found.or_else(|fault| Ok::<_, Fault>(vec![self.stand_in(fault, start)?]))?;
        let pattern = tracepoints && names::is_pattern(&self.text[start..self.at]);
        let after_source = self.at;
        let terms = self.terms()?;
        let terms: Vec<_> = terms.iter().collect();
        let before_modifiers = self.at;
        let modifiers = self.modifiers(self.at > after_source)?;

        let typed = &self.text[start..self.at];
        let mut events = Vec::new();
        if found.is_empty() {
            let event = resolve::named(self.catalog, typed, word, start, &terms, before_modifiers > after_source);
            events.push(event.or_else(|fault| self.stand_in(fault, start))?);
        }
        for event in found {
            let name = if pattern { format!("{event}{}", &self.text[after_source..self.at]) } else { typed.into() };
            events.push(terms::apply(event.named(name), &terms, &[])?);
        }
        self.events += events.len();
        if self.events > MAX_EVENTS {
            return Err(Fault::new(start, ErrorKind::EventSyntax, format!("there are more than {MAX_EVENTS} events")));
        }
        Ok((events, modifiers))
    }

    /// A stand-in for the event that was just read, if the catalog keeps those and the fault is the machine's.
    fn stand_in(&self, fault: Fault, start: usize) -> Result<Event, Fault> {
        use ErrorKind::{NoPmu, TracefsDenied, TracefsNotMounted, UnsupportedEvent};
        let lacking = matches!(fault.error.kind(), NoPmu | TracefsDenied | TracefsNotMounted | UnsupportedEvent);
        if lacking && self.catalog.keeps_unavailable {
            return Ok(Event::unavailable(&self.text[start..self.at], fault.error));
        }
        Err(fault)
    }

    /// Tells `sched:sched_switch` from `cycles:u`, and from a misspelt `cylces:u` or `cycles:z`.
    fn continues_as_tracepoint(&self, word: &str) -> bool {
        if !self.rest().starts_with(':') || word.contains('.') {
            return false;
        }
        let second = self.peek(1, in_word);
        let exists = || self.catalog.tracefs().is_ok_and(|root| root.join("events").join(word).join(second).exists());
        match Generic::from_name(word) {
            // A system may have a name like `rbd`, which reads as a raw event too.
            Some(Generic::Raw(_)) if !Modifiers::resemble(second) => second.len() > 3 || names::is_pattern(second),
            Some(_) => false,
            None => !Modifiers::resemble(second) || exists(),
        }
    }

    fn tracepoints(&mut self, start: usize) -> Result<Vec<Event>, Fault> {
        let system = &self.text[start..self.at];
        self.eat(":");
        let name_at = self.at;
        let name = self.require(in_word, "a tracepoint's name")?;
        let root = self.catalog.tracefs().map_err(|error| Fault::from(error).at(start))?;
        let at = if root.join("events").join(system).exists() { name_at } else { start };
        let found = Tracepoint::matching(&root, system, name).map_err(|error| Fault::from(error).at(at))?;
        Ok(found.into_iter().map(Event::from).collect())
    }

    fn breakpoint(&mut self) -> Result<Breakpoint, Fault> {
        let address = self.number("an address")?;
        let has_length =
            self.rest().strip_prefix('/').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let length = if has_length && self.eat("/") { Some(self.number("a length")?) } else { None };
        let has_access = self.rest().strip_prefix(':').is_some_and(|rest| rest.starts_with(['r', 'w', 'x']));
        let at = self.at + 1;
        let breakpoint = match if has_access && self.eat(":") { self.take(in_word) } else { "rw" } {
            "r" => Breakpoint::read(address, 4),
            "w" => Breakpoint::write(address, 4),
            "rw" | "wr" => Breakpoint::read_write(address, 4),
            "x" => Breakpoint::execute(address),
            other => {
                let message = format!("a breakpoint's access is r, w, rw or x, not {}", quote(other));
                return Err(Fault::new(at, ErrorKind::EventSyntax, message));
            }
        };
        Ok(length.map_or(breakpoint, |length| breakpoint.with_length(length)))
    }

    fn probe(&mut self, kind: &str) -> Result<Event, Fault> {
        let file_at = self.at;
        let file = if kind.starts_with('u') { Some(self.require(|c| c != ':', "a program's path")?) } else { None };
        if file.is_some() && !self.eat(":") {
            return Err(self.expected(&format!("a colon and a function, as in {kind}:PATH:SYMBOL")));
        }
        let place_at = self.at;
        let mut probe = if self.rest().starts_with(|c: char| c.is_ascii_digit()) {
            let place = self.number("a number")?;
            file.map_or(Probe::kernel_at(place), |file| Probe::user_at(file, place))
        } else {
            let in_symbol = |c: char| c.is_alphanumeric() || "_.$".contains(c);
            self.require(in_symbol, "a function's name")?;
            while self.eat("::") {
                self.require(in_symbol, "a function's name")?;
            }
            let symbol = &self.text[place_at..self.at];
            file.map_or(Probe::kernel(symbol), |file| Probe::user(file, symbol))
        };
        if self.eat("+") {
            probe = probe.offset(self.number("an offset")?);
        }
        if kind.contains("ret") {
            probe = probe.on_return();
        }
        let at = if file.is_some_and(|file| crate::event::probe::locate(file.as_ref()).is_err()) {
            file_at
        } else {
            place_at
        };
        probe.event_in(self.catalog.pmu_folder()).map_err(|error| Fault::from(error).at(at))
    }

    fn terms(&mut self) -> Result<Vec<Term<'a>>, Fault> {
        let mut terms: Vec<Term> = Vec::new();
        if self.eat("//") || !self.eat("/") {
            return Ok(terms);
        }
        loop {
            self.spaces();
            let (at, name) = (self.at, self.require(in_word, "a term, such as event=0x3c")?);
            if terms.iter().any(|term| term.name == name) {
                return Err(Fault::new(at, ErrorKind::EventSyntax, format!("the term {} is given twice", quote(name))));
            }
            let value = if self.eat("=") { Some((self.at, self.value()?)) } else { None };
            terms.push(Term { at, name, value });
            self.spaces();
            if self.eat("/") {
                return Ok(terms);
            }
            if !self.eat(",") {
                return Err(self.expected("a comma or the closing /"));
            }
        }
    }

    fn value(&mut self) -> Result<&'a str, Fault> {
        if !self.eat("'") {
            return self.require(|c| in_word(c) || c == ':', "a value");
        }
        let value = self.require(|c| c != '\'' && !c.is_control(), "a value")?;
        if self.eat("'") { Ok(value) } else { Err(self.expected("the closing '")) }
    }
}
