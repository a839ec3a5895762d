//! What a sample's thread was doing, as keys and values.

use crate::intern::{NONE, Strings};
use perfuse_recorder::model;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The key of the label that says whether a branch was predicted.
pub(crate) const BRANCH: &str = "branch";

/// A key and its value, as numbers in the code's strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Label {
    pub(crate) key: u32,
    pub(crate) value: u32,
}

/// Numbers the distinct sets of labels. The empty set is [`NONE`].
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelSets {
    sets: Vec<Arc<[Label]>>,
    numbers: FxHashMap<Arc<[Label]>, u32>,
    scratch: Vec<Label>,
}

impl LabelSets {
    pub(crate) fn intern<'a>(
        &mut self,
        strings: &mut Strings,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> u32 {
        self.scratch.clear();
        for (key, value) in labels {
            self.scratch.push(Label { key: strings.intern(key), value: strings.intern(value) });
        }
        if self.scratch.is_empty() {
            return NONE;
        }
        self.scratch.sort_unstable();
        if let Some(&number) = self.numbers.get(&self.scratch[..]) {
            return number;
        }
        let number = self.sets.len() as u32;
        let set = Arc::<[Label]>::from(&self.scratch[..]);
        self.sets.push(set.clone());
        self.numbers.insert(set, number);
        number
    }

    pub(crate) fn get(&self, set: u32) -> &[Label] {
        self.sets.get(set as usize).map_or(&[], |set| set)
    }
}

impl Label {
    /// Whether it is the one that tables and graphs show as "the label": that of a scope or of a branch.
    pub(crate) fn is_main(self, strings: &Strings) -> bool {
        matches!(&strings[self.key], model::Label::SCOPE | BRANCH)
    }
}
