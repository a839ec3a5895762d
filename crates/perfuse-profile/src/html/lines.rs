//! The source lines at the leaves of the stacks, and the text of the hottest.

use crate::intern::{Interner, NONE};
use crate::model::Profile;
use crate::text::printable;
use crate::tree::Tree;
use std::collections::BTreeMap;

const MOST_LINES: usize = 2000;
const MOST_CHARACTERS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Line {
    /// In the profile's strings.
    pub(super) file: u32,
    pub(super) number: u32,
    /// In the tree's items.
    pub(super) function: u32,
    module: u32,
}

/// A line, with the site of the line that it was inlined into, or [`NONE`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub(super) outer: u32,
    pub(super) line: u32,
}

#[derive(Default)]
pub(super) struct Lines {
    pub(super) lines: Interner<Line>,
    pub(super) sites: Interner<Site>,
    /// The site of each entry, or [`NONE`].
    pub(super) site_of: Vec<u32>,
}

impl Lines {
    pub(super) fn new(profile: &Profile, tree: &Tree) -> Self {
        let mut lines = Self::default();
        let mut known = vec![None; profile.code.locations.len()];
        for entry in &profile.entries {
            let leaf = profile.leaf(entry);
            let site = *known[leaf as usize].get_or_insert_with(|| lines.site(profile, tree, leaf));
            lines.site_of.push(site);
        }
        lines
    }

    fn site(&mut self, profile: &Profile, tree: &Tree, location: u32) -> u32 {
        let module = profile.code.locations[location as usize].module;
        let placed = profile.code.frames_at(location).iter().filter(|frame| frame.file != NONE && frame.line != 0);
        placed.rfold(NONE, |outer, frame| {
            let function = tree.items.of_function(frame.function);
            let line = self.lines.intern(Line { file: frame.file, number: frame.line, function, module });
            self.sites.intern(Site { outer, line })
        })
    }

    /// The text of the hottest lines, by their numbers here, where the source that was built can be had.
    pub(super) fn texts(&self, profile: &Profile) -> BTreeMap<u32, String> {
        let mut hottest = self.by_heat(profile);
        hottest.truncate(MOST_LINES);
        let source_of = |&line: &u32| (self.lines[line].module, self.lines[line].file);
        hottest.sort_unstable_by_key(source_of);

        let mut texts = BTreeMap::new();
        for in_file in hottest.chunk_by(|a, b| source_of(a) == source_of(b)) {
            let Some(source) = profile.code.sources.get(&source_of(&in_file[0])).and_then(|file| file.read()) else {
                continue;
            };
            let source: Vec<_> = source.lines().collect();
            for &line in in_file {
                if let Some(text) = source.get(self.lines[line].number as usize - 1) {
                    let text: String = text.trim().replace('\t', " ").chars().take(MOST_CHARACTERS).collect();
                    texts.insert(line, printable(&text).into_owned());
                }
            }
        }
        texts
    }

    /// All lines, by their shares of their events.
    fn by_heat(&self, profile: &Profile) -> Vec<u32> {
        let mut heat = vec![0.0; self.lines.values.len()];
        for (entry, &innermost) in profile.entries.iter().zip(&self.site_of) {
            let share = profile.events[profile.context(entry).event as usize].percent_of(entry.samples, entry.period);
            let mut site = innermost;
            while site != NONE {
                heat[self.sites[site].line as usize] += share;
                site = self.sites[site].outer;
            }
        }
        let mut lines: Vec<u32> = (0..heat.len() as u32).collect();
        lines.sort_by(|&a, &b| f64::total_cmp(&heat[b as usize], &heat[a as usize]));
        lines
    }
}
