//! The viewer: one page with the profile, its style and its scripts inside.
//!
//! The page gets a small JSON document with all names, and the large tables as packed numbers. Its scripts do the sums,
//! as those depend on what the reader selects.

mod packed;
mod source;
mod stacks;
mod time;

use self::packed::Packed;
use self::stacks::Stacks;
use crate::intern::{Interner, NONE};
use crate::model::{Entry, Profile};
use crate::text::printable;
use crate::weight::{Scale, Weight};
use serde_json::{Value, json};
use std::io::{self, Write};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 6] = [
    include_str!("model.js"),
    include_str!("common.js"),
    include_str!("timeline.js"),
    include_str!("flame.js"),
    include_str!("tables.js"),
    include_str!("main.js"),
];

/// Each measure lists every event, so their number is bounded. A wildcard over all system calls stays below this.
const MOST_MEASURES: usize = 1000;

impl Profile {
    /// Writes the viewer: one page that needs no network. It shows source lines with
    /// [`Options::lines`](crate::Options::lines), and a timeline with [`Options::timeline`](crate::Options::timeline).
    ///
    /// The page quotes the hottest lines from the source files on this machine, if those are no newer than the binary.
    pub fn write_html(&self, title: &str, mut out: impl Write) -> io::Result<()> {
        write(self, title, &mut out)
    }
}

fn write(profile: &Profile, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let stacks = Stacks::new(profile);
    let mut numbers = Packed::default();
    stacks.pack(&mut numbers);
    let threads = pack_entries(profile, &stacks, &mut numbers);
    let timeline = time::pack(profile, &mut numbers);
    let counts = profile.stacks;
    let document = json!({
        "title": printable(title),
        "samples": profile.samples,
        "lost": profile.lost,
        "stacks": [counts.complete, counts.joined, counts.truncated],
        "notes": profile.notes().iter().map(|note| printable(note).into_owned()).collect::<Vec<_>>(),
        "measures": measures(profile),
        "threads": threads,
        "timeline": timeline,
        "strings": stacks.strings(),
        "sources": source::texts(profile, &stacks),
    });

    let (head, body) = PAGE.split_once("<style></style>").unwrap_or_default();
    // Inside a script element only `<` can end the data or start a comment, and in JSON it occurs only within strings.
    let document = document.to_string().replace('<', "\\u003c");
    write!(out, "{head}<style>\n{STYLE}</style>{body}")?;
    writeln!(out, "<script id=\"names\" type=\"application/json\">{document}</script>")?;
    out.write_all(b"<script id=\"numbers\" type=\"text/plain\">")?;
    out.write_all(&numbers.base64())?;
    writeln!(out, "</script>\n<script>\n'use strict';\n{}</script>\n</body>\n</html>", SCRIPTS.join("\n"))?;
    out.flush()
}

/// Packs the entries, and gives the threads as `[name, pid, tid]`.
fn pack_entries(profile: &Profile, stacks: &Stacks, numbers: &mut Packed) -> Vec<Value> {
    let (mut threads, mut names) = (Interner::default(), Vec::new());
    let mut thread_of = vec![NONE; profile.contexts.len()];
    numbers.count(profile.entries.len());
    for (entry, &(node, site)) in profile.entries.iter().zip(&stacks.leaves) {
        let (context, thread) = (profile.context(entry), &mut thread_of[entry.context as usize]);
        if *thread == NONE {
            *thread = threads.intern((context.pid, context.tid));
            // Entries are in the order of their first samples, so a thread ends up with its last name.
            names.resize(threads.values.len(), NONE);
            names[*thread as usize] = context.comm;
        }
        numbers.ids([*thread, context.event, node, site]);
        numbers.number(entry.samples);
        numbers.number(entry.period);
    }
    let known = |id: u32| (id != NONE).then_some(id);
    let name = |comm| printable(profile.code.strings.get(comm).unwrap_or_default());
    threads.values.iter().zip(names).map(|(&(pid, tid), comm)| json!([name(comm), known(pid), known(tid)])).collect()
}

/// What the page can weigh stacks by. For each event, a measure says what a sample and a unit of its period weigh.
fn measures(profile: &Profile) -> Vec<Value> {
    let mut measures = Vec::new();
    if let Some(wall) = Scale::new(profile, Weight::Wall).ok().filter(|_| profile.events().count() > 1) {
        let mut factors = vec![(0, 0); profile.events.len()];
        for entry in &profile.entries {
            let weigh = |samples, period| wall.of(profile, &Entry { samples, period, ..*entry });
            factors[profile.context(entry).event as usize] = (weigh(1, 0), weigh(0, 1));
        }
        measures.push(json!({"name": wall.name, "time": true, "factors": factors}));
    }
    let mut families = Vec::new();
    for event in profile.events() {
        let family = event.name();
        if families.contains(&family) || families.len() == MOST_MEASURES {
            continue;
        }
        families.push(family);
        // Tools that record no period leave only the number of samples to go by.
        let own = if event.period == 0 { (1, 0) } else { (0, 1) };
        let factors = profile.events.iter().map(|other| if other.name() == family { own } else { (0, 0) });
        let name = if event.is_off_cpu() { "waiting time" } else { family.trim_end_matches('/') };
        let time = event.is_time() && event.period != 0;
        measures.push(json!({"name": printable(name), "time": time, "factors": factors.collect::<Vec<_>>()}));
    }
    measures
}
