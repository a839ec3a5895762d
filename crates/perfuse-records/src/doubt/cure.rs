//! What would end a doubt.

use std::borrow::Cow;
use std::fmt;

macro_rules! cures {
    ($($variant:ident = $code:literal: $text:literal,)*) => {
        /// What would end a doubt. Those that are a setting of perfuse's have a variant, so that a command can name its
        /// flag.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Cure {
            $(#[doc = $text] $variant,)*
            /// Something to change outside perfuse, as a sentence.
            Other(Cow<'static, str>),
        }

        impl Cure {
            /// How a recording stores it: a fixed word, or the sentence of [`Other`](Self::Other).
            #[doc(hidden)]
            pub fn code(&self) -> &str {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Other(text) => text,
                }
            }

            /// The reverse of [`code`](Self::code).
            #[doc(hidden)]
            pub fn from_code(code: &str) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    text => Self::other(text.to_owned()),
                }
            }
        }

        impl fmt::Display for Cure {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $text,)*
                    Self::Other(text) => text,
                })
            }
        }
    };
}

cures! {
    LowerRate = "lower_rate": "sample less often",
    HigherRate = "higher_rate": "sample more often",
    LargerRing = "larger_ring": "make the rings larger",
    FramePointers = "frame_pointers": "take stacks from frame pointers",
    LargerDump = "larger_dump": "copy more of each stack",
    FewerEvents = "fewer_events": "measure fewer events at once",
    PickEvent = "pick_event": "pick another event",
    NameOwnCode = "name_own_code": "say which code is yours",
    NameChildren = "name_children": "name the children too",
    Confine = "confine": "confine the producer to your own processes",
    Symfs = "symfs": "name a folder with the files that were recorded",
    MoreRuns = "more_runs": "make more runs",
    WarmUp = "warm_up": "make some runs first that are not measured",
}

impl Cure {
    /// A cure that is no setting of perfuse's.
    pub fn other(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Other(text.into())
    }
}
