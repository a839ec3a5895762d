//! The viewer: one page with the profile, its style and its script inside.
//!
//! The page gets a small JSON document with all names, and the large tables as packed numbers. Its script does the sums,
//! as those depend on what the reader selects: `data/` has the sums, and `ui/` shows them, starting from `ui/view.js`.

mod measures;
mod packed;
mod source;
mod stacks;
mod time;

use self::measures::{Class, PageMeasure, measures};
use self::packed::Packed;
use self::source::Source;
use self::stacks::Stacks;
use crate::intern::{Interner, NONE, known};
use crate::model::Profile;
use crate::own::ProgramFrames;
use crate::script;
use crate::text::printable;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};
use std::ffi::OsStr;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const MODULES: &[&str] = &[
    script::SEARCH,
    include_str!("data/arrays.js"),
    include_str!("data/unpack.js"),
    include_str!("data/profile.js"),
    include_str!("data/shape.js"),
    include_str!("data/sums.js"),
    include_str!("data/lines.js"),
    include_str!("data/frames.js"),
    include_str!("data/slices.js"),
    include_str!("data/waits.js"),
    include_str!("data/state.js"),
    include_str!("ui/dom.js"),
    include_str!("ui/format.js"),
    include_str!("ui/tooltip.js"),
    include_str!("ui/palette.js"),
    include_str!("ui/boxes.js"),
    include_str!("ui/flame.js"),
    include_str!("ui/chart.js"),
    include_str!("ui/graph.js"),
    include_str!("ui/lanes.js"),
    include_str!("ui/heap.js"),
    include_str!("ui/waits.js"),
    include_str!("ui/timeline.js"),
    include_str!("ui/table.js"),
    include_str!("ui/lists.js"),
    include_str!("ui/calls.js"),
    include_str!("ui/source.js"),
    include_str!("ui/detail.js"),
    include_str!("ui/actions.js"),
    include_str!("ui/toolbar.js"),
    include_str!("ui/header.js"),
    include_str!("ui/splitter.js"),
    include_str!("ui/keys.js"),
    include_str!("ui/address.js"),
    include_str!("ui/view.js"),
    include_str!("ui/main.js"),
];

const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.');

/// The viewer: one page that needs no network. It lists source lines with [`Options::lines`](crate::Options::lines), and
/// has a timeline with [`Options::timeline`](crate::Options::timeline).
///
/// A page is made to be passed on, so it holds no source text or machine code unless [`Profile::include_source`] says so.
/// It can take those from a file beside it, which stays behind.
pub struct Page {
    names: String,
    numbers: String,
    /// Ties the page to its source script.
    mark: String,
    /// The source text and machine code that are not in the page.
    withheld: Source,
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
        let script = || format!("globalThis.withheld = {};\n", json!({"page": self.mark, "source": self.withheld}));
        (!self.withheld.is_empty()).then(script)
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
            writeln!(out, "<script src=\"{url}\"></script>")?;
        }
        writeln!(out, "<script>\n{}</script>\n</body>\n</html>", script::link(MODULES))?;
        out.flush()
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Page").field("mark", &self.mark).finish_non_exhaustive()
    }
}

/// The page's JSON document.
#[derive(serde::Serialize)]
struct Names {
    lost: u64,
    /// With many events, these would take too much memory as a [`Value`].
    measures: Vec<PageMeasure>,
    #[serde(flatten)]
    rest: Value,
}

fn page(profile: &Profile, title: &str) -> Page {
    let stacks = Stacks::new(profile);
    let mut numbers = Packed::default();
    let strings = stacks.pack(&mut numbers);
    let mut classes = Interner::default();
    let threads = pack_entries(profile, &stacks, &mut classes, &mut numbers);
    let timeline = time::pack(profile, &stacks.entries, &mut numbers);
    let mut withheld = Source::new(profile, &stacks);
    let source = if profile.includes_source { std::mem::take(&mut withheld) } else { Source::default() };
    let kind_of_wait = |class: &Class| {
        profile.events[class.event as usize].is_off_cpu().then(|| class.wait.map_or("unknown", |kind| kind.name()))
    };
    let rest = json!({
        "title": printable(title),
        "samples": profile.samples,
        "stacks": profile.stacks,
        "notes": profile.notes().iter().map(|note| printable(note)).collect::<Vec<_>>(),
        "waits": classes.values.iter().map(kind_of_wait).collect::<Vec<_>>(),
        "wakers": wakers(profile, &stacks),
        "threads": threads,
        "timeline": timeline,
        "strings": strings.values.iter().map(|text| &**text).collect::<Vec<_>>(),
        "source": source,
        "withholds": !withheld.is_empty(),
    });
    let names = Names { lost: profile.lost, measures: measures(profile, &classes), rest };
    let names = serde_json::to_string(&names).expect("all keys are strings");
    // Inside a script element only `<` can end the data or start a comment, and in JSON it occurs only within strings.
    let names = names.replace('<', "\\u003c");
    let numbers = numbers.base64();
    let mark = format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one((&names, &numbers)));
    Page { names, numbers, mark, withheld }
}

/// Packs the entries, and gives the threads.
fn pack_entries(profile: &Profile, stacks: &Stacks, classes: &mut Interner<Class>, numbers: &mut Packed) -> Vec<Value> {
    let mut threads = Interner::default();
    let mut names = Vec::new();
    let mut thread_of = vec![NONE; profile.contexts.len()];
    for entry in &profile.entries {
        let context = profile.context(entry);
        let thread = &mut thread_of[entry.context as usize];
        if *thread == NONE {
            *thread = threads.intern((context.pid, context.tid));
            // Entries are in the order of their first samples, so a thread ends up with its last name.
            names.resize(threads.values.len(), NONE);
            names[*thread as usize] = context.comm;
        }
    }
    let program_frames = ProgramFrames::new(profile);
    numbers.count(profile.entries.len());
    for index in stacks.entries.iter().map(|&index| index as usize) {
        let entry = &profile.entries[index];
        let context = profile.context(entry);
        numbers.ids([thread_of[entry.context as usize], classes.intern(Class::of(context))]);
        numbers.ids([stacks.calls.leaves[index], stacks.stacks.leaves[index]]);
        numbers.ids([program_frames.depth(entry).unwrap_or(NONE), context.waker]);
        numbers.number(entry.samples);
        numbers.number(entry.period);
    }
    let name = |comm| printable(profile.code.strings.get(comm).unwrap_or_default());
    let describe = |(&(pid, tid), comm)| json!({"name": name(comm), "pid": known(pid), "tid": known(tid)});
    threads.values.iter().zip(names).map(describe).collect()
}

/// The threads and functions that ended waits. Those that no wait in the page names are left blank.
fn wakers(profile: &Profile, stacks: &Stacks) -> Vec<Value> {
    let frames = ProgramFrames::new(profile);
    let mut wakers = vec![Value::Null; profile.wakers.len()];
    for entry in &profile.entries {
        let number = profile.context(entry).waker as usize;
        if let Some(waker) = profile.wakers.get(number).filter(|_| wakers[number].is_null()) {
            let item = stacks.items.of_function(profile.waking_function(waker, &frames));
            let [name, function] = [&profile.code.strings[waker.comm], &stacks.items[item].name].map(printable);
            wakers[number] = json!({"tid": waker.tid, "name": name, "function": function});
        }
    }
    wakers
}
