//! Spans of `tracing` as scopes.

use super::call::{self, Turn};
use super::node::Node;
use super::stack::{self, Owner, Ticket};
use super::{Call, Scopes};
use crate::measure::{allocator::uncounted, per_thread::PerThread};
use std::{cell::RefCell, fmt, sync::Arc};
use tracing_core::{
    Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::registry::{LookupSpan, SpanRef};
use tracing_subscriber::{Layer, layer::Context};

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
/// A scope is named by its span's name and the values of its fields `route` and `http.route`. While such a field is
/// `Empty`, the span is in no report: all its cost goes to one scope, when the field is recorded or the span closes.
///
/// A span that runs while its parent is not entered, as in a spawned task, is part of the parent's total all the same. A
/// span has no waker, so all time between its entries is idle.
#[derive(Debug)]
pub struct ScopeLayer {
    scopes: Scopes,
    fields: Vec<String>,
    entered: PerThread<RefCell<Vec<Entered>>>,
}

#[derive(Debug)]
struct Entered {
    span: Id,
    /// `None` if it was entered here already, or has no scope.
    ticket: Option<Ticket>,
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

/// What each layer of a subscriber knows of a span.
#[derive(Default)]
struct Accounts(Vec<Account>);

struct Account {
    call: Call,
    parent: Arc<Node>,
    span_name: &'static str,
    /// One for each of the layer's fields.
    values: Vec<Value>,
}

#[derive(Clone, PartialEq, Eq)]
enum Value {
    Undeclared,
    Empty,
    Recorded(String),
}

impl Account {
    fn name(&self) -> String {
        let append = |name: String, value: &Value| match value {
            Value::Recorded(text) => name + " " + text,
            _ => name,
        };
        self.values.iter().fold(self.span_name.to_owned(), append)
    }

    /// Gives the call to the scope that its values name, with all that a draft has kept.
    fn file(&mut self) {
        let name = self.name();
        self.call.file(&self.parent, &name);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        if self.call.is_draft {
            uncounted(|| self.file());
        }
    }
}

struct Values<'a> {
    fields: &'a [String],
    values: &'a mut [Value],
}

impl Visit for Values<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if let Some(position) = self.fields.iter().position(|name| name == field.name()) {
            self.values[position] = Value::Recorded(format!("{value:?}"));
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

    fn owns(&self, account: &Account) -> bool {
        Arc::ptr_eq(&account.call.scopes.0, &self.scopes.0)
    }

    fn node<S: for<'a> LookupSpan<'a>>(&self, span: &SpanRef<'_, S>) -> Option<Arc<Node>> {
        span.extensions().get::<Accounts>()?.0.iter().find(|account| self.owns(account))?.call.node.clone()
    }

    fn update<S: for<'a> LookupSpan<'a>>(&self, span: Option<SpanRef<'_, S>>, update: impl FnOnce(&mut Account)) {
        let Some(span) = span else { return };
        let mut extensions = span.extensions_mut();
        let mut accounts = extensions.get_mut::<Accounts>().into_iter().flat_map(|accounts| &mut accounts.0);
        if let Some(account) = accounts.find(|account| self.owns(account)) {
            update(account);
        }
    }

    fn open_account<S: for<'a> LookupSpan<'a>>(&self, attributes: &Attributes<'_>, span: &SpanRef<'_, S>) -> Account {
        let parent = span.scope().skip(1).find_map(|outer| self.node(&outer));
        let parent = parent.unwrap_or_else(|| self.scopes.local().root.node.clone());
        let declared = |name| if span.fields().field(name).is_some() { Value::Empty } else { Value::Undeclared };
        let mut values: Vec<Value> = self.fields.iter().map(declared).collect();
        attributes.record(&mut Values { fields: &self.fields, values: &mut values });
        let is_draft = values.contains(&Value::Empty);
        let call = Call::new(self.scopes.clone(), None);
        let mut account = Account { call, parent, span_name: span.name(), values };
        if is_draft {
            account.call = Call::draft(self.scopes.clone(), &account.parent, &account.name());
        } else {
            account.file();
        }
        account
    }

    fn take_values(&self, id: &Id, account: &mut Account, new: Vec<Value>) {
        let recorded = account.values.iter_mut().zip(new).filter(|(_, new)| *new != Value::Undeclared);
        recorded.for_each(|(old, new)| *old = new);
        if account.values.contains(&Value::Empty) {
            return;
        }
        account.file();
        let entered = self.entered.get(RefCell::default);
        let ticket = entered.borrow().iter().filter(|entered| entered.span == *id).find_map(|entered| entered.ticket);
        if let Some((ticket, node)) = ticket.zip(account.call.node.as_ref()) {
            stack::rename(ticket, self.scopes.local().seat(node));
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for ScopeLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        uncounted(|| {
            let account = self.open_account(attributes, &span);
            let mut extensions = span.extensions_mut();
            match extensions.get_mut::<Accounts>() {
                Some(accounts) => accounts.0.push(account),
                None => extensions.insert(Accounts(vec![account])),
            }
        });
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        uncounted(|| {
            // The values are formatted before the span is locked, as their `Debug` may use `tracing` too.
            let mut new = vec![Value::Undeclared; self.fields.len()];
            record.record(&mut Values { fields: &self.fields, values: &mut new });
            if new.iter().any(|value| *value != Value::Undeclared) {
                self.update(context.span(id), |account| self.take_values(id, account, new));
            }
        });
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        uncounted(|| {
            let node = context.span(id).and_then(|span| self.node(&span));
            let entered = self.entered.get(RefCell::default);
            let mut entered = entered.borrow_mut();
            entered.reserve(1);
            entered.push(Entered { span: id.clone(), ticket: call::resume(&self.scopes, node.as_ref(), Owner::Span) });
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some(entered) = self.entered.existing() else { return };
        let position = entered.borrow().iter().rposition(|entered| entered.span == *id);
        let Some(ticket) = position.and_then(|position| entered.borrow_mut().remove(position).ticket) else { return };
        stack::close(ticket, |section| {
            self.update(context.span(id), |account| account.call.progress.add(section, Turn::Poll { woken: None }));
        });
    }
}
