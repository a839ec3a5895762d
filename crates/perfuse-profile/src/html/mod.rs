//! The viewer: one page with the profile, its style and its scripts inside.
//!
//! The page gets a small JSON document with all names, and the large tables as packed numbers. Its scripts do the sums,
//! as those depend on what the reader selects.

mod lines;
mod packed;
mod time;

use self::lines::Lines;
use self::packed::Packed;
use crate::intern::{Interner, NONE, Strings, known};
use crate::model::Profile;
use crate::text::printable;
use crate::tree::{Shape, Tree};
use crate::weight::{Measure, Scale, Weight};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SOURCE_SCRIPT: &str = include_str!("source.js");
const SCRIPTS: [&str; 6] = [
    include_str!("model.js"),
    include_str!("common.js"),
    include_str!("timeline.js"),
    include_str!("flame.js"),
    include_str!("tables.js"),
    include_str!("main.js"),
];

const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.');
/// Each measure lists every event, so their number is bounded. A wildcard over all system calls stays below this.
const MOST_MEASURES: usize = 1000;

/// The viewer: one page that needs no network. It lists source lines with [`Options::lines`](crate::Options::lines), and
/// has a timeline with [`Options::timeline`](crate::Options::timeline).
///
/// A page is made to be passed on, so it holds no source text unless [`Profile::include_source`] says so. It can take that
/// text from a file beside it, which stays behind.
pub struct Page {
    names: String,
    numbers: String,
    /// Ties the page to its source script.
    mark: String,
    /// The source text that is not in the page.
    withheld: BTreeMap<u32, String>,
}

impl Profile {
    /// Writes the [`Page`], with no file beside it.
    pub fn write_html(&self, title: &str, out: impl Write) -> io::Result<()> {
        self.page(title).write(out, None)
    }

    /// Makes the viewer.
    pub fn page(&self, title: &str) -> Page {
        page(self, title)
    }
}

impl Page {
    /// What to put in a private file beside the page, so that it shows source text; `None` if there is nothing to add.
    #[doc(hidden)]
    pub fn source_script(&self) -> Option<String> {
        (!self.withheld.is_empty()).then(|| format!("quoteSource({}, {});\n", json!(self.mark), json!(self.withheld)))
    }

