//! The flame graph: one SVG file that is a picture anywhere, and zooms and searches in a browser.

use crate::model::Profile;
use crate::script;
use crate::text::{percent, printable};
use crate::tree::{Item, Kind, ROOT, Shape, Tree};
use crate::weight::{Measure, Scale, Weight};
use perfuse_records::text::counted;
use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, Write};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const ROW: usize = 17;
/// The advance of a 12-pixel monospace character.
const CHARACTER: f64 = 7.25;
/// Frames below one part in this many are left out, which bounds the size of the file.
pub(crate) const FINEST: u64 = 10_000;

impl Profile {
    /// Writes a flame graph as SVG, callers above their callees. In a browser, a click zooms and the box searches.
    pub fn write_flame_graph(&self, weight: Weight, title: &str, mut out: impl Write) -> io::Result<()> {
        write(self, weight, title, &mut out)
    }
}

fn write(profile: &Profile, weight: Weight, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let scale = Scale::new(profile, weight)?;
    let mut tree = Tree::new(profile, Shape::shared(profile), |entry| scale.of(entry));
    tree.sort();
    let whole = tree.call(ROOT).total;
    let summary = if !scale.measures.contains(&Measure::Period) && !scale.is_time {
        scale.describe(whole)
    } else if scale.is_time {
        format!("{} of {}", scale.describe(whole), scale.name)
    } else {
        format!("{} in {}", scale.describe(whole), counted(scale.samples(), "sample"))
    };
    let paint = |node| {
        let total = tree.call(node).total;
        let figures = format!("{}, {:.2}%", scale.describe(total), percent(total, whole));
        Paint { colour: colour(tree.item(node)), figures }
    };
    let notes: Vec<_> = profile.doubts.iter().chain(&scale.doubt).map(ToString::to_string).collect();
    Picture { tree: &tree, title, summary: &summary, notes: &notes, paint: &paint }.write(out)
}

/// Warm for programs, blue for the kernel, grey for headings. A name has the same shade in every graph.
fn colour(Item { name, kind, .. }: &Item) -> [u8; 3] {
    let hash = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let shade = |base: u8, range: u32, shift: u32| base + ((hash >> shift & 0xff) * range / 255) as u8;
    match kind {
        Kind::User => [shade(238, 17, 8), shade(140, 80, 16), shade(80, 45, 24)],
        Kind::Kernel => [shade(130, 40, 8), shade(180, 30, 16), shade(230, 25, 24)],
        Kind::Heading => [214, 214, 219],
    }
}

/// A tree with all that is needed to draw it.
pub(crate) struct Picture<'a> {
    pub(crate) tree: &'a Tree<'a>,
    pub(crate) title: &'a str,
    pub(crate) summary: &'a str,
    pub(crate) notes: &'a [String],
    pub(crate) paint: &'a dyn Fn(u32) -> Paint,
}

/// How a node is drawn.
pub(crate) struct Paint {
    pub(crate) colour: [u8; 3],
    /// What follows its name.
    pub(crate) figures: String,
}

impl Picture<'_> {
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let tree = self.tree;
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let whole = tree.call(ROOT).total;
        let frames: Vec<_> = tree.depth_first(whole / FINEST).filter(|_| whole > 0).collect();
        let columns = ((WIDTH - 2.0 * MARGIN) / CHARACTER) as usize;
        let notes: Vec<_> = self.notes.iter().flat_map(|note| wrap(&format!("note: {note}"), columns)).collect();
        let top = 74 + notes.len() * ROW;
        let height = top + ROW * (frames.iter().map(|&(_, depth)| depth).max().unwrap_or(0) + 2);
        let title = Xml(self.title);
        let summary = Xml(self.summary);
        write!(
            out,
            r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="monospace" font-size="12">
<title>{title}</title>
<style>{STYLE}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="24" font-size="16" font-weight="bold">{title}</text>
<text x="{MARGIN}" y="44" fill="#555">{summary}</text>
<text x="{MARGIN}" y="{}" id="status" fill="#555"></text>
"##,
            top - 9
        )?;
        for (row, note) in notes.iter().enumerate() {
            writeln!(out, r##"<text x="{MARGIN}" y="{}" fill="#a14a00">{}</text>"##, 62 + row * ROW, Xml(note))?;
        }
        if frames.is_empty() {
            writeln!(out, r#"<text x="{MARGIN}" y="{}">There are no samples.</text>"#, top + 12)?;
        }
        writeln!(out, r#"<g id="frames">"#)?;
        // `next[depth]` is where the next frame at that depth starts, by weight.
        let mut next = vec![0u64];
        for (node, depth) in frames {
            let start = next[depth];
            next.truncate(depth);
            next.extend([start.saturating_add(tree.call(node).total), start]);
            self.write_frame(&mut out, node, start, top + depth * ROW)?;
        }
        writeln!(out, "</g>\n<script><![CDATA[\n{}]]></script>\n</svg>", script::link(&[script::SEARCH, SCRIPT]))?;
        out.flush()
    }

    fn write_frame(&self, out: &mut impl Write, node: u32, start: u64, y: usize) -> io::Result<()> {
        let call = self.tree.call(node);
        let pixels = (WIDTH - 2.0 * MARGIN) / self.tree.call(ROOT).total as f64;
        let x = MARGIN + start as f64 * pixels;
        let width = call.total as f64 * pixels;
        let name = printable(&self.tree.item(node).name);
        let library = self.tree.item(node).binary.unwrap_or_default();
        let Paint { colour: [red, green, blue], figures } = (self.paint)(node);
        write!(out, r#"<g data-at="{start} {}" data-in="{}">"#, call.total, Xml(library))?;
        write!(out, "<title>{} ({})</title>", Xml(&name), Xml(&figures))?;
        write!(out, r#"<rect x="{x:.2}" y="{y}" width="{width:.2}" height="{}" "#, ROW - 1)?;
        write!(out, r##"fill="#{red:02x}{green:02x}{blue:02x}"/>"##)?;
        let room = ((width - 6.0) / CHARACTER) as usize;
        if room >= 3 {
            let cut = name.char_indices().nth(room - 1).filter(|_| name.chars().count() > room);
            let (shown, mark) = cut.map_or((&*name, ""), |(end, _)| (&name[..end], "…"));
            write!(out, r#"<text x="{:.1}" y="{}">{}{mark}</text>"#, x + 3.0, y + 12, Xml(shown))?;
        }
        writeln!(out, "</g>")
    }
}

const SCRIPT: &str = include_str!("flame.js");
const STYLE: &str = "#frames g{cursor:pointer}#frames rect{stroke:#fff;stroke-width:.4}#frames g:hover rect{stroke:#000;\
                     stroke-width:1}#frames text{pointer-events:none}.above{opacity:.55}.found rect{fill:#e08af0}";

fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in text.split_inclusive(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() <= columns => line.push_str(word),
            _ => lines.push(word.into()),
        }
    }
    lines
}

/// Any text as the content of an element, or as the value of an attribute.
pub(crate) struct Xml<'a>(pub(crate) &'a str);

impl Display for Xml<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '"' => f.write_str("&quot;"),
            '>' => f.write_str("&gt;"),
            // XML has no way at all to spell these.
            '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
            _ => f.write_char(c),
        })
    }
}
