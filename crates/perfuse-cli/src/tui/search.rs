//! What is searched for.

use perfuse_profile::outline::Item;

/// Parts of names in any case, with `|` between them.
#[derive(Debug, Default)]
pub(super) struct Search {
    typed: String,
    parts: Vec<String>,
}

impl Search {
    pub(super) fn new(typed: String) -> Self {
        let parts = typed.split('|').map(|part| part.trim().to_lowercase()).filter(|part| !part.is_empty()).collect();
        Self { typed, parts }
    }

    pub(super) fn typed(&self) -> &str {
        &self.typed
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// An empty search finds nothing.
    pub(super) fn finds(&self, name: &str) -> bool {
        !self.is_empty() && {
            let name = name.to_lowercase();
            self.parts.iter().any(|part| name.contains(part))
        }
    }

    /// By its name, or that of its binary.
    pub(super) fn finds_function(&self, item: &Item) -> bool {
        item.code.as_ref().is_some_and(|code| self.finds(&item.name) || self.finds(&code.binary))
    }
}