    /// Writes the page. `source_file` is the name under which its [source script](Self::source_script) is beside it.
    pub fn write(&self, mut out: impl Write, source_file: Option<&OsStr>) -> io::Result<()> {
        let Self { names, numbers, mark, .. } = self;
        let (head, body) = PAGE.split_once("<style></style>").unwrap_or_default();
        write!(out, "{head}<style>\n{STYLE}</style>{body}")?;
        writeln!(out, r#"<script id="names" type="application/json" data-page="{mark}">{names}</script>"#)?;
        writeln!(out, r#"<script id="numbers" type="text/plain">{numbers}</script>"#)?;
        if let Some(name) = source_file {
            let url = percent_encode(name.as_bytes(), ESCAPED_IN_URL);
            writeln!(out, "<script>\n{SOURCE_SCRIPT}</script>\n<script src=\"{url}\"></script>")?;
        }
        writeln!(out, "<script>\n'use strict';\n{}</script>\n</body>\n</html>", SCRIPTS.join("\n"))?;
        out.flush()
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page").field("mark", &self.mark).finish_non_exhaustive()
    }
}

fn page(profile: &Profile, title: &str) -> Page {
    let tree = Tree::new(profile, Shape { threads: false, ..Shape::shared(profile) }, |entry| entry.samples);
    let lines = Lines::new(profile, &tree);
    let mut numbers = Packed::default();
    let strings = pack_stacks(profile, &tree, &lines, &mut numbers);
    let threads = pack_entries(profile, &tree, &lines, &mut numbers);
    let timeline = time::pack(profile, &mut numbers);
    let stacks = profile.stacks;
    let mut withheld = lines.texts(profile);
    let quoted = if profile.includes_source { std::mem::take(&mut withheld) } else { BTreeMap::new() };
    let names = json!({
        "title": printable(title),
        "samples": profile.samples,
        "lost": profile.lost,
        "stacks": [stacks.complete, stacks.joined, stacks.truncated],
        "notes": profile.notes().iter().map(|note| printable(note)).collect::<Vec<_>>(),
        "measures": measures(profile),
        "threads": threads,
        "timeline": timeline,
        "strings": strings.values.iter().map(|text| printable(text)).collect::<Vec<_>>(),
        "sources": quoted,
    });
    // Inside a script element only `<` can end the data or start a comment, and in JSON it occurs only within strings.
    let names = names.to_string().replace('<', "\\u003c");
    let numbers = numbers.base64();
    let mark = format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one((&names, &numbers)));
    Page { names, numbers, mark, withheld }
}

/// Packs the functions that the tree uses, its nodes and the source lines, and returns the strings that they refer to.
fn pack_stacks(profile: &Profile, tree: &Tree, lines: &Lines, numbers: &mut Packed) -> Strings {
    let mut used = Vec::new();
    let mut renumbered = vec![NONE; tree.items.all.len()];
    for call in &tree.calls {
        if renumbered[call.item as usize] == NONE {
            renumbered[call.item as usize] = used.len() as u32;
            used.push(&tree.items[call.item]);
        }
    }
    let mut strings = Strings::default();
    numbers.count(used.len());
    for item in used {
        let name = strings.intern(&item.name);
        numbers.ids([name, item.binary.map_or(NONE, |binary| strings.intern(binary)), item.kind as u32]);
    }
    numbers.count(tree.calls.len());
    for (node, call) in (0u32..).zip(&tree.calls) {
        // A parent is usually close by.
        numbers.ids([node.wrapping_sub(call.parent), renumbered[call.item as usize]]);
    }
    numbers.count(lines.lines.values.len());
    for line in &lines.lines.values {
        numbers.ids([
            strings.intern(&profile.code.strings[line.file]),
            line.number,
            renumbered[line.function as usize],
        ]);
    }
    numbers.count(lines.sites.values.len());
    for site in &lines.sites.values {
        numbers.ids([site.outer, site.line]);
    }
    strings
}

/// Packs the entries, and gives the threads as `[name, pid, tid]`.
fn pack_entries(profile: &Profile, tree: &Tree, lines: &Lines, numbers: &mut Packed) -> Vec<Value> {
    let mut threads = Interner::default();
    let mut names = Vec::new();
    let mut thread_of = vec![NONE; profile.contexts.len()];
    numbers.count(profile.entries.len());
    for (index, entry) in profile.entries.iter().enumerate() {
        let context = profile.context(entry);
        let thread = &mut thread_of[entry.context as usize];
        if *thread == NONE {
            *thread = threads.intern((context.pid, context.tid));
            // Entries are in the order of their first samples, so a thread ends up with its last name.
            names.resize(threads.values.len(), NONE);
            names[*thread as usize] = context.comm;
        }
        numbers.ids([*thread, context.event, tree.leaves[index], lines.site_of[index]]);
        numbers.number(entry.samples);
        numbers.number(entry.period);
    }
    let name = |comm| printable(profile.code.strings.get(comm).unwrap_or_default());
    threads.values.iter().zip(names).map(|(&(pid, tid), comm)| json!([name(comm), known(pid), known(tid)])).collect()
}

/// What the page can weigh stacks by. For each event, a measure says what a sample and a unit of its period weigh.
fn measures(profile: &Profile) -> Vec<Value> {
    let describe = |name: &str, scale: Scale| {
        let factors = scale.measures.iter().map(|measure| match measure {
            Measure::Nothing => [0, 0],
            Measure::Samples => [1, 0],
            Measure::Period | Measure::Ticks(_) => [0, 1],
        });
        json!({"name": printable(name), "time": scale.is_time, "factors": factors.collect::<Vec<_>>()})
    };
    let wall = Scale::new(profile, Weight::Wall).ok().filter(|_| profile.events().count() > 1);
    let sampled = profile.events.iter().enumerate().filter(|(_, event)| event.samples > 0);
    let by_event = sampled.take(MOST_MEASURES).map(|(index, event)| {
        describe(if event.is_off_cpu() { "waiting time" } else { event.name() }, Scale::of_period(profile, Some(index)))
    });
    wall.map(|wall| describe(wall.name, wall)).into_iter().chain(by_event).collect()
}
