//! The numbers of labels and of their paths.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

/// No label.
pub(super) const NONE: u32 = u32::MAX;
/// A label that was not kept, for a limit.
pub(super) const UNKNOWN: u32 = u32::MAX - 1;
pub(super) const MOST: usize = 1 << 16;
const DEEPEST: usize = 16;
const LONGEST: usize = 256;

pub(super) struct Names {
    /// The text and the number of parts.
    texts: Vec<(Arc<str>, usize)>,
    numbers: BTreeMap<Arc<str>, u32>,
}

pub(super) fn names() -> MutexGuard<'static, Names> {
    static NAMES: Mutex<Names> = Mutex::new(Names { texts: Vec::new(), numbers: BTreeMap::new() });
    crate::lock(&NAMES)
}

pub(super) fn shortened(name: &str) -> &str {
    let end = (0..=LONGEST.min(name.len())).rfind(|&end| name.is_char_boundary(end));
    &name[..end.unwrap_or(0)]
}

impl Names {
    /// The number of a whole text, whose path goes on from `outer`.
    pub(super) fn intern(&mut self, outer: u32, text: &str) -> u32 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        if self.texts.len() == MOST {
            return if outer == NONE { UNKNOWN } else { outer };
        }
        let (text, number) = (Arc::<str>::from(text), self.texts.len() as u32);
        self.texts.push((text.clone(), self.depth(outer) + 1));
        self.numbers.insert(text, number);
        number
    }

    fn depth(&self, path: u32) -> usize {
        self.texts.get(path as usize).map_or(0, |&(_, depth)| depth)
    }

    /// The path of a label inside another path.
    pub(super) fn below(&mut self, outer: u32, label: u32) -> u32 {
        match (self.text(outer), self.text(label)) {
            (Some(start), Some(end)) if self.depth(outer) < DEEPEST => self.intern(outer, &format!("{start} > {end}")),
            _ => outer,
        }
    }

    pub(super) fn text(&self, number: u32) -> Option<Arc<str>> {
        self.texts.get(number as usize).map(|(text, _)| text.clone())
    }
}
