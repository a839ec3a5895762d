//! Spans of `tracing` as scopes.

use super::{ROOT, Scope, Scopes, lock, tree::Place};
use crate::measure::per_thread::PerThread;
use std::{cell::RefCell, fmt, sync::Arc};
use tracing_core::{
    Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{Layer, layer::Context, registry::LookupSpan};

/// Charges each span of `tracing` for the time in which it is entered, in a scope below that of its parent span.
///
/// ```
/// use perfuse::measure::{Events, Scopes};
/// use tracing_subscriber::prelude::*;
///
/// let scopes = Scopes::new(&Events::new("task-clock,page-faults")?);
/// let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(scopes.layer()));
///
/// tracing::info_span!("request", route = "/checkout").in_scope(|| ());
/// assert!(scopes.report().get(&["request /checkout"]).is_some());
/// # Ok::<(), perfuse::Error>(())
/// ```
///
/// A scope is named by its span's name and the values of its fields `route` and `http.route`. A span that runs while its
/// parent is not entered, as in a spawned task, is shown below the parent but is not part of the parent's cost.
#[derive(Debug)]
pub struct ScopeLayer {
    scopes: Scopes,
    fields: Vec<String>,
    entered: PerThread<RefCell<Vec<(Id, Scope)>>>,
}

impl Scopes {
    /// A layer that charges the spans of `tracing` to these scopes.
    pub fn layer(&self) -> ScopeLayer {
        ScopeLayer {
            scopes: self.clone(),
            fields: vec!["route".into(), "http.route".into()],
            entered: PerThread::new(),
        }
    }
}

/// What each layer of a subscriber knows of a span, by the layer's key.
#[derive(Default)]
struct Accounts(Vec<(usize, Account)>);

struct Account {
    parent: usize,
    place: Option<Place>,
    /// The value of each of the layer's fields.
    values: Vec<Option<String>>,
}

struct Values<'a> {
    fields: &'a [String],
    values: &'a mut Vec<Option<String>>,
    changed: bool,
}

impl Visit for Values<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if let Some(position) = self.fields.iter().position(|name| name == field.name()) {
            self.values.resize(self.fields.len(), None);
            self.values[position] = Some(format!("{value:?}"));
            self.changed = true;
        }
    }
}

impl ScopeLayer {
    /// Also tells spans apart by this field. It should have few values: a method, not a user.
    #[must_use]
    pub fn by_field(mut self, name: &str) -> Self {
        self.fields.push(name.into());
        self
    }

    fn key(&self) -> usize {
        Arc::as_ptr(&self.scopes.0).addr()
    }

    fn place<S: for<'a> LookupSpan<'a>>(&self, span: &tracing_subscriber::registry::SpanRef<'_, S>) -> Option<Place> {
        span.extensions().get::<Accounts>()?.0.iter().find(|(key, _)| *key == self.key())?.1.place
    }

    /// Counts the span as a call of the scope that its values name.
    fn file(&self, name: &str, account: &mut Account) {
        if let Some(old) = account.place {
            lock(&self.scopes.0.tree).nodes[old.index].calls -= 1;
        }
        let name = account.values.iter().flatten().fold(name.to_owned(), |name, value| name + " " + value);
        account.place = self.scopes.call(account.parent, &name);
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for ScopeLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let parent = span.scope().skip(1).find_map(|outer| self.place(&outer)).map_or(ROOT, |place| place.index);
        let mut account = Account { parent, place: None, values: Vec::new() };
        attributes.record(&mut Values { fields: &self.fields, values: &mut account.values, changed: false });
        self.file(span.name(), &mut account);
        let mut extensions = span.extensions_mut();
        match extensions.get_mut::<Accounts>() {
            Some(accounts) => accounts.0.push((self.key(), account)),
            None => extensions.insert(Accounts(vec![(self.key(), account)])),
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        // The values are formatted before the span is locked, as their `Debug` may use `tracing` too.
        let mut new = Vec::new();
        let mut visitor = Values { fields: &self.fields, values: &mut new, changed: false };
        record.record(&mut visitor);
        if !visitor.changed {
            return;
        }
        let mut extensions = span.extensions_mut();
        let accounts = extensions.get_mut::<Accounts>().into_iter().flat_map(|accounts| &mut accounts.0);
        for (_, account) in accounts.filter(|(key, _)| *key == self.key()) {
            account.values.resize(new.len(), None);
            account
                .values
                .iter_mut()
                .zip(&new)
                .filter(|(_, new)| new.is_some())
                .for_each(|(old, new)| old.clone_from(new));
            self.file(span.name(), account);
            // If it is entered here, the rest of this entry goes to the new scope.
            let entered = self.entered.get(RefCell::default);
            if let Some((_, scope)) = entered.borrow_mut().iter_mut().find(|(open, _)| open == id) {
                *scope = Scope(None);
                *scope = self.scopes.resume(account.place);
            }
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (place, entered) =
            (context.span(id).and_then(|span| self.place(&span)), self.entered.get(RefCell::default));
        let mut entered = entered.borrow_mut();
        entered.reserve(1);
        entered.push((id.clone(), self.scopes.resume(place)));
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let entered = self.entered.get(RefCell::default);
        let mut entered = entered.borrow_mut();
        if let Some(position) = entered.iter().rposition(|(open, _)| open == id) {
            drop(entered.remove(position));
        }
    }
}
