//! The ways to name the events of a measurement.

use crate::{
    Result,
    event::{self, Event, EventGroup, Hardware, Heap, Software},
};

/// Events in any convenient form: perf's syntax (`"instructions,page-faults"`), one event, an array, slice or vector of
/// one kind, or a tuple of up to eight kinds (`(Instructions, PageFaults)`).
pub trait EventList {
    /// The events, in order.
    ///
    /// # Errors
    /// If a text cannot be parsed.
    fn into_events(self) -> Result<Vec<Event>>;
}

impl EventList for &str {
    fn into_events(self) -> Result<Vec<Event>> {
        Ok(event::parse_list(self)?.into_iter().flat_map(EventGroup::into_events).collect())
    }
}

impl<E: Into<Event>, const N: usize> EventList for [E; N] {
    fn into_events(self) -> Result<Vec<Event>> {
        Ok(self.into_iter().map(Into::into).collect())
    }
}

impl<E: Into<Event>> EventList for Vec<E> {
    fn into_events(self) -> Result<Vec<Event>> {
        Ok(self.into_iter().map(Into::into).collect())
    }
}

impl<E: Into<Event> + Clone> EventList for &[E] {
    fn into_events(self) -> Result<Vec<Event>> {
        self.to_vec().into_events()
    }
}

macro_rules! single {
    ($($kind:ty),*) => {$(
        impl EventList for $kind {
            fn into_events(self) -> Result<Vec<Event>> {
                Ok(vec![self.into()])
            }
        }
    )*};
}

single!(Event, Hardware, Heap, Software);

macro_rules! tuples {
    ($only:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Into<Event>, $($rest: Into<Event>),+> EventList for ($first, $($rest),+) {
            #[allow(non_snake_case, reason = "the values are named after their types")]
            fn into_events(self) -> Result<Vec<Event>> {
                let ($first, $($rest),+) = self;
                Ok(vec![$first.into(), $($rest.into()),+])
            }
        }
        tuples!($($rest)+);
    };
}

tuples!(A B C D E F G H);
