//! Doubts that arise in a table, a graph or an export.

use crate::doubt::Cure;

kinds! {
    /// A filter left nothing of this many samples.
    FILTERED_OUT = "filtered_out", Skewed, [], |doubt| format!("none of the {} passes the filter", doubt.counted("sample"));
    /// A graph shows one event. The detail names the others.
    EVENTS_LEFT_OUT = "events_left_out", Missing, [Cure::PickEvent],
        |doubt| format!("only this event is shown, not {}", doubt.detail);
    /// Cost is charged to the user's own code, and this many samples have none in their stacks.
    NO_OWN_CODE = "no_own_code", Missing, [Cure::NameOwnCode],
        |doubt| format!("{} of the samples have none of your own code in their stacks, and stay as they are", doubt.percent());
    /// Two recordings have no event in common. The detail says which are compared.
    DIFFERENT_EVENTS = "different_events", Skewed, [],
        |doubt| format!("the recordings have different events: {}", doubt.detail);
    /// An event is in only one of two recordings.
    UNPAIRED_EVENT = "unpaired_event", Missing, [], |_| "it is left out, as only one recording has samples of it".into();
}
