//! Annotations as JSON.

use super::Annotation;
use crate::model::Profile;
use crate::table::{Totals, write_json};
use serde::{Serialize, Serializer};
use std::io::{self, Write};
use std::sync::Arc;

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    totals: Totals<'a>,
    functions: &'a [Annotation],
}

impl Profile {
    /// Writes one JSON document with the profile's totals and doubts, to which those of the functions have been added.
    #[doc(hidden)]
    pub fn write_annotations_json(&self, functions: &[Annotation], mut out: impl Write) -> io::Result<()> {
        write_json(&Document { totals: Totals::new(self), functions }, &mut out)
    }
}

pub(super) fn name<S: Serializer>(name: &Arc<str>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(name)
}

pub(super) fn optional_name<S: Serializer>(name: &Option<Arc<str>>, serializer: S) -> Result<S::Ok, S::Error> {
    name.as_deref().serialize(serializer)
}

pub(super) fn names<S: Serializer>(names: &[Arc<str>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(names.iter().map(|name| &**name))
}
